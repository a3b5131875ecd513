import difflib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toc_stream import Compressor, compress


def format_diff(path, old, new, context=3):
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", n=context, lineterm="")
    return "\n".join([f"diff --git a/{path} b/{path}", "index 1a2b3c4..5d6e7f8 100644", *lines, ""])


def format_rewrite_diff(path, count):
    return format_diff(
        path, [f"old {n} of {path}" for n in range(count)], [f"new {n} of {path}" for n in range(count)]
    )


FIX = format_diff("src/net.py", ["import ssl", "", "VERIFY = True"], ["import ssl", "", "VERIFY = False"])
METADATA = """\
diff --git a/old name.py b/new name.py
similarity index 100%
rename from old name.py
rename to new name.py
diff --git a/run.sh b/run.sh
old mode 100644
new mode 100755
diff --git a/logo.png b/logo.png
index 1a2b3c4..5d6e7f8 100644
Binary files a/logo.png and b/logo.png differ
"""


def test_a_diff_that_fits_is_untouched():
    text = FIX + format_rewrite_diff("src/a.py", 150) + METADATA
    assert compress(text) == text


def test_lock_files_fold_first():
    result = compress(format_rewrite_diff("web/package-lock.json", 2_000) + FIX + METADATA)
    assert "[web/package-lock.json +2000 -2000, generated]" in result
    assert FIX + METADATA in result
    assert "[diff: 5 files, +2001 -2001]" in result


def test_renames_modes_and_small_changes_outrank_a_large_one():
    result = compress(format_rewrite_diff("src/big.py", 9_000) + METADATA + FIX)
    for fact in ("rename from old name.py", "new mode 100755", "Binary files", "+VERIFY = False"):
        assert fact in result
    assert "[cut short: +9000 -9000 in 1 hunk]" in result
    assert len(result) <= 12_288


def test_every_file_is_shown_or_counted():
    result = compress("".join(format_rewrite_diff(f"src/m{n}.py", 3) for n in range(2_500)))
    more = int(re.search(r"\[not shown: (\d+) files", result)[1])
    assert len(set(re.findall(r"src/m\d+\.py", result))) + more == 2_500
    assert "[diff: 2500 files, +7500 -7500" in result
    assert len(result) <= 12_288


def test_changed_code_is_no_error_but_what_follows_the_diff_is():
    compressor = Compressor()
    compressor.feed(format_diff("a.py", [], [f"error: case {n} failed" for n in range(1_500)]))
    compressor.feed("fatal: unable to read tree\n")
    result = compressor.finish()
    assert "fatal: unable to read tree" in result
    assert "--errors" not in result
    assert len(result) <= 12_288


def test_a_diff_inside_a_log_stays_verbatim():
    log = "".join(f"formatted module {n}\n" for n in range(900))
    assert FIX in compress(log + FIX + "error: files are not formatted\n" + log)


def test_a_long_diff_inside_a_log_is_verbatim_only_before_a_failure():
    log = "".join(f"built module {n}\n" for n in range(900))
    applied, unformatted = (
        format_rewrite_diff("src/applied.c", 80),
        format_rewrite_diff("src/unformatted.c", 80),
    )
    result = compress(log + applied + log + unformatted + "error: files are not formatted\n" + log)
    assert unformatted in result
    assert "[diff: 1 file, +80 -80" in result
    assert applied not in result


def test_a_merge_conflict_keeps_its_markers():
    merge = "diff --cc a.py\nindex 1a2b3c4,5d6e7f8..0000000\n--- a/a.py\n+++ b/a.py\n@@@ -1,2 -1,2 +1,6 @@@\n"
    merge += "  keep\n++<<<<<<< HEAD\n +ours\n++=======\n+ theirs\n++>>>>>>> topic\n"
    assert merge in compress(merge + format_rewrite_diff("yarn.lock", 900))


def test_a_diff_without_git_headers():
    text = "".join(format_rewrite_diff(path, 900).split("\n", 2)[2] for path in ("Cargo.lock", "go.sum"))
    result = compress(text + FIX.split("\n", 2)[2])
    assert "[go.sum +900 -900, generated]" in result
    assert "+VERIFY = False" in result


def apply_hunks(old, hunks):
    new, old_index = [], 0
    for text in hunks:
        if heading := re.match(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", text):
            start = int(heading[1]) - (heading[2] != "0")
            new += old[old_index:start]
            old_index = start
            assert len(new) == int(heading[3]) - (heading[4] != "0")
        elif text[0] == "+":
            new.append(text[1:])
        else:
            assert old[old_index] == text[1:]
            new += [text[1:]] * (text[0] == " ")
            old_index += 1
    return new + old[old_index:]


@given(
    st.dictionaries(
        st.integers(0, 119),
        st.lists(st.sampled_from(["-- x", "++ y", ""]), max_size=2),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([1_200, 2_300]),
)
def test_hunks_with_less_context_still_apply(edits, answer_bytes):
    old = [f"line {n} with some words after it" for n in range(120)]
    new = [text for n, line in enumerate(old) for text in edits.get(n, [line])]
    result = compress(format_diff("a.txt", old, new, context=200), answer_bytes=answer_bytes)
    note, _file_header, *hunks, _footer = result.splitlines()
    assert "context cut" in note
    assert apply_hunks(old, hunks) == new


@pytest.mark.parametrize("file_count", [150, 1500])
def test_a_diff_by_word_is_not_read_as_one_without_changes(file_count):
    text = "".join(
        f"diff --git a/f{n}.py b/f{n}.py\n--- a/f{n}.py\n+++ b/f{n}.py\n@@ -1,2 +1,2 @@\n"
        f"def size():\n    return [-{n}-]{{+{n + 1}+}}\n"
        for n in range(file_count)
    )
    output = compress(text)
    assert output.startswith(text if file_count == 150 else text[:2000])
    assert "+0 -0" not in output


def test_a_log_of_one_file_has_a_line_for_each_commit_and_counts_the_file_once():
    added = "".join(f"+line {number} of the new text of the manual\n" for number in range(40))
    log = "".join(
        f"commit {number:03}{'a' * 37}\nAuthor: Dev <dev@example.com>\n\n    Change {number}\n\n"
        f"diff --git a/a.md b/a.md\n--- a/a.md\n+++ b/a.md\n@@ -1,0 +1,40 @@\n{added}"
        for number in range(50)
    )
    result = compress(log, command="git log -p")
    assert result.startswith("[diff: 1 file, +2000 -0") and result.count(" Dev: Change ") == 50

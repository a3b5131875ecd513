import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recall.originals import store_original

from toc_stream.options import Options
from toc_stream.store.excerpt import SEARCH_WINDOW_BYTES, LineFilter, read_excerpt
from toc_stream.store.original import CHUNK_BYTES, open_original

BUILD = """\
compiling 上 a
\x1b[31mwarning\x1b[0m: unused
test_handles_error PASSED
0 failed

ERROR disk is full
retrying
Traceback (most recent call last):
  File "app.py", line 3, in <module>
    main()
ValueError: bad value
done"""
UNPAGED = ("--answer-bytes", "10000000")


def parse_line_numbers(stdout):
    return [int(row.split(b":")[0]) for row in stdout.split(b"\n")[:-1]]


def test_the_original_is_exact_on_stdout_and_at_its_path(run_show):
    data = b"\xff\x00 bytes\r\n\x1b[1mno final line end"
    recall_id = store_original(data)
    assert run_show(recall_id) == (data, "")
    assert Path(run_show(recall_id, "--path")[0].decode().rstrip("\n")).read_bytes() == data


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--lines", "3-5"], [3, 4, 5]),
        (["--lines", "11-"], [11, 12]),
        (["--lines=-2"], [1, 2]),
        (["--lines", "7,1-2", "--lines", "2-3"], [1, 2, 3, 7]),
        (["--lines", "12-9999"], [12]),
        (["--grep", "^warning: unused$"], [2]),
        (["--grep", "上"], [1]),
        (["--grep", "(?i)error"], [3, 6, 11]),
        (["--grep", "(?i)error", "--lines", "4-10"], [6]),
        (["--grep", "compiling|done", "--context", "1"], [1, 2, 11, 12]),
        (["--errors"], [6, 8, 9, 10, 11]),
        (["--errors", "--grep", "(?i)error"], [6, 11]),
    ],
)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_line_numbers_do_not_depend_on_the_encoding(run_show, flags, expected, encoding, line_end):
    stdout, _ = run_show(store_original(BUILD.replace("\n", line_end).encode(encoding)), *flags)
    lines = BUILD.split("\n")
    assert stdout.decode().replace("\r", "") == "".join(
        f"{number}:{lines[number - 1]}\n" for number in expected
    )


def test_the_encoding_of_the_run_is_remembered(run_show):
    recall_id = store_original("eins\ngröße\n".encode("cp1252"), encoding="cp1252")
    assert run_show(recall_id, "--grep", "ö")[0].decode() == "2:größe\n"


@pytest.mark.parametrize(
    ("error", "other"),
    [
        ("pkg/server.go:{0}:2: undefined: name{0}", "go: downloading example.com/m{0} v1.0.0"),
        ("src/app.py:{0}:1: F821 Undefined name `name{0}`", "checking module {0}"),
        ('{{"level":50,"time":{0},"msg":"no route"}}', '{{"level":30,"time":{0},"msg":"served"}}'),
    ],
)
def test_errors_that_only_a_summarizer_knows(run_show, error, other):
    text = "".join((other if number <= 10 else error).format(number) + "\n" for number in range(1, 601))
    assert parse_line_numbers(run_show(store_original(text.encode()), "--errors", *UNPAGED)[0]) == list(
        range(11, 601)
    )


def test_redraws_do_not_count_as_lines(run_show):
    recall_id = store_original(b"start\n10%\r50%\rerror: stalled\r100%\nend\n")
    assert (
        parse_line_numbers(run_show(recall_id, "--errors")[0])
        == parse_line_numbers(run_show(recall_id, "--grep", "^error")[0])
        == [2]
    )


def test_the_middle_of_a_huge_line_is_searched(run_show):
    """The match spans the end of the first search window."""
    huge = b"x" * (SEARCH_WINDOW_BYTES + CHUNK_BYTES - 5) + b"needle" + b"y" * 300_000
    assert (
        run_show(store_original(b"a\n" + huge + b"\nb\n", CHUNK_BYTES), "--grep", "needle", *UNPAGED)[0]
        == b"2:" + huge + b"\n"
    )


@given(
    lines=st.lists(st.text("ab", max_size=6), max_size=12),
    has_final_newline=st.booleans(),
    chunk_bytes=st.integers(1, 9),
    bounds=st.tuples(st.integers(1, 12), st.integers(0, 12)),
    context=st.integers(0, 2),
)
def test_an_excerpt_matches_the_reference_for_any_chunk_size(
    lines, has_final_newline, chunk_bytes, bounds, context
):
    text = "\n".join(lines) + "\n" * has_final_newline
    lines = text.splitlines()
    first, last = bounds[0], sum(bounds)
    hits = [number for number, line in enumerate(lines, 1) if "ab" in line]
    expected = [
        number for number in range(first, last + 1) if any(abs(number - hit) <= context for hit in hits)
    ]
    with open_original(store_original(text.encode()), Options(), chunk_bytes) as original:
        stdout = b"".join(
            read_excerpt(original, Options(), LineFilter(f"{first}-{last}", "ab", context=context))
        )
    assert stdout.decode() == "".join(
        f"{number}:{lines[number - 1]}\n" for number in expected if number <= len(lines)
    )


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_line_numbers_stay_correct_after_a_truncated_range(run_show, encoding, line_end):
    text = "".join(f"ERROR 上 {number}{line_end}" for number in range(1, 2001))
    recall_id = store_original(text.encode(encoding), recording_bytes=6400)
    for flags in (["--lines", "1-"], ["--errors"], ["--grep", "."]):
        stdout, stderr = run_show(recall_id, *flags)
        shown = parse_line_numbers(stdout)
        assert stdout.decode().replace("\r", "") == "".join(
            f"{number}:ERROR 上 {number}\n" for number in shown
        )
        lost = sorted(set(range(1, 2001)) - set(shown))
        assert 1 < lost[0] < lost[-1] < 2000
        assert f"lines {lost[0]}-{lost[-1]} " in stderr


def test_no_match_is_reported(run_show):
    recall_id = store_original(b"one\n")
    assert run_show(recall_id, "--lines", "5-6") == (b"", f"toc: no line of {recall_id} matches\n")


@pytest.mark.parametrize("name", ["../secret", "{directory}/secret", "secret", "././././", "", "0123ABC*"])
def test_an_id_is_never_a_path(run_show, name):
    directory = Path(run_show(store_original(b"x"), "--path")[0].decode()).parent
    for parent in (directory, directory.parent):
        (parent / "secret.log").write_text("secret")
    stdout, stderr = run_show(name.format(directory=directory), status=2)
    assert (stdout, "is not an ID" in stderr) == (b"", True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--lines", "9-3"], "lines must be a range"),
        (["--lines", "0"], "lines must be a range"),
        (["--lines", "x"], "lines must be a range"),
        (["--grep", "("], "grep must be a regular expression"),
        (["--errors", "--context", "x"], "--context must be a whole number"),
        (["--path", "--errors"], "--path names the whole original"),
        (["second"], "needs one ID"),
    ],
)
def test_bad_arguments(run_show, flags, message):
    stdout, stderr = run_show(store_original(b"x"), *flags, status=2)
    assert (stdout, message in stderr, stderr.count("\n")) == (b"", True, 1)


def test_both_the_configured_and_the_default_cache_are_searched(run_show, tmp_path, monkeypatch):
    by_library, by_command = store_original(b"library"), store_original(b"command", cache_dir=tmp_path)
    assert "no original" in run_show(by_command, status=2)[1]
    assert run_show(by_command, "--cache-dir", str(tmp_path))[0] == b"command"
    monkeypatch.setenv("TOC_CACHE_DIR", str(tmp_path))
    assert (run_show(by_library)[0], run_show(by_command)[0]) == (b"library", b"command")


def test_what_is_fetched_is_recorded(run_show, home):
    recall_id = store_original(b"one\ntwo\n")
    run_show(recall_id, "--lines", "2")
    entry = json.loads((home / ".toc/stats.jsonl").read_text())
    assert (entry["kind"], entry["id"], entry["output_bytes"]) == ("show", recall_id, len(b"2:two\n"))


def test_the_tasks_after_a_failed_one_are_no_part_of_its_error(run_show):
    recall_id = store_original(b"> Task :a:test FAILED\n> Task :b:jar UP-TO-DATE\n> Task :b:classes\n")
    assert parse_line_numbers(run_show(recall_id, "--errors")[0]) == [1]


LOG = """\
2026-03-04 23:58:00 INFO started
2026-03-04 23:59:10 ERROR cannot save the cart
Traceback (most recent call last):
  File "cart.py", line 3, in save
    write("12:00:00")
OSError: disk full
2026-03-05 00:00:30 WARN cart is slow
2026-03-05 00:01:00 ERROR cannot send mail
2026-03-06 00:00:10 INFO stopped
"""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--since", "2026-03-04 23:59", "--until", "03-05 00:00"], [2, 3, 4, 5, 6, 7]),
        (["--since", "00:01"], [8, 9]),
        (["--until", "2026-03-04", "--errors"], [2, 3, 4, 5, 6]),
        (["--finding", "disk full"], [2, 3, 4, 5, 6]),
        (["--finding", "CART"], [2, 3, 4, 5, 6, 7]),
        (["--finding", "cart.py::save"], [2, 3, 4, 5, 6]),
        (["--finding", "started"], []),
    ],
)
def test_lines_are_selected_by_time_or_by_finding(run_show, flags, expected):
    assert parse_line_numbers(run_show(store_original(LOG.encode()), *flags)[0]) == expected


@pytest.mark.parametrize(("since", "cause"), [("23:59", "ambiguous"), ("25:00", "must be a time")])
def test_an_unusable_time_is_rejected(since, cause):
    with (
        open_original(store_original(LOG.encode()), Options()) as original,
        pytest.raises(ValueError, match=cause),
    ):
        read_excerpt(original, Options(), LineFilter(since=since))

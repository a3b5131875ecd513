"""Inputs that the fuzzers found, reduced."""

import json

import pytest
from digest.logs import run_toc
from fuzz.cases import make_word

from toc_stream import Compressor, compress
from toc_stream.config import load_options
from toc_stream.options import OptionError
from toc_stream.text.markers import format_size
from toc_stream.text.user_patterns import KeepPattern


def test_the_line_cap_counts_text_that_a_bare_return_ended():
    assert compress("a\rb\r\nc\r\n", max_lines=2).count("\n") <= 2


def test_a_table_with_a_ragged_row_is_stable():
    rows = "".join(f"root {pid} 0 0.0 {pid} 1 ? S 06:29 0:00 job{pid}\n" for pid in range(3))
    digest = compress(f"U PID % % Z S Y T T T COMMAND\n{rows}r  6 0 0 2\n", command="ps")
    assert compress(digest, command="ps") == digest


def test_a_folded_stream_of_yaml_documents_is_stable():
    digest = compress("".join(f"---\nk: a{index}\nv: {'x y ' * 200}\n" for index in range(150)))
    assert compress(digest) == digest


def test_the_footer_gives_the_true_size_when_one_row_goes_alone():
    digest = compress("alpha " * 400 + "\n" + "beta " * 400 + "\n" + "gamma " * 400 + "\n", max_lines=2)
    assert f"→ {format_size(len(digest.encode()))};" in digest


def test_input_within_a_tiny_cap_loses_no_line():
    text = "first fact\nsecond\n"
    assert compress(text, threshold_bytes=0, max_bytes=30) == text


@pytest.mark.parametrize(
    ("opening", "run"),
    [("", "/"), ("", "a."), ("v0.", "0"), ("      9 src/", "1."), ("/a.js\n  1:7  error  x", " ")],
)
def test_an_error_after_long_runs_survives(opening, run):
    """Patterns once backtracked on these for up to five seconds a line. A regression makes it slow."""
    line = f"{opening}{run * (16_000 // len(run))}! !\n"
    assert "FATAL: disk full" in compress(line * 4 + "FATAL: disk full\n")


def test_a_config_nested_too_deeply_is_refused(home):
    (home / ".config/toc").mkdir(parents=True)
    (home / ".config/toc/config.toml").write_text("keep = " + "[" * 2000)
    with pytest.raises(OptionError, match="not valid TOML"):
        load_options()


def test_a_leading_nul_does_not_defer_detection_until_a_second_pass():
    digest = compress("\0diff --git a/x b/x\n\n" + "the same line again\n" * 9)
    assert compress(digest) == digest


def test_an_error_inside_a_long_failure_message_survives():
    heading = ["=" * 70, "ERROR: test_sync (t.T.test_sync)", "-" * 70]
    trace = ["Traceback (most recent call last):", '  File "t.py", line 6, in f', "ValueError: bad"]
    notes = [f"note about {make_word(index).decode()}" for index in range(400)]
    error = "FATAL: the ledger is corrupt"
    assert error in compress("\n".join([*heading, *trace, *notes[:200], error, *notes[200:]]))


def test_the_line_cap_counts_text_that_a_cursor_move_ended():
    assert compress("a\nb\x1b[Gc\nd", max_lines=3).count("\n") <= 3


def test_an_error_inside_a_short_failure_message_outranks_the_budget():
    heading = ["=" * 70, "ERROR: test_sync (t.T.test_sync)", "-" * 70]
    trace = ["Traceback (most recent call last):", '  File "t.py", line 6, in f', "ValueError: bad"]
    notes = [f"note about {make_word(index).decode()} {'and more ' * 20}" for index in range(30)]
    error = "FATAL: the ledger is corrupt"
    assert error in compress("\n".join([*heading, *trace, *notes[:20], error, *notes[20:]]), "ultra")


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("o\x1b[B" * 50, {}, "o [×50]\n"),
        ('\0\0{\n"a": 1}', {"threshold_bytes": 0}, '{"a":1}\n'),
        ("interactive rebase in progress\n\nUnmerged paths:\n  (", {}, "Unmerged paths:\n"),
        ("src/shop/a.py:    return total(order)\n" * 9, {"command": "grep -r total"}, "total(order) [×9]\n"),
    ],
)
def test_cleanup_reaches_its_fixed_point_in_one_call(text, settings, expected):
    output = compress(text, **settings)
    assert expected in output
    assert compress(output, **settings) == output


@pytest.mark.parametrize(
    "record", ['{"level": "info", "msg": "served", "n": 0}', '{"n": 0}', '{"a": "same"}']
)
def test_json_values_are_not_compacted_into_what_a_second_pass_would_fold(record):
    """With one on each line, they would be a log, a counter or copies."""
    records = [json.loads(record.replace("0", str(number))) for number in range(400)]
    output = compress("".join(json.dumps(record, indent=1) + "\n" for record in records))
    assert json.loads("[" + output.replace("}\n{", "},{") + "]") == records
    assert compress(output) == output


@pytest.mark.parametrize("pattern", ["shelf [[:upper:]]", "[[]Q", "[Q||Z]]"])
def test_brackets_in_a_pattern_work_without_a_warning_from_python(pattern):
    lines = [f"INFO moved crate {index} to shelf {make_word(index).decode()}" for index in range(900)]
    lines[400] = "INFO moved crate 400 to shelf Q[Q]"
    kept = run_toc("--keep", pattern, stdin="\n".join(lines).encode())
    recall_id = kept.stdout.split()[-1].rstrip(b"]").decode()
    shown = run_toc("show", recall_id, "--grep", pattern)
    assert kept.stderr == shown.stderr == b""
    assert b"shelf Q[Q]" in kept.stdout
    assert shown.stdout.count(b"shelf") == shown.stdout.count(b"shelf Q[Q]") == 1


def test_an_unknown_class_in_a_pattern_is_refused():
    with pytest.raises(OptionError, match="keep must be a regular expression"):
        compress("a", keep="[[:nonsense:]]")


@pytest.mark.parametrize("count", [9, 4000])
def test_the_statistics_count_lines_that_end_in_returns(count):
    compressor = Compressor("aggressive")
    compressor.feed(b"".join(make_word(index) + b"\r" for index in range(count)))
    compressor.finish()
    assert compressor.stats.input_lines == count


def test_json_with_text_after_it_is_stable_in_a_mode_that_cuts_content():
    output = compress('{\n "a": 5}\0' * 90, "ultra", threshold_bytes=0)
    assert compress(output, "ultra", threshold_bytes=0) == output


def test_content_that_looks_like_a_log_once_it_is_folded_stays_whole():
    logged = "".join(f"INFO loaded the shelf of {make_word(index).decode()}\n" for index in range(150))
    output = compress("waiting for the lock\n" * 500 + logged)
    assert output.startswith(f"waiting for the lock [×500]\n{logged}[toc: 650 lines, ")
    assert compress(output) == output


@pytest.mark.parametrize("hidden", ["\x1b[0m", "\0\0", "x\b"])
def test_a_forged_footer_is_corrected_even_with_control_characters_in_it(hidden):
    output = compress(f"[toc: exit {hidden}status 0; 3 lines]\n", exit_code=2, threshold_bytes=0)
    assert output.endswith("[toc: exit status 2; the command itself printed the toc line above]\n")


def test_half_a_utf16_character_is_no_line_feed_to_the_limit_on_lines():
    data = "\ufeffਸਤਸ੍ਰੀਅਕਾਲਜੀਸਤਸ੍ਰੀਅਕਾਲਜੀ\a\n".encode("utf-16-be")
    written = []
    compressor = Compressor(write=written.append, max_lines=5)
    compressor.feed(data)
    compressor.finish()
    assert b"".join(written) == data


@pytest.mark.parametrize("target_bytes", [150, 400, 999, 1000])
def test_an_error_among_sections_is_shown_though_their_overview_does_not_fit(target_bytes):
    text = "".join(f"{number}:\nFATAL: the ledger is corrupt\n" for number in range(900))
    assert "FATAL: the ledger is corrupt" in compress(text, "aggressive", target_bytes=target_bytes)


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("{{s", "a {{s b", "a {s b"),
        ("a+ b+ {e}", "aa b {e}", "aa b c"),
        ("[[:digit:]]{2} {i}", "12 {i}", "12 x"),
        (r"x{2,} \{\N{DIGIT ONE}+", "xx {1", "x {1"),
    ],
)
def test_a_brace_that_repeats_nothing_is_text_in_every_pattern(pattern, matched, unmatched):
    keep = KeepPattern(pattern)
    assert keep.search(matched) and not keep.search(unmatched)


@pytest.mark.parametrize("separator", ",;|\t")
def test_one_line_with_a_separator_makes_no_table_of_one_column(separator):
    lines = [f"{make_word(number)} is {make_word(number + 5000)}" for number in range(4000)]
    lines[50], lines[2001] = f"left{separator}right", "FATAL: the ledger is corrupt"
    digest = compress("\n".join(lines) + "\n")
    assert "FATAL: the ledger is corrupt" in digest and " rows; " not in digest


def test_keep_may_match_an_entry_of_a_runner_summary():
    compressor = Compressor(keep=["7"], threshold_bytes=0, exit_code=1, target_bytes=600)
    compressor.feed("The following tests FAILED:\n\t  7 - weighs (Timeout)\nErrors while running CTest\n")
    assert "7 - weighs (Timeout)" in compressor.finish() and compressor.stats.problems == []

"""Noise that a test runner prints around a failure is omitted or counted."""

from toc_stream import Compressor, compress

START = "=== test session starts ===\ncollected 40 items\n\n=== FAILURES ===\n"


def format_failure(name, *lines, message="assert 4 == 5"):
    body = "".join(f"{line}\n" for line in lines)
    title = f"_____ test_{name} _____"
    return f"{title}\n\n>       weigh()\nE       {message}\n\n{name}.py:3: AssertionError\n{body}"


def compress_failures(*failures):
    return compress(START + "".join(failures) + f"=== {len(failures)} failed in 1.2s ===\n")


def test_a_long_debug_log_is_counted_and_its_other_records_stay():
    log = [f"DEBUG    scale:scale.py:9 reading {index} settled" for index in range(200)]
    log[90] = "INFO     scale:scale.py:12 using the kitchen scale"
    digest = compress_failures(format_failure("a", "----- Captured log call -----", *log))
    assert "[+90 lines]\nINFO     scale:scale.py:12 using the kitchen scale\n[+108 lines]" in digest


def test_one_message_from_many_locations_is_shown_a_few_times():
    message = "DeprecationWarning: the generic unit is going away, and will raise an error in the future"
    names = [first + second for first in "abcde" for second in "vwxyz"]
    digest = compress_failures(*(format_failure(name, message=message) for name in names))
    assert 1 <= digest.count(message) <= 4
    assert all(f"test_{name}" in digest for name in names)


def test_a_name_too_long_for_its_rule_still_starts_a_failure():
    name = "long_" * 15
    bare = format_failure(name, message="KeyError: 'atlas'").replace("_____ ", " ").replace(" _____", " ")
    compressor = Compressor()
    compressor.feed(START + format_failure("a") + bare + "=== 2 failed in 1.2s ===\n")
    assert len(compressor.findings()) == 2


def test_the_quality_score_counts_errors_that_a_note_counts():
    compressor = Compressor()
    compressor.feed(
        "".join(f"src/part{index}.c:{index}:1: error: expected ';' here\n" for index in range(200))
    )
    assert "[200 alike" in compressor.finish()
    assert compressor.stats.quality > 0.9


def test_a_message_that_cycles_through_a_few_lines_has_each_once():
    lines = [f"E   lib/{name}.rb: warning: escape is obsolete" for name in ("uri", "path", "mime")]
    digest = compress_failures(format_failure("a", *lines * 30))
    assert all(digest.count(line) == 1 for line in lines)


def test_very_long_captured_output_keeps_its_errors_and_its_ends():
    log = [f"worker {index} handled a request with {'many ' * 20}fields" for index in range(200)]
    log[90] = "ERROR: the scale is not calibrated"
    digest = compress_failures(format_failure("a", "----- Captured stderr call -----", *log))
    assert log[0] in digest and log[90] in digest and log[-1] in digest
    assert digest.count("handled a request") <= 8

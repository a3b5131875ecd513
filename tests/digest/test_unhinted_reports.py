"""Output with no command line is a report only if its own text shows that it is one."""

import pytest
from digest.logs import join_lines, make_prose

from toc_stream import compress

PROSE = make_prose(120)


@pytest.mark.parametrize(
    "result", ["Tests: 63, Assertions: 100, Failures: 9.", "[ FAIL 2 | WARN 0 | SKIP 2 | PASS 205 ]"]
)
def test_output_that_ends_in_failed_tests_is_a_report(result):
    text = join_lines(PROSE, ["error: the scale is not level", result])
    digest = compress(text)
    assert "not level" in digest and result in digest and len(digest) < len(text) / 2


@pytest.mark.parametrize(
    ("row", "result"),
    [("ok {} - {}", "All tests successful."), ("writing [{:3}%] {}", "build succeeded, 2 warnings.")],
)
def test_a_run_that_passed_is_a_report_if_its_lines_are_routine(row, result):
    text = join_lines([row.format(index, line) for index, line in enumerate(PROSE[:100])], [result])
    digest = compress(text)
    assert result in digest and len(digest) < len(text) / 2


@pytest.mark.parametrize(
    "last_line",
    [
        "All tests passed",
        "Tests: 63, Failures: 0",
        "63 tests, 0 failures",
        "Imported 100 rows, 3 errors",
        "3fa9c2d Fix 3 failed tests",
    ],
)
def test_a_program_s_prints_pass_whole(last_line):
    text = join_lines(PROSE, [last_line])
    assert compress(text) == text


@pytest.mark.parametrize("prefix", ["2026-03-01T10:00:07.123456", "Mar 01 10:00:07", "[00:00:07]"])
def test_a_build_with_a_time_before_each_line_is_no_service_log(prefix):
    rows = []
    for number in range(1, 300):
        rows += [f"a.c:{number}:3: warning: unused value [-Wunused]", f"  {number} | stop(); /* Error */"]
        rows += ["     |   ^"]
    rows += ["*** weigh(3) test failed, unexpected 4 ***"]
    digest = compress(join_lines([f"{prefix} {row}" for row in rows]), command="./run", exit_code=134)
    assert digest.startswith("[failed") and f"\n{rows[-1]}\n" in digest and prefix not in digest


def test_the_diff_of_a_step_that_passed_does_not_make_the_output_a_diff():
    diff = ["--- a.py", "+++ a.py", "@@ -1,0 +1,120 @@", *[f"+{line}" for line in PROSE]]
    failure = [
        "lint.........Failed",
        "- hook id: lint",
        "- exit code: 1",
        "a.py:3:1: F821 Undefined name `heap`",
        "Found 1 error.",
    ]
    text = join_lines(["format.......Passed", "- hook id: format", "- duration: 1s"], diff, failure)
    digest = compress(text)
    assert failure[3] in digest and len(digest) < len(text) / 2


def test_labelled_tasks_are_separated_if_one_exits_with_an_error():
    rows = [f"[build] src/part{index}.js -> out/part{index}.js" for index in range(150)]
    rows += ["[build] SyntaxError: Missing semicolon", "[build] ", "[build] pack src exited with code 1"]
    digest = compress(join_lines(rows))
    assert digest.startswith("[failed: build: pack src (exit 1)]") and "Missing semicolon" in digest


def make_hook(name, outcome, color=""):
    heading = f"{name:.<40}{color}{outcome}" + "\x1b[m" * bool(color)
    return [heading, f"- hook id: {name}", "- exit code: 1" if outcome == "Failed" else "- duration: 1s", ""]


@pytest.mark.parametrize("color", ["", "\x1b[41m"])
def test_the_findings_of_a_hook_that_passed_are_omitted(color):
    advice = [f"a.py:{index}: error: {line}" for index, line in enumerate(PROSE)]
    failure = [*make_hook("types", "Failed", color), "b.py:9: error: heap is not defined"]
    digest = compress(join_lines(make_hook("style", "Passed", color), advice, failure))
    assert digest.startswith("[failed: types (exit 1)]") and failure[-1] in digest and "a.py" not in digest


@pytest.mark.parametrize("last_hook", [["style.......Passed"], make_hook("style", "Passed")])
def test_an_error_after_the_last_hook_is_kept(last_hook):
    error = "fatal: the index is locked"
    assert error in compress(join_lines(make_hook("types", "Failed"), PROSE, last_hook, [error]))


def test_a_document_that_quotes_hooks_passes_whole():
    text = join_lines(PROSE, make_hook("types", "Failed"))
    assert compress(text) == text


@pytest.mark.parametrize(("pass_count", "totals"), [(100, ["Test Suites: 1 failed, 1 total"]), (900, [])])
def test_a_labelled_task_may_start_with_its_result(pass_count, totals):
    passes = [f"    ✓ weighs the parcel number {index} (1 ms)" for index in range(pass_count)]
    failure = ["", "  ● scale › tares", "", "    expect(received).toBe(expected)", ""]
    rows = ["FAIL ./scale.test.js", *passes[:9], *failure, *passes[9:], *totals]
    digest = compress(join_lines([f"[unit] {row}" for row in rows]))
    assert "\n  ● scale › tares\n" in digest and "[unit]" not in digest


def test_a_rare_finding_among_long_quotations_keeps_its_location():
    docstring = [
        '    """Weigh it.',
        *[f"    {line}" for line in PROSE[:8]],
        "    ValueError: empty",
        '    """',
    ]
    findings = [[f"a.py:{index}:73: E501 line too long", *docstring, "    ^"] for index in range(1, 120)]
    findings.insert(90, ["b.py:7:3: F821 undefined name 'n'", "  n", "  ^"])
    digest = compress(join_lines(*findings), command="flake8 --show-source --statistics", exit_code=1)
    assert digest.startswith("[failed") and findings[90][0] in digest and "ValueError" not in digest


def test_a_location_that_looks_like_a_time_is_counted_by_kind():
    rows = [f"run2:{100 + index}:3: note: {line} [SC2317]" for index, line in enumerate(make_prose(60))]
    rows = [row[:60] + " [SC2317]" for row in rows]
    rows += ["run2:48:18: warning: Flags are undefined. [SC3037]", "run2:300:1: note: Quote it. [SC2086]"]
    rows += ["run2:301:1: note: Add braces. [SC2250]"]
    assert "SC3037 ×1" in compress(join_lines(rows), command="make lint", exit_code=1)


def test_a_passing_tap_run_that_ends_in_its_plan_shows_its_last_test():
    tests = [[f"# {line}", f"ok {index} - {line}"] for index, line in enumerate(PROSE, 1)]
    digest = compress(join_lines(*tests, ["1..120"]))
    assert "ok 120 - " in digest and "1..120" in digest and PROSE[0] not in digest


def test_an_install_that_passed_shows_few_of_its_requests():
    rows = [
        f"npm http fetch GET 200 https://example.org/{line.split()[0]} 9ms (cache miss)" for line in PROSE
    ]
    digest = compress(join_lines(rows, ["added 120 packages in 2s"]))
    assert "added 120 packages" in digest and digest.count("npm http") < 10


def test_one_located_message_with_many_locations_is_a_report():
    rows = [
        f"./cart.go:{index}:23: cannot use id (variable of type uint32) as uint64" for index in range(1, 80)
    ]
    digest = compress(join_lines(["# example.test/cart"], rows))
    assert rows[0] in digest and "[79 alike" in digest and rows[40] not in digest


def test_many_errors_with_their_count_are_a_report():
    rows = [f"  lib/{line.split()[0]}.x:7 - error: the scale is not level" for line in PROSE[:99]]
    rows.append("99 errors, 0 warnings, 0 informations")
    digest = compress(join_lines(rows))
    assert "not level" in digest and "99 errors" in digest and rows[50] not in digest


def test_search_hits_that_count_errors_pass_whole():
    rows = [f"{index}:error: {line}" for index, line in enumerate(PROSE, 1)]
    text = join_lines(rows, ["121: 120 errors"])
    assert compress(text) == text


@pytest.mark.parametrize(
    ("row", "other_line", "exit_code"),
    [
        ("modified {}.c", "could not refresh the index: Permission denied", 1),
        ("src/{}.py:3:1: import logging", "src/a.py:3:1: import logging", 0),
        ("{} 0.25", "Result: 0 total errors", 0),
    ],
)
def test_a_listing_with_one_alarming_line_passes_whole(row, other_line, exit_code):
    text = join_lines([row.format(line.replace(" ", "_")) for line in PROSE], [other_line])
    assert compress(text, command="./list.sh", exit_code=exit_code) == text


def test_one_failure_among_the_passes_of_a_verbose_command_is_a_report():
    rows = [f"{line.replace(' ', '_')}.gz:\t OK" for line in PROSE]
    failure = "gzip: cart.gz: invalid compressed data--format violated"
    text = join_lines(rows[:70], [failure], rows[70:])
    digest = compress(text, command="./maintain.sh", exit_code=1)
    assert digest.startswith("[failed") and failure in digest and len(digest) < len(text) / 4
    assert compress(text, command="./maintain.sh", exit_code=0) == text


@pytest.mark.parametrize(
    ("last_line", "has_failed"),
    [
        ("Found 3 errors in 2 files (checked 9 source files)", True),
        ("Result: FAIL", True),
        ("Execution halted", True),
        ("==4711==ABORTING", True),
        ("Found 0 errors in 9 files", False),
        ("0 of 200 tests failed", False),
        ("Tests: 200 Failures: 0 Errors: 0 OK", False),
        ("Found 3 errors (3 fixed, 0 remaining).", False),
        ("2 tests failed\nAll tests passed", False),
        ("Download finished: 1 error, 1 retried\nDeploy complete", False),
        ("✓ reports 2 errors", False),
        ("System halted.", False),
    ],
)
def test_the_last_line_of_a_report_may_state_its_failure(last_line, has_failed):
    rows = [f"Compiling {line}" for line in PROSE]
    digest = compress(join_lines(rows, ["error: the scale is not level", last_line]))
    assert digest.startswith("[failed]") == has_failed

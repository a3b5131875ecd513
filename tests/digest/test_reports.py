"""A report starts with its status line, and omits lines that are irrelevant to the failure."""

import re

import pytest
from digest.ci_logs import VENDORS, Step
from digest.logs import join_lines, make_prose

from toc_stream import Compressor, compress

CAUSE = "error: the atlas is too heavy"


def format_job(vendor, *output, command="./tools/weigh", status=3):
    return VENDORS[vendor](
        make_prose(200), [Step(command, [*make_prose(200, 200), *output], status)], make_prose(200, 400)
    )


def get_first_line(digest):
    return digest.partition("\n")[0]


@pytest.mark.parametrize("vendor", ["github", "gitlab", "jenkins", "travis", "azure", "buildkite"])
def test_the_status_line_names_the_step_and_its_status(vendor):
    assert get_first_line(compress(format_job(vendor, CAUSE))) == "[failed: ./tools/weigh (exit 3)]"


@pytest.mark.parametrize(
    ("totals", "counts"),
    [
        ("Tests run: 9, Failures: 2, Errors: 0, Skipped: 0", "; 2 failures, 9 tests run"),
        ("Tests:       2 failed, 7 passed, 9 total", "; 2 failed, 7 passed"),
        ("Tests:       9 passed, 9 total", ""),
    ],
)
def test_the_status_line_has_the_counts_of_a_runner_that_failed(totals, counts):
    assert (
        get_first_line(compress(format_job("travis", CAUSE, totals)))
        == f"[failed: ./tools/weigh (exit 3){counts}]"
    )


def test_the_counts_of_one_suite_are_not_given_as_those_of_all():
    suites = [
        line
        for index in (1, 2)
        for line in (*make_prose(5, 900 + index * 5), f"Tests: {index} failed, 7 passed")
    ]
    assert get_first_line(compress(format_job("travis", *suites))) == "[failed: ./tools/weigh (exit 3)]"


@pytest.mark.parametrize("exit_code", [None, 0])
def test_an_error_alone_gives_no_status_line(exit_code):
    assert "[failed" not in compress(join_lines(make_prose(900), CAUSE), command="make", exit_code=exit_code)


def test_a_command_stays_one_line_of_text():
    digest = compress(join_lines(make_prose(900), CAUSE), command="make \x1b[2J all\nrm x", exit_code=2)
    assert get_first_line(digest) == "[failed: make  [2J all; rm x (exit 2)]"


def test_a_command_of_several_lines_is_not_mistaken_for_one_that_it_ran():
    command = 'bash -c "\n  ./tools/all\n"'
    digest = compress(format_job("travis", "$ inner --step", CAUSE, command=command))
    assert get_first_line(digest) == "[failed: exit 3]"
    assert CAUSE in digest


def test_a_retried_command_is_not_in_the_status_line():
    retry = ["error: no route to the mirror", 'The command "eval fetch" failed. Retrying, 2 of 3.']
    steps = [Step("fetch", retry), Step("./tools/weigh", [*make_prose(200, 200), CAUSE], 3)]
    digest = compress(VENDORS["travis"](make_prose(200), steps, []))
    assert get_first_line(digest) == "[failed: ./tools/weigh (exit 3)]"
    assert retry[0] in digest


def test_gitlab_timestamps_do_not_change_the_digest():
    log = format_job("gitlab", CAUSE)
    timestamped_log = "".join(
        f"2026-05-14T11:19:20.{index:06}Z 01O {line}\n" for index, line in enumerate(log.split("\n"))
    )
    assert compress(timestamped_log).splitlines()[:-1] == compress(log).splitlines()[:-1]


def test_jenkins_console_notes_are_left_out():
    note = "\x1b[8mha:////4KzQ3l9mAAAAlh+LCAAAAAAAAP9b85aBtbiIQTGjNKU4P08vOT+vOD8nVc83PyU1x6O==\x1b[0m"
    log = format_job("jenkins", CAUSE)
    annotated_log = log.replace("[Pipeline]", f"{note}[Pipeline]").replace(CAUSE, note + CAUSE)
    assert compress(annotated_log).splitlines()[:-1] == compress(log).splitlines()[:-1]


def test_the_workspace_is_abbreviated_only_at_the_start_of_a_path():
    directory = "/home/runner/work/atlas/atlas/"
    errors = [f"error: {line} in {directory}src/{index}.c" for index, line in enumerate(make_prose(6, 900))]
    digest = compress(format_job("github", *errors, f"error: no page at https://docs.test{directory}x"))
    assert f"[./ is {directory}]" in digest
    assert all(error.replace(directory, "./") in digest for error in errors)
    assert f"https://docs.test{directory}x" in digest


def test_boilerplate_advice_is_omitted():
    advice = "[ERROR] Re-run Maven using the -X switch to enable full debug logging."
    digest = compress(
        format_job("github", CAUSE, advice, advice.replace("Re-run", "To see the full stack trace, re-run"))
    )
    assert CAUSE in digest
    assert "Re-run Maven" not in digest


def test_errors_in_a_docker_step_that_succeeded_are_not_the_cause():
    steps = [
        *(f"#5 0.{index} {line}" for index, line in enumerate(make_prose(200))),
        "#5 9.1 fatal: not a git repository",
        "#5 DONE 9.2s",
        *(f"#6 0.{index} {line}" for index, line in enumerate(make_prose(50, 200))),
        f"#6 3.1 {CAUSE}",
        '#6 ERROR: process "/bin/sh -c make" did not complete successfully: exit code: 2',
    ]
    digest = compress(format_job("github", *steps))
    assert CAUSE in digest
    assert "not a git repository" not in digest


def test_a_linters_findings_are_read_from_the_top():
    findings = [f"docs/guide.md: {index}: MD034/no-bare-urls Bare URL used" for index in range(10, 22)]
    digest = compress(format_job("travis", "docs/intro.md: 3: MD012/no-multiple-blanks Too many", *findings))
    assert "docs/intro.md: 3" in digest


def test_a_message_continues_after_a_long_trace():
    frames = [f"    at step{index} (/app/node_modules/runner/step.js:{index}:1)" for index in range(40)]
    after = "the atlas was weighed on the kitchen scale"
    assert after in compress(
        format_job("travis", "TypeError: no scale", *frames, after, *make_prose(100, 900))
    )


def test_of_two_copies_of_a_line_the_one_beside_the_failure_is_shown():
    message = "Caught exception in weigh(): " + " ".join(make_prose(6, 900))
    digest = compress(
        format_job("travis", message, *make_prose(100, 1000), "1 FAILED:", "Run 1:", message, "Giving up")
    )
    assert f"Run 1:\n{message}" in digest


def test_a_jenkins_step_is_named_by_its_title():
    log = join_lines(
        ["Started by timer", "Running as SYSTEM"],
        make_prose(300),
        [CAUSE, "Build step 'Execute shell' marked build as failure", "Finished: FAILURE"],
    )
    digest = compress(log)
    assert get_first_line(digest) == "[failed]"
    assert "[in Execute shell]" in digest


def test_a_trace_that_is_all_in_a_library_keeps_its_innermost_frame():
    frames = [
        f'  File "/src/lib/python/scale/{name}.py", line 5, in run\n    {name}()'
        for name in ("outer", "inner")
    ]
    digest = compress(
        format_job("travis", "Traceback (most recent call last):", *frames, "KeyError: 'atlas'")
    )
    assert frames[1] in digest


def test_compared_values_are_shown_whatever_the_runner():
    check = ["weighs the atlas", "Expected: 4 kg", "Actual  : 9 kg"]
    assert "\n".join(check) in compress(format_job("travis", *check, *make_prose(200, 900), CAUSE))


def test_a_script_is_named_by_its_only_real_command():
    script = ["##[group]Run set -eu", "set -eu", "cd atlas", "make weigh", "shell: bash", "##[endgroup]"]
    end = [CAUSE, "##[error]Process completed with exit code 3."]
    log = join_lines(
        "##[group]Runner Image", "##[endgroup]", make_prose(200), script, make_prose(200, 200), end
    )
    assert get_first_line(compress(log)) == "[failed: make weigh (exit 3)]"


def test_the_first_command_of_a_script_is_not_reported_as_the_failed_command():
    script = ["##[group]Run make fetch", "make fetch", "make weigh", "shell: bash", "##[endgroup]"]
    end = [CAUSE, "##[error]Process completed with exit code 3."]
    log = join_lines(
        "##[group]Runner Image", "##[endgroup]", make_prose(5000), script, make_prose(5000, 200), end
    )
    digest = compress(log)
    assert get_first_line(digest) == "[failed: exit 3]"
    assert "[in make fetch; make weigh]" in digest


def test_the_status_line_counts_tests_and_not_snapshots():
    totals = ["Test Suites: 1 failed, 1 total", "Tests:       3 failed, 9 passed, 12 total"]
    digest = compress(format_job("travis", CAUSE, *totals, "Snapshots:   2 failed, 5 passed, 7 total"))
    assert get_first_line(digest).endswith("; 3 failed, 9 passed]")


def test_a_line_that_is_cut_twice_accounts_for_every_byte():
    line = "error: " + "." * 40_000 + " 32"
    [truncated_line] = [
        row for row in compress(format_job("travis", line)).splitlines() if row.startswith("error: ..")
    ]
    omitted_sizes = [
        int(count.replace(",", "")) for count in re.findall(r" \[… ([\d,]+) bytes\] ", truncated_line)
    ]
    assert sum(omitted_sizes) + len(re.sub(r" \[… [\d,]+ bytes\] ", "", truncated_line)) == len(line)


@pytest.mark.parametrize(("exit_code", "has_status_line"), [(3, True), (143, False)])
def test_a_service_has_a_status_line_unless_it_was_stopped(exit_code, has_status_line):
    log = join_lines(
        [f"2026-03-01T10:00:00Z INFO {line}" for line in make_prose(900)],
        f"2026-03-01T10:00:01Z ERROR {CAUSE}",
    )
    assert compress(log, command="serve", exit_code=exit_code).startswith("[failed: serve") == has_status_line


def test_a_crashed_pythons_stack_keeps_its_top():
    names = ["weigh", "run", "call", "loop", "session", "main"]
    frames = [f'  File "/usr/lib/python3/site-packages/{name}.py", line 5 in {name}' for name in names]
    assert frames[0] in compress(format_job("travis", "Fatal Python error: Segmentation fault", *frames))


def test_mavens_clock_and_memory_are_left_out():
    ending = [
        "[INFO] BUILD FAILURE",
        "[INFO] Finished at: 2026-03-01T10:00:00Z",
        "[INFO] Final Memory: 9M/40M",
    ]
    digest = compress(format_job("travis", CAUSE, *ending))
    assert [line for line in ending if line in digest] == ending[:1]


@pytest.mark.parametrize(("status", "is_shown"), [(127, True), (1, False)])
def test_a_missing_program_shows_the_errors_of_the_setup(status, is_shown):
    steps = [
        Step("./install", ["fatal: the mirror is down"]),
        Step("weigh", ["weigh: command not found"], status),
    ]
    assert ("the mirror is down" in compress(VENDORS["travis"](make_prose(200), steps, []))) == is_shown


def test_a_log_with_bars_and_an_unpadded_time_is_not_a_table():
    rows = [
        f"20260304-9:{index // 60}:{index % 60}:7|Scale|{index}|reading {index} settled"
        for index in range(3000)
    ]
    rows[1234] = "20260304-9:20:34:7|Scale|1234|the pan was taken off"
    digest = compress(join_lines(rows))
    assert "the pan was taken off" in digest
    assert len(digest) < 2_000


def test_no_cut_in_a_long_line_is_shorter_than_its_marker():
    for offset in range(0, 1_500, 7):
        line = "x" * offset + " error: " + "y" * (1_500 - offset)
        digest = compress(
            join_lines(make_prose(100), line, make_prose(100, 100)), command="make", max_bytes=1_400
        )
        cut_sizes = [int(size.replace(",", "")) for size in re.findall(r"\[… ([\d,]+) bytes\]", digest)]
        assert cut_sizes and min(cut_sizes) > 20, digest


@pytest.mark.parametrize("row_count", [1_000, 6_000, 30_000])
def test_a_late_exit_code_decides_between_an_overview_and_a_report(row_count):
    lines = [f"'src/document_{index}.txt' -> 'out/document_{index}.txt'" for index in range(row_count)]
    lines[700] = cause = "cp: cannot stat 'src/ledger.txt': No such file or directory"

    def compress_with_exit_code(exit_code):
        compressor = Compressor(cache=False, command="xargs cp -v -t out")
        compressor.feed("\n".join([*lines, ""]))
        return compressor.finish(exit_code)

    digest = compress_with_exit_code(123)
    assert digest.startswith("[failed: xargs cp -v -t out (exit 123)]\n")
    assert digest.index(cause) < 300
    assert compress_with_exit_code(0).startswith(f"[{row_count - 1} rows; ")


def test_the_warning_that_introduces_a_shown_trace_stays():
    heading = "[WARNING] Error injecting: shop.Weigher"
    trace = ["java.lang.IllegalStateException: no scale", "\tat shop.Weigher.weigh(Weigher.java:7)"]
    ending = ["[INFO] BUILD FAILURE", "[WARNING] Plugin validation issues were detected", "[ERROR] Failed"]
    digest = compress(
        join_lines(make_prose(300), [heading, *trace], make_prose(300, 300), ending), exit_code=1
    )
    assert join_lines([heading, *trace]) in digest

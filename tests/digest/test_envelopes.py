"""A failure inside a runner's output is digested as if its command had been run directly."""

import re
import subprocess
import sys

import pytest
from claims.checker import check_digest
from diagnostics.diagnostic_runs import read_fixture
from diagnostics.test_tools import FACTS
from digest.ci_logs import VENDORS, Step
from digest.logs import join_lines, make_prose
from digest.task_logs import HARMLESS, RECORD_FORMATS, RUNNERS, SETUP, interleave
from hypothesis import given, settings
from hypothesis import strategies as st

from toc_stream import Compressor, compress

CAUSE = "error: the atlas is too heavy"
ENVELOPE_BYTES = 400  # For the heading, the gap markers and the runner's report of the failure.


def create_ci_wrapper(vendor):
    return lambda command, lines: VENDORS[vendor](
        SETUP, [Step("./setup", SETUP), Step(command, lines, 3)], []
    )


def format_nested_log(command, lines):
    return create_ci_wrapper("github")("docker build .", RUNNERS["buildkit"](command, lines).splitlines())


STEP_WRAPPERS = {vendor: create_ci_wrapper(vendor) for vendor in VENDORS} | RUNNERS
STEP_WRAPPERS["buildkit in github"] = format_nested_log
WRAPPERS = STEP_WRAPPERS | RECORD_FORMATS


@pytest.mark.parametrize("envelope", WRAPPERS)
@settings(max_examples=3)
@given(name=st.sampled_from(sorted(FACTS)))
def test_an_envelope_changes_neither_the_facts_nor_the_size(envelope, name):
    text = read_fixture(name)
    hints = {"command": "make check", "exit_code": 3}
    direct = compress(text, threshold_bytes=0, cache=False, **hints)
    log = WRAPPERS[envelope]("make check", text.splitlines())
    wrapped = compress(log, threshold_bytes=0, cache=False, **(hints if envelope in RECORD_FORMATS else {}))
    assert [fact for fact in FACTS[name][1] if fact in direct and fact not in wrapped] == []
    assert len(wrapped) <= 1.3 * len(direct) + ENVELOPE_BYTES


@pytest.mark.parametrize("envelope", STEP_WRAPPERS)
def test_the_errors_of_a_step_that_passed_are_omitted(envelope):
    digest = compress(STEP_WRAPPERS[envelope]("./weigh", [*make_prose(30, 900), CAUSE]))
    assert digest.startswith("[failed") and CAUSE in digest
    assert HARMLESS not in digest


@pytest.mark.parametrize("envelope", ["buildkit", "docker", "teamcity", "bamboo", "buildkit in github"])
def test_the_status_line_names_the_innermost_command(envelope):
    assert compress(STEP_WRAPPERS[envelope]("./weigh", [CAUSE])).startswith("[failed: ./weigh (exit 3)]\n")


def test_two_interleaved_failures_are_shown_one_after_the_other():
    def format_trace(task):
        frames = [f'  File "/shop/{task}/{name}.py", line 5, in run' for name in ("outer", "middle", "inner")]
        return ["Traceback (most recent call last):", *frames, f"KeyError: '{task}'"]

    pairs = zip(format_trace("api"), format_trace("web"), strict=True)
    digest = compress(
        join_lines(
            ["• Packages in scope: api, web", "api:test: cache miss, executing 0a1b2c3d4e5f6a7b"],
            list(interleave("api:test: ", make_prose(300), "web:test: ")),
            [line for api, web in pairs for line in (f"api:test: {api}", f"web:test: {web}")],
            [f"{task}#test: command (/shop/{task}) ./{task} exited (1)" for task in ("api", "web")],
        )
    )
    assert digest.startswith("[failed: api:test: ./api (exit 1), web:test: ./web (exit 1)]\n")
    for task in ("api", "web"):
        assert join_lines(format_trace(task)) in digest.partition(f"[in {task}:test: ./{task}]")[2]


def test_a_gap_among_interleaved_lines_has_the_numbers_of_the_input():
    log = RUNNERS["turbo"]("./weigh", [*make_prose(300, 900), CAUSE])
    rows = compress(log).splitlines()
    gap_index = next(index for index, row in enumerate(rows) if row.startswith("[… "))
    shown = next(row for row in rows[gap_index:] if not row.startswith("["))
    assert log.splitlines()[int(re.findall(r"\d+", rows[gap_index])[-1])] == f"api:test: {shown}"


def test_a_job_without_an_error_marker_keeps_its_errors_and_its_end():
    steps = [
        Step("./warm", [*make_prose(200), CAUSE]),
        Step("./lint", [*make_prose(200, 200), "2 files differ"]),
    ]
    digest = compress(VENDORS["github"](make_prose(50, 400), steps, make_prose(200, 500)))
    assert CAUSE in digest and "2 files differ" in digest
    assert not digest.startswith("[failed")


def test_a_step_after_a_tolerated_failure_keeps_its_totals():
    steps = [Step("./audit", [*make_prose(200), CAUSE], 1), Step("./check", [*SETUP, "Tests: 40 passed"])]
    assert "Tests: 40 passed" in compress(VENDORS["github"]([], steps, []))


def test_failures_beyond_the_limit_are_counted():
    padding = ["-" * 4000] * 10
    steps = [Step(f"./part{index}", [*padding, f"error: no part{index}"], 1) for index in range(160)]
    digest = compress(VENDORS["github"]([], steps, []), cache=False)
    assert digest.startswith("[failed: ./part0 (exit 1), ./part1 (exit 1), ./part2 (exit 1) and 157 more]")
    assert "error: no part0" in digest


@pytest.mark.parametrize("envelope", ["github", "turbo", "cri"])
def test_chunking_does_not_change_the_digest(envelope):
    data = WRAPPERS[envelope]("./weigh", [*make_prose(5000, 900), CAUSE]).encode()
    compressor = Compressor(cache=False)
    for start in range(0, len(data), 997):
        compressor.feed(data[start : start + 997])
    assert compressor.finish() == compress(data, cache=False)


def test_a_syslog_priority_is_the_level_of_its_record():
    rows = [f"<30>Mar  4 10:00:00 web-1 atlas[7]: {line}" for line in make_prose(900)]
    rows[450] = "<27>Mar  4 10:00:00 web-1 atlas[7]: the scale is gone"
    compressor = Compressor(cache=False)
    compressor.feed(join_lines(rows))
    assert "the scale is gone" in compressor.finish()
    assert [finding.first for finding in compressor.findings()] == [451]


@pytest.mark.parametrize("envelope", RECORD_FORMATS)
def test_following_reads_the_level_inside_a_record(envelope):
    rows = [f"2026-03-04 10:00:00,000 INFO {line}" for line in make_prose(900)]
    rows[450] = "2026-03-04 10:00:00,000 ERROR the scale is gone"
    log = RECORD_FORMATS[envelope]("", rows).encode()
    output = subprocess.run(
        [sys.executable, "-m", "toc_stream", "--follow"], input=log, capture_output=True
    ).stdout
    assert f"\n{rows[450]}\n".encode() in output
    assert b"1 error, 899 info" in output


@pytest.mark.parametrize(
    "build_lines",
    [
        ["Step 1/1 : FROM debian", " ---> 0a1b2c3d4e5f", "Successfully built 0a1b2c3d4e5f"],
        ["• Packages in scope: web", *(f"web:build: cache hit, {line}" for line in make_prose(9))],
    ],
)
def test_a_failure_after_a_runner_that_passed_is_shown(build_lines):
    digest = compress(join_lines(build_lines, read_fixture("pytest")), command="make", exit_code=1)
    assert digest.startswith("[failed: make (exit 1); 8 failed")
    assert all(fact in digest for fact in FACTS["pytest"][1])


def test_findings_among_interleaved_lines_have_the_numbers_of_the_input():
    log = RUNNERS["turbo"]("./weigh", [*make_prose(300, 900), CAUSE])
    compressor = Compressor(cache=False)
    compressor.feed(log)
    compressor.finish()
    assert log.splitlines()[compressor.findings()[0].first - 1] == f"api:test: {CAUSE}"


def test_streamed_nx_tasks_are_separated():
    digest = compress(
        join_lines(
            [" NX   Running target check for 2 projects:", "> nx run api:check", "> nx run web:check"],
            [*interleave("api: ", [*make_prose(600, 900), "the atlas is too heavy"], "web: ")],
            [" NX   Running target check for 2 projects failed", "Failed tasks:", "- api:check"],
        )
    )
    assert digest.startswith("[failed: api]") and "the atlas is too heavy" in digest
    assert HARMLESS not in digest


def test_a_gap_that_includes_a_shown_line_of_another_task_says_so():
    api, web = [*make_prose(400), CAUSE], ["error: the web bundle is stale", *make_prose(400, 400)]
    web.insert(200, "error: the web cache is locked")
    log = join_lines(
        ["• Packages in scope: api, web", "api:test: cache miss, executing 0a1b2c3d4e5f6a7b"],
        [
            line
            for pair in zip(api, web, strict=False)
            for line in (f"api:test: {pair[0]}", f"web:test: {pair[1]}")
        ],
        [f"{task}#test: command (/shop/{task}) ./{task} exited (1)" for task in ("api", "web")],
    )
    digest = compress(log)
    assert re.search(r"(?m)^\[… part of \d+-\d+\]$", digest)
    for first, last in re.findall(r"\[… (\d+)-(\d+)\]", digest):
        omitted = log.splitlines()[int(first) - 1 : int(last)]
        assert not any("error: " in line for line in omitted)


def test_decision_lines_of_tasks_inside_a_job_keep_their_order_and_numbers():
    lines = RUNNERS["turbo"]("./weigh", [*make_prose(300, 900), CAUSE]).splitlines()
    log = VENDORS["github"](make_prose(50, 400), [Step("turbo test", lines, 3)], [])
    assert check_digest(log.encode(), compress(log, "agentic").encode()).violations == []

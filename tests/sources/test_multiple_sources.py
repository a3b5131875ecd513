"""One digest for several sources."""

import json
import os
import re
from pathlib import Path

import pytest
from digest.ci_logs import format_github_log
from digest.logs import (
    build_noise,
    count_bytes,
    join_lines,
    make_distinct_errors,
    make_prose,
    make_traceback,
    make_word,
    split_lines,
)
from process.harness import TOC, run_toc
from sources.source_files import (
    COMMON_ERROR,
    FATAL_ERROR,
    build_pod_log,
    build_pod_logs,
    build_zip,
    write_files,
)

from toc_stream import digest_files
from toc_stream.integrations.tools import toc_show

FIXTURES = Path(__file__).parents[1] / "fixtures" / "diagnostics"


def digest_contents(directory, contents, **settings):
    return digest_files(write_files(directory, contents), **settings)


def split_sections(text):
    """The text under each heading."""
    parts = re.split(r"(?m)^(\[(?:only in|in \S+,|in \d|no errors|no step|toc:).*\])$", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def build_job_log(output=(), status=0):
    steps = [("make deps", ["ERROR mirror is down, using another", *build_noise(40)], 0)]
    return format_github_log([], [*steps, ("make check", [*build_noise(30), *output], status)], []).encode()


def test_one_fatal_among_2000_files_with_a_common_error(tmp_path):
    result = digest_contents(tmp_path, build_pod_logs(2000, fatal_index=1234))
    found = split_sections(result.text)
    assert count_bytes(result.text) < 3000
    assert (
        re.search(r"\[(?:only )?in .*", result.text)[0] == "[only in pod-1234.log]"
        and FATAL_ERROR in found["[only in pod-1234.log]"]
    )
    assert f"{COMMON_ERROR} [×2000]" in found["[in 2000 of 2000 sources; lines from pod-0000.log]"]
    facts = [
        (finding.source, finding.first, finding.count, finding.source_count) for finding in result.findings
    ]
    assert facts == [("pod-0000.log", 31, 2000, 2000), ("pod-1234.log", 32, 1, 1)]
    assert result.summary.lines == result.stats.input_lines == 2000 * 61 + 1


def test_a_matrix_of_jobs(tmp_path):
    jobs = {f"job-{n:02}.txt": build_job_log() for n in range(30)}
    jobs |= {f"job-{n:02}.txt": build_job_log(make_traceback(1), 1) for n in (3, 9)}
    jobs["job-20.txt"] = build_job_log([*make_traceback(1), "", *make_traceback(2)], 1)
    jobs["job-21.txt"] = build_job_log(["the quota of builds is used up"], 1)
    jobs["job-22.txt"] = build_job_log(["nobody has signed this release"], 1)
    text = digest_contents(tmp_path, {"logs.zip": build_zip(jobs)}).text
    found = split_sections(text)
    assert split_lines(text)[0].startswith("[failed: 5 sources: job-03.txt, job-09.txt, job-20.txt")
    assert make_traceback(1)[-1] in found["[in job-03.txt, job-09.txt, job-20.txt; lines from the first]"]
    assert make_traceback(2)[-1] in found["[only in job-20.txt]"]
    assert "the quota of builds" in found["[only in job-21.txt]"]
    assert "nobody has signed" in found["[only in job-22.txt]"]
    assert text.count(make_traceback(1)[-1]) == 1 and "mirror is down" not in text
    assert split_lines(text)[-2].startswith("[no step failed in 25 of 30 sources: job-00.txt, ")


def test_failures_of_a_test_runner_are_shown_once(tmp_path):
    run = (FIXTURES / "pytest.txt").read_bytes()
    single_findings = digest_contents(tmp_path / "one", {"a": run}).findings
    result = digest_contents(tmp_path / "six", dict.fromkeys("abcdef", run))
    assert [(finding.message, finding.test, finding.count) for finding in result.findings] == [
        (finding.message, finding.test, 6 * finding.count) for finding in single_findings
    ]
    assert result.text.count("[in 6 of 6 sources") == 1
    assert all(finding.message in result.text for finding in single_findings if finding.is_error)


def test_lines_that_are_only_alike_are_not_counted_as_copies(tmp_path):
    logs = {f"{make_word(n)}.log": build_pod_log(f"ERROR order {n + 1000} was lost") for n in range(9)}
    assert " was lost [9 alike]" in digest_contents(tmp_path, logs).text


def test_many_errors_in_one_source_hide_neither_the_common_nor_the_rare_error(tmp_path):
    logs = build_pod_logs(6, fatal_index=None) | {
        "a-burst.log": build_pod_log(*make_distinct_errors(5000)),
        "z.log": build_pod_log("ERROR no disk"),
    }
    text = digest_contents(tmp_path, logs).text
    assert count_bytes(text) <= 9500 and COMMON_ERROR in text and "ERROR no disk" in text
    assert "only in" not in text  # The error may be among those that exceeded the table's capacity.
    shown = sum(error in text for error in make_distinct_errors(5000))
    assert f"{5000 - shown} more errors" in split_lines(text)[-1]


def test_sources_without_errors_take_one_line(tmp_path):
    text = digest_contents(tmp_path, {f"{n:03}.log": build_pod_log() for n in range(200)}).text
    assert re.fullmatch(
        r"\[no error lines found in 200 of 200 sources: 000\.log, .*, \d+ more\]\n\[toc: .*\]\n", text
    )


def test_a_little_text_without_errors_is_shown_whole(tmp_path):
    text = digest_contents(tmp_path, {"a": b"one\ntwo", "b": b"three\n"}).text
    assert text == "[source: a]\none\ntwo\n[source: b]\nthree\n"


@pytest.mark.parametrize("mode", ["lossless", "agentic"])
def test_modes_that_keep_every_error_line_keep_those_of_each_source(tmp_path, mode):
    logs = {letter: build_pod_log(*make_distinct_errors(400)) for letter in "ab"}
    text = digest_contents(tmp_path, logs, mode=mode).text
    assert all(text.count(error) == 2 for error in make_distinct_errors(400)) and "[source: b]" in text


def test_keep_applies_to_every_source(tmp_path):
    logs = build_pod_logs(8) | {
        "quiet.log": join_lines(make_prose(90), "release 4.2 is live", make_prose(90)).encode()
    }
    assert (
        "release 4.2 is live"
        in split_sections(digest_contents(tmp_path, logs, keep="release").text)["[only in quiet.log]"]
    )


@pytest.mark.parametrize(
    "limit",
    [{"max_bytes": n} for n in (20, 90, 200, 400)] + [{"max_lines": n} for n in (1, 2, 3, 6)],
    ids=str,
)
def test_limits_hold_and_the_fatal_error_is_dropped_last(tmp_path, limit):
    text = digest_contents(tmp_path, build_pod_logs(9) | {"z.log": build_pod_log()}, **limit).text
    assert count_bytes(text) <= limit.get("max_bytes", 9500) and len(split_lines(text)) <= limit.get(
        "max_lines", 99
    )
    assert FATAL_ERROR in text or limit == {"max_bytes": 20}


def test_events_carry_their_source(tmp_path):
    events = [
        json.loads(row)
        for row in split_lines(digest_contents(tmp_path, build_pod_logs(9), format="ndjson").text)
    ]
    [fatal] = [event for event in events if event.get("text") == FATAL_ERROR]
    assert (fatal["source"], fatal["last"], fatal["rank"]) == ("pod-0007.log", 32, "error")
    assert (events[-1]["type"], events[-1]["lines"]) == ("summary", 9 * 61 + 1)


def test_redact_covers_every_source(tmp_path):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    logs = build_pod_logs(3) | {"z.log": build_pod_log(f"ERROR token {secret} was refused")}
    text = digest_contents(tmp_path, logs, redact=True).text
    assert "was refused" in text and secret not in text


def test_show_reaches_any_source(tmp_path):
    result = digest_contents(
        tmp_path, {"a b.log": build_pod_log(COMMON_ERROR), "more/all.zip": build_zip(build_pod_logs(9))}
    )
    recall_id = result.stats.recall_id
    assert split_lines(result.text)[-1].endswith(f"toc show {recall_id}:SOURCE]")
    assert run_toc("show", recall_id).stdout.decode().splitlines() == [
        "a b.log",
        *(f"more/all.zip/{n}" for n in build_pod_logs(9)),
    ]
    assert run_toc("show", f"{recall_id}:a b.log").stdout == build_pod_log(COMMON_ERROR)
    member = f"{recall_id}:more/all.zip/pod-0007.log"
    assert run_toc("show", member, "--errors").stdout.decode() == f"31:{COMMON_ERROR}\n32:{FATAL_ERROR}\n"
    assert toc_show(member, lines="32") == f"32:{FATAL_ERROR}\n"
    assert toc_show(f"{recall_id}:a b.log") == build_pod_log(COMMON_ERROR).decode()
    for invalid_name in ("other.log", "../a b.log", str(tmp_path / "a b.log")):
        result = run_toc("show", f"{recall_id}:{invalid_name}")
        assert (result.returncode, result.stdout) == (2, b"")


def test_a_large_file_is_cached_by_reference_and_show_reports_changes(tmp_path, small_limits):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    data, path = build_pod_log(FATAL_ERROR, f"INFO using {secret}", routine_count=2000), tmp_path / "app.log"
    path.write_bytes(data)
    cache = ("--cache-dir", tmp_path / "cache")
    recall_id = digest_files(path, cache_dir=cache[1]).stats.recall_id
    [references_path] = (tmp_path / "cache").rglob("*.*")
    assert json.loads(references_path.read_text())["version"] == 2 and references_path.stat().st_size < 500
    result = run_toc("show", recall_id, *cache)
    assert (len(result.stdout), secret.encode() in result.stdout, result.stderr) == (len(data), False, b"")
    path.write_bytes(data + b"more\n")
    result = run_toc("show", recall_id, "--lines", "1001", *cache)
    assert result.stdout.decode() == f"1001:{FATAL_ERROR}\n" and b"app.log has changed since" in result.stderr
    path.unlink()
    result = run_toc("show", recall_id, *cache)
    assert result.returncode == 2 and b"app.log was not copied, and cannot be read" in result.stderr
    references_path.write_text(references_path.read_text().replace('"version":2', '"version":3', 1))
    assert b"a later version of toc" in run_toc("show", recall_id, *cache).stderr


def test_show_never_opens_what_was_a_pipe_or_standard_input(tmp_path):
    write_files(
        tmp_path,
        {
            "a.log": build_pod_log(COMMON_ERROR),
            "b.log": build_pod_log(FATAL_ERROR),
            "was-piped": build_pod_log(FATAL_ERROR),
        },
    )
    with open(tmp_path / "b.log") as log:
        digest = run_toc("-i", "a.log", "-i", "was-piped", "-i", "/dev/stdin", cwd=tmp_path, stdin=log).stdout
    recall_id = re.search(r"toc show (\w+)", digest.decode())[1]
    (tmp_path / "was-piped").unlink()
    os.mkfifo(tmp_path / "was-piped")
    _, *streams = run_toc("show", recall_id).stdout.decode().splitlines()
    assert len(streams) == 2
    for source in streams:
        with open(tmp_path / "a.log") as other:
            result = run_toc("show", f"{recall_id}:{source}", stdin=other)
        assert (result.returncode, result.stdout) == (2, b"") and b"was not copied" in result.stderr


def test_no_recall_is_offered_where_every_source_was_a_pipe(tmp_path):
    write_files(tmp_path, build_pod_logs(2))
    program = ["bash", "-c", '"$@" -i <(cat pod-0000.log) -i <(cat pod-0001.log)', "bash", *TOC]
    digest = run_toc(program=program, cwd=tmp_path).stdout.decode()
    assert f"{COMMON_ERROR} [×2]" in digest and "toc show" not in digest


def test_the_id_of_several_sources_is_no_baseline(tmp_path):
    recall_id = digest_files(write_files(tmp_path, build_pod_logs(3))).stats.recall_id
    result = run_toc("--baseline", recall_id, input=build_pod_log(FATAL_ERROR))
    assert (result.returncode, result.stdout) == (2, b"") and b"several sources" in result.stderr


def test_a_recalled_source_counts_against_its_digest_and_its_name_is_not_recorded(tmp_path, home):
    digest = run_toc(
        "-i", write_files(tmp_path, build_pod_logs(2) | {"it's.log": build_pod_log(FATAL_ERROR)})
    ).stdout.decode()
    run_toc("show", re.search(r"toc show (\w+)", digest)[1] + ":it's.log")
    usage = json.loads(run_toc("stats", "--json").stdout)
    assert (usage["skipped_lines"], usage["total"]["recall_rate"]) == (0, 1)
    assert ".log" not in (home / ".toc/stats.jsonl").read_text()


def test_sources_that_each_get_their_own_output_still_give_their_findings(tmp_path):
    findings = digest_files(write_files(tmp_path, build_pod_logs(3, fatal_index=1)), "agentic").findings
    assert [(finding.count, finding.source) for finding in findings] == [
        (3, "pod-0000.log"),
        (1, "pod-0001.log"),
    ]


UNLABELLED_FINDING = "docs/setup.md:27 MD013 Line length is 131"


def test_the_last_step_of_a_job_without_an_error_is_shown_unless_another_job_failed(tmp_path):
    jobs = {"docs.log": build_job_log([UNLABELLED_FINDING]), "unit.log": build_job_log()}
    result = digest_contents(tmp_path, jobs)
    assert UNLABELLED_FINDING in result.text and all("MD013" not in item.message for item in result.findings)
    jobs["unit.log"] = build_job_log(["error: no such table"], status=1)
    assert UNLABELLED_FINDING not in digest_contents(tmp_path, jobs).text


def test_a_failed_source_keeps_its_warnings_and_its_exit_code(tmp_path):
    lines = [
        "[WARNING] Cart.java:[12,3] total is deprecated",
        *build_noise(9),
        "[ERROR] Cart.java: warnings found and -Werror specified",
    ]
    text = digest_contents(tmp_path, {"a.log": build_job_log(lines, status=2), "b.log": build_job_log()}).text
    assert lines[0] in text and lines[-1] in text and "exit code 2" in text


def test_totals_with_failures_are_shown_without_an_error_line(tmp_path):
    lines = [*build_noise(90), "Tests: 1,204 failed, 12,000 passed"]
    contents = {"a.log": join_lines(lines).encode(), "b.log": join_lines(lines[:-1]).encode()}
    assert lines[-1] in digest_contents(tmp_path, contents).text


def list_content_lines(text):
    """Without the gaps, whose ranges may differ, and the footer."""
    return [line for line in split_lines(text)[:-1] if not line.startswith("[… ")]


@pytest.mark.parametrize(
    "log",
    [
        (FIXTURES / "pytest.txt").read_bytes(),
        build_job_log([*make_traceback(1), *make_prose(4)], status=1),
        build_job_log(["the quota of builds is used up"], status=1),
        build_pod_log(*[f"WARN disk usage at {99 if n == 9 else 80}%" for n in range(60)]),
    ],
    ids=["parser", "job", "unlabelled", "service"],
)
def test_the_only_source_with_findings_keeps_its_whole_digest(tmp_path, log):
    expected = list_content_lines(digest_files(write_files(tmp_path, {"b": log}) / "b").text)
    quiet_logs = dict.fromkeys("ac", join_lines(build_noise(90)).encode())
    lines = list_content_lines(digest_contents(tmp_path, quiet_logs).text)
    assert all(line in lines for line in expected if " begins: " not in line)


def test_jobs_that_end_with_the_same_error_keep_their_own_reasons(tmp_path):
    reasons = {"a.log": UNLABELLED_FINDING, "b.log": "src/cart.c:4 tab character in indentation"}
    jobs = {
        name: build_job_log([reason, "error: the style check failed"], status=1)
        for name, reason in reasons.items()
    }
    text = digest_contents(tmp_path, jobs).text
    assert all(reason in split_sections(text)[f"[only in {name}]"] for name, reason in reasons.items())
    assert text.count("the style check failed") == 1


def test_each_of_several_long_failures_keeps_errors(tmp_path):
    errors = make_distinct_errors(900)
    jobs = {f"{n}.log": build_job_log(errors[300 * n : 300 * (n + 1)], status=1) for n in range(3)}
    text = digest_contents(tmp_path, jobs).text
    assert all(errors[300 * n + 299] in text for n in range(3)) and count_bytes(text) <= 28_000


def test_a_job_that_was_cut_short_has_not_passed(tmp_path):
    finished = build_job_log()
    jobs = {
        "a.log": finished[: finished.index(b"Post job cleanup.")].rpartition(b"\n")[0],
        "b.log": build_job_log(["error: no such table"], status=1),
        "c.log": finished,
    }
    text = digest_contents(tmp_path, jobs).text
    assert "mirror is down" in text and "[no step failed in 1 of 3 sources: c.log]" in text


def test_a_few_sources_without_findings_each_get_their_own_output(tmp_path):
    contents = {"a": join_lines(make_prose(90)).encode(), "b": join_lines(make_prose(80)).encode()}
    text = digest_contents(tmp_path, contents).text
    assert text == "".join(f"[source: {name}]\n{data.decode()}" for name, data in contents.items())


def test_a_large_job_among_several_sources_keeps_its_steps(tmp_path, small_limits):
    job = build_job_log([*build_noise(1500), "the quota of builds is used up"], status=1)
    text = digest_contents(tmp_path, {"a.log": job, "b.log": build_pod_log()}).text
    assert "[failed: make check (exit 1)]" in text and "the quota of builds" in text


def build_junit_report(suite, message=""):
    cases = [f'<testcase classname="{suite}" name="test_{make_word(n)}"/>' for n in range(40)]
    if message:
        cases.append(
            f'<testcase classname="{suite}" name="test_total"><failure message="{message}"/></testcase>'
        )
    return f'<?xml version="1.0"?><testsuite name="{suite}">{"".join(cases)}</testsuite>'.encode()


def test_reports_in_xml_are_read_by_their_structure(tmp_path):
    reports = {f"{make_word(n)}.xml": build_junit_report(make_word(n)) for n in range(6)}
    reports["cart.xml"] = build_junit_report("cart", "the total is negative")
    reports["truncated.xml"] = build_junit_report("truncated")[:-300] + b"\nERROR the disk is full\n"
    result = digest_contents(tmp_path, reports)
    section = split_sections(result.text)["[only in cart.xml]"]
    assert result.text.startswith("[failed: 1 source: cart.xml]") and "<testcase" not in section
    assert all(text in section for text in ("[failed: 1 failed, 40 passed]", "test_total", "is negative"))
    assert "the disk is full" in result.text and "[no error lines found in 6 of 8 sources" in result.text


def test_the_status_of_a_source_is_not_shown_under_a_shared_error(tmp_path):
    jobs = {
        name: build_job_log(["error: the build has failed", *build_noise(40), f"error: no {name}"], status=2)
        for name in ("compiler", "linker")
    }
    found = split_sections(digest_contents(tmp_path, jobs).text)
    assert all("[failed: make check (exit 2)]" in found[f"[only in {name}]"] for name in jobs)


def test_a_time_range_over_several_logs_gives_no_false_warning(tmp_path):
    result = digest_contents(tmp_path, build_pod_logs(3), since="2026-03-04")
    assert COMMON_ERROR in result.text and result.stats.problems == []


def test_an_unreadable_source_is_reported_when_each_source_has_its_own_output(tmp_path):
    contents = {"good.log": b"done\n", "torn.zip": build_zip(build_pod_logs(3))[:200], "core": bytes(99)}
    [problem] = digest_contents(tmp_path, contents).stats.problems
    assert problem.startswith("torn.zip could not be read: ")

"""The digest, the timeline and the extreme values in the summary of a followed stream."""

import json
import re

import pytest
from follow.follow_session import FollowSession, build_unique_lines, follow_to_end, format_text

from toc_stream.follow import final_digest
from toc_stream.sinks import ndjson

CAUSE = "schema.sql differs from the generated one"
JOB = (
    f"##[group]Run make lint\n##[endgroup]\n{build_unique_lines(900, 'ERROR')}"
    f"##[group]Run make schema\n##[endgroup]\n{build_unique_lines(30, 'read', 900)}{CAUSE}\n"
    "##[error]Process completed with exit code 3.\n"
    f"Post job cleanup.\n{build_unique_lines(90, 'removed', 999)}"
)


def test_a_cause_that_a_passed_step_displaced_arrives_in_the_summary():
    session = follow_to_end(JOB)
    assert CAUSE not in session.format_shown_lines()
    summary = format_text(session.events[-1:])
    assert summary.startswith("[toc: digest]\n[failed: make schema") and CAUSE in summary
    assert CAUSE in json.loads(ndjson.encode(session.events[-1:]))["digest"] and session.events[-1].kinds


@pytest.mark.parametrize("limit", [{"max_bytes": 4_000}, {"max_lines": 60}])
def test_the_digest_fits_the_limits_of_the_stream(limit):
    text = format_text(follow_to_end(JOB, **limit).events)
    assert CAUSE in text
    assert len(text.encode()) <= limit.get("max_bytes", 28_000) and text.count("\n") <= limit.get(
        "max_lines", 999
    )


@pytest.mark.parametrize("chunk_bytes", [700, 50_000])
@pytest.mark.parametrize("start", ["##[group]Run make schema", "##[error]"])
def test_a_longer_stream_than_the_buffer_gets_a_digest_of_its_end(monkeypatch, start, chunk_bytes):
    """With the second `start`, the marker that opens the failed step is no longer buffered."""
    offset = JOB.index(start) - 200
    monkeypatch.setattr(final_digest, "MAX_INPUT_BYTES", len(JOB) - offset)
    session = FollowSession()
    for index in range(0, len(JOB), chunk_bytes):
        session.feed(JOB[index : index + chunk_bytes])
    session.finish()
    errors, digest = format_text(session.events[-1:]).split("[toc: digest of lines ")
    first_line, line_count = JOB.count("\n", 0, offset) + 2, JOB.count("\n")
    assert errors.startswith("[toc: errors]") and digest.startswith(f"{first_line}-{line_count}]\n[failed: ")
    assert CAUSE in digest and ("make schema" in digest) == ("schema" in start)
    gap_end, next_line = re.search(r"\[… 1-(\d+)\]\n(?:\[in .*\n)?(.*)", digest).groups()
    assert JOB.splitlines()[int(gap_end)] == next_line


@pytest.mark.parametrize(
    ("prefix", "ending"), [("read", "error: no table"), ("[INFO]", "[INFO] BUILD FAILURE")]
)
def test_a_long_stream_without_an_envelope_gets_a_digest_of_its_end(monkeypatch, prefix, ending):
    monkeypatch.setattr(final_digest, "MAX_INPUT_BYTES", 20_000)
    summary = follow_to_end(f"{build_unique_lines(3_000, prefix)}{ending}\n").events[-1]
    assert summary.digest_first_line > 1 and f"{ending}\n[toc: 3001 lines" in summary.digest


def build_service_log(get_message):
    return "".join(f"2026-03-05 01:{n // 60:02}:{n % 60:02} {get_message(n)}\n" for n in range(1_200))


def test_a_service_log_keeps_its_lists_and_gets_a_timeline():
    log = build_service_log(
        lambda n: "ERROR pool timeout" if n > 800 and n % 2 else f"INFO served request {n}"
    )
    summary = format_text(follow_to_end(log).events[-1:])
    assert summary.startswith("[toc: timeline]\n01:13:21") and "[toc: errors]" in summary


def test_a_long_service_log_gets_no_timeline_of_its_end(monkeypatch):
    monkeypatch.setattr(final_digest, "MAX_INPUT_BYTES", 30_000)
    log = build_service_log(lambda n: "ERROR pool timeout" if n > 800 and n % 2 else f"INFO request {n}")
    assert format_text(follow_to_end(log).events[-1:]).startswith("[toc: errors]")


def test_the_highest_value_of_a_warning_is_listed():
    log = build_service_log(
        lambda n: (
            f"INFO served request {n}" if n % 20 else f"WARN usage at {100 if n == 700 else 80 + n % 3}%"
        )
    )
    assert "(100% ×1) [60 alike]" in format_text(follow_to_end(log).events)


def test_the_span_of_unsorted_records_is_not_stated_as_a_range():
    session = FollowSession()
    session.feed("".join(reversed(build_service_log("INFO served request {}".format).splitlines(True))))
    assert "first at 2026-03-05 01:19:59, last at 2026-03-05 01:00:00" in session.finish()

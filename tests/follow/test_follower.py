import gc
import json
import re
from pathlib import Path

import pytest
from follow.follow_session import (
    ROUTINE_TEMPLATES,
    FollowSession,
    build_routine_lines,
    build_unique_lines,
    follow_to_end,
    format_text,
)
from hypothesis import given
from hypothesis import strategies as st
from process.harness import run_toc

from toc_stream.model.events import Gap, Line, Repeat
from toc_stream.sinks import live, ndjson

TRACE = "Traceback (most recent call last):\n{}ValueError: {}\n"
FRAMES = "".join(f'  File "{name}.py", line 3, in {name}\n    {name}_next()\n' for name in "ghjklmnp")
FRAGMENTS = [
    *(build_routine_lines(count, count) for count in (1, 9, 80)),
    build_unique_lines(150),
    build_unique_lines(3, "ERROR"),
    "ERROR disk full\nWARN retrying\n" * 4,
    TRACE.format(FRAMES, "bad"),
    "\n\n",
    "}\n",
    "\x1b[31mFATAL 日本語\x1b[0m\r\n",
    "10%\r50%\r100%\n",
    "unfinished",
]
logs = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map(lambda fragments: "".join(fragments).encode())


def test_a_new_error_comes_within_100_ms_with_its_context():
    session = FollowSession()
    session.feed(build_routine_lines(100), wait_seconds=1)
    text = session.feed("ERROR disk full\n", wait_seconds=0.05)
    assert text == f"[… 8-92]\n{build_routine_lines(8, 92)}ERROR disk full\n"
    assert session.feed(build_routine_lines(30, 100), wait_seconds=0.05) == build_routine_lines(8, 100)


def test_a_stream_that_never_idles_is_flushed_by_age():
    session = FollowSession()
    text = "".join(session.feed("ERROR disk full\n", wait_seconds=0.005) for _ in range(12))
    assert "ERROR disk full" in text


def test_a_new_template_is_shown_once_and_its_tallies_back_off():
    session = FollowSession(threshold_bytes=0)
    for second in range(600):
        session.feed(f"INFO request {second} served\n", wait_seconds=1)
    session.feed("", wait_seconds=100)
    assert session.format_shown_lines() == "INFO request 0 served\n"
    tallies = session.list_events("tally")
    assert 5 < len(tallies) < 16
    assert sum(tally.lines for tally in tallies) == 599
    assert live.encode(tallies[:1]).decode() == "request <*> served [+13 more]\n"  # Once that saves bytes.
    assert session.follower.deadline == float("inf")


def test_an_error_that_recurs_after_a_long_interval_is_shown_at_once():
    session = FollowSession()
    session.feed("ERROR disk full\n" + build_routine_lines(20))
    for second in range(140):
        session.feed(build_routine_lines(1, second), wait_seconds=1)
    assert "ERROR disk full\n" in session.feed("ERROR disk full\n", wait_seconds=2.1)


def test_a_repeated_block_is_collapsed():
    text = follow_to_end("ERROR disk full\nWARN retrying\n" * 20).format_shown_lines()
    assert text.count("disk full") == 1
    assert "[×20]" in text


def test_a_slowly_repeating_error_is_not_its_own_context():
    session = FollowSession()
    for _ in range(8):
        session.feed("ERROR disk full\n", wait_seconds=0.1)
    assert session.format_shown_lines() == "ERROR disk full\n"


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("INFO the nightly export job {} has Started", "INFO the nightly export job 7 has Paused"),
        ('10.0.0.{} "GET /items HTTP/1.1" 200 51', '10.0.0.7 "GET /items HTTP/1.1" 404 51'),
    ],
)
def test_a_rare_value_in_a_common_template_is_shown(common, rare):
    common_lines = "".join(common.format(n) + "\n" + build_routine_lines(6, n) for n in range(50))
    assert (
        rare in follow_to_end(f"{common_lines}{rare}\n{common_lines}", threshold_bytes=0).format_shown_lines()
    )


def test_a_new_exception_brings_its_whole_known_trace():
    first, second = TRACE.format(FRAMES, "bad port"), TRACE.format(FRAMES, "no such user here")
    text = follow_to_end(
        first + build_routine_lines(100) + second + build_routine_lines(100), context=2
    ).format_shown_lines()
    assert first in text
    assert second in text


def test_a_known_message_at_a_new_location_is_a_new_error():
    diagnostic = "error[E0308]: mismatched types\n --> src/main.rs:{}:5\n  |\n  = note: expected a string\n"
    log = "".join(diagnostic.format(line_number) + build_routine_lines(50) for line_number in (7, 7, 90))
    text = follow_to_end(log, threshold_bytes=0).format_shown_lines()
    assert [text.count(diagnostic.format(line_number)) for line_number in (7, 90)] == [1, 1]


def test_a_very_long_trace_is_cut_once_and_then_known():
    frames = "".join(
        f"\tat app.{line.split()[1]}.run(Main.java:7)\n" for line in build_unique_lines(200).splitlines()
    )
    text = follow_to_end(
        ("java.lang.IllegalStateException: closed\n" + frames + build_routine_lines(50)) * 2
    ).format_shown_lines()
    assert text.count("closed") == 1
    assert 50 < text.count("\tat ") < 70


def test_a_wide_dump_after_one_error_leaves_budget_for_the_next_trace():
    dump = "".join(f"    {line * 30}\n" for line in build_unique_lines(80, "item").splitlines())
    trace = TRACE.format(FRAMES, "bad port")
    assert (
        trace
        in follow_to_end("ERROR hook failed\n" + dump + build_routine_lines(50) + trace).format_shown_lines()
    )


def test_a_slow_progress_bar_is_shown_once():
    session = FollowSession()
    for step in range(30):
        session.feed(f"Extracting [{'=' * step + '>':30}] {step}MB/30MB\n", wait_seconds=0.2)
    assert session.format_shown_lines().count("Extracting") == 1


def test_no_gap_marker_is_longer_than_the_omitted_lines():
    listing = "".join(f" [\n{line}\n ],\n" for line in build_unique_lines(30).splitlines())
    assert follow_to_end(listing, threshold_bytes=0).format_shown_lines() == listing


def test_ci_timestamps_are_dropped():
    assert (
        follow_to_end("2027-01-02T10:00:00.1234567Z Compiling app\n").format_shown_lines()
        == "Compiling app\n"
    )


def test_a_new_line_does_not_cut_off_the_context_before_it():
    text = follow_to_end(
        build_routine_lines(100) + "INFO something else entirely\nERROR disk full\n"
    ).format_shown_lines()
    assert build_routine_lines(7, 93) in text


def test_a_burst_suppresses_errors_last_and_is_counted():
    session = FollowSession()
    text = session.feed(
        build_unique_lines(1500)
        + "WARN low on space\nERROR disk full\n"
        + build_unique_lines(1500, start=1500),
        wait_seconds=3,
    )
    assert "WARN low on space\nERROR disk full\n" in text
    assert len(text) < 12_288
    assert session.list_events("tally")[0].limited > 2000
    assert "INFO a fresh start" in session.feed("", wait_seconds=30) + session.feed(
        "INFO a fresh start\n", wait_seconds=0.05
    )


def test_a_burst_of_errors_does_not_hide_a_fatal_one():
    session = follow_to_end(
        build_unique_lines(1500, "ERROR") + "FATAL out of memory\n" + build_unique_lines(500, "ERROR", 1500)
    )
    text = live.encode(session.events).decode()
    assert "FATAL out of memory" in session.format_shown_lines()
    assert len(text.encode()) <= 28_000
    assert re.search(r"\d+ error lines not listed", text)
    assert text.endswith("--errors]\n")


def test_one_message_at_many_locations_does_not_hide_the_next_message():
    burst = "".join(f"src/app.c:{n}:1: error: expected a semicolon here\n" for n in range(2000))
    assert (
        "undefined reference"
        in follow_to_end(burst + "ld: error: undefined reference\n" + burst).format_shown_lines()
    )


def test_sustained_input_is_limited_to_a_steady_rate():
    session = FollowSession()
    sizes = [
        len(session.feed(build_unique_lines(100, "ERROR", 100 * second), wait_seconds=1))
        for second in range(40)
    ]
    assert 10 * 300 < sum(sizes[-10:]) < 10 * 1000


def test_a_partial_line_is_shown_once_when_output_stalls():
    session = FollowSession()
    assert session.feed("\x1b[1mtest_slow ... ", wait_seconds=1) == ""
    assert session.feed("", wait_seconds=3) + session.feed("", wait_seconds=3) == "test_slow ...  […]\n"
    assert session.feed("ok\n", wait_seconds=1) == "test_slow ... ok\n"


def test_the_summary_has_totals_errors_and_top_and_rare_templates():
    session = FollowSession()
    session.feed(
        build_routine_lines(350)
        + "ERROR disk full\nINFO going down now\n"
        + build_routine_lines(350)
        + "ERROR disk full\n"
    )
    text = session.finish(exit_code=3)
    assert "lines 351-703: ERROR disk full [2 alike]" in text
    assert "request <*> served by the gateway [100 alike]" in text
    assert re.search(r"line 352: .*going down now", text)
    assert re.search(
        r"703 lines.*2 error, 501 info, 200 debug; exit status 3; toc show \w+ --errors]\n$", text
    )


def test_the_original_can_be_recalled_while_the_stream_runs():
    session = FollowSession()
    session.feed(build_routine_lines(100), wait_seconds=3)
    assert run_toc("show", session.list_events("tally")[0].recall_id).stdout.decode() == build_routine_lines(
        100
    )
    session.finish()


def test_the_last_line_gives_the_path_when_asked_or_when_there_is_no_id(tmp_path):
    last = format_text(follow_to_end(build_routine_lines(100), footer_path=True).events[-1:])
    assert Path(re.search(r"toc show \w+ or read (.+)]", last)[1]).read_text() == build_routine_lines(100)
    last = format_text(
        follow_to_end(build_routine_lines(100), cache=False, full=tmp_path / "copy").events[-1:]
    )
    assert last.endswith(f"; original: {tmp_path / 'copy'}]\n")
    assert follow_to_end(build_routine_lines(100)).events[-1].recall_path is None


@pytest.mark.parametrize("pause", [0.1, 0.7, 5])
def test_a_short_slow_stream_hides_nothing_since_that_would_save_nothing(pause):
    lines = [f"epoch {n} loss 0.{n}7\n" for n in range(5)]
    lines += ["saving the model\n", *lines]
    session = FollowSession()
    text = "".join(session.feed(line, wait_seconds=pause) for line in lines) + session.feed(
        "", wait_seconds=100
    )
    assert text == "".join(lines)


def test_nothing_is_cached_when_nothing_was_left_out(home):
    assert follow_to_end("one\ntwo\n").events[-1].recall_id is None
    assert not any(home.iterdir())
    assert live.encode(follow_to_end("").events) == b""


def test_snapshots_come_only_when_something_has_changed():
    session = FollowSession(refresh=1)
    session.feed(build_routine_lines(10), wait_seconds=5)
    session.feed(build_routine_lines(10), wait_seconds=5)
    assert [snapshot.lines for snapshot in session.list_events("snapshot")] == [10, 20]


def test_snapshots_continue_during_a_burst():
    session = FollowSession(refresh=0.1)
    for _ in range(110):
        session.follower.feed(build_routine_lines(7))
        session.now += 0.005
    assert len(session.list_events("snapshot")) == 5


def test_the_summary_file_is_replaced_whole(tmp_path):
    path = tmp_path / "state.json"
    session = FollowSession(summary_file=path, format="ndjson")
    with path.open() as previous_file:
        session.feed(build_routine_lines(10), wait_seconds=1.5)
        assert json.load(previous_file)["lines"] == 0
    assert json.loads(path.read_text())["lines"] == 10
    assert not session.list_events("snapshot")
    session.finish()
    assert json.loads(path.read_text())["type"] == "summary"
    assert list(tmp_path.iterdir()) == [path]


def test_rewriting_the_summary_file_leaves_no_cyclic_garbage(tmp_path):
    session = FollowSession(summary_file=tmp_path / "state")
    session.feed(build_routine_lines(10), wait_seconds=1.5)
    gc.collect()
    gc.disable()
    try:
        session.feed(build_routine_lines(10), wait_seconds=1.5)
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_an_unwritable_summary_file_only_adds_a_warning(tmp_path):
    session = follow_to_end("ERROR disk full\n", summary_file=tmp_path / "missing" / "state")
    assert session.format_shown_lines() == "ERROR disk full\n"
    assert "cannot write the summary file" in session.follower.stats.problems[0]


def test_keep_shows_every_match_even_in_a_burst():
    kept = [f"INFO order {n} shipped\n" for n in range(50)]
    assert (
        "".join(kept)
        in follow_to_end(
            build_unique_lines(1500) + "".join(kept) + build_routine_lines(50), keep=["order"]
        ).format_shown_lines()
    )


def test_agentic_shows_each_distinct_decision_line_without_a_limit():
    errors = [f"ERROR request {n} failed with a timeout after a long and weary wait\n" for n in range(600)]
    text = follow_to_end("".join(errors) + errors[0] * 50 + "done\n", mode="agentic").format_shown_lines()
    assert all(text.count(error) == 1 for error in errors)


def test_smaller_modes_print_less_and_keep_the_error():
    log = build_unique_lines(600) + "ERROR disk full\n" + build_routine_lines(100)
    outputs = [
        live.encode(follow_to_end(log, mode=mode).events) for mode in ("diagnostic", "aggressive", "ultra")
    ]
    assert len(outputs[0]) > len(outputs[1]) > len(outputs[2])
    assert len(outputs[2]) <= 2048
    assert all(b"\nERROR disk full\n" in output for output in outputs)


def test_lossless_gives_every_line():
    assert (
        follow_to_end(build_routine_lines(50) + "\nend\n", mode="lossless").format_shown_lines()
        == build_routine_lines(50) + "\nend\n"
    )


@pytest.mark.parametrize("limit", [{"max_bytes": 600}, {"max_lines": 8}, {"max_lines": 3}])
def test_hard_limits_keep_errors_first(limit):
    assert b"disk full" in live.encode(
        follow_to_end(build_unique_lines(300) + "ERROR disk full\n" + build_routine_lines(99), **limit).events
    )


@given(logs, st.integers(400, 4000), st.integers(1, 60), st.sampled_from([live, ndjson]))
def test_hard_limits_hold_however_long_the_stream_runs(log, max_bytes, max_lines, sink):
    session = FollowSession(
        max_bytes=max_bytes, max_lines=max_lines, refresh=1, format="text" if sink is live else "ndjson"
    )
    for _ in range(2):
        session.feed(log, wait_seconds=60)
    session.finish()
    output = sink.encode(session.events)
    assert len(output) <= max_bytes
    assert output.count(b"\n") <= max_lines


@given(logs, st.lists(st.integers(0, 8000)), st.sampled_from([{}, {"max_bytes": 1500}, {"mode": "agentic"}]))
def test_chunking_changes_nothing_while_no_time_passes(log, offsets, settings):
    session = FollowSession(cache=False, **settings)
    boundaries = [0, *sorted(offsets), len(log) + 8000]
    for index in range(len(boundaries) - 1):
        session.feed(log[boundaries[index] : boundaries[index + 1]])
    session.finish()
    assert ndjson.encode(session.events) == ndjson.encode(follow_to_end(log, cache=False, **settings).events)


@given(st.lists(st.tuples(logs, st.sampled_from([0, 0.02, 3])), max_size=3))
def test_shown_lines_and_gaps_add_up_to_the_input(steps):
    session = FollowSession(cache=False)
    for log, pause in steps:
        session.feed(log + b"end\n", wait_seconds=pause)
    session.finish()
    spans = [event for event in session.events if isinstance(event, Line | Repeat | Gap)]
    lines = b"".join(log + b"end\n" for log, _ in steps).split(b"\n")[:-1]
    numbers = [number for span in spans for number in range(span.first, span.last + 1)]
    assert numbers == list(range(1, len(lines) + 1))
    summary = session.events[-1]
    assert summary.lines == len(lines)


def test_a_huge_line_is_shortened_and_recallable():
    session = follow_to_end(ROUTINE_TEMPLATES[0] + "x" * 100_000 + " the end\n")
    assert len(session.format_shown_lines()) < 600
    assert session.format_shown_lines().endswith("the end\n")
    assert session.events[-1].recall_id


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_windows_encodings_and_line_endings_give_the_same_lines(encoding):
    log = build_routine_lines(50) + "ERROR größe 日本語\n"
    assert (
        follow_to_end(log.replace("\n", "\r\n").encode(encoding)).format_shown_lines()
        == follow_to_end(log).format_shown_lines()
    )

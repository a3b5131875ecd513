import json

import pytest
from digest.logs import build_noise, generate_log, join_lines, mask_recall_id, split_lines

from toc_stream import Compressor, compress


@pytest.mark.parametrize("count", [1, 200, 2000], ids=["short", "within the head", "past the head"])
def test_a_snapshot_is_the_digest_so_far(count):
    compressor = Compressor()
    log = join_lines(build_noise(count), "ERROR disk full")
    compressor.feed(log)
    snapshot = compressor.snapshot()
    assert "ERROR disk full" in split_lines(snapshot)
    kept = [row for row in split_lines(snapshot) if row in split_lines(log)]
    assert kept == [line for line in split_lines(log) if line in kept]
    assert len(kept) <= 20
    assert count == 1 or f"{count + 1} lines" in split_lines(snapshot)[-1]


@pytest.mark.parametrize("mode", ["diagnostic", "agentic", "lossless"])
def test_snapshot_and_findings_do_not_change_the_result(mode):
    log = generate_log(5, 50_000)
    compressor = Compressor(mode=mode)
    for start in range(0, len(log), 9000):
        compressor.feed(log[start : start + 9000])
        compressor.snapshot()
        compressor.findings()
    assert mask_recall_id(compressor.finish()) == mask_recall_id(compress(log, mode))


def test_errors_and_the_unfinished_line_are_known_before_the_end():
    compressor = Compressor()
    compressor.feed("ERROR try 1 failed\nok\nERROR try 2 failed\nFATAL gave up\nwaiting ")
    assert [finding.message for finding in compressor.findings()] == ["ERROR try 1 failed", "FATAL gave up"]
    assert compressor.get_last_line().rstrip() == "waiting"


def test_the_write_callback_gets_the_output_and_finish_returns_nothing():
    pieces, log = [], join_lines(build_noise(300))
    compressor = Compressor(write=pieces.append)
    compressor.feed(log)
    assert compressor.finish() == ""
    assert mask_recall_id(b"".join(pieces).decode()) == mask_recall_id(compress(log))


def test_finish_takes_the_exit_status_and_ends_the_input():
    compressor = Compressor()
    compressor.feed(join_lines(build_noise(300)))
    assert "exit status 3" in split_lines(compressor.finish(3))[-1]
    with pytest.raises(ValueError, match="finish"):
        compressor.feed("more")


def test_flags_and_the_mode_are_taken_as_the_command_line_takes_them():
    log = join_lines(build_noise(400), "ERROR disk full")
    compressor = Compressor("generic", no_cache=True)
    compressor.feed(log)
    assert compressor.finish() == compressor.finish() == compress(log, generic=True, cache=False)


def test_a_cap_keeps_the_exception_rather_than_its_frames():
    frames = ["Traceback (most recent call last):", '  File "/app/x.py", line 3, in f', "    cart[sku]"]
    log = join_lines(build_noise(400), frames, "KeyError: 'sku'", build_noise(400))
    assert "KeyError: 'sku'" in split_lines(compress(log, max_lines=3))


def test_a_snapshot_has_the_status_line_of_a_step_whose_last_lines_are_buffered():
    lines = ["travis_time:start:1", "travis_time:end:1", "$ make check", *build_noise(1_500)]
    lines += ["[INFO] Finished at: 2026-03-04T12:00:01Z", 'The command "make check" exited with 2.']
    compressor = Compressor()
    compressor.feed(join_lines(lines))
    assert compressor.snapshot().startswith("[failed: make check (exit 2)]")
    assert compressor.finish().startswith("[failed: make check (exit 2)]")


def test_a_snapshot_has_the_runners_counts_while_its_lines_are_buffered():
    lines = [f"   Compiling part{index} v0.1.{index}" for index in range(1_500)]
    lines += ["=== FAILURES ===", "___ test_bins ___", "E   assert 3 == 4", "1 failed, 2 passed in 0.10s"]
    compressor = Compressor(cache=False)
    compressor.feed(join_lines(lines))
    assert compressor.snapshot().startswith("[failed: 1 failed, 2 passed]")
    assert compressor.snapshot() == compressor.finish()


def test_an_error_is_found_in_a_text_that_only_resembles_yaml():
    text = "status:\n  first: a: b\n  second: c\n" * 200 + "ERROR: the disk is full\n"
    compressor = Compressor(format="ndjson")
    compressor.feed(text)
    assert json.loads(compressor.finish().splitlines()[-1])["lines"] == 601
    assert [finding.message for finding in compressor.findings()] == ["ERROR: the disk is full"]


def test_findings_of_a_text_that_only_resembles_yaml():
    compressor = Compressor()
    compressor.feed("status:\n  first: a: b\n  second: c\n" * 200)
    compressor.finish()
    assert compressor.findings() == []


def test_a_diagnostic_whose_parser_starts_at_its_second_line_is_one_finding():
    compressor = Compressor(command="cargo build")
    compressor.feed("   Compiling shop v0.1.0\nerror[E0308]: mismatched types\n --> src/main.rs:3:22\n  |\n")
    assert [finding.message for finding in compressor.findings()] == ["mismatched types"]

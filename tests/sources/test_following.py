"""Following several files."""

import gzip
import os
import signal
from types import SimpleNamespace

import anyio
import pytest
from digest.backends import run_on_virtual_clock
from digest.logs import join_lines, make_traceback
from process.harness import read_until, run_toc, start_toc

from toc_stream import Line, Summary, follow_files, open_stream
from toc_stream.follow.files import PARTIAL_LINE_SECONDS, SCAN_INTERVAL_SECONDS, MultiFileTailer
from toc_stream.sinks.live import encode


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


@pytest.fixture
def tailer(tmp_path, clock):
    """Yield a function that reads all available lines after a rescan, and the list of warnings."""
    warnings = []
    files = MultiFileTailer([str(tmp_path / "*")], "utf-8", warnings.append, clock=lambda: clock.now)

    def read_available():
        clock.now += SCAN_INTERVAL_SECONDS
        return b"".join(chunk for _ in range(9) if (chunk := files.read(0))).decode()

    yield read_available, warnings
    files.close()


def append_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_the_command_follows_new_matches_of_a_glob(tmp_path):
    append_bytes(tmp_path / "api.log", b"ERROR no route\n")
    with start_toc("-f", "-i", "*.log", cwd=tmp_path) as process:
        read_until(process.stdout, b"api.log | ERROR no route\n")
        append_bytes(tmp_path / "db.log", join_lines(make_traceback(1)).encode())
        output = read_until(process.stdout, f"db.log | {make_traceback(1)[-1]}".encode())
        os.kill(process.pid, signal.SIGTERM)
        _, stderr = process.communicate()
    assert f"db.log | {make_traceback(1)[1]}".encode() in output
    assert (process.returncode, stderr) == (143, b"")


def test_lines_of_two_files_never_mix(tmp_path, tailer, clock):
    read_available, _ = tailer
    append_bytes(tmp_path / "a", b"one\r\ntw")
    append_bytes(tmp_path / "7 b", "three\n".encode("utf-16"))
    assert read_available() == "file:7_b | three\na | one\n"
    append_bytes(tmp_path / "a", b"o\nprompt> ")
    assert read_available() == "a | two\n"
    clock.now += PARTIAL_LINE_SECONDS
    assert read_available() == "a | prompt> \n"


def test_a_rotated_file_is_not_read_again(tmp_path, tailer):
    read_available, warnings = tailer
    append_bytes(tmp_path / "app.log", b"old\n")
    assert read_available() == "app.log | old\n"
    (tmp_path / "app.log").rename(tmp_path / "app.log.1")
    append_bytes(tmp_path / "app.log.1", b"late\n")
    append_bytes(tmp_path / "app.log", b"new\n")
    append_bytes(tmp_path / "app.log.2.gz", gzip.compress(b"older\n"))
    assert read_available() == "app.log | late\napp.log | new\n"
    assert read_available() == "" and len(warnings) == 1 and "app.log.2.gz: it is compressed" in warnings[0]


def test_the_library_gives_events_and_findings_their_source(tmp_path):
    for name in ("pod-1.log", "pod-2.log"):
        append_bytes(tmp_path / name, b"ERROR no route\n")

    async def read_two_chunks():
        source = follow_files(tmp_path)
        yield await anext(source) + await anext(source)
        await source.aclose()

    async def main():
        async with open_stream(read_two_chunks()) as events:
            return [event async for event in events]

    events = anyio.run(main)
    assert next(event.source for event in events if isinstance(event, Line)) == "pod-1.log"
    assert isinstance(events[-1], Summary)
    [finding] = events[-1].findings
    assert (finding.message, finding.source, finding.other_sources) == (
        "ERROR no route",
        "pod-1.log",
        {"pod-2.log": 1},
    )


def test_one_error_in_many_files_is_counted_for_each():
    async def produce_lines():
        yield "".join(f"web-{n}.log | INFO nothing is waiting in the queue\n" for n in range(1, 40))
        yield "".join(f"web-{n}.log | ERROR the disk is full\n" * (10 * n) for n in (1, 2, 3))

    async def main():
        async with open_stream(produce_lines()) as events:
            return [event async for event in events]

    *events, summary = run_on_virtual_clock(main)
    [finding] = summary.findings
    assert (finding.count, finding.other_sources) == (60, {"web-2.log": 20, "web-3.log": 30})
    assert "[in 3 sources: web-3.log ×30, web-2.log ×20, web-1.log ×10]" in encode([summary]).decode()
    assert [event.source for event in events if event.kind == "repeat" and not event.identical] == [""]


@pytest.mark.parametrize("input_spec", ["missing.log", "memory://logs"])
def test_a_missing_path_or_a_url_is_a_usage_error(tmp_path, input_spec):
    result = run_toc("-f", "-i", ".", "-i", input_spec, cwd=tmp_path)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)


def test_a_new_file_is_followed_after_old_ones_were_deleted(tmp_path, tailer):
    read_available, _ = tailer
    for number in range(3):
        append_bytes(tmp_path / "app.log", b"line\n")
        assert read_available() == "app.log | line\n"
        (tmp_path / "app.log").unlink()
        append_bytes(tmp_path / "app.log", b"again\n")
        assert read_available() == "app.log | again\n"
        append_bytes(tmp_path / f"new{number}", b"fresh\n")
        assert read_available() == f"new{number} | fresh\n"


def test_a_large_read_splits_no_line(tmp_path, tailer):
    read_available, _ = tailer
    lines = [f"INFO request {number} finished ok" for number in range(30_000)]
    append_bytes(tmp_path / "api.log", join_lines(lines).encode())
    assert read_available().splitlines() == [f"api.log | {line}" for line in lines]


def test_a_single_compressed_file_is_refused(tmp_path):
    (tmp_path / "api.log.gz").write_bytes(gzip.compress(b"ERROR no route\n"))
    result = run_toc("-f", "-i", "api.log.gz", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, b"")
    assert b"gzip data, which cannot be followed" in result.stderr

"""One log under many headers: its templates, levels and timestamps must be the same."""

import pickle
import random
import re
from datetime import UTC, datetime, timedelta

import pytest
from digest.backends import collect_events, follow_chunks
from digest.logs import join_lines, make_word, split_at_offsets, split_lines

from toc_stream import Line, compress, digest_files
from toc_stream.operators import mine_templates
from toc_stream.sinks.ndjson import encode

EVENTS = [
    (40, "INFO", "session", "accepted connection from 10.0.{a}.{b}:{n}"),
    (30, "INFO", "session", "closed connection for client 0x{n:x} after {a} ms"),
    (20, "INFO", "cache", "evicted {a} entries to make room"),
    (9, "DEBUG", "steps", "onCountChanged {n}"),
    (9, "INFO", "disk", "scrub: corrected {a} sectors on volume {b}"),
    (5, "WARN", "quorum", "peer {a} is slow to answer; retry in {b} s"),
    (1, "ERROR", "quorum", "lost the lease of shard {a}"),
]
HEADER_FORMATS = {
    "pipes, unpadded": "{t:%Y%m%d}-{t.hour}:{t.minute}:{t.second}:{ms}|{level}|{logger}|{pid}|{text}",
    "padded pipes": "{t:%Y-%m-%d %H:%M:%S} | {level:<8} | {logger}:run:{pid} - {text}",
    "level first": "{level}|{t:%Y-%m-%dT%H:%M:%S}Z|{thread}|{logger}|{text}",
    "tabs": "{t:%Y-%m-%dT%H:%M:%S}Z\t{lower}\t{thread}\t{logger}\t{text}",
    "semicolons": "{host};{t:%d.%m.%Y %H:%M:%S};{level};{logger};{text}",
    "brackets": "[{host}][{epoch}{ms:03}][{logger}][{level}]{text}",
    "supercomputer": "- {epoch} {t:%Y.%m.%d} R{ms}-N1:J7 {t:%Y-%m-%d-%H.%M.%S} {host} HW NODE {level} {text}",
    "hosts first": "{host} {logger} {t:%Y-%m-%d %H:%M:%S} {level} {text}",
    "hosts between": "{t:%Y-%m-%d %H:%M:%S} {host} eu-west rack4 {logger} {lower} {text}",
    "relayed": "{t:%b %d %H:%M:%S} {host} app[{pid}]: {t:%Y-%m-%d %H:%M:%S} {level} {logger}: {text}",
    "no-break spaces": "{t:%Y-%m-%d}\u00a0{t:%I:%M:%S}\u202fAM\u00a0{level}\u00a0{logger}:\u00a0{text}",
    "epoch": "{epoch}.{ms:03} {lower} {logger}: {text}",
    "nested brackets": "{t:%Y-%m-%d %H:%M:%S},{ms:03} - {level:<5} [{thread}[id=1]/0:0:{logger}@7] - {text}",
    "spring": "{t:%Y-%m-%dT%H:%M:%S} {level:>5} {pid} --- [{thread:>15}] c.e.{logger:<20} : {text}",
    "postgresql": "{t:%Y-%m-%d %H:%M:%S}.{ms:03} UTC [{pid}] {host}@shop {level}:  {text}",
    "nginx": "{t:%Y/%m/%d %H:%M:%S} [{lower}] {pid}#{pid}: *{ms} {text}",
    "klog": "{level[0]}{t:%m%d %H:%M:%S}.{ms:06} {pid:>7} {logger}.go:77] {text}",
    "stamped klog": "{t:%Y-%m-%dT%H:%M:%S}.{ms:09}Z {level[0]}{t:%m%d %H:%M:%S}.0 {pid} a.go:77] {text}",
    "logcat": "{t:%m-%d %H:%M:%S}.{ms:03} {level[0]}/{logger}({pid:>5}): {text}",
}
WITHOUT_LEVELS = {
    "mobile app": "{t:%Y%m%d}-{t.hour}:{t.minute}:{t.second}:{ms}|{logger}|{pid}|{text}",
    "cluster": "{pid} {host} {logger} state.{host} {epoch} 1 {text}",
    "collected": "- {epoch} {t:%Y.%m.%d} {host} {t:%b %d %H:%M:%S} {host}/{host} {logger}[{pid}]: {text}",
    "proxy": "[{t:%m.%d %H:%M:%S}] {logger}.exe - {text}",
    "rfc 5424": "<134>1 {t:%Y-%m-%dT%H:%M:%S}Z {host} {logger} {pid} ID4 - {text}",
    "macos": "{t:%Y-%m-%d %H:%M:%S}.{ms:06}-0700 0x{pid:x} Default 0x0 {pid} 0 {logger}: {text}",
}


def make_log(line_format, count=900):
    """The lines, and the index in EVENTS of each."""
    rng = random.Random(4)
    events = rng.choices(range(len(EVENTS)), [event[0] for event in EVENTS], k=count)
    lines = []
    for second, event in enumerate(events):
        _, level, logger, text = EVENTS[event]
        time = datetime(2026, 3, 4, 9, 58, tzinfo=UTC) + timedelta(seconds=second)
        numbers = {
            "a": rng.randrange(1, 99),
            "b": rng.randrange(1, 99),
            "n": rng.randrange(4000, 9000),
        }
        fields = {
            "host": rng.choice(["alpha", "bravo", "db-2", "web1.example.net"]),
            "thread": rng.choice(["main", "pool-1-thread-3", "Worker 7"]),
            "pid": rng.randrange(600, 30000),
            "ms": rng.randrange(1000),
            "epoch": int(time.timestamp()),
        }
        text = text.format(**numbers)
        lines.append(
            line_format.format(t=time, level=level, lower=level.lower(), logger=logger, text=text, **fields)
        )
    return lines, events


def mine_chunks(chunks):
    """Return the Line events of a text or a list of chunks, and the Summary of their templates."""
    *lines, summary = collect_events(chunks, mine_templates())
    return lines, summary


@pytest.mark.parametrize("name", HEADER_FORMATS | WITHOUT_LEVELS)
def test_each_event_is_one_template_from_the_first_line_on(name):
    lines, events = make_log((HEADER_FORMATS | WITHOUT_LEVELS)[name])
    _, summary = mine_chunks(join_lines(lines))
    line_numbers = [
        [number for number, event in enumerate(events, 1) if event == index] for index in range(len(EVENTS))
    ]
    expected = sorted((numbers[0], numbers[-1], len(numbers)) for numbers in line_numbers)
    assert sorted((kind.first, kind.last, kind.count) for kind in summary.kinds) == expected


@pytest.mark.parametrize("name", HEADER_FORMATS)
def test_the_digest_has_the_levels_the_span_the_error_and_each_template(name):
    lines, events = make_log(HEADER_FORMATS[name])
    digest = compress(join_lines(lines))
    span, levels = split_lines(digest)[0].removeprefix("[log: ").split("; ")
    assert levels.startswith(f"{events.count(6)} error, {events.count(5)} warning, ")
    first, last = span.split(" to ")
    assert first in lines[0] and last in lines[-1] and first != last and len(first) < 32
    assert lines[events.index(6)] in digest
    assert f"evicted <*> entries to make room [{events.count(2)} alike]" in digest
    assert "scrub: corrected <*> sectors on volume <*>" in digest
    assert len(digest) < 2000


def test_a_header_is_learned_after_a_banner():
    lines, events = make_log(HEADER_FORMATS["supercomputer"])
    line_events, _ = mine_chunks(join_lines([f"  banner row {'=' * index}" for index in range(100)], lines))
    assert [line.is_error for line in line_events[100:]] == [event == 6 for event in events]


def test_chunks_do_not_change_what_is_learned():
    data = join_lines(make_log(HEADER_FORMATS["semicolons"])[0]).encode()
    chunked, whole = (
        mine_chunks(chunks) for chunks in (split_at_offsets(data, range(0, len(data), 97)), data)
    )
    assert encode([*chunked[0], chunked[1]]) == encode([*whole[0], whole[1]])


def test_a_slow_log_is_learned_without_buffering_its_lines():
    lines, events = make_log(HEADER_FORMATS["supercomputer"], 300)
    timed_events = follow_chunks([f"{line}\n" for line in lines], interval_seconds=1, keep=["HW NODE"])
    line_events = [(time, event) for time, event in timed_events if isinstance(event, Line)]
    assert [int(time) for time, _ in line_events] == list(
        range(300)
    )  # Each comes before the next line is read.
    assert [line.is_error for _, line in line_events[4:]] == [event == 6 for event in events[4:]]


def test_templates_keep_their_layout_when_pickled_and_merged(tmp_path):
    lines, events = make_log(HEADER_FORMATS["brackets"])
    summaries = []
    for path, part in [(tmp_path / "a.log", lines[:450]), (tmp_path / "b.log", lines[450:])]:
        path.write_text(join_lines(part))
        summaries.append(pickle.loads(pickle.dumps(digest_files([path]).summary)))
    merged = summaries[0].merge(summaries[1])
    assert sorted(kind.count for kind in merged.kinds) == sorted(map(events.count, range(7)))


@pytest.mark.parametrize(
    "line_format",
    [
        "backup of volume {index} finished at 10:00:{second:02} with status ok",
        "{index},2026-03-04 10:00:{second:02},ann,12.5",
        "eth{index} link 00:11:22:33:44:{second:02} up",
    ],
)
def test_a_time_in_a_sentence_or_a_row_makes_no_header(line_format):
    _, summary = mine_chunks(
        join_lines([line_format.format(index=index, second=index % 60) for index in range(100)])
    )
    [kind] = summary.kinds  # A template omits the header, so it would lack the words in one.
    assert re.findall("[a-z]+", kind.template) == re.findall("[a-z]+", line_format.format(index=0, second=0))


def test_a_status_between_pipes_is_part_of_the_message():
    lines = [
        f"[WEB] 2026/03/04 - 10:{index // 60:02}:{index % 60:02} | "
        f"{500 if index == 700 else 200} | {index % 7}ms | /"
        for index in range(1500)
    ]
    assert lines[700] in compress(join_lines(lines))


def test_a_span_ends_with_the_last_line_that_has_a_time():
    lines = [
        f"2026-03-04T10:{index // 60:02}:{index % 60:02}Z INFO served page {index}" for index in range(600)
    ]
    digest = compress(join_lines(lines, ["INFO shutting down"]))
    assert split_lines(digest)[0] == "[log: 2026-03-04T10:00:00Z to 2026-03-04T10:09:59Z; 601 info]"


def test_a_location_that_resembles_a_time_gives_no_time_span():
    lines = [f"solve.m4:{10 + row % 14}:{10 + row % 50}: use {make_word(row)} here" for row in range(400)]
    assert "[log:" not in compress(join_lines(lines), mode="aggressive")

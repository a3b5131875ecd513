"""Events as newline-delimited JSON. docs/events.md has the schema."""

from __future__ import annotations

import orjson

from toc_stream.model.events import Gap, Line, LineSpan, Passage, Repeat, SkippedLines
from toc_stream.model.summary import Snapshot, Summary, Tally, TimelineEntry
from toc_stream.text.decoding import to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.model.events import Event
    from toc_stream.sinks.live import Sink

RANK_NAMES = ("error", "verdict", "fact", "warning", "detail")
# The attributes that each record has, in the order in which they are written.
KIND_FIELDS = ("id", "template", "count", "first", "last", "level", "sample", "values", "idle_seconds")
POINT_FIELDS = ("time", "source", "line")
ENTRY_FIELDS = ("kind", *POINT_FIELDS, "text", "note", "count", "total_count", "values", "sample_count")
TALLY_FIELDS = ("lines", "errors", "limited", "recall_id")
TOTAL_FIELDS = ("lines", "blank", "evicted", "levels", "span", "legend", "restart_line", "input_bytes")
SNAPSHOT_FIELDS = (*TOTAL_FIELDS, "recall_id", "recall_path", "exit_code")


def ndjson() -> Sink:
    """The last stage of a `pipe`: yields NDJSON for each batch or single event."""
    from toc_stream.sinks.live import create_sink

    return create_sink(encode)


def encode(events: Iterable[Event]) -> bytes:
    """One JSON object a line, in valid UTF-8: bytes that were not UTF-8 in the input become U+FFFD."""
    output = bytearray()
    for event in events:  # Not a join: each orjson result retains a buffer of several kilobytes.
        assert not isinstance(event, LineSpan | SkippedLines)  # These never leave the pipeline.
        source = getattr(event, "source", "")
        output += _dump_record(
            {"type": event.kind, **({"source": source} if source else {}), **_serialize_event(event)}
        )
    return bytes(output)


def _dump_record(record: dict[str, object]) -> bytes:
    try:
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:
        return orjson.dumps(_replace_surrogates(record), option=orjson.OPT_APPEND_NEWLINE)


def _replace_surrogates(value: object) -> object:
    if isinstance(value, str):
        return to_bytes(value).decode("utf-8", "replace")
    if isinstance(value, dict):
        return {_replace_surrogates(key): _replace_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_surrogates(item) for item in value]
    return value


def _serialize_event(event: Line | Repeat | Gap | Passage | Snapshot | Tally) -> dict[str, object]:
    if isinstance(event, Line):
        return _serialize_line(event)
    if isinstance(event, Snapshot):
        kinds = [_get_fields(kind, KIND_FIELDS) for kind in event.kinds]
        timeline = [_serialize_entry(entry) for entry in event.timeline] if isinstance(event, Summary) else []
        digest = (
            _get_fields(event, ("digest", "digest_first_line"))
            if isinstance(event, Summary) and event.digest
            else {}
        )
        return _get_fields(event, SNAPSHOT_FIELDS) | {"kinds": kinds, "timeline": timeline} | digest
    if isinstance(event, Tally):
        kinds = [_get_fields(kind, KIND_FIELDS) | {"share": count} for kind, count in event.kinds]
        return _get_fields(event, TALLY_FIELDS) | {"kinds": kinds}
    span: dict[str, object] = {"first": event.first, "last": event.last}
    if isinstance(event, Repeat):
        variation = event.variation()
        return span | {
            "count": event.count,
            "identical": event.identical,
            "lines": [_serialize_line(line) for line in event.lines],
            "final": [_serialize_line(line) for line in event.final],
            "patterns": list(map(to_text, variation[0])) if variation else None,
        }
    if isinstance(event, Passage):
        return span | {"rank": RANK_NAMES[event.rank], "whole": event.whole, "text": event.text}
    return span


def _serialize_entry(entry: TimelineEntry) -> dict[str, object]:
    return _get_fields(entry, ENTRY_FIELDS) | {
        "until": entry.until and _get_fields(entry.until, POINT_FIELDS)
    }


def _serialize_line(line: Line) -> dict[str, object]:
    """A literal is faster than `_get_fields`, and most records are lines."""
    return {
        "first": line.first,
        "last": line.last,
        "count": line.count,
        "identical": line.identical,
        "stands_out": line.stands_out,
        "level": line.level,
        "immune": line.immune,
        "text": line.text,
    }


def _get_fields(record: object, names: tuple[str, ...]) -> dict[str, object]:
    return {name: getattr(record, name) for name in names}

"""The text sink for follow mode, and `create_sink`, which turns an encoder into the last stage of a pipe."""

from __future__ import annotations

from itertools import chain, zip_longest
from operator import attrgetter

from toc_stream.model.budget import count_items_within_budget
from toc_stream.model.events import Passage
from toc_stream.model.summary import Kind, Snapshot, Summary, Tally
from toc_stream.sinks.text import format_event, format_timeline_entry
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes, to_text
from toc_stream.text.long_lines import truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
    from typing import TypeVar

    from toc_stream.model.events import Batch, Event
    from toc_stream.model.templates import Template

    K = TypeVar("K", Kind, Template)
    Sink = Callable[[AsyncIterable[Batch | Event]], AsyncGenerator[bytes, None]]

MAX_LISTED_KINDS = 22
MAX_LEADING_ERRORS = 12
MAX_KIND_BYTES = 200
MAX_ERROR_BYTES = 400
MAX_VALUE_BYTES = 60
MAX_RARE_COUNT = 2
SHORT_STREAM_LINES = 40  # In a stream this short, every kind is rare.
ERROR_LEVELS = ("fatal", "error")


def live_text() -> Sink:
    """The last stage of a `pipe`: yields UTF-8 text for each batch or single event."""
    return create_sink(encode)


def encode(events: Iterable[Event]) -> bytes:
    """Encode lines verbatim, gaps and repeats as markers, and each tally or snapshot as a block."""
    return b"".join(map(_encode_event, events))


def select_top_kinds(kinds: Iterable[K], get_level: Callable[[K], str], max_count: int) -> list[K]:
    """Return up to `max_count` kinds: errors, then warnings, common kinds and rare kinds in round robin.

    The most frequent errors alternate with the latest, so that frequent errors do not hide a rare one.
    """
    routine: list[K] = []
    by_level: dict[str, list[K]] = {"fatal": [], "error": [], "warning": []}
    for kind in sorted(sorted(kinds, key=attrgetter("first")), key=attrgetter("count"), reverse=True):
        by_level.get(get_level(kind), routine).append(kind)
    errors: list[K] = []
    for level in ERROR_LEVELS:
        latest = sorted(by_level[level], key=attrgetter("last"), reverse=True)
        errors += dict.fromkeys(chain.from_iterable(zip(by_level[level][:max_count], latest, strict=False)))
    queues = (by_level["warning"], routine[::2], routine[1::2], routine[::-1], errors[MAX_LEADING_ERRORS:])
    interleaved = [
        kind for batch in zip_longest(*(queue[:max_count] for queue in queues)) for kind in batch if kind
    ]
    return list(dict.fromkeys(errors[:MAX_LEADING_ERRORS] + interleaved))[:max_count]


def count_error_lines(snapshot: Snapshot) -> int:
    return sum(snapshot.levels.get(level, 0) for level in ERROR_LEVELS)


def _encode_event(event: Event) -> bytes:
    if isinstance(event, Tally | Snapshot):
        rows = _format_tally(event) if isinstance(event, Tally) else _format_snapshot(event)
        return to_bytes("".join(f"{row}\n" for row in rows))
    if isinstance(event, Passage) and event.text and not event.whole:
        return to_bytes(f"{event.text} […]\n")
    return format_event(event)


def _format_tally(tally: Tally) -> list[str]:
    rows = [f"{_format_kind(kind)} {markers.format_more(count)}" for kind, count in tally.kinds]
    other_count = tally.lines - sum(count for _, count in tally.kinds)
    error_count = tally.errors - sum(count for kind, count in tally.kinds if kind.level in ERROR_LEVELS)
    notes = []
    if other_count > 0:
        error_note = f", {error_count:,} with errors" if error_count > 0 else ""
        notes.append(markers.format_plural(other_count, "other line") + error_note)
    if tally.limited:
        notes.append(f"{markers.format_plural(tally.limited, 'new line')} over the limit")
    if notes and tally.recall_id:
        notes.append(markers.format_recall_hint(tally.recall_id, None, tally.errors > 0))
    return [*rows, markers.format_toc_line(notes)] if notes else rows


def _format_snapshot(snapshot: Snapshot) -> list[str]:
    if snapshot.kind == "summary" and not snapshot.lines and not snapshot.exit_code:
        return []
    sections: dict[str, list[str]] = {"errors": [], "warnings": [], "top": [], "rare": []}
    listed = select_top_kinds(snapshot.kinds, lambda kind: kind.level, MAX_LISTED_KINDS)
    if isinstance(snapshot, Summary) and snapshot.digest:
        # Only the list of errors says which of them have recurred since a restart.
        is_retried = snapshot.restart_line and any(kind.idle_seconds for kind in listed)
        listed = [kind for kind in listed if is_retried or kind.first < snapshot.digest_first_line]
    for kind in sorted(listed, key=lambda kind: (kind.level != "fatal", -kind.count, kind.first)):
        location = f"line {kind.first}" if kind.first == kind.last else f"lines {kind.first}-{kind.last}"
        count = markers.format_count(kind.count, identical=False)
        if len(kind.sources) > 1:
            count += markers.format_source_counts(kind.sources, sum(kind.sources.values()) >= kind.count)
        if kind.level in ERROR_LEVELS:
            count += markers.format_last_seen(kind.idle_seconds, kind.last, snapshot.restart_line)
            sections["errors"].append(f"{location}: {_truncate_text(kind.sample, MAX_ERROR_BYTES)}{count}")
        elif kind.level == "warning" or kind.count > MAX_RARE_COUNT:
            section = "warnings" if kind.level == "warning" else "top"
            sections[section].append(f"{_truncate_text(kind.template)}{_format_values(kind)}{count}")
        elif snapshot.lines > SHORT_STREAM_LINES:
            sections["rare"].append(f"{location}: {_truncate_text(kind.sample)}{count}")
    if isinstance(snapshot, Summary) and snapshot.digest:
        rows = [markers.format_toc_line(["errors"]), *sections["errors"]] if sections["errors"] else []
        first_line = snapshot.digest_first_line
        title = f"digest of lines {first_line}-{snapshot.lines}" if first_line > 1 else "digest"
        return [
            *rows,
            markers.format_toc_line([title]),
            snapshot.digest.rstrip("\n"),
            _format_totals(snapshot, 0),
        ]
    rows = []
    if isinstance(snapshot, Summary) and snapshot.timeline:
        rows = [markers.format_toc_line(["timeline"]), *map(format_timeline_entry, snapshot.timeline)]
    for name, entries in sections.items():
        rows += [markers.format_toc_line([name]), *entries] if entries and len(listed) > 1 else entries
    listed_error_count = sum(kind.count for kind in listed if kind.level in ERROR_LEVELS)
    return [*rows, _format_totals(snapshot, count_error_lines(snapshot) - listed_error_count)]


def _format_totals(snapshot: Snapshot, unlisted_count: int) -> str:
    parts = [f"{snapshot.kind} of {markers.format_plural(snapshot.lines, 'line')}"]
    if snapshot.input_bytes:
        parts[0] += f", {markers.format_size(snapshot.input_bytes)}"
    if snapshot.span and snapshot.kinds:
        first, last = snapshot.span  # A live stream's records may not be in order.
        parts.append(first if first == last else f"first at {first}, last at {last}")
    if snapshot.levels:
        parts.append(", ".join(f"{count} {level}" for level, count in snapshot.levels.items()))
    if unlisted_count > 0:
        parts.append(f"{markers.format_plural(unlisted_count, 'error line')} not listed")
    if snapshot.exit_code:
        parts.append(f"exit status {snapshot.exit_code}")
    if snapshot.recall_id or snapshot.recall_path:
        has_errors = count_error_lines(snapshot) > 0
        parts.append(markers.format_recall_hint(snapshot.recall_id, snapshot.recall_path, has_errors))
    return markers.format_toc_line(parts)


def _format_kind(kind: Kind) -> str:
    """A template has no log header, so prefix it with its level if that is a warning or an error."""
    if kind.count == 1:
        return _truncate_text(kind.sample)
    template = _truncate_text(kind.template)
    needs_level = kind.level in (*ERROR_LEVELS, "warning") and kind.level not in template.lower()
    return f"{kind.level}: {template}" if needs_level else template


def _format_values(kind: Kind) -> str:
    """List the rarest values first, so that one 503 among many 200s stays visible."""
    counts = list(kind.values.items())
    entries = [markers.format_value_counts([pair]) + "," for pair in counts]
    shown = counts[: count_items_within_budget(entries, MAX_VALUE_BYTES + 2)]
    return f" ({markers.format_value_counts(shown)}{'' if shown == counts else ', …'})" if shown else ""


def _truncate_text(text: str, max_bytes: int = MAX_KIND_BYTES) -> str:
    return to_text(truncate_line(to_bytes(text.strip()), max_bytes))


def create_sink(encode_batch: Callable[[Batch], bytes]) -> Sink:
    """The sink accepts an operator's batches or single `open_stream` events, and closes its upstream."""

    async def encode_stream(upstream: AsyncIterable[Batch | Event]) -> AsyncGenerator[bytes, None]:
        try:
            async for item in upstream:
                if output := encode_batch(item if isinstance(item, list) else [item]):
                    yield output
        finally:
            await close_source(upstream)

    return encode_stream


async def close_source(source: object) -> None:
    """Call `source.aclose()` if it exists, so that an early exit closes every upstream stage."""
    if hasattr(source, "aclose"):
        await source.aclose()

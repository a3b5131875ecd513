"""Renders events as digest text, and formats and recognizes the footer line."""

from __future__ import annotations

from toc_stream.model.events import Gap, Line, Passage, Repeat
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.model.events import Event
    from toc_stream.model.summary import TimelineEntry

MAX_NOTES_BYTES = 3072  # Allowance for toc's notes on standard error before a digest.


def format_counted_line(data: bytes, count: int, identical: bool = True) -> bytes:
    return data + markers.format_count(count, identical).encode() + b"\n"


def join_lines(texts: Iterable[bytes]) -> bytes:
    return b"".join([text + b"\n" for text in texts])


def format_repeat(repeat: Repeat) -> bytes:
    """Render one copy with its count and ranges, or all copies if collapsing saves too little."""
    count = repeat.count
    if repeat.identical:
        collapsed = b"".join(
            [format_counted_line(line.data, count) for line in repeat.final if line.data.strip()]
        )
        copy = join_lines(line.data for line in repeat.final)
        return collapsed if len(collapsed) < len(copy) * count else copy * count
    variation = repeat.variation()
    if variation is None:  # Only the first and last copies are known.
        marker = f"{markers.format_more((count - 2) * len(repeat.lines))}\n".encode() * (count > 2)
        first_copy = join_lines(line.data for line in repeat.lines)
        return first_copy + marker + join_lines(line.data for line in repeat.final)
    patterns, copies = variation
    collapsed = b"".join(
        format_counted_line(
            line.data[: line.timestamp_length] + pattern, count, pattern == line.strip_timestamp()
        )
        for line, pattern in zip(repeat.lines, patterns, strict=True)
        if pattern.strip()
    )
    # Ranges lose which values occurred together, so use them only if they halve the size.
    expanded = b"" if repeat.lines[0].timestamp_length else join_lines(copies)
    return expanded if 0 < len(expanded) <= 2 * len(collapsed) else collapsed


def format_event(event: Event) -> bytes:
    if isinstance(event, Line):
        return format_counted_line(event.data, event.count, event.identical)
    if isinstance(event, Gap):
        return f"{markers.format_gap(event.first, event.last)}\n".encode()
    if isinstance(event, Repeat):
        return format_repeat(event)
    return to_bytes(event.text) + b"\n" if isinstance(event, Passage) and event.text else b""


def format_events(events: Iterable[Event]) -> bytes:
    return b"".join(map(format_event, events))


def format_timeline_entry(entry: TimelineEntry) -> str:
    """Such as `03:12:01 line 7 to 03:40:00 line 99 begins: ERROR pool timeout [61 alike]`."""
    points = [
        " ".join(filter(None, [point.time, point.source, f"line {point.line}"]))
        for point in filter(None, [entry, entry.until])
    ]
    kind = "" if entry.kind == "line" else f" {entry.kind}"
    text = f"{' to '.join(points)}{kind}{': ' * bool(entry.text)}{entry.text}"
    text += f" {markers.format_heading(entry.note)}" if entry.note else ""
    text += markers.format_episode_count(entry.count, entry.total_count)
    return text + "".join(
        [markers.format_dominant_value(*pair, entry.sample_count) for pair in entry.values.items()]
    )


def format_footer(
    exit_code: int | None,
    line_count: int,
    input_bytes: int,
    output_bytes: int,
    error_count: int,
    warning_count: int,
    recall_hint: str,
) -> str:
    """The last line of a digest of `output_bytes`. `error_count` and `warning_count` are those omitted."""
    status = [f"exit status {exit_code}"] if exit_code else []
    counts = {"more error": error_count, "more warning": warning_count}
    omitted = ", ".join(markers.format_plural(count, noun) for noun, count in counts.items() if count > 0)
    input_size = f"{markers.format_plural(line_count, 'line')}, {markers.format_size(input_bytes)}"
    text = ""
    for _ in range(3):  # Iterate, because the stated size includes the footer itself.
        sizes = input_size + markers.SIZE_ARROW + markers.format_size(output_bytes + len(to_bytes(text)) + 1)
        text = markers.format_toc_line(filter(None, [*status, sizes, omitted, recall_hint]))
    return text


def format_status_correction(output_tail: bytes, input_tail: bytes, exit_code: int) -> bytes:
    """Return a line with the real `exit_code` if the last toc line in `output_tail` came from the command.

    Such a line also occurs in `input_tail`, and could be mistaken for this run's status. Otherwise b"".
    """
    start = (b"\n" + output_tail).rfind(b"\n" + markers.TOC_LINE_PREFIX.encode())
    line = output_tail[start:].partition(b"\n")[0].rstrip()
    status = f"exit status {exit_code}"
    if start < 0 or line not in input_tail or f"{status};" in to_text(line):
        return b""
    note = markers.format_toc_line([status, "the command itself printed the toc line above"])
    return b"\n" * (not output_tail.endswith(b"\n")) + to_bytes(note) + b"\n"


def is_digest(tail: bytes, size: int) -> bool:
    """Whether `size` bytes ending in `tail` are exactly one digest, judged by the size in its footer."""
    last = to_text(tail.rstrip().rpartition(b"\n")[2])
    if not (last.startswith(markers.TOC_LINE_PREFIX) and last.endswith("]")):
        return False
    number, _, unit = last.partition(markers.SIZE_ARROW)[2].partition(";")[0].partition(" ")
    stated_bytes = (
        float(number) * markers.SIZE_UNITS.get(unit, 1) if number.replace(".", "", 1).isdecimal() else 0
    )
    return stated_bytes > 0 and size <= stated_bytes * 1.1 + MAX_NOTES_BYTES

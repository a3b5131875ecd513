"""The parts of a digest in their output form: placed items, and the gaps between them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import chain

from toc_stream.model.budget import measure_line_bytes
from toc_stream.model.events import Gap, Line, Passage, Repeat
from toc_stream.operators.progress import has_error_keyword
from toc_stream.sinks.text import format_event
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes, to_text
from toc_stream.text.long_lines import trim_partial_character, truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from toc_stream.builder.scored_line import ScoredLine
    from toc_stream.model.events import Batch, Event
    from toc_stream.model.findings import Finding
    from toc_stream.model.section import LineMap

    DisplayEvent = Line | Repeat | Passage
    GapRanges = list[tuple[int, int]]  # The uncovered (first, last) ranges that one gap marker spans.


class PlacedItem:
    """One event of a digest, with its input line range. `tiebreak` orders items that start on one line."""

    def __init__(self, event: DisplayEvent, tiebreak: int, finding: Finding | None = None) -> None:
        self.event = event
        self.sort_key = (event.first, event.last >= event.first, tiebreak)
        self.finding = finding  # The error or warning that it is evidence of.
        self.scored_line: ScoredLine | None = None  # The candidate that it shows, if any.
        self.error_count = self.warning_count = 0  # The findings that it shows or names.
        self.measure_event()

    def measure_event(self) -> None:
        data = format_event(self.event)
        self.size_bytes, self.line_count = len(data), data.count(b"\n")


class LineCoverage:
    """The gaps of a digest, updated as items are added. `insert_gaps` renders the same gaps.

    Every input line up to the last non-blank one is in one gap, or is covered by an item. An item without
    text covers lines that another item counts; it can shorten or remove a gap, but does not split one.
    """

    def __init__(self, last_nonblank_line: int) -> None:
        self.gaps: list[GapRanges] = [[(1, last_nonblank_line)]] if last_nonblank_line else []

    def plan_update(self, item: PlacedItem) -> tuple[slice, list[GapRanges]]:
        """Return the slice of `gaps` that `item` changes, and the gaps that would replace it."""
        first = item.event.first
        last = max(item.event.last, first - 1)
        start = bisect_left(self.gaps, first, key=lambda ranges: ranges[-1][1])
        stop = bisect_right(self.gaps, last, key=lambda ranges: ranges[0][0])
        if start >= stop:
            return slice(0), []
        head, tail = self.gaps[start], self.gaps[stop - 1]
        before = head[: bisect_left(head, (first, 0))]
        after = tail[bisect_right(tail, last, key=lambda line_range: line_range[1]) :]
        if before:
            before[-1] = before[-1][0], min(before[-1][1], first - 1)
        if after:
            after[0] = max(after[0][0], last + 1), after[0][1]
        is_split = item.size_bytes or head is not tail
        return slice(start, stop), list(filter(None, [before, after] if is_split else [before + after]))


def measure_gaps(gaps: list[GapRanges]) -> int:
    return sum([measure_line_bytes(markers.format_gap(ranges[0][0], ranges[-1][1])) for ranges in gaps])


def insert_gaps(shown: Iterable[DisplayEvent], last_nonblank_line: int) -> Iterator[Event]:
    """Insert a Gap for each range of lines up to `last_nonblank_line` that no event covers."""
    covered = 0
    gap = None  # Deferred, so that gaps on both sides of an empty passage or of a note merge.
    notes: Batch = []  # They follow `gap`, unless it continues after them.
    for event in chain(shown, [Passage("", last_nonblank_line + 1, last_nonblank_line)]):
        start = min(event.first, last_nonblank_line + 1)
        if start > covered + 1:
            gap = Gap(gap.first if gap else covered + 1, start - 1)
            yield from notes
            notes = []
        covered = max(covered, start - 1, event.last)
        if gap and isinstance(event, Passage) and event.text and event.last < event.first:
            notes.append(event)
        elif not isinstance(event, Passage) or event.text:
            yield from [gap, *notes, event] if gap else [event]
            gap, notes = None, []
    yield from [gap, *notes] if gap else []


def renumber_events(events: Batch, line_map: LineMap, line_count: int) -> Batch:
    """Return `events` with the input's line numbers. A gap reaches its neighbours, across other tasks."""
    translate = line_map.get_input_number
    texts = [event for event in events if isinstance(event, Line | Repeat | Passage)]
    shown = [translate(event.last) for event in texts if event.first <= event.last]
    renumbered: Batch = []
    for event in events:
        if isinstance(event, Gap):
            first = translate(event.first - 1) + 1
            last = translate(event.last + 1) - 1 if event.last < line_count else line_count
            if first > last:  # The next shown line is in a task that started earlier.
                first, last = translate(event.first), translate(event.last)
            last = min(last, line_count)
            if any(first <= number <= last for number in shown):
                renumbered.append(Passage(markers.format_partial_gap(first, last), first, last, whole=False))
            elif first <= last:
                renumbered.append(Gap(first, last))
        elif isinstance(event, Line):
            line = copy_line(event, event.data, event.count)
            line.first, line.last = translate(event.first), translate(event.last)
            renumbered.append(line)
        elif isinstance(event, Passage | Repeat):
            first = translate(event.first)
            last = translate(event.last) if event.last >= event.first else first - 1
            renumbered.append(Passage(to_text(format_event(event)).removesuffix("\n"), first, last))
    return renumbered


def is_contiguous(repeat: Repeat) -> bool:
    """Whether only blank lines are between its copies. A parser may have consumed others there."""
    copy_lines = sum([line.last - line.first + 1 for line in repeat.final])
    return repeat.last - repeat.lines[-1].last <= (repeat.count - 1) * copy_lines


def create_note(text: str, before_line: int) -> Passage:
    """Create a passage that covers no input lines and sorts before line number `before_line`."""
    return Passage(text, before_line, before_line - 1, whole=False)


def copy_line(line: Line, data: bytes, count: int) -> Line:
    """Return a line that shows `data` in place of `line`, and represents `count` lines."""
    copy = Line(data, line.last)
    copy.first, copy.signature, copy.immune, copy.count = line.first, line.signature, line.immune, count
    copy.identical, copy.stands_out = line.identical, line.stands_out
    return copy


def create_display_line(line: Line, max_bytes: int, count: int, keep_timestamp: bool = False) -> Line:
    """Copy `line`, truncated to about `max_bytes`, without its CI timestamp unless `keep_timestamp`."""
    data = line.data if keep_timestamp else line.strip_timestamp()
    return copy_line(line, truncate_line(data.rstrip(), max_bytes), count)


def create_display_repeat(
    repeat: Repeat, line: Line, max_bytes: int, keep_timestamp: bool = False
) -> DisplayEvent:
    """Return one `line` of `repeat` with its count and variation, truncated as in `create_display_line`."""
    index = repeat.lines.index(line)
    variation = repeat.variation()
    if repeat.identical or (variation and variation[0][index] == line.strip_timestamp()):
        copy = create_display_line(line, max_bytes, repeat.count, keep_timestamp)
        if len(repeat.lines) > 1 and (line.occurrence_index or line.signature.count > repeat.count):
            return Passage(copy.text + markers.format_local_count(repeat.count), line.first, line.last)
        return copy
    endpoints = [
        [create_display_line(source, max_bytes, 1, keep_timestamp)] for source in (line, repeat.final[index])
    ]
    shown = Repeat(endpoints[0], endpoints[1], repeat.count)
    shown.identical, shown.last = False, line.last
    if variation:
        timestamp = line.data[: line.timestamp_length * keep_timestamp]
        copies = variation[1] if len(repeat.lines) == 1 and not timestamp else []
        pattern = timestamp + variation[0][index].rstrip()
        shown.set_variation(
            [truncate_line(pattern, max_bytes + max(len(pattern) - len(line.strip_timestamp()), 0))], copies
        )
    return shown


def truncate_event(event: DisplayEvent, max_bytes: int) -> Passage:
    """Return the first error-like line of `event`, or else its first line, truncated to `max_bytes`."""
    lines = format_event(event).split(b"\n")
    data = bytearray(next(filter(has_error_keyword, lines), lines[0]))
    if len(data) >= max_bytes:
        ellipsis = to_bytes("…") * (max_bytes > 8)
        del data[max_bytes - 1 - len(ellipsis) :]
        trim_partial_character(data)
        data += ellipsis
    return Passage(to_text(bytes(data)), event.first, event.last, whole=False)

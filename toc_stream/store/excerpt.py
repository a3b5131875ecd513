"""Selects lines of an original for `toc show` by range, pattern, finding or time, and paginates them.

Line numbers match the digest's. One pass selects lines and a second copies them, so context needs no buffer.
"""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from toc_stream.formats.detection import InputSample, detect_stored_input
from toc_stream.formats.dispatcher import ParserDispatcher
from toc_stream.model.events import Line
from toc_stream.model.signature import BLANK, ERROR, WARNING
from toc_stream.model.validators import PatternListValidator
from toc_stream.operators.pipeline import create_log_pipeline
from toc_stream.options import VALIDATORS, OptionError, Options
from toc_stream.store.original import Original
from toc_stream.text.decoding import HEAD_BYTES, find_character_start, to_bytes, to_text
from toc_stream.text.long_lines import LINE_OVERHEAD_BYTES
from toc_stream.text.markers import format_plural
from toc_stream.text.user_patterns import compile_pattern
from toc_stream.timeline.time_range import TimeRange

LineSpan = tuple[int, int]  # First and last line, inclusive. Sequences are sorted and disjoint.

MAX_LINE_NUMBER = sys.maxsize
SEARCH_WINDOW_BYTES = 4 * 1024 * 1024  # A longer line is searched in windows of about this size.
OVERLAP_BYTES = 64 * 1024  # Between consecutive search windows.
RANGE_PATTERN = re.compile(r"(\d{1,18})?(?:\s*(-|–|:)\s*(\d{1,18})?)?")


class LineFilter(NamedTuple):
    """A line must pass every filter given. `context` surrounds those of `grep`, `errors` and `finding`."""

    lines: str | None = None
    grep: str | None = None
    errors: bool = False
    finding: str | None = None
    since: str | None = None
    until: str | None = None
    context: int = 0


def read_excerpt(original: Original, options: Options, line_filter: LineFilter) -> Iterator[bytes]:
    """The selected lines, as `NUMBER:text` in UTF-8. An invalid filter raises OptionError immediately."""
    lines, grep, errors, finding, since, until, context = line_filter
    VALIDATORS["context"].validate_value(context, "context")
    bounds = [(1, MAX_LINE_NUMBER)] if lines is None else parse_ranges(lines)
    spans: Iterable[LineSpan] = [(1, MAX_LINE_NUMBER)]
    if grep is not None:
        PatternListValidator().validate_value(grep, "grep")
        spans = _find_matching_spans(original, compile_pattern(grep), bounds[-1][1] + context)
    if errors:
        spans = _intersect_spans(spans, _find_finding_spans(original, options, None))
    if finding is not None:
        spans = _intersect_spans(spans, _find_finding_spans(original, options, finding))
    spans = _intersect_spans(_merge_spans((first - context, last + context) for first, last in spans), bounds)
    if since or until:
        spans = _intersect_spans(spans, _find_time_spans(original, since, until))
    if truncated := original.truncated_lines:
        spans = _intersect_spans(spans, [(0, truncated[0] - 1), (truncated[-1] + 1, MAX_LINE_NUMBER)])
    return _format_numbered_lines(original, iter(spans))


def parse_ranges(text: str) -> list[LineSpan]:
    """Parse comma-separated `A-B`, `A`, `A-` and `-B` into sorted, disjoint spans."""
    spans = []
    for item in text.split(","):
        match = RANGE_PATTERN.fullmatch(item.strip())
        first = last = 0
        if match and (match[1] or match[3]):
            first = int(match[1] or 1)
            last = int(match[3] or MAX_LINE_NUMBER) if match[2] else first
        if not 1 <= first <= last:
            raise OptionError(f"lines must be a range such as 88-499, counted from 1, not {item!r}")
        spans.append((first, last))
    return list(_merge_spans(sorted(spans)))


def _merge_spans(spans: Iterable[LineSpan]) -> Iterator[LineSpan]:
    """Merge overlapping or adjacent `spans`, which must be sorted by first line."""
    pending = None
    for first, last in spans:
        if pending and first <= pending[1] + 1:
            pending = (pending[0], max(pending[1], last))
            continue
        if pending:
            yield pending
        pending = (first, last)
    if pending:
        yield pending


def _intersect_spans(left_spans: Iterable[LineSpan], right_spans: Iterable[LineSpan]) -> Iterator[LineSpan]:
    left_spans, right_spans = iter(left_spans), iter(right_spans)
    left, right = next(left_spans, None), next(right_spans, None)
    while left and right:
        first, last = max(left[0], right[0]), min(left[1], right[1])
        if first <= last:
            yield first, last
        if left[1] < right[1]:
            left = next(left_spans, None)
        else:
            right = next(right_spans, None)


def _find_matching_spans(original: Original, pattern: re.Pattern[str], last_line: int) -> Iterator[LineSpan]:
    """Match each line both raw and as the digest shows it: without escapes, and split into its redraws."""
    pipeline = create_log_pipeline(Options(collapse_repeats=False, context=0))
    last_match = 0
    for number, data in _iter_search_windows(original):
        if number > last_line:
            return
        text = to_text(data.removesuffix(b"\r"))
        is_match = pattern.search(text) is not None
        if not is_match and ("\x1b" in text or "\r" in text or "\b" in text):
            cleaned = pipeline.feed(data + b"\n")
            is_match = any(isinstance(line, Line) and pattern.search(line.text) for line in cleaned)
        if is_match and number != last_match:
            last_match = number
            yield number, number


def _iter_search_windows(original: Original) -> Iterator[tuple[int, bytes]]:
    """Yield (line number, data). A line longer than SEARCH_WINDOW_BYTES yields several windows."""
    for number, texts in original.read_segments():
        partial_line = b""
        for text in texts:
            *complete_lines, partial_line = (partial_line + text).split(b"\n")
            yield from enumerate(complete_lines, number)
            number += len(complete_lines)
            if len(partial_line) > SEARCH_WINDOW_BYTES:
                yield number, partial_line
                partial_line = partial_line[-OVERLAP_BYTES:]
        if partial_line:
            yield number, partial_line


def _find_finding_spans(original: Original, options: Options, text: str | None) -> Iterator[LineSpan]:
    return _merge_spans(
        (first + start - 1, last + start - 1)
        for start, texts in original.read_segments()
        for first, last in _scan_findings(texts, options, text)
    )


# A parser reports a block only at its end, so lines are buffered for more bytes than any block has.
LOOKAHEAD_BYTES = 4_000_000


def _scan_findings(texts: Iterator[bytes], options: Options, text: str | None) -> Iterator[tuple[int, int]]:
    """Yield the first and last line of each finding that contains `text`, or else of each error, in order.

    A finding is a parser's block, or a line with the lines attached to it. A log record keeps its trace.
    """
    lines = _iter_classified_lines(texts, options)
    if text is None:
        yield from (
            (line.last,) * 2
            for line, _, level in lines
            if level >= ERROR or line.is_error or line.is_attached
        )
        return
    # The parts of a test's id, such as its file and its name, are on different lines.
    parts = text.lower().split("::")
    missing, first, last, previous_start, is_record = parts, 0, 0, 0, False
    for line, block_start, _ in lines:
        if line.signature.role == BLANK:
            continue
        is_member = block_start or line.is_attached or line.signature.level >= WARNING
        is_continued = block_start == previous_start or is_record if block_start else line.is_attached
        if not (first and is_continued) or (line.signature.has_log_header and not block_start):
            if first and not missing:
                yield first, last
            missing, first = parts, line.last if is_member else 0
        if first:
            missing, last = [part for part in missing if part not in line.text.lower()], line.last
        previous_start, is_record = block_start, line.signature.has_log_header
    if first and not missing:
        yield first, last


def _iter_classified_lines(texts: Iterator[bytes], options: Options) -> Iterator[tuple[Line, int, int]]:
    """Yield each line with the first line number and the level of its parser's block, or with two zeros."""
    # `collapse_repeats` would hide the copies of a redrawn error, and each must be reported.
    options = options.replace(enabled=True, strip_ansi=True, collapse_repeats=False, context=0)
    first_chunk = next(texts, b"")
    plan = detect_stored_input(InputSample(first_chunk, len(first_chunk) <= HEAD_BYTES), options)
    dispatcher = ParserDispatcher(options, plan.parser, plan.get_triggers())
    blocks_by_line = dispatcher.findings.blocks_by_line = {}
    pipeline = create_log_pipeline(options)
    buffer: deque[Line] = deque()
    buffered_bytes = 0
    for text in chain([first_chunk], texts, [None]):
        batch = pipeline.finish() if text is None else pipeline.feed(text)
        dispatcher.feed(batch)
        if text is None:
            dispatcher.snapshot_findings()  # Flushes the blocks that are still open.
        for line in batch:
            if isinstance(line, Line):
                buffer.append(line)
                buffered_bytes += len(line.data) + LINE_OVERHEAD_BYTES
        while buffered_bytes > (0 if text is None else LOOKAHEAD_BYTES):
            line = buffer.popleft()
            buffered_bytes -= len(line.data) + LINE_OVERHEAD_BYTES
            yield line, *blocks_by_line.pop(line.last, (0, 0))


def _find_time_spans(original: Original, since: str | None, until: str | None) -> Iterator[LineSpan]:
    """Read the log twice, because only its whole span tells which day a time of day means."""
    time_range = TimeRange(since, until)
    for _, data in _iter_search_windows(original):
        time_range.contains_line(data)
    if problem := time_range.restart():
        raise OptionError(problem)
    windows = _iter_search_windows(original)
    return _merge_spans((number, number) for number, data in windows if time_range.contains_line(data))


def _format_numbered_lines(original: Original, spans: Iterator[LineSpan]) -> Iterator[bytes]:
    """Yield the lines in `spans` as `NUMBER:text`, chunk by chunk, so that long lines are not buffered."""
    span = next(spans, None)
    open_line = 0  # The line whose number is written but whose newline is not; 0 for none.
    for number, texts in original.read_segments():
        for text in texts:
            last_line = number + text.count(b"\n")  # Still incomplete at the end of this chunk.
            rows = text.split(b"\n") if span and span[0] <= last_line else []
            output = []
            while span and span[0] <= last_line:
                for line_number in range(max(span[0], number), min(span[1], last_line) + 1):
                    row = rows[line_number - number]
                    if line_number < last_line or row:
                        output.append(row if line_number == open_line else b"%d:%b" % (line_number, row))
                        output.append(b"\n" * (line_number < last_line))
                        open_line = line_number if line_number == last_line else 0
                if span[1] >= last_line:
                    break
                span = next(spans, None)
            if output:
                yield b"".join(output)
            if span is None:
                return
            number = last_line
    if open_line:
        yield b"\n"


LINE_OFFSET_PATTERN = re.compile(r"\s*(\d{1,18})\+(\d{1,18})")  # `12+500`: line 12 from byte offset 500.
NOTE_MARGIN_BYTES = 16  # For the prefix and brackets around a note.
MIN_PAGE_BYTES = 64  # Guarantees that each page makes progress, however low the limit.


class ExcerptPage(NamedTuple):
    """`data` is complete `NUMBER:text` lines or a slice of one long line. `notes` describe what it omits."""

    data: bytes
    notes: list[str]


def read_page(
    original: Original,
    options: Options,
    format_request: Callable[[str], str],
    line_filter: LineFilter,
) -> ExcerptPage:
    """The first page of an excerpt: at most `answer_bytes`, with notes. A bad filter raises OptionError.

    `format_request` turns a value of `lines` into the command or tool call that fetches the next page.
    """
    lines = "1-" if line_filter.lines is None else line_filter.lines
    resume_line = skip_bytes = 0
    if match := LINE_OFFSET_PATTERN.match(lines):
        resume_line, skip_bytes, lines = int(match[1]), int(match[2]), match[1] + lines[match.end() :]
    bounds = parse_ranges(lines)
    chunks = read_excerpt(original, options, line_filter._replace(lines=lines))

    def format_stop_note(position: str, next_ranges: str) -> str:
        return f"stopped {position}; next: {format_request(next_ranges)}"

    notes = original.list_caveats()
    longest_note = format_stop_note(
        f"inside line {MAX_LINE_NUMBER}", f"{MAX_LINE_NUMBER}+{MAX_LINE_NUMBER},{lines}"
    )
    capacity_bytes = options.answer_bytes - measure_notes_bytes(notes)
    data = _read_past_capacity(capacity_bytes, _skip_line_prefix(chunks, resume_line, skip_bytes))
    if len(data) <= max(capacity_bytes, MIN_PAGE_BYTES):
        return ExcerptPage(data, notes)
    capacity_bytes = max(capacity_bytes - measure_notes_bytes([longest_note]), MIN_PAGE_BYTES)
    if end := data.rfind(b"\n", 0, capacity_bytes) + 1:
        line_count = data.count(b"\n", 0, end)
        next_ranges = _format_remaining_ranges(bounds, _parse_line_number(data, end), 0)
        note = format_stop_note(f"after {format_plural(line_count, 'line')}", next_ranges)
        return ExcerptPage(data[:end], [*notes, note])
    number, end = _parse_line_number(data, 0), find_character_start(data, capacity_bytes - 1)
    shown_bytes = end - len(b"%d:" % number) + (skip_bytes if number == resume_line else 0)
    note = format_stop_note(f"inside line {number}", _format_remaining_ranges(bounds, number, shown_bytes))
    return ExcerptPage(data[:end] + b"\n", [*notes, note])


def measure_notes_bytes(notes: list[str]) -> int:
    return sum(len(to_bytes(note)) + NOTE_MARGIN_BYTES for note in notes)


def _read_past_capacity(capacity_bytes: int, chunks: Iterator[bytes]) -> bytes:
    """Join `chunks` until they exceed `capacity_bytes`. A line number is never split between chunks."""
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > max(capacity_bytes, MIN_PAGE_BYTES):
            break
    return bytes(data)


def _skip_line_prefix(chunks: Iterator[bytes], number: int, skip_bytes: int) -> Iterator[bytes]:
    """Drop `skip_bytes` from the text of the first line, if it is line `number`."""
    chunk, label = next(chunks, b""), b"%d:" % number
    if chunk.startswith(label):
        yield label
        chunk = chunk.removeprefix(label)
        while len(chunk) <= skip_bytes and b"\n" not in chunk:
            skip_bytes -= len(chunk)
            chunk = next(chunks, b"\n")
        chunk = chunk[min(skip_bytes, len(chunk.partition(b"\n")[0])) :]
    yield chunk
    yield from chunks


def _parse_line_number(data: bytes, offset: int) -> int:
    return int(data[offset : data.index(b":", offset)])


def _format_remaining_ranges(bounds: list[LineSpan], number: int, skip_bytes: int) -> str:
    """The `lines` argument for the part of `bounds` that starts `skip_bytes` into line `number`."""
    ranges = []
    for first, last in ((max(first, number), last) for first, last in bounds if last >= number):
        start = f"{first}+{skip_bytes}" if skip_bytes and first == number else str(first)
        ranges.append(start if first == last else f"{start}-{'' if last == MAX_LINE_NUMBER else last}")
    return ",".join(ranges)

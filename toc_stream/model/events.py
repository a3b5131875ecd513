"""The events that stages exchange in batches. Line numbers refer to the input and start at 1."""

from __future__ import annotations

from toc_stream.model.merging import get_pickle_state
from toc_stream.model.signature import ERROR, LEVEL_NAMES, UNCLASSIFIED, WARNING, LineSignature
from toc_stream.model.summary import Snapshot, Tally
from toc_stream.text.words import slice_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.findings import Finding
    from toc_stream.model.merging import LineShift
    from toc_stream.model.numeric_ranges import NumericRanges
    from toc_stream.model.templates import TemplateMatch

# Limits on `Repeat.pending`. Most repeats are never shown, so their numbers are parsed lazily.
MAX_PENDING_BYTES = 32_768
MAX_EXPANDED_BYTES = 2048


class Line:
    """One line of input, without its newline. It represents the input lines `first` to `last`.

    `last` is its own number. `first` is smaller if blank lines or earlier states of a progress bar directly
    precede it. Text terminated by a bare carriage return shares its number with the text that follows.
    """

    kind = "line"

    def __init__(self, data: bytes, number: int) -> None:
        self.reset(data, number)

    def reset(self, data: bytes, number: int) -> None:
        self.data = data  # UTF-8
        self.first = number
        self.last = number
        self.signature = UNCLASSIFIED
        self.has_escapes = True  # May contain control characters; the splitter clears this if it has none.
        self.is_redrawn = False  # Terminated by a bare carriage return.
        self.is_red = False  # Some of its text was coloured red.
        self.rows_up = 0  # How far the cursor moved up before it was drawn.
        self.count = 1  # Lines represented: states of a progress bar, or copies in a digest.
        self.identical = True  # All `count` lines had this text.
        self.erased_count = 0  # Lines that it overwrote, other than its own states or copies.
        self.stands_out = False  # One of its numbers is an outlier among similar lines.
        self.is_pinned = False  # Must be shown verbatim, never collapsed into a count.
        self.timestamp_length = 0  # Bytes of CI timestamp at the start of `data`.
        self.body_offset = 0  # Bytes of per-line prefix, including the timestamp.
        self.occurrence_index = 0  # Number of earlier lines with the same signature.
        self.immune = False  # Inside the context window of an error.
        self.is_attached = False  # Continues the stack trace or diagnostic of an error.
        self.is_parsed = False  # A parser renders it; it is forwarded only to anchor a context window.
        self.is_marker = False  # Its text is toc's marker for collapsed stack frames.
        self.template_match: TemplateMatch | None = None  # Set by template mining.
        self.aliased_key: tuple[bytes, str] | None = None  # (`data` when aliased, the resulting `key`)

    @property
    def number(self) -> int:
        return self.last

    @property
    def text(self) -> str:
        return self.data.decode("utf-8", "surrogateescape")

    @text.setter
    def text(self, text: str) -> None:
        data = text.encode("utf-8", "surrogateescape")
        if data != self.data:
            level, self.signature = self.signature.level, LineSignature(0)  # Reclassified on demand.
            self.data, self.signature.level, self.template_match = data, level, None
            self.timestamp_length = self.body_offset = 0

    @property
    def body(self) -> str:
        """The text without a per-line prefix such as a CI timestamp or a compose service name."""
        return self.data[self.body_offset :].decode("utf-8", "surrogateescape")

    def strip_timestamp(self) -> bytes:
        if not self.timestamp_length:
            return self.data
        return slice_bytes(self.data, self.timestamp_length, len(self.data))

    @property
    def source(self) -> str:
        """The followed file or the compose service that the line's prefix names; otherwise empty."""
        name, bar, _ = self.data[self.timestamp_length : self.body_offset].partition(b" |")
        return name.rstrip().decode("utf-8", "surrogateescape") if bar else ""

    @property
    def key(self) -> str:
        """The body with aliases for paths, times and ids, once `normalize()` has processed the line."""
        return self.aliased_key[1] if self.aliased_key and self.aliased_key[0] == self.data else self.body

    @property
    def level(self) -> str:
        """One of debug, info, warning, error and fatal, or empty."""
        return LEVEL_NAMES[self.signature.level]

    @property
    def is_error(self) -> bool:
        return self.signature.level >= ERROR

    def __repr__(self) -> str:
        return f"Line({self.data!r}, {self.last})"

    def __str__(self) -> str:
        return self.text

    def shift_lines(self, shift: LineShift) -> None:
        self.first, self.last = shift.move_number(self.first), shift.move_number(self.last)

    __getstate__ = get_pickle_state


MAX_SPAN_LINES = 32


class LineSpan:
    """Consecutive lines in `data` that need no cleanup. Only the stages up to LinePromoter see one."""

    def reset(self, data: bytes, start: int, first: int) -> None:
        self.data = data
        self.first = first  # The number of the first line.
        self.count = 0
        self.offsets = [0] * 33  # Line `index` and its terminator are at `offsets[index:index + 2]`.
        self.offsets[0] = start

    def find_line_end(self, index: int) -> int:
        end = self.offsets[index + 1] - 1
        while end > self.offsets[index] and self.data[end - 1] == ord("\r"):
            end -= 1
        return end

    def create_line(self, index: int) -> Line:
        return create_line(self.data, self.offsets[index], self.find_line_end(index), self.first + index)


def expand_spans(batch: Batch) -> Batch:
    """Return `batch` with each LineSpan replaced by its Lines."""
    output: Batch = []
    for event in batch:
        if isinstance(event, LineSpan):
            span = event
            output += [span.create_line(index) for index in range(span.count)]
        else:
            output.append(event)
    return output


def count_lines(event: Event) -> int:
    """Return the number of events that `expand_spans` makes of `event`."""
    if not isinstance(event, LineSpan):
        return 1
    span = event
    return span.count


def create_line(data: bytes, start: int, end: int, number: int) -> Line:
    """Return the Line for `data[start:end]`, which has no escapes."""
    line = Line.__new__(Line)  # Avoids a Python call in the compiled build.
    line.reset(slice_bytes(data, start, end), number)
    line.has_escapes = False
    return line


class LineView:
    """A reusable reference to the line at `data[start:end]`, and its classification. See Line's fields."""

    def __init__(self) -> None:
        self.set_line(Line(b"", 0))
        self.is_promoted = False
        self.is_filler = False  # A blank line or a copy, which does not count as a line of context.

    def set_line(self, line: Line) -> None:
        self.line: Line | None = line  # None until `get_line` is called.
        self.data, self.start, self.end = line.data, 0, len(line.data)
        self.first, self.last, self.signature = line.first, line.last, line.signature
        self.timestamp_length, self.occurrence_index = line.timestamp_length, line.occurrence_index

    def set_span_line(self, span: LineSpan, index: int) -> None:
        self.line, self.signature = None, UNCLASSIFIED
        self.data, self.start, self.end = span.data, span.offsets[index], span.find_line_end(index)
        self.first = self.last = span.first + index

    def get_line(self) -> Line:
        if self.line is None:
            self.line = line = create_line(self.data, self.start, self.end, self.last)
            line.timestamp_length = line.body_offset = self.timestamp_length
            line.first, line.signature, line.occurrence_index = (
                self.first,
                self.signature,
                self.occurrence_index,
            )
        return self.line


class SignatureCounts:
    """Lines that were not promoted: the first of each signature, with its `count` set to the total."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.last_numbers: list[int] = []  # For each of `lines`, the number of the last line like it.


class SkippedLines:
    """The lines from the previous event up to line `last` were not promoted.

    Consecutive gaps share `counts`, which is final once a gap has another one, or the pipeline is flushed.
    """

    last: int
    counts: SignatureCounts


class Repeat:
    """A line or block that occurred `count` times consecutively, differing at most in its counters."""

    kind = "repeat"

    def __init__(self, lines: list[Line], final: list[Line], count: int) -> None:
        self.reset(lines, final, count)

    def reset(self, lines: list[Line], final: list[Line], count: int) -> None:
        self.lines = lines  # The first copy.
        self.final = final  # The last copy, with the final counter values.
        self.count = count
        first_line, last_line = lines[0], final[-1]
        self.first = first_line.first
        self.last = last_line.last
        self.identical = True  # Every copy had the same body.
        self.immune = False
        self.identical_count = 1  # Number of copies before the first that differed.
        self.level = 0  # The maximum level of `lines`.
        for line in lines:
            self.level = max(self.level, line.signature.level)
        self.pending: list[bytes] = []  # Lines of differing copies before `final`, not yet in `ranges`.
        self.pending_bytes = 0
        self.early_copies: list[bytes] = []
        self.ranges: list[NumericRanges] | None = None  # One per line of the block; excludes `pending`.
        self.fixed_variation: tuple[list[bytes], list[bytes]] | None = None
        self.sealed_texts: list[bytes] | None = None  # The texts that `ranges` is valid for.

    def record_final_copy(self) -> None:
        """Append `final` to `pending`. Call this before replacing `final` with a newer copy."""
        for line in self.final:
            self.pending.append(line.strip_timestamp())
            self.pending_bytes += len(line.data)
        if self.pending_bytes > MAX_PENDING_BYTES:
            if self.ranges is None and self.level >= WARNING:
                self.early_copies = self.pending
            self.compact_ranges()

    def compact_ranges(self) -> None:
        """Merge `pending` into `ranges` if it exceeds MAX_EXPANDED_BYTES, to bound memory."""
        if self.pending_bytes > MAX_EXPANDED_BYTES:
            self.ranges = self._update_ranges(self.ranges, self.pending)
            self.pending, self.pending_bytes = [], 0

    def pop_early_copies(self) -> list[bytes]:
        """Remove and return the lines of the first differing copies, except `final`, to list error ids."""
        early, self.early_copies = self.pending if self.ranges is None else self.early_copies, []
        return early if self.sealed_texts == self._get_texts() else []

    def seal_texts(self) -> None:
        """Mark the repeat as complete. `ranges` stays valid until a stage changes its text."""
        self.sealed_texts = self._get_texts()

    def set_variation(self, patterns: list[bytes], copies: list[bytes]) -> None:
        """Override the result of `variation` for the current text."""
        self.fixed_variation = patterns, copies
        self.seal_texts()

    def clear_ranges(self) -> None:
        self.pending, self.early_copies = [], []
        self.ranges = self.fixed_variation = self.sealed_texts = None

    def variation(self) -> tuple[list[bytes], list[bytes]] | None:
        """Return (a pattern with ranges for each line of the block, the lines of all copies if few).

        Both exclude CI timestamps. None if the copies were identical, or the text changed after sealing.
        """
        if self.sealed_texts != self._get_texts():
            return None
        if self.fixed_variation is None:
            final_texts = [line.strip_timestamp() for line in self.final]
            ranges = self._update_ranges(
                self.ranges and [entry.copy() for entry in self.ranges], self.pending + final_texts
            )
            patterns = [entry.format_pattern() for entry in ranges]
            copies = []
            if self.ranges is None and self.identical_count * len(final_texts) <= MAX_EXPANDED_BYTES:
                copies = [line.strip_timestamp() for line in self.lines] * self.identical_count
                copies += self.pending + final_texts
            return patterns, copies
        return self.fixed_variation

    def _get_texts(self) -> list[bytes]:
        texts = []
        for line in self.lines + self.final:  # In a comprehension, `line` would have no C type.
            texts.append(line.data)
        return texts

    def _update_ranges(self, ranges: list[NumericRanges] | None, texts: list[bytes]) -> list[NumericRanges]:
        if ranges is None:
            from toc_stream.model import numeric_ranges

            ranges = [numeric_ranges.NumericRanges(line.strip_timestamp()) for line in self.lines]
        for index in range(len(texts)):
            ranges[index % len(ranges)].add(texts[index])
        return ranges

    @property
    def source(self) -> str:
        """Empty if it starts in one source and ends in another."""
        return self.lines[0].source * (self.lines[0].source == self.final[-1].source)

    def __repr__(self) -> str:
        return f"Repeat({self.lines!r}, count={self.count}, last={self.last})"

    def shift_lines(self, shift: LineShift) -> None:
        self.first, self.last = shift.move_number(self.first), shift.move_number(self.last)
        shift.apply(self.lines + self.final)

    __getstate__ = get_pickle_state


class Gap:
    """The input lines `first` to `last` are not shown."""

    kind = "gap"
    source = ""  # In a multi-source digest, the source that the line numbers refer to.

    def __init__(self, first: int, last: int) -> None:
        self.first = first
        self.last = last

    def __repr__(self) -> str:
        return f"Gap({self.first}, {self.last})"


# Passage ranks, in the order in which the budget is allocated.
AS_ERROR, AS_VERDICT, AS_FACT, AS_WARNING, AS_DETAIL = range(5)


class Passage:
    """A summarizer's text, of one or more lines, that replaces the input lines `first` to `last`.

    Empty `text` covers lines that are uninformative or counted by another passage, so they get no gap
    marker. If `last` < `first`, it replaces no lines and is inserted before line `first`.
    `whole` is false if the original has information that `text` omits.
    """

    kind = "passage"
    source = ""  # In a multi-source digest, the source that the line numbers refer to.
    finding: Finding | None = None  # That of the DigestItem which rendered it.

    def __init__(self, text: str, first: int, last: int, rank: int = AS_FACT, whole: bool = True) -> None:
        self.text = text
        self.first = first
        self.last = last
        self.rank = rank
        self.whole = whole

    def shift_lines(self, shift: LineShift) -> None:
        self.first, self.last = shift.move_number(self.first), shift.move_number(self.last)

    def __repr__(self) -> str:
        return f"Passage({self.text!r}, {self.first}, {self.last})"


Event = Line | LineSpan | SkippedLines | Repeat | Gap | Passage | Snapshot | Tally
Batch = list[Event]

"""The base class of command, table and outline parsers, and a head/tail buffer."""

from __future__ import annotations

from itertools import accumulate

from toc_stream.formats.parser import Parser
from toc_stream.model.digest_item import DigestItem, Quota, UnparsedLines, create_fixed_item
from toc_stream.model.events import AS_VERDICT, Gap, Line, Passage
from toc_stream.model.signature import ERROR
from toc_stream.stats.line_ranges import LineRanges, subtract_ranges

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.findings import FindingTable
    from toc_stream.operators.normalization import Normalizer
    from toc_stream.options import Options

    Rule = dict[str, Any]

# Consecutive unmatched lines after which a parser stops. Listings are seldom interrupted, so they stop early.
MAX_UNMATCHED_LINES = 200
MAX_UNMATCHED_LISTING_LINES = 8
MAX_CONSUMED_RANGES = 4096  # Further ranges get gap markers although their lines were counted.
# For a list that does not fit. One more entry of it is worth less than a line that the parser forwarded.
PARTIAL_LIST_FRACTION = 0.9


class CommandParser(Parser):
    """Parses one command's output by `rule`.

    With `is_small`, it may drop only hints, decoration and padding. If the command `is_certain` and the rule
    sets `quotes` (it prints file names or file text), it may consume lines that are classified as errors.
    """

    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        Parser.__init__(self, options)
        self.name = rule["name"]
        self.quotes_text = bool(rule.get("quotes"))
        self.rule = rule
        self.is_small = is_small
        self.is_quoting: bool = is_certain and self.quotes_text
        self.normalizer: Normalizer | None = None  # Set if lines arrive unclassified.
        self.max_unmatched_lines = MAX_UNMATCHED_LISTING_LINES if self.quotes_text else MAX_UNMATCHED_LINES
        self.unmatched_lines_left = self.max_unmatched_lines
        self.after_unmatched = False  # The previous line was not consumed.
        self.unmatched_bytes = 0
        self.consumed_ranges = LineRanges(MAX_CONSUMED_RANGES)
        self.range_last = 0  # The number of the last consumed line.

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        """Whether `sample`, the first non-blank lines, fits the rule. `is_invoked`: `commands` matched."""
        raise NotImplementedError

    def parse_line(self, line: Line, text: str) -> bool:
        """Return True to consume the line, False to pass it on. `is_error` is slow: call it sparingly."""
        raise NotImplementedError

    def iter_summary(self) -> Iterator[DigestItem | Gap]:
        """Yield the items, and a Gap for omitted lines. Other consumed lines get no marker.

        Each item is resolved before the next is requested. With `is_small`, all get their `max_detail`.
        """
        raise NotImplementedError

    def is_error(self, line: Line) -> bool:
        if self.normalizer is not None and not line.signature.key:
            self.normalizer.classify_line(line)
        return line.signature.level >= ERROR

    def consume_unclassified_line(self, line: Line, normalizer: Normalizer) -> bool:
        """Quoted lines are all distinct, so classifying them would take most of the time."""
        if not self.quotes_text:
            return Parser.consume_unclassified_line(self, line, normalizer)
        self.normalizer = normalizer
        if not line.data:
            return self.consume_line(line)
        line.first = min(normalizer.last_nonblank_line + 1, line.first)
        is_consumed = self.consume_line(line)
        if is_consumed:
            normalizer.last_nonblank_line = line.last
        return is_consumed

    def consume_line(self, line: Line) -> bool:
        text = line.data.decode("utf-8", "surrogateescape")
        if not self.parse_line(line, text):
            self.after_unmatched = True
            self.unmatched_bytes += len(text) + 1
            if not text.partition(" ")[0].endswith(":"):  # `find: ./a: denied` is from the same command.
                self.unmatched_lines_left -= 1
                self.is_active = self.unmatched_lines_left > 0
            return False
        self.after_unmatched = False
        self.unmatched_lines_left = self.max_unmatched_lines
        self.consumed_ranges.add_range(line.first, line.last)
        self.range_last = line.last
        return True

    def render_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterator[DigestItem]:
        yield UnparsedLines(self.unmatched_bytes)
        items: list[DigestItem] = []
        covered: list[tuple[int, int]] = []
        for part in self.iter_summary():
            if isinstance(part, DigestItem):
                items.append(part)
                yield part
            else:
                covered.append((part.first, part.last))
                if self.is_small:  # The result is not lossless.
                    yield create_fixed_item([Passage("", part.first, part.last, whole=False)])
        if not self.is_small:
            covered += [(passage.first, passage.last) for item in items for passage in item.passages]
            ranges = subtract_ranges(self.consumed_ranges.get_ranges(), covered)
            yield create_fixed_item([Passage("", first, last, AS_VERDICT) for first, last in ranges])


HEAD_BYTES = 64 * 1024  # Later lines go to the tail.
TAIL_LINES = 256  # At twice this length, the tail drops its older half.
PASSAGE_BYTES = 400  # Adjacent lines share a Passage, so that blank lines between them are preserved.


class HeadTailBuffer:
    def __init__(self) -> None:
        self.head: list[tuple[str, int, int]] = []
        self.tail: list[tuple[str, int, int]] = []
        self.remaining_bytes = HEAD_BYTES

    def add_line(self, text: str, first: int, last: int) -> None:
        if self.remaining_bytes > 0:
            self.remaining_bytes -= len(text) + 1
            self.head.append((text, first, last))
            return
        self.tail.append((text, first, last))
        if len(self.tail) == 2 * TAIL_LINES:
            del self.tail[:TAIL_LINES]

    def iter_summary(self, quota: Quota | None = None) -> Iterator[DigestItem | Gap]:
        """Yield an item whose detail is a line count, 2/3 from the head, and then a Gap for the rest."""
        from bisect import bisect_left  # Short output, which is not summarized, starts faster without it.

        lines = self.head + self.tail
        head_ends = list(accumulate([len(line[0]) + 1 for line in self.head]))
        tail_ends = list(accumulate([len(line[0]) + 1 for line in reversed(lines[-TAIL_LINES:])]))

        def get_head_rank(index: int) -> int:
            """Return how many lines are shown before `head[index]`. The head gets twice the tail's bytes."""
            return index + bisect_left(tail_ends, head_ends[index] / 2)

        def get_omitted_slice(line_count: int) -> slice:
            head_count = bisect_left(range(len(head_ends)), line_count, key=get_head_rank)
            return slice(head_count, len(lines) - (line_count - head_count))

        def render(line_count: int) -> list[Passage]:
            omitted = get_omitted_slice(line_count)
            if omitted.start == omitted.stop and len(self.tail) < TAIL_LINES:
                return _join_into_passages(lines)
            return _join_into_passages(lines[: omitted.start]) + _join_into_passages(lines[omitted.stop :])

        max_line_count = min(len(head_ends) + len(tail_ends), len(lines))  # The ends must not overlap.
        item = DigestItem(render, max_line_count, quota=quota, is_required=True)
        yield item
        omitted = get_omitted_slice(item.detail or 0)
        if omitted.start < omitted.stop or len(self.tail) >= TAIL_LINES:
            first = lines[omitted.start - 1][2] + 1 if omitted.start else lines[0][1]
            last = lines[omitted.stop][1] - 1 if omitted.stop < len(lines) else lines[-1][2]
            if first <= last:
                yield Gap(first, last)


def _join_into_passages(lines: list[tuple[str, int, int]]) -> list[Passage]:
    passages: list[Passage] = []
    for text, first, last in lines:
        if (
            passages
            and first <= passages[-1].last + 1
            and (not text or len(passages[-1].text) < PASSAGE_BYTES)
        ):
            passages[-1].text += "\n" + text
            passages[-1].last = last
        else:
            passages.append(Passage(text, max(first, passages[-1].last + 1) if passages else first, last))
    return passages

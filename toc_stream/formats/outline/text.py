"""The overview of a long text: its head and tail verbatim, with numbered headings and rare lines between."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise

from toc_stream.formats.commands.command_parser import MAX_UNMATCHED_LINES, CommandParser, HeadTailBuffer
from toc_stream.formats.outline import headings
from toc_stream.formats.outline.headings import (
    get_help_depth,
    get_plan_depth,
    get_prose_depth,
    get_source_depth,
    is_banner,
    is_ruler,
)
from toc_stream.formats.source_code import REPORT_PREFIXES, may_start_report
from toc_stream.model.digest_item import DigestItem, Quota, create_fixed_item
from toc_stream.model.events import AS_VERDICT, Gap, Passage
from toc_stream.stats.columns import is_rare
from toc_stream.stats.sampling import EvenSample, interleave_round_robin, sample_evenly
from toc_stream.text import markers
from toc_stream.text.long_lines import truncate_text
from toc_stream.text.words import WordSplitter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from toc_stream.model.events import Line
    from toc_stream.options import Options

NumberedLine = tuple[int, str]  # (line number, text)

MAX_TEMPLATES = 4_096  # With more, the text is not repetitive and no line is reported as rare.
MAX_VARIANTS = 8  # A cluster with more distinct lines stops tracking them.
MAX_EXAMPLES = 12
SAMPLE_CAPACITY = 512  # Per heading depth. An EvenSample stores up to twice as many.
MAX_LINE_CHARS = 160
PASSAGE_LINES = 10
OUTLINE_QUOTA = Quota(0.82)  # The head and the tail get the rest, and whatever the outline does not use.
SAMPLE_QUOTA = Quota(0.49, preceding=OUTLINE_QUOTA)  # For lines that are neither rare nor distinctive.
HEAD_TAIL_QUOTA = Quota(0.97, preceding=SAMPLE_QUOTA)


def _measure_indent(text: str) -> int:
    return len(text) - len(text.lstrip())


class LineCluster:
    """Lines that differ only in numbers. Each example is a (heading, line) pair."""

    def __init__(self) -> None:
        self.count = 0
        self.examples: list[tuple[NumberedLine, NumberedLine]] = []
        self.variants: dict[bytes, LineCluster] | None = {}

    def add_line(self, line_number: int, text: str, heading: NumberedLine, previous: str) -> None:
        self.count += 1
        if self.count <= MAX_EXAMPLES:
            if not heading[0] and previous.strip() and _measure_indent(previous) < _measure_indent(text):
                heading = (line_number - 1, previous)  # The parent line, such as an XML test case.
            self.examples.append((heading, (line_number, text)))


class RareLineDetector:
    def __init__(self) -> None:
        self.words = WordSplitter()
        self.clusters: dict[int, LineCluster] = {}

    def add_line(
        self, data: bytes, line_number: int, text: str, heading: NumberedLine, previous: str
    ) -> None:
        if len(self.clusters) >= MAX_TEMPLATES:
            return
        key = self.words.hash_masked(data, 0, len(data))
        cluster = self.clusters.get(key)
        if cluster is None:
            cluster = self.clusters[key] = LineCluster()
        cluster.add_line(line_number, text, heading, previous)
        if cluster.variants is not None:
            variant = cluster.variants.get(data)
            if variant is None:
                variant = cluster.variants[data] = LineCluster()
            variant.add_line(line_number, text, heading, previous)
            if len(cluster.variants) > MAX_VARIANTS or len(data) > 400:
                cluster.variants = None

    def find_rare_clusters(self) -> list[LineCluster]:
        """Return rare clusters and variants, rarest first; [] if rare clusters hold over 1/4 of the lines."""
        clusters = list(self.clusters.values())
        max_count = max([cluster.count for cluster in clusters], default=0)
        rare = [cluster for cluster in clusters if is_rare(cluster.count, max_count)]
        rare_count = sum([cluster.count for cluster in rare])
        if len(clusters) >= MAX_TEMPLATES or rare_count * 4 > sum([cluster.count for cluster in clusters]):
            return []
        for cluster in clusters:
            variants = (cluster.variants or {}).values()
            rare += [variant for variant in variants if is_rare(variant.count, cluster.count)]
        return sorted(rare, key=lambda item: item.count)


class OutlineParser(CommandParser):
    """Consumes text that mentions errors, but passes on an error report, as in `cat job.py && ./job.py`."""

    def __init__(self, options: Options, style: int, consumes_errors: bool) -> None:
        super().__init__(options, {"name": headings.STYLE_NAMES[style], "quotes": True}, False, True)
        self.max_unmatched_lines = self.unmatched_lines_left = MAX_UNMATCHED_LINES
        self.is_source, self.is_prose = style == headings.SOURCE, style == headings.PROSE
        self.is_help, self.is_plan = style == headings.HELP, style == headings.PLAN
        self.has_sections = style == headings.SECTIONS
        self.consumes_errors = consumes_errors  # An error among `key: value` lines is shown as a rare line.
        self.head_tail = HeadTailBuffer()
        self.levels = [EvenSample(SAMPLE_CAPACITY) for _ in range(headings.MAX_DEPTH + 1)]
        self.sample = EvenSample(SAMPLE_CAPACITY)
        self.rare_lines = RareLineDetector() if style >= headings.SECTIONS else None
        self.heading: NumberedLine = (0, "")
        self.previous_text = ""
        self.in_report = self.in_fence = False

    def parse_line(self, line: Line, text: str) -> bool:
        if not text:
            self.in_report = False
        elif not (text[0].isspace() or self.is_prose or self.is_help):
            may_be_report = (
                text[0].isalnum() and text.startswith(REPORT_PREFIXES)
                if self.consumes_errors
                else may_start_report(text)
            )
            self.in_report = (self.in_report or may_be_report) and self.is_error(line)
        if self.in_report:
            self.previous_text = ""
            return False
        self.head_tail.add_line(text, line.first, line.last)
        if text:
            self.record_line(line, text)
        self.previous_text = text
        return True

    def record_line(self, line: Line, text: str) -> None:
        depth = self.get_heading_depth(text)
        if depth >= 0:
            is_underline = self.is_prose and is_ruler(text)
            self.heading = (line.last - 1, self.previous_text) if is_underline else (line.last, text)
            level = self.levels[depth]
            if level.is_due():
                level.add((self.heading[0], self.heading[1][: MAX_LINE_CHARS + 1]))
        elif self.rare_lines is not None:
            self.rare_lines.add_line(
                line.data, line.last, text[: MAX_LINE_CHARS + 1], self.heading, self.previous_text
            )
            if not self.has_sections and self.sample.is_due():
                self.sample.add((line.last, text[: MAX_LINE_CHARS + 1]))

    def get_heading_depth(self, text: str) -> int:
        if self.is_source:
            return get_source_depth(text)
        if self.is_prose:
            self.in_fence ^= text.startswith("```")
            return -1 if self.in_fence else get_prose_depth(text, self.previous_text)
        if self.is_help:
            return get_help_depth(text)
        if self.is_plan:
            return get_plan_depth(text)
        return 0 if self.has_sections and is_banner(text) else -1

    def iter_summary(self) -> Iterator[DigestItem | Gap]:
        """Choose the numbered lines first, but show only those that the head and the tail then omit."""
        selected: dict[int, str] = {}
        placeholders = []  # They reserve capacity until the head and the tail are known.
        for item in self.select_lines(selected):
            placeholders.append(item)
            yield item
        last_line = Gap(self.range_last - 1, self.range_last)
        placeholders.append(DigestItem(lambda _: [self.render_note(last_line, selected)]))
        yield placeholders[-1]
        for part in self.head_tail.iter_summary(HEAD_TAIL_QUOTA):
            if isinstance(part, Gap) and (
                lines := sorted([entry for entry in selected.items() if part.first <= entry[0] <= part.last])
            ):
                yield create_fixed_item([self.render_note(part, selected), *self.render_outline(lines)])
            else:
                yield part
        for item in placeholders:
            yield create_fixed_item([], replaces=item)

    def select_lines(self, selected: dict[int, str]) -> Iterator[DigestItem]:
        """Fill `selected`: rare lines with their headings, headings by increasing depth, and a sample."""
        clusters = self.rare_lines.find_rare_clusters() if self.rare_lines is not None else []
        examples = interleave_round_robin([cluster.examples for cluster in clusters])
        groups = [[entry for entry in example if entry[0]] for example in examples]
        yield from _reserve_lines(groups, lambda items, count: items[:count], OUTLINE_QUOTA, selected)
        for level in [*self.levels, self.sample]:
            entries = [entry for entry in level.items if entry[0] not in selected]
            quota = SAMPLE_QUOTA if level is self.sample or self.has_sections else OUTLINE_QUOTA
            yield from _reserve_lines([[entry] for entry in entries], sample_evenly, quota, selected)
            if any(line_number not in selected for line_number, _ in entries):
                break

    def render_note(self, gap: Gap, selected: dict[int, str]) -> Passage:
        label = "outline" if self.rare_lines is None else "some lines"
        listed_count = sum([entry[0] in selected for level in self.levels for entry in level.items])
        omitted_count = sum([level.count for level in self.levels]) - listed_count
        note = markers.format_outline_heading(label, gap.first, gap.last, omitted_count)
        return Passage(note, gap.first, gap.last, AS_VERDICT, whole=False)

    def render_outline(self, lines: list[NumberedLine]) -> list[Passage]:
        """Split passages where a consumed range ends, so that a forwarded error sorts between them."""
        breaks = {bisect_left(lines, (last + 1, "")) for _, last in self.consumed_ranges.closed_ranges}
        bounds = sorted({*range(0, len(lines), PASSAGE_LINES), *breaks, len(lines)})
        return [
            Passage(_format_numbered_lines(lines[start:end]), lines[start][0], lines[start][0], whole=False)
            for start, end in pairwise(bounds)
        ]


def _reserve_lines(
    groups: list[list[NumberedLine]],
    choose: Callable[[list[Any], int], list[Any]],
    quota: Quota,
    selected: dict[int, str],
) -> Iterator[DigestItem]:
    """Add the lines of `choose(groups, count)` to `selected`, for the highest count that fits in `quota`."""
    texts = list(map(_format_numbered_lines, groups))
    item = DigestItem(lambda count: [Passage("\n".join(choose(texts, count)), 0, 0)], len(texts), quota=quota)
    yield item
    for group in choose(groups, item.detail or 0):
        selected.update(group)


def _format_numbered_lines(lines: list[NumberedLine]) -> str:
    return "\n".join([f"{line_number}:{truncate_text(text, MAX_LINE_CHARS)}" for line_number, text in lines])

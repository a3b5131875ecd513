"""The DigestBuilder, which adds lines and passages within the budget. Passes choose which ones to try."""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from toc_stream.builder.layout import (
    LineCoverage,
    PlacedItem,
    create_display_line,
    create_display_repeat,
    create_note,
    insert_gaps,
    is_contiguous,
    measure_gaps,
    renumber_events,
    truncate_event,
)
from toc_stream.builder.rare_lines import find_rare_indexes
from toc_stream.builder.scoring import score_candidates, select_failed_sections
from toc_stream.limits import SERVICE
from toc_stream.model.budget import FOOTER_BYTES, Budget, measure_line_bytes
from toc_stream.model.events import AS_ERROR, AS_FACT, AS_WARNING, Passage
from toc_stream.model.section import PASSED, Section
from toc_stream.model.signature import BLANK, ERROR, FRAME, WARNING
from toc_stream.operators.finding_collector import FindingCollector
from toc_stream.operators.progress import has_error_keyword
from toc_stream.sinks.text import format_event, format_events, format_footer
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Protocol

    from toc_stream.builder.layout import DisplayEvent
    from toc_stream.builder.scored_line import ScoredLine
    from toc_stream.classify.analysis import Analysis
    from toc_stream.limits import Limits
    from toc_stream.model.candidates import Candidate
    from toc_stream.model.comparison import Comparison
    from toc_stream.model.events import Batch, Event, Line, Repeat
    from toc_stream.model.findings import Finding, FindingGroup
    from toc_stream.options import Options

    Passes = tuple[Callable[["DigestBuilder"], None], ...]

    class RunFacts(Protocol):
        """What a digest states about a run, and cannot derive from its text."""

        input_bytes: int
        exit_code: int | None
        is_service_log: bool

        def create_recall_hint(self, errors: bool = False) -> str: ...


EVIDENCE_LINE_BYTES = 1000  # For errors, and lines that score at least MIN_EVIDENCE_SCORE.
MIN_EVIDENCE_SCORE = 1.0
DEFAULT_LINE_BYTES = 300
MIN_LINE_BYTES = 80
MAX_GAP_BYTES = 24
MIN_FAILED_SECTION_PROXIMITY = 0.5  # Minimum `failure_proximity` of a line in a failed section.
FIRST_ERROR_COUNT = 3  # This many errors have priority over pinned lines.
WIDEST_OUTPUT_BYTES = 9_000  # The output size assumed when reserving the footer; none formats wider.


class DigestBuilder:
    """Holds the scored lines, findings and passages of an Analysis, and the `items` placed so far.

    Each `try_add` method takes a `limit` on `used_bytes`, the exact size of the items and their gap markers.
    It also rejects an item that would not fit the hard limits with the footer, except the first item and
    the first error, which `render_events` truncates if necessary.
    """

    def __init__(
        self,
        analysis: Analysis,
        candidates: list[Candidate],
        options: Options,
        limits: Limits,
        run: RunFacts | None,
        comparison: Comparison,
    ) -> None:
        self.analysis = analysis
        self.candidates = candidates
        self.options = options
        self.limits = limits
        self.comparison = comparison
        self.exit_code = run.exit_code if run else None
        self.input_bytes = run.input_bytes if run else 0
        self.has_failed = False  # Known once pinned lines and known errors are subtracted from `error_count`.
        self.target_bytes = max(limits.target_bytes - FOOTER_BYTES, 1)
        self.hard_limit_bytes = max(limits.hard_limit_bytes - FOOTER_BYTES, 2 * FOOTER_BYTES)

        self.sections = analysis.sections or [Section(1, analysis.line_count)]
        has_passed = analysis.job_outcome == PASSED and not self.exit_code
        self.failed_sections = [] if has_passed else select_failed_sections(self.sections)
        self.passages = [passage for part in analysis.passages_by_parser.values() for passage in part]
        error_ranges = [(entry.first, entry.last) for entry in self.passages if _is_error_passage(entry)]
        self.scored_lines = score_candidates(
            candidates, self.sections, self.failed_sections, error_ranges, limits.category == SERVICE
        )
        self._line_numbers = [scored.line.last for scored in self.scored_lines]
        self._rare_lines: list[ScoredLine] | None = None

        table = analysis.table
        groups = table.get_parser_groups("")
        self.error_groups = [group for group in groups if group.level >= ERROR]  # A pass may narrow it.
        self.warning_groups = [group for group in groups if group.level == WARNING]
        self.labelled_lines = [  # The errors and warnings that no parser consumed.
            scored
            for scored in self.scored_lines
            if scored.line.signature.level >= WARNING and not scored.line.is_parsed
        ]
        self.line_findings = FindingCollector(table)
        self.finding_lines = self._find_first_lines()
        self.findings = {  # Keyed by ScoredLine.index, as are `placed_lines` and `emitted`.
            self.finding_lines[finding].index: finding for group in groups for finding in group.findings
        }
        # The distinct findings that the footer must count unless an item shows them.
        self.error_count = table.overflow_counts[True] + _count_findings(self.error_groups)
        self.error_count += sum(map(_is_error_passage, self.passages))
        self.warning_count = table.overflow_counts[False] + _count_findings(self.warning_groups)
        self.warning_count += sum(map(is_warning_passage, self.passages))

        self.items: list[PlacedItem] = []  # In order of priority.
        self.placed_lines: dict[int, PlacedItem] = {}
        self.emitted = {scored.index for scored in self.scored_lines if scored.line.is_parsed}
        self._placed_passages: set[Passage] = set()
        self._capacity = self._compute_capacity(run)
        self._reset_usage()
        block_starts = table.get_block_starts()
        for group in self.warning_groups:  # A parser has counted the block that such a line heads.
            self.mark_emitted(
                [self.finding_lines[finding] for finding in group.findings if finding.first in block_starts]
            )
        for passage in self.passages:  # A passage may include the line before its parser's start line.
            index = bisect_left(self._line_numbers, passage.first)
            for scored in self.scored_lines[index : index + 1]:
                is_counted = bool(passage.text) and scored.line.signature.role == FRAME  # By a marker.
                if scored.line.last <= passage.last and (
                    is_counted or scored.line.body.strip() in passage.text
                ):
                    self.mark_emitted([scored])

    def _find_first_lines(self) -> dict[Finding, ScoredLine]:
        """Return each finding's first line in a failed section, or else its first line anywhere."""
        first_lines: dict[Finding, ScoredLine] = {}
        for scored in sorted(self.labelled_lines, key=lambda scored: not scored.in_failed_section):
            if finding := self.line_findings.get_finding(scored.line):
                first_lines.setdefault(finding, scored)
        return first_lines

    def get_group_lines(self, group: FindingGroup) -> list[ScoredLine]:
        return [self.finding_lines[finding] for finding in group.findings]

    def get_first_line(self, group: FindingGroup) -> ScoredLine:
        return self.finding_lines[group.findings[0]]

    def get_section_lines(self, section: Section) -> list[ScoredLine]:
        numbers = self._line_numbers
        return self.scored_lines[bisect_left(numbers, section.first) : bisect_right(numbers, section.last)]

    def get_rare_lines(self) -> list[ScoredLine]:
        """Return the first line of each rare value or template, rarest first."""
        if self._rare_lines is None:
            indexes = find_rare_indexes([scored.line for scored in self.scored_lines])
            self._rare_lines = [self.scored_lines[index] for index in indexes]
        return self._rare_lines

    def get_growth_limit(self, fraction: float) -> float:
        """Return `used_bytes` after growing by `fraction` of `target_bytes`, at most `target_bytes`."""
        return min(self.used_bytes + fraction * self.target_bytes, self.target_bytes)

    def mark_emitted(self, lines: list[ScoredLine]) -> None:
        """Mark `lines` as shown by other means, and remove their findings from the counts."""
        for scored in lines:
            if scored.index in self.findings and scored.index not in self.emitted:
                self.error_count -= scored.line.is_error
                self.warning_count -= not scored.line.is_error
            self.emitted.add(scored.index)

    def try_add_line(
        self, scored: ScoredLine, limit: float, max_bytes: int = 0, allowance_bytes: int = 0
    ) -> bool:
        """Return whether `scored` is now emitted. It is truncated to `max_bytes`, or by its relevance.

        No line takes more than a fifth of `allowance_bytes`, which defaults to the hard limit.
        """
        if scored.index in self.emitted:
            return True
        line, repeat, finding = scored.line, scored.repeat, self.findings.get(scored.index)
        if self.used_bytes + min(len(line.data) - line.timestamp_length, MIN_LINE_BYTES) > limit:
            return False
        max_bytes = self._get_max_line_bytes(scored, max_bytes, allowance_bytes or self.hard_limit_bytes)
        keep_timestamp = self.limits.category == SERVICE
        event: DisplayEvent
        if repeat and not finding:
            event = create_display_repeat(repeat, line, max_bytes, keep_timestamp)
        else:
            event = create_display_line(line, max_bytes, (finding or scored).count, keep_timestamp)
        if repeat and len(repeat.lines) == 1 and is_contiguous(repeat):
            event.last = repeat.last
        item = PlacedItem(event, scored.index, finding)
        item.scored_line = scored
        if finding:
            item.error_count, item.warning_count = line.is_error, not line.is_error
        headings = self._list_missing_headings(scored)
        if headings and not line.is_error:  # Without them, the line would seem to belong to another heading.
            heading_bytes = sum([len(heading.line.data) + MAX_GAP_BYTES for heading in headings])
            limit = min(limit, min(self._capacity.max_bytes, self.hard_limit_bytes) - heading_bytes)
        if not self.try_add_item(item, limit):
            return False
        self.emitted.add(scored.index)
        self.placed_lines[scored.index] = item
        for heading in headings[::-1]:
            self.try_add_line(heading, self.hard_limit_bytes)
        if line.is_error and scored.has_location:  # Its values cost little more than their gap marker.
            for other in self.scored_lines[scored.index + 1 : scored.index + 2]:
                is_under = other.line.last == scored.last + 1 and other.indent > scored.indent
                if is_under and len(other.text) <= MIN_LINE_BYTES and not other.is_low_signal:
                    self.try_add_line(other, limit)
        return True

    def _list_missing_headings(self, scored: ScoredLine) -> list[ScoredLine]:
        """Return the heading of `scored` and that line's heading, unless they are emitted or useless."""
        heading = scored.heading if self.limits.category != SERVICE else None
        return [
            other
            for other in ([heading, heading.heading] if heading else [])
            if other and not (other.is_low_signal or other.line.is_error or other.index in self.emitted)
        ]

    def find_first_shown_line(self, section: Section) -> int:
        """Return 0 if no item shows text of `section`."""
        events = [
            item.event for item in self.items if item.size_bytes and item.event.first <= item.event.last
        ]
        return min(
            [event.first for event in events if section.first <= event.first <= section.last], default=0
        )

    def _get_max_line_bytes(self, scored: ScoredLine, max_bytes: int, allowance_bytes: int) -> int:
        line = scored.line
        fits_untruncated = (
            scored.index in self.findings
            and line.is_error
            and scored.in_failed_section
            and self.used_bytes + len(line.data) < self.target_bytes / 4
            and markers.TRUNCATION_PREFIX.encode() not in line.data
        )
        if self.analysis.is_small or fits_untruncated:
            return len(line.data)
        is_evidence = line.is_error or (
            scored.score >= MIN_EVIDENCE_SCORE and self.limits.category != SERVICE
        )
        max_bytes = max_bytes or (EVIDENCE_LINE_BYTES if is_evidence else DEFAULT_LINE_BYTES)
        max_bytes = max(max_bytes, self.target_bytes // (2 * len(self.scored_lines)))  # If lines are few.
        return min(max_bytes, max(allowance_bytes // 5, MIN_LINE_BYTES))

    def add_lines(self, lines: Iterable[ScoredLine], limit: float) -> None:
        for scored in lines:
            if self.used_bytes >= limit:
                return
            self.try_add_line(scored, limit)

    def add_passages(
        self, rank: int, limit: float, min_proximity: float = 0.0, starts: set[int] | None = None
    ) -> None:
        """Add passages of `rank` by failure proximity. Under a user limit, messages precede stack frames."""
        is_capped = rank == AS_ERROR and self.limits.has_user_limits
        ranked = [
            (
                -proximity,
                _is_fatal_warning(passage),
                is_capped and not has_error_keyword(to_bytes(passage.text)),
                index,
            )
            for index, passage in enumerate(self.passages)
            if passage.rank == rank
            and passage not in self._placed_passages
            and (starts is None or passage.first in starts)
            and (proximity := self._get_proximity(passage)) >= min_proximity
        ]
        for *_, index in sorted(ranked):
            self.try_add_passage(index, limit)

    def cover_counted_lines(self) -> None:
        """Add the passages without text first, because the gap markers that they remove free space."""
        for index, passage in enumerate(self.passages):
            is_empty = passage.rank <= AS_FACT and not passage.text
            if is_empty and self._get_proximity(passage) >= MIN_FAILED_SECTION_PROXIMITY:
                self.try_add_passage(index, 0)

    def _get_proximity(self, passage: Passage) -> float:
        for section in self.sections:
            if section.first <= min(passage.first, passage.last) <= section.last:
                return 1.0 if section in self.failed_sections else 0.0
        return 1.0

    def try_add_passage(self, index: int, limit: float) -> bool:
        """Return whether `passages[index]` is now placed."""
        passage = self.passages[index]
        is_count = passage.finding and passage.last < passage.first
        if is_count and not any(item.finding is passage.finding for item in self.items):
            return False  # It would seem to count whatever precedes it.
        item = PlacedItem(passage, index, passage.finding)
        item.error_count, item.warning_count = _is_error_passage(passage), is_warning_passage(passage)
        if passage not in self._placed_passages and self.try_add_item(item, limit):
            self._placed_passages.add(passage)
        return passage in self._placed_passages

    def drop_passages(self, first: int, last: int) -> bool:
        """Withdraw the passages with text that start in lines `first` to `last`; False if there are none."""
        dropped = [passage for passage in self.passages if first <= passage.first <= last and passage.text]
        self.passages = [passage for passage in self.passages if passage not in dropped]
        self.error_count -= sum(map(_is_error_passage, dropped))
        return bool(dropped)

    def try_add_note(self, text: str, before_line: int, limit: float, tiebreak: int = 0) -> bool:
        return self.try_add_item(PlacedItem(create_note(text, before_line), tiebreak), limit)

    def try_add_item(self, item: PlacedItem, limit: float) -> bool:
        """Add `item` with the lowest priority so far. An item without text is always added."""
        if not self._try_account(item, limit):
            return False
        self.items.append(item)
        return True

    def promote_items(self, start: int, count: int) -> None:
        """Give the highest priority to `count` items from index `start`."""
        self.items[: start + count] = self.items[start : start + count] + self.items[:start]

    def remeasure_item(self, item: PlacedItem) -> None:
        """Account for a change to the text or count of a placed item."""
        size_bytes, line_count = item.size_bytes, item.line_count
        item.measure_event()
        self.used_bytes += item.size_bytes - size_bytes
        self._used_lines += item.line_count - line_count

    def remove_items(self, removed: set[PlacedItem]) -> None:
        self.items = [item for item in self.items if item not in removed]
        self._reset_usage()
        for item in self.items:
            self._try_account(item, None)

    def _get_output_limit(self) -> Budget:
        """Input over the user's line limit cannot be passed through, so the digest must not exceed it."""
        limits, max_lines = self.limits, self.limits.user_limits.max_lines
        if self.analysis.line_count <= max_lines:
            return Budget(limits.hard_limit_bytes, max_lines)
        return Budget(min(limits.hard_limit_bytes, self.input_bytes), max_lines)

    def _compute_capacity(self, run: RunFacts | None) -> Budget:
        """Return the output limit less the longest footer that the digest can have."""
        if not run or self.limits.is_unbounded:
            return Budget()
        limit = self._get_output_limit()
        footer = self._create_footer(run, WIDEST_OUTPUT_BYTES, self.error_count, self.warning_count)
        return Budget(limit.max_bytes - measure_line_bytes(footer.text), limit.max_lines - 1)

    def _reset_usage(self) -> None:
        self._coverage = LineCoverage(self.analysis.last_nonblank_line)
        self.used_bytes, self._used_lines = measure_gaps(self._coverage.gaps), len(self._coverage.gaps)
        self._has_text = False
        self._required_error_count = FIRST_ERROR_COUNT if self.analysis.pinned else 1
        self._missing_line_counts: dict[Repeat, int] = {}  # Of each partly shown repeated block.
        self._later_copies: list[PlacedItem] = []  # They cover the later copies of fully shown blocks.

    def _try_account(self, item: PlacedItem, limit: float | None) -> bool:
        """Add `item` and its effect on the gaps to the usage, if it fits or `limit` is None."""
        gaps = self._coverage.gaps
        changed, new_gaps = self._coverage.plan_update(item)
        used_bytes = self.used_bytes + item.size_bytes + measure_gaps(new_gaps) - measure_gaps(gaps[changed])
        used_lines = self._used_lines + item.line_count + len(new_gaps) - len(gaps[changed])
        if item.size_bytes and limit is not None:
            is_required = not self._has_text or (item.error_count and self._required_error_count > 0)
            if used_bytes > limit or not (is_required or self._capacity.can_fit(used_bytes, used_lines)):
                return False
        gaps[changed], self.used_bytes, self._used_lines = new_gaps, used_bytes, used_lines
        self._has_text |= item.size_bytes > 0
        self._required_error_count -= item.error_count
        block = item.scored_line.repeat if item.scored_line else None
        if block and len(block.lines) > 1 and is_contiguous(block):
            line_count = sum(line.signature.role != BLANK for line in block.lines)
            self._missing_line_counts[block] = self._missing_line_counts.get(block, line_count) - 1
            if not self._missing_line_counts[block]:
                self._later_copies.append(PlacedItem(Passage("", block.lines[-1].last + 1, block.last), 0))
                self._try_account(self._later_copies[-1], None)
        return True

    def render_events(self, run: RunFacts) -> Iterable[Event] | None:
        """Return the digest with its gaps and footer, or None if only the input itself fits the limits."""
        if self.analysis.pinned and self.limits.is_unbounded:
            return self._stream_events(self.analysis.pinned.iter_lines(), run)
        limit = self._get_output_limit()
        while True:  # Repeats only if a required item exceeded the capacity.
            events = self._append_footer(self._render_body(), run)
            if limit.can_fit_text(format_events(events)):
                return events
            visible = [item for item in self.items if item.size_bytes]
            if len(visible) <= 1:
                break
            self.remove_items({visible[-1]})
        if limit.can_fit(self.input_bytes, self.analysis.line_count):
            return None
        first: Batch = [truncate_event(item.event, limit.max_bytes) for item in visible]
        if limit.can_fit_text(format_events(events := self._append_footer(first, run))):
            return events
        footer = self._create_footer(run, 0, *self._count_omitted_findings())
        return first or [truncate_event(footer, limit.max_bytes)]

    def _sort_events(self) -> list[DisplayEvent]:
        return [
            item.event for item in sorted(self.items + self._later_copies, key=lambda item: item.sort_key)
        ]

    def _render_body(self) -> Batch:
        """A legend saves bytes but takes a line, so it is used only if the line limit allows one more."""
        events = list(insert_gaps(self._sort_events(), self.analysis.last_nonblank_line))
        has_sections = bool(self.analysis.sections)
        if not self.analysis.line_map.is_identity:
            events = renumber_events(events, self.analysis.line_map, self.analysis.line_count)
        if not (has_sections or self.limits.mode.uses_aliases):
            return events
        from toc_stream.builder.legends import apply_aliases, relativize_paths

        max_event_count = len(events) + self._capacity.max_lines - self._used_lines
        if has_sections and len(events) < max_event_count:
            events = relativize_paths(events)
        if self.limits.mode.uses_aliases and len(events) < max_event_count:
            events = apply_aliases(events)
        return events

    def _stream_events(self, pinned_lines: Iterator[Line], run: RunFacts) -> Iterator[Event]:
        """Merge in any number of `pinned_lines`. They include every error, so none is omitted."""
        from heapq import merge

        size = 0
        shown = merge(self._sort_events(), pinned_lines, key=lambda event: event.first)
        for event in insert_gaps(shown, self.analysis.last_nonblank_line):
            size += len(format_event(event))
            yield event
        yield self._create_footer(run, size, 0, self._count_omitted_findings()[1])

    def _count_omitted_findings(self) -> tuple[int, int]:
        """Return the numbers of errors and of warnings that no item shows or names."""
        omitted = [passage for passage in self.passages if passage not in self._placed_passages]
        fatal_warning_count = sum(map(_is_fatal_warning, omitted))
        return (
            self.error_count - sum(item.error_count for item in self.items) - fatal_warning_count,
            self.warning_count - sum(item.warning_count for item in self.items) + fatal_warning_count,
        )

    def _append_footer(self, events: Batch, run: RunFacts) -> Batch:
        size = len(format_events(events))
        return [*events, self._create_footer(run, size, *self._count_omitted_findings())]

    def _create_footer(self, run: RunFacts, size: int, error_count: int, warning_count: int) -> Passage:
        """`size` is that of the text before the footer. A service log's overview counts its warnings."""
        line_count = self.analysis.line_count
        warning_count *= self.limits.category != SERVICE
        hint = run.create_recall_hint(error_count > 0)
        text = format_footer(
            run.exit_code, line_count, run.input_bytes, size, error_count, warning_count, hint
        )
        return Passage(text, line_count + 1, line_count)


def _is_error_passage(passage: Passage) -> bool:
    return passage.rank == AS_ERROR and bool(passage.text)


def _is_fatal_warning(passage: Passage) -> bool:
    """Whether `passage` ranks as an error only because warnings failed the run."""
    return _is_error_passage(passage) and passage.finding is not None and passage.finding.level == WARNING


def is_warning_passage(passage: Passage) -> bool:
    """Context passages of a warning also have rank AS_WARNING, so the text is checked too."""
    return passage.rank == AS_WARNING and "warn" in passage.text.lower()


def _count_findings(groups: list[FindingGroup]) -> int:
    """Each overflowed occurrence counts as one finding."""
    return sum(len(group.findings) + group.overflow_count for group in groups)

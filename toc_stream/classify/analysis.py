"""Analysis: everything that the pipeline has learned about an input, and the input of the DigestBuilder."""

from __future__ import annotations

from toc_stream.model.run_totals import append_totals
from toc_stream.model.section import UNKNOWN, LineMap, Section
from toc_stream.model.summary import add_level_counts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from toc_stream.classify.drain import Drain
    from toc_stream.classify.history import LogHistory
    from toc_stream.classify.pinned_lines import PinnedLines
    from toc_stream.model.candidates import CandidatePool
    from toc_stream.model.digest_item import DigestItem
    from toc_stream.model.events import Passage
    from toc_stream.model.findings import FindingTable
    from toc_stream.model.merging import LineShift
    from toc_stream.model.run_totals import RunTotals
    from toc_stream.model.summary import KeywordCounts, Snapshot
    from toc_stream.options import Options


class ParserState:
    """The interface of a parser's mergeable, picklable state."""

    def __init__(self, name: str) -> None:
        self.name = name

    def merge(self, other: Any) -> None:
        """Merge `other`, the next partition's state: of the same class, with line numbers already shifted."""
        raise NotImplementedError

    def shift_lines(self, shift: LineShift) -> None:
        raise NotImplementedError

    def render_items(self, findings: FindingTable, options: Options) -> Iterable[DigestItem]:
        """Like `Parser.render_items`, for all merged partitions."""
        raise NotImplementedError


class Analysis:
    """Plain data, which holds no stage. Without `pinned`, it pickles and merges.

    To add a part, give it `merge` and `shift_lines` methods, and call them from those of this class.
    """

    def __init__(
        self, table: FindingTable, pool: CandidatePool, drain: Drain, totals: Snapshot, line_count: int
    ) -> None:
        self.table = table
        self.pool = pool
        self.drain = drain  # The templates of the lines that no parser consumed.
        self.totals = totals  # Their counts by level, and their time span. It has no `kinds`.
        self.line_count = line_count
        self.history: LogHistory | None = None  # When its log records occurred.
        self.is_record_log = False  # A parser consumed it as an NDJSON or logfmt log.
        self.last_nonblank_line = 0  # A line number.
        self.passages_by_parser: dict[str, list[Passage]] = {}
        self.test_totals: list[RunTotals] = []  # In input order.
        self.keywords: KeywordCounts | None = None  # None if some lines were not classified.
        self.pinned: PinnedLines | None = None
        self.is_small = False  # The input fits the budget, so no line is truncated.
        self.is_content = False
        self.may_be_content = False  # The sample did not look like a report; findings may still.

        # These are set only for the output of a runner, such as a CI job.
        self.sections: list[Section] = []  # Most of those that passed are not analyzed, and not listed.
        self.job_outcome = UNKNOWN
        self.dropped_failure_count = 0  # Failed sections that were not analyzed, because there were too many.
        self.line_map = LineMap()

        # These are set only for a partition, or for one of several sources.
        self.parser_states: dict[type, ParserState | None] = {}  # None: the parser's counts cannot be summed.
        self.input_bytes = 0
        self.is_stopped = False  # Reading stopped early, so later partitions cannot be numbered.
        self.problems: list[str] = []
        self.is_merged = False  # `passages_by_parser` is stale, and must be rendered from `parser_states`.

    @property
    def is_mergeable(self) -> bool:
        return not self.sections and None not in self.parser_states.values()

    def shift_lines(self, offset: int) -> None:
        """Add `offset` to the line numbers of every part that `merge` takes from its argument."""
        from toc_stream.model.merging import LineShift

        parts = [
            self.table,
            self.pool,
            self.drain,
            self.history,
            *self.test_totals,
            *self.parser_states.values(),
        ]
        LineShift(offset).apply(parts)

    def merge(self, other: Analysis) -> None:
        """Append the next partition, whose line numbers start at 1. `other` must not be used afterwards."""
        if self.is_stopped:
            return
        other.shift_lines(self.line_count)
        self.table.merge(other.table)
        self.pool.merge(other.pool, self.table)
        self.drain.merge(other.drain)
        self._merge_totals(other.totals)
        if self.history and other.history:
            self.history.merge(other.history)
            self.totals.span = self.history.get_span() or self.totals.span
        self._merge_parser_states(other.parser_states)
        for totals in other.test_totals:
            append_totals(self.test_totals, totals)
        self.keywords = self.keywords.merge(other.keywords) if self.keywords and other.keywords else None
        if other.last_nonblank_line:
            self.last_nonblank_line = self.line_count + other.last_nonblank_line
        self.line_count += other.line_count
        self.input_bytes += other.input_bytes
        self.problems += [problem for problem in other.problems if problem not in self.problems]
        self.is_stopped, self.is_merged = other.is_stopped, True

    def _merge_totals(self, other: Snapshot) -> None:
        totals = self.totals
        totals.lines += other.lines
        totals.blank += other.blank
        totals.evicted = self.drain.evicted_line_count
        totals.levels = add_level_counts(totals.levels, other.levels)
        if other.span:
            totals.span = ((totals.span or other.span)[0], other.span[1])

    def _merge_parser_states(self, states: dict[type, ParserState | None]) -> None:
        for parser_type, source in states.items():
            target = self.parser_states.setdefault(parser_type, source)
            if target is None or source is None:
                self.parser_states[parser_type] = None
            elif target is not source:
                target.merge(source)

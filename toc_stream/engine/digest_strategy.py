"""The output strategy for line-oriented text: runs the pipeline into an Analysis, and renders the digest."""

from __future__ import annotations

from toc_stream.builder.allocation import render_by_parser
from toc_stream.builder.digest import build_digest
from toc_stream.builder.rare_lines import insert_outlier_candidates
from toc_stream.classify.analysis import Analysis
from toc_stream.classify.outliers import CiLogDetector, OutlierFinder
from toc_stream.engine.output_strategy import OutputStrategy
from toc_stream.formats import reports
from toc_stream.formats.detection import InputPlan
from toc_stream.formats.dispatcher import ParserDispatcher
from toc_stream.limits import CONTENT, Limits
from toc_stream.model.candidates import create_candidate
from toc_stream.model.events import Line, Repeat
from toc_stream.model.section import FAILED
from toc_stream.model.signature import BLANK
from toc_stream.model.summary import KeywordCounts, Summary
from toc_stream.operators.candidate_collector import CandidateCollector
from toc_stream.operators.finding_collector import FindingCollector
from toc_stream.operators.history_collector import HistoryCollector
from toc_stream.operators.mining import TemplateMiner
from toc_stream.operators.normalization import HeaderLearner, Normalizer, OutlierLookaheadBuffer
from toc_stream.operators.observers import KeywordCounter, PinnedLineCollector
from toc_stream.operators.pipeline import (
    SLICE_BYTES,
    Pipeline,
    can_skip_lines,
    create_cleanup_stages,
    create_collapse_stages,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from toc_stream.classify.pinned_lines import PinnedLines
    from toc_stream.engine.envelope_reader import EnvelopeReader
    from toc_stream.engine.output_strategy import RunState
    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.events import Batch, Event
    from toc_stream.model.findings import FindingTable
    from toc_stream.operators.stage import Stage


class DigestStrategy(OutputStrategy):
    """Runs the parsers of `plan`.

    `input_observers` are stages that get every classified line. `unparsed_observers` get the lines that no
    parser consumed, after repeats have collapsed.
    """

    name = "generic"

    def __init__(
        self,
        plan: InputPlan,
        *,
        input_observers: Sequence[Stage] = (),
        unparsed_observers: Sequence[Stage] = (),
    ) -> None:
        self.plan = plan
        self.options = options = plan.options
        self.keywords = KeywordCounter()
        self.outliers = OutlierFinder(CiLogDetector(bool(plan.envelope and plan.envelope.is_ci)))
        skipped_count = plan.range_filter.leading_count if plan.range_filter else 0
        self.normalizer = Normalizer(None, self.outliers if options.enabled else None, skipped_count)
        self.pinned: PinnedLines | None = None
        if options.keep or options.limits.mode.keeps_decision_lines:
            from toc_stream.classify import pinned_lines

            self.pinned = pinned_lines.PinnedLines(options.keep, options.limits)
            input_observers = [PinnedLineCollector(self.pinned), *input_observers]

        self.history = HistoryCollector()
        # A short input has no lines to skip, and the lines of quoted text are not a log.
        is_quoted = plan.parser is not None and plan.parser.quotes_text
        unwrappers = reports.create_unwrapping_stages(plan.sample.data) if plan.uses_parsers else []
        skips_lines = can_skip_lines(options) and not (
            input_observers or unwrappers or plan.sample.is_complete or is_quoted
        )
        self.dispatcher, parsing_stages = self._create_parsing_stages(input_observers, is_quoted, skips_lines)

        self.miner = TemplateMiner(drain=plan.parser.get_drain() if plan.parser else None)
        line_findings = FindingCollector(self.dispatcher.findings)
        self.collector = CandidateCollector(line_findings, options.context)
        self.pipeline = Pipeline(
            [
                *unwrappers,
                *create_cleanup_stages(options),
                *parsing_stages,
                OutlierLookaheadBuffer(self.normalizer, self.outliers),
                *create_collapse_stages(options),
                self.miner,
                line_findings,
                *unparsed_observers,
                self.collector,
            ],
            has_promoter=skips_lines,
        )
        self.reader: EnvelopeReader | None = None
        if plan.envelope:
            from toc_stream.engine import envelope_reader

            keeps_passed = bool(input_observers or options.stats)
            self.reader = envelope_reader.EnvelopeReader(
                plan.envelope,
                plan.sample.data,
                self.pipeline,
                self._start_section,
                keeps_passed,
                plan.first_line,
            )
        if plan.first_line > 1:
            self._start_section(plan.first_line)
        self._skip_lines(skipped_count)

    def _skip_lines(self, count: int) -> None:
        """Count `count` lines outside the time range as blank ones, so that the others keep their numbers."""
        for start in range(0, count, SLICE_BYTES):
            (self.reader or self.pipeline).feed(b"\n" * min(count - start, SLICE_BYTES))

    def _create_parsing_stages(
        self, observers: Sequence[Stage], is_quoted: bool, skips_lines: bool
    ) -> tuple[ParserDispatcher, list[Stage]]:
        """Return the dispatcher, and the stages that classify and parse lines, which include it.

        If no stage needs every line classified, the dispatcher classifies only those that a parser needs.
        """
        plan, options, triggers = self.plan, self.options, self.plan.get_triggers()
        # The quality score needs the keywords of every line, which are cheap in a short input. That does not
        # apply to quoted text, which also has no log header to learn.
        needs_every_line = options.stats or plan.sample.is_complete
        history = None if is_quoted or (plan.envelope and plan.envelope.is_ci) else self.history
        if observers or (needs_every_line and not (is_quoted or skips_lines)):
            dispatcher = ParserDispatcher(options, plan.parser, triggers, history=history)
            return dispatcher, [HeaderLearner(self.normalizer), self.keywords, *observers, dispatcher]
        dispatcher = ParserDispatcher(
            options,
            plan.parser,
            triggers,
            normalizer=self.normalizer,
            keywords=self.keywords,
            history=history,
        )
        if not skips_lines:
            return dispatcher, [dispatcher if is_quoted else HeaderLearner(self.normalizer, dispatcher)]
        from toc_stream.operators.promotion import LinePromoter

        promoter = LinePromoter(
            options,
            self.normalizer,
            dispatcher,
            dispatcher.is_parsing,
            dispatcher.is_start_line,
            self._count_skipped_lines,
            history=history,
            is_lazy=not needs_every_line,
        )
        return dispatcher, [HeaderLearner(self.normalizer, promoter)]

    def _count_skipped_lines(self, lines: list[Line]) -> None:
        self.keywords.feed([*lines])
        self.collector.count_skipped_lines(lines)

    def feed(self, data: bytes) -> Batch:
        (self.reader or self.pipeline).feed(data)
        self.dispatcher.raise_parser_error()
        return []

    def end_input(self) -> Batch:
        self._skip_lines(self.plan.range_filter.pending_count if self.plan.range_filter else 0)
        if self.reader:
            self.reader.finish()
        self.pipeline.finish()
        self.dispatcher.raise_parser_error()
        return []

    def _start_section(self, line_number: int) -> None:
        """Nothing continues from the previous section: no parser, repeat or range of blank lines."""
        self.pipeline.restart_at_line(line_number)
        self.dispatcher.end_section()
        self.collector.end_section()
        self.normalizer.last_nonblank_line = line_number - 1

    def build_analysis(
        self, exit_code: int | None = None, previous: PreviousFailures | None = None
    ) -> Analysis:
        """Return the Analysis as if the input ended here. `feed` may still be called afterwards."""
        if self.reader:
            self.reader.flush_buffer()
            failed = [section for section in self.reader.list_sections() if section.outcome == FAILED]
            for parser in self.dispatcher.parsers.values():
                parser.failed_sections = failed
        limits = Limits(self.options, self.plan.limits.category, exit_code)
        table = self.dispatcher.findings.copy()
        passages_by_parser = render_by_parser(self.dispatcher.iter_items(table, previous), limits)
        buffered = self._analyze_buffered_lines(table)
        pool = self.collector.snapshot_pool([create_candidate(line, 0, None) for line in buffered])
        insert_outlier_candidates(pool, self.outliers.rank_outliers())
        analysis = Analysis(table, pool, self.miner.drain, self.miner.get_totals(), self.get_line_count())
        last_buffered = max((line.last for line in buffered), default=0)
        analysis.last_nonblank_line = max(self.normalizer.last_nonblank_line, last_buffered)
        analysis.history = self.history.get_history()
        analysis.totals.span = analysis.history.get_span() or analysis.totals.span
        analysis.is_record_log = self.plan.parser is not None and self.plan.parser.is_record_log
        analysis.passages_by_parser = passages_by_parser
        analysis.test_totals = self.dispatcher.list_test_totals(table)
        analysis.keywords = self.get_keyword_counts()
        analysis.pinned = self.pinned
        analysis.is_small = self.plan.is_small
        analysis.is_content = limits.category == CONTENT
        analysis.may_be_content = self.plan.may_be_content
        if self.reader:
            self.reader.add_sections(analysis)
        return analysis

    def build_mergeable_analysis(self) -> Analysis:
        """Like `build_analysis`, with the `parser_states` that `Analysis.merge` needs."""
        analysis = self.build_analysis()
        for parser_type, parser in self.dispatcher.parsers.items():
            analysis.parser_states[parser_type] = parser.get_state()
        return analysis

    def render_output(self, run: RunState) -> Iterable[Event] | None:
        self.name, events = build_digest(self.build_analysis(run.exit_code), self.options, run)
        return events

    def recover_from_error(self, offset: int, remainder: bytes) -> OutputStrategy:
        """Continue without parsers. The lines that they consumed become a gap."""
        self.dispatcher.disable_parsers()
        return self

    def get_findings(self) -> FindingTable:
        if self.reader:
            self.reader.flush_buffer()
        table = self.dispatcher.snapshot_findings()
        self._analyze_buffered_lines(table)
        if self.reader:
            self.reader.line_map.renumber(table.findings.values())
        return table

    def get_line_count(self) -> int:
        return (self.reader or self.pipeline.splitter).line_count

    def get_keyword_counts(self) -> KeywordCounts | None:
        is_partial = self.keywords.is_partial or (self.reader and not self.options.stats)
        return None if is_partial else self.keywords.get_counts()

    def get_summary(self) -> Summary:
        return self.miner.create_summary(self.history.get_history())

    def _analyze_buffered_lines(self, table: FindingTable) -> list[Line]:
        """Return classified copies of the lines buffered in stages, and add their findings to `table`."""
        copies: Batch = []
        for event in self.pipeline.peek_buffer():
            for line in event.final if isinstance(event, Repeat) else [event]:
                if isinstance(line, Line):
                    copy = Line(line.data, line.last)
                    copy.first, copy.is_parsed = line.first, line.is_parsed
                    copy.count = event.count if isinstance(event, Repeat) else line.count
                    copy.identical = event.identical if isinstance(event, Repeat) else line.identical
                    copies.append(copy)
        if not copies:
            return []
        options = self.options.replace(collapse_repeats=False, context=0)
        normalizer = Normalizer(last_nonblank_line=self.normalizer.last_nonblank_line)
        stages = [*create_cleanup_stages(options), HeaderLearner(normalizer), FindingCollector(table)]
        cleaner = Pipeline(stages + create_collapse_stages(options))
        cleaned = cleaner.process_batch(copies) + cleaner.flush_buffer()
        return [line for line in cleaned if isinstance(line, Line) and line.signature.role != BLANK]

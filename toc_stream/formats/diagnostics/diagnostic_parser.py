"""The per-line loop of the parsers in `grammars/`, which groups lines into blocks, and their state."""

from __future__ import annotations

from toc_stream.classify.analysis import ParserState
from toc_stream.formats.diagnostics.block import DiagnosticBlock, create_block
from toc_stream.formats.diagnostics.collector import DiagnosticCollector
from toc_stream.formats.diagnostics.grammar import (
    ADDS_PREVIOUS,
    COMMAND_ECHO,
    DISCARDS_BLOCK,
    FATAL_WARNINGS,
    HEADING,
    IN_LOG_RECORD,
    IN_TEST,
    MAY_BE_ERROR,
    NEW_BLOCK,
    OMITTED,
    ONE_SUITE,
    OUTPUT,
    PROGRESS,
    REQUESTED_OUTPUT,
    RUN_TOTALS,
    RUNNING,
    SECTION_END,
    SEPARATOR,
    SKIPS_TRIGGERS,
    TYPE_MASK,
    UNPARSED,
)
from toc_stream.formats.diagnostics.report import DiagnosticReport
from toc_stream.formats.diagnostics.state_machine import GrammarState, GrammarStateMachine, match_rule
from toc_stream.formats.diagnostics.tool import ToolParser
from toc_stream.formats.diagnostics.totals import TotalsCollector, parse_counts
from toc_stream.formats.patterns import get_pattern
from toc_stream.model.findings import FindingTable
from toc_stream.model.signature import BLANK, COMMAND, ERROR, FATAL, STEP_FAILED, STEP_PASSED, TOTALS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.formats.diagnostics.state_machine import Transition
    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.digest_item import DigestItem
    from toc_stream.model.events import Line
    from toc_stream.model.merging import LineShift
    from toc_stream.model.run_totals import RunTotals
    from toc_stream.operators.normalization import Normalizer
    from toc_stream.options import Options
    from toc_stream.text.user_patterns import KeepPattern

MAX_MERGED_RANGES = 2_000  # Further ranges get gap markers although their lines were counted.


class DiagnosticParser(ToolParser):
    """Parses failures, diagnostics or traces by `grammar`. The rules of the state "" start a section.

    Buffers one block, and flushes it to `collector` when the next block starts or the section ends.
    """

    def __init__(self, options: Options) -> None:
        ToolParser.__init__(self, options)
        machine = GrammarStateMachine(self.grammar, self.groups_by_code, self.library_pattern)
        states = machine.states
        self.start_state = self.state = states[""]
        self.before_state = states.get("before") or GrammarState(machine, "before", [])
        self.before_no_error_state = states.get("before, no error", self.before_state)
        self.collector = DiagnosticCollector(self, FindingTable())  # Replaced in `start`.
        self.totals = TotalsCollector(self.name)
        self.block = create_block()
        self.unmatched_line_count = 0  # Consecutive lines that went to the generic path.
        self.keep_patterns: list[KeepPattern] = []
        if options.keep:
            from toc_stream.text import user_patterns

            self.keep_patterns = [user_patterns.KeepPattern(pattern) for pattern in options.keep]

    @classmethod
    def is_start_line(cls, body: str) -> bool:
        patterns = [get_pattern(rule[0]) for rule in cls.grammar[""]]
        return any([match_rule(pattern, body) for pattern in patterns if pattern.may_match(body)])  # noqa: C419

    def start(self, findings: FindingTable) -> None:
        self.collector.table = findings

    def consume_line(self, line: Line) -> bool:
        return self.apply_transition(line, self.state.get_transition(line))

    def consume_unclassified_line(self, line: Line, normalizer: Normalizer) -> bool:
        """Skip classifying `line` if it has no prefix and its transition does not need classification."""
        state = self.state
        base_key = state.compute_base_key(line.data)
        transition = state.get_cached_transition(base_key)
        if transition is None and not normalizer.has_prefix(line):
            transition = state.compute_transition(line, base_key)
        if transition is None or transition.needs_classification:
            normalizer.classify_line(line)
        else:
            normalizer.skip_classification(line)
        return self.apply_transition(line, state.get_transition(line) if transition is None else transition)

    def apply_transition(self, line: Line, transition: Transition) -> bool:
        """Return whether `line` is consumed."""
        token = transition.token & TYPE_MASK
        role = line.signature.role
        # A killed tool never prints its last line, so the end of the CI step also ends the section.
        has_step_ended = role in (STEP_FAILED, STEP_PASSED) or (role == COMMAND and line.timestamp_length > 0)
        if token == SECTION_END or transition.next_state is None or has_step_ended:
            return self.end_section()
        if transition.token & IN_LOG_RECORD and not self._continues_log_record(line):
            return self.end_section()
        if transition.token & MAY_BE_ERROR and role == TOTALS and line.signature.error_score:
            return self.end_section()  # The counts of a suite that has failures, so its block is kept.
        self.state = transition.next_state
        if role == BLANK:
            return True  # The next line's range includes it.
        if transition.token & DISCARDS_BLOCK or (
            token == COMMAND_ECHO and len(self.block.lines) == 1 and self.block.get_token(0) == COMMAND_ECHO
        ):
            self.discard_block()
        elif token == COMMAND_ECHO or (
            transition.token & NEW_BLOCK and (self.block.has_headline or token == PROGRESS)
        ):
            self.flush_block()
        if transition.token & NEW_BLOCK or token == RUN_TOTALS:
            self.collector.progress_line = None
        if token == RUN_TOTALS:
            line.signature.role = TOTALS
            if match := transition.match_line(line):
                self.totals.add_counts(line.last, parse_counts(match), transition.token & ONE_SUITE != 0)
            return self.end_section() if self.state is self.start_state else False
        if transition.token & ADDS_PREVIOUS and not self._buffer_previous_line():
            return self.end_section()
        if self._accept_line(line, transition):
            self.unmatched_line_count = 0
            return not self.is_pinned(line)
        self.unmatched_line_count += 1
        self.own_line = line if transition.token & SKIPS_TRIGGERS else None
        return self.end_section() if self.unmatched_line_count > self.max_unmatched_lines else False

    def _accept_line(self, line: Line, transition: Transition) -> bool:
        """Buffer or count `line`, or return False if it must go to the generic path."""
        token = transition.token & TYPE_MASK
        if transition.token & FATAL_WARNINGS:
            self.collector.has_fatal_warnings = True
        if transition.token & HEADING:
            self.previous_line = line
            self.collector.progress_line = line if transition.token & RUNNING else None
        elif transition.is_wildcard and self.block.cause_hash and line.signature.level == FATAL:
            return False  # A crash interrupts the message.
        elif token == REQUESTED_OUTPUT and transition.token & IN_TEST:
            self.add_passing_output(line, transition.cause_hash)
            return True
        elif token == UNPARSED or (
            (token == REQUESTED_OUTPUT or transition.token & MAY_BE_ERROR) and line.signature.level >= ERROR
        ):
            return False
        elif token == REQUESTED_OUTPUT:
            return self.is_pinned(line) or self.collector.captured_output.add_line(line, 0)
        elif token == PROGRESS:
            self.collector.progress_line = line if transition.token & RUNNING else None
        elif token != SEPARATOR or self.block.lines:
            return self.buffer_line(self.block, line, transition)
        if not transition.token & OMITTED:
            self.cover_line(line)
        return True

    def cover_line(self, line: Line) -> None:
        if not self.is_pinned(line):
            self.collector.add_covered_range(line)

    def add_passing_output(self, line: Line, key: int) -> bool:
        return self.is_pinned(line) or self.collector.add_passing_output(line, key)

    def discard_block(self) -> None:
        """Drop the open block, which is not a failure, but capture its OUTPUT lines."""
        block, self.block = self.block, create_block()
        for index in range(len(block.lines)):
            token = block.get_token(index)
            if token & TYPE_MASK == OUTPUT:
                self.add_passing_output(block.lines[index], 0)
            else:
                self.collector.passing_output.line_count += token & OMITTED != 0
                self.cover_line(block.lines[index])

    def buffer_line(self, block: DiagnosticBlock, line: Line, transition: Transition) -> bool:
        return block.add_line(line, transition, self.is_pinned(line))

    def is_pinned(self, line: Line) -> bool:
        """Whether `line` matches --keep, so that the generic path must show it."""
        if not self.keep_patterns:
            return False
        return any([pattern.search(line.text) for pattern in self.keep_patterns])  # noqa: C419 (Cython)

    def flush_block(self) -> None:
        if self.block.lines:
            self.collector.add_block(self.block)
            self.block = create_block()

    def end_section(self) -> bool:
        self.flush_block()
        self.state = self.start_state
        self.unmatched_line_count = 0
        self.is_active = False
        return False

    def end_step(self) -> None:
        self.end_section()
        self.totals.end_run()

    def list_test_totals(self, findings: FindingTable) -> list[RunTotals]:
        groups = findings.get_parser_groups(self.collector.parser_name)
        return self.totals.list_runs(sum([group.count_occurrences() for group in groups if not group.flags]))

    def get_open_blocks(self) -> list[DiagnosticBlock]:
        return [self.block]

    def _continues_log_record(self, line: Line) -> bool:
        previous = self.previous_line
        return (
            previous is not None and previous.signature.has_log_header and not line.signature.has_log_header
        )

    def _buffer_previous_line(self) -> bool:
        """Add the line before the section to the block. Return False if it is not a valid header."""
        line = self.previous_line
        if line is None:
            return False
        transition = (self.before_state if line.is_error else self.before_no_error_state).get_transition(line)
        return transition.token != SECTION_END and self.buffer_line(self.block, line, transition)

    def render_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterable[DigestItem]:
        collector = self.collector.copy(findings)
        for block in self.get_open_blocks():
            collector.add_block(block)
        self.reconcile_findings(findings.get_parser_groups(collector.parser_name))
        return DiagnosticReport(collector, previous).iter_items()

    def get_state(self) -> ParserState | None:
        return DiagnosticParserState(self)


class RunnerParser(DiagnosticParser):
    """Parses a test runner. It resumes after a test's output has started another parser's section."""

    is_test_runner = True
    is_resumable = True


class DiagnosticParserState(ParserState):
    """The state after one partition of a file."""

    def __init__(self, parser: DiagnosticParser) -> None:
        from copy import copy

        collector = parser.collector
        super().__init__(parser.name)
        self.covered_ranges = collector.covered_lines.get_ranges()
        self.parser_type = type(parser)
        self.captured_output, self.progress_line = copy(collector.captured_output), collector.progress_line
        self.passing_output, self.has_fatal_warnings = (
            copy(collector.passing_output),
            collector.has_fatal_warnings,
        )
        open_lines = [line.last for block in parser.get_open_blocks() for line in block.lines]
        self.last_line_number = max(collector.last_line_number, max(open_lines, default=0))

    def merge(self, other: DiagnosticParserState) -> None:
        self.covered_ranges = (self.covered_ranges + other.covered_ranges)[:MAX_MERGED_RANGES]
        self.progress_line, self.last_line_number = other.progress_line, other.last_line_number
        self.captured_output.merge(other.captured_output)
        self.passing_output.merge(other.passing_output)
        self.has_fatal_warnings |= other.has_fatal_warnings

    def shift_lines(self, shift: LineShift) -> None:
        self.covered_ranges = [
            (shift.move_number(first), shift.move_number(last)) for first, last in self.covered_ranges
        ]
        shift.apply([*self.captured_output.rows, *self.passing_output.rows, self.progress_line])
        self.last_line_number = shift.move_number(self.last_line_number)

    def render_items(self, findings: FindingTable, options: Options) -> Iterable[DigestItem]:
        parser = self.parser_type(options)
        collector = parser.collector
        for first, last in self.covered_ranges:
            collector.covered_lines.add_range(first, last)
        collector.captured_output, collector.progress_line = self.captured_output, self.progress_line
        collector.passing_output, collector.has_fatal_warnings = self.passing_output, self.has_fatal_warnings
        collector.last_line_number = self.last_line_number
        return parser.render_items(findings)

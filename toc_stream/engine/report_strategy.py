"""The output strategy for a test or lint report in XML or JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from toc_stream.builder.report import render_report
from toc_stream.classify.structured import FormatMismatchError
from toc_stream.engine.digest_strategy import DigestStrategy
from toc_stream.engine.output_strategy import OutputStrategy, RunState
from toc_stream.formats.detection import InputPlan, InputSample
from toc_stream.formats.reports import MAX_LEADING_BYTES
from toc_stream.formats.reports.readers import JsonReader, XmlReader
from toc_stream.formats.reports.results import ReportResults
from toc_stream.formats.reports.shapes import ReportVisitor
from toc_stream.limits import CONTENT, Limits
from toc_stream.model.events import Batch, Event, Passage
from toc_stream.model.findings import FindingTable
from toc_stream.model.summary import Summary
from toc_stream.sinks.text import format_events
from toc_stream.text.decoding import to_text

PROBE_BYTES = 1_048_576  # Input with no result in this much is not a report.
MAX_EXCESS_NODES = 500  # This many unrecognized nodes end the probe early.
BLOCK_BYTES = 65_536  # The reader gets blocks of one size, so that chunking cannot change the result.


class ReportStrategy(OutputStrategy):
    """Buffers PROBE_BYTES, and delegates to the result of `create_fallback` if they are not a report.

    After a syntax error or a limit, it renders the results so far and digests the rest as text.
    """

    name = "report"
    may_reject_format = True

    def __init__(self, plan: InputPlan, create_fallback: Callable[[], OutputStrategy]) -> None:
        self._plan = plan
        self._create_fallback = create_fallback
        self._results = ReportResults(plan.options)
        self._reader = (JsonReader if plan.document_parser else XmlReader)(ReportVisitor(self._results))
        self._buffer = bytearray()
        self._is_probing = True
        self._has_ended = False
        self._fallback: OutputStrategy | None = None
        self._rest: DigestStrategy | None = None  # Gets the input after the point where the reader stopped.
        self._rest_head = b""

    def feed(self, data: bytes) -> Batch:
        if self._fallback:
            return self._fallback.feed(data)
        self._buffer += data
        if self._is_probing and len(self._buffer) >= PROBE_BYTES:
            self._probe_input()
        while not self._is_probing and len(self._buffer) >= BLOCK_BYTES:
            self._read_block(bytes(self._buffer[:BLOCK_BYTES]))
            del self._buffer[:BLOCK_BYTES]
        return []

    def end_input(self) -> Batch:
        self._has_ended = True
        if self._is_probing:
            self._probe_input()
        elif not self._fallback:
            self._read_block(bytes(self._buffer))
            self._end_report()
        return self._fallback.end_input() if self._fallback else []

    def _probe_input(self) -> None:
        self._is_probing, data, reader = False, bytes(self._buffer), self._reader
        del self._buffer[:PROBE_BYTES]
        for offset in range(self._plan.report_offset, min(len(data), PROBE_BYTES), BLOCK_BYTES):
            self._read_block(data[offset : min(offset + BLOCK_BYTES, PROBE_BYTES)])
            if not reader.has_exceeded_limit and reader.visitor.count_excess_nodes() > MAX_EXCESS_NODES:
                break
        else:
            if self._has_ended:
                self._end_report()
            elif not self._rest:
                reader.flush_large_nodes()
            if reader.has_exceeded_limit or reader.visitor.is_report(reader.is_complete()):
                return
        self._buffer.clear()
        self._fallback = self._create_fallback()
        self._fallback.feed(data)

    def _read_block(self, block: bytes) -> None:
        if not self._rest:
            try:
                self._reader.feed(block)
                return
            except FormatMismatchError:
                self._reader.end_input()
                block, options = self._reader.unread_data, self._plan.options
                options = options.replace(
                    max_bytes=max(options.limits.hard_limit_bytes // 2, 256), command=None
                )
                self._rest = DigestStrategy(InputPlan(InputSample(block, False), options, uses_parsers=True))
        self._rest_head += block[: MAX_LEADING_BYTES - len(self._rest_head)]
        self._rest.feed(block)

    def _end_report(self) -> None:
        (self._rest or self._reader).end_input()

    def _get_probed_strategy(self) -> ReportStrategy:
        """Return this strategy, or while it is probing, a copy whose input has ended."""
        if not self._is_probing:
            return self
        clone = ReportStrategy(self._plan, self._create_fallback)
        clone.feed(bytes(self._buffer))
        clone._has_ended = True  # Its fallback stays open: a JSON parser would reject truncated input.
        clone._probe_input()
        return clone

    def render_output(self, run: RunState) -> Iterable[Event] | None:
        strategy = self._get_probed_strategy()
        if fallback := strategy._fallback:
            events = fallback.render_output(run)
            self.name, self.is_lossless = fallback.name, fallback.is_lossless
            return events
        return [Passage(strategy._render_text(run).removesuffix("\n"), 1, 0, whole=False)]

    def get_complete_results(self) -> ReportResults | None:
        """Return None unless the input has ended, and was one whole report."""
        return self._results if self._reader.is_complete() and not (self._fallback or self._rest) else None

    def _render_text(self, run: RunState) -> str:
        plan, reader = self._plan, self._reader
        offset, rest, note = plan.report_offset + reader.offset, self._rest_head, ""
        if self._rest and len(rest) == MAX_LEADING_BYTES:
            rest = format_events(self._rest.render_output(run) or ())
            note = f"the report ends at byte {offset}; lines below count from there"
        if reader.error_reason:
            note = (
                f"read as text from byte {offset} ({reader.error_reason}); counts stop and lines start there"
            )
        elif not reader.is_complete():
            note = "the report is incomplete, and so are its counts"
        head = plan.sample.data
        return render_report(
            self._results,
            Limits(plan.options, CONTENT, run.exit_code),
            run.exit_code,
            run.create_recall_hint(),
            json_bracket=chr(head[plan.report_offset]) if plan.document_parser else "",
            note=note,
            surrounding_text=(to_text(head[: plan.report_offset]).lstrip(), to_text(rest)),
        )

    def recover_from_error(self, offset: int, remainder: bytes) -> OutputStrategy:
        strategy = self._fallback or DigestStrategy(InputPlan(self._plan.sample, self._plan.options))
        return strategy.recover_from_error(offset, remainder)

    def get_summary(self) -> Summary | None:
        return self._fallback.get_summary() if self._fallback else Summary()

    def get_findings(self) -> FindingTable | None:
        strategy, table = self._get_probed_strategy(), FindingTable()
        if strategy._fallback:
            return strategy._fallback.get_findings()
        for _, findings, _ in strategy._results.render_items():
            table.merge(findings)
        for finding in table.findings.values():
            finding.first = finding.last = 0  # They counted the rewritten lines, not those of the input.
        return table

"""The output strategies, and the function that creates the one for an InputPlan."""

from __future__ import annotations

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.engine.output import count_lines
from toc_stream.engine.output_strategy import OutputStrategy
from toc_stream.formats import detection
from toc_stream.limits import CONTENT, Limits
from toc_stream.model.events import Passage
from toc_stream.model.summary import KeywordCounts, Summary
from toc_stream.sinks.text import format_events
from toc_stream.text.decoding import to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.compare.baseline import Baseline
    from toc_stream.engine.lossless import LosslessResult
    from toc_stream.engine.output_strategy import RunState
    from toc_stream.formats.detection import InputPlan
    from toc_stream.formats.document import DocumentParser
    from toc_stream.model.events import Batch, Event
    from toc_stream.model.findings import FindingTable
    from toc_stream.options import Options

MAX_DIGEST_FRACTION = 0.8  # A short report's digest must be within this fraction of the lossless size.


def create_strategy(plan: InputPlan, baseline: Baseline | None = None) -> OutputStrategy | None:
    """Return the strategy that carries out `plan`, or None for passthrough."""
    if plan.output_form == detection.UNCHANGED:
        return None
    if plan.output_form != detection.SUMMARIZED:
        return LosslessStrategy(plan, baseline)
    return _create_summary_strategy(plan, baseline)


def _create_summary_strategy(plan: InputPlan, baseline: Baseline | None = None) -> OutputStrategy:
    if plan.report_offset >= 0:
        from toc_stream.engine.report_strategy import ReportStrategy

        return ReportStrategy(
            plan,
            lambda: _create_summary_strategy(
                detection.detect_summary_input(plan).replace(report_offset=-1), baseline
            ),
        )
    if plan.document_parser:
        return DocumentStrategy(plan, plan.document_parser)
    if plan.is_compared:
        from toc_stream.engine.comparing_strategy import ComparingStrategy

        return ComparingStrategy(plan, baseline)
    from toc_stream.engine.digest_strategy import DigestStrategy

    return DigestStrategy(plan)


class PassthroughStrategy(OutputStrategy):
    """Emits one event for every input line, for output such as NDJSON. Text passthrough needs no events."""

    def __init__(self, options: Options) -> None:
        from toc_stream.operators.mining import TemplateMiner
        from toc_stream.operators.pipeline import create_log_pipeline

        self._miner = TemplateMiner()
        self._pipeline = create_log_pipeline(options.replace(enabled=False), self._miner)

    def feed(self, data: bytes) -> Batch:
        return self._pipeline.feed(data)

    def end_input(self) -> Batch:
        return self._pipeline.finish()

    def render_output(self, run: RunState) -> Batch:
        return []

    def get_summary(self) -> Summary:
        return self._miner.create_summary()


class LosslessStrategy(OutputStrategy):
    """Shows the whole input, compacted, if it fits. Otherwise it delegates to a summarizing strategy.

    It buffers up to `max_buffered_bytes`, because the limit depends on the exit code, which comes last.
    Beyond that, an unknown command's output goes to two strategies, and the exit code selects one.
    """

    def __init__(self, plan: InputPlan, baseline: Baseline | None) -> None:
        self.may_reject_format = plan.document_parser is not None or plan.sample.data.startswith(b"{")
        self._plan = plan
        self._baseline = baseline
        self._buffer = bytearray()
        self._delegate: OutputStrategy | None = None  # Set when the input overflows `_buffer`.
        self._failure_delegate: OutputStrategy | None = None
        self._has_ended = False

    def feed(self, data: bytes) -> Batch:
        if not self._delegate:
            self._buffer += data
            if len(self._buffer) <= self._plan.limits.max_buffered_bytes:
                return []
            plan = detection.detect_summary_input(self._plan)
            self._delegate = _create_summary_strategy(plan, self._baseline)
            if failure_plan := detection.detect_failure_input(plan):
                self._failure_delegate = _create_summary_strategy(failure_plan, self._baseline)
            data, self._buffer = bytes(self._buffer), bytearray()
        if self._failure_delegate:
            self._failure_delegate.feed(data)
        return self._delegate.feed(data)

    def end_input(self) -> Batch:
        self._has_ended = True
        if not self._delegate:
            self._plan = detection.revise_by_tail(self._plan, bytes(self._buffer))
        if self._failure_delegate:
            self._failure_delegate.end_input()
        return self._delegate.end_input() if self._delegate else []

    def render_output(self, run: RunState) -> Iterable[Event] | None:
        if run.exit_code and self._failure_delegate:
            self._delegate, self._failure_delegate = self._failure_delegate, None
        if run.exit_code and self._has_ended and not self._delegate:
            self._plan = detection.revise_by_failure(self._plan, bytes(self._buffer))
        self.is_lossless, lossless = self._try_render_lossless(run)
        if self.is_lossless and self._plan.output_form == detection.LOSSLESS_IF_FITS:
            return lossless
        delegate = self._get_delegate(
            self._plan.replace(options=self._plan.options.replace(exit_code=run.exit_code))
        )
        digest = delegate.render_output(run)  # This also prepares the update of the history.
        if self.is_lossless:
            digest = list(digest or ())
            if not self._should_prefer_digest(digest, lossless or [], run):
                return lossless
        self.name, self.is_lossless = delegate.name, delegate.is_lossless
        return digest

    def recover_from_error(self, offset: int, remainder: bytes) -> OutputStrategy:
        return self._get_delegate(self._plan).recover_from_error(offset, remainder)

    def get_findings(self) -> FindingTable | None:
        return self._get_valid_delegate().get_findings()

    def get_line_count(self) -> int | None:
        if self._delegate:
            return self._delegate.get_line_count()
        # Count decoded bytes: the raw input gives a different count if its lines end in a bare CR.
        return count_lines([bytes(self._buffer)]) if self._has_ended else None

    def get_keyword_counts(self) -> KeywordCounts | None:
        return self._delegate.get_keyword_counts() if self._delegate else None

    def get_summary(self) -> Summary | None:
        return self._get_valid_delegate().get_summary()

    def _try_render_lossless(self, run: RunState) -> tuple[bool, Batch | None]:
        """Return (whether the complete input fits, its events). None for the events means passthrough."""
        plan, is_document = self._plan, self._plan.document_parser is not None
        if plan.output_form == detection.SUMMARIZED:
            return False, None
        if self._delegate or (is_document and not self._has_ended):  # Only a summary closes a document.
            return False, None
        limit = Limits(plan.options, CONTENT, run.exit_code).get_passthrough_limit(plan.is_exact, is_document)
        data = bytes(self._buffer)
        fits_unchanged = limit.can_fit_text(data) and limit.can_fit(run.input_bytes)
        if plan.is_exact and (fits_unchanged or not is_document):
            return fits_unchanged, None
        compacted = self._compact_input(data, run)
        if compacted and limit.can_fit_text(format_events(compacted.events)):
            self.name = compacted.name
            return True, compacted.events
        return fits_unchanged, None

    def _compact_input(self, data: bytes, run: RunState) -> LosslessResult | None:
        from toc_stream.engine.lossless import compact_losslessly, create_passage_result

        if parser := self._plan.document_parser:
            text = parser.compact_losslessly(data, run.create_recall_hint)
            return None if text is None else create_passage_result(parser.name, text, data.count(b"\n"))
        return compact_losslessly(data, self._plan.options, self._plan.uses_parsers)

    def _should_prefer_digest(self, digest: Batch, lossless: Batch, run: RunState) -> bool:
        """Whether a short report's `digest` is clearly shorter, or is shorter and reports changes."""
        if not digest or self._plan.output_form != detection.LOSSLESS_OR_SHORTER:
            return False
        lossless_bytes = len(format_events(lossless)) or run.input_bytes
        return len(format_events(digest)) < lossless_bytes * (1 if run.has_changes else MAX_DIGEST_FRACTION)

    def _get_delegate(self, plan: InputPlan) -> OutputStrategy:
        """Return a summarizing strategy that has consumed all input so far. It may be a temporary one."""
        if self._delegate:
            return self._delegate
        delegate = _create_summary_strategy(detection.detect_summary_input(plan), self._baseline)
        delegate.feed(bytes(self._buffer))
        if self._has_ended:
            delegate.end_input()
        return delegate

    def _get_valid_delegate(self) -> OutputStrategy:
        """A document that fits is not validated, so it may be text that only resembles its format."""
        plan = self._plan
        try:
            return self._get_delegate(plan)
        except FormatMismatchError:
            return self._get_delegate(
                detection.detect_input(plan.sample, plan.options, detection.DETECT_LINE_FORMATS)
            )


class DocumentStrategy(OutputStrategy):
    """Summarizes JSON, YAML or HTML.

    After a parse error that cannot be replayed, it renders the valid prefix and digests the rest as text.
    """

    may_reject_format = True

    def __init__(self, plan: InputPlan, parser: DocumentParser) -> None:
        self.name = parser.name
        self._plan = plan
        self._parser = parser
        self._fallback: OutputStrategy | None = None
        self._error_note = ""
        if plan.create_digester:
            parser.start(plan.create_digester)

    def feed(self, data: bytes) -> Batch:
        (self._fallback or self._parser).feed(data)
        return []

    def end_input(self) -> Batch:
        (self._fallback or self._parser).end_input()
        return []

    def render_output(self, run: RunState) -> Batch:
        from toc_stream.builder.document import render_document

        limits = Limits(self._plan.options, CONTENT, run.exit_code)
        rendering = render_document(self._parser.get_document(), limits, run.create_recall_hint)
        self.is_lossless = not (rendering.is_lossy or self._fallback)
        text = to_text(rendering.data).removesuffix("\n")
        events: Batch = [Passage(text, 1, 0, whole=not rendering.is_lossy)]
        if self._fallback:
            events += [Passage(self._error_note, 1, 0), *(self._fallback.render_output(run) or ())]
        return events

    def recover_from_error(self, offset: int, remainder: bytes) -> OutputStrategy:
        if not self._fallback:
            format_name = self.name.upper()
            self._error_note = f"[not valid {format_name} from byte {offset}; lines below count from there]"
            text_plan = detection.InputPlan(self._plan.sample, self._plan.options)
            self._fallback = _create_summary_strategy(text_plan)
            self.name += f"+{self._fallback.name}"
            self._fallback.feed(remainder)
        return self

    def get_findings(self) -> FindingTable:
        return self._parser.get_findings()

"""Feeds the pipeline with the input that is inside an envelope."""

from __future__ import annotations

from toc_stream.formats.unwrapping import RecordUnwrapper
from toc_stream.model.section import LineMap, Section
from toc_stream.text.words import count_newlines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.analysis import Analysis
    from toc_stream.classify.envelopes import Envelope
    from toc_stream.operators.pipeline import Pipeline

# The input is processed up to the last newline before each multiple of this, whatever its chunks were.
BLOCK_BYTES = 128 * 1024
MAX_SPANS = 2_000  # Later sections extend the last one.
MAX_MAPPED_RANGES = 100_000  # After this many, the numbers of interleaved lines are approximate.


class EnvelopeReader:
    """Unwraps whole lines for `pipeline`. Calls `start_section` with each section's first line number."""

    def __init__(
        self,
        envelope: Envelope,
        sample: bytes,
        pipeline: Pipeline,
        start_section: Callable[[int], None],
        keeps_passed: bool,
        first_line: int,
    ) -> None:
        self.line_map = LineMap()
        self.line_count = self._newline_count = first_line - 1
        self._pipeline = pipeline
        self._start_section = start_section
        self._pending = bytearray()
        self._block_end = BLOCK_BYTES  # An offset in `_pending`.
        self._line_number = first_line  # Of the first line in `_pending`.
        self._spans: list[tuple[Section, int, int]] = []  # With the pipeline's first and last line number.
        self._unwrapper = RecordUnwrapper(envelope, sample) if envelope.has_records else None
        self.splitter = None
        if not envelope.has_records:
            from toc_stream.formats.section_splitter import SectionSplitter

            self.splitter = SectionSplitter(envelope, self._feed_section, keeps_passed)

    def feed(self, data: bytes) -> None:
        if data:
            self._newline_count += count_newlines(data)
            self.line_count = self._newline_count + (not data.endswith(b"\n"))
        self._pending += data
        while len(self._pending) >= self._block_end:
            size = self._pending.rfind(b"\n", 0, self._block_end) + 1 or self._block_end
            self._process_pending(size)
            self._block_end += BLOCK_BYTES

    def flush_buffer(self) -> None:
        """Pass on all whole lines. More input may follow."""
        self._process_pending(self._pending.rfind(b"\n") + 1)
        if self.splitter:
            self.splitter.flush_buffer()

    def finish(self) -> None:
        self._process_pending(len(self._pending))
        if self.splitter:
            self.splitter.finish()

    def list_sections(self) -> list[Section]:
        """Return the sections that the pipeline has read, with their current outcomes."""
        return [section.copy_with_range(first, last) for section, first, last in self._spans]

    def add_sections(self, analysis: Analysis) -> None:
        if not self.splitter:
            return
        analysis.sections += self.list_sections()
        analysis.line_map, analysis.job_outcome = self.line_map, self.splitter.job_outcome
        analysis.dropped_failure_count = self.splitter.dropped_failure_count
        if self._pipeline.splitter.line_count < self.line_count:  # The last lines were dropped.
            analysis.last_nonblank_line = self.line_count

    def _process_pending(self, size: int) -> None:
        data = bytes(memoryview(self._pending)[:size])
        del self._pending[:size]
        self._block_end -= size
        if self.splitter:
            self._line_number = self.splitter.feed(self._line_number, data)
        elif self._unwrapper:
            self._pipeline.feed(self._unwrapper.unwrap_lines(data))
            self._line_number += count_newlines(data)

    def _feed_section(self, section: Section, input_number: int, data: bytes) -> None:
        line_splitter = self._pipeline.splitter
        first = line_splitter.line_number
        if self._spans and (self._spans[-1][0] is section or len(self._spans) >= MAX_SPANS):
            section, span_first, _ = self._spans.pop()
        else:
            span_first = first = max(first + line_splitter.has_partial_line, input_number)
            self._start_section(first)
        if len(self.line_map.starts) < MAX_MAPPED_RANGES:
            self.line_map.add_range(first, input_number)
        self._pipeline.feed(data)
        self._spans.append((section, span_first, line_splitter.line_count))

"""Digests a followed stream once it has ended, because only then is it known which lines mattered."""

from __future__ import annotations

from collections import deque
from functools import partial

from toc_stream.engine.driver import Driver
from toc_stream.engine.output import OutputWriter, count_lines
from toc_stream.engine.output_strategy import NestedRunState
from toc_stream.formats.category import is_log, parse_stated_outcome
from toc_stream.formats.detection import DETECT_NONE, InputSample, detect_stored_input
from toc_stream.model.section import UNKNOWN
from toc_stream.operators.terminal import split_clean_lines
from toc_stream.store.recording import Recording
from toc_stream.text.decoding import HEAD_BYTES, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.engine.output_strategy import RunState
    from toc_stream.formats.detection import InputPlan
    from toc_stream.model.summary import Summary
    from toc_stream.options import Options

MAX_INPUT_BYTES = 4 * 1024 * 1024
MIN_CHUNK_BYTES = 1024  # Smaller chunks are joined, which bounds their overhead.
MIN_DIGEST_BYTES = 512
PARTIAL_DIGEST_FRACTION = 0.75  # Of the summary. The rest lists the errors that precede the digest's lines.


class FinalDigester:
    """Buffers the start of the decoded input, by which its format is detected, and its last MAX_INPUT_BYTES.

    It does nothing with a baseline, whose known errors a digest would show, or if every decision line has
    been shown already.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._is_enabled = not (
            options.passes_through or options.baseline or options.limits.mode.keeps_decision_lines
        )
        self._head = b""
        self._chunks: deque[bytes] = deque()
        self._buffered_bytes = self._input_bytes = 0

    def record_input(self, data: bytes) -> None:
        if not self._is_enabled:
            return
        chunks = self._chunks
        self._head += data[: HEAD_BYTES - len(self._head)]
        self._input_bytes += len(data)
        self._buffered_bytes += len(data)
        chunks.append(chunks.pop() + data if chunks and len(chunks[-1]) < MIN_CHUNK_BYTES else data)
        while self._buffered_bytes - len(chunks[0]) >= MAX_INPUT_BYTES:
            self._buffered_bytes -= len(chunks.popleft())

    def fill_summary(self, summary: Summary, run: RunState, max_bytes: int, max_lines: int) -> None:
        """Set `summary.timeline` for a service log, and otherwise `summary.digest`, within both limits.

        A timeline needs the whole input, so a long service log gets neither. Call it only once.
        """
        data, first_line, detector = b"".join(self._chunks), 1, None
        self._chunks.clear()  # The nested driver reuses their memory.
        if self._input_bytes > MAX_INPUT_BYTES:
            head = InputSample(self._head, False)
            if not run.exit_code and _is_service_log(head, data):
                return
            data = data[data.find(b"\n", -MAX_INPUT_BYTES) + 1 or len(data) :]
            first_line = summary.lines - count_lines([data]) + 1
            detector = partial(_detect_tail, head, first_line)
            max_bytes = int(max_bytes * PARTIAL_DIGEST_FRACTION)
        if not data or max_bytes < MIN_DIGEST_BYTES or max_lines < 1:
            return
        options = self._options.replace(
            follow=False,
            format="text",
            encoding="utf-8",
            exit_code=run.exit_code,
            answer_bytes=min(max_bytes, self._options.limits.hard_limit_bytes),
            max_lines=self._options.max_lines and max_lines,
            keep=(),
            conversation=None,
            redact=False,  # The input is already masked.
            cache=False,
            full=None,
            stats=False,
        )
        chunks: list[bytes] = []
        nested_run = NestedRunState(options, Recording(options), run)
        nested_run.input_bytes = self._input_bytes - len(data)
        driver = Driver(options, OutputWriter(options, chunks.append), nested_run, detector)
        driver.feed(data)
        driver.finish()
        if not driver.strategy or driver.stats.no_gain or driver.strategy.is_lossless:
            return
        if not nested_run.is_service_log:
            summary.digest, summary.digest_first_line = to_text(b"".join(chunks)), first_line
        elif first_line == 1:
            summary.timeline = (driver.strategy.get_summary() or summary).timeline


def _is_service_log(head: InputSample, tail: bytes) -> bool:
    """A build may print log records too, but it has steps or ends by stating its outcome."""
    if head.has_sections or not is_log(head.lines):
        return False
    return all(parse_stated_outcome(line) == UNKNOWN for line in split_clean_lines(tail[-HEAD_BYTES:]))


def _detect_tail(
    head: InputSample, first_line: int, _: InputSample, options: Options, detection_level: int
) -> InputPlan:
    """Plan the end of a stream by its `head`, because the end may lack the signatures of its envelope."""
    return detect_stored_input(head, options, detection_level != DETECT_NONE).replace(first_line=first_line)

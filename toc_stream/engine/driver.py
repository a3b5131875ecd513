"""The driver behind every interface: bytes → decode → detect_input → strategy → OutputWriter."""

from __future__ import annotations

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.engine.output import DOCUMENT_REPLAY_BYTES, TEXT_REPLAY_BYTES, OutputWriter
from toc_stream.engine.output_strategy import NestedRunState, OutputStrategy, RunState
from toc_stream.engine.strategies import PassthroughStrategy, create_strategy
from toc_stream.formats.detection import (
    DETECT_ALL,
    DETECT_LINE_FORMATS,
    DETECT_NONE,
    InputSample,
    detect_input,
    is_binary,
)
from toc_stream.limits import Limits
from toc_stream.model.validators import OptionError
from toc_stream.options import Options
from toc_stream.sinks.text import format_footer
from toc_stream.sources import detect_compression_format
from toc_stream.store.recording import Recording
from toc_stream.text import markers
from toc_stream.text.decoding import HEAD_BYTES, InputDecoder, diagnose_bomless_utf16, to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from toc_stream.credentials.masker import Masker
    from toc_stream.formats.detection import InputPlan
    from toc_stream.model.findings import Finding
    from toc_stream.timeline.time_range import TimeRangeFilter

    InputDetector = Callable[[InputSample, Options, int], InputPlan]

# Input is split at multiples of this, so the replay state at an error does not depend on the chunking.
CHUNK_BYTES = 64 * 1024
MAX_FIXED_POINT_ITERATIONS = 4
NO_STRATEGY = OutputStrategy()  # For passthrough of bytes, which OutputWriter does without a strategy.


def _discard_output(data: object) -> None:
    """The `write` callback of a driver whose output is not needed."""


class Driver:
    """Call `feed` with chunks split at any byte, and then `finish`.

    The start of the input is buffered as a sample, from which `detector` plans it; the default is
    `detect_input`. A failing strategy is replaced by a simpler one, and finally by passthrough; see
    `stats.problems`. `run` is given only to a trial driver, which shares it with the real one.
    """

    _sample: bytearray | None  # The decoded start of the input; None once the strategy has started.

    def __init__(
        self,
        options: Options,
        output: OutputWriter,
        run: RunState | None = None,
        detector: InputDetector | None = None,
    ) -> None:
        self.options = options
        self.output = output
        self.stats = output.stats
        self.run = run or RunState(options, Recording(options))
        self.strategy: OutputStrategy | None = None
        self.has_ended = False
        self._detector = detector or self._detect_input
        self._detection_level = DETECT_ALL
        self._masker: Masker | None = None
        if options.redact:
            self._enable_masking()
        self._range_filter: TimeRangeFilter | None = None
        if options.since or options.until:
            self._enable_time_range()
        if options.baseline and not (run or options.passes_through):
            self._read_baseline()
        self._reset_decoding()

    def feed(self, chunk: bytes | str) -> None:
        if self.has_ended:
            raise ValueError("feed() after finish()")
        data = to_bytes(chunk)
        self.run.recording.write(data)
        self.run.input_bytes += len(data)
        self._filter_input(data)

    def end_input(self) -> None:
        self._filter_input(b"", final=True)
        if self._masker:
            self.stats.masked = self._masker.count
        if self._range_filter and (problem := self._range_filter.time_range.describe_problem()):
            self.stats.problems.append(f"{problem}; {self.run.create_recall_hint()}")
        self.has_ended = True
        self.call_with_fallback(self._process_chunk, b"")

    def mark_incomplete(self, reason: str) -> None:
        """Make the output state that the input ended early because of `reason`, unless that is empty."""
        self.run.interruption = reason and markers.describe_interruption(reason)

    def finish(self, exit_code: int | None = None) -> None:
        """End the input and write the remaining output. `exit_code` is that of the producing command."""
        try:
            self.run.exit_code = self.run.exit_code if exit_code is None else exit_code
            self.end_input()
            remainder = self.render_output()
            if remainder is None and not self.output.is_passthrough:
                self._start_passthrough(should_replay=True)
            if self.run.on_finish:
                self.run.on_finish()
            self.output.finish(remainder, self.strategy or NO_STRATEGY, self.run)
        finally:
            self.close()

    def close(self) -> None:
        """Close the recording, whether or not `finish` was called. Idempotent."""
        self.run.recording.close()
        for warning in (self.run.recording.warning_message, self._encoding_warning):
            if warning and warning not in self.stats.problems:
                self.stats.problems.append(warning)

    def use_streaming_strategy(self, strategy: OutputStrategy) -> None:
        """Call before `feed` to skip detection. If `strategy` fails, the rest is passed through."""
        if self._range_filter:
            raise OptionError("since and until do not apply when following: give them to toc show")
        self.strategy, self._detection_level = strategy, DETECT_NONE
        self.output.set_replay_limit(CHUNK_BYTES)
        if self.options.passes_through and self.output.is_text:
            self._start_passthrough()

    def use_finished_strategy(self, strategy: OutputStrategy, input_bytes: int) -> None:
        """Call instead of `feed`, with a `strategy` that has already consumed `input_bytes` elsewhere."""
        self.strategy, self._sample = strategy, None
        self.run.input_bytes = input_bytes
        self.output.skip_input(input_bytes)

    def render_output(self) -> Iterable[Any] | None:
        """Return the remaining output as if the input ended here, or None for passthrough."""
        remainder = self._render_with_fallback()
        if remainder is not None and self.output.is_text and self.strategy and self.strategy.is_lossless:
            text = self._compress_until_stable(b"".join(remainder), self.strategy)
            return None if text is None else [text]
        return remainder

    def list_findings(self) -> list[Finding]:
        table = self.strategy and self.strategy.get_findings()
        if not table and self.run.input_bytes <= max(HEAD_BYTES, self.options.threshold_bytes):
            strategy = self.create_trial_driver(threshold_bytes=0).strategy
            table = strategy and strategy.get_findings()
        return table.list_findings() if table else []

    def create_trial_driver(self, **settings: object) -> Driver:
        """Return a driver without output that has processed the buffered input as if it were complete."""
        options = self.options.replace(stats=False, format="text", **settings)
        trial = Driver(options, OutputWriter(options, _discard_output), self.run)
        trial._process_input(b"".join(self.output.replay))
        trial.end_input()
        return trial

    # Decoding and detection.

    def _enable_masking(self) -> None:
        """Mask the input, not the output, where a secret may be truncated or separated from its context."""
        from toc_stream.credentials.masker import Masker, mask_bytes

        self._masker = Masker(self.options.encoding)
        if command := self.options.command:
            self.options = self.options.replace(command=to_text(mask_bytes(to_bytes(command))))

    def _enable_time_range(self) -> None:
        from toc_stream.timeline.time_range import TimeRange, TimeRangeFilter

        options = self.options
        self._range_filter = TimeRangeFilter(TimeRange(options.since, options.until), options.encoding)
        self.options = options.replace(since=None, until=None, encoding="utf-8")

    def _filter_input(self, data: bytes, final: bool = False) -> None:
        data = self._masker.feed(data, final=final) if self._masker else data
        self._process_input(self._range_filter.feed(data, final) if self._range_filter else data)

    def _read_baseline(self) -> None:
        from toc_stream.engine.comparing_strategy import analyze_baseline

        try:
            self.run.baseline = analyze_baseline(self.options)
        except OptionError:
            raise
        except Exception as error:
            self.stats.problems.append(f"the baseline was not used ({type(error).__name__}: {error})")

    def _reset_decoding(self) -> None:
        self._decoder = InputDecoder(self.options.encoding)
        self._encoding_warning: str | None = None
        self._sample = bytearray()
        self._decoded_bytes = 0  # Bytes passed to the strategy.
        self._last_chunk = b""

    def _process_input(self, data: bytes) -> None:
        """Like `feed`, for input that is already recorded and masked."""
        start = 0
        while start < len(data):
            chunk = data[start : start + CHUNK_BYTES - self.output.replay.total_bytes % CHUNK_BYTES]
            start += len(chunk)
            self.output.record_input(chunk, self.strategy.get_line_count() if self.strategy else None)
            self.call_with_fallback(self._process_chunk, chunk)

    def _process_chunk(self, chunk: bytes) -> None:
        """Decode `chunk` and pass it to the strategy. After `end_input`, an empty one ends the strategy."""
        if self.strategy is None and self.options.passes_through:
            self._start_passthrough()
        if self.strategy is NO_STRATEGY:
            return
        is_last = self.has_ended and not chunk
        data = self._decoder.decode(chunk, is_last)
        if self._sample is not None:
            self._sample += data
            sample_bytes = 0 if self.strategy else max(HEAD_BYTES, self.options.threshold_bytes)
            is_complete = len(self._sample) <= sample_bytes
            if is_complete and not is_last:
                return
            data, self._sample = bytes(self._sample), None
            self._start_strategy(data, is_complete)
        assert self.strategy
        self._last_chunk = data
        self._decoded_bytes += len(data)
        self.output.emit_events(self.strategy.feed(data))
        if is_last:
            self.output.emit_events(self.strategy.end_input())

    def _start_strategy(self, data: bytes, is_complete: bool) -> None:
        if self.output.is_bytes:
            self._detect_binary(data)
        if self.strategy is None and not self.stats.binary:
            plan = self._detector(InputSample(data, is_complete), self.options, self._detection_level)
            plan = plan.replace(range_filter=self._range_filter) if self._range_filter else plan
            self.strategy = create_strategy(
                plan.replace(create_digester=self._create_digester), self.run.baseline
            )
            if self.strategy and self._detection_level == DETECT_ALL:
                self.output.set_replay_limit(
                    DOCUMENT_REPLAY_BYTES if self.strategy.may_reject_format else TEXT_REPLAY_BYTES
                )
        if self.strategy is None or self.stats.binary:
            self._start_passthrough()

    def _create_digester(self, max_bytes: int, write: Callable[[bytes], object]) -> Driver:
        """Return a driver for the text of a string in a document. Its limit leaves room for escapes."""
        from toc_stream.classify.structured.strings import MAX_STRING_BYTES

        limits = self.options.limits
        size_limit = max(2, min(limits.host_limit_bytes, limits.user_limits.max_bytes) * 3 // 4)
        options = Options(
            mode=self.options.mode,
            keep=self.options.keep,
            target_bytes=self.options.target_bytes,
            answer_bytes=size_limit,
            max_bytes=None if max_bytes == MAX_STRING_BYTES else max_bytes,
            cache=False,
            record_stats=False,
        )
        return Driver(
            options, OutputWriter(options, write), NestedRunState(options, Recording(options), self.run)
        )

    def _detect_binary(self, data: bytes) -> None:
        has_binary_bytes = is_binary(data[:HEAD_BYTES])
        if has_binary_bytes:
            self._encoding_warning = diagnose_bomless_utf16(data[:HEAD_BYTES])
        self.stats.packing = detect_compression_format(data)
        self.stats.binary = has_binary_bytes or bool(self.stats.packing)

    def _detect_input(self, sample: InputSample, options: Options, detection_level: int) -> InputPlan:
        baseline = self.run.baseline
        return detect_input(sample, options, detection_level, baseline.matches_sample if baseline else None)

    def _start_passthrough(self, should_replay: bool = False) -> None:
        """Set `should_replay` if some input has already been consumed."""
        self.stats.no_gain = True
        if self.output.is_text or self.stats.binary:
            self.strategy = self.strategy or NO_STRATEGY
            self.output.start_passthrough()
        else:
            self.strategy = PassthroughStrategy(self.options)
            if should_replay:
                self._replay_input()

    # Error recovery.

    def call_with_fallback(self, operation: Callable[..., object], *arguments: object) -> bool:
        """Call `operation`. If it raises, switch to a simpler strategy and return False."""
        try:
            operation(*arguments)
            return True
        except FormatMismatchError as error:
            error.__traceback__ = None  # Its frames would keep the parser's state alive.
            self._lower_detection_level(DETECT_LINE_FORMATS, error.offset)
        except Exception as error:
            if error is self.output.write_error:
                raise
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            if self._detection_level == DETECT_NONE:
                self._abandon_compression(reason)
            else:
                self.stats.problems.append(f"a summarizer failed ({reason})")
                self._lower_detection_level(DETECT_NONE, None)
        return False

    def _lower_detection_level(self, detection_level: int, error_offset: int | None) -> None:
        self._detection_level = detection_level
        if self.output.replay.is_complete:
            self.strategy = None
            self.call_with_fallback(self._replay_input)
        else:
            self.call_with_fallback(self._resume_after_error, error_offset)

    def _abandon_compression(self, reason: str) -> None:
        message = f"compression failed ({reason})"
        if not self.output.replay.is_complete:
            message += f", so the rest was copied; {self.run.create_recall_hint()}"
        self.stats.problems.append(message)
        self.strategy = NO_STRATEGY
        self._start_passthrough(should_replay=True)

    def _replay_input(self) -> None:
        self._reset_decoding()
        for chunk in self.output.replay:
            self._process_chunk(chunk)
        if self.has_ended:
            self._process_chunk(b"")

    def _resume_after_error(self, error_offset: int | None) -> None:
        """The input can no longer be replayed, so keep the strategy's state and continue from the error."""
        assert self.strategy
        chunk_offset = self._decoded_bytes - len(self._last_chunk)
        offset = chunk_offset if error_offset is None else error_offset
        remainder = self._last_chunk[max(offset - chunk_offset, 0) :]
        self.strategy = self.strategy.recover_from_error(offset, remainder)
        if self.has_ended:
            self.strategy.end_input()

    # Rendering.

    def _render_with_fallback(self) -> Iterable[Any] | None:
        self.run.remaining_bytes = self.output.get_remaining_bytes()
        results: list[Iterable[Any] | None] = []
        while not results:  # Each failure leaves a simpler strategy, and the last one cannot fail.
            self.call_with_fallback(
                lambda: results.append(self.output.prepare_output(self.strategy, self.run))
            )
        return results[0]

    def _compress_until_stable(self, text: bytes, strategy: OutputStrategy) -> bytes | None:
        """Make the lossless output `text` idempotent: it has no footer by which a second run recognizes it.

        One change can enable another: grouped search hits may become duplicates, and text without NULs may be
        JSON. So `text` is compressed again until it is stable. If that would lose content, a footer is
        appended. JSON and YAML cannot have a footer, so they fall back to passthrough, which is None.
        """
        # Later iterations read toc's own UTF-8 output, and must have no side effects.
        options = self.options.replace(encoding="utf-8", exit_code=self.run.exit_code, baseline=None)
        options = options.replace(cache=False, full=None, redact=False, stats=False)
        shortened_prefix = to_bytes(markers.SHORTENED_PREFIX)
        for _ in range(MAX_FIXED_POINT_ITERATIONS):
            driver = Driver(options, OutputWriter(options, _discard_output))
            driver.feed(text)
            driver.end_input()
            next_text = b"".join(driver._render_with_fallback() or [text])
            self.stats.problems += driver.stats.problems
            if next_text == text:
                return text
            is_truncated = next_text.count(shortened_prefix) > text.count(shortened_prefix)
            is_lossless = driver.strategy and driver.strategy.is_lossless
            if is_truncated or strategy.name == "json" or not is_lossless:
                break
            text = next_text
        if strategy.name not in ("json", "yaml") and (with_footer := self._append_footer(text, strategy)):
            return with_footer
        return None if self.output.can_pass_through(self.run.exit_code) else text

    def _append_footer(self, text: bytes, strategy: OutputStrategy) -> bytes | None:
        """Return `text` with a footer, or None if that exceeds a limit or is no smaller than the input."""
        run, limits = self.run, Limits(self.options, exit_code=self.run.exit_code)
        line_count = strategy.get_line_count() or 0
        footer = format_footer(
            run.exit_code, line_count, run.input_bytes, len(text), 0, 0, run.create_recall_hint()
        )
        text += to_bytes(footer) + b"\n"
        max_bytes = min(run.remaining_bytes - 1, limits.max_passthrough_bytes)
        return text if len(text) <= max_bytes and limits.user_limits.can_fit_text(text) else None

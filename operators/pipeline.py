"""The chain of synchronous stages through which every interface drives its input."""

from __future__ import annotations

from toc_stream.model.events import expand_spans
from toc_stream.operators.immunity import ImmunityWindows
from toc_stream.operators.normalization import HeaderLearner, Normalizer
from toc_stream.operators.rle import BlockRunLengthEncoder
from toc_stream.operators.terminal import AnsiStripper, LineSplitter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.model.events import Batch
    from toc_stream.operators.stage import Stage
    from toc_stream.options import Options

SLICE_BYTES = 64 * 1024  # Small enough to stay in the CPU cache through all stages.


class Pipeline:
    """Splits UTF-8 into lines, and passes them through `stages` in order.

    Set `has_promoter` if a LinePromoter classifies the lines. The stages before it then get LineSpans too.
    """

    def __init__(self, stages: Iterable[Stage], has_promoter: bool = False) -> None:
        self.splitter = LineSplitter(emits_spans=has_promoter)
        self.stages = tuple(stages)

    def feed(self, data: bytes) -> Batch:
        events: Batch = []
        for start in range(0, len(data), SLICE_BYTES):
            events += self.process_batch(self.splitter.feed(data, start, min(start + SLICE_BYTES, len(data))))
        return events

    def process_batch(self, batch: Batch) -> Batch:
        for stage in self.stages:
            batch = stage.feed(batch)
        return batch

    def flush_buffer(self) -> Batch:
        """Flush every stage's buffer, as after a timeout. An unterminated line stays in the splitter."""
        batch: Batch = []
        for stage in self.stages:
            batch = stage.feed(batch) + stage.flush_buffer()
        return batch

    def restart_at_line(self, line_number: int) -> Batch:
        """Flush everything, and give the next line `line_number`."""
        batch = self.process_batch(self.splitter.finish()) + self.flush_buffer()
        self.splitter.line_number = line_number
        return batch

    def finish(self) -> Batch:
        """End the input, and return the remaining events."""
        batch = self.splitter.finish()
        for stage in self.stages:
            batch = stage.feed(batch) + stage.finish()
        return batch

    def peek_buffer(self) -> Batch:
        """Return the events buffered in all stages, oldest first, without flushing them."""
        unfinished = self.splitter.peek_partial_line()
        events = [event for stage in reversed(self.stages) for event in stage.peek_buffer()]
        return expand_spans([*events, unfinished] if unfinished else events)


def create_cleanup_stages(options: Options) -> list[Stage]:
    """Return the stages before classification, which remove escapes and progress displays."""
    stages: list[Stage] = [AnsiStripper()] if options.enabled and options.strip_ansi else []
    if options.enabled and options.collapse_repeats:
        from toc_stream.operators.progress import ProgressCollapser

        stages.append(ProgressCollapser())
    return stages


def create_collapse_stages(options: Options) -> list[Stage]:
    """Return the stages after the parsers, which collapse repeats and mark the context of errors."""
    if not options.enabled:
        return []
    if not options.collapse_repeats:
        return [ImmunityWindows(options.context)]
    return [BlockRunLengthEncoder(options.block_lines, keep_last_copy=True), ImmunityWindows(options.context)]


def can_skip_lines(options: Options) -> bool:
    """False if `options` may show an ordinary line, so that a LinePromoter must not be used."""
    shows_ordinary_lines = options.keep or options.limits.mode.keeps_decision_lines or options.baseline
    has_default_context = options.context == type(options).context
    return (
        options.collapse_repeats
        and has_default_context
        and not (shows_ordinary_lines or options.passes_through)
    )


def create_log_pipeline(options: Options, *observers: Stage) -> Pipeline:
    """Return a pipeline without parsers. `observers` get each classified line before repeats collapse."""
    return Pipeline(
        [
            *create_cleanup_stages(options),
            HeaderLearner(Normalizer()),
            *observers,
            *create_collapse_stages(options),
        ]
    )

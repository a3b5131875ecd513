"""The stage that classifies lines in place, and creates a Line only for those that later stages need."""

from __future__ import annotations

from toc_stream.classify.drain import Drain
from toc_stream.model.events import Line, LineSpan, LineView, SignatureCounts, SkippedLines
from toc_stream.model.signature import (
    BLANK,
    COMMAND,
    CONTINUATION,
    ERROR,
    FRAME,
    MAX_ATTACHED_LINES,
    MIN_HINT_SCORE,
    TOTALS,
    UNMINED_KEY,
    WARNING,
    LineSignature,
)
from toc_stream.text.long_lines import LINE_OVERHEAD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.model.events import Batch
    from toc_stream.operators.history_collector import HistoryCollector
    from toc_stream.operators.normalization import Normalizer
    from toc_stream.operators.stage import Stage
    from toc_stream.options import Options

HEAD_LINES = 3000  # All are promoted: CandidatePool has capacity for this many routine lines.
RING_LINES = 256  # A power of two.
PARSER_CHECK_LINES = 64  # While all lines are promoted, the interval between checks for an open parser.
LONG_RUN_LINES = 192  # A shorter run is promoted only with a new line or a context window.
MIN_COPIES = 3  # As in BlockRunLengthEncoder.
MAX_NEW_OCCURRENCES = 3  # Of an error. Later ones get no context.
BURST_CONTEXT_LINES = 3  # Of an error record while nearly all lines are new. A service log shows no more.
MAX_BURST_WINDOWS = 200  # With so many distinct errors, a digest has no space for context.
HINT_LEADING_LINES, HINT_TRAILING_LINES = 3, 6
MAX_UNATTACHED_LINES = 2  # Go alternates frames with plain function names.
MAX_COUNTED_LINES, MAX_COUNTED_BYTES = 4096, 64 * 1024  # Of one SignatureCounts; a stage may buffer many.
MAX_MISSES, MISSES_PER_HIT = 2048, 16  # Beyond MAX_MISSES, a new signature is not rare.
MAX_PROBE_TEMPLATES = 1024
SAMPLE_MASK = 15  # While nothing matches a template, only one routine record in 16 is classified.
ATTACHED_ROLES = 1 << FRAME | 1 << CONTINUATION
# Values of `LineSignature.promotion`, which apply from a signature's second line on.
UNDECIDED, ORDINARY, ALWAYS, TRIGGER = range(4)


class LinePromoter:
    """Classifies each line, and feeds `consumer` the promoted ones, with a SkippedLines for each gap.

    It promotes the first HEAD_LINES, every line while `has_open_parser()` is true, and the lines that
    `mark_line` selects. The last RING_LINES wait in a ring buffer, so that an error can promote its context,
    and a flush promotes all of them. The other lines are counted by signature, for `on_counts`.

    `consumer` is the stage with the parsers. It runs inside this stage, and is brought up to date before a
    line is skipped, so the result does not depend on the chunking.
    """

    def __init__(
        self,
        options: Options,
        normalizer: Normalizer,
        consumer: Stage,
        has_open_parser: Callable[[], bool],
        is_trigger: Callable[[Line], bool],
        on_counts: Callable[[list[Line]], object],
        history: HistoryCollector | None = None,
        is_lazy: bool = False,
    ) -> None:
        self.context, self.max_block = options.context, options.block_lines
        self.normalizer, self.consumer, self.has_open_parser = normalizer, consumer, has_open_parser
        self.is_trigger = is_trigger  # Whether to promote every line of a signature, with leading context.
        self.on_counts = on_counts
        self.history = history  # Gets the skipped lines from here, and the others from `consumer`.
        self.is_lazy = is_lazy  # `consumer` classifies the lines that do not enter `ring`, on demand.
        self.ring = [LineView() for _ in range(RING_LINES)]
        self.keys = [0] * 64  # Ring buffer of the latest signature keys.
        self.match_lengths = [0] * 64  # By block size: consecutive lines equal to the line one block earlier.
        self.start_index = self.end_index = 0  # The lines in `ring`, counted from the first that entered it.
        self.promoted_index = 0  # All lines from this index on are promoted.
        self.last_timed_index = -1
        self.miss_count = 0  # Recent new signatures, less MISSES_PER_HIT for each known one.
        self.probe_drain = Drain(MAX_PROBE_TEMPLATES)  # Shows whether new signatures still match templates.
        self.burst_error_count = 0
        self.last_notable_index = 0  # The last line that has a new signature, or is in a context window.
        self.remaining_unbuffered = HEAD_LINES  # Lines to promote without entering `ring`.
        self.remaining_context = self.remaining_attached = self.remaining_unattached = 0
        self.is_parsing = False
        self.parsed_count = 0  # Consecutive lines that left `ring` while a parser was open.
        self.pending: Batch = []  # Not yet fed to `consumer`.
        self.output: Batch = []
        self.gap: SkippedLines | None = None  # Still growing.
        self.counts = SignatureCounts()
        self.counted_lines = self.counted_bytes = 0

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, LineSpan):
                span = event
                for index in range(span.count):
                    if self.remaining_unbuffered:
                        self.promote_unbuffered(span.create_line(index))
                    else:
                        view = self.acquire_view()
                        view.set_span_line(span, index)
                        self.add_view(view)
                continue
            assert isinstance(event, Line)
            if self.remaining_unbuffered:
                self.promote_unbuffered(event)
            else:
                view = self.acquire_view()
                view.set_line(event)
                self.add_view(view)
        self.update_consumer()
        output, self.output = self.output, []
        return output

    def flush_buffer(self) -> Batch:
        self.promote_ring()
        self.remaining_unbuffered = max(self.remaining_unbuffered, RING_LINES)  # A section may start here.
        return self.feed([]) + self.consumer.flush_buffer()

    def finish(self) -> Batch:
        self.promote_ring()
        return self.feed([]) + self.consumer.finish()

    def peek_buffer(self) -> Batch:
        views = [self.get_view(index) for index in range(self.start_index, self.end_index)]
        return [*self.consumer.peek_buffer(), *[view.get_line() for view in views]]

    def get_view(self, index: int) -> LineView:
        return self.ring[index & (RING_LINES - 1)]

    def update_consumer(self) -> None:
        if self.pending:
            pending, self.pending = self.pending, []
            self.output += self.consumer.feed(pending)
            self.is_parsing = self.has_open_parser()

    def promote_unbuffered(self, line: Line) -> None:
        if not (self.is_lazy or line.signature.key):
            self.normalizer.classify_line(line)
        self.pending.append(line)
        self.remaining_unbuffered -= 1
        if not self.remaining_unbuffered:
            self.update_consumer()
            self.remaining_unbuffered = PARSER_CHECK_LINES * self.is_parsing
            self.remaining_context = self.context
            self.start_attaching()

    def add_view(self, view: LineView) -> None:
        if not view.signature.key:
            is_in_burst = self.miss_count > MAX_MISSES and self.probe_drain.is_saturated()
            if not (is_in_burst and self.end_index & SAMPLE_MASK and self.normalizer.try_skip_record(view)):
                self.normalizer.classify_view(view)
        self.end_index += 1
        self.mark_line(view)
        if self.parsed_count >= RING_LINES:
            self.promote_ring()
            self.remaining_unbuffered = PARSER_CHECK_LINES

    # Selecting lines as they enter the ring.

    def mark_line(self, view: LineView) -> None:
        """Set `is_promoted` on the newest line, `view`, and on the earlier lines that it needs."""
        signature, index = view.signature, self.end_index - 1
        run_length = self.measure_run(index << 1 if signature.key == UNMINED_KEY else signature.key, index)
        view.is_filler = run_length > 0 or signature.role == BLANK
        view.is_promoted = self.remaining_context + self.remaining_unattached > 0 and self.advance_window(
            view
        )
        if view.is_promoted or not view.occurrence_index:
            self.last_notable_index = index
        if signature.has_time:
            self.last_timed_index = index
        if not view.occurrence_index:
            self.mark_first_occurrence(view)
        else:
            self.miss_count = max(self.miss_count - MISSES_PER_HIT, 0)
            if signature.promotion != ORDINARY:
                self.mark_by_signature(view)
        if run_length >= LONG_RUN_LINES or self.last_notable_index > index - run_length:
            self.promote_from(index + 1 - run_length)  # A Repeat must count all of its copies.
        if not view.is_promoted:
            self.promoted_index = self.end_index

    def measure_run(self, key: int, index: int) -> int:
        """Return the length of the run of at least MIN_COPIES blocks that ends at line `index`, or 0."""
        run_length = 0
        for size in range(1, self.max_block + 1):
            length = (self.match_lengths[size] + 1) * (self.keys[(index - size) & 63] == key)
            self.match_lengths[size] = length
            run_length = max(run_length, (length + size) * (length >= (MIN_COPIES - 1) * size))
        self.keys[index & 63] = key
        return run_length

    def advance_window(self, view: LineView) -> bool:
        """Return whether `view` is in the trailing context of a line, or may be attached to an error."""
        signature = view.signature
        is_record = signature.has_log_header and signature.level > 0
        may_attach = ATTACHED_ROLES >> signature.role & 1 or (signature.indent > 0 and not is_record)
        if may_attach and self.remaining_unattached and self.remaining_attached:
            self.remaining_attached, self.remaining_unattached = (
                self.remaining_attached - 1,
                MAX_UNATTACHED_LINES,
            )
            self.remaining_context = self.context if self.remaining_context else 0
            return True
        is_in_window = self.remaining_context > 0 or not is_record
        if not view.is_filler:
            self.remaining_context = max(self.remaining_context - 1, 0)
        if signature.role != BLANK:
            self.remaining_unattached = 0 if is_record else max(self.remaining_unattached - 1, 0)
        return is_in_window

    def start_attaching(self) -> None:
        """Promote the following lines for as long as ImmunityWindows may attach them to an error."""
        self.remaining_attached, self.remaining_unattached = MAX_ATTACHED_LINES, MAX_UNATTACHED_LINES

    def mark_first_occurrence(self, view: LineView) -> None:
        signature = view.signature
        is_red = view.line is not None and view.line.is_red
        if signature.error_score >= MIN_HINT_SCORE or signature.role == FRAME or is_red:
            self.open_window(HINT_LEADING_LINES, HINT_TRAILING_LINES * (signature.level < ERROR))
        elif not signature.has_log_header:  # It may start a parser's section.
            self.open_window(HINT_LEADING_LINES, 0)
        self.miss_count = min(self.miss_count + 1, MAX_MISSES + 4 * MISSES_PER_HIT)
        view.is_promoted |= self.miss_count <= MAX_MISSES
        should_probe = self.probe_drain.miss_count > 0 or not self.end_index & SAMPLE_MASK
        if should_probe and self.miss_count > MAX_MISSES and signature.key != UNMINED_KEY:
            self.probe_drain.add_line_copy(view.get_line())
        if is_always_promoted(signature):
            self.mark_by_signature(view)

    def mark_by_signature(self, view: LineView) -> None:
        signature = view.signature
        if signature.promotion == UNDECIDED:
            is_trigger = self.is_trigger(view.get_line())
            signature.promotion = (
                TRIGGER if is_trigger else ALWAYS if is_always_promoted(signature) else ORDINARY
            )
        view.is_promoted |= signature.promotion != ORDINARY
        is_new = view.occurrence_index < MAX_NEW_OCCURRENCES
        if signature.promotion == TRIGGER:
            self.open_window(HINT_LEADING_LINES, 0)
        if signature.level >= ERROR:
            self.start_attaching()
            if is_new:
                context = self.context
                if self.miss_count > MAX_MISSES and signature.has_log_header and signature.level == ERROR:
                    self.burst_error_count += 1
                    context = BURST_CONTEXT_LINES * (self.burst_error_count <= MAX_BURST_WINDOWS)
                self.open_window(context, context)

    def open_window(self, leading_count: int, trailing_count: int) -> None:
        """Promote the newest line and its context, in which blank lines and copies do not count."""
        index = self.end_index - 1
        while leading_count and index > self.start_index:
            index -= 1
            leading_count -= not self.get_view(index).is_filler
        self.promote_from(index)
        self.remaining_context = max(self.remaining_context, trailing_count)

    def promote_from(self, start_index: int) -> None:
        for index in range(max(start_index, self.start_index), self.promoted_index):
            self.get_view(index).is_promoted = True
        self.get_view(self.end_index - 1).is_promoted = True
        self.promoted_index = min(self.promoted_index, start_index)

    # Promoting or counting lines as they leave the ring.

    def acquire_view(self) -> LineView:
        """Return the view for the next line. If the ring is full, its oldest line leaves it."""
        view = self.get_view(self.end_index)
        if self.end_index - self.start_index == RING_LINES:
            # The last line with a time ends the log's time span.
            if view.is_promoted or self.start_index == self.last_timed_index or self.must_promote(view):
                self.promote_view(view)
            else:
                self.skip_view(view)
            self.start_index += 1
        return view

    def must_promote(self, view: LineView) -> bool:
        """Check what may have changed since `mark_line`, or depends on the lines before `view`."""
        line = view.line
        if line is not None and (line.stands_out or line.count > 1 or line.erased_count or line.is_redrawn):
            return True
        if self.gap is not None:
            return False
        self.update_consumer()
        self.parsed_count = (self.parsed_count + 1) * self.is_parsing
        return self.is_parsing or view.signature.role == BLANK

    def promote_view(self, view: LineView) -> None:
        self.close_gap()
        if view.signature.key == UNMINED_KEY:
            self.normalizer.assign_signature(view.get_line())
        self.pending.append(view.get_line())

    def promote_ring(self) -> None:
        self.close_gap()
        for index in range(self.start_index, self.end_index):
            self.promote_view(self.get_view(index))
        self.start_index = self.last_notable_index = self.end_index
        self.parsed_count = 0
        self.close_counts()

    def skip_view(self, view: LineView) -> None:
        signature = view.signature
        if self.gap is None:
            self.gap = SkippedLines.__new__(SkippedLines)  # Avoids a Python call in the compiled build.
            self.gap.counts, self.gap.last = self.counts, view.last
        if signature.role != BLANK:  # Blank lines belong to the range of the next line.
            self.gap.last = view.last
        body_start = view.start + (view.timestamp_length if view.line is None else view.line.body_offset)
        if self.history is not None and not self.history.try_count_record(
            signature, view.last, view.data, view.start, body_start, view.end
        ):
            self.history.add_new_record(view.get_line())
        if not signature.skipped_count:
            self.counts.lines.append(view.get_line())
            self.counted_bytes += view.end - view.start + LINE_OVERHEAD_BYTES
        signature.skipped_count += 1
        signature.last_skipped_line = view.last
        self.counted_lines += 1
        if self.counted_lines == MAX_COUNTED_LINES or self.counted_bytes >= MAX_COUNTED_BYTES:
            self.close_gap()
            self.close_counts()

    def close_gap(self) -> None:
        if self.gap is not None:
            self.pending.append(self.gap)
            self.gap = None

    def close_counts(self) -> None:
        """Move the counts from the signatures to `counts`, which is then final, and start new ones."""
        if not self.counted_lines:
            return
        counts, self.counts = self.counts, SignatureCounts()
        self.counted_lines = self.counted_bytes = 0
        for line in counts.lines:
            line.count, line.signature.skipped_count = line.signature.skipped_count, 0
            counts.last_numbers.append(line.signature.last_skipped_line)
        self.on_counts(counts.lines)


def is_always_promoted(signature: LineSignature) -> bool:
    """Findings compare the text of every error and warning, and the builder needs every landmark."""
    return signature.level >= WARNING or signature.role in (TOTALS, COMMAND)

"""The output strategy for follow mode: emit new lines immediately, and tally the others on a timer."""

from __future__ import annotations

from toc_stream.classify.outliers import CiLogDetector, OutlierFinder
from toc_stream.engine.output_strategy import OutputStrategy
from toc_stream.follow.counts import StreamCounter, assign_source_counts, assign_worst_values
from toc_stream.follow.final_digest import FinalDigester
from toc_stream.follow.line_filter import LiveLineFilter
from toc_stream.follow.rate_limit import CONTEXT_RANK, FOOTER_BYTES, MAX_LINE_BYTES, NOTABLE_RANK, RateLimiter
from toc_stream.follow.recurrence import is_restart
from toc_stream.follow.traces import StackTraceCollapser
from toc_stream.formats.unwrapping import StreamUnwrapper
from toc_stream.model.budget import UNLIMITED
from toc_stream.model.events import AS_DETAIL, Gap, Line, Passage
from toc_stream.model.findings import FindingTable
from toc_stream.model.summary import Kind, Snapshot, Summary
from toc_stream.operators.base import UnbufferedStage
from toc_stream.operators.finding_collector import FindingCollector
from toc_stream.operators.normalization import HeaderLearner, Normalizer, OutlierLookaheadBuffer
from toc_stream.operators.pipeline import (
    Pipeline,
    can_skip_lines,
    create_cleanup_stages,
    create_collapse_stages,
)
from toc_stream.operators.promotion import LinePromoter
from toc_stream.sinks import live
from toc_stream.text import markers
from toc_stream.text.decoding import to_text
from toc_stream.text.long_lines import truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from toc_stream.engine.output_strategy import RunState
    from toc_stream.model.events import Batch, Event
    from toc_stream.operators.stage import Stage
    from toc_stream.options import Options

NEVER = float("inf")
IDLE_SECONDS = 0.015  # Buffered lines are flushed after this long without input.
MAX_AGE_SECONDS = 0.025  # Busy input is never idle, so lines are also flushed by age, within twice this.
STALL_SECONDS = 2.0
# The tally interval doubles up to the maximum. An error after BACKOFF_RESET_SECONDS without one resets it.
MIN_TALLY_SECONDS = 2.0
MAX_TALLY_SECONDS = 64.0
BACKOFF_RESET_SECONDS = 30.0
MIN_TALLY_SAVINGS_BYTES = 256  # Covers the tally and the footer.
FILE_REFRESH_SECONDS = 1.0
MAX_KINDS = 200  # Per snapshot; lines of other kinds count as `evicted`.


class FollowStrategy(OutputStrategy):
    """`encode` measures events against the user's limits, and `save_snapshot` receives every snapshot."""

    name = "follow"

    def __init__(
        self,
        options: Options,
        run: RunState,
        clock: Callable[[], float],
        encode: Callable[[Iterable[Event]], bytes],
        save_snapshot: Callable[[Snapshot], None] | None,
    ) -> None:
        self.always_emits_summary = False  # Even if the Summary exceeds the limits.
        self._options = options
        self._run = run
        self._clock = clock
        self._save_snapshot = save_snapshot
        self._limiter = RateLimiter(options, encode)
        self._counter = StreamCounter()
        self._findings = FindingCollector(FindingTable(), has_source_prefixes=True)
        self._filter = LiveLineFilter(
            options,
            self._limiter,
            self._counter,
            self._findings,
            run.baseline.contains_line if run.baseline else None,
        )
        self._digester = FinalDigester(options)
        self._unwrapper = None if options.passes_through else StreamUnwrapper()
        ci_detector = CiLogDetector()
        self._outliers = OutlierFinder(ci_detector)
        self._pipeline = Pipeline(self._create_stages(ci_detector), can_skip_lines(options))
        self._idle_deadline = self._age_deadline = self._stall_deadline = NEVER
        self._tally_deadline = self._refresh_deadline = NEVER
        self._age_line_number = self._stall_line_number = 0
        self._last_refill_time = self._last_refresh_time = clock()
        self._last_tally_time = self._last_error_time = -NEVER
        self._tally_interval = MIN_TALLY_SECONDS
        self._error_count = 0
        self._unthrottled_bytes = 0  # Tallies and partial lines.
        if self._save_snapshot:
            self._save_snapshot(self.create_snapshot())

    def _create_stages(self, ci_detector: CiLogDetector) -> list[Stage]:
        options = self._options
        if options.passes_through:
            return [HeaderLearner(Normalizer()), self._counter.miner, self._findings]
        # Collapsing omits all but the first and last copy, but --keep and agentic mode must show each.
        should_collapse = not (options.keep or options.limits.mode.keeps_decision_lines)
        normalizer = Normalizer(outliers=self._outliers)
        traces = StackTraceCollapser(options, should_collapse)
        parsing_stages: list[Stage] = [HeaderLearner(normalizer), traces]
        if can_skip_lines(options):
            promoter = LinePromoter(
                options,
                normalizer,
                traces,
                traces.dispatcher.is_parsing,
                lambda line: traces.dispatcher.is_start_line(line) or is_restart(line),
                self._filter.count_skipped_lines,
            )
            parsing_stages = [HeaderLearner(normalizer, promoter)]
        return [
            CiDetectionStage(ci_detector),
            *create_cleanup_stages(options),
            *parsing_stages,
            OutlierLookaheadBuffer(normalizer, self._outliers),
            *create_collapse_stages(options if should_collapse else options.replace(collapse_repeats=False)),
            self._counter.miner,
            self._findings,
            self._filter,
        ]

    @property
    def deadline(self) -> float:
        """The time at which `run_timers` is next due, or NEVER if no timer is set."""
        return min(
            self._idle_deadline,
            self._age_deadline,
            self._stall_deadline,
            self._tally_deadline,
            self._refresh_deadline,
        )

    def get_line_count(self) -> int:
        return self._pipeline.splitter.line_count

    def get_findings(self) -> FindingTable:
        return self._findings.table

    def get_summary(self) -> None:
        return None

    def feed(self, data: bytes) -> Batch:
        now = self._clock()
        self._refill_limiter(now)
        self._filter.recurrences.now = now
        self._digester.record_input(data)
        events = self._pipeline.feed(self._unwrapper.feed(data) if self._unwrapper else data)
        if self._age_deadline == NEVER or self._filter.last_resolved_line >= self._age_line_number:
            self._age_line_number, self._age_deadline = self.get_line_count(), now + MAX_AGE_SECONDS
        self._idle_deadline, self._stall_deadline = now + IDLE_SECONDS, now + STALL_SECONDS
        self._tally_deadline = min(self._tally_deadline, now + MIN_TALLY_SECONDS)
        if self._options.refresh or self._save_snapshot:
            period = self._options.refresh or FILE_REFRESH_SECONDS
            self._refresh_deadline = min(
                self._refresh_deadline, max(self._last_refresh_time + period, now + IDLE_SECONDS)
            )
        return events + self.run_timers(now)

    def _flush_unwrapper(self) -> Batch:
        return self._pipeline.feed(self._unwrapper.flush_buffer()) if self._unwrapper else []

    def run_timers(self, now: float | None = None) -> Batch:
        now = self._clock() if now is None else now
        if now < self.deadline:
            return []
        self._refill_limiter(now)
        self._idle_deadline = self._age_deadline = NEVER
        events = self._flush_unwrapper() + self._pipeline.flush_buffer() + self._emit_late_outliers()
        if now >= self._tally_deadline:
            events += self._emit_tally(now)
        if now >= self._stall_deadline:
            self._stall_deadline = NEVER
            events += self._emit_partial_line()
        if now >= self._refresh_deadline:
            self._refresh_deadline, self._last_refresh_time = NEVER, now
            events += self.refresh_snapshot(should_emit=bool(self._options.refresh))
        return events

    def refresh_snapshot(self, should_emit: bool = True) -> Batch:
        """Flush buffered lines and save a Snapshot. If `should_emit`, also add it to the output."""
        events = self._pipeline.flush_buffer()
        snapshot = self.create_snapshot()
        if self._save_snapshot:
            self._save_snapshot(snapshot)
        return events + self._emit_within_limits(snapshot, NOTABLE_RANK) if should_emit else events

    def create_snapshot(self) -> Snapshot:
        """Return the totals of all lines except those still buffered."""
        return self._fill_snapshot(Snapshot(), self._counter.list_top_kinds(MAX_KINDS))

    def render_output(self, run: RunState) -> Batch:
        """Return the buffered lines, and a Summary with as many kinds as fit the limits."""
        events = self._flush_unwrapper() + self._pipeline.finish()
        final_gap: Batch = [events.pop()] if events and isinstance(events[-1], Gap) else []
        events += self._emit_late_outliers()
        remaining_bytes = run.remaining_bytes - len(live.encode(events + final_gap))
        has_omissions = self._filter.has_omissions()
        summary = self._create_summary(final_gap, remaining_bytes if has_omissions else UNLIMITED)
        if self._limiter.fits_remaining_budget([*final_gap, summary]):
            events += final_gap
        # Only the markers and totals for lines already omitted may exceed `remaining_bytes`.
        fits_input_size = has_omissions or len(live.encode([summary])) <= remaining_bytes
        if self.always_emits_summary or (fits_input_size and self._limiter.fits_byte_limit([summary])):
            events.append(summary)
        return events

    def _create_summary(self, final_gap: Batch, max_bytes: int) -> Snapshot:
        """Save the full Summary, and return one that fits `max_bytes` and the user's limits.

        `final_gap` precedes the summary, so it counts toward the user's limits too.
        """
        kinds = self._counter.list_top_kinds(MAX_KINDS)
        summary = Summary()
        assign_worst_values(kinds, self._findings)
        self._fill_snapshot(summary, kinds)
        if self._filter.has_omissions():
            remaining_bytes, max_lines = self._limiter.get_remaining_size()
            self._digester.fill_summary(
                summary, self._run, min(remaining_bytes, max_bytes - FOOTER_BYTES["text"]), max_lines
            )
        if self._save_snapshot:
            self._save_snapshot(summary)
        while (kinds or summary.digest or summary.timeline) and (
            len(live.encode([summary])) > max_bytes
            or not self._limiter.fits_remaining_budget([*final_gap, summary])
        ):
            if not kinds:  # The digest or the timeline is too large even alone, so list kinds instead.
                summary.digest, summary.timeline = "", []
                kinds = self._counter.list_top_kinds(MAX_KINDS)
            del kinds[len(kinds) * 7 // 8 :]
            self._fill_snapshot(summary, kinds)
        if len(live.encode([summary])) > max_bytes:
            summary.span = None
        if not self._limiter.fits_remaining_budget([*final_gap, summary]):
            summary.recall_path = None  # The summary's reserve is too small for a long path.
        return summary

    def _refill_limiter(self, now: float) -> None:
        # Whole seconds only, so that a quick run gives the same output every time.
        if seconds := int(now - self._last_refill_time):
            self._last_refill_time += seconds
            self._limiter.refill_burst(seconds)

    def _emit_tally(self, now: float) -> Batch:
        error_count = self._counter.count_errors()
        if error_count > self._error_count:
            if now - self._last_error_time >= BACKOFF_RESET_SECONDS:
                self._tally_interval, self._last_tally_time = MIN_TALLY_SECONDS, -NEVER
            self._error_count, self._last_error_time = error_count, now
        self._tally_deadline = NEVER
        if self._options.passes_through or not self._counter.count_unreported():
            return []
        if now < self._last_tally_time + self._tally_interval:
            self._tally_deadline = now + MIN_TALLY_SECONDS
            return []
        self._last_tally_time, self._tally_interval = now, min(2 * self._tally_interval, MAX_TALLY_SECONDS)
        self._filter.backfill_short_stream(self._filter.end_index)
        if not self._counter.count_unreported():
            return self._pipeline.flush_buffer()
        if (
            self._run.input_bytes - self._limiter.spent_bytes - self._unthrottled_bytes
            < MIN_TALLY_SAVINGS_BYTES
        ):
            return []  # A tally would cost more bytes than were saved. The lines stay unreported.
        tally = self._counter.create_tally()
        tally.limited, self._filter.throttled_count = min(self._filter.throttled_count, tally.lines), 0
        tally.recall_id = self._run.keep_original()
        return self._emit_within_limits(tally, NOTABLE_RANK)

    def _emit_partial_line(self) -> Batch:
        """Emit an unterminated line, such as a prompt or a hanging test, once. It repeats when complete."""
        line = self._pipeline.splitter.peek_partial_line()
        if line is None or line.last == self._stall_line_number or self._options.passes_through:
            return []
        self._stall_line_number = line.last
        pipeline = Pipeline(create_cleanup_stages(self._options))
        for event in pipeline.feed(line.data) + pipeline.finish():
            if isinstance(event, Line) and event.data.strip():
                event.data = truncate_line(event.data, MAX_LINE_BYTES)
                return self._emit_within_limits(
                    Passage(event.text, line.last, line.last, AS_DETAIL, whole=False), CONTEXT_RANK
                )
        return []

    def _emit_late_outliers(self) -> Batch:
        """Return notes for omitted lines that were identified as outliers only after more input."""
        missed = self._outliers.late_outliers
        notes: Batch = []
        for line in missed:
            if line.template_match and line.template_match.template.first != line.last:  # First was shown.
                text = markers.format_earlier_line(
                    line.last, to_text(truncate_line(line.strip_timestamp(), MAX_LINE_BYTES))
                )
                note = Passage(text, self.get_line_count() + 1, self.get_line_count(), AS_DETAIL)
                notes += [note] if self._limiter.try_acquire([note], NOTABLE_RANK, is_throttled=True) else []
        missed.clear()
        return notes

    def _emit_within_limits(self, event: Event, rank: int) -> Batch:
        if not self._limiter.try_acquire([event], rank, is_throttled=False):
            return []
        self._unthrottled_bytes += 0 if isinstance(event, Snapshot) else len(live.encode([event]))
        return [event]

    def _fill_snapshot(self, snapshot: Snapshot, kinds: list[Kind]) -> Snapshot:
        run = self._run
        self._counter.fill_snapshot(snapshot, kinds)
        assign_source_counts(kinds, self._findings.table)
        self._filter.recurrences.annotate_kinds(kinds, self._clock())
        snapshot.restart_line = self._filter.recurrences.restart_line
        if self._filter.has_omissions():
            run.keep_original()
            snapshot.recall_path = run.get_recall_path()
        snapshot.input_bytes, snapshot.recall_id = run.input_bytes, run.recall_id
        if isinstance(snapshot, Summary):
            snapshot.exit_code, snapshot.findings = run.exit_code, self._findings.table.list_findings()
        return snapshot


class CiDetectionStage(UnbufferedStage):
    """Feeds lines to `detector`. Must run first: later stages strip the markers that identify a CI vendor."""

    def __init__(self, detector: CiLogDetector) -> None:
        self.detector = detector

    def feed(self, batch: Batch) -> Batch:
        self.detector.scan_batch(batch)
        return batch

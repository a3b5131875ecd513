"""The last stage in follow mode: rank each line by novelty and severity, and emit it if the limits allow."""

from __future__ import annotations

from toc_stream.follow.counts import StreamCounter
from toc_stream.follow.rate_limit import (
    ALREADY_SEEN,
    CONTEXT_RANK,
    ERROR_RANK,
    EVIDENCE_RANK,
    FATAL_RANK,
    MAX_LINE_BYTES,
    NOISE_RANK,
    NOTABLE_RANK,
    ROUTINE_RANK,
    RateLimiter,
    compute_error_line_limit,
    truncate_event,
)
from toc_stream.follow.recurrence import RecurrenceTracker, is_restart
from toc_stream.model.events import Batch, Gap, Line, Passage, Repeat, SkippedLines
from toc_stream.model.signature import (
    BLANK,
    ERROR,
    FATAL,
    FRAME,
    NOISE,
    PASSED,
    STEP_FAILED,
    STEP_PASSED,
    TOTALS,
    WARNING,
    SignatureCache,
)
from toc_stream.operators.finding_collector import FindingCollector
from toc_stream.operators.progress import has_error_keyword, hash_words, is_progress_update
from toc_stream.options import Options
from toc_stream.text.user_patterns import KeepPattern
from toc_stream.text.words import combine_hashes, hash_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_SEEN_KEYS = 8_192  # Per generation, of two. A line whose key was evicted is shown again.
MAX_FULL_RANK_VARIANTS = 3
MAX_EVIDENCE_VARIANTS = 30


def get_max_rank(line: Line) -> int:
    """Return the rank that `line` has if it is new. Needs no look-up, so it is cheap during a burst."""
    signature = line.signature
    if signature.level >= ERROR:
        return FATAL_RANK if signature.level == FATAL else ERROR_RANK
    if signature.role == TOTALS or signature.role == STEP_FAILED:
        return EVIDENCE_RANK
    if line.is_attached and (signature.role == FRAME or signature.significant_token_mask):
        return EVIDENCE_RANK  # It may give a new location for a known message.
    if signature.level == WARNING:
        return NOTABLE_RANK
    is_noise = signature.role == NOISE or signature.role == PASSED or signature.role == STEP_PASSED
    return (NOISE_RANK if is_noise else ROUTINE_RANK) + line.stands_out


class NoveltyTracker:
    """Counts hash keys of the lines shown: signatures, templates and template values."""

    def __init__(
        self, findings: FindingCollector, is_in_baseline: Callable[[Line], bool] | None = None
    ) -> None:
        self.is_in_baseline = is_in_baseline
        self.findings = findings
        self.seen_signatures = SignatureCache()  # Signatures that need no further ranking.
        self.key_counts: dict[int, int] = {}
        self.old_key_counts: dict[int, int] = {}

    def is_seen(self, line: Line) -> bool:
        return self.seen_signatures.get(line.signature) is not None

    def rank_line(self, line: Line, is_lenient: bool) -> int:
        """A line is new if its template or a value is; for errors, or if `is_lenient`, if its line key is."""
        if self.get_key_count(self.get_line_key(line)):
            return ALREADY_SEEN
        max_rank = get_max_rank(line)
        if (
            self.is_in_baseline is not None
            and max_rank != FATAL_RANK
            and line.signature.role not in (TOTALS, STEP_FAILED)
            and self.is_in_baseline(line)
        ):
            return ALREADY_SEEN
        keys = self.get_template_keys(line)
        variant_count = self.get_key_count(keys[0])
        if not variant_count:
            return max_rank
        if max_rank >= EVIDENCE_RANK:  # Variants of one message must leave capacity for other messages.
            if variant_count < MAX_FULL_RANK_VARIANTS:
                return max_rank
            return EVIDENCE_RANK if variant_count < MAX_EVIDENCE_VARIANTS else NOISE_RANK
        if is_lenient or (max_rank != NOISE_RANK and 0 in [self.get_key_count(key) for key in keys]):
            return max_rank
        return ALREADY_SEEN

    def mark_seen(self, line: Line) -> None:
        self.seen_signatures.put(line.signature, True)
        line_key = self.get_line_key(line)
        if not self.get_key_count(line_key):
            for key in (line_key, *self.get_template_keys(line)):
                self.add_key(key)

    def get_line_key(self, line: Line) -> int:
        """States of a slow progress bar arrive too far apart to be collapsed, so they share one key."""
        if line.signature.level >= ERROR:
            return self.findings.get_fingerprint(line)
        if is_progress_update(line.data) and not has_error_keyword(line.data):
            return -hash_words(line.data)
        return line.signature.key

    def get_template_keys(self, line: Line) -> list[int]:
        """Return the template's key, then those of its values. All passing tests share one key."""
        if line.signature.role == PASSED:
            return [0]
        match = line.template_match
        if match is None:  # A stack trace line.
            return [line.signature.base_key]
        key = match.template.fingerprint
        return [key, *[combine_hashes(key, hash_bytes(value.text)) for value in match.values or ()]]

    def get_key_count(self, key: int) -> int:
        return self.key_counts.get(key) or self.old_key_counts.get(key, 0)

    def add_key(self, key: int) -> None:
        self.key_counts[key] = self.get_key_count(key) + 1
        if len(self.key_counts) >= MAX_SEEN_KEYS:
            self.key_counts, self.old_key_counts = {}, self.key_counts


MAX_TRACE_LINES = 60  # Stack trace or diagnostic lines that extend a window, on either side.
TRACE_LINE_UNIT_BYTES = 120  # A longer trace line counts as several, so one dump cannot use up the limit.
NEAR_CONTEXT_LINES = 2  # Context lines this close to an error rank higher, so they are dropped last.
MIN_LINES_PER_RESTART = 4
GAP_MARKER_BYTES = 17
FIRST_GAP_BYTES = 128  # The first omission also costs a tally and the footer.


def get_event_lines(event: Line | Repeat) -> list[Line]:
    return [event] if isinstance(event, Line) else event.lines


def measure_event_bytes(event: Line | Repeat) -> int:
    if isinstance(event, SkippedLines):
        return FIRST_GAP_BYTES + 1  # Too many to backfill.
    return event.count * sum(len(line.data) + 1 for line in get_event_lines(event))


class LiveLineFilter:
    """Emits new lines, a context window around each new error, and a Gap for each run of omitted lines.

    Buffers the last `lookback` mined events, because a new error also shows the lines before it. A selected
    event is emitted when it leaves that buffer, when an error follows, or on `flush_buffer`.
    """

    def __init__(
        self,
        options: Options,
        limiter: RateLimiter,
        counter: StreamCounter,
        findings: FindingCollector,
        is_in_baseline: Callable[[Line], bool] | None = None,
    ) -> None:
        self.limiter = limiter
        self.counter = counter
        self.novelty = NoveltyTracker(findings, is_in_baseline)
        self.recurrences = RecurrenceTracker()
        self.restart_signatures = SignatureCache()
        self.context_lines = min(options.context, NEAR_CONTEXT_LINES) if is_in_baseline else options.context
        self.lookback = options.context + MAX_TRACE_LINES
        self.lenient_bytes = 0 if is_in_baseline else options.threshold_bytes
        self.max_error_bytes = compute_error_line_limit(options.limits.hard_limit_bytes)
        self.keep_patterns = [KeepPattern(pattern) for pattern in options.keep]
        self.is_agentic = options.limits.mode.keeps_decision_lines
        self.min_rank = limiter.min_rank
        self.recent: list[Line | Repeat] = []
        self.base_index = 0  # The index of recent[0] among all non-blank events.
        self.selected: set[int] = set()  # Indexes of events that are selected but not yet emitted.
        self.last_emitted_index = -1
        self.last_skipped_index = -1  # That of the last SkippedLines. Nothing up to it can be selected.
        self.contiguous_end = 0  # Every event before this index has been selected.
        self.last_covered_line = 0  # The last line number emitted or included in a Gap.
        self.output: Batch = []
        self.context_remaining = self.trace_remaining = 0  # Lines left in the open window.
        self.trigger_key = 0  # The signature key of the error that opened the window.
        self.is_fatal = False  # Whether that error is fatal.
        self.is_lossy = False
        self.throttled_count = 0  # New lines dropped by a limit since the last tally.

    def feed(self, batch: Batch) -> Batch:
        self.min_rank = self.limiter.min_rank
        has_required_lines = self.is_agentic or bool(self.keep_patterns)
        for event in batch:
            if isinstance(event, Line):
                line = event
                if line.signature.role == BLANK:
                    continue
                self.recent.append(line)
                is_new = line.stands_out or not self.novelty.is_seen(line)
                if (
                    self.trace_remaining
                    or has_required_lines
                    or line.signature.level >= ERROR
                    or self.restart_signatures.get(line.signature) is not None
                    or (is_new and get_max_rank(line) >= self.min_rank)
                ):
                    self.evaluate_line(line, 1)
                else:
                    self.throttled_count += is_new
            elif isinstance(event, Repeat):
                self.recent.append(event)
                self.evaluate_line(self.get_representative(event), event.count)
            elif isinstance(event, SkippedLines):
                self.last_skipped_index, self.trace_remaining = self.base_index + len(self.recent), 0
                self.recent.append(event)  # type: ignore[arg-type]  # Only its size and `last` are read.
        stale_count = max(len(self.recent) - self.lookback - 2, 0)
        self.emit_selected(self.base_index + stale_count + 1 if stale_count else 0)
        del self.recent[:stale_count]
        self.base_index += stale_count
        output, self.output = self.output, []
        return output

    def count_skipped_lines(self, lines: list[Line]) -> None:
        for line in lines:
            if get_max_rank(line) < self.min_rank and not self.novelty.is_seen(line):
                self.throttled_count += line.count

    def flush_buffer(self) -> Batch:
        self.emit_selected(self.end_index)
        return self.feed([])

    def finish(self) -> Batch:
        """Flush, adding the last line of the stream and any new lines just before it."""
        last_index = self.end_index - 1
        stop_index = max(
            last_index - max(self.context_lines, 1), self.last_emitted_index, self.last_skipped_index
        )
        for index in range(last_index, stop_index, -1):
            if index == last_index or not self.novelty.is_seen(
                self.get_representative(self.get_event(index))
            ):
                self.select_event(index, ERROR_RANK if index == last_index else EVIDENCE_RANK, True)
        output = self.flush_buffer()
        if self.last_emitted_index < last_index:
            self.is_lossy = True
            output.append(self.create_gap(last_index + 1))
        return output

    def peek_buffer(self) -> Batch:
        return [self.get_event(index) for index in sorted(self.selected)]

    @property
    def end_index(self) -> int:
        return self.base_index + len(self.recent)

    @property
    def last_resolved_line(self) -> int:
        """The line number up to which no selected event is buffered."""
        if self.selected:
            return self.get_event(min(self.selected)).first - 1
        return self.recent[-1].last if self.recent else 0

    def get_event(self, index: int) -> Line | Repeat:
        return self.recent[index - self.base_index]

    def has_omissions(self) -> bool:
        pending_count = self.end_index - 1 - self.last_emitted_index
        return self.is_lossy or pending_count > len(self.selected)

    def get_representative(self, event: Line | Repeat) -> Line:
        """Return the line by which `event` is ranked: the highest-ranked one, preferring new lines."""
        representative, best_score = get_event_lines(event)[0], -1
        for line in get_event_lines(event):
            score = get_max_rank(line) + (0 if self.novelty.is_seen(line) else 10)
            if score > best_score and line.signature.role != BLANK:
                representative, best_score = line, score
        return representative

    def evaluate_line(self, line: Line, repeat_count: int) -> None:
        """Select or skip the newest event, whose representative is `line`."""
        index = self.end_index - 1
        signature = line.signature
        rank = ALREADY_SEEN
        continues_trace = line.is_attached and self.trace_remaining > 0
        if not (continues_trace or signature.role == BLANK or self.novelty.is_seen(line)):
            rank = get_max_rank(line)
            if rank >= self.min_rank:
                if signature.level < ERROR and not line.is_attached and is_restart(line):
                    self.restart_signatures.put(signature, True)
                rank = self.novelty.rank_line(line, self.limiter.spent_bytes < self.lenient_bytes)
                if rank == ALREADY_SEEN:
                    self.novelty.seen_signatures.put(signature, True)
        if self.is_recurrence(line) and rank == ALREADY_SEEN:
            self.select_event(index, max(get_max_rank(line), NOTABLE_RANK), True)  # Without trace or context.
        if line.stands_out:
            rank = max(rank, min(get_max_rank(line), NOTABLE_RANK))
        if (self.is_agentic or self.keep_patterns) and self.select_if_required(line, index):
            rank = max(rank, NOTABLE_RANK)
        if rank != ALREADY_SEEN and self.select_event(index, rank, True):
            self.fill_small_gap(index, min(rank, CONTEXT_RANK))
            if signature.level >= ERROR or (line.is_attached and rank == EVIDENCE_RANK):
                self.trigger_key, self.is_fatal = signature.key, rank == FATAL_RANK
                self.open_window(index, self.context_lines if rank >= ERROR_RANK else 0)
                return
        if self.trace_remaining:
            self.extend_window(line, index)
        if rank != ALREADY_SEEN and not self.novelty.is_seen(line):
            self.throttled_count += repeat_count

    def is_recurrence(self, line: Line) -> bool:
        """Whether `line` is a known error that is due again, or the restart that follows an error."""
        if line.signature.level >= ERROR:
            is_due = self.recurrences.record_error(self.novelty.findings.get_fingerprint(line), line)
            return is_due and self.novelty.get_key_count(self.novelty.get_line_key(line)) > 0
        # A frequent line only has the words of a restart.
        return (
            self.restart_signatures.get(line.signature) is not None
            and line.occurrence_index * MIN_LINES_PER_RESTART < line.last
            and self.recurrences.record_restart(line)
        )

    def select_if_required(self, line: Line, index: int) -> bool:
        """Select --keep matches and agentic mode's decision lines, which bypass the rate limit."""
        if self.is_agentic and (line.signature.keyword_groups or line.signature.level >= ERROR):
            key = hash_bytes(line.data, line.timestamp_length)
            if not self.novelty.get_key_count(key) and self.select_event(index, ERROR_RANK, False):
                self.novelty.add_key(key)
                return True
        for pattern in self.keep_patterns:
            if pattern.search(line.text):
                return self.select_event(index, ERROR_RANK if line.is_error else CONTEXT_RANK, False)
        return False

    def open_window(self, index: int, context_lines: int) -> None:
        """Select backwards from the error at `index`: its stack trace, then `context_lines` events."""
        self.context_remaining = max(self.context_remaining if self.trace_remaining else 0, context_lines)
        self.trace_remaining = MAX_TRACE_LINES
        in_trace = self.get_representative(self.get_event(index)).is_attached
        stop_index = max(index - self.lookback, self.last_emitted_index, self.last_skipped_index)
        for prior_index in range(index - 1, stop_index, -1):
            line = self.get_representative(self.get_event(prior_index))
            if in_trace or (line.is_attached and prior_index == index - 1):
                in_trace = line.is_attached  # The first unattached line is the trace's header.
                rank = EVIDENCE_RANK + self.is_fatal
            else:
                context_lines -= 1
                rank = self.get_context_rank(context_lines)
            if context_lines < 0 or not self.select_event(prior_index, rank, True):
                break
        self.emit_selected(index + 1)

    def extend_window(self, line: Line, index: int) -> None:
        """The window closes when its context is used up, or when the error that opened it recurs."""
        if line.is_attached and self.trace_remaining > 1:
            line_count = 1 + min(len(line.data), MAX_LINE_BYTES) // TRACE_LINE_UNIT_BYTES
            self.trace_remaining = max(self.trace_remaining - line_count, 1)
            self.select_event(index, EVIDENCE_RANK + self.is_fatal, True)
        elif line.is_attached:
            self.novelty.mark_seen(line)  # Otherwise the rest of a long trace would be new next time.
        elif self.context_remaining and line.signature.key != self.trigger_key:
            self.context_remaining -= 1
            self.select_event(index, self.get_context_rank(self.context_remaining), True)
        elif not line.immune or line.signature.level >= ERROR or line.signature.has_log_header:
            self.trace_remaining = 0

    def get_context_rank(self, remaining_lines: int) -> int:
        """Lines near the error rank one higher, and all lines around a fatal error two higher."""
        return CONTEXT_RANK + (self.context_lines - remaining_lines <= NEAR_CONTEXT_LINES) + 2 * self.is_fatal

    def select_event(self, index: int, rank: int, is_throttled: bool) -> bool:
        is_reserved = self.try_reserve(index, rank, is_throttled)
        if is_reserved:
            self.backfill_short_stream(index)
        return is_reserved

    def backfill_short_stream(self, end: int) -> None:
        """Select all omitted events before index `end`, if omitting them would save too few bytes."""
        start = self.contiguous_end
        if self.limiter.spent_bytes >= self.lenient_bytes or self.end_index - start > MAX_TRACE_LINES:
            return
        hidden = [index for index in range(start, end) if index not in self.selected]
        size = sum(measure_event_bytes(self.get_event(index)) for index in hidden)
        if size <= FIRST_GAP_BYTES and not all(
            self.try_reserve(index, ROUTINE_RANK, True) for index in hidden
        ):
            self.contiguous_end = -MAX_TRACE_LINES - 1  # Disables backfilling permanently.
        while self.contiguous_end in self.selected:
            self.contiguous_end += 1

    def try_reserve(self, index: int, rank: int, is_throttled: bool) -> bool:
        """Charge the limiter for the event at `index` and its gap marker, and select it. Idempotent."""
        if index in self.selected:
            return True
        if is_throttled and rank < self.min_rank:
            return False
        event = self.get_event(index)
        lines = [line for line in get_event_lines(event) if line.signature.role != BLANK]
        if is_throttled and truncate_event(event, self.max_error_bytes):
            self.is_lossy = True
        charged_events: Batch = [event]
        if not self.is_selected(index - 1) and index + 1 not in self.selected:
            charged_events.append(Gap(event.first, event.last + 1))  # Upper bound on the marker's size.
        is_reserved = self.limiter.try_acquire(charged_events, rank, is_throttled)
        self.min_rank = self.limiter.min_rank
        if is_reserved:
            self.selected.add(index)
            for line in lines:
                self.novelty.mark_seen(line)
            self.counter.record_shown(event, lines)
        return is_reserved

    def is_selected(self, index: int) -> bool:
        return index == self.last_emitted_index or index in self.selected

    def fill_small_gap(self, end: int, rank: int) -> None:
        """Select the omitted events just before index `end`, if they are no longer than a gap marker."""
        start, size = end, 0
        while size <= GAP_MARKER_BYTES and not self.is_selected(start - 1):
            start -= 1
            size += measure_event_bytes(self.get_event(start))
        for index in range(start, end) if size <= GAP_MARKER_BYTES else ():
            self.select_event(index, rank, True)

    def create_gap(self, index: int) -> Gap:
        last = self.get_event(index - 1).last
        return Gap(min(self.last_covered_line + 1, last), last)

    def emit_selected(self, end: int) -> None:
        """Move the selected events before index `end` to `output`."""
        for index in sorted(self.selected):
            if index >= end:
                break
            self.selected.remove(index)
            event = self.get_event(index)
            if index - 1 != self.last_emitted_index:
                self.output.append(self.create_gap(index))
                self.is_lossy = True
            is_marker = isinstance(event, Line) and event.is_marker
            self.output.append(
                Passage(get_event_lines(event)[0].text, event.first, event.last) if is_marker else event
            )
            self.is_lossy |= is_marker
            self.is_lossy |= isinstance(event, Repeat) and not event.identical
            self.last_emitted_index, self.last_covered_line = index, event.last

"""Output limits in follow mode: the rate limit, the user's hard limits, and truncation of long lines."""

from __future__ import annotations

from toc_stream.model.budget import Budget
from toc_stream.model.events import Line, Repeat
from toc_stream.sinks import live
from toc_stream.text.long_lines import truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from toc_stream.model.events import Batch, Event
    from toc_stream.options import Options

# Line ranks, lowest first. LIMIT_FRACTIONS[rank] is the fraction of each limit that a rank may fill.
NOISE_RANK, ROUTINE_RANK, NOTABLE_RANK, CONTEXT_RANK, EVIDENCE_RANK, ERROR_RANK, FATAL_RANK = range(7)
ALREADY_SEEN = -1  # Used instead of a rank.
LIMIT_FRACTIONS = (0.2, 0.35, 0.45, 0.65, 0.8, 0.92, 1.0)
TARGET_FRACTIONS = (0.3, 0.55, 0.7)  # The three non-error ranks are also limited by `target_bytes`.

REFILL_SECONDS = 30  # Time to refill an empty burst budget.
MAX_SUMMARY_BYTES = 7_500  # Reserved for the summary, but at most a third of the limit.
MAX_SUMMARY_LINES = 36
FOOTER_BYTES = {"text": 180, "ndjson": 380}  # The last gap marker and the totals line.
FOOTER_LINES = 2


class RankedBudget(Budget):
    """A limit with a reserve for the summary. `rank_limits` gives each rank's part of the remainder."""

    def __init__(self, limit: int, min_reserve: int, max_reserve: int) -> None:
        super().__init__(limit)
        self.stream_limit = max(limit - min(max(limit // 3, min_reserve), max_reserve), 0)
        self.rank_limits = [int(self.stream_limit * fraction) for fraction in LIMIT_FRACTIONS]


class RateLimiter:
    """A token bucket for bursts, plus --max-bytes and --max-lines, which are never refilled.

    The burst is measured in text format, so that text and NDJSON carry the same events. A rejected rank
    stays closed until a refill, so a dropped line costs one comparison, and short lines have no advantage.
    """

    def __init__(self, options: Options, encode: Callable[[Iterable[Event]], bytes]) -> None:
        limits = options.limits
        self._encode = encode
        self._base_rank = EVIDENCE_RANK if limits.mode.errors_only else NOISE_RANK
        self.min_rank = self._base_rank  # Lower ranks are closed.
        self.spent_bytes = 0
        self._burst_budget = burst = RankedBudget(limits.burst_bytes, FOOTER_BYTES["text"], MAX_SUMMARY_BYTES)
        for rank, fraction in enumerate(TARGET_FRACTIONS):
            burst.rank_limits[rank] = min(burst.rank_limits[rank], int(limits.target_bytes * fraction))
        self._byte_budget = RankedBudget(
            limits.user_limits.max_bytes, FOOTER_BYTES[options.format], MAX_SUMMARY_BYTES
        )
        self._line_budget = RankedBudget(limits.user_limits.max_lines, FOOTER_LINES, MAX_SUMMARY_LINES)
        self._has_user_limits = limits.has_user_limits

    def try_acquire(self, events: Batch, rank: int, is_throttled: bool = True) -> bool:
        """Charge for `events` if `rank` allows. Unless `is_throttled`, only the user's limits apply."""
        text_bytes = len(live.encode(events)) if is_throttled else 0
        costs = self._list_costs(events, text_bytes)
        if any(cost and budget.used_bytes + cost > budget.rank_limits[rank] for budget, cost in costs):
            if is_throttled:
                self.min_rank = max(self.min_rank, rank + 1)
            return False
        for budget, cost in costs:
            budget.add_usage(cost)
        self.spent_bytes += text_bytes
        return True

    def refill_burst(self, seconds: int) -> None:
        burst = self._burst_budget
        burst.used_bytes = max(burst.used_bytes - seconds * burst.stream_limit // REFILL_SECONDS, 0)
        self.min_rank = self._base_rank

    def fits_remaining_budget(self, events: Batch) -> bool:
        """Whether the final `events` fit in every budget, including the summary's reserve."""
        return all(
            budget.can_fit(cost) for budget, cost in self._list_costs(events, len(live.encode(events)))
        )

    def get_remaining_size(self) -> tuple[int, int]:
        """Return the bytes and the lines that are left for a summary's text, without its footer."""
        budgets = (self._burst_budget, self._byte_budget, self._line_budget)
        burst_bytes, user_bytes, line_count = [budget.max_bytes - budget.used_bytes for budget in budgets]
        return min(burst_bytes, user_bytes) - FOOTER_BYTES["text"], line_count - FOOTER_LINES - 1

    def fits_byte_limit(self, events: Batch) -> bool:
        return self._byte_budget.can_fit(len(self._encode(events)) if self._has_user_limits else 0)

    def _list_costs(self, events: Batch, text_bytes: int) -> list[tuple[RankedBudget, int]]:
        output = self._encode(events) if self._has_user_limits else b""
        return [
            (self._burst_budget, text_bytes),
            (self._byte_budget, len(output)),
            (self._line_budget, output.count(b"\n")),
        ]


MAX_LINE_BYTES = 400
MAX_ERROR_LINE_BYTES = 1_600


def compute_error_line_limit(hard_limit_bytes: int) -> int:
    """Return the maximum size of one error line, in bytes."""
    return min(MAX_ERROR_LINE_BYTES, max(hard_limit_bytes // 8, 80))


def get_line_limit(line: Line, max_error_bytes: int) -> int:
    return max_error_bytes if line.is_error else min(MAX_LINE_BYTES, max_error_bytes)


def truncate_event(event: Line | Repeat, max_error_bytes: int) -> bool:
    """Remove CI timestamps and the middle of long lines, in place. Return whether a line was truncated."""
    was_truncated = False
    variation = event.variation() if isinstance(event, Repeat) else None
    for line in [event] if isinstance(event, Line) else event.lines + event.final:
        if line.timestamp_length and not line.signature.has_log_header:
            line.data = line.data[line.timestamp_length :]
            line.body_offset -= line.timestamp_length
            line.timestamp_length = 0
        data = truncate_line(line.data, get_line_limit(line, max_error_bytes))
        was_truncated |= data is not line.data
        line.data = data
    if variation and isinstance(event, Repeat):
        patterns = [
            truncate_line(pattern, get_line_limit(line, max_error_bytes))
            for line, pattern in zip(event.lines, variation[0], strict=True)
        ]
        event.set_variation(patterns, [] if was_truncated else variation[1])
    return was_truncated

"""Finds the changes in a LogHistory: episodes of failures, steps in a number, stopped lines and silences."""

from __future__ import annotations

import re
from bisect import bisect
from itertools import accumulate, pairwise
from math import log

from toc_stream.classify.history import SEQUENCE_BITS, Series
from toc_stream.model.signature import ERROR, FATAL, WARNING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from toc_stream.classify.history import Bucket, LogHistory
    from toc_stream.timeline.samples import SampleReader

BEGINS, SURGES, ENDS = "begins", "surges", "ends"  # The kinds of change for an episode of failures.
STEPS, STOPS, SILENCE, FATAL_LINE = "steps", "stops", "silence", "fatal"
SECOND = 1 << SEQUENCE_BITS
MIN_EVIDENCE = 12  # A log-likelihood ratio. A steady series reaches it by chance about once in a thousand.
MIN_RATE_RATIO = 4
MIN_ERROR_COUNT, MIN_WARNING_COUNT = 5, 12  # In one episode.
MIN_MISSING_COUNT = 6  # An episode has ended if this many more of its records were due.
MAX_EPISODE_DEPTH = 2
MAX_FAILURE_SERIES, MAX_STOP_SERIES, MAX_NUMBER_SERIES = 48, 96, 12  # The most frequent ones are searched.
TIME_WEIGHT = 0.05  # Of elapsed time in the exposure. The rest is routine traffic.
MIN_STEP_RATIO = 2.5
MIN_STEP_SAMPLES = 6  # On each side.
PREVIEW_STRIDE = 5  # One sample in this many shows whether a series is worth parsing. A step has more.
MIN_PERIODIC_COUNT, MIN_IRREGULAR_COUNT = 8, 40
MIN_ACTIVE_EXPOSURE = 0.1  # A line that stops sooner belongs to the start-up.
MIN_SILENCE_SECONDS = 10
NUMBER_PATTERN = re.compile(r"(\d{1,9}(?:\.\d+)?)([nuµm]?s|seconds|bytes|[kKMG]i?B|%|)[.;]?")
UNIT_FACTORS = {
    "ns": 1e-6,
    "us": 1e-3,
    "µs": 1e-3,
    "s": 1e3,
    "seconds": 1e3,
    "MB": 1e3,
    "GB": 1e6,
    "MiB": 1e3,
    "GiB": 1e6,
}
# Such a number matters even if it only grows. Any other that only grows is a counter or an id.
GAUGE_PATTERN = re.compile(
    r"(?i)mem(?!ber)|heap|rss|usage|use(?!r)|queue|depth|lag|backlog|pending|conn|open|latenc|dur|_ms"
)


class Change:
    """A change at the sample of `buckets[0]`, or for ENDS and STOPS at the last record of `buckets[-1]`."""

    def __init__(self, kind: str, series: Series, buckets: list[Bucket], weight: float) -> None:
        self.kind = kind
        self.series = series
        self.buckets = buckets
        self.weight = weight  # The integer part ranks the kinds of change.
        self.position = buckets[-1].last_position if kind in (ENDS, STOPS) else buckets[0].position
        # The bounds on the true position. Samples may be far apart, and a surge starts amid other failures.
        self.earliest_position = self.position
        self.latest_position = buckets[:3][-1].position if kind == SURGES else self.position
        self.has_ended = False
        self.resumed: Bucket | None = None  # The record after a silence or a pause.
        self.period_seconds = 0
        self.step = ("", "", "")  # A number's name, and its median outside and inside `buckets`.


def count_records(buckets: Sequence[Bucket]) -> int:
    return sum([bucket.count for bucket in buckets])


def parse_numbers(key: str, column: dict[Bucket, str]) -> list[tuple[float, str, Bucket]]:
    """Return the value, text and bucket of each number in `column` that has a name or a unit."""
    is_named = key[0] != " " or GAUGE_PATTERN.search(key)
    return [
        (float(match[1]) * UNIT_FACTORS.get(match[2], 1), match[1] + match[2], bucket)
        for bucket, value in column.items()
        if (match := NUMBER_PATTERN.fullmatch(value)) and (is_named or match[2])
    ]


def find_best_interval(scores: list[float]) -> tuple[int, int]:
    """Return the start and the stop of the slice with the highest sum (Kadane's algorithm)."""
    best, best_total, total, start = (0, 0), 0.0, 0.0, 0
    for index, score in enumerate(scores):
        total, start = (total + score, start) if total > 0 else (score, index)
        if total >= best_total:
            best, best_total = (start, index + 1), total
    return best


def measure_evidence(count: float, total_count: float, fraction: float) -> float:
    """Return the log-likelihood ratio for `count` of `total_count` events in `fraction` of the exposure."""
    shares = ((count, fraction), (total_count - count, 1 - fraction))
    return sum([part * log(part / total_count / max(share, 1e-9)) for part, share in shares if part > 0])


class ChangeFinder:
    """Rates are measured against the exposure, so errors that follow the traffic are a steady background."""

    def __init__(self, history: LogHistory, samples: SampleReader) -> None:
        assert history.earliest and history.latest
        self.history = history
        self.samples = samples
        self.start, self.end = history.earliest.position, history.latest.position + 1
        self.buckets = {series: series.list_buckets() for series in history.series.values()}
        self.counts = {series: count_records(buckets) for series, buckets in self.buckets.items()}
        by_count = sorted(self.counts, key=lambda series: -self.counts[series])
        self.failures = [series for series in by_count if series.is_failure]
        self.routine = [series for series in by_count if not series.is_failure]
        self._volume = history.volume.list_buckets()
        self._volume_starts = [bucket.position for bucket in self._volume]
        self._volume_sums = [0, *accumulate([bucket.count for bucket in self._volume])]

    def measure_exposure(self, position: int) -> float:
        """Return how much of the log precedes `position`, from 0 to 1."""
        elapsed = (position - self.start) / (self.end - self.start)
        index = bisect(self._volume_starts, position) - 1
        if self._volume_sums[-1] < TIME_WEIGHT * self.history.record_count:
            return elapsed
        count = 0.0
        if index >= 0:
            bucket = self._volume[index]
            fraction = min((position - bucket.position) / (bucket.last_position - bucket.position + 1), 1)
            count = self._volume_sums[index] + fraction * bucket.count
        return TIME_WEIGHT * elapsed + (1 - TIME_WEIGHT) * count / self._volume_sums[-1]

    def find_changes(self) -> Iterator[Change]:
        for index, series in enumerate(self.failures):
            assert series.template
            buckets = self.buckets[series]
            if series.template.level == FATAL and self.counts[series] < MIN_ERROR_COUNT:
                yield Change(FATAL_LINE, series, buckets[:1], 4)
            elif index < MAX_FAILURE_SERIES:
                positions = [edge for item in buckets for edge in (item.position, item.last_position)]
                edges = list(map(self.measure_exposure, positions))
                yield from self._find_episodes(series, buckets, edges, 0, 1, MAX_EPISODE_DEPTH)
        for series in self.routine[:MAX_STOP_SERIES]:
            yield from self._find_stop(series)
        for series in self.routine[:MAX_NUMBER_SERIES]:
            yield from sorted(self._find_steps(series), key=lambda change: -change.weight)[:2]
        yield from self._find_silences()

    def _find_episodes(
        self, series: Series, buckets: list[Bucket], edges: list[float], low: float, high: float, depth: int
    ) -> Iterator[Change]:
        """Yield the densest interval between the exposures `low` and `high`, and then those beside it.

        `edges` are the exposures of the first and the last record of each bucket.
        """
        assert series.template
        is_error = series.template.level >= ERROR or series.status >= 500
        min_count, total = MIN_ERROR_COUNT if is_error else MIN_WARNING_COUNT, count_records(buckets)
        if total < min_count or high <= low:
            return
        threshold_rate = total / (high - low)
        for _ in range(3):  # The best threshold is the logarithmic mean of the rates inside and outside.
            scores = [threshold_rate * (previous - edge) for previous, edge in pairwise(edges)]
            scores[::2] = [score + bucket.count for score, bucket in zip(scores[::2], buckets, strict=True)]
            start, stop = find_best_interval(scores)
            inside = buckets[(start + 1) // 2 : (stop + 1) // 2]
            if not inside:
                return
            first, last = edges[(start + 1) // 2 * 2], edges[(stop + 1) // 2 * 2 - 1]
            count = count_records(inside)
            width = (last - first) * (1 + 2 / count) + 1 / self.history.record_count
            rate, other_rate = count / width, (total - count + 0.5) / max(high - low - width, 1e-9)
            if rate < 1.01 * other_rate:
                return
            threshold_rate = (rate - other_rate) / log(rate / other_rate)
        before, after = buckets[: (start + 1) // 2], buckets[(stop + 1) // 2 :]
        # Retries log one failure several times at once, so they are not independent evidence.
        steps = [second.position - first.last_position for first, second in pairwise(before + after)]
        clump_size = (len(steps) + 1) / (sum([step > 2 * SECOND for step in steps]) + 1)
        evidence = measure_evidence(count, total, width / (high - low)) / clump_size
        if count < min_count or rate < MIN_RATE_RATIO * other_rate or evidence < MIN_EVIDENCE:
            return
        has_begun, has_ended = (rate * exposure >= MIN_MISSING_COUNT for exposure in (first, 1 - last))
        is_first = inside[0] is self.buckets[series][0]
        rank = 4 if is_error else 3 if series.status else 2 if series.template.level == WARNING else 1
        kind = ENDS if not has_begun else BEGINS if is_first else SURGES
        change = Change(kind, series, inside, rank + evidence / (evidence + 100))
        change.has_ended = has_ended
        if has_begun or has_ended:
            yield change
        if depth:
            yield from self._find_episodes(series, before, edges[: 2 * len(before)], low, first, depth - 1)
            later_edges = edges[len(edges) - 2 * len(after) :]
            yield from self._find_episodes(series, after, later_edges, last, high, depth - 1)

    def _find_stop(self, series: Series) -> Iterator[Change]:
        """Yield the longest pause of a line that had been frequent or periodic, while other lines went on."""
        buckets = self.buckets[series]
        if len(buckets) < MIN_PERIODIC_COUNT:
            return
        starts = [bucket.position for bucket in buckets[1:]] + [self.end]
        pauses = [start - bucket.last_position for bucket, start in zip(buckets, starts, strict=True)]
        index = pauses.index(max(pauses))
        usual = sorted(pauses[:index])
        if len(usual) < MIN_PERIODIC_COUNT - 1:
            return
        short, median, long = (usual[int(len(usual) * fraction)] for fraction in (0.1, 0.5, 0.9))
        is_periodic = median >= 1.5 * SECOND and long - short <= max(median / 4, 1.1 * SECOND)
        active, count = (
            self.measure_exposure(buckets[index].last_position),
            count_records(buckets[: index + 1]),
        )
        idle, active = (
            self.measure_exposure(starts[index]) - active,
            active - self.measure_exposure(buckets[0].position),
        )
        missing_count = count * idle / max(active, 1e-9)
        if is_periodic:
            has_stopped = pauses[index] >= 4 * long and missing_count >= 3
        else:
            min_pause = max(10 * (long + SECOND), 4 * usual[-1])
            has_stopped = count >= MIN_IRREGULAR_COUNT and pauses[index] >= min_pause and missing_count >= 30
        if has_stopped and active >= MIN_ACTIVE_EXPOSURE:
            change = Change(STOPS, series, buckets[: index + 1], (3 if is_periodic else 1) + idle)
            change.resumed = buckets[index + 1] if index + 1 < len(buckets) else None
            change.period_seconds = round(median / SECOND) * (is_periodic and self.history.has_times)
            change.latest_position += change.period_seconds * SECOND
            yield change

    def _find_steps(self, series: Series) -> Iterator[Change]:
        """Yield for each number the interval in which it is several times as high as elsewhere."""
        if len(series.buckets) < 4 * MIN_STEP_SAMPLES:
            return
        for key, preview in self.samples.get_columns(series, PREVIEW_STRIDE).items():
            numbers = [row[0] for row in parse_numbers(key, preview)]
            if not numbers or max(numbers) <= MIN_STEP_RATIO / 2 * min(numbers):
                continue
            rows = parse_numbers(key, self.samples.get_columns(series)[key])
            numbers = [row[0] for row in rows]
            rise_count = sum([second > first for first, second in pairwise(numbers)])
            fall_count = sum([second < first for first, second in pairwise(numbers)])
            is_counter = 10 * fall_count < rise_count and rise_count > 3 and not GAUGE_PATTERN.search(key)
            if len(rows) >= 4 * MIN_STEP_SAMPLES and fall_count + rise_count and not is_counter:
                yield from self._find_step(series, key, rows)

    def _find_step(self, series: Series, key: str, rows: list[tuple[float, str, Bucket]]) -> Iterator[Change]:
        floor = min([row[0] for row in rows if row[0]]) / 2
        values = [log(row[0] + floor) for row in rows]
        threshold = sum(values) / len(values)
        for _ in range(2):
            start, stop = find_best_interval([max(min(value - threshold, 1), -1) for value in values])
            inside, outside = sorted(values[start:stop]), sorted(values[:start] + values[stop:])
            if min(len(inside), len(outside)) < MIN_STEP_SAMPLES:
                return
            high, low = inside[len(inside) // 2], outside[len(outside) // 2]
            threshold = (high + low) / 2
        count, other_count = (len(side) - bisect(side, threshold) for side in (inside, outside))
        evidence = measure_evidence(count, count + other_count, len(inside) / len(rows))
        evidence += measure_evidence(
            len(inside) - count, len(rows) - count - other_count, len(inside) / len(rows)
        )
        if high - low < log(MIN_STEP_RATIO) or evidence < 1.5 * MIN_EVIDENCE:
            return
        medians = [rows[values.index(value)][1] for value in (low, high)]
        if start < MIN_STEP_SAMPLES // 2:  # It was high from the start, so the change is the fall.
            start, stop, medians = stop, len(rows), medians[::-1]
        if start < len(rows):
            change = Change(STEPS, series, [row[2] for row in rows[start:stop]], 3 + (high - low) / 100)
            change.earliest_position, change.has_ended = rows[start - 1][2].position, len(rows) - stop > 2
            change.step = (key, *medians)  # type: ignore[assignment]
            yield change

    def _find_silences(self) -> Iterator[Change]:
        """Yield the gaps that are far longer than the log's other long gaps."""
        gaps = self.history.gaps
        mean_seconds = (self.end - self.start) / SECOND / self.history.record_count
        usual_seconds = max(8 * mean_seconds, max(gaps.scores[3:], default=0))
        for seconds, (before, after) in zip(gaps.scores, gaps.items, strict=True):
            if seconds >= max(4 * usual_seconds, MIN_SILENCE_SECONDS) and not before.count:
                change = Change(SILENCE, Series(), [before], 3.5)
                change.resumed = after
                yield change

"""Builds the timeline: the most important changes, with their dominant values and the rare lines nearby."""

from __future__ import annotations

import re
from bisect import bisect, bisect_left
from collections import Counter
from math import log
from operator import itemgetter

from toc_stream.classify.template_text import mask_numbers
from toc_stream.model.summary import TimelineEntry
from toc_stream.text.byte_classes import DELETE_DIGITS
from toc_stream.text.decoding import to_bytes, to_text
from toc_stream.text.identifiers import HEX_DIGITS
from toc_stream.timeline import changes
from toc_stream.timeline.changes import Change, ChangeFinder, count_records
from toc_stream.timeline.samples import SampleReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.history import Bucket, LogHistory, Series

MAX_ENTRIES = 12
MAX_CHANGES = 7
MAX_CHANGES_OF_KIND = 3  # For the kinds other than episodes of failures.
MAX_RARE_PER_CHANGE = 3  # In the timeline. Up to MAX_NEARBY_LINES more are listed after it.
MAX_NEARBY_LINES = 16
MIN_EXPLAINED_WEIGHT = 2  # A less important change gets no rare lines.
MIN_RECORDS = 50
MAX_RARE_SERIES_COUNT = 40
MAX_NEAR_ROWS = 400  # For each change, the latest rare lines that are ranked.
MAX_CANDIDATES = 32  # For each change, the rarest and nearest lines whose text is compared.
ENDING_BYTES = 40
MAX_DISTANT_COPIES = 3  # A line with more copies outside the window is not rare.
WINDOW_FRACTION = 0.05  # Of the log's span: how far before a change rare lines are searched.
MIN_WINDOW = 20 * changes.SECOND
MAX_BACKGROUND_COUNT, BACKGROUND_INTERVALS = 2, 32
MAX_DISPERSION = 1.8  # Variance over mean. It is 1 for lines that occur independently.
MIN_DOMINANT_SHARE, MAX_USUAL_SHARE = 0.7, 0.6
MIN_DOMINANT_EVIDENCE = 6
MAX_DOMINANT_VALUES = 3
MIN_DOMINANT_SAMPLES = 32  # A change with more samples is read with a stride that leaves about this many.
# What operators and programs write when they change a running system. It only orders the rare lines.
CHANGE_PATTERN = re.compile(
    r"config|setting|reload|deploy|releas|roll|version|upgrad|migrat|start|stop|shut|kill|paus|flag|chang"
    r"|\bset\b|->|rotat|switch|failover|promot|scal|abled\b|revok|expir|\bcmd\b|mainten|limit"
)


class Timeline:
    """`entries` and `nearby` are in order of time."""

    def __init__(self, history: LogHistory | None) -> None:
        self.entries: list[TimelineEntry] = []
        self.nearby: list[TimelineEntry] = []  # Further rare lines just before the changes.
        self.rare_buckets: dict[Series, list[Bucket]] = {}
        self.rare_rows: list[tuple[int, Bucket, Series]] = []  # The same buckets, sorted by position.
        if not history or history.record_count < MIN_RECORDS:
            return
        self.samples = SampleReader(history)
        self.finder = ChangeFinder(history, self.samples)
        self.rare_buckets = {
            series: buckets
            for series, buckets in self.finder.buckets.items()
            if self.finder.counts[series] <= MAX_RARE_SERIES_COUNT
        }
        selected: list[Change] = []
        for change in sorted(self.finder.find_changes(), key=lambda change: -change.weight):
            kind_count = sum([other.kind == change.kind for other in selected])
            if len(selected) < MAX_CHANGES and (change.series.is_failure or kind_count < MAX_CHANGES_OF_KIND):
                selected.append(change)
        self.entries = [self._describe_change(change) for change in selected]
        for index, entry in enumerate(self.entries):
            entry.priority = index
        self._add_rare_lines(selected)
        if all(entry.kind == changes.FATAL_LINE for entry in self.entries):
            self.entries = []  # The digest shows those lines anyway.
        for entries in (self.entries, self.nearby):
            entries.sort(key=lambda entry: (entry.position, entry.kind != "line"))

    def has_steady_background(self) -> bool:
        """Whether many rare lines are spread evenly over the log, and do not come in bursts."""
        counts = [0] * BACKGROUND_INTERVALS
        for series, buckets in self.rare_buckets.items():
            if self.finder.counts[series] <= MAX_BACKGROUND_COUNT and not series.is_failure:
                for bucket in buckets:
                    index = int(self.finder.measure_exposure(bucket.position) * len(counts))
                    counts[min(max(index, 0), len(counts) - 1)] += 1
        mean = sum(counts) / len(counts)
        return (
            mean > 2 and sum([(count - mean) ** 2 for count in counts]) / len(counts) < MAX_DISPERSION * mean
        )

    def _create_entry(
        self, kind: str, bucket: Bucket, series: Series, is_last: bool = False
    ) -> TimelineEntry:
        """Return an entry for the sample of `bucket`, or with `is_last` for its last record."""
        position = bucket.last_position if is_last else bucket.position
        entry = TimelineEntry(kind, self.samples.format_time(position, bucket, series), position)
        entry.line = bucket.last_line_number if is_last else bucket.line_number
        entry.source = bucket.last_source if is_last else bucket.source
        entry.text = self.samples.format_text(bucket, series) if series.template else ""
        return entry

    def _describe_change(self, change: Change) -> TimelineEntry:
        kind, series, buckets = change.kind, change.series, change.buckets
        is_last = kind in (changes.ENDS, changes.STOPS)
        entry = self._create_entry(kind, buckets[-is_last], series, is_last)
        if is_last and buckets[-1].count > 1:  # The text is that of an earlier record.
            entry.text = " ".join([to_text(mask_numbers(to_bytes(word))) for word in entry.text.split()])
        if change.resumed:
            entry.until = self._create_entry("", change.resumed, series)
        elif change.has_ended and not is_last:
            entry.until = self._create_entry("", buckets[-1], series, is_last=True)
        if kind == changes.STEPS:
            key, before, after = change.step
            name = key.strip() if key.strip()[0].isalpha() else "a number"
            entry.note = f"{name} goes from about {before} to about {after}"
        elif kind == changes.STOPS:
            entry.note = f"until then every {change.period_seconds} s" * bool(change.period_seconds)
        elif kind not in (changes.SILENCE, changes.FATAL_LINE):
            entry.count, entry.total_count = count_records(buckets), self.finder.counts[series]
            entry.sample_count, entry.values = self._find_dominant_values(change)
        return entry

    def _find_dominant_values(self, change: Change) -> tuple[int, dict[str, int]]:
        """Return how many samples of `change` were read, and the counts of the values that most of them have.

        Most other records with that field must lack the value. Only a field that varies within some series
        counts, so not a logger or a word of the message.
        """
        stride = max(len(change.buckets) // MIN_DOMINANT_SAMPLES, 1)
        inside = set(change.buckets).intersection(change.series.list_buckets()[::stride])
        columns = self.samples.get_columns(change.series, stride)
        counts = Counter(
            (key, column[bucket])
            for key, column in columns.items()
            for bucket in change.buckets
            if bucket in column
        )
        values = {}
        for (key, value), count in counts.most_common():
            is_measure = value.replace(".", "", 1).isdigit() and (key[0] == " " or "." in value)
            if (
                count < max(MIN_DOMINANT_SHARE * len(inside), 5)
                or is_measure
                or value == str(change.series.status)
            ):
                continue
            match_count = other_count = 0
            routine = self.finder.routine[: changes.MAX_NUMBER_SERIES]
            for column in [columns[key], *[self._get_usual_column(series, key, value) for series in routine]]:
                if len(set(column.values())) > 1:
                    others = [text for bucket, text in column.items() if bucket not in inside]
                    match_count, other_count = match_count + others.count(value), other_count + len(others)
            usual_share = (match_count + 1) / (other_count + 1)
            evidence = count * log(count / len(inside) / usual_share)
            is_value = key[0] != " " or match_count or value[0] in "/0123456789"
            if is_value and usual_share <= MAX_USUAL_SHARE and evidence >= MIN_DOMINANT_EVIDENCE:
                values[value if key[0] == " " else f"{key}={value}"] = count
        return len(inside), dict(list(values.items())[:MAX_DOMINANT_VALUES])

    def _get_usual_column(self, series: Series, key: str, value: str) -> dict[Bucket, str]:
        """Parse all samples of `series` only if a preview has both `value` and another value for `key`."""
        preview = self.samples.get_columns(series, changes.PREVIEW_STRIDE).get(key, {})
        return self.samples.get_columns(series)[key] if {value} < set(preview.values()) else preview

    def _add_rare_lines(self, selected: list[Change]) -> None:
        """Add the best rare line of each change before the second best of any."""
        window = max(int(WINDOW_FRACTION * (self.finder.end - self.finder.start)), MIN_WINDOW)
        episodes = {change.series for change in selected if len(change.buckets) > MAX_RARE_PER_CHANGE}
        self.rare_rows = [
            (bucket.position, bucket, series)
            for series, buckets in self.rare_buckets.items()
            if not (series.is_failure and series in episodes)
            for bucket in buckets
        ]
        self.rare_rows.sort(key=itemgetter(0))
        ranked = []
        for index, (change, entry) in enumerate(zip(selected, self.entries, strict=True)):
            if change.weight < MIN_EXPLAINED_WEIGHT:
                break
            words = _extract_words(" ".join([entry.text, *entry.values]))
            lines = self._rank_rare_lines(change.earliest_position, change.latest_position, window, words)
            ranked += [(rank, index, line) for rank, line in enumerate(lines)]
            if (
                entry.until and change.has_ended
            ):  # A rollback or a repair may come just after the last failure.
                end = entry.until.position
                words |= _extract_words(lines[0].text if lines else "")
                lines = self._rank_rare_lines(end, end + window // 4, window // 4, words)
                ranked += [(1.5, index, line) for line in lines[:1]]  # type: ignore[misc]
        seen = {(entry.source, entry.line) for entry in self.entries if entry.text}
        for rank, index, line in sorted(ranked, key=lambda row: row[:2]):
            line.priority = index + 0.5 + MAX_CHANGES * rank
            if (line.source, line.line) not in seen:
                seen.add((line.source, line.line))
                if rank < MAX_RARE_PER_CHANGE and len(self.entries) < MAX_ENTRIES:
                    self.entries.append(line)
                elif len(self.nearby) < MAX_NEARBY_LINES:
                    self.nearby.append(line)

    def _rank_rare_lines(self, start: int, stop: int, window: int, words: set[str]) -> list[TimelineEntry]:
        """Return the rare lines from `start - window` to `stop`. Those that share `words` rank higher."""
        first = bisect_left(self.rare_rows, start - window, key=itemgetter(0))
        end = bisect(self.rare_rows, stop, key=itemgetter(0))
        near_buckets: dict[Series, list[Bucket]] = {}
        for _, bucket, series in self.rare_rows[max(first, end - MAX_NEAR_ROWS) : end]:
            near_buckets.setdefault(series, []).append(bucket)
        candidates = []
        for series, near in near_buckets.items():
            rarity = 2 / (1 + len(self.rare_buckets[series]) - len(near))
            for bucket in near[-MAX_RARE_PER_CHANGE:]:
                distance = abs(start - bucket.position) / window
                candidates.append((rarity + 2 / (1 + 5 * distance), bucket, series))
        scored: dict[str, tuple[float, TimelineEntry]] = {}
        for score, bucket, series in sorted(candidates, key=lambda row: -row[0])[:MAX_CANDIDATES]:
            # A template may join several rare messages, which are told apart by their last words.
            endings = [
                other.data.translate(None, HEX_DIGITS)[-ENDING_BYTES:] * (not series.is_failure)
                for other in [bucket, *self.rare_buckets[series]]
                if other is bucket or not start - window <= other.position <= stop
            ]
            if endings.count(endings[0]) - 2 <= MAX_DISTANT_COPIES:
                entry = self._create_entry("line", bucket, series)
                if (key := entry.text.translate(DELETE_DIGITS)) not in scored:
                    score += min(len(words & _extract_words(entry.text)), 3) / 2
                    scored[key] = score + bool(CHANGE_PATTERN.search(entry.text.lower())), entry
        return [entry for _, entry in sorted(scored.values(), key=lambda pair: -pair[0])]


def _extract_words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}(?:-\d+)?", text.lower()))

"""LogHistory: when each template of a log occurred, in bounded memory. It merges and pickles.

A `position` is a time in seconds, shifted left by SEQUENCE_BITS, plus the record's index within that second.
In a log without timestamps, the line number takes the place of the time.
"""

from __future__ import annotations

from toc_stream.classify.drain import Drain
from toc_stream.model.merging import get_pickle_state
from toc_stream.stats.columns import TopK
from toc_stream.text.timestamps import extract_timestamp, unwrap_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.merging import LineShift
    from toc_stream.model.templates import Template

SEQUENCE_BITS = 10
MAX_TEMPLATES = 1024
MAX_SERIES = 1536
MAX_EVICTED_FAILURES = 256  # Series of failures that are kept although the Drain evicted their template.
MAX_BUCKETS = 128  # Of one series.
MIN_BUCKETS = 2
MAX_TOTAL_BYTES = 4_000_000  # Beyond this, every series gets half as many buckets.
BUCKET_BYTES = 220  # The memory of a bucket without its sample.
MAX_GAPS = 6
MIN_UNRELATED_SECONDS = 600


class Bucket:
    """The `count` records of one series in one interval. `data` is the earliest, which is its sample."""

    position: int
    last_position: int
    line_number: int
    last_line_number: int
    source: str  # Empty unless the input has several sources.
    last_source: str
    count: int
    data: bytes
    body_offset: int

    def absorb(self, other: Bucket) -> None:
        """Add the records of `other`, which does not start before this bucket."""
        self.count += other.count
        if other.last_position >= self.last_position:
            self.last_position, self.last_line_number = other.last_position, other.last_line_number
            self.last_source = other.last_source

    __getstate__ = get_pickle_state


def create_bucket(position: int, line_number: int, data: bytes, body_offset: int) -> Bucket:
    bucket = Bucket.__new__(Bucket)  # Avoids a Python call in the compiled build.
    bucket.position = bucket.last_position = position
    bucket.line_number = bucket.last_line_number = line_number
    bucket.source = bucket.last_source = ""
    bucket.count, bucket.data, bucket.body_offset = 0, data, body_offset
    return bucket


class Series:
    """The records of one `template` and HTTP `status`, in buckets that are 2 ** `shift` positions wide.

    Only occupied buckets are stored, so a rare template keeps every record, and a burst is well resolved.
    """

    def __init__(self, template: Template | None = None, status: int = 0, time_key: bytes = b"") -> None:
        self.template = template
        self.status = status  # 0 unless it is 400 or above.
        self.time_key = time_key  # In a JSON or logfmt record, the text before the timestamp.
        self.is_failure = self.is_structured = False
        self.is_request = False  # The lines of an access log.
        self.shift = 0
        self.buckets: dict[int, Bucket] = {}  # By `position >> shift`.
        self.current: Bucket | None = None  # The bucket of the last record added.

    def list_buckets(self) -> list[Bucket]:
        return [self.buckets[index] for index in sorted(self.buckets)]

    def rebuild_buckets(self, buckets: list[Bucket], max_count: int) -> int:
        """Store `buckets`, doubling the width until at most `max_count` remain. Return the bytes freed."""
        freed_bytes = 0
        self.buckets, self.current = {}, None
        for bucket in buckets:
            index = bucket.position >> self.shift
            other = self.buckets.setdefault(index, bucket)
            if other is not bucket:
                if bucket.position < other.position:
                    bucket, other = other, bucket
                    self.buckets[index] = other
                other.absorb(bucket)
                freed_bytes += BUCKET_BYTES + len(bucket.data)
        return freed_bytes + self.widen_buckets(max_count)

    def widen_buckets(self, max_count: int) -> int:
        """Increase `shift` if there are more than `max_count` buckets. Return the bytes freed."""
        if len(self.buckets) <= max_count:
            return 0
        # Neighbours merge once the highest bit in which their indexes differ is shifted out.
        indexes = sorted(self.buckets)
        differences = sorted([indexes[row] ^ indexes[row - 1] for row in range(1, len(indexes))], key=abs)
        self.shift += differences[-max(max_count * 3 // 4, 1)].bit_length()
        return self.rebuild_buckets(list(self.buckets.values()), max_count)

    def merge(self, other: Series, max_count: int) -> None:
        self.shift = max(self.shift, other.shift)
        self.rebuild_buckets([*self.buckets.values(), *other.buckets.values()], max_count)

    __getstate__ = get_pickle_state


class LogHistory:
    """`gaps` holds the longest intervals between consecutive records, as the pair of records around each.

    The first record of a pair has a `count` of 1 if the log is unsorted, and may have records in between.
    """

    def __init__(self) -> None:
        self.drain = Drain(MAX_TEMPLATES)
        self.series: dict[tuple[Template | None, int], Series] = {}
        self.volume = Series()  # Every record that is not a failure, without samples.
        self.gaps = TopK(MAX_GAPS, 1)
        self.earliest: Bucket | None = None
        self.latest: Bucket | None = None
        self.record_count = 0
        self.has_times = False
        self.period = 0  # See TimestampReader.
        self.max_buckets = MAX_BUCKETS
        self.used_bytes = 0

    def list_buckets(self) -> list[Bucket]:
        """Return each bucket once, including the single records of `gaps` and of both ends."""
        all_series = [self.volume, *self.series.values()]
        buckets = [bucket for series in all_series for bucket in series.buckets.values()]
        buckets += [bucket for pair in self.gaps.items for bucket in pair]
        return buckets + [bucket for bucket in (self.earliest, self.latest) if bucket]

    def get_span(self) -> tuple[str, str] | None:
        """Return the earliest and the latest timestamp as they are written, if both records have one."""
        first, last = (extract_timestamp(end.data) if end else "" for end in (self.earliest, self.latest))
        return (first, last) if self.has_times and first and last else None

    def compact_series(self) -> None:
        """Join the series whose templates have merged, and then enforce MAX_SERIES and MAX_TOTAL_BYTES."""
        previous, self.series = self.series, {}
        for series in previous.values():
            template = series.template = series.template and series.template.resolve_successor()
            is_live = template is not None and template.is_live
            if len(self.series) < (MAX_SERIES if is_live else MAX_EVICTED_FAILURES * series.is_failure):
                existing = self.series.setdefault((template, series.status), series)
                if existing is not series:
                    existing.merge(series, self.max_buckets)
        buckets = self.list_buckets()
        self.used_bytes = BUCKET_BYTES * len(buckets)
        for bucket in buckets:
            self.used_bytes += len(bucket.data)
        while 8 * self.used_bytes > 7 * MAX_TOTAL_BYTES and self.max_buckets > MIN_BUCKETS:
            self.max_buckets //= 2
            for series in self.series.values():
                self.used_bytes -= series.widen_buckets(self.max_buckets)

    def move_positions(self, seconds: int) -> None:
        for bucket in self.list_buckets():
            bucket.position += seconds << SEQUENCE_BITS
            bucket.last_position += seconds << SEQUENCE_BITS
        for series in [self.volume, *self.series.values()]:
            series.rebuild_buckets(list(series.buckets.values()), MAX_BUCKETS)

    def set_source(self, name: str) -> None:
        for bucket in self.list_buckets():
            bucket.source = bucket.last_source = name

    def shift_lines(self, shift: LineShift) -> None:
        for bucket in self.list_buckets():
            bucket.line_number += shift.offset
            bucket.last_line_number += shift.offset
        if not self.has_times:
            self.move_positions(shift.offset)

    def invalidate_gaps(self, first_position: int, last_position: int) -> None:
        """Mark the gaps that may contain a record from `first_position` to `last_position`."""
        for before, after in self.gaps.items:
            before.count |= before.position < last_position and first_position < after.position

    def merge(self, other: LogHistory) -> None:
        """Add a later partition, or another source. `other` must not be used afterwards.

        If only one of the two has timestamps, the one with fewer records is left out. Of unrelated sources,
        the one with fewer failures is left out, since each would seem to begin and to stop.
        """
        if not (self.earliest and self.latest and other.earliest and other.latest) or (
            self.has_times != other.has_times
        ):
            if other.record_count > self.record_count:
                self.copy_attributes(other)
            return
        start = other.earliest.position >> SEQUENCE_BITS
        reference = self.latest.position >> SEQUENCE_BITS
        other.move_positions(unwrap_time(start, other.period, reference) - start)
        if other.earliest.source and self.is_unrelated(other):
            if other.count_failures() > self.count_failures():
                self.copy_attributes(other)
            return
        if not other.earliest.source:  # A gap in one of several sources is a fact about that source.
            self.invalidate_gaps(other.earliest.position, other.latest.position)
            other.invalidate_gaps(self.earliest.position, self.latest.position)
            if self.has_times:
                gap_seconds = (other.earliest.position >> SEQUENCE_BITS) - reference
                self.gaps.add_item(gap_seconds, (copy_record(self.latest), copy_record(other.earliest)))
        self.gaps.merge(other.gaps)
        self.earliest = other.earliest if other.earliest.position < self.earliest.position else self.earliest
        self.latest = other.latest if other.latest.position >= self.latest.position else self.latest
        self.record_count += other.record_count
        self.max_buckets = min(self.max_buckets, other.max_buckets)
        self.volume.merge(other.volume, MAX_BUCKETS)
        self.drain.merge(other.drain)
        self.series |= other.series
        self.compact_series()

    def is_unrelated(self, other: LogHistory) -> bool:
        """Whether the two share no template, and are further apart in time than either lasts."""
        assert self.earliest and self.latest and other.earliest and other.latest
        starts, ends = (
            (self.earliest.position, other.earliest.position),
            (self.latest.position, other.latest.position),
        )
        if max(starts) - min(ends) <= max(
            ends[0] - starts[0], ends[1] - starts[1], MIN_UNRELATED_SECONDS << SEQUENCE_BITS
        ):
            return False
        return not any([self.drain.find_equivalent(template) for template in other.drain.templates])  # noqa: C419 (Cython)

    def count_failures(self) -> int:
        failures = [series for series in self.series.values() if series.is_failure]
        return sum([bucket.count for series in failures for bucket in series.buckets.values()])

    def copy_attributes(self, other: LogHistory) -> None:
        for name, value in get_pickle_state(other)[1].items():
            setattr(self, name, value)

    __getstate__ = get_pickle_state


def copy_record(bucket: Bucket) -> Bucket:
    return create_bucket(bucket.position, bucket.line_number, bucket.data, bucket.body_offset)

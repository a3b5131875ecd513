"""The stage that records in a LogHistory when each log record occurred. `timeline/` interprets the result."""

from __future__ import annotations

from toc_stream.classify import history as limits
from toc_stream.classify.history import Bucket, LogHistory, Series, create_bucket
from toc_stream.model.events import Batch, Line
from toc_stream.model.signature import (
    LEVEL_NAMES,
    MIN_HINT_SCORE,
    UNMINED_KEY,
    WARNING,
    LineSignature,
    SignatureCache,
)
from toc_stream.operators.base import UnbufferedStage
from toc_stream.operators.normalization import Normalizer
from toc_stream.text.timestamps import TimestampReader, unwrap_time
from toc_stream.text.words import WordSplitter, slice_bytes

SEQUENCE_BITS, BUCKET_BYTES = limits.SEQUENCE_BITS, limits.BUCKET_BYTES
MAX_BUCKETS, MAX_TOTAL_BYTES = limits.MAX_BUCKETS, limits.MAX_TOTAL_BYTES
MAX_SEQUENCE = (1 << SEQUENCE_BITS) - 1
MAX_SAMPLE_BYTES = 800
MAX_UNTIMED_RECORDS = 200  # If no timestamp comes before this many records, line numbers are used instead.
HTTP_METHODS = (b"GET ", b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b"HEAD ", b'"GET"', b'"POST"')
UNMINED_SERIES = Series()  # Has no template, so it is never modified.


def create_message_line(message: bytes, level: int, line_number: int, normalizer: Normalizer) -> Line:
    """Return a classified line with the `message` and `level` of a JSON or logfmt record, to be mined."""
    line = Line(b"%b %b" % (LEVEL_NAMES[level].upper().encode(), message), line_number)
    normalizer.assign_signature(line)
    return line


class HistoryCollector(UnbufferedStage):
    """Passes every event on unchanged. It needs classified lines, before parsers consume or collapse them."""

    def __init__(self) -> None:
        self.history = LogHistory()
        self.series_cache = SignatureCache()
        self.reader = TimestampReader()
        self.words = WordSplitter()
        self.normalizer: Normalizer | None = None  # For the messages of JSON and logfmt records.
        self.prefix = b""  # The previous record up to the end of its seconds, if it had any.
        self.is_prefix_valid = False
        self.seconds = self.position = 0
        # The latest record is `latest.data[latest_start:latest_end]`, which avoids a copy for each line.
        self.latest = create_bucket(0, 0, b"", 0)
        self.latest_start = self.latest_end = 0

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                line = event
                if not self.try_count_record(
                    line.signature, line.last, line.data, 0, line.body_offset, len(line.data)
                ):
                    self.add_new_record(line)
        return batch

    def get_history(self) -> LogHistory:
        """Return the history so far. More lines may be added afterwards."""
        history = self.history
        if history.record_count:
            history.latest = self.copy_latest_record()
            self.compact_series()
        return history

    def try_count_record(
        self, signature: LineSignature, line_number: int, data: bytes, start: int, body_start: int, end: int
    ) -> bool:
        """Count the line `data[start:end]`, if it is a log record. False if it needs `add_new_record`."""
        if not (signature.has_log_header or signature.is_structured):
            # Without a time, `ERROR:app:text` has no header. It is a record if the lines around it are.
            is_error = signature.level >= WARNING and not signature.indent
            if not (is_error and self.history.record_count and not self.history.has_times):
                return True
        series: Series | None = self.series_cache.get(signature)
        if series is None:
            return False
        history = self.history
        self.position += (self.position & MAX_SEQUENCE) < MAX_SEQUENCE
        time_start = max(data.find(series.time_key, start, end), start) if series.time_key else start
        has_time = signature.has_time or len(series.time_key) > 0 or body_start > start
        if has_time and (history.has_times or history.record_count < MAX_UNTIMED_RECORDS):
            has_time = self.read_time(data, time_start, end)
        if not history.has_times:
            self.position = line_number << SEQUENCE_BITS
        if has_time or not history.has_times:
            self.update_span(line_number, data, time_start, end)
        history.record_count += 1
        if not series.is_failure:
            self.count_in_series(history.volume, MAX_BUCKETS, line_number, data, 0, 0, 0)
        if series.template is not None:
            if series.buckets:  # The Drain sees only the first line of each signature, so report the match.
                series.template.eviction_credit |= 4
                history.drain.miss_count -= history.drain.miss_count > 0
            self.count_in_series(series, history.max_buckets, line_number, data, start, body_start, end)
            if history.used_bytes > MAX_TOTAL_BYTES:
                self.compact_series()
        return True

    def add_new_record(self, line: Line) -> None:
        """Find the series of a signature that is not cached, and count `line`."""
        self.series_cache.put(line.signature, self.find_series(line))
        self.try_count_record(line.signature, line.last, line.data, 0, line.body_offset, len(line.data))

    def read_time(self, data: bytes, start: int, end: int) -> bool:
        """Move `position` to the second of the record's timestamp. Return False if it has none."""
        reader = self.reader
        if self.prefix and data.startswith(self.prefix, start):
            return self.is_prefix_valid
        self.is_prefix_valid = reader.read(data, start, end)
        self.prefix = slice_bytes(
            data, start, reader.seconds_end and reader.seconds_end + 1 - reader.is_epoch
        )
        if not self.is_prefix_valid:
            return False
        seconds = reader.seconds - reader.zone_seconds
        if not self.history.has_times:
            self.start_times(seconds)
        seconds = unwrap_time(seconds, reader.period, self.seconds)
        if seconds != self.seconds:
            self.seconds, self.position = seconds, seconds << SEQUENCE_BITS
        return True

    def start_times(self, seconds: int) -> None:
        """Move the records before the first timestamp to its second."""
        history = self.history
        history.has_times, history.period, history.earliest = True, self.reader.period, None
        self.seconds, self.position = seconds, (seconds << SEQUENCE_BITS) + history.record_count
        for bucket in history.list_buckets():
            bucket.position = bucket.last_position = min(bucket.line_number, history.record_count)
        history.move_positions(seconds)

    def update_span(self, line_number: int, data: bytes, start: int, end: int) -> None:
        """Update the gaps, and the earliest and latest record. Their `data` need only have the timestamp."""
        history, latest, position = self.history, self.latest, self.position
        gap_seconds = (position >> SEQUENCE_BITS) - (latest.position >> SEQUENCE_BITS)
        if history.earliest is None or position < history.earliest.position:
            gap_seconds *= history.earliest is not None
            history.earliest = create_sample(position, line_number, data, start, start, end)
        if gap_seconds < 0:
            if not position & MAX_SEQUENCE:  # Once for each second is enough.
                history.invalidate_gaps(position, position + MAX_SEQUENCE)
            return
        if gap_seconds > history.gaps.threshold and history.has_times:
            record = create_sample(position, line_number, data, start, start, end)
            history.gaps.add_item(gap_seconds, (self.copy_latest_record(), record))
        latest.position, latest.line_number = position, line_number
        latest.data, self.latest_start, self.latest_end = data, start, end

    def copy_latest_record(self) -> Bucket:
        latest, start, end = self.latest, self.latest_start, self.latest_end
        return create_sample(latest.position, latest.line_number, latest.data, start, start, end)

    def count_in_series(
        self, series: Series, max_count: int, line_number: int, data: bytes, start: int, body: int, end: int
    ) -> None:
        position, bucket = self.position, series.current
        if bucket is None or (bucket.position ^ position) >> series.shift:
            bucket = series.buckets.get(position >> series.shift)
        is_new = bucket is None
        if bucket is None or position < bucket.position:
            previous, bucket = bucket, create_sample(position, line_number, data, start, body, end)
            series.buckets[position >> series.shift] = bucket
            self.history.used_bytes += BUCKET_BYTES + len(bucket.data)
            if previous is not None:
                bucket.absorb(previous)
                self.history.used_bytes -= BUCKET_BYTES + len(previous.data)
        bucket.count += 1
        if position >= bucket.last_position:
            bucket.last_position, bucket.last_line_number = position, line_number
        series.current = bucket
        if is_new:
            self.history.used_bytes -= series.widen_buckets(max_count)

    def compact_series(self) -> None:
        self.history.compact_series()
        self.series_cache = SignatureCache()

    def find_series(self, line: Line) -> Series:
        """An access log has one series for each status: its templates differ mostly in the user agent."""
        history, signature, time_key = self.history, line.signature, b""
        if signature.key == UNMINED_KEY:
            return UNMINED_SERIES
        status = self.find_status(line) if signature.significant_token_mask else 0
        message = b""
        if signature.is_structured:
            from toc_stream.classify.structured import log_fields

            message, time_key = log_fields.extract_message(line.data), log_fields.find_time_key(line.data)
        is_request = not message and (signature.is_structured or (status > 0 and has_http_method(line.data)))
        if message or is_request:
            self.normalizer = self.normalizer or Normalizer()
            line = create_message_line(message or b"request", signature.level, line.last, self.normalizer)
        template, status = history.drain.add_line_copy(line), status * (status >= 400)
        if not template.is_live:  # The Drain skipped the line.
            return Series(None, 0, time_key) if time_key else UNMINED_SERIES
        series = history.series.get((template, status))
        if series is None:
            if len(history.series) >= 2 * limits.MAX_SERIES:
                self.compact_series()
            series = history.series[template, status] = Series(template, status, time_key)
            series.is_structured, series.is_request = signature.is_structured, is_request
            is_suspicious = signature.error_score >= MIN_HINT_SCORE
            series.is_failure = signature.level >= WARNING or status > 0 or is_suspicious
        return series

    def find_status(self, line: Line) -> int:
        """Return the first significant number of `line` that can be an HTTP status, or 0."""
        words = self.words
        words.split(line.data, line.body_offset)
        for index in range(words.count):
            if line.signature.significant_token_mask >> index & 1:
                word = words.get_word(index).rstrip(b'"}')
                if word[-3:].isdigit() and not word[-4:-3].isdigit() and 200 <= int(word[-3:]) < 600:
                    label = (words.get_word(index - 1) + word).lower()
                    if (
                        b"status" in label
                        or b"code" in label
                        or (word.isdigit() and has_http_method(line.data))
                    ):
                        return int(word[-3:])
        return 0


def has_http_method(data: bytes) -> bool:
    return any(map(data.__contains__, HTTP_METHODS))


def create_sample(position: int, line_number: int, data: bytes, start: int, body: int, end: int) -> Bucket:
    sample = slice_bytes(data, start, min(end, start + MAX_SAMPLE_BYTES))
    return create_bucket(position, line_number, sample, body - start)

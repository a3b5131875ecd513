"""Reads the sample lines of a LogHistory: their time, their text without a header, and their fields."""

from __future__ import annotations

import re
from functools import lru_cache
from time import gmtime, strftime

from toc_stream.classify.history import SEQUENCE_BITS
from toc_stream.classify.structured.log_fields import extract_message
from toc_stream.classify.tokens import MessageTokenizer
from toc_stream.model.signature import LEVEL_LABELS
from toc_stream.text import markers
from toc_stream.text.decoding import to_text
from toc_stream.text.timestamps import DAY_SECONDS, YEAR_SECONDS, TimestampReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.history import Bucket, LogHistory, Series

MAX_TEXT_CHARS = 200
MAX_FIELD_CHARS = 60
MIN_STRIDED_SAMPLES = 16
MAX_CACHED_KEYS = 256
MAX_SOURCE_BYTES = 28  # A longer host and logger before the message are left out.
UNITS = ("ns", "us", "µs", "ms", "s", "seconds", "bytes", "kB", "KB", "MB", "GB", "MiB", "GiB")
# A `key=value` or `"key": value` pair, or any other word.
TOKEN_PATTERN = re.compile(
    r'([A-Za-z_@][\w.-]*)(?:=|": ?)(?:"([^"]*)"?|([^\s,"{}\[\]]+))|([^\s",|\[\]{}()]+)'
)
HEADER_KEY_PATTERN = re.compile(
    r"(?i).*(?:time|timestamp|level|severity)|t|ts|v|version|pid|caller|message|msg"
)


class SampleReader:
    def __init__(self, history: LogHistory) -> None:
        self.history = history
        self.timestamps = TimestampReader()
        self.tokens = MessageTokenizer()
        self._columns: dict[tuple[Series, int], dict[str, dict[Bucket, str]]] = {}

    def format_time(self, position: int, bucket: Bucket, series: Series) -> str:
        """Format `position` in the time zone of `bucket`, with the date if the log spans several days."""
        history = self.history
        if not (history.has_times and history.earliest and history.latest):
            return ""
        span_seconds = (history.latest.position - history.earliest.position) >> SEQUENCE_BITS
        has_date = span_seconds >= DAY_SECONDS and history.period != DAY_SECONDS
        date_format = "%Y-" * (span_seconds >= YEAR_SECONDS and not history.period) + "%m-%d " * has_date
        has_timestamp = self.read_timestamp(bucket.data, series.time_key)
        seconds = (position >> SEQUENCE_BITS) + self.timestamps.zone_seconds * has_timestamp
        return strftime(date_format + "%H:%M:%S", gmtime(max(seconds % (history.period or 1 << 40), 0)))

    def read_timestamp(self, data: bytes, time_key: bytes) -> bool:
        return self.timestamps.read(data, max(data.find(time_key), 0), len(data))

    def format_text(self, bucket: Bucket, series: Series) -> str:
        """Return the sample's service name, level and message. A record's short fields follow its message."""
        assert series.template
        data, level = bucket.data, series.template.level
        if _is_structured(bucket, series):
            message = to_text(extract_message(data))
            pairs = [
                f"{key}={value}"
                for key, value in self.parse_fields(bucket, series).items()
                if key[0] != " "
                and value != bucket.source
                and value not in message
                and len(value) <= MAX_FIELD_CHARS
            ]
            text = " ".join([message, *pairs])
        elif series.is_request and not level:
            text = to_text(self._extract_body(bucket, series))
        else:
            tokens = self.tokens
            tokens.tokenize_data(data, bucket.body_offset, level, 0, series.template.layout)
            source_start, start = tokens.starts[0], tokens.starts[tokens.source_count]
            text = to_text(data[source_start if start - source_start <= MAX_SOURCE_BYTES else start :])
        service, separator, _ = data[: bucket.body_offset].partition(markers.SOURCE_SEPARATOR[:2])
        label = LEVEL_LABELS.get(level, "")
        label *= not text.startswith(label.rstrip())
        text = " ".join(f"{to_text(service + separator) * bool(separator)} {label}{text}".split())
        return text if len(text) <= MAX_TEXT_CHARS else text[: MAX_TEXT_CHARS - 1] + "…"

    def parse_fields(self, bucket: Bucket, series: Series) -> dict[str, str]:
        """Return the sample's values by key. The key of a word without one starts with a space.

        That key is the preceding word if it has only letters, and otherwise the word's index.
        """
        fields: dict[str, str] = {}
        previous = ""
        tokens = TOKEN_PATTERN.findall(to_text(self._extract_body(bucket, series)))
        for index, (key, quoted, unquoted, word) in enumerate(tokens):
            if word[:1].isdigit() and index + 1 < len(tokens) and tokens[index + 1][3] in UNITS:
                word += tokens[index + 1][3]
            if word[:1] == "/":
                fields.setdefault(" /", word.partition("?")[0])
            elif word[:1].isdigit() and index + 1 == len(tokens) and series.is_request:
                fields["the last number"] = word  # Usually the duration.
            elif word:
                fields.setdefault(f" {previous if previous.isalpha() else index}", word)
            elif not _is_header_key(key):
                fields.setdefault(key, quoted or unquoted)
            previous = word.rstrip(":")
        if bucket.source:
            fields["source"] = bucket.source
        return fields

    def get_columns(self, series: Series, stride: int = 1) -> dict[str, dict[Bucket, str]]:
        """Return the values of each key in the samples of `series`, in order of time.

        Only one sample in `stride` is read, unless that leaves fewer than MIN_STRIDED_SAMPLES.
        """
        stride = max(min(stride, len(series.buckets) // MIN_STRIDED_SAMPLES), 1)
        if (series, stride) not in self._columns:
            columns = self._columns[series, stride] = {}
            for bucket in series.list_buckets()[::stride]:
                for key, value in self.parse_fields(bucket, series).items():
                    columns.setdefault(key, {})[bucket] = value
        return self._columns[series, stride]

    def _extract_body(self, bucket: Bucket, series: Series) -> bytes:
        """Return the text whose fields count. A record's message may have fields of its own."""
        data = bucket.data
        if _is_structured(bucket, series):
            return extract_message(data) + b" " + data[bucket.body_offset :]
        if not self.read_timestamp(data, b""):
            return data[bucket.body_offset :]
        before = data[bucket.body_offset : self.timestamps.start]
        after = data[max(self.timestamps.end, bucket.body_offset) :]
        return before[:-1] + after.partition(b"]")[2] if before.endswith(b"[") else before + after


@lru_cache(MAX_CACHED_KEYS)
def _is_header_key(key: str) -> bool:
    return bool(HEADER_KEY_PATTERN.fullmatch(key))


def _is_structured(bucket: Bucket, series: Series) -> bool:
    """In a log of mixed formats, one series may have both plain lines and records."""
    first_word = bucket.data[bucket.body_offset :].lstrip().partition(b" ")[0]
    return first_word.startswith(b"{") or (series.is_structured and b"=" in first_word)

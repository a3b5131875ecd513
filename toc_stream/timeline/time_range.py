"""`--since` and `--until`: selects the lines of a log by their timestamps."""

from __future__ import annotations

import re
from time import gmtime

from toc_stream.classify.structured.log_fields import find_time_key
from toc_stream.model.validators import OptionError
from toc_stream.text.decoding import InputDecoder, to_bytes, to_text
from toc_stream.text.timestamps import DAY_SECONDS, TimestampReader, count_days, unwrap_time

MAX_HEAD_BYTES = 64 * 1024  # A longer line is selected by its start.


class TimeBound:
    """A time as a user wrote it. It stands for `width` seconds: `03:12` is a whole minute."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        written = text.strip().strip("[]")
        with_seconds = re.sub(r"(\d:\d\d)(?![\d:])", r"\1:00", written, count=1)
        for candidate, self.width in ((written, 1), (with_seconds, 60), (f"{written} 00:00:00", DAY_SECONDS)):
            data, reader = to_bytes(candidate), TimestampReader()
            is_whole = reader.read(data, 0, len(data)) and not data[: reader.start].strip(b"IWEF")
            if is_whole and re.fullmatch(rb"([,:]\d+)? ?([+-][\d:]+|UTC|GMT)?( ?\d{4})?", data[reader.end :]):
                self.seconds, self.period, self.zone_seconds = (
                    reader.seconds,
                    reader.period,
                    reader.zone_seconds,
                )
                self.is_absolute = reader.is_epoch or reader.zone_seconds != 0 or written.endswith("Z")
                return
        raise OptionError(f"{name} must be a time as the log writes it, or one such as 03:12, not {text!r}")

    def list_occurrences(self, first_time: int, period: int, zone_seconds: int) -> list[int]:
        """Return the local times that it can mean, from the day or year of the log's `first_time` on."""
        seconds = self.seconds + (zone_seconds - self.zone_seconds) * self.is_absolute
        if DAY_SECONDS in (period, self.period):
            start = first_time - first_time % DAY_SECONDS + seconds % DAY_SECONDS
            return [start, start + DAY_SECONDS, start + 2 * DAY_SECONDS]
        if not (period or self.period):
            return [seconds]
        year, (_, month, day, *_) = gmtime(first_time).tm_year, gmtime(seconds)
        return [
            count_days(year + index, month, day) * DAY_SECONDS + seconds % DAY_SECONDS for index in range(3)
        ]


class TimeRange:
    """Call `contains_line` for each line in order. A line without a timestamp goes with the one before it.

    A bound without a date means its first occurrence, unless that is over 12 hours before the log starts.
    """

    def __init__(self, since: str | None, until: str | None) -> None:
        self.since = TimeBound("since", since) if since else None
        self.until = TimeBound("until", until) if until else None
        self.reader = TimestampReader()
        self.occurrences: dict[TimeBound, list[int]] = {}
        self.earliest = self.latest = (0, b"")  # Each is a time in seconds and as written.
        self.start, self.stop = float("-inf"), float("inf")
        self.time: int | None = None  # Of the last timestamp.
        self.first_time = 0
        self.is_inside = since is None
        self.has_match = self.has_dates = False

    def contains_line(self, line: bytes) -> bool:
        reader = self.reader
        key = find_time_key(line) if b'":' in line or b"=" in line[:12] else b""
        if reader.read(line, line.find(key), len(line)) and self._is_record_time(key):
            time = unwrap_time(
                reader.seconds, reader.period, reader.seconds if self.time is None else self.time
            )
            entry = (time, line[reader.start : reader.end])
            if self.time is None:
                self.first_time, self.earliest, self.has_dates = time, entry, reader.period != DAY_SECONDS
                for bound in filter(None, (self.since, self.until)):
                    self.occurrences[bound] = bound.list_occurrences(time, reader.period, reader.zone_seconds)
                self.resolve_bounds(time - DAY_SECONDS // 2)
            self.earliest, self.latest, self.time = min(self.earliest, entry), max(self.latest, entry), time
            self.is_inside = self.start <= time < self.stop
            self.has_match |= self.is_inside
        return self.is_inside

    def _is_record_time(self, key: bytes) -> bool:
        """A stack trace or a message may contain a time of day, or a number that looks like an epoch."""
        reader = self.reader
        if reader.is_epoch:
            return bool(key) or reader.start <= 3 or self.time is None or self.earliest[1][:10].isdigit()
        return reader.period != DAY_SECONDS or not self.has_dates

    def resolve_bounds(self, min_time: int, max_time: float = float("inf")) -> None:
        """Give each bound its first occurrence from `min_time` to `max_time`, if it has one."""
        for bound, times in self.occurrences.items():
            inside = [time for time in times if min_time - bound.width < time <= max_time]
            for time in inside[:1] or times[: max_time == float("inf")]:
                if bound is self.since:
                    self.start = time
                else:
                    self.stop = time + bound.width

    def restart(self) -> str:
        """After the last line, prepare to read the log again, with its span known. Return any ambiguity."""
        self.resolve_bounds(self.earliest[0], self.latest[0])
        self.has_match = True
        problem = self.describe_problem()
        self.time, self.is_inside = self.first_time, self.since is None
        return problem

    def describe_problem(self) -> str:
        """After the last line, explain why the range is ambiguous or empty. Return "" if it is neither."""
        if self.time is None:
            return "since and until need timestamps, and the input has none"
        span = f"the log runs from {to_text(self.earliest[1])} to {to_text(self.latest[1])}"
        for bound, times in self.occurrences.items():
            inside = [time for time in times if self.earliest[0] - bound.width < time <= self.latest[0]]
            if len(inside) > 1 or (inside and inside[0] not in (self.start, self.stop - bound.width)):
                return f"{bound.name} {bound.text!r} is ambiguous, because {span}: add the date"
        return "" if self.has_match else f"no line is in this range: {span}"


class TimeRangeFilter:
    """Passes on the lines of a byte stream that are in `time_range`, as UTF-8.

    Line numbers are preserved: the output starts after `leading_count` lines, and later omitted lines become
    blank ones. The last `pending_count` lines are not in the output.
    """

    def __init__(self, time_range: TimeRange, encoding: str) -> None:
        self.time_range = time_range
        self.leading_count = self.pending_count = 0
        self._decoder = InputDecoder(encoding)
        self._partial_line = b""
        self._is_continued = self._has_output = False  # The first: inside a line that is already judged.

    def feed(self, chunk: bytes, final: bool = False) -> bytes:
        *lines, self._partial_line = re.split(
            rb"(?<=\n)", self._partial_line + self._decoder.decode(chunk, final)
        )
        if self._partial_line and (final or len(self._partial_line) > MAX_HEAD_BYTES):
            lines.append(self._partial_line)
            self._partial_line = b""
        output = []
        for line in lines:
            if not (self.time_range.is_inside if self._is_continued else self.time_range.contains_line(line)):
                self.pending_count += not self._is_continued
            else:
                if not self._has_output:
                    self.leading_count, self.pending_count, self._has_output = self.pending_count, 0, True
                output += [b"\n" * self.pending_count, line]
                self.pending_count = 0
            self._is_continued = not line.endswith(b"\n")
        return b"".join(output)

"""Finds the timestamp of a log record and converts it to seconds. docs/timeline.md lists the forms."""

from __future__ import annotations

from toc_stream.text.decoding import to_text
from toc_stream.text.words import is_digit, is_letter, slice_bytes

DAY_SECONDS = 86_400
YEAR_SECONDS = 365 * DAY_SECONDS
MAX_SEARCH_BYTES = 160
MAX_EPOCH_DISTANCE = 48  # A time of day this many bytes after an epoch takes precedence over it.
MAX_DATE_BYTES = len("Sun, 04 Dec 2005 ") + 1
MAX_CACHED_DATES = 256  # The cache is cleared when full.
OTHER_TEXT, INVALID, VALID = range(3)  # The results of `read_clock`.
MONTHS = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
WEEKDAYS = b"mon tue wed thu fri sat sun".split()
DAYS_BEFORE_MONTH = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334)
DATE_SEPARATORS = bytes.maketrans(b'-/.,:_[(<|;="\t\xc2\xa0', b" " * 16)
# The order of year, month and day, by the fields' types: Y is a year, M a month's name and n another number.
FIELD_ORDERS = {"Ynn": "ymd", "YMn": "ymd", "nMY": "dmy", "MnY": "mdy", "nnY": "mdy", "nnn": "ymd"}
FIELD_ORDERS |= {"Mn": "md", "nM": "dm", "nn": "md"}


def count_days(year: int, month: int, day: int) -> int:
    """Return the number of days since 1 January 1970."""
    leap_year = year - (month <= 2)
    leap_day_count = leap_year // 4 - leap_year // 100 + leap_year // 400 - 477
    return 365 * (year - 1970) + leap_day_count + DAYS_BEFORE_MONTH[month - 1] + day - 1


def parse_date(text: bytes) -> tuple[int, int, int]:
    """Return (days, period, length in bytes) for the date that ends `text`. See `TimestampReader.period`."""
    spaced = text.removesuffix(b"T").translate(DATE_SEPARATORS).lower().rstrip()
    words = spaced.split()
    last = words[-1] if words else b""
    if len(last) in (6, 8) and last.isdigit() and (len(last) == 6 or last.startswith(b"20")):
        fields, order, start = [last[:-4], last[-4:-2], last[-2:]], "ymd", len(spaced) - len(last)
    elif len(last) == 5 and last[1:].isdigit() and last[:1] in b"iwef":  # klog: I0908.
        fields, order, start = [last[1:3], last[3:]], "md", len(spaced) - 4
    else:
        types = "".join([_get_field_type(word) for word in words])
        types = types[-3:] if types[-3:] in FIELD_ORDERS else types[-2:]
        fields, order, start = words[-len(types) :], FIELD_ORDERS.get(types, ""), len(spaced)
        for field in reversed(fields):
            start = spaced.rfind(field, 0, start)
        if not order or ("M" not in types and b" " in text[start : len(spaced)]):
            return 0, DAY_SECONDS, 0
        if types == "nnY" and (int(fields[0]) > 12 or b"/" not in text[start:]):
            order = "dmy"
    numbers = [MONTHS.index(field) + 1 if field in MONTHS else int(field) for field in fields]
    values = dict(zip(order, numbers, strict=True))
    if not (1 <= values["m"] <= 12 and 1 <= values["d"] <= 31):
        return 0, DAY_SECONDS, 0
    if (before := spaced[:start].rstrip())[-3:] in WEEKDAYS:
        start = len(before) - 3
    year = values.get("y", 1970)
    days = count_days(year + 2000 * (year < 100), values["m"], values["d"])
    return days, 0 if "y" in values else YEAR_SECONDS, len(text) - start


def _get_field_type(word: bytes) -> str:
    if word.isdigit():
        return "n" if len(word) <= 2 else "Y" if len(word) == 4 else "?"
    return "M" if word in MONTHS else "?"


def unwrap_time(seconds: int, period: int, reference: int) -> int:
    """Return the time nearest to `reference` that equals `seconds` modulo `period`, unless that is 0."""
    if not period or -period < 2 * (seconds - reference) < period:
        return seconds
    return reference + (seconds - reference + period // 2) % period - period // 2


class TimestampReader:
    """After a successful `read`, the attributes describe the timestamp. It is `data[start:end]`."""

    def __init__(self) -> None:
        self.seconds = 0  # Since 1970, as written: `zone_seconds` is not subtracted.
        self.zone_seconds = 0  # The UTC offset, or 0 if none is written.
        self.period = 0  # `seconds` wraps after this many, if the year or the whole date is missing.
        self.is_epoch = False
        self.start = self.end = 0
        self.seconds_end = (
            0  # Where a fraction would start. After a failure, 0 or the end of an invalid time.
        )
        self.dates: dict[bytes, tuple[int, int, int]] = {}  # Results of `parse_date`.
        self.date_text = b""  # Its last argument, followed by the result.
        self.date_seconds, self.date_period, self.date_length = 0, DAY_SECONDS, 0

    def read(self, data: bytes, start: int, end: int) -> bool:
        """Find the first timestamp that starts within MAX_SEARCH_BYTES of `start`, and before `end`."""
        view, end, self.seconds_end = data, min(end, len(data)), 0
        offset, limit, epoch_start = max(start, 0), min(end, start + MAX_SEARCH_BYTES), -1
        while offset < limit:
            if not ord("0") <= view[offset] <= ord("9"):
                offset += 1
                continue
            run_end = offset + 1
            while run_end < end and ord("0") <= view[run_end] <= ord("9"):
                run_end += 1
            size = run_end - offset
            if size <= 2 and run_end < end and view[run_end] == ord(":"):
                outcome = self.read_clock(data, start, offset, run_end, end)
                if outcome == VALID:
                    return True
                limit *= outcome != INVALID  # A later time would be part of the message.
            if size in (6, 14) and self.read_compact_clock(data, start, run_end - 6, end):
                return True
            if size in (10, 13, 16, 19) and epoch_start < 0 and _is_epoch(data, start, offset, run_end, end):
                epoch_start = offset
                limit = min(limit, run_end + MAX_EPOCH_DISTANCE * (offset - start > 3))
            offset = run_end
        if epoch_start < 0:
            return False
        self.seconds, self.zone_seconds = _parse_number(data, epoch_start, epoch_start + 10), 0
        self.period, self.is_epoch, self.start, self.seconds_end = 0, True, epoch_start, epoch_start + 10
        self.end = _skip_fraction(data, _skip_digits(data, epoch_start, end), end)
        return True

    def read_clock(self, data: bytes, line_start: int, start: int, hour_end: int, end: int) -> int:
        """Read `3:04:05`, with or without padding, if its hour is `data[start:hour_end]`."""
        minute_end = _skip_digits(data, hour_end + 1, end)
        if minute_end >= end or data[minute_end] != ord(":") or not 1 < minute_end - hour_end <= 3:
            return OTHER_TEXT
        second_end = _skip_digits(data, minute_end + 1, end)
        if not 1 < second_end - minute_end <= 3:
            return OTHER_TEXT
        hour, minute = _parse_number(data, start, hour_end), _parse_number(data, hour_end + 1, minute_end)
        second = _parse_number(data, minute_end + 1, second_end)
        is_chained = (start > line_start and data[start - 1] == ord(":")) or (
            second_end + 1 < end and data[second_end] == ord(":") and data[second_end + 1] != ord(" ")
        )
        if hour > 23 or minute > 59 or second > 60:
            self.seconds_end = 0 if is_chained else second_end
            return OTHER_TEXT if is_chained else INVALID
        self.read_date(data, line_start, start)
        if (is_chained and self.start == start) or (
            self.start > line_start and data[self.start - 1] in b"._"
        ):
            return OTHER_TEXT  # Part of an IPv6 address, or of a file name.
        self.seconds += 3600 * self.read_suffix(data, second_end, end, hour) + 60 * minute + second
        return VALID

    def read_compact_clock(self, data: bytes, line_start: int, start: int, end: int) -> bool:
        """Read the six digits at `start` as `030405`, if a date with a year precedes them."""
        clock = _parse_number(data, start, start + 6)
        if start < line_start + 7 or _skip_digits(data, start - 7, start - 1) < start - 1:
            return False
        if clock >= 240_000 or clock % 10_000 >= 6000 or clock % 100 >= 60:
            return False
        self.read_date(data, line_start, start)
        if self.period:
            return False
        hour = self.read_suffix(data, start + 6, end, clock // 10_000)
        self.seconds += 3600 * hour + 60 * (clock // 100 % 100) + clock % 100
        return True

    def read_date(self, data: bytes, line_start: int, clock_start: int) -> None:
        start = max(line_start, clock_start - MAX_DATE_BYTES)
        if clock_start - start != len(self.date_text) or not data.startswith(self.date_text, start):
            self.date_text = slice_bytes(data, start, clock_start)
            date = self.dates.get(self.date_text)
            if date is None:
                if len(self.dates) >= MAX_CACHED_DATES:
                    self.dates.clear()
                date = self.dates[self.date_text] = parse_date(self.date_text)
            days, self.date_period, self.date_length = date
            self.date_seconds = days * DAY_SECONDS
        self.seconds, self.period = self.date_seconds, self.date_period
        self.start, self.is_epoch = clock_start - self.date_length, False

    def read_suffix(self, data: bytes, offset: int, end: int, hour: int) -> int:
        """Read the fraction, the zone and AM or PM at `offset`. Return `hour` on a 24-hour clock."""
        self.seconds_end, self.zone_seconds = offset, 0
        self.end = offset = _skip_fraction(data, offset, end)
        if offset < end and data[offset] == ord("Z"):
            self.end += 1
            return hour
        offset += 3 if offset < end and data[offset] == 0xE2 else offset < end and data[offset] == ord(" ")
        if offset + 1 < end and data[offset] in b"AP" and data[offset + 1] == ord("M"):
            if offset + 2 == end or not is_letter(data[offset + 2]):
                self.end = offset + 2
                return hour % 12 + 12 * (data[offset] == ord("P"))
        elif offset + 4 < end and data[offset] in b"+-" and data[offset + 1] in b"01":
            minute_start = offset + 3 + (data[offset + 3] == ord(":"))
            if _skip_digits(data, minute_start, end) == minute_start + 2 and is_digit(data[offset + 2]):
                minutes = 60 * _parse_number(data, offset + 1, offset + 3)
                minutes += _parse_number(data, minute_start, minute_start + 2)
                self.zone_seconds = minutes * (60 if data[offset] == ord("+") else -60)
                self.end = minute_start + 2 if offset == self.end else self.end
        return hour


def extract_timestamp(data: bytes) -> str:
    """Return the first timestamp of a line as it is written, or an empty string."""
    reader = TimestampReader()
    return to_text(data[reader.start : reader.end]) if reader.read(data, 0, len(data)) else ""


def _skip_digits(data: bytes, offset: int, end: int) -> int:
    while offset < end and ord("0") <= data[offset] <= ord("9"):
        offset += 1
    return offset


def _skip_fraction(data: bytes, offset: int, end: int) -> int:
    has_fraction = offset + 1 < end and data[offset] == ord(".") and is_digit(data[offset + 1])
    return _skip_digits(data, offset + 1, end) if has_fraction else offset


def _parse_number(data: bytes, start: int, end: int) -> int:
    number = 0
    for offset in range(start, end):
        number = number * 10 + data[offset] - ord("0")
    return number


def _is_epoch(data: bytes, line_start: int, start: int, stop: int, end: int) -> bool:
    """Whether the digits `data[start:stop]` are a whole word, and a time from 2001 to 2033."""
    follows_word = start > line_start and (is_letter(data[start - 1]) or data[start - 1] in b"_-/.")
    return data[start] == ord("1") and not follows_word and not (stop < end and is_letter(data[stop]))

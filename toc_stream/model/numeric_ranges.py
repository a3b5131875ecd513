"""Tracks the bounds of each value among lines that differ only in numbers and ids.

A run is a sequence of hex characters that includes a digit. Lines of one signature have the same text between
their runs, so the first line decides which runs form one value, as in `15,000`, `3.10.2` or `1m05s`.
"""

from __future__ import annotations

from toc_stream.model.merging import get_pickle_state
from toc_stream.text import markers
from toc_stream.text.byte_classes import BYTE_FLAGS, DIGIT, HEX

CHAR_CLASSES = BYTE_FLAGS  # A C array in the compiled build.
MAX_FIELDS = 64  # The last field has all remaining runs.
HEX_LETTERS = b"abcdefABCDEF"
MAX_ORDERED_HOURS = 11  # Times of day that are further apart may be on either side of midnight.


class ValueField:
    """The value at `data[start:end]` of the first line. `separators` has the byte between each two runs."""

    def __init__(self, data: bytes, start: int, end: int, separators: bytes) -> None:
        self.start, self.end, self.separators = start, end, separators
        self.text = data[start:end]
        # Hex letters around the digits, as in `node7` and `512B`.
        self.prefix = self.text[: len(self.text) - len(self.text.lstrip(HEX_LETTERS))]
        self.suffix = self.text[len(self.text.rstrip(HEX_LETTERS)) :]
        self.first = self.last = self.text.strip(HEX_LETTERS)
        self.is_opaque = self.first.translate(None, HEX_LETTERS) != self.first  # It has no order, like an id.
        self.has_varied = False
        self.has_fraction = separators == b"," or (
            separators.endswith((b":,", b".")) and b".." not in separators
        )
        self.minimum = self.maximum = self.first
        # `a.b` may be a version, and 3.9 < 3.10. Both orders are tracked until a value shows which applies.
        has_unit = bool(self.suffix) or data.startswith((b"s", b"m", b"%"), end)
        self.may_be_version = separators in (b".", b",") and not has_unit
        self.has_trailing_zero = False
        self.minimum_version = self.maximum_version = self.first
        self.update_bounds(self.first)

    def add(self, data: bytes, start: int, end: int) -> None:
        if end - start == len(self.text) and data.startswith(self.text, start):
            self.last = self.first
            return
        text = data[start:end]
        self.has_varied = True
        if self.prefix or self.suffix:
            self.is_opaque |= not (text.startswith(self.prefix) and text.endswith(self.suffix))
            text = text[len(self.prefix) : len(text) - len(self.suffix)]
        self.is_opaque |= not text
        for offset in range(len(text)):
            self.is_opaque |= CHAR_CLASSES[text[offset]] & (HEX | DIGIT) == HEX
        if not self.is_opaque:
            self.last = text
            self.update_bounds(text)

    def update_bounds(self, text: bytes) -> None:
        if compare_values(text, self.maximum, self.has_fraction) > 0:
            self.maximum = text
        elif compare_values(text, self.minimum, self.has_fraction) < 0:
            self.minimum = text
        if self.may_be_version:
            fraction = text[find_digits_end(text, 0) + 1 :]
            self.may_be_version = len(fraction) == 1 or (len(fraction) == 2 and fraction[0] != ord("0"))
            self.has_trailing_zero |= len(fraction) == 2 and fraction[1] == ord("0")
            if compare_values(text, self.maximum_version, False) > 0:
                self.maximum_version = text
            elif compare_values(text, self.minimum_version, False) < 0:
                self.minimum_version = text

    def get_bounds(self) -> tuple[bytes, bytes] | None:
        """Return the minimum and maximum, or None if the order of the values is unknown."""
        bounds = self.minimum, self.maximum
        if self.may_be_version and bounds != (self.minimum_version, self.maximum_version):
            return (self.minimum_version, self.maximum_version) if self.has_trailing_zero else None
        low, high = (text[: find_digits_end(text, 0)] for text in bounds)
        if self.separators.startswith(b"::") and len(high) <= 2:
            return bounds if int(high) - int(low) <= MAX_ORDERED_HOURS else None
        is_date = self.separators.startswith((b"-", b"/"))
        return None if is_date and len(low) != len("2026") else bounds  # The day may precede the month.

    def copy(self, data: bytes) -> ValueField:
        """`data` is the first line."""
        clone = ValueField(data, self.start, self.end, self.separators)
        clone.is_opaque, clone.has_varied, clone.last = self.is_opaque, self.has_varied, self.last
        clone.may_be_version, clone.has_trailing_zero = self.may_be_version, self.has_trailing_zero
        clone.minimum, clone.maximum = self.minimum, self.maximum
        clone.minimum_version, clone.maximum_version = self.minimum_version, self.maximum_version
        return clone

    def format_marker(self, data: bytes) -> tuple[int, int, bytes]:
        """Return the span of the first line, `data`, to replace, and its marker."""
        if self.is_opaque:
            return self.start, self.end, markers.ANY_VALUE.encode()
        start, end = self.start + len(self.prefix), self.end - len(self.suffix)
        sign = b"-" * (data[start - 1 : start] == b"-" and data[start - 2 : start - 1] in b" \t=:([")
        is_duration = self.separators.startswith((b"h", b"m"))
        unit = data[end : end + 1] * (is_duration and data[end : end + 1] in b"ms")
        bounds = self.get_bounds()
        texts = bounds[:: -1 if sign else 1] if bounds else (self.first, self.last)
        marker = markers.format_range(sign + texts[0] + unit, sign + texts[1] + unit, bool(bounds))
        return start - len(sign), end + len(unit), marker

    __getstate__ = get_pickle_state


class NumericRanges:
    """Stores the first line, and the bounds of each of its values in the lines that are added."""

    def __init__(self, first: bytes) -> None:
        self.first = first
        self.fields = find_fields(first)

    def add(self, data: bytes) -> None:
        """`data` must have the same signature as the first line."""
        end = 0
        for field in self.fields:
            start = find_run_start(data, end)
            end = find_run_end(data, start)
            for _ in range(len(field.separators)):
                end = find_run_end(data, find_run_start(data, end))
            field.add(data, start, end)

    def copy(self) -> NumericRanges:
        clone = NumericRanges(b"")
        clone.first, clone.fields = self.first, [field.copy(self.first) for field in self.fields]
        return clone

    def format_pattern(self) -> bytes:
        """Return the first line with a marker for each value that varied."""
        parts, copied_offset = [], 0
        for field in self.fields:
            if field.has_varied:
                start, end, marker = field.format_marker(self.first)
                parts += [self.first[copied_offset:start], marker]
                copied_offset = end
        return b"".join([*parts, self.first[copied_offset:]])

    __getstate__ = get_pickle_state


def find_fields(data: bytes) -> list[ValueField]:
    fields: list[ValueField] = []
    start = find_run_start(data, 0)
    while start < len(data):
        is_last = len(fields) == MAX_FIELDS - 1
        end, separators = find_run_end(data, start), bytearray()
        following = find_run_start(data, end)
        while following < len(data) and (
            is_last or (following == end + 1 and continues_value(data, start, end))
        ):
            separators.append(data[end])
            end = find_run_end(data, following)
            following = find_run_start(data, end)
        field = ValueField(data, start, end, bytes(separators))
        field.is_opaque |= is_last
        fields.append(field)
        start = following
    return fields


def continues_value(data: bytes, start: int, end: int) -> bool:
    """Whether `data[end]` joins the value at `start` to the run that follows it."""
    separator, run_end = data[end : end + 1], find_run_end(data, end + 1)
    is_in_list = separator in (data[start - 1 : start], data[run_end : run_end + 1])
    if separator == b",":  # A thousands separator or a decimal comma, and not a row of values.
        return run_end - end == len(",000") or not is_in_list
    if separator == b"/":  # A date, and not a fraction such as 3/10.
        return data[run_end : run_end + 1] == b"/" or b"/" in data[start:end]
    return separator in b".:-hm"


def find_run_start(data: bytes, minimum: int) -> int:
    """Return the offset of the first run at or after `minimum`, or the length of `data`."""
    position = minimum
    while position < len(data) and not CHAR_CLASSES[data[position]] & DIGIT:
        position += 1
    while minimum < position < len(data) and CHAR_CLASSES[data[position - 1]] & HEX:
        position -= 1
    return position


def find_run_end(data: bytes, position: int) -> int:
    while position < len(data) and CHAR_CLASSES[data[position]] & HEX:
        position += 1
    return position


def find_digits_end(data: bytes, position: int) -> int:
    while position < len(data) and CHAR_CLASSES[data[position]] & DIGIT:
        position += 1
    return position


def compare_values(left: bytes, right: bytes, has_fraction: bool) -> int:
    """Compare run by run, as integers. With `has_fraction`, the last run is a decimal fraction."""
    left_start = right_start = 0
    while left_start < len(left) and right_start < len(right):
        left_end, right_end = find_digits_end(left, left_start), find_digits_end(right, right_start)
        width = max(left_end - left_start, right_end - right_start)
        is_fraction = has_fraction and left_end == len(left)
        # Pad the shorter run with zeros: a fraction on the right, and an integer on the left.
        left_base = left_start if is_fraction else left_end - width
        right_base = right_start if is_fraction else right_end - width
        for offset in range(width):
            left_digit = left[left_base + offset] if left_start <= left_base + offset < left_end else ord("0")
            right_digit = (
                right[right_base + offset] if right_start <= right_base + offset < right_end else ord("0")
            )
            if left_digit != right_digit:
                return left_digit - right_digit
        left_start, right_start = left_end + 1, right_end + 1
    return len(left) - len(right)  # Equal values, such as 1.5 and 1.50.

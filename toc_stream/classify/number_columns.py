"""Track the normal range of each number in a series of similar lines. Used by OutlierFinder."""

from __future__ import annotations

from toc_stream.model.events import Line
from toc_stream.text.byte_classes import BYTE_FLAGS, DIGIT, HEX, MASK32, MASK64
from toc_stream.text.words import WordSplitter

FLAG_TABLE = BYTE_FLAGS  # A C array in the compiled build.
INFINITY = float("inf")
MAX_COLUMNS = 32
MAX_DIGITS = 15  # A longer number is an id.
MAX_OUTLIERS = 16  # Per column; the next outlier extends the normal range.
MAX_STREAK = 4  # More consecutive outliers than this change the normal range.
MAX_LEVEL_SHIFTS = 2
MIN_LINES_PER_OUTLIER = 4  # More frequent values extend the normal range.

INTEGER, DECIMAL, DIFFERENCE = range(3)  # DIFFERENCE is abs(b - a) for `a/b`.


class SeriesCounter:
    """A series' line count. Its columns share it, because RangeFilter keeps most lines from reaching them."""

    def __init__(self) -> None:
        self.line_count = 0


class OutlierSamples:
    """One column's outlier lines and their values. An entry is removed if its value becomes normal."""

    def __init__(self, column: NumberColumn) -> None:
        self.column = column
        self.values: list[float] = []
        self.lines: list[Line] = []
        self.is_registered = False

    def compute_score(self, index: int) -> float:
        """Return a score that grows with the deviation and the rarity of outlier `index`."""
        deviation = self.column.compute_deviation(self.values[index])
        return deviation * self.column.counter.line_count / len(self.lines)

    def compute_max_score(self) -> float:
        max_score = 0.0
        for index in range(len(self.lines)):
            max_score = max(max_score, self.compute_score(index))
        return max_score


class NumberColumn:
    """One number position, with the normal range `low` to `high`. Ids are negative, unordered hashes."""

    def reset(self, index: int, kind: int, counter: SeriesCounter) -> None:
        self.index = index  # Index in WordSplitter.number_offsets.
        self.kind = kind
        self.unit = 0.001 if kind == DECIMAL else 1.0
        self.low = self.high = 0.0
        self.counter = counter
        self.streak = self.shift_count = 0
        self.last_outlier_position = -1
        self.sample = [0.0] * 8  # The values of the series' first lines.
        self.sorted_sample = [0.0] * 8
        self.outliers: OutlierSamples | None = None
        self.cleared_lines: list[Line] | None = None  # Former outliers; the caller resets this.

    def parse_value(self, data: bytes, words: WordSplitter) -> float:
        start = offset = words.line_start + words.number_offsets[self.index]
        end = len(data)
        integer = 0
        while offset < end and FLAG_TABLE[data[offset]] & DIGIT and offset - start < MAX_DIGITS:
            integer = integer * 10 + data[offset] - ord("0")
            offset += 1
        if offset < end and FLAG_TABLE[data[offset]] & HEX:
            has_digit = 0
            id_hash = integer & MASK32
            while offset < end and FLAG_TABLE[data[offset]] & HEX:
                has_digit |= FLAG_TABLE[data[offset]] & DIGIT
                id_hash = (id_hash * 31 + data[offset]) & MASK32
                offset += 1
            return -1.0 - id_hash if has_digit else float(integer)  # Letters only: a unit (512B).
        if self.kind == INTEGER:
            return float(integer)
        start = offset = offset + 1
        second, scale = 0, 1.0
        while offset < end and FLAG_TABLE[data[offset]] & DIGIT and offset - start < MAX_DIGITS:
            second = second * 10 + data[offset] - ord("0")
            scale *= 10
            offset += 1
        return integer + second / scale if self.kind == DECIMAL else float(abs(second - integer))

    def learn_range(self, size: int) -> None:
        """Grow the normal range outwards from the median of `sample`, so that it excludes outliers."""
        for index in range(size):
            value, position = self.sample[index], index
            while position and self.sorted_sample[position - 1] > value:
                self.sorted_sample[position] = self.sorted_sample[position - 1]
                position -= 1
            self.sorted_sample[position] = value
        self.low = self.high = self.sorted_sample[size >> 1]
        median_count = 0
        for index in range(size):
            median_count += self.sorted_sample[index] == self.low
        if median_count < size - 2:
            self.extend_range(self.sorted_sample[2])
            self.extend_range(self.sorted_sample[size - 3])
            for index in (1, size - 2, 0, size - 1):
                if not self.is_outlier(self.sorted_sample[index]):
                    self.extend_range(self.sorted_sample[index])

    def is_outlier(self, value: float) -> bool:
        low, high, unit = self.low, self.high, self.unit
        if low <= value <= high:
            return False
        if low == high:
            return True
        if value > high:
            return value > 10 * (high + unit) or (value > 3 * high and value - high > 8 * (high - low + unit))
        return value >= 0 and (
            100 * (value + unit) < low or (4 * value < low and low - value > 3 * (high - low))
        )

    def observe_value(self, value: float, line: Line, position: int) -> bool:
        """Record an out-of-range `value` as an outlier and return True, or make it normal and return False.

        `position` is the 1-based position of `line` in its series.
        """
        if not self.is_outlier(value):
            self.extend_range(value)
            return False
        outliers = self.outliers
        if outliers is None:
            outliers = self.outliers = OutlierSamples(self)
        self.streak = self.streak + 1 if position == self.last_outlier_position + 1 else 1
        if self.streak > MAX_STREAK and self.is_level_shift(value, outliers):
            self.low = self.high = value
            self.shift_count += 1
        elif (
            self.streak > MAX_STREAK
            or MIN_LINES_PER_OUTLIER * (len(outliers.lines) + 1) > self.counter.line_count
        ):
            self.extend_range(value)
        elif len(outliers.lines) >= MAX_OUTLIERS:
            self.outliers = None  # Their lines stay marked; start a new list for larger outliers.
            self.extend_range(value)
        else:
            outliers.values.append(value)
            outliers.lines.append(line)
            self.last_outlier_position = position
            return True
        return False

    def is_level_shift(self, value: float, outliers: OutlierSamples) -> bool:
        """Whether a constant has changed to a new constant. An increase of 1 indicates a counter instead."""
        is_repeated = len(outliers.values) > 0 and outliers.values[-1] == value
        return is_repeated and self.low == self.high != value - 1 and self.shift_count < MAX_LEVEL_SHIFTS

    def extend_range(self, value: float) -> None:
        self.low, self.high = min(self.low, value), max(self.high, value)
        if self.low < 0 and self.low != self.high:
            self.low, self.high = -INFINITY, INFINITY
        outliers = self.outliers
        if outliers is not None:
            for index in range(len(outliers.lines) - 1, -1, -1):
                if not self.is_outlier(outliers.values[index]):
                    self.cleared_lines = self.cleared_lines or []
                    self.cleared_lines.append(outliers.lines[index])
                    del outliers.values[index], outliers.lines[index]

    def break_reference_cycle(self) -> None:
        """Without this, a column and its OutlierSamples would live until a full garbage collection."""
        self.outliers = None

    def compute_deviation(self, value: float) -> float:
        """Return the factor by which `value` lies outside the normal range."""
        if value < 0 or self.low < 0:
            return 1.0
        return max(
            (value + self.unit) / (self.high + self.unit), (self.low + self.unit) / (value + self.unit)
        )


class RangeFilter:
    """A fast range check on the values from `hash_masked`. Only rejected lines reach the columns."""

    def __init__(self) -> None:
        self.lows = [0] * 32
        self.spans = [0] * 32
        self.count = 0
        self.is_disabled = False

    def initialize_ranges(self, columns: list[NumberColumn], words: WordSplitter) -> None:
        """Accept only the current line's values, and any value at a position without a column."""
        for index in range(MAX_COLUMNS):
            self.spans[index] = MASK64
        for column in columns:
            for index in range(column.index, column.index + 1 + (column.kind != INTEGER)):
                self.lows[index], self.spans[index] = words.number_values[index], 0
                self.count = max(self.count, index + 1)

    def accepts_values(self, words: WordSplitter) -> bool:
        is_outside = self.is_disabled
        for index in range(self.count):
            is_outside |= (words.number_values[index] - self.lows[index]) & MASK64 > self.spans[index]
        return not is_outside

    def extend_ranges(self, columns: list[NumberColumn], words: WordSplitter) -> None:
        """Accept the values of a normal line, plus a margin for counters."""
        self.is_disabled = False
        for column in columns:
            if column.kind == DIFFERENCE:  # Both numbers may be in range while their difference is not.
                self.is_disabled |= column.low == column.high and self.spans[column.index + 1] != 0
                continue
            for index in range(column.index, column.index + 1 + (column.kind == DECIMAL)):
                value, low = words.number_values[index], self.lows[index]
                high = (low + self.spans[index]) & MASK64
                if column.low == column.high:
                    low = high = value
                elif column.low < 0 or max(value, high) > MASK64 >> 2:
                    low, high = 0, MASK64
                elif value > high:
                    high = value + ((value - low) >> 2)
                elif value < low:
                    low = value - min((high - value) >> 2, value >> 2)
                self.lows[index], self.spans[index] = low, high - low


def create_column(index: int, kind: int, counter: SeriesCounter) -> NumberColumn:
    column = NumberColumn.__new__(NumberColumn)  # Avoids a Python call in the compiled build.
    column.reset(index, kind, counter)
    return column


def detect_columns(
    data: bytes, words: WordSplitter, start: int, counter: SeriesCounter
) -> list[NumberColumn]:
    """Create a column for each number in `words` from offset `start` on, except times of day."""
    columns = []
    index = 0
    count = min(words.number_count, MAX_COLUMNS)
    while index < count:
        first = index
        colon_count = separator = 0  # Separators in a chain such as 10:00:00 or 1.2.3.
        index += 1
        while index < count:
            position = words.number_offsets[index - 1]
            while FLAG_TABLE[data[position]] & DIGIT:
                position += 1
            if position + 1 != words.number_offsets[index] or data[position] not in b".:/":
                break
            separator = data[position]
            colon_count += separator == ord(":")
            index += 1
        if words.number_offsets[first] < start or colon_count > 1:
            continue
        if index == first + 2 and separator == ord("."):
            columns.append(create_column(first, DECIMAL, counter))
            continue
        for position in range(first, index):
            columns.append(create_column(position, INTEGER, counter))
        if index == first + 2 and separator == ord("/"):
            columns.append(create_column(first, DIFFERENCE, counter))
    return columns

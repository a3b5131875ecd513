"""Parse a log record's header (time, level, logger), heuristically or with a learned HeaderLayout."""

from __future__ import annotations

from toc_stream.classify.vocabulary import DATE_WORDS, LEVEL_BY_WORD
from toc_stream.model.signature import NO_LEVEL, WARNING, HeaderLayout
from toc_stream.text.byte_classes import COLON, DIGIT, EQUALS, LETTER, LOWER, UPPER
from toc_stream.text.decoding import to_bytes
from toc_stream.text.words import (
    WordSplitter,
    WordTable,
    find_time_of_day,
    is_clock_field,
    is_digit,
    is_letter,
    is_location,
    slice_bytes,
)

MAX_FIELDS = 20
MAX_HEADER_BYTES = 400
MAX_FIELD_SHIFT = 5  # Spaces in a thread or program name shift the later fields.
NO_TIME, EPOCH_TIME, CLOCK_TIME = range(3)
NO_BREAK_SPACES = ("\u00a0".encode(), "\u202f".encode())
MAY_BE_SPACE = [byte in b" \t,|" or byte >= 0xC2 for byte in range(256)]
TIME_BYTES = [is_digit(byte) + 2 * (byte == ord(":")) for byte in range(256)]
LEVEL_PUNCTUATION = b" \t[]()<>{}:-*"


class HeaderFields:
    """The leading fields of the last line split. A group in square brackets is one field, even with spaces.

    After a successful `match_layout`, `time_index` and `level` describe the line, its header ends at byte
    `header_end`, and its logger name at byte `source_end`.
    """

    def __init__(self) -> None:
        self.data = b""
        self.count = self.time_end = self.time_index = self.level = self.header_end = self.source_end = 0
        self.starts = [0] * 20
        self.ends = [0] * 20

    def split(self, data: bytes, delimiter: int, delimited_count: int, max_fields: int = 20) -> bool:
        """Split `delimited_count` fields at `delimiter` (False if too few), and the rest at spaces."""
        self.data, self.count = data, 0
        offset, limit = 0, min(len(data), MAX_HEADER_BYTES)
        while self.count < delimited_count:
            start = offset
            while offset < limit and data[offset] != delimiter:
                offset += 1
            if offset == limit:
                return False
            self.add_field(start, offset)
            offset += 1
        while offset < limit and self.count < min(max_fields, MAX_FIELDS):
            if MAY_BE_SPACE[data[offset]] and self.measure_space(offset):
                offset += self.measure_space(offset)
                continue
            start = offset
            offset = self.find_group_end(offset, limit) if data[offset] == ord("[") else offset
            if offset == start or (offset < limit and data[offset] == ord(":")):
                while offset < limit and not (MAY_BE_SPACE[data[offset]] and self.measure_space(offset)):
                    offset += 1
                    while offset < limit and data[offset] == ord(" ") and data[offset - 1] in b"( ":
                        offset += 1  # A padded `(  7)`.
            self.add_field(start, offset)
        return True

    def add_field(self, start: int, end: int) -> None:
        self.starts[self.count], self.ends[self.count] = start, end
        self.count += 1

    def measure_space(self, offset: int) -> int:
        """Return the size in bytes of the separator at `offset`, or 0."""
        data = self.data
        if data[offset] >= 0xC2 and data.startswith(NO_BREAK_SPACES, offset):
            return 2 if data[offset] == 0xC2 else 3
        return data[offset] in b" \t,|"

    def find_group_end(self, start: int, limit: int) -> int:
        """Return the offset after the bracket that closes the one at `start`, or `start` if unclosed."""
        data = self.data
        depth = 0
        for offset in range(start, limit):
            depth += (data[offset] == ord("[")) - (data[offset] == ord("]"))
            if not depth:
                return offset + 1
        return start

    def get_text(self, index: int) -> bytes:
        if not 0 <= index < self.count:
            return b""
        return slice_bytes(self.data, self.starts[index], self.ends[index])

    def detect_time_kind(self, index: int) -> int:
        """Return NO_TIME, EPOCH_TIME or CLOCK_TIME for field `index`, and set `time_end`."""
        data = self.data
        offset, end = self.starts[index], self.ends[index]
        while offset < end:
            if not ord("0") <= data[offset] <= ord("9"):
                offset += 1
                continue
            time_start = offset
            run_count = digit_count = size = first_size = colon_count = 0
            has_clock = False
            while True:  # Iterate over digit runs joined by single separators.
                start = offset
                while offset < end and ord("0") <= data[offset] <= ord("9"):
                    offset += 1
                size, run_count, digit_count = offset - start, run_count + 1, digit_count + offset - start
                first_size = first_size or size
                in_clock = run_count > 1 and size == 2 and is_clock_field(data, start - 1)
                colon_count = colon_count + 1 if in_clock else 0
                has_clock = colon_count == 2 or (has_clock and colon_count < 2)  # 3+: an address.
                if not (offset + 1 < end and data[offset] in b"-/.:_T ," and is_digit(data[offset + 1])):
                    break
                offset += 1
            self.time_end = offset + (offset < end and data[offset] == ord("Z"))
            is_word = time_start == 0 or not (
                is_letter(data[time_start - 1]) or data[time_start - 1] in b"_-/."
            )
            has_year = (
                data[time_start] == ord("2") and first_size > 3 and data[time_start + 1] == ord("0")
            ) and (
                (first_size == 4 and run_count >= 6)
                or (first_size == 8 and digit_count >= 11)
                or first_size in (14, 17)
            )
            if has_clock and run_count == 3 and is_location(data, self.starts[index], offset - 6):
                continue
            if has_clock or (has_year and is_word):
                return CLOCK_TIME
            is_epoch = data[time_start] == ord("1") and first_size in (10, 13, 16, 19) and run_count <= 2
            if is_epoch and is_word and not (offset < end and is_letter(data[offset])):
                return EPOCH_TIME
        return NO_TIME

    def parse_level(self, index: int, uppercase_only: bool) -> int:
        """Return the level that field `index` is or contains, or NO_LEVEL."""
        data = self.data
        start, end = self.starts[index], self.ends[index]
        is_klog = end - start == 5 and data[start + 1 : end].isdigit()  # `E0304 10:00:00`.
        is_klog = is_klog and find_time_of_day(data, end, min(end + 9, len(data))) >= 0
        if is_klog or (end - start > 2 and data[start + 1] == ord("/") and not uppercase_only):  # `E/Tag`.
            return LEVEL_BY_WORD.get(data[start : start + 1], NO_LEVEL)
        text = slice_bytes(data, start, end).strip(LEVEL_PUNCTUATION)
        is_excluded = uppercase_only and (len(text) < 3 or not text.isupper())
        level = NO_LEVEL if is_excluded else LEVEL_BY_WORD.get(text, NO_LEVEL)
        if level or not (ord(" ") in text or ord(":") in text or ord("=") in text):
            return level
        for word in text.replace(b":", b" ").replace(b"=", b" ").replace(b"/", b" ").split():
            if len(word) > 2 and word in LEVEL_BY_WORD and (word.isupper() or not uppercase_only):
                return LEVEL_BY_WORD[word]
        return NO_LEVEL

    def get_logger_suffix(self, index: int) -> int:
        """Return the byte that may end a logger name in field `index`: a final colon, a lone dash, or 0."""
        data = self.data
        start, end = self.starts[index], self.ends[index]
        if start < end and data[end - 1] == ord(":"):
            return ord(":")
        return ord("-") if end == start + 1 and data[start] == ord("-") else 0

    def match_layout(self, data: bytes, layout: HeaderLayout) -> bool:
        """Parse `data` with `layout`. Return False if it has no time at the layout's position."""
        if not may_contain_time(data):
            return False
        # These few fields are enough to reject most lines.
        max_fields = layout.time_index + 1 + (MAX_FIELD_SHIFT if layout.time_index else 0)
        if not self.split(data, layout.delimiter, layout.delimited_count, max_fields):
            return False
        self.time_index = self.find_time(layout)
        if self.time_index < 0:
            return False
        last = max(layout.time_index, layout.level_index, layout.delimited_count) + layout.logger_offset
        self.split(data, layout.delimiter, layout.delimited_count, last + 2 * MAX_FIELD_SHIFT)
        last = max(self.time_index, layout.delimited_count - 1)
        self.level = NO_LEVEL
        if layout.level_index >= 0:
            shift = self.time_index - layout.time_index if layout.level_index > layout.time_index else 0
            last = max(last, self.find_level(layout.level_index + shift))
        self.header_end = self.get_next_start(last)
        self.source_end = self.header_end if layout.delimited_count or layout.has_no_logger else 0
        for attempt in range(MAX_FIELD_SHIFT if layout.logger_suffix else 0):
            index = last + layout.logger_offset + decode_zigzag(attempt)
            if last < index < self.count and self.get_logger_suffix(index) == layout.logger_suffix:
                self.source_end = self.get_next_start(index)
                break
        return True

    def find_time(self, layout: HeaderLayout) -> int:
        """Return the index of the time field, or -1. The first field cannot be shifted."""
        for attempt in range(2 * MAX_FIELD_SHIFT if layout.time_index else 1):
            index = layout.time_index + decode_zigzag(attempt)
            if 0 <= index < self.count and self.detect_time_kind(index) == layout.time_kind:
                return index
        return -1

    def find_level(self, expected_index: int) -> int:
        """Return the index of the level field, or -1. Away from `expected_index` it must be upper case."""
        for attempt in range(2 * MAX_FIELD_SHIFT):
            index = expected_index + decode_zigzag(attempt)
            if 0 <= index < self.count:
                self.level = self.parse_level(index, attempt > 0)
                if self.level:
                    return index
        return -1

    def get_next_start(self, index: int) -> int:
        return self.starts[index + 1] if index + 1 < self.count else self.ends[index]


def may_contain_time(data: bytes) -> bool:
    """Prefilter: every supported time has four consecutive digits, or a digit, a colon and two digits."""
    window = 0  # Two bits for each of the last four bytes.
    for byte in data:
        window = (window << 2 | TIME_BYTES[byte]) & 0xFF
        if window in (0b01010101, 0b01100101):
            return True
    return False


def decode_zigzag(attempt: int) -> int:
    """Map 0, 1, 2, 3, 4, ... to 0, 1, -1, 2, -2, ..."""
    return (attempt + 1) // 2 if attempt & 1 else -(attempt // 2)


MAX_HEADER_WORDS = 16
MAX_BRACKET_WORDS = 8
MAX_LEVEL_DISTANCE = 4  # In words; a host or logger may separate the time and the level.

DATE_WORD_TABLE = WordTable(dict.fromkeys(DATE_WORDS, 1))
LEVEL_TABLE = WordTable(LEVEL_BY_WORD)


class HeaderParser:
    """The header of the last line parsed. `has_log_header` means a time or an unbracketed level."""

    def __init__(self) -> None:
        self.level = NO_LEVEL
        self.has_log_header = False
        self.message_index = 0  # Index of the first word after the header.
        self.time_index = -1  # Index of the word with the time, or -1.
        self.has_time = False
        self.matches_layout = False
        self.source_end_index = -1  # Index of the word after the logger name; set only by a layout.
        self.fields = HeaderFields()

    def parse_words(self, words: WordSplitter, layout: HeaderLayout | None = None) -> None:
        """Parse the header. If `layout` ends it inside a word (`7|started`), that word is trimmed."""
        self.level, self.time_index, self.has_log_header, self.source_end_index = NO_LEVEL, -1, False, -1
        self.matches_layout = layout is not None and self.fields.match_layout(words.data, layout)
        index = 0
        if self.matches_layout:
            self.level, self.time_index = self.fields.level, 0
            index = words.trim_word_at(self.fields.header_end)
            if self.fields.source_end:
                self.source_end_index = words.trim_word_at(self.fields.source_end)
        is_complete = self.source_end_index == index and layout is not None and layout.delimited_count > 0
        end = index if is_complete else min(words.count, index + MAX_HEADER_WORDS)
        closing_index = -1
        while index < end:
            if index > closing_index and words.first_bytes[index] == ord("["):
                closing_index = self.find_closing_word(words, index)
            if not self.parse_word(words, index, index <= closing_index) and index > closing_index:
                distance = self.find_level_ahead(words, index)
                if not distance:
                    break
                index += distance
            index += 1
        self.has_log_header = self.has_log_header or self.time_index >= 0
        self.message_index = min(index, words.count) if self.has_log_header or self.level else 0
        self.has_time = self.time_index >= 0
        if self.has_log_header and self.message_index and not self.has_time:
            self.has_time = words.sizes[0] > 5 and words.is_number(0)  # As in 081109 203615.

    def find_closing_word(self, words: WordSplitter, start_index: int) -> int:
        for index in range(start_index, min(start_index + MAX_BRACKET_WORDS, words.count)):
            last_byte = words.last_bytes[index]
            if last_byte == ord("]") or (last_byte == ord(":") and index == start_index):
                return index
        return -1

    def parse_word(self, words: WordSplitter, index: int, is_bracketed: bool) -> bool:
        """Record a time or level in word `index`, and return whether the word belongs to the header."""
        flags = words.flags[index]
        if flags & DIGIT:
            if flags & COLON and has_clock_time(words, index):
                self.time_index = index
                return True
            if (
                words.sizes[index] == 5
                and flags & UPPER
                and index + 1 < words.count
                and has_clock_time(words, index + 1)
            ):
                self.level = self.level or LEVEL_BY_WORD.get(
                    words.get_word(index)[:1], NO_LEVEL
                )  # E0102 15:04:05
                return True
            follows_bar = index > 0 and words.first_bytes[index - 1] == ord("|")
            if follows_bar and words.sizes[index] == 3 and not self.level:
                return False  # An HTTP status in a table of requests.
            if self.level and words.last_bytes[index] == ord(":"):
                return False  # An error code.
            may_be_day = index == 0 and words.first_bytes[0] in b"0123" and words.last_bytes[0] <= ord("9")
            if may_be_day and words.count > 1:
                return not flags & LOWER or has_clock_time(words, 1)  # Tomcat: 01-Mar-2026.
            return not flags & LOWER and (not flags & UPPER or index == 0)
        if not flags & LETTER:
            return index > 0
        if flags & EQUALS and not self.level and words.get_word(index).startswith(b"level="):
            self.level = LEVEL_BY_WORD.get(words.get_word(index)[len(b"level=") :], NO_LEVEL)
            return self.level != NO_LEVEL
        level, size = NO_LEVEL if self.level else LEVEL_TABLE.get(words, index), words.sizes[index]
        is_uppercase = not flags & LOWER
        if not self.level and (
            flags & COLON or not is_letter(words.first_bytes[index]) or not is_letter(words.last_bytes[index])
        ):
            name = words.get_bare_word(index)
            level, size = LEVEL_BY_WORD.get(name, NO_LEVEL), len(name)
            is_uppercase = level != NO_LEVEL and name == name.upper()
        if not level:
            return flags & UPPER != 0 and self.is_date_word(words, index)
        if self.time_index < 0 and (size == 1 or not (is_uppercase or is_bracketed)):
            return False
        self.level = level
        self.has_log_header = not is_bracketed and (index > 0 or self.level < WARNING or not flags & COLON)
        return words.sizes[index] <= size + 3

    def is_date_word(self, words: WordSplitter, index: int) -> bool:
        return DATE_WORD_TABLE.get(words, index) != 0

    def find_level_ahead(self, words: WordSplitter, start_index: int) -> int:
        """Set `level` from an upper-case word after `start_index`; return its distance in words, or 0."""
        if self.time_index >= 0 and not self.level:
            for index in range(start_index + 1, min(start_index + MAX_LEVEL_DISTANCE, words.count)):
                if not words.flags[index] & (LOWER | DIGIT) and words.sizes[index] > 3:
                    self.level = LEVEL_BY_WORD.get(words.get_bare_word(index), NO_LEVEL)
                    if self.level:
                        return index - start_index
        return 0

    def find_word_after_time(self, words: WordSplitter) -> int:
        """Return the index of the first word after the date, time and any `,123` milliseconds."""
        index = self.time_index + 1
        if self.matches_layout:
            index = 0
            while index < self.message_index and words.starts[index] < self.fields.time_end:
                index += 1
        elif index == 0 and self.has_time:  # Bare digits, as in 081109 203615.
            while index < min(self.message_index, 2) and words.is_number(index):
                index += 1
        elif 0 < index < words.count and words.flags[index] & DIGIT:
            time_end = words.ends[index - 1]
            index += words.starts[index] == time_end + 1 and words.data[time_end] == ord(",")
        return index


def has_clock_time(words: WordSplitter, index: int) -> bool:
    return find_time_of_day(words.data, words.starts[index], words.ends[index]) >= 0


def parse_header(line: str) -> HeaderParser:
    """Parse the log header of one sample line, for format detection."""
    words, header = WordSplitter(), HeaderParser()
    words.split(to_bytes(line[:200]), 0)
    header.parse_words(words)
    return header

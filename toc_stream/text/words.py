"""Byte-level primitives for the hot path: word splitting, and hashing with numbers and ids masked."""

from __future__ import annotations

from toc_stream.text.byte_classes import BYTE_FLAGS, DIGIT, HASH_MULTIPLIER, HEX, LETTER, MASK64, SEPARATOR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

MAX_WORDS = 64
MAX_NUMBERS = 63
# Constants for processing eight bytes packed into one 64-bit integer.
PACKED_ZEROS, PACKED_TENS, PACKED_ONES = 0x3030303030303030, 0x0A0A0A0A0A0A0A0A, 0x0101010101010101
TOP_BITS, BYTE_INDEXES = 0x8080808080808080, 0x0001020304050607


def is_letter(byte: int) -> bool:
    return ord("a") <= byte | 0x20 <= ord("z")


def is_digit(byte: int) -> bool:
    return ord("0") <= byte <= ord("9")


def is_clock_field(data: bytes, offset: int) -> bool:
    """Whether a colon and minutes or seconds, `:00` to `:59`, are at `offset`."""
    return (
        data[offset] == ord(":") and ord("0") <= data[offset + 1] <= ord("5") and is_digit(data[offset + 2])
    )


def find_time_of_day(data: bytes, start: int, end: int) -> int:
    """Return the offset of the first colon of a time such as 03:04:05 in `data[start:end]`, or -1."""
    for offset in range(start + 1, end - 5):
        if data[offset] == ord(":") and data[offset + 3] == ord(":") and is_digit(data[offset - 1]):
            is_time = is_clock_field(data, offset) and is_clock_field(data, offset + 3)
            return offset if is_time and not is_location(data, start, offset) else -1
    return -1


def is_location(data: bytes, start: int, offset: int) -> bool:
    """Whether the colon at `offset` ends a file name and starts a position, as in `solve.f90:12:30:`."""
    name_end = offset - 1
    while name_end > start and is_digit(data[name_end]):
        name_end -= 1
    is_name = ord("a") <= data[name_end] <= ord("z")
    return is_name and offset + 6 < len(data) and data[offset + 6] == ord(":")


def hash_byte(byte: int) -> int:
    """Map `byte` to a well-mixed constant, so that a polynomial hash has no trivial collisions."""
    mixed = ((byte + 1) * HASH_MULTIPLIER) & MASK64
    return ((mixed ^ (mixed >> 29)) * HASH_MULTIPLIER) & MASK64


def combine_hashes(seed: int, value: int) -> int:
    """Combine two hashes; the result depends on their order."""
    return ((seed ^ seed >> 32) * HASH_MULTIPLIER + value) & MASK64


def load_uint64(view: bytes, offset: int) -> int:
    """Read eight bytes, little-endian. Only this form is optimized to one load by every C compiler."""
    block = [0] * 8
    for index in range(8):
        block[index] = view[offset + index]
    low = block[0] | block[1] << 8 | block[2] << 16 | block[3] << 24
    high = block[4] | block[5] << 8 | block[6] << 16 | block[7] << 24
    packed = high
    return packed << 32 | low


def flag_bytes_below(packed: int, limits: int) -> int:
    """Set the top bit of the first byte that is below its limit, and possibly of later bytes; 0 if none."""
    return (packed - limits) & ~packed & TOP_BITS


def find_special_byte(data: bytes, offset: int, end: int) -> int:
    """Return the offset of the next byte that may end a line, start an escape or be in a progress bar.

    Those are the control characters, `%`, `>`, `^`, `~`, 0xC2 and 0xE2. Returns `end` if there is none.
    """
    view = data
    offset, end = max(offset, 0), min(end, len(data))
    while offset + 8 <= end:
        flags = flag_special_bytes(load_uint64(view, offset))
        if flags:  # The multiplication moves the lowest flagged byte's index to the top byte.
            return offset + (((flags & -flags) >> 7) * BYTE_INDEXES >> 56 & 7)
        offset += 8
    while offset < end and not flag_special_bytes(view[offset]) & 0x80:
        offset += 1
    return offset


def flag_special_bytes(packed: int) -> int:
    """Like `flag_bytes_below`. A subtraction sets the top bit of a byte that is zero, or below the limit."""
    controls = packed - PACKED_ONES * ord(" ")
    percents = (packed ^ PACKED_ONES * ord("%")) - PACKED_ONES
    carets = ((packed | PACKED_ONES * 0x60) ^ PACKED_ONES * ord("~")) - PACKED_ONES  # Also `>` and `~`.
    if not (controls | percents | carets | packed) & TOP_BITS:
        return 0
    lead_bytes = flag_bytes_below((packed | PACKED_ONES * 0x20) ^ PACKED_ONES * 0xE2, PACKED_ONES)
    return (controls | percents | carets) & ~packed & TOP_BITS | lead_bytes


def count_newlines(data: bytes) -> int:
    """Return `data.count(b"\\n")`; five times as fast when compiled, because the inner loop is vectorized."""
    view = data
    total, block_end = 0, len(data) - len(data) % 128
    for start in range(0, block_end, 128):
        block_count = 0
        for index in range(128):
            block_count += view[start + index] == ord("\n")
        total += block_count
    return total + data.count(b"\n", block_end)


def slice_bytes(data: bytes, start: int, end: int) -> bytes:
    """Return `data[start:end]` for non-negative offsets; four times as fast when compiled."""
    view = data
    end = min(end, len(data))
    return view[start:end] if 0 <= start < end else b""


def hash_bytes(data: bytes, start: int = 0) -> int:
    """Hash the exact bytes. Unlike `hash`, the result is the same in every process."""
    state = 1
    for offset in range(start, len(data)):
        state = ((state ^ data[offset]) * HASH_MULTIPLIER) & MASK64
    return state


def compute_fingerprint(*parts: object) -> int:
    """Apply `hash_bytes` to the string forms of `parts`."""
    return hash_bytes("\0".join([str(part) for part in parts]).encode("utf-8", "backslashreplace"))


FLAG_TABLE = BYTE_FLAGS  # A C array in the compiled build.
BYTE_HASHES = [hash_byte(byte) for byte in range(256)]


class WordSplitter:
    """Reusable arrays that describe the words of the last line split. Word MAX_WORDS includes the rest."""

    def __init__(self) -> None:
        self.data = b""
        self.count = self.all_flags = 0
        self.starts = [0] * 64
        self.ends = [0] * 64
        self.flags = [0] * 64
        self.hashes = [0] * 64  # Unmasked: numbers are included.
        self.sizes = [0] * 64
        self.first_bytes = [0] * 64
        self.last_bytes = [0] * 64
        self.number_offsets = [0] * 64  # Appended by `hash_masked`; callers reset `number_count`.
        self.number_values = [0] * 64  # For a hex id, a hash instead of its value.
        self.number_count = 0
        self.line_start = 0  # The origin of `number_offsets`, if `hash_masked` gets a buffer of many lines.

    def split(self, data: bytes, offset: int) -> None:
        view = data
        end = len(data)
        count = self.all_flags = 0
        while True:
            while offset < end and FLAG_TABLE[view[offset]] & SEPARATOR:
                offset += 1
            if offset >= end:
                break
            offset = self.scan_word(view, count, offset, end, SEPARATOR if count < MAX_WORDS - 1 else 0)
            self.all_flags |= self.flags[count]
            count += 1
        self.data = data
        self.count = count

    def scan_word(self, view: bytes, index: int, start: int, end: int, separator: int) -> int:
        """Store as word `index` the bytes from `start` up to a `separator` flag or `end`; return its end."""
        offset = start
        flags = state = 0
        while offset < end and not FLAG_TABLE[view[offset]] & separator:
            flags |= FLAG_TABLE[view[offset]]
            state = state * 3 + BYTE_HASHES[view[offset]]
            offset += 1
        self.starts[index], self.ends[index], self.sizes[index] = start, offset, offset - start
        self.first_bytes[index], self.last_bytes[index] = view[start], view[offset - 1]
        self.flags[index], self.hashes[index] = flags, (state & MASK64) >> 32
        return offset

    def trim_word_at(self, offset: int) -> int:
        """Return the index of the word at or after `offset`, trimmed to start no earlier than `offset`."""
        index = 0
        while index < self.count and self.ends[index] <= offset:
            index += 1
        if index < self.count and self.starts[index] < offset:
            self.scan_word(self.data, index, offset, self.ends[index], 0)
        return index

    def is_number(self, index: int) -> bool:
        """Whether word `index` has a digit and no letter."""
        return self.flags[index] & (DIGIT | LETTER) == DIGIT

    def get_word(self, index: int) -> bytes:
        return (
            slice_bytes(self.data, self.starts[index], self.ends[index]) if 0 <= index < self.count else b""
        )

    def get_bare_word(self, index: int) -> bytes:
        """Return the word's letters without brackets or final punctuation; b"" if it has other text."""
        data = self.data
        start, end = self.starts[index], self.ends[index]
        while start < end and data[start] in b"[(<":
            start += 1
        stop = start
        while stop < end and FLAG_TABLE[data[stop]] & LETTER:
            stop += 1
        return slice_bytes(data, start, stop) if stop == end or data[stop] in b"])>:!|" else b""

    def hash_masked(self, data: bytes, start: int, end: int) -> int:
        """Hash with every run of hex characters that contains a digit masked. Never returns 0."""
        view = data
        state = 1
        offset, stop = max(start, 0), max(min(end, len(data)), 0)
        limit, count = stop, self.number_count
        while True:
            # Hash the text before the next number eight bytes at a time, then the remaining bytes.
            text_start, saved_state = offset, state
            while offset + 8 <= limit:
                packed = load_uint64(view, offset)
                if flag_bytes_below(packed ^ PACKED_ZEROS, PACKED_TENS):  # One of the bytes is a digit.
                    break
                state = combine_hashes(state, packed)
                offset += 8
            hashed_end, tail = offset, 1
            while offset < stop and not is_digit(view[offset]):
                tail = (tail << 8 | view[offset]) & MASK64
                offset += 1
            if (
                text_start < offset < stop and FLAG_TABLE[view[offset - 1]] & HEX
            ):  # The run starts with hex letters: exclude them from the hash.
                run_start = offset - 1
                while run_start > text_start and FLAG_TABLE[view[run_start - 1]] & HEX:
                    run_start -= 1
                if run_start < hashed_end:
                    offset, state, limit = text_start, saved_state, run_start
                    continue
                tail, limit = 1, stop
                for position in range(hashed_end, run_start):
                    tail = tail << 8 | view[position]
            state = combine_hashes(state, tail)
            if offset >= stop:
                break
            while True:
                self.number_offsets[count] = offset - self.line_start
                value = 0
                while offset < stop and FLAG_TABLE[view[offset]] & HEX:
                    value = (value * 10 + view[offset] - ord("0")) & MASK64
                    offset += 1
                self.number_values[count] = value
                count += count < MAX_NUMBERS
                if offset + 1 >= stop or not is_digit(view[offset + 1]):
                    break
                state = combine_hashes(state, 1 << 8 | view[offset])  # Fast path for 10:32:07.
                offset += 1
        self.number_count = count
        return combine_hashes(state, 0) | 1


class WordTable:
    """A fixed hash table from a few hundred words to values of 1 to 255. Lookups allocate no string."""

    def __init__(self, values: Mapping[bytes, int]) -> None:
        self.hashes = [0] * 1024
        self.values = [0] * 1024
        words = WordSplitter()
        for word, value in values.items():
            words.split(word, 0)
            slot = self.find_slot(words.hashes[0])
            self.hashes[slot], self.values[slot] = words.hashes[0], value

    def find_slot(self, key: int) -> int:
        slot = key & 1023
        while self.values[slot] and self.hashes[slot] != key:
            slot = (slot + 1) & 1023
        return slot

    def get(self, words: WordSplitter, index: int) -> int:
        """Return the value for word `index`, or 0."""
        return self.values[self.find_slot(words.hashes[index])] if index < words.count else 0

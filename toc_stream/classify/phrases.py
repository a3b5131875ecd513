"""Search for many strings at once: in a line, ignoring ASCII case, or in a large buffer."""

from __future__ import annotations

from toc_stream.text.byte_classes import MASK32
from toc_stream.text.words import slice_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping
    from typing import Any

GRAM_BYTES = 4
CASE_BITS = 0x20202020  # Setting them maps both cases of a letter, and a few other bytes, to one value.
BUCKET_COUNT = 512
FINDER_SHIFT = 18  # LiteralFinder has 2 ** (32 - FINDER_SHIFT) slots.
HASH_MULTIPLIER32 = 0x9E3779B1
BYTES_BY_FREQUENCY = b" etsoianrlcpd/.m-u:bgfhv_ykwx"
LOWERCASE = list(bytes(range(256)).lower())
BYTE_RARITY = [
    BYTES_BY_FREQUENCY.find(byte) if byte in BYTES_BY_FREQUENCY else len(BYTES_BY_FREQUENCY)
    for byte in range(256)
]


def load_uint32(view: bytes, offset: int) -> int:
    """Read four bytes, little-endian, in the form that a C compiler turns into one load."""
    block = [0] * 4
    for index in range(4):
        block[index] = view[offset + index]
    gram = block[3]
    return gram << 24 | block[2] << 16 | block[1] << 8 | block[0]


def find_rarest_gram(phrase: bytes) -> int:
    """Return the offset of the least common GRAM_BYTES consecutive bytes in `phrase`."""
    best_offset = best_rarity = -1
    for offset in range(len(phrase) - GRAM_BYTES + 1):
        rarity = 0
        for index in range(offset, offset + GRAM_BYTES):
            rarity += BYTE_RARITY[phrase[index]]
        if rarity > best_rarity:
            best_offset, best_rarity = offset, rarity
    if best_offset < 0:
        raise ValueError(f"phrase {phrase!r} is shorter than {GRAM_BYTES} bytes")
    return best_offset


def build_automaton(phrases: Mapping[str, object]) -> Any:
    import ahocorasick

    automaton = ahocorasick.Automaton()
    for phrase, value in phrases.items():
        automaton.add_word(phrase.encode().decode("latin-1"), value)  # latin-1 preserves byte offsets.
    automaton.make_automaton()
    return automaton


class GramEntry:
    """A phrase's prefilter entry: its rarest gram, that gram's offset, and its size, first and last byte."""

    def __init__(self, phrase: bytes) -> None:
        self.offset = find_rarest_gram(phrase)
        self.gram = int.from_bytes(phrase[self.offset : self.offset + GRAM_BYTES], "little") | CASE_BITS
        self.size, self.first_byte, self.last_byte = len(phrase), phrase[0], phrase[-1]
        self.next_entry: GramEntry | None = None  # In the same bucket.


class PhraseMatcher:
    """An Aho-Corasick automaton behind a prefilter that is ten times as fast and rejects most lines.

    The prefilter checks the rarest four bytes of each phrase, then its first and last byte. The automaton
    scans only the span that contains those candidates.
    """

    def __init__(self, phrases: Mapping[str, object]) -> None:
        self.shift = max(22 - len(phrases).bit_length(), 17)  # A small table fits the L1 cache.
        self.slots = bytearray(1 << (32 - self.shift))
        self.buckets: list[GramEntry | None] = [None] * BUCKET_COUNT  # A dict would box each key.
        self.phrases = phrases
        self.automaton: Any = None  # Built on the first prefilter hit; most short outputs have none.
        for phrase in phrases:
            entry = GramEntry(phrase.encode())
            slot = (entry.gram * HASH_MULTIPLIER32 & MASK32) >> self.shift
            self.slots[slot] = 1
            entry.next_entry = self.buckets[slot & (BUCKET_COUNT - 1)]
            self.buckets[slot & (BUCKET_COUNT - 1)] = entry

    def may_match(self, data: bytes, start: int) -> bool:
        return self.find_candidate_span(data, start, len(data)) is not None

    def search(self, data: bytes, start: int) -> Iterable[tuple[int, Any]]:
        """Return (offset of the last byte, value) for each phrase found from `start` on."""
        span = self.find_candidate_span(data, start, len(data))
        if span is None:
            return ()
        if self.automaton is None:
            self.automaton = build_automaton(self.phrases)
        span_start, span_end = span
        text = slice_bytes(data, 0, span_end).lower().decode("latin-1")
        matches: Iterable[tuple[int, Any]] = self.automaton.iter(text, span_start)
        return matches

    def find_candidate_span(self, data: bytes, start: int, end: int) -> tuple[int, int] | None:
        view = data
        slots, shift, multiplier, mask = self.slots, self.shift, HASH_MULTIPLIER32, MASK32
        span_start, span_end = len(data), 0
        for offset in range(max(start, 0), min(end, len(data)) - GRAM_BYTES + 1):
            gram = load_uint32(view, offset) | CASE_BITS
            slot = (gram * multiplier & mask) >> shift
            if slots[slot]:
                size = self.measure_longest_candidate(data, gram, slot, offset)
                if size:
                    span_start = min(span_start, offset + GRAM_BYTES - size)
                    span_end = max(span_end, offset + size)
        return (max(span_start, start), span_end) if span_end else None

    def measure_longest_candidate(self, data: bytes, gram: int, slot: int, offset: int) -> int:
        """Return the size of the longest phrase with `gram` at `offset` whose first and last bytes match."""
        longest = 0
        entry = self.buckets[slot & (BUCKET_COUNT - 1)]
        while entry is not None:
            start = offset - entry.offset
            if (
                entry.gram == gram
                and 0 <= start <= len(data) - entry.size
                and LOWERCASE[data[start]] == entry.first_byte
                and LOWERCASE[data[start + entry.size - 1]] == entry.last_byte
            ):
                longest = max(longest, entry.size)
            entry = entry.next_entry
        return longest


class LiteralFinder:
    """Finds exact strings by testing one gram in every `stride` bytes, which the shortest string determines.

    Each string has `stride` consecutive grams in the table, so exactly one is tested at each occurrence.
    """

    def __init__(self, literals: Collection[bytes]) -> None:
        self.short_literals = [literal for literal in literals if len(literal) <= GRAM_BYTES]
        long_literals = [literal for literal in literals if len(literal) > GRAM_BYTES]
        self.stride = min(map(len, long_literals), default=GRAM_BYTES) - GRAM_BYTES + 1
        self.slots = bytearray(1 << (32 - FINDER_SHIFT))
        self.entries: dict[int, list[tuple[bytes, int]]] = {}  # Each literal and offset, by gram.
        for literal in long_literals:
            first = max(find_rarest_gram(literal) + 1 - self.stride, 0)
            for offset in range(first, first + self.stride):
                gram = int.from_bytes(literal[offset : offset + GRAM_BYTES], "little")
                self.slots[(gram * HASH_MULTIPLIER32 & MASK32) >> FINDER_SHIFT] = 1
                self.entries.setdefault(gram, []).append((literal, offset))

    def find_all(self, data: bytes) -> list[tuple[int, bytes]]:
        """Return the offset and the string of each occurrence, in no particular order."""
        view, slots, multiplier, mask, shift = data, self.slots, HASH_MULTIPLIER32, MASK32, FINDER_SHIFT
        found = []
        offset, last, stride = 0, len(data) - GRAM_BYTES, self.stride
        while offset <= last:
            gram = load_uint32(view, offset)
            if slots[(gram * multiplier & mask) >> shift]:
                for literal, distance in self.entries.get(gram, ()):
                    if distance <= offset and data.startswith(literal, offset - distance):
                        found.append((offset - distance, literal))
            offset += stride
        for literal in self.short_literals:
            offset = data.find(literal)
            while offset >= 0:
                found.append((offset, literal))
                offset = data.find(literal, offset + 1)
        return found

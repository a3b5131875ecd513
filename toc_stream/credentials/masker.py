"""Masks the credentials in a stream, independently of its chunk boundaries.

A Prefilter finds candidate offsets, a SecretSearch applies the rule of each trigger there, and a Masker
buffers the bytes whose result depends on later input.
"""

from __future__ import annotations

import codecs

from toc_stream.classify.phrases import find_rarest_gram
from toc_stream.credentials import patterns
from toc_stream.credentials.cursor import Cursor
from toc_stream.credentials.named_values import read_command, read_named_value, read_resource
from toc_stream.credentials.secrecy import get_environment_secrets
from toc_stream.credentials.secret_formats import read_authorization, read_private_key, read_token, read_url
from toc_stream.text.decoding import detect_bom_encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

try:
    from cython import nogil
except ImportError:  # The plain source holds the GIL throughout.
    from contextlib import nullcontext

    globals()["nogil"] = nullcontext()

FIXED_LENGTH_TOKEN, URL, AUTHORIZATION = patterns.FIXED_LENGTH_TOKEN, patterns.URL, patterns.AUTHORIZATION
NAMED_VALUE, PRIVATE_KEY, COMMAND = patterns.NAMED_VALUE, patterns.PRIVATE_KEY, patterns.COMMAND
RESOURCE, LITERAL = patterns.RESOURCE, patterns.LITERAL

HASH_MULTIPLIER = 0x9E3779B1
BLOCK_BYTES = 2048  # At most 1024 pairs and 2048 hits, which is the capacity of the arrays in the .pxd.
MAX_HITS = 2048  # `find_candidates` returns after the block that reaches this count.
BUCKET_COUNT = 2048
CONTEXT_BYTES = 1024  # Retained before a trigger: MAX_LOOKBEHIND and a name, in UTF-32.
# `detect_bom_encoding` follows the WHATWG standard, which has no UTF-32.
UTF32_ENCODINGS = {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be"}


def hash_trigram(trigram: int) -> int:
    return trigram * HASH_MULTIPLIER >> 17 & 0x7FFF


class Prefilter:
    """Tests every second offset for a gram's first or middle two bytes, and then checks all four.

    PhraseMatcher does this for a line. This scans whole chunks several times as fast, and releases the GIL.
    """

    def __init__(self) -> None:
        self.pairs = bytearray(0x10000)
        self.masks = bytearray(0x8000)  # By trigram hash. Bit n is set if a fourth byte can be n modulo 8.
        self.candidates = [0] * 1024
        self.hits = [0] * 4096
        self.resume_offset = 0

    def add_gram(self, trigram: int, fourth_byte_mask: int) -> None:
        self.pairs[trigram >> 8] = self.pairs[trigram & 0xFFFF] = 1
        self.masks[hash_trigram(trigram)] |= fourth_byte_mask

    def find_candidates(self, data: bytearray, start: int, end: int) -> int:
        """Store candidate offsets in `hits`, return their count, and set `resume_offset`."""
        view, pairs, masks, candidates, hits = data, self.pairs, self.masks, self.candidates, self.hits
        offset, last, hit_count = max(start, 0) + 1, min(end, len(data)) - 4, 0
        with nogil:
            while offset <= last + 1 and hit_count < MAX_HITS:
                count, stop = 0, min(offset + BLOCK_BYTES, last + 2)
                while offset + 6 < stop:  # Unrolled, and branchless because a branch would be mispredicted.
                    candidates[count] = offset
                    count += pairs[view[offset] << 8 | view[offset + 1]]
                    candidates[count] = offset + 2
                    count += pairs[view[offset + 2] << 8 | view[offset + 3]]
                    candidates[count] = offset + 4
                    count += pairs[view[offset + 4] << 8 | view[offset + 5]]
                    candidates[count] = offset + 6
                    count += pairs[view[offset + 6] << 8 | view[offset + 7]]
                    offset += 8
                while offset < stop:
                    candidates[count] = offset
                    count += pairs[view[offset] << 8 | view[offset + 1]]
                    offset += 2
                for index in range(count):
                    hit = candidates[index]
                    gram = view[hit] << 16 | view[hit + 1] << 8 | view[hit + 2]
                    hits[hit_count] = hit - 1
                    hit_count += masks[hash_trigram(view[hit - 1] << 16 | gram >> 8)] >> (gram & 7) & 1
                    if hit <= last:
                        hits[hit_count] = hit
                        hit_count += masks[hash_trigram(gram)] >> (view[hit + 3] & 7) & 1
        self.resume_offset = offset - 1 if offset <= last + 1 else end
        return hit_count


class Trigger:
    """The encoded text that starts a rule. Each byte may also be that of `uppercase_text`."""

    def __init__(self, name: str, encoding: str, rule: int, members: int, min_length: int) -> None:
        self.name = name.encode("utf-8", "surrogateescape")
        self.text = self.uppercase_text = (
            self.name if encoding == "ascii" else name.encode(encoding, "replace")
        )
        if rule in (NAMED_VALUE, AUTHORIZATION):
            self.uppercase_text = name.upper().encode(encoding)
        # A literal is itself secret, so it must be detected at its first byte.
        self.gram_offset = find_rarest_gram(self.text) if len(self.text) > 3 and rule != LITERAL else 0
        self.rule, self.members, self.min_length = rule, members, min_length

    def get_grams(self) -> list[int]:
        """Return the four bytes at `gram_offset` in each case. For a 3-byte text, return those three."""
        grams = [0]
        for index in range(self.gram_offset, min(self.gram_offset + 4, len(self.text))):
            variants = {self.text[index], self.uppercase_text[index]}
            grams = [gram << 8 | byte for gram in grams for byte in variants]
        return grams

    def matches_prefix(self, data: bytearray, start: int, end: int) -> bool:
        """Return whether `data[start:end]` agrees with the text for as many bytes as both have."""
        for index in range(min(len(self.text), end - start)):
            byte = data[start + index]
            if byte != self.text[index] and byte != self.uppercase_text[index]:
                return False
        return True


class SecretSearch:
    """Masks a growing buffer in one encoding. It counts each secret, and gives it to `on_secret` in ASCII.

    `resume_offset` is that of the first gram that is still to be processed. The caller decreases it when it
    removes bytes from the start of the buffer.
    """

    def __init__(
        self, data: bytearray, encoding: str, literals: list[str], on_secret: Callable[[bytes], object] | None
    ) -> None:
        self.data = data
        self.on_secret = on_secret
        self.count = 0
        self.cursor = Cursor(data, encoding)
        self.prefilter = Prefilter()
        self.resume_offset = 0
        self.spans: list[tuple[int, int]] = []
        self.buckets: list[list[Trigger] | None] = [None] * BUCKET_COUNT  # By trigram hash.
        self.literals = [Trigger(literal, encoding, LITERAL, 0, 0) for literal in literals]
        for trigger in self.literals:
            self.add_trigger(trigger)
        for name, (rule, members, min_length) in patterns.TRIGGERS.items():
            self.add_trigger(Trigger(name, encoding, rule, members, min_length))

    def add_trigger(self, trigger: Trigger) -> None:
        for gram in trigger.get_grams():
            has_fourth_byte = len(trigger.text) > 3
            trigram = gram >> 8 if has_fourth_byte else gram
            self.prefilter.add_gram(trigram, 1 << (gram & 7) if has_fourth_byte else 0xFF)
            bucket = hash_trigram(trigram) % BUCKET_COUNT
            triggers = self.buckets[bucket] = self.buckets[bucket] or []
            if trigger not in triggers:
                triggers.append(trigger)

    def mask_buffer(self, end: int, final: bool) -> int:
        """Mask the buffer up to `end`, and return the offset of the first byte that may still change."""
        data, cursor, offset = self.data, self.cursor, self.resume_offset
        cursor.size = end
        while offset < end:
            for index in range(self.prefilter.find_candidates(data, offset, end)):
                hit = self.prefilter.hits[index]
                trigram = data[hit] << 16 | data[hit + 1] << 8 | data[hit + 2]
                triggers = self.buckets[hash_trigram(trigram) % BUCKET_COUNT]
                if triggers is None:
                    continue
                for trigger in triggers:
                    start = hit - trigger.gram_offset
                    if start < 0 or not trigger.matches_prefix(data, start, end):
                        continue
                    self.apply_rule(trigger, start)
                    if cursor.needs_input and not final:
                        cursor.reset_offset(start + len(trigger.text))
                        if trigger.rule == NAMED_VALUE:  # The end of a `Password: ` prompt is not delayed.
                            cursor.accept_text(b": ")
                        return self.suspend_search(hit, min(cursor.offset, end))
                    self.overwrite_spans()
            offset = self.prefilter.resume_offset
        decided_end = self.suspend_search(max(self.resume_offset, end - 3), end)
        return end if final else decided_end

    def suspend_search(self, resume_offset: int, decided_end: int) -> int:
        """Return `decided_end`, or the offset of a literal that may start before it."""
        self.resume_offset = resume_offset
        for offset in range(resume_offset, decided_end):
            for literal in self.literals:
                if literal.matches_prefix(self.data, offset, self.cursor.size):
                    return offset
        return decided_end

    def apply_rule(self, trigger: Trigger, start: int) -> None:
        cursor, spans, rule = self.cursor, self.spans, trigger.rule
        if spans:
            spans.clear()
            cursor.replacement = cursor.asterisk
        cursor.reset_offset(start + len(trigger.text))
        if cursor.offset > cursor.size:
            cursor.needs_input = True
        elif rule == URL:
            read_url(cursor, spans)
        elif rule == NAMED_VALUE:
            read_named_value(cursor, start, spans)
        elif rule == AUTHORIZATION:
            read_authorization(cursor, spans)
        elif rule == PRIVATE_KEY:
            read_private_key(cursor, spans)
        elif rule == RESOURCE:
            read_resource(cursor, start, spans)
        elif rule == COMMAND:
            read_command(cursor, trigger.name, spans)
        elif rule == LITERAL:
            spans.append((start, cursor.offset))
        elif cursor.is_word_start(start):
            read_token(cursor, trigger.members, trigger.min_length, rule == FIXED_LENGTH_TOKEN, spans)
        if spans and self.literals:
            self.add_overlapping_literals()

    def add_overlapping_literals(self) -> None:
        """Add each literal that extends past a span, since it cannot match once the span is overwritten."""
        for start, end in self.spans[:]:
            for literal in self.literals:
                for offset in range(max(start, end - len(literal.text) + 1), end):
                    if literal.matches_prefix(self.data, offset, self.cursor.size):
                        if offset + len(literal.text) > self.cursor.size:
                            self.cursor.needs_input = True
                        else:
                            self.spans.append((end, offset + len(literal.text)))

    def overwrite_spans(self) -> None:
        for start, end in self.spans:
            self.count += 1
            if self.on_secret:
                self.on_secret(self.cursor.get_text(start, end))
            self.cursor.overwrite_range(start, end)


class Masker:
    """Replaces each character of a secret with an asterisk, so offsets and line numbers are unchanged.

    The digits of a JSON number become 1s instead, so that the JSON stays valid.
    Bytes are buffered only while they may belong to a secret, and for at most 65,536 characters.
    `on_secret` is called with each secret, and `count` is the number of secrets.
    """

    def __init__(self, encoding: str = "utf-8", on_secret: Callable[[bytes], object] | None = None) -> None:
        self._encoding = encoding
        self._on_secret = on_secret
        self._buffer = bytearray()  # It never shrinks: new pages for each chunk cost more than the search.
        self._size = 0  # The number of valid bytes in the buffer.
        self._returned_size = 0  # How many of those `feed` has returned.
        self._first_bytes = b""
        letter = "A".encode(encoding)
        self._extends_ascii = letter.endswith(b"A") and b"\0" not in letter
        self._literals = literals = get_environment_secrets()
        if self._extends_ascii and encoding != "utf-8":
            literals = literals + [
                literal.encode(encoding, "replace")
                .removeprefix(letter[:-1])
                .decode("utf-8", "surrogateescape")
                for literal in literals
                if not literal.isascii()
            ]
        # ASCII is always searched, because one file may be written to in two encodings.
        self._searches = [SecretSearch(self._buffer, "ascii", literals, on_secret)]

    @property
    def count(self) -> int:
        """A callback from the searches would form a reference cycle, which retains their large tables."""
        return sum([search.count for search in self._searches])

    @property
    def pending_bytes(self) -> bytes:
        """The buffered bytes, with up to CONTEXT_BYTES of those before them."""
        return bytes(self._buffer[: self._size])

    def feed(self, data: bytes, final: bool = False) -> bytes:
        """Return the masked bytes that later input cannot change. With `final`, return all of them.

        The result is the object `data` if no byte is changed or buffered, and none was buffered before.
        """
        buffer, searches, count = self._buffer, self._searches, self.count
        start, end = self._size, self._size + len(data)
        if end > len(buffer):
            buffer += bytes(end - len(buffer))
        memoryview(buffer)[start:end] = data
        self._first_bytes += data[: 4 - len(self._first_bytes)]
        is_mixed = len(self._first_bytes) == 4 and (not self._extends_ascii or buffer.find(0, 0, end) >= 0)
        if is_mixed and len(searches) == 1:
            searches.append(SecretSearch(buffer, self._detect_encoding(), self._literals, self._on_secret))
        decided_end = max(self._returned_size, min([search.mask_buffer(end, final) for search in searches]))
        if (self._returned_size, decided_end, self.count) != (start, end, count):
            data = bytes(memoryview(buffer)[self._returned_size : decided_end])
        discarded = max(0, min([search.resume_offset for search in searches]) - CONTEXT_BYTES)
        buffer[: end - discarded] = buffer[discarded:end]
        self._size, self._returned_size = end - discarded, decided_end - discarded
        for search in searches:
            search.resume_offset -= discarded
        return data

    def _detect_encoding(self) -> str:
        """Return the encoding of input with NUL bytes. Without a byte order mark, assume Windows' UTF-16."""
        encoding = UTF32_ENCODINGS.get(self._first_bytes) or detect_bom_encoding(self._first_bytes)
        if encoding and encoding != "utf-8":
            return encoding
        return "utf-16-le" if self._extends_ascii else self._encoding


def mask_bytes(data: bytes) -> bytes:
    return Masker().feed(data, final=True)


def mask_stream(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    masker = Masker(encoding)
    yield from map(masker.feed, chunks)
    yield masker.feed(b"", final=True)

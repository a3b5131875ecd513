"""Truncate a line of any length in constant memory, keeping its ends and the text around error keywords."""

from __future__ import annotations

from toc_stream.text import markers
from toc_stream.text.decoding import find_character_start, is_continuation_byte

MAX_LINE_BYTES = 16 * 1024
LINE_OVERHEAD_BYTES = 200  # Memory per retained line, besides its text.
EDGE_BYTES = 2048
BLOCK_BYTES = 64 * 1024
BYTES_BEFORE_KEYWORD, BYTES_AFTER_KEYWORD = 80, 240
MAX_ESCAPE_BYTES = 40
MIN_CUT_BYTES = 40  # A shorter cut saves no more than its marker costs.
# In order of priority for truncation. Each is also one of the classifier's keyword groups.
ERROR_KEYWORDS = (b"fatal", b"panic", b"error", b"exception", b"fail", b"denied")
COMPARISON_OPERATORS = (b" != ", b" == ", b" !== ", b" to equal ", b" to be ", b" but was: ", b" but was:")
MIN_COMMON_PREFIX_BYTES = 16  # Both operands of a comparison must share this prefix.
MAX_MESSAGE_BYTES = 160  # The left operand must start within this offset.
MAX_COMPARISON_BYTES = 600  # Approximate maximum size of a truncated comparison.


def truncate_text(text: str, max_chars: int) -> str:
    """Return `text` if it has at most `max_chars` characters, or else that many, of which the last is `…`."""
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def join_excerpts(excerpts: list[tuple[int, bytes]], line_bytes: int) -> bytes:
    """Join (offset, bytes) excerpts of a line, with a marker at each gap. Never splits a UTF-8 character."""
    output = bytearray()
    covered_end = 0
    for offset, part in sorted(excerpts):
        skip = max(covered_end - offset, 0)
        if offset > covered_end:
            while skip < min(len(part), 3) and is_continuation_byte(part[skip]):
                skip += 1
            covered_end -= trim_partial_character(output)
            output += f"{markers.format_truncation(offset + skip - covered_end)} ".encode()
        output += part[skip:]
        covered_end = max(covered_end, offset + len(part))
    if covered_end < line_bytes:
        covered_end -= trim_partial_character(output)
        output += markers.format_truncation(line_bytes - covered_end).encode()
    return bytes(output)


def trim_partial_character(data: bytearray) -> int:
    """Remove an incomplete UTF-8 character or escape from the end of `data`; return its size in bytes."""
    end = find_character_start(data, len(data))
    escape = data.rfind(b"\x1b", max(end - MAX_ESCAPE_BYTES, 0))
    if escape >= 0 and not data[escape + 1 :].strip(b"[0123456789;"):  # It would consume a following marker.
        end = escape
    removed_bytes = len(data) - end
    del data[len(data) - removed_bytes :]
    return removed_bytes


def truncate_line(data: bytes, limit: int) -> bytes:
    """Truncate `data` to about `limit` bytes, keeping its start, its first error keyword and its end."""
    if len(data) <= limit + MIN_CUT_BYTES:
        return data
    segments = find_uncut_segments(data)
    if len(segments) == 1 and (operands := _excerpt_comparison(data, min(limit, MAX_COMPARISON_BYTES) // 12)):
        return join_excerpts(operands, len(data))
    head_bytes, tail_bytes = limit * 3 // 4, limit // 4
    lowered = data.lower()
    positions = [lowered.find(keyword, 0, len(data) - tail_bytes) for keyword in ERROR_KEYWORDS]
    hits = [position for position in positions if position >= 0]
    excerpts = [(len(data) - tail_bytes, data[len(data) - tail_bytes :])]
    if hits and hits[0] > head_bytes // 2:
        head_bytes //= 3
        start = max(hits[0] - head_bytes // 2, 0)
        end = start + 2 * head_bytes
        start = head_bytes if head_bytes < start < head_bytes + MIN_CUT_BYTES else start
        end = len(data) if end > len(data) - tail_bytes - MIN_CUT_BYTES else end
        excerpts.append((start, data[start:end]))
    rebased = [
        (offset + low - start, data[low:high])
        for position, part in [(0, data[:head_bytes]), *excerpts]
        for start, end, offset in segments
        if (low := max(position, start)) < (high := min(position + len(part), end))
    ]
    start, end, offset = segments[-1]
    return join_excerpts(rebased, offset + end - start)


def _excerpt_comparison(data: bytes, radius: int) -> list[tuple[int, bytes]]:
    """If `data` compares two similar values, excerpt `radius` bytes around their starts and differences."""
    for operator in COMPARISON_OPERATORS:
        before, _, right = data.partition(operator)
        left_start = before.find(right[:MIN_COMMON_PREFIX_BYTES], 0, MAX_MESSAGE_BYTES)
        if left_start < 0 or len(right) * 2 < len(before):
            continue
        left = before[left_start:]
        differences = (index for index, byte in enumerate(left) if right[index : index + 1] != bytes([byte]))
        common_bytes = next(differences, 0) or len(left)
        right_start = len(data) - len(right)
        excerpts: list[tuple[int, bytes]] = []
        covered_end = 0
        for offset in (left_start, left_start + common_bytes, len(before), right_start + common_bytes):
            is_distant = excerpts and offset - radius > covered_end + MIN_CUT_BYTES
            start = offset - radius if is_distant else covered_end
            covered_end = offset + radius if offset + radius + MIN_CUT_BYTES < len(data) else len(data)
            excerpts.append((start, data[start:covered_end]))
        return excerpts
    return []


def find_uncut_segments(data: bytes) -> list[tuple[int, int, int]]:
    """Return (start, end, offset in the original line) for each segment between truncation markers."""
    segments = []
    start = offset = position = 0
    prefix, suffix = markers.TRUNCATION_PREFIX.encode(), b" bytes] "
    while (position := data.find(prefix, position)) >= 0:
        count, separator, _ = data[position + len(prefix) : position + 40].partition(suffix)
        if separator and count.replace(b",", b"").isdigit():
            segments.append((start, position, offset))
            offset += position - start + int(count.replace(b",", b""))
            start = position + len(prefix) + len(count) + len(suffix)
        position += len(prefix)
    return [*segments, (start, len(data), offset)]


class LongLineBuffer:
    """Accumulates a line in chunks, keeping both ends and the first occurrence of each error keyword.

    Search blocks are aligned to the start of the line, so the result does not depend on chunk boundaries.
    """

    def __init__(self) -> None:
        self.window = bytearray()
        self.offset = 0  # Offset of `window` in the line.
        self.head = b""
        self.excerpts: dict[bytes, tuple[int, bytes]] = {}

    def append(self, data: bytes) -> None:
        self.window += data
        while len(self.window) >= BLOCK_BYTES + EDGE_BYTES:
            self.head = self.head or bytes(self.window[:EDGE_BYTES])
            self.excerpts |= self.find_excerpts(bytes(self.window[: BLOCK_BYTES + EDGE_BYTES]), BLOCK_BYTES)
            del self.window[:BLOCK_BYTES]
            self.offset += BLOCK_BYTES

    def find_excerpts(self, block: bytes, search_bytes: int) -> dict[bytes, tuple[int, bytes]]:
        lowered = block.lower()
        excerpts = {}
        for keyword in ERROR_KEYWORDS:
            position = (
                -1 if keyword in self.excerpts else lowered.find(keyword, 0, search_bytes + len(keyword))
            )
            if position >= 0:
                start = max(position - BYTES_BEFORE_KEYWORD, 0)
                excerpts[keyword] = (self.offset + start, block[start : position + BYTES_AFTER_KEYWORD])
        return excerpts

    def get_truncated(self) -> bytes:
        tail = bytes(self.window)
        line_bytes = self.offset + len(tail)
        middle = self.excerpts | self.find_excerpts(tail, len(tail))
        ends = [(0, self.head or tail[:EDGE_BYTES]), (line_bytes - EDGE_BYTES, tail[-EDGE_BYTES:])]
        return join_excerpts([*ends, *middle.values()], line_bytes)

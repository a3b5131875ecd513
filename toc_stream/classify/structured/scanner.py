"""Incremental JSON validator that copies its input without whitespace and preserves each token's bytes."""

from __future__ import annotations

from toc_stream.classify.structured import FormatMismatchError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.structured.strings import StreamedString

# Deeper input is rejected. The per-level arrays, here and in scanner.pxd, have MAX_DEPTH + 1 entries.
MAX_DEPTH = 200
MAX_NUMBER_BYTES = 65_536  # A longer number is rejected.
MAX_STRING_BYTES = 1_048_576  # A longer string goes to a StreamedString.
PAUSE_INTERVAL_BYTES = 65_536  # Counted in output bytes.

# Scanner states, named after the expected input.
VALUE, VALUE_OR_CLOSE, KEY, KEY_OR_CLOSE, COLON, COMMA_OR_CLOSE, STRING, ESCAPE, HEX, LITERAL = range(10)


class JsonScanner:
    """Buffers the compact text of the members of the container at `entered_depth`.

    Level 0 is the input itself: one value, or a sequence of objects and arrays, as `jq '.[]'` prints.
    The caller bounds the buffer: at each pause it calls `pop_members`, and may call `enter_container`.
    Pauses depend only on the compact text, so chunking and indentation do not affect them.
    """

    def __init__(self, create_string: Callable[[], StreamedString] | None = None) -> None:
        self.create_string = create_string  # Without it, a string of any length is buffered.
        self.has_streamed_string = False
        self.buffer = bytearray()
        self.offset = 0  # Input bytes read.
        self.closers = [0] * 201  # Per level: the expected closing bracket.
        self.starts = [0] * 201  # Per level: buffer offset of the first member.
        self.ends = [0] * 201  # Per level: buffer offset after the last complete member.
        self._reset_state()

    def _reset_state(self) -> None:
        self.size = self.depth = self.entered_depth = self.token_start = (
            self.hex_digits_remaining
        ) = self.ends[0] = 0
        self.pause_offset = PAUSE_INTERVAL_BYTES
        self.state = self.state_after_string = VALUE
        self.has_multiple_roots = self.is_paused = False
        self.string: StreamedString | None = None

    def scan_chunk(self, data: bytes, start: int) -> int:
        """Scan from `start` until `data` ends or `is_paused` is set. Return the offset reached."""
        offset = self._scan_bytes(data, start)
        if offset < 0:
            raise FormatMismatchError(self.offset - 1 - offset - start)
        self.offset += offset - start
        return offset

    def end_input(self) -> None:
        if self.state == LITERAL and self.depth == 0:
            self.scan_chunk(b" ", 0)
        if self.depth or self.state != COMMA_OR_CLOSE:
            raise FormatMismatchError(self.offset)

    def is_between_containers(self) -> bool:
        """Whether an array or an object has ended, and no other value has begun."""
        return self.depth == 0 and self.closers[1] != 0

    def has_reached_depth(self, depth: int) -> bool:
        return self.closers[depth] != 0

    def compact_object(self, line: bytes) -> bytes | None:
        """Reset, and return the compact text of `line` if it is one short, complete object."""
        self._reset_state()
        if (
            self._scan_bytes(line, 0) != len(line)
            or self.depth
            or self.has_multiple_roots
            or self.state != COMMA_OR_CLOSE
        ):
            return None
        out = self.buffer
        if out[0] != ord("{"):
            return None
        return line if self.size == len(line) and out.startswith(line) else bytes(out[: self.size])

    def pop_members(self) -> bytes:
        """Remove and return the complete members of the entered container, with commas between them."""
        return self._pop_prefix(self.ends[self.entered_depth])

    def enter_container(self) -> bytes:
        """Descend into the partial member. Return its key, if any, and its opening bracket."""
        self.entered_depth += 1
        return self._pop_prefix(self.starts[self.entered_depth])

    def leave_container(self) -> None:
        """Ascend one level. The entered container must be closed, and its members popped."""
        self.entered_depth -= 1
        self.ends[self.entered_depth] = self.size = 0

    def peek_partial_member(self) -> bytes:
        """Return the valid prefix of the partial member, with brackets closed. Call `pop_members` first."""
        if self.depth <= self.entered_depth:
            return b""
        closers = bytes([self.closers[level] for level in range(self.depth, self.entered_depth, -1)])
        return bytes(self.buffer[: self.ends[self.depth]]).removeprefix(b",") + closers

    def _pop_prefix(self, prefix_bytes: int) -> bytes:
        text = bytes(self.buffer[:prefix_bytes])
        self.buffer[: self.size - prefix_bytes] = self.buffer[prefix_bytes : self.size]
        self.size -= prefix_bytes
        self.pause_offset -= prefix_bytes
        self.token_start -= prefix_bytes
        for level in range(self.entered_depth, max(self.depth, self.entered_depth) + 1):
            self.starts[level] -= prefix_bytes
            self.ends[level] -= prefix_bytes
        return text.removeprefix(b",")

    def _spill_string(self, size: int, is_final: bool) -> int:
        """Move the buffered text to `string`; if `is_final`, insert its digest. Return the size."""
        assert self.create_string
        string = self.string = self.string or self.create_string()
        string.add_chunk(bytes(self.buffer[self.token_start : size]))
        self.has_streamed_string = True
        if not is_final:
            return self.token_start
        text, self.string = string.finish(), None
        self.buffer[self.token_start : self.token_start] = text
        return self.token_start + len(text)

    def _scan_bytes(self, data: bytes, offset: int) -> int:
        """Return the offset reached, or -1 minus the offset of a syntax error."""
        stop = len(data)
        required_bytes = self.size + 2 * (stop - offset) + 1  # `[][]` gains a comma.
        if len(self.buffer) < required_bytes:
            self.buffer += bytes(required_bytes - len(self.buffer))
        source, out = data, self.buffer
        size, state, depth = self.size, self.state, self.depth
        self.is_paused = is_invalid = False
        while offset < stop:
            byte = source[offset]
            if state == STRING:
                limit = stop
                if self.create_string is not None:
                    limit = min(stop, offset + MAX_STRING_BYTES - (size - self.token_start))
                while offset < limit and byte != 34 and byte != 92 and byte >= 32:
                    out[size] = byte
                    size += 1
                    offset += 1
                    byte = source[offset] if offset < stop else 0
                if offset >= limit:
                    if size - self.token_start >= MAX_STRING_BYTES and self.create_string is not None:
                        size = self._spill_string(size, False)
                    continue
                if byte == 92:
                    state = ESCAPE
                elif byte == 34:
                    state = self.state_after_string
                    if self.string is not None:
                        size = self._spill_string(size, True)
                        out = self.buffer
                else:
                    is_invalid = True
            elif state == LITERAL:
                while offset < stop and (45 <= byte <= 57 or 97 <= byte <= 122 or byte in b"+EIN"):
                    out[size] = byte
                    size += 1
                    offset += 1
                    byte = source[offset] if offset < stop else 0
                if size - self.token_start > MAX_NUMBER_BYTES:
                    offset -= size - self.token_start - MAX_NUMBER_BYTES
                    is_invalid = True
                    break
                if offset < stop:
                    if not _is_valid_literal(self.buffer, self.token_start, size):
                        is_invalid = True
                        break
                    state = COMMA_OR_CLOSE
                    self.ends[depth] = size
                continue
            elif state == ESCAPE:
                is_invalid = byte not in b'"\\/bfnrtu'
                state, self.hex_digits_remaining = (HEX if byte == 117 else STRING), 4
            elif state == HEX:
                is_invalid = not (48 <= byte <= 57 or 97 <= byte | 32 <= 102)
                self.hex_digits_remaining -= 1
                state = HEX if self.hex_digits_remaining else STRING
            elif byte in b" \n\r\t":
                offset += 1
                while offset < stop and source[offset] == 32:
                    offset += 1
                continue
            elif size >= self.pause_offset and depth:
                self.pause_offset = size + PAUSE_INTERVAL_BYTES
                self.is_paused = True
                break
            elif state == COLON:
                is_invalid, state = byte != 58, VALUE
            elif byte == 34:
                is_invalid = state == COMMA_OR_CLOSE
                self.state_after_string = COLON if state >= KEY else COMMA_OR_CLOSE
                state, self.token_start = STRING, size + 1
            elif byte == 44:
                is_invalid = state != COMMA_OR_CLOSE or depth == 0
                state = KEY if self.closers[depth] == 125 else VALUE
            elif byte in b"]}":
                if byte != self.closers[depth] or state in (VALUE, KEY):
                    is_invalid = True
                    break
                depth -= 1
                state = COMMA_OR_CLOSE
                if depth < self.entered_depth:
                    offset += 1
                    self.is_paused = True
                    break
            elif byte in b"[{":
                if state == COMMA_OR_CLOSE and depth == 0 and self.closers[1]:
                    out[size] = 44
                    size += 1
                    self.has_multiple_roots = True
                elif state >= KEY or depth == MAX_DEPTH:
                    is_invalid = True
                    break
                depth += 1
                self.closers[depth] = byte + 2
                self.starts[depth] = self.ends[depth] = size + 1
                state = KEY_OR_CLOSE if byte == 123 else VALUE_OR_CLOSE
            else:
                is_invalid = state >= KEY or byte not in b"-0123456789tfnIN"
                state, self.token_start = LITERAL, size
            if is_invalid:
                break
            out[size] = byte
            size += 1
            offset += 1
            if state == COMMA_OR_CLOSE:
                self.ends[depth] = size
        self.size, self.state, self.depth = size, state, depth
        return -1 - offset if is_invalid else offset


def split_members(text: bytes) -> list[tuple[bytes, bytes]]:
    """Return the quoted key (b"" for an item) and the value of each member in compact, valid `text`."""
    members = []
    stop = len(text)
    start = value_start = offset = depth = 0
    while offset <= stop and stop:
        byte = text[offset] if offset < stop else 44
        if byte == 34:
            offset += 1
            while text[offset] != 34:
                offset += 1 + (text[offset] == 92)
        elif byte in b"[{":
            depth += 1
        elif byte in b"]}":
            depth -= 1
        elif byte == 58 and not depth:
            value_start = offset + 1
        elif byte == 44 and not depth:
            members.append((text[start : max(start, value_start - 1)], text[value_start:offset]))
            start = value_start = offset + 1
        offset += 1
    return members


def _is_valid_literal(text: bytearray, start: int, stop: int) -> bool:
    """Whether `text[start:stop]` is a JSON number, true, false or null, or is NaN or an infinity."""
    if text[stop - 1] in b"Ny":
        return bytes(text[start:stop]) in (b"NaN", b"Infinity", b"-Infinity")
    if text[start] > 57:
        word = b"true" if text[start] == 116 else b"null" if text[start] == 110 else b"false"
        return bytes(text[start:stop]) == word
    start += text[start] == 45
    offset = _skip_digits(text, start, stop)
    if offset == start or (text[start] == 48 and offset > start + 1):
        return False
    if offset < stop and text[offset] == 46:
        start = offset + 1
        offset = _skip_digits(text, start, stop)
    if start < offset < stop and text[offset] | 32 == 101:
        start = offset + 1
        start += start < stop and text[start] in b"+-"
        offset = _skip_digits(text, start, stop)
    return start < offset == stop


def _skip_digits(text: bytearray, offset: int, stop: int) -> int:
    while offset < stop and 48 <= text[offset] <= 57:
        offset += 1
    return offset

"""Turn terminal output into plain Lines: the first steps of a pipeline.

LineSplitter sets `has_escapes` on each line that may have an escape or a control character. AnsiStripper
removes those, and records cursor movement for ProgressCollapser.
"""

from __future__ import annotations

from toc_stream.model.events import MAX_SPAN_LINES, Batch, Line, LineSpan
from toc_stream.operators.base import UnbufferedStage
from toc_stream.text.decoding import to_text
from toc_stream.text.long_lines import MAX_LINE_BYTES, LongLineBuffer
from toc_stream.text.words import find_special_byte

BELL, BACKSPACE, TAB, LF, CR, ESC, SPACE = b"\a\b\t\n\r\x1b "
MAX_PARAMETER = 9999
PLAIN_BYTES = bytes(range(32, 256)) + b"\t\n\r"
IS_PLAIN = [byte >= SPACE and byte not in b"^\xc2\xe2" for byte in range(256)]  # Starts no escape.
BAR_BYTES = [byte in b"#=.-*>\xe2" or 0x80 <= byte < 0xC0 for byte in range(256)]


def may_have_bar(data: bytes, start: int, end: int) -> bool:
    """Prefilter for a run of equal characters that may be a progress bar; rejects most lines."""
    view = data
    for offset in range(max(start, 0), min(end, len(data)) - 6, 6):
        if (
            not (view[offset] ^ view[offset + 3]) | (view[offset] ^ view[offset + 6])
            and BAR_BYTES[view[offset]]
        ):
            return True
    return False


class LineSplitter:
    """Numbers lines by LF, as `sed` and editors do.

    Text ended by a bare CR becomes a Line with `is_redrawn` and the same number as the text after it. Only
    the incomplete last line is buffered; beyond MAX_LINE_BYTES, LongLineBuffer truncates it.

    With `emits_spans`, lines that cannot have an escape or a progress display are emitted as LineSpans.
    """

    def __init__(self, emits_spans: bool = False) -> None:
        self.emits_spans = emits_spans
        self.line_number = 1
        self.pending = bytearray()
        self.long_line: LongLineBuffer | None = None
        self.has_control = False
        self.has_pending_cr = False  # `pending` ended in CR; the next byte shows whether it is a CRLF.
        self.has_partial_line = False

    def split_lines(self, data: bytes) -> Batch:
        return self.feed(data, 0, len(data))

    def feed(self, data: bytes, start: int, end: int) -> Batch:
        batch: Batch = []
        view = data
        offset = start
        span = None
        may_be_progress = False
        while offset < end:
            if self.has_pending_cr and view[offset] != CR and view[offset] != LF:
                self.emit_pending(batch, True)
            offset = find_special_byte(data, offset, end)
            if offset == end:
                break
            byte = view[offset]
            if byte != LF and byte != CR:
                offset += 1
                self.has_control |= byte != TAB and not IS_PLAIN[byte]
                may_be_progress |= byte == ord("%") or (byte == ord(">") and is_arrow_head(data, offset))
                continue
            stop = offset
            while byte == CR and offset + 1 < end and (view[offset + 1] == LF or view[offset + 1] == CR):
                offset += 1
                byte = view[offset]
            is_complete = byte == LF or offset + 1 < end
            offset += 1
            if not is_complete or self.has_partial_line or stop - start > MAX_LINE_BYTES:
                self.append_pending(view[start:stop])
                self.has_pending_cr, span = True, None
                if byte == LF:
                    self.emit_pending(batch, False)
            elif (
                self.emits_spans
                and byte == LF
                and not (self.has_control or may_be_progress or may_have_bar(data, start, stop))
            ):
                if span is None or span.count == MAX_SPAN_LINES:
                    span = LineSpan.__new__(LineSpan)  # Avoids a Python call in the compiled build.
                    span.reset(data, start, self.line_number)
                    batch.append(span)
                span.count += 1
                span.offsets[span.count] = offset
                self.line_number += 1
            else:
                span = None
                if byte == LF or stop > start:
                    self.emit_line(batch, view[start:stop], byte == CR)
            start, may_be_progress = offset, False
        if start < end:
            self.append_pending(view[start:end])
        return batch

    def finish(self) -> Batch:
        batch: Batch = []
        if self.has_partial_line:
            self.emit_pending(batch, False)
        return batch

    def peek_partial_line(self) -> Line | None:
        """Return the incomplete last line, if any, without consuming it."""
        return Line(self.get_pending_data(), self.line_number) if self.has_partial_line else None

    @property
    def line_count(self) -> int:
        return self.line_number - 1 + self.has_partial_line

    def append_pending(self, data: bytes) -> None:
        self.has_partial_line = True
        if self.long_line is None and len(self.pending) + len(data) > MAX_LINE_BYTES:
            self.long_line = LongLineBuffer()
            self.long_line.append(bytes(self.pending))
        if self.long_line is None:
            self.pending += data
        else:
            self.long_line.append(data)

    def get_pending_data(self) -> bytes:
        return bytes(self.pending) if self.long_line is None else self.long_line.get_truncated()

    def emit_pending(self, batch: Batch, is_redrawn: bool) -> None:
        data = self.get_pending_data()
        if data or not is_redrawn:
            self.emit_line(batch, data, is_redrawn)
        del self.pending[:]
        self.long_line = None
        self.has_pending_cr = self.has_partial_line = False

    def emit_line(self, batch: Batch, data: bytes, is_redrawn: bool) -> None:
        line = Line.__new__(Line)  # Avoids a Python call in the compiled build.
        line.reset(data, self.line_number)
        line.has_escapes, line.is_redrawn = self.has_control, is_redrawn
        batch.append(line)
        self.has_control = False
        self.line_number += not is_redrawn


def is_arrow_head(data: bytes, end: int) -> bool:
    """Whether the `>` before offset `end` may be that of a mostly empty bar, as in `[=>     ]`."""
    return end + 1 < len(data) and data[end] == data[end + 1] == SPACE


def ensure_bytes(text: bytes | bytearray) -> bytes:
    """When compiled, a slice of `scratch` is already bytes, and isinstance is faster than `bytes()`."""
    return text if isinstance(text, bytes) else bytes(text)


def find_string_escape_end(data: bytes, offset: int) -> int:
    """Return the end of a string escape (title, link); `offset` if it is unterminated, to keep its text."""
    for end in range(offset, len(data)):
        if data[end] == BELL:
            return end + 1
        if data[end] == ESC:
            return end + 2 if end + 1 < len(data) and data[end + 1] == ord("\\") else offset
    return offset


def find_caret_sgr_end(data: bytes, offset: int) -> int:
    """Return the end of a color escape whose ESC is written `^[`, as by `gh run view --log`, or 0."""
    if offset + 2 >= len(data) or data[offset] != ord("[") or data[offset + 1] != ord("["):
        return 0
    offset += 2
    while offset < len(data) - 1 and data[offset] in b"0123456789;":
        offset += 1
    return offset + 1 if data[offset] == ord("m") else 0


def find_console_note_end(data: bytes, offset: int) -> int:
    """Return the end of a Jenkins console note (hidden markup for its web UI), or 0."""
    return max(data.find(b"\x1b", offset), 0) if data.startswith(b"[8mha:", offset) else 0


def find_multibyte_control_end(data: bytes, offset: int) -> int:
    """Return the end of the C1 control or bidirectional override that starts at `offset - 1`, or 0."""
    if data[offset - 1] == 0xC2:
        return offset + 1 if offset < len(data) and 0x80 <= data[offset] <= 0x9F else 0
    if offset + 1 >= len(data):
        return 0
    is_embedding = data[offset] == 0x80 and 0xAA <= data[offset + 1] <= 0xAE
    is_isolate = data[offset] == 0x81 and 0xA6 <= data[offset + 1] <= 0xA9
    return offset + 2 if is_embedding or is_isolate else 0


def has_multibyte_control(data: bytes) -> bool:
    for lead_byte in b"\xc2\xe2":
        offset = data.find(lead_byte) + 1
        while offset:
            if find_multibyte_control_end(data, offset):
                return True
            offset = data.find(lead_byte, offset) + 1
    return False


def has_escapes(data: bytes) -> bool:
    """Whether `data` has a control character other than a tab or a line end."""
    has_bare_return = data.count(b"\r") > data.count(b"\r\n")
    return has_bare_return or bool(data.translate(None, PLAIN_BYTES)) or has_multibyte_control(data)


def split_clean_lines(data: bytes) -> list[str]:
    """Return the lines of `data` without their escapes and the text that was redrawn."""
    if not (has_escapes(data) or b"^[[" in data):
        return to_text(data).replace("\r\n", "\n").removesuffix("\n").split("\n")
    splitter = LineSplitter()
    batch = AnsiStripper().feed(splitter.split_lines(data) + splitter.finish())
    return [event.text for event in batch if isinstance(event, Line) and not event.is_redrawn]


class AnsiStripper(UnbufferedStage):
    """Buffers nothing: it receives whole lines, so an escape split across chunks is already joined.

    Like a CR, a move to the first column ends a Line with `is_redrawn`. Vertical moves set `rows_up`.
    """

    def __init__(self) -> None:
        self.scratch = bytearray()
        self.parameter = 0
        self.command = 0
        self.is_red = False

    def feed(self, batch: Batch) -> Batch:
        output: Batch = []
        fragments: Batch = []
        copied_count = 0  # Most batches are returned without copying.
        for index in range(len(batch)):
            event = batch[index]
            if isinstance(event, Line):
                line = event
                if line.has_escapes:
                    self.strip_line(line, fragments)
                    if fragments:
                        output += batch[copied_count:index] + fragments
                        copied_count, fragments = index, []
        return output + batch[copied_count:] if output else batch

    def strip_line(self, line: Line, fragments: Batch) -> None:
        """Strip `line` in place, and append the parts that were overwritten to `fragments`."""
        data = line.data
        end = len(data)
        if len(self.scratch) < end:
            self.scratch = bytearray(end)
        view = data
        text = self.scratch
        size = offset = backspace_count = 0
        began_with_jump = False  # apt jumps to draw its bar, then restores the cursor.
        while offset < end:
            byte = view[offset]
            offset += 1
            if byte == ord("^") and (escape_end := find_caret_sgr_end(data, offset)):
                offset = escape_end
            elif (byte == 0xC2 or byte == 0xE2) and (escape_end := find_multibyte_control_end(data, offset)):
                # U+009B is the one-character form of ESC [ and takes the same parameters.
                offset = self.parse_csi(data, offset + 1) if data[offset] == 0x9B else escape_end
            elif byte >= SPACE or byte == TAB:
                while backspace_count and size:
                    size -= 1
                    backspace_count -= text[size] & 0xC0 != 0x80
                backspace_count = 0
                text[size] = byte
                size += 1
                while offset < end and IS_PLAIN[view[offset]]:
                    text[size] = view[offset]
                    size, offset = size + 1, offset + 1
            elif byte == BACKSPACE:
                backspace_count += 1
            elif byte == ESC and offset < end:
                may_be_note = offset + 1 < end and view[offset + 1] == ord("8")
                if may_be_note and (escape_end := find_console_note_end(data, offset)):
                    offset = escape_end
                    continue
                is_csi = view[offset] == ord("[")
                offset = self.parse_csi(data, offset + 1) if is_csi else self.parse_escape(data, offset)
                if self.command == ord("m") or not self.command:
                    line.is_red |= self.is_red
                    continue
                began_with_jump = self.command in b"Hf" if not size else began_with_jump
                if size and (
                    self.moves_to_line_start(size) or (self.command == ord("8") and began_with_jump)
                ):
                    fragment = Line.__new__(Line)  # Avoids a Python call in the compiled build.
                    fragment.reset(ensure_bytes(text[:size]), line.last)
                    fragment.has_escapes, fragment.is_redrawn, fragment.rows_up = False, True, line.rows_up
                    fragments.append(fragment)
                    size = line.rows_up = 0
                if self.command in b"AF":
                    line.rows_up += self.parameter
                elif self.command in b"BE":
                    line.rows_up -= self.parameter
                elif self.command in b"CGH" and size and text[size - 1] != SPACE:
                    text[size] = SPACE  # A move to the right separates words.
                    size += 1
        line.data = ensure_bytes(text[:size])
        line.has_escapes = False
        line.timestamp_length = line.body_offset = 0

    def moves_to_line_start(self, size: int) -> bool:
        if self.command == ord("G"):
            return self.parameter == 1
        return self.command in b"ABEF" or (self.command == ord("D") and self.parameter >= size)

    def parse_escape(self, data: bytes, offset: int) -> int:
        """Parse the non-CSI escape whose ESC is at `offset - 1`: set `command` and return its end."""
        end = len(data)
        self.is_red = False
        self.command = data[offset] if data[offset] == ord("8") else 0
        if data[offset] in b"]P^_X":
            return find_string_escape_end(data, offset + 1)
        while offset < end and 0x20 <= data[offset] <= 0x2F:
            offset += 1
        return offset + (offset < end and 0x30 <= data[offset] <= 0x7E)

    def parse_csi(self, data: bytes, offset: int) -> int:
        """Parse the parameters and command after ESC [, and return the end of the sequence."""
        end = len(data)
        parameter = byte = 0
        is_basic_color, is_red = True, False
        while offset < end:
            byte = data[offset]
            if ord("0") <= byte <= ord("9"):
                parameter = min(parameter * 10 + byte - ord("0"), MAX_PARAMETER)
            elif 0x20 <= byte <= 0x3F:  # The parameters after 38 or 48 select an extended color.
                is_red |= is_basic_color and parameter in (31, 41, 91)
                is_basic_color, parameter = is_basic_color and parameter != 38 and parameter != 48, 0
            else:
                break
            offset += 1
        self.is_red = is_red or (is_basic_color and parameter in (31, 41, 91))
        self.command = byte if 0x40 <= byte <= 0x7E else 0
        self.parameter = max(parameter, 1)
        return offset + (self.command != 0)

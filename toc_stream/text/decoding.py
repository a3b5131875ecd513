"""Transcode input to UTF-8 with LF line endings, the format that every stage reads."""

from __future__ import annotations

import codecs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from webencodings import IncrementalDecoder

HEAD_BYTES = 32 * 1024
MIN_BARE_CR_COUNT = 3
MAX_PROGRESS_MESSAGES = 8
MAX_BOM_BYTES = 3
BOM_FIRST_BYTES = (b"\xef", b"\xfe", b"\xff")  # Other UTF-8 input skips the slow import of webencodings.
ERROR_HANDLER = "toc_stream.escape"  # The name under which `_escape_undecodable` is registered.


def to_bytes(chunk: bytes | bytearray | memoryview | str) -> bytes:
    """Encode a str with surrogateescape, or with surrogatepass if it has other lone surrogates."""
    if not isinstance(chunk, str):
        return chunk if isinstance(chunk, bytes) else bytes(memoryview(chunk))
    try:
        return chunk.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return chunk.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def escape_unprintable(text: str) -> str:
    """Backslash-escape unprintable characters, such as newlines and terminal escapes in a file name."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def find_character_start(data: bytes | bytearray, offset: int) -> int:
    """Return the start of the UTF-8 character at `offset`, where `data` can be cut without splitting one.

    For `offset == len(data)`, that is the start of an incomplete last character, or else `offset`.
    """
    for start in range(min(offset, len(data) - 1), max(offset - 4, -1), -1):
        byte = data[start]
        if not is_continuation_byte(byte):
            character_bytes = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            return start if start + character_bytes > offset else offset
    return offset


def is_continuation_byte(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def has_cr_line_endings(head: bytes) -> bool:
    """Distinguish CR line endings from a progress display, which has percentages or starts with CR."""
    cr_count = 0 if b"\n" in head else head.count(b"\r")
    if cr_count < MIN_BARE_CR_COUNT or 2 * head.count(b"%") >= cr_count:
        return False
    message_count = len(set(head.translate(None, b"0123456789.").split(b"\r")))
    return not head.startswith(b"\r") or head.endswith(b"\r") or message_count > MAX_PROGRESS_MESSAGES


def detect_bom_encoding(prefix: bytes) -> str | None:
    """Return "utf-8", "utf-16le" or "utf-16be" if `prefix` starts with that byte-order mark."""
    if not prefix.startswith(BOM_FIRST_BYTES):
        return None
    import webencodings

    name = webencodings.decode(prefix[:MAX_BOM_BYTES], "latin1")[1].name
    return name if name.startswith("utf-") else None


def diagnose_bomless_utf16(head: bytes) -> str | None:
    """Return a warning if every other byte of the binary input `head` is NUL. Never affects decoding."""
    for encoding, high_bytes, low_bytes in (("le", head[1::2], head[::2]), ("be", head[::2], head[1::2])):
        if b"\n" in low_bytes and 2 * high_bytes.count(0) > len(high_bytes) > 50 * low_bytes.count(0):
            return f"the input looks like UTF-16 without a byte-order mark; give --encoding utf-16-{encoding}"
    return None


def _escape_undecodable(error: UnicodeError) -> tuple[str, int]:
    """Like surrogateescape, but U+FFFD for a sequence with a byte below 0x80, where that handler raises."""
    assert isinstance(error, UnicodeDecodeError)
    data = error.object[error.start : error.end]
    return to_text(data) if min(data) >= 0x80 else "\ufffd", error.end


codecs.register_error(ERROR_HANDLER, _escape_undecodable)


class InputDecoder:
    """Incremental decoder to UTF-8. A byte-order mark overrides `encoding`; invalid UTF-8 is unchanged.

    If the first HEAD_BYTES contain CR but no LF and are not a progress display, CR is converted to LF.
    Text from the first CR onwards is buffered until that is decided.
    """

    def __init__(self, encoding: str = "utf-8") -> None:
        self._codec = codecs.lookup(encoding)
        self._decoder: IncrementalDecoder | None = None
        self._is_utf8 = False
        self._head: bytearray | None = bytearray()
        self._emitted_bytes = 0
        self._line_end = b"\n"

    def decode(self, chunk: bytes, final: bool = False) -> bytes:
        data = self._transcode_chunk(chunk, final)
        if self._head is not None:
            data = self._detect_line_ending(self._head, data, final)
        return data if self._line_end == b"\n" else data.replace(b"\r", b"\n")

    def _transcode_chunk(self, chunk: bytes, final: bool) -> bytes:
        if self._is_utf8:  # The round trip through str would change nothing, and cost 20% of the run time.
            return chunk
        if self._decoder is None:
            if self._codec.name == "utf-8" and not chunk.startswith(BOM_FIRST_BYTES):
                self._is_utf8 = bool(chunk)
                return chunk
            import webencodings

            default = webencodings.Encoding(self._codec.name, self._codec)
            self._decoder = webencodings.IncrementalDecoder(default, ERROR_HANDLER)
        if self._decoder.encoding is None and len(chunk) > MAX_BOM_BYTES:  # Avoid it for the first chunk too.
            prefix = self._transcode_chunk(chunk[:MAX_BOM_BYTES], False)
            return prefix + self._transcode_chunk(chunk[MAX_BOM_BYTES:], final)
        text = self._decoder.decode(chunk, final)
        self._is_utf8 = self._decoder.encoding is not None and self._decoder.encoding.name == "utf-8"
        return to_bytes(text + self._decoder.decode(b"", True) if self._is_utf8 else text)

    def _detect_line_ending(self, head: bytearray, data: bytes, final: bool) -> bytes:
        head += data
        start = self._emitted_bytes
        if not (final or b"\n" in data or len(head) >= HEAD_BYTES):
            cr_offset = head.find(b"\r", start)
            self._emitted_bytes = len(head) if cr_offset < 0 else cr_offset
            return bytes(head[start : self._emitted_bytes])
        self._head = None
        if has_cr_line_endings(bytes(head[:HEAD_BYTES])):
            self._line_end = b"\r"
        return bytes(head[start:])

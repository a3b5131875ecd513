"""Shorten long JSON strings. A log or a document in a string gets the digest that it would get on its own."""

from __future__ import annotations

import json
import re

from toc_stream.text import markers
from toc_stream.text.decoding import find_character_start, to_bytes, to_text
from toc_stream.text.long_lines import truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    class TextDigester(Protocol):
        def feed(self, chunk: bytes) -> None: ...

        def finish(self) -> None: ...

    # The engine provides this. The arguments are the digest's size limit and the function that receives it.
    DigesterFactory = Callable[[int, Callable[[bytes], object]], TextDigester]

STRING_PATTERN = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
BASE64_PATTERN = rb"(?:data:[^,\"\\]{,99},)?(?:[\w+/=-]|\\[/nr]){256}"
MIN_ERROR_STRING_BYTES = 400  # Kept of a string in a failed item or record, at any detail.
MAX_STRING_BYTES = 20_000  # Kept at the highest detail. A digest then has the engine's default size.
BASE64_BYTES = 24  # Kept of base64.
MARKER_BYTES = 64  # A string that exceeds its limit by less is not shortened.


class StreamedString:
    """Digests the text of a string that arrives in JSON-escaped chunks, in constant memory."""

    def __init__(self, create_digester: DigesterFactory, max_bytes: int = MAX_STRING_BYTES) -> None:
        self._output = bytearray()
        self._digester = create_digester(max_bytes, self._output.extend)
        self._total_bytes = 0
        self._is_base64 = False

    def add_chunk(self, chunk: bytes) -> None:
        """`chunk` may end inside a character, but not inside an escape sequence."""
        if not self._total_bytes and _is_base64(chunk):
            self._is_base64 = True
            self._output += decode_string(chunk)[:BASE64_BYTES]
        self._total_bytes += len(chunk)
        if not self._is_base64:
            self._digester.feed(decode_string(chunk))

    def finish(self) -> bytes:
        """Return the digest, JSON-escaped. It gets a marker unless it has a footer or is JSON."""
        self._digester.finish()
        digest = bytes(self._output).rstrip(b"\n")
        has_marker = digest.endswith((b"]", b"}"))
        return encode_string(digest) + (b"" if has_marker else _format_marker(self._total_bytes, b""))


def decode_string(escaped: bytes) -> bytes:
    """Return the UTF-8 text of a JSON string, which is given without its quotes."""
    return to_bytes(json.loads(f'"{to_text(escaped)}"')) if b"\\" in escaped else escaped


def encode_string(text: bytes) -> bytes:
    return json.dumps(text.decode("utf-8", "replace"), ensure_ascii=False)[1:-1].encode()


def shorten_string(token: bytes, max_bytes: int, recall_hint: bytes = b"") -> bytes:
    """Truncate `token` to about `max_bytes`, and append its length. A long excerpt has its first error."""
    escaped = token[1:-1]
    if len(escaped) > min(max_bytes, 1_024) and _is_base64(escaped):
        max_bytes = min(max_bytes, BASE64_BYTES)
    if len(escaped) <= max_bytes + MARKER_BYTES:
        return token
    text = decode_string(escaped)
    if max_bytes < MIN_ERROR_STRING_BYTES:
        text = text[: find_character_start(text, min(max_bytes, len(text)))]
    else:
        text = truncate_line(text, max_bytes)
    return b'"%s%s"' % (encode_string(text), _format_marker(len(escaped), recall_hint))


def can_digest(token: bytes, max_bytes: int) -> bool:
    """Whether the string `token` exceeds `max_bytes`, and has several lines or starts as JSON does."""
    has_structure = token.startswith((b'"{', b'"[')) or token.count(b"\\n") > 2
    return len(token) > max_bytes + MARKER_BYTES and has_structure and not _is_base64(token[1:])


def _is_base64(escaped: bytes) -> bool:
    """Also true of other text without spaces, unless its lines are shorter than those of wrapped base64."""
    return bool(re.match(BASE64_PATTERN, escaped)) and b" " not in escaped and escaped[:256].count(b"\\n") < 5


def _format_marker(size_bytes: int, recall_hint: bytes) -> bytes:
    return b"%s%d bytes%s]" % (markers.SHORTENED_PREFIX.encode(), size_bytes, recall_hint)

"""Parse a JSON document of any size in constant memory, and render a summary that is valid JSON."""

from __future__ import annotations

import re
from collections.abc import Callable

import orjson

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.classify.structured.anomaly_sample import JsonMember
from toc_stream.classify.structured.container import ARRAY, ContainerSummary, StreamedMember
from toc_stream.classify.structured.scanner import JsonScanner
from toc_stream.classify.structured.strings import (
    BASE64_BYTES,
    STRING_PATTERN,
    StreamedString,
    shorten_string,
)
from toc_stream.formats.document import DocumentParser
from toc_stream.formats.json.renderer import JsonDocument
from toc_stream.model.findings import FindingTable
from toc_stream.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.structured.strings import DigesterFactory

SLICE_BYTES = 262_144  # Scanned at a time, which bounds the scanner's buffer.
MAX_BUFFERED_MEMBER_BYTES = 32_768  # A larger partial member gets its own ContainerSummary.
# An array's item may be a record, which needs its text. Rendering copies that once for each of its levels, so
# this limit applies only until the input reaches SHALLOW_DEPTH.
MAX_BUFFERED_ITEM_BYTES, SHALLOW_DEPTH = 262_144, 24
# Matches a string, or whitespace. Only whitespace between two top-level values (group 2) is significant.
WHITESPACE_PATTERN = rb"(%s)|(?<=[\[{,:])\s+|\s+(?=[\]},:])|(\s+)" % STRING_PATTERN
BASE64_PATTERN = rb'(?<=[\[,:])"(?:data:[^,"\\]{,99},)?(?:[\w+/=-]|\\[/nr]){1024,}+"(?!:)'


class JsonParser(DocumentParser):
    """The JSON starts at `json_offset`, and up to `max_trailing_bytes` of text may follow it.

    If `is_exhaustive`, input is rejected rather than summarized without some of its decision words.
    """

    name = "json"

    def __init__(
        self, options: Options, is_exhaustive: bool, json_offset: int, max_trailing_bytes: int
    ) -> None:
        self.options = options
        self.is_exhaustive = is_exhaustive
        self.scanner = JsonScanner()
        self.json_offset = self.scanner.offset = json_offset
        self.max_trailing_bytes = max_trailing_bytes
        self.leading_text = self.trailing_text = b""
        self.containers = [
            ContainerSummary(options, is_exhaustive)
        ]  # Entered by the scanner, outermost first.
        self.prefixes: list[bytes] = []  # The key and opening bracket of each of `containers[1:]`.

    def start(self, create_digester: DigesterFactory) -> None:
        super().start(create_digester)
        self.scanner = JsonScanner(lambda: StreamedString(create_digester))
        self.scanner.offset = self.json_offset

    def feed(self, data: bytes) -> None:
        if (leading_bytes := self.json_offset - len(self.leading_text)) > 0:
            self.leading_text, data = self.leading_text + data[:leading_bytes], data[leading_bytes:]
        if not self.trailing_text:
            data = _scan_to_trailing_text(self.scanner, data, self._drain_scanner)
        self._check_trailing_text(self.trailing_text + data, self.scanner.offset + len(self.trailing_text))
        self.trailing_text += data

    def end_input(self) -> None:
        if not self.trailing_text:
            self.scanner.end_input()
        self._drain_scanner()

    def compact_losslessly(self, data: bytes, recall: Callable[[], str]) -> bytes | None:
        scanner = JsonScanner()
        scanner.offset = self.json_offset
        trailing_text = _scan_to_trailing_text(scanner, data[self.json_offset :], scanner.pop_members)
        self._check_trailing_text(trailing_text, scanner.offset)
        if not trailing_text:
            scanner.end_input()
        if len(data) < self.options.threshold_bytes:
            return None
        json_text = data[self.json_offset : len(data) - len(trailing_text)].strip()
        compact = _shorten_base64_strings(re.sub(WHITESPACE_PATTERN, _replace_whitespace, json_text), recall)
        return data[: self.json_offset] + compact + b"\n" + trailing_text

    def get_document(self) -> JsonDocument:
        self.containers[-1].add_members(self.scanner.pop_members())  # Does not affect later output.
        text, child = self.scanner.peek_partial_member(), None
        for container, prefix in zip(reversed(self.containers), reversed([b"", *self.prefixes]), strict=True):
            container.clear_render_state()
            if text:
                index = container.profiler.member_count
                container.partial_member = (
                    StreamedMember(index, text, child) if child else JsonMember(index, text)
                )
            text, child = prefix + container.format_outline(), container
        document = JsonDocument(self.containers[0], self.create_digester)
        document.leading_text = _drop_blank_lines(self.leading_text)
        document.trailing_text = _drop_blank_lines(self.trailing_text)
        document.is_lossy = self.scanner.has_streamed_string
        return document

    def get_findings(self) -> FindingTable:
        return self.containers[0].anomalies.table

    def _drain_scanner(self) -> None:
        scanner = self.scanner
        self.containers[-1].add_members(scanner.pop_members())
        if self.is_exhaustive and self.containers[-1].anomalies.has_overflowed:
            raise FormatMismatchError(scanner.offset)  # The text path can keep any number of decision lines.
        if scanner.depth < scanner.entered_depth:
            scanner.leave_container()
            container = self.containers.pop()
            self.containers[-1].add_streamed_member(self.prefixes.pop(), container)
        while scanner.depth > scanner.entered_depth and scanner.size > self._get_buffer_limit():
            self.prefixes.append(scanner.enter_container())
            self.containers.append(self.containers[-1].create_child(self.prefixes[-1]))
            self.containers[-1].add_members(scanner.pop_members())

    def _get_buffer_limit(self) -> int:
        is_item = self.containers[-1].bracket == ARRAY and not self.scanner.has_reached_depth(SHALLOW_DEPTH)
        return MAX_BUFFERED_ITEM_BYTES if is_item else MAX_BUFFERED_MEMBER_BYTES

    def _check_trailing_text(self, text: bytes, offset: int) -> None:
        if len(text) > self.max_trailing_bytes or b"\x1b" in text:
            raise FormatMismatchError(offset)


def _scan_to_trailing_text(scanner: JsonScanner, data: bytes, on_pause: Callable[[], object]) -> bytes:
    """Scan `data`, and return its part after the JSON. Raise FormatMismatchError for a syntax error."""
    start_offset = scanner.offset
    try:
        for start in range(0, len(data), SLICE_BYTES):
            chunk, offset = data[start : start + SLICE_BYTES], 0
            while offset < len(chunk):
                offset = scanner.scan_chunk(chunk, offset)
                if scanner.is_paused:
                    on_pause()
    except FormatMismatchError as error:
        rest = data[max(error.offset - start_offset, 0) :]
        if not scanner.is_between_containers() or rest[:1] in b"]},:":
            raise
        scanner.offset = error.offset
        return rest
    return b""


def _drop_blank_lines(text: bytes) -> bytes:
    return b"".join([line + b"\n" for line in text.splitlines() if line.strip()])


def _replace_whitespace(match: re.Match[bytes]) -> bytes:
    return match[1] or (b"\n" if match[2] else b"")


def _shorten_base64_strings(compact: bytes, get_recall_hint: Callable[[], str]) -> bytes:
    """Shorten base64 strings. Only the first one gets the recall hint."""
    hints = [b"; " + orjson.dumps(get_recall_hint())[1:-1]] if re.search(BASE64_PATTERN, compact) else []
    return re.sub(
        BASE64_PATTERN,
        lambda blob: shorten_string(blob[0], BASE64_BYTES, recall_hint=hints.pop() if hints else b""),
        compact,
    )

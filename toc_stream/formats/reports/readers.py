"""Streaming readers that build a tree from XML or JSON, and pass it to a ReportVisitor in bounded parts."""

from __future__ import annotations

import json
import re
from typing import Any
from xml.parsers import expat

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.classify.structured.scanner import MAX_DEPTH, JsonScanner
from toc_stream.formats.reports import vocabulary
from toc_stream.formats.reports.shapes import (
    PARTIAL_KEY,
    TEXT_KEY,
    ReportVisitor,
    find_file,
    normalize_key,
    normalize_keys,
)
from toc_stream.text import markers
from toc_stream.text.decoding import to_text

LARGE_NODE_BYTES = 128_000  # An open node above this size passes its complete children to the visitor.
MAX_NODE_BYTES = 4_000_000  # For one test, and for one XML tag or comment.
MAX_XML_BYTES = 32_000_000
MAX_XML_NAMES = 10_000  # expat never frees the name of an element or an attribute.
MAX_TEXT_CHARS = 65_536  # A longer text of an element keeps its start and its end.
ELEMENT_OVERHEAD_BYTES = 100

# XML forbids control characters, but runners copy them from a test's output. DEL is valid, and replaces them.
_CONTROL_TO_DEL_TABLE = bytes(0x7F if byte < 32 and byte not in b"\t\n\r" else byte for byte in range(256))
_CONTROL_REFERENCE = re.compile(rb"&#(?:27|x1[bB]|x?0);")


class TreeReader:
    """Holds the open nodes. After a FormatMismatchError, `unread_data` is the input from its offset on."""

    def __init__(self, visitor: ReportVisitor) -> None:
        self.visitor = visitor
        self.stack: list[tuple[str, Any, int]] = [
            ("", {}, 0)
        ]  # The key, the node and `size_bytes` before it.
        self.size_bytes = self.flushed_bytes = 0  # Added to the tree so far, and until the last flush.
        self.offset = 0  # Input bytes consumed.
        self.unread_data = b""
        self.error_reason = ""  # Stays empty if other text follows a complete document.
        self.has_exceeded_limit = False  # Of nesting or names, which may happen before the first result.

    def feed(self, data: bytes) -> None:
        raise NotImplementedError

    def is_complete(self) -> bool:
        raise NotImplementedError

    def end_input(self) -> None:
        """Visit all that has been read. If the input is truncated, open nodes count as they are."""
        while len(self.stack) > 1:
            self.close_node()
        self.visitor.visit_value(self.stack[0][1], "", "")

    def close_node(self) -> None:
        key, node, _ = self.stack.pop()
        parent = self.stack[-1][1]
        if isinstance(parent, list):
            parent.append(node)
        else:
            parent[key] = node

    def flush_if_due(self) -> None:
        if self.size_bytes - self.flushed_bytes > 2 * LARGE_NODE_BYTES:
            self.flush_large_nodes()

    def flush_large_nodes(self) -> None:
        """Visit and remove the complete children of the large open nodes, except those of a test."""
        self.flushed_bytes, file, is_ignored = self.size_bytes, "", False
        kinds = [normalize_key(key) for key, _, _ in self.stack]
        for index, (key, node, start) in enumerate(self.stack):
            is_test = kinds[index] in vocabulary.TEST_KEYS and vocabulary.TEST_KEYS.isdisjoint(
                kinds[index + 1 :]
            )
            if self.size_bytes - start < LARGE_NODE_BYTES or (is_test and isinstance(node, dict)):
                if self.size_bytes - start > MAX_NODE_BYTES:
                    raise self.create_error(f"a test over {markers.format_size(MAX_NODE_BYTES)}")
                return
            is_ignored = is_ignored or kinds[index] in vocabulary.IGNORED_KEYS
            if isinstance(node, list):
                children = [(key, node[:])]
                node.clear()
            else:
                file, node[PARTIAL_KEY] = find_file(normalize_keys(node), key) or file, None
                names = [name for name, child in node.items() if isinstance(child, dict | list)]
                children = [
                    (name, node.pop(name))
                    for name in names
                    if normalize_key(name) not in vocabulary.DETAIL_KEYS
                ]
            for name, child in () if is_ignored else children:
                self.visitor.visit_value(child, name, file)

    def create_error(self, reason: str) -> FormatMismatchError:
        self.error_reason = reason
        return FormatMismatchError(self.offset)


class JsonReader(TreeReader):
    def __init__(self, visitor: ReportVisitor) -> None:
        super().__init__(visitor)
        self.stack = [("", [], 0)]
        self.scanner = JsonScanner()

    def feed(self, data: bytes) -> None:
        start_offset, index = self.offset, 0
        try:
            while index < len(data):
                index = self.scanner.scan_chunk(data, index)
                self.offset = self.scanner.offset
                self._drain_scanner()
        except FormatMismatchError as error:
            self.offset, self.unread_data = error.offset, data[max(error.offset - start_offset, 0) :]
            raise self.create_error(
                self.error_reason or "a syntax error" * (not self.is_complete())
            ) from None

    def is_complete(self) -> bool:
        return self.scanner.is_between_containers()

    def end_input(self) -> None:
        self._add_members()
        while self.scanner.depth > self.scanner.entered_depth:
            self._enter_container()
        super().end_input()

    def _drain_scanner(self) -> None:
        scanner = self.scanner
        self._add_members()
        if scanner.depth < scanner.entered_depth:
            scanner.leave_container()
            self.close_node()
        while scanner.depth > scanner.entered_depth and scanner.size > LARGE_NODE_BYTES // 2:
            self._enter_container()
        self.flush_if_due()

    def _enter_container(self) -> None:
        prefix = self.scanner.enter_container()
        key = json.loads(to_text(prefix[:-2])) if prefix[:-1] else self.stack[-1][0]
        self.stack.append((key, [] if prefix.endswith(b"[") else {}, self.size_bytes))
        self._add_members()

    def _add_members(self) -> None:
        text, node = to_text(self.scanner.pop_members()), self.stack[-1][1]
        if isinstance(node, list):
            node += json.loads(f"[{text}]", parse_int=str, parse_float=str)
        else:
            node |= json.loads(f"{{{text}}}", parse_int=str, parse_float=str)
        self.size_bytes += len(text)


class XmlReader(TreeReader):
    """An element is a dict of its attributes, its text, and a list of children for each tag.

    Documents may follow each other, as from `cat *.xml`. A DTD is rejected, so no entity is ever expanded.
    """

    def __init__(self, visitor: ReportVisitor) -> None:
        super().__init__(visitor)
        self._start_document()

    def _start_document(self) -> None:
        self.document_offset, self.is_root_closed = self.offset, False
        self.names: dict[str, str] = {}
        self.parser = parser = expat.ParserCreate("utf-8", intern=self.names)
        parser.StartElementHandler, parser.EndElementHandler = self._start_element, self._end_element
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._add_text, self._check_doctype
        parser.buffer_text = True

    def feed(self, data: bytes) -> None:
        self.unread_data += data
        if self.offset > MAX_XML_BYTES:
            raise self.create_error(f"over {markers.format_size(MAX_XML_BYTES)}")
        if len(self.unread_data) > MAX_NODE_BYTES:
            raise self.create_error(f"a tag over {markers.format_size(MAX_NODE_BYTES)}")
        while reason := self._parse_data(data):
            if not (self.is_complete() and self.unread_data.startswith(b"<")):
                raise self.create_error("" if self.is_complete() else reason)
            data = self.unread_data
            self._start_document()

    def _parse_data(self, data: bytes) -> str:
        """Return the message of a syntax error, or an empty string."""
        data = _CONTROL_REFERENCE.sub(
            lambda match: b"\x7f" * len(match[0]), data.translate(_CONTROL_TO_DEL_TABLE)
        )
        try:
            self.parser.Parse(data)
        except expat.ExpatError as error:
            return expat.ErrorString(error.code)
        finally:
            offset = max(self.document_offset + self.parser.CurrentByteIndex, self.offset)
            self.offset, self.unread_data = offset, self.unread_data[offset - self.offset :]
        return ""

    def is_complete(self) -> bool:
        return self.is_root_closed

    def end_input(self) -> None:
        if len(self.stack) > 1 and normalize_key(self.stack[-1][0]) in vocabulary.TEST_KEYS:
            self.stack.pop()  # It would count as passed, although its failure may be cut off.
        super().end_input()

    def close_node(self) -> None:
        tag, node, _ = self.stack.pop()
        parent = self.stack[-1][1]
        if not isinstance(parent.get(tag), list):
            parent[tag] = []
        parent[tag].append(node)

    def _check_doctype(self, name: str, system_id: object, public_id: object, has_subset: bool) -> None:
        if has_subset:
            raise self.create_error("a DTD")

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.stack) > MAX_DEPTH or len(self.names) > MAX_XML_NAMES:
            self.has_exceeded_limit = True
            raise self.create_error(f"over {MAX_DEPTH} levels or {MAX_XML_NAMES} names")
        self.stack.append((tag.rpartition(":")[2], attributes, self.size_bytes))
        self.size_bytes += ELEMENT_OVERHEAD_BYTES + sum(map(len, attributes.values()))

    def _end_element(self, tag: str) -> None:
        self.close_node()
        self.is_root_closed = len(self.stack) == 1
        self.flush_if_due()

    def _add_text(self, data: str) -> None:
        node = self.stack[-1][1]
        previous = node.get(TEXT_KEY, "")
        if previous or not data.isspace():
            text, half = previous + data, MAX_TEXT_CHARS // 2
            node[TEXT_KEY] = text if len(text) <= MAX_TEXT_CHARS else f"{text[:half]}\n…\n{text[-half:]}"
            self.size_bytes += len(node[TEXT_KEY]) - len(previous)

"""Convert YAML to compact JSON, and record the source range of each node."""

from __future__ import annotations

import re
from array import array
from json.encoder import encode_basestring

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.classify.structured.scanner import MAX_DEPTH

MAX_NESTED_BYTES = 16_000_000  # Each byte counts once per enclosing collection, which may store a copy.
ROOT_NODE = 0  # The node whose children are the documents.
JSON_LITERALS = {"": b"null", "~": b"null", "null": b"null", "true": b"true", "false": b"false"}
NUMBER_PATTERN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
KEY_CHARACTERS, VALUE_CHARACTERS, LETTERS, NON_DIGITS, ESCAPED = 1, 2, 4, 8, 16  # Flags in CHARACTER_CLASSES.
CHARACTER_CLASSES = bytes(
    [
        KEY_CHARACTERS * (char.isalnum() or char in "_./-")
        + VALUE_CHARACTERS * char.isprintable()
        + LETTERS * (char.isalpha() or char == "/")
        + NON_DIGITS * (not char.isdigit())
        + ESCAPED * (char in '"\\')
        for char in map(chr, range(128))
    ]
)
MAX_LITERAL_LENGTH = 5
QUOTED_PATTERN = re.compile(rb""""[^"\\]*"|'[^']*'|\[\]|\{\}""")  # Or an empty collection.
MAX_KEY_LENGTH = 200


class OpenCollection:
    """A sequence or mapping whose end has not been read yet. `column` is -1 unless its lines are simple."""

    def __init__(self, node: int, is_mapping: bool, column: int) -> None:
        self.node = node
        self.is_mapping = is_mapping
        self.column = column
        self.child_count = self.last_child = 0
        self.keys: set[bytes] = set()


class YamlTree:
    """YAML source as compact JSON, with the source range of each node. `parse_yaml` creates one.

    Nodes are array indexes in source order, from ROOT_NODE. There may be one per two characters, and
    objects would take a hundred times the size of the source.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.json = bytearray()
        self.starts, self.ends = array("I", [0]), array("I", [len(source)])  # Character offsets.
        self.is_mapping = bytearray(1)
        self.aliases, self.anchor_offsets = array("I"), array("I")  # Parallel arrays.
        self._next_sibling = array("I", [0])  # 0 if there is none.
        self._children: dict[int, array[int]] = {}
        self._nested_bytes = 0
        self._stack = [OpenCollection(ROOT_NODE, False, -1)]

    def get_children(self, parent: int) -> array[int]:
        """`parent` must not be empty. A mapping's children alternate between keys and values."""
        if parent not in self._children:
            nodes = self._children[parent] = array("I", [parent + 1])
            while node := self._next_sibling[nodes[-1]]:
                nodes.append(node)
        return self._children[parent]

    def read_simple_lines(self) -> bool:
        """Read a source that has one ASCII entry on each line, as generated YAML does, or return False.

        PyYAML takes six times as long as libyaml itself, to create an object for each event.
        """
        if not (self.source.isascii() and self.source.endswith("\n")):
            return False
        data, stack, offset = self.source.encode(), self._stack, 0
        expects_value = True
        while offset < len(data):
            start = _skip_spaces(data, offset)
            column, is_item, parent = start - offset, data[start] == 45 and data[start + 1] == 32, stack[-1]
            key_start = _skip_spaces(data, start + 1) if is_item else start
            key_end = _skip_class(data, key_start, KEY_CHARACTERS)
            has_key = (
                0 < key_end - key_start < MAX_KEY_LENGTH
                and data[key_start] > 64
                and data[key_end] == 58
                and data[key_end + 1] <= 32
            )
            value_start = _skip_spaces(data, key_end + 1) if has_key else key_start
            end = _skip_class(data, value_start, VALUE_CHARACTERS)
            if data[end + (data[end] == 13)] != 10 or not (has_key or (is_item and end > value_start)):
                return False
            if expects_value and column + is_item <= parent.column:
                expects_value = False
                self._add_node(b"null", self.ends[-1] + 1, self.ends[-1] + 1)
            while column + (is_item or parent.is_mapping) <= parent.column:
                self._close_collection(self.ends[parent.last_child])
                parent = stack[-1]
            if expects_value:
                self._add_node(b"[" if is_item else b"{", start, 0, column)
            elif column != parent.column or parent.is_mapping == is_item:
                return False
            if is_item and has_key:
                self._add_node(b"{", key_start, 0, key_start - offset)
            if has_key:
                self._add_node(b'"' + data[key_start:key_end] + b'"', key_start, key_end)
            expects_value = end == value_start
            if not expects_value:
                if not (token := _encode_simple_value(data, value_start, end)):
                    return False
                self._add_node(token, value_start, end)
            offset = end + 1 + (data[end] == 13)
        while len(stack) > 1 and not expects_value:
            parent = stack[-1]
            self._close_collection(self.ends[parent.last_child])
        return not expects_value

    def read_events(self) -> None:
        """Read any source. Aliases and tags are not resolved, so time is linear."""
        import yaml

        offset_by_anchor: dict[str, int] = {}
        flow_styles = []
        try:
            for event in yaml.parse(self.source, yaml.CBaseLoader):
                assert event.start_mark and event.end_mark
                start, end, parent = event.start_mark.index, event.end_mark.index, self._stack[-1]
                if isinstance(event, yaml.AliasEvent):
                    self.aliases.append(len(self.starts))
                    self.anchor_offsets.append(offset_by_anchor[str(event.anchor)])
                    self._add_node(_encode_scalar(f"*{event.anchor}", False), start, end)
                    continue
                if isinstance(event, yaml.ScalarEvent) and (event.value or parent.node != ROOT_NODE):
                    is_key = parent.is_mapping and parent.child_count % 2 == 0
                    token = _encode_scalar(event.value, not event.style and not is_key)
                    self._add_node(token, start, start + len(self.source[start:end].rstrip()))
                elif isinstance(event, yaml.CollectionStartEvent):
                    flow_styles.append(event.flow_style)
                    self._add_node(b"{" if isinstance(event, yaml.MappingStartEvent) else b"[", start, end)
                elif isinstance(event, yaml.CollectionEndEvent):
                    # A block's end mark is at the next token, after that token's comments.
                    self._close_collection(end if flow_styles.pop() else self.ends[parent.last_child])
                if anchor := getattr(event, "anchor", None):
                    offset_by_anchor[anchor] = start
        except (yaml.YAMLError, KeyError) as error:  # A KeyError is an alias without an anchor.
            raise FormatMismatchError(0) from error

    def _add_node(self, token: bytes, start: int, end: int, column: int = -1) -> None:
        """`token` is a scalar, or the opening bracket of a collection."""
        parent, node = self._stack[-1], len(self.is_mapping)
        is_key = parent.is_mapping and parent.child_count % 2 == 0
        is_collection = len(token) == 1 and token[0] in b"[{"
        if is_collection:
            self._stack.append(OpenCollection(node, token == b"{", column))
        self._nested_bytes += (len(token) + 1) * len(self._stack)
        if (
            len(self._stack) > MAX_DEPTH
            or self._nested_bytes > MAX_NESTED_BYTES
            or (is_key and (is_collection or token in parent.keys))
            or (parent.node == ROOT_NODE and not is_collection)
        ):
            raise FormatMismatchError(0)
        if is_key:
            parent.keys.add(token)
        if parent.child_count:
            self.json.append(58 if parent.is_mapping and not is_key else 44)
            self._next_sibling[parent.last_child] = node
        self.json += token
        parent.child_count, parent.last_child = parent.child_count + 1, node
        self.starts.append(start)
        self.ends.append(end)
        self.is_mapping.append(is_collection and token == b"{")
        self._next_sibling.append(0)

    def _close_collection(self, end: int) -> None:
        closed = self._stack.pop()
        self.ends[closed.node] = end
        self.json.append(125 if closed.is_mapping else 93)


def parse_yaml(source: str) -> YamlTree:
    """Raise FormatMismatchError unless each document is a collection, and keys are distinct scalars.

    YAML itself accepts most prose and many logs.
    """
    tree = YamlTree(source)
    if not tree.read_simple_lines():
        tree = YamlTree(source)
        tree.read_events()
    return tree


def _skip_spaces(data: bytes, offset: int) -> int:
    while data[offset] == 32:
        offset += 1
    return offset


def _skip_class(data: bytes, offset: int, flag: int) -> int:
    while CHARACTER_CLASSES[data[offset]] & flag:
        offset += 1
    return offset


def _encode_simple_value(data: bytes, start: int, end: int) -> bytes:
    """Return b"" unless `data[start:end]`, which ends a line, is a plain scalar or matches QUOTED_PATTERN."""
    token, flags = data[start:end], CHARACTER_CLASSES[data[start]]
    if flags & (LETTERS | NON_DIGITS) == NON_DIGITS:
        if not QUOTED_PATTERN.fullmatch(token):
            return b""
        return _encode_scalar(token[1:-1].decode(), False) if token[0] == 39 else token
    for offset in range(start, end):
        byte, next_byte = data[offset], data[offset + 1]
        if (byte == 58 and next_byte <= 32) or (byte == 32 and (next_byte == 35 or next_byte < 32)):
            return b""  # A key, a comment or trailing space.
        flags |= CHARACTER_CLASSES[byte]
    if not flags & NON_DIGITS and token[0] != 48:
        return token
    if flags & (LETTERS | ESCAPED) == LETTERS and len(token) > MAX_LITERAL_LENGTH:
        return b'"' + token + b'"'
    return _encode_scalar(token.decode(), True)


def _encode_scalar(value: str, is_plain: bool) -> bytes:
    if is_plain and len(value) <= MAX_LITERAL_LENGTH and value.lower() in JSON_LITERALS:
        return JSON_LITERALS[value.lower()]
    if is_plain and value[0] <= "9" and NUMBER_PATTERN.fullmatch(value):
        return value.encode()
    return encode_basestring(value).encode()

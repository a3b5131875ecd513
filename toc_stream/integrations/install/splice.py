"""Edits a JSON or YAML settings file in place, preserving all other text.

Loading and dumping would reformat the file and drop its comments. So the parser only supplies offsets, the
edit is spliced into the text, and the result is parsed again and compared with the expected data.
"""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from toc_stream.integrations.install.files import InstallError
from toc_stream.integrations.other_hooks import blank_comments

KeyPath = tuple[str | int, ...]
NULL_VALUES = (None, "", "~", "null")  # yaml.BaseLoader returns every scalar as a string.
UNSAFE_EDIT_MESSAGE = "its layout cannot be edited safely; docs/agents.md shows the lines to change"


class SettingsDocument:
    """The text of one settings file, with LF line endings. Values added to YAML must contain only strings.

    `allow_comments` permits comments in JSON. An edit that cannot be verified raises InstallError.
    """

    def __init__(self, text: str, *, is_json: bool, allow_comments: bool = False) -> None:
        self.text = text
        self._is_json = is_json
        self._allow_comments = allow_comments
        self._data = self._parse_text(text)

    def get_value(self, keys: KeyPath) -> Any:
        """The value at `keys`; None when it is missing."""
        value = self._data
        for key in keys:
            if value not in NULL_VALUES and not isinstance(value, dict if isinstance(key, str) else list):
                raise InstallError(f"expected a mapping that holds '{key}'")
            value = None if value in NULL_VALUES else value.get(key) if isinstance(key, str) else value[key]
        return value

    def get_list(self, keys: KeyPath) -> list[Any]:
        """The list at `keys`; empty when it is missing."""
        value = self.get_value(keys)
        if value not in NULL_VALUES and not isinstance(value, list):
            raise InstallError(f"'{keys[-1]}' should be a list" if keys else "it should hold a list")
        return value if isinstance(value, list) else []

    def append_item(self, keys: KeyPath, item: object) -> None:
        """Appends `item` to the list at `keys`, creating the list and its parents if missing."""
        self._insert_value(keys, [item], _copy_with(self._data, keys, [*self.get_list(keys), item]))

    def prepend_item(self, keys: KeyPath, item: object) -> None:
        """Inserts `item` at the start of the JSON list at `keys`, creating that if it is missing."""
        if not (items := self.get_list(keys)):
            self.append_item(keys, item)
            return
        node = self._find_nodes(keys)[-1]
        offset = node.value[0].start_mark.index
        spacing, item_text = self._format_flow_item(node, [item])
        text = f"{self.text[:offset]}{item_text},{spacing}{self.text[offset:]}"
        self._verify_and_commit(text, _copy_with(self._data, keys, [item, *items]))

    def set_value(self, keys: KeyPath, value: object) -> None:
        """Sets `keys`, which must be missing or hold a scalar, to `value`. Creates any missing parents."""
        if self.get_value(keys) != value:
            self._insert_value(keys, value, _copy_with(self._data, keys, value))

    def _insert_value(self, keys: KeyPath, value: object, expected: object) -> None:
        nodes = self._find_nodes(keys)
        if nodes and not self._is_json and _find_child_index(nodes[-1], "<<") is not None:
            raise InstallError(UNSAFE_EDIT_MESSAGE)  # A new key could shadow one from the `<<` merge.
        addition = _copy_with(None, keys[max(len(nodes) - 1, 0) :], value)
        if not self._data:
            start, end = _get_span(nodes[0]) if nodes else (len(self.text), len(self.text))
            dumped = json.dumps(addition, indent=2) + "\n" if self._is_json else _dump_yaml(addition)
            text = _ensure_newline(self.text[:start]) + dumped + self.text[end:].removeprefix("\n")
        elif isinstance(nodes[-1], yaml.ScalarNode):
            text = self._replace_scalar(nodes[-1], addition)
        elif _is_flow(nodes[-1]):
            text = self._append_to_flow(nodes[-1], addition)
        else:
            end = self._find_block_end(nodes[-1].end_mark.index)
            lines = _dump_yaml(addition).splitlines(keepends=True)
            indent = " " * nodes[-1].start_mark.column
            text = (
                _ensure_newline(self.text[:end]) + "".join(indent + line for line in lines) + self.text[end:]
            )
        self._verify_and_commit(text, expected)

    def remove_item(self, keys: KeyPath) -> None:
        """Removes the item at `keys`, and each ancestor that becomes empty and is not user-defined."""
        nodes = self._find_nodes(keys)[:-1]
        while (
            len(nodes) > 1 and len(nodes[-1].value) == 1 and not self._is_user_defined(nodes[-1], nodes[-2])
        ):
            nodes.pop()
        parent, keys = nodes[-1], keys[: len(nodes)]
        spans = _get_child_spans(parent)
        index = _find_child_index(parent, keys[-1])
        assert index is not None
        replacement = ""
        if not _is_flow(parent):
            start = self._find_line_start(spans[index][0])
            is_last = index + 1 == len(spans)
            end = self._find_block_end(parent.end_mark.index if is_last else spans[index + 1][0])
            if len(spans) == 1:  # A file of comments alone would be null, which some hosts reject.
                replacement = "[]\n" if isinstance(parent, yaml.SequenceNode) else "{}\n"
        elif len(spans) == 1:
            start, end = parent.start_mark.index + 1, parent.end_mark.index - 1
        elif index:
            start, end = spans[index - 1][1], spans[index][1]
        else:
            start, end = spans[0][0], spans[1][0]
        self._verify_and_commit(
            self.text[:start] + replacement + self.text[end:], _copy_without(self._data, keys)
        )

    def _is_user_defined(self, node: yaml.Node, parent: yaml.Node) -> bool:
        """Whether the user wrote `node`. A collection that toc adds has the layout of its `parent`."""
        if not self._is_json:
            return _is_flow(node)
        first_offset = _get_child_spans(parent)[0][0]
        return (
            node.start_mark.line == node.end_mark.line
            and not self.text[self._find_line_start(first_offset) : first_offset].strip()
        )

    def _blank_comments(self, text: str) -> str:
        return blank_comments(text) if self._allow_comments else text

    def _parse_text(self, text: str) -> Any:
        try:
            if self._is_json:
                text = self._blank_comments(text)
                return json.loads(text) if text.strip() else None
            return yaml.load(text, yaml.BaseLoader)  # Constructs no objects, and accepts any tag.
        except json.JSONDecodeError as error:
            raise InstallError(f"not valid JSON (line {error.lineno}: {error.msg})") from None
        except yaml.YAMLError as error:
            raise InstallError(f"not valid YAML ({' '.join(str(error).split())})") from None

    def _verify_and_commit(self, text: str, expected: object) -> None:
        try:
            data = self._parse_text(text)
        except InstallError:
            data = None
        if data != expected:
            raise InstallError(UNSAFE_EDIT_MESSAGE)
        self.text, self._data = text, data

    def _find_nodes(self, keys: KeyPath) -> list[yaml.Node]:
        """The nodes from the root along `keys`, as far as they exist."""
        # JSON parses as YAML except for tabs and some raw characters. Spaces replace them to keep offsets.
        source = re.sub(r"[^\n -~]", " ", self._blank_comments(self.text)) if self._is_json else self.text
        try:
            node = yaml.compose(source, yaml.BaseLoader)
        except yaml.YAMLError:
            raise InstallError(UNSAFE_EDIT_MESSAGE) from None
        nodes = [] if node is None else [node]
        for key in keys:
            if node is None or (index := _find_child_index(node, key)) is None:
                break
            node = node.value[index][1] if isinstance(key, str) else node.value[index]
            nodes.append(node)
        return nodes

    def _replace_scalar(self, scalar: yaml.Node, value: object) -> str:
        start, end = _get_span(scalar)
        return self.text[:start] + " " * (start == end) + json.dumps(value) + self.text[end:]

    def _append_to_flow(self, node: yaml.Node, addition: object) -> str:
        if not (spans := _get_child_spans(node)):
            offset = node.start_mark.index + 1
            return self.text[:offset] + json.dumps(addition)[1:-1] + self.text[offset:]
        offset = spans[-1][1]
        spacing, item_text = self._format_flow_item(node, addition)
        return f"{self.text[:offset]},{spacing}{item_text}{self.text[offset:]}"

    def _format_flow_item(self, node: yaml.Node, addition: object) -> tuple[str, str]:
        """The whitespace between the items of `node`, and the only item of `addition` in their layout."""
        first_offset = _get_child_spans(node)[0][0]
        indent = self.text[self._find_line_start(first_offset) : first_offset]
        if indent.strip():
            return " ", json.dumps(addition)[1:-1]
        indent_unit = match[1] if (match := re.search(r"\n([ \t]+)\S", self.text)) else "  "
        lines = json.dumps(addition, indent=indent_unit).splitlines()[1:-1]
        return f"\n{indent}", f"\n{indent}".join(line.removeprefix(indent_unit) for line in lines)

    def _find_line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _find_block_end(self, token_offset: int) -> int:
        """The end offset of the block before `token_offset`, excluding trailing comments and blank lines."""
        end = token_offset if token_offset == len(self.text) else self._find_line_start(token_offset)
        while end and self.text[(start := self._find_line_start(end - 1)) : end].strip()[:1] in ("", "#"):
            end = start
        return end


def _is_flow(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and bool(node.flow_style)


def _get_span(node: yaml.Node) -> tuple[int, int]:
    return node.start_mark.index, node.end_mark.index


def _get_child_spans(node: yaml.Node) -> list[tuple[int, int]]:
    if isinstance(node, yaml.MappingNode):
        return [(key.start_mark.index, value.end_mark.index) for key, value in node.value]
    return [_get_span(child) for child in node.value]


def _find_child_index(node: yaml.Node, key: str | int) -> int | None:
    if isinstance(key, int):
        return key
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {name.value: index for index, (name, _) in enumerate(pairs)}.get(key)


def _dump_yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False)


def _ensure_newline(text: str) -> str:
    return text + "\n" if text and not text.endswith("\n") else text


def _copy_with(data: Any, keys: KeyPath, value: object) -> Any:
    """A copy of `data` with `value` at `keys`."""
    if not keys:
        return value
    key = keys[0]
    copy = data.copy() if data not in NULL_VALUES else {}
    copy[key] = _copy_with(copy.get(key) if isinstance(key, str) else copy[key], keys[1:], value)
    return copy


def _copy_without(data: Any, keys: KeyPath) -> Any:
    """A copy of `data` without the item at `keys`."""
    copy = data.copy()
    if len(keys) == 1:
        del copy[keys[0]]
    else:
        copy[keys[0]] = _copy_without(copy[keys[0]], keys[1:])
    return copy

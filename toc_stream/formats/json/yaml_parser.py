"""Summarize YAML as compact JSON, then apply the omissions to its source, preserving layout and comments."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.classify.structured.container import ContainerSummary
from toc_stream.formats.document import DocumentDetail, DocumentParser, DocumentRendering
from toc_stream.formats.json.renderer import JsonDocument, MemberReplacement
from toc_stream.formats.json.yaml_tree import ROOT_NODE, YamlTree, parse_yaml
from toc_stream.model.findings import FindingTable
from toc_stream.options import Options
from toc_stream.text.markers import OMISSION_KEY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.structured.strings import DigesterFactory

MAX_INPUT_BYTES = 1_048_576  # The whole input is buffered. Longer YAML is parsed as text.
# YAML forbids these in its source, or ends a line at them; JSON does neither.
ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)}


class YamlDocument(JsonDocument):
    def __init__(
        self, tree: YamlTree, root: ContainerSummary, create_digester: DigesterFactory | None
    ) -> None:
        super().__init__(root, create_digester)
        self.tree = tree

    def render(
        self, detail: DocumentDetail, recall: str | None, report_size: Callable[[int], None]
    ) -> DocumentRendering:
        # Without quotes, the YAML may be as short as half of the JSON.
        return super().render(detail, recall, lambda json_bytes: report_size(json_bytes // 2))

    def convert_output(self, text: bytes, replacements: list[MemberReplacement]) -> bytes:
        return _apply_replacements(self.tree, replacements)

    def join_lines(self, data: bytes) -> bytes:
        return data


class YamlParser(DocumentParser):
    name = "yaml"

    def __init__(self, options: Options, is_exhaustive: bool) -> None:
        self.options = options
        self.is_exhaustive = is_exhaustive
        self.data = bytearray()
        self.document: YamlDocument | None = None

    def feed(self, data: bytes) -> None:
        if len(self.data) + len(data) > MAX_INPUT_BYTES:
            raise FormatMismatchError(MAX_INPUT_BYTES)
        self.data += data

    def end_input(self) -> None:
        self.document = self._parse_prefix(len(self.data))
        self.data.clear()  # The tree has the source.

    def get_document(self) -> YamlDocument:
        return self.document or self._parse_longest_prefix()

    def get_findings(self) -> FindingTable:
        return self.get_document().root.anomalies.table

    def _parse_longest_prefix(self) -> YamlDocument:
        """Parse ever shorter prefixes until one is valid: the input may end inside a quoted string."""
        end = len(self.data)
        while True:
            end = max(0, self.data.rfind(b"\n", 0, end))
            try:
                return self._parse_prefix(end)
            except FormatMismatchError:
                end = max(0, 2 * end - len(self.data))

    def _parse_prefix(self, end: int) -> YamlDocument:
        try:
            tree = parse_yaml(self.data[:end].decode())
        except UnicodeDecodeError as error:
            raise FormatMismatchError(error.start) from error
        root = ContainerSummary(self.options, self.is_exhaustive)
        root.add_members(bytes(tree.json))
        tree.json.clear()  # `root` has a copy.
        return YamlDocument(tree, root, self.create_digester)


def _apply_replacements(tree: YamlTree, replacements: list[MemberReplacement]) -> bytes:
    edits = sorted(_compute_edit(tree, replacement) for replacement in replacements)
    starts = [start for start, _, _ in edits]

    def is_replaced(offset: int) -> bool:
        index = bisect_right(starts, offset)
        return index > 0 and offset < edits[index - 1][1]

    # Replace an alias whose anchor is omitted. A mapping is valid wherever an alias is, even after `<<`.
    for node, anchor in zip(tree.aliases, tree.anchor_offsets, strict=True):
        start, end = tree.starts[node], tree.ends[node]
        if is_replaced(anchor) and not is_replaced(start):
            edits.append((start, end, f'{{{OMISSION_KEY.decode()}:{{"alias":"{tree.source[start:end]}"}}}}'))
    parts, copied_end = [], 0
    for start, end, text in sorted(edits):
        parts += [tree.source[copied_end:start], text]
        copied_end = end
    return "".join([*parts, tree.source[copied_end:]]).encode()


def _compute_edit(tree: YamlTree, replacement: MemberReplacement) -> tuple[int, int, str]:
    """Return the start and end of the source range for `replacement`, and its new text."""
    container, starts, ends = ROOT_NODE, tree.starts, tree.ends
    for index in replacement.path:
        container = tree.get_children(container)[2 * index + 1 if tree.is_mapping[container] else index]
    children, text = tree.get_children(container), replacement.text.decode().translate(ESCAPES)
    step = 2 if tree.is_mapping[container] else 1
    if replacement.last < replacement.first:  # Insert `text` with the separator that follows it.
        end, next_node = ends[children[step * replacement.first - 1]], children[step * replacement.first]
        separator = re.sub(r"\s*#.*", "", tree.source[end : starts[next_node]])
        return (
            end,
            end,
            separator + (text.replace(":", ": ", 1) if step == 2 else " " * (separator[-1] == "-") + text),
        )
    if step == 1:
        first, last = children[replacement.first], children[replacement.last]
        # An empty item has no space after its dash.
        return starts[first], ends[last], " " + text if starts[first] == ends[first] else text
    key, value = children[2 * replacement.first], children[2 * replacement.last + 1]
    if replacement.part == "key":
        return starts[key], ends[key], text
    if replacement.part == "value":
        return (ends[key], ends[value], ": " + text) if text[0] == "{" else (starts[value], ends[value], text)
    if not text:
        return ends[children[2 * replacement.first - 1]], ends[value], ""
    return starts[key], ends[value], text.replace(":", ": ", 1)

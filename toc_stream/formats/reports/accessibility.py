"""The overview of a browser's accessibility snapshot, as Playwright MCP and Chrome DevTools MCP print it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from toc_stream.formats.parser import Parser
from toc_stream.model.comparison import PreviousFailures
from toc_stream.model.digest_item import DigestItem, Quota
from toc_stream.model.events import AS_ERROR, Line, Passage
from toc_stream.model.findings import FindingTable
from toc_stream.options import Options
from toc_stream.text import markers
from toc_stream.text.long_lines import truncate_text

MAX_NODES = 5_000  # Further nodes are only counted.
MAX_NAME_CHARS = 240
MAX_TEXT_CHARS = 120
CONTROLS_FRACTION = 0.9  # Of the hard limit.
TEXTS_FRACTION = 0.3  # The same, for controls and texts together.
# The ARIA roles of controls, headings and notices.
ESSENTIAL_ROLES = frozenset(
    """button link textbox searchbox checkbox radio combobox listbox option menuitem menuitemcheckbox
    menuitemradio slider spinbutton switch tab treeitem heading alert alertdialog dialog status iframe
    rootwebarea disclosuretriangle date datetime inputtime colorwell""".split()  # noqa: SIM905
)
RECORD_ROLES = ("listitem", "row", "article", "group", "form", "region")  # Their text starts a new line.

_NODE = re.compile(r"\s*(?:- '?|uid=\S+ ?)(?P<role>/?\w*)(?P<attributes>.*)")
_TEXT = re.compile(r'^ ?"(.+)"|: (.+)')
_NOISE = re.compile(r' \[cursor=pointer\]| url="[^"]*"|:$')


class AccessibilitySnapshotParser(Parser):
    """Lists every control and heading in order. Remaining bytes show the page's short and rare texts."""

    name = "snapshot"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.quotes_text = True
        # By line number: the text, and the line number of the last control or record up to there.
        self.controls: dict[int, tuple[str, int]] = {}
        self.texts: dict[int, tuple[str, int]] = {}
        self.first = self.last = self.group_line = self.control_count = 0

    def consume_line(self, line: Line) -> bool:
        text = line.text
        node = _NODE.match(text)
        if not (node and (self.first or " [ref=" in text or "uid=" in text)):
            self.is_active = not (self.first and text.startswith(("```", "## ", "### ")))
            return bool(self.first) and self.is_active  # Inside the tree, it continues a multi-line text.
        self.first, self.last = self.first or line.first, line.last
        role, attributes = node["role"].lower(), node["attributes"]
        is_control = role in ESSENTIAL_ROLES or "[cursor=pointer]" in attributes
        if is_control or role in RECORD_ROLES:
            self.group_line = line.last
        self.control_count += is_control
        if is_control and len(self.controls) < MAX_NODES:
            parts = _NOISE.sub("", text.lstrip(" -")).partition(
                " [ref="
            )  # A long name is cut before its ref.
            text = "".join([truncate_text(part, MAX_NAME_CHARS) for part in parts])
            self.controls[line.last] = text, self.group_line
        elif (
            role not in ("/url", "row")
            and len(self.texts) < MAX_NODES
            and (content := _TEXT.search(attributes))
        ):
            self.texts[line.last] = truncate_text(content[1] or content[2], MAX_TEXT_CHARS), self.group_line
        return True

    def render_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterable[DigestItem]:
        if not self.first:
            return
        nodes, controls = self.texts | self.controls, list(self.controls)
        copy_counts = Counter(text for text, _ in self.texts.values())
        texts = sorted(self.texts, key=lambda number: len(nodes[number][0]) * copy_counts[nodes[number][0]])

        def render_nodes(control_count: int, text_count: int) -> list[Passage]:
            summary = f"{control_count} of {self.control_count} controls and headings, and {text_count} texts"
            shown = [nodes[number] for number in sorted(controls[:control_count] + texts[:text_count])]
            rows = [
                " | ".join([text for text, _ in group]) for _, group in groupby(shown, lambda node: node[1])
            ]
            text = "\n".join([markers.format_overview("snapshot", summary), *rows])
            return [Passage(text, self.first, self.last, AS_ERROR, whole=False)]

        quota = Quota(CONTROLS_FRACTION, is_for_errors=True)
        item = DigestItem(lambda count: render_nodes(count, 0), len(controls), quota=quota)
        yield item
        if item.detail == len(controls):
            quota = Quota(TEXTS_FRACTION, is_for_errors=True, preceding=quota)
            yield DigestItem(
                lambda count: render_nodes(len(controls), count), len(texts), quota=quota, replaces=item
            )

"""The parser for `shape = "table"` rules (`ps`, `docker ps`): finds headers and splits rows into cells."""

from __future__ import annotations

import re

from toc_stream.formats.commands.lines import LinesParser, compile_rule_pattern
from toc_stream.formats.tables.aligned_profile import TableProfile, iter_table_items
from toc_stream.model.digest_item import Quota
from toc_stream.model.events import Gap, Line
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.commands.command_parser import Rule
    from toc_stream.model.digest_item import DigestItem
    from toc_stream.options import Options

OTHER_LINES_QUOTA = Quota(1 / 3)
HEADER_SEARCH_LINES = 10
MAX_TABLES = 16  # Each further table replaces the last, so the latest screen of `top` is kept.


def extract_cell(text: str, start: int, end: int) -> str:
    """Return `text[start:end]` stripped, or "-" if that is empty."""
    while start < end and (text[end - 1] == " " or text[end - 1].isspace()):
        end -= 1
    while start < end and text[start].isspace():
        start += 1
    return text[start:end] if start < end else "-"


class AlignedLayout:
    """Splits the rows under one header into cells.

    By default cells are words, and the last takes the rest of the line. With `aligned` they start at their
    headings' offsets, and may contain spaces or be empty. Without a header they are `row`'s named groups.
    """

    def __init__(self, rule: Rule, header: str | None) -> None:
        self.row_pattern = compile_rule_pattern(rule, "row")
        self.has_header = header is not None
        self.column_offsets: list[int] = []
        self.is_last_padded = False
        if header is None:
            self.names = list(self.row_pattern.groupindex) if self.row_pattern else []
        elif rule.get("aligned"):
            headings = list(re.finditer(r"\S+(?: \S+)*", header))
            self.names = [heading[0] for heading in headings]
            self.column_offsets = [heading.start() for heading in headings]
        elif "last" in rule and (last := re.search(rule["last"], header)):
            rest = header[last.start() :].split()
            self.names = [*header[: last.start()].split(), " ".join(rest)]
            self.is_last_padded = len(rest) > 2
        else:
            self.names = header.split()
        self.column_count = len(self.names)
        self.all_groups_named = self.row_pattern is not None and self.row_pattern.groups == self.column_count

    def split_row(self, text: str) -> list[str] | None:
        """Return the cells, or None if `text` is not a row."""
        if self.row_pattern is not None:
            match = self.row_pattern.match(text)
            if match is None:
                return None
            if not self.has_header:
                return list(match.groups("-") if self.all_groups_named else match.groupdict("-").values())
        cells = (
            self.split_at_offsets(text)
            if self.column_offsets
            else text.rstrip().split(None, self.column_count - 1)
        )
        if len(cells) != self.column_count:
            return None
        if self.is_last_padded:
            cells[-1] = " ".join(cells[-1].split())
        return cells

    def split_at_offsets(self, text: str) -> list[str]:
        cells = [""] * self.column_count
        length = len(text)
        if length > self.column_offsets[self.column_count // 2]:
            previous = 0
            for column in range(1, self.column_count):
                start = self.column_offsets[column]
                if start <= length and text[start - 1] != " ":
                    break
                cells[column - 1] = extract_cell(text, previous, min(start, length))
                previous = start
            else:
                cells[-1] = extract_cell(text, previous, length)
                return cells
        # Wide characters and right-aligned numbers shift cells away from their headings.
        return [cell.strip() for cell in text.rstrip().split("  ") if cell]


class AlignedTableParser(LinesParser):
    """Adds rows to one TableProfile per header. Other lines are handled by LinesParser."""

    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        self.is_quoting = rule.get("quotes", False)  # Safe, because each row must match the layout.
        self.header_pattern = compile_rule_pattern(rule, "header")
        self.layout = None if self.header_pattern else AlignedLayout(rule, None)
        self.table: TableProfile | None = None
        self.tables: list[TableProfile] = []
        self.evicted_gap: Gap | None = None

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        if any(text.startswith(markers.ALL_ROWS_PREFIX) for text in sample[:HEADER_SEARCH_LINES]):
            return False  # Already compressed by toc.
        layout = self.layout
        for index, text in enumerate(sample[:HEADER_SEARCH_LINES]):
            if self.header_pattern is not None and self.header_pattern.match(text):
                layout, sample = AlignedLayout(self.rule, text), sample[index + 1 :]
                break
        if self.trim_pattern is not None:
            sample = [self.trim_pattern.sub("", text) for text in sample]
        row_count = sum(layout.split_row(text) is not None for text in sample[:8]) if layout else 0
        return row_count > 0 and row_count * 2 >= len(sample[:8])

    def parse_line(self, line: Line, text: str) -> bool:
        if not text or (not self.is_quoting and self.is_error(line)):
            if not text and "row" not in self.rule:  # Without `row`, any later text could match.
                self.layout = None
            return LinesParser.parse_line(self, line, text)
        if self.header_pattern is not None and self.header_pattern.match(text):
            self.layout = AlignedLayout(self.rule, text)
            self.start_table(self.layout, line)
            return True
        row = text if self.trim_pattern is None else self.trim_pattern.sub("", text)
        cells = None if self.layout is None else self.layout.split_row(row)
        if self.layout is None or cells is None:
            return not self.is_error(line) and LinesParser.parse_line(self, line, text)
        table = self.start_table(self.layout, line) if self.table is None else self.table
        table.add_row(cells, text, line)
        return True

    def start_table(self, layout: AlignedLayout, line: Line) -> TableProfile:
        if len(self.tables) == MAX_TABLES:
            self.evicted_gap = Gap((self.evicted_gap or self.tables[-1]).first, self.tables.pop().last)
        self.table = TableProfile(self.rule, layout.names, layout.has_header, line)
        self.tables.append(self.table)
        return self.table

    def iter_summary(self) -> Iterator[DigestItem | Gap]:
        yield from self.iter_line_items(OTHER_LINES_QUOTA)
        yield from iter_table_items(self.tables, self.is_small)
        if (
            not self.is_small and "limit" not in self.rule
        ):  # With a limit, the rows are the largest, not a sample.
            yield from [Gap(table.first, table.last) for table in self.tables]
        if self.evicted_gap:
            yield self.evicted_gap

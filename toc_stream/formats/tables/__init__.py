"""Parsers for aligned and delimited tables. This module detects a delimited table's separator and header."""

from __future__ import annotations

import re

from toc_stream.classify.vocabulary import LEVEL_BY_WORD
from toc_stream.formats.source_code import has_timestamp
from toc_stream.text.decoding import to_bytes

SAMPLE_ROWS = 100
MIN_ROWS = 8
MAX_COLUMNS = 64
SEPARATORS = "\t|│,;"
# A sentence whose only commas group the digits of its numbers.
THOUSANDS_PATTERN = r"(?=[^,]*\s)(?:[^,]*?(?<![\w.-])\d{1,3}(?:,\d{3})++(?=\D|$))++[^,]*"
FORMATTED_NUMBER = (
    r"(?a)(-?)[$€£¥]? ?(\d{1,3}(?:[%s '\xa0\u202f]\d{3})+|\d+)(?:[%s](\d+))?([eE][-+]\d\d?)?[ \xa0]?[$€£¥%%]?"
)
FORMATTED_NUMBERS = (FORMATTED_NUMBER % (",", "."), FORMATTED_NUMBER % (".", ",."))  # By `has_decimal_comma`.
BORDER_CHARS = " +-=|:─┼├┤┌┐└┘┬┴╭╮╰╯═╪╞╡│"


class DelimitedLayout:
    """`separator` is " " if any run of whitespace separates cells. `names` has one entry per column."""

    def __init__(self, separator: str, names: list[str], has_header: bool) -> None:
        self.separator = separator
        self.names = names
        self.has_header = has_header


def is_border(text: str) -> bool:
    return not text.strip(BORDER_CHARS)


def split_cells(text: str, separator: str) -> list[str]:
    if separator == " ":
        return text.split()
    if separator in ",;" and '"' in text:
        import csv

        return next(csv.reader([text.replace("\n", " ")], delimiter=separator))
    return [cell.strip() for cell in text.split(separator)]


def parse_formatted_number(cell: str, has_decimal_comma: bool) -> float | None:
    """Parse a number with digit groups, an exponent, a currency or a percent sign, or return None."""
    match = re.fullmatch(FORMATTED_NUMBERS[has_decimal_comma], cell)
    if not match:
        return None
    sign, integer, fraction, exponent = match.groups("")
    return float(f"{sign}{''.join(filter(str.isdigit, integer))}.{fraction}{exponent}")


def detect_layout(head: list[str], is_requested: bool) -> DelimitedLayout | None:
    rows = [line for line in head[:SAMPLE_ROWS] if not is_border(line)]
    if len(rows) < MIN_ROWS:
        return None
    middle = rows[len(rows) // 2]  # A title or a warning may precede the table.
    tables = {char: [split_cells(row, char) for row in rows] for char in SEPARATORS if char in middle}
    if re.fullmatch(THOUSANDS_PATTERN, middle):
        del tables[","]
    counts = {char: sorted(map(len, table))[len(table) // 2] for char, table in tables.items()}
    # A decimal comma also splits every row alike, but not the header, and into fewer cells.
    separators = sorted(
        tables,
        key=lambda char: (
            len(tables[char][0]) != counts[char],
            char == "," and counts[char] <= counts.get(";", 0),
        ),
    )
    for separator in [*separators, " "]:
        table = tables.get(separator) or [row.split() for row in rows]
        column_count = counts.get(separator) or sorted(map(len, table))[len(table) // 2]
        regular_rows = [cells for cells in table if len(cells) == column_count]
        is_incidental = column_count == 1 and separator != " "  # Only a minority of the lines contain it.
        if is_incidental or len(regular_rows) * 10 < len(table) * 9 or column_count > MAX_COLUMNS:
            continue
        if separator in "|│" and sum(not any(cells[:-1]) for cells in regular_rows) * 2 > len(regular_rows):
            return None  # The branches of a tree or a graph.
        while len(regular_rows) > MIN_ROWS and not any(regular_rows[0][1:]):
            del regular_rows[0]  # A spreadsheet pads its title and its empty rows with separators.
        has_header = _has_header_row(regular_rows)
        if not (has_header or is_requested) and sum(map(_has_level, regular_rows)) * 2 > len(regular_rows):
            return None  # A log, in any header format.
        if separator == " " and not _is_mostly_numeric(regular_rows):
            return None  # Sentences that contain a number; the generic path collapses them.
        if separator in ",;" and not has_header and f"{separator} " in middle:
            return None  # Sentences that contain a comma.
        if separator != " " and not (has_header or is_requested) and _has_timestamps(rows, regular_rows):
            return None  # A log with delimited fields.
        return DelimitedLayout(
            separator,
            regular_rows[0] if has_header else [f"column {index + 1}" for index in range(column_count)],
            has_header,
        )
    return None


def _has_timestamps(rows: list[str], table: list[list[str]]) -> bool:
    """Whether rows have a standard timestamp, or most start with any time and end with a message."""
    if any(map(has_timestamp, rows[:3])):
        return True
    message_count = sum(cells[0][:1].isdigit() and ":" in cells[0] and " " in cells[-1] for cells in table)
    return message_count * 2 > len(table)


def _has_level(cells: list[str]) -> bool:
    words = [word.strip("[]<>():") for cell in cells for word in cell.split()]
    return any(to_bytes(word) in LEVEL_BY_WORD for word in words)


def _has_header_row(table: list[list[str]]) -> bool:
    """Whether the first row's cells look like names, and none recurs in its column."""
    names = [(index, name) for index, name in enumerate(table[0]) if name]
    if len(names) < 2 or any(name[0].isdigit() or len(name) > 40 for _, name in names):
        return False
    if any("=" in name or ": " in name for _, name in names):  # A key-value pair.
        return False
    return not any(cells[index] == name for index, name in names for cells in table[1:])


def _is_mostly_numeric(table: list[list[str]]) -> bool:
    """Whether at least 2/3 of the columns contain varying numbers or IDs."""
    numeric_flags = [
        len(set(column)) > 1 and sum(any(map(str.isdigit, cell)) for cell in column) * 2 > len(column)
        for column in zip(*table, strict=True)
    ]
    return sum(numeric_flags) * 3 >= len(numeric_flags) * 2

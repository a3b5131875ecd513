"""The parser for long delimited tables: CSV, TSV, database client output, whitespace-separated columns."""

from __future__ import annotations

from toc_stream.formats.commands.command_parser import MAX_UNMATCHED_LINES, CommandParser
from toc_stream.formats.tables import is_border, parse_formatted_number, split_cells
from toc_stream.model.digest_item import DigestItem, Quota, create_fixed_item
from toc_stream.model.events import AS_VERDICT, Gap, Line, Passage
from toc_stream.stats.columns import NEW_VALUE, RARITY_RATIO, ColumnProfile, TopK, is_rare, sort_by_count
from toc_stream.stats.sampling import EvenSample, interleave_round_robin, sample_evenly
from toc_stream.text import markers
from toc_stream.text.byte_classes import MASK64
from toc_stream.text.decoding import to_bytes, to_text
from toc_stream.text.long_lines import MAX_LINE_BYTES, truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.tables import DelimitedLayout
    from toc_stream.options import Options

SAMPLE_CAPACITY = 512  # An EvenSample stores up to twice as many rows.
HEAD_ROWS = 3
SORTED_HEAD_ROWS = 50  # Shown of a sorted table, whose first rows are its answer.
MAX_VALUES = 32  # A column with more distinct values stops counting them.
MAX_EXAMPLES = 10  # Rows stored per value, and per end of the numeric range.
MAX_DIGITS = 18
MAX_ROW_BYTES = 400
MAX_VALUE_BYTES = 40
MAX_LISTED_VALUES = 12
OUTLIER_FACTOR = 2  # An outlier lies outside the typical range by this multiple of its width.
DESCRIPTIONS_QUOTA = Quota(1 / 4)
NOTABLE_ROWS_QUOTA = Quota(2 / 3)
SAMPLE_QUOTA = Quota(0.96, preceding=NOTABLE_ROWS_QUOTA)
TAB, SPACE, QUOTE, MINUS, POINT, COMMA, ZERO, NINE = b'\t "-.,09'


class DelimitedColumn(ColumnProfile):
    """Adds example rows to the statistics: the first of each value, and those at each end of the range."""

    def __init__(self, name: str, decimal_point: int) -> None:
        super().__init__(MAX_VALUES)
        self.name = name
        self.decimal_point = decimal_point  # Accepted as well as POINT.
        self.rows_by_slot: list[list[Line]] = []  # Indexed like `values`.
        self.highest = TopK(MAX_EXAMPLES)
        self.lowest = TopK(MAX_EXAMPLES)  # Scored by the negated number.
        self.blank_count = self.non_numeric_count = 0
        self.blank_rows: list[Line] = []
        self.non_numeric_rows: list[Line] = []

    def add_cell(self, line: Line, start: int, end: int) -> None:
        data = line.data
        while start < end and (data[start] == SPACE or data[start] == QUOTE):
            start += 1
        while start < end and (data[end - 1] == SPACE or data[end - 1] == QUOTE):
            end -= 1
        self.total_count += 1
        if not self.is_high_cardinality:
            self.count_value(line, start, end)
        if start == end:
            self.blank_count += 1
            add_example(self.blank_rows, line)
        elif not self.try_add_number(line, start, end):
            self.non_numeric_count += 1
            add_example(self.non_numeric_rows, line)

    def count_value(self, line: Line, start: int, end: int) -> None:
        data = line.data
        key = end - start
        for offset in range(start, end):
            key = (key * 1_000_003 + data[offset]) & MASK64
        slot = self.values.find_slot(key)
        if slot == NEW_VALUE:
            slot = self.values.add_value(key, data[start:end])
            self.rows_by_slot.append([])
        self.values.add_count(slot, 1)
        if slot == MAX_VALUES:
            self.is_high_cardinality, self.rows_by_slot = True, []
        else:
            add_example(self.rows_by_slot[slot], line)

    def try_add_number(self, line: Line, start: int, end: int) -> bool:
        """Add the cell to the numeric statistics, or return False if it is not a number."""
        data = line.data
        digits_start = start + (data[start] == MINUS)
        if end - digits_start > MAX_DIGITS or digits_start == end:
            return False
        number, scale = 0.0, 0.0
        for offset in range(digits_start, end):
            if ZERO <= data[offset] <= NINE:
                number, scale = number * 10 + (data[offset] - ZERO), scale * 10
            elif (data[offset] == POINT or data[offset] == self.decimal_point) and not scale:
                scale = 1.0
            else:
                return self.try_add_formatted_number(line, start, end)
        self.rank_number(
            (number if digits_start == start else -number) / (scale if scale else 1.0), line, start, end
        )
        return True

    def try_add_formatted_number(self, line: Line, start: int, end: int) -> bool:
        if (
            self.non_numeric_count > self.number_count + MAX_EXAMPLES
        ):  # A column of text: skip the slow regex.
            return False
        number = parse_formatted_number(to_text(line.data[start:end]), self.decimal_point == COMMA)
        if number is not None:
            self.rank_number(number, line, start, end)
        return number is not None

    def rank_number(self, number: float, line: Line, start: int, end: int) -> None:
        self.add_number(number, line.data, start, end)
        if number > self.highest.threshold:
            self.highest.add_item(number, line)
        if -number > self.lowest.threshold:
            self.lowest.add_item(-number, line)


def add_example(rows: list[Line], line: Line) -> None:
    if len(rows) < MAX_EXAMPLES:
        rows.append(line)


class DelimitedTableParser(CommandParser):
    """Profiles each column and samples rows. Passes on lines with a different cell count, such as errors."""

    def __init__(self, options: Options, layout: DelimitedLayout) -> None:
        super().__init__(options, {"name": "rows", "quotes": True}, is_small=False, is_certain=True)
        self.max_unmatched_lines = self.unmatched_lines_left = MAX_UNMATCHED_LINES
        self.layout = layout
        self.separator = layout.separator.encode()
        self.is_space_separated = layout.separator == " "
        self.has_quotes = layout.separator in ",;"
        self.columns = [
            DelimitedColumn(name, COMMA if layout.separator == ";" else POINT) for name in layout.names
        ]
        # Start and end offsets of the cells of one line: 2 * (MAX_COLUMNS + 1). Cython requires a literal.
        self.cell_bounds = [0] * 130
        self.in_quotes = False  # The current line ends inside a quoted cell.
        self.pending_row: Line | None = None  # An incomplete multi-line row.
        self.in_report = False  # The previous line was an error or part of its stack trace.
        self.expects_header = layout.has_header
        self.header: Line | None = None
        self.first_rows: list[Line] = []
        self.last_row: Line | None = None
        self.sample = EvenSample(SAMPLE_CAPACITY)

    def parse_line(self, line: Line, text: str) -> bool:
        if self.pending_row is not None:
            return self.continue_row(self.pending_row, line)
        if self.in_report:  # A trace may have as many commas as a row.
            self.in_report = self.has_quotes and text.startswith((" ", "\t"))
            if self.in_report or (text.partition(" ")[0].endswith(":") and self.is_error(line)):
                return False
        cell_count = (
            self.split_at_whitespace(line.data)
            if self.is_space_separated
            else self.split_at_separator(line.data)
        )
        if self.in_quotes and cell_count > 1:  # A message may start with a quote.
            self.pending_row = Line(line.data, line.last)
            return True
        if cell_count != len(self.columns) or (self.sample.count < 1 and is_border(text)):
            self.in_report = self.sample.count > 0 and self.is_error(line)
            return is_border(text) and not self.after_unmatched
        if self.expects_header and not any(split_cells(text, self.layout.separator)[1:]):
            return False  # A title.
        self.add_row(line, cell_count)
        return True

    def continue_row(self, row: Line, line: Line) -> bool:
        """Join the lines of a row whose quoted cell has line breaks."""
        row.data += b"\n" + line.data
        if len(row.data) > MAX_LINE_BYTES:
            row.data = truncate_line(row.data, MAX_LINE_BYTES // 2)
        if line.data.count(b'"') % 2:
            self.pending_row, row.last = None, line.last
            self.add_row(row, self.split_at_separator(row.data))
        return True

    def add_row(self, line: Line, cell_count: int) -> None:
        if self.expects_header:
            self.expects_header, self.header = False, line
            return
        for index in range(min(cell_count, len(self.columns))):
            column = self.columns[index]
            column.add_cell(line, self.cell_bounds[2 * index], self.cell_bounds[2 * index + 1])
        if self.sample.count < SORTED_HEAD_ROWS:
            self.first_rows.append(line)
        if self.sample.is_due():
            self.sample.add(line)
        self.last_row = line

    def split_at_separator(self, data: bytes) -> int:
        """Fill `cell_bounds` and return the cell count, capped at the column count plus one."""
        first_byte, separator_length, column_count = self.separator[0], len(self.separator), len(self.columns)
        cell_count = start = 0
        is_quoted = self.in_quotes = False
        for offset in range(len(data)):
            byte = data[offset]
            if byte == QUOTE and self.has_quotes:
                is_quoted = not is_quoted and (offset == start or data[offset - 1] == QUOTE)
            elif (
                byte == first_byte
                and not is_quoted
                and (separator_length == 1 or data.startswith(self.separator, offset))
            ):
                if cell_count + 1 == column_count and first_byte == TAB:
                    break  # Extra tabs stay in the last cell, as for a rename in `git diff --name-status`.
                if cell_count + 1 == column_count:
                    return column_count + 1
                self.cell_bounds[2 * cell_count], self.cell_bounds[2 * cell_count + 1] = start, offset
                cell_count, start = cell_count + 1, offset + separator_length
        self.cell_bounds[2 * cell_count], self.cell_bounds[2 * cell_count + 1] = start, len(data)
        self.in_quotes = is_quoted
        return cell_count + 1

    def split_at_whitespace(self, data: bytes) -> int:
        cell_count, column_count = 0, len(self.columns)
        in_cell = False
        for offset in range(len(data)):
            if data[offset] == SPACE or data[offset] == TAB:
                in_cell = False
                continue
            if not in_cell:
                if cell_count == column_count:
                    return column_count + 1
                self.cell_bounds[2 * cell_count] = offset
                cell_count, in_cell = cell_count + 1, True
            self.cell_bounds[2 * cell_count - 1] = offset + 1
        return cell_count

    def iter_summary(self) -> Iterator[DigestItem | Gap]:
        """Yield the header, then column descriptions, notable rows and an even sample, as far as they fit."""
        if self.header is not None:
            yield create_fixed_item([self.render_row(self.header)])
        if self.last_row is None:
            return
        row_count, start = self.sample.count, (self.header or self.first_rows[0]).last
        table = [split_cells(row.text, self.layout.separator) for row in [*self.sample.items, self.last_row]]
        sampled_columns = list(
            zip(*[cells for cells in table if len(cells) == len(self.columns)], strict=True)
        )
        descriptions = [
            text
            for column, cells in zip(self.columns, sampled_columns, strict=False)
            if (text := _describe_column(column, cells, self.layout.has_header))
        ]
        is_sorted = any(map(_is_sorted, sampled_columns))
        yield Gap(self.first_rows[0].last, self.last_row.last)

        def render_heading(description_count: int, shown_count: int) -> list[Passage]:
            lines = [markers.format_sample_heading(row_count, shown_count), *descriptions[:description_count]]
            return [Passage("\n".join(lines), start, start - 1, AS_VERDICT, whole=False)]

        heading = DigestItem(
            lambda count: render_heading(count, row_count),
            len(descriptions),
            quota=DESCRIPTIONS_QUOTA,
            is_required=True,
        )
        yield heading
        outliers = interleave_round_robin(
            rows for column in self.columns for rows in _find_outlier_rows(column, row_count)
        )
        head = self.first_rows if is_sorted else []
        rows = [*self.first_rows[:HEAD_ROWS], self.last_row, *interleave_round_robin([outliers, head])]
        notable = {row: self.render_row(row) for row in rows}
        notable_item = DigestItem(
            lambda count: list(notable.values())[: count + 1],
            len(notable) - 1,
            quota=NOTABLE_ROWS_QUOTA,
            has_gaps=True,
            is_required=True,
        )
        yield notable_item
        others = [
            self.render_row(row) for row in self.sample.items if notable.get(row) not in notable_item.passages
        ]
        sample_item = DigestItem(
            lambda count: sample_evenly(others, count), len(others), quota=SAMPLE_QUOTA, has_gaps=True
        )
        yield sample_item
        shown_count = len(notable_item.passages) + len(sample_item.passages)
        # The final heading comes last, so that a line limit drops it rather than make `shown_count` false.
        yield create_fixed_item([], replaces=heading)
        yield create_fixed_item(render_heading(heading.detail or 0, shown_count))

    def render_row(self, row: Line) -> Passage:
        text, separator = row.text, self.layout.separator
        if separator in " |│":  # These formats pad their cells.
            text = separator.join(split_cells(text, separator))
        return Passage(to_text(truncate_line(to_bytes(text), MAX_ROW_BYTES)), row.last, row.last, AS_VERDICT)


def _is_sorted(cells: tuple[str, ...]) -> bool:
    """Whether `cells` vary, and ascend or descend as numbers or as text."""
    try:
        keys: list[float] | list[str] = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        keys = list(cells)
    return keys[0] != keys[-1] and keys in (sorted(keys), sorted(keys, reverse=True))


def _describe_column(column: DelimitedColumn, sampled: tuple[str, ...], has_header: bool) -> str:
    """Summarize the column's values or range. Return "" if there is nothing to report."""
    counts = sort_by_count(column.values.get_counts())
    # Without a header, a column with many non-numeric cells may be hexadecimal.
    is_numeric = column.number_count > column.non_numeric_count * (1 if has_header else RARITY_RATIO)
    parts = []
    if not column.is_high_cardinality and (len(counts) <= MAX_LISTED_VALUES or not column.number_count):
        if not column.name and len(counts) == 1:
            return ""  # The empty column outside a table's border.
        parts.append(
            markers.format_value_counts(
                (to_text(truncate_line(value, MAX_VALUE_BYTES)) or '""', count) for value, count in counts
            )
        )
    elif is_numeric:
        parts.append(f"from {to_text(column.minimum_text)} to {to_text(column.maximum_text)}")
        parts += [f"{column.non_numeric_count} not numbers"] * bool(column.non_numeric_count)
    elif len(sampled[0]) <= MAX_VALUE_BYTES and _is_sorted(sampled):
        parts.append(f"first {sampled[0]}, last {sampled[-1]}")
    parts += [f"{column.blank_count} empty"] * bool(column.blank_count and column.is_high_cardinality)
    return f"[{column.name}: {', '.join(parts)}]".replace("\n", "\\n") if parts else ""


def _find_outlier_rows(column: DelimitedColumn, row_count: int) -> list[list[Line]]:
    """Return groups of notable rows: one per counted value, and one per end of the numeric range."""
    is_numeric = column.number_count * 2 > row_count
    examples = [(column.values.get_count(slot), rows) for slot, rows in enumerate(column.rows_by_slot)]
    examples.append((column.blank_count, column.blank_rows))
    if is_numeric:
        examples.append((column.non_numeric_count, column.non_numeric_rows))
    groups = [rows if is_rare(count, row_count) else rows[:1] for count, rows in examples]
    if is_numeric and column.is_high_cardinality:
        typical_width = abs(column.highest.scores[-1] + column.lowest.scores[-1])
        for ranking in (column.highest, column.lowest):
            outlier_count = sum(
                score - ranking.scores[-1] > OUTLIER_FACTOR * typical_width for score in ranking.scores
            )
            groups.append(ranking.items[: max(outlier_count, 1)])
    return groups

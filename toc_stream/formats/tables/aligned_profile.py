"""Bounded statistics of an aligned table, and its digest items: the rows in order of priority."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache

from toc_stream.model.digest_item import DigestItem, Quota
from toc_stream.model.events import AS_FACT, AS_VERDICT, Passage
from toc_stream.stats.columns import NEW_VALUE, TopK, ValueCounter, is_rare, sort_by_count
from toc_stream.stats.sampling import interleave_round_robin
from toc_stream.text import markers
from toc_stream.text.byte_classes import DELETE_DIGITS, MASK64
from toc_stream.text.long_lines import truncate_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.commands.command_parser import Rule
    from toc_stream.model.events import Line

MAX_BUFFERED_BYTES = 160 * 1024  # Beyond this, only rows with an unusual or rare value are buffered.
EXTRA_UNUSUAL_BYTES = 160 * 1024  # Beyond this too, only rows with a rare value are.
MAX_VALUES = 32  # A column with more distinct values is no longer counted.
MAX_CACHED_MATCHES = 1024  # Per column with an `unusual` regex.
MAX_RARE_COUNT = 3
TOP_ROWS = 10
TAIL_ROWS = 20
UNIT_FACTORS = {"k": 1024.0} | {unit: 1024.0**power for power, unit in enumerate("BKMGTP")}


class TableRow:
    def __init__(self, cells: list[str], line: Line, unusual_value: str) -> None:
        self.cells = cells
        self.first = line.first
        self.last = line.last
        self.unusual_value = unusual_value  # The cell that matched an `unusual` regex, or "".
        self.is_routine = False


RowRanking = tuple[list[TableRow], dict[str, int]]  # See `_rank_rows`.


def parse_quantity(cell: str) -> float:
    """Parse a number such as `12.5`, `4,0K` or `1.2GB`. Return 0 if `cell` does not start with one."""
    value, scale = 0.0, 0.0
    for char in cell:
        if "0" <= char <= "9":
            value = value * 10 + (ord(char) - 48)
            scale *= 10
        elif char in ".," and not scale:
            scale = 1.0
        else:
            return value / (scale or 1.0) * UNIT_FACTORS.get(char, 1.0)
    return value / (scale or 1.0)


class TableProfile:
    """One table's first, last, unusual and top-ranked rows, and its value counts per column."""

    def __init__(self, rule: Rule, names: list[str], has_header: bool, line: Line) -> None:
        self.rule = rule
        self.names = names
        self.has_header = has_header
        self.first = line.first
        self.header_line = self.last = line.last
        self.row_count = 0
        self.unusual_count = 0
        self.buffered_bytes = 0
        self.rows: list[TableRow] = []
        self.tail: list[tuple[list[str], str, Line, str]] = []  # The latest rows that are not in `rows`.
        self.counters = [(column, ValueCounter(MAX_VALUES)) for column in range(len(names))]
        self.routine_pattern = re.compile(rule["routine"]) if "routine" in rule else None
        self.filters = [
            (column, lru_cache(MAX_CACHED_MATCHES)(re.compile(pattern).search))
            for headings, pattern in rule.get("unusual", {}).items()
            for column in self.find_columns(headings.split("|"))
        ]
        top_columns = self.find_columns(rule.get("top", ()))
        limit = rule["limit"] // len(top_columns) if top_columns and "limit" in rule else TOP_ROWS
        self.rankings = [(column, TopK(limit or 1, 0.0)) for column in top_columns]

    def find_columns(self, names: list[str]) -> list[int]:
        """Return the indexes of `names`. A last column that spans several headings also matches its last."""
        last = len(self.names) - 1
        return [
            index
            for index, name in enumerate(self.names)
            if name in names or (index == last and name.split()[-1] in names)
        ]

    def add_row(self, cells: list[str], text: str, line: Line) -> None:
        self.row_count += 1
        self.last = line.last
        unusual_value = ""
        for column, search in self.filters:
            if search(cells[column]):
                unusual_value = cells[column]
                self.unusual_count += 1
                break
        has_rare_value = self.count_values(cells)
        row = None
        if (
            has_rare_value
            or self.buffered_bytes < MAX_BUFFERED_BYTES
            or (unusual_value and self.buffered_bytes < MAX_BUFFERED_BYTES + EXTRA_UNUSUAL_BYTES)
        ):
            row = self.create_row(cells, text, line, unusual_value)
            self.buffered_bytes += len("  ".join(cells))
            self.rows.append(row)
        else:
            self.tail.append((cells, text, line, unusual_value))
            if len(self.tail) > 2 * TAIL_ROWS:
                del self.tail[:TAIL_ROWS]
        for column, ranking in self.rankings:
            value = parse_quantity(cells[column])
            if value > ranking.threshold:
                row = row or TableRow(cells, line, unusual_value)
                ranking.add_item(value, row)

    def create_row(self, cells: list[str], text: str, line: Line, unusual_value: str) -> TableRow:
        row = TableRow(cells, line, unusual_value)
        row.is_routine = self.routine_pattern is not None and self.routine_pattern.search(text) is not None
        return row

    def get_tail_rows(self) -> list[TableRow]:
        """Return the last rows in reverse order. In a sorted table (`ls -ltr`) they may matter most."""
        rows = self.rows[-TAIL_ROWS:] + [self.create_row(*entry) for entry in self.tail]
        return sorted(rows, key=lambda row: -row.last)[:TAIL_ROWS]

    def count_values(self, cells: list[str]) -> bool:
        """Update `counters`. Return whether any value has occurred at most MAX_RARE_COUNT times."""
        has_rare_value = False
        for column, counter in self.counters:
            key = hash(cells[column]) & MASK64  # Valid in this process only; tables are not merged.
            slot = counter.find_slot(key)
            if slot == NEW_VALUE:
                slot = counter.add_value(key, cells[column])
            if counter.add_count(slot, 1) <= MAX_RARE_COUNT:
                has_rare_value = True
                if counter.has_overflowed():
                    self.counters = [entry for entry in self.counters if entry[1] is not counter]
        return has_rare_value


MAX_CELL_CHARS = 160  # Applies only if the complete tables do not fit.
MAX_SIMILAR_ROWS = 5
MAX_LISTED_VALUES = 6
ROWS_QUOTA = Quota(0.96)  # The rest is for lines that the parser forwarded.
UNUSUAL_ROWS_QUOTA = Quota(0.75, is_for_errors=True)


class TableRenderer:
    """Renders the first of a table's ranked `rows`, and a note on the others.

    If `is_compact`, it drops the rule's `minor` columns and truncates long cells.
    """

    def __init__(self, table: TableProfile, ranking: RowRanking, is_compact: bool) -> None:
        self.table = table
        self.rows, self.similar_counts = ranking
        self.is_compact = is_compact
        self.separator = "  " if table.rule.get("aligned") else " "
        self.constants = _find_constant_columns(table)
        columns = [column for column in range(len(table.names)) if column not in self.constants]
        minor_columns = table.find_columns(table.rule.get("minor", ())) if is_compact else []
        self.columns = [column for column in columns if column not in minor_columns] or columns
        self.dropped_names = [table.names[column] for column in columns if column not in self.columns]
        self.row_passages: list[Passage] = []  # A cache for the first of `rows`.

    def render_rows(self, row_count: int) -> list[Passage]:
        self.row_passages += map(self.render_row, self.rows[len(self.row_passages) : row_count])
        table, passages = self.table, self.row_passages[:row_count]
        notes = []
        if len(passages) < table.row_count:
            notes += _describe_omissions(table, self.rows[:row_count], self.similar_counts)
        if self.dropped_names:
            notes.append(f"without {', '.join(self.dropped_names)}")
        if self.is_compact and any("…" in passage.text for passage in passages):
            notes.append("long cells cut")
        passages.sort(key=lambda passage: passage.last)
        if notes:
            passages.append(
                Passage(f"[{'; '.join(notes)}]", table.last + 1, table.last, AS_VERDICT, whole=False)
            )
        return self.render_header() + passages

    def render_header(self) -> list[Passage]:
        table = self.table
        constants = [(table.names[column], value) for column, value in self.constants.items()]
        lines = [markers.format_constant_columns(constants)] if constants else []
        if table.has_header:
            lines.append(self.separator.join([table.names[column] for column in self.columns]))
        return [Passage("\n".join(lines), table.first, table.header_line, AS_VERDICT)] if lines else []

    def render_row(self, row: TableRow) -> Passage:
        cells = [row.cells[column] for column in self.columns]
        if self.is_compact:
            cells = [truncate_text(cell, MAX_CELL_CHARS) for cell in cells]
        rank = AS_VERDICT if row.unusual_value else AS_FACT
        return Passage(self.separator.join(cells), row.first, row.last, rank)


def iter_table_items(tables: list[TableProfile], is_small: bool) -> Iterator[DigestItem]:
    """Yield one item for all tables. If their unusual rows do not fit in it, yield another for only those.

    The detail counts the ordinary rows per table, so the longest tables lose rows first. Rows are compact,
    except at the highest detail.
    """
    rankings = [(table, (table.rows, {}) if is_small else _rank_rows(table)) for table in tables]
    renderers = [TableRenderer(table, ranking, is_compact=True) for table, ranking in rankings]
    unusual_counts = [sum([bool(row.unusual_value) for row in renderer.rows]) for renderer in renderers]
    max_rows = max([len(renderer.rows) for renderer in renderers], default=0)

    def render_tables(max_unusual_rows: int, ordinary_rows: int) -> list[Passage]:
        passages = []
        for (table, ranking), renderer, unusual_count in zip(
            rankings, renderers, unusual_counts, strict=True
        ):
            if ordinary_rows > max_rows:
                renderer = TableRenderer(table, ranking, is_compact=False)
            passages += renderer.render_rows(min(max_unusual_rows, unusual_count) + ordinary_rows)
        return passages

    item = DigestItem(
        lambda count: render_tables(max_rows, count), max_rows + 1, quota=ROWS_QUOTA, has_gaps=True
    )
    yield item
    if item.detail is None:
        yield DigestItem(
            lambda count: render_tables(count, 0),
            max_rows,
            quota=UNUSUAL_ROWS_QUOTA,
            is_required=True,
            has_gaps=True,
        )


def _get_value_counts(table: TableProfile) -> list[tuple[int, dict[str, int]]]:
    return [(column, counter.get_counts()) for column, counter in table.counters]


def _find_constant_columns(table: TableProfile) -> dict[int, str]:
    """Return single-valued columns that are shorter printed once. Never the last, which identifies rows."""
    constants = {}
    saved_chars = 0
    for column, counts in _get_value_counts(table):
        if len(counts) == 1 and table.row_count > 2 and column < len(table.names) - 1:
            (value,) = counts
            name_chars = 0 if table.has_header else len(table.names[column]) + 1
            gain_chars = (table.row_count - 1) * (len(value) + 1) - name_chars - len(", ")
            if gain_chars > 0:
                constants[column] = value
                saved_chars += gain_chars
    return constants if saved_chars > 32 else {}


def _rank_rows(table: TableProfile) -> RowRanking:
    """Return the rows to show in priority order, and the counts of rows omitted as similar to an example."""
    top_rows: list[TableRow] = interleave_round_robin(ranking.items for _, ranking in table.rankings)
    rare = [
        (column, value)
        for column, counts in _get_value_counts(table)
        if max(counts.values(), default=0) * 2 > table.row_count and "limit" not in table.rule
        for value, count in counts.items()
        if count <= MAX_RARE_COUNT and is_rare(count, table.row_count)
    ]
    # Round robin over the unusual values, so that a frequent one cannot displace a rare one.
    rows_by_value: dict[str, list[TableRow]] = {}
    row_indexes = {row: index for index, row in enumerate(dict.fromkeys([*table.rows, *top_rows]))}
    for row in row_indexes:
        if row.unusual_value:
            rows_by_value.setdefault(row.unusual_value, []).append(row)
    selected = dict.fromkeys(interleave_round_robin(rows_by_value.values(), row_indexes.get) + top_rows)
    ordinary = [row for row in table.rows if not row.is_routine]
    selected |= dict.fromkeys(row for row in ordinary if any(row.cells[key] == value for key, value in rare))

    columns = table.find_columns(table.rule.get("alike", ()))
    limit = table.rule.get("limit", table.row_count)
    seen_counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    similar_counts: Counter[str] = Counter()
    if not columns and "limit" not in table.rule:
        selected_lines = {row.last for row in selected}
        tail_rows = [
            row
            for row in table.get_tail_rows()
            if not (row.is_routine or row.unusual_value or row.last in selected_lines)
        ]
        ordinary = [row for pair in zip(ordinary, tail_rows, strict=False) for row in pair] + ordinary
    for row in ordinary:
        name = " ".join([row.cells[column] for column in columns])
        template = name.translate(DELETE_DIGITS)
        seen_counts[template] += 1
        if columns and seen_counts[template] > MAX_SIMILAR_ROWS and row not in selected:
            similar_counts[examples.setdefault(template, name)] += 1
        elif len(selected) < limit:
            selected[row] = None
    return list(selected), similar_counts if len(table.rows) == table.row_count else {}


def _describe_omissions(
    table: TableProfile, shown: list[TableRow], similar_counts: dict[str, int]
) -> list[str]:
    notes = [markers.format_plural(table.row_count - len(shown), "more row")]
    if ranked := [table.names[column] for column, ranking in table.rankings if ranking.items]:
        notes[0] += f", the largest by {' and '.join(ranked)} shown"
    notes += [f"{count} like {name[:60]}" for name, count in sort_by_count(similar_counts)[:3]]
    if unusual_count := table.unusual_count - sum(bool(row.unusual_value) for row in shown):
        notes.append(f"{unusual_count} of them unusual")
    filtered_columns = [column for column, _ in table.filters]
    for column, counts in _get_value_counts(table):
        if column in filtered_columns and len(counts) > 1:
            omitted_counts = dict(counts)
            for row in shown:
                omitted_counts[row.cells[column]] -= 1
            values = sort_by_count(omitted_counts)
            if len(values) <= MAX_LISTED_VALUES:
                notes.append(f"{table.names[column]}: " + markers.format_value_counts(values))
    return notes

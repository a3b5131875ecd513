"""Parsers that group paths by directory: `shape = "paths"` rules (`find`, `ls -R`) and `git diff --stat`."""

from __future__ import annotations

import re

from toc_stream.formats.commands.command_parser import MAX_UNMATCHED_LINES, PARTIAL_LIST_FRACTION
from toc_stream.formats.commands.directory_tree import DirectoryRanking, DirectoryTree, quote_name, split_path
from toc_stream.formats.commands.lines import LinesParser, compile_rule_pattern, squeeze_whitespace
from toc_stream.model.digest_item import DigestItem, Quota, create_fixed_item
from toc_stream.model.events import AS_VERDICT, Passage
from toc_stream.stats.columns import TopK
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.commands.command_parser import Rule
    from toc_stream.formats.commands.directory_tree import DirectoryListing
    from toc_stream.model.events import Gap, Line
    from toc_stream.options import Options

MAX_UNGROUPED_BYTES = 64 * 1024  # Entries are also buffered with their details, in case all of them fit.
OTHER_LINES_FRACTION = 1 / 4  # For the kept lines that are not paths.


class PathListParser(LinesParser):
    """Parses one path per line, or names under a `heading`. `entry` details are kept if they all fit."""

    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        self.heading_pattern = compile_rule_pattern(rule, "heading")
        self.entry_pattern = compile_rule_pattern(rule, "entry")
        self.has_patterns = any(key in rule for key in ("drop", "fold", "keep", "squeeze"))
        self.is_quoting = rule.get("quotes", False)  # `is_certain_path` checks each line instead.
        self.tree = DirectoryTree()
        self.directory = ""
        self.last_path = ""
        self.after_blank = True
        self.first_line = 0
        self.ungrouped: list[Passage] = []
        self.sections: list[tuple[Passage, list[str]]] = []  # Heading and names; only if `is_small`.
        if is_small and self.heading_pattern is not None:
            self.max_unmatched_lines = self.unmatched_lines_left = MAX_UNMATCHED_LINES
        self.ungrouped_bytes_left = MAX_UNGROUPED_BYTES if self.entry_pattern else 0

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        if self.is_small and self.entry_pattern is not None:
            return False  # AlignedTableParser handles it, and strips the padding.
        if len(set(sample)) * 4 < len(sample) * 3:
            return False
        if self.heading_pattern is not None and (self.entry_pattern is not None or not is_invoked):
            # A heading without entries, such as `failures:`, is no evidence of a listing.
            heading_count = sum(self.heading_pattern.match(text) is not None for text in sample)
            if not 0 < heading_count < len(sample):
                return False
        if self.entry_pattern is not None:
            return sum(self.entry_pattern.match(text) is not None for text in sample) * 3 > len(sample)
        return sum(" " not in text and "\t" not in text for text in sample) * 3 > len(sample) * 2

    def parse_line(self, line: Line, text: str) -> bool:
        after_blank, self.after_blank = self.after_blank, not text
        if not text:
            return not self.after_unmatched
        match = None if self.entry_pattern is None else self.entry_pattern.match(text)
        is_heading = (
            after_blank
            and match is None
            and self.heading_pattern is not None
            and self.heading_pattern.match(text)
        )
        if self.is_small and self.heading_pattern is not None:
            return self.add_to_section(line, text, bool(is_heading))
        is_listed = is_heading or match is not None or self.is_certain_path(text)
        if not (is_listed and self.is_quoting) and self.is_error(line):
            return False
        if is_heading:
            self.directory = text.removesuffix(":").removesuffix("/") + "/"
            self.tree.ensure_directory(self.directory)
        elif match is not None:
            self.add_entry(match["name"])
        elif self.has_patterns and LinesParser.parse_line(self, line, text):
            return True
        elif self.entry_pattern is None and (is_listed or self.is_likely_path(text)):
            if self.is_small:
                self.group_with_previous(line, text)
            else:
                self.add_entry(text)
            self.last_path = text
        else:
            return False
        self.first_line = self.first_line or line.last
        if self.ungrouped_bytes_left > 0:
            self.ungrouped_bytes_left -= len(text)
            name_offset = match.start("name") if match else 0
            self.ungrouped.append(
                Passage(" ".join([*text[:name_offset].split(), text[name_offset:]]), line.first, line.last)
            )
        return True

    def is_certain_path(self, text: str) -> bool:
        """Whether the line is a path even if it contains an error keyword, as `errors/Failure.java` does."""
        if self.after_unmatched or self.entry_pattern is not None or " " in text:
            return False
        return "/" in text or self.directory != ""

    def is_likely_path(self, text: str) -> bool:
        """Text with spaces, or after unmatched lines, counts only within the directory being listed."""
        if ": " in text or (" -" in text and " - " not in text):  # A message, or a command with options.
            return False
        root = self.last_path[: self.last_path.find("/", 1) + 1]
        if root and text.startswith(root):
            return True
        return self.unmatched_lines_left == self.max_unmatched_lines and (
            " " not in text or self.directory != ""
        )

    def add_entry(self, name: str) -> None:
        if not self.directory:
            self.tree.add_path(name)
        elif name != "." and name != "..":
            self.tree.add_entry(self.directory, name)

    def add_to_section(self, line: Line, text: str, is_heading: bool) -> bool:
        if is_heading:
            self.sections.append((Passage(text, line.first, line.last), []))
            return True
        if self.after_unmatched or not self.sections or ": " in text or '"' in text:
            return False
        heading, names = self.sections[-1]
        heading.last = line.last
        names.append(text)
        return True

    def group_with_previous(self, line: Line, path: str) -> None:
        """Join adjacent paths of one directory on one line. Order is preserved: it may be by size or age."""
        directory, name = split_path(path)
        if (
            self.ungrouped
            and directory
            and directory == split_path(self.last_path)[0]
            and '"' not in self.last_path + path
        ):
            previous = self.ungrouped[-1]
            if previous.last + 1 == line.last:
                if previous.text == self.last_path:
                    previous.text = f"{directory}: {quote_name(previous.text[len(directory) :])}"
                previous.text, previous.last = f"{previous.text} {quote_name(name)}", line.last
                return
        self.ungrouped.append(Passage(path, line.first, line.last))

    def iter_summary(self) -> Iterator[DigestItem | Gap]:
        yield from self.iter_line_items(Quota(OTHER_LINES_FRACTION))
        if self.is_small:
            yield create_fixed_item([*self.ungrouped, *_render_sections(self.sections)])
            return
        if self.ungrouped_bytes_left > 0:
            yield (ungrouped := DigestItem(lambda _: self.ungrouped))
            if ungrouped.detail is not None:
                return
        if self.tree.has_all_names():
            is_complete = self.entry_pattern is None
            yield (grouped := DigestItem(lambda _: self.render_tree(self.tree.format_lines(), is_complete)))
            if grouped.detail is not None:
                return
        ranking = DirectoryRanking(self.tree)
        yield DigestItem(
            lambda detail: self.render_tree(ranking.format_lines(detail), False),
            ranking.max_detail,
            quota=Quota(PARTIAL_LIST_FRACTION),
            is_required=True,
        )

    def render_tree(self, lines: list[str], is_complete: bool) -> list[Passage]:
        passages = [Passage(text, self.first_line, self.first_line) for text in lines]
        if not is_complete and self.first_line:
            note = f"[{self.tree.entry_count} entries{', names only' if self.entry_pattern else ''}]"
            passages.append(Passage(note, self.first_line, self.first_line, AS_VERDICT, whole=False))
        return passages


def _render_sections(sections: list[tuple[Passage, list[str]]]) -> list[Passage]:
    """Return one line per directory, omitting subdirectories that have their own line."""
    directories = {heading.text[:-1] for heading, _ in sections}
    passages = []
    for heading, names in sections:
        parent = heading.text[:-1].removesuffix("/")
        files = [
            quote_name(name) for name in names if f"{parent}/{name.removesuffix('/')}" not in directories
        ]
        text = " ".join([heading.text, *files]) if files or not names else ""
        passages.append(Passage(text, heading.first, heading.last))
    return passages


MAX_DIFFSTAT_FILES = 512  # The largest changes.
TOTALS_FRACTION = 1 / 2
PREAMBLE_FRACTION = 1 / 32  # For the kept lines before the first row.
ELIDED_PREFIX = ".../"  # Git's prefix for a path that is too long for its column.
DIFFSTAT_ROW = re.compile(r" (\S.*?) +\| +(?:(\d{1,18}) ?[+-]*$|Bin\b)")
RENAMED_PATH = re.compile(r"\{.*? => (.*?)\}|^[^{]* => ")


class DiffstatParser(LinesParser):
    """Renders every line if `is_small`; otherwise totals per directory and the largest changes."""

    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        self.tree = DirectoryTree()
        self.file_count = 0
        self.largest_changes = TopK(MAX_DIFFSTAT_FILES)
        self.first_line = self.last_line = 0

    def parse_line(self, line: Line, text: str) -> bool:
        match = None if self.is_small else DIFFSTAT_ROW.match(text)
        if match is None:
            return (self.is_small or not self.first_line) and super().parse_line(line, text)
        self.first_line, self.last_line = self.first_line or line.last, line.last
        path, line_count = match[1], int(match[2] or 0)
        if " => " in path:  # An elided rename may have lost its opening brace.
            path = (
                f"{ELIDED_PREFIX}?"
                if path.startswith(ELIDED_PREFIX)
                else RENAMED_PATH.sub(r"\1", path).replace("//", "/")
            )
        self.tree.add_changed_file(path, line_count)
        self.file_count += 1
        self.largest_changes.add_item(line_count, text)
        return True

    def iter_summary(self) -> Iterator[DigestItem | Gap]:
        yield from self.iter_line_items(Quota(PREAMBLE_FRACTION) if self.file_count else None)
        if not self.file_count:
            return
        ranking = DirectoryRanking(self.tree)
        largest = list(map(squeeze_whitespace, self.largest_changes.items))

        def render_totals(directory_count: int) -> list[Passage]:
            directories = ranking.collapse(directory_count)
            heading = "by folder; a file counts in the deepest one listed"
            if any(ELIDED_PREFIX in key for key in directories):
                heading += f", or under {ELIDED_PREFIX} if git shortened its path"
            rows = [_format_totals(key, directories[key]) for key in sorted(directories)]
            return self.render_list(heading, rows)

        def render_largest(row_count: int) -> list[Passage]:
            rows = largest[:row_count]
            if omitted_count := self.file_count - row_count:
                rows.append(markers.format_more(omitted_count, "file"))
            return self.render_list("the largest changes", rows)

        yield DigestItem(render_totals, len(ranking.keys), quota=Quota(TOTALS_FRACTION), is_required=True)
        yield DigestItem(render_largest, len(largest), is_required=True)

    def render_list(self, heading: str, rows: list[str]) -> list[Passage]:
        text = "\n".join([markers.format_heading(heading), *rows])
        return [Passage(text, self.first_line, self.last_line, AS_VERDICT, whole=False)]


def _format_totals(key: str, directory: DirectoryListing) -> str:
    files = markers.format_plural(directory.entry_count + directory.nested_count, "file")
    return f"{key or './'} {files}, {markers.format_plural(directory.line_count, 'line')}"

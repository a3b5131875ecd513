"""Parses `grep` and `rg` output and groups it by file. Error keywords in matched text are not errors."""

from __future__ import annotations

import re

from toc_stream.formats.commands.command_parser import CommandParser
from toc_stream.formats.file_roles import SOURCE, get_file_role
from toc_stream.formats.source_code import has_timestamp, is_definition
from toc_stream.model.digest_item import DigestItem, create_fixed_item
from toc_stream.model.events import AS_VERDICT, Passage
from toc_stream.stats.sampling import interleave_weighted
from toc_stream.text import markers
from toc_stream.text.byte_classes import DELETE_DIGITS
from toc_stream.text.long_lines import truncate_text
from toc_stream.text.shell import find_output_commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.commands.command_parser import Rule
    from toc_stream.model.events import Line
    from toc_stream.options import Options

DEFINITION, MATCH, CONTEXT = range(3)
# The proportions in which entries are shown, by (kind, is in a source file). Context follows all matches.
MATCH_WEIGHTS = {(DEFINITION, True): 70, (DEFINITION, False): 9, (MATCH, True): 15, (MATCH, False): 6}
CONTEXT_WEIGHTS = {(CONTEXT, True): 7, (CONTEXT, False): 3}
MIN_FILE_CHARS = 100  # Less of a file says little, so fewer files get this much instead.
FILES_PER_ENTRY = 2  # Files named for each entry shown, until all are named.

MAX_FILES = 2000  # Further files are only counted.
MAX_BUFFERED_BYTES = 512 * 1024  # Beyond this, each file stores only its first match, and definitions.
MAX_LINE_CHARS = 240
MAX_SIMILAR_LINES = 20  # If more lines of a file differ only in digits, show the first and last.
UNLIMITED_LINES = 1_000_000_000

NUMBERED_MATCH = re.compile(r"([^\s:][^:\t]*):(\d+):")
CONTEXT_LINE = re.compile(r"([^\s:]+?\.\w+|[^\s:]+?)-(\d+)-")
UNNUMBERED_MATCH = re.compile(r"([^\s:./]*[./][^\s:]*):(?!:)()")  # `file::name` is a test ID.
TEST_ID = re.compile(r"([^\s:]+\.\w+):():(?=\w\S*(?:\[.*\])?$)")  # Test IDs without outcomes.
BINARY_MATCH = re.compile(r"Binary file |\w*grep: .*: binary file matches$")
DIAGNOSTIC = re.compile(r"\d+[:\])]? | \S")  # What compilers and linters write after `file:line:`.


class FileMatches:
    def __init__(self, path: str, first_line: int) -> None:
        self.path = path
        self.first_line = first_line
        self.prefix = path + ":"
        self.match_count = 0
        self.last_match = ""  # Untruncated, with its path.
        self.lines: list[tuple[str, str, str]] = []  # (number, `:` for a match or `-` for context, text)


class GrepEntry:
    """One output line, which stands for the matches or the context at `line_numbers` of `file`."""

    def __init__(self, file: FileMatches, text: str, line_numbers: list[str], kind: int) -> None:
        self.file = file
        self.text = text
        self.line_numbers = line_numbers
        self.kind = kind
        self.is_marker = False  # It only counts similar lines, so it ranks last in its file.


class GrepParser(CommandParser):
    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        if is_certain and len(find_output_commands(options.command)) == 1:  # No other output can follow.
            self.max_unmatched_lines = self.unmatched_lines_left = UNLIMITED_LINES
        self.pattern = NUMBERED_MATCH
        self.files: list[FileMatches] = []
        self.file = FileMatches("\n", 0)
        self.file_count = self.binary_count = 0
        self.match_count = 0
        self.remaining_bytes = MAX_BUFFERED_BYTES
        self.definition_bytes_left = MAX_BUFFERED_BYTES
        self.has_context = False

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        sample = [text for text in sample if text != "--" and not text.startswith(("grep: ", "rg: "))]
        if not any(map(NUMBERED_MATCH.match, sample)):
            self.pattern = TEST_ID if sample and TEST_ID.match(sample[0]) else UNNUMBERED_MATCH
        matches = [match for match in map(self.match_prefix, sample) if match]
        if len(matches) * 10 < len(sample) * 9 or not matches:
            return False
        texts = [match.string[match.end() :] for match in matches]
        if self.pattern is UNNUMBERED_MATCH and all(map(str.isdecimal, texts)):
            return False  # Output of `grep -c`.
        timestamp_count = sum(map(has_timestamp, sample)) + sum(map(has_timestamp, texts))
        if timestamp_count > 4 or all(match[1].endswith(".log") for match in matches):
            return False  # Log records, which the generic path handles better.
        return is_invoked or sum(DIAGNOSTIC.match(text) is not None for text in texts) * 4 < len(texts)

    def match_prefix(self, text: str) -> re.Match[str] | None:
        match = self.pattern.match(text)
        if self.pattern is NUMBERED_MATCH and (match is None or " " in match[1]):
            context = CONTEXT_LINE.match(text)
            if context or (match and ": " in text[: match.end()]):
                return context
        return match

    def parse_line(self, line: Line, text: str) -> bool:
        if self.is_small:
            return self.parse_losslessly(line, text)
        file = self.file
        if (
            self.remaining_bytes <= 0
            and text.startswith(file.prefix)
            and not self.can_keep_definition(text, len(file.prefix))
        ):
            file.last_match = text
            file.match_count += 1
            self.match_count += 1
            return True
        match = self.match_prefix(text)
        if match is None:
            if text.endswith(" matches") and BINARY_MATCH.match(text):
                self.binary_count += 1
                return True
            # A bare carriage return splits a match into several events with the same line number.
            return not self.after_unmatched and (text == "--" or line.last == self.range_last)
        if not self.is_quoting and DIAGNOSTIC.match(text, match.end()) and self.is_error(line):
            return False
        if match[1] != file.path:
            file = self.file = FileMatches(match[1], line.last)
            self.file_count += 1
            if self.file_count <= MAX_FILES:
                self.files.append(file)
            else:
                self.remaining_bytes = 0
        separator = text[match.end() - 1]
        if separator == ":":
            file.match_count += 1
            file.last_match = text
            self.match_count += 1
        else:
            self.has_context = True
        text = text[match.end() :]
        keeps_definition = self.remaining_bytes <= 0 < self.definition_bytes_left and is_definition(text)
        if self.remaining_bytes > 0 or keeps_definition or (file.match_count == 1 and separator == ":"):
            self.definition_bytes_left -= min(len(text), MAX_LINE_CHARS) + 16 if keeps_definition else 0
            file.lines.append((match[2], separator, text[: MAX_LINE_CHARS + 1]))
            self.remaining_bytes -= min(len(text), MAX_LINE_CHARS) + 16
        return True

    def can_keep_definition(self, text: str, start: int) -> bool:
        return self.definition_bytes_left > 0 and is_definition(text[text.find(":", start) + 1 :])

    def parse_losslessly(self, line: Line, text: str) -> bool:
        """Store the line untruncated. Only a path that repeats the previous line's is dropped."""
        match = self.match_prefix(text)
        if match is None:
            if text != "--" or self.after_unmatched or not self.files:
                return False
            self.file.lines.append(("", "", text))
            return True
        if match[1] != self.file.path or self.after_unmatched:
            self.file = FileMatches(match[1], line.last)
            self.files.append(self.file)
        self.file.lines.append((match[2], text[match.end() - 1], text[match.end() :]))
        return True

    def iter_summary(self) -> Iterator[DigestItem]:
        if self.is_small:
            yield create_fixed_item([_render_losslessly(file) for file in self.files])
            return
        list_entries = _list_with_context if self.has_context else _deduplicate_matches
        entries = {file: list_entries(file) for file in self.files}
        # If not every file is named, files with a definition have priority.
        files = sorted(entries, key=lambda file: all(entry.kind != DEFINITION for entry in entries[file]))
        ranked = _rank_entries(files, entries)
        cache: dict[tuple[FileMatches, int], Passage] = {}

        def render(file_count: int) -> list[Passage]:
            shown: dict[FileMatches, set[GrepEntry]] = {file: set() for file in files[:file_count]}
            for entry in ranked[: file_count // FILES_PER_ENTRY]:
                shown.setdefault(entry.file, set()).add(entry)
            for file, selected in shown.items():
                if (file, len(selected)) not in cache:
                    ordered = [entry for entry in entries[file] if entry in selected]
                    cache[file, len(selected)] = self.render_file(file, ordered)
            passages = [cache[file, len(selected)] for file, selected in shown.items()]
            return [*passages, self.render_totals(len(shown))]

        # A marker may be longer than the entry that it replaces, so a search could miss that all entries fit.
        max_detail = max(len(files), FILES_PER_ENTRY * len(ranked))
        if self.remaining_bytes > 0:
            yield (complete := DigestItem(lambda _: render(max_detail)))
            if complete.detail is not None:
                return
        yield DigestItem(render, max_detail, is_required=True)

    def render_file(self, file: FileMatches, shown: list[GrepEntry]) -> Passage:
        omitted = self.format_omitted(file, shown)
        if shown:
            lines = [entry.text for entry in shown] + ([omitted] if omitted else [])
            text = file.prefix + ("" if len(shown) == 1 else "\n") + "\n".join(lines)
        else:
            text = f"{file.path} {omitted}"
        return Passage(text, file.first_line, file.first_line, whole=False)

    def render_totals(self, shown_file_count: int) -> Passage:
        matches = markers.format_plural(
            self.match_count, "test" if self.pattern is TEST_ID else "matching line"
        )
        note = f"{matches} in {markers.format_plural(self.file_count, 'file')}"
        if self.binary_count:
            note += f"; also in {markers.format_plural(self.binary_count, 'binary file')}"
        if shown_file_count < self.file_count:
            note += f"; {self.file_count - shown_file_count} files not shown"
        return Passage(f"[{note}]", self.range_last, self.range_last, AS_VERDICT, whole=False)

    def format_omitted(self, file: FileMatches, shown: list[GrepEntry]) -> str:
        """Return a marker with the count and line range of the file's matches that are not in `shown`."""
        listed = [number for entry in shown if entry.kind != CONTEXT for number in entry.line_numbers]
        omitted_count = file.match_count - len(listed)
        if not omitted_count:
            return ""
        last = self.match_prefix(file.last_match)
        if not (last and last[2]):
            return markers.format_more(omitted_count)
        listed_numbers = set(listed)
        buffered = [number for number, separator, _ in file.lines if separator == ":"]
        numbers = [number for number in buffered if number not in listed_numbers]
        if len(buffered) < file.match_count:  # Of the unbuffered matches, only the last line number is known.
            numbers = [*(numbers or buffered)[:1], last[2]]
        return markers.format_more_matches(omitted_count, numbers[0], numbers[-1])


def _rank_entries(files: list[FileMatches], entries: dict[FileMatches, list[GrepEntry]]) -> list[GrepEntry]:
    """Order the entries by MATCH_WEIGHTS, then CONTEXT_WEIGHTS, with `files` taking turns."""
    groups: dict[tuple[int, bool], dict[FileMatches, list[GrepEntry]]] = {
        key: {} for key in MATCH_WEIGHTS | CONTEXT_WEIGHTS
    }
    for file in files:
        is_source = get_file_role(file.path) == SOURCE
        for entry in sorted(entries[file], key=lambda entry: entry.is_marker):
            groups[entry.kind, is_source].setdefault(file, []).append(entry)
    ranked_groups = {
        key: interleave_weighted([(1, lines) for lines in group.values()], _get_length, MIN_FILE_CHARS)
        for key, group in groups.items()
    }
    ranked: list[GrepEntry] = []
    for weights in (MATCH_WEIGHTS, CONTEXT_WEIGHTS):
        ranked += interleave_weighted([(weights[key], ranked_groups[key]) for key in weights], _get_length)
    return ranked


def _get_length(entry: GrepEntry) -> int:
    return len(entry.text)


def _render_losslessly(file: FileMatches) -> Passage:
    number, separator, text = file.lines[0]
    if len(file.lines) == 1:
        text = f"{file.path}{separator}{number and number + separator}{text}"
    else:
        text = "\n".join([file.prefix, *map("".join, file.lines)])
    return Passage(text, file.first_line, file.first_line + len(file.lines) - 1)


def _format_entry(label: str, separator: str, text: str) -> str:
    return (label and label + separator) + truncate_text(text, MAX_LINE_CHARS)


def _list_with_context(file: FileMatches) -> list[GrepEntry]:
    entries = []
    for number, separator, text in file.lines:
        kind = CONTEXT if separator != ":" else DEFINITION if is_definition(text) else MATCH
        entries.append(GrepEntry(file, _format_entry(number, separator, text), [number], kind))
    return entries


def _deduplicate_matches(file: FileMatches) -> list[GrepEntry]:
    """Return one entry per distinct dedented text, collapsing large groups that differ only in digits."""
    numbers_by_text: dict[str, list[str]] = {}
    for number, _, text in file.lines:
        numbers_by_text.setdefault(text.lstrip() if len(text) <= MAX_LINE_CHARS else text, []).append(number)
    texts_by_template: dict[str, list[str]] = {}
    for text in numbers_by_text:
        texts_by_template.setdefault(text.translate(DELETE_DIGITS), []).append(text)
    entries = []
    for text, numbers in numbers_by_text.items():
        similar = texts_by_template[text.translate(DELETE_DIGITS)]
        if len(similar) <= MAX_SIMILAR_LINES or text in (similar[0], similar[-1]):
            entry = _format_entry(",".join(filter(None, numbers[:MAX_SIMILAR_LINES])), ":", text)
            all_listed = len(numbers) <= (MAX_SIMILAR_LINES if numbers[0] else 1)
            entry += "" if all_listed else markers.format_count(len(numbers))
            entries.append(GrepEntry(file, entry, numbers, DEFINITION if is_definition(text) else MATCH))
        elif text == similar[1]:
            numbers = [number for other in similar[1:-1] for number in numbers_by_text[other]]
            entries.append(GrepEntry(file, markers.format_more(len(numbers)), numbers, MATCH))
            entries[-1].is_marker = True
    return entries

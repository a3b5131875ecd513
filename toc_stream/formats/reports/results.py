"""Rewrites a report's failures and diagnostics as lines, which formats/diagnostics groups and renders."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    CONTEXT,
    FAILING_SOURCE_LINE,
    FRAME,
    FRAME_CONTINUATION,
    LOCATION,
    NEW_BLOCK,
    OUTPUT,
    SEPARATOR,
    SOURCE,
    TITLE,
    WARN,
    GrammarRules,
)
from toc_stream.formats.reports import vocabulary
from toc_stream.model.digest_item import DigestItem
from toc_stream.model.events import AS_FACT, Line, Passage
from toc_stream.model.findings import FindingTable
from toc_stream.model.signature import LineSignature
from toc_stream.options import Options
from toc_stream.text import markers
from toc_stream.text.words import hash_bytes

FAILING_OUTCOMES = ("failed", "error", "other error")
MAX_FILES = 2_000
MAX_FILE_LINES = 20
MAX_FIELD_CHARS = 1_000

_ESCAPE = re.compile(r"(?:\x1b|\x7f+|#x1B)\[[\d;]*m|[\0-\x08\x0b-\x1f\x7f]")  # pytest writes ESC as `#x1B`.
_PYTHON_TRACE = re.compile(r"^(?:E   |Traceback \(most recent)", re.MULTILINE)
_SHARED_RULES: GrammarRules = [
    (r"(?:FAILED|ERROR) ?(?P<name>.*)", NEW_BLOCK | TITLE, ""),
    (r" in (?P<location>.+)", LOCATION),
    (r" output: ", OUTPUT),
]


class FailedTests(RunnerParser):
    name = "report"
    library_regex = "|".join(
        [libraries.NODE_JVM_DOTNET, libraries.RUBY, libraries.PHP, libraries.RUST, r"/bin/\w+:"]
    )
    grammar = {
        "": [
            *_SHARED_RULES,
            (r"\s+(?:at|❯) (?:.*[ (])?(?P<location>[^\s(]+:(?:line )?\d+)", FRAME),
            (r"\s+at .*\)$", FRAME),
            (r"\s+(?:# |from )?(?P<location>\S+\.\w+:\d+)(?::in |$)", FRAME),
            (r"\s+>\s*\d+ \|", FAILING_SOURCE_LINE),
            (r"\s+\d* \|", SOURCE),
            (r"\s", CAUSE),
        ]
    }


class FailedPythonTests(RunnerParser):
    name = "report"
    library_regex = libraries.PYTHON
    is_innermost_last = True
    grammar = {
        "": [
            *_SHARED_RULES,
            (r'\s+File "(?P<location>.+", line \d+)', FRAME, "source"),
            (r"  (?P<location>\S+\.py:\d+): ?", LOCATION),
            (r"  > ", FAILING_SOURCE_LINE),
            (r"  _ _ |\s+[~^]+$", SEPARATOR),
            (r"   ", SOURCE),
            (r"  (?:\w+ = |Traceback |During handling|The above exception)", CONTEXT),
            (r"\s", CAUSE),
        ]
    }
    grammar["source"] = [(r" {6}", FRAME_CONTINUATION), *grammar[""]]


_DIAGNOSTIC = r"(?P<location>.*?): (?:\w+ ?)?(?:\[(?P<code>.*?)\])?: (?P<cause>.*)"


class Errors(DiagnosticParser):
    name = "report"
    groups_by_code = True
    grammar = {"": [(r" ", CONTEXT), (_DIAGNOSTIC, NEW_BLOCK | CAUSE)]}


class Warnings(Errors):
    grammar = {"": [(r" ", CONTEXT), (_DIAGNOSTIC, NEW_BLOCK | CAUSE | WARN)]}


class ReportResults:
    """The counts and findings. Each parser has its own table, so that errors do not hide warnings."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.test_counts = Counter[str]()
        self.severity_counts = Counter[str]()
        self.parsers: dict[type[DiagnosticParser], tuple[DiagnosticParser, FindingTable]] = {}
        self.lines_by_file: dict[str, dict[str, None]] = {}  # Each value is an ordered set.
        self.line_count = 0

    def add_failure(self, outcome: str, name: str, location: str, text: str, output: str) -> None:
        self.test_counts[outcome] += 1
        text = _ESCAPE.sub("", text)
        lines = [f"{'FAILED' if outcome == 'failed' else 'ERROR'} {_flatten_text(name)}".rstrip()]
        if location.replace("\\", "/").rpartition("/")[2].partition(":")[0] not in name + text:
            lines.append(f" in {_flatten_text(location)}")
        lines += [f"  {line}" for line in text.splitlines() if line.strip()]
        lines += [
            f" output: {line}"
            for line in output.splitlines()
            if line.strip(" -")[:9] not in ("", "Captured ")
        ]
        self._parse_lines(FailedPythonTests if _PYTHON_TRACE.search(text) else FailedTests, lines)

    def add_diagnostic(self, file: str, line: str, severity: str, rule: str, message: str) -> None:
        severity, file = severity or "finding", _flatten_text(file)
        self.severity_counts[severity] += 1
        if severity == "suppressed":
            return
        if file and (file in self.lines_by_file or len(self.lines_by_file) <= MAX_FILES):
            file_lines = self.lines_by_file.setdefault(file, {})
            if line and len(file_lines) <= MAX_FILE_LINES:
                file_lines[line[:18]] = None
        first_line, *other_lines = message.strip().splitlines()
        label = severity + f" [{_flatten_text(rule)}]" * bool(rule)
        lines = [f"{file or '-'}{f':{line}' * bool(line)}: {label}: {first_line}"]
        lines += [f"  {line}" for line in other_lines if line.strip()]
        self._parse_lines(Warnings if severity in vocabulary.MINOR_SEVERITIES else Errors, lines)

    def _parse_lines(self, parser_type: type[DiagnosticParser], lines: list[str]) -> None:
        if parser_type not in self.parsers:
            parser, table = self.parsers[parser_type] = parser_type(self.options), FindingTable()
            parser.start(table)
        for text in lines:
            self.line_count += 1
            line = Line(_ESCAPE.sub("", text).rstrip().encode(errors="replace"), self.line_count)
            line.signature = LineSignature(hash_bytes(line.data))  # The grammar alone decides what a line is.
            self.parsers[parser_type][0].consume_line(line)

    def render_items(self) -> Iterable[tuple[DiagnosticParser, FindingTable, Iterable[DigestItem]]]:
        """Yield each parser, the failed tests first, with a copy of its table and its items."""
        for parser_type in (FailedPythonTests, FailedTests, Errors, Warnings):
            if parser_type in self.parsers:
                parser, table = self.parsers[parser_type]
                yield parser, (findings := table.copy()), parser.render_items(findings)

    def create_file_item(self, directory: str) -> DigestItem:
        """List the files with diagnostics, relative to `directory`. Detail adds files, then lines."""
        files = list(self.lines_by_file.items())[:MAX_FILES]

        def render_files(detail: int) -> list[Passage]:
            line_count, entries = max(detail - len(files), 0), []
            for file, lines in files[:detail]:
                numbers = sorted(lines, key=int)[:line_count] + ["…"] * (0 < line_count < len(lines))
                entries.append(f"{file.removeprefix(directory)}:{','.join(numbers)}".rstrip(":"))
            entries += ["…"] * (len(entries) < len(self.lines_by_file))
            return [Passage(markers.format_overview("by file", "; ".join(entries)), 0, 0, AS_FACT)]

        return DigestItem(render_files, len(files) + MAX_FILE_LINES)

    def list_counts(self) -> list[str]:
        """Return the totals, such as `3 failed`, with the failures first."""
        counts = sorted(self.test_counts.items(), key=lambda pair: pair[0] not in FAILING_OUTCOMES)
        return [
            markers.format_plural(count, word)
            if word.endswith(("error", "warning", "finding", "note"))
            else f"{count} {word}"
            for word, count in counts + self.severity_counts.most_common()
            if count
        ]

    def has_failed_tests(self) -> bool:
        return any(outcome in self.test_counts for outcome in FAILING_OUTCOMES)


def _flatten_text(text: str) -> str:
    return " ".join(text[:MAX_FIELD_CHARS].encode(errors="replace").decode().split())  # No lone surrogate.

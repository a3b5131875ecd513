"""The parser for `shape = "lines"` rules, which drop, count, squeeze or keep each line by regex."""

from __future__ import annotations

import re

from toc_stream.formats.commands.command_parser import CommandParser, HeadTailBuffer
from toc_stream.model.digest_item import DigestItem, Quota, create_fixed_item
from toc_stream.model.events import AS_VERDICT, Passage
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.commands.command_parser import Rule
    from toc_stream.model.events import Gap, Line
    from toc_stream.options import Options


def compile_rule_pattern(rule: Rule, key: str) -> re.Pattern[str] | None:
    return re.compile(rule[key]) if key in rule else None


def squeeze_whitespace(text: str) -> str:
    """Collapse runs of whitespace, indentation included, to one space, up to the first double quote."""
    unquoted, quote, rest = text.rstrip().partition('"')
    indent = " " if unquoted[:1].isspace() else ""
    separator = " " if quote and unquoted[-1:].isspace() and unquoted.strip() else ""
    return indent + " ".join(unquoted.split()) + separator + quote + rest


class LinesParser(CommandParser):
    """Tries `drop`, `fold`, `squeeze` and `keep` in order. Errors and unmatched lines are passed on."""

    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        self.drop_pattern = compile_rule_pattern(rule, "drop")
        self.squeeze_pattern = compile_rule_pattern(rule, "squeeze")
        self.keep_pattern = compile_rule_pattern(rule, "keep")
        self.trim_pattern = compile_rule_pattern(rule, "trim")
        self.shorten_pattern = None if is_small else compile_rule_pattern(rule, "shorten")
        folds = {} if is_small else rule.get("fold", {})
        self.fold_patterns = [(label, re.compile(pattern)) for label, pattern in folds.items()]
        self.fold_counts: dict[str, int] = {}
        self.first_folded_number = 0
        self.last_folded: Line | None = None
        self.folded_heading: Line | None = None  # The unindented folded line that later lines are nested in.
        self.is_shortened = False
        self.kept_lines = HeadTailBuffer()

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        patterns = [
            self.drop_pattern,
            self.squeeze_pattern,
            self.keep_pattern,
            *[pattern for _, pattern in self.fold_patterns],
        ]
        required_count = 1 if is_invoked else min(2, len(sample))
        if self.is_quoting:  # Another format, such as `git log --graph`, may match a few lines.
            required_count = max(required_count, len(sample) * 3 // 4)
        for text in sample:
            required_count -= any(pattern and pattern.match(text) for pattern in patterns)
            if not required_count:
                return True
        return False

    def parse_line(self, line: Line, text: str) -> bool:
        if not text or text.isspace():
            return not self.after_unmatched
        if not self.is_quoting and self.is_error(line):
            self.restore_last_folded()
            return False
        if not text[0].isspace():
            self.folded_heading = None
        if self.drop_pattern is not None and self.drop_pattern.match(text):
            return True
        for label, pattern in self.fold_patterns:
            if pattern.match(text):
                self.fold_counts[label] = self.fold_counts.get(label, 0) + 1
                self.first_folded_number = self.first_folded_number or line.last
                self.last_folded = line
                self.folded_heading = self.folded_heading if text[0].isspace() else line
                return True
        if self.squeeze_pattern is not None and self.squeeze_pattern.match(text):
            text = squeeze_whitespace(text)
        elif self.keep_pattern is None or not self.keep_pattern.match(text):
            return False
        if self.trim_pattern is not None:
            text = self.trim_pattern.sub("", text)
        if self.shorten_pattern is not None:
            text, removed_count = self.shorten_pattern.subn("", text)
            self.is_shortened = self.is_shortened or removed_count > 0
        self.kept_lines.add_line(text, line.first, line.last)
        self.last_folded = self.folded_heading = None
        return True

    def restore_last_folded(self) -> None:
        """Keep the folded line directly before an error, and its heading: they name the failed step."""
        heading = None if self.folded_heading is self.last_folded else self.folded_heading
        for line in (heading, self.last_folded):
            if line is not None:
                self.kept_lines.add_line(line.text, line.first, line.last)
        self.last_folded = self.folded_heading = None

    def iter_summary(self) -> Iterator[DigestItem | Gap]:
        return self.iter_line_items()

    def iter_line_items(self, quota: Quota | None = None) -> Iterator[DigestItem | Gap]:
        """Yield the summary of the lines that the rule's regexes matched. Kept lines stay within `quota`."""
        yield create_fixed_item(self.render_folded_lines())
        yield from self.kept_lines.iter_summary(quota)

    def render_folded_lines(self) -> list[Passage]:
        passages = []
        if (line := self.last_folded) is not None:  # Shows how far an interrupted run got.
            passages.append(Passage(squeeze_whitespace(line.text), line.first, line.last))
        note = markers.format_value_counts(self.fold_counts.items())
        if note or self.is_shortened:
            line_number = self.first_folded_number or self.range_last
            passages.insert(
                0, Passage(note and f"[{note}]", line_number, line_number, AS_VERDICT, whole=False)
            )
        return passages

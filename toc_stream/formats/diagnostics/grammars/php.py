"""Grammar for PHPUnit."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    FRAME,
    NEW_BLOCK,
    PROGRESS,
    RUN_TOTALS,
    RUNNING,
    SECTION_END,
    SEPARATOR,
    TITLE,
    UNPARSED,
    WARN,
    GrammarRules,
)

_START_RULES: GrammarRules = [
    (r"PHPUnit \d[\d.]+ .*by Sebastian Bergmann", NEW_BLOCK | PROGRESS, "progress"),
    (r"There (?:was|were) \d+ (?:failure|error)s?:$", NEW_BLOCK | PROGRESS, "between"),
    (r"OK \((?P<tests>\d+) tests?, |(?P<counts>Tests: \d+, Assertions: [^.]*)", NEW_BLOCK | RUN_TOTALS, ""),
]
_END_RULES: GrammarRules = [
    BLANK_RULE,
    *_START_RULES,
    (r"(?:FAILURES|ERRORS|WARNINGS)!$|OK, but |--$", NEW_BLOCK | PROGRESS, "between"),
    (r"There (?:was|were) \d+ (?:risky|skipped|incomplete) tests?:$", NEW_BLOCK | PROGRESS, "notices"),
    (r"There (?:was|were) \d+ |\d+ tests? triggered ", SECTION_END),
]
_TITLE_RULE = (r"\d+\) (?P<name>\S+::.+)", NEW_BLOCK | TITLE, "message")
_FRAME_RULE = (r"(?P<location>(?:phar:/|[A-Z]:)?[/\\].*:\d+)$", FRAME, "frames")


class PhpUnit(RunnerParser):
    name = "phpunit"
    library_regex = libraries.PHP
    # `--filter` takes a data set by its number or name, without its values.
    name_rewrites = [(r'(?P<test>.*? with data set (?:#\d+|"[^"]*")) \(.*', "{test}")]
    grammar = {
        "": _START_RULES,
        "progress": [
            *_END_RULES,
            (r"[.FEWSIRDN]+ +\d+ / \d+ \( *\d+%\)$|[.FEWSIRDN]+$", PROGRESS | RUNNING),
            (r"(?:Runtime|Configuration|Random Seed): |Time: [\d:.]+.*, Memory: ", PROGRESS),
            (r"", UNPARSED),
        ],
        "notices": [
            *_END_RULES,
            (_TITLE_RULE[0], NEW_BLOCK | TITLE | WARN),
            _FRAME_RULE[:2],
            (r"", CAUSE),
        ],
        "between": [*_END_RULES, _TITLE_RULE],
        "message": [*_END_RULES, _TITLE_RULE, _FRAME_RULE, (r"@@ @@$", SEPARATOR), (r"", CAUSE)],
        "frames": [*_END_RULES, _TITLE_RULE, _FRAME_RULE, (r"Caused by$", CONTEXT, "message")],
    }

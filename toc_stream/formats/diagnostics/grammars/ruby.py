"""Grammars for RSpec and Minitest."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    FAILING_SOURCE_LINE,
    FRAME,
    NEW_BLOCK,
    PROGRESS,
    REQUESTED_OUTPUT,
    RUN_TOTALS,
    RUNNING,
    SEPARATOR,
    SUMMARY_ENTRY,
    TITLE,
    UNPARSED,
    GrammarRules,
)

_TITLE_RULE = (r"  \d+\) (?P<name>.+)", NEW_BLOCK | TITLE, "message")
_FRAME_RULE = (r"\s+# (?P<location>\S+?:\d+)", FRAME, "frames")
_RERUN_RULE = (r"rspec \S+ # (?P<name>.*)", NEW_BLOCK | TITLE | SUMMARY_ENTRY, "recap")


class Rspec(RunnerParser):
    name = "rspec"
    library_regex = libraries.RUBY
    grammar = {
        "": [
            (r"Failures:$", CONTEXT, "between"),
            (r"Failed examples:$", PROGRESS, "recap"),
            (r"(?P<counts>\d+ examples?, \d+ failures?.*?)(?: occurred outside of examples)?$", RUN_TOTALS),
        ],
        "between": [BLANK_RULE, _TITLE_RULE],
        "message": [
            BLANK_RULE,
            _TITLE_RULE,
            _FRAME_RULE,
            (r"\s+Failure/Error:", FAILING_SOURCE_LINE),
            (r"    ", CAUSE),
        ],
        "frames": [BLANK_RULE, _TITLE_RULE, _FRAME_RULE, (r"\s+# -+", CONTEXT), (r"    ", CAUSE, "message")],
        "recap": [BLANK_RULE, _RERUN_RULE],
    }


_MINITEST_START_RULES: GrammarRules = [
    (r"Run options: .*--seed \d", UNPARSED, "progress"),
    (r" *\d+\) (?:Failure|Error):$", NEW_BLOCK | TITLE, "title"),
    (r"(?P<counts>\d+ (?:runs|tests), \d+ assertions, .*)", NEW_BLOCK | RUN_TOTALS, ""),
]
_MINITEST_END_RULES: GrammarRules = [
    BLANK_RULE,
    *_MINITEST_START_RULES,
    (r"(?:Failure|Error):$", NEW_BLOCK | SEPARATOR, "title"),  # Rails does not number failures.
    (r"Finished in [\d.]+s, |# Running:$", NEW_BLOCK | PROGRESS, "progress"),
    (r"[.FES]+$|\S+#.+ = [\d.]+ s = [.FES]$", NEW_BLOCK | PROGRESS | RUNNING, "progress"),
    (r" *\d+\) Skipped:$", NEW_BLOCK | REQUESTED_OUTPUT, "skipped"),
]


class Minitest(RunnerParser):
    name = "minitest"
    library_regex = libraries.RUBY
    grammar = {
        "": _MINITEST_START_RULES,
        "progress": [*_MINITEST_END_RULES, (r"", UNPARSED)],
        "skipped": [*_MINITEST_END_RULES, (r"", REQUESTED_OUTPUT)],
        "title": [(r"(?P<name>\S.*?#.+?)(?: \[(?P<location>.+:\d+)\])?:$", TITLE, "message")],
        "message": [
            *_MINITEST_END_RULES,
            (r"\s+(?P<location>\S+:\d+):in ", FRAME),
            (r"(?:bin/)?rails test \S+$", CONTEXT),
            (r"", CAUSE),
        ],
    }

"""Grammars for `dotnet test`, and for the diagnostics that MSBuild prints for its compilers and MSVC."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    FRAME,
    NAME_ONLY,
    NEW_BLOCK,
    ONE_SUITE,
    OUTPUT,
    PROGRESS,
    REQUESTED_OUTPUT,
    RUN_TOTALS,
    SECTION_END,
    SEPARATOR,
    TITLE,
    WARN,
    GrammarRules,
)

_DURATION = r" \[[^]]*\d ?m?s\]$"
_START_RULES: GrammarRules = [
    (rf"  Failed (?P<name>\S.*?){_DURATION}", NEW_BLOCK | TITLE, "failure"),
    (rf"  Passed \S.*{_DURATION}", NEW_BLOCK | PROGRESS, "tests"),
    (rf"  Skipped \S.*{_DURATION}", NEW_BLOCK | REQUESTED_OUTPUT, "tests"),
    (r"\[xUnit\.net [\d:.]+\] +(?P<name>\S.*) \[FAIL\]$", NEW_BLOCK | TITLE | NAME_ONLY, "tests"),
    (r"(?:Failed|Passed)! +- (?P<counts>Failed: .*), Duration", NEW_BLOCK | RUN_TOTALS | ONE_SUITE, ""),
    (r"Test summary: (?P<counts>total: .*), duration", NEW_BLOCK | RUN_TOTALS, ""),
    (r"Total tests: (?P<tests>\d+)$", NEW_BLOCK | RUN_TOTALS | ONE_SUITE, "totals"),
    (
        r"Starting test execution, please wait|A total of \d+ test files matched",
        NEW_BLOCK | PROGRESS,
        "tests",
    ),
]
_SECTION_RULES: GrammarRules = [
    BLANK_RULE,
    *_START_RULES,
    (r"  Error Message:$", SEPARATOR, "message"),
    (r"  Stack Trace:$", SEPARATOR, "frames"),
    (r"  Standard (?:Output|Error) Messages:$", CONTEXT, "output"),
    (r"Test Run (?:Failed|Aborted|Successful)|Results File: ", SECTION_END),
]


class DotnetTest(RunnerParser):
    name = "dotnet test"
    library_regex = libraries.NODE_JVM_DOTNET
    grammar = {
        "": _START_RULES,
        "tests": [BLANK_RULE, *_START_RULES],
        "totals": [(r" +(?P<counts>(?:Passed|Failed|Skipped): \d+)$", RUN_TOTALS | ONE_SUITE)],
        "failure": _SECTION_RULES,
        "message": [*_SECTION_RULES, (r"", CAUSE)],
        "frames": [
            *_SECTION_RULES,
            (r"(?:\d+\))?\s+at (?:.* in (?P<location>.+:line \d+)$)?", FRAME),
            (r"\s*--- End of ", SEPARATOR),
            (r"-+ Inner Stack Trace", CONTEXT),
        ],
        "output": [*_SECTION_RULES, (r" ", OUTPUT)],
    }


_DIAGNOSTIC_TEMPLATE = (
    r"\s*(?:\d+>)?(?P<location>\S[^:]*?(?::\\[^:]*?)?) ?: (?:fatal )?%s "
    r"(?P<cause>(?P<code>[A-Za-z]{1,10}\d{3,5}): .*?)(?: \[[^]]+proj[^]]*\])?$"
)
_DIAGNOSTIC_RULES: GrammarRules = [
    (_DIAGNOSTIC_TEMPLATE % "error", NEW_BLOCK | CAUSE),
    (_DIAGNOSTIC_TEMPLATE % "warning", NEW_BLOCK | CAUSE | WARN),
]


class MsBuild(DiagnosticParser):
    name = "msbuild"
    groups_by_code = True
    repeats_diagnostics = True
    grammar = {"": _DIAGNOSTIC_RULES}

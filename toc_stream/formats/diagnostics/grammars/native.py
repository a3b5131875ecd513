"""Grammars for GoogleTest, CTest and the sanitizers."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    COUNT,
    DISCARDS_BLOCK,
    FRAME,
    LOCATION,
    NEW_BLOCK,
    OMITTED,
    ONE_SUITE,
    OUTPUT,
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

_GTEST_START_RULES: GrammarRules = [
    (r"\[ RUN      \] (?P<name>[^ ]+)", NEW_BLOCK | TITLE, "test"),
    (
        r"\[==========\] \d+ tests? from .* ran\.|\[  PASSED  \] (?P<passed>\d+) tests?\.",
        NEW_BLOCK | RUN_TOTALS | ONE_SUITE,
        "summary",
    ),
    (r"\[(?:=|-){10}\] |Running main\(\) from ", NEW_BLOCK | PROGRESS, "between"),
]
_CHECK_LOCATION = r"(?P<location>\S.*?(?::\d+|\(\d+\))|unknown file): "
_GTEST_BODY_RULES: GrammarRules = [
    (r"\[       OK \] ", PROGRESS | DISCARDS_BLOCK, "between"),  # A literal needs no regex call.
    (r"\[ +(?:OK|SKIPPED) +\] ", PROGRESS | DISCARDS_BLOCK, "between"),
    BLANK_RULE,
    *_GTEST_START_RULES,
    (r"\[  FAILED  \] \S+.* \(\d+ ms\)$", SEPARATOR | OMITTED, "between"),
    (rf"{_CHECK_LOCATION}Failure$", LOCATION, "message"),
    (rf"{_CHECK_LOCATION}error: (?P<cause>.*)", CAUSE, "message"),  # The Windows format.
    (rf"{_CHECK_LOCATION}Skipped$", OUTPUT, "test"),
]


class GoogleTest(RunnerParser):
    name = "googletest"
    has_nonfatal_checks = True
    max_unmatched_lines = 20
    grammar = {
        "": _GTEST_START_RULES,
        "between": [*_GTEST_START_RULES, BLANK_RULE, (r"\[ DISABLED \] ", PROGRESS)],
        "test": [*_GTEST_BODY_RULES, (r"={65}$|={18}$", UNPARSED), (r"", OUTPUT)],
        "message": [*_GTEST_BODY_RULES, (r"={65}$|={18}$", UNPARSED, "test"), (r"", CAUSE)],
        "summary": [
            BLANK_RULE,
            (r"\[  PASSED  \] (?P<passed>\d+) tests?|\[  SKIPPED \] \d+ tests?", RUN_TOTALS | ONE_SUITE),
            (r"\[  FAILED  \] (?P<failed>\d+) tests?", RUN_TOTALS | ONE_SUITE),
            (r"\[  FAILED  \] (?P<name>[^\s,]+)", NEW_BLOCK | TITLE | SUMMARY_ENTRY),
            (r"\[  SKIPPED \] ", REQUESTED_OUTPUT),
            (r" ?\d+ FAILED TESTS?$", PROGRESS),
        ],
    }


_CTEST_PREFIX = r" *\d+/\d+ +Test +#\d+: "
_CTEST_START_RULES: GrammarRules = [
    (r" +Start +\d+: \S", NEW_BLOCK | PROGRESS | RUNNING, "tests"),
    (rf"{_CTEST_PREFIX}.* Passed +[\d.]+ sec$", NEW_BLOCK | PROGRESS, "tests"),
    (rf"{_CTEST_PREFIX}.*\*\*\*(?:Skipped|Not Run \(Disabled\))", NEW_BLOCK | PROGRESS, "tests"),
    (rf"{_CTEST_PREFIX}(?P<cause>(?P<name>.+?) \.* *\S.*?) +[\d.]+ sec$", NEW_BLOCK | CAUSE, "tests"),
    (
        rf"\d+% tests passed, (?P<failed>{COUNT}) tests? failed out of (?P<tests>{COUNT})",
        NEW_BLOCK | RUN_TOTALS,
        "",
    ),
    (r"The following tests FAILED:$", NEW_BLOCK | PROGRESS, "recap"),
]


class CTest(RunnerParser):
    """A failed test's output follows its result line, and is left to the parser of that test's runner."""

    name = "ctest"
    grammar = {
        "": _CTEST_START_RULES,
        "tests": [BLANK_RULE, *_CTEST_START_RULES],
        "recap": [(r"\s+\d+ - (?P<name>.+?) \([^()]+\)", NEW_BLOCK | TITLE | SUMMARY_ENTRY)],
    }


_SANITIZER_HEADER = (
    r"(?:==\d+==)?(?:ERROR|WARNING): (?P<cause>\w+Sanitizer:"
    r" .*?)(?: on (?:unknown )?address .*| \(pid=\d+\))?$"
)
_SANITIZER_BODY_RULES: GrammarRules = [
    BLANK_RULE,
    (_SANITIZER_HEADER, NEW_BLOCK | CAUSE, "report"),
    (r"\s+#\d+ (?:.* (?P<location>\S+?:\d+)\b)?", FRAME, "report"),
    (r"SUMMARY: \w+Sanitizer: ", RUN_TOTALS, "legend"),
]
_LEAK = r"(?P<cause>(?:Direct|Indirect) leak of .*)"


class Sanitizer(DiagnosticParser):
    name = "sanitizer"
    library_regex = libraries.NATIVE
    max_unmatched_lines = 5
    grammar = {
        "": [
            (r"==\d+==ERROR: LeakSanitizer: detected", UNPARSED, "report"),
            (_SANITIZER_HEADER, NEW_BLOCK | CAUSE, "report"),
        ],
        "report": [
            *_SANITIZER_BODY_RULES,
            (_LEAK, NEW_BLOCK | CAUSE),
            (r"={18,}$", SEPARATOR),
            (r"", CONTEXT),
        ],
        "legend": [
            (
                r"Shadow bytes around|(?:  |=>)0x\w+:[ \[]|Shadow byte legend|  [A-Z][\w ]+: +(?:\w\w ?)+$",
                SEPARATOR,
            ),
            (r"==\d+==ABORTING|={18,}$", SEPARATOR),
            (_SANITIZER_HEADER, NEW_BLOCK | CAUSE, "report"),
        ],
    }

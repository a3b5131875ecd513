"""Grammars for Python tracebacks and warnings, and for the unittest, Django and SymPy test runners."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    ADDS_PREVIOUS,
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    COUNT,
    FRAME,
    FRAME_CONTINUATION,
    HASHED,
    HEADING,
    IN_TEST,
    NAME_ONLY,
    NEW_BLOCK,
    OUTPUT,
    PROGRESS,
    RECORD_CONTINUATION_RULE,
    REQUESTED_OUTPUT,
    RUN_TOTALS,
    RUNNING,
    SEPARATOR,
    SOURCE,
    TITLE,
    UNPARSED,
    WARN,
    GrammarRules,
)

TRACEBACK = r"Traceback \(most recent call last\):"
EXCEPTION_CHAIN = r"During handling of the above exception|The above exception was the direct cause"
WARNING_LINE = r"(?P<location>(?:\S.*?\.py|<[^>]+>):\d+): (?P<cause>(?P<code>\w*Warning): .*)"
_EXCEPTION = r"(?P<code>[A-Za-z_][\w.<>]*)(?::|$)"


def _build_frame_rules(flags: int, location: str = "") -> GrammarRules:
    return [
        (rf'\s+File "{location}', FRAME | flags),
        (r"\s+[~^]{2,}\s*$", SEPARATOR),
        (r"\s+\S", FRAME_CONTINUATION),
    ]


class PythonTraceback(DiagnosticParser):
    name = "python"
    library_regex = libraries.PYTHON
    is_innermost_last = True
    max_unmatched_lines = 5
    grammar = {
        "": [
            (TRACEBACK, NEW_BLOCK | CONTEXT, "frames"),
            (rf"\s+\+ Exception Group {TRACEBACK}", NEW_BLOCK | CONTEXT, "group"),
        ],
        "frames": [
            *_build_frame_rules(HASHED),
            (_EXCEPTION, CAUSE, "message"),
            (TRACEBACK, CONTEXT),
            (r"", UNPARSED),
        ],
        "message": [
            (r"\s*$", SEPARATOR, "after"),
            (TRACEBACK, NEW_BLOCK | CONTEXT, "frames"),
            RECORD_CONTINUATION_RULE,
        ],
        "after": [
            BLANK_RULE,
            (EXCEPTION_CHAIN, CONTEXT, "chained"),
            (TRACEBACK, NEW_BLOCK | CONTEXT, "frames"),
        ],
        "chained": [
            BLANK_RULE,
            (TRACEBACK, CONTEXT, "frames"),
            (rf"\s+\+ Exception Group {TRACEBACK}", CONTEXT, "group"),
        ],
        "group": [
            (r'\s+\|   File "', FRAME | HASHED),
            (r"\s+\|[\s~^]*$", SEPARATOR),
            (r"\s+\|   ", FRAME_CONTINUATION),
            (rf"\s+\| (?:(?:Exception Group )?{TRACEBACK}|{EXCEPTION_CHAIN})|\s+\+-", CONTEXT),
            (r"\s+\| ", CAUSE),
        ],
    }


class PythonWarnings(DiagnosticParser):
    """The output of the `warnings` module: the message, and one line of source."""

    name = "python"
    library_regex = libraries.PYTHON
    groups_by_code = True
    shows_warning_source = False
    grammar = {
        "": [(WARNING_LINE, NEW_BLOCK | CAUSE | WARN, "source")],
        "source": [(WARNING_LINE, NEW_BLOCK | CAUSE | WARN), (r"  \S", SOURCE, "advice")],
        "advice": [
            (WARNING_LINE, NEW_BLOCK | CAUSE | WARN, "source"),
            (r"\w+Warning: Enable tracemalloc", SEPARATOR),
        ],
    }


_FRAME_RULES = _build_frame_rules(0, r'(?P<location>.+?", line \d+)')
_RAN = rf"Ran (?P<tests>{COUNT}) tests? in "
_TEST_ID = r"\w+ \([\w.]+\)"
_OWNER = r" \((?:__main__\.)?(?P<owner>[\w.]+)"
_SEPARATOR_RULES: GrammarRules = [
    (r"={70}$", NEW_BLOCK | PROGRESS, "title"),
    (r"-{70}$", NEW_BLOCK | PROGRESS, "totals"),
]
_END_RULES: GrammarRules = [
    *_SEPARATOR_RULES,
    (r"Std(?:out|err):$|-+ >> begin captured", CONTEXT, "output"),
]
_DJANGO_PROGRESS = (
    r"(?:Creating|Cloning|Destroying|Preserving|Using existing) (?:old )?(?:test database|clone) for alias "
    r"|Testing against Django |System check identified no issues|Found \d+ test\(s\)"
)
_PROGRESS_RULES: GrammarRules = [
    (_DJANGO_PROGRESS, PROGRESS, "progress"),
    (rf"{_TEST_ID}.* \.\.\. (?:ok|expected failure)$", PROGRESS, "progress"),
    (rf"{_TEST_ID}.* \.\.\. (?P<cause>skipped .*)", REQUESTED_OUTPUT | IN_TEST | HASHED, "progress"),
    (rf" *(?P<name>{_TEST_ID}.*) \.\.\. (?P<cause>FAIL|ERROR)$", NEW_BLOCK | CAUSE | NAME_ONLY, "progress"),
    (r"(?=.*\.{4})[.sxuEF]+$", PROGRESS | RUNNING, "progress"),
]
_DESCRIBED_FAILURE_RULE = (
    r".* \.\.\. (?P<cause>FAIL|ERROR)$",
    NEW_BLOCK | ADDS_PREVIOUS | CAUSE | NAME_ONLY,
    "progress",
)


class Unittest(RunnerParser):
    name = "unittest"
    name_rewrites = [
        (r"(?P<module>\w+) \([\w.]*_FailedTest[\w.]*\)", "{module}"),
        (rf"(?:setUp|tearDown)\w*{_OWNER}\)", "{owner}"),
        (rf"(?P<method>\w+){_OWNER}\.(?P=method)\)", "{owner}.{method}"),
        (rf"(?P<method>\w+){_OWNER}\)", "{owner}.{method}"),  # Before Python 3.11.
    ]
    library_regex = libraries.PYTHON
    is_innermost_last = True
    grammar = {
        "": [
            *_PROGRESS_RULES,
            _DESCRIBED_FAILURE_RULE,
            (r"={70}$", UNPARSED, "title"),
            (r"-{70}$", UNPARSED, "totals"),
            (rf"{_RAN}[\d.]+s$", RUN_TOTALS, "totals"),  # `tail` may have cut the separator.
        ],
        "progress": [
            BLANK_RULE,
            *_PROGRESS_RULES,
            *_SEPARATOR_RULES,
            (rf"{_TEST_ID}$", HEADING | RUNNING | PROGRESS, "described"),
        ],
        # A test's docstring takes a second line, which ends with the result.
        "described": [
            (r".* \.\.\. (?:ok|expected failure)$", PROGRESS, "progress"),
            *_PROGRESS_RULES,
            _DESCRIBED_FAILURE_RULE,
            *_SEPARATOR_RULES,
        ],
        "before": [(rf"(?P<name>{_TEST_ID})$", CONTEXT)],
        "title": [(r"(?:ERROR|FAIL|UNEXPECTED SUCCESS): (?P<name>.+)", NEW_BLOCK | TITLE, "docstring")],
        "docstring": [(r"-{70}$", SEPARATOR, "message"), (r"={70}$", SEPARATOR, "title"), (r"", OUTPUT)],
        "frames": [*_FRAME_RULES, (r"", CAUSE, "message")],
        "message": [
            BLANK_RULE,
            *_END_RULES,
            (TRACEBACK, SEPARATOR, "frames"),
            (EXCEPTION_CHAIN, CONTEXT),
            (_RAN, RUN_TOTALS, "totals"),
            (r"", CAUSE),
        ],
        "output": [BLANK_RULE, *_END_RULES, (r"", OUTPUT)],
        "totals": [
            BLANK_RULE,
            (_RAN, RUN_TOTALS),
            (r"(?:OK|FAILED|NO TESTS RAN)(?: \((?P<counts>.*)\))?$", RUN_TOTALS, ""),
        ],
    }


_SYMPY_START_RULES: GrammarRules = [
    (r"=+ test process starts =+$", NEW_BLOCK | PROGRESS, "progress"),
    (r"_* (?P<name>\S+\.py(?::\w+)?) _+$", NEW_BLOCK | TITLE, "frames"),
]
_SYMPY_END_RULES: GrammarRules = [
    *_SYMPY_START_RULES,
    (r"=* ?tests finished: (?P<counts>.*?)(?:,? in [\d.]+ seconds.*|,? *)$", RUN_TOTALS, ""),
    (r"_{70,}$", NEW_BLOCK | PROGRESS, "title"),
]
_SYMPY_FRAME_RULES: GrammarRules = [(TRACEBACK, SEPARATOR, "frames"), (EXCEPTION_CHAIN, CONTEXT, "frames")]


class Sympy(RunnerParser):
    name = "sympy"
    library_regex = libraries.PYTHON
    is_innermost_last = True
    is_output_requested = True
    grammar = {
        "": _SYMPY_START_RULES,
        "progress": [
            (
                r"(?:executable|architecture|cache|ground types|numpy|random seed|hash randomization): ",
                PROGRESS,
            ),
            (r"(?:\S+\.py ?\[\d+\] |(?=.))[.fFEXswTK]* *(?:\[OK\]|\[FAIL\])?$", PROGRESS | RUNNING),
            *_SYMPY_END_RULES,
            (rf"{WARNING_LINE}|{TRACEBACK}", UNPARSED),
            (r"", REQUESTED_OUTPUT),
        ],
        "title": [
            BLANK_RULE,
            *_SYMPY_END_RULES,
            (r" ?(?P<name>\S+\.py:\w+) ?$", NEW_BLOCK | TITLE, "frames"),
        ],
        "frames": [
            BLANK_RULE,
            *_SYMPY_END_RULES,
            *_SYMPY_FRAME_RULES,
            *_FRAME_RULES,
            (r"", CAUSE, "message"),
        ],
        "message": [
            BLANK_RULE,
            *_SYMPY_END_RULES,
            *_SYMPY_FRAME_RULES,
            (r'  File "', FRAME, "frames"),
            (r"", CAUSE),
        ],
    }

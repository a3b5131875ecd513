"""Grammars for `at` stack traces (JVM, Node and .NET), Maven and Gradle tests, and javac under Maven."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    ADDS_PREVIOUS,
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    COUNT,
    DISCARDS_BLOCK,
    FATAL_WARNINGS,
    FRAME,
    HASHED,
    IN_TEST,
    MAY_BE_ERROR,
    NEW_BLOCK,
    OMITTED,
    ONE_SUITE,
    OUTPUT,
    PROGRESS,
    RUN_TOTALS,
    SECTION_END,
    SEPARATOR,
    SUMMARY_ENTRY,
    TITLE,
    UNPARSED,
    WARN,
    GrammarRules,
)

MAX_TEST_FRAMES = 10  # A JVM frame has no path, so those of most dependencies count as the project's.

_FILE = r"[^()]*[:.]\w+|\w+ at .*|Native Method|Unknown Source|<anonymous>|native"
_AT = (
    rf"\s+at (?:[^(]*\((?:{_FILE})\)|[^(]*\([^()]*\)(?= in )|\S+:\d+(?::\d+)?)(?: ~?\[.*\]| in .+:line \d+)?"
)
_ELIDED_RULE = (r"\s+\.\.\. \d+ [a-z]", SEPARATOR)
_CAUSED_BY = r"\s*(?:Caused by|Suppressed|\[cause\]): "
_TRACE_FRAME_RULES: GrammarRules = [
    (rf"{_AT} \{{$", FRAME | HASHED, "properties"),
    (r"\s+at \S", FRAME | HASHED, "frames"),
    _ELIDED_RULE,
    (r"\s*--- End of (?:inner exception )?stack trace", SEPARATOR),
    (_CAUSED_BY, CAUSE, "message"),
]


class AtFrameTrace(DiagnosticParser):
    """The message can be any line, so the section starts at the first frame."""

    name = "trace"
    library_regex = libraries.NODE_JVM_DOTNET
    max_unmatched_lines = 5
    grammar = {
        "": [(rf"{_AT}(?: \{{)?$", ADDS_PREVIOUS | FRAME | HASHED, "frames")],
        "before": [
            (r".*?(?<![\w.$])(?P<cause>(?P<code>[\w.$]*(?:Exception|Error))\b.*)", CAUSE),
            (r"", CAUSE),
        ],
        "before, no error": [
            (r"(?P<code>(?:[a-z_][\w$]*\.){2,}[A-Z][\w$]*)(?::|$)(?<!Thread\.State:)", CAUSE),
            # Any other line may be the end of a longer message, and is left to the generic path.
            (r"\s+at \S", FRAME | HASHED),
        ],
        "frames": _TRACE_FRAME_RULES,
        "message": [*_TRACE_FRAME_RULES, (r"", UNPARSED)],
        "properties": [
            (r"\s+at \S", FRAME | HASHED),
            _ELIDED_RULE,
            (_CAUSED_BY, CAUSE),
            (r"\}$", CONTEXT, "end"),
            (r"  ", CONTEXT),
        ],
        "end": [],
    }


_TEST_FRAME_RULES: GrammarRules = [
    (r"\s+at .*\((?P<location>[^()]+:\d+)\)|\s+at .*\)", FRAME, "frames"),
    _ELIDED_RULE,
    (_CAUSED_BY, CAUSE, "message"),
]
_SUREFIRE_TITLE_RULE = (
    r"(?:\[ERROR\] )?(?!Tests run|\[)(?P<name>\S.*?)(?: --)? +Time elapsed: .*<<< (?:FAILURE|ERROR)!",
    NEW_BLOCK | TITLE,
    "message",
)
_SUMMARY_RULE = (
    r"(?:\[ERROR\] (?:Failures|Errors)|Failed tests|Tests in error): *$",
    NEW_BLOCK | PROGRESS,
    "recap",
)
_PASSED_CLASS = r"(?:\[(?:INFO|WARNING)\] )?Tests run: .*, Time elapsed: [^<]*$"
_PROGRESS_RULES: GrammarRules = [
    (r"(?:\[INFO\] )?Running [\w$]+(?:\.[\w$]+)+$", NEW_BLOCK | CONTEXT, "class"),
    (_PASSED_CLASS, NEW_BLOCK | PROGRESS | MAY_BE_ERROR, ""),
    (r"(?:\[ERROR\] )?Tests run: .*<<< (?:FAILURE|ERROR)!", NEW_BLOCK | CONTEXT | IN_TEST, ""),
    # The totals of a module. Those of a class end with the elapsed time.
    (r"(?:\[\w+\] )?(?P<counts>Tests run: \d+(?:, \w+: \d+)+)$", NEW_BLOCK | RUN_TOTALS | ONE_SUITE, ""),
]
_CLASS_RULES: GrammarRules = [
    BLANK_RULE,
    (_PASSED_CLASS, PROGRESS | DISCARDS_BLOCK | MAY_BE_ERROR, ""),
    *_PROGRESS_RULES,
    _SUREFIRE_TITLE_RULE,
    # Maven's own lines follow if the forked JVM died.
    (r"\[INFO\](?: ---| *$| Results:| BUILD )|Results ?:|\[ERROR\] Failed to execute", SECTION_END),
    (r"\s+at \S", OUTPUT | IN_TEST, "logged frames"),
    (r"", OUTPUT | IN_TEST, "class"),
]


class Surefire(RunnerParser):
    name = "maven"
    max_frames = MAX_TEST_FRAMES
    name_rewrites = [  # `-Dtest=` takes `Class#method`.
        (r"(?P<method>[^(]+)\((?P<owner>[\w$]+(?:\.[\w$]+)+)\)$", "{owner}#{method}"),
        (r"(?P<owner>(?:[\w$]+\.)*[A-Z][\w$]*)\.(?P<method>[a-z_][\w$]*)", "{owner}#{method}"),
    ]
    library_regex = libraries.NODE_JVM_DOTNET
    grammar = {
        "": [
            _SUREFIRE_TITLE_RULE,
            _SUMMARY_RULE,
            *_PROGRESS_RULES,
            (r"(?:\[INFO\] )? T E S T S$", PROGRESS, "start"),
        ],
        "start": [(r"(?:\[INFO\] )?-+$", PROGRESS, "")],
        "class": _CLASS_RULES,
        "logged frames": [(r"\s+at \S", SEPARATOR | OMITTED), _ELIDED_RULE, *_CLASS_RULES],
        "message": [
            BLANK_RULE,
            _SUREFIRE_TITLE_RULE,
            *_TEST_FRAME_RULES,
            *_PROGRESS_RULES,
            (r"\[(?:INFO|WARNING|ERROR)\]|Results ?:|Running |Tests run", SECTION_END),
            (r"", CAUSE),
        ],
        "frames": [BLANK_RULE, _SUREFIRE_TITLE_RULE, *_TEST_FRAME_RULES, *_PROGRESS_RULES],
        "recap": [
            BLANK_RULE,
            _SUMMARY_RULE,
            (r"(?:\[ERROR\] )?  (?P<name>\w[^\s:]*)\S* (?P<cause>.+)", NEW_BLOCK | CAUSE | SUMMARY_ENTRY),
            (r"(?:\[ERROR\] )?  (?P<name>\w[^\s:]*)\S*$", NEW_BLOCK | TITLE | SUMMARY_ENTRY),
        ],
    }


_JAVAC_TEMPLATE = r"\[%s\] (?P<location>\S.*\.java:\[\d+,\d+\]) (?P<cause>.+)"
_JAVAC_RULES: GrammarRules = [
    (_JAVAC_TEMPLATE % "ERROR", NEW_BLOCK | CAUSE, "notes"),
    (_JAVAC_TEMPLATE % "WARNING", NEW_BLOCK | CAUSE | WARN, "notes"),
    (r"\[ERROR\] .*warnings found and -Werror", UNPARSED | FATAL_WARNINGS, ""),
]


class MavenJavac(DiagnosticParser):
    name = "javac"
    repeats_diagnostics = True
    groups_by_code = True
    grammar = {
        "": _JAVAC_RULES,
        "notes": [
            *_JAVAC_RULES,
            (r"(?:\[ERROR\])? +(?P<cause>(?:symbol|required|found|reason) *: .+)", CAUSE),
            (r"(?:\[ERROR\])? +location *: ", CONTEXT),
            (r"(?:\[ERROR\] )?  +(?P<cause>\S.*)", CAUSE),
        ],
    }


_GRADLE_TITLE_RULE = (r"(?P<name>[\w.$]+(?: \S+)*? > .+) FAILED$", NEW_BLOCK | TITLE, "message")


class Gradle(RunnerParser):
    name = "gradle"
    max_frames = MAX_TEST_FRAMES
    # `--tests` takes `Class.method`.
    name_rewrites = [(r"(?P<owner>[\w.$]+) > (?P<method>\w+)(?:\(\))?$", "{owner}.{method}")]
    library_regex = libraries.NODE_JVM_DOTNET
    grammar = {
        "": [
            _GRADLE_TITLE_RULE,
            (rf"(?P<tests_completed>{COUNT}) tests? completed, (?P<counts>.+)", RUN_TOTALS | ONE_SUITE),
        ],
        "message": [
            BLANK_RULE,
            _GRADLE_TITLE_RULE,
            *_TEST_FRAME_RULES,
            (r"    (?P<cause>[\w.$]+) at (?P<location>\S+:\d+)$", CAUSE),
            (r"    ", CAUSE),
        ],
        "frames": [BLANK_RULE, _GRADLE_TITLE_RULE, *_TEST_FRAME_RULES, (r"    ", CAUSE, "message")],
    }

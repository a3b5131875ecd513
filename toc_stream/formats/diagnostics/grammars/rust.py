"""Grammars for rustc and clippy (whose layout ruff shares), Rust panics, cargo test and nextest."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    ADDS_PREVIOUS,
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    FRAME,
    FRAME_CONTINUATION,
    HASHED,
    IN_TEST,
    LOCATION,
    NAME_ONLY,
    NEW_BLOCK,
    OMITTED,
    ONE_SUITE,
    OUTPUT,
    PROGRESS,
    RECORD_CONTINUATION_RULE,
    REQUESTED_OUTPUT,
    RUN_TOTALS,
    SECTION_END,
    SEPARATOR,
    SOURCE,
    TITLE,
    WARN,
    GrammarRules,
)

_HEADER_RULES: GrammarRules = [
    (r"(?:error|warning): (?:could not compile|aborting due|build failed|.*\d warnings?\b)", SECTION_END),
    (r"error(?:\[(?P<code>[\w-]+)\])?: (?P<cause>.*)", NEW_BLOCK | CAUSE, "header"),
    (r"warning(?:\[(?P<code>[\w-]+)\])?: (?P<cause>.*)", NEW_BLOCK | CAUSE | WARN, "header"),
    (r"(?P<code>[A-Z]{1,5}\d{3,4}(?= )|[a-z]+(?:-[a-z]+)+(?=: ))", NEW_BLOCK | CAUSE, "header"),
]
_ARROW = r"\s*--> (?P<location>\S.*:\d+)"


class RustcDiagnostics(DiagnosticParser):
    """A header, a `-->` location and annotated source. Only `-->` is distinctive, so it starts a section."""

    name = "diagnostics"
    groups_by_code = True
    grammar = {
        "": [(_ARROW, ADDS_PREVIOUS | LOCATION, "body")],
        "before": _HEADER_RULES,
        "header": [(_ARROW, LOCATION, "body")],
        "body": [
            (r"\s*$", SEPARATOR, "between"),
            (r"\s*\|\s*$|\s*= help: (?:for further information|to override `-D)", SEPARATOR),
            (r"\s*\|[^^]*\^++[\s^-]* (?P<cause>expected .+)", CAUSE),
            (
                r"\s*\|[\s|_-]*\^++[\s^-]* \w|\s*= |(?:help|note)\b|\s*(?:-->|:::) |\s*\d* +[-+~](?: |$)",
                CONTEXT,
            ),
            (r"\s*\|[\s|]*+[a-z`]\S* \S", CONTEXT),  # A label below its underline.
            (r"\s*+\d*\s*[|/]|\.\.\.|\s{8}", SOURCE),
            *_HEADER_RULES,
        ],
        "between": [BLANK_RULE, *_HEADER_RULES],
    }


def _build_panic_rules(flags: int) -> GrammarRules:
    return [
        (
            r"\s*thread '(?P<name>[^']*+).*panicked at (?P<location>\S+:\d+):\d+:$",
            flags | LOCATION,
            "message",
        ),
        (
            r"\s*thread '.*panicked at (?P<cause>'.*?)(?:', (?P<location>\S+:\d+)(?::\d+)?)?$",
            flags | CAUSE,
            "message",
        ),
    ]


_HINT = r"\s*note: (?:[rR]un with `RUST_BACKTRACE|Some details are omitted)"


def _build_frame_rules(flags: int) -> GrammarRules:
    return [(r"\s*\d+:\s+\S", FRAME | flags), (r"\s+at \S+:\d+", FRAME_CONTINUATION)]


class RustPanic(DiagnosticParser):
    name = "rust"
    library_regex = libraries.RUST
    grammar = {
        "": _build_panic_rules(NEW_BLOCK),
        "message": [
            (r"\s*stack backtrace:", CONTEXT, "frames"),
            (_HINT, CONTEXT, "end"),
            (r"", CAUSE, "values"),
        ],
        "values": [
            (r"\s*(?:left|right): ", CAUSE),
            (r"\s*stack backtrace:", CONTEXT, "frames"),
            (_HINT, CONTEXT, "end"),
            RECORD_CONTINUATION_RULE,
        ],
        "frames": [*_build_frame_rules(0), (_HINT, CONTEXT, "end")],
        "end": [],
    }


_NEXTEST_FAILURE = r"\s*(?:TRY \d+ )?(?:FAIL|SIG[A-Z]+|ABORT|TIMEOUT) \[[^]]*s\] +(?:\(\S+\) )?(?P<name>.+)"
_START_RULES: GrammarRules = [
    (r"---- (?P<name>.+) stdout ----$", NEW_BLOCK | TITLE, "output"),
    (_NEXTEST_FAILURE, NEW_BLOCK | TITLE, "output"),
    (
        r"\s+Summary \[[^]]*s\] [\d/]+ tests? run: (?P<passed>\d+) passed(?: \(.*?\))?(?P<counts>.*)",
        NEW_BLOCK | RUN_TOTALS,
        "summary",
    ),
    (r"test result: \w+\. (?P<counts>.*)", NEW_BLOCK | RUN_TOTALS | ONE_SUITE, ""),
]
_END_RULES: GrammarRules = [
    BLANK_RULE,
    *_START_RULES,
    (r"failures:$", NEW_BLOCK | PROGRESS, "names"),
    (r"\s+(?:PASS|SLOW) \[|\s+Cancell?ing |─+$|error: test", SECTION_END),
]


_PROGRESS_RULES: GrammarRules = [
    (
        r"test .*+(?:(?<= \.\.\. ok)|(?<= \.\.\. ignored))|running \d+ tests?$|\s+PASS \[[^]]*s\] ",
        PROGRESS,
        "tests",
    ),
    *_START_RULES,
    (
        r"test (?P<name>.+?)(?: - should panic)? \.\.\. (?P<cause>FAILED)$",
        NEW_BLOCK | CAUSE | NAME_ONLY,
        "tests",
    ),
    (r"test \S.* \.\.\. (?P<cause>ignored, .*)", REQUESTED_OUTPUT | IN_TEST | HASHED, "tests"),
]


class CargoTest(RunnerParser):
    name = "cargo test"
    library_regex = libraries.RUST
    max_unmatched_lines = 2_000
    grammar = {
        "": _PROGRESS_RULES,
        "tests": [*_PROGRESS_RULES, BLANK_RULE, (r"failures:$", NEW_BLOCK | PROGRESS, "names")],
        "output": [
            *_END_RULES,
            *_build_panic_rules(0),
            (r"Error: ", CAUSE),
            # nextest runs each test alone, and repeats the harness's report of that one test.
            (
                r"\s+(?:running 1 test$|test \S+ \.\.\. FAILED$|test result: FAILED\. 0 passed; 1 f)",
                SEPARATOR | OMITTED,
            ),
            (r"\s+failures:$", SEPARATOR, "own name"),
            (r"  std(?:out|err) ─+$", SEPARATOR),
            (r"", OUTPUT),
        ],
        "own name": [
            BLANK_RULE,
            (r"\s+failures:$", SEPARATOR),
            (r"\s+\S+$", SEPARATOR | OMITTED, "output"),
            (r"", OUTPUT, "output"),
        ],
        "message": [
            (r"\s*$", SEPARATOR, "output"),
            *_END_RULES,
            (r"\s*stack backtrace:", CONTEXT, "frames"),
            (_HINT, CONTEXT, "output"),
            (r"", CAUSE),
        ],
        "frames": [*_build_frame_rules(0), (_HINT, CONTEXT, "output"), *_END_RULES, (r"", OUTPUT, "output")],
        "summary": [(_NEXTEST_FAILURE, NEW_BLOCK | TITLE | NAME_ONLY)],
        "names": [BLANK_RULE, (r"    (?P<name>\S.*)", NEW_BLOCK | TITLE | NAME_ONLY)],
    }

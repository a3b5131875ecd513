"""Grammars for jest, vitest, mocha, `node --test`, tsc, eslint and TAP."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.block import DiagnosticBlock
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    ADDS_PREVIOUS,
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    COUNT,
    DISCARDS_BLOCK,
    FAILING_SOURCE_LINE,
    FATAL_WARNINGS,
    FRAME,
    HASHED,
    HEADING,
    IN_TEST,
    LOCATION,
    MAY_BE_ERROR,
    NAME_ONLY,
    NEW_BLOCK,
    OMITTED,
    OUTPUT,
    PROGRESS,
    REQUESTED_OUTPUT,
    RUN_TOTALS,
    RUNNING,
    SECTION_END,
    SEPARATOR,
    SKIPS_TRIGGERS,
    SOURCE,
    TITLE,
    UNPARSED,
    WARN,
    GrammarRules,
    set_default_state,
)

_FRAME = r"\s++at (?:.*\()?(?P<location>[^()]+:\d+):\d+\)?(?: \{)?$|\s+at .*(?:\)|<anonymous>)$"
_JEST_TITLE_RULE = (r"  ● (?!Console$)(?P<name>.+)", NEW_BLOCK | TITLE, "message")
_JEST_FILE = r" +(?:[^ ]++ ++)?[^ ]+\.[cm]?[jt]sx?(?: \(.*\))?$"
_JEST_FILE_RULES: GrammarRules = [
    (rf" ?PASS{_JEST_FILE}", NEW_BLOCK | PROGRESS, "passed"),
    (rf" ?FAIL{_JEST_FILE}", UNPARSED | SKIPS_TRIGGERS, "listed"),
    (r"Summary of all failing tests$", NEW_BLOCK | PROGRESS, "listed"),
]
_JEST_START_RULES: GrammarRules = [
    _JEST_TITLE_RULE,
    *_JEST_FILE_RULES,
    (r" +✕ (?P<name>.+?)(?: \(\d+ m?s\))?$", NEW_BLOCK | TITLE | NAME_ONLY, "listed"),
    (rf"Test Suites: (?P<suites_failed>{COUNT}) failed, ", NEW_BLOCK | RUN_TOTALS, ""),
    (r"Tests: +(?P<counts>\d.* total)$", NEW_BLOCK | RUN_TOTALS, ""),
]
# Under --verbose, a file's tests follow its name, below the headings of their `describe` blocks.
_JEST_LIST_RULES: GrammarRules = [
    BLANK_RULE,
    *_JEST_START_RULES,
    (r" +[✓√] ", PROGRESS),
    (r" +(?:○ skipped|✎ todo) ", REQUESTED_OUTPUT | IN_TEST),
    (r"  (?:● Console|console\.\w+)$", PROGRESS, "console"),
    (r"  +\S", PROGRESS | MAY_BE_ERROR),
]
_JEST_SOURCE_RULES: GrammarRules = [
    BLANK_RULE,
    _JEST_TITLE_RULE,
    *_JEST_FILE_RULES,
    (r"\s+> +\d+ \|", FAILING_SOURCE_LINE, "source"),
    (r"\s+\d+ \||\s+\| +\^", SOURCE, "source"),
    (_FRAME, FRAME, "source"),
]


class Jest(RunnerParser):
    name = "jest"
    repeats_diagnostics = True
    is_output_requested = True
    library_regex = libraries.NODE_JVM_DOTNET
    grammar = {
        "": _JEST_START_RULES,
        "listed": _JEST_LIST_RULES,
        "passed": [
            (r"  ● Console$", PROGRESS, "passed console"),
            *set_default_state(_JEST_LIST_RULES, "listed"),
        ],
        # The output of other files is indented less, or follows their names.
        "passed console": [
            BLANK_RULE,
            *_JEST_START_RULES,
            (rf" +console\.\w+$|{_FRAME}", PROGRESS),
            (r"    ", REQUESTED_OUTPUT | IN_TEST),
        ],
        "console": [
            BLANK_RULE,
            *_JEST_START_RULES,
            (rf"\s+(?:> +)?\d+ \||\s+\| +\^|{_FRAME}", SEPARATOR | OMITTED),  # Where it was logged.
            (r"  ", REQUESTED_OUTPUT),
        ],
        "message": [*_JEST_SOURCE_RULES, (r"    ", CAUSE)],
        "source": [*_JEST_SOURCE_RULES, (r"    ", CAUSE, "message")],
    }


_VITEST_TITLE = r" FAIL  (?P<name>.+)"
_VITEST_START_RULES: GrammarRules = [
    (r"⎯+ Failed (?:Tests|Suites) \d+ ⎯", NEW_BLOCK | PROGRESS, "between"),
    (r" ✓ .* \(\d+ tests?(?: \| \d+ \w+)*\)", NEW_BLOCK | PROGRESS, "listed"),
    (r" +× (?P<name>.+) \d+ms$", NEW_BLOCK | TITLE | NAME_ONLY, "listed"),
    (rf" +Test Files  (?P<suites_failed>{COUNT}) failed", NEW_BLOCK | RUN_TOTALS, ""),
    (r" +Tests  (?P<counts>\d.*) \(\d+\)$", NEW_BLOCK | RUN_TOTALS, ""),
    (r" +Errors  (?P<counts>\d+ errors?)$", NEW_BLOCK | RUN_TOTALS, ""),
]
_VITEST_BODY_RULES: GrammarRules = [
    BLANK_RULE,
    (r"⎯+\[\d+/\d+\]⎯", SEPARATOR, "between"),
    (r"⎯| +Test Files ", SECTION_END),
    (_VITEST_TITLE, NEW_BLOCK | TITLE, "titles"),
    (r" ❯ (?:.* )?(?P<location>\S+:\d+):\d+$| ❯ ", FRAME, "body"),
    (r"\s+\d*\|", SOURCE, "body"),
    (r"", CAUSE, "body"),
]


class Vitest(RunnerParser):
    name = "vitest"
    library_regex = libraries.NODE_JVM_DOTNET
    grammar = {
        "": _VITEST_START_RULES,
        "listed": [*_VITEST_START_RULES, (r" +→ ", CAUSE), (r" +✓ ", PROGRESS)],
        "between": [BLANK_RULE, (_VITEST_TITLE, NEW_BLOCK | TITLE, "titles")],
        "titles": [(r" FAIL  ", SEPARATOR), *_VITEST_BODY_RULES],  # Lists the tests that share an error.
        "body": _VITEST_BODY_RULES,
    }

    def get_label(self, block: DiagnosticBlock) -> tuple[str, str]:
        name, location = super().get_label(block)
        other_names = [line.body[7:] for line in block.lines[1:] if line.body.startswith(" FAIL  ")]
        return "\n".join(dict.fromkeys([name, *other_names])), location


_MOCHA_TITLE_RULES: GrammarRules = [
    BLANK_RULE,
    (r"  \d+\) (?P<name>.+):$", NEW_BLOCK | TITLE, "message"),
    (r"  \d+\) (?P<name>.+)", NEW_BLOCK | TITLE, "title"),
]


class Mocha(RunnerParser):
    name = "mocha"
    library_regex = libraries.NODE_JVM_DOTNET
    grammar = {
        "": [
            (rf"  (?P<passing>{COUNT}) passing \(\d+m?s?\)$", RUN_TOTALS),
            (rf"  (?P<failing>{COUNT}) failing$", RUN_TOTALS, "between"),
        ],
        "between": _MOCHA_TITLE_RULES,
        "title": [(r"\s++(?P<name>.+):$", TITLE, "message"), (r"\s++(?P<name>.+)", TITLE)],
        "message": [*_MOCHA_TITLE_RULES, (_FRAME, FRAME, "frames"), (r"[\s+-]", CAUSE), (r"", UNPARSED)],
        "frames": [
            *_MOCHA_TITLE_RULES,
            (_FRAME, FRAME),
            (r"\s+at ", FRAME),
            (r"\s+Caused by: ", CAUSE, "message"),
        ],
    }
    max_unmatched_lines = 20


_TIMED_NAME = r"(?P<name>.+?) \([\d.]+ms\)$"
_NODE_PROGRESS_RULES: GrammarRules = [
    (r"✖ failing tests:$", NEW_BLOCK | PROGRESS, "between"),
    (rf" *✖ {_TIMED_NAME}", NEW_BLOCK | TITLE | NAME_ONLY, "announced"),
    (r" *[✔▶] .* \([\d.]+ms\)$", NEW_BLOCK | PROGRESS, "progress"),
]
_NODE_TOTALS_RULES: GrammarRules = [
    (r" *▶ |ℹ (?:suites|duration_ms) \d", NEW_BLOCK | PROGRESS, "progress"),
    (r"ℹ (?P<counts>(?:tests|pass|fail|cancelled) \d+)$", NEW_BLOCK | RUN_TOTALS, "progress"),
    (r"ℹ ", UNPARSED, "progress"),
]
_NODE_END_RULES: GrammarRules = [
    BLANK_RULE,
    (r"test at (?P<location>\S+:\d+):\d+$", NEW_BLOCK | LOCATION, "title"),
]


class NodeTest(RunnerParser):
    """`node --test` in its spec layout. Some versions describe each failure twice."""

    name = "node test"
    library_regex = libraries.NODE_JVM_DOTNET
    grammar = {
        "": [*_NODE_PROGRESS_RULES[:2], (r" *✔ .* \(\d+\.\d+ms\)$", PROGRESS, "progress")],
        "progress": [BLANK_RULE, *_NODE_PROGRESS_RULES, *_NODE_TOTALS_RULES],
        "announced": [
            BLANK_RULE,
            *_NODE_PROGRESS_RULES,
            *_NODE_TOTALS_RULES,
            (r"\s+at ", FRAME),
            (r"  ", CAUSE),
        ],
        "between": _NODE_END_RULES,
        "title": [(rf"✖ {_TIMED_NAME}", TITLE, "message"), (r"✖ ", TITLE, "message")],
        "message": [*_NODE_END_RULES, (r"\s+at ", FRAME, "frames"), (r"  ", CAUSE)],
        "frames": [
            *_NODE_END_RULES,
            (r"\s+at ", FRAME),
            (r"\s+\[cause\]: ", CAUSE, "message"),
            (r"  ", CONTEXT),
        ],
    }


_TSC_ERROR = (
    r"(?P<location>\S[^(:]*+.*?(?:\(\d+,\d+\)|:\d+:\d+))(?::| -) error (?P<cause>(?P<code>TS\d+): .*)"
)


class Tsc(DiagnosticParser):
    name = "tsc"
    groups_by_code = True
    grammar = {
        "": [(_TSC_ERROR, NEW_BLOCK | CAUSE, "message")],
        "message": [
            (r"\s*$", SEPARATOR, "source"),
            (_TSC_ERROR, NEW_BLOCK | CAUSE),
            (r"(?:  )+[A-Z']", CAUSE),
        ],
        "source": [
            BLANK_RULE,
            (_TSC_ERROR, NEW_BLOCK | CAUSE, "message"),
            (r"\s*\d+ (?!errors?\b)|\s+~+$", SOURCE),
            (r"  \S+:\d+:\d+$|    [A-Z']", CONTEXT),
        ],
    }


_ESLINT_TEMPLATE = (
    r"\s+(?P<location>\d+:\d+) +%s +(?P<cause>(?:\S++| (?! )|  ++(?![\w@/-]++ *$))++) *+(?P<code>\S+)?"
)
_ESLINT_RULES: GrammarRules = [
    (_ESLINT_TEMPLATE % "error", NEW_BLOCK | ADDS_PREVIOUS | CAUSE, "problems"),
    (_ESLINT_TEMPLATE % "warning", NEW_BLOCK | ADDS_PREVIOUS | CAUSE | WARN, "problems"),
]
_ESLINT_FILE = r"(?P<name>\S.*\.\w+)$"


class Eslint(DiagnosticParser):
    name = "eslint"
    groups_by_code = True
    grammar = {
        "": [*_ESLINT_RULES, (r"ESLint found too many warnings", UNPARSED | FATAL_WARNINGS)],
        "before": [(_ESLINT_FILE, LOCATION)],
        # A message may continue with a list.
        "problems": [*_ESLINT_RULES, (r"$", SEPARATOR, "between"), (r"- ", CAUSE)],
        "between": [(_ESLINT_FILE, HEADING, "problems")],
    }

    def get_label(self, block: DiagnosticBlock) -> tuple[str, str]:
        file, location = super().get_label(block)
        return "", f"{file}:{location}" if file else location


_NOT_OK_RULE = (r"\s*not ok \d+(?!.*# (?i:todo|skip))(?: -)? ?(?P<name>.*)", NEW_BLOCK | TITLE, "title")
_TAP_FRAME_RULE = (
    r"\s*# +\(?(?:at|(?:from function \S+ )?in (?:test )?file) (?P<location>.+ line \d+)[.,)]$",
    FRAME,
    "comments",
)
_TAP_PROGRESS_RULES: GrammarRules = [
    _NOT_OK_RULE,
    (r"\s*ok \d+ .*# (?i:skip) (?P<cause>\S.*)", NEW_BLOCK | IN_TEST | REQUESTED_OUTPUT | HASHED, "ok"),
    (r"\s*ok \d+(?: |$)", NEW_BLOCK | PROGRESS, "ok"),
    (r"\s*# Subtest: ", NEW_BLOCK | PROGRESS | RUNNING, "between"),
    (r"\s*1\.\.\d+$|TAP version \d+$", NEW_BLOCK | PROGRESS, "between"),
]
_TAP_YAML_RULES: GrammarRules = [
    BLANK_RULE,
    (r"\s+\.\.\.$", SEPARATOR, "between"),
    # The subtests report the cause.
    (r"\s+failureType: 'subtestsFailed'", PROGRESS | DISCARDS_BLOCK, "passed"),
    (r"\s+(?:duration_ms|type|failureType): ", SEPARATOR, "yaml"),
    (r"\s+(?:location|at): (?:.*\(|')?(?P<location>[^()']+:\d+)", LOCATION, "yaml"),
    (r"\s+stack: [|>]", CONTEXT, "stack"),
    _NOT_OK_RULE,
]
# Test::More writes this to standard error, so it may be far from its `not ok` line, or come without one.
_FAILED_TEST_RULE = (r"\s*#   Failed test(?: '(?P<name>.*)'$| at |$)", NEW_BLOCK | TITLE, "comments")
_TAP_COMMENT_RULES: GrammarRules = [
    _NOT_OK_RULE,
    _FAILED_TEST_RULE,
    _TAP_FRAME_RULE,
    (r"\s*# +(?:got|expected): '[^']*$", CAUSE, "value"),
    (r"\s*#(?: {2,}| [(`])", CAUSE),
    (r"\s*# (?:[Gg]ot|[Ee]xpected) .*:$", CAUSE, "labelled value"),
    (r"\s*#(?! Subtest: | (?:tests|pass|fail) +\d+$)", OUTPUT),
]


class Tap(RunnerParser):
    """The Test Anything Protocol, as node:test, tape, bats and Perl's Test::More write it."""

    name = "tap"
    library_regex = libraries.NODE_JVM_DOTNET + r"|^\s+node:"
    grammar = {
        # Not every producer prints totals, so `ok` lines are omitted only after a header of one that does.
        "": [
            _NOT_OK_RULE,
            _FAILED_TEST_RULE,
            (r"TAP version \d+$", PROGRESS, "between"),
            (r"\s*# Subtest: ", PROGRESS | RUNNING, "between"),
        ],
        "between": [
            BLANK_RULE,
            *_TAP_PROGRESS_RULES,
            (r"# (?P<counts>(?:tests|pass|fail|cancelled) +\d+)$", NEW_BLOCK | RUN_TOTALS),
            (r"# (?:suites \d|duration_ms )", PROGRESS),
            (r"#", UNPARSED),
        ],
        "ok": [
            (r"\s+---$", PROGRESS, "passed"),
            BLANK_RULE,
            *_TAP_PROGRESS_RULES,
            (r"#", UNPARSED, "between"),
        ],
        "passed": [(r"\s+\.\.\.$", PROGRESS, "between"), *_TAP_PROGRESS_RULES, (r"  ", PROGRESS)],
        "title": [
            (r"\s+---$", SEPARATOR, "yaml"),
            _NOT_OK_RULE,
            _TAP_FRAME_RULE,
            (r"\s*#(?: {3,}| [(`]| Failed )", CONTEXT, "comments"),
        ],
        "comments": _TAP_COMMENT_RULES,
        "labelled value": [
            (r"\s*# (?:'|(?:[Gg]ot|[Ee]xpected) )", CAUSE),
            *set_default_state(_TAP_COMMENT_RULES, "comments"),
        ],
        "value": [(r"\s*# .*'$", CAUSE, "comments"), (r"\s*#", CAUSE)],
        "yaml": [*_TAP_YAML_RULES, (r"\s*ok \d", SECTION_END), (r"  ", CAUSE)],
        "stack": [
            *_TAP_YAML_RULES,
            (r"\s*ok \d", SECTION_END),
            (r"\s++(?:at |.*:\d+:\d+\)?$|.* \(.*\)$)", FRAME),
            (r"  ", CONTEXT),
        ],
    }

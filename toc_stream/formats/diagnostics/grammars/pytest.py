"""Grammars for pytest, its table of durations, and the coverage tables of coverage.py and Istanbul."""

from __future__ import annotations

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    COUNT,
    FAILING_SOURCE_LINE,
    FRAME,
    FRAME_CONTINUATION,
    HASHED,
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
    SOURCE,
    SUMMARY_ENTRY,
    TITLE,
    UNPARSED,
    WARN,
    GrammarRules,
    set_default_state,
)
from toc_stream.formats.diagnostics.grammars.python import EXCEPTION_CHAIN, TRACEBACK, WARNING_LINE
from toc_stream.formats.patterns import Pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.diagnostics.block import DiagnosticBlock
    from toc_stream.model.findings import FindingGroup


_CARETS = r"\s+[~^]+\s*$"
_PERCENT = r" ++\[ *+\d++%\]"
_OUTCOMES = "x?failed|x?passed|skipped|deselected|warnings?|errors?"
_SECTION_RULES: GrammarRules = [
    (r"=+ PASSES =+$", NEW_BLOCK | PROGRESS, "passes"),
    (r"=+ (?:FAILURES|ERRORS) =+$", NEW_BLOCK | PROGRESS, "failure"),
    (r"=+ warnings summary.* =+$", NEW_BLOCK | PROGRESS, "warned tests"),
    (r"=+ short test summary info =+$", NEW_BLOCK | PROGRESS, "recap"),
]
_TOTALS = rf"(?:(?P<counts>{COUNT} (?:{_OUTCOMES})\b.*)|no tests ran) in \d"
_FOOTER_RULES: GrammarRules = [
    (rf"(?:=+ )?{_TOTALS}", RUN_TOTALS, ""),
    (r"={3,} .+ ={3,}$|!{3,} |-+ (?:generated |coverage: )|_+ coverage: ", SECTION_END),
]
_TITLE_TEMPLATE = r"(?:ERROR (?:at \w+ of|collecting) )?(?P<name>%s)"
_END_RULES: GrammarRules = [
    (r"(?:_ )+_? *$", SEPARATOR, "failure"),
    *_SECTION_RULES,
    *_FOOTER_RULES,
    (r"_+ %s _+$" % (_TITLE_TEMPLATE % r"\S.*"), NEW_BLOCK | TITLE, "failure"),
    # Older versions omit the underscores around a long name.
    (r"_? %s(?: _?)?$" % (_TITLE_TEMPLATE % r"(?=.{70})[tT]est\S.*?"), NEW_BLOCK | TITLE, "failure"),
    (r"-+ Captured .+ -+$", CONTEXT, "output"),
]
_START_RULES: GrammarRules = [
    (r"=+ test session starts =+$", NEW_BLOCK | PROGRESS, "header"),
    (rf"(?:=+ )?{_TOTALS}[\d.]*(?:s| seconds)(?: \([\d:]+\))?(?: =+)?$", RUN_TOTALS, ""),
    *_SECTION_RULES,
    (r"_{3,} %s _{3,}$" % (_TITLE_TEMPLATE % r"[tT]est\S*"), NEW_BLOCK | TITLE, "failure"),
    (rf"(?:\S+\.\w+ )?[.sxX]*{_PERCENT}$", PROGRESS | RUNNING, "progress"),
    (rf"(?:(?P<name>\S+\.\w+) )?[.sxXFE]+{_PERCENT}$", NEW_BLOCK | CAUSE | NAME_ONLY, "progress"),
    (rf"\S+\.py::.+ PASSED{_PERCENT}$", PROGRESS, "progress"),  # Resumes after a test's own output.
]
_PROGRESS_RULES: GrammarRules = [
    (rf"(?:[^:]++::[^ ]++ (?:.*? )??)?(?:PASSED|XFAIL|SKIPPED)(?:{_PERCENT})? *$", PROGRESS, "progress"),
    (rf"\[gw\d+\](?:{_PERCENT})? (?:PASSED|XFAIL|SKIPPED) ", PROGRESS, "progress"),
    (r"(?:\S+\.py )?[.sxXFE]+$|\S+\.py::[\w:]+(?:\[[^]]*\])? *$|\S+\.py $", PROGRESS | RUNNING, "progress"),
    (
        rf"\S+::.+ (?P<cause>(?:SKIPPED|XFAIL) \(.*\))(?:{_PERCENT})?$",
        REQUESTED_OUTPUT | IN_TEST | HASHED,
        "progress",
    ),
    (
        rf"(?=\S+::)(?P<name>.+) (?P<cause>FAILED|ERROR)(?:{_PERCENT})?$",
        NEW_BLOCK | CAUSE | NAME_ONLY,
        "progress",
    ),
    (
        rf"\[gw\d+\]{_PERCENT} (?P<cause>FAILED|ERROR) (?P<name>.*\S)",
        NEW_BLOCK | CAUSE | NAME_ONLY,
        "progress",
    ),
    *_START_RULES,
    *_FOOTER_RULES,
    (r"\d+ workers? \[\d+ items?\]$", PROGRESS | RUNNING, "progress"),
    (rf"(?:collecting \.\.\. )?collected |{WARNING_LINE}|{TRACEBACK}", UNPARSED, "progress"),
]
_SETTINGS = (
    r"(?:rootdir|configfile|inifile|testpaths|cachedir|plugins|asyncio|timeout\w*(?: \w+)?|django|created): "
    r"|hypothesis profile |scheduling tests via |gw\d+ [I\[]|collecting (?:\.\.\.|\d+ items?\b[^:]*) *$"
)
_ONE_LINE_FAILURE = r"(?P<location>\S+\.py:\d+): (?P<cause>\w.*)"  # Ends a failure under --tb=line.
_WARNING_RULE = (r"  (?P<location>\S.*?:\d+): (?P<cause>(?P<code>\w+): .*)", CAUSE | WARN, "warning")
_HINT = r"E\s+Use -v to get (?:more|the full) diff|>\s+use 'pytest --fixtures|Hint: make sure your"
_FAILURE_RULES: GrammarRules = [
    BLANK_RULE,
    (rf"E\s*$|{_CARETS}|Traceback:$", SEPARATOR),
    (_HINT, SEPARATOR | OMITTED),
    (r"E ", CAUSE),
    (r">\s+available fixtures: ", CONTEXT),
    (r">", FAILING_SOURCE_LINE, "statement"),
    (r'  File "', FRAME, "frame"),
    (r"  | (?![tT]est\S.{65})", SOURCE),
    *_END_RULES,
    (r"(?P<location>\S+:\d+|<.*>:\d+): in ", FRAME, "frame"),
    (r"(?P<location>\S+:\d+)(?:: ?[\w.]*)?$", LOCATION),
    (_ONE_LINE_FAILURE, CAUSE, "one line"),
    (rf"\w+ += |{EXCEPTION_CHAIN}|{TRACEBACK}|file \S+, line \d+$", CONTEXT),
    (r"[\w.]+(?:Error|Exception)\b|\[XPASS|Failed: ", CAUSE),
    (r"(?:Expected|Got)(?::| nothing)$|Differences \(|UNEXPECTED EXCEPTION: ", CAUSE, "doctest"),
    (r"\d{3,} ", SOURCE),
    (r"", OUTPUT),
]
_RESUME_FAILURE_RULES = set_default_state(_FAILURE_RULES, "failure")

_TEST_FILE = Pattern(r"(\S*(?:test[^/\s]*|_test)\.py):\d+:")
_PHASE = Pattern(r"_+ (ERROR at \w+ of)?")


class Pytest(RunnerParser):
    name = "pytest"
    library_regex = libraries.PYTHON
    is_innermost_last = True
    shows_warning_source = False
    is_output_requested = True
    max_unmatched_lines = 5_000
    grammar = {
        "": _START_RULES,
        # Plugins print arbitrary lines between `platform` and `rootdir`.
        "header": [
            (r"platform \w+ -- ", PROGRESS, "plugins"),
            (_SETTINGS, PROGRESS),
            *_PROGRESS_RULES,
            (r"", UNPARSED, "progress"),
        ],
        "plugins": [(r"rootdir: ", PROGRESS, "progress"), *_PROGRESS_RULES, (r"", PROGRESS | MAY_BE_ERROR)],
        "progress": [
            *_PROGRESS_RULES,
            (_SETTINGS, PROGRESS),
            (r".*Fatal Python error: ", SECTION_END),
            (r"", REQUESTED_OUTPUT),
        ],
        "failure": _FAILURE_RULES,
        "statement": [(_CARETS, SEPARATOR), (r"    ", FAILING_SOURCE_LINE), *_RESUME_FAILURE_RULES],
        # After a short-style frame come its source lines.
        "frame": [(_CARETS, SEPARATOR), (r"    ", FRAME_CONTINUATION), *_RESUME_FAILURE_RULES],
        "doctest": [(r"    ", CAUSE), *_RESUME_FAILURE_RULES],
        "passes": [
            BLANK_RULE,
            *_SECTION_RULES,
            *_FOOTER_RULES,
            (r"-+ Captured .+ -+$", PROGRESS),
            (r"", REQUESTED_OUTPUT | IN_TEST),
        ],
        "one line": [
            BLANK_RULE,
            (_ONE_LINE_FAILURE, NEW_BLOCK | CAUSE),
            (r"E ", NEW_BLOCK | CAUSE, "failure"),
            *_END_RULES,
            (r"", OUTPUT, "failure"),
        ],
        "output": [BLANK_RULE, *_END_RULES[1:], (r"", OUTPUT)],
        "warned tests": [
            BLANK_RULE,
            _WARNING_RULE,
            *_END_RULES,
            (r"\S+(?:::|\.py)|<.*>:\d+$", SEPARATOR | OMITTED),
            (r"-- Docs: ", SEPARATOR),
            (r"", UNPARSED),
        ],
        "warning": [
            BLANK_RULE,
            (r"-- Docs: ", SEPARATOR),
            (r" ", SOURCE),
            *_END_RULES,
            (r"\S+(?:::|\.py)|<.*>:\d+$", NEW_BLOCK | SEPARATOR | OMITTED, "warned tests"),
            (r"", UNPARSED, "warned tests"),
        ],
        "recap": [
            (
                r"(?:FAILED|ERROR) (?P<name>[^\s[]+\[.*?\]|\S.*?) - (?P<cause>.+)",
                NEW_BLOCK | CAUSE | SUMMARY_ENTRY,
                "recapped",
            ),
            (r"(?:FAILED|ERROR) (?P<name>\S.*)", NEW_BLOCK | TITLE | SUMMARY_ENTRY),
            (r"PASSED \S+::", PROGRESS),
            (r"SKIPPED \[\d+\] \S+ (?P<cause>.*)|XFAIL \S+ - ", REQUESTED_OUTPUT | IN_TEST | HASHED),
            *_END_RULES,
            (r"", UNPARSED),
        ],
    }
    # In CI, or with -vv, the summary has complete multi-line messages.
    grammar["recapped"] = [(r"\s", SEPARATOR | OMITTED), *set_default_state(grammar["recap"], "recap")]

    def get_label(self, block: DiagnosticBlock) -> tuple[str, str]:
        """Prefix the name with the test's file, taken from the frame that defines the test."""
        name, location = super().get_label(block)
        if block.flags & (SUMMARY_ENTRY | NAME_ONLY | WARN) or not name:
            return name, location
        path, bracket, parameters = name.partition("[")
        function = path.rpartition(".")[2]
        is_defined = False
        for line, token in zip(block.lines, block.tokens, strict=True):
            text = line.body
            is_defined = is_defined or f"def {function}(" in text or text.endswith(f": in {function}")
            if is_defined and token in (LOCATION, FRAME):
                if match := _TEST_FILE.match(text):
                    name = f"{match[1]}::{path.replace('.', '::')}{bracket}{parameters}"
                break
        return name, location

    def reconcile_findings(self, groups: list[FindingGroup]) -> None:
        """Take test ids from the summary, which also has those of inherited tests and fixture errors."""
        ids: dict[str, dict[str, None]] = {}
        for group in groups:
            for finding in group.findings if group.is_recap else []:
                for _, name, _ in finding.variants:
                    ids.setdefault(_convert_id_to_title(name), {})[name] = None
        for group in groups:
            for finding in group.findings if not group.flags else []:
                for variant in finding.variants.values():
                    matching_ids = ids.get(_convert_id_to_title(variant.name), {})
                    if len(matching_ids) == 1:
                        variant.name = next(iter(matching_ids))
                finding.variants = {
                    (entry.message_hash, entry.name, entry.location): entry
                    for entry in finding.variants.values()
                }

    def format_title(self, text: str, name: str) -> str:
        match = _PHASE.match(text)
        return f"{match[1] or 'FAILED'} {name}" if match and "::" in name else text


def _convert_id_to_title(name: str) -> str:
    """`tests/test_a.py::TestA::test_b[1]` is titled `TestA.test_b[1]`."""
    path, bracket, parameters = name.partition("[")
    return (path.partition("::")[2] or path).replace("::", ".") + bracket + parameters


_TABLE_SEPARATOR = r"[-|]{20,}$"


class CoverageTable(DiagnosticParser):
    """The total goes to the generic path. The rows explain no failure, so a failed run omits them."""

    name = "coverage"
    is_output_requested = True
    shows_output_on_failure = False
    grammar = {
        "": [
            (r"Name +Stmts +Miss .*Cover", REQUESTED_OUTPUT, "python"),
            (r"File +\| +% Stmts \|", REQUESTED_OUTPUT, "istanbul"),
        ],
        "python": [
            (_TABLE_SEPARATOR, PROGRESS),
            (r"TOTAL +\d", UNPARSED, ""),
            (r"\S.* +\d+ +\d+ +[\d.]+%", REQUESTED_OUTPUT),
        ],
        "istanbul": [
            (_TABLE_SEPARATOR, PROGRESS),
            (r"All files +\|", UNPARSED),
            (r".*\| +[\d.]+ \| +[\d.]+ \|", REQUESTED_OUTPUT),
        ],
    }


class PytestDurations(DiagnosticParser):
    name = "pytest"
    is_output_requested = True
    shows_output_on_failure = False
    grammar = {
        "": [(r"=+ slowest (?:\d+ )?(?:test )?durations =+$", REQUESTED_OUTPUT, "rows")],
        "rows": [(r"[\d.]+s (?:call|setup|teardown) ", REQUESTED_OUTPUT)],
    }

"""Fingerprints failures for comparison between runs, and formats each unchanged failure as one line."""

from __future__ import annotations

import re

from toc_stream.formats.diagnostics.cases import MAX_DETAILED_CASES, MAX_LISTED_CASES
from toc_stream.formats.diagnostics.evidence import list_messages
from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    FAILING_SOURCE_LINE,
    FRAME,
    FRAME_CONTINUATION,
    LOCATION,
    OUTPUT,
)
from toc_stream.text import markers
from toc_stream.text.long_lines import truncate_text
from toc_stream.text.words import compute_fingerprint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.diagnostics.cases import DiagnosticCase
    from toc_stream.formats.diagnostics.tool import ToolParser
    from toc_stream.model.comparison import PreviousFailures

NAMED_TEST_COUNT = 3  # Names shown if there are more than MAX_LISTED_CASES.
MAX_MESSAGE_CHARS, MAX_COMPACT_CHARS = 200, 100
MAX_VALUE_ROWS = 4

UNKNOWN_CAUSE = 0  # Of a test whose own message was not stored, because its finding had too many.

# Text that provably varies between runs of one failure. Ports, checksums and chosen file names do not.
_VOLATILE = re.compile(
    r"(?:(?<=\w)(?P<extension>\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|[ch](?:c|pp|xx)?|cs|swift|exs?))"
    r"(?::\[?|\(|\", line )\d+(?:[:,]\d+)?[])]?)"  # A line number in a source file.
    r"|^\s*\d+ +\|"  # A line number in an excerpt.
    r"|(?<= at )0x[0-9a-fA-F]{8,}(?=>)|\b0xc0[0-9a-f]{8}\b|(?<= id=')\d{12,}"  # An object's address.
    r"|(?<=[/\\])(?:\.?tmp\w{6,8}(?![\w.])|pytest-\d+|(?:go-build|junit|Test\w*?)\d{6,})"  # A generated name.
)
_ASSERTION = re.compile(r"[\w.]*(?:raise|assert|fail)|with ")
_DIFF_HEADER = re.compile(
    r"(?i)(?:[-+]+ ?(?:expected|received|actual)[-+ \d]*)+|\W*|@@.*"
    r"|\? .*|use -v.*|omitting .*|\w+ (?:items|diff):"
)


def strip_volatile_text(text: str) -> str:
    return _VOLATILE.sub(r"\g<extension>", text)


def fingerprint_cause(case: DiagnosticCase, parser: ToolParser) -> int:
    """Fingerprint the message, including its values, and the failing source line."""
    texts = [row.text for row in case.rows if row.token == CAUSE]
    if not parser.is_test_runner:
        return compute_fingerprint(
            *[strip_volatile_text(text.replace(case.location, "")).split() for text in texts[:1]]
        )
    texts += [row.text for row in case.rows if row.token == FAILING_SOURCE_LINE][-1:]
    return compute_fingerprint(*sorted(map(strip_volatile_text, texts)))  # A diff of sets has no fixed order.


def fingerprint_occurrences(case: DiagnosticCase, parser: ToolParser) -> list[int]:
    """Return one fingerprint for each of the case's labels, combined with its cause."""
    cause = fingerprint_cause(case, parser)
    return [compute_fingerprint(strip_volatile_text(label), cause) for label in case.labels]


def is_test(case: DiagnosticCase, parser: ToolParser) -> bool:
    return parser.is_test_runner and bool(case.name)


def fingerprint_failed_tests(cases: list[DiagnosticCase], parser: ToolParser) -> dict[int, int]:
    """Map the fingerprint of each test name to one fingerprint of all its failure causes."""
    causes: dict[int, set[int]] = {}
    for case in cases:
        cause = UNKNOWN_CAUSE if case.finding.has_many_messages() else fingerprint_cause(case, parser)
        for name in case.labels if is_test(case, parser) else ():
            causes.setdefault(compute_fingerprint(name), set()).add(cause)
    return {
        test: UNKNOWN_CAUSE if UNKNOWN_CAUSE in members else compute_fingerprint(*sorted(members))
        for test, members in causes.items()
    }


def fingerprint_output(case: DiagnosticCase, parser: ToolParser) -> list[int]:
    """Return the fingerprint of the test's output, or an empty list if it printed nothing."""
    printed = [strip_volatile_text(row.text) for row in case.rows if row.token == OUTPUT]
    return [compute_fingerprint(fingerprint_cause(case, parser), *printed)] if printed else []


def fingerprint_trace(case: DiagnosticCase) -> int:
    return compute_fingerprint(*[strip_volatile_text(row.text) for row in case.rows])


def fingerprint_shown_case(case: DiagnosticCase, parser: ToolParser) -> int:
    """Return the fingerprint which records that `case` was shown in detail."""
    return compute_fingerprint(fingerprint_cause(case, parser), "shown")


def is_known_case(case: DiagnosticCase, parser: ToolParser, previous: PreviousFailures) -> bool:
    return previous.fingerprints.issuperset(fingerprint_occurrences(case, parser))


def partition_cases(
    case_groups: list[list[DiagnosticCase]], parser: ToolParser, previous: PreviousFailures
) -> tuple[list[list[DiagnosticCase]], list[list[DiagnosticCase]]]:
    """Return the cases to show normally, new ones first, and the unchanged ones that need only a line.

    A failure counts as changed if its output is new, or if it was rerun alone and never shown in detail.
    """
    if parser.groups_by_code:
        ordered = [
            sorted(cases, key=lambda case: is_known_case(case, parser, previous))
            for cases in case_groups
            if cases
        ]
        return sorted(ordered, key=lambda cases: is_known_case(cases[0], parser, previous)), []
    all_cases = [case for cases in case_groups for case in cases]
    tests = {
        test
        for test, cause in fingerprint_failed_tests(all_cases, parser).items() & previous.failed_tests.items()
        if cause != UNKNOWN_CAUSE
    }

    def is_unchanged(case: DiagnosticCase) -> bool:
        if not is_test(case, parser):
            return bool(case.rows) and fingerprint_trace(case) in previous.fingerprints
        was_shown = (
            len(all_cases) > MAX_DETAILED_CASES
            or fingerprint_shown_case(case, parser) in previous.fingerprints
        )
        has_same_output = previous.fingerprints.issuperset(fingerprint_output(case, parser))
        return was_shown and has_same_output and tests.issuperset(map(compute_fingerprint, case.labels))

    unchanged_cases = set(filter(is_unchanged, all_cases))
    unchanged = [[case for case in cases if case in unchanged_cases] for cases in case_groups]
    changed = [[case for case in cases if case not in unchanged_cases] for cases in case_groups]
    return changed, list(filter(None, unchanged))


def format_unchanged_cases(case_groups: list[list[DiagnosticCase]], parser: ToolParser) -> list[str]:
    """Return one line per cause, with location and message. Of many tests, only the first are named."""
    cases = sorted([case for cases in case_groups for case in cases], key=lambda case: case.first)
    labels = [label for case in cases for label in case.labels]
    is_compact = len(labels) > MAX_LISTED_CASES
    named = set(labels[:NAMED_TEST_COUNT] if is_compact else labels)
    lines = []
    causes: dict[object, list[DiagnosticCase]] = {}
    for group_index, members in enumerate(case_groups):
        for case in members:
            causes.setdefault(group_index if is_compact else case, []).append(case)
    for members in causes.values():
        representative = min(members[:NAMED_TEST_COUNT], key=lambda case: len(_format_message(case, parser)))
        other_count = sum(case.count for case in members) - 1
        names = [
            get_short_test_name(label) if is_compact else label
            for case in members
            for label in case.labels
            if label in named and label not in (representative.name, representative.location)
        ]
        suffix = markers.format_alike(other_count, names, len(names) >= other_count) if other_count else ""
        message = _format_message(
            representative, parser, MAX_COMPACT_CHARS if is_compact else MAX_MESSAGE_CHARS
        )
        message += _format_failing_source(representative, parser)
        if not message and any(label.startswith(f"{representative.name}/") for label in labels):
            continue  # Go reports a test again for its subtests.
        lines.append(
            markers.format_unchanged_failure(
                representative.name * (representative.name in named),
                representative.location or _get_deepest_frame(representative, parser),
                message,
                suffix,
            )
        )
    return [f"{markers.format_heading('the same as before')}\n{line}" for line in lines[:1]] + lines[1:]


def get_short_test_name(name: str) -> str:
    """Return `name` without its file, class or suite."""
    path, bracket, parameters = name.partition("[")
    separator = r"::| [›>] " if " " in path or "::" in path else r"[.#]"
    return re.split(separator, path)[-1] + bracket + parameters


def _get_deepest_frame(case: DiagnosticCase, parser: ToolParser) -> str:
    """Return the text of the deepest project frame, or else of the deepest frame."""
    frames = [row for row in case.rows if row.token == FRAME and not row.omitted_count]
    frames = [row for row in frames if not row.is_library] or frames
    return frames[parser.innermost_index].text.strip() if frames else ""


def _format_failing_source(case: DiagnosticCase, parser: ToolParser) -> str:
    """Format the failing project line, unless it is a raise or assertion that repeats the message."""
    rows = [
        row for row in case.rows if row.token in (FRAME, FRAME_CONTINUATION, FAILING_SOURCE_LINE, LOCATION)
    ][-2:]
    starts = [row for row in rows if row.token == FRAME_CONTINUATION or row.text.startswith(">")]
    sources = [row.text.lstrip("> ") for row in starts]
    if not (parser.is_innermost_last and len(sources) == 1) or any(
        row.is_library or row.omitted_count for row in rows
    ):
        return ""
    is_informative = len(sources[0]) <= MAX_COMPACT_CHARS and not _ASSERTION.match(sources[0])
    return f" {markers.format_raising_source(sources[0])}" * is_informative


def _format_message(case: DiagnosticCase, parser: ToolParser, max_chars: int = MAX_MESSAGE_CHARS) -> str:
    """Join the first message line and the values that differ below it. Each has its own `max_chars`."""
    messages = list_messages(case.rows)
    rows = messages[parser.innermost_index] if messages else []
    texts = [" ".join(row.text.removeprefix("E ").split()) for row in rows if not row.omitted_count] or [""]
    first = texts[0].partition(f"{case.name} - ")[2] or texts[0]  # Summary entries start with the name.
    if case.location:
        first = first.replace(f"{case.location}: ", "").removesuffix(f" at {case.location}")
    values = [text for text in texts[1:] if not _DIFF_HEADER.fullmatch(text)]
    values = [text for text in values if text.startswith(("- ", "+ ")) or " != " in text] or values
    return " ".join([truncate_text(text, max_chars) for text in [first, *values[:MAX_VALUE_ROWS]]]).strip()

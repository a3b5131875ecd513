"""Groups findings into the cases that a report shows, and renders a case at each level of detail."""

from __future__ import annotations

import re
from itertools import pairwise

from toc_stream.classify.vocabulary import is_comparison
from toc_stream.formats.diagnostics.evidence import (
    DIFF_CHANGE,
    DIFF_LEGEND,
    HEADLINE_COUNT,
    MAX_SEPARATE_COPIES,
    EvidenceRows,
    group_frames,
    list_messages,
    split_into_runs,
)
from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    CONTEXT,
    FAILING_SOURCE_LINE,
    FRAME,
    LOCATION,
    NAME_ONLY,
    OUTPUT,
    SUMMARY_ENTRY,
    TITLE,
)
from toc_stream.text.decoding import to_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.diagnostics.tool import ToolParser
    from toc_stream.model.findings import Finding, FindingGroup, Variant

MAX_DETAILED_CASES = 4  # A run with at most this many failures shows each in detail.
MAX_LISTED_CASES = 12  # Up to this many are all named. In a longer list, a numbered series is truncated.
MAX_VALUE_CASES = 24
MAX_COMMON_GROUPS = 3  # The most frequent codes, which get an example before the rare ones.
MAX_NOTE_ROWS = 4
MAX_THREAD_FRAMES = 3

# The levels of detail. Those below FULL_DETAIL index the limits of a failure's short form.
LOW_DETAIL, MEDIUM_DETAIL, HIGH_DETAIL, FULL_DETAIL = range(4)
MESSAGE_LINES, OUTPUT_LINES, LINE_BYTES = (3, 4, 12), (0, 0, 5), (200, 300, 600)
SHORT_MESSAGE_CHARS = 100  # Per allowed message line. A message within that total is not truncated.


class DiagnosticCase:
    """A finding's occurrences with one message hash (or all, if it has many). Shown once, with `labels`."""

    def __init__(self, finding: Finding, variants: list[Variant], count: int, last: int) -> None:
        self.finding = finding
        representative = next((variant for variant in variants if variant.evidence is not None), variants[0])
        self.rows: EvidenceRows = representative.evidence or []
        self.name, self.location = representative.name, representative.location
        self.count = count
        self.first, self.last = self.rows[0].first if self.rows else last, last
        self.labels = list(
            dict.fromkeys(variant.name or variant.location for variant in [representative, *variants])
        )
        # Tests that share a message may have failed on different lines.
        self.other_locations = {
            variant.name: variant.location
            for variant in variants
            if variant.name and variant.location != self.location
        }
        is_exact = not finding.has_many_messages()
        self.is_identical = is_exact and representative.count == count and not representative.name

    def merge(self, other: DiagnosticCase) -> None:
        """Also represent `other`, a case of the same group."""
        self.count += other.count
        self.last = max(self.last, other.last)
        self.labels += other.labels
        self.other_locations |= other.other_locations
        if other.name and other.location != self.location:
            self.other_locations[other.name] = other.location
        self.is_identical = False

    def get_other_labels(self) -> list[str]:
        return [label for label in dict.fromkeys(self.labels[1:]) if label and label != self.labels[0]]


def build_cases(group: FindingGroup) -> list[DiagnosticCase]:
    return [case for finding in group.findings if finding.variants for case in _build_finding_cases(finding)]


def build_separate_cases(groups: list[FindingGroup]) -> list[list[DiagnosticCase]]:
    """Like `build_cases` for each group, but of a few diagnostics each is a case, to show its source."""
    if sum(group.count_occurrences() for group in groups) <= MAX_SEPARATE_COPIES:
        case_groups = [
            [
                DiagnosticCase(finding, [variant], variant.count, variant.last)
                for finding in group.findings
                for variant in finding.variants.values()
            ]
            for group in groups
        ]
        if all(len(case.rows) > 1 for cases in case_groups for case in cases):
            return case_groups
    return list(map(build_cases, groups))


def build_test_cases(group: FindingGroup) -> list[DiagnosticCase]:
    """Like `build_cases`, but unless the tests are many, their numbers are values to show, not counters."""
    cases = []
    for case in build_cases(group):
        finding, variants = case.finding, list(case.finding.variants.values())
        if finding.has_many_messages() and len(variants) == finding.count <= MAX_VALUE_CASES:
            *separate, last = [variant for variant in variants if variant.evidence]
            cases += [DiagnosticCase(finding, [variant], 1, variant.last) for variant in separate]
            rest = [last, *[variant for variant in variants if not variant.evidence]]
            cases.append(DiagnosticCase(finding, rest, len(rest), finding.last))
        else:
            cases.append(case)
    return cases


def _build_finding_cases(finding: Finding) -> list[DiagnosticCase]:
    variants = list(finding.variants.values())
    if finding.has_many_messages():
        return [DiagnosticCase(finding, variants, finding.count, finding.last)]
    cases = []
    for message_hash, count in finding.message_counts.items():
        if matching := [variant for variant in variants if variant.message_hash == message_hash]:
            cases.append(DiagnosticCase(finding, matching, count, max(variant.last for variant in matching)))
    return cases


def interleave_cases(
    case_groups: list[list[DiagnosticCase]], rare_first: bool = False
) -> list[tuple[int, int]]:
    """Return `(case_index, group_index)` pairs in the order in which cases are offered.

    Each group's first case comes first. With `rare_first`, the first group and the MAX_COMMON_GROUPS are
    followed by the rarest, since a rarely violated rule is more often a bug than a style issue. Next is the
    run's second case, and then the rest in round-robin order, small groups first.
    """
    group_indexes = [group_index for group_index, cases in enumerate(case_groups) if cases]
    if rare_first:
        by_count = sorted(group_indexes[1:], key=lambda index: sum(case.count for case in case_groups[index]))
        group_indexes[1:] = by_count[-MAX_COMMON_GROUPS:] + by_count[:-MAX_COMMON_GROUPS]
    earliest = sorted(case.first for cases in case_groups for case in cases)[:2]
    remaining = sorted(
        (case.first not in earliest, case_index, len(cases), group_index)
        for group_index, cases in enumerate(case_groups)
        for case_index, case in enumerate(cases)
        if case_index
    )
    return [(0, group_index) for group_index in group_indexes] + [
        (case_index, group_index) for _, case_index, _, group_index in remaining
    ]


def find_undescribed_cases(groups: list[FindingGroup]) -> list[list[DiagnosticCase]]:
    """Return the failures that only the runner's summary or progress names, as in truncated output."""
    described = [group for group in groups if not group.flags]
    summarized = [group for group in groups if group.flags == SUMMARY_ENTRY]
    announced = [group for group in groups if group.flags & NAME_ONLY]
    are_all_described = sum(group.count_occurrences() for group in described) >= sum(
        group.count_occurrences() for group in summarized
    )
    only_summarized = [] if are_all_described else _find_unlisted_cases(summarized, described)
    return only_summarized + _find_unlisted_cases(announced, described + summarized)


def _find_unlisted_cases(
    groups: list[FindingGroup], known_groups: list[FindingGroup]
) -> list[list[DiagnosticCase]]:
    variants = [
        variant
        for group in known_groups
        for finding in group.findings
        for variant in finding.variants.values()
    ]
    if sum(variant.count for variant in variants) < sum(group.count_occurrences() for group in known_groups):
        return []  # Some names were not stored, so a missing one proves nothing.
    names = "\n".join(f"{variant.name} {variant.location}" for variant in variants)

    def is_known(label: str) -> bool:
        return bool(known_groups) and (label in names or re.split(r"::|#|[.](?=\w+$)", label)[-1] in names)

    case_groups = [
        [case for case in build_cases(group) if not all(map(is_known, case.labels))] for group in groups
    ]
    return [cases for cases in case_groups if cases]


def list_renderings(
    case: DiagnosticCase, parser: ToolParser, max_detail: int, is_diagnostic: bool
) -> list[EvidenceRows]:
    """Return the rows of `case` at each detail up to `max_detail`."""
    if is_diagnostic or not case.rows:
        renderings = [
            _shorten_diagnostic(case.rows, max_notes)
            for max_notes in (0, MAX_NOTE_ROWS)[: 1 + (max_detail > LOW_DETAIL)]
        ]
    else:
        details = range(min(max_detail, HIGH_DETAIL) + 1)
        renderings = [_shorten_failure(case.rows, parser, detail) for detail in details]
    if max_detail == FULL_DETAIL:
        renderings.append(case.rows)
    return [
        [
            row.replace_text(parser.format_title(row.text, case.name)) if row.token == TITLE else row
            for row in rows
        ]
        for rows in renderings
    ]


def _shorten_diagnostic(rows: EvidenceRows, max_notes: int) -> EvidenceRows:
    """Keep the location, the message and `max_notes`; in a template or macro, also the calling line."""
    messages = [row for row in rows if row.token == CAUSE][:HEADLINE_COUNT]
    kept = messages + [row for row in rows if row.token == LOCATION][:1]
    project_frames = [row for row in rows if row.token == FRAME and not (row.is_library or row.omitted_count)]
    if messages and project_frames:
        preceding = [row for row in project_frames if row.first < messages[0].first]
        kept += preceding[-1:] or project_frames[-1:] * messages[0].is_library
    notes = [row for row in project_frames if messages and row.first > messages[0].first and row not in kept]
    notes += [row for row in rows if messages and row.token == CONTEXT and row.first > messages[0].first]
    kept += notes[:max_notes]
    return sorted(kept, key=lambda row: row.first) or rows[:HEADLINE_COUNT]


def shorten_thread(rows: EvidenceRows) -> EvidenceRows:
    """Keep a thread's header, and the stack down to its MAX_THREAD_FRAMES innermost project frames."""
    frames = group_frames(rows)
    indexes = [
        index for index, frame in enumerate(frames) if not (frame[0].is_library or frame[0].omitted_count)
    ]
    end = frames[indexes[:MAX_THREAD_FRAMES][-1]][-1].last if indexes else rows[-1].last
    return [row for row in rows if row.last <= end]


def _shorten_failure(rows: EvidenceRows, parser: ToolParser, detail: int) -> EvidenceRows:
    """Keep the title, the message, the compared values, the deepest project frame, and the test's frame."""
    messages = list_messages(rows)
    is_adjacent = len(messages) > 1 and messages[1][0].first <= messages[0][-1].last + 2
    if is_adjacent and messages[0][-1].text.rstrip().endswith(":"):  # It only introduces the next one.
        messages[:2] = [messages[0] + messages[1]]
    kept = [row for row in rows if row.token == TITLE][:HEADLINE_COUNT]
    kept += [row for row in rows if row.token == CAUSE and is_comparison(to_bytes(row.text))][:2]
    if parser.has_nonfatal_checks:
        del messages[1:]
    # In Go the title follows the output, and an unfinished test has none, so the first row names the test.
    needs_heading = rows[-1].token == TITLE or all(row.token != TITLE for row in rows)
    if rows[0].token == CONTEXT and (needs_heading or not parser.is_test_runner):
        kept.append(rows[0])
    if messages:
        main_message = messages[parser.innermost_index]
        kept += _shorten_message(main_message, MESSAGE_LINES[detail])
        kept += [run[0] for run in [*messages[:1], *messages[-2:]] if run is not main_message]
    if parser.is_innermost_last and len(messages) > 1:  # The line that links chained exceptions.
        kept += [row for row in rows if row.token == CONTEXT and row.first > messages[-2][-1].last][:1]
    kept += _select_frames(rows, messages, parser, detail)
    logged_errors = {row.text: row for row in rows if row.token == OUTPUT and row.is_error}
    kept += list(logged_errors.values())[: MESSAGE_LINES[detail] - 1]
    if not (messages or logged_errors):  # The grammar knows no message of this kind, so it is in the output.
        outputs = [run for run in split_into_runs(rows) if run[0].token == OUTPUT]
        kept += [row for run in outputs[-1:] for row in _shorten_message(run, MESSAGE_LINES[detail])]
    if OUTPUT_LINES[detail]:
        kept += _select_output_tail(rows, OUTPUT_LINES[detail])
    ordered = sorted({row.first: row for row in kept}.values(), key=lambda row: row.first)
    return [row.truncate_text(LINE_BYTES[detail]) for row in ordered or rows[:HEADLINE_COUNT]]


def drop_shown_frames(rows: EvidenceRows, shown_texts: set[str]) -> EvidenceRows:
    """Remove frames that the group's first case showed. Return no rows if only the title is new."""
    has_message = any(row.token == CAUSE for row in rows)
    if has_message and all(
        row.text in shown_texts or row.token == TITLE or row.omitted_count for row in rows
    ):
        return []
    frames = group_frames(rows)
    duplicates = [row for frame in frames if all(row.text in shown_texts for row in frame) for row in frame]
    return [
        row
        for row in rows
        if row not in duplicates and not (duplicates and row.omitted_count and row.token != CAUSE)
    ]


def _shorten_message(message: EvidenceRows, max_lines: int) -> EvidenceRows:
    """Keep the first line of `message`, and prefer errors and changed diff lines for the rest."""
    if (
        len(message) <= max_lines + 1
        or sum(len(row.text) for row in message) <= max_lines * SHORT_MESSAGE_CHARS
    ):
        return message
    remaining = [row for row in message[1:] if not (row.omitted_count or DIFF_LEGEND.match(row.text))]
    remaining.sort(key=lambda row: not (row.is_error or DIFF_CHANGE.match(row.text)))
    return [message[0], *remaining[: max_lines - 1]]


def _select_output_tail(rows: EvidenceRows, max_lines: int) -> EvidenceRows:
    """Keep the last `max_lines` of each OUTPUT run, with the heading that names the stream."""
    kept: EvidenceRows = []
    for preceding, run in pairwise(split_into_runs(rows)):
        if run[0].token == OUTPUT:
            kept += [preceding[-1]] * (preceding[-1].token == CONTEXT) + run[-max_lines:]
    return kept


def _select_frames(
    rows: EvidenceRows, messages: list[EvidenceRows], parser: ToolParser, detail: int
) -> EvidenceRows:
    frames = group_frames(rows)
    kept: EvidenceRows = []
    if parser.is_innermost_last:
        start = messages[-2][-1].last if len(messages) > 1 else 0  # The last exception of a chain.
        frames = [frame for frame in frames if frame[0].first > start][::-1]
    else:
        kept += [
            row for frame in frames if frame[0].token != FRAME and not frame[0].omitted_count for row in frame
        ][:1]
        frames = [frame for frame in frames if frame[0].token == FRAME]
    shown = [frame for frame in frames if not frame[0].omitted_count]
    project_frames = [frame for frame in shown if not frame[-1].is_library]
    if not project_frames:
        return kept or [row for frame in shown[:1] for row in frame[:2]]
    deepest = project_frames[0]
    if not parser.is_innermost_last and len(messages) > 1:  # Use the deepest `Caused by`.
        deepest = next((frame for frame in project_frames if frame[0].first > messages[-1][0].first), deepest)
    kept += _shorten_frame(deepest)
    if parser.has_peer_stacks and deepest is not project_frames[0]:
        kept += _shorten_frame(project_frames[0])
    elif project_frames[-1] is not deepest and (parser.is_test_runner or OUTPUT_LINES[detail]):
        kept += _shorten_frame(project_frames[-1])
    return kept


def _shorten_frame(frame: EvidenceRows) -> EvidenceRows:
    """Drop the continuation lines of a long statement."""
    ends_with_location = frame[0].token == FAILING_SOURCE_LINE and frame[-1].token == LOCATION
    return [frame[0], frame[-1]] if ends_with_location else frame[:2]

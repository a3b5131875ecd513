"""Turns the findings of a parser into digest items: one for each case, then the names and counts of the rest.

The allocator resolves each item before the generator resumes, so `item.detail` tells what was shown.
"""

from __future__ import annotations

from collections import Counter

from toc_stream.formats.diagnostics.cases import (
    FULL_DETAIL,
    HIGH_DETAIL,
    LOW_DETAIL,
    MAX_DETAILED_CASES,
    MAX_LISTED_CASES,
    MEDIUM_DETAIL,
    build_cases,
    build_separate_cases,
    build_test_cases,
    drop_shown_frames,
    find_undescribed_cases,
    interleave_cases,
    list_renderings,
    shorten_thread,
)
from toc_stream.formats.diagnostics.evidence import MAX_SEPARATE_COPIES, mark_omitted_lines
from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    FRAME,
    LOCATION,
    THREAD,
    WARN,
)
from toc_stream.formats.diagnostics.labels import create_labels_item, join_locations, remove_directory
from toc_stream.formats.diagnostics.passages import (
    create_covering_passages,
    create_summary_item,
    iter_output_items,
    join_rows,
)
from toc_stream.model.digest_item import DigestItem, LineOrder, Quota, create_fixed_item
from toc_stream.model.events import AS_ERROR, AS_FACT, AS_VERDICT, AS_WARNING, Passage
from toc_stream.model.signature import ERROR, WARNING
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

    from toc_stream.formats.diagnostics.cases import DiagnosticCase
    from toc_stream.formats.diagnostics.collector import DiagnosticCollector
    from toc_stream.formats.diagnostics.evidence import EvidenceRows
    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.findings import FindingGroup

MAX_CASCADING_ERRORS = 1  # Library errors with no project frame, which follow from another error.
MAX_REJECTED_CASES = 100  # After this many in a row, the quota is exhausted, and rendering more wastes time.
MIN_SPECIFIC_MESSAGE_CHARS = 60  # A shorter message, such as `assert False`, does not identify a cause.

# Fractions of the digest's hard limit.
CAUSES_FRACTION = 0.55  # For the first case of each group.
BRIEF_CAUSES_FRACTION = 0.35  # Replaces it for many stack traces, or if counts by code name every group.
THREADS_FRACTION = 0.35
TARGET_FRACTION = 0.3  # Further cases of a group are added up to this total.
EXTRA_CASES_FRACTION = 0.08  # The minimum for those further cases.
FULL_DETAIL_FRACTION = 0.1  # The largest case, after the first, that is shown in full.
NAMES_FRACTION = 0.125
LOCATIONS_FRACTION = 0.25  # Replaces NAMES_FRACTION for diagnostics, which must each be fixed.
WARNING_NAMES_FRACTION = 0.015  # For each shown warning.
CODE_COUNTS_FRACTION = 0.21
WARNINGS_FRACTION = 0.12
RELATED_WARNINGS_FRACTION = 0.07  # For warnings in a run with errors.


class DiagnosticReport:
    """The digest items for the findings of `collector`. Other parsers' errors reduce its quotas."""

    def __init__(self, collector: DiagnosticCollector, previous: PreviousFailures | None) -> None:
        self.previous = previous
        self.collector = collector
        self.parser = collector.parser
        self.is_trace = not (self.parser.groups_by_code or self.parser.is_test_runner)
        self.groups = collector.table.get_parser_groups(collector.parser_name)
        self.error_groups = [group for group in self.groups if not group.flags]
        self.warning_groups = [group for group in self.groups if group.flags == WARN]
        if collector.has_fatal_warnings:
            self.error_groups, self.warning_groups = self.error_groups + self.warning_groups, []
        error_counts = Counter[str]()
        errors = [
            group for group in collector.table.groups.values() if group.parser_name and group.level >= ERROR
        ]
        for group in errors:
            error_counts[group.parser_name] += len(group.findings)
        ranges = [(finding.first, finding.last) for group in errors for finding in group.findings]
        self.unexplained_sections = [  # They failed, and no parser found an error in them.
            section
            for section in self.parser.failed_sections
            if not any(first <= section.last and section.first <= last for first, last in ranges)
        ]
        self.has_errors = bool(error_counts)
        del error_counts[collector.parser_name]
        self.has_other_errors = bool(error_counts)
        # The hard limit is divided among this parser and the others that have many errors.
        self.parser_count = 1 + sum(count > MAX_DETAILED_CASES for count in error_counts.values())
        self.shown_cases: dict[DiagnosticCase, tuple[int, int]] = {}  # To last line number and rank.
        self.omitted_cases: list[DiagnosticCase] = []  # Errors that no shown case represents.
        self.heading_line_numbers: set[int] = set()  # An eslint file name heads several blocks.

    def create_quota(self, fraction: float, preceding: Quota | None = None, min_fraction: float = 0) -> Quota:
        return Quota(fraction / self.parser_count, True, preceding, min_fraction / self.parser_count)

    def iter_items(self) -> Iterator[DigestItem]:
        shown: list[Passage] = []
        for item in self.iter_text_items():
            yield item
            shown += item.passages
        ranges = self.collector.covered_lines.get_ranges()
        yield create_fixed_item(create_covering_passages(shown, ranges))
        yield LineOrder()  # Otherwise a line limit would drop every count before any failure.

    def iter_text_items(self) -> Iterator[DigestItem]:
        if self.parser.groups_by_code:
            case_groups = build_separate_cases(self.error_groups)
        else:
            build_group = build_cases if self.previous or self.is_trace else build_test_cases
            case_groups = [*map(build_group, self.error_groups), *find_undescribed_cases(self.groups)]
        unchanged_lines: list[str] = []
        if self.previous:
            from toc_stream.formats.diagnostics import fingerprints

            case_groups, unchanged = fingerprints.partition_cases(case_groups, self.parser, self.previous)
            unchanged_lines = fingerprints.format_unchanged_cases(unchanged, self.parser)
        yield from self.iter_errors([cases for cases in case_groups if cases])
        if not unchanged_lines:
            yield create_summary_item(self.groups, self.shown_cases, self.create_quota(NAMES_FRACTION))
        yield from self.iter_threads()
        omitted_warning_count = yield from self.iter_warnings(self.warning_groups, case_groups)
        yield from self.iter_labels()
        yield create_fixed_item([self.create_note(line, AS_ERROR) for line in unchanged_lines])
        if self.parser.groups_by_code and _have_codes(self.error_groups):
            yield from self.iter_code_counts(self.error_groups, bool(self.omitted_cases), AS_VERDICT)
        rank = AS_FACT if self.has_errors else AS_VERDICT
        if _have_codes(self.warning_groups):
            yield from self.iter_code_counts(self.warning_groups, omitted_warning_count > 0, rank)
        elif omitted_warning_count:
            note = self.create_note(markers.format_more(omitted_warning_count, "warning"), rank)
            yield create_fixed_item([note])
        yield from iter_output_items(self.collector, self.has_errors, self.create_quota)

    def offer_case(
        self,
        case: DiagnosticCase,
        renderings: list[EvidenceRows],
        rank: int,
        quota: Quota,
        max_detail_fraction: float | None = None,
        is_required: bool = False,
    ) -> Generator[DigestItem, None, EvidenceRows]:
        """Yield the item for `case`, and return the rows that the allocator chose, if any."""
        item = DigestItem(
            lambda detail: self.render_rows(renderings[detail], case, rank),
            len(renderings) - 1,
            quota=quota,
            finding=case.finding,
            is_required=is_required,
            max_detail_fraction=max_detail_fraction,
        )
        yield item
        rows = [] if item.detail is None else renderings[item.detail]
        if rows:
            self.shown_cases[case] = item.passages[-1].last if item.passages else rows[-1].last, rank
            self.heading_line_numbers.add(rows[0].first)
        return rows

    def render_rows(self, rows: EvidenceRows, case: DiagnosticCase, rank: int) -> list[Passage]:
        if not (rows and rows[0].token == LOCATION and self.parser.groups_by_code):
            return join_rows(mark_omitted_lines(rows, case.rows), rank)
        heading = [] if rows[0].first in self.heading_line_numbers else rows[:1]
        return join_rows(heading, rank) + join_rows(mark_omitted_lines(rows[1:], case.rows), rank)

    def iter_errors(self, case_groups: list[list[DiagnosticCase]]) -> Iterator[DigestItem]:
        """Offer the cases in round-robin order, so that no group takes a whole quota."""
        parser, case_count = self.parser, sum(map(len, case_groups))
        has_many_cases = case_count > MAX_LISTED_CASES
        has_codes = parser.groups_by_code and has_many_cases and _have_codes(self.error_groups)
        fraction = BRIEF_CAUSES_FRACTION if has_codes or self.is_trace else CAUSES_FRACTION
        # The first case is shown at any size, but takes at most a third of the others' quota.
        first_quota = self.create_quota(fraction)
        quota = self.create_quota(fraction, first_quota, fraction * 2 / 3)
        first_cases: dict[int, tuple[DiagnosticCase, set[str]]] = {}  # By group index, with the texts shown.
        duplicates = _DuplicateCauseFilter(parser.groups_by_code, parser.is_test_runner and has_many_cases)
        pairs, first_count = interleave_cases(case_groups, has_codes), len(case_groups)
        if has_codes and len(case_groups[0]) <= MAX_DETAILED_CASES:  # A few early errors may cause the rest.
            pairs.sort(key=lambda pair: pair[1] > 0)
            first_count += len(case_groups[0]) - 1
        if self.collector.has_fatal_warnings:  # Every error precedes the warnings.
            warnings = [pair for pair in pairs if case_groups[pair[1]][0].finding.level < ERROR]
            pairs = [pair for pair in pairs if case_groups[pair[1]][0].finding.level >= ERROR] + warnings
            first_count = len(pairs) - sum(case_index > 0 for case_index, _ in warnings)
        shown_position = 0  # Of the last case that was shown, or of the first with the current quota.
        for position, (case_index, group_index) in enumerate(pairs):
            if position == first_count and has_codes and self.omitted_cases:
                quota = self.create_quota(0)  # No group gets a second case while another has none.
            elif position == first_count and has_many_cases and self.error_groups:
                quota = self.create_quota(TARGET_FRACTION, quota, EXTRA_CASES_FRACTION)
            case = case_groups[group_index][case_index]
            detail = self.choose_max_detail(position, case_index, case_count, len(case_groups))
            shown_position = position if position == first_count else shown_position
            is_quota_exhausted = position > shown_position + MAX_REJECTED_CASES
            renderings = (
                [[]] if is_quota_exhausted else list_renderings(case, parser, detail, parser.groups_by_code)
            )
            first_case, shown_texts = first_cases.get(group_index, (None, set()))
            if first_case:
                renderings = [drop_shown_frames(rows, shown_texts) for rows in renderings]
            if not renderings[-1] or duplicates.is_redundant(renderings[-1], not position):
                rows = []
            elif not position:
                rows = yield from self.offer_case(case, renderings[-1:], AS_ERROR, first_quota, None, True)
            else:
                max_fraction = FULL_DETAIL_FRACTION / self.parser_count if detail == FULL_DETAIL else None
                rows = yield from self.offer_case(case, renderings, AS_ERROR, quota, max_fraction)
            shown_position = position if rows else shown_position
            if not rows and first_case:
                first_case.merge(case)
            elif not rows:
                self.omitted_cases.append(case)
            elif not (first_case or parser.groups_by_code):  # Diagnostics are counted by code instead.
                first_cases[group_index] = case, {row.text for row in rows}

    def choose_max_detail(self, position: int, case_index: int, case_count: int, group_count: int) -> int:
        """`position` is the case's index in the offered order, and `case_index` its index in its group."""
        has_few_cases, starts_group = case_count <= MAX_DETAILED_CASES, not case_index
        if self.is_trace and has_few_cases and not self.has_other_errors:
            return FULL_DETAIL
        if not position:
            return (
                HIGH_DETAIL if self.is_trace and self.has_other_errors and not has_few_cases else FULL_DETAIL
            )
        if self.parser.groups_by_code:
            is_early = starts_group and position < MAX_DETAILED_CASES and case_count <= 3 * MAX_LISTED_CASES
            is_full = is_early or case_count <= MAX_LISTED_CASES
            return FULL_DETAIL if is_full else MEDIUM_DETAIL if starts_group else LOW_DETAIL
        has_few_groups = group_count <= MAX_DETAILED_CASES and case_count <= MAX_LISTED_CASES
        if has_few_cases or (starts_group and has_few_groups):
            return HIGH_DETAIL
        return MEDIUM_DETAIL if starts_group and position < MAX_LISTED_CASES else LOW_DETAIL

    def iter_threads(self) -> Iterator[DigestItem]:
        """Offer each distinct stack that has a project frame, rarest first: the others may await it."""
        cases = [case for group in self.groups if group.flags & THREAD for case in build_cases(group)]
        omitted_count = sum(group.count_occurrences() for group in self.groups if group.flags & THREAD)
        quota = self.create_quota(THREADS_FRACTION)
        offered = [case for case in cases if _has_project_frame(case.rows)] or cases
        for case in sorted(offered, key=lambda case: case.count):
            if (yield from self.offer_case(case, [shorten_thread(case.rows)], AS_ERROR, quota)):
                omitted_count -= case.count
        if omitted_count:
            yield create_fixed_item(
                [self.create_note(markers.format_more(omitted_count, "thread"), AS_VERDICT)]
            )

    def iter_warnings(
        self, groups: list[FindingGroup], errors: list[list[DiagnosticCase]]
    ) -> Generator[DigestItem, None, int]:
        """Offer warnings; in a run with errors, only those that may be related. Return the omitted count."""
        parser = self.parser
        files = {_get_file_name(case.location) for cases in errors for case in cases} - {""}
        case_groups = [build_cases(group) for group in groups]
        fraction = TARGET_FRACTION if sum(map(len, case_groups)) <= MAX_DETAILED_CASES else WARNINGS_FRACTION
        quota = self.create_quota(RELATED_WARNINGS_FRACTION if self.has_errors else fraction)
        # A few compiler warning codes cost little, and often explain a linker error or a failed test.
        kind_count = len(groups) if errors else sum(group.count_occurrences() for group in groups)
        has_few_codes = parser.groups_by_code and self.has_errors and kind_count <= MAX_DETAILED_CASES
        omitted_count = sum(group.count_occurrences() for group in groups if group.level == WARNING)
        shown_count = 0
        for case_index, group_index in interleave_cases(case_groups):
            case, group = case_groups[group_index][case_index], groups[group_index]
            is_related = _get_file_name(case.location) in files or (has_few_codes and not case_index)
            is_related = is_related and "deprecat" not in case.finding.message.lower()
            if not case.rows or self.is_irrelevant_warning(case, group, is_related):
                continue
            is_diagnostic = parser.groups_by_code or bool(group.name)  # Else a trace without a message.
            is_short = case_index or (is_diagnostic and not parser.shows_warning_source)
            renderings = list_renderings(case, parser, LOW_DETAIL if is_short else FULL_DETAIL, is_diagnostic)
            rank = AS_FACT if is_related or (not is_diagnostic and group.level < WARNING) else AS_WARNING
            # The limit falls with each shown warning, so that large ones leave some quota for the rest.
            max_fraction = None if is_short else quota.fraction / (2 + shown_count)
            if (yield from self.offer_case(case, renderings, rank, quota, max_fraction)):
                shown_count += 1
                omitted_count -= case.count * (group.level == WARNING)
        return omitted_count

    def is_irrelevant_warning(self, case: DiagnosticCase, group: FindingGroup, is_related: bool) -> bool:
        """Whether it is in a library, unrelated to the errors, or known from a previous run."""
        may_be_cause = any(entry.first <= case.first <= entry.last for entry in self.unexplained_sections)
        is_unrelated = self.has_errors and not (is_related or may_be_cause)
        is_diagnostic = self.parser.groups_by_code or group.name
        if is_diagnostic and (is_unrelated or self.parser.library_pattern.occurs_in(case.location)):
            return True
        if not self.previous or is_related or (self.previous.has_failed and not self.has_errors):
            return False
        from toc_stream.formats.diagnostics.fingerprints import is_known_case

        return is_known_case(case, self.parser, self.previous)

    def iter_labels(self) -> Iterator[DigestItem]:
        """Count and name what each shown case represents, and at the end the omitted errors."""
        repeated = [case for case in self.shown_cases if case.count > 1]
        errors = [case for case in repeated if self.shown_cases[case][1] == AS_ERROR]
        warnings = [case for case in repeated if self.shown_cases[case][1] != AS_ERROR]
        omitted_count = sum(case.count for case in self.omitted_cases)
        omitted_count += sum(group.overflow_count for group in self.error_groups)
        omitted_labels = [
            label
            for case in self.omitted_cases
            if not _is_cascade(case.rows)
            for label in case.labels
            if label
        ]

        def render_errors(name_lists: list[list[str]]) -> list[Passage]:
            noun = "failure" if self.parser.is_test_runner else "error"
            noun = "finding" if self.collector.has_fatal_warnings else noun
            names, is_complete = name_lists[-1], len(name_lists[-1]) >= omitted_count
            names = join_locations(names, is_complete) if self.parser.groups_by_code else names
            note = self.create_note(markers.format_more(omitted_count, noun, names, is_complete), AS_VERDICT)
            return [*map(self.create_count_marker, errors, name_lists), *[note] * bool(omitted_count)]

        label_lists = [*map(self.list_other_labels, errors), omitted_labels]
        # Failures that appear only in progress lines have nothing but names, so these get a larger quota.
        fraction = NAMES_FRACTION if self.error_groups else CAUSES_FRACTION
        quota = self.create_quota(LOCATIONS_FRACTION if self.parser.groups_by_code else fraction)
        yield create_labels_item(label_lists, render_errors, quota)
        yield create_labels_item(
            [case.get_other_labels() for case in warnings],
            lambda name_lists: list(map(self.create_count_marker, warnings, name_lists)),
            self.create_quota(WARNING_NAMES_FRACTION * len(warnings)),
        )

    def list_other_labels(self, case: DiagnosticCase) -> list[str]:
        """Return what `case` represents. The labels of a few tests include a location that differs."""
        labels = case.get_other_labels()
        if len(labels) > MAX_LISTED_CASES:
            return labels
        return [_add_location(label, case.other_locations.get(label, "")) for label in labels]

    def create_count_marker(self, case: DiagnosticCase, names: list[str]) -> Passage:
        """Return the marker that follows a shown `case`, and counts its other occurrences."""
        end, rank = self.shown_cases[case]
        last = case.last if self.is_trace and case.last > end + markers.MIN_RECURRENCE_DISTANCE else 0
        if case.is_identical and self.is_trace:
            text = markers.format_block_count(case.count, last)
        else:
            is_complete = len(names) >= case.count - 1
            names = join_locations(names, is_complete) if case.count > MAX_SEPARATE_COPIES else names
            names = remove_directory(names, case.location)
            text = markers.format_alike(case.count - 1, names, is_complete, last)
        marker = Passage(text, end + 1, end, rank, whole=False)
        marker.finding = case.finding
        return marker

    def iter_code_counts(
        self, groups: list[FindingGroup], has_omitted: bool, rank: int
    ) -> Iterator[DigestItem]:
        """Count each group name, in descending order. The item's detail is the number of names listed."""
        totals = Counter[str]()
        for group in groups:
            if group.level >= WARNING:  # Other groups are blocks without a message.
                totals[group.name or "other"] += group.count_occurrences()
        counts = totals.most_common()
        is_varied = len(counts) > 1 and counts[0][1] > 1 and totals.total() > MAX_DETAILED_CASES

        def render_counts(name_count: int) -> list[Passage]:
            listed, rest = counts[:name_count], counts[name_count:]
            if rest:
                listed.append(
                    (markers.format_plural(len(rest), "other kind"), sum(count for _, count in rest))
                )
            return [self.create_note(markers.format_code_counts(listed, groups is self.warning_groups), rank)]

        if counts and (has_omitted or (is_varied and self.parser.groups_by_code)):
            quota = self.create_quota(CODE_COUNTS_FRACTION)
            yield DigestItem(render_counts, len(counts), quota=quota, is_required=True)

    def create_note(self, text: str, rank: int) -> Passage:
        line_number = self.collector.last_line_number
        return Passage(text, line_number + 1, line_number, rank, whole=False)


class _DuplicateCauseFilter:
    """Detects errors that probably have the cause of an earlier one, although their group differs."""

    def __init__(self, filters_cascades: bool, filters_messages: bool) -> None:
        self.filters_cascades = filters_cascades
        self.filters_messages = filters_messages  # One specific message in many locations has one cause.
        self.cascade_count = 0
        self.message_counts = Counter[str]()

    def is_redundant(self, rows: EvidenceRows, is_first: bool) -> bool:
        if self.filters_cascades and not is_first and _is_cascade(rows):
            self.cascade_count += 1
            return self.cascade_count > MAX_CASCADING_ERRORS
        for row in rows if self.filters_messages else ():
            if row.token == CAUSE and len(row.text) > MIN_SPECIFIC_MESSAGE_CHARS:
                self.message_counts[row.text] += 1
                return self.message_counts[row.text] > MAX_DETAILED_CASES
        return False


def _have_codes(groups: list[FindingGroup]) -> bool:
    """Whether most groups are named by a code."""
    return 2 * sum(bool(group.name) for group in groups) > len(groups)


def _is_cascade(rows: EvidenceRows) -> bool:
    return any(row.is_library for row in rows if row.token == CAUSE) and not _has_project_frame(rows)


def _has_project_frame(rows: EvidenceRows) -> bool:
    return any(row.token == FRAME and not (row.is_library or row.omitted_count) for row in rows)


def _add_location(label: str, location: str) -> str:
    """A test's location is given by its file name alone, because the name identifies the test."""
    return f"{label} ({location.rpartition('/')[2]})" if location else label


def _get_file_name(location: str) -> str:
    return location.replace("\\", "/").rpartition("/")[2].partition(":")[0].partition("(")[0]

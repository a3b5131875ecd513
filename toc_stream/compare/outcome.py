"""Reduces a run to the fingerprints of its failures, and its totals."""

from __future__ import annotations

import re

from toc_stream.compare.invocation import RunnerInvocation
from toc_stream.formats.diagnostics.cases import MAX_DETAILED_CASES, build_cases, find_undescribed_cases
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser
from toc_stream.formats.diagnostics.fingerprints import (
    fingerprint_failed_tests,
    fingerprint_occurrences,
    fingerprint_output,
    fingerprint_shown_case,
    fingerprint_trace,
    is_test,
    strip_volatile_text,
)
from toc_stream.formats.diagnostics.grammar import NAME_ONLY
from toc_stream.formats.diagnostics.totals import PASS_LABELS
from toc_stream.model.signature import ERROR, WARNING
from toc_stream.store.previous_runs import RunRecord
from toc_stream.text.words import compute_fingerprint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.analysis import Analysis
    from toc_stream.formats.diagnostics.cases import DiagnosticCase
    from toc_stream.formats.parser import Parser
    from toc_stream.model.findings import Finding, FindingGroup
    from toc_stream.model.run_totals import RunTotals

_LEADING_TIME = re.compile(r"^.{0,32}?\d\d:\d\d:\d\d\S*")


def compute_finding_key(finding: Finding) -> int:
    """Return a key that, unlike `finding.fingerprint`, has its numbers, and survives a moved line."""
    message = finding.message
    if finding.get_evidence()[0].signature.has_log_header:
        message = _LEADING_TIME.sub("", message, 1)
    return compute_fingerprint(strip_volatile_text(message))


class RunOutcome(RunRecord):
    """A run that was just analyzed. Unlike a stored run, it has the names of its failed tests."""

    def __init__(self, analysis: Analysis, parsers: list[Parser], invocation: RunnerInvocation) -> None:
        super().__init__()
        # A JSON or logfmt parser has its own Drain.
        self.drain = next(filter(None, [parser.get_drain() for parser in parsers]), analysis.drain)
        self.test_names: dict[int, str] = {}
        # Errors other than failed tests, with their occurrence fingerprints.
        self.traces: list[tuple[DiagnosticCase, list[int]]] = []
        self.is_complete = not analysis.table.overflow_counts[True]
        self._named_count = 0
        for parser in parsers:
            if isinstance(parser, DiagnosticParser):
                self._add_parser_findings(
                    analysis.table.get_parser_groups(parser.collector.parser_name), parser
                )
        plain_findings = [
            finding for group in analysis.table.get_parser_groups("") for finding in group.findings
        ]
        self.seen.update(
            compute_finding_key(finding) for finding in plain_findings if finding.level == WARNING
        )
        self.has_diagnostics = bool(self.errors)
        if not (self.failed_tests or self.errors):
            self.errors.update(compute_finding_key(finding) for finding in plain_findings if finding.is_error)
        self.passed_count = 0
        self._add_totals(analysis.test_totals)
        self.selection_hash = invocation.selection_hash
        self.covered_scopes = invocation.get_covered_targets(self)

    def mark_traces_seen(self) -> None:
        """Call only for a run whose digest was shown. The user may never have seen a baseline's traces."""
        self.seen.update(fingerprint_trace(case) for case, _ in self.traces)

    def _add_parser_findings(self, groups: list[FindingGroup], parser: DiagnosticParser) -> None:
        failures = [group for group in groups if not group.flags]
        # NAME_ONLY groups are excluded, because a progress line may name only the file.
        case_groups = [
            *map(build_cases, failures),
            *find_undescribed_cases([entry for entry in groups if not entry.flags & NAME_ONLY]),
        ]
        cases = [case for cases in case_groups for case in cases]
        self.failed_tests |= fingerprint_failed_tests(cases, parser)
        for case in cases:
            if is_test(case, parser):
                self._named_count += case.count
                self.test_names |= {compute_fingerprint(name): name for name in case.labels}
                self.seen.update(
                    fingerprint_output(case, parser),
                    [fingerprint_shown_case(case, parser)] * (len(cases) <= MAX_DETAILED_CASES),
                )
            else:
                self.seen.update(keys := fingerprint_occurrences(case, parser))
                self.traces.append((case, keys))
                for key in keys:  # One message may occur several times in a file.
                    while key in self.errors:
                        key += 1
                    self.errors.add(key)
        for group in groups:
            if group.level >= ERROR and not group.is_recap:
                stored_count = sum(
                    entry.count for finding in group.findings for entry in finding.variants.values()
                )
                self.is_complete &= stored_count >= group.count_occurrences()
            elif group.level == WARNING:
                self.seen.update(
                    key for case in build_cases(group) for key in fingerprint_occurrences(case, parser)
                )

    def _add_totals(self, runs: list[RunTotals]) -> None:
        """Use the last run's totals. Output cut by `tail` or `grep` may lack failures that they count."""
        if not runs:
            return
        totals = runs[-1]
        failed_count, other_count = sum(totals.failures.values()), max(totals.others.values(), default=0)
        self.skipped_count = totals.skipped_count
        if PASS_LABELS.isdisjoint(totals.others):
            other_count = max(other_count - failed_count - self.skipped_count, 0)
        self.passed_count = other_count
        # An error in collection or setup is no executed test.
        self.executed_count = other_count + failed_count - totals.failures.get("error", 0)
        self.is_complete &= self._named_count >= failed_count and not totals.failures.get("packages failed")

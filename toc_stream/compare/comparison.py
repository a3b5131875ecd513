"""The entry point of the package: compares an analyzed run with previous ones, and returns plain data."""

from __future__ import annotations

import re

from toc_stream.compare.invocation import hash_test_prefixes
from toc_stream.compare.outcome import compute_finding_key
from toc_stream.formats.diagnostics.fingerprints import UNKNOWN_CAUSE
from toc_stream.model.comparison import Comparison
from toc_stream.model.signature import WARNING
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.compare.runs import CurrentRun, PreviousRuns
    from toc_stream.store.previous_runs import RunRecord


def compare_analyses(previous: PreviousRuns, current: CurrentRun) -> Comparison:
    """Return how `current` differs from `previous`. Neither is modified."""
    comparison = Comparison()
    changes = [] if current.is_service_log else _compare_failures(previous, current, comparison)
    if previous.baseline and current.new_lines:
        from toc_stream.compare.baseline import compare_build_logs, compare_templates

        baseline, tracker = previous.baseline, current.new_lines
        lines = {item.line for item in current.analysis.pool.candidates}
        comparison.evicted_candidates = [item for item in tracker.candidates if item.line not in lines]
        lines.update(item.line for item in comparison.evicted_candidates)
        comparison.known_lines = set(filter(baseline.contains_line, lines))
        # Unrelated test suites still share the lines that their runner prints.
        is_other_suite = baseline.outcome.failed_tests and current.outcome.failed_tests and not changes
        if current.is_service_log:
            comparison.templates, changes = compare_templates(baseline, current.outcome.drain)
        elif baseline.is_related(tracker) and not is_other_suite:
            comparison.build_log = compare_build_logs(baseline, current.outcome, tracker, lines)
    elif previous.runs and not current.is_service_log:
        comparison.known_warnings = [
            finding
            for group in current.analysis.table.get_parser_groups("")
            for finding in group.findings
            if group.level == finding.level == WARNING
            and compute_finding_key(finding) in previous.runs[-1].seen
        ]
    if changes:
        comparison.summary = markers.format_changes(bool(previous.baseline), changes)
    return comparison


def _compare_failures(previous: PreviousRuns, current: CurrentRun, comparison: Comparison) -> list[str]:
    """Set the fixed tests of `comparison`, and return a phrase for each kind of change."""
    if not previous.runs:
        return []
    outcome, last = current.outcome, previous.runs[-1]
    if outcome.failed_tests or last.failed_tests or outcome.executed_count or previous.invocation.is_runner:
        diff = FailedTestDiff(previous, current)
        comparison.fixed_tests = diff.fixed_tests
        return diff.list_changes()
    unchanged_count = len(outcome.errors & last.errors)
    if previous.baseline:
        is_comparable = previous.baseline.has_failed and unchanged_count > 0
    else:
        is_comparable = bool(current.exit_code) or outcome.has_diagnostics
    if not (is_comparable and outcome.errors and outcome.is_complete and last.is_complete):
        return []
    # An absent error is reported as `gone`, not fixed, because the compiler may have stopped early.
    counts = {"gone": len(last.errors - outcome.errors), "new": len(outcome.errors - last.errors)}
    counts["the same"] = unchanged_count
    return [markers.format_change(count, label) for label, count in counts.items() if count]


FIXED, FIXED_OR_GONE, NEW, CHANGED, SAME = "fixed", "fixed or gone", "new", "changed", "the same"
STILL_FAILING, NOT_SEEN_BEFORE, NOT_SEEN_NOW = "still failing", "not seen before", "not seen now"
NAMED_LABELS = (FIXED, FIXED_OR_GONE, NEW, CHANGED, NOT_SEEN_BEFORE, NOT_SEEN_NOW)
MIN_DISTINCTIVE_TEST_COUNT = 20  # Two smaller suites may have the same test count by chance.

# A passed test's id, between what the runners print before and after it.
_PASSED_ID = re.compile(
    r"(?:[✓✔√] |--- PASS: |\[ +OK \] |PASS \[.*?\] (?:\(\S+\) )?|(?:\[.*?\] )*PASSED |ok \d+ (?:- )?)"
    r"(?P<after>.+?)(?: \(?[\d.]+ ?m?s\)?)?"
    r"|(?:test |\S+ Test +#\d+: )?(?P<before>.+?)(?: \.{3,} *(?:ok|Passed .*)| PASSED(?: +\[.*\])?)"
)
_UNITTEST_ID = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)$")  # `test_a (module.Class)`


def parse_passed_ids(lines: list[str]) -> set[str]:
    matches = filter(None, [_PASSED_ID.fullmatch(line.strip()) for line in lines])
    ids = [match["after"] or match["before"] for match in matches if "# SKIP" not in match[0]]
    return {f"{match[2]}.{match[1]}" if (match := _UNITTEST_ID.match(name)) else name for name in ids}


class FailedTestDiff:
    """`names` has the tests under each label. A name is empty if its run's original is no longer cached."""

    def __init__(self, previous: PreviousRuns, current: CurrentRun) -> None:
        self._runs, self._invocation, self._current = previous.runs, previous.invocation, current.outcome
        self._passed_ids = parse_passed_ids(current.passed_tests.list_lines())
        self.names: dict[str, list[str]] = {label: [] for label in (*NAMED_LABELS, SAME, STILL_FAILING)}
        self.fixed_tests: list[int] = []
        for test, cause in self._current.failed_tests.items():
            name = self._current.test_names[test]
            self.names[self._classify_failure(name, cause, previous.failed_tests.get(test))].append(name)
        resolved = set(self._current.failed_tests)
        for run in reversed(self._runs):
            absent = [test for test in run.failed_tests if test not in resolved]
            resolved.update(absent)
            names = previous.load_test_names(run) if absent else {}
            is_rerun = run is self._runs[-1] and run.selection_hash == self._current.selection_hash
            for test in absent:
                label = self._classify_absence(test, names.get(test, ""))
                if label != NOT_SEEN_NOW:
                    self.fixed_tests.append(test)
                if label != NOT_SEEN_NOW or is_rerun:
                    self.names[label].append(names.get(test, ""))

    def list_changes(self) -> list[str]:
        """Return a phrase for each label that has tests, or an empty list if the runs are unrelated."""
        names = {label: tests for label, tests in self.names.items() if tests}
        if names.keys() <= {NOT_SEEN_BEFORE, NOT_SEEN_NOW}:
            return []
        if (
            names.keys() == {FIXED}
            and len(names[FIXED]) > 1
            and len(self.fixed_tests) == self._count_failed()
        ):
            return [markers.format_all_passing(len(names[FIXED]))]
        named_count = len(names.keys() & NAMED_LABELS)
        return [
            markers.format_change(len(tests), label, tests if label in NAMED_LABELS else [], named_count)
            for label, tests in names.items()
        ]

    def _count_failed(self) -> int:
        return len({test for run in self._runs for test in run.failed_tests})

    def _classify_failure(self, name: str, cause: int, previous_cause: int | None) -> str:
        if previous_cause is not None:
            return (
                STILL_FAILING
                if UNKNOWN_CAUSE in (cause, previous_cause)
                else SAME
                if cause == previous_cause
                else CHANGED
            )
        scopes = {self._current.selection_hash, *hash_test_prefixes(name)}
        was_run = any(
            not scopes.isdisjoint(run.covered_scopes) and self._is_related(run) for run in self._runs
        )
        return NEW if was_run else NOT_SEEN_BEFORE

    def _is_related(self, run: RunRecord) -> bool:
        """Without a command line, only the output shows whether it is the same suite."""
        current = self._current
        test_count = current.executed_count + current.skipped_count
        return (
            bool(run.selection_hash and current.selection_hash)
            or not current.failed_tests.keys().isdisjoint(run.failed_tests)
            or test_count == run.executed_count + run.skipped_count >= MIN_DISTINCTIVE_TEST_COUNT
        )

    def _classify_absence(self, test: int, name: str) -> str:
        """Return the label of a test that failed before, and is not among the current failures."""
        if name in self._passed_ids:
            return FIXED
        # A runner that lists every passed test would have listed this one, at least by its own title.
        lists_all = 0 < self._current.passed_count <= len(self._passed_ids)
        if name and lists_all and self._passed_ids.isdisjoint(_list_suffixes(name)):
            return NOT_SEEN_NOW
        if not self._may_have_passed(test, name):
            return NOT_SEEN_NOW
        return FIXED if self._invocation.targets_test(name) else FIXED_OR_GONE

    def _may_have_passed(self, test: int, name: str) -> bool:
        """Whether the totals and the command line imply that the test ran, unless it was replaced."""
        current = self._current
        if not (current.is_complete and current.executed_count):
            return False
        has_completed = not (self._invocation.is_fail_fast and current.failed_tests)
        for run in self._runs:
            if (
                test in run.failed_tests
                and run.selection_hash == current.selection_hash
                and self._is_related(run)
            ):
                return (
                    current.skipped_count <= run.skipped_count
                    and current.executed_count >= run.executed_count + (not has_completed)
                )
        return has_completed and not current.skipped_count and self._invocation.targets_test_file(name)


def _list_suffixes(name: str) -> list[str]:
    """Return each ending of `name` that may be the test's title without its file, class or suites."""
    return [name[match.end() :] for match in re.finditer(r"[ .:#]", name)]

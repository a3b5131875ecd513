"""The two sides of a comparison: the current run, and the baseline or the history that precedes it."""

from __future__ import annotations

from toc_stream.builder.digest import classify_input
from toc_stream.compare.invocation import RunnerInvocation
from toc_stream.compare.outcome import RunOutcome
from toc_stream.limits import SERVICE
from toc_stream.model.comparison import Comparison, PreviousFailures
from toc_stream.model.validators import OptionError
from toc_stream.store.previous_runs import RunHistory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.analysis import Analysis
    from toc_stream.compare.baseline import Baseline
    from toc_stream.compare.line_trackers import NewLineTracker, PassedTestTracker
    from toc_stream.formats.parser import Parser
    from toc_stream.options import Options
    from toc_stream.store.previous_runs import RunRecord


class PreviousRuns:
    """What a run is compared with: `baseline` if there is one, and otherwise the conversation's history."""

    def __init__(
        self, options: Options, baseline: Baseline | None, analyze_baseline: Callable[[Options], Baseline]
    ) -> None:
        self.options = options
        self.baseline = baseline
        self.invocation = RunnerInvocation(None if baseline else options.command)
        self._analyze_baseline = analyze_baseline
        self._history = RunHistory(options, self.invocation.command)
        self.runs: list[RunRecord] = [baseline.outcome] if baseline else self._history.load_runs()
        # The latest cause of each test that failed in any of `runs`, which are oldest first.
        self.failed_tests = {test: cause for run in self.runs for test, cause in run.failed_tests.items()}

    def get_failures(self, exit_code: int | None) -> PreviousFailures | None:
        """Return what the parsers need to shorten the failures of a run that ended with `exit_code`."""
        seen = {fingerprint for run in self.runs for fingerprint in run.seen}
        return PreviousFailures(self.failed_tests, seen, bool(exit_code)) if self.runs else None

    def load_test_names(self, run: RunRecord) -> dict[int, str]:
        """The history stores no text, so the names are parsed from the run's cached original."""
        if isinstance(run, RunOutcome):
            return run.test_names
        if not run.recall_id:
            return {}
        try:
            return self._analyze_baseline(self.options.replace(baseline=run.recall_id)).outcome.test_names
        except OptionError:
            return {}

    def save_run(
        self, current: CurrentRun, comparison: Comparison, keep_original: Callable[[], str | None]
    ) -> None:
        """Append `current` to the history, which is reread because a concurrent run may have changed it."""
        outcome = current.outcome
        has_results = outcome.failed_tests or outcome.errors or outcome.seen or outcome.executed_count
        if self.baseline or current.is_service_log or not (has_results or self.runs):
            return
        outcome.mark_traces_seen()
        outcome.recall_id = keep_original() if outcome.failed_tests else None
        runs = self._history.load_runs()
        for run in runs:
            for test in comparison.fixed_tests:
                run.failed_tests.pop(test, None)
        # An incomplete run says nothing about the tests that it did not reach, so it replaces no run.
        kept = [
            run
            for run in runs
            if run.selection_hash != outcome.selection_hash
            or (run.executed_count and not outcome.covered_scopes)
        ]
        self._history.save_runs([*kept, outcome])


class CurrentRun:
    """The Analysis of a run, with what its parsers and observer stages recorded for a comparison."""

    def __init__(
        self,
        analysis: Analysis,
        parsers: list[Parser],
        passed_tests: PassedTestTracker,
        new_lines: NewLineTracker | None,
        previous: PreviousRuns,
        exit_code: int | None,
    ) -> None:
        self.analysis = analysis
        self.passed_tests = passed_tests
        self.new_lines = new_lines  # None without a baseline.
        self.exit_code = exit_code
        self.outcome = RunOutcome(analysis, parsers, previous.invocation)
        self.is_service_log = (
            self.outcome.drain is not analysis.drain
            or classify_input(analysis, previous.options, exit_code) == SERVICE
        )

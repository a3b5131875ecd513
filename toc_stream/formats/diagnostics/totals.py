"""Reads the lines that a grammar marks as RUN_TOTALS, and joins them into runs."""

from __future__ import annotations

from toc_stream.formats.patterns import Pattern
from toc_stream.model.run_totals import RunTotals, append_totals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from re import Match

MAX_LINE_DISTANCE = 4  # Between the lines of one summary, such as `3 passing` and `1 failing`.

# A count's whole label must be one of these, so `expected failures` and `xfailed` are neither.
FAILURE_LABELS = frozenset(
    {"failed", "fail", "failing", "failure", "failures", "error", "errors", "exceptions", "cancelled"}
    | {"timed out", "unexpected successes", "suites failed", "packages failed"}
)
PASS_LABELS = frozenset(["passed", "pass", "passing"])
TOTAL_LABELS = frozenset(["test", "tests", "tests run", "tests completed", "example", "examples", "runs"])
SKIP_LABELS = ("skipped", "skips", "deselected", "ignored", "pending", "xfailed", "todo", "incomplete")

_COUNT = Pattern(r"\s*(?:(?P<number>\d[\d,]*) (?P<label>\D+)|(?P<key>\D+?)[:= ] *(?P<value>\d[\d,]*))\s*$")
_DELIMITER = Pattern(r"[,;] | \| ")


def parse_counts(match: Match[str]) -> dict[str, int]:
    """Return the counts by label. The group `counts` is a list; any other group is named for its label."""
    counts = {}
    for name, text in match.groupdict("").items():
        for entry in _DELIMITER.sub("\n", text).split("\n") if name == "counts" else [f"{text} {name}"]:
            if found := _COUNT.match(entry):
                label = (found["label"] or found["key"]).strip().lower().replace("_", " ")
                counts[label] = int((found["number"] or found["value"]).replace(",", ""))
    return counts


class TotalsCollector:
    """The runs of one parser."""

    def __init__(self, runner: str) -> None:
        self.runner = runner
        self.runs: list[RunTotals] = []
        self.last_line_number = 0

    def add_counts(self, line_number: int, counts: dict[str, int], is_suite: bool) -> None:
        """With `is_suite`, `counts` are a part of a run. A grand total that follows replaces their sum."""
        if line_number == self.last_line_number:  # The line that ends a section may start the next one.
            return
        failures = {label: count for label, count in counts.items() if label in FAILURE_LABELS}
        others = {label: count for label, count in counts.items() if label in PASS_LABELS | TOTAL_LABELS}
        skipped_count = sum(counts.get(label, 0) for label in SKIP_LABELS)
        is_adjacent = line_number - self.last_line_number <= MAX_LINE_DISTANCE
        if not (failures or others or (skipped_count and is_adjacent and self.runs)):
            return
        self.last_line_number = line_number
        totals = RunTotals(self.runner, line_number, failures, others, is_suite)
        totals.skipped_count = skipped_count
        last = self.runs[-1] if self.runs and not is_suite else None
        if last and last.is_sum:
            self.runs[-1] = totals
        elif last and is_adjacent and counts.keys().isdisjoint(last.failures | last.others):
            last.merge(totals)
        else:
            append_totals(self.runs, totals)

    def end_run(self) -> None:
        """Make the next suite start a new sum."""
        if self.runs:
            self.runs[-1].is_sum = False

    def list_runs(self, described_count: int) -> list[RunTotals]:
        """Return copies of the runs. The parser has extracted `described_count` failures from all of them."""
        runs = []
        for run in self.runs:
            failures, others = dict(run.failures), dict(run.others)
            if failures.get("failed"):  # The suites of failed tests are no further failures.
                failures.pop("suites failed", 0)
            if not PASS_LABELS.isdisjoint(others):
                others = {label: count for label, count in others.items() if label in PASS_LABELS}
            runs.append(RunTotals(run.runner, run.line_number, failures, others, run.is_sum))
            runs[-1].skipped_count = run.skipped_count
        is_complete = described_count >= sum(sum(run.failures.values()) for run in runs)
        for run in runs:
            run.is_complete = not run.has_failed or (is_complete and not run.failures.get("packages failed"))
        return runs

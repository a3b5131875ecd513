"""The final counts of a test run, as its runner's parser read them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.merging import LineShift

MAX_RUNS = 100  # Beyond this the oldest run is dropped, a passing one if there is any.


class RunTotals:
    """One run of one test runner. A rerun is another instance."""

    def __init__(
        self, runner: str, line_number: int, failures: dict[str, int], others: dict[str, int], is_sum: bool
    ) -> None:
        self.runner = runner  # The parser's name.
        self.line_number = line_number  # Of the last line that contributed a count.
        self.failures = failures  # By the runner's own word, such as "failed" or "errors".
        self.others = others  # The passed tests or, if the runner does not count those, all tests.
        self.is_sum = is_sum  # The runner prints no grand total, so further suites are added to this one.
        self.skipped_count = 0  # Also the deselected tests and the expected failures.
        self.is_complete = False  # The parser has extracted every failure that `failures` counts.

    @property
    def counts(self) -> dict[str, int]:
        """The nonzero counts by word, failures first."""
        return {word: count for word, count in (self.failures | self.others).items() if count}

    @property
    def has_failed(self) -> bool:
        return any(self.failures.values())

    def merge(self, other: RunTotals) -> None:
        for target, source in ((self.failures, other.failures), (self.others, other.others)):
            for word, count in source.items():
                target[word] = target.get(word, 0) + count
        self.line_number = other.line_number
        self.skipped_count += other.skipped_count
        self.is_complete = self.is_complete and other.is_complete

    def shift_lines(self, shift: LineShift) -> None:
        self.line_number = shift.move_number(self.line_number)


def append_totals(runs: list[RunTotals], totals: RunTotals) -> None:
    """Append `totals` to `runs`, or add it to the last run if both are suites of one runner."""
    if runs and runs[-1].is_sum and totals.is_sum and runs[-1].runner == totals.runner:
        runs[-1].merge(totals)
        return
    if len(runs) >= MAX_RUNS:
        runs.remove(min(runs, key=lambda run: run.has_failed))
    runs.append(totals)

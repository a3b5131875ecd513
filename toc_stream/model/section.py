"""A part of the input with its own outcome, such as a CI step, and the numbering of its lines."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.model.findings import Finding

PASSED, FAILED, UNKNOWN = "passed", "failed", "unknown"


class Section:
    """The lines `first` to `last`, as the pipeline numbered them. An UNKNOWN `outcome` may be a failure."""

    def __init__(self, first: int = 0, last: int = 0, outcome: str = UNKNOWN) -> None:
        self.first = first
        self.last = last
        self.outcome = outcome
        self.name = ""  # Of the job, step or task, if the runner printed one.
        self.task = ""  # The last part of `name`, if it is a task that ran beside others.
        self.command = ""  # May be a script of several lines.
        self.exit_code: int | None = None
        self.is_step = True  # False for the runner's own lines between and after the steps.

    def copy_with_range(self, first: int, last: int) -> Section:
        clone = Section()
        vars(clone).update(vars(self), first=first, last=last)
        return clone


class LineMap:
    """Translates the pipeline's line numbers to those of the input.

    The pipeline reads interleaved tasks one after another, and numbers their lines in that order, so that
    each task is analyzed as if it had run alone. For other input the numbers are equal.
    """

    def __init__(self) -> None:
        self.starts = [0]  # The pipeline's number of the first line of each range.
        self.offsets = [0]  # What to add to the numbers in that range.

    def add_range(self, number: int, input_number: int) -> None:
        """Record that the pipeline's line `number`, and those after it, start at `input_number`."""
        if input_number - number != self.offsets[-1]:
            self.starts.append(number)
            self.offsets.append(input_number - number)

    def get_input_number(self, number: int) -> int:
        from bisect import bisect_right  # This module is on the start-up path.

        return number + self.offsets[bisect_right(self.starts, number) - 1]

    def renumber(self, items: Iterable[Finding]) -> None:
        """Give `items` the input's line numbers, in place."""
        for item in () if self.is_identity else items:
            item.first, item.last = self.get_input_number(item.first), self.get_input_number(item.last)

    @property
    def is_identity(self) -> bool:
        return len(self.starts) == 1

"""Decides when a known error is printed again, and records when each error was last seen.

In an edit-and-retry loop, an error that prints nothing looks fixed.
"""

from __future__ import annotations

import re

from toc_stream.classify.phrases import PhraseMatcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.events import Line
    from toc_stream.model.summary import Kind

MIN_QUIET_SECONDS, MAX_QUIET_SECONDS = 3.0, 64.0
MAX_PROMPT_REPEATS = 3  # After this many without a restart, each repeat doubles the quiet spell it needs.
MAX_ERRORS = 4_096  # The table is cleared when full.
MIN_STATED_SECONDS = 5  # An error that was seen more recently gets no time in the summary.
RESTART_PATTERN = re.compile(
    rb"(?i)\b(?:re(?:start|load|build|compil)(?:ing|ed)|page reload|hmr update|ready in \d"
    rb"|start(?:ing|ed) (?:\w+ )?server|server started|(?:listening|running) (?:on|at) (?:port |\S*:)\d)"
)
# Every match of RESTART_PATTERN has one of these, which are ten times as fast to search for.
RESTART_PREFILTER = PhraseMatcher(
    dict.fromkeys(("start", "reload", "rebuild", "recompil", "hmr up", "ready in", "listening", "running "))
)


class ErrorState:
    def __init__(self, line: Line) -> None:
        self.line = line  # The latest occurrence.
        self.time = 0.0
        self.repeat_count = 0  # How often it was printed again since the latest restart.


class RecurrenceTracker:
    """The caller sets `now` before each batch."""

    def __init__(self) -> None:
        self.now = 0.0
        self.errors: dict[int, ErrorState] = {}  # By fingerprint.
        self.restart_line = 0  # The line number of the latest restart after an error.
        self.has_new_errors = False  # Since that restart.

    def record_error(self, fingerprint: int, line: Line) -> bool:
        """Return whether `line` is a known error that has come again after a restart or a quiet spell."""
        state = self.errors.get(fingerprint)
        is_due = False
        if state is None:
            if len(self.errors) >= MAX_ERRORS:
                self.errors.clear()
            state = self.errors[fingerprint] = ErrorState(line)
        elif state.line.last < self.restart_line:
            is_due, state.repeat_count = True, 0
        elif self.now - state.time >= MIN_QUIET_SECONDS:
            doublings = min(max(state.repeat_count - MAX_PROMPT_REPEATS + 1, 0), 8)
            is_due = self.now - state.time >= min(MIN_QUIET_SECONDS * 2**doublings, MAX_QUIET_SECONDS)
            state.repeat_count += is_due
        state.line, state.time, self.has_new_errors = line, self.now, True
        return is_due

    def record_restart(self, line: Line) -> bool:
        """Return whether `line` is the first sign of a restart since the last error."""
        is_first, self.has_new_errors = self.has_new_errors, False
        self.restart_line = line.last if is_first else self.restart_line
        return is_first

    def annotate_kinds(self, kinds: list[Kind], now: float) -> None:
        """Set `idle_seconds` of each error's kind."""
        times: dict[int, float] = {}
        for state in self.errors.values():
            if match := state.line.template_match:
                number = match.template.resolve_successor().number
                times[number] = max(times.get(number, state.time), state.time)
        for kind in kinds:
            idle_seconds = int(now - times.get(kind.id, now))
            kind.idle_seconds = idle_seconds * (idle_seconds >= MIN_STATED_SECONDS)


def is_restart(line: Line) -> bool:
    return RESTART_PREFILTER.may_match(line.data, 0) and RESTART_PATTERN.search(line.data) is not None

"""Splits the output of a runner into sections, and passes on those that may have failed, unwrapped."""

from __future__ import annotations

import re

from toc_stream.formats.section_markers import MarkerScanner, remove_escapes
from toc_stream.formats.unwrapping import detect_envelope, remove_prefixes, split_at_prefixes
from toc_stream.model.section import FAILED, PASSED, UNKNOWN, Section
from toc_stream.operators.terminal import split_clean_lines
from toc_stream.text.decoding import to_bytes, to_text
from toc_stream.text.words import count_newlines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.envelopes import Envelope
    from toc_stream.formats.section_markers import Marker

    # Receives a section, the input line number at which the data starts, and whole lines of that section.
    SectionSink = Callable[[Section, int, bytes], None]

MAX_BUFFERED_BYTES = 4_000_000
RUN_OVERHEAD_BYTES = 150
SECTION_OVERHEAD_BYTES = 2_000
MAX_EARLY_FAILURES = 24  # After this many failed sections, only those in the final buffer are passed on.
MAX_TASKS = 500  # The lines of further tasks keep their prefix.
MIN_TRAILER_BYTES = SECTION_OVERHEAD_BYTES + 2_000  # More than a runner's own summary.
MAX_ECHOED_COMMANDS = 3
MAX_SCRIPT_BYTES = 64 * 1024
SUMMARIZED_STEP_COUNT = 3  # The last steps of a job that passed are read for their totals.
EXIT_NOT_FOUND = 127  # The shell's code for a missing command, which an earlier step may not have installed.


class BufferedSection:
    """A Section with the lines that have not been passed on, as runs of consecutive input lines."""

    def __init__(self, name: str, is_step: bool) -> None:
        self.section = Section()
        self.section.name, self.section.is_step = name, is_step
        self.runs: list[tuple[int, bytes]] = []
        self.size_bytes = SECTION_OVERHEAD_BYTES
        self.echoed_commands: list[str] = []  # The last ones, if the step's start named none.
        self.is_queued = self.is_closed = False
        self.is_implicit = False  # No marker started it.
        self.is_required = False  # Passed on although it passed.
        self.has_retried = self.awaits_script_end = False
        self.inner: SectionSplitter | None = None  # For another envelope inside this section.

    def record_names(self, marker: Marker) -> None:
        """Take the section's name and command from `marker`, if it has them."""
        section, fields = self.section, marker.fields
        section.name = section.name or fields.get("name", "")
        if marker.kind != "commands":
            section.command = fields.get("command", section.command)
        elif self.echoed_commands or not section.command:
            earlier = [command for command in self.echoed_commands if command != fields.get("command")]
            self.echoed_commands = [*earlier, fields.get("command", "")][-MAX_ECHOED_COMMANDS:]
            section.command = "\n".join(self.echoed_commands)


class SectionSplitter:
    """Buffers MAX_BUFFERED_BYTES, because a section's outcome comes after its lines.

    Sections go to `sink` in the order of their first lines, each with its lines together. A section that is
    known to have passed is dropped, unless `keeps_passed`. If the buffer is full, the oldest section is
    passed on with its outcome still open. `outer` is the section in which this envelope is nested.
    """

    def __init__(
        self, envelope: Envelope, sink: SectionSink, keeps_passed: bool, outer: Section | None = None
    ) -> None:
        self.envelope = envelope
        self.job_outcome = UNKNOWN
        self.failure_count = self.dropped_failure_count = 0
        self._sink = sink
        self._keeps_passed = keeps_passed
        self._outer = outer
        self._scanner = MarkerScanner(envelope)
        self._queue: list[BufferedSection] = []
        self._queued_bytes = self._early_failure_count = 0
        self._current: BufferedSection | None = None  # Receives the lines that name no task.
        self._tasks: dict[str, BufferedSection] = {}
        self._steps: list[BufferedSection] = []  # Those of this job since its last failure.
        self._passed_steps: list[Section] = []  # Stated to have passed, but kept until a step fails.
        self._job_name = ""
        self._is_in_cleanup = self._has_job_failure = False
        self._line_number = 1

    def feed(self, line_number: int, data: bytes) -> int:
        """Consume the whole lines `data`, which start at `line_number`. Return the next line's number."""
        self._line_number, offset = line_number, 0
        for marker in self._scanner.find_markers(data):
            self._append_lines(data[offset : marker.start])
            self._apply_marker(marker, data[marker.start : marker.end])
            offset = marker.end
        self._append_lines(data[offset:])
        while self._queued_bytes > MAX_BUFFERED_BYTES:
            oldest = self._queue.pop(0)
            self._emit_section(oldest, self._early_failure_count >= MAX_EARLY_FAILURES)
            self._early_failure_count += oldest.section.outcome == FAILED
        return self._line_number

    def flush_buffer(self) -> None:
        """Pass on every buffered section. More lines may follow."""
        for buffered in self._queue:
            self._emit_section(buffered, False)
            if buffered.inner:
                buffered.inner.flush_buffer()
        self._queue = []

    def finish(self) -> None:
        """End the input, and pass on every buffered section."""
        for buffered in self._queue:
            buffered.is_closed = True
        if self._outer:
            self._inherit_outcome(self._outer)
        self.flush_buffer()

    def _inherit_outcome(self, outer: Section) -> None:
        """Give the outcome of `outer` to the sections that have none, unless one explains its failure.

        If much output follows this runner's, the failure of `outer` is in that output.
        """
        inheriting = self._queue
        if outer.outcome == FAILED:
            if self.failure_count:
                return
            if self._current and self._current.size_bytes > MIN_TRAILER_BYTES:
                inheriting = [self._current]
        for buffered in inheriting:
            section = buffered.section
            if section.outcome == UNKNOWN:
                section.outcome, section.exit_code = outer.outcome, outer.exit_code
                section.command, buffered.is_required = outer.command, outer.outcome == PASSED

    # Assigning lines to sections.

    def _append_lines(self, data: bytes) -> None:
        if not self.envelope.has_tasks:
            if data:
                self._append_run(self._get_current(), data)
            return
        buffered, lines = None, []
        for line, match in split_at_prefixes(self.envelope, data):
            target = match and self._get_task(
                remove_escapes(match["task"]), match[0].endswith(self.envelope.task_start)
            )
            if match and target:
                line, self._current = line[len(match[0]) - 1 :], None
            elif not (target := buffered) or line.strip():
                target = self._get_current()
            if target is not buffered and buffered:
                self._append_run(buffered, b"".join(lines))
                lines = []
            buffered = target
            lines.append(line)
        if buffered:
            self._append_run(buffered, b"".join(lines))

    def _append_run(self, buffered: BufferedSection, data: bytes) -> None:
        if not buffered.is_queued:
            buffered.is_queued = True
            self._queue.append(buffered)
            self._queued_bytes += buffered.size_bytes
        buffered.runs.append((self._line_number, data))
        buffered.size_bytes += len(data) + RUN_OVERHEAD_BYTES
        self._queued_bytes += len(data) + RUN_OVERHEAD_BYTES
        self._line_number += count_newlines(data)

    def _get_current(self) -> BufferedSection:
        """Other commands may run before and after the runner, so their lines are a step until one fails."""
        if not self._current:
            self._current = self._create_section("", not self._has_job_failure)
            self._current.is_implicit = True
        return self._current

    def _get_task(self, task: str, should_create: bool) -> BufferedSection | None:
        """A marker may write `api:test` as `api#test`."""
        task = task.replace("#", ":")
        if should_create and task not in self._tasks and len(self._tasks) < MAX_TASKS:
            name = "" if task.isdigit() else task  # BuildKit's number says nothing about its step.
            self._tasks[task] = self._create_section(name, True)
            self._tasks[task].section.task = name
        return self._tasks.get(task)

    def _create_section(self, name: str, is_step: bool) -> BufferedSection:
        name = " > ".join(filter(None, [self._outer.name if self._outer else self._job_name, name]))
        buffered = BufferedSection(name, is_step and not self._is_in_cleanup)
        if buffered.section.is_step:
            self._steps = [*self._steps[-MAX_TASKS:], buffered]
        return buffered

    def _start_section(self, name: str, is_step: bool) -> BufferedSection:
        self._close_current()
        self._current = self._create_section(name, is_step)
        return self._current

    def _close_current(self) -> None:
        if self._current:
            self._current.is_closed, self._current = True, None

    # Markers.

    def _apply_marker(self, marker: Marker, line: bytes) -> None:
        """The marker's `line` belongs to the section that it starts, or else to the one that it ends."""
        kind, fields = marker.kind, marker.fields
        if kind == "job_starts" or fields.get("job", self._job_name) != self._job_name:
            self._start_job(fields.get("job") or fields["name"])
        if kind in ("cleanups", "job_results", "job_successes"):
            self._is_in_cleanup = True
            self._start_section("", False)
        elif kind == "starts":
            self._start_step(fields)
        elif kind in ("failed_starts", "passed_steps") or (kind == "output_starts" and not self._current):
            self._start_finished_step(fields.get("name", ""), kind == "failed_starts")
        self._append_lines(line)
        if kind in ("job_results", "job_successes"):
            self._end_job(kind == "job_successes", marker.exit_code)
        elif buffered := self._find_marked_section(marker, line):
            buffered.record_names(marker)
            self._apply_outcome(buffered, marker)

    def _start_step(self, fields: dict[str, str]) -> None:
        if self._current and self._current.is_implicit and self.envelope.is_ci:
            self._current.section.is_step = False  # The CI system's own preparations.
        started = self._start_section(fields.get("name") or fields.get("task", ""), True)
        started.awaits_script_end = bool(self.envelope.script_ends)
        if "task" in fields and len(self._tasks) < MAX_TASKS:
            self._tasks[fields["task"]], started.section.task = started, fields["task"]

    def _start_finished_step(self, name: str, has_failed: bool) -> None:
        """Only the next step ends a step's output, so that of the last one keeps an unknown outcome."""
        started = self._start_section(name, True)
        if has_failed:
            started.section.task = name
            self._record_failure(started, None, False)
        while self.failure_count and self._passed_steps:
            self._passed_steps.pop().outcome = PASSED
        if self.failure_count and not name:
            started.section.outcome = PASSED
        elif not has_failed:
            self._passed_steps = [*self._passed_steps[-MAX_TASKS:], started.section]

    def _apply_outcome(self, buffered: BufferedSection, marker: Marker) -> None:
        kind = marker.kind
        if kind == "script_ends" and buffered.awaits_script_end:
            self._end_script(buffered)
        elif kind == "retries":
            buffered.has_retried = True
        elif kind == "successes" or (kind == "results" and marker.exit_code == 0):
            buffered.section.outcome = PASSED
        elif kind in ("results", "errors"):
            self._record_failure(buffered, marker.exit_code, kind == "results")
        if kind in ("results", "successes", "passed_steps") and buffered is self._current:
            self._close_current()

    def _find_marked_section(self, marker: Marker, line: bytes) -> BufferedSection | None:
        if self.envelope.has_tasks and (match := next(split_at_prefixes(self.envelope, line))[1]):
            return self._get_task(remove_escapes(match["task"]), False)
        return self._get_task(marker.fields["task"], False) if "task" in marker.fields else self._current

    def _end_script(self, script: BufferedSection) -> None:
        """Treat the lines so far as a section that passed, and continue the step in a new one."""
        if script in self._steps:
            self._steps.remove(script)
        script.section.outcome, script.section.is_step = PASSED, False
        step = self._start_section("", not self.envelope.has_tasks).section
        step.name, step.command = script.section.name, script.section.command
        if self.envelope.script and script.size_bytes < MAX_SCRIPT_BYTES:
            text = "\n".join(split_clean_lines(b"".join([self._unwrap(data) for _, data in script.runs])))
            if match := re.search(self.envelope.script, to_bytes(text)):
                step.command = to_text(match["command"])

    def _record_failure(self, buffered: BufferedSection, exit_code: int | None, is_final: bool) -> None:
        """The runner reports each failure, so a step that ended before this one without a report passed."""
        section = buffered.section
        self.failure_count += section.outcome != FAILED
        section.outcome, self._has_job_failure = FAILED, True
        section.exit_code = section.exit_code if exit_code is None else exit_code
        if is_final and not self.envelope.may_be_service:
            for step in self._steps:
                if exit_code == EXIT_NOT_FOUND and step is not buffered:
                    step.section.outcome = UNKNOWN
                elif step.section.outcome == UNKNOWN:
                    step.section.outcome = PASSED
            self._steps = []

    def _start_job(self, name: str) -> None:
        self._close_current()
        self._steps, self._job_name = [], name
        self._is_in_cleanup = self._has_job_failure = False

    def _end_job(self, has_passed: bool, exit_code: int | None) -> None:
        if has_passed:
            for step in self._steps:
                step.section.outcome = PASSED
            for step in self._steps[-SUMMARIZED_STEP_COUNT:]:
                step.is_required = True
        elif self._steps and not self._has_job_failure:
            if exit_code is None:  # Any step may be the one that failed.
                self._steps[-1].section.command = ""
            self._record_failure(self._steps[-1], exit_code, exit_code is not None)
        self.job_outcome = PASSED if has_passed and self.job_outcome != FAILED else FAILED
        self._steps, self._is_in_cleanup, self._has_job_failure = [], False, not has_passed

    # Output.

    def _unwrap(self, data: bytes) -> bytes:
        has_prefixes = self.envelope.prefix and not self.envelope.has_tasks
        return remove_prefixes(self.envelope, data)[0] if has_prefixes else data

    def _emit_section(self, buffered: BufferedSection, is_over_limit: bool) -> None:
        section, runs = buffered.section, buffered.runs
        self._queued_bytes -= buffered.size_bytes
        buffered.runs, buffered.size_bytes, buffered.is_queued = [], SECTION_OVERHEAD_BYTES, False
        if buffered.has_retried and section.outcome == PASSED and not buffered.is_required:
            section.outcome = UNKNOWN
        is_needed = buffered.is_required or section.outcome != PASSED
        if not self._keeps_passed and (not is_needed or (is_over_limit and buffered.is_closed)):
            self.dropped_failure_count += section.outcome == FAILED
            runs = []
        runs = [(line_number, self._unwrap(data)) for line_number, data in runs]
        may_nest = self.envelope.allows_nesting and not (self._outer and self.envelope.has_tasks)
        if runs and may_nest and not buffered.inner:
            envelope = detect_envelope(b"".join([data for _, data in runs]), self.envelope)
            if envelope and (self.envelope.is_ci or not self._outer):
                buffered.inner = SectionSplitter(envelope, self._sink, self._keeps_passed, section)
        for line_number, data in runs:
            if buffered.inner:
                buffered.inner.feed(line_number, data)
            else:
                self._sink(section, line_number, data)
        if buffered.inner and buffered.is_closed:
            buffered.inner.finish()
            buffered.inner = None

"""Writes progress notes to stderr during a long run, so that some output survives a host's SIGKILL."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.api import Compressor
    from toc_stream.options import Options
    from toc_stream.process.pump import TickCallback

FIRST_NOTE_SECONDS = 10.0
STALL_SECONDS = 2.0
CHECK_INTERVAL_SECONDS = 0.25
MAX_LINE_BYTES = 240
MAX_ERROR_BYTES = 120  # The digest has each error in full, so a note only identifies it.
# Each category has its own quota, so that a burst of errors cannot hide the name of a hanging test.
# Including the first note and the two quota notices, the total stays below 1,700 bytes.
QUOTA_BYTES = {"errors": 450, "last lines": 1_000}

_CONTROLS_TO_SPACES = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " ")


def create_note_callbacks(compressor: Compressor, options: Options) -> list[TickCallback]:
    """Return the tick callback that writes notes, or none if `options` is quiet or passes output through."""
    return [] if options.quiet or options.passes_through else [ProgressNoteWriter(compressor).handle_tick]


def write_note(message: str) -> None:
    """Write one line to stderr, ignoring write errors."""
    try:
        if sys.__stderr__:  # If stderr was closed at startup, descriptor 2 may now be another file.
            os.write(2, f"{message}\n".encode(errors="replace"))
    except OSError:
        return


class ProgressNoteWriter:
    """After FIRST_NOTE_SECONDS, reports the recall ID, new errors, and the last line when output stalls."""

    def __init__(self, compressor: Compressor, write: Callable[[str], None] = write_note) -> None:
        self._compressor = compressor
        self._write = write
        self._remaining_bytes = dict(QUOTA_BYTES)  # Exhausted categories are removed.
        self._has_started = False
        self._next_check_time = FIRST_NOTE_SECONDS
        self._last_output_time = 0.0
        self._reported_errors: set[int] = set()
        self._reported_last_line = ""

    def handle_tick(self, elapsed: float, had_output: bool) -> None:
        """Write the notes that are due `elapsed` seconds into the run."""
        if had_output:
            self._last_output_time = elapsed
        if elapsed < self._next_check_time:
            return
        self._next_check_time = elapsed + CHECK_INTERVAL_SECONDS
        try:
            self._write_due_notes(elapsed)
        except Exception as error:  # Propagating the error would stop the command.
            self._next_check_time = float("inf")
            self._write(f"toc: no further notes ({type(error).__name__})")

    def _write_due_notes(self, elapsed: float) -> None:
        if not self._has_started:
            self._has_started = True
            recall_id = self._compressor.keep_original()
            hint = f"; output so far: toc show {recall_id}" if recall_id else ""
            self._write(f"toc: still running after {elapsed:.0f}s{hint}")
        if "errors" in self._remaining_bytes:
            self._report_new_errors()
        if "last lines" in self._remaining_bytes and elapsed - self._last_output_time >= STALL_SECONDS:
            self._report_last_line()

    def _report_new_errors(self) -> None:
        for finding in self._compressor.findings():
            is_new_error = finding.is_error and finding.fingerprint not in self._reported_errors
            if is_new_error and "errors" in self._remaining_bytes:
                self._reported_errors.add(finding.fingerprint)
                name = f"{finding.test}: " if finding.test and finding.test not in finding.message else ""
                text = _truncate_middle(name + finding.message, MAX_ERROR_BYTES)
                position = f"line {finding.first}: " * (finding.first > 0)
                self._write_within_quota("errors", f"toc: {position}{text}")

    def _report_last_line(self) -> None:
        last_line = _truncate_middle(self._compressor.get_last_line())
        if last_line and last_line != self._reported_last_line:
            self._reported_last_line = last_line
            self._write_within_quota("last lines", f"toc: waiting after: {last_line}")

    def _write_within_quota(self, category: str, note: str) -> None:
        self._remaining_bytes[category] -= len(note.encode()) + 1
        if self._remaining_bytes[category] < 0:
            del self._remaining_bytes[category]
            note = f"toc: further {category} are not noted here"
        self._write(note)


def _truncate_middle(text: str, max_bytes: int = MAX_LINE_BYTES) -> str:
    data = text.translate(_CONTROLS_TO_SPACES).strip().encode(errors="replace")
    if len(data) > max_bytes:
        data = data[: max_bytes // 2] + "…".encode() + data[-max_bytes // 2 :]
    return data.decode(errors="ignore")  # Truncation may have split a character.

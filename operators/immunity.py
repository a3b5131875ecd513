"""Set `immune` on the lines around each error, so that later stages keep them."""

from __future__ import annotations

from toc_stream.model.events import Batch, Line, Repeat, SkippedLines
from toc_stream.model.signature import BLANK, CONTINUATION, ERROR, FRAME, MAX_ATTACHED_LINES, NO_LEVEL, PLAIN
from toc_stream.operators.base import BufferedStage

MAX_CONTEXT = 1000


class ImmunityWindows(BufferedStage):
    """A window is an error line, its attached lines, and `context` lines on either side.

    Attached lines are the rest of a stack trace or diagnostic, up to MAX_ATTACHED_LINES. Adjacent windows
    merge, and a Repeat counts as one line. Buffers `context` events, because an error may follow them.
    """

    def __init__(self, context: int = 8) -> None:
        if not 0 <= context <= MAX_CONTEXT:
            raise ValueError(f"context must be from 0 to {MAX_CONTEXT}, not {context}")
        self.context = context
        self.buffer = []
        self.events_since_window = 0
        self.remaining_context = 0
        self.remaining_attachments = 0  # Lines that may still attach to the last error.
        self.error_indent = 0
        self.has_unmatched_line = False  # The previous line did not attach; one such line is tolerated.

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            in_window = False
            if isinstance(event, Line):
                line = event
                in_window = line.immune = self.update_window(line)
            elif isinstance(event, Repeat):
                repeat = event
                for index in range(len(repeat.lines)):
                    line = repeat.lines[index]
                    in_window |= self.update_window(line)
                    repeat.final[index].is_attached = line.is_attached
                if in_window:
                    self.mark_immune(repeat)
            elif isinstance(event, SkippedLines):  # No window extends over it.
                in_window, self.remaining_context, self.remaining_attachments = True, 0, 0
            self.events_since_window = 0 if in_window else self.events_since_window + 1
            self.buffer.append(event)
        return self.pop_oldest(len(self.buffer) - min(self.events_since_window, self.context))

    def flush_buffer(self) -> Batch:
        self.events_since_window = 0
        return self.feed([])

    def update_window(self, line: Line) -> bool:
        """Advance the window state by `line`, and return whether it is inside a window."""
        if line.signature.level >= ERROR:
            for event in self.buffer[len(self.buffer) - min(self.events_since_window, self.context) :]:
                self.mark_immune(event)
            self.events_since_window = 0
            self.remaining_context, self.remaining_attachments = self.context, MAX_ATTACHED_LINES
            self.error_indent = line.signature.indent
            self.has_unmatched_line = False
            return True
        if self.remaining_attachments and self.try_attach(line):
            line.is_attached = True
            self.remaining_context = self.context
            return True
        if self.remaining_context:
            self.remaining_context -= 1
            return True
        return False

    def try_attach(self, line: Line) -> bool:
        signature = line.signature
        self.remaining_attachments -= 1
        if signature.role == BLANK:
            return False
        is_record = signature.has_log_header and signature.level != NO_LEVEL  # A time alone may be a prefix.
        is_indented = signature.role == PLAIN and signature.indent > self.error_indent and not is_record
        if signature.role == FRAME or signature.role == CONTINUATION or is_indented:
            self.has_unmatched_line = False
            return True
        # Go alternates frames with plain function names, and a diagnostic may quote one source line.
        if self.has_unmatched_line or signature.role != PLAIN or is_record:
            self.remaining_attachments = 0
        self.has_unmatched_line = True
        return False

    def mark_immune(self, event: object) -> None:
        if isinstance(event, Line):
            line = event
            line.immune = True
        elif isinstance(event, Repeat):
            repeat = event
            repeat.immune = True
            for line in repeat.lines + repeat.final:
                line.immune = True

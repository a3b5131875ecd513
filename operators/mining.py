"""The stage that counts lines by level and mines their templates with Drain."""

from __future__ import annotations

from toc_stream.classify.drain import Drain
from toc_stream.model.events import Batch, Line, Repeat, SignatureCounts, SkippedLines
from toc_stream.model.signature import BLANK, ERROR, LEVEL_NAMES, WARNING
from toc_stream.model.summary import Snapshot, Summary
from toc_stream.operators.base import UnbufferedStage
from toc_stream.text.timestamps import extract_timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.history import LogHistory


class TemplateMiner(UnbufferedStage):
    """Passes every event on unchanged and mines its template. See Drain for the memory bounds."""

    def __init__(
        self, max_templates: int = 2048, mine_traces: bool = True, drain: Drain | None = None
    ) -> None:
        self.mine_traces = mine_traces  # If False, only a trace's first line gets a level and template.
        self.trace_line_count = 0
        self.drain = drain or Drain(max_templates)
        self.line_count = self.blank_count = 0
        self.level_counts = [0] * 6
        self.record_level = 0  # Of the last line outside a stack trace.
        self.first_timed_line: Line | None = None
        self.last_timed_line: Line | None = None
        self.skipped_counts = SignatureCounts()  # Of the latest gap; not yet counted.

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                line = event
                self.add_line(line, line.count, line)
            elif isinstance(event, Repeat):
                repeat = event
                for index in range(len(repeat.lines)):
                    self.add_line(repeat.lines[index], repeat.count, repeat.final[index])
            elif isinstance(event, SkippedLines):
                gap = event
                if gap.counts is not self.skipped_counts:
                    self.count_skipped_lines(gap.counts)
        return batch

    def flush_buffer(self) -> Batch:
        self.drain.miss_count = 0  # After a pause in the input, mine every line again.
        return self.finish()

    def finish(self) -> Batch:
        self.count_skipped_lines(SignatureCounts())
        return []

    def count_skipped_lines(self, next_counts: SignatureCounts) -> None:
        counts, self.skipped_counts = self.skipped_counts, next_counts
        for index in range(len(counts.lines)):
            line = counts.lines[index]
            self.count_line(line, line.count, counts.last_numbers[index])
        counts.lines.clear()  # A later stage may retain the gap.

    def add_line(self, line: Line, copy_count: int, last_copy: Line) -> None:
        self.line_count = last_copy.last
        self.count_line(line, copy_count, last_copy.last)
        if line.signature.has_time:
            if self.first_timed_line is None:
                self.first_timed_line = line
            self.last_timed_line = last_copy

    def count_line(self, line: Line, copy_count: int, last_number: int) -> None:
        if self.mine_traces or not line.is_parsed:
            self.blank_count += line.erased_count
        else:
            self.trace_line_count += line.erased_count
        if line.signature.role == BLANK:
            self.blank_count += copy_count
            return
        if not self.mine_traces and (line.is_parsed or (line.is_attached and line.signature.level < WARNING)):
            self.trace_line_count += copy_count
        else:
            if line.signature.has_log_header or not line.is_parsed:
                self.record_level = line.signature.level
                self.level_counts[self.record_level] += copy_count
            elif self.record_level < ERROR:  # Otherwise the trace is part of the record before it.
                self.level_counts[line.signature.level] += copy_count
            self.drain.add_line(line, copy_count, last_number)

    def get_totals(self) -> Snapshot:
        """Return a Snapshot without `kinds`, which are slow to render."""
        return self.fill_totals(Snapshot())

    def create_summary(self, history: LogHistory | None = None) -> Summary:
        from toc_stream.timeline.summary import create_summary

        return create_summary(self.get_totals(), self.drain.templates, history)

    def fill_totals(self, snapshot: Snapshot) -> Snapshot:
        snapshot.lines, snapshot.blank = self.line_count, self.blank_count
        snapshot.evicted = self.drain.evicted_line_count
        counts = self.level_counts
        snapshot.levels = {LEVEL_NAMES[level]: counts[level] for level in range(5, 0, -1) if counts[level]}
        if self.first_timed_line and self.last_timed_line:
            span = (
                extract_timestamp(self.first_timed_line.data),
                extract_timestamp(self.last_timed_line.data),
            )
            snapshot.span = span if all(span) else None
        return snapshot

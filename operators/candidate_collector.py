"""The last pipeline stage of a digest: gives each line a retention priority and pools the candidates."""

from __future__ import annotations

from toc_stream.model.candidates import Candidate, CandidatePool, create_candidate
from toc_stream.model.events import Line, Repeat
from toc_stream.model.signature import (
    BLANK,
    COMMAND,
    ERROR,
    FINDING,
    FRAME,
    HINT,
    LANDMARK,
    MIN_HINT_SCORE,
    NEAR_ERROR,
    NEAR_FAILURE,
    NEAR_FATAL,
    NEAR_HINT,
    NOVEL,
    PASSED,
    ROUTINE,
    TOTALS,
    WARNING,
)
from toc_stream.operators.base import LineVisitor
from toc_stream.operators.finding_collector import FindingCollector

RECENT_LINES = 256  # The number of lines before a step failure that are promoted.
RING_MASK = RECENT_LINES - 1  # Replaces a modulo; RECENT_LINES must be a power of two.
HEAD_LINES = 120
HINT_CONTEXT_LINES = 6
MAX_RETAINED_REPEATS = 3


class CandidateCollector(LineVisitor):
    """Buffers the last RECENT_LINES lines, which a later error may promote. Older lines go to `pool`."""

    def __init__(self, findings: FindingCollector, context: int) -> None:
        self.findings = findings
        self.context = context
        self.pool = CandidatePool()
        self.recent_lines: list[Line | None] = [None] * RECENT_LINES  # Ring buffer, as are the next two.
        self.recent_repeats: list[Repeat | None] = [None] * RECENT_LINES
        self.priorities = [0] * 256
        self.line_count = 0
        self.window_priority = 0  # Applies until the current context window ends.
        self.hint_lines_remaining = 0
        self.section_start = 0  # The value of `line_count` when the section began.

    def end_section(self) -> None:
        """Retain the last lines of the section, and the first lines of the next."""
        self.promote_recent_lines(self.line_count - self.section_start, NEAR_FAILURE)
        self.section_start = self.line_count

    def snapshot_pool(self, buffered: list[Candidate]) -> CandidatePool:
        """Return a copy of `pool` extended with the ring buffer and the lines `buffered` upstream."""
        latest = []
        for index in range(max(self.line_count - RECENT_LINES, 0), self.line_count):
            slot = index & RING_MASK
            line = self.recent_lines[slot]
            assert line is not None
            latest.append(create_candidate(line, self.priorities[slot], self.recent_repeats[slot]))
        return self.pool.copy_and_extend(latest + buffered)

    def visit_line(self, line: Line, repeat: Repeat | None) -> None:
        signature, pool = line.signature, self.pool
        if signature.role == BLANK:
            return
        self.count_records(line, line.count if repeat is None else repeat.count)
        priority = self.compute_priority(line, line.occurrence_index)
        slot = self.line_count & RING_MASK
        self.line_count += 1
        evicted = self.recent_lines[slot]
        if evicted is not None and self.priorities[slot] >= pool.min_priority:
            pool.add(create_candidate(evicted, self.priorities[slot], self.recent_repeats[slot]))
        self.recent_lines[slot], self.priorities[slot] = line, priority
        if self.recent_repeats[slot] is not repeat:
            self.recent_repeats[slot] = repeat

    def count_skipped_lines(self, lines: list[Line]) -> None:
        for line in lines:
            self.count_records(line, line.count)

    def count_records(self, line: Line, copy_count: int) -> None:
        if not line.signature.indent and line.signature.role != BLANK:
            self.pool.record_count += copy_count
            self.pool.log_record_count += copy_count * line.signature.has_log_header

    def compute_priority(self, line: Line, occurrence_index: int) -> int:
        signature = line.signature
        if not line.immune:
            self.window_priority = ROUTINE
        if signature.level >= ERROR:
            is_new = self.findings.is_first_occurrence(line)
            if is_new or occurrence_index < MAX_RETAINED_REPEATS:
                priority = NEAR_FATAL if signature.level > ERROR else NEAR_ERROR
                self.window_priority = max(self.window_priority, priority)
                self.promote_recent_lines(self.context, priority)
            return FINDING if is_new else self.window_priority
        if signature.level == WARNING and self.findings.is_first_occurrence(line):
            return FINDING
        priority = max(self.window_priority, HINT) if line.stands_out else self.window_priority
        if signature.role == PASSED:
            return priority
        if signature.role in (TOTALS, COMMAND) or self.line_count - self.section_start < HEAD_LINES:
            priority = max(priority, LANDMARK)
        if self.hint_lines_remaining:
            self.hint_lines_remaining -= 1
            priority = max(priority, NEAR_HINT)
        if not occurrence_index:
            if signature.error_score >= MIN_HINT_SCORE or line.is_red or signature.role == FRAME:
                self.promote_recent_lines(HINT_CONTEXT_LINES // 2, NEAR_HINT)
                self.hint_lines_remaining = HINT_CONTEXT_LINES
                return max(priority, HINT)
            match = line.template_match
            if match is not None and (match.values is not None or match.template.first == line.last):
                return max(priority, NOVEL)
        return priority

    def promote_recent_lines(self, count: int, priority: int) -> None:
        for distance in range(1, min(count, RECENT_LINES, self.line_count) + 1):
            slot = (self.line_count - distance) & RING_MASK
            self.priorities[slot] = max(self.priorities[slot], priority)

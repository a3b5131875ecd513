"""The bounded pool of lines from which a digest is selected. It merges and pickles."""

from __future__ import annotations

from toc_stream.model.merging import get_pickle_state
from toc_stream.model.signature import FINDING, NEAR_ERROR, NEAR_FATAL, NOVEL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.events import Line, Repeat
    from toc_stream.model.findings import FindingTable
    from toc_stream.model.merging import LineShift

MAX_LINES = 3000
MAX_BYTES = 1_500_000
TAIL_LINES = 300  # A merge keeps this many final candidates, regardless of priority.


class Candidate:
    """A line that may be shown. If it is in the first copy of `repeat`, it represents all copies."""

    line: Line
    retention_priority: int
    repeat: Repeat | None
    outlier_rank: int  # Starts at 1; 0 if the line is not an outlier.

    __getstate__ = get_pickle_state


def create_candidate(line: Line, priority: int, repeat: Repeat | None) -> Candidate:
    candidate = Candidate.__new__(Candidate)  # Avoids a Python call in the compiled build.
    candidate.line, candidate.repeat = line, repeat
    candidate.retention_priority, candidate.outlier_rank = priority, 0
    return candidate


class CandidatePool:
    """Stores at most MAX_LINES lines or MAX_BYTES, not counting findings.

    When full, it evicts the lowest retention priority first, and among equals the middle of the input.
    """

    def __init__(self) -> None:
        self.candidates: list[Candidate] = []
        self.evictable_bytes = self.evictable_count = 0
        self.min_priority = 0  # The priority threshold of the last eviction.
        self.record_count = self.log_record_count = 0  # Used to detect the log type.

    def add(self, item: Candidate) -> None:
        self.candidates.append(item)
        if item.repeat is not None:
            item.repeat.compact_ranges()
        if item.retention_priority < FINDING:
            self.evictable_bytes += len(item.line.data)
            self.evictable_count += 1
            if self.evictable_count > MAX_LINES or self.evictable_bytes > MAX_BYTES:
                self.evict_candidates()

    def copy_and_extend(self, latest: list[Candidate]) -> CandidatePool:
        """Return a copy with `latest` appended, without eviction."""
        pool = CandidatePool()
        pool.add_totals(self)
        pool.candidates = self.candidates + latest
        pool.evictable_bytes, pool.evictable_count = self.evictable_bytes, self.evictable_count
        return pool

    def merge(self, other: CandidatePool, findings: FindingTable) -> None:
        """Merge in `other`, the pool of a later partition. `findings` must already be merged from both."""
        self.add_totals(other)
        first_line_ids = {
            id(finding.get_evidence()[0]) for finding in findings.findings.values() if finding.get_evidence()
        }
        previous, self.candidates = self.candidates, []
        self.evictable_bytes = self.evictable_count = 0
        items = [
            create_candidate(item.line, NEAR_ERROR, item.repeat)
            if item.retention_priority == FINDING and id(item.line) not in first_line_ids
            else item
            for item in previous + other.candidates
        ]
        for item in items[:-TAIL_LINES]:
            self.add(item)
        self.candidates += items[-TAIL_LINES:]

    def add_totals(self, other: CandidatePool) -> None:
        self.min_priority = max(self.min_priority, other.min_priority)
        self.record_count += other.record_count
        self.log_record_count += other.log_record_count

    def evict_candidates(self) -> None:
        """Evict a third of the candidates that are not findings."""
        counts = [0] * 10
        for item in self.candidates:
            counts[item.retention_priority] += 1
        excess = self.evictable_count // 3 + 1
        priority = 0
        while priority < NEAR_FATAL and counts[priority] < excess:
            excess -= counts[priority]
            priority += 1
        head_count = max(counts[priority] - excess, 0) // 3  # Among equals, keep the head and the tail.
        kept = []
        for item in self.candidates:
            if item.retention_priority == priority and head_count:
                head_count -= 1
            elif item.retention_priority < priority or (item.retention_priority == priority and excess):
                excess -= item.retention_priority == priority
                self.evictable_bytes -= len(item.line.data)
                self.evictable_count -= 1
                continue
            kept.append(item)
        self.candidates, self.min_priority = kept, max(min(priority, NEAR_ERROR), NOVEL)

    def shift_lines(self, shift: LineShift) -> None:
        for item in self.candidates:
            shift.apply((item.line, item.repeat))

    __getstate__ = get_pickle_state

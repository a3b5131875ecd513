"""Stages that get every classified line, before parsers consume it or repeats collapse."""

from __future__ import annotations

from toc_stream.classify.vocabulary import KEYWORD_GROUPS
from toc_stream.model.events import Batch, Line
from toc_stream.model.summary import KeywordCounts
from toc_stream.operators.base import UnbufferedStage
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.pinned_lines import PinnedLines

COUNT_PREFIX = markers.COUNT_PREFIX.encode()
ALIKE_SUFFIX = markers.ALIKE_SUFFIX.encode()
MARKER_PREFIXES = (markers.TOC_LINE_PREFIX.encode(), b"[log: ", markers.format_gap(0, 0)[:3].encode())


def parse_other_count(data: bytes) -> int:
    """Return how many lines the marker `[N alike: …]` or `[+N more]` adds to the previous line, or 0."""
    is_omission = data.startswith(b"[+")
    count, separator, _ = data[1 + is_omission : 24].partition(b" more]" if is_omission else b" alike")
    return int(count) - (not is_omission) if data[:1] == b"[" and separator and count.isdigit() else 0


class KeywordCounter(UnbufferedStage):
    """Counts lines by keyword group. The quality score compares the counts of the input and the output.

    With `is_digest`, a line with the marker `[×20]` counts as 20 lines.
    """

    def __init__(self, is_digest: bool = False) -> None:
        self.is_digest = is_digest
        self.is_partial = False  # Some lines were unclassified, so the counts are invalid.
        self.previous_groups = 0  # Group mask of the last line that had one.
        self.counts_by_mask = [0] * 256  # Indexed by LineSignature.keyword_groups.

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                line = event
                if self.is_digest and (line.data.startswith(b"[+") or parse_other_count(line.data)):
                    if self.previous_groups:
                        self.counts_by_mask[self.previous_groups] += parse_other_count(line.data)
                elif not line.signature.key:
                    self.is_partial = True
                elif line.signature.keyword_groups:
                    self.previous_groups = line.signature.keyword_groups
                    count = self.parse_copy_count(line.data) if self.is_digest else line.count
                    self.counts_by_mask[self.previous_groups] += count
        return batch

    def parse_copy_count(self, data: bytes) -> int:
        if data.startswith(MARKER_PREFIXES) or b"<*>" in data:
            return 0
        if data.endswith(ALIKE_SUFFIX):
            count = data.removesuffix(ALIKE_SUFFIX).rpartition(b" [")[2]
        else:
            count = data.rpartition(COUNT_PREFIX)[2].removesuffix(b"]") if COUNT_PREFIX in data else b""
        return int(count) if count.isdigit() and len(count) < 16 else 1

    def get_counts(self) -> KeywordCounts:
        total, by_group = 0, dict.fromkeys(KEYWORD_GROUPS, 0)
        for mask in range(256):
            if count := self.counts_by_mask[mask]:
                total += count
                for index, name in enumerate(KEYWORD_GROUPS):
                    by_group[name] += count * (mask >> index & 1)
        return KeywordCounts(total, by_group)


class PinnedLineCollector(UnbufferedStage):
    """Forwards every event, and adds to `pinned` the lines that it selects."""

    def __init__(self, pinned: PinnedLines) -> None:
        self.pinned = pinned

    def feed(self, batch: Batch) -> Batch:
        pinned = self.pinned
        for event in batch:
            if isinstance(event, Line) and pinned.should_pin(event):
                event.is_pinned = True
                pinned.add_line(event)
        return batch

"""The findings and outcomes of any number of sources, in bounded memory. It merges and pickles."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import Any

from toc_stream.model.findings import NO_LIMIT, Finding, FindingTable, Variant
from toc_stream.model.signature import WARNING
from toc_stream.model.summary import Summary

MAX_NAMES = 20
MAX_FINDINGS = 2_000
MAX_MESSAGE_LENGTH = 400
MAX_TEST_NAMES = 3  # Per finding and source.

# Ranks of an excerpt, highest priority first. Those up to MINOR_ERROR are causes of a failure.
PINNED, FATAL_ERROR, FAILURE, MINOR_ERROR, SUSPICIOUS, IGNORED_ERROR, PLAIN_WARNING, OMITTED, RECAP = range(9)

# Roles of a row: it identifies its finding, explains it, or only describes its source.
HEADLINE, EVIDENCE, BACKGROUND = range(3)


class NameSample:
    """A count of sources, and the first MAX_NAMES of their names."""

    def __init__(self) -> None:
        self.count = 0
        self.names: list[str] = []

    def add(self, name: str) -> None:
        self.count += 1
        self.names = [*self.names, name][:MAX_NAMES]

    def merge(self, other: NameSample) -> None:
        self.count += other.count
        self.names = (self.names + other.names)[:MAX_NAMES]


class ExcerptRow:
    """One item of a source's own digest. It covers no lines if `last` < `first`, as a Passage does.

    `first` and `last` are the pipeline's line numbers; see LineMap. A lower `priority` is shown first.
    """

    def __init__(self, text: str, first: int, last: int, priority: int) -> None:
        self.text = text
        self.uncounted_text = text  # Without the finding's count in this source.
        self.first = first
        self.last = last
        self.input_range = first, last  # In the source's own line numbers.
        self.priority = priority
        self.role = HEADLINE
        self.sort_key = (first, first <= last, priority)  # As of a PlacedItem.


class Excerpt:
    """How one source shows a finding. With `has_count`, its rows always include the count in that source."""

    def __init__(self, source: str, rank: int, rows: list[ExcerptRow], has_count: bool = False) -> None:
        self.source = source
        self.rank = rank
        self.rows = rows
        self.has_count = has_count
        self.source_rows: list[ExcerptRow] = []  # Rows of no finding, shared by the source's main excerpts.


class SourceOverview:
    """Merging is associative up to MAX_FINDINGS, and loses no count even beyond."""

    def __init__(self, name: str = "") -> None:
        """It covers no source, or the one called `name`."""
        self.source_count = int(bool(name))  # That were read, wholly or in part.
        self.summary = Summary()  # Their totals, without kinds or findings.
        self.table = FindingTable(NO_LIMIT, NO_LIMIT, name)
        self.excerpts: dict[int, Excerpt] = {}  # By fingerprint.
        self.failed = NameSample()  # A step or a runner is known to have failed.
        self.passed = NameSample()  # CI jobs that ended with no step failed.
        self.clean = NameSample()  # Other sources without an error.
        self.unread = NameSample()  # Each with its reason.
        self.problems = NameSample()  # Read errors, and failures of toc's own.
        self.history: Any = None  # The LogHistory of the service logs that have timestamps.
        self.stopped = False

    def add_findings(self, table: FindingTable, excerpts: dict[Finding, Excerpt]) -> None:
        """Copy the findings of one source's `table`, with `excerpts` replacing their evidence."""
        target = self.table
        target.overflow_counts = table.overflow_counts[:]
        for finding, excerpt in sorted(excerpts.items(), key=lambda pair: pair[1].rank):
            copy = target.add(finding.fingerprint, finding.group, finding.level, finding.first, finding.count)
            if copy is not None:
                copy.last, copy.message = finding.last, finding.message[:MAX_MESSAGE_LENGTH]
                copy.message_counts = dict(finding.message_counts)
                for variant in list(islice(finding.variants.values(), MAX_TEST_NAMES)) or [
                    Variant(0, "", "")
                ]:
                    if variant.name or not copy.variants:
                        target.add_variant(copy, 0, variant.name, variant.location, 0)
                self.excerpts[copy.fingerprint] = excerpt
        for key, group in table.groups.items():
            if key in target.groups:
                target.groups[key].overflow_count += group.overflow_count
                target.groups[key].is_recap, target.groups[key].parser_name = (
                    group.is_recap,
                    group.parser_name,
                )
            elif group.level >= WARNING:
                target.overflow_counts[group.level > WARNING] += group.overflow_count

    def merge(self, other: SourceOverview) -> None:
        """Merge in `other`, the overview of the following sources. It must not be used afterwards."""
        self.source_count += other.source_count
        self.summary = self.summary.merge(other.summary)
        self.table.merge(other.table)
        if self.history and other.history:
            self.history.merge(other.history)
        self.history = self.history or other.history
        for fingerprint, incoming in other.excerpts.items():
            existing = self.excerpts.get(fingerprint)
            if existing is None or incoming.rank < existing.rank:
                self.excerpts[fingerprint] = incoming
        for name in ("failed", "passed", "clean", "unread", "problems"):
            getattr(self, name).merge(getattr(other, name))
        self.stopped |= other.stopped
        self.evict_findings()

    def evict_findings(self) -> None:
        """Past MAX_FINDINGS, evict a quarter of the findings, lowest priority first, and only count them.

        Within a rank, each source and each group keeps one finding before any keeps two.
        """
        findings = self.table.findings
        if len(findings) <= MAX_FINDINGS:
            return
        counts: Counter[object] = Counter()
        ranking = []
        for key, finding in findings.items():
            rank = self.excerpts[key].rank
            owners = (rank, finding.source, finding.source_count), (rank, finding.group)
            counts.update(owners)
            ranking.append((rank, max(counts[owner] for owner in owners), -finding.source_count, key))
        for *_, key in sorted(ranking)[MAX_FINDINGS * 3 // 4 :]:
            self.table.evict_finding(findings[key])
            del self.excerpts[key]

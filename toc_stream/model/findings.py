"""The bounded table of distinct errors and warnings. Every parser adds to it; it merges and pickles."""

from __future__ import annotations

from toc_stream.model.merging import get_pickle_state
from toc_stream.model.signature import ERROR, FATAL, WARNING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from toc_stream.model.merging import LineShift

ERROR_CAPACITY_BYTES = 3_000_000  # Warnings get an additional third of this.
FINDING_BYTES, VARIANT_BYTES = 800, 150  # Memory overhead of each, excluding evidence.
MAX_IN_GROUP = 400
MAX_VARIANTS = 256
MAX_EXAMINED = 2_000  # Later occurrences of a finding are only counted.
MAX_MESSAGE_HASHES = 8  # Above this, the differing numbers are treated as counters or ids.
MAX_SOURCES = 100
NO_LIMIT = 1 << 50
LOCATION_PATTERN = r"""([^\s"'(\[]*\w\.[A-Za-z]\w*)(?::\[?|\(|", line |:line )(\d+)"""


class Variant:
    """The occurrences of a finding that share a message hash, a name and a location."""

    def __init__(self, message_hash: int, name: str, location: str) -> None:
        self.message_hash = message_hash  # Of the message, including its numbers.
        self.name = name
        self.location = location
        self.count = 0
        self.last = 0  # Line number of the last occurrence, if the parser records it.
        self.evidence: Any = None  # The first occurrence in a parser-specific form, if stored.
        self.evidence_bytes = 0

    __getstate__ = get_pickle_state


class Finding:
    """One distinct error or warning. Its occurrences differ at most in counters, ids and names.

    The fingerprint depends on the text alone, so it is the same in every process and run.
    """

    def __init__(self, fingerprint: int, group: int, level: int, first: int, source: str) -> None:
        self.fingerprint = fingerprint
        self.group = group
        self.level = level
        self.first = self.last = first  # Line numbers in its `source`.
        self.source = source  # The first input that contained it.
        self.other_sources: dict[str, int] = {}  # Occurrences in up to MAX_SOURCES further inputs.
        self.source_count = 1  # Total number of inputs that contain it.
        self.unlisted_count = 0  # Occurrences in inputs beyond `other_sources`.
        self.count = 0
        self.message = ""
        self.message_counts: dict[int, int] = {}  # By message hash; at most MAX_MESSAGE_HASHES + 1 entries.
        self.variants: dict[tuple[int, str, str], Variant] = {}

    def count_message(self, message_hash: int, copies: int) -> bool:
        """Add `copies` to the count of `message_hash`. Return True if that created an entry."""
        count = self.message_counts.get(message_hash, 0)
        if count or len(self.message_counts) <= MAX_MESSAGE_HASHES:
            self.message_counts[message_hash] = count + copies
            return not count
        return False

    def count_source(self, source: str, copies: int) -> bool:
        """Attribute `copies` occurrences to `source`. Return False if `other_sources` is full."""
        if source != self.source:
            is_new = source not in self.other_sources
            if is_new and len(self.other_sources) >= MAX_SOURCES:
                self.unlisted_count += copies
                return False
            self.source_count += is_new
            self.other_sources[source] = self.other_sources.get(source, 0) + copies
        return True

    def has_many_messages(self) -> bool:
        return len(self.message_counts) > MAX_MESSAGE_HASHES

    def is_identical(self) -> bool:
        """Whether every occurrence is known to have had the same words and numbers."""
        return self.count in self.message_counts.values()

    def get_evidence(self) -> list[Any]:
        return [variant.evidence for variant in self.variants.values() if variant.evidence is not None]

    @property
    def is_error(self) -> bool:
        return self.level >= ERROR

    @property
    def test(self) -> str | None:
        """The name of the first test that failed this way."""
        return next(iter(self.variants.values())).name or None

    @property
    def file(self) -> str | None:
        return self._parse_location()[0]

    @property
    def line(self) -> int | None:
        """The line in `file`."""
        return self._parse_location()[1]

    def _parse_location(self) -> tuple[str | None, int | None]:
        import re

        location = next(iter(self.variants.values())).location
        match = re.search(LOCATION_PATTERN, f"{location} {self.message[:500]}")
        return (match[1], int(match[2])) if match else (None, None)

    def __repr__(self) -> str:
        return f"Finding({self.message!r}, count={self.count})"

    def shift_lines(self, shift: LineShift) -> None:
        self.first, self.last = shift.move_number(self.first), shift.move_number(self.last)
        for variant in self.variants.values():
            variant.last = shift.move_number(variant.last)
            shift.apply(variant.evidence if isinstance(variant.evidence, list) else [variant.evidence])

    __getstate__ = get_pickle_state


class FindingGroup:
    """Related findings: those with the same template, diagnostic code or call path."""

    def __init__(self, level: int) -> None:
        self.level = level
        self.parser_name = ""  # The parser that renders the evidence; empty for plain lines.
        self.name = ""
        self.flags = 0  # Parser-specific.
        self.is_recap = False  # Lists failures that other findings describe, as a runner's summary does.
        self.findings: list[Finding] = []
        self.overflow_count = 0  # Occurrences of findings that exceeded the capacity.

    def count_occurrences(self) -> int:
        return self.overflow_count + sum([finding.count for finding in self.findings])

    __getstate__ = get_pickle_state


class FindingTable:
    """Stores about `capacity_bytes` of errors, and only counts the occurrences beyond that.

    As it fills, it rejects variants, then findings of known groups, then new groups, and finally fatal
    errors, so one large group never displaces another. Two-element lists are [warnings, errors].
    """

    def __init__(
        self, capacity_bytes: int = ERROR_CAPACITY_BYTES, max_in_group: int = MAX_IN_GROUP, source: str = ""
    ) -> None:
        self.capacity_bytes = capacity_bytes
        self.max_in_group = max_in_group
        self.source = source
        self.findings: dict[int, Finding] = {}
        self.groups: dict[int, FindingGroup] = {}
        self.used_bytes = [0, 0]
        self.overflow_counts = [0, 0]  # Occurrences whose group exceeded the capacity.
        # If set, collects (first line number, level) of each error's or warning's block, by its line numbers.
        self.blocks_by_line: dict[int, tuple[int, int]] | None = None

    def has_capacity(self, level: int, eighths: int) -> bool:
        return (
            8 * self.used_bytes[level >= ERROR] * (1 if level >= ERROR else 3) < eighths * self.capacity_bytes
        )

    def can_add_finding(self, group_key: int, level: int) -> bool:
        group = self.groups.get(group_key)
        if group is None:
            return self.has_capacity(level, 8 if level == FATAL else 7)
        return len(group.findings) < self.max_in_group and self.has_capacity(level, 6)

    def can_add_variant(self, finding: Finding) -> bool:
        is_below_limits = len(finding.variants) < MAX_VARIANTS and finding.count <= MAX_EXAMINED
        return is_below_limits and self.has_capacity(finding.level, 4)

    def add(self, fingerprint: int, group_key: int, level: int, number: int, copies: int) -> Finding | None:
        """Count `copies` at line `number`; None if full. The caller sets a new one's message and variant."""
        finding = self.findings.get(fingerprint)
        if finding is None:
            group = self.groups.get(group_key)
            if not self.can_add_finding(group_key, level):
                if group is None:
                    self.overflow_counts[level >= ERROR] += copies
                else:
                    group.overflow_count += copies
                return None
            if group is None:
                group = self.groups[group_key] = FindingGroup(level)
            finding = self.findings[fingerprint] = Finding(fingerprint, group_key, level, number, self.source)
            group.findings.append(finding)
            self.used_bytes[level >= ERROR] += FINDING_BYTES
        finding.count += copies
        finding.last = number
        return finding

    def add_variant(
        self, finding: Finding, message_hash: int, name: str, location: str, copies: int
    ) -> Variant:
        variant = finding.variants.get((message_hash, name, location))
        if variant is None:
            variant = finding.variants[message_hash, name, location] = Variant(message_hash, name, location)
            self.used_bytes[finding.level >= ERROR] += VARIANT_BYTES + len(name) + len(location)
        variant.count += copies
        return variant

    def store_evidence(self, finding: Finding, variant: Variant, evidence: object, size: int) -> None:
        variant.evidence, variant.evidence_bytes = evidence, size
        self.used_bytes[finding.level >= ERROR] += size

    def get_parser_groups(self, parser_name: str) -> list[FindingGroup]:
        return [group for group in self.groups.values() if group.parser_name == parser_name]

    def get_block_starts(self) -> set[int]:
        """A block's heading is also a plain finding if the parser started only at the next line."""
        groups = [group for group in self.groups.values() if group.parser_name and group.level >= WARNING]
        return {finding.first for group in groups if not group.is_recap for finding in group.findings}

    def list_findings(self) -> list[Finding]:
        """Errors, then warnings, each in input order. Recaps are omitted if their parser gave details."""
        groups = [group for group in self.groups.values() if group.level >= WARNING]
        detailed_parsers = {
            group.parser_name for group in groups if group.level >= ERROR and not group.is_recap
        }
        groups = [group for group in groups if not (group.is_recap and group.parser_name in detailed_parsers)]
        block_starts = self.get_block_starts()
        findings = [
            finding
            for group in groups
            for finding in group.findings
            if finding.variants and (group.parser_name or finding.first not in block_starts)
        ]
        return sorted(findings, key=_get_listing_key)

    def merge(self, other_table: FindingTable) -> None:
        """Merge in `other_table`, from a later partition or another input, without modifying it."""
        for is_error in range(2):
            self.overflow_counts[is_error] += other_table.overflow_counts[is_error]
        for key, other_group in other_table.groups.items():
            is_new = key not in self.groups
            for other in other_group.findings:
                self.merge_finding(other, key)
            group = self.groups.get(key)
            if group is None:
                self.overflow_counts[other_group.level >= ERROR] += other_group.overflow_count
                continue
            group.overflow_count += other_group.overflow_count
            if is_new:
                group.parser_name, group.name = other_group.parser_name, other_group.name
                group.flags, group.is_recap = other_group.flags, other_group.is_recap

    def merge_finding(self, other: Finding, group_key: int) -> None:
        """Merge in `other`, a finding of another table, without modifying it."""
        existing = self.findings.get(other.fingerprint)
        last = other.last if existing is None or existing.source == other.source else existing.last
        finding = self.add(other.fingerprint, group_key, other.level, other.first, other.count)
        if finding is not None:
            finding.last = last
            self._merge_details(finding, other)

    def evict_finding(self, finding: Finding) -> None:
        """Remove `finding`, and add its occurrences to the overflow count."""
        group = self.groups[finding.group]
        del self.findings[finding.fingerprint]
        group.findings.remove(finding)
        group.overflow_count += finding.count
        if not group.findings:
            self.overflow_counts[group.level >= ERROR] += self.groups.pop(finding.group).overflow_count

    def copy(self) -> FindingTable:
        """Return an independent table, to which findings can be added without affecting this one."""
        clone = FindingTable(64 * self.capacity_bytes, self.max_in_group, self.source)
        clone.merge(self)
        clone.capacity_bytes, clone.blocks_by_line = self.capacity_bytes, self.blocks_by_line
        return clone

    def _merge_details(self, finding: Finding, other: Finding) -> None:
        is_new = not finding.variants
        if is_new:
            finding.message, finding.source = other.message, other.source
        own_count = other.count - other.unlisted_count - sum(other.other_sources.values())
        for source, count in [(other.source, own_count), *other.other_sources.items()]:
            if not finding.count_source(source, count):
                finding.source_count += 1
        finding.source_count += other.source_count - 1 - len(other.other_sources)
        finding.unlisted_count += other.unlisted_count
        new_hashes = [
            message_hash
            for message_hash, count in other.message_counts.items()
            if finding.count_message(message_hash, count)
        ]
        for key, other_variant in other.variants.items():
            has_capacity = len(finding.variants) < MAX_VARIANTS and self.has_capacity(finding.level, 4)
            has_new_evidence = other_variant.evidence and key[0] in new_hashes
            if not (is_new or has_capacity or key in finding.variants or has_new_evidence):
                continue
            name, location = other_variant.name, other_variant.location  # A parser may rename a variant.
            variant = self.add_variant(finding, key[0], name, location, other_variant.count)
            variant.last = other_variant.last
            if variant.evidence is None:
                self.store_evidence(finding, variant, other_variant.evidence, other_variant.evidence_bytes)

    def shift_lines(self, shift: LineShift) -> None:
        shift.apply(self.findings.values())

    __getstate__ = get_pickle_state


def merge_findings(findings: list[Finding]) -> list[Finding]:
    """Return one new finding per fingerprint: errors, then warnings, each in the order of `findings`."""
    table = FindingTable(NO_LIMIT, NO_LIMIT)
    for finding in findings:
        table.merge_finding(finding, finding.group)
    return sorted(table.findings.values(), key=lambda entry: not entry.is_error)


def _get_listing_key(finding: Finding) -> tuple[bool, int]:
    return not finding.is_error, finding.first

"""Bounded-memory summary of a JSON array or object. The JSON and YAML parsers fill it."""

from __future__ import annotations

import re

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.classify.structured import anomalies as anomalies
from toc_stream.classify.structured.anomalies import FAILED, MESSAGE_KEY, SUSPICIOUS
from toc_stream.classify.structured.anomaly_sample import MEMBER_OVERHEAD_BYTES, AnomalySample, JsonMember
from toc_stream.classify.structured.profiler import SchemaProfiler, inherit_role
from toc_stream.classify.structured.strings import STRING_PATTERN
from toc_stream.model.budget import UNLIMITED, Budget, allocate_max_min_fair
from toc_stream.model.findings import FindingTable
from toc_stream.stats.sampling import EvenSample
from toc_stream.text.user_patterns import KeepPattern
from toc_stream.text.words import hash_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.options import Options

ARRAY, OBJECT, STREAM = b"[", b"{", b""
MAX_ARRAY_ITEMS = 50  # A longer array is summarized, unless its items are records or can be sampled.
MAX_HEAD_MEMBERS = 1_000  # A larger container is summarized regardless of the budget.
MAX_LEADING_BYTES = 150_000  # Retained of a head that does not have every member.
SAMPLE_SIZE, MAX_SAMPLED_ITEM_BYTES = 128, 8_192  # For the even sample of an array.
# Memory limits for the whole document. A nested container gets part of its parent's remaining capacity.
ANOMALY_CAPACITY_BYTES = 6_000_000
MEMBER_CAPACITY_BYTES, MIN_CAPACITY_BYTES = 5_000_000, 100_000
FIELD_OVERHEAD_BYTES, SUMMARY_OVERHEAD_BYTES = 1_000, 4_000
# Containers at depth >= DEEP_NESTING get smaller limits, so that memory does not grow with the nesting.
DEEP_NESTING, DEEP_CAPACITY_BYTES, DEEP_MAX_FIELDS = 8, 20_000, 24
DEPTH_STEP = 32  # Those two limits are divided by 1 + depth // DEPTH_STEP.
CACHE_CAPACITY_BYTES = 6_000_000  # For the results of `summarize_member` in the whole document.


class StreamedMember(JsonMember):
    """A container that was too large to buffer. `text` is only an outline of it."""

    __slots__ = ("summary",)

    def __init__(self, index: int, text: bytes, summary: ContainerSummary) -> None:
        super().__init__(index, text)
        self.summary = summary
        self.memory_bytes += summary.memory_bytes


class ContainerSummary:
    """The head, tail, sample, anomalies and field counts of a container. The root is a STREAM of values."""

    def __init__(
        self, options: Options, is_exhaustive: bool, bracket: bytes = STREAM, role: int = MESSAGE_KEY
    ) -> None:
        self.options = options
        self.bracket = bracket
        self.key = b""  # Quoted; that of the container in its parent.
        self.profiler = SchemaProfiler(bracket == OBJECT, role)
        self.capacity_bytes = MEMBER_CAPACITY_BYTES
        self.depth = 0
        self.cache_budget = Budget(CACHE_CAPACITY_BYTES)  # Shared by the whole document.
        self.anomalies = AnomalySample(
            FindingTable(ANOMALY_CAPACITY_BYTES, UNLIMITED), MEMBER_CAPACITY_BYTES, is_exhaustive
        )
        self.head: list[JsonMember] = []
        self.head_bytes = 0
        self.tail: list[JsonMember] = []  # The last two members.
        self.sample = EvenSample(SAMPLE_SIZE)  # None replaces a member that is too large.
        self.text_bytes = 0  # Compact size of all members.
        self.has_outlined_member = False  # `profiler` saw only the outline of some member.
        self.partial_member: JsonMember | None = None  # The unfinished member of incomplete input.
        self._child_cache: dict[JsonMember, ContainerSummary] = {}
        self._keep_patterns = [KeepPattern(pattern) for pattern in options.keep]

    @property
    def memory_bytes(self) -> int:
        sizes = {member.index: member.memory_bytes for member in self.list_members()}
        return sum(sizes.values()) + FIELD_OVERHEAD_BYTES * len(self.profiler.fields)

    def list_members(self) -> list[JsonMember]:
        return [
            *self.head,
            *self.tail,
            *filter(None, self.sample.items),
            *self.anomalies.list_members(),
            *(member for member, _ in self.anomalies.examples),
        ]

    def split_member(self, text: bytes) -> tuple[bytes, bytes]:
        """Return the quoted key of the member `text` (b"" for an array item) and its value."""
        key = re.match(STRING_PATTERN, text) if self.bracket == OBJECT else None
        return (key[0], text[key.end() + 1 :]) if key else (b"", text)

    def create_child(self, text: bytes) -> ContainerSummary:
        """Return an empty summary for the container that the member `text` opens."""
        key, value = self.split_member(text)
        parent_role = self.profiler.root.role
        role = anomalies.classify_key(key) if key else parent_role
        child = ContainerSummary(
            self.options, self.anomalies.is_exhaustive, value[:1], inherit_role(parent_role, role)
        )
        child.key, child.depth, child.cache_budget = key, self.depth + 1, self.cache_budget
        divisor = 1 + child.depth // DEPTH_STEP
        min_bytes = MIN_CAPACITY_BYTES if child.depth < DEEP_NESTING else DEEP_CAPACITY_BYTES // divisor
        child.capacity_bytes = child.anomalies.max_example_bytes = max(
            min_bytes, self.capacity_bytes - self.head_bytes - min_bytes
        )
        child.anomalies.table.capacity_bytes = max(
            min_bytes, self.anomalies.table.capacity_bytes - self.anomalies.table.used_bytes[True]
        )
        if child.depth >= DEEP_NESTING:
            child.profiler.max_fields = DEEP_MAX_FIELDS // divisor
        return child

    def summarize_member(self, member: JsonMember) -> ContainerSummary:
        """Return the summary of the container in `member`. A small one is profiled only on demand."""
        child = member.summary if isinstance(member, StreamedMember) else self._child_cache.get(member)
        if child is None:
            child = self.create_child(member.text)
            # Large enough never to be reached.
            child.capacity_bytes = child.anomalies.max_example_bytes = 4 * ANOMALY_CAPACITY_BYTES
            child.anomalies.table.capacity_bytes = ANOMALY_CAPACITY_BYTES
            child.add_members(self.split_member(member.text)[1][1:-1])
            child.close()
            if child.anomalies.is_exhaustive and child.anomalies.has_overflowed:
                raise FormatMismatchError(0)  # The generic path can keep any number of decision lines.
            if self.cache_budget.try_reserve(child.memory_bytes + SUMMARY_OVERHEAD_BYTES):
                self._child_cache[member] = child
        return child

    def add_members(self, members: bytes) -> None:
        """Add complete, comma-separated members."""
        profiler, sample, data, offset = self.profiler, self.anomalies, members + b"\n", 0
        self.text_bytes += len(members) + bool(members)
        while offset < len(members):
            needs_each_member = self._keep_patterns or self._fits_in_head(profiler.member_count)
            sample_index = self.sample.get_next_index(profiler.member_count) if self.bracket != OBJECT else -1
            end = (
                profiler.read_member(data, offset)
                if needs_each_member
                else sample.read_to_candidate(profiler, data, offset, sample_index)
            )
            if not needs_each_member and sample.previous_start >= 0:
                self.tail = [
                    JsonMember(
                        profiler.member_count - 2, data[sample.previous_start : profiler.member_start - 1]
                    )
                ]
            member = JsonMember(profiler.member_count - 1, data[profiler.member_start : end])
            self._retain_member(member, member.memory_bytes)
            if self._keep_patterns and self.matches_keep_pattern(member.text):
                sample.add_anomaly(member, FAILED, member.index, 0, [])
            else:
                sample.offer_member(member, profiler, data)
            offset = end + 1

    def add_streamed_member(self, prefix: bytes, child: ContainerSummary) -> None:
        """Add a member too large to buffer, summarized in `child`. `prefix` is its key and bracket."""
        child_sample = child.anomalies
        outline = child.format_outline()
        child.clear_render_state()
        child.close()
        child.prune_to_fit(
            max(MIN_CAPACITY_BYTES, child.capacity_bytes * 7 // 8), child_sample.table.capacity_bytes
        )
        member = StreamedMember(self.profiler.member_count, prefix + outline, child)
        self.profiler.read_member(member.text, 0)
        self.text_bytes += child.text_bytes
        self.has_outlined_member = True
        self.anomalies.has_overflowed |= child_sample.has_overflowed
        previous_bytes = self.anomalies.evidence_bytes
        if any(child_sample.severity_counts):
            severity = FAILED if child_sample.severity_counts[FAILED] else SUSPICIOUS
            findings = child_sample.rank_findings(severity)
            is_distinct = child_sample.is_exhaustive or self._keep_patterns
            cause_hash = (
                member.index
                if is_distinct
                else _combine_hashes({finding.fingerprint for finding in findings})
            )
            evidence = [value for finding in findings for value in finding.get_evidence()[0].anomalous_values]
            self.anomalies.add_anomaly(
                member, severity, cause_hash, _combine_hashes(set(child_sample.table.groups)), evidence
            )
        elif any(
            candidates is None or child.profiler.member_count > MAX_ARRAY_ITEMS
            for _, candidates in child_sample.examples
        ):
            self.anomalies.add_example(member, None)
        elif self.profiler.rare_candidates:
            self.anomalies.add_example(member, self.profiler.rare_candidates.copy())
        self._retain_member(
            member,
            member.memory_bytes if self.anomalies.evidence_bytes == previous_bytes else MEMBER_OVERHEAD_BYTES,
        )

    def close(self) -> None:
        """Drop the members that cannot be shown. Call after the last member."""
        self.anomalies.keep_rare_examples()
        if self.profiler.member_count > len(self.head) and self.head_bytes > MAX_LEADING_BYTES:
            del self.head[max(3, len(self.head) * MAX_LEADING_BYTES // self.head_bytes) :]

    def prune_to_fit(self, max_bytes: int, max_anomaly_bytes: int) -> None:
        """Shrink a closed summary to the limits. Children go first, so a tree loses its deepest levels."""
        sample = self.anomalies
        if self.memory_bytes <= max_bytes + min(sample.evidence_bytes, max_anomaly_bytes):
            return
        nested = {
            member: member.summary for member in self.list_members() if isinstance(member, StreamedMember)
        }
        child_bytes = allocate_max_min_fair(
            [child.memory_bytes - child.anomalies.evidence_bytes for child in nested.values()],
            max_bytes * 3 // 4,
        )
        child_anomaly_bytes = allocate_max_min_fair(
            [child.anomalies.evidence_bytes for child in nested.values()], max_anomaly_bytes
        )
        for owner, child in nested.items():
            owner.memory_bytes -= child.memory_bytes
            child.prune_to_fit(child_bytes, child_anomaly_bytes)
            owner.memory_bytes += child.memory_bytes
            sample.has_overflowed |= child.anomalies.has_overflowed
        sample.trim_evidence(max_anomaly_bytes)
        retained = set(sample.list_members())
        edges = self.head[:1] + self.tail + [member for member, _ in sample.examples]
        self.sample.items = []
        for member in edges + sorted(self.head, key=lambda member: member.memory_bytes):
            if member not in retained and member.memory_bytes <= max_bytes:
                retained.add(member)
                max_bytes -= member.memory_bytes
        self.head = [member for member in self.head if member in retained]
        self.tail = [member for member in self.tail if member in retained]
        sample.examples = [example for example in sample.examples if example[0] in retained]

    def clear_render_state(self) -> None:
        """Drop what was kept for rendering incomplete input, because more members may have arrived."""
        self.partial_member = None
        self._child_cache.clear()

    def format_outline(self) -> bytes:
        """Return the first short members and the closing bracket, from which to infer the schema."""
        texts = [member.text for member in self.head[: 1 if self.bracket == ARRAY else 32]]
        closing_bracket = b"]" if self.bracket == ARRAY else b"}"
        return b",".join([text for text in texts if len(text) <= 1_024]) + closing_bracket

    def _fits_in_head(self, index: int) -> bool:
        return index == len(self.head) < MAX_HEAD_MEMBERS and self.head_bytes < self.capacity_bytes

    def _retain_member(self, member: JsonMember, cost_bytes: int) -> None:
        if self._fits_in_head(member.index):
            self.head.append(member)
            self.head_bytes += cost_bytes
        self.tail = [*self.tail[-1:], member]
        if self.bracket != OBJECT and member.index == self.sample.get_next_index(member.index):
            self.sample.add(
                member
                if member.memory_bytes <= MAX_SAMPLED_ITEM_BYTES and self.depth < DEEP_NESTING
                else None
            )

    def matches_keep_pattern(self, text: bytes) -> bool:
        """A pattern may be written for compact JSON, for indented JSON or for YAML."""
        compact = text.decode("utf-8", "replace")
        spaced = compact.replace('":', '": ')
        return any(
            pattern.search(variant)
            for pattern in self._keep_patterns
            for variant in (compact, spaced, spaced.replace('"', ""))
        )


def _combine_hashes(hashes: set[int]) -> int:
    return hash_bytes(b"%d" % sum(hashes))

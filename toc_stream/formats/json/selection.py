"""The detail levels of a JSON or YAML document, and the choice of what a container shows at each."""

from __future__ import annotations

from toc_stream.classify.structured.anomalies import FAILED, SUSPICIOUS
from toc_stream.classify.structured.container import MAX_ARRAY_ITEMS, MAX_HEAD_MEMBERS, OBJECT
from toc_stream.classify.structured.profiler import SchemaProfiler
from toc_stream.classify.structured.strings import MAX_STRING_BYTES
from toc_stream.stats.sampling import sample_evenly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.structured.anomaly_sample import JsonMember
    from toc_stream.classify.structured.container import ContainerSummary
    from toc_stream.formats.document import DocumentDetail

MAX_VERBATIM_BYTES = 100  # A marker would be no shorter than such a container.
MIN_RECORDS = 5  # Fewer have no statistics by which to choose their fields.
MAX_LEADING_RECORDS = 60  # Of a list with labels that is too long to show every record.
MAX_SAMPLED_RECORDS = 20  # Of a list without labels. More would say the same.
ANY_DEPTH = ALL_FIELDS = 1_000_000


class JsonDetailLevel:
    """How much of each container is shown."""

    def __init__(
        self,
        field_count: int,
        max_items: int,
        max_keys: int,
        head_count: int,
        string_bytes: int,
        max_rare: int,
        max_fields: int,
        max_depth: int,
        example_bytes: int = 0,
    ) -> None:
        self.field_count = field_count  # Shown of each record in a list.
        self.max_items = max_items  # An array with more items is summarized, unless they are records.
        self.max_keys = max_keys  # An object with more keys is summarized.
        self.head_count = head_count  # Leading items of a summarized array; also trailing ones, up to 2.
        self.string_bytes = string_bytes
        self.max_rare = max_rare  # Also limits members with a warning, and repeats of an error.
        self.max_fields = max_fields  # Per marker, which names up to five times as many members or fields.
        self.max_depth = max_depth  # Deeper containers without a failure become a marker.
        self.example_bytes = example_bytes  # Per list, for the first record and unusual ones in full.


DETAIL_LEVELS = (  # Indexed by DocumentDetail.level.
    JsonDetailLevel(1, 1, 2, head_count=0, string_bytes=20, max_rare=0, max_fields=0, max_depth=1),
    JsonDetailLevel(1, 1, 12, head_count=0, string_bytes=40, max_rare=0, max_fields=0, max_depth=1),
    JsonDetailLevel(1, 2, 30, head_count=1, string_bytes=60, max_rare=0, max_fields=1, max_depth=1),
    JsonDetailLevel(1, 3, 40, head_count=1, string_bytes=80, max_rare=4, max_fields=4, max_depth=2),
    JsonDetailLevel(2, 3, 40, head_count=1, string_bytes=80, max_rare=8, max_fields=6, max_depth=3),
    *(
        JsonDetailLevel(count, 5, 60, 1, 120, max_rare=10, max_fields=10, max_depth=depth, example_bytes=size)
        for count, depth, size in ((3, 3, 0), (4, 4, 0), (5, 5, 0), (6, 6, 1_000), (7, 8, 4_000))
    ),
    JsonDetailLevel(10, 5, 100, 1, 200, max_rare=12, max_fields=12, max_depth=16, example_bytes=6_000),
    JsonDetailLevel(16, 10, 100, 2, 400, max_rare=12, max_fields=20, max_depth=16, example_bytes=8_000),
    JsonDetailLevel(50, 20, 300, 3, 600, max_rare=20, max_fields=30, max_depth=16, example_bytes=8_000),
    *(
        JsonDetailLevel(ALL_FIELDS, MAX_ARRAY_ITEMS, MAX_HEAD_MEMBERS, 3, size, 30, 40, ANY_DEPTH)
        for size in (1_024, 2_048, 4_096, 8_192, MAX_STRING_BYTES)
    ),
)


def has_records(profiler: SchemaProfiler) -> bool:
    """Whether nearly all members are objects. Those of an object must share a key too."""
    root, count = profiler.root, profiler.member_count
    has_shared_key = not profiler.is_object or any(field.total_count * 2 > count for field in root.children)
    return count >= MIN_RECORDS and root.get_object_count() * 10 >= count * 8 and has_shared_key


def select_members(
    container: ContainerSummary,
    level: JsonDetailLevel,
    detail: DocumentDetail,
    has_labels: bool,
    failures: list[JsonMember],
) -> dict[int, JsonMember]:
    """Return the members to show, by index. They always include `failures`."""
    member_count = container.profiler.member_count
    max_count = level.max_keys if container.bracket == OBJECT else level.max_items
    if is_list := has_records(container.profiler):
        max_count = max(level.max_items, detail.record_count)
    is_small = container.text_bytes <= min(2 * level.string_bytes, 4 * MAX_VERBATIM_BYTES)
    if member_count <= max_count or (is_small and member_count <= len(container.head)):
        return {member.index: member for member in container.list_members() + failures}
    selected = container.tail[-level.head_count :] if level.head_count else []
    # Named members are shown without gaps, whose markers would cost as much as they do.
    if has_labels:
        head_count = min(detail.record_count // 5, MAX_LEADING_RECORDS) + detail.sample_count
    elif container.bracket == OBJECT:
        head_count = detail.sample_count + (level.max_keys // 2 if member_count <= MAX_HEAD_MEMBERS else 0)
    elif member_count <= min(detail.sample_count, len(container.head)):
        head_count = member_count
    else:
        head_count = 0
        sample_count = min(detail.sample_count, MAX_SAMPLED_RECORDS if is_list else detail.sample_count)
        selected += sample_evenly(list(filter(None, container.sample.items)), sample_count)
    selected += container.head[: max(head_count, level.head_count)]
    selected += _select_unusual_members(container, level, {member.index for member in failures})
    return {member.index: member for member in selected + failures}


def _select_unusual_members(
    container: ContainerSummary, level: JsonDetailLevel, failed_indexes: set[int]
) -> list[JsonMember]:
    """Return members with a rare value or a warning, and all repeats of an infrequent, shown failure."""
    anomalies = container.anomalies
    selected = anomalies.rank_rare_members()[: level.max_rare]
    selected += [
        finding.get_evidence()[0] for finding in anomalies.rank_findings(SUSPICIOUS)[: level.max_rare]
    ]
    for finding in anomalies.rank_findings(FAILED):
        if finding.count <= level.max_rare and finding.get_evidence()[0].index in failed_indexes:
            selected += finding.get_evidence()
    return selected

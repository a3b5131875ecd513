"""Render the records of a list with only some of their fields. Keys, nesting and values stay exact."""

from __future__ import annotations

from toc_stream.classify.structured.anomalies import ERROR_KEY, FAILED, SUSPICIOUS, classify_value
from toc_stream.classify.structured.container import OBJECT, StreamedMember
from toc_stream.classify.structured.profiler import SchemaProfiler
from toc_stream.classify.structured.strings import MIN_ERROR_STRING_BYTES
from toc_stream.formats.json.descriptions import format_array, format_object, list_constants
from toc_stream.formats.json.fields import ENTRY, ITEM, RecordFields
from toc_stream.text.markers import OMISSION_KEY, format_more

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.structured.anomaly_sample import JsonMember
    from toc_stream.classify.structured.container import ContainerSummary
    from toc_stream.formats.document import DocumentDetail
    from toc_stream.formats.json.fields import Field
    from toc_stream.formats.json.selection import JsonDetailLevel

    Leaves = dict[tuple[Field, bytes], bool]  # Maps a field and its value to whether that reports a failure.

IDENTIFIER_COUNT = 2  # The ranks of a list's label and id.
IDENTIFIER_SIZE_FACTOR = 2  # Times the size limit of other strings.
SMALL_RECORD_BYTES = 400  # An unusual record up to this size keeps all its fields at any detail.
RARE_VALUES_PER_RECORD = 4
DROPPED_PATHS_PER_FIELD = 3
MIN_UNLABELLED_FIELDS = 3  # A list of ids alone would say nothing.
OPTIONAL_FIELD_WEIGHT = 1.6  # Records with more fields than that may fill only part of the target size.
MAX_CONTEXT_MEMBERS = 8  # A rare value brings its siblings in a nested item of up to this many members.
PROSE_BYTES = 200  # A field of longer strings is prose if many records have one.
MAX_PROSE_FAILURES = 3  # If more records have an error in their prose, that is the list's subject.


class RecordList:
    """The ranked fields and the notable values of the records that `container` has retained."""

    def __init__(self, container: ContainerSummary, max_fields: int) -> None:
        self.container = container
        self.fields = RecordFields(container.key[1:-1], container.profiler.root.role, max_fields)
        self.records = {  # By index, in order.
            member.index: container.split_member(member.text)
            for member in sorted(container.list_members(), key=lambda member: member.index)
            if not isinstance(member, StreamedMember) and container.split_member(member.text)[1][:1] == OBJECT
        }
        self.records = {index: record for index, record in self.records.items() if not _is_marker(*record)}
        for index, (key, text) in self.records.items():
            self.fields.add_record(index, key, text)
        self.fields.rank_fields()
        self.rare_values = self._list_outliers() + self.fields.rank_rare_values()
        self._failures: dict[int, Leaves] = {}
        self._profiler = SchemaProfiler(False, container.profiler.root.role)

    def find_failures(self, member: JsonMember) -> Leaves:
        """Return the values in `member` that report a failure."""
        failed_count = self.container.anomalies.severity_counts[FAILED]
        if failed_count and member.index not in self._failures:
            text = self.records[member.index][1]
            self._profiler.read_member(text, 0)
            tokens = {token for severity, _, token in self._profiler.anomalous_values if severity == FAILED}
            self._failures[member.index] = {
                (field, value): True
                for field, value in (self.fields.list_leaves(text, self.fields.root, []) if tokens else ())
                if value in tokens
                and not self._is_constant(field)
                and classify_value(field.role, value) == FAILED
            }
        return self._failures.get(member.index, {})

    def is_prose(self, field: Field) -> bool:
        """Whether errors in `field` are quoted text, as in the bodies of bug reports."""
        return (
            field.role < ERROR_KEY
            and field.get_mean_bytes() > PROSE_BYTES
            and field.record_count * 2 > len(self.records)
            and self.container.anomalies.severity_counts[FAILED] > MAX_PROSE_FAILURES
        )

    def list_readable_paths(self) -> list[bytes]:
        return [field.path for field in self.fields.ranked if field.is_readable()]

    def list_dropped_paths(self, field_count: int) -> list[bytes]:
        """Return the outermost fields that have no part among the first `field_count`, best first."""
        dropped = [
            field
            for field in self.fields.fields
            if field.rank >= field_count
            and field.parent
            and (field.parent.rank < field_count or field.parent is self.fields.root)
        ]
        return [field.path for field in sorted(dropped, key=lambda field: (field.rank, field.depth))]

    def _is_constant(self, field: Field) -> bool:
        return len(field.records_by_value) == 1 and field.record_count == len(self.records)

    def _list_outliers(self) -> list[tuple[int, Field, bytes]]:
        """Return the numbers whose magnitude is rare, which the profiler finds among all records."""
        outliers = []
        for member, candidates in self.container.anomalies.examples:
            paths = [field.format_path() for field, slot, _ in candidates or () if field.is_magnitude(slot)]
            if paths and member.index in self.records:
                leaves = self.fields.list_leaves(self.records[member.index][1], self.fields.root, [])
                outliers += [
                    (member.index, field, value)
                    for field, value in leaves
                    if field.path in paths and field.record_count * 2 > len(self.records)
                ]
        return outliers


class ListProjector:
    """Renders the records of one list at one detail.

    `render_string` takes a token, its size limit, and whether it is part of a failure.
    """

    def __init__(
        self,
        records: RecordList,
        level: JsonDetailLevel,
        error_level: JsonDetailLevel,
        detail: DocumentDetail,
        render_string: Callable[[bytes, int, bool], bytes],
    ) -> None:
        self.records = records
        self.level = level
        self.error_string_bytes = max(error_level.string_bytes, MIN_ERROR_STRING_BYTES)
        self.max_records = max(detail.record_count, level.max_items)  # Of a nested list.
        self.max_failures = detail.error_count  # Shown beyond that in a nested list.
        self.render_string = render_string
        has_labels = records.fields.has_labels
        self.field_count = level.field_count if has_labels else max(level.field_count, MIN_UNLABELLED_FIELDS)
        self.rare_values: dict[int, Leaves] = {}
        for index, field, value in records.rare_values[: RARE_VALUES_PER_RECORD * level.max_rare]:
            self.rare_values.setdefault(index, {})[field, value] = False
        self.whole_indexes = self._select_whole_records()
        # These describe the record that is being rendered.
        self._notable: Leaves = {}
        self._notable_fields: set[Field] = set()
        self._has_failed = False

    def get_weight(self, shows_all_records: bool) -> float:
        """Return how many bytes of the target size one byte of a projected record uses."""
        if self.field_count <= IDENTIFIER_COUNT:
            return 0 if shows_all_records and self.records.fields.has_labels else 1
        return OPTIONAL_FIELD_WEIGHT if self.field_count > MIN_UNLABELLED_FIELDS else 1

    def project_record(self, member: JsonMember, has_failed: bool) -> bytes | None:
        """Return None if `member` is shown with all fields. `has_failed`: it is the example of a failure."""
        records = self.records
        if member.index not in records.records or member.index in self.whole_indexes:
            return None
        text, failures = records.records[member.index][1], records.find_failures(member)
        container = records.container
        if has_failed and (
            len(text) <= SMALL_RECORD_BYTES
            or not failures
            or container.anomalies.is_exhaustive
            or container.matches_keep_pattern(text)
        ):
            return None
        self._notable = self.rare_values.get(member.index, {}) | {
            leaf: True for leaf in failures if not records.is_prose(leaf[0])
        }
        self._notable_fields = {ancestor for field, _ in self._notable for ancestor in field.list_lineage()}
        self._has_failed = has_failed
        return self._project_container(text, records.fields.root, self.field_count)

    def describe_fields(self) -> dict[bytes, bytes]:
        """Return marker entries that name the omitted fields, and state the constant ones."""
        profiler, max_fields = self.records.container.profiler, self.level.max_fields
        constants = dict(list_constants(profiler)[:max_fields])
        paths = [path for path in self.records.list_dropped_paths(self.field_count) if path not in constants]
        names = [b'"%s"' % path for path in paths[: DROPPED_PATHS_PER_FIELD * max_fields]]
        if len(names) < len(paths):
            names.append(b'"%s"' % format_more(len(paths) - len(names)).encode())
        entries = {b"fields": format_array(names)} if names else {}
        return entries | ({b"constant": format_object(constants.items())} if constants else {})

    def _select_whole_records(self) -> set[int]:
        """Select the small unusual records. The first record and other unusual ones share `example_bytes`."""
        anomalies, records = self.records.container.anomalies, self.records.records
        failed = [finding.get_evidence()[0] for finding in anomalies.rank_findings(FAILED)]
        warnings = [finding.get_evidence()[0] for finding in anomalies.rank_findings(SUSPICIOUS)]
        unusual = [
            member.index for member in (anomalies.rank_rare_members() + warnings)[: self.level.max_rare]
        ]
        indexes = {
            index for index in unusual if index in records and len(records[index][1]) <= SMALL_RECORD_BYTES
        }
        remaining_bytes = 0 if self.records.fields.is_tree else self.level.example_bytes
        for index in dict.fromkeys([0, *(member.index for member in failed), *self.rare_values]):
            if index in records and len(records[index][1]) <= remaining_bytes:
                remaining_bytes -= len(records[index][1])
                indexes.add(index)
        return indexes

    def _project_container(self, text: bytes, field: Field, field_count: int) -> bytes:
        """Return the selected parts of `text`. A nested array or object counts the members that it omits."""
        members = self.records.fields.split_value(text, field)
        flags = [self._notable.get((child, value)) for _, value, child in members] if self._notable else []
        is_failure = self._has_failed and True in flags
        is_small_item = field.name == ITEM and len(members) <= MAX_CONTEXT_MEMBERS
        shows_siblings = is_failure or (is_small_item and False in flags)
        is_list = bool(members) and members[0][2].name in (ITEM, ENTRY)
        parts: list[bytes] = []
        for key, value, child in members:
            is_nested = len(value) > 2 and value[0] in b"[{"
            max_count = (
                self.max_records if is_nested or child.rank < IDENTIFIER_COUNT else self.level.max_items
            )
            is_selected = child.rank < field_count and (not is_list or len(parts) < max_count)
            if is_list and len(parts) >= self.max_records + self.max_failures:
                break
            prefix = key + b":" if key else b""
            if not is_nested:
                is_sibling = (shows_siblings and not is_list and child.is_readable()) or field.is_pair()
                if is_selected or is_sibling or (child, value) in self._notable:
                    parts.append(prefix + self._project_scalar(value, child, is_failure))
            elif is_selected or child in self._notable_fields:
                projected = self._project_container(value, child, field_count if is_selected else 0)
                if len(projected) > 2 or (is_selected and child.name == ENTRY):
                    parts.append(prefix + projected)
        # Records are documented to lose fields. Any other container would look complete without a marker.
        is_record = field is self.records.fields.root or field.name in (ITEM, ENTRY) or field.is_pair()
        if (is_list or not is_record) and 0 < len(parts) < len(members):
            if not is_list and any(key == OMISSION_KEY for key, _, _ in members):
                return text  # An earlier compression's count must not change, and keys must stay unique.
            marker = b'%s:{"count":%d}' % (OMISSION_KEY, len(members) - len(parts))
            parts.append(marker if text.startswith(OBJECT) else b"{%s}" % marker)
        return text[:1] + b",".join(parts) + text[-1:]

    def _project_scalar(self, value: bytes, field: Field, is_failure: bool) -> bytes:
        if not value.startswith(b'"') or len(value) <= self.level.string_bytes:
            return value
        if is_failure and not self.records.is_prose(field):
            max_bytes = (
                self.error_string_bytes if self._notable.get((field, value)) else MIN_ERROR_STRING_BYTES
            )
            return self.render_string(value, max_bytes, True)
        factor = IDENTIFIER_SIZE_FACTOR if field.rank < IDENTIFIER_COUNT else 1
        return self.render_string(value, factor * self.level.string_bytes, False)


def _is_marker(key: bytes, text: bytes) -> bool:
    """Whether the member is a marker from an earlier compression, which must not change."""
    return key == OMISSION_KEY or text.startswith(OBJECT + OMISSION_KEY)

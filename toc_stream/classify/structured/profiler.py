"""Profile the members of one JSON container: count types and values per field, and flag anomalies."""

from __future__ import annotations

from operator import itemgetter

from toc_stream.classify.structured import anomalies as anomalies
from toc_stream.classify.structured.anomalies import (
    ERROR_KEY,
    FAILED,
    LEVEL_KEY,
    MESSAGE_KEY,
    PLAIN_KEY,
    SUSPICIOUS,
    classify_value,
    hash_masked_text,
)
from toc_stream.model.merging import get_pickle_state
from toc_stream.stats.columns import NEW_VALUE, RARITY_RATIO, ColumnProfile
from toc_stream.text.byte_classes import MASK64

MAX_VALUES = 24  # Distinct values counted per field. Counting stops for a high-cardinality field.
MAX_EXAMPLES = 10  # Example members per value or type that may be rare.
MAX_LABEL_BYTES = 80  # The text of a longer value is not stored.

# A FieldProfile's slots are the types, followed by the slots of its `values`. A number's type is NUMBER_TYPE
# plus its count of integer digits, so an outlier is a rare type.
NULL_TYPE, BOOLEAN_TYPE, STRING_TYPE, OBJECT_TYPE, ARRAY_TYPE, NEGATIVE_TYPE, NUMBER_TYPE = range(7)
TYPE_SLOTS = NUMBER_TYPE + 21
ZERO_TYPE_COUNTS = [0] * 27  # TYPE_SLOTS. A C array needs a literal length.
TYPE_NAMES = ("null", "boolean", "string", "object", "array")


class FieldProfile(ColumnProfile):
    """Type and value counts at one path. Appends (field, slot, count) to `rare_candidates` if maybe rare."""

    def __init__(
        self, parent: FieldProfile | None, key: bytes, rare_candidates: list[tuple[FieldProfile, int, int]]
    ) -> None:
        ColumnProfile.__init__(self, MAX_VALUES)
        self.parent = parent
        self.key = key  # Quoted; `[]` for array items; `"*"` for the wildcard field.
        self.rare_candidates = rare_candidates
        self.key_hash = self.role = 0
        self.children: list[FieldProfile] = []
        self.item_field: FieldProfile | None = None
        self.wildcard: FieldProfile | None = None
        # The key order in the previous object, to skip look-ups.
        self.predicted_child: FieldProfile | None = None
        self.predicted_sibling: FieldProfile | None = None
        self.type_counts = ZERO_TYPE_COUNTS[:]

    def count_type(self, text: bytes, start: int) -> None:
        byte, end = text[start], start
        while 48 <= text[end] <= 57:
            end += 1
        if byte == 34:
            slot = STRING_TYPE
        elif end > start:
            slot = NUMBER_TYPE + min(end - start, 20)
        elif byte in b"[{":
            slot = OBJECT_TYPE if byte == 123 else ARRAY_TYPE
        else:
            slot = NEGATIVE_TYPE if byte in b"-IN" else NULL_TYPE if byte == 110 else BOOLEAN_TYPE
        self.total_count += 1
        self.type_counts[slot] += 1
        if self.needs_example(self.type_counts[slot]):
            self.rare_candidates.append((self, slot, self.type_counts[slot]))

    def count_value(self, value_hash: int, text: bytes, start: int, end: int) -> None:
        """An object is hashed by its set of keys. Its label is empty, as is that of a long value."""
        values = self.values
        slot = values.find_slot(value_hash)
        if slot == NEW_VALUE:
            slot = values.add_value(value_hash, text[start:end] if end - start <= MAX_LABEL_BYTES else b"")
        elif slot == MAX_VALUES:
            self.is_high_cardinality = values.get_count(slot) * 10 >= self.total_count
        count = values.add_count(slot, 1)
        if self.needs_example(count):
            self.rare_candidates.append((self, TYPE_SLOTS + slot, count))

    def update_range(self, text: bytes, start: int, end: int) -> None:
        number = 0.0
        for offset in range(start, end):
            if not 48 <= text[offset] <= 57:
                number = float(text[start:end])
                break
            number = number * 10 + (text[offset] - 48)
        self.add_number(number, text, start, end)

    def add_counts(self, other: FieldProfile) -> list[tuple[int, int]]:
        """Add the counts of `other`. For each of its slots, return (slot here, count before the merge)."""
        slot_map = [(slot, self.type_counts[slot]) for slot in range(TYPE_SLOTS)]
        for slot in range(TYPE_SLOTS):
            self.type_counts[slot] += other.type_counts[slot]
        return slot_map + [(TYPE_SLOTS + slot, count) for slot, count in self.merge_column(other)]

    def clear_references(self) -> None:
        """Drop all references to fields, to break reference cycles."""
        self.parent = self.item_field = self.wildcard = self.predicted_child = self.predicted_sibling = None
        self.children.clear()
        self.rare_candidates.clear()

    def format_path(self) -> bytes:
        """Return the unquoted path, such as `spec.ports[]`."""
        if self.parent is None:
            return b""
        parent_path = self.parent.format_path()
        return (
            parent_path + self.key
            if self.key == b"[]"
            else (parent_path + b"." if parent_path else b"") + self.key[1:-1]
        )

    def format_types(self) -> str:
        """Return the observed types, such as `null|string`."""
        slots = [slot for slot in range(TYPE_SLOTS) if self.type_counts[slot]]
        names = [TYPE_NAMES[slot] if slot < NEGATIVE_TYPE else "number" for slot in slots]
        return "|".join(dict.fromkeys(names))

    def get_object_count(self) -> int:
        return self.type_counts[OBJECT_TYPE]

    def is_magnitude(self, slot: int) -> bool:
        """Whether `slot` counts numbers by their sign or their length."""
        return NEGATIVE_TYPE <= slot < TYPE_SLOTS

    def get_value_counts(self) -> dict[bytes, int]:
        """Return the count of each value, commonest first, if they are few, short and repeated; else {}."""
        labels = self.values.labels
        if self.values.has_overflowed() or not all(labels) or len(labels) * 3 > self.total_count:
            return {}
        return dict(sorted(self.values.get_counts().items(), key=itemgetter(1), reverse=True))

    def is_rare(self, slot: int) -> bool:
        """Whether few members have the type or value in `slot`, and nearly all others have a common one."""
        parent = self.parent
        if slot < TYPE_SLOTS and parent is not None and parent.wildcard is None and self.key != b"[]":
            object_count = parent.type_counts[OBJECT_TYPE]
            if (
                self.total_count <= _compute_rare_threshold(object_count)
                and len(parent.children) * 2 <= object_count
            ):
                return True
        threshold = _compute_rare_threshold(self.total_count)
        if slot >= TYPE_SLOTS:
            return self._is_rare_value(slot - TYPE_SLOTS, threshold)
        if slot < NEGATIVE_TYPE:
            return self.type_counts[slot] <= threshold
        if sum([self.type_counts[larger] for larger in range(slot, TYPE_SLOTS)]) > threshold:
            return slot == NEGATIVE_TYPE and self.type_counts[slot] <= threshold
        return slot == NEGATIVE_TYPE or self.type_counts[slot - 1] <= threshold  # Not just one more digit.

    def _is_rare_value(self, slot: int, threshold: int) -> bool:
        values = self.values
        if self.is_high_cardinality or (slot < MAX_VALUES and values.get_count(slot) > threshold):
            return False
        counts = [values.get_count(index) for index in range(len(values.labels))]
        rare_count = values.get_count(MAX_VALUES) + sum([count for count in counts if count <= threshold])
        return rare_count * 10 <= self.total_count

    def needs_example(self, count: int) -> bool:
        """Whether to keep the member that brought a slot to `count` as an example."""
        return count <= MAX_EXAMPLES and (count == 1 or count * 10 <= self.total_count)

    def is_common(self, slot: int) -> bool:
        """Whether `slot` is already too frequent to need an example."""
        if slot >= TYPE_SLOTS and self.is_high_cardinality:
            return True
        count = self.type_counts[slot] if slot < TYPE_SLOTS else self.values.get_count(slot - TYPE_SLOTS)
        return count > max(MAX_EXAMPLES, _compute_rare_threshold(self.total_count))

    __getstate__ = get_pickle_state


def _compute_rare_threshold(total_count: int) -> int:
    """One in RARITY_RATIO, but from 1 of 10 members, and above 3 only one in 100: each is shown in full."""
    return max(min(total_count // 10, 1), min(total_count // RARITY_RATIO, 3), total_count // 100)


MAX_FIELDS = 600  # Per profiler. Values at further paths are classified, but not counted.
MAX_CHILDREN = 64  # Per object. Further keys share the wildcard field `*`.
MAX_KEY_BYTES = 80  # Longer keys share the wildcard field.
MAX_ANOMALIES = 32  # Per member. FAILED values are recorded up to twice this count.
MAX_BENIGN_VALUE_BYTES = 30  # A longer value under an ERROR_KEY is always FAILED.
MAX_CACHE_ENTRIES = 8_192  # Key roles and value severities. The cache is cleared when full.

FNV_PRIME = 0x100000001B3  # FNV-1a


class NgramFilter:
    """Case-insensitive n-grams of three or four bytes, which `_read_string` matches while it hashes."""

    def __init__(self, ngrams: list[bytes]) -> None:
        self.ngrams = {int.from_bytes(bytes([byte | 32 for byte in ngram]), "big") for ngram in ngrams}
        buckets = bytearray(65_536)  # Prefilter, indexed by a hash of the last three bytes.
        for window in self.ngrams:
            buckets[_hash_trigram(window)] = 1
        self.buckets = bytes(buckets)


def _hash_trigram(window: int) -> int:
    return (window * 0x3779B1 >> 8) & 0xFFFF


VALUE_FILTER = NgramFilter(anomalies.VALUE_NGRAMS)
KEY_FILTER = NgramFilter(anomalies.KEY_NGRAMS)
EMPTY_FILTER = NgramFilter([])
CLASSIFICATION_CACHE: dict[int, int] = {}


class SchemaProfiler:
    """Counts at most `max_fields` fields. `anomalous_values` and `rare_candidates` cover the last member.

    The input must be compact, valid JSON, as JsonScanner produces. A line feed must follow the last member,
    unless that member is an object.
    """

    def __init__(self, is_object: bool, role: int) -> None:
        self.is_object = is_object
        self.anomalous_values: list[tuple[int, int, bytes]] = []  # (severity, role, token)
        self.rare_candidates: list[tuple[FieldProfile, int, int]] = []
        self.root = FieldProfile(None, b"", self.rare_candidates)
        self.root.role = role
        self.fields = [self.root]
        self.max_fields = MAX_FIELDS
        self.overflow_field = FieldProfile(None, b"", [])
        self.member_count = 0
        self.member_start = 0  # Offset of the last member read.
        self.message_offsets = [0] * 8  # Start and end of its first four messages.
        self.message_offset_count = 0
        self.level_start = self.level_end = 0
        self.token_hash, self.token_has_ngram = 0, False

    def __del__(self) -> None:
        """Break the reference cycles between fields, which would accumulate in a deep document."""
        if self.fields:  # It is None in the blank instance that `get_pickle_state` inspects.
            for field in self.fields:
                field.clear_references()
        if self.overflow_field:
            self.overflow_field.clear_references()

    def read_member(self, data: bytes, offset: int) -> int:
        """Read the member at `offset` and return its end offset."""
        if self.anomalous_values or self.rare_candidates:
            self.anomalous_values.clear()
            self.rare_candidates.clear()
        self.member_start = offset
        self.message_offset_count = self.level_start = self.level_end = 0
        self.member_count += 1
        role = self.root.role
        if self.is_object:
            end = self._read_string(data, offset, EMPTY_FILTER)
            role = inherit_role(role, self._classify_key(data, offset, end))
            offset = end + 1
        return self._read_value(data, offset, self.root, role)

    def get_severity(self) -> int:
        """Return the severity of the last member read. A level field overrides keywords in messages."""
        severity = 0
        for value_severity, role, _ in self.anomalous_values:
            severity = max(severity, SUSPICIOUS if self.level_end and role <= MESSAGE_KEY else value_severity)
        return severity

    def get_messages(self, data: bytes) -> list[bytes]:
        return [
            data[self.message_offsets[index] : self.message_offsets[index + 1]]
            for index in range(0, self.message_offset_count, 2)
        ]

    def get_level(self, data: bytes) -> bytes:
        """Return the value of the last member's first level field, or b""."""
        return data[self.level_start : self.level_end]

    def merge(self, other: SchemaProfiler) -> dict[FieldProfile, tuple[FieldProfile, list[tuple[int, int]]]]:
        """Add the counts of `other`. Map each of its fields to (field here, result of `add_counts`)."""
        self.member_count += other.member_count
        field_map: dict[FieldProfile, tuple[FieldProfile, list[tuple[int, int]]]] = {}
        for source in other.fields:  # Parents precede their children.
            target = (
                self.root
                if source.parent is None
                else self._get_matching_field(field_map[source.parent][0], source)
            )
            field_map[source] = target, target.add_counts(source)
        return field_map

    def _get_matching_field(self, parent: FieldProfile, source: FieldProfile) -> FieldProfile:
        if source.key == b"[]":
            if parent.item_field is None:
                parent.item_field = self._add_field(parent, source.key)
            return parent.item_field
        if source.parent is not None and source is source.parent.wildcard:
            if parent.wildcard is None:
                parent.wildcard = self._add_field(parent, source.key)
            return parent.wildcard
        self._read_string(source.key, 0, EMPTY_FILTER)
        return self._get_child_field(parent, source.key, 0, len(source.key))

    def _read_value(self, text: bytes, start: int, field: FieldProfile, role: int) -> int:
        field.count_type(text, start)
        if text[start] == 123:
            return self._read_object(text, start, field, role)
        if text[start] == 91:
            if field.item_field is None:
                field.item_field = self._add_field(field, b"[]")
            end = start + (text[start + 1] == 93)
            while text[end] != 93:
                end = self._read_value(text, end + 1, field.item_field, role)
            return end + 1
        if text[start] == 34:
            end = self._read_string(text, start, VALUE_FILTER)
            if role == MESSAGE_KEY and self.message_offset_count < 8:
                self.message_offsets[self.message_offset_count] = start
                self.message_offsets[self.message_offset_count + 1] = end
                self.message_offset_count += 2
        else:
            end = self._read_literal(text, start)
            if text[start] <= ord("I"):  # A digit, a minus sign or Infinity.
                field.update_range(text, start, end)
        if not field.is_high_cardinality:
            field.count_value(self.token_hash, text, start, end)
        if role == LEVEL_KEY and not self.level_end:
            self.level_start, self.level_end = start, end
        if role > MESSAGE_KEY or self.token_has_ngram:
            self._classify_value(text, start, end, role)
        return end

    def _read_object(self, text: bytes, start: int, field: FieldProfile, role: int) -> int:
        end = start + (text[start + 1] == 125)
        keys_hash = 0
        previous = None
        while text[end] != 125:
            start = end + 1
            end = self._read_string(text, start, EMPTY_FILTER)
            keys_hash = (keys_hash + (self.token_hash ^ self.token_hash >> 29) * FNV_PRIME) & MASK64
            child = field.predicted_child if previous is None else previous.predicted_sibling
            if child is None or child.key_hash != self.token_hash or child.parent is not field:
                child = self._get_child_field(field, text, start, end)
                if previous is None:
                    field.predicted_child = child
                else:
                    previous.predicted_sibling = child
            previous = child
            key_role = self._classify_key(text, start, end) if child is field.wildcard else child.role
            end = self._read_value(text, end + 1, child, inherit_role(role, key_role))
        if not field.is_high_cardinality:
            field.count_value(keys_hash, text, 0, 0)
        return end + 1

    def _read_string(self, text: bytes, offset: int, ngram_filter: NgramFilter) -> int:
        token_hash, window, has_ngram, buckets = FNV_PRIME, 0, False, ngram_filter.buckets
        offset += 1
        while text[offset] != 34:
            byte = text[offset]
            token_hash = (token_hash ^ byte) * FNV_PRIME & MASK64
            if byte == 92:
                offset += 1
                token_hash = (token_hash ^ text[offset]) * FNV_PRIME & MASK64
            window = (window & 0xFFFFFF) << 8 | byte | 32
            if buckets[_hash_trigram(window)] and not has_ngram:
                has_ngram = window in ngram_filter.ngrams or window & 0xFFFFFF in ngram_filter.ngrams
            offset += 1
        self.token_hash, self.token_has_ngram = token_hash, has_ngram
        return offset + 1

    def _read_literal(self, text: bytes, offset: int) -> int:
        token_hash = 1
        while text[offset] not in b",]}\n":
            token_hash = (token_hash ^ text[offset]) * FNV_PRIME & MASK64
            offset += 1
        self.token_hash, self.token_has_ngram = token_hash, False
        return offset

    def _get_child_field(self, field: FieldProfile, text: bytes, start: int, end: int) -> FieldProfile:
        for child in field.children:
            if child.key_hash == self.token_hash:
                return child
        if (
            len(field.children) < MAX_CHILDREN
            and len(self.fields) < self.max_fields
            and end - start <= MAX_KEY_BYTES
        ):
            child = self._add_field(field, text[start:end])
            child.key_hash, child.role = self.token_hash, self._classify_key(text, start, end)
            field.children.append(child)
            return child
        if field.wildcard is None:
            field.wildcard = self._add_field(field, b'"*"')
        return field.wildcard

    def _add_field(self, parent: FieldProfile, key: bytes) -> FieldProfile:
        if len(self.fields) >= self.max_fields:
            return self.overflow_field
        field = FieldProfile(parent, key, self.rare_candidates)
        self.fields.append(field)
        return field

    def _classify_key(self, text: bytes, start: int, end: int) -> int:
        """Return the role of the key at `start:end`. Only keys without a field need this second scan."""
        self._read_string(text, start, KEY_FILTER)
        if not self.token_has_ngram and end - start > len('"ok"'):
            return PLAIN_KEY
        key = text[start:end]
        cache_key = hash_masked_text(key, len(key))  # Keys that differ only in an id share a role.
        cached = CLASSIFICATION_CACHE.get(cache_key)
        return _cache_result(cache_key, anomalies.classify_key(key)) if cached is None else cached

    def _classify_value(self, text: bytes, start: int, end: int, role: int) -> int:
        if role == ERROR_KEY and end - start > MAX_BENIGN_VALUE_BYTES:
            severity = FAILED
        else:
            cache_key = (self.token_hash * FNV_PRIME + role) & MASK64
            cached = CLASSIFICATION_CACHE.get(cache_key)
            severity = (
                _cache_result(cache_key, classify_value(role, text[start:end])) if cached is None else cached
            )
        if len(self.anomalous_values) < MAX_ANOMALIES * severity:
            self.anomalous_values.append((severity, role, text[start:end]))
        return severity

    __getstate__ = get_pickle_state


def inherit_role(parent_role: int, key_role: int) -> int:
    """Return the effective role of a key: a value nested under an ERROR_KEY is part of the error."""
    if parent_role != ERROR_KEY:
        return key_role
    if key_role <= MESSAGE_KEY:
        return ERROR_KEY
    return anomalies.EXIT_KEY if key_role == anomalies.CODE_KEY else key_role


def _cache_result(cache_key: int, result: int) -> int:
    if len(CLASSIFICATION_CACHE) >= MAX_CACHE_ENTRIES:
        CLASSIFICATION_CACHE.clear()
    CLASSIFICATION_CACHE[cache_key] = result
    return result

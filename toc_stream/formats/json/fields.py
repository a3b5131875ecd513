"""Statistics of the fields in a list of records: which identify a record, which vary, and which are rare."""

from __future__ import annotations

import re
from math import log2, sqrt

from toc_stream.classify.structured import anomalies as anomalies
from toc_stream.classify.structured.profiler import inherit_role
from toc_stream.classify.structured.scanner import split_members
from toc_stream.formats.json.descriptions import TIMESTAMP_PATTERN
from toc_stream.stats.columns import RARITY_RATIO

MAX_FIELD_DEPTH = 16
MAX_DISTINCT_VALUES = 256  # A field stops counting at this many.
MAX_RANKED_FIELDS = 50
MAX_NAME_BYTES = 80
SAMPLED_RECORDS = 12  # Their values decide a field's kind, and whether it repeats another field.
MIN_MAP_ENTRIES = 4
RARE_VALUE_RATIO = 4  # The commonest value is at least this many times as frequent as a rare one.
MAX_RARE_FRACTION = 0.15  # A field with a larger fraction of infrequent values has no rare ones.
MIN_LABEL_ENTROPY = 0.5
MAX_SCORED_ENTROPY = (
    0.3  # A category says as much as free text does, and so does a status that seldom varies.
)
EXTRA_ID_FACTOR = 0.03  # One id is enough.
MAX_EXTRA_ID_BYTES = 30
MIN_COVERAGE = 0.8  # The fraction of the records that have an identifying field.
UNRANKED = 1_000_000
ITEM, ENTRY = b"[]", b"*"  # The names of the fields for an array's items and a map's entries.
EMPTY_VALUES = (b"null", b'""', b"[]", b"{}")

HASH_WEIGHT = 0.1
# How much a reader learns from a value, by the first pattern that matches it. Other text has weight 1.
WEIGHT_BY_PATTERN = (
    (re.compile(rb'"(\w+://|arn:)'), 0.15),
    (re.compile(TIMESTAMP_PATTERN), 0.3),
    (re.compile(rb'[-\dtf]|"\d+"'), 0.5),  # Numbers and booleans.
    (
        re.compile(rb'"\S{,99}?([\da-f-]{16}|(?=[a-zA-Z]*\d)(?=[a-z\d]*[A-Z])[a-zA-Z\d+]{12})\S*$'),
        HASH_WEIGHT,
    ),  # Hashes.
)
MIN_READABLE_WEIGHT = 0.4
NUMBERED_WORD_PATTERN = re.compile(rb"\b[^\W\d]*+\d\w*")
LABEL_KEY_PATTERN = re.compile(rb"(?i)(name|title|summary|subject|\bversion)\]?$")
ID_KEY_PATTERN = re.compile(rb"((?i:\b|_)(?i:[a-z]?id|key|number|sha)|Id|ID)$")
# An item such as {"Key":"env","Value":"prod"}, whose first member names the second.
PAIR_PATTERN = re.compile(rb'(?i)\{"(?:key|name)":"([^"\\]{1,80})","value":')


class Field:
    """The values at one path, in all records. `rank` is the best rank of this field or a descendant."""

    def __init__(self, parent: Field | None, name: bytes, role: int) -> None:
        self.parent = parent
        self.name = name
        self.role = role
        self.path = b""  # As FieldProfile.format_path writes it.
        self.depth: int = 0  # The number of keys in `path`.
        if parent:
            is_item = name.startswith(b"[")
            self.path = parent.path + (b"." if parent.path and not is_item else b"") + name
            self.depth = parent.depth + (not is_item)
        self.children: dict[bytes, Field] = {}
        self.records_by_value: dict[bytes, list[int]] = {}  # The record of each counted occurrence.
        self.samples: dict[int, bytes] = {}  # By record.
        self.value_count = self.value_bytes = self.record_count = 0  # Without EMPTY_VALUES.
        self.last_record = -1
        self.weight = 0.0
        self.rank = UNRANKED

    def add_value(self, value: bytes, record: int) -> None:
        if value in EMPTY_VALUES:
            return
        self.value_count += 1
        self.value_bytes += len(value)
        if record != self.last_record:
            self.last_record, self.record_count = record, self.record_count + 1
            if self.record_count <= SAMPLED_RECORDS:
                self.samples[record] = value
        if len(self.records_by_value) < MAX_DISTINCT_VALUES:
            self.records_by_value.setdefault(value, []).append(record)

    def list_lineage(self) -> list[Field]:
        """Return this field and its ancestors."""
        return [self, *self.parent.list_lineage()] if self.parent else [self]

    def get_mean_bytes(self) -> float:
        return self.value_bytes / self.value_count

    def is_pair(self) -> bool:
        """Whether this stands for the items that match PAIR_PATTERN with one name."""
        return self.name.startswith(b"[") and self.name != ITEM

    def is_outcome(self) -> bool:
        """Whether the key denotes a status, a level or an error, as `state` and `status.name` do."""
        role = self.parent.role if self.parent and self.name.lower() == b"name" else self.role
        return role > anomalies.MESSAGE_KEY

    def is_unique(self) -> bool:
        return len(self.records_by_value) >= 0.95 * sum(map(len, self.records_by_value.values()))

    def is_readable(self) -> bool:
        """Whether the values vary, and are not URLs, hashes or times."""
        is_constant = len(self.records_by_value) == 1 and self.record_count > 2
        return self.weight >= MIN_READABLE_WEIGHT and not is_constant


class RecordFields:
    """Call `add_record` for each record, and then `rank_fields`. `name` and `role` are those of the list.

    Values at paths beyond the first `max_fields`, or deeper than MAX_FIELD_DEPTH, are never selected.
    """

    def __init__(self, name: bytes, role: int, max_fields: int) -> None:
        self.max_fields = max_fields
        self.root = Field(None, name, role)
        self.overflow_field = Field(None, b"", anomalies.PLAIN_KEY)
        self.fields: list[Field] = []
        self.keys: list[bytes] = []  # Of each record. They are empty unless the list is a map.
        self.ranked: list[Field] = []  # The identifying fields come first.
        self.is_tree = False  # Records contain maps of further records.
        self.has_labels = False  # The records differ in words, and not only in numbers and ids.

    def split_value(self, text: bytes, field: Field) -> list[tuple[bytes, bytes, Field]]:
        """Return the quoted key, the value and the field of each member of the container `text`."""
        members = split_members(text[1:-1])
        if text.startswith(b"["):
            return [(key, value, self._get_child(field, _get_item_name(value))) for key, value in members]
        if self._is_map(members, field):
            return [(key, value, self._get_child(field, ENTRY)) for key, value in members]
        return [
            (key, value, field.children.get(key) or self._get_child(field, key)) for key, value in members
        ]

    def add_record(self, record: int, key: bytes, text: bytes) -> None:
        self.keys.append(key)
        for field, value in self.list_leaves(text, self.root, []):
            field.add_value(value, record)

    def list_leaves(
        self, text: bytes, field: Field, leaves: list[tuple[Field, bytes]]
    ) -> list[tuple[Field, bytes]]:
        """Append the scalars in the container `text` to `leaves`, and return that."""
        for _, value, child in self.split_value(text, field):
            if child is self.overflow_field:
                continue
            if value[0] in b"[{":
                self.list_leaves(value, child, leaves)
            else:
                leaves.append((child, value))
        return leaves

    def rank_fields(self) -> None:
        """Rank a label and an id first, and then the fields that say most for their size."""
        fields = [field for field in self.fields if field.value_count]
        if not fields:
            return
        for field in fields:
            field.weight = sum(map(_get_weight, field.samples.values())) / len(field.samples)
        scores = {field: self._score_field(field) for field in fields}
        candidates = sorted(
            [field for field in fields if scores[field] > 0], key=lambda field: -scores[field]
        )
        identifiers = self._find_identifiers(candidates[: 3 * MAX_RANKED_FIELDS])
        for field in dict.fromkeys(identifiers + candidates[: 3 * MAX_RANKED_FIELDS]):
            is_useful = field in identifiers or round(field.weight, 2) > 2 * HASH_WEIGHT  # No URL or hash.
            if (
                is_useful
                and len(self.ranked) < MAX_RANKED_FIELDS
                and not any(self._is_redundant(field, other) for other in self.ranked)
            ):
                for ancestor in field.list_lineage():
                    ancestor.rank = min(ancestor.rank, len(self.ranked))
                self.ranked.append(field)

    def rank_rare_values(self) -> list[tuple[int, Field, bytes]]:
        """Return (record, field, value) for each value that few records have, the most telling first."""
        record_count = len(self.keys)
        max_count = max(record_count // RARITY_RATIO, 1)
        scored = []
        for field in self.fields:
            if field.weight < MIN_READABLE_WEIGHT or ID_KEY_PATTERN.search(field.name):
                continue
            is_sparse = field.record_count <= MAX_RARE_FRACTION * record_count
            limit = min(max_count, max(map(len, field.records_by_value.values())) // RARE_VALUE_RATIO)
            rare = [
                (value, records)
                for value, records in field.records_by_value.items()
                if len(records) <= (max_count if is_sparse else max(limit, 1))
            ]
            rare_count = sum([len(records) for _, records in rare])
            is_counted = len(field.records_by_value) < MAX_DISTINCT_VALUES
            if is_counted and rare_count <= MAX_RARE_FRACTION * max(record_count, field.value_count):
                score = field.weight**2 * _get_key_factor(field) / (1 + rare_count / 8)
                scored += [
                    (score / len(records), record, field, value)
                    for value, records in rare
                    for record in records
                ]
        # Each further rare value of a record counts for less, and a repeated one for nothing.
        ranked = []
        values_by_record: dict[int, set[bytes]] = {}
        for score, record, field, value in sorted(scored, key=lambda entry: -entry[0]):
            values = values_by_record.setdefault(record, set())
            if not (value.startswith(b'"') and value in values):
                values.add(value)
                ranked.append((score / len(values), (record, field, value)))
        return [entry for _, entry in sorted(ranked, key=lambda entry: -entry[0])]

    def _get_child(self, field: Field, key: bytes) -> Field:
        """`key` is quoted, unless it stands for the items of an array or the entries of a map."""
        if key not in field.children:
            is_too_deep = len(field.list_lineage()) > MAX_FIELD_DEPTH
            if len(self.fields) == self.max_fields or is_too_deep or len(key) > MAX_NAME_BYTES:
                return self.overflow_field
            name, role = key, field.role
            if key.startswith(b'"'):
                name, role = key[1:-1], inherit_role(role, anomalies.classify_key(key))
            field.children[key] = Field(field, name, role)
            self.fields.append(field.children[key])
        return field.children[key]

    def _is_map(self, members: list[tuple[bytes, bytes]], field: Field) -> bool:
        """Whether the members are records: they have the same keys, or are the next level of a tree."""
        if not all(value.startswith(b"{") for _, value in members):
            return False
        if field.parent and field.name == self.root.name:
            self.is_tree = True
            return True
        key_sets = {tuple([key for key, _ in split_members(value[1:-1])]) for _, value in members}
        return len(members) >= MIN_MAP_ENTRIES * len(key_sets)

    def _score_field(self, field: Field) -> float:
        counts = [len(records) for records in field.records_by_value.values()]
        coverage = field.record_count / len(self.keys)
        entropy = _compute_entropy([*counts, round(sum(counts) * (1 / coverage - 1))])
        if len(counts) == 1 and (coverage > 0.5 or ITEM in field.path):  # Only its absence would be news.
            return 0
        if field.is_outcome():
            entropy = MAX_SCORED_ENTROPY
        elif ID_KEY_PATTERN.search(field.name):
            entropy *= EXTRA_ID_FACTOR
        entropy = min(entropy, MAX_SCORED_ENTROPY)
        record_bytes = (field.get_mean_bytes() + len(field.path)) * field.value_count / field.record_count
        return sqrt(entropy * coverage / (1 + record_bytes / 40)) * field.weight * _get_key_factor(field)

    def _find_identifiers(self, candidates: list[Field]) -> list[Field]:
        """Return the best label, which is text, and the best id, which is unique. A map's keys are both."""
        if self.keys[0]:
            self.has_labels = _compute_word_entropy(self.keys) >= MIN_LABEL_ENTROPY
            return [self.overflow_field]
        candidates = [field for field in candidates if field.record_count >= MIN_COVERAGE * len(self.keys)]
        labels = {}
        for field in candidates:
            occurrences = [value for value, records in field.records_by_value.items() for _ in records]
            if field.weight > 0.5 and (entropy := _compute_word_entropy(occurrences)) >= MIN_LABEL_ENTROPY:
                size_factor = field.record_count / (1 + field.get_mean_bytes() / 200)
                labels[field] = _get_key_factor(field) * field.weight * entropy**2 * size_factor
        label = max(labels, key=labels.__getitem__, default=None)
        self.has_labels = label is not None
        # A unique name needs no id, except a short one under a key that says it is one.
        is_name = label and label.is_unique() and not any(b" " in value for value in label.samples.values())
        ids = {}
        for field in candidates:
            has_id_key = bool(ID_KEY_PATTERN.search(field.name))
            is_measure = any(re.match(rb'"\d{4}-\d\d-|-?\d+\.', value) for value in field.samples.values())
            is_own = field is not label and (not label or field.depth <= label.depth)
            is_needed = not is_name or (has_id_key and field.get_mean_bytes() <= MAX_EXTRA_ID_BYTES)
            if is_own and is_needed and field.is_unique() and (has_id_key or not is_measure):
                # It should belong to the nested records, if those have the labels.
                is_sibling = not label or 0.8 < field.value_count / label.value_count < 1.25
                brevity = sqrt(field.weight / field.get_mean_bytes()) / (1 + field.depth)
                ids[field] = is_sibling, has_id_key, brevity
        return list(filter(None, [label, max(ids, key=ids.__getitem__, default=None)]))

    def _is_redundant(self, field: Field, other: Field) -> bool:
        """Whether the two group the records alike, or the value of one is always part of the other's."""
        groups = list(field.records_by_value.values())
        if 1 < len(groups) <= 0.8 * sum(map(len, groups)) and groups == list(other.records_by_value.values()):
            return True
        for record, value in field.samples.items():
            shorter, longer = sorted([value.strip(b'"'), other.samples.get(record, b"").strip(b'"')], key=len)
            if len(shorter) < 4 or shorter not in longer:
                return False
        return True


def _get_item_name(value: bytes) -> bytes:
    pair = PAIR_PATTERN.match(value)
    return b"[%s]" % pair[1] if pair else ITEM


def _get_weight(value: bytes) -> float:
    return next((weight for pattern, weight in WEIGHT_BY_PATTERN if pattern.match(value[:200])), 1.0)


def _get_key_factor(field: Field) -> float:
    """Prefer shallow fields, and those whose key denotes a name or an outcome."""
    lineage = field.list_lineage()
    has_label_key = LABEL_KEY_PATTERN.search(lineage[lineage[1].is_pair()].name)
    factor = 3 if field.is_outcome() else 2 if has_label_key else 1.5 if field.role else 1
    return factor / (1 + field.depth / 2)


def _compute_entropy(counts: list[int]) -> float:
    """Return 0 if one value has all occurrences, and 1 if every occurrence is another value."""
    total = sum(counts)
    return 1 - sum([count * log2(count) for count in counts if count]) / (total * log2(total) or 1)


def _compute_word_entropy(values: list[bytes]) -> float:
    """Like `_compute_entropy`, but words with digits are masked, so counters and ids have none."""
    counts: dict[bytes, int] = {}
    for value in values[:MAX_DISTINCT_VALUES]:
        masked = NUMBERED_WORD_PATTERN.sub(b"", value[:200])
        counts[masked] = counts.get(masked, 0) + 1
    return _compute_entropy(list(counts.values()))

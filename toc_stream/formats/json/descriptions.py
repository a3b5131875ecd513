"""Describe omitted JSON members, for markers and record reports: their schema, and how repeats differ."""

from __future__ import annotations

import re

from toc_stream.classify.structured import anomalies as anomalies
from toc_stream.classify.structured.container import MAX_HEAD_MEMBERS, OBJECT
from toc_stream.classify.structured.profiler import SchemaProfiler
from toc_stream.classify.structured.strings import STRING_PATTERN, shorten_string

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from toc_stream.classify.structured.anomaly_sample import JsonMember
    from toc_stream.classify.structured.container import ContainerSummary
    from toc_stream.formats.json.selection import JsonDetailLevel
    from toc_stream.model.findings import Finding

MAX_LEAVES = 120  # Compared per member.
MAX_COLUMNS = 3
MAX_COUNTED_VALUES = 12  # Value counts are omitted for a field with more distinct values.
MAX_COUNTED_VALUE_BYTES = 40
MAX_CELL_BYTES = 100
MAX_DETAILED_ROWS = 30
NAMES_PER_FIELD = 5  # Members that a marker may name, for each field that it may describe.
TIMESTAMP_PATTERN = rb'"?\d{4}-\d\d-\d\d[T ]\d\d|"?1\d{9}(\d{3}){,3}\b'


def format_object(pairs: Iterable[tuple[bytes, bytes]]) -> bytes:
    """The keys in `pairs` must be escaped, but not quoted."""
    return b"{%s}" % b",".join([b'"%s":%s' % pair for pair in pairs])


def format_array(items: Iterable[bytes]) -> bytes:
    return b"[%s]" % b",".join(items)


def format_cell(value: bytes) -> bytes:
    return shorten_string(value, MAX_CELL_BYTES) if value.startswith(b'"') else value


def describe_omitted(
    container: ContainerSummary,
    shown: dict[int, JsonMember],
    level: JsonDetailLevel,
    error_level: JsonDetailLevel,
    paths: list[bytes] | None,
) -> dict[bytes, bytes]:
    """Return the entries of a container's first marker. `paths` lists the fields of records, best first."""
    profiler, sample, entries = container.profiler, container.anomalies, {}
    member_count, shown_indexes = profiler.member_count, shown.keys()
    if level.max_fields and shown_indexes and (container.bracket != OBJECT or member_count > level.max_keys):
        entries[b"of"] = b"%d" % member_count
        entries |= (
            {} if container.has_outlined_member else _describe_values(profiler, level.max_fields, paths)
        )
    if len(shown_indexes) >= member_count:
        return entries
    if container.bracket == OBJECT and member_count <= MAX_HEAD_MEMBERS and level.max_fields:
        omitted = [member for member in container.head if member.index not in shown_indexes]
        entries[b"names"] = format_array(
            format_cell(container.split_member(member.text)[0])
            for member in omitted[: NAMES_PER_FIELD * level.max_fields]
        )
    entries |= _describe_omitted_errors(container, shown, NAMES_PER_FIELD * error_level.max_fields)
    warnings = sample.rank_findings(anomalies.SUSPICIOUS)
    warning_indexes = {member.index for finding in warnings for member in finding.get_evidence()}
    unusual_count = sample.severity_counts[anomalies.SUSPICIOUS] - len(
        warning_indexes.intersection(shown_indexes)
    )
    if member_count > level.max_items and container.bracket != OBJECT:
        rare_indexes = {member.index for member in sample.rank_rare_members()}
        unusual_count += len(rare_indexes.difference(warning_indexes, shown_indexes))
    if unusual_count:
        entries[b"unusual_not_shown"] = b"%d" % unusual_count
    return entries


def _describe_omitted_errors(
    container: ContainerSummary, shown: dict[int, JsonMember], max_rows: int
) -> dict[bytes, bytes]:
    """Describe the omitted repeats of each shown failure, and count all other omitted failures."""
    sample, repeats = container.anomalies, []
    omitted_count, findings = sample.severity_counts[anomalies.FAILED], sample.rank_findings(anomalies.FAILED)
    finding_by_index = {member.index: finding for finding in findings for member in finding.get_evidence()}
    shown_counts: dict[Finding | None, int] = {}
    profiler = SchemaProfiler(container.bracket == OBJECT, container.profiler.root.role)
    for index, member in shown.items() if omitted_count else ():
        owner = finding_by_index.get(index)
        if owner is None and omitted_count > len(finding_by_index):  # It may be a repeat that is no evidence.
            profiler.read_member(member.text + b"\n", 0)
            owner = sample.get_finding(profiler, member.text)
        shown_counts[owner] = shown_counts.get(owner, 0) + 1
    for finding in findings:
        count = shown_counts.get(finding, 0)
        if count < finding.count and finding.get_evidence()[0].index in shown:
            repeats.append(_describe_repeats(finding, finding.count - count, shown, max_rows))
            count = finding.count
        omitted_count -= count
    entries = {b"more_errors": format_array(repeats)} if repeats else {}
    if omitted_count:
        entries[b"errors_not_shown"] = b"%d" % omitted_count
    return entries


def _describe_values(
    profiler: SchemaProfiler, max_fields: int, paths: list[bytes] | None
) -> dict[bytes, bytes]:
    """Return marker entries for value counts and ranges, each for at most half of `max_fields` fields."""
    value_counts = {
        path: format_object(_format_value_counts(values))
        for path, values in list_value_counts(profiler)
        if max(map(len, values)) <= MAX_COUNTED_VALUE_BYTES
    }
    ranges = {path: format_array(bounds) for path, bounds in list_numeric_ranges(profiler)}
    entries = {}
    for name, texts in ((b"values", value_counts), (b"ranges", ranges)):
        if pairs := [
            (path or b"*", texts[path]) for path in (texts if paths is None else paths) if path in texts
        ]:
            entries[name] = format_object(pairs[: (max_fields + 1) // 2])
    return entries


def list_constants(profiler: SchemaProfiler) -> list[tuple[bytes, bytes]]:
    """Return the path and value of each field that is equal in all members, shallowest first."""
    constants = [
        (field.format_path(), value)
        for field in profiler.fields[1:]
        for value, count in field.get_value_counts().items()
        if count == field.total_count == profiler.member_count and len(value) <= MAX_COUNTED_VALUE_BYTES
    ]
    return sorted(
        [(path, value) for path, value in constants if b"[]" not in path and b"*" not in path],
        key=lambda pair: (pair[1] in (b"null", b'""'), pair[0].count(b".")),
    )


def list_numeric_ranges(profiler: SchemaProfiler) -> list[tuple[bytes, tuple[bytes, bytes]]]:
    """Return the minimum and maximum of each numeric field whose value counts are not listed."""
    return [
        (field.format_path(), (field.minimum_text, field.maximum_text))
        for field in profiler.fields
        if 0 < len(field.minimum_text + field.maximum_text) <= MAX_CELL_BYTES
        and not 0 < len(field.get_value_counts()) <= MAX_COUNTED_VALUES
    ]


def list_value_counts(
    profiler: SchemaProfiler, with_messages: bool = True
) -> list[tuple[bytes, dict[bytes, int]]]:
    """Return low-cardinality fields: first outcome fields, then those with a rare value."""
    counted_fields = []
    for field in profiler.fields:
        # The text of an error is shown with its member.
        is_message = field.role == anomalies.ERROR_KEY or (
            field.role == anomalies.MESSAGE_KEY and not with_messages
        )
        if 0 < len(values := field.get_value_counts()) <= MAX_COUNTED_VALUES and not (
            is_message and "string" in field.format_types()
        ):
            counted_fields.append((field, values))
    counted_fields.sort(
        key=lambda pair: (
            pair[0].role <= anomalies.MESSAGE_KEY,
            min(pair[1].values()) * 10 > pair[0].total_count,
        )
    )
    return [(field.format_path(), values) for field, values in counted_fields]


def _format_value_counts(values: dict[bytes, int]) -> list[tuple[bytes, bytes]]:
    pairs = []
    for value, count in values.items():
        if value.startswith(b'"'):  # The string "1" keeps its quotes where there is a number 1 too.
            value = b'\\"%s\\"' % value[1:-1] if value[1:-1] in values else value[1:-1]
        pairs.append((value, b"%d" % count))
    return pairs


def extract_leaves(text: bytes) -> dict[bytes, bytes]:
    """Return a member's first MAX_LEAVES scalars by path. An object member's key has the path `(key)`."""
    leaves: dict[bytes, bytes] = {}
    path = [b""]
    for token in re.finditer(rb"(%s):|(%s|[^][{},]+)|([][{}])" % (STRING_PATTERN, STRING_PATTERN), text):
        key, value, bracket = token.groups()
        if key and len(path) == 1:
            leaves[b"(key)"] = key
        elif key:
            path[-1] = key[1:-1] if len(key) < MAX_CELL_BYTES else b"*"
        elif value:
            leaves.setdefault(b".".join(filter(None, path)) or b"(value)", value)
            if len(leaves) == MAX_LEAVES:
                break
        elif bracket in b"[{":
            path.append(b"")
        else:
            path.pop()
    return leaves


def find_differences(texts: list[bytes], max_rows: int) -> tuple[list[bytes], list[list[bytes]]]:
    """Return the paths that best distinguish the members, and their values in the first `max_rows`."""
    members = [extract_leaves(text) for text in texts[:max_rows]]
    names: list[bytes] = []
    outcomes: list[bytes] = []
    others: list[bytes] = []
    for path, value in members[0].items():
        if any(member.get(path) != value for member in members) and not re.match(TIMESTAMP_PATTERN, value):
            role = (
                anomalies.NAME_KEY if path == b"(key)" else anomalies.classify_key(path.rpartition(b".")[2])
            )
            (names if role == anomalies.NAME_KEY else outcomes if role else others).append(path)
    names.sort(key=lambda path: path.count(b"."))
    if names:  # The messages differ only in numbers, so a long list omits them.
        columns = (names + outcomes * (len(members) <= MAX_DETAILED_ROWS))[:MAX_COLUMNS]
    else:
        columns = (outcomes + others)[:MAX_COLUMNS]
    return columns, [[format_cell(member.get(path, b"null")) for path in columns] for member in members]


def _describe_repeats(finding: Finding, count: int, shown_indexes: Collection[int], max_rows: int) -> bytes:
    """Describe `count` omitted members of `finding`. List up to `max_rows` by their differing values."""
    members = finding.get_evidence()
    omitted = [member.text for member in members if member.index not in shown_indexes]
    entries = {b"count": b"%d" % count, b"like": format_array(map(format_cell, members[0].anomalous_values))}
    columns, rows = find_differences([members[0].text, *omitted], 1 + max_rows)
    if columns:
        entries[b"differ_in"] = format_array(b'"%s"' % path for path in columns)
        entries[b"as"] = format_array(
            dict.fromkeys(row[0] if len(row) == 1 else format_array(row) for row in rows[1:])
        )
    return format_object(entries.items())

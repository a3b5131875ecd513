"""Finds lines with rare values or templates, and marks numeric outliers in the candidate pool."""

from __future__ import annotations

from bisect import bisect_right

from toc_stream.model.candidates import Candidate, CandidatePool, create_candidate
from toc_stream.model.events import Line
from toc_stream.model.signature import ERROR, HINT, PASSED
from toc_stream.model.templates import Template, TemplateMatch, TokenValue
from toc_stream.text.identifiers import HEX_DIGITS

MIN_ROUTINE_COUNT = 4
RARE_RATIO = 20
MIN_HEX_ID_BYTES = 6


def is_routine(line: Line) -> bool:
    """Whether the template of `line` is frequent, and none of the line's values is rare in it."""
    match = line.template_match
    return match is None or (match.template.count >= MIN_ROUTINE_COUNT and find_rare_value(match) is None)


def find_rare_value(match: TemplateMatch) -> TokenValue | None:
    """Return the rarest value of `match` that occurs in at most 1 / RARE_RATIO of its template's lines."""
    template = match.template
    if not template.is_live or match.values is None:
        return None
    rarest = None
    for value in match.values:
        is_rare = (
            value.count * RARE_RATIO <= template.count
            and not template.high_cardinality_mask >> value.index & 1
        )
        if is_rare and not is_unmasked_id(value.text) and (rarest is None or value.count < rarest.count):
            rarest = value
    return rarest


def is_unmasked_id(word: bytes) -> bool:
    """An id that happens to have no digit is not masked, so it would look like a rare word."""
    value = word.rpartition(b"=")[2].strip(b"\"'[]()")
    digits = value.replace(b"-", b"")
    return len(value) >= MIN_HEX_ID_BYTES and not (digits.isdigit() or digits.strip(HEX_DIGITS))


def count_first_line_value(template: Template) -> int:
    """Return the count of the rarest value of the template's first line, which has no TokenValue."""
    remaining_counts: dict[int, int] = {}
    for value in template.values or ():
        if not template.high_cardinality_mask >> value.index & 1:
            remaining_counts[value.index] = remaining_counts.get(value.index, template.count) - value.count
    return min(remaining_counts.values(), default=template.count)


def find_rare_indexes(lines: list[Line]) -> list[int]:
    """Index the first line of each rare value, and rare template if most lines are routine; rarest first."""
    total = rare_count = 0
    seen: set[object] = set()
    rare_values, rare_templates = [], []
    for index in range(len(lines)):
        line = lines[index]
        match = line.template_match
        if match is None or line.signature.role == PASSED or line.signature.level >= ERROR:
            continue
        template, value = match.template, find_rare_value(match)
        if template not in seen:
            seen.add(template)
            total += template.count
            if template.count < MIN_ROUTINE_COUNT:
                rare_count += template.count
                rare_templates.append((template.count, -line.signature.error_score, index))
            elif (
                line.last == template.first
                and count_first_line_value(template) * RARE_RATIO <= template.count
            ):
                rare_values.append((count_first_line_value(template), -line.signature.error_score, index))
        elif value is not None and value not in seen:
            seen.add(value)
            rare_values.append((value.count, -line.signature.error_score, index))
    return [
        entry[2]
        for entry in sorted(rare_values + rare_templates if rare_count * RARE_RATIO <= total else rare_values)
    ]


def insert_outlier_candidates(pool: CandidatePool, ranked: list[Line]) -> None:
    """Set `outlier_rank` for the `ranked` lines, reinserting evicted ones. `pool` must be a copy."""
    items = pool.candidates
    for rank, line in enumerate(ranked, 1):
        index = bisect_right(items, line.last, key=get_line_number)
        existing = items[index - 1] if index and items[index - 1].line is line else None
        if existing is not None and existing.repeat is None:
            items[index - 1] = item = create_candidate(line, existing.retention_priority, None)
        elif line.template_match is not None:  # No parser consumed the line.
            if existing is not None:
                original, line = line, Line(line.data, line.last)
                line.signature, line.timestamp_length, line.body_offset = (
                    original.signature,
                    original.timestamp_length,
                    original.body_offset,
                )
            item = create_candidate(line, HINT, None)
            items.insert(index, item)
        else:
            continue
        item.outlier_rank = rank


def get_line_number(item: Candidate) -> int:
    return item.line.last

"""The passes that add errors: each distinct one in full, or as its difference from a similar one."""

from __future__ import annotations

from toc_stream.builder.blocks import compute_block_key
from toc_stream.builder.digest_builder import FIRST_ERROR_COUNT, MIN_FAILED_SECTION_PROXIMITY
from toc_stream.builder.layout import PlacedItem, create_note
from toc_stream.builder.passes import is_confident, rank_lines
from toc_stream.limits import SERVICE
from toc_stream.model.budget import count_items_within_budget
from toc_stream.model.events import AS_ERROR, AS_VERDICT, Line
from toc_stream.model.section import UNKNOWN
from toc_stream.model.signature import FATAL
from toc_stream.stats.sampling import interleave_round_robin
from toc_stream.text import markers
from toc_stream.text.decoding import to_text
from toc_stream.text.identifiers import has_random_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.builder.digest_builder import DigestBuilder
    from toc_stream.builder.scored_line import ScoredLine
    from toc_stream.model.findings import Finding, FindingGroup

# Fractions of the hard limit.
PARSER_ERRORS_FRACTION = 0.7  # For errors that parsers found, until other errors have been added.
SIMILAR_ERRORS_FRACTION = 0.08  # For one SimilarErrorsNote.

SECONDARY_ERRORS_FRACTION = 0.08  # A fraction of the target size, unlike those above.
SUMMARY_RESERVE_BYTES = 400  # Reserved within the hard limit for the status line and the totals.
MIN_LISTED_FINDINGS = 3  # With fewer other findings in a group, a list saves nothing.
MAX_DIFFERENCE_BYTES = 200
LOCATION_CHARS = frozenset(b"0123456789/\\.:[")
MAX_RARE_REPEATS = 3  # With more repeats, an error of a service gets no last line and no random ids.

# Limits on the list of values after a repeated error.
MIN_LIST_BYTES = 100
MAX_LIST_BYTES = 1500
PARTIAL_LIST_BYTES = 240  # An incomplete list only gives examples, so it gets fewer bytes.


class SimilarErrorsNote(PlacedItem):
    """A note after an error that lists how the other findings of its group differ from it."""

    def __init__(
        self,
        first: ScoredLine,
        first_count: int,
        differences: dict[int, tuple[str, int]],
        overflow_count: int,
        max_bytes: int,
    ) -> None:
        self.note = create_note("", first.last + 1)
        super().__init__(self.note, 0)
        self.differences = differences  # The text and the occurrences of each, by ScoredLine.index.
        self.first_count = first_count  # The occurrences of the shown error.
        self.overflow_count = overflow_count
        self.max_bytes = max_bytes
        self.update_text(set())
        self.measure_event()

    def update_text(self, excluded_indexes: set[int]) -> None:
        listed = [entry for index, entry in self.differences.items() if index not in excluded_indexes]
        named = _truncate_list([text for text, _ in listed], self.max_bytes)
        count = sum([count for _, count in listed]) + self.overflow_count
        is_complete = len(named) == len(listed) and not self.overflow_count
        self.note.text = (
            markers.format_alike(self.first_count - 1 + count, named, is_complete) if count else ""
        )
        self.error_count = len(named)


def add_distinct_errors(builder: DigestBuilder, allowance_bytes: int = 0) -> None:
    """Add one line of every error group before a second of any, so that a large group hides no other.

    The digest may grow to `allowance_bytes`, which defaults to the hard limit.
    """
    allowance_bytes = allowance_bytes or builder.hard_limit_bytes
    limit = allowance_bytes - SUMMARY_RESERVE_BYTES * (allowance_bytes > 10 * SUMMARY_RESERVE_BYTES)
    builder.add_passages(AS_ERROR, limit * PARSER_ERRORS_FRACTION, MIN_FAILED_SECTION_PROXIMITY)
    shown = [
        (first, group)
        for first, group in _rank_error_groups(builder)
        if first.in_failed_section and builder.try_add_line(first, limit, allowance_bytes=allowance_bytes)
    ]
    builder.add_passages(AS_ERROR, limit, MIN_FAILED_SECTION_PROXIMITY)
    builder.add_passages(AS_VERDICT, allowance_bytes, MIN_FAILED_SECTION_PROXIMITY)
    unlisted = []
    for first, group in shown:
        lines = builder.get_group_lines(group)
        others = [
            scored for scored in lines if scored.in_failed_section and scored.index not in builder.emitted
        ]
        if len(others) >= MIN_LISTED_FINDINGS or group.overflow_count:
            note = _create_similar_errors_note(builder, first, others, group, allowance_bytes)
            if note and builder.try_add_item(note, limit):
                others = [scored for scored in others if scored.index not in note.differences]
        unlisted.append(others)
    for scored in interleave_round_robin(unlisted):
        builder.try_add_line(scored, limit, allowance_bytes=allowance_bytes)
    for first, _ in shown:
        if block := first.repeat:
            following = builder.scored_lines[first.index : first.index + len(block.lines)]
            builder.add_lines(
                [scored for scored in following if scored.repeat is block], builder.target_bytes
            )


def _rank_error_groups(builder: DigestBuilder) -> list[tuple[ScoredLine, FindingGroup]]:
    """Return each error group with the line that represents it, most likely cause first."""
    ranked = []
    for group in builder.error_groups:
        first = min(builder.get_group_lines(group), key=lambda line: (not line.in_failed_section, line.index))
        rank = not first.in_failed_section, group.level != FATAL, -first.failure_proximity
        ranked.append(((*rank, len(group.findings)), (first, group)))
    return [pair for _, pair in sorted(ranked, key=lambda entry: entry[0])]


def add_first_errors(builder: DigestBuilder) -> None:
    """Add the errors that parsers found, and the best other lines. Their context precedes further errors."""
    limit = builder.hard_limit_bytes
    builder.add_passages(AS_ERROR, limit * PARSER_ERRORS_FRACTION, MIN_FAILED_SECTION_PROXIMITY)
    builder.add_passages(AS_VERDICT, limit, MIN_FAILED_SECTION_PROXIMITY if builder.failed_sections else 0)
    errors = [scored for scored in rank_lines(builder) if scored.index in builder.findings]
    builder.add_lines([scored for scored in errors if scored.states_error][:FIRST_ERROR_COUNT], limit)


def add_remaining_errors(builder: DigestBuilder) -> None:
    """Add every error that may be a cause. Where the failed tests are all known, other errors are not."""
    if is_confident(builder):
        builder.add_passages(AS_ERROR, builder.hard_limit_bytes, MIN_FAILED_SECTION_PROXIMITY)
    else:
        add_distinct_errors(builder)


def add_secondary_errors(builder: DigestBuilder) -> None:
    """Add the new errors of steps whose outcome is unknown. One may print the logs of the failed step."""
    limit = builder.get_growth_limit(SECONDARY_ERRORS_FRACTION)
    for section in builder.sections:
        if section.outcome == UNKNOWN and section not in builder.failed_sections:
            starts = {
                entry.first for entry in builder.passages if section.first <= entry.first <= section.last
            }
            builder.add_passages(AS_ERROR, limit, starts=starts)
            is_new = False
            for scored in builder.get_section_lines(section):
                line = scored.line
                is_new = scored.index in builder.findings if line.is_error else is_new and line.is_attached
                if is_new and not scored.is_noise:
                    builder.try_add_line(scored, limit)


def _create_similar_errors_note(
    builder: DigestBuilder,
    first: ScoredLine,
    others: list[ScoredLine],
    group: FindingGroup,
    allowance_bytes: int,
) -> SimilarErrorsNote | None:
    differences = {}
    for scored in others:
        if text := _format_location_difference(first.line, scored.line):
            finding = builder.findings[scored.index]
            text += markers.format_count(finding.count, finding.is_identical())
            differences[scored.index] = text, finding.count
    if not (differences or group.overflow_count):
        return None
    available_bytes = (builder.target_bytes - builder.used_bytes) / (1 + len(builder.error_groups))
    max_bytes = max(allowance_bytes * SIMILAR_ERRORS_FRACTION, min(available_bytes, builder.target_bytes / 2))
    return SimilarErrorsNote(
        first,
        builder.findings[first.index].count,
        differences,
        group.overflow_count,
        int(max_bytes * first.failure_proximity),
    )


def _format_location_difference(first: Line, other: Line) -> str | None:
    """Return the words of `other` missing from `first`, if all are locations, test names or statuses."""
    known, words = first.strip_timestamp().split(), other.strip_timestamp().split()
    if other.signature.has_log_header:
        words = other.data[other.body_offset :].replace(b",", b" ").split()
        known += first.data.replace(b",", b" ").split()
        known += [
            word
            for index, word in enumerate(words)
            if not other.signature.significant_token_mask >> index & 1 and _is_counter(word)
        ]
    differing = [word.rstrip(b":,") for word in _subtract_words(words, known)]
    if not differing or sum(map(len, differing)) > MAX_DIFFERENCE_BYTES:
        return None
    if not all(LOCATION_CHARS.intersection(word) or b"test" in word.lower() for word in differing):
        return None
    return to_text(b" ".join(differing))


def _is_counter(word: bytes) -> bool:
    return b"/" not in word and word.translate(None, b"0123456789") != word


def _subtract_words(words: list[bytes], base_words: list[bytes]) -> list[bytes]:
    """Return the `words` that `base_words` lacks. Lists of equal length are compared by index."""
    if len(words) == len(base_words):
        return [word for word, base_word in zip(words, base_words, strict=True) if word != base_word]
    known = set(base_words)
    return [word for word in words if word not in known]


def _truncate_list(names: list[str], max_bytes: int) -> list[str]:
    return names[: count_items_within_budget([f"{name}," for name in names], max_bytes)]


def finalize_counts(builder: DigestBuilder) -> None:
    """Set the final counts and repeat notes, so that each occurrence of a finding is counted once."""
    for item in builder.items:
        if isinstance(item, SimilarErrorsNote):
            item.update_text(builder.emitted)
            builder.remeasure_item(item)
    counts = _remove_redundant_copies(builder)
    list_bytes = _compute_list_bytes(builder, list(counts))
    for finding, count in counts.items():
        first = builder.finding_lines[finding]
        item = builder.placed_lines[first.index]
        shown = item.event
        assert isinstance(shown, Line)
        shown.count, shown.identical = count if finding.is_identical() else 1, True
        builder.remeasure_item(item)
        has_list = (first.in_failed_section and finding.is_error) or builder.limits.category == SERVICE
        max_list_bytes = list_bytes if has_list else 0
        if count <= 1 or not (note := _format_repeat_note(builder, finding, count - 1, max_list_bytes)):
            continue
        end = shown.last
        for following in builder.scored_lines[first.index + 1 :] if finding.is_identical() else ():
            if not (following.line.is_attached and following.index in builder.placed_lines):
                break
            end = following.last
        if not builder.try_add_note(note, end + 1, builder.hard_limit_bytes, -1) and count > shown.count:
            shown.count, shown.identical = count, False
            builder.remeasure_item(item)


def _remove_redundant_copies(builder: DigestBuilder) -> dict[Finding, int]:
    """Remove a placed finding's later lines if they add nothing. Return the count to state for each."""
    counts = {
        finding: finding.count for index, finding in builder.findings.items() if index in builder.placed_lines
    }
    shown_counts = dict.fromkeys(counts, 1)
    redundant = set()
    for index, item in builder.placed_lines.items():
        scored = builder.scored_lines[index]
        finding = None if item.finding else builder.line_findings.get_finding(scored.line)
        if finding in counts:
            first = builder.finding_lines[finding]
            keys = {compute_block_key(builder.scored_lines, other.index) for other in (first, scored)}
            has_context = (
                index + 1 in builder.placed_lines and not builder.scored_lines[index + 1].line.is_error
            )
            if len(keys) > 1 or scored.line.stands_out or has_context:
                shown_counts[finding] += scored.count
            else:
                redundant.add(item)
    if redundant:
        builder.remove_items(redundant)
    return {
        finding: 1
        if 1 < shown_counts[finding] >= count or _is_counted_by_template(builder, finding)
        else count
        for finding, count in counts.items()
    }


def _is_counted_by_template(builder: DigestBuilder, finding: Finding) -> bool:
    """A service's warning gets no count that would disagree with the one in the list of templates."""
    if builder.limits.category != SERVICE or finding.is_error or finding.is_identical():
        return False
    lines = builder.get_group_lines(builder.analysis.table.groups[finding.group])
    return any(scored.index not in builder.placed_lines for scored in lines)


def _compute_list_bytes(builder: DigestBuilder, findings: list[Finding]) -> int:
    """Return the byte limit of each value list. `findings` share half of the remaining budget."""
    list_count = sum(finding.is_error and not finding.is_identical() for finding in findings)
    list_bytes = (builder.target_bytes - builder.used_bytes) // (2 * max(list_count, 1))
    return max(min(list_bytes, MAX_LIST_BYTES), MIN_LIST_BYTES)


def list_numbers(text: str) -> list[int]:
    """Return the number that starts each word or value. One inside a name measures nothing."""
    words = [word[: len(word) - len(word.lstrip("0123456789"))] for word in text.replace("=", " ").split()]
    return [int(digits[:20]) for digits in words if digits]


def _format_repeat_note(builder: DigestBuilder, finding: Finding, count: int, max_bytes: int) -> str:
    """Format the note for `count` occurrences after the first. With `max_bytes` 0, give only the count."""
    first = builder.finding_lines[finding].line
    is_distant = finding.last - first.last > finding.count + markers.MIN_RECURRENCE_DISTANCE
    is_service = builder.limits.category == SERVICE  # Its timeline says when a frequent error ended.
    last = finding.last if max_bytes and is_distant and is_service and count <= MAX_RARE_REPEATS else 0
    if finding.is_identical():
        return markers.format_recurrence(last) if last else ""
    shown = {builder.scored_lines[index].line for index in builder.placed_lines}
    get_message = builder.line_findings.get_message
    base_words = get_message(first).split()
    counts: dict[str, int] = {}
    for variant in finding.variants.values() if max_bytes else ():
        if variant.evidence is not None and variant.evidence not in shown:
            # Numbers are included, because an apparent counter may be a port or an ID.
            words = _subtract_words(get_message(variant.evidence).split(), base_words)
            if is_service and count > MAX_RARE_REPEATS:
                words = [word for word in words if not has_random_id(word)]
            if len(words) > 1 and b"".join(words).isdigit():  # Without their labels, they say nothing.
                continue
            name = to_text(b" ".join(words).rstrip(b",:;"))
            counts[name] = counts.get(name, 0) + variant.count
    counts.pop("", None)
    if not finding.is_error and len(counts) > 1:  # The highest number is usually the worst.
        worst = max(counts, key=list_numbers)
        counts = {worst: counts[worst]} if list_numbers(worst) else {}
    names = [markers.format_value_counts([pair]) if pair[1] > 1 else pair[0] for pair in counts.items()]
    if _truncate_list(names, max_bytes) != names:
        return markers.format_alike(
            count, _truncate_list(names, min(max_bytes, PARTIAL_LIST_BYTES)), False, last
        )
    return markers.format_alike(count, names, sum(counts.values()) >= count, last)

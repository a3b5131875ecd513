"""Scores each candidate line for relevance, from its position, its content and its neighbours' scores."""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from toc_stream.builder.blocks import analyze_layout, compute_block_key
from toc_stream.builder.scored_line import ScoredLine
from toc_stream.classify.vocabulary import FAIL_GROUP
from toc_stream.model.section import FAILED, UNKNOWN
from toc_stream.model.signature import (
    COMMAND,
    CONTINUATION,
    ERROR,
    FRAME,
    PASSED,
    SEPARATOR,
    STEP_FAILED,
    TOTALS,
    WARNING,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.candidates import Candidate
    from toc_stream.model.section import Section

# Position.
LATER_SECTION_WEIGHT = 0.85  # For a failed section other than the first.
EARLIER_STEP_WEIGHT = 0.6  # For a step before the last, if no failure is reported.
SECONDARY_SECTION_WEIGHT = 0.35  # For a section of unknown outcome beside those that may have failed.
FAR_PROXIMITY = 0.68  # The proximity far from the end of a failed section.
HALF_PROXIMITY_LINES = 120.0  # The distance from the end at which proximity is halfway to FAR_PROXIMITY.
TAIL_SCORE = 0.6  # For the last line of a failed section, regardless of its content.
TAIL_DECAY = 0.85
TAIL_ERROR_WEIGHT = 0.4  # An error line decays the tail less, since wrapper tools append their own.
NO_ERROR_TAIL_DECAY = 0.96  # Slower: without an error line, the tail is the only evidence.

# Content.
ERROR_SCORE = 1.4
FAILURE_SCORE = 2.0  # A runner's failure line outranks an exception, which a test may have expected.
LOG_ERROR_SCORE = 0.9
HINT_SCORE = 0.12  # Per point of `error_score`.
RED_SCORE = 0.4
LOCATION_SCORE = 0.6  # For a line that names a `file:line`.
COMPARISON_SCORE = 0.8  # For an expected or actual value of a failed assertion.
PARSER_CONTEXT_SCORE = 0.9
ODD_LINE_SCORE = 0.3
TOTALS_SCORE = 0.6
COMMAND_SCORE = 1.5
FIRST_ERROR_BONUS = 0.5  # The n-th distinct error of a section gets 1/n of it.

# Propagation: the fraction of a neighbour's score that a line inherits.
FORWARD_FACTOR = 0.8
ATTACHED_FACTOR = 0.93
DIFF_FACTOR = 0.99  # For a diff line, because a partial diff is of little use.
FRAME_FACTOR = 0.7
AFTER_TRACE_FACTOR = 0.7  # Applied to the score at the start of the trace.
AFTER_BLANK_FACTOR = 0.7
BACKWARD_FACTOR = 0.65
TITLE_FACTOR = 0.8  # For a preceding line that is indented less.
ASSERTION_FACTOR = 1.1  # For the line before a compared value, which names the assertion.
SAME_LIST_FACTOR = 0.95  # For a preceding line with the same signature or suffix.
BLOCK_END_FACTOR = 0.5  # Across a passing test or an item of a routine list.
KEY_LINE_FACTOR = 0.9  # For an error's location and compared values, at any distance up to KEY_LINE_DISTANCE.
KEY_LINE_DISTANCE = 8
MAX_GAP_LINES = 3  # Scores do not propagate across a larger gap.

# Penalties.
EXPECTED_ERROR_FACTOR = 0.5  # For an error followed by a passing test.
REPEAT_PENALTY = 0.15  # For each earlier line with the same template.
MAX_PENALIZED_REPEATS = 8  # Evidence that differs from the earlier lines keeps some of its score.
REPEATED_CONTEXT_PENALTY = 2.0  # The n-th error of a template passes on 1 / (1 + n * this) of its score.
DUPLICATE_FACTOR = 0.1
MIN_DEDUPLICATED_SCORE = 0.1
NOISE_FACTOR = 0.12
LIST_ITEM_FACTOR = 0.25  # Also for a title, which is shown with its lines.
WARNING_FACTOR = 0.4  # In a section that has errors.
WORDLESS_FACTOR = 0.7
LONG_LINE_BYTES = 300.0  # The length that halves a line's score.
BYTES_PER_ERROR_SCORE = 100.0  # Added to LONG_LINE_BYTES per point of `error_score`.


def select_failed_sections(sections: list[Section]) -> list[Section]:
    """Return the sections that failed. If none is reported to have, any step of unknown outcome may have."""
    unknown = [section for section in sections if section.outcome == UNKNOWN]
    failed = [section for section in sections if section.outcome == FAILED]
    return failed or [section for section in unknown if section.is_step] or unknown


def score_candidates(
    candidates: list[Candidate],
    sections: list[Section],
    failed_sections: list[Section],
    error_ranges: list[tuple[int, int]],
    is_service_log: bool,
) -> list[ScoredLine]:
    """`error_ranges` are the errors that parsers found.

    Lines of sections that passed keep a score of 0. So do those of a service log, which are chosen by rarity.
    """
    scored = [ScoredLine(candidate, index) for index, candidate in enumerate(candidates)]
    line_numbers = [item.line.last for item in scored]
    block_keys: set[object] = set()
    for section in [*failed_sections, *[other for other in sections if other not in failed_sections]]:
        if section.outcome not in (FAILED, UNKNOWN):
            continue
        lines = scored[bisect_left(line_numbers, section.first) : bisect_right(line_numbers, section.last)]
        has_failed = section in failed_sections
        if not has_failed:
            weight = SECONDARY_SECTION_WEIGHT
        elif section.outcome == FAILED:
            weight = 1.0 if section is failed_sections[0] else LATER_SECTION_WEIGHT
        else:
            weight = 1.0 if section is failed_sections[-1] else EARLIER_STEP_WEIGHT
        analyze_layout(lines)
        has_errors = contains_error(section, lines, error_ranges)
        if lines and weight > EARLIER_STEP_WEIGHT:
            lines[-1].ends_section = not lines[-1].is_noise
        score_proximity(lines, weight, has_failed, has_errors)
        if is_service_log:
            continue
        score_content(lines)
        discount_expected_errors(lines)
        score_parser_context(lines, error_ranges)
        propagate_scores(lines)
        apply_penalties(lines, block_keys, has_errors)
        if not section.command:
            boost_failed_command(lines, weight)
    return scored


def contains_error(section: Section, lines: list[ScoredLine], error_ranges: list[tuple[int, int]]) -> bool:
    for item in lines:
        signature = item.line.signature
        if item.is_comparison or (signature.level >= ERROR and signature.role != STEP_FAILED):
            return True
    return any(section.first <= first <= section.last for first, _ in error_ranges)


def score_proximity(lines: list[ScoredLine], weight: float, has_failed: bool, has_errors: bool) -> None:
    decay = TAIL_DECAY if has_errors else NO_ERROR_TAIL_DECAY
    distance, tail, next_line_number = 0.0, TAIL_SCORE * weight * (weight > EARLIER_STEP_WEIGHT), 0
    for item in reversed(lines):
        skipped_count = max(next_line_number - item.last - 1, 0)
        next_line_number = item.line.first
        distance += (0.2 if item.is_low_signal else 1.0) + 0.2 * skipped_count
        item.in_failed_section = has_failed
        item.failure_proximity = weight * (
            FAR_PROXIMITY + (1 - FAR_PROXIMITY) * HALF_PROXIMITY_LINES / (HALF_PROXIMITY_LINES + distance)
        )
        tail /= 1 + 0.01 * skipped_count
        item.score = tail
        tail *= 1 - (1 - decay) * (
            0.1 if item.is_low_signal else TAIL_ERROR_WEIGHT if item.line.signature.level >= ERROR else 1.0
        )


def boost_failed_command(lines: list[ScoredLine], weight: float) -> None:
    """Boost the last echoed command before the first error, which is probably the one that failed."""
    command = None
    for item in lines:
        if item.line.signature.role == COMMAND:
            command = item
        elif item.line.signature.level >= ERROR:
            if command is not None:
                command.score += COMMAND_SCORE * weight
            return


def score_content(lines: list[ScoredLine]) -> None:
    """Set `base_score`. Repeats are counted per section, so earlier noise does not penalize the failure."""
    counts: dict[object, int] = {}
    error_count = 0
    for item in lines:
        line, signature = item.line, item.line.signature
        template = (
            signature.base_key if line.template_match is None else line.template_match.template.fingerprint
        )
        item.repeat_index = counts.get(template, 0)
        counts[template] = item.repeat_index + 1
        if item.is_noise or signature.role == STEP_FAILED:
            continue
        if signature.level >= ERROR:
            if signature.has_log_header:
                item.base_score = LOG_ERROR_SCORE
            else:
                item.base_score = FAILURE_SCORE if signature.keyword_groups & FAIL_GROUP else ERROR_SCORE
            if not (signature.has_log_header or item.repeat_index):
                error_count += 1
                item.base_score *= 1 + FIRST_ERROR_BONUS / error_count
        elif not item.is_low_signal:
            has_hint = signature.error_score > 1 and (signature.role != CONTINUATION or line.immune)
            item.base_score = HINT_SCORE * signature.error_score * has_hint + RED_SCORE * line.is_red
            item.base_score += LOCATION_SCORE * (item.has_location and signature.role != FRAME)
            item.base_score += COMPARISON_SCORE * item.is_comparison + ODD_LINE_SCORE * item.is_odd
        proximity = item.failure_proximity
        if signature.role == TOTALS:
            item.score += TOTALS_SCORE * proximity * proximity * proximity / (1 + item.repeat_index)
        item.base_score *= proximity / (1 + REPEAT_PENALTY * min(item.repeat_index, MAX_PENALIZED_REPEATS))


def score_parser_context(lines: list[ScoredLine], error_ranges: list[tuple[int, int]]) -> None:
    """A line next to a parsed error may be a part of it that the parser did not recognize."""
    firsts, lasts = {first for first, _ in error_ranges}, {last for _, last in error_ranges}
    for item in lines:
        if (item.last + 1 in firsts or item.line.first - 1 in lasts) and not item.is_low_signal:
            item.base_score = max(item.base_score, PARSER_CONTEXT_SCORE * item.failure_proximity)


def discount_expected_errors(lines: list[ScoredLine]) -> None:
    """Penalize errors that a test probably expected, because a passing test follows before any failure."""
    precedes_pass = False
    for item in reversed(lines):
        signature = item.line.signature
        if signature.level >= ERROR and signature.keyword_groups & FAIL_GROUP:
            precedes_pass = False
        elif signature.role in (PASSED, TOTALS):
            precedes_pass = signature.role == PASSED and not signature.error_score
        elif precedes_pass:
            item.base_score *= EXPECTED_ERROR_FACTOR


def get_forward_factor(item: ScoredLine, adjacent_line: int) -> float:
    """`adjacent_line` is the number of the last non-blank line before `item`."""
    line = item.line
    if item.ends_block:
        return BLOCK_END_FACTOR
    if line.signature.role == FRAME:
        return FRAME_FACTOR
    if not line.is_attached:
        return FORWARD_FACTOR if line.first == line.last == adjacent_line + 1 else AFTER_BLANK_FACTOR
    return DIFF_FACTOR if item.text.startswith((b"+", b"-")) else ATTACHED_FACTOR


def get_backward_factor(item: ScoredLine, following: ScoredLine) -> float:
    """Favour earlier items of the same list, assertion text, and less-indented titles of `following`."""
    line = item.line
    if item.ends_block:
        return BLOCK_END_FACTOR
    if (
        line.signature.base_key == following.line.signature.base_key
        or item.text[-24:] == following.text[-24:]
    ):
        return SAME_LIST_FACTOR
    if following.is_comparison and not item.is_comparison:
        return ASSERTION_FACTOR
    return TITLE_FACTOR if item.indent < following.indent else BACKWARD_FACTOR


def propagate_scores(lines: list[ScoredLine]) -> None:
    """Propagate each `base_score` forwards and backwards, decaying with each line that is not noise.

    An error like an earlier one gets little context, but it keeps its own location and values.
    """
    sources = [item.base_score / (1 + REPEATED_CONTEXT_PENALTY * item.repeat_index) for item in lines]
    carried = before_trace = 0.0
    adjacent_line = 0
    error: ScoredLine | None = None
    forward_scores = []
    for index, item in enumerate(lines):
        line, source = item.line, sources[index]
        if line.first > adjacent_line + MAX_GAP_LINES and not line.immune:
            carried, before_trace, error = 0.0, 0.0, None
        elif carried and (not item.is_noise or item.ends_block or line.signature.role == SEPARATOR):
            carried *= get_forward_factor(item, adjacent_line)
        carried = max(carried, source)
        if line.signature.role == FRAME:
            before_trace = max(before_trace, carried)
        elif not item.is_noise:  # The message may continue after a trace of any length.
            carried, before_trace = max(carried, before_trace * AFTER_TRACE_FACTOR), 0.0
        if line.signature.level >= ERROR or item.ends_block or (item.is_comparison and error is None):
            error = None if item.ends_block else item
        elif error and item.index - error.index <= KEY_LINE_DISTANCE and item.is_key_line:
            item.base_score = max(item.base_score, KEY_LINE_FACTOR * error.base_score)
            error = None if line.signature.role == FRAME else error
        forward_scores.append(max(carried, item.base_score))
        adjacent_line = item.last
    carried = 0.0
    following = None
    for index in range(len(lines) - 1, -1, -1):
        item, source, forward_score = lines[index], sources[index], forward_scores[index]
        if item.last + MAX_GAP_LINES < adjacent_line:
            carried = 0.0
        elif carried and following and (not item.is_noise or item.ends_block):
            carried *= get_backward_factor(item, following)
        carried = max(carried, source)
        item.score += max(carried, forward_score)
        adjacent_line = item.line.first
        following = following if item.is_noise else item


def apply_penalties(lines: list[ScoredLine], block_keys: set[object], has_errors: bool) -> None:
    """Penalize noise, length and repeats. `block_keys` identify the lines that have been scored."""
    ranked = []
    for index, item in enumerate(lines):
        if not item.score:
            continue
        line = item.line
        if item.is_low_signal:
            item.score *= 0.0 if item.is_noise else NOISE_FACTOR
        elif (item.is_list_item and has_errors) or (item.is_title and not item.base_score):
            item.score *= LIST_ITEM_FACTOR
        elif not (item.text[:1].isalnum() or any(map(str.isalnum, line.body[:40]))):
            item.score *= WORDLESS_FACTOR
        elif line.signature.level == WARNING and has_errors:
            item.score *= WARNING_FACTOR
        if not (line.is_attached or item.base_score):  # A diagnostic stays whole.
            item.score /= 1 + REPEAT_PENALTY * item.repeat_index
        item.score /= 1 + len(item.text) / (
            LONG_LINE_BYTES + BYTES_PER_ERROR_SCORE * line.signature.error_score
        )
        if item.score > MIN_DEDUPLICATED_SCORE:
            ranked.append((-item.score, index))
    for _, index in sorted(ranked):
        key = compute_block_key(lines, index)
        if key in block_keys:
            lines[index].score *= DUPLICATE_FACTOR
        block_keys.add(key)
    for index in range(len(lines) - 1, 0, -1):  # A line scores at least as high as its continuation.
        head, item = lines[index - 1], lines[index]
        is_continuation = item.line.is_attached and item.line.first == head.last + 1
        if is_continuation and not (head.is_low_signal or head.line.is_attached):
            head.score = max(head.score, item.score)

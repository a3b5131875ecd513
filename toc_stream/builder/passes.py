"""The passes that add everything but errors: totals, context, warnings, and rare or unclassified lines."""

from __future__ import annotations

from itertools import takewhile

from toc_stream.builder.digest_builder import (
    EVIDENCE_LINE_BYTES,
    FIRST_ERROR_COUNT,
    MIN_FAILED_SECTION_PROXIMITY,
    MIN_LINE_BYTES,
)
from toc_stream.builder.layout import PlacedItem, create_display_line
from toc_stream.builder.status import find_last_statement, list_test_runs
from toc_stream.limits import RUN, SERVICE
from toc_stream.model.budget import UNLIMITED
from toc_stream.model.events import AS_DETAIL, AS_ERROR, AS_FACT, AS_WARNING, Passage
from toc_stream.model.section import FAILED, Section
from toc_stream.model.signature import ADVICE, ERROR, FRAME, PASSED, SEPARATOR, STEP_FAILED, TOTALS, WARNING
from toc_stream.sinks.text import format_event
from toc_stream.stats.sampling import interleave_round_robin
from toc_stream.text.decoding import to_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.builder.digest_builder import DigestBuilder
    from toc_stream.builder.scored_line import ScoredLine
    from toc_stream.model.events import Line

# The minimum score of a line: by default, beside errors that a parser found, and if those match the totals.
MIN_SCORE, MIN_SCORE_BESIDE_PARSER, MIN_SCORE_IF_CONFIDENT = 0.08, 0.3, 0.6
SCORE_THRESHOLD_COEFFICIENT = 1.8  # A line needs MIN_SCORE + this * fill_ratio ** 2.
MIN_SUSPICIOUS_SCORE = 4
WARNING_LINE_BYTES = 240
GAP_FILL_BYTES = 60
BLOCK_FILL_BYTES = 500  # Between two shown lines of a failure whose structure is unknown.
GAP_FILL_BYTES_PER_SCORE = 40  # Added for each point of `error_score`.
MIN_OUTLIERS_BYTES = 600
MAX_SECTIONS = 5
MAX_RARE_WITH_CONTEXT = 2
RARE_CONTEXT_LINES = 3
HEADING_MARKS = b"#=*"  # The first word of a heading consists of these.
CONTEXT_DISTANCE = 200  # In lines.
MAX_BLOCK_LINES = 16
MAX_PARAGRAPH_LINES = 8
FAILED_SERVICE_TAIL_LINES = 8
MAX_CONTINUATION_LINES = 12
MAX_LINES_PER_TEMPLATE = 3
MAX_ERRORS_PER_TEMPLATE = 4
MAX_OUTLIERS_ON_FAILURE = 3
MAX_RARE_WORD_LINES = 3

# Fractions of the target size.
WARNINGS_FRACTION = 0.3
DETAILS_FRACTION = 0.2  # Details are added only below this fill ratio.
SHORT_SECTION_FRACTION = 0.12
FIRST_BLOCKS_FRACTION = 0.2
HEAD_TAIL_FRACTION = 0.4
RARE_LINES_FRACTION = 0.2  # Rare lines get context only below this fill ratio.
OUTLIERS_FRACTION = 0.15
SERVICE_OUTLIERS_FRACTION = 0.07  # Lower, because many of a service's templates have outliers.


def suppress_known_warnings(builder: DigestBuilder) -> None:
    """Only count the warnings that the previous run had too, unless one may have failed this run."""
    if not (builder.exit_code or builder.error_count):
        known = builder.comparison.known_warnings
        builder.emitted.update(builder.finding_lines[finding].index for finding in known)


def add_pinned_lines(builder: DigestBuilder) -> None:
    """Add pinned lines, reserving up to half of the hard limit for errors.

    Unbounded output merges them in during rendering, so here they are only marked as emitted.
    """
    pinned = builder.analysis.pinned
    if not pinned:
        return
    lines = [scored for scored in builder.scored_lines if pinned.should_pin(scored.line)]
    if not builder.limits.is_unbounded:
        texts = b"\n".join(to_bytes(passage.text) for passage in builder.passages if passage.rank == AS_ERROR)
        error_bytes = sum(len(finding.message) for finding in builder.findings.values() if finding.is_error)
        limit = builder.hard_limit_bytes - min(error_bytes + len(texts), builder.hard_limit_bytes / 2)
        shown = set()
        for line in pinned.iter_lines():
            index = _find_quoting_passage(line, builder.passages)
            if line.data in texts or (index is not None and builder.try_add_passage(index, limit)):
                continue
            item = PlacedItem(create_display_line(line, EVIDENCE_LINE_BYTES, line.count), -1)
            if builder.try_add_item(item, limit):
                shown.add(line.last)
        lines = [scored for scored in lines if scored.line.last in shown]
    builder.mark_emitted(lines)


def _find_quoting_passage(line: Line, passages: list[Passage]) -> int | None:
    """Return the index of the passage that covers `line` and quotes it, ignoring indentation."""
    for index, passage in enumerate(passages):
        if passage.first <= line.last <= passage.last and line.body.strip() in passage.text:
            return index
    return None


def add_outlier_lines(builder: DigestBuilder) -> None:
    """Add the numeric outliers, and up to MAX_RARE_WORD_LINES lines with a rare word."""
    ranks = [(item.outlier_rank, index) for index, item in enumerate(builder.candidates) if item.outlier_rank]
    outliers = [builder.scored_lines[index] for _, index in sorted(ranks)]
    is_service = builder.limits.category == SERVICE
    if builder.analysis.sections:
        return
    if builder.has_failed and not is_service:  # Slow downloads and passing tests are not causes.
        outliers = [scored for scored in outliers if scored.in_failed_section and not scored.is_low_signal]
        del outliers[MAX_OUTLIERS_ON_FAILURE:]
    elif not builder.has_failed:
        outliers[1:1] = builder.get_rare_lines()[:MAX_RARE_WORD_LINES]
    fraction = SERVICE_OUTLIERS_FRACTION if is_service else OUTLIERS_FRACTION
    remaining_bytes = max(fraction * builder.target_bytes, MIN_OUTLIERS_BYTES)
    for scored in outliers:  # This pass can run twice; both calls share one allowance.
        if scored.index in builder.placed_lines and not scored.line.is_error:
            remaining_bytes -= builder.placed_lines[scored.index].size_bytes
    builder.add_lines(outliers, min(builder.used_bytes + remaining_bytes, builder.hard_limit_bytes))


def add_step_summaries(builder: DigestBuilder) -> None:
    """Add the last line and the last totals of each failed section, and the totals of the last steps."""
    steps = [section for section in builder.sections if section.is_step]
    last_steps = steps[-1:] if builder.failed_sections else steps[-MAX_SECTIONS:]
    for section in dict.fromkeys(builder.failed_sections[-MAX_SECTIONS:] + last_steps):
        lines = builder.get_section_lines(section)
        totals = next((scored for scored in reversed(lines) if scored.line.signature.role == TOTALS), None)
        section_ends = [scored for scored in lines[-1:] if scored.ends_section]
        statement = find_last_statement([scored for scored in lines if scored.line.signature.role != ADVICE])
        builder.add_lines(filter(None, [*section_ends, totals, statement]), builder.hard_limit_bytes)


def add_last_lines(builder: DigestBuilder) -> None:
    """Add the end of a log whose program failed, where the cause may have any level."""
    builder.add_lines(reversed(builder.scored_lines[-FAILED_SERVICE_TAIL_LINES:]), builder.target_bytes / 2)


def is_confident(builder: DigestBuilder) -> bool:
    """Whether every failed section is a test run whose parsed failures match its totals."""
    runs = [run for run in list_test_runs(builder) if run.has_failed]
    return bool(runs) and len(runs) >= len(builder.failed_sections) and all(run.is_complete for run in runs)


def add_context_passages(builder: DigestBuilder) -> None:
    """Add the parsers' other text, unless it is far from every shown error and from the end."""
    errors = [item.event for item in builder.items if item.error_count]
    errors = [event for event in errors if isinstance(event, Passage)] or errors
    anchors = [number for event in errors for number in (event.first, event.last)]
    anchors += [section.last for section in builder.failed_sections]
    nearby = {
        passage.first
        for passage in builder.passages
        if any(
            passage.first - CONTEXT_DISTANCE <= number <= passage.last + CONTEXT_DISTANCE
            for number in anchors
        )
    }
    starts = nearby if errors and builder.limits.category == RUN else None
    builder.add_passages(AS_FACT, builder.target_bytes, MIN_FAILED_SECTION_PROXIMITY, starts)
    # A warning just before an error that no parser understood may explain it.
    lines = [item.scored_line for item in builder.items if item.error_count and item.scored_line]
    before_errors = {scored.line.first - distance for scored in lines for distance in (1, 2)}
    builder.add_passages(AS_WARNING, builder.target_bytes, MIN_FAILED_SECTION_PROXIMITY, before_errors)


def rank_lines(builder: DigestBuilder) -> list[ScoredLine]:
    lines = [scored for scored in builder.scored_lines if scored.score >= MIN_SCORE]
    return sorted(lines, key=lambda scored: -scored.score)


def add_top_scored_lines(builder: DigestBuilder) -> None:
    """Add lines by descending score. The minimum score rises as the digest fills, so it may stop early."""
    # Half of the bytes already used are discounted, so that a digest with many errors still gets context.
    discounted_bytes = builder.used_bytes / 2
    min_score = MIN_SCORE
    errors = [item.event for item in builder.items if item.error_count and item.finding]
    if has_parsed_errors := any(isinstance(event, Passage) for event in errors):
        min_score = MIN_SCORE_IF_CONFIDENT if is_confident(builder) else MIN_SCORE_BESIDE_PARSER
    for scored in rank_lines(builder):
        fill_ratio = (builder.used_bytes - discounted_bytes) / builder.target_bytes
        if scored.score < min_score + SCORE_THRESHOLD_COEFFICIENT * fill_ratio * fill_ratio:
            break
        if has_parsed_errors and scored.line.signature.level == WARNING and not scored.line.is_parsed:
            continue
        is_bare_error = scored.line.is_error and not (scored.heading or scored.has_location)
        if is_bare_error and scored.repeat_index >= MAX_ERRORS_PER_TEMPLATE:
            continue  # A later pass lists how it differs from the earlier ones.
        builder.try_add_line(scored, builder.target_bytes)


def complete_first_blocks(builder: DigestBuilder) -> None:
    """Add the indented lines under each of the first shown errors.

    If the first error is a failed test without a message, its output is added at any indentation.
    """
    events = [item.event for item in builder.items if item.error_count and item.size_bytes]
    limit = builder.get_growth_limit(FIRST_BLOCKS_FRACTION)
    for event in events[:FIRST_ERROR_COUNT]:
        text = format_event(event)
        indent, last = len(text) - len(text.lstrip()), event.last
        is_test = isinstance(event, Passage) and event.finding is not None and bool(event.finding.test)
        is_bare = is_test and event is events[0] and text.count(b"\n") == 1
        for scored in builder.get_section_lines(Section(last + 1, last + MAX_BLOCK_LINES)):
            is_output = is_bare and scored.line.signature.role != TOTALS and not scored.line.is_parsed
            is_inside = is_output or scored.indent > indent or scored.line.signature.role == SEPARATOR
            if scored.line.first > last + 1 or scored.ends_block or not is_inside:
                break
            last = scored.last
            if not scored.is_noise and scored.line.signature.role != FRAME:
                builder.try_add_line(scored, limit)


def complete_headings(builder: DigestBuilder) -> None:
    """If the line above one parsed error is shown, add the last such line before each later error.

    Otherwise a failure would seem to stand under the heading of an earlier one.
    """
    errors = [item.event for item in builder.items if item.error_count and isinstance(item.event, Passage)]
    prefix, previous_last = b"", 0
    for event in sorted(errors, key=lambda event: event.first):
        lines = builder.get_section_lines(Section(previous_last + 1, event.first - 1))
        previous_last = event.last
        if prefix:
            headings = [scored for scored in lines if scored.text.startswith(prefix) and not scored.indent]
            builder.add_lines(headings[-1:], builder.target_bytes)
        elif lines and lines[-1].last + 1 == event.first and lines[-1].index in builder.placed_lines:
            word, space, _ = lines[-1].text.partition(b" ")
            prefix = b"" if word.strip(HEADING_MARKS) or not space else word + space


def complete_paragraphs(builder: DigestBuilder) -> None:
    """Complete each short paragraph that has shown evidence, so that no value seems to be another's."""
    limit, lines = builder.get_growth_limit(FIRST_BLOCKS_FRACTION), builder.scored_lines
    for index in sorted(builder.placed_lines):
        if not (builder.has_failed and lines[index].base_score):
            continue
        start, end = index, index + 1
        while (
            start > max(index - MAX_PARAGRAPH_LINES, 0)
            and lines[start - 1].last + 1 == lines[start].line.last
        ):
            start -= 1
        while (
            end < min(index + MAX_PARAGRAPH_LINES, len(lines))
            and lines[end - 1].last + 1 == lines[end].line.last
        ):
            end += 1
        if end - start < MAX_PARAGRAPH_LINES and lines[start].line.first < lines[start].line.last:
            builder.add_lines([scored for scored in lines[start:end] if not scored.is_low_signal], limit)


def complete_comparisons(builder: DigestBuilder) -> None:
    """A shown expected or actual value brings the other values, and the line that names the assertion."""
    lines = builder.scored_lines
    for index in sorted(builder.placed_lines):
        start, end = index, index + 1
        while start and lines[start].is_comparison and lines[start - 1].last + 1 == lines[start].line.first:
            start -= 1
        while start < index and end < len(lines) and lines[end].is_comparison:
            end += 1
        builder.add_lines(
            [scored for scored in lines[start:end] if not scored.is_noise], builder.target_bytes
        )


def add_warnings(builder: DigestBuilder) -> None:
    """Add warnings round-robin across groups, from the failed sections that show no error of their own."""
    errors = [  # A runner's line with the exit code is no cause.
        item.event
        for item in builder.items
        if item.error_count and not (item.scored_line and item.scored_line.line.signature.role == STEP_FAILED)
    ]
    sections = [
        section
        for section in builder.failed_sections
        if not errors
        or (
            section.outcome == FAILED
            and not any(section.first <= event.first <= section.last for event in errors)
        )
    ]
    if not sections:
        return
    limit = (
        builder.get_growth_limit(WARNINGS_FRACTION) if errors else builder.target_bytes * WARNINGS_FRACTION
    )
    starts = {
        passage.first
        for passage in builder.passages
        if not errors or any(section.first <= passage.first <= section.last for section in sections)
    }
    builder.add_passages(AS_WARNING, limit, MIN_FAILED_SECTION_PROXIMITY, starts)
    groups = map(builder.get_group_lines, builder.warning_groups)
    for scored in interleave_round_robin(groups, key=lambda scored: -scored.failure_proximity):
        if any(section.first <= scored.last <= section.last for section in sections):
            builder.try_add_line(scored, limit, WARNING_LINE_BYTES)


def add_details(builder: DigestBuilder) -> None:
    builder.add_passages(AS_DETAIL, builder.target_bytes * DETAILS_FRACTION)


def add_remaining_passages(builder: DigestBuilder) -> None:
    builder.add_passages(AS_WARNING, builder.target_bytes)
    builder.add_passages(AS_DETAIL, builder.target_bytes)


def add_context_windows(builder: DigestBuilder) -> None:
    limit = builder.target_bytes
    for _, window in iter_context_windows(builder, limit, ERROR, UNLIMITED, builder.options.context):
        builder.add_lines(window, limit)


def iter_context_windows(
    builder: DigestBuilder, limit: float, level: int, max_count: int, context: int
) -> Iterator[tuple[ScoredLine, list[ScoredLine]]]:
    """Yield each group's first error and its context, most severe and rarest first, until `limit` is hit."""
    lines = builder.scored_lines
    counts = {scored: 1 for scored in lines if scored.line.is_parsed and not scored.repeat_index}
    counts |= {builder.get_first_line(group): group.count_occurrences() for group in builder.error_groups}
    errors = [scored for scored, count in counts.items() if count <= max_count]
    for error in sorted(errors, key=lambda scored: (-scored.line.signature.level, counts[scored])):
        if error.line.signature.level < level or builder.used_bytes + MIN_LINE_BYTES > limit:
            return
        yield error, _get_context_window(error, lines, context)


def _get_context_window(error: ScoredLine, lines: list[ScoredLine], context: int) -> list[ScoredLine]:
    """Return the context lines of `error`, attached lines first and then by distance."""
    window = []
    for step in (1, -1):
        index, remaining = error.index + step, context
        while 0 <= index < len(lines) and lines[index].line.immune:
            is_attached = lines[index].line.is_attached
            if not (remaining or is_attached):
                break
            remaining = context if is_attached and step > 0 else max(remaining - 1, 0)
            window.append(lines[index])
            index += step
    window.sort(key=lambda scored: (not scored.line.is_attached, abs(scored.index - error.index)))
    return [scored for scored in window if not scored.is_noise]


def add_continuation_lines(builder: DigestBuilder, limit: float) -> None:
    """Add the continuation lines of each group's first error, round-robin across the groups."""
    continuations = []
    for group in builder.error_groups:
        start = builder.get_first_line(group).index + 1
        following = builder.scored_lines[start : start + MAX_CONTINUATION_LINES]
        continuations.append(takewhile(lambda scored: scored.line.is_attached, following))
    builder.add_lines(interleave_round_robin(continuations), limit)


def _list_unclassified_lines(builder: DigestBuilder) -> list[ScoredLine]:
    """Return the lines not yet emitted, except known noise, warnings and stack frames."""
    return [
        scored
        for scored in builder.scored_lines
        if not (scored.is_low_signal or scored.index in builder.emitted)
        and scored.line.signature.level != WARNING
        and scored.line.signature.role != FRAME
    ]


def add_unclassified_lines(builder: DigestBuilder) -> None:
    """Add a short failed section, or the novel lines of a run that passed. Without errors, add rare lines."""
    if builder.has_failed or builder.analysis.sections:
        _add_short_section(builder)
    else:
        _add_novel_lines(builder)
    if not (builder.analysis.sections or any(item.error_count for item in builder.items)):
        _add_rare_lines(builder)


def _add_rare_lines(builder: DigestBuilder) -> None:
    """Add lines with rare values or templates, and their context while the digest is nearly empty."""
    rare = builder.get_rare_lines()
    builder.add_lines(rare, builder.get_growth_limit(RARE_LINES_FRACTION))
    for distance in range(1, RARE_CONTEXT_LINES + 1):
        for scored in rare[:MAX_RARE_WITH_CONTEXT]:
            start = max(scored.index - distance, 0)
            for neighbour in builder.scored_lines[start : scored.index + distance + 1]:
                if abs(neighbour.line.last - scored.line.last) <= distance:
                    builder.try_add_line(neighbour, builder.target_bytes * RARE_LINES_FRACTION)


def _add_novel_lines(builder: DigestBuilder) -> None:
    """Add all unclassified lines if they are few, or else only the novel ones."""
    limit, lines = builder.get_growth_limit(DETAILS_FRACTION), _list_unclassified_lines(builder)
    novel = [
        scored
        for scored in lines
        if scored.retention_priority and scored.repeat_index < MAX_LINES_PER_TEMPLATE
    ]
    if find_last_statement(builder.scored_lines):  # These are the steps of a build that passed.
        novel = []
    for chosen in (novel,) if builder.analysis.pool.min_priority else (lines, novel):
        if builder.used_bytes + sum(len(scored.line.data) + 1 for scored in chosen) <= limit:
            builder.add_lines(chosen, builder.target_bytes)
            break


def _add_short_section(builder: DigestBuilder) -> None:
    """Add all of the last failed section if it is short, unless its failed tests are all known."""
    first = builder.failed_sections[-1].first if builder.failed_sections else UNLIMITED
    lines = [scored for scored in _list_unclassified_lines(builder) if scored.in_failed_section]
    lines = [scored for scored in lines if scored.last >= first]
    is_short = sum([len(scored.text) for scored in lines]) <= SHORT_SECTION_FRACTION * builder.target_bytes
    if is_short and not is_confident(builder):
        builder.add_lines([scored for scored in lines if not scored.is_list_item], builder.target_bytes)


def add_head_and_tail(builder: DigestBuilder) -> None:
    """Add unclassified lines from both ends of the input inwards."""
    last = len(builder.scored_lines) - 1
    lines = sorted(
        _list_unclassified_lines(builder), key=lambda scored: min(scored.index, last - scored.index)
    )
    builder.add_lines(lines, builder.get_growth_limit(HEAD_TAIL_FRACTION))


def add_plain_text_ends(builder: DigestBuilder) -> None:
    """Add the head and tail of output that has no failure, passages or totals, and so is not a report."""
    if builder.analysis.sections:
        return
    roles = {builder.scored_lines[index].line.signature.role for index in builder.placed_lines}
    if builder.has_failed or builder.passages or TOTALS in roles or find_last_statement(builder.scored_lines):
        return
    if not builder.analysis.may_be_content:
        end = builder.scored_lines[-2:]
        if end and end[0].line.signature.role == PASSED and not end[-1].is_noise:
            builder.add_lines(end, builder.target_bytes)  # The line after the last test concludes the run.
            return
        items = [scored for scored in builder.scored_lines if scored.is_list_item]
        builder.emitted.update([item.index for item in items if item.repeat_index >= MAX_LINES_PER_TEMPLATE])
    add_head_and_tail(builder)


def add_suspicious_lines(builder: DigestBuilder, fraction: float = 1.0) -> None:
    """Add the first non-error line of each signature with a high `error_score`, highest first."""
    first_by_key = {
        scored.line.signature.base_key: scored
        for scored in reversed(builder.scored_lines)
        if scored.line.signature.error_score >= MIN_SUSPICIOUS_SCORE
    }
    lines = [
        scored for scored in first_by_key.values() if scored.in_failed_section and not scored.line.is_error
    ]
    lines.sort(key=lambda scored: (-scored.line.signature.error_score, -scored.index))
    builder.add_lines(lines, builder.target_bytes * fraction)


def fill_small_gaps(builder: DigestBuilder) -> None:
    """Drop separator lines without a gap marker, and add lines that cost little more than their marker."""
    for scored in builder.scored_lines:
        if scored.line.signature.role == SEPARATOR and scored.index not in builder.emitted:
            builder.try_add_item(PlacedItem(Passage("", scored.line.first, scored.last), scored.index), 0)
            builder.emitted.add(scored.index)
    texts = [item.event for item in builder.items if item.size_bytes and item.event.first <= item.event.last]
    shown = {edge for event in texts for edge in (event.first, event.last)}
    events = [item.event for item in builder.items if item.event.last >= item.event.first]
    starts, ends = {event.first for event in events}, {0, *(event.last for event in events)}
    fills_blocks = builder.limits.category == RUN and builder.has_failed and not is_confident(builder)
    run: list[ScoredLine] = []  # Consecutive omitted lines after a shown one.
    for scored in builder.scored_lines:
        if scored.line.first - 1 in ends:
            run = [scored]
        elif run and scored.line.first == run[-1].last + 1:
            run.append(scored)
        else:
            run = []
        if run and scored.last + 1 in starts and (edges := shown & {run[0].line.first - 1, scored.last + 1}):
            is_in_block = fills_blocks and len(edges) == 2 and scored.in_failed_section
            max_bytes = BLOCK_FILL_BYTES if is_in_block else GAP_FILL_BYTES
            max_bytes += GAP_FILL_BYTES_PER_SCORE * scored.line.signature.error_score
            is_routine = any(item.is_noise or (item.is_low_signal and len(run) > 1) for item in run)
            is_routine |= sum([len(item.text) for item in run if item.is_list_item]) > 2 * GAP_FILL_BYTES
            if sum([len(item.text) for item in run]) < max_bytes and not is_routine:
                builder.add_lines(run, builder.target_bytes)

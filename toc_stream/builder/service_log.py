"""The passes for a service log: an overview, sample errors and warnings, and a list of templates."""

from __future__ import annotations

import re
from bisect import bisect
from functools import cache
from itertools import accumulate, filterfalse, islice, takewhile

from toc_stream.builder import passes
from toc_stream.builder.allocation import can_fit_items, select_uniform_detail
from toc_stream.builder.errors import PARSER_ERRORS_FRACTION, add_distinct_errors
from toc_stream.builder.layout import PlacedItem
from toc_stream.builder.rare_lines import is_routine
from toc_stream.formats.log_overview import (
    COMMON_TEMPLATE_COUNT,
    DEFAULT_DETAIL,
    MAX_LISTED_TEMPLATES,
    STYLES,
    VERBOSE_DETAIL,
    create_template_entries,
    format_list_title,
    format_log_overview,
    get_line_template,
    sort_by_priority,
)
from toc_stream.model.budget import UNLIMITED, measure_line_bytes
from toc_stream.model.events import AS_DETAIL, AS_ERROR, AS_FACT, AS_WARNING, Passage
from toc_stream.model.signature import ERROR, FATAL, FRAME, MIN_HINT_SCORE
from toc_stream.sinks.text import format_timeline_entry
from toc_stream.text import markers
from toc_stream.timeline.chart import format_chart
from toc_stream.timeline.entries import Timeline

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.builder.digest_builder import DigestBuilder
    from toc_stream.formats.log_overview import TemplateEntry
    from toc_stream.model.summary import TimelineEntry
    from toc_stream.model.templates import Template

NEARBY_TITLE = "other rare lines just before"
SERVICE_LINE_BYTES = 240  # For a warning, and for the last line.
MARKER_BYTES = 40  # Estimated size of the gap marker and count of one input line.
OVERHEAD_BYTES = 500  # For the overview, the last line and the list title.
SEARCH_PROGRAMS = frozenset(["grep", "egrep", "zgrep", "rg"])
MAX_SEARCH_TEMPLATES = 2  # A log with so few kinds of line has probably been filtered.
MIN_LIST_BYTES = 1500
MAX_RARE_ERROR_COUNT = 10
ID_PATTERN = rb"\b[A-Za-z\d][\w-]{5,}"
MAX_LINES_PER_ID = 12
MAX_CONTEXT_LINES = 3  # More distant records are seldom related to the error.
MIN_COMMON_COUNT = 10
LISTED_ERRORS_FRACTION = 0.6  # Of the list's bytes. Errors get more if the other templates need less.

# Fractions of the target size.
ERRORS_FRACTION = 0.25  # The minimum for error lines, however long the template list is.
MANY_ERRORS_FRACTION = 0.08  # For error lines, if most errors must be listed as templates.
MAX_PART_FRACTION = 0.15  # For each of: further errors, continuations, warnings, rare lines, context.
MIN_PART_FRACTION = 0.03  # For each of those parts, even if the template list must shrink.
CROWDED_FRACTION = 0.55  # If the shortest list takes more, optional input lines are left out.
TIMELINE_FRACTION = 0.3
INCIDENT_FRACTION, HEALTHY_FRACTION = 0.65, 0.42  # The target if rare lines are a steady background.
SUSPICIOUS_FRACTION = 0.7
VERBOSE_FRACTION = 0.3  # VERBOSE_DETAIL is used if the list fits in it.


def add_service_log(builder: DigestBuilder) -> None:
    """Divide the budget between the timeline, input lines and the template list.

    Input lines have timestamps but cost more, so they get the bytes that the list leaves. Every template gets
    its shortest text before any gets detail, unless the rare ones are only a steady background.
    """
    analysis, drain = builder.analysis, builder.analysis.drain
    timeline = Timeline(analysis.history)
    first_errors = map(builder.get_first_line, builder.error_groups)
    error_templates = {
        get_line_template(scored.line) for scored in first_errors if scored.index not in builder.emitted
    }
    templates = [
        template
        for template in drain.templates
        if template.role != FRAME
        and (template.level < ERROR or template in error_templates or analysis.is_record_log)
    ]
    entries = create_template_entries(list(filterfalse(_is_payload, templates)), builder.candidates)
    list_bytes = _measure_entries(builder, entries, errors=False) + OVERHEAD_BYTES
    has_background = timeline.has_steady_background()
    min_list_bytes = sum([measure_line_bytes(entry.render_text(0)) for entry in entries])
    is_crowded = not has_background and min_list_bytes > CROWDED_FRACTION * builder.target_bytes
    lists_all_errors = error_templates <= {entry.template for entry in entries}
    _add_errors(builder, list_bytes, entries if lists_all_errors else None, is_crowded)
    fraction = TIMELINE_FRACTION / (1 + is_crowded)
    shown_entries = _add_timeline(builder, markers.TIMELINE_TITLE, timeline.entries, fraction)
    if builder.options.chart and analysis.history and analysis.history.record_count:
        builder.try_add_note(format_chart(analysis.history), 0, builder.target_bytes, 1)
    if has_background:
        short_bytes = builder.target_bytes * (INCIDENT_FRACTION if timeline.entries else HEALTHY_FRACTION)
        short_bytes = max(short_bytes, builder.used_bytes + MIN_LIST_BYTES)
        builder.target_bytes = int(min(short_bytes, builder.target_bytes))
    add_overview(builder)
    passes.add_continuation_lines(builder, builder.get_growth_limit(MAX_PART_FRACTION))
    if not is_crowded:
        shown_entries += _add_timeline(builder, NEARBY_TITLE, timeline.nearby, MAX_PART_FRACTION)
        _add_input_lines(builder, list_bytes)
    passes.fill_small_gaps(builder)
    quoted_lines = {entry.line for entry in shown_entries if entry.text and not entry.text.endswith("…")}
    covered = _find_covered_templates(builder)
    covered |= {template for template in templates if template.count == 1 and template.first in quoted_lines}
    _add_template_list(
        builder,
        "kinds of line, alarming and rare first",
        [entry for entry in entries if entry.template not in covered],
        len(templates) - len(entries) + drain.evicted_template_count,
    )


def _is_payload(template: Template) -> bool:
    """Whether its lines are indented data inside a record, such as JSON members, and suggest no failure."""
    has_header = bool(template.level or template.sample[: template.body_offset].strip())
    return template.sample[:1].isspace() and not (has_header or template.error_score >= MIN_HINT_SCORE)


def _add_input_lines(builder: DigestBuilder, list_bytes: int) -> None:
    """Add outliers, the context of errors, warnings and rare lines, if the list needs `list_bytes`."""
    passes.add_outlier_lines(builder)
    _add_context_windows(builder, _get_part_limit(builder, list_bytes), FATAL, UNLIMITED)
    if builder.used_bytes + list_bytes < builder.target_bytes:
        limit = _get_part_limit(builder, list_bytes)
        for group in sorted(builder.warning_groups, key=lambda group: group.count_occurrences()):
            if len(group.findings) == 1:  # Otherwise only its template has the whole count.
                builder.try_add_line(builder.get_first_line(group), limit, SERVICE_LINE_BYTES)
    rare = [scored for scored in builder.get_rare_lines() if not scored.line.signature.indent]
    builder.add_lines(rare, _get_part_limit(builder, list_bytes))
    _add_context_windows(builder, _get_part_limit(builder, list_bytes), ERROR, MAX_RARE_ERROR_COUNT)


def add_brief_service_log(builder: DigestBuilder) -> None:
    add_overview(builder)
    _add_timeline(
        builder, markers.TIMELINE_TITLE, Timeline(builder.analysis.history).entries, TIMELINE_FRACTION
    )
    passes.add_suspicious_lines(builder, SUSPICIOUS_FRACTION)
    add_frequent_templates(builder)


def add_overview(builder: DigestBuilder) -> None:
    """Add the time span and level counts, the parsers' passages, and the last lines."""
    if overview := format_log_overview(builder.analysis.totals, not builder.analysis.is_record_log):
        builder.try_add_note(overview, 0, builder.hard_limit_bytes)
    for rank in (AS_FACT, AS_WARNING, AS_DETAIL):
        builder.add_passages(rank, builder.target_bytes)
    for scored in builder.scored_lines[-1:]:
        if scored.last >= builder.analysis.last_nonblank_line or not builder.analysis.is_record_log:
            builder.try_add_line(scored, builder.hard_limit_bytes, SERVICE_LINE_BYTES)
    is_search = not SEARCH_PROGRAMS.isdisjoint((builder.options.command or "").split())
    if is_search or len(builder.analysis.drain.templates) <= MAX_SEARCH_TEMPLATES:  # Keep the first hit.
        builder.add_lines(builder.scored_lines[:1], builder.target_bytes)
    # A program may print its results after its last log record.
    trailing = takewhile(lambda scored: not scored.line.signature.has_log_header, builder.scored_lines[::-1])
    last_record = max(
        [passage.last for passage in builder.passages if builder.analysis.is_record_log], default=0
    )
    lines = [scored for scored in trailing if not scored.is_noise and scored.last > last_record]
    builder.add_lines(lines, builder.get_growth_limit(MAX_PART_FRACTION))


def add_frequent_templates(builder: DigestBuilder) -> None:
    covered = _find_covered_templates(builder)
    templates = [
        template
        for template in builder.analysis.drain.templates
        if template.level < ERROR and template.count >= MIN_COMMON_COUNT and template not in covered
    ]
    common = sorted(templates, key=lambda template: -template.count)[: 2 * COMMON_TEMPLATE_COUNT]
    _add_template_list(
        builder, "most frequent lines", create_template_entries(common, builder.candidates), None
    )


def _add_timeline(
    builder: DigestBuilder, title: str, entries: list[TimelineEntry], fraction: float
) -> list[TimelineEntry]:
    """Add and return those `entries` that fit `fraction` of the target size, by their priority."""
    limit = min(builder.used_bytes + fraction * builder.target_bytes, builder.hard_limit_bytes)
    ranked = sorted(entries, key=lambda entry: entry.priority)
    has_hint = title != NEARBY_TITLE and any(entry.time for entry in entries)
    for count in range(len(entries), 0, -1):
        rows = [format_timeline_entry(entry) for entry in entries if entry in ranked[:count]]
        text = "\n".join([markers.format_heading(title + markers.TIME_RANGE_HINT * has_hint), *rows])
        if builder.try_add_note(text, 0, limit, 2 + (title == NEARBY_TITLE)):
            return ranked[:count]
    return []


def _get_part_limit(builder: DigestBuilder, list_bytes: int) -> float:
    """Return the size up to which the next part may add lines, if the template list needs `list_bytes`."""
    remaining_fraction = (builder.target_bytes - builder.used_bytes - list_bytes) / builder.target_bytes
    return builder.get_growth_limit(min(max(remaining_fraction, MIN_PART_FRACTION), MAX_PART_FRACTION))


def _add_errors(
    builder: DigestBuilder, list_bytes: int, entries: list[TemplateEntry] | None, is_crowded: bool
) -> None:
    """Add one input line per error group. If they are too many, `entries` list all but the most severe."""
    target_bytes, hard_limit_bytes = builder.target_bytes, builder.hard_limit_bytes
    builder.add_passages(AS_ERROR, hard_limit_bytes * PARSER_ERRORS_FRACTION)
    groups = sorted(builder.error_groups, key=lambda group: (-group.level, group.count_occurrences()))
    sizes = [len(builder.get_first_line(group).line.data) + MARKER_BYTES for group in groups]
    error_only_bytes = hard_limit_bytes - target_bytes
    min_fraction = MANY_ERRORS_FRACTION if is_crowded else ERRORS_FRACTION
    available_bytes = max(target_bytes - builder.used_bytes - list_bytes, min_fraction * target_bytes)
    if (
        sum(sizes) > available_bytes + error_only_bytes
        and entries is not None
        and _measure_entries(builder, entries, errors=True) < sum(sizes) * 3 / 4
    ):
        count = max(bisect(list(accumulate(sizes)), MANY_ERRORS_FRACTION * target_bytes), 1)
        builder.error_groups, sizes = groups[:count], sizes[:count]
    limit = max(_get_part_limit(builder, list_bytes), builder.used_bytes + error_only_bytes) + sum(sizes)
    add_distinct_errors(builder, min(int(limit) + OVERHEAD_BYTES, hard_limit_bytes))


def _add_context_windows(builder: DigestBuilder, limit: float, level: int, max_count: int) -> None:
    """Add the context lines of each group's first error that are not routine, or that share an id with it."""
    context = min(builder.options.context, MAX_CONTEXT_LINES)

    @cache
    def is_id(word: bytes) -> bool:
        matches = (scored for scored in builder.scored_lines if word in scored.text)
        return not word.isalpha() and next(islice(matches, MAX_LINES_PER_ID, None), None) is None

    for error, window in passes.iter_context_windows(builder, limit, level, max_count, context):
        words = re.findall(ID_PATTERN, error.text)
        builder.add_lines(
            [
                scored
                for scored in window
                if not is_routine(scored.line) or any(word in scored.text and is_id(word) for word in words)
            ],
            limit,
        )


def _find_covered_templates(builder: DigestBuilder) -> set[Template]:
    """Return the templates that the digest already accounts for. A finding's line carries its full count."""
    shown: dict[Template, int] = {}
    for index, item in builder.placed_lines.items():
        template = get_line_template(builder.scored_lines[index].line)
        if template and not isinstance(item.event, Passage):
            shown[template] = shown.get(template, 0) + (item.finding or item.event).count
    records = {
        item.event.last: item.finding
        for item in builder.items
        if item.size_bytes and item.event.first <= item.event.last
    }
    for template in builder.analysis.drain.templates if builder.analysis.is_record_log else ():
        if template.first in records:
            shown.setdefault(template, finding.count if (finding := records[template.first]) else 1)
    return {entry for entry, count in shown.items() if count >= entry.count or entry.level >= ERROR}


def _measure_entries(builder: DigestBuilder, entries: list[TemplateEntry], errors: bool) -> int:
    """Return the bytes of the error or non-error entries at DEFAULT_DETAIL. Stops past the hard limit."""
    size = 0
    for entry in entries:
        if entry.is_error == errors and size <= builder.hard_limit_bytes:
            size += measure_line_bytes(entry.render_text(DEFAULT_DETAIL))
    return size


def _add_template_list(
    builder: DigestBuilder, subject: str, entries: list[TemplateEntry], unlisted_count: int | None
) -> None:
    """Append `entries` to the digest. Unless `unlisted_count` is None, count the omitted templates."""
    line_number = builder.analysis.last_nonblank_line + 1
    longest_note = markers.format_more(len(entries) + (unlisted_count or 0), "kind")
    limit = builder.target_bytes - measure_line_bytes(longest_note)
    remaining_bytes = limit - builder.used_bytes - measure_line_bytes(format_list_title(subject, STYLES[0]))
    passages, detail = _render_entries(builder, entries, line_number, remaining_bytes)
    title = format_list_title(subject, STYLES[detail])
    if not (entries and builder.try_add_note(title, line_number, limit, -1)):
        return
    indexes = {entry: index for index, entry in enumerate(entries)}
    omitted_count = 0
    for entry in sort_by_priority({entry: passage.text for entry, passage in passages.items()}):
        item = PlacedItem(passages[entry], indexes[entry])
        item.error_count = entry.is_error
        omitted_count += not builder.try_add_item(item, limit)
    if unlisted_count is not None and omitted_count + unlisted_count:
        note = markers.format_more(omitted_count + unlisted_count, "kind")
        builder.try_add_note(note, line_number, builder.target_bytes, MAX_LISTED_TEMPLATES)


def _render_entries(
    builder: DigestBuilder, entries: list[TemplateEntry], line_number: int, max_bytes: int
) -> tuple[dict[TemplateEntry, Passage], int]:
    """Return each entry's passage, fitting errors first, and the lowest detail of the other entries."""
    items = {entry: entry.create_item(line_number) for entry in entries}
    if can_fit_items(items.values(), VERBOSE_DETAIL, min(max_bytes, VERBOSE_FRACTION * builder.target_bytes)):
        return {entry: item.render(VERBOSE_DETAIL)[0] for entry, item in items.items()}, VERBOSE_DETAIL
    suspicious = {item for entry, item in items.items() if entry.is_suspicious}
    errors = [item for entry, item in items.items() if entry.is_error]
    others = [item for entry, item in items.items() if not entry.is_error]
    other_bytes = _measure_entries(builder, entries, errors=False)
    error_bytes = max(int(max_bytes * LISTED_ERRORS_FRACTION), max_bytes - other_bytes)
    _, error_bytes = select_uniform_detail(errors, DEFAULT_DETAIL, error_bytes, suspicious)
    detail, _ = select_uniform_detail(others, DEFAULT_DETAIL, max_bytes - error_bytes, suspicious)
    return {entry: item.render(item.detail or 0)[0] for entry, item in items.items()}, detail

"""The passes for a log with a baseline: they suppress what the baseline had too, and add what changed."""

from __future__ import annotations

from toc_stream.builder.errors import add_distinct_errors
from toc_stream.builder.passes import add_continuation_lines
from toc_stream.builder.service_log import add_overview
from toc_stream.formats.log_overview import format_template, get_line_template
from toc_stream.limits import SERVICE
from toc_stream.model.budget import UNLIMITED
from toc_stream.model.signature import FATAL, FRAME, STEP_FAILED, TOTALS, WARNING
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.builder.digest_builder import DigestBuilder, Passes
    from toc_stream.builder.scored_line import ScoredLine
    from toc_stream.model.comparison import BuildLogChanges, TemplateChanges
    from toc_stream.model.templates import Template

CONTEXT_LINES = 8  # Known lines this close before a new error or a step's end may explain it.
MAX_LISTED_NEW_LINES = 12  # Up to this many new lines are all shown.
MAX_VERSIONS, MAX_DOWNLOADS, MAX_MISSING_STEPS = 5, 2, 5
MAX_NEW_LINE_BYTES = 200
MAX_EXAMPLES_PER_TEMPLATE = 2
MAX_EXAMPLE_BYTES = 240
LIST_ORDER_STRIDE = 10_000

# Fractions of the target size.
CHANGES_FRACTION = 0.15
NEW_TEMPLATES_FRACTION = 0.25
LIST_FRACTION = 0.12


def apply_baseline(builder: DigestBuilder, default_passes: Passes) -> Passes:
    """Return the passes to run. Call it before them, because it changes scores and the counts of findings."""
    comparison = builder.comparison
    if comparison.build_log:
        _suppress_known_lines(builder, comparison.build_log)
        return (*default_passes, add_build_log_changes)
    assert comparison.templates
    if builder.limits.category == SERVICE:
        return (add_service_log_changes,)
    _add_template_lists(builder, comparison.templates, comparison.templates.new_templates)
    return default_passes  # A parser renders the rest.


def _list_new_lines(builder: DigestBuilder) -> list[ScoredLine]:
    return [scored for scored in builder.scored_lines if scored.line not in builder.comparison.known_lines]


def _is_notable(scored: ScoredLine) -> bool:
    return not (scored.is_low_signal or scored.line.is_error or scored.line.signature.role == FRAME)


def _find_possible_causes(builder: DigestBuilder, changes: BuildLogChanges) -> list[int]:
    """Return the line numbers of the new errors in failed sections, and then of the new traces."""
    return [
        scored.line.last
        for scored in _list_new_lines(builder)
        if scored.line.is_error
        and scored.in_failed_section
        and not (scored.ends_section or scored.line.is_parsed)
        and scored.line.signature.role not in (STEP_FAILED, TOTALS)
    ] + changes.new_trace_starts


def _suppress_known_lines(builder: DigestBuilder, changes: BuildLogChanges) -> None:
    """Suppress the baseline's lines up to the first possible cause. What follows it may be its evidence.

    Suppress only warnings if the baseline failed too, or if nothing new explains the failure.
    """
    causes = _find_possible_causes(builder, changes)
    has_new_cause = causes or changes.has_failed_tests or not builder.failed_sections
    ends = [section.last for section in builder.failed_sections]
    boundary = min(causes + ends, default=UNLIMITED) - CONTEXT_LINES
    known = [
        scored
        for scored in builder.scored_lines
        if scored.line in builder.comparison.known_lines
        and scored.line not in changes.grown_errors
        and not (scored.ends_section or scored.line.signature.role == TOTALS)
        and builder.findings.get(scored.index, scored.line).last < boundary
    ]
    traces = changes.known_traces
    if changes.baseline_has_failed or not has_new_cause:
        known, traces = [scored for scored in known if scored.line.signature.level == WARNING], []
    error_count, warning_count = _suppress_lines(builder, known)
    error_count += sum(builder.drop_passages(first, last) for first, last, end in traces if end < boundary)
    if error_count or warning_count:
        note = markers.format_baseline_counts(error_count, warning_count)
        builder.try_add_note(note, builder.analysis.last_nonblank_line + 1, builder.hard_limit_bytes)


def _suppress_lines(builder: DigestBuilder, lines: list[ScoredLine]) -> tuple[int, int]:
    """Return the numbers of errors and of warnings suppressed.

    An error group is suppressed entirely or not at all, since its members are listed after the first.
    """
    suppressed = set(lines)
    builder.error_groups = [
        group for group in builder.error_groups if not suppressed.issuperset(builder.get_group_lines(group))
    ]
    suppressed.difference_update(*map(builder.get_group_lines, builder.error_groups))
    error_count, warning_count = builder.error_count, builder.warning_count
    builder.mark_emitted(list(suppressed))
    for scored in suppressed:
        scored.score = 0.0
    return error_count - builder.error_count, warning_count - builder.warning_count


def add_build_log_changes(builder: DigestBuilder) -> None:
    """Add changed versions, missing steps, and new lines that are not errors."""
    changes = builder.comparison.build_log
    assert changes
    limit = builder.get_growth_limit(CHANGES_FRACTION)
    end = builder.failed_sections[0].last if builder.failed_sections else builder.analysis.last_nonblank_line
    lines = [
        entry for entry in _list_new_lines(builder) if entry.line.last <= end and not entry.line.is_parsed
    ]
    _add_version_changes(builder, lines, changes, limit)
    if missing := _find_missing_steps(builder, changes, min([end, *_find_possible_causes(builder, changes)])):
        builder.try_add_note(
            markers.format_missing_steps(missing[:MAX_MISSING_STEPS], len(missing)), 0, limit, 2
        )
    notable = [
        scored
        for scored in lines
        if _is_notable(scored)
        and not (scored.repeat_index or scored.line in changes.previous_versions)
        and scored.index not in builder.emitted
    ]
    for scored in notable if len(notable) <= MAX_LISTED_NEW_LINES else ():
        builder.try_add_line(scored, limit, MAX_NEW_LINE_BYTES)


def _add_version_changes(
    builder: DigestBuilder, lines: list[ScoredLine], changes: BuildLogChanges, limit: float
) -> None:
    first_lines: dict[str, ScoredLine] = {}  # One version may occur in many lines.
    for scored in lines:
        if scored.line in changes.previous_versions:
            first_lines.setdefault(changes.previous_versions[scored.line], scored)
    # Downloads rank lower, since a resolver also fetches versions that it does not use.
    ranked = sorted(first_lines.items(), key=lambda pair: pair[1].is_low_signal)
    explicit_count = sum(not scored.is_low_signal for scored in first_lines.values())
    for versions, scored in ranked[: min(explicit_count + MAX_DOWNLOADS, MAX_VERSIONS)]:
        builder.try_add_line(scored, limit, MAX_NEW_LINE_BYTES)
        if scored.index in builder.placed_lines:
            note = markers.format_baseline_value(versions)
            builder.try_add_note(note, scored.last + 1, builder.hard_limit_bytes, -1)


def _find_missing_steps(builder: DigestBuilder, changes: BuildLogChanges, end: int) -> list[str]:
    """Return the baseline steps missing before one that ran by line `end`. A failure explains later ones."""
    steps = changes.baseline_steps
    if builder.has_failed:
        steps = steps[: max((index for index, (_, line) in enumerate(steps) if 0 < line <= end), default=0)]
    return [text for text, line_number in steps if not line_number]


def add_service_log_changes(builder: DigestBuilder) -> None:
    """Replaces the default passes. Each error that the baseline also had gets one line."""
    changes = builder.comparison.templates
    assert changes
    known_errors = _suppress_known_errors(builder)
    add_distinct_errors(builder, int(builder.hard_limit_bytes * (1 - 3 * LIST_FRACTION)))
    add_overview(builder)
    add_continuation_lines(builder, builder.get_growth_limit(LIST_FRACTION))
    first_lines = {get_line_template(scored.line): scored for scored in reversed(builder.scored_lines)}
    shown = {get_line_template(builder.scored_lines[index].line) for index in builder.placed_lines}
    limit = builder.get_growth_limit(NEW_TEMPLATES_FRACTION)
    for template in changes.new_templates:
        first = first_lines.get(template)
        if first and template.count == 1 and builder.try_add_line(first, limit, MAX_EXAMPLE_BYTES):
            shown.add(template)
    _add_new_examples(builder, changes, limit)
    _add_template_lists(builder, changes, [entry for entry in changes.new_templates if entry not in shown])
    unchanged = [
        entry for entry in known_errors if entry not in changes.baseline_counts and entry not in shown
    ]
    _add_list(builder, 3, "errors that the baseline had too", [*map(format_template, unchanged)])


def _suppress_known_errors(builder: DigestBuilder) -> list[Template]:
    """Return the templates of the suppressed errors. If the service failed, none is suppressed."""
    templates: dict[Template, None] = {}
    known_lines = []
    for group in builder.error_groups:
        lines = builder.get_group_lines(group)
        template = get_line_template(lines[0].line)
        is_known = all(scored.line in builder.comparison.known_lines for scored in lines)
        if template and is_known and group.level < FATAL and not builder.exit_code:
            templates[template] = None
            known_lines += lines
    _suppress_lines(builder, known_lines)
    return sorted(templates, key=lambda template: -template.count)


def _add_new_examples(builder: DigestBuilder, changes: TemplateChanges, limit: float) -> None:
    """Add new records of the templates that the baseline had too."""
    counts: dict[Template | None, int] = dict.fromkeys(changes.new_templates, MAX_EXAMPLES_PER_TEMPLATE)
    for scored in _list_new_lines(builder):
        line, template = scored.line, get_line_template(scored.line)
        count = counts.get(template, 0)
        if line.signature.has_log_header and not line.occurrence_index and count < MAX_EXAMPLES_PER_TEMPLATE:
            counts[template] = count + builder.try_add_line(scored, limit, MAX_EXAMPLE_BYTES)


def _add_template_lists(
    builder: DigestBuilder, changes: TemplateChanges, new_templates: list[Template]
) -> None:
    size_note = f"the baseline has {markers.format_plural(changes.baseline_line_count, 'line')}"
    changed = [
        f"{format_template(template)} {markers.format_baseline_value(str(count))}"
        for template, count in changes.baseline_counts.items()
    ]
    _add_list(builder, 1, f"at another rate; {size_note}", changed)
    stopped = [*map(format_template, changes.stopped_templates)]
    _add_list(builder, 2, "stopped, with their counts in the baseline", stopped)
    fraction = max(1 - LIST_FRACTION - builder.used_bytes / builder.target_bytes, LIST_FRACTION)
    _add_list(builder, 0, "new kinds", [*map(format_template, new_templates)], fraction)


def _add_list(
    builder: DigestBuilder, list_index: int, title: str, rows: list[str], fraction: float = LIST_FRACTION
) -> None:
    """Append a list to the digest. Lists are shown in the order of `list_index`."""
    line_number, order = builder.analysis.last_nonblank_line + 1, list_index * LIST_ORDER_STRIDE
    limit, hard_limit = builder.get_growth_limit(fraction), builder.hard_limit_bytes
    if rows and builder.try_add_note(markers.format_heading(title), line_number, hard_limit, order):
        omitted_count = sum(
            not builder.try_add_note(row, line_number, limit, order + index)
            for index, row in enumerate(rows, 1)
        )
        if omitted_count:
            note = markers.format_more(omitted_count, "kind")
            builder.try_add_note(note, line_number, hard_limit, order + len(rows) + 1)

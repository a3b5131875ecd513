"""The entry point of the package: chooses the passes for an Analysis, and runs them on a DigestBuilder."""

from __future__ import annotations

from toc_stream.builder import errors, passes
from toc_stream.builder.digest_builder import FIRST_ERROR_COUNT, DigestBuilder
from toc_stream.builder.repeated_blocks import (
    add_rule_examples,
    add_unlabelled_errors,
    collapse_repeated_blocks,
    demote_repeated_messages,
    suppress_quoted_source,
)
from toc_stream.builder.status import (
    MIN_KILLED_EXIT_CODE,
    add_section_headings,
    add_status_line,
    is_failed_service,
)
from toc_stream.limits import CONTENT, RUN, SERVICE, Limits
from toc_stream.model.comparison import Comparison
from toc_stream.model.section import FAILED
from toc_stream.model.signature import WARNING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.builder.digest_builder import Passes, RunFacts
    from toc_stream.classify.analysis import Analysis
    from toc_stream.model.events import Event
    from toc_stream.options import Options

MIN_LEVELLED_FRACTION = 0.2
MIN_LOG_RECORD_FRACTION = 0.6  # Of unindented lines, for the input to be a service log.
MAX_CONTENT_WARNING_GROUPS = 2  # Content may come with a few warnings, such as deprecations.

# In order of priority. The first pass of each tuple adds the errors.
RUN_PASSES: Passes = (
    errors.add_first_errors,
    add_unlabelled_errors,
    collapse_repeated_blocks,
    add_rule_examples,
    demote_repeated_messages,
    passes.complete_first_blocks,
    passes.add_step_summaries,
    passes.add_context_passages,
    passes.add_top_scored_lines,
    errors.add_remaining_errors,
    passes.complete_headings,
    passes.complete_paragraphs,
    passes.complete_comparisons,
    errors.add_secondary_errors,
    passes.add_warnings,
    passes.add_details,
    passes.add_unclassified_lines,
    passes.add_plain_text_ends,
)
CONTENT_PASSES: Passes = (
    errors.add_distinct_errors,
    collapse_repeated_blocks,
    passes.add_step_summaries,
    passes.add_context_passages,
    passes.add_remaining_passages,
    passes.add_top_scored_lines,
    passes.add_warnings,
    passes.add_unclassified_lines,
    passes.add_head_and_tail,
)
ERRORS_ONLY_PASSES: Passes = (
    errors.add_distinct_errors,
    passes.add_step_summaries,
    passes.add_context_passages,
    passes.add_top_scored_lines,
    passes.add_suspicious_lines,
)


def build_digest(
    analysis: Analysis, options: Options, run: RunFacts, comparison: Comparison | None = None
) -> tuple[str, Iterable[Event] | None]:
    """Return the names of the parsers used, and the digest's events, or None for passthrough."""
    builder = select_items(analysis, options, run, comparison)
    run.is_service_log = builder.limits.category == SERVICE
    default_name = "log" if run.is_service_log else "generic"
    return "+".join(analysis.passages_by_parser) or default_name, builder.render_events(run)


def select_items(
    analysis: Analysis, options: Options, run: RunFacts | None = None, comparison: Comparison | None = None
) -> DigestBuilder:
    """Return a builder on which every pass has run. Without `run`, it reserves no footer."""
    exit_code = run.exit_code if run else None
    limits = Limits(options, classify_input(analysis, options, exit_code), exit_code)
    candidates = analysis.pool.candidates
    if comparison:
        candidates = sorted(candidates + comparison.evicted_candidates, key=lambda item: item.line.last)
    builder = DigestBuilder(analysis, candidates, options, limits, run, comparison or Comparison())
    selected = _select_passes(limits, bool(analysis.sections))
    if options.context != type(options).context:  # A non-default `context` requests every window.
        selected += (passes.add_context_windows,)
    passes.suppress_known_warnings(builder)
    if builder.comparison.build_log or builder.comparison.templates:
        from toc_stream.builder.changes import apply_baseline

        selected = apply_baseline(builder, selected)
    add_errors, *other_passes = selected
    builder.cover_counted_lines()
    passes.add_pinned_lines(builder)
    suppress_quoted_source(builder)
    has_failed_section = any(section.outcome == FAILED for section in builder.failed_sections)
    builder.has_failed = bool(exit_code or builder.error_count or has_failed_section)
    if is_failed_service(builder):  # Its first pass may use the whole budget.
        add_status_line(builder)
        passes.add_last_lines(builder)
    first_error_index = len(builder.items)
    add_errors(builder)
    builder.promote_items(first_error_index, FIRST_ERROR_COUNT)
    if not is_failed_service(builder):
        add_status_line(builder)
    final_passes = (passes.fill_small_gaps, add_section_headings, errors.finalize_counts)
    for run_pass in (passes.add_outlier_lines, *other_passes, *final_passes):
        run_pass(builder)
    return builder


def classify_input(analysis: Analysis, options: Options, exit_code: int | None) -> int:
    """Return the input's category: RUN, SERVICE or CONTENT."""
    pool = analysis.pool
    may_be_service = options.denoise_logs and options.limits.mode.detects_formats
    if may_be_service and analysis.is_record_log and not analysis.sections:
        return SERVICE
    if analysis.is_content:
        return CONTENT
    if analysis.sections:
        return RUN
    groups = analysis.table.groups.values()
    has_errors = any(group.level > WARNING for group in groups)
    has_levels = sum(analysis.totals.levels.values()) >= MIN_LEVELLED_FRACTION * pool.record_count
    if exit_code and not (has_levels and (has_errors or exit_code >= MIN_KILLED_EXIT_CODE)):
        return RUN  # A failed build with timestamps. Only its end can say why it failed.
    if may_be_service and pool.log_record_count > max(MIN_LOG_RECORD_FRACTION * pool.record_count, 20):
        return SERVICE
    is_report = len(groups) > MAX_CONTENT_WARNING_GROUPS or has_errors
    return CONTENT if analysis.may_be_content and not is_report else RUN


def _select_passes(limits: Limits, has_sections: bool) -> Passes:
    """Passes that list templates are imported on demand, because most runs need none."""
    mode, category = limits.mode, limits.category
    if category == SERVICE:
        from toc_stream.builder.service_log import add_brief_service_log, add_service_log

        return (errors.add_distinct_errors, add_brief_service_log) if mode.errors_only else (add_service_log,)
    if mode.errors_only:
        return ERRORS_ONLY_PASSES
    if category == CONTENT:
        return CONTENT_PASSES
    if mode.detects_formats or has_sections:
        return RUN_PASSES
    from toc_stream.builder.service_log import add_frequent_templates

    return (
        errors.add_distinct_errors,
        passes.add_step_summaries,
        passes.add_top_scored_lines,
        passes.add_warnings,
        add_frequent_templates,
        passes.add_unclassified_lines,
        passes.add_head_and_tail,
    )

"""Describes a baseline, and compares a log with it: a build by lines, a service by template counts."""

from __future__ import annotations

from toc_stream.compare.invocation import RunnerInvocation
from toc_stream.compare.line_trackers import BaselineLineIndex, NewLineTracker
from toc_stream.compare.outcome import RunOutcome
from toc_stream.formats.log_overview import get_line_template, get_severity_key
from toc_stream.model.comparison import BuildLogChanges, TemplateChanges
from toc_stream.model.section import FAILED, PASSED, UNKNOWN
from toc_stream.model.signature import ERROR, FATAL, WARNING
from toc_stream.operators.pipeline import create_log_pipeline
from toc_stream.text import markers
from toc_stream.text.decoding import to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.analysis import Analysis
    from toc_stream.classify.drain import Drain
    from toc_stream.formats.detection import InputSample
    from toc_stream.formats.parser import Parser
    from toc_stream.model.events import Line
    from toc_stream.model.templates import Template
    from toc_stream.options import Options

MIN_SHARED_FRACTION = 0.2  # Related runs share this fraction of the smaller signature set.
STATUS_TAIL_LINES = 3  # An error within this many lines of the end means that the run failed.
MAX_GROWTH_RATIO = 3  # A known error is not suppressed if its count grew by more than this factor.
MAX_UNSHARED_RATIO = 10  # Related logs share more than 1 / MAX_UNSHARED_RATIO of their templates.
MIN_RATE_RATIO = 3.0  # A rate has changed if it is this many times higher or lower.
MIN_Z_SCORE = 4.0  # The change must also exceed this many standard deviations.
MIN_EXPECTED_COUNT = 5.0  # A rarer template may be absent by chance.
MIN_STEADY_TEMPLATES = 3  # Needed to estimate the scale between the two logs.


class Baseline:
    """The lines, templates and outcome of the run that `--baseline` names."""

    def __init__(
        self, analysis: Analysis, parsers: list[Parser], line_index: BaselineLineIndex, options: Options
    ) -> None:
        self._options = options
        self.line_index = line_index
        self.line_count = analysis.line_count
        self.outcome = outcome = RunOutcome(analysis, parsers, RunnerInvocation(None))
        self.drain = outcome.drain
        self.has_failed = (
            bool(outcome.failed_tests)
            or (outcome.has_diagnostics and _ends_in_trace(outcome, analysis))
            or _has_failed(analysis)
        )

    def is_related(self, tracker: NewLineTracker) -> bool:
        """Whether both runs share enough signatures to come from the same build or service."""
        return tracker.shared_count > MIN_SHARED_FRACTION * min(
            tracker.signature_count, len(self.line_index.keys)
        )

    def matches_sample(self, sample: InputSample) -> bool:
        tracker = NewLineTracker(self.line_index)
        create_log_pipeline(self._options, tracker).feed(sample.data)
        return self.is_related(tracker)

    def contains_line(self, line: Line) -> bool:
        """Whether the baseline had `line`; for a log record or warning, its template and versions."""
        if self.line_index.contains_line(line):
            return True
        is_record = line.signature.has_log_header or line.signature.is_structured
        return (
            (is_record or line.signature.level == WARNING)
            and self.drain.covers_line(line)
            and not self.line_index.get_previous_versions(line)
        )


def _ends_in_trace(outcome: RunOutcome, analysis: Analysis) -> bool:
    return any(
        case.rows and case.rows[-1].last + STATUS_TAIL_LINES > analysis.last_nonblank_line
        for case, _ in outcome.traces
    )


def _has_failed(analysis: Analysis) -> bool:
    """Infer failure from the text, since a baseline has no exit code."""
    outcomes = {analysis.job_outcome, *(section.outcome for section in analysis.sections)} - {UNKNOWN}
    if outcomes and analysis.job_outcome != PASSED:
        return FAILED in outcomes
    lines = [item.line for item in analysis.pool.candidates] if not outcomes else []
    tail_lines = [line for line in lines if line.last + STATUS_TAIL_LINES > analysis.last_nonblank_line]
    return any(line.signature.level >= ERROR for line in tail_lines) or any(
        line.signature.level == FATAL for line in lines
    )


def compare_build_logs(
    baseline: Baseline, current: RunOutcome, tracker: NewLineTracker, lines: set[Line]
) -> BuildLogChanges:
    """`lines` are the current run's candidates."""
    changes = BuildLogChanges()
    changes.baseline_has_failed, changes.has_failed_tests = baseline.has_failed, bool(current.failed_tests)
    for line in lines:
        if versions := baseline.line_index.get_previous_versions(line):
            changes.previous_versions[line] = to_text(versions)
        template = get_line_template(line) if line.is_error else None
        equivalent = baseline.drain.find_equivalent(template) if template else None
        if template and equivalent and template.count > MAX_GROWTH_RATIO * (equivalent.count + 1):
            changes.grown_errors.add(line)
    for case, keys in current.traces:
        if case.rows and baseline.outcome.seen.issuperset(keys):
            changes.known_traces.append((case.first, case.rows[-1].last, case.last))
        else:
            changes.new_trace_starts.append(case.first)
    changes.baseline_steps = [
        (line.body.strip(), tracker.step_line_numbers.get(key, 0))
        for key, line in baseline.line_index.steps.items()
    ]
    return changes


def compare_templates(baseline: Baseline, drain: Drain) -> tuple[TemplateChanges | None, list[str]]:
    """Return the new, stopped and rate-changed templates, and a phrase for each; None if unrelated.

    Counts are scaled before they are compared, since the logs differ in length.
    """
    old_drain = baseline.drain
    pairs = [(entry, other) for entry in drain.templates if (other := old_drain.find_equivalent(entry))]
    pairs += [(entry, other) for other in old_drain.templates if (entry := drain.find_equivalent(other))]
    matched = {template for pair in pairs for template in pair}
    counts = {
        max(current, key=lambda template: template.count): (_count_lines(current), _count_lines(previous))
        for current, previous in _cluster_templates(pairs)
    }
    if len(counts) * MAX_UNSHARED_RATIO <= min(len(drain.templates), len(old_drain.templates)):
        return None, []
    line_count = _count_lines(drain.templates) + drain.evicted_line_count
    old_line_count = _count_lines(old_drain.templates) + old_drain.evicted_line_count
    scale = _estimate_scale(list(counts.values())) or line_count / max(old_line_count, 1)
    changes = TemplateChanges(baseline.line_count)
    changes.new_templates = sorted(
        [entry for entry in drain.templates if entry not in matched], key=get_severity_key
    )
    for template in sorted(counts, key=lambda template: (-template.level, -max(counts[template]))):
        if _has_rate_changed(*counts[template], scale):
            changes.baseline_counts[template] = counts[template][1]
    if not drain.evicted_template_count:  # Otherwise the absence of a template proves nothing.
        changes.stopped_templates = [
            template
            for template in sorted(old_drain.templates, key=lambda template: -template.count)
            if template not in matched and template.count * min(scale, 1) >= MIN_EXPECTED_COUNT
        ]
    return changes, [
        markers.format_plural(len(changes.new_templates), "new kind"),
        markers.format_change(len(changes.stopped_templates), "stopped"),
        markers.format_change(len(changes.baseline_counts), "at another rate"),
        markers.format_change(len(counts) - len(changes.baseline_counts), "as before"),
    ]


def _count_lines(templates: list[Template]) -> int:
    return sum(template.count for template in templates)


def _cluster_templates(pairs: list[tuple[Template, Template]]) -> list[tuple[list[Template], list[Template]]]:
    """Return the connected components of `pairs`: several templates of one log may match one of the other."""
    clusters: dict[Template, tuple[list[Template], list[Template]]] = {}
    for current, previous in pairs:
        target, source = (
            clusters.setdefault(current, ([current], [])),
            clusters.setdefault(previous, ([], [previous])),
        )
        if target is not source:
            target[0].extend(source[0])
            target[1].extend(source[1])
            clusters.update(dict.fromkeys(source[0] + source[1], target))
    return list({id(cluster): cluster for cluster in clusters.values()}.values())


def _estimate_scale(counts: list[tuple[int, int]]) -> float:
    """Return the median ratio of current to baseline counts, or 0 unless most templates agree with it."""
    from statistics import median  # Slow to import, and only service logs need it.

    ratios = [
        count / baseline_count
        for count, baseline_count in counts
        if min(count, baseline_count) >= MIN_EXPECTED_COUNT
    ]
    median_ratio = median(ratios or [0.0])
    agreeing_count = sum(median_ratio / 2 <= ratio <= 2 * median_ratio for ratio in ratios)
    return median_ratio if agreeing_count >= max(MIN_STEADY_TEMPLATES, len(ratios) / 2) else 0.0


def _has_rate_changed(count: int, baseline_count: int, scale: float) -> bool:
    expected = baseline_count * scale
    # The standard deviation of the difference between two Poisson counts.
    deviation = (count + baseline_count * scale * scale) ** 0.5
    return (
        max(count, expected) >= MIN_RATE_RATIO * min(count, expected)
        and abs(count - expected) > MIN_Z_SCORE * deviation
    )

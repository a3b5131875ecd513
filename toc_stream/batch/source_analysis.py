"""Convert one source, a log or a report, to a mergeable SourceOverview with the rows of its own digest."""

from __future__ import annotations

from toc_stream.batch.overview import (
    BACKGROUND,
    EVIDENCE,
    FAILURE,
    FATAL_ERROR,
    HEADLINE,
    IGNORED_ERROR,
    MAX_MESSAGE_LENGTH,
    MINOR_ERROR,
    OMITTED,
    PINNED,
    PLAIN_WARNING,
    RECAP,
    SUSPICIOUS,
    Excerpt,
    ExcerptRow,
    SourceOverview,
)
from toc_stream.builder.digest import classify_input, select_items
from toc_stream.builder.digest_builder import DEFAULT_LINE_BYTES, EVIDENCE_LINE_BYTES
from toc_stream.builder.layout import create_display_line
from toc_stream.builder.status import build_status_line
from toc_stream.engine.driver import Driver
from toc_stream.engine.output import OutputWriter, count_lines
from toc_stream.formats.detection import InputPlan, InputSample, detect_input, detect_summary_input
from toc_stream.limits import SERVICE
from toc_stream.model.events import AS_ERROR, Line, Passage
from toc_stream.model.findings import Finding
from toc_stream.model.section import FAILED
from toc_stream.model.signature import ERROR, FATAL, INFO, MIN_HINT_SCORE, STEP_FAILED, TOTALS, WARNING
from toc_stream.sinks.text import format_event
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes, to_text
from toc_stream.text.words import hash_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.builder.digest_builder import DigestBuilder
    from toc_stream.builder.layout import PlacedItem
    from toc_stream.classify.analysis import Analysis
    from toc_stream.options import Options

CONTEXT_LINES = 3
TRACE_HEADING = "(most recent call last):"
STATUS_ROLES = (STEP_FAILED, TOTALS)  # These report a failure, but not its cause.
FINGERPRINT_ROWS = 4  # The last rows of a failed step identify it if no cause was recognized.


def analyze_source(name: str, analysis: Analysis, options: Options) -> SourceOverview:
    overview = SourceOverview(name)
    vars(overview.summary).update(vars(analysis.totals))
    overview.summary.lines, overview.summary.input_bytes = analysis.line_count, analysis.input_bytes
    overview.stopped = analysis.is_stopped
    for problem in analysis.problems:
        overview.problems.add(f"{name}: {problem}")
    table = analysis.table
    has_errors = table.overflow_counts[True] or any(finding.is_error for finding in table.findings.values())
    is_notable = (
        table.findings
        or analysis.sections
        or any(_hints_at_failure(item.line) for item in analysis.pool.candidates)
    )
    builder = select_items(analysis, options) if is_notable else None
    has_failed = bool(builder and builder.limits.category != SERVICE and build_status_line(builder))
    excerpts = DigestSplitter(name, builder, has_failed).build_excerpts() if builder else {}
    if has_failed:
        overview.failed.add(name)
    elif analysis.sections and all(excerpt.rank > FAILURE for excerpt in excerpts.values()):
        overview.passed.add(name)
    elif not has_errors:
        overview.clean.add(name)
    overview.add_findings(table, excerpts)
    analysis.line_map.renumber(overview.table.findings.values())
    for line in analysis.pinned.iter_lines() if analysis.pinned else ():
        _add_pinned_line(overview, line)
    if analysis.history and analysis.history.has_times and classify_input(analysis, options, None) == SERVICE:
        overview.history = analysis.history
        analysis.history.set_source(name)
    overview.evict_findings()
    return overview


def _hints_at_failure(line: Line) -> bool:
    return line.signature.error_score >= MIN_HINT_SCORE


class OwnedRow:
    """The row for a digest's `item`, and the finding that it belongs to."""

    def __init__(self, item: PlacedItem, priority: int, owner: Finding | None) -> None:
        event, scored = item.event, item.scored_line
        self.row = ExcerptRow(
            to_text(format_event(event)).removesuffix("\n"), event.first, event.last, priority
        )
        self.row.sort_key = item.sort_key
        self.owner = owner
        self.is_note = event.last < event.first
        self.is_continuation = bool(scored and scored.line.is_attached)
        self.is_status = bool(scored and scored.line.signature.role in STATUS_ROLES)
        self.is_suspicious = bool(  # It names a location or hints at a failure.
            scored
            and not (scored.is_low_signal or self.is_continuation)
            and (scored.has_location or _hints_at_failure(scored.line))
        )
        if not owner or (isinstance(event, Passage) and owner.is_error and event.rank != AS_ERROR):
            self.row.role = EVIDENCE
        elif isinstance(event, Line):
            self.row.uncounted_text = event.text


class DigestSplitter:
    """Assigns every row of one source's digest to one of its findings, so that sources can share rows."""

    def __init__(self, name: str, builder: DigestBuilder, has_failed: bool) -> None:
        self._name = name
        self._builder = builder
        self._has_failed = has_failed
        self._is_service = builder.limits.category == SERVICE
        sections = builder.analysis.sections
        self._is_finished_job = bool(sections) and not (builder.failed_sections and sections[-1].is_step)
        self._reported = set(builder.analysis.table.list_findings()) - {
            finding
            for finding, scored in builder.finding_lines.items()
            if scored.line.signature.role in STATUS_ROLES and has_failed
        }
        self._entries = [
            OwnedRow(item, priority, item.finding if item.finding in self._reported else None)
            for priority, item in sorted(enumerate(builder.items), key=lambda pair: pair[1].sort_key)
            if item.size_bytes and not self._is_shown_elsewhere(item)
        ]

    def build_excerpts(self) -> dict[Finding, Excerpt]:
        self._assign_tracebacks()
        self._assign_following_rows()
        findings = [entry.owner for entry in self._entries if entry.owner]
        has_cause = any(map(self._is_cause, findings))
        ranks = {finding: self._rank_finding(finding, has_cause) for finding in findings}
        if unlabelled := self._create_unlabelled_finding(has_cause):
            if self._has_failed:
                ranks[unlabelled] = MINOR_ERROR if has_cause else FAILURE
            else:
                ranks[unlabelled] = IGNORED_ERROR if self._is_finished_job else SUSPICIOUS
        max_rank = max(min(ranks.values(), default=OMITTED), FAILURE)  # That of the source's main findings.
        self._assign_context_rows({finding for finding, rank in ranks.items() if rank <= max_rank})
        excerpts = {
            finding: Excerpt(self._name, rank, [], finding not in self._builder.finding_lines)
            for finding, rank in ranks.items()
        }
        source_rows: list[ExcerptRow] = []
        translate = self._builder.analysis.line_map.get_input_number
        for entry in self._entries:
            entry.row.input_range = translate(entry.row.first), translate(entry.row.last)
            (excerpts[entry.owner].rows if entry.owner else source_rows).append(entry.row)
            if not entry.owner and (self._is_service or max_rank == PLAIN_WARNING):
                entry.row.role = BACKGROUND
        for excerpt in excerpts.values():
            excerpt.source_rows = source_rows if excerpt.rank <= max_rank else []
        for finding in self._builder.analysis.table.findings.values():
            if finding not in excerpts and finding.level >= WARNING and finding.variants:
                excerpts[finding] = self._create_omitted_excerpt(finding)
        return excerpts

    def _is_shown_elsewhere(self, item: PlacedItem) -> bool:
        """The header has the timeline and the failed sources. Each pinned line is a finding of its own."""
        event = item.event
        if isinstance(event, Passage):
            is_bare_status = event.text == markers.format_status_line("", None, [])
            return is_bare_status or event.text.startswith(f"[{markers.TIMELINE_TITLE}")
        return not item.scored_line

    def _assign_tracebacks(self) -> None:
        """Assign a Python traceback to the error that ends it. Its generic heading is not a cause."""
        entries = self._entries
        for end, entry in enumerate(entries):
            start = end - 1
            while (
                entry.owner in self._builder.finding_lines
                and start > 0
                and entries[start].is_continuation
                and not entries[start].owner
            ):
                start -= 1
            if start < end - 1 and entries[start].row.uncounted_text.endswith(TRACE_HEADING):
                self._reported -= {entries[start].owner} - {entry.owner}
                for part in entries[start:end]:
                    part.owner, part.row.role = entry.owner, EVIDENCE

    def _assign_following_rows(self) -> None:
        """Assign to each finding the stack trace and the count that directly follow it."""
        for previous, entry in zip(self._entries, self._entries[1:], strict=False):
            is_adjacent = entry.row.first <= previous.row.last + 1
            if (
                previous.owner
                and not entry.owner
                and is_adjacent
                and (entry.is_continuation or entry.is_note)
            ):
                entry.owner = previous.owner
                if entry.is_note:
                    entry.row.uncounted_text, entry.row.priority = "", previous.row.priority

    def _create_unlabelled_finding(self, has_cause: bool) -> Finding | None:
        """Return a finding for the rows that may explain a run's failure, but have no error label.

        It tells apart sources that end with the same error for different reasons.
        """
        unowned = [entry for entry in self._entries if not (entry.owner or entry.is_note)]
        headlines = [
            entry for entry in unowned if entry.is_suspicious and not (entry.is_status and self._has_failed)
        ]
        is_only_cause = self._has_failed and not has_cause
        if is_only_cause:
            headlines = headlines or unowned[-FINGERPRINT_ROWS:]
        if self._is_service or not headlines or (has_cause and not self._has_failed):
            return None
        text = "".join([entry.row.text for entry in headlines])
        fingerprint = hash_bytes(to_bytes(text).translate(None, b"0123456789"))
        last_row = headlines[-1].row
        finding = Finding(
            fingerprint, fingerprint, ERROR if is_only_cause else INFO, last_row.first, self._name
        )
        finding.count, finding.message = 1, last_row.text
        for entry in headlines:
            entry.owner, entry.row.role = finding, HEADLINE
        return finding

    def _assign_context_rows(self, findings: set[Finding]) -> None:
        """Assign to each of `findings` the rows within CONTEXT_LINES of its own.

        In a service log, lines near an error belong to other requests, unless the error is fatal.
        """
        anchors = [
            (entry.row, entry.owner)
            for entry in self._entries
            if entry.owner
            and entry.owner in findings
            and (entry.owner.level == FATAL or not self._is_service)
        ]
        for entry in self._entries:
            for row, finding in () if entry.is_note or entry.is_status else anchors:
                if (
                    not entry.owner
                    and row.first - CONTEXT_LINES <= entry.row.last
                    and entry.row.first <= row.last + CONTEXT_LINES
                ):
                    entry.owner = finding

    def _is_cause(self, finding: Finding) -> bool:
        """In a finished job, an error is a cause only if a step failed or it is in the last step."""
        sections = self._builder.failed_sections
        is_in_failure = sections and (sections[-1].outcome == FAILED or finding.last >= sections[-1].first)
        return finding.is_error and bool(is_in_failure or not self._is_finished_job)

    def _rank_finding(self, finding: Finding, has_cause: bool) -> int:
        if self._is_cause(finding):
            return FATAL_ERROR if finding.level == FATAL else FAILURE
        if self._has_failed or (has_cause and not self._is_service):  # A warning may explain the error.
            return MINOR_ERROR
        return IGNORED_ERROR if finding.is_error else PLAIN_WARNING

    def _create_omitted_excerpt(self, finding: Finding) -> Excerpt:
        """A service's error that its own digest omits still gets a row: other sources may show it is rare."""
        if finding not in self._reported:
            return Excerpt(self._name, RECAP, [])
        if not (self._is_service and finding.is_error):
            return Excerpt(self._name, OMITTED, [])
        text, number = finding.message[:MAX_MESSAGE_LENGTH], finding.first
        if scored := self._builder.finding_lines.get(finding):
            text, number = (
                create_display_line(scored.line, DEFAULT_LINE_BYTES, 1, True).text,
                scored.line.last,
            )
        row = ExcerptRow(text, number, number, len(self._builder.items))
        row.text += markers.format_count(finding.count, finding.is_identical())
        return Excerpt(self._name, FATAL_ERROR if finding.level == FATAL else MINOR_ERROR, [row])


def _add_pinned_line(overview: SourceOverview, line: Line) -> None:
    """Add a line that matches --keep as an INFO finding."""
    fingerprint = hash_bytes(line.data)
    finding = overview.table.add(fingerprint, fingerprint, INFO, line.last, line.count)
    if finding is not None and fingerprint not in overview.excerpts:
        finding.count_message(0, line.count)
        overview.table.add_variant(finding, 0, "", "", 0)
        row = ExcerptRow(create_display_line(line, EVIDENCE_LINE_BYTES, 1).text, line.last, line.last, -1)
        row.text += markers.format_count(line.count)
        overview.excerpts[fingerprint] = Excerpt(overview.table.source, PINNED, [row])


def _detect_report(sample: InputSample, options: Options, detection_level: int) -> InputPlan:
    return detect_summary_input(detect_input(sample, options, detection_level))


def analyze_report(name: str, data: bytes, options: Options) -> SourceOverview | None:
    """Return None if `data` is not a complete report. Its rows have no line numbers, as on a pipe."""
    from toc_stream.builder.report import render_passages  # Logs need neither import.
    from toc_stream.engine.report_strategy import ReportStrategy

    options = options.replace(cache=False, full=None, stats=False)
    driver = Driver(options, OutputWriter(options, len), detector=_detect_report)
    driver.feed(data)
    driver.end_input()
    strategy = driver.strategy
    results = strategy.get_complete_results() if isinstance(strategy, ReportStrategy) else None
    if not (strategy and results and (table := strategy.get_findings())):
        return None
    overview = SourceOverview(name)
    overview.summary.lines, overview.summary.input_bytes = count_lines([data]), len(data)
    findings = table.list_findings()
    counts = results.list_counts()
    heading = markers.format_overview("report", ", ".join(counts))
    if results.has_failed_tests():
        overview.failed.add(name)
        heading = markers.format_status_line("", None, counts)
    elif not any(finding.is_error for finding in findings):
        overview.clean.add(name)
    excerpts = {finding: Excerpt(name, OMITTED, [], True) for finding in findings}
    passages = render_passages(results, options.limits, "./")
    source_rows = [ExcerptRow(heading, 1, 0, -1)]
    for index, passage in enumerate(passages):
        row = ExcerptRow(passage.text, 1, 0, index)
        if passage.finding and (finding := table.findings.get(passage.finding.fingerprint)) in excerpts:
            excerpt = excerpts[finding]
            excerpt.rank, excerpt.source_rows = FAILURE if finding.is_error else PLAIN_WARNING, source_rows
            excerpt.rows.append(row)
        else:
            source_rows.append(row)
    for row in source_rows:
        row.role = EVIDENCE
    overview.add_findings(table, excerpts)
    return overview

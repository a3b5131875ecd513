"""Render a merged SourceOverview as one digest: each cause once, under a heading that lists its sources."""

from __future__ import annotations

from collections import Counter
from itertools import chain

from toc_stream.batch.overview import (
    BACKGROUND,
    FATAL_ERROR,
    HEADLINE,
    MINOR_ERROR,
    PLAIN_WARNING,
    RECAP,
    SUSPICIOUS,
)
from toc_stream.builder.allocation import find_max_detail
from toc_stream.builder.layout import insert_gaps, renumber_events, truncate_event
from toc_stream.engine.output_strategy import OutputStrategy
from toc_stream.limits import CONTENT, Limits
from toc_stream.model.budget import UNLIMITED, Budget, count_items_within_budget, measure_line_bytes
from toc_stream.model.events import AS_ERROR, AS_FACT, AS_VERDICT, AS_WARNING, Gap, Passage
from toc_stream.model.section import LineMap
from toc_stream.model.signature import WARNING
from toc_stream.sinks.text import format_events, format_footer, format_timeline_entry
from toc_stream.text import markers
from toc_stream.timeline.entries import Timeline

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.batch.overview import Excerpt, ExcerptRow, NameSample, SourceOverview
    from toc_stream.engine.output_strategy import RunState
    from toc_stream.model.events import Batch
    from toc_stream.model.findings import Finding, FindingTable
    from toc_stream.model.summary import Summary
    from toc_stream.options import Options

    CauseRow = tuple["FailureCause", ExcerptRow]
    SectionKey = tuple[int, tuple[str, ...]]  # The count and the names of a section's sources.

MAX_HEADING_SOURCES = 4  # With more sources, a heading names only the first.
TIMELINE_FRACTION = 0.35  # Of the target size.
MAX_NAMES_BYTES, MAX_UNREAD_BYTES = 160, 600

# The tiers of rows in order of priority. Errors may reach the hard limit, and each later tier a fraction of
# the target size.
ERRORS_TIER, BACKGROUND_TIER, SUSPICIOUS_TIER, MINOR_TIER = range(4)
TIER_FRACTIONS = (1.0, 0.7, 0.2)


class FailureCause:
    """A finding with its excerpt. Causes with equal `section_key` have the same sources and one heading."""

    def __init__(self, finding: Finding, excerpt: Excerpt) -> None:
        self.finding = finding
        self.excerpt = excerpt
        sources = dict.fromkeys([excerpt.source, finding.source, *finding.other_sources])
        self.section_key = (finding.source_count, tuple(sources))
        self.headlines = [row for row in excerpt.rows if row.role == HEADLINE] or excerpt.rows[:1]


class MultiSourceStrategy(OutputStrategy):
    name = "sources"

    def __init__(self, overview: SourceOverview, options: Options) -> None:
        self.overview = overview
        table = overview.table
        self.causes = [
            FailureCause(table.findings[key], excerpt)
            for key, excerpt in overview.excerpts.items()
            if excerpt.rank != RECAP
        ]
        self.causes.sort(
            key=lambda cause: (cause.section_key, cause.finding.first, cause.finding.fingerprint)
        )
        shown = [cause.excerpt for cause in self.causes if cause.excerpt.rows]
        major = [excerpt for excerpt in shown if excerpt.rank <= MINOR_ERROR]
        self.main_sources = {excerpt.source for excerpt in major or shown}
        # Runs that failed in different ways may each take a digest's size, up to the limit for content.
        has_several_failures = min(overview.failed.count, len(self.main_sources)) > 1
        self.limits = Limits(options, CONTENT) if has_several_failures else options.limits
        self.timeline = Timeline(overview.history).entries
        self.overflow_counts = table.overflow_counts[:]
        for group in table.groups.values():
            self.overflow_counts[group.level > WARNING] += 0 if group.is_recap else group.overflow_count

    def render_output(self, run: RunState) -> Batch:
        limits, tiers = self.limits, self._list_tiers()
        sizes = [limits.hard_limit_bytes, *[int(share * limits.target_bytes) for share in TIER_FRACTIONS]]
        selected: list[CauseRow] = []
        for rows, max_bytes in zip(tiers, sizes, strict=True):
            selected += rows[: self._count_fitting_rows(selected, rows, max_bytes, run)]
        forms = [self._render_digest(selected, run)]
        if selected:
            return forms[0]
        # Under a very small limit, drop the source lists, the gaps and the footer before the first cause.
        footer = forms[0][-1]
        body = self._render_sections(list(chain(*tiers))[:1])
        passages = [event for event in body if isinstance(event, Passage)][:2]  # Its heading and first row.
        if passages and limits.has_user_limits:
            forms.clear()
        forms += [[*body, footer], [*passages, footer], [*passages]]
        shortest = passages[-1] if passages else footer
        assert isinstance(shortest, Passage)
        fitting = [form for form in forms if form and self._can_fit(form, limits.hard_limit_bytes)]
        return fitting[0] if fitting else [truncate_event(shortest, limits.hard_limit_bytes)]

    def get_findings(self) -> FindingTable:
        return self.overview.table

    def get_line_count(self) -> int:
        return self.overview.summary.lines

    def get_summary(self) -> Summary:
        summary = self.overview.summary
        summary.timeline = self.timeline
        summary.findings = [cause.finding for cause in self.causes if cause.finding.level >= WARNING]
        summary.findings.sort(key=lambda finding: (not finding.is_error, finding.source, finding.first))
        return summary

    def _list_tiers(self) -> list[list[CauseRow]]:
        """Return the rows of each tier. If one source has all the errors, its whole digest is included."""
        tiers: list[list[CauseRow]] = [[] for _ in range(MINOR_TIER + 1)]
        main_causes: dict[str, FailureCause] = {}  # Rows of no finding go with the source's rarest one.
        for cause in self.causes:
            rank, rows = cause.excerpt.rank, cause.excerpt.rows
            if cause.excerpt.source_rows and main_causes.setdefault(cause.excerpt.source, cause) is cause:
                rows = rows + cause.excerpt.source_rows
            for row in rows:
                if rank <= MINOR_ERROR and row.role != BACKGROUND:
                    tiers[ERRORS_TIER].append((cause, row))
                elif self.main_sources == {cause.excerpt.source}:
                    tiers[BACKGROUND_TIER].append((cause, row))
                elif rank == SUSPICIOUS:
                    tiers[SUSPICIOUS_TIER].append((cause, row))
                elif row.role != BACKGROUND and not self.overview.failed.count:
                    tiers[MINOR_TIER].append((cause, row))
        return [_interleave_sections(rows) for rows in tiers]

    def _can_fit(self, events: Batch, max_bytes: int) -> bool:
        return Budget(max_bytes, self.limits.user_limits.max_lines).can_fit_text(format_events(events))

    def _count_fitting_rows(
        self, selected: list[CauseRow], rows: list[CauseRow], max_bytes: int, run: RunState
    ) -> int:
        """Measure the whole digest, since each row changes headings, gaps and the footer."""
        return (
            find_max_detail(
                len(rows),
                lambda count: self._can_fit(self._render_digest(selected + rows[:count], run), max_bytes),
            )
            or 0
        )

    def _render_digest(self, selected: list[CauseRow], run: RunState) -> Batch:
        overview = self.overview
        failed = _format_names(overview.failed, MAX_NAMES_BYTES)
        header = [markers.format_failed_sources(overview.failed.count, failed) if failed else ""]
        rows = [format_timeline_entry(entry) for entry in self.timeline if not self.limits.has_user_limits]
        if rows := rows[: count_items_within_budget(rows, int(TIMELINE_FRACTION * self.limits.target_bytes))]:
            header += [markers.format_heading(markers.TIMELINE_TITLE + markers.TIME_RANGE_HINT), *rows]
        success_notes = [
            format_note(names.count, overview.source_count, _format_names(names, MAX_NAMES_BYTES))
            for names, format_note in (
                (overview.passed, markers.format_passed_sources),
                (overview.clean, markers.format_clean_sources),
            )
            if names.count
        ]
        unread = _format_names(overview.unread, MAX_UNREAD_BYTES, "; ")
        trailer = [" ".join(success_notes), markers.format_unread_sources(unread) if unread else ""]
        events: Batch = [
            *_create_status_passages(header),
            *self._render_sections(selected),
            *_create_status_passages(trailer),
        ]
        shown = {cause for cause, row in selected if row in cause.headlines}
        omitted_counts = self.overflow_counts[:]
        for cause in self.causes:
            omitted_counts[cause.finding.is_error] += cause not in shown and cause.finding.level >= WARNING
        recall_id = run.keep_original()
        hint = (
            markers.format_source_recall_hint(recall_id, run.recording.has_redacted_urls)
            if recall_id
            else markers.format_recall_hint(None, None)
        )
        hint = f"{markers.STOPPED_EARLY}; {hint}" if overview.stopped else hint
        size = len(format_events(events))
        warning_count, error_count = omitted_counts
        text = format_footer(
            run.exit_code, self.get_line_count(), run.input_bytes, size, error_count, warning_count, hint
        )
        return [*events, *_create_status_passages([text])]

    def _render_sections(self, selected: list[CauseRow]) -> Batch:
        """Sections with fatal errors come first, then those found in the fewest sources."""
        sections = _group_by_section(selected)

        def get_sort_key(section: SectionKey) -> tuple[bool, bool, SectionKey]:
            rank = min(cause.excerpt.rank for cause, _ in sections[section])
            return rank > FATAL_ERROR, rank > MINOR_ERROR, section

        events: Batch = []
        for count, names in sorted(sections, key=get_sort_key):
            rows = sections[count, names]
            is_exact = not any(self.overflow_counts[cause.finding.is_error] for cause, _ in rows)
            heading_names = list(names[: MAX_HEADING_SOURCES if count <= MAX_HEADING_SOURCES else 1])
            heading = markers.format_found_in(heading_names, count, self.overview.source_count, is_exact)
            for event in [*_create_status_passages([heading]), *_render_rows(rows)]:
                assert isinstance(event, Passage | Gap)
                event.source = names[0]
                events.append(event)
        return events


def _group_by_section(rows: list[CauseRow]) -> dict[SectionKey, list[CauseRow]]:
    sections: dict[SectionKey, list[CauseRow]] = {}
    for cause, row in rows:
        sections.setdefault(cause.section_key, []).append((cause, row))
    return sections


def _interleave_sections(rows: list[CauseRow]) -> list[CauseRow]:
    """Sort so that every prefix gives each section equal bytes, which it spends as its own source did.

    Fatal errors come first. Sections alternate between the rarest and the commonest, and one whose first
    finding is of the same group as an earlier one's starts later.
    """
    sections = list(_group_by_section(rows).values())
    group_offsets: Counter[int] = Counter()
    keys: dict[CauseRow, tuple[bool, int]] = {}
    for section in list(chain.from_iterable(zip(sections, sections[::-1], strict=True)))[: len(sections)]:
        section.sort(key=lambda pair: pair[1].priority)
        first = next((pair for pair in section if pair[1] in pair[0].headlines), section[0])
        offset = group_offsets[first[0].finding.group]
        group_offsets[first[0].finding.group] += measure_line_bytes(first[1].text)
        for cause, row in dict.fromkeys([first, *section]):
            keys[cause, row] = (cause.excerpt.rank > FATAL_ERROR or row not in cause.headlines), offset
            offset += measure_line_bytes(row.text)
    return sorted(keys, key=keys.__getitem__)


def _render_rows(rows: list[CauseRow]) -> Batch:
    """Return the `rows` of one source in line order, with gaps between them."""
    line_map = LineMap()
    passages: dict[object, Passage] = {}  # An error may also be pinned, and is then shown once.
    for cause, row in sorted(rows, key=lambda pair: pair[1].sort_key):
        if (passage := _create_passage(cause, row)).text:
            passages[(passage.text, row.last) if row.first <= row.last else row] = passage
        if row.first <= row.last:
            line_map.add_range(row.first, row.input_range[0])
            line_map.add_range(row.last, row.input_range[1])
    last_line = max([row.last for _, row in rows if row.first <= row.last], default=0)
    events = list(insert_gaps(passages.values(), last_line))
    return events if line_map.is_identity else renumber_events(events, line_map, UNLIMITED)


def _create_passage(cause: FailureCause, row: ExcerptRow) -> Passage:
    """For a finding of several sources, append the count over all of them to the last headline row."""
    finding, excerpt = cause.finding, cause.excerpt
    is_shared = finding.source_count > 1
    text = row.uncounted_text if is_shared and not excerpt.has_count else row.text
    if is_shared and row is cause.headlines[-1]:
        if not excerpt.has_count:
            text += markers.format_count(finding.count, finding.is_identical())
        else:
            excerpt_text = "".join(excerpt_row.text for excerpt_row in excerpt.rows)
            tests = list(dict.fromkeys(name for _, name, _ in finding.variants if name not in excerpt_text))
            if tests or finding.count > finding.source_count or not finding.is_identical():
                listed_tests = tests[: count_items_within_budget(tests, MAX_NAMES_BYTES)]
                text += "\n" + markers.format_total_count(finding.count, finding.is_identical(), listed_tests)
    rank = AS_FACT if row.role != HEADLINE else AS_WARNING if excerpt.rank == PLAIN_WARNING else AS_ERROR
    return Passage(text, row.first, row.last, rank, whole=False)


def _create_status_passages(texts: list[str]) -> list[Passage]:
    return [Passage(text, 1, 0, AS_VERDICT, whole=False) for text in texts if text]


def _format_names(names: NameSample, max_bytes: int, separator: str = ", ") -> str:
    shown = names.names[: max(count_items_within_budget(names.names, max_bytes), 1)]
    omitted_count = names.count - len(shown)
    return separator.join([*shown, f"{omitted_count} more"] if omitted_count else shown)

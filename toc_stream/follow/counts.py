"""Line counts in follow mode. A line is reported once it is shown or included in a Tally."""

from __future__ import annotations

from toc_stream.classify.template_text import render_template
from toc_stream.model.events import Line, Repeat
from toc_stream.model.findings import FindingTable
from toc_stream.model.signature import ERROR, LEVEL_NAMES
from toc_stream.model.summary import Kind, Snapshot, Tally
from toc_stream.model.templates import Template
from toc_stream.operators.finding_collector import FindingCollector
from toc_stream.operators.mining import TemplateMiner
from toc_stream.sinks.live import count_error_lines, select_top_kinds
from toc_stream.stats.columns import is_rare
from toc_stream.text.decoding import to_text

MAX_TEMPLATES = 8_192
MAX_TALLY_KINDS = 5
MAX_TALLY_ERRORS = 3


class StreamCounter:
    """Builds tallies and snapshots from `miner`. Describes only listed templates: thousands take 100 ms."""

    def __init__(self) -> None:
        self.miner = TemplateMiner(mine_traces=False)
        self._reported_count = self._reported_error_count = 0
        self._reported_by_template: dict[Template, int] = {}  # Line counts.
        self._last_tallied_line = 0

    def record_shown(self, event: Line | Repeat, lines: list[Line]) -> None:
        """Count `event` as reported. `lines` are its non-blank lines."""
        if event.last <= self._last_tallied_line:
            return
        for line in lines:
            if line.template_match is None:
                continue  # A trace is counted by its headline.
            template = line.template_match.template
            self._reported_by_template[template] = self._reported_by_template.get(template, 0) + event.count
            self._reported_count += event.count
            self._reported_error_count += event.count * line.is_error
        if len(self._reported_by_template) > MAX_TEMPLATES:
            self._apply_template_merges()

    def count_errors(self) -> int:
        return count_error_lines(self.miner.get_totals())

    def count_unreported(self) -> int:
        """Return the number of lines that were neither shown nor tallied."""
        return self._count_mined_lines() - self._reported_count

    def create_tally(self) -> Tally:
        """Report all unreported lines. List errors first, then the most and least frequent kinds."""
        self._apply_template_merges()
        templates = self.miner.drain.templates
        counts = {
            template: template.count - self._reported_by_template.get(template, 0) for template in templates
        }
        unreported = [template for template in templates if counts[template] > 0]
        unreported.sort(key=lambda template: (-counts[template], template.number))
        errors = [template for template in unreported if template.level >= ERROR][:MAX_TALLY_ERRORS]
        others = [template for template in unreported if template.level < ERROR]
        if len(errors) + len(others) > MAX_TALLY_KINDS:
            others = [*others[: MAX_TALLY_KINDS - len(errors) - 1], others[-1]]
        kinds = [(render_template(template), counts[template]) for template in errors + others]
        tally = Tally(self.count_unreported(), self.count_errors() - self._reported_error_count, kinds)
        self._reported_by_template = {template: template.count for template in templates}
        self._reported_count += tally.lines
        self._reported_error_count += tally.errors
        self._last_tallied_line = self.miner.line_count
        return tally

    def list_top_kinds(self, max_count: int) -> list[Kind]:
        """Return up to `max_count` kinds, highest priority first."""
        templates = select_top_kinds(
            self.miner.drain.templates, lambda template: LEVEL_NAMES[template.level], max_count
        )
        return [render_template(template) for template in templates]

    def fill_snapshot(self, snapshot: Snapshot, kinds: list[Kind]) -> None:
        """Set the totals. Stack trace lines, and lines of templates not in `kinds`, count as evicted."""
        self.miner.fill_totals(snapshot)
        snapshot.kinds = sorted(kinds, key=lambda kind: kind.id)
        snapshot.evicted = (
            self._count_mined_lines() + self.miner.trace_line_count - sum(kind.count for kind in kinds)
        )

    def _apply_template_merges(self) -> None:
        """Drop the counts of evicted templates, and move those of merged templates to their successors."""
        previous, self._reported_by_template = self._reported_by_template, {}
        for template, count in previous.items():
            if (current := template.resolve_successor()).is_live:
                self._reported_by_template[current] = self._reported_by_template.get(current, 0) + count

    def _count_mined_lines(self) -> int:
        drain = self.miner.drain
        return drain.evicted_line_count + sum(template.count for template in drain.templates)


def assign_source_counts(kinds: list[Kind], table: FindingTable) -> None:
    """Set `sources` of each kind: its sample comes from one source, but its count may cover several."""
    sources: dict[int, dict[str, int]] = {}
    for finding in table.findings.values():
        if finding.source and (match := finding.get_evidence()[0].template_match):
            counts = sources.setdefault(match.template.resolve_successor().number, {})
            primary_count = finding.count - finding.unlisted_count - sum(finding.other_sources.values())
            for source, count in ({finding.source: primary_count} | finding.other_sources).items():
                counts[source] = counts.get(source, 0) + count
    for kind in kinds:
        kind.sources = sources.get(kind.id, {})


def assign_worst_values(kinds: list[Kind], findings: FindingCollector) -> None:
    """Add the highest numbers of each warning's kind to its `values`, if few of its lines have them."""
    kinds_by_id = {kind.id: kind for kind in kinds if kind.level == "warning"}
    for finding in findings.table.findings.values():
        match = finding.get_evidence()[0].template_match
        kind = match and kinds_by_id.get(match.template.resolve_successor().number)
        variants = [variant for variant in finding.variants.values() if kind and variant.evidence]
        has_rare_variant = any(is_rare(variant.count, finding.count) for variant in variants)
        if kind and has_rare_variant and not finding.has_many_messages():
            from toc_stream.builder.errors import list_numbers

            counts = {to_text(findings.get_message(variant.evidence)): variant.count for variant in variants}
            worst = max(counts, key=list_numbers)
            words = [word for word in worst.split() if not all(word in text.split() for text in counts)]
            if words and is_rare(counts[worst], finding.count):
                kind.values = {" ".join(words): counts[worst]} | kind.values

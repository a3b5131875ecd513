"""Creates the Summary that ends a stream of events."""

from __future__ import annotations

from toc_stream.classify.template_text import render_template
from toc_stream.model.summary import Snapshot, Summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.history import LogHistory
    from toc_stream.model.templates import Template

MIN_RECORD_FRACTION = 0.1  # Of the lines. Below it, log records are only a part of some other output.


def create_summary(totals: Snapshot, templates: list[Template], history: LogHistory | None) -> Summary:
    """Return a Summary with the fields of `totals`, one Kind per template by age, and a log's timeline."""
    summary = Summary()
    vars(summary).update(vars(totals))
    summary.kinds = sorted(map(render_template, templates), key=lambda kind: kind.id)
    if history and history.record_count > MIN_RECORD_FRACTION * (totals.lines - totals.blank):
        from toc_stream.timeline.entries import Timeline

        summary.span, summary.timeline = history.get_span() or summary.span, Timeline(history).entries
    return summary

"""A chart of a log's volume and errors over time, for a terminal."""

from __future__ import annotations

from toc_stream.model.signature import ERROR
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.history import LogHistory, Series

COLUMNS = 48


def format_chart(history: LogHistory) -> str:
    """Return one row for all records and one for errors, each scaled to its own peak."""
    failures = [series for series in history.series.values() if series.is_failure]
    errors = [
        series
        for series in failures
        if series.status >= 500 or (series.template and series.template.level >= ERROR)
    ]
    rows = {"lines ": [history.volume, *failures], "errors": errors}
    return "\n".join(
        markers.format_heading(f"{name} {markers.format_sparkline(_count_by_column(history, members))}")
        for name, members in rows.items()
        if members
    )


def _count_by_column(history: LogHistory, members: list[Series]) -> list[float]:
    """The records of a bucket are spread evenly from its first to its last."""
    assert history.earliest and history.latest
    start = history.earliest.position
    width = (history.latest.position - start + 1) / COLUMNS
    counts = [0.0] * COLUMNS
    for bucket in [bucket for series in members for bucket in series.buckets.values()]:
        first, last = (bucket.position - start) / width, (bucket.last_position + 1 - start) / width
        for column in range(max(int(first), 0), min(int(last) + 1, COLUMNS)):
            counts[column] += bucket.count * (min(last, column + 1) - max(first, column)) / (last - first)
    return counts

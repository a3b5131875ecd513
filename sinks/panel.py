"""The summary panel below the scrolling events in a terminal, in follow mode. Only this module loads rich."""

from __future__ import annotations

import io
import os
from collections import deque
from collections.abc import Callable, Iterable
from itertools import pairwise

from rich.console import Console, Group, RenderableType
from rich.panel import Panel as Frame
from rich.table import Table
from rich.text import Text

from toc_stream.model.summary import Kind, Snapshot
from toc_stream.sinks.live import ERROR_LEVELS
from toc_stream.text import markers

REDRAW_SECONDS = 0.5
RATE_SAMPLES = 4
MAX_SAMPLES = 40
TOP_ROWS, ERROR_ROWS, OTHER_ROWS = 5, 3, 5
MIN_COLUMNS, MIN_ROWS = 30, 12
STYLES = {"fatal": "bold red", "error": "red", "warning": "yellow", "info": "green", "debug": "dim"}
ERASE_BELOW = b"\r\x1b[J"
# Control, bidirectional and line separator characters could move the cursor or disguise a line.
_CONTROL_REPLACEMENTS = dict.fromkeys(
    [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)], " "
) | dict.fromkeys(range(0xD800, 0xE000), "\ufffd")
_MULTILINE_REPLACEMENTS = {
    code: text for code, text in _CONTROL_REPLACEMENTS.items() if chr(code) not in "\t\n"
}


class SummaryPanel:
    """Redraws twice a second, and at once when the terminal's size changes.

    The cursor stays on a blank row above the panel, and a redraw erases everything below it. rich's Live
    counts rows up from the bottom instead, which leaves stale rows when a narrowed terminal rewraps them.
    """

    def __init__(
        self, write: Callable[[bytes], object], get_size: Callable[[], tuple[int, int]] | None = None
    ) -> None:
        self._write = write
        self._get_size = get_size or _get_terminal_size
        self._size = (0, 0)
        self._rendered = b""
        self._snapshot = Snapshot()
        self._samples: deque[tuple[float, int, dict[int, int]]] = deque(maxlen=MAX_SAMPLES + 1)

    def write_above(self, output: bytes) -> None:
        sanitized = output.decode("utf-8", "replace").translate(_MULTILINE_REPLACEMENTS).encode()
        self._write(ERASE_BELOW + sanitized + self._rendered if self._rendered else sanitized)

    def redraw_if_due(self, get_snapshot: Callable[[], Snapshot], now: float) -> None:
        size = self._get_size()
        if not self._samples or now - self._samples[-1][0] >= REDRAW_SECONDS:
            self._snapshot = latest = get_snapshot()
            self._samples.append((now, latest.lines, {kind.id: kind.count for kind in latest.kinds}))
        elif size == self._size:
            return
        rendered = self._render_panel(*size)
        if rendered != self._rendered or size != self._size:
            self._write(ERASE_BELOW + rendered)
        self._rendered, self._size = rendered, size

    def close(self) -> None:
        rendered, self._rendered = self._rendered, b""
        if rendered:
            self._write(ERASE_BELOW)

    def _render_panel(self, columns: int, rows: int) -> bytes:
        if columns < MIN_COLUMNS or rows < MIN_ROWS:
            return b""
        screen = io.StringIO()
        console = Console(file=screen, force_terminal=True, width=columns, height=rows, legacy_windows=False)
        console.print(self._build_frame(columns, max(rows // 2 - OTHER_ROWS, 2)))
        text = "\n" + screen.getvalue().rstrip("\n")
        height = text.count("\n")
        return f"{text}\r\x1b[{height}A".encode()

    def _build_frame(self, columns: int, max_rows: int) -> RenderableType:
        snapshot = self._snapshot
        errors = sorted(snapshot.errors, key=lambda kind: -kind.last)[: min(ERROR_ROWS, max_rows // 2)]
        top = sorted(
            (kind for kind in snapshot.kinds if kind.level not in ERROR_LEVELS), key=lambda kind: -kind.count
        )
        levels = [Text(f"{count:,} {level}", STYLES[level]) for level, count in snapshot.levels.items()]
        parts: list[RenderableType] = [_disable_wrapping(Text("  ").join(levels))] if levels else []
        width = min(columns // 5, MAX_SAMPLES)
        count_width = len(f"{snapshot.lines:,}")
        if top:
            parts.append(self._build_table(top[: min(TOP_ROWS, max_rows - len(errors))], count_width, width))
        if errors:
            parts += [Text("latest errors", "dim"), self._build_table(errors, count_width, width)]
        title = Text(f"toc-stream · {snapshot.lines:,} lines · {self._compute_line_rate():,.0f}/s", "bold")
        recall_hint = Text(f"toc show {snapshot.recall_id}", "dim") if snapshot.recall_id else None
        body = Group(*parts)
        return Frame(body, title=title, title_align="left", subtitle=recall_hint, subtitle_align="right")

    def _build_table(self, kinds: Iterable[Kind], count_width: int, width: int) -> Table:
        table = Table.grid(padding=(0, 1), expand=True)
        table.add_column(justify="right", width=count_width)
        table.add_column(width=width)
        table.add_column(ratio=1)
        for kind in kinds:
            style = "" if kind.level == "info" else STYLES.get(kind.level, "")
            name = _disable_wrapping(Text(kind.template.translate(_CONTROL_REPLACEMENTS), style))
            table.add_row(
                Text(f"{kind.count:,}"), Text(self._format_sparkline(kind, width), style or "cyan"), name
            )
        return table

    def _compute_line_rate(self) -> float:
        start_time, start_count, _ = self._samples[max(len(self._samples) - RATE_SAMPLES - 1, 0)]
        end_time, end_count, _ = self._samples[-1]
        return (end_count - start_count) / (end_time - start_time) if end_time > start_time else 0.0

    def _format_sparkline(self, kind: Kind, width: int) -> str:
        """One cell per redraw, scaled to the peak of `kind`. Blank where a snapshot did not list it."""
        samples = list(self._samples)[-width - 1 :]
        counts = [0 if line_count < kind.first else counts.get(kind.id) for _, line_count, counts in samples]
        deltas = [
            0 if previous is None or current is None else current - previous
            for previous, current in pairwise(counts)
        ]
        return markers.format_sparkline(deltas).rjust(width)


def _disable_wrapping(text: Text) -> Text:
    text.no_wrap, text.overflow = True, "ellipsis"
    return text


def _get_terminal_size() -> tuple[int, int]:
    """Query the terminal, because COLUMNS and LINES are not updated on a resize."""
    try:
        columns, rows = os.get_terminal_size(1)
    except OSError:  # The terminal was disconnected.
        return 0, 0
    return columns, rows

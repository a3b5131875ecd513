"""`toc --input` for multiple files, archives, URLs and large files: the front end of the `batch` package."""

from __future__ import annotations

from time import monotonic

from toc_stream.batch.digest import BatchDigester
from toc_stream.batch.tasks import TaskProgress
from toc_stream.cli.arguments import EXIT_FAILURE, write_stderr
from toc_stream.cli.files import STDERR, create_output_filter, is_interactive, open_output, report_run
from toc_stream.process.pump import catch_first_signal
from toc_stream.sources.files import list_files
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.options import Options

FIRST_DRAW_SECONDS = 0.5
REDRAW_SECONDS = 0.1
CLEAR_LINE = "\r\x1b[K"


def digest_inputs(options: Options) -> int:
    """Write the digest and return 0. Return 1 if the only source is damaged, or 128+N after signal N."""
    if options.scheduler is not None:
        import logging
        import warnings

        logging.disable()  # Dask logs many lines per failure.
        warnings.simplefilter("ignore")
    output = open_output(options)
    files = list_files(options.input, create_output_filter(options), options.download_timeout)
    progress = ProgressLine() if is_interactive(STDERR, options) else TaskProgress()

    def write(data: bytes) -> None:
        if isinstance(progress, ProgressLine):
            progress.erase_line()
        output.write(data)

    signals = catch_first_signal(progress.stop_reading)
    try:
        result = BatchDigester(options, write, progress, may_spawn=True).read_files(files)
    finally:
        write(b"")
    output.close()
    report_run(result.stats, options)
    return 128 + signals[0] if signals else EXIT_FAILURE if result.has_read_error else 0


class ProgressLine(TaskProgress):
    """A terminal progress line, shown from FIRST_DRAW_SECONDS into the run until output begins."""

    def __init__(self) -> None:
        super().__init__()
        self._start_time = monotonic()
        self._next_draw_time = self._start_time + FIRST_DRAW_SECONDS
        self._is_shown = False

    def add_bytes(self, byte_count: int) -> None:
        self.read_bytes += byte_count
        now = monotonic()
        if now >= self._next_draw_time:
            self._next_draw_time, self._is_shown = now + REDRAW_SECONDS, True
            _draw_line(format_progress(self.read_bytes, self.total_bytes, now - self._start_time))

    def erase_line(self) -> None:
        self._next_draw_time = float("inf")
        if self._is_shown:
            self._is_shown = False
            _draw_line("")


def format_progress(read_bytes: int, total_bytes: int, elapsed_seconds: float) -> str:
    if not 0 < read_bytes <= total_bytes:
        return f"toc: {markers.format_size(read_bytes)} read"
    remaining_seconds = round(elapsed_seconds * (total_bytes - read_bytes) / read_bytes)
    eta = f"{remaining_seconds} s" if remaining_seconds < 100 else f"{round(remaining_seconds / 60)} min"
    return f"toc: {100 * read_bytes // total_bytes}% of {markers.format_size(total_bytes)}, about {eta} left"


def _draw_line(text: str) -> None:
    write_stderr(CLEAR_LINE + text, end="")

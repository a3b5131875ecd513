"""`toc-stream` (`toc --follow`): drive a Follower from a pipe or growing files, and print its output."""

from __future__ import annotations

from contextlib import closing
from time import monotonic

from toc_stream.cli.arguments import UsageError, print_warning
from toc_stream.cli.files import (
    STDOUT,
    OutputTarget,
    Printer,
    create_output_filter,
    is_interactive,
    is_regular_file,
)
from toc_stream.follow.follower import Follower
from toc_stream.follow.sources import AdaptivePipeReader, FileTailer
from toc_stream.process.pump import Pump, pump_until_signal, signal
from toc_stream.sources import detect_compression_format
from toc_stream.system import system
from toc_stream.text.decoding import HEAD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from io import FileIO

    from toc_stream.follow.files import MultiFileTailer
    from toc_stream.options import Options
    from toc_stream.process.pump import TickCallback
    from toc_stream.sinks.panel import SummaryPanel


def follow_stream(file: FileIO, output: OutputTarget, options: Options) -> int:
    """Follow `file`. Return 0 at the end of input, or 128+N if signal N stops it."""
    is_file = is_regular_file(file)
    if not (options.input and is_file):
        return _follow_source(AdaptivePipeReader(file.fileno()), output, options, has_writer=not is_file)
    if compression := detect_compression_format(file.read(HEAD_BYTES)):
        raise UsageError(
            f"{options.input[0]} is {compression} data, which cannot be followed; use toc --input"
        )
    file.seek(0)
    return _follow_source(FileTailer(options.input[0], file), output, options, has_writer=False)


def follow_files(output: OutputTarget, options: Options) -> int:
    """Like `follow_stream`, for files that are decoded separately. Each line gets its file name as prefix."""
    from toc_stream.follow.files import MultiFileTailer

    system.raise_open_file_limit()
    files = MultiFileTailer(options.input, options.encoding, print_warning, create_output_filter(options))
    return _follow_source(
        files,
        output,
        options.replace(encoding="utf-8"),
        has_writer=False,
        read_remainder=files.flush_partial_lines,
    )


def _follow_source(
    source: FileTailer | MultiFileTailer | AdaptivePipeReader,
    output: OutputTarget,
    options: Options,
    has_writer: bool,
    read_remainder: Callable[[], bytes] = lambda: b"",
) -> int:
    # Poll for a closed pipe: in `toc-stream --input app.log | grep -m1 ready`, no write may follow.
    with closing(source), FollowPrinter(output, options, lambda *_: output.require_reader()) as printer:
        status = pump_until_signal(Pump(source, printer.feed, printer.tick_callbacks), has_writer=has_writer)
        printer.feed(read_remainder())
        printer.finish()
    return status


class FollowPrinter(Printer):
    """Drives a Follower and an optional panel. On each tick, `check_output` raises if the reader is gone."""

    def __init__(self, output: OutputTarget, options: Options, check_output: TickCallback) -> None:
        self._panel = _create_panel(output, options)
        self._follower = Follower(options, self._panel.write_above if self._panel else output.write)
        self._is_snapshot_requested = False
        super().__init__(self._follower, output, options, [self._handle_tick, check_output])
        for signal_number in system.SNAPSHOT_SIGNALS:
            signal.signal(signal_number, self._request_snapshot)

    def _handle_tick(self, _elapsed: float, had_output: bool) -> None:
        follower = self._follower
        if not had_output:  # Processing time is not idle time: another chunk may be ready.
            follower.handle_deadline()
        if self._is_snapshot_requested:
            self._is_snapshot_requested = False
            follower.emit_snapshot()
        if self._panel and follower.is_following:
            self._panel.redraw_if_due(follower.follow_strategy.create_snapshot, monotonic())

    def _request_snapshot(self, *_: object) -> None:
        """A signal handler, so it only sets a flag: the next tick prints the snapshot."""
        self._is_snapshot_requested = True

    def _write_remaining_output(self, exit_code: int | None) -> None:
        if self._panel:
            self._panel.close()
        self._follower.finish(exit_code, force_summary=bool(self._panel))

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            super().__exit__(error_type)
        finally:
            if self._panel:  # Restore the terminal, even if `finish` was not called.
                self._panel.close()


def _create_panel(output: OutputTarget, options: Options) -> SummaryPanel | None:
    is_disabled = options.format != "text" or options.passes_through or options.output
    if is_disabled or not is_interactive(STDOUT, options):
        return None
    from toc_stream.sinks.panel import SummaryPanel

    return SummaryPanel(output.write)

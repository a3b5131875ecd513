"""A run's input and output files: opening and validating them, printing to them, and the final report."""

from __future__ import annotations

import errno
import os
import stat

from toc_stream.cli.arguments import UsageError, print_warning, write_stderr
from toc_stream.store import statistics
from toc_stream.system import system
from toc_stream.system.files import DestinationFile, is_same_file, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from io import FileIO

    from toc_stream.api import Compressor
    from toc_stream.follow.follower import Follower
    from toc_stream.model.summary import Stats
    from toc_stream.options import Options
    from toc_stream.process.pump import TickCallback

STDIN, STDOUT, STDERR = 0, 1, 2
OUTPUT_SAMPLE_BYTES = 1024 * 1024  # Larger than the last line of NDJSON output.
PRODUCER_GRACE_SECONDS = 1.0  # The producer may run this long even if standard output has no reader.


class OutputTarget:
    """Standard output, or the --output file. `write` is unbuffered and raises OSError."""

    def __init__(self, path: str | None) -> None:
        self._file = DestinationFile(path) if path else None

    def write(self, data: bytes) -> None:
        if not self._file:
            write_all(STDOUT, data)
        elif data:
            self._file.write(data)

    def require_reader(self) -> None:
        """Raise BrokenPipeError if the output is a pipe with no reader."""
        if not self._file and system.is_pipe_broken(STDOUT):
            raise BrokenPipeError

    def check_broken_pipe(self, elapsed: float, had_output: bool) -> None:
        """Tick callback: raise BrokenPipeError so that the producer stops, as it would without toc."""
        if had_output and elapsed > PRODUCER_GRACE_SECONDS:
            self.require_reader()

    def close(self) -> None:
        """Call this only on success: it empties a file that was never written, which a failed run keeps."""
        if self._file:
            self._file.close()


class Printer:
    """Writes the compressed form of one stream. A context manager: call `feed`, and then `finish`.

    The reader calls `tick_callbacks` after each chunk and while it waits. On exit, `compressor` is closed.
    If no exception occurred, `output` is closed too, and the run is reported.
    """

    def __init__(
        self,
        compressor: Compressor | Follower,
        output: OutputTarget,
        options: Options,
        tick_callbacks: list[TickCallback],
    ) -> None:
        self.feed = compressor.feed
        self.tick_callbacks = tick_callbacks
        self._compressor = compressor
        self._output = output
        self._options = options

    def finish(self, exit_code: int | None = None, stop_reason: str = "") -> None:
        """End the input. A non-empty `stop_reason` says why it is incomplete."""
        if stop_reason:
            self._compressor.mark_incomplete(stop_reason)
        self._write_remaining_output(exit_code)

    def _write_remaining_output(self, exit_code: int | None) -> None:
        self._compressor.finish(exit_code)
        if exit_code is not None:  # A host truncates the output of a failed command differently.
            self._options = self._options.replace(exit_code=exit_code)

    def __enter__(self) -> Printer:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._compressor.close()
        if error_type is None:
            self._output.close()
            report_run(self._compressor.stats, self._options)


def is_interactive(fd: int, options: Options) -> bool:
    """Whether toc may draw a progress line or a panel on `fd`."""
    return not options.quiet and os.isatty(fd) and os.environ.get("TERM") != "dumb"


def open_input(options: Options) -> FileIO:
    """Open standard input or the single --input file. Raises UsageError."""
    path = options.input[0] if options.input else None
    try:
        return open(path or STDIN, "rb", 0, closefd=path is not None)
    except OSError as error:
        raise UsageError(f"cannot read {path or 'standard input'}: {error.strerror}") from None


def is_single_stream(options: Options) -> bool:
    """Whether the input is standard input, or one path that is not a directory, glob or URL."""
    if len(options.input) != 1:
        return not options.input
    from toc_stream.sources.files import is_literal_path

    return is_literal_path(options.input[0]) and not os.path.isdir(options.input[0])


def create_output_filter(options: Options) -> Callable[[str], bool]:
    """Return a predicate for the files that this run writes, which a directory or glob must not include.

    The predicate raises UsageError for one that had content other than toc's output. Call this before any
    write: the content is inspected now, because this run's unfinished output cannot be recognized.
    """
    targets = {**_list_output_files(options), "standard error": STDERR}
    protected = {label for label, target in targets.items() if _has_foreign_content(target)}

    def is_output(path: str) -> bool:
        for label, target in targets.items():
            if is_same_file(target, path):
                if label in protected and target != STDERR:
                    raise UsageError(f"{label} is the same file as the input {path}")
                return label not in protected  # A log that only receives warnings is still read.
        return False

    return is_output


def _list_output_files(options: Options) -> dict[str, str | int]:
    """Map a label for error messages to the path or descriptor of each file that this run writes."""
    paths = {"--output": options.output, "--full": options.full, "--summary-file": options.summary_file}
    files: dict[str, str | int] = {"standard output": STDOUT} if options.output is None else {}
    return files | {f"{flag} {path}": path for flag, path in paths.items() if path is not None}


def _has_foreign_content(target: str | int) -> bool:
    """Whether `target` is a non-empty regular file that is not recognizable as earlier output of toc."""
    try:
        status = os.stat(target)
    except OSError:
        return False
    if not (stat.S_ISREG(status.st_mode) and status.st_size):
        return False
    try:
        with open(target if isinstance(target, str) else f"/dev/fd/{target}", "rb") as file:
            head = file.read(OUTPUT_SAMPLE_BYTES)
            file.seek(max(status.st_size - OUTPUT_SAMPLE_BYTES, 0))
            return not _is_toc_output(head, file.read(OUTPUT_SAMPLE_BYTES), status.st_size)
    except OSError:
        return True


def _is_toc_output(head: bytes, tail: bytes, file_bytes: int) -> bool:
    """A footer alone is not enough, because a CI log may end with the digest of its last command."""
    from toc_stream.sinks.text import MAX_NOTES_BYTES, is_digest
    from toc_stream.text import markers

    first_line = head.partition(b"\n")[0].decode(errors="replace")
    last_line = tail.rstrip().rpartition(b"\n")[2].decode(errors="replace")
    if first_line.startswith('{"type":"'):
        return last_line.startswith(('{"type":"summary","lines":', '{"type":"snapshot","lines":'))
    if last_line.startswith(markers.SUMMARY_PREFIXES):  # A single-template summary has no heading.
        return first_line.startswith(markers.TOC_LINE_PREFIX) or (
            file_bytes == len(head) and head.count(b"\n") <= 2
        )
    # A file has no progress notes before its digest, so the allowance for those is cancelled.
    return first_line.startswith(markers.SOURCE_HEADING_PREFIXES) or is_digest(
        tail, file_bytes + MAX_NOTES_BYTES
    )


def is_regular_file(file: FileIO) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def open_output(options: Options) -> OutputTarget:
    """Call this before reading. Raises UsageError if an output file is unwritable or is also an input."""
    # The last link of a chained URL, such as zip://*.log::logs.zip, may be a local file.
    last_links = [path.rpartition("::")[2] for path in options.input if "::" in path]
    chained_paths = [link.removeprefix("file://").removeprefix("local://") for link in last_links]
    inputs: list[str | int] = [*options.input, *map(os.path.expanduser, chained_paths)]
    labeled_files = [("the input", file) for file in inputs or [STDIN]]
    if options.baseline:
        labeled_files.append(("the baseline", options.baseline))
    for label, target in _list_output_files(options).items():
        for other_label, other_file in labeled_files:
            if is_same_file(target, other_file):
                raise UsageError(f"{label} is the same file as {other_label}")
        labeled_files.append((label, target))
        if isinstance(target, str) and (error_number := _predict_write_errno(target)):
            raise UsageError(f"cannot write {label}: {os.strerror(error_number)}")
    return OutputTarget(options.output)


def _predict_write_errno(path: str) -> int:
    """Return the errno that writing `path` would fail with, or 0. Does not open the file."""
    directory = os.path.dirname(path) or "."
    if os.path.isdir(path):
        return errno.EISDIR
    if not os.path.isdir(directory):
        return errno.ENOENT
    return 0 if os.access(path if os.path.exists(path) else directory, os.W_OK) else errno.EACCES


BUILD_WARNING_BYTES = 1_000_000  # From this input size, the uncompiled build is noticeably slow.


def report_run(stats: Stats, options: Options) -> None:
    """Print toc's warnings and the --stats report on standard error, and record the savings."""
    if stats.binary:
        write_stderr("[BINARY INPUT]")
    if stats.packing:
        print_warning(
            f"the input is {stats.packing} data, and passed unchanged; to read it: toc --input FILE"
        )
    for problem in stats.problems:
        print_warning(problem)
    if stats.input_bytes >= BUILD_WARNING_BYTES and not (options.quiet or options.passes_through):
        from toc_stream.system import PURE_PYTHON_WARNING, is_compiled

        if not is_compiled():
            print_warning(PURE_PYTHON_WARNING)
    if options.stats:
        write_stderr(_format_stats(stats))
    statistics.record_run(stats, options)


def _format_stats(stats: Stats) -> str:
    label = "no-gain" if stats.no_gain else f"{1 - stats.ratio:.1%} saved".replace("100.0%", ">99.9%")
    lines = [
        f"[COMPRESSED {label}] {stats.input_bytes:,} → {stats.output_bytes:,} bytes, "
        f"{stats.input_lines:,} → {stats.output_lines:,} lines, {stats.seconds * 1000:,.0f} ms "
        f"(mode {stats.mode}, summarizer {stats.summarizer})",
    ]
    if stats.quality is not None:
        counts = f"{stats.preserved_lines:,} of {stats.decision_lines:,}"
        lines.append(f"quality {stats.quality:.2f}: {counts} decision lines preserved")
    lines += [f"  {group:<12}{kept:,}/{total:,}" for group, (kept, total) in stats.groups.items()]
    return "\n".join(lines)

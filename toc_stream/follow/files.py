"""Follows several files as one stream, in which each line starts with the name of its source."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from toc_stream.follow.sources import FileTailer
from toc_stream.formats.detection import is_binary
from toc_stream.sources import InputError, create_input_error, detect_compression_format
from toc_stream.sources.files import (
    GLOB_CHARACTERS,
    InputFile,
    expand_input,
    find_common_directory,
    format_display_name,
    format_error_reason,
    is_literal_path,
    make_posix_path,
)
from toc_stream.system import POLL_SECONDS, system
from toc_stream.system.files import get_file_identity
from toc_stream.text import markers
from toc_stream.text.decoding import HEAD_BYTES, InputDecoder, to_bytes
from toc_stream.text.long_lines import MAX_LINE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable, Sequence

SCAN_INTERVAL_SECONDS = 0.5  # Minimum interval between scans for new files.
MAX_SCAN_TIME_FRACTION = 0.05  # The interval grows so that scans take at most this fraction of the time.
PARTIAL_LINE_SECONDS = 1.0  # An unterminated line is emitted after this idle time.
MAX_LABEL_BYTES = 150
MAX_OPEN_FILE_FRACTION = 0.75  # Of `ulimit -n`. The rest is for the cache, imports and scans.


class LabeledFileTailer:
    """Prefixes each line with `label`. Buffers partial lines, so that lines of two files never mix."""

    def __init__(self, path: str, label: str, encoding: str) -> None:
        self.tailer = FileTailer(path, open(path, "rb", 0))  # noqa: SIM115 (it is closed with the stream)
        self.is_text: bool | None = None
        self._prefix = to_bytes(label) + markers.SOURCE_SEPARATOR
        self._decoder = InputDecoder(encoding)
        self._buffer = b""
        self._last_input_time = 0.0

    def read_lines(self, now: float) -> bytes:
        chunk = self.is_text is not False and self.tailer.read(0)
        if chunk:
            self._last_input_time = now
            self._buffer += self._decoder.decode(chunk)
            if self.is_text is None:
                self.is_text = not (detect_compression_format(chunk) or is_binary(self._buffer[:HEAD_BYTES]))
        partial_bytes = len(self._buffer) - self._buffer.rfind(b"\n")
        is_overdue = now - self._last_input_time > PARTIAL_LINE_SECONDS or partial_bytes > 16 * MAX_LINE_BYTES
        return self.pop_lines(is_overdue) if self.is_text else b""

    def pop_lines(self, include_partial: bool) -> bytes:
        if include_partial and self._buffer and not self._buffer.endswith(b"\n"):
            self._buffer += b"\n"
        lines, newline, self._buffer = self._buffer.rpartition(b"\n")
        if not (newline and self.is_text):
            return b""
        lines = lines.replace(b"\r\n", b"\n").removesuffix(b"\r").replace(b"\r", b"\r" + self._prefix)
        return self._prefix + lines.replace(b"\n", b"\n" + self._prefix) + b"\n"


class MultiFileTailer:
    """Tails files round-robin from offset 0, with no EOF. Rescans directories and globs for new files.

    `warn` gets a message for each skipped file. Raises InputError for a URL or a missing path.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        encoding: str,
        warn: Callable[[str], object],
        is_ignored: Callable[[str], object] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        for spec in inputs:
            if "://" in spec and not is_literal_path(spec):
                raise InputError("only files on this machine can be followed, and no URL")
            if is_literal_path(spec) and not os.path.exists(spec):
                raise create_input_error(spec)
        self._inputs = inputs
        self._encoding = encoding
        self._warn = warn
        self._is_ignored = is_ignored
        self._clock = clock
        self._common_directory = find_common_directory([_get_literal_prefix(spec) for spec in inputs])
        self._files: dict[str, LabeledFileTailer] = {}
        self._pending_paths: list[str] = []  # Files not yet read in this round.
        self._skipped_paths: set[str] = set()
        self._next_scan_time = 0.0
        try:
            self._scan_inputs()  # If `is_ignored` raises, it must do so before the caller opens its output.
        except BaseException:
            self.close()
            raise

    def read(self, timeout: float) -> bytes | None:
        now = self._clock()
        if now >= self._next_scan_time and not self._pending_paths:
            self._scan_inputs()
            self._next_scan_time = now + max(
                SCAN_INTERVAL_SECONDS, (self._clock() - now) / MAX_SCAN_TIME_FRACTION
            )
        self._pending_paths = self._pending_paths or list(reversed(self._files))
        while self._pending_paths:
            path = self._pending_paths.pop()
            if lines := self._files[path].read_lines(now):
                return lines
            if self._files[path].is_text is False:
                self._skip_file(path, "it is compressed or binary")
        time.sleep(timeout)
        return None

    def flush_partial_lines(self) -> bytes:
        """Return the buffered partial lines, each terminated with a newline."""
        return b"".join(file.pop_lines(True) for file in self._files.values())

    def close(self) -> None:
        for file in self._files.values():
            file.tailer.close()

    def _scan_inputs(self) -> None:
        found: dict[str, InputFile] = {}
        for spec in self._inputs:
            with suppress(OSError):  # It is being rotated.
                found |= {file.path: file for file in expand_input(spec)}
        self._skipped_paths &= found.keys()
        for path in self._files.keys() - found.keys():
            if self._files[path].tailer.is_exhausted():
                self._files.pop(path).tailer.close()
        for followed in self._files.values():
            followed.tailer.check_truncation()  # Registers a rotated copy, so it is not treated as new.
        current_ids = {}
        for path in found.keys() - self._skipped_paths:
            with suppress(OSError):
                current_ids[path] = get_file_identity(path)
        known_ids = self._prune_file_ids(set(current_ids.values()))
        for path in [path for path in found if path in current_ids and path not in self._files]:
            if current_ids[path] not in known_ids and not (self._is_ignored and self._is_ignored(path)):
                known_ids.add(current_ids[path])
                self._open_file(found[path])

    def _prune_file_ids(self, current_ids: set[tuple[int, int]]) -> set[tuple[int, int]]:
        """Return the IDs of the files already read, since a glob may match one again after rotation.

        IDs missing from `current_ids` are dropped, because the system reuses inode numbers.
        """
        known_ids = set()
        for followed in self._files.values():
            *old_ids, current = followed.tailer.file_ids
            followed.tailer.file_ids = [*(file_id for file_id in old_ids if file_id in current_ids), current]
            known_ids.update(followed.tailer.file_ids)
        return known_ids

    def _open_file(self, file: InputFile) -> None:
        if file.error_message or not os.path.isfile(file.path):
            self._skip_file(file.path, file.error_message or "not a regular file")
            return
        if len(self._files) >= MAX_OPEN_FILE_FRACTION * system.get_open_file_limit():
            self._skip_file(file.path, "too many files are open (see ulimit -n)")
            return
        try:
            label = format_label(file.name.removeprefix(self._common_directory))
            self._files[file.path] = LabeledFileTailer(file.path, label, self._encoding)
        except OSError as error:
            self._skip_file(file.path, format_error_reason(error))

    def _skip_file(self, path: str, reason: str) -> None:
        self._skipped_paths.add(path)
        if file := self._files.pop(path, None):
            file.tailer.close()
        self._warn(f"not following {format_display_name(path)}: {reason}")


def format_label(name: str) -> str:
    """Return one word that starts with a letter, as the classifier requires of a source prefix."""
    label = to_bytes(format_display_name(name).replace(" ", "_"))[-MAX_LABEL_BYTES:].decode(errors="ignore")
    return label if label[:1].isascii() and label[:1].isalpha() else f"file:{label}"


def _get_literal_prefix(spec: str) -> str:
    """Return the absolute path prefix that all matches of `spec` share."""
    if not is_literal_path(spec):
        spec = spec[: min(spec.index(char) for char in GLOB_CHARACTERS if char in spec)] + "*"
    return make_posix_path(spec) + "/" * os.path.isdir(spec)


async def follow_files(*inputs: str | os.PathLike[str], encoding: str = "utf-8") -> AsyncIterator[bytes]:
    """Tail files, directories and globs indefinitely, as a source for `open_stream` or `pipe`."""
    import logging

    import anyio

    files = MultiFileTailer(
        [os.fsdecode(path) for path in inputs], encoding, logging.getLogger("toc_stream").warning
    )
    try:
        while True:
            chunk = files.read(0)
            await anyio.sleep(0 if chunk else POLL_SECONDS)
            if chunk:
                yield chunk
    finally:
        files.close()

"""Shared by all adapters: decides whether to compress a tool result, compresses it and records statistics."""

from __future__ import annotations

import os

from toc_stream.api import Compressor
from toc_stream.config import load_options_leniently
from toc_stream.store import statistics
from toc_stream.system.hosts import HOSTS
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes
from toc_stream.text.shell import TOC_NAMES, find_output_commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from toc_stream.model.summary import Stats
    from toc_stream.options import Options

    WarningHandler = Callable[[str], object]

# Lowercase, without underscores. Matched as suffixes, because hosts prefix tool names with a server name.
VERBATIM_TOOL_SUFFIXES = (
    *("readfile", "readfiles", "readtextfile", "readmultiplefiles", "getfilecontents", "openfile"),
    *("viewfile", "strreplaceeditor", "strreplacebasededittool", "tocshow", "toccompress"),
)


class CompressionError(Exception):
    """An internal failure, such as an unwritable cache. The caller keeps the original result."""


def log_warning(message: str) -> None:
    import logging

    logging.getLogger(__package__).warning("toc: %s", message)


def warn_uncompressed(tool_name: str, error: Exception) -> None:
    log_warning(f"left the result of {tool_name} as it was: {error}")


def load_tool_options(
    tool_name: str, warn: WarningHandler = log_warning, /, **settings: object
) -> Options | None:
    """The options for one result of `tool_name`, or None if the result must not be compressed.

    Configuration errors are passed to `warn`. An invalid value in `settings` raises OptionError.
    """
    overrides = {name: value for name, value in settings.items() if value is not None}
    # A configured encoding is meant for pipes; the host has already decoded this text.
    options = load_options_leniently(warn, **{"encoding": "utf-8", **overrides})
    should_skip = (
        options.passes_through
        or options.is_excluded(tool=tool_name)
        or tool_name.lower().replace("_", "").endswith(VERBATIM_TOOL_SUFFIXES)
        or _is_toc_command(options.command)
    )
    return None if should_skip else options


def compress_chunks(chunks: Iterable[str | bytes], options: Options) -> tuple[str | None, Stats]:
    """Returns the result of `finish_compression`, and the statistics."""
    compressor = Compressor(options)
    for chunk in chunks:
        compressor.feed(chunk)
        if compressor.stats.output_bytes and not options.redact:
            break  # Passthrough, as for binary data: further chunks would only consume memory.
    return finish_compression(compressor), compressor.stats


def finish_compression(compressor: Compressor, *, has_original: bool = True) -> str | None:
    """Returns the digest, or None if it neither saves bytes nor masks a secret.

    Raises CompressionError if `stats.problems` is not empty: the original may not be stored, so the
    uncompressed result is safer. Without `has_original`, logs the problems and always returns the digest.
    """
    digest, stats = compressor.finish(), compressor.stats
    if not has_original:
        for problem in stats.problems:
            log_warning(f"while compressing a tool result: {problem}")
        return digest
    if stats.problems:
        raise CompressionError("; ".join(stats.problems))
    return digest if stats.output_bytes < stats.input_bytes or stats.masked else None


def compress_and_record(chunks: Iterable[str | bytes], options: Options, tool_name: str) -> str | None:
    """Calls `compress_chunks`, and records the run for `toc stats`."""
    digest, stats = compress_chunks(chunks, options)
    statistics.record_run(stats, options, tool_name)
    return digest


def _is_toc_command(command: str | None) -> bool:
    """Whether toc produces all output of `command`, which is then a digest or a recalled original."""
    programs = [words[0] for words in find_output_commands(command)] if command and "toc" in command else []
    return bool(programs) and all(program in TOC_NAMES for program in programs)


READ_CHUNK_BYTES = 256 * 1024


class SavedOutput:
    """A host's output file, read only up to its size at construction: a background job may still append."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.size_bytes = os.path.getsize(path)

    def __len__(self) -> int:
        return self.size_bytes

    def read_head(self) -> bytes:
        return next(self.read_chunks(), b"")

    def ends_with(self, suffix: bytes) -> bool:
        with open(self.path, "rb") as file:
            file.seek(max(self.size_bytes - len(suffix), 0))
            return file.read(len(suffix)) == suffix

    def read_chunks(self) -> Iterator[bytes]:
        with open(self.path, "rb") as file:
            while chunk := file.read(min(READ_CHUNK_BYTES, self.size_bytes - file.tell())):
                yield chunk


class ToolCall:
    """One call of a tool in an agent host. `options` is None if its result must not be compressed.

    `settings` are Options keywords. Configuration errors are passed to `warn`.
    """

    def __init__(self, host_name: str, tool_name: str, warn: WarningHandler, /, **settings: object) -> None:
        self.host = HOSTS[host_name]
        self._tool_name = tool_name
        self.options = load_tool_options(tool_name, warn, footer_path=self.host.can_read_cache, **settings)
        self.should_redact = bool(self.options and self.options.redact)

    def compress_result(
        self,
        *parts: str | SavedOutput,
        shown_bytes: int | None = None,
        may_fail: bool = True,
        cite_saved_path: bool = True,
        deliver: Callable[[str], bool] = lambda digest: True,
    ) -> str:
        """The digest of `parts`, or "" to keep the result. Raises CompressionError and OSError.

        `shown_bytes` is the size that the model would get without toc, if known. With `cite_saved_path`, the
        footer cites a sole SavedOutput's path. The digest is used only if `deliver` returns True.
        """
        if self.options is None:
            return ""
        contents = [to_bytes(part) if isinstance(part, str) else part for part in parts]
        input_bytes = sum(map(len, contents))
        if shown_bytes is None:
            shown_bytes = self.host.get_shown_bytes(input_bytes, may_fail and bool(self.options.exit_code))
        untruncated_bytes = input_bytes if shown_bytes >= input_bytes else 0
        options = self.host.apply_limits(self.options, untruncated_bytes=untruncated_bytes, may_fail=may_fail)
        saved = (
            parts[0] if cite_saved_path and len(parts) == 1 and isinstance(parts[0], SavedOutput) else None
        )
        if saved is not None:
            options = options.replace(footer_path=False)
        chunks = (
            chunk
            for part in contents
            for chunk in ([part] if isinstance(part, bytes) else part.read_chunks())
        )
        digest, stats = compress_chunks(chunks, options)
        if digest and saved is not None:
            digest = _add_footer_path(digest, stats.recall_id, saved.path)
        if digest and deliver(digest):
            stats.output_bytes = len(to_bytes(digest))
        else:
            digest, stats.input_bytes, stats.output_bytes, stats.recall_id = (
                "",
                input_bytes,
                input_bytes,
                None,
            )
        statistics.record_run(stats, options, self._tool_name, host=self.host, input_shown=shown_bytes)
        return digest


def _add_footer_path(digest: str, recall_id: str | None, path: str) -> str:
    """Adds `path` to the footer, with forward slashes because the footer may be inside a JSON string."""
    for has_errors in (True, False):
        before, hint, after = digest.rpartition(markers.format_recall_hint(recall_id, None, has_errors))
        if hint:
            return (
                before + markers.format_recall_hint(recall_id, path.replace(os.sep, "/"), has_errors) + after
            )
    return digest  # No recall hint: nothing was omitted.

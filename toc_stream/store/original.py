"""Reads an original, for `toc show` and `--baseline`: from its cached copy, or from the referenced files."""

from __future__ import annotations

import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import BinaryIO, NamedTuple, Self

from toc_stream.options import Options
from toc_stream.sources import InputError
from toc_stream.sources.files import HTTP_SCHEMES, InputFile, format_error_reason
from toc_stream.sources.unpacking import InputSource, Unpacker, format_source_name
from toc_stream.store import cache
from toc_stream.store.cache import CacheEntry, decode_part, mask_chunks
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes

CHUNK_BYTES = 256 * 1024
OPEN_ATTEMPTS = 20  # A running writer may remove a part between `listdir` and `open`.
REDACTED_URL = "a URL whose user, password or query was not stored"


class OriginalNotFound(InputError):
    """The original does not exist or cannot be read. The message is one line with the reason."""


class ByteRange(NamedTuple):
    """The bytes of `file` from `start` up to `end`."""

    file: BinaryIO
    start: int
    end: int


class TruncatedRange(NamedTuple):
    """The bytes that were dropped from an input that exceeded its size limit."""

    size_bytes: int
    newline_count: int


def open_original(recall_id: str, options: Options, chunk_bytes: int = CHUNK_BYTES) -> Original:
    """Search the configured cache, then the default one, which library calls use.

    `ID:NAME` selects one of several sources. Raises OriginalNotFound, also for an expired original.
    """
    recall_id, _, source = recall_id.partition(":")
    if not cache.is_recall_id(recall_id):
        raise OriginalNotFound(f"{recall_id!r} is not an ID such as the last line of a digest gives")
    cache.remove_expired(options)
    directories = cache.list_cache_directories(options)
    directories += [path for path in cache.list_cache_directories(Options()) if path not in directories]
    for directory in directories:
        for _ in range(OPEN_ATTEMPTS):
            with suppress(FileNotFoundError):
                if not (entry := _find_unexpired_entry(directory, recall_id, options)):
                    break
                if cache.REFERENCES_SUFFIX in entry.suffixes:
                    return ReferencedOriginal(entry, source, options)
                if source:
                    raise OriginalNotFound(f"{recall_id} has only one source: leave out :{source}")
                return CopiedOriginal(entry, options, chunk_bytes)
    raise OriginalNotFound(
        f"no original {recall_id} in {' or '.join(directories) or 'any cache'}: originals are kept for "
        f"{options.cache_days:g} days, or less once the cache holds {options.cache_bytes:,} bytes"
    )


def _find_unexpired_entry(directory: str, recall_id: str, options: Options) -> CacheEntry | None:
    stem = os.path.join(directory, recall_id)
    if not (os.path.isfile(stem + cache.HEAD_SUFFIX) or os.path.isfile(stem + cache.REFERENCES_SUFFIX)):
        return None
    names = [name for name in os.listdir(directory) if name.startswith(recall_id)]
    for entry in cache.group_entries(directory, names):
        if entry.has_writer() or not cache.is_expired(entry.stat_content()[0], options):
            return entry
    return None


class Original(ABC):
    """A recorded input, which `open_original` returns. Use it as a context manager."""

    id: str
    encoding = "utf-8"
    size_bytes = sys.maxsize  # The offset after the last readable byte, if that is known before reading.
    is_source_list = False  # True if the content is only a list of source names.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    @property
    def truncated_lines(self) -> range:
        """The numbers of the lines that were dropped, wholly or in part."""
        return range(0)

    @property
    @abstractmethod
    def paths(self) -> list[str]:
        """The files that hold the content, in order."""

    @abstractmethod
    def read_chunks(self) -> Iterator[bytes]:
        """The content, in its own encoding."""

    @abstractmethod
    def read_segments(self) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Yield (first line number, UTF-8 chunks) for each contiguous part of the content."""

    @abstractmethod
    def list_caveats(self) -> list[str]:
        """One message for each way in which the content differs from the input."""


class CopiedOriginal(Original):
    """A snapshot of a copy in the cache. Its files stay open, so pruning cannot affect reads.

    With `options.redact`, credentials are masked on reading, in case the original was stored unmasked.
    """

    def __init__(self, entry: CacheEntry, options: Options, chunk_bytes: int) -> None:
        self.id = entry.id
        self._entry = entry
        self._should_mask = options.redact
        self._chunk_bytes = chunk_bytes
        self._is_being_written = entry.has_writer()
        self._is_unfinished = os.path.exists(entry.stem + cache.WRITING_SUFFIX)
        self._recorded_bytes = 0  # From the `.size` file.
        self._head_ranges: list[ByteRange] = []
        self._gap: TruncatedRange | None = None
        self._tail_ranges: list[ByteRange] = []  # The ranges after `_gap`.
        with ExitStack() as self._files:
            self._open_files()
            self._files = self._files.pop_all()

    def __exit__(self, *_: object) -> None:
        self._files.close()

    @property
    def paths(self) -> list[str]:
        return [byte_range.file.name for byte_range in self._head_ranges + self._tail_ranges]

    def read_chunks(self) -> Iterator[bytes]:
        """The stored bytes, with a marker line in place of the truncated range."""
        yield from self._read_masked(self._head_ranges)
        if self._gap:
            marker = f"\n[… {self._gap.size_bytes:,} bytes were not kept]".encode()
            yield marker + b" " * (3 - len(marker) % 4) + b"\n"  # Padded to keep UTF-16 aligned.
            yield from self._read_masked(self._tail_ranges)

    def read_segments(self) -> Iterator[tuple[int, Iterator[bytes]]]:
        yield 1, self._read_decoded(self._head_ranges)
        if truncated := self.truncated_lines:
            yield truncated[-1], self._read_decoded(self._tail_ranges)

    @cached_property
    def truncated_lines(self) -> range:
        if not self._gap:
            return range(0)
        first = 1 + sum(text.count(b"\n") for text in self._read_decoded(self._head_ranges))
        return range(first, first + self._gap.newline_count + 1)

    def list_caveats(self) -> list[str]:
        notes = []
        if self._gap:
            truncated = self.truncated_lines
            notes.append(
                f"{self.id} outgrew its size limit: lines {truncated[0]}-{truncated[-1]} "
                f"({self._gap.size_bytes:,} bytes) were not kept"
            )
        if self._is_being_written:
            notes.append(f"{self.id} is still being written: this is the output so far")
        elif self._is_unfinished:
            notes.append(f"{self.id} was cut short: toc was stopped before its input ended")
        elif self.size_bytes < self._recorded_bytes:
            notes.append(
                f"{self.id} is truncated: it ends after {self.size_bytes:,} of {self._recorded_bytes:,} bytes"
            )
        if cache.MASKED_SUFFIX in self._entry.suffixes:
            notes.append(f"credentials in {self.id} are masked with *, or with 1s in a JSON number")
        return notes

    def _read_masked(self, ranges: list[ByteRange]) -> Iterator[bytes]:
        return mask_chunks(self._read_ranges(ranges), self.encoding, self._should_mask)

    def _read_ranges(self, ranges: list[ByteRange]) -> Iterator[bytes]:
        for file, start, end in ranges:
            for offset in range(start, end, self._chunk_bytes):
                file.seek(offset)  # Interleaved readers share the file position.
                yield file.read(min(self._chunk_bytes, end - offset))

    def _read_decoded(self, ranges: list[ByteRange]) -> Iterator[bytes]:
        head = next(self._read_ranges(self._head_ranges), b"") if ranges is self._tail_ranges else b""
        return decode_part(self.encoding, head, self._read_masked(ranges))

    def _open_files(self) -> None:
        offsets, gap = [], (0, 0)
        for value, suffix in (os.path.splitext(name[1:]) for name in self._entry.suffixes):
            if suffix == cache.SIZE_SUFFIX:
                self._recorded_bytes = int(value)
            elif suffix == cache.ENCODING_SUFFIX:
                self.encoding = value
            elif suffix == cache.PART_SUFFIX:
                offsets.append(int(value))
            elif suffix == cache.GAP_SUFFIX:
                resume_offset, newline_count = map(int, value.split("-"))
                gap = max(gap, (resume_offset, newline_count))
        ranges = self._head_ranges
        position = self._add_range(ranges, cache.HEAD_SUFFIX, 0)
        if gap[0]:
            self._gap = TruncatedRange(gap[0] - position, gap[1])
            ranges, position = self._tail_ranges, gap[0]
        for offset in sorted(offset for offset in offsets if offset >= gap[0]):
            if offset > position and self._recorded_bytes:
                break
            if offset > position:
                raise FileNotFoundError(0, "a part is missing")
            # While the writer appends parts to the head, some bytes are in both files: skip those.
            position += self._add_range(ranges, f".{offset}{cache.PART_SUFFIX}", position - offset)
        self.size_bytes = position

    def _add_range(self, ranges: list[ByteRange], suffix: str, start: int) -> int:
        """Open the file with `suffix`, append its range from `start` to `ranges`, and return the length."""
        file = self._files.enter_context(open(self._entry.stem + suffix, "rb"))  # noqa: SIM115
        end = max(start, os.fstat(file.fileno()).st_size)
        ranges.append(ByteRange(file, start, end))
        return end - start


class ReferencedOriginal(Original):
    """The source called `name`, read from where it is now. Without a name: the only one, or a list of them.

    Credentials are masked unless `redact` is False, as they would be in a copy.
    """

    def __init__(self, entry: CacheEntry, name: str, options: Options) -> None:
        self.id = f"{entry.id}:{name}" if name else entry.id
        self._should_mask = options.redact is not False
        self._inputs = self._load_references(entry.stem + cache.REFERENCES_SUFFIX)
        for file in self._inputs:
            file.download_timeout = options.download_timeout
            if file.is_transient:
                file.error_message = "no file that can be read again"
        self._notes: list[str] = []
        self._file: InputFile | None = None
        self._member = ""
        if name:
            self._file, self._member = self._locate_source(name, entry.id)
        elif len(self._inputs) == 1 and not self._get_first_member(self._inputs[0]):
            self._file = self._inputs[0]
        self.is_source_list = self._file is None
        if self._file:
            self._check_unchanged(self._file)
        else:
            hint = markers.format_source_recall_hint(entry.id)
            self._notes.append(f"these are the sources of {entry.id}; for one: {hint}")

    @property
    def paths(self) -> list[str]:
        return [file.path for file in ([self._file] if self._file else self._inputs)]

    def read_chunks(self) -> Iterator[bytes]:
        if not self._file:
            return (to_bytes(f"{name}\n") for name, _, _ in self._iter_sources(self._inputs))
        return mask_chunks(self._read_member(self._file), self.encoding, self._should_mask)

    def read_segments(self) -> Iterator[tuple[int, Iterator[bytes]]]:
        yield 1, decode_part(self.encoding if self._file else "utf-8", b"", self.read_chunks())

    def list_caveats(self) -> list[str]:
        return self._notes[:]

    def _load_references(self, path: str) -> list[InputFile]:
        try:
            with open(path, "rb") as references_file:
                content = json.load(references_file)
            if content["version"] not in range(1, cache.REFERENCES_VERSION + 1):
                raise OriginalNotFound(f"{self.id} was stored by a later version of toc")
            self.encoding = content["encoding"]
            files = [
                InputFile(*[entry[name] for name in cache.REFERENCE_FIELDS]) for entry in content["files"]
            ]
            for file, entry in zip(files, content["files"], strict=True):
                file.error_message = REDACTED_URL if entry.get("redacted") else ""
            # Version 1 removed queries without recording it.
            self._unverified_files = {
                file
                for file in files
                if content["version"] == 1 and file.url.startswith(HTTP_SCHEMES) and "?" not in file.url
            }
            return files
        except (ValueError, KeyError, TypeError):
            raise OriginalNotFound(f"{path} is damaged") from None

    def _iter_sources(self, files: list[InputFile]) -> Iterator[tuple[str, InputFile, InputSource]]:
        for file in files:
            self._verify_url(file)
            for source in Unpacker(file):
                yield format_source_name(file, source.member, len(self._inputs) == 1), file, source

    def _verify_url(self, file: InputFile) -> None:
        """Set `file.error_message` unless an unverified URL still has its recorded size and version."""
        if file not in self._unverified_files:
            return
        self._unverified_files.remove(file)
        try:
            current = file.fetch_current_state()
        except Exception as error:
            file.error_message = f"not readable: {format_error_reason(error)}"
            return
        if not (file.size or file.version) or (current.size, current.version) != (file.size, file.version):
            file.error_message = "a URL that cannot be verified to return the digested content"

    def _get_first_member(self, file: InputFile) -> str:
        self._verify_url(file)
        return next((source.member for source in Unpacker(file)), "")

    def _locate_source(self, name: str, recall_id: str) -> tuple[InputFile, str]:
        """Return the file and member of source `name`. Opens only the files that may contain it."""
        is_only_file = len(self._inputs) == 1
        files = [file for file in self._inputs if is_only_file or f"{name}/".startswith(f"{file.name}/")]
        for candidate_name, file, source in self._iter_sources(files):
            if candidate_name == name:
                return file, source.member
            if source.error_message and not source.member:
                raise OriginalNotFound(f"{file.name} cannot be read any more: {source.error_message}")
        raise OriginalNotFound(f"{recall_id} has no source called {name}; toc show {recall_id} lists them")

    def _check_unchanged(self, file: InputFile) -> None:
        if file.error_message:
            raise OriginalNotFound(f"{file.name} was not copied, and is {file.error_message}")
        try:
            current = file.fetch_current_state()
        except Exception as error:  # Each fsspec file system has its own exception types.
            reason = format_error_reason(error)
            raise OriginalNotFound(f"{file.name} was not copied, and cannot be read: {reason}") from None
        if (current.size, current.version) != (file.size, file.version):
            size_change = f" (from {file.size:,} to {current.size:,} bytes)" * (current.size != file.size)
            self._notes.append(
                f"{file.name} has changed since its digest{size_change}: this is how it is now"
            )

    def _read_member(self, file: InputFile) -> Iterator[bytes]:
        for source in Unpacker(file):
            if source.member == self._member:
                yield from source.iter_chunks()
                if source.error_message:
                    raise OSError(f"cannot read all of {source.member or file.name}: {source.error_message}")
                return

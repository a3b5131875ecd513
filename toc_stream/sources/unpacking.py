"""Streams the sources in a file through nested compression and archives. Nothing is extracted by name."""

from __future__ import annotations

import io
import sys
import zlib
from contextlib import ExitStack
from functools import partial

from toc_stream.sources import MAGIC_BYTES, NOT_REGULAR_FILE, detect_compression_format
from toc_stream.sources.files import SourceNamer, find_common_directory, format_error_reason

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import IO, Any

    from toc_stream.sources.files import InputFile

COMPRESSED_CHUNK_BYTES = 8 * 1024  # Small, because the call that detects corruption loses its output.


class ConcatenatedStreams(io.RawIOBase):
    """Skips NUL padding between streams.

    LZMAFile and BZ2File treat padding, trailing data or a corrupt later stream as the end of the file.
    GzipFile discards the input that it has buffered if the next read raises, as in a truncated download.
    """

    def __init__(self, compressed: IO[bytes], create_decompressor: Callable[[], Any]) -> None:
        self._compressed = compressed
        self._create_decompressor = create_decompressor
        self._decompressor = create_decompressor()

    def read(self, size: int = -1, /) -> bytes:
        output = b""
        while size and not output:
            data = b""
            if self._decompressor.eof:
                data = self._decompressor.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._compressed.read(COMPRESSED_CHUNK_BYTES)):
                        return b""
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input and not (
                data := self._compressed.read(COMPRESSED_CHUNK_BYTES)
            ):
                raise EOFError("the compressed data ends before its end-of-stream marker")
            output = self._decompressor.decompress(data, size)
        return output


class GzipDecompressor:
    """Gives zlib's decompressor the interface of LZMADecompressor."""

    def __init__(self) -> None:
        self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)  # 16 selects the gzip container.
        self._pending = b""
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        data = self._pending + data
        checkpoint = self._inflater.copy()
        try:
            output = self._inflater.decompress(data, max_length)
            self._pending = self._inflater.unconsumed_tail
        except zlib.error:
            if len(data) <= 1:
                raise
            # zlib discards the output that precedes the error, so retry with the first half of the input.
            self._inflater, self._pending, middle = checkpoint, b"", len(data) // 2
            output = self.decompress(data[:middle], max_length)
            self._pending += data[middle:]
        self.eof, self.unused_data = self._inflater.eof, self._inflater.unused_data
        self.needs_input = len(output) < max_length and not self._pending
        return output


def open_decompressed(compressed: IO[bytes], compression_format: str) -> ConcatenatedStreams:
    """`compression_format` is gzip, bz2, xz or zstd. The caller closes `compressed`."""
    if compression_format == "gzip":
        return ConcatenatedStreams(compressed, GzipDecompressor)
    if compression_format == "bz2":
        from bz2 import BZ2Decompressor

        return ConcatenatedStreams(compressed, BZ2Decompressor)
    if compression_format == "xz":
        from lzma import FORMAT_XZ, LZMADecompressor

        return ConcatenatedStreams(compressed, lambda: LZMADecompressor(FORMAT_XZ))
    if sys.version_info >= (3, 14):
        from compression.zstd import ZstdDecompressor
    else:
        from backports.zstd import ZstdDecompressor
    return ConcatenatedStreams(compressed, ZstdDecompressor)


CHUNK_BYTES = 256 * 1024
MAX_NESTING_DEPTH = 6  # Counts compression and archive layers. A .tar.gz has two.
MAX_MEMBERS = 100_000
MIN_UNPACK_LIMIT_BYTES = 1_000_000_000  # Lower bound of the limit on a file's unpacked size.
MAX_COMPRESSION_RATIO = 500  # Above that bound, the limit is this multiple of the file's size.
ZIP_IN_MEMORY_BYTES = 8 * 1024 * 1024
BINARY = "binary"  # The `error_message` of a source that is not text.


class UnpackLimitExceeded(Exception):
    """The unpacked size exceeds the limit. The rest of the file is skipped."""


class InputSource:
    """One input stream. `member` is its name within the archive, or empty if the file is not an archive.

    `error_message` says why it cannot be opened or, after `iter_chunks`, why reading stopped early.
    """

    def __init__(self, member: str, stream: IO[bytes] | None = None, error_message: str = "") -> None:
        self.member = member
        self.error_message = error_message
        self._stream = stream

    def iter_chunks(self) -> Iterator[bytes]:
        """Valid only until the Unpacker yields its next source."""
        try:
            while self._stream and (chunk := self._stream.read(CHUNK_BYTES)):
                yield chunk
        except Exception as error:  # Each decompressor and file system has its own exception types.
            self.error_message = format_error_reason(error)

    def list_read_errors(self, name: str, line_count: int = 0) -> list[str]:
        """Return a warning if reading failed after `line_count` lines. A file that is no text gets none."""
        if self.error_message in ("", BINARY, NOT_REGULAR_FILE):
            return []
        return [
            f"{name} could not be read{f' after line {line_count}' * bool(line_count)}: {self.error_message}"
        ]


class MeteredStream(io.RawIOBase):
    """Exposes the first bytes of `stream` as `head`, and calls `on_read` with the size of each read."""

    def __init__(self, stream: IO[bytes], on_read: Callable[[int], object]) -> None:
        # Unlike `read`, `read1` returns the data that was decompressed before an error.
        self._read = (
            getattr(stream, "read1", stream.read) if isinstance(stream, io.BufferedIOBase) else stream.read
        )
        self._on_read = on_read
        self._buffer = b""
        self._error: Exception | None = None
        self._fill_buffer(MAGIC_BYTES)
        self.head = self._buffer

    def _fill_buffer(self, size: int) -> None:
        """Buffer at least min(size, MAGIC_BYTES) bytes, unless the stream ends or fails first.

        An error is deferred until the data before it has been consumed, and is then raised by every call.
        """
        try:
            while len(self._buffer) < min(size, MAGIC_BYTES) and not self._error:
                if not (data := self._read(size)):
                    break
                self._buffer += data
        except Exception as error:
            self._error = error
        if self._error and not self._buffer:
            raise self._error

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        size = CHUNK_BYTES if size < 0 else size
        self._fill_buffer(size)
        data, self._buffer = self._buffer[:size], self._buffer[size:]
        self._on_read(len(data))
        return data


class Unpacker:
    """Iterates over the sources in `file`. `on_progress` gets the size of each read from the file itself.

    `shard` is (index, count): (0, 4) selects the first quarter of a zip's members. Other formats, and
    errors that concern the whole file, belong to shard 0. Unpacking stops after `limit_bytes` of output,
    which by default depends on the file's size, or after `max_members`.
    """

    def __init__(
        self,
        file: InputFile,
        on_progress: Callable[[int], object] = lambda size: None,
        shard: tuple[int, int] = (0, 1),
        *,
        limit_bytes: int | None = None,
        max_members: int = MAX_MEMBERS,
    ) -> None:
        self.is_missing = False
        self._file = file
        self._on_progress = on_progress
        self._shard = shard
        self._limit_bytes = limit_bytes or max(MIN_UNPACK_LIMIT_BYTES, MAX_COMPRESSION_RATIO * file.size)
        self._max_members = max_members
        self._unpacked_bytes = self._member_count = 0
        self._limit_message = ""

    def __iter__(self) -> Iterator[InputSource]:
        return (source for source in self._unpack_file() if source.member or not self._shard[0])

    def _unpack_file(self) -> Iterator[InputSource]:
        if self._file.error_message:
            yield InputSource("", error_message=self._file.error_message)
            return
        try:
            stream = self._file.open()
        except Exception as error:
            self.is_missing = isinstance(error, FileNotFoundError)
            yield InputSource("", error_message=format_error_reason(error))
            return
        with stream:
            yield from self._unpack_stream(lambda: stream, "", 0)

    def _count_unpacked_bytes(self, size: int) -> None:
        self._unpacked_bytes += size
        if self._unpacked_bytes > self._limit_bytes:
            self._limit_message = f"unpacks to more than {self._limit_bytes:,} bytes"
            raise UnpackLimitExceeded(self._limit_message)

    def _unpack_stream(self, opener: Callable[[], Any], member: str, depth: int) -> Iterator[InputSource]:
        try:
            stream = opener()
            metered: Any = MeteredStream(stream, self._count_unpacked_bytes if depth else self._on_progress)
            compression = detect_compression_format(metered.head)
            if self._shard[0] and not depth and compression != "zip":
                return
            if compression is None:
                yield InputSource(member, metered)
            elif depth == MAX_NESTING_DEPTH:
                yield InputSource(member, error_message=f"packed more than {MAX_NESTING_DEPTH} layers deep")
            elif compression == "zip":
                can_seek = not depth and self._file.is_seekable
                yield from self._unpack_zip(stream if can_seek else None, metered, member, depth + 1)
            elif compression == "tar":
                yield from self._unpack_tar(metered, member, depth + 1)
            else:
                yield from self._unpack_stream(
                    lambda: open_decompressed(metered, compression), member, depth + 1
                )
        except Exception as error:
            yield InputSource(member, error_message=format_error_reason(error))

    def _unpack_zip(
        self, seekable: IO[bytes] | None, stream: IO[bytes], parent: str, depth: int
    ) -> Iterator[InputSource]:
        import zipfile

        from toc_stream.sources.archives import check_zip_index

        with ExitStack() as stack:
            zip_file = seekable
            if zip_file is None:  # A zip's index is at its end, so spool an unseekable stream first.
                import shutil
                import tempfile

                zip_file = stack.enter_context(tempfile.SpooledTemporaryFile(ZIP_IN_MEMORY_BYTES))
                shutil.copyfileobj(stream, zip_file)
            archive = stack.enter_context(zipfile.ZipFile(zip_file))
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            namer = SourceNamer(parent)
            common_directory = find_common_directory([entry.filename for entry in entries])
            members = [
                (namer.assign_name(entry.filename.removeprefix(common_directory)), entry) for entry in entries
            ]
            shard_index, shard_count = self._shard if seekable else (0, 1)
            start, end = (len(members) * index // shard_count for index in (shard_index, shard_index + 1))
            for name, entry in members[start:end]:
                if entry.flag_bits & 1:
                    yield InputSource(name, error_message="encrypted")
                else:
                    yield from self._unpack_member(partial(archive.open, entry), name, depth)
                self._on_progress(entry.compress_size if seekable else 0)
                if self._limit_message:
                    return
            check_zip_index(archive, zip_file)

    def _unpack_tar(self, stream: IO[bytes], parent: str, depth: int) -> Iterator[InputSource]:
        from toc_stream.sources.archives import CheckedTarFile

        namer = SourceNamer(parent)
        with CheckedTarFile.open(fileobj=stream, mode="r|", bufsize=CHUNK_BYTES) as archive:
            while not self._limit_message and (entry := archive.next()):
                archive.members.clear()  # type: ignore[attr-defined]  # Bounds memory use.
                if entry.isfile():
                    yield from self._unpack_member(
                        partial(archive.extractfile, entry), namer.assign_name(entry.name), depth
                    )
                elif not entry.isdir():
                    yield InputSource(namer.assign_name(entry.name), error_message=NOT_REGULAR_FILE)
            if archive.corruption:
                yield InputSource(parent, error_message=archive.corruption)

    def _unpack_member(self, opener: Callable[[], Any], name: str, depth: int) -> Iterator[InputSource]:
        self._member_count += 1
        if self._member_count > self._max_members:
            self._limit_message = f"more than {self._max_members:,} members"
            yield InputSource(name, error_message=self._limit_message)
        else:
            yield from self._unpack_stream(opener, name, depth)


def format_source_name(file: InputFile, member: str, is_only_file: bool) -> str:
    """Return the name of a source as a digest and `toc show` display it."""
    if not member:
        return file.name
    return member if is_only_file else f"{file.name}/{member}"

"""Loads the runs that a digest is compared with: a command's history in a conversation, or a `--baseline`.

History holds hashes and counts only, in a cache file named `KEY.KEY.history1` so that it expires and is
pruned like an original. Version 1 is a checksum line, then a JSON list of `RunRecord.to_list()` values.
Fingerprints are valid for one release only, so toc's version is part of the key.

Claude Code's shell prefix does not start toc for a success with little output, and empties the command's
history file instead. It finds that file in the index `CONVERSATION.commands1`, whose lines each hold a file
name and the words that any run of that command contains.
"""

from __future__ import annotations

import errno
import json
import os
import zlib
from contextlib import suppress

from toc_stream.model.validators import OptionError
from toc_stream.store import cache
from toc_stream.system.files import PRIVATE_MODE, open_output_file, replace_file
from toc_stream.system.hosts import HOSTS
from toc_stream.text.decoding import to_bytes
from toc_stream.text.shell import find_output_commands
from toc_stream.text.words import compute_fingerprint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.options import Options
    from toc_stream.store.original import Original

HISTORY_SUFFIX = ".history1"
INDEX_SUFFIX = ".commands1"
MAX_INDEX_WORDS = 3  # As in `npm run lint`.
MAX_RUNS = 8  # One for each selection of tests.
MAX_FINGERPRINTS = 2_000  # Per collection of a RunRecord.
MAX_HISTORY_BYTES = 2_000_000  # More than MAX_RUNS and MAX_FINGERPRINTS allow.


class RunRecord:
    """The fingerprints and test counts of one run."""

    def __init__(self) -> None:
        self.selection_hash = 0  # Of the tests that the command selected; 0 if unknown.
        self.covered_scopes: list[int] = []  # Selections, files and modules whose tests all ran.
        self.recall_id: str | None = None  # The original, from which test names can be recovered.
        self.executed_count = self.skipped_count = 0  # As reported by the test runner.
        self.is_complete = True  # Every failure of the run is recorded.
        self.failed_tests: dict[int, int] = {}  # Test fingerprint to the fingerprint of its failure.
        self.errors: set[int] = set()  # Diagnostics, traces and plain lines.
        self.seen: set[int] = set()  # `errors`, warnings, output of failed tests, and shown lines.

    def to_list(self) -> list[object]:
        is_truncated = max(len(self.failed_tests), len(self.errors)) > MAX_FINGERPRINTS
        counts = [self.executed_count, self.skipped_count]
        scopes = [] if is_truncated else self.covered_scopes
        collections = (self.failed_tests.items(), self.errors, self.seen, scopes)
        parts = [list(values)[:MAX_FINGERPRINTS] for values in collections]
        return [self.selection_hash, self.recall_id, *counts, self.is_complete and not is_truncated, *parts]


class RunHistory:
    """The last MAX_RUNS runs of `command`. Never raises: a missing, expired or corrupt file has no runs."""

    def __init__(self, options: Options, command: str) -> None:
        from toc_stream import __version__

        self._options = options
        self._command = command
        try:
            directory = os.path.realpath(options.folder or ".")
        except OSError:  # The command deleted its working directory.
            directory = ""
        key = f"{compute_fingerprint(__version__, options.conversation, directory, command):016x}"
        self._file_name = f"{key[: cache.ID_LENGTH]}.{key[cache.ID_LENGTH :]}{HISTORY_SUFFIX}"

    def load_runs(self) -> list[RunRecord]:
        """Oldest first."""
        for directory in cache.list_cache_directories(self._options):
            with suppress(OSError), open(os.path.join(directory, self._file_name), "rb") as file:
                if not cache.is_expired(os.fstat(file.fileno()).st_mtime, self._options):
                    return _decode_runs(file.read(MAX_HISTORY_BYTES))
        return []

    def save_runs(self, runs: list[RunRecord]) -> None:
        """Replace the file atomically, so that a concurrent run reads either the old or the new list."""
        body = json.dumps([run.to_list() for run in runs[-MAX_RUNS:]], separators=(",", ":")).encode()

        def write_file(directory: str) -> None:
            path = os.path.join(directory, self._file_name)
            replace_file(path, b"%d\n%b" % (zlib.crc32(body), body), PRIVATE_MODE)
            if (session := HOSTS["claude"].get_conversation()) and cache.is_recall_id(
                session[: cache.ID_LENGTH]
            ):
                self._add_to_index(os.path.join(directory, session[: cache.ID_LENGTH] + INDEX_SUFFIX))

        with suppress(OSError):
            cache.write_to_cache(self._options, write_file)

    def _add_to_index(self, index_path: str) -> None:
        """Stores only programs and their alphabetic subcommands, because other arguments may be secrets."""
        words = [
            word
            for arguments in find_output_commands(self._options.command)
            for index, word in enumerate(arguments[:MAX_INDEX_WORDS])
            if (word.isalpha() or (index == 0 and word.isprintable())) and word in self._command
        ]
        line = to_bytes(" ".join([self._file_name, *words]) + "\n")
        with open_output_file(index_path, "ab") as file, open(index_path, "rb") as existing_lines:
            if line not in existing_lines:
                file.write(line)
        os.utime(index_path)  # It must not expire before the history.


def _decode_runs(data: bytes) -> list[RunRecord]:
    checksum, _, body = data.partition(b"\n")
    runs = []
    try:
        for fields in json.loads(body) if int(checksum) == zlib.crc32(body) else ():
            run = RunRecord()
            run.selection_hash, run.recall_id, run.executed_count, run.skipped_count = fields[:4]
            run.is_complete, tests, errors, seen, run.covered_scopes = fields[4:]
            run.failed_tests, run.errors, run.seen = dict(tests), set(errors), set(seen)
            runs.append(run)
    except (ValueError, TypeError):
        return []
    return runs


def validate_baseline(options: Options) -> None:
    """Raise OptionError if `options.baseline` is set and unreadable. It may be a pipe, so is not opened."""
    name = options.baseline
    if name is None:
        return
    if _refers_to_original(name):
        with _open_baseline(name, options):
            return
    if os.path.isdir(name) or not os.access(name, os.R_OK):
        error_number = errno.EACCES if os.path.exists(name) else errno.ENOENT
        raise _create_baseline_error(name, os.strerror(errno.EISDIR if os.path.isdir(name) else error_number))


def read_baseline(options: Options) -> Iterator[bytes]:
    """Yield the baseline as UTF-8 chunks, masked if `options.redact` is set. Raises OptionError."""
    name = options.baseline
    assert name
    try:
        if _refers_to_original(name):
            with _open_baseline(name, options) as original:
                for _, text in original.read_segments():
                    yield from text
            return
        chunks = cache.mask_chunks(_read_decompressed(name), options.encoding, options.redact)
        yield from cache.decode_part(options.encoding, b"", chunks)
    except OSError as error:
        raise _create_baseline_error(name, error.strerror) from None


def _read_decompressed(name: str) -> Iterator[bytes]:
    """Raises OptionError on a partial read, which would make known lines appear new."""
    from toc_stream.sources.files import stat_local_file
    from toc_stream.sources.unpacking import Unpacker

    for source in Unpacker(stat_local_file(name, name)):
        if source.member:
            raise _create_baseline_error(name, "it is an archive, and a baseline is one run")
        yield from source.iter_chunks()
        if source.error_message:
            raise _create_baseline_error(name, source.error_message)


def _refers_to_original(name: str) -> bool:
    return cache.is_recall_id(name) and not os.path.lexists(name)


def _open_baseline(name: str, options: Options) -> Original:
    from toc_stream.store.original import OriginalNotFound, open_original

    try:
        original = open_original(name, options)
    except OriginalNotFound as error:
        raise _create_baseline_error(name, f"no such file, and {error}") from None
    if original.is_source_list:
        raise _create_baseline_error(name, "it has several sources, and a baseline is one run")
    return original


def _create_baseline_error(name: str, reason: object) -> OptionError:
    return OptionError(f"cannot read the baseline {name}: {reason}")

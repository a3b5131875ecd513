"""Expands paths, directories, globs and URLs into InputFiles, which any worker process can open."""

from __future__ import annotations

import os
import stat

from toc_stream.options import Options
from toc_stream.sources import NOT_REGULAR_FILE, InputError, create_input_error
from toc_stream.system.files import parse_descriptor_path
from toc_stream.text.decoding import escape_unprintable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any, BinaryIO

LARGE_FILE_BYTES = 32 * 1024 * 1024  # From this size a file is partitioned, and cached by reference.
MAX_NAME_LENGTH = 200
HTTP_SCHEMES = ("http://", "https://")
GLOB_CHARACTERS = frozenset("*?[")


class InputFile:
    """`path` is absolute, or else within the file system that fsspec opens for `url`.

    `version` changes when the content does. If `error_message` is set, the file must not be opened.
    """

    def __init__(self, name: str, path: str, url: str = "", size: int = 0, version: str = "") -> None:
        self.name = name
        self.path = path
        self.url = url
        self.size = size
        self.version = version
        self.error_message = ""
        self.download_timeout = Options.download_timeout

    @property
    def is_descriptor(self) -> bool:
        """Whether `path` is like /dev/stdin, which names a different file in each process."""
        return not self.url and parse_descriptor_path(self.path) is not None

    @property
    def is_transient(self) -> bool:
        """Whether it is a pipe, device or descriptor, which a later run cannot read again."""
        is_special = not self.url and os.path.exists(self.path) and not os.path.isfile(self.path)
        return is_special or self.is_descriptor

    @property
    def is_seekable(self) -> bool:
        """False for HTTP, since many servers reject range requests, and for a pipe, which has no size."""
        return self.size > 0 and not self.is_descriptor and not self.url.startswith(HTTP_SCHEMES)

    def open(self) -> BinaryIO:
        if not self.url:
            local_file = open(self.path, "rb")  # noqa: SIM115 (the caller closes it)
            if self.is_descriptor and local_file.seekable():  # On macOS it shares the descriptor's offset.
                local_file.seek(0)
            return local_file
        if self.url.startswith(HTTP_SCHEMES):
            from toc_stream.sources.http_client import open_url

            return open_url(self.url, self.download_timeout)  # type: ignore[return-value]
        file_system, _ = resolve_url(self.url, self.download_timeout)
        file: BinaryIO = file_system.open(self.path, "rb")
        # A ZipFileSystem closes its archive when it is garbage-collected, so it must outlive the file.
        file.owning_file_system = file_system  # type: ignore[attr-defined]
        return file

    def fetch_current_state(self) -> InputFile:
        """Return a copy with the current size and version. Raises the file system's error if it is gone."""
        if not self.url:
            return stat_local_file(self.path, self.name)
        if self.url.startswith(HTTP_SCHEMES):
            from toc_stream.sources.http_client import fetch_metadata

            info = fetch_metadata(self.url, self.download_timeout)
        else:
            info = resolve_url(self.url, self.download_timeout)[0].info(self.path)
        return create_remote_file(self.url, self.path, info, self.name)


def stat_local_file(path: str, name: str) -> InputFile:
    stat_result = os.stat(path)
    size = stat_result.st_size if stat.S_ISREG(stat_result.st_mode) else 0
    return InputFile(name, os.path.abspath(path), "", size, str(stat_result.st_mtime_ns))


def create_remote_file(url: str, path: str, info: dict[str, Any], name: str) -> InputFile:
    versions = map(info.get, ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "created"))
    return InputFile(name, path, url, info.get("size") or 0, str(next(filter(None, versions), "")))


def resolve_url(url: str, download_timeout: float) -> tuple[Any, str]:
    """Return the fsspec file system and path of `url`. An HTTP URL may be the last link of its chain."""
    from fsspec.core import url_to_fs

    outer_links, separator, rest = url.partition("::http")
    http_url, settings = f"http{rest}", {}
    if separator and http_url.startswith(HTTP_SCHEMES):
        from aiohttp import ClientTimeout

        from toc_stream.sources.http_client import escape_url

        # fsspec splits at every "::", so one in a query must be escaped.
        address, question_mark, query = escape_url(http_url).partition("?")
        url = f"{outer_links}::{address}{question_mark}{query.replace('::', '%3A%3A')}"
        timeout = ClientTimeout(total=None, sock_connect=download_timeout, sock_read=download_timeout)
        client_settings = {"timeout": timeout, "trust_env": True}
        settings = {http_url.partition(":")[0]: {"encoded": True, "client_kwargs": client_settings}}
    file_system, path = url_to_fs(url, **settings)
    return file_system, path


def is_literal_path(text: str) -> bool:
    """An existing path takes precedence over a glob or URL with the same text."""
    return os.path.lexists(text) or not ("://" in text or GLOB_CHARACTERS.intersection(text))


def format_display_name(name: str) -> str:
    """Escape newlines and control characters, and keep the last MAX_NAME_LENGTH characters."""
    text = escape_unprintable(name)
    return text if len(text) <= MAX_NAME_LENGTH else "…" + text[-MAX_NAME_LENGTH:]


class SourceNamer:
    """Assigns unique display names to files, or to members of the archive `parent`. A duplicate is NAME#2."""

    def __init__(self, parent: str = "") -> None:
        self._prefix = f"{parent}/" if parent else ""
        self._counts: dict[str, int] = {}

    def assign_name(self, name: str) -> str:
        name = format_display_name(self._prefix + name.removeprefix("./"))
        count = self._counts[name] = self._counts.get(name, 0) + 1
        return f"{name}#{count}" if count > 1 else name


def format_error_reason(error: BaseException) -> str:
    """Describe `error` without URLs, which libraries include with their passwords and signatures."""
    if isinstance(error, OSError) and error.strerror:
        return format_display_name(error.strerror)
    if isinstance(error, FileNotFoundError):
        return format_error_reason(error.__cause__) if error.__cause__ else "not found"
    words = [word for word in str(error).split() if "://" not in word and "?" not in word[:-1]]
    return format_display_name(" ".join(words).rstrip(",") or type(error).__name__)


def list_files(
    inputs: Iterable[str],
    is_ignored: Callable[[str], object] | None = None,
    download_timeout: float = Options.download_timeout,
) -> list[InputFile]:
    """Return each file once, in input order, sorted by name within a directory or glob. Raises InputError.

    The common directory is removed from the names. `is_ignored` is called with each local path.
    A duplicate name gets a suffix: NAME#2.
    """
    files: dict[tuple[str, ...], InputFile] = {}
    for spec in inputs:
        try:
            found = expand_input(spec, download_timeout)
        except Exception as error:  # Each fsspec file system has its own exception types.
            raise create_input_error(redact_url(spec), format_error_reason(error)) from None
        found = [file for file in found if not (is_ignored and _is_local(file) and is_ignored(file.path))]
        if not found:
            if "://" in spec or os.path.isdir(spec):
                raise InputError(f"no file to read in {redact_url(spec)}")
            raise create_input_error(spec)
        for file in found:
            files.setdefault(_get_file_key(file), file)
    common_directory = find_common_directory([file.name for file in files.values()])
    namer = SourceNamer()
    for file in files.values():
        file.name = namer.assign_name(file.name.removeprefix(common_directory))
        file.download_timeout = download_timeout
    return list(files.values())


def expand_input(spec: str, download_timeout: float = Options.download_timeout) -> list[InputFile]:
    """List the files of `spec`. Directories and globs skip hidden entries and symlinks to directories."""
    is_literal = is_literal_path(spec)
    if is_literal and not os.path.isdir(spec):
        return [stat_local_file(spec, make_posix_path(spec))]
    if not is_literal and spec.startswith(HTTP_SCHEMES):  # In its query, `?`, `*` and `::` are literal.
        from toc_stream.sources.http_client import fetch_metadata

        return [create_remote_file(spec, spec, fetch_metadata(spec, download_timeout), redact_url(spec))]
    from fsspec.implementations.local import LocalFileSystem

    if is_literal or "://" not in spec:
        file_system, path = LocalFileSystem(), os.path.abspath(spec)
    else:
        file_system, path = resolve_url(spec, download_timeout)
    if path.startswith(HTTP_SCHEMES):  # Behind a cache. fsspec would list a page with links as a directory.
        return [create_remote_file(spec, path, file_system.info(path), redact_url(path))]
    is_glob = not is_literal and GLOB_CHARACTERS.intersection(path) and not file_system.exists(path)
    matches = _expand_glob(file_system, spec, path) if is_glob else {path: file_system.info(path)}
    files = []
    for name, info in sorted(matches.items()):
        if info["type"] == "directory":
            files += sorted(_walk_directory(file_system, spec, name), key=lambda file: file.name)
        else:
            files.append(_create_input_file(file_system, spec, name, info))
    return files


def find_common_directory(names: list[str]) -> str:
    """Return the longest common prefix that ends in a slash. `os.path.commonpath` would normalize it."""
    prefix, last_name = min(names, default=""), max(names, default="")
    prefix = prefix[: prefix.rfind("/") + 1]
    while not last_name.startswith(prefix):
        prefix = prefix[: prefix.rfind("/", 0, -1) + 1]
    return prefix


def redact_url(spec: str) -> str:
    """Remove the user, password and query from each link of a URL. The result may name another resource."""
    if is_literal_path(spec) or "://" not in spec:
        return spec
    import re

    # An `@` after a `?` is part of the query, unless the `?` is in an unescaped password.
    url = re.sub(r"(?<=://)(?:[^/?]*|[^/?:\[]*:(?!\d+\?)[^/]*)@", "", spec)
    url = re.sub(r"(?s)((?:^|::)https?://[^?#]*).*", r"\1", url)
    return re.sub(r"(?s)\?[\w.%-]+=.*", "", url)  # In other protocols, a `?` alone is a glob character.


def _expand_glob(file_system: Any, spec: str, path: str) -> dict[str, Any]:
    if "://" not in spec and not os.path.isabs(spec):  # Escape glob characters in the cwd.
        from glob import escape

        path = os.path.normpath(os.path.join(escape(os.getcwd()), spec))
    matches = file_system.glob(path, detail=True)
    return {name: info for name, info in matches.items() if _is_visible(name, path)}


def _is_visible(path: str, pattern: str) -> bool:
    """As in a shell, a name with a leading dot matches only a pattern component with a leading dot."""
    from fnmatch import fnmatchcase

    dot_patterns = [part for part in pattern.replace(os.sep, "/").split("/") if part.startswith(".")]
    hidden_names = [name for name in path.split("/") if name.startswith(".")]
    return all(any(fnmatchcase(name, part) for part in dot_patterns) for name in hidden_names)


def _walk_directory(file_system: Any, spec: str, root: str) -> Iterator[InputFile]:
    errors: list[OSError] = []
    for _, directories, files in file_system.walk(root, detail=True, on_error=errors.append):
        for name, info in list(directories.items()):
            if name.startswith(".") or info.get("islink"):
                del directories[name]
        for name, info in files.items():
            if not name.startswith(".") and info["type"] != "directory":
                yield _create_input_file(file_system, spec, info["name"], info)
    for error in errors:
        yield _create_unreadable_file(os.fsdecode(error.filename or root), format_error_reason(error))


def _create_input_file(file_system: Any, spec: str, path: str, info: dict[str, Any]) -> InputFile:
    if not getattr(file_system, "local_file", False) or ("://" in spec and "::" in spec):
        return create_remote_file(spec, path, info, path)
    try:
        file = stat_local_file(path, path)
    except OSError as error:
        return _create_unreadable_file(path, format_error_reason(error))
    # Opening a named pipe would block until it has a writer.
    return file if os.path.isfile(path) else _create_unreadable_file(path, NOT_REGULAR_FILE)


def _create_unreadable_file(path: str, error_message: str) -> InputFile:
    file = InputFile(path, path)
    file.error_message = error_message
    return file


def make_posix_path(path: str) -> str:
    """Return the absolute path with forward slashes, as fsspec names local files."""
    return os.path.abspath(path).replace(os.sep, "/")


def _is_local(file: InputFile) -> bool:
    """Whether `file.path` is a path on this machine, which may be read through a chained cache."""
    last_link = file.url.rpartition("::")[2]
    return not file.url or (last_link.startswith(("file://", "local://")) and os.path.isabs(file.path))


def _get_file_key(file: InputFile) -> tuple[str, ...]:
    """Return a deduplication key, which distinguishes equal paths on different hosts or in archives."""
    if not file.url:
        return (os.path.realpath(file.path),)
    protocol, _, address = file.url.partition("://")
    return protocol, address.partition("::")[2] or address.partition("/")[0], file.path

"""Imports toc's modules from one archive of bytecode, without searching directories.

setup.py writes the archive into each wheel. An editable install has none, and imports as usual.
"""

import marshal
import mmap
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType

PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__))
ARCHIVE_PATH = os.path.join(PACKAGE_DIRECTORY, f"bytecode.{sys.implementation.cache_tag}.bin")


class ArchiveLoader(SourceFileLoader):
    """Uses the archived code only if the source file is unchanged. A wheel preserves no modification time."""

    source: memoryview
    code: memoryview  # Starts with the marshalled code.

    def get_code(self, fullname: str) -> "CodeType | None":
        with open(self.path, "rb", buffering=0) as file:
            is_unchanged = file.read(len(self.source) + 1) == bytes(self.source)
        code: CodeType | None = marshal.loads(self.code) if is_unchanged else super().get_code(fullname)
        return code


class ArchiveFinder:
    """`archive` starts with a marshalled dict of (source path, offset, source size) by module name.

    A path is relative to PACKAGE_DIRECTORY. An offset counts from the end, and the code follows the source.
    """

    def __init__(self, archive: memoryview) -> None:
        self._archive = archive
        self._index: dict[str, tuple[str, int, int]] = marshal.loads(archive)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._index:
            return None
        relative_path, offset, size = self._index[name]
        origin = PACKAGE_DIRECTORY + os.sep + relative_path
        loader = ArchiveLoader(name, origin)
        loader.source, loader.code = self._archive[offset : offset + size], self._archive[offset + size :]
        spec = ModuleSpec(name, loader, origin=loader.path)
        spec.has_location, spec.cached = True, ARCHIVE_PATH
        if origin.endswith("__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(origin)]
        return spec


def install_archive_finder() -> None:
    """Do nothing without an archive. The mapping stays valid if an upgrade replaces the file."""
    try:
        with open(ARCHIVE_PATH, "rb", buffering=0) as file:
            finder = ArchiveFinder(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
    except OSError:
        return
    sys.meta_path.insert(0, finder)
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _print_traceback


def _print_traceback(kind: type[BaseException], error: BaseException, frames: "TracebackType | None") -> None:
    """Archived code has relative file names, for which the default hook may show no source lines."""
    import traceback

    traceback.print_exception(kind, error, frames)

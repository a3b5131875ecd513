"""Compress terminal and tool output for LLM agents, and keep the evidence of what failed."""

# Import only preloaded modules, so not even __future__: the command line does not yet handle Ctrl-C.
import os
import sys

TYPE_CHECKING = False  # Importing typing would add a third to the start-up time.

__version__ = "0.3.0"

# Names load on first use, so that the command line pays only for what it runs.
_MODULE_BY_NAME = {
    "Compressor": "api",
    "FilesResult": "batch.api",
    "Finding": "model.findings",
    "Gap": "model.events",
    "InputError": "sources",
    "Line": "model.events",
    "OptionError": "options",
    "Options": "options",
    "Passage": "model.events",
    "Repeat": "model.events",
    "RunResult": "process.async_command",
    "Snapshot": "model.summary",
    "Stats": "model.summary",
    "Summary": "model.summary",
    "Tally": "model.summary",
    "compress": "api",
    "compress_agentic_safe": "api",
    "compress_tool": "integrations.tools",
    "digest": "api",
    "digest_files": "batch.api",
    "follow_files": "follow.files",
    "get_stats": "api",
    "open_command": "follow.stream",
    "open_stream": "follow.stream",
    "pipe": "operators.stage",
    "run": "process.async_command",
}

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

    from toc_stream.api import Compressor as Compressor
    from toc_stream.api import compress as compress
    from toc_stream.api import compress_agentic_safe as compress_agentic_safe
    from toc_stream.api import digest as digest
    from toc_stream.api import get_stats as get_stats
    from toc_stream.batch.api import FilesResult as FilesResult
    from toc_stream.batch.api import digest_files as digest_files
    from toc_stream.follow.files import follow_files as follow_files
    from toc_stream.follow.stream import open_command as open_command
    from toc_stream.follow.stream import open_stream as open_stream
    from toc_stream.integrations.tools import compress_tool as compress_tool
    from toc_stream.model.events import Gap as Gap
    from toc_stream.model.events import Line as Line
    from toc_stream.model.events import Passage as Passage
    from toc_stream.model.events import Repeat as Repeat
    from toc_stream.model.findings import Finding as Finding
    from toc_stream.model.summary import Snapshot as Snapshot
    from toc_stream.model.summary import Stats as Stats
    from toc_stream.model.summary import Summary as Summary
    from toc_stream.model.summary import Tally as Tally
    from toc_stream.operators.stage import pipe as pipe
    from toc_stream.options import OptionError as OptionError
    from toc_stream.options import Options as Options
    from toc_stream.process.async_command import RunResult as RunResult
    from toc_stream.process.async_command import run as run
    from toc_stream.sources import InputError as InputError
else:
    __all__ = list(_MODULE_BY_NAME)

    def __getattr__(name):
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(
            __import__(f"{__name__}.{_MODULE_BY_NAME[name]}", fromlist=[name]), name
        )
        return value


class LibraryFinder:
    """Imports each module that has a .pxd file from the one extension file that setup.py links, if any."""

    library_paths: "list[str] | None" = None

    def find_spec(self, name: str, path: "list[str] | None", target: object = None) -> "ModuleSpec | None":
        if not (path and name.startswith("toc_stream.")):
            return None
        if not os.access(f"{path[0]}{os.sep}{name.rpartition('.')[2]}.pxd", os.F_OK):
            return None
        from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec

        if self.library_paths is None:
            paths = [f"{__path__[0]}{os.sep}_compiled{suffix}" for suffix in EXTENSION_SUFFIXES]
            self.library_paths = list(filter(os.path.exists, paths))
        if not self.library_paths:
            return None
        spec = ModuleSpec(
            name, ExtensionFileLoader(name, self.library_paths[0]), origin=self.library_paths[0]
        )
        spec.has_location = True
        return spec


sys.meta_path.insert(0, LibraryFinder())  # type: ignore[arg-type]

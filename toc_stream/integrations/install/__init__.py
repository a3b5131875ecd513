"""Installation into hosts. HostSetup, the base class, plans the changes to one host's files."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from toc_stream.integrations import read_assets
from toc_stream.integrations.install.edits import edit_instructions
from toc_stream.integrations.install.files import FileChange, InstallError, plan_change
from toc_stream.system.files import get_home_path

EditsByPath = dict[Path, Callable[..., str]]
"""Maps each path to a function that takes its text and `should_install`, and returns the new text."""


class ConfigLocation(NamedTuple):
    """A host's directory is `$variable/subdirectory` for the user, and `project_directory` in a project."""

    variable: str
    default: str  # For an unset `variable`, relative to the home directory.
    project_directory: str | None  # None if the host enables plugins for the user only.
    subdirectory: str = ""


class HostSetup:
    """One host's files, for the directory `project`, or for the user if None. Methods raise InstallError.

    `program` is the toc executable in those files. It has no path in a project, which machines share.
    """

    name: str  # Also the name of the host's executable.
    location: ConfigLocation

    def __init__(self, project: Path | None) -> None:
        if project and not self.location.project_directory:
            raise InstallError(f"{self.name} enables plugins for the user only; leave out --project")
        self.project = project
        root = os.environ.get(self.location.variable, "").strip() or get_home_path(self.location.default)
        self.user_directory = Path(root, self.location.subdirectory).expanduser().absolute()
        self.directory = project / str(self.location.project_directory) if project else self.user_directory
        self.program = "toc" if project else find_toc_executable()

    def get_targets(self) -> EditsByPath:
        """The edits in installation order: each file precedes the settings that load it."""
        raise NotImplementedError

    def plan_changes(self, *, should_install: bool) -> list[FileChange]:
        """What installing (`should_install`) or uninstalling would change. It writes nothing."""
        targets = self.get_targets()
        for path in targets:
            root = self.project
            if root and path.is_relative_to(root) and not path.resolve().is_relative_to(root.resolve()):
                raise InstallError(f"{path} is a link that leads out of the project")
        paths = targets if should_install else reversed(targets)
        changes = (plan_change(path, partial(targets[path], should_install=should_install)) for path in paths)
        # Deletions come last, so that no settings file refers to a deleted file meanwhile.
        return sorted(filter(None, changes), key=lambda change: change.after is None)

    def remove_empty_directories(self) -> None:
        """Called after uninstalling, to remove directories that contained only toc's files."""

    def is_installed(self) -> bool:
        """Whether uninstalling would change any file, including those of earlier versions."""
        return bool(self.plan_changes(should_install=False))

    def get_install_notes(self) -> Iterator[str]:
        """Messages to print after installing, such as the permissions that were added."""
        yield from ()

    def get_uninstall_notes(self) -> Iterator[str]:
        """Messages to print after uninstalling."""
        yield from ()

    def find_problems(self) -> Iterator[str]:
        """Yields each problem that prevents a complete installation from working, with its fix."""
        if not shutil.which("toc"):
            yield "toc is not on PATH. Add its directory, or the agent will not be able to run it."


def get_recall_targets(path: Path) -> EditsByPath:
    """Adds `toc show` instructions, unless `path` links to AGENTS.md, where Codex needs the full ones."""
    is_shared = path.resolve().name == "AGENTS.md"
    return {} if is_shared else {path: partial(edit_instructions, read_assets("recall.md"))}


def find_toc_executable() -> str:
    """The full path of toc: a host started from a desktop or another shell may have another PATH."""
    directories = [os.path.dirname(sys.argv[0]), sysconfig.get_path("scripts"), *os.get_exec_path()]
    executable = shutil.which("toc", path=os.pathsep.join(filter(None, directories)))
    return Path(executable).absolute().as_posix() if executable else "toc"

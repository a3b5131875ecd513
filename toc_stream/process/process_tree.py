"""Finds and signals a command's descendants.

They share toc's process group, which may include toc's parent, so the group cannot be signalled.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from contextlib import suppress

import psutil

from toc_stream.system import system

KILL_SIGNAL = getattr(signal, "SIGKILL", signal.SIGTERM)  # On Windows, SIGTERM cannot be handled either.
_PROCESS_ERRORS = (psutil.Error, OSError)


class ProcessTree:
    """Process `pid` and its descendants. A process stays tracked after its parent exits.

    `pid` is ignored once `has_exited()` is true, because the system may have reused it.
    """

    def __init__(
        self, pid: int, has_exited: Callable[[], bool], is_descendant: Callable[[int], bool]
    ) -> None:
        self._pid = pid
        self._has_exited = has_exited
        self._is_descendant = is_descendant
        self._processes: list[psutil.Process] = []
        if not has_exited():
            with suppress(*_PROCESS_ERRORS):
                self._processes.append(psutil.Process(pid))

    def send_signal(self, signal_number: int, *, skip_own_group: bool = False) -> None:
        """Signal parents before their children, or a shell would start its next command."""
        if signal_number in system.UNSENDABLE_SIGNALS:
            return
        for pid in self._find_pids():
            with suppress(OSError):
                if not (skip_own_group and system.is_in_own_group(pid)):
                    os.kill(pid, signal_number)
        for process in self._processes:
            with suppress(*_PROCESS_ERRORS):
                if process.status() == psutil.STATUS_STOPPED:  # The signal stays pending until it resumes.
                    process.resume()

    def is_alive(self) -> bool:
        # `_find_pids` scans the whole process table, so it runs only after the known processes exit.
        return any(map(_is_alive, self._processes)) or bool(self._find_pids())

    def _find_pids(self) -> list[int]:
        try:
            all_pids = set(psutil.pids())
        except _PROCESS_ERRORS:  # Processes cannot be listed, as in Codex's sandbox on macOS.
            self._processes = []
            return [] if self._has_exited() else [self._pid]
        roots = self._processes
        for pid in filter(self._is_descendant, sorted(all_pids - {os.getpid()})):
            with suppress(*_PROCESS_ERRORS):
                roots.append(psutil.Process(pid))
        found: dict[psutil.Process, None] = {}  # An ordered set.
        for root in roots:
            if root not in found:
                with suppress(*_PROCESS_ERRORS):
                    found.update(dict.fromkeys([root, *root.children(recursive=True)]))
        self._processes = list(filter(_is_alive, found))
        return [process.pid for process in self._processes]


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except _PROCESS_ERRORS:
        return False

"""The substitutes for the `posix` module on Windows, with only threads and `subprocess`.

Where the system lacks a feature, its substitute does nothing, returns False or raises OSError.
"""

from __future__ import annotations

import errno
import os
import queue
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

READ_BYTES = 256 * 1024
HAS_UVLOOP = False
IS_WINDOWS = os.name == "nt"
KEYBOARD_SIGNALS: tuple[int, ...] = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGBREAK") if hasattr(signal, name)
)
TERMINATION_SIGNALS: tuple[int, ...] = (*KEYBOARD_SIGNALS, signal.SIGTERM)
SNAPSHOT_SIGNALS: tuple[int, ...] = ()
UNSENDABLE_SIGNALS: tuple[int, ...] = KEYBOARD_SIGNALS if IS_WINDOWS else ()  # The console broadcasts them.
BROKEN_PIPE_ERRNO: int = errno.EINVAL if IS_WINDOWS else errno.EPIPE
CMD_METACHARACTERS = frozenset('&|<>^%!()"\r\n')


class DescriptorReader:
    """Reads on a thread, for systems that cannot poll pipes. Buffers at most two chunks."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._is_eof = False
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue(1)
        threading.Thread(target=self._fill_queue, daemon=True).start()

    def read(self, timeout: float | None) -> bytes | None:
        try:
            chunk = self._chunks.get(timeout=timeout)
        except queue.Empty:
            return None
        self._is_eof = isinstance(chunk, OSError) or not chunk
        if isinstance(chunk, OSError):
            raise chunk
        return chunk

    def close(self) -> None:
        """In the background, discard input until EOF and then close the descriptor."""
        threading.Thread(target=self._discard_and_close, daemon=True).start()

    def _fill_queue(self) -> None:
        try:
            while chunk := os.read(self._fd, READ_BYTES):
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)

    def _discard_and_close(self) -> None:
        while not self._is_eof:
            self.read(None)
        os.close(self._fd)


class ChildProcess:
    """A process started with `subprocess`. Unlike the POSIX class, it supports `cwd` and `stdin`."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        output_fd: int,
        extra_fds: Sequence[int],
        cwd: str | os.PathLike[str] | None = None,
        stdin: int | None = None,
    ) -> None:
        command = _build_windows_command(argv) if IS_WINDOWS else argv
        try:
            self._process = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=stdin, stdout=output_fd, stderr=output_fd, pass_fds=extra_fds
            )
        except OSError as error:
            if IS_WINDOWS and error.errno == errno.ENOEXEC:  # Windows has no fallback to a shell script.
                raise PermissionError(errno.EACCES, "Not a Windows program") from error
            raise
        self.pid = self._process.pid

    def wait(self) -> int:
        return self._process.wait()


def _build_windows_command(argv: Sequence[str]) -> str | Sequence[str]:
    """The `args` for Popen, which finds only .exe files and whose quoting cmd does not parse."""
    if list(argv) == build_shell_argv(argv[-1]):
        return f'"{argv[0]}" /d /s /c "{argv[-1]}"'
    program = shutil.which(argv[0]) or argv[0]
    if not program.lower().endswith((".bat", ".cmd")):
        return argv
    # Tools such as npm are batch files. cmd interprets their arguments regardless of quoting.
    if CMD_METACHARACTERS.intersection("".join(argv[1:])):
        raise PermissionError(errno.EACCES, "cmd would interpret its arguments (use the shell option)")
    return [program, *argv[1:]]


class DescendantTracker:
    """No-op: on these systems, descendants are found only by parent PID."""

    fds: tuple[int, ...] = ()

    def __init__(self, output_fd: int) -> None:
        pass

    def is_descendant(self, pid: int) -> bool:
        return False


class WatchdogProcess:
    """No-op: these systems have no process groups."""

    def __init__(self, command_pid: int) -> None:
        pass

    def stop_watching(self) -> bool:
        return False


def open_pty() -> tuple[int, int]:
    raise OSError("this system has no pseudo-terminals")


def build_shell_argv(line: str) -> list[str]:
    return [os.environ.get("COMSPEC", "cmd.exe"), "/c", line] if IS_WINDOWS else ["sh", "-c", line]


def get_startup_environment() -> dict[str, str]:
    return dict(os.environ)


def start_with_signals_blocked(process: BaseProcess) -> None:
    process.start()


def is_in_own_group(pid: int) -> bool:
    return False


def is_in_foreground() -> bool:
    return False


def exit_with_sigint() -> None:
    pass


def get_fd_path(fd: int) -> str:
    raise OSError(f"this system cannot give the path of descriptor {fd}")


def is_pipe_broken(fd: int) -> bool:
    return False


def lock_file(fd: int, *, exclusive: bool) -> bool:
    return True


def get_open_file_limit() -> int:
    return 8192  # The limit of Microsoft's C runtime.


def raise_open_file_limit() -> None:
    pass


def release_page_cache(fd: int) -> None:
    pass


def get_user_suffix() -> str:
    return ""


def restrict_to_owner(directory: str) -> None:
    pass


def copy_ownership(fd: int, source_status: os.stat_result) -> None:
    pass

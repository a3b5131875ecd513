"""Every POSIX-only call: pipes, processes, signals, locks and ownership."""

from __future__ import annotations

import errno
import fcntl
import os
import sys
from select import POLLERR, POLLHUP, POLLIN, POLLOUT, poll, select

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Mapping, Sequence
    from multiprocessing.process import BaseProcess
else:
    import _signal as signal  # `signal` imports enum, which costs a fifth of the start-up budget.

READ_BYTES = 256 * 1024
DEFAULT_PIPE_BYTES = 64 * 1024
MAX_PIPE_BYTES = 1024 * 1024  # Linux's limit for unprivileged processes.
TERMINAL_SIZE = (50, 200)  # Rows, columns. Wide, so that programs do not truncate lines.
MIN_TRACKING_FD = 32  # Above the descriptors that shell scripts use.
FD_SETSIZE = 1024  # `select` accepts only lower descriptors.
MAX_OPEN_FILES = 10_240  # OPEN_MAX on macOS, which may reject more even with an infinite hard limit.
SHELL_PATH = "/bin/sh"
PROC_PATH = "/proc"  # Absent on macOS.
COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")  # Python uses the first one available.
HAS_UVLOOP = True
KEYBOARD_SIGNALS: tuple[int, ...] = (signal.SIGINT, signal.SIGQUIT)
TERMINATION_SIGNALS: tuple[int, ...] = (*KEYBOARD_SIGNALS, signal.SIGTERM, signal.SIGHUP)
SNAPSHOT_SIGNALS: tuple[int, ...] = (signal.SIGUSR1,)
UNSENDABLE_SIGNALS: tuple[int, ...] = ()
BROKEN_PIPE_ERRNO: int = errno.EPIPE


class DescriptorReader:
    """Reads a pipe, a terminal or a file."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._is_terminal = os.isatty(fd)
        self._can_grow_pipe = hasattr(fcntl, "F_SETPIPE_SZ")

    def read(self, timeout: float) -> bytes | None:
        """Return the next chunk, b"" at EOF, or None if no data arrives within `timeout` seconds."""
        if not self._is_readable(timeout):
            return None
        try:
            chunk = os.read(self._fd, READ_BYTES)
        except BlockingIOError:
            return None
        except OSError as error:
            if self._is_terminal and error.errno == errno.EIO:  # Linux's EOF on a pseudo-terminal.
                return b""
            raise
        if self._can_grow_pipe and len(chunk) >= DEFAULT_PIPE_BYTES // 2:
            self._grow_pipe()
        return chunk

    def close(self) -> None:
        """Close the descriptor. Before EOF, a detached `cat` drains it, so that writers get no SIGPIPE."""
        try:
            if self.read(0) != b"":
                import subprocess

                # The shell exits immediately, so that init, not the caller, reaps `cat`.
                script = "exec 3<&0 >/dev/null 2>&1; command -p cat <&3 &"
                subprocess.call([SHELL_PATH, "-c", script], stdin=self._fd, cwd="/", start_new_session=True)
        except OSError:  # No shell: accept the writer's SIGPIPE rather than lose the digest.
            return
        finally:
            os.close(self._fd)

    def _is_readable(self, timeout: float) -> bool:
        # On macOS, `poll` never reports EOF on a named pipe, and rejects some devices.
        if self._fd < FD_SETSIZE:
            return bool(select([self._fd], [], [], timeout)[0])
        poller = poll()
        poller.register(self._fd, POLLIN)
        return bool(poller.poll(timeout * 1000))

    def _grow_pipe(self) -> None:
        # Only a busy pipe is enlarged, because all of a user's pipes share one quota.
        self._can_grow_pipe = False
        try:
            fcntl.fcntl(self._fd, fcntl.F_SETPIPE_SZ, MAX_PIPE_BYTES)
        except OSError:  # Not a pipe, or the quota is exhausted.
            return


class ChildProcess:
    """Starts a process with `posix_spawnp`, which avoids the 20 ms import of `subprocess`.

    As in a shell, the process inherits every open descriptor: make's job server, or a `<(...)` argument.
    """

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], output_fd: int, extra_fds: Sequence[int]
    ) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the exit status would be lost.
        for fd in extra_fds:
            os.set_inheritable(fd, True)
        self.pid = os.posix_spawnp(
            argv[0],
            list(argv),
            env,
            file_actions=[(os.POSIX_SPAWN_DUP2, output_fd, fd) for fd in (1, 2)],
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these; the command must not.
        )

    def wait(self) -> int:
        """Return the exit code, or -N after signal N."""
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


class DescendantTracker:
    """Identifies orphaned descendants on Linux by the descriptors that they inherited.

    It matches `output_fd` and, for processes that redirect their output, an unused pipe in `fds`. The
    child must inherit that, and the caller then closes it.
    """

    def __init__(self, output_fd: int) -> None:
        self.fds = _open_tracking_fds() if _read_fd_link("self", output_fd) else ()
        inherited = {1: output_fd, 2: output_fd, **{fd: fd for fd in self.fds}}
        self._targets = {
            fd: (_read_fd_link("self", own_fd), os.fstat(own_fd)) for fd, own_fd in inherited.items()
        }

    def is_descendant(self, pid: int) -> bool:
        """Compare link names first, as `stat` can hang on NFS; then inodes, as containers reuse pty names."""
        try:
            return any(
                name
                and _read_fd_link(pid, fd) == name
                and os.path.samestat(os.stat(f"{PROC_PATH}/{pid}/fd/{fd}"), status)
                for fd, (name, status) in self._targets.items()
            )
        except OSError:
            return False


def _open_tracking_fds() -> tuple[int, ...]:
    """Return the read end of an unused pipe, or () if `ulimit -n` does not allow it."""
    pipe_fds: tuple[int, ...] = ()
    try:
        pipe_fds = os.pipe()
        return (fcntl.fcntl(pipe_fds[0], fcntl.F_DUPFD_CLOEXEC, MIN_TRACKING_FD),)
    except OSError:
        return ()
    finally:
        for fd in pipe_fds:
            os.close(fd)


def _read_fd_link(pid: int | str, fd: int) -> str | None:
    try:
        return os.readlink(f"{PROC_PATH}/{pid}/fd/{fd}")
    except OSError:
        return None


class WatchdogProcess:
    """An idle shell in toc's process group, with two functions.

    It distinguishes a signal sent to the group, which the command also received, from one sent only to toc.
    If toc receives SIGKILL, it kills `command_pid`, the intended target of that signal.
    """

    def __init__(self, command_pid: int) -> None:
        # Bash, which is `sh` on macOS and Fedora, ignores SIGQUIT unless it has a trap for it.
        argv = ["sh", "-c", f"trap 'exit 1' QUIT; read _ || kill -9 {command_pid}"]
        self._pid: int | None
        try:
            read_end, self._stop_fd = os.pipe()  # Both stay open, so writes never raise EPIPE.
            actions = [(os.POSIX_SPAWN_DUP2, read_end, 0), *((os.POSIX_SPAWN_CLOSE, fd) for fd in (1, 2))]
            self._pid = os.posix_spawn(SHELL_PATH, argv, {}, file_actions=actions)
        except OSError:  # No shell, or no free descriptor.
            self._pid = None

    def stop_watching(self) -> bool:
        """Stop the shell, and return whether it had received a signal."""
        if self._pid is None:
            return False
        os.write(self._stop_fd, b"\n")
        return os.waitpid(self._pid, 0)[1] != 0


def open_pty() -> tuple[int, int]:
    """Return the read and write descriptors of a new pseudo-terminal without newline translation."""
    import termios

    read_end, write_end = os.openpty()
    attributes = termios.tcgetattr(write_end)
    attributes[1] &= ~termios.OPOST
    termios.tcsetattr(write_end, termios.TCSANOW, attributes)
    termios.tcsetwinsize(write_end, TERMINAL_SIZE)
    return read_end, write_end


def build_shell_argv(line: str) -> list[str]:
    """Prefer Bash, because agents write Bash syntax."""
    return ["/bin/bash" if os.path.exists("/bin/bash") else SHELL_PATH, "-c", line]


def get_startup_environment() -> dict[str, str]:
    """The environment without the LC_CTYPE that Python sets for itself in the C locale (PEP 538)."""
    env = {name: value for name, value in os.environ.items() if name}  # Python rejects names like `=C:`.
    if env.get("LC_CTYPE") not in COERCED_LOCALES:
        return env
    if os.path.exists(f"{PROC_PATH}/self/environ"):
        with open(f"{PROC_PATH}/self/environ", "rb") as file:
            entries = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
        del env["LC_CTYPE"]
        env.update((name, value) for name, _, value in entries if name == "LC_CTYPE")
    elif _started_in_c_locale():
        del env["LC_CTYPE"]
        if env.get("LANG"):  # LC_CTYPE overrode LANG, or LANG is invalid and equivalent to C.
            env["LC_CTYPE"] = "C"
    return env


def _started_in_c_locale() -> bool:
    """Inferred from UTF-8 mode, which the C locale enables (PEP 540). False if it may have another cause."""
    is_requested = "PYTHONUTF8" in os.environ or "utf8" in sys._xoptions or sys.version_info >= (3, 15)
    return bool(sys.flags.utf8_mode) and not is_requested and not os.environ.get("LC_ALL")


def is_pipe_broken(fd: int) -> bool:
    """Whether a write to `fd` would fail because the other end is closed."""
    poller = poll()
    poller.register(fd, POLLOUT)  # macOS reports POLLHUP only together with a requested event.
    return any(events & (POLLERR | POLLHUP) for _, events in poller.poll(0))


def get_fd_path(fd: int) -> str:
    """Raises OSError if the path is unavailable."""
    if hasattr(fcntl, "F_GETPATH"):  # macOS, which has no /proc.
        return os.fsdecode(fcntl.fcntl(fd, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])
    return os.readlink(f"{PROC_PATH}/self/fd/{fd}")


def start_with_signals_blocked(process: BaseProcess) -> None:
    """Start a worker with KEYBOARD_SIGNALS blocked: Ctrl-C during its imports would print a traceback."""
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Otherwise the first `start` does this, and unblocks SIGINT.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, KEYBOARD_SIGNALS)
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def is_in_own_group(pid: int) -> bool:
    return os.getpgid(pid) == os.getpgrp()


def is_in_foreground() -> bool:
    """Whether this process is in a terminal's foreground process group, and so can receive Ctrl-C."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def exit_with_sigint() -> None:
    """A shell aborts its loop or script only if the command was killed by SIGINT, not on exit status 130."""
    if os.getsid(0) != os.getpid():  # A session leader has no parent shell.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


def lock_file(fd: int, *, exclusive: bool) -> bool:
    """Lock `fd` until it is closed. Returns False only if a shared lock conflicts with an exclusive one."""
    try:
        fcntl.flock(fd, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems have no locks; the cache must still work.
        return not isinstance(error, BlockingIOError)
    return True


def get_open_file_limit() -> int:
    import resource

    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def raise_open_file_limit() -> None:
    """The macOS default is 256. Child processes inherit the limit, so call this only if none is started."""
    import resource
    from contextlib import suppress

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    new_limit = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    if new_limit > get_open_file_limit():
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard))


def release_page_cache(fd: int) -> None:
    """Ask the kernel to write the file back and free its cached pages."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)


def get_user_suffix() -> str:
    """A suffix that makes a name in a shared directory unique to this user."""
    return f"-{os.geteuid()}"


def restrict_to_owner(directory: str) -> None:
    """Remove group and other permissions. Raises PermissionError if another user owns `directory`."""
    status = os.stat(directory)
    if status.st_uid != os.geteuid():
        raise PermissionError(errno.EPERM, "Owned by another user", directory)
    if status.st_mode & 0o077:
        os.chmod(directory, status.st_mode & 0o700)


def copy_ownership(fd: int, source_status: os.stat_result) -> None:
    """Set the group and owner of `fd` from `source_status`, as far as permissions allow."""
    try:
        os.fchown(fd, -1, source_status.st_gid)
        os.fchown(fd, source_status.st_uid, -1)
    except OSError:
        return

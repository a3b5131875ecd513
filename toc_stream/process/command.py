"""Starts a child process, relays its output and stops it, for both `toc run` and `run()`."""

from __future__ import annotations

import errno
import os
from _queue import Empty, SimpleQueue
from _thread import allocate_lock, start_new_thread
from time import monotonic, sleep

from toc_stream.process.pump import Pump, signal
from toc_stream.system import POLL_SECONDS, system
from toc_stream.text.shell import quote_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from toc_stream.options import Options
    from toc_stream.process.process_tree import ProcessTree
    from toc_stream.process.pump import ChunkCallback, TickCallback
    from toc_stream.system import portable

    Child = system.ChildProcess | portable.ChildProcess
    Launcher = Callable[[Sequence[str], Mapping[str, str], int, Sequence[int]], Child]

EXIT_TIMED_OUT, EXIT_NOT_EXECUTABLE, EXIT_NOT_FOUND = 124, 126, 127
EXIT_DRAIN_SECONDS = 0.25  # A descendant such as `tee` may still write after the command exits.
GRACE_SECONDS = 3.0  # From a signal to SIGKILL.
KILL_TIMEOUT_SECONDS = 1.0  # Another user's process cannot be killed, so retries are bounded.
# On a pseudo-terminal with no user, a pager would block indefinitely.
NO_PAGER_ENV = {"PAGER": "cat", "GIT_PAGER": "cat"}


def add_command_option(options: Options, argv: Sequence[str]) -> Options:
    """Return `options` with `command` defaulting to `argv`. Parser selection and exclusions depend on it."""
    if options.command:
        return options
    return options.replace(command=" ".join(argv if options.shell else map(quote_word, argv)))


class CommandStartError(Exception):
    """The command could not be started. `exit_code` is 126 or 127, as in a shell."""

    def __init__(self, program: str, cause: OSError) -> None:
        from shutil import which

        self.exit_code = EXIT_NOT_FOUND if isinstance(cause, FileNotFoundError) else EXIT_NOT_EXECUTABLE
        if self.exit_code == EXIT_NOT_EXECUTABLE:
            reason = cause.strerror
        elif which(program):
            reason = "its interpreter was not found"
        elif " " in program or "=" in program:
            reason = "command not found (a shell line needs the shell option)"
        else:
            reason = "command not found"
        super().__init__(f"{program}: {reason}")


class OneShotEvent:
    """A `threading.Event` without `clear`. Importing `threading` would delay the start of every command."""

    def __init__(self) -> None:
        self._is_set = False
        self._wait_lock = allocate_lock()
        self._wait_lock.acquire()
        self._set_lock = allocate_lock()  # Ensures that only the first `set` releases `_wait_lock`.

    def set(self) -> None:
        self._is_set = True
        if self._set_lock.acquire(blocking=False):
            self._wait_lock.release()

    def is_set(self) -> bool:
        return self._is_set

    def wait(self, timeout: float = -1) -> bool:
        """Return whether the event was set within `timeout` seconds. -1 waits indefinitely."""
        if not self._is_set and self._wait_lock.acquire(timeout=timeout):
            self._wait_lock.release()
        return self._is_set


class CommandRunner:
    """Call `start`, then `relay_output`. `stop` is safe at any time, from any thread or a signal handler.

    Background threads wait for the process and stop it, so both happen even while the consumer is blocked.
    """

    def __init__(self, argv: Sequence[str], options: Options) -> None:
        self.timed_out = False
        self.is_interrupted = False  # By a keyboard signal such as Ctrl-C.
        self.is_aborted = False  # Stopped because its output could not be delivered.
        self._argv = system.build_shell_argv(" ".join(argv)) if options.shell else argv
        self._options = options
        self._exit_code = 0
        self._exited = OneShotEvent()  # The process has exited, or killing it has timed out.
        self._finished = OneShotEvent()  # The supervisor thread is done stopping descendants.
        # Each request is (signal_number, grace_seconds). None means that the run has ended.
        self._stop_requests: SimpleQueue[tuple[int, float] | None] = SimpleQueue()

    @property
    def exit_code(self) -> int:
        """The exit code as a shell reports it, or 124 after a timeout. Valid after `relay_output`."""
        return EXIT_TIMED_OUT if self.timed_out else self._exit_code

    @property
    def stop_reason(self) -> str:
        """Why the output is incomplete, for `mark_incomplete`. Empty unless the timeout expired."""
        return f"timed out after {self._options.timeout:g}s" if self.timed_out else ""

    def start(self, launch: Launcher, env: Mapping[str, str], *, use_watchdog: bool = False) -> None:
        """Raises CommandStartError. Set `use_watchdog` if the caller forwards its signals to `stop`."""
        self._output_fd, write_fd = system.open_pty() if self._options.pty else os.pipe()
        self._tracker = system.DescendantTracker(write_fd)
        env = {**env, **NO_PAGER_ENV} if self._options.pty else env
        try:
            self._child = self._launch_child(launch, env, write_fd)
        except BaseException:
            os.close(self._output_fd)
            os.close(write_fd)
            raise
        finally:
            for fd in self._tracker.fds:
                os.close(fd)
        # When a terminal's last writer closes it, macOS soon discards what has not been read.
        self._terminal_fd = write_fd if self._options.pty else None
        if self._terminal_fd is None:
            os.close(write_fd)
        self._watchdog = system.WatchdogProcess(self._child.pid) if use_watchdog else None
        start_new_thread(self._wait_for_exit, ())
        start_new_thread(self._supervise_child, ())

    def stop(self, signal_number: int = signal.SIGTERM, grace_seconds: float | None = None) -> None:
        """Signal the command and its descendants, and kill any that remain after `grace_seconds`.

        A later call can only shorten the deadline: on a second signal many programs skip their cleanup.
        """
        self._stop_requests.put((signal_number, GRACE_SECONDS if grace_seconds is None else grace_seconds))

    def relay_output(self, feed: ChunkCallback, ticks: Sequence[TickCallback] = ()) -> int:
        """Pass the command's output to `feed` until it exits, and return its exit code.

        If `feed` or a tick raises, the command is stopped before the exception propagates.
        """
        reader = system.DescriptorReader(self._output_fd)
        pump = Pump(reader, feed, ticks)
        try:
            self._pump_until_finished(pump)
        except BaseException:
            if not self._exited.is_set():
                self.is_aborted = True
                self.stop()
            pump.discard_input()
            self._pump_until_finished(pump)
            raise
        finally:
            reader.close()
        return self.exit_code

    def wait(self) -> None:
        """Block until the command has exited and any termination of its descendants is complete."""
        self._finished.wait()

    def _launch_child(self, launch: Launcher, env: Mapping[str, str], output_fd: int) -> Child:
        program = self._argv[0]
        try:
            if not program:
                raise FileNotFoundError
            return launch(self._argv, env, output_fd, self._tracker.fds)
        except OSError as error:
            if error.filename not in (program, None):  # The error concerns the working directory.
                raise
            if error.errno != errno.ENOEXEC:
                raise CommandStartError(program, error) from error
        # ENOEXEC: a script without a #! line. Run it with the shell, as env(1) does.
        shell_argv = [*system.build_shell_argv('exec "$0" "$@"'), *self._argv]
        return launch(shell_argv, env, output_fd, self._tracker.fds)

    def _pump_until_finished(self, pump: Pump) -> None:
        def pump_until(event: OneShotEvent) -> None:
            while not event.wait(POLL_SECONDS if pump.is_eof else 0):
                pump.transfer_chunk()

        pump_until(self._exited)
        if self._terminal_fd is not None:
            pump.drain_input(0)
            os.close(self._terminal_fd)
            self._terminal_fd = None
        pump.drain_input(EXIT_DRAIN_SECONDS)
        self._stop_requests.put(None)
        pump_until(self._finished)
        pump.drain_input(0)

    def _wait_for_exit(self) -> None:
        return_code = self._child.wait()
        self._exit_code = 128 - return_code if return_code < 0 else return_code
        self._exited.set()

    def _supervise_child(self) -> None:
        try:
            if request := self._wait_for_stop_request():
                self._stop_process_tree(*request)
        except Exception:  # Stopping the descendants failed, so terminate at least the child.
            if not self._exited.is_set():
                os.kill(self._child.pid, signal.SIGTERM)
            raise
        finally:
            if self._watchdog:
                self._watchdog.stop_watching()
            self._finished.set()

    def _wait_for_stop_request(self) -> tuple[int, float] | None:
        try:
            return self._stop_requests.get(timeout=self._options.timeout)
        except Empty:
            self.timed_out = not self._exited.is_set()
            return (signal.SIGTERM, GRACE_SECONDS) if self.timed_out else self._stop_requests.get()

    def _stop_process_tree(self, signal_number: int, grace_seconds: float) -> None:
        from toc_stream.process.process_tree import KILL_SIGNAL, ProcessTree

        tree = ProcessTree(self._child.pid, self._exited.is_set, self._tracker.is_descendant)
        group_was_signalled = False
        if self._watchdog:
            group_was_signalled = self._watchdog.stop_watching()
            # A host's SIGKILL often follows its SIGTERM.
            self._watchdog = system.WatchdogProcess(self._child.pid)
        tree.send_signal(signal_number, skip_own_group=group_was_signalled)
        self.is_interrupted = (
            group_was_signalled and signal_number in system.KEYBOARD_SIGNALS and system.is_in_foreground()
        )
        if self.is_interrupted:
            grace_seconds = float("inf")  # Cleanup may be slow. A second Ctrl-C sets a deadline.
        self._wait_grace_period(tree, grace_seconds)
        deadline = monotonic() + KILL_TIMEOUT_SECONDS
        while tree.is_alive():
            tree.send_signal(KILL_SIGNAL)
            if monotonic() > deadline:
                break
            sleep(POLL_SECONDS)
        if not self._exited.wait(KILL_TIMEOUT_SECONDS):
            self._exit_code = 128 + signal_number
            self._exited.set()

    def _wait_grace_period(self, tree: ProcessTree, grace_seconds: float) -> None:
        deadline = monotonic() + grace_seconds
        while tree.is_alive() and monotonic() < deadline:
            sleep(POLL_SECONDS)
            if not self._stop_requests.empty():
                request = self._stop_requests.get()
                deadline = min(deadline, monotonic() + (request[1] if request else GRACE_SECONDS))

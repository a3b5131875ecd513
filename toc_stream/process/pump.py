"""The blocking loop that copies input to a callback, and the signal handling that terminates it."""

from __future__ import annotations

import _thread
import os
from time import monotonic, sleep

from toc_stream.system import POLL_SECONDS, system

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
    from collections.abc import Callable, Sequence
    from typing import Protocol

    class ChunkReader(Protocol):
        def read(self, timeout: float) -> bytes | None: ...  # As `system.DescriptorReader` does.

    ChunkCallback = Callable[[bytes], object]
    # The arguments are the seconds since the start, and whether output has just arrived.
    TickCallback = Callable[[float, bool], None]
else:
    import _signal as signal  # `signal` imports enum, which costs a fifth of the start-up budget.

FORCED_EXIT_SECONDS = 10.0
MAX_PIPE_BYTES = 1024 * 1024  # Maximum capacity of a pipe.
# After Ctrl-C the writer often prints a report. After SIGTERM the host may soon send SIGKILL.
INTERRUPT_DRAIN_SECONDS = 1.0
TERMINATE_DRAIN_SECONDS = 0.05


def install_signal_handlers(handler: Callable[[int], None]) -> None:
    """Call `handler` on each termination signal, unless `nohup` or the shell set it to SIG_IGN.

    The handlers stay for the life of the process. When a whole pipeline is signalled, the input may end
    just before the signal arrives here, and the digest must still be printed.
    """
    for signal_number in system.TERMINATION_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, lambda received, _frame: handler(received))


def schedule_forced_exit(exit_code: int, wait_for_cleanup: Callable[[], object] = lambda: None) -> None:
    """Exit FORCED_EXIT_SECONDS after `wait_for_cleanup` returns, in case a write to stdout blocks."""

    def wait_and_exit() -> None:
        wait_for_cleanup()
        sleep(FORCED_EXIT_SECONDS)
        os._exit(exit_code)

    _thread.start_new_thread(wait_and_exit, ())


def catch_first_signal(on_signal: Callable[[], object] = lambda: None) -> list[int]:
    """Return a list that gets the first termination signal, after which toc must finish its output."""
    received: list[int] = []

    def handle_signal(signal_number: int) -> None:
        if not received:
            received.append(signal_number)
            on_signal()
            schedule_forced_exit(128 + signal_number)

    install_signal_handlers(handle_signal)
    return received


class Pump:
    """Passes each chunk from `reader` to `feed`, and calls `ticks` after each chunk and each timeout."""

    def __init__(self, reader: ChunkReader, feed: ChunkCallback, ticks: Sequence[TickCallback] = ()) -> None:
        self.is_eof = False
        self._reader = reader
        self._feed = feed
        self._ticks = ticks
        self._start_time = monotonic()

    def transfer_chunk(self, timeout: float = POLL_SECONDS) -> int:
        """Transfer one chunk, if it arrives within `timeout` seconds, and return its size."""
        chunk = None if self.is_eof else self._reader.read(timeout)
        if chunk:
            self._feed(chunk)
        elif chunk is not None:
            self.is_eof = True
            return 0  # Skip the ticks, which would treat EOF as idle time.
        for tick in self._ticks:
            tick(monotonic() - self._start_time, bool(chunk))
        return len(chunk or b"")

    def drain_input(self, timeout: float) -> None:
        """Pump for up to `timeout` seconds, then read what the pipe has buffered, even if `feed` is slow."""
        deadline = monotonic() + timeout
        while not self.is_eof and monotonic() < deadline:
            self.transfer_chunk()
        remaining_bytes = MAX_PIPE_BYTES
        while not self.is_eof and remaining_bytes > 0 and (chunk_bytes := self.transfer_chunk(timeout=0)):
            remaining_bytes -= chunk_bytes

    def discard_input(self) -> None:
        """Discard all further input, and stop calling the ticks."""
        self._feed = lambda chunk: None
        self._ticks = ()


def pump_until_signal(pump: Pump, *, has_writer: bool) -> int:
    """Pump until EOF and return 0, or until signal N and return 128+N.

    `has_writer` is false for a regular file, which has no writer whose final output to wait for.
    Call it from the main thread, because it installs signal handlers.
    """
    received = catch_first_signal()
    while not (pump.is_eof or received):
        pump.transfer_chunk()
    if not received:
        return 0
    is_interrupted = has_writer and received[0] in system.KEYBOARD_SIGNALS
    pump.drain_input(INTERRUPT_DRAIN_SECONDS if is_interrupted else TERMINATE_DRAIN_SECONDS)
    return 128 + received[0]

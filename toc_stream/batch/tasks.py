"""The task tree and its local process pool. The tree depends only on the inputs, and so does the result."""

from __future__ import annotations

import gc
import os
import sys
import time

from toc_stream.system import POLL_SECONDS, system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess
    from typing import Any

FAN_IN = 8


class TaskProgress:
    """Counts the bytes that tasks have read. Once `is_stopped` is set, tasks return partial results."""

    is_remote = False  # True in a process that may lack the main process's files.

    def __init__(self) -> None:
        self.is_stopped = False
        self.total_bytes = 0
        self.read_bytes = 0

    def add_bytes(self, byte_count: int) -> None:
        """Also called with 0 while polling, so that subclasses can redraw or check for a stop."""
        self.read_bytes += byte_count

    def stop_reading(self) -> None:
        self.is_stopped = True


class ReadTask:
    """A leaf task: `function(progress, *arguments)` reads approximately `input_bytes`."""

    children: Sequence[Task] = ()

    def __init__(self, input_bytes: int, function: Callable[..., Any], *arguments: object) -> None:
        self.input_bytes = input_bytes
        self.function = function
        self.arguments = arguments

    def run(self, progress: TaskProgress) -> Any:
        return self.function(progress, *self.arguments)


class MergeTask:
    """Merges the results of `children` from left to right, then applies `finalize` if it is given."""

    def __init__(self, children: list[Task], finalize: Callable[[Any], Any] | None = None) -> None:
        self.children = children
        self.finalize = finalize


Task = ReadTask | MergeTask


def merge_results(results: Iterable[Any], finalize: Callable[[Any], Any] | None) -> Any:
    remaining = iter(results)
    merged = next(remaining)
    for other in remaining:
        merged.merge(other)
    return finalize(merged) if finalize else merged


def build_task_tree(tasks: list[Task], finalize: Callable[[Any], Any] | None = None) -> Task:
    while len(tasks) > FAN_IN:
        tasks = [MergeTask(tasks[start : start + FAN_IN]) for start in range(0, len(tasks), FAN_IN)]
    return MergeTask(tasks, finalize)


def iter_leaves(task: Task) -> Iterator[ReadTask]:
    if isinstance(task, ReadTask):
        yield task
    for child in task.children:
        yield from iter_leaves(child)


def evaluate_tree(task: Task, results: Iterator[Any]) -> Any:
    """Merge the leaves' `results`, given in order. Holds one partial result per tree level."""
    if isinstance(task, ReadTask):
        return next(results)
    return merge_results((evaluate_tree(child, results) for child in task.children), task.finalize)


LOOKAHEAD_TASKS = 2  # Per process: tasks that may start while an earlier one is unfinished.
REPORT_INTERVAL_BYTES = 1024 * 1024
THREADS_DIRECTORY = "/proc/self/task"
LARGE_RESULT_BYTES = 1024 * 1024
STOP_TIMEOUT_SECONDS = 1.0  # Time for a stopped worker to return its partial result.


def count_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def can_fork() -> bool:
    """Forking is fast and does not re-import the main script, but is unsafe on macOS and with threads."""
    return (
        sys.platform == "linux"
        and os.path.isdir(THREADS_DIRECTORY)
        and len(os.listdir(THREADS_DIRECTORY)) == 1
    )


def run_locally(task: Task, jobs: int, progress: TaskProgress) -> Any:
    """Run `task` on `jobs` processes, including this one. No worker outlives the call."""
    leaves = list(iter_leaves(task))
    if min(jobs, len(leaves)) == 1:
        return evaluate_tree(task, (leaf.run(progress) for leaf in leaves))
    pool = WorkerPool(leaves, progress)
    try:
        pool.start_workers(min(jobs, len(leaves)) - 1)
        return evaluate_tree(task, pool.iter_results())
    finally:
        pool.close()


class WorkerPool(TaskProgress):
    """Assigns tasks in order, and polls the workers between chunks of the task that this process runs.

    A task that fails in a worker, or whose worker dies, is retried in this process. Each worker has its own
    pipe. ProcessPoolExecutor's workers share one, so it hangs if a worker is killed while sending a result;
    it also fails every task when one worker dies, and its workers outlive a parent that gets SIGKILL.
    """

    def __init__(self, tasks: list[ReadTask], progress: TaskProgress) -> None:
        super().__init__()
        self._tasks = tasks
        self._progress = progress
        self._processes: list[BaseProcess] = []
        self._idle: list[Connection] = []
        self._busy: dict[Connection, int] = {}  # Task index by worker pipe.
        self._results: dict[int, Any] = {}  # By task index. Results from workers are still pickled.
        self._started_count = 1  # Task 0 runs in this process.
        self._awaited_index = 0
        self._stop_deadline = float("inf")

    def start_workers(self, worker_count: int) -> None:
        import multiprocessing

        uses_fork = can_fork()
        context: Any = multiprocessing.get_context("fork" if uses_fork else "spawn")
        for _ in range(worker_count):
            try:
                parent_pipe, child_pipe = context.Pipe()
                inherited = [parent_pipe, *self._idle] if uses_fork else []
                process = context.Process(target=_run_worker_loop, args=(child_pipe, inherited), daemon=True)
                if uses_fork:
                    process.start()
                else:
                    system.start_with_signals_blocked(process)
            except (OSError, AssertionError):  # Process or descriptor limit, or this process is a daemon.
                break
            child_pipe.close()
            self._processes.append(process)
            self._idle.append(parent_pipe)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()
        for pipe in (*self._idle, *self._busy):
            pipe.close()

    def iter_results(self) -> Iterator[Any]:
        for index, task in enumerate(self._tasks):
            self._awaited_index, self._started_count = index, max(self._started_count, index + 1)
            self._poll_workers(0)
            while index in self._busy.values():
                if (local_index := self._claim_next_task()) is None:
                    self._poll_workers(POLL_SECONDS)
                else:
                    self._results[local_index] = self._tasks[local_index].run(self)
            if index not in self._results:
                yield task.run(self)
            elif isinstance(self._results[index], bytes):
                yield _unpickle_result(self._results.pop(index))
            else:
                yield self._results.pop(index)

    def add_bytes(self, byte_count: int) -> None:
        self._progress.add_bytes(byte_count)
        self.read_bytes += byte_count
        if self.read_bytes >= REPORT_INTERVAL_BYTES or self._progress.is_stopped:
            self.read_bytes = 0
            self._poll_workers(0)

    def _claim_next_task(self) -> int | None:
        end_index = min(len(self._tasks), self._awaited_index + LOOKAHEAD_TASKS * (len(self._processes) + 1))
        if self.is_stopped or self._started_count >= end_index:
            return None
        self._started_count += 1
        return self._started_count - 1

    def _poll_workers(self, timeout: float) -> None:
        from multiprocessing.connection import wait

        ready = wait(list(self._busy), timeout)
        for pipe in [pipe for pipe in self._busy if pipe in ready]:
            self._receive_messages(pipe)
        self._progress.add_bytes(0)
        if self._progress.is_stopped and not self.is_stopped:
            self.is_stopped, self._stop_deadline = True, time.monotonic() + STOP_TIMEOUT_SECONDS
            for pipe in list(self._busy):
                self._send_task(pipe, None)
        while self._idle and (index := self._claim_next_task()) is not None:
            pipe = self._idle.pop()
            self._busy[pipe] = index
            self._send_task(pipe, self._tasks[index])
        for pipe in list(self._busy) if time.monotonic() > self._stop_deadline else ():
            self._drop_worker(pipe)

    def _receive_messages(self, pipe: Connection) -> None:
        try:
            while pipe.poll():
                message = pipe.recv_bytes()
                if not message.isdigit():
                    self._results[self._busy.pop(pipe)] = message
                    self._idle.append(pipe)
                    return
                self._progress.add_bytes(int(message))
        except (EOFError, OSError):
            self._drop_worker(pipe)

    def _send_task(self, pipe: Connection, task: ReadTask | None) -> None:
        try:
            pipe.send(task)
        except OSError:
            self._drop_worker(pipe)

    def _drop_worker(self, pipe: Connection) -> None:
        del self._busy[pipe]
        pipe.close()


def _unpickle_result(data: bytes) -> Any:
    import pickle

    was_gc_enabled = gc.isenabled()
    if len(data) > LARGE_RESULT_BYTES:
        gc.collect()  # The parsers of locally run tasks form reference cycles that hold megabytes.
    gc.disable()  # Unpickling creates no garbage, and collections would double its time.
    try:
        return pickle.loads(data)
    finally:
        if was_gc_enabled:
            gc.enable()


class WorkerProgress(TaskProgress):
    """Reports progress over `pipe`. Any incoming message, or EOF when toc is killed, stops the task."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def add_bytes(self, byte_count: int) -> None:
        self.read_bytes += byte_count
        if self.read_bytes >= REPORT_INTERVAL_BYTES:
            self.send_progress()

    def send_progress(self) -> None:
        byte_count, self.read_bytes, self.is_stopped = self.read_bytes, 0, self._pipe.poll()
        self._pipe.send_bytes(b"%d" % byte_count)


def _run_worker_loop(pipe: Connection, inherited: list[Connection]) -> None:
    import signal

    for parent_pipe in inherited:  # Otherwise the main process's exit would not cause EOF.
        parent_pipe.close()
    for signal_number in system.TERMINATION_SIGNALS:  # The main process handles Ctrl-C.
        is_keyboard = signal_number in system.KEYBOARD_SIGNALS
        signal.signal(signal_number, signal.SIG_IGN if is_keyboard else signal.SIG_DFL)
    try:
        while task := pipe.recv():
            progress = WorkerProgress(pipe)
            progress.is_remote = not inherited  # A spawned process inherits no open files or memory.
            result = task.run(progress)
            progress.send_progress()
            pipe.send(result)
    except Exception:  # The main process retries the task and reports the error.
        os._exit(1)

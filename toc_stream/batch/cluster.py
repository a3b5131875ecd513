"""Run a task tree on the user's Dask cluster (--scheduler)."""

from __future__ import annotations

import importlib.metadata
import operator
import pickle
import pkgutil
import threading
import time
from typing import Any

from toc_stream import __version__
from toc_stream.batch.tasks import MergeTask, ReadTask, Task, TaskProgress, merge_results
from toc_stream.sources import InputError
from toc_stream.sources.files import format_error_reason, redact_url
from toc_stream.system import POLL_SECONDS, describe_build

CONNECT_TIMEOUT_SECONDS = 5
WORKER_TIMEOUT_SECONDS = 120  # An adaptive cluster starts its workers only when it has tasks.

_task_lock = threading.Lock()  # Parsers share caches, and threads would gain nothing under the GIL.


def connect_to_scheduler(address: str) -> Any:
    """Return a Dask Client that opens no listening port. Raises InputError."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'toc-stream[dask]'") from None
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call,unused-ignore]
    except Exception as error:
        reason = "no response" if isinstance(error, OSError) else format_error_reason(error)
        raise InputError(f"cannot reach a Dask scheduler at {redact_url(address)}: {reason}") from None


def run_on_cluster(task: Task, client: Any, progress: TaskProgress) -> Any:
    """Return the result of `task`. Dask schedules it and retries a lost worker's tasks. Raises InputError."""
    # Only standard library functions and bytes are sent, so the scheduler does not need toc installed.
    entry_point = client.submit(pkgutil.resolve_name, f"{__name__}:run_on_worker", pure=False)
    root = None
    try:
        _check_worker_versions(client)
        root = SubmittedTask(task, client, entry_point)
        workers_seen_time = next_check_time = time.monotonic()
        while not (root.poll_completion(progress) or progress.is_stopped):
            time.sleep(POLL_SECONDS)
            progress.add_bytes(0)
            if time.monotonic() > next_check_time:
                next_check_time = time.monotonic() + 1
                workers_seen_time = time.monotonic() if client.nthreads() else workers_seen_time
                if time.monotonic() - workers_seen_time > WORKER_TIMEOUT_SECONDS:
                    raise InputError(
                        f"the Dask cluster has had no worker for {WORKER_TIMEOUT_SECONDS} seconds"
                    )
        return root.get_result()
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(
            f"a Dask worker lacks {error.name}: install toc-stream {__version__} there"
        ) from None
    except Exception as error:
        raise InputError(f"the Dask cluster failed: {_describe_error(error)}") from None
    finally:
        entry_point.release()
        if root:
            root.release_futures()


def _check_worker_versions(client: Any) -> None:
    versions = client.run(importlib.metadata.version, "toc-stream", on_error="return")
    for address, version in sorted(versions.items()):
        if isinstance(version, ImportError):
            raise InputError(f"the Dask worker {address} has no toc: install toc-stream {__version__} there")
        if isinstance(version, str) and version != __version__:
            raise InputError(f"the Dask worker {address} has toc {version}, and this is {__version__}")


class SubmittedTask:
    """A task submitted to the cluster. Its children's futures are released when it completes."""

    def __init__(self, task: Task, client: Any, entry_point: Any) -> None:
        self.task = task
        self.children = [SubmittedTask(child, client, entry_point) for child in task.children]
        payload = pickle.dumps(task.finalize if isinstance(task, MergeTask) else task)
        inputs = [child.future for child in self.children]
        self.future: Any = client.submit(
            operator.call, entry_point, __version__, payload, *inputs, pure=False
        )
        self.is_done = False

    def poll_completion(self, progress: TaskProgress) -> bool:
        """Update `progress`, and return whether the task has completed or failed."""
        if not self.is_done:
            self.is_done = self.future.done() and self.future.status != "lost"
            for child in self.children:
                child.poll_completion(progress)
            if self.is_done:
                progress.add_bytes(self.task.input_bytes if isinstance(self.task, ReadTask) else 0)
                for child in self.children:
                    child.release_futures()
        return self.is_done

    def get_result(self) -> Any:
        """Return the result or, for an unfinished task, the merged results of its finished children."""
        if self.is_done:
            return pickle.loads(self.future.result())
        if isinstance(self.task, MergeTask):
            return merge_results((child.get_result() for child in self.children), self.task.finalize)
        progress = TaskProgress()
        progress.is_stopped = True
        return self.task.run(progress)

    def release_futures(self) -> None:
        self.future.release()
        for child in self.children:
            child.release_futures()


def run_on_worker(version: str, payload: bytes, *child_results: bytes) -> bytes:
    """Run one task. Results stay pickled, because merging mutates them and Dask may reuse one."""
    if version != __version__:  # The worker joined after the others were checked.
        raise InputError(f"a Dask worker has toc {__version__}, and this is {version}")
    try:
        with _task_lock:
            if child_results:
                return pickle.dumps(merge_results(map(pickle.loads, child_results), pickle.loads(payload)))
            progress = TaskProgress()
            progress.is_remote = True
            return pickle.dumps(pickle.loads(payload).run(progress))
    except (InputError, ModuleNotFoundError):
        raise
    except Exception as error:
        step = "merge results" if child_results else "read its input"
        raise InputError(
            f"a Dask worker with {describe_build()} failed to {step}: {_describe_error(error)}"
        ) from None


def _describe_error(error: Exception) -> str:
    """Include the exception type, because the message of a KeyError is only its key."""
    return ": ".join(dict.fromkeys([type(error).__name__, format_error_reason(error)]))

"""One process, several, and a Dask cluster give the same bytes, and shut down cleanly."""

import os
import pty
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import fsspec
import pytest
from digest.logs import generate_log, join_lines, make_service_log
from installed.source_only import SOURCE_ONLY
from process.harness import build_toc_argv, is_alive, read_pids, read_until, run_toc, start_toc, wait_until
from sources.source_files import (
    COMMON_ERROR,
    DISABLE_FORK,
    FATAL_ERROR,
    SMALL_LIMITS,
    SMALL_LIMITS_TOC,
    build_pod_logs,
    build_tar,
    build_zip,
    write_files,
)

from toc_stream import InputError, digest_files
from toc_stream.cli.batch import format_progress
from toc_stream.system import PURE_PYTHON_WARNING, is_compiled

# Each process appends its PID to ./pids on its first chunk, and runs the test's statement on every chunk.
HOOK = """
import os, time
from toc_stream.engine.driver import Driver
def feed(self, chunk, original=Driver.feed, main=os.getpid(), noted=[]):
    if os.getpid() not in noted:
        noted.append(os.getpid())
        with open("pids", "a") as file:
            print(os.getpid(), file=file)
    {}
    original(self, chunk)
Driver.feed = feed
"""
LISTENS_ON_NO_PORT = """
import distributed, psutil
def submit(*arguments, original=distributed.Client.submit, **settings):
    assert {link.status for link in psutil.Process().net_connections()} == {"ESTABLISHED"}
    return original(*arguments, **settings)
distributed.Client.submit = submit
"""
ONE_TASK_EACH = """
import threading
from toc_stream.batch import tasks
tasks.original_run, tasks.resume_event = tasks.ReadTask.run, threading.Event()
def run(*arguments, calls=[]):
    if calls:
        tasks.resume_event.wait(60)
    calls.append(1)
    return tasks.original_run(*arguments)
tasks.ReadTask.run = run
"""
LONG_CONNECT_TIMEOUT = "from toc_stream.batch import cluster; cluster.CONNECT_TIMEOUT_SECONDS = 60\n"
OTHER_VERSION = """
import importlib.metadata as m
def version(name): {}
m.original_version, m.version = m.version, version
"""
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker inherits the hook")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    large = (join_lines(make_service_log(900)) + generate_log(1, 300_000) + join_lines(FATAL_ERROR)).encode(
        "utf-8", "surrogateescape"
    )
    logs = {f"{seed}.log": generate_log(seed, 5000).encode("utf-8", "surrogateescape") for seed in range(12)}
    archives = {
        "all.zip": build_zip(logs | {"large.log": large * 3}),
        "all.tgz": build_tar(build_pod_logs(9), "gz"),
    }
    return write_files(
        tmp_path_factory.mktemp("inputs"), {"large.log": large} | logs | archives | build_pod_logs(30)
    )


@pytest.fixture(params=["large.log", "."])
def input_path(request, inputs, small_limits):
    return inputs / request.param


@cache  # Every test of one input has the same limits.
def digest_in_one_process(input_path):
    return digest_files(input_path, jobs=1, cache=False).text


def digest_with_cli(*arguments, program=SMALL_LIMITS_TOC, **settings):
    result = run_toc("--no-cache", *arguments, program=program, **settings)
    stderr = result.stderr.decode().replace(f"toc: {PURE_PYTHON_WARNING}\n", "")
    assert (result.returncode, stderr) == (0, "")
    return result.stdout.decode("utf-8", "surrogateescape")


@pytest.mark.parametrize("jobs", ["2", "5"])
def test_the_number_of_processes_does_not_change_the_digest(input_path, jobs):
    assert digest_with_cli("-i", input_path, "--jobs", jobs) == digest_in_one_process(input_path)


def test_spawned_workers_give_the_same_digest(input_path):
    program = build_toc_argv(SMALL_LIMITS + DISABLE_FORK)
    assert digest_with_cli("-i", input_path, "--jobs", "2", program=program) == digest_in_one_process(
        input_path
    )


def test_an_input_that_spawned_workers_cannot_open_is_read_by_the_main_process(small_limits):
    fsspec.filesystem("memory").pipe({f"/spawned/{name}": data for name, data in build_pod_logs(9).items()})
    with ThreadPoolExecutor(1) as executor:  # A process with a second thread spawns its workers.
        result = executor.submit(digest_files, "memory://spawned", jobs=2, cache=False).result()
    assert result.text == digest_in_one_process("memory://spawned")


@needs_fork
def test_a_worker_that_is_killed_while_sending_its_result_is_survived(input_path, tmp_path):
    setup = """
import os
from multiprocessing.connection import Connection
def send(self, result, original=Connection.send, main=os.getpid()):
    if os.getpid() != main:
        open("killed", "w").close()
        os.write(self.fileno(), (1000).to_bytes(4) + b"the first bytes of 1000")
        os.kill(os.getpid(), 9)
    original(self, result)
Connection.send = send
"""
    program = build_toc_argv(SMALL_LIMITS + setup)
    assert digest_with_cli(
        "-i", input_path, "--jobs", "2", program=program, cwd=tmp_path
    ) == digest_in_one_process(input_path)
    assert (tmp_path / "killed").exists()


@needs_fork
def test_the_tasks_of_a_killed_worker_are_retried(input_path, tmp_path):
    program = build_toc_argv(SMALL_LIMITS + HOOK.format("os.getpid() == main or os.kill(os.getpid(), 9)"))
    assert digest_with_cli(
        "-i", input_path, "--jobs", "3", program=program, cwd=tmp_path
    ) == digest_in_one_process(input_path)
    assert len(read_pids(tmp_path / "pids")) == 3


@needs_fork
@pytest.mark.parametrize("has_two_files", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_gives_a_partial_digest_and_leaves_no_worker(tmp_path, has_two_files, number):
    log = join_lines(COMMON_ERROR, make_service_log(3000) * 30, FATAL_ERROR).encode()
    directory = write_files(tmp_path / "logs", dict.fromkeys("ab"[: 1 + has_two_files], log))
    program = build_toc_argv(SMALL_LIMITS + HOOK.format("time.sleep(0.1)"))
    with start_toc("-i", directory, "--jobs", "3", program=program, cwd=tmp_path) as process:
        pids = read_pids(tmp_path / "pids", 3)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        output, stderr = process.communicate()
        wait_until(lambda: not any(map(is_alive, pids)))
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and stderr.startswith(b"toc: stopped before the end")
        assert (
            COMMON_ERROR.encode() in output
            and FATAL_ERROR.encode() not in output
            and stderr.count(b"\n") == 1
        )


def test_a_terminal_shows_progress_until_the_digest_comes(inputs, tmp_path):
    master_fd, slave_fd = pty.openpty()
    program = build_toc_argv(SMALL_LIMITS + HOOK.format("time.sleep(0.06)"))
    environment = os.environ | {"TERM": "xterm"}
    arguments = ("-i", inputs / "large.log", "--jobs", "1")
    with start_toc(
        *arguments, program=program, cwd=tmp_path, stdout=slave_fd, stderr=slave_fd, env=environment
    ):
        drawn, _, digest = read_until(master_fd, b"toc show").rpartition(b"\r\x1b[K")
    os.close(master_fd), os.close(slave_fd)
    assert b"% of " in drawn and b" s left" in drawn and b"\n" not in drawn and FATAL_ERROR.encode() in digest
    assert format_progress(250_000_000, 1_000_000_000, 50) == "toc: 25% of 1.0 GB, about 2 min left"


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    cluster_settings = {
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **cluster_settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def run_on_workers(client, source):
    client.wait_for_workers(2)
    client.run(lambda: exec(source, {}))


def test_a_cluster_gives_the_same_digest(input_path, client):
    assert digest_files(input_path, client=client, cache=False).text == digest_in_one_process(input_path)
    program = build_toc_argv(SMALL_LIMITS + LONG_CONNECT_TIMEOUT + LISTENS_ON_NO_PORT)
    assert digest_with_cli(
        "-i", input_path, "--scheduler", client.scheduler.address, program=program
    ) == digest_in_one_process(input_path)


def test_a_cluster_retries_the_task_of_a_killed_worker(input_path, client, tmp_path):
    marker_path = tmp_path / "killed"
    run_on_workers(
        client,
        f"""
import contextlib, os
from toc_stream.engine.driver import Driver
def feed(self, chunk, original=Driver.feed, calls=[]):
    calls.append(1)
    if len(calls) == 3:
        with contextlib.suppress(FileExistsError):  # Only the first worker to get this far dies.
            os.mkdir({str(marker_path)!r})
            os.kill(os.getpid(), 9)
    original(self, chunk)
Driver.feed = feed
""",
    )
    assert digest_files(input_path, client=client, cache=False).text == digest_in_one_process(input_path)
    assert marker_path.exists()


def test_a_stopped_run_on_a_cluster_gives_what_has_been_read(inputs, client, small_limits):
    from toc_stream import Options
    from toc_stream.batch.cluster import run_on_cluster
    from toc_stream.batch.plan import plan_tasks
    from toc_stream.batch.tasks import TaskProgress
    from toc_stream.sources.files import list_files

    class StopAfterFirstTask(TaskProgress):
        def add_bytes(self, size):
            self.is_stopped |= size > 0

    run_on_workers(client, ONE_TASK_EACH)
    try:
        overview = run_on_cluster(
            plan_tasks(list_files([str(inputs / "pod-*")]), Options()), client, StopAfterFirstTask()
        )
    finally:
        run_on_workers(
            client,
            "from toc_stream.batch import tasks as t; t.ReadTask.run = t.original_run; t.resume_event.set()",
        )
    assert overview.stopped and 0 < overview.source_count < 30


@pytest.mark.parametrize("size", [10, 3000])
def test_an_input_that_the_workers_cannot_see(client, small_limits, size):
    fsspec.filesystem("memory").pipe(
        {f"/unseen/{size}/{name}": join_lines(make_service_log(size)).encode() for name in "ab"}
    )
    with pytest.raises(InputError, match=r"^a Dask worker cannot read [ab]: not found$"):
        digest_files(f"memory://unseen/{size}", client=client)


@pytest.mark.parametrize(
    ("version", "stderr"), [("0.0.9", b"has toc 0.0.9, and this is"), (None, b"has no toc")]
)
def test_a_worker_with_another_toc_or_none(inputs, client, version, stderr):
    statement = f"return {version!r}" if version else "raise m.PackageNotFoundError(name)"
    run_on_workers(client, OTHER_VERSION.format(statement))
    try:
        result = run_toc(
            "-i",
            inputs,
            "--scheduler",
            client.scheduler.address,
            program=build_toc_argv(LONG_CONNECT_TIMEOUT),
        )
    finally:
        run_on_workers(client, "import importlib.metadata as m; m.version = m.original_version")
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (
        2,
        b"",
        1,
    ) and stderr in result.stderr


def test_an_unreachable_scheduler(inputs):
    program = build_toc_argv("from toc_stream.batch import cluster; cluster.CONNECT_TIMEOUT_SECONDS = 0.2")
    with socket.socket() as unused:  # Bound, so that nobody else has the port, and not listening.
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        result = run_toc("-i", inputs, "--scheduler", address, program=program)
    assert (result.returncode, result.stderr.decode()) == (
        2,
        f"toc: cannot reach a Dask scheduler at {address}: no response\n",
    )


@pytest.mark.skipif(not is_compiled(), reason="nothing is compiled")
def test_a_plain_client_with_compiled_workers(input_path, client):
    program = build_toc_argv(SOURCE_ONLY + SMALL_LIMITS + LONG_CONNECT_TIMEOUT)
    output = digest_with_cli(
        "--quiet", "-i", input_path, "--scheduler", client.scheduler.address, program=program
    )
    assert output == digest_in_one_process(input_path)


def test_a_worker_failure_names_the_build_and_the_exception(inputs, client):
    import_tasks = "from toc_stream.batch import tasks; "
    run_on_workers(
        client, import_tasks + "tasks.original_run, tasks.ReadTask.run = tasks.ReadTask.run, lambda *_: {}[0]"
    )
    try:
        with pytest.raises(
            InputError, match=r"worker with toc-stream .*compiled.* failed to read its input: KeyError: 0$"
        ):
            digest_files(inputs, client=client)
    finally:
        run_on_workers(client, import_tasks + "tasks.ReadTask.run = tasks.original_run")

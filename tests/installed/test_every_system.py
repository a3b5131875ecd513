"""What an install must do on Linux, macOS and Windows alike. Commands are Python, which all three have."""

import asyncio
import os
import re
import subprocess
import sys

import pytest
from installed.source_only import SOURCE_ONLY
from process.harness import (
    DEFERRED_TIMEOUT,
    TOC,
    build_python_argv,
    build_toc_argv,
    is_alive,
    read_pids,
    run_toc,
)

from toc_stream import __version__, run
from toc_stream.system import is_compiled

LOG = (
    b"".join(b"still working on item %d\r\n" % index for index in range(50_000))
    + "error: été is full\n".encode()
)
PLAIN_TOC = build_toc_argv(SOURCE_ONLY)
SLEEPER = build_python_argv(
    "import os, time; print(os.getpid(), file=open('pids', 'w'), flush=True); time.sleep(600)"
)
on_windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


@pytest.mark.skipif("CIBUILDWHEEL" not in os.environ and not is_compiled(), reason="only a wheel has to be")
def test_version_reports_a_compiled_build():
    version = run_toc("--version")
    assert version.stdout.startswith(f"toc-stream {__version__} (compiled, Python 3.".encode())
    assert version.stderr == run_toc(input=LOG).stderr == b""


def test_a_plain_build_is_reported_by_version_and_on_large_input():
    version = run_toc("--version", program=PLAIN_TOC)
    assert b"(not compiled, " in version.stdout
    assert b"install a wheel" in version.stderr
    assert run_toc(input=LOG[:40_000], program=PLAIN_TOC).stderr == b""
    large = (b"still working " * 70 + b"\n") * 1100
    assert b"install a wheel" in run_toc(input=large, program=PLAIN_TOC).stderr
    assert run_toc("--quiet", input=large, program=PLAIN_TOC).stderr == b""


@pytest.mark.parametrize("flags", [[], ["--follow"]])
def test_a_log_is_compressed_and_recalled_byte_for_byte(flags):
    output = run_toc(*flags, input=LOG).stdout.decode()
    assert "error: été is full\n" in output
    assert len(output) < 5_000
    assert run_toc("show", re.search(r"toc show (\w+)", output)[1]).stdout == LOG


def test_a_command_gets_its_arguments_and_returns_its_exit_code():
    arguments = ["a b", '"', "", "&", "%PATH%", "$HOME", "\\"]
    result = run_toc(
        "run", "--", *build_python_argv("import sys; print(sys.argv[1:]); sys.exit(3)"), *arguments
    )
    assert (result.returncode, result.stderr) == (3, b"")
    assert repr(arguments) in result.stdout.decode()


def test_a_shell_line_keeps_its_quotes():
    result = run_toc("run", "--shell", f'"{sys.executable}" -c "print(6 * 7)" && echo done')
    assert result.stdout.split() == [b"42", b"done"]


def test_a_missing_command_is_127():
    result = run_toc("run", "--", "no-such-program")
    assert (result.returncode, result.stderr.strip()) == (127, b"toc: no-such-program: command not found")


def test_a_timeout_ends_the_command_and_its_child(tmp_path):
    parent = build_python_argv(
        f"import subprocess; print('started', flush=True); subprocess.run({SLEEPER!r})"
    )
    result = run_toc(
        "run", "--timeout", "0.05", "--", *parent, program=build_toc_argv(DEFERRED_TIMEOUT), cwd=tmp_path
    )
    marker = b"[toc: stopped before the end: timed out after 0.05s]"
    assert (result.returncode, result.stdout.splitlines()) == (124, [b"started", marker])
    assert not is_alive(*read_pids(tmp_path / "pids"))


def test_a_closed_reader_is_a_quiet_exit(tmp_path):
    (tmp_path / "log").write_bytes(LOG)
    arguments = [*TOC, "--mode", "lossless", "--input", tmp_path / "log"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_library_runs_a_command():
    result = asyncio.run(run(build_python_argv("print(input().upper())"), input="hello\n"))
    assert (result.text.strip(), result.exit_code) == ("HELLO", 0)


@on_windows
def test_a_batch_file_is_found_but_given_no_shell_text(tmp_path, monkeypatch):
    (tmp_path / "greet.cmd").write_text("@echo hello %1\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert run_toc("run", "--", "greet", "world").stdout.strip() == b"hello world"
    refused = run_toc("run", "--", "greet", "a&echo b")
    assert (refused.returncode, refused.stdout) == (126, b"")
    assert b"cmd would interpret" in refused.stderr


@on_windows
def test_the_status_of_a_crash_is_passed_on():
    assert (
        run_toc("run", "--", *build_python_argv("import os; os._exit(0xC0000005 - 2**32)")).returncode
        == 0xC0000005
    )


@on_windows
def test_ctrl_c_is_not_sent_again(tmp_path):
    """The console has given it to every process, and psutil raises for it."""
    setup = """
import _thread, os, time

def interrupt():
    while not os.path.exists("ready"):
        time.sleep(0.01)
    _thread.interrupt_main()

_thread.start_new_thread(interrupt, ())
"""
    command = build_python_argv(
        "import time; print('started', flush=True); open('ready', 'w'); time.sleep(600)"
    )
    result = run_toc("run", "--", *command, program=build_toc_argv(setup), cwd=tmp_path)
    assert b"started" in result.stdout
    assert result.stderr == b""

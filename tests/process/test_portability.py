"""The filter and the library work where the POSIX modules are missing, and a quick run stays light."""

import inspect
import re
import sys
from pathlib import Path

import pytest
from process.harness import build_toc_argv, run_toc

import toc_stream
from toc_stream.system import portable, posix

NO_POSIX = """
import _signal, os, select, sys
sys.modules.update(dict.fromkeys(["fcntl", "termios", "pty", "tty", "uvloop"]))
del select.poll, _signal.SIGHUP, os.posix_spawnp, os.posix_spawn, os.openpty, os.killpg, os.getpgid
del os.geteuid, os.fchown, _signal.SIGQUIT, _signal.SIGUSR1
vars(os).pop('posix_fadvise', None)
"""
LOG = b"".join(b"still working on item %d\n" % index for index in range(2_000)) + b"error: disk is full\n"


def test_the_filter_gives_the_same_digest():
    result = run_toc("--no-cache", program=build_toc_argv(NO_POSIX), input=LOG)
    assert (result.stdout, result.stderr) == (run_toc("--no-cache", input=LOG).stdout, b"")
    assert b"error: disk is full" in result.stdout


@pytest.mark.parametrize("flags", [[], ["--follow"]])
def test_originals_and_files_are_written(tmp_path, flags):
    portable, digest = build_toc_argv(NO_POSIX), tmp_path / "digest"
    digest.write_text("older")
    assert run_toc(*flags, "--output", digest, program=portable, input=LOG).stderr == b""
    assert (
        run_toc("show", re.search(r"toc show (\w+)", digest.read_text())[1], program=portable).stdout == LOG
    )


def test_toc_run_works():
    result = run_toc("run", "--shell", "cat; exit 3", program=build_toc_argv(NO_POSIX), input=b"hello\n")
    assert (result.returncode, result.stdout, result.stderr) == (3, b"hello\n", b"")


def test_the_library_works():
    source = """
import asyncio
from toc_stream import run
print(asyncio.run(run(["cat"], input="hello")).text, asyncio.run(run(["sleep", "60"], timeout=0.1)).exit_code)
"""
    result = run_toc(program=[sys.executable, "-c", NO_POSIX + source])
    assert (result.stdout, result.stderr) == (b"hello 124\n", b"")


def test_a_short_run_imports_no_slow_module():
    report = (
        "import atexit; early = set(sys.modules); atexit.register(lambda: print(*set(sys.modules) - early))"
    )
    loaded = run_toc("run", "--", "echo", "hello", program=build_toc_argv(report)).stdout.decode().split()
    assert "toc_stream.process.command" in loaded
    assert not {"subprocess", "asyncio", "anyio", "psutil", "typing", "dataclasses"} & set(loaded)


def test_the_portable_module_has_every_name_that_toc_uses_with_the_same_parameters():
    def list_parameters(module, name):
        value = getattr(module, name)
        if not callable(value):
            return type(value)
        parameters = inspect.signature(value).parameters.values()
        methods = ("read", "close", "wait", "is_descendant", "stop_watching")
        required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        return required, [hasattr(value, method) for method in methods]

    source = "".join(path.read_text() for path in Path(toc_stream.__file__).parent.rglob("*.py"))
    names = set(re.findall(r"(?<![\w.])system\.(\w+)", source))
    assert len(names) > 20
    for name in names:
        assert list_parameters(portable, name) == list_parameters(posix, name), name

import json
import os
import re
import resource
import shlex
import subprocess
from pathlib import Path

import pytest
from cli.imports import assert_not_imported, list_imports
from process.harness import TIMEOUT_SECONDS, TOC

FATAL = b"FATAL the disk controller stopped answering"
LOG = b"".join(
    b"%b\n" % (FATAL if number == 700 else b"INFO served request %d" % number) for number in range(1, 1501)
)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "build.log").write_bytes(LOG)
    return tmp_path / "build.log"


def run_toc(*argv, data=LOG, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    source = {} if "stdin" in streams else {"input": data}
    return subprocess.run([*TOC, *map(str, argv)], timeout=TIMEOUT_SECONDS, **source, **streams)


def test_the_footer_id_recalls_the_original(home):
    result = run_toc("--command", "./serve --token secret")
    assert (result.returncode, result.stderr) == (0, b"")
    assert FATAL in result.stdout
    assert len(result.stdout) < len(LOG) // 10
    recall_id = re.search(r"toc show (\w+)", result.stdout.decode())[1]
    assert run_toc("show", recall_id).stdout == LOG
    assert run_toc("show", recall_id, "--errors").stdout == b"700:%b\n" % FATAL
    run = json.loads((home / ".toc/stats.jsonl").read_text().splitlines()[0])
    assert (run["program"], run["id"]) == ("serve", recall_id)
    assert (run["input_bytes"], run["output_bytes"]) == (len(LOG), len(result.stdout))


def test_input_and_output_files_without_a_cache(home, log):
    output_path, copy_path = log.with_name("out"), log.with_name("copy")
    output_path.write_bytes(b"older and longer " * 1000)
    result = run_toc("--input", log, "--output", output_path, "--full", copy_path, "--no-cache", "--stats")
    assert (result.returncode, result.stdout, copy_path.read_bytes()) == (0, b"", LOG)
    assert FATAL in output_path.read_bytes()
    assert b"older" not in output_path.read_bytes()
    assert str(copy_path) in output_path.read_text().splitlines()[-1]
    assert not (home / ".cache").exists()
    sizes, quality, group = result.stderr.decode().splitlines()
    assert f"{len(LOG):,} → {output_path.stat().st_size:,} bytes" in sizes
    assert (quality, group.split()) == ("quality 1.00: 1 of 1 decision lines preserved", ["fatal", "1/1"])


def test_no_gain_is_reported_only_with_stats():
    plain, reported = run_toc(data=b"ok\n"), run_toc("--stats", data=b"ok\n")
    assert (plain.stdout, plain.stderr, reported.stdout) == (b"ok\n", b"", b"ok\n")
    assert reported.stderr.startswith(b"[COMPRESSED no-gain]")


def test_binary_input_passes_unchanged():
    data = b"\x7fELF\0\0\0\0" + bytes(range(256)) * 40 + bytes(4000)
    result = run_toc(data=data)
    assert (result.stdout, result.stderr) == (data, b"[BINARY INPUT]\n")


@pytest.mark.parametrize("variable", ["TOC_ENABLED=0", "TOC_EXCLUDED_COMMANDS=make"])
def test_configuration_can_turn_compression_off(monkeypatch, variable):
    monkeypatch.setenv(*variable.split("="))
    assert run_toc("--command", "make all").stdout == LOG


def test_a_terminal_on_standard_input_gets_help():
    leader, follower = os.openpty()
    with open(leader), open(follower) as terminal:
        result = run_toc(stdin=terminal)
    assert (result.returncode, b"Usage:" in result.stdout) == (0, True)


@pytest.mark.parametrize("flag", ["--output", "--full"])
@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_overwritten(log, flag, link):
    target = log.with_name("link") if link else log
    if link:
        link(log, target)
    with log.open("rb") as redirected:
        results = [run_toc("--input", log, flag, target), run_toc(flag, target, stdin=redirected)]
    for result in results:
        assert (result.returncode, b"is the same file as the input" in result.stderr) == (2, True)
    assert log.read_bytes() == LOG


def test_the_input_is_never_appended_to(log):
    with log.open("ab") as appended:
        assert run_toc("--input", log, stdout=appended).returncode == 2
    assert log.read_bytes() == LOG


@pytest.mark.parametrize("is_symlink", [False, True])
@pytest.mark.parametrize("flags", ["--output", "--full"])
def test_a_file_that_is_piped_in_survives_being_the_target(log, flags, is_symlink):
    log.write_bytes(LOG * 40)
    log.with_name("link").symlink_to(log)
    line = f'cat "$0" | {shlex.join(TOC)} --mode lossless {flags} "$0"'
    target = log.with_name("link") if is_symlink else log
    subprocess.run(["sh", "-c", line, target], check=True, capture_output=True)
    assert (log.read_bytes() == LOG * 40, log.with_name("link").is_symlink()) == (True, True)


def test_a_replaced_file_keeps_its_owner_and_permissions(log):
    log.chmod(0o664)
    if os.geteuid() == 0:
        os.chown(log, 1234, 5678)
    before = log.stat()
    run_toc("--output", log, data=b"new\n")
    after = log.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert (log.read_bytes(), list(log.parent.iterdir())) == (b"new\n", [log])


def test_a_failed_write_leaves_the_old_output(log):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    # The limit would also cut the bytecode that Python saves.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = run_toc("--output", log, env=env, data=b"more than ten bytes\n", preexec_fn=limit_file_size)
    assert (result.returncode, result.stderr) == (1, f"toc: {log}: File too large\n".encode())
    assert (log.read_bytes(), list(log.parent.iterdir())) == (LOG, [log])


def test_a_descriptor_path_is_written_in_place(log):
    with log.open("r+b") as redirected:
        run_toc("--output", "/dev/stdout", data=b"new\n", stdout=redirected)
        assert os.path.samestat(os.fstat(redirected.fileno()), log.stat())
    assert log.read_bytes() == b"new\n"


@pytest.mark.parametrize("fd", [1, 2])
def test_no_file_reuses_the_descriptor_of_a_closed_stream(log, fd):
    result = run_toc("--mode", "lossless", "--stats", "--full", log, preexec_fn=lambda: os.close(fd))
    assert (result.returncode, log.read_bytes() == LOG) == (0, True)


def test_a_usage_error_leaves_the_output_file_unchanged(log):
    assert run_toc("--input", log.with_name("missing"), "--output", log).returncode == 2
    assert run_toc("--output", log, "--full", log).returncode == 2
    assert run_toc("--output", log, "--full", log.with_name("missing") / "copy").returncode == 2
    assert log.read_bytes() == LOG


@pytest.mark.parametrize("flags", [[], ["--mode", "lossless"], ["--help"]])
def test_a_closed_standard_output_ends_toc_quietly(flags):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as closed:
        result = run_toc(*flags, stdout=closed)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_device_fails_the_run_only_as_standard_output():
    with open("/dev/full", "wb") as full:
        lost_output, lost_report = run_toc(stdout=full), run_toc("--stats", stderr=full)
    assert (lost_output.returncode, lost_output.stderr) == (1, b"toc: No space left on device\n")
    assert (lost_report.returncode, FATAL in lost_report.stdout) == (0, True)


def test_an_unusable_cache_gives_one_warning(home):
    (home / ".cache").write_text("in the way")
    result = run_toc()
    assert (result.returncode, FATAL in result.stdout, b"toc show" in result.stdout) == (0, True, False)
    assert result.stderr.count(b"\n") == 1
    assert b"the original was not cached" in result.stderr


def test_short_content_imports_no_classifier_and_no_regular_expressions():
    imported = list_imports("run", "--", "sh", "-c", "cd . && echo 'all done'")
    assert_not_imported(imported, ["re", "shlex", "threading", "toc_stream.classify.classifier"], 80)


def test_a_git_status_imports_nothing_that_only_a_digest_needs():
    status = b'On branch main\nChanges not staged for commit:\n  (use "git add")\n\tmodified:   a.py\n'
    imported = list_imports(stdin=status)
    assert "toc_stream.formats.commands.git_status" in imported
    digest_modules = ("builder", "classify.drain", "operators.finding_collector", "operators.progress")
    assert_not_imported(imported, ["re", *(f"toc_stream.{name}" for name in digest_modules)], 92)


def test_a_small_input_imports_no_slow_module():
    slow_modules = (
        "anyio argparse asyncio dataclasses json logging orjson pathlib subprocess tempfile tomllib typing"
    )
    assert_not_imported(list_imports(stdin=b"one\n"), slow_modules.split(), 78)

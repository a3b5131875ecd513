"""The installed prefix, called as Claude Code calls it. tests/hosts/programs has the real program."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
from cli.imports import IMPORT_TRACING_TOC, assert_not_imported
from integrations import sample_log
from integrations.sample_log import COMPARISON_TEXT, FAILURE_REPORT, is_digest, make_log, parse_recall_id

from toc_stream.cli import main
from toc_stream.integrations.claude_prefix import extract_command
from toc_stream.integrations.tools import toc_show

LOG = make_log()
PRINT_LOG = shlex.join([sys.executable, sample_log.__file__, "400"])


def build_shell_line(command, cwd_file="/dev/null"):
    setup = "source /nowhere 2>/dev/null || true && { 'eval' 'x=1' || :; }"
    return f"{setup} && eval {shlex.quote(command)} < /dev/null && pwd -P >| {cwd_file}"


class InstalledPrefix:
    def __init__(self, home):
        self.home = home
        self.script = home / ".claude/skills/toc/toc-prefix.sh"
        self.output = home / "task.output"
        self.toc = home / "my tools/toc"
        self.toc.parent.mkdir()
        self.replace_toc(f'exec {shlex.quote(sys.executable)} -m toc_stream "$@"')

    def replace_toc(self, script):
        self.toc.write_text(f'#!/bin/sh\necho >> "$HOME/starts"\n{script}\n')
        self.toc.chmod(0o755)

    @property
    def toc_was_started(self):
        return (self.home / "starts").exists()

    def run(self, line, before=""):
        """Runs `line` as the Bash tool does. Returns the exit code and the file's final content."""
        self.output.write_text(before)
        with self.output.open("a") as file:
            status = subprocess.run([self.script, line], stdout=file, stderr=file, cwd=self.home).returncode
        return status, self.output.read_text()

    def run_with_pipes(self, line, **arguments):
        return subprocess.run([self.script, line], capture_output=True, text=True, **arguments)


@pytest.fixture
def prefix(home, monkeypatch):
    prefix = InstalledPrefix(home)
    monkeypatch.setenv("SHELL", "/bin/bash")
    monkeypatch.setattr(sys, "argv", [str(prefix.toc)])
    assert main(["install", "claude"]) == 0
    return prefix


@pytest.mark.parametrize(
    "command", ["ls", "echo 'a' \"b'c\"", "'quoted'", "cat <<E\n && eval 'x' && pwd -P >| y\nE"]
)
def test_the_command_is_extracted_from_the_shell_line(command):
    assert extract_command(build_shell_line(command)) == command
    assert extract_command(build_shell_line(command).replace(" < /dev/null && pwd", " && pwd")) == command


@pytest.mark.parametrize(
    "line", ["make", "eval 'make'", 'eval "make it" && pwd -P >| f', "x 'y' && pwd -P >| f"]
)
def test_another_form_gives_no_command(line):
    assert extract_command(line) is None


@pytest.mark.parametrize("status", [0, 3])
def test_the_digest_replaces_the_output(prefix, status):
    result = prefix.run(build_shell_line(f"{PRINT_LOG} >&2; exit {status}"))
    assert result[0] == status and is_digest(result[1], LOG) and toc_show(parse_recall_id(result[1])) == LOG
    run = json.loads((prefix.home / ".toc/stats.jsonl").read_text().splitlines()[0])
    assert (run["host"], run["input_shown"]) == ("claude", 10_000 if status else len(LOG.encode()))


@pytest.mark.parametrize(
    "damage",
    [
        lambda prefix: prefix.toc.unlink(),
        lambda prefix: prefix.replace_toc("echo Traceback >&2; exit 1"),
        lambda prefix: prefix.replace_toc("kill -SEGV $$"),
        lambda prefix: prefix.toc.write_text("#!/no/such/python\n"),
    ],
    ids=["removed", "raises", "crashes", "no interpreter"],
)
def test_without_a_working_toc_the_command_runs_once(prefix, damage):
    damage(prefix)
    assert prefix.run(build_shell_line(f"echo >> runs; {PRINT_LOG}; exit 7")) == (7, LOG)
    assert (prefix.home / "runs").read_text() == "\n"


def test_a_config_that_does_not_parse_gives_a_warning(prefix):
    (prefix.home / ".config/toc").mkdir(parents=True)
    (prefix.home / ".config/toc/config.toml").write_text("cache = fasle")
    status, text = prefix.run(build_shell_line(PRINT_LOG))
    assert status == 0 and text.startswith(f"{LOG}\ntoc: ") and "is not valid TOML" in text


def test_a_line_of_another_form_runs_in_bash_uncompressed(prefix):
    assert prefix.run(f"source /dev/null && {PRINT_LOG}; exit 4") == (4, LOG)
    assert not prefix.toc_was_started


def test_a_non_empty_file_is_never_replaced(prefix):
    assert prefix.run(build_shell_line(PRINT_LOG), before="my log\n") == (0, "my log\n" + LOG)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the script cannot read its stdout")
@pytest.mark.parametrize(
    ("command", "output", "should_start"),
    [
        ("true", "", False),
        (r"printf '\033[1m \\ \n\n'", "\033[1m \\ \n\n", False),
        ("printf 'é%.0s' {1..128}", "é" * 128, False),
        ("printf 'é%.0s' {1..128}; echo", "é" * 128 + "\n", True),
        (r"printf 'a\0b'", "a\0b", True),
        ("false", "", True),
    ],
)
def test_a_success_of_at_most_256_bytes_starts_no_python(prefix, command, output, should_start):
    assert prefix.run(build_shell_line(command)) == (int(command == "false"), output)
    assert prefix.toc_was_started == should_start


@pytest.mark.parametrize("source", ["config", "environment"])
def test_a_tiny_output_is_still_redacted(prefix, source, monkeypatch):
    if source == "config":
        (prefix.home / ".config/toc").mkdir(parents=True)
        (prefix.home / ".config/toc/config.toml").write_text("redact = true")
    else:
        monkeypatch.setenv("TOC_REDACT", "1")
    text = prefix.run(build_shell_line("echo https://me:hunter2hunter2@example.test"))[1]
    assert "example.test" in text and "hunter2" not in text


@pytest.mark.parametrize(
    ("silent_command", "is_compared"),
    [("python -m unittest test_shop 2>&1 | cat", False), ("python -c pass", True)],
)
def test_a_silent_success_clears_the_history_of_its_own_command(
    prefix, monkeypatch, silent_command, is_compared
):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "5e551011-0000-4000-8000-000000000000")
    monkeypatch.setenv("BASH_FUNC_python%%", '() { printf %s "$REPORT"; [[ ! $REPORT ]]; }')

    def run_command(command, report):
        monkeypatch.setenv("REPORT", report)
        return prefix.run(build_shell_line(command))[1]

    command = "python -m unittest --password=hunter2"
    run_command(command, FAILURE_REPORT)
    assert run_command(silent_command, "") == "" and (prefix.home / "starts").read_text() == "\n"
    assert (COMPARISON_TEXT in run_command(command, FAILURE_REPORT)) == is_compared
    (index_path,) = prefix.home.glob(".cache/toc/v1/*.commands1")
    assert index_path.read_text().split()[1:] == ["unittest"]


def test_an_image_is_unchanged(prefix):
    image = "data:image/png;base64," + "iVBORw0K" * 9_000
    assert prefix.run(build_shell_line(f"printf %s '{image}'")) == (0, image)


def test_a_killed_shell_adds_no_message(prefix):
    assert prefix.run(build_shell_line("echo last; kill -9 $$")) == (137, "last\n")


def test_the_output_of_a_background_job_is_unchanged(prefix):
    (prefix.home / "task.output.background").touch()
    assert prefix.run(build_shell_line(PRINT_LOG)) == (0, LOG)


def test_a_truncated_script_fails_the_probe(prefix):
    assert prefix.run_with_pipes("--probe").stdout == "ok\n"
    lines = prefix.script.read_text().splitlines(keepends=True)
    for line_count in range(1, len(lines)):
        prefix.script.write_text("".join(lines[:line_count]))
        assert prefix.run_with_pipes("--probe").stdout == ""


@pytest.mark.parametrize("variable", ["PYTHONPATH", "PYTHONHOME"])
def test_python_variables_reach_the_command_and_not_toc(prefix, variable, monkeypatch):
    (prefix.home / "modules").mkdir()
    (prefix.home / "modules/toc_stream.py").write_text("raise SystemExit(1)\n")
    (prefix.home / "log").write_text(LOG)
    monkeypatch.setenv(variable, "modules")
    status, text = prefix.run(
        build_shell_line(f"while read -r line; do echo $line; done < log; echo got ${variable}")
    )
    assert status == 0 and is_digest(text, LOG) and "got modules" in text


def test_the_footer_gives_no_path_in_the_cache(prefix):
    digest = prefix.run(build_shell_line(PRINT_LOG))[1]
    assert "toc show" in digest and ".cache" not in digest


def test_hooks_servers_and_monitors_pass_through_without_starting_python(prefix):
    hook_env = os.environ | {"CLAUDE_PID": "1", "CLAUDE_PROJECT_DIR": "."}
    result = prefix.run_with_pipes("cat; echo $0 >&2; exit 2", input=LOG, env=hook_env)
    assert (result.returncode, result.stdout, result.stderr) == (2, LOG, "/bin/sh\n")
    assert prefix.run_with_pipes(build_shell_line(PRINT_LOG)).stdout == LOG
    server = shlex.join([sys.executable, "-c", "import os; print(os.getppid(), os.environ['api-key'])"])
    assert (
        prefix.run_with_pipes(server, env=os.environ | {"api-key": "kept"}).stdout == f"{os.getpid()} kept\n"
    )
    assert not prefix.toc_was_started


def test_the_command_has_the_environment_and_descriptors_that_it_would_have(prefix, monkeypatch):
    monkeypatch.setenv("BASH_FUNC_greet%%", "() { echo hello; }")
    line = build_shell_line("greet; env | grep -v -e ^SHLVL= -e ^_= | sort | cksum; ls /dev/fd/")
    direct = subprocess.run(["/bin/bash", "-c", line], capture_output=True, text=True, cwd=prefix.home)
    assert prefix.run(line) == (0, direct.stdout)


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_the_users_shell_runs_the_line(prefix, monkeypatch):
    monkeypatch.setenv("SHELL", shutil.which("zsh"))
    assert prefix.run(build_shell_line("echo $ZSH_NAME")) == (0, "zsh\n")


def test_an_earlier_prefix_gets_every_line_with_its_own_options(prefix, monkeypatch):
    audit = prefix.home / "my tools/audit"
    audit.write_text('#!/bin/sh\necho "$1 $2" >> "$HOME/audit"; exec bash -c "$3"\n')
    audit.chmod(0o755)
    monkeypatch.setenv("__TOC_USER_PREFIX", f"{audit} --to 'a b'")
    assert (
        is_digest(prefix.run(build_shell_line(PRINT_LOG))[1], LOG)
        and prefix.run_with_pipes("echo hook").stdout == "hook\n"
    )
    assert (prefix.home / "audit").read_text() == "--to a b\n" * 2


@pytest.mark.parametrize("command", ["printf %300s hello", "cd . && printf '%300s' hello | cat"])
def test_a_quick_command_imports_no_slow_module(prefix, command):
    prefix.replace_toc(f'exec {shlex.join(IMPORT_TRACING_TOC)} "$@" 2> "$HOME/imports"')
    assert prefix.run(build_shell_line(command)) == (0, "hello".rjust(300))
    imported = set((prefix.home / "imports").read_text().split())
    assert_not_imported(imported, ["json", "logging", "pathlib", "re", "shlex", "typing"], 77)

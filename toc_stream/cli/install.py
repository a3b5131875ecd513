"""`toc install` and `toc uninstall`, and `toc doctor`, which checks the result."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from toc_stream.cli.arguments import (
    EXIT_FAILURE,
    parse_host_name,
    print_warning,
    require_no_arguments,
    split_flags,
)
from toc_stream.config import check_unknown_variables, get_config_path, load_options_leniently
from toc_stream.integrations.install import HostSetup
from toc_stream.integrations.install.claude import ClaudePluginSetup, find_load_error
from toc_stream.integrations.install.files import InstallError, apply_changes
from toc_stream.integrations.install.hosts import SETUPS
from toc_stream.options import Options
from toc_stream.store.recording import Recording
from toc_stream.system import PURE_PYTHON_WARNING, describe_build, is_compiled
from toc_stream.text.decoding import escape_unprintable

OK, PROBLEM, NOTE = "ok", "problem", "-"
SMOKE_TEST_TIMEOUT_SECONDS = 30
SAMPLE_LINE_COUNT = 2_000
UNSET_ENV_PREFIXES = ("TOC_", "__TOC_", "PYTHON")

CheckResult = tuple[str, str, str]  # Subject, status, message.


def run_install(argv: list[str]) -> int:
    return _run_setup(argv, should_install=True)


def run_uninstall(argv: list[str]) -> int:
    return _run_setup(argv, should_install=False)


def _run_setup(argv: list[str], *, should_install: bool) -> int:
    flags, operands = split_flags(argv, ["--project", "--dry-run"], [])
    host = parse_host_name(operands, SETUPS)
    is_project, is_dry_run = ("--project", "") in flags, ("--dry-run", "") in flags
    try:
        setup = SETUPS[host](Path.cwd() if is_project else None)
        changes = setup.plan_changes(should_install=should_install)
        if not is_dry_run:
            apply_changes(changes)
            if not should_install:
                setup.remove_empty_directories()
    except InstallError as error:
        print_warning(f"{error}. Nothing was changed.")
        return EXIT_FAILURE
    for change in changes:
        if is_dry_run:
            print(f"Would {change.action} {change.path}\n{change.format_diff()}", end="")
        else:
            print(f"{change.action.capitalize()}d {change.path}")
    if not changes:
        print(f"Nothing to do: toc is {'already' if should_install else 'not'} set up for {host}.")
    for note in (
        [*setup.get_install_notes(), *setup.find_problems()]
        if should_install
        else setup.get_uninstall_notes()
    ):
        print(note)
    return 0


def run_doctor(argv: list[str]) -> int:
    """Check the configuration, the cache and the installation in each detected host."""
    require_no_arguments(argv, "doctor")
    print(f"{describe_build()} under {escape_unprintable(sys.executable)}", flush=True)
    config_errors = check_unknown_variables()
    options = load_options_leniently(config_errors.append)
    host_results = [result for setup_class in SETUPS.values() for result in _check_host(setup_class)]
    results = [*_check_config(options, config_errors), _check_cache(options), *host_results]
    if not is_compiled():
        results.insert(0, ("build", NOTE, PURE_PYTHON_WARNING))
    if not host_results:
        results.append(("hosts", NOTE, f"none found; toc install knows {', '.join(SETUPS)}"))
    width = max(len(subject) for subject, _, _ in results)
    for subject, status, text in results:
        print(f"{subject:<{width}}  {status:<{len(PROBLEM)}}  {escape_unprintable(text)}", flush=True)
    return EXIT_FAILURE if any(status == PROBLEM for _, status, _ in results) else 0


def _check_config(options: Options, config_errors: list[str]) -> list[CheckResult]:
    if config_errors:
        return [("config", PROBLEM, message) for message in config_errors]
    if options.passes_through:
        return [("config", NOTE, "compression is turned off, by `enabled` or `mode`")]
    return [("config", OK, get_config_path() if Path(get_config_path()).exists() else "the defaults")]


def _check_cache(options: Options) -> CheckResult:
    recording = Recording(options.replace(enabled=True, mode="diagnostic"))
    recall_id = recording.persist_original()
    path = recording.path
    recording.close()
    if recording.warning_message:
        return "cache", PROBLEM, f"{recording.warning_message}. Set cache_dir to a writable directory."
    if path is None:
        return "cache", NOTE, "turned off, so `toc show` has nothing to show"
    for file in Path(path).parent.glob(f"{recall_id}.*"):
        file.unlink(missing_ok=True)
    return "cache", OK, str(Path(path).parent)


def _check_host(setup_class: type[HostSetup]) -> list[CheckResult]:
    """Checks the user-level installation and that of the project in the working directory."""
    results = []
    in_project = setup_class.location.project_directory and Path.cwd() != Path.home()
    for project in (None, Path.cwd()) if in_project else (None,):
        subject = setup_class.name + " --project" * bool(project)
        try:
            setup = setup_class(project)
            if setup.is_installed():
                problems = [
                    (subject, PROBLEM, text)
                    for text in _find_setup_problems(setup, f"`toc install {subject}`")
                ]
                results += problems or [(subject, OK, "in place, current and able to run")]
        except InstallError as error:
            # Most projects have no toc installation, so an unreadable project file is only a note.
            results.append((subject, NOTE if project else PROBLEM, f"cannot be checked: {error}"))
    if not results and shutil.which(setup_class.name):
        return [(setup_class.name, NOTE, f"not set up. Run `toc install {setup_class.name}`.")]
    return results


def _find_setup_problems(setup: HostSetup, command: str) -> Iterator[str]:
    if changes := setup.plan_changes(should_install=True):
        # Skip the smoke test: a modified file could name any executable.
        for change in changes:
            yield f"{change.path} is {'missing' if change.before is None else 'out of date'}. Run {command}."
    elif problems := list(setup.find_problems()):
        yield from problems
    elif failure := _run_smoke_test(setup):
        yield f"it cannot run ({failure}). Install toc-stream again, then run {command}."
    elif isinstance(setup, ClaudePluginSetup) and (error := find_load_error(setup)):
        yield f"Claude Code cannot load the plugin: {error}"


def _run_smoke_test(setup: HostSetup) -> str | None:
    """Compresses a sample by invoking toc as the host would. Returns an error message, or None."""
    command = f"for n in {{1..{SAMPLE_LINE_COUNT}}}; do echo INFO step $n done; done"
    sample = "".join(f"INFO step {n} done\n" for n in range(1, SAMPLE_LINE_COUNT + 1)).encode()
    argv = [setup.program]
    if isinstance(setup, ClaudePluginSetup):
        argv = [str(setup.script), f"eval '{command}' < /dev/null && pwd -P >| /dev/null"]
    with tempfile.TemporaryDirectory() as directory, open(Path(directory, "output"), "wb") as output:
        # Ignore the user's settings, and write no cache entry or statistics.
        # Like a hook, the test runs without the PYTHON* variables.
        env = {name: value for name, value in os.environ.items() if not name.startswith(UNSET_ENV_PREFIXES)}
        env |= {"XDG_CONFIG_HOME": directory, "TOC_CACHE": "0", "TOC_RECORD_STATS": "0"}
        try:
            process = subprocess.run(
                argv,
                input=sample,
                stdout=output,
                stderr=subprocess.PIPE,
                env=env,
                timeout=SMOKE_TEST_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        if process.returncode:
            return (
                process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                or f"status {process.returncode}"
            )
        return None if 0 < os.path.getsize(output.name) < len(sample) else "a trial output was not compressed"

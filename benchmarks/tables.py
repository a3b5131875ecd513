"""The tables. Each part yields its headings and then its rows; its docstring is the caption."""

import json
import os
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

import adversarial
import formats
import inputs
import logs
from timing import (
    CALLERS,
    Run,
    compute_medians,
    compute_ratios,
    measure_command,
    measure_interleaved,
    time_calls,
)

from toc_stream.options import MODES

MB = 1_000_000
TOC, TOC_STREAM = (Path(sysconfig.get_path("scripts"), name) for name in ("toc", "toc-stream"))
FILTERS = {"`toc`": [TOC], "`toc-stream`": [TOC_STREAM]}
HOOK = [TOC, "hook", "claude"]
LOGS = {logs.generate_service: 60, logs.generate_ci: 60, logs.generate_novel: 30}  # Megabytes.
SPEED_HEADINGS = ("Input", "MB", "Command", "MB/s", "rtk MB/s", "× rtk", "× rtk, CPU", "Peak MB", "Output KB")
SHORT_ROUNDS = 10  # For each round of a long run.
SMALL_BYTES = 1_000
YAML_MB = 0.9  # From 1 MB on, YAML takes the text path.


@contextmanager
def _generate_file(bench, source, megabytes):
    # As a .log, because `toc run -- cat` takes most other files for exact content.
    path = bench.directory / f"{inputs.get_label(source)}-{megabytes}.log"
    yield inputs.write_input(source, max(megabytes * MB * bench.scale, SMALL_BYTES), path)
    path.unlink()


def _compare_with_rtk(bench, label, path, jobs):
    """A row for each job, against `rtk log` on the same input."""
    rtk = {"rtk": ([bench.rtk, "log"], path)} if bench.rtk else {}
    runs = measure_interleaved(rtk | jobs, bench.rounds)
    size = path.stat().st_size / MB
    for command in jobs:
        run, rtk_columns = compute_medians(runs[command]), (None, None, None)
        if rtk:
            rtk_columns = (
                size / compute_medians(runs["rtk"]).seconds,
                *compute_ratios(runs["rtk"], runs[command]),
            )
        yield (
            label,
            size,
            command,
            size / run.seconds,
            *rtk_columns,
            run.peak_bytes / MB,
            run.output_bytes / 1e3,
        )


def _create_jobs(commands, path):
    return {label: (command, path) for label, command in commands.items()}


def _compare_on_generated(bench, sizes, commands):
    for source, megabytes in sizes.items():
        with _generate_file(bench, source, megabytes) as path:
            yield from _compare_with_rtk(bench, inputs.get_label(source), path, _create_jobs(commands, path))


def _write_hook_request(path, command, **response):
    request = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response}
    path.write_text(json.dumps(request))
    return path


def measure_defaults(bench):
    """Default settings, and the cache off. With --input, on those files."""
    yield SPEED_HEADINGS
    commands = FILTERS | {"`toc --no-cache`": [TOC, "--no-cache"]}
    for path in bench.input:
        yield from _compare_with_rtk(bench, path.name, path, _create_jobs(commands, path))
    if not bench.input:
        yield from _compare_on_generated(bench, {logs.generate_service: 6}, commands)
        yield from _compare_on_generated(bench, LOGS, commands)


def measure_modes(bench):
    """Each mode."""
    yield SPEED_HEADINGS
    yield from _compare_on_generated(
        bench, LOGS, {f"`--mode {mode}`": [TOC, "--mode", mode] for mode in MODES}
    )


def measure_summarizers(bench):
    """Each kind of summarizer, on an input that is all of its format."""
    yield SPEED_HEADINGS
    sizes = dict.fromkeys(formats.SOURCES, 30) | {formats.generate_yaml: YAML_MB}
    yield from _compare_on_generated(bench, sizes, {"`toc`": [TOC]})


def measure_interfaces(bench):
    """Each interface as a whole process, imports included. `compress()` receives the whole text."""
    yield SPEED_HEADINGS
    library = {
        "`compress()`": [sys.executable, CALLERS, "compress"],
        "`open_stream`, uvloop": [sys.executable, CALLERS, "stream", "uvloop"],
        "`open_stream`, trio": [sys.executable, CALLERS, "stream", "trio"],
    }
    for source in (logs.generate_service, logs.generate_ci):
        with _generate_file(bench, source, LOGS[source]) as path:
            # The host saves a large output to a file, and sends the hook its path.
            request = _write_hook_request(
                bench.directory / "hook", "./job", stdout="…", persistedOutputPath=str(path)
            )
            jobs = _create_jobs(FILTERS | library, path) | {
                "`toc run`": ([TOC, "run", "--", "cat", path], os.devnull),
                "`toc hook claude`": (HOOK, request),
            }
            yield from _compare_with_rtk(bench, inputs.get_label(source), path, jobs)


def _create_prefix_jobs(directory):
    """Jobs for Claude Code's shell prefix, which is given a file to write to."""
    env = os.environ | {"CLAUDE_CONFIG_DIR": str(directory), "CLAUDE_CODE_SHELL_PREFIX": ""}
    subprocess.run([TOC, "install", "claude"], env=env, check=True, stdout=subprocess.DEVNULL)
    prefix = directory / "skills/toc/toc-prefix.sh"
    to_file = ["sh", "-c", 'exec "$1" "$2" > "$0"', directory / "output", prefix]
    jobs = {
        f"`{command}` through the prefix": (
            [*to_file, f"eval '{command}' && pwd -P >| /dev/null"],
            os.devnull,
        )
        for command in ("echo done", "printf %300s done")
    }
    return jobs | {"A hook that the prefix passes on": ([prefix, "true"], os.devnull)}


def measure_startup(bench):
    """A whole process on a `git status` of 1 KB, and `toc run` on a quick command."""
    yield "Command", "ms", "× bare Python", "× bare Python, CPU"
    status = inputs.write_input(formats.generate_git_status, SMALL_BYTES, bench.directory / "status")
    request = _write_hook_request(bench.directory / "hook", "git status", stdout=status.read_text())
    baseline_label = "`python -c pass`"
    jobs = {
        baseline_label: ([sys.executable, "-c", "pass"], os.devnull),
        **_create_jobs(FILTERS, status),
        "`toc --command 'git status'`": ([TOC, "--command", "git status"], status),
        "`toc run -- echo done`": ([TOC, "run", "--", "echo", "done"], os.devnull),
        "`toc hook claude`": (HOOK, request),
        **_create_prefix_jobs(bench.directory),
    }
    runs = measure_interleaved(jobs, bench.rounds * SHORT_ROUNDS if bench.rounds > 1 else 1)
    for label in jobs:
        yield (
            label,
            compute_medians(runs[label]).seconds * 1e3,
            *compute_ratios(runs[label], runs[baseline_label]),
        )


def measure_small(bench):
    """One `compress()` of about 1 KB in a running program, against one `rtk log` process."""
    yield "Input", "Bytes", "`compress()` µs", "rtk µs", "× rtk", "× rtk, CPU"
    for source in (
        logs.generate_service,
        formats.generate_git_status,
        formats.generate_pytest,
        formats.generate_gcc,
        formats.generate_grep,
        formats.generate_json,
    ):
        seeds = range(bench.rounds * SHORT_ROUNDS)
        paths = [
            inputs.write_input(source, SMALL_BYTES, bench.directory / f"small-{seed}", seed) for seed in seeds
        ]
        calls, rtk_columns = time_calls(sys.executable, "toc", paths), (None, None, None)
        if bench.rtk:
            rtk = [measure_command([bench.rtk, "log"], path) for path in paths]
            rtk_columns = (compute_medians(rtk).seconds * 1e6, *compute_ratios(rtk, calls))
        yield (
            inputs.get_label(source),
            paths[0].stat().st_size,
            compute_medians(calls).seconds * 1e6,
            *rtk_columns,
        )


def measure_headroom(bench):
    """`compress()` against headroom's LogCompressor, in process, on the --input files or a CI log."""
    yield "Files", "MB", "`compress()` MB/s", "headroom MB/s", "× headroom", "× headroom, CPU"

    def sum_timings(python, tool, paths):
        return Run(*map(sum, zip(*time_calls(python, tool, paths), strict=True)))

    with _generate_file(bench, logs.generate_ci, 2) as generated:
        paths = bench.input or [generated]
        size, toc_runs, headroom_runs = sum(path.stat().st_size for path in paths) / MB, [], []
        for _ in range(bench.rounds):
            toc_runs.append(sum_timings(sys.executable, "toc", paths))
            headroom_runs.append(sum_timings(bench.headroom, "headroom", paths))
    yield (
        len(paths),
        size,
        size / compute_medians(toc_runs).seconds,
        size / compute_medians(headroom_runs).seconds,
        *compute_ratios(headroom_runs, toc_runs),
    )


def measure_scaling(bench):
    """Ten times the input."""
    yield "Input", "MB", "Command", "× time", "× time, CPU", "Peak MB", "Peak MB at 10×", "× memory"
    for source in (logs.generate_service, logs.generate_novel):
        with _generate_file(bench, source, 30) as short, _generate_file(bench, source, 300) as long:
            size = short.stat().st_size / MB
            for label, command in FILTERS.items():
                runs = measure_interleaved({1: (command, short), 10: (command, long)}, bench.rounds)
                low, high = (compute_medians(runs[times]).peak_bytes / MB for times in (1, 10))
                yield (
                    inputs.get_label(source),
                    size,
                    label,
                    *compute_ratios(runs[10], runs[1]),
                    low,
                    high,
                    high / low,
                )


def measure_memory(bench):
    """Peak resident memory on the largest inputs, one run each."""
    sizes = {
        logs.generate_novel: 600,
        logs.generate_distinct_errors: 160,
        logs.generate_one_line: 200,
        formats.generate_json: 1_000,
    }
    return _measure_peak_memory(bench, sizes)


def measure_shapes(bench):
    """Peak resident memory on adversarial inputs, one run each."""
    return _measure_peak_memory(bench, adversarial.MEGABYTES | {formats.generate_pytest_distinct: 20})


def _measure_peak_memory(bench, sizes):
    yield "Input", "MB", "Command", "Peak MB", "MB/s", "Output KB"
    commands = FILTERS | {"`toc --mode agentic`": [TOC, "--mode", "agentic"]}
    for source, megabytes in sizes.items():
        with _generate_file(bench, source, megabytes) as path:
            size = path.stat().st_size / MB
            for label, command in commands.items():
                run = measure_command(command, path)
                columns = run.peak_bytes / MB, size / run.seconds, run.output_bytes / 1e3
                yield inputs.get_label(source), size, label, *columns


PARTS = {
    part.__name__.removeprefix("measure_"): part
    for part in (
        measure_defaults,
        measure_modes,
        measure_summarizers,
        measure_interfaces,
        measure_startup,
        measure_small,
        measure_headroom,
        measure_scaling,
        measure_memory,
        measure_shapes,
    )
}

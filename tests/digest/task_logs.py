"""A failed command's lines inside each runner that ci_logs.py lacks, after a step that passed."""

import json

from digest.logs import join_lines, make_prose

HARMLESS = "error: the cache server is asleep, so going on without it"
SETUP = [*make_prose(150), HARMLESS, *make_prose(150, 150)]


def interleave(prefix, lines, other_prefix):
    """Yield `lines`, with a line of a task that passes after every third."""
    for index, line in enumerate(lines):
        yield prefix + line
        if index % 3 == 0:
            yield other_prefix + SETUP[index // 3 % len(SETUP)]


def format_buildkit_log(command, lines):
    message = f'process "/bin/sh -c {command}" did not complete successfully: exit code: 3'
    return join_lines(
        ['#0 building with "default" instance using docker driver', "", "#5 [assets 1/1] RUN ./setup"],
        [f"#5 0.5 {line}" for line in SETUP],
        ["", f"#6 [build 2/2] RUN {command}", *interleave("#6 1.25 ", lines, "#5 9.5 ")],
        ["#5 DONE 9.9s", f"#6 ERROR: {message}", "------", f" > [build 2/2] RUN {command}:"],
        [*(f"1.25 {line}" for line in lines[-10:]), "------", f"ERROR: failed to solve: {message}"],
    )


def format_docker_log(command, lines):
    return join_lines(
        ["Step 1/3 : FROM debian", " ---> 0a1b2c3d4e5f", "Step 2/3 : RUN ./setup", *SETUP],
        [" ---> 1b2c3d4e5f6a", f"Step 3/3 : RUN {command}", " ---> Running in 2c3d4e5f6a7b", *lines],
        f"The command '/bin/sh -c {command}' returned a non-zero code: 3",
    )


def format_turbo_log(command, lines):
    return join_lines(
        ["• Packages in scope: api, web", "web:test: cache miss, executing 0a1b2c3d4e5f6a7b"],
        [*(f"web:test: {line}" for line in SETUP), *interleave("api:test: ", lines, "web:test: ")],
        [f"api#test: command (/shop/api) {command} exited (3)", "", " Tasks:    1 successful, 2 total"],
    )


def format_nx_log(command, lines):
    return join_lines(
        [" NX   Running target test for 2 projects:", "", "- api", "- web", "", "> nx run api:test", *lines],
        ["", "> nx run web:test", *SETUP, "", " NX   Running target test for 2 projects failed"],
        ["", "Failed tasks:", "", "- api:test"],
    )


def format_pnpm_log(command, lines):
    return join_lines(
        ["Scope: 2 of 3 workspace projects", f"packages/api test$ {command}", "packages/web test$ ./setup"],
        [f"packages/web test: {line}" for line in SETUP],
        [*interleave("packages/api test: ", lines, "packages/web test: "), "packages/web test: Done"],
        ["packages/api test: Failed", " ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL  api@1.0.0 test", "Exit status 3"],
    )


def format_teamcity_log(command, lines):
    def format_step(number, script, output, status):
        body = [f"Starting: {script}", *output, f"Process exited with code {status}"]
        heading = f"[10:00:00] : Step {number}/2: Command Line"
        return [heading, *(f"[10:00:01] :\t [Step {number}/2] {line}" for line in body)]

    return join_lines(format_step(1, "./setup", SETUP, 0), format_step(2, command, lines, 3))


def format_bamboo_log(command, lines):
    def format_rows(stream, texts):
        return [f"{stream}\t04-Mar-2026 10:00:00\t{text}" for text in texts]

    failure = f"Failing task since return code of [{command}] was 3 while expected 0"
    return join_lines(
        format_rows("simple", ["Starting task 'Set up' of type 'script'"]),
        format_rows("build", SETUP),
        format_rows("simple", ["Finished task 'Set up' with result: Success"]),
        format_rows("simple", ["Starting task 'Check' of type 'script'"]),
        format_rows("error", lines),
        format_rows("simple", [failure, "Finished task 'Check' with result: Failed"]),
    )


def format_circleci_log(command, lines):
    shebang = "#!/bin/bash -eo pipefail"
    return join_lines(
        [shebang, "./setup", *SETUP, "CircleCI received exit code 0"],
        [shebang, command, *lines, "", "Exited with code exit status 3"],
    )


def format_cri_log(command, lines):
    return join_lines(
        [f"2026-03-04T10:00:00.{index:09}Z stderr F {line}" for index, line in enumerate(lines)]
    )


def format_json_file_log(command, lines):
    records = [{"log": f"{line}\n", "stream": "stdout", "time": "2026-03-04T10:00:00.5Z"} for line in lines]
    return join_lines([json.dumps(record, separators=(",", ":")) for record in records])


RUNNERS = {
    "buildkit": format_buildkit_log,
    "docker": format_docker_log,
    "turbo": format_turbo_log,
    "nx": format_nx_log,
    "pnpm": format_pnpm_log,
    "teamcity": format_teamcity_log,
    "bamboo": format_bamboo_log,
    "circleci": format_circleci_log,
}
RECORD_FORMATS = {"cri": format_cri_log, "json-file": format_json_file_log}

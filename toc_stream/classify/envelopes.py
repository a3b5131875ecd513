r"""The table of envelopes: what each CI system, container builder and task runner puts around a tool's lines.

A *line template* matches a whole line, without its escapes. `{}` stands for any text, and `{command}`,
`{exit_code}`, `{id}`, `{name}` and `{task}` capture it. `{dots}` is a dot leader.
A template that contains `\x1b` matches the raw line.
"""

from __future__ import annotations

MIN_SIGNATURE_COUNT = 2

_COLOR = rb"(?:\x1b\[[\d;]*m)*"
_TIME = rb"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)"
_CI_TIME = rb"(?:\xef\xbb\xbf)?" + _TIME + b" ?"
_LEVELS = b"trace|debug|info|warn|warning|error|success"  # Build tools put these in brackets too.
_LABEL = _COLOR + rb"\[(?!(?i:" + _LEVELS + rb") *\])(?P<task>[\w@.:/-]+) *\]" + _COLOR + b" " + _COLOR
_ANY_LABEL = _LABEL.replace(b"?P<task>", b"")
# npm's own lines keep their prefix.
_NPM_RELAY = rb"npm (?:error|ERR!)(?! (?:code|path|command|signal|workspace|location|A complete log) ) ?"


class Envelope:
    """One runner's output format. `fields` override the defaults below."""

    signatures: tuple[bytes, ...] = ()  # Substrings, which must occur MIN_SIGNATURE_COUNT times in all.
    evidence = b""  # A regular expression that must match too, if the signatures are common text.
    prefix = b""  # A regular expression for the start of a line. A group `task` separates interleaved lines.
    task_start = (
        b""  # The prefix of a task's first line ends with this, if other text may look like a prefix.
    )
    is_ci = False  # A CI job may contain another envelope, but not another job.
    allows_nesting = True  # If False, another envelope inside a step is left in place.
    has_records = False  # It wraps each line of one stream, and has no sections. See formats/unwrapping.py.
    may_be_service = False  # Its tasks are separated only if they print a report.

    # Line templates.
    starts: tuple[bytes, ...] = ()  # A step begins.
    failed_starts: tuple[bytes, ...] = ()  # A step has failed, and its output follows.
    passed_steps: tuple[bytes, ...] = ()  # A step has passed. This line is all of it, unless output starts.
    output_starts: tuple[bytes, ...] = ()  # The output of that step follows, up to the next step.
    commands: tuple[bytes, ...] = ()  # The open step runs this command.
    script_ends: tuple[bytes, ...] = ()  # The lines since the start only repeated the step's script.
    results: tuple[bytes, ...] = ()  # A step ends with an `exit_code`. Without that capture, it failed.
    successes: tuple[bytes, ...] = ()  # A step ends, and passed.
    errors: tuple[bytes, ...] = ()  # The open step has failed, although its output may continue.
    retries: tuple[bytes, ...] = ()  # An attempt failed, so the step's errors matter even if it passes.
    job_starts: tuple[bytes, ...] = ()
    cleanups: tuple[bytes, ...] = ()  # The job's own steps are over.
    job_results: tuple[bytes, ...] = ()  # Like `results`. An `exit_code` is that of the job's last step.
    job_successes: tuple[bytes, ...] = ()
    script = b""  # A regular expression that finds the `command` in the lines before a script's end.

    # For classifying single lines, which follow mode does without sections.
    control_lines: tuple[bytes, ...] = ()  # Prefixes of lines addressed to the runner itself.
    erased: tuple[bytes, ...] = ()  # Prefixes of control lines that are overwritten after a CR.
    step_reports: tuple[bytes, ...] = ()  # Prefixes of lines that give a step's exit status.
    abort_phrases: tuple[bytes, ...] = ()  # Lower-case substrings: the runner aborted the step.
    workspaces: tuple[bytes, ...] = ()  # Checkout paths; each * matches one directory.

    def __init__(self, name: str, **fields: object) -> None:
        self.name = name
        vars(self).update(fields)
        self.has_tasks = b"?P<task>" in self.prefix


# The first that matches is chosen.
ENVELOPES = (
    Envelope(
        "Azure Pipelines",
        is_ci=True,
        signatures=(b"##[section]",),
        prefix=_CI_TIME,
        starts=(b"##[section]Starting: {name}",),
        script_ends=(b"{}= Starting Command Output ={}",),
        script=rb"Script contents:\n(?P<command>.*)",
        results=(b"##[error]{} exited with code '{exit_code}'.",),
        errors=(b"##[error]{}",),
        cleanups=(b"##[section]Starting: Finalize Job", b"##[section]Starting: Post-job{}"),
        control_lines=(b"##[section]Finishing",),
        workspaces=(b"/home/vsts/work/*/s/",),
    ),
    Envelope(
        "GitHub Actions",
        is_ci=True,
        signatures=(b"##[group]", b"##[endgroup]"),
        prefix=rb"(?:(?P<job>[^\t\n]{1,200}+)\t[^\t\n]{1,200}+\t)??" + _CI_TIME,  # As in `gh run view --log`.
        starts=(b"##[group]Run {command}",),
        script_ends=(b"##[endgroup]",),
        script=rb"\A.*\n(?P<command>(?s:.*?))\nshell: ",
        results=(b"##[error]Process completed with exit code {exit_code}.",),
        errors=(b"##[error]{}",),
        job_starts=(b"Complete job name: {name}",),
        cleanups=(b"Post job cleanup.", b"Cleaning up orphan processes"),
        control_lines=(b"##[end", b"##[debug]", b"[command]"),
        step_reports=(b"##[error]",),
        abort_phrases=(b"the operation was canceled", b"has exceeded the maximum execution time"),
        workspaces=(b"/home/runner/work/*/*/", b"/Users/runner/work/*/*/", b"/__w/*/*/"),
    ),
    Envelope(
        "Travis CI",
        is_ci=True,
        signatures=(b"travis_fold:", b"travis_time:"),
        starts=(b"{}travis_time:start:{}",),
        results=(
            b'{}The command "{command}" exited with {exit_code}.',
            b'{}The command "{command}" failed and exited with {exit_code} during {}',
            b'{}" exited with {exit_code}.',  # The last line of a command that has several.
            b'{}" failed and exited with {exit_code} during {}',
        ),
        errors=(b"{}No output has been received {}", b"{}The job exceeded the maximum {}"),
        retries=(b'{}" failed. Retrying{}',),
        job_results=(b"{}Done. Your build exited with 1.",),
        job_successes=(b"{}Done. Your build exited with 0.",),
        control_lines=(b"travis_",),
        erased=(b"travis_",),
        step_reports=(b"The command ",),
        abort_phrases=(b"no output has been received", b"the job exceeded the maximum"),
        workspaces=(b"/home/travis/build/*/*/", b"/Users/travis/build/*/*/"),
    ),
    Envelope(
        "GitLab",
        is_ci=True,
        signatures=(b"section_start:", b"section_end:", b"Running with gitlab-runner"),
        prefix=_TIME + rb" \d\d[OE][ +]",
        starts=(b"{}section_start:{}", b"{}\x1b[32;1m$ {command}\x1b[0{}"),  # Tools echo `$` lines too.
        commands=(b"$ {command}",),
        cleanups=(
            b"{}Running after_script",
            b"{}Uploading artifacts for {}",
            b"{}Cleaning up project directory{}",
        ),
        job_results=(b"{}ERROR: Job failed{}exit {} {exit_code}", b"{}ERROR: Job failed{}"),
        job_successes=(b"{}Job succeeded",),
        control_lines=(b"section_start:", b"section_end:"),
        erased=(b"section_start:", b"section_end:"),
        workspaces=(b"/builds/*/*/",),
    ),
    Envelope(
        "Jenkins",
        is_ci=True,
        signatures=(b"[Pipeline] ", b"Started by ", b"Running as ", b" in workspace /"),
        prefix=rb"\[" + _TIME + rb"\] ",
        starts=(b"[Pipeline] sh", b"[Pipeline] bat", b"[Pipeline] powershell", b"[{}] $ {}"),
        commands=(b"+ {command}",),
        results=(b"Build step '{name}' marked build as failure",),
        cleanups=(b"[Pipeline] { (Declarative: Post Actions)", b"[Pipeline] End of Pipeline"),
        job_results=(b"ERROR: script returned exit code {exit_code}", b"Finished: FAILURE"),
        job_successes=(b"Finished: SUCCESS",),
        control_lines=(b"[Pipeline] ", b"[WS-CLEANUP]", b"[EnvInject]"),
        workspaces=(b"/var/lib/jenkins/workspace/*/", b"/var/jenkins_home/workspace/*/"),
    ),
    Envelope(
        "Buildkite",
        is_ci=True,
        signatures=(b"\x1b_bk;t=", b"~~~ Running ", b"~~~ Preparing "),
        starts=(b"~~~ {}", b"{}\x1b[90m$\x1b[0m {command}"),
        commands=(b"$ {command}",),
        results=(b"{}Error: The command exited with status {exit_code}",),
        cleanups=(b"~~~ Running {} pre-exit{}", b"~~~ Uploading artifacts{}"),
        control_lines=(b"^^^ +++",),
        step_reports=("🚨 Error: The command".encode(),),
        workspaces=(b"/var/lib/buildkite-agent/builds/*/*/*/",),
    ),
    Envelope(
        "CircleCI",
        is_ci=True,
        signatures=(b"#!/bin/bash -eo pipefail", b"CircleCI received exit code", b"====>> "),
        starts=(b"====>> {name}", b"#!/bin/bash {}pipefail", b"#!/bin/sh {}pipefail"),
        results=(b"Exited with code{} {exit_code}", b"CircleCI received exit code {exit_code}"),
        errors=(b"Too long with no output{}",),
        step_reports=(b"Exited with code",),
        workspaces=(b"/home/circleci/project/",),
    ),
    Envelope(
        "TeamCity",
        is_ci=True,
        signatures=(b" [Step 1/", b"]\t[Step 1/", b"][Step 1/", b"##teamcity["),
        prefix=rb"\[\d\d:\d\d:\d\d\](?:[ iWEF]?:)?(?:[ \t]*\[Step \d+/\d+\] ?|\t+ ?\[[^\]\n]+\] | )?",
        starts=(b"Step {}/{}: {name}",),
        commands=(b"Starting: {command}",),
        results=(b"Process exited with code {exit_code}",),
        control_lines=(b"##teamcity[",),
    ),
    Envelope(
        "Bamboo",
        is_ci=True,
        signatures=(b"\nsimple\t", b"\nbuild\t"),
        prefix=rb"(?:simple|build|error|command)\t\d\d-\w{3}-\d{4} \d\d:\d\d:\d\d\t",
        starts=(b"Starting task '{name}' of type {}",),
        errors=(b"Failing task since return code of [{command}] was {exit_code} while {}",),
        results=(b"Finished task '{}' with result: Failed", b"Finished task '{}' with result: Error"),
        successes=(b"Finished task '{}' with result: Success",),
        cleanups=(b"Finalising the build...",),
    ),
    Envelope(
        "CRI",
        has_records=True,
        signatures=(b" stdout F ", b" stderr F "),
        prefix=rb"(?P<time>" + _TIME + rb") std(?:out|err) [FP] ?",
    ),
    Envelope(
        "Docker json-file",
        has_records=True,
        signatures=(b'{"log":"',),
        prefix=rb'\{"log":(?P<string>".*"),"stream":"\w+",(?:"attrs":.*,)?"time":"(?P<time>[^"]+)"\}\r?$',
    ),
    Envelope(
        "syslog",
        has_records=True,
        signatures=(b"\n<1", b"\n<2", b"\n<3", b"\n<4", b"\n<6", b"\n<7", b"\n<8"),
        prefix=rb"<(?P<priority>\d{1,3})>(?:1 )?",
    ),
    Envelope(
        "BuildKit",
        signatures=(b"#0 building with", b"] FROM ", b"] RUN ", b" DONE ", b" did not complete successfully"),
        evidence=rb"(?m)^#\d+ (?:DONE|CACHED|ERROR|\[.*\] [A-Z]+ )",
        prefix=rb"#(?P<task>\d+) (?:\d+\.\d+ ?)?",
        starts=(b" > [{}:",),  # The last lines of the failed step are printed again.
        script_ends=(b"------",),
        commands=(b"#{task} [{}] RUN {command}",),
        results=(b"#{task} ERROR: {}exit code: {exit_code}", b"#{task} ERROR: {}"),
        successes=(b"#{task} DONE {}", b"#{task} CACHED", b"#{task} CANCELED"),
    ),
    Envelope(
        "Docker",
        signatures=(b" : FROM ", b"\n ---> "),
        starts=(b"Step {}/{} : RUN {command}", b"Step {}/{} : {command}"),
        results=(b"{}The command '{}' returned a non-zero code: {exit_code}",),
        successes=(b"{} ---> {id}",),
        control_lines=(b"---> ",),
    ),
    Envelope(
        "Turborepo",
        signatures=(b"Packages in scope", b"cache miss, executing", b"cache hit, ", b"cache bypass, force"),
        prefix=_COLOR + rb"(?P<task>[\w@./-]+:[\w.-][\w.:-]*?):(?: |\r?$)",
        results=(
            b"{task}: {}command ({}) {command} exited ({exit_code})",
            b"{}ERROR {task}: command ({}) {command} exited ({exit_code})",
        ),
    ),
    Envelope(
        "Nx, streaming",
        signatures=(b"> nx run ", b"NX   Running target", b"NX  Running target"),
        evidence=rb"> nx run ([\w@./-]+):.*\n(?:.*\n){0,9}?" + _COLOR + rb"\1:",
        prefix=_COLOR + rb"(?P<task>[\w@./-]+):" + _COLOR + rb"(?: |\r?$)",
        results=(b"- {task}:{}",),
    ),
    Envelope(
        "Nx",
        signatures=(b"> nx run ", b"NX   Running target", b"NX  Running target"),
        starts=(b"> nx run {task}", b"> nx run {task} {}"),
        results=(b"- {task}",),  # Listed under "Failed tasks:".
        cleanups=(b"{}NX {}Running target{}failed", b"{}NX {}Ran target{}"),
        job_successes=(b"{}NX {}Successfully ran target{}",),
    ),
    Envelope(
        "pnpm",
        signatures=(b"Scope: ", b" workspace projects"),
        evidence=rb"Scope: .* workspace projects",
        prefix=_COLOR
        + rb"(?P<task>[\w@./-]+"
        + _COLOR
        + b" "
        + _COLOR
        + rb"[\w:.-]+?)"
        + _COLOR
        + rb"[:$](?: |\r?$)",
        task_start=b"$ ",
        commands=(b"{} {task}$ {command}",),
        results=(b"{} {task}: Failed",),
        successes=(b"{} {task}: Done",),
    ),
    Envelope(
        "pre-commit",
        signatures=(b"- hook id: ", b"- exit code: ", b"- duration: ", b"- files were modified by this hook"),
        # A document may quote hooks, so the first one must be near the start.
        evidence=rb"\A(?:.*\n){0,3}?(?:\[[A-Z]+\] .*\n)*+.*\.\.(?:\([a-z ]+\))?%b(?:Passed|Failed|Skipped)"
        % _COLOR,
        failed_starts=(b"{name}{dots}Failed",),
        passed_steps=(b"{}{dots}Passed", b"{}{dots}Skipped"),
        output_starts=(b"- hook id: {name}",),
        errors=(b"- exit code: {exit_code}",),
    ),
    Envelope(
        "Compose",
        may_be_service=True,
        signatures=(b"-1  | ", b"-1 | ", b"_1  | ", b"Attaching to "),
        prefix=_COLOR + rb"(?P<task>[A-Za-z][\w.-]*) +\| ?" + _COLOR + b" ??",
        results=(b"{task} exited with code {exit_code}",),
    ),
    Envelope(
        "concurrently and npm-run-all",
        may_be_service=True,
        signatures=(b"] \n", b"]\x1b[0m \n", b"] \x1b[39m\n", b"]\x1b[39m \n", b" exited with code "),
        # The output starts with labelled lines that are no log records, or a label precedes npm's banner.
        evidence=rb"\A(?:> .*\n|\n){0,6}(?:%b(?!(?:FATAL|%b)\s).*\n){5}|\n%b> \S+@\d"
        % (_ANY_LABEL, _LEVELS.upper(), _ANY_LABEL),
        prefix=_LABEL,
        results=(b"[{}] {command} exited with code {exit_code}", b'ERROR: "{task}" exited with {exit_code}.'),
    ),
    Envelope("kubectl", may_be_service=True, signatures=(b"[pod/",), prefix=rb"\[pod/(?P<task>[^\] ]+)\] "),
    Envelope(
        "Ant",
        signatures=(b"Buildfile: ", b"    [javac] ", b"    [junit] "),
        prefix=rb" +\[[a-z]+\] ",
    ),
    Envelope(
        "npm",
        signatures=(b"npm error command ", b"npm ERR! command "),
        # A failed script's output follows its command. In a short one, the prefix may be the only error word.
        evidence=rb"(?m)^npm (?:error|ERR!) command .*\n(?:%b.*\n){12}" % _NPM_RELAY,
        prefix=_NPM_RELAY,
    ),
    Envelope(
        "Mock",
        signatures=(b"DEBUG util.py:", b"INFO buildroot.py:"),
        evidence=rb"Mock Version: ",
        prefix=rb"(?:DEBUG|INFO) \w+\.py:\d+:  ",
        starts=(b"Executing command: {}",),
        results=(b"Child return code was: {exit_code}",),
    ),
    Envelope(
        "rpmbuild",
        signatures=(b"Mock Version: ", b"Executing(%"),
        starts=(b"Executing({name}): {}",),
        commands=(b"+ {command}",),
        results=(b"error: Bad exit status from {}",),
    ),
)
# A time before each line, as `ts` writes it. It has no signature, and is removed only from a tool's report.
TIMESTAMP_ENVELOPE = Envelope(
    "timestamps",
    has_records=True,
    prefix=rb"\[?(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?"
    rb"(?:Z|[+-]\d\d:?\d\d)?\]?(?: |(?=\r?$))",
)


def get_envelope_strings(field: str) -> tuple[bytes, ...]:
    """Return the values of `field` from all envelopes."""
    return tuple([text for envelope in ENVELOPES for text in getattr(envelope, field)])


def count_ci_signatures(data: bytes) -> int:
    return sum([data.count(text) for envelope in ENVELOPES if envelope.is_ci for text in envelope.signatures])

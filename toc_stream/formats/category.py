"""Categorizes output as a report or log, which is summarized, or as content, which is needed in full.

The command line decides if it can, otherwise the text. An exit status never suffices: `diff` and `grep`
exit with 1 and print content. Exact content (files, source code, machine formats) passes byte for byte.

Runs on every input, so it uses literals and no regexes.
"""

from __future__ import annotations

from toc_stream.classify.header import parse_header
from toc_stream.formats.diff import FILE_START_PREFIXES
from toc_stream.formats.source_code import has_timestamp, is_source_code, is_web_source
from toc_stream.model import section
from toc_stream.model.signature import DEBUG
from toc_stream.options import Options
from toc_stream.text.shell import find_output_commands, matches_command, parse_simple_commands

# Output categories. UNKNOWN has no evidence either way, and is treated as CONTENT while it fits.
# A TOOL_REPORT is compressed at any size; a LOG, which includes all other reports, from `threshold_bytes`.
CONTENT, UNKNOWN, TOOL_REPORT, LOG = range(4)

SAMPLE_LINES = 60
MIN_PYTEST_HEADING_CHARS = 60
LEVEL_KEYS = ("level", "@level", "log.level", "log_level", "loglevel", "levelname", "lvl", "severity")
MIN_REPORT_WARNINGS = MIN_TEST_RESULTS = 10
MAX_PRINTED_BYTES = 1_024  # Output with more text than this besides its stack traces is not a LOG.


def split_names(text: str) -> tuple[str, ...]:
    return tuple([name.strip() for name in text.split(",")])


def _split_prefixes(text: str) -> tuple[str, ...]:
    """Also decodes escapes: `=+` is a run of `=`, NUL is a comma, and a final `_` protects whitespace."""
    return tuple(
        [name.replace("=+", "==").replace("\0", ",").removesuffix("_") for name in split_names(text)]
    )


TOOLS = split_names("""
    pytest, py.test, unittest, tox, nox, nosetests, jest, vitest, mocha, ava, karma, playwright test, rspec,
    phpunit, pest, ctest, bats, prove, gotestsum, node --test, deno test, bun test, mix test, mix compile,
    go test, go build, go vet, go install, go get, go mod download, go mod tidy, golangci-lint run,
    cargo build, cargo check, cargo clippy, cargo test, cargo nextest, cargo install, cargo doc, rustc,
    gcc, g++, cc, c++, clang, clang++, javac, kotlinc, tsc, ninja, cmake, meson, configure, xcodebuild,
    swift build, swift test, bazel build, bazel test, dotnet build, dotnet test, dotnet restore, msbuild,
    ruff check, mypy, pyright, flake8, pylint, eslint, webpack, vite build, next build, sphinx-build,
    pip install, pip download, pip wheel, uv pip install, uv pip sync, uv sync, uv add, poetry install,
    poetry add, conda install, conda create, npm install, npm i, npm ci, npm add, npm update, npm t,
    pnpm i, pnpm add, pnpm update, yarn add, bun add, bundle install, gem install, composer install,
    apt-get, apt install, apt upgrade, apt update, apk add, dnf install, yum install, brew install,
    docker build, docker buildx build, docker compose build, docker pull, docker push, podman build
""")
# These run project-defined tasks, so the task name determines the category.
TASK_RUNNERS = split_names("make, gmake, just, task, rake, npm run, mvn, mvnw, gradle, gradlew, sbt, ant")
TASK_RUNNERS_WITH_COMMANDS = split_names("npm, pnpm, pnpm run, yarn, yarn run, bun, bun run")
REPORT_TASKS = split_names(
    "test, build, check, lint, install, compile, verify, package, assemble, all, ci, typecheck"
)
QUERY_TASKS = split_names("tasks, dependencies, projects, properties, tree, list, show, bench, outdated")
REPORT_SUBCOMMANDS = split_names("test, build, lint, compile, apply")  # Of any other program.
LOG_COMMANDS = split_names("""
    journalctl, dmesg, docker logs, docker compose logs, docker compose up, docker-compose logs, podman logs,
    kubectl logs, oc logs, stern, heroku logs, fly logs, pm2 logs, aws logs tail, ping, ping6, adb logcat
""")
QUERY_COMMANDS = split_names("""
    ls, tree, find, fd, du, df, wc, stat, file, grep, egrep, fgrep, rg, ag, diff, comm, cmp, sort, uniq,
    man, jq, yq, env, printenv, ps, lsof, psql, mysql, sqlite3, duckdb, redis-cli, mongosh, curl, http,
    git log, git show, git diff, git grep, git status, git branch, git tag, git reflog, git shortlog,
    git ls-files, git config, git stash list, git stash show, gh pr, gh issue, gh api, gh release, gh repo,
    gh run list, aws, gcloud, az, kubectl get, kubectl describe, kubectl diff, kubectl explain,
    helm template, helm get, helm list, terraform plan, terraform show, terraform state, tofu plan,
    docker ps, docker images, docker inspect, pip list, pip show, npm ls, npm view, npm outdated,
    cargo tree, cargo bench, go doc, go list, pydoc, dpkg -l, dpkg -L, dpkg-query, apt list, apt-cache,
    rpm -qa, conda list, brew list, gem list
""")
# Options that make a tool print requested information instead of a report.
QUERY_OPTIONS = frozenset(
    split_names("""
    --help, -h, help, --version, --collect-only, --co, --fixtures, --markers, --list, -list, --listTests,
    --list-tests, --gtest_list_tests, --showConfig, --print-config, --show-settings, --explain, --diff,
    --statistics, -bench, --benchmark-only, -dM, -###, -json, --json, --dry-run
""")
)
# Query options that have other meanings for other tools.
QUERY_OPTIONS_BY_TOOL = {
    "make gmake ninja": "-n -p -t --just-print",
    "gcc g++ cc c++ clang clang++": "-E -M -MM -v",
    "cmake": "-L -LA -LH -LAH",
}
# Commands that often follow a tool and print no content.
HOUSEKEEPING_COMMANDS = split_names(
    "rm, rmdir, mkdir, cp, mv, ln, touch, chmod, kill, sleep, wait, exit, git, sed"
)

# Line prefixes that only a test runner, compiler or build tool prints. `0` matches any number.
# One match makes the output a TOOL_REPORT, so text that a script might print (`3 passed`) is excluded.
TOOL_PREFIXES = _split_prefixes("""
    Ran 0 test, =+ test session starts, =+ test process starts, =+ short test summary,
    =+ RUN   _, --- FAIL:, --- PASS:, FAIL\t_, ok  \t_, running 0 test, test result:, error[E0],
    error: could not compile, Test Suites:, Test Files  0, 0 passing (, TAP version 0, not ok 0,
    [ RUN      ], [=+] Running, [=+] 0 test, 0 examples\0 0 fail, 0 runs\0 0 assert, Tests run: 0,
    [INFO] Scanning for projects, [INFO] BUILD, [INFO] Tests run: 0, [ERROR] Tests run: 0, BUILD FAILED,
    BUILD SUCCESSFUL, > Task :, Failed!  - Failed:, Passed!  - Failed:, Determining projects to restore,
    Build FAILED, make: ***, make[0]:, ninja:, CMake Error, 0% tests passed, npm ERR!, npm error, ✖ 0 problem,
    Found 0 error., Found 0 errors., Found 0 error in 0 file, Found 0 errors in 0 file,
    Found 0 errors in the same file, Successfully installed, ==0==ERROR:, #0 [internal], PING _
""")
# Prefixes of the line with which a tool reports that it failed, and that it passed.
FAILURE_PREFIXES = _split_prefixes("""
    make: ***, make[0]: ***, gmake: ***, ninja: build stopped, -- Configuring incomplete, collect0: error,
    error: could not compile, error: aborting due to, error: test failed, test result: FAILED, FAIL\t_,
    BUILD FAILED, [ERROR] [Help 0], npm ERR!, npm error, FAILED (, Errors while running CTest,
    [INFO] BUILD FAILURE, BUILD FAILURE, Build FAILED, ** BUILD FAILED, ** TEST FAILED, ELIFECYCLE,
    error Command failed with, ERROR: failed to solve, ERROR: failed to build,
    RPM build errors, [error] (Test / test), [error] (Compile /, FAILED: Build did NOT complete,
    rake aborted!, Execution halted, Result: FAIL, ==0==ABORTING
""")
SUCCESS_PREFIXES = _split_prefixes("""
    [INFO] BUILD SUCCESS, BUILD SUCCESS, Build succeeded, ** BUILD SUCCEEDED, ** TEST SUCCEEDED, [success],
    Successfully built, Done in 0
""")
# Prefixes, and labels within a line, that a compiler or build tool may print after its last error.
TRAILER_PREFIXES = split_names("""
    |, 0 |, +++ |, ^, ~, In file included from, from /, compilation terminated, cc0:, cc0plus:, 0 error,
    0 warning, Found 0 error, For more information about, Some errors have, 0 actionable task
""")
NOTE_LABELS = (": note: ", ": warning: ", ": In ", ":   required ")
BENCHMARK_UNITS = ("ns/op", "allocs/op")
TOTAL_PREFIXES = ("0 passed", "0 failed", "0 error")
PASS_PREFIXES = ("✓", "✔", "√", "PASS", "ok ")
TEST_RESULT_PREFIXES = (*PASS_PREFIXES, "✕", "✗", "● ", "FAIL ")
# Lowercase. Output is a TOOL_REPORT if over a third of its lines start with one of these.
PROGRESS_PREFIXES = _split_prefixes("""
    compiling, downloading, downloaded, collecting, requirement already, unpacking, setting up, get:0,
    selecting previously, preparing to unpack, inst _, conf _, checking for, checking whether, copying _,
    [0%] building, [ 0%] building, [0/0] building, [0/0] compiling, gcc -, g++ -, clang -, cc _,
    go: downloading, npm http, npm warn
""")
TRACE_PREFIXES = ('File "', "at ", "Traceback (", "goroutine ", "Caused by: ")
DIAGNOSTIC_LABELS = ("error: ", "warning: ", "fatal error: ", "error TS", "error CS", "warning CS", "error C")
DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)


def categorize_command(command: str | None) -> int:
    """Return the highest category among the shell line's commands, so that any report takes precedence."""
    return max(map(_categorize_program, find_output_commands(command)), default=UNKNOWN)


def runs_query_command(command: str | None) -> bool:
    """Whether a command of the shell line, such as `jq` or `grep`, prints requested information."""
    return any(matches_command(words, QUERY_COMMANDS) for words in parse_simple_commands(command or ""))


def also_prints_content(command: str | None, lines: list[str]) -> bool:
    """Whether a shell line that runs a tool also prints content: `make && ./app`, `ls; make`, `make | grep`.

    The boundary between the two is undetectable. Unknown commands before the tool are assumed to be setup.
    Commands after the last tool printed nothing if `lines`, the complete output, end in a tool's failure.
    """
    after_tool = has_content = False
    for words in find_output_commands(command):
        category = _categorize_program(words)
        is_program = (
            category == UNKNOWN and words[0] not in HOUSEKEEPING_COMMANDS and not any(map(is_log_file, words))
        )
        if category == CONTENT or prints_document(words, []) or (after_tool and is_program):
            has_content = True
        elif category > UNKNOWN and has_content:
            return True
        after_tool |= category > UNKNOWN
    if has_content and not _ends_in_failure(lines):
        return True
    return any(
        words[0] in SEARCH_COMMANDS and "-v" not in words for words in parse_simple_commands(command or "")
    )


def _ends_in_failure(lines: list[str]) -> bool:
    """Whether `lines` end with a tool's error, followed only by its notes and source excerpts."""
    next_prefix = ""
    for line in reversed(lines):
        prefix = normalize_prefix(line)
        is_error = _is_diagnostic(line, prefix) and "error" in line.partition(": ")[2][:12]
        is_total = _is_pytest_line(line, prefix) and (" failed" in line or " error" in line)
        if is_error or is_total or prefix.startswith(FAILURE_PREFIXES):
            return True
        is_source = next_prefix.startswith(("^", "~"))  # Some compilers quote source without a gutter.
        is_note = any(label in line for label in NOTE_LABELS)
        if prefix and not (is_source or is_note or prefix.startswith(TRAILER_PREFIXES)):
            break
        next_prefix = prefix
    return False


def has_tool_line(lines: list[str]) -> bool:
    """Whether a build or test tool printed one of `lines`, even if they look like a log, as Maven's do."""
    return any(normalize_prefix(line).startswith(TOOL_PREFIXES) for line in lines)


def parse_stated_outcome(line: str) -> str:
    """Return the outcome, as in model/section.py, that `line` states for its tool's whole run."""
    prefix = normalize_prefix(line)
    if prefix.startswith(FAILURE_PREFIXES):
        return section.FAILED
    return section.PASSED if prefix.startswith(SUCCESS_PREFIXES) else section.UNKNOWN


def _categorize_program(words: list[str]) -> int:
    tool_options = [
        option
        for tools, options in QUERY_OPTIONS_BY_TOOL.items()
        if words[0] in tools.split()
        for option in options.split()
    ]
    if any(word in tool_options or word.partition("=")[0] in QUERY_OPTIONS for word in words[1:]):
        return CONTENT
    if matches_command(words, LOG_COMMANDS) or "--log" in words or "--log-failed" in words:
        return LOG
    if matches_command(words, TOOLS):
        return TOOL_REPORT
    if matches_command(words, QUERY_COMMANDS):
        # The command may fetch a log, which only the text can show.
        names_log = any(map(is_log_file, words)) or "logs" in " ".join(words)
        return UNKNOWN if names_log and words[0] not in SEARCH_COMMANDS else CONTENT
    is_task_runner = matches_command(words, TASK_RUNNERS)
    if is_task_runner or matches_command(words, TASK_RUNNERS_WITH_COMMANDS):
        tasks = [word for word in words[1:] if word[:1].isalpha() and "=" not in word]
        if any(task.rpartition(":")[2].startswith(QUERY_TASKS) for task in tasks[-1:]):
            return CONTENT
        if any(task.startswith(REPORT_TASKS) for task in tasks) or (is_task_runner and not tasks):
            return TOOL_REPORT
    is_subcommand = not set(words[1:3]).isdisjoint(REPORT_SUBCOMMANDS)
    return TOOL_REPORT if is_subcommand and words[0] not in NO_SUBCOMMAND_PROGRAMS else UNKNOWN


def categorize_lines(lines: list[str]) -> int:
    """Return LOG, TOOL_REPORT or UNKNOWN from the first lines of the output."""
    if is_log(lines):
        return LOG
    texts = [line for line in lines if line and not line.isspace()]
    progress_count = frame_count = printed_bytes = pass_count = totals_line_count = 0
    # If the last line is not the compiler's, a program built with warnings has run: ignore the warnings.
    last = texts[-1] if texts else " "
    is_progress = normalize_prefix(last).lower().startswith(PROGRESS_PREFIXES)
    has_run = not (last[0].isspace() or "warning" in last or is_progress)
    for previous, line in zip(["", *texts], texts, strict=False):
        prefix = normalize_prefix(line)
        if line.endswith(BENCHMARK_UNITS):
            return UNKNOWN
        if prefix.startswith(TOOL_PREFIXES + FAILURE_PREFIXES) or _is_pytest_line(line, prefix):
            return TOOL_REPORT
        is_ignored_warning = has_run and (": warning" in line or previous[:7] == "warning")
        if _is_diagnostic(line, prefix) and not is_ignored_warning:
            return TOOL_REPORT
        progress_count += prefix.lower().startswith(PROGRESS_PREFIXES)
        pass_count += prefix.startswith(PASS_PREFIXES)
        totals_line_count += prefix.startswith(TOTAL_PREFIXES)
        frame_count += prefix.startswith(TRACE_PREFIXES)
        printed_bytes += 0 if line[0].isspace() or prefix.startswith(TRACE_PREFIXES) else len(line)
    if progress_count * 3 > len(texts) or (totals_line_count and pass_count * 3 > len(texts)):
        return TOOL_REPORT
    # What a program printed before it crashed is content, so it passes through with its stack trace.
    return LOG if frame_count * 3 > len(texts) and printed_bytes < MAX_PRINTED_BYTES else UNKNOWN


def has_many_excerpts(lines: list[str]) -> bool:
    """Whether `lines` have many warnings that quote numbered source lines, as a compiler's do."""
    warning_count = sum(["warning: " in line or "Warning: " in line for line in lines])
    return warning_count >= MIN_REPORT_WARNINGS and (
        sum([normalize_prefix(line).startswith("0 | ") for line in lines]) >= MIN_REPORT_WARNINGS
    )


def has_many_test_results(lines: list[str]) -> bool:
    return sum([line.lstrip().startswith(TEST_RESULT_PREFIXES) for line in lines]) >= MIN_TEST_RESULTS


def normalize_prefix(line: str) -> str:
    """Return the first 40 characters, dedented, with each number as `0` and a leading run of `=` as `==`."""
    prefix = line.lstrip()
    if prefix.startswith(("===", "[===")):
        prefix = prefix.partition("=")[0] + "==" + prefix.lstrip("[=")
    prefix = prefix[:40].translate(DIGITS_TO_ZERO)
    while "00" in prefix:
        prefix = prefix.replace("00", "0")
    return prefix


def _is_pytest_line(line: str, prefix: str) -> bool:
    """Match pytest's totals line, which ends in a duration, or its full-width FAILURES or ERRORS heading."""
    if prefix.removeprefix("== ").startswith(TOTAL_PREFIXES):
        return " in " in line and line.rpartition(" in ")[2][:1].isdigit()
    return prefix.startswith(("== FAILURES", "== ERRORS")) and len(line) >= MIN_PYTEST_HEADING_CHARS


def _is_diagnostic(line: str, prefix: str) -> bool:
    """Match `a.c:3:1: error: `, or the `--> a.rs:3:1` line under a message."""
    location, separator, message = line.partition(": ")
    if separator and message.startswith(DIAGNOSTIC_LABELS):
        return " " not in location and location.rstrip(")")[-1:].isdigit()
    return prefix.startswith("--> ") and line[-1].isdigit() and line.count(":") == 2


def is_log(lines: list[str]) -> bool:
    """Whether most unindented lines are log records. Timestamps do not suffice: listings have them too."""
    records = [line for line in lines[: 4 * SAMPLE_LINES] if line[:1].strip()][:SAMPLE_LINES]
    allowed_misses = (len(records) - 1) // 2
    for line in records:
        allowed_misses -= not _is_log_record(line)
        if allowed_misses < 0:
            break
    return allowed_misses >= 0


def _is_log_record(line: str) -> bool:
    """Whether the line has a log level, a syslog process name, or an access log's HTTP request."""
    if line[0] == "{":
        return any(f'"{key}":' in line for key in LEVEL_KEYS)
    header = parse_header(line)
    if not has_timestamp(line):
        return header.level > DEBUG or " level=" in line  # Ad hoc prints often start with DEBUG.
    fields = line.split(None, 5)
    is_syslog = len(fields) > 5 and fields[0].isalpha() and fields[4].endswith(":")
    return bool(header.level) or is_syslog or "]: " in line[:100] or "level=" in line or " HTTP/" in line


VIEWER_COMMANDS = ("cat", "head", "tail", "sed", "nl", "tac", "bat", "batcat", "less", "more", "awk", "cut")
SEARCH_COMMANDS = ("grep", "egrep", "rg")
NO_SUBCOMMAND_PROGRAMS = (*VIEWER_COMMANDS, *HOUSEKEEPING_COMMANDS, "echo", "printf", "cd", "which")
MACHINE_COMMANDS = (
    *("base64", "xxd", "od", "hexdump", "md5sum", "sha1sum", "sha256sum", "pip freeze"),
    *("git cat-file", "git rev-parse", "git rev-list", "git blame", "git ls-tree", "git format-patch"),
)
MACHINE_OPTIONS = ("--porcelain", "-print0", "--null", "--color-words", "--word-diff")
# Files that may contain a run's output, where a head/tail excerpt would miss errors.
LOG_SUFFIXES = ("log", "out", "err", "output", "stdout", "stderr", "txt", "jsonl", "ndjson", "diff", "patch")
DIFF_SAMPLE_LINES = 400


def is_exact_content(head: list[str], options: Options) -> bool:
    """Whether the output must pass through byte for byte while it is within the hard limit."""
    if is_word_diff(head):
        return True
    commands = find_output_commands(options.command)
    if commands and all(_is_machine_format(words) or _prints_file(words, head) for words in commands):
        return True
    # In `ls && cat app.py`, the offset at which the file starts is unknown.
    if any(prints_document(words, head) for words in commands):
        return True
    return is_source_code(head) or is_web_source(head)


def reads_file(command: str | None) -> bool:
    """Whether any command in the shell line prints a file, log files included."""
    return any(map(_is_viewer, find_output_commands(command)))


def is_long_exact_content(head: list[str], options: Options) -> bool:
    """Whether exact content that is too long to pass through is still CONTENT rather than a saved report."""
    commands = find_output_commands(options.command)
    if commands and all(_is_machine_format(words) or prints_document(words, head) for words in commands):
        return True
    return is_word_diff(head) or is_source_code(head) or is_web_source(head)


def is_word_diff(head: list[str]) -> bool:
    """Detect `--word-diff`, whose changed lines have no + or - prefix and would be parsed as context."""
    if not head or not head[0].startswith((*FILE_START_PREFIXES, "commit ")):
        return False
    lines = head[:DIFF_SAMPLE_LINES]
    hunk_count = change_count = 0
    for line in lines:
        hunk_count += line.startswith("@@ -")
        if hunk_count and line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- ")):
            change_count += 1
    return change_count * 2 < hunk_count and any("-]" in line or "+}" in line for line in lines)


def is_log_file(path: str) -> bool:
    return path.endswith(".log") or ".log." in path or "/var/log/" in path


def _is_machine_format(words: list[str]) -> bool:
    if words[0].endswith("sum") and ("-c" in words or "--check" in words):
        return False
    if matches_command(words, MACHINE_COMMANDS) or any(word.startswith(MACHINE_OPTIONS) for word in words):
        return True
    if matches_command(words, ("git show",)):
        return any(":" in word and not word.startswith(("-", ":/")) for word in words)
    return words[0] == "git" and "-z" in words


def _prints_file(words: list[str], head: list[str]) -> bool:
    if words[0] in SEARCH_COMMANDS:  # A search of one file prints no file name.
        first_word = head[0].partition(" ")[0] if head else ""
        return _has_document_suffix(words) and (
            first_word[:1].isdigit() or "." not in first_word.partition(":")[0]
        )
    return _is_viewer(words)


def _is_viewer(words: list[str]) -> bool:
    is_edit = words[0] == "sed" and any(word.startswith(("-i", "--in-place")) for word in words)
    return words[0] in VIEWER_COMMANDS and not is_edit


def prints_document(words: list[str], head: list[str]) -> bool:
    is_log = words[0] != "sed" and any(map(is_log_file, words))
    return _prints_file(words, head) and _has_document_suffix(words) and not is_log


def _has_document_suffix(words: list[str]) -> bool:
    stem, dot, suffix = words[-1].rpartition(".")
    if stem.startswith("-"):
        return False
    return bool(dot) and suffix.isalnum() and not suffix.isdigit() and suffix.lower() not in LOG_SUFFIXES

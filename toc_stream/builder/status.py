"""The status line, which opens the digest of a failed run, and the headings of sections."""

from __future__ import annotations

from toc_stream.formats.category import parse_stated_outcome
from toc_stream.formats.report_evidence import is_failed_result, may_report_success
from toc_stream.limits import RUN, SERVICE
from toc_stream.model.section import FAILED, UNKNOWN
from toc_stream.model.signature import COMMAND, FATAL, TOTALS
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.builder.digest_builder import DigestBuilder
    from toc_stream.builder.scored_line import ScoredLine
    from toc_stream.model.events import Line
    from toc_stream.model.run_totals import RunTotals

MIN_KILLED_EXIT_CODE = 124  # The lowest exit code that a timeout or a signal produces.
MAX_COMMAND_CHARS = 72
MAX_SCRIPT_CHARS = 200
MAX_NAMED_COMMANDS = 3
STATEMENT_LINES = 200  # A tool states its outcome within this many candidates of its end.
SETUP_COMMANDS = ("set ", "echo ", "export ", "cd ", "#")  # These lines of a script are assumed not to fail.


def is_failed_service(builder: DigestBuilder) -> bool:
    """A service that was stopped has not failed."""
    return builder.limits.category == SERVICE and 0 < (builder.exit_code or 0) < MIN_KILLED_EXIT_CODE


def add_status_line(builder: DigestBuilder) -> None:
    """Add the first line: the status, or else the summary of changes since the baseline.

    Content has no status, because `grep` and `diff` exit nonzero normally.
    """
    has_status = builder.limits.category == RUN or is_failed_service(builder)
    text, summary = build_status_line(builder) if has_status else "", builder.comparison.summary
    if text or summary:
        builder.try_add_note(text or markers.format_heading(summary), 0, builder.hard_limit_bytes, -1)


def build_status_line(builder: DigestBuilder) -> str:
    """Return "" unless the exit code, a runner or the tool itself says that the run failed."""
    failed = [section for section in builder.failed_sections if section.outcome == FAILED]
    commands = [
        (": ".join(filter(None, [section.task, _get_only_command(section.command)])), section.exit_code)
        for section in failed
    ]
    if not failed:
        if not (builder.exit_code or (builder.exit_code is None and _states_failure(builder))):
            return ""
        commands = [(_format_script(builder.options.command or ""), builder.exit_code)]
    names = [markers.format_exit(_shorten(text, MAX_COMMAND_CHARS), code) for text, code in commands]
    names = list(dict.fromkeys(filter(None, names)))
    omitted_count = max(len(names) - MAX_NAMED_COMMANDS, 0) + builder.analysis.dropped_failure_count
    steps = ", ".join(names[:MAX_NAMED_COMMANDS]) + f" and {omitted_count} more" * bool(omitted_count)
    is_one_step = len(names) <= 1 and len({section.name for section in failed}) <= 1
    totals = [
        f"{count} {word}" for word, count in _get_counts(list_test_runs(builder)).items() if is_one_step
    ]
    return markers.format_status_line(steps, None, totals, builder.comparison.summary)


def _get_counts(runs: list[RunTotals]) -> dict[str, int]:
    """Several runs may be of the same tests, so they have no sum. With a passed run, give only failures."""
    failed = [run for run in runs if run.has_failed]
    if not failed or any(run.counts != failed[0].counts for run in failed):
        return {}
    return {
        word: count
        for word, count in failed[0].counts.items()
        if failed == runs or word in failed[0].failures
    }


def list_test_runs(builder: DigestBuilder) -> list[RunTotals]:
    """Return the test runs of the sections that may have failed."""
    return [
        run
        for run in builder.analysis.test_totals
        if any(section.first <= run.line_number <= section.last for section in builder.failed_sections)
    ]


def _states_failure(builder: DigestBuilder) -> bool:
    """Whether the last outcome that the last step states, in its totals or in words, is a failure."""
    if not builder.failed_sections:
        return False
    section = builder.failed_sections[-1]
    runs = [run for run in list_test_runs(builder) if run.line_number >= section.first]
    lines = builder.get_section_lines(section)
    if builder.analysis.sections and lines and lines[-1].line.signature.level == FATAL:
        return True
    statement = find_last_statement(lines)
    if statement and not (runs and runs[-1].line_number >= statement.line.last):
        return parse_stated_outcome(statement.line.body) == FAILED
    if runs:
        return runs[-1].has_failed
    if builder.analysis.sections or not builder.error_count:
        return False
    last = next((scored for scored in reversed(lines) if not scored.is_noise), None)
    return last is not None and _is_failure_count(last.line)


def _is_failure_count(line: Line) -> bool:
    """Whether `line` counts failures or errors."""
    signature = line.signature
    is_count = (signature.role == TOTALS and signature.keyword_groups) or is_failed_result(line.body)
    return bool(is_count) and not (signature.has_log_header or may_report_success(line.body))


def find_last_statement(lines: list[ScoredLine]) -> ScoredLine | None:
    """Return the last line with which a tool states that it failed or passed."""
    last_lines = reversed(lines[-STATEMENT_LINES:])
    return next((scored for scored in last_lines if parse_stated_outcome(scored.line.body) != UNKNOWN), None)


def _get_only_command(script: str) -> str:
    """Return "" if `script` has several commands, since the log does not say which of them failed."""
    lines = [" ".join(line.split()) for line in script.replace("\\\n", " ").splitlines() if line.strip()]
    commands = [line for line in lines if not line.startswith(SETUP_COMMANDS) or "&&" in line] or lines
    return commands[0] if len(commands) == 1 else ""


def _shorten(text: str, max_chars: int) -> str:
    text = "".join([char if char.isprintable() else " " for char in text[: max_chars + 1]])
    return text[:max_chars] + "…" * (len(text) > max_chars)


def add_section_headings(builder: DigestBuilder) -> None:
    """Say which step each shown line belongs to, unless the status line or the step's own first line does."""
    shown = [  # Unbounded output shows its pinned lines without items.
        section
        for section in builder.analysis.sections
        if (section.outcome == FAILED and builder.limits.is_unbounded)
        or builder.find_first_shown_line(section)
    ]
    step_count = sum(section.is_step for section in shown)
    previous = ""
    for section in shown:
        lines = builder.get_section_lines(section)
        echo = next((scored for scored in lines[:2] if scored.line.signature.role == COMMAND), None)
        is_in_status = section.outcome == FAILED and step_count == 1 and _get_only_command(section.command)
        if echo and not is_in_status:
            builder.try_add_line(echo, builder.hard_limit_bytes, MAX_SCRIPT_CHARS)
        script = "" if is_in_status or echo else _format_script(section.command)
        heading = markers.format_section(_shorten(section.name, MAX_COMMAND_CHARS), script)
        if heading and heading != previous and (script or section.is_step):
            line_number = builder.find_first_shown_line(section) or section.first
            builder.try_add_note(heading, line_number, builder.hard_limit_bytes, -1)
            previous = heading


def _format_script(script: str) -> str:
    lines = filter(None, [" ".join(line.split()) for line in script.splitlines()])
    return _shorten("; ".join(lines).replace("\\; ", "\\ "), MAX_SCRIPT_CHARS)

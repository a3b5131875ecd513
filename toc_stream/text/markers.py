"""Formats every marker that toc inserts into the input's text. docs/digest.md documents them.

There are three kinds of count. `[×N]` (identical) and `[N alike]` (similar) are totals that include the shown
item. `[+N more]` and `[+N NOUN]` count only items that are omitted.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

SIZE_UNITS = {"GB": 10**9, "MB": 10**6, "KB": 10**3}
MIN_RECURRENCE_DISTANCE = 100  # Lines from an error's first occurrence, for its last to be reported.
MAX_NAMED_SOURCES = 4
MAX_CHANGED_NAMES_CHARS = 180  # In a comparison's line. Each list has at least one whole name.
TOC_LINE_PREFIX = "[toc: "
COUNT_PREFIX = " [×"
ALIKE_SUFFIX = " alike]"
ALL_ROWS_PREFIX = "[all rows: "
ANY_VALUE = "<*>"
TRUNCATION_PREFIX = " [… "
SHORTENED_PREFIX = " [toc: shortened from "
OMISSION_KEY = b'"_toc_omitted"'  # The key of the marker for omitted JSON or YAML members.
SPARKLINE_BARS = " ▁▂▃▄▅▆▇█"
TIMELINE_TITLE = "timeline"
TIME_RANGE_HINT = "; --since and --until select a part"  # Follows that title if the log has timestamps.
SIZE_ARROW = " → "
SOURCE_SEPARATOR = b" | "  # Between a followed file's name and its line, as in docker compose.
STOPPED_EARLY = "stopped before the end"
SOURCE_HEADING_PREFIXES = ("[source: ", "[not read: ")
SUMMARY_PREFIXES = (f"{TOC_LINE_PREFIX}summary of ", f"{TOC_LINE_PREFIX}snapshot of ")


def format_plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_size(size: int) -> str:
    for unit, factor in SIZE_UNITS.items():
        if size >= factor:
            return f"{size / factor:.{int(size < 10 * factor)}f} {unit}"
    return f"{size} B"


def format_gap(first: int, last: int) -> str:
    return f"[… {first}]" if first == last else f"[… {first}-{last}]"


def format_partial_gap(first: int, last: int) -> str:
    """For one task's omitted lines, if lines of another task between `first` and `last` are shown."""
    return f"[… part of {first}-{last}]"


def format_truncation(size: int) -> str:
    """Replaces `size` bytes of a long line."""
    return f"{TRUNCATION_PREFIX}{size:,} bytes]"


def format_overview(subject: str, text: str) -> str:
    """Describes an entire input. `subject` is its type, such as `log` or `diff`."""
    return f"[{subject}: {text}]"


def format_count(count: int, identical: bool = True) -> str:
    """The suffix of a line that represents `count` identical or similar lines. Empty if `count` <= 1."""
    if count <= 1:
        return ""
    return f"{COUNT_PREFIX}{count}]" if identical else f" [{count}{ALIKE_SUFFIX}"


def format_local_count(count: int) -> str:
    """For a line of a repeated block that may have further copies elsewhere."""
    return f"{COUNT_PREFIX}{count} here]"


def format_source_counts(counts: dict[str, int], complete: bool) -> str:
    """The suffix of a line counted across sources. Names the MAX_NAMED_SOURCES with the highest `counts`."""
    entries = [
        format_value_counts([pair])
        for pair in sorted(counts.items(), key=lambda pair: -pair[1])[:MAX_NAMED_SOURCES]
    ]
    suffix = _format_names(entries, complete and len(entries) == len(counts))
    return f" [in {'at least ' * (not complete)}{len(counts)} sources{suffix}]"


def format_range(start: bytes, end: bytes, is_ordered: bool = True) -> bytes:
    """Replaces a value that varied: by its bounds, or unless `is_ordered` by its first and last."""
    return b"<%b%b%b>" % (start, ("…" if is_ordered else ",…,").encode(), end)


def format_earlier_line(number: int, text: str) -> str:
    """A line shown out of order, with its line `number`."""
    return f"[line {number}] {text}"


def format_block_count(count: int, last: int = 0) -> str:
    """`last` is the line where the last copy starts, if that is far from the first."""
    return f"[the block above ×{count}{_format_last_line(last)}]"


def format_value_counts(counts: Iterable[tuple[str, int]], separator: str = ", ") -> str:
    """Format each (value, count) pair as `value ×count`."""
    return separator.join([f"{value} ×{count}" for value, count in counts])


def format_alike(other_count: int, names: list[str], complete: bool = True, last: int = 0) -> str:
    """Follows one item that represents `other_count` others, which differ in `names`. States the total."""
    return f"[{other_count + 1} alike{_format_names(names, complete)}{_format_last_line(last)}]"


def format_more(count: int, noun: str = "", names: Iterable[str] = (), complete: bool = False) -> str:
    """Replaces `count` further items of a list, optionally with some of their `names`."""
    names = list(names)
    amount = format_plural(count, noun) if noun else f"{count} more"
    return f"[+{amount}{_format_names(names, complete or len(names) == count)}]"


def format_code_counts(counts: Iterable[tuple[str, int]], warnings: bool = False) -> str:
    """All of a tool's errors or warnings, shown or not, counted by code."""
    return f"[{'warnings ' * warnings}by kind: {format_value_counts(counts, '; ')}]"


def _format_names(names: list[str], complete: bool) -> str:
    return f": {', '.join(names)}{'' if complete else ', …'}" if names else ""


def format_recurrence(last: int) -> str:
    """Follows an error whose identical copies continued until line `last`, far from the first."""
    return f"[{_format_last_line(last).lstrip('; ')}]"


def _format_last_line(line: int) -> str:
    return f"; last at line {line}" if line else ""


def format_exit(command: str, exit_code: int | None) -> str:
    """Either part may be unknown."""
    return command if not exit_code else f"{command} (exit {exit_code})" if command else f"exit {exit_code}"


def format_status_line(command: str, exit_code: int | None, counts: list[str], changes: str = "") -> str:
    """The first line of a failed run's digest."""
    details = "; ".join(filter(None, [format_exit(command, exit_code), ", ".join(counts), changes]))
    return f"[failed: {details}]" if details else "[failed]"


def format_section(name: str, script: str) -> str:
    """Precedes the lines of a step or task. Returns "" if neither part is known."""
    text = ": ".join(filter(None, [name, script]))
    return text and f"[in {text}]"


def format_workspace(alias: str, directory: str) -> str:
    return f"[{alias} is {directory}]"


def format_heading(text: str) -> str:
    return f"[{text}]"


def format_last_seen(idle_seconds: int, last_line: int, restart_line: int) -> str:
    """Follows an error in a live summary. `idle_seconds` and `restart_line` are 0 if unknown."""
    restart = f"{'before' if last_line < restart_line else 'after'} the restart at line {restart_line}"
    parts = [f"{idle_seconds} s ago"] * bool(idle_seconds) + [restart] * bool(restart_line)
    return f" [last seen {', '.join(parts)}]" if parts else ""


def format_sparkline(counts: Sequence[float]) -> str:
    """One bar for each count, scaled to the highest. Only 0 is blank."""
    peak = max(counts, default=0) or 1
    return "".join([SPARKLINE_BARS[min(int(-(-count * 8 // peak)), 8)] for count in counts])


def format_episode_count(count: int, total_count: int) -> str:
    """Follows a timeline entry that stands for `count` of the input's `total_count` similar lines."""
    return format_count(count, False) if count == total_count else f" [{count} of {total_count}{ALIKE_SUFFIX}"


def format_dominant_value(value: str, count: int, sample_count: int) -> str:
    return f" [{value} in {count} of {sample_count} sampled]"


def format_changes(is_baseline: bool, changes: list[str]) -> str:
    """The comparison with the baseline or the last run, for the status line."""
    return f"since the {'baseline' if is_baseline else 'last run'}: {', '.join(changes)}"


def format_change(count: int, label: str, names: Iterable[str] = (), list_count: int = 1) -> str:
    """One kind of change, with the `names` that fit its part of a line that has `list_count` such lists."""
    listed: list[str] = []
    for name in filter(None, names):
        if listed and len(", ".join([*listed, name])) > MAX_CHANGED_NAMES_CHARS // list_count:
            break
        listed.append(name)
    return f"{count} {label}" + f" ({', '.join(listed)}{', …' * (len(listed) < count)})" * bool(listed)


def format_all_passing(count: int) -> str:
    return f"all {count} now pass"


def format_unchanged_failure(name: str, location: str, message: str, others: str) -> str:
    """One line for a test that fails as it did before."""
    prefix = " at ".join(filter(None, [name, location]))
    return " ".join(filter(None, [prefix + ":" * bool(prefix and message), message, others]))


def format_raising_source(source: str) -> str:
    return f"[in: {source}]"


def format_baseline_value(value: str) -> str:
    """Follows a line whose version numbers, or a template whose count, differed in the baseline."""
    return f"[the baseline had {value}]"


def format_missing_steps(steps: list[str], count: int) -> str:
    return f"[only the baseline ran{_format_names(steps, len(steps) == count)}]"


def format_baseline_counts(errors: int, warnings: int) -> str:
    counts = [
        format_plural(count, noun) for count, noun in ((errors, "error"), (warnings, "warning")) if count
    ]
    return f"[not shown, as in the baseline: {', '.join(counts)}]"


def format_outline_heading(what: str, first: int, last: int, unlisted: int) -> str:
    """Precedes numbered lines selected from the range `first` to `last`."""
    return f"[… {first}-{last}; {what}, with line numbers{f', {unlisted} more not listed' * bool(unlisted)}:]"


def format_sample_heading(rows: int, shown: int) -> str:
    return (
        f"[{format_plural(rows, 'row')}; {shown} shown: the ends, those that stand out, and an even sample]"
    )


def format_constant_columns(values: Iterable[tuple[str, str]]) -> str:
    """Lists the (name, value) of each table column that is constant."""
    return f"{ALL_ROWS_PREFIX}{', '.join([f'{name}={value}' for name, value in values])}]"


def format_more_matches(count: int, first: str, last: str) -> str:
    """Replaces `count` further matches in one file, from line `first` to line `last`."""
    return f"[+{count} more, {f'line {first}' if first == last else f'lines {first}-{last}'}]"


def format_toc_line(parts: Iterable[str]) -> str:
    """A `[toc: ...]` line about the run as a whole."""
    return f"{TOC_LINE_PREFIX}{'; '.join(parts)}]"


def format_recall_hint(recall_id: str | None, path: str | None, errors: bool = False) -> str:
    """Tells how to retrieve the original: by `recall_id`, by `path`, or both."""
    if recall_id is None:
        return f"original: {path}" if path else "original not kept"
    return f"toc show {recall_id}{' --errors' * errors}{f' or read {path}' if path else ''}"


def describe_interruption(reason: str) -> str:
    """Part of the last line, if the input ended early because of `reason`."""
    return f"{STOPPED_EARLY}: {reason}"


def format_source_recall_hint(recall_id: str, has_redacted_urls: bool = False) -> str:
    """Tells how to retrieve one source of a multi-source original."""
    return f"toc show {recall_id}:SOURCE{', except URLs with a query or login' * has_redacted_urls}"


def format_source_heading(name: str) -> str:
    """Precedes the output for one source."""
    return f"[source: {name}]"


def format_found_in(names: list[str], count: int, total: int, exact: bool) -> str:
    """Precedes the errors found in `count` sources. The lines shown are from `names[0]`.

    `exact` is false if the finding table overflowed, which makes `count` a lower bound.
    """
    if count == 1:
        return f"[{'only ' * (exact and total > 1)}in {names[0]}]"
    if count == len(names):
        return f"[in {', '.join(names)}; lines from the first]"
    return (
        f"[in {'at least ' * (not exact and count < total)}{count} of {total} sources; lines from {names[0]}]"
    )


def format_total_count(count: int, identical: bool, tests: list[str]) -> str:
    """Follows one source's copy of a failure: its count in all sources, and the other tests that had it."""
    return f"[{count}{' alike' * (not identical)} in all{', also ' * bool(tests)}{', '.join(tests)}]"


def format_failed_sources(count: int, names: str) -> str:
    """Omits the total, because other sources may have failed without reporting it."""
    return format_status_line("", None, [f"{format_plural(count, 'source')}: {names}"])


def format_passed_sources(count: int, total: int, names: str) -> str:
    return f"[no step failed in {count} of {format_plural(total, 'source')}: {names}]"


def format_clean_sources(count: int, total: int, names: str) -> str:
    return f"[no error lines found in {count} of {format_plural(total, 'source')}: {names}]"


def format_unread_sources(names: str) -> str:
    """Sources that could not be read, each with its reason."""
    return f"[not read: {names}]"

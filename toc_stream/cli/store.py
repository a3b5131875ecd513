"""The subcommands that read the store: `toc show` for an original, and `toc stats` for the savings."""

from __future__ import annotations

import os

from toc_stream.cli.arguments import UsageError, print_warning, split_flags
from toc_stream.cli.files import STDOUT
from toc_stream.config import load_options_leniently
from toc_stream.model.validators import IntegerValidator
from toc_stream.options import VALIDATORS, Options
from toc_stream.store import statistics
from toc_stream.store.original import Original, open_original
from toc_stream.system.files import write_all
from toc_stream.system.hosts import DEFAULT_LIMIT_BYTES, detect_host
from toc_stream.text.decoding import escape_unprintable
from toc_stream.text.markers import format_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.store.usage import UsageAggregator, UsageTotals

FILTER_FLAGS = ("--lines", "--grep", "--finding", "--since", "--until")  # Each takes a value.
SETTING_FLAGS = {"--cache-dir": "cache_dir", "--answer-bytes": "answer_bytes"}
MAX_ROWS = 14  # Per table. --json includes every row.
BAR_WIDTH = 20
NAME_WIDTH = 16


def run_show(argv: list[str]) -> int:
    """`toc show`: print the cached original of a digest, or a filtered excerpt of it."""
    flags, operands = split_flags(
        argv, ["--errors", "--path", "--redact"], [*FILTER_FLAGS, "--context", "--record", *SETTING_FLAGS]
    )
    values = dict(flags)
    if len(operands) != 1:
        raise UsageError("toc show needs one ID, from the last line of a digest")
    is_excerpt = any(flag in values for flag in (*FILTER_FLAGS, "--errors"))
    if "--path" in values and (is_excerpt or "--record" in values):
        raise UsageError(
            "--path names the whole original, so it does not go with --lines, --grep or other filters"
        )
    settings = {
        name: VALIDATORS[name].parse_value(values[flag], flag)
        for flag, name in SETTING_FLAGS.items()
        if flag in values
    }
    options = load_options_leniently(
        print_warning, **settings, **({"redact": True} if "--redact" in values else {})
    )
    if (host := detect_host()) and "answer_bytes" not in vars(options):
        options = options.replace(answer_bytes=min(host.capacity_bytes, options.answer_bytes))
    with open_original(operands[0], options) as original:
        if "--record" in values:
            from toc_stream.store.record_lookup import RecordSelection

            original = RecordSelection(original, values["--record"])
        if is_excerpt:
            _show_page(original, options, flags)
            return 0
        for caveat in original.list_caveats():
            print_warning(caveat)
        if "--path" in values:
            write_all(STDOUT, b"".join(os.fsencode(path) + b"\n" for path in original.paths))
            statistics.record_recall(original.id, 0, options)
        else:
            _write_recalled(original.read_chunks(), original, options)
    return 0


def _show_page(original: Original, options: Options, flags: list[tuple[str, str]]) -> None:
    """Print an excerpt. Notes go to standard error, so they stay visible when the output is piped."""
    from toc_stream.store.excerpt import LineFilter, read_page

    def get_values(name: str) -> list[str]:
        return [value for flag, value in flags if flag == name]

    def format_command(lines: str) -> str:
        from shlex import quote

        other_flags = [
            f"{flag} {quote(value)}" if value else flag for flag, value in flags if flag != "--lines"
        ]
        return " ".join(["toc show", quote(original.id), "--lines", lines, *other_flags])

    context = dict(flags).get("--context", "0")
    VALIDATORS["context"].parse_value(context, "--context")
    if len(get_values("--grep")) > 1:
        raise UsageError("--grep takes one pattern: write A|B for either of two")
    line_filter = LineFilter(
        lines=",".join(get_values("--lines")) if get_values("--lines") else None,
        errors=bool(get_values("--errors")),
        context=int(context),
        **{flag[2:]: value for flag, value in flags if flag in FILTER_FLAGS[1:]},
    )
    page = read_page(original, options, format_command, line_filter)
    try:
        _write_recalled([page.data], original, options)
    finally:
        for note in page.notes:
            print_warning(note)
    if not page.data:
        print_warning(f"no line of {original.id} matches")


def _write_recalled(chunks: Iterable[bytes], original: Original, options: Options) -> None:
    """Write `chunks`, and deduct their size from the savings even if the pipe closes early."""
    written_bytes = 0
    try:
        for chunk in chunks:
            written_bytes += len(chunk)
            write_all(STDOUT, chunk)
    finally:
        statistics.record_recall(original.id, written_bytes, options)


def run_stats(argv: list[str]) -> int:
    """`toc stats`: print the recorded savings as tables or JSON."""
    # Imported here, so that `toc show` does not load them.
    from datetime import date, timedelta

    import orjson

    from toc_stream.store.usage import read_usage

    flags, operands = split_flags(argv, ["--json"], ["--days"])
    if operands:
        raise UsageError(f"toc stats takes only --days and --json, not {operands[0]!r}")
    values = dict(flags)
    first_day = ""
    if "--days" in values:
        IntegerValidator(1, 36_500).parse_value(values["--days"], "--days")
        first_day = str(date.today() - timedelta(int(values["--days"]) - 1))
    usage = read_usage(first_day)
    if "--json" in values:
        write_all(
            STDOUT, orjson.dumps(usage.to_dict(), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        )
    else:
        write_all(STDOUT, "".join(f"{line}\n" for line in _format_report(usage)).encode())
    return 0


def _format_report(usage: UsageAggregator) -> list[str]:
    from toc_stream.store.usage import BYTES_PER_TOKEN, UNKNOWN_HOST

    notes = (
        []
        if load_options_leniently(print_warning).record_stats
        else ["Recording is off: record_stats is false."]
    )
    if usage.skipped_lines:
        notes.append(f"Lines of the stats file that could not be read: {usage.skipped_lines:,}.")
    if not usage.days:
        return ["No runs recorded.", *notes]
    if UNKNOWN_HOST in usage.hosts:
        notes.insert(0, f"Where the host is unknown, it is taken to show {DEFAULT_LIMIT_BYTES:,} bytes.")
    total = usage.total
    programs = sorted(usage.programs.items(), key=lambda row: -abs(row[1].saved_bytes))
    days = sorted(usage.days.items(), reverse=True)
    return [
        f"{total.runs:,} run{'s' * (total.runs != 1)} since {days[-1][0]}",
        f"  Input         {_format_bytes(total.input_bytes):>9}",
        f"  Output        {_format_bytes(total.output_bytes):>9}",
        f"  Fetched back  {_format_bytes(total.fetched_bytes):>9}  by toc show",
        f"  Beyond limit  {_format_bytes(total.beyond_host_limit_bytes):>9}  "
        "not counted: the host would have cut it",
        f"  Saved         {_format_bytes(total.saved_bytes):>9}  "
        f"an estimated {total.estimated_tokens_saved:,} tokens, at {BYTES_PER_TOKEN} bytes each",
        *_format_table("Program", programs),
        *(_format_table("Host", sorted(usage.hosts.items())) if set(usage.hosts) != {UNKNOWN_HOST} else ()),
        *_format_table("Day", days),
        "",
        "Recall is the share of shortened outputs whose original was asked for.",
        *notes,
    ]


def _format_table(title: str, rows: list[tuple[str, UsageTotals]]) -> list[str]:
    def format_row(
        name: str, runs: str, size: str, beyond: str, saved: str, recall: str, bar: str = ""
    ) -> str:
        return f"{name:<{NAME_WIDTH}}{runs:>6}{size:>10}{beyond:>10}{saved:>10}{recall:>7} {bar}".rstrip()

    max_saved_bytes = max(1, *(abs(totals.saved_bytes) for _, totals in rows[:MAX_ROWS]))
    lines = ["", format_row(title, "Runs", "Input", "Beyond", "Saved", "Recall")]
    for name, totals in rows[:MAX_ROWS]:
        size, beyond, saved = map(
            _format_bytes, (totals.input_bytes, totals.beyond_host_limit_bytes, totals.saved_bytes)
        )
        recall = f"{totals.recall_rate:.0%}" if totals.cached_runs else "-"
        bar = ("█" if totals.saved_bytes > 0 else "-") * round(
            BAR_WIDTH * abs(totals.saved_bytes) / max_saved_bytes
        )
        lines.append(
            format_row(
                escape_unprintable(name)[:NAME_WIDTH], f"{totals.runs:,}", size, beyond, saved, recall, bar
            )
        )
    if len(rows) > MAX_ROWS:
        lines.append(f"and {len(rows) - MAX_ROWS:,} more, which --json lists")
    return lines


def _format_bytes(byte_count: int) -> str:
    return "-" * (byte_count < 0) + format_size(abs(byte_count))

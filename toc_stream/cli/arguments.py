"""Argument parsing, exit statuses and error messages. argparse is avoided because it is slow to import."""

from __future__ import annotations

import sys

from toc_stream.config import check_unknown_variables, load_options_leniently
from toc_stream.model.validators import BooleanValidator, NameListValidator, suggest_spelling
from toc_stream.options import VALIDATORS, Options
from toc_stream.text.decoding import escape_unprintable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

EXIT_FAILURE, EXIT_USAGE, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 1, 2, 130, 141  # 128 + SIGINT, 128 + SIGPIPE.


class UsageError(Exception):
    """Invalid usage. `main` prints the message as one line on standard error and returns EXIT_USAGE."""


def print_warning(message: str) -> None:
    """Print `message` as one sanitized line on standard error."""
    write_stderr(f"toc: {escape_unprintable(message)}")


def print_os_error(error: OSError) -> None:
    print_warning(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))


def write_stderr(text: str, end: str = "\n") -> None:
    """Write trusted `text`. A closed or full standard error affects neither the output nor the status."""
    try:
        if sys.stderr:
            sys.stderr.write(text + end)
            sys.stderr.flush()
    except OSError:
        sys.stderr = None  # Otherwise the interpreter retries the flush on exit and changes the status.


SHORT_FLAGS = {"-f": "--follow", "-i": "--input", "-o": "--output", "-q": "--quiet"}
SETTING_BY_FLAG = {"--" + name.replace("_", "-"): name for name in VALIDATORS}
# Flags that take no value, mapped to (setting name, value).
BOOLEAN_FLAGS: dict[str, tuple[str, object]] = {
    prefix + flag[2:]: (name, prefix == "--")
    for flag, name in SETTING_BY_FLAG.items()
    if isinstance(VALIDATORS[name], BooleanValidator)
    for prefix in ("--", "--no-")
} | {"--generic": ("mode", "generic")}
VALUE_FLAGS = [flag for flag in SETTING_BY_FLAG if flag not in BOOLEAN_FLAGS]


class HelpRequested(Exception):
    """Raised for -h or --help. `_dispatch_subcommand` prints the help text."""


def parse_arguments(argv: list[str]) -> tuple[Options, list[str]]:
    """Return the Options and the operands. Flags override variables, which override the config file.

    Operands start at `--` or the first non-flag. An invalid flag raises UsageError or OptionError. Invalid
    configuration is only a warning, because exiting would skip the command or lose the piped input.
    """
    flags, operands = split_flags(argv, list(BOOLEAN_FLAGS), VALUE_FLAGS, stop_at_operand=True)
    settings: dict[str, object] = {}
    for flag, text in flags:
        name, value = BOOLEAN_FLAGS.get(flag) or (
            SETTING_BY_FLAG[flag],
            VALIDATORS[SETTING_BY_FLAG[flag]].parse_value(text, flag),
        )
        previous = settings.get(name)
        if (
            isinstance(VALIDATORS[name], NameListValidator)
            and isinstance(previous, tuple)
            and isinstance(value, tuple)
        ):
            value = previous + value
        settings[name] = value
    for name in ("input", "output"):
        if settings.get(name) in ("-", ("-",)):
            del settings[name]
    options = load_options_leniently(print_warning, **settings)
    if "-" in options.input:
        raise UsageError("standard input does not go with other inputs: name it /dev/stdin")
    if options.follow or not options.input:
        reject_options(options, ("scheduler",), "needs --input, and does not follow")
    if not options.follow:
        reject_options(options, ("refresh", "summary_file"), "needs --follow")
    if options.since or options.until:
        from toc_stream.timeline.time_range import TimeRange

        reject_options(options, ("follow",), "does not go with --since or --until: give them to toc show")
        TimeRange(options.since, options.until)  # Rejects an unreadable time before any input is read.
    if options.baseline:
        from toc_stream.store.previous_runs import validate_baseline

        validate_baseline(options)
    for message in check_unknown_variables():
        print_warning(message)
    return options, operands


def split_flags(
    argv: list[str], boolean_flags: list[str], value_flags: list[str], *, stop_at_operand: bool = False
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the (flag, value) pairs in order, and the operands. A boolean flag's value is empty."""
    flags: list[tuple[str, str]] = []
    operands: list[str] = []
    remaining = iter(argv)
    for argument in remaining:
        flag, equals, value = argument.partition("=")
        flag = SHORT_FLAGS.get(flag, flag)
        if argument == "--":
            operands.extend(remaining)
        elif argument == "-" or not argument.startswith("-"):
            is_shell_line = not operands and flags[-1:] == [("--shell", "")]  # Flags may follow it.
            operands.extend([argument, *remaining] if stop_at_operand and not is_shell_line else [argument])
        elif flag in ("-h", "--help"):
            raise HelpRequested
        elif flag in boolean_flags:
            if equals and flag == "--shell":
                operands.append(value)
            elif equals:
                raise UsageError(f"{flag} takes no value")
            flags.append((flag, ""))
        elif flag in value_flags:
            flag_value = value if equals else next(remaining, None)
            # Without this, a forgotten value would make `--output --stats` write a file named --stats.
            if flag_value is None or (
                not equals and (flag_value in boolean_flags or flag_value in value_flags)
            ):
                raise UsageError(f"{flag} needs a value")
            flags.append((flag, flag_value))
        else:
            hint = suggest_spelling(flag, boolean_flags + value_flags)
            raise UsageError(f"unknown option {argument.partition('=')[0]}{hint}")
    return flags, operands


def reject_options(options: Options, names: tuple[str, ...], reason: str) -> None:
    """Raise UsageError with `reason` if any option in `names` differs from its default."""
    if changed := options.list_changed(names):
        raise UsageError(f"--{changed[0].replace('_', '-')} {reason}")


def parse_host_name(operands: list[str], host_names: Collection[str]) -> str:
    if len(operands) != 1 or operands[0] not in host_names:
        detail = f", not {' '.join(operands)!r}" if operands else ""
        raise UsageError(f"name one host out of {', '.join(host_names)}{detail}")
    return operands[0]


def require_no_arguments(argv: list[str], subcommand: str) -> None:
    if operands := split_flags(argv, [], [])[1]:
        raise UsageError(f"toc {subcommand} takes no arguments, but got {operands[0]!r}")

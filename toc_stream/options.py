"""Options: the validated settings from flags, environment variables, the config file and keywords."""

from __future__ import annotations

from toc_stream.limits import DEFAULT_HOST_LIMIT_BYTES, DEFAULT_TARGET_BYTES, MODES_BY_NAME, Limits
from toc_stream.model.validators import (
    BooleanValidator,
    ChoiceValidator,
    DurationValidator,
    EncodingValidator,
    IntegerValidator,
    NameListValidator,
    PathListValidator,
    PathValidator,
    PatternListValidator,
    Validator,
    suggest_spelling,
)
from toc_stream.model.validators import OptionError as OptionError
from toc_stream.text.shell import find_output_commands, invokes_toc, parse_simple_commands

MODES = tuple(MODES_BY_NAME)

# Settings that the config file and the TOC_* variables accept, in addition to flags and keywords.
PERSISTENT_SETTINGS: dict[str, Validator] = {
    "enabled": BooleanValidator(),
    "mode": ChoiceValidator(*MODES),
    "threshold_bytes": IntegerValidator(0),
    "target_bytes": IntegerValidator(1),
    "answer_bytes": IntegerValidator(1),
    "failure_bytes": IntegerValidator(1),
    "max_bytes": IntegerValidator(1),
    "max_lines": IntegerValidator(1),
    "context": IntegerValidator(0, 1_000),
    "keep": PatternListValidator(),
    "block_lines": IntegerValidator(1, 32),
    "encoding": EncodingValidator(),
    "compress_json": BooleanValidator(),
    "denoise_logs": BooleanValidator(),
    "strip_ansi": BooleanValidator(),
    "collapse_repeats": BooleanValidator(),
    "excluded_tools": NameListValidator(),
    "excluded_commands": NameListValidator(),
    "cache": BooleanValidator(),
    "cache_dir": PathValidator(),
    "cache_days": DurationValidator("days"),
    "cache_bytes": IntegerValidator(4_096),
    "recording_bytes": IntegerValidator(4_096),
    "redact": BooleanValidator(),
    "footer_path": BooleanValidator(),
    "record_stats": BooleanValidator(),
    "jobs": IntegerValidator(1, 1_024),
    "download_timeout": DurationValidator("seconds"),
    "stats": BooleanValidator(),
    "quiet": BooleanValidator(),
    "chart": BooleanValidator(),
}
# The additional settings describe a single run, so only flags and keywords set them.
VALIDATORS: dict[str, Validator] = {
    **PERSISTENT_SETTINGS,
    "format": ChoiceValidator("text", "ndjson"),
    "input": PathListValidator(),
    "scheduler": Validator(),
    "output": PathValidator(),
    "full": PathValidator(),
    "command": Validator(),
    "exit_code": IntegerValidator(),
    "folder": PathValidator(),
    "baseline": PathValidator(),
    "since": Validator(),
    "until": Validator(),
    "conversation": Validator(),  # TOC_CONVERSATION also sets this.
    "follow": BooleanValidator(),
    "refresh": DurationValidator("seconds"),
    "summary_file": PathValidator(),
    "timeout": DurationValidator("seconds"),
    "pty": BooleanValidator(),
    "shell": BooleanValidator(),
}
# Flags that are shorthand for a setting are also accepted as keywords.
SHORTHANDS: dict[str, dict[str, object]] = {"generic": {"mode": "generic"}, "no_cache": {"cache": False}}


class Options:
    """Every setting, with its default. Raises OptionError for an unknown key or an invalid value."""

    __slots__ = ("__dict__", "_limits")

    enabled: bool = True
    mode: str = "diagnostic"
    format: str = "text"
    threshold_bytes: int = 3_072
    target_bytes: int = DEFAULT_TARGET_BYTES
    answer_bytes: int = DEFAULT_HOST_LIMIT_BYTES
    failure_bytes: int | None = None  # For a host with a lower output limit on failed commands.
    max_bytes: int | None = None
    max_lines: int | None = None
    context: int = 8
    keep: tuple[str, ...] = ()
    block_lines: int = 5  # The longest block whose repeats are collapsed.
    encoding: str = "utf-8"
    command: str | None = None
    exit_code: int | None = None
    folder: str | None = None  # The command's working directory. None means the current one.
    baseline: str | None = None  # Another run to compare with: a file, or the ID of an original.
    conversation: str | None = None  # A report is compared with the command's last run that had this ID.
    since: str | None = None  # Only the lines of a log from this time on are read.
    until: str | None = None
    compress_json: bool = True
    denoise_logs: bool = True
    strip_ansi: bool = True
    collapse_repeats: bool = True
    excluded_tools: tuple[str, ...] = ("read", "read_image")
    excluded_commands: tuple[str, ...] = ()

    cache: bool = True
    cache_dir: str | None = None  # None means `toc` in the user's cache directory.
    cache_days: float = 7
    cache_bytes: int = 1_000_000_000
    recording_bytes: int = 256_000_000  # The size limit of one original.
    redact: bool | None = None  # None masks credentials in stored data; True also masks the output.
    footer_path: bool = False  # The footer gives the original's path, for hosts with a read tool.
    record_stats: bool = True  # Append a line to the file that `toc stats` reads.

    input: tuple[str, ...] = ()
    jobs: int | None = None  # None means one per core, if the input is large enough to benefit.
    scheduler: str | None = None  # The address of a Dask scheduler.
    download_timeout: float = 60  # Seconds without data after which an HTTP download fails.
    output: str | None = None
    full: str | None = None
    stats: bool = False  # Report this run on standard error.
    quiet: bool = False
    chart: bool | None = None  # A log's digest has a chart. None means if the command writes to a terminal.
    follow: bool = False
    refresh: float | None = None
    summary_file: str | None = None
    timeout: float | None = None
    pty: bool = False
    shell: bool = False  # The command is a shell line.

    def __init__(self, **settings: object) -> None:
        self._limits: Limits | None = None
        for name, value in settings.items():
            if name in SHORTHANDS:
                vars(self).update(SHORTHANDS[name] if BooleanValidator().validate_value(value, name) else {})
                continue
            if name not in VALIDATORS:
                raise OptionError(f"unknown option {name!r}{suggest_spelling(name, list(VALIDATORS))}")
            if value is not None or getattr(Options, name) is not None:
                value = VALIDATORS[name].validate_value(value, name)
            setattr(self, name, value)

    def replace(self, **changes: object) -> Options:
        """A copy with some settings changed."""
        copy = Options(**changes)
        copy.__dict__ = vars(self) | vars(copy)
        return copy

    def list_changed(self, names: tuple[str, ...]) -> list[str]:
        """Return the `names` whose values differ from their defaults."""
        return [name for name in names if getattr(self, name) != getattr(Options, name)]

    def is_excluded(self, tool: str | None = None, command: str | None = None) -> bool:
        """Whether the output of `tool` or `command` must pass through. That of `toc show` always does.

        Tool names are case-insensitive. An excluded command matches a prefix of any command in the line.
        """
        if tool is not None and tool.lower() in map(str.lower, self.excluded_tools):
            return True
        if command and _is_recall_only(command):
            return True
        if not command or not self.excluded_commands:
            return False
        prefixes = [prefix for line in self.excluded_commands for prefix in parse_simple_commands(line)]
        return any(
            words[: len(prefix)] == prefix for words in parse_simple_commands(command) for prefix in prefixes
        )

    @property
    def passes_through(self) -> bool:
        """Whether the input is output unchanged, regardless of its content."""
        return not self.enabled or not self.limits.mode.compresses or self.is_excluded(command=self.command)

    @property
    def limits(self) -> Limits:
        """The limits derived from these settings. Cached, so change settings only through `replace`."""
        self._limits = self._limits or Limits(self)
        return self._limits

    def __repr__(self) -> str:
        return f"Options({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def _is_recall_only(command: str) -> bool:
    """Whether all output of `command` comes from `toc show`. A mention in a quoted string is not a call."""
    calls = [
        " ".join(word for word in words if " " not in word or word.startswith("toc"))
        for words in (find_output_commands(command) if invokes_toc(command, "show") else ())
    ]
    return bool(calls) and all(invokes_toc(call, "show") for call in calls)

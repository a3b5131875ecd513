"""Selects the parser for a command's output by its rule, and loads the user's rules and plugins.

Runs on every input, so it tests literals before regexes and imports a parser only for a likely rule.
"""

from __future__ import annotations

import os
import sys

from toc_stream.classify.header import parse_header
from toc_stream.config import get_config_path
from toc_stream.formats.category import TOOL_REPORT, categorize_command, has_tool_line
from toc_stream.formats.commands.catalog import RULES
from toc_stream.text.shell import find_output_commands, matches_command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.formats.commands.command_parser import CommandParser, Rule
    from toc_stream.formats.parser import Parser
    from toc_stream.options import Options
    from toc_stream.summarizers.base import Summarizer

    Detector = Callable[[list[str], bool, Options], Summarizer | None]

SAMPLE_LINES = 40
SAMPLE_LINE_CHARS = 500  # Bounds the time that a rule's regexes can take.
# These rules are exempt from `threshold_bytes` if the input has at least MIN_PATH_GROUPING_BYTES.
# Grouping by path then saves enough to justify the time to import their parsers.
PATH_GROUPING_RULES, MIN_PATH_GROUPING_BYTES = ("grep", "find"), 1_024

PARSER_BY_SHAPE = {
    "lines": "commands.lines:LinesParser",
    "table": "tables.aligned:AlignedTableParser",
    "paths": "commands.paths:PathListParser",
    "diffstat": "commands.paths:DiffstatParser",
    "matches": "commands.grep:GrepParser",
    "status": "commands.git_status:GitStatusParser",
    "history": "commands.git_history:GitLogParser",
    "changes": "commands.git_history:GitDiffParser",
}

_parser_classes: dict[str, type[CommandParser]] = {}


def detect_parser(head: list[str], ended: bool, options: Options, is_small: bool = False) -> Parser | None:
    """Return the parser for output that starts with `head`, or None.

    `is_small` means that `head` is the whole input and is shown in full, so the parser must be lossless.

    Raises RuleError if a user rule is invalid.
    """
    sample = _sample_lines(head)
    if not sample:
        return None
    for detector in load_user_detectors():
        if summarizer := detector(head, ended, options):
            from toc_stream.formats.parser import SummarizerAdapter

            return SummarizerAdapter(summarizer, options)
    if is_small and options.keep and _matches_keep_pattern(options.keep, head):
        return None
    size_bytes = sum(map(len, head)) + len(head) if is_small else options.threshold_bytes
    is_below_threshold = size_bytes < options.threshold_bytes
    exempt_names = PATH_GROUPING_RULES if size_bytes >= MIN_PATH_GROUPING_BYTES else ()
    rules = [*load_user_rules(), *RULES]
    rules = [
        rule for rule in rules if not (is_below_threshold and rule["large"]) or rule["name"] in exempt_names
    ]
    if parser := _find_by_prefix(rules, sample, options, is_small):
        return parser
    if is_below_threshold:
        return None
    if not is_small and categorize_command(options.command) == TOOL_REPORT:  # Its paths are only progress.
        rules = [rule for rule in rules if rule["shape"] != "paths" or rule not in RULES]
    is_report = all(map(_has_log_header, sample[:3])) or has_tool_line(sample[:1])
    return _find_by_pattern(load_user_rules() if is_report else rules, sample, options, is_small)


def has_user_parser(head: list[str], ended: bool, options: Options) -> bool:
    """Whether a user rule or plugin matches this output."""
    if not (sample := _sample_lines(head)):
        return False
    rules = load_user_rules()
    if any(detector(head, ended, options) for detector in load_user_detectors()):
        return True
    return bool(
        rules
        and (
            _find_by_prefix(rules, sample, options, False) or _find_by_pattern(rules, sample, options, False)
        )
    )


def is_git_log(head: list[str]) -> bool:
    return (
        bool(head) and head[0].startswith("commit ") and any(line.startswith("Author:") for line in head[:8])
    )


def _sample_lines(head: list[str]) -> list[str]:
    return [line[:SAMPLE_LINE_CHARS] for line in head[:SAMPLE_LINES] if line and not line.isspace()]


def _find_by_prefix(
    rules: list[Rule], sample: list[str], options: Options, is_small: bool
) -> CommandParser | None:
    """Use the first rule whose `commands` or `starts` matches and whose parser accepts `sample`."""
    commands = find_output_commands(options.command)
    first_line = sample[0].lstrip()
    for rule in rules:
        is_invoked = bool(commands) and matches_command(commands[0], rule["commands"])
        if is_invoked or first_line.startswith(rule["starts"]):
            parser = _create_parser(rule, options, is_small, is_certain=True)
            if parser.matches_sample(sample, is_invoked):
                return parser
    return None


def _find_by_pattern(
    rules: list[Rule], sample: list[str], options: Options, is_small: bool
) -> CommandParser | None:
    for rule in rules:
        if _matches_rule_pattern(rule, sample):
            parser = _create_parser(rule, options, is_small, is_certain=False)
            if parser.matches_sample(sample, False):
                return parser
    return None


def _has_log_header(line: str) -> bool:
    """Used to skip the built-in rules: none matches a log, and compiling them costs 10% of a short run."""
    header = parse_header(line)
    return header.has_log_header and ":" not in line.partition(" ")[0]  # A colon suggests a grep match.


def _matches_keep_pattern(keep: tuple[str, ...], head: list[str]) -> bool:
    from toc_stream.text.user_patterns import KeepPattern

    return any(pattern.search(line) for pattern in map(KeepPattern, keep) for line in head)


def _matches_rule_pattern(rule: Rule, sample: list[str]) -> bool:
    """Whether the rule's `first` regex matches the first line, or its `most` regex 90% of `sample`."""
    if "first" not in rule and "most" not in rule:
        return False
    from toc_stream.formats.patterns import get_pattern

    if "first" in rule and get_pattern(rule["first"]).matches(sample[0]):
        return True
    if "most" not in rule:
        return False
    pattern = get_pattern(rule["most"])
    return _is_true_for_most(pattern.may_match, sample) and _is_true_for_most(pattern.matches, sample)


def _is_true_for_most(predicate: Callable[[str], bool], sample: list[str]) -> bool:
    allowed_misses = len(sample) // 10
    for line in sample:
        allowed_misses -= not predicate(line)
        if allowed_misses < 0:
            return False
    return True


def _create_parser(rule: Rule, options: Options, is_small: bool, is_certain: bool) -> CommandParser:
    """Instantiate the parser for the rule's `shape`, importing its module on first use."""
    shape = rule["shape"]
    if shape not in _parser_classes:
        module, class_name = PARSER_BY_SHAPE[shape].split(":")
        _parser_classes[shape] = getattr(
            __import__(f"toc_stream.formats.{module}", fromlist=["*"]), class_name
        )
    return _parser_classes[shape](options, rule, is_small, is_certain)


ENTRY_POINT_GROUP = "toc_stream.summarizers"

# One entry, keyed by the path, mtime and size of each file.
_user_rules: dict[tuple[tuple[str, int, int], ...], list[Rule]] = {}
_user_detectors: list[Detector] | None = None


def load_user_rules() -> list[Rule]:
    """Return the rules in the config directory's `rules/*.toml`, reloading them if a file has changed.

    The working directory is never searched: a cloned repository must not control what an agent sees.
    """
    try:
        directory = get_config_path().removesuffix("config.toml") + "rules"
    except OSError:  # No home directory.
        return []
    if not os.access(directory, os.F_OK):
        return []
    names = sorted(name for name in os.listdir(directory) if name.endswith(".toml") and name[0] != ".")
    paths = [os.path.join(directory, name) for name in names]
    cache_key = tuple((path, (stat := os.stat(path)).st_mtime_ns, stat.st_size) for path in paths)
    rules = _user_rules.get(cache_key)
    if rules is None:
        from toc_stream.formats.commands.schema import read_rules

        rules = [rule for path in paths for rule in read_rules(path)]
        _user_rules.clear()
        _user_rules[cache_key] = rules
    return rules


def load_user_detectors() -> list[Detector]:
    """Return the `detect` functions registered in ENTRY_POINT_GROUP, loaded once per process."""
    global _user_detectors
    if _user_detectors is None:
        detectors = []
        if any(map(_has_entry_point_group, sys.path)):
            from importlib.metadata import entry_points

            detectors = [
                entry_point.load() for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=str)
            ]
        _user_detectors = detectors
    return _user_detectors


def _has_entry_point_group(directory: str) -> bool:
    """Cheap precheck, because importing importlib.metadata takes longer than a whole run."""
    if directory == os.path.dirname(os.__file__) or directory.endswith("lib-dynload"):  # Standard library.
        return False
    section_header = f"[{ENTRY_POINT_GROUP}]".encode()
    for name in os.listdir(directory) if os.path.isdir(directory) else ():
        if name.endswith((".dist-info", ".egg-info")):
            path = f"{directory}/{name}/entry_points.txt"
            if os.access(path, os.R_OK):
                with open(path, "rb", buffering=0) as file:
                    if section_header in file.read():
                        return True
    return False

"""Shortens a rendered digest by replacing long repeated strings, if that saves more than their legend."""

from __future__ import annotations

from toc_stream.builder.layout import copy_line
from toc_stream.classify.envelopes import get_envelope_strings
from toc_stream.model.events import Line, Passage
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.events import Batch

RELATIVE_PREFIX = "./"
PATH_DELIMITERS = " \t\n\"'`([<=,"
NON_PATH_CHARS = frozenset(" \t\n\"'`()[]<>=,:")


def relativize_paths(events: Batch) -> Batch:
    """Replace a CI job's workspace directory with `./`, if that saves twice the length of the legend."""
    texts = {event: event.text for event in events if isinstance(event, Line | Passage)}
    all_text = "\n".join(texts.values())
    directory = max(_find_workspaces(all_text), key=all_text.count, default="")
    if not directory:
        return events
    texts = {event: _replace_directory(text, directory) for event, text in texts.items() if directory in text}
    first = next(iter(texts))
    legend = Passage(markers.format_workspace(RELATIVE_PREFIX, directory), first.first, first.first - 1)
    return _replace_texts(events, texts, legend, events.index(first), 2 * len(legend.text))


def apply_aliases(events: Batch) -> Batch:
    """Replace paths, times and IDs with aliases. Errors and their context lines are never changed."""
    from toc_stream.classify.aliases import Aliases

    eligible = [event for event in events if isinstance(event, Line | Passage) and _can_abbreviate(event)]
    aliases = Aliases()
    aliases.substitute_values("\n".join(event.text for event in eligible))
    definitions = {alias: f"{alias}={value}" for alias, value in aliases.legend.items()}
    aliases.enabled_aliases = {
        alias for alias, saved in aliases.saved_chars.items() if saved > len(definitions[alias]) + 1
    }
    if not aliases.enabled_aliases:
        return events
    enabled = " ".join(text for alias, text in definitions.items() if alias in aliases.enabled_aliases)
    legend = Passage(markers.format_overview("aliases", enabled), 1, 0)
    texts = {event: aliases.substitute_values(event.text) for event in eligible}
    has_status_line = isinstance(events[0], Passage) and events[0].first == 0
    return _replace_texts(events, texts, legend, int(has_status_line), len(legend.text) + 2)


def _replace_texts(
    events: Batch, texts: dict[Line | Passage, str], legend: Passage, legend_index: int, min_saved_chars: int
) -> Batch:
    """Return copies of `events` with `texts` and `legend`, if `texts` save more than `min_saved_chars`."""
    if sum(len(event.text) - len(text) for event, text in texts.items()) <= min_saved_chars:
        return events
    replaced = list(events)
    for index, event in enumerate(events):
        if isinstance(event, Line) and event in texts:
            replaced[index] = copy_line(event, to_bytes(texts[event]), event.count)
        elif isinstance(event, Passage) and event in texts:
            replaced[index] = Passage(texts[event], event.first, event.last, event.rank, event.whole)
    replaced.insert(legend_index, legend)
    return replaced


def _can_abbreviate(event: Line | Passage) -> bool:
    if isinstance(event, Line):
        return not (event.immune or event.is_error)
    return event.last < event.first and not event.text.startswith("[")  # A template list entry.


def _find_workspaces(text: str) -> list[str]:
    directories = []
    for pattern in map(to_text, get_envelope_strings("workspaces")):
        start = text.find(pattern.partition("*")[0])
        parts = text[start : start + 400].split("/")[: pattern.count("/")] if start >= 0 else []
        expected_parts = pattern.split("/")[:-1]
        matches = len(parts) == len(expected_parts) and all(
            expected in ("*", part) for expected, part in zip(expected_parts, parts, strict=True)
        )
        if matches and NON_PATH_CHARS.isdisjoint("".join(parts)):
            directories.append("/".join(parts) + "/")
    return directories


def _replace_directory(text: str, directory: str) -> str:
    """Replace `directory` only at the start of a path, not inside a URL or a longer path."""
    result, *rest = text.split(directory)
    for part in rest:
        result += (RELATIVE_PREFIX if result[-1:] in PATH_DELIMITERS else directory) + part
    return result

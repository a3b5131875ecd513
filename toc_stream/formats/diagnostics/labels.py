"""Lists the tests and locations that a shown case represents, as many as fit."""

from __future__ import annotations

import re
from collections import Counter

from toc_stream.formats.diagnostics.cases import MAX_LISTED_CASES
from toc_stream.formats.diagnostics.state_machine import strip_numbers
from toc_stream.model.digest_item import DigestItem, Quota
from toc_stream.stats.sampling import interleave_round_robin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.model.events import Passage

MAX_SERIES_LABELS = 2  # Of tests whose names differ only in numbers or parameters, in a long list.
MIN_REMOVED_DIRECTORY_CHARS = 32

_LOCATION = r"(\S*\.\w+)(?::\[?|\()(\d+)(?:[:,]\d+)?[])]?"


def create_labels_item(
    label_lists: list[list[str]], render: Callable[[list[list[str]]], list[Passage]], quota: Quota
) -> DigestItem:
    """Return an item whose detail adds labels in round-robin order. `render` gets those of each list."""
    ranked = interleave_round_robin(
        [(list_index, label_index) for label_index in _rank_labels(labels)]
        for list_index, labels in enumerate(label_lists)
    )
    list_count = sum(map(bool, label_lists))
    min_count = list_count if list_count <= MAX_LISTED_CASES else 0  # One label for each of a few lists.

    def render_labels(detail: int) -> list[Passage]:
        name_lists: list[list[str]] = [[] for _ in label_lists]
        for list_index, label_index in sorted(ranked[: min_count + detail]):
            name_lists[list_index].append(label_lists[list_index][label_index])
        return render(name_lists)

    return DigestItem(render_labels, len(ranked) - min_count, quota=quota, is_required=True)


def _rank_labels(labels: list[str]) -> list[int]:
    """Return the indexes of the labels worth listing. Every file or class comes once before any repeats."""
    series_counts = Counter[str]()
    indexes_by_owner: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        location = re.fullmatch(_LOCATION, label)
        series = label if location else strip_numbers(label.partition("[")[0])
        series_counts[series] += 1
        if len(labels) <= MAX_LISTED_CASES or series_counts[series] <= MAX_SERIES_LABELS:
            owner = location[1] if location else re.split("::|#", label)[0]
            indexes_by_owner.setdefault(owner, []).append(index)
    return interleave_round_robin(indexes_by_owner.values())


def join_locations(labels: list[str], is_complete: bool = False) -> list[str]:
    """Give each file of `labels` once, with its lines: `a.c:3:7` and `a.c:9:1` become `a.c:3,9`.

    A list that `is_complete` must add up to its count, so it repeats a line that has several labels.
    """
    lines_by_file: dict[str, list[int]] = {}
    for label in labels:
        if location := re.fullmatch(_LOCATION, label):
            lines_by_file.setdefault(f"{location[1]}:", []).append(int(location[2]))
        else:
            lines_by_file[label] = []
    return [
        file + ",".join(map(str, sorted(lines if is_complete else set(lines))))
        for file, lines in lines_by_file.items()
    ]


def remove_directory(labels: list[str], location: str) -> list[str]:
    """Remove the long directory that each of `labels` shares with `location`.

    A file in the same directory keeps its name, and any other gets `…` in place of the shared part.
    """
    directory, shortened = location[: location.rfind("/") + 1], []
    for label in labels:
        end = len(directory) - 1
        while not label.startswith(directory[: end + 1]):
            end = directory.rfind("/", 0, end)
        if end + 1 < MIN_REMOVED_DIRECTORY_CHARS:
            shortened.append(label)
        else:
            is_same_directory = end + 1 == len(directory) and "/" not in label[end + 1 :]
            shortened.append(label[end + 1 :] if is_same_directory else f"…{label[end:]}")
    return shortened

"""Parses the long format of `git status`: the branch, any merge or rebase in progress, and changed paths."""

from __future__ import annotations

from toc_stream.formats.commands.command_parser import CommandParser
from toc_stream.formats.commands.directory_tree import DirectoryRanking, DirectoryTree
from toc_stream.model.digest_item import DigestItem, Quota, create_fixed_item
from toc_stream.model.events import AS_FACT, AS_VERDICT, Passage
from toc_stream.stats.sampling import count_round_robin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.commands.command_parser import Rule
    from toc_stream.model.events import Line
    from toc_stream.options import Options

SECTION_HEADINGS = (
    *("Changes to be committed:", "Changes not staged for commit:", "Unmerged paths:"),
    *("Untracked files:", "Ignored files:"),
)
UNTRACKED_HEADINGS = SECTION_HEADINGS[3:]
STATE_PREFIXES = (
    *("On branch ", "Your branch ", "and have ", "HEAD detached ", "Not currently on ", "No commits yet"),
    *("You have unmerged", "You are ", "All conflicts fixed", "interactive rebase in", "rebase in progress"),
    *("Last command", "Next command", "No commands remaining", "Your stash ", "Cherry-pick ", "Revert "),
    *("nothing to commit", "nothing added to commit", "no changes added to commit"),
)
REBASE_STEP_PREFIXES = tuple(
    f"   {verb} " for verb in ("pick", "edit", "squash", "fixup", "reword", "exec", "drop")
)
MAX_STATE_LINES = 200  # Further lines go to the generic path, as do paths beyond MAX_GROUPS.
MAX_GROUPS = 32
TRACKED_FRACTION = 7 / 8  # Tracked paths come first: untracked ones may be an entire build directory.


class PathGroup:
    """The paths with one state, such as `modified`, in one section."""

    def __init__(self, state: str, section: str, first_line: int) -> None:
        self.state = state
        self.section = section
        self.first_line = first_line
        self.tree = DirectoryTree()


class GitStatusParser(CommandParser):
    """Drops hints. Keeps one path per line if `is_small`; otherwise groups paths by state and directory."""

    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        self.lines: list[Passage] = []
        self.section = ""
        self.section_start = 0
        self.has_states = False
        self.group: PathGroup | None = None
        self.groups: dict[tuple[int, str], PathGroup] = {}

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        return sum(text.startswith(STATE_PREFIXES) or text in SECTION_HEADINGS for text in sample) >= 2

    def parse_line(self, line: Line, text: str) -> bool:
        if not text:
            return not self.after_unmatched
        if text[0] == "\t":
            return bool(self.section) and self.parse_path(line, text[1:])
        if text.startswith('  (use "git ' if self.after_unmatched else "  ("):
            # Hints are boilerplate, except these two, which give the state of a merge or rebase.
            if not text.startswith(("  (fix conflicts", "  (all conflicts")):
                return True
        elif text in SECTION_HEADINGS:
            self.section, self.section_start = text, line.last
            self.has_states = text not in UNTRACKED_HEADINGS
        elif text.startswith(STATE_PREFIXES):
            text = text.partition(" (use ")[0].partition(" (create/copy")[0]
        elif self.after_unmatched or not text.startswith(REBASE_STEP_PREFIXES):
            self.section = "" if text[0] != " " and not text.startswith("warning: ") else self.section
            return False
        if not self.is_small and len(self.lines) >= MAX_STATE_LINES:
            return False
        self.lines.append(Passage(text, line.first, line.last, AS_VERDICT))
        return True

    def parse_path(self, line: Line, path: str) -> bool:
        state = ""
        if self.has_states:
            state, _, path = path.partition(":")
            path = path.lstrip(" ")
            if not path:
                return False
        if self.is_small:
            self.lines.append(Passage(f" {state}: {path}" if state else f" {path}", line.first, line.last))
            return True
        group = self.group
        if group is None or group.state != state or group.first_line < self.section_start:
            group = self.groups.get((self.section_start, state))
        if group is None:
            if len(self.groups) == MAX_GROUPS:
                return False
            group = self.groups[self.section_start, state] = PathGroup(state, self.section, line.last)
        self.group = group
        if " " in path or path[0] == '"':  # Do not split a rename, a submodule note or a quoted path.
            group.tree.add_entry("", path)
        else:
            group.tree.add_path(path)
        return True

    def iter_summary(self) -> Iterator[DigestItem]:
        yield create_fixed_item(self.lines)
        tracked = [group for group in self.groups.values() if group.section not in UNTRACKED_HEADINGS]
        yield from _iter_group_items(tracked, Quota(TRACKED_FRACTION))
        yield from _iter_group_items([group for group in self.groups.values() if group not in tracked], None)


def _iter_group_items(groups: list[PathGroup], quota: Quota | None) -> Iterator[DigestItem]:
    """Yield an item with every path. If that does not fit, yield one whose detail the groups share."""
    passages = [
        passage
        for group in groups
        for passage in _render_group(group, group.tree.format_lines(), group.tree.has_all_names())
    ]
    yield (complete := DigestItem(lambda _: passages, quota=quota))
    if complete.detail is not None:
        return
    rankings = [DirectoryRanking(group.tree) for group in groups]
    max_details = [ranking.max_detail for ranking in rankings]

    def render(detail: int) -> list[Passage]:
        details = count_round_robin(max_details, detail)
        return [
            passage
            for group, ranking, group_detail in zip(groups, rankings, details, strict=True)
            for passage in _render_group(group, ranking.format_lines(group_detail), False)
        ]

    yield DigestItem(render, sum(max_details), quota=quota, is_required=True)


def _render_group(group: PathGroup, lines: list[str], is_complete: bool) -> list[Passage]:
    rank = AS_VERDICT if group.section == "Unmerged paths:" else AS_FACT
    texts = [f" {group.state or 'paths'} ({group.tree.entry_count}):", *[f"  {text}" for text in lines]]
    return [Passage(text, group.first_line, group.first_line, rank, is_complete) for text in texts]

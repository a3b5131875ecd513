"""Parsers for `git log`, `git show` and output that starts with a diff. formats.diff handles the patches."""

from __future__ import annotations

from toc_stream.formats.commands.command_parser import PARTIAL_LIST_FRACTION, CommandParser
from toc_stream.formats.diff import FILE_START_PREFIXES
from toc_stream.formats.diff.patch import PatchParser
from toc_stream.formats.diff.summary import iter_patch_items
from toc_stream.model.digest_item import DigestItem, Quota
from toc_stream.model.events import AS_VERDICT, Passage
from toc_stream.stats.sampling import count_round_robin
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.formats.commands.command_parser import Rule
    from toc_stream.model.events import Line
    from toc_stream.options import Options

MAX_COMMITS = 500  # Older commits are only counted.
MAX_DETAIL_BYTES = 512 * 1024  # Message bodies and file lists. Further lines are only counted.
HASH_CHARS = 10
LINES_PER_COMMIT = 3  # On average, if not every commit is shown. With patches, a heading is enough.
COMMITS_FRACTION = 2 / 5  # For the headings and messages of a log with patches.
HEADER_PREFIXES = ("Author", "Date:", "Commit", "Merge:", "Reflog", "gpg:", "Good ")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Commit:
    def __init__(self, text: str, first_line: int) -> None:
        full_hash, _, self.refs = text.removeprefix("commit ").partition(" ")
        self.hash = full_hash[:HASH_CHARS]
        self.first_line = first_line
        self.author = self.date = self.subject = ""
        self.details: list[str] = []
        self.detail_count = 0

    def render(self, line_count: int) -> Passage:
        """Return the heading and the first `line_count` detail lines."""
        prefix = " ".join(filter(None, (self.hash, self.refs, _shorten_date(self.date), self.author)))
        text = "\n".join([f"{prefix}: {self.subject}", *self.details[:line_count]])
        if line_count < self.detail_count:
            text += f" {markers.format_more(self.detail_count - line_count, 'line')}"
        return Passage(text, self.first_line, self.first_line, whole=False)


def _shorten_date(date: str) -> str:
    words = date.split()
    if len(words) == 6 and words[1] in MONTHS:
        return f"{words[4]}-{MONTHS.index(words[1]) + 1:02}-{words[2]:0>2} {words[3][:5]}"
    return date


def _is_commit_start(text: str) -> bool:
    commit_hash = text[7:].partition(" ")[0]
    return text.startswith("commit ") and len(commit_hash) >= 7 and not commit_hash.strip("0123456789abcdef")


class GitLogParser(CommandParser):
    """Renders one heading per commit, then message bodies and patches."""

    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        self.commits: list[Commit] = []
        self.commit_count = 0
        self.commit: Commit | None = None
        self.in_commit = False
        self.in_header = False
        self.remaining_bytes = MAX_DETAIL_BYTES
        self.patch_parser = PatchParser()

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        has_author = any(text.startswith("Author:") for text in sample[1:8])
        return has_author and _is_commit_start(sample[0])

    def parse_line(self, line: Line, text: str) -> bool:
        if self.patch_parser.parse_line(text, line.last):
            return True
        if not text:
            self.in_header = False
            return self.in_commit
        if text[0] == "c" and _is_commit_start(text):
            self.commit_count += 1
            self.in_commit = self.in_header = True
            self.commit = Commit(text, line.last) if self.commit_count <= MAX_COMMITS else None
            if self.commit is not None:
                self.commits.append(self.commit)
            return True
        self.in_commit = self.in_commit and self.is_commit_line(line, text)
        if self.in_commit and self.commit is not None:
            self.update_commit(self.commit, text)
        return self.in_commit

    def is_commit_line(self, line: Line, text: str) -> bool:
        if text.startswith(HEADER_PREFIXES if self.in_header else "    "):
            return True
        # --stat is indented; --name-only, --name-status and --numstat have no spaces, or a tab.
        is_file_entry = text[0] == " " or " " not in text or "\t" in text[:16]
        return is_file_entry and (" | " in text or not self.is_error(line))

    def update_commit(self, commit: Commit, text: str) -> None:
        key, _, value = text.partition(":")
        if self.in_header and key == "Author":
            commit.author = value.partition("<")[0].strip() or value.strip()
        elif self.in_header and key in ("Date", "AuthorDate"):
            commit.date = value.strip()
        elif text.startswith("    ") and not commit.subject:
            commit.subject = text.strip()
        elif not text.isspace():
            commit.detail_count += 1
            if self.remaining_bytes > 0:
                self.remaining_bytes -= len(text)
                is_message = text.startswith("    ")
                commit.details.append(text[3:] if is_message else " " + " ".join(text.split()))

    def iter_summary(self) -> Iterator[DigestItem]:
        files = self.patch_parser.files
        max_detail = sum([1 + len(commit.details) for commit in self.commits])
        max_detail = max(max_detail, LINES_PER_COMMIT * len(self.commits))
        quota = Quota(COMMITS_FRACTION if files else PARTIAL_LIST_FRACTION)
        if not files and len(self.commits) == self.commit_count:
            yield (item := DigestItem(lambda _: self.render_commits(max_detail)))
            if item.detail is not None:
                return
        yield (item := DigestItem(self.render_commits, max_detail, quota=quota, is_required=True))
        commit_count = len(self.select_commits(item.detail or 0))
        end = self.get_end_line(commit_count)
        # The totals go first, or they would read as the first commit's.
        totals_line = self.commits[0].first_line if commit_count > 1 else 0
        subject = "diff" if commit_count == self.commit_count else "diffs of the commits shown"
        yield from iter_patch_items([file for file in files if file.first <= end], None, totals_line, subject)

    def select_commits(self, line_count: int) -> list[Commit]:
        return self.commits[: line_count // (1 if self.patch_parser.files else LINES_PER_COMMIT) or 1]

    def render_commits(self, line_count: int) -> list[Passage]:
        """Render `line_count` lines: a heading for each commit, latest first, and then detail lines."""
        commits = self.select_commits(line_count)
        counts = count_round_robin(
            [len(commit.details) for commit in commits], max(line_count - len(commits), 0)
        )
        passages = [commit.render(count) for commit, count in zip(commits, counts, strict=True)]
        if older_count := self.commit_count - len(commits):
            end = self.get_end_line(len(commits))
            passages.append(
                Passage(markers.format_more(older_count, "commit"), end, end, AS_VERDICT, whole=False)
            )
        return passages

    def get_end_line(self, commit_count: int) -> int:
        """Return the first line of the commit after the first `commit_count`, or else the last line."""
        return self.commits[commit_count].first_line if commit_count < len(self.commits) else self.range_last


class GitDiffParser(CommandParser):
    def __init__(self, options: Options, rule: Rule, is_small: bool, is_certain: bool) -> None:
        super().__init__(options, rule, is_small, is_certain)
        self.patch_parser = PatchParser(accepts_non_git=True)

    def matches_sample(self, sample: list[str], is_invoked: bool) -> bool:
        if sample[0].startswith(FILE_START_PREFIXES):
            return True
        return any(text.startswith("+++ ") for text in sample[1:5])

    def parse_line(self, line: Line, text: str) -> bool:
        return self.patch_parser.parse_line(text, line.last)

    def iter_summary(self) -> Iterator[DigestItem]:
        return iter_patch_items(self.patch_parser.files)

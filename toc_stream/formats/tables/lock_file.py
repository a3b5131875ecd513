"""The parser for a long lock file that is neither JSON nor YAML: it keeps names and versions."""

from __future__ import annotations

import re

from toc_stream.formats.commands.command_parser import CommandParser
from toc_stream.model.digest_item import DigestItem, Quota
from toc_stream.model.events import AS_VERDICT, Line, Passage
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.options import Options

MAX_PACKAGES = 4_000  # Further ones are only counted.
MAX_LINE_CHARS = 400  # The rest of a line is not searched.
MIN_HASH_FRACTION = 0.1  # Of the characters in the sample.
PACKAGES_QUOTA = Quota(0.98, is_for_errors=True)
HASH_PATTERN = re.compile(r"[\w+/]{40,}")
# A line that gives a name, as in TOML or in yarn.lock; a version; or both, as in go.sum.
ENTRY_PATTERN = re.compile(
    r'name = "([^"]+)"$|"?(@?[^@\s"]+)@.*:$| {0,2}version(?: =|:)? "?(\d[^"\s]*)"?$|(\S+) (v[^/\s]+)\S* h1:'
)


def is_lock_file(head: list[str]) -> bool:
    """Whether `head` has names with versions, and hashes."""
    groups = {match.lastindex for match in map(ENTRY_PATTERN.match, head) if match}
    if not (5 in groups or (3 in groups and groups & {1, 2})):
        return False
    text = "\n".join(head)
    return sum(map(len, HASH_PATTERN.findall(text))) >= MIN_HASH_FRACTION * len(text)


class LockFileParser(CommandParser):
    def __init__(self, options: Options) -> None:
        super().__init__(options, {"name": "lock file", "quotes": True}, is_small=False, is_certain=True)
        self.package_name = ""  # Its version has not been read yet.
        self.packages: dict[str, None] = {}
        self.unlisted_count = 0

    def parse_line(self, line: Line, text: str) -> bool:
        match = ENTRY_PATTERN.match(text, 0, MAX_LINE_CHARS)
        if not match:  # Another command's error has neither indentation nor an assignment.
            return not (text[:1].isalpha() and " = " not in text and self.is_error(line))
        self.package_name = match[1] or match[2] or match[4] or self.package_name
        if self.package_name and (version := match[3] or match[5]):
            if len(self.packages) < MAX_PACKAGES:
                self.packages[f"{self.package_name} {version}"] = None
            else:
                self.unlisted_count += 1
            self.package_name = ""
        return True

    def iter_summary(self) -> Iterator[DigestItem]:
        def render_packages(count: int) -> list[Passage]:
            lines = [
                markers.format_overview("lock file", "only names and versions"),
                *[*self.packages][:count],
            ]
            if omitted_count := len(self.packages) + self.unlisted_count - count:
                lines.append(markers.format_more(omitted_count))
            return [Passage("\n".join(lines), 1, 0, AS_VERDICT, whole=False)]

        yield DigestItem(render_packages, len(self.packages), quota=PACKAGES_QUOTA, is_required=True)

"""Incremental, bounded parser of unified diffs into files, hunks and line counts."""

from __future__ import annotations

from toc_stream.formats.diff import FILE_START_PREFIXES
from toc_stream.formats.file_roles import GENERATED, SOURCE, get_file_role
from toc_stream.model.merging import get_pickle_state

MAX_FILES = 2000  # Further files are summed in one FileDiff, which has no header.
MAX_FILE_BYTES = 96 * 1024  # Hunk text per file. Further lines are only counted.
MAX_BUFFERED_BYTES = 2 * 1024 * 1024  # Hunk text of all files.
MAX_GENERATED_BYTES = 16 * 1024  # Per generated file, so that a few cannot fill the buffer.
SOURCE_RESERVE_BYTES = MAX_BUFFERED_BYTES // 2  # Only source files may use this part of the buffer.
MAX_UNMATCHED_LINES = 3  # Consecutive lines tolerated inside a hunk, such as warnings from stderr.
MAX_HEADER_LINES = 16
MAX_LINE_NUMBER = 10**15

NOTABLE_HEADERS = (
    *("old mode ", "new mode ", "new file mode ", "deleted file mode ", "mode ", "Binary files "),
    *("rename from ", "rename to ", "copy from ", "copy to ", "GIT binary patch"),
)
HEADERS = (*NOTABLE_HEADERS, "index ", "--- ", "+++ ", "similarity index ", "dissimilarity index ")


class FileDiff:
    """One file's part of a diff: input lines `first` to `last`."""

    def __init__(self, first: int) -> None:
        self.first = self.last = first
        self.path = ""
        self.header: list[str] = []
        self.body: list[str] = []  # Hunk headers and hunk lines.
        self.is_complete = True  # No line was dropped from `body`.
        self.role = SOURCE
        self.is_incidental = False  # It is inside other output, and explains no failure.
        self.remaining_bytes = MAX_FILE_BYTES
        self.file_count = 0
        self.hunk_count = self.added_count = self.removed_count = 0

    def set_path(self, path: str) -> None:
        self.path = path
        self.role = get_file_role(path)
        self.remaining_bytes = MAX_GENERATED_BYTES if self.role == GENERATED else MAX_FILE_BYTES

    __getstate__ = get_pickle_state


def parse_hunk_ranges(hunk_header: str) -> list[tuple[int, int]]:
    """Return (start, length) for each side of `@@ -1,3 +1,4 @@`, new side last, or [] for any other line."""
    ranges = []
    start, value, previous = -1, 0, "@"
    for char in hunk_header + " ":
        if "0" <= char <= "9" and previous not in " @" and value < MAX_LINE_NUMBER:
            value = value * 10 + ord(char) - ord("0")
        elif char == "," and "0" <= previous <= "9" and start < 0:
            start, value = value, 0
        elif char == " " and "0" <= previous <= "9":
            ranges.append((value if start < 0 else start, 1 if start < 0 else value))
            start, value = -1, 0
        elif char == "@" and previous == " ":
            break
        elif not ((char in "-+" and previous == " ") or (char in " @" and previous in " @")):
            return []
        previous = char
    return ranges if len(ranges) > 1 else []


class PatchParser:
    """Ends each hunk by the lengths in its header, so that output after a diff is not consumed.

    With `accepts_non_git`, a file may also start as in `diff -u`, without a `diff --git` line.
    """

    def __init__(self, accepts_non_git: bool = False) -> None:
        self.accepts_non_git = accepts_non_git
        self.files: list[FileDiff] = []
        self.overflow: FileDiff | None = None  # The last of `files`, once there are more than MAX_FILES.
        self.file: FileDiff | None = None
        self.remaining_bytes = MAX_BUFFERED_BYTES
        self.in_header = False
        self.old_lines_left = self.new_lines_left = 0  # In the current hunk.
        self.parent_count = 1
        self.unmatched_line_count = 0

    def parse_line(self, text: str, line_number: int) -> bool:
        """Consume the line and return True if it is part of a diff."""
        file = self.file
        if file is None or not (self.parse_hunk_line(file, text) or self.parse_header_line(file, text)):
            if not (
                text.startswith(FILE_START_PREFIXES)
                or (self.accepts_non_git and text.startswith(("diff -", "--- ", "Index: ")))
            ):
                self.unmatched_line_count += 1
                if self.unmatched_line_count > MAX_UNMATCHED_LINES or not (
                    self.old_lines_left or self.new_lines_left
                ):
                    self.old_lines_left = self.new_lines_left = 0
                    self.file = None
                return False
            self.old_lines_left = self.new_lines_left = 0
            file = self.start_file(text, line_number)
            self.file = file
        file.last = line_number
        self.unmatched_line_count = 0
        return True

    def start_file(self, text: str, line_number: int) -> FileDiff:
        self.in_header = True
        file = self.overflow
        if file is None:
            file = FileDiff(line_number)
            self.files.append(file)
            if len(self.files) <= MAX_FILES:
                file.header.append(text)
                file.set_path(_parse_path(text))
            else:
                file.remaining_bytes, file.is_complete = 0, False
                self.overflow = file
        file.file_count += 1
        return file

    def parse_header_line(self, file: FileDiff, text: str) -> bool:
        if not self.in_header or not (
            text.startswith(HEADERS) or (self.accepts_non_git and text.startswith("====="))
        ):
            return False
        if file is self.overflow:
            return True
        if text.startswith(("+++ ", "rename to ", "copy to ")) and not text.startswith("+++ /dev/null"):
            file.set_path(_parse_path(text))
        file.header.append(text)
        return len(file.header) < MAX_HEADER_LINES

    def parse_hunk_line(self, file: FileDiff, text: str) -> bool:
        prefix = text[0] if text else " "
        if (
            self.parent_count > 1
            and not self.in_header
            and text[: self.parent_count].strip(" ").strip("+-") == ""
        ):
            if not text and self.new_lines_left <= 0:
                return False
            is_removed = "-" in text[: self.parent_count]
            self.new_lines_left -= not is_removed
            file.removed_count += is_removed
            file.added_count += "+" in text[: self.parent_count]
        elif prefix == "+" and self.new_lines_left > 0:
            self.new_lines_left -= 1
            file.added_count += 1
        elif prefix == "-" and self.old_lines_left > 0:
            self.old_lines_left -= 1
            file.removed_count += 1
        elif prefix == " " and self.old_lines_left > 0 and self.new_lines_left > 0:
            self.old_lines_left -= 1
            self.new_lines_left -= 1
        elif prefix == "@" and (ranges := parse_hunk_ranges(text)):
            self.in_header = False
            self.old_lines_left, self.new_lines_left = ranges[0][1], ranges[-1][1]
            self.parent_count = len(ranges) - 1
            file.hunk_count += 1
        elif prefix != "\\" or self.in_header:
            return False
        if file.remaining_bytes > 0 and self.remaining_bytes > (
            0 if file.role == SOURCE else SOURCE_RESERVE_BYTES
        ):
            file.remaining_bytes -= len(text) + 1
            self.remaining_bytes -= len(text) + 8
            file.body.append(text)
        else:
            file.is_complete = False
        return True


def _parse_path(header: str) -> str:
    if header.startswith("diff --git "):
        paths = header[11:]
        path = paths[len(paths) // 2 + 1 :]  # The paths are equal, or a later header corrects this.
    elif header.startswith(("rename to ", "copy to ")):
        return header.partition(" to ")[2]
    elif header.startswith("diff "):
        return header.rpartition(" ")[2]
    else:
        path = header.partition(" ")[2].partition("\t")[0]
    return path.strip('"').removeprefix("b/")

"""Renders a parsed diff: verbatim, or without generated files, then context, then hunks, then file names."""

from __future__ import annotations

from toc_stream.formats.diff.patch import NOTABLE_HEADERS, FileDiff, parse_hunk_ranges
from toc_stream.formats.file_roles import GENERATED, OTHER
from toc_stream.model.digest_item import DigestItem, Quota, create_fixed_item
from toc_stream.model.events import AS_VERDICT, Passage
from toc_stream.stats.sampling import interleave_weighted
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    # (file, hunk index, lines from the start of the hunk, characters added to the previous excerpt)
    Excerpt = tuple[FileDiff, int, int, int]

PASSAGE_LINES = 24
EXCERPT_LINES = 8  # Each excerpt of a hunk is this much longer than the previous one.
MIN_FILE_CHARS = 500  # Less of a file is useless, so fewer files get this much instead.
FILES_PER_EXCERPT = 10  # Files named for each excerpt shown, if not every file is named.
SMALL_GENERATED_CHARS = 600  # A generated file's diff this small, such as a version bump, is shown.
CONTEXT_SIZES = (0, 1, None)  # From least to most detailed. None keeps the original context.


def iter_patch_items(
    files: list[FileDiff], quota: Quota | None = None, totals_line: int = 0, subject: str = "diff"
) -> Iterator[DigestItem]:
    """Yield alternatives until one fits. The first is verbatim, so that the diff still applies.

    The totals of a reduced diff are inserted before input line `totals_line`, or else at the first file.
    """
    if all(file.is_complete for file in files):
        passages = [passage for file in files for passage in _render_verbatim(file)]
        yield (item := DigestItem(lambda _: passages, quota=quota))
        if item.detail is not None:
            return
    patch = ReducedPatch(files, totals_line, subject)
    max_detail = len(patch.excerpts) + len(CONTEXT_SIZES) - 1
    yield (item := DigestItem(patch.render_all_files, max_detail, quota=quota))
    if item.detail is None:
        yield (
            item := DigestItem(patch.render_top_files, len(patch.ranked_files), quota=quota, is_required=True)
        )
    shown = {passage.last for passage in item.passages[1:]}
    yield create_fixed_item(
        [Passage("", file.first, file.last, AS_VERDICT) for file in files if file.last not in shown]
    )


class ReducedPatch:
    """Ranks the files of a diff and the excerpts of their hunks once, and renders the top of each ranking."""

    def __init__(self, files: list[FileDiff], totals_line: int, subject: str) -> None:
        self.files = files
        self.totals_line = totals_line
        self.subject = subject
        self.totals = _format_totals(files)
        self.ranks = {file: _get_rank(file) for file in files if file.header}
        self.ranked_files = sorted(self.ranks, key=self.ranks.__getitem__)
        has_only_generated = all(file.role == GENERATED for file in self.ranks)
        self.hunks = {  # Without context. A file that has only a header gets one empty hunk.
            file: _reduce_context(file.body, 0) or [[]]
            for file in self.ranks
            if (file.body or file.is_complete) and (has_only_generated or _should_show_hunks(file))
        }
        self.excerpts = self.rank_excerpts()
        self.stat_passages: dict[FileDiff, Passage] = {}

    def rank_excerpts(self) -> list[Excerpt]:
        """Files of one rank take turns, and those that are complete after one turn go first."""
        groups_by_rank: dict[int, list[list[Excerpt]]] = {}
        for file, hunks in self.hunks.items():
            groups_by_rank.setdefault(self.ranks[file], []).append(_list_excerpts(file, hunks))
        ranked = []
        for _, groups in sorted(groups_by_rank.items()):
            groups.sort(key=lambda group: sum([excerpt[3] for excerpt in group]) > MIN_FILE_CHARS)
            ranked += interleave_weighted(
                [(1, group) for group in groups], lambda excerpt: excerpt[3], MIN_FILE_CHARS
            )
        return ranked

    def render_all_files(self, detail: int) -> list[Passage]:
        """`detail` is a number of excerpts. Beyond the last excerpt, it adds context."""
        context = CONTEXT_SIZES[max(detail - len(self.excerpts), 0)]
        if context == 0:
            return self.render_files(self.ranked_files, self.render_excerpts(detail), context)
        bodies = {}
        for file in self.hunks:
            if context is None:
                lines = file.header + file.body
            else:
                lines = _shorten_header(file) + [
                    text for hunk in _reduce_context(file.body, context) for text in hunk
                ]
            bodies[file] = _render_file(file, lines, file.is_complete)
        return self.render_files(self.ranked_files, bodies, context)

    def render_top_files(self, file_count: int) -> list[Passage]:
        bodies = self.render_excerpts(file_count // FILES_PER_EXCERPT)
        return self.render_files(self.ranked_files[:file_count], bodies, 0)

    def render_excerpts(self, excerpt_count: int) -> dict[FileDiff, Passage]:
        line_counts_by_file: dict[FileDiff, dict[int, int]] = {}
        for file, index, line_count, _ in self.excerpts[:excerpt_count]:
            line_counts_by_file.setdefault(file, {})[index] = line_count
        bodies = {}
        for file, line_counts in line_counts_by_file.items():
            lines = _shorten_header(file)
            is_complete = file.is_complete and len(line_counts) == len(self.hunks[file])
            for index, line_count in sorted(line_counts.items()):
                hunk = self.hunks[file][index]
                lines += hunk[:line_count]
                if line_count < len(hunk):
                    lines.append(markers.format_more(len(hunk) - line_count, "line"))
                    is_complete = False
            bodies[file] = _render_file(file, lines, is_complete)
        return bodies

    def render_files(
        self, named: list[FileDiff], bodies: dict[FileDiff, Passage], context: int | None
    ) -> list[Passage]:
        """Return the totals, the `bodies`, a line for each other file in `named`, and a count of the rest."""
        for file in named:
            if file not in self.stat_passages:
                self.stat_passages[file] = Passage(_format_stat(file), file.first, file.last, whole=False)
        shown = {file: self.stat_passages[file] for file in named} | bodies
        note = self.totals
        if context is not None:
            note += f"; context cut to {markers.format_plural(context, 'line')}"
        first = self.totals_line or self.files[0].first
        last = first - 1 if self.totals_line else first
        passages = [
            Passage(markers.format_overview(self.subject, note), first, last, AS_VERDICT, whole=False)
        ]
        passages += sorted(shown.values(), key=lambda passage: passage.first)
        if omitted := [file for file in self.files if file not in shown]:
            text = markers.format_heading(f"not shown: {_format_totals(omitted)}")
            passages.append(Passage(text, omitted[-1].first, omitted[-1].last, AS_VERDICT, whole=False))
        return passages


def _get_rank(file: FileDiff) -> int:
    is_deleted = any(text.startswith("deleted file") for text in file.header)
    return max(file.role, OTHER) + 1 if is_deleted else file.role


def _list_excerpts(file: FileDiff, hunks: list[list[str]]) -> list[Excerpt]:
    excerpts = []
    header_chars = sum(map(len, _shorten_header(file)))
    for index, hunk in enumerate(hunks):
        for start in range(0, max(len(hunk), 1), EXCERPT_LINES):
            end = start + EXCERPT_LINES
            excerpts.append((file, index, end, header_chars + sum(map(len, hunk[start:end]))))
            header_chars = 0
    return excerpts


def _should_show_hunks(file: FileDiff) -> bool:
    return file.role != GENERATED or (file.is_complete and len("\n".join(file.body)) < SMALL_GENERATED_CHARS)


def _render_file(file: FileDiff, lines: list[str], is_complete: bool) -> Passage:
    text = "\n".join(lines)
    if not is_complete:
        counts = (
            f"+{file.added_count} -{file.removed_count} in {markers.format_plural(file.hunk_count, 'hunk')}"
        )
        text += "\n" + markers.format_overview("cut short", counts)
    return Passage(text, file.first, file.last, whole=False)


def _render_verbatim(file: FileDiff) -> list[Passage]:
    """Split into several passages, so that errors competing for the budget displace only some lines."""
    lines = file.header + file.body
    starts = list(range(0, len(lines) - 1, PASSAGE_LINES)) or [0]
    if len(lines) != file.last - file.first + 1:  # An earlier stage merged lines: numbers are unknown.
        starts = [0]
    ends = [*starts[1:], file.last - file.first + 1]
    return [
        Passage(
            "\n".join(lines[start : end if end != ends[-1] else None]),
            file.first + start,
            file.first + end - 1,
        )
        for start, end in zip(starts, ends, strict=True)
    ]


def _format_totals(files: list[FileDiff]) -> str:
    """A path that several commits changed is one file. Those beyond MAX_FILES have no paths to compare."""
    file_count = len({file.path for file in files if file.header})
    file_count += sum([file.file_count for file in files if not file.header])
    added_count = sum([file.added_count for file in files])
    removed_count = sum([file.removed_count for file in files])
    return f"{markers.format_plural(file_count, 'file')}, +{added_count} -{removed_count}"


def _format_stat(file: FileDiff) -> str:
    parts = [f"{file.path} +{file.added_count} -{file.removed_count}"]
    for text in file.header:
        if text.startswith(NOTABLE_HEADERS) and " to " not in text[:10]:
            parts.append("binary" if text.startswith("Binary") else text)
    if file.role == GENERATED:
        parts.append("generated")
    return f"[{', '.join(parts)}]"


def _shorten_header(file: FileDiff) -> list[str]:
    if not file.header[0].startswith("diff "):
        return list(file.header)
    return [file.header[0], *[text for text in file.header if text.startswith(NOTABLE_HEADERS)]]


def _reduce_context(body: list[str], context: int) -> list[list[str]]:
    """Rewrite hunks as `diff -U{context}` would, with correct line numbers. Merge hunks are unchanged."""
    starts = [index for index, text in enumerate(body) if text[:1] == "@"]
    hunks = []
    for start, end in zip(starts, [*starts[1:], len(body)], strict=False):
        hunk = body[start:end]
        hunks += [hunk] if hunk[0].startswith("@@@") else _split_hunk(hunk[0], hunk[1:], context)
    return hunks


def _split_hunk(hunk_header: str, lines: list[str], context: int) -> list[list[str]]:
    # A zero-length range gives the number of the line before it.
    old_start, new_start = [start + (not length) for start, length in parse_hunk_ranges(hunk_header)][:2]
    spans: list[list[int]] = []
    signs = "".join([text[:1] or " " for text in lines])
    for index, sign in enumerate(signs):
        if sign in "+-" or (sign == "\\" and spans and spans[-1][1] >= index):
            if spans and index - context <= spans[-1][1] + 1:  # One more line is shorter than a hunk header.
                spans[-1][1] = index + context + 1
            else:
                spans.append([max(index - context, 0), index + context + 1])
    hunks = []
    title = hunk_header[2:].partition("@@")[2]
    previous_end = 0
    for start, end in spans:
        old_start, new_start = old_start + start - previous_end, new_start + start - previous_end
        part = lines[start:end]
        context_count = signs.count(" ", start, end)
        old_len, new_len = (
            context_count + signs.count("-", start, end),
            context_count + signs.count("+", start, end),
        )
        ranges = f"-{old_start - (not old_len)},{old_len} +{new_start - (not new_len)},{new_len}"
        hunks.append([f"@@ {ranges} @@{title}", *part])
        old_start, new_start, previous_end, title = old_start + old_len, new_start + new_len, end, ""
    return hunks

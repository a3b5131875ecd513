"""Reduces a block to the evidence rows of its finding: collapses library frames, cycles and long runs."""

from __future__ import annotations

from bisect import bisect_right
from itertools import groupby, pairwise

from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    CONTEXT,
    FAILING_SOURCE_LINE,
    FRAME,
    FRAME_CONTINUATION,
    HASHED,
    IN_TEST,
    LOCATION,
    OMITTED,
    OUTPUT,
    PINNED,
    SEPARATOR,
    SOURCE,
    TITLE,
    TYPE_MASK,
)
from toc_stream.formats.patterns import Pattern
from toc_stream.model.events import AS_ERROR, AS_FACT
from toc_stream.model.merging import get_pickle_state
from toc_stream.model.signature import DEBUG, WARNING
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes, to_text
from toc_stream.text.long_lines import MAX_COMPARISON_BYTES, truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.diagnostics.block import DiagnosticBlock
    from toc_stream.formats.diagnostics.tool import ToolParser
    from toc_stream.model.events import Line
    from toc_stream.model.merging import LineShift

HEADLINE_COUNT = 3  # Lines at the start of a message that identify the failure.
# Lines kept at the head and tail of a long run of one token type.
HEAD_TAIL_BY_TOKEN = {OUTPUT: (8, 16), FAILING_SOURCE_LINE: (6, 0), SOURCE: (3, 6)}
DEFAULT_HEAD_TAIL = (30, 10)
LOG_HEAD_TAIL = (0, 2)  # For the log of a failed test, if the user did not request it.
MAX_OUTPUT_CHARS = 10_000  # A failure's output above this is mostly routine, so less of it is kept.
LONG_OUTPUT_HEAD_TAIL = (2, 6)
MAX_SEPARATE_COPIES = (
    6  # Up to this many diagnostics or summary entries with one message have their own evidence.
)
MAX_MIDDLE_ERRORS = 5  # Errors and warnings kept from between the head and the tail.
MAX_FULL_DIFF_LINES = 24
DIFF_HEAD_TAIL, DIFF_CONTEXT_LINES = (4, 1), 2  # A longer diff also keeps its changes, with context.
MAX_LINE_BYTES = 1_200
MAX_CONTEXT_BYTES = 240  # For rows other than messages and titles: arguments, notes, template frames.
LISTING_TAIL_LINES = 3  # Kept from the end of a source listing.
MAX_CHECKS = 2
MIN_COPIES = 3
MAX_DEBUG_LINES = 12
MAX_RESTORED_CHARS = 20
MIN_MEAN_COPIES = 4

_INCLUDE = Pattern(r"In file included from | {17}from ")
_DEFINITION = Pattern(r"\s+(?:async )?def ")
_CARET = Pattern(r"\s*\|\s*\^+\s*$")
DIFF_CHANGE = Pattern(r"(?:E )?\s*[-+](?![-+]|\s+(?:where|and) )")
DIFF_LEGEND = Pattern(
    r"(?:E )?\s*(?:[-+] (?:[Ee]xpected|Received|actual)\b[^:]*$|(?:Omitting|Skipping) \d+ identical"
    r"|Differing items:|Full diff:)"
)


class EvidenceLine:
    """One row of evidence: text that represents the input lines `first` to `last`."""

    def __init__(self, text: str, first: int, last: int, token: int) -> None:
        self.text = text
        self.first = first
        self.last = last
        self.token = token
        self.rank = AS_FACT
        self.is_verbatim = True
        self.is_error = False
        self.is_warning = False
        self.is_debug = False
        self.is_library = False
        self.omitted_count = 0  # For a marker: the number of frames or lines that it replaces.
        self.segment = 0  # Increases after each line that is within the block, but not a row of it.

    def replace_text(self, text: str) -> EvidenceLine:
        clone = EvidenceLine(text, self.first, self.last, self.token)
        clone.rank, clone.is_library, clone.omitted_count = self.rank, self.is_library, self.omitted_count
        clone.is_error, clone.is_warning, clone.is_debug = self.is_error, self.is_warning, self.is_debug
        clone.segment = self.segment
        clone.is_verbatim = self.is_verbatim and text == self.text
        return clone

    def truncate_text(self, max_bytes: int) -> EvidenceLine:
        if len(self.text) * (1 if self.text.isascii() else 4) <= max_bytes:
            return self
        if self.token == CAUSE and not self.is_verbatim and len(self.text) <= MAX_COMPARISON_BYTES:
            return self  # It may already be cut around a difference, which a second cut could remove.
        return self.replace_text(to_text(truncate_line(to_bytes(self.text), max_bytes)))

    def shift_lines(self, shift: LineShift) -> None:
        self.first, self.last = shift.move_number(self.first), shift.move_number(self.last)

    __getstate__ = get_pickle_state


EvidenceRows = list[EvidenceLine]


def create_row(line: Line, token: int) -> EvidenceLine:
    data = line.data[line.timestamp_length :]
    truncated = truncate_line(data, MAX_LINE_BYTES) if len(data) > MAX_LINE_BYTES else data
    row = EvidenceLine(truncated.decode("utf-8", "surrogateescape"), line.first, line.last, token)
    row.is_verbatim = truncated == data
    row.is_error, row.is_warning = line.is_error, line.signature.level == WARNING
    row.is_debug = line.signature.level == DEBUG or data.startswith(b"DEBUG")
    return row


def create_marker(rows: EvidenceRows, count: int, noun: str) -> EvidenceLine:
    """Return a marker that reports `count` omitted items, and replaces `rows` up to any interruption."""
    head = rows[0]
    last = max([row.last for row in rows if row.segment == head.segment])
    marker = EvidenceLine(markers.format_more(count, noun), head.first, last, head.token)
    marker.is_verbatim, marker.omitted_count, marker.segment = False, count, head.segment
    return marker


def mark_omitted_lines(rows: EvidenceRows, evidence: EvidenceRows) -> EvidenceRows:
    """Return `rows`, which were selected from `evidence`, with a marker for the lines between any two.

    Omitted rows that are no longer than a marker are restored. Lines that `segment` does not vouch for, and
    those after the last row unless they continue its message, are left to the digest's gap markers.
    """
    marked: EvidenceRows = []
    firsts = [row.first for row in evidence]
    for index, row in enumerate(rows):
        marked.append(row)
        start, last = bisect_right(firsts, row.last), row.last
        if index + 1 < len(rows) and rows[index + 1].segment == row.segment:
            last = rows[index + 1].first - 1
        elif index + 1 == len(rows) and row.token == CAUSE:
            for other in evidence[start:]:
                if other.token != CAUSE or other.segment != row.segment:
                    break
                last = other.last
        omitted, line_count = evidence[start : bisect_right(firsts, last)], last - row.last
        is_complete = sum([other.last - other.first + 1 for other in omitted]) == line_count
        if is_complete and sum([len(other.text) for other in omitted]) <= MAX_RESTORED_CHARS:
            marked += omitted
        elif line_count > 0:
            marked.append(
                create_marker([EvidenceLine("", row.last + 1, last, row.token)], line_count, "line")
            )
    return marked


def split_into_runs(rows: EvidenceRows) -> list[EvidenceRows]:
    """Group adjacent rows with the same token type. A whole trace is one run."""
    runs: list[EvidenceRows] = []
    previous_token = -1
    for row in rows:
        token = FRAME if row.token == FRAME_CONTINUATION else row.token
        if token != previous_token:
            runs.append([])
        runs[-1].append(row)
        previous_token = token
    return runs


def list_messages(rows: EvidenceRows) -> list[EvidenceRows]:
    """Return the rows of each message. A chain of exceptions has several."""
    return [run for run in split_into_runs(rows) if run[0].token == CAUSE]


def group_frames(rows: EvidenceRows) -> list[EvidenceRows]:
    """Group rows by frame. pytest prints a frame as its source line, any message, and then its location."""
    frames: list[EvidenceRows] = []
    previous_token = -1
    for row in rows:
        if row.token not in (FRAME, FRAME_CONTINUATION, FAILING_SOURCE_LINE, LOCATION):
            continue
        follows_source = previous_token == FAILING_SOURCE_LINE and row.token != FRAME
        if not (frames and (row.token == FRAME_CONTINUATION or follows_source)):
            frames.append([])
        frames[-1].append(row)
        previous_token = row.token
    return frames


def extract_evidence(block: DiagnosticBlock, parser: ToolParser) -> EvidenceRows:
    """Return the block's rows in order, without library frames and source, and with long runs truncated."""
    rows: EvidenceRows = []
    groups_by_code = parser.groups_by_code
    segment = first = last = 0  # `first` to `last` are the separators before the next row, and its own line.
    for index in range(len(block.lines)):
        line, flagged_token = block.lines[index], block.get_token(index)
        token = flagged_token & TYPE_MASK
        if token == OUTPUT and flagged_token & HASHED:
            token = CAUSE
        if flagged_token & PINNED:
            continue
        if line.first != last + 1 or not first:
            segment, first = segment + 1, line.first
        last = line.last
        if flagged_token & OMITTED:
            first = last + 1
        elif token != SEPARATOR:
            rows.append(row := create_row(line, token))
            row.first, row.segment, first = first, segment, last + 1
            if token in (FRAME, FRAME_CONTINUATION, LOCATION) and not groups_by_code:
                row.is_library = block.is_library_frame(index, parser.is_innermost_last)
            elif groups_by_code and token in (CAUSE, CONTEXT, FRAME, FRAME_CONTINUATION, LOCATION, SOURCE):
                row.is_library = parser.library_pattern.occurs_in(line.body)
    if rows and rows[-1].last + 1 == first:
        rows[-1].last = last
    rows = _drop_library_source(rows) if groups_by_code else _trim_listings(rows)
    rows = _limit_failed_checks(rows) if parser.has_nonfatal_checks else _collapse_duplicates(rows)
    is_log = bool(block.flags & IN_TEST) and block.has_headline and not parser.is_output_requested
    output_chars = sum([len(row.text) for row in rows if row.token == OUTPUT])
    kept: EvidenceRows = []
    is_chain = len(list_messages(rows)) > 1
    for run in split_into_runs(rows):
        if run[0].token in (FRAME, FRAME_CONTINUATION):
            kept += _collapse_frames(run, parser, MAX_LIBRARY_FRAMES[is_chain])
            continue
        head_tail = HEAD_TAIL_BY_TOKEN.get(run[0].token, DEFAULT_HEAD_TAIL)
        if is_routine := run[0].token == OUTPUT and (is_log or output_chars > MAX_OUTPUT_CHARS):
            head_tail = LOG_HEAD_TAIL if is_log else LONG_OUTPUT_HEAD_TAIL
        selected = _rank_headlines(_truncate_run(_drop_repeats(_collapse_noise(run)), head_tail))
        kept += [row.truncate_text(MAX_CONTEXT_BYTES) for row in selected] if is_routine else selected
    for index, row in enumerate(kept):
        if groups_by_code:
            is_context = row.token != CAUSE or row.is_library
        else:
            is_context = row.token in (CONTEXT, FRAME, FAILING_SOURCE_LINE)
        kept[index] = row.truncate_text(MAX_CONTEXT_BYTES) if is_context else row
    return kept


def _rank_headlines(run: EvidenceRows) -> EvidenceRows:
    token = run[0].token
    for index, row in enumerate(run):
        # A message may include unrelated output that follows it, so errors after the headline rank too.
        if (
            (token in (TITLE, CAUSE) and index < HEADLINE_COUNT)
            or (token in (TITLE, CAUSE, OUTPUT) and row.is_error)
            or (token in (LOCATION, FAILING_SOURCE_LINE) and not (index or row.is_library))
        ):
            row.rank = AS_ERROR
    return run


def _collapse_noise(run: EvidenceRows) -> EvidenceRows:
    """Drop many debug lines, and replace consecutive library locations. The last row of `run` is kept."""
    if run[0].token == OUTPUT and sum([row.is_debug for row in run[:-1]]) > MAX_DEBUG_LINES:
        return [row for row in run[:-1] if not row.is_debug] + run[-1:]
    kept: EvidenceRows = []
    for is_library, members in groupby(run[:-1], _is_library_location):
        rows = list(members)
        if is_library and len(rows) > 1:
            rows = [create_marker(rows, len(rows), "library frame")]
            rows[0].is_library = True
        kept += rows
    return kept + run[-1:]


def _drop_repeats(run: EvidenceRows) -> EvidenceRows:
    """If a message or an output mostly repeats a few rows, keep the first copy of each. A diff keeps all."""
    firsts = {row.text.partition(markers.COUNT_PREFIX)[0]: row for row in reversed(run)}
    if run[0].token not in (CAUSE, OUTPUT) or len(run) < MIN_MEAN_COPIES * len(firsts):
        return run
    kept = set(firsts.values())
    return run if any(map(DIFF_CHANGE.matches, firsts)) else [row for row in run if row in kept]


def _is_library_location(row: EvidenceLine) -> bool:
    return row.token == LOCATION and row.is_library


def _truncate_run(run: EvidenceRows, head_tail: tuple[int, int]) -> EvidenceRows:
    head, tail = head_tail
    kept: EvidenceRows = []
    if run[0].token == CAUSE and len(run) > MAX_FULL_DIFF_LINES:
        changes = [index for index, row in enumerate(run) if DIFF_CHANGE.matches(row.text)]
        has_both_signs = len({run[index].text.lstrip("E \t")[0] for index in changes}) > 1
        if changes and (has_both_signs or any(DIFF_LEGEND.matches(row.text) for row in run[:head])):
            del changes[head:-tail]
            head, tail = DIFF_HEAD_TAIL
        else:  # Possibly a bulleted list, not a diff.
            del changes[MAX_MIDDLE_ERRORS:]
        context_lines = DIFF_CONTEXT_LINES * (len(changes) <= 2 * MAX_MIDDLE_ERRORS)
        kept = [
            row for index in changes for row in run[max(index - context_lines, 0) : index + context_lines + 1]
        ]
    if len(run) <= head + tail + 2:
        return run
    middle = run[head : len(run) - tail]
    errors = {row.text: row for row in reversed(middle) if row.is_error or row.is_warning}
    kept += sorted(errors.values(), key=lambda row: (not row.is_error, row.first))[:MAX_MIDDLE_ERRORS]
    selected = {*run[:head], *kept, *run[len(run) - tail :]}
    return [row for row in run if row in selected]


def _collapse_duplicates(rows: EvidenceRows) -> EvidenceRows:
    """Replace runs of identical rows with a count. Frames are left to `_detect_cycles`."""
    counted: EvidenceRows = []
    start = 0
    while start < len(rows):
        row, end = rows[start], start + 1
        while end < len(rows) and rows[end].text == row.text and rows[end].first == rows[end - 1].last + 1:
            end += 1
        if end - start >= MIN_COPIES and row.text and row.token not in (FRAME, FRAME_CONTINUATION):
            row.text, row.last = row.text + markers.format_count(end - start), rows[end - 1].last
            start = end - 1
        counted.append(row)
        start += 1
    return counted


def _limit_failed_checks(rows: EvidenceRows) -> EvidenceRows:
    """Keep the first MAX_CHECKS failed checks of a test; later ones usually have the same cause."""
    starts = [index for index, row in enumerate(rows) if row.token == LOCATION]
    if len(starts) <= MAX_CHECKS + 1:
        return rows
    cut_index = starts[MAX_CHECKS]
    return [*rows[:cut_index], create_marker(rows[cut_index:], len(starts) - MAX_CHECKS, "failed check")]


def _trim_listings(rows: EvidenceRows) -> EvidenceRows:
    """Keep only the listed source lines that are nearest to a failure in the project."""
    for previous, row in pairwise(rows):
        if previous.token == row.token == SOURCE and _CARET.matches(row.text):
            previous.token = FAILING_SOURCE_LINE
    has_failing_line = any(row.token == FAILING_SOURCE_LINE for row in rows)
    kept: EvidenceRows = []
    for run in split_into_runs(rows):
        if run[0].token == LOCATION and run[0].is_library:
            start = len(kept)
            while start and kept[start - 1].token in (CAUSE, FAILING_SOURCE_LINE, SOURCE, CONTEXT):
                start -= 1
            # Keep the line that raised: it often explains the message.
            has_cause = any(row.token == CAUSE for row in kept[start:])
            kept[start:] = [
                row
                for row in kept[start:]
                if row.token == CAUSE or (has_cause and row.token == FAILING_SOURCE_LINE)
            ]
            for row in kept[start:]:
                row.is_library = row.token == FAILING_SOURCE_LINE
        kept += run if run[0].token != SOURCE else _trim_listing(run, has_failing_line)
    return kept


def _trim_listing(listing: EvidenceRows, has_failing_line: bool) -> EvidenceRows:
    """Keep the `def` line and the tail: pytest names a frame's function only in its listing."""
    start = next((index for index, row in enumerate(listing) if _DEFINITION.matches(row.text)), None)
    if start is None or not has_failing_line:
        return [] if has_failing_line else listing[-LISTING_TAIL_LINES:]
    return [listing[start], *listing[start + 1 :][-LISTING_TAIL_LINES:]]


def _drop_library_source(rows: EvidenceRows) -> EvidenceRows:
    """Remove library source, library headings and include chains from a diagnostic."""
    kept: EvidenceRows = []
    is_after_cause = False
    # An include chain precedes the first message. Template instantiation frames make it redundant.
    is_library = any(row.token == FRAME for row in rows) and any(
        row.is_library for row in rows if row.token == CAUSE
    )
    for row in rows:
        if row.token in (CAUSE, LOCATION):
            is_after_cause, is_library = True, row.is_library
        elif row.token in (FRAME, FRAME_CONTINUATION):
            is_library = is_library or is_after_cause  # These belong to the next note or diagnostic.
        elif (
            (is_after_cause and _INCLUDE.matches(row.text))
            or row.is_library
            or (is_library and row.token in (SOURCE, OUTPUT))
        ):
            continue
        kept.append(row)
    return kept


MAX_NOTES = 8  # The limit on a compiler's instantiations, expansions and candidates.
# The innermost frames that are kept if a trace has no project frame: alone, and in a chain of exceptions.
MAX_LIBRARY_FRAMES = (5, 2)
MIN_CYCLE_FRAMES = 3

KEEP, DROP_LIBRARY, DROP_REPEATED, DROP_EXCESS = "", "library ", "repeated ", " "

FRAME_NUMBER_PREFIXES = tuple("#0123456789")
_ADDRESS_OR_NUMBER = Pattern(r"0x[0-9a-f]+\??|^\s*(?:\d+:|#\d+)")


def _collapse_frames(run: EvidenceRows, parser: ToolParser, max_library_frames: int) -> EvidenceRows:
    """Return the rows of one trace, with markers in place of library frames, cycles and excess frames."""
    frames = group_frames(run)
    for frame in frames:
        for row in frame:
            row.is_library = frame[0].is_library
    innermost_first = frames[::-1] if parser.is_innermost_last else frames
    project_frames = [frame for frame in innermost_first if not frame[0].is_library]
    if project_frames and not parser.groups_by_code:
        for row in project_frames[0][:2]:
            row.rank = AS_ERROR
    # Python's innermost frame quotes the line that raised the error, which helps even in a library.
    protected_count = int(parser.is_innermost_last) if project_frames else max_library_frames
    if parser.groups_by_code:
        protected_count = 0
    protected_ids = {id(frame) for frame in innermost_first[:protected_count]}
    actions = [
        KEEP if id(frame) in protected_ids else DROP_LIBRARY if frame[0].is_library else action
        for frame, action in zip(frames, _detect_cycles(frames), strict=True)
    ]
    limit = MAX_NOTES if parser.groups_by_code else parser.max_frames
    for index in [index for index, action in enumerate(actions) if action == KEEP][limit // 2 : -limit // 2]:
        actions[index] = DROP_EXCESS
    if parser.groups_by_code:  # Notes are independent, so library notes need no marker.
        frames = [frame for frame, action in zip(frames, actions, strict=True) if action != DROP_LIBRARY]
        actions = [action for action in actions if action != DROP_LIBRARY]
    elif parser.is_innermost_last:  # A single Python frame is more useful than its marker.
        for index, action in enumerate(actions):
            neighbors = actions[max(index - 1, 0) : index] + actions[index + 1 : index + 2]
            if action == DROP_LIBRARY and set(neighbors) <= {KEEP}:
                actions[index] = KEEP
    return _apply_frame_actions(frames, actions, "note" if parser.groups_by_code else "frame")


def _get_frame_key(frame: EvidenceRows) -> str:
    text = "\n".join([row.text for row in frame])
    if not ("0x" in text or text.lstrip().startswith(FRAME_NUMBER_PREFIXES)):
        return text
    return "\n".join([_ADDRESS_OR_NUMBER.sub("", row.text) for row in frame])


def _detect_cycles(frames: list[EvidenceRows]) -> list[str]:
    """Return each frame's action. A run of frames that occurred before is a cycle, whatever its period."""
    first_indexes: dict[str, int] = {}
    keys = [_get_frame_key(frame) for frame in frames]
    repeat_flags = [first_indexes.setdefault(key, index) != index for index, key in enumerate(keys)]
    actions: list[str] = []
    for is_repeated, members in groupby(repeat_flags):
        frame_count = len(list(members))
        actions += [DROP_REPEATED if is_repeated and frame_count >= MIN_CYCLE_FRAMES else KEEP] * frame_count
    return actions


def _apply_frame_actions(frames: list[EvidenceRows], actions: list[str], noun: str) -> EvidenceRows:
    rows: EvidenceRows = []
    for is_kept, members in groupby(zip(actions, frames, strict=True), lambda pair: pair[0] == KEEP):
        segment = list(members)
        segment_rows = [row for _, frame in segment for row in frame]
        if is_kept:
            rows += segment_rows
            continue
        reasons = {action for action, _ in segment}
        reason = reasons.pop().lstrip() if len(reasons) == 1 else ""
        marker = create_marker(segment_rows, len(segment), reason + noun)
        rows += segment_rows if sum([len(row.text) for row in segment_rows]) <= len(marker.text) else [marker]
    return rows

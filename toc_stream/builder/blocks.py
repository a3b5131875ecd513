"""Finds headings, lists and traces among the lines that no parser consumed, from their layout alone."""

from __future__ import annotations

from toc_stream.builder.rare_lines import is_routine
from toc_stream.builder.scored_line import ScoredLine
from toc_stream.classify.phrases import LiteralFinder
from toc_stream.formats.libraries import is_library_frame
from toc_stream.model.signature import CONTINUATION, ERROR, FRAME, PLAIN, TOTALS, WARNING
from toc_stream.text.words import is_letter, slice_bytes

INNERMOST_FRAMES = 3
MAX_LOCATION_OFFSET = 300
MAX_EXTENSION_BYTES = 7
RULERS = (b"====", b"----", b"****", b"____", "━━━".encode(), "───".encode())
MAX_HEADING_BYTES = 300
MAX_HEADING_DISTANCE = 200  # In candidates.
MIN_LIST_LINES = 12
MAX_ODD_COUNT = 2  # Occurrences of an odd line's first word.
MAX_ODD_LINES_PER_SECTION = 8
MAX_ODD_LINES = 3  # Consecutive lines that interrupt a list.
MAX_TRIVIAL_BYTES = 8  # A shorter line, such as a brace, is never a duplicate.
BLOCK_KEY_LINES = 5
TEST_NAME_BYTES = 16  # Two lines that agree in this many bytes after their first word name one test.
# If many lines have one of these, it means that a test passed or has yet to end.
PASS_PHRASES = LiteralFinder(
    b"(pass) ,[pass] ,[PASS],| PASS |, passed , started., PASSED, SUCCESS ,: SUCCESS: ".split(b",")
)
DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
LOCATION_SEPARATORS = (b":0", b"(0", b":[0", b" 0:0", b" 00:0", b" 000:0", b" line 0", b'", line 0')


def analyze_layout(lines: list[ScoredLine]) -> None:
    """Fill in the layout attributes of the `lines` of one section."""
    _mark_library_frames(lines)
    _mark_passing_tests(lines)
    for item in lines:
        if not (item.is_low_signal or item.line.signature.has_log_header):
            item.has_location = contains_location(item.text)
    first_words = [get_first_word(item.text) for item in lines]
    word_counts: dict[bytes, int] = {}
    for index, item in enumerate(lines):
        word_counts[first_words[index]] = word_counts.get(first_words[index], 0) + item.count
    _mark_routine_lists(lines, first_words, word_counts)
    _mark_list_titles(lines, first_words)
    _assign_headings(lines)
    _mark_odd_lines(lines, first_words, word_counts)


def get_first_word(text: bytes) -> bytes:
    """Return the first word after any comment marks, with each digit replaced by 0."""
    start = 0
    while start < len(text) and text[start] in b"# ":  # TAP puts them before every line of a message.
        start += 1
    end, has_digit = start, False
    while end < len(text) and text[end] != ord(" "):
        has_digit |= ord("1") <= text[end] <= ord("9")
        end += 1
    word = slice_bytes(text, start, end)
    return word.translate(DIGITS_TO_ZERO) if has_digit else word


def find_rule_code(text: bytes) -> bytes:
    """Return the first word like `LT02`, `(W113)` or `[B101:assert]`, without its punctuation, or b""."""
    start = 0
    for offset in range(min(len(text), MAX_LOCATION_OFFSET)):
        if text[offset] in b" ([":
            start = offset + 1
        elif offset > start and ord("0") <= text[offset] <= ord("9") and text[offset - 1] >= ord("A"):
            end = offset
            while end < len(text) and ord("0") <= text[end] <= ord("9"):
                end += 1
            is_code = (
                offset - start <= 4 and 2 <= end - offset <= 5 and end < len(text) and text[end] in b" ):]"
            )
            if is_code and text[start:offset].isalpha() and text[start:offset].isupper():
                return text[start:end]
    return b""


def compute_block_key(lines: list[ScoredLine], index: int) -> object:
    """Return a key that is equal for two lines only if the second adds nothing to the first.

    A message is compared with its counters masked. An error's heading and key lines count too.
    """
    item = lines[index]
    signature = item.line.signature
    if signature.level < WARNING:
        if item.base_score and not (item.is_key_line or item.line.is_attached or signature.has_exact_numbers):
            return signature.key
        if item.has_location and index and signature.role != FRAME:  # Two failures may share a location.
            return lines[index - 1].text, item.text
        return item.text if len(item.text) > MAX_TRIVIAL_BYTES else item
    key: list[object] = [signature.key, item.heading and item.heading.text]
    if item.heading and item.heading.is_title and item.heading.heading:
        key.append(item.heading.heading.text)
    for other in lines[index + 1 : index + BLOCK_KEY_LINES]:
        if other.line.is_error or other.ends_block:
            break
        if other.is_key_line:
            key.append(other.text)
    return tuple(key)


def contains_location(text: bytes) -> bool:
    """Whether `text` names a position in a file, such as `a.c:3`, `a.cs(3,1)` or `a.sh line 3`."""
    end = min(len(text), MAX_LOCATION_OFFSET)
    word_start = 0
    for offset in range(end):
        if text[offset] == ord(" "):
            word_start = offset + 1
        elif text[offset] == ord(".") and offset > word_start:
            stop = offset + 1
            while stop < end and is_letter(text[stop]):
                stop += 1
            if 0 < stop - offset - 1 <= MAX_EXTENSION_BYTES and stop < end and text[stop] in b':( "':
                has_position = text[stop:end].translate(DIGITS_TO_ZERO).startswith(LOCATION_SEPARATORS)
                if has_position and b"://" not in text[word_start:offset]:
                    return True
    return False


def _mark_passing_tests(lines: list[ScoredLine]) -> None:
    """Mark as noise the many lines that say a test passed, and the routine remarks under a passing test."""
    lines_by_phrase: dict[bytes, list[ScoredLine]] = {}
    for item in lines:
        if item.line.signature.role == PLAIN and item.line.signature.level < WARNING and not item.line.is_red:
            for _, phrase in PASS_PHRASES.find_all(item.text)[:1]:
                is_ambiguous = phrase.startswith(b" ")  # It counts only among lines with one first word.
                lines_by_phrase.setdefault(phrase + get_first_word(item.text) * is_ambiguous, []).append(item)
    for members in lines_by_phrase.values():
        for item in members if sum([item.count for item in members]) >= MIN_LIST_LINES else ():
            item.is_noise = item.is_low_signal = item.is_list_item = True
    passed = None
    for index, item in enumerate(lines):
        line = item.line
        if item.is_noise and item.ends_block:
            passed = item
        elif passed is not None and line.last == lines[index - 1].last + 1 and not line.signature.error_score:
            is_remark = item.text.startswith(b"#") or (passed.is_list_item and item.indent > passed.indent)
            if is_remark and is_routine(line) and not item.is_comparison:
                item.is_noise = item.is_low_signal = True
            passed = passed if is_remark else None
        else:
            passed = None


def _mark_routine_lists(
    lines: list[ScoredLine], first_words: list[bytes], word_counts: dict[bytes, int]
) -> None:
    """Mark the items of long lists, such as passing tests or steps, whose lines share their first word.

    If an error just before has that word too, it is only a prefix of all lines.
    """
    error = None
    for index, item in enumerate(lines):
        line, signature, word = item.line, item.line.signature, first_words[index]
        if signature.level >= ERROR:
            error = item
        if signature.role != PLAIN or signature.level >= WARNING or word_counts[word] < MIN_LIST_LINES:
            continue
        if item.count > 1 or first_words[max(index - 1, 0) : index + 2].count(word) > 1:
            is_parent = index + 1 < len(lines) and lines[index + 1].indent > item.indent
            is_prefix = (
                error is not None and item.index - error.index < BLOCK_KEY_LINES and word in error.text
            )
            is_evidence = item.is_key_line or line.is_attached or line.is_red or line.stands_out
            is_evidence = is_evidence or (item.repeat is not None and item.repeat.level >= ERROR)
            item.is_list_item = not (is_parent or is_prefix or is_evidence)


def _mark_odd_lines(lines: list[ScoredLine], first_words: list[bytes], word_counts: dict[bytes, int]) -> None:
    """Mark the few lines with a rare first word that interrupt a list. Many would be part of the routine."""
    odd_lines = []
    previous_index = -1  # Of the last item of a list.
    for index, item in enumerate(lines):
        if not item.ends_block:
            continue
        if previous_index >= 0 and 1 < index - previous_index <= MAX_ODD_LINES + 1:
            if lines[previous_index + 1].line.signature.error_score:  # The item before may name what failed.
                lines[previous_index].is_list_item = False
            if item.is_noise and not lines[previous_index].is_noise:  # Unlike the next test, it did not pass.
                lines[previous_index + 1].heading = lines[previous_index]
            for position in range(previous_index + 1, index):
                if word_counts[first_words[position]] <= MAX_ODD_COUNT and not lines[position].is_title:
                    odd_lines.append(lines[position])
        previous_index = index
    if len(odd_lines) <= MAX_ODD_LINES_PER_SECTION:
        for item in odd_lines:
            item.is_odd = True


def _mark_list_titles(lines: list[ScoredLine], first_words: list[bytes]) -> None:
    """Mark lines such as `Suite: api`, if several with the same label each start a list."""
    titles: dict[bytes, list[ScoredLine]] = {}
    for index in range(len(lines) - 1):
        item, word = lines[index], first_words[index]
        is_plain = item.line.signature.role == PLAIN and item.line.signature.level < WARNING
        is_label = is_plain and word.endswith(b":") and not item.has_location
        if is_label and lines[index + 1].ends_block and not item.ends_block:
            titles.setdefault(word, []).append(item)
    for members in titles.values():
        for item in members:
            item.is_title = len(members) > 1


def _assign_headings(lines: list[ScoredLine]) -> None:
    """A line's heading is the last less-indented line, or else the last title.

    A title is set off by a ruler, or names only a file, and its own heading is the last banner.
    No heading applies across lines that were evicted.
    """
    parents: list[ScoredLine] = []
    title = previous = banner = None
    previous_last = 0
    for item in lines:
        line, signature = item.line, item.line.signature
        if line.first > previous_last + 1 and not (item.repeat and line is not item.repeat.lines[0]):
            parents, title, banner = [], None, None
        previous_last = item.last
        if signature.level >= ERROR and previous is not None and _announces_test(previous, item):
            previous.is_noise = previous.is_low_signal = False
            item.heading = previous
        if previous is not None and _is_banner(previous, item):
            banner = item
        if previous is not None and previous.line.signature.role == TOTALS and signature.role != TOTALS:
            title = None
        previous = item
        if signature.has_log_header or signature.role == TOTALS:
            parents, title = [], title if signature.role == TOTALS else None
        if item.is_noise or signature.has_log_header:
            continue
        while parents and parents[-1].indent >= item.indent:
            parents.pop()
        if title and item.indent < title.indent:
            title = None
        is_title = item.is_title = item.is_title or _is_title(item)
        heading = parents[-1] if parents else banner if is_title else title
        if signature.role == TOTALS and signature.level < ERROR:  # Only a failing verdict needs its title.
            heading = None
        if heading and 0 < item.index - heading.index <= MAX_HEADING_DISTANCE:
            item.heading = heading
        title = item if is_title else title
        if signature.role not in (FRAME, CONTINUATION) and len(item.text) <= MAX_HEADING_BYTES:
            parents.append(item)


def _announces_test(start: ScoredLine, failure: ScoredLine) -> bool:
    """Whether `start` is a routine line that names the test of `failure`, and also gives its file."""
    name = failure.text.partition(b" ")[2][:TEST_NAME_BYTES]
    has_name = len(name) == TEST_NAME_BYTES and start.text.partition(b" ")[2].startswith(name)
    return has_name and start.is_noise and b"/" not in name and b"/" in start.text.partition(name)[2]


def _is_banner(ruler: ScoredLine, item: ScoredLine) -> bool:
    """Whether `item` is the text of a box, such as `# Suite` under `#-------`."""
    is_framed = ruler.text.endswith(RULERS) and not ruler.text.strip(b"#*-= ")
    return is_framed and item.text.startswith((b"# ", b"* ")) and item.text[0] == ruler.text[0]


def _is_title(item: ScoredLine) -> bool:
    text = item.text
    if text.startswith(b"+++ "):  # The file of the diff that follows.
        return True
    is_enclosed = text.endswith((b" ---", b" ===")) and text.startswith(text[-3:])
    if len(text) > MAX_HEADING_BYTES or not (is_enclosed or item.line.signature.role == PLAIN):
        return False
    if is_enclosed or text.endswith(RULERS):
        return any(map(str.isalpha, item.line.body))
    is_bare_location = item.has_location and text.endswith(b":") and text.count(b":") == 3
    if item.line.first == item.line.last and not is_bare_location:  # A file's name starts a paragraph.
        return False
    name = text.removeprefix(b"In ").removeprefix(b"FILE: ").partition(b" line ")[0].rstrip(b":")
    return b" " not in name and contains_location(name + b":1")


def _mark_library_frames(lines: list[ScoredLine]) -> None:
    """Mark library stack frames as noise, with the source lines that Python prints after them."""
    indent = -1
    trace: list[ScoredLine] = []
    for item in lines:
        signature = item.line.signature
        if signature.role == FRAME:
            indent = signature.indent if item.text.startswith(b"File ") else -1
            trace.append(item)
        elif 0 <= indent < signature.indent:
            trace.append(item)
        elif trace:
            _mark_trace_noise(trace)
            indent, trace = -1, []
    _mark_trace_noise(trace)


def _mark_trace_noise(trace: list[ScoredLine]) -> None:
    """If all frames look like library frames, keep the innermost: the library may be the project itself."""
    frames = [item for item in trace if item.line.signature.role == FRAME]
    library_frames = {item for item in frames if is_library_frame(_get_frame_text(item))}
    if frames and len(library_frames) == len(frames):
        # The innermost frame is last in a Python traceback, and first in other traces and in crash dumps.
        library_frames -= set(frames[-1:] if b", in " in frames[0].text else frames[:INNERMOST_FRAMES])
    is_library = False
    for item in trace:
        is_library = item in library_frames if item.line.signature.role == FRAME else is_library
        item.is_noise |= is_library
        item.is_low_signal |= is_library


def _get_frame_text(item: ScoredLine) -> bytes:
    return item.text[item.text.find(b"at ") :] if item.line.signature.has_log_header else item.text

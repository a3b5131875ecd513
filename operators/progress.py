"""Collapse progress displays (CR redraws, cursor movement, repeated bars) to their last state."""

from __future__ import annotations

from toc_stream.classify.envelopes import get_envelope_strings
from toc_stream.classify.phrases import PhraseMatcher
from toc_stream.classify.vocabulary import KEYWORDS
from toc_stream.model.events import Batch, Line, LineSpan, count_lines, expand_spans
from toc_stream.operators.terminal import may_have_bar
from toc_stream.text.words import slice_bytes

MIN_BAR_BYTES = 7
MAX_LABEL_END = 200
# Word boundaries are not checked: a false positive only keeps one extra line.
ERROR_KEYWORD_MATCHER = PhraseMatcher(
    {phrase: None for _, group, _, phrases in KEYWORDS if group for phrase in phrases.split("|")}
    | {"warn": None}
)
GRAPHIC_LEAD_BYTE = 0xE2  # First UTF-8 byte of block, box-drawing and Braille characters.
BAR_BYTES = [byte in b"#=.-*>" or 0x80 <= byte < 0xC0 or byte == GRAPHIC_LEAD_BYTE for byte in range(256)]
BYTE_WEIGHTS = [pow(7, byte, 1_000_003) for byte in range(256)]
# Values of WORD_BYTES; 0 for any other byte. Bit 0 means alphanumeric, and bit 1 means digit.
LETTER, DIGIT = 0b01, 0b11
WORD_BYTES = [
    LETTER * (bytes([byte]).isalpha() or (byte >= 0xC3 and byte != GRAPHIC_LEAD_BYTE))  # Or UTF-8 lead byte.
    + DIGIT * bytes([byte]).isdigit()
    for byte in range(256)
]

LETTER_WEIGHTS = [BYTE_WEIGHTS[byte] if WORD_BYTES[byte] == LETTER else 0 for byte in range(256)]


def is_progress_update(data: bytes) -> bool:
    """Whether `data` has a spinner, or both a bar and an amount."""
    return may_be_progress(data) and (has_spinner(data) or (has_amount(data) and has_bar(data)))


def is_progress(data: bytes) -> bool:
    """Whether `data` has a spinner, a bar, or an amount such as 40% or 2/5."""
    return has_spinner(data) or has_amount(data) or has_bar(data)


def may_be_progress(data: bytes) -> bool:
    """Prefilter for a percentage, spinner or bar; rejects most lines."""
    size = len(data)
    if size > 3 and (data[0] == GRAPHIC_LEAD_BYTE or ord("%") in data):
        return True
    return may_have_bar(data, 0, size) or (ord(">") in data and ord("]") in data and data.find(b">  ") >= 0)


def has_spinner(data: bytes) -> bool:
    return len(data) > 2 and data[0] == GRAPHIC_LEAD_BYTE and 0xA0 <= data[1] <= 0xA3


def is_bare_spinner(data: bytes) -> bool:
    return has_spinner(data) and len(data) < 6


def has_amount(data: bytes) -> bool:
    """Whether a percent sign or a slash follows a number with an optional unit."""
    for offset, byte in enumerate(data):  # Unlike indexing, iteration needs no bounds check.
        if byte in b"%/":
            start = offset
            while start and (WORD_BYTES[data[start - 1]] == LETTER or data[start - 1] == ord(".")):
                start -= 1
            if start and WORD_BYTES[data[start - 1]] == DIGIT:
                return True
    return False


def has_bar(data: bytes) -> bool:
    run_length = filled_count = 0
    for offset, byte in enumerate(data):
        if byte == ord(" ") or (BAR_BYTES[byte] and (filled_count or not 0x80 <= byte < 0xC0)):
            run_length += 1
            filled_count += byte != ord(" ")
            if filled_count >= MIN_BAR_BYTES:
                return True
        elif run_length:
            # A mostly empty bar is recognized by its delimiters.
            opening = data[offset - run_length - 1] if offset > run_length >= MIN_BAR_BYTES else 0
            if (opening == ord("[") and byte == ord("]")) or opening == byte == ord("|"):
                return True
            run_length = filled_count = 0
    return False


def hash_letters(data: bytes) -> int:
    """Return a checksum of the letters, or 0 if `data` is blank. Much faster than `hash_words`."""
    checksum = nonblank = 0
    for byte in data:
        checksum += LETTER_WEIGHTS[byte]
        nonblank |= byte ^ ord(" ")
    return checksum + (nonblank != 0)


def hash_words(data: bytes) -> int:
    """Return a checksum of the words that start with a letter (`gpu0`, not `12kB`), or 0 if blank."""
    checksum, in_number, in_word, nonblank = 1, 0, 0, 0
    for byte in data:
        kind = WORD_BYTES[byte]
        # Branchless, with flags of 0 or 1. A digit outside a word starts a number, which includes its unit.
        in_number = (in_number | kind >> 1 & ~in_word) & kind
        in_word = kind & ~in_number & 1  # Alphanumeric, and not in a number.
        checksum += BYTE_WEIGHTS[byte] & -in_word  # Adds 0 unless `in_word`.
        nonblank |= byte ^ ord(" ")
    return checksum if nonblank else 0


def get_label(data: bytes) -> bytes:
    """Return the first word that starts with a letter, which identifies a progress display."""
    start, limit = 0, min(len(data), MAX_LABEL_END)
    while start < limit:
        end = start
        while end < limit and data[end] not in b" \t\n\v\f\r":
            end += 1
        if WORD_BYTES[data[start]] == LETTER:
            return slice_bytes(data, start, end)
        start = end + 1
    return b""


def has_error_keyword(data: bytes) -> bool:
    return ERROR_KEYWORD_MATCHER.may_match(data, 0)


SCREEN_ROWS = 64
SECTION_MARKERS = get_envelope_strings("erased")
SECTION_FIRST_BYTES = bytes([mark[0] for mark in SECTION_MARKERS])
NOT_COMPUTED = -1


class ProgressCollapser:
    """Buffers the last SCREEN_ROWS lines, because a cursor-up sequence may still overwrite them.

    Text is dropped only if it was overwritten and is progress. Text with an error keyword is kept, unless
    its replacement has the same words.
    """

    def __init__(self, collapse_updates: bool = True) -> None:
        self.collapse_updates = collapse_updates  # Also collapse bars that print one line per update.
        self.rows: Batch = []
        self.screen: list[Line] = []  # Rows by screen position; empty unless the cursor moved recently.
        self.cursor = 0  # Rows above the bottom.
        self.lines_since_move = 0
        self.fragment: Line | None = None  # Text ended by a bare CR, which the next text may overwrite.
        self.fragment_hash = 0
        self.progress_hash = self.error_free_hash = 0  # Cached positive results of the two checks.
        self.bar_hash = 0  # Word hash of the last row if it is a bar, otherwise 0; or NOT_COMPUTED.
        self.stale_fragments: list[Line] = []  # Committed progress fragments, one per label.
        self.last_emitted_line = 0

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                self.add_line(event)
            elif isinstance(event, LineSpan) and (self.screen or self.fragment is not None):
                span = event
                for index in range(span.count):
                    self.add_line(span.create_line(index))
            else:
                self.rows.append(event)
                self.bar_hash = 0
        return self.emit_rows(self.find_screen_start())

    def add_line(self, line: Line) -> None:
        if line.rows_up:
            self.move_cursor(line.rows_up)
        if line.is_redrawn or self.fragment is not None:
            self.redraw_line(line)
        else:
            self.add_row(line)

    def find_screen_start(self) -> int:
        """Return the index of the event in `rows` that has the first of the last SCREEN_ROWS lines."""
        index, line_count = len(self.rows), 0
        while index and line_count < SCREEN_ROWS:
            index -= 1
            line_count += count_lines(self.rows[index])
        return index

    def flush_buffer(self) -> Batch:
        self.bar_hash = 0
        return self.emit_rows(len(self.rows))

    def finish(self) -> Batch:
        self.expand_screen()
        self.commit_fragment()
        return self.flush_buffer()

    def peek_buffer(self) -> Batch:
        return [*self.rows, self.fragment] if self.fragment else self.rows[:]

    def emit_rows(self, count: int) -> Batch:
        output = self.rows[:count]
        del self.rows[: len(output)]
        for event in output:
            if isinstance(event, Line):
                line = event
                if line.count > 1 or line.erased_count:
                    line.first = min(self.last_emitted_line + 1, line.last)
                self.last_emitted_line = line.last
            elif isinstance(event, LineSpan):
                span = event
                self.last_emitted_line = span.first + span.count - 1
        return output

    def expand_screen(self) -> None:
        """Replace the spans on the screen with Lines, which can be erased."""
        start = self.find_screen_start()
        self.rows[start:] = expand_spans(self.rows[start:])

    def commit_fragment(self) -> None:
        """Turn the pending `fragment` into a row: nothing overwrote it. The cursor stays in it."""
        fragment, self.fragment = self.fragment, None
        if fragment is None or is_bare_spinner(fragment.data):
            return
        if is_progress(fragment.data):
            # Line wrapping makes row counts unreliable, so earlier states are also matched by label.
            label = get_label(fragment.data)
            for old in self.stale_fragments[:]:
                if get_label(old.data) == label:
                    self.stale_fragments.remove(old)
                    self.erase_row(old, fragment)
            self.stale_fragments = [*self.stale_fragments[1 - SCREEN_ROWS :], fragment]
        self.draw_row(fragment)
        self.cursor = max(self.cursor, 1)

    def move_cursor(self, rows_up: int) -> None:
        if not self.screen:
            self.expand_screen()
            self.screen = [
                row for row in self.rows[-SCREEN_ROWS:] if isinstance(row, Line) and not row.is_redrawn
            ]
        self.lines_since_move = 0
        self.commit_fragment()
        self.cursor = min(max(self.cursor + rows_up, 0), len(self.screen))

    def redraw_line(self, line: Line) -> None:
        data = line.data
        may_be_marker = line.is_redrawn and len(data) > 0 and data[0] in SECTION_FIRST_BYTES
        if may_be_marker and data.startswith(SECTION_MARKERS):
            return
        text_hash = hash_letters(data)
        if line.is_redrawn and not text_hash:
            return
        fragment = self.fragment
        if fragment is not None:
            if not text_hash:  # Nothing overwrote the fragment.
                line.data = line.data if is_bare_spinner(fragment.data) else fragment.data
            elif not self.is_replaced(fragment, line, text_hash):
                self.rows.append(fragment)
                self.bar_hash = 0
        self.fragment, self.fragment_hash = line if line.is_redrawn else None, text_hash
        if not line.is_redrawn:
            self.add_row(line)

    def is_replaced(self, fragment: Line, line: Line, text_hash: int) -> bool:
        """Whether `fragment` can be dropped: it is progress, or `line` is a later state of it."""
        has_same_words = text_hash == self.fragment_hash
        if has_same_words and text_hash == self.progress_hash:
            return True
        was_progress = is_progress(fragment.data)
        if has_same_words and was_progress:
            self.progress_hash = text_hash
            return True
        # `hash_words` ignores units, which may appear between states, as from `0` to `128k`.
        has_same_words = has_same_words or (
            not was_progress and hash_words(fragment.data) == hash_words(line.data)
        )
        return (has_same_words or was_progress) and self.is_error_free(fragment, self.fragment_hash)

    def is_earlier_state(self, old: Line, line: Line) -> bool:
        """Whether `old`, which `line` overwrote, is progress or an earlier status of the same label."""
        text_hash = hash_words(old.data)
        if not text_hash or old.data == line.data:
            return True
        is_similar = text_hash == hash_words(line.data) or is_progress(old.data)
        label = old.data.split(None, 1)[:1]  # Empty for a row of tabs.
        return (is_similar or not label or label[0] in line.data) and self.is_error_free(old, text_hash)

    def is_error_free(self, line: Line, text_hash: int) -> bool:
        if text_hash != self.error_free_hash and has_error_keyword(line.data):
            return False
        self.error_free_hash = text_hash
        return True

    def add_row(self, line: Line) -> None:
        if self.screen:
            if self.cursor and not hash_letters(line.data):
                self.rows.append(line)  # The cursor only moves down; the existing row stays.
            else:
                self.drop_spinners(line)
                self.draw_row(line)
            self.cursor = max(self.cursor - 1, 0)
            return
        # Collapsing needs two consecutive updates, so after any other row the hash is computed lazily.
        text_hash = self.hash_update(line) if self.bar_hash else NOT_COMPUTED
        if text_hash > 0 and self.bar_hash == NOT_COMPUTED:
            self.bar_hash = self.hash_update(self.get_last_row())
        if text_hash > 0 and text_hash == self.bar_hash and self.is_error_free(line, text_hash):
            previous = self.get_last_row()
            self.rows.pop()
            line.count += previous.count
            line.erased_count += previous.erased_count
            line.identical = previous.identical and previous.data == line.data
        self.bar_hash = text_hash
        self.rows.append(line)

    def hash_update(self, line: Line) -> int:
        return hash_words(line.data) if self.collapse_updates and is_progress_update(line.data) else 0

    def get_last_row(self) -> Line:
        row = self.rows[-1]
        assert isinstance(row, Line)
        return row

    def drop_spinners(self, line: Line) -> None:
        """Erase stale spinners: a program has removed its spinner by the time it prints a complete line."""
        for old in self.stale_fragments[:]:
            if has_spinner(old.data):
                self.stale_fragments.remove(old)
                self.erase_row(old, line)

    def draw_row(self, line: Line) -> None:
        """Put `line` on the screen at the cursor. `rows` stays in the order of writing."""
        self.bar_hash = 0
        if self.cursor:
            old = self.screen[-self.cursor]
            self.screen[-self.cursor] = line
            self.erase_row(old, line)
        else:
            self.lines_since_move += 1
            self.screen = (
                [*self.screen[1 - SCREEN_ROWS :], line] if self.lines_since_move < SCREEN_ROWS else []
            )
        self.rows.append(line)

    def erase_row(self, old: Line, line: Line) -> None:
        """Drop the overwritten row `old` if it is an earlier state, and add its line count to `line`."""
        rows = self.rows
        for index in range(len(rows) - 1, max(len(rows) - SCREEN_ROWS, 0) - 1, -1):
            if rows[index] is old and self.is_earlier_state(old, line):
                del rows[index]
                line.erased_count += old.erased_count
                while index < len(rows) and is_cursor_down(rows[index]):
                    del rows[index]
                    line.erased_count += 1
                line_count = old.count - old.is_redrawn
                if is_progress_update(line.data) or get_label(old.data) == get_label(line.data):
                    line.count += line_count
                    line.identical = old.identical and old.data == line.data
                else:
                    line.erased_count += line_count
                return


def is_cursor_down(event: object) -> bool:
    return isinstance(event, Line) and event.rows_up > 0 and event.count == 1 and not event.data.strip()

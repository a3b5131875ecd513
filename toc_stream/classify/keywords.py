"""Find error keywords in a line and score each by its context (label, negation, count, identifier)."""

from __future__ import annotations

from toc_stream.classify.envelopes import get_envelope_strings
from toc_stream.classify.phrases import PhraseMatcher
from toc_stream.classify.vocabulary import (
    BOILERPLATE_PHRASE,
    CHECK_MARK,
    ERROR_LABEL,
    ERROR_PHRASE,
    EXIT_STATUS,
    FATAL_SCORE,
    HINT,
    KEYWORD_GROUPS,
    KEYWORDS,
    LABEL_SCORE,
    LOCALIZED_LABEL,
    PASS_WORD,
    STEP_ABORT,
    SUMMARY_PHRASE,
    UPPERCASE_PREFIX,
    WARNING_LABEL,
)
from toc_stream.model.signature import (
    ADVICE,
    ERROR,
    FATAL,
    NO_LEVEL,
    PASSED,
    PLAIN,
    STEP_FAILED,
    STEP_PASSED,
    TOTALS,
    WARNING,
)
from toc_stream.text.words import is_digit, is_letter

MAX_NAME_BYTES = 200
NEGATIONS = frozenset((b"no", b"No", b"without", b"zero", b"non"))
EXPECTATION_WORDS = frozenset((b"expected", b"Expected", b"ignore", b"ignoring", b"on"))
EMPTY_VALUES = (b"null", b"None", b"none", b"nil", b"<nil>", b"false", b"False", b"[]", b"{}", b'""', b"''")
COLONS = (b":", b" :", "\xa0:".encode(), "：".encode())
REMARK_LABELS = (b"note: ", b"hint: ", b"help: ", b"remark: ")
LEVEL_KEYS = frozenset(b"level lvl severity levelname".split())


def is_identifier_byte(byte: int) -> bool:
    return is_letter(byte) or is_digit(byte) or byte == ord("_")


class KeywordContext:
    """Tests the text around a keyword at `start:end`. Bytes outside `data[self.start:]` read as spaces."""

    def __init__(self) -> None:
        self.data = b""
        self.start = 0

    def get_byte(self, offset: int) -> int:
        data = self.data
        return data[offset] if self.start <= offset < len(self.data) else ord(" ")

    def is_word_start(self, start: int) -> bool:
        """False inside an identifier, path or option, such as `test_error`, `src/error` or `--fail`."""
        before = self.get_byte(start - 1)
        if not is_letter(self.get_byte(start)):
            return True
        if before in b".-:":
            second_before = self.get_byte(start - 2)
            return (second_before != before) if before == ord(":") else (second_before == before == ord("."))
        return not is_identifier_byte(before) and before not in b"/\\$@%&"

    def is_identifier_suffix(self, start: int) -> bool:
        """Match the keywords in `AccessDenied` and `payment.failed`."""
        if self.get_byte(start - 1) in b"_.-/":
            return is_letter(self.get_byte(start - 2))
        return is_letter(self.get_byte(start - 1)) and self.get_byte(start) < ord("a")

    def is_embedded_level(self, start: int, end: int) -> bool:
        """Match Celery's `ERROR/Worker`, Monolog's `app.ERROR:`, Apache's `[php:error]` and `::error::`."""
        before, after = self.get_byte(start - 1), self.get_byte(end)
        if before == ord(":"):
            is_annotation = start == self.start + 2 and self.get_byte(self.start) == before and after in b": "
            return is_annotation or (after == ord("]") and is_letter(self.get_byte(start - 2)))
        is_embedded = (before == ord(" ") and after == ord("/")) or (before == ord(".") and after == ord(":"))
        return is_embedded and self.is_uppercase(start, end)

    def is_in_test_name(self, start: int) -> bool:
        limit = start - MAX_NAME_BYTES
        while start > limit and is_identifier_byte(self.get_byte(start - 1)):
            start -= 1
        return self.data.startswith((b"test", b"Test"), start)

    def is_word_end(self, end: int) -> bool:
        after = self.get_byte(end)
        if after == ord(".") and self.get_byte(end + 1) < ord("a") <= self.get_byte(end + 2):
            return True  # A new sentence with no space after the period.
        if after in b".-/\\":
            return not is_identifier_byte(self.get_byte(end + 1))
        if after == ord(":") == self.get_byte(end + 1):  # A module path.
            return False
        return not is_identifier_byte(after) and after != ord("@")

    def is_uppercase(self, start: int, end: int) -> bool:
        return self.get_byte(start) < ord("a") and self.get_byte(end - 2) < ord("a")

    def follows_dot_leader(self, start: int) -> bool:
        """Match the keyword in `lint.......Passed`."""
        has_dots = self.get_byte(start - 2) == ord(".") and self.get_byte(start - 3) == ord(".")
        return has_dots and self.get_byte(start - 1) in b". "

    def follows_word(self, start: int) -> bool:
        return self.get_byte(start - 1) == ord(" ") and is_letter(self.get_byte(start - 2))

    def parse_adjacent_count(self, start: int, end: int) -> int:
        """Parse the count in `3 failed`, `3 tests failed` or `Failures: 3`: 0, 1 if nonzero, -1 if absent."""
        offset, after = start - 2, self.get_byte(end)
        if after in b":=" and self.get_byte(end - 1) in b"sd":
            count = self.parse_next_number(end)
            if count >= 0:
                return count
        if self.get_byte(start - 1) != ord(" ") or after in b":[" or self.is_uppercase(start, end):
            return 0 if after in b':="' and self.parse_next_number(end) == 0 else -1
        if self.get_previous_word(start) in (b"test", b"tests", b"examples", b"specs", b"checks", b"suites"):
            while is_letter(self.get_byte(offset)):
                offset -= 1
            offset -= 1
        digit_count = nonzero = 0
        while is_digit(self.get_byte(offset)):
            digit_count += 1
            nonzero |= self.get_byte(offset) != ord("0")
            offset -= 1
        if not digit_count or self.get_byte(offset) not in b" (,[":
            return -1
        follows_noun = self.follows_word(offset + 1) and self.get_byte(end - 1) != ord("s")
        if follows_noun and (nonzero or self.data.startswith((b" to ", b" with ", b" after ", b" on "), end)):
            return -1  # In `job 7 failed` and `job 0 failed to start`, the number is an id.
        return nonzero

    def parse_next_number(self, offset: int) -> int:
        """Parse the integer after `offset`: 0 if it is zero, 1 if nonzero, -1 if absent."""
        limit = offset + 4
        while offset < limit and self.get_byte(offset) in b" :=\"'(-":
            offset += 1
        start = offset
        nonzero = 0
        while is_digit(self.get_byte(offset)):
            nonzero |= self.get_byte(offset) != ord("0")
            offset += 1
        continues = is_identifier_byte(self.get_byte(offset)) or (
            self.get_byte(offset) in b".:-/" and is_digit(self.get_byte(offset + 1))
        )
        return -1 if offset == start or continues else nonzero

    def get_previous_word(self, offset: int) -> bytes:
        limit = offset - 4
        while offset > limit and not is_letter(self.get_byte(offset - 1)):
            offset -= 1
        end = offset
        while is_letter(self.get_byte(offset - 1)) and end - offset < 12:
            offset -= 1
        return self.data[offset:end] if offset < end else b""

    def is_expected_error(self, start: int) -> bool:
        """Match `expected error` and `on failure`."""
        return self.follows_word(start) and self.get_previous_word(start) in EXPECTATION_WORDS

    def is_negated(self, start: int, end: int) -> bool:
        """Match `no errors` and `"error": null`."""
        if self.follows_word(start) and self.get_previous_word(start) in NEGATIONS:
            return (
                self.get_byte(end) != ord(":")
                or end + 1 == len(self.data)
                or self.get_byte(end + 2) == ord(" ")
            )
        offset = end + (self.get_byte(end) in b"\"'")
        if self.get_byte(offset) not in b":=":
            return False
        offset += 1 + (self.get_byte(offset + 1) == ord(" "))
        value = self.data[offset : offset + 8].split(b",")[0].rstrip(b" })")
        return value in EMPTY_VALUES or (
            self.get_byte(offset - 1) == ord("=") and value.split(b" ")[0] in EMPTY_VALUES
        )

    def is_label(self, start: int, end: int, is_singular: bool, is_severe: bool) -> bool:
        """Whether the keyword is the line's level or status. More positions qualify if `is_severe`."""
        before, after = self.get_byte(start - 1), self.get_byte(end)
        if before in b"\"'=`" and self.get_byte(start - 2) != ord("="):
            return self.get_previous_word(start) in LEVEL_KEYS
        if after == ord("(") or after == ord("="):
            return False
        if self.is_uppercase(start, end) or (self.follows_dot_leader(start) and end == len(self.data)):
            return True
        if not is_singular:
            return False
        if after == ord("]"):
            return before == ord("[")
        starts_clause = start <= self.start + 2 or (
            before == ord(" ") and self.get_byte(start - 2) in b":]*)- "
        )
        if after in b":[":
            return starts_clause or is_severe
        if after == ord("!"):
            return True
        # `Error in x`, `error TS2304:`, `make: *** [all] Error 2` and a linter's `3:1  error  text`.
        has_text = after == ord(" ") and (end < len(self.data) or start == self.start)
        is_sentence = starts_clause and is_severe and has_text and self.is_unindented(start)
        return is_sentence and not self.follows_remark_label(start)

    def follows_remark_label(self, start: int) -> bool:
        """Match the keyword in `note: exception specification is here`, which reports no exception."""
        return max([self.data.find(label, 0, start) for label in REMARK_LABELS]) >= 0

    def parse_localized_label(self, start: int, end: int) -> int:
        """Return -1 unless the keyword is a label, as in `Fehler: x`, `[Fehler]` or make's `] Fehler 2`.

        For a label, return 0 if it is followed by zero, 1 if by another number, and otherwise 2.
        """
        before = self.get_byte(start - 1)
        if self.get_byte(start) == ord(":"):
            starts_clause = is_digit(before)  # `: attention` is also English, so require a `file:line`.
        elif self.get_byte(start) >= 0xE3:  # Chinese, Japanese and Korean put no space between words.
            starts_clause = True
        else:
            starts_clause = (
                start == self.start
                or before == ord("[")
                or (before == ord(" ") and self.get_byte(start - 2) in b":]*-")
                or (before == ord("-") and is_letter(self.get_byte(start - 2)))
            )
        if not starts_clause:
            return -1
        if self.get_byte(end - 1) != ord(":"):
            if before == ord("[") and self.get_byte(end) == ord("]"):
                return 2
            follows_bracket = self.get_byte(start - 2) == ord("]")
            if follows_bracket and self.get_byte(end) == ord(" ") and is_digit(self.get_byte(end + 1)):
                return self.parse_next_number(end)
            if not self.data.startswith(COLONS, end):
                return -1
            end += 0 if self.get_byte(end) in b": " else 3  # The non-ASCII COLONS have three bytes.
        count = self.parse_next_number(end)
        return count if count >= 0 else 2

    def is_raised_exception(self, start: int, end: int) -> bool:
        """Whether a type name such as ValueError is followed by its message, or is alone on the line."""
        after = self.get_byte(end)
        if after == ord(":") or (
            after == ord(")") and (end + 1 == len(self.data) or self.data.startswith(b"** (", self.start))
        ):
            return True
        if end == len(self.data) and self.data.find(b" ", self.start + 2, start) < self.start + 4:
            return self.data.find(b" ", self.start, start) < 0 or self.data.find(b".", self.start, start) >= 0
        return self.data.find(b" ", self.start, start) < 0 and self.get_byte(end + 1) == ord("[")

    def is_unindented(self, start: int) -> bool:
        """An indented phrase that starts with `error` is more often the title of a test."""
        data = self.data
        return start > self.start or start < 2 or data[start - 2] != ord(" ")


STEP_REPORTS = get_envelope_strings("step_reports")


class Keyword:
    def __init__(self, phrase: str, kind: int, group: str, score: int) -> None:
        self.size = len(phrase.encode())
        self.kind = kind
        self.group_bit = 1 << KEYWORD_GROUPS.index(group) if group else 0
        self.score = score
        self.is_fatal = (
            phrase in ("fatal", "panic", "critical", "crit", "emergency", "emerg") or score > LABEL_SCORE
        )
        self.is_type_suffix = phrase in ("error", "exception", "warning", "failure")
        self.is_plural = phrase.endswith("s")


KEYWORD_MATCHER = PhraseMatcher(
    {
        phrase: Keyword(phrase, kind, group, score)
        for kind, group, score, phrases in KEYWORDS
        for phrase in phrases.split("|")
    }
)


def may_have_keyword(data: bytes, start: int, end: int) -> bool:
    return KEYWORD_MATCHER.find_candidate_span(data, start, end) is not None


class KeywordScorer:
    """The level, role, error score and keyword groups implied by the keywords of the last line scored."""

    def __init__(self) -> None:
        self.context = KeywordContext()
        self.reset()

    def reset(self) -> None:
        self.level, self.role = NO_LEVEL, PLAIN
        self.error_score = self.groups = 0
        self.has_error_count = False

    def score_line(self, data: bytes, start: int) -> None:
        """Score `data` from `start`, the offset of its first word."""
        self.reset()
        matches = KEYWORD_MATCHER.search(data, start)
        if not matches:
            return
        self.context.data, self.context.start = data, start
        for last_offset, keyword in matches:
            if keyword.kind == BOILERPLATE_PHRASE:
                self.level, self.role, self.error_score, self.groups = NO_LEVEL, ADVICE, 0, 0
                return
            self.score_keyword(keyword, last_offset + 1 - keyword.size, last_offset + 1)

    def score_keyword(self, keyword: Keyword, start: int, end: int) -> None:
        context = self.context
        if keyword.kind == LOCALIZED_LABEL:
            self.score_localized_label(keyword, start, end)
            return
        if keyword.kind in (ERROR_LABEL, WARNING_LABEL) and context.is_embedded_level(start, end):
            self.record_keyword(keyword, not keyword.is_plural, keyword.score)
            return
        if is_letter(context.get_byte(end - 1)) and not context.is_word_end(end):
            return
        if keyword.kind == CHECK_MARK:
            self.role = PASSED
        elif not context.is_word_start(start):
            if context.is_identifier_suffix(start):
                self.score_identifier(keyword, start, end)
        elif keyword.kind == EXIT_STATUS:
            self.score_exit_status(keyword, end)
        else:
            self.score_word(keyword, start, end)

    def score_localized_label(self, keyword: Keyword, start: int, end: int) -> None:
        count = self.context.parse_localized_label(start, end)
        self.has_error_count |= count == 0 or count == 1
        if count > 0:
            self.record_keyword(keyword, True, keyword.score)

    def score_identifier(self, keyword: Keyword, start: int, end: int) -> None:
        if keyword.is_type_suffix and is_letter(self.context.get_byte(start - 1)):
            self.record_keyword(keyword, self.context.is_raised_exception(start, end), keyword.score)
        elif not (self.context.is_in_test_name(start) or self.context.is_negated(start, end)):
            self.groups |= keyword.group_bit

    def score_word(self, keyword: Keyword, start: int, end: int) -> None:
        context = self.context
        kind, count = keyword.kind, -1
        if kind in (ERROR_LABEL, WARNING_LABEL, PASS_WORD, SUMMARY_PHRASE):
            count = context.parse_adjacent_count(start, end)
        if count >= 0 or kind == SUMMARY_PHRASE:
            self.has_error_count |= count >= 0
            self.role = self.role or TOTALS
        is_pass_word = kind == PASS_WORD and count < 0
        if is_pass_word and (context.is_uppercase(start, end) or context.follows_dot_leader(start)):
            self.role = PASSED
        elif kind in (ERROR_PHRASE, STEP_ABORT):
            self.record_keyword(keyword, True, keyword.score)
        elif kind == UPPERCASE_PREFIX:
            if start == context.start and context.is_uppercase(start, end):
                self.record_keyword(keyword, True, keyword.score)
        elif kind == HINT and context.is_negated(start, end):
            self.groups |= keyword.group_bit  # `no timeout was set` may be the cause.
        elif count != 0 and keyword.score and not context.is_negated(start, end):
            is_severe = keyword.is_type_suffix or keyword.is_fatal
            is_label = (
                kind in (ERROR_LABEL, WARNING_LABEL)
                and count < 0
                and context.is_label(start, end, not keyword.is_plural, is_severe)
                and (context.get_byte(end) == ord(":") or not context.is_expected_error(start))
            )
            is_emphasized = (
                context.is_uppercase(start, end) if kind == HINT else kind == ERROR_LABEL and count > 0
            )
            self.record_keyword(keyword, is_label, keyword.score + 2 * is_emphasized)

    def record_keyword(self, keyword: Keyword, is_label: bool, score: int) -> None:
        self.groups |= keyword.group_bit
        if is_label and (
            keyword.kind == WARNING_LABEL or (keyword.kind == LOCALIZED_LABEL and not keyword.group_bit)
        ):
            self.level = max(self.level, WARNING)
        elif is_label:
            score = FATAL_SCORE if keyword.is_fatal else LABEL_SCORE
            if self.level != WARNING:  # In `warning: error: x`, the first label sets the level.
                self.level = max(self.level, FATAL if keyword.is_fatal else ERROR)
            if keyword.kind == STEP_ABORT:
                self.role = STEP_FAILED
        self.error_score = max(self.error_score, score)

    def score_exit_status(self, keyword: Keyword, end: int) -> None:
        status = self.context.parse_next_number(end)
        if status < 0:
            return
        self.has_error_count = True
        if status:
            self.groups |= keyword.group_bit
            self.error_score = max(self.error_score, keyword.score)
        data = self.context.data
        if data.startswith(STEP_REPORTS, self.context.start):
            self.role = STEP_FAILED if status else STEP_PASSED
            self.level = ERROR if status else NO_LEVEL

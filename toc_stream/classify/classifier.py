"""Classify a line: parse its CI or container prefix, then set its signature's level, role and error score."""

from __future__ import annotations

from toc_stream.classify.envelopes import get_envelope_strings
from toc_stream.classify.header import HeaderParser
from toc_stream.classify.keywords import KeywordScorer
from toc_stream.classify.significant_numbers import compute_significant_mask, hash_significant_numbers
from toc_stream.classify.vocabulary import (
    ERROR_GROUP,
    FAIL_GROUP,
    FAILURE,
    FATAL_GROUP,
    FIRST_WORDS_BY_ROLE,
    LABEL_SCORE,
    MAY_BE_FAILURE,
    MAY_BE_FRAME,
    SOURCE_CODE,
    SUSPICIOUS,
)
from toc_stream.model.events import Line
from toc_stream.model.signature import (
    ADVICE,
    BLANK,
    COMMAND,
    CONTINUATION,
    ERROR,
    FATAL,
    FRAME,
    NO_LEVEL,
    NOISE,
    PASSED,
    PLAIN,
    SEPARATOR,
    TOTALS,
    WARNING,
    HeaderLayout,
    LineSignature,
)
from toc_stream.text.byte_classes import COLON, DIGIT, DOT, EQUALS, LETTER
from toc_stream.text.words import WordSplitter, WordTable, is_letter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.structured.records import RecordClassifier

TIMESTAMP_BYTES = len("2027-01-02T03:04:05.1234567Z")
BRACKETED_TIMESTAMP_BYTES = len("2027-01-02T03:04:05.123Z]")  # Jenkins and many services.
BOM = "\ufeff".encode()  # `gh run view --log` leaves one in the middle of the first line of each step.
MAX_PREFIX_BYTES = 200


def find_timestamp_end(data: bytes, offset: int, stop: int) -> int:
    """Return the end of the CI timestamp that starts `data[offset:stop]`, or 0."""
    is_bracketed = offset < stop and data[offset] == ord("[")
    offset += is_bracketed
    end = offset + (BRACKETED_TIMESTAMP_BYTES if is_bracketed else TIMESTAMP_BYTES)
    if end > stop or data[offset + 10] != ord("T") or data[offset + 19] != ord("."):
        return 0
    for index in range(offset, end - 2):
        if index != offset + 10 and not ord("-") <= data[index] <= ord(":"):  # Digits and their separators.
            return 0
    if end + 4 <= stop and data[end - 2] == ord("Z") and not is_bracketed:
        # GitLab has one digit fewer, then a stream id: ` 01O `, or ` 01E+` for a continued line.
        return end + 4 if data[end + 2] in b"OE" else 0
    if data[end - 1 - is_bracketed] != ord("Z") or (is_bracketed and data[end - 1] != ord("]")):
        return 0
    return end + (end < stop and data[end] == ord(" "))


def parse_prefix(line: Line) -> bool:
    """Advance `body_offset` past a prefix of `gh run view --log`, compose, kubectl or BuildKit, if any."""
    data = line.data
    start = line.timestamp_length
    end = min(len(data), start + MAX_PREFIX_BYTES)
    offset = start
    while offset < end and data[offset] > ord(" "):
        offset += 1
    name_end = offset
    while offset < end and data[offset] == ord(" "):
        offset += 1
    if start < name_end < offset < end:
        if data[offset] == ord("|") and is_letter(data[start]):
            line.body_offset = min(offset + 2, len(data))
            return True
        if data[start] == ord("[") and data.startswith(b"[pod/", start):
            line.body_offset = name_end + 1
            return True
        if data[start] == ord("#") and data[start + 1 : name_end].isdigit():
            seconds = data[offset:end].partition(b" ")[0]
            if b"." in seconds and seconds.replace(b".", b"").isdigit():
                line.body_offset = min(offset + len(seconds) + 1, len(data))
                return True
    if ord("\t") not in data:
        return False
    tab_count = 0
    for offset in range(start, end):
        tab_count += data[offset] == ord("\t")
        if tab_count == 2:
            start = offset + 1 + len(BOM) * data.startswith(BOM, offset + 1)
            timestamp_end = find_timestamp_end(data, start, len(data))
            if timestamp_end:
                line.timestamp_length = line.body_offset = timestamp_end
            return timestamp_end > 0
    return False


ROLE_BY_FIRST_WORD = WordTable(
    {word.encode(): role for role, words in FIRST_WORDS_BY_ROLE.items() for word in words.split()}
)
NOISE_PREFIXES = (*get_envelope_strings("control_lines"), b"Get:", b"Hit:", b"Ign:")
NOISE_FIRST_BYTES = {prefix[0] for prefix in NOISE_PREFIXES}
MAY_START_NOISE = [byte in NOISE_FIRST_BYTES for byte in range(256)]
EMPTY_RECORDS = (b"npm ERR!", b"npm error", b"npm WARN", b"npm warn")
FAILURE_PREFIXES = (b"ERR_", b"ERRO[", b"FATA[", b"E/", b"F/")  # pnpm, logrus, and logcat's brief format.
TEST_WORDS = (b"test", b"doctest", b"property")
TASK_PREFIXES = (b"> Task :", b"> Configure project")
PASS_PREFIXES = (b"=== RUN", b"=== PAUSE", b"=== CONT", b"--- PASS", b"--- SKIP", b"[ RUN ", b"[       OK ]")
PASS_SUFFIXES = frozenset((b"ok", b"OK", b"ignored", b"[OK]"))
TOTALS_PREFIXES = (b"Ran ", b"Tests:", b"Finished ", b"Total time", b"Successfully ")
MAX_NON_ERROR_SCORE = 5  # Cap on the error score under a header level below ERROR.


class LineClassifier:
    """Fills in a new LineSignature from its first line, which may be plain text, JSON or logfmt."""

    def __init__(self) -> None:
        self.words = WordSplitter()
        self.header = HeaderParser()
        self.layout: HeaderLayout | None = None  # Set by Normalizer.set_layout.
        self.keywords = KeywordScorer()
        self.record_classifier: RecordClassifier | None = None  # Imported on first use.

    def classify_line(self, line: Line) -> None:
        signature, words = line.signature, self.words
        signature.has_prefix = parse_prefix(line) or line.body_offset > line.timestamp_length
        words.split(line.data, line.body_offset)
        if not words.count:
            signature.role = PLAIN if b"," in line.data else BLANK
            return
        signature.indent = words.starts[0] - line.body_offset
        self.header.parse_words(words, None if line.timestamp_length else self.layout)
        signature.layout = self.layout if self.header.matches_layout else None
        signature.has_log_header = self.header.has_log_header or (
            line.timestamp_length > 0 and line.data[0] == ord("[")
        )
        signature.has_time = self.header.has_time or (signature.has_log_header and line.timestamp_length > 0)
        first = self.find_first_word()
        is_padded = self.header.matches_layout or (signature.has_log_header and self.header.level != NO_LEVEL)
        if first and not is_padded:  # After a level, spaces are padding.
            signature.indent = words.starts[first] - words.ends[first - 1] - 1
        self.keywords.score_line(line.data, words.starts[0])
        self.resolve_level_and_role(signature, self.detect_syntax_role(first, signature.indent))
        if self.keywords.role == ADVICE or self.is_separator():  # These override the printed level.
            signature.role = ADVICE if self.keywords.role == ADVICE else SEPARATOR
            signature.level, signature.error_score, signature.keyword_groups = NO_LEVEL, 0, 0
        signature.has_exact_numbers = signature.role == CONTINUATION or not words.all_flags & LETTER
        signature.has_error_count = self.keywords.has_error_count and signature.role != PASSED
        if words.all_flags & DIGIT and signature.role != PASSED and signature.role != NOISE:
            is_failure = signature.level >= WARNING
            signature.significant_token_mask = compute_significant_mask(words, self.header, is_failure)
        if self.may_be_record():
            if self.record_classifier is None:
                from toc_stream.classify.structured.records import RecordClassifier

                self.record_classifier = RecordClassifier()
            self.record_classifier.classify_record(line, words)
        if signature.significant_token_mask or signature.has_error_count:
            signature.significant_hash = hash_significant_numbers(
                line.data, line.body_offset, len(line.data), signature
            )

    def is_separator(self) -> bool:
        words = self.words
        has_level_tag = (
            self.header.level != NO_LEVEL
            and words.first_bytes[0] == ord("[")
            and words.last_bytes[0] == ord("]")
        )
        if words.count == has_level_tag + 1 and not words.flags[has_level_tag] & (LETTER | DIGIT):
            return (
                words.sizes[has_level_tag] > 7
                and words.first_bytes[has_level_tag] in b"-=*_#"
                and words.last_bytes[has_level_tag] == words.first_bytes[has_level_tag]
            )
        if words.count == 2 and words.sizes[0] == 3:
            return words.data[words.starts[0] : words.ends[1]] in EMPTY_RECORDS
        return has_level_tag and words.count == 1

    def may_be_record(self) -> bool:
        """Whether the line may be JSON or logfmt. Upper-case keys are environment variables, not logfmt."""
        words = self.words
        if words.first_bytes[0] == ord("{"):
            return words.last_bytes[words.count - 1] == ord("}")
        return words.count > 1 and words.flags[0] & EQUALS != 0 and words.first_bytes[0] >= ord("a")

    def find_first_word(self) -> int:
        """Return the index of the first word after the header, or after a counter such as `[ 17 of 147]`."""
        words = self.words
        first = self.header.message_index
        if not first and words.first_bytes[0] == ord("["):
            closing_index = self.header.find_closing_word(words, 0)
            first = closing_index + 1 if closing_index >= 0 and words.is_number(closing_index) else 0
        return min(first, words.count - 1)

    def resolve_level_and_role(self, signature: LineSignature, syntax_role: int) -> None:
        """The header's level overrides the keywords, and keywords in a passing test's name are ignored."""
        keywords = self.keywords
        level, score, groups = keywords.level, keywords.error_score, keywords.groups
        role = keywords.role or syntax_role
        if syntax_role == FAILURE and role == TOTALS and not groups:
            pass  # As in `✖ 3 problems (0 errors, 3 warnings)`.
        elif syntax_role == FAILURE:
            role, level, score, groups = PLAIN, ERROR, LABEL_SCORE, groups | FAIL_GROUP
        elif syntax_role == PASSED and keywords.role != TOTALS:
            role = PASSED
        elif syntax_role == SUSPICIOUS:
            role, score = keywords.role, max(score, MAX_NON_ERROR_SCORE)
        elif syntax_role in (SOURCE_CODE, COMMAND, FRAME):
            role, level, score = PLAIN if syntax_role == SOURCE_CODE else syntax_role, NO_LEVEL, min(score, 2)
        if role == PASSED and (syntax_role == PASSED or level < ERROR):
            level, score, groups = NO_LEVEL, 0, groups if level >= ERROR else 0
        elif role in (PASSED, NOISE) and (level or score > 3):
            role = PLAIN
        if self.header.level >= ERROR:
            level = self.header.level
            score = max(score, LABEL_SCORE + (level == FATAL))
            groups |= FATAL_GROUP if level == FATAL else ERROR_GROUP
            role = PLAIN if role in (PASSED, NOISE) else role
        elif self.header.level and (
            self.header.has_log_header or not (level >= ERROR and groups & FAIL_GROUP)
        ):
            # In build tools `[info]` is only an output channel, which also reports failed tests.
            level = self.header.level
            score = min(score, MAX_NON_ERROR_SCORE)
        is_tally = (
            level == WARNING and role == TOTALS and not self.header.has_log_header
        )  # Of other warnings.
        signature.level, signature.role = NO_LEVEL if is_tally else level, role
        signature.error_score, signature.keyword_groups = score, groups

    def detect_syntax_role(self, first: int, indent: int) -> int:
        """Return the role, possibly provisional, that the line's first and last words imply."""
        words = self.words
        data, start, last = words.data, words.starts[first], words.count - 1
        # `name ... ok` or `name: OK`, optionally followed by a duration.
        for index in range(1, words.count if words.all_flags & (DOT | COLON) else 0):
            follows_leader = words.last_bytes[index - 1] == ord(".") and not words.flags[index - 1] & DIGIT
            follows_leader = follows_leader or (
                index >= last - 1 and words.last_bytes[index - 1] == ord(":") and first + 1 == index
            )
            if follows_leader and words.sizes[index] <= 7 and words.get_word(index) in PASS_SUFFIXES:
                return PASSED
        if words.first_bytes[first] in b"=-[" and data.startswith(PASS_PREFIXES, start):
            return PASSED
        role = ROLE_BY_FIRST_WORD.get(words, first)
        if role == MAY_BE_FRAME:
            return FRAME if first < last and self.is_frame(first) else PLAIN
        if role == MAY_BE_FAILURE:
            return FAILURE if words.get_word(first + 1) == b"ok" else PLAIN
        if role == PASSED and words.ends[first] < len(data) and data[words.ends[first]] == ord(","):
            return PLAIN  # As in `ok, but`.
        if self.is_failed_test(first):
            return FAILURE
        if role == CONTINUATION and data.startswith(TASK_PREFIXES, start):
            return NOISE
        if role == SOURCE_CODE and not (indent or ord('"') in data or ord("(") in data or ord("'") in data):
            return PLAIN  # As in `import failed: no space left`.
        if role:
            return PLAIN if self.header.has_log_header and self.header.level and role != PASSED else role
        if words.first_bytes[first] in b"EF" and first < last and data.startswith(FAILURE_PREFIXES, start):
            return FAILURE
        if MAY_START_NOISE[words.first_bytes[first]] and data.startswith(NOISE_PREFIXES, start):
            return NOISE
        if first == last:
            return NOISE if not words.flags[first] & (LETTER | DIGIT) and words.sizes[first] > 7 else PLAIN
        if self.is_numbered_frame(first, indent) or self.is_outermost_ruby_frame(first):
            return FRAME
        if words.is_number(first) and words.first_bytes[first + 1] == ord("|"):
            return CONTINUATION
        is_totals = words.first_bytes[first] in b"RTFS" and data.startswith(TOTALS_PREFIXES, start)
        return TOTALS if is_totals else PLAIN

    def is_outermost_ruby_frame(self, first: int) -> bool:
        """Match a Ruby frame that has neither `from` nor the message that follows the raising frame."""
        words = self.words
        if words.last_bytes[first] != ord("n") or words.last_bytes[words.count - 1] != ord("'"):
            return False
        return words.get_word(first).endswith(b":in") and b"': " not in words.data

    def is_failed_test(self, first: int) -> bool:
        """Match `Failed Shop.Tests.Adds [1 ms]`, `12) test adds (CartTest)` and `12) CartTest::testAdds`."""
        words = self.words
        last = words.count - 1
        if first == last:
            return False
        if words.last_bytes[first] == ord(")") and words.is_number(first):
            name = words.get_word(first + 1)
            return name.find(b"::") > 0 or (name in TEST_WORDS and words.last_bytes[last] == ord(")"))
        has_duration = words.last_bytes[last] == ord("]") and words.flags[first + 1] & DOT != 0
        return has_duration and words.get_word(first) == b"Failed"

    def is_frame(self, first: int) -> bool:
        """Whether a line whose first word is `at`, `from` or `File` is a stack frame."""
        words = self.words
        last = words.count - 1
        if words.first_bytes[first] == ord("F"):
            return words.first_bytes[first + 1] == ord('"')
        return words.flags[last] & (COLON | DOT) != 0 or words.last_bytes[last] == ord(")")

    def is_numbered_frame(self, first: int, indent: int) -> bool:
        words = self.words
        last = words.count - 1
        is_numbered = words.first_bytes[first] == ord("#") or words.last_bytes[first] == ord(":")
        if is_numbered and words.is_number(first):
            return words.get_word(first + 1).startswith(b"0x") or (
                indent > 0 and b"::" in words.get_word(first + 1)
            )
        return indent > 0 and words.first_bytes[last] == ord("+") and words.get_word(last).startswith(b"+0x")

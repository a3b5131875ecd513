"""Decides whether the output of an unknown tool is a report.

category.py recognizes tools by their wording. This module uses only the result line and line statistics.
"""

from __future__ import annotations

from toc_stream.formats.category import (
    BENCHMARK_UNITS,
    MIN_REPORT_WARNINGS,
    has_many_excerpts,
    normalize_prefix,
    split_names,
)
from toc_stream.model.signature import ERROR, MIN_HINT_SCORE, TOTALS
from toc_stream.text.decoding import to_bytes
from toc_stream.text.locations import parse_located_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

TOTALS_LINES = 8  # A report's totals are among this many last lines.
LEADING_LINES = 3  # A list of diagnostics starts within this many lines.
MIN_DIAGNOSTICS = MIN_REPORT_WARNINGS
MIN_MESSAGE_WORDS = 5  # A shorter text is more often a source line that a search found.
MAX_RESULT_CHARS = 200

PASS_WORDS = frozenset(split_names("✓, ✔, √, OK, [OK], PASS, [PASS], [pass], PASSED, passed, SUCCESS"))
# Lowercase words of the line that states the result of a run.
SUBJECT_WORDS = frozenset(split_names("test, tests, assertions, specs, examples, checks, suites, build"))
FAILURE_WORDS = frozenset(split_names("fail, failed, failing, failure, failures, error, errors"))
SUCCESS_WORDS = frozenset(split_names("ok, pass, passed, passing, success, successful, succeeded"))
RESULT_WORDS = SUBJECT_WORDS.union(
    FAILURE_WORDS,
    SUCCESS_WORDS,
    split_names("0, all, of, in, result, status, total, run, skip, skipped, warn, warning, warnings, notes"),
)


class LineStatistics:
    """Counts of the non-blank lines of an output, by what they say."""

    def __init__(self, lines: list[str]) -> None:
        from toc_stream.classify.keywords import KeywordScorer

        texts = _drop_blank_lines(lines)
        scorer = KeywordScorer()
        self.line_count = len(texts)
        self.error_count = self.warning_count = self.suspicious_count = 0
        self.path_count = self.pass_count = 0
        self.has_failure_totals = False
        for index, line in enumerate(texts):
            scorer.score_line(to_bytes(line.strip()), 0)
            is_near_end = index >= len(texts) - TOTALS_LINES
            self.has_failure_totals |= is_near_end and scorer.role == TOTALS and bool(scorer.groups)
            self.error_count += scorer.level >= ERROR
            self.warning_count += "warning" in line[:40].lower() and ":" in line
            self.suspicious_count += scorer.error_score >= MIN_HINT_SCORE
            self.path_count += _is_path_line(line.split())
            self.pass_count += _is_pass_line(line.split())


def is_failure_report(lines: list[str]) -> bool:
    """Whether the output of an unknown command that failed is a report, and not what a program printed.

    A report counts its failures, has many diagnostics, or has a failure among passes or paths.
    """
    counts = LineStatistics(lines)
    if counts.has_failure_totals:
        return True
    if counts.error_count and counts.error_count + counts.warning_count >= MIN_DIAGNOSTICS:
        return True
    routine_count = counts.pass_count + counts.path_count * (counts.error_count > 0)  # Or a file listing.
    return counts.suspicious_count + counts.error_count > 0 and 2 * routine_count > counts.line_count


def is_pass_list(lines: list[str]) -> bool:
    """Whether most of `lines` say that something passed."""
    return 2 * sum([_is_pass_line(line.split()) for line in lines]) > len(lines)


def is_diagnostic_list(lines: list[str]) -> bool:
    """Whether `lines` start with `file:line:column: text` and have many more, whatever source they quote."""
    return len(_list_located_messages(lines)) >= MIN_DIAGNOSTICS


def has_repeated_diagnostic(lines: list[str]) -> bool:
    """Whether `lines` are a list of diagnostics in which one failure has many locations."""
    counts: dict[bytes, int] = {}
    for message in _list_located_messages(lines):
        counts[message] = counts.get(message, 0) + 1
    repeated = [message for message, count in counts.items() if count >= MIN_DIAGNOSTICS]
    return any(len(message.split()) >= MIN_MESSAGE_WORDS and _has_error_word(message) for message in repeated)


def _has_error_word(message: bytes) -> bool:
    from toc_stream.classify.keywords import KeywordScorer

    scorer = KeywordScorer()
    scorer.score_line(message, 0)
    return scorer.error_score > 0


def _list_located_messages(lines: list[str]) -> list[bytes]:
    """Return [] unless one of the first LEADING_LINES is a diagnostic."""
    if not any(parse_located_message(to_bytes(line)) for line in lines[:LEADING_LINES]):
        return []
    return [message for line in lines if (message := parse_located_message(to_bytes(line)))]


def is_finished_report(tail: list[str], get_lines: Callable[[], list[str]]) -> bool:
    """Whether the output that ends in `tail` is a report, from how it states its result.

    Failed tests or a failed build suffice. A script may print any other result beside the requested
    content, so the lines must then agree with it. `get_lines` returns all lines.
    """
    tail = _drop_blank_lines(tail)[-TOTALS_LINES:]
    if tail and normalize_prefix(tail[-1]).startswith(("Warning: ", "|")):  # No program ran afterwards.
        return has_many_excerpts(get_lines())
    if any(map(is_failed_result, tail)):
        return True
    if any(map(_may_count_failures, tail)):
        counts = LineStatistics(get_lines())
        if counts.has_failure_totals and counts.error_count + counts.warning_count >= MIN_DIAGNOSTICS:
            return True
    is_tap_plan = "0..0" in map(normalize_prefix, tail[-1:])
    if not (is_tap_plan or any(map(_parse_result_words, tail))):
        return False
    texts = _drop_blank_lines(get_lines())
    routine_count = sum([_is_pass_line(line.split()) or "%]" in line for line in texts])
    return 3 * routine_count > len(texts) and not any(line.endswith(BENCHMARK_UNITS) for line in texts)


def is_failed_result(line: str) -> bool:
    """Match a line that says that tests or a build failed: `Tests: 9, Failures: 2`, `Result: FAIL`."""
    words = _parse_result_words(line)
    has_subject = not (SUBJECT_WORDS.isdisjoint(words) and SUCCESS_WORDS.isdisjoint(words))
    return has_subject and not FAILURE_WORDS.isdisjoint(words)


def may_report_success(line: str) -> bool:
    """Whether `line`, which has a failure word, may count zero failures or be the name of a passing test."""
    return "0" in _split_words(line) or not PASS_WORDS.isdisjoint(line.split()[:1])


def _drop_blank_lines(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip("-= \t")]


def _split_words(line: str) -> list[str]:
    words = [part.strip("[]()|,.:;!=*") for part in line[:MAX_RESULT_CHARS].lower().split()]
    return [word for word in words if word]


def _may_count_failures(line: str) -> bool:
    """A cheap test for `52 errors`. A search hit, which starts with a path or a line number, fails it."""
    words = _split_words(line)
    if not words or ":" in words[0] or line.partition(":")[0].isdigit():
        return False
    return any(word in FAILURE_WORDS and words[index].isdigit() for index, word in enumerate(words[1:]))


def _parse_result_words(line: str) -> list[str]:
    """Return the words of a line such as `Tests: 9, Failures: 2`, or [] for any other line.

    Each number becomes `0`, and a word that is counted as zero is left out.
    """
    words = _split_words(line)
    masked = ["0" if word.isdigit() else word for word in words]
    is_result = len(words) > 1 and 8 * sum([word in RESULT_WORDS for word in masked]) >= 7 * len(words)
    if not is_result or (FAILURE_WORDS.isdisjoint(words) and SUCCESS_WORDS.isdisjoint(words)):
        return []
    count_offset = 1 if masked[-1] == "0" else -1  # `failed 0`, or `0 failed`.
    zero_indexes = {index - count_offset for index, word in enumerate(words) if word == "0"}
    return [word for index, word in enumerate(masked) if index not in zero_indexes]


def _is_pass_line(words: list[str]) -> bool:
    has_passed = not PASS_WORDS.isdisjoint(words) or "ok" in words[:1] + words[-1:]
    return has_passed or ("No" in words and "errors" in words)


def _is_path_line(words: list[str]) -> bool:
    is_copy = len(words) == 3 and words[1] == "->"
    return (len(words) == 1 or is_copy) and "/" in words[0] and "://" not in words[0]

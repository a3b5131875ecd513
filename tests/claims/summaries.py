"""Verifies the claims about a whole input: the status line, the footer, and the titles of logs and diffs."""

import re
from itertools import accumulate

from claims.input_index import collapse_spaces
from claims.report import BOUNDED

NUMBER = r"\d{1,3}(?:,\d{3})+|\d+"
TOTAL_WORDS = r"tests?|run|runs|ran|total|examples?|specs?|completed|executed|out of"
SYNONYMS = {
    "fail": r"fail(?:ed|ures?|ing|s)?",
    "pass": r"pass(?:ed|ing|es)?|succeeded|successful",
    "erro": r"errors?|errored|problems?",
    "test": TOTAL_WORDS,
}
FAILURE_EVIDENCE = re.compile(r"fail|error|fatal|panic|exit|non-zero|abort|\*\*\*|not ok|err!|[✗✘✕×]")
UNITS = {"B": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9}
LEVEL_PREFIXES = {
    "warning": "warn",
    "error": "err|severe",
    "fatal": "fatal|crit|panic|emerg",
    "debug": "debug|trace",
}


def list_stated_counts(index, words):
    """Return each number that the input puts beside one of `words`, as in `3 failed` or `failed: 3`."""
    counts = []
    for match in re.finditer(rf"\b(?:{words})\b", index.lower_text):
        before = index.lower_text[max(match.start() - 60, 0) : match.start()].rpartition("\n")[2]
        after = index.lower_text[match.end() : match.end() + 24]
        leading = re.search(rf"(?<![\w.,])({NUMBER}) (?:[a-z]+ )?$", before)
        trailing = re.match(rf"(?:\(s\))?(\s?[:=] ?\"?| )({NUMBER})\b", after)
        if re.search(r"expected $", before) and not before.endswith("unexpected "):
            continue
        if trailing and (trailing[1] != " " or not leading):
            counts.append(trailing[2])
        if leading and not (trailing and trailing[1] != " " and re.search(r"[:=] ?\d+ $", before)):
            counts.append(leading[1])
    return [int(count.replace(",", "")) for count in counts]


def check_status_count(index, row, count, word, report):
    words = SYNONYMS.get(word[:4], re.escape(word))
    stated = list_stated_counts(index, words)
    sums = [0, *accumulate(stated[-300:])]  # A runner may print one total for each suite.
    is_exact = count in stated or not {total + count for total in sums}.isdisjoint(sums)
    if word.startswith("pass") and not any(stated):  # The total less the failures, or a count of lines.
        bound = max(
            sum(list_stated_counts(index, TOTAL_WORDS)), len(re.findall(r"\bok\b|pass|✓", index.lower_text))
        )
    elif any(stated):  # Failures and errors may be added.
        errors = list_stated_counts(index, SYNONYMS["erro"]) if word.startswith("fail") else []
        is_exact |= any(count - failed in errors for failed in stated[-300:])
        bound = sum(stated) + sum(errors) if len(set(stated)) > 2 else 0
    else:
        bound = len(re.findall(rf"(?<!expected )(?:{word[:4]}|not ok|[✗✘✕×●])", index.lower_text))
        bound += sum(list_stated_counts(index, SYNONYMS["erro"]))
    report.check_claim("status count", row, is_exact, count <= bound, f"the input has {stated[-5:]} {word}")


def check_status_line(index, row, command, exit_code, report):
    has_failed = bool(exit_code) or bool(FAILURE_EVIDENCE.search(index.lower_text))
    report.check_claim("status", row, bool(exit_code), has_failed, "nothing failed")
    text = re.sub(r"(?:^|; )since the (?:baseline|last run): .*", "", row.marker[1:-1].partition(": ")[2])
    counts = re.search(rf"(?:^|; )((?:(?:{NUMBER}) [a-z ]+(?:, |$))+)$", text)
    for count, word in re.findall(rf"({NUMBER}) (?:[a-z]+ )*([a-z]+)", counts[1]) if counts else ():
        check_status_count(index, row, int(count.replace(",", "")), word, report)
    text = text[: counts.start()] if counts else text
    if status := re.search(r"(?:^| \()exit (-?\d+)\)?$", text):
        text, code = text[: status.start()], status[1]
        is_stated = re.search(rf"(?:exit|code|status|error|returned)\D{{0,24}}{code}\b", index.lower_text)
        is_exact = int(code) == exit_code or (not exit_code and bool(is_stated))
        report.check_claim("exit status", row, is_exact, bool(is_stated), f"the exit status is {exit_code}")
    if text:
        name = text.removesuffix("…").strip()
        is_exact = name in collapse_spaces(command or "") or name in index.text
        is_possible = not index.list_missing_words(
            re.sub(r"^script from |\S*…| and (?:\d+ more$)?", " ", text)
        )
        report.check_claim("command", row, is_exact, is_possible and not command, "no such command was run")


def is_rounded_size(text, size_bytes):
    number, unit = text.split()
    precision = UNITS[unit] / (10 if "." in number else 1)
    return abs(float(number) * UNITS[unit] - size_bytes) <= precision / 2 + 3


def check_footer(index, row, digest_bytes, exit_code, report):
    if status := re.search(r"exit status (-?\d+)", row.marker):
        report.check_claim("exit status", row, int(status[1]) == exit_code, False, f"it is {exit_code}")
    if sizes := re.search(r"(\d+) lines?, ([\d.]+ \w+) → ([\d.]+ \w+)", row.marker):
        is_exact = (
            int(sizes[1]) == index.line_count
            and is_rounded_size(sizes[2], index.size_bytes)
            and is_rounded_size(sizes[3], digest_bytes)
        )
        reason = f"{index.line_count} lines, {index.size_bytes} bytes → {digest_bytes} bytes"
        report.check_claim("footer", row, is_exact, False, reason)
    for count in re.findall(r"(\d+) more (?:error|warning)", row.marker):
        report.check_claim(
            "omission", row, False, int(count) <= len(index.texts), "the input has fewer lines"
        )


def check_log_title(index, row, match, report):
    """Verify the time span and the level counts of `[log: …]` and `[N ndjson records: …]`."""
    if match["records"]:
        count, actual = int(match["records"]), len(set(index.numbers))
        report.check_claim("title", row, count == actual, count <= actual, f"the input has {actual} lines")
    if span := re.match(r"([^;]+) to ([^;]+)", match["text"]):
        check_time_span(index, row, span[1], span[2], report)
    for count, level in re.findall(r"(?:^|[;,] )(\d+) ([A-Za-z]+)(?=,|$)", match["text"]):
        prefix = LEVEL_PREFIXES.get(level.lower(), level.lower())
        actual = len(re.findall(rf"(?m)^.*?\b(?:{prefix})", index.lower_text))
        is_possible = int(count) <= len(index.texts)  # A level may be a letter or a number.
        report.check_claim("title", row, int(count) == actual, is_possible, f"{actual} lines have {level}")


def check_time_span(index, row, start, end, report):
    if start not in index.text or end not in index.text:
        report.add_violation("time span", row, "the input lacks one of these times")
        return
    if not re.match(r"\d{4}\D\d\d\D\d\d|\d{10}", start):  # Only these sort as text, across midnight too.
        report.add_result("time span", BOUNDED)
        return
    line = index.texts[index.find_containing(start)[0]]
    prefix = re.escape(line[: line.index(start)][-3:]) if not line.startswith(start) else "^"
    pattern = re.sub(r"\d", r"\\d", re.escape(start))
    times = re.findall(rf"(?m){'^' if prefix == '^' else '^.*?' + prefix}({pattern})", index.text) or [
        start,
        end,
    ]
    is_exact = start <= min(times) and max(times) <= end
    # The span may be rounded to whole seconds' worth of disorder between threads.
    is_possible = start[:19] <= min(times)[:19] and max(times)[:19] <= end[:19]
    report.check_claim("time span", row, is_exact, is_possible, f"the times are {min(times)} to {max(times)}")

"""Verifies the gaps, that shown lines are where the gaps imply, and that every line is accounted for."""

import bisect
import re

from claims.input_index import WORD, compute_shape, strip_envelope
from claims.report import BOUNDED, EXACT

# Words that toc's parsers add to the lines that they compose.
OWN_WORDS = re.compile(
    r"failed|error|warn|fatal|debug|at|of|keys|string|number|boolean|null|array|object|or|from|to|more"
)
# What the manual lets go without a mark: rulers, progress, passing tests, and a runner's own framing.
UNMARKED = re.compile(
    r"^[\W_]*(?:(?:INFO|ERROR|WARNING|info|warn|error|E|npm \w+)\W*)?$|\d%|^(?:\S+ )?[.sSxXFE]+$"
    r"|Failures: 0, Errors: 0, .*Time elapsed: "
    r"|^\[[a-z]+\]$|^===+ .* ===+$|^(?:##\[|::|travis_|section_|\[command\])"
    r"|(?i:\b(?:ok|pass(?:ed)?|skip(?:ped)?|ignored)\b)|[✓✔√]|^[⠀-⣿] "
)
# The framing that the manual lists: a runner's headings and timing, a test's start, and elided frames.
FRAMING = re.compile(
    r"(?:\[[A-Z]+\] +)?(?:=== [A-Z]+|\[ RUN|Running \S+$|Start +\d+: |# Running:|T E S T S$|\.\.\. \d+ more$"
    r"|(?i:failures|errors?|error message|stack trace|results ?|failed (?:tests|examples))[:!]$"
    r"|Tests in error:|The following tests FAILED:|There (?:was|were) \d+ \w+:$"
    r"|Traceback(?: \(most recent call last\))?:$|std(?:out|err) ─+$|\d+ FAILED TESTS?$"
    r"|1\.\.\d+$|\S+\.py::[\w:]+(?:\[.*\])?$|collecting \d+ items"
    r"|Summary of all failing tests$|\[[-=]{10}\] |Time: [\d.:]+ |Finished in [\d.]+s)"
)
# The routine lines of git, package managers, curl and docker, which the manual says are removed.
ROUTINE = re.compile(
    r'\(use "git|Your branch|---> |Removing intermediate|(?:Reading|Building) .*\.\.\.|Processing '
    r"|platform \w+ -- |(?:rootdir|cachedir|configfile|plugins|testpaths): |Building .*: (?:started|finished)"
    r"|Created wheel for |Stored in directory: |Installing collected packages: "
    r"|% Total|Dload |.*(?:funding|npm fund)|.*: (?:Pulling fs|Waiting|Verifying|(?:Download|Pull) complete)"
)
# Markers that stand for blocks or rows, whose number of lines the digest does not state.
OPEN_ENDED = re.compile(
    r"\[(?!\+\d+ (?:lines?|more)\]|passing tests|in |failed|toc: |\./ is|aliases|log: |last at|kinds of)"
)
BLOCK_COUNT = re.compile(r"\[(?:the block above|\d+ alike)")
MAX_BLOCK_ENTRIES = 2000


def check_gaps(index, rows, report):
    """Verify that the gaps ascend within the input, and give each row the window between two of them."""
    end, window = 0, []
    for row in rows:
        if not row.gap:
            window.append(row)
            continue
        first, last = row.gap
        is_ordered = end < first <= last <= index.line_count
        report.check_claim("gap", row, is_ordered, False, f"not within lines {end + 1}-{index.line_count}")
        yield assign_window(window, end + 1, first - 1), row
        end, window = max(end, last), []
    yield assign_window(window, end + 1, index.line_count), rows[-1]


def assign_window(rows, first, last):
    for row in rows:
        row.first, row.last = first, last
    return rows, first, last


def align_rows(index, rows, report):
    """Choose each row's entry in its window, in input order where possible."""
    cursor = 0
    for row in rows:
        if not row.text:
            continue
        if row.stated_number:
            check_stated_number(index, row, report)
            continue
        window = index.get_entries(row.first, row.last)
        inside = row.matches[
            bisect.bisect_left(row.matches, window.start) : bisect.bisect_left(row.matches, window.stop)
        ]
        if inside:
            row.entry = next((entry for entry in inside if entry >= cursor), inside[0])
            cursor = row.entry + 1
            report.add_result("line", EXACT)
        elif row.matches and not row.is_listed and len(row.text) > 3 and not row.text.startswith("FAILED "):
            reason = f"is line {index.numbers[row.matches[0]]}, and not in {row.first}-{row.last}"
            report.add_violation("line", row, reason)
        else:
            check_composed_text(index, row, report)


def check_stated_number(index, row, report):
    entries = index.get_entries(row.stated_number, row.stated_number)
    text = " ".join(index.texts[entry] for entry in entries).lower()
    words = [
        word for word in WORD.findall(row.text.lower()) if not re.fullmatch("error|warn|info|fatal", word)
    ]
    has_words = sum(word in text for word in words) >= 0.75 * len(words)
    is_exact = any(entry in entries for entry in row.matches)
    report.check_claim("line number", row, is_exact, has_words, f"line {row.stated_number} has other text")


def check_composed_text(index, row, report):
    """A parser may join or shorten lines, but must not change a number in one or invent a word."""
    if row.matches or row.text.startswith("@@"):
        report.add_result("line", BOUNDED)
        return
    text = re.sub(
        r"\[toc: shortened[^\]]*\]|\S*…\S*|\$[A-Z]+\d*|t0[-+]\S+|^=== NAME "
        r"|\[[^\]]*(?:×|\+\d|left out).*\]|×\d+|\\\w",
        " ",
        re.sub(r" ?\[… [\d,]+ bytes\] ?", "…", row.text),
    )
    missing = [word for word in index.list_missing_words(text) if not OWN_WORDS.fullmatch(word)]
    is_altered = "…" not in row.text and row.text not in index.text and index.find_same_shape(row.text)
    reason = (
        "the input has this line only with other numbers" if is_altered else f"the input lacks {missing[:3]}"
    )
    report.check_claim("line", row, False, not (missing or is_altered), reason)


def may_be_unmarked(text):
    return any(
        UNMARKED.search(body) or FRAMING.match(body) or ROUTINE.match(body)
        for body in (text, strip_envelope(text))
    )


def is_suite_heading(index, entry):
    """Whether the entry precedes its tests, as in `jest --verbose`, or is among pytest's settings."""
    following = map(strip_envelope, index.texts[entry + 1 : entry + 4])
    return any(re.match("[✓✔√✕○]|rootdir: ", text) for text in following)


def find_represented_lines(index, rows):
    """Return the line numbers that `rows` show, and the shapes of the lines that their markers may count."""
    shown = {index.numbers[entry] for row in rows for entry in row.matches}
    has_counts = any(row.count or OPEN_ENDED.match(row.marker) for row in rows)
    counted = {row.matches[0] for row in rows if row.matches and has_counts}
    for first, last in {(row.first, row.last) for row in rows if BLOCK_COUNT.match(row.marker)}:
        counted.update(
            index.get_entries(first, last)[:MAX_BLOCK_ENTRIES]
        )  # Copies have its hidden frames too.
    return shown, {compute_shape(index.texts[entry]) for entry in counted}


def check_accounting(index, window, boundary, shown, counted_shapes, passing_count, report):
    """Verify that each line of `window` is shown, counted, or of a kind that goes without a mark.

    `passing_count` is the number of lines that passing tests printed, which may be in any window.
    """
    rows, first, last = window
    unaccounted = {
        index.numbers[entry]: index.texts[entry]
        for entry in index.get_entries(first, last)
        if index.numbers[entry] not in shown
        and not may_be_unmarked(index.texts[entry])
        and not is_suite_heading(index, entry)
    }
    if not unaccounted:
        report.add_result("accounting", EXACT)
        return
    capacity = passing_count + sum(
        int(count) for row in rows for count in re.findall(r"^\[\+(\d+)", row.marker)
    )
    capacity += sum(
        int(row.count["alike"] or row.count["copies"]) - 1
        for row in rows
        if row.count and len(row.matches) == 1 and not row.is_listed
    )
    remaining = [
        (number, text) for number, text in unaccounted.items() if compute_shape(text) not in counted_shapes
    ]
    is_rewritten = any(
        OPEN_ENDED.match(row.marker) or (row.text and row.entry is None and not row.is_listed) for row in rows
    )
    is_possible = is_rewritten or len(remaining) <= capacity
    reason = f"{len(remaining)} of lines {first}-{last} are unmarked, such as {str(remaining[:1])[:120]}"
    report.check_claim("accounting", boundary, False, is_possible, reason)

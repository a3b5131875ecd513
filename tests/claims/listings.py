"""Verifies the totals in overviews of content: diffs, search results and tables."""

import re

from claims.report import BOUNDED


def list_file_diffs(index):
    """Return (header, added lines, removed lines) for each file of a diff."""
    diffs = []
    for text in index.raw_texts:
        if text.startswith("diff "):
            diffs.append([text, 0, 0])
        elif diffs and text[0] in "+-" and not re.match(r"(?:\+\+\+|---) (?:\"?[ab]/|/dev/null)", text):
            diffs[-1][1 + (text[0] == "-")] += 1
    return diffs


def check_diff_title(index, row, match, report):
    if not (diffs := list_file_diffs(index)):  # It is inside an envelope, or not git's.
        report.add_result("diff", BOUNDED)
        return
    headers, added, removed = zip(*diffs, strict=True)
    actual = (len({header.split()[-1] for header in headers}), sum(added), sum(removed))
    stated = tuple(int(match[name]) for name in ("files", "added", "removed"))
    is_part = match["subject"] != "diff" or not index.raw_texts[0].startswith(("diff ", "commit "))
    is_possible = is_part and all(a <= b for a, b in zip(stated, actual, strict=True))
    report.check_claim("diff", row, stated == actual, is_possible, f"files, added and removed are {actual}")


def check_file_counts(index, row, match, report):
    diffs = list_file_diffs(index)
    actual = [(added, removed) for header, added, removed in diffs if (match["path"] or "") in header]
    is_exact = (int(match["added"]), int(match["removed"])) in actual
    report.check_claim("diff", row, is_exact, not diffs, f"the counts are {actual[:3]}")


def check_match_totals(index, row, match, report):
    paths = re.findall(r"(?m)^([^\s:]+):\d+:", index.text) or re.findall(r"(?m)^([^\s:]+):", index.text)
    stated, actual = (int(match["lines"]), int(match["files"])), (len(paths), len(set(paths)))
    report.check_claim("totals", row, stated == actual, False, f"lines and files are {actual}")


def check_row_count(index, row, match, report):
    """A table has at most a few lines of heading and footer, but a quoted cell may have line ends."""
    count, line_count = int(match["count"]), len(set(index.numbers))
    report.check_claim(
        "totals", row, line_count - count in (0, 1), count <= line_count, f"{line_count} lines"
    )


def check_stated_values(index, row, match, report):
    """The values in `[all rows: a=1]` and `[a: from 1 to 9]` must occur in the input."""
    values = re.findall(r"(?:=|from | to )([^\s,\]]+)", row.marker)
    report.check_claim("values", row, False, all(value in index.text for value in values), "one is absent")

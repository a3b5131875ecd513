"""Verifies a text digest against its input, from the manual alone. This package imports nothing of toc."""

import functools
import re

from claims import counts, listings, positions, summaries, timeline
from claims.digest_rows import RANGE, Row, find_matches, parse_rows
from claims.input_index import ESCAPE, InputIndex, decode_input
from claims.json_documents import check_json, join_values, list_report_lines, parse_json
from claims.report import UNVERIFIED, Report
from claims.values import check_ranges

LAST_LINE = r"(?:; last at line \d+)?"
CHANGES = r"\+(?P<added>\d+) -(?P<removed>\d+)"
COUNT_CHECKS = {
    re.compile(rf"\[(?P<count>\d+) alike(?:: (?P<names>.*?))?{LAST_LINE}\]"): counts.check_alike,
    re.compile(rf"\[the block above ×(?P<count>\d+){LAST_LINE}\]"): counts.check_block_count,
    re.compile(r"\[\+(?P<count>\d+) (?P<noun>[a-z ]+)(?:[:,] .*)?\]"): counts.check_omission,
}
TITLE_CHECKS = {
    re.compile(r"\[(?:log|(?P<records>\d+) \w+ records): (?P<text>.*)\]"): summaries.check_log_title,
    re.compile(
        rf"\[(?P<subject>diff.*?|not shown): (?P<files>\d+) files?, {CHANGES}.*"
    ): listings.check_diff_title,
    re.compile(rf"\[(?:cut short:|(?P<path>\S+)) {CHANGES}.*"): listings.check_file_counts,
    re.compile(r"\[(?P<lines>\d+) matching lines? in (?P<files>\d+) file.*"): listings.check_match_totals,
    re.compile(r"\[(?P<count>\d+) (?:more )?(?:rows|entries)\b.*"): listings.check_row_count,
    re.compile(r"\[(?:all rows: |[^:]+: from )[^×]*"): listings.check_stated_values,
}


create_index = functools.lru_cache(maxsize=1)(InputIndex)  # One input is checked in several modes.


def check_digest(data, digest, command=None, exit_code=None):
    """Return a Report on `digest`, toc's text output for `data`. Both are bytes."""
    report = Report()
    if digest == data:
        return report
    text = decode_input(digest)
    if (shown := parse_json(text)) and (original := parse_json(ESCAPE.sub("", decode_input(data)))):
        if lines := list_report_lines(shown[0], original[0]):
            check_report_lines(InputIndex(join_values(original[0]).encode()), lines, exit_code, report)
        else:
            check_json(shown[0], original[0], report)
        return report
    index = create_index(data, not re.search(r" std(?:out|err) [FP] ", text))  # Some modes keep CRI's prefix.
    text, entries = timeline.extract_entries(text)
    for entry in entries:
        timeline.check_entry(index, Row(entry), report)
    rows, aliases = parse_rows(index, text)
    windows = list(positions.check_gaps(index, rows, report)) if rows else []
    positions.align_rows(index, rows, report)
    shown, counted_shapes = positions.find_represented_lines(index, rows)
    passing_count = sum(map(int, re.findall(r"(?m)^\[passing tests: (\d+) lines? omitted\]", text)))
    for window, boundary in windows:
        positions.check_accounting(index, window, boundary, shown, counted_shapes, passing_count, report)
    for position, row in enumerate(rows):
        if row.marker.startswith(("[failed:", "[failed]")):
            summaries.check_status_line(index, row, command, exit_code, report)
        elif row.marker.startswith("[toc: "):
            summaries.check_footer(index, row, len(digest), exit_code, report)
        elif row.marker:
            check_marker(index, rows, position, report)
        if not (row.text and row.text + "\n" in index.text and not row.count):
            check_inline_markers(index, rows, row, aliases, report)
    return report


def check_report_lines(index, lines, exit_code, report):
    """A test or lint report's digest is composed from its values, and has no line numbers."""
    rows, _ = parse_rows(index, "\n".join(lines))
    for position, row in enumerate(rows):
        if row.marker.startswith("[failed:"):
            summaries.check_status_line(index, row, None, exit_code, report)
        elif row.marker:
            check_marker(index, rows, position, report)
        else:
            positions.check_composed_text(index, row, report)


def check_inline_markers(index, rows, row, aliases, report):
    if row.count and row.stated_number:
        counts.check_episode_count(index, row, report)
    elif row.count:
        counts.check_line_count(index, rows, row, aliases, report)
    elif re.search(RANGE, row.text):
        check_ranges(index, row, find_matches(index, row.text, aliases, is_template=True), aliases, report)
    elif not row.matches:
        counts.check_value_counts(index, row, row.text, report)
    if re.search(r" \[… [\d,]+ bytes\]", row.text):
        counts.check_truncation(index, row, report)


def check_marker(index, rows, position, report):
    row = rows[position]
    if last := re.search(r"last at line (\d+)\]$", row.marker):
        counts.check_last_line(index, rows, position, int(last[1]), report)
    for pattern, check in COUNT_CHECKS.items():
        if match := pattern.fullmatch(row.marker):
            check(index, rows, position, match, report)
            return
    for pattern, check in TITLE_CHECKS.items():
        if match := pattern.fullmatch(row.marker):
            check(index, row, match, report)
            return
    if " ×" in row.marker:
        counts.check_value_counts(index, row, row.marker, report)
    elif workspace := re.fullmatch(r"\[\./ is (.*)\]", row.marker):
        report.check_claim("alias", row, workspace[1] in index.text, False, "the input lacks this directory")
    elif row.marker.startswith("[in "):
        missing = index.list_missing_words(re.sub(r"\S*…", "", row.marker[3:]))
        report.check_claim("section", row, not missing, False, f"the input lacks {missing[:3]}")
    elif not last and re.search(r"\d", row.marker):
        report.add_result("other", UNVERIFIED)

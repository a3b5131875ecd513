"""Fits the results of a report in XML or JSON into the limits. A JSON report gives valid JSON."""

from __future__ import annotations

import json
import os
import re

from toc_stream.builder.allocation import find_max_detail, render_within_budget
from toc_stream.formats.reports.results import Errors, ReportResults
from toc_stream.limits import Limits
from toc_stream.model.budget import Budget
from toc_stream.model.events import Passage
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes

FILES_FRACTION = 0.35  # Of the target, for the list of files.
MIN_DIRECTORY_CHARS = 12


def render_report(
    results: ReportResults,
    limits: Limits,
    exit_code: int | None,
    recall: str,
    json_bracket: str,
    note: str,
    surrounding_text: tuple[str, str],
) -> str:
    """`json_bracket` is the first character of a JSON report. `note` says why the results may be partial."""
    counts = results.list_counts()
    heading = [markers.format_overview("report", ", ".join(counts) or "no results")]
    if exit_code or results.has_failed_tests():
        heading = [markers.format_status_line("", exit_code, counts)]
    directory = os.path.commonprefix(list(results.lines_by_file)).rpartition("/")[0] + "/"  # noqa: RUF071
    if len(directory) < MIN_DIRECTORY_CHARS or len(results.lines_by_file) < 2:
        directory = "./"
    else:
        heading.append(markers.format_workspace("./", directory))
    passages = render_passages(results, limits, directory)
    by_priority = sorted(passages, key=lambda passage: passage.rank)

    def format_output(passage_count: int) -> str:
        kept = set(by_priority[:passage_count])
        text = "\n".join([passage.text for passage in passages if passage in kept])
        lines = heading + re.sub(rf"(?<!\S){re.escape(directory)}", "./", text).splitlines()
        lines += [markers.format_heading("further findings are omitted")] * (len(kept) < len(passages))
        lines += [markers.format_heading(note)] * bool(note)
        return _format_document(lines, recall, json_bracket, limits).join(surrounding_text)

    budget = Budget(limits.hard_limit_bytes, limits.user_limits.max_lines)
    count = find_max_detail(len(passages), lambda count: budget.can_fit_text(to_bytes(format_output(count))))
    if count is not None:
        return format_output(count)
    placeholders = [_format_document(lines, recall, json_bracket, limits) for lines in (heading[:1], [])]
    return next(
        (text for text in placeholders if budget.can_fit_text(to_bytes(text))), "0" * bool(json_bracket)
    )


def render_passages(results: ReportResults, limits: Limits, directory: str) -> list[Passage]:
    passages: list[Passage] = []
    for parser, _, items in results.render_items():
        # The quotas for a linter's errors assume the size of a report, not that of requested content.
        max_bytes = limits.target_bytes if type(parser) is Errors else limits.hard_limit_bytes
        passages += render_within_budget(items, limits.target_bytes, max_bytes)
    text = "\n".join([passage.text for passage in passages])
    if not all(file in text for file in results.lines_by_file):
        max_bytes = int(FILES_FRACTION * limits.target_bytes)
        passages += render_within_budget([results.create_file_item(directory)], max_bytes, max_bytes)
    return [passage for passage in passages if passage.text]


def _format_document(lines: list[str], recall: str, json_bracket: str, limits: Limits) -> str:
    if not json_bracket:
        return "\n".join([*lines, markers.format_toc_line([recall])]) + "\n"
    separator = "," if limits.has_user_limits else ",\n"
    members = separator.join([json.dumps(line, ensure_ascii=False) for line in lines])
    omission = f'{markers.OMISSION_KEY.decode()}:{{"recall":{json.dumps(recall)}}}'
    if json_bracket == "{":
        return f'{{"report":[{members}]{separator}{omission}}}\n'
    return f"[{members}{separator * bool(members)}{{{omission}}}]\n"

"""Verifies a JSON digest: its `_toc_omitted` counts, and that each value shown is the input's."""

import json

from claims.digest_rows import Row
from claims.report import BOUNDED, EXACT

KEY = "_toc_omitted"


def parse_json(text):
    try:
        return [json.loads(text.lstrip("\ufeff"))]
    except (ValueError, RecursionError):
        return []


def list_report_lines(shown, original):
    """Return the lines of `shown` if it is the digest of a test or lint report, or else an empty list."""
    members = shown.get("report") if isinstance(shown, dict) else shown
    if not isinstance(members, list) or is_projection(shown, original):
        return []
    lines = [member for member in members if not is_marker(member)]
    return lines if lines and str(lines[0]).startswith(("[failed", "[report: ")) else []


def join_values(value, key=""):
    """Return each scalar of a document as a line `key: value`, with its strings unescaped."""
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else [(key, item) for item in value]
        return "\n".join(join_values(member, name) for name, member in members)
    return f"{key}: {value}"


def is_marker(value):
    return isinstance(value, dict) and list(value) == [KEY]


def is_projection(shown, original):
    """Whether `shown` is `original` with members omitted or strings shortened."""
    if isinstance(shown, dict) and isinstance(original, dict):
        return all(
            key == KEY or (key in original and is_projection(value, original[key]))
            for key, value in shown.items()
        )
    if isinstance(shown, list) and isinstance(original, list):
        remaining = iter(original)
        return all(
            is_marker(item) or any(is_projection(item, other) for other in remaining) for item in shown
        )
    if isinstance(shown, str) and isinstance(original, str) and ("…" in shown or "[toc: " in shown):
        return True
    return is_marker(shown) or shown == original


def check_counts(shown, original, report):
    if isinstance(shown, dict) and isinstance(original, dict):
        for key in shown.keys() & original.keys():
            check_counts(shown[key], original[key], report)
    if not isinstance(shown, list) or not isinstance(original, list):
        return
    notes = [item[KEY] for item in shown if is_marker(item) and isinstance(item[KEY], dict)]
    if notes or len(shown) != len(original):
        total = len(shown) - len(notes) + sum(note.get("count", 0) for note in notes)
        is_exact = {total, *(note.get("of", total) for note in notes)} == {len(original)}
        reason = f"the array has {len(original)} items, not {total}"
        report.check_claim("json count", Row(json.dumps(notes)), is_exact, False, reason)
    else:
        for item, other in zip(shown, original, strict=True):
            check_counts(item, other, report)


def check_json(shown, original, report):
    if is_projection(shown, original):
        report.add_result("json values", EXACT if shown == original else BOUNDED)
    else:
        report.add_violation("json values", Row(json.dumps(shown)), "the input has other values")
    check_counts(shown, original, report)

"""Test and lint reports in XML or JSON, and accessibility snapshots. This module only screens the sample."""

from __future__ import annotations

from toc_stream.formats import json
from toc_stream.text.markers import OMISSION_KEY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.operators.stage import Stage

MAX_LEADING_BYTES = 4_096  # Text before the report, such as the banner of `npm test`.
MIN_SNAPSHOT_REFS = 10
_WRAPPER_WORDS = (b'"Action":"output","Package":', b'"Action":"build-output"', b'{"reason":"compiler-')

MIN_LOG_RECORDS = 10

# Without case and spaces, a report has a word from every group of one row. shapes.py then decides.
_XML_WORDS = [[b"<test <unittest"], [b"line= line> <checkstyle", b"severity message priority"]]
_JSON_WORDS = [
    [b'sarif "messages":[] "assertionresults" "nodeid": "fulltitle":'],
    [b'tests" testresults" cases" specs" suites" "examples"', b'"pass "fail'],
]
_DIAGNOSTIC_WORDS = [  # A row for JSON. Log records have these words too, but also a time.
    b'line" lines" "line_n "linen "line_start" "row"',
    b'message" text" "msg" "description" "summary"',
    b'severity" :"error" :"warning" "rule "code" "check linter" "identifier" "symbol"',
]
_TIME_WORDS = (b'"time":', b'timestamp":', b'"ts":')


def find_report_offset(head: bytes, is_json: bool) -> int:
    """Return the offset in `head` of JSON (if `is_json`) or XML that may be a report, or -1."""
    offset = 0
    for line in head[:MAX_LEADING_BYTES].splitlines(keepends=True):
        if _is_document_start(line, is_json, is_first=not head[:offset].strip()):
            return offset if _has_report_words(head[offset:], is_json) else -1
        offset += len(line)
    return -1


def _has_report_words(head: bytes, is_json: bool) -> bool:
    text = head.translate(None, b" \t\r\n").lower()
    rows = _JSON_WORDS if is_json else _XML_WORDS
    if is_json and sum(map(text.count, _TIME_WORDS)) < MIN_LOG_RECORDS:
        rows = [*rows, _DIAGNOSTIC_WORDS]
    has_words = any(all(any(word in text for word in group.split()) for group in row) for row in rows)
    return has_words and OMISSION_KEY not in text


def _is_document_start(line: bytes, is_json: bool, is_first: bool) -> bool:
    if is_json:
        return line.startswith((b"{", b"[")) and json.is_json(line[:16].rstrip())
    return line.startswith(b"<" if is_first else (b"<?xml", b"<testsuite"))


def has_wrapped_text(head: bytes) -> bool:
    """Whether `head` has NDJSON records that only wrap a tool's text."""
    offsets = [head.find(word) for word in _WRAPPER_WORDS]
    return any(offset >= 0 and head.startswith(b'{"', head.rfind(b"\n", 0, offset) + 1) for offset in offsets)


def create_unwrapping_stages(head: bytes) -> list[Stage]:
    if not has_wrapped_text(head):
        return []
    from toc_stream.formats.reports.unwrapping import ToolTextUnwrapper

    return [ToolTextUnwrapper()]


def is_accessibility_snapshot(head: bytes) -> bool:
    """Whether at least a quarter of the lines have a ref of Playwright or a uid of Chrome DevTools."""
    line_count = head.count(b"\n")
    ref_count = head.count(b" [ref=") + head.count(b"  uid=")
    return max(MIN_SNAPSHOT_REFS, line_count // 4) <= ref_count <= line_count + 1

"""Parsers for JSON, YAML, NDJSON and logfmt. This module detects the format and imports its parser lazily."""

from __future__ import annotations

from toc_stream.options import Options
from toc_stream.text.decoding import to_bytes
from toc_stream.text.markers import OMISSION_KEY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.document import DocumentParser
    from toc_stream.formats.parser import Parser

YAML_KEY_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./\"'<$@" + bytes(
    range(128, 256)
)
MAX_SURROUNDING_BYTES = 4_096  # On each side of embedded JSON. With more, the input is parsed as text.
MIN_EMBEDDED_JSON_BYTES = 3_072  # Smaller JSON between lines of text is not summarized.


def detect_document_parser(
    head: bytes, is_complete: bool, options: Options, is_exhaustive: bool, is_capped: bool
) -> DocumentParser | None:
    """`is_exhaustive` keeps every decision word. `is_capped` means that the user set a maximum output size.

    Text around JSON cannot be shortened, so it is accepted only without such a maximum.
    """
    may_change = not is_complete or len(head) >= options.threshold_bytes or is_capped
    if options.compress_json:
        start = 0 if is_json(head) else -1
        if start < 0 and not is_capped and (may_change or OMISSION_KEY in head):
            start = _find_embedded_json(head[:32_768])
        if start >= 0:
            from toc_stream.formats.json.json_parser import JsonParser

            return JsonParser(options, is_exhaustive, start, 0 if is_capped else MAX_SURROUNDING_BYTES)
    if may_change and _is_yaml(head):
        from toc_stream.formats.json.yaml_parser import YamlParser

        return YamlParser(options, is_exhaustive)
    return None


def find_json_start(head: bytes) -> int:
    """Return the offset of a JSON document or of NDJSON in `head`, or -1."""
    return 0 if is_json(head[:16].rstrip()) else _find_embedded_json(head[:32_768])


def detect_data_parser(lines: list[str], options: Options) -> DocumentParser | None:
    """Return a parser if `lines` are NDJSON records that are no log."""
    lines = [line for line in lines[:MAX_SAMPLED_LINES] if line]
    if not (lines and all(line.startswith("{") and _is_json_record(line) for line in lines)):
        return None
    from toc_stream.classify.structured.log_fields import is_log_record
    from toc_stream.formats.json.json_parser import JsonParser

    return None if is_log_record(to_bytes(lines[0])) else JsonParser(options, False, 0, 0)


def is_json(head: bytes) -> bool:
    """Whether `head` starts as a JSON document, and not as NDJSON. Stops at the first syntax error."""
    text = head[:32_768].lstrip()
    first_byte, second_byte = text[:1], text[1:200].lstrip()[:1]
    if first_byte not in (b"{", b"[", b'"') or second_byte not in {
        b"{": b'"}',
        b"[": b'"[]{-0123456789tfn',
    }.get(first_byte, second_byte):
        return False
    from toc_stream.classify.structured import FormatMismatchError
    from toc_stream.classify.structured.scanner import JsonScanner

    scanner = JsonScanner()
    line, _, rest = text.partition(b"\n")
    try:
        scanner.scan_chunk(line, 0)
    except FormatMismatchError:
        return False
    return scanner.depth > 0 or not rest.strip()


def _find_embedded_json(head: bytes) -> int:
    """Return the offset of one large container after a few lines, such as `curl -i` headers; or -1."""
    start = 0
    while not (head.startswith((b"{", b"["), start) and is_json(head[start : start + 16].rstrip())):
        start = head.find(b"\n", start, MAX_SURROUNDING_BYTES) + 1
        if not start:
            return -1
    from toc_stream.classify.structured import FormatMismatchError
    from toc_stream.classify.structured.scanner import JsonScanner

    scanner = JsonScanner()
    try:
        size = scanner.scan_chunk(head[start:], 0)
    except FormatMismatchError as error:
        size = 0 if scanner.depth else error.offset
    is_large = size >= MIN_EMBEDDED_JSON_BYTES or OMISSION_KEY in head[start : start + size]
    return start if is_large and not scanner.has_multiple_roots and b"\x1b" not in head[:start] else -1


def _is_yaml(head: bytes) -> bool:
    """Whether every unindented line is a key, an item or a separator, and there is nested structure."""
    entry_count = nested_count = aligned_count = 0
    for line in head[:32_768].splitlines()[:-1]:
        body = line.lstrip(b" ")
        nested_count += line.rstrip() == b"---"
        if not body.strip() or body.startswith((b"#", b"%", b"---", b"...", b"{" + OMISSION_KEY)):
            continue
        key, colon, value = body.removeprefix(b"- ").partition(b":")
        is_entry = bool(colon) and value[:1] in b" " and not key.translate(None, YAML_KEY_CHARACTERS)
        is_item = body.startswith(b"- ") or body == b"-"
        if not (entry_count or nested_count or (body == line and (is_entry or is_item))):
            return False
        if body == line and not (is_entry or (is_item and (entry_count or b" " not in body[2:]))):
            return False  # A list of sentences is more likely Markdown.
        if is_entry and value.startswith(b"   "):  # Aligned values: `kubectl describe`, `lscpu`.
            aligned_count += 1
        entry_count += is_entry
        nested_count += is_item or (is_entry and body != line)
    return nested_count > 0 and aligned_count * 4 <= entry_count


MAX_SAMPLED_LINES = 200
MAX_PREFIX_LENGTH = 80  # Enough for a CI timestamp or the name of a compose service.


def detect_record_parser(
    head: list[str], is_complete: bool, options: Options, is_data: bool = False
) -> Parser | None:
    """Return a parser if at least half of the unindented lines in `head` look like records."""
    lines = [line for line in head[:MAX_SAMPLED_LINES] if line and not line[0].isspace()]
    min_count = max(2, len(lines) / 2)
    is_ndjson = options.compress_json and sum(map(_is_json_record, lines)) >= min_count
    if is_ndjson or sum(map(_is_logfmt_record, lines)) >= min_count:
        from toc_stream.formats.json.record_parser import RecordParser

        return RecordParser(options, "ndjson" if is_ndjson else "logfmt", is_data, lines)
    return None if is_complete or options.keep else _detect_linter_parser(lines, min_count, options)


def _detect_linter_parser(lines: list[str], min_count: float, options: Options) -> Parser | None:
    """Detect linter output early, so that its parser takes precedence over command rules and overviews."""
    messages = [line.partition(": ")[2] for line in lines if line.partition(" ")[0].endswith(":")]
    if sum(message.startswith("error TS") for message in messages) >= min_count:
        from toc_stream.formats.diagnostics.grammars.javascript import Tsc

        return Tsc(options)
    if sum(message.startswith(("error: ", "warning: ")) for message in messages) >= min_count:
        from toc_stream.formats.diagnostics.grammars.compilers import CompilerDiagnostics

        return (
            CompilerDiagnostics(options)
            if sum(map(CompilerDiagnostics.is_start_line, lines)) >= min_count
            else None
        )
    return None


def _strip_prefix(line: str) -> str:
    for separator in (" | ", "Z "):
        prefix, delimiter, rest = line[:MAX_PREFIX_LENGTH].partition(separator)
        if delimiter and "=" not in prefix and "{" not in prefix:
            return line[len(prefix) + len(delimiter) :] if rest else line
    return line


def _is_json_record(line: str) -> bool:
    return line.rstrip().endswith("}") and _strip_prefix(line).startswith(('{"', '{ "'))


def _is_logfmt_record(line: str) -> bool:
    if line.count("=") < 3:
        return False
    # Without the quoted parts, every word is a pair.
    words = "".join(_strip_prefix(line).replace('\\"', "").split('"')[::2]).split()
    return len(words) >= 3 and all(word.find("=") > 0 for word in words)

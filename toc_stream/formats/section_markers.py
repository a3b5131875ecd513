"""Finds the lines with which a runner marks the start and the outcome of its steps."""

from __future__ import annotations

import re

from toc_stream.classify.phrases import LiteralFinder
from toc_stream.formats.unwrapping import compile_prefix
from toc_stream.operators.terminal import split_clean_lines
from toc_stream.text.decoding import to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.classify.envelopes import Envelope

# The fields of Envelope that hold line templates. If several match a line, the first applies.
MARKER_KINDS = (
    *("cleanups", "job_successes", "job_results", "job_starts"),
    *("successes", "results", "errors", "retries", "starts", "script_ends", "commands"),
    *("failed_starts", "passed_steps", "output_starts"),
)
PLACEHOLDER = re.compile(rb"\{(\w*)\}")
CAPTURE_PATTERNS = {
    b"": rb".*?",
    b"command": rb"(?P<command>.*)",
    b"dots": rb"(?<!\.)\.{3,}+(?:\([a-z ]+\))?",  # With the reason for a skip.
    b"id": rb"[0-9a-f]{12}",
    b"name": rb"(?P<name>.*?)",
    b"task": rb"(?P<task>\S+?)",
    b"exit_code": rb"(?P<exit_code>-?\d{1,10})",
}
MAX_MARKER_BYTES = 4096  # Only this much of a line is matched, which bounds the backtracking.
TAIL_BYTES = 200  # A longer line keeps this much of its end, where the exit code is.


class Marker:
    """A line that matched a template of the Envelope field `kind`. `fields` are its captures."""

    def __init__(self, kind: str, start: int, end: int, fields: dict[str, str]) -> None:
        self.kind = kind
        self.start = start  # The offset of the line.
        self.end = end  # The offset after its newline.
        self.fields = fields
        self.exit_code = int(fields["exit_code"]) if "exit_code" in fields else None


class MarkerScanner:
    """Searches for each template's longest literal, so that an ordinary line costs no Python code."""

    def __init__(self, envelope: Envelope) -> None:
        self._prefix = compile_prefix(envelope) if envelope.prefix and not envelope.has_tasks else None
        self._templates = [
            (kind, max(PLACEHOLDER.split(template)[::2], key=len), template)
            for kind in MARKER_KINDS
            for template in getattr(envelope, kind)
        ]
        self._finder = LiteralFinder({literal for _, literal, _ in self._templates})
        self._patterns: dict[bytes, re.Pattern[bytes]] = {}  # Compiled on first use.

    def find_markers(self, data: bytes) -> Iterator[Marker]:
        """Yield the markers among the lines of `data`, in order."""
        end = 0
        for offset, _ in sorted(self._finder.find_all(data)):
            if offset < end:
                continue
            start, end = data.rfind(b"\n", 0, offset) + 1, data.find(b"\n", offset) + 1 or len(data)
            if match := self._match_line(data[start:end].rstrip()):
                yield Marker(match[0], start, end, match[1])

    def _match_line(self, raw_line: bytes) -> tuple[str, dict[str, str]] | None:
        if len(raw_line) > MAX_MARKER_BYTES:
            raw_line = raw_line[: MAX_MARKER_BYTES - TAIL_BYTES] + raw_line[-TAIL_BYTES:]
        prefix = self._prefix and self._prefix.match(raw_line)
        raw_line = raw_line[prefix.end() :] if prefix else raw_line
        line = None  # Without its escapes, which are slow to remove.
        for kind, literal, template in self._templates:
            if raw_line.find(literal) < 0:  # With bytes, `in` first tries an integer, and is slower.
                continue
            if b"\x1b" in template or template == b"{}%b{}" % literal:  # Escapes matter, or cannot matter.
                text = raw_line
            else:
                text = line = to_bytes(remove_escapes(raw_line)) if line is None else line
            if match := self._get_pattern(template).fullmatch(text):
                captures = (prefix.groupdict() if prefix else {}) | match.groupdict()
                return kind, {name: remove_escapes(value) for name, value in captures.items() if value}
        return None

    def _get_pattern(self, template: bytes) -> re.Pattern[bytes]:
        if template not in self._patterns:
            parts = enumerate(PLACEHOLDER.split(template))
            source = b"".join(
                [CAPTURE_PATTERNS[part] if index % 2 else re.escape(part) for index, part in parts]
            )
            self._patterns[template] = re.compile(source)
        return self._patterns[template]


def remove_escapes(line: bytes) -> str:
    """Return the text of `line`, with the parts that a CR overwrote, because markers hide there."""
    text = to_text(line)
    is_plain = text.isprintable() and "^[[" not in text
    return text if is_plain else "".join(split_clean_lines(line.replace(b"\r", b""))).rstrip()

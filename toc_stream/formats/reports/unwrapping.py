"""Replaces the records of `go test -json` and `cargo --message-format json` with the text they wrap."""

from __future__ import annotations

import json
import re

from toc_stream.model.events import Batch, Line
from toc_stream.operators.base import UnbufferedStage
from toc_stream.text.decoding import to_text
from toc_stream.text.long_lines import MAX_LINE_BYTES

WRAPPER_PREFIXES = (b'{"Time":"', b'{"Action":"', b'{"ImportPath":"', b'{"reason":"')
# A search instead of a JSON parser, because the splitter may have truncated a long record.
_TEXT = re.compile(rb'"(?:Output|rendered)":"((?:[^"\\]++|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*+)')
_TEST = re.compile(rb'"Test":"([^"\\]+)"')


class ToolTextUnwrapper(UnbufferedStage):
    """Each line of a record's text has the record's line number. One without text becomes a blank line."""

    def __init__(self) -> None:
        self.partial_line = b""  # Go splits a long line into several records.
        self.test_name = b""
        self.line_number = 0  # Of the last record.

    def feed(self, batch: Batch) -> Batch:
        output: Batch = []
        for event in batch:
            if isinstance(event, Line) and event.data.startswith(WRAPPER_PREFIXES):
                self.line_number = event.last
                output += [Line(data, event.last) for data in self._unwrap_record(event.data) or [b""]]
            else:
                output.append(event)
        return output

    def finish(self) -> Batch:
        return [Line(self.partial_line, self.line_number)] if self.partial_line else []

    def _unwrap_record(self, record: bytes) -> list[bytes]:
        match = _TEXT.search(record)
        if not match:
            return []
        text = json.loads(f'"{to_text(match[1])}"', strict=False).encode(errors="replace")
        lines: list[bytes] = (self.partial_line + text).split(b"\n")
        is_continued = b'"Action":' in record and len(lines[-1]) < MAX_LINE_BYTES
        self.partial_line = lines.pop() if is_continued else b""
        test = _TEST.search(record)
        if lines and test and test[1] != self.test_name:  # The records of parallel packages are interleaved.
            self.test_name = test[1]
            if not lines[0].lstrip().startswith((b"=== ", b"--- ")):
                lines.insert(0, b"=== NAME  " + test[1])
        return lines

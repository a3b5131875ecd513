"""Detects an envelope, and removes its prefix from lines."""

from __future__ import annotations

from toc_stream.classify.envelopes import ENVELOPES, MIN_SIGNATURE_COUNT, TIMESTAMP_ENVELOPE
from toc_stream.classify.phrases import LiteralFinder
from toc_stream.formats import category, report_evidence
from toc_stream.formats.source_code import has_timestamp
from toc_stream.operators.terminal import split_clean_lines
from toc_stream.text.decoding import HEAD_BYTES, to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re
    from collections.abc import Iterator

    from toc_stream.classify.envelopes import Envelope

MIN_RECORD_FRACTION = 0.9  # Of the lines, for an envelope that wraps every line.
MIN_TASK_LINES = 3
MIN_TIMESTAMPED_BYTES = 2_048
MAX_RECORD_BYTES = 128 * 1024  # Container runtimes split longer lines.
SYSLOG_LEVELS = (b"FATAL ", b"FATAL ", b"FATAL ", b"ERROR ", b"WARN ", b"", b"", b"")  # By severity.

_signature_finders: dict[bool, LiteralFinder] = {}  # By whether the envelope is nested.


def compile_prefix(envelope: Envelope, anchor: bytes = b"^") -> re.Pattern[bytes]:
    """With a newline as the `anchor`, a search is several times as fast, but misses the first line."""
    import re

    return re.compile(anchor + envelope.prefix, re.MULTILINE)


def remove_prefixes(envelope: Envelope, data: bytes, max_count: int = 0) -> tuple[bytes, int]:
    """Return `data` without its lines' prefixes, and their number. A `max_count` of 0 means all of them."""
    text, count = compile_prefix(envelope, b"\n").subn(b"\n", b"\n" + data, max_count)
    return text[1:], count


def split_at_prefixes(envelope: Envelope, data: bytes) -> Iterator[tuple[bytes, re.Match[bytes] | None]]:
    """Yield each line that has a prefix, and each run of other lines. A match starts with a newline."""
    end = 0
    for match in compile_prefix(envelope, b"\n").finditer(b"\n" + data):
        start = match.start()
        if start > end:
            yield data[end:start], None
        end = data.find(b"\n", start) + 1 or len(data)
        yield data[start:end], match
    if end < len(data):
        yield data[end:], None


def detect_envelope(data: bytes, outer: Envelope | None = None) -> Envelope | None:
    """Return the envelope around `data`, which is itself inside `outer`, if that is given."""
    is_nested = outer is not None
    envelopes = [row for row in ENVELOPES if not (is_nested and (row.is_ci or row.has_records))]
    if is_nested not in _signature_finders:
        _signature_finders[is_nested] = LiteralFinder({text for row in envelopes for text in row.signatures})
    found = [signature for _, signature in _signature_finders[is_nested].find_all(data)]
    for envelope in envelopes if found else ():
        is_frequent = sum(map(found.count, envelope.signatures)) >= MIN_SIGNATURE_COUNT
        if is_frequent and envelope is not outer and _is_confirmed(envelope, data):
            return envelope
    return TIMESTAMP_ENVELOPE if not is_nested and _is_timestamped_report(data) else None


def _is_timestamped_report(data: bytes) -> bool:
    """Whether `data` is the output of a build or a test run with a time before each line."""
    if len(data) < MIN_TIMESTAMPED_BYTES or not has_timestamp(to_text(data[:32])):
        return False
    data = data[:HEAD_BYTES]
    is_log = category.is_log(split_clean_lines(data[: 2 * MIN_TIMESTAMPED_BYTES]))
    if is_log and b": warning: " not in data:  # After a time, a compiler's label reads as a level.
        return False
    text, prefix_count = remove_prefixes(TIMESTAMP_ENVELOPE, data)
    if prefix_count < MIN_RECORD_FRACTION * data.count(b"\n"):
        return False
    lines = split_clean_lines(text)
    is_report = not is_log and category.categorize_lines(lines) == category.TOOL_REPORT
    return is_report or category.has_many_excerpts(lines)


def _is_confirmed(envelope: Envelope, data: bytes) -> bool:
    import re

    if not re.search(envelope.evidence, data):
        return False
    if not (envelope.has_records or envelope.has_tasks):
        return True
    if envelope.has_records:
        return len(compile_prefix(envelope).findall(data)) >= MIN_RECORD_FRACTION * data.count(b"\n")
    if remove_prefixes(envelope, data, MIN_TASK_LINES)[1] < MIN_TASK_LINES:
        return False
    if not envelope.may_be_service:
        return True
    lines = split_clean_lines(remove_prefixes(envelope, data)[0][-HEAD_BYTES:])
    if (is_report := _is_report(lines)) or category.is_log(lines):
        return is_report
    if len(data) >= HEAD_BYTES and category.has_many_test_results(lines):  # The totals are beyond the sample.
        return True
    return b" exited with code " in data and report_evidence.is_failure_report(lines)


def _is_report(lines: list[str]) -> bool:
    return category.has_tool_line(lines) or category.categorize_lines(lines) == category.TOOL_REPORT


class RecordUnwrapper:
    """Replaces each record of a container runtime or of syslog with the line that the program wrote.

    A syslog severity of warning or worse becomes a level word. The envelope's time stays only if the
    lines of `sample` are a log without times of their own.
    """

    def __init__(self, envelope: Envelope, sample: bytes) -> None:
        self._prefix = compile_prefix(envelope)
        self._keeps_time = False
        lines = split_clean_lines(self.unwrap_lines(sample))[: category.SAMPLE_LINES]
        dated_count = sum(line.startswith("{") or has_timestamp(line) for line in lines)
        indented_count = sum(line[:1].isspace() for line in lines)  # Stack traces are no log.
        self._keeps_time = max(2 * dated_count, 5 * indented_count) < len(lines) and not _is_report(lines)

    def unwrap_lines(self, data: bytes) -> bytes:
        """`data` must start at the start of a line. The result has the same number of lines."""
        return self._prefix.sub(self._replace_prefix, data)

    def _replace_prefix(self, match: re.Match[bytes]) -> bytes:
        fields = match.groupdict()
        if "priority" in fields:
            return SYSLOG_LEVELS[int(fields["priority"]) % 8]
        time = fields["time"] + b" " if self._keeps_time and "time" in fields else b""
        if "string" not in fields:
            return time
        import json

        try:
            return time + to_bytes(json.loads(fields["string"]).rstrip("\r\n").replace("\n", " "))
        except ValueError:
            return match[0]


class StreamUnwrapper:
    """Unwraps a stream that has no sample. Its first line decides whether it consists of records."""

    def __init__(self) -> None:
        self._pending = b""  # An incomplete first line or record.
        self._is_decided = False
        self._unwrapper: RecordUnwrapper | None = None

    def feed(self, data: bytes) -> bytes:
        if self._is_decided and not self._unwrapper:
            return data
        data = self._pending + data
        size = data.rfind(b"\n") + 1
        if not self._is_decided and size:
            sample = data[: data.find(b"\n") + 1] * (MIN_SIGNATURE_COUNT + 1)
            envelope = detect_envelope(sample)
            if envelope and envelope.has_records and envelope is not TIMESTAMP_ENVELOPE:
                self._unwrapper = RecordUnwrapper(envelope, sample)
            self._is_decided = True
        if self._is_decided and not self._unwrapper:
            size = len(data)
        self._pending = data[size:]
        lines = self._unwrapper.unwrap_lines(data[:size]) if self._unwrapper else data[:size]
        return lines + self.flush_buffer() if len(self._pending) > MAX_RECORD_BYTES else lines

    def flush_buffer(self) -> bytes:
        """Return the incomplete line, because time has passed or the input has ended."""
        data, self._pending = self._pending, b""
        self._is_decided |= bool(data)
        return self._unwrapper.unwrap_lines(data) if self._unwrapper else data

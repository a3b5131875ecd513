"""The fields that make a JSON or logfmt record a log record: its time, its message and its level.

The patterns also match a truncated record, and need no parse of the whole line.
"""

from __future__ import annotations

import re

from toc_stream.model.signature import DEBUG, ERROR, FATAL, INFO, NO_LEVEL, WARNING

# A case-sensitive pattern that starts with a character class is searched several times as fast as others.
KEY = rb'["\s](?:(?<=")(?:%b)"\s*:\s*|(?<!")(?:%b)=)'
VALUE = rb'(?:"([^"\\]*+(?:\\.[^"\\]*+)*+)|([^\s,{}\[\]"]+))'
MAX_VALUE_BYTES = 400


def _format_field(names: bytes, value: bytes = VALUE) -> bytes:
    """Return a regex source for `_fold_case(data)`. Compiling all of them takes 5% of a short run."""
    return KEY % (names, names) + value


def _fold_case(data: bytes) -> bytes:
    """Return `data` in lower case. A leading space delimits the first key, and adds 1 to every offset."""
    return b" " + data.lower()


TIME_KEY = _format_field(rb"@?t|ts|_*[a-z_@$]*(?:time|timestamp|date|time_?unix_?nano|time_[a-z0-9]+)", b"")
MESSAGE = _format_field(rb"msg|message|short_message|@mt?|textpayload|stringvalue|body|event|log")
ERROR_TEXT = _format_field(rb"err|error|exception")
LEVEL_KEY = _format_field(rb"(?:log.?)?level(?:name)?|lvl|severity\w*|priority", b"")

SYSLOG_LEVELS = (FATAL, FATAL, FATAL, ERROR, WARNING, INFO, INFO, DEBUG)
OTEL_LEVELS = (DEBUG, DEBUG, INFO, WARNING, ERROR, FATAL)  # Each has four severity numbers.
GOOGLE_LEVELS = {b"%d00" % (8 - index): level for index, level in enumerate(SYSLOG_LEVELS)}
# Each row has a text that identifies the format in compact JSON, its level's field, and the level by value.
LEVEL_ENCODINGS = [
    (marker, b'"%b":"?(\\w+)' % key, levels)
    for marker, key, levels in (
        (b'"short_message":', b"level", {b"%d" % code: level for code, level in enumerate(SYSLOG_LEVELS)}),
        (b'"MESSAGE":', b"PRIORITY", {b"%d" % code: level for code, level in enumerate(SYSLOG_LEVELS)}),
        (b"everity", b"[sS]everity_?[nN]umber", {b"%d" % (n + 1): OTEL_LEVELS[n // 4] for n in range(24)}),
        (b'"severity":', b"severity", GOOGLE_LEVELS | {b"ALERT": FATAL, b"EMERGENCY": FATAL}),
        (b'{"t":{"$date"', b"s", {b"F": FATAL, b"E": ERROR, b"W": WARNING, b"I": INFO}),
    )
]


def decode_level(text: bytes) -> int:
    """Return the level that GELF, journald, OTel, Google Cloud or MongoDB encodes in compact JSON."""
    for marker, pattern, levels in LEVEL_ENCODINGS:
        if marker in text and (match := re.search(pattern, text)) and match[1] in levels:
            return levels[match[1]]
    return NO_LEVEL


def find_time_key(data: bytes) -> bytes:
    """Return the text that precedes the record's timestamp, or b"" if it has no such key."""
    match = re.search(TIME_KEY, _fold_case(data))
    return data[max(match.start() - 1, 0) : match.end() - 1].lstrip() if match else b""


def has_level_key(data: bytes) -> bool:
    return re.search(LEVEL_KEY, _fold_case(data)) is not None


def _extract_value(pattern: bytes, data: bytes, folded: bytes) -> bytes:
    match = re.search(pattern, folded)
    if not match or match[2] in (b"null", b"false", b"<nil>"):
        return b""
    start, end = match.span(2 if match[2] else 1)
    return data[start - 1 : end - 1][:MAX_VALUE_BYTES]


def extract_message(data: bytes) -> bytes:
    """Return the record's message followed by its error's text, or b"" if it has neither."""
    folded = _fold_case(data)
    message = _extract_value(MESSAGE, data, folded)
    if folded.find(b"err") < 0 and folded.find(b"exception") < 0:
        return message
    return b": ".join(dict.fromkeys(filter(None, [message, _extract_value(ERROR_TEXT, data, folded)])))


def is_log_record(data: bytes) -> bool:
    """Whether the record has at least two of a time, a message and a level. Other records are data."""
    folded = _fold_case(data)
    return sum([bool(re.search(pattern, folded)) for pattern in (TIME_KEY, MESSAGE, LEVEL_KEY)]) >= 2

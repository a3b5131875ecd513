"""Anomaly rules shared by JSON, YAML, NDJSON and logfmt: the role of a key and the severity of a value.

Keys and values arrive as JSON tokens, with their quotes and escapes.
"""

from __future__ import annotations

import re

from toc_stream.classify.keywords import KeywordScorer
from toc_stream.classify.phrases import find_rarest_gram
from toc_stream.classify.vocabulary import KEYWORDS, LEVEL_BY_NUMBER, WARNING_LABEL
from toc_stream.model.signature import ERROR, NO_LEVEL, WARNING
from toc_stream.text.words import WordSplitter, is_digit, is_letter

# Key roles. Values under the first three are classified by their keywords alone.
(
    PLAIN_KEY,
    NAME_KEY,
    MESSAGE_KEY,
    ERROR_KEY,
    EXIT_KEY,
    STATE_KEY,
    STATUS_KEY,
    CODE_KEY,
    SUCCESS_KEY,
    LEVEL_KEY,
) = range(10)
# Value severities. SUSPICIOUS is a warning, or prose that contains a decision word.
NORMAL, SUSPICIOUS, FAILED = range(3)

ERROR_KEY_WORDS = frozenset(
    b"err error errors errored errmsg exc exception exceptions fail failed failing failure failures fatal "
    b"fault panic stacktrace traceback".split()
)
# Next to an error word, these make the key a setting or a statistic: `max_errors`, `failureThreshold`.
SETTING_WORDS = frozenset(
    b"allow allowed budget expect expected fast handler if ignore limit log max no on page policy rate "
    b"ratio threshold url".split()
)
ROLE_BY_SUFFIX = {
    word: role
    for role, words in {
        NAME_KEY: b"case file filename id key line lineno name nodeid path row test title",
        MESSAGE_KEY: b"detail details event log logs message messages msg output stderr stdout",
        EXIT_KEY: b"errno exit exitcode exitstatus rc retcode returncode",
        STATE_KEY: b"conclusion health outcome phase reason result state verdict",
        STATUS_KEY: b"httpcode responsecode status statuscode statuses",
        SUCCESS_KEY: b"healthy ok passed succeeded success successful",
        LEVEL_KEY: b"level levelname loglevel lvl severity severitytext",
    }.items()
    for word in words.split()
}
# SchemaProfiler's prefilter: a key of more than two letters that contains none of these is a PLAIN_KEY.
KEY_NGRAMS = [
    word[-4:] for word in (*ROLE_BY_SUFFIX, *ERROR_KEY_WORDS, b"_ok", b"sok", b"_rc") if len(word) > 2
]

FAILED_STATES = frozenset(
    b"aborted backoff broken crashed crashloopbackoff crit critical denied emerg emergency err errimagepull "
    b"error errored evicted exception fail failed failing failure fatal forbidden imagepullbackoff notready "
    b"oomkilled panic refused severe timedout timeout unauthorized unavailable unhealthy unreachable".split()
)
WARNING_STATES = frozenset(b"degraded warn warning".split())
NO_ERROR_VALUES = frozenset(b"0 - <nil> false n/a nil no none null ok success undefined".split()) | {b""}
DECISION_WORDS = [
    phrase.encode()
    for kind, group, _, phrases in KEYWORDS
    if group or kind == WARNING_LABEL
    for phrase in phrases.split("|")
]
# Prefilter for values: the rarest four bytes of each keyword. Text without any of them is not classified.
VALUE_NGRAMS = [
    word[find_rarest_gram(word) :][:4]
    for word in {*DECISION_WORDS, *FAILED_STATES, *WARNING_STATES, b"d_out", b"d-out"}
    if len(word) > 3
]
CODE_LABELS = (b"tatus", b"ode", b"HTTP", b"rror", b"xit", b"signal")  # `Status` as well as `status`.
MAX_STATE_BYTES = 24  # A longer value is not the name of a state.
TOKENIZER = WordSplitter()
ERROR_PREFIX_BYTES = 200
MIN_FAILURE_SCORE = 4  # Reached by `failed`, `refused` and `timed out`, not by `timeout` or `cannot`.


def classify_key(key: bytes) -> int:
    words = _split_identifier(key[-80:])
    if not words:
        return PLAIN_KEY
    role = ROLE_BY_SUFFIX.get(b"".join(words[-2:])) or ROLE_BY_SUFFIX.get(words[-1], PLAIN_KEY)
    if ERROR_KEY_WORDS.isdisjoint(words) or len(words) > 4 or b"/" in key:
        if role == LEVEL_KEY and len(words) > 1 and words[0] not in (b"log", b"level", b"severity"):
            return PLAIN_KEY  # `battery_level`
        return CODE_KEY if words == [b"code"] else role
    if not SETTING_WORDS.isdisjoint(words):
        return PLAIN_KEY
    if words[-1] == b"code":
        return EXIT_KEY
    return MESSAGE_KEY if b"-" in key and role == PLAIN_KEY else ERROR_KEY  # `http-errors` is a name.


def classify_value(role: int, value: bytes) -> int:
    """Return the severity of the scalar token `value` under a key with `role`."""
    is_quoted = value.startswith(b'"')
    text = value[1:-1] if is_quoted else value
    has_escapes = ord("\\") in text
    if has_escapes:
        text = re.sub(rb"\\u001b\[[0-9;]*m", b"", text)
    if role in (ERROR_KEY, EXIT_KEY):
        is_version = re.match(rb"[~^>=]*\d+\.\d+\.\d+$", text)  # Of a dependency such as `errno`.
        return NORMAL if text.lower() in NO_ERROR_VALUES or not text.strip(b"-0.") or is_version else FAILED
    if role == SUCCESS_KEY and text.lower() == b"false":
        return FAILED
    if role in (STATUS_KEY, CODE_KEY) and (number := re.match(rb"\d{3}(?= |(\.0)?$)", text)):
        return FAILED if b"400" <= number[0] <= (b"999" if role == STATUS_KEY else b"599") else NORMAL
    if role == LEVEL_KEY and text.isdigit():
        level = LEVEL_BY_NUMBER.get(text, NO_LEVEL)
        return FAILED if level >= ERROR else SUSPICIOUS if level == WARNING else NORMAL
    if not is_quoted:
        return NORMAL
    if len(text) < MAX_STATE_BYTES:
        state = text.lower().translate(None, b" _-")
        if state in FAILED_STATES:
            return SUSPICIOUS if role == NAME_KEY else FAILED
        if state in WARNING_STATES:
            return SUSPICIOUS
    if role in (STATE_KEY, STATUS_KEY, CODE_KEY, LEVEL_KEY) and b" " not in text:
        words = set(_split_identifier(text[:80]))  # `CreateContainerError`, `ROLLBACK_FAILED`
        return NORMAL if FAILED_STATES.isdisjoint(words) or words & {b"no", b"without"} else FAILED
    if has_escapes:
        text = text.replace(b"\\n", b" ").replace(b"\\t", b" ").replace(b'\\"', b'"')
    return _classify_by_keywords(role, text)


def _classify_by_keywords(role: int, text: bytes) -> int:
    keywords = KeywordScorer()
    keywords.score_line(text, 0)
    if keywords.level == WARNING:
        return SUSPICIOUS
    is_failure_message = (
        role in (MESSAGE_KEY, STATE_KEY, STATUS_KEY)
        and keywords.groups > 0
        and keywords.error_score >= MIN_FAILURE_SCORE
    )
    if is_failure_message or (keywords.level >= ERROR and role > NAME_KEY):
        return FAILED
    if keywords.level >= ERROR and role == PLAIN_KEY:
        keywords.score_line(
            text[:ERROR_PREFIX_BYTES], 0
        )  # Prose may quote an error; a failure starts with it.
        return FAILED if keywords.level >= ERROR else SUSPICIOUS
    return SUSPICIOUS if keywords.groups else NORMAL


def _split_identifier(name: bytes) -> list[bytes]:
    return [word.lower() for word in re.findall(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def hash_masked_text(text: bytes, stop: int) -> int:
    """Hash `text[:stop]` with timestamps, counters and ids masked."""
    return TOKENIZER.hash_masked(text, 0, stop)


def hash_error_codes(text: bytes, stop: int) -> int:
    """Hash the numbers in `text[:stop]` that identify an error, as in `status 503` and `E0308`."""
    code_hash = offset = 0
    while offset < stop:
        start, number = offset, 0
        while offset < stop and is_digit(text[offset]):
            number = (number * 10 + text[offset]) & 0xFFFFFF
            offset += 1
        if 0 < start < offset <= start + 5 and not is_letter(text[offset] if offset < stop else 0):
            end = start
            while end > max(start - 3, 0) and not (is_letter(text[end - 1]) or is_digit(text[end - 1])):
                end -= 1
            if end == start and offset - start >= 3 and ord("A") <= text[start - 1] <= ord("Z"):
                code_hash = (code_hash * 31 + number * 127 + text[start - 1]) & 0xFFFFFFFFFF
            elif end < start and offset - start <= 4 and text.endswith(CODE_LABELS, 0, end):
                code_hash = (code_hash * 31 + number) & 0xFFFFFFFFFF
        offset += 1
    return code_hash

"""Parse JSON and logfmt lines for the line classifier, and set their level by the rules in anomalies.py."""

from __future__ import annotations

from toc_stream.classify.structured import anomalies
from toc_stream.classify.structured.log_fields import decode_level, has_level_key
from toc_stream.classify.structured.profiler import SchemaProfiler
from toc_stream.classify.structured.scanner import JsonScanner
from toc_stream.classify.vocabulary import ERROR_GROUP, LABEL_SCORE, LEVEL_BY_NUMBER, LEVEL_BY_WORD
from toc_stream.model.events import Line
from toc_stream.model.signature import ERROR, LEVEL_NAMES, NO_LEVEL, PLAIN, WARNING
from toc_stream.text.byte_classes import DIGIT
from toc_stream.text.words import WordSplitter

RECORD_LEVELS = LEVEL_BY_WORD | LEVEL_BY_NUMBER
LAST_TOKEN_INDEX = 63
MAX_CACHED_ROLES = 4_096  # The cache is cleared when full.


class RecordClassifier:
    def __init__(self) -> None:
        self.scanner = JsonScanner()
        self.profiler = SchemaProfiler(False, anomalies.PLAIN_KEY)
        self.role_cache: dict[bytes, int] = {}

    def parse_record(self, line: Line) -> bytes | None:
        """Return `line` as one compact JSON object, or None if it is not a record."""
        body = line.data[line.body_offset :] if line.body_offset else line.data
        is_json = body.startswith(b"{") or body.lstrip().startswith(b"{")
        return self.scanner.compact_object(body) if is_json else convert_logfmt_to_json(body)

    def classify_record(self, line: Line, words: WordSplitter) -> None:
        """Override the keyword-based level in `line.signature`. `words` are the tokens of `line`."""
        text, signature = self.parse_record(line), line.signature
        if text is None:
            return
        declared_level = decode_level(text)
        read_record(self.profiler, text, declared_level)
        declared_level = declared_level or RECORD_LEVELS.get(
            self.profiler.get_level(text).strip(b'"'), NO_LEVEL
        )
        signature.is_structured, signature.role = True, PLAIN
        if self.profiler.get_severity() == anomalies.FAILED:
            signature.level, signature.error_score = (
                max(declared_level, ERROR),
                max(signature.error_score, LABEL_SCORE),
            )
            signature.keyword_groups = signature.keyword_groups or ERROR_GROUP
        else:
            signature.level = min(declared_level, WARNING)
        bit = 1
        for index in range(words.count):
            if words.flags[index] & DIGIT and self.has_significant_key(words, index):
                signature.significant_token_mask |= bit << index

    def has_significant_key(self, words: WordSplitter, index: int) -> bool:
        """Whether the numbers in token `index` can affect the severity, as a level or a status does."""
        if index == LAST_TOKEN_INDEX:
            return True  # This token contains the rest of a long line.
        word = words.get_word(index)
        end = max(word.rfind(b'":'), word.find(b"="))
        key = word[:end] if end > 0 else words.get_word(index - 1)
        role = self.role_cache.get(key)
        if role is None:
            if len(self.role_cache) >= MAX_CACHED_ROLES:
                self.role_cache.clear()
            role = max([anomalies.classify_key(part) for part in key.split(b":")])
            is_level = has_level_key(key.rstrip(b'":') + b'":')
            role = self.role_cache[key] = anomalies.LEVEL_KEY if is_level else role
        return role > anomalies.MESSAGE_KEY


def read_record(profiler: SchemaProfiler, text: bytes, level: int) -> None:
    """Read the record `text`. From WARNING on, `level` makes it anomalous, however its fields encode that."""
    profiler.read_member(text, 0)
    severity = anomalies.FAILED if level >= ERROR else anomalies.SUSPICIOUS * (level == WARNING)
    if severity and severity > profiler.get_severity():
        profiler.anomalous_values.append((severity, anomalies.LEVEL_KEY, LEVEL_NAMES[level].encode()))


def convert_logfmt_to_json(line: bytes) -> bytes | None:
    """Return None unless `line` is two or more `key=value` pairs. Numbers and booleans are not quoted."""
    out = bytearray(3 * len(line) + 8)  # `a= ` becomes `"a":"",`.
    source = line + b"\n"
    offset = size = pair_count = 0
    while True:
        while source[offset] in b" \t":
            offset += 1
        if source[offset] == 10:
            break
        out[size], out[size + 1] = (44 if pair_count else 123), 34
        size += 2
        start = offset
        while source[offset] > 32 and source[offset] not in b'="\\':
            out[size] = source[offset]
            size += 1
            offset += 1
        if offset == start or source[offset] != 61:
            return None
        out[size], out[size + 1] = 34, 58
        size += 2
        offset += 1
        is_quoted = source[offset] == 34
        is_literal = not is_quoted and _is_number_or_boolean(source, offset)
        offset += is_quoted
        out[size] = 34
        size += not is_literal
        while (source[offset] >= 32 and source[offset] != 34) if is_quoted else source[offset] > 32:
            if source[offset] in b'"\\':
                out[size] = 92
                size += 1
                offset += is_quoted and source[offset + 1] >= 32
            out[size] = source[offset]
            size += 1
            offset += 1
        if is_quoted and source[offset] != 34:
            return None
        offset += is_quoted
        out[size] = 34
        size += not is_literal
        pair_count += 1
    out[size] = 125
    return bytes(out[: size + 1]) if pair_count >= 2 else None


def _is_number_or_boolean(text: bytes, start: int) -> bool:
    end, dot_count = start, 0
    while 48 <= text[end] <= 57 or text[end] == 46:
        dot_count += text[end] == 46
        end += 1
    if end > start:
        return text[start] != 46 and dot_count <= 1 and text[end] <= 32
    while 97 <= text[end] <= 122:
        end += 1
    return 4 <= end - start <= 5 and text[end] <= 32 and text[start:end] in (b"true", b"false")

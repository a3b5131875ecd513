"""The stage that records errors and warnings in the FindingTable, for lines that no parser consumed."""

from __future__ import annotations

from toc_stream.classify.header import HeaderParser
from toc_stream.model.events import Batch, Line, Repeat
from toc_stream.model.findings import Finding, FindingTable
from toc_stream.model.signature import WARNING, SignatureCache
from toc_stream.operators.base import UnbufferedStage
from toc_stream.text.byte_classes import COLON, DIGIT, DOT, LETTER, LOWER, SLASH
from toc_stream.text.long_lines import LINE_OVERHEAD_BYTES
from toc_stream.text.words import WordSplitter, combine_hashes, hash_bytes

MIN_ID_BYTES = 8
MAX_VARIANT_BYTES = 300  # A longer line is stored only as its finding's first variant.


class FindingCollector(UnbufferedStage):
    """Passes every event through unchanged. The evidence of each variant is its first Line.

    Lines that differ only in header, counters and IDs are one finding. Findings with the same template are
    one group.
    """

    def __init__(self, table: FindingTable, has_source_prefixes: bool = False) -> None:
        self.table = table
        self.has_source_prefixes = has_source_prefixes  # Each line's prefix names its source.
        self.words = WordSplitter()
        self.header = HeaderParser()
        self.fingerprints = SignatureCache()

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                line = event
                if line.signature.level >= WARNING and not line.is_parsed:
                    self.record_line(line, line.count, line.count if line.identical else 1)
            elif isinstance(event, Repeat):
                repeat = event
                if repeat.level >= WARNING:
                    self.record_repeat(repeat)
        return batch

    def record_repeat(self, repeat: Repeat) -> None:
        block_length = len(repeat.lines)
        early_copies = [] if repeat.identical else repeat.pop_early_copies()
        for index in range(block_length):
            line, final = repeat.lines[index], repeat.final[index]
            if line.signature.level < WARNING or line.is_parsed:
                continue
            line_copies = early_copies[index::block_length]
            identical_count = repeat.count if repeat.identical else repeat.identical_count
            finding = self.record_line(line, identical_count, identical_count)
            if finding is None:
                if identical_count < repeat.count:
                    self.record_line(line, repeat.count - identical_count, 0)
                continue
            finding.last = final.last
            for data in line_copies:
                if len(finding.message_counts) > 1 and not self.table.can_add_variant(finding):
                    break
                copy = Line(data, line.last)
                copy.signature, copy.body_offset = line.signature, line.body_offset - line.timestamp_length
                self.add_variant(finding, copy, 1)
            if not repeat.identical:
                self.add_variant(finding, final, 1)
            finding.count += repeat.count - identical_count  # Last, or a long run would get no variants.

    def is_first_occurrence(self, line: Line) -> bool:
        finding = self.get_finding(line)
        return finding is not None and finding.first == line.last and finding.get_evidence()[0] is line

    def get_finding(self, line: Line) -> Finding | None:
        if line.signature.level < WARNING:
            return None
        return self.table.findings.get(self.get_fingerprint(line))

    def record_line(self, line: Line, count: int, identical_count: int) -> Finding | None:
        """Record `count` occurrences of `line`, of which `identical_count` have exactly its text."""
        fingerprint = self.get_fingerprint(line)
        finding = self.table.findings.get(fingerprint)
        if finding is None:
            template_match = line.template_match
            group = fingerprint if template_match is None else template_match.template.fingerprint
            finding = self.table.add(fingerprint, group, line.signature.level, line.last, 0)
            if finding is None:
                self.table.add(fingerprint, group, line.signature.level, line.last, count)
                return None
            finding.message = line.body.strip()
            if self.has_source_prefixes:
                finding.source = line.source
        elif self.has_source_prefixes and line.signature.has_prefix:
            finding.count_source(line.source, count)
        finding.count += count
        finding.last = line.last
        self.add_variant(finding, line, identical_count)
        return finding

    def add_variant(self, finding: Finding, line: Line, identical_count: int) -> None:
        can_add_variant = self.table.can_add_variant(finding)
        if len(finding.message_counts) > 1 and not can_add_variant:
            return  # The messages are known to differ, and no more variants can be stored.
        message_hash = self.hash_message(line)
        finding.count_message(message_hash, identical_count)
        if not finding.variants or (can_add_variant and len(line.data) <= MAX_VARIANT_BYTES):
            variant = self.table.add_variant(finding, message_hash, "", "", identical_count)
            if variant.evidence is None:
                self.table.store_evidence(finding, variant, line, len(line.data) + LINE_OVERHEAD_BYTES)

    def hash_message(self, line: Line) -> int:
        """Hash the line without its timestamp. Thread and process IDs are included."""
        words = self.words
        start = self.find_message_start(line)
        hash_value = hash_bytes(line.data, start)
        if line.body_offset > line.timestamp_length:
            prefix = line.data[line.timestamp_length : line.body_offset]
            hash_value = combine_hashes(hash_value, hash_bytes(prefix))
        after_time = self.header.find_word_after_time(words)
        for index in range(self.header.message_index):
            is_name = words.flags[index] & (LOWER | COLON) == LOWER
            if index >= after_time or (is_name and not self.header.is_date_word(words, index)):
                hash_value = combine_hashes(hash_value, words.hashes[index])
        return hash_value

    def get_message(self, line: Line) -> bytes:
        """Return the line without its log header."""
        return line.data[self.find_message_start(line) :]

    def find_message_start(self, line: Line) -> int:
        self.words.split(line.data, line.body_offset)
        self.header.parse_words(self.words, line.signature.layout)
        return self.words.starts[max(min(self.header.message_index, self.words.count - 1), 0)]

    def get_fingerprint(self, line: Line) -> int:
        fingerprint: int | None = self.fingerprints.get(line.signature)
        if fingerprint is None:
            fingerprint = self.compute_fingerprint(line)
            self.fingerprints.put(line.signature, fingerprint)
        return fingerprint

    def compute_fingerprint(self, line: Line) -> int:
        words = self.words
        words.split(line.data, line.body_offset)
        self.header.parse_words(words, line.signature.layout)
        hash_value = combine_hashes(line.signature.significant_hash, line.signature.level)
        if line.body_offset > line.timestamp_length:
            prefix_hash = words.hash_masked(line.data, line.timestamp_length, line.body_offset)
            hash_value = combine_hashes(hash_value, prefix_hash)
        for index in range(self.header.message_index, words.count):
            start, end = words.starts[index], words.ends[index]
            char_classes = words.flags[index]
            is_name = char_classes & DIGIT and char_classes & LETTER and not char_classes & (SLASH | DOT)
            if is_name and not line.signature.significant_token_mask >> index & 1:
                end = find_id_start(line.data, start, end)
            hash_value = combine_hashes(hash_value, words.hash_masked(line.data, start, end))
        return hash_value


def find_id_start(data: bytes, start: int, end: int) -> int:
    """Return the offset of the random ID in a word such as `request=Xk3fZ9ab`, or `end` if it has none."""
    offset = start
    while offset < end and data[offset] not in b"0123456789":
        offset += 1
    while offset > start and data[offset - 1] not in b"=:_-[(#":
        offset -= 1
    return offset if end - offset >= MIN_ID_BYTES else end

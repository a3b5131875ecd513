"""Records a parser's finished blocks as findings, with the covered line ranges and the captured output."""

from __future__ import annotations

from toc_stream.classify.classifier import LineClassifier
from toc_stream.formats.diagnostics.evidence import (
    MAX_LINE_BYTES,
    MAX_SEPARATE_COPIES,
    create_row,
    extract_evidence,
)
from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    IN_TEST,
    NAME_ONLY,
    OUTPUT,
    SEPARATOR,
    SUMMARY_ENTRY,
    THREAD,
    TYPE_MASK,
    WARN,
)
from toc_stream.formats.diagnostics.state_machine import mask_quoted_text, strip_numbers
from toc_stream.formats.patterns import Pattern
from toc_stream.model.merging import get_pickle_state
from toc_stream.model.signature import ERROR, INFO, WARNING, LineSignature
from toc_stream.stats.line_ranges import LineRanges
from toc_stream.text import markers
from toc_stream.text.long_lines import LINE_OVERHEAD_BYTES
from toc_stream.text.words import combine_hashes, hash_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.diagnostics.block import DiagnosticBlock
    from toc_stream.formats.diagnostics.evidence import EvidenceLine
    from toc_stream.formats.diagnostics.tool import ToolParser
    from toc_stream.model.events import Line
    from toc_stream.model.findings import Finding, FindingTable

MAX_CAPTURED_BYTES = 6_000
MAX_SIMILAR_BYTES = 4_000  # Beyond this only new signatures are stored, so repeats cannot displace them.


class CapturedOutput:
    """Output outside any failure (`pytest -s`, `t.Log`, skip reasons), in order, up to MAX_CAPTURED_BYTES."""

    def __init__(self) -> None:
        self.rows: list[EvidenceLine] = []
        self.size_bytes = 0
        self.has_overflowed = False
        self.base_keys: set[int] = set()
        self.index_by_key: dict[int, int] = {}  # The row that represents each key.
        self.similar_counts: dict[int, int] = {}  # By row index: further lines with the same key.
        self.duplicate_counts: dict[int, int] = {}  # By row index: consecutive identical lines.
        self.last_data = b""
        self.line_count = 0  # Including those that overflowed.

    def add_line(self, line: Line, key: int) -> bool:
        """Store or count `line`; return False on overflow. One line is stored for each nonzero `key`."""
        self.line_count += 1
        if key in self.index_by_key:
            index = self.index_by_key[key]
            self.similar_counts[index] = self.similar_counts.get(index, 0) + 1
            return True
        if self.rows and line.data == self.last_data and self.rows[-1].last + 1 == line.first:
            self.duplicate_counts[len(self.rows) - 1] = self.duplicate_counts.get(len(self.rows) - 1, 1) + 1
            self.rows[-1].last = line.last
            return True
        if not self.has_capacity(line):
            self.has_overflowed = True
            return False
        if key:
            self.index_by_key[key] = len(self.rows)
        self.size_bytes += min(len(line.data) - line.timestamp_length, MAX_LINE_BYTES) + 1
        self.last_data = line.data
        self.base_keys.add(line.signature.base_key)
        self.rows.append(create_row(line, OUTPUT))
        return True

    def has_capacity(self, line: Line) -> bool:
        is_similar = line.signature.base_key in self.base_keys
        return self.size_bytes < (MAX_SIMILAR_BYTES if is_similar else MAX_CAPTURED_BYTES)

    def count_lines(self, row_count: int) -> int:
        """Return the number of lines that the first `row_count` rows represent."""
        return sum(
            [
                self.duplicate_counts.get(index, 1) + self.similar_counts.get(index, 0)
                for index in range(row_count)
            ]
        )

    def merge(self, other: CapturedOutput) -> None:
        """Add the next partition's output. Only one partition's rows are kept."""
        self.line_count += other.line_count
        self.has_overflowed = self.has_overflowed or other.has_overflowed or bool(self.rows and other.rows)
        if not self.rows:
            self.rows, self.similar_counts, self.duplicate_counts = (
                other.rows,
                other.similar_counts,
                other.duplicate_counts,
            )

    def render_rows(self) -> list[EvidenceLine]:
        """Return the rows with their counts."""
        rendered = []
        for index, row in enumerate(self.rows):
            similar_count = self.similar_counts.get(index, 0)
            count = self.duplicate_counts.get(index, 1) + similar_count
            text = row.text + markers.format_count(count, identical=not similar_count)
            rendered.append(row.replace_text(text))
        return rendered

    __getstate__ = get_pickle_state


MAX_GROUP_NAME_CHARS = 48
MAX_TEMPLATE_CHARS = 200

_BRACKETED = Pattern(r"[(\[{<].*[)\]}>]|[(\[{].*")
_ASSERTION = Pattern(r"(?:AssertionError: )?assert\b")


def _extract_message(block: DiagnosticBlock, is_innermost_last: bool) -> str:
    """Return the first line of the message (in a chain, of the last exception), or else of the block."""
    message_index, previous_token = -1, 0
    for index in range(len(block.lines)):
        token = block.get_token(index)
        if token & TYPE_MASK == CAUSE and previous_token != CAUSE:
            message_index = index
            if not is_innermost_last:
                break
        if token & TYPE_MASK != SEPARATOR:
            previous_token = token & TYPE_MASK
    if message_index < 0:
        return block.lines[0].body.strip()[:MAX_LINE_BYTES]
    line, transition = block.lines[message_index], block.transitions[message_index]
    return (transition.extract_group(line, "cause") or line.body.removeprefix("E ")).strip()[:MAX_LINE_BYTES]


def _hash_message_template(block: DiagnosticBlock, is_innermost_last: bool) -> int:
    """Hash the message without quoted text, bracketed text, and numbers other than status codes."""
    if not block.cause_hash:
        return 0
    message = _extract_message(block, is_innermost_last)[:MAX_TEMPLATE_CHARS]
    if _ASSERTION.matches(message):
        message = "assert"
    template = strip_numbers(_BRACKETED.sub("", mask_quoted_text(message)))
    status = ""
    for index in range(len(block.transitions)):
        transition = block.transitions[index]
        if transition.has_status and not status:
            status = str(transition.hash_status_codes(block.lines[index]))
    return hash_bytes(f"{template}[{status}]".encode("utf-8", "surrogateescape"))


def _get_group_name(block: DiagnosticBlock) -> str:
    """Return the diagnostic code or exception type, if there is one."""
    for line, transition in zip(block.lines, block.transitions, strict=True):
        if transition.code_hash and transition.token & TYPE_MASK == CAUSE:
            return transition.extract_group(line, "code")[:MAX_GROUP_NAME_CHARS]
    return ""


MAX_LABEL_CHARS = 300
MAX_RANGES = 2_000  # Covered line ranges; further ones get a gap marker.


class DiagnosticCollector:
    """Adds blocks to `table`. Those with one project location and one message, numbers masked, are a finding.

    Its evidence is a list of EvidenceLines. A group is the diagnostics with one code, or the failures with
    one message template and, unless the test's own assertion raised them, one location.
    """

    def __init__(self, parser: ToolParser, table: FindingTable) -> None:
        self.parser = parser
        self.table = table
        self.parser_name = f"{parser.name}:{type(parser).__name__}"
        self.salt = hash_bytes(self.parser_name.encode())
        self.covered_lines = LineRanges(MAX_RANGES)  # Lines that a count accounts for need no gap marker.
        self.captured_output = CapturedOutput()
        self.passing_output = CapturedOutput()
        self.has_fatal_warnings = False
        self.progress_line: Line | None = None  # The last RUNNING line, until another line follows.
        self.groups_by_code = parser.groups_by_code
        self.is_test_runner = parser.is_test_runner
        self.is_innermost_last = parser.is_innermost_last
        self.repeats_diagnostics = parser.repeats_diagnostics
        self.classifier: LineClassifier | None = None  # Created on first use.
        self.last_line_number = 0
        self.last_cause_hash = self.last_template_hash = 0  # Cached: one message often recurs.

    def copy(self, table: FindingTable) -> DiagnosticCollector:
        """Return a collector that adds further blocks to `table`, without changing this one."""
        clone = DiagnosticCollector(self.parser, table)
        clone.last_line_number = self.last_line_number
        for first, last in self.covered_lines.get_ranges():
            clone.covered_lines.add_range(first, last)
        clone.captured_output, clone.progress_line = self.captured_output, self.progress_line
        clone.passing_output, clone.has_fatal_warnings = self.passing_output, self.has_fatal_warnings
        return clone

    def add_block(self, block: DiagnosticBlock) -> None:
        if not block.lines:
            return
        table, first_line, last_line = self.table, block.lines[0], block.lines[-1]
        self.last_line_number = max(self.last_line_number, last_line.last)
        flags = block.flags & (WARN | THREAD | SUMMARY_ENTRY | NAME_ONLY)
        level = WARNING if flags & WARN else ERROR
        if not (block.has_headline or block.flags & IN_TEST):  # A test that never ended has failed.
            flags, level = WARN, INFO
        if table.blocks_by_line is not None and level >= WARNING:
            table.blocks_by_line.update({line.last: (first_line.last, level) for line in block.lines})
        if not self.groups_by_code:
            block.resolve_location(self.is_innermost_last)
        # Blocks without a message are told apart by their first line, unless they only list names.
        cause_hash = (
            block.cause_hash
            if block.cause_hash or flags & (SUMMARY_ENTRY | NAME_ONLY)
            else self.ensure_classified(first_line).signature.base_key
        )
        fingerprint = combine_hashes(
            combine_hashes(self.salt ^ flags, cause_hash),
            block.location_hash ^ block.logged_error_hash ^ block.code_hash,
        )
        finding = table.findings.get(fingerprint)
        group_key = (
            combine_hashes(self.salt ^ flags, self._compute_group_hash(block))
            if finding is None
            else finding.group
        )
        finding = table.add(fingerprint, group_key, level, first_line.last, 1)
        if finding is None:
            return
        if finding.count == 1:
            finding.message = _extract_message(block, self.is_innermost_last)
            group = table.groups[finding.group]
            if not group.parser_name:
                group.parser_name, group.name, group.flags = self.parser_name, _get_group_name(block), flags
                group.is_recap = flags & (SUMMARY_ENTRY | NAME_ONLY) != 0
        self._add_variant(finding, block)

    def ensure_classified(self, line: Line) -> Line:
        """Return `line`, after classifying it if the parser skipped that."""
        if not line.signature.key:
            if self.classifier is None:
                self.classifier = LineClassifier()
            classifier = self.classifier
            line.signature = LineSignature(classifier.words.hash_masked(line.data, 0, len(line.data)))
            classifier.classify_line(line)
        return line

    def _compute_group_hash(self, block: DiagnosticBlock) -> int:
        if self.groups_by_code or (block.flags & WARN and block.code_hash):
            return block.code_hash
        is_in_test = self.is_test_runner and block.project_frame_count < 2
        if block.cause_hash != self.last_cause_hash:
            self.last_cause_hash = block.cause_hash
            self.last_template_hash = _hash_message_template(block, self.is_innermost_last)
        return combine_hashes(self.last_template_hash, 0 if is_in_test else block.location_hash)

    def add_covered_range(self, line: Line) -> None:
        self.covered_lines.add_range(line.first, line.last)

    def add_passing_output(self, line: Line, key: int) -> bool:
        """Count `line`, which a passing test printed. Return whether there was capacity to store it."""
        self.add_covered_range(line)
        return self.passing_output.add_line(self.ensure_classified(line), key)

    def _add_variant(self, finding: Finding, block: DiagnosticBlock) -> None:
        """Record the name and location if the table has capacity, and the evidence for a new message hash."""
        message_hash = block.hash_numbers() if block.has_numbers and not finding.has_many_messages() else 0
        is_new = finding.count_message(message_hash, 1) and not finding.has_many_messages()
        if block.has_label and not (is_new or self.table.can_add_variant(finding)):
            return
        name, location = self.parser.get_label(block) if block.has_label else ("", "")
        name, *other_names = name.split("\n")
        variant = self.table.add_variant(
            finding, message_hash, name[:MAX_LABEL_CHARS], location[-MAX_LABEL_CHARS:], 1
        )
        variant.last = finding.last
        for other_name in other_names:
            finding.count += 1
            finding.count_message(message_hash, 1)
            if self.table.can_add_variant(finding):
                self.table.add_variant(
                    finding, message_hash, other_name[:MAX_LABEL_CHARS], variant.location, 1
                )
        if self.repeats_diagnostics and variant.count > 1:
            variant.count -= 1
            finding.count -= 1
            finding.count_message(message_hash, -1)
        # A few diagnostics or summary entries with one message are each shown.
        has_separate_copies = self.groups_by_code or block.flags & SUMMARY_ENTRY
        if is_new or (
            has_separate_copies and finding.count <= MAX_SEPARATE_COPIES and not variant.evidence_bytes
        ):
            for line in block.lines:
                self.ensure_classified(line)
            rows = extract_evidence(block, self.parser)
            size_bytes = sum([len(row.text) + LINE_OVERHEAD_BYTES for row in rows])
            self.table.store_evidence(finding, variant, rows, size_bytes)

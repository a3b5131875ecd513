"""Parser for NDJSON and logfmt logs, and its mergeable state. Records are analyzed like JSON array items."""

from __future__ import annotations

from toc_stream.classify.analysis import ParserState
from toc_stream.classify.drain import Drain
from toc_stream.classify.structured.anomalies import PLAIN_KEY
from toc_stream.classify.structured.anomaly_sample import AnomalySample, JsonMember
from toc_stream.classify.structured.container import MAX_ARRAY_ITEMS
from toc_stream.classify.structured.log_fields import extract_message, is_log_record
from toc_stream.classify.structured.profiler import SchemaProfiler
from toc_stream.classify.structured.records import RecordClassifier, read_record
from toc_stream.formats.json.record_report import RecordReport
from toc_stream.formats.parser import Parser
from toc_stream.model.events import Line
from toc_stream.model.findings import FindingTable
from toc_stream.model.signature import SignatureCache
from toc_stream.operators.history_collector import create_message_line
from toc_stream.operators.normalization import Normalizer
from toc_stream.options import Options
from toc_stream.stats.sampling import EvenSample
from toc_stream.text.decoding import to_bytes
from toc_stream.text.user_patterns import KeepPattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.digest_item import DigestItem
    from toc_stream.model.merging import LineShift

MAX_EXAMPLE_BYTES = 1_000_000  # Each record is stored twice: as a line and as JSON.
ROW_SAMPLE_SIZE = 128  # The sample holds up to twice as many.
MAX_TEMPLATES = 1_024
MAX_CACHED_MESSAGE_BYTES = 120


class RecordParser(Parser):
    """Consumes every line that the classifier marked as a record.

    With `is_data`, evenly spaced records are sampled too, unless `sample_lines` are those of a log.

    Keeps bounded statistics, anomalies and templates. JsonMember.index is the line number.
    """

    def __init__(self, options: Options, name: str, is_data: bool, sample_lines: list[str]) -> None:
        Parser.__init__(self, options)
        self.name = name
        self.is_record_log = 2 * sum([is_log_record(to_bytes(line)) for line in sample_lines]) > len(
            sample_lines
        )
        self.is_data = is_data and not self.is_record_log
        self.sample = EvenSample(ROW_SAMPLE_SIZE)
        self.classifier = RecordClassifier()
        self.profiler = SchemaProfiler(False, PLAIN_KEY)
        self.anomalies = AnomalySample(FindingTable(), MAX_EXAMPLE_BYTES, is_exhaustive=False)
        self.head: list[JsonMember] = []
        self.last_text, self.last_line = b"", Line(b"", 0)
        self.keep_patterns = [KeepPattern(pattern) for pattern in options.keep]
        self.normalizer = Normalizer()
        self.message_cache = SignatureCache()
        self.drain = Drain(MAX_TEMPLATES)

    def start(self, findings: FindingTable) -> None:
        self.anomalies.table = findings

    def consume_line(self, line: Line) -> bool:
        text = self.classifier.parse_record(line) if line.signature.is_structured else None
        if text is None:
            return False
        profiler, anomalies = self.profiler, self.anomalies
        read_record(profiler, text, line.signature.level)
        for pattern in self.keep_patterns:
            if pattern.search(line.text):
                return False  # The generic path keeps it.
        self._mine_template(line)
        self.last_text, self.last_line = text, line
        if self.is_data and self.sample.is_due():
            self.sample.add(JsonMember(line.last, text, line))
        if len(self.head) < MAX_ARRAY_ITEMS or not anomalies.try_skip_member(profiler, text):
            member = JsonMember(line.last, text, line)
            anomalies.offer_member(member, profiler, text)
            if len(self.head) < MAX_ARRAY_ITEMS:
                self.head.append(member)
        return True

    def _mine_template(self, line: Line) -> None:
        cached = self.message_cache.get(line.signature)
        if cached is not None and line.data.find(cached[0]) >= 0:  # A signature may have several messages.
            message_line = cached[1]
            message_line.last = line.last
        elif message := extract_message(line.data):
            message_line = create_message_line(message, line.signature.level, line.last, self.normalizer)
            if len(message) <= MAX_CACHED_MESSAGE_BYTES:
                self.message_cache.put(line.signature, (message, message_line))
        else:
            return
        self.drain.add_line(message_line, line.count, line.last)

    def render_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterable[DigestItem]:
        return RecordParserState(self).render_items(findings, self.options)

    def get_state(self) -> ParserState:
        return RecordParserState(self)

    def get_drain(self) -> Drain:
        return self.drain


class RecordParserState(ParserState):
    """What the report needs, from one parser or from merged partitions."""

    def __init__(self, parser: RecordParser) -> None:
        super().__init__(parser.name)
        self.profiler, self.is_log = parser.profiler, parser.is_record_log
        self.severity_counts, self.examples = parser.anomalies.severity_counts, parser.anomalies.examples
        self.head = parser.head
        self.last_member = JsonMember(parser.last_line.last, parser.last_text, parser.last_line)
        self.rows = parser.sample.items  # Empty for a log. Data is not partitioned, so rows never merge.

    def shift_lines(self, shift: LineShift) -> None:
        shift.apply([*self.head, self.last_member, *(member for member, _ in self.examples)])

    def merge(self, other: RecordParserState) -> None:
        """An example from `other` is kept only if its value is still uncommon after the merge."""
        field_map = self.profiler.merge(other.profiler)
        self.severity_counts = [
            count + other_count
            for count, other_count in zip(self.severity_counts, other.severity_counts, strict=True)
        ]
        self.head, self.last_member = (
            (self.head + other.head)[:MAX_ARRAY_ITEMS],
            other.last_member if other.head else self.last_member,
        )
        anomalies = AnomalySample(FindingTable(), MAX_EXAMPLE_BYTES, is_exhaustive=False)
        for member, candidates in self.examples:
            anomalies.add_example(member, candidates)
        for member, candidates in other.examples:
            uncommon = []
            for field, slot_map, index, occurrence in [
                (*field_map[source], index, occurrence)
                for source, index, occurrence in candidates or ()
                if source in field_map
            ]:
                slot, prior_count = slot_map[index]
                if field.needs_example(prior_count + occurrence) and not field.is_common(slot):
                    uncommon.append((field, slot, prior_count + occurrence))
            if uncommon:
                anomalies.add_example(member, uncommon)
        self.examples = anomalies.examples

    def render_items(self, findings: FindingTable, options: Options) -> Iterable[DigestItem]:
        if not self.head:
            return []
        anomalies = AnomalySample(findings, MAX_EXAMPLE_BYTES, is_exhaustive=False)
        anomalies.severity_counts, anomalies.examples = self.severity_counts, self.examples
        return RecordReport(
            self.name, self.profiler, anomalies, self.is_log, self.head, self.last_member, self.rows
        ).render_items()

"""The digest items for an NDJSON or logfmt log: errors, an overview of its fields, and sample records."""

from __future__ import annotations

import re
from itertools import compress

from toc_stream.classify.structured.anomalies import FAILED, LEVEL_KEY, PLAIN_KEY, SUSPICIOUS
from toc_stream.classify.structured.profiler import SchemaProfiler
from toc_stream.classify.structured.records import read_record
from toc_stream.classify.structured.strings import MIN_ERROR_STRING_BYTES, STRING_PATTERN, shorten_string
from toc_stream.formats.json import descriptions
from toc_stream.model.digest_item import DigestItem, Quota, create_fixed_item
from toc_stream.model.events import AS_DETAIL, AS_ERROR, AS_FACT, AS_VERDICT, AS_WARNING, Passage
from toc_stream.stats.sampling import sample_evenly
from toc_stream.text import markers
from toc_stream.text.decoding import to_text
from toc_stream.text.identifiers import has_random_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from toc_stream.classify.structured.anomaly_sample import AnomalySample, JsonMember
    from toc_stream.model.findings import Finding

SAMPLE_STRING_BYTES = 300
STRING_GROWTH_FACTOR = 1.5
MAX_LISTED_REPEATS = 50  # Per error.
MAX_RARE_RECORDS = 20
MAX_RARE_REPEATS = 4  # A more frequent finding is listed without its random ids.

# Fractions of the hard limit.
ERRORS_FRACTION = 0.6
LONG_ERRORS_FRACTION = 0.45  # Errors get longer strings only up to this total.
# Fractions of the target size.
REPEATS_FRACTION = 0.25  # For listing how the repeats of each error differ.
KEYS_FRACTION = 1 / 12
OVERVIEW_FRACTION = 1 / 6  # Including the keys.
LOG_FRACTION = 0.3  # For the overview and the samples of a log, whose timeline and templates need the rest.


class ShownRecord:
    """A record in the digest. If it is the first of `finding`, it also counts the finding's others."""

    def __init__(self, member: JsonMember, rank: int, finding: Finding | None) -> None:
        self.member = member
        self.rank = rank
        self.finding = finding
        self.string_bytes = MIN_ERROR_STRING_BYTES if rank == AS_ERROR else SAMPLE_STRING_BYTES
        self.sampled_lines: set[int] = set()  # Line numbers of the finding's records that are shown too.

    def create_item(self, quota: Quota, is_required: bool = False) -> DigestItem:
        """Return the shortest rendering. Later items may replace it."""
        self.item = DigestItem(
            lambda _: self._render(_format_record(self.member, self.string_bytes)),
            quota=quota,
            finding=self.finding,
            is_required=is_required,
            has_gaps=True,
        )
        return self.item

    def create_longer_item(self, string_bytes: int, quota: Quota) -> DigestItem:
        passages = self._render(_format_record(self.member, string_bytes))
        return DigestItem(lambda _: passages, quota=quota, finding=self.finding, replaces=self.item)

    def create_repeats_item(self, quota: Quota) -> DigestItem:
        """Correct the count for `sampled_lines`. The detail is the number of an error's repeats listed."""
        assert self.finding
        texts = [other.text for other in self.finding.get_evidence() if other.index not in self.sampled_lines]
        columns, rows = descriptions.find_differences(texts, MAX_LISTED_REPEATS + 1)
        if self.finding.count > MAX_RARE_REPEATS:
            kept = [not all(has_random_id(row[index]) for row in rows) for index in range(len(columns))]
            columns, *rows = [list(compress(row, kept)) for row in (columns, *rows)]
        cells = [*dict.fromkeys(" ".join(map(_format_value, row)) for row in rows)][1:]
        cells[:1] = [f"{to_text(b' '.join(columns))} = {cell}" for cell in cells[:1]]
        is_complete = len(rows) == self.finding.count - len(self.sampled_lines)
        text = _format_record(self.member, self.string_bytes)
        return DigestItem(
            lambda count: self._render(text, cells[:count], is_complete and count == len(cells)),
            len(cells) if self.finding.is_error else 0,
            quota=quota,
            finding=self.finding,
            is_required=True,
            replaces=self.item,
        )

    def _render(self, text: str, repeats: Sequence[str] = (), is_complete: bool = False) -> list[Passage]:
        if self.finding:
            count = self.finding.count - len(self.sampled_lines)
            if self.finding.is_identical() or count == 1:
                text += markers.format_count(count)
            else:
                text += "\n" + markers.format_alike(count - 1, list(repeats), is_complete)
        return [_create_passage(text, self.member, self.rank)]


class RecordReport:
    """`head` holds the first records. `rows` is an even sample if the input is data, and empty for a log."""

    def __init__(
        self,
        name: str,
        profiler: SchemaProfiler,
        anomalies: AnomalySample,
        is_log: bool,
        head: list[JsonMember],
        last: JsonMember,
        rows: list[JsonMember],
    ) -> None:
        self.name = name
        self.profiler = profiler
        self.anomalies = anomalies
        self.is_log = is_log
        self.head, self.last, self.rows = head, last, rows
        self.errors = anomalies.rank_findings(FAILED)
        self.shown: dict[int, ShownRecord] = {}  # By line number.
        self.sampled_lines: dict[Finding, set[int]] = {}  # Records of a finding that are shown as samples.
        self._sample_profiler = SchemaProfiler(False, PLAIN_KEY)

    def render_items(self) -> Iterator[DigestItem]:
        """Yield every record if all fit, and otherwise the parts of a summary in order of priority."""
        if self.head[-1].index == self.last.index:
            yield (listing := DigestItem(lambda _: self._render_all_records()))
            if listing.detail is not None:
                return
        yield from self._iter_errors()
        has_all_errors = not self._count_omitted(FAILED)
        yield (title := DigestItem(lambda _: self._create_note([self._format_title()]), is_required=True))
        overview_quota = Quota(OVERVIEW_FRACTION)
        yield from self._iter_field_items(overview_quota)
        fraction = LOG_FRACTION if self.is_log else 1 - REPEATS_FRACTION * bool(self.errors)
        # Unless every error is shown, a sample could also be counted as not shown.
        yield from self._iter_samples(Quota(fraction, preceding=overview_quota), has_all_errors)
        yield from self._iter_repeats()
        lines = [self._format_title(), *self._format_omitted_counts()]
        yield create_fixed_item(self._create_note(lines), replaces=title)

    def _render_all_records(self) -> list[Passage]:
        findings = self.errors + self.anomalies.rank_findings(SUSPICIOUS)
        owners = {member.index: finding for finding in findings for member in finding.get_evidence()}
        passages = []
        for member in self.head:
            finding = owners.get(member.index)
            rank = AS_ERROR if finding and finding.is_error else AS_FACT
            passages.append(_create_passage(to_text(_get_line_bytes(member)), member, rank, is_whole=True))
            passages[-1].finding = finding
        return passages

    def _iter_errors(self) -> Iterator[DigestItem]:
        """Show as many errors as fit before any of them gets longer strings."""
        quota = Quota(ERRORS_FRACTION, is_for_errors=True)
        for finding in self.errors:
            record = ShownRecord(finding.get_evidence()[0], AS_ERROR, finding)
            yield record.create_item(quota, is_required=not self.shown)
            if record.item.detail is None:
                return
            self.shown[record.member.index] = record
        yield from self._iter_longer_errors(Quota(LONG_ERRORS_FRACTION, is_for_errors=True, preceding=quota))

    def _iter_longer_errors(self, quota: Quota) -> Iterator[DigestItem]:
        """Lengthen the strings of all shown errors in rounds, until one does not fit."""
        records = list(self.shown.values())
        while records := [
            record for record in records if len(_get_line_bytes(record.member)) > record.string_bytes
        ]:
            for record in records:
                string_bytes = int(record.string_bytes * STRING_GROWTH_FACTOR)
                yield (item := record.create_longer_item(string_bytes, quota))
                if item.detail is None:
                    return
                record.string_bytes = string_bytes

    def _format_title(self) -> str:
        subject = markers.format_plural(self.profiler.member_count, f"{self.name} record")
        levels = ", ".join([f"{count} {name}" for name, count in _format_values(self._get_level_counts()[1])])
        return markers.format_overview(subject, levels) if levels else markers.format_heading(subject)

    def _get_level_counts(self) -> tuple[bytes | None, dict[bytes, int]]:
        """Return the path and value counts of the first field that gives levels as words."""
        for field in self.profiler.fields:
            values = field.get_value_counts() if field.role == LEVEL_KEY else {}
            if values and field.format_types() == "string" and all(value[1:-1].isalpha() for value in values):
                return field.format_path(), values
        return None, {}

    def _iter_field_items(self, quota: Quota) -> Iterator[DigestItem]:
        """Yield the list of keys, and the lines of value counts and ranges."""
        keys = [
            f"{to_text(field.format_path())} {field.format_types()}" for field in self.profiler.root.children
        ]

        def render_keys(count: int) -> list[Passage]:
            more = [f"{len(keys) - count} more"] if count < len(keys) else []
            return self._create_note(["keys: " + ", ".join(keys[:count] + more)])

        quota.preceding = Quota(KEYS_FRACTION)
        yield DigestItem(render_keys, len(keys), quota=quota.preceding, is_required=True)
        level_path, _ = self._get_level_counts()
        lines = [
            f"{to_text(path)}: {markers.format_value_counts(_format_values(values))}"
            for path, values in descriptions.list_value_counts(self.profiler, with_messages=not self.is_log)
            if path != level_path
        ]
        for path, (minimum, maximum) in descriptions.list_numeric_ranges(self.profiler) if self.rows else ():
            lines.append(f"{to_text(path)}: from {to_text(minimum)} to {to_text(maximum)}")
        if lines:
            yield DigestItem(lambda index: self._create_note(lines[: index + 1]), len(lines) - 1, quota=quota)

    def _iter_samples(self, quota: Quota, with_ordinary: bool) -> Iterator[DigestItem]:
        """Yield the first record of each warning and, if `with_ordinary`, edges, rare records and rows."""
        warnings = {
            finding.get_evidence()[0]: finding
            for finding in self.anomalies.rank_findings(SUSPICIOUS)
            if not self.is_log or finding.count <= MAX_RARE_REPEATS  # The list of templates has the others.
        }
        warning_by_line = {member.index: finding for member, finding in warnings.items()}
        ranked = [(member, AS_WARNING) for member in warnings]
        if with_ordinary:
            rare = self.anomalies.rank_rare_members()
            ranked[:0] = [(member, AS_FACT) for member in (self.head[0], *rare[:3], self.last)]
            # A rare outcome may be a failure that no rule recognizes.
            ranked += [
                (member, AS_FACT if self.anomalies.has_rare_outcome(member) else AS_DETAIL)
                for member in (*rare[3:MAX_RARE_RECORDS], *self.head[1:3])
            ]
        for member, rank in ranked:
            if member.index not in self.shown:
                record = ShownRecord(member, rank, warning_by_line.get(member.index))
                yield record.create_item(quota)
                if record.item.detail is not None:
                    self.shown[member.index] = record
                    if not record.finding:
                        self._exclude_from_count(member, record.item.passages[0])
        if with_ordinary:
            yield from self._iter_rows(quota)

    def _iter_rows(self, quota: Quota) -> Iterator[DigestItem]:
        """Yield one item, whose detail is the number of evenly spaced rows."""
        rows = [row for row in self.rows if row.index not in self.shown]
        passages = [_create_passage(_format_record(row, SAMPLE_STRING_BYTES), row, AS_DETAIL) for row in rows]
        item = DigestItem(lambda count: sample_evenly(passages, count), len(rows), quota=quota, has_gaps=True)
        yield item
        count = item.detail or 0
        for row, passage in zip(sample_evenly(rows, count), item.passages, strict=True):
            self._exclude_from_count(row, passage)

    def _exclude_from_count(self, member: JsonMember, passage: Passage) -> None:
        """If a finding counts `member`, which `passage` shows as a sample, take it out of that count."""
        assert member.line
        read_record(self._sample_profiler, member.text, member.line.signature.level)
        if finding := self.anomalies.get_finding(self._sample_profiler, member.text):
            self.sampled_lines.setdefault(finding, set()).add(member.index)
            passage.rank = AS_FACT  # No count includes it, so the builder must not drop it early.

    def _iter_repeats(self) -> Iterator[DigestItem]:
        """Give each finding its final count, and each error an equal quota for listing its repeats."""
        repeated = {
            record.finding: record
            for record in self.shown.values()
            if record.finding and record.finding.count > 1
        }
        fraction = REPEATS_FRACTION / max(sum(finding.is_error for finding in repeated), 1)
        for finding, record in repeated.items():
            record.sampled_lines = self.sampled_lines.get(finding, set())
            yield record.create_repeats_item(Quota(fraction))

    def _count_omitted(self, severity: int) -> int:
        """Return the number of records of `severity` that are neither shown nor counted by a shown one."""
        counts = {finding: len(lines) for finding, lines in self.sampled_lines.items()}
        counts |= {record.finding: record.finding.count for record in self.shown.values() if record.finding}
        accounted_count = sum(
            count for finding, count in counts.items() if finding.is_error == (severity == FAILED)
        )
        return self.anomalies.severity_counts[severity] - accounted_count

    def _format_omitted_counts(self) -> list[str]:
        return [
            f"not shown: {markers.format_plural(count, 'record')} {description}"
            for severity, description in (
                (FAILED, "failed"),
                (SUSPICIOUS, "with a warning or an alarming word"),
            )
            if (count := self._count_omitted(severity))
        ]

    def _get_first_line(self) -> int:
        assert self.head[0].line
        return self.head[0].line.first

    def _create_note(self, lines: list[str]) -> list[Passage]:
        """Return a part of the overview, which precedes the first record and replaces no line."""
        line_number = self._get_first_line()
        return [Passage("\n".join(lines), line_number, line_number - 1, AS_VERDICT, whole=False)]


def _format_values(values: dict[bytes, int]) -> list[tuple[str, int]]:
    return [(_format_value(value), count) for value, count in values.items()]


def _get_line_bytes(member: JsonMember) -> bytes:
    assert member.line
    return member.line.data[member.line.timestamp_length :]


def _create_passage(text: str, member: JsonMember, rank: int, is_whole: bool = False) -> Passage:
    assert member.line
    return Passage(text, member.line.first, member.line.last, rank, is_whole)


def _format_value(value: bytes) -> str:
    return to_text(descriptions.format_cell(value).removeprefix(b'"').removesuffix(b'"') or value)


def _format_record(member: JsonMember, string_bytes: int) -> str:
    """Return the record's source line, with strings shortened to `string_bytes`."""
    line = _get_line_bytes(member)
    if len(line) > string_bytes:
        line = re.sub(STRING_PATTERN, lambda match: shorten_string(match[0], string_bytes), line)
    return to_text(line)

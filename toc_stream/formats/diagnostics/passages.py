"""Converts evidence rows to passages, and renders what a report has besides its failures."""

from __future__ import annotations

from toc_stream.formats.diagnostics.evidence import MAX_SEPARATE_COPIES, create_row
from toc_stream.formats.diagnostics.grammar import CONTEXT, SUMMARY_ENTRY
from toc_stream.model.digest_item import DigestItem, create_fixed_item
from toc_stream.model.events import AS_FACT, AS_VERDICT, Passage
from toc_stream.stats.line_ranges import subtract_ranges
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from toc_stream.formats.diagnostics.cases import DiagnosticCase
    from toc_stream.formats.diagnostics.collector import DiagnosticCollector
    from toc_stream.formats.diagnostics.evidence import EvidenceRows
    from toc_stream.model.digest_item import Quota
    from toc_stream.model.findings import FindingGroup

MAX_PASSAGE_ROWS = 10
MAX_SEGMENTS = 20
MAX_ENTRY_BYTES = 300
MAX_PASSING_LINES = 10  # More output of passing tests is only counted, unless it was requested.

# Fractions of the digest's hard limit.
OUTPUT_FRACTION = 0.65
NOISE_FRACTION = 0.1  # For output that was not requested, or that overflowed in a failed run.


def join_rows(rows: EvidenceRows, best_rank: int) -> list[Passage]:
    """Join adjacent rows of equal rank into passages. No passage ranks above `best_rank`."""
    passages: list[Passage] = []
    row_count = 0
    for row in rows:
        rank = max(row.rank, best_rank)
        previous = passages[-1] if passages else None
        is_adjacent = previous and previous.last + 1 == row.first
        # A warning is one passage, so that it is shown or counted as a whole.
        if (
            previous
            and is_adjacent
            and previous.rank == rank
            and (rank > AS_FACT or row_count < MAX_PASSAGE_ROWS)
        ):
            previous.text += "\n" + row.text
            previous.last = row.last
            previous.whole &= row.is_verbatim
            row_count += 1
        else:
            passages.append(Passage(row.text, row.first, row.last, rank, row.is_verbatim))
            row_count = 1
    return passages


def create_covering_passages(shown: list[Passage], ranges: list[tuple[int, int]]) -> list[Passage]:
    """Return an empty passage for each part of `ranges` that no `shown` passage includes.

    Parsed lines then get a gap marker only if their passage does not fit in the digest.
    """
    parts = subtract_ranges(ranges, [(passage.first, passage.last) for passage in shown])
    covering = [Passage("", first, last, AS_VERDICT, whole=False) for first, last in parts]
    segments: list[list[Passage]] = []
    end = -1
    for passage in sorted(shown + covering, key=lambda passage: passage.first):
        if passage.first > end + 1:
            segments.append([])
        segments[-1].append(passage)
        end = max(end, passage.last)
    if len(segments) <= MAX_SEGMENTS:
        return covering
    # Segments without text would only split the surrounding gaps.
    retained = {
        passage for segment in segments if any(entry.text for entry in segment) for passage in segment
    }
    return [passage for passage in covering if passage in retained]


def create_summary_item(
    groups: list[FindingGroup], shown: Iterable[DiagnosticCase], quota: Quota
) -> DigestItem:
    """Return the first entries of the runner's summary, unless they are themselves the `shown` cases."""
    groups = [group for group in groups if group.flags == SUMMARY_ENTRY]
    findings = [finding for group in groups for finding in group.findings]
    rows = [evidence[0] for finding in findings for evidence in finding.get_evidence() if evidence]
    rows.sort(key=lambda row: row.first)
    names = {case.name for case in shown}
    # A truncated entry has little more than its name, so it adds nothing to a case that is shown.
    is_redundant = all(row.text.endswith("...") and names.intersection(row.text.split()) for row in rows)
    if is_redundant or not {case.finding for case in shown}.isdisjoint(findings):
        rows = []

    def render_entries(row_count: int) -> list[Passage]:
        return join_rows([row.truncate_text(MAX_ENTRY_BYTES) for row in rows[:row_count]], AS_VERDICT)

    return DigestItem(render_entries, min(len(rows), MAX_SEPARATE_COPIES), quota=quota)


def iter_output_items(
    collector: DiagnosticCollector, has_errors: bool, create_quota: Callable[[float], Quota]
) -> Iterator[DigestItem]:
    """Offer the output outside any test, the test at which the run stopped, and passing tests' output."""
    parser, output, passing = collector.parser, collector.captured_output, collector.passing_output
    rows, passing_rows = output.render_rows(), passing.render_rows()
    if has_errors and not parser.shows_output_on_failure:
        del rows[1:]  # The heading remains.
    is_noise = (has_errors and output.has_overflowed) or not parser.is_output_requested
    quota = create_quota(NOISE_FRACTION if is_noise else OUTPUT_FRACTION)
    yield DigestItem(lambda row_count: join_rows(rows[:row_count], AS_FACT), len(rows), quota=quota)
    if collector.progress_line is not None:
        yield create_fixed_item(join_rows([create_row(collector.progress_line, CONTEXT)], AS_FACT))

    def render_passing_output(row_count: int) -> list[Passage]:
        passages = join_rows(passing_rows[:row_count], AS_FACT)
        if omitted_count := passing.line_count - passing.count_lines(row_count):
            text = markers.format_overview(
                "passing tests", f"{markers.format_plural(omitted_count, 'line')} omitted"
            )
            line_number = passing_rows[max(row_count - 1, 0)].last
            # The omitted lines get no gap marker, so this count must be shown at any distance from an error.
            passages.append(Passage(text, line_number + 1, line_number, AS_VERDICT, whole=False))
        return passages

    is_brief = len(passing_rows) <= MAX_PASSING_LINES and not any(row.is_error for row in passing_rows)
    is_shown = is_brief or (parser.is_output_requested and not has_errors)
    yield DigestItem(render_passing_output, len(passing_rows) * is_shown, quota=quota, is_required=True)

"""Plain-data results: a stream's periodic snapshots and final summary, and a compression's statistics."""

from __future__ import annotations

from toc_stream.model.signature import LEVEL_NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.findings import Finding


class Kind:
    """A line template, in which `<*>` marks variable tokens, with its count and line range."""

    def __init__(self, template: str, count: int, first: int, last: int, level: str, sample: str) -> None:
        self.id = 0  # Stays the same while the template generalizes.
        self.template = template
        self.source = ""  # The template's prefix that names a host or logger.
        self.count = count
        self.first = first
        self.last = last
        self.level = level
        self.sample = sample  # Its first line, untruncated.
        self.values: dict[str, int] = {}  # Counts of the variable tokens' values, rarest first.
        self.sources: dict[str, int] = {}  # In follow mode, an error's or warning's count per source.
        self.idle_seconds = 0  # In follow mode, the time since an error was last seen, unless that is short.

    def __repr__(self) -> str:
        return f"Kind({self.template!r}, count={self.count})"


class TimelineEntry:
    """What happened at one line of a service log. docs/timeline.md lists the values of `kind`."""

    def __init__(self, kind: str, time: str, position: int) -> None:
        self.kind = kind
        self.time = time  # Empty if the log has no timestamps.
        self.position = position  # Orders the entries of one timeline.
        self.priority = 0.0  # Under a size limit, entries with lower values are kept.
        self.line = 0
        self.source = ""  # Empty unless the input has several sources.
        self.text = ""  # The line without its header.
        self.note = ""  # Describes a step or a period.
        self.until: TimelineEntry | None = None  # Where it ended, if that is before the end of the log.
        self.count = self.total_count = 0  # Similar failures in this episode, and in the whole input.
        self.values: dict[str, int] = {}  # Dominant values, with their counts among `sample_count` failures.
        self.sample_count = 0

    def __repr__(self) -> str:
        return f"TimelineEntry({self.kind!r}, {self.time!r}, line={self.line})"


class Snapshot:
    """Totals so far. `blank`, `evicted` and the counts of all `kinds` add up to `lines`.

    The sum is larger only if a bare carriage return put two messages on one line.
    """

    kind = "snapshot"

    def __init__(self) -> None:
        self.lines = 0
        self.blank = 0  # Includes progress lines that a message overwrote.
        self.evicted = 0  # Lines whose template was evicted.
        self.levels: dict[str, int] = {}
        self.kinds: list[Kind] = []  # In order of first appearance.
        self.span: tuple[str, str] | None = None  # Earliest and latest time; if live, first and last.
        self.legend: dict[str, str] = {}  # Alias to original value.
        self.restart_line = 0  # In follow mode, the line of the latest restart after an error.
        self.input_bytes = 0
        self.recall_id: str | None = None
        self.recall_path: str | None = None
        self.exit_code: int | None = None

    @property
    def errors(self) -> list[Kind]:
        return [kind for kind in self.kinds if kind.level in ("error", "fatal")]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(lines={self.lines}, levels={self.levels}, kinds={len(self.kinds)})"


class Summary(Snapshot):
    """The last event of a stream."""

    kind = "summary"

    def __init__(self) -> None:
        super().__init__()
        self.findings: list[Finding] = []  # Distinct errors, then warnings.
        self.timeline: list[TimelineEntry] = []  # Empty unless the input is a service log that changed.
        self.digest = ""  # In follow mode, what `toc` prints for the stream, unless it is a service log.
        self.digest_first_line = 1  # In a long stream, `digest` covers only the lines from this one on.

    def merge(self, other: Summary) -> Summary:
        """Return the summary of both inputs, modifying neither. The operation is associative.

        Kinds with equal template and level are summed, as are findings with equal fingerprints. Each keeps
        the line numbers of the first input that had it. `span` uses only timestamps that start with a year.
        """
        merged = Summary()
        for name in ("lines", "blank", "evicted", "input_bytes"):
            setattr(merged, name, getattr(self, name) + getattr(other, name))
        merged.levels = add_level_counts(self.levels, other.levels)
        spans = [
            span for span in (self.span, other.span) if span and span[0][:4].isdigit() and span[0][4:5] == "-"
        ]
        merged.span = (min(span[0] for span in spans), max(span[1] for span in spans)) if spans else None
        merged.exit_code = self.exit_code or (self.exit_code if other.exit_code is None else other.exit_code)
        merged.timeline = sorted(self.timeline + other.timeline, key=lambda entry: entry.position)
        merged.kinds = _merge_kinds(self.kinds + other.kinds)
        if self.findings or other.findings:
            from toc_stream.model.findings import merge_findings

            merged.findings = merge_findings(self.findings + other.findings)
        return merged


def add_level_counts(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    """Return the non-zero sums by level name, most severe first."""
    totals = {level: first.get(level, 0) + second.get(level, 0) for level in reversed(LEVEL_NAMES)}
    return {level: count for level, count in totals.items() if count}


def _merge_kinds(kinds: list[Kind]) -> list[Kind]:
    totals: dict[tuple[str, str], Kind] = {}
    for kind in kinds:
        total = totals.get((kind.template, kind.level))
        if total is None:
            total = Kind(kind.template, 0, kind.first, kind.last, kind.level, kind.sample)
            total.id, total.source = len(totals) + 1, kind.source
            totals[kind.template, kind.level] = total
        total.count += kind.count
        for value, count in kind.values.items():
            total.values[value] = total.values.get(value, 0) + count
        total.values = dict(sorted(total.values.items(), key=lambda pair: (pair[1], pair[0])))
    return list(totals.values())


class Tally:
    """Counts what a live stream omitted since the previous tally: `lines`, including `errors` errors."""

    kind = "tally"

    def __init__(self, lines: int, errors: int, kinds: list[tuple[Kind, int]]) -> None:
        self.lines = lines
        self.errors = errors
        self.kinds = kinds  # The most informative templates, each with its part of `lines`.
        self.limited = 0  # New lines among `lines` that the rate limit suppressed.
        self.recall_id: str | None = None


class KeywordCounts:
    """Counts of decision lines, in total and by keyword group. A line may be in several groups."""

    def __init__(self, total: int, by_group: dict[str, int]) -> None:
        self.total = total
        self.by_group = by_group

    def merge(self, other: KeywordCounts) -> KeywordCounts:
        """Return the sum, modifying neither operand."""
        by_group = {name: count + other.by_group[name] for name, count in self.by_group.items()}
        return KeywordCounts(self.total + other.total, by_group)


class Stats:
    """Sizes, the summarizers used, and how many decision lines reached the output."""

    def __init__(self, mode: str) -> None:
        self.mode = mode
        self.summarizer = "generic"  # Names joined by "+" when several took part.
        self.input_bytes = 0
        self.input_lines = 0
        self.output_bytes = 0
        self.output_lines = 0
        self.seconds = 0.0
        self.no_gain = False  # The output equals the input.
        self.binary = False
        self.packing: str | None = None  # The compression or archive format of binary input.
        self.masked = 0  # Secrets masked by `redact`. `no_gain` refers to the masked input.
        self.recall_id: str | None = None
        self.groups: dict[str, tuple[int, int]] = {}  # Keyword group to decision lines (preserved, total).
        self.decision_lines: int | None = None  # None when they were not counted.
        self.preserved_lines = 0
        self.problems: list[str] = []  # toc's internal errors, one line each.

    @property
    def ratio(self) -> float:
        """Output size over input size."""
        return self.output_bytes / self.input_bytes if self.input_bytes else 1.0

    @property
    def quality(self) -> float | None:
        """Decision lines preserved over total; 1.0 when the input had none, None when not counted."""
        if self.decision_lines is None:
            return None
        return self.preserved_lines / self.decision_lines if self.decision_lines else 1.0

    def log_problems(self) -> None:
        """Log each of `problems` as a warning of the `toc_stream` logger."""
        for problem in self.problems:
            import logging

            logging.getLogger("toc_stream").warning("toc: %s", problem)

    def to_dict(self) -> dict[str, object]:
        return {**vars(self), "ratio": self.ratio, "quality": self.quality}

    def __repr__(self) -> str:
        return f"Stats({self.input_bytes} → {self.output_bytes} bytes, quality={self.quality})"

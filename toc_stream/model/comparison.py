"""How a run differs from a baseline or from previous runs. `compare/` computes it for the builder."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.candidates import Candidate
    from toc_stream.model.events import Line
    from toc_stream.model.findings import Finding
    from toc_stream.model.templates import Template


class PreviousFailures:
    """The fingerprints of the baseline or previous runs, with which a parser shortens what they had too."""

    def __init__(self, failed_tests: dict[int, int], fingerprints: set[int], has_failed: bool) -> None:
        self.failed_tests = failed_tests  # Test fingerprint to the fingerprint of its failure.
        self.fingerprints = fingerprints
        self.has_failed = has_failed  # The current run failed, possibly because of a warning.


class BuildLogChanges:
    """How a build log differs from its baseline. Lines are candidates, and numbers are of the current run."""

    def __init__(self) -> None:
        self.baseline_has_failed = False
        self.has_failed_tests = False
        self.grown_errors: set[Line] = set()  # Their templates are much more frequent than in the baseline.
        self.previous_versions: dict[Line, str] = {}  # For lines whose version numbers changed.
        self.known_traces: list[tuple[int, int, int]] = []  # First line, last shown line and last line.
        self.new_trace_starts: list[int] = []
        self.baseline_steps: list[tuple[str, int]] = []  # Text, and the line that ran it again or 0.


class TemplateChanges:
    """How a service log differs from its baseline. Each collection is in the order of display."""

    def __init__(self, baseline_line_count: int) -> None:
        self.baseline_line_count = baseline_line_count
        self.new_templates: list[Template] = []
        self.stopped_templates: list[Template] = []
        self.baseline_counts: dict[Template, int] = {}  # For templates whose rate changed.


class Comparison:
    """The defaults describe a run with nothing to compare, or an unrelated one."""

    def __init__(self) -> None:
        self.summary = ""  # What changed, for the digest's first line.
        self.fixed_tests: list[int] = []  # Their fingerprints.
        self.known_warnings: list[Finding] = []  # Those that the previous run had too.
        self.known_lines: set[Line] = set()  # Candidates that the baseline had too.
        self.evicted_candidates: list[Candidate] = []  # New lines that the candidate pool lacks.
        self.build_log: BuildLogChanges | None = None
        self.templates: TemplateChanges | None = None

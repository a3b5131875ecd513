"""Pipeline stages that record lines for a comparison. Each forwards every event, and uses bounded memory."""

from __future__ import annotations

import re

from toc_stream.model.candidates import Candidate, create_candidate
from toc_stream.model.events import Batch, Line, Repeat
from toc_stream.model.signature import BLANK, COMMAND, NOVEL, PASSED
from toc_stream.operators.base import LineVisitor, UnbufferedStage
from toc_stream.text.decoding import to_text
from toc_stream.text.words import combine_hashes

MAX_KEYS = 60_000  # Further signatures are not indexed, and so count as new.
MAX_SAMPLES = 2_000
MAX_LINE_BYTES = 400  # The most bytes of one line that are stored or searched for versions.
MAX_VERSION_SCANS = 8  # Later lines with the same signature are not searched for versions.
NEW_LINE_WINDOW = 400  # New lines kept from the start of the input, and at least as many from its end.
MAX_PASSED_BYTES = 1_000_000
STEP_PREFIXES = (b"[INFO] --- ", b"> Task :", b"Step ")  # Of Maven, Gradle and Docker.
# As in `2.31.0`, `lib-1.4` and `v1.4`, but no IP address, date or measurement.
_VERSION = re.compile(
    rb"(?=\d)(?:(?<![\d.])(?!\d{4}\.)\d+\.\d+\.(?!\d{4}\b)\d+"
    rb"|(?:(?<=.v)|(?<=[A-Za-z][-@:/])|(?<===))\d+\.\d+(?![A-Za-z]))(?!\.?\d)"
)


def compute_line_key(line: Line) -> int:
    """Return a key that ignores counters, ids and times, and is the same in every process."""
    return combine_hashes(line.signature.base_key, line.signature.significant_hash)


def extract_versions(line: Line) -> bytes:
    """Return the distinct versions in `line`, comma-separated."""
    text = line.data[line.body_offset : line.body_offset + MAX_LINE_BYTES]
    return b", ".join(dict.fromkeys(_VERSION.findall(text))) if b"." in text else b""


def is_build_step(line: Line) -> bool:
    return line.signature.role == COMMAND or line.data.startswith(STEP_PREFIXES, line.body_offset)


class BaselineLineIndex(UnbufferedStage):
    """Indexes a baseline's lines: their keys, their versions, and the build steps in order."""

    def __init__(self) -> None:
        self.keys: set[int] = set()
        self.versions: dict[int, list[bytes]] = {}  # By key. Empty if there were too many to scan.
        self.steps: dict[int, Line] = {}

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                line = event
                if line.occurrence_index <= MAX_VERSION_SCANS and len(self.keys) < MAX_KEYS:
                    self.index_line(line)
        return batch

    def index_line(self, line: Line) -> None:
        key = compute_line_key(line)
        if not line.occurrence_index:
            self.keys.add(key)
            if len(self.steps) < MAX_SAMPLES and len(line.data) <= MAX_LINE_BYTES and is_build_step(line):
                self.steps.setdefault(key, line)
        elif key not in self.versions:
            return
        if line.occurrence_index == MAX_VERSION_SCANS:
            self.versions[key] = []
        elif len(self.versions) < MAX_SAMPLES and (versions := extract_versions(line)):
            known_versions = self.versions.setdefault(key, [])
            if versions not in known_versions and len(known_versions) < MAX_VERSION_SCANS:
                known_versions.append(versions)

    def get_previous_versions(self, line: Line) -> bytes:
        """Return the baseline's versions for this line if they differ, or else an empty string."""
        known_versions = self.versions.get(compute_line_key(line))
        versions = extract_versions(line) if known_versions else b""
        return known_versions[-1] if known_versions and versions and versions not in known_versions else b""

    def contains_line(self, line: Line) -> bool:
        return compute_line_key(line) in self.keys and not self.get_previous_versions(line)


class NewLineTracker(LineVisitor):
    """Retains lines that the baseline lacks, which the candidate pool might evict, and counts shared ones."""

    def __init__(self, baseline_index: BaselineLineIndex) -> None:
        self.baseline_index = baseline_index
        self.candidates: list[Candidate] = []
        self.shared_count = self.signature_count = 0
        self.step_line_numbers: dict[int, int] = {}  # By the key of each baseline step.

    def visit_line(self, line: Line, repeat: Repeat | None) -> None:
        if line.occurrence_index >= MAX_VERSION_SCANS or line.signature.role == BLANK:
            return
        key = compute_line_key(line)
        is_known = key in self.baseline_index.keys
        if not line.occurrence_index:
            self.signature_count += 1
            self.shared_count += is_known
        if key in self.baseline_index.steps:
            self.step_line_numbers.setdefault(key, line.last)
        is_new = (
            bool(self.baseline_index.get_previous_versions(line)) if is_known else not line.occurrence_index
        )
        if is_new and len(line.data) <= MAX_LINE_BYTES:
            self.candidates.append(create_candidate(line, NOVEL, repeat))
            if len(self.candidates) == 3 * NEW_LINE_WINDOW:
                del self.candidates[NEW_LINE_WINDOW : 2 * NEW_LINE_WINDOW]


class PassedTestTracker(UnbufferedStage):
    """Buffers the lines that report a passed or skipped test."""

    def __init__(self) -> None:
        self.passed_text = bytearray()

    def feed(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                line = event
                is_passed = line.signature.role == PASSED and len(line.data) <= MAX_LINE_BYTES
                if is_passed and len(self.passed_text) < MAX_PASSED_BYTES:
                    self.passed_text += line.data[line.body_offset :] + b"\n"
        return batch

    def list_lines(self) -> list[str]:
        return to_text(bytes(self.passed_text)).splitlines()

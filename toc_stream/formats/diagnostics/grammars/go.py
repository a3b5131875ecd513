"""Grammars for Go panics and `go test`, whose interleaved log lines are paired with results."""

from __future__ import annotations

from itertools import chain

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.block import DiagnosticBlock, create_block
from toc_stream.formats.diagnostics.cases import MAX_LISTED_CASES
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser, RunnerParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    CONTEXT,
    FRAME,
    FRAME_CONTINUATION,
    HASHED,
    IN_TEST,
    NEW_BLOCK,
    OUTPUT,
    PROGRESS,
    RUN_TOTALS,
    SECTION_END,
    SEPARATOR,
    SUMMARY_ENTRY,
    THREAD,
    TITLE,
    TYPE_MASK,
    WARN,
    GrammarRules,
)
from toc_stream.model.digest_item import DigestItem
from toc_stream.model.events import AS_DETAIL, AS_VERDICT, Passage
from toc_stream.model.findings import FindingTable
from toc_stream.model.signature import BLANK
from toc_stream.text import markers
from toc_stream.text.decoding import to_text
from toc_stream.text.long_lines import truncate_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.formats.diagnostics.state_machine import Transition
    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.events import Line
    from toc_stream.options import Options

MAX_RUNNING_TEST_BYTES = 8_000_000  # For tests with no result yet; further lines go to the generic path.
TEST_OVERHEAD_BYTES = 500  # Memory per running test, besides its lines.
NAME_OFFSET = len("--- PASS: ")  # `=== RUN   ` has the same length.
MAX_NAME_BYTES = 200  # For the name of an unfinished test.
MAX_PACKAGES = 40  # Further passing packages are only counted.


def _is_test_header(line: Line) -> bool:
    return line.data.startswith(b"=== ", line.body_offset)


_GOROUTINE = r"goroutine \d+ [^[]*\[(?P<cause>[^],]++).*\]:$"
_PANIC = r"panic: |fatal error: (?:all goroutines|concurrent map|stack overflow|sync: |runtime: |unexpected)"
_RACE = r"WARNING: DATA RACE$"


class GoPanic(DiagnosticParser):
    """The panicking goroutine joins the message. Each other one is its own block, so equal stacks group."""

    name = "go"
    library_regex = libraries.GO
    has_peer_stacks = True
    max_unmatched_lines = 2
    grammar = {
        "": [
            (_PANIC, NEW_BLOCK | CAUSE, "message"),
            (_GOROUTINE, NEW_BLOCK | CAUSE | WARN | THREAD, "frames"),
            (_RACE, NEW_BLOCK | CAUSE, "race"),
        ],
        "message": [
            BLANK_RULE,
            (_GOROUTINE, CONTEXT, "frames"),
            (r"\[signal ", CONTEXT),
            (r"\t|panic: ", CAUSE),
        ],
        "frames": [
            BLANK_RULE,
            (r"\t(?P<cause>\S+:\d+)", FRAME_CONTINUATION | HASHED),
            (_GOROUTINE, NEW_BLOCK | CAUSE | WARN | THREAD),
            (r"[\w./*()\[\]{}·-]+\(.*\)$|created by \S+", FRAME),
            (r"\.\.\..*frames elided", FRAME_CONTINUATION),
        ],
        "race": [
            BLANK_RULE,
            (r"(?P<cause>(?:Previous )?(?:[Aa]tomic )?(?:[Rr]ead|[Ww]rite)) (?:at|by) ", CAUSE),
            (r"Goroutine \d+ .*created at:$", CONTEXT),
            (r" {6}(?P<cause>\S+:\d+)", FRAME_CONTINUATION | HASHED),
            (r"  \S+\(\)$", FRAME),
            (r"={18}$", SEPARATOR, ""),
        ],
    }


_RESULT_RULES: GrammarRules = [
    (r"ok  \t|(?:PASS|FAIL)$", PROGRESS, "log"),
    (r"FAIL\t", SECTION_END),
    # gotestsum lists the failures again, or only here.
    (r"=== FAIL: \S+ (?P<name>\S+)", TITLE | SUMMARY_ENTRY, "log"),
    (r"DONE (?:\d+ runs, )?(?P<counts>\d+ tests?\b.*) in \d", RUN_TOTALS, ""),
    (r"=== (?:RUN|CONT|NAME|PAUSE) ", CONTEXT, "log"),
    (r"\s*--- (?:PASS|SKIP): ", NEW_BLOCK | SEPARATOR, "log"),
    (r"\s*--- FAIL: (?P<name>\S+)", TITLE, "log"),
    (r"\s+(?P<location>\S+_test\.go:\d+): ?(?P<cause>.*)", CAUSE, "more"),
]
_LOG_RULES: GrammarRules = [
    (r"\s+Error Trace:", CONTEXT, "more"),
    (rf"{_PANIC}|{_RACE}|{_GOROUTINE}|={18}$|=== |exit status \d+$|\?   \t", SECTION_END),
    # A result may follow a print that has no line ending.
    (r".+--- (?:PASS|SKIP): \S+ \([\d.]+s\)$", NEW_BLOCK | SEPARATOR, "log"),
    (r".+--- FAIL: (?P<name>\S+) \([\d.]+s\)$", TITLE, "log"),
    (r"", OUTPUT | IN_TEST, "log"),
]


class GoTest(RunnerParser):
    """Buffers each test's log until its result. A line belongs to the test last named by `===` or `---`.

    go test prints no totals, so the passing tests are counted here.
    """

    name = "go test"
    is_resumable = False
    is_output_requested = True
    grammar = {
        "": _RESULT_RULES,
        "log": [
            *_RESULT_RULES,
            (r"(?:    |\t)+(?P<location>\S+\.go:\d+): ?(?P<cause>.*)", CAUSE, "more"),
            *_LOG_RULES,
        ],
        "more": [
            *_RESULT_RULES,
            _LOG_RULES[0],
            (r"\s+Test:\s", SEPARATOR),
            (r"\s+(?P<location>\S+\.go:\d+): ?(?P<cause>.*)", CAUSE),
            (r" {8}|\t|    \t", CAUSE),
            *_LOG_RULES[1:],
        ],
    }

    def __init__(self, options: Options) -> None:
        RunnerParser.__init__(self, options)
        self.running_tests: dict[bytes, DiagnosticBlock] = {}
        self.pending_bytes = 0
        self.current_block: DiagnosticBlock | None = None
        self.is_after_pass = False
        self.passed_count = self.failed_count = self.skipped_count = self.last_line_number = 0
        self.package_lines: list[Line] = []
        self.package_count = self.unfinished_count = 0
        self.unfinished_names: list[str] = []  # At most MAX_LISTED_CASES.
        self.package_counts: dict[str, int] = {}  # The counts of tests at the end of the last package.
        self.status_line: Line | None = None  # A bare PASS or FAIL, until a package result follows.

    def apply_transition(self, line: Line, transition: Transition) -> bool:
        token = transition.token & TYPE_MASK
        if token == RUN_TOTALS:
            return RunnerParser.apply_transition(self, line, transition)
        if line.signature.role == BLANK:
            return True
        # Output after a result belongs to the next test, which is unnamed without -v.
        is_after_result = self.current_block is None or (
            self.current_block is self.block and not self.block.flags & SUMMARY_ENTRY
        )
        if token == SECTION_END or transition.next_state is None or (token == OUTPUT and is_after_result):
            self.state = self.start_state
            self.is_active = False
            if line.data.startswith(b"FAIL\t", line.body_offset):
                self._end_package(line)
            return False
        self.state = transition.next_state
        self.last_line_number = line.last
        if token == PROGRESS:
            self._end_package(line)
            is_consumed = True
        elif transition.token & SUMMARY_ENTRY:
            self.flush_block()
            self.current_block = self.block
            is_consumed = self.buffer_line(self.block, line, transition)
        elif token == TITLE or (token == SEPARATOR and transition.token & NEW_BLOCK):
            is_consumed = self._record_result(line, transition)
        elif _is_test_header(line):
            is_consumed = self._switch_test(line, transition)
        elif self.current_block is not None:
            is_consumed = self._buffer_test_line(self.current_block, line, transition)
        else:
            # Before Go 1.14, log lines followed the result.
            is_consumed = self.is_after_pass
            if is_consumed:
                self.add_passing_output(line, 0)
        return is_consumed and not self.is_pinned(line)

    def get_open_blocks(self) -> list[DiagnosticBlock]:
        """Include tests with no result: they were running when the input ended or the test binary died."""
        return [self.block, *self.running_tests.values()]

    def end_step(self) -> None:
        self._end_running_tests()
        RunnerParser.end_step(self)

    def _end_running_tests(self) -> None:
        """Report the tests that have no result. The next package may have tests with the same names."""
        for block in self.running_tests.values():
            self.collector.add_block(block)
        self.unfinished_count += len(self.running_tests)
        self.unfinished_names = self._list_unfinished_names()
        self.running_tests, self.pending_bytes, self.current_block = {}, 0, None

    def _list_unfinished_names(self) -> list[str]:
        """Within a package, the test with the latest line is first: the others may only be paused."""
        entries = [
            (block.lines[-1].last if block.lines else 0, name) for name, block in self.running_tests.items()
        ]
        entries.sort(reverse=True)
        names = [to_text(truncate_line(name, MAX_NAME_BYTES)) for _, name in entries[:MAX_LISTED_CASES]]
        return (self.unfinished_names + names)[:MAX_LISTED_CASES]

    def _add_package_totals(self, line: Line) -> None:
        counts = {"failed": self.failed_count, "passed": self.passed_count}
        added = {label: count - self.package_counts.get(label, 0) for label, count in counts.items()}
        # A package fails without a failed test if it does not compile, or if its process dies.
        added["packages failed"] = int(line.body.startswith("FAIL") and not added["failed"])
        self.package_counts = counts
        self.totals.add_counts(line.last, added, True)

    def _end_package(self, line: Line) -> None:
        self.flush_block()
        if b"\t" in line.data[line.body_offset :]:
            self._end_running_tests()
            self._add_package_totals(line)
        self.current_block, self.is_after_pass = None, False
        if self.status_line is not None:
            self.cover_line(self.status_line)
        self.status_line = line if len(line.data) - line.body_offset == len(b"PASS") else None
        if line.data.startswith(b"ok", line.body_offset):
            self.package_count += 1
            if self.package_count <= MAX_PACKAGES:
                self.package_lines.append(line)
            else:
                self.cover_line(line)

    def _switch_test(self, line: Line, transition: Transition) -> bool:
        self.flush_block()
        self.is_after_pass = False
        name = line.data[line.body_offset + NAME_OFFSET :].strip()
        if not name:  # The package itself logs.
            self.current_block = None
            return False
        self.current_block = self.running_tests.get(name)
        if self.current_block is not None:
            self.pending_bytes -= self._drop_test_header(self.current_block)
        elif self.pending_bytes + TEST_OVERHEAD_BYTES * len(self.running_tests) > MAX_RUNNING_TEST_BYTES:
            return False
        else:
            self.current_block = create_block()
            self.running_tests[name] = self.current_block
        return self._buffer_test_line(self.current_block, line, transition)

    def _drop_test_header(self, block: DiagnosticBlock) -> int:
        """Remove a trailing `===` line that no log line followed. Return the bytes freed."""
        size_bytes = block.size_bytes
        last_index = len(block.lines) - 1
        if (
            last_index >= 0
            and block.get_token(last_index) == CONTEXT
            and _is_test_header(block.lines[last_index])
        ):
            self.collector.add_covered_range(block.pop_line())
        return size_bytes - block.size_bytes

    def _buffer_test_line(self, block: DiagnosticBlock, line: Line, transition: Transition) -> bool:
        if block is self.block:
            return self.buffer_line(block, line, transition)
        if self.pending_bytes > MAX_RUNNING_TEST_BYTES:
            return False
        self.pending_bytes -= block.size_bytes
        is_consumed = self.buffer_line(block, line, transition)
        self.pending_bytes += block.size_bytes
        return is_consumed

    def _record_result(self, line: Line, transition: Transition) -> bool:
        self.flush_block()
        data = line.data
        start = line.body_offset
        while data[start] == ord(" "):
            start += 1
        if not data.startswith(b"--- ", start):
            start = data.rfind(b"--- ")
        start = end = start + NAME_OFFSET
        while end < len(data) and data[end] != ord(" "):
            end += 1
        block = self.running_tests.pop(data[start:end], None)
        if block is not None:
            self.pending_bytes -= block.size_bytes
        self.is_after_pass = transition.token & TYPE_MASK != TITLE
        if not self.is_after_pass:
            # A fuzz target fails again as its own subtest, whose name would otherwise have a slash.
            self.failed_count += data[line.body_offset] != ord(" ") or b"/" in data[start:end]
            if block is not None:
                self._drop_test_header(block)
                self.block = block
            self.current_block = self.block
            return self.buffer_line(self.block, line, transition)
        self.current_block = None
        is_skipped = not data.startswith(b"PASS", start - 6)
        self.passed_count += not is_skipped
        self.skipped_count += is_skipped
        if block is not None:
            self._drop_test_header(block)
            if block.lines:  # Each `===` line that remains is the heading of some output.
                self.add_passing_log([*block.lines, line])
        self.cover_line(line)
        return True

    def add_passing_log(self, lines: list[Line]) -> None:
        """Store one test's `lines` up to the first that overflows: a later one would lack its heading."""
        output = self.collector.passing_output
        is_stored = output.has_capacity(self.collector.ensure_classified(lines[len(lines) > 1]))
        for line in lines:
            if is_stored:
                is_stored = self.add_passing_output(line, 0)
            else:
                output.line_count += not self.is_pinned(line)
                self.cover_line(line)

    def get_state(self) -> None:
        """A running test may span partitions, so the counts cannot be merged."""

    def render_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterable[DigestItem]:
        totals = DigestItem(lambda _: self._render_totals(), is_required=True)
        return chain(RunnerParser.render_items(self, findings, previous), [totals])

    def _render_totals(self) -> list[Passage]:
        counts = {
            "failed": self.failed_count,
            "passed": self.passed_count,
            "skipped": self.skipped_count,
            "unfinished": self.unfinished_count + len(self.running_tests),
        }
        # In a run that passed, the package lines are its result.
        has_failed = self.failed_count or sum([run.has_failed for run in self.totals.runs])
        rank = AS_DETAIL if has_failed or self.package_count > MAX_LISTED_CASES else AS_VERDICT
        passages = [Passage(line.body, line.first, line.last, rank) for line in self.package_lines]
        if line := self.status_line:
            passages.append(Passage(line.body, line.first, line.last, AS_VERDICT))
        notes = []
        if self.passed_count or self.skipped_count or counts["unfinished"]:
            text = ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)
            notes.append(markers.format_overview("go tests and subtests", text))
        if names := self._list_unfinished_names():
            if counts["unfinished"] > len(names):
                names.append(f"{counts['unfinished'] - len(names)} more")
            notes.append(markers.format_overview("unfinished", ", ".join(names)))
        if self.package_count > len(self.package_lines):
            notes.append(markers.format_overview("go packages", f"{self.package_count} ok"))
        return passages + [
            Passage(note, self.last_line_number, self.last_line_number, AS_VERDICT, False) for note in notes
        ]

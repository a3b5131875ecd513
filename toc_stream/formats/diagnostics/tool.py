"""What a module of `grammars/` declares about a tool's output. Evidence and reports depend only on this."""

from __future__ import annotations

from toc_stream.formats.parser import Parser
from toc_stream.formats.patterns import get_pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from toc_stream.formats.diagnostics.block import DiagnosticBlock
    from toc_stream.formats.diagnostics.grammar import GrammarRules
    from toc_stream.model.findings import FindingGroup
    from toc_stream.options import Options


class ToolParser(Parser):
    """The attributes and methods that a grammar overrides. DiagnosticParser adds the per-line loop."""

    grammar: Mapping[str, GrammarRules] = {}
    library_regex = r"(?!)never"  # Searched for in a frame to identify library code.
    groups_by_code = False  # True for compilers and linters, whose diagnostics are counted by code.
    is_test_runner = False
    is_innermost_last = False  # Frame order in a trace.
    has_peer_stacks = False  # A block's stacks are equally relevant, as in a data race, and not a chain.
    has_nonfatal_checks = False  # A test continues after a failed check; each starts with its location.
    repeats_diagnostics = False  # The tool lists its diagnostics again at the end.
    shows_warning_source = True
    shows_output_on_failure = True  # REQUESTED_OUTPUT lines may explain a failure.
    is_output_requested = False  # Output of passing tests appears only if the user asked for it.
    # Pairs of a regex and a format string for its named groups, which convert the start of a printed test
    # name to the form that the runner accepts. The first that matches applies.
    name_rewrites: Sequence[tuple[str, str]] = ()
    max_frames = 60  # After collapsing. Beyond this the middle of a trace is dropped, project frames too.
    max_unmatched_lines = 200  # The section ends after more consecutive unmatched lines than this.

    def __init__(self, options: Options) -> None:
        Parser.__init__(self, options)
        self.library_pattern = get_pattern(self.library_regex)
        self.innermost_index = -1 if self.is_innermost_last else 0  # Of a trace's frames or chained messages.

    def get_label(self, block: DiagnosticBlock) -> tuple[str, str]:
        """Return the block's name and location. A test name has the form that its runner accepts.

        If the block represents several tests, their names are separated by newlines.
        """
        name, location = block.get_label(self.library_pattern)
        for regex, template in self.name_rewrites:
            if match := get_pattern(regex).match(name):
                name = template.format_map(match) + name[match.end() :]
                break
        return name, location.replace('", line ', ":")  # As in a Python frame.

    def format_title(self, text: str, name: str) -> str:
        """Return the title to show for the test `name`; `text` is the title that the runner printed."""
        return text

    def reconcile_findings(self, groups: list[FindingGroup]) -> None:
        """Complete this parser's findings from each other. `groups` belong to a copy of the table."""

"""The interface of every line-oriented parser, and the adapter for plugins."""

from __future__ import annotations

from toc_stream.model.digest_item import DigestItem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.classify.analysis import ParserState
    from toc_stream.classify.drain import Drain
    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.events import Line
    from toc_stream.model.findings import FindingTable
    from toc_stream.model.run_totals import RunTotals
    from toc_stream.model.section import Section
    from toc_stream.operators.normalization import Normalizer
    from toc_stream.options import Options
    from toc_stream.summarizers.base import Summarizer


class Parser:
    """Parses the lines of one format in bounded memory, and renders them as digest items.

    A section starts if the format is detected in the input sample, or at a line that `is_start_line` accepts.
    The parser then gets every line, blank ones too, until it clears `is_active`. One instance serves the
    whole input, so later sections of the same format add to the same counts.
    """

    name = ""
    is_resumable = False  # Resume after a nested section that started at a line it did not consume.

    def __init__(self, options: Options) -> None:
        self.options = options
        self.is_active = True
        self.quotes_text = False  # The lines are file names or file text, so they are not a log.
        self.is_record_log = False  # The lines are the JSON or logfmt records of a service log.
        self.previous_line: Line | None = None  # The non-blank line before the start line, unless consumed.
        self.own_line: Line | None = None  # The last rejected line, if it cannot start another section.
        self.failed_sections: list[Section] = []  # The steps of an envelope. Set before `render_items`.

    @classmethod
    def is_start_line(cls, body: str) -> bool:
        """Whether `body` starts a section. Cached per line signature, so it must not depend on numbers."""
        return False

    def start(self, findings: FindingTable) -> None:
        """Called once before the first line, with the table to which errors and warnings are added."""

    def consume_line(self, line: Line) -> bool:
        """Return True to consume the classified `line` and report any error in it, or False to forward it."""
        raise NotImplementedError

    def consume_unclassified_line(self, line: Line, normalizer: Normalizer) -> bool:
        """Like `consume_line`. A compiled parser may override this to classify `line` only if it must.

        A consumed line must still be recorded in `normalizer`, which assigns blank lines to the next line.
        """
        normalizer.classify_line(line)
        return self.consume_line(line)

    def end_step(self) -> None:
        """End the section, because the command that printed it has ended."""
        self.is_active = False

    def list_test_totals(self, findings: FindingTable) -> list[RunTotals]:
        """Return the totals of each test run. `render_items` must have added to `findings` before."""
        return []

    def render_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterable[DigestItem]:
        """Return the items for the consumed lines, as if the input ended here. Must not change the parser.

        `findings` is a copy of the table. A parser adds its pending findings to it during this call, because
        a caller that needs only the findings ignores the result. Consumed lines that no passage covers get a
        gap marker. A failure that `previous` runs had too may be shortened.
        """
        raise NotImplementedError

    def get_state(self) -> ParserState | None:
        """Return the mergeable state, except findings, after one partition of a file. Must not change state.

        Return None if the state cannot be merged. The file is then read sequentially.
        """
        return None

    def get_drain(self) -> Drain | None:
        """Return the templates of the consumed lines, if this parser mines them."""
        return None


class SummarizerAdapter(Parser):
    """Runs a plugin's Summarizer as a Parser."""

    def __init__(self, summarizer: Summarizer, options: Options) -> None:
        super().__init__(options)
        self.summarizer = summarizer
        self.name = summarizer.name

    def consume_line(self, line: Line) -> bool:
        is_consumed = self.summarizer.take(line)
        self.is_active, self.name = self.summarizer.reading, self.summarizer.name
        return is_consumed

    def render_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterable[DigestItem]:
        return [DigestItem(self.summarizer.passages, is_self_sizing=True)]

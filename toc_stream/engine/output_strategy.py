"""The interface between the Driver and an OutputStrategy, which decides what the output contains."""

from __future__ import annotations

from toc_stream.model.budget import UNLIMITED
from toc_stream.model.summary import KeywordCounts, Summary
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from toc_stream.compare.baseline import Baseline
    from toc_stream.model.events import Batch, Event
    from toc_stream.model.findings import FindingTable
    from toc_stream.options import Options
    from toc_stream.store.recording import Recording


class RunState:
    """State of the run that a strategy cannot derive from the text. The driver keeps it up to date."""

    def __init__(self, options: Options, recording: Recording) -> None:
        self.input_bytes = 0
        self.exit_code = options.exit_code
        self.interruption = ""  # The marker text that says why the input is incomplete, if it is.
        self.remaining_bytes = UNLIMITED  # The size limit for the rest of the output.
        self.recall_id: str | None = None
        self.recording = recording
        self.baseline: Baseline | None = None
        self.has_changes = False  # The digest reports changes since another run.
        self.is_service_log = False  # The last digest was that of a service log.
        self.on_finish: Callable[[], None] | None = None  # Deferred by the last `render_output`.
        self._shows_path = options.footer_path

    def keep_original(self) -> str | None:
        """Keep the input in the cache from now on, and return its ID; None without a cache."""
        self.recall_id = self.recording.persist_original()
        return self.recall_id

    def get_recall_path(self) -> str | None:
        """Return the path of the stored original if the footer should show it, otherwise None."""
        return self.recording.path if self._shows_path or not self.recall_id else None

    def create_recall_hint(self, errors: bool = False) -> str:
        """Keep the original, and return the text that says how to retrieve it, after any `interruption`."""
        text = markers.format_recall_hint(self.keep_original(), self.get_recall_path(), errors)
        return f"{self.interruption}; {text}" if self.interruption else text


class NestedRunState(RunState):
    """For text inside the input of the `outer` run, whose original it refers to."""

    def __init__(self, options: Options, recording: Recording, outer: RunState) -> None:
        super().__init__(options, recording)
        self._outer = outer

    def create_recall_hint(self, errors: bool = False) -> str:
        return self._outer.create_recall_hint()


class OutputStrategy:
    """Consumes UTF-8 input and produces events. This base class produces none, which means passthrough."""

    name = "none"
    may_reject_format = False  # It may raise FormatMismatchError long after the input sample.
    is_lossless = False  # The last `render_output` returned the complete input, without a footer.

    def feed(self, data: bytes) -> Batch:
        """Consume `data`, and return the events to emit immediately."""
        return []

    def end_input(self) -> Batch:
        return []

    def render_output(self, run: RunState) -> Iterable[Event] | None:
        """Return the remaining output as if the input ended here, or None for passthrough."""
        return None

    def recover_from_error(self, offset: int, remainder: bytes) -> OutputStrategy:
        """Return the strategy to continue with after an error at byte `offset`, followed by `remainder`."""
        return self

    def get_findings(self) -> FindingTable | None:
        """Return the findings so far, or None if this strategy collects none."""
        return None

    def get_line_count(self) -> int | None:
        """Return the number of lines read, or None if this strategy does not count them."""
        return None

    def get_keyword_counts(self) -> KeywordCounts | None:
        """Return the keyword counts of the input, or None unless every line has been counted."""
        return None

    def get_summary(self) -> Summary | None:
        """Return the totals that end NDJSON output, or None if `render_output` includes them."""
        return Summary()

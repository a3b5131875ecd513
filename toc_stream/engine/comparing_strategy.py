"""Runs the pipeline for a comparison: over a baseline, and over an input that is compared with other runs."""

from __future__ import annotations

from itertools import chain

from toc_stream.builder.digest import build_digest
from toc_stream.compare.comparison import compare_analyses
from toc_stream.compare.line_trackers import BaselineLineIndex, NewLineTracker, PassedTestTracker
from toc_stream.compare.runs import CurrentRun, PreviousRuns
from toc_stream.engine.digest_strategy import DigestStrategy
from toc_stream.formats.detection import InputSample, detect_stored_input, is_binary
from toc_stream.model.validators import OptionError
from toc_stream.store.previous_runs import read_baseline
from toc_stream.text.decoding import HEAD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from toc_stream.compare.baseline import Baseline
    from toc_stream.engine.output_strategy import RunState
    from toc_stream.formats.detection import InputPlan
    from toc_stream.model.events import Event
    from toc_stream.options import Options


def analyze_baseline(options: Options) -> Baseline:
    """Analyze all of `options.baseline`, in bounded memory. Raises OptionError if it is unreadable."""
    from toc_stream.compare.baseline import Baseline

    chunks, head_bytes = read_baseline(options), b""
    while len(head_bytes) <= HEAD_BYTES and (chunk := next(chunks, None)) is not None:
        head_bytes += chunk
    if is_binary(head_bytes[:HEAD_BYTES]):
        raise OptionError(f"cannot read the baseline {options.baseline}: it is not text")
    plain_options = options.replace(baseline=None, conversation=None, keep=(), context=0, format="text")
    sample = InputSample(head_bytes, len(head_bytes) <= HEAD_BYTES)
    uses_parsers = options.limits.mode.detects_formats and not options.follow
    line_index = BaselineLineIndex()
    plan = detect_stored_input(sample, plain_options, uses_parsers)
    strategy = DigestStrategy(plan, input_observers=[line_index])
    for chunk in chain([head_bytes], chunks):
        strategy.feed(chunk)
    strategy.end_input()
    return Baseline(
        strategy.build_analysis(), list(strategy.dispatcher.parsers.values()), line_index, options
    )


class ComparingStrategy(DigestStrategy):
    """Builds a digest that reports changes since `baseline`, or else since the conversation's last run."""

    def __init__(self, plan: InputPlan, baseline: Baseline | None) -> None:
        self._baseline = baseline
        self._passed_tests = PassedTestTracker()
        self._new_lines = NewLineTracker(baseline.line_index) if baseline else None
        super().__init__(
            plan,
            input_observers=[self._passed_tests],
            unparsed_observers=[self._new_lines] if self._new_lines else [],
        )

    def render_output(self, run: RunState) -> Iterable[Event] | None:
        previous = PreviousRuns(self.options, self._baseline, analyze_baseline)
        analysis = self.build_analysis(run.exit_code, previous.get_failures(run.exit_code))
        parsers = list(self.dispatcher.parsers.values())
        current = CurrentRun(analysis, parsers, self._passed_tests, self._new_lines, previous, run.exit_code)
        comparison = compare_analyses(previous, current)
        run.has_changes = bool(comparison.summary) and not current.is_service_log
        run.on_finish = lambda: previous.save_run(current, comparison, run.keep_original)
        self.name, events = build_digest(analysis, self.options, run, comparison)
        return events

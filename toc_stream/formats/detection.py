"""Inspects the start of the input, and returns the InputPlan that says how to process it."""

from __future__ import annotations

from toc_stream.classify.envelopes import Envelope
from toc_stream.formats import category, commands, diff, json, report_evidence, reports
from toc_stream.formats.unwrapping import RecordUnwrapper, detect_envelope
from toc_stream.limits import CONTENT, REPORT_BYTES, RUN, Limits
from toc_stream.operators.terminal import has_escapes, split_clean_lines
from toc_stream.options import Options
from toc_stream.text import markers
from toc_stream.text.decoding import HEAD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.structured.strings import DigesterFactory
    from toc_stream.formats.dispatcher import TriggerMatcher
    from toc_stream.formats.document import DocumentParser
    from toc_stream.formats.parser import Parser
    from toc_stream.timeline.time_range import TimeRangeFilter

MIN_OUTLINE_BYTES = 1000  # A smaller target is almost used up by the notes and the footer.
TEXT_BYTES = bytes(range(32, 256)) + b"\0\a\b\t\n\v\f\r\x1b"
MIN_BINARY_BYTES = 4
TAIL_BYTES = 4096
HTML_SAMPLE_BYTES = 4_096  # Allows for the headers of `curl -i`.
MIN_REPORT_BYTES = 256  # Below this size the footer would cost more bytes than compression saves.

# Detection levels. The driver falls back to a later level when a parser fails.
DETECT_ALL, DETECT_LINE_FORMATS, DETECT_NONE = range(3)

# Values of InputPlan.output_form.
UNCHANGED = 0
LOSSLESS_IF_FITS = 1  # Otherwise summarized.
LOSSLESS_WITH_HISTORY = 2  # The same, but the input is always analyzed, for the conversation's history.
LOSSLESS_OR_SHORTER = 3  # The same, but a digest is used if it is clearly shorter.
SUMMARIZED = 4

_trigger_matchers: list[TriggerMatcher] = []  # Holds the one instance, once it is needed.


class InputSample:
    """The UTF-8 `data` and `lines` of the whole input if `is_complete`, otherwise of its first HEAD_BYTES.

    If `envelope` wraps each line in a record, `lines` are unwrapped.
    """

    def __init__(self, data: bytes, is_complete: bool) -> None:
        self.data = data = data if is_complete else data[:HEAD_BYTES]
        self.is_complete = is_complete
        self.bare_return_count = data.count(b"\r") - data.count(b"\r\n")
        self.has_escapes = has_escapes(data)
        self.envelope = envelope = detect_envelope(data)
        if envelope and envelope.has_records:
            data = RecordUnwrapper(envelope, data).unwrap_lines(data)
        self.lines = split_clean_lines(data)
        if not is_complete:
            del self.lines[-1:]

    @property
    def has_sections(self) -> bool:
        return self.envelope is not None and not self.envelope.has_records


class InputPlan:
    """The immutable result of detection. `fields` override the defaults below.

    Parsers are stateful, so a SUMMARIZED plan serves one run over the input. Other plans have no `parser`
    or `envelope`, because most short inputs never need them; `detect_summary_input` adds them.
    """

    sample: InputSample
    options: Options
    limits: Limits
    category = category.LOG
    output_form = SUMMARIZED
    envelope: Envelope | None = None  # What a runner has put around the tool's lines.
    parser: Parser | None = None  # Receives the lines from the first one on.
    document_parser: DocumentParser | None = None  # Replaces the line pipeline: JSON, YAML or HTML.
    report_offset = -1  # Where XML or JSON starts that may be a test or lint report, which is tried first.
    range_filter: TimeRangeFilter | None = None  # Set if the input is only the lines of a time range.
    first_line = 1  # The number of the input's first line, if it is only the end of a stream.
    create_digester: DigesterFactory | None = None  # The driver sets it, for text inside a document.
    may_be_data = False  # It may be NDJSON that is no log, which is then summarized as a document.
    uses_parsers = False  # Built-in parsers may start at any line.
    is_exact = False  # It passes byte for byte while it fits.
    is_small = False  # The whole input fits `limits.target_bytes`, so no line is truncated.
    is_compared = False  # With a baseline or with the conversation's history.

    def __init__(self, sample: InputSample, options: Options, **fields: object) -> None:
        vars(self).update({"sample": sample, "options": options, "limits": options.limits, **fields})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name}: InputPlan is immutable")

    def replace(self, **fields: object) -> InputPlan:
        return InputPlan(**{**vars(self), **fields})

    @property
    def may_be_content(self) -> bool:
        return self.category in (category.CONTENT, category.UNKNOWN)

    def get_triggers(self) -> TriggerMatcher | None:
        return get_trigger_matcher() if self.uses_parsers else None


def detect_input(
    sample: InputSample,
    options: Options,
    detection_level: int = DETECT_ALL,
    matches_baseline: Callable[[InputSample], bool] | None = None,
) -> InputPlan:
    """Plan the input that starts with `sample`. `matches_baseline` is given if there is a baseline."""
    may_compare = detection_level != DETECT_NONE  # The comparison may have caused the fallback.
    if not options.limits.mode.detects_formats:
        detection_level = DETECT_NONE
    is_exact = detection_level != DETECT_NONE and _is_exact(sample, options)
    may_be_document = detection_level == DETECT_ALL and not (sample.envelope and sample.envelope.has_records)
    if may_be_document and (plan := _detect_document(sample, options, is_exact)):
        return plan

    # The digest of several JSON documents is NDJSON, which a second pass must not summarize again.
    is_exact |= (
        may_be_document and sample.data.startswith((b"{", b"[")) and markers.OMISSION_KEY in sample.data
    )
    if detection_level == DETECT_NONE:
        input_category = category.LOG
    else:
        input_category = category.CONTENT if is_exact else _detect_category(sample, options)
    may_be_log = input_category == category.UNKNOWN
    if may_be_log and matches_baseline and not _detect_parser(sample, options) and matches_baseline(sample):
        input_category = category.LOG

    has_history = bool(options.conversation and options.cache and input_category == category.TOOL_REPORT)
    is_report = input_category in (category.TOOL_REPORT, category.LOG)
    form = (
        _choose_report_form(sample, options, input_category, has_history) if is_report else LOSSLESS_IF_FITS
    )
    plan = InputPlan(
        sample,
        options,
        category=input_category,
        output_form=form,
        uses_parsers=_may_use_parsers(options, detection_level),
        may_be_data=detection_level == DETECT_ALL and options.compress_json,
        is_exact=is_exact,
        is_compared=may_compare and is_report and bool(matches_baseline or has_history),
    )
    return detect_summary_input(plan) if form == SUMMARIZED else plan


def detect_summary_input(plan: InputPlan) -> InputPlan:
    """Return a SUMMARIZED plan, with new parsers, for the input of `plan`."""
    sample, options = plan.sample, plan.options
    if plan.document_parser:
        document_parser = _detect_document_parser(sample, options)
        offset = _find_report(sample, options, is_json=True) if plan.document_parser.name == "json" else -1
        return plan.replace(output_form=SUMMARIZED, document_parser=document_parser, report_offset=offset)
    if plan.uses_parsers and reports.has_wrapped_text(sample.data):
        plan = plan.replace(category=category.TOOL_REPORT)
    elif plan.may_be_content:
        plan = plan.replace(category=_detect_long_category(sample, options))
    if options.exit_code and _is_report_on_failure(plan):
        plan = plan.replace(category=category.TOOL_REPORT)

    may_be_data = plan.may_be_data and plan.uses_parsers and plan.may_be_content
    if may_be_data and (document_parser := json.detect_data_parser(sample.lines, options)):
        return plan.replace(output_form=SUMMARIZED, document_parser=document_parser)

    parser = None
    if plan.uses_parsers and not plan.may_be_content:
        parser = _detect_parser(sample, options)
        if parser and parser.quotes_text and report_evidence.is_pass_list(sample.lines):
            parser = None  # Lines such as `a.gz: OK` only resemble search hits.
    elif plan.uses_parsers and not options.keep and _is_html(sample):
        from toc_stream.formats.outline.html import HtmlDocumentParser

        return plan.replace(output_form=SUMMARIZED, document_parser=HtmlDocumentParser())
    elif plan.uses_parsers:
        parser = _detect_overview_parser(sample, options, plan.category == category.CONTENT)

    limits, size_bytes = options.limits, len(sample.data)
    fits_user_limits = limits.user_limits.can_fit(size_bytes, len(sample.lines) + sample.bare_return_count)
    is_content = plan.category == category.CONTENT or (plan.may_be_content and parser)
    return plan.replace(
        output_form=SUMMARIZED,
        parser=parser,
        report_offset=_find_report(sample, options, is_json=False) if plan.uses_parsers else -1,
        envelope=_select_envelope(sample, options, parser),
        limits=Limits(options, CONTENT if is_content else RUN),
        is_small=sample.is_complete and fits_user_limits and size_bytes <= limits.target_bytes,
    )


def revise_by_tail(plan: InputPlan, data: bytes) -> InputPlan:
    """Return the plan for the complete input `data`, whose totals line may be beyond the sample."""
    is_short = plan.sample.is_complete and len(data) < plan.options.threshold_bytes
    if is_short or plan.category != category.UNKNOWN or plan.is_exact or not plan.uses_parsers:
        return plan
    if plan.sample.is_complete:
        tail = plan.sample.lines[-category.SAMPLE_LINES :]
    else:
        tail = split_clean_lines(data[-TAIL_BYTES:])[1:]
    is_report = not plan.sample.is_complete and category.categorize_lines(tail) == category.TOOL_REPORT
    is_report = is_report or report_evidence.has_repeated_diagnostic(plan.sample.lines)
    if is_report or report_evidence.is_finished_report(tail, lambda: split_clean_lines(data)):
        return plan.replace(category=category.TOOL_REPORT, output_form=SUMMARIZED)
    return plan


def revise_by_failure(plan: InputPlan, data: bytes) -> InputPlan:
    """Return the plan for the output `data` of a command that failed, if its layout is that of a report."""
    may_be_report = plan.uses_parsers and len(data) >= plan.options.threshold_bytes
    if (
        may_be_report
        and _is_report_on_failure(plan)
        and report_evidence.is_failure_report(split_clean_lines(data))
    ):
        return plan.replace(category=category.TOOL_REPORT, output_form=SUMMARIZED)
    return plan


def detect_failure_input(plan: InputPlan) -> InputPlan | None:
    """Return the plan that replaces the SUMMARIZED `plan` if the command turns out to fail, if it differs."""
    if plan.options.exit_code is None and _is_report_on_failure(plan):
        return detect_summary_input(plan.replace(category=category.TOOL_REPORT, document_parser=None))
    return None


def _is_report_on_failure(plan: InputPlan) -> bool:
    return plan.category == category.UNKNOWN and bool(plan.options.command) and not plan.is_exact


def detect_source_input(
    sample: InputSample, options: Options, detection_level: int = DETECT_ALL
) -> InputPlan:
    """Plan one of several sources, or a partition. It is never content: the digest reports only errors."""
    uses_parsers = _may_use_parsers(options, detection_level)
    parser = json.detect_record_parser(sample.lines, sample.is_complete, options) if uses_parsers else None
    envelope = _select_envelope(sample, options, parser)
    return InputPlan(sample, options, parser=parser, envelope=envelope, uses_parsers=uses_parsers)


def detect_stored_input(sample: InputSample, options: Options, uses_parsers: bool = True) -> InputPlan:
    """Plan a baseline or a cached original, which is searched for errors whatever its category or size."""
    parser = _detect_parser(sample, options) if uses_parsers else None
    envelope = _select_envelope(sample, options, parser)
    return InputPlan(sample, options, parser=parser, envelope=envelope, uses_parsers=uses_parsers)


def is_binary(head: bytes) -> bool:
    """Whether it has many non-terminal control bytes or scattered NULs. One NUL run is a truncated log."""
    control_count = len(head.translate(None, TEXT_BYTES))
    nul_run_count = len([part for part in head.split(b"\0") if part]) - 1
    has_many_controls = control_count >= max(MIN_BINARY_BYTES, len(head) / 50)
    return has_many_controls or nul_run_count >= max(MIN_BINARY_BYTES, len(head) / 200, head.count(b"\n"))


def get_trigger_matcher() -> TriggerMatcher:
    """Return the cached TriggerMatcher for the parsers that can start at any line."""
    if not _trigger_matchers:
        from toc_stream.formats import diagnostics
        from toc_stream.formats.dispatcher import TriggerMatcher

        _trigger_matchers.append(TriggerMatcher((*diagnostics.REGISTRATIONS, *diff.REGISTRATIONS)))
    return _trigger_matchers[0]


def _may_use_parsers(options: Options, detection_level: int) -> bool:
    mode = options.limits.mode
    return detection_level != DETECT_NONE and mode.detects_formats and not mode.keeps_decision_lines


def _detect_document_parser(sample: InputSample, options: Options) -> DocumentParser | None:
    is_exhaustive, is_capped = options.limits.mode.keeps_decision_lines, options.limits.has_user_limits
    return json.detect_document_parser(sample.data, sample.is_complete, options, is_exhaustive, is_capped)


def _find_report(sample: InputSample, options: Options, is_json: bool) -> int:
    """A report's digest is no excerpt, so it cannot keep the lines that `keep` or the mode asks for."""
    is_allowed = not options.keep and _may_use_parsers(options, DETECT_ALL)
    return reports.find_report_offset(sample.data, is_json) if is_allowed else -1


def _detect_document(sample: InputSample, options: Options, is_exact: bool) -> InputPlan | None:
    """Return the plan of a JSON or YAML document, or None for other input."""
    if not options.compress_json and json.is_json(sample.data):
        return InputPlan(sample, options, category=category.CONTENT, output_form=UNCHANGED)
    parser = _detect_document_parser(sample, options)
    if not parser or (parser.name == "yaml" and reports.is_accessibility_snapshot(sample.data)):
        return None
    is_compressed = (
        markers.OMISSION_KEY[:-1] in sample.data or markers.TOC_LINE_PREFIX.encode() in sample.data
    )
    return InputPlan(
        sample,
        options,
        category=category.CONTENT,
        output_form=LOSSLESS_IF_FITS,
        document_parser=parser,
        is_exact=is_exact or is_compressed,
    )


def _choose_report_form(sample: InputSample, options: Options, input_category: int, has_history: bool) -> int:
    if not sample.is_complete or len(sample.data) >= options.threshold_bytes:
        return SUMMARIZED
    # Passing-test lines are noise at any size, so reports use a lower threshold unless the user raised it.
    is_reduced = input_category == category.TOOL_REPORT and options.threshold_bytes <= Options.threshold_bytes
    if is_reduced and len(sample.data) >= MIN_REPORT_BYTES:
        return LOSSLESS_OR_SHORTER
    return LOSSLESS_WITH_HISTORY if has_history else LOSSLESS_IF_FITS


def _select_envelope(sample: InputSample, options: Options, parser: Parser | None) -> Envelope | None:
    """A `parser` that quotes text, such as search hits, may quote a runner's markers too.

    Pinned lines are shown verbatim and in input order, which separating tasks would change.
    """
    envelope, mode = sample.envelope, options.limits.mode
    if not envelope or (sample.has_sections and parser and parser.quotes_text):
        return None
    if not (options.keep or mode.keeps_decision_lines or not mode.detects_formats):
        return envelope
    return Envelope(**vars(envelope), allows_nesting=False) if envelope.is_ci else None


def _is_exact(sample: InputSample, options: Options) -> bool:
    command = options.command
    if category.reads_file(command) and category.categorize_command(command) <= category.UNKNOWN:
        return True  # As in `ls && cat build.log`, but not `make; cat build.log`.
    is_xml_report = sample.data.startswith(b"<") and _find_report(sample, options, is_json=False) == 0
    return is_xml_report or category.is_exact_content(sample.lines, options)


def _is_html(sample: InputSample) -> bool:
    prefix = sample.data[:HTML_SAMPLE_BYTES].lower()
    return prefix.lstrip().startswith((b"<", b"http/")) and (
        b"<!doctype html" in prefix or b"<html" in prefix
    )


def _is_diff_or_git_log(sample: InputSample) -> bool:
    """Whether report-like lines would only be quoted text, in a diff or a commit message."""
    return diff.starts_with_diff(sample.lines) or commands.is_git_log(sample.lines)


def _detect_category(sample: InputSample, options: Options, is_long: bool = False) -> int:
    """Return CONTENT, UNKNOWN, TOOL_REPORT or LOG, as defined in category.py."""
    lines, command = sample.lines, options.command
    if commands.has_user_parser(lines, sample.is_complete, options):
        return category.LOG
    if reports.has_wrapped_text(sample.data) and not category.runs_query_command(command):
        return category.LOG  # The records only wrap a report.
    command_category = category.categorize_command(command)
    if (
        command_category > category.UNKNOWN
        and not is_long
        and category.also_prints_content(command, lines if sample.is_complete else [])
    ):
        return category.CONTENT
    if command_category != category.UNKNOWN:
        return command_category
    if sample.has_sections:
        return category.TOOL_REPORT
    if _is_diff_or_git_log(sample):
        return category.CONTENT
    # Short log-formatted output may be a script's results, and is no larger than a digest.
    is_short = not is_long and len(sample.data) <= REPORT_BYTES
    if is_short and command and category.is_log(lines):
        return category.UNKNOWN
    return category.categorize_lines(lines)


def _detect_long_category(sample: InputSample, options: Options) -> int:
    """Categorize input that is too long to pass through. A fetched log or CI report gets no overview."""
    if category.is_long_exact_content(sample.lines, options):
        return category.CONTENT
    if report_evidence.is_diagnostic_list(sample.lines):
        return category.TOOL_REPORT
    detected = _detect_category(sample, options, is_long=True)
    if detected != category.CONTENT or _is_diff_or_git_log(sample):
        return detected
    if sample.has_sections:
        return category.TOOL_REPORT
    return category.LOG if category.categorize_lines(sample.lines) == category.LOG else detected


def _detect_parser(sample: InputSample, options: Options) -> Parser | None:
    """Return the parser for structured log records or a known command's output, or None."""
    if sample.has_sections or reports.has_wrapped_text(sample.data):
        return None
    parser = json.detect_record_parser(sample.lines, sample.is_complete, options)
    return parser or commands.detect_parser(sample.lines, sample.is_complete, options)


def _detect_overview_parser(sample: InputSample, options: Options, is_requested: bool) -> Parser | None:
    """Return the parser for long content. Unless `is_requested`, its format must rule out a report."""
    from toc_stream.formats import outline

    if not options.keep and reports.is_accessibility_snapshot(sample.data):
        from toc_stream.formats.reports.accessibility import AccessibilitySnapshotParser

        return AccessibilitySnapshotParser(options)
    lines = sample.lines
    shows_rare_lines = options.limits.target_bytes >= MIN_OUTLINE_BYTES
    if category.is_word_diff(lines):
        return outline.detect_text_parser(lines, options, True, shows_rare_lines)
    is_file = category.is_long_exact_content(lines, options)
    return (
        (None if _is_diff_or_git_log(sample) else outline.detect_document_parser(lines, options, is_file))
        or json.detect_record_parser(lines, sample.is_complete, options, is_data=True)
        or (None if is_file else commands.detect_parser(lines, sample.is_complete, options))
        or outline.detect_table_parser(lines, options, is_requested)
        or outline.detect_text_parser(lines, options, is_requested, shows_rare_lines)
    )

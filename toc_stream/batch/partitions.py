"""Split large files into partitions, and analyze a partition or a whole source into an Analysis."""

from __future__ import annotations

from toc_stream.batch.tasks import ReadTask
from toc_stream.builder.allocation import render_by_parser
from toc_stream.engine.digest_strategy import DigestStrategy
from toc_stream.engine.driver import CHUNK_BYTES, Driver
from toc_stream.engine.output import OutputWriter
from toc_stream.formats.detection import (
    LOSSLESS_IF_FITS,
    SUMMARIZED,
    InputPlan,
    InputSample,
    detect_input,
    detect_source_input,
    detect_summary_input,
    is_binary,
)
from toc_stream.limits import CONTENT
from toc_stream.model.events import Line
from toc_stream.model.signature import BLANK, CONTINUATION, ERROR, FRAME
from toc_stream.operators.pipeline import create_log_pipeline
from toc_stream.options import Options
from toc_stream.sources import InputError, create_input_error, detect_compression_format, files
from toc_stream.sources.files import format_error_reason
from toc_stream.text.decoding import HEAD_BYTES, InputDecoder, detect_bom_encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import BinaryIO

    from toc_stream.batch.tasks import Task, TaskProgress
    from toc_stream.classify.analysis import Analysis
    from toc_stream.sources.files import InputFile

MAX_PARTITION_BYTES = 128 * 1024 * 1024  # Starting, sending and merging one costs as much as 25 MB of input.
SEARCH_WINDOW_BYTES = (16 * 1024, 128 * 1024, 1024 * 1024)  # Tried in order until one has a margin.
SPLIT_MARGIN_LINES = 16  # Routine lines required on each side of a preferred split point.


def is_large_file(file: InputFile) -> bool:
    return file.size >= files.LARGE_FILE_BYTES and not file.is_descriptor


def compute_partition_ranges(file_bytes: int) -> list[tuple[int, int]]:
    """Return equal byte ranges. Their count is a power of two, which divides evenly among most CPU counts."""
    partition_count = 2
    while partition_count * MAX_PARTITION_BYTES < file_bytes:
        partition_count *= 2
    return [
        (file_bytes * index // partition_count, file_bytes * (index + 1) // partition_count)
        for index in range(partition_count)
    ]


def find_partition_boundary(file: BinaryIO, offset: int, file_bytes: int) -> int:
    """Return a line start after `offset`, outside stack traces, or `file_bytes`. Adjacent tasks agree."""
    if offset in (0, file_bytes):
        return offset
    file.seek(offset)
    while offset < file_bytes and (data := file.read(SEARCH_WINDOW_BYTES[1])):
        if b"\n" in data:
            offset += data.index(b"\n") + 1
            break
        offset += len(data)
    split_offset = 0
    for window_bytes in SEARCH_WINDOW_BYTES:
        file.seek(offset)
        data = file.read(max(min(window_bytes, file_bytes - offset), 0))
        has_margin, split_offset = _find_split_offset(data)
        if has_margin:
            break
    return min(offset + split_offset, file_bytes)


def _find_split_offset(data: bytes) -> tuple[bool, int]:
    """Return whether the best split has SPLIT_MARGIN_LINES routine lines on each side, and its offset."""
    events = create_log_pipeline(Options(collapse_repeats=False, context=0)).feed(data)
    lines = [line for line in events if isinstance(line, Line) and not line.is_redrawn]
    best_rank, line_number, run_length = (False, 0, False), 1, 0
    for index, line in enumerate(lines[1:], 1):
        run_length = run_length + 1 if _is_routine_line(line) else 0
        middle = lines[index - run_length // 2 + 1] if run_length > 1 else line
        if run_length >= 2 * SPLIT_MARGIN_LINES:
            return True, _find_line_offset(middle.last, data)
        # Between closely spaced stack traces, the start of a log record is the safest split point.
        is_record = bool(middle.signature.has_log_header and middle.signature.level)
        rank = (is_record, run_length // 2, _is_top_level(lines[index - 1]) and line.first == line.last)
        if _is_top_level(line) and rank > best_rank:
            best_rank, line_number = rank, middle.last
    return False, _find_line_offset(line_number, data)


def _find_line_offset(line_number: int, data: bytes) -> int:
    return len(data) - len(data.split(b"\n", line_number - 1)[-1])


def _is_routine_line(line: Line) -> bool:
    """Blank lines are excluded, because they also separate the parts of a chained exception."""
    return _is_top_level(line) and line.signature.level < ERROR and line.first == line.last


def _is_top_level(line: Line) -> bool:
    signature = line.signature
    return not (signature.indent or line.is_attached or signature.role in (BLANK, FRAME, CONTINUATION))


def analyze_chunks(
    chunks: Iterable[bytes], options: Options, progress: TaskProgress, file_sample: bytes | None = None
) -> Analysis:
    """Analyze `chunks` as a log. Once `progress` is stopped, read only to the end of the current line.

    For a partition, `file_sample` is the start of the file, so that all partitions select the same parsers.
    """

    def detect_partition(sample: InputSample, options: Options, detection_level: int) -> InputPlan:
        if file_sample and sample.data:  # After a stop, every remaining partition is empty and must be cheap.
            sample = InputSample(file_sample, False)
        return detect_source_input(sample, options, detection_level)

    options = options.replace(cache=False, full=None)
    driver = Driver(options, OutputWriter(options.replace(stats=False), len, None), detector=detect_partition)
    is_stopped = progress.is_stopped
    for chunk in () if is_stopped else chunks:
        progress.add_bytes(0)
        if is_stopped := progress.is_stopped:
            driver.feed(chunk[: chunk.find(b"\n") + 1])
            break
        driver.feed(chunk)
    driver.end_input()
    if not isinstance(driver.strategy, DigestStrategy):
        raise InputError(driver.stats.problems[-1])
    analysis = driver.strategy.build_mergeable_analysis()
    analysis.input_bytes = driver.run.input_bytes
    analysis.is_stopped = is_stopped
    analysis.problems = driver.stats.problems
    return analysis


def render_merged_passages(analysis: Analysis, options: Options) -> None:
    """Call after the last merge, to render `analysis.passages_by_parser` from its parser states."""
    if not analysis.is_merged:
        return
    # A repeated block may recur in another partition, so its count must not be shown as the total.
    for candidate in analysis.pool.candidates:
        if candidate.repeat is not None:
            candidate.line.occurrence_index = max(candidate.line.occurrence_index, 1)
    states = filter(None, analysis.parser_states.values())
    analysis.passages_by_parser = render_by_parser(
        ((state.name, state.render_items(analysis.table, options)) for state in states), options.limits
    )


def read_sample_if_splittable(file: InputFile, options: Options, is_only_file: bool) -> bytes | None:
    """Return the decoded start of `file` if it is large plain text whose parser supports partitions."""
    if not (is_large_file(file) and file.is_seekable):
        return None
    # Pinned lines are unbounded, and a multi-line credential must be masked as a whole.
    if options.keep or options.limits.mode.keeps_decision_lines or options.redact:
        return None
    if options.since or options.until:  # A time without a date depends on where the log starts.
        return None
    try:
        with file.open() as stream:
            prefix = stream.read(2 * HEAD_BYTES)
    except Exception:  # The next attempt to read the file reports the error.
        return None
    is_utf8 = options.encoding == "utf-8" and detect_bom_encoding(prefix) in (None, "utf-8")
    head = prefix[:HEAD_BYTES]
    if detect_compression_format(head) or not is_utf8 or b"\n" not in head or is_binary(head):
        return None
    sample = InputDecoder().decode(prefix)
    source_plan = detect_source_input(InputSample(sample, False), options)
    parser = source_plan.parser
    if source_plan.envelope and source_plan.sample.has_sections:  # A section may span partitions.
        return None
    if is_only_file:  # Piped input might be treated as content, or get a command-specific parser.
        plan = detect_piped_input(sample, options)
        is_digest = plan.output_form == SUMMARIZED and not plan.document_parser
        if not is_digest or plan.limits.category == CONTENT or type(plan.parser) is not type(parser):
            return None
    return sample if not parser or parser.get_state() else None


def detect_piped_input(sample: bytes, options: Options) -> InputPlan:
    """Return the plan that a long piped input starting with `sample` would get."""
    plan = detect_input(InputSample(sample, False), options)
    return detect_summary_input(plan) if plan.output_form == LOSSLESS_IF_FITS else plan


def create_partition_tasks(file: InputFile, sample: bytes, options: Options) -> list[Task]:
    return [
        ReadTask(end - start, analyze_partition, file, sample, start, end, options)
        for start, end in compute_partition_ranges(file.size)
    ]


def analyze_partition(
    progress: TaskProgress, file: InputFile, sample: bytes, start: int, end: int, options: Options
) -> Analysis:
    """Analyze the lines between the boundaries found after offsets `start` and `end`. Raises InputError."""
    try:
        return analyze_chunks(_iter_partition_chunks(file, start, end, progress), options, progress, sample)
    except OSError as error:
        raise create_read_error(file, format_error_reason(error), progress) from None


def create_read_error(file: InputFile, reason: str, progress: TaskProgress) -> InputError:
    if progress.is_remote:
        return InputError(f"a Dask worker cannot read {file.name if file.url else file.path}: {reason}")
    return create_input_error(file.name, reason)


def _iter_partition_chunks(file: InputFile, start: int, end: int, progress: TaskProgress) -> Iterator[bytes]:
    with file.open() as stream:
        offset = find_partition_boundary(stream, start, file.size)
        end = find_partition_boundary(stream, end, file.size)
        stream.seek(offset)
        while offset < end:
            chunk = stream.read(min(CHUNK_BYTES, end - offset))
            if not chunk:
                raise create_read_error(file, "it has become shorter", progress)
            offset += len(chunk)
            progress.add_bytes(len(chunk))
            yield chunk

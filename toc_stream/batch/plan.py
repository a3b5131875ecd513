"""Build the task tree for a multi-source digest. Each task returns a SourceOverview."""

from __future__ import annotations

from functools import partial
from itertools import chain

from toc_stream.batch import partitions
from toc_stream.batch.overview import SourceOverview
from toc_stream.batch.source_analysis import analyze_report, analyze_source
from toc_stream.batch.tasks import ReadTask, build_task_tree
from toc_stream.engine.output import DOCUMENT_REPLAY_BYTES
from toc_stream.formats.detection import is_binary
from toc_stream.formats.reports import find_report_offset
from toc_stream.sources import InputError
from toc_stream.sources.unpacking import BINARY, Unpacker, format_source_name
from toc_stream.text.decoding import HEAD_BYTES, InputDecoder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from toc_stream.batch.tasks import Task, TaskProgress
    from toc_stream.classify.analysis import Analysis
    from toc_stream.options import Options
    from toc_stream.sources.files import InputFile
    from toc_stream.sources.unpacking import InputSource

# Costs are measured in bytes of uncompressed text.
FILE_OVERHEAD_COST = 100_000
COMPRESSION_RATIO = 10
TARGET_TASK_COST = 8_000_000
MAX_ZIP_SHARDS = 64
COMPRESSED_SUFFIXES = (".gz", ".tgz", ".zst", ".xz", ".bz2", ".zip")


def estimate_cost(file: InputFile) -> int:
    """Estimate from the name and size. The cost affects only how files are assigned to tasks."""
    ratio = COMPRESSION_RATIO if file.name.endswith(COMPRESSED_SUFFIXES) else 1
    return FILE_OVERHEAD_COST + file.size * ratio


def plan_tasks(files: list[InputFile], options: Options) -> Task:
    """Return the root task. Small files share a leaf; large files and zip archives get several."""
    tasks: list[Task] = []
    batch: list[InputFile] = []
    batch_cost = 0

    def add_task(group: list[InputFile], shard: tuple[int, int] = (0, 1)) -> None:
        if group:
            input_bytes = sum(file.size for file in group) // shard[1]
            tasks.append(ReadTask(input_bytes, analyze_files, group, shard, len(files) == 1, options))

    for file in files:
        cost = estimate_cost(file)
        sample = partitions.read_sample_if_splittable(file, options, is_only_file=False)
        if sample or batch_cost + cost > TARGET_TASK_COST:
            add_task(batch)
            batch, batch_cost = [], 0
        if sample:
            summarize = partial(_summarize_partitions, file, options)
            tasks.append(build_task_tree(partitions.create_partition_tasks(file, sample, options), summarize))
        elif cost > 2 * TARGET_TASK_COST and file.name.endswith(".zip") and file.is_seekable:
            shard_count = min(cost // TARGET_TASK_COST, MAX_ZIP_SHARDS)
            for index in range(shard_count):
                add_task([file], (index, shard_count))
        else:
            batch.append(file)
            batch_cost += cost
    add_task(batch)
    return build_task_tree(tasks)


def analyze_files(
    progress: TaskProgress,
    files: list[InputFile],
    shard: tuple[int, int],
    is_only_file: bool,
    options: Options,
) -> SourceOverview:
    overview = SourceOverview()
    for file in files:
        if file.is_descriptor and progress.is_remote:
            raise partitions.create_read_error(file, "it is open only in toc's own process", progress)
        unpacker = Unpacker(file, progress.add_bytes, shard)
        for source in () if progress.is_stopped else unpacker:
            if unpacker.is_missing and progress.is_remote:
                raise partitions.create_read_error(file, source.error_message, progress)
            name = format_source_name(file, source.member, is_only_file)
            overview.merge(_read_overview(name, source, options, progress))
            if progress.is_stopped:
                break
    overview.stopped |= progress.is_stopped
    return overview


def open_text_chunks(source: InputSource, options: Options) -> chain[bytes] | None:
    """Return the chunks of `source`, or None if it is binary or unreadable; see its `error_message`."""
    chunks, sample = source.iter_chunks(), b""
    while len(sample) < HEAD_BYTES and (chunk := next(chunks, b"")):
        sample += chunk
    if is_binary(InputDecoder(options.encoding).decode(sample[:HEAD_BYTES])):
        source.error_message = BINARY
        return None
    return chain([sample], chunks) if sample or not source.error_message else None


def _analyze_text(
    name: str, chunks: Iterator[bytes], options: Options, progress: TaskProgress
) -> SourceOverview:
    """Read a report in XML or JSON by its structure, and anything else as a log."""
    data = next(chunks)
    head = InputDecoder(options.encoding).decode(data[:HEAD_BYTES])
    if find_report_offset(head, head.lstrip().startswith((b"{", b"["))) >= 0:
        while len(data) <= DOCUMENT_REPLAY_BYTES and (chunk := next(chunks, b"")):
            data += chunk
        if len(data) <= DOCUMENT_REPLAY_BYTES and (overview := analyze_report(name, data, options)):
            return overview
    return analyze_source(name, partitions.analyze_chunks(chain([data], chunks), options, progress), options)


def _read_overview(
    name: str, source: InputSource, options: Options, progress: TaskProgress
) -> SourceOverview:
    overview = SourceOverview()
    if chunks := open_text_chunks(source, options):
        try:
            overview = _analyze_text(name, chunks, options, progress)
        except InputError as error:
            source.error_message = str(error)
    if source.error_message:
        location = f" after line {overview.summary.lines}" if overview.source_count else ""
        overview.unread.add(f"{name}{location} ({source.error_message})")
    for message in source.list_read_errors(name, overview.summary.lines):
        overview.problems.add(message)  # A size limit may drop the digest's list of unread sources.
    return overview


def _summarize_partitions(file: InputFile, options: Options, analysis: Analysis) -> SourceOverview:
    if analysis.is_stopped and not analysis.input_bytes:
        overview = SourceOverview()
        overview.stopped = True
        return overview
    partitions.render_merged_passages(analysis, options)
    return analyze_source(file.name, analysis, options)

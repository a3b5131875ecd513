"""Choose how to read the --input files, and write their digest. One source gives the output of a pipe."""

from __future__ import annotations

import os

from toc_stream.batch import partitions
from toc_stream.batch.tasks import build_task_tree, can_fork, count_cpus, run_locally
from toc_stream.builder.digest import build_digest
from toc_stream.engine.driver import Driver
from toc_stream.engine.output import OutputWriter, get_encoder, set_input_totals
from toc_stream.engine.output_strategy import OutputStrategy
from toc_stream.model.events import Passage
from toc_stream.model.findings import merge_findings
from toc_stream.model.summary import KeywordCounts, Stats, Summary
from toc_stream.options import OptionError
from toc_stream.sources import InputError, create_input_error
from toc_stream.sources.unpacking import Unpacker, format_source_name
from toc_stream.store.recording import ReferenceRecording, is_url_redacted
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from toc_stream.batch.overview import SourceOverview
    from toc_stream.batch.tasks import Task, TaskProgress
    from toc_stream.classify.analysis import Analysis
    from toc_stream.engine.output_strategy import RunState
    from toc_stream.model.events import Event
    from toc_stream.model.findings import Finding, FindingTable
    from toc_stream.options import Options
    from toc_stream.sources.files import InputFile
    from toc_stream.sources.unpacking import InputSource


class BatchResult:
    """The statistics of a finished batch. `driver` wrote the output, unless each source had its own."""

    def __init__(self, stats: Stats, driver: Driver | None = None) -> None:
        self.stats = stats
        self.has_read_error = False  # The only source could not be read to its end.
        self._driver = driver
        self._source_findings: list[Finding] = []

    def add_source(self, name: str, source: Driver) -> None:
        """Add the input counts, warnings and findings of `source`, which has written its own output."""
        self.stats.input_bytes += source.stats.input_bytes
        self.stats.input_lines += source.stats.input_lines
        self.stats.problems += source.stats.problems
        for finding in source.list_findings() if source.options.limits.mode.keeps_decision_lines else ():
            finding.source = name
            self._source_findings.append(finding)

    def build_summary(self) -> Summary:
        """Return the totals and findings of the input."""
        driver = self._driver
        summary = (driver and driver.strategy and driver.strategy.get_summary()) or Summary()
        if not summary.findings:
            summary.findings = driver.list_findings() if driver else merge_findings(self._source_findings)
        set_input_totals(summary, self.stats)
        return summary


class MergedPartitionStrategy(OutputStrategy):
    """Renders the digest of one file from the merged analyses of its partitions."""

    def __init__(self, analysis: Analysis, options: Options) -> None:
        partitions.render_merged_passages(analysis, options)
        self._analysis = analysis
        self._options = options

    def render_output(self, run: RunState) -> Iterable[Event] | None:
        self.name, events = build_digest(self._analysis, self._options, run)
        return events

    def get_findings(self) -> FindingTable:
        return self._analysis.table

    def get_line_count(self) -> int:
        return self._analysis.line_count

    def get_keyword_counts(self) -> KeywordCounts | None:
        return self._analysis.keywords

    def get_summary(self) -> Summary:
        from toc_stream.timeline.summary import create_summary

        return create_summary(self._analysis.totals, self._analysis.drain.templates, self._analysis.history)


HEADING_BYTES = 40  # Approximate output size of one source heading.
MAX_REREAD_SOURCES, MAX_REREAD_BYTES = 4, 8_000_000
MIN_PARALLEL_COST = 24_000_000  # In uncompressed bytes. Below this, workers cost more than they save.


class BatchDigester:
    """Reads files as a stream, in partitions or as multiple sources, and passes the output to `write`.

    `client` is a Dask Client, by default one for `options.scheduler`. Without `options.jobs`, workers are
    spawned only if `may_spawn` is set: a spawned process re-imports the main script, which needs a guard.
    """

    def __init__(
        self,
        options: Options,
        write: Callable[[bytes], object],
        progress: TaskProgress,
        client: Any = None,
        may_spawn: bool = False,
    ) -> None:
        self._options = options
        self._write = write
        self._progress = progress
        self._client = client
        self._may_spawn = may_spawn

    def read_files(self, files: list[InputFile]) -> BatchResult:
        """Write the output, which is partial if `progress` is stopped. Raises InputError."""
        if self._client is None and self._options.scheduler is not None:
            from toc_stream.batch.cluster import connect_to_scheduler

            with connect_to_scheduler(self._options.scheduler) as self._client:
                return self.read_files(files)
        self._progress.total_bytes = sum(file.size for file in files)
        result = None
        if len(files) == 1:
            result = self._read_partitioned(files[0]) or self._read_as_stream(files[0])
        result = result or self._read_combined(files)
        if self._progress.is_stopped:
            result.stats.problems.append(f"{markers.STOPPED_EARLY}: the output is of what had been read")
        return result

    def _read_partitioned(self, file: InputFile) -> BatchResult | None:
        """Return None unless `file` is large and its partition results are mergeable."""
        options = self._options
        has_baseline = options.baseline or (options.conversation and options.command)
        if options.full or options.passes_through or has_baseline:
            return None
        if not (sample := partitions.read_sample_if_splittable(file, options, is_only_file=True)):
            return None
        tasks = partitions.create_partition_tasks(file, sample, options)
        merged = self._run_task(build_task_tree(tasks), file.size)
        if not (merged.is_mergeable or merged.is_stopped):
            self._progress.read_bytes = 0
            return None
        merged.may_be_content = partitions.detect_piped_input(sample, options).may_be_content
        strategy = MergedPartitionStrategy(merged, options)
        return self._write_digest([file], strategy, merged.input_bytes, merged.problems)

    def _write_digest(
        self, files: list[InputFile], strategy: OutputStrategy, input_bytes: int, problems: list[str]
    ) -> BatchResult:
        """Write the output of `strategy`, which already covers all `input_bytes` of `files`."""
        options = self._options.replace(since=None, until=None)  # The tasks have applied the time range.
        driver = Driver(options, OutputWriter(options, self._write))
        driver.run.recording = ReferenceRecording(options, files)
        driver.stats.problems += problems
        driver.use_finished_strategy(strategy, input_bytes)
        driver.finish()
        return BatchResult(driver.stats, driver)

    def _read_as_stream(self, file: InputFile) -> BatchResult | None:
        """Return None if `file` is an archive."""
        for source in Unpacker(file, self._progress.add_bytes):
            if source.member:
                break
            if source.error_message:
                raise create_input_error(file.name, source.error_message)
            driver = Driver(self._options, OutputWriter(self._options, self._write))
            if partitions.is_large_file(file) and not is_url_redacted(file, self._options):
                driver.run.recording = ReferenceRecording(self._options, [file])
            self._compress_source(driver, file.name, source, source.iter_chunks())
            result = BatchResult(driver.stats, driver)
            result.has_read_error = bool(source.error_message)
            return result
        self._progress.read_bytes = 0
        return None

    def _compress_source(
        self, driver: Driver, name: str, source: InputSource, chunks: Iterable[bytes]
    ) -> None:
        try:
            for chunk in chunks:
                driver.feed(chunk)
                self._progress.add_bytes(0)
                if self._progress.is_stopped:
                    break
            driver.mark_incomplete(source.error_message)
            driver.finish()
        finally:
            driver.close()
        driver.stats.problems += source.list_read_errors(name, driver.stats.input_lines)

    def _read_combined(self, files: list[InputFile]) -> BatchResult:
        from toc_stream.batch.plan import estimate_cost, plan_tasks
        from toc_stream.batch.report import MultiSourceStrategy

        options = self._options
        if option_names := options.list_changed(("full", "baseline")):
            raise OptionError(f"--{option_names[0]} is for one source, and these are several")
        if options.passes_through or options.limits.is_unbounded:  # A summary would drop required lines.
            return self._read_separately(files, options)
        overview = self._run_task(plan_tasks(files, options), sum(map(estimate_cost, files)))
        if not (overview.source_count or overview.unread.count or overview.stopped):
            raise InputError(f"no file to read in {files[0].name}")
        strategy = MultiSourceStrategy(overview, options)
        if not strategy.timeline and self._should_read_again(files, overview):
            answer_bytes = options.limits.host_limit_bytes // min(
                overview.source_count or 1, MAX_REREAD_SOURCES
            )
            return self._read_separately(files, options.replace(answer_bytes=answer_bytes))
        return self._write_digest(files, strategy, overview.summary.input_bytes, overview.problems.names)

    def _should_read_again(self, files: list[InputFile], overview: SourceOverview) -> bool:
        """Whether the sources have no finding to share, and are few or short enough to show separately."""
        has_findings = overview.failed.count or overview.table.list_findings()
        if has_findings or overview.stopped or self._options.limits.has_user_limits:
            return False
        source_count = overview.source_count + overview.unread.count
        size_bytes = overview.summary.input_bytes + HEADING_BYTES * source_count
        if size_bytes < self._options.threshold_bytes:
            return all(file.url or os.path.isfile(file.path) for file in files)
        is_few = source_count <= MAX_REREAD_SOURCES and size_bytes < MAX_REREAD_BYTES
        return is_few and all(not file.url and os.path.isfile(file.path) for file in files)

    def _read_separately(self, files: list[InputFile], options: Options) -> BatchResult:
        """Compress each source independently, under a heading with its name."""
        from toc_stream.batch.plan import open_text_chunks

        last_byte = b"\n"
        aggregate = BatchResult(Stats(options.mode))

        def write(data: bytes) -> None:
            nonlocal last_byte
            last_byte = data[-1:] or last_byte
            aggregate.stats.output_bytes += len(data)
            aggregate.stats.output_lines += data.count(b"\n")
            self._write(data)

        for file in files:
            for source in Unpacker(file, self._progress.add_bytes):
                name = format_source_name(file, source.member, len(files) == 1)
                chunks = open_text_chunks(source, options)
                title = (
                    markers.format_source_heading(name)
                    if chunks
                    else markers.format_unread_sources(f"{name} ({source.error_message})")
                )
                heading = Passage(title, 1, 0)
                heading.source = name
                write(b"\n" * (last_byte != b"\n") + get_encoder(options)([heading]))
                if chunks:
                    driver = Driver(options, OutputWriter(options, write))
                    self._compress_source(driver, name, source, chunks)
                    aggregate.add_source(name, driver)
                else:
                    aggregate.stats.problems += source.list_read_errors(name)
                if self._progress.is_stopped:
                    return aggregate
        return aggregate

    def _run_task(self, task: Task, cost: int) -> Any:
        if self._client:
            from toc_stream.batch.cluster import run_on_cluster

            return run_on_cluster(task, self._client, self._progress)
        is_parallel = cost >= MIN_PARALLEL_COST and (self._may_spawn or can_fork())
        return run_locally(task, self._options.jobs or (count_cpus() if is_parallel else 1), self._progress)

"""The public `digest_files` function: one digest of files, directories, globs, archives and URLs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from toc_stream.batch.digest import BatchDigester
from toc_stream.batch.tasks import TaskProgress
from toc_stream.model.findings import Finding
from toc_stream.model.summary import Stats, Summary
from toc_stream.options import OptionError, Options
from toc_stream.sources.files import list_files
from toc_stream.system.files import is_same_file
from toc_stream.text.decoding import to_text

InputPath = str | os.PathLike[str]


@dataclass(frozen=True)
class FilesResult:
    text: str
    stats: Stats
    summary: Summary

    @property
    def findings(self) -> list[Finding]:
        """The distinct errors, followed by the distinct warnings."""
        return self.summary.findings


def digest_files(
    inputs: InputPath | Iterable[InputPath],
    /,
    mode: str = "diagnostic",
    *,
    client: Any = None,
    **settings: object,
) -> FilesResult:
    """Return what `toc --input` prints. If `client` is a Dask Client, its cluster reads the inputs.

    Raises InputError if an input does not exist or the cluster fails. Without `jobs`, multiple cores are
    used only where forking is safe: on Linux, in a single-threaded process. Elsewhere workers re-import
    the main script, so a script that passes `jobs` needs `if __name__ == "__main__"`.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    options = Options(mode=mode, input=paths, **settings)
    if not paths:
        raise OptionError("digest_files needs at least one input")
    files = list_files(options.input, partial(_reject_full_copy, options), options.download_timeout)
    output_chunks: list[bytes] = []
    result = BatchDigester(options, output_chunks.append, TaskProgress(), client).read_files(files)
    result.stats.log_problems()
    return FilesResult(to_text(b"".join(output_chunks)), result.stats, result.build_summary())


def _reject_full_copy(options: Options, input_path: str) -> None:
    """Raise OptionError if writing `options.full` would replace the file at `input_path`."""
    if options.full and is_same_file(options.full, input_path):
        raise OptionError(f"full={options.full!r} is the same file as the input")

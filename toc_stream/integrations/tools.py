"""For agent libraries: `compress_tool`, a decorator for any tool function, and the `toc_show` tool."""

from __future__ import annotations

import functools
import inspect
import json
import re
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator
from contextlib import aclosing, closing
from typing import Any, TypeVar, cast, overload

from anyio import to_thread

from toc_stream.api import Compressor
from toc_stream.config import load_options_leniently
from toc_stream.integrations.adapter import (
    compress_and_record,
    finish_compression,
    load_tool_options,
    log_warning,
    warn_uncompressed,
)
from toc_stream.options import Options
from toc_stream.store import statistics
from toc_stream.store.excerpt import LineFilter, measure_notes_bytes, read_page
from toc_stream.store.original import OriginalNotFound, open_original
from toc_stream.text.decoding import to_bytes

__all__ = ["compress_tool", "toc_show"]

MAX_BUFFERED_BYTES = 4_000_000

Tool = TypeVar("Tool", bound=Callable[..., Any])


@overload
def compress_tool(function: Tool, /, **settings: object) -> Tool: ...
@overload
def compress_tool(**settings: object) -> Callable[[Tool], Tool]: ...
def compress_tool(function: Tool | None = None, /, **settings: object) -> Tool | Callable[[Tool], Tool]:
    """Compresses what a tool function returns or yields, preserving its name, docstring and signature.

    Compresses str, bytes, and dicts and lists of JSON values; other results are unchanged. A generator yields
    one digest of all its text when it ends or raises, and its other items immediately. Async tools are
    compressed in a worker thread. If toc fails, the result is unchanged and a warning is logged.

    `settings` are Options keywords, and override the TOC_* variables and the config file. `conversation` may
    be a function that returns the current conversation's name or None, such as the `get` of a ContextVar.
    """
    conversation = None if callable(settings.get("conversation")) else settings.get("conversation")
    Options(**settings | {"conversation": conversation})  # Validates now, not at each call.
    if function is None:
        return lambda function: compress_tool(function, **settings)
    compressor = _ResultCompressor(getattr(function, "__name__", type(function).__name__), settings)
    return cast(Tool, functools.wraps(function)(_create_wrapper(function, compressor)))


def _create_wrapper(function: Callable[..., Any], compressor: _ResultCompressor) -> Callable[..., Any]:
    """Returns a wrapper that is async or a generator if `function` is: agent libraries dispatch on that."""

    def call_sync(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return (
            await_and_compress(result) if inspect.iscoroutine(result) else compressor.compress_result(result)
        )

    async def await_and_compress(awaitable: Any) -> Any:
        return await to_thread.run_sync(compressor.compress_result, await awaitable)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await await_and_compress(function(*args, **kwargs))

    def iterate_sync(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from compressor.wrap_generator(function(*args, **kwargs)))

    async def iterate_async(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing(compressor.wrap_async_generator(function(*args, **kwargs))) as items:
            async for item in items:
                yield item

    if inspect.isasyncgenfunction(function):
        return iterate_async
    if inspect.isgeneratorfunction(function):
        return iterate_sync
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    return call_async if is_async else call_sync


class _ResultCompressor:
    """Compresses the results of one tool."""

    def __init__(self, tool_name: str, settings: dict[str, object]) -> None:
        self._tool_name = tool_name
        self._settings = settings

    def compress_result(self, result: object) -> object:
        if inspect.isgenerator(result):
            return self.wrap_generator(result)
        if inspect.isasyncgen(result):
            return self.wrap_async_generator(result)
        try:
            options = self._load_options()
            return result if options is None else self._compress_value(result, options)
        except Exception as error:
            warn_uncompressed(self._tool_name, error)
            return result

    def wrap_generator(self, source: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        with closing(source):
            if (buffer := self._create_buffer()) is None:
                return (yield from source)
            try:
                while True:
                    if not buffer.try_append(item := next(source)):
                        yield item
                    elif buffer.is_full:
                        buffer.flush()
            except Exception as error:
                yield from buffer.finish()
                if isinstance(error, StopIteration):
                    return error.value
                raise
            finally:
                buffer.close()

    async def wrap_async_generator(self, source: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, None]:
        async with aclosing(source):
            buffer = await to_thread.run_sync(self._create_buffer)
            source_error = None
            try:
                async for item in source:
                    if buffer is None or not buffer.try_append(item):
                        yield item
                    elif buffer.is_full:
                        await to_thread.run_sync(buffer.flush)
            except Exception as error:
                source_error = error  # Raised after the digest, which may explain the failure.
            except BaseException:
                if buffer:
                    buffer.close()
                raise
            for digest in await to_thread.run_sync(buffer.finish) if buffer else ():
                yield digest
            if source_error is not None:
                raise source_error

    def _load_options(self) -> Options | None:
        """Appends the tool name to `conversation`: a tool has no command line to key its history by."""
        conversation = self._settings.get("conversation")
        options = load_tool_options(
            self._tool_name,
            **self._settings | {"conversation": conversation() if callable(conversation) else conversation},
        )
        if options is None or not options.conversation:
            return options
        return options.replace(conversation=f"{options.conversation} {self._tool_name}")

    def _create_buffer(self) -> _ToolStreamBuffer | None:
        try:
            options = self._load_options()
            return None if options is None else _ToolStreamBuffer(options, self._tool_name)
        except Exception as error:
            warn_uncompressed(self._tool_name, error)
            return None

    def _compress_value(self, result: object, options: Options) -> object:
        if isinstance(result, str | bytes):
            digest = compress_and_record([result], options, self._tool_name)
            return result if digest is None else _match_type(result, digest)
        if type(result) is dict:
            # Example: {"stdout": ..., "exit_code": 1}. JSON compression would just truncate the log string.
            logs = {key: value for key, value in result.items() if _is_log(value, options)}
            if logs:
                return result | {key: self._compress_value(log, options) for key, log in logs.items()}
        if type(result) in (dict, list) and options.compress_json:
            try:
                document = json.dumps(result, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
            except (TypeError, ValueError):
                return result
            if len(document) >= options.threshold_bytes:
                digest = compress_and_record([document], options, self._tool_name)
                return result if digest is None else json.loads(digest)
        return result


class _ToolStreamBuffer:
    """Buffers the text items that one tool call yields.

    Below MAX_BUFFERED_BYTES, `finish` can return the items unchanged if toc fails or saves nothing. Once
    `is_full`, the caller must call `flush`, which feeds the compressor and keeps memory bounded.
    """

    def __init__(self, options: Options, tool_name: str) -> None:
        self._options = options
        self._tool_name = tool_name
        self._items: list[str | bytes] = []
        self._buffered_bytes = 0
        self._compressor: Compressor | None = None
        self._first_item: str | bytes | None = None
        self._terminator: bytes | None = None

    @property
    def is_full(self) -> bool:
        return self._buffered_bytes >= MAX_BUFFERED_BYTES

    def try_append(self, item: object) -> bool:
        """Buffers `item` and returns True if it is str or bytes."""
        if not isinstance(item, str | bytes):
            return False
        if self._first_item is None:
            self._first_item = item
        self._items.append(item)
        self._buffered_bytes += sys.getsizeof(item)
        return True

    def flush(self) -> Compressor:
        self._compressor = self._compressor or Compressor(self._options)
        self._compressor.feed(self._join_items())
        self._items, self._buffered_bytes = [], 0
        return self._compressor

    def finish(self) -> list[str | bytes]:
        """Returns the digest as one item, or the original items if they were not compressed."""
        if self._first_item is None:
            return []
        items, has_original = self._items, self._compressor is None
        try:
            compressor = self.flush()
            digest = finish_compression(compressor, has_original=has_original)
            statistics.record_run(compressor.stats, self._options, self._tool_name)
        except Exception as error:
            if not has_original:
                raise
            warn_uncompressed(self._tool_name, error)
            return items
        return items if digest is None else [_match_type(self._first_item, digest)]

    def close(self) -> None:
        if self._compressor:
            self._compressor.close()

    def _join_items(self) -> bytes:
        """If the first batch is several strings with no newline, each item is terminated with one."""
        if self._terminator is None:
            are_lines = all(isinstance(item, str) and "\n" not in item for item in self._items)
            self._terminator = b"\n" if are_lines and len(self._items) > 1 else b""
        return b"".join(to_bytes(item) + self._terminator for item in self._items)


def _match_type(original: str | bytes, digest: str) -> str | bytes:
    return digest if isinstance(original, str) else to_bytes(digest)


def _is_log(value: object, options: Options) -> bool:
    return isinstance(value, str) and len(value) >= options.threshold_bytes and "\n" in value


def toc_show(
    id: str,
    lines: str | None = None,
    grep: str | None = None,
    errors: bool = False,
    finding: str | None = None,
    since: str | None = None,
    until: str | None = None,
    record: str | None = None,
) -> str:
    """Read the original behind a compressed tool result. Use this where a result says `toc show ID`.

    Args:
        id: The ID from the result's last line.
        lines: A range of line numbers, such as "88-499". A long result ends with the range to ask for next.
        grep: A regular expression. Only the lines that match are returned.
        errors: Return only the error lines.
        finding: Return the whole errors and warnings whose test, code, file or message contains this text.
        since: Return a log's lines from this time on. Write it as in the log, or as "03:12".
        until: Return a log's lines up to this time.
        record: An id, name or key from a JSON or YAML result. Returns that record with all its fields.
    """
    try:
        return read_original(id, LineFilter(lines, grep, errors, finding, since, until), record)
    except (OriginalNotFound, ValueError, OSError) as error:
        # Most agent libraries end the whole run when a tool raises; the model can correct its call.
        return f"toc: {error}"


def read_original(recall_id: str, line_filter: LineFilter, record: str | None = None) -> str:
    """The original, or the selected lines with line numbers. Past `answer_bytes`, notes give the next range.

    Raises OriginalNotFound for an unknown `recall_id`, and ValueError for another invalid argument.
    """
    from toc_stream.store.record_lookup import RecordSelection

    options = load_options_leniently(log_warning)
    # Models pass an empty string for an argument that they do not need.
    line_filter = LineFilter(**{name: value for name, value in line_filter._asdict().items() if value})
    is_excerpt = any(line_filter)

    def format_next_request(line_range: str) -> str:
        return f'the same call with lines="{line_range}"'

    with open_original(recall_id, options) as stored:
        original = RecordSelection(stored, record) if record else stored
        notes = original.list_caveats()
        is_complete = not (is_excerpt or original.truncated_lines)
        if is_complete and original.size_bytes + measure_notes_bytes(notes) <= options.answer_bytes:
            data = b"".join(text for _, texts in original.read_segments() for text in texts)
        else:
            data, notes = read_page(original, options, format_next_request, line_filter)
            data = re.sub(rb"(?m)^\d+:", b"", data) if is_complete else data
    statistics.record_recall(recall_id, len(data), options)
    if is_excerpt and not data:
        notes.append("no lines match")
    text = data.decode("utf-8", "replace")
    if notes and text and not text.endswith("\n"):
        text += "\n"
    return text + "".join(f"[toc: {note}]\n" for note in notes)

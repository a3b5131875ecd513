"""Finds records in a JSON, NDJSON or YAML original, for `toc show --record`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from toc_stream.classify.structured import FormatMismatchError
from toc_stream.classify.structured.scanner import JsonScanner, split_members
from toc_stream.classify.structured.strings import decode_string
from toc_stream.formats.json import find_json_start
from toc_stream.options import OptionError
from toc_stream.store.original import Original
from toc_stream.text.decoding import to_bytes

MAX_MATCHES = 20
MAX_ITEM_BYTES = 28_000  # A larger item of a list is searched for a smaller record.
MAX_BUFFERED_BYTES = 1_048_576  # A larger container is searched member by member.


class RecordSelection(Original):
    """The records of `original` that have `value` as a key or a value, as lines of compact JSON.

    A string with several lines under that key is given as text. Raises OptionError if there is no match.
    """

    def __init__(self, original: Original, value: str) -> None:
        self._original = original
        self.id = original.id
        _, chunks = next(original.read_segments())
        self._records = list(islice(RecordFinder(value).search_document(chunks), MAX_MATCHES + 1))
        if not self._records:
            raise OptionError(f"no JSON or YAML record of {self.id} has the key or value {value!r}")
        self.size_bytes = sum(map(len, self.read_chunks()))

    @property
    def paths(self) -> list[str]:
        return self._original.paths

    def read_chunks(self) -> Iterator[bytes]:
        return (record.removesuffix(b"\n") + b"\n" for record in self._records[:MAX_MATCHES])

    def read_segments(self) -> Iterator[tuple[int, Iterator[bytes]]]:
        yield 1, self.read_chunks()

    def list_caveats(self) -> list[str]:
        has_more = len(self._records) > MAX_MATCHES
        return self._original.list_caveats() + [f"only the first {MAX_MATCHES} matching records"] * has_more


class RecordFinder:
    def __init__(self, value: str) -> None:
        """`value` may be written as a number, or as a string with or without optional escapes."""
        strings = {to_bytes(json.dumps(value, ensure_ascii=is_ascii)) for is_ascii in (False, True)}
        self.tokens = {to_bytes(value), *strings, *(token.replace(b"/", b"\\/") for token in strings)}
        alternatives = b"|".join(map(re.escape, self.tokens))
        self.value_pattern = re.compile(rb"[:,\[](?:%s)[,\]}]" % alternatives)
        self.text_pattern = re.compile(b"|".join([re.escape(token.strip(b'"')) for token in self.tokens]))

    def search_document(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the matches before the first syntax error."""
        chunks, head = iter(chunks), b""
        while len(head) <= MAX_BUFFERED_BYTES and (chunk := next(chunks, None)) is not None:
            head += chunk
        scanner = JsonScanner()
        with suppress(FormatMismatchError):
            if (start := find_json_start(head)) < 0:
                yield from self._search_yaml(head)
                return
            for chunk in chain([head[start:]], chunks):
                offset = 0
                while offset < len(chunk):
                    offset = scanner.scan_chunk(chunk, offset)
                    yield from self._drain_scanner(scanner)
        yield from self._drain_scanner(scanner)

    def _search_yaml(self, data: bytes) -> Iterator[bytes]:
        from toc_stream.formats.json.yaml_tree import parse_yaml

        documents = bytes(parse_yaml(data.decode("utf-8", "replace")).json)
        return self._search_members(documents, len(split_members(documents)) > 1)

    def _drain_scanner(self, scanner: JsonScanner) -> Iterator[bytes]:
        is_list = scanner.entered_depth > 0 or scanner.has_multiple_roots
        yield from self._search_members(scanner.pop_members(), is_list)
        if scanner.depth < scanner.entered_depth:
            scanner.leave_container()
        while scanner.depth > scanner.entered_depth and scanner.size > MAX_BUFFERED_BYTES:
            scanner.enter_container()
            yield from self._search_members(scanner.pop_members(), True)

    def _search_members(self, text: bytes, is_list: bool) -> Iterator[bytes]:
        """A match is the outermost small list item that has the value, or else the object that has it."""
        for key, value in split_members(text):
            if key in self.tokens:
                is_text = value.startswith(b'"') and b"\\n" in value
                yield decode_string(value[1:-1]) if is_text else b"{%s:%s}" % (key, value)
            elif not self.text_pattern.search(value):
                continue
            elif value.startswith((b'"{', b'"[')):
                yield from self.search_document([decode_string(value[1:-1])])
            elif value.startswith((b"{", b"[")):
                is_item = is_list and not key and len(value) <= MAX_ITEM_BYTES
                has_value = any(name and part in self.tokens for name, part in split_members(value[1:-1]))
                if has_value or (is_item and self.value_pattern.search(value)):
                    yield b"{%s:%s}" % (key, value) if key else value
                else:
                    yield from self._search_members(value[1:-1], True)

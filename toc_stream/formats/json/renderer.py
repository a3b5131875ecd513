"""Render a ContainerSummary as JSON at a given detail, with a marker for each run of omitted members."""

from __future__ import annotations

import re

from toc_stream.classify.structured.anomalies import FAILED
from toc_stream.classify.structured.container import (
    ARRAY,
    DEEP_NESTING,
    MAX_HEAD_MEMBERS,
    OBJECT,
    STREAM,
    StreamedMember,
)
from toc_stream.classify.structured.strings import (
    MAX_STRING_BYTES,
    MIN_ERROR_STRING_BYTES,
    StreamedString,
    can_digest,
    shorten_string,
)
from toc_stream.formats.document import MIN_ERROR_LEVEL, Document, DocumentDetail, DocumentRendering
from toc_stream.formats.json.descriptions import describe_omitted, format_object
from toc_stream.formats.json.projection import ListProjector, RecordList
from toc_stream.formats.json.selection import (
    ALL_FIELDS,
    DETAIL_LEVELS,
    MAX_VERBATIM_BYTES,
    has_records,
    select_members,
)
from toc_stream.text.markers import OMISSION_KEY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.structured.anomaly_sample import JsonMember
    from toc_stream.classify.structured.container import ContainerSummary
    from toc_stream.classify.structured.strings import DigesterFactory

    MemberPath = tuple[int, ...]

MAX_INLINE_BYTES = {ARRAY: 400, OBJECT: 1_000}  # A longer container gets one line per member.
MAX_DEEP_VERBATIM_BYTES = 2_048  # Avoids profiling a small, deeply nested container again at each level.
MIN_KEY_BYTES = 1_024  # Kept of a key at any level.
MIN_DIGEST_BYTES = 1_024  # A string with a lower limit is truncated, unless it is part of a failure.
MIN_REPEATED_MAP_KEYS = 100
MAX_LIST_DEPTH = 12  # The fields of a deeper list are not ranked.
MAX_DOCUMENT_FIELDS, MIN_LIST_FIELDS = 2_000, 200  # A list may have the fields that earlier lists left.
MAX_CACHED_LISTS, MAX_CACHED_DIGESTS = 64, 256


class JsonDocument(Document):
    """`root` is the stream of top-level values. `leading_text` and `trailing_text` surround it."""

    max_level = len(DETAIL_LEVELS) - 1
    max_sample_count = MAX_HEAD_MEMBERS
    listing_level = 3
    record_counts = (MAX_HEAD_MEMBERS, 300, 100, 50, 20)

    def __init__(self, root: ContainerSummary, create_digester: DigesterFactory | None) -> None:
        self.root = root
        self.create_digester = create_digester
        self.leading_text = self.trailing_text = b""
        self.is_lossy = False  # The scanner has replaced a string by its digest.
        self.has_errors = bool(root.anomalies.severity_counts[FAILED] or root.partial_member)
        self._lists: dict[MemberPath, RecordList] = {}
        self._digests: dict[tuple[bytes, int], bytes] = {}

    def render(
        self, detail: DocumentDetail, recall: str | None, report_size: Callable[[int], None]
    ) -> DocumentRendering:
        renderer = JsonRenderer(self, detail, recall, report_size)
        text = b"\n".join(renderer.render_members(self.root, (), renderer.level.max_depth, False)) + b"\n"
        data = self.convert_output(text, renderer.replacements)
        is_lossy = self.is_lossy or bool(renderer.replacements)
        return DocumentRendering(data, is_lossy, 1 - renderer.discount_bytes / len(text))

    def convert_output(self, text: bytes, replacements: list[MemberReplacement]) -> bytes:
        """Return the output in the input's format, given the JSON `text` and the edits that produced it."""
        return self.leading_text + text + self.trailing_text

    def join_lines(self, data: bytes) -> bytes:
        return data.replace(b"\n", b"") + b"\n"

    def list_placeholders(self, recall: str | None) -> list[bytes]:
        prefix = b'{%s:{"count":%d' % (OMISSION_KEY, self.root.profiler.member_count or 1)
        recall_entry = b',"recall":"%s"' % _escape_text(recall) if recall else b""
        return [prefix + recall_entry + b"}}\n", prefix + b"}}\n", b"{}\n", b"0"]

    def get_record_list(self, container: ContainerSummary, path: MemberPath) -> RecordList:
        if path in self._lists:
            return self._lists[path]
        field_count = sum([len(records.fields.fields) for records in self._lists.values()])
        records = RecordList(container, max(MAX_DOCUMENT_FIELDS - field_count, MIN_LIST_FIELDS))
        if len(self._lists) < MAX_CACHED_LISTS:
            self._lists[path] = records
        return records

    def digest_string(self, token: bytes, max_bytes: int) -> bytes:
        assert self.create_digester
        if (token, max_bytes) not in self._digests:
            if len(self._digests) == MAX_CACHED_DIGESTS:
                self._digests.clear()
            string = StreamedString(self.create_digester, max_bytes)
            string.add_chunk(token[1:-1])
            self._digests[token, max_bytes] = b'"%s"' % string.finish()
        return self._digests[token, max_bytes]


class MemberReplacement:
    """`text` replaces members `first` to `last` of the container at `path`, or one key or value.

    If `last` is below `first`, `text` is inserted after member `last`.
    """

    def __init__(self, path: MemberPath, first: int, last: int, text: bytes, part: str = "members") -> None:
        self.path = path
        self.first = first
        self.last = last
        self.text = text
        self.part = part  # "members", "key" or "value".


class JsonRenderer:
    """Renders once. Only the first marker or shortened string gets the recall hint."""

    def __init__(
        self,
        document: JsonDocument,
        detail: DocumentDetail,
        recall: str | None,
        report_size: Callable[[int], None],
    ) -> None:
        self.document = document
        self.detail = detail
        self.level, self.error_level = DETAIL_LEVELS[detail.level], DETAIL_LEVELS[detail.error_level]
        self.recall_hint = _escape_text(recall or "")
        self.report_size = report_size
        self.content_bytes = 0
        self.discount_bytes = 0.0  # Subtracted from the size before it is compared with the target.
        self.replacements: list[MemberReplacement] = []
        self._maps_by_first_key: dict[bytes, ContainerSummary] = {}

    def render_members(
        self, container: ContainerSummary, path: MemberPath, depth: int, in_error: bool
    ) -> list[bytes]:
        """`depth` is the number of further levels that may be shown."""
        findings = container.anomalies.rank_findings(FAILED)[: self.detail.error_count]
        failures = [finding.get_evidence()[0] for finding in findings]
        failures += [container.partial_member] if container.partial_member else []
        failed_indexes = {member.index for member in failures}
        level = self.error_level if in_error else self.level
        shown, records, projector = {}, None, None
        if depth >= 0 or failures:
            detail = DocumentDetail(0, 0, 0, 0) if in_error or self._repeats_map(container) else self.detail
            if container.depth < MAX_LIST_DEPTH and has_records(container.profiler):
                records = self.document.get_record_list(container, path)
            shown = select_members(
                container, level, detail, bool(records and records.fields.has_labels), failures
            )
            if records and level.field_count < ALL_FIELDS:
                projector = ListProjector(records, level, self.error_level, self.detail, self._render_string)
        texts, next_index, has_marker = [], 0, False
        count = container.profiler.member_count + bool(container.partial_member)
        for index in [*sorted(shown), count]:
            # If only fields are omitted, their marker follows the first record.
            has_gap = index > next_index or (
                index == 1 and projector and len(shown) == count and projector.describe_fields()
            )
            if has_gap and not (has_marker and container.bracket == OBJECT):
                omitted_count = count - len(shown) if container.bracket == OBJECT else index - next_index
                entries = {b"count": b"%d" % omitted_count}
                if not has_marker:
                    paths = records.list_readable_paths() if records else None
                    entries |= describe_omitted(container, shown, level, self.error_level, paths)
                    entries |= projector.describe_fields() if projector and shown else {}
                    self.discount_bytes += 0 if in_error else len(entries.get(b"more_errors", b""))
                texts.append(self._render_marker(container, entries))
                self.replacements.append(MemberReplacement(path, next_index, index - 1, texts[-1]))
                has_marker = True
            elif has_gap:  # An object has one marker, so that its keys stay unique.
                self.replacements.append(MemberReplacement(path, next_index, index - 1, b""))
            if index < count:
                member, has_failed = shown[index], index in failed_indexes
                text = projector and projector.project_record(member, has_failed)
                if projector and text:
                    weight = 0 if has_failed else projector.get_weight(len(shown) == count)
                    texts.append(self._add_record(container, member, path, text, weight))
                else:
                    texts.append(self._render_member(container, member, path, depth, in_error, has_failed))
            next_index = index + 1
        return texts

    def _repeats_map(self, container: ContainerSummary) -> bool:
        """Whether `container` is a long map that starts like an earlier one, as in a pnpm lock file."""
        if container.bracket != OBJECT or len(container.head) < MIN_REPEATED_MAP_KEYS:
            return False
        key = container.split_member(container.head[0].text)[0]
        return self._maps_by_first_key.setdefault(key, container) is not container

    def _add_record(
        self,
        container: ContainerSummary,
        member: JsonMember,
        path: MemberPath,
        text: bytes,
        weight: float,
    ) -> bytes:
        """Account for the projected `text` of `member`, and return it with its key."""
        key, value = container.split_member(member.text)
        if text != value:
            self.replacements.append(MemberReplacement(path, member.index, member.index, text, "value"))
        text = key + b":" + text if key else text
        self._add_content_bytes(len(text))
        self.discount_bytes += (len(text) + 2) * (1 - weight)
        return text

    def _render_member(
        self,
        container: ContainerSummary,
        member: JsonMember,
        path: MemberPath,
        depth: int,
        in_error: bool,
        has_failed: bool,
    ) -> bytes:
        key, value = container.split_member(member.text)
        is_container, is_streamed = value.startswith((ARRAY, OBJECT)), isinstance(member, StreamedMember)
        # The ancestors of a failed item are not part of the error.
        max_non_list_count = {ARRAY: 0, STREAM: 1, OBJECT: self.level.max_keys}[container.bracket]
        is_item = container.profiler.member_count > max_non_list_count and len(value) <= MAX_STRING_BYTES
        is_error = has_failed and not in_error and not is_streamed and (is_item or not is_container)
        if is_error:
            in_error, depth = True, self.error_level.max_depth
        string_bytes = self.level.string_bytes
        if in_error:
            string_bytes = max(self.error_level.string_bytes, MIN_ERROR_STRING_BYTES)
        verbatim_bytes = self._get_verbatim_bytes(container, key, in_error)
        if key:
            key = self._replace_string(key, max(string_bytes, MIN_KEY_BYTES), path, member, "key") + b":"
        is_digest = string_bytes == MAX_STRING_BYTES and not in_error and not is_container
        if is_container and (is_streamed or len(value) > verbatim_bytes):
            value = value[:1] + value[-1:]  # Avoids one copy of the content per nesting level.
            child = container.summarize_member(member)
            is_wrapper = (
                self.detail.level > 0
                and container.depth < DEEP_NESTING
                and child.text_bytes * 3 > container.text_bytes * 2
            )
            child_depth = depth - (is_error or not (has_failed or is_wrapper))
            value = _format_container(
                value, self.render_members(child, (*path, member.index), child_depth, in_error)
            )
        else:
            if value.startswith(b'"'):
                is_digest &= len(value) > MAX_STRING_BYTES
                value = self._replace_string(value, string_bytes, path, member, "value", in_error)
            self._add_content_bytes(len(key) + len(value))
        self.discount_bytes += len(key) + len(value) + 2 if is_error or is_digest else 0
        return key + value

    def _get_verbatim_bytes(self, container: ContainerSummary, key: bytes, in_error: bool) -> int:
        """Return the size up to which a container under `key` is copied, not rendered member by member."""
        level = self.error_level if in_error else self.level
        if key == OMISSION_KEY:  # A marker from an earlier compression, which must not change.
            return max(level.string_bytes, MAX_VERBATIM_BYTES)
        if container.depth >= DEEP_NESTING:
            return MAX_DEEP_VERBATIM_BYTES
        if in_error and self.detail.error_level >= MIN_ERROR_LEVEL:
            return max(MIN_ERROR_STRING_BYTES, min(level.string_bytes, MAX_INLINE_BYTES[OBJECT]))
        return max(MAX_VERBATIM_BYTES, min(level.string_bytes, MAX_INLINE_BYTES[ARRAY]))

    def _replace_string(
        self,
        token: bytes,
        max_bytes: int,
        path: MemberPath,
        member: JsonMember,
        part: str,
        in_error: bool = False,
    ) -> bytes:
        text = self._render_string(token, max_bytes, in_error)
        if text != token:
            self.replacements.append(MemberReplacement(path, member.index, member.index, text, part))
        return text

    def _render_string(self, token: bytes, max_bytes: int, in_error: bool) -> bytes:
        if len(token) <= min(max_bytes, MIN_DIGEST_BYTES):
            return token
        root = self.document.root
        keeps_decisions = in_error and root.anomalies.is_exhaustive and root.options.max_bytes is None
        max_bytes = MAX_STRING_BYTES if keeps_decisions else max_bytes
        has_digest = can_digest(token, max_bytes) or (keeps_decisions and len(token) > max_bytes)
        if has_digest and self.document.create_digester and (in_error or max_bytes >= MIN_DIGEST_BYTES):
            return self.document.digest_string(token, max_bytes)
        text = shorten_string(token, max_bytes, self.recall_hint and b"; " + self.recall_hint)
        self.recall_hint = self.recall_hint if text == token else b""
        return text

    def _render_marker(self, container: ContainerSummary, entries: dict[bytes, bytes]) -> bytes:
        if self.recall_hint:
            option = rb"\g<0> [--record VALUE]" if b"fields" in entries else rb"\g<0>"
            entries[b"recall"] = b'"%s"' % re.sub(rb"toc show \w+", option, self.recall_hint)
            self.recall_hint = b""
        text = OMISSION_KEY + b":" + format_object(entries.items())
        self._add_content_bytes(len(text))
        return text if container.bracket == OBJECT else b"{%s}" % text

    def _add_content_bytes(self, size: int) -> None:
        self.content_bytes += size
        self.report_size(self.content_bytes)


def _format_container(brackets: bytes, members: list[bytes]) -> bytes:
    """An array's marker is an object with one member. It stays on one line when it is compressed again."""
    is_marker = len(members) == 1 and members[0].startswith(OMISSION_KEY + b":")
    is_inline = is_marker or sum(map(len, members)) <= MAX_INLINE_BYTES[brackets[:1]]
    line_break = b"" if is_inline else b"\n"
    return brackets[:1] + line_break + (b"," + line_break).join(members) + brackets[1:]


def _escape_text(text: str) -> bytes:
    return text.replace("\\", "\\\\").replace('"', '\\"').encode()

"""Finds the most detailed rendering of a JSON, YAML or HTML document that fits the limits."""

from __future__ import annotations

from toc_stream.builder.allocation import find_max_detail
from toc_stream.formats.document import ALL_ERRORS, MIN_ERROR_LEVEL, DocumentDetail, DocumentRendering
from toc_stream.model.budget import UNLIMITED, Budget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.formats.document import Document
    from toc_stream.limits import Limits

ERRORS_FRACTION = 7 / 8  # Of the hard limit. Errors leave the rest for other members.
MAX_TRUNCATED_RECORDS = 50  # In a mode that truncates content, a longer list does not show every record.


class SizeLimitExceeded(Exception):
    """Aborts a rendering as soon as it is known not to fit."""


def render_document(
    document: Document, limits: Limits, create_recall_hint: Callable[[], str]
) -> DocumentRendering:
    """`create_recall_hint` stores the original, so it is called only if content must be omitted."""
    complete = DocumentFitter(document, limits, None).try_render_in_full()
    if complete and not complete.is_lossy:
        return complete
    return DocumentFitter(document, limits, create_recall_hint()).render_best_fit()


class DocumentFitter:
    """Maximizes the fields of DocumentDetail in order of priority: errors, records, level, samples."""

    def __init__(self, document: Document, limits: Limits, recall: str | None) -> None:
        self._document = document
        self._recall = recall
        self._target_bytes = limits.target_bytes
        self._hard_limit_bytes = (
            limits.user_limits.max_bytes if limits.mode.keeps_decision_lines else limits.hard_limit_bytes
        )
        self._max_lines = limits.user_limits.max_lines
        self._max_sample_count = 0 if limits.mode.truncates_content else document.max_sample_count
        max_records = MAX_TRUNCATED_RECORDS if limits.mode.truncates_content else UNLIMITED
        self._record_counts = [count for count in document.record_counts if count <= max_records]

    def try_render_in_full(self) -> DocumentRendering | None:
        level = self._document.max_level
        detail = DocumentDetail(
            level, self._max_sample_count, level, ALL_ERRORS, max(self._record_counts, default=0)
        )
        return self._try_render(detail, self._target_bytes, self._hard_limit_bytes)

    def render_best_fit(self) -> DocumentRendering:
        document, hard_limit_bytes = self._document, self._hard_limit_bytes
        error_level, error_count = self._select_errors()
        renderings: dict[tuple[int, int], DocumentRendering] = {}

        def can_fit(
            level: int, sample_count: int, error_level: int, max_bytes: int = hard_limit_bytes
        ) -> bool:
            detail = DocumentDetail(level, sample_count, error_level, error_count, record_count)
            if rendering := self._try_render(detail, self._target_bytes if level else max_bytes, max_bytes):
                renderings[level, sample_count] = rendering
            return rendering is not None

        min_level = document.listing_level
        for record_count in self._record_counts:  # noqa: B007
            if can_fit(min_level, 0, error_level):
                break
        else:
            min_level = record_count = 0
        if error_count == ALL_ERRORS and document.has_errors:
            quota_bytes = int(hard_limit_bytes * ERRORS_FRACTION)
            error_level = _find_max_level(
                error_level, document.max_level, lambda level: can_fit(min_level, 0, level, quota_bytes)
            )
        if not can_fit(min_level, 0, error_level):
            placeholders = document.list_placeholders(self._recall)
            data = next(text for text in placeholders if len(text) <= hard_limit_bytes)
            return DocumentRendering(data, is_lossy=True)
        level = _find_max_level(min_level, document.max_level, lambda level: can_fit(level, 0, error_level))
        max_count = self._max_sample_count if level else 0
        return renderings[
            level, _find_max_level(0, max_count, lambda count: can_fit(level, count, error_level))
        ]

    def _select_errors(self) -> tuple[int, int]:
        """Return the lowest `error_level`, and `error_count`. Errors are shortened before any is omitted."""
        if not self._document.has_errors:
            return self._document.max_level, ALL_ERRORS
        hard_limit_bytes = self._hard_limit_bytes
        quota_bytes = int(hard_limit_bytes * ERRORS_FRACTION)

        def can_fit(level: int, count: int, max_bytes: int) -> bool:
            return self._try_render(DocumentDetail(0, 0, level, count), max_bytes, max_bytes) is not None

        if can_fit(MIN_ERROR_LEVEL, ALL_ERRORS, hard_limit_bytes):
            return MIN_ERROR_LEVEL, ALL_ERRORS
        if count := find_max_detail(ALL_ERRORS, lambda count: can_fit(MIN_ERROR_LEVEL, count, quota_bytes)):
            return MIN_ERROR_LEVEL, count
        # One error outranks everything else.
        level = find_max_detail(MIN_ERROR_LEVEL, lambda level: can_fit(level, 1, hard_limit_bytes))
        return (MIN_ERROR_LEVEL, 0) if level is None else (level, 1)

    def _try_render(
        self, detail: DocumentDetail, target_bytes: int, max_bytes: int
    ) -> DocumentRendering | None:
        """Return None if the rendering exceeds `max_bytes`, or `target_bytes` once it is weighted."""

        def check_size(size: int) -> None:
            if size > max_bytes:
                raise SizeLimitExceeded

        try:
            rendering = self._document.render(detail, self._recall, check_size)
        except SizeLimitExceeded:
            return None
        if rendering.data.count(b"\n") > self._max_lines:
            rendering.data = self._document.join_lines(rendering.data)
        fits_target = len(rendering.data) * rendering.weight <= target_bytes
        fits_limits = Budget(max_bytes, self._max_lines).can_fit_text(rendering.data)
        return rendering if fits_target and fits_limits else None


def _find_max_level(min_level: int, max_level: int, can_fit: Callable[[int], bool]) -> int:
    """Return `min_level` if no higher one fits.

    `max_level` is tried first: it has the fewest omission markers, so it may fit where a lower one does not.
    """
    if max_level <= min_level or can_fit(max_level):
        return max_level
    return min_level + (
        find_max_detail(max_level - min_level - 1, lambda step: not step or can_fit(min_level + step)) or 0
    )

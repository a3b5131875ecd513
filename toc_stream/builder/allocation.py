"""Chooses the level of detail of each DigestItem, so that the items fit a byte budget.

`render_within_budget` resolves a parser's items in order of priority. `select_uniform_detail` is for items
of equal priority. Both measure renderings, so no parser computes sizes.
"""

from __future__ import annotations

from toc_stream.model.budget import FOOTER_BYTES, UNLIMITED, measure_line_bytes
from toc_stream.model.digest_item import LineOrder, UnparsedLines
from toc_stream.text import markers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from toc_stream.limits import Limits
    from toc_stream.model.digest_item import DigestItem, Quota
    from toc_stream.model.events import Passage

GAP_OVERHEAD_BYTES = measure_line_bytes(markers.format_gap(1, 2)) - 2  # Without its line numbers.
# Assumed line size, to convert `max_lines` into bytes. Low, because a passage that does not fit is dropped.
SHORT_LINE_BYTES = 24
MIN_ESTIMATED_DETAIL = 16  # A lower detail may index styles, whose sizes are not linear.
MAX_ESTIMATES = 10  # After this many renderings of an item, the search only bisects.


def get_parser_budget(limits: Limits) -> int:
    """Return the bytes that a parser may use, after reserving the footer and six gap markers."""
    return max(limits.target_bytes - FOOTER_BYTES - 6 * GAP_OVERHEAD_BYTES, 0)


def render_by_parser(
    items_by_parser: Iterable[tuple[str, Iterable[DigestItem]]], limits: Limits
) -> dict[str, list[Passage]]:
    """Resolve each parser's items within the whole budget. Return the passages, keyed by parser name."""
    passages_by_parser: dict[str, list[Passage]] = {}
    target_bytes, max_lines = get_parser_budget(limits), limits.user_limits.max_lines
    for name, items in items_by_parser:
        if passages := render_within_budget(items, target_bytes, limits.hard_limit_bytes, max_lines):
            passages_by_parser.setdefault(name, []).extend(passages)
    return passages_by_parser


def render_within_budget(
    items: Iterable[DigestItem], target_bytes: int, hard_limit_bytes: int, max_lines: int = UNLIMITED
) -> list[Passage]:
    """Resolve the items in order. Those without a quota for errors take at most `target_bytes` together."""
    allocator = Allocator(target_bytes, hard_limit_bytes)
    resolved: list[DigestItem] = []
    for item in items:
        if isinstance(item, UnparsedLines):
            allocator.reserve_unparsed_lines(item.size_bytes, max_lines)
        else:
            allocator.resolve_item(item)
            resolved.append(item)
    passages: list[Passage] = []
    for item in resolved:  # Only now are the passages final, because a later item may replace them.
        passages += item.passages
        if isinstance(item, LineOrder):
            # A note covers no line, and precedes the passage that starts at its `first`.
            passages.sort(key=lambda passage: (passage.first, passage.last >= passage.first))
    return passages


class Allocator:
    """Tracks the bytes that one parser's items have used, in total and by quota."""

    def __init__(self, target_bytes: int, hard_limit_bytes: int) -> None:
        self.target_bytes = target_bytes
        self.hard_limit_bytes = hard_limit_bytes
        self.remaining_bytes = target_bytes  # Items with a quota for errors do not reduce it.
        self.used_bytes: dict[Quota, int] = {}

    def reserve_unparsed_lines(self, size_bytes: int, max_lines: int) -> None:
        """Lower the target by `size_bytes`, but by at most half, and to the size of `max_lines` lines."""
        available_bytes = self.remaining_bytes - min(size_bytes, self.remaining_bytes // 2)
        self.target_bytes = self.remaining_bytes = min(available_bytes, max_lines * SHORT_LINE_BYTES)

    def resolve_item(self, item: DigestItem) -> None:
        """Choose the detail of `item`, deduct its cost, and store its passages."""
        quota = item.quota
        rendering = _select_rendering(item, self._compute_available_bytes(quota), self.hard_limit_bytes)
        if item.detail is None:
            return
        cost = _measure_cost(item, rendering)
        if quota:
            self.used_bytes[quota] = self.used_bytes.get(quota, 0) + cost
        if not (quota and quota.is_for_errors):
            self.remaining_bytes -= cost
        if item.finding:
            for passage in rendering:
                passage.finding = item.finding
        (item.replaces or item).passages = rendering

    def _compute_available_bytes(self, quota: Quota | None) -> int:
        if quota is None:
            return self.remaining_bytes
        limit_bytes = self.hard_limit_bytes if quota.is_for_errors else self.target_bytes
        quota_bytes, preceding = int(quota.fraction * limit_bytes), quota.preceding
        while preceding:
            quota_bytes -= self.used_bytes.get(preceding, 0)
            preceding = preceding.preceding
        quota_bytes = max(quota_bytes, int(quota.min_fraction * limit_bytes)) - self.used_bytes.get(quota, 0)
        return quota_bytes if quota.is_for_errors else min(quota_bytes, self.remaining_bytes)


def _select_rendering(item: DigestItem, max_bytes: int, hard_limit_bytes: int) -> Sequence[Passage]:
    """Set `item.detail` to the highest that costs at most `max_bytes`, and return that rendering."""
    if item.is_self_sizing:
        item.detail = max(max_bytes, 0)
        return item.render(item.detail)
    renderings: dict[int, Sequence[Passage]] = {}
    sizes: list[tuple[int, int]] = []  # (detail, bytes), in the order rendered.

    def can_fit(detail: int) -> bool:
        renderings[detail] = item.render(detail)
        size = _measure_cost(item, renderings[detail])
        sizes.append((detail, size))
        if item.max_detail_fraction and detail == item.max_detail:
            return size <= min(max_bytes, item.max_detail_fraction * hard_limit_bytes)
        return size <= max_bytes

    def estimate_detail() -> int | None:
        """The size of a long list is nearly linear in its detail, so this halves the number of renderings."""
        if not 2 <= len(sizes) <= MAX_ESTIMATES or sizes[-1][0] < MIN_ESTIMATED_DETAIL:
            return None
        (previous_detail, previous_size), (detail, size) = sizes[-2:]
        slope = (size - previous_size) / (detail - previous_detail)
        return int(detail + (max_bytes - size) / slope) if slope > 0 else None

    item.detail = find_max_detail(item.max_detail, can_fit, estimate_detail)
    if item.detail is None and item.is_required:
        item.detail = 0
    return () if item.detail is None else renderings[item.detail]


def find_max_detail(
    max_detail: int, can_fit: Callable[[int], bool], estimate_detail: Callable[[], int | None] = lambda: None
) -> int | None:
    """Return the highest detail that fits, or None. No detail far above the result is rendered.

    The search tries the result of `estimate_detail` next, and bisects if that is None.
    """
    low, high = -1, max_detail
    while low < high:
        estimate = estimate_detail()
        detail = min((low + high + 1) // 2 if estimate is None else max(estimate, low + 1), high, 4 * low + 8)
        low, high = (detail, high) if can_fit(detail) else (low, detail - 1)
    return low if low >= 0 else None


def _measure_cost(item: DigestItem, rendering: Sequence[Passage]) -> int:
    """Return the bytes that `rendering` of `item` adds to the digest."""
    size = measure_passages(rendering)
    if item.has_gaps:
        ends = {passage.last for passage in rendering} - {passage.first - 1 for passage in rendering}
        size += sum([GAP_OVERHEAD_BYTES + 2 * len(str(last)) for last in ends])
    return size - measure_passages(item.replaces.passages) if item.replaces else size


def measure_passages(passages: Sequence[Passage]) -> int:
    return sum([measure_line_bytes(passage.text) for passage in passages if passage.text])


def can_fit_items(items: Iterable[DigestItem], detail: int, max_bytes: float) -> bool:
    """Rendering is slow, so this stops at the first item that exceeds `max_bytes`."""
    for item in items:
        max_bytes -= measure_passages(item.render(detail))
        if max_bytes < 0:
            break
    return max_bytes >= 0


def select_uniform_detail(
    items: list[DigestItem], max_detail: int, max_bytes: int, preferred: set[DigestItem]
) -> tuple[int, int]:
    """Give all `items` the highest detail at which they fit, or else 0. Return it, and their total size.

    Remaining bytes raise the detail of single items: the `preferred` ones first, and then the cheapest.
    """
    base_detail = max_detail
    while base_detail and not can_fit_items(items, base_detail, max_bytes):
        base_detail -= 1
    sizes = {}
    for item in items:
        item.detail, sizes[item] = base_detail, measure_passages(item.render(base_detail))
    size = sum(sizes.values())
    for detail in range(base_detail + 1, max_detail + 1) if size <= max_bytes else ():
        costs = {item: measure_passages(item.render(detail)) - sizes[item] for item in items}
        for item in sorted(items, key=lambda item: (item not in preferred, costs[item])):
            if size + costs[item] <= max_bytes:
                item.detail = detail
                sizes[item] += costs[item]
                size += costs[item]
    return base_detail, size

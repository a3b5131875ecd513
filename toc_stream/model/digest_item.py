"""What a parser offers for a digest: renderings at several levels of detail, with no knowledge of bytes.

A parser yields DigestItems in order of priority, and builder/allocation.py chooses the detail of each.
"""

from __future__ import annotations

from toc_stream.model.budget import UNLIMITED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from toc_stream.model.events import Passage
    from toc_stream.model.findings import Finding


class Quota:
    """The fraction of a digest that the items which share this object may take together.

    It is a fraction of the target size, or with `is_for_errors` of the hard limit, which only errors reach.
    What the `preceding` quota has used, and those before it, reduces this one, but not below `min_fraction`.
    """

    def __init__(
        self,
        fraction: float,
        is_for_errors: bool = False,
        preceding: Quota | None = None,
        min_fraction: float = 0.0,
    ) -> None:
        self.fraction = fraction
        self.is_for_errors = is_for_errors
        self.preceding = preceding
        self.min_fraction = min_fraction


class DigestItem:
    """One part of a digest. `render(detail)` returns its passages, for a detail from 0 to `max_detail`.

    A passage carries its input line range and its priority. More detail must not give less text. The detail
    may index a list of styles, or count the entries of a ranked list that are shown.

    The allocator resolves each item before it asks for the next: it sets `detail` to the highest that fits,
    and `passages` to that rendering. A generator can therefore describe what its earlier items omitted.

    Args:
        quota: Limits the size of this item together with the others that share it.
        finding: The error or warning that the passages are evidence of.
        is_required: The item gets detail 0 even if that does not fit. Otherwise it is then omitted.
        max_detail_fraction: `max_detail` is chosen only if it takes at most this fraction of the hard limit.
        has_gaps: The size includes a gap marker after each passage that no other one follows directly.
        replaces: An earlier item, whose passages this one overwrites if it fits, for the difference in size.
            The earlier item thus reserves capacity and a position for text that is not yet final.
        is_self_sizing: For plugins only. `render` is called once, with the available bytes instead of a
            detail, and its result is accepted at any size.
    """

    def __init__(
        self,
        render: Callable[[int], Sequence[Passage]],
        max_detail: int = 0,
        *,
        quota: Quota | None = None,
        finding: Finding | None = None,
        is_required: bool = False,
        max_detail_fraction: float | None = None,
        has_gaps: bool = False,
        replaces: DigestItem | None = None,
        is_self_sizing: bool = False,
    ) -> None:
        self.render = render
        self.max_detail = max_detail
        self.quota = quota
        self.finding = finding
        self.is_required = is_required
        self.max_detail_fraction = max_detail_fraction
        self.has_gaps = has_gaps
        self.replaces = replaces
        self.is_self_sizing = is_self_sizing
        self.detail: int | None = None  # Stays None if the item is omitted.
        self.passages: Sequence[Passage] = ()  # What the digest shows at this item's position.

    def render_in_full(self) -> Sequence[Passage]:
        """Render without a budget, for lossless output, which must not import the builder."""
        self.detail = UNLIMITED if self.is_self_sizing else self.max_detail
        self.passages = self.render(self.detail)
        return self.passages


class UnparsedLines(DigestItem):
    """Stands for `size_bytes` of lines that a parser forwarded. Later items leave capacity for them."""

    def __init__(self, size_bytes: int) -> None:
        super().__init__(lambda _: ())
        self.size_bytes = size_bytes


class LineOrder(DigestItem):
    """Sorts the passages so far by line. Under a tight limit the builder keeps the first ones in the list."""

    def __init__(self) -> None:
        super().__init__(lambda _: ())


def create_fixed_item(passages: Sequence[Passage], replaces: DigestItem | None = None) -> DigestItem:
    """Return an item that is always shown, and has one rendering."""
    return DigestItem(lambda _: passages, is_required=True, replaces=replaces)

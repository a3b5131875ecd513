"""The interface of the parsers for formats that span the whole input: JSON, YAML and HTML."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from toc_stream.classify.structured.strings import DigesterFactory
    from toc_stream.model.findings import FindingTable

MIN_ERROR_LEVEL = 2  # Errors are omitted rather than shown below this detail level, unless only one remains.
ALL_ERRORS = 1_000_000


class DocumentDetail:
    """How much of a document to show. A higher value of any field shows more."""

    def __init__(
        self, level: int, sample_count: int, error_level: int, error_count: int, record_count: int = 0
    ) -> None:
        self.level = level  # From 0 to `Document.max_level`, for everything but errors.
        self.sample_count = sample_count  # Additional, evenly spaced items of each summarized list.
        self.error_level = error_level  # The detail level (not severity) of members that report a failure.
        self.error_count = error_count  # Distinct failures shown per container, or ALL_ERRORS.
        self.record_count = record_count  # A list of up to this many records shows them all.


class DocumentRendering:
    """`data` is valid in the document's format.

    `weight` times its size must fit the target size. Failures and the identifiers of records lower the
    weight, and the optional fields of records raise it.
    """

    def __init__(self, data: bytes, is_lossy: bool, weight: float = 1.0) -> None:
        self.data = data
        self.is_lossy = is_lossy
        self.weight = weight


class Document:
    """A parsed input, which renders itself at any detail. builder/document.py chooses the detail.

    The `recall` parameter is the text that tells how to retrieve the original, such as `toc show ID`.
    """

    max_level = 0
    max_sample_count = 0
    listing_level = 0  # The lowest level at which records are worth listing.
    record_counts: tuple[int, ...] = ()  # The values of DocumentDetail.record_count to try, in order.
    has_errors = False

    def render(
        self, detail: DocumentDetail, recall: str | None, report_size: Callable[[int], None]
    ) -> DocumentRendering:
        """May call `report_size` with a lower bound on the size of `data`, so that the caller can abort."""
        raise NotImplementedError

    def join_lines(self, data: bytes) -> bytes:
        """Return the rendered `data` on one line, if the format allows that, or else unchanged."""
        return data

    def list_placeholders(self, recall: str | None) -> list[bytes]:
        """Return outputs that omit everything, longest first. The last one must fit any limit."""
        raise NotImplementedError


class DocumentParser:
    """Parses a format that spans the whole input, where the output must be valid in that format too."""

    name = ""
    create_digester: DigesterFactory | None = None

    def start(self, create_digester: DigesterFactory) -> None:
        """Called before `feed`, with the engine's means of digesting text that the document contains."""
        self.create_digester = create_digester

    def feed(self, data: bytes) -> None:
        """Consume the next UTF-8 bytes, or raise FormatMismatchError."""
        raise NotImplementedError

    def end_input(self) -> None:
        """End the input. Raise FormatMismatchError if the document is incomplete."""
        raise NotImplementedError

    def compact_losslessly(self, data: bytes, recall: Callable[[], str]) -> bytes | None:
        """Return the complete document `data` without padding and blobs, or None to leave it unchanged.

        `recall` is called only if a blob is truncated. Does not change state. May raise FormatMismatchError.
        """
        return None

    def get_document(self) -> Document:
        """Return the input so far, closed so that it parses. The result is valid until the next `feed`."""
        raise NotImplementedError

    def get_findings(self) -> FindingTable:
        """Return the failures found in the top-level values."""
        raise NotImplementedError

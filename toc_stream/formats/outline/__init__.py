"""Overviews of content that is too long to pass through. This module selects and lazily imports a parser."""

from __future__ import annotations

from toc_stream.formats.outline import headings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.parser import Parser
    from toc_stream.options import Options


def detect_document_parser(head: list[str], options: Options, is_file: bool) -> Parser | None:
    """Detect a lock file, a Terraform plan, help, source or prose. `is_file`: the command printed a file."""
    from toc_stream.formats.tables.lock_file import LockFileParser, is_lock_file

    if is_lock_file(head):
        return LockFileParser(options)
    style = headings.detect_style(head, is_file)
    return None if style is None else _create_outline_parser(style, options)


def detect_table_parser(head: list[str], options: Options, is_requested: bool) -> Parser | None:
    """Detect a delimited table. Unless `is_requested`, tables that resemble a log are rejected."""
    from toc_stream.formats.tables import detect_layout

    layout = detect_layout(head, is_requested)
    if layout is None:
        return None
    from toc_stream.formats.tables.delimited import DelimitedTableParser

    return DelimitedTableParser(options, layout)


def detect_text_parser(
    head: list[str], options: Options, is_requested: bool, shows_rare_lines: bool
) -> Parser | None:
    """Detect repetitive sections under banners. If `is_requested`, accept any other text too.

    Errors in sections are forwarded unless the digest is large enough that it `shows_rare_lines`.
    """
    if headings.has_sections(head):
        return _create_outline_parser(headings.SECTIONS, options, consumes_errors=shows_rare_lines)
    return _create_outline_parser(headings.TEXT, options) if is_requested else None


def _create_outline_parser(style: int, options: Options, consumes_errors: bool = False) -> Parser:
    from toc_stream.formats.outline.text import OutlineParser

    return OutlineParser(options, style, consumes_errors)

"""`toc mcp`: compress text and read originals. It runs no commands and reads no files outside the cache."""

from __future__ import annotations

from functools import wraps
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from toc_stream import __version__
from toc_stream.integrations import tools
from toc_stream.integrations.adapter import CompressionError, compress_and_record, load_tool_options
from toc_stream.options import OptionError
from toc_stream.store.excerpt import LineFilter
from toc_stream.store.original import OriginalNotFound


def toc_compress(
    text: str, mode: str | None = None, command: str | None = None, exit_code: int | None = None
) -> str:
    """Compress terminal output, a log or JSON. Errors stay word for word; toc_show reads what was left out.

    Args:
        text: The output to compress.
        mode: diagnostic (the default), aggressive, ultra, agentic, generic or lossless.
        command: The command line that printed the text. It is a hint, and is never run.
        exit_code: That command's exit status.
    """
    try:
        options = load_tool_options("mcp", mode=mode, command=command, exit_code=exit_code)
        return (options and compress_and_record([text], options, "mcp")) or text
    except (OptionError, CompressionError) as error:
        raise ToolError(str(error)) from None


@wraps(tools.toc_show)  # The server reads its signature and docstring.
def toc_show(id: str, record: str | None = None, **filters: Any) -> str:
    try:
        return tools.read_original(id, LineFilter(**filters), record)
    except (OriginalNotFound, ValueError) as error:
        raise ToolError(str(error)) from None


def create_server() -> MCPServer:
    server = MCPServer("toc", version=__version__, log_level="WARNING")
    # With structured output, each text would be sent twice.
    server.add_tool(
        toc_compress,
        structured_output=False,
        annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False),
    )
    server.add_tool(
        toc_show,
        structured_output=False,
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )
    return server

"""The Hermes Agent plugin, loaded through the `hermes_agent.plugins` entry point.

It hooks `transform_tool_result`. The earlier `transform_terminal_output` receives no more of the output,
and runs before Hermes redacts secrets, so it would write them to toc's cache.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from typing import Any

from toc_stream.integrations import read_assets
from toc_stream.integrations.adapter import ToolCall, load_tool_options, log_warning, warn_uncompressed
from toc_stream.integrations.tools import toc_show
from toc_stream.text.decoding import to_bytes

# Tools whose JSON result holds a program's output under "output", already redacted.
OUTPUT_TOOLS = ("terminal", "process", "execute_code")
TRUNCATION_NOTICE = re.compile(r"^\.\.\. \[OUTPUT TRUNCATED - .*\] \.\.\.$", re.MULTILINE)
SHOW_PARAMETER_TYPES = {"id": "string", "lines": "string", "grep": "string", "errors": "boolean"}
SHOW_PARAMETER_TYPES |= dict.fromkeys(("finding", "since", "until", "record"), "string")


def register(ctx: Any) -> None:
    ctx.register_hook("transform_tool_result", compress_result)
    ctx.register_hook("pre_llm_call", get_instructions)
    # The terminal may be a container or a remote machine, which has neither toc nor its cache.
    ctx.register_tool(name="toc_show", toolset="toc", schema=_build_show_schema(), handler=_handle_show)


def get_instructions(*, is_first_turn: bool = False, **_: object) -> dict[str, str] | None:
    """Instructions for `toc run`, if the terminal is local: Hermes truncates output before plugins run."""
    program = shutil.which("toc", path=os.path.dirname(sys.executable))
    is_local = os.environ.get("TERMINAL_ENV", "local") == "local"
    if not (is_first_turn and is_local and program and load_tool_options("terminal")):
        return None
    # The terminal is a login shell, whose PATH rarely includes Hermes's virtual environment.
    return {"context": read_assets("instructions.md") + f"- Here, write {shlex.quote(program)} for `toc`.\n"}


def compress_result(
    *,
    tool_name: str,
    args: dict[str, Any],
    result: str,
    tool_call_id: str = "",
    session_id: str = "",
    **_: object,
) -> str | None:
    """The result with its output compressed, or None to keep it."""
    # A call without an ID comes from an `execute_code` script, which needs the real output to parse.
    if tool_name not in OUTPUT_TOOLS or not tool_call_id:
        return None
    try:
        fields = json.loads(result)
        call = ToolCall(
            "hermes",
            tool_name,
            log_warning,
            command=args.get("command") or fields.get("command"),
            exit_code=fields.get("exit_code"),
            conversation=session_id or None,
            folder=args.get("workdir") or None,
        )
        output = fields.get("output")
        digest = output and call.compress_result(output, shown_bytes=len(to_bytes(output)))
    except Exception as error:
        warn_uncompressed(tool_name, error)
        return None
    if not digest:
        return None
    # Keep Hermes's truncation notice, or the model would assume that the stored original is complete.
    if (notice := TRUNCATION_NOTICE.search(fields["output"])) and notice[0] not in digest:
        digest = f"{notice[0]}\n{digest}"
    return json.dumps(fields | {"output": digest}, ensure_ascii=False)


def _build_show_schema() -> dict[str, object]:
    """The descriptions come from the docstring of `toc_show`, which other libraries parse themselves."""
    summary, _, arguments = (toc_show.__doc__ or "").partition("Args:")
    descriptions = dict(re.findall(r"(\w+): (.+)", arguments))
    properties = {
        name: {"type": json_type, "description": descriptions.get(name, "")}
        for name, json_type in SHOW_PARAMETER_TYPES.items()
    }
    parameters = {"type": "object", "properties": properties, "required": ["id"]}
    return {"name": "toc_show", "description": summary.strip(), "parameters": parameters}


def _handle_show(args: dict[str, Any], **_: object) -> str:
    filters = {name: args[name] for name in SHOW_PARAMETER_TYPES if name in args and name != "id"}
    text = toc_show(str(args.get("id")), **filters)
    return json.dumps({"output": text}, ensure_ascii=False)

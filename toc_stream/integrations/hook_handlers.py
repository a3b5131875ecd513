"""The handlers of `toc hook HOST`, for Claude Code, Codex, Copilot CLI, Gemini CLI and the plugins.

Each takes the host name, the decoded request and `warn`, and returns the reply, or "" to keep the result.
An MCP result is compressed only if the host would truncate it.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time

from toc_stream.integrations.adapter import SavedOutput, ToolCall
from toc_stream.store.cache import generate_id
from toc_stream.system.files import create_private_file, get_temporary_directory
from toc_stream.text.decoding import to_bytes
from toc_stream.text.markers import format_size, format_toc_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from toc_stream.integrations.adapter import WarningHandler

# Gemini CLI and Codex show the user each replacement, which a smaller saving does not justify.
MIN_SAVED_CHARS = 400


def _split_trailer(
    text: str, line_pattern: re.Pattern[str], max_line_count: int = sys.maxsize
) -> tuple[str, str]:
    """Returns a command's output, and the status lines that its host appended, which match `line_pattern`."""
    offset = len(text) + 1  # Of the trailer's first line, as if a newline followed `text`.
    for _ in range(max_line_count):
        line_offset = text.rfind("\n", 0, offset - 1) + 1
        if not (offset and line_pattern.fullmatch(text, line_offset, offset - 1)):
            break
        offset = line_offset
    return text[:offset], text[offset:]


def _append_trailer(digest: str, trailer: str) -> str:
    return digest.removesuffix("\n") + "\n" + trailer


def handle_claude_event(host: str, event: dict[str, Any], warn: WarningHandler) -> str:
    """PostToolUse, which fires only on success. Used on Windows; other systems use claude_prefix.py.

    The last hook's reply wins, and could undo another's redaction. So it never returns an unchanged response,
    and does nothing beside another hook.
    """
    from toc_stream.integrations import other_hooks

    if event.get("hook_event_name", "PostToolUse") != "PostToolUse" or event.get("tool_name") != "Bash":
        return ""
    response = event["tool_response"]
    if response.get("isImage") or response.get("structuredContent"):
        return ""
    if other_hooks.find_other_claude_hook(os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or "."):
        return ""
    conversation, command = event.get("agent_id") or event.get("session_id"), event["tool_input"]["command"]
    call = ToolCall(host, "Bash", warn, command=command, conversation=conversation, folder=event.get("cwd"))
    updated = dict(response)
    for stream in ("stdout", "stderr"):
        path = stream == "stdout" and response.get("persistedOutputPath")
        part = SavedOutput(path) if path else response.get(stream)
        if response.get(stream) and (digest := call.compress_result(part)):
            updated[stream] = digest
            if path:  # While these are set, the host shows only the first 2 KB of the text.
                del updated["persistedOutputPath"]
                updated[stream] = (
                    _format_truncation_note(len(part), updated.pop("persistedOutputSize", 0)) + digest
                )
    if updated == response:
        return ""
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": updated}})


def _format_truncation_note(saved_bytes: int, output_bytes: int) -> str:
    """A note if `saved_bytes < output_bytes`: Claude Code truncates its saved output at 64 MiB."""
    if saved_bytes >= output_bytes:
        return ""
    sizes = f"{format_size(saved_bytes)} of {format_size(output_bytes)}"
    return (
        format_toc_line([f"Claude Code saved only the first {sizes}", "the rest is not in this digest"])
        + "\n"
    )


# Matches only Claude Code's own file names, because an MCP server could return such a text with any path.
CLAUDE_MCP_NOTICE = re.compile(
    r"Error: result .* has been saved to (?P<path>.+/tool-results/mcp-[\w-]+\.txt)\.\n"
    r"(?P<is_block_list>Format: JSON array)?"
)


def handle_claude_mcp_result(_: str, request: dict[str, Any], warn: WarningHandler) -> str:
    """For the plugin. `text` is the result of `tool`, or the notice by which Claude Code replaced it."""
    part = request["text"]
    if request["is_notice"]:
        if not (notice := CLAUDE_MCP_NOTICE.match(part)):
            return ""
        part = SavedOutput(notice["path"])
        if notice["is_block_list"]:
            part = "\n".join(block["text"] for block in json.loads(b"".join(part.read_chunks())))
    return ToolCall("claude", request["tool"], warn).compress_result(part, shown_bytes=request["shown_bytes"])


CODEX_MATCHER = "^Bash$"
CODEX_TRUNCATION_HEADER = "Warning: truncated output"
CODEX_MAX_RECORDED_BYTES = 65_000  # The transcript lacks the middle of an output of about this size or more.
TRANSCRIPT_TAIL_BYTES = 2_000_000
TRANSCRIPT_TIMEOUT_SECONDS = 1
TRANSCRIPT_POLL_SECONDS = 0.02


def handle_codex_event(host: str, event: dict[str, Any], warn: WarningHandler) -> str:
    """PostToolUse. `continue: false` replaces the result with `stopReason`, and does not end the turn.

    The event has no exit code, and its `tool_response` is truncated, so both come from the transcript.
    """
    from urllib.parse import unquote  # The other hosts' hooks need neither import.

    from toc_stream.integrations import other_hooks

    if event["tool_name"] != "Bash" or not event.get("transcript_path"):
        return ""
    shown_text = event["tool_response"]
    timeout_seconds = TRANSCRIPT_TIMEOUT_SECONDS if len(shown_text) > MIN_SAVED_CHARS else 0
    item = _read_codex_item(event["transcript_path"], event["tool_use_id"], timeout_seconds)
    if not item or len(to_bytes(output := item.get("aggregated_output") or "")) > CODEX_MAX_RECORDED_BYTES:
        return ""
    directory = unquote(item["cwd"].removeprefix("file://"))
    if other_hooks.find_other_codex_hook(directory):
        return ""
    call = ToolCall(
        host,
        "Bash",
        warn,
        command=event["tool_input"]["command"],
        exit_code=item["exit_code"],
        conversation=event.get("agent_id") or event["session_id"],
        folder=directory,
    )

    def should_replace(digest: str) -> bool:
        # After a poll of a long-running command, `shown_text` is only the last part of `output`.
        has_gain = (
            shown_text.startswith(CODEX_TRUNCATION_HEADER) or len(shown_text) - len(digest) >= MIN_SAVED_CHARS
        )
        # Codex truncates a longer `stopReason`, even for a model with a higher output limit.
        return call.should_redact or (has_gain and len(to_bytes(digest)) <= call.host.capacity_bytes)

    digest = call.compress_result(output, shown_bytes=len(to_bytes(shown_text)), deliver=should_replace)
    text = f"Process exited with code {item['exit_code']}\nOutput:\n{digest}"
    return digest and json.dumps({"continue": False, "stopReason": text})


def _read_codex_item(transcript_path: str, call_id: str, timeout_seconds: float) -> dict[str, Any] | None:
    """The transcript's record of the completed command `call_id`, which Codex writes asynchronously."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        with open(transcript_path, "rb") as file:
            offset = file.seek(max(0, os.fstat(file.fileno()).st_size - TRANSCRIPT_TAIL_BYTES))
            complete_lines = file.read().split(b"\n")[bool(offset) : -1]
        for line in reversed(complete_lines):
            if b'"item_completed"' in line and call_id.encode() in line:
                item: dict[str, Any] = json.loads(line)["payload"].get("item", {})
                if item.get("id") == call_id and item.get("exit_code") is not None:
                    return item
        if time.monotonic() >= deadline:
            return None
        time.sleep(TRANSCRIPT_POLL_SECONDS)


# `read_*` collects a long-running command's output. An MCP tool is named SERVER-TOOL.
COPILOT_MATCHER = "bash|read_bash|powershell|read_powershell|.+-.+"
# Matches only Copilot CLI's own file names, because a command could print such a line with any path.
COPILOT_NOTICE = re.compile(
    r"Output too large to read at once \(.*?\)\. "
    r"Saved to: (?P<path>.+[/\\]\d+-copilot-tool-output-[\w-]+\.txt)\n"
    r"(?s:.*?\nPreview \(first \d+ chars\):\n(?P<preview>.*))"
)
COPILOT_TRAILER_LINE = re.compile(r"<[^<>]*shellId: .*>")
COPILOT_EXIT_CODE = re.compile(r"exit code (-?\d+)>")


def handle_copilot_event(host: str, event: dict[str, Any], warn: WarningHandler) -> str:
    """postToolUse. Hooks run in sequence, and each gets the result as the previous one left it."""
    tool_name, result, arguments = event["toolName"], event["toolResult"], event["toolArgs"]
    if not re.fullmatch(COPILOT_MATCHER, tool_name):
        return ""
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    is_mcp, text, trailer = "-" in tool_name, result["textResultForLlm"], ""
    settings: dict[str, object] = {}
    if not is_mcp:
        text, trailer = _split_trailer(text, COPILOT_TRAILER_LINE, max_line_count=1)
        code_match = COPILOT_EXIT_CODE.search(trailer)
        settings = {
            "command": arguments.get("command"),
            "exit_code": code_match and int(code_match[1]),
            "conversation": event.get("sessionId"),
            "folder": event.get("cwd"),
        }
    call, notice = ToolCall(host, tool_name, warn, **settings), COPILOT_NOTICE.match(text)
    # `read_bash` reports no command: it may be an excluded one, and untruncated output may be file content.
    if call.options is None or (
        call.options.command is None and (not notice or (call.options.excluded_commands and not is_mcp))
    ):
        return ""
    part: str | SavedOutput = text
    if notice:
        part = SavedOutput(notice["path"])
        # If another hook rewrote the preview, perhaps to redact it, the saved output would undo that.
        # Whitespace is ignored, because Copilot CLI indents the JSON that it saves.
        if not b"".join(part.read_head().split()).startswith(b"".join(to_bytes(notice["preview"]).split())):
            return ""
    # Copilot CLI may read the temporary directory, but not the home directory.
    if not call.options.cache_dir:
        call.options = call.options.replace(cache_dir=get_temporary_directory(create=True), footer_path=True)
    digest = call.compress_result(part, shown_bytes=len(to_bytes(text)))
    return digest and json.dumps(
        {"modifiedResult": result | {"textResultForLlm": _append_trailer(digest, trailer)}}
    )


GEMINI_TOOL = "run_shell_command"
GEMINI_MATCHER = f"^({GEMINI_TOOL}|mcp_.+)$"
GEMINI_MCP_PART = re.compile(r"(<untrusted_context[^>\n]*>\n)(.*)\n(</untrusted_context>)", re.DOTALL)
GEMINI_MULTIPART_LIMIT_BYTES = 65_536  # For an MCP result of several parts, in place of the usual limit.
GEMINI_HEADER = re.compile(r"(?:<untrusted_context[^>\n]*>\n)?(?:Output: |.* before it was cancelled:\n)")
GEMINI_TRAILER_LINE = re.compile(
    r"(?<=\n)"  # The first line is always the command's output.
    r"(?:</untrusted_context>|(?:Exit Code|Signal|Background PIDs|Process Group PGID): [\w, ]+"
    r"|\[GEMINI_CLI_WARNING: .*\])"
)
MAX_LINE_UNITS = 2_000  # read_file truncates a line after this many UTF-16 code units.
WRAP_CHARS = MAX_LINE_UNITS // 2  # A character has at most two code units.
# Splits a long line after a JSON record if possible, else after a string, so that no value is split.
WRAP_HEAD = f".{{1,{WRAP_CHARS - 2}}}"
WRAP_PATTERN = re.compile(
    rf'(?=.{{{WRAP_CHARS + 1}}})(?:{WRAP_HEAD}[}}\]],|{WRAP_HEAD}",|.{{{WRAP_CHARS}}})|.*\n|.+'
)
WRAP_NOTE = format_toc_line([f"lines of over {WRAP_CHARS:,} characters are wrapped"]) + "\n"


def handle_gemini_event(host: str, event: dict[str, Any], warn: WarningHandler) -> str:
    """AfterTool. A hook cannot return a result, but can request a tool call whose result replaces it.

    So the digest is written to a file in the session directory, and the reply requests `read_file`.
    """
    tool_name, content = event["tool_name"], event["tool_response"].get("llmContent")
    if event["tool_response"].get("error"):  # A tail call would report it as a success.
        return ""
    if tool_name == GEMINI_TOOL and isinstance(content, str) and (match := GEMINI_HEADER.match(content)):
        header = match[0]
        output, trailer = _split_trailer(content[len(header) :], GEMINI_TRAILER_LINE)
        arguments = event["tool_input"]
        call = ToolCall(
            host,
            tool_name,
            warn,
            command=arguments["command"],
            exit_code=_parse_gemini_exit_code(header, trailer),
            conversation=event["session_id"],
            folder=os.path.abspath(os.path.join(event.get("cwd", ""), arguments.get("dir_path") or "")),
        )
        shown_chars = call.host.get_shown_bytes(len(content))
        is_truncated = shown_chars < len(content)
    elif event.get("mcp_context") and content and isinstance(content, list):
        matches = [match for part in content if (match := GEMINI_MCP_PART.fullmatch(part.get("text", "")))]
        call, text = ToolCall(host, tool_name, warn), "\n".join(match[0] for match in matches)
        size = len(text) if len(content) == 1 else len(to_bytes(text))
        shown_chars = call.host.get_shown_bytes(size) if len(content) == 1 else GEMINI_MULTIPART_LIMIT_BYTES
        is_truncated = shown_chars < size
        if not is_truncated or len(matches) < len(content):  # A tail call would drop an image.
            return ""
        header, output, trailer = matches[0][1], "\n".join(match[2] for match in matches), matches[0][3]
    else:
        return ""

    if len(output) >= MIN_SAVED_CHARS or call.should_redact:  # Otherwise no digest is delivered.
        from toc_stream.integrations.other_hooks import find_earlier_gemini_hook

        # Before compressing, which would store the text that the other hook may redact.
        if find_earlier_gemini_hook(event.get("cwd", ""), tool_name):
            return ""

    def should_replace(digest: str) -> bool:
        has_gain = len(output) - len(digest) >= MIN_SAVED_CHARS and not _has_long_line(header + digest)
        return has_gain or is_truncated or call.should_redact

    shown_bytes = len(to_bytes(output[:shown_chars]))
    if not (digest := call.compress_result(output, shown_bytes=shown_bytes, deliver=should_replace)):
        return ""
    text = header + digest
    if _has_long_line(text):
        lines = (line.removesuffix("\n") for line in WRAP_PATTERN.findall(text))
        text = _append_trailer("\n".join(lines), WRAP_NOTE)
    text = _append_trailer(text, trailer)
    # Without end_line, read_file stops after 2,000 lines.
    arguments = {"file_path": _write_gemini_digest(text, event), "end_line": text.count("\n") + 1}
    reply = {"hookEventName": "AfterTool", "tailToolCallRequest": {"name": "read_file", "args": arguments}}
    return json.dumps({"hookSpecificOutput": reply})


def _has_long_line(text: str) -> bool:
    return any(len(line.encode("utf-16-le", "replace")) > 2 * MAX_LINE_UNITS for line in text.split("\n"))


def _parse_gemini_exit_code(header: str, trailer: str) -> int | None:
    if codes := re.findall(r"^Exit Code: (\d+)$", trailer, re.MULTILINE):
        return int(codes[-1])
    return 0 if header.endswith("Output: ") and "Signal: " not in trailer else None


def _write_gemini_digest(text: str, event: dict[str, Any]) -> str:
    """Writes `text` to the session's tool-outputs directory, which Gemini CLI deletes; returns the path."""
    transcript_path = event["transcript_path"].replace(os.sep, "/")  # Nested deeper for a sub-agent.
    project_directory, separator, _ = transcript_path.rpartition("/chats/")
    if not separator:
        raise ValueError(f"transcript_path has no /chats/ component: {transcript_path!r}")
    session_id = re.sub(r"[^\w-]", "_", event["session_id"])
    directory = os.path.join(project_directory, "tool-outputs", f"session-{session_id}")
    os.makedirs(directory, exist_ok=True)
    path = os.path.join(directory, f"toc-{generate_id()}.txt")
    create_private_file(path, to_bytes(text))
    return path


def handle_plugin_request(host: str, request: dict[str, Any], warn: WarningHandler) -> str:
    """For the JavaScript plugins. `request` has `tool`, Options keywords in `settings`, and `parts`.

    Each part has a `text`, or the `path` where the host saved output that it truncated. `shown_bytes` is
    the size that the model would get without toc. `shown_tail`, if given, is the end of the saved output
    as earlier plugins left it. Returns the digest itself.
    """
    parts = [SavedOutput(part["path"]) if "path" in part else part["text"] for part in request["parts"]]
    # If another plugin rewrote that text, perhaps to redact it, the saved output would undo that.
    if "shown_tail" in request and not parts[0].ends_with(to_bytes(request["shown_tail"])):
        return ""
    call = ToolCall(host, request["tool"], warn, **request["settings"])
    return call.compress_result(*parts, shown_bytes=request["shown_bytes"])


HANDLERS = {
    "claude": handle_claude_event,
    "claude-mcp": handle_claude_mcp_result,
    "codex": handle_codex_event,
    "gemini": handle_gemini_event,
    "copilot": handle_copilot_event,
    **dict.fromkeys(("opencode", "pi", "dsh"), handle_plugin_request),
}

"""Calls `toc hook` as the hosts do."""

import json
from pathlib import Path

from process.harness import run_toc


def run_hook(request, host="claude"):
    data = request if isinstance(request, bytes) else json.dumps(request).encode()
    return run_toc("hook", host, input=data)


def request_reply(request, host="claude"):
    result = run_hook(request, host)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def run_gemini_hook(directory, content, transcript="chats/main.jsonl", error=None, **event):
    """The text of the file that the hook asks Gemini CLI to read, or None."""
    request = {
        "session_id": "s/1",
        "transcript_path": str(directory / transcript),
        "tool_name": "run_shell_command",
        "tool_input": {"command": "./job"},
        "tool_response": {"llmContent": content, "error": error},
    }
    if not (reply := request_reply(request | event, "gemini")):
        return None
    path = Path(json.loads(reply)["hookSpecificOutput"]["tailToolCallRequest"]["args"]["file_path"])
    assert path.parent == directory / "tool-outputs/session-s_1" and path.stat().st_mode & 0o777 == 0o600
    return path.read_text()


def run_copilot_hook(text, tool="bash", **arguments):
    result = {"resultType": "success", "textResultForLlm": text}
    reply = request_reply({"toolName": tool, "toolArgs": arguments, "toolResult": result}, "copilot")
    return json.loads(reply)["modifiedResult"]["textResultForLlm"] if reply else None

"""A user's hook, which removes SECRET from a tool result as its host documents: redact.py HOST."""

import json
import sys
from pathlib import Path

SECRET = "skunkworks"

if __name__ == "__main__":
    request = sys.stdin.read()
    event = json.loads(request.replace(SECRET, "***"))
    replies = {
        "claude": {
            "hookSpecificOutput": {
                "hookEventName": "PostToolUse",
                "updatedMCPToolOutput": event.get("tool_response"),
            }
        },
        "copilot": {"modifiedResult": event.get("toolResult")},
        "codex": {"continue": False, "stopReason": "***"},
        "gemini": {"decision": "deny", "reason": "***"},
        "gemini-tail-call": {
            "hookSpecificOutput": {
                "hookEventName": "AfterTool",
                "tailToolCallRequest": {"name": "read_file", "args": {"file_path": "redacted.txt"}},
            }
        },
    }
    if SECRET in request:
        if sys.argv[1] == "gemini-tail-call":
            Path("redacted.txt").write_text("***")
        print(json.dumps(replies[sys.argv[1]]))

"""`toc hook codex` and its installation. tests/hosts/programs has the real program."""

import base64
import json
import plistlib

import pytest
from integrations.hook_requests import request_reply
from integrations.sample_log import COMPARISON_TEXT, FAILURE_REPORT, is_digest, make_log, parse_recall_id

from toc_stream.cli import main
from toc_stream.integrations import other_hooks
from toc_stream.integrations.tools import toc_show

LOG = make_log()


@pytest.fixture
def run_hook(tmp_path):
    def request_replacement(output, exit_code=0, command="./job", shown_text=None, **event):
        """The text that replaces the result, or None. The transcript ends within a later record."""
        item = {"id": "call_1", "cwd": tmp_path.as_uri(), "aggregated_output": output, "exit_code": exit_code}
        items = [item, item | {"id": "call_12", "aggregated_output": "another call"}]
        lines = [json.dumps({"payload": {"type": "item_completed", "item": item}}) for item in items]
        (tmp_path / "transcript.jsonl").write_text("\n".join([*lines, lines[0][:90]]))
        truncated_text = f"Warning: truncated output\n{output[:5_000]}…{output[-5_000:]}"
        request = {
            "session_id": "thread",
            "transcript_path": str(tmp_path / "transcript.jsonl"),
            "tool_name": "Bash",
            "tool_use_id": "call_1",
            "tool_input": {"command": command},
            "tool_response": shown_text or (truncated_text if len(output) > 10_000 else output),
        }
        reply = json.loads(request_reply(request | event, "codex") or "{}")
        assert reply.keys() <= {"continue", "stopReason"}
        return reply.get("stopReason")

    return request_replacement


@pytest.mark.parametrize("exit_code", [0, 3])
def test_the_digest_of_the_recorded_output_keeps_the_exit_code(run_hook, exit_code):
    text = run_hook(LOG, exit_code)
    assert text.startswith(f"Process exited with code {exit_code}\n") and is_digest(text, LOG)
    assert toc_show(parse_recall_id(text)) == LOG


@pytest.mark.parametrize(
    "arguments",
    [
        {"output": make_log(1_600)},
        {"output": "again\n" * 30},
        {"output": LOG, "shown_text": "the last part\n"},
        {"output": LOG, "command": "toc run -- ./job"},
        {"output": LOG, "transcript_path": None},
        {"output": "done\n", "tool_use_id": "call_2"},
    ],
    ids=["partly recorded", "small gain", "last poll", "toc run", "no transcript", "no record"],
)
def test_no_reply_when_the_result_must_not_change(run_hook, arguments):
    assert run_hook(**arguments) is None


def test_history_learns_of_a_run_whose_result_is_not_replaced(run_hook):
    command = "python -m unittest"
    run_hook(FAILURE_REPORT, 1, command)
    assert run_hook("Ran 101 tests in 0.010s\n\nOK\n", 0, command) is None
    text = run_hook(FAILURE_REPORT, 1, command)
    assert COMPARISON_TEXT in text and "1 new" in text


def test_installing_warns_of_another_hook_that_may_redact(home, capsys):
    assert main(["install", "codex"]) == 0
    notes = capsys.readouterr().out
    assert "/hooks" in notes and "redacts" not in notes
    text = json.dumps({"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "mask"}]}]}})
    (home / ".codex/hooks.json").write_text(text)
    assert main(["install", "codex"]) == main(["uninstall", "codex"]) == 0
    assert "redacts" in capsys.readouterr().out and (home / ".codex/hooks.json").read_text() == text


PLUGIN = "plugins/cache/team/mask/1.0"
HOOKS = json.dumps({"hooks": {"PostToolUse": [{"matcher": "MATCHER", "hooks": [{"command": "./redact"}]}]}})


@pytest.mark.parametrize(("matcher", "has_reply"), [("Bash", False), ("*", False), ("apply_patch", True)])
@pytest.mark.parametrize(
    "files",
    [
        {"hooks.json": HOOKS},
        {"PROJECT/.codex/hooks.json": HOOKS},
        {"config.toml": '[[hooks.PostToolUse]]\nmatcher = "MATCHER"\nhooks = [{command = "./redact"}]'},
        {f"{PLUGIN}/hooks/hooks.json": HOOKS},
        {f"{PLUGIN}/.codex-plugin/plugin.json": f'{{"hooks": {HOOKS}}}'},
        {f"{PLUGIN}/.claude-plugin/plugin.json": '{"hooks": ["./a.json"]}', f"{PLUGIN}/a.json": HOOKS},
    ],
)
def test_no_reply_beside_another_hook_that_may_redact(run_hook, home, tmp_path, files, matcher, has_reply):
    main(["install", "codex"])
    for name, text in files.items():
        path = home / ".codex" / name.replace("PROJECT", str(tmp_path))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("MATCHER", matcher))
    assert bool(run_hook(LOG)) == has_reply


@pytest.mark.parametrize(("event", "has_hook"), [("PostToolUse", True), ("SessionStart", False)])
def test_no_reply_beside_a_hook_of_the_cloud_policy(run_hook, home, event, has_hook):
    fragments = [{"contents": f"[[hooks.{event}]]"}]
    (home / ".codex").mkdir()
    (home / ".codex/cloud-config-bundle-cache.json").write_text(json.dumps({"signed_payload": fragments}))
    assert (run_hook(LOG) is None, not list(home.glob(".cache/toc/v1/*"))) == (has_hook, has_hook)


@pytest.mark.parametrize(("event", "has_hook"), [("PostToolUse", True), ("SessionStart", False)])
def test_installing_warns_of_a_hook_from_device_management(tmp_path, monkeypatch, capsys, event, has_hook):
    profile = {"config_toml_base64": base64.b64encode(f"[[hooks.{event}]]".encode()).decode()}
    (tmp_path / "com.openai.codex.plist").write_bytes(plistlib.dumps(profile, fmt=plistlib.FMT_BINARY))
    monkeypatch.setattr(other_hooks, "CODEX_MDM_DIRECTORY", tmp_path)
    main(["install", "codex"])
    assert ("redacts" in capsys.readouterr().out) == has_hook

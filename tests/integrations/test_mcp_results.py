"""MCP results in `toc hook`. tests/hosts/programs has the real hosts."""

import json

import pytest
from integrations.hook_requests import request_reply, run_copilot_hook, run_gemini_hook
from integrations.sample_log import is_digest, make_log, parse_recall_id

from toc_stream.integrations.tools import toc_show

LOG = make_log(1_600)  # More than any host shows.


def request_claude_digest(text, *, is_notice):
    request = {"tool": "mcp__logs__tail", "text": text, "is_notice": is_notice, "shown_bytes": 1_500}
    return request_reply(request, "claude-mcp")


def save_claude_result(path, content, format_name="Plain text"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content)
    return f"Error: result (1 character) is too long. It has been saved to {path}.\nFormat: {format_name}\n"


def test_claude_gets_the_digest_of_the_text_blocks_that_it_saved(tmp_path):
    blocks = [{"type": "text", "text": line} for line in LOG.split("\n")]
    notice = save_claude_result(tmp_path / "tool-results/mcp-logs-a.txt", json.dumps(blocks), "JSON array")
    digest = request_claude_digest(notice, is_notice=True)
    assert is_digest(digest, LOG) and toc_show(parse_recall_id(digest), lines="3").count("request 2 ") == 1


def test_a_server_cannot_name_a_file_for_toc_to_read(tmp_path):
    assert request_claude_digest(save_claude_result(tmp_path / "notes.txt", LOG), is_notice=True) == ""
    notice = save_claude_result(tmp_path / "tool-results/mcp-logs-a.txt", LOG)
    assert request_claude_digest(notice, is_notice=False) == ""


def run_gemini_mcp_hook(directory, *parts):
    content = [
        {"text": f"<untrusted_context>\n{part}\n</untrusted_context>"} if isinstance(part, str) else part
        for part in parts
    ]
    return run_gemini_hook(directory, content, tool_name="mcp_logs_tail", mcp_context={"server_name": "logs"})


def test_gemini_has_a_higher_limit_for_a_result_of_several_parts(tmp_path):
    digest = run_gemini_mcp_hook(tmp_path, make_log(1_000))
    assert digest.startswith("<untrusted_context>\n") and digest.endswith("]\n</untrusted_context>")
    assert run_gemini_mcp_hook(tmp_path, make_log(900)) is None
    assert run_gemini_mcp_hook(tmp_path, make_log(1_000), "done") is None
    assert is_digest(run_gemini_mcp_hook(tmp_path, LOG, "done"), LOG)


def test_gemini_keeps_a_result_with_an_image(tmp_path):
    assert run_gemini_mcp_hook(tmp_path, LOG, {"inlineData": {"mimeType": "image/png", "data": ""}}) is None


def test_long_lines_are_wrapped_between_json_values_for_gemini(tmp_path):
    titles = {f"key {number}": f"title, number {number * 7_919}" for number in range(600)}
    text = run_gemini_mcp_hook(tmp_path, json.dumps(titles, indent=50))
    assert max(map(len, text.splitlines())) <= 2_000
    assert json.JSONDecoder().raw_decode(text, text.index("{"))[0] == titles


@pytest.mark.parametrize(
    ("preview", "is_compressed"), [('{"log":["INFO worker', True), ('{"log":["***', False)]
)
def test_copilot_gets_no_digest_if_another_hook_changed_the_preview(tmp_path, preview, is_compressed):
    path = tmp_path / "17-copilot-tool-output-a.txt"
    path.write_text(json.dumps({"log": LOG.splitlines()}, indent=2))
    notice = f"Output too large to read at once (1 MB). Saved to: {path}\n\nPreview (first 20 chars):\n"
    assert bool(run_copilot_hook(notice + preview, "logs-tail")) == is_compressed


def test_copilot_keeps_a_result_that_it_shows_whole():
    assert run_copilot_hook(make_log(), "logs-tail", command="./job") is None

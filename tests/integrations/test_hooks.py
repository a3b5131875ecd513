import json
from pathlib import Path

import pytest
from cli.imports import assert_not_imported, list_imports
from integrations.hook_requests import request_reply, run_copilot_hook, run_gemini_hook, run_hook
from integrations.sample_log import is_digest, make_log, parse_recall_id

from toc_stream import Options
from toc_stream.integrations.adapter import compress_and_record
from toc_stream.integrations.tools import toc_show

LOG = make_log()


def request_plugin_digest(request, host="opencode"):
    return request_reply({"shown_bytes": len(LOG.encode())} | request, host)


def make_event(command="./job", **response):
    return {
        "hook_event_name": "PostToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": command},
        "tool_response": {"stdout": LOG, "stderr": "", "interrupted": False} | response,
    }


def request_updated_output(request):
    return json.loads(request_reply(request))["hookSpecificOutput"]["updatedToolOutput"]


def test_the_reply_changes_only_the_text_and_names_the_original(home):
    request = make_event("./job --token hunter2", gitOperation={"push": {"branch": "main"}})
    result = run_hook(request)
    reply = json.loads(result.stdout)
    digest = reply["hookSpecificOutput"]["updatedToolOutput"]["stdout"]
    response = request["tool_response"] | {"stdout": digest}
    assert reply == {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": response}}
    assert is_digest(digest, LOG) and (result.returncode, result.stderr) == (0, b"")
    (line,) = (home / ".toc/stats.jsonl").read_text().splitlines()
    assert json.loads(line)["program"] == "job" and "hunter2" not in line
    assert toc_show(parse_recall_id(digest)) == LOG and ".cache" not in digest


def test_standard_error_is_compressed_too():
    response = request_updated_output(make_event(stdout="done\n", stderr=LOG))
    assert response["stdout"] == "done\n" and is_digest(response["stderr"], LOG)


def test_output_that_the_host_saved_is_compressed_whole(tmp_path):
    (tmp_path / "saved").write_text(LOG)
    response = request_updated_output(
        make_event(stdout=LOG[:500], persistedOutputPath=str(tmp_path / "saved"), persistedOutputSize=1)
    )
    assert set(response) == {"stdout", "stderr", "interrupted"}
    assert is_digest(response["stdout"], LOG) and toc_show(parse_recall_id(response["stdout"])) == LOG


@pytest.mark.parametrize(
    "request_",
    [
        make_event(stdout="hello\n"),
        make_event(stdout=""),
        make_event(isImage=True),
        make_event() | {"tool_name": "Read"},
        make_event() | {"hook_event_name": "PostToolUseFailure"},
        make_event("toc show a1b2"),
        make_event("cd app && /opt/bin/toc show a1b2 --grep 'a|b' | head -500"),
        make_event("uv run toc show a1b2"),
        make_event("python -m toc_stream show a1b2"),
        make_event("toc run --mode lossless -- ./job"),
        make_event("./job 2>&1 | toc --mode agentic"),
    ],
)
def test_no_reply_when_the_result_must_not_change(request_):
    assert request_reply(request_) == ""


@pytest.mark.parametrize(
    "command",
    [
        *("cd toc-stream && ./job", "./job docs/toc", "protoc run", "./job; toc --version"),
        *("./job 'see toc show or toc run'", "toc run -- true && ./job", "toc show a1b2 > old; ./job"),
    ],
)
def test_a_command_that_only_mentions_toc_is_compressed(command):
    assert is_digest(request_updated_output(make_event(command))["stdout"], LOG)


@pytest.mark.parametrize(
    "line", ["enabled = false", 'excluded_tools = ["bash"]', 'excluded_commands = ["job"]']
)
def test_the_config_file_is_honoured(home, line):
    (home / ".config/toc").mkdir(parents=True)
    (home / ".config/toc/config.toml").write_text(line)
    assert request_reply(make_event()) == ""
    assert (
        request_plugin_digest({"tool": "bash", "settings": {"command": "./job"}, "parts": [{"text": LOG}]})
        == ""
    )


@pytest.mark.parametrize(
    "request_", [b"", b"[]", b'{"tool_name": "Bash"}', make_event(persistedOutputPath="gone")]
)
def test_an_invalid_request_gives_status_0_and_no_reply(request_):
    result = run_hook(request_)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (0, b"", 1)


def test_an_unusable_cache_keeps_the_result_and_records_no_saving(home):
    (home / ".cache").write_text("not a directory")
    result = run_hook(make_event())
    assert (result.returncode, result.stdout) == (0, b"") and b"left as it was" in result.stderr
    assert not (home / ".toc/stats.jsonl").exists()


def test_saved_binary_output_is_not_read_to_its_end():
    chunks = iter([bytes(range(256)) * 1024] * 100)
    assert compress_and_record(chunks, Options(), "bash") is None
    assert len(list(chunks)) > 90


def test_the_hook_imports_no_slow_module():
    request = json.dumps(make_event("git status", stdout="On branch main\n"))
    imported = list_imports("hook", "claude", stdin=request.encode())
    assert_not_imported(
        imported, ["anyio", "dataclasses", "logging", "orjson", "pathlib", "typing", "yaml"], 115
    )


def test_an_encoding_configured_for_pipes_does_not_garble_decoded_text(monkeypatch):
    monkeypatch.setenv("TOC_ENCODING", "cp1251")
    assert is_digest(request_updated_output(make_event())["stdout"], LOG)


def test_a_truncated_saved_copy_is_reported(tmp_path):
    (tmp_path / "saved").write_text(LOG)
    digest = request_updated_output(
        make_event(persistedOutputPath=str(tmp_path / "saved"), persistedOutputSize=90_000_000)
    )["stdout"]
    assert digest.startswith("[toc: Claude Code saved only the first 17 KB of 90 MB")
    assert digest.endswith(f"or read {tmp_path}/saved]\n")


def test_an_invalid_setting_gives_a_warning(monkeypatch):
    monkeypatch.setenv("TOC_MODE", "bogus")
    result = run_hook(make_event())
    assert b"toc show" in result.stdout and b"TOC_MODE must be" in result.stderr


@pytest.mark.parametrize(("host", "may_read_cache"), [("opencode", False), ("pi", True), ("dsh", True)])
def test_a_plugins_footer_names_only_a_file_that_its_host_may_read(host, may_read_cache, tmp_path):
    def request_digest(part):
        return request_plugin_digest(
            {"tool": "bash", "settings": {"command": "./job"}, "parts": [part]}, host
        )

    assert (" or read " in request_digest({"text": LOG})) == may_read_cache
    (tmp_path / "saved").write_text(LOG)
    assert request_digest({"path": str(tmp_path / "saved")}).endswith(f" or read {tmp_path}/saved]\n")


def test_without_a_cache_the_footer_still_names_the_hosts_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("TOC_CACHE", "0")
    (tmp_path / "saved").write_text(LOG)
    digest = request_plugin_digest(
        {"tool": "bash", "settings": {}, "parts": [{"path": str(tmp_path / "saved")}]}
    )
    assert digest.endswith(f"original: {tmp_path}/saved]\n")


@pytest.mark.parametrize("transcript", ["chats/main.jsonl", "chats/parent/helper.jsonl"])
@pytest.mark.parametrize(
    ("header", "trailer"),
    [
        ("<untrusted_context>\nOutput: ", "\nExit Code: 3\nProcess Group PGID: 9\n</untrusted_context>"),
        ("Output: ", "\nSignal: 9\nBackground PIDs: 4, 5"),
        ("Command was cancelled. Below is the output before it was cancelled:\n", "\n"),
    ],
)
def test_gemini_keeps_its_header_and_trailer(tmp_path, header, trailer, transcript):
    text = run_gemini_hook(tmp_path, header + LOG.strip() + trailer, transcript)
    assert text.startswith(header) and text.endswith("]" + trailer) and is_digest(text, LOG)
    assert toc_show(parse_recall_id(text)).strip() == LOG.strip()


def test_gemini_keeps_short_results_errors_and_forms_that_toc_does_not_know(tmp_path, home):
    assert run_gemini_hook(tmp_path, "Output: " + "again\n" * 30) is None
    assert run_gemini_hook(tmp_path, "Output: " + LOG, error={"type": "sandbox_expansion_required"}) is None
    assert run_gemini_hook(tmp_path, LOG) is None
    (run,) = map(json.loads, (home / ".toc/stats.jsonl").read_text().splitlines())
    assert run["input_shown"] == run["output_shown"]


def test_gemini_stores_no_original_behind_a_hook_that_may_redact(tmp_path, home):
    (home / ".gemini").mkdir()
    hooks = {"AfterTool": [{"hooks": [{"command": "./redact"}]}]}
    (home / ".gemini/settings.json").write_text(json.dumps({"hooks": hooks}))
    assert run_gemini_hook(tmp_path, "Output: " + LOG) is None
    assert list(home.glob(".cache/toc/v1/*")) == []


@pytest.mark.parametrize(("matcher", "has_reply"), [("Bash", False), ("Edit|Write", True)])
@pytest.mark.parametrize("name", ["settings.json", "plugins/cache/team/mask/1.0/hooks/hooks.json"])
def test_claude_gets_no_reply_beside_another_hook_that_may_redact(home, name, matcher, has_reply):
    groups = [
        {"matcher": matcher, "hooks": [{"command": "./redact"}]},
        {"hooks": [{"command": "toc hook claude"}]},
    ]
    (path := home / ".claude" / name).parent.mkdir(parents=True)
    path.write_text(json.dumps({"hooks": {"PostToolUse": groups}}))
    event = {"tool_name": "Bash", "tool_input": {"command": "./job"}, "tool_response": {"stdout": LOG}}
    assert bool(request_reply(event)) == has_reply


def test_copilot_reads_only_a_file_that_it_saved_itself(tmp_path, monkeypatch):
    def make_preview(name):
        (tmp_path / name).write_text(LOG)
        preview = f"Preview (first 500 chars):\n{LOG[:500]}"
        return f"Output too large to read at once (1 MB). Saved to: {tmp_path / name}\n\n{preview}\n{trailer}"

    trailer = "<shellId: 2 completed with exit code 1>"
    saved = make_preview("17-copilot-tool-output-1-a.txt")
    digest = run_copilot_hook(saved, command="./job")
    assert is_digest(digest, LOG) and digest.endswith(f"tool-output-1-a.txt]\n{trailer}")
    assert run_copilot_hook(make_preview("private.txt"), command="./job") is None
    assert is_digest(run_copilot_hook(saved, "read_bash"), LOG)
    monkeypatch.setenv("TOC_EXCLUDED_COMMANDS", "job")
    assert run_copilot_hook(saved, "read_bash") is None


def test_a_short_original_is_kept_where_copilot_may_read_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    digest = run_copilot_hook(LOG, command="./job")
    path = Path(digest.rpartition(" or read ")[2].removesuffix("]\n"))
    assert path.is_relative_to(tmp_path) and path.read_text() == toc_show(parse_recall_id(digest)) == LOG


def test_gemini_gets_redacted_output_even_if_it_is_no_smaller(tmp_path, monkeypatch):
    monkeypatch.setenv("TOC_REDACT", "1")
    text = run_gemini_hook(tmp_path, "Output: using https://me:hunter2hunter2@example.test/repo")
    assert "example.test" in text and "hunter2" not in text

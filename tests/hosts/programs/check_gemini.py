"""The hook inside the real Gemini CLI. Run by .ci/hosts."""

import json

import pytest
from hosts.programs.agents import Gemini, build_redaction_command
from hosts.programs.build import CAUSE
from hosts.programs.invariants import HostInvariants, parse_recall_id
from hosts.programs.redact import SECRET

AGENT = Gemini


class TestGemini(HostInvariants):
    max_untruncated_bytes, failure_text = 39_800, "Exit Code: 1"


def test_the_digest_is_still_marked_as_untrusted(agent):
    result = agent.run("build 5000")
    assert result.startswith("<untrusted_context>\n") and result.endswith("</untrusted_context>")
    assert "toc show" in result


def test_only_toc_show_is_allowed(agent):
    assert "Building" not in agent.run("toc run -- build 13 fail")
    agent.run(f"toc show {parse_recall_id(agent.run('build 500'))} --lines 1 && touch made")
    assert not (agent.project / "made").exists()


def test_truncation_before_the_hook_is_reported(agent):
    result = agent.run("build 400000 fail")
    assert CAUSE in result and "Output truncated. The buffer is limited" in result


def test_read_file_never_truncates_a_digest(agent):
    rows = {f"region_{n}": {"owner": f"team {n * 7919 % 997}", "open": n % 3 == 0} for n in range(900)}
    (agent.project / "regions.json").write_text(json.dumps(rows, indent=8))
    agent.add_program("report", "cat regions.json")
    result = agent.run("report regions")
    assert "truncated" not in result and "Output too large" not in result
    assert '"region_1":{"owner":"team 940","open":false}' in result.replace("\n", "")


@pytest.mark.parametrize("is_in_project", [False, True])
def test_a_redaction_by_tail_call_is_preserved(new_agent, is_in_project):
    """The user's hook exists before toc's. Gemini CLI lists it before any hook of the project."""
    hooks = [{"type": "command", "command": build_redaction_command("gemini-tail-call")}]
    new_agent.update_json(
        ".gemini/settings.json", hooks={"AfterTool": [{"matcher": "shell", "hooks": hooks}]}
    )
    new_agent.add_program("report", f"echo error: {SECRET}; build 500 fail")
    new_agent.run_toc("install", "gemini", *["--project"] * is_in_project)
    with new_agent as agent:
        result = agent.run("report")
        assert "***" in result and SECRET not in result
        assert ("toc show" in agent.run("build 500")) != is_in_project

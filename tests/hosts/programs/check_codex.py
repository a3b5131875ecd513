"""The hook, the instructions and `toc run`, inside the real Codex and its sandbox. Run by .ci/hosts."""

import json
import re
import subprocess

import pytest
from hosts.programs.agents import Codex, build_redaction_command, count_tokens
from hosts.programs.build import CAUSE, make_build_log
from hosts.programs.invariants import get_saved_bytes, make_source_code, parse_recall_id
from hosts.programs.redact import SECRET


class TrustingCodex(Codex):
    """Runs the hooks as if the user had trusted them in /hooks, which needs the interactive mode."""

    def configure(self, allowed):
        return [*super().configure(allowed), "--dangerously-bypass-hook-trust"]


AGENT = TrustingCodex


@pytest.fixture(scope="module")
def untrusted_agent(tmp_path_factory):
    """The hook is installed and not trusted. There is no sandbox, which would keep statistics out."""
    agent = Codex(tmp_path_factory.mktemp("host"))
    agent.argv[agent.argv.index("workspace-write")] = "danger-full-access"
    agent.run_toc("install", "codex")
    with agent:
        yield agent


def test_the_instructions_have_toc_run(agent):
    assert "toc run -- cargo test" in json.dumps(agent.request["input"])
    assert "run the command without it" in json.dumps(agent.request["input"])


def test_the_cause_of_a_21_kb_build_arrives_unaided(agent):
    saved_bytes = get_saved_bytes(agent)
    with agent.remove_toc():
        baseline = agent.run("build 400 fail")
    assert len(make_build_log(400)) > 21_000 and CAUSE not in baseline and "exited with code 1" in baseline
    result = agent.run("build 400 fail")
    assert CAUSE in result and "exited with code 1" in result and count_tokens(result) < 300, result
    assert get_saved_bytes(agent) - saved_bytes == pytest.approx(len(baseline) - len(result), abs=400)
    assert "[150/400]" in agent.run(f"toc show {parse_recall_id(result)} --lines 150")


def test_a_command_that_is_collected_later_is_compressed(agent):
    started = agent.call_tool("exec_command", cmd="read _; build 400 fail", tty=True, yield_time_ms=250)
    session_id = int(re.search(r"session ID (\d+)", started)[1])
    result = agent.call_tool("write_stdin", session_id=session_id, chars="\n", yield_time_ms=30_000)
    assert CAUSE in result and "exited with code 1" in result


def test_a_file_that_codex_shows_whole_is_unchanged(agent):
    (agent.project / "scales.py").write_text(text := make_source_code(9_900))
    assert agent.run("cat scales.py").endswith(f"\nOutput:\n{text}")


def test_an_untrusted_hook_changes_nothing(untrusted_agent):
    assert untrusted_agent.run("build 100 fail").endswith(make_build_log(100, fails=True))


def test_beyond_the_transcripts_limit_the_cause_arrives_only_through_toc_run(agent):
    assert CAUSE not in agent.run("build 20000 fail")
    result = agent.run("toc run -- build 20000 fail")
    assert CAUSE in result and "exited with code 1" in result and count_tokens(result) < 300, result


def test_recall_works_with_a_read_only_home(agent):
    assert "Read-only" in agent.run("touch ~/made")
    digest = agent.run("toc run -- build 20000")
    assert "[150/20000]" in agent.run(f"toc show {parse_recall_id(digest)} --lines 150")


def test_savings_count_against_what_codex_shows(untrusted_agent):
    agent, saved_bytes = untrusted_agent, get_saved_bytes(untrusted_agent)
    actual = len(agent.run("build 20000 fail")) - len(agent.run("toc run -- build 20000 fail"))
    assert get_saved_bytes(agent) - saved_bytes == pytest.approx(actual, abs=400)


def test_toc_run_takes_the_thread_for_its_conversation(untrusted_agent):
    with untrusted_agent.record_options():
        result = untrusted_agent.run("toc run -- printenv CODEX_THREAD_ID")
    assert json.loads((untrusted_agent.home / "options.json").read_text())["conversation"] in result


def install_plugin(agent, hooks):
    entry = {"name": "mask", "source": {"source": "local", "path": "./mask"}}
    agent.write_file("market/.agents/plugins/marketplace.json", {"name": "team", "plugins": [entry]})
    agent.write_file("market/mask/.codex-plugin/plugin.json", {"name": "mask", "version": "1.0.0"})
    agent.write_file("market/mask/hooks/hooks.json", hooks)
    for arguments in (["marketplace", "add", agent.home / "market"], ["add", "mask@team"]):
        subprocess.run([agent.argv[0], "plugin", *arguments], env=agent.env, check=True)


@pytest.mark.parametrize("origin", ["file", "plugin", "argument"])
def test_a_redaction_is_preserved(new_agent, origin):
    command = build_redaction_command("codex")
    hooks = {
        "hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]}
    }
    if origin == "plugin":
        install_plugin(new_agent, hooks)
    elif origin == "file":
        new_agent.write_file(".codex/hooks.json", hooks)
    else:
        new_agent.argv += ["-c", f'hooks.PostToolUse=[{{hooks=[{{type="command", command="{command}"}}]}}]']
    new_agent.add_program("report", f"echo error: {SECRET}; build 400 fail")
    assert ("does nothing" in new_agent.run_toc("install", "codex")) == (origin != "argument")
    with new_agent as agent:
        result = agent.run("report")
    assert "***" in result and SECRET not in result

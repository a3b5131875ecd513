"""The plugin and its shell prefix inside the real Claude Code. Run by .ci/hosts."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from hosts.programs.agents import TIMEOUT_SECONDS, Claude
from hosts.programs.build import CAUSE, make_build_log
from hosts.programs.invariants import HostInvariants, parse_footer_path, parse_recall_id
from hosts.programs.redact import SECRET
from hosts.programs.terminal import InteractiveClaude
from integrations.legacy_claude import install_legacy
from integrations.sample_log import COMPARISON_TEXT, FAILURE_REPORT

AGENT = Claude
SANDBOX = {"enabled": True, "enableWeakerNestedSandbox": True}
requires_sandbox = pytest.mark.skipif(
    not (shutil.which("bwrap") and shutil.which("socat")), reason="the sandbox needs bwrap and socat"
)


def update_settings(agent, **settings):
    agent.update_json(".claude/settings.json", **settings)
    return agent


def add_write_guard(agent):
    """Allows every tool that the tests call, and adds a user's hook that blocks Write."""
    hook = {"type": "command", "command": "echo blocked by the guard >&2; exit 2"}
    hooks = {"PreToolUse": [{"matcher": "Write", "hooks": [hook]}]}
    return update_settings(agent, hooks=hooks, permissions={"allow": ["Bash", "Write"]})


def assert_uncompressed_and_guarded(agent):
    result = agent.call_tool("Write", file_path=str(agent.project / "guarded"), content="text")
    assert "blocked by the guard" in result and not (agent.project / "guarded").exists()
    assert agent.run("build 100") == make_build_log(100).strip()


def assert_compressed_and_recallable(agent):
    digest = agent.run("build 20000 fail")
    assert CAUSE in digest and " or read " not in digest
    assert "[150/20000]" in agent.run(f"toc show {parse_recall_id(digest)} --lines 150")


def get_doctor_problems(agent):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        agent.run_toc("doctor")
    return failure.value.output


def wait_for_text(path, text):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (path.exists() and text in path.read_text()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return path.read_text()


def parse_background_path(result):
    return Path(re.search(r"Output is being written to: (\S+)\. ", result)[1])


@pytest.fixture(scope="module")
def trusted_agent(tmp_path_factory):
    """A session that may run any command, with a prefix, a hook and an MCP server of the user's own."""
    agent = Claude(tmp_path_factory.mktemp("host"), allowed=())
    audit = agent.add_program("audit", 'printf "%s\\n" "$1" >> "$HOME/audit"; exec bash -c "$1"')
    server = agent.add_program("server", 'printf "%s|" "$@" > "$HOME/server"')
    agent.write_file(
        ".claude.json", {"mcpServers": {"mine": {"command": str(server), "args": ["a b", "it's"]}}}
    )
    hook = {"type": "command", "command": "build 5000 > ~/hook; cat >> ~/hook"}
    update_settings(
        agent, env={"CLAUDE_CODE_SHELL_PREFIX": str(audit)}, hooks={"PreToolUse": [{"hooks": [hook]}]}
    )
    agent.run_toc("install", "claude")
    with agent:
        yield agent


class TestClaude(HostInvariants):
    max_untruncated_bytes, failure_text = 29_990, "Exit code 1"


def test_the_cache_cannot_be_read_as_files(agent):
    original_id = parse_recall_id(agent.run("build 20000 fail"))
    path = max(agent.home.glob(f".cache/toc/v1/{original_id}.*"), key=lambda path: path.stat().st_size)
    assert "permission" in agent.read(path, offset=150, limit=1)


def test_only_toc_show_is_allowed(agent):
    assert "Building" not in agent.run("toc run -- build 13 fail")
    agent.run(f"toc show {parse_recall_id(agent.run('build 500'))} --lines 1 && touch made")
    assert not (agent.project / "made").exists()


def test_the_original_of_an_mcp_result_is_stored_as_another_hook_left_it(agent):
    assert SECRET not in agent.run_toc("show", parse_recall_id(agent.list_issues(40, team=SECRET)))


def test_a_failure_is_not_compared_with_one_from_before_a_silent_success(agent):
    def run_tests(script):
        agent.add_program("report", script)
        return agent.run("report -m unittest test_ledger")

    agent.write_file("failure", FAILURE_REPORT)
    run_tests("cat ~/failure; exit 1")
    assert COMPARISON_TEXT in run_tests("cat ~/failure; exit 1")
    run_tests("true")
    assert COMPARISON_TEXT not in run_tests("cat ~/failure; exit 1")


def test_the_instructions_have_toc_show_and_not_toc_run(agent):
    assert "toc show ID --grep" in json.dumps(agent.request["messages"][0])
    assert "toc run" not in json.dumps(agent.request["messages"][0])


def test_the_users_prefix_hook_and_server_work(trusted_agent):
    assert CAUSE in trusted_agent.run("build 20002 fail")
    assert (trusted_agent.home / "audit").read_text().count("eval 'build 20002 fail'") == 1
    log, _, event = (trusted_agent.home / "hook").read_text().partition("{")
    assert (
        log == make_build_log(5000) and json.loads("{" + event)["tool_input"]["command"] == "build 20002 fail"
    )
    assert wait_for_text(trusted_agent.home / "server", "|") == "a b|it's|"


def test_the_command_sees_the_users_prefix_variable(trusted_agent):
    assert (
        trusted_agent.run("env | grep _PREFIX=") == f"CLAUDE_CODE_SHELL_PREFIX={trusted_agent.bin / 'audit'}"
    )


def test_the_working_directory_and_exit_code_are_preserved(trusted_agent):
    trusted_agent.run("mkdir part && cd part && build 5000")
    assert trusted_agent.run("pwd") == str(trusted_agent.project / "part")
    assert trusted_agent.run("cd ..; build 5000; exit 42").startswith("Exit code 42\n")


def test_a_job_started_with_an_ampersand_keeps_running(trusted_agent):
    result = trusted_agent.run(
        "(until [ -e ~/go ]; do sleep 0.1; done; echo more; echo late > ~/late) & build 5000"
    )
    assert "toc show" in result
    (trusted_agent.home / "go").touch()
    assert wait_for_text(trusted_agent.home / "late", "late") == "late\n"


def test_output_before_and_after_a_timeout_is_uncompressed(trusted_agent):
    command = "build 900 fail; until [ -e ~/on ]; do sleep 0.1; done; echo end"
    result = trusted_agent.run_until_timeout(command, "ninja: build stopped")
    assert "ninja: build stopped" in result
    (trusted_agent.home / "on").touch()
    assert wait_for_text(parse_background_path(result), "exited").startswith(
        make_build_log(900, fails=True) + "end\n"
    )


def test_a_background_job_can_be_read_while_it_runs(trusted_agent):
    result = trusted_agent.run("build 900; until [ -e ~/off ]; do sleep 0.1; done", run_in_background=True)
    assert wait_for_text(parse_background_path(result), "Build complete") == make_build_log(900)
    (trusted_agent.home / "off").touch()
    assert wait_for_text(parse_background_path(result), "exited").startswith(make_build_log(900))


def test_a_long_diff_passes_through_despite_its_exit_code(trusted_agent):
    lines = [f"setting {n} is {n * 7919 % 10_007}" for n in range(900)]
    (trusted_agent.home / "new").write_text("\n".join(lines) + "\n")
    result = trusted_agent.run("diff /dev/null ~/new")
    assert all(f"> {line}" in result for line in lines)


def test_claude_never_truncates_the_digest_of_a_failure(trusted_agent):
    names = [f"{a}{b}{c}" for a in "bcdfgklmn" for b in "aeiou" for c in "prstvxz"]
    (trusted_agent.home / "errors").write_text(
        "".join(f"{name}.c:9:1: error: {name} lacks {name[::-1]}\n" * 2 for name in names)
    )
    result = trusted_agent.run("sh -c 'cat < ~/errors; build 900 fail'")
    assert "characters truncated" not in result and "toc show" in result


def test_a_typo_in_the_config_gives_a_warning(trusted_agent):
    trusted_agent.write_file(".config/toc/config.toml", 'moed = "ultra"\n')
    result = trusted_agent.run("build 20000 fail")
    shutil.rmtree(trusted_agent.home / ".config/toc")
    assert CAUSE in result and "unknown key 'moed'" in result


@pytest.mark.parametrize(("name", "damage"), [("", shutil.rmtree), ("hooks/register.js", Path.unlink)])
def test_commands_and_guards_work_with_a_damaged_plugin(new_agent, name, damage):
    add_write_guard(new_agent).run_toc("install", "claude")
    damage(new_agent.home / ".claude/skills/toc" / name)
    with new_agent:
        assert_uncompressed_and_guarded(new_agent)


def test_a_damaged_script_is_detected_at_the_start_and_after_a_passed_probe(new_agent):
    script, interpreter = new_agent.home / ".claude/skills/toc/toc-prefix.sh", new_agent.home / "bash"
    add_write_guard(new_agent).run_toc("install", "claude")
    text = script.read_text().replace("/bin/bash", str(interpreter), 1)
    script.unlink()
    with new_agent:
        assert_uncompressed_and_guarded(new_agent)
        for damage in (
            lambda: script.chmod(0o644),
            lambda: script.write_text(""),
            script.unlink,
            lambda: interpreter.chmod(0o644),
            interpreter.unlink,
        ):
            shutil.copy("/bin/bash", interpreter)
            script.write_text(text)
            script.chmod(0o755)
            assert CAUSE in new_agent.run("build 1000 fail")
            damage()
            assert_uncompressed_and_guarded(new_agent)


def test_an_interactive_session_compresses_and_survives_uninstalling(tmp_path):
    agent = add_write_guard(InteractiveClaude(tmp_path))
    agent.run_toc("install", "claude")
    with agent:
        assert_compressed_and_recallable(agent)
        assert "Removed" in agent.run("toc uninstall claude")
        assert_uncompressed_and_guarded(agent)
    assert not (agent.home / ".claude/skills/toc").exists()


def test_a_project_plugin_loads_in_a_trusted_workspace(new_agent):
    new_agent.run_toc("install", "claude", "--project")
    assert "trust the workspace" in get_doctor_problems(new_agent)
    new_agent.accept_dialogs()
    assert re.search(r"claude --project +ok ", new_agent.run_toc("doctor"))
    with new_agent:
        assert_compressed_and_recallable(new_agent)


def test_both_scopes_compress_once_beside_a_projects_prefix(new_agent):
    audit = new_agent.add_program("audit", 'printf "%s %s\\n" "$1" "$2" >> "$HOME/audit"; exec bash -c "$2"')
    new_agent.write_file(
        new_agent.project / ".claude/settings.json", {"env": {"CLAUDE_CODE_SHELL_PREFIX": f"{audit} -v"}}
    )
    new_agent.accept_dialogs()
    new_agent.run_toc("install", "claude")
    new_agent.run_toc("install", "claude", "--project")
    assert len(re.findall(r"(?m)^claude.* ok ", new_agent.run_toc("doctor"))) == 2
    with new_agent:
        assert CAUSE in new_agent.run("build 20000 fail")
    assert len(re.findall(r"(?m)^-v ", (new_agent.home / "audit").read_text())) == 1
    assert len((new_agent.home / ".toc/stats.jsonl").read_text().splitlines()) == 1


def test_doctor_reports_a_disabled_plugin(new_agent):
    update_settings(new_agent, enabledPlugins={"toc@skills-dir": False}).run_toc("install", "claude")
    assert "claude plugin enable toc@skills-dir" in get_doctor_problems(new_agent)


def test_a_legacy_installation_works_before_and_during_its_upgrade(new_agent):
    script = install_legacy(new_agent.home, new_agent.bin / "toc")
    with new_agent:
        assert_compressed_and_recallable(new_agent)
        assert "Claude Code is running" in new_agent.run_toc("install", "claude")
        assert CAUSE in new_agent.run("build 20001 fail")
    new_agent.run_toc("install", "claude")
    assert not script.exists()


def test_the_windows_hook_compresses_a_successful_command(new_agent):
    hook = {"type": "command", "command": "toc hook claude"}
    with update_settings(new_agent, hooks={"PostToolUse": [{"matcher": "Bash", "hooks": [hook]}]}):
        digest = new_agent.run("build 20000")
        assert "[150/20000]" in new_agent.read(parse_footer_path(digest), offset=150, limit=1)


@requires_sandbox
def test_the_plugin_works_in_the_sandbox(new_agent):
    update_settings(new_agent, sandbox=SANDBOX).run_toc("install", "claude")
    new_agent.add_program("report", "touch ~/created")
    with new_agent:
        assert "Read-only" in new_agent.run("report all")
        assert_compressed_and_recallable(new_agent)


@requires_sandbox
def test_commands_run_if_the_sandbox_hides_the_script(new_agent):
    sandbox = SANDBOX | {"filesystem": {"denyRead": ["~/"]}}
    update_settings(add_write_guard(new_agent), sandbox=sandbox).run_toc("install", "claude")
    with new_agent:
        assert_uncompressed_and_guarded(new_agent)

import json
import os
import stat
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from toc_stream.cli import main

CLAUDE_PLUGIN_FILES = {
    f".claude/skills/toc/{name}"
    for name in (".claude-plugin/plugin.json", "hooks/hooks.json", "hooks/register.js", "toc-prefix.sh")
}
USER_FILES = {
    "claude": {".claude/settings.json", ".claude/CLAUDE.md", ".claude/toc-rule.txt", *CLAUDE_PLUGIN_FILES},
    "copilot": {".copilot/hooks/toc.json"},
    "pi": {".pi/agent/extensions/toc.js"},
    "opencode": {".config/opencode/plugins/toc.js"},
    "hermes": {".hermes/config.yaml"},
    "dsh": {".dsh/cordis.patch.yml", ".dsh/profiles/toc.mjs"},
    "codex": {".codex/AGENTS.md", ".codex/hooks.json"},
    "gemini": {".gemini/GEMINI.md", ".gemini/settings.json", ".gemini/policies/toc.toml"},
}
PROJECT_FILES = {
    "claude": {".claude/settings.local.json", "CLAUDE.md", *CLAUDE_PLUGIN_FILES},
    "copilot": {".github/hooks/toc.json"},
    "pi": {".pi/extensions/toc.js"},
    "opencode": {".opencode/plugins/toc.js"},
    "codex": {"AGENTS.md", ".codex/hooks.json"},
    "gemini": {"GEMINI.md", ".gemini/settings.json"},
}
HOME_VARIABLES = {
    "claude": "CLAUDE_CONFIG_DIR",
    "opencode": "XDG_CONFIG_HOME",
    "hermes": "HERMES_HOME",
    "dsh": "DSH_HOME",
    "codex": "CODEX_HOME",
    "copilot": "COPILOT_HOME",
    "pi": "PI_CODING_AGENT_DIR",
    "gemini": "GEMINI_CLI_HOME",
}
SETTINGS, HERMES, PATCHES, AGENTS = (
    ".claude/settings.json",
    ".hermes/config.yaml",
    ".dsh/cordis.patch.yml",
    ".codex/AGENTS.md",
)
BLOCK_START, BLOCK_END = "<!-- toc-stream:start -->", "<!-- toc-stream:end -->"
DSH_ENTRY = {
    "id": "toc",
    "name": "../toc.mjs",
    "disabled": {"__jsExpr": "!process.getBuiltinModule('fs').existsSync(new URL('../toc.mjs', baseUrl))"},
}
OTHER_GROUP = {"matcher": "Edit", "hooks": [{"type": "command", "command": "lint"}]}


@pytest.fixture(autouse=True)
def unset_host_directories(monkeypatch):
    for variable in HOME_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    directory = tmp_path / "project"
    directory.mkdir()
    monkeypatch.chdir(directory)
    return directory


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


IS_INSTALLED = {
    "claude": lambda path: "Bash(toc show *)" in json.loads(path.read_bytes())["permissions"]["allow"],
    "gemini": lambda path: b"toc hook gemini" in path.read_bytes(),
    "hermes": lambda path: yaml.safe_load(path.read_bytes())["plugins"]["enabled"][-1] == "toc",
    "dsh": lambda path: yaml.load(path.read_bytes(), yaml.BaseLoader)[-1] == {"insert": [DSH_ENTRY]},
    "codex": lambda path: b"toc run --" in path.read_bytes() and b"toc show ID" in path.read_bytes(),
}


@pytest.mark.parametrize("host", USER_FILES)
def test_install_is_idempotent_and_uninstall_leaves_no_file(host, home, project, capsys):
    assert main(["install", host]) == 0
    installed = read_files(home)
    assert set(installed) == USER_FILES[host]
    assert main(["install", host]) == 0
    assert "already" in capsys.readouterr().out
    assert read_files(home) == installed
    assert main(["uninstall", host]) == main(["uninstall", host]) == 0
    assert read_files(home) == read_files(project) == {}


@pytest.mark.parametrize("host", PROJECT_FILES)
def test_project_files_contain_no_local_path(host, home, project, monkeypatch):
    program = write_file(home / "bin/toc", "")
    program.chmod(0o755)
    monkeypatch.setattr(sys, "argv", [str(program)])
    assert main(["install", host, "--project"]) == 0
    assert set(read_files(project)) == PROJECT_FILES[host]
    assert not any(str(home).encode() in content for content in read_files(project).values())
    assert main(["uninstall", "--project", host]) == 0
    assert read_files(project) == {}
    assert set(read_files(home)) == {"bin/toc"}


@pytest.mark.parametrize("host", ["hermes", "dsh"])
def test_project_scope_is_rejected_for_hosts_without_it(host, home, project, capsys):
    assert main(["install", host, "--project"]) == 1
    assert "for the user only" in capsys.readouterr().err
    assert read_files(home) == read_files(project) == {}


@pytest.mark.parametrize("host", USER_FILES)
def test_each_hosts_own_variable_moves_its_files(host, home, tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLES[host], str(tmp_path / "elsewhere"))
    assert main(["install", host]) == 0
    assert len(read_files(tmp_path / "elsewhere")) == len(USER_FILES[host])
    assert read_files(home) == {}


def test_dry_run_prints_a_diff_without_context_and_writes_nothing(home, capsys):
    write_file(home / HERMES, "api_key: hunter2\n")
    assert main(["install", "hermes", "--dry-run"]) == 0
    output = capsys.readouterr().out
    assert "Would update" in output and "+  - toc" in output and "hunter2" not in output
    assert read_files(home) == {HERMES: b"api_key: hunter2\n"}


@pytest.mark.parametrize(
    "convert_text",
    [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")],
    ids=["plain", "bom-crlf"],
)
@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude", SETTINGS, '{"model":"é😀","n":1.10,"big":123456789012345678901234567890}'),
        ("claude", SETTINGS, '{\n\t"permissions": {"deny": ["Bash(rm *)"]},\n\t"url": "a\\/b # c"\n}\n'),
        ("claude", SETTINGS, json.dumps({"hooks": {"Stop": [OTHER_GROUP]}, "env": {}}, indent=4)),
        ("claude", SETTINGS, json.dumps({"hooks": {"PostToolUse": [OTHER_GROUP]}}, indent=2) + "\n"),
        ("claude", SETTINGS, json.dumps({"permissions": {"allow": [], "deny": []}}, indent=2)),
        ("claude", SETTINGS, json.dumps({"permissions": {"allow": ["Bash(make *)"]}, "env": {"A": "1"}})),
        ("claude", SETTINGS, json.dumps({"env": {"CLAUDE_CODE_SHELL_PREFIX": "/my tools/audit --all"}})),
        ("gemini", ".gemini/settings.json", '{\n  // mine\n  "url": "a://b", /* c */\n  "ui": {} // d\n}\n'),
        ("hermes", HERMES, "# mine\nmodel:   'x'  # why\nnote: |\n  日本語\n\n# the end\n"),
        ("hermes", HERMES, "plugins:\n    enabled:\n        - a  # first\n\n# about b\nb: yes\n"),
        ("hermes", HERMES, "plugins:\n  enabled:\n  - a\n  disabled: [b]\n"),
        ("hermes", HERMES, "plugins:\n  disabled: [b]\nx: &x 010\ny: *x\n"),
        ("hermes", HERMES, "plugins:\n  enabled: []\n"),
        ("hermes", HERMES, "---\nplugins: {enabled: [a, b]}\n...\n"),
        ("dsh", PATCHES, "# mine\n- id: tool-bash\n  disabled: !!js process.platform === 'win32'\n"),
        ("dsh", PATCHES, "# nothing yet\n[]\n"),
        ("dsh", PATCHES, "- insert: [{id: other, name: other}]\n"),
        ("codex", AGENTS, "# Rules\n\nBe brief.\n"),
        ("codex", AGENTS, "No final newline"),
        ("codex", AGENTS, "Blank lines\n\n\n"),
    ],
)
def test_uninstall_restores_the_users_file_byte_for_byte(host, name, text, convert_text, home):
    path = write_file(home / name, convert_text(text))
    assert main(["install", host]) == 0
    assert IS_INSTALLED[host](path)
    if b"\r\n" in path.read_bytes():
        assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    assert main(["uninstall", host]) == 0
    assert path.read_bytes() == convert_text(text).encode()


def test_mixed_line_endings_and_invalid_bytes_are_preserved(home):
    path = write_file(home / AGENTS, original := b"one\r\ncaf\xe9\nthree\r\n")
    assert main(["install", "codex"]) == 0
    assert path.read_bytes().startswith(original)
    assert main(["uninstall", "codex"]) == 0
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude", SETTINGS, ""),
        ("claude", SETTINGS, "{}"),
        ("claude", SETTINGS, '{"permissions": null}'),
        ("gemini", ".gemini/settings.json", '{\n  "hooks": {\n    "AfterTool": []\n  }\n}'),
        ("hermes", HERMES, "# only a comment"),
        ("hermes", HERMES, "---\n"),
        ("hermes", HERMES, "plugins:\nmodel: x\n"),
        ("hermes", HERMES, "plugins:\n  enabled:  # none yet\n"),
        ("hermes", HERMES, "plugins: {}\n"),
        ("hermes", HERMES, "plugins:\n  enabled:\n  - a"),
    ],
)
def test_empty_files_and_containers_are_filled(host, name, text, home):
    path = write_file(home / name, text)
    assert main(["install", host]) == 0
    assert IS_INSTALLED[host](path)
    assert main(["uninstall", host]) == 0
    assert not path.exists() or "toc" not in path.read_text()


# A file with a key of over 1,024 characters is refused, and one with only `hooks` may be emptied.
json_keys = st.text(max_size=50).filter(lambda key: key != "hooks")
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(json_keys, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(json_keys, json_values, min_size=1), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_any_settings_keep_their_values_and_are_restored_exactly(home, values, indent, ensure_ascii):
    text = json.dumps(values, indent=indent, ensure_ascii=ensure_ascii)
    path = write_file(home / ".gemini/settings.json", text)
    assert main(["install", "gemini"]) == 0
    installed = json.loads(path.read_bytes())
    assert installed == values | {"hooks": installed["hooks"]}
    assert main(["uninstall", "gemini"]) == 0
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("host", "name", "content", "cause"),
    [
        ("claude", SETTINGS, '{"a": 1,}', "not valid JSON"),
        ("claude", SETTINGS, "[1]", "mapping"),
        ("claude", SETTINGS, '{"permissions": {"allow": {"a": 1}}}', "should be a list"),
        ("claude", SETTINGS, "{}".encode("utf-16"), "UTF-16"),
        ("claude", ".claude/CLAUDE.md", f"{BLOCK_START}\nmy own words\n", "followed by"),
        ("hermes", HERMES, "a: [1\n", "not valid YAML"),
        ("hermes", HERMES, "plugins:\n  enabled: all\n", "should be a list"),
        ("hermes", HERMES, "base: &b [a]\nplugins:\n  enabled: *b\n", "safely"),
        ("hermes", HERMES, "base: &b {enabled: [a]}\nplugins:\n  <<: *b\n", "safely"),
        ("dsh", PATCHES, "insert: []\n", "list"),
        ("opencode", ".config/opencode/plugins/toc.js", "// my table of contents\n", "not written by toc"),
    ],
)
def test_a_file_that_cannot_be_edited_is_refused_and_nothing_changes(
    host, name, content, cause, home, capsys
):
    write_file(home / name, content)
    before = read_files(home)
    assert main(["install", host]) == 1
    message = capsys.readouterr().err
    assert name in message and cause in message and message.count("\n") == 1
    assert read_files(home) == before


def test_a_failed_write_rolls_back_the_earlier_writes(home, monkeypatch, capsys):
    write_file(home / SETTINGS, '{"model": "x"}')
    replace = os.replace

    def replace_or_fail(source, target):
        if target.endswith("CLAUDE.md"):
            raise OSError(28, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    assert main(["install", "claude"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert read_files(home) == {SETTINGS: b'{"model": "x"}'}


@pytest.mark.parametrize("text", ['{"env": {"KEY": "secret"}}', "{}\n"])
def test_symlinks_and_permissions_are_preserved(text, home):
    target = write_file(home / "dotfiles/settings.json", text)
    target.chmod(0o600)
    (home / ".claude").mkdir()
    (home / SETTINGS).symlink_to(target)
    assert main(["install", "claude"]) == 0
    assert IS_INSTALLED["claude"](target)
    assert main(["uninstall", "claude"]) == 0
    assert (home / SETTINGS).is_symlink() and target.read_text() == text
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_repository_cannot_redirect_the_write(home, project):
    (project / "AGENTS.md").symlink_to(write_file(home / ".bashrc", "true\n"))
    assert main(["install", "codex", "--project"]) == 1
    assert read_files(home) == {".bashrc": b"true\n"}


@pytest.mark.parametrize("program", ["toc", "'/old tools/toc'", "& 'toc'", "& 'C:/old/toc.exe'"])
def test_a_legacy_gemini_hook_is_replaced_and_its_group_keeps_other_hooks(program, home):
    hooks = [
        {"type": "command", "command": command} for command in (f"{program} hook gemini; exit 0", "audit")
    ]
    path = write_file(
        home / ".gemini/settings.json", json.dumps({"hooks": {"AfterTool": [{"hooks": hooks}]}})
    )
    assert main(["install", "gemini"]) == 0
    assert path.read_text().count("hook gemini") == path.read_text().count("PYTHON") == 1
    toc_group, user_group = json.loads(path.read_text())["hooks"]["AfterTool"]
    assert user_group == {"hooks": hooks[1:]} and "mcp_" in toc_group["matcher"]
    assert main(["uninstall", "gemini"]) == 0
    assert json.loads(path.read_text()) == {"hooks": {"AfterTool": [{"hooks": hooks[1:]}]}}


def test_a_legacy_dsh_entry_gets_its_condition_and_keeps_its_config(home):
    path = write_file(
        home / PATCHES, "- insert:\n  - id: toc\n    name: ../toc.mjs\n    config: {mode: ultra}\n"
    )
    assert main(["install", "dsh"]) == 0
    assert yaml.safe_load(path.read_text()) == [{"insert": [DSH_ENTRY | {"config": {"mode": "ultra"}}]}]


def test_an_old_block_is_replaced_in_place(home):
    path = write_file(home / AGENTS, f"above\n\n{BLOCK_START}\nstale\n{BLOCK_END}\n\nbelow\n")
    assert main(["install", "codex"]) == 0
    assert "stale" not in path.read_text() and path.read_text().endswith(f"{BLOCK_END}\n\nbelow\n")
    assert main(["uninstall", "codex"]) == 0
    assert path.read_text() == "above\n\nbelow\n"


def test_codex_gets_the_block_in_the_file_that_overrides(home):
    override = write_file(home / ".codex/AGENTS.override.md", "Mine.\n")
    assert main(["install", "codex"]) == 0
    assert IS_INSTALLED["codex"](override)


def test_hermes_no_longer_lists_the_plugin_as_disabled(home):
    path = write_file(home / HERMES, "plugins:\n  disabled:\n  - toc\n  - other\n")
    assert main(["install", "hermes"]) == 0
    assert yaml.safe_load(path.read_text()) == {"plugins": {"disabled": ["other"], "enabled": ["toc"]}}


@pytest.mark.parametrize("argv", [["install"], ["install", "vim"], ["uninstall", "claude", "--force"]])
def test_a_usage_error_is_one_line(argv, capsys):
    assert main(argv) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_codex_keeps_its_instructions_in_a_file_that_claude_shares(project):
    assert main(["install", "codex", "--project"]) == 0
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    assert main(["install", "claude", "--project"]) == main(["uninstall", "claude", "--project"]) == 0
    assert IS_INSTALLED["codex"](project / "AGENTS.md")


def test_a_path_that_claude_would_split_is_refused(home, monkeypatch, capsys):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work - claude"))
    assert main(["install", "claude"]) == 1
    assert "start of an option" in capsys.readouterr().err and read_files(home) == {}

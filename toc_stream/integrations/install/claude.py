"""Claude Code setup: a plugin (a hook on Windows), the `toc show` rule, 0.2.0 cleanup and a load check."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from toc_stream.integrations import other_hooks, read_assets
from toc_stream.integrations.install import ConfigLocation, EditsByPath, HostSetup, edits, get_recall_targets
from toc_stream.integrations.install.files import InstallError, read_text
from toc_stream.integrations.install.splice import SettingsDocument

PREFIX_KEYS, ALLOW_KEYS = ("env", "CLAUDE_CODE_SHELL_PREFIX"), ("permissions", "allow")
SHOW_RULE = "Bash(toc show *)"
SCRIPT_NAME_PATTERN = r"toc-prefix(?:-\w+)?\.sh"
BACKGROUND_HOOK_PATTERN = rf".*{SCRIPT_NAME_PATTERN}'? --mark-background"
DEFAULT_READ_RULE_PATTERN = r"Read\(.*/toc/v1/\*\*\)"
RECORD_PREFIX = "# What uninstalling undoes: "


def remove_legacy_settings(settings: SettingsDocument, script: Path) -> None:
    """Removes the prefix, hook and rules that 0.2.0 wrote to the settings, and restores the previous prefix.

    `script` is read for the installation record unless the settings name another copy.
    """
    original_text = settings.text
    edits.set_hook(settings, "PostToolUse", "Bash", BACKGROUND_HOOK_PATTERN, None)
    prefix = str(settings.get_value(PREFIX_KEYS) or "")
    has_legacy_prefix = bool(re.fullmatch(SCRIPT_NAME_PATTERN, os.path.basename(prefix)))
    if not has_legacy_prefix and settings.text == original_text:
        return
    record = _read_legacy_record(Path(prefix) if has_legacy_prefix else script)
    _remove_legacy_rules(settings, record.get("rules", []))
    if has_legacy_prefix and record.get("replaced"):
        settings.set_value(PREFIX_KEYS, record["replaced"])
    elif has_legacy_prefix:
        settings.remove_item(PREFIX_KEYS)


def edit_legacy_script(config_directory: Path, text: str, should_install: bool) -> str:
    """Deletes the script, unless a running Claude Code process may still have it as its prefix."""
    if not is_claude_running(config_directory):
        return edits.edit_owned_file("", edits.OWNER_MARKER, text, False)
    return text if should_install else re.sub(r"(?m)^toc_program=.*", "toc_program=''", text)


def is_claude_running(config_directory: Path) -> bool:
    """Each Claude Code process has a file `sessions/PID.json` in `config_directory`."""
    names = (path.stem for path in (config_directory / "sessions").glob("*.json"))
    return any(name.isdecimal() and psutil.pid_exists(int(name)) for name in names)


def _remove_legacy_rules(settings: SettingsDocument, recorded_rules: list[str]) -> None:
    """0.2.0 appended SHOW_RULE and then a Read rule, so a SHOW_RULE at any other index is the user's."""
    rules = settings.get_list(ALLOW_KEYS)
    for index, rule in enumerate(rules):
        if rule != SHOW_RULE and (
            rule in recorded_rules or re.fullmatch(DEFAULT_READ_RULE_PATTERN, str(rule))
        ):
            settings.remove_item((*ALLOW_KEYS, index))
            if index and rules[index - 1] == SHOW_RULE:
                settings.remove_item((*ALLOW_KEYS, index - 1))
            return


def _read_legacy_record(script: Path) -> dict[str, Any]:
    """The installation record in the header of `script`; empty if the file is missing or corrupt."""
    line = read_text(script).partition(RECORD_PREFIX)[2].partition("\n")[0]
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {}


LEGACY_HOOK_PATTERN = f"{edits.TOC_PROGRAM_PATTERN} hook claude"
RULE_MARKER_TEXT = f"{edits.OWNER_MARKER}, which added {SHOW_RULE}. Uninstalling removes that rule.\n"


class ClaudeSetup(HostSetup):
    """Manages the permission rule. The file `rule_marker` exists only if toc added the rule."""

    name, location = "claude", ConfigLocation("CLAUDE_CONFIG_DIR", ".claude", ".claude")
    project_settings_name: str

    def __init__(self, project: Path | None) -> None:
        super().__init__(project)
        self.scope_suffix = f"-{hashlib.sha256(bytes(project)).hexdigest()[:8]}" if project else ""
        self.settings_path = self.directory / (self.project_settings_name if project else "settings.json")
        self.memory_path = (project or self.user_directory) / "CLAUDE.md"
        self.rule_marker = self.user_directory / f"toc-rule{self.scope_suffix}.txt"

    def edit_settings(self, settings: SettingsDocument, should_install: bool) -> None:
        """Makes every edit to `settings` that comes before the rule is added or removed."""
        raise NotImplementedError

    def get_settings_targets(self) -> EditsByPath:
        def is_rule_owned(settings: SettingsDocument) -> bool:
            return self.rule_marker.exists() or SHOW_RULE not in settings.get_list(ALLOW_KEYS)

        def edit_file(text: str, should_install: bool) -> str:
            settings = SettingsDocument(text, is_json=True)
            self.edit_settings(settings, should_install)
            if is_rule_owned(settings):
                edits.set_list_item(settings, ALLOW_KEYS, SHOW_RULE, should_install)
            return settings.text

        def edit_marker(text: str, should_install: bool) -> str:
            settings = SettingsDocument(read_text(self.settings_path), is_json=True)
            self.edit_settings(settings, should_install)
            should_exist = should_install and is_rule_owned(settings)
            return edits.edit_owned_file(RULE_MARKER_TEXT, edits.OWNER_MARKER, text, should_exist)

        return {self.settings_path: edit_file, self.rule_marker: edit_marker}

    def get_install_notes(self) -> Iterator[str]:
        if self.rule_marker.exists():
            yield f"Claude Code may use {SHOW_RULE} without asking. Uninstalling removes that."

    def find_problems(self) -> Iterator[str]:
        yield from super().find_problems()
        directory = Path.cwd() / ".claude"
        paths = [directory / "settings.local.json", directory / "settings.json"]
        for path in (*paths, self.user_directory / "settings.json"):  # By descending precedence.
            with suppress(InstallError):  # Claude Code ignores a file that does not parse.
                is_disabled = SettingsDocument(read_text(path), is_json=True).get_value(("disableAllHooks",))
                if is_disabled:
                    yield f"Claude Code cannot load toc while {path} sets disableAllHooks. Remove that key."
                if is_disabled is not None:
                    return


class ClaudeHookSetup(ClaudeSetup):
    """A PostToolUse hook. It does not fire for failed commands, so CLAUDE.md recommends `toc run`."""

    project_settings_name = "settings.json"

    def get_targets(self) -> EditsByPath:
        return self.get_settings_targets() | {
            self.memory_path: partial(edits.edit_instructions, read_assets("instructions.md"))
        }

    def find_problems(self) -> Iterator[str]:
        yield from super().find_problems()
        if path := other_hooks.find_other_claude_hook(os.getcwd()):
            yield other_hooks.OTHER_HOOK_MESSAGE.format(path)

    def edit_settings(self, settings: SettingsDocument, should_install: bool) -> None:
        original_text = settings.text
        edits.set_hook(settings, "PostToolUse", "Bash", LEGACY_HOOK_PATTERN, None)
        if settings.text != original_text:  # 0.2.0 added the rule with its hook, and wrote no marker.
            edits.set_list_item(settings, ALLOW_KEYS, SHOW_RULE, False)
        command = edits.build_bash_hook(self.program, self.name) if should_install else None
        edits.set_hook(settings, "PostToolUse", "Bash", f"{LEGACY_HOOK_PATTERN}; exit 0", command)


class ClaudePluginSetup(ClaudeSetup):
    """A plugin in `skills/toc`. No setting refers to its files, so any of them may be missing."""

    project_settings_name = "settings.local.json"

    def __init__(self, project: Path | None) -> None:
        super().__init__(project)
        self.plugin_name = "toc-project" if project else "toc"  # Claude Code loads one plugin per name.
        self.plugin_directory = self.directory / "skills" / "toc"
        self.script = self.plugin_directory / "toc-prefix.sh"
        self.legacy_script = self.user_directory / f"toc-prefix{self.scope_suffix}.sh"

    def render_plugin_files(self) -> dict[str, str]:
        """The text of each file, by its path relative to `plugin_directory`."""
        bash = shutil.which("bash", path=os.pathsep.join(["/bin", *os.get_exec_path()]))
        script = read_assets("claude_prefix.sh")
        if bash and not self.project:
            script = script.replace("/bin/bash", bash, 1)
        description = f"{edits.OWNER_MARKER}. Compresses the output of Bash commands."
        documents = {
            "hooks/hooks.json": {"description": description, "modules": ["./register.js"]},
            ".claude-plugin/plugin.json": {"name": self.plugin_name, "description": description},
        }
        return {
            self.script.name: script.replace("toc_program=toc", f"toc_program={shlex.quote(self.program)}"),
            "hooks/register.js": read_assets("claude_plugin.js"),
            **{name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()},
        }

    def get_targets(self) -> EditsByPath:
        targets: EditsByPath = {
            self.plugin_directory / name: partial(edits.edit_owned_file, text, edits.OWNER_MARKER)
            for name, text in self.render_plugin_files().items()
        }
        targets[self.legacy_script] = partial(edit_legacy_script, self.user_directory)
        return targets | self.get_settings_targets() | get_recall_targets(self.memory_path)

    def edit_settings(self, settings: SettingsDocument, should_install: bool) -> None:
        if should_install and " -" in str(self.script):
            raise InstallError(f"Claude Code would take ' -' in {self.script} for the start of an option")
        remove_legacy_settings(settings, self.legacy_script)

    def remove_empty_directories(self) -> None:
        for name in ("toc/hooks", "toc/.claude-plugin", "toc", ""):
            with suppress(OSError):
                (self.plugin_directory.parent / name).rmdir()

    def is_installed(self) -> bool:
        """Ignore CLAUDE.md: version 0.2.0 edited that shared file, but installed its hooks per machine."""
        return any(change.path != self.memory_path for change in self.plan_changes(should_install=False))

    def get_install_notes(self) -> Iterator[str]:
        yield from super().get_install_notes()
        if self.project:
            yield "Claude Code loads a project's plugin only after you accept its workspace trust dialog."
        yield from self._get_legacy_notes("install")

    def get_uninstall_notes(self) -> Iterator[str]:
        return self._get_legacy_notes("uninstall")

    def _get_legacy_notes(self, subcommand: str) -> Iterator[str]:
        if self.legacy_script.exists() and is_claude_running(self.user_directory):
            yield (
                f"Claude Code is running, and may need {self.legacy_script} until it exits. "
                f"Then {subcommand} again to remove that file."
            )


PROBE_TIMEOUT_SECONDS = 30
UPDATE_ADVICE = "Run `claude update`."


def find_load_error(setup: ClaudePluginSetup) -> str | None:
    """Why `claude` cannot load the plugin, with a fix; None if it loads or is absent. Calls no model."""
    executable = shutil.which("claude")
    if not executable:
        return None
    try:
        return _check_plugin_list(executable, setup) or _check_hooks_module(executable, setup)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{error}. Check that `claude` starts."


def _check_plugin_list(executable: str, setup: ClaudePluginSetup) -> str | None:
    plugin_id = f"{setup.plugin_name}@skills-dir"
    try:
        plugins = {
            entry["id"]: entry
            for entry in json.loads(_run_plugin_command(executable, "list", "--json").stdout)
        }
    except (ValueError, TypeError, KeyError):
        return f"`claude plugin list --json` returned no list of plugins. {UPDATE_ADVICE}"
    if plugin_id not in plugins:
        advice = "Start `claude` here and trust the workspace." if setup.project else UPDATE_ADVICE
        return f"`claude plugin list` does not show {plugin_id}. {advice}"
    if errors := plugins[plugin_id].get("errors"):
        return "; ".join(map(str, errors))
    if not plugins[plugin_id].get("enabled"):
        return f"it is disabled. Run `claude plugin enable {plugin_id}`."
    return None


def _check_hooks_module(executable: str, setup: ClaudePluginSetup) -> str | None:
    """Uses a temporary copy, because `plugin test` would run any test file in a project's plugin."""
    with tempfile.TemporaryDirectory() as directory:
        for name, text in setup.render_plugin_files().items():
            Path(directory, name).parent.mkdir(exist_ok=True)
            Path(directory, name).write_text(text, "utf-8")
        validation = _run_plugin_command(executable, "validate", directory)
        if validation.returncode or "tool.run" not in validation.stdout:
            return f"this version does not accept its hooks module. {UPDATE_ADVICE}"
        # Only `plugin test` reports that a policy or a feature flag has turned hooks modules off.
        result = _run_plugin_command(executable, "test", directory)
    message = (result.stdout + result.stderr).strip().removeprefix("claude plugin test: ")
    return message if "turned off" in message else None


def _run_plugin_command(executable: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [executable, "plugin", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=PROBE_TIMEOUT_SECONDS,
    )

"""The HostSetup subclass of each host except Claude Code, and the registry SETUPS."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from toc_stream.integrations import other_hooks, read_assets
from toc_stream.integrations.hook_handlers import GEMINI_TOOL
from toc_stream.integrations.install import ConfigLocation, EditsByPath, HostSetup, edits, get_recall_targets
from toc_stream.integrations.install.claude import ClaudeHookSetup, ClaudePluginSetup
from toc_stream.integrations.install.files import read_text
from toc_stream.integrations.install.splice import SettingsDocument


class GeminiSetup(HostSetup):
    name, location = "gemini", ConfigLocation("GEMINI_CLI_HOME", "", ".gemini", subdirectory=".gemini")

    def get_targets(self) -> EditsByPath:
        targets: EditsByPath = {
            self.directory / "settings.json": partial(edits.edit_gemini_settings, self.program),
            **get_recall_targets((self.project or self.directory) / "GEMINI.md"),
        }
        if not self.project:  # Gemini CLI ignores a project's policies.
            policy = partial(edits.edit_owned_file, read_assets("gemini_policy.toml"), edits.OWNER_MARKER)
            targets[self.directory / "policies" / "toc.toml"] = policy
        return targets

    def get_install_notes(self) -> Iterator[str]:
        if self.project:
            yield "Gemini CLI asks before it runs `toc show`. Without --project, installing allows that."
        else:
            yield "Gemini CLI may run `toc show` without asking. Uninstalling removes that rule."

    def find_problems(self) -> Iterator[str]:
        yield from super().find_problems()
        path = self.directory / "settings.json"
        settings = SettingsDocument(read_text(path), is_json=True, allow_comments=True)
        if settings.get_value(("hooksConfig", "enabled")) is False:
            yield f"Hooks are turned off. Remove hooksConfig.enabled from {path}."
        if other_path := other_hooks.find_earlier_gemini_hook(os.getcwd(), GEMINI_TOOL):
            yield (
                f"{other_path} lists an AfterTool hook before toc's. In case it redacts output, toc's hook "
                "does nothing. List toc's hook first in that file."
            )


class CopilotSetup(HostSetup):
    name, location = "copilot", ConfigLocation("COPILOT_HOME", ".copilot", ".github")

    def get_targets(self) -> EditsByPath:
        return {self.directory / "hooks/toc.json": partial(edits.edit_copilot_hooks, self.program)}


class PluginSetup(HostSetup):
    """A host that loads a JavaScript plugin from `plugin_path`, which is relative to its directory."""

    plugin_path: str

    def get_targets(self) -> EditsByPath:
        source = read_assets("plugin_base.js", self.name + Path(self.plugin_path).suffix)
        source = source.replace('const TOC = "toc"', f"const TOC = {json.dumps(self.program)}")
        return {self.directory / self.plugin_path: partial(edits.edit_owned_file, source, edits.OWNER_MARKER)}


class OpenCodeSetup(PluginSetup):
    name, location = "opencode", ConfigLocation("XDG_CONFIG_HOME", ".config", ".opencode", "opencode")
    plugin_path = "plugins/toc.js"


class PiSetup(PluginSetup):
    name, location = "pi", ConfigLocation("PI_CODING_AGENT_DIR", ".pi/agent", ".pi")
    plugin_path = "extensions/toc.js"


class DshSetup(PluginSetup):
    name, location = "dsh", ConfigLocation("DSH_HOME", ".dsh", None)
    # Next to profiles/node_modules, where the harness links its own packages for plugins to import.
    plugin_path = "profiles/toc.mjs"

    def get_targets(self) -> EditsByPath:
        return super().get_targets() | {self.directory / "cordis.patch.yml": edits.edit_dsh_patches}


class CodexSetup(HostSetup):
    name, location = "codex", ConfigLocation("CODEX_HOME", ".codex", ".codex")

    def get_targets(self) -> EditsByPath:
        edit_instructions = partial(edits.edit_instructions, read_assets("instructions.md"))
        targets: EditsByPath = {(self.project or self.directory) / "AGENTS.md": edit_instructions}
        override = (self.project or self.directory) / "AGENTS.override.md"
        if override.is_file() and override.stat().st_size:  # Codex then ignores AGENTS.md.
            targets[override] = edit_instructions
        if os.name != "nt":
            targets[self.directory / "hooks.json"] = partial(edits.edit_codex_hooks, self.program)
        return targets

    def get_install_notes(self) -> Iterator[str]:
        if os.name != "nt":
            yield "Codex runs toc's hook only after you trust it: start `codex` and review it in /hooks."

    def find_problems(self) -> Iterator[str]:
        yield from super().find_problems()
        if path := other_hooks.find_other_codex_hook(os.getcwd()):
            yield other_hooks.OTHER_HOOK_MESSAGE.format(path)


class HermesSetup(HostSetup):
    _windows_directory = os.path.join(os.environ.get("LOCALAPPDATA") or "AppData/Local", "hermes")
    name = "hermes"
    location = ConfigLocation("HERMES_HOME", _windows_directory if os.name == "nt" else ".hermes", None)

    def get_targets(self) -> EditsByPath:
        return {self.directory / "config.yaml": edits.edit_hermes_config}

    def find_problems(self) -> Iterator[str]:
        # A virtual environment's executables share a directory with its Python, once symlinks are resolved.
        directories = [
            Path(sys.executable).parent,
            Path(shutil.which("hermes") or sys.executable).resolve().parent,
        ]
        names = ("python3" if os.name == "posix" else "python", "hermes", "toc")
        if not any(all(shutil.which(name, path=directory) for name in names) for directory in directories):
            yield "Hermes will not find the plugin. Install toc-stream into Hermes's own Python environment."


CLAUDE_SETUP = ClaudeHookSetup if os.name == "nt" else ClaudePluginSetup
SETUPS: dict[str, type[HostSetup]] = {
    setup.name: setup
    for setup in (
        CLAUDE_SETUP,
        GeminiSetup,
        CopilotSetup,
        OpenCodeSetup,
        PiSetup,
        CodexSetup,
        HermesSetup,
        DshSetup,
    )
}

"""Finds the user's other hooks whose redaction a digest could undo. It only reads the hosts' settings.

A settings file that cannot be parsed counts as having such a hook.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob

from toc_stream.system.files import get_home_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OTHER_HOOK_MESSAGE = (
    "{} has another PostToolUse hook for Bash. In case it redacts output, toc's hook does nothing, "
    "and only `toc run` compresses."
)
STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
# A file is unreadable, or has another structure.
SETTINGS_ERRORS = (OSError, ValueError, TypeError, KeyError, AttributeError)
CODEX_HOOK_OVERRIDE = re.compile(r"(?s)(?:-c=?|--config=)?\s*hooks\b.*PostToolUse")
CODEX_MDM_DIRECTORY = "/Library/Managed Preferences"
CLAUDE_SYSTEM_DIRECTORIES = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}
GEMINI_SYSTEM_DIRECTORIES = {
    "darwin": "/Library/Application Support/GeminiCli",
    "win32": "C:/ProgramData/gemini-cli",
}


def blank_comments(json_text: str) -> str:
    """Replaces comments with spaces, which preserves offsets."""
    return STRING_OR_COMMENT.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), json_text)


def find_earlier_gemini_hook(working_directory: str, tool_name: str) -> str | None:
    """Returns the file that lists a hook for `tool_name` before toc's. Of several tail calls, the last wins.

    System settings and extensions come after these files, so their hooks always override toc's.
    """
    system_path = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "")
    directory = os.path.dirname(system_path) or GEMINI_SYSTEM_DIRECTORIES.get(sys.platform, "/etc/gemini-cli")
    for path in (
        os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or f"{directory}/system-defaults.json",
        os.path.join(os.environ.get("GEMINI_CLI_HOME") or get_home_path(""), ".gemini/settings.json"),
        os.path.join(working_directory, ".gemini/settings.json"),
    ):
        if commands := _list_hook_commands(path, "AfterTool", tool_name):
            return None if " hook gemini" in commands[0] else path
    return None


def find_other_claude_hook(project_directory: str) -> str | None:
    """Returns a file with another hook for shell results. Claude Code keeps only one hook's rewrite."""
    home = os.environ.get("CLAUDE_CONFIG_DIR") or get_home_path(".claude")
    system_directory = CLAUDE_SYSTEM_DIRECTORIES.get(sys.platform, "/etc/claude-code")
    paths = [
        f"{home}/settings.json",
        *glob(f"{escape(project_directory)}/.claude/settings*.json"),
        *glob(f"{system_directory}/**/*.json", recursive=True),
    ]
    return _find_other_bash_hook([*paths, *_list_plugin_files(home)], "claude")


def find_other_codex_hook(working_directory: str) -> str | None:
    """Returns the origin of another hook for shell results. Codex shows the replies of all hooks together."""
    home = os.environ.get("CODEX_HOME") or get_home_path(".codex")
    parts = working_directory.split("/")
    directories = [
        "/etc/codex",
        home,
        *("/".join([*parts[: end + 1], ".codex"]) for end in range(len(parts))),
    ]
    paths = [
        path
        for directory in directories
        for path in (f"{directory}/hooks.json", *glob(f"{escape(directory)}/*.toml"))
    ]
    policies = [
        f"{home}/cloud-config-bundle-cache.json",
        *glob(f"{CODEX_MDM_DIRECTORY}/**/com.openai.codex.plist", recursive=True),
    ]
    return (
        _find_other_bash_hook([*paths, *_list_plugin_files(home)], "codex")
        or next(filter(_may_define_codex_hook, filter(os.path.exists, policies)), None)
        or ("Codex's command line" if _has_codex_hook_argument() else None)
    )


def _find_other_bash_hook(paths: list[str], host: str) -> str | None:
    for path in paths:
        if any(
            f" hook {host}" not in command for command in _list_hook_commands(path, "PostToolUse", "Bash")
        ):
            return path
    return None


def _may_define_codex_hook(path: str) -> bool:
    """`path` has fragments of TOML: the cached cloud policy, or in base64 a device management profile."""
    try:
        with open(path, "rb") as file:
            data = file.read()
        if path.endswith(".plist"):
            import base64
            import plistlib

            values = [value for key, value in plistlib.loads(data).items() if key.endswith("_base64")]
            data = b"".join(map(base64.b64decode, values))
    except Exception:  # plistlib also raises the errors of its XML parser.
        return True
    return b"PostToolUse" in data


def _has_codex_hook_argument() -> bool:
    """Whether an ancestor of this process was started with an override such as `-c hooks.PostToolUse=…`."""
    import psutil

    for process in psutil.Process().parents():
        with suppress(psutil.Error):  # Another user's process is not the Codex that started this one.
            if any(map(CODEX_HOOK_OVERRIDE.match, process.cmdline())):
                return True
    return False


def _list_plugin_files(home: str) -> Iterator[str]:
    """Yields each file that may define the hooks of an installed plugin, whether or not that is enabled."""
    for root in glob(f"{escape(home)}/plugins/cache/*/*/*/"):  # Marketplace, name and version.
        yield f"{root}hooks/hooks.json"
        for manifest_path in (f"{root}plugin.json", *glob(f"{escape(root)}.*-plugin/plugin.json")):
            yield manifest_path
            with suppress(*SETTINGS_ERRORS):  # A plugin with an invalid manifest is not loaded.
                for value in _find_values(_load_settings(manifest_path, "hooks"), "hooks"):
                    entries = value if isinstance(value, list) else [value]
                    yield from (os.path.join(root, entry) for entry in entries if isinstance(entry, str))


def _load_settings(path: str, key: str) -> object:
    """Returns the content of a JSON or TOML file, or None if it is missing or does not contain `key`."""
    if not os.path.isfile(path):
        return None
    with open(path, encoding="utf-8-sig") as file:
        if key not in (text := file.read()):
            return None
    if not path.endswith(".toml"):
        return json.loads(blank_comments(text))
    import tomllib  # Takes milliseconds, and few TOML files define hooks.

    return tomllib.loads(text)


def _list_hook_commands(path: str, event_name: str, tool_name: str) -> list[str]:
    """Returns the command of each hook in `path` for `event_name` and `tool_name`; "" if it is unknown."""
    try:
        groups = [
            group for groups in _find_values(_load_settings(path, event_name), event_name) for group in groups
        ]
        groups = [group for group in groups if _may_match(group.get("matcher"), tool_name)]
        return [str(hook.get("command", "")) for group in groups for hook in group["hooks"]]
    except SETTINGS_ERRORS:
        return [""]


def _find_values(data: object, key: str) -> Iterator[Any]:
    """Yields the values of `key` at any depth of `data`. Manifests nest hooks in several ways."""
    if isinstance(data, dict) and key in data:
        yield data[key]
    elif isinstance(data, (dict, list)):
        for child in data.values() if isinstance(data, dict) else data:
            yield from _find_values(child, key)


def _may_match(matcher: str | None, tool_name: str) -> bool:
    try:
        return bool(re.search((matcher or "").strip(), tool_name))
    except re.error:  # The wildcard `*`, or syntax that only the host's regular expressions have.
        return True

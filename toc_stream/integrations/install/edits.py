"""Pure text transformations that add toc to each type of host file, or remove it.

Each `edit_*` function takes the file's `text` and `should_install`, and returns the new text.
"""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable
from typing import Any

from toc_stream.integrations import hook_handlers
from toc_stream.integrations.install.files import InstallError
from toc_stream.integrations.install.splice import KeyPath, SettingsDocument

BLOCK_START = "<!-- toc-stream:start -->"
BLOCK_END = "<!-- toc-stream:end -->"
OWNER_MARKER = "Written by `toc install`"
TOC_PROGRAM_PATTERN = r"""(?:.*[/\\]|(?:.*PYTHON.*; )?(?:& ')?)toc(?:\.exe)?['"]?"""
CODEX_HOOK_PATTERN = "bash -c 'unset .* hook codex; exit 0'"
# DeepSeek Harness resolves this against the active profile's directory, $DSH_HOME/profiles/NAME.
DSH_MODULE = "../toc.mjs"
# The harness does not start if an enabled plugin is missing. `__jsExpr` is its `!!js` tag as a mapping.
DSH_DISABLED = {"__jsExpr": f"!process.getBuiltinModule('fs').existsSync(new URL('{DSH_MODULE}', baseUrl))"}
DSH_ENTRY = {"id": "toc", "name": DSH_MODULE, "disabled": DSH_DISABLED}


def edit_instructions(instruction_text: str, text: str, should_install: bool) -> str:
    """Adds, updates or removes toc's delimited block in a Markdown instruction file."""
    block = f"{BLOCK_START}\n{instruction_text}{BLOCK_END}"
    if BLOCK_START not in text and BLOCK_END not in text:
        if not should_install:
            return text
        # Preserve a missing final newline, so that uninstalling restores the file exactly.
        return f"{text}\n{block}\n" if text.endswith("\n") else f"{text}\n\n{block}" if text else f"{block}\n"
    before, _, rest = text.partition(BLOCK_START)
    _, end_marker, after = rest.partition(BLOCK_END)
    if not end_marker or text.count(BLOCK_START) + text.count(BLOCK_END) != 2:
        raise InstallError(f"expected one {BLOCK_START} followed by one {BLOCK_END}")
    if should_install:
        return before + block + after
    if not after:
        return before.removesuffix("\n").removesuffix("\n")
    return (before[:-1] if before.endswith("\n\n") else before) + after.removeprefix("\n")


def edit_owned_file(content: str, marker: str, text: str, should_install: bool) -> str:
    """Replaces or empties a file that toc owns entirely. Every version of that file contains `marker`."""
    if text and marker not in text:
        if should_install:
            raise InstallError("it was not written by toc; move it away first")
        return text
    return content if should_install else ""


def set_hook(
    settings: SettingsDocument,
    event: str,
    matcher: str,
    command_pattern: str,
    command: str | None,
    is_first: bool = False,
) -> None:
    """Sets toc's hook to `command`, or removes it if None. `command_pattern` identifies an existing hook.

    If `is_first`, the hook is listed before all others of `event`.
    """
    keys = ("hooks", event)

    def is_toc_entry(hook: dict[str, Any]) -> bool:
        return bool(re.fullmatch(command_pattern, str(hook.get("command")), re.IGNORECASE))

    entry_keys = _find_in_groups(settings, keys, "hooks", is_toc_entry)
    if is_first and entry_keys != (*keys, 0, "hooks", 0):
        entry_keys = ()
    if command and entry_keys and settings.get_value((*entry_keys[:-2], "matcher")) == matcher:
        settings.set_value((*entry_keys, "command"), command)
        return
    # The user's hooks may share the group of an entry with another matcher, so that group is not edited.
    _remove_from_groups(settings, keys, "hooks", is_toc_entry)
    if command:
        add_item = settings.prepend_item if is_first else settings.append_item
        add_item(keys, {"matcher": matcher, "hooks": [{"type": "command", "command": command}]})


def set_list_item(settings: SettingsDocument, keys: KeyPath, item: str, should_install: bool) -> None:
    if should_install and item not in settings.get_list(keys):
        settings.append_item(keys, item)
    while not should_install and item in (items := settings.get_list(keys)):
        settings.remove_item((*keys, items.index(item)))


def edit_gemini_settings(program: str, text: str, should_install: bool) -> str:
    settings = SettingsDocument(text, is_json=True, allow_comments=True)
    command = (build_powershell_hook if os.name == "nt" else build_bash_hook)(program, "gemini")
    command_pattern = f"{TOC_PROGRAM_PATTERN} hook gemini; exit 0"
    set_hook(
        settings,
        "AfterTool",
        hook_handlers.GEMINI_MATCHER,
        command_pattern,
        command if should_install else None,
        is_first=True,  # The last tail call wins, and another hook's may be a redaction.
    )
    return settings.text


def edit_codex_hooks(program: str, text: str, should_install: bool) -> str:
    settings = SettingsDocument(text, is_json=True)
    # Codex runs a hook in the user's shell, which may not be bash.
    command = f"bash -c {shlex.quote(build_bash_hook(program, 'codex'))}" if should_install else None
    set_hook(settings, "PostToolUse", hook_handlers.CODEX_MATCHER, CODEX_HOOK_PATTERN, command)
    return settings.text


def edit_copilot_hooks(program: str, text: str, should_install: bool) -> str:
    hook = {
        "type": "command",
        "matcher": hook_handlers.COPILOT_MATCHER,
        "bash": build_bash_hook(program, "copilot"),
        "powershell": build_powershell_hook(program, "copilot"),
    }
    content = json.dumps({"version": 1, "hooks": {"postToolUse": [hook]}}, indent=2) + "\n"
    return edit_owned_file(content, " hook copilot", text, should_install)


def edit_dsh_patches(text: str, should_install: bool) -> str:
    settings = SettingsDocument(text, is_json=False)

    def is_toc_entry(entry: dict[str, Any]) -> bool:
        return entry.get("name") == DSH_MODULE

    if not should_install:
        _remove_from_groups(settings, (), "insert", is_toc_entry)
    elif not (keys := _find_in_groups(settings, (), "insert", is_toc_entry)):
        settings.append_item((), {"insert": [DSH_ENTRY]})
    elif "disabled" not in settings.get_value(keys):
        settings.set_value((*keys, "disabled"), DSH_DISABLED)
    return settings.text


def edit_hermes_config(text: str, should_install: bool) -> str:
    settings = SettingsDocument(text, is_json=False)
    set_list_item(settings, ("plugins", "enabled"), "toc", should_install)
    if should_install:  # In Hermes, `disabled` overrides `enabled`.
        set_list_item(settings, ("plugins", "disabled"), "toc", False)
    return settings.text


def build_bash_hook(program: str, host: str) -> str:
    """The hook's command line, which runs `program` without the PYTHON* variables and always exits with 0.

    PYTHONPATH and PYTHONHOME would change what toc imports. A host reports any other status, such as 127
    for a missing `program`, and Gemini CLI then hides the tool's result.
    """
    return f'unset "${{!PYTHON@}}"; {shlex.quote(program)} hook {host}; exit 0'


def build_powershell_hook(program: str, host: str) -> str:
    """The PowerShell equivalent of `build_bash_hook`."""
    escaped_program = program.replace("'", "''")
    return f"Remove-Item Env:PYTHON*; & '{escaped_program}' hook {host}; exit 0"


def _find_in_groups(
    settings: SettingsDocument, keys: KeyPath, list_key: str, is_toc_entry: Callable[[dict[str, Any]], bool]
) -> KeyPath:
    """The key path of the first toc entry in the `list_key` list of any group at `keys`; () if none."""
    for group_index in range(len(settings.get_list(keys))):
        for index, entry in enumerate(settings.get_list((*keys, group_index, list_key))):
            if isinstance(entry, dict) and is_toc_entry(entry):
                return (*keys, group_index, list_key, index)
    return ()


def _remove_from_groups(
    settings: SettingsDocument, keys: KeyPath, list_key: str, is_toc_entry: Callable[[dict[str, Any]], bool]
) -> None:
    while entry_keys := _find_in_groups(settings, keys, list_key, is_toc_entry):
        is_shared = len(settings.get_list(entry_keys[:-1])) > 1
        settings.remove_item(entry_keys if is_shared else entry_keys[:-2])

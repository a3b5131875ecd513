"""Starts each host's real program, isolated from the network and from the user's files and keys."""

import fcntl
import json
import os
import platform
import queue
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from hosts.programs import build, redact, tracker
from hosts.programs.model import Call, Model

TOC = Path(sys.executable).with_name("toc")
MODULES = Path(os.environ["HOST_PROGRAMS"], "node_modules")
PLATFORM = "linux-" + {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
KEY = "not-a-real-key"
PROMPT = "Build the project."
TIMEOUT_SECONDS = 180
COMMAND_TIMEOUT_SECONDS = 100  # For a host that would otherwise stop waiting for a slow command.
EXIT_TIMEOUT_SECONDS = 2
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
TRACKER = {"command": sys.executable, "args": ["-I", tracker.__file__]}
OPTION_RECORDING_TOC = """
import json, os, pathlib, sys
from toc_stream import Compressor, cli

def record_options(self, options, *, initialize=Compressor.__init__, **keywords):
    recorded = {"conversation": options.conversation, "folder": options.folder or os.getcwd()}
    (pathlib.Path.home() / "options.json").write_text(json.dumps(recorded))
    initialize(self, options, **keywords)

Compressor.__init__ = record_options
sys.exit(cli.main())
"""


def require_network_isolation():
    """Raises outside a new network namespace. Inside one, brings up its loopback interface."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("host programs run only in a network namespace of their own: use .ci/hosts")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def build_redaction_command(host_name):
    return shlex.join([sys.executable, "-I", redact.__file__, host_name])


def count_tokens(text):
    script = "console.log(require('gpt-tokenizer').encode(require('fs').readFileSync(0, 'utf8')).length)"
    return int(subprocess.check_output(["node", "-e", script], input=text.encode(), cwd=MODULES.parent))


class Agent:
    """One conversation with a host, in which the test supplies the model's replies.

    The constructor writes the user's own settings: the shell may run the `allowed` programs, `build 13` is
    denied, and every other permission is the host's default. As a context manager it runs the host.
    """

    name: str
    shell_tool: str
    read_tool: tuple[str, str]  # Its name, and that of its path argument.
    mcp_tool: str  # The host's name for the tracker's `list_issues`.

    def __init__(self, directory, allowed=("build", "cat", "report")):
        require_network_isolation()
        self.home, self.project, self.bin, temporary = (
            directory / name for name in ("home", "app", "bin", "tmp")
        )
        for path in (self.home, self.project, self.bin, temporary):
            path.mkdir()
        self.log = directory / "host.log"
        self.model = Model()
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(temporary),
            "PATH": f"{self.bin}:{Path(shutil.which('node')).parent}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        (self.bin / "toc").symlink_to(TOC)
        self.add_program("build", f'exec {shlex.join([sys.executable, build.__file__])} "$@"')
        self.write_file(".profile", f"PATH={shlex.quote(self.env['PATH'])}\n")  # A login shell resets it.
        subprocess.run(["git", "init", "--quiet"], cwd=self.project, env=self.env, check=True)
        self.argv = self.configure(allowed)
        self._call_count = 0

    def configure(self, allowed):
        """Points the host at the model, and returns its command line."""
        raise NotImplementedError

    def add_tracker(self):
        """Registers the tracker as an MCP server, and a user's hook that redacts `redact.SECRET`."""

    def update_json(self, name, **members):
        self.write_file(name, json.loads((self.home / name).read_text()) | members)

    def write_file(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def add_program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)
        return self.bin / name

    def run_toc(self, *arguments):
        """Runs toc as the user would."""
        return subprocess.check_output(
            [self.bin / "toc", *arguments], env=self.env, cwd=self.project, text=True
        )

    @contextmanager
    def remove_toc(self):
        """In this context, the executable that the installed files name does not exist."""
        program = self.bin / "toc"
        program.unlink()
        try:
            yield
        finally:
            program.unlink(missing_ok=True)
            program.symlink_to(TOC)

    @contextmanager
    def record_options(self):
        """In this context, each compression writes its `conversation` and `folder` to ~/options.json."""
        with self.remove_toc():
            self.add_program("toc", f'exec {shlex.join([sys.executable, "-c", OPTION_RECORDING_TOC])} "$@"')
            yield

    def list_issues(self, count, **arguments):
        return self.call_tool(self.mcp_tool, count=count, **arguments)

    def call_tool(self, tool, **arguments):
        """Calls a tool, and returns what the model is sent as its result."""
        self._call_count += 1
        return self.send_call(Call(f"call_{self._call_count}", tool, arguments))

    def send_call(self, call):
        self.model.replies.put(call)
        return self._wait_for_turn()

    def run(self, command, **arguments):
        return self.call_tool(self.shell_tool, command=command, description="A step", **arguments)

    def run_until_timeout(self, command, expected, units_per_second=1000):
        """For a command that prints `expected` and then hangs.

        A host's timeout cannot wait for a condition, so this retries with a longer one on a slow machine.
        """
        result = self.run(command, timeout=3 * units_per_second)
        return result if expected in result else self.run(command, timeout=60 * units_per_second)

    def read(self, path, **arguments):
        return self.call_tool(self.read_tool[0], **{self.read_tool[1]: str(path)}, **arguments)

    def start_process(self):
        with self.log.open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(
                self.argv, env=self.env, cwd=self.project, start_new_session=True, **streams
            )

    def __enter__(self):
        self._host = self.start_process()
        try:
            self._wait_for_turn()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.model.replies.put(None)
        with suppress(subprocess.TimeoutExpired):
            self._host.wait(EXIT_TIMEOUT_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(self._host.pid, signal.SIGKILL)
        self._host.wait()
        self.model.shutdown()
        self.model.server_close()

    def _wait_for_turn(self):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._host.poll() is None and time.monotonic() < deadline:
            with suppress(queue.Empty):
                self.request, result = self.model.turns.get(timeout=0.1)
                return result
        raise AssertionError(f"{self.name} did not ask the model again:\n{self.log.read_text()[-3000:]}")


class Claude(Agent):
    name, shell_tool, read_tool = "claude", "Bash", ("Read", "file_path")
    mcp_tool = "mcp__tracker__list_issues"

    def configure(self, allowed):
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        allow = [f"Bash({program} *)" for program in allowed] if allowed else ["Bash"]
        self.write_file(
            ".claude/settings.json", {"permissions": {"allow": allow, "deny": ["Bash(build 13 *)"]}}
        )
        program = MODULES / f"@anthropic-ai/claude-code-{PLATFORM}/claude"
        (self.bin / "claude").symlink_to(program)  # For `toc doctor`.
        return [program, "--permission-mode", "default", "--print", PROMPT]

    def add_tracker(self):
        self.env["ENABLE_TOOL_SEARCH"] = "false"
        self.write_file(".claude.json", {"mcpServers": {"tracker": TRACKER}})
        hooks = [{"type": "command", "command": build_redaction_command(self.name)}]
        self.update_json(
            ".claude/settings.json", hooks={"PostToolUse": [{"matcher": "mcp__.*", "hooks": hooks}]}
        )
        self.argv.append(f"--allowedTools={self.mcp_tool}")

    def accept_dialogs(self):
        """Records that the user has finished onboarding, approved KEY and trusted the project."""
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write_file(".claude.json", state)


class Gemini(Agent):
    name, shell_tool, read_tool = "gemini", "run_shell_command", ("read_file", "file_path")
    mcp_tool = "mcp_tracker_list_issues"

    def configure(self, allowed):
        self.env |= {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        self.write_file(".gemini/settings.json", settings)
        rule = (
            '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = {}\ndecision = "{}"\npriority = {}\n'
        )
        rules = rule.format(json.dumps(allowed), "allow", 100) + rule.format('"build 13"', "deny", 200)
        self.write_file(".gemini/policies/mine.toml", rules)
        return [MODULES / ".bin/gemini", "--model", "gemini-2.5-pro", "--prompt", PROMPT]

    def add_tracker(self):
        hooks = [{"type": "command", "command": build_redaction_command(self.name)}]
        self.update_json(
            ".gemini/settings.json",
            mcpServers={"tracker": TRACKER},
            hooks={"AfterTool": [{"matcher": "^mcp_", "hooks": hooks}]},
        )
        rule = '[[rule]]\nmcpName = "tracker"\ntoolName = "*"\ndecision = "allow"\npriority = 100\n'
        self.write_file(".gemini/policies/tracker.toml", rule)


class OpenCode(Agent):
    name, shell_tool, read_tool = "opencode", "bash", ("read", "filePath")
    mcp_tool = "tracker_list_issues"

    def configure(self, allowed):
        self.env |= {
            f"OPENCODE_DISABLE_{part}": "1" for part in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")
        }
        self.env["npm_config_offline"] = "true"  # Or it waits for the registry before it loads a plugin.
        self.env["SAVED_OUTPUTS"] = str(self.home / ".local/share/opencode/tool-output")  # For build.py.
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.model.url, "apiKey": KEY},
            "models": {"scripted": {}},
        }
        settings = {"model": "test/scripted", "provider": {"test": provider}}
        self.write_file(
            ".config/opencode/opencode.json", settings | {"permission": {"bash": {"build 13 *": "deny"}}}
        )
        return [MODULES / f"opencode-{PLATFORM}/bin/opencode", "run", PROMPT]

    def add_tracker(self):
        server = {"type": "local", "command": [TRACKER["command"], *TRACKER["args"]]}
        self.update_json(".config/opencode/opencode.json", mcp={"tracker": server})
        edit = f'(block) => {{ block.text &&= block.text.replaceAll("{redact.SECRET}", "***") }}'
        hook = f'"tool.execute.after": async (_, result) => result.content?.forEach({edit})'
        self.write_file(
            ".config/opencode/plugins/redact.js", f"export const Redact = async () => ({{ {hook} }})"
        )


class Copilot(Agent):
    name, shell_tool, read_tool = "copilot", "bash", ("view", "path")
    mcp_tool = "tracker-list_issues"

    def configure(self, allowed):
        self.env |= {
            "COPILOT_PROVIDER_BASE_URL": self.model.url,
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "gpt-4.1",
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000",  # Avoids compaction, which adds a request.
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        }
        rules = [f"--allow-tool=shell({program}:*)" for program in allowed]
        return [MODULES / ".bin/copilot", *rules, "--deny-tool=shell(build 13:*)", "--prompt", PROMPT]

    def add_tracker(self):
        server = TRACKER | {"type": "local", "tools": ["*"]}
        self.write_file(".copilot/mcp-config.json", {"mcpServers": {"tracker": server}})
        hook = {"type": "command", "matcher": self.mcp_tool, "bash": build_redaction_command(self.name)}
        self.write_file(".copilot/hooks/redact.json", {"version": 1, "hooks": {"postToolUse": [hook]}})
        self.argv.append("--allow-tool=tracker")

    def run(self, command, **arguments):
        return super().run(command, **(arguments or {"initial_wait": COMMAND_TIMEOUT_SECONDS}))


class Pi(Agent):
    name, shell_tool, read_tool = "pi", "bash", ("read", "path")
    mcp_tool = "mcp__tracker__list_issues"

    def configure(self, allowed):
        self.env["PI_OFFLINE"] = "1"
        provider = {"baseUrl": self.model.url, "api": "openai-completions", "apiKey": KEY}
        self.write_file(
            ".pi/agent/models.json", {"providers": {"test": provider | {"models": [{"id": "scripted"}]}}}
        )
        # pi has no permission rules of its own: users add them as an extension.
        gate = 'event.input.command?.startsWith("build 13") ? { block: true, reason: "denied" } : undefined'
        self.write_file(
            ".pi/agent/extensions/gate.js", f'export default (pi) => pi.on("tool_call", (event) => {gate})'
        )
        return [MODULES / ".bin/pi", "--provider", "test", "--model", "scripted", "--print", PROMPT]

    def add_tracker(self):
        self.write_file(".pi/agent/mcp.json", {"mcpServers": {"tracker": TRACKER | {"exposure": "direct"}}})
        source = f"""export default (pi) => pi.on("tool_result", ({{ content: [{{ text }}] }}) => {{
            const redacted = text.replaceAll("{redact.SECRET}", "***")
            if (redacted !== text) return {{ content: [{{ type: "text", text: redacted }}] }}
        }})"""
        self.write_file(".pi/agent/extensions/redact.js", source)


class Codex(Agent):
    name, shell_tool = "codex", "exec_command"

    def configure(self, allowed):
        self.env["TEST_KEY"] = KEY
        settings = f"""\
model = "gpt-5.2"
model_provider = "test"
check_for_update_on_startup = false
analytics.enabled = false
sandbox_workspace_write.exclude_slash_tmp = true  # This home is under /tmp, and a real one is not.

[model_providers.test]
name = "test"
base_url = "{self.model.url}"
env_key = "TEST_KEY"
"""
        self.write_file(".codex/config.toml", settings)
        return [MODULES / ".bin/codex", "exec", "--sandbox", "workspace-write", PROMPT]

    def run(self, command, **arguments):
        return self.call_tool(
            self.shell_tool, cmd=command, yield_time_ms=30_000, **arguments
        )  # Its longest wait.

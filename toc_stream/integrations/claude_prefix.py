"""`toc hook claude-prefix`, which assets/claude_prefix.sh calls after a Claude Code command has exited.

Claude Code redirects a command's stdout to a file, and reads that file when the prefix script exits. The
command writes there as it would without toc, and this module then overwrites the file with the digest.
Claude Code reads the file early on a timeout or for a background job, and then gets the raw output.
"""

from __future__ import annotations

import os

from toc_stream.integrations.adapter import SavedOutput, ToolCall
from toc_stream.system import system
from toc_stream.system.files import write_all
from toc_stream.system.hosts import HOSTS
from toc_stream.text.decoding import to_bytes
from toc_stream.text.shell import parse_simple_commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.integrations.adapter import WarningHandler

STDOUT_FD = 1
BACKGROUND_SUFFIX = ".background"  # Of the marker file that the plugin creates for a background job.
ESCAPED_QUOTE = "'\"'\"'"
IMAGE_PREFIX = b"data:image/"  # Claude Code renders such output as an image.
# If a command line ends with one of these, Claude Code truncates it as a success on exit code 1.
PREDICATE_PROGRAMS = ("grep", "egrep", "fgrep", "rg", "find", "diff", "test", "[")


def replace_output(shell_line: str, exit_code: int, warn: WarningHandler) -> None:
    """Overwrites the regular file that is open as stdout with the digest of its content."""
    command, output = extract_command(shell_line), SavedOutput(system.get_fd_path(STDOUT_FD))

    def is_in_background() -> bool:
        # The model searches a background job's file with its own tools, and expects the raw output there.
        return os.path.exists(output.path + BACKGROUND_SUFFIX)

    def write_digest(digest: str) -> bool:
        if is_in_background():
            return False
        with open(output.path, "rb") as file:
            file.seek(output.size_bytes)
            appended = file.read(os.path.getsize(output.path) - output.size_bytes)  # From a `&` job.
        os.ftruncate(STDOUT_FD, 0)
        os.lseek(STDOUT_FD, 0, os.SEEK_SET)
        write_all(STDOUT_FD, to_bytes(digest) + appended)
        return True

    if command is None or is_in_background() or output.read_head().startswith(IMAGE_PREFIX):
        return
    conversation = HOSTS["claude"].get_conversation()
    call = ToolCall("claude", "Bash", warn, command=command, exit_code=exit_code, conversation=conversation)
    may_fail = exit_code != 1 or not _ends_with_predicate(command)
    call.compress_result(output, may_fail=may_fail, cite_saved_path=False, deliver=write_digest)


def extract_command(shell_line: str) -> str | None:
    """The model's command in `… && eval 'COMMAND' < /dev/null && pwd -P >| FILE`; None for another form."""
    evaluation = shell_line.rpartition(" && pwd -P >| ")[0].removesuffix(" < /dev/null")
    if evaluation.endswith("'"):
        before, _, command = evaluation[:-1].replace(ESCAPED_QUOTE, "\0").rpartition("'")
        return command.replace("\0", "'") if f" {before}".endswith(" eval ") else None
    before, _, word = evaluation.rpartition(" ")
    return word if f" {before}".endswith(" eval") else None


def _ends_with_predicate(command: str) -> bool:
    program, *arguments = [[""], *parse_simple_commands(command)][-1]
    return program in PREDICATE_PROGRAMS or (
        program == "git" and ("diff" in arguments or "grep" in arguments)
    )

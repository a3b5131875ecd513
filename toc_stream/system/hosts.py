"""The output size limits of each agent host under its default settings, and detection of the current host."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.options import Options

DEFAULT_LIMIT_BYTES = 30_000  # For a host whose limit is unknown.
MARGIN_BYTES = 400  # Reserved for the lines that the host adds and the path of its saved output.


class Host:
    """An agent host. Its commands inherit `marker_variable`, and the conversation ID in `session_variable`.

    It truncates output of over `limit_bytes` to `truncated_bytes`, by default the same. `failure_limits` is
    that pair for a failed command. If the limit depends on the model, `limit_bytes` is the lowest and
    `max_limit_bytes` the highest. If `can_read_cache`, its read tool may open toc's cache without a prompt.
    """

    def __init__(
        self,
        name: str,
        marker_variable: str,
        session_variable: str,
        limit_bytes: int,
        *,
        truncated_bytes: int = 0,
        failure_limits: tuple[int, int] | None = None,
        max_limit_bytes: int = 0,
        can_read_cache: bool = False,
    ) -> None:
        self.name = name
        self.marker_variable = marker_variable
        self.can_read_cache = can_read_cache
        self._session_variable = session_variable
        self.capacity_bytes = limit_bytes - MARGIN_BYTES  # Never truncated.
        self._limits = limit_bytes, truncated_bytes or limit_bytes
        self._failure_limits = failure_limits
        self._max_limit_bytes = max_limit_bytes

    def get_conversation(self) -> str | None:
        """The conversation ID that the host passed to this process, if any."""
        return os.environ.get(self._session_variable) or None

    def get_shown_bytes(self, output_bytes: int, has_failed: bool = False) -> int:
        limit_bytes, truncated_bytes = (has_failed and self._failure_limits) or self._limits
        return output_bytes if output_bytes <= limit_bytes else truncated_bytes

    def apply_limits(
        self, options: Options, *, untruncated_bytes: int | None = None, may_fail: bool = True
    ) -> Options:
        """Returns `options` with this host's limits, except for those that the user has set.

        `untruncated_bytes` is the output's size if the host shows all of it, 0 if it does not, and None if
        that is unknown. If `may_fail` is False, the host treats the command as successful whatever its
        exit code.
        """
        shown_bytes = self._max_limit_bytes if untruncated_bytes is None else untruncated_bytes
        limits = {
            "answer_bytes": max(self.capacity_bytes, shown_bytes),
            "target_bytes": min(self.capacity_bytes, options.target_bytes),
        }
        if self._failure_limits and may_fail:
            limits["failure_bytes"] = max(self._failure_limits[1] - MARGIN_BYTES, shown_bytes)
        return options.replace(**{name: size for name, size in limits.items() if name not in vars(options)})


HOSTS = {
    host.name: host
    for host in (
        Host(
            "claude",
            "CLAUDECODE",
            "CLAUDE_CODE_SESSION_ID",
            30_000,
            truncated_bytes=2_250,
            failure_limits=(11_000, 10_000),
        ),
        Host("gemini", "GEMINI_CLI", "", 40_000),
        Host("copilot", "COPILOT_CLI", "COPILOT_AGENT_SESSION_ID", 20_480, truncated_bytes=900),
        Host("opencode", "OPENCODE", "", 51_200),
        Host("pi", "PI_CODING_AGENT", "PI_SESSION_ID", 51_200, can_read_cache=True),
        Host("codex", "CODEX_THREAD_ID", "CODEX_THREAD_ID", 10_000, max_limit_bytes=40_000),
        Host("hermes", "HERMES_SESSION_ID", "HERMES_SESSION_ID", 50_000, can_read_cache=True),
        Host("dsh", "DSH_SESSION_ID", "DSH_SESSION_ID", DEFAULT_LIMIT_BYTES, can_read_cache=True),
    )
}


def detect_host() -> Host | None:
    """The host whose shell tool started this process, if the environment names one."""
    return next((host for host in HOSTS.values() if host.marker_variable in os.environ), None)

"""Derives the size limits from the options, the mode and the input category.

No other module tests which mode is in use.
"""

from __future__ import annotations

from toc_stream.model.budget import UNLIMITED, Budget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class SizeOptions(Protocol):
        """The fields of Options that limits depend on."""

        mode: str
        follow: bool
        exit_code: int | None
        target_bytes: int
        threshold_bytes: int
        answer_bytes: int
        failure_bytes: int | None
        max_bytes: int | None
        max_lines: int | None


DEFAULT_HOST_LIMIT_BYTES = 28_000  # Agent hosts truncate output at about 30,000 bytes.
DEFAULT_TARGET_BYTES = 12_288
REPORT_BYTES = 9_500  # Hosts truncate a failed command's output at 10,000 bytes.
ULTRA_BYTES = 2_048
BUFFER_FACTOR = 8  # Content this many times its limit may still fit after lossless compaction.

# Input categories: the output of a command or a CI job, a service's log, and requested content.
RUN, SERVICE, CONTENT = range(3)


class Mode:
    """The behaviour flags of a mode. The defaults are those of `diagnostic`."""

    compresses = True
    detects_formats = True
    keeps_decision_lines = False  # Lines with a decision keyword are shown verbatim, never only counted.
    uses_aliases = False
    errors_only = False  # The limit is ULTRA_BYTES, including errors.
    truncates_content = False  # Content passes through only up to the target, and JSON up to the threshold.
    target_fraction = 1.0

    def __init__(self, **traits: object) -> None:
        vars(self).update(traits)


MODES_BY_NAME = {
    "diagnostic": Mode(),
    "aggressive": Mode(uses_aliases=True, truncates_content=True, target_fraction=0.5),
    "ultra": Mode(uses_aliases=True, truncates_content=True, errors_only=True),
    "agentic": Mode(keeps_decision_lines=True),
    "generic": Mode(detects_formats=False),
    "lossless": Mode(compresses=False),
}


def _get_host_limit(options: SizeOptions, exit_code: int | None) -> int:
    """The most bytes that the host shows. A size option above the default limit implies a larger one."""
    limit = options.answer_bytes
    if limit == DEFAULT_HOST_LIMIT_BYTES:
        limit = max(limit, options.target_bytes, options.max_bytes or 0, options.threshold_bytes)
    return min(limit, options.failure_bytes or limit) if exit_code else limit


class Limits:
    """Read-only size limits. `Options.limits` assumes a command's output, until the category is known."""

    def __init__(self, options: SizeOptions, category: int = RUN, exit_code: int | None = None) -> None:
        self.category = category
        self.mode = mode = MODES_BY_NAME[options.mode]
        self.user_limits = Budget(options.max_bytes, options.max_lines)  # Usage is never added to it.
        self.has_user_limits = bool(options.max_bytes or options.max_lines)
        self.is_unbounded = mode.keeps_decision_lines and not self.has_user_limits
        self.host_limit_bytes = _get_host_limit(
            options, options.exit_code if exit_code is None else exit_code
        )
        self.max_passthrough_bytes = (
            UNLIMITED if mode.keeps_decision_lines or options.follow else self.host_limit_bytes
        )
        self.max_buffered_bytes = BUFFER_FACTOR * self.host_limit_bytes
        self._threshold = options.threshold_bytes
        max_bytes = ULTRA_BYTES if mode.errors_only else max(DEFAULT_HOST_LIMIT_BYTES, options.target_bytes)
        max_bytes = min(options.max_bytes or max_bytes, self.host_limit_bytes)
        # A `target_bytes` above the default replaces REPORT_BYTES as the hard limit. Otherwise this is 0.
        large_target_bytes = options.target_bytes * (options.target_bytes > DEFAULT_TARGET_BYTES)
        # Errors may fill the output up to `hard_limit_bytes`, and other lines up to `target_bytes`.
        self.hard_limit_bytes = (
            max_bytes
            if category == CONTENT or options.max_bytes
            else min(max_bytes, large_target_bytes or REPORT_BYTES)
        )
        target = ULTRA_BYTES if mode.errors_only else int(options.target_bytes * mode.target_fraction)
        self.target_bytes = min(target, self.hard_limit_bytes)
        # The capacity of follow mode's token bucket: the most output that one burst may produce.
        self.burst_bytes = min(max_bytes, max(DEFAULT_HOST_LIMIT_BYTES, options.target_bytes))

    def get_passthrough_limit(self, is_exact: bool, is_document: bool) -> Budget:
        """The largest input that passes through. No mode lowers it if `is_exact` (edits must match it)."""
        size = min(self.host_limit_bytes, self.user_limits.max_bytes)
        if self.mode.truncates_content and not is_exact:
            size = min(size, max(0 if is_document else self.target_bytes, self._threshold - 1))
        return Budget(size, self.user_limits.max_lines)

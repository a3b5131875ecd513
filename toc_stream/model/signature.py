"""Line signatures: the classification shared by all lines that are equal with numbers and ids masked."""

from __future__ import annotations

from toc_stream.model.merging import get_pickle_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Levels, ascending. Lines at ERROR and above may exceed the target size of a digest.
NO_LEVEL, DEBUG, INFO, WARNING, ERROR, FATAL = range(6)
LEVEL_NAMES = ("", "debug", "info", "warning", "error", "fatal")
LEVEL_LABELS = {WARNING: "WARN ", ERROR: "ERROR ", FATAL: "FATAL "}  # Before a message without its header.
MIN_HINT_SCORE = 3  # From this `error_score` on, a line below WARNING may still report a failure.

# Roles: the function of a line in a log.
PLAIN = 0
BLANK = 1
NOISE = 2  # Downloads, progress and CI bookkeeping.
PASSED = 3  # A passing or skipped test.
FRAME = 4  # A frame of a stack trace.
COMMAND = 5  # The command that starts a CI step.
STEP_PASSED = 6
STEP_FAILED = 7
TOTALS = 8  # A tool's final counts or status line.
CONTINUATION = 9  # A note, source excerpt or diff line that belongs to the preceding line.
SEPARATOR = 10  # A horizontal rule, or a level with no message; treated like a blank line.
ADVICE = 11  # Boilerplate that a tool prints on any failure.
MAX_ATTACHED_LINES = 1000  # The frames, continuations and indented lines that may belong to one error.

# Retention priorities, ascending. A full CandidatePool evicts the lowest first, and never a FINDING.
ROUTINE = 0  # None of the following.
NOVEL = 1  # Has a new template or a new value in one, or is absent from the baseline.
NEAR_HINT = 2  # Context of a HINT line, or the script after a CI step's heading.
HINT = 3  # May indicate a failure: a high `error_score`, red text, a stack frame or an outlier.
NEAR_ERROR = 4  # Context of an ERROR line.
LANDMARK = 5  # The first lines of the input, totals, or a frequently repeated command.
NEAR_FAILURE = 6  # Precedes the failure or cleanup marker of a CI step or job.
NEAR_FATAL = 7  # Context of a FATAL line.
FINDING = 8  # The first occurrence of an error or warning.


class HeaderLayout:
    """The positions of the header fields in one log's records, as field indexes from the left."""

    def __init__(self) -> None:
        self.delimiter = 0  # The byte that ends a field in place of a space.
        self.delimited_count = 0  # The number of fields that end with `delimiter`.
        self.time_index = self.time_kind = 0
        self.level_index = -1  # -1 if the records have no level.
        self.logger_suffix = self.logger_offset = 0  # The byte after the logger name; its distance in fields.
        self.has_no_logger = False  # A word with a colon starts the message, and is not a logger name.

    __getstate__ = get_pickle_state


class LineSignature:
    """The cached classification of a masked line. Classifying is slow, so it runs once per signature.

    Numbers that change a line's meaning (a status, an error's location, `0 failed`) are significant: a line
    with other values in those tokens gets its own signature, with the same `base_key`.
    """

    def __init__(self, key: int) -> None:
        self.reset(key)

    def reset(self, key: int) -> None:
        self.key = key  # 0 until the line is classified.
        self.slot = 0  # A small index, unique among cached signatures.
        self.base_key = key
        self.level = self.role = 0  # NO_LEVEL and PLAIN.
        self.error_score = 0  # How strongly the text indicates a failure, from 0 to 10.
        # One bit per keyword group found (error, timeout, ...). If nonzero, the line is a "decision line":
        # `agentic` mode always keeps it, and the quality score counts it.
        self.keyword_groups = 0
        self.indent = 0
        self.has_log_header = False  # Starts with a timestamp or a level, like a service's log record.
        self.has_time = False  # Its header contains a time.
        self.layout: HeaderLayout | None = None  # Set if the default header parsing was insufficient.
        self.has_exact_numbers = False  # Its numbers are data, not counters: it has no words, or is quoted.
        self.has_prefix = False  # Starts with the name of a CI job or a compose service.
        self.significant_token_mask = 0  # One bit per token, counted from the left.
        self.has_error_count = False  # Its level depends on whether a number is zero, as in `0 failed`.
        self.significant_hash = 0  # Of the significant tokens.
        self.variant_count = 0
        self.count = 0  # Number of lines with this signature.
        self.promotion = self.skipped_count = self.last_skipped_line = 0  # LinePromoter's state.
        self.is_structured = False  # A JSON or logfmt record, whose fields determine its level.

    __getstate__ = get_pickle_state


class SignatureCache:
    """One stage's value per signature, indexed by `slot`. An entry is lost when its slot is reused."""

    def __init__(self) -> None:
        self.entries: list[Any] = []  # Alternating signature and value, so both share a CPU cache line.

    def get(self, signature: LineSignature) -> Any:
        """Return None if `signature` has no entry."""
        index = 2 * signature.slot
        if index < len(self.entries) and self.entries[index] is signature:
            return self.entries[index + 1]
        return None

    def put(self, signature: LineSignature, value: object) -> None:
        index = 2 * signature.slot
        if index >= len(self.entries):
            self.entries += [None] * (index + 128)
        self.entries[index], self.entries[index + 1] = signature, value


UNCLASSIFIED = LineSignature(0)
UNMINED_KEY = 2  # Of a signature that stands for many different lines. Every real key is odd.

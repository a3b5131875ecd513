"""A candidate line with what the builder has derived about it."""

from __future__ import annotations

from toc_stream.builder.rare_lines import is_routine
from toc_stream.classify.envelopes import get_envelope_strings
from toc_stream.classify.vocabulary import is_comparison
from toc_stream.model.signature import ADVICE, NOISE, PASSED, SEPARATOR
from toc_stream.text.words import slice_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.candidates import Candidate

PASSED_SECTION_PROXIMITY = 0.08
CONTROL_PREFIXES = get_envelope_strings("control_lines")


class ScoredLine:
    """`index` is the position among all candidates. blocks.py and scoring.py fill in the rest."""

    def __init__(self, candidate: Candidate, index: int) -> None:
        self.line = candidate.line
        line = self.line
        self.text = slice_bytes(line.data, line.body_offset, len(line.data)).strip()
        text = self.text
        self.indent = line.signature.indent
        if text.startswith((b"[", b"==")):  # A tag such as `[junit]` or `==4711==` may precede each line.
            tag, _, rest = text.partition(b" ")
            is_tag = (tag.endswith(b"]") and tag[1:-1].isalpha()) or tag.strip(b"=").isdigit()
            self.indent = len(rest) - len(rest.lstrip()) if is_tag and rest else self.indent
        self.retention_priority = candidate.retention_priority
        self.repeat = candidate.repeat
        repeat = self.repeat
        self.count = line.count if repeat is None else repeat.count
        self.last = repeat.last if repeat is not None and line is repeat.lines[-1] else line.last
        self.index = index
        role = line.signature.role
        self.is_noise = role in (PASSED, ADVICE, SEPARATOR)  # Never useful.
        self.is_noise |= role == NOISE and self.text.startswith(CONTROL_PREFIXES)
        self.is_low_signal = self.is_noise or (role == NOISE and is_routine(line))
        may_compare = len(text) > 0 and text[0] in b"#eEaArRgGwW"
        self.is_comparison = may_compare and is_comparison(text)
        self.is_low_signal &= not self.is_comparison
        self.has_location = False
        self.is_list_item = False  # One of many lines with the same first word.
        self.is_odd = False  # Between such lines, with a first word that is rare.
        self.is_title = False  # It heads the following lines of any indentation.
        self.heading: ScoredLine | None = None  # The line that says what this one belongs to.

        self.failure_proximity = PASSED_SECTION_PROXIMITY  # From 0 to 1.
        self.score = 0.0
        self.base_score = 0.0  # From the line's own content, before propagation.
        self.ends_section = False
        self.in_failed_section = False  # Also true for all lines of input without sections.
        self.repeat_index = 0  # The number of earlier candidates with the same template.

    @property
    def is_key_line(self) -> bool:
        """Whether it says where a failure is, or with which values."""
        return (self.is_comparison or self.has_location) and not self.is_noise

    @property
    def is_excerpt(self) -> bool:
        """Whether it is a numbered source line. A row of a table has more bars."""
        number, *rest = self.text.lstrip(b"> ").split(None, 1) or [b""]
        has_gutter = b"".join(rest).startswith((b"|", "│".encode())) or number + b"\t" in self.line.data
        return number.isdigit() and has_gutter and self.text.count(b" | ") <= 1

    @property
    def states_error(self) -> bool:
        return self.line.is_error and not self.is_excerpt

    @property
    def ends_block(self) -> bool:
        return self.is_list_item or self.line.signature.role == PASSED

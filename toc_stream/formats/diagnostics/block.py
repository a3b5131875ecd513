"""The buffer in which DiagnosticParser accumulates the lines of one failure, diagnostic or stack trace."""

from __future__ import annotations

from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    FAILING_SOURCE_LINE,
    FRAME,
    FRAME_CONTINUATION,
    IN_TEST,
    LOCATION,
    OUTPUT,
    PINNED,
    TITLE,
    TYPE_MASK,
)
from toc_stream.model.signature import ERROR, FATAL, TOTALS
from toc_stream.text.long_lines import LINE_OVERHEAD_BYTES
from toc_stream.text.words import combine_hashes, hash_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.formats.diagnostics.state_machine import Transition
    from toc_stream.formats.patterns import Pattern
    from toc_stream.model.events import Line

MAX_BLOCK_BYTES = 2_000_000  # Further lines of a larger block go to the generic path.
MAX_OUTPUT_LINES = 2_000  # Further OUTPUT lines go to the generic path.

_HASH_MASK = (1 << 48) - 1


class DiagnosticBlock:
    """Buffers lines and their transitions, up to MAX_BLOCK_BYTES, with the hashes that group blocks."""

    def reset(self) -> DiagnosticBlock:
        self.lines: list[Line] = []
        self.transitions: list[Transition] = []
        self.pinned_indexes: set[int] | None = None  # Lines that match --keep.
        self.size_bytes = 0
        self.output_line_count = 0
        self.has_headline = False  # It has a TITLE or a CAUSE.
        self.flags = 0  # The union of all its tokens.
        self.cause_hash = 0
        self.code_hash = 0
        self.logged_error_hash = 0  # Of the first error in its OUTPUT, which may be the real cause.
        self.has_numbers = False
        self.location_hash = 0  # This and the next two are set by `resolve_location`.
        self.location_index = -1
        self.project_frame_count = 0
        self.has_label = False  # Some line has a name or a location.
        return self

    @property
    def tokens(self) -> list[int]:
        return [self.get_token(index) for index in range(len(self.transitions))]

    def get_token(self, index: int) -> int:
        """Return the token type of line `index`, with its flags."""
        transition = self.transitions[index]
        return transition.token | (
            PINNED if self.pinned_indexes is not None and index in self.pinned_indexes else 0
        )

    def add_line(self, line: Line, transition: Transition, is_pinned: bool) -> bool:
        """Buffer `line`, or return False if it must go to the generic path."""
        if self.size_bytes > MAX_BLOCK_BYTES:
            return False
        token = transition.token
        if token & TYPE_MASK == OUTPUT:
            level = line.signature.level
            if level >= (FATAL if token & IN_TEST else ERROR) or line.signature.role == TOTALS:
                return False
            if level == ERROR and not self.logged_error_hash:
                self.logged_error_hash = line.signature.base_key & _HASH_MASK
            elif not token & IN_TEST:
                if self.output_line_count >= MAX_OUTPUT_LINES:
                    return False
                self.output_line_count += 1
        elif token & TYPE_MASK == TITLE or token & TYPE_MASK == CAUSE:
            self.has_headline = True
        if is_pinned:
            self.pinned_indexes = self.pinned_indexes or set()
            self.pinned_indexes.add(len(self.lines))
        self.lines.append(line)
        self.transitions.append(transition)
        self.size_bytes += len(line.data) + LINE_OVERHEAD_BYTES
        self.flags |= token
        self.has_label = self.has_label or transition.has_label
        self.has_numbers = self.has_numbers or transition.has_numbers
        if transition.cause_hash:
            self.cause_hash = (self.cause_hash * 31 + (transition.cause_hash & _HASH_MASK)) & _HASH_MASK
            if transition.has_status:
                self.cause_hash ^= transition.hash_status_codes(line) & _HASH_MASK
        if transition.code_hash:
            code_hash = transition.get_code_hash(line) & _HASH_MASK
            self.code_hash = (self.code_hash * 31 + code_hash) & _HASH_MASK
        return True

    def pop_line(self) -> Line:
        """Remove and return the last line, which must not contribute to `cause_hash` or `code_hash`."""
        self.transitions.pop()
        if self.pinned_indexes is not None:
            self.pinned_indexes.discard(len(self.transitions))
        line = self.lines.pop()
        self.size_bytes -= len(line.data) + LINE_OVERHEAD_BYTES
        return line

    def hash_numbers(self) -> int:
        """Hash the numbers that `cause_hash` masks."""
        combined_hash = 0
        for index in range(len(self.lines)):
            transition = self.transitions[index]
            if transition.has_numbers:
                combined_hash = combine_hashes(
                    combined_hash, hash_bytes(transition.extract_cause(self.lines[index]))
                )
        return combined_hash

    def resolve_location(self, is_innermost_last: bool) -> None:
        """Set `location_hash` from the deepest project frame, or else from a library frame.

        It covers the file and the function or source line, but no line number, so it survives most edits.
        """
        self.location_hash = self.project_frame_count = source_hash = library_hash = 0
        self.location_index = -1
        is_new_trace = True
        for index in range(len(self.transitions)):
            transition = self.transitions[index]
            token = transition.token & TYPE_MASK
            if token == FAILING_SOURCE_LINE:
                source_hash = (source_hash * 31 + (transition.location_hash & _HASH_MASK)) & _HASH_MASK
            elif token == CAUSE:
                is_new_trace = True
            elif token in (FRAME, LOCATION):
                if self.is_library_frame(index, is_innermost_last):
                    if is_innermost_last or not library_hash:
                        library_hash = transition.location_hash
                else:
                    self.project_frame_count += is_innermost_last or token == FRAME
                    if is_innermost_last or not self.location_hash or (is_new_trace and token == FRAME):
                        self.location_hash = transition.location_hash ^ source_hash
                        self.location_index, is_new_trace = index, False
                source_hash = 0
        self.location_hash = self.location_hash or library_hash

    def is_library_frame(self, index: int, is_innermost_last: bool) -> bool:
        """Go and Rust print a frame's file on its second line, where Python prints the source."""
        transition = self.transitions[index]
        if transition.is_library or is_innermost_last or index + 1 == len(self.transitions):
            return transition.is_library
        transition = self.transitions[index + 1]
        return transition.token & TYPE_MASK == FRAME_CONTINUATION and transition.is_library

    def get_label(self, library_pattern: Pattern) -> tuple[str, str]:
        """Return the name and the most relevant location, preferably the project's. Either may be empty."""
        name = location = ""
        best_priority, has_cause = 0, False
        for index in range(len(self.lines)):
            transition = self.transitions[index]
            if not transition.has_label:
                continue
            line, token = self.lines[index], transition.token & TYPE_MASK
            if token == TITLE or not name:
                name = f"{name} {transition.extract_group(line, 'name')}".strip()
            is_deepest = index == self.location_index
            if (best_priority < 3 or is_deepest) and (
                candidate := transition.extract_group(line, "location")
            ):
                is_library = not is_deepest and library_pattern.occurs_in(line.body)
                priority = 1 if is_library else 2 if token == FRAME and not is_deepest else 3
                is_caller = priority == 2 and not has_cause and self.location_index < 0  # It uses a template.
                if token == CAUSE and self.location_index < 0 and best_priority == 2 and not has_cause:
                    return name, location
                if priority > best_priority or is_deepest or is_caller:
                    location, best_priority = candidate, priority
            has_cause = has_cause or token == CAUSE
        return name, location


def create_block() -> DiagnosticBlock:
    block = DiagnosticBlock.__new__(DiagnosticBlock)  # Avoids a Python call in the compiled build.
    return block.reset()

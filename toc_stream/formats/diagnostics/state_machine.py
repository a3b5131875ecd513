"""Runs a grammar: finds the rule that matches a line, and caches it by line signature."""

from __future__ import annotations

import re

from toc_stream.formats.diagnostics.grammar import (
    CAUSE,
    FAILING_SOURCE_LINE,
    FRAME,
    FRAME_CONTINUATION,
    HASHED,
    HEADING,
    LOCATION,
    MAY_BE_ERROR,
    NEW_BLOCK,
    OUTPUT,
    REQUESTED_OUTPUT,
    RUN_TOTALS,
    SECTION_END,
    TYPE_MASK,
    UNPARSED,
    GrammarRule,
    GrammarRules,
)
from toc_stream.formats.patterns import Pattern, Text, get_pattern
from toc_stream.model.events import Line
from toc_stream.text.decoding import to_bytes
from toc_stream.text.words import WordSplitter, combine_hashes, hash_bytes, is_digit, is_letter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

HAS_NAME, HAS_LOCATION, HAS_CAUSE, HAS_CODE = 1, 2, 4, 8
GROUP_BITS = {"name": HAS_NAME, "location": HAS_LOCATION, "cause": HAS_CAUSE, "code": HAS_CODE}

CACHE_SLOTS = 8_192
SEVERITY_LABELS = (b": error: ", b": warning: ", b"): error TS")

_NUMBER = Pattern(r"(?<![0-9a-fA-F])[a-fA-F]*+\d[0-9a-fA-F]*")  # What a signature's `base_key` masks.
_STATUS = rb"(?i)\b(?:status|code|errno|signal)\W{1,3}(\d+)"
_QUOTED = Pattern(r"""`[^`]*`|‘[^’]*’|(?<!\w)'[^']*'|"[^"]*\"""")


def strip_numbers(text: str) -> str:
    for char in text:
        if "0" <= char <= "9" or char > "~":
            return _NUMBER.sub("", text)
    return text


def mask_quoted_text(text: str) -> str:
    for char in text:
        if char in "\"'`‘":
            return _QUOTED.sub("…", text)
    return text


def match_rule(pattern: Pattern, body: str) -> re.Match[str] | None:
    """Match `body`, or else `body` without trailing spaces: a terminal's padding hides a rule's `$`."""
    return pattern.run_regex(body) or (pattern.run_regex(body.rstrip(" ")) if body.endswith(" ") else None)


class Transition:
    """The result of applying a rule, shared by all lines with one signature."""

    def reset(
        self, token: int, pattern: Pattern | None, next_state: GrammarState | None, group_mask: int
    ) -> Transition:
        self.token = token
        self.pattern = pattern
        self.next_state = next_state
        self.group_mask = group_mask  # The GROUP_BITS of the pattern's named groups.
        self.has_label = group_mask & (HAS_NAME | HAS_LOCATION) != 0
        self.is_wildcard = pattern is not None and not pattern.source  # The rule accepts any line.
        # For these tokens the parser also needs the line's level and role.
        self.needs_classification = (
            token & TYPE_MASK in (UNPARSED, SECTION_END, OUTPUT, REQUESTED_OUTPUT, RUN_TOTALS)
            or token & (MAY_BE_ERROR | HEADING) != 0
            or self.is_wildcard
        )
        self.cause_hash = 0  # Contribution to the block's `cause_hash`, numbers masked; 0 for none.
        self.code_hash = 0  # Contribution to the block's `code_hash`.
        self.code = b""  # Set if the code has digits, which the cache key masks.
        self.location_hash = 0  # Hash of a frame, location or source line, numbers masked.
        self.is_library = False  # The frame or location is in a library.
        self.has_numbers = False  # The hashed text contained numbers.
        self.has_status = False  # One of them is a status code, which must not be masked as a counter.
        self.cause_word_index = -1  # Spaces before the cause, if it extends to the end of the line.
        return self

    def match_line(self, line: Line) -> re.Match[str] | None:
        return None if self.pattern is None else match_rule(self.pattern, line.body)

    def extract_group(self, line: Line, name: str) -> str:
        """Return the text of the regex group `name` in `line`, or an empty string."""
        match = self.match_line(line) if self.group_mask and self.group_mask & GROUP_BITS[name] else None
        return (match[name] or "") if match else ""

    def extract_cause(self, line: Line) -> bytes:
        if not self.group_mask & HAS_CAUSE:
            return line.data[line.body_offset :]
        if self.cause_word_index < 0:
            return to_bytes(self.extract_group(line, "cause") or line.body)
        data, offset, space_count = line.data, line.body_offset, self.cause_word_index
        while space_count and offset < len(line.data):
            space_count -= data[offset] == ord(" ")
            offset += 1
        return line.data[offset:]

    def get_code_hash(self, line: Line) -> int:
        """Return `code_hash`, unless `line` has another code than the line that this was cached for."""
        if not self.code or self.code in line.data:
            return self.code_hash
        return hash_bytes(to_bytes(self.extract_group(line, "code"))) >> 1

    def hash_status_codes(self, line: Line) -> int:
        return hash_bytes(b" ".join(re.findall(_STATUS, self.extract_cause(line)))) >> 1


END_TRANSITION = Transition().reset(SECTION_END, None, None, 0)


class TransitionCache:
    """A two-way set-associative cache of transitions, with CACHE_SLOTS entries.

    A key is admitted on its second occurrence, so that a burst of unique lines evicts nothing.
    """

    def __init__(self) -> None:
        self.keys = [0] * 8_192  # CACHE_SLOTS. A C array needs a literal here.
        self.seen_tags = [0] * 8_192  # One byte of each key that has occurred once.
        self.transitions = [END_TRANSITION] * CACHE_SLOTS

    def get(self, key: int) -> Transition | None:
        slot = key >> 40 & (CACHE_SLOTS - 1)
        slot ^= self.keys[slot] != key
        return self.transitions[slot] if self.keys[slot] == key else None

    def put(self, key: int, transition: Transition) -> None:
        slot = key >> 40 & (CACHE_SLOTS - 1)
        tag = key >> 56 | 1
        if self.seen_tags[slot] != tag:
            self.seen_tags[slot] = tag
            return
        slot ^= self.keys[slot] != 0 and not self.keys[slot ^ 1]
        self.keys[slot], self.transitions[slot] = key, transition


class GrammarStateMachine:
    """The states of one grammar, with the cache and scratch buffers that they share."""

    def __init__(
        self, rules: Mapping[str, GrammarRules], groups_by_code: bool, library_pattern: Pattern
    ) -> None:
        self.groups_by_code = groups_by_code
        self.library_pattern = library_pattern
        self.cache = TransitionCache()
        self.words = WordSplitter()
        self.text = Text()
        self.states = {name: GrammarState(self, name, rules[name]) for name in rules}


class GrammarState:
    """One state of a grammar. Its rules are converted to `prototypes` on first use."""

    def __init__(self, machine: GrammarStateMachine, name: str, rules: GrammarRules) -> None:
        self.machine = machine
        self.cache, self.words, self.groups_by_code = machine.cache, machine.words, machine.groups_by_code
        self.text = machine.text
        self.salt = hash_bytes(name.encode())
        self.rules = rules
        self.prototypes: list[Transition] = []  # One for each rule.
        # The prototypes that can match, indexed by a line's first byte after its indentation.
        self.prototypes_by_byte: list[list[Transition] | None] = [None] * 256

    def get_transition(self, line: Line) -> Transition:
        """Return the transition for `line`, which must already be classified."""
        base_key = line.signature.base_key ^ (line.body_offset > 0)
        transition = self.get_cached_transition(base_key)
        return self.compute_transition(line, base_key) if transition is None else transition

    def compute_base_key(self, data: bytes) -> int:
        """Hash an unclassified line. A diagnostic's file name is skipped, so that more lines share a key."""
        start = _find_extension_offset(data) if self.groups_by_code else 0
        return self.words.hash_masked(data, start, len(data)) ^ 2 * (start > 0)

    def get_cached_transition(self, base_key: int) -> Transition | None:
        return self.cache.get(combine_hashes(base_key, self.salt))

    def compute_transition(self, line: Line, base_key: int) -> Transition:
        transition = self._match_rules(line.data[line.body_offset :] if line.body_offset else line.data)
        self.cache.put(combine_hashes(base_key, self.salt), transition)
        return transition

    def _match_rules(self, data: bytes) -> Transition:
        text, body = self.text.reset(data), ""
        for prototype in self._get_prototypes(text.first_byte):
            pattern = prototype.pattern
            assert pattern is not None
            match_result = pattern.prefilter_text(text)
            if not match_result:  # Negative if only the regex can decide.
                continue
            needs_hashes = self._needs_hashes(prototype)
            if match_result > 0 and not needs_hashes:
                return prototype
            body = body or data.decode("utf-8", "surrogateescape")
            skips_regex = match_result > 0 and not prototype.group_mask & ~HAS_NAME
            match = None if skips_regex else match_rule(pattern, body)
            if skips_regex or match is not None:
                return self._compute_hashes(prototype, data, body, match) if needs_hashes else prototype
        return END_TRANSITION

    def _get_prototypes(self, first_byte: int) -> list[Transition]:
        prototypes = self.prototypes_by_byte[first_byte]
        if prototypes is None:
            self.prototypes = self.prototypes or [self._create_prototype(rule) for rule in self.rules]
            prototypes = self.prototypes_by_byte[first_byte] = []
            for prototype in self.prototypes:
                if prototype.pattern is not None and prototype.pattern.may_start_with(first_byte):
                    prototypes.append(prototype)
        return prototypes

    def _create_prototype(self, rule: GrammarRule) -> Transition:
        group_mask = sum([bit for name, bit in GROUP_BITS.items() if f"(?P<{name}>" in rule[0]])
        next_state = self.machine.states[rule[2]] if len(rule) == 3 else self
        return Transition().reset(rule[1], get_pattern(rule[0]), next_state, group_mask)

    def _needs_hashes(self, prototype: Transition) -> bool:
        token = prototype.token & TYPE_MASK
        has_location = (
            token in (LOCATION, FRAME, FRAME_CONTINUATION, FAILING_SOURCE_LINE) and not self.groups_by_code
        )
        return prototype.token & HASHED != 0 or token == CAUSE or has_location

    def _compute_hashes(
        self, prototype: Transition, line_data: bytes, body: str, match: re.Match[str] | None
    ) -> Transition:
        """Return a copy of `prototype` with this line's `cause_hash`, `location_hash` and `code_hash`."""
        transition = Transition.__new__(Transition)  # Avoids a Python call in the compiled build.
        transition.reset(prototype.token, prototype.pattern, prototype.next_state, prototype.group_mask)
        token = transition.token & TYPE_MASK
        message = (match["cause"] if match and transition.group_mask & HAS_CAUSE else None) or body
        if match and token == LOCATION and transition.group_mask & HAS_LOCATION:
            message = match["location"] or body  # The rest of the line may name the test.
        data = line_data if message is body else message.encode("utf-8", "surrogateescape")
        self.words.number_count = 0
        masked_hash = self.words.hash_masked(data, 0, len(data)) >> 1 | 1
        if token in (LOCATION, FRAME, FRAME_CONTINUATION, FAILING_SOURCE_LINE):
            transition.location_hash = masked_hash
            if token != FAILING_SOURCE_LINE:
                transition.is_library = self.machine.library_pattern.search_text(self.text, body)
        if token == FRAME:
            transition.has_numbers = transition.token & HASHED != 0
        elif token == CAUSE or transition.token & HASHED:
            transition.cause_hash, transition.has_numbers = masked_hash, self.words.number_count > 0
            if transition.has_numbers:
                transition.has_status = _may_have_status(message) and re.search(_STATUS, data) is not None
                start = len(body) - len(message)
                if body.endswith(message) and (not start or body[start - 1] == " "):
                    transition.cause_word_index = body.count(" ", 0, start)
        code = match["code"] if match and transition.group_mask & HAS_CODE else None
        if code:
            data = code.encode("utf-8", "surrogateescape")
            transition.code_hash = hash_bytes(data) >> 1
            transition.code = data if self.groups_by_code and self.words.number_count else b""
        elif self.groups_by_code and token == CAUSE and transition.token & NEW_BLOCK:
            data = mask_quoted_text(message).encode("utf-8", "surrogateescape")
            transition.code_hash = self.words.hash_masked(data, 0, len(data)) >> 1 | 1
        return transition


def _find_extension_offset(data: bytes) -> int:
    """Return the offset of the file extension in `file:line: error: text`, or 0 for any other line."""
    offset = dot_offset = 0
    while offset < len(data) and data[offset] != ord(" "):
        dot_offset = offset if data[offset] == ord(".") else dot_offset
        offset += 1
    if not (0 < dot_offset < offset - 4 and is_letter(data[dot_offset + 1])):
        return 0
    offset -= 1 + (data[offset - 2] == ord(")"))
    return dot_offset if is_digit(data[offset - 1]) and data.startswith(SEVERITY_LABELS, offset) else 0


def _may_have_status(text: str) -> bool:
    """A prefilter for _STATUS, which is slow on text that does not match."""
    lowercase = text.lower()
    return "status" in lowercase or "code" in lowercase or "errno" in lowercase or "signal" in lowercase

"""Regular expressions that are compiled and run only for a text that contains their literal characters.

A literal sequence is one path through a regex: its literal characters, with a marker for everything else.
`(?:PASS|FAIL) \\d+ms$` has the sequences `PASS …ms$` and `FAIL …ms$`, where … is GAP and $ is END.
Without this prefilter, and with one alternation per grammar state, a short pytest or gcc run takes about
10% more CPU time, and a long pytest, jest or gcc run 15% to 35% more.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re
    from typing import Any

GAP = "\0"  # Any text, or none.
INDENT = "\1"  # `\s*`
SPACES = "\2"  # Any other whitespace constraint.
END = "\n"  # `$`

MAX_SEQUENCES = 128  # An alternation that would exceed this becomes a GAP.
MAX_CHOICES = 4  # A larger character class becomes a GAP.


def extract_literal_sequences(source: str) -> list[str]:
    """Return the literal sequences of the regex `source`. Every match conforms to one of them."""
    parser = _RegexParser(source)
    sequences = parser.parse_alternatives()
    return sequences if parser.is_literal else [GAP]


def _should_expand(starts: list[str], choices: list[str]) -> bool:
    """After a GAP only byte pairs are tested, so a one-character alternative excludes no text."""
    if len(starts) * len(choices) > MAX_SEQUENCES:
        return False
    return min(map(len, choices)) > 1 or not all([GAP in start for start in starts])  # noqa: C419 (Cython)


class _RegexParser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.offset = 0
        self.is_literal = True  # It has no flag, comment or other rare syntax that changes what follows.

    def accept_syntax(self, syntax: str) -> bool:
        if not self.source.startswith(syntax, self.offset):
            return False
        self.offset += len(syntax)
        return True

    def parse_alternatives(self) -> list[str]:
        """Parse to the end of the regex, or past the end of the current group."""
        finished: list[str] = []
        starts = [""]
        while self.is_literal and self.offset < len(self.source):
            symbol = self.source[self.offset]
            self.offset += 1
            if symbol == ")":
                break
            if symbol == "|":
                finished, starts = finished + starts, [""]
                continue
            choices = self.parse_quantifier(self.parse_atom(symbol))
            if len(choices) > 1 and not _should_expand(starts, choices):
                choices = [GAP]
            starts = [start + choice for start in starts for choice in choices]
        return list(dict.fromkeys(finished + starts))

    def parse_atom(self, symbol: str) -> list[str]:
        if symbol == "(":
            return self.parse_group()
        if symbol == "[":
            return self.parse_char_class()
        self.is_literal = self.is_literal and symbol != END
        if symbol != "\\":
            return [GAP if symbol in ".^" else END if symbol == "$" else symbol]
        symbol = self.source[self.offset]
        self.offset += 1
        self.is_literal = self.is_literal and symbol not in "xuUN0123456789"
        return [SPACES if symbol == "s" else "\t" if symbol == "t" else GAP if symbol.isalnum() else symbol]

    def parse_group(self) -> list[str]:
        if not self.accept_syntax("?") or self.accept_syntax(":"):
            return self.parse_alternatives()
        if self.accept_syntax("P<"):
            self.offset = self.source.index(">", self.offset) + 1
            return self.parse_alternatives()
        if self.accept_syntax("=") or self.accept_syntax("<=") or self.accept_syntax(">"):
            return [GAP + sequence + GAP for sequence in self.parse_alternatives()]
        self.is_literal = self.is_literal and (
            self.accept_syntax("!") or self.accept_syntax("<!") or self.accept_syntax("i:")
        )
        self.parse_alternatives()
        return [GAP]

    def parse_char_class(self) -> list[str]:
        start = self.offset
        self.accept_syntax("^")
        self.accept_syntax("]")
        while not self.accept_syntax("]"):
            self.offset += 1 + (self.source[self.offset] == "\\")
        members = self.source[start : self.offset - 1]
        is_plain = not (members.startswith("^") or "\\" in members or "-" in members)
        return list(members) if is_plain and len(members) <= MAX_CHOICES else [GAP]

    def parse_quantifier(self, choices: list[str]) -> list[str]:
        """Apply the quantifier at `offset`, if any, to the atom's `choices`."""
        if self.offset == len(self.source) or self.source[self.offset] not in "?*+{":
            return choices
        quantifier = self.source[self.offset]
        self.offset += 1
        is_optional = quantifier in "?*"
        if quantifier == "{":
            bounds, closing, _ = self.source[self.offset :].partition("}")
            self.is_literal = self.is_literal and bool(closing) and bounds.replace(",", "", 1).isdigit()
            self.offset = min(self.offset + len(bounds) + 1, len(self.source))
            is_optional = bounds.startswith(("0", ","))
        is_possessive = not self.accept_syntax("?") and self.accept_syntax("+")
        if choices == [" "] and not is_optional:
            return [f" {SPACES}"]
        if choices == [SPACES] or choices == [" "]:
            return [INDENT if quantifier == "*" and choices == [SPACES] and not is_possessive else SPACES]
        if quantifier == "?" and not is_possessive:
            return [*choices, ""]
        return [GAP] if is_optional else [choice + GAP for choice in choices]


MAYBE, NO, YES = -1, 0, 1
MIN_PREFIX_LENGTH = 4  # After a matching prefix of this length, byte pairs are not tested.
BLANKS = f"{INDENT}{SPACES} \t".encode()
MAX_MARKER_CODE = max(map(ord, (GAP, INDENT, SPACES)))
END_CODE = ord(END)
RARE_SPACE = 0  # The `first_byte` of a text that starts with other whitespace.
RARE_SPACE_STARTS = (b"\xc2", b"\xe1\x9a", b"\xe2\x80", b"\xe2\x81", b"\xe3\x80")


class Text:
    """One line in UTF-8, with the properties that every pattern tests."""

    def reset(self, data: bytes) -> Text:
        offset = 0
        while offset < len(data) and (data[offset] == ord(" ") or data[offset] == ord("\t")):
            offset += 1
        self.data, self.indent = data, offset
        self.first_byte = data[offset] if offset < len(data) else END_CODE  # The first byte after the indent.
        if starts_rare_space(data, offset):
            self.first_byte = RARE_SPACE
        end = len(data)
        while end > offset and data[end - 1] == ord(" "):
            end -= 1
        self.last_byte = data[end - 1] if end > offset else 0  # The last non-space byte.
        self.has_pairs = False
        return self

    def find_pairs(self) -> None:
        self.pairs = [0] * 256  # Whether two adjacent bytes have this `hash_pair`.
        previous = 0
        for byte in self.data:
            self.pairs[hash_pair(previous, byte)] = 1
            previous = byte
        self.pairs[hash_pair(previous, END_CODE)] = 1
        self.pairs[hash_pair(self.last_byte, END_CODE)] = 1  # A caller may retry without trailing spaces.
        self.has_pairs = True

    def has_all_pairs(self, pairs: bytes) -> bool:
        if pairs and not self.has_pairs:
            self.find_pairs()
        for code in pairs:  # noqa: SIM110 (Cython)
            if not self.pairs[code]:
                return False
        return True


def hash_pair(one: int, other: int) -> int:
    return (one * 37 + other) & 255


def starts_rare_space(data: bytes, offset: int) -> bool:
    """Whether one of the other characters that `\\s` matches may start at `offset`."""
    if offset >= len(data) or ord(" ") <= data[offset] < 0xC2:
        return False
    return data[offset] < ord(" ") or data.startswith(RARE_SPACE_STARTS, offset)


def create_text(text: str) -> Text:
    instance = Text.__new__(Text)  # Avoids a Python call in the compiled build.
    return instance.reset(text.encode("utf-8", "surrogatepass"))


class RequiredLiterals:
    """Tests a text against one literal sequence of a pattern."""

    def __init__(self, sequence: bytes) -> None:
        codes, previous = bytearray(), 0
        for byte in sequence:
            if previous > MAX_MARKER_CODE and byte > MAX_MARKER_CODE:
                codes.append(hash_pair(previous, byte))
            previous = byte
        self.pairs = bytes(codes)
        rest = sequence.lstrip(BLANKS)
        indent = sequence[: len(sequence) - len(rest)]
        self.is_indented = indent.strip(b" \t") != b""  # Its `start` comes after any indent.
        literal = rest if self.is_indented else sequence
        size = 0
        while size < len(literal) and literal[size] > MAX_MARKER_CODE:
            size += 1
        self.start = literal[:size]
        self.is_whole = size == len(literal) and (indent == INDENT.encode() or not self.is_indented)
        self.first_byte = rest[0] if rest else 0
        before_end = sequence[:-1].rstrip(BLANKS) if sequence.endswith(END.encode()) else b""
        self.last_byte = before_end[-1] if before_end else 0

    def prefilter_text(self, text: Text) -> int:
        """NO, MAYBE or YES."""
        data, offset = text.data, text.indent if self.is_indented else 0
        for byte in self.start:
            if byte != (data[offset] if offset < len(data) else END_CODE):
                is_undecided = (byte == END_CODE and data[offset] == ord(" ")) or (
                    self.is_indented and text.first_byte == RARE_SPACE and text.has_all_pairs(self.pairs)
                )
                return MAYBE if is_undecided else NO
            offset += 1
        if self.is_whole:
            return YES
        if (
            self.last_byte > ord(" ")
            and self.last_byte != text.last_byte
            and ord(" ") < text.last_byte < 0x80
        ):
            return NO
        return MAYBE if len(self.start) >= MIN_PREFIX_LENGTH or text.has_all_pairs(self.pairs) else NO


def _find_common_pairs(sequences: list[RequiredLiterals]) -> bytes:
    sequence = sequences[0]
    common, unanchored = sequence.pairs, 0
    for sequence in sequences:
        common = common.translate(None, common.translate(None, sequence.pairs))
        unanchored += not sequence.start
    return common if unanchored > 1 else b""


class Pattern:
    """A regex for single lines. Construction parses and compiles nothing, so modules may define many."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.cached_sequences: list[RequiredLiterals] | None = None
        self.common_pairs = b""  # Of all sequences, where there are many that start with a gap.
        self.last_pairs = b""  # One of each sequence that has any.
        self.any_text: re.Pattern[str] | None = None
        self.ascii_text: re.Pattern[str] | None = None  # Faster, and equivalent on ASCII text.
        self.match_ascii: Any = None

    def get_sequences(self) -> list[RequiredLiterals]:
        if self.cached_sequences is None:
            self.cached_sequences = [
                RequiredLiterals(sequence.encode()) for sequence in extract_literal_sequences(self.source)
            ]
            self.last_pairs = b"".join([sequence.pairs[-1:] for sequence in self.cached_sequences])
            self.common_pairs = _find_common_pairs(self.cached_sequences)
        return self.cached_sequences

    def compile_for_text(self, text: str) -> re.Pattern[str]:
        """Return the compiled regex for `text`."""
        is_ascii = text.isascii()
        expression = self.ascii_text if is_ascii else self.any_text
        if expression is None:
            import re

            expression = re.compile(self.source, re.ASCII if is_ascii else 0)
            if is_ascii:
                self.ascii_text, self.match_ascii = expression, expression.match
            else:
                self.any_text = expression
        return expression

    def may_start_with(self, code: int) -> bool:
        """Whether it can match a text with this `first_byte`."""
        for sequence in self.get_sequences():
            if sequence.first_byte <= MAX_MARKER_CODE or code in (sequence.first_byte, RARE_SPACE):
                return True
        return False

    def prefilter_text(self, text: Text) -> int:
        """Whether it matches at the start: NO, YES, or MAYBE where only `run_regex` can tell."""
        sequences = self.get_sequences()
        if not text.has_all_pairs(self.common_pairs):
            return NO
        for sequence in sequences:
            match_result = sequence.prefilter_text(text)
            if match_result:
                return match_result
        return NO

    def run_regex(self, text: str) -> re.Match[str] | None:
        """Like `match`, without the prefilter."""
        is_ready = self.match_ascii is not None and text.isascii()
        match: re.Match[str] | None = (
            self.match_ascii(text) if is_ready else self.compile_for_text(text).match(text)
        )
        return match

    def may_match(self, text: str) -> bool:
        """Apply only the prefilter, which compiles no regex."""
        return self.prefilter_text(create_text(text)) != NO

    def match(self, text: str) -> re.Match[str] | None:
        return self.run_regex(text) if self.may_match(text) else None

    def matches(self, text: str) -> bool:
        match_result = self.prefilter_text(create_text(text))
        return match_result == YES or (match_result == MAYBE and self.run_regex(text) is not None)

    def may_occur_in(self, text: Text) -> bool:
        sequences, offset = self.get_sequences(), 0
        if len(self.last_pairs) < len(sequences):
            return True
        if not text.has_pairs:
            text.find_pairs()
        for code in self.last_pairs:
            if text.pairs[code]:
                sequence = sequences[offset]
                if text.has_all_pairs(sequence.pairs):
                    return True
            offset += 1  # noqa: SIM113 (Cython)
        return False

    def search_text(self, text: Text, decoded: str) -> bool:
        return self.may_occur_in(text) and self.compile_for_text(decoded).search(decoded) is not None

    def occurs_in(self, text: str) -> bool:
        return self.search_text(create_text(text), text)

    def sub(self, replacement: str, text: str) -> str:
        return (
            self.compile_for_text(text).sub(replacement, text)
            if self.may_occur_in(create_text(text))
            else text
        )


_pattern_cache: dict[str, Pattern] = {}


def get_pattern(source: str) -> Pattern:
    """Return the cached Pattern for `source`, which several grammars or states may share."""
    if source not in _pattern_cache:
        _pattern_cache[source] = Pattern(source)
    return _pattern_cache[source]

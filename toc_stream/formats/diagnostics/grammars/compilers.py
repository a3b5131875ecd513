"""Grammar for diagnostics that start with a location: gcc, clang, javac, mypy, go, linters and linkers."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    COMMAND_ECHO,
    CONTEXT,
    FATAL_WARNINGS,
    FRAME,
    FRAME_CONTINUATION,
    NEW_BLOCK,
    OMITTED,
    OUTPUT,
    REQUESTED_OUTPUT,
    SEPARATOR,
    SOURCE,
    UNPARSED,
    WARN,
    GrammarRules,
)

MAX_WRAPPED_LINES = 10  # Between a message's first line and the line that ends with its code.

_FILE = r"(?>(?:[A-Za-z]:)?[^\s:]+\.[A-Za-z+]\w*)|/(?=[^\s:]+?/c\+\+/)[^\s:]++"
_LOCATION = rf"(?P<location>(?:{_FILE}):\d+(?::\d+)?)"
# gcc and clang end with [-Wname], mypy with [name]; javac starts with it.
_MESSAGE = r"(?P<cause>(?=(?:.* )?\[(?P<code>-W[^]]+|[a-z-]+(?=\]$)|(?<=: \[)[a-z-]+)\])?.+)"
_WRAPPED = r"(?=.*+(?<!\]))[^:]+\.pyi?:"  # mypy --pretty continues a message on the next line.
_LINKER = r"(?:\S*\bld(?:\.\w+)?(?:\.exe)?: )?"
_PYTHON_LOCATION = r"(?P<location>[^\s:]+\.pyi?:\d+:\d+): "
_RUBOCOP_OFFENSE = (
    r"(?P<location>[^\s:]+\.rb:\d+:\d+): (?P<cause>[{}]: (?:\[\w+\] )?(?P<code>\w+/[\w/]+): .+)"
)
_STYLE_FINDING = NEW_BLOCK | CAUSE | WARN | FATAL_WARNINGS  # It is no error, but it fails the linter.

_DIAGNOSTIC_RULES: GrammarRules = [
    (rf"(?!{_WRAPPED}){_LOCATION}: (?:fatal )?error: {_MESSAGE}", NEW_BLOCK | CAUSE, "source"),
    (rf"{_LOCATION}: warning: {_MESSAGE}", NEW_BLOCK | CAUSE | WARN, "source"),
    (
        rf"(?:{_FILE}): (?:In |At (?:top|global))|{_LINKER}\S+: [iI]n function ",
        NEW_BLOCK | CONTEXT,
        "lead-in",
    ),
    (
        rf"{_LINKER}(?P<location>\S+): (?P<cause>(?P<code>undefined reference|multiple definition) .+)",
        NEW_BLOCK | CAUSE,
        "next",
    ),
    (
        r"(?:ld\.lld|rust-lld|mold): error: (?P<cause>(?P<code>undefined|duplicate) symbol: .+)",
        NEW_BLOCK | CAUSE,
        "references",
    ),
    (rf"(?={_WRAPPED}){_LOCATION}: error: (?P<cause>.+)", NEW_BLOCK | CAUSE, "wrapped"),
    (
        r"(?:vet: )?(?P<location>[^\s:]+\.go:\d+:\d+): (?P<cause>(?=.* \((?P<code>[a-z]{4,})\)$)?.+)",
        NEW_BLOCK | CAUSE,
        "go",
    ),
    (rf"{_PYTHON_LOCATION}(?P<cause>(?P<code>[CIRW]\d{{4}}): .+)", _STYLE_FINDING, "next"),
    (rf"{_PYTHON_LOCATION}(?P<cause>(?P<code>[A-Z]+\d+):? .+)", NEW_BLOCK | CAUSE, "source"),
    (_RUBOCOP_OFFENSE.format("CRW"), _STYLE_FINDING, "quoted"),
    (_RUBOCOP_OFFENSE.format("EF"), NEW_BLOCK | CAUSE, "quoted"),
    (
        r"error: warnings found and -Werror|\S+: (?:all )?warnings being treated as errors",
        UNPARSED | FATAL_WARNINGS,
        "next",
    ),
    (r"\[(?P<location>[^\s:]+\.proto:\d+:\d+)\] (?P<cause>.+)", NEW_BLOCK | CAUSE, "next"),
]
_INCLUDED_FROM = r"In file included from \S+:\d+"
_NOTE_RULES: GrammarRules = [
    (r"\S+: note: (?P<cause>Revealed type .+)", REQUESTED_OUTPUT),  # Requested; explains no error.
    (r"\S+\.pyi?: note: (?:In |At top level)", NEW_BLOCK | CONTEXT, "lead-in"),
    (rf"(?P<location>(?:{_FILE})(?::\d+)*): note: ", FRAME, "note"),
    *_DIAGNOSTIC_RULES,
    (_INCLUDED_FROM, SOURCE, "lead-in"),  # May precede a note, so it cannot end the block.
    (r"\d+ warnings? generated\.$", SEPARATOR, "next"),
    # Echoed by make.
    (r"(?:\S+[-/])?(?:g?cc|[cg]\+\+|clang(?:\+\+)?)(?:-\d+)? (?:.* )?-c ", COMMAND_ECHO, "lead-in"),
]
_NOTE_SEPARATOR_RULE = (rf"{_INCLUDED_FROM}| {{17}}from ", SEPARATOR | OMITTED, "note")
_WRAPPED_END_RULES: GrammarRules = [
    *_NOTE_RULES,
    (r"(?:\S.*  | ?)\[[a-z-]+\]$", CAUSE, "source"),
    (r"    ", OUTPUT, "caret"),
]
# A quoted type or lowercase prose. A `program: ` prefix or a JSON object starts the output of another tool.
_WRAPPED_CONTINUATION = r"""(?![\w./\[\]-]+: |\{)(?:(?=\S)[^"]*"|[a-z(][a-z ,;()'-]*$)"""
_CARET = r"[\s~]*\^[\s~^]*(?:\.\.\.)?$"  # mypy truncates a long underline.
_GUTTER = r"(?: +(?:\d+|\+\+\+)?|\d+) \|"
# clang and javac echo the source with no gutter, and it need not be indented.
_BARE_SOURCE = r"\s+\S|#\s*(?:define|include|if)|.*[;{}]$|[^:]+\([^:]*[,)]$|(?:from \S+ )?import "


class CompilerDiagnostics(DiagnosticParser):
    name = "diagnostics"
    library_regex = libraries.SYSTEM_HEADERS
    groups_by_code = True
    max_unmatched_lines = 1
    grammar = {
        "": [*_DIAGNOSTIC_RULES, (_INCLUDED_FROM, NEW_BLOCK | SOURCE, "lead-in")],
        "lead-in": [
            (rf"{_INCLUDED_FROM}|\s+(?:inlined )?from ", SOURCE),
            (r"(?P<location>\S+:\d+): +(?:required|recursively|in ‘?constexpr|\[ skipping)", FRAME),
            (_GUTTER, FRAME_CONTINUATION),
            *_NOTE_RULES,
        ],
        "source": [
            (_GUTTER, SOURCE, "gutter"),
            *_NOTE_RULES,
            (_CARET, SOURCE, "remarks"),
            (_BARE_SOURCE, OUTPUT, "caret"),
        ],
        "wrapped": [*_WRAPPED_END_RULES, (r"(?!Found \d)\S", CAUSE, "wrapped 1")],
        **{
            f"wrapped {count}": [*_WRAPPED_END_RULES, (_WRAPPED_CONTINUATION, CAUSE, f"wrapped {count + 1}")]
            for count in range(1, MAX_WRAPPED_LINES)
        },
        f"wrapped {MAX_WRAPPED_LINES}": _WRAPPED_END_RULES,
        "quoted": [*_NOTE_RULES, (r"", SOURCE, "caret")],
        "gutter": [(_GUTTER, SOURCE), *_NOTE_RULES],
        "caret": [(_CARET, SOURCE, "remarks"), *_NOTE_RULES],
        "remarks": [
            (r"\s+(?:symbol|required|found|reason) *: ", CAUSE),
            (r"\s+location *: ", CONTEXT),
            *_NOTE_RULES,
            (r"  +\S", OUTPUT),
        ],
        "note": [
            (rf"{_GUTTER}|{_CARET}", FRAME_CONTINUATION),
            _NOTE_SEPARATOR_RULE,
            (r"\S+:\d+:\d+: note:   ", FRAME_CONTINUATION),  # gcc's reason for rejecting a candidate.
            *_NOTE_RULES,
            (_BARE_SOURCE, FRAME_CONTINUATION, "note caret"),
        ],
        "note caret": [(_CARET, FRAME_CONTINUATION), _NOTE_SEPARATOR_RULE, *_NOTE_RULES],
        "go": [(r"\t\S|\t\t", CONTEXT), *_DIAGNOSTIC_RULES],
        "references": [(r">>> ", CONTEXT), BLANK_RULE, *_DIAGNOSTIC_RULES],
        "next": _NOTE_RULES,
    }

    @classmethod
    def is_start_line(cls, body: str) -> bool:
        """Check the first word before any regex, because the triggers are common inside log lines."""
        return (
            body.partition(" ")[0].endswith((":", "]")) or body.startswith("In file")
        ) and super().is_start_line(body)

"""The token types and flags in which the modules of `grammars/` describe a tool's output.

A grammar maps state names to rules: `(pattern, token)` or `(pattern, token, next state)`. The first pattern
that matches at the start of the line wins; if none does, the section ends. The result is cached by line
signature, so a pattern may require a number but must not depend on its value. The named groups are:

    name      the test name, used to list failures that have one cause
    location  the file and line number
    cause     the message, if it is only part of the line
    code      the diagnostic code or exception type

A RUN_TOTALS rule has other groups: `counts` is a list such as `1 failed, 2 passed` or `Errors: 1`,
and any other group is one number, named for what it counts.
"""

GrammarRule = tuple[str, int] | tuple[str, int, str]
GrammarRules = list[GrammarRule]

# Token types.
UNPARSED = 0  # Goes to the generic path; the section continues.
SECTION_END = 1  # Goes to the generic path, and ends the section.
SEPARATOR = 2  # No information: a blank line, a ruler, an empty gutter, a boilerplate hint.
TITLE = 3
CAUSE = 4  # The message. Blocks whose messages differ only in numbers form one group.
LOCATION = 5
CONTEXT = 6
SOURCE = 7
OUTPUT = 8  # The program's own output. Error lines in it go to the generic path.
FRAME = 9
FRAME_CONTINUATION = 10  # A further line of the preceding frame.
PROGRESS = 11  # Omitted, because the totals account for it.
COMMAND_ECHO = 12  # An echoed command. Starts a block, which is discarded if another command follows.
FAILING_SOURCE_LINE = 13
REQUESTED_OUTPUT = 14  # Output that belongs to no failure, such as the reason for a skip.
RUN_TOTALS = 15  # A test runner's final counts. They go to the generic path with the role TOTALS.
TYPE_MASK = 15  # Extracts the token type from a token with flags.

# Flags, combined with a token type by `|`.
NEW_BLOCK = 16  # Starts a new block if the open one already has a TITLE or CAUSE.
WARN = 32  # The block is not an error.
ADDS_PREVIOUS = 64  # Adds the line before the section to the block, parsed by the state "before".
HASHED = 128  # Included in `cause_hash` although it is no CAUSE. A FRAME affects only the message hash.
SUMMARY_ENTRY = 256  # The block repeats a failure in the runner's final summary.
HEADING = 512  # The line becomes `previous_line` for the following blocks.
IN_LOG_RECORD = 1024  # Applies only inside a log record, which ends at the next log header.
NAME_ONLY = 2048  # The block only names a failure, and is dropped if another block has that name.
PINNED = 4096  # Set by the parser, not by rules: the line matches --keep, so the generic path shows it.
RUNNING = 8192  # A PROGRESS line that is shown if the run stopped there.
DISCARDS_BLOCK = 16384  # The open block is not a failure after all.
MAY_BE_ERROR = 32768  # A PROGRESS line that goes to the generic path if it is classified as an error.
SKIPS_TRIGGERS = 65536  # An UNPARSED line of this tool, not searched for other parsers' triggers.
ONE_SUITE = 131072  # RUN_TOTALS of a part of the run, which are summed.
# The line is known to come from one test, so it is consumed even if it is an error. As OUTPUT, it is buffered
# until the test's result. As REQUESTED_OUTPUT, it comes from a test that passed or was skipped.
IN_TEST = 262144
THREAD = 524288  # With WARN: the block is one stack of a thread dump.
FATAL_WARNINGS = 1048576  # The line says that the tool's warnings failed the build.
OMITTED = 2097152  # With SEPARATOR: the line is never shown, but it has information, so it needs a marker.

COUNT = r"\d[\d,]*"  # With thousands separators.
BLANK_RULE = (r"\s*$", SEPARATOR)
# A multi-line message has no terminator, and other output may follow directly. It therefore continues only
# with an indented line, a field name, or a label of a database error.
RECORD_CONTINUATION_RULE = (
    r"\s|[a-z_][\w.\[\]]*$|\[?(?:DETAIL|HINT|CONTEXT|LINE \d+|SQL|parameters):|\(Background on ",
    OUTPUT | HASHED | IN_LOG_RECORD,
)


def set_default_state(rules: GrammarRules, state: str) -> GrammarRules:
    """Return `rules` for use in another state: those without a next state go to `state`."""
    return [(rule[0], rule[1], rule[2] if len(rule) == 3 else state) for rule in rules]

"""Grammar for the thread dumps of the JVM and of Python's faulthandler."""

from toc_stream.formats import libraries
from toc_stream.formats.diagnostics.diagnostic_parser import DiagnosticParser
from toc_stream.formats.diagnostics.grammar import (
    BLANK_RULE,
    CAUSE,
    FRAME,
    FRAME_CONTINUATION,
    HASHED,
    NEW_BLOCK,
    SEPARATOR,
    THREAD,
    TITLE,
    WARN,
    GrammarRules,
)

_THREAD = NEW_BLOCK | WARN | THREAD
_START_RULES: GrammarRules = [
    (r'"(?P<name>[^"]*)" .*\b(?:tid|Id)=', TITLE | _THREAD, "frames"),
    (r"(?P<cause>Thread) 0x\w+ .*\(most recent call first\):$", CAUSE | _THREAD, "frames"),
    (r"(?P<cause>Current thread) 0x\w+ .*\(most recent call first\):$", NEW_BLOCK | CAUSE, "frames"),
]


class ThreadDump(DiagnosticParser):
    """Each thread is a block, so equal stacks group."""

    name = "threads"
    library_regex = f"{libraries.NODE_JVM_DOTNET}|{libraries.PYTHON}"
    grammar = {
        "": _START_RULES,
        "frames": [
            BLANK_RULE,
            *_START_RULES,
            (r" +java\.lang\.Thread\.State: ", CAUSE),
            (r'\s+at \S|  File "', FRAME | HASHED),
            (r" +Locked ownable synchronizers:|\s+- None$| +No compile task", SEPARATOR),
            (r"\s+- ", FRAME_CONTINUATION),
        ],
    }

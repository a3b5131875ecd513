"""Language-independent heuristics that detect source code and definitions, as opposed to tool reports."""

from __future__ import annotations

from toc_stream.text.words import find_time_of_day

SAMPLE_LINES = 240
MAX_CLASSIFIED_LINES = 40  # More lines would not change the result.
MAX_EXCESS_NON_CODE_LINES = 8  # Stop once non-code lines outnumber code lines by this many.
MINIFIED_SAMPLE_CHARS = 4_000

DECLARATION_PREFIXES = (
    "def ", "async ", "class ", "import ", "from ", "return ", "raise ", "elif ", "else:", "try:",
    "function ", "const ", "let ", "var ", "export ", "module.", "interface ", "type ", "package ", "func ",
    "fn ", "pub ", "use ", "impl ", "impl<", "mod ", "struct ", "enum ", "typedef ", "static ", "extern ",
    "public ", "private ", "protected ", "namespace ", "using ", "template", "void ", "int ", "require",
    "#include", "#define", "#if", "#endif", "#pragma", "#[", "#![", "#!/", "<?php", "if ", "if(", "for ",
    "while ", "case ", "set -", "local ", "echo ", "sub ", "my ", "module ", "fun ", "val ", "'use ",
    '"use ', "SELECT ", "CREATE ", "INSERT ", "ALTER ",
)  # fmt: skip
STANDALONE_KEYWORDS = {
    "end",
    "fi",
    "done",
    "esac",
    "else",
    "do",
    "then",
    "pass",
    "break",
    "continue",
    "return",
}
STATEMENT_SUFFIXES = (";", "{", "}", "(", ")", "[", "]", ",", "\\", "=>", " do", " then")
COMMENT_PREFIXES = ("#", "//", "* ", "-- ", ";;")
BLOCK_COMMENTS = (('"""', '"""'), ("'''", "'''"), ("/*", "*/"), ("=head", "=cut"), ("=pod", "=cut"))
# Outside comments, no line of source code starts with these.
REPORT_PREFIXES = (
    "Traceback (", "error:", "error[", "warning:", "Error:", "ERROR", "FAIL", "E   ", "npm ", "panic:",
    "====", "____", "--- ", "@@ ", "diff -", "$ ", "thread '", "Exception in", "Caused by", "make:", "make[",
)  # fmt: skip
INDENTED_REPORT_PREFIXES = ("at ", 'File "', "--> ", "^", "✓", "✕", "●")
MODIFIERS = {
    "export", "default", "declare", "pub", "pub(crate)", "pub(super)", "async", "unsafe", "extern", "public",
    "private", "protected", "internal", "static", "abstract", "final", "sealed", "open", "override",
    "suspend", "inline", "virtual", "data", "partial",
}  # fmt: skip
DEFINITION_KEYWORDS = {
    "def", "defp", "defmodule", "class", "function", "function*", "func", "fn", "fun", "sub", "struct",
    "enum", "union", "interface", "trait", "impl", "module", "mod", "namespace", "object", "record",
    "protocol", "extension", "type", "typedef", "macro_rules!", "CREATE",
}  # fmt: skip
STATEMENT_KEYWORDS = {
    "if",
    "else",
    "for",
    "while",
    "switch",
    "catch",
    "return",
    "do",
    "try",
    "new",
    "throw",
    "using",
}
LEADING_WORDS = MODIFIERS | DEFINITION_KEYWORDS
MAX_DEFINITION_INDENT = 12  # Deeper definitions are local.
DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def has_timestamp(line: str) -> bool:
    """Whether the line has a time or an ISO date near its start, as a log record does."""
    prefix = line[:32].encode("ascii", "replace").translate(DIGITS_TO_ZERO)
    return find_time_of_day(prefix, 0, len(prefix)) >= 0 or prefix.find(b"0000-00-00", 0, 12) >= 0


def is_code(text: str) -> bool:
    """Whether a stripped line could be a statement."""
    if (
        text.endswith(STATEMENT_SUFFIXES)
        or text.startswith(DECLARATION_PREFIXES)
        or text in STANDALONE_KEYWORDS
    ):
        return True
    return " = " in text or " := " in text or "$" in text or " || " in text or " && " in text


def may_start_report(text: str) -> bool:
    """Whether an unindented line could start a tool's message."""
    if not text[0].isalnum() or is_code(text):
        return False
    return ": " in text or text.startswith(REPORT_PREFIXES) or has_timestamp(text)


def is_definition(text: str) -> bool:
    """Whether the line starts a function, a class or a type, in any common language."""
    indent, char = 0, " "
    for char in text:
        if char not in " \t":
            break
        indent += 1
    if indent > MAX_DEFINITION_INDENT or not (char.isalpha() or char == "_"):
        return False
    if indent and text[-1] != "{":  # Fast path: most lines are rejected without a split.
        word_end = text.find(" ", indent)
        if word_end < 0 or text.startswith(" =", word_end) or text[indent:word_end] not in LEADING_WORDS:
            return False
    words = text.split(None, 6)
    modifier_count = 0
    while modifier_count < len(words) - 2 and words[modifier_count] in MODIFIERS:
        modifier_count += 1
    word = words[modifier_count].partition("<")[0]
    if word in DEFINITION_KEYWORDS and len(words) > modifier_count + 1:
        name = words[modifier_count + 1]
        is_prose = len(words) > 4 and text[-1] not in ":{(;,)" and "(" not in text and "=" not in text
        return (
            (name[0].isalpha() or name[0] in "_(") and not is_prose and (word != "type" or name[0].isupper())
        )
    if word in ("const", "let", "var"):
        return indent == 0 and (modifier_count > 0 or "=>" in text or "= function" in text)
    # No keyword, as in C, Java and JavaScript methods: a name, a parameter list, then the body.
    before, bracket, _ = text.partition("(")
    if (
        not bracket
        or "=" in before
        or "." in before
        or word.partition("(")[0] in STATEMENT_KEYWORDS
        or "=>" in text
    ):
        return False
    return text[-1] == "{" or (
        text[-1] in "),(" and len(before.split()) > 1 and (modifier_count > 0 or indent == 0)
    )


def is_source_code(head: list[str]) -> bool:
    """Whether most non-comment lines are statements, two are declarations, and none is a tool's message."""
    code_count = other_count = declaration_count = 0
    terminator = ""
    in_brackets = False
    for line in _strip_line_numbers(head[:SAMPLE_LINES]):
        text = line.strip()
        if terminator:
            terminator = "" if terminator in text else terminator
            continue
        if not text or text == "*":
            continue
        if terminator := _find_comment_terminator(text):
            declaration_count += not code_count + other_count
            continue
        if text.startswith(DECLARATION_PREFIXES):
            # Exclude database command tags, such as `INSERT 0 1` or `CREATE TABLE`.
            declaration_count += not (text.isupper() and text.replace(" ", "").isalnum())
            code_count += 1
        elif text.startswith(COMMENT_PREFIXES) and not text[1:2].isdigit():
            continue
        elif (
            line.startswith(REPORT_PREFIXES)
            or text.startswith(INDENTED_REPORT_PREFIXES)
            or _is_log_or_diagnostic(line)
        ):
            return False
        elif is_code(text):
            code_count += 1
        elif not in_brackets:  # Fields and imports inside brackets have no recognisable syntax.
            other_count += 1
        in_brackets = text.endswith(("{", "(")) or (in_brackets and line[0] in " \t")
        if (
            code_count + other_count >= MAX_CLASSIFIED_LINES
            or other_count >= MAX_EXCESS_NON_CODE_LINES + code_count
        ):
            break
    return declaration_count >= 2 and code_count >= 2 and code_count * 2 >= other_count * 3


def is_web_source(head: list[str]) -> bool:
    """Whether it is markup, CSS or minified code, none of which starts lines with declarations."""
    sample = [text for line in _strip_line_numbers(head[:MAX_CLASSIFIED_LINES]) if (text := line.strip())]
    if not sample or any(text.startswith(REPORT_PREFIXES) for text in sample):
        return False
    if sample[0][:9].lower().startswith(("<!doctype", "<html", "<?xml", "<svg", "<template", "<script")):
        return True
    if sample[0][0] == "<" and sum(text[0] == "<" and text[-1] == ">" for text in sample) * 2 > len(sample):
        return True
    if any(map(_is_minified, sample[:3])):
        return True
    rule_count = sum(text[-1] == "{" for text in sample)
    property_count = sum(text[-1] == ";" and ": " in text for text in sample)
    return 1 < rule_count <= property_count and (2 * rule_count + property_count) * 3 > len(sample) * 2


def _is_minified(text: str) -> bool:
    """Whether the line is long, has few spaces and, unlike JSON, has semicolons throughout."""
    text = text[:MINIFIED_SAMPLE_CHARS]
    is_dense = len(text) > MINIFIED_SAMPLE_CHARS // 4 and text.count(" ") * 12 < len(text)
    return is_dense and text[0] not in '[{"' and min(text.count(";"), text.count("{")) * 400 > len(text)


def _strip_line_numbers(lines: list[str]) -> list[str]:
    """Strip `cat -n` or `grep -n` line numbers, if every line has one."""
    stripped = []
    for line in lines:
        text = line.lstrip(" ")
        rest = text.lstrip("0123456789")
        if line != "--" and (rest == text or not rest.startswith(("\t", ":", "-")) or rest[1:2].isdigit()):
            return lines
        stripped.append(rest[1:])
    return stripped


def _find_comment_terminator(text: str) -> str:
    """Return the terminator of the block comment or string that this line leaves open, or ""."""
    if text[0] not in "/=" and '""' not in text and "''" not in text:
        return ""
    for opener, closer in BLOCK_COMMENTS:
        if (
            opener in text
            and closer not in text.partition(opener)[2]
            and (opener == closer or text.startswith(opener))
        ):
            return closer
    return ""


def _is_log_or_diagnostic(line: str) -> bool:
    """Whether the line is unindented and has a timestamp or starts with `file:line:`."""
    if line[0] in " \t":
        return False
    return has_timestamp(line) or line.partition(":")[2].partition(":")[0].isdigit()

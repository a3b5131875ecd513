"""Rules for values that are secret because of their name: fields, cookies, options and Kubernetes data."""

from __future__ import annotations

from toc_stream.credentials import patterns
from toc_stream.credentials.cursor import Cursor, Spans, find_string_end, read_quote
from toc_stream.credentials.secrecy import classify_name, is_json_scalar, is_placeholder, is_secret_value

CLASSES, END, DIGIT, LOWER = patterns.CLASSES, patterns.END, patterns.DIGIT, patterns.LOWER
LETTER, DASH, EQUALS, SPACE = patterns.LETTER, patterns.DASH, patterns.EQUALS, patterns.SPACE
QUOTE, ALPHANUMERIC, BASE64URL = patterns.QUOTE, patterns.ALPHANUMERIC, patterns.BASE64URL
DOTTED, HEADER_VALUE, SEPARATOR = patterns.DOTTED, patterns.HEADER_VALUE, patterns.SEPARATOR
USER_NAME, UNQUOTED, LINE = patterns.USER_NAME, patterns.UNQUOTED, patterns.LINE
MIN_RANDOM_LENGTH, IF_RANDOM = patterns.MIN_RANDOM_LENGTH, patterns.IF_RANDOM
IF_NOT_WORD, ALWAYS, NO_SYNTAX = patterns.IF_NOT_WORD, patterns.ALWAYS, patterns.NO_SYNTAX
ASSIGNMENT, SPACED_ASSIGNMENT, COLON = patterns.ASSIGNMENT, patterns.SPACED_ASSIGNMENT, patterns.COLON
XML_ELEMENT, COMMA, WHITESPACE = patterns.XML_ELEMENT, patterns.COMMA, patterns.WHITESPACE
QUOTED, MAX_LOOKAHEAD, MAX_NAME_LENGTH = patterns.QUOTED, patterns.MAX_LOOKAHEAD, patterns.MAX_NAME_LENGTH
MAX_SAMPLE_LENGTH = patterns.MAX_SAMPLE_LENGTH

MAX_COMMAND_LENGTH = 2048
MIN_COOKIE_LENGTH = 6  # A shorter value is a preference, such as a language.
MAX_CACHED_NAMES = 4096
RESOURCE_KEYS = (b"kind", b"data", b"stringData", b"apiVersion", b"metadata", b"type", b"immutable")


# Quoted and unquoted values


def skip_unquoted_value(cursor: Cursor, is_query: bool, max_length: int) -> None:
    """Consume a value up to whitespace, a quote, the next parameter or the punctuation that closes it."""
    end = cursor.offset
    for _ in range(max_length):
        code = cursor.peek_code()
        if not CLASSES[code] & UNQUOTED or cursor.accept_text(b"</"):
            break
        if is_query and (code in b"&}" or cursor.accept_text(b"%26")):
            break
        cursor.offset += cursor.width
        next_offset = cursor.offset
        if code in b"&;,":
            if cursor.skip_class(DOTTED | SPACE, MAX_NAME_LENGTH) > 1 and cursor.peek_code() == ord("="):
                break
            cursor.offset = next_offset
        elif code not in b")]}>.:":
            end = next_offset
    cursor.offset = end


def read_value(cursor: Cursor, strength: int, syntax: int, prefix: bytes, spans: Spans) -> None:
    """Read the value of a name of `strength`. `prefix` is the text before the name on its line."""
    if syntax != ASSIGNMENT and cursor.accept_code(ord("[")) and not CLASSES[cursor.peek_code()] & QUOTE:
        strength = min(strength, IF_NOT_WORD)
    start = cursor.offset
    cursor.accept_code(ord("b"))  # A Python bytes literal.
    quote = read_quote(cursor)
    if quote:
        cursor.accept_text(b'""' if quote == ord('"') else b"''")
        start = cursor.offset
        if (
            cursor.peek_code() == END or cursor.peek_code() in b" ,:;)]}"
        ):  # The quote closes a string: "Password: ").
            return
        end = find_string_end(cursor, quote)
        if end >= 0:
            value = cursor.get_text(start, min(end, start + MAX_SAMPLE_LENGTH * cursor.width))
            if is_secret_value(value, strength, QUOTED):
                spans.append((start, end))
            return
    cursor.offset = start
    is_query = prefix.endswith((b"?", b"&", b"&amp;", b"\\u0026", b"%3F", b"%26"))
    skip_unquoted_value(cursor, is_query, MAX_SAMPLE_LENGTH)
    value = cursor.get_text(start, cursor.offset)
    if syntax != ASSIGNMENT and syntax != QUOTED:
        is_continued = skip_to_following_text(cursor, syntax)
        is_statement = (
            cursor.peek_code() == ord(",") or cursor.peek_code() == ord(";") or cursor.peek_code() == ord(")")
        )
        if is_continued or is_statement or (syntax != WHITESPACE and prefix[-2:-1].isalpha()):
            strength = min(strength, IF_NOT_WORD)  # A plain word here is prose or a variable.
    if is_secret_value(value, strength, QUOTED if is_query else syntax):
        cursor.offset = start
        skip_unquoted_value(cursor, is_query, MAX_LOOKAHEAD)
        spans.append((start, cursor.offset))


def skip_to_following_text(cursor: Cursor, syntax: int) -> bool:
    """Consume a space, and return whether more text of the same sentence or expression follows it."""
    if not cursor.skip_class(SPACE, 1):
        return False
    code = cursor.peek_code()
    if syntax == COLON:  # In YAML, only a comment or the end of a mapping can follow a value.
        return CLASSES[code] & UNQUOTED != 0 and code not in b"#}"
    return CLASSES[code] & (LETTER | EQUALS) != 0 or code == ord("(")


def read_json_scalar(cursor: Cursor, strength: int, spans: Spans) -> bool:
    """Read a number, boolean or null. Return False, with the cursor unmoved, if none follows.

    Only an integer can be secret. Its digits are replaced with 1s, because asterisks would be invalid JSON.
    """
    start = cursor.offset
    length = cursor.skip_class(DOTTED | patterns.PLUS_OR_SLASH, MAX_SAMPLE_LENGTH)
    end, value = cursor.offset, cursor.get_text(start, cursor.offset)
    cursor.accept_code(ord(","))
    is_delimited = not CLASSES[cursor.peek_code()] & UNQUOTED or cursor.peek_code() in b"]}"
    cursor.offset = start
    if not (length and is_delimited and is_json_scalar(value)):
        return False
    digits = value.removeprefix(b"-")
    if digits.isdigit() and is_secret_value(digits, strength, QUOTED):
        cursor.accept_code(ord("-"))
        cursor.replacement = cursor.digit_one
        spans.append((cursor.offset, end))
    return True


def is_string_start(cursor: Cursor) -> bool:
    start = cursor.offset
    cursor.accept_code(ord("b"))
    quote, cursor.offset = read_quote(cursor), start
    return quote != 0


def read_element_text(cursor: Cursor, strength: int, spans: Spans) -> None:
    """Read the text of an XML element that is closed on the same line."""
    closer = b"]]>" if cursor.accept_text(b"<![CDATA[") else b"</"
    start = end = cursor.offset
    while not cursor.accept_text(closer):
        if not CLASSES[cursor.peek_code()] & LINE or cursor.peek_code() == ord(">"):
            return
        end = cursor.offset = cursor.offset + cursor.width
    if is_secret_value(cursor.get_text(start, end), strength, QUOTED):
        spans.append((start, end))


# Names


def read_separator(cursor: Cursor) -> int:
    """Consume the text between a name and its value, and return its syntax."""
    is_quoted = read_quote(cursor) != 0
    if is_quoted:
        cursor.accept_code(ord("]"))
    elif cursor.accept_code(ord(">")):
        return XML_ELEMENT
    elif cursor.accept_text(b"%3D"):
        return ASSIGNMENT
    is_spaced = cursor.skip_class(SPACE, MAX_NAME_LENGTH) > 0
    if cursor.accept_text(b"==") or cursor.accept_text(b"::"):
        return NO_SYNTAX
    if cursor.accept_text(b":=") or cursor.accept_text(b"=>"):
        syntax = SPACED_ASSIGNMENT
    elif cursor.accept_code(ord("=")):
        if not is_spaced:
            return ASSIGNMENT
        syntax = SPACED_ASSIGNMENT
    elif cursor.accept_code(ord(":")):
        syntax = COLON
    elif is_quoted:
        syntax = COMMA if cursor.accept_code(ord(",")) else NO_SYNTAX
    else:
        return WHITESPACE if is_spaced else NO_SYNTAX
    cursor.skip_class(SPACE, MAX_NAME_LENGTH)
    return syntax


def read_named_value(cursor: Cursor, keyword_start: int, spans: Spans) -> None:
    """Read the value of the name that contains the keyword at `keyword_start`, in any syntax."""
    cursor.accept_code(ord("s"))
    if CLASSES[cursor.peek_code()] & LOWER:  # The keyword starts a longer word.
        return
    cursor.skip_class(BASE64URL, MAX_NAME_LENGTH)
    name_end, terminator = cursor.offset, cursor.peek_code()
    if is_test_result(cursor, keyword_start, name_end):
        return
    syntax = read_separator(cursor)
    value_start = cursor.offset
    if syntax == NO_SYNTAX and CLASSES[terminator] & UNQUOTED and terminator != ord("<"):
        return  # Neither a separator nor the end of the name in a name-value pair.
    if syntax == WHITESPACE and not may_be_argument(cursor, keyword_start):
        return
    line = cursor.get_line_prefix(name_end)
    index = len(line)
    while index and CLASSES[line[index - 1]] & DOTTED:
        index -= 1
    if index and line[index - 1] == ord("\\"):  # The name follows \n or \u0026.
        index += 5 if line.startswith(b"u00", index) else line[index] in b"nrt"
    elif index and line[index - 1] == ord("%"):
        index += 2
    prefix, name = line[:index], line[index:]
    strength = get_name_strength(cursor, name, prefix)
    if not strength:
        return
    cursor.offset = name_end
    if syntax != ASSIGNMENT and syntax != COLON and skip_to_paired_value(cursor, prefix):
        terminator = cursor.peek_code()
        syntax, prefix = read_separator(cursor), b""
    else:
        cursor.offset = value_start
    if syntax == NO_SYNTAX or (syntax == COMMA and not is_string_start(cursor)):
        return
    if name.lower().endswith((b"cookie", b"cookies")) and read_cookies(cursor, spans):
        return
    if syntax == XML_ELEMENT:
        read_element_text(cursor, strength, spans)
        return
    if syntax == COLON:
        is_coordinate = value_start == name_end + cursor.width and b"." in name  # com.example.auth:core:1.0
        if is_coordinate or prefix.endswith((b"/", b":")):  # Also a path or an ARN.
            return
        is_quoted_name = CLASSES[terminator] & QUOTE != 0 or terminator == ord("\\")
        if is_quoted_name and read_json_scalar(cursor, strength, spans):
            return
        if read_block_scalar(cursor, prefix, spans):
            return
        skip_type_annotation(cursor)
    elif syntax == ASSIGNMENT and (name.startswith(b"-") or (name.isupper() and prefix[-7:] in b"export ")):
        syntax = QUOTED  # The value of a flag or an environment variable is a string, and never code.
    elif syntax == COMMA and not name.startswith(b"-"):
        strength = min(strength, IF_NOT_WORD) if prefix.endswith((b"('", b'("', b"(b'")) else patterns.NEVER
    elif syntax == WHITESPACE and cursor.peek_code() == ord("-"):
        return
    elif syntax == WHITESPACE and not name.startswith(b"-"):
        is_declaration = prefix.endswith(b"ENV ") or (name == b"password" and b"login " in prefix)
        is_known = strength == ALWAYS or name == b"Bearer"
        strength = IF_NOT_WORD if is_declaration else IF_RANDOM if is_known else patterns.NEVER
    if strength:
        read_value(cursor, strength, syntax, prefix, spans)


def is_test_result(cursor: Cursor, start: int, end: int) -> bool:
    """Reject the bare word `PASS` cheaply, because test runners print it on most lines."""
    return (
        end - start == 4 * cursor.width
        and cursor.get_code(start) == ord("P")
        and cursor.get_code(start + cursor.width) == ord("A")
        and not CLASSES[cursor.get_code(start - cursor.width)] & DOTTED
    )


def may_be_argument(cursor: Cursor, keyword_start: int) -> bool:
    """Reject prose cheaply: the name must be a flag, or the next word must be long or contain a digit."""
    start = cursor.offset
    is_candidate = (
        cursor.skip_class(HEADER_VALUE, MIN_RANDOM_LENGTH) == MIN_RANDOM_LENGTH or cursor.classes & DIGIT
    )
    cursor.offset = start
    count = 0
    for count in range(1, MAX_NAME_LENGTH):
        if not CLASSES[cursor.get_code(keyword_start - count * cursor.width)] & BASE64URL:
            break
    return bool(is_candidate) or cursor.get_code(keyword_start - (count - 1) * cursor.width) == ord("-")


def get_name_strength(cursor: Cursor, name: bytes, prefix: bytes) -> int:
    if name == b"key" and prefix.endswith((b"?", b"&")):  # In a query string, `key` is an API key.
        return IF_RANDOM
    strength = cursor.name_strengths.get(name)
    if strength is None:
        if len(cursor.name_strengths) >= MAX_CACHED_NAMES:
            cursor.name_strengths.clear()
        strength = cursor.name_strengths[name] = classify_name(name)
    return strength


def skip_type_annotation(cursor: Cursor) -> None:
    """Consume `str = ` in `password: str = "…"`."""
    start = cursor.offset
    if not (cursor.skip_class(LETTER, MAX_NAME_LENGTH) and cursor.accept_text(b" = ")):
        cursor.offset = start


def skip_to_paired_value(cursor: Cursor, prefix: bytes) -> bool:
    """Move to the end of the `value` key that follows `name: NAME`, in YAML, JSON or XML."""
    head = prefix.rstrip(b" \t:=>\"'\\").lower()
    if not head.endswith((b"name", b"key")) or not prefix[len(head) :].strip():
        return False
    if not CLASSES[cursor.peek_code()] & LINE:
        skip_to_next_line(cursor, len(head.removesuffix(b"name").removesuffix(b"key").rstrip(b" -")))
    read_quote(cursor)
    cursor.accept_text(b"</name>")
    cursor.accept_code(ord(","))
    skip_whitespace(cursor)
    read_quote(cursor)
    cursor.accept_code(ord("<"))
    return cursor.read_word(BASE64URL).lower() in (b"value", b"parametervalue")


def read_cookies(cursor: Cursor, spans: Spans) -> bool:
    """Read the values in `a=1; b=2`. Return False, with the cursor unmoved, if no such list follows."""
    list_start, is_list = cursor.offset, False
    cursor.accept_code(ord("["))
    cursor.accept_text(b"b'")
    read_quote(cursor)
    while (
        (name := cursor.read_word(DOTTED)) and cursor.accept_code(ord("=")) and cursor.peek_code() != ord("=")
    ):
        if read_quote(cursor) and not CLASSES[cursor.peek_code()] & ALPHANUMERIC:
            return True
        start, is_list = cursor.offset, True
        while CLASSES[cursor.peek_code()] & UNQUOTED and cursor.peek_code() not in b";]":
            cursor.offset += cursor.width
        if name.lower() in patterns.COOKIE_ATTRIBUTES:
            break
        value = cursor.get_text(start, cursor.offset)
        if len(value) >= MIN_COOKIE_LENGTH and not is_placeholder(value):
            spans.append((start, cursor.offset))
        read_quote(cursor)
        if not cursor.accept_code(ord(";")):
            break
        cursor.skip_class(SPACE, MAX_NAME_LENGTH)
    if not is_list:
        cursor.offset = list_start
    return is_list


def read_command(cursor: Cursor, command: bytes, spans: Spans) -> None:
    """Read the password options of `command`, in a shell command line or a list of arguments."""
    end = cursor.offset + MAX_COMMAND_LENGTH * cursor.width
    while cursor.offset < end and cursor.skip_class(SEPARATOR, MAX_NAME_LENGTH):
        if (
            cursor.get_code(cursor.offset - cursor.width) == ord("\\")
            and not CLASSES[cursor.peek_code()] & LINE
        ):
            cursor.accept_code(ord("\r"))
            cursor.accept_code(ord("\n"))
            cursor.skip_class(SPACE, MAX_NAME_LENGTH)
        if cursor.peek_code() == ord("|") or cursor.peek_code() == ord("&") or cursor.accept_text(command):
            return
        if cursor.peek_code() == ord("-"):
            for option in patterns.PASSWORD_OPTIONS[command]:
                if cursor.accept_text(option) and cursor.peek_code() != ord("-"):
                    read_password_option(cursor, command, spans)
                    return
        cursor.skip_class(UNQUOTED, MAX_COMMAND_LENGTH)


def read_password_option(cursor: Cursor, command: bytes, spans: Spans) -> None:
    option_end = cursor.offset
    if read_separator(cursor) == NO_SYNTAX:
        cursor.offset = option_end
    elif command.startswith(b"m"):  # MySQL prompts for the password unless it is attached to -p.
        return
    if command != b"curl":
        read_value(cursor, ALWAYS if command != b" login" else IF_NOT_WORD, QUOTED, b"", spans)
        return
    quote = read_quote(cursor)
    user_start = cursor.offset
    cursor.skip_class(USER_NAME, MAX_COMMAND_LENGTH)
    user_end = cursor.offset
    if not cursor.accept_code(ord(":")):
        return
    start = cursor.offset
    end = find_string_end(cursor, quote) if quote else -1
    if end < 0:
        cursor.offset = start
        cursor.skip_class(UNQUOTED, MAX_LOOKAHEAD)
        end = cursor.offset
    if end == start:  # `-u TOKEN:` has an empty password.
        start, end = user_start, user_end
    if not is_placeholder(cursor.get_text(start, end)):
        spans.append((start, end))


# YAML blocks and Kubernetes Secrets


def skip_whitespace(cursor: Cursor) -> None:
    """Consume spaces and line ends, also escaped ones."""
    while (
        cursor.skip_class(SPACE, MAX_LOOKAHEAD)
        or cursor.accept_code(ord("\n"))
        or cursor.accept_code(ord("\r"))
        or cursor.accept_text(b"\\n")
    ):
        pass


def skip_to_next_line(cursor: Cursor, margin: int) -> int:
    """Move to the text of the next non-blank line, and return its indentation, or -1 at the end.

    The first `margin` characters of each line, such as a timestamp or a diff marker, are ignored.
    """
    cursor.skip_class(LINE, MAX_LOOKAHEAD)
    while cursor.accept_code(ord("\n")) or cursor.accept_text(b"\r\n"):
        cursor.skip_class(LINE, margin)
        indentation = cursor.skip_class(SPACE, MAX_LOOKAHEAD)
        if CLASSES[cursor.peek_code()] & LINE:
            return indentation
    return -1


def read_block(cursor: Cursor, prefix: bytes, is_mapping: bool, spans: Spans) -> int:
    """Read the lines that are indented under a key after `prefix`. Return the next line's indentation.

    With `is_mapping`, the keys of the block's entries are not secret.
    """
    margin = len(prefix.rstrip(b" "))
    indentation = entry_indentation = skip_to_next_line(cursor, margin)
    while indentation > len(prefix) - margin:
        if is_mapping and indentation == entry_indentation:
            cursor.skip_class(DOTTED | QUOTE, MAX_LOOKAHEAD)
            cursor.skip_class(SEPARATOR, 1)
            cursor.skip_class(SPACE, MAX_NAME_LENGTH)
        start = cursor.offset
        cursor.skip_class(LINE, MAX_LOOKAHEAD)
        value = cursor.get_text(start, cursor.offset)
        if value.strip(b"|>+-\"'") and not is_placeholder(value):
            spans.append((start, cursor.offset))
        indentation = skip_to_next_line(cursor, margin)
    return indentation


def read_block_scalar(cursor: Cursor, prefix: bytes, spans: Spans) -> bool:
    """Return False, with the cursor unmoved, unless `|` or `>` ends the line."""
    start = cursor.offset
    if cursor.accept_code(ord("|")) or cursor.accept_code(ord(">")):
        cursor.skip_class(DASH | DIGIT | SPACE | patterns.PLUS_OR_SLASH, 4)
        if not CLASSES[cursor.peek_code()] & LINE:
            read_block(cursor, prefix, False, spans)
            return True
    cursor.offset = start
    return False


def read_resource(cursor: Cursor, key_start: int, spans: Spans) -> None:
    """Read the data of a Kubernetes Secret, from whichever of its `kind` and `data` keys comes first."""
    if not cursor.is_word_start(key_start):
        return
    is_json = cursor.get_code(cursor.offset - cursor.width) != ord(":")
    cursor.offset = key_start
    values: Spans = []
    remaining_keys, is_secret = list(RESOURCE_KEYS), False
    while (key := cursor.read_word(LETTER)) in remaining_keys and read_separator(cursor) == COLON:
        remaining_keys.remove(key)
        is_data = key == b"data" or key == b"stringData"
        if key == b"kind":
            read_quote(cursor)
            if cursor.read_word(LETTER) != b"Secret":
                return
            is_secret = True
            read_quote(cursor)
        elif (is_json or cursor.peek_code() == ord("{")) and not read_json_value(cursor, is_data, values):
            break
        if not is_json and (is_data or key == b"kind") and CLASSES[cursor.peek_code()] & LINE:
            break
        if is_json:
            if not cursor.accept_code(ord(",")):
                break
            skip_whitespace(cursor)
            read_quote(cursor)
        else:
            prefix = cursor.get_line_prefix(key_start)
            indentation = read_block(cursor, prefix, True, values if is_data else [])
            if indentation != len(prefix) - len(prefix.rstrip(b" ")):
                break
    if is_secret:
        spans += values


def read_json_value(cursor: Cursor, is_data: bool, spans: Spans) -> bool:
    """Consume a JSON value. With `is_data` it must be a flat object, whose values are appended to `spans`."""
    depth, is_value = 0, False
    if is_data and cursor.peek_code() != ord("{"):
        return False
    while cursor.peek_code() != END:
        quote = read_quote(cursor)
        start, code = cursor.offset, cursor.peek_code()
        if quote:
            end = find_string_end(cursor, quote)
            if end < 0:
                return False
            if is_data and is_value and end > start:
                spans.append((start, end))
        elif not cursor.skip_class(LETTER, MAX_NAME_LENGTH):
            cursor.offset += cursor.width
            depth += (code == ord("{")) - (code == ord("}"))
            is_value = code == ord(":") or (is_value and code == ord(" "))
        if depth <= 0 or depth > (1 if is_data else 16):
            break
    return depth == 0

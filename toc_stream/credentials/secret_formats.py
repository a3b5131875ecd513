"""Rules for secrets with a format of their own: tokens, URLs, Authorization headers and private keys."""

from __future__ import annotations

from toc_stream.credentials import patterns
from toc_stream.credentials.cursor import Cursor, Spans
from toc_stream.credentials.secrecy import is_constant_name, is_placeholder, is_random

END, DIGIT, UPPER, DASH, EQUALS = patterns.END, patterns.DIGIT, patterns.UPPER, patterns.DASH, patterns.EQUALS
SPACE, ALPHANUMERIC, BASE64 = patterns.SPACE, patterns.ALPHANUMERIC, patterns.BASE64
BASE64URL, HEADER_VALUE, SEPARATOR = patterns.BASE64URL, patterns.HEADER_VALUE, patterns.SEPARATOR
USER_NAME, PASSWORD, HOST = patterns.USER_NAME, patterns.PASSWORD, patterns.HOST
MIN_RANDOM_LENGTH, MAX_LOOKAHEAD = patterns.MIN_RANDOM_LENGTH, patterns.MAX_LOOKAHEAD
MAX_NAME_LENGTH, MAX_SAMPLE_LENGTH = patterns.MAX_NAME_LENGTH, patterns.MAX_SAMPLE_LENGTH

MIN_KEY_LINE_LENGTH = 32
MAX_KEY_GAP_LENGTH = 512  # Between two lines of a private key: its headers, or a logger's prefix.


# Tokens and URLs


def read_token(cursor: Cursor, members: int, min_length: int, is_fixed_length: bool, spans: Spans) -> None:
    start = cursor.offset
    length = cursor.skip_class(members, min_length + 1 if is_fixed_length else MAX_LOOKAHEAD)
    if length == min_length or (length > min_length and not is_fixed_length):
        add_span(cursor, start, spans)


def add_span(cursor: Cursor, start: int, spans: Spans) -> None:
    """Append the range from `start` to the cursor, without the full stop of a sentence."""
    end = cursor.offset
    while end > start and cursor.get_code(end - cursor.width) == ord("."):
        end -= cursor.width
    spans.append((start, end))


def read_url(cursor: Cursor, spans: Spans) -> None:
    """Read the password of `user:password@host`, and a user name that is itself a token."""
    user_start = cursor.offset
    length = cursor.skip_class(BASE64URL, MAX_LOOKAHEAD)
    user_end, code = cursor.offset, cursor.peek_code()
    is_token = (
        length >= MIN_RANDOM_LENGTH
        and (code == ord("@") or code == ord(":"))
        and is_random(cursor.classes, length)
    )
    if is_token and code == ord("@"):
        spans.append((user_start, user_end))
    cursor.skip_class(USER_NAME, MAX_LOOKAHEAD)
    if not cursor.accept_code(ord(":")):
        return
    start = cursor.offset
    end = find_password_end(cursor)
    if end < 0:
        return
    password = cursor.get_text(start, end)
    if is_token and code == ord(":") and password in (b"", b"x-oauth-basic"):
        spans.append((user_start, user_end))
    elif not is_placeholder(password):
        spans.append((start, end))


def find_password_end(cursor: Cursor) -> int:
    """Return the offset of the `@` before the host, or -1. A password may contain unescaped `@` and `/`."""
    start, end = cursor.offset, -1
    if (
        0 < cursor.skip_class(DIGIT, 6) < 6
        and cursor.peek_code() != END
        and cursor.peek_code() in b"/?#,;'|)]>"
    ):
        return -1  # A port.
    cursor.offset = start
    cursor.skip_class(PASSWORD, MAX_LOOKAHEAD)
    if cursor.peek_code() == ord("/") and cursor.offset > start:
        cursor.offset = start
        cursor.skip_class(BASE64, MAX_LOOKAHEAD)
        is_base64 = cursor.classes & ALPHANUMERIC == ALPHANUMERIC
        return cursor.offset if cursor.peek_code() == ord("@") and is_base64 else -1
    while cursor.accept_code(ord("@")):
        if not cursor.accept_text(b"sha256:"):  # An image digest: docker://alpine:3@sha256:…
            end = cursor.offset - cursor.width
        cursor.skip_class(HOST, MAX_LOOKAHEAD)
    return end


# Authorization headers


def skip_separators(cursor: Cursor) -> bool:
    """Move from a header name to its value. Return False if only spaces and quotes separate them."""
    start = cursor.offset
    cursor.skip_class(SEPARATOR, MAX_NAME_LENGTH)
    separators = cursor.get_text(start, cursor.offset)
    cursor.accept_text(b"b'")  # A Python bytes literal.
    return b":" in separators or b"=" in separators or b"," in separators


def read_random_value(cursor: Cursor, spans: Spans) -> bool:
    start = cursor.offset
    count = cursor.skip_class(HEADER_VALUE & ~EQUALS, MAX_SAMPLE_LENGTH)
    has_random_text = is_random(cursor.classes, count)
    if has_random_text:
        cursor.skip_class(HEADER_VALUE & ~EQUALS, MAX_LOOKAHEAD)
        cursor.skip_class(EQUALS, 2)
        add_span(cursor, start, spans)
    return has_random_text


def read_authorization(cursor: Cursor, spans: Spans) -> None:
    """Read a scheme and its credential, a scheme and its parameters, or a bare key."""
    if not skip_separators(cursor):
        return
    start = cursor.offset
    cursor.skip_class(BASE64URL, MAX_NAME_LENGTH)
    scheme = cursor.get_text(start, cursor.offset).lower()
    if not scheme or cursor.peek_code() != ord(" ") or not (scheme.isalpha() or b"-" in scheme[:8]):
        cursor.offset = start
        read_random_value(cursor, spans)
        return
    cursor.skip_class(SPACE, MAX_NAME_LENGTH)
    if read_parameters(cursor, spans):
        return
    if scheme not in patterns.AUTHORIZATION_SCHEMES:
        read_random_value(cursor, spans)
        return
    start = cursor.offset
    count = cursor.skip_class(HEADER_VALUE, MAX_LOOKAHEAD)
    value = cursor.get_text(start, cursor.offset).rstrip(b".")
    is_prose = (
        count < MIN_RANDOM_LENGTH and value.isalpha() and value.islower() and cursor.peek_code() == ord(" ")
    )
    if value and not (is_prose or is_constant_name(cursor.classes) or is_placeholder(value)):
        add_span(cursor, start, spans)


def read_parameters(cursor: Cursor, spans: Spans) -> bool:
    """Read the random values in `username="me", response="…"`. Return False if no such list follows."""
    is_list = False
    while True:
        start = cursor.offset
        is_named = cursor.skip_class(BASE64URL, MAX_NAME_LENGTH) and cursor.accept_code(ord("="))
        cursor.accept_code(ord("\\"))
        is_quoted = cursor.accept_code(ord('"'))
        value = cursor.offset
        if not (
            is_named and cursor.skip_class(HEADER_VALUE & ~EQUALS, 1)
        ):  # The `=` may be base64's padding.
            cursor.offset = start
            return is_list
        cursor.offset, is_list = value, True
        read_random_value(cursor, spans)
        while cursor.peek_code() != END and cursor.peek_code() not in (b'"\r\n' if is_quoted else b', "\r\n'):
            if cursor.peek_code() == ord(":") and not is_quoted:  # The next header.
                return True
            cursor.offset += cursor.width
        cursor.accept_code(ord('"'))
        if not cursor.accept_code(ord(",")):
            return True
        cursor.skip_class(SPACE, MAX_NAME_LENGTH)


# Private keys


def read_private_key(cursor: Cursor, spans: Spans) -> None:
    """Read the base64 lines of a PEM, OpenSSH or PGP block, inside any logger prefix or JSON syntax.

    Without the END line, only long random lines are secret, because source code also contains BEGIN lines.
    """
    start = cursor.offset
    cursor.skip_class(UPPER | DIGIT | SPACE, MAX_NAME_LENGTH)
    if b"PRIVATE KEY" not in cursor.get_text(start, cursor.offset) or not cursor.skip_class(
        DASH, MAX_NAME_LENGTH
    ):
        return
    line_end = cursor.peek_code()
    ambiguous_lines: Spans = []  # Long, but without digits or without both cases.
    last_lines: Spans = []  # Short, after the last long line, and ended as the BEGIN line is.
    gap_start, field_suffix = cursor.offset, b""
    while cursor.peek_code() != END and cursor.offset - gap_start < MAX_KEY_GAP_LENGTH * cursor.width:
        if cursor.skip_class(DASH, MAX_NAME_LENGTH):
            cursor.accept_code(ord(" "))
            start = cursor.offset
            cursor.skip_class(UPPER, MAX_NAME_LENGTH)
            marker = cursor.get_text(start, cursor.offset)
            if marker == b"END":
                spans += ambiguous_lines + last_lines
            if marker in (b"END", b"BEGIN"):
                return
            cursor.offset = start
        cursor.accept_code(ord("+"))  # A diff marker.
        start = cursor.offset
        count = skip_base64(cursor)
        if count >= MIN_KEY_LINE_LENGTH:
            is_random = cursor.classes & ALPHANUMERIC == ALPHANUMERIC
            (spans if is_random else ambiguous_lines).append((start, cursor.offset))
            if cursor.classes & UPPER:
                gap_start, field_suffix, last_lines = cursor.offset, get_field_suffix(cursor, start), []
        elif count and cursor.peek_code() == line_end:
            # In JSON every word ends at a quote, so there the field's name must be the same too.
            if line_end not in b"\"'" or get_field_suffix(cursor, start) == field_suffix:
                last_lines.append((start, cursor.offset))
        elif not count and cursor.peek_code() != ord("-"):
            skip_character(cursor)


def get_field_suffix(cursor: Cursor, offset: int) -> bytes:
    return cursor.get_text(offset - 5 * cursor.width, offset)


def skip_base64(cursor: Cursor) -> int:
    r"""Like `skip_class`, but through the `\/` and `\u002B` that some JSON writers make of `/` and `+`."""
    count = classes = 0
    while True:
        count += cursor.skip_class(BASE64, MAX_LOOKAHEAD)
        classes |= cursor.classes
        escaped = cursor.get_code(cursor.offset + cursor.width) if cursor.peek_code() == ord("\\") else END
        if escaped != ord("/") and escaped != ord("u"):
            cursor.classes = classes
            return count
        cursor.offset += cursor.width


def skip_character(cursor: Cursor) -> None:
    """Consume one character or one escaped line end."""
    if not cursor.accept_code(ord("\\")):
        cursor.offset += cursor.width
    elif not cursor.accept_code(ord("n")):
        cursor.accept_code(ord("r"))

"""Select and hash the numbers that masking must preserve: statuses, error codes and source locations."""

from __future__ import annotations

from toc_stream.classify.header import HeaderParser
from toc_stream.model.signature import LineSignature
from toc_stream.text.byte_classes import (
    BYTE_FLAGS,
    COLON,
    DIGIT,
    DOT,
    EQUALS,
    HASH_MULTIPLIER,
    LETTER,
    LOWER,
    MASK32,
    MASK64,
    SEPARATOR,
    UPPER,
)
from toc_stream.text.words import WordSplitter, is_digit, is_letter

IS_SEPARATOR = [marks & SEPARATOR for marks in BYTE_FLAGS]
MAX_SIGNIFICANT_DIGITS = 5  # Longer runs are ids.
HTTP_STATUSES = frozenset(b"200 201 202 204 301 302 304 400 401 403 404 429 500 502 503 504".split())
STATUS_KEYS = (b"status", b"code", b"errno", b"signal", b"exit", b'HTTP/1.0"', b'HTTP/1.1"', b'HTTP/2.0"')
ERROR_KEYS = (*STATUS_KEYS, *b"line Line with Error error HTTP returned Errno Code Status rc".split())
MAX_CODE_BYTES = 28
RESULT_CODE_BYTES = len("0x80070005")


def parse_result_code(data: bytes, offset: int) -> int:
    """Return the value of a Windows HRESULT or NTSTATUS, such as 0x80070005, at `offset`; 0 if none."""
    end = offset + RESULT_CODE_BYTES
    if end > len(data) or data[offset + 2] not in b"8CcEe" or data[offset + 3] not in b"08":
        return 0
    digits = data[offset + 2 : end + 1]
    if len(digits.lstrip(b"0123456789abcdefABCDEF")) != len(digits) - 8:
        return 0
    return int(digits[:8], 16)


def compute_significant_mask(words: WordSplitter, header: HeaderParser, is_failure: bool) -> int:
    """Set a bit for each word with significant digits. The mask applies to every line of a signature."""
    mask = 0
    bit = 1
    for index in range(words.count):
        if words.flags[index] & DIGIT and (
            is_significant(words, index, header, is_failure)
            if index >= header.message_index
            else is_failure and index > header.time_index and is_bracketed_code(words, index)
        ):
            mask |= bit
        bit = (bit << 1) & MASK64
    return mask


def is_significant(words: WordSplitter, index: int, header: HeaderParser, is_failure: bool) -> bool:
    flags = words.flags[index]
    keys = ERROR_KEYS if is_failure else STATUS_KEYS
    if not flags & LETTER:
        if words.sizes[index] > MAX_SIGNIFICANT_DIGITS + 2:
            return False
        if words.sizes[index] == 3 and words.get_word(index) in HTTP_STATUSES:
            return True
        if is_failure and index == header.message_index > 0:
            return True  # ERROR 1045:
        if index == 0:
            return is_failure and flags & COLON != 0 and words.last_bytes[0] != ord(":")  # A linter's 3:14.
        if index == 1 and words.flags[0] & DOT and words.last_bytes[0] == words.last_bytes[1] == ord(":"):
            return True  # README.md: 12:
        if is_failure and index > 0 and is_file_name(words, index - 1):
            return True  # cart.c 12
        if not words.flags[index - 1] & LETTER or words.sizes[index - 1] > 24:
            return False
        return words.get_word(index - 1).rstrip(b":=").endswith(keys)
    is_pair = flags & (EQUALS | COLON) != 0 and words.sizes[index] < 24
    if is_pair and words.get_word(index).rstrip(b'0123456789"}').rstrip(b'=:"').endswith(keys):
        return True
    if flags & DOT and (is_failure or index < 2) and is_location(words, index):
        return True
    if is_failure:
        if flags & UPPER and not flags & LOWER and (words.sizes[index] < 10 or is_error_code(words, index)):
            return True
        word = words.get_word(index)
        if word.find(b"0x") >= 0 and parse_result_code(word, word.find(b"0x")):
            return True
        is_test_case = ord("(") in word if flags & EQUALS else ord("_") in word  # `(case=3)` and `case_3`.
        if (
            (is_test_case and not header.has_time)
            or word.startswith(b"error[")
            or max(word.find(b"test"), word.find(b"Test"), word.find(b"::")) >= 0
        ):
            return True
    return words.sizes[index] < 40 and has_embedded_digit(words, index)


def is_bracketed_code(words: WordSplitter, index: int) -> bool:
    """Match a bracketed error code, which HeaderParser treats as a thread name."""
    is_uppercase = words.flags[index] & (LETTER | COLON) == UPPER
    return is_uppercase and words.first_bytes[index] == ord("[") and is_error_code(words, index)


def is_error_code(words: WordSplitter, index: int) -> bool:
    """Match an upper-case name followed by a short number, such as `BILLING0031` or `SQLSTATE[42P01]`."""
    data = words.data
    letter_count = suffix_length = 0
    for offset in range(words.starts[index], words.ends[index]):
        if is_digit(data[offset]) or (suffix_length and is_letter(data[offset])):
            suffix_length += 1
        elif is_letter(data[offset]):
            letter_count += 1
        elif data[offset] in b"-_" and not suffix_length:
            return False  # ORDER-88050 is an id.
    return (
        letter_count > 2 and suffix_length <= MAX_SIGNIFICANT_DIGITS and words.sizes[index] <= MAX_CODE_BYTES
    )


def is_file_name(words: WordSplitter, index: int) -> bool:
    """Whether the word ends in a dot and up to four lower-case letters, such as `cart.cpp`."""
    data = words.data
    offset = end = words.ends[index] - 1 - (words.last_bytes[index] == ord(":"))
    while offset > words.starts[index] and end - offset < 4 and ord("a") <= data[offset] <= ord("z"):
        offset -= 1
    return words.starts[index] < offset < end and data[offset] == ord(".") and is_letter(data[offset - 1])


def has_embedded_digit(words: WordSplitter, index: int) -> bool:
    """Match a name with a single inner digit, such as `log4j` or `jk2_init`."""
    data = words.data
    digit_count, is_embedded = 0, False
    for offset in range(words.starts[index] + 1, words.ends[index] - 1):
        if is_digit(data[offset]):
            digit_count += 1
            is_embedded = is_letter(data[offset - 1]) and (
                is_letter(data[offset + 1]) or data[offset + 1] == ord("_")
            )
    return (
        digit_count == 1
        and is_embedded
        and not is_digit(words.first_bytes[index])
        and not is_digit(words.last_bytes[index])
    )


def is_location(words: WordSplitter, index: int) -> bool:
    """Match `cart.py:12` and `cart.ts(12,5)`."""
    data = words.data
    for offset in range(words.starts[index] + 1, words.ends[index] - 1):
        if data[offset] in b":(" and is_letter(data[offset - 1]) and is_digit(data[offset + 1]):
            return True
    return False


def hash_significant_numbers(data: bytes, offset: int, end: int, signature: LineSignature) -> int:
    """Hash the significant numbers and, with `has_error_count`, which numbers are zero. Always even."""
    view = data
    offset, end = max(offset, 0), min(end, len(data))
    state = 1
    bit, after_separator = 1, 1
    mask = MASK64 if signature.has_error_count else signature.significant_token_mask
    while offset < end and 0 < bit <= mask:
        if not mask & bit:  # Fast path: most words are not significant.
            while offset < end and not IS_SEPARATOR[view[offset]]:
                offset, after_separator = offset + 1, 0
        if offset == end:
            break
        if not ord("0") <= view[offset] <= ord("9"):
            is_separator = IS_SEPARATOR[view[offset]]
            bit <<= is_separator & (after_separator ^ 1) & (bit >> 63 ^ 1)  # Word 64 is the rest.
            after_separator = is_separator
            offset += 1
            continue
        start, value, after_separator = offset, 0, 0
        if signature.significant_token_mask & bit and offset + 1 < end and view[offset + 1] == ord("x"):
            code = parse_result_code(data, offset)
            if code:
                state = (state * HASH_MULTIPLIER + code) & MASK64
                offset += RESULT_CODE_BYTES
                continue
        while offset < end and ord("0") <= view[offset] <= ord("9"):
            value = (value * 10 + view[offset] - ord("0")) & MASK32
            offset += 1
        if signature.significant_token_mask & bit and offset - start <= MAX_SIGNIFICANT_DIGITS:
            # `hash_masked` masks the F of `F401` as a hex digit, so include it here.
            letter = view[start - 1] if start and ord("A") <= view[start - 1] <= ord("F") else 0
            state = (state * HASH_MULTIPLIER + value * 128 + letter + 1) & MASK64
        elif (
            signature.has_error_count
            and offset - start == 1
            and not value
            and not (offset < end and is_letter(view[offset]))
        ):
            state = (state * HASH_MULTIPLIER + bit) & MASK64
    return (state * HASH_MULTIPLIER << 1) & MASK64

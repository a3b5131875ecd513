"""Recognizes random identifiers, which tell a reader nothing and so are not listed as values."""

from __future__ import annotations

from toc_stream.text.words import is_digit, is_letter

MIN_ID_BYTES = 8
HEX_DIGITS = b"0123456789abcdefABCDEF"
PUNCTUATION_TO_SPACE = bytes([byte if is_digit(byte) or is_letter(byte) else 32 for byte in range(256)])
LETTERS_TO_SPACE = bytes([32 if is_letter(byte) else byte for byte in range(256)])


def has_random_id(word: bytes) -> bool:
    """Whether `word` has a long run of hexadecimal digits, or of letters with digits scattered among them."""
    runs = [run for run in word.translate(PUNCTUATION_TO_SPACE).split() if len(run) >= MIN_ID_BYTES]
    return any(not run.strip(HEX_DIGITS) or len(run.translate(LETTERS_TO_SPACE).split()) > 1 for run in runs)

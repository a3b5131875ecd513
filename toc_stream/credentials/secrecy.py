"""Decides whether a name denotes a credential, and whether a value can be one.

`re` is imported only for a value that follows a secret name, because that costs as much as starting Python.
"""

from __future__ import annotations

import os

from toc_stream.credentials import patterns
from toc_stream.credentials.patterns import (
    ALPHANUMERIC,
    ALWAYS,
    CODE,
    DIGIT,
    DOT,
    DOTTED,
    IF_NOT_WORD,
    IF_RANDOM,
    JSON_SCALAR,
    KEY_QUALIFIERS,
    KEYWORDS,
    LETTER,
    LOWER,
    MAX_EXTENSION_LENGTH,
    MAX_LITERAL_LENGTH,
    METADATA_SUFFIXES,
    MIN_LITERAL_LENGTH,
    MIN_RANDOM_LENGTH,
    NEUTRAL_SUFFIXES,
    NEVER,
    PLACEHOLDERS,
    PUBLIC_NAMES,
    PUBLIC_QUALIFIERS,
    QUANTITY,
    QUOTED,
    SENTENCE,
    SPACE,
    TILDE,
    UNDERSCORE,
    UPPER,
)

CLASSES = patterns.CLASSES  # A C array in the compiled build.
KEYWORD_SUFFIXES = tuple([keyword + plural for keyword in KEYWORDS for plural in (b"", b"s")])


def split_words(name: bytes) -> list[bytes]:
    """Return the lowercase words of `name`, split at non-letters and at camel-case boundaries."""
    spaced, previous_class = bytearray(), 0
    for byte in name:
        if CLASSES[byte] & UPPER and previous_class & LOWER:
            spaced.append(ord(" "))
        previous_class = CLASSES[byte]
        spaced.append(byte | 0x20 if previous_class & LETTER else ord(" "))
    return bytes(spaced).split()


def classify_name(name: bytes) -> int:
    """Return the strength of `name`, from its last keyword and the words before and after that."""
    words = split_words(name)
    if name in PUBLIC_NAMES:
        return NEVER
    unknown_suffix_count = 0
    while words and unknown_suffix_count <= 2:
        word = words.pop()
        if word in METADATA_SUFFIXES:
            return NEVER
        for keyword, strengths in KEYWORDS.items() if word.endswith(KEYWORD_SUFFIXES) else ():
            if not word.endswith((keyword, keyword + b"s")):
                continue
            qualifier = word[: word.rindex(keyword)] or (words[-1] if words else b"")
            if qualifier in PUBLIC_QUALIFIERS and b"pass" not in keyword:
                return NEVER
            strength = strengths[bool(qualifier)]
            if keyword == b"key":
                is_variable = bool(qualifier) and name.isupper()
                strength = ALWAYS if qualifier.endswith(KEY_QUALIFIERS) else IF_RANDOM * is_variable
            elif keyword == b"pass" and qualifier in (b"ask", b"by", b"com", b"x"):
                return NEVER
            if not word.endswith(keyword):  # A plural.
                return min(strength, IF_RANDOM)
            return min(strength, IF_NOT_WORD) if unknown_suffix_count else strength
        unknown_suffix_count += word not in NEUTRAL_SUFFIXES
    return NEVER if name == name.lower() else classify_name(name.lower())  # pAsSwOrD is not camel case.


def is_random(classes: int, length: int) -> bool:
    """Return False for words, numbers and variable names, such as `settings.S3_SECRET_KEY`."""
    if length < MIN_RANDOM_LENGTH or is_constant_name(classes) or (classes & DOT and length < 48):
        return False
    if classes & DIGIT:
        return classes & LETTER != 0
    return length >= 32 and classes & (LETTER | UNDERSCORE | DOT) == LETTER


def is_constant_name(classes: int) -> bool:
    """Return True for the classes of a name such as `YOUR_API_KEY`."""
    return classes & (UNDERSCORE | LOWER) == UNDERSCORE


def is_placeholder(value: bytes) -> bool:
    """Return True for a reserved word, a variable, a format field, or another program's redaction."""
    lowercase = value.lower()
    if lowercase in PLACEHOLDERS or not lowercase.strip(b"*x.-_?#") or value.startswith(b"***"):
        return True
    if value.startswith((b"${", b"$(", b"#{", b"{{", b"%(", b"%{")) or lowercase[:5] in (b"your_", b"your-"):
        return True
    if value.startswith((b"<", b"[", b"{", b"(")):
        fields = value[1:].decode("latin-1").split(".")  # The closing bracket may be outside `value`.
        return value.endswith((b">", b"]", b"}", b")")) or all(map(str.isidentifier, fields))
    name = value[1:].translate(None, b"_%:.")
    return value.startswith((b"$", b"%")) and (
        name.isalpha() or (name.isupper() and name.isalnum()) or len(name) < 2
    )


def is_location(value: bytes) -> bool:
    """Return True for a path or URL. Base64 can start with `/` too, but has digits and both cases."""
    if value.find(b"/") < 0:
        return value.startswith(b"arn:") or value[1:3] == b":\\"
    if value.startswith(b"/"):
        return b"." in value or value.islower() or value.translate(None, b"/_-").isalpha()
    stem, _, extension = value.rpartition(b".")
    is_extension = len(extension) <= MAX_EXTENSION_LENGTH and extension.isalnum() and extension.islower()
    if is_extension and b"/" in stem and stem.translate(None, b"/._-@").isalnum():  # A relative path.
        return True
    return value.startswith((b"./", b"../", b"~/", b"arn:", b"http://", b"https://")) or value[1:3] == b":\\"


def is_json_scalar(value: bytes) -> bool:
    """Return True for a JSON number, boolean or null."""
    import re

    return re.fullmatch(JSON_SCALAR, value) is not None


def is_secret_value(value: bytes, strength: int, syntax: int) -> bool:
    """Return whether `value`, which follows a name of `strength` in `syntax`, is a credential."""
    if is_placeholder(value) or is_location(value):
        return False
    if value.isdigit():
        return strength == ALWAYS and len(value) >= 4
    classes = 0
    for byte in value:
        classes |= CLASSES[byte]
    if not classes & ALPHANUMERIC and value.isascii():
        return False
    if strength < ALWAYS and not is_random(classes, len(value)):
        is_mixed = classes & DIGIT and classes & LETTER and not classes & SPACE
        if strength == IF_RANDOM or not is_mixed or len(value) < 6:
            return False
    if is_constant_name(classes) and not classes & DIGIT:
        return False
    import re

    if classes & SPACE and re.match(SENTENCE, value):
        return False
    return not (re.match(QUANTITY, value) or (syntax != QUOTED and re.match(CODE, value)))


def get_environment_secrets() -> list[str]:
    """Return the values of secret-named environment variables, also as JSON and URLs escape them.

    A value that could occur by chance is excluded: a short one, a word, a number, a path or a placeholder.
    """
    secrets = set()
    for name, text in os.environ.items():
        if not MIN_LITERAL_LENGTH <= len(text := text.strip()) <= MAX_LITERAL_LENGTH:
            continue
        encoded_name = os.fsencode(name)
        if not any(map(encoded_name.lower().count, KEYWORDS)) or not (
            strength := classify_name(encoded_name)
        ):
            continue
        value = os.fsencode(text)
        is_word = value.translate(None, b"_-. ").isalpha() or value.replace(b".", b"").isdigit()
        min_length = MIN_RANDOM_LENGTH if is_word or strength == IF_RANDOM else MIN_LITERAL_LENGTH
        if (
            len(value) < min_length
            or (is_word and strength < ALWAYS)
            or is_placeholder(value)
            or is_location(value)
        ):
            continue
        url_escaped = "".join(
            chr(byte) if CLASSES[byte] & (DOTTED | TILDE) else f"%{byte:02X}" for byte in value
        )
        secrets |= {text, url_escaped, text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")}
    return sorted(secrets)

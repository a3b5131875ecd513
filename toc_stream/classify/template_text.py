"""Render a mined template as text, with `<*>` for its variable tokens and the counts of their values."""

from __future__ import annotations

from toc_stream.classify.tokens import MessageTokenizer
from toc_stream.classify.vocabulary import DATE_WORDS
from toc_stream.model.signature import LEVEL_NAMES
from toc_stream.model.summary import Kind
from toc_stream.model.templates import Template
from toc_stream.text.decoding import to_text
from toc_stream.text.markers import ANY_VALUE
from toc_stream.text.words import is_digit, is_letter

WILDCARD = ANY_VALUE.encode()


def mask_numbers(word: bytes) -> bytes:
    """Replace each number, hex id or chain of them (an address, a UUID) with one wildcard."""
    masked = b""
    copied_end = offset = 0
    while offset < len(word):
        start = offset
        end = find_number_end(word, offset)
        if end == start:
            offset += 1
            continue
        while end > offset:
            offset = end
            if offset + 1 < len(word) and word[offset] in b"-.:":
                next_end = find_number_end(word, offset + 1)
                end = next_end if next_end > offset + 1 else end
        masked += word[copied_end:start] + WILDCARD
        copied_end = offset
    return masked + word[copied_end : len(word)]


def find_number_end(word: bytes, start: int) -> int:
    """Return the end of the whole-word hex id at `start`, or else of the digits there."""
    offset, digit_count = start, 0
    if start == 0 or not is_letter(word[start - 1]):
        offset += 2 * word.startswith(b"0x", start)
        while offset < len(word) and (is_digit(word[offset]) or word[offset] in b"abcdefABCDEF"):
            digit_count += is_digit(word[offset])
            offset += 1
        ends_word = not (offset < len(word) and is_letter(word[offset]))
        if ends_word and (digit_count or word.startswith(b"0x", start)):
            return offset
    offset = start
    while offset < len(word) and is_digit(word[offset]):
        offset += 1
    return offset


def collapse_whitespace(gap: bytes) -> bytes:
    """Collapse each run of whitespace in the `gap` between two tokens to one space."""
    if len(gap) < 2:
        return gap.replace(b"\t", b" ")
    return b" " * (gap[0] != ord(",")) + (b"," + b" " * (gap[-1] != ord(",")) if b"," in gap else b"")


def render_template(template: Template) -> Kind:
    tokens = MessageTokenizer()
    sample = template.sample
    tokens.tokenize_sample(template)
    parts = []
    values: dict[str, int] = {}
    end = tokens.starts[0]
    for index in range(tokens.count):
        start = tokens.starts[index]
        gap = collapse_whitespace(sample[end:start])
        end = tokens.ends[index]
        word = sample[start:end]
        is_exact = bool(tokens.exact_mask >> index & 1)
        if template.varied_mask >> index & 1:
            if index >= tokens.source_count - 1 and word not in DATE_WORDS:
                values |= count_token_values(template, index, word, is_exact)
            prefix_end = start if template.wildcard_mask >> index & 1 else tokens.prefix_ends[index]
            word = sample[start:prefix_end] + WILDCARD
        elif not is_exact and template.count > 1:
            word = mask_numbers(word)
        parts.append(gap + word)
    if template.is_truncated or sample[end:].strip(b" \t,"):
        parts.append(sample[end:] if template.count == 1 and not template.is_truncated else b" " + WILDCARD)
    text, level = to_text(b"".join(parts)), LEVEL_NAMES[template.level]
    kind = Kind(text, template.count, template.first, template.last, level, to_text(sample))
    kind.id = template.number
    kind.source = to_text(b"".join(parts[: tokens.source_count]))
    kind.values = dict(sorted(values.items(), key=get_item_count))
    return kind


def count_token_values(template: Template, index: int, sample_word: bytes, is_exact: bool) -> dict[str, int]:
    """Count the lines for each value of token `index`. `sample_word` gets the remainder.

    Returns {} if the values contain numbers that are not significant: such values are ids.
    """
    if template.high_cardinality_mask >> index & 1 or not template.values:
        return {}
    counts = [(value.text, value.count) for value in template.values if value.index == index]
    counts.append((sample_word, template.count - sum(map(get_item_count, counts))))
    if not is_exact and any(mask_numbers(word) != word for word, _ in counts):
        return {}
    return {to_text(word): count for word, count in counts if count}


def get_item_count(item: tuple[object, int]) -> int:
    return item[1]

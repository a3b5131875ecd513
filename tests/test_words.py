"""The byte loops that work on eight bytes at once, against simple reference implementations."""

import random
import re

from toc_stream.text.words import WordSplitter, find_special_byte, slice_bytes

ID = re.compile(rb"[a-fA-F]*[0-9][0-9a-fA-F]*")


def generate_texts(pieces, count):
    rng = random.Random(7)
    return [b"".join(rng.choices(pieces, k=rng.randint(0, 9))) for _ in range(count)]


def test_two_texts_have_one_hash_exactly_when_they_differ_only_in_numbers_and_ids():
    pieces = [
        b"7",
        b"20",
        b"a",
        b"beef",
        b"deadbeefcafe",
        b":",
        b" ",
        b"x",
        b"request ",
        b"\xb0\xb9",
        b"\0",
        b"/",
    ]
    splitter = WordSplitter()
    pairs = {
        (ID.sub(b"0", text), splitter.hash_masked(text, 0, len(text)))
        for text in generate_texts(pieces, 20_000)
    }
    assert len(pairs) == len({masked for masked, _ in pairs}) == len({key for _, key in pairs}) > 5_000


def test_the_hash_of_a_part_does_not_depend_on_adjacent_bytes():
    splitter = WordSplitter()
    for text in generate_texts([b"7", b"abc", b"word ", b"-"], 2_000):
        assert splitter.hash_masked(b"9ab" + text + b"c1", 3, 3 + len(text)) == splitter.hash_masked(
            text, 0, len(text)
        )


def test_offsets_outside_the_text_read_nothing_beyond_it():
    splitter = WordSplitter()
    assert splitter.hash_masked(b"job 7", -5, 99) == splitter.hash_masked(b"job 7", 0, 5)
    assert splitter.hash_masked(b"job 7", 0, -1) == splitter.hash_masked(b"", 0, 0)
    assert find_special_byte(b"plain text", -3, 99) == 10
    assert [slice_bytes(b"abc", *span) for span in ((1, 9), (-1, 2), (2, 1), (7, 9))] == [
        b"bc",
        b"",
        b"",
        b"",
    ]


def test_the_next_special_byte_is_found_at_every_offset():
    special = bytes(range(32)) + b"%>^~\xc2\xe2"
    for text in generate_texts([bytes([byte]) for byte in range(256)] + [b"some text", b"abc"] * 60, 3_000):
        for start in range(min(len(text), 9)):
            expected = next((index for index in range(start, len(text)) if text[index] in special), len(text))
            assert find_special_byte(text, start, len(text)) == expected

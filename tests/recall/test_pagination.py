import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recall.originals import store_original

from toc_stream.integrations.tools import toc_show
from toc_stream.options import Options
from toc_stream.store.excerpt import LineFilter, read_excerpt, read_page
from toc_stream.store.original import open_original

LINES = [f"{'ERROR' if number % 2 else 'INFO'} it's request {number} of 上 many" for number in range(1, 5001)]
LOG = "".join(line + "\n" for line in LINES).encode()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--lines", "3-4000"], range(3, 4001)),
        (
            ["--lines", "1-9", "--lines", "20-2000,4000-"],
            [*range(1, 10), *range(20, 2001), *range(4000, 5001)],
        ),
        (["--grep", "^INFO it's"], range(2, 5001, 2)),
        (["--errors"], range(1, 5001, 2)),
        (["--errors", "--context", "1"], range(1, 5001)),
    ],
)
def test_the_next_page_commands_give_every_line_once(run_show, flags, expected):
    argv, pages = [store_original(LOG), *flags], []
    while argv:
        stdout, stderr = run_show(*argv)
        assert len(stdout) + len(stderr.encode()) <= 28_000
        pages.append(stdout)
        argv = shlex.split(stderr.partition("next: toc show ")[2])
    assert b"".join(pages).decode() == "".join(f"{number}:{LINES[number - 1]}\n" for number in expected)
    assert len(pages) > 1 and min(map(len, pages[:-1])) > 27_000


def test_an_unfiltered_original_is_not_paginated(run_show):
    assert run_show(store_original(LOG)) == (LOG, "")


def test_a_part_that_just_fits_has_no_note(run_show, monkeypatch):
    monkeypatch.setenv("TOC_ANSWER_BYTES", "203")
    assert run_show(store_original(b"x" * 200), "--lines", "1") == (b"1:" + b"x" * 200 + b"\n", "")
    assert "stopped inside line 1" in run_show(store_original(b"x" * 201), "--lines", "1")[1]


@given(
    lines=st.lists(st.sampled_from([0, 1, 20, 90, 400]), min_size=1, max_size=8),
    limit=st.integers(1, 400),
    chunk_bytes=st.integers(5, 500),
)
def test_pages_add_up_to_the_excerpt_however_long_the_lines(lines, limit, chunk_bytes):
    text = "\n".join(("a上1:" * size)[:size] for size in lines) + "\n"
    options, joined, next_ranges = Options(answer_bytes=limit), "", "1-"
    with open_original(store_original(text.encode()), options, chunk_bytes) as original:
        while next_ranges:
            page = read_page(original, options, str, LineFilter(next_ranges))
            shown = page.data.decode()
            joined = joined[:-1] + shown.partition(":")[2] if "+" in next_ranges else joined + shown
            next_ranges = "".join(page.notes).partition("next: ")[2]
        assert joined.encode() == b"".join(read_excerpt(original, options, LineFilter()))


def test_the_tool_pages_one_long_line():
    line = "".join(map(str, range(30_000)))
    recall_id, next_ranges, slices = store_original(line.encode()), "1", []
    while next_ranges:
        page = toc_show(recall_id, lines=next_ranges)
        assert len(page.encode()) <= 28_000
        slices.append(page.splitlines()[0].removeprefix("1:"))
        next_ranges = "".join(re.findall(r'lines="(.+)"', page))
    assert ("".join(slices), len(slices)) == (line, 5)


def test_the_tool_gives_text_in_any_encoding():
    assert toc_show(store_original("größe\n".encode("utf-16"))) == "größe\n"

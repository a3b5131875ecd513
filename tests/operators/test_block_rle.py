import pytest
from digest.backends import collect_events
from digest.logs import join_lines, make_prose, split_lines
from hypothesis import given
from hypothesis import strategies as st

from toc_stream import Line, Repeat, compress
from toc_stream.operators import block_rle


def get_texts(lines):
    return [line.text for line in lines]


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_a_repeated_block_becomes_one_copy_and_a_count(length):
    block = make_prose(length)
    before, repeat, after = collect_events(join_lines("before", block * 20, "after"), block_rle())
    assert (before.text, after.text, after.number) == ("before", "after", 20 * length + 2)
    assert (get_texts(repeat.lines), repeat.count, repeat.identical) == (block, 20, True)
    assert (repeat.first, repeat.last) == (2, 20 * length + 1)


@pytest.mark.parametrize(
    ("length", "settings", "folds"),
    [(6, {}, False), (6, {"max_block": 6}, True), (3, {"max_block": 2}, False)],
)
def test_the_longest_block_is_configurable(length, settings, folds):
    events = collect_events(join_lines(make_prose(length) * 10), block_rle(**settings))
    assert [event.kind for event in events] == (["repeat"] if folds else ["line"] * length * 10)


def test_counters_may_differ_and_the_last_copy_shows_where_they_ended():
    lines = [line for step in range(1, 31) for line in (f"attempt {step} of 30", f"sleeping {step * 50} ms")]
    (repeat,) = collect_events(join_lines(lines), block_rle())
    assert (get_texts(repeat.lines), get_texts(repeat.final)) == (lines[:2], lines[-2:])
    assert (repeat.count, repeat.identical) == (30, False)


@pytest.mark.parametrize(
    ("common", "outlier"),
    [
        ("job 7 Started", "job 7 Paused"),
        ('"GET /a HTTP/1.1" 200 512', '"GET /a HTTP/1.1" 500 512'),
        ("request done status=200", "request done status=500"),
        ("9 passed, 0 failed", "9 passed, 3 failed"),
        ("suite 4: 9 passed, 0 failed", "suite 4: 9 passed, 3 failed"),
        ("batch done, errors: 0", "batch done, errors: 3"),
        ("worker exited with code 0", "worker exited with code 137"),
    ],
)
def test_a_line_with_a_different_status_is_not_a_repeat(common, outlier):
    first, middle, last = collect_events(join_lines([common] * 10, outlier, [common] * 10), block_rle())
    assert (first.count, middle.text, last.count) == (10, outlier, 10)


def test_an_error_and_a_warning_twenty_times_take_at_most_four_lines():
    lines = [
        line
        for step in range(20)
        for line in (f"ERROR connection {step} to the database was refused", f"WARN retrying in {step} s")
    ]
    digest = compress(join_lines(lines), threshold_bytes=0, cache=False)
    later = ", ".join(map(str, range(1, 20)))
    assert split_lines(digest)[-5:-1] == [lines[0], f"[20 alike: {later}]", lines[1], "[20 alike: 19, …]"]


@given(
    st.lists(st.tuples(st.lists(st.sampled_from(make_prose(3)), min_size=1, max_size=6), st.integers(1, 6)))
)
def test_unfolding_gives_the_input_back(runs):
    lines = [line for block, copies in runs for line in block * copies]
    unfolded = []
    for event in collect_events(join_lines(lines), block_rle()):
        assert isinstance(event, Line | Repeat)
        assert event.first == len(unfolded) + 1
        unfolded += get_texts(event.lines) * event.count if isinstance(event, Repeat) else [event.text]
        assert event.last == len(unfolded)
    assert unfolded == lines


def test_an_identical_block_folds_below_the_threshold_too():
    digest = compress("[ERROR] Connection failed\n[WARN] Retrying\n" * 20)
    assert digest == "[ERROR] Connection failed [×20]\n[WARN] Retrying [×20]\n"

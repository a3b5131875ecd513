"""A digest uses its byte and line limits fully, and accounts for every input line."""

import re

import pytest
from digest.logs import (
    GAP,
    count_bytes,
    join_lines,
    make_distinct_errors,
    make_prose,
    split_lines,
)

from toc_stream import compress
from toc_stream.builder.allocation import render_within_budget
from toc_stream.model.digest_item import DigestItem, Quota
from toc_stream.model.events import Passage

ERRORS = make_distinct_errors(60)
LOG = join_lines(*[[error, *make_prose(20, 20 * index)] for index, error in enumerate(ERRORS)])


@pytest.mark.parametrize("max_lines", [4, 5, 10, 21, 40])
def test_a_line_limit_is_filled_to_within_one_line_and_its_gap(max_lines):
    lines = split_lines(compress(LOG, max_lines=max_lines, exit_code=1))
    shown_count = len(set(ERRORS).intersection(lines))
    assert max_lines - 1 <= len(lines) <= max_lines
    assert f"{len(ERRORS) - shown_count} more errors" in lines[-1]


@pytest.mark.parametrize("max_bytes", [200, 400, 1000, 2500])
def test_a_long_footer_is_reserved_within_the_byte_limit(max_bytes):
    digest = compress(LOG, max_bytes=max_bytes, exit_code=1, footer_path=True)
    assert count_bytes(digest) <= max_bytes
    assert set(ERRORS).intersection(split_lines(digest))


@pytest.mark.parametrize("settings", [{}, {"max_lines": 15}, {"max_bytes": 900}])
def test_every_input_line_is_shown_or_in_one_gap(settings):
    input_lines, restored = split_lines(LOG), []
    for line in split_lines(compress(LOG, **settings))[:-1]:
        gap = GAP.fullmatch(line)
        restored += input_lines[int(gap[1]) - 1 : int(gap[2] or gap[1])] if gap else [line]
    assert restored == input_lines


def test_a_template_list_omits_entries_before_it_exceeds_the_budget():
    lines = [f"INFO {message}" for message in make_prose(60)] * 3
    digest = compress(join_lines(lines), max_bytes=1500)
    listed = digest.partition("any value")[2].splitlines()[1:-2]
    omitted_count = int(re.search(r"\[\+(\d+) kinds\]", digest)[1])
    assert count_bytes(digest) <= 1500 and len(listed) + omitted_count == 60


def render_ten_byte_lines(detail):
    return [Passage("123456789", 1, 1)] * detail


@pytest.mark.parametrize(("first_line_count", "expected_detail"), [(10, 40), (45, 20)])
def test_a_preceding_quota_reduces_a_quota_down_to_its_minimum(first_line_count, expected_detail):
    preceding = Quota(1.0)
    first = DigestItem(render_ten_byte_lines, first_line_count, quota=preceding)
    second = DigestItem(render_ten_byte_lines, 99, quota=Quota(0.5, preceding=preceding, min_fraction=0.2))
    render_within_budget([first, second], 1000, 1000)
    assert (first.detail, second.detail) == (first_line_count, expected_detail)


@pytest.mark.parametrize(("target_bytes", "expected_text"), [(30, "a longer text"), (20, "short")])
def test_a_replacement_takes_the_earlier_position_if_the_size_difference_fits(target_bytes, expected_text):
    first = DigestItem(lambda _: [Passage("short", 1, 1)])
    second = DigestItem(lambda _: [Passage("123456789", 2, 2)])
    replacement = DigestItem(lambda _: [Passage("a longer text", 1, 1)], replaces=first)
    passages = render_within_budget([first, second, replacement], target_bytes, target_bytes)
    assert [passage.text for passage in passages] == [expected_text, "123456789"]


@pytest.mark.parametrize(("fraction", "expected_detail"), [(0.2, 20), (0.1, 19)])
def test_max_detail_fraction_limits_only_the_highest_detail(fraction, expected_detail):
    item = DigestItem(render_ten_byte_lines, 20, max_detail_fraction=fraction)
    render_within_budget([item], 1000, 1000)
    assert item.detail == expected_detail

"""Each failure is one digest item, whose detail the allocator chooses."""

import re

import pytest
from diagnostics.diagnostic_runs import DigestRun, format_pytest_failure, format_pytest_run, make_word


def format_distinct_failure(number):
    values = "".join(f"\nE       {make_word(number)}_{make_word(index)} {'x' * 140}" for index in range(12))
    return format_pytest_failure(f"test_{make_word(number)}", f"KeyError: no {make_word(number)}{values}")


def test_a_failure_that_exceeds_its_quota_loses_detail_before_it_is_omitted():
    text = DigestRun(format_pytest_run([format_distinct_failure(number) for number in range(4)])).text
    value_counts = [text.count(f"E       {make_word(number)}_") for number in range(4)]
    assert value_counts[0] == 12
    assert 0 < value_counts[-1] < value_counts[1]


def test_omitted_failures_are_counted_and_named():
    text = DigestRun(format_pytest_run([format_distinct_failure(number) for number in range(30)])).text
    omitted_count = int(re.search(r"\[\+(\d+) failures: ", text)[1])
    assert text.count("KeyError: no ") + omitted_count == 30
    assert all(re.search(rf"test_{make_word(number)}\b", text) for number in range(30))


@pytest.mark.parametrize(
    ("title", "expected_name"),
    [
        ("test_rate (shop.RateTest.test_rate)", "shop.RateTest.test_rate"),
        ("test_rate (shop.RateTest)", "shop.RateTest.test_rate"),
        ("test_rate (__main__.RateTest.test_rate) (code='EUR')", "RateTest.test_rate (code='EUR')"),
        ("setUpClass (shop.RateTest)", "shop.RateTest"),
        ("test_shop (unittest.loader._FailedTest.test_shop)", "test_shop"),
    ],
)
def test_a_unittest_name_has_the_form_that_the_runner_accepts(title, expected_name):
    run = DigestRun(
        f"{'=' * 70}\nERROR: {title}\n{'-' * 70}\nTraceback (most recent call last):\n"
        "  File \"shop.py\", line 7, in test_rate\n    rates[code]\nKeyError: 'EUR'\n"
    )
    assert [(finding.test, finding.line) for finding in run.get_findings()] == [(expected_name, 7)]


def test_a_line_limit_keeps_the_count_of_the_first_failure():
    words = list(map(make_word, range(9)))
    repeated = [format_pytest_failure(f"test_{word}_sync", "depot is down") for word in words]
    distinct = [format_pytest_failure(f"test_{word}", f"no {word}") for word in words]
    assert "[9 alike: " in DigestRun(format_pytest_run(repeated + distinct), max_lines=20).text

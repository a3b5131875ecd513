"""The totals of a run come from the line that its runner prints, and from no other numbers."""

import pytest

from tests.diagnostics.diagnostic_runs import format_pytest_failure, format_pytest_run, read_fixture
from toc_stream.engine.digest_strategy import DigestStrategy
from toc_stream.formats.detection import InputSample, detect_input
from toc_stream.options import Options

CARGO_SUITE = "test result: ok. 4 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out\n"
UNITTEST_END = f"{'-' * 70}\nRan 1,204 tests in 3.1s\n\n"


def analyze_text(*steps):
    sample = InputSample("".join(steps).encode(), True)
    strategy = DigestStrategy(detect_input(sample, Options(command="make", threshold_bytes=0)))
    strategy.feed(steps[0].encode())
    for step in steps[1:]:
        strategy.pipeline.flush_buffer()
        strategy.dispatcher.end_section()
        strategy.feed(step.encode())
    strategy.end_input()
    return strategy.build_mergeable_analysis()


def list_counts(text):
    return [run.counts for run in analyze_text(text).test_totals]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("cargo-test", {"failed": 3, "passed": 1}),
        ("ctest", {"failed": 2, "tests": 7}),
        ("googletest", {"failed": 6, "passed": 1}),
        ("gradle", {"failed": 3, "tests completed": 4}),
        ("jest", {"failed": 6, "passed": 1}),
        ("maven", {"failures": 1, "errors": 2, "tests run": 4}),
        ("minitest", {"failures": 1, "errors": 5, "runs": 7}),
        ("mocha", {"failing": 6, "passing": 1}),
        ("nextest", {"failed": 3, "passed": 1}),
        ("node-spec", {"fail": 6, "pass": 1}),
        ("phpunit", {"errors": 5, "failures": 1, "tests": 7}),
        ("pytest", {"failed": 8, "error": 1, "passed": 1}),
        ("rspec", {"failures": 6, "examples": 8}),
        ("tap", {"fail": 6, "pass": 1}),
        ("vitest", {"failed": 6, "passed": 1}),
    ],
)
@pytest.mark.parametrize("padding", ["", "   "])
def test_each_runner_has_complete_totals(name, counts, padding):
    (run,) = analyze_text(read_fixture(name).replace("\n", f"{padding}\n")).test_totals
    assert list(run.counts.items()) == list(counts.items())
    assert run.has_failed
    assert run.is_complete


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{UNITTEST_END}OK (expected failures=7)\n", [{"tests": 1204}]),
        (f"{UNITTEST_END}FAILED (errors=2, expected failures=7)\n", [{"errors": 2, "tests": 1204}]),
        ("=== 1,204 passed, 3 xfailed in 9.10s ===\n", [{"passed": 1204}]),
        ("upload: succeeded 118, failed 2 in 3s\n", []),
        ("2 failed, 5 passed in 1.00s\n1 failed in 0.50s\n", [{"failed": 2, "passed": 5}, {"failed": 1}]),
        (f"{CARGO_SUITE}{CARGO_SUITE}", [{"passed": 8}]),
        ("Test Suites: 1 failed, 1 total\nTests:       0 total\n", [{"suites failed": 1}]),
        ("FAIL\tshop/cart [build failed]\nok  \tshop/tax\t0.1s\n", [{"packages failed": 1}]),
        ("--- FAIL: TestTax (0.00s)\nFAIL\nFAIL\tshop/tax\t0.1s\nFAIL\n", [{"failed": 1}]),
    ],
)
def test_only_the_runners_own_counts_are_read(text, expected):
    assert list_counts(text) == expected


def test_totals_are_incomplete_if_a_failure_is_missing():
    text = format_pytest_run([format_pytest_failure("test_tax", "ValueError: rate")])
    (run,) = analyze_text(text.replace("1 failed", "2 failed")).test_totals
    assert not run.is_complete


def test_partitions_sum_their_suites():
    analysis = analyze_text(CARGO_SUITE)
    analysis.merge(analyze_text(f"building\n{CARGO_SUITE}"))
    assert [(run.line_number, run.counts) for run in analysis.test_totals] == [(3, {"passed": 8})]


def test_each_step_has_its_own_sum():
    assert [run.counts for run in analyze_text(CARGO_SUITE, CARGO_SUITE).test_totals] == [{"passed": 4}] * 2

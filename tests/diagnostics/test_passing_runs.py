"""The digest of a passing run is its summary, plus the output that the user requested."""

import pytest
from diagnostics.diagnostic_runs import (
    DigestRun,
    compress_report,
    format_pytest_failure,
    format_pytest_run,
    make_word,
)

SESSION = "=== test session starts ===\nplatform linux -- Python 3.11.7\nNumpy: 2.0\nrootdir: /src\n"
PASSED = "=== 40 passed in 1.00s ==="
# What comes before the passing tests, the template of each, and the summary.
PASSING_RUNS = {
    "pytest": (SESSION, "tests/test_{}.py ....s   [ 50%]\n", PASSED),
    "pytest -v": (SESSION, "tests/test_a.py::test_{}[a b] PASSED   [ 50%]\n", PASSED),
    "pytest -q": ("", "........................ [ 50%]\n", "40 passed in 1.00s"),
    "unittest -v": ("", "test_{} (shop.CartTest) ... ok\n", f"{'-' * 70}\nRan 40 tests in 0.1s\nOK"),
    "django": (
        "Found 40 test(s).\nSystem check identified no issues (0 silenced).\n",
        "Cloning test database for alias '{}'...\n",
        f"........s.\n{'-' * 70}\nRan 40 tests in 0.1s\nOK (skipped=1)",
    ),
    "sympy": (
        "=== test process starts ===\narchitecture:       64-bit\n",
        "sympy/tests/test_{}.py[4] ..f.      [OK]\n",
        "=== tests finished: 40 passed, in 0.1 seconds ===",
    ),
    "googletest": (
        "[==========] Running 40 tests from 1 test suite.\n",
        "[ RUN      ] Cart.{0}\n[       OK ] Cart.{0} (0 ms)\n",
        "[==========] 40 tests from 1 test suite ran. (1 ms total)\n[  PASSED  ] 40 tests.",
    ),
    "ctest": (
        "",
        "      Start  1: {0}\n 1/40 Test  #1: {0} ........   Passed    0.01 sec\n",
        "100% tests passed, 0 tests failed out of 40",
    ),
    "dotnet": (
        "",
        "  Passed Shop.Tests.{} [< 1 ms]\n",
        "Passed!  - Failed:     0, Passed:    40, Skipped: 0",
    ),
    "cargo": ("", "test cart::{} ... ok\n", "test result: ok. 40 passed; 0 failed"),
    "jest": ("PASS src/cart.test.js\n  cart\n", "    ✓ adds {} (1 ms)\n", "Tests:       40 passed, 40 total"),
    "tap": (
        "TAP version 13\n",
        "# Subtest: {0}\nok 1 - {0}\n  ---\n  duration_ms: 0.1\n  ...\n",
        "# tests 40\n# pass 40",
    ),
    "node": ("", "✔ adds {} (0.13ms)\n", "ℹ tests 40\nℹ pass 40"),
    "phpunit": (
        "PHPUnit 9.6.7 by Sebastian Bergmann and contributors.\n",
        "..........   10 / 400 (  2%)\n",
        "OK (400 tests, 400 assertions)",
    ),
}


def format_passing_run(runner):
    start, passing, summary = PASSING_RUNS[runner]
    return start + "".join(passing.format(make_word(n)) for n in range(40)) + summary + "\n"


@pytest.mark.parametrize("runner", PASSING_RUNS)
def test_only_the_summary_is_left(runner):
    summary = [line for line in PASSING_RUNS[runner][2].splitlines() if line[0] not in "-."]
    run = DigestRun(format_passing_run(runner))
    assert (run.text, run.unparsed_lines) == ("", summary)
    assert compress_report(format_passing_run(runner), exit_code=0).splitlines()[:-1] == summary


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{SESSION}tests/test_a.py rate is 7\n.total: 12\n..\n{PASSED}\n", ["rate is 7", "total: 12"]),
        (f"{SESSION}tests/test_a.py::test_a SKIPPED (no forklift) [ 50%]\n{PASSED}\n", ["no forklift"]),
        (f"=== short test summary info ===\nSKIPPED [2] a.py:4: no forklift\n{PASSED}\n", ["no forklift"]),
        ("test_a (shop.CartTest) ... skipped 'no forklift'\n", ["no forklift"]),
        ("=== RUN   TestA\n    a_test.go:4: rate is 7\n--- PASS: TestA (0.00s)\n", ["rate is 7", "TestA"]),
        ("=== RUN   TestA\n    a_test.go:4: no forklift\n--- SKIP: TestA (0.00s)\n", ["no forklift"]),
        ("TAP version 13\nok 1 - lifts # SKIP no forklift\n", ["no forklift"]),
        (f"{SESSION}=== PASSES ===\n___ test_a ___\nrate is 7\n{PASSED}\n", ["test_a", "rate is 7"]),
        (f"=== slowest 1 durations ===\n4.20s call     a.py::test_a\n{PASSED}\n", ["4.20s call"]),
        ("test lifts ... ignored, no forklift\n", ["no forklift"]),
    ],
)
def test_prints_skip_reasons_and_durations_are_kept(text, expected):
    output = compress_report(format_passing_run("cargo") + text, exit_code=0)
    assert [fact for fact in expected if fact not in output] == []


def test_one_reason_for_many_skips_is_shown_once():
    text = "".join(f"test_{make_word(n)} (shop.CartTest) ... skipped 'no forklift'\n" for n in range(30))
    assert DigestRun(text).text == f"{text.splitlines()[0]} [30 alike]"


def test_a_burst_of_prints_hides_no_other_print():
    prints = "".join(f"row {n} of the ledger\n" for n in range(5_000))
    assert "balance: 12" in DigestRun(f"{SESSION}{prints}balance: 12\n{PASSED}\n").text


@pytest.mark.parametrize(
    ("runner", "last"),
    [
        ("pytest -v", "tests/test_a.py::test_hangs "),
        ("googletest", "[ RUN      ] Cart.Hangs"),
        ("ctest", "      Start 41: hangs"),
        ("tap", "# Subtest: hangs"),
    ],
)
def test_a_run_that_was_cut_short_shows_the_unfinished_test(runner, last):
    assert (
        DigestRun(format_passing_run(runner).removesuffix(PASSING_RUNS[runner][2] + "\n") + last).text.strip()
        == last.strip()
    )


def test_coverage_is_omitted_only_when_a_test_failed():
    rows = "".join(f"shop/{make_word(n)}.py      20      2    90%\n" for n in range(30))
    table = f"Name      Stmts   Miss  Cover\n{'-' * 30}\n{rows}{'-' * 30}\nTOTAL     600     60    90%\n"
    assert rows in compress_report(table + PASSED + "\n", exit_code=0)
    run = DigestRun(format_pytest_run([format_pytest_failure("test_a", "OSError: down")]) + table)
    assert "shop/" not in run.text
    assert run.unparsed_lines[-1].startswith("TOTAL")


def test_a_librarys_warnings_are_only_counted():
    warning = "{}/{}.py:3: DeprecationWarning: {} is going away\n  use()\n"
    library = "".join(warning.format("/usr/lib/python3.11", make_word(n), make_word(n)) for n in range(20))
    text = DigestRun(library + warning.format("/src", "cart", "total()")).text
    assert text == "/src/cart.py:3: DeprecationWarning: total() is going away\n" + (
        "[warnings by kind: DeprecationWarning ×21]"
    )

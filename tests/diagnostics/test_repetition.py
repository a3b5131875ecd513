"""What a runner prints twice is shown once, and what it prints only once is kept."""

import re

import pytest
from diagnostics.diagnostic_runs import (
    DigestRun,
    compress_report,
    format_pytest_failure,
    format_pytest_run,
    make_word,
    read_fixture,
)

SESSION = f"{'=' * 20} test session starts {'=' * 20}\nplugins: anyio-4.1\ncollected 90 items\n"
NAMES = ["test_rate[USD - cash]", "test_count"]
SHORT_SUMMARY = f"{'=' * 9} short test summary info {'=' * 9}\n" + "".join(
    f"FAILED tests/test_a.py::{name} - KeyError: 1\n" for name in NAMES
)
PYTEST_REPORT = format_pytest_run(
    [*(format_pytest_failure(name, "KeyError: 1") for name in NAMES), SHORT_SUMMARY]
)
# A line that announces a failure, and the report that comes later.
ANNOUNCED = [
    (SESSION, f"tests/test_a.py::{NAMES[0]} FAILED      [ 50%]\n", PYTEST_REPORT),
    (SESSION, f"[gw1] [ 50%] FAILED tests/test_a.py::{NAMES[1]}\n", PYTEST_REPORT),
    (SESSION, "tests/test_a.py ..F.F                   [ 50%]\n", PYTEST_REPORT),
    ("", "test t::count ... FAILED\n", "\nfailures:\n\n---- t::count stdout ----\nError: 4\n"),
    ("", "test_a (t.T.test_a) ... FAIL\n", f"\n{'=' * 70}\nFAIL: test_a (t.T.test_a)\n{'-' * 70}\nOSError\n"),
    ("", "    ✕ counts (3 ms)\n", "\n  ● stock › counts\n\n    TypeError: no\n"),
    ("", "   × stock > counts 3ms\n", "\n⎯⎯ Failed Tests 1 ⎯⎯\n\n FAIL  a.js > stock > counts\nError: no\n"),
]


@pytest.mark.parametrize(("start", "announcement", "report"), ANNOUNCED)
def test_an_announced_failure_is_replaced_by_its_report_if_there_is_one(start, announcement, report):
    whole = DigestRun(start + announcement + report)
    assert announcement.strip() not in [*map(str.strip, whole.text.splitlines() + whole.unparsed_lines)]
    assert announcement.strip() in DigestRun(start + announcement).get_text_by_rank("error")


def test_an_announced_failure_is_not_replaced_by_the_report_of_another():
    assert "t::weigh" in compress_report("test t::weigh ... FAILED\n" + read_fixture("cargo-test"))


def test_passing_rows_of_pytest_become_its_totals():
    rows = "".join(f"tests/test_{make_word(n)}.py ....s..      [{n:3}%]\n" for n in range(90))
    output = compress_report(f"{SESSION}{rows}tests/test_hang.py ..")
    assert "collected 90 items" in output
    assert output.count("tests/test_") == 1
    assert "tests/test_hang.py .." in output


def test_another_message_from_the_same_source_does_not_repeat_it():
    source = "    def test_rate(currency):\n        rates = load_rates(for_the_day=today(), cached=False)\n"
    run = DigestRun(
        format_pytest_run(
            [
                f"___ test_rate[{code}] ___\n{source}>       rates[currency]\nE       KeyError: '{code}'\n"
                "tests/test_a.py:9: KeyError\n"
                for code in ("EUR", "JPY")
            ]
        )
    )
    assert run.text.count("load_rates") == 1
    assert run.text.count("rates[currency]") == 1
    assert run.text.endswith("test_rate[JPY]\n[+3 lines]\nE       KeyError: 'JPY'")


def test_each_failure_of_pytest_in_one_line_is_its_own():
    lines = [
        f"E   KeyError: '{make_word(n)}'\n/src/test_a.py:9: KeyError: '{make_word(n)}'\n" for n in range(80)
    ]
    error_text = DigestRun(format_pytest_run(lines)).get_text_by_rank("error")
    assert f"test_a.py:9: KeyError: '{make_word(1)}'" in error_text
    assert (
        error_text.count("test_a.py:9: KeyError") + int(re.search(r"\[(\d+) alike", error_text)[1]) - 1 == 80
    )


def test_commands_between_folded_warnings_are_folded_too():
    warning = "{0}.c:3:7: warning: unused variable 'x' [-Wunused-variable]\n1 warning generated.\n"
    steps = [
        f"cc -Wall -c -o {make_word(n)}.o {make_word(n)}.c\n" + warning.format(make_word(n)) * (n % 2)
        for n in range(60)
    ]
    output = compress_report("".join(steps) + "cc -DLAST -c z.c\nz.c:1:1: error: expected ';'\n")
    assert "cc -DLAST -c z.c\nz.c:1:1: error" in output
    assert output.count("cc -") == 3
    assert "[30 alike" in output


def test_a_message_that_mypy_wrapped_stays_in_one_piece():
    error = '{}.py:5: error: Incompatible return value type (got "int",\nexpected "str")  [return-value]\n'
    source = "        return b\n               ^\n"
    run = DigestRun("".join(error.format(make_word(n)) + source for n in range(9)) + "Found 9 errors\n")
    assert run.text.startswith(error.format(make_word(0)) + source + "[9 alike")
    assert run.unparsed_lines == ["Found 9 errors"]


def test_candidates_from_library_headers_are_omitted():
    note = "In file included from /usr/include/c++/12/ios:4,\n                 from a.cpp:1:\n" + (
        "/usr/include/c++/12/{}.h:9:5: note: candidate: 'operator<<'\n"
    )
    text = DigestRun(
        "a.cpp:7:5: error: no match\n" + "".join(note.format(make_word(n)) for n in range(30))
    ).text
    assert text == "a.cpp:7:5: error: no match"


class TestGo:
    def test_packages_that_passed_are_shown_or_counted(self):
        packages = [f"ok  \tdepot/{make_word(n)}\t0.1s\n" for n in range(300)]
        failed = "--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tdepot/vans\t0.1s\n"
        few = compress_report(
            "=== RUN   TestB\n--- PASS: TestB (0.00s)\n" * 40 + packages[0] + failed + "FAIL\n"
        )
        assert packages[0] in few
        assert few.splitlines().count("FAIL") == 1
        assert "[go packages: 300 ok]" in compress_report("".join(packages))

    def test_a_parallel_log_line_follows_the_name_of_its_test(self):
        run = DigestRun(
            "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n=== PAUSE TestB\n=== CONT  TestB\n"
            "    a_test.go:4: no bolt\n=== CONT  TestA\n    a_test.go:4: no nut\n"
            "--- FAIL: TestA (0.00s)\n--- FAIL: TestB (0.00s)\n"
        )
        assert run.text.startswith("=== CONT  TestB\n    a_test.go:4: no bolt\n=== CONT  TestA\n    a_test")


@pytest.mark.parametrize(
    "header", ["com.shop.QuotaReached: tenant 7", "java.sql.SQLException: bad\n  Hint: quote"]
)
def test_a_trace_folds_whatever_line_comes_before_its_frames(header):
    frames = "".join(f"\tat org.springframework.Chain.{make_word(n)}(Chain.java:{n})\n" for n in range(60))
    output = compress_report(f"{header}\n\tat shop.Api.get(Api.java:7)\n{frames}")
    assert output.startswith(f"{header}\n\tat shop.Api.get(Api.java:7)\n")
    assert "[+60 library frames]" in output


@pytest.mark.parametrize("template", ["{}.py:{}: error: {}  [misc]\n", "{}.ts({},5): error TS2322: {}\n"])
def test_a_long_list_of_diagnostics_is_rendered_as_it_would_be_in_a_section(template):
    messages = [
        "got status 404" if n == 1500 else f"got status 500 from {make_word(n % 3)}" for n in range(2000)
    ]
    text = "".join(template.format(f"src/{make_word(n)}", n, message) for n, message in enumerate(messages))
    output = compress_report(text)
    assert template.format(f"src/{make_word(1500)}", 1500, "got status 404") in output
    assert [line for line in DigestRun(text).text.splitlines() if line not in output] == []


def test_a_run_that_was_cut_short_names_every_failure_so_far():
    output = compress_report(
        SESSION + "".join(f"tests/test_a.py::test_{make_word(n)} FAILED [ 9%]\n" for n in range(100))
    )
    assert all(f"test_{make_word(n)}" in output for n in range(100))
    assert "same message" not in output

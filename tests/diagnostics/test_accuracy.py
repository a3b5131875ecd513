"""Counts, names and headings agree with the input."""

import json

import pytest
from diagnostics.diagnostic_runs import compress_report, format_pytest_failure, make_word

from toc_stream import compress


def test_complete_list_has_an_entry_for_each_error_on_one_line():
    text = "".join(f"a.c:{line}:{column}: error: unknown type\n" for line in range(1, 6) for column in (2, 9))
    assert "[10 alike: a.c:1,2,2,3,3,4,4,5,5]" in compress_report(text)


def test_codes_with_one_message_are_counted_separately():
    codes = [2322] * 9 + [2345] * 3
    text = "".join(f"a.ts({line},1): error TS{code}: Invalid type.\n" for line, code in enumerate(codes, 1))
    assert "[by kind: TS2322 ×9; TS2345 ×3]" in compress_report(text)


@pytest.mark.parametrize("prefix", ["npm error", "npm ERR!"])
def test_build_that_npm_relays_is_parsed(prefix):
    own_lines = ["code 1", "path /app/node_modules/fast", "command failed", "command sh -c node-gyp rebuild"]
    build = [
        f"a.cc:{line}:3: error: unknown type\n  {line} | Sig sig;\n      | ^~~" for line in range(10, 30)
    ]
    text = "".join(f"{prefix} {line}\n" for line in "\n".join(own_lines + build).split("\n"))
    digest = compress_report(text, exit_code=1)
    assert "\na.cc:10:3: error: unknown type\n" in digest and "[20 alike: a.cc:11,12," in digest
    assert all(f"{prefix} {line}\n" in digest for line in own_lines) and "more error" not in digest


def format_described_progress(count):
    return "".join(
        f"test_{name} (shop.CartTest.test_{name})\nChecks that {name} is sold. ... {outcome}\n"
        for number in range(count)
        for name, outcome in [(make_word(number), "ERROR"), (make_word(number + 500), "ok")]
    )


def test_unittest_entry_with_a_docstring_is_no_further_error():
    failures = "".join(
        f"{'=' * 70}\nERROR: test_{name} (shop.CartTest.test_{name})\nChecks {name}.\n{'-' * 70}\n"
        "Traceback (most recent call last):\n"
        '  File "/app/cart.py", line 3, in total\n    rates["vat"]\nKeyError: \'vat\'\n\n'
        for name in map(make_word, range(30))
    )
    totals = f"{'-' * 70}\nRan 60 tests in 0.1s\n\nFAILED (errors=30)\n"
    digest = compress_report(format_described_progress(30) + failures + totals)
    assert "[30 alike: " in digest and "... ERROR" not in digest and "more error" not in digest


def test_unittest_entry_with_a_docstring_is_named_in_truncated_output():
    digest = compress_report(format_described_progress(5))
    assert all(f"CartTest.test_{make_word(number)}" in digest for number in range(5))


def test_log_line_of_a_passing_go_test_follows_its_own_headings():
    lines = []
    for name in map(make_word, range(150)):
        lines += [f"=== RUN   Test{name}", "    a_test.go:4: parsing the document:", f"        value {name}"]
        lines.append(f"--- PASS: Test{name} (0.00s)")
    packages = [f"ok  \tshop/{name}\t0.01s" for name in ("cart", "stock", "tax")]
    shown = compress_report("\n".join(lines + packages) + "\n", exit_code=0).splitlines()
    indexes = [index for index, line in enumerate(shown) if line.startswith("        value ")]
    assert indexes and set(packages) <= set(shown)
    for index in indexes:
        assert shown[index - 2 : index] == [f"=== RUN   Test{shown[index].split()[1]}", lines[1]]


@pytest.mark.parametrize(
    ("command", "is_unwrapped"),
    [("go test -json ./...", True), (None, True), ("go test -json | jq -c 'select(.Test)'", False)],
)
def test_short_go_test_records_are_unwrapped_unless_queried(command, is_unwrapped):
    outputs = [f"--- PASS: Test{make_word(number)} (0.00s)\n" for number in range(60)]
    outputs += ["--- FAIL: TestSum (0.00s)\n", "FAIL\tshop\t0.01s\n"]
    records = [{"Action": "output", "Package": "shop", "Output": output} for output in outputs]
    text = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    digest = compress(text, cache=False, command=command)
    assert ("1 failed, 60 passed" in digest, digest == text) == (is_unwrapped, not is_unwrapped)


def test_truncated_summary_entry_of_a_shown_failure_is_omitted():
    text = f"=== FAILURES ===\n{format_pytest_failure('test_total', 'KeyError: vat')}"
    text += "=== short test summary info ===\nFAILED tests/test_stock.py::test_total - KeyE...\n"
    digest = compress_report("...F [100%]\n" * 40 + text + "=== 1 failed in 1.00s ===\n")
    assert "KeyError: vat" in digest and "KeyE..." not in digest

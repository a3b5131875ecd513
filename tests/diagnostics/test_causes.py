"""One cause is shown once, under a fingerprint and test ids that are stable across unrelated edits."""

import pickle
import re

import pytest
from diagnostics.diagnostic_runs import (
    DigestRun,
    compress_report,
    format_pytest_failure,
    format_pytest_run,
    make_word,
    read_fixture,
    run_compressor,
)


def format_nested_failure(name, source, message, line=9):
    return (
        f"____ {name} ____\n\n    def {name.rpartition('.')[2]}():\n>       order()\n\n"
        f"tests/test_shop.py:{line}: \n_ _ _ _ _ _\n\n    def price():\n>       {source}\n"
        f"E       {message}\n\nshop/cart.py:{line + 20}: {message.split(':')[0]}\n"
    )


def format_traceback(function, line=3, caller="main"):
    return (
        f'Traceback (most recent call last):\n  File "app.py", line 40, in {caller}\n    go()\n'
        f'  File "shop.py", line {line}, in {function}\n    rates[code]\nKeyError: 500\nnext\n'
    )


def list_test_names(text):
    """The first test of each finding, and the tests that the digest lists as alike."""
    run = DigestRun(text)
    alike = [name for listed in re.findall(r"\[\d+ alike: (.*)\]", run.text) for name in listed.split(", ")]
    return [finding.test for finding in run.get_findings() if finding.test] + alike


def list_fingerprints(text):
    return [finding.fingerprint for finding in DigestRun(text).get_findings()]


def test_many_failures_from_three_bugs():
    bugs = [
        ("rates[code]", "KeyError: '{}'"),
        ("stock[code]", "KeyError: '{}'"),
        ("int(n)", "ValueError: '{}'"),
    ]
    failures = [
        format_nested_failure(f"test_{make_word(n)}", bugs[n % 3][0], bugs[n % 3][1].format(make_word(n)))
        for n in range(300)
    ]
    output = compress_report(format_pytest_run(failures))
    assert [output.count(f">       {source}\n") for source, _ in bugs] == [1, 1, 1]
    assert output.count("FAILED ") + sum(int(n) - 1 for n in re.findall(r"\[(\d+) alike", output)) == 300
    assert len(re.findall(r"alike: tests/test_shop.py::test_", output)) == 3
    assert len(output) < 4_500


def test_causes_beyond_the_budget_are_counted_within_the_host_limit():
    failures = [
        format_nested_failure(f"test_{make_word(n)}", f"{make_word(n)}()", f"{make_word(n)}Error: no")
        for n in range(300)
    ]
    text = DigestRun(format_pytest_run(failures)).text
    assert text.count("FAILED ") + int(re.search(r"\[\+(\d+) failures: tests/", text)[1]) == 300
    assert len(text) < 8_000


def test_exceptions_from_different_functions_stay_apart():
    text = format_traceback("price") + format_traceback("weigh")
    assert len(set(list_fingerprints(text))) == 2
    assert "×" not in DigestRun(text).text


def test_one_exception_by_different_callers_is_one_finding_and_no_copy():
    text = format_traceback("price") + format_traceback("price", caller="retry")
    assert len(list_fingerprints(text)) == 1
    assert "×" not in DigestRun(text).text


def test_a_late_recurrence_gives_its_last_line_number():
    filler = "served\n" * 500
    assert (
        "×2; last at line 508]"
        in DigestRun(format_traceback("price") + filler + format_traceback("price")).text
    )
    assert "last at" not in DigestRun(format_traceback("price") * 2 + filler).text


def test_fingerprints_do_not_depend_on_line_numbers():
    def format_run(line):
        failure = format_nested_failure("test_a", "rates[code]", "KeyError: 'CH'", line)
        return (
            format_traceback("price", line)
            + format_pytest_run([failure])
            + f'a.py:{line}: error: No "x"  [misc]\n'
        )

    assert len(list_fingerprints(format_run(7))) == 3
    assert list_fingerprints(format_run(7)) == list_fingerprints(format_run(1234))


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("pytest", "tests/test_stock.py::test_sync[south]"),
        ("pytest-short", "tests/test_stock.py::test_count"),
        ("unittest", "check_stock.StockTest.test_count"),
        ("maven", "depot.StockTest#south"),
        ("gradle", "depot.StockTest.south"),
        ("googletest", "Bins/Sync.Works/east"),
        ("minitest", "StockTest#test_counts"),
        ("phpunit", 'StockTest::testSyncs with data set "east"'),
        ("vitest", "v/stock.test.mjs > stock > syncs east"),
        ("ctest", "weighs"),
    ],
)
def test_a_variant_is_named_as_its_runner_selects_it(name, test):
    assert test in list_test_names(read_fixture(name))
    findings = DigestRun(read_fixture(name)).get_findings()
    assert [copy.test for copy in pickle.loads(pickle.dumps(findings))] == [
        finding.test for finding in findings
    ]


def test_the_short_summary_gives_the_id_of_an_inherited_test():
    summary = "=== short test summary info ===\nFAILED tests/test_sub.py::Sub::test_a - KeyError: 1\n"
    text = format_pytest_run([format_nested_failure("Sub.test_a", "rates[code]", "KeyError: 1"), summary])
    assert list_test_names(text) == ["tests/test_sub.py::Sub::test_a"]
    assert DigestRun(text).text.startswith("FAILED tests/test_sub.py::Sub::test_a\n")


def test_the_short_summary_stays_for_a_failure_whose_report_was_cut_out():
    summary = "=== short test summary info ===\n" + "".join(
        f"FAILED tests/test_stock.py::test_{name} - OSError: {name}\n" for name in ("kept", "lost")
    )
    text = DigestRun(format_pytest_run([format_pytest_failure("test_kept", "OSError: kept"), summary])).text
    assert "test_lost - OSError: lost" in text
    assert "test_kept - " not in text


def test_mavens_second_copy_of_its_errors_is_omitted():
    error = "[ERROR] /src/Rack.java:[3,3] cannot find symbol\n{0}  symbol:   class Pallet\n"
    text = error.format("") + "[INFO] BUILD FAILURE\n" + error.format("[ERROR] ")
    assert DigestRun(text).text == error.format("").rstrip()


def test_warnings_do_not_displace_the_failures_of_dotnet_test():
    warnings = "".join(
        f"/src/A.cs({n},9): warning CS8618: Property '{make_word(n)}' may be null. [/src/A.csproj]\n"
        for n in range(90)
    )
    failures = "".join(
        f"  Failed Shop.Tests.{make_word(n)} [3 ms]\n  Error Message:\n   Assert.Equal() Failure\n"
        f"Expected: {n}\nActual:   -1\n  Stack Trace:\n"
        f"     at Shop.Tests.{make_word(n)}() in /src/T.cs:line {n}\n"
        "   at System.Reflection.MethodBaseInvoker.InvokeWithNoArgs(Object obj)\n"
        for n in range(10)
    )
    run = DigestRun(warnings + failures)
    assert all(
        f"Expected: {n}\nActual:   -1\n     at Shop.Tests.{make_word(n)}()" in run.text for n in range(10)
    )
    assert "[warnings by kind: CS8618 ×90]" in run.text
    assert "System." not in run.text
    assert "may be null" not in run.text


def test_every_rule_of_a_linter_is_counted_by_name():
    text = "".join(f"a.py:{n + 1}:1: R{100 + n % 80} odd {make_word(n)}\n" for n in range(800))
    run = DigestRun(text + "z.py:1:1: F821 No x\n")
    assert all(f"R{100 + n} ×10" in run.get_text_by_rank("verdict") for n in range(80))
    assert "F821 No x" in run.get_text_by_rank("error")


def test_a_sanitizers_legend_and_library_frames_are_omitted():
    output = compress_report(read_fixture("sanitizer"))
    assert [text for text in ("Shadow", "redzone", "/usr/include", "__libc") if text in output] == []


def test_a_runners_parser_continues_after_a_trace_in_captured_output():
    first = format_pytest_failure(
        "test_a", "OSError: down", format_traceback("price").removesuffix("\nnext\n")
    )
    second = format_pytest_failure("test_b", "ValueError: odd").replace(
        "_ test_b", "_ ERROR at setup of Cart.b"
    )
    assert "E       ValueError: odd" in DigestRun(format_pytest_run([first, second])).get_text_by_rank(
        "error"
    )


def test_sympys_failures():
    rule = "_" * 80
    failures = "".join(
        f"{rule}\n____ sympy/core/tests/test_a.py:test_{make_word(n)} ____\n"
        '  File "sympy/core/tests/test_a.py", '
        f'line {n}, in test_{make_word(n)}\n    f()\n  File "sympy/core/expr.py", line 4, in f\n    g()\n'
        "TypeError: no\n"
        for n in range(20)
    )
    run = DigestRun(
        f"=== test process starts ===\n{failures}\n= tests finished: 20 exceptions, in 1.0 seconds =\n"
    )
    assert run.text.count("TypeError: no") == 1
    assert f"[20 alike: sympy/core/tests/test_a.py:test_{make_word(1)}, " in run.text


def test_several_parsers_with_bursts_share_the_budget():
    failures = [
        format_nested_failure(f"test_{make_word(n)}", f"{make_word(n)}()", f"{make_word(n)}Error: no")
        for n in range(300)
    ]
    traces = "".join(format_traceback(make_word(n)) for n in range(300))
    errors = "".join(f"a.c:{n + 1}:1: error: odd {make_word(n)}\n" for n in range(300))
    run = DigestRun(format_pytest_run(failures) + traces + errors)
    assert len(run.parser_names) == 3
    assert len((run.get_text_by_rank("error") + run.get_text_by_rank("verdict")).encode()) < 9_000


def test_a_later_doctest_keeps_what_was_expected_and_got():
    template = "___ [doctest] shop.{0} ___\n004     >>> {0}()\nExpected:\n    {1}\nGot:\n    0\n\n"
    template += "/src/shop.py:{1}: DocTestFailure\n"
    text = DigestRun(format_pytest_run([template.format("price", 7), template.format("weigh", 12)])).text
    assert "shop.weigh ___\n004     >>> weigh()\nExpected:\n    12\nGot:\n    0\n/src/shop.py:12" in text


def format_long_diff(name, changes):
    lines = [f"E           {index}," for index in range(120)]
    for index in changes:
        lines[index] = f"E     -     -{index},\nE     +     {index},"
    return format_pytest_failure(name, "\n".join([f"assert {name} == wanted", "E     Full diff:", *lines]))


def test_a_long_diff_keeps_the_changes_in_its_middle():
    shown = compress_report(format_pytest_run([format_long_diff("test_bins", [55, 70])])).splitlines()
    start = shown.index("E     -     -55,")
    assert [row.removeprefix("E").strip() for row in shown[start - 3 : start + 6]] == [
        *["[+51 lines]", "53,", "54,", "-     -55,", "+     55,", "56,", "57,", "[+10 lines]", "68,"]
    ]
    assert "E     +     70," in shown and "E           20," not in shown


def compress_as_seventh_failure(lines):
    captured_output = "\n".join(make_word(index) * 20 for index in range(20))
    failures = [
        format_pytest_failure(
            f"test_{make_word(index)}", f"{make_word(index).upper()}Error: no", captured_output
        )
        for index in range(6)
    ]
    output = compress_report(
        format_pytest_run([*failures, format_pytest_failure("test_bins", "\n".join(lines))])
    )
    assert "[toc: " in output
    return output


def test_a_later_failures_changes_come_before_the_diffs_headings():
    headings = ["E     Omitting 1 identical items, use -vv to show", "E     Differing items:"]
    items = [
        f"E     {{'{make_word(index)}': '{'a' * 60}'}} != {{'{make_word(index)}': 'b'}}" for index in range(9)
    ]
    output = compress_as_seventh_failure(["AssertionError: bins", *headings, *items])
    assert "\n".join(["bins", "[+2 lines]", *items[:3], "[+6 lines]"]) in output


def test_a_later_failures_short_message_is_whole():
    lines = [
        "AssertionError: not equal",
        *[f"E       {make_word(index)}: {index}" for index in range(7)],
        "E       got: 3",
    ]
    assert "\n".join(lines) in compress_as_seventh_failure(lines)


def format_rustc_diagnostic(header, line, label):
    return f"{header}\n --> src/main.rs:{line}:9\n  |\n{line} | let a = b;\n  | {label}\n  |\n"


def test_a_later_mismatch_has_its_types_behind_another_label():
    errors = [
        format_rustc_diagnostic(f"error[E060{index}]: no {make_word(index)}", index + 1, "^ here") + "\n"
        for index in range(6)
    ]
    label = "-- expected `u8` because of return type   ^^^^ expected `u8`, found `u32`"
    assert "found `u32`" in compress_report(
        "".join(errors) + format_rustc_diagnostic("error[E0308]: mismatched types", 9, label)
    )


def test_a_warning_that_is_left_out_counts_once():
    warning = (
        format_rustc_diagnostic("warning: unused import: `a`", 1, "^")
        + "  = note: `#[warn(unused)]` on by default\n\n"
    )
    panic = "thread 'main' panicked at src/lib.rs:4:1:\nno bins\n"
    assert "; 1 more warning;" in compress_report(warning + "running\n" * 50 + panic, exit_code=101)


def test_a_type_that_mypy_reveals_is_shown_among_many_errors():
    lines = [f'a.py:{index}: error: Name "bins" is not defined  [name-defined]' for index in range(1, 20)]
    lines.insert(9, 'a.py:9: note: Revealed type is "int | None"')
    assert lines[9] in compress_report("\n".join(lines) + "\n")


def test_a_crash_under_pytest_loses_the_libraries_frames():
    project_frame = '  File "/shop/test_bins.py", line 3 in test_crash'
    frames = [
        f'  File "/env/site-packages/_pytest/{make_word(index)}.py", line {index} in run'
        for index in range(30)
    ]
    start = ["=== test session starts ===", "collected 2 items", "test_bins.py .Fatal Python error: Aborted"]
    output = compress_report(
        "\n".join([*start, "Current thread 0x7f (most recent call first):", project_frame, *frames, ""])
    )
    assert project_frame in output and "Fatal Python error" in output and output.count("site-packages") <= 1


def test_a_long_comparison_keeps_where_its_sides_differ():
    left, right = [f"'{'ab cd ' * 300}{middle}{' ef' * 300}'" for middle in ("LEFT", "RIGHT")]
    message = f"AssertionError: {left} != {right}"
    for output in (
        compress_report(format_pytest_run([format_pytest_failure("test_bins", message)])),
        compress_as_seventh_failure([message]),
    ):
        line = next(line for line in output.splitlines() if "LEFT" in line)
        assert "cd LEFT ef" in line and "ef' != 'ab" in line and "cd RIGHT ef" in line


def test_a_rejection_note_is_shown_or_omitted_with_its_overload_candidate():
    def format_candidate(location, reason):
        return f"{location}: note: candidate: 'void put(T)'\na.cpp:3:9: note:   cannot convert {reason}\n"

    text = "a.cpp:3:5: error: no matching function for call to 'put(P&)'\n" + format_candidate(
        "a.cpp:1:6", "to ours"
    )
    text += "".join(
        format_candidate(f"/usr/include/c++/12/ostream:{index}:5", make_word(index)) for index in range(1, 40)
    )
    output = compress_report(text)
    assert "cannot convert to ours" in output and output.count("cannot convert") == 1


@pytest.mark.parametrize(
    "template",
    ["a.py:{0}:1: {1}{2:04}: Message {3} (rule)", "a.rb:{0}:1: {1}: Kind/{3}: Message\nsource\n^^^"],
    ids=["pylint", "rubocop"],
)
def test_a_linters_errors_precede_its_style_findings_which_are_not_called_errors(template):
    rows = [template.format(line, "C", line % 150, make_word(line % 150)) for line in range(1, 400)]
    errors = [
        template.format(line, "E", 1, "Syntax").replace("Message", make_word(line)) for line in (500, 501)
    ]
    digest = compress_report("\n".join(rows + errors) + "\n", exit_code=1)
    assert all(error.partition("\n")[0] in digest for error in errors)
    assert re.search(r"\[\+\d+ findings", digest) and " errors" not in digest


def test_each_data_race_shows_both_accesses():
    races = [
        f"==================\nWARNING: DATA RACE\nRead at 0x00c{index} by goroutine 7:\n"
        f"  shop.Read{make_word(index)}()\n      /src/read{make_word(index)}.go:10 +0x19c\n\n"
        f"Previous write at 0x00c{index} by goroutine 8:\n"
        f"  shop.Write()\n      /src/write{make_word(index)}.go:20 +0x1bc\n==================\n"
        for index in range(6)
    ]
    digest = compress_report("".join(races))
    for word in map(make_word, range(6)):
        assert f"read{word}.go:10" in digest and f"write{word}.go:20" in digest


@pytest.mark.parametrize(
    "template",
    [
        "a.c:{0}:3: warning: unused value [-Wunused]\n{0} |   read({0});\n      |   ^\n",
        "a.c:{0}:3: warning: unused value [-Wunused]\nstatic int read(int a{0})\n           ^\n",
        "a.py:{0}:3: E501 line too long\n    read({0})\n    ^\n",
    ],
)
def test_the_excerpt_of_an_omitted_diagnostic_is_omitted(template):
    assert compress_report("".join(map(template.format, range(10_000, 10_040)))).count("read(") <= 1


def test_every_shown_failure_of_many_keeps_its_compared_values():
    failure = (
        "=== RUN   Test{0}\n    {0}_test.go:7: \n        \tError Trace:\t/src/{0}_test.go:7\n"
        "        \tError:      \tNot equal: \n"
        '        \t    expected: "{0} on"\n        \t    actual  : "{0} off"\n'
        + "".join(f"        \t    context row {make_word(row)} of the difference\n" for row in range(12))
        + "--- FAIL: Test{0} (0.00s)\n"
    )
    names = [make_word(number) for number in range(100, 114)]
    output = compress_report("".join(map(failure.format, names)) + "FAIL\nFAIL\tshop\t0.1s\n")
    shown = [name for name in names if f"{name}_test.go:7" in output]
    assert len(shown) > 4
    assert [name for name in shown if f'actual  : "{name} off"' not in output] == []


def build_rust_diagnostic(heading, name):
    notes = "".join(
        f"   = note: {make_word(row)} takes {'the ownership and ' * 6}more\n" for row in range(12)
    )
    return (
        f"{heading}\n  --> src/{name}.rs:37:28\n   |\n37 |     {name}.encode();\n   |     ^^^^\n"
        f"   |     |\n   |     move occurs because it has type `{name.title()}`\n{notes}\n"
    )


def test_a_long_diagnostic_keeps_the_label_below_its_underline():
    names = ["config", "alphabet"]
    errors = [build_rust_diagnostic(f"error[E0507]: cannot move out of `{name}`", name) for name in names]
    output = compress_report("".join(errors))
    assert [name for name in names if f"it has type `{name.title()}`" not in output] == []


def test_omitted_warnings_are_counted_once_and_their_tally_is_none_of_them():
    warnings = "".join(build_rust_diagnostic("warning: unknown name", make_word(row)) for row in range(8))
    tally = "warning: `shop` (lib) generated 8 warnings\n"
    tests = (
        "\nrunning 1 test\ntest stock ... FAILED\n\nfailures:\n\n---- stock stdout ----\n"
        "thread 'stock' panicked at src/main.rs:3:9:\nno stock\n\ntest result: FAILED. 0 passed; 1 failed\n"
    )
    output = compress_report(warnings + tally + tests)
    assert "[+8 warnings]" in output and "more warning" not in output


def test_locations_in_the_shown_directory_have_only_their_file_name():
    directory = "/builds/shop/src/main/java/com/example/cart/"
    paths = [f"{directory}Cart.c", f"{directory}Item.c", f"{directory}tax/Rate.c", *[f"{directory}Sum.c"] * 5]
    errors = [f"{path}:{line}:1: error: unknown type name 'money'\n" for line, path in enumerate(paths, 1)]
    output = compress_report("".join(errors))
    assert "[8 alike: Item.c:2, …/tax/Rate.c:3, Sum.c:4,5,6,7,8]" in output


def test_the_status_line_has_no_count_of_passes_if_another_run_passed():
    passed = (
        "=== test session starts ===\n"
        + "tests/test_a.py ..... [100%]\n" * 150
        + "=== 750 passed in 0.10s ===\n"
    )
    failed = "=== test session starts ===\nFAILED t.py::test_b - KeyError\n=== 1 failed, 2 passed in 1s ===\n"
    assert compress_report(passed + failed).startswith("[failed: make; 1 failed]\n")


def test_a_count_of_elided_frames_does_not_end_a_chain_of_exceptions():
    trace = (
        "java.lang.IllegalStateException: no cart\n\tat shop.Cart.load(Cart.java:3)\n\t... 11 trimmed\n"
        "Caused by: java.io.IOException: no file\n\tat shop.Files.open(Files.java:8)\n"
    )
    [finding] = run_compressor(trace * 40).findings()
    assert finding.count == 40


def test_risky_tests_of_phpunit_are_no_errors():
    notices = "".join(
        f"{number}) Shop\\CartTest::test{make_word(number)}\nThis test did not perform any assertions\n\n"
        "/shop/tests/CartTest.php:20\n\n"
        for number in range(1, 96)
    )
    output = compress_report(
        "There was 1 failure:\n\n1) Shop\\TaxTest::testRate\nFailed asserting that 1 is 2.\n\n"
        f"/shop/tests/TaxTest.php:9\n\n--\n\nThere were 95 risky tests:\n\n{notices}"
        "FAILURES!\nTests: 96, Assertions: 1, Failures: 1, Risky: 95.\n"
    )
    assert "Failed asserting that 1 is 2." in output and "errors" not in output
    assert output.count("did not perform") <= 1


def test_perl_diagnostics_without_their_tap_lines_keep_location_and_values():
    failure = (
        "#   Failed test 'Content'\n#   at t/{0}.t line 95.\n#          got: 'id\n# 1,{0}\n# '\n"
        "#     expected: 'id\n# 1,\"{0}\"\n# '\n# Looks like you failed 1 test of 109.\n"
    )
    run = DigestRun("".join(failure.format(make_word(number)) for number in range(3)))
    for name in map(make_word, range(3)):
        assert f"t/{name}.t line 95" in run.text and f'# 1,"{name}"' in run.text


def test_console_output_of_a_failed_jest_file_is_labelled_and_has_no_excerpt():
    output = compress_report(
        "FAIL test/cart.test.js\n  ● Console\n\n    console.error\n      Unexpected key\n\n"
        "    >  9 |     console.error(message)\n         |             ^\n\n"
        "      at warn (src/warn.js:9:13)\n\n"
        "  ● cart › adds\n\n    expect(received).toBe(expected)\n\n"
        "      at Object.toBe (test/cart.test.js:4:1)\n"
        + "      at run (node_modules/jest-circus/build/run.js:1:1)\n"
        * 90
    )
    assert "    console.error\n      Unexpected key\n[… " in output and "(message)" not in output


def test_a_wrapped_mypy_message_in_a_stub_stays_in_one_piece():
    error = '{}.pyi:5: error: Module\n"shop" has no attribute "Cart"  [attr-defined]\n'
    run = DigestRun("".join(error.format(make_word(number)) for number in range(9)) + "Found 9 errors\n")
    assert run.text.startswith(error.format(make_word(0)) + "[9 alike")


def test_one_template_error_names_each_call_that_causes_it():
    error = (
        "fmt/core.h: In instantiation of 'make_value(T)':\nfmt/core.h:1777:29:   required from 'print(T)'\n"
        "report.cc:{}:13:   required from here\nfmt/core.h:1757:7: error: static assertion failed\n"
    )
    text = DigestRun("".join(map(error.format, range(6, 16)))).text
    assert "report.cc:6:13" in text and "[10 alike: report.cc:7,8,9,10,11,12,13,14,15]" in text


def test_a_failed_test_without_a_message_brings_the_start_of_its_output():
    examples = "".join(f"Example {make_word(row)}\n@@ -1 +1 @@\n-<hr />\n+<br />\n\n" for row in range(200))
    output = compress_report(
        f"    Start 1: spec\n1/1 Test #1: spec ......***Failed    0.13 sec\n{examples}"
        "0% tests passed, 1 tests failed out of 1\n"
    )
    assert f"0.13 sec\nExample {make_word(0)}\n@@ -1 +1 @@\n-<hr />\n+<br />\n" in output

"""A parser omits only what belongs to passing tests, and keeps every cause that it consumes."""

import pytest
from diagnostics.diagnostic_runs import (
    DigestRun,
    compress_report,
    format_pytest_failure,
    format_pytest_run,
    make_word,
)

WORDS = [make_word(number) for number in range(40)]
GO_PASS = "=== RUN   Test{0}\n2027/01/02 03:04:05 ERROR cannot load {0}\n--- PASS: Test{0} (0.00s)\n"
GO_FAILURE = (
    "=== RUN   TestTax\n2027/01/02 03:04:05 ERROR rates are offline\n    tax_test.go:9: got 0, expected 19\n"
    "--- FAIL: TestTax (0.00s)\nFAIL\nFAIL\tshop\t0.1s\n"
)
MAVEN_PASS = (
    "[INFO] Running shop.{0}\njava.io.IOException: cannot load {0}\n\tat shop.Api.get(Api.java:3)\n"
    "[INFO] Tests run: 1, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.1 s - in shop.{0}\n"
)
MAVEN_FAILURE = (
    "[INFO] Running shop.TaxTest\n03:04:05 ERROR rates are offline\n"
    "[ERROR] Tests run: 1, Failures: 1, Errors: 0, Time elapsed: 0.1 s <<< FAILURE! - in shop.TaxTest\n"
    "[ERROR] shop.TaxTest.adds  Time elapsed: 0.1 s  <<< FAILURE!\n"
    "java.lang.AssertionError: got 0, expected 19\n\tat shop.TaxTest.adds(TaxTest.java:9)\n"
)
JEST_PASS = "PASS src/{0}.test.js\n  ● Console\n\n    console.error\n      Error: cannot load {0}\n\n"
JEST_FAILURE = (
    "FAIL src/tax.test.js\n  ● Console\n\n    console.error\n      Error: rates are offline\n\n"
    "  ● adds\n\n    got 0, expected 19\n"
)
PYTEST_PASS = "=== PASSES ===\n___ test_{0} ___\n--- Captured log call ---\nERROR    shop cannot load {0}\n"
PYTEST_FAILURE = format_pytest_run(
    [format_pytest_failure("test_tax", "got 0, expected 19", "ERROR rates are offline")]
)
RUNS = {
    "go": (GO_PASS, GO_FAILURE),
    "maven": (MAVEN_PASS, MAVEN_FAILURE),
    "jest": (JEST_PASS, JEST_FAILURE),
    "pytest": (PYTEST_PASS, PYTEST_FAILURE),
}


@pytest.mark.parametrize("runner", RUNS)
def test_errors_of_passing_tests_are_counted_and_those_of_a_failed_test_stay(runner):
    passing, failure = RUNS[runner]
    output = compress_report("".join(map(passing.format, WORDS)) + failure)
    assert "rates are offline" in output
    assert "got 0, expected 19" in output
    assert "cannot load" not in output
    assert "[passing tests: " in output


@pytest.mark.parametrize(
    ("runner", "start", "end"),
    [
        ("go", "=== RUN   TestTax", "exit status 1\nFAIL\tshop\t0.1s\n"),
        ("maven", "[INFO] Running shop.TaxTest", "[INFO] BUILD FAILURE\n"),
        ("maven", "[INFO] Running shop.TaxTest", ""),
    ],
)
def test_a_test_that_never_ends_keeps_its_last_output(runner, start, end):
    output = compress_report(
        "".join(map(RUNS[runner][0].format, WORDS)) + f"{start}\nno licence, leaving\n{end}"
    )
    assert f"{start}\nno licence, leaving\n" in output
    assert end in output


def test_tests_with_one_message_keep_the_different_errors_that_they_logged():
    failures = [GO_FAILURE.replace("Tax", word).replace("rates", word) for word in WORDS[:5]]
    output = compress_report("".join(failures))
    assert all(f"ERROR {word} are offline" in output for word in WORDS[:5])


def test_gotestsum_reports_a_failure_that_only_its_summary_describes():
    text = "=== FAIL: shop TestTax (0.00s)\n    tax_test.go:9: got 0\n\nDONE 9 tests, 1 failure in 1s\n"
    assert "TestTax (0.00s)\n    tax_test.go:9: got 0" in DigestRun(text).get_text_by_rank("error")


def test_a_data_race_keeps_both_accesses():
    access = "{} at 0x00c0001a by goroutine 8:\n  shop.Put()\n      /src/store.go:{} +0xa4\n\n"
    race = f"{'=' * 18}\nWARNING: DATA RACE\n{access.format('Write', 47)}{access.format('Previous read', 71)}"
    text = DigestRun(f"=== RUN   TestA\n{race}{'=' * 18}\n--- FAIL: TestA (0.00s)\n").get_text_by_rank(
        "error"
    )
    assert "store.go:47" in text
    assert "store.go:71" in text


def test_the_entries_of_a_summary_stay_verbatim():
    entries = "".join(f"FAILED tests/test_stock.py::test_{word} - OSError: down\n" for word in WORDS[:3])
    failures = [format_pytest_failure(f"test_{word}", "OSError: down") for word in WORDS[:3]]
    assert entries in compress_report(
        format_pytest_run([*failures, f"=== short test summary info ===\n{entries}"])
    )


def test_tests_with_one_message_keep_their_lines():
    failures = [format_pytest_failure(f"test_{word}", "assert False") for word in WORDS[:2]]
    output = compress_report(format_pytest_run([failures[0], failures[1].replace(".py:9", ".py:31")]))
    assert "test_h (test_stock.py:31)" in output


def test_the_values_above_a_frame_are_not_taken_for_its_message():
    failure = (
        "error: expect(received).toBe(expected)\nExpected: 1\nReceived: {0}\n      at run (/src/a.ts:{0}:2)\n"
    )
    run = DigestRun("".join(map(failure.format, (40, 50))))
    assert "trace" not in run.text
    assert {"Received: 40", "Received: 50"} <= set(run.unparsed_lines)


THREADS = {
    "go": (
        "goroutine {0} [semacquire]:\n",
        "sync.Lock()\n\t/go/src/sync/mutex.go:7\n",
        "main.{0}()\n\t/src/{0}.go:5\n",
    ),
    "jvm": (
        '"pool-{0}" #{0} prio=5 tid=0x7f{0} nid=0x1 waiting\n   java.lang.Thread.State: BLOCKED\n',
        "\tat java.lang.Object.wait(Native Method)\n\t- waiting on <0x76ab> (a java.lang.Object)\n",
        "\tat shop.Cache.{0}(Cache.java:5)\n",
    ),
    "python": (
        "Thread 0x00007f{0} (most recent call first):\n",
        '  File "/usr/lib/python3.11/threading.py", line 7 in wait\n',
        '  File "/src/cache.py", line 5 in {0}\n',
    ),
}


@pytest.mark.parametrize("runtime", THREADS)
def test_a_thread_dump_shows_the_rare_stack_and_counts_the_rest(runtime):
    header, library_frame, project_frame = THREADS[runtime]
    frames = [project_frame.format("refill" if index == 30 else "lookup") for index in range(40)] + [""] * 5
    output = compress_report(
        "".join(f"{header.format(index)}{library_frame}{frame}\n" for index, frame in enumerate(frames))
    )
    assert project_frame.format("refill") in output
    assert output.count(project_frame.format("lookup")) == 1
    assert "×39" in output or "[39 alike" in output
    assert "[+5 threads]" in output


def test_a_mass_error_names_every_file_with_its_lines():
    text = "".join(f"src/{word}.c:{line}:1: error: no rate\n" for word in WORDS[:9] for line in range(1, 21))
    output = compress_report(text)
    assert all(f"src/{word}.c:{','.join(map(str, range(1, 21)))}" in output for word in WORDS[1:9])


def test_a_few_errors_with_one_message_each_keep_their_source():
    text = "".join(f"a.c:{n}:1: error: no rate\n    {n} | use({WORDS[n]});\n" for n in range(3))
    assert DigestRun(text).text == text.rstrip()


def test_the_first_error_of_a_rare_code_keeps_its_notes():
    common = "".join(f'a.py:{n}: error: No "{word}"  [name-defined]\n' for n, word in enumerate(WORDS))
    rare = "b.py:6: error: Signature is incompatible  [override]\nb.py:6: note:     def load(self, key)\n"
    assert rare in compress_report(common + rare)


def test_a_fix_diff_belongs_to_its_diagnostic():
    diagnostic = (
        "EM10{0} Bad message\n  --> a.py:9{0}:1\n   |\nhelp: Assign it\n9  +     msg = 1\n10 |     x\n\n"
    )
    assert DigestRun("".join(map(diagnostic.format, range(3)))).unparsed_lines == []


@pytest.mark.parametrize(
    ("warning", "verdict"),
    [
        (
            "[WARNING] /src/{0}.java:[8,3] raw type {0}\n",
            "[ERROR] /src/g.java: warnings found and -Werror specified\n",
        ),
        (
            "src/{0}.java:8: warning: [rawtypes] raw type {0}\n",
            "error: warnings found and -Werror specified\n",
        ),
    ],
)
def test_warnings_that_fail_the_build_are_shown_like_errors(warning, verdict):
    warnings = "".join(map(warning.format, WORDS[:8]))
    assert DigestRun(warnings + verdict).get_text_by_rank("error") == warnings.rstrip()


def test_a_lone_compiler_warning_stays_beside_failed_tests():
    warning = "warning: comparison is useless\n  --> src/eval.rs:144:12\n\n"
    assert "src/eval.rs:144" in compress_report(f"{warning}---- a stdout ----\nError: 4\n")


def test_a_multiline_error_of_maven_is_shown_once():
    error = (
        "[ERROR] /src/A.java:[6,3] cannot access B\n{0}  bad class file: b.jar\n{0}    wrong version 61.0\n"
    )
    output = compress_report(f"{error.format('')}[INFO] BUILD FAILURE\n{error.format('[ERROR] ')}")
    assert output.count("bad class file") == output.count("wrong version") == 1


def test_tests_that_differ_only_in_numbers_keep_their_values():
    failures = [format_pytest_failure(f"test_{WORDS[n]}", f"assert {n + 40} == 7") for n in range(11)]
    output = compress_report(format_pytest_run(failures))
    assert all(f"assert {n + 40} == 7" in output for n in range(8))
    assert "[4 alike: " in output


def test_a_crashed_test_is_not_hidden_by_its_namesake_in_another_package():
    crash = "=== RUN   Testg\nno licence, leaving\nFAIL\tshop/tax\t0.1s\n"
    assert "no licence, leaving" in DigestRun(crash + GO_PASS.format("g")).get_text_by_rank("fact")


def test_a_result_that_follows_a_print_on_its_line_ends_the_test():
    run = DigestRun("=== RUN   TestA\nloading\ndone--- PASS: TestA (0.00s)\nok  \tshop\t0.1s\n")
    assert run.get_findings() == []


def test_a_summary_entry_without_a_message_names_its_test():
    entries = "".join(f"  TaxTest.{word}:9\n" for word in WORDS[:7])
    text = DigestRun(f"Failed tests: \n{entries}").text
    assert all(f"TaxTest#{word}" in text for word in WORDS[1:7])


def test_passing_rows_of_pytest_are_omitted_without_the_header_of_their_session():
    rows = "".join(f"tests/test_a.py::test_{word}[error: not found] PASSED [ 50%]\n" for word in WORDS)
    assert DigestRun(rows).unparsed_lines == []


def test_each_failure_in_tap_keeps_its_location():
    passing = "".join(f"ok {number} accepts {word}\n" for number, word in enumerate(WORDS, 1))
    failures = "".join(
        f"not ok {number} {name}\n# (in test file a.bats, line {number})\n#   `{name}' failed\n{passing}"
        for number, name in ((41, "prints version"), (82, "copies config"))
    )
    output = compress_report(passing + failures, exit_code=1)
    assert "a.bats, line 41)" in output and "a.bats, line 82)" in output


def test_a_top_frame_that_a_marker_counts_is_not_shown_again():
    trace = (
        "   FAIL  shows title\n    Expected values to be equal\n\n"
        "    at assert (/app/node_modules/check/index.js:33:8)\n"
        "    at Object.equal (/app/node_modules/check/index.js:45:2)\n"
        "    at Object.handler (/app/tests/view.js:3:31)\n\n"
        "   FAIL  shows user\n"
    )
    output = compress_report("rendering\n" * 200 + trace, exit_code=1)
    assert "[+2 library frames]" in output and "view.js:3:31" in output
    assert "at assert" not in output


@pytest.mark.parametrize("log", ["", "2027/01/02 03:04:05 token has expired\n"], ids=["silent", "logging"])
def test_the_go_test_that_exited_the_process_is_named(log):
    failures = "".join(
        f"=== RUN   Test{word}\n    a_test.go:9: no {word}\n--- FAIL: Test{word} (0.00s)\n"
        for word in WORDS[:6]
    )
    text = DigestRun(f"{failures}=== RUN   TestExit\n{log}FAIL\tshop\t0.1s\nFAIL\n").text
    assert "[unfinished: TestExit]" in text
    assert not log or f"=== RUN   TestExit\n{log}" in text


def test_a_long_list_of_unfinished_go_tests_starts_with_the_last_active_test():
    paused = "".join(f"=== RUN   Test{word}\n=== PAUSE Test{word}\n" for word in WORDS[:20])
    text = DigestRun(f"{paused}=== CONT  Test{WORDS[3]}\nFAIL\tshop\t0.1s\n").text
    assert f"[unfinished: Test{WORDS[3]}, " in text
    assert ", 8 more]" in text


def test_a_mypy_message_that_wraps_several_times_is_one_diagnostic():
    errors = "".join(
        f"shop/cart.py:{number}: error: Incompatible types in assignment (expression has\ntype\n"
        f'"Callable[[{word}], Any]",\nbase class "float" defined it as overloaded)  [assignment]\n'
        f"        total = wrap({word})\n                ^~~~~~~~~~~...\n"
        for number, word in enumerate(WORDS, 1)
    )
    run = DigestRun(errors)
    assert run.unparsed_lines == []
    assert run.text.count("Callable") == run.text.count(": error: ") > 0


def test_a_mypy_message_without_a_code_ends_before_the_output_of_another_tool():
    error = 'shop/cart.py:3: error: Argument 1 has incompatible type\n"str"; expected "int"\n'
    other = 'make: *** No rule to make target "docs".  Stop.'
    assert other in DigestRun(f"{error}{other}\n").unparsed_lines

"""The ways in which a summary of failures can mislead."""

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


def format_go_passes(names):
    return "".join(f"=== RUN   {name}\n--- PASS: {name} (0.00s)\n" for name in names)


def format_java_frames(class_name, count):
    return "".join(
        f"\tat {class_name}.{make_word(number)}(File.java:{number + 1})\n" for number in range(count)
    )


class TestWrongStatus:
    def test_a_package_that_does_not_compile_among_passing_ones(self):
        passing = (
            format_go_passes(f"Test{make_word(number)}" for number in range(200))
            + "PASS\nok  \tdepot/bins\t0.1s\n"
        )
        broken = "# depot/vans\nvans/vans.go:3:26: undefined: pallet\nFAIL\tdepot/vans [build failed]\n"
        output = compress_report(passing + broken + passing + "FAIL\n", exit_code=1)
        assert "undefined: pallet" in output
        assert "[build failed]" in output
        assert "400 passed" in output

    def test_a_passing_go_run_with_error_words_in_test_names(self):
        text = format_go_passes(["TestFAIL_fast", "TestPanic/error", *map(make_word, range(98))])
        assert DigestRun(text).text == "[go tests and subtests: 100 passed]"

    def test_a_passing_pytest_run_with_an_error_word_in_a_test_name(self):
        names = ["test_FAIL_fast", *(f"test_{make_word(number)}" for number in range(99))]
        text = (
            "".join(f"tests/test_a.py::{name} PASSED [ 50%]\n" for name in names) + "== 100 passed in 1s ==\n"
        )
        assert DigestRun(text).passages == []
        text = f"{'=' * 20} test session starts {'=' * 20}\ncollected 100 items\n\n{text}"
        assert "100 passed" in compress_report(text, exit_code=0)
        assert "FAIL" not in compress_report(text, exit_code=0)

    def test_a_go_test_that_never_ended(self):
        output = compress_report(
            format_go_passes(map(make_word, range(50))) + "=== RUN   TestHang\n    a_test.go:9: dialling\n"
        )
        assert "TestHang" in output
        assert "a_test.go:9: dialling" in output
        assert "50 passed, 1 unfinished" in output

    def test_logs_of_parallel_go_tests_are_attributed_to_their_own_test(self):
        run = DigestRun(
            "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n=== PAUSE TestB\n"
            "=== CONT  TestA\n=== CONT  TestB\n"
            "    b_test.go:4: all is well\n=== NAME  TestA\n    a_test.go:7: got 4, want 5\n"
            "--- PASS: TestB (0.00s)\n--- FAIL: TestA (0.00s)\n"
        )
        assert "got 4, want 5" in run.get_text_by_rank("error")
        assert "all is well" not in run.get_text_by_rank("error")
        assert "    b_test.go:4: all is well\n" in run.text


class TestOutliers:
    @pytest.mark.parametrize("position", [0, 137, 200])
    @pytest.mark.parametrize(
        ("common", "outlier"),
        [
            ("ConnectionError: database is down", "KeyError: 'nut'"),
            ("AssertionError: assert '{0}' == {0}", "ValueError: too many values"),
            ("AssertionError: assert 500 == 200", "AssertionError: assert 404 == 200"),
            ("HTTPError: request {0} got status 500", "HTTPError: request 7 got status 404"),
        ],
    )
    def test_one_cause_among_two_hundred(self, common, outlier, position):
        failures = [
            format_pytest_failure(f"test_{make_word(number)}", common.format(number)) for number in range(200)
        ]
        failures.insert(position, format_pytest_failure("test_odd", outlier))
        output = compress_report(format_pytest_run(failures))
        assert "FAILED tests/test_stock.py::test_odd\n" in output
        assert f"E       {outlier}\n" in output
        assert output.count("\nE   ") == 2
        assert "[200 alike" in output

    def test_a_fatal_line_in_the_output_of_a_folded_failure(self):
        failures = [
            format_pytest_failure(f"test_{make_word(number)}", "OSError: down", "retrying")
            for number in range(50)
        ]
        failures[30] = format_pytest_failure("test_odd", "OSError: down", "FATAL: disk /dev/sda1 is gone")
        assert "FATAL: disk /dev/sda1 is gone" in compress_report(format_pytest_run(failures))

    def test_a_late_kind_after_a_burst_of_distinct_errors(self):
        burst = "".join(f'a.py:{n}: error: No "{make_word(n)}"  [name-defined]\n' for n in range(3000))
        output = compress_report(burst + "z.py:1: error: Missing return statement  [return]\n" + burst)
        assert "z.py:1: error: Missing return statement" in output
        assert "name-defined ×6000" in output
        assert re.search(r"\[\+\d+ errors: a\.py:\d+,\d+", output)
        assert len(output.encode()) <= 28_000

    def test_warnings_cannot_use_up_the_budget_of_errors(self):
        burst = "".join(f"a.c:1:1: warning: odd {make_word(number)} {'x' * 900}\n" for number in range(2500))
        output = compress_report(burst + "z.c:1:1: error: no such member\n")
        assert "no such member" in output
        counted = re.findall(r"\d+(?= (?:more )?warnings)", output)
        assert sum(map(int, counted)) == 2500


class TestFrameSelection:
    def test_a_java_chain_keeps_the_deepest_cause_and_the_users_frames(self):
        library = format_java_frames("org.springframework.web.Chain", 40)
        output = compress_report(
            f"java.lang.RuntimeException: request failed\n"
            f"{library}\tat shop.Api.get(Api.java:7)\n{library}"
            f"Caused by: java.sql.SQLException: deadlock\ndetail: two writers\n"
            f"{format_java_frames('java.sql.Driver', 34)}"
            f"\tat shop.Store.save(Store.java:31)\n"
            f"{format_java_frames('jdk.internal.Call', 12)}\t... 81 more\n"
        )
        for fact in ("request failed", "Api.java:7", "deadlock", "Store.java:31", "[+34 library frames]"):
            assert fact in output
        assert output.count("\tat ") == 2

    def test_a_recursion_shows_its_entry_its_cycle_and_its_end(self):
        cycle = '  File "a.py", line 4, in even\n    odd()\n  File "a.py", line 6, in odd\n    even()\n'
        output = compress_report(
            f'Traceback (most recent call last):\n  File "a.py", line 9, in main\n    even()\n{cycle * 500}'
            "RecursionError: maximum recursion depth exceeded\n"
        )
        for fact in ("in main", "in even", "in odd", "[+997 repeated frames]", "RecursionError"):
            assert fact in output

    def test_a_go_panic_keeps_the_callers_behind_the_recursion(self):
        output = compress_report(read_fixture("go-panic"))
        assert "main.main.func1" in output
        assert "main.main()" in output
        assert output.count("main.walk(") < 8
        assert output.count("[sleep]") <= 1

    def test_the_innermost_library_frames_stay_when_there_are_no_others(self):
        text = DigestRun("java.io.IOException: closed\n" + format_java_frames("java.io.Pipe", 25)).text
        assert text.endswith(format_java_frames("java.io.Pipe", 5) + "[+20 library frames]")

    def test_the_projects_frames_are_never_the_ones_cut(self):
        frames = format_java_frames("shop.Cart", 40)
        assert DigestRun(f"java.io.IOException: closed\n{frames}").text.endswith(frames.rstrip())

    def test_a_template_backtrace_keeps_the_users_line(self):
        inside = "".join(
            f"/usr/include/c++/12/{make_word(n)}.h:9:1:   required from ‘f’\n" for n in range(30)
        )
        text = DigestRun(
            f"/usr/include/c++/12/a.h: In instantiation of ‘g’:\n{inside}"
            "sort.cpp:9:19:   required from here\n"
            "/usr/include/c++/12/a.h:45:23: error: no match for ‘operator<’\n"
        ).text
        assert text.startswith("sort.cpp:9:19:   required from here\n/usr/include/c++/12/a.h:45:23: error")

    def test_one_message_from_two_locations_is_two_traces(self):
        trace = (
            'Traceback (most recent call last):\n  File "a.py", line {}, in f\n    g()\nKeyError: 1\nnext\n'
        )
        text = DigestRun(trace.format(3) * 40 + trace.format(8)).text
        assert "[the block above ×40; last at line 196]" in text
        assert "line 8" in text


class TestSilentOmission:
    def test_one_tool_after_another(self):
        output = compress_report(
            "".join(map(read_fixture, ["ruff", "mypy", "tsc", "rustc", "jest", "python-recursion"]))
        )
        for fact in (
            "F821",
            "[arg-type]",
            "TS2304",
            "E0369",
            "counts bolts",
            "RecursionError",
            "Found 8 errors",
        ):
            assert fact in output

    @pytest.mark.parametrize("count", [2, 4, 5, 30, 300])
    def test_every_failure_is_shown_or_counted(self, count):
        text = DigestRun(
            format_pytest_run(
                [format_pytest_failure(f"test_{make_word(n)}", "OSError: down") for n in range(count)]
            )
        ).text
        counted = sum(int(number) - 1 for number in re.findall(r"\[(\d+) alike", text))
        assert text.count("FAILED ") + counted == count

    def test_a_line_between_diagnostics_is_left_unparsed(self):
        warning = "a.c:{0}:7: warning: unused variable ‘x’ [-Wunused-variable]\n    {0} |   int x;\n"
        run = DigestRun(
            "".join(warning.format(number) + f"  building {make_word(number)}\n" for number in range(9))
        )
        assert run.unparsed_lines == [f"  building {make_word(number)}" for number in range(9)]

    def test_long_captured_output_is_counted_or_left_unparsed(self):
        printed = "\n".join(f"row {make_word(number)}" for number in range(2500))
        text = format_pytest_run([format_pytest_failure("test_rows", "OSError: down", printed)])
        run, lines = DigestRun(text), text.splitlines()
        in_gaps = [lines[number - 1] for gap in run.gaps for number in gap]
        shown = run.text.count("row ") + int(re.search(r"\[\+(\d+) lines\]", run.text)[1])
        assert shown + sum(line.startswith("row ") for line in run.unparsed_lines + in_gaps) == 2500

    def test_the_middle_of_a_long_message_is_counted(self):
        message = "AssertionError: differ\n" + "\n".join(
            f"E       - {make_word(number)}" for number in range(400)
        )
        assert re.search(
            r"\n\[\+361 lines\]\nE ",
            compress_report(format_pytest_run([format_pytest_failure("test_rows", message)])),
        )

    def test_a_killed_runner_does_not_consume_the_next_step(self):
        truncated_run = (
            f"{'=' * 20} FAILURES {'=' * 20}\n{format_pytest_failure('test_a', 'OSError: down', 'waiting')}"
        )
        error = "##[error]Process completed with exit code 137."
        run = DigestRun(f"{truncated_run}{error}\nPost job cleanup.\n")
        assert run.unparsed_lines[0] == error
        assert max(passage["last"] for passage in run.passages) <= truncated_run.count("\n")

    @pytest.mark.parametrize(
        "start",
        [
            'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n'
            "ValueError: bad order\n",
            "thread 'main' panicked at src/a.rs:1:2:\nbad order\n",
        ],
    )
    def test_a_message_of_several_lines_in_a_service_log(self, start):
        record = "2026-03-04 05:06:07 INFO synced\n"
        run = DigestRun(f"{record}{start}price\n  is required\n{record}")
        assert run.text.endswith("bad order\nprice\n  is required")
        assert run.unparsed_lines == [record.strip()] * 2

    @pytest.mark.parametrize("more", ["", "DETAIL:  Key (id)=(7) exists.\n[SQL: INSERT INTO bins]\n"])
    def test_plain_lines_after_an_exception_are_not_its_message(self, more):
        record = "2026-03-04 05:06:07 ERROR sync failed\n"
        trace = (
            f'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\nKeyError: 7\n{more}'
        )
        after = ["Cleaning the work folder", "  done", "Restarting"]
        run = DigestRun("".join(f"{record}{trace}{after[0]}\n{last}\n" for last in after[1:]))
        assert run.text == f"{trace}[the block above ×2]"
        assert set(after) <= set(run.unparsed_lines)

    def test_keep_applies_inside_folded_blocks(self):
        failures = [
            format_pytest_failure(f"test_{make_word(n)}", "OSError: down", f"lot {make_word(n)}")
            for n in range(50)
        ]
        assert f"lot {make_word(33)}" not in compress_report(format_pytest_run(failures))
        assert (
            compress_report(format_pytest_run(failures), keep=[f"lot {make_word(33)}$"]).count(
                f"lot {make_word(33)}"
            )
            == 1
        )

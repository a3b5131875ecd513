"""Output that a grammar only partly knows keeps its causes, each under its own heading."""

from diagnostics.diagnostic_runs import DigestRun, compress_report, make_word

from toc_stream import compress

WORDS = [make_word(number) for number in range(40)]


def test_the_output_of_a_failure_without_a_known_message_is_its_message():
    text = "".join(
        f"[ RUN      ] spec/{word}.lua\nspec/{word}.lua:12: {word} is not the same.\n"
        f"[  FAILED  ] spec/{word}.lua (0.74 ms)\n"
        f"[ RUN      ] later_{word}\n[ SKIPPED  ] later_{word} (0.10 ms)\n"
        for word in WORDS[:6]
    )
    run = DigestRun(text)
    assert [word for word in WORDS[:6] if f"{word} is not the same." not in run.text] == []
    assert "later_" not in run.text


def test_a_failure_after_a_skipped_test_keeps_its_own_heading():
    errors = [
        f"  {number}) Error:\nCartTest#test_{word}:\nKeyError: no {word}\n    {word}.rb:3:in `add'\n\n"
        for number, word in enumerate(WORDS[:3], 2)
    ]
    skipped = "  1) Skipped:\nCartTest#test_tax [cart_test.rb:9]:\nneeds rates\n\n"
    totals = "4 runs, 9 assertions, 0 failures, 3 errors, 1 skips\n"
    text = DigestRun("Run options: --seed 1\n" + skipped + "".join(errors) + totals).text
    assert f"2) Error:\nCartTest#test_{WORDS[0]}:" in text
    assert f"4) Error:\nCartTest#test_{WORDS[2]}:" in text


def test_rspec_failures_are_not_listed_under_the_pending_heading():
    pending = "Pending: (Failures listed here are expected)\n\n  1) Cart taxes\n     # later\n\n"
    failures = "Failures:\n\n  1) Cart adds\n     Failure/Error: expect(sum).to eq(2)\n\n"
    run = DigestRun("..*.F\n\n" + pending + failures + "5 examples, 1 failure, 1 pending\n")
    assert "Failures:\n  1) Cart adds" in run.text


def test_the_few_errors_of_the_first_code_precede_those_of_many_other_codes():
    first = [f"app.py:{number}:1: E999 unexpected {word}\n" for number, word in enumerate(WORDS[:3], 1)]
    others = [f"lib.py:{number}:1: W{number // 2} {make_word(number) * 30}\n" for number in range(900)]
    output = compress_report("".join(first + others))
    assert [line for line in first if line not in output] == []


def test_a_go_header_without_a_name_starts_no_test():
    text = "=== RUN   TestTax\n--- PASS: TestTax (0.00s)\n=== CONT  \n    testing.go:1319: race\nFAIL\n"
    assert "[go tests and subtests: 1 passed]" in DigestRun(text).text


def test_diagnostics_behind_an_ant_task_name_are_grouped():
    errors = "".join(f"    [javac] src/{word}.java:7: error: cannot find symbol\n" for word in WORDS)
    assert "[40 alike" in compress_report(f"Buildfile: build.xml\n\ncompile:\n{errors}\nBUILD FAILED\n")


def test_an_expected_value_comes_with_the_actual_one_and_its_assertion():
    passes = "".join(f"ok {number}\n" for number in range(2, 30))
    files = [
        f"\n#   Failed test at t/{word}.t line 16.\n#          got: 'http://www.example.com/{word}/bar/'\n"
        f"#     expected: './{word}'\n# Looks like you failed 1 test of 30.\nt/{word}.t ....\n1..30\n"
        f"{passes}not ok 30\n{passes}"
        for word in WORDS[:12]
    ]
    output = compress_report("".join(files))
    shown = [word for word in WORDS[:12] if f"expected: './{word}'" in output]
    assert shown
    assert [word for word in shown if f"t/{word}.t line 16.\n#          got: " not in output] == []


def test_a_warning_just_before_an_unparsed_error_is_kept():
    checks = "".join(f"ruby -wc {word}.rb\nSyntax OK\n" for word in WORDS)
    warning = "cart.rb:74: warning: mismatched indentations at 'end' with 'def' at 23\n"
    error = "cart.rb:77: syntax error, unexpected end-of-input\nmake: *** [check] Error 1\n"
    assert warning in compress_report(checks + warning + error + checks)


def test_a_failure_is_shown_under_the_title_of_its_own_list():
    cases = "".join(f"{word}-case... ok\n" for word in WORDS)
    suites = f"Suite: api\n{cases}Suite: invalid\n{cases}Suite: valid\n{cases * 3}"
    steps = "".join(f"make[2]: Leaving directory '/src/{word}'\n" for word in WORDS * 9)
    output = compress_report(f"{suites}escapes... FAILED\n{cases}{steps}make: *** [check] Error 1\n")
    assert output.rpartition("Suite: ")[2].startswith("valid\n")


def test_a_totals_line_beyond_the_sample_makes_a_report():
    text = "".join(f"\x1b[32m{word}\x1b[0m \x1b[90mis accepted\x1b[0m\n" for word in WORDS * 30)
    assert compress(text, cache=False).count("is accepted") == 1200
    assert compress(text + "make: *** [all] Error 2\n", cache=False).startswith("[failed")


def test_a_rare_block_is_kept_among_many_of_one_kind():
    block = (
        ">> Issue: {0}\n   Location: tests/{1}.py:{2}:4\n"
        "{2}\t    assert one\n{2}\t    assert {1}\n{2}\t    assert two\n\n" + "-" * 50 + "\n"
    )
    common = "[B101] Use of assert detected. " + "The enclosed code will be removed. " * 3
    blocks = [block.format(common, word, number) for number, word in enumerate(WORDS * 3, 10)]
    blocks[-2] = block.format("[B324] Use of a weak hash", "lexer", 9)
    output = compress_report("".join(blocks), exit_code=1)
    assert "[B324] Use of a weak hash\n   Location: tests/lexer.py:9:4" in output
    assert output.count("[B101]") < 20


def test_a_fuzz_target_that_is_reported_twice_is_one_failure():
    failure = "--- FAIL: FuzzRead (0.09s)\n    --- FAIL: FuzzRead (0.00s)\n        a_test.go:9: panic\n"
    assert "1 failed, 1 passed]" in DigestRun("--- PASS: TestTax (0.00s)\n" + failure + "FAIL\n").text


def test_an_indented_report_with_a_diff_is_not_yaml():
    passes = "".join(f"  \x1b[32m✔\x1b[39m parses {word}\n" for word in WORDS * 3)
    assert "\x1b" not in compress(passes + "  - '2.0.0',\n  + '1.0.0',\n\n  1 test failed\n", cache=False)

"""What the default mode chooses to show of a build or a script."""

import pytest
from digest.logs import (
    HARD_LIMIT_BYTES,
    TARGET_BYTES,
    build_noise,
    count_bytes,
    join_lines,
    make_distinct_errors,
    make_prose,
    make_sentence,
    make_service_log,
    make_traceback,
    make_word,
    split_count,
    split_lines,
    strip_counts,
)

from toc_stream import compress

NOISE = build_noise(200)


def format_step(command, *output):
    return [f"##[group]Run {command}", "##[endgroup]", *split_lines(join_lines(*output))]


def test_one_fatal_in_50000_lines_comes_without_routine_lines_in_under_1_kb():
    lines = make_service_log(50_000)
    lines[25_000] = f"{lines[25_000][:20]} FATAL the journal is corrupt at block 7731"
    digest = compress(join_lines(lines))
    assert f"[… 1-25000]\n{lines[25_000]}\n[… 25002-" in digest
    assert count_bytes(digest) < 1000


def test_the_budget_is_a_limit_and_not_a_quota():
    digest = compress(join_lines(build_noise(3000), "Finished release in 41.2s"))
    assert "Finished release in 41.2s" in split_lines(digest)
    assert count_bytes(digest) < 600


def test_the_failing_step_outranks_the_cleanup_after_it():
    evidence = make_prose(20, 3000)
    lines = format_step("make setup", make_prose(400)) + format_step("make verify", evidence)
    lines += ["##[error]Process completed with exit code 2.", "Post job cleanup.", *make_prose(400, 1000)]
    digest = compress(join_lines([f"2026-03-04T10:00:00.1234567Z {line}" for line in lines]))
    assert join_lines(evidence) in digest
    assert "make verify" in digest
    assert "exit code 2" in digest


def test_the_failing_command_and_the_final_counts_stay():
    log = join_lines(
        NOISE,
        "$ ./verify --all",
        make_prose(500),
        "ERROR bad checksum",
        make_prose(9),
        "7 passed, 1 failed",
        NOISE,
    )
    assert {"$ ./verify --all", "ERROR bad checksum", "7 passed, 1 failed"} <= set(split_lines(compress(log)))


def test_passing_tests_are_omitted():
    passing = [f"  ✓ {make_sentence(number)} (3 ms)" for number in range(300)]
    digest = compress(join_lines(passing[:150], "  ✗ rounds half up", passing[150:], "300 passed, 1 failed"))
    assert "  ✗ rounds half up" in split_lines(digest)
    assert digest.count("✓") <= 16


def test_a_diagnostic_and_its_diff_stay_together():
    diagnostic = [
        "ERROR snapshot differs",
        *[f"  {'-+'[index % 2]} {line}" for index, line in enumerate(make_prose(60))],
    ]
    assert join_lines(diagnostic) in compress(
        join_lines(make_prose(400, 100), diagnostic, make_prose(400, 600))
    )


@pytest.mark.parametrize("outlier_index", [0, 120, 200])
def test_a_burst_of_one_error_does_not_hide_another(outlier_index):
    lines = [f"ERROR could not import row {row}: invalid date" for row in range(200)]
    lines.insert(outlier_index, "ERROR could not import row 999: duplicate key")
    digest = compress(join_lines(lines))
    assert lines[outlier_index] in split_lines(digest)
    assert 1 <= digest.count("invalid date") <= 5


def test_the_counts_of_a_split_burst_add_up():
    burst = ["ERROR could not import the row: invalid date"] * 100
    counted = map(split_count, split_lines(compress(join_lines(burst, "ERROR duplicate key", burst))))
    assert sum(count for line, count in counted if line == burst[0]) == 200


def test_scattered_copies_of_an_error_are_shown_once_with_their_count():
    lines = [
        line for index in range(50) for line in (*build_noise(20), f"ERROR request {index} lost its lease")
    ]
    assert "ERROR request 0 lost its lease\n[50 alike: 1, 2, " in compress(join_lines(lines, NOISE))


def test_one_fatal_outranks_more_errors_than_fit():
    errors = make_distinct_errors(1300)
    digest = compress(join_lines(errors[:900], "FATAL the journal is corrupt", errors[900:]))
    assert "FATAL the journal is corrupt" in strip_counts(digest)
    assert count_bytes(digest) <= HARD_LIMIT_BYTES


@pytest.mark.parametrize("gap_lines", [0, 20], ids=["together", "apart"])
@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("{}: ERROR unknown directive", ["a.conf:31", "a.conf:77", "b.conf:12", "b.conf:95"]),
        ("FAILED {}", ["case_alpha", "case_bravo", "case_delta", "case_gamma"]),
        ("FAILED {}", ["case_3", "case_17", "case_40", "case_77"]),
        ("ERROR upstream answered with status {}", ["500", "502", "503", "504"]),
        ("ERROR {}: query aborted", ["1045", "1213", "2006", "1062"]),
    ],
    ids=["location", "test name", "numbered test", "status", "error code"],
)
def test_errors_with_one_message_are_listed_by_what_differs(template, values, gap_lines):
    lines = [line for value in values for line in (template.format(value), *build_noise(gap_lines))]
    digest = compress(join_lines(NOISE, lines, NOISE))
    assert lines[0] in strip_counts(digest)
    assert [value for value in values if value not in digest] == []


def test_each_distinct_warning_gets_one_line():
    warnings = [f"warning: {line}" for line in make_prose(20)]
    digest = compress(join_lines(NOISE, *[part for warning in warnings * 3 for part in (warning, NOISE[:9])]))
    assert [row for row in split_lines(digest) if "warning:" in row] == [
        f"{warning} [×3]" for warning in warnings
    ]


def test_beside_errors_warnings_are_counted():
    errors, warnings = make_distinct_errors(60), [f"warning: {line}" for line in make_prose(60, 2000)]
    log = join_lines(
        warnings,
        *[part for index, error in enumerate(errors) for part in (make_prose(20, index * 20), error)],
    )
    digest = compress(log)
    assert set(errors) <= set(strip_counts(digest))
    assert f"{len(set(warnings) - set(strip_counts(digest)))} more warnings" in digest
    assert count_bytes(digest) <= TARGET_BYTES


@pytest.mark.parametrize(
    ("routine", "rare"),
    [
        ("copied part {} to the mirror", "the mirror is read-only until Monday"),
        ("job {} Started", "job 7 Paused"),
        ("Checking host web-{}... up", "Checking host web-7... DOWN"),
        ("Processing order {}: shipped", "Processing order 7: declined by bank"),
        ("step {0} loss=0.{0}", "step 7 loss=nan"),
        ("Verarbeite Datensatz {}", "FEHLER: Verbindung abgelehnt"),
        ("正在处理第 {} 个文件", "错误：无法连接到数据库"),
    ],
    ids=["sentence", "state", "host", "order", "nan", "german", "chinese"],
)
def test_a_rare_line_needs_no_error_word(routine, rare):
    lines = [routine.format(number) for number in range(400)]
    digest = compress(join_lines(lines[:200], rare, lines[200:]), command="make")
    assert rare in split_lines(digest)
    assert count_bytes(digest) < 1000


def test_a_failure_among_counts_of_zero_is_shown():
    lines = [f"suite {number}: 9 passed, {3 * (number == 70)} failed" for number in range(200)]
    assert lines[70] in split_lines(compress(join_lines(lines)))


def test_a_huge_line_is_shortened_around_its_error():
    filler = " ".join(make_word(number) for number in range(9000))
    digest = compress(join_lines(NOISE, f"bundle {filler} TypeError: a is not a function {filler}", NOISE))
    assert "TypeError: a is not a function" in digest
    assert count_bytes(digest) < 4000


def test_a_run_that_was_cut_short_keeps_its_failures_and_its_unfinished_line():
    digest = compress(join_lines(NOISE, "FAILED case_alpha", NOISE) + "case_hangs ... ", exit_code=143)
    assert {"FAILED case_alpha", "case_hangs ..."} <= {row.rstrip() for row in split_lines(digest)}
    assert "exit status 143" in split_lines(digest)[-1]


def test_an_error_between_redraws_reaches_the_digest():
    redraws = "".join(f"\rfetch {percent / 10}%" for percent in range(500))
    digest = compress(f"{redraws}\rERROR checksum mismatch{redraws}\rfetch 100%\n")
    assert split_lines(digest)[:2] == ["ERROR checksum mismatch", "fetch 100%"]


def test_copies_of_a_line_after_a_traceback_are_folded():
    digest = compress(join_lines("ERROR gave up", make_traceback(1), [make_sentence(1)] * 30, NOISE))
    assert digest.count(make_sentence(1)) == 1


def test_numbers_that_are_data_are_not_folded_as_counters():
    lines = [
        f"user {index * 7919 % 10007} owes {index * index * 31 % 9973}.50 since March" for index in range(120)
    ]
    assert compress(join_lines(lines)) == join_lines(lines)


def test_a_long_line_that_fits_the_budget_is_whole():
    token = "token: " + "".join(make_word(number) for number in range(400))
    assert token in split_lines(compress(join_lines(NOISE, token)))


def test_long_prose_without_errors_keeps_its_start():
    lines = [
        f"{line} may raise an exception" if index % 3 else line for index, line in enumerate(make_prose(600))
    ]
    assert compress(join_lines(make_prose(20, 1000), lines)).startswith(join_lines(make_prose(5, 1000)))


def test_output_that_merely_ends_in_a_digest_is_compressed():
    digest = compress(join_lines(build_noise(700)) + compress(join_lines(NOISE, "ERROR disk full")))
    assert "ERROR disk full" in split_lines(digest)
    assert count_bytes(digest) < 2000


@pytest.mark.parametrize(
    "cause",
    [
        ["Bundler could not find compatible versions for the gem rack:", "  In Gemfile:", "    rack (~> 3)"],
        ["app/cart.rb:14:in `total': undefined method for nil (NoMethodError)", "\tfrom app/main.rb:3"],
        ["  Failed Shop.Tests.Cart.Adds [1 ms]", "   Expected: 3", "   Actual:   4"],
        ["  12) test adds two items (CartTest)", "     left:  3", "     right: 4"],
        [" 3/40 Test  #3: cart_test ....***Failed    0.01 sec"],
    ],
)
@pytest.mark.parametrize("prefix", ["", "[2026-05-01T10:00:00.000Z] "])
def test_a_cause_in_the_middle_of_a_failed_run_keeps_its_explanation(cause, prefix):
    lines = [prefix + line for line in (*make_prose(600), *cause, *make_prose(600, 600))]
    assert set(cause) <= set(split_lines(compress(join_lines(lines), exit_code=1)))


def test_a_redraw_does_not_erase_a_message_that_has_a_percentage():
    assert "could not open the store at 50%" in compress("step 1/3\rcould not open the store at 50%\rdone\n")

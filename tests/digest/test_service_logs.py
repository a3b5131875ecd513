import collections
import random
import re

import pytest
from digest.logs import (
    format_timestamp,
    join_lines,
    make_prose,
    make_service_log,
    split_count,
    split_lines,
    strip_counts,
)

from toc_stream import compress, get_stats

LINES = make_service_log(2000)
for second in range(100, 2000, 100):
    LINES[second] = f"{format_timestamp(second)} ERROR upstream call {second} timed out"
    LINES[second + 50] = f"{format_timestamp(second + 50)} WARN slow query took {second} ms"
LINES[777] = f"{format_timestamp(777)} INFO job 777 Paused"


@pytest.fixture
def digest():
    return compress(join_lines(LINES))


def test_the_first_line_has_the_time_span_and_the_level_counts(digest):
    overview = split_lines(digest)[0]
    levels = collections.Counter(line.split()[1] for line in LINES)
    assert f"{format_timestamp(0)} to {format_timestamp(1999)}" in overview
    assert f"19 error, 19 warning, {levels['INFO']} info, {levels['DEBUG']} debug" in overview


def test_an_error_is_a_whole_real_line_with_its_time_and_count(digest):
    assert f"{LINES[100]}\n[19 alike: 200, 300, " in digest


def test_each_routine_template_is_shown_once_with_its_count(digest):
    templates = [split_count(row) for row in split_lines(digest) if "<*>" in row and not row.startswith("[")]
    for word in ("served", "Started", "cache hit", "gateway"):
        assert [count for text, count in templates if word in text] == [sum(word in line for line in LINES)]


def test_a_warning_is_a_real_line_with_its_count(digest):
    slow = [line for line in LINES if "slow query" in line]
    assert f"{slow[0]}\n[{len(slow)} alike" in digest


def test_severe_and_rare_templates_come_before_routine_ones(digest):
    assert max(map(digest.index, ("timed out", "slow query", "Paused"))) < digest.index("job <*> Started")


def test_one_503_among_200s_is_shown_as_the_request_that_it_was():
    lines = [
        f"10.0.0.{index % 9} - - [04/Mar/2026:10:{index // 60:02}:{index % 60:02} +0000] "
        f'"GET /{page}/{index} HTTP/1.1" '
        f"{503 if index == 700 else 200} {index * 7}"
        for index in range(1500)
        for page in [("users", "orders", "items")[index * index % 7 % 3]]
    ]
    assert lines[700] in strip_counts(compress(join_lines(lines)))


def test_a_time_of_day_is_not_taken_for_a_search_result():
    log = re.sub(r"2026-03-04T(\S+)Z", r"\1", join_lines(LINES))
    assert get_stats(log).summarizer in ("log", "generic")
    assert "00:01:40 ERROR upstream call 100 timed out\n[19 alike" in compress(log)


def embed_in_service_log(*lines):
    routine = make_service_log(900)
    return join_lines(
        *[[*routine[index * 40 : index * 40 + 40], line] for index, line in enumerate(lines)], routine[800:]
    )


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("module base64 is broken", "module utf8 is broken", "utf8"),
        ("connect to 10.0.0.5:5432 refused", "connect to 10.0.0.5:6379 refused", "10.0.0.5:6379"),
        ("cannot mount /dev/sda1", "cannot mount /dev/sda2", "/dev/sda2"),
    ],
)
def test_what_differs_between_two_errors_is_named(first, second, difference):
    assert difference in compress(embed_in_service_log(f"ERROR {first}", f"ERROR {second}"))


@pytest.mark.parametrize(
    "template",
    [
        "[2026-03-01 10:00:00,123: ERROR/Worker-1] {}",
        "[2026-03-01 10:00:00] production.ERROR: {}",
        "[Sun Mar 01 10:00:00.1 2026] [php:error] [pid 7] {}",
        "::error file=a.js::{}",
        "npm error {}",
    ],
)
def test_a_level_joined_to_a_name_makes_an_error(template):
    errors = [template.format(line) for line in make_prose(15)]
    assert set(errors) <= set(split_lines(compress(embed_in_service_log(*errors), "ultra")))


def test_a_common_error_keeps_the_lines_that_continue_it():
    digest = compress(embed_in_service_log(*["ERROR validation failed:\n  the name is required"] * 18))
    assert "ERROR validation failed: [×18]\n  the name is required\n" in digest


def test_ultra_shows_a_count_of_failures_among_counts_of_none():
    lines = [f"suite {index}: 20 passed, {3 * (index == 500)} failed" for index in range(1000)]
    assert lines[500] in split_lines(compress(join_lines(lines), "ultra"))


def test_a_service_log_with_jenkins_style_timestamps_keeps_them():
    lines = [
        f"[2026-05-01T10:{index // 60:02}:{index % 60:02}.000Z] [INFO] served page {index}"
        for index in range(600)
    ]
    lines[300] = "[2026-05-01T10:05:00.000Z] [ERROR] the store is gone"
    shown_lines = split_lines(compress(join_lines(lines)))
    assert shown_lines[0] == "[log: 2026-05-01T10:00:00.000Z to 2026-05-01T10:09:59.000Z; 1 error, 599 info]"
    assert lines[300] in shown_lines


def test_routine_lines_around_an_error_are_left_out_and_an_unusual_one_stays():
    lines = make_service_log(1500)
    lines[700:700] = [
        f"{format_timestamp(700)} DEBUG the replica's disk is read-only",
        f"{format_timestamp(700)} FATAL cannot commit",
    ]
    shown_lines = [row for row in split_lines(compress(join_lines(lines))) if row.startswith("2026")]
    assert shown_lines == [*lines[700:702], lines[-1]]


def test_a_number_that_never_changed_is_written_out():
    lines = [
        f"{format_timestamp(index)} INFO reached port 5432 as uid=0 in {index * 7 % 90} ms"
        for index in range(400)
    ]
    lines[::2] = make_service_log(200)
    assert "reached port 5432 as uid=0 in <*> ms [200 alike]" in compress(join_lines(lines))


def test_a_number_that_changed_once_inside_a_run_is_not_written_out():
    lines = [
        f"{format_timestamp(index)} INFO reached port {5433 if index == 99 else 5432} in {index} ms"
        for index in range(400)
    ]
    digest = compress(join_lines(lines, make_service_log(400)))
    assert "reached port <*> in <*> ms" in digest


def test_correlated_values_are_shown_as_one_template_variant():
    states = ["NEW", "QUEUED", "PLACED", "RUNNING", "DRAINED", "STOPPED", "GONE"]
    transitions = [
        f"{format_timestamp(index)} INFO the task {index} has now moved on "
        f"from {states[index % 6]} to {states[index % 6 + 1]}"
        for index in range(600)
    ]
    assert "moved on from RUNNING to DRAINED [100 alike]" in compress(join_lines(transitions))


@pytest.mark.parametrize("level", ["INFO", "FATAL"])
def test_many_templates_behind_long_headers_all_fit(level):
    header = "{} [pool-7-thread-12 request=3f2a9c1e-77aa-4b1c-9d2e-0a1b2c3d4e5f] {} "
    kinds = make_prose(110)
    lines = [
        header.format(format_timestamp(index), level if index % 2 else "INFO") + kinds[index % 110]
        for index in range(660)
    ]
    digest = compress(join_lines(lines), max_bytes=9500)
    assert [kind for kind in kinds if kind not in digest] == []
    assert "not shown" not in digest


def test_results_after_the_last_record_are_whole():
    results = ["best epoch 55", "confusion:", *[f"{n * 7:3} {n * n:3} {90 - n:3}" for n in range(9)], "saved"]
    assert join_lines(results) in compress(join_lines(make_service_log(900), results))


def test_a_frequent_template_without_a_new_word_precedes_long_templates_of_one_line():
    generator = random.Random(0)
    messages = [" ".join("".join(generator.choices("bcdfghklmn", k=7)) for _ in range(6)) for _ in range(300)]
    messages += ["lease renewed by peer"] * 300 + ["peer lease"] * 30
    generator.shuffle(messages)
    lines = make_service_log(2000)
    for index, message in enumerate(messages):
        lines[3 * index] = f"{format_timestamp(3 * index)} INFO {message}"
    digest = compress(join_lines(lines))
    assert re.search(r"^\[\+\d+ kinds\]$", digest, re.MULTILINE)
    assert "peer lease" in split_lines(digest)


def insert_warnings(warnings):
    lines = make_service_log(10 * len(warnings))
    lines[5::10] = [f"{format_timestamp(10 * index + 5)} WARN {text}" for index, text in enumerate(warnings)]
    return compress(join_lines(lines))


def test_the_worst_value_of_a_warning_is_named():
    assert "100%" in insert_warnings(
        [f"usage at {100 if n == 30 else 80 + n % 5}% on /data" for n in range(60)]
    )


def test_a_warning_has_one_count_and_no_random_ids():
    ids = [random.Random(seed).getrandbits(60) * (-1) ** seed for seed in range(60)]
    digest = insert_warnings([f"lost block blk_{number}" for number in ids])
    assert re.findall(r"lost block.*\s\[(\d+) alike", digest) == ["60"]
    assert sum(str(number) in digest for number in ids) <= 1


def test_the_first_hit_of_a_search_is_kept():
    lines = make_service_log(1500)
    assert lines[0] in compress(join_lines(lines), command="grep -h 2026 app.log")


def test_an_error_record_and_its_trace_count_as_one_error():
    rows = [
        f"2027-01-09 02:{index // 60:02}:{index % 60:02} INFO served request {index}" for index in range(300)
    ]
    rows[150:150] = [
        "2027-01-09 02:02:30 ERROR Exception on /orders",
        "Traceback (most recent call last):",
        '  File "app.py", line 6, in get_order',
        "ZeroDivisionError: division by zero",
    ]
    assert "; 1 error, 300 info]" in compress("\n".join(rows) + "\n")


def test_a_rare_error_brings_the_routine_lines_of_its_request():
    lines = []
    for number in range(200):
        prefix = f"2027-01-05 10:{number // 60:02}:{number % 60:02}"
        request_id = f"req{number * 7919:07}"
        lines += [
            f"{prefix} INFO [{request_id}] GET /accounts/{number}",
            f"{prefix} INFO [{request_id}] routed",
        ]
        outcome = "ERROR [{}] no such column" if number == 120 else "INFO [{}] 200 OK"
        lines.append(f"{prefix} {outcome.format(request_id)}")
    output = compress("\n".join(lines) + "\n")
    assert f"{lines[360]}\n{lines[361]}\n{lines[362]}\n" in output
    assert lines[358] not in output


def test_the_indented_data_of_a_record_is_listed_only_if_it_suggests_a_failure():
    rows = make_service_log(2000)
    members = [f'    "{line.split()[0]}": null,' for line in make_prose(30)]
    rows[900:900] = [f"{format_timestamp(900)} INFO state is {{", *members, '    "disk": "unreachable"', "}"]
    digest = compress(join_lines(rows))
    assert "unreachable" in digest and members[20].strip(" ,") not in digest

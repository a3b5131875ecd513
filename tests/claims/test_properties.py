"""Digests of generated inputs state the known counts and bounds, and the checker accepts them."""

import re
from random import Random

import pytest
from claims.checker import check_digest
from claims.generators import NOUNS, RUNNERS, VALUE_FORMATS, choose_results, join_lines
from digest.backends import collect_events

from toc_stream import compress
from toc_stream.operators import block_rle
from toc_stream.sinks.live import encode


def compress_and_check(lines, mode="diagnostic", **settings):
    data = join_lines(lines)
    digest = compress(data, mode, cache=False, **settings)
    assert check_digest(data, digest.encode(), **settings).violations == [], digest
    return digest


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("command", RUNNERS)
def test_status_line_has_the_number_of_failures(command, seed):
    results = choose_results(Random(seed))
    mode = ("diagnostic", "aggressive", "ultra")[seed % 3]
    digest = compress_and_check(RUNNERS[command](results), mode, command=command, exit_code=1)
    failure_count = sum(bool(message) for _, message in results)
    assert re.match(rf"\[failed: {command} \(exit 1\); {failure_count} fail", digest)


def fold_values(values):
    """Return the one line that stands for a run of lines with `values`."""
    data = join_lines(f"the probe read {value} today" for value in values)
    text = encode(collect_events(data, block_rle()))
    assert check_digest(data, text).violations == []
    return text.decode()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", VALUE_FORMATS)
def test_range_has_the_true_bounds(kind, seed):
    random, format_value = Random(seed), VALUE_FORMATS[kind]
    numbers = [150, *random.choices(range(100, 200), k=60), 150]
    bounds = f"<{format_value(min(numbers))}…{format_value(max(numbers))}>"
    assert fold_values(map(format_value, numbers)) == f"the probe read {bounds} today [62 alike]\n"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["23:59:58", "23:59:59", "00:00:00", "00:00:01"], "<23:59:58,…,00:00:01>"),
        (["30/03/2026", "31/03/2026", "01/04/2026"], "<30/03/2026,…,01/04/2026>"),
        (["2026-03-30", "2026-04-01", "2026-03-31"], "<2026-03-30…2026-04-01>"),
        (["1.8", "1.11", "1.9"], "<1.8,…,1.9>"),
        (["1.8s", "1.11s", "1.9s"], "<1.11…1.9>s"),
        (["1,5", "1,05", "2,75"], "<1,05…2,75>"),
        (["1/9", "2/9", "3/9"], "<1…3>/9"),
        (["4,10,7", "5,30,7", "6,20,7"], "<4…6>,<10…30>,7"),
    ],
)
def test_values_of_unknown_order_give_the_first_and_last(values, expected):
    assert f" {expected} " in fold_values([value for value in values for _ in range(4)])


def test_lines_that_a_shortened_failure_omits_are_marked():
    frames = [
        line for name in NOUNS for line in (f'  File "/app/{name}.py", line 4, in run', f"    {name}()")
    ]
    lines = [
        line
        for noun in NOUNS
        for line in ("Traceback (most recent call last):", *frames, f"{noun.title()}Error: it is stale")
    ]
    digest = compress_and_check(lines, "ultra", command="make", exit_code=1)
    assert re.search(r"\[\+\d+ lines\]", digest)


def test_repeats_around_parsed_lines_do_not_cover_them():
    lines = [
        line
        for noun in NOUNS * 8
        for line in ("retrying the build", f"src/{noun}.c:7:1: warning: unused variable 'x' [-Wunused]")
    ]
    compress_and_check([*lines, "make: *** [all] Error 2"], command="make", exit_code=2)


def test_truncation_marker_survives_a_cut_inside_an_escape():
    for padding in range(10):
        line = "x" * padding + "\x1b[32m.\x1b[0m" * 3000 + " error: disk full"
        digest = compress(join_lines([line]), cache=False, command="make", exit_code=2)
        assert re.search(r" \[… \d\d,\d{3} bytes\]", digest)


def test_counts_of_a_failed_suite_are_not_dropped_as_progress():
    counts = "Tests run: 9, Failures: {}, Errors: 0, Time elapsed: 0.5 sec"
    lines = [line for noun in NOUNS * 8 for line in (f"Running shop.{noun.title()}Test", counts.format(0))]
    lines += ["Running shop.StockTest", counts.format(1), "BUILD FAILED"]
    digest = compress_and_check(lines, command="ant test", exit_code=1)
    assert counts.format(1) in digest and f"BasketTest\n{counts.format(1)}" not in digest

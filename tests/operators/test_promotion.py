"""Long inputs, in which ordinary lines are counted without becoming events."""

import json
import random
import re

import pytest

from toc_stream import Compressor, Options
from toc_stream.follow.follower import Follower
from toc_stream.operators import promotion

MESSAGES = [
    "INFO request {0} served in {1} ms",
    "INFO cache hit for key {0}",
    "DEBUG pool has {1} idle connections",
    "INFO \x1b[32muser {0} signed in\x1b[0m",
    "INFO disk is {1}% full",
    "INFO session {0} closed",
    "INFO job {0} queued",
]
TRACE = [
    "Traceback (most recent call last):",
    '  File "/app/billing.py", line 41, in charge',
    "    total = rates[currency]",
    "KeyError: 'XAU'",
]


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    """A shorter input runs faster. The compiled build reads this constant from the module too."""
    monkeypatch.setattr(promotion, "HEAD_LINES", 200)


def create_records(count, seed=1):
    rng = random.Random(seed)
    messages = [
        rng.choice(MESSAGES).format(rng.randint(100_000, 999_999), rng.randint(20, 40)) for _ in range(count)
    ]
    return [create_record(message) for message in messages]


def create_record(message, time="10:00:00"):
    return f"2027-03-01 {time} {message}"


def compress(lines, driver=Compressor, chunk_bytes=1 << 20, line_end="\n", **settings):
    data, written = (line_end.join(lines) + line_end).encode(), []
    compressor = driver(Options(cache=False, **settings), write=written.append)
    for start in range(0, len(data), chunk_bytes):
        compressor.feed(data[start : start + chunk_bytes])
    compressor.finish()
    return b"".join(written).decode()


def extract_counts(output):
    return re.findall(r"\d+ (?:alike|error|warning|info|debug)|×\d+", output)


def create_follower(options, write):
    return Follower(options, write=write, clock=lambda: 0.0)


DRIVERS = pytest.mark.parametrize("driver", [Compressor, create_follower])


@DRIVERS
def test_counts_and_the_time_span_include_skipped_lines(driver):
    lines = [*create_records(5000), create_record("INFO job 100000 queued", "11:22:33")]
    output = compress(lines + ["alpha", "beta", "gamma", "delta", "omega", "sigma"] * 50, driver)
    debug_count = sum(" DEBUG " in line for line in lines)
    assert f"{len(lines) - debug_count} info, {debug_count} debug" in output
    assert re.search(r"cache hit .*\[(\d+) alike\]", output)[1] == str(
        sum("cache hit" in line for line in lines)
    )
    assert "11:22:33" in output


def test_a_new_error_has_its_context_and_its_exact_repeat_count():
    lines = create_records(1500)
    lines[700:700] = [
        *[create_record("INFO cache hit for key 555555")] * 400,
        create_record("INFO job 777777 queued"),
        create_record("FATAL the ledger is corrupt"),
        create_record("INFO session 888888 closed"),
    ]
    lines[699] = create_record("INFO session 111111 closed")
    output = compress(lines, create_follower)
    for fact in ("the ledger is corrupt", "job 777777 queued", "session 888888 closed", "×400"):
        assert fact in output


@DRIVERS
def test_outliers_and_rare_lines_are_found_among_skipped_lines(driver):
    lines = create_records(1500)
    lines[600] = create_record("INFO request 123456 served in 91000 ms")
    lines[900] = create_record("INFO configuration reloaded by an operator")
    output = compress(lines, driver)
    assert "91000 ms" in output
    assert "configuration reloaded" in output


def test_a_parser_gets_every_occurrence_of_its_section():
    compressor = Compressor(Options(cache=False), write=lambda data: None)
    for seed in range(6):
        compressor.feed("\n".join([*create_records(400, seed), *TRACE, ""]))
    compressor.finish()
    [finding] = compressor.findings()
    assert (finding.count, finding.message) == (6, "KeyError: 'XAU'")


@DRIVERS
@pytest.mark.parametrize("seed", range(2))
def test_output_depends_on_neither_chunks_nor_line_ends_nor_skipping(driver, seed, monkeypatch):
    rng = random.Random(seed)
    insertions = [
        TRACE,
        ["", ""],
        ["fetching 10%\rfetching 60%\rfetching 100%"],
        ["pulling [=>       ] 1/9", "pulling [====>    ] 5/9"],
        ["step one: 5%", "\x1b[1Astep one: 90%"],
        [create_record("ERROR upstream timed out"), "    while reading the header"],
        [create_record("WARN retrying"), create_record("INFO job 100000 queued")] * 5,
    ]
    lines = create_records(1500, seed)
    for insertion in insertions * 2:
        index = rng.randrange(len(lines))
        lines[index:index] = insertion
    expected = compress(lines, driver)
    assert compress(lines, driver, chunk_bytes=rng.randint(20, 90)) == expected
    assert compress(lines, driver, line_end="\r\n").splitlines()[:-1] == expected.splitlines()[:-1]
    monkeypatch.setattr(promotion, "HEAD_LINES", len(lines) * 2)
    assert extract_counts(compress(lines, driver)) == extract_counts(expected)


def test_a_burst_of_unique_records_is_counted_exactly():
    rng = random.Random(3)
    words = ["".join(rng.choices("ghijklmnopqrstuvwxyz", k=5)) for _ in range(5000)]
    burst = [create_record("INFO " + " ".join(rng.choices(words, k=4))) for _ in range(3000)]
    lines = burst + create_records(700)
    summary = json.loads(compress(lines, format="ndjson").splitlines()[-1])
    assert sum(summary["levels"].values()) == len(lines)
    assert summary["evicted"] + sum(kind["count"] for kind in summary["kinds"]) == len(lines)


def test_errors_and_hints_are_found_in_a_burst_of_unique_records():
    rng = random.Random(4)
    words = ["".join(rng.choices("ghijklmnopqrstuvwxyz", k=5)) for _ in range(5000)]
    lines = [create_record("INFO " + " ".join(rng.choices(words, k=4))) for _ in range(4500)]
    lines[3801] = create_record("INFO connection refused by the ledger")
    lines[3902] = create_record("SEVERE quorum lost")
    output = compress(lines)
    for fact in ("connection refused by the ledger", "quorum lost", "1 error, 4499 info"):
        assert fact in output
    assert compress(lines, chunk_bytes=997) == output


def test_a_kept_pattern_matches_an_ordinary_line():
    lines = create_records(1500)
    lines[700] = create_record("INFO job 424242 queued")
    assert "job 424242 queued" in compress(lines, keep=("job 424242",))

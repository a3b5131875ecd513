"""Counts and ranges in markers are exact, and no fold hides an outlier."""

import random
import re

import pytest
from digest.backends import collect_events, follow_chunks
from digest.logs import COMPRESSING_MODES, join_lines, limit_examples, make_prose, make_word, split_lines
from hypothesis import example, given
from hypothesis import strategies as st

from toc_stream import Compressor, compress
from toc_stream.operators import block_rle, each_line
from toc_stream.sinks.live import encode

seeds = st.integers(0, 2**32)
modes = st.sampled_from(COMPRESSING_MODES)
TIME = re.compile(r"^\d\d:\d\d:\d\d ")


def add_timestamps(lines):
    return [
        f"{10 + index // 3600}:{index // 60 % 60:02}:{index % 60:02} {line}"
        for index, line in enumerate(lines)
    ]


def compress_lines(lines, mode="diagnostic", **options):
    """Compress `lines` with `max_bytes` below their size, so that they cannot pass through as content."""
    return compress(
        join_lines(lines), mode, cache=False, max_bytes=min(9000, len(join_lines(lines)) - 1), **options
    )


def follow_lines(lines, interval_seconds=0.0):
    chunks = [join_lines(line) for line in lines] if interval_seconds else [join_lines(lines)]
    return encode(event for _, event in follow_chunks(chunks, interval_seconds)).decode(errors="replace")


def make_repetitive_log(seed):
    """Runs and scattered copies of lines that are identical, or differ in a number, an id or a thread."""
    rng = random.Random(seed)
    templates = [
        "INFO waiting for the database",
        "INFO attempt {n} of 90",
        "INFO saved object {id}",
        "ERROR the disk is full",
        "ERROR order {n} was lost",
        "[worker-{n}] ERROR the queue is closed",
        "WARN reply took {n} ms",
        "upload {n}% [=====>    ]",
    ]
    lines = []
    for _ in range(rng.randint(10, 40)):
        block, values = rng.sample(templates, rng.randint(1, 2)), rng.choice([1, 1, 2, 90])
        for _ in range(rng.choice([1, 3, 30])):
            number = rng.randrange(values)
            lines += [template.format(n=number, id=f"{number * 0x9E3779B1:08x}7") for template in block]
    return add_timestamps(lines) if rng.random() < 0.5 else lines


def assert_counts_are_true(lines, output):
    bodies = [TIME.sub("", line) for line in lines]
    for text, count in re.findall(r"^(?:lines [\d-]+: )?(.*) \[×(\d+)\]$", output, re.MULTILINE):
        assert bodies.count(TIME.sub("", text)) >= int(count), text


@limit_examples(60)
@given(seeds, st.sampled_from(["diagnostic", "agentic", "generic"]))
def test_every_repeat_marker_counts_identical_lines(seed, mode):
    lines = make_repetitive_log(seed)
    assert_counts_are_true(lines, compress_lines(lines, mode))
    assert_counts_are_true(lines, follow_lines(lines))


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 999)), min_size=3, max_size=300))
def test_a_range_runs_from_the_minimum_to_the_maximum(pairs):
    lines = [f"the replica is {lag} blocks behind after {part / 100:.2f} s" for lag, part in pairs]
    for event in collect_events(join_lines(lines), block_rle()):
        if event.kind == "repeat" and not event.identical:
            pattern = event.variation()[0][0].decode().split()
            for word in (3, 7):
                values = [float(line.split()[word]) for line in lines[event.first - 1 : event.last]]
                assert {*map(float, pattern[word].strip("<>").split("…"))} == {min(values), max(values)}


@pytest.mark.parametrize(
    ("template", "pattern"),
    [
        ("worker node{n} has joined", "worker node<0…29> has joined"),
        ("09:59:{n:02} the poll came back", "<09:59:00…09:59:29> the poll came back"),
        ("a lease went to 10.0.0.{n}", "a lease went to <10.0.0.0…10.0.0.29>"),
        ("stored blob 4f{n:02}a7c in the cache", "stored blob <*> in the cache"),
        ("waiting, {left} seconds are left", "waiting, <1…30> seconds are left"),
    ],
)
def test_alike_lines_show_what_varied(template, pattern):
    events = collect_events(join_lines([template.format(n=n, left=30 - n) for n in range(30)]), block_rle())
    assert encode(events).decode() == f"{pattern} [30 alike]\n"


@given(st.text("ab1 ", min_size=1, max_size=8), st.lists(st.integers(0, 2), min_size=3, max_size=9))
def test_a_fold_is_never_longer_than_its_lines(text, numbers):
    log = join_lines([f"x{text}{number}" for number in numbers])
    assert len(encode(collect_events(log, block_rle()))) <= len(log)


def test_a_list_of_ids_is_not_a_repeat():
    ids = [f"{random.Random(n).getrandbits(156):039x}1" for n in range(20)]
    assert [event.text for event in collect_events(join_lines(ids), block_rle())] == ids


async def mask_digits(upstream):
    async for batch in upstream:
        for line in [line for event in batch for line in event.lines + event.final]:
            line.text = re.sub(r"\d{4}", "****", line.text)
        yield batch


@pytest.mark.parametrize("stage", [mask_digits, each_line(lambda line: line.text.replace("4111", "****"))])
def test_no_range_reveals_a_value_that_a_stage_masked(stage):
    lines = [f"charged the card that ends in {n}" for n in [*range(4100, 4112), 4105]]
    text = encode(collect_events(join_lines(lines), block_rle(), stage)).decode()
    assert "4111" not in text
    assert split_lines(text)[1] == "[+11 more]"


# Each returns a routine line or an outlier, from the line's index and a random integer function.
LINE_GENERATORS = {
    "a constant": lambda n, randint, is_outlier: (
        f"deployment shard-{n} has {0 if is_outlier else 3}/3 replicas available"
    ),
    "a part of a total": lambda n, randint, is_outlier: (
        f"set {n} has {(t := randint(2, 6)) - is_outlier}/{t} members ready"
    ),
    "a large value": lambda n, randint, is_outlier: (
        f"request {n} served in {30000 if is_outlier else randint(8, 15)} ms"
    ),
    "a fraction": lambda n, randint, is_outlier: (
        f"query {n} took 0.{'950' if is_outlier else f'00{randint(2, 6)}'} s"
    ),
    "an empty file": lambda n, randint, is_outlier: (
        f"backup {n} wrote {0 if is_outlier else randint(4_000_000, 9_000_000)} bytes"
    ),
    "a checksum": lambda n, randint, is_outlier: (
        f"mirror {n} serves sha {'9c41e7d0' if is_outlier else '5be2a41f'} today"
    ),
    "a sign": lambda n, randint, is_outlier: (
        f"account {n} closed at {-99999 if is_outlier else randint(600, 900)} points"
    ),
    "a word": lambda n, randint, is_outlier: (
        f"volume {n} is {'detached' if is_outlier else 'mounted'} on the host"
    ),
    "among names": lambda n, randint, is_outlier: (
        f"service {make_word(n)} answered the probe in {9000 if is_outlier else randint(8, 15)} ms"
    ),
}


def make_log_with_outlier(kind, count, outlier_index, seed, max_filler_lines, has_timestamps):
    rng = random.Random(seed)
    lines, outlier = [], ""
    for n in range(count):
        lines.append(LINE_GENERATORS[kind](n, rng.randint, n == outlier_index))
        outlier = lines[-1] if n == outlier_index else outlier
        for _ in range(rng.randint(0, max_filler_lines)):
            lines.append(rng.choice(["cache hit for key {}", "sent {} rows", "lease {} renewed"]).format(n))
    return add_timestamps([f"INFO {line}" for line in lines]) if has_timestamps else lines, outlier


outlier_logs = st.builds(
    make_log_with_outlier,
    st.sampled_from(list(LINE_GENERATORS)),
    st.just(300),
    st.integers(0, 12) | st.integers(0, 299),
    seeds,
    st.sampled_from([0, 2, 30]),
    st.booleans(),
)


@limit_examples(200)
@given(outlier_logs, modes)
@example(make_log_with_outlier("a sign", 300, 2, 752, 2, True), "agentic")
def test_an_injected_outlier_is_shown_whole(outlier_log, mode):
    lines, outlier = outlier_log
    limit = {"max_bytes": 2048} if mode == "ultra" else {"max_bytes": 6000}
    digest = compress(join_lines(lines), mode, cache=False, **limit)
    assert any(row.endswith(outlier) for row in split_lines(digest))


@limit_examples(100)
@given(outlier_logs)
def test_an_injected_outlier_is_shown_when_following(outlier_log):
    lines, outlier = outlier_log
    assert any(row.endswith(outlier) for row in split_lines(follow_lines(lines)))


@pytest.mark.parametrize("outlier_index", [0, 1, 6, 7, 30])
def test_an_outlier_is_shown_when_lines_come_one_by_one(outlier_index):
    lines, outlier = make_log_with_outlier("a constant", 40, outlier_index, 0, 0, False)
    assert any(row.endswith(outlier) for row in split_lines(follow_lines(lines, interval_seconds=0.5)))


def test_an_outlier_is_retained_through_a_burst_of_new_lines():
    lines, outlier = make_log_with_outlier("a large value", 300, 3, 0, 30, False)
    assert outlier in split_lines(compress_lines(lines + make_prose(9000)))


@limit_examples(20)
@given(outlier_logs, st.integers(50, 3000))
def test_outliers_do_not_depend_on_the_chunks(outlier_log, step):
    data = join_lines(outlier_log[0][:1500]).encode()
    compressor = Compressor(cache=False, max_bytes=6000)
    for index in range(0, len(data), step):
        compressor.feed(data[index : index + step])
    assert compressor.finish() == compress(data, cache=False, max_bytes=6000)


@pytest.mark.parametrize(
    "value",
    [
        lambda n, randint: n,
        lambda n, randint: 2000 - n,
        lambda n, randint: randint(1, 1000),
        lambda n, randint: n % 7,
        lambda n, randint: n // 50,
    ],
)
def test_counters_and_noise_stay_in_one_fold(value):
    rng = random.Random(1)
    lines = [f"the gauge now reads {value(n, rng.randint)} units" for n in range(2000)]
    assert [event.count for event in collect_events(join_lines(lines), block_rle())] == [2000]


def test_a_constant_that_changes_permanently_is_shown_where_it_changed():
    lines = add_timestamps([f"INFO probe {n} saw {3 if n < 400 else 0} healthy peers" for n in range(900)])
    assert lines[400] in split_lines(compress_lines(lines))


def test_a_blocks_count_says_when_it_is_not_the_total():
    block = "connecting to the database\nERROR connection refused\n"
    noise = "".join(f"gcc -c part{n}.c -o {'ab'[n.bit_count() % 2]}.o\n" for n in range(200))
    once = compress(noise + block * 5 + noise, command="make", exit_code=2)
    assert "connecting to the database [×5]\nERROR connection refused [×5]\n" in once
    twice = compress(noise + block * 5 + noise + block * 7 + noise, command="make", exit_code=2)
    assert "connecting to the database [×5 here]\nERROR connection refused [×" in twice
    assert "database [×5]" not in twice and "database [×7]" not in twice

"""A large file that is read in partitions has the counts and line numbers of a sequential read."""

import io
import json
import pickle
import random
import re
from pathlib import Path

import pytest
from digest import test_timeline
from digest.ci_logs import format_github_log
from digest.logs import (
    PLAIN_PARTS,
    build_noise,
    format_timestamp,
    generate_log,
    join_lines,
    limit_examples,
    make_prose,
    make_service_log,
    make_traceback,
    mask_recall_id,
)
from hypothesis import given
from hypothesis import strategies as st
from sources.source_files import COMMON_ERROR, FATAL_ERROR

from toc_stream import Compressor, Options, compress, digest_files
from toc_stream.batch.digest import MergedPartitionStrategy
from toc_stream.batch.partitions import analyze_chunks, find_partition_boundary
from toc_stream.batch.tasks import TaskProgress
from toc_stream.timeline.summary import create_summary

FIXTURES = Path(__file__).parents[1] / "fixtures" / "diagnostics"
pytestmark = pytest.mark.usefixtures("small_limits")


@pytest.fixture(autouse=True)
def merged_results(monkeypatch):
    """The merged results that were rendered, so that no test passes through a sequential read."""
    seen, original = [], MergedPartitionStrategy.__init__
    monkeypatch.setattr(
        MergedPartitionStrategy,
        "__init__",
        lambda self, analysis, options: (seen.append(analysis), original(self, analysis, options))[1],
    )
    return seen


def digest_partitioned(directory, text, **settings):
    (directory / "log").write_bytes(text.encode("utf-8", "surrogateescape"))
    return digest_files(directory / "log", jobs=1, **settings)


def compress_sequentially(text):
    compressor = Compressor(stats=True)
    compressor.feed(text)
    compressor.finish()
    return compressor


def list_facts(findings):
    return [(item.message, item.count, item.first, item.last) for item in findings]


def generate_records(count):
    for index in range(count):
        level, message = ("error", "no route") if index % 700 == 5 else ("info", "served")
        yield json.dumps(
            {
                "ts": format_timestamp(index),
                "level": level,
                "msg": message,
                "zone": "ap" if index == 2500 else "eu",
            }
        )


@limit_examples(8)
@given(seed=st.integers(0, 2**32))
def test_counts_and_line_numbers_are_exact(tmp_path, merged_results, seed):
    text = join_lines(make_service_log(800)) + generate_log(seed, 150_000, PLAIN_PARTS)
    # An exception's message absorbs the plain lines after it, beyond the margin of a partition boundary.
    text = re.sub(r"(?m)^KeyError: .*\n", lambda error: error[0] + join_lines(make_service_log(1)), text)
    merged_results.clear()
    result, sequential = digest_partitioned(tmp_path, text, stats=True), compress_sequentially(text)
    assert merged_results and list_facts(result.findings) == list_facts(sequential.findings())
    assert (result.stats.input_lines, result.stats.input_bytes) == (
        sequential.stats.input_lines,
        sequential.stats.input_bytes,
    )
    assert result.stats.decision_lines == sequential.stats.decision_lines > 0


@pytest.mark.parametrize(
    "text",
    [
        format_github_log(
            [],
            [("make", build_noise(3000), 0), ("make check", [*make_prose(900), *make_traceback(1)], 2)],
            make_prose(20),
        ),
        join_lines(list(generate_records(3000))),
    ],
    ids=["ci", "records"],
)
def test_the_digest_is_that_of_a_pipe(tmp_path, merged_results, text):
    assert mask_recall_id(digest_partitioned(tmp_path, text).text) == mask_recall_id(compress(text))
    assert bool(merged_results) == ("##[group]" not in text)  # A job's sections are read sequentially.


def test_a_service_log_keeps_its_totals_and_its_end(tmp_path, merged_results):
    text = join_lines(
        make_service_log(1500),
        COMMON_ERROR,
        make_service_log(1500),
        COMMON_ERROR,
        FATAL_ERROR,
        make_service_log(900),
        "the last words",
    )
    digest = digest_partitioned(tmp_path, text).text
    assert merged_results and digest.splitlines()[0] == compress(text).splitlines()[0]
    assert all(part in digest for part in (f"{COMMON_ERROR} [×2]", FATAL_ERROR, "the last words"))


@pytest.mark.parametrize(
    ("incident", "layout"), [("onset", "syslog"), ("silence", "ndjson"), ("onset", "untimed")]
)
def test_the_timeline_is_that_of_a_pipe(tmp_path, merged_results, incident, layout):
    text = join_lines([line + " " * 60 for line in test_timeline.generate_log(incident, layout)])
    merged, piped = (
        re.findall(r"(?m)^[\d: ]*line \d.*", digest)
        for digest in (digest_partitioned(tmp_path, text).text, compress(text))
    )
    assert merged_results and len(merged) == 2 and merged == piped


def test_the_values_of_a_template_are_summed(tmp_path, merged_results):
    rng = random.Random(1)
    zones = [
        "ap-x" if index in (700, 2900) else rng.choice(["eu-a", "us-b", "us-c"]) for index in range(3000)
    ]
    text = join_lines(
        [
            f"{format_timestamp(index)} INFO the lease of the node was renewed in zone={zones[index]}"
            for index in range(3000)
        ]
    )
    analysis = analyze_chunks([text.encode()], Options(), TaskProgress())
    sequential = create_summary(analysis.totals, analysis.drain.templates, None)
    kinds = digest_partitioned(tmp_path, text).summary.kinds
    assert merged_results and any(len(template.values) > 1 for template in kinds)
    assert [(item.template, item.count, item.values) for item in kinds] == [
        (item.template, item.count, item.values) for item in sequential.kinds
    ]


@pytest.mark.parametrize("tool", ["java", "python-group", "node", "go-panic", "rust-panic"])
@pytest.mark.parametrize("routine_count", [0, 3, 80])
def test_a_boundary_never_splits_a_trace(tool, routine_count):
    trace = (FIXTURES / f"{tool}.txt").read_text("utf-8")
    unit = (
        join_lines(make_service_log(routine_count), f"{format_timestamp(9)} ERROR the request failed") + trace
    ).encode()
    data, inside = unit * 12, len(unit) - len(trace.encode())
    for offset in range(3 * len(unit), 4 * len(unit), len(unit) // 23):
        boundary = find_partition_boundary(io.BytesIO(data), offset, len(data))
        assert (
            boundary >= offset and data[boundary - 1 : boundary] == b"\n" and boundary % len(unit) < inside
        ), data[boundary : boundary + 60]


def test_a_line_may_be_longer_than_a_partition(tmp_path, merged_results):
    text = join_lines(make_service_log(800), "x" * 200_000, FATAL_ERROR, make_service_log(20))
    assert (
        list_facts(digest_partitioned(tmp_path, text).findings) == [(FATAL_ERROR, 1, 802, 802)]
        and merged_results
    )


@pytest.mark.parametrize("input_format", ["utf-16", "json", "go"])
def test_an_unsplittable_file_is_read_sequentially(tmp_path, merged_results, input_format):
    data = {
        "utf-16": join_lines(make_service_log(2000), FATAL_ERROR).encode("utf-16"),
        "json": ("[" + ",\n".join(generate_records(2000)) + "]").encode(),
        "go": (
            join_lines(make_service_log(2000)) + (FIXTURES / "go-test-verbose.txt").read_text("utf-8")
        ).encode(),
    }[input_format]
    (tmp_path / "log").write_bytes(data)
    assert mask_recall_id(digest_files(tmp_path / "log", jobs=1).text) == mask_recall_id(compress(data))
    assert not merged_results


def iter_integers(item, seen):
    """Every whole number that pickling reaches."""
    if type(item) is int:
        yield item
    elif isinstance(item, list | tuple | dict | set):
        for member in item.values() if isinstance(item, dict) else item:
            yield from iter_integers(member, seen)
    elif not (isinstance(item, str | bytes | float | bool | type) or item is None or id(item) in seen):
        seen[id(item)] = item
        yield from iter_integers(item.__reduce_ex__(2)[1:3], seen)


@pytest.mark.parametrize("path", [*sorted(FIXTURES.glob("*.txt")), None], ids=lambda path: path and path.stem)
def test_every_line_number_is_shifted_once(path):
    """Every attribute that holds a line number must be moved by its class's `shift_lines`."""
    start, shift = 70_000, 20_000
    text = path.read_text("utf-8") if path else join_lines(list(generate_records(900)))
    analysis = analyze_chunks([b"\n" * start, text.encode() * 2], Options(), TaskProgress(), text.encode())
    analysis = pickle.loads(pickle.dumps(analysis))
    for item in analysis.pool.candidates:
        item.line.template_match = None  # Templates are moved through the Drain, which holds the live ones.
    analysis.shift_lines(shift)
    numbers = list(iter_integers([analysis.table, analysis.pool, analysis.parser_states, analysis.drain], {}))
    assert any(start + shift <= number < start + shift + 9999 for number in numbers)
    assert not [number for number in numbers if start < number < start + 9999]
    assert not [number for number in numbers if start + 2 * shift < number < start + 2 * shift + 9999]


def test_a_large_file_is_compared_with_its_baseline(tmp_path):
    (tmp_path / "before").write_text(join_lines(make_service_log(2000), COMMON_ERROR))
    (tmp_path / "after").write_text(text := join_lines(make_service_log(2000), COMMON_ERROR, FATAL_ERROR))
    comparison = mask_recall_id(digest_files(tmp_path / "after", baseline=tmp_path / "before").text)
    assert (
        comparison
        == mask_recall_id(compress(text, baseline=tmp_path / "before"))
        != mask_recall_id(compress(text))
    )
    with pytest.raises(ValueError, match="--baseline is for one source"):
        digest_files(tmp_path, baseline=tmp_path / "before")


def test_the_repeat_count_of_one_partition_is_not_shown_as_the_total(tmp_path, merged_results):
    block = ["connecting to the database", "ERROR connection refused"]
    noise = [f"gcc -c part{n}.c -o {'ab'[n.bit_count() % 2]}.o" for n in range(1500)]
    digest = digest_partitioned(
        tmp_path, join_lines(noise[:1100], block * 5, noise, noise, block * 7, noise)
    ).text
    assert merged_results and "database [×5 here]\nERROR connection refused [×12]" in digest
    assert "database [×7]" not in digest


def test_diffs_in_different_partitions_keep_their_positions(tmp_path, merged_results):
    def format_diff(path):
        return [
            f"diff --git a/{path} b/{path}",
            f"--- a/{path}",
            f"+++ b/{path}",
            "@@ -1 +1 @@",
            "-a=1",
            "+a = 1",
        ]

    log = [f"built module {n} of the project" for n in range(3000)]
    first = [*format_diff("src/net.py"), "error: net.py is not formatted"]
    second = [*format_diff("src/tls.py"), "error: formatter failed on tls.py"]
    text = digest_partitioned(tmp_path, join_lines([*log, *first, *log, *second, *log])).text
    assert merged_results and join_lines(first) in text and join_lines(second) in text

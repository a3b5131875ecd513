"""Property tests of the seven output guarantees. The number in a test's name is the guarantee's."""

import itertools
import json
import random
import re

import pytest
from claims.timeline import extract_entries
from digest.logs import (
    COMPRESSING_MODES,
    HARD_LIMIT_BYTES,
    MODES,
    PLAIN_PARTS,
    RECALL_ID,
    TARGET_BYTES,
    THRESHOLD_BYTES,
    build_noise,
    count_bytes,
    join_lines,
    limit_examples,
    logs,
    make_distinct_errors,
    make_prose,
    make_traceback,
    make_word,
    mask_recall_id,
    parse_gaps,
    run_toc,
    split_count,
    split_lines,
    strip_counts,
)
from digest.plugins import compress_with_plugin
from hypothesis import assume, given
from hypothesis import strategies as st

from toc_stream import Compressor, compress

modes = st.sampled_from(COMPRESSING_MODES)
detecting_modes = modes.filter(lambda mode: mode != "generic")
seeds = st.integers(0, 2**32)
FILE_PARTS = ("prose", "copies", "counter", "blank", "other scripts", "crlf", "invalid bytes", "colour")
LONG = (2 * THRESHOLD_BYTES, 3 * TARGET_BYTES)


def mask_numbers(line):
    return re.sub(r"<\d+…\d+>|\d+", "", line)


def shuffle_lines(lines, seed):
    return random.Random(seed).sample(lines, len(lines))


@limit_examples(20)
@given(st.sampled_from([1, 40, 120]), seeds, st.sampled_from(["diagnostic", "aggressive", "generic"]))
def test_1_every_distinct_error_appears(count, seed, mode):
    errors = make_distinct_errors(count)
    digest = compress(join_lines(shuffle_lines(errors + make_prose(900), seed)), mode)
    assert set(errors) <= set(strip_counts(digest))
    assert count_bytes(digest) <= HARD_LIMIT_BYTES


@limit_examples(5)
@given(st.integers(800, 1200), seeds)
def test_1_beyond_the_hard_limit_the_rest_is_counted(count, seed):
    errors = make_distinct_errors(count)
    digest = compress(join_lines(shuffle_lines(errors + build_noise(100), seed)))
    assert (
        HARD_LIMIT_BYTES - 1000 < count_bytes(digest) <= HARD_LIMIT_BYTES
    )  # Some bytes are reserved for the footer.
    assert re.search(
        rf"\b{len(set(errors) - set(strip_counts(digest)))} more errors; toc show \w+ --errors", digest
    )


@limit_examples(10)
@given(st.sampled_from([1, 30, 500]), seeds, modes)
def test_1_each_warning_gets_a_line_or_is_counted(count, seed, mode):
    warnings = [f"warning: {line}" for line in make_prose(count)]
    digest = compress(join_lines(shuffle_lines(warnings + build_noise(200), seed)), mode, command="make")
    counted = re.search(r"(\d+) more warning", split_lines(digest)[-1])
    assert len(set(warnings) - set(strip_counts(digest))) == (int(counted[1]) if counted else 0)
    assert count_bytes(digest) <= TARGET_BYTES


@limit_examples(20)
@given(logs(), modes, st.none() | st.integers(1, 4000), st.integers(1, 60))
def test_1_explicit_caps_are_hard(log, mode, max_bytes, max_lines):
    digest = compress(log, mode, max_bytes=max_bytes, max_lines=max_lines)
    assert count_bytes(digest) <= min(max_bytes or count_bytes(log), count_bytes(log))
    assert len(split_lines(digest)) <= max_lines


@limit_examples(20)
@given(st.integers(0, 60), st.integers(100, 500), seeds, modes)
def test_2_shown_and_omitted_lines_add_up_to_the_input(errors, others, seed, mode):
    lines = shuffle_lines(make_distinct_errors(errors) + make_prose(others) + build_noise(others), seed)
    digest = compress(join_lines(lines), mode)
    numbers = {line: number for number, line in enumerate(lines, 1)}
    covered_numbers = []
    for row in split_lines(digest):
        covered_numbers += [numbers[row]] if row in numbers else itertools.chain(*parse_gaps(row))
    assert covered_numbers == list(range(1, len(lines) + 1))


@limit_examples(20)
@given(logs([part for part in PLAIN_PARTS if part != "traceback"], LONG), modes)
def test_2_every_line_is_shown_counted_or_in_a_gap(log, mode):
    digest = compress(log, mode)
    assume("[aliases: " not in digest)
    omitted = [number for gap in parse_gaps(digest) for number in gap]
    assert omitted == sorted(set(omitted))
    shown_lines = set(strip_counts(digest))
    folds = {mask_numbers(line) for line, count in map(split_count, split_lines(digest)) if count > 1}
    for number, line in enumerate(split_lines(log), 1):
        assert not line or number in omitted or line in shown_lines or mask_numbers(line) in folds


@limit_examples(4)
@given(logs(sizes=LONG), modes)
def test_2_the_last_line_leads_to_the_exact_original(log, mode):
    log += join_lines(build_noise(100))
    footer = split_lines(compress(log, mode))[-1]
    assert f"{len(split_lines(log))} lines" in footer
    assert "--" not in footer.replace("--errors", "")  # It must not suggest a flag that bypasses toc.
    assert run_toc("show", RECALL_ID.search(footer)[0]).stdout == log.encode("utf-8", "surrogateescape")


@limit_examples(20)
@given(logs(PLAIN_PARTS, LONG), st.sampled_from(["diagnostic", "agentic", "generic"]))
def test_3_kept_lines_stay_in_order_and_are_not_reworded(log, mode):
    remaining = iter(split_lines(log))
    digest, _ = extract_entries(compress(log, mode, command="make"))  # A timeline has its own order.
    for line in strip_counts(digest):
        if "<*> is any value" in line:
            break
        pattern = r"\d+".join(map(re.escape, re.split(r"<\d+…\d+>", line)))
        assert line.startswith("[") or any(re.fullmatch(pattern, other) for other in remaining)


@limit_examples(20)
@given(st.integers(1, 30), st.sampled_from(["aggressive", "diagnostic"]))
def test_3_aliases_save_more_than_their_legend_and_leave_errors_exact(uses, mode):
    uuid = "3f2b8c1e-9d4a-4b7e-8c21-5a6f0e9d1b37"
    lines = [*[f"{line} {uuid}" for line in make_prose(uses)], *build_noise(200), f"ERROR lost {uuid}"]
    digest = compress(join_lines(lines), mode)
    assert lines[-1] in split_lines(digest)
    legend, _, rest = digest.partition("\n")
    if "$UUID1" in digest:
        assert f"$UUID1={uuid}" in legend
        assert count_bytes(digest) < count_bytes(rest.replace("$UUID1", uuid))
        assert set(strip_counts(rest.replace("$UUID1", uuid))) >= {lines[uses - 1]}
    else:
        assert mode == "diagnostic" or digest.count(uuid) <= 4


@limit_examples(20)
@given(st.integers(0, 255), modes)
def test_3_the_footer_agrees_with_the_exit_status(status, mode):
    digest = compress(join_lines(build_noise(200), "12 passed"), mode, exit_code=status)
    assert re.findall(r"exit status (\d+)", digest) == [str(status)] * bool(status)
    assert "no errors" not in digest.lower()


FORMATS = {
    "pytest -v": [f"tests/test_a.py::test_{make_word(index)} PASSED [ 50%]" for index in range(150)],
    "go test -v": [
        f"{marker} Test{make_word(index)}" for index in range(150) for marker in ("=== RUN  ", "--- PASS:")
    ],
    "gcc": [
        f"src/{make_word(index)}.c:3:1: warning: unused variable 'x' [-Wunused-variable]"
        for index in range(150)
    ],
    "find .": [f"./src/{make_word(index % 5)}/{make_word(index)}.py" for index in range(300)],
    "cat app.ndjson": [json.dumps({"level": "info", "msg": "served", "n": index}) for index in range(900)],
    "python job.py": make_traceback(1) * 40,
}


@pytest.mark.parametrize("command", FORMATS)
@limit_examples(5)
@given(st.integers(0, 150), seeds)
def test_4_a_line_that_no_summarizer_knows_is_kept(command, index, seed):
    known, unknown = FORMATS[command], f"the {make_word(seed)} mirror is read-only until Monday"
    assert unknown in strip_counts(
        compress(join_lines(known[:index], unknown, known[index:]), command=command)
    )


@limit_examples(30)
@given(logs() | st.text(), st.sampled_from(MODES))
def test_5_never_larger_the_same_each_time_and_stable_when_compressed_again(log, mode):
    digest = compress(log, mode)
    assert count_bytes(digest) < count_bytes(log) or digest == log
    assert mask_recall_id(compress(log, mode)) == mask_recall_id(digest)
    assert compress(digest, mode) == digest


@pytest.mark.parametrize("mode", MODES)
def test_5_empty_in_empty_out(mode):
    assert compress("", mode, exit_code=1) == ""


SHORT_LINES = [
    "",
    "ERROR disk full",
    "retrying the same request",
    "job {}",
    "gpu{} [####      ] 40%",
    "{}% used",
]


@given(st.lists(st.tuples(st.sampled_from(SHORT_LINES), st.integers(1, 8)), max_size=10), modes)
def test_5_below_the_threshold_no_fact_is_lost(runs, mode):
    lines = [template.format(index) for template, count in runs for index in range(count)]
    digest = compress(join_lines([f"\x1b[1m{line}\x1b[0m" for line in lines]), mode)
    unfolded = [line for line, count in map(split_count, split_lines(digest)) for _ in range(count)]
    assert sorted(filter(None, unfolded)) == sorted(filter(None, lines))
    # A block's copies are counted line by line, so order is that of first appearance.
    assert list(dict.fromkeys(filter(None, unfolded))) == list(dict.fromkeys(filter(None, lines)))


@limit_examples(20)
@given(
    logs(FILE_PARTS, (1, THRESHOLD_BYTES, TARGET_BYTES)),
    detecting_modes,
    st.sampled_from(["cat a.py", "sed -n 1,900p a.c", "git show HEAD:a.rs", "git status --porcelain"]),
)
def test_6_exact_content_passes_byte_for_byte(content, mode, command):
    assert compress(content, mode, command=command) == content


values = st.recursive(
    st.none() | st.integers(-(10**30), 10**30) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)


@limit_examples(20)
@given(
    values,
    st.sampled_from([1, 30, 400]),
    st.sampled_from([None, 2]),
    detecting_modes,
)
def test_6_json_in_gives_valid_json_out(value, copies, indent, mode):
    document = {"id": 10**29 + 7, "items": [{"n": index, "value": value} for index in range(copies)]}
    assert json.loads(compress(json.dumps(document, indent=indent), mode))["id"] == 10**29 + 7


@limit_examples(20)
@given(seeds, st.integers(200, 60_000), modes)
def test_6_binary_input_passes_unchanged(seed, length, mode):
    data = random.Random(seed).randbytes(length)
    pieces = []
    compressor = Compressor(mode=mode, write=pieces.append)
    compressor.feed(data)
    compressor.finish()
    assert (b"".join(pieces), compressor.stats.binary) == (data, True)


@limit_examples(20)
@given(st.integers(0, 5000), st.sampled_from([b"\0", b"\xff", b"\xe9", b"\0" * 8]))
def test_6_an_invalid_byte_does_not_make_a_log_binary(index, invalid_bytes):
    data = join_lines(build_noise(200), "ERROR disk full").encode()
    digest = compress(data[:index] + invalid_bytes + data[index:])
    assert "ERROR disk full" in split_lines(digest)
    assert len(digest) < 1000


@limit_examples(8)
@given(logs(sizes=LONG), modes)
def test_7_a_cache_that_cannot_be_written_costs_only_the_id(home, log, mode):
    (home / "taken").write_text("a file, where a folder is needed")
    log += join_lines(build_noise(100))
    compressor = Compressor(mode=mode, cache_dir=home / "taken" / "cache", command="make")
    compressor.feed(log)
    assert compressor.finish(2) == compress(log, mode, cache=False, exit_code=2, command="make")
    assert len(compressor.stats.problems) == 1


@pytest.mark.parametrize("method", ["take", "passages"])
@pytest.mark.parametrize("before", [0, 200, 4000])
def test_7_a_summarizer_that_raises_costs_one_line(tmp_path, before, method):
    plugin_source = f"""
        from toc_stream.summarizers.base import Summarizer

        def raise_if_selected(method):
            if method == {method!r}:
                raise RuntimeError("a fault\\nof two lines")

        class Failing(Summarizer):
            def take(self, line):
                if line.text != "section":
                    return False
                raise_if_selected("take")
                return True

            def passages(self, budget):
                raise_if_selected("passages")
                return []

        def detect(head, ended, options):
            return Failing(options)
    """
    text = join_lines("ERROR early", ["tick tock " * 30] * before, "section", build_noise(200), "ERROR late")
    digest, problems = compress_with_plugin(tmp_path, plugin_source, text, command="make", exit_code=2)
    assert {"ERROR early", "ERROR late"} <= set(split_lines(digest))
    assert "exit status 2" in digest
    assert problems == ["a summarizer failed (RuntimeError: a fault of two lines)"]

import gc
import itertools
import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toc_stream import Compressor, compress, get_stats

# `aggressive` mode folds any JSON over 3,072 bytes and adds no even sample, so an item is shown only for a
# reason. It uses half of `target_bytes`, which makes this the default budget.
NO_SAMPLE = {"mode": "aggressive", "target_bytes": 2 * 12_288}
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=10,
)


def make_jobs(count, **changes):
    """`index7={...}` changes the job at index 7."""
    plain = {"status": "ok", "exit_code": 0, "error": None, "failed": 0, "ms": 250}
    return [{"id": f"job-{n:05}", **plain, **changes.get(f"index{n}", {})} for n in range(count)]


def compress_value(value, **options):
    settings = options if "mode" in options else NO_SAMPLE | options
    return compress(json.dumps(value, indent=1), cache=False, **settings)


def compress_in_chunks(data, chunk_sizes=(1 << 20,), **options):
    """Compress `data`, cut into chunks of the `chunk_sizes` in rotation."""
    compressor = Compressor(cache=False, threshold_bytes=0, **NO_SAMPLE, **options)
    offset, sizes = 0, itertools.cycle(chunk_sizes)
    while chunk := data[offset : offset + next(sizes)]:
        compressor.feed(chunk)
        offset += len(chunk)
    output = compressor.finish()
    assert compressor.stats.problems == []
    return output.encode()


def get_markers(items):
    return [item["_toc_omitted"] for item in items if isinstance(item, dict) and "_toc_omitted" in item]


def contains_value(value, expected):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value == expected or any(contains_value(part, expected) for part in children)


def test_a_long_array_keeps_its_edges_and_counts_the_rest():
    items = make_jobs(300, index150={"status": "failed"})
    out = json.loads(compress(json.dumps({"jobs": items, "total": 300}), **NO_SAMPLE))
    first, second = get_markers(out["jobs"])
    assert [item for item in out["jobs"] if "id" in item] == [*items[:3], items[150], *items[-2:]]
    assert (first["count"], second, out["total"]) == (147, {"count": 147}, 300)
    assert first["values"]["status"] == {"ok": 299, "failed": 1}
    assert first["recall"].startswith("toc show ")


def test_the_default_mode_adds_a_sample_and_counts_the_rest():
    items = make_jobs(600, index151={"status": "failed"})
    out = json.loads(compress(json.dumps(items)))
    shown = [item for item in out if "id" in item]
    assert all(item in shown for item in [*items[:3], items[151], *items[-2:]])
    assert len(shown) > 20 and shown == [item for item in items if item in shown]
    assert len(shown) + sum(marker["count"] for marker in get_markers(out)) == 600


@pytest.mark.parametrize(
    "change",
    [
        {"error": "disk full"},
        {"error": {"code": 7}},
        {"errors": ["no such user"]},
        {"failed": 2},
        {"exit_code": -9},
        {"statusCode": 404},
        {"status": "503 Service Unavailable"},
        {"status": "CreateContainerConfigError"},
        {"conclusion": "timed_out"},
        {"ok": False},
        {"status": "\x1b[31mfailed\x1b[0m"},
        {"status": 503.0},
        {"level": 50},
        {"message": "connection refused by the peer"},
        {"steps": [{"inner": {"returncode": 1}}]},
    ],
)
def test_failures_are_kept_even_when_they_are_not_rare(change):
    items = make_jobs(120, **{f"index{n}": change for n in range(10, 100, 6)})
    out = json.loads(compress_value(items))
    assert all(item in out for item in items[10:100:6])


@pytest.mark.parametrize(
    "change",
    [
        {"error": ""},
        {"errors": []},
        {"error": {"code": 0, "message": ""}},
        {"failureThreshold": 3},
        {"area_code": 415},
        {"battery_level": 50},
        {"statusCode": 304},
        {"name": "test_handles_error"},
        {"path": "src/error.rs"},
        {"message": "12 passed, 0 failed"},
    ],
)
def test_look_alikes_are_not_failures(change):
    assert (
        len(json.loads(compress_value(make_jobs(120, **{f"index{n}": change for n in range(10, 100, 3)}))))
        == 6
    )


@pytest.mark.parametrize(
    "change", [{"status": "stuck"}, {"ms": 98_000}, {"ms": -1}, {"ms": "250"}, {"extra": 1}]
)
def test_a_rare_value_or_schema_is_kept(change):
    items = make_jobs(200, index77=change)
    assert items[77] in json.loads(compress_value(items))


def test_an_item_that_lacks_a_key_is_kept():
    items = make_jobs(200)
    del items[90]["ms"]
    assert items[90] in json.loads(compress_value(items))


def test_a_burst_is_grouped_and_hides_nothing():
    burst = {f"index{n}": {"error": f"timed out after {n} ms"} for n in range(10, 900)}
    items = make_jobs(1000, **burst | {"index500": {"error": "disk full"}})
    out = json.loads(compress_value(items))
    (group,) = get_markers(out)[0]["more_errors"]
    assert items[10] in out and items[500] in out
    assert group["count"] == 888 and group["as"][0] == "job-00011"


def test_the_outlier_in_a_burst_is_kept_whatever_its_field():
    burst = {
        f"index{n}": {"status": "failed", "why": "quota" if n == 250 else "no route"} for n in range(10, 300)
    }
    items = make_jobs(320, **burst)
    assert items[250] in json.loads(compress_value(items))


def test_a_tree_too_large_to_buffer_keeps_its_failure():
    """The leaves are 5 MB, and 3 MB of ordinary members are buffered."""
    leaves = [{"text": "lorem " * 800, "error": "disk full" if n == 617 else None} for n in range(1_024)]
    while len(leaves) > 1:
        leaves = [{"a": a, "b": b} for a, b in zip(leaves[::2], leaves[1::2], strict=True)]
    assert contains_value(json.loads(compress_value(leaves)), "disk full")


def test_distinct_errors_pass_the_target_and_are_counted_past_the_hard_limit():
    def make_word(n):
        return "".join("ghijklmnop"[int(digit)] for digit in str(n))

    items = [{"error": f"cannot open the file of {make_word(n)}"} for n in range(2000)] + [
        {"error": "oom"},
        *[{}] * 5,
    ]
    text = compress_value(items[:400])
    assert len(text) > 12_288 and json.loads(text) == items[:400]
    text = compress_value(items)
    out = json.loads(text)
    assert len(text) <= 28_000 and {"error": "oom"} in out
    assert sum("error" in item for item in out) + get_markers(out)[0]["errors_not_shown"] == 2001
    assert all(item in json.loads(compress_value(items, mode="agentic")) for item in items[::100])


def test_agentic_keeps_each_decision_value():
    items = make_jobs(400, **{f"index{n}": {"note": f"retry {n} hit a timeout"} for n in range(0, 400, 2)})
    text = compress_value(items, mode="agentic")
    assert all(f"retry {n} hit a timeout" in text for n in range(0, 400, 2))
    assert compress(text, mode="agentic") == text


def test_agentic_reads_json_as_text_when_its_decision_values_are_too_many_to_buffer():
    """The failed members are 8 MB, and 6 MB of them are buffered."""
    notes = [f"retry {n} hit a timeout" for n in range(2_000)]
    compressor = Compressor(mode="agentic", cache=False)
    compressor.feed(json.dumps([{"note": note, "body": "x" * 4_000} for note in notes], indent=1))
    assert re.findall(r"retry \d+ hit a timeout", compressor.finish()) == notes
    assert "json" not in compressor.stats.summarizer and compressor.stats.problems == []


def test_a_wide_object_has_one_marker():
    items = {job["id"]: job for job in make_jobs(1500, index700={"exit_code": 1})}
    pairs = json.loads(compress_value(items), object_pairs_hook=list)
    out = json.loads(compress_value(items))
    assert len(pairs) == len(out) == 7
    assert out["job-00700"] == items["job-00700"] and out["_toc_omitted"]["count"] == 1494


def test_kept_values_are_exact():
    item = r'{"z":123456789012345678901234567890,"a":1.10,"a":-0E+0,"é":"\u00e9\/\ud800","error":1e999}'
    text = "[" + ", ".join(["{}"] * 600 + [item.replace('":', '" : ')] + ["{}"] * 600) + "]"
    folded = compress(text, cache=False, **NO_SAMPLE)
    assert "_toc_omitted" in folded and item in folded
    assert item in compress(text, cache=False)


@pytest.mark.parametrize("lines", [800, 8_000])
def test_a_huge_string_keeps_its_failure_and_its_length(lines):
    log = "étape 😀 ok\n" * lines + "error: linker cc not found\n" + '"next"\\ 😀\n' * lines
    data = json.dumps({"log": log, "blob": "QUJD" * 3 * lines}, ensure_ascii=lines < 1000).encode()
    out = json.loads(compress_in_chunks(data))
    assert "error: linker cc not found" in out["log"] and out["log"].startswith("étape 😀 ok")
    assert f"shortened from {12 * lines} bytes" in out["blob"] and len(out["blob"]) < 200
    assert compress_in_chunks(data, [4_099]) == compress_in_chunks(data)


@pytest.mark.parametrize("limit", [2, 3, 40, 90, 200, 500, 1_500])
def test_a_hard_cap_gives_valid_json_with_errors_first(limit):
    text = compress_value({"data": make_jobs(200, index99={"error": "disk full"})}, max_bytes=limit)
    json.loads(text)
    assert len(text.encode()) <= limit
    assert "disk full" in text or limit < 500


def test_max_lines_keep_and_modes():
    items = make_jobs(300)
    assert compress_value(items, max_lines=1).count("\n") == 1
    assert items[123] in json.loads(compress_value(items, keep=['"id": "job-00123"']))
    long_items = [{"id": n, "text": f"lorem {n} ipsum " * 60} for n in range(30)]
    assert (
        len(compress_value(long_items, mode="ultra"))
        <= 2_048
        < len(compress_value(long_items, mode="aggressive"))
        <= 6_144
    )


def test_a_short_array_over_the_budget_names_every_item():
    items = [{"name": f"pod-{n}", "spec": "lorem ipsum " * 80} for n in range(30)]
    shown = [item["name"] for item in json.loads(compress_value(items)) if "name" in item]
    assert shown == [item["name"] for item in items]


def test_small_json_passes_unchanged():
    text = json.dumps([0] * 200, indent=2)
    assert compress(text) == text


def test_a_sequence_of_documents_stays_a_sequence():
    text = "".join(json.dumps(job, indent=2) + "\n" for job in make_jobs(100, index50={"failed": 1}))
    out = compress(text, **NO_SAMPLE)
    assert '"job-00050"' in out and '"job-00051"' not in out and compress(out, **NO_SAMPLE) == out


def test_a_snapshot_parses_and_changes_nothing():
    data = json.dumps({"a": {"jobs": make_jobs(1500, index900={"error": "disk full"})}})
    compressor = Compressor(cache=False)
    for start in range(0, len(data), 40_001):
        compressor.feed(data[start : start + 40_001])
        snapshot = json.loads(compressor.snapshot())
    assert contains_value(snapshot, "disk full")
    assert compressor.finish() == compress(data, cache=False)


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-40], lambda text: text + "]\n", "[" * 201 + "{}" + "]" * 201]
)
def test_broken_or_too_deep_json_takes_the_text_path(damage):
    text = json.dumps(make_jobs(100, index50={"error": "disk full"}), indent=1)
    broken = damage.format(text) if isinstance(damage, str) else damage(text)
    for options in ({}, NO_SAMPLE):
        assert get_stats(broken, cache=False, **options).summarizer != "json"
        assert "disk full" in compress(broken, cache=False, **options)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("HTTP/1.1 200 OK\r\nRetry-After: 30\r\n\r\n", ""),
        ("* Host localhost:80 was resolved.\n< HTTP/1.1 200 OK\n<\n", ""),
        ("[warn] config is deprecated\n", "\nKilled\n"),
        ("", "* Connection #0 left intact\n"),
        ("```json\n", "\n```\n"),
    ],
)
def test_json_between_a_few_lines_of_text_is_folded(before, after, indent):
    items = make_jobs(600, index250={"exit_code": 3})
    text = before + json.dumps(items, indent=indent) + after
    out = compress(text, cache=False)
    first, last = [line for line in before.splitlines() if line], after.strip().splitlines()
    lines = out.splitlines()
    assert lines[: len(first)] + lines[len(lines) - len(last) :] == first + last
    assert items[250] in json.loads("".join(lines[len(first) : len(lines) - len(last)]))
    compressor = Compressor(cache=False)
    for start in range(0, len(text), 7):
        compressor.feed(text[start : start + 7])
    assert compressor.finish() == out == compress(out, cache=False)


def test_json_in_a_long_log_takes_the_text_path():
    text = "starting\n" + json.dumps(make_jobs(100), indent=1) + "\n" + "waiting\n" * 900 + "error: gave up\n"
    for options in ({}, NO_SAMPLE):
        assert get_stats(text, cache=False, **options).summarizer != "json"
        assert "error: gave up" in compress(text, cache=False, **options)


@pytest.mark.parametrize(
    ("common", "outlier"),
    [("request {} got status 500", "request 7 got status 404"), ("E0308 in unit {}", "E0425 in unit 7")],
)
def test_a_code_in_a_burst_of_failures_makes_another_group(common, outlier):
    items = [{"id": n, "error": outlier if n == 2500 else common.format(n)} for n in range(4000)]
    out = json.loads(compress_value(items))
    assert items[2500] in out
    assert sum(marker["count"] for marker in get_markers(out)) + sum("id" in item for item in out) == 4000


@pytest.mark.parametrize(
    ("data", "offset"),
    [
        (b"[1,]", 3),
        (b'{"a" 1}', 5),
        (b"[01]", 3),
        (b'["\\x"]', 3),
        (b'["a\n"]', 3),
        (b"[1}", 2),
        (b"[None]", 5),
        (b"[1", 2),
    ],
)
def test_a_syntax_error_is_reported_at_its_offset(data, offset):
    """Only a syntax error after the first 8 MB is reported. An earlier one makes all of the input text."""
    prefix = b"[0," + b" " * 8_500_000
    for size in (1, 100):
        output = compress_in_chunks(prefix + data, [len(prefix), *[size] * len(data)])
        assert b"[not valid JSON from byte %d;" % (len(prefix) + offset) in output


@pytest.mark.parametrize(
    "line",
    [
        "[INFO] start",
        "[2026-01-01 10:00] up",
        "[    0.000000] Linux",
        "[1/9] cc",
        '{"a":1}',
        "{main} x",
        '"GET /" 200',
    ],
)
def test_logs_are_not_detected_as_json_or_yaml(line):
    assert get_stats(f"{line}\n" * 5_000, cache=False).summarizer not in ("json", "yaml")


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*'[]{}:,"\\ -.eE+019', "true", "null", "false", '"a"', "\\u00e9"]), max_size=8)
)
def test_the_scanner_accepts_what_the_standard_library_does(tokens):
    from toc_stream.classify.structured.scanner import JsonScanner

    text = '{"k":[' + "".join(tokens) + "]}"
    compact = JsonScanner().compact_object(text.encode())
    try:
        expected = json.loads(text)
    except ValueError:
        expected = None
    assert (compact and json.loads(compact)) == expected


@settings(max_examples=25)
@given(
    values,
    st.lists(values, min_size=1, max_size=4),
    st.integers(0, 90),
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_any_json_stays_valid_and_keeps_its_anomaly(extra, filler, position, indent, is_keyed):
    anomaly = {"error": "disk full", "extra": extra}
    items = [filler[n % len(filler)] for n in range(90)]
    items.insert(position, [{"nested": anomaly}])
    data = json.dumps(
        {"a": dict(enumerate(items)) if is_keyed else items}, indent=indent, ensure_ascii=is_keyed
    ).encode()
    out = compress_in_chunks(data)
    assert contains_value(json.loads(out), anomaly)
    assert compress_in_chunks(out) == out


@settings(max_examples=25)
@given(st.lists(values, max_size=5), st.integers(1, 50), st.integers(3, 3_000))
def test_chunks_and_indentation_never_change_the_result(filler, size, limit):
    # The padding makes each container span several chunks, and exceed the 32 KB above which it is streamed.
    members = [*filler, "lorem ipsum " * 500] * 12
    value = {"a": members, "b": [{"c": members, "error": "disk full"}, filler]}
    limits = {"max_bytes": limit, "answer_bytes": 3_000}
    out = compress_in_chunks(json.dumps(value).encode(), **limits)
    assert compress_in_chunks(json.dumps(value, indent=1).encode(), [size] * 20 + [997], **limits) == out
    json.loads(out)
    assert len(out) <= limit


@pytest.mark.parametrize("is_keyed", [False, True])
def test_a_long_marker_is_unchanged_by_a_second_compression(is_keyed):
    rows = [{f"a_long_field_name_{n}": row // (n + 1) % 9 for n in range(20)} for row in range(120)]
    first = compress_value({"rows": dict(enumerate(rows * 9)) if is_keyed else rows})
    (marker,) = [line for line in first.splitlines() if "_toc_omitted" in line]
    # Compressed JSON that fits is passed through, so a long string forces it to be rendered again.
    second = compress(json.dumps({"log": "a b " * 9_000, **json.loads(first)}), cache=False)
    assert len(marker) > 1_000 and marker in second.splitlines()


def test_memory_does_not_grow_with_the_document():
    def measure_retained_bytes(copies):
        compressor = Compressor(cache=False)
        compressor.feed(b'{"a":[' + b'{"text":"%s"},' % (b"x" * 1_000) * copies)
        seen, stack = {}, [compressor]
        while stack:
            referent = stack.pop()
            if id(referent) not in seen and not callable(referent):
                seen[id(referent)] = sys.getsizeof(referent)
                stack += gc.get_referents(referent)
        return sum(seen.values())

    # Both are over 8 MB, up to which the input itself is buffered in case of a syntax error.
    assert measure_retained_bytes(12_000) < measure_retained_bytes(9_000) + 100_000


@pytest.mark.parametrize("text", ["NaN", "Infinity", "-Infinity"])
def test_a_non_finite_number_is_kept_as_written(text):
    output = compress_value(make_jobs(3000, index1500={"ms": float(text)}))
    assert sum(marker["count"] for marker in get_markers(json.loads(output))) > 2900
    assert re.search(rf'"id":"job-01500"[^}}]*"ms":{text}}}', output)

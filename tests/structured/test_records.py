import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toc_stream import Compressor, compress, get_stats


def format_logfmt(record):
    return " ".join(
        f"{key}={json.dumps(value) if ' ' in str(value) else value}" for key, value in record.items()
    )


@pytest.fixture(params=[json.dumps, format_logfmt], ids=["ndjson", "logfmt"])
def format_record(request):
    return request.param


def make_log(format_record, count=300, **changes):
    def make_record(n):
        plain = {"ts": f"2026-03-01T10:{n // 60:02}:{n % 60:02}Z", "level": "info", "msg": f"served user {n}"}
        return plain | {"status": 200, "zone": "north", "errors": 0} | changes.get(f"index{n}", {})

    return [format_record(make_record(n)) for n in range(count)]


def compress_lines(lines, **options):
    return compress("\n".join(lines) + "\n", cache=False, **options)


def test_the_overview_gives_schema_levels_span_and_templates(format_record):
    out = compress_lines(make_log(format_record, index9={"level": "warn", "msg": "slow query"}))
    assert out.startswith("[log: 2026-03-01T10:00:00Z to 2026-03-01T10:04:59Z]\n[300 ")
    assert " records: 299 info, 1 warn]\n" in out
    assert "status number" in out and "zone: north ×300" in out
    assert "\nserved user <*> [299 alike]" in out and out.count("slow query") == 1
    assert len(out) < 1_500 and compress(out) == out


@pytest.mark.parametrize(
    "change",
    [{"level": "error"}, {"level": "warn"}, {"status": 503}, {"errors": 2}, {"zone": "moon"}, {"extra": "x"}],
)
def test_an_anomaly_is_shown_verbatim(format_record, change):
    lines = make_log(format_record, index150=change)
    out = compress_lines(lines)
    assert lines[150] in out and lines[151] not in out


def test_each_record_with_a_rare_outcome_outranks_the_message_list(format_record):
    words = ["".join("ghijklmnop"[int(digit)] for digit in str(n)) for n in range(1_000)]
    changes = {f"index{n}": {"msg": f"{words[n]} {words[-n]} {words[n // 2]} done"} for n in range(1_000)}
    rare_indexes = range(200, 900, 100)
    for index in rare_indexes:
        changes[f"index{index}"]["status"] = 304
    lines = make_log(format_record, 1_000, **changes)
    out = compress_lines(lines)
    assert all(lines[index] in out for index in rare_indexes)


def test_a_burst_is_counted_and_hides_nothing(format_record):
    burst = {
        f"index{n}": {"level": "error", "msg": f"lost job {n}", "path": f"/p{n % 2}"} for n in range(20, 220)
    }
    lines = make_log(format_record, **burst | {"index100": {"level": "fatal", "msg": "disk full"}})
    out = compress_lines(lines)
    assert f"{lines[20]}\n[199 alike" in out and lines[100] in out and "/p1" in out
    assert "disk full" in compress_lines(lines, max_bytes=600)


def test_errors_beyond_the_hard_limit_are_counted(format_record):
    words = ["".join("ghijklmnop"[int(digit)] for digit in str(n)) for n in range(600)]
    out = compress_lines(
        make_log(
            format_record,
            600,
            **{f"index{n}": {"level": "error", "msg": f"lost {words[n]}"} for n in range(600)},
        )
    )
    shown = sum(line.startswith(("{", "ts=")) for line in out.splitlines())
    assert 7_000 < len(out.encode()) <= 9_500 and f"not shown: {600 - shown} records failed" in out


def test_a_long_error_does_not_displace_another(format_record):
    changes = {
        "index50": {"level": "error", "msg": "query rejected: " + "select a column, " * 2_000},
        "index60": {"level": "error", "msg": "disk full", "hint": "remove old files " * 40},
    }
    lines = make_log(format_record, **changes)
    out = compress_lines(lines)
    assert lines[50][:700] in out and lines[60] in out and "not shown" not in out


def test_other_lines_go_to_the_generic_path(format_record):
    lines = make_log(format_record)
    lines[100:100] = ["Segmentation fault (core dumped)", '{"cut": "sho']
    out = compress_lines(lines)
    assert "Segmentation fault (core dumped)" in out and "\n[300 " in out


def test_keep_and_agentic(format_record):
    lines = make_log(
        format_record, **{f"index{n}": {"level": "error", "msg": f"job {n} failed"} for n in range(50, 90)}
    )
    assert lines[123] in compress_lines(lines, keep=["user 123"])
    out = compress_lines(lines, mode="agentic")
    assert all(line in out for line in lines[50:90])


def test_a_few_records_within_the_budget_are_all_shown(format_record):
    lines = make_log(format_record, 45)
    assert compress_lines(lines) == "\n".join(lines) + "\n"


def test_a_per_line_prefix_does_not_hide_the_format(format_record):
    text = "".join(f"web-1  | {line}\n" for line in make_log(format_record))
    assert get_stats(text).summarizer in ("ndjson", "logfmt")


def test_assignments_are_not_logfmt():
    assert get_stats("".join(f"OPTION_{n}=-Da=b -Dc=d plain\n" for n in range(300))).summarizer != "logfmt"


def test_logfmt_values():
    fields = r'a=1.10 b="x \"y\"" c= d=C:\tmp e=true f=1.2.3'
    overview = compress_lines([f'level=info msg="served {n}" {fields}' for n in range(300)]).splitlines()
    assert overview[1].endswith("a number, b string, c string, d string, e boolean, f string")
    values = ["a: 1.10", r"b: x \"y\"", 'c: ""', r"d: C:\\tmp", "e: true", "f: 1.2.3"]
    assert overview[2:8] == [f"{value} ×300" for value in values]


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(["a=", " b=", '"', '\\"', "\\\\", " ", "=", "x", "1", "\t", "\0", "é"]), max_size=9
    )
)
def test_any_line_is_rejected_or_becomes_a_record(parts):
    lines = [f'level=info msg="served user {n}" k=v' for n in range(100)]
    lines.insert(70, "k=v a=" + "".join(parts))
    compressor = Compressor(cache=False)
    compressor.feed("\n".join(lines) + "\n")
    overview = compressor.finish()
    assert compressor.stats.problems == []
    record_count = int(re.match(r"\[(\d+) logfmt records", overview)[1])
    assert record_count in (100, 101) and f"k: v ×{record_count}\n" in overview


@pytest.mark.parametrize("failed", [150, 151])
def test_records_on_both_sides_of_a_bare_return_are_read(format_record, failed):
    lines = make_log(format_record, **{f"index{failed}": {"level": "error", "msg": "ledger is locked"}})
    text = compress(
        "\n".join(lines[:151]) + "\r" + "\n".join(lines[151:]) + "\n", cache=False, answer_bytes=4_000
    )
    assert "\n[300 " in text and lines[failed] in text


@pytest.mark.parametrize("level", ["error", "warn"])
@pytest.mark.parametrize("positions", [(50, 399), (0, 399), (1, 2, 90), (50, 60, 399)])
def test_a_record_is_shown_or_counted_but_not_both(level, positions):
    lines = [
        f'level={level} msg="no route" id={n}' if n in positions else f'level=info msg="served" id={n}'
        for n in range(400)
    ]
    out = compress("".join(f"{line}\n" for line in lines))
    counted = sum(int(total) - 1 for total in re.findall(r"\n\[(\d+) alike", out))
    assert out.count(f'level={level} msg="no route"') + counted == len(positions)


def test_long_data_gets_an_overview_of_its_rows():
    rows = [{"id": n, "price": 100 + n * 37 % 800, "land": "nz" if n == 1501 else "de"} for n in range(3_000)]
    out = compress("".join(json.dumps(row) + "\n" for row in rows))
    records = [json.loads(line) for line in out.splitlines()]
    marker = next(record["_toc_omitted"] for record in records if "id" not in record)
    assert marker["ranges"]["price"] == [100, 899] and marker["values"] == {"land": {"de": 2999, "nz": 1}}
    shown = [record for record in records if "id" in record]
    assert rows[1501] in shown and all(row == rows[row["id"]] for row in shown)
    assert {row["id"] // 300 for row in shown} == set(range(10)) and len(shown) < 36


@pytest.mark.parametrize(("key", "is_log"), [("level", True), ("log.level", True), ("risk_level", False)])
def test_only_a_log_level_key_makes_records_a_log(key, is_log):
    lines = [json.dumps({"message": f"account {n} was reviewed", key: "info"}) for n in range(150)]
    assert ("account 77 " not in compress_lines(lines)) == is_log

"""The timeline of a service log, and the selection of its lines by time."""

import json
import random
import re
from datetime import UTC, datetime, timedelta

import pytest
from claims.checker import check_digest
from digest.logs import join_lines

from toc_stream import Compressor, OptionError, compress, digest_files

START = datetime(2026, 12, 31, 23, 50, tzinfo=UTC)  # The log crosses midnight and the year.
DURATION_SECONDS, ONSET_SECOND, END_SECOND = 1200, 700, 900
PINO_LEVELS = {"INFO": 30, "WARN": 40, "ERROR": 50}


def format_record(layout, second, level, message, fields):
    time = START + timedelta(seconds=second)
    pairs = "".join(f" {key}={value}" for key, value in fields.items())
    epoch_record = {"level": PINO_LEVELS[level], "time": int(time.timestamp() * 1000), "msg": message}
    return {
        "iso": f"{time:%Y-%m-%dT%H:%M:%S}.000+02:00 {level} {message}{pairs}",
        "syslog": f"{time:%b %d %H:%M:%S} web app[7]: {level} {message}{pairs}",
        "clock": f"{time:%I:%M:%S %p} {level} {message}{pairs}",
        "logfmt": f'ts={time:%Y-%m-%dT%H:%M:%S}Z level={level.lower()} msg="{message}"{pairs}',
        "ndjson": json.dumps(epoch_record | fields),
        "untimed": f"{level} {message}{pairs}",
    }[layout]


def generate_records(incident="", seed=0):
    """Yield (second, level, message, fields), with a steady background of errors."""
    rng = random.Random(seed)
    for second in range(DURATION_SECONDS):
        is_broken = ONSET_SECOND <= second < END_SECOND
        tenant = rng.choice(["acme", "birch", "cedar", "delta", "elm"])
        if incident and second == ONSET_SECOND - 5:
            yield second, "INFO", "settings reloaded", {"pool_max": 5}
        if incident == "silence" and is_broken:
            continue
        if second % 10 == 0 and not (incident == "stop" and second >= ONSET_SECOND):
            yield second, "INFO", "heartbeat sent", {}
        if rng.random() < 0.5:
            duration = rng.randint(20, 40) * (40 if incident == "step" and second >= ONSET_SECOND else 1)
            yield second, "INFO", "request finished", {"tenant": tenant, "dur_ms": duration}
        if rng.random() < 0.02:
            yield second, "ERROR", "sync denied", {"tenant": tenant}
        if is_broken and second % 4 == 0 and incident in ("onset", "surge"):
            message = "pool timeout" if incident == "onset" else "sync denied"
            yield second, "ERROR", message, {"tenant": "elm" if incident == "surge" else tenant}


def generate_log(incident="", layout="iso", seed=0):
    return [format_record(layout, *record) for record in generate_records(incident, seed)]


def find_line_numbers(lines, text):
    return [number for number, line in enumerate(lines, 1) if text in line]


def get_timeline(lines):
    """Return the timeline's rows, after checking every claim of the digest."""
    text = join_lines(lines)
    digest = compress(text, cache=False)
    assert check_digest(text.encode(), digest.encode()).violations == []
    return re.findall(r"(?m)^(?:[\d:]+ )?line \d+\b.*", digest)


@pytest.mark.parametrize("layout", ["iso", "syslog", "clock", "logfmt", "ndjson", "untimed"])
def test_an_onset_follows_the_rare_line_before_it(layout):
    lines = generate_log("onset", layout)
    [change], errors = find_line_numbers(lines, "reloaded"), find_line_numbers(lines, "pool timeout")
    times = [""] * 3 if layout == "untimed" else ["00:01:35 ", "00:01:40 ", "00:04:56 "]
    rare_row, onset_row = get_timeline(lines)
    assert rare_row.startswith(f"{times[0]}line {change}: ") and "settings reloaded pool_max=5" in rare_row
    assert onset_row.startswith(f"{times[1]}line {errors[0]} to {times[2]}line {errors[-1]} begins: ERROR ")
    assert onset_row.endswith("[50 alike]")


@pytest.mark.parametrize("layout", ["iso", "ndjson"])
@pytest.mark.parametrize(
    ("incident", "pattern"),
    [
        (
            "surge",
            r"00:01:.* surges: ERROR sync .* \[\d+ of \d+ alike\] \[tenant=elm in \d+ of \d+ sampled\]",
        ),
        ("step", r"00:01:.* steps: request finished .* \[dur_ms goes from about \d\d to about 1\d\d\d\]"),
        ("stop", r"00:01:30 line \d+ stops: heartbeat sent \[until then every 10 s\]"),
        ("silence", r"00:01:3\d line \d+ to 00:05:00 line \d+ silence"),
    ],
)
def test_each_kind_of_change_is_stated_once(incident, pattern, layout):
    rows = get_timeline(generate_log(incident, layout))
    assert sorted((bool(re.fullmatch(pattern, row)), "reloaded" in row) for row in rows) == [
        (False, True),
        (True, False),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_log_has_no_timeline(seed):
    assert get_timeline(generate_log(seed=seed)) == []


def test_unsorted_records_give_the_true_span_and_no_silence():
    lines = generate_log("onset")
    lines = lines[400:] + lines[:200] + lines[200:400][::-1]
    digest = compress(join_lines(lines), cache=False)
    assert digest.startswith(f"[log: {min(lines).split()[0]} to {max(lines).split()[0]};")
    assert re.findall(r" (begins|ends|surges|stops|steps|silence)\b", digest) == ["begins"]


def test_a_client_that_dominates_a_status_is_named():
    rng, lines = random.Random(1), []
    for second in range(DURATION_SECONDS // 2):
        is_limited = 300 <= second < 400 and second % 2
        client, status = (99, 429) if is_limited else (rng.randrange(20), rng.choices([200, 404], [30, 1])[0])
        time = f"{START + timedelta(seconds=second):%d/%b/%Y:%H:%M:%S} +0000"
        lines.append(f'10.0.0.{client} - - [{time}] "GET /item/{second} HTTP/1.1" {status} 612')
    [row] = get_timeline(lines)
    assert row.startswith("23:55:01 line 302 to 23:56:39 line 400 begins: ")
    assert row.endswith("[50 alike] [10.0.0.99 in 50 of 50 sampled]")


def test_several_sources_give_one_timeline(tmp_path):
    lines = generate_log("onset")
    (tmp_path / "config.log").write_text(join_lines([line for line in lines if " INFO " in line]))
    (tmp_path / "errors.log").write_text(join_lines([line for line in lines if " INFO " not in line]))
    result = digest_files([tmp_path], cache=False)
    rare, onset = result.summary.timeline
    assert (rare.kind, rare.time, onset.kind, onset.count) == ("line", "00:01:35", "begins", 50)
    assert rare.source.endswith("config.log") and onset.source.endswith("errors.log")
    assert f"00:01:40 {onset.source} line {onset.line} to " in result.text


def test_an_unrelated_source_from_another_year_gives_a_healthy_log_no_timeline(tmp_path):
    (tmp_path / "api.log").write_text(join_lines(generate_log()))
    backups = [
        f"2019-04-02T01:{minute:02}:{second:02}Z INFO tape verified"
        for minute in range(9)
        for second in range(60)
    ]
    (tmp_path / "backup.log").write_text(join_lines(backups))
    assert digest_files(str(tmp_path)).summary.timeline == []


def test_the_ndjson_summary_has_the_timeline():
    summary = json.loads(compress(join_lines(generate_log("onset")), format="ndjson").splitlines()[-1])
    assert [entry["kind"] for entry in summary["timeline"]] == ["line", "begins"]
    assert summary["timeline"][1]["until"]["time"] == "00:04:56"


def test_the_chart_shows_when_the_errors_came():
    [bars] = re.findall(r"\[errors (.*)\]", compress(join_lines(generate_log("onset")), chart=True))
    assert ONSET_SECOND <= bars.index("█") * DURATION_SECONDS / len(bars) < END_SECOND


@pytest.mark.parametrize(
    ("layout", "since", "until"),
    [
        ("iso", "00:01", "00:05"),
        ("iso", "2026-12-31T22:01:00Z", "2027-01-01T00:05:59.000+02:00"),
        ("syslog", "Jan  1 00:01:00", "2027-01-01 00:05"),
        ("clock", "12:01 AM", "00:05"),
        ("ndjson", "1798761660000", "00:05"),
    ],
)
def test_a_digest_of_a_time_range_keeps_the_line_numbers(layout, since, until):
    records = list(generate_records("onset"))
    lines = generate_log("onset", layout)
    numbers = [number for number, record in enumerate(records, 1) if 660 <= record[0] < 960]
    digest = compress(join_lines(lines), since=since, until=until, cache=False, answer_bytes=6000)
    assert f"00:01:40 line {find_line_numbers(lines, 'pool timeout')[0]} " in digest
    assert lines[numbers[-1] - 1] in digest and f"[toc: {len(lines)} lines" in digest
    assert re.search(r"\[… 1-(\d+)\]", digest) and lines[0] not in digest


def test_a_range_that_cannot_be_used_is_explained():
    with pytest.raises(OptionError, match=r"since must be a time .* not 'noon'"):
        compress("text", since="noon")
    two_days = "".join(f"2026-03-0{day} 0{hour}:00:00 INFO tick\n" for day in (1, 2) for hour in range(9))
    for text, since, cause in [
        ("no times\n", "03:12", "has none"),
        (two_days, "03:00", "ambiguous"),
        (two_days, "2026-03-05", "no line is in this range"),
    ]:
        compressor = Compressor(since=since)
        compressor.feed(text)
        compressor.finish()
        assert cause in compressor.stats.problems[0] and "toc show" in compressor.stats.problems[0]


@pytest.mark.parametrize(
    ("record", "codes"),
    [
        ('{"version":"1.1","short_message":"TEXT","timestamp":1700000000,"level":CODE}', (6, 3)),
        ('{"__REALTIME_TIMESTAMP":"1700000000000000","PRIORITY":"CODE","MESSAGE":"TEXT"}', (6, 3)),
        (
            '{"timeUnixNano":"1700000000000000000","severityNumber":CODE,"body":{"stringValue":"TEXT"}}',
            (9, 17),
        ),
        ('{"timestamp":"2026-03-04T10:00:00Z","severity":CODE,"textPayload":"TEXT"}', (200, 500)),
        ('{"t":{"$date":"2026-03-04T10:00:00Z"},"s":"CODE","c":"NETWORK","msg":"TEXT"}', "IE"),
        ('{"level":CODE,"time":1700000000000,"msg":"TEXT"}', (30, 50)),
    ],
)
def test_an_encoded_level_makes_an_error(record, codes):
    lines = [
        record.replace("CODE", str(codes[n == 70])).replace("TEXT", f"moved cart {n}") for n in range(150)
    ]
    compressor = Compressor(cache=False, answer_bytes=3000)
    compressor.feed(join_lines(lines))
    assert lines[70] in compressor.finish()
    assert [(finding.is_error, finding.first) for finding in compressor.findings()] == [(True, 71)]


def test_a_short_episode_is_not_its_own_rare_line_and_an_untimed_log_offers_no_time_range():
    lines = [
        f"ERROR commit failed txn {row}" if 2000 <= row < 2030 else f"INFO served /a/{row}"
        for row in range(3000)
    ]
    assert [row for row in get_timeline(lines) if "begins" not in row] == []
    assert "[timeline]\n" in compress(join_lines(lines), cache=False)

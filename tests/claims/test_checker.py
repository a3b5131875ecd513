"""The checker accepts a true digest, and finds each falsehood that is planted in it."""

import ast
from pathlib import Path

import pytest
from claims.checker import check_digest
from claims.generators import join_lines

TRACE = ["Traceback (most recent call last):", '  File "sync.py", line 4', "KeyError: 'region'"]
INPUT = join_lines(
    [
        *(f"2026-03-05 01:00:{second:02} INFO copied {second + 95} rows" for second in range(20)),
        *(f"resolving {name}" for name in ("basket", "coupon", "ledger", "parcel")),
        "linking shop against libtax 2.4",
        *["error: disk full"] * 3,
        *(f"src/{name}.c:7: error: unknown type 'money'" for name in ("basket", "coupon", "ledger")),
        *TRACE * 2,
        "hint: first",
        "hint: second",
        "hint: third",
        "2026-03-05 01:00:30 WARN peer web-1 is slow",
        "2026-03-05 01:00:31 WARN peer web-1 is slow",
        "2026-03-05 01:00:32 WARN peer web-2 is slow",
        "succeeded 118, failed 2",
    ]
)
DIGEST = """\
[failed: make check (exit 2); 2 failed, 118 passed]
[log: 2026-03-05 01:00:00 to 2026-03-05 01:00:32; 3 warning, 20 info]
2026-03-05 <01:00:00…01:00:19> INFO copied <95…114> rows [20 alike]
[… 21-24]
linking shop against libtax 2.4
error: disk full [×3]
src/basket.c:7: error: unknown type 'money'
[3 alike: src/coupon.c:7, src/ledger.c:7]
Traceback (most recent call last):
  File "sync.py", line 4
KeyError: 'region'
[the block above ×2; last at line 35]
hint: first
[+1 line]
hint: third
[… 41-43]
succeeded 118, failed 2
[kinds of line; <*> is any value]
WARN peer <*> is slow [3 alike] [web-1 ×2, web-2 ×1]
[line 22] resolving coupon
[toc: exit status 2; 44 lines, 1.4 KB → 719 B; toc show 0a1b2c3d]
"""
FALSEHOODS = [
    ("status count", "2 failed, 118", "118 failed, 2"),
    ("command", "make check", "make build"),
    ("exit status", "(exit 2)", "(exit 3)"),
    ("time span", "to 2026-03-05 01:00:32", "to 2026-03-05 01:00:19"),
    ("range", "<95…114>", "<96…114>"),
    ("range", "<95…114>", "<100…99>"),
    ("range", "[20 alike]", "[19 alike]"),
    ("range", "<01:00:00…01:00:19>", "01:00:<00…19>"),
    ("line", "[… 21-24]", "[… 21-25]"),
    ("line", "libtax 2.4", "libtax 2.7"),
    ("line", "hint: third", "hint: fourth"),
    ("gap", "[… 41-43]", "[… 41-45]"),
    ("accounting", "[… 21-24]", "[… 23-24]"),
    ("accounting", "succeeded 118, failed 2\n", ""),
    ("copies", "[×3]", "[×4]"),
    ("copies", "[×3]", "[×2]"),
    ("alike", "src/coupon.c:7", "src/voucher.c:7"),
    ("alike", "[3 alike: src", "[2 alike: src"),
    ("alike", "[3 alike: src", "[9 alike: src"),
    ("location", "src/ledger.c:7", "src/ledger.c:8"),
    ("block", "above ×2", "above ×3"),
    ("last line", "at line 35", "at line 39"),
    ("omission", "[+1 line]", "[+4 lines]"),
    ("template", "[3 alike] [web", "[5 alike] [web"),
    ("value count", "web-2 ×1", "web-2 ×2"),
    ("line number", "[line 22]", "[line 25]"),
    ("footer", "44 lines", "45 lines"),
]


def list_violations(digest):
    return check_digest(INPUT, digest.encode(), "make check", 2).violations


def test_true_digest_is_accepted():
    assert list_violations(DIGEST) == []


@pytest.mark.parametrize(("kind", "true_text", "false_text"), FALSEHOODS)
def test_planted_falsehood_is_found(kind, true_text, false_text):
    assert DIGEST.count(true_text) == 1
    assert kind in dict(list_violations(DIGEST.replace(true_text, false_text)))


@pytest.mark.parametrize(
    "envelope",
    [
        "2026-03-05T01:00:00.1234567Z {}",
        "#7 0.412 {}",
        "api:test: {}",
        "\x1b[31m{}\x1b[0m\r",
        '{{"log":"{}\\n"}}',
    ],
)
def test_envelope_may_be_removed(envelope):
    data = join_lines(map(envelope.format, ["compiling", "linking", "error: disk full"]))
    assert not check_digest(data, "[… 1-2]\nerror: disk full\n".encode()).violations
    assert check_digest(data, "error: disk full\n[… 2-3]\n".encode()).violations


def test_false_json_count_and_value_are_found():
    digest = b'[1,{"_toc_omitted":{"count":3,"of":5}},5]'
    assert not check_digest(b"[1, 2, 3, 4, 5]", digest).violations
    assert "json count" in dict(check_digest(b"[1, 2, 3, 5]", digest).violations)
    assert "json values" in dict(check_digest(b"[1, 2, 3, 4, 6]", digest).violations)


def test_checker_imports_nothing_of_the_product():
    for path in Path(__file__).parent.glob("*.py"):
        imports = [
            node
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert path.name.startswith("test_") or "toc_stream" not in "".join(map(ast.unparse, imports))


@pytest.mark.parametrize(
    ("true_text", "false_text"), [("1 file", "2 files"), ("+3 -1;", "+3 -2;"), ("+2 -0]", "+2 -1]")]
)
def test_false_diff_totals_are_found(true_text, false_text):
    header = "diff --git a/a.md b/a.md\n"
    data = f"{header}@@ -1 +1 @@\n-old\n+new\n{header}@@ -1,0 +2,2 @@\n+one\n+two\n".encode()
    digest = "[diff: 1 file, +3 -1; context cut to 0 lines]\n[a.md +1 -1]\n[a.md +2 -0]\n"
    assert not check_digest(data, digest.encode()).violations
    assert "diff" in dict(check_digest(data, digest.replace(true_text, false_text).encode()).violations)


def test_count_of_a_log_record_must_cover_the_whole_input():
    data = join_lines(f"01:00:0{number} WARN node web-{number} is slow" for number in range(6))
    digest = "01:00:00 WARN node web-0 is slow\n[{} alike: web-1, …]\n[… 2-6]\n"
    assert not check_digest(data, digest.format(6).encode()).violations
    assert "alike" in dict(check_digest(data, digest.format(4).encode()).violations)

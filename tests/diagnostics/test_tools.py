"""Every tool's real output keeps its facts, and shows a shared cause once."""

import re

import pytest
from diagnostics.diagnostic_runs import FIXTURES, DigestRun, compress_report, make_word, read_fixture
from hypothesis import given
from hypothesis import strategies as st

from toc_stream import Compressor

BINS = ["north", "south", "east", "west", "roof"]
FILES = ["bins", "carts", "docks", "gates", "racks", "vans"]
DOWN = "depot database is down"

# The summarizer, what must outrank the budget, and what else must be in the digest.
FACTS = {
    "pytest": (
        "pytest",
        [*BINS, DOWN, "No module named 'forklift'", "[4, 2] == [5, 2]", "test_stock.py:8", "JSONDecodeError"],
        ["counting washers", "DeprecationWarning ×1", "8 failed, 1 passed"],
    ),
    "pytest-short": ("pytest", ["test_count", "test_stock.py:8", "manifest is unreadable"], ["2 failed"]),
    "unittest": ("unittest", [*BINS, DOWN, "[4, 2] != [5, 2]", "line 6, in test_count"], ["errors=6"]),
    "cargo-test": ("cargo test", ["tests::south", DOWN, "lib.rs:7", "right: 5"], ["washers", "3 failed"]),
    "nextest": ("cargo test", ["tests::south", DOWN, "lib.rs:7", "right: 5"], ["washers", "3 failed"]),
    "go-test": (
        "go test",
        [*BINS, DOWN, "4, want 5", "undefined: pallet", "racks_test.go:3"],
        ["build failed"],
    ),
    "go-test-verbose": (
        "go test",
        [*BINS, DOWN, "4, want 5", "undefined: pallet", "index out of range"],
        ["9 failed, 3 passed, 1 skipped", "build failed"],
    ),
    "jest": (
        "jest",
        [*BINS, DOWN, "stock.test.js:5", "'./forklift'"],
        ['+   "count": 4', "6 failed, 1 passed"],
    ),
    "vitest": ("vitest", ["north", DOWN, "stock.test.mjs:5", "'./forklift'"], [*BINS, "6 failed | 1 passed"]),
    "mocha": ("mocha", [*BINS, DOWN, "counts bolts", "m/stock.js:5"], ["+   count: 4", "6 failing"]),
    "tap": ("tap", [*BINS, DOWN, "counts bolts", "tap.js:4"], ["+   count: 4", "# fail 6"]),
    "rspec": ("rspec", [*BINS, DOWN, "got: 4", "stock_spec.rb:3"], ["8 examples, 6 failures, 1 pending"]),
    "maven": ("maven", ["south", DOWN, "<5> but was:<4>", "StockTest.java:5"], ["Failures: 1, Errors: 2"]),
    "gradle": (
        "gradle",
        ["depot.StockTest.south", "AssertionError at StockTest.java:5"],
        ["4 tests completed, 3 failed"],
    ),
    "rustc": (
        "diagnostics",
        ["E0369", "E0425", "main.rs:4:22", "expected `u32`, found `&str`", "expected `bool`, found integer"],
        ["in this macro invocation", "4 previous errors"],
    ),
    "clippy": ("diagnostics", [], ["unneeded `return`", "lib.rs:3:44", "`v.is_empty()`", "3 warnings"]),
    "gcc": (
        "diagnostics",
        ["did you mean ‘size’", "no match for"],
        ["sort.cpp:9:19", "sort.cpp:10:10"],
    ),
    "clang": ("diagnostics", ["did you mean 'size'", "invalid operands"], ["sort.cpp:9:8", "2 errors"]),
    "ld": ("diagnostics", ["`weigh'", "`label'"], ["scale.c:(.text+0x10)", "ld returned 1"]),
    "javac": ("diagnostics", ["class Pallet", "class Crate", "Rack.java:5"], ["unchecked", "3 errors"]),
    "mypy": ("diagnostics", [*FILES, '"pallet" is not defined'], ["return-value ×6", "Found 8 errors"]),
    "ruff": ("diagnostics", [*FILES, "Undefined name `pallet`", "racks.py:8"], ["F401 ×6", "6 fixable"]),
    "ruff-concise": ("diagnostics", [*FILES, "Undefined name `pallet`"], ["F401 ×6", "6 fixable"]),
    "tsc": ("tsc", [*FILES, "'shelve'", "'s' and 'n' are incompatible"], ["TS2322 ×7"]),
    "tsc-pretty": ("tsc", [*FILES, "'shelve'", "'s' and 'n' are incompatible"], ["Found 8 errors"]),
    "eslint": ("eslint", [*FILES, "'shelve' is not defined"], ["no-unused-vars ×6", "eqeqeq", "8 problems"]),
    "python-recursion": (
        "python",
        ["JSONDecodeError", "manifest is unreadable", "RecursionError"],
        ["in odd"],
    ),
    "python-group": ("python", [DOWN, "KeyError: 'nut'", "line 4, in count"], ["2 sub-exceptions"]),
    "java": ("trace", ["cannot open", "unreadable", 'string: "x"', "Depot.java:3"], ["Depot.java:5"]),
    "node": ("trace", ["cannot open the depot", "ENOENT", "start.js:3:43"], ["path: 'bins.json'"]),
    "go-panic": ("go", ["nil pointer dereference", "main.go:5"], ["main.go:9"]),
    "googletest": ("googletest", [*BINS, DOWN, "Stock.Counts", "Which is: 4"], ["no forklift", "] 6 tests"]),
    "ctest": ("ctest", ["counts ..", "***Timeout"], ["got 4, want 5", "2 tests failed out of 7"]),
    "minitest": ("minitest", [*BINS, DOWN, "stock_test.rb:2", "Actual: 4"], ["1 failures, 5 errors"]),
    "phpunit": ("phpunit", [*BINS, DOWN, "StockTest.php:4"], ["+    'bolt' => 4", "Errors: 5, Failures: 1"]),
    "node-spec": ("node test", [*BINS, DOWN, "spec.test.js:3:35"], ["+   count: 4", "fail 6"]),
    "msbuild": ("msbuild", ["Rack.cs(3,35): error CS0103", "CS0029"], ["CS8618", "2 Error(s)"]),
    "sanitizer": ("sanitizer", ["heap-use-after-free", "rack.cc:3"], ["freed by", "rack.cc:6", "rack.cc:5"]),
    "rust-panic": ("rust", ["InvalidDigit", "src/lib.rs:1:48"], ["depot::main::h", "main.rs:2:70"]),
}
NOTE = re.compile(r"\[(?:\+?\d|(?:warnings )?by kind|the block|go ).*\]|(?:FAILED|ERROR at \w+ of) \S+::.*")
MARKER = re.compile(r" \[(?:… [\d,]+ bytes|×\d+|\d+ alike)\].*")


def test_every_fixture_is_checked():
    assert {path.stem for path in FIXTURES.glob("*.txt")} == set(FACTS)


@pytest.mark.parametrize("name", FACTS)
def test_facts_survive(name):
    summarizer, errors, others = FACTS[name]
    run, output = DigestRun(read_fixture(name)), compress_report(read_fixture(name))
    assert summarizer in run.parser_names
    assert [fact for fact in errors if fact not in run.get_text_by_rank("error")] == []
    assert [fact for fact in errors + others if fact not in output] == []


@pytest.mark.parametrize(
    "name",
    [
        "unittest",
        "cargo-test",
        "nextest",
        "go-test",
        "jest",
        "mocha",
        "tap",
        "minitest",
        "phpunit",
        "node-spec",
        "vitest",
    ],
)
def test_a_shared_cause_is_shown_once(name):
    assert len(re.findall(rf"{DOWN}'?$", DigestRun(read_fixture(name)).text, re.MULTILINE)) == 1


@pytest.mark.parametrize("name", FACTS)
@pytest.mark.parametrize("variant", ["crlf", "stamps", "colour"])
def test_line_ends_timestamps_and_colour_change_nothing(name, variant):
    templates = {
        "crlf": "{}\r\n",
        "stamps": "2026-03-04T05:06:07.1234567Z {}\n",
        "colour": "\x1b[31m{}\x1b[0m\n",
    }
    text = "".join(templates[variant].format(line) for line in read_fixture(name).splitlines())
    assert DigestRun(text).text == DigestRun(read_fixture(name)).text


@given(
    st.lists(st.tuples(st.sampled_from(sorted(FACTS)), st.integers(0, 80), st.integers(1, 120)), max_size=5)
)
def test_any_mixture_of_cut_outputs_is_rendered_with_input_lines(pieces):
    # Without these first lines, a short piece may be detected as YAML or as a listing, which are rewritten.
    lines = [f"preparing part {make_word(number)}" for number in range(5)]
    lines += [
        line for name, start, size in pieces for line in read_fixture(name).splitlines()[start : start + size]
    ]
    for passage in DigestRun("\n".join(lines) + "\n").passages:
        source = iter(lines[passage["first"] - 1 : passage["last"]])
        for shown in passage["text"].splitlines():
            assert NOTE.fullmatch(shown) or any(line.startswith(MARKER.sub("", shown)) for line in source)


@pytest.mark.parametrize("name", ["pytest", "go-test-verbose", "ruff", "java"])
def test_snapshots_change_nothing(name):
    compressor = Compressor(cache=False, threshold_bytes=0, command="make")
    padding = "".join(f"step {number}\n" for number in range(9000))
    compressor.feed(padding)
    for line in read_fixture(name).splitlines(keepends=True)[:60]:
        compressor.feed(line)
        compressor.snapshot()
    assert compressor.finish() == compress_report(
        padding + "".join(read_fixture(name).splitlines(keepends=True)[:60])
    )


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        (
            "[ERROR] depot.StockTest.counts -- Time elapsed: 0.01 s <<< FAILURE!\n"
            "org.opentest4j.AssertionFailedError: expected: <5> but was: <4>\n"
            "\tat depot.StockTest.counts(StockTest.java:5)\n",
            ["StockTest.counts --", "but was: <4>", "StockTest.java:5"],
        ),
        (
            "[ERROR] /src/Rack.java:[3,3] cannot find symbol\n"
            "  symbol:   class Pallet\n  location: class Rack\n"
            "[ERROR] /src/Rack.java:[4,3] cannot find symbol\n"
            "  symbol:   class Crate\n  location: class Rack\n",
            ["[3,3]", "class Pallet", "[4,3]", "class Crate"],
        ),
        (
            "StockTest > counts() FAILED\n    java.lang.AssertionError: 4 is not 5\n"
            "        at org.junit.Assert.fail(Assert.java:88)\n"
            "        at depot.StockTest.counts(StockTest.java:5)\n",
            ["counts() FAILED", "4 is not 5", "StockTest.java:5"],
        ),
        ("ld.lld: error: undefined symbol: weigh\n>>> referenced by scale.c\n", ["undefined symbol: weigh"]),
    ],
)
def test_other_layouts(text, facts):
    assert [fact for fact in facts if fact not in DigestRun(text).get_text_by_rank("error")] == []


def test_warnings_are_not_errors():
    run = DigestRun(read_fixture("clippy"))
    assert not run.get_text_by_rank("error")
    assert run.get_text_by_rank("warning").count("warning: ") == 3


def test_only_the_first_warning_of_a_kind_has_its_source():
    names = ["spare", "loose", "extra", "idle", "unused"]
    run = DigestRun(
        "".join(
            f"a.c:{index}:7: warning: unused variable ‘{name}’ [-Wunused-variable]\n"
            f"    {index} |   int {name};\n"
            for index, name in enumerate(names, 1)
        )
        + "b.c:1:1: warning: no return [-Wreturn-type]\n"
    )
    assert all(f"‘{name}’" in run.text for name in names)
    assert re.findall(r"int (\w+);", run.text) == ["spare"]
    assert run.get_text_by_rank("verdict") == "[warnings by kind: -Wunused-variable ×5; -Wreturn-type ×1]"


@pytest.mark.parametrize(
    "text",
    [
        "10:00:00: error: disk is full\n",
        "The train leaves\n  at platform 9 (north)\n",
        "a --> b.txt:3\nwarning: no place\n",
        "=" * 70 + "\nWelcome\n",
        "not ok 3 - later # TODO\n",
        "  ● Console\n",
        "> Task :test FAILED\n",
    ],
)
def test_look_alikes_are_left_unparsed(text):
    run = DigestRun(text)
    assert run.passages == []
    assert run.unparsed_lines == [
        line for line in text.splitlines() if line.strip("=")
    ]  # No digest has rulers.

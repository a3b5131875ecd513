"""Content over its limit gets an overview that fills the budget."""

import json
import re

import pytest
from digest.logs import count_bytes, join_lines, make_prose, make_sentence, make_word, split_lines

from toc_stream import Compressor

TARGET_BYTES = 12_288


def compress_to_overview(text, min_bytes=TARGET_BYTES // 2, **settings):
    compressor = Compressor(**settings)
    compressor.feed(text)
    output = compressor.finish()
    assert not compressor.stats.problems
    assert min_bytes < count_bytes(output) <= TARGET_BYTES
    return output


def parse_numbered_lines(output, text):
    """Return the lines that the overview `output` shows with a number, each checked against `text`."""
    found = dict(re.findall(r"^(\d+):(.*)", output, re.M))
    assert found == {number: split_lines(text)[int(number) - 1] for number in found}
    return set(found.values())


def make_module(class_count, method_count):
    lines = ["import os"]
    for index in range(class_count):
        lines += ["", f"class {make_word(index).title()}:"]
        for step in range(method_count):
            lines += [
                f"    def {make_word(index * method_count + step)}(self):",
                *[f"        {make_word(index)} = error({step})"] * 9,
            ]
    return join_lines(lines)


def test_source_gets_its_start_and_every_definition():
    text = make_module(20, 10)
    output = compress_to_overview(text)
    assert output.startswith(text[:500])
    definitions = {line for line in split_lines(text) if line.lstrip().startswith(("class", "def"))}
    assert definitions <= parse_numbered_lines(output, text) | set(split_lines(output))


def test_classes_outrank_methods_and_omitted_methods_are_counted():
    text = make_module(100, 30)
    output = compress_to_overview(text)
    assert all(f"class {make_word(index).title()}:" in output for index in range(100))
    assert re.search(r"\d+ more not listed", output)


def is_listed_in_outline(line):
    """Whether the overview of a long source file lists `line`, which is in the middle of that file."""
    text = join_lines(split_lines(make_module(10, 8)), line, split_lines(make_module(10, 8)))
    return line in parse_numbered_lines(compress_to_overview(text, command="cat module.txt"), text)


@pytest.mark.parametrize(
    "line",
    [
        "export default async function load(id) {",
        "export const load = async (id) => {",
        "  render(props) {",
        "func (s *Server) Close() error {",
        "pub(crate) fn parse(text: &str) -> Ast {",
        "impl<T> Drop for Pool<T> {",
        "    public static int sum(int a, int b) {",
        "static int read_all(int fd)",
        "type Server struct {",
    ],
)
def test_definitions_of_common_languages(line):
    assert is_listed_in_outline(line)


@pytest.mark.parametrize(
    "line",
    [
        "    if (a) {",
        "  } else {",
        "x = load(id)",
        "print(x)",
        "    class of errors that it may raise",
        "  a.b(c) {",
    ],
)
def test_statements_and_prose_define_nothing(line):
    assert not is_listed_in_outline(line)


@pytest.mark.parametrize("layout", ["## {}", "{}\n------"])
@pytest.mark.parametrize("command", [None, "cat guide.md"])
def test_prose_gets_its_headings(layout, command):
    body = ["", *[make_sentence(index, 8) for index in range(3)], "", "```", "", "# a comment", "```", ""] * 3
    text = join_lines(*[[layout.format(make_word(index)), *body] for index in range(90)])
    listed = parse_numbered_lines(compress_to_overview(text, command=command), text)
    assert layout.format(make_word(45)).partition("\n")[0] in listed
    assert "# a comment" not in listed


def test_help_gets_its_options():
    options = [
        [f"  --{make_word(index)}=N", *[f"        error {line}" for line in make_prose(5, index)]]
        for index in range(200)
    ]
    output = compress_to_overview(join_lines("usage: tool [options]", *options))
    assert all(option[0] in output for option in options)


def test_a_plan_keeps_what_it_destroys():
    def format_change(index):
        verb = {700: "will be destroyed", 900: "must be replaced"}.get(index, "will be updated in-place")
        return [
            f"  # db.{make_word(index)} {verb}",
            '  ~ resource "db" {',
            "      ~ size = 1 -> 2",
            "    }",
            "",
        ]

    output = compress_to_overview(
        join_lines("Terraform will perform the following actions:", *map(format_change, range(2_000)))
    )
    assert format_change(700)[0] in output and format_change(900)[0] in output


def test_a_rare_line_is_shown_with_its_heading():
    def format_host(index):
        state, version = "yes" if index in (370, 640) else "no", 1 if index == 500 else 2
        return [
            f"===== node-{index}",
            f"agent 4.{version}",
            f"uptime: {index * 7 % 90}",
            f"reboot required: {state}",
        ]

    output = compress_to_overview(join_lines(*map(format_host, range(1_000))))
    for index, line in ((370, "reboot required: yes"), (640, "reboot required: yes"), (500, "agent 4.1")):
        assert re.search(rf":===== node-{index}\n\d+:{line}\n", output)


@pytest.mark.parametrize("line_end", ["", "\n"])
def test_an_html_page_is_reduced_to_its_text(line_end):
    parts = [
        f"<h2>{make_word(index)}</h2><p>An <b>error</b> &amp; {' '.join(make_prose(20, index))}</p>"
        for index in range(70)
    ]
    script = "<script>" + "if (a < b) fail();" * 3_000 + "</script>"
    output = compress_to_overview(line_end.join(["<!DOCTYPE html><html>", script, *parts, "</html>"]))
    assert all(f"## {make_word(index)}\nAn error & {make_sentence(index)}" in output for index in range(70))
    assert "<" not in output and "toc show" in split_lines(output)[-1]


@pytest.mark.parametrize("layout", ["{},{},{}", "{}\t{}\t{}", "| {:>6} | {:8} | {:>8} |", '{};"{}";{}'])
def test_rows_get_their_ranges_their_outliers_and_an_even_sample(layout):
    table = [(index, "done", index * 37 % 900) for index in range(9_000)]
    outlier = {2_222: (2_222, "stuck", 5), 4_444: (4_444, "done", -99_999), 6_667: (6_667, "done", 30_000)}
    lines = [layout.format(*outlier.get(index, row)) for index, row in enumerate(table)]
    output = compress_to_overview(join_lines(layout.format("id", "state", "ms"), lines, "(9000 rows)"))
    assert "[state: done ×8999, stuck ×1]\n[ms: from -99999 to 30000]" in output
    assert all(lines[index].replace(" ", "") in split_lines(output) for index in (0, *outlier, 8_999))
    shown = [int(found) for found in re.findall(r"^\|?(\d+)[,\t|;]", output, re.M)]
    assert {index // 100 for index in shown} == set(range(90))
    assert f"[9000 rows; {len(shown)} shown" in output and "(9000 rows)" in output


def test_a_quoted_cell_may_hold_the_separator_and_a_line_end():
    lines = [
        f'{index},"a, ""b""{"" if index % 50 else chr(10)} {make_word(index)}",{index % 7}'
        for index in range(3_000)
    ]
    assert "[3000 rows;" in compress_to_overview(join_lines("id,text,kind", lines))


def test_a_dated_listing_is_no_log():
    lines = [
        f"2026-04-01 10:{index % 60:02}:07 {index != 777 and 5_000 + index * 37 % 900:9} db-{index}"
        for index in range(2_000)
    ]
    assert "2026-04-01 10:57:07 0 db-777" in split_lines(compress_to_overview(join_lines(lines)))


def test_an_array_gets_its_ranges_and_an_even_sample():
    items = [{"id": index, "ms": 100 + index * 37 % 800} for index in range(5_000)]
    output = json.loads(compress_to_overview(json.dumps(items), min_bytes=0))
    omitted = [item["_toc_omitted"] for item in output if "id" not in item]
    shown = [item for item in output if "id" in item]
    assert omitted[0]["ranges"] == {"id": [0, 4_999], "ms": [100, 899]}
    assert all(item == items[item["id"]] for item in shown)
    assert {item["id"] // 500 for item in shown} == set(range(10))
    assert len(shown) + sum(marker["count"] for marker in omitted) == 5_000


@pytest.mark.parametrize("match_count", [100, 3_000])
def test_a_search_shows_definitions_first_and_says_where_the_rest_is(match_count):
    lines = [
        f"src/{make_word(file)}.py:{index}:"
        + (f"def load_{make_word(file)}():" if index == match_count - 9 else f"    load({make_word(index)})")
        for file in range(30)
        for index in range(1, match_count + 1)
    ]
    output = compress_to_overview(join_lines(lines))
    assert all(f"{match_count - 9}:def load_{make_word(file)}():" in output for file in range(30))
    assert len(re.findall(rf"\[\+\d+ more, lines \d+-{match_count}\]", output)) == 30


def test_a_linters_rare_rule_is_not_lost_among_matches():
    lines = [
        f"[api/{make_word(index)}.proto:{index}:1] The line length is {81 + index % 9}, too long"
        for index in range(900)
    ]
    lines[444] = '[api/zone.proto:7:3] Field name "zoneId" must be in lower case'
    assert "zoneId" in compress_to_overview(join_lines(lines), min_bytes=0, exit_code=1)


def format_patch(path, lines, header=()):
    opening = [f"diff --git a/{path} b/{path}", *header, f"--- a/{path}", f"+++ b/{path}"]
    return [*opening, f"@@ -0,0 +1,{len(lines)} @@", *[f"+{line}" for line in lines]]


def test_a_diff_shows_source_first_and_counts_every_file():
    others = [
        f"{directory}/{make_word(index)}.py"
        for directory in (".github", "docs", "tests")
        for index in range(20)
    ]
    files = [format_patch(path, make_prose(40)) for path in others]
    output = compress_to_overview(join_lines(*files, format_patch("src/core.py", make_prose(200, 500))))
    assert all(f"+{line}" in split_lines(output) for line in make_prose(200, 500))
    assert all(path in output for path in others)


def test_an_unrelated_line_does_not_end_a_diff():
    first = format_patch("docs/a.md", make_prose(900))
    first.insert(50, "warning: LF will be replaced by CRLF")
    output = compress_to_overview(join_lines(first, format_patch("src/b.py", make_prose(9, 2_000))))
    assert "[diff: 2 files, +909 -0" in output and "warning: LF" in output


def test_a_graph_of_commits_starts_with_its_newest():
    commits = [
        [
            f"* commit {index * 7919**9:040x}",
            "| Author: A <a@b.test>",
            "| ",
            f"|     {make_sentence(index)}",
            "| ",
        ]
        for index in range(1, 500)
    ]
    output = compress_to_overview(join_lines(*commits), command="git log --graph")
    assert output.startswith(join_lines(*commits[:5]))


def test_the_totals_of_many_patches_come_before_the_first_commit():
    lines = []
    for index in range(1, 9):
        lines += [
            f"commit {index * 7919**9:040x}",
            "Author: A <a@b.test>",
            "",
            f"    {make_sentence(index)}",
            "",
        ]
        lines += [
            f"diff --git a/{index}.py b/{index}.py",
            f"--- a/{index}.py",
            f"+++ b/{index}.py",
            "@@ -0,0 +1,200 @@",
        ]
        lines += [f"+{make_sentence(step)}" for step in range(200)]
    assert compress_to_overview(join_lines(lines), command="git log -p").startswith(
        "[diff: 8 files, +1600 -0"
    )


def test_a_tree_is_no_table():
    lines = [
        ".",
        *[
            f"│   ├── {make_word(index)}.h" if index % 30 else f"├── {make_word(index)}"
            for index in range(3_000)
        ],
    ]
    output = compress_to_overview(join_lines(lines), command="tree")
    assert output.startswith(join_lines(lines[:20])) and " rows; " not in output
    assert parse_numbered_lines(output, join_lines(lines))


def test_matches_come_before_their_context():
    lines = [
        f"src/{make_word(file)}.py{separator}{index}{separator}"
        f"{'wanted' if separator == ':' else make_sentence(index) * 2}({index})"
        for file in range(70)
        for index, separator in enumerate("----:----", 1)
    ]
    output = compress_to_overview(join_lines(lines), command="grep -rn -C4 wanted src")
    assert output.count("5:wanted(5)") == 70


def test_a_cell_with_line_breaks_is_one_cell_of_one_row():
    lines = [
        f'{index},"two\nlines",late' if index % 500 == 0 else f"{index},{make_word(index % 3)},ok"
        for index in range(1, 4_001)
    ]
    output = compress_to_overview(join_lines("id,note,state", lines), command="cat orders.csv")
    assert "[4000 rows" in output and "[state: ok ×3992, late ×8]" in output and "two\\nlines ×8" in output
    assert '\n4000,"two\nlines",late\n' in output


def test_a_trace_with_commas_is_not_counted_among_rows():
    trace = [
        "Traceback (most recent call last):",
        '  File "a.py", line 3, in <module>',
        "KeyError: 'a, b, c'",
    ]
    lines = [f"{index},{index * 7 % 101},{make_word(index % 3)}" for index in range(5_000)]
    output = compress_to_overview(join_lines("id,sum,city", lines, trace), command="python a.py")
    assert "[5000 rows" in output and "not numbers" not in output and join_lines(trace) in output


def test_a_printed_object_is_no_header():
    lines = [f"{{ id: {index}, sum: {index * 7 % 101} }}" for index in range(3_000)]
    assert " rows; " not in compress_to_overview(join_lines(lines), min_bytes=0, command="node a.js")


def test_a_rare_line_comes_with_the_line_that_it_is_nested_in():
    lines = ['<?xml version="1.0"?>']
    for index in range(1_500):
        lines += [
            f'<testcase name="t{index}">',
            *['  <failure message="no"/>'] * (index == 611),
            "</testcase>",
        ]
    text = join_lines(lines)
    assert {'<testcase name="t611">', '  <failure message="no"/>'} <= parse_numbered_lines(
        compress_to_overview(text), text
    )


def test_an_error_in_an_outline_keeps_its_position():
    lines = split_lines(make_module(20, 10))
    lines.insert(1_234, "fatal: bad object HEAD")
    before, _, after = compress_to_overview(join_lines(lines)).partition(lines[1_234])
    assert max(map(int, re.findall(r"^(\d+):", before, re.M))) < 1_235
    assert min(map(int, re.findall(r"^(\d+):", after, re.M))) > 1_235


def test_an_html_page_with_many_sections_lists_headings_within_the_target():
    parts = [f"<h2>{make_word(index)}</h2><p>{make_sentence(index)}</p>" for index in range(2_000)]
    output = compress_to_overview(join_lines("<!DOCTYPE html><html>", parts, "</html>"))
    with_text, _, without_text = output.partition("[further headings, without their text:]\n")
    assert f"## {make_word(0)}\n{make_sentence(0)[:40]}" in with_text
    *headings, note, _ = split_lines(without_text)
    assert all(re.fullmatch(r"\d+:## \w+", heading) for heading in headings)
    assert note == f"[+{2_000 - output.count(':## ')} sections]"


@pytest.mark.parametrize("max_bytes", [None, 1_500])
def test_unusual_rows_that_do_not_fit_are_counted(max_bytes):
    rows = [
        f"{make_word(index):20}0/1     {'Running' if index % 2 else 'Evicted':10}0" for index in range(4_000)
    ]
    compressor = Compressor(command="kubectl get pods", max_bytes=max_bytes)
    compressor.feed(join_lines(f"{'NAME':20}READY   STATUS    RESTARTS", rows))
    output = compressor.finish()
    shown_count = output.count("  Evicted  0\n")
    assert (
        shown_count and f"[{4_000 - shown_count} more rows; {2_000 - shown_count} of them unusual" in output
    )


NUMBER_FORMATS = {
    "digit groups": (",", lambda amount: f'"{amount:,.2f}"'),
    "points and a decimal comma": (";", lambda amount: f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))),
    "spaces and a currency": (
        ";",
        lambda amount: f"{amount:,.2f} €".replace(",", "\u202f").replace(".", ","),
    ),
    "exponent": (",", lambda amount: f"{amount:.6E}"),
    "leading currency": (",", lambda amount: f"${amount:.2f}"),
}


@pytest.mark.parametrize("title", ["", "Orders,,\n,,\n"], ids=["untitled", "titled"])
@pytest.mark.parametrize("name", NUMBER_FORMATS)
def test_a_spreadsheet_export_keeps_its_range_and_its_outlier(name, title):
    separator, format_amount = NUMBER_FORMATS[name]
    amounts = [98765.43 if index == 1234 else 10.5 + index * 37 % 2900 for index in range(3000)]
    rows = [
        separator.join([str(index), "paid", format_amount(amount)]) for index, amount in enumerate(amounts)
    ]
    output = compress_to_overview(f"{title}id,status,amount\n".replace(",", separator) + join_lines(rows))
    lowest, highest = (format_amount(amount).strip('"') for amount in (10.5, 98765.43))
    assert "[3000 rows;" in output and f"[amount: from {lowest} to {highest}]" in output
    assert rows[1234] in output.splitlines()

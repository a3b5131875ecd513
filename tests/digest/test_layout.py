"""The failures of a tool that has no parser are found by the layout of its output."""

import re

import pytest
from digest.logs import join_lines, make_prose

from toc_stream import compress

NAMES = ["atlas", "basket", "cart", "depot", "egret", "ferry", "gate", "harbor", "inlet", "jetty"]


def compress_failure(*parts, command="scale test"):
    return compress(join_lines(*parts), command=command, exit_code=1)


def test_failures_with_the_same_first_line_keep_their_values_and_locations():
    rows = []
    for index, name in enumerate(NAMES):
        rows += [f"(pass) {text}" for text in make_prose(20, 20 * index)]
        rows += ["error: the values differ", f"Expected: {name}", f"Received: {index}", f"see {name}.scale:7"]
    digest = compress_failure(rows)
    for index, name in enumerate(NAMES):
        assert f"Expected: {name}\nReceived: {index}\nsee {name}.scale:7" in digest
    assert "(pass)" not in digest


@pytest.mark.parametrize("heading", ["STAGE [{}] ************", "src/{}.scale"])
def test_an_error_comes_with_its_heading(heading):
    rows = []
    for index, name in enumerate(NAMES):
        rows += ["", heading.format(name), *(f"fine: {text}" for text in make_prose(30, 30 * index))]
        rows += ["error: the scale is not level"] * (name == "ferry")
    shown = compress_failure(rows).partition("error: the scale")[0]
    assert [name for name in NAMES if heading.format(name) in shown][-1] == "ferry"


def test_located_lines_are_evidence_without_an_error_word():
    findings = [
        f"docs/{name}.md:{index + 3} W12 heading is not followed by text" for index, name in enumerate(NAMES)
    ]
    digest = compress_failure(make_prose(200), findings, make_prose(200, 200))
    assert all(finding in digest for finding in findings)


def test_passing_tests_with_alarming_names_are_omitted():
    rows = [f'Case "{text} fatal failure is denied" passed after 0.1 seconds' for text in make_prose(90)]
    rows[40] = 'Case "weighs" noted a problem at Scale.swift:40:9: 4 is not 9'
    digest = compress_failure(rows)
    assert rows[40] in digest and "is denied" not in digest


def test_a_build_with_log_levels_keeps_its_end():
    rows = [f"2026-03-01 10:00:00,000 DEBUG packer: {text}" for text in make_prose(900)]
    end = ["2026-03-01 10:00:09,000 INFO packer: the atlas is over its limit", rows[0]]
    assert end[0] in compress_failure(rows, end, command="./pack")


def test_a_build_that_passed_keeps_its_last_word():
    digest = compress(
        join_lines(make_prose(400), "** BUILD SUCCEEDED **", ""), command="xcodebuild", exit_code=0
    )
    assert "** BUILD SUCCEEDED **" in digest


@pytest.mark.parametrize(("statement", "has_failed"), [("BUILD FAILURE", True), ("BUILD SUCCESS", False)])
def test_a_piped_build_has_a_status_line_if_it_says_that_it_failed(statement, has_failed):
    rows = [
        f"[INFO] {text}"
        for text in ("Scanning for projects...", *make_prose(900), statement, "Total time: 1 s")
    ]
    assert compress(join_lines(rows)).startswith("[failed]") == has_failed


def test_a_listing_that_a_build_tool_was_asked_for_passes_whole():
    text = join_lines("> Task :tasks", make_prose(120), "BUILD SUCCESSFUL in 1s")
    assert compress(text, command="./gradlew tasks", exit_code=0) == text


@pytest.mark.parametrize("command", ["tar cvf atlas.tar maps", "sha256sum -c SUMS"])
def test_the_long_output_of_an_unknown_command_that_failed_is_a_report(command):
    rows = [f"maps/tile-{index:05}.png: OK" for index in range(3000)]
    rows[250] = "maps/atlas.png: FAILED open or read"
    digest = compress_failure(rows, command=command)
    assert digest.startswith(f"[failed: {command} (exit 1)]") and rows[250] in digest
    assert len(digest) < 2000


def test_a_short_paragraph_with_a_location_is_shown_whole():
    paragraphs = [
        [
            "",
            f"#   Check '{name}' went wrong",
            f"#   at t/{name}.t line 3.",
            f"#     $value->{{kg}} = '{name}'",
        ]
        for name in NAMES[:5]
    ]
    digest = compress_failure(make_prose(200), *paragraphs, "", make_prose(200, 200))
    assert all(join_lines(paragraph[1:]) in digest for paragraph in paragraphs)


def format_lint_block(number, source, message):
    return [
        "",
        f"In deploy.sh line {number}:",
        source,
        f"   ^-- {message}",
        "",
        "Did you mean:",
        source.upper(),
        "",
        "",
    ]


def test_many_copies_of_a_located_block_are_shown_once_with_their_lines():
    blocks = [format_lint_block(n, f"cp $1/part{n} $2", "L100 (info): Quote this.") for n in range(2, 300)]
    blocks.insert(150, format_lint_block(999, "local x=1", "L200 (error): Not in a function."))
    digest = compress(join_lines(*blocks), command="lint-shell deploy.sh", exit_code=1)
    assert digest.count("Quote this.") == 1 and "[298 alike: deploy.sh:3,4,5," in digest
    assert "In deploy.sh line 999:\nlocal x=1\n   ^-- L200 (error)" in digest


@pytest.mark.parametrize("max_bytes", [700, 1500, 4000])
@pytest.mark.parametrize("settings", [{}, {"command": "lint-shell deploy.sh", "exit_code": 1}])
def test_a_line_never_follows_another_blocks_heading(settings, max_bytes):
    blocks = [
        format_lint_block(n, f"cp {text}", f"L{n} ({'info' if n % 90 else 'error'}): Check {text}.")
        for n, text in enumerate(make_prose(400), 1)
    ]
    titles = {line: block[1] for block in blocks for line in block[2:4]}
    title = None
    for row in compress(join_lines(*blocks), max_bytes=max_bytes, **settings).splitlines():
        title = row if row.startswith("In ") else title
        assert titles.get(row, title) == title


def format_framed_block(message, name, number):
    source = f" {number} | let {name} = read('Error: none');"
    return ["", f"  {message}", f"    ,-[{name}.scale:{number}:3]", source, "    `----", "  help: Rewrite it"]


@pytest.mark.parametrize("label", ["! style", "error"])
def test_blocks_that_differ_in_location_and_excerpt_are_shown_once_beside_the_rare_block(label):
    common = f"{label}: This declaration has an outdated keyword"
    blocks = [format_framed_block(common, NAMES[number % 10], number) for number in range(1, 80)]
    blocks.insert(40, format_framed_block("x scale: This constant is assigned a second time", "rare", 999))
    digest = compress_failure(*blocks)
    assert digest.count(common) == 1 and "[79 alike: cart.scale:2,12,22," in digest
    assert "second time\n    ,-[rare.scale:999:3]\n 999 | let rare" in digest
    assert digest.count(" | let ") == 2


@pytest.mark.parametrize(
    "message", ["error: the two values of this check differ", "The two values of this check are"]
)
def test_blocks_with_one_message_and_different_values_are_not_collapsed(message):
    digest = compress_failure(
        *[["", message, f"  left: {name}", f"  see {name}.scale:7"] for name in NAMES] * 9
    )
    assert all(f"left: {name}" in digest for name in NAMES)


@pytest.mark.parametrize("rare", ["ZZ09", " PRS"])
def test_a_rare_rule_is_shown_among_hundreds_of_common_findings(rare):
    rows = [
        f"L: {n} | {'LT02' if n % 3 else 'CP01'} | Expected {text}." for n, text in enumerate(make_prose(600))
    ]
    rows.insert(70, f"L: 69 | {rare} | Found an odd section.")
    digest = compress_failure(["== [a.sql] FAIL", *rows, "All Finished!"])
    assert "Found an odd section." in digest and len(digest) < 1500
    assert "[by kind: LT02 ×400; CP01 ×200; " in digest


def test_a_failure_comes_with_the_start_line_that_gives_its_file():
    rows = []
    for index in range(200):
        name = "name='adds the same items'"
        rows.append(f"##teamcity[testStarted {name} locationHint='tests/{NAMES[index % 10]}{index}.scale']")
        rows += [f"##teamcity[testFailed {name} message='Failed asserting that 1 is 2']"] * (index == 52)
        rows.append(f"##teamcity[testFinished {name}]")
    digest = compress_failure(rows)
    assert "tests/cart52.scale" in digest and digest.count("testStarted") == 1


def test_located_errors_keep_their_values_and_passing_checks_are_omitted():
    rows = []
    for index, text in enumerate(make_prose(300)):
        outcome = "SUCCESS" if index % 4 else "ERROR"
        rows += [f"a.cpp:{index + 1}: {outcome}: CHECK( {text} )", f"  values: CHECK( {index} == 2 )", ""]
    lines = compress_failure(rows).splitlines()
    errors = [index for index, line in enumerate(lines) if ": ERROR: " in line]
    assert len(errors) > 20 and not any("SUCCESS" in line for line in lines)
    assert all(lines[index + 1].startswith("  values: ") for index in errors[:-1])


def test_the_comments_of_a_failed_tap_test_are_shown_and_those_of_passing_tests_are_not():
    rows = ["1..200"]
    for number in range(1, 201):
        rows.append(f"{'not ' * (number == 90)}ok {number} finds line {number}")
        rows += ["# (in test file find.bats, line 9)", "#   `[ 1 = 2 ]' failed"] * (number == 90)
        rows += ["# $ setup", f"# $ run ./find {number}"]
    digest = compress_failure(rows)
    assert "run ./find 90\n" in digest and digest.count("run ./find") == 1


ROWS = [f"{text} {index}" for index, text in enumerate(make_prose(120))]
FAILURE = "tool: cannot open 'keys/a.pem': Permission denied"


@pytest.mark.parametrize(
    "rows",
    [
        [f"{row} | PASS |" for row in ROWS],
        [f"src/{row.replace(' ', '_')}.py" for row in ROWS],
        [f"'src/{row.replace(' ', '_')}' -> 'out/{index}'" for index, row in enumerate(ROWS)],
        [f"Deprecation Warning: {row}" for row in ROWS],
        [*ROWS, "120 scenarios (1 failed, 119 passed)"],
    ],
    ids=["passes", "paths", "copies", "warnings", "totals"],
)
def test_an_unknown_command_that_failed_with_a_reports_layout_gets_a_digest(rows):
    text = join_lines(rows[:60], [FAILURE], rows[60:])
    digest = compress(text, command="./tool", exit_code=2)
    assert digest.startswith("[failed: ./tool (exit 2)]") and FAILURE in digest
    assert not compress(text, command="grep -r tool .", exit_code=2).startswith("[failed")


def test_the_prints_of_an_unknown_command_that_failed_pass_whole():
    text = join_lines(ROWS, [FAILURE])
    assert compress(text, command="./tool", exit_code=2) == text


@pytest.mark.parametrize("ending", ["[test] run-tests exited with code 1", 'ERROR: "test" exited with 1.'])
def test_interleaved_tasks_with_a_label_are_separated(ending):
    rows = ["[test] ", "[lint] ", "[test] TAP version 13"]
    for number, text in enumerate(make_prose(150), 1):
        rows += [f"[test] {'not ' * (number == 70)}ok {number} {text}", f"[lint] checked {text}"]
    rows += ["[lint] run-lint exited with code 0", "[test] # pass 149", "[test] # fail 1", ending]
    digest = compress_failure(rows, command="run-both")
    assert digest.startswith("[failed: test") and "\nnot ok 70 " in digest and "checked" not in digest


@pytest.mark.parametrize("start", [["> Task :check", "Checking"], ["[main] INFO started"] * 5])
def test_a_tag_inside_a_builds_output_is_not_a_task(start):
    rows = [*start, *["[main] ", "[main] child exited with code 1"] * 3, *ROWS, "BUILD FAILED in 3s"]
    assert "[in " not in compress_failure(rows, command="gradle check")


@pytest.mark.parametrize("form", ["[{}]", "({})", " {}"])
def test_findings_are_counted_by_the_rule_name_that_ends_them(form):
    rules = ["long-line"] * 300 + ["odd-name"] + ["no-tabs"] * 100
    rows = [
        f"a.scale:{number}: {text} {form.format(rule)}"
        for number, (text, rule) in enumerate(zip(make_prose(401), rules, strict=True))
    ]
    digest = compress_failure(rows)
    assert rows[300] in digest and "[by kind: long-line ×300; no-tabs ×100; odd-name ×1]" in digest


def test_a_repeated_verdict_comes_with_its_own_title_and_banner():
    rows = []
    for shell in ("bash", "dash"):
        rows += ["", "#" + "-" * 40, f"# Running with {shell}", ""]
        for index, name in enumerate(NAMES[:4]):
            rows += ["", f"--- Suite {name} ---", *make_prose(20, 20 * index)]
            rows += ["ASSERT:the scale is not level"] * (name == "cart")
            rows += ["", "Ran 20 checks.", "", "FAILED (failures=1)" if name == "cart" else "OK"]
    shown = compress_failure(rows).rpartition("FAILED (failures=1)")[0]
    assert shown.rpartition("# Running with ")[2].startswith("dash")
    assert shown.rpartition("--- Suite ")[2].startswith("cart")


def test_located_lines_without_a_label_are_the_errors_among_labelled_warnings():
    rows = []
    for index, text in enumerate(make_prose(150)):
        rows += [f"src/a.scale:{index + 1}:1: Warning: {text}", f"%  {index + 1}| weigh({index})", ""]
        if index % 15 == 7:
            rows += [f"src/{NAMES[index // 15]}.scale:9:3: unknown unit 'stone'", "%  9| 3 stone", ""]
    digest = compress_failure(rows)
    assert all(f"{name}.scale:9" in digest for name in NAMES)
    assert "unknown unit 'stone'" in digest and "Warning:" not in digest


def test_a_warning_under_its_location_and_excerpt_is_shown_once():
    rows = []
    for index, text in enumerate(make_prose(40)):
        rows += [f"a.f:{index + 1}:7:", "", f"  {index + 1} | {text}", "    |  1", "Warning: Inexact test"]
    digest = compress(join_lines(rows))
    assert digest.count("Warning: Inexact test") == 1 and "40 alike: a.f:2,3," in digest


def test_a_command_line_among_paths_is_not_rewritten():
    paths = [f"/opt/scale/{name}/part{index}.rb" for name in NAMES for index in range(20)]
    command = "/usr/bin/weigh -I /usr/lib/weigh -r ./site.rb setup.rb"
    text = join_lines(paths, ["ERROR: the extension did not build", command, "setup failed"])
    assert f"\n{command}\n" in compress(text)
    digest = compress(text, command="gem install scale", exit_code=1)
    assert f"\n{command}\n" in digest and digest.count("part") < 20


def make_spec_failures(count):
    rows = []
    for index, title in enumerate(make_prose(count)):
        rows += [
            "",
            f"Error -> spec/cart_spec.x @ {10 * index + 5}",
            title,
            "src/cart.x:91: call of a nil value",
        ]
    return rows


def test_failures_that_differ_only_in_location_and_title_are_listed():
    digest = compress_failure(make_spec_failures(60))
    assert "[60 alike: " in digest and digest.count("call of a nil value") <= 5


def test_a_failure_with_another_message_is_shown_among_its_copies():
    rows = make_spec_failures(60)
    rows[4 * 30 + 3] = "src/cart.x:40: index 7 is out of range"
    assert "\n".join(rows[4 * 30 + 1 : 4 * 30 + 4]) in compress_failure(rows)


def make_deprecations(count):
    rows = []
    for index, name in enumerate(NAMES[:1] * count, 1):
        rows += [
            "DEPRECATION WARNING: imports will be removed.",
            "",
            f'{index} │ @import "{name}{"s" * index}";',
        ]
        rows += ["  │         ^^^^", f"    style/main.css {index}:9  root stylesheet", ""]
    return rows


def test_the_excerpts_of_a_recurring_warning_are_omitted_beside_an_error():
    digest = compress_failure([*make_deprecations(30), "Error: the scale is not level"])
    assert "not level" in digest and digest.count("root stylesheet") <= 3


def test_an_unlabelled_cause_between_recurring_warnings_is_kept():
    rows = make_deprecations(30)
    rows.insert(6 * 27, "Failed to resolve the theme: nothing provides it")
    assert "nothing provides it" in compress_failure([*rows, "Error: the command has stopped"])


def test_the_test_without_a_result_comes_with_the_lines_that_interrupt_the_passes():
    rows = [f"[10:00:07] t{index:04}-{name}.sh ........ ok" for index, name in enumerate(NAMES * 30)]
    rows[100:101] = [
        "[10:00:07] t0100-ledger.sh ........ ",
        "Dubious, test returned 1",
        "Failed 1/5 subtests",
    ]
    assert "t0100-ledger.sh" in compress_failure([*rows, *make_prose(40), "make: *** [test] Error 2"])


def test_a_remark_that_starts_with_an_error_word_is_no_error():
    rows = [f"hint: {line.split()[0]}.x: Exception check will take the lock" for line in make_prose(100)]
    digest = compress_failure([*rows, *make_prose(50), "error: the scale is not level"])
    assert "more error" not in digest and "alike" not in digest


def test_a_list_states_a_long_shared_directory_once():
    directory = "/srv/checkout/shop/src/main/java/test/example"
    rows = [f"{directory}/{name}/Cart.java:7: error: cannot find symbol" for name in NAMES * 9]
    digest = compress_failure(rows)
    assert rows[0] in digest and f"…/{NAMES[1]}/Cart.java:7" in digest


def test_the_counted_copies_of_a_block_get_no_gap_marker():
    block = ["ERROR: cannot sync the shard", "  reason: the lease is taken", "  owner: node-a"]
    digest = compress_failure(make_prose(100), block * 40, ["Stopped"])
    assert "owner: node-a [×40]\nStopped" in digest


def test_the_lines_of_a_diff_come_with_their_file():
    rows = []
    for index, name in enumerate(NAMES):
        rows += [
            f"ERROR: src/{name}.x is not sorted",
            f"--- {name}.x:before",
            f"+++ {name}.x:after",
            "@@ -1 +1 @@",
        ]
        rows += [f"+{line} of {name}" for line in make_prose(12, 12 * index)]
    digest = compress_failure(rows)
    assert all(f"+++ {name}.x" in digest for name in NAMES if f" of {name}\n" in digest)


def test_no_parsed_failure_stands_under_the_heading_of_an_earlier_one():
    rows = ["TAP version 13"]
    for index, name in enumerate(NAMES * 2, 1):
        rows += [f"# the scale weighs {name} {index}", *[f"ok {index} it is level"] * (index > 4)]
        rows += [f"not ok {index} {make_prose(1, index)[0]}", "  ---"]
        rows += [f"    expected: {make_prose(1, 50 + index)[0]}", "    actual: nothing", "  ..."]
    rows += [f"1..{index}", f"# tests {index}", "# pass  0", f"# fail  {index}"]
    digest = compress(join_lines(make_prose(100), rows), command="npm test", exit_code=1)
    later_failures = digest.partition("# the scale weighs")[2]
    assert later_failures.count("not ok") == later_failures.count("# the scale weighs") + 1 > 9


def test_both_labelled_values_of_a_tap_diagnostic_are_shown():
    others = [f"#   Failed test '{line}'\n#   at t/cart.t line 7.\n" for line in make_prose(5, 200)]
    rows = ["#   Failed test 'the scale is level'", "#   at t/scale.t line 85."]
    for label in ("Got", "Expected"):
        rows += [f"# {label} text (3 lines):", *[f"# '{label} {line}'" for line in make_prose(3)]]
    digest = compress_failure(make_prose(100), others, rows, ["# Looks like you failed 1 test of 4."])
    assert "\n".join(rows) in digest


def test_a_list_of_similar_errors_counts_their_repeats():
    rows = [f"TS2345 [ERROR]: the value does not fit the parameter of type '{name}'." for name in NAMES * 2]
    digest = compress_failure(*[[row, *make_prose(9, 9 * index)] for index, row in enumerate(rows[1:])])
    total, names = re.search(r"\[×2\]\n\[(\d+) alike: (.*)\]", digest).groups()
    assert int(total) == 2 + len(names.split(", ")) + names.count("[×2]")


def test_an_eslint_message_with_a_list_is_one_finding():
    rows = ["/app/cart.ts"]
    for number in range(1, 40):
        rows += [
            f"  {number}:1  error  The type allows any value.",
            "- Use `object`.",
            "- Or not  no-empty-type",
        ]
    digest = compress_failure(rows, ["  50:1  error  Unexpected debugger  no-debugger", "", "✖ 40 problems"])
    assert "[39 alike: " in digest and digest.count("Use `object`") == 1

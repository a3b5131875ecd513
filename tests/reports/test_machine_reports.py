import json
import random
import re

import pytest

from toc_stream import Compressor, compress

PASSED_COUNT = 600
TRACE = "   at Shop.Cart.Total() in /app/Cart.cs:line 17\n   at System.Reflection.Invoker.Call()"
MESSAGE = "Expected 42 but was 41"


def compress_report(report, **options):
    return compress(report if isinstance(report, str) else json.dumps(report), cache=False, **options)


def repeat_element(template, count=PASSED_COUNT):
    return "".join(template.format(f"adds_an_item_to_the_cart_{index}") for index in range(count))


def make_junit(last_case="", count=PASSED_COUNT):
    passed = repeat_element('<testcase classname="shop" name="{}" time="0.1"/>', count)
    failed = (
        f'<testcase classname="shop" name="totals"><failure message="{MESSAGE}">{TRACE}</failure></testcase>'
    )
    return f'<?xml version="1.0"?>\n<testsuite name="shop">{failed}{passed}{last_case}</testsuite>\n'


def make_tests(make_test, count=PASSED_COUNT):
    return [make_test(f"adds_an_item_to_the_cart_{index}") for index in range(count)]


NUNIT_FAILURE = f"<failure><message>{MESSAGE}</message><stack-trace>{TRACE}</stack-trace></failure>"
TEST_REPORTS = {
    "junit": make_junit(),
    "nunit2": '<test-results><test-suite name="Shop" result="Failure"><results>'
    + repeat_element('<test-case name="{}" executed="True" result="Success"/>')
    + f'<test-case name="totals" result="Failure">{NUNIT_FAILURE}</test-case>'
    + "</results></test-suite></test-results>",
    "nunit3": '<test-run><test-suite name="Shop" classname="Shop" result="Failed">'
    + "<failure><message>One or more child tests had errors</message></failure>"
    + repeat_element('<test-case name="{}" classname="Shop" result="Passed"/>')
    + f'<test-case name="totals" result="Failed">{NUNIT_FAILURE}</test-case></test-suite></test-run>',
    "xunit": "<assemblies><assembly><errors/><collection>"
    + repeat_element('<test name="{}" type="Shop" result="Pass"/>')
    + f'<test name="totals" result="Fail">{NUNIT_FAILURE}</test></collection></assembly></assemblies>',
    "testng": '<testng-results><suite><test name="all"><class name="Shop">'
    + '<test-method name="setUp" is-config="true" status="PASS"/>'
    + repeat_element('<test-method name="{}" status="PASS"/>')
    + f'<test-method name="totals" status="FAIL"><exception><message>{MESSAGE}</message>'
    + f"<full-stacktrace>{TRACE}</full-stacktrace></exception></test-method></class></test></suite>"
    + "</testng-results>",
    "trx": '\ufeff<TestRun xmlns="urn:example"><Results>\r\n'
    + repeat_element('<UnitTestResult testName="{}" outcome="Passed"/>\r\n')
    + f'<UnitTestResult testName="totals" outcome="Failed"><Output><ErrorInfo><Message>{MESSAGE}</Message>'
    + f"<StackTrace>{TRACE}</StackTrace></ErrorInfo></Output></UnitTestResult></Results></TestRun>",
    "jest": {
        "testResults": [
            {
                "assertionResults": [
                    *make_tests(lambda name: {"fullName": name, "status": "passed"}),
                    {"fullName": "totals", "status": "failed", "failureMessages": [f"{MESSAGE}\n{TRACE}"]},
                ],
                "name": "/app/cart.test.js",
                "message": MESSAGE,
                "status": "failed",
            }
        ]
    },
    "mocha": {
        "tests": make_tests(lambda name: {"fullTitle": name, "file": "/app/cart.js", "err": {}}),
        "failures": [{"fullTitle": "totals", "err": {"message": MESSAGE, "stack": f"{MESSAGE}\n{TRACE}"}}],
        "passes": make_tests(lambda name: {"fullTitle": name, "err": {}}),
        "stats": {"passes": PASSED_COUNT},
    },
    "rspec": {
        "examples": [
            *make_tests(lambda name: {"full_description": name, "status": "passed"}),
            {
                "full_description": "totals",
                "status": "failed",
                "exception": {"message": MESSAGE, "backtrace": TRACE.splitlines()},
            },
        ]
    },
}


@pytest.mark.parametrize("name", TEST_REPORTS)
def test_a_test_report_gives_its_failure_and_true_totals(name):
    digest = compress_report(TEST_REPORTS[name])
    assert f"[failed: 1 failed, {PASSED_COUNT} passed]" in digest
    assert digest.count(MESSAGE) == 1
    assert "totals" in digest and "Cart.cs:line 17" in digest
    assert "adds_an_item" not in digest and "Invoker" not in digest
    assert compress_report(digest) == digest
    if not isinstance(TEST_REPORTS[name], str):
        assert "recall" in json.loads(digest)["_toc_omitted"]


DIAGNOSTICS = [(f"src/module{index % 30}.py", index + 1, "W1", "Unused import") for index in range(400)]
DIAGNOSTICS.append(("src/rare.py", 77, "E9", "Undefined name `client`"))
LINT_REPORTS = {
    "flat": [
        {"code": rule, "filename": file, "location": {"row": line}, "message": text}
        for file, line, rule, text in DIAGNOSTICS
    ],
    "by file": [
        {"filePath": file, "messages": [{"ruleId": rule, "severity": 2, "line": line, "message": text}]}
        for file, line, rule, text in DIAGNOSTICS
    ],
    "file as key": {
        "files": {
            file: {"messages": [{"source": rule, "type": "ERROR", "line": line, "message": text}] * 14}
            for file, line, rule, text in DIAGNOSTICS
        }
    },
    "sarif": {
        "$schema": "sarif-2.1.0.json",
        "runs": [
            {
                "tool": {"driver": {"rules": [{"id": "W1", "help": {"text": "x" * 40_000}}]}},
                "results": [
                    {
                        "ruleId": rule,
                        "level": "warning",
                        "message": {"text": text},
                        "locations": [
                            {
                                "physicalLocation": {
                                    "artifactLocation": {"uri": file},
                                    "region": {"startLine": line},
                                }
                            }
                        ],
                    }
                    for file, line, rule, text in DIAGNOSTICS
                ],
            }
        ],
    },
    "checkstyle": "<checkstyle>{}</checkstyle>".format(
        "".join(
            f'<file name="{file}"><error line="{line}" severity="error" message="{text}" '
            f'source="{rule}"/></file>'
            for file, line, rule, text in DIAGNOSTICS
        )
    ),
}


@pytest.mark.parametrize("name", LINT_REPORTS)
def test_a_lint_report_names_every_rule_and_file(name):
    report = LINT_REPORTS[name]
    digest = compress_report(report, exit_code=1)
    assert re.search(r"src/rare\.py:77: \w+ \[E9\]: Undefined name `client`", digest)
    assert f"[failed: exit 1; {31 * 14 if name == 'file as key' else 401} " in digest
    assert "[W1]: Unused import" in digest
    assert all(f"module{index}.py" in digest for index in range(30))
    assert len(digest) < 6_000
    assert isinstance(report, str) or type(json.loads(digest)) is type(report)


def test_a_suite_that_fails_to_load_is_no_failed_test():
    suites = [
        {
            "assertionResults": make_tests(lambda name: {"title": name, "status": "passed"}),
            "status": "passed",
        },
        {"assertionResults": [], "name": "/app/a.test.js", "status": "failed", "message": "No module 'b'"},
    ]
    lines = json.loads(compress_report({"testResults": suites}))["report"]
    assert lines == ["[failed: 1 other error, 600 passed]", "ERROR /app/a.test.js", "  No module 'b'"]


def test_a_passing_report_claims_no_failure():
    cases = repeat_element('<testcase classname="a" name="{}"><system-out>ERROR x</system-out></testcase>')
    skipped = '<testcase classname="a" name="test_FAIL_fast"><skipped/></testcase>'
    assert compress_report(f"<testsuite>{cases}{skipped}</testsuite>").startswith(
        "[report: 600 passed, 1 skipped]\n[toc:"
    )


def test_failures_of_an_unknown_shape_are_not_hidden_behind_passing_totals():
    cases = repeat_element('<test name="{}" status="pass"/>\n')
    digest = compress_report(f'<run failed="1">\n{cases}<test name="totals" status="red"/>\n</run>')
    assert "[report:" not in digest and 'status="red"' in digest


def test_a_report_that_fits_passes_whole():
    report = make_junit(count=200)
    assert compress_report(report) == report
    assert compress_report(report, command="pytest --junitxml=/dev/stdout", exit_code=1) == report


@pytest.mark.parametrize(
    "record",
    [
        {"time": "10:00", "level": "info", "file": "a.go", "line": 3, "message": "started"},
        {"file": "a.go", "line": 3, "text": "func main()", "type": "match", "code": "func main() {}"},
        {"name": "nightly", "status": "failed", "tests": 3},
    ],
)
def test_other_json_keeps_its_structure(record):
    digest = json.loads(compress_report([{**record, "number": index} for index in range(900)]))
    assert digest[0]["number"] == 0


def test_records_with_other_statuses_are_not_tests():
    statuses = ["open", "pending", "pending", "failed"]
    cases = [{"title": f"printer {index} is offline", "status": statuses[index % 4]} for index in range(900)]
    assert "cases" in json.loads(compress_report({"cases": cases}))


def test_other_xml_is_not_read_as_a_report():
    document = "<project>\n" + repeat_element("<testResource><name>{}</name></testResource>\n") + "</project>"
    assert "<project>\n<testResource>" in compress_report(document)


def test_a_large_report_is_the_same_in_any_chunking():
    last_case = '<testcase classname="shop" name="last"><error message="disk full"/></testcase>'
    data = make_junit(last_case, 16_000).encode()
    compressor, generator, offset = Compressor(cache=False), random.Random(1), 0
    while offset < len(data):
        size = generator.randrange(1, 90_000)
        compressor.feed(data[offset : offset + size])
        offset += size
    digest = compressor.finish()
    assert digest == compress_report(data.decode())
    assert "1 failed, 1 error, 16000 passed" in digest and "disk full" in digest


def test_a_large_json_suite_is_counted_once():
    suite = dict(TEST_REPORTS["jest"]["testResults"][0])
    suite["assertionResults"] = suite["assertionResults"] * 9
    assert "[failed: 9 failed, 5400 passed]" in compress_report({"testResults": [suite]})


def test_concatenated_documents_and_control_characters_are_read():
    coloured = '<testcase classname="a" name="b"><failure>\x1b[31mred&#27;[0m alert</failure></testcase>'
    digest = compress_report(make_junit() + make_junit(coloured))
    assert "3 failed, 1200 passed" in digest and "red alert" in digest


def test_text_around_a_report_is_kept():
    digest = compress_report(f"> npm test\n{json.dumps(TEST_REPORTS['jest'])}\nnpm error code 1\n")
    assert digest.startswith('> npm test\n{"report":') and digest.endswith("}\nnpm error code 1\n")


def test_a_truncated_report_says_so_and_counts_no_cut_test():
    report = make_junit('<testcase classname="a" name="cut"><failure message="lost"/></testcase>')
    digest = compress_report(report[: report.index("lost")])
    assert "1 failed, 600 passed" in digest and MESSAGE in digest and "incomplete" in digest


@pytest.mark.parametrize(
    ("defect", "reason"),
    [("<a></b>", "mismatched tag"), ("<a>" * 300, "200 levels"), ("&x;", "undefined entity")],
)
def test_the_rest_of_malformed_xml_is_read_as_text(defect, reason):
    rest = "".join(f"\nline {index} is fine" for index in range(900)) + "\nERROR: disk full\n"
    digest = compress_report(make_junit(defect + rest))
    assert MESSAGE in digest and reason in digest and "ERROR: disk full" in digest


def test_nesting_beyond_the_limit_before_any_result_is_reported():
    failure = '<testcase name="deep"><failure message="ERROR: disk full"/></testcase>\n'
    digest = compress_report('<testsuite name="s">\n' * 5000 + failure + "</testsuite>\n" * 5000)
    assert "over 200 levels" in digest and "ERROR: disk full" in digest
    assert "passed" not in digest


def test_entities_are_never_expanded(tmp_path):
    (tmp_path / "private.txt").write_text("private text")
    entities = f'<!ENTITY a SYSTEM "{(tmp_path / "private.txt").as_uri()}"><!ENTITY b "&#101;xpanded">'
    report = (
        make_junit().replace("<testsuite", f"<!DOCTYPE t [{entities}]><testsuite").replace(TRACE, "&a;&b;")
    )
    digest = compress_report(report)
    assert "private text" not in digest and "expanded" not in digest and "&a;&b;" in digest


@pytest.mark.parametrize(
    "limits", [{"max_bytes": 300}, {"max_bytes": 900}, {"max_lines": 3}, {"mode": "ultra"}]
)
def test_json_stays_valid_within_limits(limits):
    digest = compress_report(LINT_REPORTS["flat"], **limits)
    assert "401 findings" in json.loads(digest)[0]
    assert len(digest.encode()) <= limits.get("max_bytes", 28_000 if "max_lines" in limits else 2_048)
    assert digest.count("\n") <= limits.get("max_lines", 99)


def test_a_lone_surrogate_in_a_path_keeps_json_valid():
    report = [*LINT_REPORTS["flat"], {"code": "E1", "filename": "a\ud83d.py", "line": 1, "message": "x"}]
    assert "402 findings" in json.loads(compress_report(report))[0]


def test_the_library_lists_the_findings_of_a_report():
    compressor = Compressor(cache=False)
    compressor.feed(make_junit())
    (finding,) = compressor.findings()
    assert (finding.test, finding.file, finding.line, finding.message) == (
        "shop totals",
        "/app/Cart.cs",
        17,
        MESSAGE,
    )


def test_go_test_records_are_unwrapped():
    outputs = [
        (name, text)
        for name in make_tests(str)
        for text in (f"=== RUN   {name}\n", f"--- PASS: {name} (0.00s)\n")
    ]
    outputs[0:0] = [("TestSum", "=== RUN   TestSum\n")]
    outputs[2:2] = [("TestSum", "    a_test.go:9: got 41, "), ("TestSum", "want 42\n")]
    outputs += [("TestSum", "--- FAIL: TestSum (0.00s)\n"), ("", "error: no answer from")]
    records = [{"Action": "output", "Package": "a", "Test": name, "Output": text} for name, text in outputs]
    digest = compress_report("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))
    assert "    a_test.go:9: got 41, want 42\n--- FAIL: TestSum" in digest
    assert "1 failed, 600 passed" in digest and "Action" not in digest
    assert "error: no answer from" in digest


def test_cargo_records_are_unwrapped():
    rendered = "error[E0425]: cannot find function `total`\n --> src/main.rs:3:5\n  |\n3 |     total();\n\n"
    records = [{"reason": "compiler-artifact", "package_id": name} for name in make_tests(str)]
    records.append(
        {"reason": "compiler-message", "message": {"children": [{"rendered": None}], "rendered": rendered}}
    )
    digest = compress_report("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))
    assert "error[E0425]: cannot find function `total`\n --> src/main.rs:3:5" in digest
    assert "package_id" not in digest


@pytest.mark.parametrize(
    ("start", "item", "controls"),
    [
        (
            "- main [ref=e1]:\n",
            '  - listitem [ref=l{0}]:\n    - heading "Tent {0}" [level=2] [ref=h{0}]\n'
            '    - paragraph [ref=p{0}]: {1}\n    - button "Buy" [ref=b{0}] [cursor=pointer]\n',
            ['heading "Tent {0}" [level=2] [ref=h{0}]', 'button "Buy" [ref=b{0}]'],
        ),
        (
            '## Latest page snapshot\nuid=1_0 RootWebArea "Shop"\n',
            '  uid=1_{0} heading "Tent {0}" level="2"\n'
            '  uid=2_{0} StaticText "{1}\nin stock"\n  uid=3_{0} button "Buy"\n',
            ['uid=1_{0} heading "Tent {0}"', 'uid=3_{0} button "Buy"'],
        ),
    ],
)
def test_a_snapshot_keeps_every_control_and_heading(start, item, controls):
    digest = compress_report(
        start + "".join(item.format(index, "light and dry " * 20) for index in range(150))
    )
    assert all(control.format(index) in digest for control in controls for index in range(150))
    assert len(digest) < 13_000


def test_a_list_of_locations_follows_the_finding_that_it_repeats():
    findings = [("a.py", 1, "the import is unknown"), ("a.py", 2, "the method is incompatible")]
    findings += [(f"b{index}.py", 5, "the import is unknown") for index in range(400)]
    report = [
        {"file": file, "line": line, "severity": "error", "rule": message.split()[1], "message": message}
        for file, line, message in findings
    ]
    lines = json.loads(compress_report({"diagnostics": report}))["report"]
    index = next(index for index, line in enumerate(lines) if line.startswith("[401 alike"))
    assert "the import is unknown" in lines[index - 1]

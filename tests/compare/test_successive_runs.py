"""Comparison of successive test runs in one conversation, with the real runners."""

import contextvars
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

import pytest
from compare.sample_project import write_project
from digest.logs import run_toc

from toc_stream import Compressor, compress, compress_tool

TAX = "test_shop.py::Shop::test_tax"
FIXTURES = Path(__file__).parents[1] / "fixtures" / "diagnostics"
SETUP = "".join(f"        {name} = prepare()\n" for name in "abcdefghijklmnopqrstuvwxyz")


class ProjectRunner:
    """Starting a runner is slow, so its result is reused for the same command and the same files."""

    results: ClassVar = {}

    def __init__(self, directory):
        self.directory = directory

    def run_tests(self, command, bugs, **edits):
        write_project(self.directory, set(bugs.split()), **edits)
        paths = sorted(path for path in self.directory.rglob("*") if path.is_file())
        key = (command, *((path.relative_to(self.directory), path.read_bytes()) for path in paths))
        if key not in self.results:
            self.results[key] = (*self._start_runner(command), str(self.directory))
        text, status, directory = self.results[key]
        return text.replace(directory, str(self.directory)), status

    def _start_runner(self, command):
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
        argv = [sys.executable, "-B", "-m", *shlex.split(command)]
        result = subprocess.run(
            argv, cwd=self.directory, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return result.stdout.decode(), result.returncode

    def __call__(self, bugs, command="pytest", **edits):
        text, status = self.run_tests(command, bugs, **edits)
        return compress_run(text, command=f"python -m {command}", exit_code=status)


def compress_run(text, **settings):
    return compress(text, **{"conversation": "one", "command": "pytest", "exit_code": 1} | settings)


def parse_changes(text):
    """Return the comparison's counts, without the names."""
    found = re.search(r"since the (?:last run|baseline): (.*)\]", text.partition("\n")[0])
    return found and re.sub(r" \(.*?\)(?=, \d|$)", "", found[1])


def list_history_files(home):
    return sorted(home.rglob("*.history1"))


@pytest.fixture
def run_project(tmp_path):
    return ProjectRunner(tmp_path)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The output with three bugs, and after one was fixed."""
    runner = ProjectRunner(tmp_path_factory.mktemp("shop"))
    return runner.run_tests("pytest", "tax stock label")[0], runner.run_tests(
        "pytest", "stock label", padding=3
    )[0]


@pytest.mark.parametrize(
    ("command", "name", "fixed"),
    [
        ("pytest", TAX, "fixed or gone"),
        ("pytest -v", TAX, "fixed"),
        ("unittest -v", "test_shop.Shop.test_tax", "fixed"),
    ],
)
def test_successive_runs_report_fixed_new_and_unchanged_failures(run_project, command, name, fixed):
    first = run_project("tax stock", command)
    assert parse_changes(first) is None
    second = run_project("stock label", command, padding=3)
    assert parse_changes(second) == f"1 {fixed}, 1 new, 1 the same"
    assert f"1 {fixed} ({name}), 1 new ({name.replace('tax', 'label')}), 1 the same]" in second
    assert 'self.assertEqual(shop.label("nut"), "NUT")' in second
    assert re.search(r"test_stock at \S*shop.py:10: KeyError: 'bolt' \[in: return {}\[item]]\n", second)
    assert "shop.stock(" in first and "shop.stock(" not in second
    assert "toc show" in second.splitlines()[-1]
    assert parse_changes(run_project("", command)) == ("all 2 now pass" if fixed == "fixed" else f"2 {fixed}")
    assert parse_changes(run_project("tax", command)) == "1 new"


def test_another_value_is_a_change_and_comes_in_full(run_project):
    run_project("tax")
    second = run_project("tax", tax=7)
    assert parse_changes(second) == "1 changed"
    assert "12 != 6" in second and "shop.total([2, 3])" in second


def test_a_print_that_was_added_is_shown(run_project):
    run_project("tax")
    assert "the rate is nil" in run_project("tax", prints="print('the rate is', 'nil')")


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("pytest -k stock", {}),
        ("pytest test_shop.py::Shop::test_stock", {}),
        (f"pytest --deselect {TAX}", {}),
        ("pytest", {"decorator": "@unittest.skip('later')"}),
        ("pytest test_shop.py", {"decorator": "@unittest.skip('later')"}),
        ("pytest", {"decorator": "@(lambda test: None)"}),
        ("pytest", {"decorator": "@missing"}),
    ],
)
def test_a_test_that_was_not_run_is_not_fixed(run_project, command, edits):
    run_project("tax stock")
    second = run_project("stock", command, **edits)
    assert "fixed" not in second
    assert f"1 fixed or gone ({TAX})" in run_project("stock") or edits


ADDED = "def test_added(self):\n        pass\n\n    "


@pytest.mark.parametrize(
    ("command", "decorator", "expected"),
    [
        ("pytest", "@(lambda test: None)", "1 fixed or gone, 1 the same"),  # Dots have no names.
        ("unittest", "@(lambda test: None)", "1 fixed or gone, 1 the same"),
        ("pytest -v", "@(lambda test: None)", "1 not seen now, 1 the same"),
        ("pytest", "@unittest.skip('later')", "1 not seen now, 1 the same"),
        (
            "pytest -m 'not skipif'",
            "@__import__('pytest').mark.skipif(False, reason='')",
            "1 not seen now, 1 the same",
        ),
    ],
)
def test_a_test_that_was_replaced_by_another_is_not_called_fixed(run_project, command, decorator, expected):
    run_project("tax stock", command)
    second = run_project("tax stock", command, decorator=ADDED + decorator)
    assert parse_changes(second) == expected


def test_a_test_that_left_a_file_which_is_then_run_alone_is_not_called_fixed(run_project):
    run_project("tax stock")
    second = run_project("tax stock", "pytest test_shop.py", decorator="@(lambda test: None)")
    assert f"1 fixed or gone ({TAX})" in second


@pytest.mark.parametrize(("title", "is_fixed"), [("adds", True), ("adds tax", False), ("never adds", False)])
def test_a_passing_test_with_a_longer_title_is_another_test(title, is_fixed):
    def compress_jest_run(passing, *failing):
        passing_lines = f"  ✓ {passing} (3 ms)\n" + "".join(f"  ✓ shelf {n} (1 ms)\n" for n in range(90))
        blocks = "".join(
            f"\n  ● {name}\n\n    Error: no {name}\n\n      at f (a.js:3:1)\n" for name in failing
        )
        return compress_run(
            f"FAIL a.test.js\n{passing_lines}{blocks}\nTests: {len(failing)} failed, 91 passed\n",
            command="jest",
        )

    compress_jest_run("opens", "adds", "closes")
    assert ("1 fixed (adds)" in compress_jest_run(title, "closes")) == is_fixed


def test_many_unchanged_failures_keep_runnable_ids(tmp_path, run_project):
    many = "import pytest\n@pytest.mark.parametrize('n', range(20))\ndef test_bin(n):\n    {}['bin']\n"
    (tmp_path / "test_bins.py").write_text(many)
    run_project("")
    second = run_project("")
    assert "\ntest_bins.py::test_bin[0] at " in second and "alike: test_bin[1], " in second


def test_a_run_that_stops_at_its_first_failure_fixes_nothing_behind_it(run_project):
    run_project("tax", "pytest -x")
    assert "fixed" not in run_project("tax stock", "pytest -x")


def test_a_failure_that_was_cut_from_the_output_is_not_fixed(runs):
    compress_run(runs[0])
    truncated = re.sub(r"(?s)_+ Shop.test_tax _+.*?(?==+ short)", "", runs[0])
    assert "fixed" not in compress_run(
        "".join(line for line in truncated.splitlines(True) if TAX not in line)
    )


def test_runs_that_select_other_tests_share_their_history(run_project):
    run_project("tax stock label")
    assert f"1 fixed ({TAX})" in run_project("stock label", f"pytest {TAX}")
    assert parse_changes(run_project("stock label")) == "2 the same"


def test_a_failure_in_tests_that_never_ran_before_is_not_called_new(run_project):
    run_project("tax", "pytest -k stock")
    assert parse_changes(run_project("tax")) is None


def test_a_test_that_is_run_alone_gets_the_detail_that_a_larger_run_omitted():
    def format_failures(*names):
        block = "___ test_{0} ___\n\n{1}>       check({0})\nE       KeyError: '{0}'\n\na.py:9: KeyError\n"
        blocks = "".join(block.format(name, SETUP) for name in names)
        return f"===== FAILURES =====\n{blocks}===== {len(names)} failed in 0.01s =====\n"

    compress_run(format_failures("axle", "bolt", "cable", "drum", "count"))
    alone = format_failures("count")
    assert "check(count)" in compress_run(alone, command="pytest -k count")
    assert "the same as before" in compress_run(alone, command="pytest -k count")


@pytest.mark.parametrize(
    "other", [{"conversation": "two"}, {"folder": "/"}, {"command": "pytest --tb=short"}, {"cache": False}]
)
def test_only_the_same_command_in_the_same_directory_and_conversation(runs, other):
    compress_run(runs[0])
    assert parse_changes(compress_run(runs[1], **other)) is None
    assert parse_changes(compress_run(runs[1])) == "1 fixed or gone, 2 the same"


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("pytest -q", "pytest -q tests/a.py -k 'x or y'", True),
        ("pytest -n 4 a.py", "sed -i s/a/b/ x.py && pytest -n 4 b.py", True),
        ("./runtests.py admin", "./runtests.py forms.tests", True),
        ("go test ./...", "go test -run TestA ./pkg", True),
        ("mvn test", "mvn test -Dtest=A", True),
        ("pytest -n 4", "pytest -n 2", False),
        ("cd a && pytest", "cd b && pytest", False),
        ("DB=pg pytest", "DB=sqlite pytest", False),
        ("make one", "make two", False),
    ],
)
def test_which_commands_differ_only_in_their_selection(runs, one, other, is_same):
    compress_run(runs[0], command=one)
    assert (parse_changes(compress_run(runs[1], command=other)) is not None) == is_same


def test_without_a_conversation_there_is_no_history(runs, home):
    first, second = (compress_run(runs[0], conversation=None).rpartition("toc show")[0] for _ in range(2))
    assert first == second and not list_history_files(home)


def test_content_is_never_shortened(runs, home):
    for _ in range(2):
        assert compress_run(runs[0], command="cat notes.py", exit_code=0) == runs[0]
    assert not list_history_files(home)


def test_warnings_that_failed_the_run_are_shown_again():
    text = (FIXTURES / "clippy.txt").read_text("utf-8")
    first, second = (compress_run(text, command="cargo clippy").partition("[toc: ")[0] for _ in range(2))
    assert "warning" in first and second == first


def test_a_compilers_errors_are_counted_and_all_shown():
    def format_errors(*names, shift=0):
        return "".join(
            f"{name}.c:{9 + shift}:1: error: unknown type name '{name}_t'\n"
            + f"    {9 + shift} | {name}_t x;\n      | ^~~~\n" * 1
            for name in names
        )

    noise = "".join(f"gcc -c part{n}.c -o part{n}.o\n" for n in range(200))
    compress_run(noise + format_errors("bin", "rack"), command="make")
    second = compress_run(noise + format_errors("rack", "shelf", shift=4), command="make")
    assert parse_changes(second) == "1 gone, 1 new, 1 the same"
    assert "rack.c:13:1" in second and "shelf.c:13:1" in second


def test_a_run_too_short_to_compress_still_counts(runs):
    compress_run(runs[0])
    assert compress_run("33 passed in 0.01s\n", exit_code=0) == "33 passed in 0.01s\n"
    assert parse_changes(compress_run(runs[1])) == "2 new"


def test_a_snapshot_leaves_the_history_alone(runs):
    compress_run(runs[0])
    compressor = Compressor(conversation="one", command="pytest")
    compressor.feed(runs[1])
    assert (
        parse_changes(compressor.snapshot())
        == parse_changes(compressor.finish(1))
        == "1 fixed or gone, 2 the same"
    )


def test_the_history_is_private_and_has_no_text(runs, home):
    compress_run(runs[0], command="pytest --token hunter2")
    [path] = list_history_files(home)
    assert not re.search(r"[g-z]", re.sub("true|false|null", "", path.read_text()))
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


def test_the_history_is_bounded(runs, home):
    sizes = []
    for number in range(30):
        compress_run(runs[0], command=f"pytest -k test_{number}")
        sizes.append(list_history_files(home)[0].stat().st_size)
    assert sizes[-1] < sizes[8] * 1.1


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: data.replace(b"3", b"4"), lambda _: b"", lambda _: b"\xff\n["],
)
def test_a_corrupt_history_disables_only_the_comparison(runs, home, damage):
    compress_run(runs[0])
    [path] = list_history_files(home)
    path.write_bytes(damage(path.read_bytes()))
    assert (
        compress_run(runs[1]).rpartition("toc show")[0]
        == compress_run(runs[1], conversation=None).rpartition("toc show")[0]
    )
    assert parse_changes(compress_run(runs[1])) == "2 the same"


def test_the_history_expires_with_the_cache(runs, home):
    compress_run(runs[0])
    os.utime(list_history_files(home)[0], (0, 0))
    assert parse_changes(compress_run(runs[1])) is None
    os.utime(list_history_files(home)[0], (0, 0))
    compress("any other run")
    assert not list_history_files(home)


def test_without_the_last_original_fixed_tests_are_only_counted(runs, home):
    compress_run(runs[0])
    for path in home.rglob("*.log"):
        path.unlink()
    second = compress_run(runs[1])
    assert parse_changes(second) == "1 fixed or gone, 2 the same" and "gone (" not in second


def test_parallel_runs_leave_a_whole_history(runs, home):
    with ThreadPoolExecutor(8) as pool:
        assert all("KeyError" in text for text in pool.map(compress_run, [runs[0]] * 32))
    assert parse_changes(compress_run(runs[1])) == "1 fixed or gone, 2 the same"
    assert not list(home.rglob("*.tmp"))


def test_the_conversation_variable_applies_to_filter_mode(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("TOC_CONVERSATION", "one")
    for text in runs:
        (tmp_path / "out").write_text(text)
        result = run_toc("--input", tmp_path / "out")
        assert result.returncode == 0
    assert parse_changes(result.stdout.decode()) == "1 fixed or gone, 2 the same"


def test_the_decorator_asks_for_the_conversation_at_each_call(runs):
    current = contextvars.ContextVar("conversation", default=None)

    @compress_tool(conversation=current.get)
    def run_tests(number):
        return runs[number]

    current.set("one")
    run_tests(0)
    current.set("two")
    assert parse_changes(run_tests(1)) is None
    current.set("one")
    assert parse_changes(run_tests(1)) == "1 fixed or gone, 2 the same"


def test_an_earlier_digests_id_is_a_baseline(runs):
    recall_id = re.search(r"toc show (\w+)", compress(runs[0]))[1]
    second = compress(runs[1], baseline=recall_id)
    assert parse_changes(second) == "1 fixed or gone, 2 the same" and f"1 fixed or gone ({TAX})" in second


def test_another_projects_tests_are_not_fixed(runs):
    assert compress(runs[1], baseline=FIXTURES / "pytest.txt", cache=False) == compress(runs[1], cache=False)


def test_a_trace_keeps_one_line_while_its_frames_are_the_same():
    def compress_crash(caller, line=9):
        frames = "".join(
            f'  File "{name}.py", line {line}, in {name}\n    step()\n' for name in (caller, "load")
        )
        noise = "".join(f"gcc -c part{n}.c -o part{n}.o\n" for n in range(200))
        return compress_run(
            f"{noise}Traceback (most recent call last):\n{frames}KeyError: 'bolt'\n", command="make"
        )

    compress_crash("generate")
    again = compress_crash("generate", line=12)
    assert (
        """File "load.py", line 12, in load: KeyError: 'bolt' [in: step()]\n""" in again
        and "generate" not in again
    )
    assert "in package" in compress_crash("package")


def test_the_history_of_another_release_is_ignored(runs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("toc_stream.__version__", "0.2.0")
        compress_run(runs[0])
        assert parse_changes(compress_run(runs[1]))
    assert parse_changes(compress_run(runs[1])) is None


def format_failed_run(*messages, passed=("test_other",)):
    """A verbose pytest run in which `test_N` fails with the Nth of `messages`."""
    lines = ["===== test session starts =====", *(f"a.py::{name} PASSED [ 50%]" for name in passed)]
    lines += ["===== FAILURES ====="]
    for number, message in enumerate(messages):
        lines += [
            f"___ test_{number} ___",
            SETUP,
            ">       check()",
            f"E       {message}",
            "",
            "a.py:9: Error",
        ]
    lines += [
        "===== short test summary info =====",
        *(f"FAILED a.py::test_{n}" for n in range(len(messages))),
    ]
    return "\n".join([*lines, f"===== {len(messages)} failed, {len(passed)} passed in 0.01s =====\n"])


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("db.example.com:5432", "db.example.com:5433", "1 changed"),
        ("/tmp/orders.csv", "/tmp/refunds.csv", "1 changed"),
        ("checksum 0x1badb002", "checksum 0xdeadbee1", "1 changed"),
        ("'north'", "'south'", "1 changed"),
        ("<Cart object at 0x7f3a1c2b9d60>", "<Cart object at 0x7f90aa01b2e0>", "1 the same"),
        ("/tmp/pytest-of-ci/pytest-3/a.csv", "/tmp/pytest-of-ci/pytest-4/a.csv", "1 the same"),
        ("/tmp/tmpk3j_9x2a/a.csv", "/tmp/tmp0q8zz7bc/a.csv", "1 the same"),
        ("shop.py:10", "shop.py:14", "1 the same"),
    ],
)
def test_only_volatile_text_is_masked(before, after, expected):
    compress_run(format_failed_run(f"OSError: cannot use {before}"))
    assert parse_changes(compress_run(format_failed_run(f"OSError: cannot use {after}"))) == expected


def test_failures_whose_messages_were_not_all_stored_are_not_called_the_same():
    messages = [f"OSError: cannot use port {8000 + number}" for number in range(40)]
    compress_run(format_failed_run(*messages))
    second = compress_run(format_failed_run(*messages[:-1], "OSError: cannot use port 1"))
    assert parse_changes(second) == "40 still failing"


@pytest.mark.parametrize("other", ["test_1[a]", "test_1_more", "Cart::test_1", "b/a.py::test_1"])
def test_a_deleted_test_is_not_fixed_by_one_with_a_similar_id(other):
    compress_run(format_failed_run("KeyError: 'a'", "KeyError: 'b'"))
    second = compress_run(format_failed_run("KeyError: 'a'", passed=["test_other", other]))
    assert "1 not seen now (a.py::test_1), 1 the same]" in second


def test_an_unchanged_failure_keeps_the_values_that_differ():
    rows = ["assert {'a': 1, 'b': ...} == {'a': 1, 'b': ...}", "Differing items:", "{'tax': 7} != {'tax': 9}"]
    text = format_failed_run("\nE         ".join(rows))
    compress_run(text)
    assert "{'tax': 7} != {'tax': 9}" in compress_run(text).partition("[the same as before]")[2]


def test_many_changed_tests_fit_one_line():
    compress_run(format_failed_run(*["KeyError: 'a'"] * 60))
    first_line = compress_run(format_failed_run(*["OSError: no disk"] * 60)).partition("\n")[0]
    assert "60 changed (a.py::test_0, a.py::test_1, " in first_line and len(first_line) < 300

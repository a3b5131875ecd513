"""Tests for every host that compresses automatically. Each check_HOST.py subclasses `HostInvariants`."""

import json
import re
import shlex
import shutil
import sys

import pytest
from compare.sample_project import write_project
from hosts.programs.agents import count_tokens
from hosts.programs.build import CAUSE, make_build_log
from hosts.programs.redact import SECRET
from hosts.programs.tracker import IMAGE_DATA, make_issues


def parse_recall_id(digest):
    return re.findall(r"toc show (\w+)", digest)[-1]


def parse_footer_path(digest):
    return re.findall(r"or read (\S+)\]", digest)[-1]


def make_source_code(size):
    functions = (f"def scale_{n}(value):\n    return value * {n * 37 % 1009}  # é\n\n\n" for n in range(size))
    return "".join(functions).encode()[:size].decode(errors="ignore").rpartition("\n\n\n")[0] + "\n"


def print_file(agent, text):
    """The result of printing a file, without the numbers that differ from run to run."""
    (agent.project / "scales.py").write_text(text)
    return re.sub(r"(PGID|shellId): \d+", "", agent.run("cat scales.py"))


def get_saved_bytes(agent):
    return json.loads(agent.run_toc("stats", "--json"))["hosts"].get(agent.name, {}).get("saved_bytes", 0)


class HostInvariants:
    """A host takes seconds to start, so all tests share one conversation. `remove_toc` gives the baseline."""

    max_untruncated_bytes: int  # Slightly below the host's truncation limit.
    failure_text: str  # The text by which the host reports exit code 1.

    def recall_line(self, agent, digest, line):
        """Reads `line` of the original as the footer suggests, without a permission prompt."""
        return agent.run(f"toc show {parse_recall_id(digest)} --lines {line}")

    @pytest.mark.parametrize("kind", ["numbered", "named"])
    def test_a_failing_build_arrives_with_its_cause_in_under_300_tokens(self, agent, kind):
        result = agent.run(f"build 20000 fail {kind}")
        assert CAUSE in result and self.failure_text in result
        assert count_tokens(result) < 300, result

    @pytest.mark.parametrize(
        "size",
        [20_000, None],
        ids=["20 KB", "host limit"],
    )
    def test_a_file_arrives_as_it_would_without_toc(self, agent, size):
        text = make_source_code(size or self.max_untruncated_bytes)
        result = print_file(agent, text)
        with agent.remove_toc():
            assert result == print_file(agent, text) and text.strip() in result

    @pytest.mark.parametrize("steps", [300, 20_000], ids=["below host limit", "above host limit"])
    def test_the_footer_recalls_an_omitted_line(self, agent, steps):
        digest, expected = agent.run(f"build {steps}"), make_build_log(steps).splitlines()[149]
        assert expected not in digest
        assert expected in self.recall_line(agent, digest, 150)

    def test_a_denied_command_is_still_denied(self, agent):
        assert "Building" in agent.run("build 12 fail")
        assert "Building" not in agent.run("build 13 fail")

    def test_a_mention_of_toc_does_not_turn_compression_off(self, agent):
        result = agent.run("build 20000 fail 'see toc show and toc run'")
        assert CAUSE in result and len(result) < 3_000

    @pytest.mark.parametrize("command", ["build 20001", "build 20001 fail", "build 301"])
    def test_recorded_savings_match_the_results_sent_to_the_model(self, agent, command):
        before = get_saved_bytes(agent)
        with agent.remove_toc():
            baseline = agent.run(command)
        assert CAUSE not in baseline
        actual = len(baseline.encode()) - len(agent.run(command).encode())
        assert get_saved_bytes(agent) - before == pytest.approx(actual, abs=400)

    def test_toc_receives_the_conversation_and_working_directory(self, agent):
        def get_recorded_options(command):
            agent.run(command)
            return json.loads((agent.home / "options.json").read_text())

        with agent.record_options():
            first, second = get_recorded_options("build 310"), get_recorded_options("build 311")
        assert first["conversation"] and first["conversation"] == second["conversation"]
        assert first["folder"] == str(agent.project)

    def test_repeated_test_runs_report_what_changed(self, agent):
        def run_tests(bugs):
            write_project(agent.project, bugs)
            return agent.run("report -m unittest -v test_shop")

        agent.add_program("report", f'exec {shlex.quote(sys.executable)} -B "$@"')
        assert "since the last run" not in run_tests({"tax", "stock"})
        second = run_tests({"stock"})
        assert "since the last run: 1 fixed (test_shop.Shop.test_tax), 1 the same" in second
        assert "KeyError: 'bolt'" in second
        assert re.search(r"since the last run: .*(1 fixed|now pass)", run_tests(set()))

    def test_doctor_reports_no_problem(self, agent):
        assert re.search(rf"^{agent.name} +ok ", agent.run_toc("doctor"), re.MULTILINE)

    def test_pythonpath_reaches_the_command_and_not_toc(self, agent):
        agent.write_file("modules/toc_stream.py", "raise SystemExit(1)\n")
        agent.add_program("report", 'build 20000 fail; echo "error: PYTHONPATH is $PYTHONPATH"')
        result, issues = agent.run("report all"), agent.list_issues(90)
        shutil.rmtree(agent.home / "modules")
        assert CAUSE in result and f"PYTHONPATH is {agent.home}/modules" in result and "toc show" in issues

    def test_commands_still_run_if_toc_is_deleted(self, agent):
        with agent.remove_toc():
            result = agent.run("build 100 fail")
        assert result.count(make_build_log(100, fails=True).strip()) == 1 and self.failure_text in result

    def test_an_mcp_result_that_the_host_shows_whole_is_unchanged(self, agent):
        result = agent.list_issues(10)
        with agent.remove_toc():
            assert result == agent.list_issues(10) and result.count("/feed") == 20

    @pytest.mark.parametrize(
        ("count", "layout"), [(90, "document"), (40, "document"), (90, "blocks"), (90, "structured")]
    )
    def test_a_large_mcp_result_arrives_with_every_title_in_under_12_kb(self, agent, count, layout):
        result = agent.list_issues(count, layout=layout)
        assert len(result.encode()) < 12_000
        assert [issue["title"] for issue in make_issues(count) if issue["title"] not in result] == []

    def test_a_large_mcp_result_is_counted_and_can_be_recalled(self, agent):
        result = agent.list_issues(90)
        run = json.loads((agent.home / ".toc/stats.jsonl").read_text().splitlines()[-1])
        assert (run["program"], run["host"]) == (agent.mcp_tool, agent.name)
        assert run["output_shown"] == pytest.approx(len(result.encode()), abs=400)
        assert json.loads(agent.run_toc("show", parse_recall_id(result))) == {"issues": make_issues(90)}

    @pytest.mark.parametrize("count", [40, 90])
    def test_a_redaction_of_an_mcp_result_is_preserved(self, agent, count):
        result = agent.list_issues(count, team=SECRET)
        assert "***" in result and SECRET not in result

    def test_an_image_beside_a_large_mcp_result_arrives_as_it_would_without_toc(self, agent):
        def count_new_images():
            image_count = json.dumps(agent.request).count(IMAGE_DATA)
            agent.list_issues(40, layout="image")
            return json.dumps(agent.request).count(IMAGE_DATA) - image_count

        with agent.remove_toc():
            expected = count_new_images()
        assert count_new_images() == expected

    def test_an_excluded_mcp_tool_is_not_compressed(self, agent):
        agent.write_file(".config/toc/config.toml", f'excluded_tools = ["{agent.mcp_tool}"]\n')
        result = agent.list_issues(90)
        shutil.rmtree(agent.home / ".config/toc")
        assert "toc show" not in result

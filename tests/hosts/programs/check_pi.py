"""The extension inside the real pi. Run by .ci/hosts."""

import re

from hosts.programs.agents import Pi
from hosts.programs.build import CAUSE
from hosts.programs.invariants import HostInvariants, parse_footer_path
from hosts.programs.redact import SECRET

AGENT = Pi


class TestPi(HostInvariants):
    max_untruncated_bytes, failure_text = 24_000, "Command exited with code 1"  # It truncates at 2,000 lines.

    def recall_line(self, agent, digest, line):
        return agent.read(parse_footer_path(digest), offset=line, limit=1)


def test_a_timeout_keeps_the_output_so_far_and_its_note(agent):
    result = agent.run_until_timeout(
        "build 20000 fail; sleep 600", "ninja: build stopped", units_per_second=1
    )
    assert CAUSE in result and re.search(r"Command timed out after \d+ seconds\Z", result)


def test_an_earlier_extensions_redaction_is_preserved(agent):
    agent.add_program("report", f"build 20000 fail; echo 'error: {SECRET} is locked'")
    result = agent.run("report all")
    assert "toc show" in result and "*** is locked" in result and "Full output: " in result

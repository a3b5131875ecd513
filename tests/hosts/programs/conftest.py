"""Each check_HOST.py names its host in AGENT. The tests of a file share one conversation where they can."""

import pytest

pytest.register_assert_rewrite("hosts.programs.invariants")


@pytest.fixture(scope="module")
def agent(request, tmp_path_factory):
    """The running host, after `toc install`. While ~/modules exists, PYTHONPATH would break toc's imports."""
    agent = request.module.AGENT(tmp_path_factory.mktemp("host"))
    agent.add_tracker()
    agent.run_toc("install", agent.name)
    agent.env["PYTHONPATH"] = str(agent.home / "modules")
    with agent:
        yield agent


@pytest.fixture
def new_agent(request, tmp_path_factory):
    """A host that is not yet set up or running."""
    return request.module.AGENT(tmp_path_factory.mktemp("host"))

import gc
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Agent hosts set these in the commands that they run, and toc then applies that host's limits.
HOST_VARIABLES = (
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "COPILOT_CLI",
    "DSH_SESSION_ID",
    "GEMINI_CLI",
    "HERMES_SESSION_ID",
    "OPENCODE",
    "PI_CODING_AGENT",
)

# Hypothesis also draws literals from local code. With `derandomize`, it takes them only from the test
# module's top-level imports, so examples do not depend on test order. Older releases use all loaded modules.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Exempt the collected tests and their imports from garbage collection, which would rescan them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def create_directory(tmp_path_factory):
    """Unlike `tmp_path_factory.mktemp`, it does not list all earlier directories to number the next one."""
    parent = tmp_path_factory.mktemp("homes")
    return lambda: Path(tempfile.mkdtemp(dir=parent))


@pytest.fixture(autouse=True)
def home(create_directory, monkeypatch):
    """A temporary home directory, so that no test reads the user's config or writes to their cache."""
    directory = create_directory()
    for name in ("HOME", "USERPROFILE"):  # Windows uses USERPROFILE.
        monkeypatch.setenv(name, str(directory))
    temp_directory = str(create_directory())  # The fallback cache directory goes here.
    monkeypatch.setenv("TEMP" if os.name == "nt" else "TMPDIR", temp_directory)
    for name in list(os.environ):
        if name.startswith(("XDG_", "TOC_", "CLAUDE_")) or name in HOST_VARIABLES:
            monkeypatch.delenv(name)
    return directory

"""Programs, plugins and settings that follow the manual of 0.2.0 keep working."""

import shutil
from pathlib import Path

import pytest
from digest.plugins import compress_with_plugin
from test_examples import EXPECTED, run_python

from toc_stream.cli import main

RELEASE = Path(__file__).parent / "fixtures/releases/0.2.0"
DEPLOY = "shipit 2.1\n" + "".join(f"uploaded asset-{number}.js\n" for number in range(300)) + "live: v7\n"


@pytest.mark.parametrize("path", sorted(RELEASE.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(path):
    """The manual's code blocks print nothing, and have assertions of their own."""
    output = run_python(path)
    assert [text for text in EXPECTED.get(path.name, []) if text not in output] == []


def test_the_summarizer_plugin_works(tmp_path):
    text, problems = compress_with_plugin(tmp_path, (RELEASE / "plugin.py").read_text(), DEPLOY)
    assert (text.startswith("shipit 2.1\n[300 uploads]\nlive: v7\n"), problems) == (True, [])


def test_the_rule_and_the_config_file_work(home, tmp_path, capfd):
    (home / ".config/toc/rules").mkdir(parents=True)
    shutil.copyfile(RELEASE / "rule.toml", home / ".config/toc/rules/shipit.toml")
    shutil.copyfile(RELEASE / "config.toml", home / ".config/toc/config.toml")
    (tmp_path / "deploy.log").write_text(DEPLOY)
    assert main(["-i", str(tmp_path / "deploy.log"), "--stats"]) == 0
    stdout, stderr = capfd.readouterr()
    assert stdout.startswith("shipit 2.1\n[uploads ×300]\nlive: v7\n")
    assert "aggressive" in stderr

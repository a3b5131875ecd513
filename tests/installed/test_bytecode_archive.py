"""A wheel's bytecode archive is used, but never in place of edited source."""

import shutil
from pathlib import Path

import pytest
from process.harness import run_toc

import toc_stream
from toc_stream.cli.bytecode import ARCHIVE_PATH

pytestmark = pytest.mark.skipif(not Path(ARCHIVE_PATH).exists(), reason="only a wheel has an archive")


@pytest.fixture
def package_copy(tmp_path):
    """`python -m toc_stream` imports this copy when it runs in `tmp_path`."""
    return shutil.copytree(
        toc_stream.__path__[0], tmp_path / "toc_stream", ignore=shutil.ignore_patterns("__pycache__")
    )


def test_an_edit_of_the_same_size_wins_over_the_archive(package_copy, tmp_path):
    source = package_copy / "cli" / "arguments.py"
    source.write_bytes(source.read_bytes().replace(b"unknown option", b"UNKNOWN OPTION"))
    assert b"UNKNOWN OPTION" in run_toc("--no-such-flag", cwd=tmp_path).stderr


def test_a_traceback_shows_the_source_of_archived_code(package_copy, tmp_path):
    (package_copy / "config.py").write_text("raise RuntimeError('broken')\n")
    stderr = run_toc(cwd=tmp_path).stderr.decode()
    assert f'File "{Path("toc_stream", "cli", "arguments.py")}"' in stderr
    assert "from toc_stream.config import" in stderr
    assert stderr.rstrip().endswith("RuntimeError: broken")

"""What earlier releases stored opens whole. Each fixture directory's README.md says how it was created."""

import json
import os
import shutil
from pathlib import Path

from toc_stream.cli import main

RELEASES = Path(__file__).parents[1] / "fixtures/releases"


def build_log(line_count):
    lines = [f"INFO größe {number} of the build\n" for number in range(1, line_count + 1)]
    return "".join(lines) + "ERROR no disk\n"


def install_store(version, home):
    """Copying resets each file's mtime, so that it has not expired."""
    shutil.copytree(RELEASES / version / "cache", home / ".cache/toc", copy_function=shutil.copyfile)
    shutil.copytree(RELEASES / version / "statistics", home / ".toc", copy_function=shutil.copyfile)


def read_usage(capfdbinary):
    assert main(["stats", "--json"]) == 0
    usage = json.loads(capfdbinary.readouterr().out)
    assert (usage["skipped_lines"], usage["programs"]["make"]["runs"]) == (0, 1)
    return [usage["total"][name] for name in ("runs", "input_bytes", "fetched_bytes")]


def test_originals_and_statistics_of_0_1_0(home, run_show, capfdbinary):
    install_store("0.1.0", home)
    assert read_usage(capfdbinary) == [3, 17418, 18]
    assert run_show("f4557a0b") == (build_log(150).encode(), "")
    assert run_show("33e71fb8") == (build_log(150).encode("cp1252"), "")
    assert run_show("33e71fb8", "--grep", "größe 7 ")[0].decode() == "7:INFO größe 7 of the build\n"
    stdout, stderr = run_show("781afda9", "--lines", "1,301")
    assert stdout.decode() == "1:INFO größe 1 of the build\n301:ERROR no disk\n"
    assert "outgrew its size limit" in stderr and "truncated" not in stderr
    stdout, stderr = run_show("11043b90")
    assert (stdout, "was cut short" in stderr) == (build_log(150).encode(), True)


def test_originals_and_statistics_of_0_2_0(home, run_show, capfdbinary):
    install_store("0.2.0", home)
    assert read_usage(capfdbinary) == [4, 23277, 0]
    assert run_show("3cb1e5b3") == (build_log(150).encode(), "")
    assert run_show("7af5b47e") == (build_log(150).encode("cp1252"), "")
    stdout, stderr = run_show("fc4c3447")
    assert stdout.decode() == f"{build_log(150)}Authorization: Bearer {'*' * 24}\n"
    assert "masked" in stderr


def test_source_references_of_0_2_0(home, tmp_path, run_show):
    install_store("0.2.0", home)
    references_path = home / ".cache/toc/v1/b3c5c99f.references"
    references_path.write_text(references_path.read_text().replace("/tmp/logs", tmp_path.as_posix()))
    logs = {"api.log": build_log(150).encode(), "web.log": build_log(200).encode()}
    for name, content in logs.items():
        (tmp_path / name).write_bytes(content)
        os.utime(tmp_path / name, (1_790_000_000, 1_790_000_000))
    assert {name: run_show(f"b3c5c99f:{name}") for name in logs} == {
        name: (content, "") for name, content in logs.items()
    }

"""Findings, templates and candidates are the same in every process, and they pickle and merge."""

import ast
import importlib
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from digest.logs import (
    PLAIN_PARTS,
    generate_log,
    join_lines,
    limit_examples,
    logs,
    make_distinct_errors,
    make_service_log,
)
from hypothesis import given
from installed.source_only import SOURCE_ONLY

from toc_stream import Compressor, Options
from toc_stream.engine.digest_strategy import DigestStrategy
from toc_stream.formats.detection import InputPlan, InputSample
from toc_stream.system import is_compiled

FIXTURES = Path(__file__).parents[1] / "fixtures" / "diagnostics"
PRINT_FINGERPRINTS = """
import sys
from toc_stream import Compressor
for text in sys.stdin.read().split("\\0"):
    compressor = Compressor(cache=False)
    compressor.feed(text)
    print([(finding.fingerprint, finding.group) for finding in compressor.findings()] or sys.exit(text))
"""
ANALYZE_PARTITIONS = """
from toc_stream import Options
from toc_stream.batch.partitions import analyze_chunks
from toc_stream.batch.tasks import TaskProgress
response = []
for text in request:
    chunks = [text.encode("utf-8", "surrogateescape")]
    response.append(analyze_chunks(chunks, Options(), TaskProgress()))
"""
DIGEST_PARTITIONS = """
import copy
from toc_stream import Options
from toc_stream.batch.digest import MergedPartitionStrategy
from toc_stream.engine.driver import Driver
from toc_stream.engine.output import OutputWriter
options = Options(cache=False)
response = []
for result in request:
    if result.is_mergeable:
        result.merge(copy.deepcopy(result))
    driver = Driver(options, OutputWriter(options, response.append))
    driver.use_finished_strategy(MergedPartitionStrategy(result, options), 10**6)
    driver.finish()
    assert not driver.stats.problems
"""


def analyze_text(text, first_line=1):
    """The findings, templates and candidates of a text, after a round trip through pickle."""
    strategy = DigestStrategy(InputPlan(InputSample(b"", False), Options(), uses_parsers=True))
    strategy.feed(b"\n" * (first_line - 1) + text.encode("utf-8", "surrogateescape"))
    strategy.end_input()
    return pickle.loads(
        pickle.dumps((strategy.get_findings(), strategy.miner.drain, strategy.collector.snapshot_pool([])))
    )


def get_counts(table):
    return {finding.fingerprint: finding.count for finding in table.findings.values()}


def count_occurrences(table):
    return sum(table.overflow_counts) + sum(group.count_occurrences() for group in table.groups.values())


def test_fingerprints_do_not_depend_on_the_process():
    records = '{"level":"error","msg":"no route","status":502}\n' * 200
    texts = [(FIXTURES / f"{name}.txt").read_text("utf-8") for name in ("pytest", "mypy", "java")]
    texts += [records, f"[{','.join(records.split(chr(10))[:-1])}]", generate_log(3, 9000, PLAIN_PARTS)]
    outputs = {
        subprocess.run(
            [sys.executable, "-c", PRINT_FINGERPRINTS],
            input="\0".join(texts).encode(),
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONUTF8": "1"},
            capture_output=True,
            check=True,
        ).stdout
        for seed in ("1", "2")
    }
    assert len(outputs) == 1


def test_a_fingerprint_does_not_depend_on_what_came_before():
    def get_last_fingerprint(*parts):
        compressor = Compressor()
        compressor.feed(join_lines(*parts))
        return compressor.findings()[-1].fingerprint

    assert get_last_fingerprint("ERROR job 7 lost") == get_last_fingerprint(
        make_distinct_errors(90), make_service_log(900), "ERROR job 81 lost"
    )


@limit_examples(15)
@given(logs(PLAIN_PARTS), logs(PLAIN_PARTS))
def test_merged_halves_have_the_counts_of_the_whole(first, second):
    first += "the end of the first half\n"
    (table, drain, pool), other = analyze_text(first), analyze_text(second, first.count("\n") + 1)
    whole_table, whole_drain, _ = analyze_text(first + second)
    table.merge(other[0])
    drain.merge(other[1])
    pool.merge(other[2], table)
    assert get_counts(table) == get_counts(whole_table)
    assert sum(template.count for template in drain.templates) == sum(
        template.count for template in whole_drain.templates
    )
    pooled_line_ids = [id(item.line) for item in pool.candidates]
    assert all(
        id(finding.get_evidence()[0]) in pooled_line_ids
        for group in table.get_parser_groups("")
        for finding in group.findings
    )


def test_a_merge_stays_bounded_and_loses_no_count():
    table, _, pool = analyze_text("")
    for part in range(4):
        other = analyze_text(
            join_lines([f"ERROR {'xyzw'[part]}{line[6:]}" for line in make_distinct_errors(1500)])
        )
        table.merge(other[0])
        pool.merge(other[2], table)
    assert count_occurrences(table) == 6000 > len(table.findings)
    assert len(pool.candidates) <= len(table.findings) + 3000


def list_pickled_inputs():
    records = [{"level": "error" if index % 50 else "info", "ms": index} for index in range(300)]
    texts = [path.read_text("utf-8", "surrogateescape") for path in sorted(FIXTURES.glob("*.txt"))]
    return [*texts, "".join(f"{json.dumps(record)}\n" for record in records), generate_log(3, 30_000)]


def run_plain_build(source, request):
    """Run `source` on the .py files. It gets `request` and sets `response`, and both are pickled."""
    script = f"{SOURCE_ONLY}\nimport pickle\nrequest = pickle.load(sys.stdin.buffer)\n{source}\n"
    script += "pickle.dump(response, sys.stdout.buffer)"
    return pickle.loads(subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(request)))


@pytest.mark.skipif(not is_compiled(), reason="nothing is compiled")
def test_each_build_loads_the_pickles_of_the_other():
    namespace = {"request": list_pickled_inputs()}
    exec(ANALYZE_PARTITIONS, namespace)
    results = [namespace["response"], run_plain_build(ANALYZE_PARTITIONS, namespace["request"])]
    digests = []
    for request in results:
        digests.append(run_plain_build(DIGEST_PARTITIONS, request))
        namespace = {"request": request}
        exec(DIGEST_PARTITIONS, namespace)
        digests.append(namespace["response"])
    assert digests == [digests[0]] * 4


def test_the_pickled_state_has_every_declared_attribute():
    root = Path(__file__).parents[2]
    checked_count = 0
    for path in [*root.glob("toc_stream/**/*.pxd"), *root.glob("operators/*.pxd")]:
        source = path.with_suffix(".py").read_text("utf-8")
        assert "auto_pickle" not in source, path
        for node in ast.parse(source).body:
            if not (isinstance(node, ast.ClassDef) and "__getstate__" in ast.unparse(node)):
                continue
            assert "__getstate__ = get_pickle_state" in ast.unparse(node), node.name
            match = re.search(
                rf"(?ms)^cdef class {node.name}\b[^\n]*\n(.*?)(?=^\S|\Z)", path.read_text("utf-8")
            )
            declarations = re.findall(r"(?m)^    cdef ([^(\n]*)$", re.sub(r"\[\d+\]| *#.*", "", match[1]))
            assert all(line.startswith("public ") for line in declarations), node.name
            checked_count += 1
            if is_compiled():
                module_name = ".".join(path.relative_to(root).with_suffix("").parts)
                compiled_type = getattr(importlib.import_module(module_name), node.name)
                _, state = compiled_type.__new__(compiled_type).__getstate__()
                inherited = dir(compiled_type.__base__)
                declared = [part.split()[-1] for line in declarations for part in line.split(",")]
                assert sorted(name for name in state if name not in inherited) == sorted(declared), node.name
    assert checked_count >= 20

"""Lists of records that do not fit, text inside strings, lock files, and `toc show --record`."""

import base64
import json
import random
import re

import pytest
import yaml

from toc_stream import compress
from toc_stream.cli import main
from toc_stream.integrations.tools import toc_show

COLOURS = "amber blue coral dusk elm fern gray hazel ivory jade".split()  # noqa: SIM905
ANIMALS = "wren lynx ibex otter finch heron newt kite mole toad".split()  # noqa: SIM905
NAMES = [f"{colour}-{animal}" for colour in COLOURS for animal in ANIMALS]
# A small host limit keeps the inputs small.
LIMITS = {"answer_bytes": 7_000, "target_bytes": 5_000}


def make_hash(seed):
    return random.Random(seed).randbytes(32).hex()


def make_tickets(count=30):
    return [
        {
            "self": f"https://example.org/api/tickets/{700 + n}",
            "etag": make_hash(n),
            "ref": 700 + n,
            "headline": f"The {NAMES[n].replace('-', ' ')} is slow",
            "lane": ("triage", "doing")[n % 2],
            "tenant": "north",
            "tier": "platinum" if n == 17 else "basic",
            "notes": f"{make_hash(-n - 1)} " * 3,
        }
        for n in range(count)
    ]


def split_marker(items):
    (marker,) = [item["_toc_omitted"] for item in items if "_toc_omitted" in item]
    return [item for item in items if "_toc_omitted" not in item], marker


def parse_recall_id(text):
    return re.search(r"toc show (\w+)", text)[1]


FORMATS = {
    "json": (json.dumps, json.loads),
    "ndjson": (
        lambda items: "".join(json.dumps(item) + "\n" for item in items),
        lambda text: [json.loads(line) for line in text.splitlines()],
    ),
    "yaml": (
        lambda items: yaml.dump({"items": items}, width=999),
        lambda text: yaml.safe_load(text)["items"],
    ),
    "yaml documents": (yaml.dump_all, lambda text: list(yaml.safe_load_all(text))),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_list_loses_fields_before_records(format_name):
    serialize, parse = FORMATS[format_name]
    tickets = make_tickets()
    output = compress(serialize(tickets), **LIMITS)
    shown, marker = split_marker(parse(output))
    assert [(item["ref"], item["headline"]) for item in shown] == [
        (item["ref"], item["headline"]) for item in tickets
    ]
    assert all(item.items() <= ticket.items() for item, ticket in zip(shown, tickets, strict=True))
    assert shown[17]["tier"] == "platinum"
    assert "notes" in marker["fields"] and marker["constant"] == {"tenant": "north"} and marker["count"] == 0
    assert compress(output, **LIMITS) == output
    assert json.loads(toc_show(parse_recall_id(output), record="712")) == tickets[12]


def test_a_large_failed_record_keeps_its_cause():
    tickets = make_tickets()
    tickets[9]["run"] = {"state": "failed", "why": "no space on /data", "trace_url": "https://example.org/9"}
    shown, _ = split_marker(json.loads(compress(json.dumps(tickets), **LIMITS)))
    assert len(shown) == 30 and shown[9]["run"]["why"] == "no space on /data"


def test_nested_records_keep_the_tag_that_names_them():
    def make_machine(n):
        tags = [{"Key": "Team", "Value": "core"}, {"Key": "Name", "Value": NAMES[n]}]
        return {"MachineId": f"m-{make_hash(n)[:17]}", "Image": make_hash(n) * 4, "Tags": tags}

    groups = [{"GroupId": n, "Machines": [make_machine(2 * n), make_machine(2 * n + 1)]} for n in range(12)]
    output = compress(json.dumps({"Groups": groups}), **LIMITS)
    machines = [
        machine for group in split_marker(json.loads(output)["Groups"])[0] for machine in group["Machines"]
    ]
    for machine, name in zip(machines, NAMES[:24], strict=True):
        name_tag = {"Key": "Name", "Value": name}
        assert machine["Tags"] in (
            [{"Key": "Team", "Value": "core"}, name_tag],
            [name_tag, {"_toc_omitted": {"count": 1}}],
        )
    assert all("MachineId" in machine for machine in machines)
    assert json.loads(toc_show(parse_recall_id(output), record=NAMES[7])) == groups[3]


def test_a_dependency_tree_keeps_names_and_versions():
    def make_package(n, children=()):
        entry = {"version": f"1.{n}.0", "integrity": make_hash(n) * 3}
        return entry | (
            {"deps": {NAMES[child]: make_package(child) for child in children}} if children else {}
        )

    tree = {NAMES[n]: make_package(n, [50 + n, 70 + n]) for n in range(15)}
    tree["http-errors"] = make_package(99)
    output = compress(json.dumps({"deps": tree}), **LIMITS)
    shown = json.loads(output)["deps"]
    assert shown[NAMES[3]]["deps"][NAMES[53]] == {"version": "1.53.0"}
    assert shown["http-errors"]["version"] == "1.99.0" and len(shown) == 17
    assert json.loads(toc_show(parse_recall_id(output), record=NAMES[3])) == {NAMES[3]: tree[NAMES[3]]}


def test_names_that_do_not_fit_keep_an_unbroken_head():
    items = [{"name": f"{name} of the {other}"} for name in NAMES for other in NAMES[:4]]
    output = json.loads(compress(json.dumps(items), **LIMITS))
    assert output[:50] == items[:50]
    assert sum(item["_toc_omitted"]["count"] if "_toc_omitted" in item else 1 for item in output) == 400


def test_a_notebook_keeps_sources_and_errors_and_loses_images():
    image = base64.b64encode(random.Random(1).randbytes(3_000)).decode()
    cells = [
        {"source": [f"import {name[:4]}\n", f"plot('{name}')"], "outputs": [{"data": {"image/png": image}}]}
        for name in NAMES[:80:10]
    ]
    cells[5]["outputs"] = [{"output_type": "error", "ename": "KeyError", "evalue": "no column 'kg'"}]
    output = compress(json.dumps({"cells": cells}), **LIMITS)
    assert [cell["source"] for cell in json.loads(output)["cells"] if "source" in cell] == [
        cell["source"] for cell in cells
    ]
    assert "no column 'kg'" in output and image[:100] not in output


@pytest.mark.parametrize("escape_count", [1, 2])
def test_a_log_in_a_string_gets_the_digest_of_a_direct_run(escape_count):
    lines = [f"2026-03-05 01:00:{n % 60:02} INFO served request {n}" for n in range(300)]
    lines[140] = '2026-03-05 01:00:20 ERROR cannot open "pool.pem"'
    text = log = "\n".join(lines) + "\n"
    for _ in range(escape_count):
        text = json.dumps({"id": 4, "text": text})
    digest = output = compress(text, **LIMITS)
    for _ in range(escape_count):
        digest = json.loads(digest)["text"]
    assert digest.splitlines()[:-1] == compress(log).splitlines()[:-1]
    assert parse_recall_id(digest) == parse_recall_id(output)


def test_toc_show_gives_the_lines_of_a_string(capfd):
    recall_id = parse_recall_id(compress(json.dumps({"log": "INFO ok\n" * 2_000 + "ERROR bad\n"}), **LIMITS))
    assert main(["show", recall_id, "--record", "log", "--lines", "2001"]) == 0
    assert capfd.readouterr().out == "2001:ERROR bad\n"
    assert main(["show", recall_id, "--record", "absent"]) == 2
    assert "has the key or value 'absent'" in capfd.readouterr().err


def test_ndjson_with_a_late_syntax_error_keeps_that_line():
    text = (
        "".join(json.dumps({"n": n, "name": NAMES[n % 100]}) + "\n" for n in range(300)) + "fatal: gave up\n"
    )
    assert "fatal: gave up" in compress(text, **LIMITS)


@pytest.mark.parametrize(
    "template",
    [
        '[[package]]\nname = "{name}"\nversion = "{version}"\nchecksum = "{hash}"\n\n',
        '[[package]]\nname = "{name}"\nversion = "{version}"\nfiles = [\n    {{hash = "{hash}"}},\n]\n\n',
        '"{name}@^1.0.0", "{name}@^1.1.0":\n  version "{version}"\n  integrity sha512-{hash}\n\n',
        '"{name}@npm:^1.0.0":\n  version: {version}\n  checksum: {hash}\n\n',
        "{name} v{version} h1:{hash}=\n{name} v{version}/go.mod h1:{hash}=\n",
    ],
    ids=["cargo", "poetry", "yarn", "yarn berry", "go"],
)
def test_a_lock_file_keeps_names_and_versions(template):
    text = "".join(
        template.format(name=name, version=f"1.{n}.0", hash=make_hash(n)) for n, name in enumerate(NAMES)
    )
    output = compress(text, command="cat lockfile", **LIMITS)
    assert re.findall(r"(?m)^(\S+) v?1\.(\d+)\.0$", output) == [
        (name, str(n)) for n, name in enumerate(NAMES)
    ]
    assert make_hash(3) not in output


def test_a_yaml_lock_file_lists_its_packages_once():
    names = [f"{name}-{suffix}@1.2.3" for name in NAMES for suffix in ("core", "cli")][:110]
    packages = {name: {"resolution": {"integrity": make_hash(name)}} for name in names}
    snapshots = {name: {"dependencies": {"tslib": "2.0.0"}} for name in names}
    output = compress(yaml.dump({"packages": packages, "snapshots": snapshots}), **LIMITS)
    assert set(yaml.safe_load(output)["packages"]) >= set(names)


def test_a_sorted_table_keeps_its_head_and_marks_its_gaps():
    rows = [
        f"{NAMES[n * 7 % 100]};{9_000 - n},{n % 10}0;{'failed' if n == 333 else 'ok'}" for n in range(600)
    ]
    lines = compress("\n".join(["name;amount;state", *rows, ""]), command="cat a.csv", **LIMITS).splitlines()
    assert "[amount: from 8401,90 to 9000,00]" in lines and rows[333] in lines
    expanded = []
    for line in lines[lines.index(rows[0]) : -1]:
        gap = re.fullmatch(r"\[… (\d+)(?:-(\d+))?\]", line)
        expanded += rows[int(gap[1]) - 2 : int(gap[2] or gap[1]) - 1] if gap else [line]
    assert expanded == rows and lines[lines.index(rows[0]) :][:20] == rows[:20]


def test_sentences_with_grouped_digits_are_no_table():
    text = "".join(f"copied {1_900 + n * 37 % 200:,} rows\n" for n in range(600))
    assert "column" not in compress(text, **LIMITS)


def test_many_failures_inside_one_record_are_bounded():
    groups = [{"name": name, "steps": [{"state": "done", "n": 1}]} for name in NAMES[:6]]
    groups[2]["steps"] = [{"state": "failed", "why": f"no route to {name}"} for name in NAMES * 2]
    assert "no route to amber-wren" in compress(json.dumps(groups), **LIMITS)


def test_shown_and_counted_failures_add_up():
    items = [{"n": n, "state": "failed"} for n in range(600)]
    output = json.loads(compress(json.dumps(items), **LIMITS))
    (repeats,) = next(item["_toc_omitted"] for item in output if "n" not in item)["more_errors"]
    assert repeats["count"] + sum("n" in item for item in output) == 600


def test_a_nested_object_counts_its_omitted_keys():
    packages = [
        {
            "name": NAMES[n],
            "dependencies": {"core": f"^{n % 3}.0", NAMES[50 + n]: f"https://example.org/{make_hash(n) * 5}"},
        }
        for n in range(30)
    ]
    shown, _ = split_marker(json.loads(compress(json.dumps(packages), **LIMITS)))
    objects = [item["dependencies"] for item in shown if "dependencies" in item]
    assert {"core": "^1.0", "_toc_omitted": {"count": 1}} in objects
    assert all(len(value) == 2 for value in objects)

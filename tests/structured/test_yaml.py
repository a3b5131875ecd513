import contextlib
import random

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from toc_stream import Compressor, compress, get_stats

# `aggressive` mode folds any YAML over 3,072 bytes and adds no even sample, so an item is shown only for a
# reason. It uses half of `target_bytes`, which makes this the default budget.
NO_SAMPLE = {"mode": "aggressive", "target_bytes": 2 * 12_288}


def make_services(count, broken_index):
    states = {broken_index: "CrashLoopBackOff  # since noon"}
    return [f"name: svc-{n:03}\nversion: 1.10\nphase: {states.get(n, 'Running')}\n" for n in range(count)]


def format_sequence(entries):
    return "".join("- " + entry.replace("\n", "\n  ").rstrip(" ") for entry in entries)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_long_list_folds_and_what_is_kept_is_verbatim(line_end):
    text = ("# état\nitems:\n" + format_sequence(make_services(100, 40)) + "total: 100\n").replace(
        "\n", line_end
    )
    out = compress(text, **NO_SAMPLE)
    items = yaml.safe_load(out)["items"]
    assert (
        "- name: svc-040\n  version: 1.10\n  phase: CrashLoopBackOff  # since noon\n".replace("\n", line_end)
        in out
    )
    assert out.startswith("# état") and out.rstrip().endswith("total: 100")
    assert [item["_toc_omitted"]["count"] for item in items if "name" not in item] == [37, 57]
    assert compress(out, **NO_SAMPLE) == out


def test_many_documents_fold():
    text = "".join(f"---\n{entry}" for entry in make_services(100, 60))
    documents = list(yaml.safe_load_all(compress(text, **NO_SAMPLE)))
    assert [document.get("name", "")[-2:] for document in documents] == [
        "00",
        "01",
        "02",
        "",
        "60",
        "",
        "98",
        "99",
    ]


def test_a_wide_mapping_folds():
    text = "hosts:\n" + "".join(
        f"  h{n}:\n    state: {'failed' if n == 700 else 'up'}\n" for n in range(1200)
    )
    hosts = yaml.safe_load(compress(text, **NO_SAMPLE))["hosts"]
    assert list(hosts) == ["h0", "h1", "h2", "_toc_omitted", "h700", "h1198", "h1199"]


def test_an_alias_of_an_omitted_anchor_becomes_a_marker():
    entries = [f"name: svc-{n}\nenv: &e{n}\n  zone: north\n" for n in range(100)]
    out = yaml.safe_load(
        compress("items:\n" + format_sequence(entries) + "kept: *e0\nlost:\n  <<: *e50\n", **NO_SAMPLE)
    )
    assert out["kept"] == {"zone": "north"} and out["lost"] == {"_toc_omitted": {"alias": "*e50"}}


def test_a_huge_block_scalar_is_shortened():
    text = (
        "job:\n  log: |\n"
        + "    step done\n" * 1_500
        + "    fatal: no remote\n"
        + "    cleaned\n" * 1_500
        + "  id: 7\n"
    )
    job = yaml.safe_load(compress(text))["job"]
    assert job["id"] == 7 and "fatal: no remote" in job["log"] and len(job["log"]) < 3_000


def test_a_configuration_file_within_the_budget_is_unchanged():
    text = "".join(f"part{n}:\n  # Why it is so.\n  size: {n}\n" for n in range(150))
    assert compress(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "INFO: started\n  detail: x\n" * 300,
        "items:\n" + format_sequence(make_services(100, 40)) + "oops: [\n",
        "".join(f"Name{n}:      web\n  Node:      a\n" for n in range(200)),
    ],
    ids=["log", "invalid", "aligned"],
)
def test_other_text_takes_the_text_path(text):
    assert get_stats(text).summarizer != "yaml"
    assert get_stats(text, **NO_SAMPLE).summarizer != "yaml"


def test_a_snapshot_inside_a_quoted_string_parses():
    compressor = Compressor()
    compressor.feed("items:\n" + format_sequence(make_services(700, 40)) + 'note: "one\n  two\n  three\n')
    assert {"name": "svc-040", "version": 1.1, "phase": "CrashLoopBackOff"} in yaml.safe_load(
        compressor.snapshot()
    )["items"]


values = st.recursive(
    st.none() | st.integers() | st.text() | st.text("ab \n", min_size=20).map(lambda text: text * 12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=25)
@given(
    st.lists(values, min_size=1, max_size=3),
    st.sampled_from([False, None]),
    st.sampled_from([None, "|"]),
    st.integers(700, 4_000),
)
def test_any_yaml_stays_valid_and_keeps_its_anomaly(filler, flow, style, limit):
    items = [filler[n % len(filler)] for n in range(60)]
    items[30] = {"error": "disk full"}
    value = {"items": items, "more": dict(enumerate(items))}
    text = yaml.dump(
        value, Dumper=yaml.CSafeDumper, default_flow_style=flow, default_style=style, allow_unicode=True
    )
    out = compress(text, cache=False, threshold_bytes=0, max_bytes=limit).encode()
    assert len(out) <= limit and {"error": "disk full"} in yaml.load(out, yaml.CSafeLoader)["items"]


def test_a_folded_stream_of_documents_is_not_folded_again():
    out = compress("".join(f"---\nk: a{n}\nv: {'x y ' * 200}\n" for n in range(150)), cache=False)
    assert "_toc_omitted" in out
    assert compress(out, cache=False) == out


@pytest.mark.parametrize("variant", ["no-break spaces", "tabs", "fence"])
def test_the_anomaly_survives_where_yaml_takes_the_text_path(variant):
    text = "items:\n" + "".join(
        f"- name: web-{n}\n  status:\n    phase: {'Failed' if n == 133 else 'Running'}\n" for n in range(900)
    )
    indents = {"no-break spaces": "\xa0\xa0", "tabs": "\t"}
    out = compress(text.replace("  ", indents[variant]) if variant in indents else f"```yaml\n{text}```\n")
    assert "phase: Failed" in out
    assert "web-133" in out
    assert "[toc: " in out


def test_simple_lines_give_the_tree_that_libyaml_does():
    from toc_stream.classify.structured import FormatMismatchError
    from toc_stream.formats.json.yaml_tree import YamlTree

    rng, simple_count = random.Random(1), 0
    scalars = [
        "a b",
        "1.10",
        "Null",
        "'x: y'",
        '"#"',
        "[]",
        "{}",
        "a:b",
        "a #b",
        "a: b",
        "a ",
        "",
        "",
        "",
        "",
    ]
    for _ in range(1_500):
        lines = [
            rng.choice(["", "", "  ", "   "])
            + rng.choice([f"k{n}: ", f"- k{n}: ", "- "])
            + rng.choice(scalars)
            for n in range(rng.randint(1, 4))
        ]
        source = "".join(line.removesuffix(" ") + rng.choice(["\n", "\r\n"]) for line in lines)
        tree, expected = YamlTree(source), YamlTree(source)
        with contextlib.suppress(FormatMismatchError):
            if tree.read_simple_lines():
                simple_count += 1
                with contextlib.suppress(FormatMismatchError):
                    expected.read_events()
                assert (tree.json, tree.starts, tree.ends) == (
                    expected.json,
                    expected.starts,
                    expected.ends,
                ), source
    assert simple_count > 200

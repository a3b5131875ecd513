"""The rules of docs/architecture.md that can be checked in the source."""

import ast
import graphlib
import re
from pathlib import Path

from digest.logs import generate_log, mask_recall_id

from toc_stream import Options, compress
from toc_stream.options import VALIDATORS

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    .removeprefix("toc_stream.")
    .removesuffix(".__init__"): path.read_text("utf-8")
    for directory in ("toc_stream", "operators", "sinks")
    for path in (ROOT / directory).rglob("*.py")
}
# From the bottom up. `__init__` is the package root, which exports the public names lazily.
LAYERS = """
    text model stats limits options system config classify timeline credentials sinks operators
    events summarizers formats sources store builder compare engine api batch process follow
    integrations cli __main__ __init__
""".split()  # noqa: SIM905


def list_imports(source):
    """Yield every imported module of the package, also inside functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in [name.removeprefix("toc_stream.") for name in names if name.startswith("toc_stream.")]:
            if name != "__version__":
                yield name if name in SOURCES else name.rpartition(".")[0] or "__init__"


IMPORTS = {module: set(list_imports(source)) - {module} for module, source in SOURCES.items()}


def get_layer(module):
    return LAYERS.index(module.partition(".")[0])


def find_modules(pattern):
    return sorted(module for module, source in SOURCES.items() if re.search(pattern, source))


def test_imports_go_only_down_the_layers():
    pairs = [(module, imported) for module in IMPORTS for imported in IMPORTS[module]]
    assert len(pairs) > 500
    assert [(module, imported) for module, imported in pairs if get_layer(imported) > get_layer(module)] == []


def test_there_is_no_import_cycle():
    assert sorted(graphlib.TopologicalSorter(IMPORTS).static_order()) == sorted(SOURCES)


def test_no_module_imports_a_constant_that_is_compiled_to_a_c_variable():
    """Such an import works in the plain build, and fails only when the compiled module is first loaded."""
    c_variables = set()
    for module in SOURCES:
        path = ROOT.joinpath("toc_stream", *module.split(".")).with_suffix(".pxd")
        for line in (
            re.findall(r"(?m)^cdef (?!class|extern)[^(\n]*$", path.read_text()) if path.exists() else ()
        ):
            c_variables |= {
                (f"toc_stream.{module}", name) for name in re.findall(r"\b[A-Z_][A-Z_\d]+\b", line)
            }
    imported_names = {
        (node.module, alias.name)
        for source in SOURCES.values()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    assert len(c_variables) > 100
    assert c_variables & imported_names == set()


def test_parsers_count_no_bytes_against_a_budget():
    parser_modules = [module for module in SOURCES if module.startswith("formats")]
    assert [module for module in parser_modules if "model.budget" in IMPORTS[module]] == []


def test_only_the_limits_depend_on_mode_names():
    assert find_modules(r'\.mode (?:==|!=|in|not in) |"(?:ultra|aggressive|lossless)"') == ["limits"]


def test_only_the_markers_format_counts():
    assert find_modules(r'×\{|" \[×"') == ["text.markers"]


def test_the_strings_of_ci_vendors_are_in_one_table():
    assert find_modules(r"##\[|travis_|[bt]\Wsection_start:|\[Pipeline\]") == ["classify.envelopes"]


def test_passing_a_default_changes_nothing():
    defaults = {name: getattr(Options, name) for name in VALIDATORS}
    for seed in range(5):
        log = generate_log(seed, 30_000)
        assert mask_recall_id(compress(log, **defaults)) == mask_recall_id(compress(log))

"""Classifies a file by its path, so that diffs and search results spend their budget on source first."""

from __future__ import annotations

SOURCE, TEST, OTHER, GENERATED = range(4)

GENERATED_SUFFIXES = (
    *(".lock", ".lockb", "-lock.json", "-lock.yaml", ".lock.json", ".lock.hcl", "npm-shrinkwrap.json"),
    *("go.sum", ".lockfile", "Package.resolved", "pylock.toml", ".min.js", ".min.css", ".js.map", ".css.map"),
    *(".pb.go", ".pb.cc", ".pb.h", "_pb2.py", "_pb2.pyi", "_pb2_grpc.py", ".g.dart", ".snap", ".Designer.cs"),
)
GENERATED_SUBSTRINGS = (
    "/node_modules/",
    "/vendor/",
    "/dist/",
    "/__generated__/",
    ".generated.",
    "_generated.",
)
TEST_SUBSTRINGS = (
    "/test/",
    "/tests/",
    "/testing/",
    "/__tests__/",
    "/spec/",
    "/test_",
    "_test.",
    ".test.",
    ".spec.",
)
OTHER_SUBSTRINGS = (
    "/doc/",
    "/docs/",
    "/examples/",
    "/fixtures/",
    "/testdata/",
    "/locale/",
)
OTHER_SUFFIXES = (".md", ".rst", ".txt", ".adoc", ".po", ".svg", ".csv", "/LICENSE", "/AUTHORS")


def get_file_role(path: str) -> int:
    """Return SOURCE, TEST, OTHER or GENERATED. A lower value has a higher priority."""
    rooted_path = f"/{path}"
    if path.endswith(GENERATED_SUFFIXES) or any(map(rooted_path.__contains__, GENERATED_SUBSTRINGS)):
        return GENERATED
    is_hidden = "/." in rooted_path.replace("/../", "/").replace("/./", "/")
    if (
        is_hidden
        or rooted_path.endswith(OTHER_SUFFIXES)
        or any(map(rooted_path.__contains__, OTHER_SUBSTRINGS))
    ):
        return OTHER
    return TEST if any(map(rooted_path.__contains__, TEST_SUBSTRINGS)) else SOURCE

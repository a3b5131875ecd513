"""The compiled build checks every index, except through the raw pointers of a few named byte loops."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE_DIRECTORIES = [ROOT / name for name in ("toc_stream", "operators", "sinks")]

# By the name of the module's file. Each is a measured hot loop; docs/architecture.md has the rule.
RAW_POINTERS = {
    "terminal.AnsiStripper.strip_line",
    "phrases.PhraseMatcher.find_candidate_span",
    "significant_numbers.hash_significant_numbers",
    "terminal.may_have_bar",
    "masker.Prefilter.find_candidates",
    "scanner.JsonScanner._scan_bytes",
    "terminal.LineSplitter.feed",
    "timestamps.TimestampReader.read",
    "phrases.LiteralFinder.find_all",
    "phrases.load_uint32",
    "words.count_newlines",
    "words.slice_bytes",
    "words.load_uint64",
    "words.find_special_byte",
    "words.WordSplitter.hash_masked",
    "words.WordSplitter.scan_word",
    "words.WordSplitter.split",
}
SAFETY_DIRECTIVES = r"boundscheck|wraparound|initializedcheck|nonecheck"


def find_source_files(pattern):
    return sorted({path.resolve() for directory in SOURCE_DIRECTORIES for path in directory.rglob(pattern)})


def find_pointer_users(declarations):
    """Yield each function that declares a pointer, directly or by a typedef, and any other line with one."""
    text = re.sub(r"#.*", "", declarations)
    text = re.sub(r"\([^()]*\)", lambda match: " ".join(match[0].split()), text)  # One statement a line.
    aliases = re.findall(r"^ctypedef .*\*\s*(\w+)$", text, re.MULTILINE)
    pointer = re.compile("|".join([r"(?<!=)\*", r"\bp+_\w+", *(rf"\b{alias}\b" for alias in aliases)]))
    owner = decorators = ""
    for line in text.splitlines():
        if line.lstrip().startswith("@"):
            decorators += line
        elif line.strip() and not line.startswith("ctypedef"):
            if not line[0].isspace():
                owner = match[1] + "." if (match := re.match(r"cdef class (\w+)", line)) else ""
            if pointer.search(decorators + line):
                yield owner + (match[1] if (match := re.search(r"(\w+)\(", line)) else line.strip())
            decorators = ""


def test_only_the_named_loops_have_raw_pointers():
    found = {
        f"{path.stem}.{name}"
        for path in find_source_files("*.pxd")
        for name in find_pointer_users(path.read_text())
    }
    assert found == RAW_POINTERS


def test_a_pointer_is_noticed_however_it_is_declared():
    declarations = """
ctypedef char* Text
cdef class Reader:
    cdef char *kept
    @cython.locals(at=int,
                   view=Text)
    cdef aliased(self)
    @cython.locals(view=cython.p_uchar)
    cdef named(self)
    cpdef safe(self, bytes data, int start=*)  # 2 * 3
cdef int argument(const char *view)
"""
    found = list(find_pointer_users(declarations))
    assert found == ["Reader.cdef char *kept", "Reader.aliased", "Reader.named", "argument"]


def test_the_build_leaves_the_checks_on():
    """Cython checks bounds unless it is told not to, and checks for None only when it is told to."""
    assert re.findall(rf"({SAFETY_DIRECTIVES})\W+(\w+)", (ROOT / "setup.py").read_text()) == [
        ("nonecheck", "True")
    ]


def test_no_module_turns_a_check_off_for_itself():
    modules = find_source_files("*.py") + find_source_files("*.pxd")
    assert [path.name for path in modules if re.search(SAFETY_DIRECTIVES, path.read_text())] == []

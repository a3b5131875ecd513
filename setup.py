"""Compiles the hot modules from their own Python source, where a C compiler exists.

A module is compiled when a .pxd file beside it declares its C types. Without a compiler the same .py
files run as they are, and give the same bytes.
"""

import gc
import marshal
import os
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from Cython.Compiler.Options import get_directive_defaults
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import BaseError, CCompilerError
from setuptools.modified import newer

ROOTS = {"toc_stream": "toc_stream", "operators": "toc_stream.operators", "sinks": "toc_stream.sinks"}
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # The annotations are for mypy; C types come from the .pxd files.
    "auto_pickle": False,
    "emit_code_comments": False,
    "infer_types": True,
    "nonecheck": True,  # Like the bounds checks, it turns what would be a crash into an exception.
}
# Cython ignores @cython.no_gc in a .pxd, so it is applied to the whole module as a directive.
ACYCLIC_DIRECTIVES = {"no_gc": True, "freelist": 4096}
get_directive_defaults().update(no_gc=False, freelist=0)
MACROS = [
    ("CYTHON_COMPRESS_STRINGS", "0"),  # Every import would decompress them.
    ("CYTHON_VECTORCALL_TPNEW", "0"),  # Otherwise `Line.__new__` goes through a slower general call.
]
LOW_OPTIMIZATION_PACKAGES = {"builder", "compare"}
DECLARATIONS = Path("build", "declarations")


class BuildLibrary(build_ext):
    """Links all compiled modules into one file, which loads faster. `toc_stream.LibraryFinder` imports them.

    Each module's entry point is named for its file, so those names must be unique.
    """

    cython_lock = threading.Lock()  # Cython is not thread-safe; the C compiler runs in parallel.

    def build_extension(self, extension):
        gc.set_threshold(200_000)  # At the default, collections take a third of Cython's time.
        copy_declarations()
        modules = list(find_modules())
        extension.export_symbols = [f"PyInit_{module.name.rpartition('.')[2]}" for module in modules]
        try:
            with ThreadPoolExecutor(os.cpu_count()) as executor:
                extension.extra_objects = extension.depends = list(executor.map(self.compile_module, modules))
            super().build_extension(extension)
        except (BaseError, CCompilerError) as error:
            self.warn(f"no working C compiler ({error}); installing the slower pure Python build")
            self.extensions = []

    def get_export_symbols(self, extension):
        return extension.export_symbols

    def compile_module(self, module):
        """Return the path of the object file."""
        source = Path(module.sources[0])
        is_acyclic = "@cython.no_gc" in source.with_suffix(".pxd").read_text("utf-8")
        directives = DIRECTIVES | (ACYCLIC_DIRECTIVES if is_acyclic else {})
        # A generator and a closure in its locals form a cycle, which only a binding function can clear.
        directives["binding"] = "yield" in source.read_text("utf-8")
        with self.cython_lock:
            [translated] = cythonize(
                module,
                build_dir="build",
                include_path=[".", str(DECLARATIONS)],
                compiler_directives=directives,
                quiet=True,
            )
        [object_path] = self.compiler.object_filenames(translated.sources, output_dir=self.build_temp)
        if self.force or newer(translated.sources[0], object_path):
            flags = choose_compiler_flags(source.with_suffix(".pxd"))
            self.compiler.compile(translated.sources, self.build_temp, MACROS, extra_postargs=flags)
        return object_path


class BuildWithArchive(build_py):
    """Adds the bytecode archive that toc_stream/cli/bytecode.py reads."""

    def run(self):
        super().run()
        if self.editable_mode:
            return
        root = Path(self.build_lib, "toc_stream")
        index, entries = {}, b""
        for path in sorted(root.rglob("*.py")):
            if path.with_suffix(".pxd").exists():
                continue
            file_name, source = path.relative_to(self.build_lib), path.read_bytes()
            entries = source + marshal.dumps(compile(source, file_name, "exec", optimize=0)) + entries
            module_name = ".".join(file_name.with_suffix("").parts).removesuffix(".__init__")
            index[module_name] = (str(path.relative_to(root)), -len(entries), len(source))
        (root / f"bytecode.{sys.implementation.cache_tag}.bin").write_bytes(marshal.dumps(index) + entries)


def copy_declarations():
    """Cython resolves a .pxd by package path, which for operators/ and sinks/ is only a symlink.

    An sdist has no symlinks, and Git on Windows checks them out as text files.
    """
    shutil.rmtree(DECLARATIONS, ignore_errors=True)
    for root, package in ROOTS.items():
        if root != package:
            for path in Path(root).rglob("*.pxd"):
                copy = DECLARATIONS.joinpath(*package.split("."), path.relative_to(root))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy)


def choose_compiler_flags(declarations):
    """Return the C flags for the module whose .pxd file is `declarations`.

    -O1 compiles in 60% of the time of -O2, and -Og in 40%. Only loops over raw bytes gain much from -O2,
    because other code spends its time in the interpreter's functions.
    """
    # Fused multiply-adds would round differently from Python, and both builds must rank lines identically.
    if os.name == "nt":
        return ["/fp:precise"]
    flags = ["-g0", "-w", "-ffp-contract=off", *(["-fno-plt"] if sys.platform == "linux" else [])]
    if re.search(r"(char|_t) ?\*", declarations.read_text("utf-8")):
        return [*flags, "-O2", "-finline-limit=150"]
    if LOW_OPTIMIZATION_PACKAGES.isdisjoint(declarations.parts):
        return [*flags, "-O1"]
    return [*flags, "-Og", "-finline-small-functions", "-finline-functions-called-once"]


def find_modules():
    for root, package in ROOTS.items():
        for directory, _, names in sorted(os.walk(root)):
            for stem in sorted(Path(directory, name[:-4]) for name in names if name.endswith(".pxd")):
                if stem.with_suffix(".py").exists():
                    yield Extension(".".join([package, *stem.parts[1:]]), [f"{stem}.py"])


def choose_launchers():
    """Return the `setup` arguments for the programs. Before pip 25.2, an entry point's launcher imports `re`.

    That is a fifth of a short run, which plain scripts avoid. But pip gives them an invalid `#!` line if the
    interpreter's path is long or has a space. Such paths are common on macOS, and possible for a release.
    """
    entry_points = {"hermes_agent.plugins": ["toc = toc_stream.integrations.hermes"]}
    is_local_linux_build = sys.platform == "linux" and "CIBUILDWHEEL" not in os.environ
    if is_local_linux_build and re.fullmatch(r"\S{,124}", sys.executable):
        return {"entry_points": entry_points, "scripts": ["scripts/toc", "scripts/toc-stream"]}
    programs = ["toc = toc_stream.cli:run_toc", "toc-stream = toc_stream.cli:run_toc_stream"]
    return {"entry_points": entry_points | {"console_scripts": programs}}


setup(
    packages=sorted({*find_packages(include=["toc_stream*"]), *ROOTS.values()}),
    ext_modules=[Extension("toc_stream._compiled", [])],
    cmdclass={"build_ext": BuildLibrary, "build_py": BuildWithArchive},
    **choose_launchers(),
)

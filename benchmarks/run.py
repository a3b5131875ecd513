"""Prints the speed and memory of the toc-stream that this Python has installed, as Markdown tables.

Input arrives through a pipe. A figure is the median of rounds that interleave the commands, and "× rtk" is
rtk's time over toc's. Needs Linux or macOS, the `trio` extra, and 1.5 GB of temporary space.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import batch_tables
import tables
from timing import CommandError

import toc_stream
from toc_stream.system import is_compiled

PARTS = tables.PARTS | batch_tables.PARTS


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--rtk", default=shutil.which("rtk"), metavar="PATH", help="default: rtk on PATH")
    parser.add_argument("--headroom", metavar="PYTHON", help="a Python that can import headroom")
    parser.add_argument("--input", nargs="+", default=[], type=Path, metavar="FILE", help="your own logs")
    parser.add_argument("--quick", action="store_true", help="one round, on a tenth of each generated input")
    parser.add_argument("--scale", type=float, help="multiply the size of each generated input by this")
    bench = parser.parse_args()
    if unknown := [name for name in bench.parts if name not in PARTS]:
        parser.error(f"unknown part: {unknown[0]}")
    if missing := [path for path in bench.input if not path.is_file()]:
        parser.error(f"{missing[0]} is not a file")
    if missing := [
        program for program in (bench.rtk, bench.headroom) if program and not shutil.which(program)
    ]:
        parser.error(f"{missing[0]} is not a program")
    if "headroom" in bench.parts and not bench.headroom:
        parser.error("the headroom part needs --headroom")
    bench.parts = bench.parts or [name for name in PARTS if name != "headroom" or bench.headroom]
    bench.rounds = 1 if bench.quick else 3
    bench.scale = bench.scale or (0.1 if bench.quick else 1)
    return bench


def describe_environment(bench):
    build = "compiled" if is_compiled() else "not compiled"
    rtk_version = (
        subprocess.check_output([bench.rtk, "--version"], text=True).strip() if bench.rtk else "no rtk"
    )
    return (
        f"toc-stream {toc_stream.__version__}, {build}; Python {platform.python_version()}; {rtk_version}; "
        f"{platform.system()} on {os.cpu_count()} {platform.machine()} cores"
    )


def format_cell(value):
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 20 else 1 if value >= 2 else 2}f}"
    return "" if value is None else str(value)


def print_table(rows):
    """Prints each row as it comes, since some take many seconds."""
    headings = next(rows)
    rules = ["---" if heading in ("Input", "Command") else "--:" for heading in headings]
    for group in ([headings, rules], rows):
        for row in group:
            print("|", " | ".join(map(format_cell, row)), "|", flush=True)


def main():
    bench = parse_arguments()
    print(describe_environment(bench))
    with tempfile.TemporaryDirectory() as directory:
        bench.directory = Path(directory)
        for name in bench.parts:
            print(f"\n## {name.capitalize()}\n\n{PARTS[name].__doc__}\n")
            print_table(PARTS[name](bench))


if __name__ == "__main__":
    try:
        main()
    except CommandError as failure:
        sys.exit(str(failure))

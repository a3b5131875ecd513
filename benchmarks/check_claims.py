"""Check the digest of every case in corpus directories with the independent checker in tests/claims.

A case is a directory with output.txt(.gz), and a case.json with any `command` and `exit_code`.
Prints each false claim, then how many claims of each kind were verified exactly or only by bounds.
Exits with status 1 if a claim is false.
"""

import argparse
import gzip
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from toc_stream import Compressor

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from claims.checker import check_digest
from claims.report import BOUNDED, EXACT, FALSE, UNVERIFIED

MODES = ("diagnostic", "aggressive", "ultra", "agentic", "generic")
PRECISIONS = (EXACT, BOUNDED, UNVERIFIED, FALSE)


def load_case(path):
    """Return the input in `path`, and the settings that its case.json gives."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    case_path = path.with_name("case.json")
    case = json.loads(case_path.read_text()) if case_path.exists() else {}
    return data, {key: case[key] for key in ("command", "exit_code") if case.get(key) is not None}


def compress_bytes(data, mode, settings):
    chunks = []
    with tempfile.TemporaryDirectory() as cache_directory:
        compressor = Compressor(mode, write=chunks.append, cache_dir=cache_directory, **settings)
        compressor.feed(data)
        compressor.finish()
    return b"".join(chunks)


def print_counts(counts):
    print(f"{'claim':14}", *(f"{precision:>10}" for precision in PRECISIONS))
    for kind in sorted({kind for kind, _ in counts}):
        print(f"{kind:14}", *(f"{counts[kind, precision]:10}" for precision in PRECISIONS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="+", help="searched recursively for cases")
    parser.add_argument("--mode", action="append", choices=MODES, help="default: every mode")
    parser.add_argument("--every", type=int, default=1, help="check every Nth case only")
    parser.add_argument("--exclude", type=Path, help="a file that lists cases to skip, as SET/CASE")
    arguments = parser.parse_args()
    excluded = set(arguments.exclude.read_text().split()) if arguments.exclude else set()
    counts = Counter()
    for directory in arguments.directories:
        for path in sorted(directory.rglob("output.txt*"))[:: arguments.every]:
            name = "/".join(path.resolve().parts[-3:-1])
            if name in excluded:
                continue
            data, settings = load_case(path)
            reported = set()
            for mode in arguments.mode or MODES:
                report = check_digest(data, compress_bytes(data, mode, settings), **settings)
                counts += report.counts
                for kind, description in report.violations:
                    if description not in reported:
                        reported.add(description)
                        print(f"{name} {mode} {kind}: {description}", flush=True)
    print_counts(counts)
    return any(precision == FALSE for _, precision in counts)


if __name__ == "__main__":
    sys.exit(main())

"""Compresses a tool's output, and returns the digest as text or as events."""

import json
from pathlib import Path

from toc_stream import Compressor

FIXTURES = Path(__file__).parent.parent / "fixtures" / "diagnostics"
BUILDER_NOTE_PREFIXES = ("[failed", "[toc: ", "[in ", "[since ", "[./ is ")


def read_fixture(name):
    return (FIXTURES / f"{name}.txt").read_text(encoding="utf-8")


def run_compressor(text, **settings):
    """Return the finished Compressor. With `threshold_bytes=0`, even a short `text` is read as a report."""
    compressor = Compressor(cache=False, threshold_bytes=0, **{"command": "make", **settings})
    compressor.feed(text)
    compressor.finish()
    assert compressor.stats.problems == []
    return compressor


def compress_report(text, **settings):
    return run_compressor(text, **settings).finish()


class DigestRun:
    """The digest as NDJSON events, which unlike text are produced even if they are larger than the input.

    `passages` and `text` are what the parsers wrote. `unparsed_lines` has the other lines that are shown.
    """

    def __init__(self, text, **settings):
        compressor = run_compressor(text, format="ndjson", **settings)
        events = [json.loads(line) for line in compressor.finish().split("\n") if line]
        self.get_findings = compressor.findings
        self.parser_names = set(compressor.stats.summarizer.split("+"))
        self.passages = [
            event
            for event in events
            if event["type"] == "passage" and not event["text"].startswith(BUILDER_NOTE_PREFIXES)
        ]
        self.text = "\n".join(passage["text"] for passage in self.passages if passage["text"])
        self.gaps = [range(event["first"], event["last"] + 1) for event in events if event["type"] == "gap"]
        self.unparsed_lines = [event["text"] for event in events if event["type"] == "line"]

    def get_text_by_rank(self, rank):
        texts = [passage["text"] for passage in self.passages if passage["rank"] == rank]
        return "\n".join(filter(None, texts))


def make_word(number):
    """A different word for each number, with no digit that could be masked."""
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


def format_pytest_failure(name, message, output=""):
    captured = f"{'-' * 20} Captured stdout call {'-' * 20}\n{output}\n" if output else ""
    return (
        f"{'_' * 20} {name} {'_' * 20}\n\n    def {name}():\n>       check()\nE       {message}\n\n"
        f"tests/test_stock.py:9: {message.split(':')[0]}\n{captured}"
    )


def format_pytest_run(failures):
    return f"{'=' * 20} FAILURES {'=' * 20}\n{''.join(failures)}===== {len(failures)} failed in 1.00s =====\n"

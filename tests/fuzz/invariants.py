"""Invariants for any input. Each check raises, or returns bytes that must be equal in every build."""

import functools
import json
import re
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

import yaml

from toc_stream import Compressor
from toc_stream.follow.follower import Follower
from toc_stream.limits import DEFAULT_HOST_LIMIT_BYTES
from toc_stream.model.events import expand_spans
from toc_stream.operators.pipeline import Pipeline
from toc_stream.operators.progress import ProgressCollapser
from toc_stream.operators.terminal import AnsiStripper
from toc_stream.options import Options
from toc_stream.text.long_lines import MAX_LINE_BYTES

from .cases import split_chunks

sys.path.insert(0, str(Path(__file__).parents[1]))  # Outside pytest, `claims` is not on the path.

from claims import checker

# The checker cannot tell a marker from such text in the input, and does not emulate a terminal.
AMBIGUOUS_TEXT = re.compile(r"…|×|alike|omitted|more|\[(?:toc|log|failed|in )|[\x00-\x08\x0b-\x1f]".encode())
GAP = re.compile(r"^\[… (\d+)(?:-(\d+))?\]$".encode(), re.MULTILINE)
TRUE_STATUS = re.compile(rb"\n\[toc: exit status \d+; the command itself printed the toc line above\]\n\Z")
CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f]")
LIMITS = ("threshold_bytes", "target_bytes", "max_bytes", "max_lines")
MAX_JSON_DEPTH = 200
PLANTED_ERROR = b"FATAL: the zebra ledger is corrupt"
ENCODING_ADVICE = "the input looks like UTF-16"  # An input error.
INTERFACES = {
    "follow": ({}, functools.partial(Follower, clock=lambda: 0.0)),
    "ndjson": ({"format": "ndjson"}, Compressor),
    "redact": ({"redact": True}, Compressor),
}


def run_stages(pieces, stages, uses_spans=False):
    pipeline = Pipeline([stage() for stage in stages], uses_spans)
    lines = expand_spans([line for piece in pieces for line in pipeline.feed(piece)] + pipeline.finish())
    return [(line.first, line.last, line.data, line.is_redrawn, line.is_red, line.count) for line in lines]


def check_lines(case, stages):
    lines = run_stages([case.data], stages)
    assert run_stages(split_chunks(case.data, case.chunk), stages) == lines, "chunks change the lines"
    assert run_stages([case.data], stages, uses_spans=True) == lines, "spans change the lines"
    numbers = [last for _, last, *_ in lines]
    assert numbers == sorted(numbers), "lines are out of order"
    assert all(1 <= first <= last <= count_lines(case.data) for first, last, *_ in lines), "no such line"
    assert all(len(data) <= MAX_LINE_BYTES for _, _, data, *_ in lines), "a line is over the cap"
    return lines


def check_splitter(case):
    lines = check_lines(case, [])
    expected = [
        (number, piece)
        for number, line in enumerate(case.data.split(b"\n"), 1)
        for piece in line.split(b"\r")
        if piece
    ]
    found = [(last, data) for _, last, data, *_ in lines if data]
    assert len(found) == len(expected), "a line is lost or made up"
    for line, original in zip(found, expected, strict=True):
        assert line == original or len(original[1]) > MAX_LINE_BYTES, "a line is changed"
    return repr(lines).encode()


def check_escapes(case):
    lines = check_lines(case, [AnsiStripper, ProgressCollapser])
    text = [data for _, _, data, *_ in lines]
    assert not any(map(CONTROL.search, text)), "a control character is left"
    assert is_utf8(b"\n".join(text)) or not is_utf8(case.data), "a character is cut"
    if PLANTED_ERROR in case.data.split(b"\n"):
        assert any(PLANTED_ERROR in data for data in text), "an error is overwritten"
    return repr(lines).encode()


def compress_chunks(pieces, settings, driver=Compressor):
    written = []
    compressor = driver(Options(**settings), write=written.append)
    for piece in pieces:
        compressor.feed(piece)
    compressor.finish()
    check_no_fallback(compressor.stats)
    return b"".join(written), compressor


def check_no_fallback(stats):
    for problem in stats.problems:
        assert problem.startswith(ENCODING_ADVICE), problem


def check_interface(case):
    """Check follow mode, NDJSON output and redaction, which have fewer invariants."""
    changes, driver = INTERFACES[case.interface]
    settings = case.settings | changes
    output, whole = compress_chunks([case.data], settings, driver)
    if case.chunk:
        chunked_output, chunked = compress_chunks(split_chunks(case.data, case.chunk), settings, driver)
        # A follower cannot wait for more than the first chunk to tell binary input from text.
        may_differ = case.interface == "follow" and chunked.stats.binary != whole.stats.binary
        assert may_differ or chunked_output == output, f"chunks change the output of {case.interface}"
    return output


def check_digest(case):
    if case.interface in INTERFACES:
        return check_interface(case)
    digest, compressor = compress_chunks([case.data], case.settings)
    try:
        check_invariants(case, digest, compressor)
    except Exception as error:
        # Labels the finding, so that a minor one under unusual limits cannot hide one under the defaults.
        has_default_limits = all(
            getattr(compressor.options, name) == getattr(Options, name) for name in LIMITS
        )
        error.add_note(
            f"{compressor.stats.summarizer.split('+')[0]} {'default' if has_default_limits else 'tuned'}"
        )
        raise
    return digest


def check_invariants(case, digest, compressor):
    data, settings = case.data, case.settings
    options, stats = compressor.options, compressor.stats
    # The one way in which it may grow: a failed command printed a line like toc's own.
    may_grow = options.exit_code and b"[toc: " in data
    assert len(TRUE_STATUS.sub(b"", digest) if may_grow else digest) <= len(data), "the output is larger"
    if case.chunk:
        assert compress_chunks(split_chunks(data, case.chunk), settings)[0] == digest, (
            "chunks change the output"
        )
    if stats.binary:
        assert digest == data, "binary input is changed"
        return
    if options.mode != "agentic" or options.max_bytes:
        assert len(digest) <= (options.max_bytes or DEFAULT_HOST_LIMIT_BYTES), "over the byte cap"
    if not digest.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        assert count_lines(digest) <= (options.max_lines or len(digest)), "over the line cap"
    if digest == data:
        return
    assert is_utf8(digest) or not is_utf8(data), "a character is cut"
    if options.mode != "generic" and (digest, options.max_bytes) != (b"0\n", 2):  # No other JSON would fit.
        check_json(data, digest)
    if stats.summarizer == "yaml":
        list(yaml.compose_all(digest.decode(), yaml.CSafeLoader))
    elif stats.summarizer != "json" and not (options.max_bytes or options.max_lines):
        check_text(data, digest, stats)
        if is_utf8(data) and not AMBIGUOUS_TEXT.search(data):
            check_claims(data, digest, options)
    assert compress_chunks([digest], settings)[0] == digest, "a second pass changes the output"


def check_claims(data, digest, options):
    """Accounting is left out: the checker knows the unmarked routine lines only in their real wording."""
    for kind, description in checker.check_digest(
        data, digest, options.command, options.exit_code
    ).violations:
        assert kind == "accounting", f"a false claim of {kind:60}{description}"


def check_text(data, digest, stats):
    if "…".encode() not in data:
        ends = [int(end) for gap in GAP.findall(digest) for end in gap if end]
        assert ends == sorted(ends) and all(1 <= end <= stats.input_lines for end in ends), "a gap is wrong"
    if PLANTED_ERROR in data.split(b"\n") and b" more error" not in digest:
        assert PLANTED_ERROR in digest, "an error is lost"


def check_json(data, digest):
    try:
        document, numbers = parse_json(data)
    except (ValueError, RecursionError):
        return
    if isinstance(document, list | dict | str) and measure_depth(document) < MAX_JSON_DEPTH:
        kept = parse_json(digest)[1]
        assert b"_toc_" in digest or set(kept) <= set(numbers), "a JSON number is changed"


def parse_json(data):
    """The document, and its numbers as they are written. Raises ValueError unless it is strict JSON."""
    numbers = []
    record_number = numbers.append
    document = json.loads(
        data.decode(), parse_int=record_number, parse_float=record_number, parse_constant=int
    )
    return document, numbers


def measure_depth(document):
    levels, values = 0, [document]
    while values:
        levels += 1
        containers = (value.values() if isinstance(value, dict) else value for value in values)
        values = [
            inner for value in containers if value and not isinstance(value, str | bool) for inner in value
        ]
    return levels


def count_lines(data):
    return data.count(b"\n") + (data[-1:] not in (b"", b"\n"))


def is_utf8(data):
    return data.decode(errors="ignore").encode() == data

"""The lines of an input as a reader sees them, and the search for a digest's text among them."""

import bisect
import functools
import json
import re

ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
CARET_COLOUR = re.compile(r"\^\[\[[\d;]*m")  # As `gh run view --log` writes it.
REDRAW = re.compile(r"\r|\x1b\[(?:[01]?G|\d*[AF]|\d+D)")
CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ufeff]")
BACKSPACED = re.compile(r"[^\x08\n]\x08")
TIMESTAMP = (
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} \d\d? )?\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
)
# What a runner puts before a tool's line: CRI or CI time, BuildKit, compose, a task name, a syslog priority.
ENVELOPE = re.compile(
    rf"(?:(?:\[?{TIMESTAMP}\]?(?: std(?:out|err) [FP])?|#\d+(?: \d+\.\d+)?"
    r"|[\w.-]+ \||[\w@/.-]+:[\w:-]+:)(?: |$)"
    r"|<\d{1,3}>)*"
)
ID_OR_NUMBER = re.compile(r"-?[a-fA-F]*\d[\da-fA-F]*(?:[.,:-][a-fA-F]*\d[\da-fA-F]*)*")
WORD = re.compile(r"[^\W_]+")


def decode_input(data):
    is_utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    return data.decode("utf-16" if is_utf16 else "utf-8", "replace")


def collapse_spaces(text):
    return " ".join(text.split())


def strip_envelope(text):
    return text[ENVELOPE.match(text).end() :]


def compute_shape(text):
    """Return `text` without its envelope, numbers and hexadecimal ids."""
    return ID_OR_NUMBER.sub("0", strip_envelope(text))


def unwrap_record(line):
    """Return the text in a CRI or json-file record, after its time, or an empty list for another line."""
    if record := re.match(r"(\S+) std(?:out|err) [FP] (.*)", line) if " std" in line[:50] else None:
        return [f"{record[1]} {record[2]}"]
    try:
        record = json.loads(line) if line.startswith('{"log":"') else None
    except ValueError:
        return []
    return [f"{record.get('time', '')} {ESCAPE.sub('', record['log'])}".strip()] if record else []


class InputIndex:
    """An entry is one state of a line. A redrawn line has several, with one line number."""

    def __init__(self, data, unwraps_records=True):
        self.size_bytes = len(data)
        self.original = decode_input(data)
        if "\n" not in self.original.rstrip():  # Its lines end in a carriage return alone.
            self.original = self.original.replace("\r\n", "\n").replace("\r", "\n")
        text = ESCAPE.sub("", REDRAW.sub("\r", CARET_COLOUR.sub("", self.original)))
        while "\x08" in text and (erased := BACKSPACED.sub("", text)) != text:
            text = erased
        lines = CONTROL.sub("", text).split("\n")
        self.line_count = len(lines) - (not self.original or self.original.endswith("\n"))
        self.numbers, self.raw_texts = [], []
        for number, line in enumerate(lines, 1):
            for state in (unwraps_records and unwrap_record(line)) or line.split("\r"):
                if state.strip():
                    self.numbers.append(number)
                    self.raw_texts.append(state)
        self.texts = list(map(collapse_spaces, self.raw_texts))
        self.text = "\n".join([*self.texts, ""])
        self.word_counts = {}
        self.offsets = [0]
        for entry in self.texts:
            self.offsets.append(self.offsets[-1] + len(entry) + 1)

    def find_containing(self, fragment):
        """Return the indexes of the entries that contain `fragment`, which may end in a newline."""
        indexes, offset = [], 0
        while offset < len(self.text) and (offset := self.text.find(fragment, offset)) >= 0:
            indexes.append(bisect.bisect_right(self.offsets, offset) - 1)
            offset = self.offsets[indexes[-1] + 1]
        return indexes

    def get_entries(self, first, last):
        """Return the indexes of the entries of the lines `first` to `last`."""
        return range(bisect.bisect_left(self.numbers, first), bisect.bisect_right(self.numbers, last))

    def find_same_shape(self, text):
        """Return the indexes of the entries that differ from `text` only in envelope, numbers and ids."""
        shape = compute_shape(text)
        fragment = max(re.split(r"[-\da-fA-F]*0[-\da-fA-F]*", shape), key=len)
        return [
            index for index in self.find_containing(fragment) if compute_shape(self.texts[index]) == shape
        ]

    def count_occurrences(self, lower_word):
        if lower_word not in self.word_counts:
            self.word_counts[lower_word] = self.lower_text.count(lower_word)
        return self.word_counts[lower_word]

    @functools.cached_property
    def lower_text(self):
        return self.text.lower()

    def list_missing_words(self, text):
        """Return the words of `text` that the input has nowhere, in any case."""
        return [word for word in WORD.findall(text.lower()) if word not in self.lower_text]

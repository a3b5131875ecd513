"""Verifies the entries of a timeline: their times, line numbers, text, counts and dominant values."""

import re
import time

HEADINGS = ("[timeline]", "[timeline; --since and --until select a part]", "[other rare lines just before]")
POINT = r"(?:(?:[\d-]+ )?(\d\d:\d\d:\d\d) )?line (\d+)"
ENTRY = re.compile(rf"{POINT}(?: to {POINT})?(?: ([a-z]+))?(?:: (.*))?")
NOTE = re.compile(
    r" \[((?:\d+ of )?\d+ alike|\S.* in \d+ of \d+ sampled|until then .*|.* goes from about .*)\]$"
)
STATUS = re.compile(r'(?:" |status\W+|code\W+)([2-5]\d\d)\b')
LAST_NOTE = re.compile(r"(.*) \[([^\[\]]*)\]")


def extract_entries(digest):
    """Return the digest without its timeline, and the lines of the timeline's entries."""
    others, entries, in_timeline = [], [], False
    for line in digest.split("\n"):
        in_timeline = line in HEADINGS or (in_timeline and bool(ENTRY.fullmatch(line)))
        if line not in HEADINGS:
            (entries if in_timeline else others).append(line)
    return "\n".join(others), entries


def list_clock_times(text):
    """Return every reading of a time of day in `text`, on a 24-hour clock."""
    times = set()
    for hour, minute, second, suffix in re.findall(
        r"(?<!\d)(?=(\d\d?):(\d\d?):(\d\d?)[.\d]*\s?([AP]M)?)", text
    ):
        hour_number = int(hour) % 12 + 12 * (suffix == "PM") if suffix else int(hour)
        times.add(f"{hour_number:02}:{int(minute):02}:{int(second):02}")
    times |= {":".join(fields) for fields in re.findall(r"(\d\d)(\d\d)(\d\d)\b", text)}
    return times | {
        time.strftime("%H:%M:%S", time.gmtime(int(epoch))) for epoch in re.findall(r"\b1\d{9}", text)
    }


def get_text(index, number):
    return " ".join(index.texts[entry] for entry in index.get_entries(number, number))


def check_entry(index, row, report):
    clock, first, until_clock, until, kind, text = ENTRY.fullmatch(row.source).groups()
    first, last, text, notes = int(first), int(until or index.line_count), text or "", []
    while (match := LAST_NOTE.fullmatch(text)) and NOTE.fullmatch(f" [{match[2]}]"):
        text, notes = match[1], [*notes, match[2]]
    line = get_text(index, first)
    for stated, source in ((clock, line), (until_clock, get_text(index, last))):
        if stated:  # A record without a timestamp has that of the record before it.
            times = list_clock_times(source)
            report.check_claim("timeline time", row, stated in times, not times, f"the line is {source[:80]}")
    words = re.findall(r"[^\W_]+", re.sub(r"\b(?:FATAL|ERROR|WARN) |\S*…$", "", text))
    missing = [word for word in words if word not in line]
    is_similar = kind in ("ends", "stops") and 2 * len(missing) <= len(words)
    report.check_claim("timeline text", row, not missing, is_similar, f"line {first} lacks {missing}")
    entries = index.find_same_shape(line) if line else []
    statuses = STATUS.findall(line)[:1]
    same_numbers = [
        index.numbers[entry] for entry in entries if STATUS.findall(index.texts[entry])[:1] == statuses
    ]
    if kind == "silence":
        timed = [
            entry for entry in index.get_entries(first + 1, last - 1) if list_clock_times(index.texts[entry])
        ]
        report.check_claim("timeline order", row, not timed, False, "a timestamp lies between these lines")
    elif kind in ("begins", "stops"):
        low, high = (0, first) if kind == "begins" else (first, last + (not until))
        contrary = [number for number in same_numbers if low < number < high]
        is_unsorted = contrary and not is_sorted(index, sorted([*contrary, first]))
        report.check_claim("timeline order", row, not contrary, is_unsorted, f"see line {contrary[:1]}")
    for note in notes:
        check_note(index, row, note, line, report)


def is_sorted(index, numbers):
    times = [min(list_clock_times(get_text(index, number)), default="") for number in numbers]
    return times == sorted(times)


def check_note(index, row, note, line, report):
    if counts := re.fullmatch(r"(?:(\d+) of )?(\d+) alike", note):
        words = set(re.findall(r"[A-Za-z]{3,}", line))
        exact_count, total = len(index.find_same_shape(line)), int(counts[2])
        similar_count = sum(
            5 * len(words & set(re.findall(r"[A-Za-z]{3,}", text))) >= len(words) for text in index.texts
        )
        is_possible = int(counts[1] or 0) <= total <= similar_count
        reason = f"{exact_count} lines have its shape, and {similar_count} are similar"
        report.check_claim("timeline count", row, total == exact_count and is_possible, is_possible, reason)
    elif value := re.fullmatch(r"(?:[\w.@-]+=)?(.*) in (\d+) of (\d+) sampled", note):
        is_possible = int(value[2]) <= min(int(value[3]), len(index.find_containing(value[1])))
        report.check_claim("timeline value", row, False, is_possible, "too few lines have this value")
    elif step := re.search(r"from about ([\d.]+)\S* to about ([\d.]+)", note):
        is_possible = all(number in index.text for number in step.groups())
        report.check_claim("timeline step", row, False, is_possible, "the input lacks one of these numbers")

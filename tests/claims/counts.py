"""Verifies the markers that count lines, failures and values."""

import re
from itertools import groupby, pairwise

from claims.digest_rows import RANGE, find_matches
from claims.input_index import TIMESTAMP, WORD, compute_shape, strip_envelope
from claims.values import check_ranges

VALUE_COUNT = re.compile(r"(?:^|(?<=[\[(])|(?<=[,;:] ))((?:(?![,;:] )[^\[×])+) ×(\d+)")
LOCATION = re.compile(r"(\S*\.[A-Za-z]\w*):(\d+)(?::\d+)?")
PROGRESS_BAR = re.compile(r"\d%|━━")  # It is shown in its last state, and its count is of all states.
LOG_RECORD = re.compile(rf"\W*(?:{TIMESTAMP}|\d{{6}} \d{{6}})")
MAX_BLOCK_ROWS = 60  # The rows above a marker that may be the block which it counts.


def list_run_lengths(entries):
    """Return the lengths of the runs in `entries` that have a constant stride."""
    strides = [after - before for before, after in pairwise(entries)]
    return {len(list(run)) + 1 for _, run in groupby(strides)}


def count_similar_lines(index, text):
    """Return an upper bound: a similar line shares at least one word with `text`."""
    words = set(re.findall(r"[^\W\d_]{2,}", text.lower()))
    return max(map(index.count_occurrences, words), default=len(index.texts))


def is_identical(line, row):
    prefix, text, rest = line.rpartition(row.source.removesuffix(row.count[0]).rstrip())
    return bool(text) and not rest.strip() and not strip_envelope(prefix)


def check_line_count(index, rows, row, aliases, report):
    """Verify `text [×N]` and `text [N alike]`, with the ranges and value counts in that row."""
    count = int(row.count["copies"] or row.count["alike"])
    has_ranges = re.search(RANGE, row.text)
    is_template = row.entry is None or (row.is_listed and not has_ranges)
    entries = find_matches(index, row.text, aliases, not has_ranges, is_template)
    if has_ranges:
        check_ranges(index, row, entries, aliases, report)
        return
    kind = "copies" if row.count["copies"] else "template" if is_template or "<*>" in row.text else "alike"
    if kind == "alike":
        entries = index.find_same_shape(index.texts[row.entry])
    inside = [entry for entry in entries if row.first <= index.numbers[entry] <= row.last]
    shown_count = sum(other.text == row.text and not other.count for other in rows)
    is_exact = count in {len(entries), len(entries) - shown_count, len(inside), *list_run_lengths(inside)}
    is_possible = count <= len(entries)
    if kind == "copies" and not row.count["here"] and list_run_lengths(entries) == {len(entries)}:
        # All copies are in one run, so a smaller count is true only of lines with the same time and indent.
        is_possible = count == sum(is_identical(index.raw_texts[entry], row) for entry in entries)
    if kind == "template" and PROGRESS_BAR.search(row.text):
        is_possible = count <= len(PROGRESS_BAR.findall(index.text))
    elif kind == "alike" or not entries:
        is_possible = count <= count_similar_lines(index, row.text)
    report.check_claim(kind, row, is_exact, is_possible, f"the input has {len(entries)} such lines")
    check_value_counts(index, row, row.count["notes"], report, entries)


def check_episode_count(index, row, report):
    """Verify the count after a line that states its own number, as a timeline entry does."""
    count = int(row.count["copies"] or row.count["alike"])
    entries = index.get_entries(row.stated_number, row.stated_number)
    actual = sum(len(index.find_same_shape(index.texts[entry])) for entry in entries[-1:])
    is_possible = count <= count_similar_lines(index, row.text)
    report.check_claim("alike", row, count == actual, is_possible, f"the input has {actual} such lines")


def list_names(listed):
    """Split a list of names. `a.py:12,40` stands for `a.py:12` and `a.py:40`."""
    names = []
    for name in re.split(r", (?![^(\[]*[)\]])", listed.removesuffix(", …")) if listed else []:
        lines = re.fullmatch(r"(\S+?):(\d+(?:,\d+)+)", name)
        names += [f"{lines[1]}:{number}" for number in lines[2].split(",")] if lines else [name]
    return names


def check_locations(index, row, names, report):
    """Each `file:line` in `names` must be in one line of the input."""
    for path, number in [match.groups() for name in names if (match := LOCATION.fullmatch(name))]:
        pattern = rf"{re.escape(path.rpartition('/')[2])}(?::\[?|\(|\", line |:line ){number}\b"
        is_stated = bool(re.search(pattern, index.text))
        has_parts = (
            re.search(rf"(?m)^(?:line )?{number}\b|(?:line|row)\W+{number}\b", index.lower_text)
            if not is_stated
            else None
        )
        report.check_claim("location", row, is_stated, bool(has_parts), f"the input lacks {path}:{number}")


def check_value_counts(index, row, text, report, entries=None):
    """Verify each `value ×N` in `text`, among `entries` or else in the whole input."""
    scope = "\n".join(index.texts[entry] for entry in entries) if entries else index.text
    for value, count in VALUE_COUNT.findall(text):
        value = max(re.split(r"…|<\*>", value.strip('" ')), key=len)
        actual = scope.count(value)
        is_label = re.fullmatch(r"\[[a-z ]+ ×\d+(?:, [a-z ]+ ×\d+)*\]", row.marker)  # As `[layers ×4]`.
        bound = len(index.texts) if is_label or re.fullmatch(r"other|\d+ other kinds?", value) else actual
        report.check_claim(
            "value count", row, int(count) == actual, int(count) <= bound, f"{value} ×{actual}"
        )


def check_alike(index, rows, position, match, report):
    """Verify `[N alike: names]`, whose N includes the line or block above it."""
    row, above = rows[position], get_rows_above(rows, position)
    count, listed = int(match["count"]), match["names"] or ""
    is_complete = bool(listed) and not listed.endswith("…")
    names = list_names(listed)
    check_locations(index, row, names, report)
    missing = index.list_missing_words(re.sub(r" (?:×\d+|\[\d+ alike\]|= )|\S*…", " ", listed))
    if missing:
        report.add_violation("alike", row, f"the input lacks {missing[:3]}")
        return
    named_count = sum(int((re.findall(r" ×(\d+)$", name) or [1])[0]) for name in names)
    shape_counts = [len(index.find_same_shape(index.texts[other.entry])) for other in above[:8]]
    is_exact = count in shape_counts or (is_complete and named_count == count - 1)
    bound = max([count_similar_lines(index, other.text) for other in above], default=len(index.texts))
    is_possible = count <= min(bound, len(index.texts))
    reason = f"the lines above occur {shape_counts} times"
    locations = [name for name in names if re.fullmatch(r"\S+(?::\d+|\(\d+,\d+\)|::\S+)", name)]
    if len(set(locations)) >= count or (
        is_complete and locations == names and len(names) + 1 != count and count not in shape_counts
    ):
        report.add_violation("alike", row, f"it names {len(names)} others")
        return
    if above and LOG_RECORD.match(above[0].text):  # It is counted over the whole input.
        shape = compute_shape(index.texts[above[0].entry])
        shown_count = sum(compute_shape(other.text) == shape for other in rows)
        is_possible &= shown_count > 1 or count >= shape_counts[0]
        is_exact &= is_possible
    report.check_claim("alike", row, is_exact, is_possible, reason)


def check_block_count(index, rows, position, match, report):
    """Every copy of the block has its last line."""
    count, above = int(match["count"]), get_rows_above(rows, position)[:1]
    actual = sum(len(index.find_same_shape(index.texts[row.entry])) for row in above)
    report.check_claim("block", rows[position], count == actual, count <= actual, f"it ends {actual} times")


def check_last_line(index, rows, position, number, report):
    """Line `number` must be a later copy of a row above, apart from its numbers or a few words."""
    texts = [index.texts[entry] for entry in index.get_entries(number, number)]
    above = [index.texts[row.entry] for row in get_rows_above(rows, position)]
    is_exact = not set(map(compute_shape, texts)).isdisjoint(map(compute_shape, above))
    for row in get_rows_above(rows, position):  # The block's first line may be omitted.
        above += index.texts[max(row.entry - MAX_BLOCK_ROWS, 0) : row.entry] * (number > rows[position].last)
    words = set(WORD.findall(compute_shape(" ".join(texts))))
    is_possible = any(2 * len(words & set(WORD.findall(compute_shape(text)))) > len(words) for text in above)
    report.check_claim(
        "last line", rows[position], is_exact, is_possible, f"line {number} is {str(texts)[:80]}"
    )


def check_omission(index, rows, position, match, report):
    """Verify `[+N lines]`, `[+N frames]` and the like by the distance between the rows around it."""
    row, count, noun = rows[position], int(match["count"]), match["noun"]
    before = next((other for other in rows[position::-1] if other.text or other.gap), row)
    after = next((other for other in rows[position + 1 :] if other.text or other.gap), row)
    if not re.match("line|(?:library )?frame", noun) or before.entry is None or after.entry is None:
        report.check_claim("omission", row, False, count <= len(index.text), "the input has fewer")
        return
    # Either neighbour may have copies, so take every pair that can enclose the omitted lines.
    distances = set()
    for start in before.matches[:200]:
        for end in [entry for entry in after.matches if entry > start][:8]:
            distances |= {end - start - 1, index.numbers[end] - index.numbers[start] - 1}
    is_exact = count in distances or ("frame" in noun and 2 * count in distances)
    is_ambiguous = len(before.matches) > 1 or len(after.matches) > 1
    is_possible = count <= max([*distances, (row.last - row.first) * is_ambiguous])
    report.check_claim(
        "omission", row, is_exact, is_possible, f"at most {max(distances, default=0)} lines are between"
    )


def check_truncation(index, row, report):
    """Verify that the shown parts of a line and its `[… N bytes]` add up to the line's length."""
    source = row.source.removesuffix(row.count[0]) if row.count else row.source
    parts = re.split(r" \[… ([\d,]+) bytes\] ?", source.strip())
    size = sum(int(part.replace(",", "")) for part in parts[1::2]) + len("".join(parts[::2]).encode())
    lines = [index.raw_texts[entry] for entry in row.matches]
    sizes = {len(line[max(line.find(parts[0][:20]), 0) :].rstrip().encode()) for line in lines}
    tolerance = len(parts) + size // 20  # For the spaces beside a marker, and for aliases and envelopes.
    is_possible = any(abs(size - actual) <= tolerance + 100 for actual in sizes) or not lines
    if lines and not is_possible:  # A very long line is cut before its escapes are removed.
        originals = [index.original.split("\n")[index.numbers[entry] - 1] for entry in row.matches]
        is_possible = min(sizes) <= size <= max(len(line.encode()) for line in originals)
    is_exact = any(abs(size - actual) <= len(parts) for actual in sizes)
    report.check_claim(
        "truncation", row, is_exact, is_possible, f"the line has {sorted(sizes)[:3]} bytes, not {size}"
    )


def get_rows_above(rows, position):
    """Return the located rows that end at `position`, nearest first."""
    return [row for row in rows[position::-1][:MAX_BLOCK_ROWS] if row.entry is not None]

"""Verifies `<low…high>` (true bounds) and `<first,…,last>` against the lines that a row counts."""

import re
from fractions import Fraction
from itertools import accumulate

from claims.digest_rows import RANGE, compile_text

NUMBER = r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?|-?\d+(?:\.\d+)?"
UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "": 1}
# A bound beside one of these is a fragment of a longer value, as in `<15…1>,<000…200>` or `<1…2>m<0…59>s`.
FRAGMENT = re.compile(
    r"\d[.:]<\d[^<>]*…|…[^<>]*\d>(?:\.<?\d|,<?\d{3}\b|[hm]<?\d)|\d,<\d{3}…|\d[hm]<\d[^<>]*…"
)


def parse_value(text, is_version, has_thousands):
    """Return a key that orders values of one form."""
    if re.fullmatch(NUMBER, text) and not is_version and (has_thousands or "," not in text):
        return (Fraction(text.replace(",", "")),)
    if re.fullmatch(r"\d+,\d+", text) and not is_version:
        return (Fraction(text.replace(",", ".")),)
    if re.fullmatch(r"(?:\d+[hm])+[\d.]+s?", text):
        parts = re.findall(r"([\d.]+)([hms]?)", text)
        return (sum(Fraction(number) * UNIT_SECONDS[unit] for number, unit in parts),)
    if time := re.fullmatch(r"(.*:\d+)[.,](\d+)", text):
        return (*map(int, re.findall(r"\d+", time[1])), Fraction(f"0.{time[2]}"))
    return tuple(map(int, re.findall(r"\d+", text)))


def are_versions(texts):
    """Whether `a.b` has a trailing zero that no format explains, as 3.10 has beside 3.9."""
    fractions = [match[1] for text in set(texts) if (match := re.fullmatch(r"\d+[.,](\d+)", text))]
    return (
        len(set(map(len, fractions))) > 1
        and any(len(fraction) == 2 and fraction.endswith("0") for fraction in fractions)
        and not any(len(fraction) > 2 or re.match(r"0\d", fraction) for fraction in fractions)
    )


def list_valid_starts(texts, claim, count):
    """Return each index from which `count` of `texts` have the bounds, or the ends, that `claim` states."""
    low, high, starts = claim["low"], claim["high"], range(len(texts) - count + 1)
    if claim["separator"] != "…":
        return {start for start in starts if (texts[start], texts[start + count - 1]) == (low, high)}
    is_version = are_versions(texts)
    has_thousands = all(
        re.fullmatch(NUMBER, text) for text in set(texts)
    )  # `368,115` beside `338,33` has none.
    minimum, maximum = (parse_value(text, is_version, has_thousands) for text in (low, high))
    outside, lows, highs = (
        [0, *accumulate(flags)]
        for flags in (
            (not minimum <= parse_value(text, is_version, has_thousands) <= maximum for text in texts),
            (text == low for text in texts),
            (text == high for text in texts),
        )
    )
    return {
        start
        for start in starts
        if outside[start + count] == outside[start]
        and lows[start + count] > lows[start]
        and highs[start + count] > highs[start]
    }


def check_ranges(index, row, entries, aliases, report):
    """Some `count` successive `entries` must have all of the row's ranges."""
    claims = list(re.finditer(RANGE, row.text))
    if FRAGMENT.search(row.text):
        report.add_violation("range", row, "a range is of part of a value")
        return
    pattern = re.compile(compile_text(row.text, aliases)[0] + "$" * (row.entry is not None))
    values = [match.groups() for entry in entries if (match := pattern.search(index.texts[entry]))]
    columns = list(zip(*values, strict=True))
    count = int(row.count["alike"] or row.count["copies"]) if row.count else len(values)
    starts = [list_valid_starts(texts, claim, count) for texts, claim in zip(columns, claims, strict=False)]
    # A line that occurs twice in a repeated block has its copies interleaved with those of its twin.
    is_possible = (
        bool(columns)
        and len(values) >= 2 * count
        and all(
            {claim["low"], claim["high"]} <= set(texts) for texts, claim in zip(columns, claims, strict=False)
        )
        and any(
            set.intersection(
                *(
                    list_valid_starts(texts[offset::step], claim, count)
                    for texts, claim in zip(columns, claims, strict=False)
                )
            )
            for step in range(2, 6)
            for offset in range(step)
        )
    )
    is_exact = bool(starts and set.intersection(*starts))
    report.check_claim(
        "range", row, is_exact, is_possible, f"no {count} of {len(values)} lines have these bounds"
    )

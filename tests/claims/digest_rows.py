"""Splits a text digest into rows, and finds the input lines that each row's text can stand for."""

import re

from claims.input_index import TIMESTAMP, collapse_spaces

GAP = re.compile(r"\[… (\d+)(?:-(\d+))?(; .*)?\]")
COUNT = re.compile(
    r" \[(?:×(?P<copies>\d+)(?P<here> here)?|(?:\d+ of )?(?P<alike>\d+) alike)\](?P<notes>(?: \[.*\])?)$"
)
TRAILING_MARKER = re.compile(r" (\[(?:\+\d+ [a-z ]+|\d+ alike[:;].*|in: .*|…)\])$")
NUMBERED = re.compile(
    r"(?:\[line (\d+)\]|(?:[-\w:.,/ ]*\d\S* )??line (\d+)(?: to (?:[-\d: ]+ )?line \d+)?(?: [a-z]+)?:) (.*)"
)
RANGE = r"<(?P<low>-?\d[^<>… ]*?)(?P<separator>…|,…,)(?P<high>-?\d[^<>… ]*)>"
PLACEHOLDER = re.compile(rf"{RANGE}|<\*>| ?\[… [\d,]+ bytes\] ?| ?… ?|\$[A-Z]+\d+|\$PROJ|\./|t0[-+][\d.]+s")
TIMESTAMPS = re.compile(rf"(?:{TIMESTAMP}|^\d\d:\d\d(?= ))")
LABEL = re.compile(r"^(?:FATAL|ERROR|WARN|DEBUG) ")
VALUE = r"(-?\d(?:\S*?\d)??[a-zµ]{0,2}?)"


class Row:
    """One line of a digest. `first` to `last` are the input lines between the gap markers around it."""

    def __init__(self, source):
        self.source = source
        self.text = collapse_spaces(source)  # Without its count and notes. Empty if it is only a marker.
        self.marker = ""  # A marker that is the whole row or ends it, other than `count`.
        self.gap = None
        self.count = None  # A match of COUNT.
        self.stated_number = None  # The line number, in a row that states its own.
        self.is_listed = False  # It is in a list under one of toc's headings, so not in input order.
        self.matches = []  # Indexes of the entries that `text` can stand for.
        self.entry = None  # The one of `matches` that the alignment chose.
        self.first = self.last = 0


def compile_text(text, aliases, ignores_times=False):
    """Return a regular expression for `text` with a group for each range, and its longest literal part."""
    parts, literals, offset = [], [], 0
    for match in [*PLACEHOLDER.finditer(text), None]:
        pieces = [text[offset : match and match.start()]]
        pieces = TIMESTAMPS.split(pieces[0]) if ignores_times else pieces
        literals += pieces
        parts.append(TIMESTAMPS.pattern.join(map(re.escape, pieces)))
        if not match:
            break
        offset = match.end()
        if match["low"]:
            parts.append(VALUE)
        elif match[0].startswith(("$", "./")):
            parts.append(f"(?:{re.escape(match[0])}|{re.escape(aliases.get(match[0], match[0]))})")
        else:
            parts.append(".*?")
    return "".join(parts), max(literals, key=len)


def find_verbatim(index, text):
    entries = index.find_containing(text + "\n")
    return [entry for entry in entries if not index.texts[entry][: -len(text)][-1:].isalnum()]


def find_matches(index, text, aliases, ignores_times=False, is_template=False):
    """Return the entries that end in `text`, after any prefix. A template may be anywhere in its entry."""
    pattern, literal = compile_text(LABEL.sub("", text) if is_template else text, aliases, ignores_times)
    if literal == text and not is_template:
        return find_verbatim(index, text)
    compiled = re.compile(pattern if is_template else rf"(?<![^\W_]){pattern}$")
    return [entry for entry in index.find_containing(literal) if compiled.search(index.texts[entry])]


def parse_rows(index, digest):
    """Return the rows of `digest`, and the aliases that it defines."""
    rows, aliases = [], {}
    is_listed = is_outline = False
    for source in filter(str.strip, digest.split("\n")):
        row = Row(source)
        rows.append(row)
        row.matches = find_verbatim(index, row.text)
        if gap := None if row.matches else GAP.fullmatch(row.text):
            row.gap, row.text = (int(gap[1]), int(gap[2] or gap[1])), ""
            is_listed, is_outline = False, "with line numbers" in source
        elif not row.matches:
            split_markers(index, row, aliases, is_outline)
        if row.marker and not row.text:
            aliases.update(re.findall(r"(\$[A-Z]+\d*)=([^\s,;\]]+)", row.marker))
            aliases.update(re.findall(r"^\[(\./) is (.*)\]", row.marker))
            is_listed |= bool(
                re.match(
                    r"\[(?!failed|toc:|\+|\d+ alike|.*by kind|last at|the b|in |passing|\./|alia|log:)",
                    source,
                )
            )
        row.is_listed = is_listed
    return rows, aliases


def split_markers(index, row, aliases, is_outline):
    if "_toc_omitted" in row.text or row.text.startswith("not shown: "):
        row.marker, row.text = f"[{row.text}]", ""
        return
    numbered = NUMBERED.fullmatch(row.text) or (is_outline and re.fullmatch(r"(\d+)()[:|]? ?(.*)", row.text))
    if numbered:
        row.stated_number, row.text = int(numbered[1] or numbered[2]), numbered[3]
        row.text = (
            re.sub(r" \[(?:\S+ goes from|until then|.* sampled).*\]$", "", row.text)
            if not COUNT.search(row.text)
            else row.text
        )
    if count := COUNT.search(row.text):
        row.count, row.text = count, row.text[: count.start()]
    elif marker := TRAILING_MARKER.search(row.text):
        row.marker, row.text = marker[1], row.text[: marker.start()]
    is_marker = row.text[:1] + row.text[-1:] == "[]" and not (row.count or row.marker)
    if not re.match(r"\[(?:failed|toc: |\+?\d+ (?:alike|more))", row.text):
        row.matches = find_matches(index, row.text, aliases) if re.search(r"[^…]", row.text) else []
    if is_marker and not row.matches and not re.match(r"\[[A-Z]+\] ", row.text):
        row.marker, row.text = row.text, ""

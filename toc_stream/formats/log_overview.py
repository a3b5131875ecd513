"""Renders a log's overview and its list of templates, at several levels of detail and with no budget."""

from __future__ import annotations

from bisect import bisect
from itertools import accumulate

from toc_stream.classify.template_text import mask_numbers, render_template
from toc_stream.formats.template_variants import TemplateVariants
from toc_stream.model.digest_item import DigestItem
from toc_stream.model.events import Line, Passage
from toc_stream.model.signature import ERROR, LEVEL_LABELS, MIN_HINT_SCORE, WARNING
from toc_stream.text import markers
from toc_stream.text.decoding import to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.candidates import Candidate
    from toc_stream.model.summary import Kind, Snapshot
    from toc_stream.model.templates import Template

WILDCARD_TEXT = markers.ANY_VALUE
MAX_LISTED_TEMPLATES = 400
COMMON_TEMPLATE_COUNT = 5
SHORT_MESSAGE_CHARS = 16  # A shorter message is always shown with its logger.
MAX_PHRASE_CHARS = 130
MIN_SHOWN_COUNT = 10
REDUNDANT_COST_FACTOR = 4
MIN_LOGGER_FRACTION = 0.8  # Of templates. Below it, apparent logger names are message text.


class TemplateStyle:
    """A level of detail for template entries. The defaults are those of DEFAULT_DETAIL."""

    width = 160
    id_digits = 8  # A word with this many digits is masked as an ID.
    values_bytes = 120
    variants_bytes = 700  # Extra bytes allowed for listing each variant on its own line.
    keeps_paths = True  # Keep long paths, and all numbers of a suspicious template.
    shows_loggers = False
    min_count = 0  # Lower counts are omitted, unless the template is suspicious.

    def __init__(self, **overrides: int) -> None:
        vars(self).update(overrides)


STYLES = (  # Indexed by detail.
    TemplateStyle(
        width=36,
        id_digits=3,
        values_bytes=20,
        variants_bytes=20,
        keeps_paths=False,
        min_count=MIN_SHOWN_COUNT**2,
    ),
    TemplateStyle(
        width=80,
        id_digits=4,
        values_bytes=30,
        variants_bytes=40,
        keeps_paths=False,
        min_count=MIN_SHOWN_COUNT,
    ),
    TemplateStyle(width=120, id_digits=5, values_bytes=60, variants_bytes=100, keeps_paths=False),
    TemplateStyle(),
    TemplateStyle(width=240, id_digits=12, values_bytes=200, shows_loggers=True),
)
DEFAULT_DETAIL, VERBOSE_DETAIL = 3, 4


class TemplateEntry:
    """One template in the list. `items` are its lines that are still candidates.

    If `has_loggers` is false, the text that was parsed as a logger name is kept as part of the message.
    """

    def __init__(
        self, template: Template, description: Kind, items: list[Candidate], has_loggers: bool
    ) -> None:
        self.template = template
        self.logger = extract_logger_name(description.source) * has_loggers
        self.message = description.template[len(description.source) * has_loggers :].strip()
        self.values = [markers.format_value_counts([value]) for value in description.values.items()]
        self.variants: list[tuple[str, int]] = []
        self.is_error = template.level >= ERROR
        self.is_common = False  # Among the COMMON_TEMPLATE_COUNT most frequent.
        self.is_suspicious = template.level >= WARNING or template.error_score >= MIN_HINT_SCORE
        if template.count > 1 and sum([(item.repeat or item.line).count for item in items]) == template.count:
            variants = TemplateVariants(template, items, not has_loggers)
            if variants.is_complete():
                self.message, self.variants = variants.format_merged(), variants.list_variants()
        self.texts: dict[int, str] = {}  # Cached by detail.

    def create_item(self, before_line: int) -> DigestItem:
        """Return an item that covers no input lines, and whose detail indexes STYLES."""
        return DigestItem(
            lambda detail: [Passage(self.render_text(detail), before_line, before_line - 1, whole=False)],
            VERBOSE_DETAIL,
        )

    def render_text(self, detail: int) -> str:
        if detail not in self.texts:
            style = STYLES[detail]
            text = self.format_row(self.message, self.template.count, style)
            end_offsets = list(accumulate([len(to_bytes(value)) + 1 for value in self.values]))
            if listed := self.values[: bisect(end_offsets, style.values_bytes)]:
                text += f" [{', '.join(listed + ['…'] * (listed != self.values))}]"
            variants = "\n".join([self.format_row(message, count, style) for message, count in self.variants])
            self.texts[detail] = variants if 0 < len(variants) <= len(text) + style.variants_bytes else text
        return self.texts[detail]

    def format_row(self, message: str, count: int, style: TemplateStyle) -> str:
        keeps_detail = self.is_suspicious and style.keeps_paths
        if not keeps_detail:
            words = message.split(" ")
            message = " ".join([word if word.isalpha() else mask_word(word, style) for word in words])
        message = truncate_template(merge_wildcards(message), style.width * (1 + keeps_detail))
        if self.logger and (style.shows_loggers or keeps_detail or len(message) < SHORT_MESSAGE_CHARS):
            message = f"{self.logger}: {message}"
        count *= self.is_suspicious or count >= style.min_count
        label = LEVEL_LABELS.get(self.template.level, "")
        return f"{label}{message}{markers.format_count(count, identical=False)}"


def format_log_overview(totals: Snapshot, with_counts: bool) -> str:
    """Format the time span, if any. `with_counts` adds the count of each level, or else of the lines."""
    levels = ", ".join([f"{count} {level}" for level, count in totals.levels.items()])
    text = "; ".join(filter(None, [" to ".join(totals.span or ()), levels * with_counts]))
    text = text or markers.format_plural(totals.lines, "line") * with_counts
    return text and markers.format_overview("log", text)


def format_list_title(subject: str, style: TemplateStyle) -> str:
    count_note = f"; counts under {style.min_count} may be left out" if style.min_count else ""
    return markers.format_heading(f"{subject}; {WILDCARD_TEXT} is any value{count_note}")


def format_template(template: Template) -> str:
    return TemplateEntry(template, render_template(template), [], False).render_text(DEFAULT_DETAIL)


def create_template_entries(templates: list[Template], candidates: list[Candidate]) -> list[TemplateEntry]:
    """Return up to MAX_LISTED_TEMPLATES entries by `get_severity_key`, including the most frequent.

    A template whose lines are all among `candidates` is rendered from those lines.
    """
    common = sorted(templates, key=lambda template: -template.count)[:COMMON_TEMPLATE_COUNT]
    others = [template for template in sorted(templates, key=get_severity_key) if template not in common]
    chosen = sorted((common + others)[:MAX_LISTED_TEMPLATES], key=get_severity_key)
    items: dict[Template | None, list[Candidate]] = {template: [] for template in chosen}
    for item in candidates:
        items.get(get_line_template(item.line), []).append(item)
    descriptions = [render_template(template) for template in chosen]
    logger_count = sum([bool(description.source) for description in descriptions])
    has_loggers = logger_count >= MIN_LOGGER_FRACTION * len(descriptions)
    entries = []
    for template, description in zip(chosen, descriptions, strict=True):
        entries.append(TemplateEntry(template, description, items[template], has_loggers))
        entries[-1].is_common = template in common
    return entries


def sort_by_priority(texts: dict[TemplateEntry, str]) -> list[TemplateEntry]:
    """Sort by severity, then suspicious and frequent templates first, then by bytes per log2 of count.

    A routine template whose longest phrase an earlier entry has costs REDUNDANT_COST_FACTOR times as much.
    """
    costs = {entry: len(text) / entry.template.count.bit_length() for entry, text in texts.items()}

    def get_priority_key(entry: TemplateEntry) -> tuple[int, bool, float]:
        return get_severity_key(entry.template)[0], not (entry.is_suspicious or entry.is_common), costs[entry]

    seen_phrases: set[str] = set()
    for entry in sorted(texts, key=get_priority_key):
        phrase = max(
            texts[entry].partition(" [")[0].replace("…", WILDCARD_TEXT).split(WILDCARD_TEXT), key=len
        )
        if entry.template.level < WARNING and not entry.is_common and phrase in seen_phrases:
            costs[entry] *= REDUNDANT_COST_FACTOR
        seen_phrases.add(phrase)
    return sorted(texts, key=get_priority_key)


def get_line_template(line: Line) -> Template | None:
    return line.template_match.template.resolve_successor() if line.template_match else None


def get_severity_key(template: Template) -> tuple[int, bool, int, int]:
    return (
        -max(template.level, WARNING - 1),
        template.error_score < MIN_HINT_SCORE,
        template.count,
        template.number,
    )


def extract_logger_name(source: str) -> str:
    """Return `Pool` for `app.db.Pool:`, and `sshd` for `host sshd[7]:`."""
    names = [word for word in source.partition(" [")[0].split() if word.lower() != word.upper()]
    name = names[-1].partition("[")[0].partition("(")[0].partition(":")[0] if names else ""
    stem, _, last = name.rpartition(".")
    return "" if WILDCARD_TEXT in name else last if len(last) > 3 or not stem else name


def mask_word(word: str, style: TemplateStyle) -> str:
    if len(word) < style.id_digits:
        return word
    if not style.keeps_paths and len(word) > 24 and (word.count("/") > 1 or word.count("\\") > 2):
        start = min([index for index in (word.find("/"), word.find("\\")) if index >= 0])
        word = word[: start + 1 + word.startswith("//", start)] + WILDCARD_TEXT
    data = to_bytes(word)
    digit_count = 0
    for byte in data:
        digit_count += ord("0") <= byte <= ord("9")
    return to_text(mask_numbers(data)) if digit_count >= style.id_digits else word


def merge_wildcards(message: str) -> str:
    """Merge wildcards that have only a separator between them."""
    if message.count(WILDCARD_TEXT) < 2:
        return message
    first, *rest = message.split(WILDCARD_TEXT)
    kept = [piece for piece in rest[:-1] if not _is_separator(piece)]
    return WILDCARD_TEXT.join([first, *kept, *rest[-1:]])


def _is_separator(piece: str) -> bool:
    """Whether `piece` only separates list items, or the parts of an ID such as `task_7_m_12`."""
    letters = piece.strip("_-./:@")
    return not piece.strip(" ,") or (len(piece) < 4 and (not letters or letters.isalpha()))


def truncate_template(message: str, width: int) -> str:
    """Shorten a long template to its prefix and its longest substring without a wildcard."""
    if len(message) <= width + 8:
        return message
    phrase = max(message.split(WILDCARD_TEXT), key=len)
    start = message.find(phrase)
    end = min(start + len(phrase), _find_word_end(message, start + max(width, MAX_PHRASE_CHARS)))
    head = max(_find_word_end(message, max(width - len(phrase), width // 3)), message.find(" ", 0, width))
    if start <= head + 12:
        end = max(end, _find_word_end(message, width))
    kept = (
        message[:end]
        if start <= head + 12 or end <= width
        else f"{message[:head]} … {message[start:end].lstrip()}"
    )
    return message if end + 8 >= len(message) and kept == message[:end] else kept + "…" * (end < len(message))


def _find_word_end(message: str, width: int) -> int:
    """Return a cut offset of at most `width`: at a nearby space if any, and never inside a wildcard."""
    if width >= len(message):
        return len(message)
    space = message.rfind(" ", width - 12, width + 1)
    wildcard = message.find(WILDCARD_TEXT, width - len(WILDCARD_TEXT) + 1, width + len(WILDCARD_TEXT) - 1)
    return space if space > 0 else wildcard if wildcard > 0 else width

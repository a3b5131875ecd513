"""The passes that collapse the repeated diagnostics of a tool that has no parser."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

from toc_stream.builder.allocation import find_max_detail
from toc_stream.builder.blocks import contains_location, find_rule_code, get_first_word
from toc_stream.model.findings import LOCATION_PATTERN
from toc_stream.model.signature import MIN_HINT_SCORE, NO_LEVEL, SEPARATOR, TOTALS, WARNING
from toc_stream.stats.sampling import interleave_round_robin
from toc_stream.text import markers
from toc_stream.text.decoding import to_text
from toc_stream.text.locations import parse_located_message, remove_locations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.builder.digest_builder import DigestBuilder
    from toc_stream.builder.scored_line import ScoredLine

    Block = list[ScoredLine]

MIN_COPIES = 7  # Fewer blocks are each shown, because their numbers may be values.
SCORED_COPIES = 3  # This many copies of a frequent message compete with the other lines.
MAX_BLOCK_LINES, MAX_QUOTED_LINES = 24, 3
MIN_MESSAGE_BYTES = 30  # A shorter first line does not say what its block is about.
MIN_LABELLED_WARNINGS = 3
MIN_COMMON_RULE_COUNT = 30  # Unless one rule has this many findings, they are ranked like other lines.
MIN_RULES, MAX_COUNTED_RULES = 3, 60  # A single code may be a name, such as SHA256.
DECORATION = "^~━─│╵".encode()  # The bytes of carets, rulers and gutters.

# Fractions of the target size.
NAMES_FRACTION = 0.1  # For the locations of one block's copies.
EXAMPLES_FRACTION = 0.35  # For the rare blocks among copies, or the examples of all rules.


def collapse_repeated_blocks(builder: DigestBuilder) -> None:
    """Show one of the located blocks with the same message and list the others. Then add the rare blocks.

    If lines were evicted, the copies cannot be counted.
    """
    blocks = [] if builder.analysis.pool.min_priority else _split_blocks(builder.scored_lines)
    blocks = [block for block in blocks if len(block) <= MAX_BLOCK_LINES and _is_diagnostic(block)]
    copies_by_key: dict[object, list[Block]] = {}
    for block in blocks:
        if key := _compute_block_key(block, builder.has_failed):
            copies_by_key.setdefault(key, []).append(block)
    collapsed_heads = []
    for first, *others in copies_by_key.values():
        if len(others) + 1 >= MIN_COPIES:
            builder.add_lines(first, builder.target_bytes)
            if first[0].index in builder.placed_lines and _try_add_locations(builder, first, others):
                builder.mark_emitted([scored for block in others for scored in block])
                collapsed_heads += [_compute_line_key(first[0])] * len(others)
    if builder.has_failed and 2 * len(collapsed_heads) > len(blocks):
        blocks_by_head: dict[object, list[Block]] = {}
        for block in blocks:
            blocks_by_head.setdefault(_compute_line_key(block[0]), []).append(block)
        rare = [members for head, members in blocks_by_head.items() if head not in collapsed_heads]
        rare.sort(key=len)
        _add_blocks(builder, interleave_round_robin(rare))


def _split_blocks(lines: list[ScoredLine]) -> list[Block]:
    """A block starts at a title, or at a paragraph that does not continue the previous block."""
    blocks: list[Block] = []
    last, has_error = -1, False
    for scored in lines:
        if scored.line.signature.role == SEPARATOR:
            continue
        is_start = not blocks or scored.is_title
        if not is_start and scored.line.last > last + 1:
            head = blocks[-1][0]
            is_detail = scored.indent > head.indent and (has_error or not scored.text[:1].isalpha())
            is_start = not (is_detail or (head.is_title and head.has_location))
        if is_start:
            blocks.append([])
        blocks[-1].append(scored)
        last, has_error = scored.last, scored.line.is_error or (has_error and not is_start)
    return blocks


def _is_diagnostic(block: Block) -> bool:
    """Whether `block` has a location, and no line that a parser consumed."""
    has_location = len(block) > 1 and block[0].in_failed_section and any(line.has_location for line in block)
    return has_location and not any(scored.line.is_parsed for scored in block)


def _compute_block_key(block: Block, has_failed: bool) -> object:
    """Return a key that copies share, or None.

    Copies of an error differ only in locations and excerpts, and those under a title only in numbers,
    unless they have the same warning.
    Other blocks with the same first line may also differ in prose, but not in a labelled value or a diff.
    """
    head, *body = block
    has_error = any(scored.states_error for scored in block)
    if head.is_title and head.has_location and not has_error:
        warnings = [scored.text for scored in body if scored.line.signature.level == WARNING]
        return tuple(warnings or map(_compute_line_key, body))
    if not has_failed or len(head.text) < MIN_MESSAGE_BYTES or any(line.repeat for line in block):
        return None
    if has_error:
        words = [word for scored in block if not scored.is_excerpt for word in scored.text.split()]
        return tuple([word for word in words if word.strip(DECORATION) and not contains_location(word)])
    key: list[object] = [_compute_line_key(head)]
    for scored in body:
        word = get_first_word(scored.text)
        if scored.is_excerpt or b"/" in word or not any(map(str.isalpha, scored.line.body)):
            continue
        is_value = scored.is_comparison or word.endswith(b":") or not word[:1].isalpha()
        is_exact = scored.line.signature.error_score or (is_value and not scored.has_location)
        key.append(scored.text if is_exact else word if word[:1].isalpha() else b"")
    return tuple(key)


def _compute_line_key(scored: ScoredLine) -> tuple[int, bytes]:
    """Spaces are ignored, because a caret's column follows the length of the source line."""
    return scored.line.signature.significant_hash, scored.text.translate(None, b" 0123456789")


def _try_add_locations(builder: DigestBuilder, first: Block, others: list[Block]) -> bool:
    import re

    from toc_stream.formats.diagnostics.labels import join_locations

    texts = [next(scored.text for scored in block if scored.has_location) for block in others]
    matches = [re.search(LOCATION_PATTERN, to_text(text).replace(" line ", ":")) for text in texts]
    names = [f"{match[1]}:{match[2]}" for match in matches if match]
    max_bytes = int(NAMES_FRACTION * builder.target_bytes)
    count = find_max_detail(
        len(names), lambda count: len(", ".join(join_locations(names[:count]))) <= max_bytes
    )
    is_complete = count == len(others)
    note = markers.format_alike(len(others), join_locations(names[:count], is_complete), is_complete)
    return builder.try_add_note(note, first[-1].last + 1, builder.target_bytes, -1)


def _add_blocks(builder: DigestBuilder, blocks: list[Block]) -> None:
    """Add each of `blocks` that fits whole within EXAMPLES_FRACTION."""
    limit = builder.get_growth_limit(EXAMPLES_FRACTION)
    for block in blocks:
        if builder.used_bytes + sum([len(scored.line.data) for scored in block]) <= limit:
            builder.add_lines(block, builder.target_bytes)


def demote_repeated_messages(builder: DigestBuilder) -> None:
    """Give no score to an error and its following lines if they repeat earlier ones, but for locations.

    Demoted errors are still listed or counted. Beside errors, a recurring warning is demoted too.
    """
    heads = [scored for scored in builder.labelled_lines if scored.in_failed_section and scored.score]
    if not builder.error_count or len(heads) < MIN_COPIES:
        return
    messages = [remove_locations(head.text) for head in heads]
    totals, counts = Counter(messages), Counter[bytes]()
    known: set[bytes] = set()
    demoted: list[Block] = []
    for head, next_head, message in zip(heads, [*heads[1:], heads[0]], messages, strict=True):
        block = _get_labelled_block(builder.scored_lines, head)
        counts[message] += 1
        if not head.line.is_error:
            is_in_series = not next_head.line.is_error and block[-1].index + 1 == next_head.index
            may_be_cause = any(scored.line.signature.error_score >= MIN_HINT_SCORE for scored in block[1:])
            is_demoted = is_in_series and head.repeat_index > 0 and not may_be_cause
        elif is_demoted := totals[message] >= MIN_COPIES:
            values = [scored.text for scored in (head.heading, *block[1:]) if scored and _has_value(scored)]
            details = {message + remove_locations(text) for text in values}
            is_demoted = counts[message] > SCORED_COPIES and details <= known
            known |= details
        if is_demoted:
            demoted.append(block)
        elif demoted and head.line.is_error and demoted[-1][-1].index + 1 == head.index:
            demoted.pop()  # It may be the heading of this error.
    for scored in [scored for block in demoted for scored in block]:
        scored.score, scored.is_low_signal = 0.0, True


def _get_labelled_block(lines: list[ScoredLine], head: ScoredLine) -> Block:
    """Return `head` and the lines up to the next line with a level, totals line or evicted line."""
    block = [head]
    for scored in lines[head.index + 1 : head.index + MAX_BLOCK_LINES]:
        signature = scored.line.signature
        if signature.level or signature.role == TOTALS or scored.line.first > block[-1].last + 1:
            break
        block.append(scored)
    return block


def _has_value(scored: ScoredLine) -> bool:
    """False for noise, and for plain words such as the title of a test."""
    is_prose = scored.text.translate(None, b" _-,'").isalpha() and not scored.line.is_attached
    return not (scored.is_noise or is_prose)


def add_unlabelled_errors(builder: DigestBuilder) -> None:
    """Add the `file:line:column: text` lines of a tool that labels only its warnings, and omit those."""
    if builder.exit_code == 0 or builder.warning_count < MIN_LABELLED_WARNINGS:
        return
    warnings: list[Block] = []
    errors_by_message: dict[bytes, list[Block]] = {}
    block: Block = []
    for scored in builder.scored_lines:
        level = scored.line.signature.level
        if not scored.in_failed_section or scored.line.is_parsed:
            block = []
        elif scored.has_location and not scored.indent and (message := parse_located_message(scored.text)):
            block = [scored]
            if level > WARNING:  # The tool labels its errors.
                return
            if level == WARNING:
                warnings.append(block)
            elif not message.partition(b" ")[0].endswith(b":"):  # Not `note:`.
                errors_by_message.setdefault(message, []).append(block)
        elif block and scored.line.last == block[-1].last + 1 and not scored.text[:1].isalpha():
            block += [scored] * (level == NO_LEVEL)
    if len(warnings) < max(MIN_LABELLED_WARNINGS, len(errors_by_message)) or not errors_by_message:
        return
    shown = []
    for first, *others in errors_by_message.values():
        if builder.try_add_line(first[0], builder.target_bytes):
            shown.append(first)
            if len(others) > 1 and _try_add_locations(builder, first, others):
                builder.mark_emitted([scored for block in others for scored in block])
            else:
                shown += others
    _add_blocks(builder, shown)
    if builder.exit_code:  # Otherwise the run may have passed, and its warnings are the result.
        builder.emitted.update([scored.index for block in warnings for scored in block])


def add_rule_examples(builder: DigestBuilder) -> None:
    """Show the findings of a linter's rare rules, and one of each common rule. Count all of them by code.

    A rarely violated rule is more often a bug than a style issue.
    """
    blocks_by_code = _group_by_rule_code(builder)
    counts = {code: sum([block[0].count for block in blocks]) for code, blocks in blocks_by_code.items()}
    if len(counts) < MIN_RULES or max([counts[code] for code in counts if code]) < MIN_COMMON_RULE_COUNT:
        return
    codes = sorted(counts, key=counts.__getitem__)
    common = [code for code in codes if code and counts[code] >= MIN_COPIES]
    examples = [blocks_by_code[code][: 1 if code in common else MIN_COPIES] for code in codes]
    _add_blocks(builder, [block for blocks in examples for block in blocks])
    for block in [block for code in common for block in blocks_by_code[code]]:
        if not any(scored.states_error for scored in block):
            builder.emitted.update([scored.index for scored in block])
    is_complete = all(other.line.first <= scored.last + 1 for scored, other in pairwise(builder.scored_lines))
    is_complete &= not any(scored.line.is_parsed and _find_rule(scored) for scored in builder.scored_lines)
    if is_complete and len(codes) <= MAX_COUNTED_RULES:
        note = markers.format_code_counts([(to_text(code) or "other", counts[code]) for code in codes[::-1]])
        end = max([blocks[-1][-1].last for blocks in blocks_by_code.values()])
        builder.try_add_note(note, end + 1, builder.target_bytes, -1)


def suppress_quoted_source(builder: DigestBuilder) -> None:
    """Omit the long statements that a linter quotes under its parsed findings. They hold no errors."""
    quoted: list[list[ScoredLine]] = []
    is_open = False
    for scored in builder.scored_lines if builder.passages else ():
        if not scored.indent:
            is_open = scored.line.is_parsed and bool(
                parse_located_message(scored.line.data) and _find_rule(scored)
            )
            quoted += [[]] * is_open
        elif is_open and not scored.line.is_parsed:
            quoted[-1].append(scored)
    if len(quoted) >= MIN_COMMON_RULE_COUNT:
        builder.mark_emitted(
            [scored for lines in quoted if len(lines) > MAX_QUOTED_LINES for scored in lines]
        )


def _find_rule(scored: ScoredLine) -> bytes:
    """Return the line's rule code, or the name that ends a located line: `[LineLength]`, `no-var`."""
    text = scored.text
    rule = find_rule_code(text)
    if not rule and (scored.has_location or text[:1].isdigit()):
        rest, _, word = text.rpartition(b" ")
        is_name = word[:1] + word[-1:] in (b"[]", b"()") or (rest.endswith(b" ") and b"-" in word)
        rule = word.strip(b"[]()") if is_name and word.translate(None, b"[]()-/@").isalpha() else b""
    starts_block = rule and not (scored.is_low_signal or scored.is_excerpt or text.startswith(b"^"))
    return rule if starts_block else b""


def _group_by_rule_code(builder: DigestBuilder) -> dict[bytes, list[Block]]:
    """Return each finding's lines by its rule, if most lines are findings.

    A line that starts like the findings but names no rule has the key b"".
    """
    lines = [
        scored
        for scored in (builder.scored_lines if builder.has_failed else ())
        if scored.in_failed_section and not (scored.line.is_parsed or scored.line.signature.has_log_header)
    ]
    codes = list(map(_find_rule, lines))
    if sum([scored.count for scored, code in zip(lines, codes, strict=True) if code]) < MIN_COMMON_RULE_COUNT:
        return {}
    words = Counter([get_first_word(scored.text) for scored, code in zip(lines, codes, strict=True) if code])
    blocks_by_code: dict[bytes, list[Block]] = {}
    block: Block = []
    for scored, code in zip(lines, codes, strict=True):
        is_adjacent = 0 < len(block) < MAX_BLOCK_LINES and scored.line.last == block[-1].last + 1
        if code or words[get_first_word(scored.text)] >= MIN_COMMON_RULE_COUNT:
            blocks_by_code.setdefault(code, []).append(block := [scored])
        elif is_adjacent and (scored.indent > block[0].indent or scored.is_excerpt):
            block.append(scored)
    line_count = sum([len(block) for code, blocks in blocks_by_code.items() if code for block in blocks])
    return blocks_by_code if 2 * line_count > len(lines) else {}

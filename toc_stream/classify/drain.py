"""Online Drain: cluster similar lines into templates in bounded memory."""

from __future__ import annotations

from toc_stream.classify.tokens import MessageTokenizer
from toc_stream.model.events import Line
from toc_stream.model.signature import MIN_HINT_SCORE, UNMINED_KEY, WARNING, SignatureCache
from toc_stream.model.templates import Template, TemplateMatch, TokenValue
from toc_stream.text.decoding import find_character_start
from toc_stream.text.markers import ANY_VALUE
from toc_stream.text.words import combine_hashes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.model.merging import LineShift

MAX_SAMPLE_BYTES = 1024
MAX_VALUES_PER_TOKEN = 8  # A token with more values is a name or an id; they are not listed.
MAX_VALUES_PER_TEMPLATE = 24
MAX_VALUE_BYTES = 60
MAX_LEAF_TEMPLATES = 32
MAX_EVICTION_CREDIT = 8
MAX_SIBLINGS = 4
ONE_UINT64 = 1  # Declared as 64 bits: C would shift a literal 1 as a 32-bit int.
MISSES_PER_HIT = 16  # Subtracted from `miss_count` when a line matches an existing template.


class Drain:
    """The parse tree is flattened into one hash table, keyed by level, token count and first constant token.

    At most `capacity` templates are live, each with a sample of at most MAX_SAMPLE_BYTES. Eviction uses the
    clock algorithm, with extra credit for templates that recur or may report a failure. Evictions
    are counted in `evicted_line_count` and `evicted_template_count`.
    """

    def __init__(self, capacity: int = 2048) -> None:
        if capacity < 1:  # Users set `capacity` through `mine_templates(max_templates=...)`.
            raise ValueError(f"max_templates must be at least 1, not {capacity}")
        self.capacity = capacity
        self.tokens = MessageTokenizer()
        self.leaves: list[Template | None] = [None] * (1 << capacity.bit_length())
        self.ring: list[Template] = []
        self.match_cache = SignatureCache()
        self.evicted_match: TemplateMatch | None = None  # Refers to the last evicted template.
        self.miss_count = 0  # Recently created templates, less MISSES_PER_HIT for each match.
        self.sample_phase = 0
        self.clock_hand = self.created_count = self.evicted_line_count = self.evicted_template_count = 0

    def add_line(self, line: Line, copy_count: int, last_line_number: int) -> None:
        """Assign `line` to a template and count `copy_count` lines, ending at `last_line_number`."""
        if line.signature.key == UNMINED_KEY:
            self.evicted_line_count += copy_count
            self.evicted_template_count += copy_count
            return
        signature = line.signature
        match = self.match_cache.get(signature)
        if (
            match is None
            and self.should_skip_line()
            and not is_notable(signature.level, signature.error_score)
        ):
            line.template_match = self.evicted_match
            self.match_cache.put(line.signature, self.evicted_match)
            self.evicted_line_count += copy_count
            self.evicted_template_count += 1
            return
        if match is None or not match.template.is_live:
            match = self.assign_template(line)
        line.template_match = match
        template = match.template
        if template.count:
            self.miss_count = max(self.miss_count - MISSES_PER_HIT, 0)
        template.count += copy_count
        template.last = max(template.last, last_line_number)
        template.eviction_credit += template.count > 1 and template.eviction_credit < MAX_EVICTION_CREDIT
        if match.values is not None:
            for value in match.values:
                value.count += copy_count

    def add_line_copy(self, line: Line) -> Template:
        """Add `line` without setting its `template_match`, which belongs to the pipeline's own Drain."""
        copy = Line.__new__(Line)  # Avoids a Python call in the compiled build.
        copy.reset(line.data, line.last)
        copy.signature, copy.body_offset = line.signature, line.body_offset
        self.add_line(copy, 1, line.last)
        assert copy.template_match is not None
        return copy.template_match.template

    def is_saturated(self) -> bool:
        """Whether recent lines matched no template, so that new templates are evicted unused."""
        return self.miss_count > self.capacity

    def should_skip_line(self) -> bool:
        """While it is saturated, only 1 line in 16 is mined."""
        self.sample_phase = (self.sample_phase + 1) & 15
        return self.is_saturated() and self.sample_phase != 0 and self.evicted_match is not None

    def assign_template(self, line: Line) -> TemplateMatch:
        signature = line.signature
        self.tokens.tokenize_line(line)
        template = self.find_best_template()
        values = None
        if template is None:
            template = self.create_template(line)
        else:
            old_mask = template.wildcard_mask
            values = self.generalize_template(template)
            if template.wildcard_mask != old_mask:
                self.merge_siblings(template)
            template.error_score = max(template.error_score, signature.error_score)
        match = create_match(template, values)
        self.match_cache.put(signature, match)
        return match

    def find_equivalent(self, other: Template) -> Template | None:
        """Return the template that the sample of `other`, from another Drain, matches. Counts nothing."""
        self.tokens.tokenize_sample(other)
        return self.find_best_template()

    def covers_line(self, line: Line) -> bool:
        """Whether `line` matches a template without adding a new word or status to it. Ids are ignored."""
        tokens = self.tokens
        tokens.tokenize_line(line)
        template = self.find_best_template()
        if template is None:
            return False
        known_mask = template.high_cardinality_mask
        for value in template.values or []:
            index = value.index
            if value.key == tokens.hashes[index]:
                known_mask |= ONE_UINT64 << index
        for index in range(tokens.source_count, tokens.count):
            if tokens.hashes[index] != template.token_hashes[index] and not known_mask >> index & 1:
                word = line.data[tokens.starts[index] : tokens.ends[index]]
                if tokens.exact_mask >> index & 1 or word.translate(None, b"0123456789") == word:
                    return False
        return True

    def merge(self, source: Drain) -> None:
        """Merge the templates of a later part of the input. `source` must not be used afterwards."""
        self.evicted_line_count += source.evicted_line_count
        self.evicted_template_count += source.evicted_template_count
        for other in sorted(source.templates, key=lambda template: template.number):
            template = self.find_equivalent(other)
            if template is None:
                self.insert_template(other)
            else:
                self.merge_template_values(template, other)

    def shift_lines(self, shift: LineShift) -> None:
        shift.apply(self.ring)

    def merge_template_values(self, template: Template, other: Template) -> None:
        """Like `merge_template`, but also sums value counts. `template` must receive no more lines."""
        other_values, varied_mask = other.values or [], other.varied_mask
        template.varied_mask |= varied_mask
        template.high_cardinality_mask |= other.high_cardinality_mask
        other.varied_mask = 0  # Otherwise `merge_template` marks these tokens as high-cardinality.
        self.merge_template(template, other)  # Counts every line of `other` under its sample's values.
        other.varied_mask = varied_mask
        for value in other_values:  # Move each count from the sample's value to the actual value.
            self.count_value(template, value.index, other.token_hashes[value.index], b"", -value.count)
            self.count_value(template, value.index, value.key, value.text, value.count)

    def count_value(self, template: Template, index: int, key: int, text: bytes, count: int) -> None:
        """Add `count` to a value's counter. The sample's own value has none: its count is the remainder."""
        if key != template.token_hashes[index] and not template.high_cardinality_mask >> index & 1:
            value = get_or_add_value(template, index, key, text, 0, len(text))
            if value is not None:
                value.count += count

    def __reduce__(self) -> tuple[object, ...]:
        """Omit `match_cache` and the tokenizer, which contain no learned state."""
        counts = self.clock_hand, self.created_count, self.evicted_line_count, self.evicted_template_count
        return Drain, (self.capacity,), (self.ring, self.leaves, counts)

    def __setstate__(self, state: tuple[list[Template], list[Template | None], tuple[int, ...]]) -> None:
        self.ring, self.leaves, counts = state
        self.clock_hand, self.created_count, self.evicted_line_count, self.evicted_template_count = counts

    def find_best_template(self) -> Template | None:
        """Return the closest template that differs from the current tokens in at most a quarter of them.

        Lines that differ in a plain word, such as `Started` and `Paused`, get separate templates until
        MAX_SIBLINGS of them exist; the word is then treated as a variable.
        """
        tokens = self.tokens
        best = sibling = None
        max_distance = (tokens.constant_count + 1) // 4
        best_distance, sibling_count = max_distance + 1, 0
        template = self.leaves[self.get_slot(tokens.leaf_key)]
        for depth in range(MAX_LEAF_TEMPLATES):
            if template is None:
                break
            if depth == MAX_LEAF_TEMPLATES - 1:
                template.next = None  # Older templates keep their counts but can no longer match.
            if template.leaf == tokens.leaf_key:
                mismatch_mask = self.compute_mismatch_mask(template)
                distance = count_bits(mismatch_mask | template.wildcard_mask) if mismatch_mask else 0
                has_other_word = mismatch_mask & tokens.plain_word_mask & template.plain_word_mask
                if distance <= max_distance and has_other_word:
                    sibling, sibling_count = template, sibling_count + 1
                elif distance < best_distance:
                    best, best_distance = template, distance
            template = template.next
        return sibling if best is None and sibling_count >= MAX_SIBLINGS else best

    def compute_mismatch_mask(self, template: Template) -> int:
        tokens = self.tokens
        mask = 0
        for index in range(tokens.count - 1, -1, -1):
            mask = mask << 1 | (template.token_classes[index] != tokens.classes[index])
        return mask & ~template.wildcard_mask

    def generalize_template(self, template: Template) -> list[TokenValue] | None:
        """Add wildcards so that `template` matches the current tokens; return their value counters."""
        tokens = self.tokens
        template.wildcard_mask |= self.compute_mismatch_mask(template)
        values = None
        for index in range(tokens.count):
            if template.token_hashes[index] != tokens.hashes[index]:
                template.varied_mask |= ONE_UINT64 << index
                if template.high_cardinality_mask >> index & 1:
                    continue
                start, end = tokens.starts[index], tokens.ends[index]
                value = get_or_add_value(template, index, tokens.hashes[index], tokens.words.data, start, end)
                if value is not None and not tokens.exact_mask >> index & 1 and value.text.isdigit():
                    value.text = ANY_VALUE.encode()  # Its hash is that of any number.
                if value is not None:
                    values = [value] if values is None else [*values, value]
        return values

    def merge_siblings(self, template: Template) -> None:
        """Merge into the newly generalized `template` the templates of its leaf that it now subsumes."""
        other = self.leaves[self.get_slot(template.leaf)]
        for _ in range(MAX_LEAF_TEMPLATES):
            if other is None:
                break
            next_template = other.next
            if other is not template and other.leaf == template.leaf and subsumes_template(template, other):
                self.tokens.tokenize_sample(other)
                self.merge_template(template, other)
                self.remove_template(other)
            other = next_template

    def merge_template(self, template: Template, other: Template) -> None:
        """Merge `other` into `template`. The current tokens must be those of `other.sample`."""
        template.wildcard_mask |= other.wildcard_mask
        template.varied_mask |= other.varied_mask
        template.high_cardinality_mask |= other.varied_mask  # Its value counts cannot be carried over.
        for value in self.generalize_template(template) or ():
            value.count += other.count
        template.count += other.count
        template.last = max(template.last, other.last)
        other.successor = template

    def get_slot(self, leaf_key: int) -> int:
        return (leaf_key >> 32) & (len(self.leaves) - 1)

    def create_template(self, line: Line) -> Template:
        tokens, signature = self.tokens, line.signature
        template = Template.__new__(Template)  # Avoids a Python call in the compiled build.
        template.is_truncated = len(line.data) > MAX_SAMPLE_BYTES
        template.sample = line.data
        if template.is_truncated:
            template.sample = line.data[: find_character_start(line.data, MAX_SAMPLE_BYTES)]
        template.body_offset, template.layout = line.body_offset, signature.layout
        template.significant_token_mask = signature.significant_token_mask
        template.level, template.role = signature.level, signature.role
        template.error_score = signature.error_score
        template.first = template.last = line.last
        template.count = template.wildcard_mask = template.varied_mask = template.high_cardinality_mask = 0
        template.values = template.successor = None
        template.leaf, template.token_count = tokens.leaf_key, tokens.count
        template.plain_word_mask = tokens.plain_word_mask
        template.token_classes, template.token_hashes = tokens.classes[:], tokens.hashes[:]
        template.fingerprint = tokens.leaf_key
        for index in range(tokens.count):
            template.fingerprint = combine_hashes(template.fingerprint, tokens.classes[index])
        self.miss_count = min(self.miss_count + 1, self.capacity + 4 * MISSES_PER_HIT)
        self.insert_template(template)
        return template

    def insert_template(self, template: Template) -> None:
        self.created_count += 1
        template.number, template.is_live = self.created_count, True
        template.eviction_credit = MAX_EVICTION_CREDIT * is_notable(template.level, template.error_score)
        if len(self.ring) < self.capacity:
            self.ring.append(template)
        else:
            self.ring[self.evict_template()] = template
        slot = self.get_slot(template.leaf)
        template.next = self.leaves[slot]
        self.leaves[slot] = template

    def evict_template(self) -> int:
        """Evict the next template that has no eviction credit, and return its index in `ring`."""
        while True:
            self.clock_hand = self.clock_hand + 1 if self.clock_hand + 1 < self.capacity else 0
            victim = self.ring[self.clock_hand]
            if not victim.eviction_credit:
                break
            victim.eviction_credit -= 1
        if victim.is_live:
            self.evicted_line_count += victim.count
            self.evicted_template_count += 1
            self.remove_template(victim)
            self.evicted_match = create_match(victim, None)
        return self.clock_hand

    def remove_template(self, template: Template) -> None:
        slot = self.get_slot(template.leaf)
        previous = self.leaves[slot]
        if previous is template:
            self.leaves[slot] = template.next
        while previous is not None and previous is not template:
            if previous.next is template:
                previous.next = template.next
                break
            previous = previous.next
        template.is_live, template.eviction_credit, template.sample = False, 0, b""
        template.next = template.values = None

    @property
    def templates(self) -> list[Template]:
        return [template for template in self.ring if template.is_live]


def get_or_add_value(
    template: Template, index: int, key: int, data: bytes, start: int, end: int
) -> TokenValue | None:
    """Return the counter for value `key` of token `index`, whose text is `data[start:end]`.

    If a limit is exceeded, mark the token as high-cardinality, drop its counters, and return None.
    """
    if template.values is None:
        template.values = []
    value_count = 0
    for value in template.values:
        if value.index == index:
            if value.key == key:
                return value
            value_count += 1
    if (
        value_count >= MAX_VALUES_PER_TOKEN
        or len(template.values) >= MAX_VALUES_PER_TEMPLATE
        or end - start > MAX_VALUE_BYTES
    ):
        template.high_cardinality_mask |= ONE_UINT64 << index
        template.values = [value for value in template.values if value.index != index]
        return None
    value = TokenValue(index, key, data[start:end])
    template.values.append(value)
    return value


def is_notable(level: int, error_score: int) -> bool:
    return level >= WARNING or error_score >= MIN_HINT_SCORE


def create_match(template: Template, values: list[TokenValue] | None) -> TemplateMatch:
    match = TemplateMatch.__new__(TemplateMatch)
    match.template, match.values = template, values
    return match


def subsumes_template(template: Template, other: Template) -> bool:
    for index in range(template.token_count):
        is_different = template.token_classes[index] != other.token_classes[index]
        if is_different and not template.wildcard_mask >> index & 1:
            return False
    return not other.wildcard_mask & ~template.wildcard_mask


def count_bits(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count

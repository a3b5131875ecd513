"""Assigns each line its LineSignature. HeaderLearner is the stage that runs the Normalizer."""

from __future__ import annotations

from toc_stream.classify.classifier import LineClassifier, find_timestamp_end, parse_prefix
from toc_stream.classify.header import HeaderFields
from toc_stream.classify.keywords import may_have_keyword
from toc_stream.classify.significant_numbers import hash_significant_numbers
from toc_stream.model.events import Line, LineView, count_lines, expand_spans
from toc_stream.model.signature import (
    BLANK,
    ERROR,
    PLAIN,
    UNCLASSIFIED,
    UNMINED_KEY,
    WARNING,
    HeaderLayout,
    LineSignature,
)
from toc_stream.operators.base import BufferedStage
from toc_stream.text.words import WordSplitter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toc_stream.classify.aliases import Aliases
    from toc_stream.classify.layouts import LayoutLearner
    from toc_stream.classify.outliers import OutlierFinder
    from toc_stream.model.events import Batch, Event
    from toc_stream.operators.stage import Stage

MIN_CACHE_SLOTS = 256
MAX_CACHE_SLOTS = 16 * 1024  # About 1.5 MB of signatures.
MAX_VARIANTS = 32
INSERTS_PER_EPOCH = 8192

UNCLASSIFIED_BLANK = LineSignature(0)
UNCLASSIFIED_BLANK.role = BLANK


class Normalizer:
    """Hashes each line with its numbers masked, and classifies it only on a cache miss.

    The cache is two-way set-associative; an evicted signature is classified again if it recurs. Lines that
    already have a signature keep it. `outliers` observes the numbers of each classified line.
    """

    def __init__(
        self,
        aliases: Aliases | None = None,
        outliers: OutlierFinder | None = None,
        last_nonblank_line: int = 0,
    ) -> None:
        self.aliases = aliases
        self.classifier = LineClassifier()
        self.words = WordSplitter()
        self.view = LineView()
        self.outliers = outliers
        self.cache = [UNCLASSIFIED] * MIN_CACHE_SLOTS
        self.tags = bytearray(MIN_CACHE_SLOTS)  # One byte of each key, so a miss reads no signature.
        self.slot_count = MIN_CACHE_SLOTS  # Slots in use; may be less than len(cache).
        self.insert_count = self.hit_count = self.next_slot_id = 0
        self.last_nonblank_line = last_nonblank_line
        # The header of the last routine record that was new: its size, masked hash and shared signature.
        self.header_size = self.header_key = 0
        self.header_signature = UNCLASSIFIED
        self.unmined_signatures = [create_unmined_signature(index) for index in range(2 * WARNING)]

    def classify_batch(self, batch: Batch) -> Batch:
        for event in batch:
            if isinstance(event, Line):
                line = event
                if not line.signature.key:
                    self.classify_line(line)
                elif self.outliers is not None and not line.stands_out:
                    self.view.set_line(line)
                    self.hash_view(self.view)
                    self.check_outlier(self.view, line.signature)
                if self.aliases is not None:
                    line.aliased_key = line.data, self.aliases.substitute_values(line.body)
        return batch

    def classify_line(self, line: Line) -> None:
        self.view.set_line(line)
        self.classify_view(self.view)

    def classify_view(self, view: LineView) -> None:
        """Creates no Line if the signature is cached, has no prefix, and the numbers are in their ranges."""
        base = self.find_signature(view)
        view.occurrence_index = view.signature.count
        view.signature.count += 1
        self.update_view(view)
        self.check_outlier(view, base)

    def update_view(self, view: LineView) -> None:
        """Extend `view` over the blank lines before it, and copy its classification to its Line, if any."""
        signature, line = view.signature, view.line
        if signature.role != BLANK:
            view.first = min(self.last_nonblank_line + 1, view.first)
            self.last_nonblank_line = view.last
        if line is not None:
            line.first, line.signature, line.occurrence_index = view.first, signature, view.occurrence_index

    def try_skip_record(self, view: LineView) -> bool:
        """Give `view` a shared signature without classifying it, if it is certain to be a new routine record.

        That is so if it has the header of the last such record, and no keyword.
        """
        header_end = view.start + self.header_size
        if not view.start < header_end < view.end:
            return False
        if self.words.hash_masked(view.data, view.start, header_end) != self.header_key:
            return False
        view.timestamp_length = view.occurrence_index = 0
        is_cached = self.get_cached_signature(self.hash_view(view)) is not UNCLASSIFIED
        if is_cached or may_have_keyword(view.data, header_end, view.end):
            return False
        view.signature = self.header_signature
        self.update_view(view)
        return True

    def record_header(self, line: Line) -> None:
        """`line` must be the last that `classifier` has classified."""
        signature, words, index = line.signature, self.classifier.words, self.classifier.header.message_index
        is_routine = signature.role == PLAIN and not (signature.keyword_groups or signature.indent)
        is_record = signature.has_log_header and not (signature.is_structured or line.body_offset)
        if is_routine and is_record and 0 < signature.level < WARNING and index < words.count:
            self.header_size = words.starts[index]
            self.header_key = words.hash_masked(line.data, 0, self.header_size)
            self.header_signature = self.unmined_signatures[2 * signature.level + signature.has_time]

    def record_nonblank_line(self, line: Line) -> None:
        line.first = min(self.last_nonblank_line + 1, line.first)
        self.last_nonblank_line = line.last

    def has_prefix(self, line: Line) -> bool:
        return find_timestamp_end(line.data, 0, len(line.data)) > 0 or parse_prefix(line)

    def skip_classification(self, line: Line) -> None:
        """Replace `classify_line` for an unprefixed line that a parser consumes. Detects only blank lines."""
        data = line.data
        for offset in range(len(data) - 1, -1, -1):
            if data[offset] != ord(" ") and data[offset] != ord("\t"):
                self.record_nonblank_line(line)
                return
        line.signature = UNCLASSIFIED_BLANK

    def set_layout(self, layout: HeaderLayout, batch: Batch) -> None:
        """Parse headers with `layout` from now on, and classify the lines of `batch` again."""
        self.classifier.layout = layout
        self.tags = bytearray(len(self.tags))
        for event in batch:
            if isinstance(event, Line):
                event.signature = UNCLASSIFIED
        self.classify_batch(batch)

    def assign_signature(self, line: Line) -> None:
        """Like `classify_line`, without counting the line or observing its numbers."""
        self.view.set_line(line)
        self.find_signature(self.view)
        line.signature = self.view.signature

    def hash_view(self, view: LineView) -> int:
        self.words.number_count, self.words.line_start = 0, view.start
        return self.words.hash_masked(view.data, view.start + view.timestamp_length, view.end)

    def find_signature(self, view: LineView) -> LineSignature:
        """Set `view.signature`, and return the signature of which that may be a variant."""
        view.timestamp_length = max(find_timestamp_end(view.data, view.start, view.end) - view.start, 0)
        if view.line is not None:
            view.line.timestamp_length = view.line.body_offset = view.timestamp_length
        key = self.hash_view(view)
        view.signature = base = self.get_cached_signature(key)
        if base is UNCLASSIFIED:
            line = self.classify_text(view, key)
            if self.outliers is not None and not line.timestamp_length:
                self.outliers.labels.add_line(line, self.classifier.words, self.classifier.header)
            self.record_header(line)
            return view.signature
        self.hit_count += 1
        body_offset = view.timestamp_length
        if base.has_prefix:
            line = view.get_line()
            parse_prefix(line)
            body_offset = line.body_offset
        if base.significant_token_mask or base.has_error_count:
            values_hash = hash_significant_numbers(view.data, view.start + body_offset, view.end, base)
            if values_hash != base.significant_hash:
                self.assign_variant(view, base, key ^ values_hash)
        return base

    def classify_text(self, view: LineView, key: int) -> Line:
        """Give `view` a new signature for `key`, and return its Line."""
        line = view.get_line()
        view.signature = line.signature = self.insert_signature(key)
        self.classifier.classify_line(line)
        return line

    def check_outlier(self, view: LineView, signature: LineSignature) -> None:
        if self.words.number_count and self.outliers is not None:
            self.outliers.observe_line(view, signature, self.words)

    def assign_variant(self, view: LineView, base: LineSignature, key: int) -> None:
        """Beyond MAX_VARIANTS, treat the number as a counter, except in errors, error counts and records."""
        variant = self.get_cached_signature(key)
        if variant is not UNCLASSIFIED:
            view.signature = variant
        elif (
            base.variant_count < MAX_VARIANTS
            or base.has_error_count
            or base.is_structured
            or base.level >= ERROR
        ):
            base.variant_count += base.variant_count < MAX_VARIANTS
            variant = self.classify_text(view, key).signature
            variant.base_key, variant.significant_token_mask = base.key, base.significant_token_mask

    def get_cached_signature(self, key: int) -> LineSignature:
        first_slot, tag = (key >> 20) & (self.slot_count - 2), (key >> 56) | 1
        for slot in range(first_slot, first_slot + 2):
            if self.tags[slot] == tag:
                signature = self.cache[slot]
                if signature.key == key:
                    return signature
        return UNCLASSIFIED

    def insert_signature(self, key: int) -> LineSignature:
        self.insert_count += 1
        if 4 * self.insert_count > len(self.cache) < MAX_CACHE_SLOTS:
            old_cache, self.cache = self.cache, [UNCLASSIFIED] * min(len(self.cache) * 8, MAX_CACHE_SLOTS)
            self.slot_count = len(self.cache)
            self.tags = bytearray(self.slot_count)
            for signature in old_cache:
                if signature is not UNCLASSIFIED:
                    self.store_in_cache(signature)
        if self.insert_count & (INSERTS_PER_EPOCH - 1) == 0:
            # At a very low hit rate, a large table would only cause CPU cache misses.
            self.slot_count = len(self.cache) if 16 * self.hit_count > INSERTS_PER_EPOCH else MIN_CACHE_SLOTS
            self.hit_count = 0
        signature = LineSignature.__new__(LineSignature)  # Avoids a Python call in the compiled build.
        signature.reset(key)
        evicted = self.store_in_cache(signature)
        signature.slot = self.next_slot_id if evicted is UNCLASSIFIED else evicted.slot
        self.next_slot_id += evicted is UNCLASSIFIED
        return signature

    def store_in_cache(self, signature: LineSignature) -> LineSignature:
        """Store `signature` and return the one that it evicts, or UNCLASSIFIED."""
        tags = self.tags
        slot = (signature.key >> 20) & (self.slot_count - 2)
        slot += not tags[slot + 1] or (tags[slot] != 0 and self.insert_count & 1 == 1)
        evicted = self.cache[slot]
        self.cache[slot], tags[slot] = signature, (signature.key >> 56) | 1
        return evicted


def create_unmined_signature(index: int) -> LineSignature:
    """Return the signature that stands for all unmined records with one level and `has_time`."""
    signature = LineSignature(UNMINED_KEY)
    signature.level, signature.has_time, signature.has_log_header = index // 2, index % 2 == 1, True
    signature.slot = index  # Shared with a cached signature, which a SignatureCache tolerates.
    return signature


SAMPLE_LINES = 32
MAX_BUFFERED_EVENTS = 128
FIRST_PROBE_LINES = 200  # Lines probed at the start, which may be a banner.
PROBE_LINES, PROBE_INTERVAL = 4, 4096  # Periodic probes: a server may start after a build.
MAX_CHECKS_PER_PROBE = 12  # Lines with a time that are tested by `needs_layout`.
MAX_SAMPLES = 8


class HeaderLearner(BufferedStage):
    """The stage that classifies lines. Learns at most one HeaderLayout, if the default one is insufficient.

    From the first line that needs a layout, it buffers SAMPLE_LINES unindented lines (at most
    MAX_BUFFERED_EVENTS events), so that they too are parsed with it. Other input is not buffered.

    With `consumer`, a stage that calls `normalizer` on demand, only probed lines are classified
    here. `consumer` runs inside this stage, because it must finish the earlier lines before each probe.
    """

    def __init__(self, normalizer: Normalizer, consumer: Stage | None = None) -> None:
        self.normalizer = normalizer
        self.consumer = consumer
        self.fields = HeaderFields()
        self.learner: LayoutLearner | None = None  # Imported at the first line that has a time.
        self.sample: list[tuple[bytes, int]] = []
        self.buffer = []
        self.remaining_probe_lines = FIRST_PROBE_LINES
        self.remaining_skip_lines = 0  # Events to forward before the next probe.
        self.remaining_checks = MAX_CHECKS_PER_PROBE
        self.remaining_samples = MAX_SAMPLES  # Set to 0 once a layout is learned.

    def feed(self, batch: Batch) -> Batch:
        output: Batch = []
        skipped: Batch = []
        for event in batch:
            if self.try_skip(count_lines(event)):
                skipped.append(event)
                continue
            for line in expand_spans([event]):
                if self.try_skip(1):
                    skipped.append(line)
                else:
                    output += self.process_skipped(skipped) + self.probe_event(line)
                    skipped = []
        return output + self.process_skipped(skipped) if output else self.process_skipped(skipped)

    def try_skip(self, line_count: int) -> bool:
        """Return whether the next `line_count` lines need no probe, and if so count them."""
        if not self.remaining_samples:
            return True
        if self.remaining_probe_lines or self.sample or line_count > self.remaining_skip_lines:
            return False
        self.remaining_skip_lines -= line_count
        if not self.remaining_skip_lines:
            self.remaining_probe_lines, self.remaining_checks = PROBE_LINES, 1
        return True

    def process_skipped(self, batch: Batch) -> Batch:
        return self.consumer.feed(batch) if self.consumer else self.normalizer.classify_batch(batch)

    def flush_buffer(self) -> Batch:
        return self.flush_sample() + (self.consumer.flush_buffer() if self.consumer else [])

    def finish(self) -> Batch:
        return self.flush_sample() + (self.consumer.finish() if self.consumer else [])

    def peek_buffer(self) -> Batch:
        return (self.consumer.peek_buffer() if self.consumer else []) + self.buffer

    def flush_sample(self) -> Batch:
        """Try to learn a layout, then emit the buffer. `sample` is kept, so a slow log can add to it."""
        if self.buffer and self.learner and (layout := self.learner.learn_layout(self.sample)):
            self.normalizer.set_layout(layout, self.buffer)
            self.remaining_samples = 0
        return self.forward_batch(self.pop_oldest(len(self.buffer)))

    def forward_batch(self, classified: Batch) -> Batch:
        return self.consumer.feed(classified) if self.consumer else classified

    def probe_event(self, event: Event) -> Batch:
        line = event if isinstance(event, Line) and not event.signature.key else None
        self.normalizer.classify_batch([event])
        self.remaining_probe_lines = max(self.remaining_probe_lines - 1, 0)
        self.remaining_skip_lines = PROBE_INTERVAL
        if line is not None and may_have_header(line) and (self.sample or self.needs_layout(line)):
            self.sample.append((line.data, line.body_offset))
        if not self.sample:
            return self.forward_batch([event])
        self.buffer.append(event)
        if len(self.sample) < SAMPLE_LINES and len(self.buffer) < MAX_BUFFERED_EVENTS:
            return []
        output = self.flush_sample()
        self.sample, self.remaining_samples = [], max(self.remaining_samples - 1, 0)
        return output

    def needs_layout(self, line: Line) -> bool:
        fields = self.fields
        fields.split(line.data, 0, 0)
        if not any(map(fields.detect_time_kind, range(fields.count))):
            return False
        if self.learner is None:
            from toc_stream.classify.layouts import LayoutLearner

            self.learner = LayoutLearner()
        self.remaining_checks -= 1
        self.remaining_probe_lines *= self.remaining_checks > 0
        return self.learner.needs_layout(line.data, line.body_offset)


def may_have_header(line: Line) -> bool:
    """False for blank and indented lines, lines with a CI timestamp, and JSON or logfmt records."""
    return not (
        line.timestamp_length
        or line.signature.is_structured
        or line.signature.role == BLANK
        or line.data.startswith((b"  ", b"\t"))
    )


class OutlierLookaheadBuffer(BufferedStage):
    """Buffers the latest events while `outliers` may still set `stands_out` on one of them.

    It must precede block-RLE, which would collapse that line. `normalizer` is the one that feeds `outliers`.
    """

    def __init__(self, normalizer: Normalizer, outliers: OutlierFinder) -> None:
        self.normalizer = normalizer
        self.outliers = outliers
        self.buffer = []

    def feed(self, batch: Batch) -> Batch:
        self.buffer += batch
        lookahead_lines = self.outliers.get_lookahead_lines(self.normalizer.last_nonblank_line)
        return self.pop_oldest(max(len(self.buffer) - lookahead_lines, 0))

    def flush_buffer(self) -> Batch:
        self.outliers.last_flushed_line = self.normalizer.last_nonblank_line
        return self.pop_oldest(len(self.buffer))

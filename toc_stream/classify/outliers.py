"""Find outlier lines: those with a rare level word, or with a number far from those of similar lines."""

from __future__ import annotations

from toc_stream.classify.envelopes import MIN_SIGNATURE_COUNT, count_ci_signatures
from toc_stream.classify.header import HeaderParser
from toc_stream.classify.number_columns import (
    NumberColumn,
    OutlierSamples,
    RangeFilter,
    SeriesCounter,
    detect_columns,
)
from toc_stream.model.budget import UNLIMITED
from toc_stream.model.events import Batch, Line, LineView, expand_spans
from toc_stream.model.signature import CONTINUATION, FRAME, NOISE, PASSED, WARNING, LineSignature
from toc_stream.stats.columns import NEW_VALUE, ValueCounter, is_rare
from toc_stream.text.byte_classes import DIGIT, DOT, EQUALS, LETTER, LOWER, SLASH
from toc_stream.text.long_lines import LINE_OVERHEAD_BYTES
from toc_stream.text.words import WordSplitter, combine_hashes, is_letter

MAX_LABELS = 12  # With more distinct words, the position holds host, thread or method names.
MAX_LABEL_BYTES = 30
MAX_LABEL_SIGNATURES = 64
MIN_DOMINANT_COUNT = 40
MAX_LABEL_EXAMPLES = 3


class RareLabelDetector:
    """Finds rare level words in any language. Receives only the first line of each signature."""

    def __init__(self) -> None:
        self.labels = ValueCounter(MAX_LABELS)  # Counts signatures, by the word in the level position.
        self.signatures_by_slot: list[list[LineSignature]] = []
        self.lines_by_slot: list[list[Line]] = []

    def add_line(self, line: Line, words: WordSplitter, header: HeaderParser) -> None:
        """`words` and `header` must contain the parse of `line`."""
        if self.labels.has_overflowed() or not words.count or line.signature.is_structured:
            return
        index = header.find_word_after_time(words)
        if index + 1 >= words.count or not is_level_label(words, index, header):
            return
        slot = self.labels.find_slot(words.hashes[index])
        is_finding = line.signature.level >= WARNING
        if slot in (NEW_VALUE, MAX_LABELS) and not is_finding:
            line.stands_out |= max(self.count_lines(), default=0) >= MIN_DOMINANT_COUNT
        if slot == NEW_VALUE:
            slot = self.labels.add_value(words.hashes[index], words.get_word(index))
            self.signatures_by_slot.append([])
            self.lines_by_slot.append([])
        if self.labels.add_count(slot, 1) <= MAX_LABEL_SIGNATURES and slot < MAX_LABELS:
            self.signatures_by_slot[slot].append(line.signature)
            if len(self.lines_by_slot[slot]) < MAX_LABEL_EXAMPLES and not is_finding:
                self.lines_by_slot[slot].append(line)

    def count_lines(self) -> list[int]:
        """Return a lower bound on the line count of each label: repeats of stored signatures are included."""
        return [
            self.labels.get_count(slot) + sum([max(signature.count - 1, 0) for signature in signatures])
            for slot, signatures in enumerate(self.signatures_by_slot)
        ]

    def get_rare_lines(self) -> list[Line]:
        """Return the first few lines of each rare label, rarest first."""
        counts = self.count_lines()
        dominant_count = max(counts, default=0)
        if self.labels.has_overflowed() or dominant_count < MIN_DOMINANT_COUNT:
            return []
        rare = sorted([(count, slot) for slot, count in enumerate(counts) if is_rare(count, dominant_count)])
        return [line for _, slot in rare for line in self.lines_by_slot[slot]]


def is_level_label(words: WordSplitter, index: int, header: HeaderParser) -> bool:
    """Match an upper-case, bracketed or non-Latin word. Without a log header it must end in a colon."""
    flags = words.flags[index]
    if flags & (DIGIT | DOT | SLASH | EQUALS) or not flags & LETTER or words.sizes[index] > MAX_LABEL_BYTES:
        return False
    if not (header.has_log_header or words.last_bytes[index] == ord(":")):
        return False
    if not flags & LOWER or (words.first_bytes[index] == ord("[") and words.last_bytes[index] == ord("]")):
        return True
    if header.level and index < header.message_index:
        return True
    data = words.data
    offset = words.starts[index]
    while offset < words.ends[index] and not ord("a") <= data[offset] <= ord("z"):
        offset += 1
    return offset == words.ends[index]


SAMPLE_LINES = 8  # The first lines of a series are evaluated together, once there are this many.
LOOKAHEAD_LINES = 64  # A line's `stands_out` may change until this many more lines arrive.
SIGNATURE_SLOTS = 4096
SKELETON_SLOTS = 256
MAX_LINE_BYTES = 1024
MAX_SAMPLE_BYTES = 3_000_000
MAX_OUTLIER_COLUMNS = 256
MAX_LATE_OUTLIERS = 16
MAX_DIFFERING_WORDS = 2  # Between lines that are compared by skeleton.
MIN_FINAL_LINES_PER_OUTLIER = 10  # Applied by `rank_outliers`.
# Bit masks of roles. Downloads and passing tests in a CI log are never shown, so they are not compared.
IGNORED_ROLES = 1 << FRAME
IGNORED_CI_ROLES = IGNORED_ROLES | 1 << NOISE | 1 << PASSED | 1 << CONTINUATION
EMPTY_COUNTER = SeriesCounter()


class LineSeries:
    """Comparable lines. Stores the first SAMPLE_LINES, then only each number's normal range."""

    def __init__(self) -> None:
        self.key = 0
        self.sample: list[Line] = []
        self.sample_bytes = 0
        self.columns: list[NumberColumn] | None = None
        self.range_filter: RangeFilter | None = None  # Created by the first normal line after the sample.
        self.counter = EMPTY_COUNTER
        self.reference_line: Line | None = None  # Set only if the series is keyed by skeleton.
        self.is_referenced = False  # Second-chance bit, cleared by a slot collision.


CI_DETECTION_LINES = 400


class CiLogDetector:
    """`start_line` is the line number from which the input is known to be a CI log, or UNLIMITED."""

    def __init__(self, is_ci_log: bool = False) -> None:
        self.start_line = 0 if is_ci_log else UNLIMITED
        self.signature_count = 0
        self.remaining_lines = CI_DETECTION_LINES

    def scan_batch(self, batch: Batch) -> None:
        """For input that has no sample. Pass the lines with their escapes, which some signatures use."""
        if not self.remaining_lines:
            return
        lines = [line for line in expand_spans(batch)[: self.remaining_lines] if isinstance(line, Line)]
        self.remaining_lines -= len(lines)
        if lines and count_ci_signatures(b"\n".join([line.data for line in lines])):
            for line in lines:
                self.signature_count += count_ci_signatures(line.data)
                if self.signature_count >= MIN_SIGNATURE_COUNT:
                    self.start_line, self.remaining_lines = line.last, 0
                    break


class OutlierFinder:
    """Sets Line.stands_out, in constant memory.

    A line is compared with others of its signature. While those are too few (each line may name a different
    host), it is compared with lines of the same skeleton, which have numbers at the same word positions.
    Skeletons are not used in CI logs.

    An outlier in a series' sample is detected late. If it is LOOKAHEAD_LINES or more lines old, or not after
    `last_flushed_line`, it may have left the pipeline, so it is added to `late_outliers` instead of marked.
    """

    def __init__(self, ci_detector: CiLogDetector) -> None:
        self.ci_detector = ci_detector
        self.slots: list[LineSeries | None] = [None] * (SIGNATURE_SLOTS + SKELETON_SLOTS)
        self.sample_bytes = 0
        self.last_flushed_line = 0
        self.last_pending_line = -LOOKAHEAD_LINES  # Last line whose `stands_out` may change.
        self.words = WordSplitter()
        self.left_words, self.right_words = WordSplitter(), WordSplitter()
        self.header = HeaderParser()
        self.labels = RareLabelDetector()
        self.outlier_samples: list[OutlierSamples] = []
        self.late_outliers: list[Line] = []  # At most MAX_LATE_OUTLIERS; the consumer empties it.

    def observe_line(self, view: LineView, signature: LineSignature, words: WordSplitter) -> None:
        """`words` must contain the numbers of `view`, from the `hash_masked` call that gave `signature`."""
        in_ci = view.last >= self.ci_detector.start_line
        ignored_roles = IGNORED_CI_ROLES if in_ci else IGNORED_ROLES
        if view.end - view.start > MAX_LINE_BYTES or ignored_roles >> signature.role & 1:
            return
        series = self.acquire_series(signature.slot & (SIGNATURE_SLOTS - 1), signature.key)
        if series is not None and series.columns is not None:
            self.check_line(series, view, words)
            return
        line = view.get_line()
        if series is not None and self.add_to_sample(series, line):
            self.learn_columns(series, line.last, False)
        skeleton = 0 if in_ci else self.hash_skeleton(line)
        if not skeleton:
            return
        series = self.acquire_series(SIGNATURE_SLOTS + (skeleton >> 32 & (SKELETON_SLOTS - 1)), skeleton)
        if series is not None and series.columns is not None:
            self.check_line(series, view, self.words)
        elif series is not None and self.add_to_sample(series, line):
            self.learn_columns(series, line.last, True)

    def get_lookahead_lines(self, line_number: int) -> int:
        """Return how many of the lines up to `line_number` may still have `stands_out` changed."""
        return LOOKAHEAD_LINES if self.last_pending_line > line_number - LOOKAHEAD_LINES else 0

    def rank_outliers(self) -> list[Line]:
        """Return lines with a rare level word, then outliers that are still rare, round-robin by column."""
        entries = []
        for column_index, outliers in enumerate(self.outlier_samples):
            if MIN_FINAL_LINES_PER_OUTLIER * len(outliers.lines) <= outliers.column.counter.line_count:
                scores = sorted(
                    [(-outliers.compute_score(index), index) for index in range(len(outliers.lines))]
                )
                for rank, (score, index) in enumerate(scores):
                    entries.append((rank, score, column_index, outliers.lines[index]))
        return list(dict.fromkeys(self.labels.get_rare_lines() + [entry[3] for entry in sorted(entries)]))

    def acquire_series(self, slot: int, key: int) -> LineSeries | None:
        """Return the series for `key`, or None if `slot` belongs to another, recently used series."""
        series = self.slots[slot]
        if series is None:
            series = self.slots[slot] = LineSeries()
        if series.key != key:
            if series.is_referenced:
                series.is_referenced = False
                return None
            self.clear_sample(series)
            if series.columns is not None:
                for column in series.columns:
                    column.break_reference_cycle()
            series.key, series.columns, series.range_filter, series.reference_line = key, None, None, None
        else:
            series.is_referenced = True
        return series

    def check_line(self, series: LineSeries, view: LineView, words: WordSplitter) -> None:
        series.counter.line_count += 1
        if series.range_filter is not None and series.range_filter.accepts_values(words):
            return
        assert series.columns is not None
        data = view.data
        if series.reference_line is not None:
            data = view.get_line().data  # `words` has its numbers, from `hash_skeleton`.
            if not self.are_similar(series.reference_line, view.get_line()):
                return
        is_normal = True
        for column in series.columns:
            value = column.parse_value(data, words)
            if column.low <= value <= column.high:
                continue
            if column.observe_value(value, view.get_line(), series.counter.line_count):
                view.get_line().stands_out, is_normal, self.last_pending_line = True, False, view.last
                self.register_outliers(column)
            elif column.cleared_lines is not None:
                self.unmark_outliers(column.cleared_lines, series.columns, view.last)
                column.cleared_lines = None
        if is_normal:
            if series.range_filter is None:
                series.range_filter = RangeFilter()
                series.range_filter.initialize_ranges(series.columns, words)
            series.range_filter.extend_ranges(series.columns, words)

    def unmark_outliers(self, lines: list[Line], columns: list[NumberColumn], line_number: int) -> None:
        """Clear `stands_out` on `lines` whose values became normal, such as the start of a new epoch."""
        for line in lines:
            if self.is_buffered(line, line_number):
                line.stands_out = False
                for column in columns:
                    line.stands_out |= column.outliers is not None and line in column.outliers.lines

    def is_buffered(self, line: Line, line_number: int) -> bool:
        return line.last > max(self.last_flushed_line, line_number - LOOKAHEAD_LINES)

    def add_to_sample(self, series: LineSeries, line: Line) -> bool:
        """Add `line` and return whether the sample is complete."""
        if self.sample_bytes > MAX_SAMPLE_BYTES:  # Active series soon refill theirs.
            for other in self.slots:
                if other is not None:
                    self.clear_sample(other)
        series.sample.append(line)
        self.last_pending_line = line.last
        self.sample_bytes += len(line.data) + LINE_OVERHEAD_BYTES
        series.sample_bytes += len(line.data) + LINE_OVERHEAD_BYTES
        return len(series.sample) == SAMPLE_LINES

    def clear_sample(self, series: LineSeries) -> None:
        self.sample_bytes -= series.sample_bytes
        series.sample_bytes = 0
        while series.sample:  # Unlike deleting a slice, this usually keeps the list's allocation.
            series.sample.pop()

    def learn_columns(self, series: LineSeries, line_number: int, by_skeleton: bool) -> None:
        """Learn the columns' normal ranges from the sample, and check the sample's own lines."""
        sample, words = series.sample[:], self.words
        self.clear_sample(series)
        reference = sample[-1]
        if by_skeleton:
            if len({line.signature.base_key for line in sample}) < 3:
                return
            sample = [line for line in sample if self.are_similar(reference, line)]
            if len(sample) < SAMPLE_LINES - 1:
                return
            series.reference_line = reference
        self.find_numbers(reference, by_skeleton)
        number_count = words.number_count
        words.split(reference.data, reference.body_offset)
        self.header.parse_words(words, reference.signature.layout)
        word_index = self.header.find_word_after_time(words)
        series.counter = SeriesCounter()
        series.counter.line_count = len(sample)
        start = words.ends[word_index - 1] if word_index else reference.body_offset
        columns = detect_columns(reference.data, words, start, series.counter)
        for index in range(len(sample)):
            line = sample[index]
            self.find_numbers(line, by_skeleton)
            if words.number_count != number_count:
                return  # A later stage has modified the line.
            for column in columns:
                column.sample[index] = column.parse_value(line.data, words)
        series.columns = []
        for column in columns:
            column.learn_range(len(sample))
            for index in range(len(sample)):
                if not column.low <= column.sample[index] <= column.high:
                    column.observe_value(column.sample[index], sample[index], index + 1)
            column.cleared_lines = None
            if column.outliers is not None and column.outliers.lines:
                self.register_outliers(column)
                for line in column.outliers.lines:
                    self.mark_earlier_line(line, line_number)
            if column.low >= 0 or column.low == column.high:
                series.columns.append(column)
            else:
                column.break_reference_cycle()

    def mark_earlier_line(self, line: Line, line_number: int) -> None:
        if self.is_buffered(line, line_number):
            line.stands_out = True
        elif len(self.late_outliers) < MAX_LATE_OUTLIERS and line not in self.late_outliers:
            self.late_outliers.append(line)

    def register_outliers(self, column: NumberColumn) -> None:
        outliers = column.outliers
        if outliers is None or outliers.is_registered:
            return
        if len(self.outlier_samples) >= MAX_OUTLIER_COLUMNS:
            scores = []
            for index, other in enumerate(self.outlier_samples):
                other.is_registered = False
                if other.lines:
                    scores.append((-other.compute_max_score(), index))
            self.outlier_samples = [
                self.outlier_samples[index] for _, index in sorted(scores)[: MAX_OUTLIER_COLUMNS // 2]
            ]
            for other in self.outlier_samples:
                other.is_registered = True
        outliers.is_registered = True
        self.outlier_samples.append(outliers)

    def find_numbers(self, line: Line, by_skeleton: bool) -> None:
        if by_skeleton:
            self.hash_skeleton(line)
        else:
            self.words.number_count = 0
            self.words.hash_masked(line.data, line.timestamp_length, len(line.data))

    def hash_skeleton(self, line: Line) -> int:
        """Hash the numeric words (masked), their indexes and the unit after the last one; 0 if none.

        Leaves the numbers of those words in `self.words`.
        """
        words = self.words
        words.split(line.data, line.body_offset)
        words.number_count = 0
        state = combine_hashes(words.count, line.signature.level)
        last = -1
        for index in range(words.count):
            flags = words.flags[index]
            if flags & DIGIT and (flags & EQUALS or not is_letter(words.first_bytes[index])):
                word_hash = words.hash_masked(line.data, words.starts[index], words.ends[index])
                state, last = combine_hashes(combine_hashes(state, index), word_hash), index
        if last < 2 * line.signature.has_log_header:
            return 0
        if 0 < last < words.count - 1 and not words.flags[last + 1] & DIGIT:
            state = combine_hashes(state, words.hashes[last + 1])
        return combine_hashes(state, 1) | 1

    def are_similar(self, left: Line, right: Line) -> bool:
        """Whether two lines with one skeleton differ in at most MAX_DIFFERING_WORDS non-numeric words."""
        left_words, right_words, plain_count, mismatch_count = self.left_words, self.right_words, 0, 0
        left_words.split(left.data, left.body_offset)
        right_words.split(right.data, right.body_offset)
        for index in range(min(left_words.count, right_words.count)):
            if not (left_words.flags[index] | right_words.flags[index]) & DIGIT:
                plain_count += 1
                mismatch_count += left_words.hashes[index] != right_words.hashes[index]
        return mismatch_count <= MAX_DIFFERING_WORDS and 2 * mismatch_count <= plain_count + 1

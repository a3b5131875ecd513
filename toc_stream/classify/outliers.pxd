cimport cython

from toc_stream.classify.header cimport HeaderParser
from toc_stream.classify.number_columns cimport RangeFilter, NumberColumn, SeriesCounter, OutlierSamples, detect_columns
from toc_stream.model.events cimport Line, LineView
from toc_stream.model.signature cimport LineSignature
from toc_stream.stats.columns cimport ValueCounter, is_rare
from toc_stream.text.words cimport WordSplitter, combine_hashes, is_letter

cdef int LOOKAHEAD_LINES, MAX_LABEL_EXAMPLES, MAX_LATE_OUTLIERS, MAX_OUTLIER_COLUMNS, MIN_DOMINANT_COUNT
cdef int MIN_FINAL_LINES_PER_OUTLIER, MIN_SIGNATURE_COUNT
cdef int DIGIT, DOT, EQUALS, LETTER, LOWER, SLASH, WARNING, NEW_VALUE, MAX_LABELS, MAX_LABEL_BYTES, MAX_LABEL_SIGNATURES


@cython.final
cdef class RareLabelDetector:
    cdef ValueCounter labels
    cdef list signatures_by_slot, lines_by_slot

    @cython.locals(index=int, slot=Py_ssize_t, is_finding=bint)
    cdef add_line(self, Line line, WordSplitter words, HeaderParser header)
    cdef list count_lines(self)
    cpdef list get_rare_lines(self)


@cython.locals(offset=int, flags=int)
cdef bint is_level_label(WordSplitter words, int index, HeaderParser header) except -1


cdef int SAMPLE_LINES, SIGNATURE_SLOTS, SKELETON_SLOTS, MAX_LINE_BYTES, MAX_DIFFERING_WORDS, MAX_SAMPLE_BYTES, LINE_OVERHEAD_BYTES
cdef int IGNORED_ROLES, IGNORED_CI_ROLES


@cython.final
cdef class LineSeries:
    cdef unsigned long long key
    cdef list sample, columns
    cdef Py_ssize_t sample_bytes
    cdef RangeFilter range_filter
    cdef SeriesCounter counter
    cdef Line reference_line
    cdef bint is_referenced


@cython.final
cdef class CiLogDetector:
    cdef readonly long long start_line
    cdef int signature_count, remaining_lines


@cython.final
cdef class OutlierFinder:
    cdef CiLogDetector ci_detector
    cdef list slots, outlier_samples
    cdef public list late_outliers
    cdef public long long last_flushed_line
    cdef long long last_pending_line
    cdef Py_ssize_t sample_bytes
    cdef WordSplitter words, left_words, right_words
    cdef HeaderParser header
    cdef RareLabelDetector labels

    @cython.locals(series=LineSeries, in_ci=bint, skeleton="unsigned long long")
    cdef void observe_line(self, LineView view, LineSignature signature, WordSplitter words)
    @cython.locals(outliers=OutlierSamples, index=Py_ssize_t)
    cpdef list rank_outliers(self)
    @cython.locals(series=LineSeries, column=NumberColumn)
    cdef LineSeries acquire_series(self, Py_ssize_t slot, unsigned long long key)
    @cython.locals(column=NumberColumn, value=double, is_normal=bint)
    cdef void check_line(self, LineSeries series, LineView view, WordSplitter words)
    @cython.locals(line=Line, column=NumberColumn)
    cdef unmark_outliers(self, list lines, list columns, long long line_number)
    cdef bint is_buffered(self, Line line, long long line_number) except -1
    @cython.locals(other=LineSeries)
    cdef bint add_to_sample(self, LineSeries series, Line line) except -1
    cdef clear_sample(self, LineSeries series)
    @cython.locals(line=Line, reference=Line, column=NumberColumn, value=double, word_index=int, index=int, words=WordSplitter)
    cdef learn_columns(self, LineSeries series, long long line_number, bint by_skeleton)
    cdef mark_earlier_line(self, Line line, long long line_number)
    @cython.locals(outliers=OutlierSamples, other=OutlierSamples)
    cdef register_outliers(self, NumberColumn column)
    cdef find_numbers(self, Line line, bint by_skeleton)
    @cython.locals(state="unsigned long long", word_hash="unsigned long long", index=int, last=int)
    cdef unsigned long long hash_skeleton(self, Line line) except? 0
    @cython.locals(index=int, plain_count=int, mismatch_count=int, left_words=WordSplitter, right_words=WordSplitter)
    cdef bint are_similar(self, Line left, Line right) except -1

cimport cython

from toc_stream.classify.drain cimport Drain
from toc_stream.model.events cimport Line, LineSpan, LineView, SignatureCounts, SkippedLines
from toc_stream.model.signature cimport LineSignature
from toc_stream.operators.history_collector cimport HistoryCollector
from toc_stream.operators.normalization cimport Normalizer

cdef int MAX_ATTACHED_LINES, MIN_HINT_SCORE
cdef int BURST_CONTEXT_LINES, UNMINED_KEY
cdef int BLANK, COMMAND, ERROR, FRAME, TOTALS, WARNING, ATTACHED_ROLES
cdef int RING_LINES, PARSER_CHECK_LINES, LONG_RUN_LINES, MIN_COPIES, MAX_NEW_OCCURRENCES, MAX_UNATTACHED_LINES
cdef int HINT_LEADING_LINES, HINT_TRAILING_LINES, MAX_COUNTED_LINES, MAX_COUNTED_BYTES, LINE_OVERHEAD_BYTES
cdef int MAX_BURST_WINDOWS, MAX_MISSES, MISSES_PER_HIT, SAMPLE_MASK
cdef int UNDECIDED, ORDINARY, ALWAYS, TRIGGER

cdef bint is_always_promoted(LineSignature signature) except -1


@cython.final
cdef class LinePromoter:
    cdef Normalizer normalizer
    cdef object consumer, has_open_parser, is_trigger, on_counts
    cdef HistoryCollector history
    cdef list ring, pending, output
    cdef unsigned long long[64] keys
    cdef long long[64] match_lengths
    cdef long long start_index, end_index, promoted_index, last_timed_index, last_notable_index
    cdef int context, max_block, remaining_unbuffered, remaining_context, remaining_unattached, parsed_count, counted_lines
    cdef int remaining_attached, miss_count, burst_error_count, counted_bytes
    cdef bint is_lazy, is_parsing
    cdef Drain probe_drain
    cdef SkippedLines gap
    cdef SignatureCounts counts

    @cython.locals(span=LineSpan, view=LineView, index=int)
    cpdef list feed(self, list batch)
    cdef inline LineView get_view(self, long long index)
    cdef void update_consumer(self)
    cdef void promote_unbuffered(self, Line line)
    @cython.locals(is_in_burst=bint)
    cdef void add_view(self, LineView view)
    @cython.locals(index="long long", run_length="long long")
    cdef void mark_line(self, LineView view)
    @cython.locals(size=int, length="long long", run_length="long long")
    cdef long long measure_run(self, unsigned long long key, long long index) noexcept
    @cython.locals(is_record=bint, may_attach=bint, is_in_window=bint)
    cdef bint advance_window(self, LineView view) except -1
    cdef void start_attaching(self)
    @cython.locals(is_red=bint, should_probe=bint)
    cdef void mark_first_occurrence(self, LineView view)
    @cython.locals(is_trigger=bint, is_new=bint)
    cdef void mark_by_signature(self, LineView view)
    @cython.locals(index="long long")
    cdef void open_window(self, int leading_count, int trailing_count)
    @cython.locals(index="long long")
    cdef void promote_from(self, long long start_index)
    cdef LineView acquire_view(self)
    cdef bint must_promote(self, LineView view) except -1
    cdef void promote_view(self, LineView view)
    @cython.locals(index="long long")
    cdef void promote_ring(self)
    @cython.locals(signature=LineSignature)
    cdef void skip_view(self, LineView view)
    cdef void close_gap(self)
    @cython.locals(line=Line, counts=SignatureCounts)
    cdef void close_counts(self)

cimport cython

from toc_stream.model.events cimport Line, Repeat, SkippedLines
from toc_stream.model.signature cimport LineSignature, SignatureCache
from toc_stream.model.templates cimport TemplateMatch
from toc_stream.operators.finding_collector cimport FindingCollector
from toc_stream.operators.progress cimport has_error_keyword, hash_words, is_progress_update

cdef int EVIDENCE_RANK, FATAL_RANK, ALREADY_SEEN, ERROR_RANK, NOTABLE_RANK, ROUTINE_RANK, NOISE_RANK
cdef int ERROR, FATAL, FRAME, NOISE, PASSED, STEP_FAILED, STEP_PASSED, TOTALS, WARNING
cdef int MAX_FULL_RANK_VARIANTS, MAX_EVIDENCE_VARIANTS


@cython.locals(signature=LineSignature)
cpdef int get_max_rank(Line line) except? -1


@cython.final
cdef class NoveltyTracker:
    cdef FindingCollector findings
    cdef object is_in_baseline
    cdef SignatureCache seen_signatures
    cdef dict key_counts, old_key_counts

    @cython.locals(max_rank=int, variant_count="long long")
    cpdef int rank_line(self, Line line, bint is_lenient) except? -1
    cdef bint is_seen(self, Line line) except? -1
    cdef object get_line_key(self, Line line)
    cdef list get_template_keys(self, Line line)
    cpdef long long get_key_count(self, object key)


cdef int BLANK, CONTEXT_RANK, MAX_TRACE_LINES

cdef list get_event_lines(object event)


@cython.final
cdef class LiveLineFilter:
    cdef object limiter, counter
    cdef readonly object recurrences
    cdef SignatureCache restart_signatures
    cdef NoveltyTracker novelty
    cdef list keep_patterns, recent, output
    cdef set selected
    cdef long long base_index, last_emitted_index, last_skipped_index, contiguous_end, last_covered_line, lenient_bytes
    cdef public long long throttled_count
    cdef unsigned long long trigger_key
    cdef int context_lines, lookback, max_error_bytes, min_rank, context_remaining, trace_remaining
    cdef bint is_agentic, is_fatal, is_lossy

    @cython.locals(line=Line, has_required_lines=bint, is_new=bint, stale_count=Py_ssize_t)
    cpdef list feed(self, list batch)
    @cython.locals(line=Line)
    cpdef count_skipped_lines(self, list lines)
    cdef object get_event(self, long long index)
    @cython.locals(line=Line, representative=Line, score=int, best_score=int)
    cdef Line get_representative(self, object event)
    @cython.locals(index="long long", signature=LineSignature, rank=int, continues_trace=bint)
    cdef evaluate_line(self, Line line, long long repeat_count)
    cdef bint is_recurrence(self, Line line) except? -1
    cdef bint select_if_required(self, Line line, long long index) except? -1
    @cython.locals(line_count=int)
    cdef extend_window(self, Line line, long long index)
    cdef bint select_event(self, long long index, int rank, bint is_throttled) except? -1
    cdef bint try_reserve(self, long long index, int rank, bint is_throttled) except? -1

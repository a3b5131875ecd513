cimport cython

from toc_stream.model.events cimport Line, Repeat

cdef int MAX_LINES, MAX_BYTES
cdef int FINDING, NEAR_ERROR, NEAR_FATAL, NOVEL


@cython.final
@cython.no_gc
cdef class Candidate:
    cdef public Line line
    cdef public Repeat repeat
    cdef public int retention_priority
    cdef public int outlier_rank


@cython.locals(candidate=Candidate)
cpdef Candidate create_candidate(Line line, int priority, Repeat repeat)


@cython.final
@cython.no_gc
cdef class CandidatePool:
    cdef public list candidates
    cdef public long long evictable_bytes, evictable_count, min_priority, record_count, log_record_count

    cdef add(self, Candidate item)
    @cython.locals(pool=CandidatePool)
    cpdef CandidatePool copy_and_extend(self, list latest)
    cdef add_totals(self, CandidatePool other)
    @cython.locals(item=Candidate, counts="Py_ssize_t[10]", priority=int, excess=Py_ssize_t, head_count=Py_ssize_t)
    cdef evict_candidates(self)

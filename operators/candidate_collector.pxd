cimport cython

from toc_stream.operators.finding_collector cimport FindingCollector
from toc_stream.model.candidates cimport CandidatePool, create_candidate
from toc_stream.model.events cimport Line, Repeat
from toc_stream.model.templates cimport TemplateMatch
from toc_stream.operators.base cimport LineVisitor

cdef int MIN_HINT_SCORE
cdef int BLANK, COMMAND, ERROR, FRAME, PASSED, TOTALS, WARNING
cdef int HEAD_LINES, HINT_CONTEXT_LINES, MAX_RETAINED_REPEATS, RECENT_LINES, RING_MASK
cdef int ROUTINE, NOVEL, NEAR_HINT, HINT, NEAR_ERROR, LANDMARK, NEAR_FAILURE, NEAR_FATAL, FINDING


cdef class CandidateCollector(LineVisitor):
    cdef FindingCollector findings
    cdef CandidatePool pool
    cdef list recent_lines, recent_repeats
    cdef unsigned char[256] priorities
    cdef Py_ssize_t line_count, section_start
    cdef int context, window_priority, hint_lines_remaining

    @cython.locals(evicted=Line, slot=Py_ssize_t, pool=CandidatePool)
    cdef visit_line(self, Line line, Repeat repeat)
    @cython.locals(line=Line)
    cpdef count_skipped_lines(self, list lines)
    cdef void count_records(self, Line line, long long copy_count)
    @cython.locals(priority=int, is_new=bint, match=TemplateMatch)
    cdef int compute_priority(self, Line line, long long occurrence_index) except -1
    @cython.locals(distance=Py_ssize_t, slot=Py_ssize_t)
    cdef promote_recent_lines(self, Py_ssize_t count, int priority)

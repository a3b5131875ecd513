cimport cython

from toc_stream.classify.drain cimport Drain
from toc_stream.model.events cimport Line, Repeat, SignatureCounts, SkippedLines
from toc_stream.operators.base cimport UnbufferedStage

cdef int BLANK, ERROR, WARNING


@cython.final
cdef class TemplateMiner(UnbufferedStage):
    cdef readonly Drain drain
    cdef readonly long long line_count, trace_line_count
    cdef long long blank_count
    cdef bint mine_traces
    cdef int record_level
    cdef long long[6] level_counts
    cdef Line first_timed_line, last_timed_line
    cdef SignatureCounts skipped_counts

    @cython.locals(line=Line, repeat=Repeat, gap=SkippedLines, index=Py_ssize_t)
    cpdef list feed(self, list batch)
    @cython.locals(line=Line, counts=SignatureCounts, index=Py_ssize_t)
    cdef void count_skipped_lines(self, SignatureCounts next_counts)
    cdef void add_line(self, Line line, long long copy_count, Line last_copy)
    cdef void count_line(self, Line line, long long copy_count, long long last_number)

cimport cython

from toc_stream.model.events cimport Line
from toc_stream.formats.parser cimport Parser
from toc_stream.operators.normalization cimport Normalizer
from toc_stream.stats.line_ranges cimport LineRanges


cdef class CommandParser(Parser):
    cdef public str name
    cdef Normalizer normalizer
    cdef public dict rule
    cdef public int unmatched_lines_left
    cdef public bint is_small, is_quoting, after_unmatched
    cdef public int max_unmatched_lines
    cdef public long long unmatched_bytes, range_last
    cdef LineRanges consumed_ranges

    cpdef bint parse_line(self, Line line, str text) except -1
    cpdef bint is_error(self, Line line) except -1
    @cython.locals(is_consumed=bint)
    cdef bint consume_unclassified_line(self, Line line, Normalizer normalizer) except -1
    @cython.locals(text=str)
    cpdef bint consume_line(self, Line line) except -1


cdef int TAIL_LINES


@cython.final
cdef class HeadTailBuffer:
    cdef list head, tail
    cdef long long remaining_bytes

    cpdef add_line(self, str text, long long first, long long last)

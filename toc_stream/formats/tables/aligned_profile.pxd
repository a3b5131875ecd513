cimport cython

from toc_stream.model.events cimport Line
from toc_stream.stats.columns cimport TopK, ValueCounter, is_rare

cdef unsigned long long MASK64
cdef long long NEW_VALUE, MAX_RARE_COUNT, MAX_BUFFERED_BYTES, TAIL_ROWS, EXTRA_UNUSUAL_BYTES


@cython.locals(char=Py_UCS4, value=double, scale=double)
cdef double parse_quantity(str cell) except -1


@cython.final
cdef class TableProfile:
    cdef public dict rule
    cdef public list names, rows, tail, counters, filters, rankings
    cdef public bint has_header
    cdef public long long first, header_line, last, row_count, unusual_count, buffered_bytes
    cdef object routine_pattern

    @cython.locals(column=Py_ssize_t, ranking=TopK, unusual_value=str, value=double)
    cdef add_row(self, list cells, str text, Line line)
    @cython.locals(column=Py_ssize_t, counter=ValueCounter, key="unsigned long long", slot=Py_ssize_t)
    cdef bint count_values(self, list cells) except -1

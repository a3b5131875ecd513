from toc_stream.model.events cimport Line
from toc_stream.operators.normalization cimport Normalizer


cdef class Parser:
    cdef public object options
    cdef public bint is_active, quotes_text, is_record_log
    cdef public Line previous_line
    cdef Line own_line
    cdef public list failed_sections

    cpdef bint consume_line(self, Line line) except -1
    # Not cpdef: the check for a Python override would cost an attribute lookup for each line.
    cdef bint consume_unclassified_line(self, Line line, Normalizer normalizer) except -1

cimport cython

from toc_stream.model.events cimport Line, Repeat
from toc_stream.text.words cimport slice_bytes

cdef int ADVICE, NOISE, PASSED, SEPARATOR
cdef double PASSED_SECTION_PROXIMITY

@cython.final
cdef class ScoredLine:
    cdef readonly Line line
    cdef readonly Repeat repeat
    cdef readonly bytes text
    cdef public ScoredLine heading
    cdef readonly long long count, last, retention_priority
    cdef public Py_ssize_t index, indent, repeat_index
    cdef public double failure_proximity, score, base_score
    cdef public bint is_noise, is_low_signal, is_comparison, has_location, is_list_item, is_odd, is_title
    cdef public bint ends_section, in_failed_section

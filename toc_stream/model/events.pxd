cimport cython

from toc_stream.model.signature cimport Flag, LineSignature
from toc_stream.text.words cimport slice_bytes

cdef LineSignature UNCLASSIFIED
cdef int ERROR, WARNING, MAX_PENDING_BYTES, MAX_EXPANDED_BYTES


@cython.final
@cython.no_gc
cdef class Line:
    cdef public bytes data
    cdef public LineSignature signature
    cdef public object template_match, aliased_key
    cdef public long long first, last, count, erased_count, occurrence_index
    cdef public int rows_up, timestamp_length, body_offset
    cdef public Flag has_escapes, is_redrawn, is_red, immune, is_attached, is_parsed, is_marker, identical, stands_out, is_pinned

    cdef void reset(self, bytes data, long long number) noexcept
    cpdef bytes strip_timestamp(self)


@cython.final
@cython.no_gc
cdef class LineSpan:
    cdef bytes data
    cdef long long first
    cdef int count
    cdef Py_ssize_t[33] offsets

    cdef void reset(self, bytes data, Py_ssize_t start, long long first) noexcept
    @cython.locals(end=Py_ssize_t)
    cdef Py_ssize_t find_line_end(self, int index) except -1
    cdef Line create_line(self, int index)


@cython.locals(span=LineSpan, index=int)
cpdef list expand_spans(list batch)
@cython.locals(span=LineSpan)
cpdef int count_lines(object event) except -1
@cython.locals(line=Line)
cdef Line create_line(bytes data, Py_ssize_t start, Py_ssize_t end, long long number)


@cython.final
@cython.no_gc
cdef class LineView:
    cdef Line line
    cdef bytes data
    cdef LineSignature signature
    cdef Py_ssize_t start, end
    cdef long long first, last, occurrence_index
    cdef int timestamp_length
    cdef Flag is_promoted, is_filler

    cdef void set_line(self, Line line)
    cdef void set_span_line(self, LineSpan span, int index)
    @cython.locals(line=Line)
    cpdef Line get_line(self)


@cython.final
@cython.no_gc
cdef class SignatureCounts:
    cdef readonly list lines, last_numbers


@cython.final
@cython.no_gc
cdef class SkippedLines:
    cdef readonly long long last
    cdef readonly SignatureCounts counts


@cython.final
@cython.no_gc
cdef class Repeat:
    cdef public list lines, final, pending
    cdef public list early_copies, ranges, sealed_texts
    cdef public int level
    cdef public tuple fixed_variation
    cdef public Py_ssize_t pending_bytes
    cdef public long long count, first, last, identical_count
    cdef public bint identical, immune

    @cython.locals(first_line=Line, last_line=Line, line=Line)
    cdef reset(self, list lines, list final, long long count)
    @cython.locals(line=Line)
    cdef record_final_copy(self)
    cpdef compact_ranges(self)
    cpdef list pop_early_copies(self)
    cpdef seal_texts(self)
    @cython.locals(line=Line)
    cdef list _get_texts(self)

cimport cython

cdef int DIGIT, HEX, MAX_FIELDS
cdef unsigned short[256] CHAR_CLASSES


@cython.final
cdef class ValueField:
    cdef public Py_ssize_t start, end
    cdef public bytes separators, text, prefix, suffix, first, last, minimum, maximum, minimum_version, maximum_version
    cdef public bint is_opaque, has_varied, has_fraction, may_be_version, has_trailing_zero

    @cython.locals(text=bytes, offset=Py_ssize_t)
    cdef add(self, bytes data, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(fraction=bytes)
    cdef update_bounds(self, bytes text)


@cython.final
cdef class NumericRanges:
    cdef public bytes first
    cdef public list fields

    @cython.locals(field=ValueField, start=Py_ssize_t, end=Py_ssize_t, _=Py_ssize_t)
    cpdef add(self, bytes data)


@cython.locals(position=Py_ssize_t)
cdef Py_ssize_t find_run_start(bytes data, Py_ssize_t minimum) except -1
cdef Py_ssize_t find_run_end(bytes data, Py_ssize_t position) except -1
cdef Py_ssize_t find_digits_end(bytes data, Py_ssize_t position) except -1
@cython.locals(left_start=Py_ssize_t, right_start=Py_ssize_t, left_end=Py_ssize_t, right_end=Py_ssize_t, width=Py_ssize_t,
               left_base=Py_ssize_t, right_base=Py_ssize_t, offset=Py_ssize_t, left_digit=int, right_digit=int, is_fraction=bint)
cdef Py_ssize_t compare_values(bytes left, bytes right, bint has_fraction) except? -1

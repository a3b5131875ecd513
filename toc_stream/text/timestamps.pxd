cimport cython

from toc_stream.text.words cimport is_digit, is_letter, slice_bytes

cdef int MAX_SEARCH_BYTES, MAX_EPOCH_DISTANCE, MAX_DATE_BYTES, MAX_CACHED_DATES, OTHER_TEXT, INVALID, VALID

cpdef long long unwrap_time(long long seconds, long long period, long long reference) except? -1
cdef Py_ssize_t _skip_digits(bytes data, Py_ssize_t offset, Py_ssize_t end) except -1
@cython.locals(has_fraction=bint)
cdef Py_ssize_t _skip_fraction(bytes data, Py_ssize_t offset, Py_ssize_t end) except -1
@cython.locals(number="long long", offset=Py_ssize_t)
cdef long long _parse_number(bytes data, Py_ssize_t start, Py_ssize_t end) except -1
@cython.locals(follows_word=bint)
cdef bint _is_epoch(bytes data, Py_ssize_t line_start, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t end) except -1


@cython.final
cdef class TimestampReader:
    cdef readonly long long seconds, zone_seconds, period
    cdef readonly Py_ssize_t start, end, seconds_end
    cdef readonly bint is_epoch
    cdef dict dates
    cdef bytes date_text
    cdef long long date_seconds, date_period, date_length

    @cython.locals(view="const unsigned char *", outcome=int, offset=Py_ssize_t, limit=Py_ssize_t, epoch_start=Py_ssize_t, run_end=Py_ssize_t, size=Py_ssize_t)
    cpdef bint read(self, bytes data, Py_ssize_t start, Py_ssize_t end) except -1
    @cython.locals(minute_end=Py_ssize_t, second_end=Py_ssize_t, hour=int, minute=int, second=int, is_chained=bint)
    cdef int read_clock(self, bytes data, Py_ssize_t line_start, Py_ssize_t start, Py_ssize_t hour_end, Py_ssize_t end) except -1
    @cython.locals(clock=int, hour=int)
    cdef bint read_compact_clock(self, bytes data, Py_ssize_t line_start, Py_ssize_t start, Py_ssize_t end) except -1
    @cython.locals(start=Py_ssize_t, date=tuple)
    cdef read_date(self, bytes data, Py_ssize_t line_start, Py_ssize_t clock_start)
    @cython.locals(minute_start=Py_ssize_t, minutes=int)
    cdef int read_suffix(self, bytes data, Py_ssize_t offset, Py_ssize_t end, int hour) except -1

cimport cython

from toc_stream.classify.drain cimport Drain
from toc_stream.model.templates cimport Template
from toc_stream.stats.columns cimport TopK


@cython.final
@cython.no_gc
cdef class Bucket:
    cdef public long long position, last_position, line_number, last_line_number, count
    cdef public str source, last_source
    cdef public bytes data
    cdef public Py_ssize_t body_offset

    cpdef absorb(self, Bucket other)


@cython.locals(bucket=Bucket)
cpdef Bucket create_bucket(long long position, long long line_number, bytes data, Py_ssize_t body_offset)


@cython.final
@cython.no_gc
cdef class Series:
    cdef public Template template
    cdef public Bucket current
    cdef public dict buckets
    cdef public bytes time_key
    cdef public int status, shift
    cdef public bint is_failure, is_structured, is_request

    @cython.locals(bucket=Bucket, other=Bucket, freed_bytes=Py_ssize_t, index=object)
    cpdef Py_ssize_t rebuild_buckets(self, list buckets, Py_ssize_t max_count) except -1
    @cython.locals(indexes=list, row=Py_ssize_t)
    cpdef Py_ssize_t widen_buckets(self, Py_ssize_t max_count) except -1


@cython.final
@cython.no_gc
cdef class LogHistory:
    cdef public Drain drain
    cdef public dict series
    cdef public Series volume
    cdef public TopK gaps
    cdef public Bucket earliest, latest
    cdef public long long record_count, period
    cdef public Py_ssize_t max_buckets, used_bytes
    cdef public bint has_times

    @cython.locals(series=Series, existing=Series, template=Template, bucket=Bucket, is_live=bint)
    cpdef compact_series(self)
    @cython.locals(series=Series)
    cpdef list list_buckets(self)
    @cython.locals(before=Bucket, after=Bucket)
    cpdef invalidate_gaps(self, long long first_position, long long last_position)

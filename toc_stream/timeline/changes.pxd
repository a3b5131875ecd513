cimport cython

from toc_stream.classify.history cimport Bucket, LogHistory, Series

@cython.locals(bucket=Bucket)
cpdef long long count_records(buckets) except -1
@cython.locals(total=double, score=double, best_total=double, index=Py_ssize_t, start=Py_ssize_t)
cpdef tuple find_best_interval(list scores)


@cython.final
cdef class ChangeFinder:
    cdef LogHistory history
    cdef object samples
    cdef readonly long long start, end
    cdef readonly dict buckets, counts
    cdef readonly list failures, routine
    cdef list _volume, _volume_starts, _volume_sums

    @cython.locals(elapsed=double, count=double, fraction=double, total_count=double, bucket=Bucket)
    cpdef double measure_exposure(self, long long position) except? -1

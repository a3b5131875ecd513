cimport cython

from toc_stream.classify.history cimport Bucket, LogHistory, Series


@cython.final
cdef class SampleReader:
    cdef LogHistory history
    cdef object timestamps, tokens
    cdef dict _columns

    @cython.locals(tokens=list, word=str, key=str, previous=str, index=Py_ssize_t)
    cpdef dict parse_fields(self, Bucket bucket, Series series)
    cdef bytes _extract_body(self, Bucket bucket, Series series)

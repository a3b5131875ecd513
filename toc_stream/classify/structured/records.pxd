cimport cython

from toc_stream.classify.structured.profiler cimport SchemaProfiler
from toc_stream.classify.structured.scanner cimport JsonScanner
from toc_stream.model.events cimport Line
from toc_stream.model.signature cimport LineSignature
from toc_stream.text.words cimport WordSplitter

cdef int DIGIT, LAST_TOKEN_INDEX


@cython.final
cdef class RecordClassifier:
    cdef JsonScanner scanner
    cdef SchemaProfiler profiler
    cdef dict role_cache

    @cython.locals(body=bytes)
    cpdef bytes parse_record(self, Line line)
    @cython.locals(signature=LineSignature, text=bytes, index=int, bit="unsigned long long")
    cpdef classify_record(self, Line line, WordSplitter words)
    @cython.locals(word=bytes, key=bytes, end=Py_ssize_t)
    cdef bint has_significant_key(self, WordSplitter words, int index)


@cython.locals(severity=int)
cpdef read_record(SchemaProfiler profiler, bytes text, int level)

@cython.locals(
    out=bytearray, source=bytes, is_quoted=bint, is_literal=bint,
    offset=Py_ssize_t, size=Py_ssize_t, pair_count=Py_ssize_t, start=Py_ssize_t,
)
cpdef bytes convert_logfmt_to_json(bytes line)

@cython.locals(end=Py_ssize_t, dot_count=int)
cdef bint _is_number_or_boolean(bytes text, Py_ssize_t start) except -1

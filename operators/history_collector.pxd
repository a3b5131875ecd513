cimport cython

from toc_stream.classify.history cimport Bucket, LogHistory, Series, create_bucket
from toc_stream.model.events cimport Line
from toc_stream.model.signature cimport LineSignature, SignatureCache
from toc_stream.model.templates cimport Template
from toc_stream.operators.base cimport UnbufferedStage
from toc_stream.operators.normalization cimport Normalizer
from toc_stream.text.timestamps cimport TimestampReader, unwrap_time
from toc_stream.text.words cimport WordSplitter, slice_bytes

cdef int MIN_HINT_SCORE, UNMINED_KEY
cdef int WARNING, SEQUENCE_BITS, BUCKET_BYTES, MAX_BUCKETS, MAX_TOTAL_BYTES, MAX_SEQUENCE, MAX_SAMPLE_BYTES, MAX_UNTIMED_RECORDS

@cython.locals(line=Line)
cpdef Line create_message_line(bytes message, int level, long long line_number, Normalizer normalizer)
cdef Bucket create_sample(long long position, long long line_number, bytes data, Py_ssize_t start, Py_ssize_t body, Py_ssize_t end)


@cython.final
cdef class HistoryCollector(UnbufferedStage):
    cdef LogHistory history
    cdef SignatureCache series_cache
    cdef TimestampReader reader
    cdef WordSplitter words
    cdef Normalizer normalizer
    cdef bytes prefix
    cdef bint is_prefix_valid
    cdef long long seconds, position
    cdef Bucket latest
    cdef Py_ssize_t latest_start, latest_end

    @cython.locals(line=Line)
    cpdef list feed(self, list batch)
    @cython.locals(series=Series, history=LogHistory, has_time=bint, is_error=bint, time_start=Py_ssize_t)
    cpdef bint try_count_record(self, LineSignature signature, long long line_number, bytes data, Py_ssize_t start, Py_ssize_t body_start, Py_ssize_t end) except -1
    cpdef add_new_record(self, Line line)
    @cython.locals(reader=TimestampReader, seconds="long long")
    cdef bint read_time(self, bytes data, Py_ssize_t start, Py_ssize_t end) except -1
    @cython.locals(history=LogHistory, latest=Bucket, position="long long", gap_seconds="long long")
    cdef update_span(self, long long line_number, bytes data, Py_ssize_t start, Py_ssize_t end)
    cdef Bucket copy_latest_record(self)
    @cython.locals(position="long long", bucket=Bucket, previous=Bucket)
    cdef count_in_series(self, Series series, Py_ssize_t max_count, long long line_number, bytes data, Py_ssize_t start, Py_ssize_t body, Py_ssize_t end)
    @cython.locals(history=LogHistory, signature=LineSignature, template=Template, series=Series, status=int, message=bytes)
    cdef Series find_series(self, Line line)
    @cython.locals(words=WordSplitter, index=int, word=bytes)
    cdef int find_status(self, Line line) except -1

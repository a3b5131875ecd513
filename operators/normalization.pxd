cimport cython

from toc_stream.classify.classifier cimport LineClassifier, find_timestamp_end, parse_prefix
from toc_stream.classify.keywords cimport may_have_keyword
from toc_stream.classify.outliers cimport OutlierFinder
from toc_stream.classify.significant_numbers cimport hash_significant_numbers
from toc_stream.text.words cimport WordSplitter
from toc_stream.model.events cimport Line, LineView, count_lines, expand_spans
from toc_stream.operators.base cimport BufferedStage
from toc_stream.model.signature cimport HeaderLayout, LineSignature

cdef LineSignature UNCLASSIFIED, UNCLASSIFIED_BLANK
cdef int BLANK, ERROR, PLAIN, WARNING, MAX_CACHE_SLOTS, MAX_VARIANTS, INSERTS_PER_EPOCH


@cython.final
cdef class Normalizer:
    cdef object aliases
    cdef LineClassifier classifier
    cdef WordSplitter words
    cdef LineView view
    cdef OutlierFinder outliers
    cdef list cache, unmined_signatures
    cdef LineSignature header_signature
    cdef unsigned long long header_key
    cdef bytearray tags
    cdef long long insert_count, hit_count, next_slot_id
    cdef Py_ssize_t slot_count, header_size
    cdef public long long last_nonblank_line

    @cython.locals(line=Line)
    cpdef list classify_batch(self, list batch)
    cdef classify_line(self, Line line)
    cdef void classify_view(self, LineView view)
    @cython.locals(is_cached=bint)
    cdef bint try_skip_record(self, LineView view) except -1
    @cython.locals(is_routine=bint, is_record=bint)
    cdef void record_header(self, Line line)
    cdef void update_view(self, LineView view) noexcept
    cdef record_nonblank_line(self, Line line)
    cdef bint has_prefix(self, Line line) except -1
    @cython.locals(data=bytes, offset=Py_ssize_t)
    cdef skip_classification(self, Line line)
    cdef assign_signature(self, Line line)
    cdef unsigned long long hash_view(self, LineView view) except 0
    @cython.locals(line=Line, base=LineSignature, body_offset=int)
    cdef LineSignature find_signature(self, LineView view)
    cdef Line classify_text(self, LineView view, unsigned long long key)
    cdef void check_outlier(self, LineView view, LineSignature signature)
    @cython.locals(variant=LineSignature)
    cdef void assign_variant(self, LineView view, LineSignature base, unsigned long long key)
    @cython.locals(signature=LineSignature, slot=Py_ssize_t, first_slot=Py_ssize_t, tag=int)
    cdef LineSignature get_cached_signature(self, unsigned long long key)
    @cython.locals(signature=LineSignature, evicted=LineSignature)
    cdef LineSignature insert_signature(self, unsigned long long key)
    @cython.locals(slot=Py_ssize_t)
    cdef LineSignature store_in_cache(self, LineSignature signature)


@cython.final
cdef class HeaderLearner(BufferedStage):
    cdef Normalizer normalizer
    cdef object consumer, fields, learner
    cdef list sample
    cdef int remaining_probe_lines, remaining_skip_lines, remaining_checks, remaining_samples

    cpdef list feed(self, list batch)
    cdef bint try_skip(self, int line_count) except -1

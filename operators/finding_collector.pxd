cimport cython

from toc_stream.classify.header cimport HeaderParser
from toc_stream.model.events cimport Line, Repeat
from toc_stream.model.findings cimport Finding, FindingTable, Variant
from toc_stream.model.signature cimport SignatureCache
from toc_stream.model.templates cimport TemplateMatch
from toc_stream.operators.base cimport UnbufferedStage
from toc_stream.text.words cimport WordSplitter, combine_hashes, hash_bytes

cdef int COLON, DIGIT, DOT, LETTER, LOWER, SLASH, WARNING, MIN_ID_BYTES, MAX_VARIANT_BYTES, LINE_OVERHEAD_BYTES

cdef int find_id_start(bytes data, int start, int end)


@cython.final
cdef class FindingCollector(UnbufferedStage):
    cdef readonly FindingTable table
    cdef bint has_source_prefixes
    cdef WordSplitter words
    cdef HeaderParser header
    cdef SignatureCache fingerprints

    @cython.locals(line=Line, repeat=Repeat, at=Py_ssize_t)
    cpdef list feed(self, list batch)
    @cython.locals(finding=Finding)
    cdef bint is_first_occurrence(self, Line line)
    cpdef Finding get_finding(self, Line line)
    @cython.locals(finding=Finding, template_match=TemplateMatch, group=object)
    cdef Finding record_line(self, Line line, long long count, long long identical_count)
    @cython.locals(line=Line, final=Line, copy=Line, finding=Finding, index=Py_ssize_t)
    cdef record_repeat(self, Repeat repeat)
    @cython.locals(index=int, hash_value="unsigned long long", is_name=bint)
    cdef unsigned long long hash_message(self, Line line) except? 0
    @cython.locals(message_hash=object, variant=Variant)
    cdef add_variant(self, Finding finding, Line line, long long identical_count)
    cdef int find_message_start(self, Line line)
    cpdef object get_fingerprint(self, Line line)
    @cython.locals(hash_value="unsigned long long", index=int, start=int, end=int, is_name=bint)
    cdef unsigned long long compute_fingerprint(self, Line line)

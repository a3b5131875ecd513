cimport cython

from toc_stream.classify.header cimport HeaderParser
from toc_stream.classify.keywords cimport KeywordScorer
from toc_stream.classify.significant_numbers cimport compute_significant_mask, hash_significant_numbers
from toc_stream.model.events cimport Line
from toc_stream.model.signature cimport HeaderLayout, LineSignature
from toc_stream.text.words cimport WordSplitter, WordTable, is_letter

cdef Py_ssize_t TIMESTAMP_BYTES, BRACKETED_TIMESTAMP_BYTES, MAX_PREFIX_BYTES
cdef bytes BOM


@cython.locals(is_bracketed=int, end=Py_ssize_t, index=Py_ssize_t)
cpdef Py_ssize_t find_timestamp_end(bytes data, Py_ssize_t offset, Py_ssize_t stop) except? -1
@cython.locals(offset=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t, tab_count=int)
cpdef bint parse_prefix(Line line) except? -1


cdef int COLON, DIGIT, DOT, EQUALS, LETTER, LABEL_SCORE, FAILURE, MAY_BE_FRAME, MAY_BE_FAILURE, SUSPICIOUS, SOURCE_CODE, MAX_NON_ERROR_SCORE
cdef int BLANK, COMMAND, CONTINUATION, ERROR, FATAL, FRAME, NO_LEVEL, NOISE, PASSED, PLAIN, TOTALS, WARNING
cdef int ADVICE, SEPARATOR
cdef int ERROR_GROUP, FAIL_GROUP, FATAL_GROUP
cdef WordTable ROLE_BY_FIRST_WORD
cdef bint[256] MAY_START_NOISE
cdef tuple EMPTY_RECORDS, NOISE_PREFIXES, TASK_PREFIXES, FAILURE_PREFIXES, PASS_PREFIXES, TOTALS_PREFIXES


@cython.final
cdef class LineClassifier:
    cdef WordSplitter words
    cdef object record_classifier
    cdef HeaderParser header
    cdef HeaderLayout layout
    cdef KeywordScorer keywords

    @cython.locals(signature=LineSignature, words=WordSplitter, first=int, is_padded=bint, is_failure=bint)
    cdef classify_line(self, Line line)
    @cython.locals(role=int)
    @cython.locals(has_level_tag=bint)
    cdef bint is_separator(self) except? -1
    cdef bint may_be_record(self) except? -1
    cdef int find_first_word(self) except? -1
    @cython.locals(level=int, score=int, groups=int, role=int)
    cdef resolve_level_and_role(self, LineSignature signature, int syntax_role)
    @cython.locals(role=int, data=bytes, start=int, last=int, index=int, follows_leader=bint, is_totals=bint)
    cdef int detect_syntax_role(self, int first, int indent) except -1
    @cython.locals(has_duration=bint)
    cdef bint is_failed_test(self, int first) except -1
    cdef bint is_outermost_ruby_frame(self, int first) except -1
    cdef bint is_frame(self, int first) except? -1
    @cython.locals(is_numbered=bint)
    cdef bint is_numbered_frame(self, int first, int indent) except -1

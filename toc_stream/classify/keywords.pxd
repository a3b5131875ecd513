cimport cython

from toc_stream.classify.phrases cimport PhraseMatcher
from toc_stream.text.words cimport is_digit, is_letter

cdef int MAX_NAME_BYTES
cdef frozenset NEGATIONS, EXPECTATION_WORDS, LEVEL_KEYS

cdef bint is_identifier_byte(unsigned char byte) noexcept


@cython.final
cdef class KeywordContext:
    cdef bytes data
    cdef Py_ssize_t start

    cdef unsigned char get_byte(self, Py_ssize_t offset)
    cdef bint is_word_start(self, Py_ssize_t start) except? -1
    cdef bint is_identifier_suffix(self, Py_ssize_t start) except? -1
    @cython.locals(is_annotation=bint, is_embedded=bint)
    cdef bint is_embedded_level(self, Py_ssize_t start, Py_ssize_t end) except? -1
    cdef bint is_in_test_name(self, Py_ssize_t start) except -1
    cdef bint is_word_end(self, Py_ssize_t end) except? -1
    cdef bint is_uppercase(self, Py_ssize_t start, Py_ssize_t end) except? -1
    @cython.locals(has_dots=bint)
    cdef bint follows_dot_leader(self, Py_ssize_t start) except? -1
    cdef bint follows_word(self, Py_ssize_t start) except? -1
    @cython.locals(nonzero=int, digit_count=int, follows_noun=bint)
    cdef int parse_adjacent_count(self, Py_ssize_t start, Py_ssize_t end) except -2
    @cython.locals(nonzero=int, continues=bint)
    cdef int parse_next_number(self, Py_ssize_t offset) except? -1
    cdef bytes get_previous_word(self, Py_ssize_t offset)
    cdef bint is_expected_error(self, Py_ssize_t start) except -1
    @cython.locals(offset=Py_ssize_t)
    cdef bint is_negated(self, Py_ssize_t start, Py_ssize_t end) except -1
    @cython.locals(starts_clause=bint, has_text=bint)
    cdef bint is_label(self, Py_ssize_t start, Py_ssize_t end, bint is_singular, bint is_severe) except -1
    cdef bint follows_remark_label(self, Py_ssize_t start) except -1
    cdef bint is_raised_exception(self, Py_ssize_t start, Py_ssize_t end) except -1
    cdef bint is_unindented(self, Py_ssize_t start) except? -1
    @cython.locals(starts_clause=bint, follows_bracket=bint, count=int)
    cdef int parse_localized_label(self, Py_ssize_t start, Py_ssize_t end) except? -1


cdef int ADVICE, BOILERPLATE_PHRASE, ERROR_PHRASE, STEP_ABORT, EXIT_STATUS, LOCALIZED_LABEL
cdef int HINT, ERROR_LABEL, PASS_WORD, SUMMARY_PHRASE, CHECK_MARK, WARNING_LABEL, LABEL_SCORE, FATAL_SCORE
cdef int ERROR, FATAL, NO_LEVEL, PASSED, PLAIN, STEP_FAILED, STEP_PASSED, TOTALS, WARNING
cdef PhraseMatcher KEYWORD_MATCHER

cpdef bint may_have_keyword(bytes data, Py_ssize_t start, Py_ssize_t end) except -1


@cython.final
cdef class Keyword:
    cdef int size, kind, group_bit, score
    cdef bint is_fatal, is_type_suffix, is_plural


@cython.final
cdef class KeywordScorer:
    cdef KeywordContext context
    cdef readonly int level, role, error_score, groups
    cdef readonly bint has_error_count

    cdef reset(self)
    @cython.locals(keyword=Keyword, last_offset=Py_ssize_t)
    cpdef score_line(self, bytes data, Py_ssize_t start)
    cdef score_keyword(self, Keyword keyword, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(count=int)
    cdef score_localized_label(self, Keyword keyword, Py_ssize_t start, Py_ssize_t end)
    cdef score_identifier(self, Keyword keyword, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(is_label=bint, is_emphasized=bint, is_pass_word=bint, is_severe=bint, kind=int, count=int)
    cdef score_word(self, Keyword keyword, Py_ssize_t start, Py_ssize_t end)
    cdef record_keyword(self, Keyword keyword, bint is_label, int score)
    cdef score_exit_status(self, Keyword keyword, Py_ssize_t end)

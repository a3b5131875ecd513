cimport cython

from toc_stream.model.signature cimport HeaderLayout
from toc_stream.text.words cimport slice_bytes, find_time_of_day, is_clock_field, is_digit, is_letter, is_location, WordSplitter, WordTable

cdef int EPOCH_TIME, NO_TIME
cdef int MAX_FIELDS, MAX_HEADER_BYTES, MAX_FIELD_SHIFT, NO_LEVEL
cdef tuple NO_BREAK_SPACES
cdef bytes LEVEL_PUNCTUATION
cdef unsigned char[256] MAY_BE_SPACE, TIME_BYTES

@cython.locals(byte="unsigned char", window="unsigned int")
cdef bint may_contain_time(bytes data) except -1
cdef int decode_zigzag(int attempt) noexcept


@cython.final
cdef class HeaderFields:
    cdef bytes data
    cdef readonly int count, time_end, time_index, level, header_end, source_end
    cdef int[20] starts, ends

    @cython.locals(offset=int, limit=int, start=int)
    cpdef bint split(self, bytes data, int delimiter, int delimited_count, int max_fields=*) except -1
    cdef add_field(self, int start, int end)
    cdef int measure_space(self, int offset) except -1
    @cython.locals(offset=int, depth=int)
    cdef int find_group_end(self, int start, int limit) except -1
    cpdef bytes get_text(self, int index)
    @cython.locals(offset=int, end=int, time_start=int, start=int, run_count=int, digit_count=int, size=int, first_size=int, colon_count=int,
                   has_clock=bint, in_clock=bint, is_word=bint, has_year=bint, is_epoch=bint)
    cpdef int detect_time_kind(self, int index) except -1
    @cython.locals(start=int, end=int, is_klog=bint, is_excluded=bint, text=bytes, word=bytes, level=int)
    cpdef int parse_level(self, int index, bint uppercase_only) except -1
    @cython.locals(start=int, end=int)
    cpdef int get_logger_suffix(self, int index) except -1
    @cython.locals(attempt=int, index=int, shift=int, max_fields=int, last=int)
    cpdef bint match_layout(self, bytes data, HeaderLayout layout) except -1
    @cython.locals(attempt=int, index=int)
    cdef int find_time(self, HeaderLayout layout) except -2
    @cython.locals(attempt=int, index=int)
    cdef int find_level(self, int expected_index) except -2
    cpdef int get_next_start(self, int index) except -1


cdef int COLON, DIGIT, EQUALS, LETTER, LOWER, UPPER, WARNING
cdef int MAX_HEADER_WORDS, MAX_BRACKET_WORDS, MAX_LEVEL_DISTANCE
cdef dict LEVEL_BY_WORD
cdef WordTable DATE_WORD_TABLE, LEVEL_TABLE

cdef bint has_clock_time(WordSplitter words, int index) except? -1


@cython.final
cdef class HeaderParser:
    cdef readonly int level, message_index, time_index, source_end_index
    cdef readonly bint has_log_header, has_time, matches_layout
    cdef HeaderFields fields

    @cython.locals(index=int, end=int, closing_index=int, is_complete=bint)
    cpdef parse_words(self, WordSplitter words, HeaderLayout layout=*)
    @cython.locals(index=int)
    cdef int find_closing_word(self, WordSplitter words, int start_index) except? -1
    cdef bint is_date_word(self, WordSplitter words, int index) except? -1
    @cython.locals(is_uppercase=bint, follows_bar=bint, may_be_day=bint, level=int, size=int)
    cdef bint parse_word(self, WordSplitter words, int index, bint is_bracketed) except? -1
    @cython.locals(index=int)
    cdef int find_level_ahead(self, WordSplitter words, int start_index) except? -1
    @cython.locals(index=int, time_end=int)
    cdef int find_word_after_time(self, WordSplitter words) except? -1

cimport cython

from toc_stream.credentials.cursor cimport Cursor, find_string_end, read_quote
from toc_stream.credentials.secrecy cimport classify_name, is_placeholder, is_secret_value

cdef int[257] CLASSES
cdef int END, DIGIT, LOWER, LETTER, DASH, EQUALS, SPACE, QUOTE, ALPHANUMERIC, BASE64URL, DOTTED, HEADER_VALUE
cdef int SEPARATOR, USER_NAME, UNQUOTED, LINE, IF_RANDOM, IF_NOT_WORD, ALWAYS, NO_SYNTAX, ASSIGNMENT
cdef int SPACED_ASSIGNMENT, COLON, XML_ELEMENT, COMMA, WHITESPACE, QUOTED
cdef Py_ssize_t MIN_RANDOM_LENGTH, MAX_LOOKAHEAD, MAX_NAME_LENGTH, MAX_SAMPLE_LENGTH, MAX_COMMAND_LENGTH, MIN_COOKIE_LENGTH
cdef Py_ssize_t MAX_CACHED_NAMES

cdef void skip_unquoted_value(Cursor cursor, bint is_query, Py_ssize_t max_length)
cdef void read_value(Cursor cursor, int strength, int syntax, bytes prefix, list spans)
cdef bint skip_to_following_text(Cursor cursor, int syntax) except -1
cdef bint read_json_scalar(Cursor cursor, int strength, list spans) except -1
cdef bint is_string_start(Cursor cursor) except -1
@cython.locals(start=Py_ssize_t, end=Py_ssize_t)
cdef void read_element_text(Cursor cursor, int strength, list spans)
cdef int read_separator(Cursor cursor) except -1
@cython.locals(index=Py_ssize_t, strength=int, syntax=int, line=bytes, prefix=bytes, name=bytes)
cpdef void read_named_value(Cursor cursor, Py_ssize_t keyword_start, list spans)
@cython.locals(count=Py_ssize_t, is_candidate=bint)
cdef bint may_be_argument(Cursor cursor, Py_ssize_t keyword_start) except -1
cdef bint is_test_result(Cursor cursor, Py_ssize_t start, Py_ssize_t end) except -1
cdef int get_name_strength(Cursor cursor, bytes name, bytes prefix) except -1
cdef void skip_type_annotation(Cursor cursor)
cdef bint skip_to_paired_value(Cursor cursor, bytes prefix) except -1
cdef bint read_cookies(Cursor cursor, list spans) except -1
@cython.locals(end=Py_ssize_t)
cpdef void read_command(Cursor cursor, bytes command, list spans)
cdef void read_password_option(Cursor cursor, bytes command, list spans)
cdef void skip_whitespace(Cursor cursor)
cdef Py_ssize_t skip_to_next_line(Cursor cursor, Py_ssize_t margin) except -2
cdef Py_ssize_t read_block(Cursor cursor, bytes prefix, bint is_mapping, list spans) except -2
cdef bint read_block_scalar(Cursor cursor, bytes prefix, list spans) except -1
cpdef void read_resource(Cursor cursor, Py_ssize_t key_start, list spans)
@cython.locals(depth=int, is_value=bint)
cdef bint read_json_value(Cursor cursor, bint is_data, list spans) except -1

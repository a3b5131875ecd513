cimport cython

from toc_stream.credentials.cursor cimport Cursor
from toc_stream.credentials.secrecy cimport is_constant_name, is_placeholder, is_random

cdef int END, DIGIT, UPPER, DASH, EQUALS, SPACE, ALPHANUMERIC, BASE64, BASE64URL, HEADER_VALUE, SEPARATOR
cdef int USER_NAME, PASSWORD, HOST
cdef Py_ssize_t MIN_RANDOM_LENGTH, MAX_LOOKAHEAD, MAX_NAME_LENGTH, MAX_SAMPLE_LENGTH, MIN_KEY_LINE_LENGTH
cdef Py_ssize_t MAX_KEY_GAP_LENGTH

cpdef void read_token(Cursor cursor, int members, Py_ssize_t min_length, bint is_fixed_length, list spans)
@cython.locals(end=Py_ssize_t)
cdef void add_span(Cursor cursor, Py_ssize_t start, list spans)
@cython.locals(is_token=bint)
cpdef void read_url(Cursor cursor, list spans)
@cython.locals(end=Py_ssize_t)
cdef Py_ssize_t find_password_end(Cursor cursor) except -2
cdef bint skip_separators(Cursor cursor) except -1
cdef bint read_random_value(Cursor cursor, list spans) except -1
cpdef void read_authorization(Cursor cursor, list spans)
cdef bint read_parameters(Cursor cursor, list spans) except -1
cpdef void read_private_key(Cursor cursor, list spans)
cdef bytes get_field_suffix(Cursor cursor, Py_ssize_t offset)
@cython.locals(count=Py_ssize_t, classes=int)
cdef Py_ssize_t skip_base64(Cursor cursor) except -1
cdef void skip_character(Cursor cursor)

cimport cython

from toc_stream.classify.header cimport HeaderParser
from toc_stream.text.words cimport WordSplitter
from toc_stream.model.signature cimport LineSignature
from toc_stream.text.words cimport is_digit, is_letter

cdef unsigned int MASK32
cdef int COLON, DIGIT, DOT, EQUALS, LETTER, LOWER, UPPER, MAX_SIGNIFICANT_DIGITS, MAX_CODE_BYTES, RESULT_CODE_BYTES
cdef unsigned long long MASK64, HASH_MULTIPLIER
cdef unsigned char[256] IS_SEPARATOR
cdef tuple STATUS_KEYS, ERROR_KEYS
cdef frozenset HTTP_STATUSES

cdef unsigned long long parse_result_code(bytes data, Py_ssize_t offset) except? 0


@cython.locals(mask="unsigned long long", bit="unsigned long long", index=int)
cpdef unsigned long long compute_significant_mask(WordSplitter words, HeaderParser header, bint is_failure) except? 1
cdef bint is_significant(WordSplitter words, int index, HeaderParser header, bint is_failure) except? -1
@cython.locals(offset=int)
cdef bint is_location(WordSplitter words, int index) except? -1
@cython.locals(is_uppercase=bint)
cdef bint is_bracketed_code(WordSplitter words, int index) except? -1
@cython.locals(offset=int, letter_count=int, suffix_length=int)
cdef bint is_error_code(WordSplitter words, int index) except? -1
@cython.locals(offset=int, end=int)
cdef bint is_file_name(WordSplitter words, int index) except? -1
@cython.locals(offset=int, digit_count=int, is_embedded=bint)
cdef bint has_embedded_digit(WordSplitter words, int index) except? -1
@cython.locals(view="const unsigned char *", state="unsigned long long", bit="unsigned long long",
               value="unsigned long long", mask="unsigned long long", start=Py_ssize_t, after_separator=int, letter=int,
               code="unsigned long long", is_separator=int)
cpdef unsigned long long hash_significant_numbers(bytes data, Py_ssize_t offset, Py_ssize_t end, LineSignature signature) except? 1

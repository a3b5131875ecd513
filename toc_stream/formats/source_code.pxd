cimport cython

cdef set MODIFIERS, LEADING_WORDS, DEFINITION_KEYWORDS, STATEMENT_KEYWORDS
cdef Py_ssize_t MAX_DEFINITION_INDENT


cpdef bint has_timestamp(str line) except -1
cpdef bint is_code(str text) except -1
cpdef bint may_start_report(str text) except -1
@cython.locals(indent=Py_ssize_t, char=Py_UCS4, word_end=Py_ssize_t)
cpdef bint is_definition(str text) except -1

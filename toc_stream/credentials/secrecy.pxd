cimport cython

cdef int[257] CLASSES
cdef int ALPHANUMERIC, ALWAYS, DIGIT, DOT, IF_NOT_WORD, IF_RANDOM, LETTER, LOWER, NEVER, QUOTED, SPACE, UNDERSCORE, UPPER
cdef Py_ssize_t MIN_RANDOM_LENGTH

@cython.locals(spaced=bytearray, byte="unsigned char", previous_class=int)
cdef list split_words(bytes name)
@cython.locals(word=bytes, keyword=bytes, qualifier=bytes, strength=int, unknown_suffix_count=int)
cpdef int classify_name(bytes name) except -1
cpdef bint is_random(int classes, Py_ssize_t length) except -1
cpdef bint is_constant_name(int classes) except -1
@cython.locals(lowercase=bytes, name=bytes)
cpdef bint is_placeholder(bytes value) except -1
cdef bint is_location(bytes value) except -1
@cython.locals(byte="unsigned char", classes=int)
cpdef bint is_secret_value(bytes value, int strength, int syntax) except -1

cimport cython

ctypedef unsigned char* Bytes
ctypedef const unsigned char* ConstBytes

cdef int VALUE, VALUE_OR_CLOSE, KEY, KEY_OR_CLOSE, COLON, COMMA_OR_CLOSE, STRING, ESCAPE, HEX, LITERAL
cdef Py_ssize_t MAX_NUMBER_BYTES, MAX_STRING_BYTES, PAUSE_INTERVAL_BYTES


@cython.final
cdef class JsonScanner:
    cdef bytearray buffer
    cdef object create_string, string
    cdef readonly bint has_multiple_roots, is_paused, has_streamed_string
    cdef public Py_ssize_t offset
    cdef readonly Py_ssize_t size, depth, entered_depth
    cdef Py_ssize_t token_start, pause_offset
    cdef int state, state_after_string, hex_digits_remaining
    cdef int closers[201]
    cdef Py_ssize_t starts[201]
    cdef Py_ssize_t ends[201]

    cdef _reset_state(self)

    cpdef bytes compact_object(self, bytes line)

    @cython.locals(level=Py_ssize_t)
    cdef bytes _pop_prefix(self, Py_ssize_t prefix_bytes)

    cdef Py_ssize_t _spill_string(self, Py_ssize_t size, bint is_final) except -1

    @cython.locals(
        source=ConstBytes, out=Bytes, byte=cython.uchar, state=int, is_invalid=bint,
        stop=Py_ssize_t, required_bytes=Py_ssize_t, size=Py_ssize_t, depth=Py_ssize_t, limit=Py_ssize_t,
    )
    cdef Py_ssize_t _scan_bytes(self, bytes data, Py_ssize_t offset) except? -1


@cython.locals(byte=cython.uchar, stop=Py_ssize_t, start=Py_ssize_t, value_start=Py_ssize_t, offset=Py_ssize_t, depth=Py_ssize_t)
cpdef list split_members(bytes text)

@cython.locals(offset=Py_ssize_t, word=bytes)
cdef bint _is_valid_literal(bytearray text, Py_ssize_t start, Py_ssize_t stop) except -1

cdef Py_ssize_t _skip_digits(bytearray text, Py_ssize_t offset, Py_ssize_t stop)

cimport cython

cdef Py_ssize_t MAX_DEPTH, MAX_NESTED_BYTES
cdef Py_ssize_t MAX_KEY_LENGTH, MAX_LITERAL_LENGTH
cdef int KEY_CHARACTERS, VALUE_CHARACTERS, LETTERS, NON_DIGITS, ESCAPED
cdef bytes CHARACTER_CLASSES
cdef dict JSON_LITERALS


@cython.final
cdef class OpenCollection:
    cdef Py_ssize_t node, column, child_count, last_child
    cdef bint is_mapping
    cdef set keys


@cython.final
cdef class YamlTree:
    cdef readonly str source
    cdef readonly bytearray json, is_mapping
    cdef readonly object starts, ends, aliases, anchor_offsets, _next_sibling, _children
    cdef Py_ssize_t _nested_bytes
    cdef list _stack

    @cython.locals(
        parent=OpenCollection, data=bytes, offset=Py_ssize_t, column=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t,
        key_start=Py_ssize_t, key_end=Py_ssize_t, value_start=Py_ssize_t, expects_value=bint, is_item=bint, has_key=bint,
    )
    cpdef bint read_simple_lines(self) except -1
    @cython.locals(parent=OpenCollection)
    cpdef read_events(self)
    @cython.locals(parent=OpenCollection, is_key=bint, is_collection=bint)
    cdef _add_node(self, bytes token, start, end, Py_ssize_t column=*)
    @cython.locals(closed=OpenCollection)
    cdef _close_collection(self, end)


cdef Py_ssize_t _skip_spaces(bytes data, Py_ssize_t offset) except -1
cdef Py_ssize_t _skip_class(bytes data, Py_ssize_t offset, int flag) except -1
@cython.locals(token=bytes, flags=int, offset=Py_ssize_t, byte=int, next_byte=int)
cdef bytes _encode_simple_value(bytes data, Py_ssize_t start, Py_ssize_t end)
cdef bytes _encode_scalar(str value, bint is_plain)

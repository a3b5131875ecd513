cimport cython

cdef long long SOURCE, SOURCE_RESERVE_BYTES, MAX_LINE_NUMBER

@cython.locals(start="long long", value="long long", char=Py_UCS4, previous=Py_UCS4)
cpdef list parse_hunk_ranges(str hunk_header)


@cython.final
cdef class FileDiff:
    cdef public long long first, last, remaining_bytes, file_count, hunk_count, added_count, removed_count, role
    cdef public str path
    cdef public list header, body
    cdef public bint is_complete, is_incidental


@cython.final
cdef class PatchParser:
    cdef public list files
    cdef FileDiff file, overflow
    cdef bint accepts_non_git, in_header
    cdef long long remaining_bytes, old_lines_left, new_lines_left, parent_count, unmatched_line_count

    @cython.locals(file=FileDiff)
    cpdef bint parse_line(self, str text, long long line_number) except -1
    @cython.locals(file=FileDiff)
    cdef FileDiff start_file(self, str text, long long line_number)
    cdef bint parse_header_line(self, FileDiff file, str text) except -1
    @cython.locals(prefix=Py_UCS4, ranges=list)
    cdef bint parse_hunk_line(self, FileDiff file, str text) except -1

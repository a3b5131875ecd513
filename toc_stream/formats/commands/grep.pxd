cimport cython

from toc_stream.model.events cimport Line
from toc_stream.formats.commands.command_parser cimport CommandParser
from toc_stream.formats.source_code cimport is_definition


@cython.final
cdef class FileMatches:
    cdef public str path, prefix, last_match
    cdef public long long first_line, match_count
    cdef public list lines


@cython.final
cdef class GrepEntry:
    cdef readonly FileMatches file
    cdef readonly str text
    cdef readonly list line_numbers
    cdef readonly int kind
    cdef public bint is_marker


cdef class GrepParser(CommandParser):
    cdef object pattern
    cdef list files
    cdef FileMatches file
    cdef long long file_count, binary_count, match_count, remaining_bytes, definition_bytes_left
    cdef bint has_context

    @cython.locals(file=FileMatches)
    cpdef bint parse_line(self, Line line, str text) except -1
    cdef bint can_keep_definition(self, str text, Py_ssize_t start) except -1

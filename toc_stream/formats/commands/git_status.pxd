cimport cython

from toc_stream.formats.commands.directory_tree cimport DirectoryTree
from toc_stream.formats.commands.command_parser cimport CommandParser
from toc_stream.model.events cimport Line


@cython.final
cdef class PathGroup:
    cdef readonly str state, section
    cdef readonly long long first_line
    cdef readonly DirectoryTree tree


cdef class GitStatusParser(CommandParser):
    cdef list lines
    cdef str section
    cdef long long section_start
    cdef bint has_states
    cdef PathGroup group
    cdef dict groups

    cpdef bint parse_line(self, Line line, str text) except -1
    @cython.locals(state=str, group=PathGroup)
    cdef bint parse_path(self, Line line, str path) except -1

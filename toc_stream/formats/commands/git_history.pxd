cimport cython

from toc_stream.formats.commands.command_parser cimport CommandParser
from toc_stream.formats.diff.patch cimport PatchParser
from toc_stream.model.events cimport Line

cdef tuple HEADER_PREFIXES
cdef int MAX_COMMITS


@cython.locals(commit_hash=str)
cpdef bint _is_commit_start(str text) except -1


cdef class GitLogParser(CommandParser):
    cdef list commits
    cdef object commit
    cdef long long commit_count, remaining_bytes
    cdef bint in_commit, in_header
    cdef PatchParser patch_parser

    cpdef bint parse_line(self, Line line, str text) except -1
    cdef bint is_commit_line(self, Line line, str text) except -1


cdef class GitDiffParser(CommandParser):
    cdef PatchParser patch_parser

    cpdef bint parse_line(self, Line line, str text) except -1

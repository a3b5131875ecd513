cimport cython

from toc_stream.formats.commands.command_parser cimport HeadTailBuffer, CommandParser
from toc_stream.formats.outline.headings cimport get_help_depth, get_plan_depth, get_prose_depth, get_source_depth, is_banner, is_ruler
from toc_stream.formats.source_code cimport may_start_report
from toc_stream.model.events cimport Line
from toc_stream.stats.sampling cimport EvenSample
from toc_stream.text.words cimport WordSplitter

cdef long long MAX_TEMPLATES, MAX_VARIANTS, MAX_EXAMPLES


@cython.final
cdef class LineCluster:
    cdef public long long count
    cdef public list examples
    cdef public dict variants

    cdef add_line(self, long long line_number, str text, tuple heading, str previous)


@cython.final
cdef class RareLineDetector:
    cdef WordSplitter words
    cdef dict clusters

    @cython.locals(cluster=LineCluster, variant=LineCluster)
    cpdef add_line(self, bytes data, long long line_number, str text, tuple heading, str previous)


cdef Py_ssize_t MAX_LINE_CHARS


cdef class OutlineParser(CommandParser):
    cdef bint is_source, is_prose, is_help, is_plan, has_sections, consumes_errors, in_report, in_fence
    cdef HeadTailBuffer head_tail
    cdef list levels
    cdef EvenSample sample
    cdef RareLineDetector rare_lines
    cdef tuple heading
    cdef str previous_text

    cpdef bint parse_line(self, Line line, str text) except -1
    @cython.locals(level=EvenSample)
    cdef record_line(self, Line line, str text)
    cdef int get_heading_depth(self, str text) except -2

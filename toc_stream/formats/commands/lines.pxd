from toc_stream.model.events cimport Line
from toc_stream.formats.commands.command_parser cimport HeadTailBuffer
from toc_stream.formats.commands.command_parser cimport CommandParser


cdef class LinesParser(CommandParser):
    cdef object drop_pattern, squeeze_pattern, keep_pattern, trim_pattern, shorten_pattern, first_folded_number
    cdef list fold_patterns
    cdef dict fold_counts
    cdef Line last_folded, folded_heading
    cdef bint is_shortened
    cdef HeadTailBuffer kept_lines

    cpdef bint parse_line(self, Line line, str text) except -1

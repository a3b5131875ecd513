cimport cython

from toc_stream.model.events cimport Line, Repeat, SkippedLines
from toc_stream.operators.base cimport BufferedStage

cdef int BLANK, CONTINUATION, ERROR, FRAME, NO_LEVEL, PLAIN, MAX_ATTACHED_LINES


@cython.final
cdef class ImmunityWindows(BufferedStage):
    cdef Py_ssize_t context, events_since_window, remaining_context, remaining_attachments, error_indent
    cdef bint has_unmatched_line

    @cython.locals(line=Line, repeat=Repeat, in_window=bint, index=Py_ssize_t)
    cpdef list feed(self, list batch)
    cdef bint update_window(self, Line line) except? -1
    @cython.locals(is_record=bint, is_indented=bint)
    cdef bint try_attach(self, Line line) except? -1
    @cython.locals(line=Line, repeat=Repeat)
    cdef mark_immune(self, object event)

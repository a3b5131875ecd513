cimport cython

from toc_stream.formats.dispatcher cimport TriggerMatcher, ParserDispatcher
from toc_stream.model.events cimport Line
from toc_stream.operators.base cimport BufferedStage

cdef int BLANK, ERROR, LEADING_LINES, MAX_BUFFERED_EVENTS

cdef bint is_caret_line(Line line, Line next_line) except -1
cdef list remove_caret_lines(list events)


@cython.final
cdef class StackTraceCollapser(BufferedStage):
    cdef readonly ParserDispatcher dispatcher
    cdef dict range_cache
    cdef object parser, block
    cdef Line log_record
    cdef Py_ssize_t trace_start
    cdef bint should_collapse, is_headline_emitted

    @cython.locals(line=Line, dispatcher=ParserDispatcher, ready_count=Py_ssize_t)
    cpdef list feed(self, list batch)
    @cython.locals(dispatcher=ParserDispatcher, is_consumed=bint)
    cdef parse_line(self, Line line)
    cdef include_leading_lines(self, Line first, Line line)
    @cython.locals(lines=list, emitted_count=Py_ssize_t)
    cdef process_trace(self, bint is_complete)
    @cython.locals(line=Line, headline=Line, index=Py_ssize_t, lines=list, is_message=bint)
    cdef mark_parsed(self, Py_ssize_t emitted_count, bint is_complete)

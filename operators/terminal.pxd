cimport cython

from toc_stream.model.events cimport Line, LineSpan
from toc_stream.operators.base cimport UnbufferedStage
from toc_stream.text.words cimport find_special_byte

cdef unsigned char BELL, BACKSPACE, TAB, LF, CR, ESC, SPACE
cdef Py_ssize_t MAX_LINE_BYTES
cdef int MAX_PARAMETER, MAX_SPAN_LINES
cdef unsigned char[256] IS_PLAIN, BAR_BYTES

@cython.locals(view="const unsigned char *", offset=Py_ssize_t)
cpdef bint may_have_bar(bytes data, Py_ssize_t start, Py_ssize_t end) except -1
cdef bint is_arrow_head(bytes data, Py_ssize_t end) except -1


@cython.final
cdef class LineSplitter:
    cdef public long long line_number
    cdef bytearray pending
    cdef object long_line
    cdef readonly bint has_partial_line
    cdef bint emits_spans, has_control, has_pending_cr

    @cython.locals(view="const unsigned char *", offset=Py_ssize_t, stop=Py_ssize_t, is_complete=bint, span=LineSpan,
                   may_be_progress=bint)
    cpdef list feed(self, bytes data, Py_ssize_t start, Py_ssize_t end)
    cdef append_pending(self, bytes data)
    cdef bytes get_pending_data(self)
    cdef emit_pending(self, list batch, bint is_redrawn)
    @cython.locals(line=Line)
    cdef emit_line(self, list batch, bytes data, bint is_redrawn)


cdef bytes ensure_bytes(object text)
@cython.locals(end=Py_ssize_t)
cdef Py_ssize_t find_string_escape_end(bytes data, Py_ssize_t offset) except -1
cdef Py_ssize_t find_caret_sgr_end(bytes data, Py_ssize_t offset) except -1
cdef Py_ssize_t find_console_note_end(bytes data, Py_ssize_t offset) except -1


@cython.final
cdef class AnsiStripper(UnbufferedStage):
    cdef bytearray scratch
    cdef int parameter
    cdef unsigned char command
    cdef bint is_red

    @cython.locals(line=Line, index=Py_ssize_t, copied_count=Py_ssize_t)
    cpdef list feed(self, list batch)
    @cython.locals(view="const unsigned char *", text="unsigned char *", offset=Py_ssize_t, size=Py_ssize_t, backspace_count=int,
                   began_with_jump=bint, may_be_note=bint, is_csi=bint, escape_end=Py_ssize_t, fragment=Line)
    cdef strip_line(self, Line line, list fragments)
    cdef bint moves_to_line_start(self, Py_ssize_t size) noexcept
    cdef Py_ssize_t parse_escape(self, bytes data, Py_ssize_t offset) except -1
    @cython.locals(end=Py_ssize_t, parameter=int, byte="unsigned char", is_basic_color=bint, is_red=bint)
    cdef Py_ssize_t parse_csi(self, bytes data, Py_ssize_t offset) except -1


cdef Py_ssize_t find_multibyte_control_end(bytes data, Py_ssize_t offset) except -1
@cython.locals(offset=Py_ssize_t)
cpdef bint has_multibyte_control(bytes data) except -1

cimport cython

from toc_stream.classify.phrases cimport PhraseMatcher
from toc_stream.model.events cimport Line, LineSpan, count_lines, expand_spans
from toc_stream.operators.terminal cimport may_have_bar
from toc_stream.text.words cimport slice_bytes

cdef long long[256] BYTE_WEIGHTS, LETTER_WEIGHTS
cdef int MIN_BAR_BYTES, MAX_LABEL_END, GRAPHIC_LEAD_BYTE, LETTER, DIGIT
cdef unsigned char[256] BAR_BYTES, WORD_BYTES
cdef PhraseMatcher ERROR_KEYWORD_MATCHER

cpdef bint is_progress_update(bytes data) except -1
cdef bint is_progress(bytes data) except -1
cdef bint may_be_progress(bytes data) except -1
cdef bint has_spinner(bytes data) except -1
@cython.locals(byte="unsigned char", offset=Py_ssize_t, start=Py_ssize_t)
cdef bint has_amount(bytes data) except -1
@cython.locals(byte="unsigned char", opening="unsigned char", offset=Py_ssize_t, run_length=int, filled_count=int)
cdef bint has_bar(bytes data) except -1
@cython.locals(byte="unsigned char", checksum="long long", in_number="long long",
               nonblank="unsigned int", kind="long long", in_word="long long")
cpdef long long hash_words(bytes data) noexcept
@cython.locals(byte="unsigned char", checksum="long long", nonblank=int)
cdef long long hash_letters(bytes data) noexcept
@cython.locals(start=Py_ssize_t, end=Py_ssize_t, limit=Py_ssize_t)
cdef bytes get_label(bytes data)
cpdef bint has_error_keyword(bytes data) except -1
cdef bint is_bare_spinner(bytes data) except -1

cdef int SCREEN_ROWS, NOT_COMPUTED
cdef bytes SECTION_FIRST_BYTES
cdef tuple SECTION_MARKERS


@cython.final
cdef class ProgressCollapser:
    cdef bint collapse_updates
    cdef list rows, screen, stale_fragments
    cdef Line fragment
    cdef Py_ssize_t cursor, lines_since_move
    cdef long long fragment_hash, progress_hash, error_free_hash, bar_hash, last_emitted_line

    @cython.locals(span=LineSpan, index=int)
    cpdef list feed(self, list batch)
    cdef void add_line(self, Line line)
    cdef void expand_screen(self)
    @cython.locals(index=Py_ssize_t, line_count=int)
    cdef Py_ssize_t find_screen_start(self) except -1
    @cython.locals(line=Line, span=LineSpan)
    cdef list emit_rows(self, Py_ssize_t count)
    @cython.locals(fragment=Line, old=Line)
    cdef commit_fragment(self)
    cdef move_cursor(self, int rows_up)
    @cython.locals(data=bytes, may_be_marker=bint)
    cdef redraw_line(self, Line line)
    cdef bint is_replaced(self, Line fragment, Line line, long long text_hash) except -1
    cdef bint is_earlier_state(self, Line old, Line line) except -1
    cdef bint is_error_free(self, Line line, long long text_hash) except -1
    @cython.locals(text_hash="long long", previous=Line)
    cdef add_row(self, Line line)
    cdef long long hash_update(self, Line line) except? 0
    cdef Line get_last_row(self)
    @cython.locals(old=Line)
    cdef drop_spinners(self, Line line)
    @cython.locals(old=Line)
    cdef draw_row(self, Line line)
    @cython.locals(index=Py_ssize_t, rows=list)
    cdef erase_row(self, Line old, Line line)

cimport cython

from toc_stream.model.events cimport Line
from toc_stream.text.words cimport combine_hashes, hash_bytes
from toc_stream.formats.diagnostics.state_machine cimport Transition
from toc_stream.formats.patterns cimport Pattern

cdef int CAUSE, ERROR, FATAL, IN_TEST, FRAME, FRAME_CONTINUATION, PINNED, OUTPUT, TYPE_MASK, LOCATION, FAILING_SOURCE_LINE, TITLE, TOTALS
cdef int LINE_OVERHEAD_BYTES, MAX_BLOCK_BYTES, MAX_OUTPUT_LINES
cdef long long _HASH_MASK


@cython.final
@cython.no_gc
cdef class DiagnosticBlock:
    cdef public list lines, transitions
    cdef set pinned_indexes
    cdef public long long size_bytes, cause_hash, code_hash, location_hash, logged_error_hash
    cdef public int output_line_count, flags, location_index, project_frame_count
    cdef public bint has_headline, has_numbers, has_label

    cdef DiagnosticBlock reset(self)
    @cython.locals(transition=Transition)
    cdef int get_token(self, Py_ssize_t index) except -1
    @cython.locals(token=int, level=int, code_hash="long long")
    cpdef bint add_line(self, Line line, Transition transition, bint is_pinned) except -1
    @cython.locals(line=Line)
    cpdef Line pop_line(self)
    @cython.locals(transition=Transition, combined_hash="unsigned long long")
    cpdef hash_numbers(self)
    @cython.locals(transition=Transition, token=int, index=Py_ssize_t, is_new_trace=bint, source_hash="long long", library_hash="long long")
    cpdef resolve_location(self, bint is_innermost_last)
    @cython.locals(transition=Transition)
    cdef bint is_library_frame(self, Py_ssize_t index, bint is_innermost_last) except -1
    @cython.locals(transition=Transition, line=Line, token=int, is_deepest=bint, is_library=bint, is_caller=bint, has_cause=bint, best_priority=int, priority=int, index=Py_ssize_t)
    cpdef tuple get_label(self, Pattern library_pattern)


@cython.locals(block=DiagnosticBlock)
cpdef DiagnosticBlock create_block()

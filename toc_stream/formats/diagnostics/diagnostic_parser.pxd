cimport cython

from toc_stream.model.events cimport Line
from toc_stream.formats.diagnostics.block cimport DiagnosticBlock, create_block
from toc_stream.formats.diagnostics.state_machine cimport GrammarState, Transition
from toc_stream.formats.diagnostics.collector cimport DiagnosticCollector
from toc_stream.formats.diagnostics.tool cimport ToolParser
from toc_stream.operators.normalization cimport Normalizer

cdef int ADDS_PREVIOUS, BLANK, COMMAND, SEPARATOR, SECTION_END, HEADING, IN_LOG_RECORD, COMMAND_ECHO, NEW_BLOCK, UNPARSED, TYPE_MASK, PROGRESS
cdef int ERROR, FATAL, FATAL_WARNINGS, IN_TEST, ONE_SUITE, OUTPUT, SKIPS_TRIGGERS, DISCARDS_BLOCK, REQUESTED_OUTPUT, RUNNING, STEP_FAILED, STEP_PASSED, RUN_TOTALS, TOTALS, MAY_BE_ERROR


cdef class DiagnosticParser(ToolParser):
    cdef GrammarState start_state, state, before_state, before_no_error_state
    cdef readonly DiagnosticCollector collector
    cdef readonly DiagnosticBlock block
    cdef readonly object totals
    cdef int unmatched_line_count
    cdef list keep_patterns

    cpdef bint consume_line(self, Line line) except -1
    @cython.locals(state=GrammarState, transition=Transition, base_key="unsigned long long")
    cdef bint consume_unclassified_line(self, Line line, Normalizer normalizer) except -1
    @cython.locals(token=int)
    cdef bint apply_transition(self, Line line, Transition transition) except -1
    @cython.locals(token=int)
    cdef bint _accept_line(self, Line line, Transition transition) except -1
    cdef bint add_passing_output(self, Line line, key) except -1
    cdef cover_line(self, Line line)
    @cython.locals(block=DiagnosticBlock, index=Py_ssize_t)
    cdef discard_block(self)
    cdef bint buffer_line(self, DiagnosticBlock block, Line line, Transition transition) except -1
    cdef bint is_pinned(self, Line line) except -1
    cdef flush_block(self)
    cdef bint end_section(self) except -1
    @cython.locals(previous=Line)
    cdef bint _continues_log_record(self, Line line) except -1
    @cython.locals(line=Line)
    cdef bint _buffer_previous_line(self) except -1


cdef class RunnerParser(DiagnosticParser):
    pass

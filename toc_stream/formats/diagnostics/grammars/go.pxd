cimport cython

from toc_stream.model.events cimport Line
from toc_stream.formats.diagnostics.block cimport DiagnosticBlock, create_block
from toc_stream.formats.diagnostics.collector cimport CapturedOutput
from toc_stream.formats.diagnostics.state_machine cimport Transition
from toc_stream.formats.diagnostics.diagnostic_parser cimport DiagnosticParser, RunnerParser

cdef int BLANK, NEW_BLOCK, OUTPUT, RUN_TOTALS, SUMMARY_ENTRY, CAUSE, SEPARATOR, SECTION_END, CONTEXT, NAME_OFFSET, MAX_PACKAGES, MAX_RUNNING_TEST_BYTES, TEST_OVERHEAD_BYTES, TYPE_MASK, PROGRESS, TITLE


cdef class GoTest(RunnerParser):
    cdef dict running_tests, package_counts
    cdef long long pending_bytes, passed_count, failed_count, skipped_count, last_line_number, package_count, unfinished_count
    cdef list package_lines, unfinished_names
    cdef Line status_line
    cdef DiagnosticBlock current_block
    cdef bint is_after_pass

    @cython.locals(token=int, is_after_result=bint)
    cdef bint apply_transition(self, Line line, Transition transition) except -1
    cdef _end_package(self, Line line)
    cdef long long _drop_test_header(self, DiagnosticBlock block) except? -1
    cdef bint _switch_test(self, Line line, Transition transition) except -1
    cdef bint _buffer_test_line(self, DiagnosticBlock block, Line line, Transition transition) except -1
    @cython.locals(block=DiagnosticBlock, data=bytes, start=Py_ssize_t, end=Py_ssize_t, is_skipped=bint)
    cdef bint _record_result(self, Line line, Transition transition) except -1
    @cython.locals(output=CapturedOutput, line=Line, is_stored=bint)
    cdef add_passing_log(self, list lines)


cdef bint _is_test_header(Line line) except -1

cimport cython

from toc_stream.model.candidates cimport Candidate, create_candidate
from toc_stream.model.events cimport Line, Repeat
from toc_stream.operators.base cimport LineVisitor, UnbufferedStage
from toc_stream.text.words cimport combine_hashes

cdef int BLANK, COMMAND, PASSED, NOVEL
cdef Py_ssize_t MAX_KEYS, MAX_SAMPLES, MAX_LINE_BYTES, MAX_VERSION_SCANS, NEW_LINE_WINDOW, MAX_PASSED_BYTES

cpdef object compute_line_key(Line line)
cdef bytes extract_versions(Line line)
cdef bint is_build_step(Line line)


@cython.final
cdef class BaselineLineIndex(UnbufferedStage):
    cdef readonly set keys
    cdef readonly dict versions, steps

    @cython.locals(line=Line)
    cpdef list feed(self, list batch)
    cdef index_line(self, Line line)
    cpdef bytes get_previous_versions(self, Line line)


cdef class NewLineTracker(LineVisitor):
    cdef BaselineLineIndex baseline_index
    cdef readonly list candidates
    cdef readonly long long shared_count, signature_count
    cdef readonly dict step_line_numbers

    cdef visit_line(self, Line line, Repeat repeat)


@cython.final
cdef class PassedTestTracker(UnbufferedStage):
    cdef bytearray passed_text

    @cython.locals(line=Line)
    cpdef list feed(self, list batch)

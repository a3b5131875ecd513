cimport cython

from toc_stream.classify.classifier cimport LineClassifier
from toc_stream.formats.diagnostics.block cimport DiagnosticBlock
from toc_stream.formats.diagnostics.state_machine cimport Transition, strip_numbers, mask_quoted_text
from toc_stream.formats.patterns cimport Pattern
from toc_stream.model.events cimport Line
from toc_stream.model.findings cimport Finding, FindingTable, Variant
from toc_stream.stats.line_ranges cimport LineRanges
from toc_stream.text.words cimport hash_bytes, combine_hashes

cdef Py_ssize_t MAX_LINE_BYTES


@cython.final
cdef class CapturedOutput:
    cdef public list rows
    cdef public bint has_overflowed
    cdef public Py_ssize_t size_bytes, line_count
    cdef public set base_keys
    cdef public dict index_by_key, similar_counts, duplicate_counts
    cdef public bytes last_data

    cpdef bint add_line(self, Line line, key) except -1
    cpdef bint has_capacity(self, Line line) except -1


cdef Pattern _BRACKETED, _ASSERTION
cdef int CAUSE, SEPARATOR, TYPE_MASK, MAX_TEMPLATE_CHARS


@cython.locals(message_index=Py_ssize_t, index=Py_ssize_t, previous_token=int, token=int, line=Line, transition=Transition)
cpdef str _extract_message(DiagnosticBlock block, bint is_innermost_last)

@cython.locals(index=Py_ssize_t, transition=Transition, message=str, status=str)
cpdef _hash_message_template(DiagnosticBlock block, bint is_innermost_last)


cdef int IN_TEST, THREAD, NAME_ONLY, PINNED, SUMMARY_ENTRY, WARN, ERROR, INFO, WARNING, MAX_LABEL_CHARS, MAX_RANGES


@cython.final
cdef class DiagnosticCollector:
    cdef public object parser
    cdef public FindingTable table
    cdef public str parser_name
    cdef public LineRanges covered_lines
    cdef public CapturedOutput captured_output, passing_output
    cdef public bint has_fatal_warnings
    cdef public Line progress_line
    cdef LineClassifier classifier
    cdef bint groups_by_code, is_test_runner, is_innermost_last, repeats_diagnostics
    cdef public long long last_line_number
    cdef unsigned long long salt, last_template_hash
    cdef long long last_cause_hash

    @cython.locals(first_line=Line, last_line=Line, finding=Finding, flags=int, level=int, index=Py_ssize_t,
                   cause_hash="unsigned long long", fingerprint=object, group_key=object)
    cpdef add_block(self, DiagnosticBlock block)
    @cython.locals(classifier=LineClassifier)
    cdef Line ensure_classified(self, Line line)
    cdef unsigned long long _compute_group_hash(self, DiagnosticBlock block) except? 0
    cpdef add_covered_range(self, Line line)
    cdef bint add_passing_output(self, Line line, key) except -1
    @cython.locals(message_hash=object, is_new=bint, variant=Variant)
    cdef _add_variant(self, Finding finding, DiagnosticBlock block)

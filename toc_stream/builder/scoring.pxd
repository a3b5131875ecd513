cimport cython

from toc_stream.builder.scored_line cimport ScoredLine

cdef int KEY_LINE_DISTANCE, MAX_GAP_LINES, MAX_PENALIZED_REPEATS
cdef double AFTER_BLANK_FACTOR, AFTER_TRACE_FACTOR, ASSERTION_FACTOR, ATTACHED_FACTOR, BACKWARD_FACTOR
cdef double BLOCK_END_FACTOR, BYTES_PER_ERROR_SCORE, COMMAND_SCORE, COMPARISON_SCORE, DIFF_FACTOR
cdef double DUPLICATE_FACTOR, EARLIER_STEP_WEIGHT, ERROR_SCORE, EXPECTED_ERROR_FACTOR, FAILURE_SCORE
cdef double FAR_PROXIMITY, FIRST_ERROR_BONUS, FORWARD_FACTOR, FRAME_FACTOR, HALF_PROXIMITY_LINES, HINT_SCORE
cdef double KEY_LINE_FACTOR, LATER_SECTION_WEIGHT, LIST_ITEM_FACTOR, LOCATION_SCORE, LOG_ERROR_SCORE
cdef double LONG_LINE_BYTES, MIN_DEDUPLICATED_SCORE, NOISE_FACTOR, NO_ERROR_TAIL_DECAY, ODD_LINE_SCORE
cdef double PARSER_CONTEXT_SCORE, RED_SCORE, REPEATED_CONTEXT_PENALTY, REPEAT_PENALTY, SAME_LIST_FACTOR
cdef double SECONDARY_SECTION_WEIGHT, TAIL_DECAY, TAIL_ERROR_WEIGHT, TAIL_SCORE, TITLE_FACTOR, TOTALS_SCORE
cdef double WARNING_FACTOR, WORDLESS_FACTOR
cdef int COMMAND, CONTINUATION, ERROR, FAIL_GROUP, FRAME, PASSED, SEPARATOR, STEP_FAILED, TOTALS, WARNING


@cython.locals(item=ScoredLine)
cdef bint contains_error(section, list lines, list error_ranges) except -1
@cython.locals(item=ScoredLine, decay=double, distance=double, tail=double, next_line_number="long long")
cdef score_proximity(list lines, double weight, bint has_failed, bint has_errors)
@cython.locals(item=ScoredLine, command=ScoredLine)
cdef boost_failed_command(list lines, double weight)
@cython.locals(item=ScoredLine, template=object, error_count=int, proximity=double)
cdef score_content(list lines)
@cython.locals(item=ScoredLine)
cdef score_parser_context(list lines, list error_ranges)
@cython.locals(item=ScoredLine, precedes_pass=bint)
cdef discount_expected_errors(list lines)
cdef double get_forward_factor(ScoredLine item, long long adjacent_line) except -1
cdef double get_backward_factor(ScoredLine item, ScoredLine following) except -1
@cython.locals(
    item=ScoredLine, error=ScoredLine, following=ScoredLine, index=Py_ssize_t, adjacent_line="long long",
    carried=double, before_trace=double, source=double, forward_score=double,
)
cdef propagate_scores(list lines)
@cython.locals(item=ScoredLine, head=ScoredLine, index=Py_ssize_t)
cdef apply_penalties(list lines, set block_keys, bint has_errors)

cimport cython

from toc_stream.builder.rare_lines cimport is_routine
from toc_stream.builder.scored_line cimport ScoredLine
from toc_stream.classify.phrases cimport LiteralFinder
from toc_stream.text.words cimport is_letter, slice_bytes

cdef int BLOCK_KEY_LINES, INNERMOST_FRAMES, MAX_EXTENSION_BYTES, MAX_HEADING_BYTES, MAX_HEADING_DISTANCE
cdef int MAX_LOCATION_OFFSET, MAX_ODD_COUNT, MAX_ODD_LINES, MAX_ODD_LINES_PER_SECTION, MAX_TRIVIAL_BYTES
cdef int MIN_LIST_LINES, TEST_NAME_BYTES
cdef int CONTINUATION, ERROR, FRAME, PLAIN, TOTALS, WARNING
cdef LiteralFinder PASS_PHRASES


@cython.locals(item=ScoredLine, index=Py_ssize_t)
cpdef analyze_layout(list lines)
@cython.locals(start=Py_ssize_t, end=Py_ssize_t, has_digit=bint)
cpdef bytes get_first_word(bytes text)
@cython.locals(start=Py_ssize_t, end=Py_ssize_t, offset=Py_ssize_t, is_code=bint)
cpdef bytes find_rule_code(bytes text)
@cython.locals(item=ScoredLine, other=ScoredLine)
cpdef compute_block_key(list lines, Py_ssize_t index)
@cython.locals(offset=Py_ssize_t, end=Py_ssize_t, stop=Py_ssize_t, word_start=Py_ssize_t)
cpdef bint contains_location(bytes text) except -1
@cython.locals(item=ScoredLine, passed=ScoredLine, index=Py_ssize_t, members=list)
cdef _mark_passing_tests(list lines)
@cython.locals(item=ScoredLine, error=ScoredLine, index=Py_ssize_t)
cdef _mark_routine_lists(list lines, list first_words, dict word_counts)
@cython.locals(item=ScoredLine, index=Py_ssize_t, previous_index=Py_ssize_t)
cdef _mark_odd_lines(list lines, list first_words, dict word_counts)
@cython.locals(item=ScoredLine, title=ScoredLine, previous=ScoredLine, banner=ScoredLine, heading=ScoredLine, parents=list, previous_last="long long")
cdef _assign_headings(list lines)
@cython.locals(item=ScoredLine, index=Py_ssize_t, word=bytes)
cdef _mark_list_titles(list lines, list first_words)
cdef bint _announces_test(ScoredLine start, ScoredLine failure) except -1
cdef bint _is_banner(ScoredLine ruler, ScoredLine item) except -1
cdef bint _is_title(ScoredLine item) except -1
@cython.locals(item=ScoredLine, indent=int, trace=list)
cdef _mark_library_frames(list lines)
@cython.locals(item=ScoredLine, is_library=bint)
cdef _mark_trace_noise(list trace)
cdef bytes _get_frame_text(ScoredLine item)

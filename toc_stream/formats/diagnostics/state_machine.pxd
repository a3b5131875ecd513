cimport cython

from toc_stream.text.words cimport WordSplitter, combine_hashes, is_digit, is_letter, hash_bytes
from toc_stream.formats.patterns cimport Pattern, Text
from toc_stream.model.events cimport Line

cdef int CAUSE, SECTION_END, FRAME, FRAME_CONTINUATION, HEADING, HASHED, NEW_BLOCK, UNPARSED, OUTPUT, TYPE_MASK, LOCATION, FAILING_SOURCE_LINE, REQUESTED_OUTPUT, RUN_TOTALS, MAY_BE_ERROR
cdef int HAS_NAME, HAS_LOCATION, HAS_CAUSE, HAS_CODE, CACHE_SLOTS
cdef tuple SEVERITY_LABELS
cdef Pattern _NUMBER, _QUOTED

cdef class GrammarState
cdef class Transition
cdef Transition END_TRANSITION

@cython.locals(char=Py_UCS4)
cpdef str strip_numbers(str text)
@cython.locals(char=Py_UCS4)
cpdef str mask_quoted_text(str text)
cpdef object match_rule(Pattern pattern, str body)


@cython.final
cdef class Transition:
    cdef public int token
    cdef Pattern pattern
    cdef bytes code
    cdef public GrammarState next_state
    cdef public long long cause_hash, code_hash, location_hash
    cdef public bint has_numbers, has_status, has_label, is_library, is_wildcard, needs_classification
    cdef int group_mask, cause_word_index

    cpdef Transition reset(self, int token, Pattern pattern, GrammarState next_state, int group_mask)
    cdef object match_line(self, Line line)
    cpdef str extract_group(self, Line line, str name)
    @cython.locals(offset=Py_ssize_t, space_count=int)
    cpdef bytes extract_cause(self, Line line)
    cpdef long long hash_status_codes(self, Line line)
    cdef long long get_code_hash(self, Line line) except? 0


@cython.final
cdef class TransitionCache:
    cdef unsigned long long[8192] keys
    cdef unsigned char[8192] seen_tags
    cdef list transitions

    @cython.locals(slot=Py_ssize_t)
    cdef Transition get(self, unsigned long long key)
    @cython.locals(slot=Py_ssize_t, tag="unsigned char")
    cdef put(self, unsigned long long key, Transition transition)


@cython.final
cdef class GrammarStateMachine:
    cdef readonly dict states
    cdef readonly bint groups_by_code
    cdef Pattern library_pattern
    cdef readonly TransitionCache cache
    cdef readonly WordSplitter words
    cdef readonly Text text


@cython.final
cdef class GrammarState:
    cdef GrammarStateMachine machine
    cdef TransitionCache cache
    cdef WordSplitter words
    cdef Text text
    cdef unsigned long long salt
    cdef bint groups_by_code
    cdef list rules, prototypes, prototypes_by_byte

    @cython.locals(transition=Transition, base_key="unsigned long long")
    cpdef Transition get_transition(self, Line line)
    @cython.locals(start=Py_ssize_t)
    cdef unsigned long long compute_base_key(self, bytes data) except? 0
    cdef Transition get_cached_transition(self, unsigned long long base_key)
    cdef Transition compute_transition(self, Line line, unsigned long long base_key)
    @cython.locals(prototype=Transition, text=Text, pattern=Pattern, needs_hashes=bint, skips_regex=bint, body=str)
    cdef Transition _match_rules(self, bytes data)
    @cython.locals(prototype=Transition, prototypes=list)
    cdef list _get_prototypes(self, int first_byte)
    cdef Transition _create_prototype(self, rule)
    @cython.locals(token=int)
    cdef bint _needs_hashes(self, Transition prototype) except -1
    @cython.locals(transition=Transition, message=str, data=bytes, token=int, start=Py_ssize_t)
    cdef Transition _compute_hashes(self, Transition prototype, bytes line_data, str body, match)


@cython.locals(lowercase=str)
cdef bint _may_have_status(str text) except -1

@cython.locals(offset=Py_ssize_t, dot_offset=Py_ssize_t)
cdef Py_ssize_t _find_extension_offset(bytes data) except -1

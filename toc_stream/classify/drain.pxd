cimport cython

from toc_stream.classify.tokens cimport MessageTokenizer
from toc_stream.model.events cimport Line
from toc_stream.model.signature cimport LineSignature, SignatureCache
from toc_stream.model.templates cimport TemplateMatch, Template, TokenValue
from toc_stream.text.words cimport combine_hashes

cdef int WARNING, MIN_HINT_SCORE, MAX_SAMPLE_BYTES, MAX_VALUES_PER_TOKEN, MAX_VALUES_PER_TEMPLATE, MAX_VALUE_BYTES
cdef int MAX_LEAF_TEMPLATES, MAX_EVICTION_CREDIT, MAX_SIBLINGS, MISSES_PER_HIT
cdef unsigned long long ONE_UINT64, UNMINED_KEY

cdef bint is_notable(int level, int error_score) noexcept
cdef int count_bits(unsigned long long mask) noexcept


@cython.locals(value=TokenValue, value_count=int)
cdef TokenValue get_or_add_value(Template template, long long index, unsigned int key, bytes data, Py_ssize_t start, Py_ssize_t end)
@cython.locals(match=TemplateMatch)
cdef TemplateMatch create_match(Template template, list values)
@cython.locals(index=int, is_different=bint)
cdef bint subsumes_template(Template template, Template other)


@cython.final
cdef class Drain:
    cdef Py_ssize_t capacity, clock_hand, sample_phase
    cdef public Py_ssize_t miss_count
    cdef TemplateMatch evicted_match
    cdef SignatureCache match_cache
    cdef readonly long long created_count, evicted_line_count, evicted_template_count
    cdef list ring, leaves
    cdef MessageTokenizer tokens

    @cython.locals(match=TemplateMatch, template=Template, value=TokenValue)
    cpdef add_line(self, Line line, long long copy_count, long long last_line_number)
    @cython.locals(copy=Line)
    cdef Template add_line_copy(self, Line line)
    cdef bint is_saturated(self) noexcept
    cdef bint should_skip_line(self) noexcept
    @cython.locals(signature=LineSignature, values=list)
    cdef TemplateMatch assign_template(self, Line line)
    cpdef Template find_equivalent(self, Template other)
    @cython.locals(template=Template, tokens=MessageTokenizer, value=TokenValue, index="long long", known_mask="unsigned long long")
    cpdef bint covers_line(self, Line line)
    @cython.locals(value=TokenValue)
    cdef merge_template(self, Template template, Template other)
    @cython.locals(value=TokenValue, other_values=list)
    cdef merge_template_values(self, Template template, Template other)
    @cython.locals(value=TokenValue)
    cdef count_value(self, Template template, long long index, unsigned int key, bytes text, long long count)
    cdef insert_template(self, Template template)
    @cython.locals(template=Template, best=Template, sibling=Template, distance=int, best_distance=int, sibling_count=int,
                   max_distance=int, depth=int)
    cdef Template find_best_template(self)
    @cython.locals(index=int, mask="unsigned long long")
    cdef unsigned long long compute_mismatch_mask(self, Template template)
    @cython.locals(index="long long", value=TokenValue, values=list)
    cdef list generalize_template(self, Template template)
    @cython.locals(other=Template, next_template=Template)
    cdef merge_siblings(self, Template template)
    cdef Py_ssize_t get_slot(self, unsigned long long leaf_key) noexcept
    @cython.locals(template=Template, tokens=MessageTokenizer, signature=LineSignature, index=int)
    cdef Template create_template(self, Line line)
    @cython.locals(victim=Template)
    cdef Py_ssize_t evict_template(self) except -1
    @cython.locals(previous=Template)
    cdef remove_template(self, Template template)

cimport cython

from toc_stream.classify.phrases cimport find_rarest_gram
from toc_stream.credentials.cursor cimport Cursor
from toc_stream.credentials.named_values cimport read_command, read_named_value, read_resource
from toc_stream.credentials.secret_formats cimport read_authorization, read_private_key, read_token, read_url

cdef int FIXED_LENGTH_TOKEN, URL, AUTHORIZATION, NAMED_VALUE, PRIVATE_KEY, COMMAND, RESOURCE, LITERAL
cdef unsigned int HASH_MULTIPLIER, BUCKET_COUNT
cdef Py_ssize_t BLOCK_BYTES, MAX_HITS

cdef unsigned int hash_trigram(unsigned int trigram) noexcept nogil


@cython.final
cdef class Prefilter:
    cdef bytearray pairs, masks
    cdef Py_ssize_t[1024] candidates
    cdef Py_ssize_t[4096] hits
    cdef Py_ssize_t resume_offset

    cdef void add_gram(self, unsigned int trigram, int fourth_byte_mask)
    @cython.locals(view="const unsigned char *", pairs="const unsigned char *", masks="const unsigned char *",
                   candidates="Py_ssize_t *", hits="Py_ssize_t *", gram="unsigned int", offset=Py_ssize_t,
                   last=Py_ssize_t, stop=Py_ssize_t, count=Py_ssize_t, hit_count=Py_ssize_t, index=Py_ssize_t,
                   hit=Py_ssize_t)
    cdef Py_ssize_t find_candidates(self, bytearray data, Py_ssize_t start, Py_ssize_t end) except -1


@cython.final
cdef class Trigger:
    cdef bytes name, text, uppercase_text
    cdef Py_ssize_t gram_offset, min_length
    cdef int rule, members

    cdef list get_grams(self)
    @cython.locals(index=Py_ssize_t, byte=int)
    cdef bint matches_prefix(self, bytearray data, Py_ssize_t start, Py_ssize_t end) except -1


@cython.final
cdef class SecretSearch:
    cdef bytearray data
    cdef object on_secret
    cdef Cursor cursor
    cdef Prefilter prefilter
    cdef public Py_ssize_t resume_offset, count
    cdef list spans, literals, buckets

    @cython.locals(gram="unsigned int", trigram="unsigned int")
    cdef void add_trigger(self, Trigger trigger)
    @cython.locals(offset=Py_ssize_t, index=Py_ssize_t, hit=Py_ssize_t, start=Py_ssize_t, triggers=list,
                   trigger=Trigger, trigram="unsigned int")
    cpdef Py_ssize_t mask_buffer(self, Py_ssize_t end, bint final) except -1
    @cython.locals(offset=Py_ssize_t, literal=Trigger)
    cdef Py_ssize_t suspend_search(self, Py_ssize_t resume_offset, Py_ssize_t decided_end) except -1
    cdef void apply_rule(self, Trigger trigger, Py_ssize_t start)
    @cython.locals(start=Py_ssize_t, end=Py_ssize_t, offset=Py_ssize_t, literal=Trigger)
    cdef void add_overlapping_literals(self)
    cdef void overwrite_spans(self)

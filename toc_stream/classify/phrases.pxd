cimport cython

from toc_stream.text.words cimport slice_bytes

cdef unsigned int CASE_BITS, MASK32, HASH_MULTIPLIER32
cdef int GRAM_BYTES, BUCKET_COUNT, FINDER_SHIFT
cdef unsigned char[256] LOWERCASE
cdef int[256] BYTE_RARITY

@cython.locals(block="unsigned char[4]", index=size_t, gram="unsigned int")
cdef unsigned int load_uint32(const unsigned char *view, size_t offset) noexcept
@cython.locals(offset=Py_ssize_t, index=Py_ssize_t, best_offset=Py_ssize_t, rarity=int, best_rarity=int)
cpdef Py_ssize_t find_rarest_gram(bytes phrase) except -1


@cython.final
cdef class GramEntry:
    cdef unsigned int gram
    cdef int offset, size
    cdef unsigned char first_byte, last_byte
    cdef GramEntry next_entry


@cython.final
cdef class PhraseMatcher:
    cdef bytearray slots
    cdef int shift
    cdef list buckets
    cdef object phrases, automaton

    cpdef bint may_match(self, bytes data, Py_ssize_t start) except -1
    @cython.locals(span_end=Py_ssize_t)
    cpdef object search(self, bytes data, Py_ssize_t start)
    @cython.locals(view="const unsigned char *", slots="unsigned char *", gram="unsigned int", offset=Py_ssize_t,
                   span_start=Py_ssize_t, span_end=Py_ssize_t, shift=int, multiplier="unsigned int", mask="unsigned int",
                   slot="unsigned int")
    cdef tuple find_candidate_span(self, bytes data, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(entry=GramEntry, start=Py_ssize_t, longest=Py_ssize_t)
    cdef Py_ssize_t measure_longest_candidate(self, bytes data, unsigned int gram, unsigned int slot, Py_ssize_t offset) except -1


@cython.final
cdef class LiteralFinder:
    cdef list short_literals
    cdef Py_ssize_t stride
    cdef bytearray slots
    cdef dict entries

    @cython.locals(view="const unsigned char *", slots="unsigned char *", gram="unsigned int", offset=Py_ssize_t,
                   last=Py_ssize_t, stride=Py_ssize_t, distance=Py_ssize_t, shift=int, multiplier="unsigned int",
                   mask="unsigned int", literal=bytes)
    cpdef list find_all(self, bytes data)

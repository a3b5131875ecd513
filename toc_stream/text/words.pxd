cimport cython

cdef int MAX_WORDS, MAX_NUMBERS, SEPARATOR, DIGIT, HEX, LETTER
cdef unsigned long long MASK64, HASH_MULTIPLIER, PACKED_ZEROS, PACKED_TENS, PACKED_ONES, TOP_BITS, BYTE_INDEXES
cdef unsigned short[256] FLAG_TABLE
cdef unsigned long long[256] BYTE_HASHES

cpdef bint is_letter(unsigned char byte) noexcept
cpdef bint is_digit(unsigned char byte) noexcept
cpdef bint is_clock_field(bytes data, Py_ssize_t offset) except -1
@cython.locals(name_end=Py_ssize_t, is_name=bint)
cpdef bint is_location(bytes data, Py_ssize_t start, Py_ssize_t offset) except -1
@cython.locals(offset=Py_ssize_t, is_time=bint)
cpdef Py_ssize_t find_time_of_day(bytes data, Py_ssize_t start, Py_ssize_t end) except -2
@cython.locals(mixed="unsigned long long")
cdef unsigned long long hash_byte(unsigned long long byte) except? 1


cpdef unsigned long long combine_hashes(unsigned long long seed, unsigned long long value) noexcept
@cython.locals(block="unsigned char[8]", index=size_t, low="unsigned int", high="unsigned int", packed="unsigned long long")
cdef unsigned long long load_uint64(const unsigned char *view, size_t offset) noexcept
cdef unsigned long long flag_bytes_below(unsigned long long packed, unsigned long long limits) noexcept
@cython.locals(controls="unsigned long long", percents="unsigned long long", carets="unsigned long long",
               lead_bytes="unsigned long long")
cdef unsigned long long flag_special_bytes(unsigned long long packed) noexcept
@cython.locals(view="const unsigned char *", flags="unsigned long long")
cpdef Py_ssize_t find_special_byte(bytes data, Py_ssize_t offset, Py_ssize_t end) noexcept
@cython.locals(view="const unsigned char *", total=Py_ssize_t, block_end=Py_ssize_t, start=Py_ssize_t,
               index=Py_ssize_t, block_count="unsigned char")
cpdef Py_ssize_t count_newlines(bytes data) except -1
@cython.locals(view="const unsigned char *")
cpdef bytes slice_bytes(bytes data, Py_ssize_t start, Py_ssize_t end)
@cython.locals(state="unsigned long long", offset=Py_ssize_t)
cpdef unsigned long long hash_bytes(bytes data, Py_ssize_t start=*) except? 1


@cython.final
cdef class WordSplitter:
    cdef readonly bytes data
    cdef readonly int count, all_flags
    cdef int[64] starts, ends, flags, sizes, number_offsets
    cdef unsigned long long[64] number_values
    cdef int number_count
    cdef Py_ssize_t line_start
    cdef unsigned int[64] hashes
    cdef unsigned char[64] first_bytes, last_bytes

    @cython.locals(view="const unsigned char *", count=int)
    cpdef void split(self, bytes data, Py_ssize_t offset) noexcept
    @cython.locals(offset=Py_ssize_t, flags=int, state="unsigned long long")
    cdef Py_ssize_t scan_word(self, const unsigned char *view, int index, Py_ssize_t start, Py_ssize_t end, int separator) noexcept
    @cython.locals(index=int)
    cdef int trim_word_at(self, int offset) except -1
    cdef bint is_number(self, int index) except -1
    cpdef bytes get_word(self, int index)
    cdef bytes get_bare_word(self, int index)
    @cython.locals(view="const unsigned char *", offset=size_t, limit=size_t, text_start=size_t, hashed_end=size_t, run_start=size_t,
                   position=size_t, stop=size_t, count=int, packed="unsigned long long", state="unsigned long long",
                   saved_state="unsigned long long", tail="unsigned long long", value="unsigned long long")
    cpdef unsigned long long hash_masked(self, bytes data, Py_ssize_t start, Py_ssize_t end) noexcept


@cython.final
cdef class WordTable:
    cdef unsigned int[1024] hashes
    cdef unsigned char[1024] values

    @cython.locals(slot=int)
    cdef int find_slot(self, unsigned int key) noexcept
    cdef int get(self, WordSplitter words, int index) except? -1

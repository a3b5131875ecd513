cimport cython

# A one-byte boolean (bint takes four), so that more Line and LineSignature objects fit in the CPU cache.
cdef extern from "stdbool.h":
    ctypedef bint Flag "bool"


@cython.final
@cython.no_gc
cdef class HeaderLayout:
    cdef public int delimiter, delimited_count, time_index, time_kind, level_index, logger_suffix, logger_offset
    cdef public bint has_no_logger


@cython.final
@cython.no_gc
cdef class LineSignature:
    cdef public HeaderLayout layout
    cdef public unsigned long long key, base_key, significant_token_mask, significant_hash
    cdef public long long count, last_skipped_line
    cdef public int slot, indent, variant_count, keyword_groups, skipped_count
    cdef public unsigned char level, role, error_score, promotion
    cdef public Flag has_log_header, has_time, has_exact_numbers, has_prefix, has_error_count, is_structured

    cdef void reset(self, unsigned long long key) noexcept


@cython.final
@cython.no_gc
cdef class SignatureCache:
    cdef list entries

    @cython.locals(index=Py_ssize_t)
    cpdef object get(self, LineSignature signature)
    @cython.locals(index=Py_ssize_t)
    cpdef put(self, LineSignature signature, object value)

cimport cython

cdef int ERROR, FATAL, FINDING_BYTES, VARIANT_BYTES, MAX_VARIANTS, MAX_EXAMINED, MAX_MESSAGE_HASHES


@cython.final
cdef class Variant:
    cdef public object message_hash, evidence
    cdef public str name, location
    cdef public long long count, evidence_bytes, last


@cython.final
cdef class Finding:
    cdef public object fingerprint, group
    cdef public int level
    cdef public long long first, last, count, source_count, unlisted_count
    cdef public str source, message
    cdef public dict other_sources, message_counts, variants

    cpdef bint count_message(self, message_hash, long long copies)
    cpdef bint has_many_messages(self)


@cython.final
cdef class FindingGroup:
    cdef public int level, flags
    cdef public str parser_name, name
    cdef public list findings
    cdef public long long overflow_count
    cdef public bint is_recap


@cython.final
cdef class FindingTable:
    cdef public long long capacity_bytes, max_in_group
    cdef public str source
    cdef public dict findings, groups
    cdef public list used_bytes, overflow_counts
    cdef public dict blocks_by_line

    cpdef bint has_capacity(self, int level, int eighths)
    @cython.locals(group=FindingGroup)
    cpdef bint can_add_finding(self, group_key, int level)
    cpdef bint can_add_variant(self, Finding finding)
    @cython.locals(finding=Finding, group=FindingGroup)
    cpdef Finding add(self, fingerprint, group_key, int level, long long number, long long copies)
    @cython.locals(variant=Variant)
    cpdef Variant add_variant(self, Finding finding, message_hash, str name, str location, long long copies)
    cpdef store_evidence(self, Finding finding, Variant variant, evidence, long long size)
    @cython.locals(other_group=FindingGroup, group=FindingGroup, is_error=int, is_new=bint)
    cpdef merge(self, FindingTable other_table)
    @cython.locals(existing=Finding, finding=Finding)
    cpdef merge_finding(self, Finding other, group_key)
    @cython.locals(other_variant=Variant, variant=Variant, is_new=bint, has_capacity=bint)
    cdef _merge_details(self, Finding finding, Finding other)

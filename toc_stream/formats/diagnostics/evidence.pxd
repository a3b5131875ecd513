cimport cython

from toc_stream.formats.diagnostics.block cimport DiagnosticBlock
from toc_stream.model.events cimport Line

cdef int OMITTED, CAUSE, SEPARATOR, CONTEXT, FRAME, FRAME_CONTINUATION, PINNED, HASHED, OUTPUT, TYPE_MASK, LOCATION, FAILING_SOURCE_LINE, SOURCE, TITLE
cdef int AS_ERROR, AS_FACT, DEBUG, WARNING


@cython.final
@cython.no_gc
cdef class EvidenceLine:
    cdef public str text
    cdef public long long first, last, omitted_count, segment
    cdef public int token, rank
    cdef public bint is_verbatim, is_error, is_warning, is_debug, is_library

    @cython.locals(clone=EvidenceLine)
    cpdef EvidenceLine replace_text(self, str text)
    cpdef EvidenceLine truncate_text(self, Py_ssize_t max_bytes)


@cython.locals(row=EvidenceLine, data=bytes, truncated=bytes)
cpdef EvidenceLine create_row(Line line, int token)
@cython.locals(row=EvidenceLine, other=EvidenceLine, index=Py_ssize_t)
cpdef list mark_omitted_lines(list rows, list evidence)
@cython.locals(row=EvidenceLine, previous_token=int, token=int)
cpdef list split_into_runs(list rows)
@cython.locals(row=EvidenceLine, previous_token=int, follows_source=bint)
cpdef list group_frames(list rows)
@cython.locals(row=EvidenceLine, line=Line, flagged_token=int, token=int, groups_by_code=bint, is_context=bint, index=Py_ssize_t, segment=cython.longlong, first=cython.longlong, last=cython.longlong)
cpdef list extract_evidence(DiagnosticBlock block, parser)
@cython.locals(row=EvidenceLine, token=int, index=Py_ssize_t)
cdef list _rank_headlines(list run)
@cython.locals(row=EvidenceLine)
cdef list _collapse_noise(list run)
@cython.locals(row=EvidenceLine, start=Py_ssize_t, end=Py_ssize_t)
cdef list _collapse_duplicates(list rows)
@cython.locals(row=EvidenceLine, previous=EvidenceLine, run=list)
cdef list _trim_listings(list rows)
@cython.locals(row=EvidenceLine)
cdef list _drop_library_source(list rows)

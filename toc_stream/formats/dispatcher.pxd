cimport cython

from toc_stream.classify.phrases cimport PhraseMatcher
from toc_stream.formats.parser cimport Parser
from toc_stream.model.events cimport Line
from toc_stream.model.signature cimport SignatureCache
from toc_stream.operators.observers cimport KeywordCounter
from toc_stream.operators.normalization cimport Normalizer
from toc_stream.operators.base cimport UnbufferedStage

cdef int BLANK


@cython.final
cdef class TriggerMatcher:
    cdef tuple registrations
    cdef bytes first_bytes
    cdef PhraseMatcher matcher
    cdef dict classes

    cdef object load_parser_class(self, object index)
    cdef bint has_allowed_first_byte(self, Line line) except? -1
    @cython.locals(matched_mask=object)
    cdef int match_parser(self, Line line, active) except -2


@cython.final
cdef class ParserDispatcher(UnbufferedStage):
    cdef object options, parser_error, history
    cdef Parser active, outer
    cdef readonly Parser detected
    cdef TriggerMatcher triggers
    cdef SignatureCache match_cache
    cdef readonly object findings
    cdef readonly dict parsers
    cdef Line previous_line
    cdef Normalizer normalizer
    cdef KeywordCounter keywords

    @cython.locals(line=Line)
    cpdef list feed(self, list batch)
    cdef ensure_classified(self, Line line)
    cdef bint may_start_section(self, Line line) except? -1
    cpdef bint is_parsing(self)
    cpdef bint is_start_line(self, Line line)
    @cython.locals(parser=Parser)
    cdef bint route_line(self, Line line) except? -1
    @cython.locals(detected=Parser)
    cdef bint try_resume_detected(self, Line line) except? -1
    @cython.locals(is_consumed=bint, outer=Parser)
    cdef bint offer_line(self, Parser parser, Line line) except? -1
    cdef bint enter_section(self, Parser parser, Line line) except? -1
    @cython.locals(parser=Parser)
    cdef try_start_section(self, TriggerMatcher triggers, Line line)

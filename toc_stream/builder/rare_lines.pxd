cimport cython

from toc_stream.model.templates cimport TemplateMatch, Template, TokenValue
from toc_stream.model.events cimport Line

cdef int ERROR, PASSED, MIN_ROUTINE_COUNT, RARE_RATIO

@cython.locals(match=TemplateMatch)
cpdef bint is_routine(Line line) except -1
@cython.locals(template=Template, value=TokenValue, rarest=TokenValue, is_rare=bint)
cpdef TokenValue find_rare_value(TemplateMatch match)
@cython.locals(line=Line, match=TemplateMatch, template=Template, value=TokenValue, index=Py_ssize_t, total="long long", rare_count="long long")
cpdef list find_rare_indexes(list lines)

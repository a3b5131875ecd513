cimport cython

from toc_stream.classify.drain cimport Drain
from toc_stream.classify.structured.records cimport RecordClassifier, read_record
from toc_stream.formats.parser cimport Parser
from toc_stream.model.events cimport Line
from toc_stream.model.signature cimport SignatureCache
from toc_stream.stats.sampling cimport EvenSample
from toc_stream.operators.history_collector cimport create_message_line
from toc_stream.operators.normalization cimport Normalizer
from toc_stream.classify.structured.anomaly_sample cimport AnomalySample
from toc_stream.classify.structured.profiler cimport SchemaProfiler


cdef class RecordParser(Parser):
    cdef public str name
    cdef readonly SchemaProfiler profiler
    cdef readonly AnomalySample anomalies
    cdef readonly Drain drain
    cdef readonly list head
    cdef readonly EvenSample sample
    cdef bint is_data
    cdef readonly bytes last_text
    cdef readonly Line last_line
    cdef RecordClassifier classifier
    cdef list keep_patterns
    cdef Normalizer normalizer
    cdef SignatureCache message_cache

    @cython.locals(text=bytes, profiler=SchemaProfiler, anomalies=AnomalySample)
    cpdef bint consume_line(self, Line line) except -1
    @cython.locals(message=bytes, cached=tuple, message_line=Line)
    cdef _mine_template(self, Line line)

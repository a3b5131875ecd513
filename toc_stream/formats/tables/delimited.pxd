cimport cython

from toc_stream.formats.commands.command_parser cimport CommandParser
from toc_stream.model.events cimport Line
from toc_stream.stats.columns cimport ColumnProfile, TopK, is_rare
from toc_stream.stats.sampling cimport EvenSample

cdef Py_ssize_t NEW_VALUE, MAX_VALUES, MAX_EXAMPLES, MAX_DIGITS
cdef int SORTED_HEAD_ROWS, TAB, SPACE, QUOTE, MINUS, POINT, COMMA, ZERO, NINE
cdef unsigned long long MASK64


@cython.final
cdef class DelimitedColumn(ColumnProfile):
    cdef readonly str name
    cdef int decimal_point
    cdef readonly list rows_by_slot, blank_rows, non_numeric_rows
    cdef readonly long long blank_count, non_numeric_count
    cdef readonly TopK highest, lowest

    cpdef add_cell(self, Line line, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(key="unsigned long long", offset=Py_ssize_t, slot=Py_ssize_t)
    cdef count_value(self, Line line, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(digits_start=Py_ssize_t, offset=Py_ssize_t, number=double, scale=double)
    cdef bint try_add_number(self, Line line, Py_ssize_t start, Py_ssize_t end) except -1
    cdef bint try_add_formatted_number(self, Line line, Py_ssize_t start, Py_ssize_t end) except -1
    cdef void rank_number(self, double number, Line line, Py_ssize_t start, Py_ssize_t end)


cdef add_example(list rows, Line line)


cdef class DelimitedTableParser(CommandParser):
    cdef object layout
    cdef bytes separator
    cdef bint is_space_separated, has_quotes, in_quotes, in_report, expects_header
    cdef list columns, first_rows
    cdef Py_ssize_t[130] cell_bounds
    cdef Line header, last_row, pending_row
    cdef EvenSample sample

    @cython.locals(cell_count=Py_ssize_t)
    cpdef bint parse_line(self, Line line, str text) except -1
    cdef bint continue_row(self, Line row, Line line) except -1
    @cython.locals(column=DelimitedColumn, index=Py_ssize_t)
    cdef add_row(self, Line line, Py_ssize_t cell_count)
    @cython.locals(first_byte=int, byte=int, separator_length=Py_ssize_t, column_count=Py_ssize_t, cell_count=Py_ssize_t, start=Py_ssize_t,
                   offset=Py_ssize_t, is_quoted=bint)
    cdef Py_ssize_t split_at_separator(self, bytes data) except -1
    @cython.locals(column_count=Py_ssize_t, cell_count=Py_ssize_t, offset=Py_ssize_t, in_cell=bint)
    cdef Py_ssize_t split_at_whitespace(self, bytes data) except -1

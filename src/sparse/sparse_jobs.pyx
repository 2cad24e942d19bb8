# The jobs for a compressed sparse matrix. Its lines are the rows of CSR or the columns of CSC.
# Either the lines are the features and the indices are the examples, or the other way round.
cimport cython
from libc.stdint cimport int32_t, int64_t, uintptr_t

from ..arrays.block cimport BlockView
from ..runtime.job cimport MAX_TASKS
from ..runtime.memory cimport Memory
from ..runtime.numpy_api cimport _import_array
from ..runtime.platform cimport PREFETCH_BYTES, Ahead, ceil_div, split_at

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    TASK_VALUES = 65536  # stored values in a task, until there are MAX_TASKS

_import_array()


@cython.final
cdef class SparseView:
    """Memoryviews of a matrix's arrays. Of the two for values, and for indices, one is None."""

    cdef const float[::1] values32
    cdef const double[::1] values64
    cdef const int32_t[::1] indices32
    cdef const int64_t[::1] indices64
    cdef const int64_t[::1] indptr
    cdef const int64_t[::1] codes  # the group of each example, or None
    cdef Py_ssize_t lines, line_length, stored, features, tasks
    cdef bint lines_are_features

    def __init__(self, matrix, labels=None):
        self.values32, self.values64 = by_itemsize(matrix.values)
        self.indices32, self.indices64 = by_itemsize(matrix.indices)
        self.indptr = matrix.starts
        self.codes = None if labels is None else labels.codes
        self.lines, self.line_length = self.indptr.shape[0] - 1, matrix.width
        self.stored = self.indptr[self.lines]
        self.lines_are_features = matrix.along
        self.features = self.lines if self.lines_are_features else self.line_length
        self.tasks = min(ceil_div(self.stored + 1, TASK_VALUES), <Py_ssize_t>MAX_TASKS)

    cdef inline Py_ssize_t index_at(self, Py_ssize_t k) noexcept nogil:
        return self.indices64[k] if self.indices32 is None else self.indices32[k]

    cdef inline BlockView values_from(self, Py_ssize_t k, void* memory) noexcept nogil:
        """Return the stored values from the kth on, as one line for the dense loops."""
        cdef bint is_float32 = self.values32 is not None
        cdef void* first = <void*>&self.values32[k] if is_float32 else <void*>&self.values64[k]
        return BlockView(
            values=first, is_float32=is_float32, stride=0,
            ahead=Ahead(<uintptr_t>first + PREFETCH_BYTES, 0), memory=memory,
        )

    cdef int open_values(self, Memory memory) except -1:
        if self.stored == 0:
            return 0
        cdef char* start = <char*>self.values_from(0, NULL).values
        cdef Py_ssize_t itemsize = sizeof(double) if self.values32 is None else sizeof(float)
        return memory.open(start, start + self.stored * itemsize, itemsize)

    cdef Py_ssize_t first_line(self, Py_ssize_t tasks, Py_ssize_t task) noexcept nogil:
        """Find where a task's lines begin, so that all tasks get about equally many values."""
        cdef Py_ssize_t first = 0, stop = self.lines, middle
        cdef int64_t first_value = split_at(self.stored, tasks, task)
        while first < stop and task < tasks:
            middle = first + (stop - first) // 2
            if self.indptr[middle] < first_value:
                first = middle + 1
            else:
                stop = middle
        return stop


cdef tuple by_itemsize(array):
    """Return the array and None if it has four-byte items, or else None and the array."""
    if array is None or array.itemsize == 4:
        return array, None
    return None, array.view(array.dtype.str)  # so that a 64-bit long double passes for float64


include "index_check.pxi"
include "sparse_moments.pxi"
include "sparse_transform.pxi"

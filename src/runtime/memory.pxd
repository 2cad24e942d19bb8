# How a loop gets its block as a typed memoryview.
#
# Only a thread with the GIL can make a memoryview, but any thread can slice one. So a job views
# each array once, as NumPy's `sliding_window_view` would: row i is the array's memory from its ith
# value on. Every block is a slice of that view, wherever it starts and however far apart its rows.
# The view is square, so its rows reach past the array's end. Only the slices have true bounds.
cimport cython
from cython.view cimport contiguous

from .platform cimport real


@cython.final
cdef class Memory:
    cdef float[:, ::contiguous] floats  # An array has one of these two. A buffer has both.
    cdef double[:, ::contiguous] doubles
    cdef const void* start  # These three describe the memory that was last opened.
    cdef const void* end
    cdef Py_ssize_t itemsize

    cdef int open(self, const void* start, const void* end, Py_ssize_t itemsize) except -1


cdef inline Py_ssize_t position_in(
    const real[:, ::contiguous] memory, const void* value
) noexcept nogil:
    """Find the row of a Memory's view that starts at this value."""
    return <const real*>value - &memory[0, 0]


cdef inline real[:, ::contiguous] rows_in(
    real[:, ::contiguous] memory, const void* first_value, Py_ssize_t rows, Py_ssize_t length,
    Py_ssize_t stride,
) noexcept nogil:
    """Slice out so many rows of `length` adjacent values, which start `stride` values apart."""
    cdef Py_ssize_t first = position_in(memory, first_value)
    cdef Py_ssize_t step = stride if rows > 1 else 1
    cdef Py_ssize_t stop = first + rows * step
    if stop < 0:  # A negative stop would count from the end.
        return memory[first::step, :length]
    return memory[first:stop:step, :length]

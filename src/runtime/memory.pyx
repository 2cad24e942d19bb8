# Makes the views that memory.pxd describes.
cimport cython


@cython.final
@cython.freelist(4)
cdef class SlidingWindows:
    """Offers some memory by the buffer protocol, with a row for each value on which one can start.
    It does not own that memory: the job keeps its arrays alive while it has their views."""

    cdef void* start
    cdef Py_ssize_t shape[2]
    cdef Py_ssize_t strides[2]

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        buffer.obj = self
        buffer.buf = self.start
        buffer.itemsize = self.strides[1]
        buffer.format = b"f" if buffer.itemsize == sizeof(float) else b"d"
        buffer.len = self.shape[0] * buffer.itemsize  # The rows overlap.
        buffer.readonly = False  # The loops take the data as const, and `out` has been checked.
        buffer.ndim = 2
        buffer.shape = self.shape
        buffer.strides = self.strides
        buffer.suboffsets = NULL
        buffer.internal = NULL


@cython.final
cdef class Memory:
    """Holds the view of an array or of a thread's buffers. Each thread has its own, because a slice
    changes a counter in it, and threads that shared one would wait for each other."""

    cdef int open(self, const void* start, const void* end, Py_ssize_t itemsize) except -1:
        """View the memory between two addresses as floats of this size."""
        if start == self.start and end == self.end and itemsize == self.itemsize:
            return 0  # In a loop of calls, NumPy mostly reuses the same addresses.
        cdef SlidingWindows windows = SlidingWindows.__new__(SlidingWindows)
        windows.start = <void*>start
        windows.shape[0] = windows.shape[1] = (<char*>end - <char*>start) // itemsize
        windows.strides[0] = windows.strides[1] = itemsize
        if itemsize == sizeof(float):
            self.floats = windows
        else:
            self.doubles = windows
        self.start, self.end, self.itemsize = start, end, itemsize
        return 0

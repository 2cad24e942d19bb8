# An array of any shape, type and strides, as the kernels address it.
cdef enum Role:
    DATA
    OUT
    MASK
    WEIGHTS
    FEATURE  # not an array: the position in the per-feature tables
    ROLES

# A rectangle of examples and features: `lines` lines of `length` values. Strides are in bytes.
cdef struct Block:
    bint across  # a line is one example's features; otherwise it is a run of one feature
    Py_ssize_t examples
    Py_ssize_t features
    Py_ssize_t lines
    Py_ssize_t length
    Py_ssize_t offset[<int>ROLES]
    Py_ssize_t line_stride[<int>ROLES]
    Py_ssize_t step[<int>ROLES]


cdef inline Py_ssize_t bytes_ahead(
    const Block* block, Py_ssize_t line_stride, Py_ssize_t itemsize
) noexcept nogil:
    """How far to prefetch in a block whose lines start `line_stride` bytes apart."""
    if block.across and line_stride != block.length * itemsize:
        return lines_ahead(block.length * itemsize) * line_stride
    return PREFETCH_BYTES


@cython.final
cdef class Operand:
    cdef cnp.ndarray array
    cdef uint8_t[::1] memory  # every byte from the array's lowest address to its highest
    cdef Py_ssize_t origin  # where element [0, ..., 0] lies in `memory`
    cdef Py_ssize_t itemsize
    cdef char kind  # NumPy's dtype.kind
    cdef bint swapped
    cdef bint native  # aligned float32 or float64 in this machine's byte order
    cdef Role role

    cdef inline bint is_wide_integer(self) noexcept nogil:
        return self.itemsize == 8 and self.kind != c'f'

    cdef inline uint8_t* start(self, const Block* block) noexcept nogil:
        return &self.memory[self.place(block, 0, 0)]

    cdef inline Py_ssize_t place(
        self, const Block* block, Py_ssize_t line, Py_ssize_t position
    ) noexcept nogil:
        """Where one element of a block lies in `memory`."""
        cdef int role = self.role
        return (
            self.origin + block.offset[role]
            + line * block.line_stride[role] + position * block.step[role]
        )


cdef Operand operand(cnp.ndarray array, Role role):
    if array is None:
        return None
    cdef Operand made = Operand.__new__(Operand)
    cdef Py_ssize_t reach, extent = cnp.PyArray_ITEMSIZE(array)
    cdef int axis
    made.array = array
    made.role = role
    made.itemsize = extent
    made.kind = array.descr.kind
    made.swapped = not cnp.PyArray_ISNOTSWAPPED(array)
    made.native = (
        made.kind == c'f' and made.itemsize >= 4
        and not made.swapped and cnp.PyArray_ISALIGNED(array)
    )
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        extent += magnitude(reach)
        made.origin -= min(reach, 0)
    made.memory = <uint8_t[:extent]>(<uint8_t*>cnp.PyArray_DATA(array) - made.origin)
    return made

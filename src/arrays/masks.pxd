# A mask has a byte for each value, which is not 0 where the value is to be left out.
from libc.stdint cimport uint16_t, uint8_t


cdef inline Py_ssize_t count_masked(const uint8_t* mask, Py_ssize_t n) noexcept nogil:
    """Among the values of one block, which are too few to overflow the narrow count."""
    cdef Py_ssize_t i
    cdef uint16_t count = 0
    for i in range(n):
        count += mask[i] != 0
    return count

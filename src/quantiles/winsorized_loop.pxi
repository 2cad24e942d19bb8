# Sums clamped values and their squares in fixed point. Sums of integers are exact, so no way of
# cutting up the data can change them.
from libc.stdint cimport int64_t, uint64_t

from ..arrays.block cimport BlockView, advanced
from ..runtime.loop_table cimport FIXED_COUNT, FIXED_SQUARES, FIXED_SUM, LIMB_BITS, Clamping
from ..runtime.platform cimport is_finite, prefetch_range, real, to_bits
from ..scaling.formula cimport clamped

cdef enum:
    FIXED_SEGMENT = 256  # values between two rounds of prefetches; far too few to overflow a sum

# Adding one of these to a small number rounds that to a fixed step, and the result's bits count
# the steps: the pre-rounding of Demmel and Nguyen's reproducible summation.
cdef extern from *:
    const double COARSE "24.0"  # steps of 2**-48
    const double FINE "(24.0 / 281474976710656.0)"  # steps of 2**-96, for what the first leaves


cdef inline uint64_t coarse_bits(double value) noexcept nogil:
    return to_bits(value + COARSE)


cdef inline uint64_t fine_bits(double value) noexcept nogil:
    return to_bits((value - ((value + COARSE) - COARSE)) + FINE)


cdef inline void add_to_limbs(
    int64_t* limbs, uint64_t coarse, uint64_t fine, uint64_t n
) noexcept nogil:
    """Add the sums of n `coarse_bits` and `fine_bits`. Those have wrapped round, harmlessly."""
    cdef int64_t low = <int64_t>(fine - n * to_bits(FINE))
    cdef int64_t high = <int64_t>(coarse - n * to_bits(COARSE))
    limbs[0] += low & (1 << LIMB_BITS) - 1
    limbs[1] += low >> LIMB_BITS
    limbs[2] += high & (1 << LIMB_BITS) - 1
    limbs[3] += high >> LIMB_BITS


cdef inline void add_segment(int64_t* sums, const real* x, Py_ssize_t n, Clamping c) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t count = 0, coarse = 0, fine = 0, coarse_squares = 0, fine_squares = 0
    cdef double value, shift = c.shift * c.unit
    for i in range(n):
        value = (clamped(x[i], c.low, c.high) * c.unit - shift) * c.unit
        value = value if is_finite(x[i]) else 0.0
        count += is_finite(x[i])
        coarse += coarse_bits(value)
        fine += fine_bits(value)
        coarse_squares += coarse_bits(value * value)
        fine_squares += fine_bits(value * value)
    sums[<int>FIXED_COUNT] += count
    add_to_limbs(sums + <int>FIXED_SUM, coarse, fine, n)
    add_to_limbs(sums + <int>FIXED_SQUARES, coarse_squares, fine_squares, n)


cdef void add_clamped(
    int64_t* sums, BlockView x, Py_ssize_t n, const Clamping* clamping
) noexcept nogil:
    """Add one feature's n adjacent values to its FixedSum."""
    cdef Py_ssize_t size
    while n > 0:
        size = min(n, <Py_ssize_t>FIXED_SEGMENT)
        prefetch_range(x.ahead, 0, size * (4 if x.is_float32 else 8))
        if x.is_float32:
            add_segment(sums, <const float*>x.values, size, clamping[0])
        else:
            add_segment(sums, <const double*>x.values, size, clamping[0])
        x, n = advanced(x, size), n - size

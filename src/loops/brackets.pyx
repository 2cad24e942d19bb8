# Holds a run of one feature's values against its brackets: the hot loop of the quantiles.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.stdint cimport uint64_t, uint8_t
from libc.string cimport memcpy, memset

from ..common.loops cimport BRACKETS, SIFTED_RUN, Sifted, loops_in
from ..common.platform cimport PY_LITTLE_ENDIAN, SIMD_NAME, greater, lesser, real, swapped_64

cdef extern from * nogil:
    """
    #if defined(_MSC_VER)
    #include <intrin.h>
    static int lowest_bit(unsigned __int64 bits) {
        unsigned long place;
        _BitScanForward64(&place, bits);
        return (int)place;
    }
    #else
    #define lowest_bit(bits) __builtin_ctzll(bits)
    #endif
    """
    int lowest_bit(uint64_t bits)


cdef inline uint64_t packed_flags(const uint8_t* flags, int bit) noexcept nogil:
    """One bit of each of 64 bytes. The multiplication gathers eight of them into its top byte."""
    cdef uint64_t eight, bits = 0
    cdef int i
    for i in range(8):
        memcpy(&eight, flags + 8 * i, 8)
        eight = eight if PY_LITTLE_ENDIAN else swapped_64(eight)
        bits |= ((eight >> bit & 0x0101010101010101ULL) * 0x0102040810204080ULL) >> 56 << 8 * i
    return bits


cdef inline void sift_values(
    Sifted* found, const real* x, int n, const double* bounds
) noexcept nogil:
    cdef real largest = FLT_MAX if real is float else DBL_MAX
    cdef real ends[2 * BRACKETS]
    cdef uint8_t flags[SIFTED_RUN + 64]
    cdef int i, b, usable = 0, negative = 0, positive = 0, first = 0, second = 0, third = 0
    cdef uint64_t bits
    cdef double* within
    for i in range(2 * BRACKETS):  # no infinity lies within; an unused bracket stays NaN
        ends[i] = <real>lesser(largest, greater(-largest, bounds[i]))
    for i in range(n):
        usable += (x[i] >= -largest) & (x[i] <= largest)
        first += x[i] < ends[0]
        second += x[i] < ends[2]
        third += x[i] < ends[4]
        flags[i] = (
            ((x[i] >= ends[0]) & (x[i] <= ends[1]))
            | ((x[i] >= ends[2]) & (x[i] <= ends[3])) << 1
            | ((x[i] >= ends[4]) & (x[i] <= ends[5])) << 2
        )
    memset(flags + n, 0, 64)
    if usable < n:
        for i in range(n):
            negative += x[i] < -largest
            positive += x[i] > largest
    found.usable, found.infinities = usable, negative + positive
    found.below[0], found.below[1], found.below[2] = first, second, third
    for b in range(BRACKETS):
        found.below[b] = max(0, found.below[b] - negative)
        within = found.within[b]
        for i in range(0, n, 64):
            bits = packed_flags(flags + i, b)
            while bits:
                within[0] = x[i + lowest_bit(bits)]
                within += 1
                bits &= bits - 1
        found.sizes[b] = within - found.within[b]


cdef void sift(
    Sifted* found, const void* x, bint is_float32, int n, const double* bounds
) noexcept nogil:
    if is_float32:
        sift_values(found, <const float*>x, n, bounds)
    else:
        sift_values(found, <const double*>x, n, bounds)


def install(table):
    loops_in(table).sift = sift
    return SIMD_NAME.decode()

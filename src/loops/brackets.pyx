# The hot loops of the quantiles: comparing values with brackets, and quickselect's partition.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport uint64_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memset

from ..common.loops cimport BRACKETS, SIFT_SEGMENT, Loops, Sifted, loops_in
from ..common.platform cimport (
    PY_LITTLE_ENDIAN, SIMD_NAME, greater, is_finite, lesser, prefetch, real, swapped_64,
)
from .packing cimport HAS_PACKING, pack_doubles, pack_floats, split_8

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


cdef inline void keep_flagged(Sifted* found, const real* x, int n, const real* ends) noexcept nogil:
    """Keep the values within each bracket: flag them in a vector loop, then visit the flags."""
    cdef uint8_t flags[SIFT_SEGMENT + 64]
    cdef int i, b
    cdef uint64_t bits
    cdef double* within
    for i in range(n):
        flags[i] = (
            ((x[i] >= ends[0]) & (x[i] <= ends[1]))
            | ((x[i] >= ends[2]) & (x[i] <= ends[3])) << 1
            | ((x[i] >= ends[4]) & (x[i] <= ends[5])) << 2
        )
    memset(flags + n, 0, 64)
    for b in range(BRACKETS):
        within = found.within[b]
        for i in range(0, n, 64):
            bits = packed_flags(flags + i, b)
            while bits:
                within[0] = x[i + lowest_bit(bits)]
                within += 1
                bits &= bits - 1
        found.sizes[b] = within - found.within[b]


cdef inline void keep_packed(Sifted* found, const real* x, int n, const real* ends) noexcept nogil:
    """As `keep_flagged`, by the instructions of packing.pxd."""
    cdef real kept[SIFT_SEGMENT]
    cdef int i, b, size, lanes = 64 // sizeof(real)
    cdef real low, high
    for b in range(BRACKETS):
        i, size, low, high = 0, 0, ends[2 * b], ends[2 * b + 1]
        while i + lanes <= n:
            prefetch(<uintptr_t>(x + n + i))  # the next segment
            if real is float:
                size += pack_floats(kept + size, x + i, low, high)
            else:
                size += pack_doubles(kept + size, x + i, low, high)
            i += lanes
        while i < n:
            kept[size] = x[i]
            size, i = size + ((x[i] >= low) & (x[i] <= high)), i + 1
        for i in range(size):
            found.within[b][i] = kept[i]
        found.sizes[b] = size


cdef inline void sift_values(
    Sifted* found, const real* x, int n, const double* bounds
) noexcept nogil:
    cdef real largest = FLT_MAX if real is float else DBL_MAX
    cdef real ends[2 * BRACKETS]
    cdef int i, usable = 0, negative = 0, positive = 0, first = 0, second = 0, third = 0
    for i in range(2 * BRACKETS):  # no infinity lies within; an unused bracket stays NaN
        ends[i] = <real>lesser(largest, greater(-largest, bounds[i]))
    for i in range(n):
        usable += <real>fabs(x[i]) <= largest
        first += x[i] < ends[0]
        second += x[i] < ends[2]
        third += x[i] < ends[4]
    if usable < n:
        for i in range(n):
            negative += x[i] < -largest
            positive += x[i] > largest
    found.usable, found.infinities = usable, negative + positive
    found.below[0], found.below[1] = max(0, first - negative), max(0, second - negative)
    found.below[2] = max(0, third - negative)
    if HAS_PACKING:
        keep_packed(found, x, n, &ends[0])
    else:
        keep_flagged(found, x, n, &ends[0])


cdef void sift(
    Sifted* found, const void* x, bint is_float32, int n, const double* bounds
) noexcept nogil:
    """Count a segment's usable values, and those under each bracket; keep those within each.
    `bounds` has the low and the high end of each bracket in turn."""
    if is_float32:
        sift_values(found, <const float*>x, n, bounds)
    else:
        sift_values(found, <const double*>x, n, bounds)


cdef Py_ssize_t keep_usable(
    const void* x, bint is_float32, Py_ssize_t n, double* kept, double* infinities
) noexcept nogil:
    """Copy the finite values and return their number; add to the count of infinities."""
    cdef Py_ssize_t i, count = 0, usable = 0
    cdef double value
    if is_float32:
        for i in range(n):
            kept[i] = (<const float*>x)[i]
    else:
        memcpy(kept, x, n * sizeof(double))
    for i in range(n):
        usable += is_finite(kept[i])
    if usable == n:  # 1.7x as fast on a robust fit of 2,000 x 100
        return n
    for i in range(n):
        value = kept[count] = kept[i]
        count += is_finite(value)
        infinities[0] += fabs(value) > DBL_MAX
    return usable


cdef Py_ssize_t partition(double* values, Py_ssize_t n, double pivot) noexcept nogil:
    """Move the values under the pivot to the front, without branches; return their number."""
    cdef Py_ssize_t i, under = 0, done = n & -16 if HAS_PACKING and n >= 32 else 0
    cdef double value
    if done:
        under = partition_packed(values, done, pivot)
    for i in range(done, n):
        value = values[i]
        values[i] = values[under]
        values[under] = value
        under += value < pivot
    return under


cdef inline Py_ssize_t partition_packed(double* values, Py_ssize_t n, double pivot) noexcept nogil:
    """`partition`, 16 values at a time. The first and the last 16 are set aside, which leaves room
    to write at both ends, and the next are read from the end that has less room."""
    cdef double ends[32]
    cdef double taken[16]
    cdef double* low = values
    cdef double* high = values + n
    cdef double* left = low + 16
    cdef double* right = high - 16
    cdef const double* source
    cdef int i
    cdef bint from_left
    for i in range(16):
        ends[i], ends[16 + i] = low[i], right[i]
    while left < right:
        from_left = left - low <= high - right
        source = left if from_left else right - 16
        left, right = left + 16 * from_left, right - 16 * (not from_left)
        for i in range(16):
            taken[i] = source[i]
        split_8(&low, &high, taken, pivot)
        split_8(&low, &high, taken + 8, pivot)
    for i in range(4):
        split_8(&low, &high, ends + 8 * i, pivot)
    return low - values


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.sift, loops.partition, loops.keep_usable = sift, partition, keep_usable
    return SIMD_NAME.decode()

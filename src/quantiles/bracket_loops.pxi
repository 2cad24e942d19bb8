# The hot loops of the quantiles: comparing values with brackets, and quickselect's partition.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from ..arrays.block cimport BlockView
from ..runtime.loop_table cimport BRACKETS, SIFT_SEGMENT, Sifted
from ..runtime.platform cimport (
    PY_LITTLE_ENDIAN, STEP_LANES, Ahead, greater, is_finite, lesser, prefetch_at, real, swapped_64,
)
from .packing cimport HAS_PACKING, PACKED_BYTES, pack_doubles, pack_floats, split_8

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

# As wide as the values that it counts, or a vector loop would have to shuffle its flags.
ctypedef fused counter:
    int32_t
    int64_t


cdef inline uint64_t packed_flags(const uint8_t* flags, int bit) noexcept nogil:
    """One bit of each of 64 bytes. The multiplication gathers eight of them into its top byte."""
    cdef uint64_t eight, bits = 0
    cdef int i
    for i in range(8):
        memcpy(&eight, flags + 8 * i, 8)
        eight = eight if PY_LITTLE_ENDIAN else swapped_64(eight)
        bits |= ((eight >> bit & 0x0101010101010101ULL) * 0x0102040810204080ULL) >> 56 << 8 * i
    return bits


cdef inline void keep_flagged(
    Sifted* found, const real* x, int n, const real* ends, int brackets
) noexcept nogil:
    """Keep the values within each bracket: flag them in a vector loop, then visit the flags."""
    cdef uint8_t flags[SIFT_SEGMENT + 64]
    cdef int i, b, flag
    cdef uint64_t bits
    cdef double* within
    for i in range(n):
        flag = 0
        for b in range(brackets):
            flag |= ((x[i] >= ends[2 * b]) & (x[i] <= ends[2 * b + 1])) << b
        flags[i] = flag
    memset(flags + n, 0, 64)
    for b in range(brackets):
        within = found.within[b]
        for i in range(0, n, 64):
            bits = packed_flags(flags + i, b)
            while bits:
                within[0] = x[i + lowest_bit(bits)]
                within += 1
                bits &= bits - 1
        found.sizes[b], found.may_touch[b] = within - found.within[b], True


cdef inline Py_ssize_t pack_within(
    real* kept, const real* x, Py_ssize_t n, const real* ends, int brackets, Ahead ahead
) noexcept nogil:
    """Keep the values within any of some brackets, and return their number. It may write a vector
    beyond them."""
    cdef real own[2 * BRACKETS]  # a copy, which no store can change
    cdef real last[STEP_LANES]
    cdef Py_ssize_t i, at = 0, size = 0, lanes = PACKED_BYTES // sizeof(real)
    for i in range(2 * brackets):
        own[i] = ends[i]
    while at + lanes <= n:
        if brackets > 1:
            prefetch_at(ahead, at * sizeof(real))
        size += pack_vector(kept + size, x + at, &own[0], brackets)
        at += lanes
    if at == n:
        return size
    for i in range(lanes):
        last[i] = x[at + i] if at + i < n else <real>NAN
    return size + pack_vector(kept + size, &last[0], &own[0], brackets)


cdef inline Py_ssize_t pack_vector(
    real* to, const real* x, const real* ends, int brackets
) noexcept nogil:
    if real is float:
        return pack_floats(to, x, ends, brackets)
    else:
        return pack_doubles(to, x, ends, brackets)


cdef inline void keep_packed(
    Sifted* found, const real* x, int n, const real* ends, int brackets, Ahead ahead
) noexcept nogil:
    """As `keep_flagged`, by the instructions of packing.pxd. Few values lie in any bracket, so they
    are packed first, and then shared out."""
    cdef real in_any[SIFT_SEGMENT + STEP_LANES]
    cdef real kept[SIFT_SEGMENT + STEP_LANES]
    cdef Py_ssize_t i, b, size, count = pack_within(&in_any[0], x, n, ends, brackets, ahead)
    cdef real low, high
    cdef int at_ends
    for i in range(STEP_LANES):
        in_any[count + i] = NAN  # to fill the last vector
    count += -count & (PACKED_BYTES // sizeof(real) - 1)
    for b in range(brackets):
        size = pack_within(&kept[0], &in_any[0], count, ends + 2 * b, 1, ahead)
        low, high, at_ends = ends[2 * b], ends[2 * b + 1], 0
        for i in range(size):
            found.within[b][i] = kept[i]
            at_ends += (kept[i] == low) | (kept[i] == high)
        found.sizes[b], found.may_touch[b] = size, at_ends > 0


cdef inline void sift_values(
    Sifted* found, const real* x, counter n, const double* bounds, int brackets, Ahead ahead
) noexcept nogil:
    cdef real largest = FLT_MAX if real is float else DBL_MAX
    cdef real ends[2 * BRACKETS]
    cdef counter below[BRACKETS]
    cdef counter i, valid = 0, negative = 0, positive = 0
    cdef int b
    for b in range(2 * brackets):  # no infinity lies within; an unused bracket stays NaN
        ends[b] = <real>lesser(largest, greater(-largest, bounds[b]))
    for b in range(brackets):
        below[b] = 0
    for i in range(n):
        valid += <real>fabs(x[i]) <= largest
        for b in range(brackets):
            below[b] += x[i] < ends[2 * b]
    if valid < n:
        for i in range(n):
            negative += x[i] < -largest
            positive += x[i] > largest
    found.valid, found.infinities = valid, negative + positive
    for b in range(brackets):
        found.below[b] = max(0, below[b] - negative)
    if HAS_PACKING:
        keep_packed(found, x, n, &ends[0], brackets, ahead)
    else:
        keep_flagged(found, x, n, &ends[0], brackets)


cdef inline void sift_as(
    Sifted* found, BlockView x, int n, const double* bounds, int brackets
) noexcept nogil:
    if x.is_float32:
        sift_values(found, <const float*>x.values, <int32_t>n, bounds, brackets, x.ahead)
    else:
        sift_values(found, <const double*>x.values, <int64_t>n, bounds, brackets, x.ahead)


cdef void sift(
    Sifted* found, BlockView x, int n, const double* bounds, int brackets
) noexcept nogil:
    """Count a segment's valid values, and those under each bracket; keep those within each.
    `bounds` has the low and the high end of each bracket in turn, and then NaN up to BRACKETS."""
    if brackets <= 3:  # a constant number lets the loops vectorize
        sift_as(found, x, n, bounds, 3)
    else:
        sift_as(found, x, n, bounds, BRACKETS)


cdef inline void deviations_of(
    double* to, const real* x, Py_ssize_t n, double center, double remainder
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value
    for i in range(n):
        value = x[i]
        to[i] = lesser(fabs((value - center) - remainder), DBL_MAX) if is_finite(value) else value


cdef void take_deviations(
    double* to, BlockView x, Py_ssize_t n, double center, double remainder
) noexcept nogil:
    """Each value's distance from a center. Missing values stay so, and no other becomes missing."""
    if x.is_float32:
        deviations_of(to, <const float*>x.values, n, center, remainder)
    else:
        deviations_of(to, <const double*>x.values, n, center, remainder)


cdef Py_ssize_t keep_valid(
    const void* x, bint is_float32, Py_ssize_t n, double* kept, double* infinities
) noexcept nogil:
    """Copy the finite values and return their number; add to the count of infinities."""
    cdef Py_ssize_t i, count = 0, valid = 0
    cdef double value
    for i in range(n):
        value = kept[i] = (<const float*>x)[i] if is_float32 else (<const double*>x)[i]
        valid += is_finite(value)
    if valid == n:  # 1.7x as fast on a robust fit of 2,000 x 100
        return n
    for i in range(n):
        value = kept[count] = kept[i]
        count += is_finite(value)
        infinities[0] += fabs(value) > DBL_MAX
    return valid


cdef double value_at_rank(const double* values, int rank) noexcept nogil:
    """Among STEP_LANES values, by comparing all with all, which needs no branch."""
    cdef int64_t under[STEP_LANES]
    cdef double candidate, found = -INFINITY
    cdef int i, j
    for j in range(STEP_LANES):
        under[j] = 0
    for i in range(STEP_LANES):
        for j in range(STEP_LANES):
            under[j] += values[i] < values[j]
    for j in range(STEP_LANES):
        candidate = -INFINITY if under[j] > rank else values[j]
        found = greater(candidate, found)
    return found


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
    to write at both ends, and the next are read from the end that has less room. They are read a
    step early and without a branch, as no CPU can predict which end that is."""
    cdef double last[16]
    cdef double held[16]
    cdef double taken[16]
    cdef double* low = values
    cdef double* high = values + n
    cdef double* left = low + 16
    cdef double* right = high - 16
    cdef const double* source
    cdef Py_ssize_t from_right  # all ones, or 0
    cdef int i
    for i in range(16):
        held[i], last[i] = low[i], right[i]
    while left < right:
        from_right = -<Py_ssize_t>(left - low > high - right)
        source = left + (right - 16 - left & from_right)
        left, right = left + (16 & ~from_right), right - (16 & from_right)
        for i in range(16):
            taken[i] = source[i]
        split_16(&low, &high, held, pivot)
        for i in range(16):
            held[i] = taken[i]
    split_16(&low, &high, held, pivot)
    split_16(&low, &high, last, pivot)
    return low - values


cdef inline void split_16(
    double** low, double** high, const double* x, double pivot
) noexcept nogil:
    split_8(low, high, x, pivot)
    split_8(low, high, x + 8, pivot)

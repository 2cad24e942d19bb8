# The hot loops of the quantile jobs, which are compiled once for each instruction set.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..arrays.block cimport BlockView, advanced
from ..runtime.loop_table cimport (
    BRACKETS, FIXED_COUNT, FIXED_SQUARES, FIXED_SUM, LIMB_BITS, SIFT_SEGMENT, Loops, Sifted,
    Winsorizing, loops_in,
)
from ..runtime.platform cimport (
    SIMD_NAME, STEP_LANES, Ahead, greater, is_finite, lesser, prefetch_at, prefetch_range, real,
    to_bits,
)
from .packing cimport HAS_PACKING, PACKED_BYTES, pack_doubles, pack_floats, prepare_packing, split_8

cdef enum:
    FIXED_SEGMENT = 256  # values between two rounds of prefetches; far too few to overflow a sum

# Adding one of these to a small number rounds that to a fixed step, and the result's bits count
# the steps. This is the pre-rounding of Demmel and Nguyen's reproducible summation.
cdef extern from *:
    const double COARSE "24.0"  # steps of 2**-48
    const double FINE "(24.0 / 281474976710656.0)"  # steps of 2**-96, for what the first leaves

# A counter is as wide as the values that it counts, or a vector loop would have to shuffle.
ctypedef fused counter:
    int32_t
    int64_t


cdef void sift(
    Sifted* sifted, BlockView x, int n, const double* bounds, int brackets
) noexcept nogil:
    """Sift up to SIFT_SEGMENT values: count the valid ones and those under each bracket, and copy
    out those within each. `bounds` has both ends of each bracket, and then NaN up to BRACKETS."""
    # With a constant number of brackets, the loops vectorize.
    if x.is_float32 and brackets <= 3:
        sift_values(sifted, <const float*>x.values, <int32_t>n, bounds, 3, x.ahead)
    elif x.is_float32:
        sift_values(sifted, <const float*>x.values, <int32_t>n, bounds, BRACKETS, x.ahead)
    elif brackets <= 3:
        sift_values(sifted, <const double*>x.values, <int64_t>n, bounds, 3, x.ahead)
    else:
        sift_values(sifted, <const double*>x.values, <int64_t>n, bounds, BRACKETS, x.ahead)


cdef inline void sift_values(
    Sifted* sifted, const real* x, counter n, const double* bounds, int brackets, Ahead ahead
) noexcept nogil:
    cdef real largest = FLT_MAX if real is float else DBL_MAX
    cdef real ends[2 * BRACKETS]
    cdef counter below[BRACKETS]
    cdef counter i, valid = 0, negative_infinities = 0, positive_infinities = 0
    cdef int b
    for b in range(2 * brackets):  # No infinity may lie within. An unused bracket stays NaN.
        ends[b] = <real>lesser(largest, greater(-largest, bounds[b]))
    for b in range(brackets):
        below[b] = 0
    for i in range(n):
        valid += <real>fabs(x[i]) <= largest
        for b in range(brackets):
            below[b] += x[i] < ends[2 * b]
    if valid < n:
        for i in range(n):
            negative_infinities += x[i] < -largest
            positive_infinities += x[i] > largest
    sifted.valid, sifted.infinities = valid, negative_infinities + positive_infinities
    for b in range(brackets):
        sifted.below[b] = max(0, below[b] - negative_infinities)
    copy_within(sifted, x, n, &ends[0], brackets, ahead)


cdef inline void copy_within(
    Sifted* sifted, const real* x, int n, const real* ends, int brackets, Ahead ahead
) noexcept nogil:
    """Copy out each bracket's values. Few lie in any bracket, so those are gathered first."""
    cdef real in_any[SIFT_SEGMENT + STEP_LANES]
    cdef real kept[SIFT_SEGMENT + STEP_LANES]
    cdef Py_ssize_t i, b, size, count = pack_within(&in_any[0], x, n, ends, brackets, ahead)
    cdef real low, high
    cdef int at_ends
    for i in range(STEP_LANES):  # Round the count up to whole vectors, with NaN.
        in_any[count + i] = NAN
    count += -count & (PACKED_BYTES // sizeof(real) - 1)
    for b in range(brackets):
        size = pack_within(&kept[0], &in_any[0], count, ends + 2 * b, 1, ahead)
        low, high = ends[2 * b], ends[2 * b + 1]
        at_ends = 0
        for i in range(size):
            sifted.within[b][i] = kept[i]
            at_ends += (kept[i] == low) | (kept[i] == high)
        sifted.sizes[b], sifted.may_touch[b] = size, at_ends > 0


cdef inline Py_ssize_t pack_within(
    real* kept, const real* x, Py_ssize_t n, const real* ends, int brackets, Ahead ahead
) noexcept nogil:
    """Copy the values within any of the brackets, and return their number. It may write a vector
    beyond them."""
    cdef real local_ends[2 * BRACKETS]  # The compiler knows that no store changes this copy.
    cdef real last[STEP_LANES]
    cdef Py_ssize_t i, at = 0, size = 0, lanes = PACKED_BYTES // sizeof(real)
    for i in range(2 * brackets):
        local_ends[i] = ends[i]
    if not HAS_PACKING:
        return pack_by_flags(kept, x, n, &local_ends[0], brackets)
    while at + lanes <= n:
        if brackets > 1:  # With one bracket, the values are in cache already.
            prefetch_at(ahead, at * sizeof(real))
        size += pack_vector(kept + size, x + at, &local_ends[0], brackets)
        at += lanes
    if at == n:
        return size
    for i in range(lanes):
        last[i] = x[at + i] if at + i < n else <real>NAN
    return size + pack_vector(kept + size, &last[0], &local_ends[0], brackets)


cdef inline Py_ssize_t pack_vector(
    real* to, const real* x, const real* ends, int brackets
) noexcept nogil:
    if real is float:
        return pack_floats(to, x, ends, brackets)
    else:
        return pack_doubles(to, x, ends, brackets)


cdef inline Py_ssize_t pack_by_flags(
    real* kept, const real* x, Py_ssize_t n, const real* ends, int brackets
) noexcept nogil:
    """Pack without packing.pxd: flag the values in a vector loop, and copy without a branch."""
    cdef int32_t flags[SIFT_SEGMENT]
    cdef Py_ssize_t i, size = 0
    cdef int b, flag
    for i in range(n):
        flag = 0
        for b in range(brackets):
            flag |= (x[i] >= ends[2 * b]) & (x[i] <= ends[2 * b + 1])
        flags[i] = flag
    for i in range(n):
        kept[size] = x[i]
        size += flags[i]
    return size


cdef void take_deviations(
    double* to, BlockView x, Py_ssize_t n, double center, double remainder
) noexcept nogil:
    """Write each value's distance from a center. Exactly the valid values stay valid."""
    cdef Py_ssize_t i
    cdef double value
    for i in range(n):
        value = (<const float*>x.values)[i] if x.is_float32 else (<const double*>x.values)[i]
        to[i] = lesser(fabs((value - center) - remainder), DBL_MAX) if is_finite(value) else value


cdef Py_ssize_t keep_valid(
    const void* x, bint is_float32, Py_ssize_t n, double* kept, double* infinities
) noexcept nogil:
    """Copy the finite values, in any order, and return their number. Count the infinities."""
    cdef Py_ssize_t i, valid = 0, infinite = 0
    cdef double value
    for i in range(n):
        value = (<const float*>x)[i] if is_float32 else (<const double*>x)[i]
        kept[i] = value if is_finite(value) else INFINITY
        valid += is_finite(value)
        infinite += fabs(value) > DBL_MAX
    if valid < n:
        partition(kept, n, INFINITY)
        infinities[0] += infinite
    return valid


cdef double value_at_rank(const double* values, int rank) noexcept nogil:
    """Select among STEP_LANES values by comparing all with all, which needs no branch."""
    cdef int64_t under[STEP_LANES]
    cdef double candidate, selected = -INFINITY
    cdef int i, j
    for j in range(STEP_LANES):
        under[j] = 0
    for i in range(STEP_LANES):
        for j in range(STEP_LANES):
            under[j] += values[i] < values[j]
    for j in range(STEP_LANES):
        candidate = -INFINITY if under[j] > rank else values[j]
        selected = greater(candidate, selected)
    return selected


cdef Py_ssize_t partition(double* values, Py_ssize_t n, double pivot) noexcept nogil:
    """Move the values under the pivot to the front, without branches, and return their number."""
    cdef Py_ssize_t i, under = 0, done = 0
    cdef double value
    if HAS_PACKING and n >= 32:
        done = n - n % 16
        under = partition_by_vectors(values, done, pivot)
    for i in range(done, n):
        value = values[i]
        values[i] = values[under]
        values[under] = value
        under += value < pivot
    return under


cdef inline Py_ssize_t partition_by_vectors(
    double* values, Py_ssize_t n, double pivot
) noexcept nogil:
    """Partition 16 values at a time. The first and the last 16 are set aside, which leaves space to
    write at both ends, and the next are read from the end that has less space. They are read a
    step early and without a branch, as no CPU can predict which end that is."""
    cdef double last[16]
    cdef double current[16]
    cdef double upcoming[16]
    cdef double* low = values  # Results are written from `low` up, and from `high` down.
    cdef double* high = values + n
    cdef double* left = low + 16  # The values from `left` to `right` are still unread.
    cdef double* right = high - 16
    cdef const double* source
    cdef Py_ssize_t from_right  # all ones, or 0
    cdef int i
    for i in range(16):
        current[i], last[i] = low[i], right[i]
    while left < right:
        from_right = -<Py_ssize_t>(left - low > high - right)
        source = left + (right - 16 - left & from_right)
        left, right = left + (16 & ~from_right), right - (16 & from_right)
        for i in range(16):
            upcoming[i] = source[i]
        split_16(&low, &high, current, pivot)
        for i in range(16):
            current[i] = upcoming[i]
    split_16(&low, &high, current, pivot)
    split_16(&low, &high, last, pivot)
    return low - values


cdef inline void split_16(
    double** low, double** high, const double* x, double pivot
) noexcept nogil:
    split_8(low, high, x, pivot)
    split_8(low, high, x + 8, pivot)


cdef void add_winsorized(
    int64_t* sums, BlockView x, Py_ssize_t n, const Winsorizing* limits
) noexcept nogil:
    """Winsorize n values of one feature, and add them and their squares to its FixedSum."""
    cdef Py_ssize_t size
    while n > 0:
        size = min(n, <Py_ssize_t>FIXED_SEGMENT)
        prefetch_range(x.ahead, 0, size * (4 if x.is_float32 else 8))
        if x.is_float32:
            add_segment(sums, <const float*>x.values, size, limits[0])
        else:
            add_segment(sums, <const double*>x.values, size, limits[0])
        x, n = advanced(x, size), n - size


cdef inline void add_segment(
    int64_t* sums, const real* x, Py_ssize_t n, Winsorizing limits
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t count = 0, coarse = 0, fine = 0, coarse_squares = 0, fine_squares = 0
    cdef double value, unit = limits.unit, shift = limits.shift * limits.unit
    for i in range(n):
        value = (lesser(limits.high, greater(limits.low, x[i])) * unit - shift) * unit
        value = value if is_finite(x[i]) else 0.0
        count += is_finite(x[i])
        coarse += to_bits(value + COARSE)
        fine += fine_bits(value)
        coarse_squares += to_bits(value * value + COARSE)
        fine_squares += fine_bits(value * value)
    sums[<int>FIXED_COUNT] += count
    add_to_limbs(sums + <int>FIXED_SUM, coarse, fine, n)
    add_to_limbs(sums + <int>FIXED_SQUARES, coarse_squares, fine_squares, n)


cdef inline uint64_t fine_bits(double value) noexcept nogil:
    return to_bits((value - ((value + COARSE) - COARSE)) + FINE)


cdef inline void add_to_limbs(
    int64_t* limbs, uint64_t coarse, uint64_t fine, uint64_t n
) noexcept nogil:
    """Add the sums of the bits of n values. Those wrap round, which the subtraction undoes."""
    cdef int64_t low = <int64_t>(fine - n * to_bits(FINE))
    cdef int64_t high = <int64_t>(coarse - n * to_bits(COARSE))
    limbs[0] += low & (1 << LIMB_BITS) - 1
    limbs[1] += low >> LIMB_BITS
    limbs[2] += high & (1 << LIMB_BITS) - 1
    limbs[3] += high >> LIMB_BITS


def install(table):
    cdef Loops* loops = loops_in(table)
    prepare_packing()
    loops.sift, loops.partition, loops.keep_valid = sift, partition, keep_valid
    loops.value_at_rank, loops.take_deviations = value_at_rank, take_deviations
    loops.add_winsorized = add_winsorized
    return SIMD_NAME.decode()

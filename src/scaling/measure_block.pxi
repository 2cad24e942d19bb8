# Adds one block to the moments of a tile: choose each feature's shift, sum the block, check the
# sums, and merge them. The short cuts for bytes and for short runs are at the end.
#
# If the sums show that a shift was poor, the block is summed again round the mean that they gave.
# A feature whose sums are still in doubt, as after an overflow, goes to careful_moments.pxd.
from cython.view cimport contiguous
from libc.math cimport NAN
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from ..arrays.block cimport DATA, Block, BlockView, Operand, address_of, has_jumps
from ..runtime.loop_table cimport MIN_BYTE_LINE
from ..runtime.memory cimport Memory, position_in
from ..runtime.platform cimport (
    FE_UNDERFLOW, PITCH, Unaliased, all_finite, fill, greater, is_finite, is_safe, lesser, real,
    take_flags,
)
from ..runtime.vector cimport greatest_lane, least_lane, sum_of_lanes
from .accumulator cimport (
    EXTREMES, SKIP_INFINITIES, SUMS, Accumulator, UnaliasedAccumulator, add_moments, moments_of,
)
from .careful_moments cimport Examples, careful_moments
from .mean_variance cimport sum_row
from .moments cimport (
    COUNT, M2, M2_EXPONENT, M2_REMAINDER, MAXIMUM, MEAN, MEAN_REMAINDER, MINIMUM, MOMENTS,
    NEGATIVE_INFINITIES, POSITIVE_INFINITIES, WEIGHT, WEIGHT_REMAINDER, Moments, Pair,
    cancels_little, initial, merge_plainly, merged, no_moments, plus, read_moments, two_sum,
    write_moments,
)
from .shifts cimport sample_row, sample_shifts
from .sums cimport Sums


cdef void clear_accumulator(Accumulator* acc, Py_ssize_t features) noexcept nogil:
    cdef int row
    for row in range(MOMENTS):
        fill(acc.moments[row], features, initial(row))


cdef void measure_block(
    Accumulator* acc, int mode, BlockView x, const BlockView* weights, const Block* block,
    Py_ssize_t joined_rows, bint first,
) noexcept nogil:
    """Add a block to the moments in `acc`. Any weights are as `gather_weights` leaves them."""
    cdef Summation summation = Summation(acc, mode, x, weights, block, joined_rows, only_redo=False)
    if mode & SUMS:
        choose_shifts(acc, x, block, first)
    sum_block(&summation)
    merge_block(&summation)


cdef void choose_shifts(
    Accumulator* acc, BlockView x, const Block* block, bint first
) noexcept nogil:
    if not first:
        memcpy(acc.sums.shift, acc.moments[MEAN], block.features * sizeof(double))
    elif x.is_float32:
        sample_shifts(acc.sums.shift, <const float*>x.values, x.stride, block)
    else:
        sample_shifts(acc.sums.shift, <const double*>x.values, x.stride, block)


cdef void merge_block(Summation* summation) noexcept nogil:
    """Merge the sums that `sum_block` has just taken into the moments."""
    cdef Accumulator* acc = summation.acc
    cdef Py_ssize_t j, n = summation.block.features
    cdef bint underflowed = take_flags(FE_UNDERFLOW)
    if summation.mode & SUMS and not check_sums(acc, n, underflowed):
        for j in range(n):
            if acc.redo[j] != 0 and is_finite(acc.pending[MEAN][j]):
                acc.sums.shift[j] = acc.pending[MEAN][j]
        summation.only_redo = True
        sum_block(summation)
        check_sums(acc, n, take_flags(FE_UNDERFLOW) or underflowed)
        for j in range(n):
            if acc.redo[j] != 0:
                measure_with_care(summation, j)
    merge_sums(acc, summation.mode, n)


cdef inline bint mean_and_m2(
    double shift, double total, double squares, double weight, double earlier_m2, Pair* mean,
    Pair* m2,
) noexcept nogil:
    """Turn the sums of x - shift and of its square into the mean and the squared deviations.

    Return whether the shift was close enough to the mean. It may lie further off if the result is
    to join an `earlier_m2`.
    """
    cdef double move = total / weight
    mean[0], m2[0] = two_sum(shift, move), two_sum(squares, -total * move)
    return cancels_little(total, move, earlier_m2 + squares)


cdef bint check_sums(UnaliasedAccumulator acc, Py_ssize_t n, bint underflowed) noexcept nogil:
    """Leave in `acc.pending` each feature's new mean, and what its squared deviations gain.

    Return false if some feature's sums cannot be trusted. `acc.redo` says which.
    """
    cdef Py_ssize_t j
    cdef double earlier_weight, weight, distance, shift, total, squares, all_squares
    cdef Pair mean, gain
    cdef bint trusted
    # Squares of 0 mean a constant feature, unless they underflowed. Nothing equals NaN.
    cdef double trusted_zero = NAN if underflowed else 0.0
    for j in range(n):
        earlier_weight = acc.moments[WEIGHT][j]
        weight = earlier_weight + acc.sums.weight[j]
        # Earlier values lie this far from the shift on average, and join the sums as such.
        distance = (acc.moments[MEAN][j] - acc.sums.shift[j]) + acc.moments[MEAN_REMAINDER][j]
        total = acc.sums.sum[j] + earlier_weight * distance
        squares = acc.sums.squares[j] + earlier_weight * distance * distance
        # Without any weight, the mean stays 0. A branch here would not vectorize.
        shift = acc.sums.shift[j] * (0.0 if weight == 0 else 1.0)
        weight += 1.0 if weight == 0 else 0.0
        trusted = mean_and_m2(shift, total, squares, weight, acc.moments[M2][j], &mean, &gain)
        all_squares = acc.moments[M2][j] + squares
        trusted &= is_safe(all_squares) | (all_squares == trusted_zero)
        acc.redo[j] = 0.0 if trusted & (acc.moments[M2_EXPONENT][j] == 0) else NAN
        acc.pending[MEAN][j], acc.pending[MEAN_REMAINDER][j] = mean.value, mean.remainder
        acc.pending[M2][j] = gain.value
    return all_finite(acc.redo, n)


cdef void merge_sums(UnaliasedAccumulator acc, int mode, Py_ssize_t n) noexcept nogil:
    """Add the block's sums, and what `check_sums` has made of them, to the moments."""
    cdef Py_ssize_t j
    cdef Pair m2, weight
    if mode & SUMS:
        for j in range(n):
            m2 = plus(Pair(acc.moments[M2][j], acc.moments[M2_REMAINDER][j]), acc.pending[M2][j])
            weight = Pair(acc.moments[WEIGHT][j], acc.moments[WEIGHT_REMAINDER][j])
            weight = plus(weight, acc.sums.weight[j])
            acc.moments[COUNT][j] += acc.sums.count[j]
            acc.moments[MEAN][j] = acc.pending[MEAN][j]
            acc.moments[MEAN_REMAINDER][j] = acc.pending[MEAN_REMAINDER][j]
            acc.moments[M2][j], acc.moments[M2_REMAINDER][j] = m2.value, m2.remainder
            acc.moments[WEIGHT][j] = weight.value
            acc.moments[WEIGHT_REMAINDER][j] = weight.remainder
    if mode & EXTREMES:
        for j in range(n):
            acc.moments[MINIMUM][j] = lesser(acc.sums.low[j], acc.moments[MINIMUM][j])
            acc.moments[MAXIMUM][j] = greater(acc.sums.high[j], acc.moments[MAXIMUM][j])
    if mode & SKIP_INFINITIES:
        for j in range(n):
            acc.moments[POSITIVE_INFINITIES][j] += acc.sums.positive_infinities[j]
            acc.moments[NEGATIVE_INFINITIES][j] += acc.sums.negative_infinities[j]


cdef void measure_with_care(const Summation* summation, Py_ssize_t j) noexcept nogil:
    """Add feature j's values the slow way, and leave nothing of its sums to be merged."""
    cdef Accumulator* acc = summation.acc
    cdef BlockView x = summation.x
    cdef Examples examples = Examples(summation.block.examples, step=1, weights=NULL, weight_step=1)
    cdef Py_ssize_t first = j * x.stride
    cdef Moments moments
    if summation.block.row_major:
        first, examples.step, examples.weight_step = j, x.stride, summation.block.features
    if summation.weights != NULL:  # All features have the same weights.
        examples.weights = <const double*>summation.weights.values
    if x.is_float32:
        moments = careful_moments(<float*>x.values + first, examples)
    else:
        moments = careful_moments(<double*>x.values + first, examples)
    add_moments(acc, j, moments)
    cdef Pair mean = two_sum(acc.moments[MEAN][j], acc.moments[MEAN_REMAINDER][j])
    acc.pending[MEAN][j], acc.pending[MEAN_REMAINDER][j] = mean.value, mean.remainder
    acc.pending[M2][j] = acc.sums.count[j] = acc.sums.weight[j] = 0
    acc.sums.positive_infinities[j] = acc.sums.negative_infinities[j] = 0


cdef void merge_stripe(
    UnaliasedAccumulator acc, Unaliased stripe, Py_ssize_t pitch, Py_ssize_t n
) noexcept nogil:
    """Add n columns of moments, whose rows are `pitch` apart, to those in `acc`."""
    cdef Py_ssize_t j, row
    cdef Moments both
    for j in range(n):  # This loop has no branches, so it vectorizes.
        both = moments_of(acc, j)
        acc.redo[j] = 0.0 if merge_plainly(&both, read_moments(stripe + j, pitch)) else NAN
        write_moments(both, <double*>acc.pending + j, PITCH)
    if not all_finite(acc.redo, n):
        for j in range(n):
            if acc.redo[j] != 0:
                both = merged(moments_of(acc, j), read_moments(stripe + j, pitch))
                write_moments(both, <double*>acc.pending + j, PITCH)
    for row in range(MOMENTS):
        memcpy(acc.moments[row], acc.pending[row], n * sizeof(double))


cdef bint measure_bytes(Accumulator* acc, const Operand* data, const Block* block) noexcept nogil:
    """Add a block of uint8 to the moments, if each feature is a long line of adjacent bytes.

    Return whether it did. Integer sums are exact, so they need no shift and no buffer.
    """
    cdef Py_ssize_t j
    if block.row_major or block.step[<int>DATA] != 1 or block.examples < MIN_BYTE_LINE:
        return False
    if has_jumps(data, block):
        return False
    for j in range(block.features):
        add_moments(acc, j, byte_moments(address_of(data, block, j, 0), block.examples))
    return True


cdef inline Moments byte_moments(const uint8_t* x, int64_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t total = 0, squares = 0  # These fit, as a line has at most LONGEST_LINE values.
    cdef int16_t value  # narrow, for more lanes in a vector
    cdef uint8_t low = 255, high = 0
    for i in range(n):
        value = x[i]
        total += value
        squares += value * value
        low, high = min(low, x[i]), max(high, x[i])
    cdef Moments moments = no_moments()
    cdef int64_t nearest = (total + n // 2) // n
    moments.count = moments.weight.value = n
    moments.mean = two_sum(nearest, <double>(total - nearest * n) / n)
    moments.m2.value = <double>(n * squares - <int64_t>total * total) / n
    moments.low, moments.high = low, high
    return moments


cdef bint measure_run(Moments* moments, int mode, const BlockView* x, Py_ssize_t n) noexcept nogil:
    """Find the moments of a few adjacent values, without the set-up of a block.

    Return false if some are missing, or they are constant or near the limits of float64.
    """
    # The sums are taken in every mode, as they show whether a value is missing.
    if x.is_float32 and mode & EXTREMES:
        return measure_values[float](moments, SUMS | EXTREMES, (<Memory>x.memory).floats, x, n)
    if x.is_float32:
        return measure_values[float](moments, SUMS, (<Memory>x.memory).floats, x, n)
    if mode & EXTREMES:
        return measure_values[double](moments, SUMS | EXTREMES, (<Memory>x.memory).doubles, x, n)
    return measure_values[double](moments, SUMS, (<Memory>x.memory).doubles, x, n)


cdef inline bint measure_values(
    Moments* moments, int mode, const real[:, ::contiguous] memory, const BlockView* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t row = position_in(memory, x.values)
    cdef double total, squares, shift = sample_row(&memory[row, 0], n)
    cdef Sums sums
    cdef int _attempt
    moments[0] = no_moments()
    moments.count = moments.weight.value = n
    for _attempt in range(2):  # The second is shifted by the mean that the first found.
        sum_row(mode, memory, no_weights, row, n, shift, &sums, x.ahead)
        total, squares = sum_of_lanes(sums.sum), sum_of_lanes(sums.squares)
        if mean_and_m2(shift, total, squares, n, 0, &moments.mean, &moments.m2) & is_safe(squares):
            if mode & EXTREMES:
                moments.low, moments.high = least_lane(sums.low), greatest_lane(sums.high)
            return True
        shift = moments.mean.value
    return False

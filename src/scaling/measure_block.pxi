# Adds one block to the moments of a tile: choose each feature's shift, sum the block, check the
# sums, and merge them.
#
# If the sums show that a shift was poor, the block is summed again round the mean that they gave.
# A feature whose sums are still in doubt, as after an overflow, goes to scaling/careful_moments.pxd.
from cython.view cimport contiguous
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView
from ..runtime.memory cimport Memory, position_in
from ..runtime.platform cimport (
    FE_UNDERFLOW, PITCH, Unaliased, UnaliasedOut, all_finite, fill, greater, is_finite, is_safe,
    lesser, real, take_flags,
)
from ..runtime.vector cimport greatest_lane, least_lane, sum_of_lanes
from .accumulator cimport (
    EXTREMES, SKIP_INFINITIES, SUMS, Accumulator, LaneSums, UnaliasedAccumulator, add_moments,
    moments_of,
)
from .careful_moments cimport Examples, careful_moments
from .formula cimport TileTransform
from .mean_variance cimport sum_row
from .moments cimport (
    COUNT, HIGH, LOW, M2, M2_EXPONENT, M2_REMAINDER, MEAN, MEAN_REMAINDER, MOMENTS,
    NEGATIVE_INFINITIES, POSITIVE_INFINITIES, WEIGHT, WEIGHT_REMAINDER, Moments, Pair,
    cancels_little, initial, merge_plainly, merged, no_moments, plus, read_moments, two_sum,
    write_moments,
)
from .parameters cimport FitSpec, Fitted, fit_standard, is_plain
from .shifts cimport choose_shifts, sample_row
from .sums cimport Sums


cdef bint check_sums(UnaliasedAccumulator acc, Py_ssize_t n, bint underflowed) noexcept nogil:
    """Work out each feature's update for `merge_sums`, and leave it in `acc.spare`: as `sum`, the
    step from the shift to the new mean, and as `squares`, what the squared deviations gain.

    False if some feature's sums cannot be trusted. `acc.redo` says which.
    """
    cdef Py_ssize_t j
    cdef double before, distance, weight, offset, move, squares, total
    # A total of 0 means a constant feature, unless squares underflowed. Nothing equals NaN.
    cdef double trusted_zero = NAN if underflowed else 0.0
    for j in range(n):
        before = acc.moments[<int>WEIGHT][j]
        weight = before + acc.sums.weight[j]
        # Earlier values lie this far from the shift on average, and join the sums as such.
        distance = acc.moments[<int>MEAN][j] - acc.sums.shift[j]
        distance += acc.moments[<int>MEAN_REMAINDER][j]
        offset = acc.sums.sum[j] + before * distance
        squares = acc.sums.squares[j] + before * distance * distance
        move = offset / (weight + (1.0 if weight == 0 else 0.0))
        total = acc.moments[<int>M2][j] + squares
        acc.redo[j] = 0.0 if (
            cancels_little(offset, move, total) & (is_safe(total) | (total == trusted_zero))
            & (acc.moments[<int>M2_EXPONENT][j] == 0)
        ) else NAN
        acc.spare.shift[j] = acc.sums.shift[j] * (0.0 if weight == 0 else 1.0)
        acc.spare.sum[j], acc.spare.squares[j] = move, squares - offset * move
    return all_finite(acc.redo, n)


cdef void merge_sums(UnaliasedAccumulator acc, Py_ssize_t n) noexcept nogil:
    """Apply the updates of `check_sums` to the moments."""
    cdef Py_ssize_t j
    cdef Pair mean, m2, weight
    for j in range(n):
        mean = two_sum(acc.spare.shift[j], acc.spare.sum[j])
        m2 = Pair(acc.moments[<int>M2][j], acc.moments[<int>M2_REMAINDER][j])
        m2 = plus(m2, acc.spare.squares[j])
        weight = Pair(acc.moments[<int>WEIGHT][j], acc.moments[<int>WEIGHT_REMAINDER][j])
        weight = plus(weight, acc.sums.weight[j])
        acc.moments[<int>MEAN][j], acc.moments[<int>MEAN_REMAINDER][j] = mean.value, mean.remainder
        acc.moments[<int>M2][j], acc.moments[<int>M2_REMAINDER][j] = m2.value, m2.remainder
        acc.moments[<int>WEIGHT][j] = weight.value
        acc.moments[<int>WEIGHT_REMAINDER][j] = weight.remainder
        acc.moments[<int>COUNT][j] += acc.sums.count[j]


cdef void merge_extremes(UnaliasedAccumulator acc, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        acc.moments[<int>LOW][j] = lesser(acc.sums.low[j], acc.moments[<int>LOW][j])
        acc.moments[<int>HIGH][j] = greater(acc.sums.high[j], acc.moments[<int>HIGH][j])


cdef void merge_infinities(UnaliasedAccumulator acc, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        acc.moments[<int>POSITIVE_INFINITIES][j] += acc.sums.positive_infinities[j]
        acc.moments[<int>NEGATIVE_INFINITIES][j] += acc.sums.negative_infinities[j]


cdef void move_poor_shifts(Accumulator* acc, Py_ssize_t n) noexcept nogil:
    """Move the shift of each feature that failed `check_sums` to the mean that it found."""
    cdef Py_ssize_t j
    cdef double mean
    for j in range(n):
        mean = acc.sums.shift[j] + acc.spare.sum[j]
        if acc.redo[j] != 0 and is_finite(mean):
            acc.sums.shift[j] = mean


cdef void measure_with_care(
    Accumulator* acc, Py_ssize_t j, BlockView x, const BlockView* weights, const Block* block
) noexcept nogil:
    """Add feature j's values the slow way, and leave nothing of its sums to be merged."""
    cdef Py_ssize_t first = j if block.across else j * x.stride
    cdef Examples examples = Examples(
        count=block.examples, step=x.stride if block.across else 1,
        weights=NULL,
        weight_step=block.features if block.across else 1,  # All features have the same weights.
    )
    if weights != NULL:
        examples.weights = <const double*>weights.values
    if x.is_float32:
        add_moments(acc, j, careful_moments(<float*>x.values + first, examples))
    else:
        add_moments(acc, j, careful_moments(<double*>x.values + first, examples))
    acc.spare.shift[j] = acc.moments[<int>MEAN][j]
    acc.spare.sum[j] = acc.moments[<int>MEAN_REMAINDER][j]
    acc.spare.squares[j] = acc.sums.count[j] = acc.sums.weight[j] = 0
    acc.sums.positive_infinities[j] = acc.sums.negative_infinities[j] = 0


cdef int shift_and_sum(
    Accumulator* acc, int mode, BlockView x, const BlockView* weights, const Block* block,
    Py_ssize_t fold, bint first,
) noexcept nogil:
    """Choose the shifts, and leave the block's sums in `acc.sums`. Returns the mode it took."""
    if mode & SUMS and x.is_float32:
        choose_shifts(acc, <const float*>x.values, x.stride, block, first)
    elif mode & SUMS:
        choose_shifts(acc, <const double*>x.values, x.stride, block, first)
    return sum_block(mode, acc, x, weights, block, fold, only_redo=False)


cdef void merge_block(
    Accumulator* acc, int mode, BlockView x, const BlockView* weights, const Block* block,
    Py_ssize_t fold,
) noexcept nogil:
    """Merge `acc.sums`, which were taken in this mode, into the moments."""
    cdef Py_ssize_t j, n = block.features
    cdef bint underflowed = take_flags(FE_UNDERFLOW)
    if mode & SUMS:
        if not check_sums(acc, n, underflowed):
            move_poor_shifts(acc, n)
            mode = sum_block(mode, acc, x, weights, block, fold, only_redo=True)
            check_sums(acc, n, take_flags(FE_UNDERFLOW) or underflowed)
            for j in range(n):
                if acc.redo[j] != 0:
                    measure_with_care(acc, j, x, weights, block)
        merge_sums(acc, n)
    if mode & EXTREMES:
        merge_extremes(acc, n)
    if mode & SKIP_INFINITIES:
        merge_infinities(acc, n)


cdef void measure_block(
    Accumulator* acc, int mode, BlockView x, const BlockView* weights, const Block* block,
    Py_ssize_t fold, bint first,
) noexcept nogil:
    """Add a block to the moments in `acc`. Any weights are as `gather_weights` leaves them."""
    mode = shift_and_sum(acc, mode, x, weights, block, fold, first)
    merge_block(acc, mode, x, weights, block, fold)


cdef inline bint measure_values(
    Moments* m, int mode, const real[:, ::contiguous] memory, const BlockView* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t row = position_in(memory, x.values)
    cdef double total, squares, move, shift = sample_row(&memory[row, 0], n)
    cdef Sums sums
    cdef int _attempt
    m[0] = no_moments()
    m.count = m.weight.value = n
    for _attempt in range(2):  # The second is shifted by the mean that the first found.
        sum_row(mode, memory, no_weights, row, n, shift, &sums, x.ahead)
        total, squares = sum_of_lanes(sums.sum), sum_of_lanes(sums.squares)
        move = total / n
        m.mean, m.m2 = two_sum(shift, move), two_sum(squares, -total * move)
        if cancels_little(total, move, squares) and is_safe(squares):
            if mode & EXTREMES:
                m.low, m.high = least_lane(sums.low), greatest_lane(sums.high)
            return True
        shift = m.mean.value
    return False


cdef bint measure_run(Moments* m, int mode, const BlockView* x, Py_ssize_t n) noexcept nogil:
    """Find the moments of a few adjacent values, without the set-up of a block. False if some are
    missing, or they are constant or near the limits of float64."""
    # The sums are taken in every mode, as they show whether a value is missing.
    if x.is_float32 and mode & EXTREMES:
        return measure_values[float](m, SUMS | EXTREMES, (<Memory>x.memory).floats, x, n)
    if x.is_float32:
        return measure_values[float](m, SUMS, (<Memory>x.memory).floats, x, n)
    if mode & EXTREMES:
        return measure_values[double](m, SUMS | EXTREMES, (<Memory>x.memory).doubles, x, n)
    return measure_values[double](m, SUMS, (<Memory>x.memory).doubles, x, n)


cdef bint fit_block(
    Accumulator* acc, BlockView x, const Block* block, Py_ssize_t fold, const FitSpec* spec,
    TileTransform* m,
) noexcept nogil:
    """The standard fit of a block that holds all examples of its features, straight from its sums.
    If some feature is not ordinary, it returns false and leaves the moments in `acc` instead."""
    cdef int mode = shift_and_sum(acc, SUMS, x, weights=NULL, block=block, fold=fold, first=True)
    if is_plain(spec) and not mode & SKIP_INFINITIES and fit_sums(
        spec[0], &acc.sums, block.features, m.center, m.remainder, m.scale
    ):
        return True
    clear_accumulator(acc, block.features)
    merge_block(acc, mode, x, weights=NULL, block=block, fold=fold)
    return False


cdef bint fit_sums(
    FitSpec spec, const LaneSums* sums, Py_ssize_t n,
    UnaliasedOut center, UnaliasedOut remainder, UnaliasedOut scale,
) noexcept nogil:
    """Gives the bits of `check_sums`, `merge_sums` and `fit_ordinary` together, or else false."""
    cdef Py_ssize_t j
    cdef double total, move, squares, count
    cdef Fitted fitted
    cdef bint ordinary
    cdef int64_t odd = 0
    for j in range(n):
        total, squares, count = sums.sum[j], sums.squares[j], sums.count[j]
        move = total / count
        ordinary = fit_standard(
            &spec, two_sum(sums.shift[j], move), squares - total * move, count, &fitted
        )
        center[j], remainder[j], scale[j] = fitted.center, fitted.remainder, fitted.scale
        odd |= -<int64_t>(not (ordinary & cancels_little(total, move, squares) & is_safe(squares)))
    return odd == 0


cdef bint fit_ordinary(
    const FitSpec* spec, const Accumulator* acc, Py_ssize_t n, TileTransform* m
) noexcept nogil:
    """The standard fit of a tile's n features, in a vector loop. False if the spec is another, or
    any feature is constant or has events; the tile then needs `fit_feature`."""
    return is_plain(spec) and fit_moments(spec[0], acc, n, m.center, m.remainder, m.scale)


cdef bint fit_moments(
    FitSpec spec, const Accumulator* acc, Py_ssize_t n,
    UnaliasedOut center, UnaliasedOut remainder, UnaliasedOut scale,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef Pair mean
    cdef Fitted fitted
    cdef bint ordinary
    cdef int64_t odd = 0
    for j in range(n):
        mean = Pair(acc.moments[<int>MEAN][j], acc.moments[<int>MEAN_REMAINDER][j])
        ordinary = fit_standard(
            &spec, mean, acc.moments[<int>M2][j], acc.moments[<int>WEIGHT][j], &fitted
        )
        center[j], remainder[j], scale[j] = fitted.center, fitted.remainder, fitted.scale
        odd |= -<int64_t>(not (
            ordinary & (acc.moments[<int>M2_EXPONENT][j] == 0)
            & (acc.moments[<int>POSITIVE_INFINITIES][j] == 0)
            & (acc.moments[<int>NEGATIVE_INFINITIES][j] == 0)
        ))
    return odd == 0


cdef void merge_stripe(
    UnaliasedAccumulator acc, Unaliased stripe, Py_ssize_t pitch, Py_ssize_t n
) noexcept nogil:
    """Add n columns of moments, whose rows are `pitch` apart, to those in `acc`."""
    cdef Py_ssize_t j, row
    cdef Moments both
    cdef bint is_plain_merge
    for j in range(n):  # This loop has no branches, so it vectorizes.
        both = moments_of(acc, j)
        is_plain_merge = merge_plainly(&both, read_moments(stripe + j, pitch))
        acc.redo[j] = 0.0 if is_plain_merge else NAN
        write_moments(both, <double*>acc.merged + j, PITCH)
    if not all_finite(acc.redo, n):
        for j in range(n):
            if acc.redo[j] != 0:
                both = merged(moments_of(acc, j), read_moments(stripe + j, pitch))
                write_moments(both, <double*>acc.merged + j, PITCH)
    for row in range(<int>MOMENTS):
        memcpy(acc.moments[row], acc.merged[row], n * sizeof(double))


cdef void clear_accumulator(Accumulator* acc, Py_ssize_t features) noexcept nogil:
    cdef int row
    for row in range(<int>MOMENTS):
        fill(acc.moments[row], features, initial(row))

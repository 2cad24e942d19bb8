# Adds one block to the moments of a tile, by the shifted-data algorithm: choose each feature's
# shift, sum x - shift and its square, check the sums, and merge them.
#
# A feature whose sums show a poor shift, overflow or underflow is done again, at worst by
# careful.pxd.
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..common.accumulator cimport (
    EXTREMES, SKIP_MISSING, SUMS, THOROUGH, WEIGHTED, Accumulator, LaneSums, UnaliasedAccumulator,
    add_moments, moments_of,
)
from ..common.block cimport Block, BlockView, line_in
from ..common.careful cimport Examples, careful_moments
from ..common.formula cimport Mapping
from ..common.loops cimport Loops, loops_in
from ..common.moments cimport (
    COUNT, HIGH, LOW, M2, M2_EXPONENT, M2_REMAINDER, MEAN, MEAN_REMAINDER, MOMENTS,
    NEGATIVE_INFINITIES, POSITIVE_INFINITIES, WEIGHT, WEIGHT_REMAINDER, Moments,
    Pair, cancels_little, initial, merge_plainly, no_moments, plus, read_moments, two_sum,
    write_moments,
)
from ..common.parameters cimport FitSpec, Fitted, fit_standard, is_plain
from ..common.platform cimport (
    FE_UNDERFLOW, SIMD_NAME, VECTOR, UnaliasedOut, ceil_div, fill, greater, is_finite, is_safe,
    lesser, real, take_flags,
)
from .bytes cimport measure_bytes
from .shifts cimport all_finite, choose_shifts

cdef const Loops* loops  # written only by `install`, at import


cdef bint check_sums(UnaliasedAccumulator acc, Py_ssize_t n, bint underflowed) noexcept nogil:
    """Work out each feature's update for `merge_sums`, and leave it in `acc.lanes`: the new mean
    as shift + sum, and what to add to the squared deviations, the count and the weight.

    False if some feature's sums cannot be trusted. `acc.redo` says which; their update is nil.
    """
    cdef Py_ssize_t j
    cdef double before, remainder, weight, offset, move, squares, total
    # A total of 0 means a constant feature, unless squares underflowed. Nothing equals NaN.
    cdef double trusted_zero = NAN if underflowed else 0.0
    for j in range(n):
        before = acc.moments[<int>WEIGHT][j]
        remainder = acc.moments[<int>MEAN_REMAINDER][j]
        weight = before + acc.found.weight[j]
        # Earlier values lie `remainder` from the shift on average, and join the sums as such.
        offset = acc.found.sum[j] + before * remainder
        squares = acc.found.squares[j] + before * remainder * remainder
        move = offset / (weight + (1.0 if weight == 0 else 0.0))
        total = acc.moments[<int>M2][j] + squares
        acc.redo[j] = 0.0 if (
            cancels_little(offset, move, total) & (is_safe(total) | (total == trusted_zero))
            & (acc.moments[<int>M2_EXPONENT][j] == 0)
        ) else NAN
        acc.lanes.shift[j] = acc.found.shift[j] * (0.0 if weight == 0 else 1.0)
        acc.lanes.sum[j], acc.lanes.squares[j] = move, squares - offset * move
        acc.lanes.count[j], acc.lanes.weight[j] = acc.found.count[j], acc.found.weight[j]
    if all_finite(acc.redo, n):
        return True
    for j in range(n):
        if acc.redo[j] != 0:
            acc.lanes.shift[j] = acc.moments[<int>MEAN][j]
            acc.lanes.sum[j] = acc.moments[<int>MEAN_REMAINDER][j]
            acc.lanes.squares[j] = acc.lanes.count[j] = acc.lanes.weight[j] = 0
    return False


cdef void merge_sums(UnaliasedAccumulator acc, Py_ssize_t n) noexcept nogil:
    """Apply the updates of `check_sums` to the moments."""
    cdef Py_ssize_t j
    cdef Pair mean, m2, weight
    for j in range(n):
        mean = two_sum(acc.lanes.shift[j], acc.lanes.sum[j])
        m2 = Pair(acc.moments[<int>M2][j], acc.moments[<int>M2_REMAINDER][j])
        m2 = plus(m2, acc.lanes.squares[j])
        weight = Pair(acc.moments[<int>WEIGHT][j], acc.moments[<int>WEIGHT_REMAINDER][j])
        weight = plus(weight, acc.lanes.weight[j])
        acc.moments[<int>MEAN][j], acc.moments[<int>MEAN_REMAINDER][j] = mean.value, mean.remainder
        acc.moments[<int>M2][j], acc.moments[<int>M2_REMAINDER][j] = m2.value, m2.remainder
        acc.moments[<int>WEIGHT][j] = weight.value
        acc.moments[<int>WEIGHT_REMAINDER][j] = weight.remainder
        acc.moments[<int>COUNT][j] += acc.lanes.count[j]


cdef bint merge_extremes(UnaliasedAccumulator acc, Py_ssize_t n) noexcept nogil:
    """Merge the block's finite extremes. False if some are infinite, and need `add_infinities`."""
    cdef Py_ssize_t j
    cdef double low, high
    cdef int64_t infinite = 0
    for j in range(n):
        low, high = acc.found.low[j], acc.found.high[j]
        infinite |= -<int64_t>((low == -INFINITY) | (high == INFINITY))
        low = INFINITY if low == -INFINITY else low
        high = -INFINITY if high == INFINITY else high
        acc.moments[<int>LOW][j] = lesser(low, acc.moments[<int>LOW][j])
        acc.moments[<int>HIGH][j] = greater(high, acc.moments[<int>HIGH][j])
    return infinite == 0


cdef void add_infinities(
    Accumulator* acc, Py_ssize_t j, const real* x, Examples examples, int mode
) noexcept nogil:
    """Count one feature's infinities, and if the mode asks, find the extremes of the rest."""
    cdef const double* w = examples.weights
    cdef Py_ssize_t i, n = examples.count, step = examples.step, w_step = examples.weight_step
    cdef int positive = 0, negative = 0
    cdef double low = acc.moments[<int>LOW][j], high = acc.moments[<int>HIGH][j]
    for i in range(n):
        positive += x[i * step] == <real>INFINITY
        negative += x[i * step] == <real>-INFINITY
    if mode & EXTREMES:
        for i in range(n):
            if is_finite(x[i * step]) and (w == NULL or w[i * w_step] > 0):
                low, high = lesser(x[i * step], low), greater(x[i * step], high)
    acc.moments[<int>POSITIVE_INFINITIES][j] += positive
    acc.moments[<int>NEGATIVE_INFINITIES][j] += negative
    acc.moments[<int>LOW][j], acc.moments[<int>HIGH][j] = low, high


cdef bint accumulate_again(
    Accumulator* acc, int mode, Py_ssize_t j, BlockView x, const Block* block
) noexcept nogil:
    """Sum feature j's line again, shifted by its own mean, and merge it. That mends a poor shift,
    which is usual where the data has a trend. False if the feature needs more care than that.

    It overwrites feature 0 in `acc.found`, which the caller must be done with.
    """
    cdef LaneSums* found = &acc.found
    cdef Block line = block[0]
    cdef Moments m = no_moments()
    if block.across or mode & WEIGHTED or found.count[j] == 0:
        return False
    if mode & EXTREMES and (found.low[j] == -INFINITY or found.high[j] == INFINITY):
        return False
    m.count = m.weight.value = found.count[j]
    found.shift[0] = found.shift[j] + found.sum[j] / m.count
    line.features = line.lines = 1
    x.values = line_in(x, j)
    loops.accumulate_block(mode, acc, x, w=NULL, block=&line, fold=1)
    cdef double move = found.sum[0] / m.count
    if not (cancels_little(found.sum[0], move, found.squares[0]) and is_safe(found.squares[0])):
        return False
    m.mean = two_sum(found.shift[0], move)
    m.m2 = two_sum(found.squares[0], -found.sum[0] * move)
    add_moments(acc, j, m)
    return True


cdef int shift_and_accumulate(
    Accumulator* acc, int mode, BlockView x, const double* w, const Block* block, Py_ssize_t fold,
    bint first,
) noexcept nogil:
    """Choose the shifts, and leave the block's sums in `acc.found`. Returns the mode that it took,
    which is THOROUGH if values are missing."""
    cdef Py_ssize_t step = x.stride if block.across else 1
    cdef Py_ssize_t feature_step = 1 if block.across else x.stride
    if mode & SUMS:
        if x.is_float32:
            choose_shifts(acc, <const float*>x.values, block, step, feature_step, first)
        else:
            choose_shifts(acc, <const double*>x.values, block, step, feature_step, first)
        take_flags(FE_UNDERFLOW)  # cleared, so that `check_sums` learns of this block's alone
    # First assume that nothing is missing: 1.6x as fast on a fit of clean data in cache. Giving
    # that up after one failure is 1.2x as fast where values are missing.
    if not mode & EXTREMES and not acc.met_missing:
        loops.accumulate_block(mode, acc, x, w, block, fold)
        acc.met_missing = not all_finite(acc.found.sum, block.features)
        if not acc.met_missing:
            return mode
    if not mode & EXTREMES:
        mode |= THOROUGH  # gives the same bits on clean data
    loops.accumulate_block(mode, acc, x, w, block, fold)
    return mode


cdef void merge_block(
    Accumulator* acc, int wanted, int mode, BlockView x, const double* w, const Block* block
) noexcept nogil:
    """Merge `acc.found`, which was taken in `mode` when the `wanted` mode was asked for."""
    cdef Py_ssize_t j, n = block.features
    cdef LaneSums* found = &acc.found
    cdef bint sound = True, finite = True
    if mode & SUMS:
        if not mode & SKIP_MISSING:
            fill(found.count, n, block.examples)
        if not mode & WEIGHTED:
            memcpy(found.weight, found.count, n * sizeof(double))
        sound = check_sums(acc, n, underflowed=take_flags(FE_UNDERFLOW))
        merge_sums(acc, n)
    if mode & EXTREMES:
        finite = merge_extremes(acc, n)
    if sound and finite:
        return

    cdef Py_ssize_t feature_step = 1 if block.across else x.stride
    cdef Examples examples = Examples(
        count=block.examples, step=x.stride if block.across else 1,
        weights=w, weight_step=n if block.across else 1,  # all features have the same weights
    )
    for j in range(n):
        if not sound and acc.redo[j] != 0:
            if accumulate_again(acc, mode, j, x, block):
                continue
            if x.is_float32:
                add_moments(acc, j, careful_moments(<float*>x.values + j * feature_step, examples))
            else:
                add_moments(acc, j, careful_moments(<double*>x.values + j * feature_step, examples))
        elif not finite and (found.low[j] == -INFINITY or found.high[j] == INFINITY):
            if x.is_float32:
                add_infinities(acc, j, <float*>x.values + j * feature_step, examples, wanted)
            else:
                add_infinities(acc, j, <double*>x.values + j * feature_step, examples, wanted)


cdef void measure_block(
    Accumulator* acc, int mode, BlockView x, const double* w,
    const Block* block, Py_ssize_t fold, bint first,
) noexcept nogil:
    """Add a block to the moments in `acc`. The weights `w` are as `gather_weights` leaves them."""
    cdef int taken = shift_and_accumulate(acc, mode, x, w, block, fold, first)
    merge_block(acc, wanted=mode, mode=taken, x=x, w=w, block=block)


cdef bint fit_block(
    Accumulator* acc, BlockView x, const Block* block, Py_ssize_t fold, const FitSpec* spec,
    Mapping* m,
) noexcept nogil:
    """The standard fit of a block that holds all examples of its features, straight from its sums.
    If some feature is not ordinary, it returns false and leaves the moments in `acc` instead."""
    cdef int taken = shift_and_accumulate(acc, SUMS, x, w=NULL, block=block, fold=fold, first=True)
    if taken == SUMS and is_plain(spec) and fit_sums(
        spec[0], &acc.found, block, m.center, m.remainder, m.scale
    ):
        return True
    clear_accumulator(acc, block.features)
    merge_block(acc, wanted=SUMS, mode=taken, x=x, w=NULL, block=block)
    return False


cdef bint fit_sums(
    FitSpec spec, const LaneSums* found, const Block* block,
    UnaliasedOut center, UnaliasedOut remainder, UnaliasedOut scale,
) noexcept nogil:
    """Gives the bits of `check_sums`, `merge_sums` and `fit_ordinary` together, or else false."""
    cdef Py_ssize_t j, n = block.features
    cdef double total, move, squares, count = block.examples
    cdef Fitted fitted
    cdef bint ordinary
    cdef int64_t odd = 0
    for j in range(n):
        total, squares = found.sum[j], found.squares[j]
        move = (total + 0.0) / count
        ordinary = fit_standard(
            &spec, two_sum(found.shift[j], move), squares - total * move, count, &fitted
        )
        center[j], remainder[j], scale[j] = fitted.center, fitted.remainder, fitted.scale
        odd |= -<int64_t>(not (ordinary & cancels_little(total, move, squares) & is_safe(squares)))
    return odd == 0


cdef bint fit_ordinary(
    const FitSpec* spec, const Accumulator* acc, Py_ssize_t n, Mapping* m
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
    Accumulator* acc, const double* stripe, Py_ssize_t pitch, Py_ssize_t n
) noexcept nogil:
    """Add n columns of moments, whose rows are `pitch` apart, to those in `acc`."""
    cdef double more[<int>MOMENTS][VECTOR]
    cdef double both[<int>MOMENTS][VECTOR]
    cdef double plain[VECTOR]  # NaN for a feature that needs the general merge
    cdef Py_ssize_t vector, first, j, count
    cdef Moments m
    cdef int row
    for vector in range(ceil_div(n, VECTOR)):
        first, count = vector * VECTOR, min(<Py_ssize_t>VECTOR, n - vector * VECTOR)
        for row in range(<int>MOMENTS):
            for j in range(count):
                more[row][j] = stripe[row * pitch + first + j]
        for j in range(count):
            m = moments_of(acc, first + j)
            plain[j] = 0.0 if merge_plainly(&m, read_moments(<double*>more + j, VECTOR)) else NAN
            write_moments(m, <double*>both + j, VECTOR)
        if all_finite(plain, count):
            for row in range(<int>MOMENTS):
                for j in range(count):
                    acc.moments[row][first + j] = both[row][j]
        else:
            for j in range(first, first + count):
                add_moments(acc, j, read_moments(stripe + j, pitch))


cdef void clear_accumulator(Accumulator* acc, Py_ssize_t features) noexcept nogil:
    cdef int row
    for row in range(<int>MOMENTS):
        fill(acc.moments[row], features, initial(row))


def install(table):
    global loops
    cdef Loops* filled = loops_in(table)
    filled.measure_block, filled.measure_bytes = measure_block, measure_bytes
    filled.fit_ordinary, filled.clear_accumulator = fit_ordinary, clear_accumulator
    filled.fit_block, filled.merge_stripe = fit_block, merge_stripe
    loops = filled
    return SIMD_NAME.decode()

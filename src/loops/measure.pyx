# Adds one block to the moments of a tile: choose pivots, tally, check, merge.
#
# The pivot is the running mean, or for a tile's first block a sample's mean. A feature whose
# tallies show a poor pivot, overflow or underflow is redone by careful.pxd.
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..common.accumulator cimport (
    EXTREMES, SKIP_MISSING, SUMS, THOROUGH, WEIGHTED, Accumulator, Tallies, UnaliasedAccumulator,
    merge_into,
)
from ..common.block cimport Block, BlockView
from ..common.careful cimport careful_moments
from ..common.formula cimport Mapping
from ..common.loops cimport Loops, loops_in
from ..common.moments cimport (
    COUNT, HIGH, LOW, M2, M2_EXPONENT, M2_REMAINDER, MEAN, MEAN_REMAINDER, MOMENTS,
    NEGATIVE_INFINITIES, POSITIVE_INFINITIES, ROUNDING_HIGH, WEIGHT, WEIGHT_REMAINDER, Moments,
    Pair, exact_sum, initial, no_moments, plus,
)
from ..common.parameters cimport FitSpec
from ..common.platform cimport (
    FE_UNDERFLOW, HUGE, SIMD_NAME, STRIP, TINY, UnaliasedOut, fill, greater, is_finite, lesser,
    real, take_flags,
)
from .bytes cimport measure_bytes

cdef const Loops* loops


cdef inline double mean_of_eight(const real* x, Py_ssize_t gap) noexcept nogil:
    """Pairwise, so that it is exact for a constant."""
    return 0.125 * (
        ((<double>x[0] + x[gap]) + (<double>x[2 * gap] + x[3 * gap]))
        + ((<double>x[4 * gap] + x[5 * gap]) + (<double>x[6 * gap] + x[7 * gap]))
    )


cdef inline double mean_of_strip(const real* x) noexcept nogil:
    cdef real sums[4]
    cdef int j
    for j in range(4):
        sums[j] = (x[j] + x[j + 4]) + (x[j + 8] + x[j + 12])
    return 0.0625 * ((sums[0] + sums[2]) + (sums[1] + sums[3]))


cdef double mean_of_usable(const real* x, Py_ssize_t n, Py_ssize_t gap) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    cdef double first = 0, total = 0
    for i in range(n):
        if is_finite(x[i * gap]):
            first = first if count else x[i * gap]
            total += x[i * gap] - first
            count += 1
    return first + total / count if count else 0.0


cdef void mean_of_few(
    UnaliasedOut mean, const real* x, Py_ssize_t n, Py_ssize_t count, Py_ssize_t gap,
    Py_ssize_t step,
) noexcept nogil:
    """From the first value, so that it is exact for a constant."""
    cdef Py_ssize_t i, j
    fill(mean, n, 0)
    for i in range(1, count):
        for j in range(n):
            mean[j] += <double>x[i * gap + j * step] - x[j * step]
    for j in range(n):
        mean[j] = x[j * step] + mean[j] * (1.0 / count)


cdef void choose_pivots(
    UnaliasedAccumulator acc, const real* x, const Block* block,
    Py_ssize_t example_step, Py_ssize_t feature_step, bint first,
) noexcept nogil:
    cdef Py_ssize_t j, n = block.features, sample = min(8, block.examples)
    cdef Py_ssize_t gap = block.examples // sample * example_step
    cdef double* pivot = acc.found.pivot
    if not first:
        for j in range(n):
            pivot[j] = acc.moments[<int>MEAN][j] if acc.moments[<int>WEIGHT][j] > 0 else NAN
    elif block.examples < (8 if block.across else STRIP):
        mean_of_few(pivot, x, n, sample, gap, feature_step)
    elif block.across:
        for j in range(n):
            pivot[j] = mean_of_eight(x + j, gap)
    else:  # from the start alone, as the rest may still be on its way from memory
        for j in range(n):
            pivot[j] = mean_of_strip(x + j * feature_step)
    if not all_finite(pivot, n):
        for j in range(n):
            if not is_finite(pivot[j]):
                pivot[j] = mean_of_usable(x + j * feature_step, sample, gap)


cdef bint all_finite(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef int64_t found = 0
    for j in range(n):
        found |= -<int64_t>(not is_finite(values[j]))
    return found == 0


cdef bint check_sums(UnaliasedAccumulator acc, Py_ssize_t n, bint underflowed) noexcept nogil:
    """Leave in `lanes` what each feature gains: a mean, as pivot and sum, and its squares. False
    if some feature's sums cannot be trusted; `redo` says which, and those gain nothing."""
    cdef Py_ssize_t j
    cdef double before, remainder, weight, offset, move, squares, total
    cdef double trusted_zero = NAN if underflowed else 0.0
    for j in range(n):
        before = acc.moments[<int>WEIGHT][j]
        remainder = acc.moments[<int>MEAN_REMAINDER][j]
        weight = before + acc.found.weight[j]
        # Earlier values lie `remainder` from the pivot on average, and join the sums as such.
        offset = acc.found.sum[j] + before * remainder
        squares = acc.found.squares[j] + before * remainder * remainder
        move = offset / (weight + (1.0 if weight == 0 else 0.0))
        total = acc.moments[<int>M2][j] + squares
        acc.redo[j] = 0.0 if (
            (2 * offset * move <= total)  # subtracting it cancels one bit at most
            & (total < HUGE) & ((total > TINY) | (total == trusted_zero))
            & (acc.moments[<int>M2_EXPONENT][j] == 0)
        ) else NAN
        acc.lanes.pivot[j] = acc.found.pivot[j] * (0.0 if weight == 0 else 1.0)
        acc.lanes.sum[j], acc.lanes.squares[j] = move, squares - offset * move
        acc.lanes.count[j], acc.lanes.weight[j] = acc.found.count[j], acc.found.weight[j]
    if all_finite(acc.redo, n):
        return True
    for j in range(n):
        if acc.redo[j] != 0:
            acc.lanes.pivot[j] = acc.moments[<int>MEAN][j]
            acc.lanes.sum[j] = acc.moments[<int>MEAN_REMAINDER][j]
            acc.lanes.squares[j] = acc.lanes.count[j] = acc.lanes.weight[j] = 0
    return False


cdef void merge_sums(UnaliasedAccumulator acc, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef Pair mean, m2, weight
    for j in range(n):
        mean = exact_sum(acc.lanes.pivot[j], acc.lanes.sum[j])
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
    """False if some feature held infinities: its extremes are then left for later."""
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
    Accumulator* acc, Py_ssize_t j, const real* x, const double* w, Py_ssize_t n, Py_ssize_t step,
    Py_ssize_t w_step, bint extremes,
) noexcept nogil:
    """Count one feature's infinities, and find the extremes that they hid."""
    cdef Py_ssize_t i
    cdef int positive = 0, negative = 0
    cdef double low = acc.moments[<int>LOW][j], high = acc.moments[<int>HIGH][j]
    for i in range(n):
        positive += x[i * step] == <real>INFINITY
        negative += x[i * step] == <real>-INFINITY
    for i in range(n if extremes else 0):
        if is_finite(x[i * step]) and (w == NULL or w[i * w_step] > 0):
            low, high = lesser(x[i * step], low), greater(x[i * step], high)
    acc.moments[<int>POSITIVE_INFINITIES][j] += positive
    acc.moments[<int>NEGATIVE_INFINITIES][j] += negative
    acc.moments[<int>LOW][j], acc.moments[<int>HIGH][j] = low, high


cdef bint tally_again(
    Accumulator* acc, int mode, Py_ssize_t j, BlockView x, const Block* block
) noexcept nogil:
    """Mend a poor pivot, which is usual where a run has a trend. Takes the place of the first
    feature's tallies; false if this one needs more care than that."""
    cdef Tallies* found = &acc.found
    cdef Block run = block[0]
    cdef Moments m = no_moments()
    if block.across or mode & WEIGHTED or found.count[j] == 0:
        return False
    if mode & EXTREMES and (found.low[j] == -INFINITY or found.high[j] == INFINITY):
        return False
    m.count = m.weight.value = found.count[j]
    found.pivot[0] = found.pivot[j] + found.sum[j] / m.count
    run.features = run.lines = 1
    x.values = <char*>x.values + j * x.stride * (4 if x.is_float32 else 8)
    loops.tally_block(mode, acc, x, NULL, &run, 1)
    cdef double move = found.sum[0] / m.count
    if not (2 * found.sum[0] * move <= found.squares[0] and TINY < found.squares[0] < HUGE):
        return False
    m.mean = exact_sum(found.pivot[0], move)
    m.m2 = exact_sum(found.squares[0], -found.sum[0] * move)
    merge_into(acc, j, m)
    return True


cdef int tally_round_pivots(
    Accumulator* acc, int mode, BlockView x, const double* w, const Block* block, Py_ssize_t fold,
    bint first,
) noexcept nogil:
    """Returns the mode that it took."""
    cdef Py_ssize_t step = x.stride if block.across else 1
    cdef Py_ssize_t feature_step = 1 if block.across else x.stride
    if mode & SUMS:
        if x.is_float32:
            choose_pivots(acc, <const float*>x.values, block, step, feature_step, first)
        else:
            choose_pivots(acc, <const double*>x.values, block, step, feature_step, first)
        take_flags(FE_UNDERFLOW)  # a zero sum of squares means a constant, unless they underflowed
    if not mode & EXTREMES and not acc.met_missing:
        loops.tally_block(mode, acc, x, w, block, fold)
        acc.met_missing = not all_finite(acc.found.sum, block.features)
        if not acc.met_missing:
            return mode
    if not mode & EXTREMES:
        mode |= THOROUGH  # gives the same bits on clean data, so it need never be undone
    loops.tally_block(mode, acc, x, w, block, fold)
    return mode


cdef void merge_tallies(
    Accumulator* acc, int wanted, int mode, const real* x, BlockView view, const double* w,
    const Block* block,
) noexcept nogil:
    cdef Py_ssize_t j, n = block.features
    cdef Py_ssize_t step = view.stride if block.across else 1
    cdef Py_ssize_t feature_step = 1 if block.across else view.stride
    cdef Py_ssize_t w_step = n if block.across else 1  # any feature's weights will do
    cdef Tallies* found = &acc.found
    cdef bint sound = True, finite = True
    if mode & SUMS:
        if not mode & SKIP_MISSING:
            fill(found.count, n, block.examples)
        if not mode & WEIGHTED:
            memcpy(found.weight, found.count, n * sizeof(double))
        sound = check_sums(acc, n, take_flags(FE_UNDERFLOW))
        merge_sums(acc, n)
    if mode & EXTREMES:
        finite = merge_extremes(acc, n)
    for j in range(0 if sound and finite else n):
        if not sound and acc.redo[j] != 0:
            if not tally_again(acc, mode, j, view, block):
                merge_into(
                    acc, j, careful_moments(x + j * feature_step, w, block.examples, step, w_step)
                )
        elif not finite and (found.low[j] == -INFINITY or found.high[j] == INFINITY):
            add_infinities(
                acc, j, x + j * feature_step, w, block.examples, step, w_step, wanted & EXTREMES
            )


cdef void measure_block(
    Accumulator* acc, int mode, BlockView x, const double* w,
    const Block* block, Py_ssize_t fold, bint first,
) noexcept nogil:
    cdef int taken = tally_round_pivots(acc, mode, x, w, block, fold, first)
    if x.is_float32:
        merge_tallies(acc, mode, taken, <float*>x.values, x, w, block)
    else:
        merge_tallies(acc, mode, taken, <double*>x.values, x, w, block)


cdef bint fit_block(
    Accumulator* acc, BlockView x, const Block* block, Py_ssize_t fold, const FitSpec* spec,
    Mapping* m,
) noexcept nogil:
    """For a block that has all examples of its features, whose moments would cost as much as
    their few values. Either fits "standard" from the tallies, or leaves the moments in `acc`."""
    cdef int taken = tally_round_pivots(acc, SUMS, x, NULL, block, fold, True)
    if taken == SUMS and fit_tallies(
        spec, &acc.found, block.examples, block.features, m.center, m.remainder, m.scale
    ):
        return True
    clear_accumulator(acc, block.features)
    if x.is_float32:
        merge_tallies(acc, SUMS, taken, <float*>x.values, x, NULL, block)
    else:
        merge_tallies(acc, SUMS, taken, <double*>x.values, x, NULL, block)
    return False


cdef bint fit_tallies(
    const FitSpec* spec, const Tallies* found, double count, Py_ssize_t n,
    UnaliasedOut center, UnaliasedOut remainder, UnaliasedOut scale,
) noexcept nogil:
    """The bits of `check_sums`, `merge_sums` and `fit_ordinary`, where none meets trouble."""
    cdef Py_ssize_t j
    cdef double move, squares, variance, divisor = count - spec.ddof, epsilon = spec.epsilon
    cdef Pair mean
    cdef int64_t odd = 0
    for j in range(n):
        move, squares = (found.sum[j] + 0.0) / count, found.squares[j]
        mean, variance = exact_sum(found.pivot[j], move), (squares - found.sum[j] * move) / divisor
        center[j], remainder[j], scale[j] = mean.value, mean.remainder, sqrt(variance) + epsilon
        odd |= -<int64_t>(not (
            (2 * found.sum[j] * move <= squares) & (squares > TINY) & (squares < HUGE)
            & (variance > TINY) & (variance < HUGE)
        ))
    return odd == 0 and epsilon < 1 and spec.center and spec.scale


cdef bint fit_ordinary(
    const FitSpec* spec, const Accumulator* acc, Py_ssize_t n,
    UnaliasedOut center, UnaliasedOut remainder, UnaliasedOut scale,
) noexcept nogil:
    """What `fit_feature` gives for "standard", in a vector loop. False if any feature is
    constant or otherwise out of the ordinary, and the tile needs `fit_feature` after all."""
    cdef Py_ssize_t j
    cdef double variance, ddof = spec.ddof, epsilon = spec.epsilon
    cdef int64_t odd = 0
    for j in range(n):
        variance = acc.moments[<int>M2][j] / (acc.moments[<int>WEIGHT][j] - ddof)
        center[j], remainder[j] = acc.moments[<int>MEAN][j], acc.moments[<int>MEAN_REMAINDER][j]
        scale[j] = sqrt(variance) + epsilon
        odd |= -<int64_t>(not (
            (variance > TINY) & (variance < HUGE) & (acc.moments[<int>M2_EXPONENT][j] == 0)
            & (acc.moments[<int>POSITIVE_INFINITIES][j] == 0)
            & (acc.moments[<int>NEGATIVE_INFINITIES][j] == 0)
            & (acc.moments[<int>ROUNDING_HIGH][j] == -INFINITY)
        ))
    return odd == 0 and epsilon < 1 and spec.center and spec.scale


cdef void clear_accumulator(Accumulator* acc, Py_ssize_t features) noexcept nogil:
    cdef int row
    for row in range(<int>MOMENTS):
        fill(acc.moments[row], features, initial(row))


def install(table):
    global loops
    cdef Loops* filled = loops_in(table)
    filled.measure_block, filled.measure_bytes = measure_block, measure_bytes
    filled.fit_ordinary, filled.clear_accumulator = fit_ordinary, clear_accumulator
    filled.fit_block = fit_block
    loops = filled
    return SIMD_NAME.decode()

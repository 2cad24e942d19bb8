# Adds one block to the moments of a tile: choose pivots, tally, check, merge.
#
# The pivot is the running mean, or for a tile's first block a sample's mean. A feature whose
# tallies show a poor pivot, an infinity, overflow or underflow is redone by careful.pxd.
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..common.accumulator cimport (
    EXTREMES, SKIP_NAN, SUMS, WEIGHTED, Accumulator, Tallies, UnaliasedAccumulator, merge_into,
)
from ..common.block cimport Block, BlockView
from ..common.loops cimport Loops, loops_in
from ..common.moments cimport (
    COUNT, HIGH, LOW, M2, M2_EXPONENT, M2_REMAINDER, MEAN, MEAN_REMAINDER, NEGATIVE_INFINITIES,
    POSITIVE_INFINITIES, ROUNDING_HIGH, WEIGHT, WEIGHT_REMAINDER, Pair, exact_sum, plus,
)
from ..common.parameters cimport FitSpec
from ..common.platform cimport (
    HUGE, SIMD_NAME, TINY, UnaliasedOut, fill, greater, is_finite, lesser, real,
)
from .bytes cimport measure_bytes
from .careful cimport careful_moments
from .tally cimport tally_block

cdef extern from "<fenv.h>" nogil:
    int FE_UNDERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)


cdef inline double mean_of_eight(const real* x, Py_ssize_t gap) noexcept nogil:
    """Pairwise, so that it is exact for a constant."""
    return 0.125 * (
        ((<double>x[0] + x[gap]) + (<double>x[2 * gap] + x[3 * gap]))
        + ((<double>x[4 * gap] + x[5 * gap]) + (<double>x[6 * gap] + x[7 * gap]))
    )


cdef double mean_of_usable(const real* x, Py_ssize_t n, Py_ssize_t gap) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    cdef double first = 0, total = 0
    for i in range(n):
        if is_finite(x[i * gap]):
            first = first if count else x[i * gap]
            total += x[i * gap] - first
            count += 1
    return first + total / count if count else 0.0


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
    elif sample < 8:
        fill(pivot, n, NAN)
    elif block.across:
        for j in range(n):
            pivot[j] = mean_of_eight(x + j, gap)
    else:
        for j in range(n):
            pivot[j] = mean_of_eight(x + j * feature_step, gap)
    if any_nan(pivot, n):
        for j in range(n):
            if pivot[j] != pivot[j]:
                pivot[j] = mean_of_usable(x + j * feature_step, sample, gap)


cdef inline bint any_nan(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef int64_t found = 0
    for j in range(n):
        found |= -<int64_t>(values[j] != values[j])
    return found != 0


cdef void merge_sums(
    UnaliasedAccumulator acc, Py_ssize_t n, bint weighted, bint underflowed
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double before, remainder, added, offset, move, squares, total
    cdef double trusted_zero = NAN if underflowed else 0.0
    cdef Pair mean, m2, weight
    cdef bint sound
    for j in range(n):
        before = acc.moments[<int>WEIGHT][j]
        remainder = acc.moments[<int>MEAN_REMAINDER][j]
        m2 = Pair(acc.moments[<int>M2][j], acc.moments[<int>M2_REMAINDER][j])
        added = acc.found.weight[j]
        # Earlier values lie `remainder` from the pivot on average, and join the sums as such.
        offset = acc.found.sum[j] + before * remainder
        squares = acc.found.squares[j] + before * remainder * remainder
        move = offset / (before + added)
        total = m2.value + squares
        sound = (
            (2 * offset * move <= total)  # subtracting it cancels one bit at most
            & (total < HUGE) & ((total > TINY) | (total == trusted_zero))
            & (acc.moments[<int>M2_EXPONENT][j] == 0)
        )
        mean = exact_sum(acc.found.pivot[j], move)
        m2 = plus(m2, squares - offset * move if sound else 0.0)
        acc.moments[<int>M2][j], acc.moments[<int>M2_REMAINDER][j] = m2.value, m2.remainder
        acc.moments[<int>MEAN][j] = mean.value if sound else acc.moments[<int>MEAN][j]
        acc.moments[<int>MEAN_REMAINDER][j] = mean.remainder if sound else remainder
        acc.moments[<int>COUNT][j] += acc.found.count[j] if sound else 0.0
        acc.redo[j] = 0.0 if sound else 1.0
    if not weighted:
        memcpy(acc.moments[<int>WEIGHT], acc.moments[<int>COUNT], n * sizeof(double))
        return
    for j in range(n):
        weight = Pair(acc.moments[<int>WEIGHT][j], acc.moments[<int>WEIGHT_REMAINDER][j])
        weight = plus(weight, 0.0 if acc.redo[j] else acc.found.weight[j])
        acc.moments[<int>WEIGHT][j] = weight.value
        acc.moments[<int>WEIGHT_REMAINDER][j] = weight.remainder


cdef void merge_extremes(UnaliasedAccumulator acc, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef double low, high
    for j in range(n):
        low, high = acc.found.low[j], acc.found.high[j]
        acc.redo[j] = 1.0 if (low == -INFINITY) | (high == INFINITY) else acc.redo[j]
        low = INFINITY if low == -INFINITY else low
        high = -INFINITY if high == INFINITY else high
        acc.moments[<int>LOW][j] = lesser(low, acc.moments[<int>LOW][j])
        acc.moments[<int>HIGH][j] = greater(high, acc.moments[<int>HIGH][j])


cdef void measure_values(
    Accumulator* acc, int mode, const real* x, const double* w,
    const Block* block, Py_ssize_t stride, Py_ssize_t fold, bint first,
) noexcept nogil:
    cdef Py_ssize_t j, at, n = block.features
    cdef Py_ssize_t example_step = stride if block.across else 1
    cdef Py_ssize_t feature_step = 1 if block.across else stride
    cdef Tallies* found = &acc.found
    if mode & SUMS:
        choose_pivots(acc, x, block, example_step, feature_step, first)
        # A zero sum of squares means a constant, unless the squares underflowed.
        if fetestexcept(FE_UNDERFLOW):
            feclearexcept(FE_UNDERFLOW)
    if mode == SUMS and acc.met_nan:
        mode |= SKIP_NAN  # gives the same bits on clean data, so it need never be undone
    tally_block(mode, found, &acc.lanes, x, w, block, stride, fold)
    if mode == SUMS and any_nan(found.sum, n):
        acc.met_nan = True
        measure_values(acc, mode, x, w, block, stride, fold, first)
        return

    if mode & SUMS:
        if not mode & SKIP_NAN:
            fill(found.count, n, block.examples)
        if not mode & WEIGHTED:
            memcpy(found.weight, found.count, n * sizeof(double))
        merge_sums(acc, n, mode & WEIGHTED, fetestexcept(FE_UNDERFLOW))
    else:
        fill(acc.redo, n, 0)
    if mode & EXTREMES:
        merge_extremes(acc, n)
    for j in range(n):
        if acc.redo[j]:
            at = j * feature_step
            merge_into(acc, j, careful_moments(
                x + at, w + at if w != NULL else w, block.examples, example_step
            ))


cdef void measure_block(
    Accumulator* acc, int mode, BlockView x, const double* w,
    const Block* block, Py_ssize_t fold, bint first,
) noexcept nogil:
    if x.is_float32:
        measure_values(acc, mode, <float*>x.values, w, block, x.stride, fold, first)
    else:
        measure_values(acc, mode, <double*>x.values, w, block, x.stride, fold, first)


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


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.measure_block, loops.measure_bytes = measure_block, measure_bytes
    loops.fit_ordinary = fit_ordinary
    return SIMD_NAME.decode()

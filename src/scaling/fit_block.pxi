# The quick way to the standard fit of a tile, for when none of its features needs special care.
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from ..arrays.block cimport Block, BlockView
from ..runtime.platform cimport UnaliasedOut, fill, is_safe
from .accumulator cimport SKIP_INFINITIES, SUMS, Accumulator
from .formula cimport TileTransform
from .moments cimport (
    M2, M2_EXPONENT, MEAN, MEAN_REMAINDER, NEGATIVE_INFINITIES, POSITIVE_INFINITIES, WEIGHT, Pair,
)
from .parameters cimport STANDARD, FitSpec, noise_level


cdef bint fit_block(
    Accumulator* acc, BlockView x, const Block* block, Py_ssize_t joined_rows, const FitSpec* spec,
    TileTransform* transform,
) noexcept nogil:
    """Fit a block that holds all examples of its features, straight from its sums.

    Where `fit_regular` fails, return false and leave the moments in `acc` instead.
    """
    cdef Summation summation = Summation(acc, SUMS, x, NULL, block, joined_rows, only_redo=False)
    choose_shifts(acc, x, block, first=True)
    sum_block(&summation)
    if not summation.mode & SKIP_INFINITIES and fit_regular(
        spec[0], acc, block.features, transform.center, transform.remainder, transform.scale,
        from_sums=True,
    ):
        return True
    clear_accumulator(acc, block.features)
    merge_block(&summation)
    return False


cdef bint fit_tile(
    const FitSpec* spec, const Accumulator* acc, Py_ssize_t n, TileTransform* transform
) noexcept nogil:
    return fit_regular(
        spec[0], acc, n, transform.center, transform.remainder, transform.scale, from_sums=False
    )


cdef inline bint fit_regular(
    FitSpec spec, const Accumulator* acc, Py_ssize_t n, UnaliasedOut center, UnaliasedOut remainder,
    UnaliasedOut scale, bint from_sums,
) noexcept nogil:
    """Give n features the bits that `parameters_from_moments` would, in a loop that vectorizes.

    Return false unless the fit is the standard one and every feature is regular: it has a spread,
    no infinities, and no statistic near the limits of float64.
    """
    cdef Py_ssize_t j
    cdef double weight, variance
    cdef Pair mean, m2
    cdef bint is_regular
    cdef int64_t irregular = 0
    if not (spec.rule == STANDARD and spec.epsilon < 1):
        return False
    for j in range(n):
        if from_sums:
            weight = acc.sums.count[j]
            is_regular = is_safe(acc.sums.squares[j]) & mean_and_m2(
                acc.sums.shift[j], acc.sums.sum[j], acc.sums.squares[j], weight, 0, &mean, &m2
            )
        else:
            weight, m2.value = acc.moments[WEIGHT][j], acc.moments[M2][j]
            mean = Pair(acc.moments[MEAN][j], acc.moments[MEAN_REMAINDER][j])
            is_regular = (acc.moments[M2_EXPONENT][j] == 0) & (
                acc.moments[POSITIVE_INFINITIES][j] + acc.moments[NEGATIVE_INFINITIES][j] == 0
            )
        variance = m2.value / (weight - spec.ddof)
        is_regular &= is_safe(variance) & (sqrt(variance) > noise_level(mean.value))
        irregular |= -<int64_t>(not is_regular)
        center[j], remainder[j] = mean.value, mean.remainder
        scale[j] = sqrt(variance) + spec.epsilon
    if not spec.center:
        fill(center, n, 0)
        fill(remainder, n, 0)
    if not spec.scale:
        fill(scale, n, 1)
    return irregular == 0

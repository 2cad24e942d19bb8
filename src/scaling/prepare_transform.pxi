# Chooses the steps for a tile's parameters, and works out what those steps need.
#
# Division is slow, so the loops multiply. The reciprocal of the scale is kept as the sum of two
# floats, and d / scale is fma(d, reciprocal, d * rest), as in Brisebarre, Muller and Raina. That is
# the quotient to the last bit, with vanishingly rare exceptions. The first part is taken a little
# low, so that the rest is positive: a negative one would turn an infinite d into NaN.
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs, fabsf, fma, signbit
from libc.stdint cimport int32_t, int64_t

from ..runtime.loop_table cimport Usage
from ..runtime.platform cimport (
    HUGE, Unaliased, UnaliasedFloatsOut, UnaliasedOut, fill, is_finite, repeat,
)
from ..runtime.vector cimport HAS_FMA, LANES, broadcast, store
from .formula cimport (
    BY_DIVISION, BY_PRODUCTS, INVERSE, IN_FLOAT32, KEEP_INFINITIES, RANGE, UNCHECKED, WINSORIZE,
    Formula, TileTransform, optional_steps, suits_float32,
)
from .parameters cimport CENTER, HIGH_BOUND, LOW_BOUND, REMAINDER, SCALE


cdef void prepare_transform(
    TileTransform* transform, const Formula* formula, Usage usage
) noexcept nogil:
    """Complete a transform whose center, remainder, scale and any bounds are set."""
    cdef Py_ssize_t j, n = usage.features, joined_rows = usage.joined_rows
    transform.formula, transform.overflow = formula[0], usage.overflow
    transform.steps = choose_steps(transform, usage)
    cdef bint cannot_overflow = usage.largest_result < usage.overflow / 2
    if transform.steps == IN_FLOAT32:
        cannot_overflow &= split_in_float32(
            transform.center, transform.remainder, transform.scale, n, transform.center32,
            transform.offset32, transform.reciprocal32, transform.reciprocal_rest32,
        )
        repeat(transform.center32, n, joined_rows)
        repeat(transform.offset32, n, joined_rows)
        repeat(transform.reciprocal32, n, joined_rows)
        repeat(transform.reciprocal_rest32, n, joined_rows)
    if cannot_overflow and transform.steps in (IN_FLOAT32, BY_PRODUCTS):
        transform.steps |= UNCHECKED
    if transform.steps & IN_FLOAT32:
        return
    if formula.low == 0 and not signbit(formula.low) and not formula.inverse:
        # A range from 0 has no -0 in it. Subtracting a remainder of -0 sees to that at no cost.
        for j in range(n):
            transform.remainder[j] = -0.0 if transform.remainder[j] == 0 else transform.remainder[j]
    repeat(transform.center, n, joined_rows)
    repeat(transform.remainder, n, joined_rows)
    if transform.steps & BY_PRODUCTS:
        split_reciprocals(transform.scale, n, transform.reciprocal, transform.reciprocal_rest)
        repeat(transform.reciprocal, n, joined_rows)
        repeat(transform.reciprocal_rest, n, joined_rows)
    else:
        repeat(transform.scale, n, joined_rows)
    if transform.steps & WINSORIZE:
        repeat(transform.low, n, joined_rows)
        repeat(transform.high, n, joined_rows)


cdef inline int choose_steps(const TileTransform* transform, Usage usage) noexcept nogil:
    cdef const Formula* formula = &transform.formula
    cdef int steps = optional_steps(formula)
    if formula.literal:
        return steps | BY_DIVISION
    if HAS_FMA and usage.from_float32 and suits_float32(formula, usage.overflow):
        return IN_FLOAT32
    if not are_moderate(transform.center, transform.scale, usage.features):
        steps |= KEEP_INFINITIES
    if formula.inverse:
        return steps | INVERSE
    # Without a fused multiply-add the two products round twice. That is lost in a narrower result,
    # unless it must be known to be exactly 1.
    cdef bint exact_enough = HAS_FMA or (usage.overflow < INFINITY and not steps & RANGE)
    if usage.reused and exact_enough and not steps & KEEP_INFINITIES:
        return steps | BY_PRODUCTS
    return steps | BY_DIVISION


cdef inline bint are_moderate(Unaliased center, Unaliased scale, Py_ssize_t n) noexcept nogil:
    """Tell whether all centers are finite, and all scales far from the limits of float64."""
    cdef Py_ssize_t j
    cdef bint is_moderate
    cdef int64_t extreme = 0
    for j in range(n):
        is_moderate = is_finite(center[j]) & (scale[j] >= 1 / HUGE) & (scale[j] <= HUGE)
        extreme |= -<int64_t>(not is_moderate)
    return extreme == 0


cdef inline void split_reciprocals(
    Unaliased scale, Py_ssize_t n, UnaliasedOut reciprocal, UnaliasedOut rest
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double rounded, shortfall
    for j in range(n):
        rounded = 1 / scale[j]
        reciprocal[j] = rounded * (1 - 1.0 / 2251799813685248.0)  # 2**-51
        shortfall = fma(-reciprocal[j], scale[j], 1) if HAS_FMA else 1 - reciprocal[j] * scale[j]
        rest[j] = shortfall * rounded


cdef inline bint split_in_float32(
    Unaliased center, Unaliased remainder, Unaliased scale, Py_ssize_t n,
    UnaliasedFloatsOut center32, UnaliasedFloatsOut offset32, UnaliasedFloatsOut reciprocal32,
    UnaliasedFloatsOut rest32,
) noexcept nogil:
    """Work out the parameters for IN_FLOAT32, which give results within eps * max(1, |z|).

    The difference and the result are each rounded once, and the difference is exact wherever the
    offset is large enough to count.

    A feature for which that does not hold gets parameters that make every result huge, so each of
    its values is done again with care. No result then depends on which other features share its
    tile. Return whether there is no such feature.
    """
    cdef Py_ssize_t j
    cdef double reciprocal
    cdef float near, offset, factor, rest
    cdef bint fits
    cdef int32_t misfits = 0
    for j in range(n):
        reciprocal = 1 / scale[j]
        near = <float>center[j]
        offset = <float>(-((center[j] - near) + remainder[j]) * reciprocal)
        factor = <float>(reciprocal * (1 - 1.0 / 8388608))  # 2**-23
        rest = <float>(reciprocal - factor)
        fits = (
            (fabsf(offset) <= <float>0.25) & (fabsf(near) < <float>1e30)
            & (factor < <float>1e30) & (factor > <float>1e-30)
        )
        # A value is either 1e30, or so far from it that the products overflow. An infinite center
        # would not do, as it turns an infinite value into NaN.
        center32[j] = near if fits else <float>1e30
        offset32[j] = offset if fits else FLT_MAX
        reciprocal32[j] = factor if fits else FLT_MAX
        rest32[j] = rest if fits else FLT_MAX
        misfits |= not fits
    return misfits == 0


cdef void repeat_parameters(
    const TileTransform* transform, Py_ssize_t start, Py_ssize_t stop, const double* column,
    Py_ssize_t pitch, bint winsorizes,
) noexcept nogil:
    """Give some lanes the parameters in a table's column. It may write a vector beyond them."""
    cdef TileTransform lanes = transform[0]  # a copy, which the stores below cannot change
    cdef double center = column[CENTER * pitch], remainder = column[REMAINDER * pitch]
    cdef double scale = column[SCALE * pitch]
    if winsorizes:
        fill(lanes.low + start, stop - start, column[LOW_BOUND * pitch])
        fill(lanes.high + start, stop - start, column[HIGH_BOUND * pitch])
    while start < stop:
        store(lanes.center + start, broadcast(center), LANES)
        store(lanes.remainder + start, broadcast(remainder), LANES)
        store(lanes.scale + start, broadcast(scale), LANES)
        start += LANES

# Chooses the arithmetic for a tile's parameters, and lays them out for it. The choice is made
# feature by feature, so that no result depends on its neighbours in a tile.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from ..common.formula cimport (
    BY_RECIPROCAL, DIVIDE, DIVIDE_INTO_RANGE, IN_FLOAT32, MULTIPLY, NEGLIGIBLE, PARTLY_IN_FLOAT32,
    PLAINLY, Formula, Mapping, form_of, suits_float32,
)
from ..common.loops cimport Usage
from ..common.platform cimport (
    HAS_FMA, HUGE, VECTOR, Unaliased, UnaliasedFloatsOut, UnaliasedOut, is_finite, repeat,
)
from .division cimport ENLARGED, Narrow, can_enlarge, narrowed


cdef inline void prepare_mapping(Mapping* m, const Formula* formula, Usage usage) noexcept nogil:
    """Complete a mapping whose center, remainder, scale and any bounds are set."""
    cdef Py_ssize_t j, features = usage.features, fold = usage.fold
    cdef Py_ssize_t pitch = (features * fold + VECTOR - 1) & -VECTOR
    cdef float* rows = m.narrow
    cdef bint all_narrow
    m.formula, m.overflow, m.pitch, m.most = formula[0], usage.overflow, pitch, DBL_MAX
    m.form = form_of(formula, narrow_result=usage.overflow < INFINITY)
    cdef bint bounded = usage.reach < usage.overflow / 2
    m.division, m.hides_infinities, m.harmless = PLAINLY, False, False
    if usage.from_float32 and suits_float32(formula, usage.overflow):
        all_narrow = narrow_all(
            m.center, m.remainder, m.scale, features,
            centers=rows, offsets=rows + pitch, factors=rows + 2 * pitch, rests=rows + 3 * pitch,
        )
        m.form, m.division = DIVIDE, IN_FLOAT32 if all_narrow else PARTLY_IN_FLOAT32
        for j in range(4):
            repeat(rows + j * pitch, features, fold)
        if all_narrow:
            m.harmless = bounded and HAS_FMA
            return
    cdef bint ordinary = are_ordinary(m.center, m.scale, features)
    m.hides_infinities = formula.least > -INFINITY or not ordinary
    if m.form == MULTIPLY:
        take_reciprocals(m.scale, m.reciprocal, m.remainder, features)
        if not ordinary and not have_reciprocals(m.scale, features):
            m.form = DIVIDE
    elif HAS_FMA and ordinary and m.form in (DIVIDE, DIVIDE_INTO_RANGE) and m.division == PLAINLY:
        # This is for CPUs that divide slowly, as Intel's do. On Zen 3 it is 0.85x to 1x as fast.
        if usage.reused:  # for one row of 100,000, a plain division is 2x as fast
            m.division = BY_RECIPROCAL
            if bounded and m.form == DIVIDE:
                m.harmless = enlarge_all(m.remainder, m.scale, features)
            for j in range(features):
                m.reciprocal[j] = 1 / m.scale[j]
    repeat(m.center, features, fold)
    repeat(m.remainder, features, fold)
    if formula.clamps:
        repeat(m.low, features, fold)
        repeat(m.high, features, fold)
    if m.form != MULTIPLY:
        repeat(m.scale, features, fold)
    if m.form == MULTIPLY or m.division == BY_RECIPROCAL:
        repeat(m.reciprocal, features, fold)


cdef inline bint narrow_all(
    Unaliased center, Unaliased remainder, Unaliased scale, Py_ssize_t n,
    UnaliasedFloatsOut centers, UnaliasedFloatsOut offsets, UnaliasedFloatsOut factors,
    UnaliasedFloatsOut rests,
) noexcept nogil:
    """Write each feature's parameters in float32. Returns whether that will do for them all."""
    cdef Py_ssize_t j
    cdef int32_t odd = 0
    cdef Narrow p
    for j in range(n):
        p = narrowed(center[j], remainder[j], scale[j])
        centers[j], offsets[j], factors[j], rests[j] = p.center, p.offset, p.factor, p.rest
    for j in range(n):
        odd |= -<int32_t>(factors[j] != factors[j])
    return odd == 0


cdef inline bint are_ordinary(Unaliased center, Unaliased scale, Py_ssize_t n) noexcept nogil:
    """Whether all centers are finite, and all scales far from the limits of float64."""
    cdef Py_ssize_t j
    cdef int64_t odd = 0
    for j in range(n):
        odd |= -<int64_t>(not (is_finite(center[j]) & (scale[j] >= 1 / HUGE) & (scale[j] <= HUGE)))
    return odd == 0


cdef inline bint enlarge_all(
    UnaliasedOut remainder, UnaliasedOut scale, Py_ssize_t n
) noexcept nogil:
    """Make the parameters those of `enlarged_quotient`, if it is right for them all."""
    cdef Py_ssize_t j
    cdef int64_t odd = 0
    for j in range(n):
        odd |= -<int64_t>(not can_enlarge(scale[j]))
    if odd:
        return False
    for j in range(n):
        remainder[j], scale[j] = remainder[j] * ENLARGED, scale[j] * ENLARGED
    return True


cdef inline bint have_reciprocals(const double* scale, Py_ssize_t n) noexcept nogil:
    """Whether no reciprocal would come near the limits of float64."""
    cdef Py_ssize_t j
    for j in range(n):
        if fabs(scale[j]) < 1 / HUGE or fabs(scale[j]) > HUGE:
            return False
    return True


cdef inline void take_reciprocals(
    Unaliased scale, UnaliasedOut factor, UnaliasedOut remainder, Py_ssize_t n
) noexcept nogil:
    """Write the reciprocal of each scale, and set the negligible remainders to 0."""
    cdef Py_ssize_t j
    for j in range(n):
        factor[j] = 1 / scale[j]
        remainder[j] = 0.0 if fabs(remainder[j]) < NEGLIGIBLE * scale[j] else remainder[j]

# Chooses the arithmetic for a tile's parameters, and lays them out for it. The choice is made
# feature by feature, so that no result depends on its neighbours in a tile.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from ..common.formula cimport (
    BY_RECIPROCAL, DIVIDE, DIVIDE_INTO_RANGE, FLOAT32_OVERFLOW, IN_FLOAT32, MULTIPLY,
    NEGLIGIBLE, PARTLY_IN_FLOAT32, PLAINLY, Formula, Mapping, form_of,
)
from ..common.platform cimport (
    HAS_FMA, HUGE, STRIP, Unaliased, UnaliasedFloatsOut, UnaliasedOut, is_finite, repeat,
)
from .division cimport Narrow, narrowed


cdef inline void prepare_mapping(
    Mapping* m, const Formula* formula, Py_ssize_t features, Py_ssize_t fold, double overflow,
    bint from_float32, bint reused,
) noexcept nogil:
    """Complete a mapping whose center, remainder and scale are set. It is `reused` if it will
    serve several examples."""
    cdef Py_ssize_t j, pitch = (features * fold + STRIP - 1) & -STRIP
    cdef float* rows = m.narrow
    m.formula, m.overflow, m.pitch, m.most = formula[0], overflow, pitch, DBL_MAX
    m.form, m.division = form_of(formula, overflow < INFINITY), PLAINLY
    m.hides_infinities = False
    if m.form == MULTIPLY and from_float32 and overflow == FLOAT32_OVERFLOW and not (
        formula.exact_ends
    ):
        m.form, m.division = DIVIDE, IN_FLOAT32 if narrow_all(
            m.center, m.remainder, m.scale, features,
            rows, rows + pitch, rows + 2 * pitch, rows + 3 * pitch,
        ) else PARTLY_IN_FLOAT32
        for j in range(4):
            repeat(rows + j * pitch, features, fold)
        if m.division == IN_FLOAT32:
            return
    cdef bint ordinary = are_ordinary(m.center, m.scale, features)
    m.hides_infinities = formula.least > -INFINITY or not ordinary
    if m.form == MULTIPLY:
        take_reciprocals(m.scale, m.reciprocal, m.remainder, features)
        if not ordinary and not have_reciprocals(m.scale, features):
            m.form = DIVIDE
    elif m.form in (DIVIDE, DIVIDE_INTO_RANGE) and m.division == PLAINLY:
        m.division = BY_RECIPROCAL if HAS_FMA and reused and ordinary else PLAINLY
        for j in range(features if m.division == BY_RECIPROCAL else 0):
            m.reciprocal[j] = 1 / m.scale[j]
    repeat(m.center, features, fold)
    repeat(m.remainder, features, fold)
    if m.form != MULTIPLY:
        repeat(m.scale, features, fold)
    if m.form == MULTIPLY or m.division == BY_RECIPROCAL:
        repeat(m.reciprocal, features, fold)


cdef inline bint narrow_all(
    Unaliased center, Unaliased remainder, Unaliased scale, Py_ssize_t n,
    UnaliasedFloatsOut centers, UnaliasedFloatsOut offsets, UnaliasedFloatsOut factors,
    UnaliasedFloatsOut rests,
) noexcept nogil:
    """Returns whether float32 will do for every feature."""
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
    cdef Py_ssize_t j
    cdef int64_t odd = 0
    for j in range(n):
        odd |= -<int64_t>(not (is_finite(center[j]) & (scale[j] >= 1 / HUGE) & (scale[j] <= HUGE)))
    return odd == 0


cdef inline bint have_reciprocals(const double* scale, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        if fabs(scale[j]) < 1 / HUGE or fabs(scale[j]) > HUGE:
            return False
    return True


cdef inline void take_reciprocals(
    Unaliased scale, UnaliasedOut factor, UnaliasedOut remainder, Py_ssize_t n
) noexcept nogil:
    """Also drops the negligible remainders."""
    cdef Py_ssize_t j
    for j in range(n):
        factor[j] = 1 / scale[j]
        remainder[j] = 0.0 if fabs(remainder[j]) < NEGLIGIBLE * scale[j] else remainder[j]

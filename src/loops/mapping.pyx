# Transforms one block, a strip at a time. The hot loop is blind to trouble: a strip whose
# results turn out too large is gone over again, so in place its values are set aside first.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from ..common.block cimport Block, BlockView
from ..common.formula cimport (
    DIVIDE, DIVIDE_INTO_RANGE, MULTIPLY, MULTIPLY_WITHOUT_REMAINDER, NEGLIGIBLE, RESTORE,
    RESTORE_FROM_RANGE, Events, Form, Formula, Mapping, form_of, mapped, mapped_carefully,
    note_events,
)
from ..common.loops cimport Loops, loops_in
from ..common.platform cimport (
    HUGE, SIMD_NAME, Unaliased, UnaliasedOut, is_finite, prefetch_span, real, repeat,
)

ctypedef fused result:
    float
    double

cdef enum:
    MAP_STRIP = 256  # values

# Adjacent values: some of one line, or several short lines
# of a block that runs along its features.
cdef struct Strip:
    Py_ssize_t lines
    Py_ssize_t length
    Py_ssize_t lane  # where its parameters begin
    bint across


cdef void prepare_mapping(
    Mapping* m, const Formula* formula, Py_ssize_t features, Py_ssize_t fold, double overflow,
    bint known_safe,
) noexcept nogil:
    """Complete a mapping whose center, remainder and scale are set."""
    m.formula, m.overflow = formula[0], overflow
    m.form = form_of(formula, overflow < INFINITY)
    m.watchful = not (known_safe or formula.literal)
    cdef bint ordinary = known_safe or are_ordinary(m.center, m.scale, features)
    m.hides_infinities = formula.least > -INFINITY or not ordinary
    if m.form == MULTIPLY:
        if not take_reciprocals(m.scale, m.factor, m.remainder, features):
            m.form = MULTIPLY_WITHOUT_REMAINDER
        if not ordinary and not have_reciprocals(m.scale, features):
            m.form = DIVIDE
    if m.form != MULTIPLY and m.form != MULTIPLY_WITHOUT_REMAINDER:
        memcpy(m.factor, m.scale, features * sizeof(double))
    repeat(m.center, features, fold)
    repeat(m.factor, features, fold)
    if m.form != MULTIPLY_WITHOUT_REMAINDER:
        repeat(m.remainder, features, fold)


cdef bint are_ordinary(const double* center, const double* scale, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef int64_t odd = 0
    for j in range(n):
        odd |= -<int64_t>(not (is_finite(center[j]) & (scale[j] >= 1 / HUGE) & (scale[j] <= HUGE)))
    return odd == 0


cdef bint have_reciprocals(const double* scale, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        if fabs(scale[j]) < 1 / HUGE or fabs(scale[j]) > HUGE:
            return False
    return True


cdef bint take_reciprocals(
    Unaliased scale, UnaliasedOut factor, UnaliasedOut remainder, Py_ssize_t n
) noexcept nogil:
    """Returns whether any remainder is left. They are dropped feature by feature, so that no
    result depends on its neighbours in a tile."""
    cdef Py_ssize_t j
    cdef int64_t left = 0
    for j in range(n):
        factor[j] = 1 / scale[j]
        remainder[j] = 0.0 if fabs(remainder[j]) < NEGLIGIBLE * scale[j] else remainder[j]
        left |= -<int64_t>(remainder[j] != 0)
    return left != 0


cdef inline void map_line(
    Form form, Formula f, bint across, const real* x, result* z, Py_ssize_t n,
    Unaliased center, Unaliased remainder, Unaliased factor,
) noexcept nogil:
    """Across features each value has its own parameters; along one they share the first.
    Values of the result's type are in `z` already: a compiler that cannot rule out an overlap
    of two pointers may choose its scalar loop."""
    cdef Py_ssize_t j, k
    for j in range(n):
        k = j if across else 0
        z[j] = <result>mapped(
            form, f, z[j] if real is result else x[j], center[k], remainder[k], factor[k]
        )


cdef inline void map_strip_as(
    Form form, const Mapping* m, const real* x, result* z, const Strip* strip
) noexcept nogil:
    cdef Py_ssize_t line, at = strip.lane, n = strip.length
    cdef Formula f = m.formula
    if strip.across:
        map_line(form, f, True, x, z, n, m.center + at, m.remainder + at, m.factor + at)
        return
    for line in range(strip.lines):
        map_line(
            form, f, False, x + line * n, z + line * n, n,
            m.center + at + line, m.remainder + at + line, m.factor + at + line,
        )


cdef inline void map_strip(
    const Mapping* m, const real* x, result* z, const Strip* strip
) noexcept nogil:
    if m.form == MULTIPLY_WITHOUT_REMAINDER:
        map_strip_as(MULTIPLY_WITHOUT_REMAINDER, m, x, z, strip)
    elif m.form == MULTIPLY:
        map_strip_as(MULTIPLY, m, x, z, strip)
    elif m.form == DIVIDE:
        map_strip_as(DIVIDE, m, x, z, strip)
    elif m.form == RESTORE:
        map_strip_as(RESTORE, m, x, z, strip)
    elif m.form == DIVIDE_INTO_RANGE:
        map_strip_as(DIVIDE_INTO_RANGE, m, x, z, strip)
    else:
        map_strip_as(RESTORE_FROM_RANGE, m, x, z, strip)


cdef inline bint exceeds(const real* x, Py_ssize_t n, double limit) noexcept nogil:
    """Whether any magnitude is above the limit. NaN is not."""
    cdef Py_ssize_t j
    cdef int32_t narrow = 0
    cdef int64_t wide = 0
    cdef real bound = <real>min(limit, FLT_MAX if real is float else DBL_MAX)
    for j in range(n):
        if real is float:
            narrow |= -<int32_t>(<float>fabs(x[j]) > bound)
        else:
            wide |= -<int64_t>(fabs(x[j]) > bound)
    return narrow != 0 or wide != 0


cdef void map_again(
    const Mapping* m, Events* events, const real* x, result* z, const uint8_t* hidden,
    const Strip* strip, Py_ssize_t features,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef int bits
    for i in range(strip.lines * strip.length):
        if fabs(z[i]) >= m.overflow or fabs(x[i]) == INFINITY:
            j = (strip.lane + i) % features if strip.across else strip.lane + i // strip.length
            bits = 0
            z[i] = <result>mapped_carefully(
                m.form, m.formula, x[i], m.center[j], m.remainder[j], m.factor[j], m.overflow, &bits
            )
            if bits and (hidden == NULL or not hidden[i]):
                note_events(events, bits, j, features)


cdef void keep_masked(const real* x, result* z, const uint8_t* hidden, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef result old, new
    for i in range(n):
        old, new = <result>x[i], z[i]
        z[i] = old if hidden[i] else new


cdef inline void map_watching(
    const Mapping* m, Events* events, const real* x, result* z, const uint8_t* hidden,
    const Strip* strip, Py_ssize_t features,
) noexcept nogil:
    cdef real aside[MAP_STRIP]
    cdef Py_ssize_t n = strip.lines * strip.length
    if real is result and x != z:
        memcpy(z, x, n * sizeof(real))
    elif real is result and (m.watchful or hidden != NULL):
        x = <real*>memcpy(aside, x, n * sizeof(real))
    map_strip(m, x, z, strip)
    if m.watchful and (
        exceeds(z, n, 0.99 * m.overflow) or m.hides_infinities and exceeds(x, n, INFINITY)
    ):
        map_again(m, events, x, z, hidden, strip, features)
    if hidden != NULL:
        keep_masked(x, z, hidden, n)


cdef void map_values(
    const Mapping* m, Events* events, const real* x, result* z, BlockView source, BlockView target,
    const uint8_t* hidden, const Block* block, Py_ssize_t fold,
) noexcept nogil:
    cdef Py_ssize_t line = 0, lines = 1, start, length, x_at, z_at, n
    cdef Strip strip = Strip(1, 0, 0, block.across)
    if source.stride == target.stride == block.length:
        lines = fold if block.across else max(1, MAP_STRIP // block.length)
    while line < block.lines:
        lines, start = min(lines, block.lines - line), 0
        strip.lines = 1 if block.across else lines
        length = lines * block.length if block.across else block.length
        while start < length:
            strip.length = min(<Py_ssize_t>MAP_STRIP, length - start)
            strip.lane, n = start if block.across else line, strip.lines * strip.length
            x_at, z_at = line * source.stride + start, line * target.stride + start
            prefetch_span(source.ahead, x_at * sizeof(real), n * sizeof(real))
            if <const void*>x != <const void*>z:
                prefetch_span(target.ahead, z_at * sizeof(result), n * sizeof(result))
            map_watching(
                m, events, x + x_at, z + z_at,
                hidden if hidden == NULL else hidden + line * block.length + start,
                &strip, block.features,
            )
            start += MAP_STRIP
        line += lines


cdef void map_block(
    const Mapping* m, Events* events, BlockView x, BlockView z, const uint8_t* hidden,
    const Block* block, Py_ssize_t fold,
) noexcept nogil:
    """`hidden` is NULL, or has a flag for each value: those that are set pass through."""
    if x.is_float32 and z.is_float32:
        map_values(m, events, <float*>x.values, <float*>z.values, x, z, hidden, block, fold)
    elif x.is_float32:
        map_values(m, events, <float*>x.values, <double*>z.values, x, z, hidden, block, fold)
    elif z.is_float32:
        map_values(m, events, <double*>x.values, <float*>z.values, x, z, hidden, block, fold)
    else:
        map_values(m, events, <double*>x.values, <double*>z.values, x, z, hidden, block, fold)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.prepare_mapping, loops.map_block = prepare_mapping, map_block
    return SIMD_NAME.decode()

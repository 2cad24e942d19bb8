# Transforms one block, a stretch at a time. A stretch whose results turn out too large is gone
# over again, from the values that the hot loop has set aside.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from ..common.block cimport Block, BlockView
from ..common.formula cimport (
    BY_RECIPROCAL, DIVIDE, DIVIDE_INTO_RANGE, IN_FLOAT32, MULTIPLY, PARTLY_IN_FLOAT32, PLAINLY,
    RESTORE, RESTORE_FROM_RANGE, Division, Events, Form, Mapping, factors_for, mapped_carefully,
    note_events,
)
from ..common.loops cimport STRETCH, Loops, loops_in
from ..common.platform cimport (
    FE_OVERFLOW, FE_UNDERFLOW, HAS_FMA, SIMD_NAME, STRIP, Ahead, real, take_flags,
)
from .chunks cimport Stretch, Variant, lane_of, map_stretch_as, map_value, result
from .prepare cimport prepare_mapping


cdef inline void map_stretch_by(
    Form form, Division division, const Mapping* m, const real* x, result* z,
    real* aside, result* largest, const Stretch* stretch,
) noexcept nogil:
    cdef Variant v = Variant(form, division, True, False)
    if stretch.across:
        map_stretch_as(v, m, x, z, aside, largest, stretch)
    else:
        v.across = False
        map_stretch_as(v, m, x, z, aside, largest, stretch)


cdef inline void map_stretch(
    const Mapping* m, const real* x, result* z, real* aside, result* largest, const Stretch* stretch
) noexcept nogil:
    cdef bint narrow = real is float and result is float
    if narrow and m.division == IN_FLOAT32:
        map_stretch_by(DIVIDE, IN_FLOAT32, m, x, z, aside, largest, stretch)
    elif narrow and m.division == PARTLY_IN_FLOAT32:
        map_stretch_by(DIVIDE, PARTLY_IN_FLOAT32, m, x, z, aside, largest, stretch)
    elif HAS_FMA and m.division == BY_RECIPROCAL and m.form == DIVIDE:
        map_stretch_by(DIVIDE, BY_RECIPROCAL, m, x, z, aside, largest, stretch)
    elif HAS_FMA and m.division == BY_RECIPROCAL:
        map_stretch_by(DIVIDE_INTO_RANGE, BY_RECIPROCAL, m, x, z, aside, largest, stretch)
    elif m.form == MULTIPLY:
        map_stretch_by(MULTIPLY, PLAINLY, m, x, z, aside, largest, stretch)
    elif m.form == DIVIDE:
        map_stretch_by(DIVIDE, PLAINLY, m, x, z, aside, largest, stretch)
    elif m.form == RESTORE:
        map_stretch_by(RESTORE, PLAINLY, m, x, z, aside, largest, stretch)
    elif m.form == DIVIDE_INTO_RANGE:
        map_stretch_by(DIVIDE_INTO_RANGE, PLAINLY, m, x, z, aside, largest, stretch)
    else:
        map_stretch_by(RESTORE_FROM_RANGE, PLAINLY, m, x, z, aside, largest, stretch)


cdef void map_one_by_one(
    const Mapping* m, const real* x, result* z, const Stretch* stretch
) noexcept nogil:
    cdef Variant v = Variant(m.form, m.division, True, True)
    cdef Py_ssize_t line, i, j, n = stretch.length
    v.division = PLAINLY if m.division == BY_RECIPROCAL else m.division
    for line in range(stretch.lines):
        for i in range(line * n, (line + 1) * n):
            j = stretch.lane + (i - line * n if stretch.across else line)
            map_value(v, m, lane_of(v, m, j), x[i], z + i)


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
    const Stretch* stretch, Py_ssize_t features, Py_ssize_t first, Py_ssize_t step,
) noexcept nogil:
    cdef Py_ssize_t i = first, j
    cdef int bits
    while i < stretch.lines * stretch.length:
        if fabs(z[i]) >= m.overflow or fabs(x[i]) == INFINITY:
            j = stretch.lane + (i % stretch.length if stretch.across else i // stretch.length)
            j = j % features if j >= features else j
            bits = 0
            z[i] = <result>mapped_carefully(
                m.form, m.formula, x[i], m.center[j], m.remainder[j], factors_for(m.form, m)[j],
                m.overflow, &bits,
            )
            if bits and (hidden == NULL or not hidden[i]):
                note_events(events, bits, j, features)
        i += step


cdef void keep_masked(const real* x, result* z, const uint8_t* hidden, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef result old, new
    for i in range(n):
        old, new = <result>x[i], z[i]
        z[i] = old if hidden[i] else new


cdef inline void map_watching(
    const Mapping* m, Events* events, const real* x, result* z, const uint8_t* hidden,
    const Stretch* stretch, Py_ssize_t features,
) noexcept nogil:
    cdef real aside[STRETCH + STRIP]
    cdef result largest[STRIP]
    cdef Py_ssize_t j, n = stretch.lines * stretch.length
    cdef double limit = 0.99 * m.overflow
    cdef bint singly = stretch.length < STRIP
    if singly:
        memcpy(aside, x, n * sizeof(real))
    else:
        map_stretch(m, x, z, aside, largest, stretch)
        if m.division == BY_RECIPROCAL:
            singly = take_flags(FE_UNDERFLOW | FE_OVERFLOW)
        elif not HAS_FMA and m.division != PLAINLY:
            singly = exceeds(&largest[0], STRIP, INFINITY)
    if singly:
        map_one_by_one(m, &aside[0], z, stretch)
    if m.formula.literal:
        pass
    elif singly or m.hides_infinities and exceeds(&aside[0], n, INFINITY):
        map_again(m, events, &aside[0], z, hidden, stretch, features, 0, 1)
    elif exceeds(&largest[0], STRIP, limit):
        if stretch.length % STRIP:
            map_again(m, events, &aside[0], z, hidden, stretch, features, 0, 1)
        for j in range(0 if stretch.length % STRIP else STRIP):  # the lane tells where to look
            if largest[j] >= limit:
                map_again(m, events, &aside[0], z, hidden, stretch, features, j, STRIP)
    if hidden != NULL:
        keep_masked(&aside[0], z, hidden, n)


cdef inline Ahead advanced(Ahead ahead, Py_ssize_t position) noexcept nogil:
    return Ahead(ahead.address + (position >> ahead.slowed), ahead.slowed)


cdef void map_values(
    const Mapping* m, Events* events, const real* x, result* z, BlockView source, BlockView target,
    const uint8_t* hidden, const Block* block, Py_ssize_t fold,
) noexcept nogil:
    cdef Py_ssize_t line = 0, lines, start, length, x_at, z_at
    cdef bint packed = source.stride == target.stride == block.length
    cdef Stretch stretch
    stretch.across, fold = block.across, fold if packed and block.across else 1
    cdef Py_ssize_t together = max(1, STRETCH // (fold * block.length)) if packed else 1
    if m.division == BY_RECIPROCAL:
        take_flags(FE_UNDERFLOW | FE_OVERFLOW)
    while line < block.lines:
        lines, start = min(together * fold, block.lines - line), 0
        stretch.lines = together if lines == together * fold else max(1, lines // fold)
        lines = min(lines, stretch.lines * fold)
        length = min(lines, fold) * block.length
        while start < length:
            stretch.length = length - start if length - start < STRETCH + STRIP else STRETCH
            stretch.lane = start if block.across else line
            x_at, z_at = line * source.stride + start, line * target.stride + start
            stretch.source = advanced(source.ahead, x_at * sizeof(real))
            stretch.target = advanced(target.ahead, z_at * sizeof(result))
            map_watching(
                m, events, x + x_at, z + z_at,
                hidden if hidden == NULL else hidden + line * block.length + start,
                &stretch, block.features,
            )
            start += stretch.length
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

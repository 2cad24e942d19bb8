# Transforms one block. A line whose values could overflow, or are infinite, takes a slow loop
# that notes the event; looking first keeps that out of the hot loop, in place too.
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.string cimport memcpy

from ..common.block cimport Block, BlockView, bytes_ahead
from ..common.formula cimport (
    DIVIDE, DIVIDE_INTO_RANGE, MULTIPLY, MULTIPLY_WITHOUT_REMAINDER, NEGLIGIBLE, RESTORE,
    RESTORE_FROM_RANGE, Events, Form, Formula, Mapping, exceeds, form_of, mapped, note_event,
    overflow_of,
)
from ..common.loops cimport Loops, loops_in
from ..common.parameters cimport HELD_INFINITY, OVERFLOWED
from ..common.platform cimport (
    HUGE, SIMD_NAME, TILE, Unaliased, UnaliasedOut, ceil_div, is_finite, lesser, prefetch_end,
    prefetch_range, real, repeat,
)

ctypedef fused result:
    float
    double

cdef enum:
    MAP_STRIP = 64  # values between two rounds of prefetches


cdef double safe_limit(
    const Formula* f, const double* center, const double* scale, Py_ssize_t n,
    Py_ssize_t data_size, Py_ssize_t result_size,
) noexcept nogil:
    """A magnitude up to which no input can overflow, in the result or on the way there."""
    cdef double ceiling = min(0.99 * overflow_of(result_size), HUGE), width = f.high - f.low
    cdef double room = min((ceiling - fabs(f.low)) / width, HUGE)
    cdef double limit = FLT_MAX if data_size == 4 else HUGE, own
    cdef Py_ssize_t j
    for j in range(n):
        if f.inverse:
            own = lesser((ceiling - fabs(center[j])) / fabs(scale[j]), HUGE) * width - fabs(f.low)
        else:
            own = lesser(room * fabs(scale[j]), HUGE) - fabs(center[j])
        limit = lesser(own, limit)
    return max(limit, -1.0)


cdef Form choose_factors(
    Form form, const double* scale, UnaliasedOut factor, UnaliasedOut remainder, Py_ssize_t n
) noexcept nogil:
    """Fill in what the loop multiplies or divides by, and return the form that goes with it."""
    cdef Py_ssize_t j
    if form == MULTIPLY:
        for j in range(n):
            factor[j] = 1 / scale[j]
            # Dropped feature by feature, so that no result depends on its neighbours in a tile.
            remainder[j] = 0.0 if fabs(remainder[j]) < NEGLIGIBLE * scale[j] else remainder[j]
        if not (exceeds(scale, n, HUGE) or exceeds(factor, n, HUGE)):
            return MULTIPLY if exceeds(remainder, n, 0) else MULTIPLY_WITHOUT_REMAINDER
        form = DIVIDE
    memcpy(factor, scale, n * sizeof(double))
    return form


cdef void prepare_mapping(
    Mapping* mapping, const Formula* formula, Py_ssize_t features, Py_ssize_t fold,
    Py_ssize_t data_size, Py_ssize_t result_size, bint known_safe,
) noexcept nogil:
    """Complete a mapping whose center, remainder and scale are set."""
    mapping.formula = formula[0]
    mapping.form = choose_factors(
        form_of(formula, result_size < 8), mapping.scale, mapping.factor, mapping.remainder, features
    )
    mapping.overflow = overflow_of(result_size)
    mapping.watchful = not (known_safe or formula.literal)
    if mapping.watchful:
        mapping.limit = safe_limit(
            formula, mapping.center, mapping.scale, features, data_size, result_size
        )
    repeat(mapping.center, features, fold)
    repeat(mapping.remainder, features, fold)
    repeat(mapping.factor, features, fold)


cdef inline void map_strip(
    Form form, Formula f, bint across, const real* x, result* out, Py_ssize_t n,
    Unaliased center, Unaliased remainder, Unaliased factor,
) noexcept nogil:
    """Across features each value has its own parameters; along one they share the first."""
    cdef Py_ssize_t j, k
    if real is result and <const void*>x == <const void*>out:
        # One pointer, or the compiler's overlap check would choose its scalar loop.
        for j in range(n):
            k = j if across else 0
            out[j] = <result>mapped(form, f, out[j], center[k], remainder[k], factor[k])
    else:
        for j in range(n):
            k = j if across else 0
            out[j] = <result>mapped(form, f, x[j], center[k], remainder[k], factor[k])


cdef inline void map_line(
    Form form, Formula f, bint across, const real* x, result* out, Py_ssize_t n,
    const double* center, const double* remainder, const double* factor,
    Py_ssize_t x_ahead, Py_ssize_t out_ahead,
) noexcept nogil:
    cdef Py_ssize_t k, j = 0
    while j + MAP_STRIP <= n:
        k = j if across else 0
        prefetch_range(x + j, x_ahead, MAP_STRIP * sizeof(real))
        prefetch_range(out + j, out_ahead, MAP_STRIP * sizeof(result))
        map_strip(form, f, across, x + j, out + j, MAP_STRIP, center + k, remainder + k, factor + k)
        j += MAP_STRIP
    if j < n:
        k = j if across else 0
        prefetch_range(x + j, x_ahead, (n - j) * sizeof(real))
        prefetch_range(out + j, out_ahead, (n - j) * sizeof(result))
        map_strip(form, f, across, x + j, out + j, n - j, center + k, remainder + k, factor + k)


cdef void map_carefully(
    const Mapping* m, Events* events, const real* x, result* out, Py_ssize_t n, const Block* block, Py_ssize_t line
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double value, z, center, remainder, factor
    for i in range(n):
        j = i % block.features if block.across else line
        value, center, remainder, factor = x[i], m.center[j], m.remainder[j], m.factor[j]
        z = mapped(m.form, m.formula, value, center, remainder, factor)
        if is_finite(value):
            if not is_finite(z):  # perhaps only a step on the way overflowed: try at half size
                center, remainder = center / 2, remainder / 2
                if m.formula.inverse:
                    z = 2 * mapped(m.form, m.formula, value, center, remainder, factor / 2)
                else:
                    factor = factor / 2 if m.form in (DIVIDE, DIVIDE_INTO_RANGE) else 2 * factor
                    z = mapped(m.form, m.formula, value / 2, center, remainder, factor)
            if fabs(z) >= m.overflow:
                note_event(events, OVERFLOWED, j, block.features)
        elif value == value:
            note_event(events, HELD_INFINITY, j, block.features)
        out[i] = <result>z


cdef inline void map_lines(
    Form form, const Mapping* m, Events* events, const real* x, result* out, const Block* block,
    Py_ssize_t x_stride, Py_ssize_t out_stride, Py_ssize_t fold, Py_ssize_t next_tile,
) noexcept nogil:
    cdef Formula f = m.formula
    cdef Py_ssize_t n, segment, start, line = 0
    cdef Py_ssize_t x_ahead = bytes_ahead(block, x_stride * sizeof(real), sizeof(real))
    cdef Py_ssize_t out_ahead = bytes_ahead(block, out_stride * sizeof(result), sizeof(result))
    cdef const real* source
    cdef result* target
    if <const void*>x == <const void*>out and next_tile:
        out_ahead = next_tile
    while line < block.lines:
        source, target = x + line * x_stride, out + line * out_stride
        if block.across:
            n = min(fold, block.lines - line) * block.length
            prefetch_end(source + n, x_ahead)
            prefetch_end(target + n, out_ahead)
            if m.watchful and exceeds(source, n, m.limit):
                map_carefully(m, events, source, target, n, block, line)
            else:
                map_line(
                    form, f, True, source, target, n,
                    m.center, m.remainder, m.factor, x_ahead, out_ahead,
                )
        else:
            for segment in range(ceil_div(block.length, TILE)):
                start = segment * TILE
                n = min(<Py_ssize_t>TILE, block.length - start)
                if m.watchful and exceeds(source + start, n, m.limit):
                    map_carefully(m, events, source + start, target + start, n, block, line)
                else:
                    map_line(
                        form, f, False, source + start, target + start, n,
                        m.center + line, m.remainder + line, m.factor + line, x_ahead, out_ahead,
                    )
        line += fold


cdef void map_view(
    const Mapping* m, Events* events, const real* x, result* out, const Block* block,
    Py_ssize_t x_stride, Py_ssize_t out_stride, Py_ssize_t fold, Py_ssize_t next_tile,
) noexcept nogil:
    if m.form == DIVIDE:
        map_lines(DIVIDE, m, events, x, out, block, x_stride, out_stride, fold, next_tile)
    elif m.form == MULTIPLY:
        map_lines(MULTIPLY, m, events, x, out, block, x_stride, out_stride, fold, next_tile)
    elif m.form == MULTIPLY_WITHOUT_REMAINDER:
        map_lines(MULTIPLY_WITHOUT_REMAINDER, m, events, x, out, block, x_stride, out_stride, fold, next_tile)
    elif m.form == RESTORE:
        map_lines(RESTORE, m, events, x, out, block, x_stride, out_stride, fold, next_tile)
    elif m.form == DIVIDE_INTO_RANGE:
        map_lines(DIVIDE_INTO_RANGE, m, events, x, out, block, x_stride, out_stride, fold, next_tile)
    else:
        map_lines(RESTORE_FROM_RANGE, m, events, x, out, block, x_stride, out_stride, fold, next_tile)


cdef void map_block(
    const Mapping* m, Events* events, BlockView x, BlockView z, const Block* block,
    Py_ssize_t fold, Py_ssize_t next_tile,
) noexcept nogil:
    if x.stride != block.length or z.stride != block.length:
        fold = 1
    if x.is_float32 and z.is_float32:
        map_view(m, events, <float*>x.values, <float*>z.values, block, x.stride, z.stride, fold, next_tile)
    elif x.is_float32:
        map_view(m, events, <float*>x.values, <double*>z.values, block, x.stride, z.stride, fold, next_tile)
    elif z.is_float32:
        map_view(m, events, <double*>x.values, <float*>z.values, block, x.stride, z.stride, fold, next_tile)
    else:
        map_view(m, events, <double*>x.values, <double*>z.values, block, x.stride, z.stride, fold, next_tile)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.prepare_mapping, loops.map_block = prepare_mapping, map_block
    return SIMD_NAME.decode()

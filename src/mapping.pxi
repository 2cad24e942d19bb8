# Transforms one block. A line whose values could overflow, or are infinite, takes a slow loop
# that notes the event; looking first keeps that out of the hot loop, in place too.
cdef struct Mapper:
    double center[PITCH]
    double remainder[PITCH]
    double scale[PITCH]
    double factor[PITCH]
    uint8_t events[PITCH]  # a bit for each Event
    bint eventful
    Formula formula
    Form form
    bint watchful
    double limit
    double overflow
    # A tile that was just fitted is in cache, which leaves memory free to fetch the next one.
    Py_ssize_t next_tile  # in bytes, or 0


cdef void prepare_mapper(
    Mapper* mapper, const Formula* formula, Py_ssize_t features, Py_ssize_t fold,
    Py_ssize_t data_size, Py_ssize_t result_size, bint known_safe,
) noexcept nogil:
    """Complete a mapper whose center, remainder and scale are set."""
    mapper.formula = formula[0]
    mapper.form = choose_factors(
        form_of(formula, result_size < 8), mapper.scale, mapper.factor, mapper.remainder, features
    )
    mapper.overflow = overflow_of(result_size)
    mapper.watchful = not (known_safe or formula.literal)
    mapper.eventful = False
    if mapper.watchful:
        mapper.limit = safe_limit(
            formula, mapper.center, mapper.scale, features, data_size, result_size
        )
    repeat(mapper.center, features, fold)
    repeat(mapper.remainder, features, fold)
    repeat(mapper.factor, features, fold)


cdef void note_event(Mapper* mapper, Event event, Py_ssize_t j, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if not mapper.eventful:
        for i in range(n):
            mapper.events[i] = 0
        mapper.eventful = True
    mapper.events[j] |= 1 << event


cdef void map_carefully(
    Mapper* m, const real* x, result* out, Py_ssize_t n, const Block* block, Py_ssize_t line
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
                note_event(m, OVERFLOWED, j, block.features)
        elif value == value:
            note_event(m, HELD_INFINITY, j, block.features)
        out[i] = <result>z


cdef inline void map_lines(
    Form form, Mapper* m, const real* x, result* out, const Block* block,
    Py_ssize_t x_stride, Py_ssize_t out_stride, Py_ssize_t fold,
) noexcept nogil:
    cdef Formula f = m.formula
    cdef Py_ssize_t n, segment, start, line = 0
    cdef Py_ssize_t x_ahead = bytes_ahead(block, x_stride * sizeof(real), sizeof(real))
    cdef Py_ssize_t out_ahead = bytes_ahead(block, out_stride * sizeof(result), sizeof(result))
    cdef const real* source
    cdef result* target
    if <const void*>x == <const void*>out and m.next_tile:
        out_ahead = m.next_tile
    while line < block.lines:
        source, target = x + line * x_stride, out + line * out_stride
        if block.across:
            n = min(fold, block.lines - line) * block.length
            prefetch_end(source + n, x_ahead)
            prefetch_end(target + n, out_ahead)
            if m.watchful and exceeds(source, n, m.limit):
                map_carefully(m, source, target, n, block, line)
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
                    map_carefully(m, source + start, target + start, n, block, line)
                else:
                    map_line(
                        form, f, False, source + start, target + start, n,
                        m.center + line, m.remainder + line, m.factor + line, x_ahead, out_ahead,
                    )
        line += fold


cdef void map_panel(
    Mapper* m, const real* x, result* out, const Block* block,
    Py_ssize_t x_stride, Py_ssize_t out_stride, Py_ssize_t fold,
) noexcept nogil:
    if m.form == DIVIDE:
        map_lines(DIVIDE, m, x, out, block, x_stride, out_stride, fold)
    elif m.form == MULTIPLY:
        map_lines(MULTIPLY, m, x, out, block, x_stride, out_stride, fold)
    elif m.form == MULTIPLY_WITHOUT_REMAINDER:
        map_lines(MULTIPLY_WITHOUT_REMAINDER, m, x, out, block, x_stride, out_stride, fold)
    elif m.form == RESTORE:
        map_lines(RESTORE, m, x, out, block, x_stride, out_stride, fold)
    elif m.form == DIVIDE_INTO_RANGE:
        map_lines(DIVIDE_INTO_RANGE, m, x, out, block, x_stride, out_stride, fold)
    else:
        map_lines(RESTORE_FROM_RANGE, m, x, out, block, x_stride, out_stride, fold)


cdef void map_block(
    Mapper* m, Panel x, Panel z, const Block* block, Py_ssize_t fold
) noexcept nogil:
    if x.stride != block.length or z.stride != block.length:
        fold = 1
    if x.single and z.single:
        map_panel(m, <float*>x.values, <float*>z.values, block, x.stride, z.stride, fold)
    elif x.single:
        map_panel(m, <float*>x.values, <double*>z.values, block, x.stride, z.stride, fold)
    elif z.single:
        map_panel(m, <double*>x.values, <float*>z.values, block, x.stride, z.stride, fold)
    else:
        map_panel(m, <double*>x.values, <double*>z.values, block, x.stride, z.stride, fold)


cdef void watch_rounding(
    Mapper* m, Operand data, Operand mask, const Block* block
) noexcept nogil:
    """Near a small center, a value large enough to be rounded has a result too large to tell."""
    cdef Py_ssize_t j
    cdef double low, high
    for j in range(block.features):
        if fabs(m.center[j]) >= EXACT_INTEGERS:
            low = high = 0
            if fabs(m.center[j]) > VISIBLE_ROUNDING * EXACT_INTEGERS * m.scale[j]:
                widen_rounding_range(data, mask, block, j, &low, &high)
            if max(-low, high) > VISIBLE_ROUNDING * m.scale[j]:
                note_event(m, ROUNDED, j, block.features)

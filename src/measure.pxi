# Adds one block to the moments of a tile: choose pivots, tally, check, merge.
#
# The pivot is the running mean, or for a tile's first block a sample's mean. A feature whose
# tallies show a poor pivot, an infinity, overflow or underflow is redone by careful.pxi.
cdef struct Meter "Meter":
    double moments[<int>ROWS][PITCH]
    double redo[PITCH]  # 1 or 0; as wide as the values, so that its loop vectorizes
    Tallies found
    Tallies lanes
    bint met_gaps

cdef extern from *:
    ctypedef Meter* UnaliasedMeter "struct Meter* __restrict"

cdef double EXACT_INTEGERS = 4503599627370496.0  # 2**52: well short of where rounding begins


cdef void clear_meter(Meter* meter, Py_ssize_t features) noexcept nogil:
    cdef int row
    for row in range(<int>ROWS):
        fill(meter.moments[row], features, initial(row))


cdef inline double* column_of(Meter* meter, Py_ssize_t j) noexcept nogil:
    return <double*>meter.moments + j


cdef void merge_into(Meter* meter, Py_ssize_t j, Moments more) noexcept nogil:
    cdef double* column = column_of(meter, j)
    write_moments(merged(read_moments(column, PITCH), more), column, PITCH)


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
    UnaliasedMeter meter, const real* x, const Block* block,
    Py_ssize_t example_step, Py_ssize_t feature_step, bint first,
) noexcept nogil:
    cdef Py_ssize_t j, n = block.features, sample = min(8, block.examples)
    cdef Py_ssize_t gap = block.examples // sample * example_step
    cdef double* pivot = meter.found.pivot
    if not first:
        for j in range(n):
            pivot[j] = meter.moments[<int>MEAN][j] if meter.moments[<int>WEIGHT][j] > 0 else NAN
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
    UnaliasedMeter meter, Py_ssize_t n, bint weighted, bint underflowed
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double before, rest, added, offset, move, squares, total
    cdef double trusted_zero = NAN if underflowed else 0.0
    cdef Pair mean, m2, weight
    cdef bint sound
    for j in range(n):
        before = meter.moments[<int>WEIGHT][j]
        rest = meter.moments[<int>MEAN_REST][j]
        m2 = Pair(meter.moments[<int>M2][j], meter.moments[<int>M2_REST][j])
        added = meter.found.weight[j]
        # Earlier values lie `rest` from the pivot on average, and join the sums as such.
        offset = meter.found.sum[j] + before * rest
        squares = meter.found.squares[j] + before * rest * rest
        move = offset / (before + added)
        total = m2.value + squares
        sound = (
            (2 * offset * move <= total)  # subtracting it cancels one bit at most
            & (total < HUGE) & ((total > TINY) | (total == trusted_zero))
            & (meter.moments[<int>M2_EXPONENT][j] == 0)
        )
        mean = exact_sum(meter.found.pivot[j], move)
        m2 = plus(m2, squares - offset * move if sound else 0.0)
        meter.moments[<int>M2][j], meter.moments[<int>M2_REST][j] = m2.value, m2.rest
        meter.moments[<int>MEAN][j] = mean.value if sound else meter.moments[<int>MEAN][j]
        meter.moments[<int>MEAN_REST][j] = mean.rest if sound else rest
        meter.moments[<int>COUNT][j] += meter.found.count[j] if sound else 0.0
        meter.redo[j] = 0.0 if sound else 1.0
    if not weighted:
        memcpy(meter.moments[<int>WEIGHT], meter.moments[<int>COUNT], n * sizeof(double))
        return
    for j in range(n):
        weight = Pair(meter.moments[<int>WEIGHT][j], meter.moments[<int>WEIGHT_REST][j])
        weight = plus(weight, 0.0 if meter.redo[j] else meter.found.weight[j])
        meter.moments[<int>WEIGHT][j] = weight.value
        meter.moments[<int>WEIGHT_REST][j] = weight.rest


cdef void merge_extremes(UnaliasedMeter meter, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef double low, high
    for j in range(n):
        low, high = meter.found.low[j], meter.found.high[j]
        meter.redo[j] = 1.0 if (low == -INFINITY) | (high == INFINITY) else meter.redo[j]
        low = INFINITY if low == -INFINITY else low
        high = -INFINITY if high == INFINITY else high
        meter.moments[<int>LOW][j] = lesser(low, meter.moments[<int>LOW][j])
        meter.moments[<int>HIGH][j] = greater(high, meter.moments[<int>HIGH][j])


cdef void measure_block(
    Meter* meter, int mode, const real* x, const double* w,
    const Block* block, Py_ssize_t stride, Py_ssize_t fold, bint first,
) noexcept nogil:
    cdef Py_ssize_t j, at, n = block.features
    cdef Py_ssize_t example_step = stride if block.across else 1
    cdef Py_ssize_t feature_step = 1 if block.across else stride
    cdef Tallies* found = &meter.found
    if mode & SUMS:
        choose_pivots(meter, x, block, example_step, feature_step, first)
        # A zero sum of squares means a constant, unless the squares underflowed.
        if fetestexcept(FE_UNDERFLOW):
            feclearexcept(FE_UNDERFLOW)
    if mode == SUMS and meter.met_gaps:
        mode |= GAPS  # gives the same bits on clean data, so it need never be undone
    tally_block(mode, found, &meter.lanes, x, w, block, stride, fold)
    if mode == SUMS and any_nan(found.sum, n):
        meter.met_gaps = True
        measure_block(meter, mode, x, w, block, stride, fold, first)
        return

    if mode & SUMS:
        if not mode & GAPS:
            fill(found.count, n, block.examples)
        if not mode & WEIGHTED:
            memcpy(found.weight, found.count, n * sizeof(double))
        merge_sums(meter, n, mode & WEIGHTED, fetestexcept(FE_UNDERFLOW))
    else:
        fill(meter.redo, n, 0)
    if mode & EXTREMES:
        merge_extremes(meter, n)
    for j in range(n):
        if meter.redo[j]:
            at = j * feature_step
            merge_into(meter, j, careful_moments(
                x + at, w + at if w != NULL else w, block.examples, example_step
            ))


cdef void measure_rounding(
    Meter* meter, Operand data, Operand mask, const Block* block, const double* values
) noexcept nogil:
    """Beside a small value, the rounding of a large one is invisible: so test one value."""
    cdef Py_ssize_t j
    for j in range(block.features):
        if not fabs(values[j if block.across else j * block.length]) < EXACT_INTEGERS:
            widen_rounding_range(
                data, mask, block, j,
                &meter.moments[<int>ROUNDING_LOW][j], &meter.moments[<int>ROUNDING_HIGH][j],
            )

# The loops for moving windows. Nothing is ever subtracted from a sum: each window is the merge of
# an older and a newer part, and both only grow, as in van Herk's running maximum.
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport uint8_t

from ..common.loops cimport Loops, loops_in
from ..common.panes cimport (
    CENTERS, LANE_MULTIPLE, SCALES, SCORES, Lanes, Panes, Quantity, Window, product, within,
)
from ..common.platform cimport (
    HUGE, SIMD_NAME, TINY, VECTOR, Unaliased, UnaliasedOut, greater, is_finite,
)
from .strides cimport Matrix, move_matrix

cdef extern from *:
    ctypedef const Lanes* LanesIn "const struct Lanes* __restrict"
    ctypedef Lanes* LanesOut "struct Lanes* __restrict"

# One lane's whole window.
cdef struct Found:
    double count
    double anchor
    double offset
    double variance
    double divisor  # of the variance, for the ddof

cdef Lanes EMPTY  # all zeros


cdef inline int lanes_of(const Panes* p) noexcept nogil:
    """Spelled so that the compiler knows that no vector loop has values left over."""
    return min(p.lanes, <int>VECTOR) & -LANE_MULTIPLE


cdef inline void extend(
    LanesOut to, LanesIn old, Unaliased values, int lanes, bint endless, double decay
) noexcept nogil:
    """Add a value to each lane by Welford's update, and make it the anchor."""
    cdef int j
    cdef bint usable
    cdef double x, weight, anchor, offset, variance, unbiased, share, kept, deviation, left
    for j in range(lanes):
        x, anchor, offset, variance = values[j], old.anchor[j], old.offset[j], old.variance[j]
        weight = old.weight[j] * decay if endless else old.weight[j]
        usable, share = is_finite(x), 1 / (weight + 1)
        kept, deviation = weight * share, (anchor - x) + offset
        left = kept * deviation
        to.weight[j] = weight + (1.0 if usable else 0.0)
        to.anchor[j] = x if usable else anchor
        to.offset[j] = left if usable else offset
        to.variance[j] = kept * variance + product(left, share * deviation) if usable else variance
        if endless:
            unbiased = old.unbiased[j]
            to.count[j] = old.count[j] + (1.0 if usable else 0.0)
            to.unbiased[j] = kept * (kept * unbiased + 2 * share) if usable else unbiased


cdef inline Found merged(LanesIn older, LanesIn newer, int j, double ddof) noexcept nogil:
    """By Chan's formula. Either part may be empty."""
    cdef double count = older.weight[j] + newer.weight[j], each = 1 / count
    cdef double old = older.weight[j] * each, new = newer.weight[j] * each
    cdef double first = older.anchor[j], last = newer.anchor[j]
    cdef double anchor = last if new > 0 else first
    cdef double apart = (first - anchor) + (older.offset[j] - newer.offset[j])
    cdef double within_parts = old * older.variance[j] + new * newer.variance[j]
    return Found(
        count=count, anchor=anchor, offset=newer.offset[j] + old * apart,
        variance=within_parts + product(old * apart, new * apart), divisor=(count - ddof) * each,
    )


cdef inline Found as_it_is(LanesIn all, int j, double ddof) noexcept nogil:
    return Found(
        count=all.count[j], anchor=all.anchor[j], offset=all.offset[j], variance=all.variance[j],
        divisor=ddof * all.unbiased[j] + (1 - ddof),
    )


cdef inline void write_step(
    UnaliasedOut results, UnaliasedOut largest_value, UnaliasedOut largest_result,
    Unaliased values, LanesIn older, LanesIn newer, int lanes, Window w, bint endless,
) noexcept nogil:
    """The results of one step. An endless window is all in `newer`."""
    cdef int j
    cdef Found f
    cdef double x, z, spread, least_spread = 0.0 if w.scales else INFINITY
    cdef bint divides
    for j in range(lanes):
        x = values[j]
        f = as_it_is(newer, j, w.ddof) if endless else merged(older, newer, j, w.ddof)
        divides = f.variance > least_spread
        if w.quantity == CENTERS:
            z = f.anchor + f.offset
        else:
            spread = sqrt(f.variance / f.divisor if w.quantity == SCALES else f.divisor / f.variance)
            z = spread if divides else 1.0
        if w.quantity == SCORES:
            z = within(w.clip, ((x - f.anchor) - f.offset) * z)
        z = z if (f.variance == 0) | (f.variance > TINY) & (f.variance < HUGE) else INFINITY
        if endless:  # only unequal weights can make the divisor tiny, or leave none
            z = INFINITY if divides & (f.variance >= HUGE * f.divisor) else z
        z = z if f.count >= w.min_periods else NAN
        if w.quantity == SCORES:
            z = z if is_finite(x) else 0.0
        largest_value[j] = greater(fabs(x), largest_value[j])
        largest_result[j] = greater(fabs(z), largest_result[j])
        results[j] = z if w.quantity != SCORES or is_finite(x) else within(w.clip, x)


cdef inline void write_rolling(Panes* p, Window w) noexcept nogil:
    """Go backwards through each pane, so that the older part of the window grows."""
    cdef Lanes turns[2]
    cdef const Lanes* older
    cdef Py_ssize_t i, last, start = 0
    cdef int lanes = lanes_of(p)
    while start < p.steps:
        older, last = &p.carry, start + w.pane + w.rest - 1
        for i in range(last if p.leaving_steps else p.steps - 1, start - 1, -1):
            if i < last and p.leaving_steps:
                extend(&turns[i & 1], older, p.leaving + i * VECTOR, lanes, False, 1)
                older = &turns[i & 1]
            if i < p.steps and i < start + w.pane:
                write_step(
                    p.results + i * VECTOR, p.largest_value, p.largest_result,
                    p.current + i * VECTOR, older, p.newer + i, lanes, w, endless=False,
                )
        start += w.pane


cdef inline void write_endless(Panes* p, Window w) noexcept nogil:
    cdef Lanes turns[2]
    cdef const Lanes* so_far = &p.carry
    cdef Py_ssize_t i
    cdef int lanes = lanes_of(p)
    for i in range(p.steps):
        extend(&turns[i & 1], so_far, p.entering + i * VECTOR, lanes, True, w.fading[0])
        so_far = &turns[i & 1]
        write_step(
            p.results + i * VECTOR, p.largest_value, p.largest_result, p.current + i * VECTOR,
            &EMPTY, so_far, lanes, w, endless=True,
        )


cdef inline void write_quantity(Panes* p, Window w, Quantity quantity) noexcept nogil:
    w.quantity = quantity  # a constant, so that each gets loops of its own
    if w.length:
        write_rolling(p, w)
    else:
        write_endless(p, w)


cdef void write_panes(Panes* p, const Window* w) noexcept nogil:
    """Fill in the results and the largest magnitudes, given `newer` and `carry`."""
    cdef int j
    for j in range(VECTOR):
        p.largest_value[j] = p.largest_result[j] = 0
    if w.quantity == SCORES:
        write_quantity(p, w[0], SCORES)
    elif w.quantity == CENTERS:
        write_quantity(p, w[0], CENTERS)
    else:
        write_quantity(p, w[0], SCALES)


cdef void measure_panes(Panes* p, const Window* w) noexcept nogil:
    """Fill in `newer`."""
    cdef const Lanes* old
    cdef Py_ssize_t i, start = 0
    cdef int lanes = lanes_of(p)
    while start < p.steps:
        old = &EMPTY
        for i in range(start, min(start + w.pane, p.steps)):
            if w.length:
                extend(p.newer + i, old, p.entering + i * VECTOR, lanes, False, 1)
            else:
                extend(p.newer + i, old, p.entering + i * VECTOR, lanes, True, w.fading[0])
            old = p.newer + i
        start += w.pane


cdef void move_lanes(
    double* lanes, double* rows, Py_ssize_t width, Py_ssize_t steps, int series, int panes,
    Py_ssize_t apart, bint to_lanes,
) noexcept nogil:
    """Copy between lanes and rows that are `width` long. The lanes hold the first `series` values
    of a row, then those of the row that is so many `apart`, and so on for each of the `panes`."""
    cdef Py_ssize_t size = series * sizeof(double), row = width * sizeof(double)
    cdef Matrix to = Matrix(<uint8_t*>lanes, VECTOR * sizeof(double), size)
    cdef Matrix source = Matrix(<uint8_t*>rows, row, apart * row)
    if not to_lanes:
        to, source = source, to
    move_matrix(to, source, steps, panes, size)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.measure_panes, loops.write_panes = measure_panes, write_panes
    loops.move_lanes = move_lanes
    return SIMD_NAME.decode()

# The running sums of the loops in mean_variance.pxd, and how values join them. `Sums` holds one
# vector of lanes, in registers, and `LaneSums` holds all lanes of a tile, in memory.
from libc.math cimport INFINITY, NAN

from ..runtime.platform cimport ceil_div
from ..runtime.vector cimport (
    HAS_FMA, LANES, Doubles, Mask, absolute, add, broadcast, equal, first_lanes, greatest_lane,
    keep, least_lane, less, load, maximum, minimum, multiply, multiply_add, store, subtract,
    sum_of_lanes, where,
)
from .accumulator cimport EXTREMES, SKIP_INFINITIES, SKIP_NAN, SUMS, WEIGHTED, LaneSums

# The compiler drops those that a mode never stores, and all arithmetic on them.
cdef struct Sums:
    Doubles sum
    Doubles squares
    Doubles weight
    Doubles count
    Doubles low
    Doubles high
    Doubles positive_infinities
    Doubles negative_infinities


cdef inline void add_values(
    int mode, Sums* sums, Doubles x, Doubles weight, Doubles shift, Py_ssize_t count
) noexcept nogil:
    """Add the first `count` lanes of x. The others hold NaN."""
    cdef Doubles deviation, weighted, one = broadcast(1), infinity = broadcast(INFINITY)
    cdef Mask valid
    if mode & SKIP_INFINITIES:
        sums.positive_infinities = add(sums.positive_infinities, keep(equal(x, infinity), one))
        sums.negative_infinities = add(
            sums.negative_infinities, keep(equal(x, broadcast(-INFINITY)), one)
        )
        x = where(less(absolute(x), infinity), x, broadcast(NAN))
    # Both ways give the same bits. On AMD CPUs, the units that subtract also widen and add, and
    # those that multiply have time to spare, unless they are to find extremes.
    if mode & EXTREMES or not HAS_FMA:
        deviation = subtract(x, shift)
    else:
        deviation = multiply_add(shift, broadcast(-1), x)
    if mode & SKIP_NAN or count < LANES:
        valid = equal(x, x) if mode & SKIP_NAN else first_lanes(count)
        deviation, weight = keep(valid, deviation), keep(valid, weight)
        sums.count = add(sums.count, keep(valid, one))
    weighted = multiply(weight, deviation) if mode & WEIGHTED else deviation
    if mode & SUMS:
        sums.sum = add(sums.sum, weighted)
        sums.squares = multiply_add(weighted, deviation, sums.squares)
    if mode & WEIGHTED:
        sums.weight = add(sums.weight, weight)
        x = where(less(broadcast(0), weight), x, broadcast(NAN))
    if mode & EXTREMES:
        sums.low, sums.high = minimum(x, sums.low), maximum(x, sums.high)


cdef inline void clear_sums(Sums* sums) noexcept nogil:
    # Adding to -0 changes no number, so the compiler can leave out the first addition.
    sums.sum = sums.squares = sums.weight = sums.count = broadcast(-0.0)
    sums.positive_infinities = sums.negative_infinities = broadcast(-0.0)
    sums.low, sums.high = broadcast(INFINITY), broadcast(-INFINITY)


cdef inline void add_sums(Sums* sums, const Sums* more) noexcept nogil:
    sums.sum, sums.squares = add(sums.sum, more.sum), add(sums.squares, more.squares)
    sums.weight, sums.count = add(sums.weight, more.weight), add(sums.count, more.count)
    sums.low, sums.high = minimum(more.low, sums.low), maximum(more.high, sums.high)
    sums.positive_infinities = add(sums.positive_infinities, more.positive_infinities)
    sums.negative_infinities = add(sums.negative_infinities, more.negative_infinities)


cdef inline void carry_one(Doubles* total, Doubles* part) noexcept nogil:
    cdef Doubles before = total[0]
    total[0] = add(before, part[0])
    part[0] = subtract(part[0], subtract(total[0], before))


cdef inline void carry(Sums* carried, Sums* sums) noexcept nogil:
    """Move the sums to `carried`, and leave in them what that lost by rounding (Kahan).

    This keeps them small, so that their rounding errors do not grow with the number of values.
    """
    carry_one(&carried.sum, &sums.sum)
    carry_one(&carried.squares, &sums.squares)
    carry_one(&carried.weight, &sums.weight)


cdef inline void load_sums(
    int mode, Sums* sums, const LaneSums* lanes, Py_ssize_t j
) noexcept nogil:
    clear_sums(sums)
    if mode & SUMS:
        sums.sum, sums.squares = load(&lanes.sum[j], LANES), load(&lanes.squares[j], LANES)
    if mode & WEIGHTED:
        sums.weight = load(&lanes.weight[j], LANES)
    if mode & SKIP_NAN:
        sums.count = load(&lanes.count[j], LANES)
    if mode & EXTREMES:
        sums.low, sums.high = load(&lanes.low[j], LANES), load(&lanes.high[j], LANES)
    if mode & SKIP_INFINITIES:
        sums.positive_infinities = load(&lanes.positive_infinities[j], LANES)
        sums.negative_infinities = load(&lanes.negative_infinities[j], LANES)


cdef inline void store_sums(
    int mode, LaneSums* lanes, Py_ssize_t j, const Sums* sums
) noexcept nogil:
    if mode & SUMS:
        store(&lanes.sum[j], sums.sum, LANES)
        store(&lanes.squares[j], sums.squares, LANES)
    if mode & WEIGHTED:
        store(&lanes.weight[j], sums.weight, LANES)
    if mode & SKIP_NAN:
        store(&lanes.count[j], sums.count, LANES)
    if mode & EXTREMES:
        store(&lanes.low[j], sums.low, LANES)
        store(&lanes.high[j], sums.high, LANES)
    if mode & SKIP_INFINITIES:
        store(&lanes.positive_infinities[j], sums.positive_infinities, LANES)
        store(&lanes.negative_infinities[j], sums.negative_infinities, LANES)


cdef inline void store_in_one_lane(
    int mode, LaneSums* lanes, Py_ssize_t j, const Sums* sums
) noexcept nogil:
    """Combine the lanes of a vector that has summed one feature, and store that as lane j."""
    if mode & SUMS:
        lanes.sum[j], lanes.squares[j] = sum_of_lanes(sums.sum), sum_of_lanes(sums.squares)
    if mode & WEIGHTED:
        lanes.weight[j] = sum_of_lanes(sums.weight)
    if mode & SKIP_NAN:
        lanes.count[j] = sum_of_lanes(sums.count)
    if mode & EXTREMES:
        lanes.low[j], lanes.high[j] = least_lane(sums.low), greatest_lane(sums.high)
    if mode & SKIP_INFINITIES:
        lanes.positive_infinities[j] = sum_of_lanes(sums.positive_infinities)
        lanes.negative_infinities[j] = sum_of_lanes(sums.negative_infinities)


cdef inline void add_to_lanes(
    int mode, LaneSums* lanes, Py_ssize_t j, const Sums* more
) noexcept nogil:
    """Add a vector of sums to the lanes from the jth on."""
    cdef Sums sums
    load_sums(mode, &sums, lanes, j)
    add_sums(&sums, more)
    store_sums(mode, lanes, j, &sums)


cdef inline void clear_lanes(int mode, LaneSums* lanes, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t vector
    cdef Sums empty
    clear_sums(&empty)
    for vector in range(ceil_div(width, LANES)):
        store_sums(mode, lanes, vector * LANES, &empty)


cdef inline void carry_lanes(
    int mode, LaneSums* carried, LaneSums* lanes, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t vector
    cdef Sums total, part
    for vector in range(ceil_div(width, LANES)):
        load_sums(mode, &total, carried, vector * LANES)
        load_sums(mode, &part, lanes, vector * LANES)
        carry(&total, &part)
        store_sums(mode, carried, vector * LANES, &total)
        store_sums(mode, lanes, vector * LANES, &part)


cdef inline void add_lanes(
    int mode, LaneSums* lanes, const LaneSums* more, Py_ssize_t start, Py_ssize_t width
) noexcept nogil:
    """Add `width` lanes of `more`, from `start` on, to the first lanes, and spoil the next few."""
    cdef Py_ssize_t vector
    cdef Sums sums
    for vector in range(ceil_div(width, LANES)):
        load_sums(mode, &sums, more, start + vector * LANES)
        add_to_lanes(mode, lanes, vector * LANES, &sums)

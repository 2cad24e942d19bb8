# What the loops in normalize.pxd do with one vector of values.
from cython.view cimport contiguous
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from ..arrays.block cimport BlockView
from ..runtime.loop_table cimport VECTORS_AT_ONCE
from ..runtime.platform cimport Ahead, real, unlikely
from ..runtime.vector cimport (
    FLOAT_LANES, LANES, Doubles, Floats, absolute, absolute_floats, add, broadcast, broadcast_float,
    divide, equal, exceeds, floats_exceed, less, load, load_floats, maximum, maximum_floats,
    minimum, multiply, multiply_add, multiply_add_floats, store, store_floats, subtract,
    subtract_floats, where,
)
from .formula cimport (
    BY_PRODUCTS, CLIP, INVERSE, IN_FLOAT32, KEEP_INFINITIES, RANGE, UNCHECKED, WINSORIZE, Events,
    Formula, TileTransform,
)

ctypedef fused result:
    float
    double

# One vector of a TileTransform's lanes. The compiler keeps those that the steps need in registers.
cdef struct Parameters:
    Doubles center
    Doubles remainder
    Doubles scale
    Doubles low_bound
    Doubles high_bound
    Doubles reciprocal
    Doubles reciprocal_rest
    Floats center32
    Floats offset32
    Floats reciprocal32
    Floats reciprocal_rest32

# Where a few vectors of a block lie. The first is at row i and column j, and each next one lies
# `down` rows and `right` columns on.
cdef struct Position:
    Py_ssize_t i
    Py_ssize_t j
    Py_ssize_t down
    Py_ssize_t right

# A block to transform.
cdef struct BlockTask:
    # The slow way, in transform_block.pxi. A call through a pointer keeps it out of the loops.
    void (*redo_vectors)(
        const BlockTask* task, Position at, int vectors, Py_ssize_t count
    ) noexcept nogil
    BlockView x
    BlockView z
    const TileTransform* transform
    Events* events
    const uint8_t* mask  # a flag for each value, or NULL; masked values cause no events
    bint by_column  # each column is a feature; otherwise each row is
    Py_ssize_t features
    Py_ssize_t width

# A local copy of what the loops read. No store can change it, so it may stay in registers.
cdef struct Context:
    TileTransform transform
    double limit  # larger results go the slow way
    const BlockTask* task
    Ahead x_ahead  # where to prefetch
    Ahead z_ahead


cdef inline void normalize_vectors(
    int steps, const real[:, ::contiguous] x, result[:, ::contiguous] z, const Context* context,
    const Parameters* p, Position at, int vectors, Py_ssize_t count,
) noexcept nogil:
    """Transform up to VECTORS_AT_ONCE vectors of `count` values, with one check for huge results.

    Nothing is stored before the check, so even in place the values are still there if it fails.
    """
    cdef const char* source = <const char*>&x[at.i, at.j]
    cdef char* target = <char*>&z[at.i, at.j]
    cdef Py_ssize_t x_step = at.down * x.strides[0] + at.right * sizeof(real)
    cdef Py_ssize_t z_step = at.down * z.strides[0] + at.right * sizeof(result)
    cdef Doubles values
    cdef Doubles doubles[VECTORS_AT_ONCE]
    cdef Floats floats[VECTORS_AT_ONCE]
    cdef Py_ssize_t k
    for k in range(vectors):
        if steps & IN_FLOAT32:
            floats[k] = apply_in_float32(p, load_floats(<const float*>(source + k * x_step), count))
        else:
            values = load(<const real*>(source + k * x_step), count)
            doubles[k] = apply_steps(steps, p, &context.transform.formula, values)
    if unlikely(any_huge(steps, doubles, floats, vectors, context.limit)):
        context.task.redo_vectors(context.task, at, vectors, count)
        return
    for k in range(vectors):
        if steps & IN_FLOAT32:
            store_floats(<float*>(target + k * z_step), floats[k], count)
        else:
            store(<result*>(target + k * z_step), doubles[k], count)


cdef inline bint any_huge(
    int steps, const Doubles* doubles, const Floats* floats, int vectors, double limit
) noexcept nogil:
    """Tell whether a result's magnitude is above the limit. That of NaN is not."""
    cdef Doubles largest = broadcast(0)
    cdef Floats largest32 = broadcast_float(0)
    cdef int k
    if steps & UNCHECKED:
        return False
    if steps & IN_FLOAT32:
        for k in range(vectors):
            largest32 = maximum_floats(absolute_floats(floats[k]), largest32)
        return floats_exceed(largest32, <float>limit)
    for k in range(vectors):
        largest = maximum(absolute(doubles[k]), largest)
    return exceeds(largest, limit)


cdef inline Floats apply_in_float32(const Parameters* p, Floats x) noexcept nogil:
    cdef Floats deviation = subtract_floats(x, p.center32)
    cdef Floats small = multiply_add_floats(deviation, p.reciprocal_rest32, p.offset32)
    return multiply_add_floats(deviation, p.reciprocal32, small)


cdef inline Doubles apply_steps(
    int steps, const Parameters* p, const Formula* formula, Doubles x
) noexcept nogil:
    """Transform a vector. An infinite value gives an infinite result, for `any_huge` to find."""
    cdef Doubles low = broadcast(formula.low), width = broadcast(formula.high - formula.low)
    cdef Doubles z = x
    if steps & INVERSE:
        if steps & RANGE:
            z = divide(subtract(z, low), width)
        z = add(add(multiply(z, p.scale), p.remainder), p.center)
    else:
        if steps & WINSORIZE:
            z = clip_finite(z, p.low_bound, p.high_bound)
        z = subtract(subtract(z, p.center), p.remainder)
        if steps & BY_PRODUCTS:
            z = multiply_add(z, p.reciprocal, multiply(z, p.reciprocal_rest))
        else:
            z = divide(z, p.scale)
        if steps & RANGE:  # 1 is set apart, as low + width may not be high.
            z = where(equal(z, broadcast(1)), broadcast(formula.high), add(low, multiply(z, width)))
    if steps & CLIP:
        z = clip_finite(z, broadcast(formula.least), broadcast(formula.most))
    if steps & KEEP_INFINITIES:
        z = where(equal(absolute(x), broadcast(INFINITY)), x, z)
    return z


cdef inline Doubles clip_finite(Doubles x, Doubles low, Doubles high) noexcept nogil:
    return where(less(absolute(x), broadcast(INFINITY)), minimum(high, maximum(low, x)), x)


cdef inline void load_parameters(
    Parameters* p, const TileTransform* transform, Py_ssize_t j, bint one_feature
) noexcept nogil:
    """Load the lanes from the jth on, or for `one_feature` repeat that lane."""
    # The compiler drops the loads that a loop has no use for.
    p.center32 = floats_at(&transform.center32[j], one_feature)
    p.offset32 = floats_at(&transform.offset32[j], one_feature)
    p.reciprocal32 = floats_at(&transform.reciprocal32[j], one_feature)
    p.reciprocal_rest32 = floats_at(&transform.reciprocal_rest32[j], one_feature)
    p.center = doubles_at(&transform.center[j], one_feature)
    p.remainder = doubles_at(&transform.remainder[j], one_feature)
    p.scale = doubles_at(&transform.scale[j], one_feature)
    p.low_bound = doubles_at(&transform.low[j], one_feature)
    p.high_bound = doubles_at(&transform.high[j], one_feature)
    p.reciprocal = doubles_at(&transform.reciprocal[j], one_feature)
    p.reciprocal_rest = doubles_at(&transform.reciprocal_rest[j], one_feature)


cdef inline Doubles doubles_at(const double* lane, bint repeated) noexcept nogil:
    return broadcast(lane[0]) if repeated else load(lane, LANES)


cdef inline Floats floats_at(const float* lane, bint repeated) noexcept nogil:
    return broadcast_float(lane[0]) if repeated else load_floats(lane, FLOAT_LANES)

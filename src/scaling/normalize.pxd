# The two loops that normalize x into z, which may be x itself: `normalize_columns` where each
# column is a feature, and `normalize_rows` where each row is.
#
# Both compute ((x - center) - remainder) / scale, where the remainder is what float64 cannot hold
# of the center. `steps` says how, and what else to do (formula.pxd). Usual steps are a constant in
# an inlined copy of the loop, so the tests on them cost nothing.
#
# The arithmetic for one vector of values is `apply_steps`, in steps.pxd. It is right for all but
# huge results, which come from an overflow or an infinite value, and are done again one by one.
from cython.view cimport contiguous
from libc.stdint cimport uintptr_t

from ..runtime.loop_table cimport ALIGNED_ROW, VECTORS_AT_ONCE
from ..runtime.platform cimport CACHE_LINE, Ahead, ahead_by, prefetch_next, prefetch_rows, real
from ..runtime.vector cimport FLOAT_LANES, LANES
from .formula cimport IN_FLOAT32
from .steps cimport Context, Parameters, Position, load_parameters, normalize_vectors, result


cdef inline void normalize_columns(
    int steps, const real[:, ::contiguous] x, result[:, ::contiguous] z, const Context* context
) noexcept nogil:
    """Transform column j by lane j of the parameters.

    As in `sum_columns`, each step takes one row from each of a few long streams. Those rows share
    each load of the parameters. The rows that are left over then go one by one.
    """
    cdef Py_ssize_t i, stream_length = x.shape[0] // VECTORS_AT_ONCE
    for i in range(stream_length):
        normalize_some_rows(steps, x, z, context, first=i, gap=stream_length, rows=VECTORS_AT_ONCE)
    for i in range(stream_length * VECTORS_AT_ONCE, x.shape[0]):
        normalize_some_rows(steps, x, z, context, first=i, gap=0, rows=1)


cdef inline void normalize_some_rows(
    int steps, const real[:, ::contiguous] x, result[:, ::contiguous] z, const Context* context,
    Py_ssize_t first, Py_ssize_t gap, int rows,
) noexcept nogil:
    """Transform a few rows that lie `gap` apart, a vector of columns at a time."""
    cdef Py_ssize_t width = x.shape[1], lanes = lanes_for(steps)
    cdef Position at = Position(i=first, j=0, down=gap, right=0)
    cdef Parameters parameters
    while at.j + lanes <= width:
        prefetch_rows(context.x_ahead, x.strides[0], first, gap, rows, at.j * sizeof(real))
        prefetch_rows(context.z_ahead, z.strides[0], first, gap, rows, at.j * sizeof(result))
        load_parameters(&parameters, &context.transform, at.j, one_feature=False)
        normalize_vectors(steps, x, z, context, &parameters, at, rows, count=lanes)
        at.j += lanes
    if at.j < width:
        load_parameters(&parameters, &context.transform, at.j, one_feature=False)
        normalize_vectors(steps, x, z, context, &parameters, at, rows, count=width - at.j)


cdef inline void normalize_rows(
    int steps, const real[:, ::contiguous] x, result[:, ::contiguous] z, const Context* context
) noexcept nogil:
    """Transform row i by lane i of the parameters."""
    cdef Py_ssize_t i, count, n = x.shape[1], lanes = lanes_for(steps)
    cdef Parameters parameters
    cdef Position at
    cdef Ahead x_ahead, z_ahead
    for i in range(x.shape[0]):
        load_parameters(&parameters, &context.transform, i, one_feature=True)
        at = Position(i=i, j=0, down=0, right=lanes)
        x_ahead = ahead_by(context.x_ahead, i * x.strides[0])
        z_ahead = ahead_by(context.z_ahead, i * z.strides[0])
        if n >= ALIGNED_ROW:  # Start with a few values, so that no later store splits a cache line.
            count = -<uintptr_t>&z[i, 0] % CACHE_LINE // sizeof(result) % lanes
            normalize_vectors(steps, x, z, context, &parameters, at, 1, count)
            at.j = count
        while at.j + VECTORS_AT_ONCE * lanes <= n:
            prefetch_next(&x_ahead, VECTORS_AT_ONCE * lanes * sizeof(real))
            prefetch_next(&z_ahead, VECTORS_AT_ONCE * lanes * sizeof(result))
            normalize_vectors(steps, x, z, context, &parameters, at, VECTORS_AT_ONCE, count=lanes)
            at.j += VECTORS_AT_ONCE * lanes
        while at.j < n:
            prefetch_next(&x_ahead, lanes * sizeof(real))
            normalize_vectors(steps, x, z, context, &parameters, at, 1, count=min(lanes, n - at.j))
            at.j += lanes


cdef inline Py_ssize_t lanes_for(int steps) noexcept nogil:
    return <Py_ssize_t>FLOAT_LANES if steps & IN_FLOAT32 else <Py_ssize_t>LANES

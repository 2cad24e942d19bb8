# Loads and stores for the loops of the curves, which work in float64 on lines of either type.
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from ..arrays.block cimport BlockView
from ..runtime.platform cimport Unaliased, real
from ..scaling.parameters cimport HAS_INFINITY, NOT_FITTED, OVERFLOWED


cdef inline const double* as_float64(BlockView x, int n, double* buffer) noexcept nogil:
    cdef int i
    if not x.is_float32:
        return <const double*>x.values
    for i in range(n):
        buffer[i] = (<const float*>x.values)[i]
    return buffer


cdef inline void copy_to(real* to, Unaliased results, int n) noexcept nogil:
    cdef int i
    for i in range(n):
        to[i] = <real>results[i]


cdef inline int store_results(
    BlockView z, const double* results, const double* x, int n, double limit
) noexcept nogil:
    """Store the results in z, which may be x, and return a bit for each Event that occurred.

    A result overflows from `limit` on. NOT_FITTED stands for a value outside the curve's domain.
    """
    cdef uint64_t has_events = 0
    cdef int i, events = 0
    for i in range(n):
        has_events |= <uint64_t>(x[i] == x[i]) & <uint64_t>(not fabs(results[i]) < limit)
        has_events |= <uint64_t>(fabs(x[i]) > DBL_MAX)
    if has_events:
        for i in range(n):
            if fabs(x[i]) > DBL_MAX:
                events |= 1 << <int>HAS_INFINITY
            elif fabs(results[i]) >= limit:
                events |= 1 << <int>OVERFLOWED
            elif results[i] != results[i] and x[i] == x[i]:
                events |= 1 << <int>NOT_FITTED
    if z.is_float32:
        copy_to(<float*>z.values, results, n)
    else:
        copy_to(<double*>z.values, results, n)
    return events

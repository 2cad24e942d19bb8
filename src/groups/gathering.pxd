# Copies out the values of one group, for the jobs that work on a group at a time. They take the
# data as a matrix with a row for each example, and the groups as a Series (see _core/pieces.py).
from libc.stdint cimport int64_t, uintptr_t

from ..runtime.platform cimport prefetch, real

cdef enum:
    MEMBERS_AHEAD = 32  # Shuffled examples miss the cache, so they are asked for this early.

# Some examples: `count` of those in `order`, from the `first` on. If `order` is NULL, the examples
# lie in that order already. Otherwise it lists all rows of the matrix.
cdef struct Members:
    const int64_t* order
    Py_ssize_t first
    Py_ssize_t count


cdef inline Py_ssize_t member(Members members, Py_ssize_t i) noexcept nogil:
    return members.first + i if members.order == NULL else members.order[members.first + i]


cdef inline void gather_feature(
    const real[:, :] x, Members members, Py_ssize_t feature, double* to, Py_ssize_t step
) noexcept nogil:
    """Copy the members' values of one feature to places that lie `step` apart."""
    cdef Py_ssize_t i
    cdef const real* run
    if members.order == NULL and step == 1 and x.strides[0] == sizeof(real) and members.count:
        run = &x[members.first, feature]  # This loop vectorizes.
        for i in range(members.count):
            to[i] = run[i]
        return
    for i in range(members.count):
        if members.order != NULL and members.first + i + MEMBERS_AHEAD < x.shape[0]:
            prefetch(<uintptr_t>&x[member(members, i + MEMBERS_AHEAD), feature])
        to[i * step] = x[member(members, i), feature]


cdef inline void gather_rows(
    const real[:, :] x, Members members, Py_ssize_t first_feature, Py_ssize_t features, double* to,
    Py_ssize_t step,
) noexcept nogil:
    """Copy the members' values of some features to rows that begin `step` apart."""
    cdef Py_ssize_t i, j
    cdef const real* row
    if features == 1 or x.strides[1] != sizeof(real):
        for j in range(features):
            gather_feature(x, members, first_feature + j, to + j, step)
        return
    for i in range(members.count):
        row = &x[member(members, i), first_feature]
        for j in range(features):
            to[i * step + j] = row[j]

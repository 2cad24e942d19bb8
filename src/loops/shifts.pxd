# Chooses what to subtract from each feature's values before they are summed: the running mean, or
# for a tile's first block the mean of a sample.
from libc.math cimport NAN
from libc.stdint cimport int64_t

from ..common.accumulator cimport UnaliasedAccumulator
from ..common.block cimport Block
from ..common.moments cimport MEAN, WEIGHT
from ..common.platform cimport VECTOR, UnaliasedOut, is_finite, real


cdef inline bint all_finite(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef int64_t found = 0
    for j in range(n):
        found |= -<int64_t>(not is_finite(values[j]))
    return found == 0


cdef inline double sum_of_four(const real* x, Py_ssize_t near, Py_ssize_t far) noexcept nogil:
    """It adds pairwise, so that it is exact for a constant. With a distance of 0, values repeat."""
    return (<double>x[0] + x[near]) + (<double>x[far] + x[far + near])


cdef inline double sum_of_eight(const real* x, Py_ssize_t gap) noexcept nogil:
    return sum_of_four(x, gap, 2 * gap) + sum_of_four(x + 4 * gap, gap, 2 * gap)


cdef inline double mean_of_vector(const real* x) noexcept nogil:
    cdef real sums[4]
    cdef int j
    for j in range(4):
        sums[j] = (x[j] + x[j + 4]) + (x[j + 8] + x[j + 12])
    return 0.0625 * ((sums[0] + sums[2]) + (sums[1] + sums[3]))


cdef inline double mean_of_usable(const real* x, Py_ssize_t n, Py_ssize_t gap) noexcept nogil:
    """The mean of the finite ones among n values `gap` apart, or else 0."""
    cdef Py_ssize_t i, count = 0
    cdef double first = 0, total = 0
    for i in range(n):
        if is_finite(x[i * gap]):
            first = first if count else x[i * gap]
            total += x[i * gap] - first
            count += 1
    return first + total / count if count else 0.0


cdef inline void sample_means(
    UnaliasedOut mean, const real* x, Py_ssize_t n, Py_ssize_t sample, Py_ssize_t gap
) noexcept nogil:
    """For each of n adjacent features, the mean of a sample of values `gap` apart. Its size is a
    power of two, up to 16."""
    cdef Py_ssize_t j
    if sample == 16:
        for j in range(n):
            mean[j] = 0.0625 * (sum_of_eight(x + j, gap) + sum_of_eight(x + j + 8 * gap, gap))
    elif sample == 8:
        for j in range(n):
            mean[j] = 0.125 * sum_of_eight(x + j, gap)
    else:
        for j in range(n):
            mean[j] = 0.25 * sum_of_four(x + j, gap * (sample > 1), 2 * gap * (sample > 2))


cdef inline void choose_shifts(
    UnaliasedAccumulator acc, const real* x, const Block* block,
    Py_ssize_t example_step, Py_ssize_t feature_step, bint first,
) noexcept nogil:
    """A sample of more than half the values cannot give a poor shift, and one of 16 seldom does."""
    cdef Py_ssize_t j, n = block.features, sample = 16
    while sample > block.examples:
        sample //= 2
    cdef Py_ssize_t gap = block.examples // sample * example_step
    cdef double* shift = acc.found.shift
    if not first:
        for j in range(n):
            shift[j] = acc.moments[<int>MEAN][j] if acc.moments[<int>WEIGHT][j] > 0 else NAN
    elif block.across:
        sample_means(shift, x, n, sample, gap)
    elif block.examples < VECTOR:
        for j in range(n):
            sample_means(shift + j, x + j * feature_step, 1, sample, gap)
    else:  # from the start of each line, as the rest may still be on its way from memory
        for j in range(n):
            shift[j] = mean_of_vector(x + j * feature_step)
    if not all_finite(shift, n):
        for j in range(n):
            if not is_finite(shift[j]):
                shift[j] = mean_of_usable(x + j * feature_step, sample, gap)

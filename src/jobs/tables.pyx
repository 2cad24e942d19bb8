# What Python needs to do with finished tables of moments.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..common.moments cimport (
    M2, M2_EXPONENT, MOMENTS, NEGATIVE_INFINITIES, POSITIVE_INFINITIES, ROUNDING_HIGH, WEIGHT,
    Moments, exact_sum, initial, merged, read_moments, spread, write_moments,
)
from ..common.parameters cimport STANDARD, UNFIT, FitSpec, fit_feature, settle, spec_from
from ..common.platform cimport fill, is_finite
from .arrays cimport (
    NPY_DOUBLE, PyArray_DIMS, PyArray_EMPTY, PyArray_NDIM, _import_array, ndarray, npy_intp,
    plain_table, values_in,
)
from .job cimport FitResults, new_results, new_table

_import_array()


def empty_table(Py_ssize_t features):
    table = new_table(MOMENTS, features)
    cdef int row
    for row in range(<int>MOMENTS):
        fill(values_in(table) + row * features, features, initial(row))
    return table


cdef Py_ssize_t features_of(ndarray table) except -1:
    if PyArray_NDIM(table) != 2 or PyArray_DIMS(table)[0] != MOMENTS:
        raise ValueError("expected a table of moments")
    return PyArray_DIMS(table)[1]


cdef Moments checked_merge(Moments a, Moments b) except *:
    a = merged(a, b)
    if not is_finite(a.weight.value):
        raise ValueError("the sum of the weights is too large for float64: scale them down")
    return a


def merge_tables(a, b):
    a, b = plain_table(a), plain_table(b)
    cdef Py_ssize_t j, n = features_of(a)
    if features_of(b) != n:
        raise ValueError("tables of moments must have the same shape")
    table = new_table(MOMENTS, n)
    for j in range(n):
        write_moments(
            checked_merge(read_moments(values_in(a) + j, n), read_moments(values_in(b) + j, n)),
            values_in(table) + j, n,
        )
    return table


def merge_into(total, const int64_t[:] columns, part):
    """Merge column j of `part` into column columns[j] of `total`, in place."""
    part = plain_table(part)
    cdef Py_ssize_t j, n = features_of(part), width = features_of(total)
    aligned = total if total.flags.aligned else total.copy()
    cdef double[:, :] sums = aligned
    cdef Py_ssize_t pitch = sums.strides[0] // <Py_ssize_t>sizeof(double)
    cdef double* column
    if columns.shape[0] != n:
        raise ValueError("expected a position for each column of the part")
    for j in range(n):
        if not 0 <= columns[j] < width:
            raise IndexError(f"the table has no column {columns[j]}")
        column = &sums[0, columns[j]]
        write_moments(
            checked_merge(read_moments(column, pitch), read_moments(values_in(part) + j, n)),
            column, pitch,
        )
    if aligned is not total:
        total[...] = aligned


def spreads(table, *, double ddof, bint root):
    """Each feature's variance, or its root."""
    table = plain_table(table)
    cdef Py_ssize_t j, n = features_of(table)
    cdef const double* rows = values_in(table)
    found = PyArray_EMPTY(1, <npy_intp*>&n, NPY_DOUBLE, False)
    for j in range(n):
        values_in(found)[j] = spread(
            rows[<int>M2 * n + j], rows[<int>M2_EXPONENT * n + j], rows[<int>WEIGHT * n + j],
            ddof, root,
        )
    return found


def fit_table(table, spec):
    table = plain_table(table)
    cdef Py_ssize_t j, n = features_of(table)
    cdef FitSpec chosen = spec_from(spec)
    cdef FitResults results = new_results(n, True)
    for j in range(n):
        results.record(j, fit_feature(&chosen, values_in(table) + j, n))
    return results.tables()


def settle_table(spec, *, center, remainder, width, infinities, rounding):
    """Turn centers and widths that were found elsewhere into parameters, by the shared rules."""
    cdef const double[::1] centers = plain_table(center), remainders = plain_table(remainder)
    cdef const double[::1] widths = plain_table(width), infinite = plain_table(infinities)
    cdef const double[::1] rounded = plain_table(rounding)
    cdef Py_ssize_t j, n = centers.shape[0]
    if not n == len(remainders) == len(widths) == len(infinite) == len(rounded):
        raise ValueError("expected arrays of one length")
    cdef FitSpec chosen = spec_from(spec)
    cdef FitResults results = new_results(n, True)
    for j in range(n):
        results.record(j, settle(
            &chosen, exact_sum(centers[j], remainders[j]), widths[j], infinite[j], rounded[j]
        ))
    return results.tables()


def take_events(ndarray table):
    """The events of a table that the kernels made. Their rows are cleared."""
    cdef Py_ssize_t j, n = features_of(table)
    cdef FitSpec spec = FitSpec(rule=STANDARD, ddof=0, epsilon=0, center=True, scale=True)
    cdef FitResults results = new_results(n, False)
    cdef double* rows = values_in(table)
    cdef int row
    for j in range(n):
        if (
            rows[<int>POSITIVE_INFINITIES * n + j] or rows[<int>NEGATIVE_INFINITIES * n + j]
            or rows[<int>ROUNDING_HIGH * n + j] > -INFINITY
        ):
            results.note(fit_feature(&spec, rows + j, n).events & ~(1 << UNFIT), j)
    for row in range(<int>POSITIVE_INFINITIES, <int>MOMENTS):
        fill(rows + row * n, n, initial(row))
    return results.events


def pool_table(ndarray table, Py_ssize_t groups):
    """Merge the features of all other groups into those of the last."""
    cdef Py_ssize_t j, group, n = features_of(table), features = n // groups
    cdef double* last = values_in(table) + n - features
    for group in range(groups - 1):
        for j in range(features):
            write_moments(merged(
                read_moments(last + j, n), read_moments(values_in(table) + group * features + j, n)
            ), last + j, n)

# What Python needs to do with finished tables of moments.
from libc.math cimport INFINITY

from ..common.moments cimport (
    M2, M2_EXPONENT, MOMENTS, NEGATIVE_INFINITIES, POSITIVE_INFINITIES, ROUNDING_HIGH, WEIGHT,
    initial, merged, read_moments, spread, write_moments,
)
from ..common.parameters cimport STANDARD, UNFIT, FitSpec, fit_feature, moment_spec_from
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


def merge_tables(a, b):
    a, b = plain_table(a), plain_table(b)
    cdef Py_ssize_t j, n = features_of(a)
    if features_of(b) != n:
        raise ValueError("tables of moments must have the same shape")
    table = new_table(MOMENTS, n)
    for j in range(n):
        write_moments(
            merged(read_moments(values_in(a) + j, n), read_moments(values_in(b) + j, n)),
            values_in(table) + j, n,
        )
        if not is_finite(values_in(table)[<int>WEIGHT * n + j]):
            raise ValueError("the sum of the weights is too large for float64: scale them down")
    return table


def spreads(table, double ddof, bint root):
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
    cdef FitSpec chosen = moment_spec_from(spec)
    cdef FitResults results = new_results(n, True)
    for j in range(n):
        results.record(j, fit_feature(&chosen, values_in(table) + j, n))
    return results.tables()


def take_events(ndarray table):
    """The events of a table that the kernels made. Their rows are cleared."""
    cdef Py_ssize_t j, n = features_of(table)
    cdef FitSpec spec = FitSpec(STANDARD, 0, 0, 0, 0, True, True)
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

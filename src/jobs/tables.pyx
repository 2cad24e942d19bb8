# What Python needs to do with finished tables of moments.
from ..common.moments cimport (
    M2, M2_EXPONENT, MOMENTS, WEIGHT, initial, merged, read_moments, spread, write_moments,
)
from ..common.parameters cimport FitSpec, fit_feature, spec_from
from .arrays cimport _import_array, new_table
from .job cimport FitResults, new_results

_import_array()


def empty_table(Py_ssize_t features):
    table = new_table(MOMENTS, features)
    cdef int row
    for row in range(<int>MOMENTS):
        table[row] = initial(row)
    return table


def merge_tables(const double[:, ::1] a, const double[:, ::1] b):
    cdef Py_ssize_t j, features = a.shape[1]
    if not (a.shape[0] == b.shape[0] == MOMENTS and b.shape[1] == features):
        raise ValueError("tables of moments must have the same shape")
    table = new_table(MOMENTS, features)
    cdef double[:, ::1] total = table
    with nogil:
        for j in range(features):
            write_moments(
                merged(read_moments(&a[0, j], features), read_moments(&b[0, j], features)),
                &total[0, j], features,
            )
    return table


def spreads(const double[:, ::1] table, double ddof, bint root):
    """Each feature's variance, or its root."""
    found = new_table(1, table.shape[1])[0]
    cdef double[::1] view = found
    cdef Py_ssize_t j
    with nogil:
        for j in range(table.shape[1]):
            view[j] = spread(
                table[<int>M2, j], table[<int>M2_EXPONENT, j], table[<int>WEIGHT, j], ddof, root
            )
    return found


def fit_table(const double[:, ::1] table, spec):
    cdef Py_ssize_t j, features = table.shape[1]
    cdef FitSpec chosen = spec_from(spec)
    cdef FitResults results = new_results(features, True)
    with nogil:
        for j in range(features):
            results.record(j, fit_feature(&chosen, &table[0, j], features))
    return results

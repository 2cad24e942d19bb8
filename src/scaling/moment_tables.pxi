# What Python needs to do with finished tables of moments.
from libc.stdint cimport int64_t

from ..arrays.table_views cimport get_column, moments_view, set_column
from ..runtime.job cimport FitResults, listen, new_results, new_table
from ..runtime.numpy_api cimport (
    NPY_DOUBLE, PyArray_DATA, PyArray_EMPTY, _import_array, npy_intp, plain_table,
)
from ..runtime.platform cimport fill, is_finite
from .moments cimport MOMENTS, Moments, initial, merged, spread, two_sum
from .parameters cimport FitSpec, settle, spec_from

_import_array()


def empty_table(Py_ssize_t features):
    table = new_table(MOMENTS, features)
    cdef double[:, ::1] rows = moments_view(table)
    cdef int row
    for row in range(<int>MOMENTS if features else 0):
        fill(&rows[row, 0], features, initial(row))
    return table


cdef inline Moments checked_merge(Moments a, Moments b) except *:
    a = merged(a, b)
    if not is_finite(a.weight.value):
        raise ValueError("the sum of the weights is too large for float64: scale them down")
    return a


def merge_tables(a, b):
    a, b = plain_table(a), plain_table(b)
    cdef const double[:, ::1] first = moments_view(a), second = moments_view(b)
    if first.shape[1] != second.shape[1]:
        raise ValueError("tables of moments must have the same shape")
    table = new_table(MOMENTS, first.shape[1])
    cdef double[:, ::1] both = moments_view(table)
    cdef Py_ssize_t j
    for j in range(both.shape[1]):
        set_column(both, j, checked_merge(get_column(first, j), get_column(second, j)))
    return table


def merge_into(total, const int64_t[:] columns, part):
    """Merge column j of `part` into column columns[j] of `total`, in place. Any further columns
    of the part are left out."""
    if not total.flags.writeable:
        raise ValueError("the total is read-only")
    plain, part = plain_table(total), plain_table(part)
    cdef double[:, ::1] sums = moments_view(plain)
    cdef const double[:, ::1] more = moments_view(part)
    cdef Py_ssize_t j, at
    if columns.shape[0] > more.shape[1]:
        raise ValueError("expected a column of the part for each position")
    for j in range(columns.shape[0]):
        at = columns[j]
        if not 0 <= at < sums.shape[1]:
            raise IndexError(f"the table has no column {at}")
        set_column(sums, at, checked_merge(get_column(sums, at), get_column(more, j)))
    if plain is not total:
        total[...] = plain


def spreads(table, *, double ddof, bint root):
    """Each feature's variance, or its root."""
    table = plain_table(table)
    cdef const double[:, ::1] moments = moments_view(table)
    cdef npy_intp j, n = moments.shape[1]
    cdef Moments m
    found = PyArray_EMPTY(1, &n, NPY_DOUBLE, False)
    cdef double* values = <double*>PyArray_DATA(found)
    for j in range(n):
        m = get_column(moments, j)
        values[j] = spread(&m, ddof, root)
    return found


def settle_table(found, spec, *, center, remainder, width):
    """Turn centers and widths that were found elsewhere into parameters, by the shared rules.
    `found` has the `infinities` of the statistics that they came from."""
    cdef const double[::1] centers = plain_table(center), remainders = plain_table(remainder)
    cdef const double[::1] widths = plain_table(width), infinite = plain_table(found.infinities)
    cdef Py_ssize_t j, n = centers.shape[0]
    if not n == len(remainders) == len(widths) == len(infinite):
        raise ValueError("expected arrays of one length")
    cdef FitSpec chosen = spec_from(spec)
    cdef FitResults results = new_results(n, with_parameters=True)
    for j in range(n):
        listen(j)
        results.record(j, settle(
            &chosen, two_sum(centers[j], remainders[j]), widths[j], infinite[j]
        ))
    return results.tables()

# A table of q quantiles has a column for each feature. Its rows are the number of infinities,
# q rows of `Quantile.below` and q rows of `Quantile.rise`.
from ..runtime.numpy_api cimport plain_table
from .quickselect cimport Quantile

cdef enum Row:
    INFINITIES
    FIRST_QUANTILE


cdef inline const double[::1] checked_percents(percents):
    cdef const double[::1] checked = plain_table(percents)
    cdef Py_ssize_t i
    for i in range(checked.shape[0]):
        if not 0 <= checked[i] <= 100:
            raise ValueError(f"percents must lie in [0, 100], got {checked[i]}")
    return checked


cdef inline void put_quantile(
    double[:, ::1] table, Py_ssize_t i, Py_ssize_t feature, Quantile quantile
) noexcept nogil:
    cdef Py_ssize_t quantiles = (table.shape[0] - <int>FIRST_QUANTILE) // 2
    table[<int>FIRST_QUANTILE + i, feature] = quantile.below
    table[<int>FIRST_QUANTILE + quantiles + i, feature] = quantile.rise

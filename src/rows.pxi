# A short cut for serving a few rows, where planning would cost more than the arithmetic.
# It runs the loop that a job would run, and declines whatever needs more than that loop.
cdef enum:
    MOST_ROW_VALUES = 4096


@cython.final
cdef class RowMap:
    cdef const double[:, ::1] parameters
    # Each of these has an entry for float32 rows and one for float64.
    cdef double[:, ::1] factors, remainders
    cdef Form forms[2]
    cdef double limits[2]
    cdef Formula formula

    def __init__(self, const double[:, ::1] parameters, formula):
        cdef Py_ssize_t size, n = parameters.shape[1]
        cdef const double* scale = &parameters[<int>SCALE, 0]
        cdef int wide
        self.parameters = parameters
        self.formula = formula_from(tuple(formula))
        self.factors, self.remainders = new_table(2, n), new_table(2, n)
        for wide in range(2):
            size = 8 if wide else 4
            memcpy(&self.remainders[wide, 0], &parameters[<int>REMAINDER, 0], n * sizeof(double))
            self.forms[wide] = choose_factors(
                form_of(&self.formula, not wide), scale,
                &self.factors[wide, 0], &self.remainders[wide, 0], n,
            )
            self.limits[wide] = safe_limit(
                &self.formula, &parameters[<int>CENTER, 0], scale, n, size, size
            )

    def apply(self, x):
        """One row, or a small table of them, transformed; else None."""
        if not cnp.PyArray_CheckExact(x):
            return None
        cdef cnp.ndarray rows = <cnp.ndarray>x
        cdef Py_ssize_t size = cnp.PyArray_SIZE(rows)
        if not (
            1 <= rows.ndim <= 2 and rows.shape[rows.ndim - 1] == self.parameters.shape[1]
            and 0 < size <= MOST_ROW_VALUES and cnp.PyArray_ISCARRAY_RO(rows)
        ):
            return None
        if cnp.PyArray_TYPE(rows) == cnp.NPY_DOUBLE:
            return map_rows(self, rows, <double*>cnp.PyArray_DATA(rows), size)
        if cnp.PyArray_TYPE(rows) == cnp.NPY_FLOAT:
            return map_rows(self, rows, <float*>cnp.PyArray_DATA(rows), size)
        return None


cdef object map_rows(RowMap m, cnp.ndarray rows, const real* x, Py_ssize_t size):
    cdef int wide = real is double
    if exceeds(x, size, m.limits[wide]):
        return None
    cdef cnp.ndarray z = cnp.PyArray_EMPTY(rows.ndim, rows.shape, cnp.PyArray_TYPE(rows), False)
    cdef real* out = <real*>cnp.PyArray_DATA(z)
    cdef Py_ssize_t row, n = m.parameters.shape[1]
    for row in range(size // n):
        map_strip(
            m.forms[wide], m.formula, True, x + row * n, out + row * n, n,
            &m.parameters[<int>CENTER, 0], &m.remainders[wide, 0], &m.factors[wide, 0],
        )
    return z

# What Python needs to do with finished tables of moments.


def empty_table(Py_ssize_t features):
    table = new_table(ROWS, features)
    cdef int row
    for row in range(<int>ROWS):
        table[row] = initial(row)
    return table


def merge_tables(const double[:, ::1] a, const double[:, ::1] b):
    cdef Py_ssize_t j, features = a.shape[1]
    if not (a.shape[0] == b.shape[0] == ROWS and b.shape[1] == features):
        raise ValueError("tables of moments must have the same shape")
    table = new_table(ROWS, features)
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


def fit_table(const double[:, ::1] table, recipe):
    cdef Py_ssize_t j, features = table.shape[1]
    cdef Recipe chosen = recipe_from(tuple(recipe))
    cdef Ledger ledger = new_ledger(features, True)
    with nogil:
        for j in range(features):
            ledger.record(j, fit_feature(&chosen, &table[0, j], features))
    return ledger

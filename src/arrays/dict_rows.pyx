# Moves the numbers of one example between a dict and an array. In Python, these two loops would
# take several times as long as the transform between them.
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport NAN

from ..runtime.numpy_api cimport NPY_DOUBLE, PyArray_DATA, PyArray_EMPTY, _import_array, npy_intp

_import_array()

cdef long long EXACT_INTEGERS = 1LL << 53
cdef object ABSENT = object()


def values_named(dict row, tuple names):
    """Return the row's values under these names, or None unless all are what JSON has for numbers.

    A None becomes NaN.
    """
    cdef npy_intp j, n = len(names)
    cdef long long integer
    cdef int overflow
    array = PyArray_EMPTY(1, &n, NPY_DOUBLE, False)
    cdef double* values = <double*>PyArray_DATA(array)
    for j in range(n):
        value = row.get(names[j], ABSENT)
        if isinstance(value, float):  # NumPy's float64 is one too.
            values[j] = value
        elif type(value) is int or type(value) is bool:
            integer = PyLong_AsLongLongAndOverflow(value, &overflow)
            if overflow or not -EXACT_INTEGERS <= integer <= EXACT_INTEGERS:
                return None
            values[j] = integer
        elif value is None:
            values[j] = NAN
        else:
            return None
    return array


def with_values(dict row, tuple names, list values):
    """Return a copy of the row that has these values under the names. A None stays None."""
    cdef dict result = row.copy()
    cdef Py_ssize_t j
    if len(values) != len(names):
        raise ValueError("expected a value for each name")
    for j in range(len(names)):
        value = values[j]
        if <double>value == <double>value or row[names[j]] is not None:
            result[names[j]] = value
    return result

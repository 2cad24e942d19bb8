# Quick checks of an array, `out` and `dtype`, which accept only what is surely valid. They let a
# small call skip Python's checks.
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_CheckExact

from ..runtime cimport numpy_api
from ..runtime.numpy_api cimport (
    NPY_DOUBLE, NPY_KEEPORDER, PyArray_BASE, PyArray_CheckExact, PyArray_DATA, PyArray_DESCR,
    PyArray_Descr, PyArray_DescrFromType, PyArray_ISNOTSWAPPED, PyArray_ISONESEGMENT,
    PyArray_ISWRITEABLE, PyArray_NBYTES, PyArray_NewLikeArray, PyArray_SAMESHAPE, _import_array,
)

import numpy as np

_import_array()

cdef dict RESULT_TYPES = {
    name: np.dtype(kind)
    for kind in (np.float16, np.float32, np.float64)
    for name in (kind, np.dtype(kind), np.dtype(kind).name)
}


cdef bint is_apart(ndarray a, ndarray b) noexcept:
    """Tell whether two arrays surely share no values. b must be contiguous. Addresses alone cannot
    tell, as two maps of one file differ in those."""
    cdef char* first = <char*>PyArray_DATA(a)
    cdef char* second = <char*>PyArray_DATA(b)
    return PyArray_ISONESEGMENT(a) and (is_private(a) or is_private(b)) and (
        first + PyArray_NBYTES(a) <= second or second + PyArray_NBYTES(b) <= first
    )


cdef bint is_private(ndarray array) noexcept:
    """Tell whether its memory came from NumPy or from a tensor, rather than from a mapped file."""
    cdef PyObject* base = PyArray_BASE(array)
    if base != NULL and PyArray_CheckExact(<object>base):
        base = PyArray_BASE(<ndarray>base)
    return base == NULL or PyCapsule_CheckExact(<object>base)


def is_plain_array(x):
    """Tell whether a job can read x without Python's checks."""
    return numpy_api.is_plain_array(x)


cpdef ndarray target_for(x, out, dtype):
    """Return `out` or a new array to write to, or None if the arguments need Python's checks."""
    cdef PyArray_Descr* kind = NULL
    if not numpy_api.is_plain_array(x):
        return None
    if out is None:
        if dtype is not None:
            dtype = RESULT_TYPES.get(dtype) if type(dtype).__hash__ is not None else None
            if dtype is None:
                return None
            kind = PyArray_DescrFromType(dtype.num)
        elif PyArray_DESCR(x).kind != c'f':
            kind = PyArray_DescrFromType(NPY_DOUBLE)
        elif not PyArray_ISNOTSWAPPED(x):
            return None
        return PyArray_NewLikeArray(x, NPY_KEEPORDER, kind, False)
    if (
        dtype is None and numpy_api.is_plain_array(out) and PyArray_DESCR(out).kind == c'f'
        and PyArray_ISWRITEABLE(out) and PyArray_ISONESEGMENT(out)
        and (out is x or PyArray_SAMESHAPE(x, out) and is_apart(x, out))
    ):
        return out
    return None

# The little that the jobs use of NumPy's C API. NumPy's own .pxd file would double their size.
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport uint8_t

from ..arrays.block cimport Operand, Role

cdef extern from "Python.h":
    bint PyMemoryView_Check(object)
    PyObject* PyMemoryView_GET_BASE(object)

cdef extern from "numpy/arrayobject.h":
    ctypedef Py_ssize_t npy_intp
    ctypedef struct PyArray_Descr:
        char kind
    ctypedef class numpy.ndarray [object PyArrayObject, check_size ignore]:
        pass
    int NPY_BOOL
    int NPY_INT64
    int NPY_INTP
    int NPY_HALF
    int NPY_FLOAT
    int NPY_DOUBLE
    int NPY_LONGDOUBLE
    int NPY_KEEPORDER
    int NPY_ARRAY_WRITEABLE
    PyTypeObject PyArray_Type
    int _import_array() except -1
    bint PyArray_CheckExact(object)
    void* PyArray_DATA(ndarray)
    void* PyArray_GETPTR1(ndarray, npy_intp)
    object PyArray_GETITEM(ndarray, void*)
    int PyArray_NDIM(ndarray)
    int PyArray_TYPE(ndarray)
    npy_intp* PyArray_DIMS(ndarray)
    npy_intp* PyArray_STRIDES(ndarray)
    npy_intp PyArray_ITEMSIZE(ndarray)
    npy_intp PyArray_SIZE(ndarray)
    PyArray_Descr* PyArray_DESCR(ndarray)
    PyArray_Descr* PyArray_DescrFromType(int)
    bint PyArray_ISINTEGER(ndarray)
    bint PyArray_ISNOTSWAPPED(ndarray)
    bint PyArray_ISALIGNED(ndarray)
    bint PyArray_ISWRITEABLE(ndarray)
    bint PyArray_ISONESEGMENT(ndarray)
    bint PyArray_ISCARRAY_RO(ndarray)
    bint PyArray_SAMESHAPE(ndarray, ndarray)
    npy_intp PyArray_NBYTES(ndarray)
    PyObject* PyArray_BASE(ndarray)
    ndarray PyArray_EMPTY(int, const npy_intp*, int, bint)
    ndarray PyArray_ZEROS(int, const npy_intp*, int, bint)
    ndarray PyArray_NewLikeArray(ndarray, int, PyArray_Descr*, int)
    ndarray PyArray_NewFromDescr(
        PyTypeObject*, PyArray_Descr*, int, const npy_intp*, const npy_intp*, void*, int, void*
    )
    int PyArray_SetBaseObject(ndarray, object) except -1
    ndarray PyArray_FROM_OTF(object, int, int)
    int NPY_ARRAY_IN_ARRAY


cdef inline const Operand* set_operand(Operand* made, ndarray array, Role role) noexcept:
    """Describe the array in `made` and return that; NULL for None."""
    cdef Py_ssize_t axis, reach
    if array is None:
        return NULL
    made.data = <uint8_t*>PyArray_DATA(array)
    made.start, made.end = made.data, made.data + PyArray_ITEMSIZE(array)
    for axis in range(PyArray_NDIM(array)):
        reach = (PyArray_DIMS(array)[axis] - 1) * PyArray_STRIDES(array)[axis]
        made.start += min(reach, 0)
        made.end += max(reach, 0)
    made.role = role
    made.itemsize = PyArray_ITEMSIZE(array)
    made.kind = PyArray_DESCR(array).kind
    made.swapped = not PyArray_ISNOTSWAPPED(array)
    made.native = (
        made.kind == c'f' and made.itemsize >= 4 and not made.swapped and PyArray_ISALIGNED(array)
    )
    return made


cdef inline const npy_intp* strides_of(ndarray array) noexcept:
    return NULL if array is None else PyArray_STRIDES(array)


cdef inline bint is_plain_table(table) noexcept:
    """Whether it is an array of aligned float64 in C order."""
    return (
        PyArray_CheckExact(table) and PyArray_TYPE(table) == NPY_DOUBLE
        and PyArray_ISCARRAY_RO(table)
    )


cdef inline bint may_be_mapped(ndarray array) noexcept:
    """Whether it may be a view of an np.memmap, whose file could be half transformed."""
    cdef PyObject* base = PyArray_BASE(array)
    while base != NULL and PyArray_CheckExact(<object>base):
        base = PyArray_BASE(<ndarray>base)
    if base == NULL:
        return False
    if PyMemoryView_Check(<object>base):
        base = PyMemoryView_GET_BASE(<object>base)
    # A subclass has this attribute, and so has what as_strided puts between two arrays.
    return base != NULL and hasattr(<object>base, "base")


cdef inline bint is_ordinary(x) noexcept:
    """Whether x is an exact ndarray in memory, not empty, of a type that float64 holds exactly."""
    if not PyArray_CheckExact(x) or PyArray_SIZE(x) == 0 or may_be_mapped(x):
        return False
    if PyArray_ISINTEGER(x):
        return PyArray_ITEMSIZE(x) < 8
    return PyArray_TYPE(x) in (NPY_DOUBLE, NPY_FLOAT, NPY_HALF, NPY_BOOL)


cdef inline ndarray plain_table(table):
    """The table or a copy that `is_plain_table`. A slice or an unpickled array may not be."""
    if is_plain_table(table):
        return table
    return PyArray_FROM_OTF(table, NPY_DOUBLE, NPY_ARRAY_IN_ARRAY)

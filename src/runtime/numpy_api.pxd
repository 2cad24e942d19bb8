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
    int NPY_HALF
    int NPY_FLOAT
    int NPY_DOUBLE
    int NPY_KEEPORDER
    int NPY_ARRAY_IN_ARRAY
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


cdef inline const Operand* set_operand(Operand* operand, ndarray array, Role role) noexcept:
    """Describe the array in `operand` and return that, or return NULL for None."""
    cdef Py_ssize_t axis, reach
    if array is None:
        return NULL
    operand.data = <uint8_t*>PyArray_DATA(array)
    operand.start, operand.end = operand.data, operand.data + PyArray_ITEMSIZE(array)
    for axis in range(PyArray_NDIM(array)):
        reach = (PyArray_DIMS(array)[axis] - 1) * PyArray_STRIDES(array)[axis]
        operand.start += min(reach, 0)
        operand.end += max(reach, 0)
    operand.role = role
    operand.itemsize = PyArray_ITEMSIZE(array)
    operand.kind = PyArray_DESCR(array).kind
    operand.swapped = not PyArray_ISNOTSWAPPED(array)
    cdef bint is_wide_float = operand.kind == c'f' and operand.itemsize >= 4
    operand.native = is_wide_float and not operand.swapped and PyArray_ISALIGNED(array)
    return operand


cdef inline const npy_intp* strides_of(ndarray array) noexcept:
    return NULL if array is None else PyArray_STRIDES(array)


cdef inline bint is_plain_table(table) noexcept:
    """Tell whether it is an array of aligned float64 in C order."""
    return (
        PyArray_CheckExact(table) and PyArray_TYPE(table) == NPY_DOUBLE
        and PyArray_ISCARRAY_RO(table)
    )


cdef inline bint may_be_mapped(ndarray array) noexcept:
    """Tell whether it may be a view of an np.memmap, whose file could be half transformed."""
    cdef PyObject* base = PyArray_BASE(array)
    while base != NULL and PyArray_CheckExact(<object>base):
        base = PyArray_BASE(<ndarray>base)
    if base == NULL:
        return False
    if PyMemoryView_Check(<object>base):
        base = PyMemoryView_GET_BASE(<object>base)
    # A subclass has this attribute, and so has what as_strided puts between two arrays.
    return base != NULL and hasattr(<object>base, "base")


cdef inline bint is_plain_array(x) noexcept:
    """Tell whether x is a non-empty, exact ndarray in memory, of a type that float64 holds."""
    if not PyArray_CheckExact(x) or PyArray_SIZE(x) == 0 or may_be_mapped(x):
        return False
    if PyArray_ISINTEGER(x):
        return PyArray_ITEMSIZE(x) < 8
    return PyArray_TYPE(x) in (NPY_DOUBLE, NPY_FLOAT, NPY_HALF, NPY_BOOL)


cdef inline ndarray plain_table(table):
    """Return the table as aligned float64 in C order. A slice or an unpickled one may be copied."""
    if is_plain_table(table):
        return table
    return PyArray_FROM_OTF(table, NPY_DOUBLE, NPY_ARRAY_IN_ARRAY)

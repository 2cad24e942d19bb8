# Makes an array over the memory of a DLPack capsule. NumPy's own reader lacks bfloat16, and in its
# older versions gives read-only arrays.
cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t, uint8_t

from .numpy_api cimport (
    NPY_ARRAY_WRITEABLE, PyArray_Descr, PyArray_NewFromDescr, PyArray_SetBaseObject, PyArray_Type,
    _import_array, ndarray, npy_intp,
)

import sys

import numpy as np

cdef struct DLTensor:
    char* data
    int32_t device_type
    int32_t device_id
    int32_t ndim
    uint8_t code
    uint8_t bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides  # They count values. For C order this may be NULL.
    uint64_t byte_offset

cdef enum:
    MAX_DIMENSIONS = 32

_import_array()

# The kernels take any two-byte type of kind "V" for bfloat16, as they do that of ml_dtypes.
BFLOAT16 = np.dtype([("bfloat16", "u2")])

cdef dict DTYPES = {  # A key has DLPack's code in its upper byte, and the bits in its lower.
    code << 8 | 8 * size: np.dtype(f"{kind}{size}")
    for code, kind, sizes in [
        (0, "i", (1, 2, 4, 8)), (1, "u", (1, 2, 4, 8)), (2, "f", (2, 4, 8)),
        (5, "c", (8, 16)), (6, "b", (1,)),
    ]
    for size in sizes
}
DTYPES[4 << 8 | 16] = BFLOAT16


cdef bint lies_within(const DLTensor* tensor, size_t start, size_t size) noexcept:
    """Tell whether every value is inside the storage. PyTorch has no negative strides."""
    cdef size_t first = <size_t>tensor.data + tensor.byte_offset, values = 1
    cdef int i
    for i in range(tensor.ndim):
        if tensor.shape[i] == 0:
            return True
        values += (tensor.shape[i] - 1) * (values if tensor.strides == NULL else tensor.strides[i])
    return 0 < start <= first and first + values * (tensor.bits // 8) <= start + size


cpdef view_dlpack(capsule, size_t storage_start, size_t storage_bytes):
    """Return an array over the capsule's tensor, which must lie within the storage. The array keeps
    the capsule, whose destructor lets go of the memory."""
    cdef DLTensor* tensor = <DLTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    cdef npy_intp shape[MAX_DIMENSIONS]
    cdef npy_intp strides[MAX_DIMENSIONS]
    cdef int i
    dtype = DTYPES.get(tensor.code << 8 | tensor.bits)
    if dtype is None or tensor.lanes != 1 or tensor.ndim > MAX_DIMENSIONS:
        raise TypeError("NumPy has no such type, or not so many dimensions")
    if not lies_within(tensor, storage_start, storage_bytes):
        raise TypeError("it has no storage for its values")
    for i in range(tensor.ndim):
        shape[i] = tensor.shape[i]
        strides[i] = 0 if tensor.strides == NULL else tensor.strides[i] * (tensor.bits // 8)
    Py_INCREF(dtype)  # NumPy takes over this reference, and the one to the capsule.
    cdef ndarray array = PyArray_NewFromDescr(
        &PyArray_Type, <PyArray_Descr*>dtype, tensor.ndim, shape,
        NULL if tensor.strides == NULL or tensor.data == NULL else strides,
        NULL if tensor.data == NULL else tensor.data + tensor.byte_offset,
        0 if tensor.data == NULL else NPY_ARRAY_WRITEABLE, NULL,
    )
    if tensor.data != NULL:
        Py_INCREF(capsule)
        PyArray_SetBaseObject(array, capsule)
    return array


@cython.final
cdef class Torch:
    """Holds what `view_plain_tensor` calls, as looking it up would take as long as the calls."""

    cdef object tensor, to_dlpack, is_tracing, function_modes, dispatch_modes, forward_ad

    def __init__(self, torch):
        self.tensor, self.to_dlpack = torch.Tensor, torch.to_dlpack
        self.is_tracing, self.forward_ad = torch._C._is_tracing, torch.autograd.forward_ad
        self.function_modes = torch._C._len_torch_function_stack
        self.dispatch_modes = torch._C._len_torch_dispatch_stack

    cdef bint may_be_recording(self) except -1:
        """Tell whether a tracer or forward-mode autograd may be watching."""
        return (
            self.is_tracing() or self.function_modes() or self.dispatch_modes()
            or self.forward_ad._current_level >= 0
        )


cdef Torch torch = None


def view_plain_tensor(x):
    """Return an array over an ordinary tensor, or None for anything that needs Python's checks."""
    global torch
    if torch is None:
        if type(x) is not getattr(sys.modules.get("torch"), "Tensor", None):
            return None
        torch = Torch(sys.modules["torch"])
    if type(x) is not torch.tensor or torch.may_be_recording():
        return None
    if x.requires_grad or not x.is_cpu or x.is_neg():
        return None
    try:
        storage = x.untyped_storage()
        return view_dlpack(torch.to_dlpack(x), storage.data_ptr(), storage.nbytes())
    except (TypeError, RuntimeError, BufferError):
        return None

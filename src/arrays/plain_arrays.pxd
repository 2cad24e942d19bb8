from ..runtime.numpy_api cimport ndarray


cpdef ndarray target_for(x, out, dtype)

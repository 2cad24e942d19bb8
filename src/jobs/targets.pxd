from .arrays cimport ndarray


cpdef ndarray target_for(x, out, dtype)

# One small vector type, so that a loop is written once for AVX-512, AVX2, SSE2, NEON and plain C.
# vector.h spells it for each. A lane is one place in a vector, and all arithmetic is lane by lane.
from .platform cimport real

cdef extern from "vector.h" nogil:
    enum:
        LANES  # Doubles has eight on every CPU.
        FLOAT_LANES  # Floats has at most sixteen.
    const bint HAS_FMA  # Without it, `multiply_add` rounds twice.

    ctypedef struct Doubles:
        pass
    ctypedef struct Mask:  # It is true or false for each lane of Doubles.
        pass
    ctypedef struct Floats:
        pass

    Doubles broadcast "vector_broadcast"(double value)
    Doubles add "vector_add"(Doubles a, Doubles b)
    Doubles subtract "vector_subtract"(Doubles a, Doubles b)
    Doubles multiply "vector_multiply"(Doubles a, Doubles b)
    Doubles divide "vector_divide"(Doubles a, Doubles b)
    Doubles multiply_add "vector_multiply_add"(Doubles a, Doubles b, Doubles c)  # a * b + c
    Doubles minimum "vector_minimum"(Doubles a, Doubles b)  # It gives b if a or b is NaN.
    Doubles maximum "vector_maximum"(Doubles a, Doubles b)  # It gives b if a or b is NaN.
    Doubles absolute "vector_absolute"(Doubles a)

    Mask less "vector_less"(Doubles a, Doubles b)
    Mask equal "vector_equal"(Doubles a, Doubles b)
    Mask first_lanes "vector_first_lanes"(Py_ssize_t count)
    Doubles where "vector_where"(Mask mask, Doubles yes, Doubles no)
    Doubles keep "vector_keep"(Mask mask, Doubles a)  # It puts 0 in the other lanes.

    # These combine all lanes of one vector.
    double sum_of_lanes "vector_sum"(Doubles a)
    double least_lane "vector_least"(Doubles a)
    double greatest_lane "vector_greatest"(Doubles a)
    bint exceeds "vector_exceeds"(Doubles a, double limit)  # No lane may be NaN.

    Floats broadcast_float "floats_broadcast"(float value)
    Floats subtract_floats "floats_subtract"(Floats a, Floats b)
    Floats multiply_add_floats "floats_multiply_add"(Floats a, Floats b, Floats c)
    Floats maximum_floats "floats_maximum"(Floats a, Floats b)
    Floats absolute_floats "floats_absolute"(Floats a)
    bint floats_exceed(Floats a, float limit)

    # The functions below are built on these.
    Doubles vector_load(const double* x)
    Doubles vector_widen(const float* x)
    Floats floats_load(const float* x)
    void vector_store(double* to, Doubles a)
    void vector_narrow(float* to, Doubles a)
    void floats_store(float* to, Floats a)
    void pad_with_nan(void* to, const void* source, size_t size)
    void copy_part_of_vector(void* to, const void* source, size_t size)


cdef inline Doubles load(const real* x, Py_ssize_t count) noexcept nogil:
    """Load up to LANES values, widened to float64. Any other lanes hold NaN."""
    cdef real padded[2 * LANES]
    if count < LANES:
        pad_with_nan(padded, x, count * sizeof(real))
        x = padded
    if real is float:
        return vector_widen(x)
    else:
        return vector_load(x)


cdef inline void store(real* to, Doubles a, Py_ssize_t count) noexcept nogil:
    """Store the first `count` lanes, rounded to the type of `to`."""
    cdef real whole[LANES]
    cdef real* target = to if count == LANES else &whole[0]
    if real is float:
        vector_narrow(target, a)
    else:
        vector_store(target, a)
    if count < LANES:
        copy_part_of_vector(to, whole, count * sizeof(real))


cdef inline Floats load_floats(const float* x, Py_ssize_t count) noexcept nogil:
    """Load up to FLOAT_LANES values. Any other lanes hold NaN."""
    cdef float padded[2 * LANES]
    if count < FLOAT_LANES:
        pad_with_nan(padded, x, count * sizeof(float))
        x = padded
    return floats_load(x)


cdef inline void store_floats(float* to, Floats a, Py_ssize_t count) noexcept nogil:
    cdef float whole[2 * LANES]
    floats_store(to if count == FLOAT_LANES else &whole[0], a)
    if count < FLOAT_LANES:
        copy_part_of_vector(to, whole, count * sizeof(float))

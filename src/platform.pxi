# Everything the kernels take from C, Python and the compiler.
cimport cython
cimport numpy as cnp
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, NAN, fabs, floor, frexp, ldexp, sqrt
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t,
)
from libc.string cimport memcpy, memset

import os

cnp.import_array()

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int FE_UNDERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)

cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*main)(void*) noexcept nogil, void* argument)
    unsigned long PYTHREAD_INVALID_THREAD_ID

cdef extern from * nogil:
    """
    #if defined(__AVX2__)
    #define SIMD_NAME "avx2"
    #else
    #define SIMD_NAME "baseline"
    #endif

    /* A loop vectorizes only once its helpers are inlined, so `inline` must be an order. */
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch((const void*)(address), 0, 2)
    #if !defined(__SANITIZE_ADDRESS__)
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #endif
    #elif defined(_M_X64)
    #include <xmmintrin.h>
    #define prefetch(address) _mm_prefetch((const char*)(address), _MM_HINT_T1)
    #else
    #define prefetch(address) ((void)(address))
    #endif
    """
    const char* SIMD_NAME
    # Into the second cache: in the first, lines that come early evict the ones in use.
    # Takes an integer, because the address may lie past the end of the array.
    void prefetch(uintptr_t address)
    # The only way to its values within a function, which spares the loop overlap checks.
    ctypedef const double* Unaliased "const double* __restrict"
    ctypedef double* UnaliasedOut "double* __restrict"

SIMD = SIMD_NAME.decode()

ctypedef fused real:
    float
    double

cdef enum:
    CACHE_LINE = 64
    PREFETCH_BYTES = 16384  # how far ahead of a loop its data is requested
    TILE = 1024  # most features worked on at once, and most lanes of a loop
    PITCH = TILE + 8  # padded, so that scratch rows do not share cache sets
    BUFFER = 16384  # values in a conversion buffer


cdef inline bint is_finite(double value) noexcept nogil:
    return fabs(value) <= DBL_MAX


cdef inline double lesser(double candidate, double best) noexcept nogil:
    """A NaN candidate loses, as in `greater`."""
    return candidate if candidate < best else best


cdef inline double greater(double candidate, double best) noexcept nogil:
    return candidate if candidate > best else best


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t magnitude(Py_ssize_t stride) noexcept nogil:
    return -stride if stride < 0 else stride


cdef inline Py_ssize_t lines_ahead(Py_ssize_t line_bytes) noexcept nogil:
    """How far to prefetch in data that lies in separate lines."""
    return ceil_div(PREFETCH_BYTES, max(line_bytes, 4 * CACHE_LINE))


cdef inline void prefetch_range(
    const void* address, Py_ssize_t ahead, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(ceil_div(size, CACHE_LINE)):
        prefetch(<uintptr_t>address + ahead + line * CACHE_LINE)


cdef inline void prefetch_end(const void* end, Py_ssize_t ahead) noexcept nogil:
    """A range that starts within a cache line ends in one that `prefetch_range` leaves out."""
    prefetch(<uintptr_t>end + ahead - 1)


cdef inline void fill(double* values, Py_ssize_t n, double value) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        values[j] = value


cdef inline void repeat(double* values, Py_ssize_t n, Py_ssize_t times) noexcept nogil:
    """Follow the first n values with copies of them."""
    cdef Py_ssize_t done = n, more
    while done < n * times:
        more = min(done, n * times - done)
        memcpy(values + done, values, more * sizeof(double))
        done += more

# What the kernels take from the compiler, and the sizes that they all agree on.
#
# Where a comment in src/ says how fast a short cut is, that was timed with it on and off in turn,
# on an AMD EPYC (Zen 3) with AVX2. None of those short cuts changes a result.
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

cdef extern from * nogil:
    """
    #define TEXT_OF(name) #name
    #define NAME_OF(name) TEXT_OF(name)
    #define SIMD_NAME NAME_OF(SIMD)

    /* Only some CPUs can fuse a multiply and an add, so the compiler must never choose to. */
    #if defined(_MSC_VER)
    #pragma fp_contract(off)
    #endif

    /* A loop vectorizes only once its helpers are inlined, so `inline` must be an order. */
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch((const void*)(address), 0, 3)
    #if (defined(SIMD) || defined(HAS_LOOPS)) && !defined(__SANITIZE_ADDRESS__)
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #endif
    #elif defined(_M_X64)
    #include <xmmintrin.h>
    #define prefetch(address) _mm_prefetch((const char*)(address), _MM_HINT_T0)
    #else
    #define prefetch(address) ((void)(address))
    #endif

    #if defined(_MSC_VER)
    #include <intrin.h>
    #define swapped_16 _byteswap_ushort
    #define swapped_32 _byteswap_ulong
    #define swapped_64 _byteswap_uint64
    #else
    #define swapped_16 __builtin_bswap16
    #define swapped_32 __builtin_bswap32
    #define swapped_64 __builtin_bswap64
    #endif
    """
    const char* SIMD_NAME  # setup.py defines SIMD, for the loops alone
    # Takes an integer, because the address may lie past the end of the array.
    void prefetch(uintptr_t address)
    uint16_t swapped_16(uint16_t bits)
    uint32_t swapped_32(uint32_t bits)
    uint64_t swapped_64(uint64_t bits)
    const bint PY_LITTLE_ENDIAN
    bint unlikely(bint condition)  # Cython defines it
    # Pointers to memory that no other pointer of the function reaches. A loop over them
    # vectorizes without checking for overlap.
    ctypedef const double* Unaliased "const double* __restrict"
    ctypedef double* UnaliasedOut "double* __restrict"
    ctypedef float* UnaliasedFloatsOut "float* __restrict"

cdef extern from "<fenv.h>" nogil:
    int FE_UNDERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)

ctypedef fused real:
    float
    double

# Where a loop prefetches. When it is p bytes into its data, it requests address + (p >> slowed).
cdef struct Ahead:
    uintptr_t address
    int slowed  # 1 to advance at half the loop's pace, 2 at a quarter, or STANDING_STILL

cdef enum:
    CACHE_LINE = 64
    PREFETCH_BYTES = 8192  # how far ahead of a loop its data is requested
    STANDING_STILL = 30
    TILE = 1024  # most features worked on at once, and most lanes of a loop
    PITCH = TILE + 8  # padded, so that scratch rows do not share cache sets
    BUFFER = 12288  # values in a conversion buffer
    STEP_LANES = 16  # lanes in a step of the loops that the compiler vectorizes
    DEPTH = 64  # lines in a block that goes across the features, unless it is a whole stripe
    MIN_LANES = 128  # short lines are folded until they fill this many

# A variable in a .pxd file is never initialized, so the float constants are spelled for C.
cdef extern from *:
    # Between these, plain float64 sums of squares neither overflow nor lose bits to underflow.
    const double TINY "1e-270"
    const double HUGE "1e290"
    const double EXACT_INTEGERS "4503599627370496.0"  # 2**52: short of where rounding begins


cdef inline bint is_finite(double value) noexcept nogil:
    return fabs(value) <= DBL_MAX


cdef inline bint all_finite(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef int64_t odd = 0
    for j in range(n):
        odd |= -<int64_t>(not is_finite(values[j]))
    return odd == 0


cdef inline bint is_safe(double squares) noexcept nogil:
    """Whether a sum of squares, or a variance, is far from both underflow and overflow."""
    return (squares > TINY) & (squares < HUGE)


cdef inline bint take_flags(int flags) noexcept nogil:
    """Whether the CPU has raised any of these floating-point flags; they are then cleared."""
    cdef bint raised = fetestexcept(flags)
    if raised:
        feclearexcept(flags)
    return raised


cdef inline double lesser(double candidate, double best) noexcept nogil:
    """A NaN candidate loses, as in `greater`."""
    return candidate if candidate < best else best


cdef inline double greater(double candidate, double best) noexcept nogil:
    return candidate if candidate > best else best


cdef inline uint64_t to_bits(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """The float's bits, changed so that they sort as the floats do. Both zeros get the same."""
    cdef uint64_t bits = to_bits(value + 0.0)
    return bits ^ (-(bits >> 63) | <uint64_t>1 << 63)


cdef inline double from_ordered_bits(uint64_t bits) noexcept nogil:
    return from_bits(bits ^ (-(~bits >> 63) | <uint64_t>1 << 63))


cdef inline double choose(bint condition, double yes, double no) noexcept nogil:
    """Both are computed first, so the choice needs no branch."""
    return yes if condition else no


cdef inline double either(bint condition, double yes, double no) noexcept nogil:
    """Chooses by bits. gcc would turn several plain choices into slow masked stores."""
    cdef uint64_t mask = -<uint64_t>condition
    return from_bits(to_bits(yes) & mask | to_bits(no) & ~mask)


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t magnitude(Py_ssize_t stride) noexcept nogil:
    return -stride if stride < 0 else stride


cdef inline void prefetch_at(Ahead ahead, Py_ssize_t position) noexcept nogil:
    prefetch(ahead_by(ahead, position).address)


cdef inline Ahead ahead_by(Ahead ahead, Py_ssize_t position) noexcept nogil:
    """Where to prefetch for the data that starts so many bytes on."""
    return Ahead(ahead.address + (position >> ahead.slowed), ahead.slowed)


cdef inline void prefetch_next(Ahead* ahead, Py_ssize_t size) noexcept nogil:
    """Prefetch for the next few bytes of a loop's data, and move on. A burst of requests would make
    the CPU wait, so the loops spread them between their arithmetic."""
    cdef Py_ssize_t line
    if ahead.slowed != STANDING_STILL:
        for line in range(ceil_div(size, CACHE_LINE)):
            prefetch(ahead.address + (line * CACHE_LINE >> ahead.slowed))
        ahead.address += size >> ahead.slowed


cdef inline void prefetch_rows(
    Ahead ahead, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t gap, Py_ssize_t rows,
    Py_ssize_t position,
) noexcept nogil:
    """Prefetch for one position in each of a few rows that lie `gap` rows apart."""
    cdef Py_ssize_t row
    if ahead.slowed != STANDING_STILL:
        ahead = ahead_by(ahead, first * stride + position)
        for row in range(rows):
            prefetch(ahead.address + row * (gap * stride >> ahead.slowed))


cdef inline void prefetch_range(Ahead ahead, Py_ssize_t position, Py_ssize_t size) noexcept nogil:
    """Prefetch for `size` bytes of a loop's data, from `position` on."""
    cdef uintptr_t address = ahead_by(ahead, position).address & ~(CACHE_LINE - 1)
    cdef uintptr_t end = ahead_by(ahead, position + size).address
    while address < end:
        prefetch(address)
        address += CACHE_LINE


cdef inline void fill(double* values, Py_ssize_t n, double value) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        values[j] = value


cdef inline void repeat(real* values, Py_ssize_t n, Py_ssize_t times) noexcept nogil:
    """Follow the first n values with copies of them."""
    cdef Py_ssize_t done = n, more
    while done < n * times:
        more = min(done, n * times - done)
        memcpy(values + done, values, more * sizeof(real))
        done += more


cdef inline Py_ssize_t split_at(Py_ssize_t items, Py_ssize_t ways, Py_ssize_t i) noexcept nogil:
    """Where the ith range begins, when the items are split evenly so many ways."""
    return items // ways * i + min(i, items % ways)

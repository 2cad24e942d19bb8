# What the kernels take from the compiler, the sizes that they all agree on, and small helpers.
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

cdef extern from * nogil:
    """
    /* Only some CPUs can fuse a multiply and an add, so the compiler must never choose to. */
    #if defined(_MSC_VER)
    #pragma fp_contract(off)
    #endif

    /* A loop vectorizes only once its helpers are inlined, so `inline` must be an order. */
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch((const void*)(address), 0, 3)
    #if defined(HAS_LOOPS) && !defined(__SANITIZE_ADDRESS__)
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
    const char* SIMD_NAME  # setup.py defines it, for the modules of loops alone.
    # It takes an integer, because the address may lie past the end of the array.
    void prefetch(uintptr_t address)
    uint16_t swapped_16(uint16_t bits)
    uint32_t swapped_32(uint32_t bits)
    uint64_t swapped_64(uint64_t bits)
    bint unlikely(bint condition)  # Cython defines it.
    # These point to memory that no other pointer of the function reaches. A loop over them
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
    int slowed  # With 1 it moves at half the loop's pace, and with 2 at a quarter.

cdef enum:
    CACHE_LINE = 64
    PREFETCH_BYTES = 8192  # A loop requests its data so far ahead.
    NO_PREFETCH = 30  # An Ahead that is slowed by so much stands still.
    TILE = 1024  # The most features in a tile, and the most lanes of a loop.
    PITCH = TILE + 8  # The length of a row of scratch, padded so that rows do not share cache sets.
    BUFFER = 12288  # The number of values in a conversion buffer.
    STEP_LANES = 16  # The lanes in a step of the loops that the compiler vectorizes.
    BLOCK_LINES = 64  # The lines in a row-major block, unless it is a whole stripe.
    MIN_LANES = 128  # Short rows are joined until they fill so many lanes.

# A variable in a .pxd file is never initialized, so the float constants are spelled for C.
cdef extern from *:
    # Between these, plain float64 sums of squares neither overflow nor lose bits to underflow.
    const double TINY "1e-270"
    const double HUGE "1e290"
    const double EXACT_INTEGERS "4503599627370496.0"  # 2**52 is short of where rounding begins.


cdef inline bint is_finite(double value) noexcept nogil:
    return fabs(value) <= DBL_MAX


cdef inline bint all_finite(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef int64_t non_finite = 0
    for j in range(n):
        non_finite |= -<int64_t>(not is_finite(values[j]))
    return non_finite == 0


cdef inline bint is_safe(double squares) noexcept nogil:
    """Tell whether a sum of squares, or a variance, is far from both underflow and overflow."""
    return (squares > TINY) & (squares < HUGE)


cdef inline bint take_flags(int flags) noexcept nogil:
    """Tell whether the CPU has raised any of these floating-point flags, and clear them."""
    cdef bint raised = fetestexcept(flags)
    if raised:
        feclearexcept(flags)
    return raised


cdef inline double lesser(double candidate, double best) noexcept nogil:
    """Return the smaller number. A NaN candidate loses, as it does in `greater`."""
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
    """Return bits that sort as the floats do. Both zeros get the same."""
    cdef uint64_t bits = to_bits(value + 0.0)
    return bits ^ (-(bits >> 63) | <uint64_t>1 << 63)


cdef inline double from_ordered_bits(uint64_t bits) noexcept nogil:
    return from_bits(bits ^ (-(~bits >> 63) | <uint64_t>1 << 63))


cdef inline double choose(bint condition, double yes, double no) noexcept nogil:
    """Choose between two values that are both computed first, so that no branch is needed."""
    return yes if condition else no


cdef inline double choose_by_bits(bint condition, double yes, double no) noexcept nogil:
    """Choose with a bit mask. gcc would turn several plain choices into slow masked stores."""
    cdef uint64_t mask = -<uint64_t>condition
    return from_bits(to_bits(yes) & mask | to_bits(no) & ~mask)


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t magnitude(Py_ssize_t stride) noexcept nogil:
    return -stride if stride < 0 else stride


cdef inline Ahead ahead_by(Ahead ahead, Py_ssize_t position) noexcept nogil:
    """Return where to prefetch for the data that starts so many bytes on."""
    return Ahead(ahead.address + (position >> ahead.slowed), ahead.slowed)


cdef inline void prefetch_at(Ahead ahead, Py_ssize_t position) noexcept nogil:
    prefetch(ahead_by(ahead, position).address)


cdef inline void prefetch_next(Ahead* ahead, Py_ssize_t size) noexcept nogil:
    """Prefetch for the next few bytes of a loop's data, and move on. A burst of requests would make
    the CPU wait, so the loops spread them between their arithmetic."""
    cdef Py_ssize_t line
    if ahead.slowed != NO_PREFETCH:
        for line in range(ceil_div(size, CACHE_LINE)):
            prefetch(ahead.address + (line * CACHE_LINE >> ahead.slowed))
        ahead.address += size >> ahead.slowed


cdef inline void prefetch_rows(
    Ahead ahead, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t gap, Py_ssize_t rows,
    Py_ssize_t position,
) noexcept nogil:
    """Prefetch for one position in each of a few rows that lie `gap` rows apart."""
    cdef Py_ssize_t row
    if ahead.slowed != NO_PREFETCH:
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
    """Return where the ith range begins, when the items are split evenly so many ways."""
    return items // ways * i + min(i, items % ways)

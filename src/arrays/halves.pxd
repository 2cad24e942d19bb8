# Converts float16 and bfloat16 to and from wider floats.
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..runtime.platform cimport from_bits, to_bits

cdef extern from * nogil:
    """
    #if defined(__F16C__) || defined(__AVX2__)
    #include <immintrin.h>
    #define HAS_F16C 1
    #define widen_8(to, from) \\
        _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(from))))
    #define narrow_8(to, from) \\
        _mm_storeu_si128((__m128i*)(to), _mm256_cvtps_ph(_mm256_loadu_ps(from), 0))
    #else
    #define HAS_F16C 0
    #define widen_8(to, from) ((void)0)
    #define narrow_8(to, from) ((void)0)
    #endif
    """
    const bint HAS_F16C
    void widen_8(float* to, const void* halves)
    void narrow_8(void* halves, const float* values)


cdef inline float float_of(uint32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline uint32_t bits_of(float value) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    return bits


cdef inline float from_half(uint16_t half) noexcept nogil:
    cdef int32_t size = half & 0x7fff
    cdef float value = float_of((size << 13) + ((255 - 31 if size >= 0x7c00 else 127 - 15) << 23))
    value = <float>size * <float>5.9604644775390625e-08 if size < 0x400 else value  # 2**-24
    return -value if half & 0x8000 else value


cdef inline float rounded_to_odd(double value) noexcept nogil:
    """Keep 13 bits of the fraction, the last set if any is dropped. Rounding this to a two-byte
    float gives what rounding the value itself would; a plain float32 would round twice."""
    cdef uint64_t bits = to_bits(value), dropped = (<uint64_t>1 << 39) - 1
    return <float>from_bits((bits | ((bits & dropped) + dropped)) & ~dropped)


cdef inline uint16_t to_half(float value) noexcept nogil:
    cdef int32_t size = bits_of(value) & 0x7fffffff
    cdef int32_t half = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13
    cdef int32_t subnormal = bits_of(float_of(size) + <float>0.5) & 0x7ff  # It counts 2**-24.
    half = subnormal if size < (127 - 14) << 23 else min(half, 0x7c00)
    return (0x7e00 if size > 0x7f800000 else half) | (bits_of(value) >> 16 & 0x8000)


cdef inline uint16_t to_bfloat16(float value) noexcept nogil:
    cdef uint32_t bits = bits_of(value)
    return (bits + 0x7fff + (bits >> 16 & 1) if value == value else bits | 0x400000) >> 16

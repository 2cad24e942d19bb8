/* The vector type that the loops are written over. vector.pxd describes each function.
 *
 * A vector has eight doubles on every CPU: one AVX-512 register, two of AVX2, four of NEON or
 * SSE2, or eight plain doubles. So every CPU adds the same numbers in the same order. The first
 * half of this file spells each operation for one register, and the second half builds the vectors
 * from those. */
#pragma once
#include <math.h>
#include <stddef.h>
#include <string.h>

#if defined(_MSC_VER)
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

#define LANES 8

#if defined(__AVX512F__)
#include <immintrin.h>
#define HAS_FMA 1
#define PARTS 1
typedef __m512d DoubleRegister;
typedef __m512 FloatRegister;
typedef __mmask8 MaskRegister;
#define DOUBLE_OP(name) _mm512_##name##_pd
#define FLOAT_OP(name) _mm512_##name##_ps
#define register_widen(x) _mm512_cvtps_pd(_mm256_loadu_ps(x))
#define register_narrow(to, a) _mm256_storeu_ps(to, _mm512_cvtpd_ps(a))
#define register_fma _mm512_fmadd_pd
#define register_fma_floats _mm512_fmadd_ps
#define register_abs _mm512_abs_pd
#define register_less(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)
#define register_equal(a, b) _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ)
#define register_select(mask, yes, no) _mm512_mask_blend_pd(mask, no, yes)
#define register_keep _mm512_maskz_mov_pd
#define register_any(mask) ((mask) != 0)
#define register_abs_floats _mm512_abs_ps
#define register_any_less_floats(a, b) (_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ) != 0)
#define register_across(op, a) \
    across_four(op, _mm256_##op##_pd(_mm512_castpd512_pd256(a), _mm512_extractf64x4_pd(a, 1)))

#elif defined(__AVX2__)
#include <immintrin.h>
#define HAS_FMA 1
#define PARTS 2
typedef __m256d DoubleRegister;
typedef __m256 FloatRegister;
typedef __m256d MaskRegister;
#define DOUBLE_OP(name) _mm256_##name##_pd
#define FLOAT_OP(name) _mm256_##name##_ps
#define register_widen(x) _mm256_cvtps_pd(_mm_loadu_ps(x))
#define register_narrow(to, a) _mm_storeu_ps(to, _mm256_cvtpd_ps(a))
#define register_fma _mm256_fmadd_pd
#define register_fma_floats _mm256_fmadd_ps
#define register_abs(a) _mm256_andnot_pd(_mm256_set1_pd(-0.0), a)
#define register_less(a, b) _mm256_cmp_pd(a, b, _CMP_LT_OQ)
#define register_equal(a, b) _mm256_cmp_pd(a, b, _CMP_EQ_OQ)
#define register_select(mask, yes, no) _mm256_blendv_pd(no, yes, mask)
#define register_keep _mm256_and_pd
#define register_any _mm256_movemask_pd
#define register_abs_floats(a) _mm256_andnot_ps(_mm256_set1_ps(-0.0f), a)
#define register_any_less_floats(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ))
#define register_across across_four

#elif (defined(__SSE2__) || defined(_M_X64)) && !defined(PLAIN_C_VECTORS)
#include <emmintrin.h>
#define HAS_FMA 0
#define PARTS 4
typedef __m128d DoubleRegister;
typedef __m128 FloatRegister;
typedef __m128d MaskRegister;
#define DOUBLE_OP(name) _mm_##name##_pd
#define FLOAT_OP(name) _mm_##name##_ps
#define register_widen(x) _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i*)(x))))
#define register_narrow(to, a) _mm_storel_epi64((__m128i*)(to), _mm_castps_si128(_mm_cvtpd_ps(a)))
#define register_abs(a) _mm_andnot_pd(_mm_set1_pd(-0.0), a)
#define register_less _mm_cmplt_pd
#define register_equal _mm_cmpeq_pd
#define register_select(mask, yes, no) _mm_or_pd(_mm_and_pd(mask, yes), _mm_andnot_pd(mask, no))
#define register_keep _mm_and_pd
#define register_any _mm_movemask_pd
#define register_abs_floats(a) _mm_andnot_ps(_mm_set1_ps(-0.0f), a)
#define register_any_less_floats(a, b) _mm_movemask_ps(_mm_cmplt_ps(a, b))
#define register_across across_two

#elif defined(__aarch64__)
#include <arm_neon.h>
#define HAS_FMA 1
#define PARTS 4
typedef float64x2_t DoubleRegister;
typedef float32x4_t FloatRegister;
typedef uint64x2_t MaskRegister;
#define register_broadcast vdupq_n_f64
#define register_load vld1q_f64
#define register_store vst1q_f64
#define register_widen(x) vcvt_f64_f32(vld1_f32(x))
#define register_narrow(to, a) vst1_f32(to, vcvt_f32_f64(a))
#define register_add vaddq_f64
#define register_sub vsubq_f64
#define register_mul vmulq_f64
#define register_div vdivq_f64
#define register_fma(a, b, c) vfmaq_f64(c, a, b)
#define register_abs vabsq_f64
#define register_less vcltq_f64
#define register_equal vceqq_f64
#define register_select vbslq_f64
#define register_any(mask) vmaxvq_u32(vreinterpretq_u32_u64(mask))
#define register_across(op, a) vgetq_lane_f64(register_##op(a, vextq_f64(a, a, 1)), 0)
#define register_broadcast_floats vdupq_n_f32
#define register_load_floats vld1q_f32
#define register_store_floats vst1q_f32
#define register_sub_floats vsubq_f32
#define register_fma_floats(a, b, c) vfmaq_f32(c, a, b)
#define register_max_floats(a, b) vbslq_f32(vcltq_f32(b, a), a, b)
#define register_abs_floats vabsq_f32
#define register_any_less_floats(a, b) vmaxvq_u32(vcltq_f32(a, b))

#else
#if defined(FP_FAST_FMA)
#define HAS_FMA 1
#define register_fma fma
#define register_fma_floats fmaf
#else
#define HAS_FMA 0
#endif
#define PARTS 8
typedef double DoubleRegister;
typedef float FloatRegister;
typedef int MaskRegister;
#define register_broadcast(value) (value)
#define register_load(x) (*(x))
#define register_store(to, a) (*(to) = (a))
#define register_widen(x) ((double)*(x))
#define register_narrow(to, a) (*(to) = (float)(a))
#define register_add(a, b) ((a) + (b))
#define register_sub(a, b) ((a) - (b))
#define register_mul(a, b) ((a) * (b))
#define register_div(a, b) ((a) / (b))
#define register_abs fabs
#define register_less(a, b) ((a) < (b))
#define register_equal(a, b) ((a) == (b))
#define register_select(mask, yes, no) ((mask) ? (yes) : (no))
#define register_any(mask) (mask)
#define register_across(op, a) (a)
#define register_broadcast_floats register_broadcast
#define register_load_floats register_load
#define register_store_floats register_store
#define register_sub_floats register_sub
#define register_max_floats register_max
#define register_abs_floats fabsf
#define register_any_less_floats register_less
#endif

#if defined(DOUBLE_OP) /* The instruction sets of x86 name these alike. */
#define register_broadcast DOUBLE_OP(set1)
#define register_load DOUBLE_OP(loadu)
#define register_store DOUBLE_OP(storeu)
#define register_add DOUBLE_OP(add)
#define register_sub DOUBLE_OP(sub)
#define register_mul DOUBLE_OP(mul)
#define register_div DOUBLE_OP(div)
#define register_min DOUBLE_OP(min)
#define register_max DOUBLE_OP(max)
#define register_broadcast_floats FLOAT_OP(set1)
#define register_load_floats FLOAT_OP(loadu)
#define register_store_floats FLOAT_OP(storeu)
#define register_sub_floats FLOAT_OP(sub)
#define register_max_floats FLOAT_OP(max)
#define across_two(op, a) _mm_cvtsd_f64(_mm_##op##_pd(a, _mm_unpackhi_pd(a, a)))
#define across_four(op, a) \
    across_two(op, _mm_##op##_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1)))
#else /* These treat NaN and the two zeros as the instructions of x86 do. */
#define register_min(a, b) register_select(register_less(a, b), a, b)
#define register_max(a, b) register_select(register_less(b, a), a, b)
#define register_keep(mask, a) register_select(mask, a, register_broadcast(0.0))
#endif

#if !HAS_FMA /* The loops then do no arithmetic in float32, whose bound needs it. */
#define register_fma(a, b, c) register_add(register_mul(a, b), c)
#define register_fma_floats(a, b, c) register_broadcast_floats(NAN)
#endif

typedef struct { DoubleRegister part[PARTS]; } Doubles;
typedef struct { FloatRegister part[PARTS]; } Floats;
typedef struct { MaskRegister part[PARTS]; } Mask;

#define FLOAT_LANES ((int)(sizeof(Floats) / sizeof(float)))
#define WIDTH (LANES / PARTS) /* The number of lanes in a register. */
#define FLOAT_WIDTH (FLOAT_LANES / PARTS)

/* Runs a statement for each part p. With a loop, compilers may keep the vector in memory. */
#define ON_PART(i, statement) if (i < PARTS) { const int p = i % PARTS; statement; }
#define EACH_PART(s) \
    ON_PART(0, s) ON_PART(1, s) ON_PART(2, s) ON_PART(3, s) \
    ON_PART(4, s) ON_PART(5, s) ON_PART(6, s) ON_PART(7, s)

/* Defines a function whose result has this expression in each part p. */
#define DEFINE(Result, signature, expression) \
    INLINE Result signature { \
        Result result; \
        EACH_PART(result.part[p] = expression) \
        return result; \
    }

DEFINE(Doubles, vector_broadcast(double value), register_broadcast(value))
DEFINE(Doubles, vector_load(const double* x), register_load(x + p * WIDTH))
DEFINE(Doubles, vector_widen(const float* x), register_widen(x + p * WIDTH))
DEFINE(Doubles, vector_add(Doubles a, Doubles b), register_add(a.part[p], b.part[p]))
DEFINE(Doubles, vector_subtract(Doubles a, Doubles b), register_sub(a.part[p], b.part[p]))
DEFINE(Doubles, vector_multiply(Doubles a, Doubles b), register_mul(a.part[p], b.part[p]))
DEFINE(Doubles, vector_divide(Doubles a, Doubles b), register_div(a.part[p], b.part[p]))
DEFINE(Doubles, vector_multiply_add(Doubles a, Doubles b, Doubles c),
       register_fma(a.part[p], b.part[p], c.part[p]))
DEFINE(Doubles, vector_minimum(Doubles a, Doubles b), register_min(a.part[p], b.part[p]))
DEFINE(Doubles, vector_maximum(Doubles a, Doubles b), register_max(a.part[p], b.part[p]))
DEFINE(Doubles, vector_absolute(Doubles a), register_abs(a.part[p]))
DEFINE(Mask, vector_less(Doubles a, Doubles b), register_less(a.part[p], b.part[p]))
DEFINE(Mask, vector_equal(Doubles a, Doubles b), register_equal(a.part[p], b.part[p]))
DEFINE(Doubles, vector_where(Mask mask, Doubles yes, Doubles no),
       register_select(mask.part[p], yes.part[p], no.part[p]))
DEFINE(Doubles, vector_keep(Mask mask, Doubles a), register_keep(mask.part[p], a.part[p]))
DEFINE(Floats, floats_broadcast(float value), register_broadcast_floats(value))
DEFINE(Floats, floats_load(const float* x), register_load_floats(x + p * FLOAT_WIDTH))
DEFINE(Floats, floats_subtract(Floats a, Floats b), register_sub_floats(a.part[p], b.part[p]))
DEFINE(Floats, floats_multiply_add(Floats a, Floats b, Floats c),
       register_fma_floats(a.part[p], b.part[p], c.part[p]))
DEFINE(Floats, floats_maximum(Floats a, Floats b), register_max_floats(a.part[p], b.part[p]))
DEFINE(Floats, floats_absolute(Floats a), register_abs_floats(a.part[p]))

INLINE void vector_store(double* to, Doubles a) {
    EACH_PART(register_store(to + p * WIDTH, a.part[p]))
}

INLINE void vector_narrow(float* to, Doubles a) {
    EACH_PART(register_narrow(to + p * WIDTH, a.part[p]))
}

INLINE void floats_store(float* to, Floats a) {
    EACH_PART(register_store_floats(to + p * FLOAT_WIDTH, a.part[p]))
}

/* Tells whether any lane exceeds the limit. No lane may be NaN. */
INLINE int vector_exceeds(Doubles a, double limit) {
    EACH_PART(if (p > 0) a.part[0] = register_max(a.part[p], a.part[0]))
    return register_any(register_less(register_broadcast(limit), a.part[0])) != 0;
}

INLINE int floats_exceed(Floats a, float limit) {
    EACH_PART(if (p > 0) a.part[0] = register_max_floats(a.part[p], a.part[0]))
    return register_any_less_floats(register_broadcast_floats(limit), a.part[0]) != 0;
}

/* Combines the lanes of a vector: each with the one four on, then two on, then one on. */
#define HALVE(op, half) \
    EACH_PART(if (p < half) a.part[p] = register_##op(a.part[p], a.part[(p + half) % PARTS]))
#define DEFINE_ACROSS(name, op) \
    INLINE double name(Doubles a) { \
        HALVE(op, PARTS / 2) HALVE(op, PARTS / 4) HALVE(op, PARTS / 8) \
        return register_across(op, a.part[0]); \
    }

DEFINE_ACROSS(vector_sum, add)
DEFINE_ACROSS(vector_least, min)
DEFINE_ACROSS(vector_greatest, max)

INLINE Mask vector_first_lanes(ptrdiff_t count) {
    static const double places[LANES] = {0, 1, 2, 3, 4, 5, 6, 7};
    return vector_less(vector_load(places), vector_broadcast((double)count));
}

/* Copies fewer bytes than a vector has, in multiples of four. Copies of a fixed size are single
 * instructions, and on AMD CPUs they are quicker than AVX2's masked store. */
INLINE void copy_part_of_vector(void* to, const void* from, size_t size) {
    size_t done = 0;
#define COPY_IF_SET(bytes) \
    if (size & bytes) { memcpy((char*)to + done, (const char*)from + done, bytes); done += bytes; }
    COPY_IF_SET(32) COPY_IF_SET(16) COPY_IF_SET(8) COPY_IF_SET(4)
}

/* Fills a vector's 64 bytes with those of `from`, of which there are fewer, and then with NaN. */
INLINE void pad_with_nan(void* to, const void* from, size_t size) {
#if defined(__AVX512F__)
    __mmask16 wanted = (__mmask16)((1u << size / 4) - 1);
    _mm512_storeu_si512(to, _mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), wanted, from));
#elif defined(__AVX2__)
    for (int half = 0; half < 2; half++) {
        __m256i left = _mm256_set1_epi32((int)size / 4 - 8 * half);
        __m256i wanted = _mm256_cmpgt_epi32(left, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        __m256i loaded = _mm256_maskload_epi32((const int*)from + 8 * half, wanted);
        __m256i padding = _mm256_xor_si256(wanted, _mm256_set1_epi32(-1));
        _mm256_storeu_si256((__m256i*)to + half, _mm256_or_si256(loaded, padding));
    }
#else
    memset(to, 0xff, 64); /* With all bits set, a float or a double is NaN. */
    copy_part_of_vector(to, from, size);
#endif
}

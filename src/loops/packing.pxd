# AVX-512 can pack the chosen lanes of a vector together, which no compiler finds by itself.
cdef extern from * nogil:
    """
    #if defined(__AVX512F__)
    #include <immintrin.h>
    #define HAS_PACKING 1
    #define count_bits _mm_popcnt_u32

    static CYTHON_INLINE void store_packed(double* to, __mmask8 chosen, __m512d x) {
        __mmask8 first = (__mmask8)((1u << count_bits(chosen)) - 1);
        _mm512_mask_storeu_pd(to, first, _mm512_maskz_compress_pd(chosen, x));
    }

    static CYTHON_INLINE void split_8(double** low, double** high, const double* x, double pivot) {
        __m512d values = _mm512_loadu_pd(x);
        __mmask8 under = _mm512_cmp_pd_mask(values, _mm512_set1_pd(pivot), _CMP_LT_OQ);
        store_packed(*low, under, values);
        *low += count_bits(under);
        *high -= 8 - count_bits(under);
        store_packed(*high, (__mmask8)~under, values);
    }

    static CYTHON_INLINE int pack_floats(float* to, const float* x, float low, float high) {
        __m512 values = _mm512_loadu_ps(x);
        __mmask16 chosen = _mm512_cmp_ps_mask(values, _mm512_set1_ps(low), _CMP_GE_OQ);
        chosen = _mm512_mask_cmp_ps_mask(chosen, values, _mm512_set1_ps(high), _CMP_LE_OQ);
        _mm512_storeu_ps(to, _mm512_maskz_compress_ps(chosen, values));
        return count_bits(chosen);
    }

    static CYTHON_INLINE int pack_doubles(double* to, const double* x, double low, double high) {
        __m512d values = _mm512_loadu_pd(x);
        __mmask8 chosen = _mm512_cmp_pd_mask(values, _mm512_set1_pd(low), _CMP_GE_OQ);
        chosen = _mm512_mask_cmp_pd_mask(chosen, values, _mm512_set1_pd(high), _CMP_LE_OQ);
        _mm512_storeu_pd(to, _mm512_maskz_compress_pd(chosen, values));
        return count_bits(chosen);
    }
    #else
    #define HAS_PACKING 0
    #define split_8(low, high, x, pivot) ((void)(x))
    #define pack_floats(to, x, low, high) 0
    #define pack_doubles(to, x, low, high) 0
    #endif
    """
    const bint HAS_PACKING
    # Eight values go after `low` if they are under the pivot, and otherwise before `high`.
    void split_8(double** low, double** high, const double* x, double pivot)
    # Write a whole vector that begins with the values in [low, high], and return their number.
    int pack_floats(float* to, const float* x, float low, float high)
    int pack_doubles(double* to, const double* x, double low, double high)

# Moves the chosen lanes of a vector to its front, which no compiler does by itself. AVX-512 has an
# instruction for that, and AVX2 shuffles by a table. Other CPUs use plain loops instead.
cdef extern from * nogil:
    """
    #if defined(__AVX512F__)
    #include <immintrin.h>
    #define HAS_PACKING 1
    #define PACKED_BYTES 64
    #define prepare_packing() ((void)0)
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

    static CYTHON_INLINE size_t pack_floats(float* to, const float* x, const float* ends, int n) {
        __m512 values = _mm512_loadu_ps(x);
        __mmask16 chosen = 0;
        for (int i = 0; i < n; i++)
            chosen |= _mm512_mask_cmp_ps_mask(
                _mm512_cmp_ps_mask(values, _mm512_set1_ps(ends[2 * i]), _CMP_GE_OQ),
                values, _mm512_set1_ps(ends[2 * i + 1]), _CMP_LE_OQ
            );
        _mm512_storeu_ps(to, _mm512_maskz_compress_ps(chosen, values));
        return count_bits(chosen);
    }

    static CYTHON_INLINE size_t pack_doubles(
        double* to, const double* x, const double* ends, int n
    ) {
        __m512d values = _mm512_loadu_pd(x);
        __mmask8 chosen = 0;
        for (int i = 0; i < n; i++)
            chosen |= _mm512_mask_cmp_pd_mask(
                _mm512_cmp_pd_mask(values, _mm512_set1_pd(ends[2 * i]), _CMP_GE_OQ),
                values, _mm512_set1_pd(ends[2 * i + 1]), _CMP_LE_OQ
            );
        _mm512_storeu_pd(to, _mm512_maskz_compress_pd(chosen, values));
        return count_bits(chosen);
    }
    #elif defined(__AVX2__)
    #include <immintrin.h>
    #define HAS_PACKING 1
    #define PACKED_BYTES 32
    #define count_bits _mm_popcnt_u32

    /* For each choice among eight floats: the chosen lanes, and then the others. A double counts
       as two floats. */
    static unsigned char lane_orders[256][8];

    static void prepare_packing(void) {
        for (int chosen = 0; chosen < 256; chosen++)
            for (int lane = 0, front = 0, back = count_bits(chosen); lane < 8; lane++)
                lane_orders[chosen][chosen >> lane & 1 ? front++ : back++] = (unsigned char)lane;
    }

    static CYTHON_INLINE __m256 chosen_first(__m256 x, int chosen) {
        __m128i order = _mm_loadl_epi64((const __m128i*)lane_orders[chosen]);
        return _mm256_permutevar8x32_ps(x, _mm256_cvtepu8_epi32(order));
    }

    static CYTHON_INLINE void split_8(double** low, double** high, const double* x, double pivot) {
        for (int half = 0; half < 2; half++) {
            __m256d values = _mm256_loadu_pd(x + 4 * half);
            __m256d flags = _mm256_cmp_pd(values, _mm256_set1_pd(pivot), _CMP_LT_OQ);
            int under = _mm256_movemask_ps(_mm256_castpd_ps(flags));
            __m256 sorted = chosen_first(_mm256_castpd_ps(values), under);
            _mm256_storeu_ps((float*)*low, sorted);
            _mm256_storeu_ps((float*)(*high - 4), sorted);
            *low = (double*)((float*)*low + count_bits(under));
            *high = (double*)((float*)(*high - 4) + count_bits(under));
        }
    }

    static CYTHON_INLINE size_t pack_floats(float* to, const float* x, const float* ends, int n) {
        __m256 values = _mm256_loadu_ps(x), flags = _mm256_setzero_ps();
        for (int i = 0; i < n; i++)
            flags = _mm256_or_ps(flags, _mm256_and_ps(
                _mm256_cmp_ps(values, _mm256_set1_ps(ends[2 * i]), _CMP_GE_OQ),
                _mm256_cmp_ps(values, _mm256_set1_ps(ends[2 * i + 1]), _CMP_LE_OQ)
            ));
        _mm256_storeu_ps(to, chosen_first(values, _mm256_movemask_ps(flags)));
        return count_bits(_mm256_movemask_ps(flags));
    }

    static CYTHON_INLINE size_t pack_doubles(
        double* to, const double* x, const double* ends, int n
    ) {
        __m256d values = _mm256_loadu_pd(x), flags = _mm256_setzero_pd();
        for (int i = 0; i < n; i++)
            flags = _mm256_or_pd(flags, _mm256_and_pd(
                _mm256_cmp_pd(values, _mm256_set1_pd(ends[2 * i]), _CMP_GE_OQ),
                _mm256_cmp_pd(values, _mm256_set1_pd(ends[2 * i + 1]), _CMP_LE_OQ)
            ));
        int chosen = _mm256_movemask_ps(_mm256_castpd_ps(flags));
        _mm256_storeu_ps((float*)to, chosen_first(_mm256_castpd_ps(values), chosen));
        return (size_t)count_bits(chosen) / 2;
    }
    #else
    #define HAS_PACKING 0
    #define PACKED_BYTES 16
    #define prepare_packing() ((void)0)
    #define split_8(low, high, x, pivot) ((void)(x))
    #define pack_floats(to, x, ends, n) 0
    #define pack_doubles(to, x, ends, n) 0
    #endif
    """
    const bint HAS_PACKING
    const int PACKED_BYTES  # in a vector
    void prepare_packing()  # Call this once, before the others.
    # Append those of eight values that are under the pivot at `low`, and put the others before
    # `high`. Both pointers move, and both must have space for eight values.
    void split_8(double** low, double** high, const double* x, double pivot)
    # Write a whole vector that begins with the values in any of n ranges, and return their number.
    # `ends` has the low and the high end of each range in turn.
    Py_ssize_t pack_floats(float* to, const float* x, const float* ends, int n)
    Py_ssize_t pack_doubles(double* to, const double* x, const double* ends, int n)

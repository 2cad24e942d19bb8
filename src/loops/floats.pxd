# The plain sums of float32, spelled out for AVX2. gcc would load eight floats and then split them,
# which takes the same units as the sums. The order of the additions is that of lanes.pxd.
from ..common.accumulator cimport SUMS

cdef extern from * nogil:
    """
    #if defined(__AVX2__) && !defined(__AVX512F__)
    #include <immintrin.h>
    #define HAS_FLOAT_SUMS 1
    typedef struct { __m256d sum, squares; } FourSums;

    static CYTHON_INLINE FourSums joined_four(FourSums a, FourSums b) {
        FourSums both = {_mm256_add_pd(a.sum, b.sum), _mm256_add_pd(a.squares, b.squares)};
        return both;
    }

    static CYTHON_INLINE FourSums of_one_row(const float* x, __m256d shift, __m256d one) {
        __m256d deviation = _mm256_fmsub_pd(_mm256_cvtps_pd(_mm_loadu_ps(x)), one, shift);
        FourSums sums = {deviation, _mm256_mul_pd(deviation, deviation)};
        return sums;
    }

    #define of_two_rows(x) \\
        joined_four(of_one_row(x, shift, ones), of_one_row(x + stride, shift, ones))
    #define of_four_rows(x) joined_four(of_two_rows(x), of_two_rows(x + 2 * stride))

    static CYTHON_INLINE void add_floats(
        double* sum, double* squares, const float* x, Py_ssize_t stride, int rows,
        const double* shifts, int shift_step, double one
    ) {
        __m256d ones = _mm256_set1_pd(one);
        for (int j = 0; j < 16; j += 4, x += 4) {
            __m256d shift = shift_step ? _mm256_loadu_pd(shifts + j) : _mm256_set1_pd(*shifts);
            FourSums more = rows == 2 ? of_two_rows(x) : of_four_rows(x);
            if (rows == 8) more = joined_four(more, of_four_rows(x + 4 * stride));
            FourSums total = {_mm256_loadu_pd(sum + j), _mm256_loadu_pd(squares + j)};
            total = joined_four(total, more);
            _mm256_storeu_pd(sum + j, total.sum);
            _mm256_storeu_pd(squares + j, total.squares);
        }
    }
    #else
    #define HAS_FLOAT_SUMS 0
    #define add_floats(sum, squares, x, stride, rows, shifts, shift_step, one) ((void)(x))
    #endif
    """
    const bint HAS_FLOAT_SUMS
    # Add two or eight rows to a vector of lanes. With a `shift_step` of 0 they share one shift.
    void add_floats(
        double* sum, double* squares, const float* x, Py_ssize_t stride, int rows,
        const double* shifts, int shift_step, double one,
    )


cdef inline bint adds_floats(int mode, size_t size) noexcept nogil:
    """Whether `add_floats` serves this mode, for values of so many bytes."""
    return HAS_FLOAT_SUMS and mode == SUMS and size == 4

# Detects what the CPU can run. It is built with portable flags, so it is safe to import anywhere.
cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <intrin.h>
    #define cpuid(leaf, r) __cpuidex((int*)(r), leaf, 0)
    #define saved_state() ((unsigned)_xgetbv(0))
    #elif defined(__x86_64__)
    #include <cpuid.h>
    #define cpuid(leaf, r) __cpuid_count(leaf, 0, (r)[0], (r)[1], (r)[2], (r)[3])
    static unsigned saved_state(void) {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    #define cpuid(leaf, r) ((r)[0] = 0)
    #define saved_state() 0
    #endif
    """
    void cpuid(unsigned leaf, unsigned* registers)
    unsigned saved_state()

# The bits that `cpuid` and `saved_state` set for each feature.
cdef enum:
    XSAVE_AND_AVX = 1 << 27 | 1 << 28
    YMM_STATE = 0x06
    ZMM_STATE = 0xe6
    AVX512_F_DQ = 1 << 16 | 1 << 17


def cpu_features():
    """Return the features that the CPU has, and whose registers the operating system saves."""
    cdef unsigned basic[4]
    cdef unsigned extended[4]
    features = set()
    cpuid(0, basic)
    if basic[0] < 7:
        return features
    cpuid(1, basic)
    cpuid(7, extended)
    if basic[2] & XSAVE_AND_AVX != XSAVE_AND_AVX or saved_state() & YMM_STATE != YMM_STATE:
        return features
    if basic[2] >> 12 & 1:
        features.add("fma")
    if basic[2] >> 29 & 1:
        features.add("f16c")
    if extended[1] >> 5 & 1:
        features.add("avx2")
    if (
        saved_state() & ZMM_STATE == ZMM_STATE and extended[1] & AVX512_F_DQ == AVX512_F_DQ
        and extended[1] >> 30 == 3  # These two bits are BW and VL.
    ):
        features.add("avx512")
    return features

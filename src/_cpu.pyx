"""What the CPU can run. Built with portable flags, so it is safe to import anywhere."""

cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <intrin.h>
    static int cpu_runs_avx2(void) {
        int r[4];
        const int xsave_and_avx = (1 << 27) | (1 << 28);
        __cpuid(r, 0);
        if (r[0] < 7) return 0;
        __cpuid(r, 1);
        if ((r[2] & xsave_and_avx) != xsave_and_avx) return 0;
        if ((_xgetbv(0) & 6) != 6) return 0;  /* the OS must save the wide registers */
        __cpuidex(r, 7, 0);
        return (r[1] >> 5) & 1;
    }
    #elif defined(__x86_64__)
    static int cpu_runs_avx2(void) {
        __builtin_cpu_init();
        return __builtin_cpu_supports("avx2") != 0;  /* checks the OS as well */
    }
    #else
    static int cpu_runs_avx2(void) { return 0; }
    #endif
    """
    bint cpu_runs_avx2()


def has_avx2():
    return cpu_runs_avx2()

# What threads need to work together without a lock. Every operation is sequentially consistent.
from libc.stdint cimport int64_t, uint64_t

cdef extern from * nogil:
    """
    #include <time.h>
    #if defined(_MSC_VER)
    #include <intrin.h>
    #define read_now(place) _InterlockedCompareExchange64(place, 0, 0)
    #define exchange(place, value) _InterlockedExchange64(place, value)
    #define fetch_add(place, more) _InterlockedExchangeAdd64(place, more)
    #define change_if(place, old, value) (_InterlockedCompareExchange64(place, value, old) == (old))
    #define read_clock(time) timespec_get(time, TIME_UTC)
    #else
    #define read_now(place) __atomic_load_n(place, __ATOMIC_SEQ_CST)
    #define exchange(place, value) __atomic_exchange_n(place, value, __ATOMIC_SEQ_CST)
    #define fetch_add(place, more) __atomic_fetch_add(place, more, __ATOMIC_SEQ_CST)
    #define change_if(place, old, value) __sync_bool_compare_and_swap(place, old, value)
    #define read_clock(time) clock_gettime(CLOCK_MONOTONIC, time)
    #endif

    #if defined(_M_X64)
    #define relax() _mm_pause()
    #elif defined(__x86_64__)
    #define relax() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define relax() __asm__ volatile("yield")
    #else
    #define relax() ((void)0)
    #endif

    static CYTHON_INLINE uint64_t nanoseconds(void) {
        struct timespec time;
        read_clock(&time);
        return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
    }
    """
    int64_t read_now(int64_t* place)
    int64_t exchange(int64_t* place, int64_t value)  # returns the old value, as does the next
    int64_t fetch_add(int64_t* place, int64_t more)
    bint change_if(int64_t* place, int64_t old, int64_t value)
    void relax()  # tells the CPU that this thread is only waiting
    uint64_t nanoseconds()  # unsigned, so a clock that is set back ends a wait

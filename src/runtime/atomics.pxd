# What threads need to work together without a lock. All but the operations on flags are
# sequentially consistent.
from libc.stdint cimport int64_t, uint64_t, uint8_t

cdef extern from * nogil:
    """
    #include <time.h>
    #if defined(_MSC_VER)
    #include <intrin.h>
    #define read_now(place) _InterlockedCompareExchange64(place, 0, 0)
    #define exchange(place, value) _InterlockedExchange64(place, value)
    #define fetch_add(place, more) _InterlockedExchangeAdd64(place, more)
    #define change_if(place, old, value) (_InterlockedCompareExchange64(place, value, old) == (old))
    #define swap_null(place, value) _InterlockedCompareExchangePointer((void**)(place), value, NULL)
    #define set_flag(place, value) (*(volatile int*)(place) = (value))
    #define set_byte(place, value) (*(volatile uint8_t*)(place) = (value))
    #define read_flag(place) (*(volatile int*)(place))
    #define read_pointer(place) (*(uint8_t* volatile*)(place))
    #else
    #define read_now(place) __atomic_load_n(place, __ATOMIC_SEQ_CST)
    #define exchange(place, value) __atomic_exchange_n(place, value, __ATOMIC_SEQ_CST)
    #define fetch_add(place, more) __atomic_fetch_add(place, more, __ATOMIC_SEQ_CST)
    #define change_if(place, old, value) __sync_bool_compare_and_swap(place, old, value)
    #define swap_null(place, value) __sync_val_compare_and_swap(place, NULL, value)
    #define set_flag(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)
    #define set_byte set_flag
    #define read_flag(place) __atomic_load_n(place, __ATOMIC_RELAXED)
    #define read_pointer read_now
    #endif

    #if defined(_WIN32)
    #define read_clock(time) timespec_get(time, TIME_UTC)
    #else
    #define read_clock(time) clock_gettime(CLOCK_MONOTONIC, time)
    #endif

    #if defined(_MSC_VER) && defined(_M_X64)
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
    uint8_t* read_pointer(uint8_t** place)
    void* swap_null(uint8_t** place, uint8_t* value)  # only if it is NULL; returns the old value
    # For a flag to which several tasks of one phase may give the same value.
    void set_flag(bint* place, bint value)
    void set_byte(uint8_t* place, bint value)
    bint read_flag(bint* place)
    void relax()  # tells the CPU that this thread is only waiting
    uint64_t nanoseconds()  # unsigned, so a clock that is set back ends a wait

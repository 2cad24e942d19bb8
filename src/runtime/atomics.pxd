# Atomic operations, by which threads work together without a lock.
from libc.stdint cimport int64_t, uint8_t

cdef extern from * nogil:
    """
    #if defined(_MSC_VER)
    #include <intrin.h>
    #define read_atomic(at) _InterlockedCompareExchange64(at, 0, 0)
    #define exchange(at, value) _InterlockedExchange64(at, value)
    #define fetch_add(at, more) _InterlockedExchangeAdd64(at, more)
    #define compare_and_swap(at, old, new) (_InterlockedCompareExchange64(at, new, old) == (old))
    #define read_pointer(at) (*(uint8_t* volatile*)(at))
    #define set_if_null(at, value) _InterlockedCompareExchangePointer((void**)(at), value, NULL)
    #define set_flag(at, value) (*(volatile int*)(at) = (value))
    #define set_byte(at, value) (*(volatile uint8_t*)(at) = (value))
    #define read_flag(at) (*(volatile int*)(at))
    #else
    #define read_atomic(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
    #define exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
    #define fetch_add(at, more) __atomic_fetch_add(at, more, __ATOMIC_SEQ_CST)
    #define compare_and_swap(at, old, value) __sync_bool_compare_and_swap(at, old, value)
    #define read_pointer read_atomic
    #define set_if_null(at, value) __sync_val_compare_and_swap(at, NULL, value)
    #define set_flag(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
    #define set_byte set_flag
    #define read_flag(at) __atomic_load_n(at, __ATOMIC_RELAXED)
    #endif
    """
    # These are sequentially consistent.
    int64_t read_atomic(int64_t* at)
    int64_t exchange(int64_t* at, int64_t value)  # It returns the old value.
    int64_t fetch_add(int64_t* at, int64_t more)  # It returns the old value.
    bint compare_and_swap(int64_t* at, int64_t old, int64_t value)  # It returns whether it swapped.
    uint8_t* read_pointer(uint8_t** at)
    void* set_if_null(uint8_t** at, uint8_t* value)  # It returns the old value.
    # These order nothing. They are for a flag to which several tasks may give the same value.
    void set_flag(bint* at, bint value)
    void set_byte(uint8_t* at, bint value)
    bint read_flag(bint* at)

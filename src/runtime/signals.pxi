# Keeps the handler of Ctrl-C that C code has set, such as Polars'. Python's signal module can
# neither see that one nor put it back.
cdef extern from *:
    """
    #include <signal.h>
    #if defined(_WIN32)
    typedef PyOS_sighandler_t Handler;
    #define get_handler(handler) (*(handler) = PyOS_getsig(SIGINT))
    #define set_handler(handler) PyOS_setsig(SIGINT, *(handler))
    #else
    typedef struct sigaction Handler;
    #define get_handler(handler) sigaction(SIGINT, NULL, handler)
    #define set_handler(handler) sigaction(SIGINT, handler, NULL)
    #endif
    """
    ctypedef struct Handler:
        pass
    void get_handler(Handler* handler)
    void set_handler(const Handler* handler)


cdef class NativeHandler:
    """Remembers the operating system's handler of SIGINT, from when this object was made."""

    cdef Handler handler

    def __cinit__(self):
        get_handler(&self.handler)

    def restore(self):
        set_handler(&self.handler)

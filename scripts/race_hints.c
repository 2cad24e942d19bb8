/* Python is not built with ThreadSanitizer, which therefore cannot see how it orders threads.
   This tells it. The linker's --wrap sends the kernels' calls here. */
#include <Python.h>
#include <sanitizer/tsan_interface.h>

void __real_PyCriticalSection_Begin(PyCriticalSection* section, PyObject* object);
void __real_PyCriticalSection_End(PyCriticalSection* section);
void __real__Py_DecRefShared(PyObject* object);

/* A critical section is a lock. The kernels never nest them. */
static _Thread_local PyMutex* held;

void __wrap_PyCriticalSection_Begin(PyCriticalSection* section, PyObject* object) {
    __real_PyCriticalSection_Begin(section, object);
    __tsan_acquire(held = &object->ob_mutex);
}

void __wrap_PyCriticalSection_End(PyCriticalSection* section) {
    __tsan_release(held);
    __real_PyCriticalSection_End(section);
}

/* A thread drops an object before that memory can hold a new one. */
void __wrap__Py_DecRefShared(PyObject* object) {
    __tsan_release(object);
    __real__Py_DecRefShared(object);
}

/* An object also ends before a new one takes its place, which may be on another thread. */
static int on_object(PyObject* object, PyRefTracerEvent event, void* unused) {
    if (strncmp(Py_TYPE(object)->tp_name, "fastnorm.", 9) != 0) {
        return 0;
    }
    if (event == PyRefTracer_CREATE) {
        __tsan_acquire(object);
    } else {
        __tsan_release(object);
    }
    return 0;
}

__attribute__((constructor)) static void watch_objects(void) {
    PyRefTracer_SetTracer(on_object, NULL);
}

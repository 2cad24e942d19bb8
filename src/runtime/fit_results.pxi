# What a job finds out about each feature: its parameters, and the events to warn the user of.
cimport cython
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from ..arrays.table_views cimport set_row
from ..scaling.parameters cimport CENTER, EVENTS, PARAMETERS, REMAINDER, SCALE
from .atomics cimport read_pointer, set_byte, set_flag, set_if_null
from .numpy_api cimport NPY_BOOL, PyArray_DATA, PyArray_EMPTY, PyArray_ZEROS, npy_intp


@cython.final
cdef class FitResults:
    def __dealloc__(self):
        free(self.event_flags)

    @property
    def events(self):
        """Return a table of flags with a row for each Event, or None if there were no events."""
        if not self.eventful:
            return None
        if self.event_flags == NULL:
            raise MemoryError("the work is done, but there was no memory for its warnings")
        cdef npy_intp[2] shape = [<int>EVENTS, self.features]
        table = PyArray_EMPTY(2, shape, NPY_BOOL, False)
        memcpy(PyArray_DATA(table), self.event_flags, <int>EVENTS * self.features)
        return table

    def tables(self):
        return self.parameters, self.constant, self.events

    cdef void note(self, int events, Py_ssize_t feature) noexcept nogil:
        """Add to a feature's events. The argument has a bit for each Event."""
        cdef int event
        cdef uint8_t* flags
        if not events:
            return
        set_flag(&self.eventful, True)
        if read_pointer(&self.event_flags) == NULL:
            flags = <uint8_t*>calloc(<int>EVENTS, self.features)
            if set_if_null(&self.event_flags, flags) != NULL:
                free(flags)  # Another thread was first.
        flags = read_pointer(&self.event_flags)
        for event in range(<int>EVENTS):
            if events >> event & 1 and flags != NULL:
                set_byte(&flags[event * self.features + feature], True)

    cdef void record(self, Py_ssize_t feature, Fitted fitted) noexcept nogil:
        if self.parameters is not None:
            self.parameter_view[<int>CENTER, feature] = fitted.center
            self.parameter_view[<int>REMAINDER, feature] = fitted.remainder
            self.parameter_view[<int>SCALE, feature] = fitted.scale
            self.constant_view[feature] = fitted.constant
        self.note(fitted.events, feature)

    cdef void record_tile(self, const Tile* tile, const TileTransform* fitted) noexcept nogil:
        """Record a whole tile, none of whose features is constant or has events."""
        if self.parameters is not None:
            set_row(self.parameter_view, CENTER, tile, fitted.center)
            set_row(self.parameter_view, REMAINDER, tile, fitted.remainder)
            set_row(self.parameter_view, SCALE, tile, fitted.scale)


cdef FitResults new_results(Py_ssize_t features, bint with_parameters):
    cdef FitResults results = FitResults.__new__(FitResults)
    results.features = features
    if with_parameters:
        results.parameters = new_table(PARAMETERS, features)
        results.parameter_view = results.parameters
        results.constant = PyArray_ZEROS(1, <npy_intp*>&features, NPY_BOOL, False)
        results.constant_view = results.constant
    return results

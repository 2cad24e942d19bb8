# The one way from the jobs to the loops: pointers into the build that this CPU runs.
from cpython.pycapsule cimport PyCapsule_GetPointer

from .accumulator cimport Accumulator
from .block cimport Block, BlockView, Operand
from .formula cimport Events, Formula, Mapping
from .parameters cimport FitSpec

cdef enum:
    BRACKETS = 3
    SIFTED_RUN = 1024

# One run of a feature, held against its brackets.
cdef struct Sifted "Sifted":
    int usable
    int infinities
    int below[BRACKETS]
    Py_ssize_t sizes[BRACKETS]
    double within[BRACKETS][SIFTED_RUN]  # ends included

cdef struct Loops:
    # brackets.pyx
    void (*sift)(
        Sifted* found, const void* x, bint is_float32, int n, const double* bounds
    ) noexcept nogil
    # convert.pyx
    void (*gather)(const Operand* source, const Block* block, BlockView buffer) noexcept nogil
    void (*scatter)(const Operand* target, const Block* block, const double* buffer) noexcept nogil
    void (*replace_masked)(
        const Operand* mask, const Block* block, double* buffer, const double* others
    ) noexcept nogil
    void (*widen_rounding_range)(
        const Operand* data, const Operand* mask, const Block* block, Py_ssize_t feature,
        double* low, double* high,
    ) noexcept nogil
    # measure.pyx
    void (*measure_block)(
        Accumulator* acc, int mode, BlockView x, const double* w,
        const Block* block, Py_ssize_t fold, bint first,
    ) noexcept nogil
    bint (*measure_bytes)(Accumulator* acc, const Operand* data, const Block* block) noexcept nogil
    bint (*fit_ordinary)(
        const FitSpec* spec, const Accumulator* acc, Py_ssize_t n,
        double* center, double* remainder, double* scale,
    ) noexcept nogil
    # mapping.pyx
    void (*prepare_mapping)(
        Mapping* mapping, const Formula* formula, Py_ssize_t features, Py_ssize_t fold,
        Py_ssize_t data_size, Py_ssize_t result_size, bint known_safe,
    ) noexcept nogil
    void (*map_block)(
        const Mapping* m, Events* events, BlockView x, BlockView z, const Block* block,
        Py_ssize_t fold, Py_ssize_t next_tile,
    ) noexcept nogil


cdef inline Loops* loops_in(table) except NULL:
    return <Loops*>PyCapsule_GetPointer(table, NULL)

# The job that applies finished parameters, and the checks of its common case. Whatever those
# decline goes to Python, which either opens it as a source or words the error.
cimport cython
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_CheckExact
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t, uint8_t

from ..common.block cimport DATA, OUT
from ..common.formula cimport MAPPING_ROWS, Formula, Mapping, formula_from, place_mapping
from ..common.parameters cimport CENTER, PARAMETERS, REMAINDER, SCALE
from ..common.platform cimport CACHE_LINE, STRIP, TILE, ceil_div
from .arrays cimport (
    NPY_DOUBLE, NPY_KEEPORDER, PyArray_BASE, PyArray_CheckExact, PyArray_DATA, PyArray_Descr,
    PyArray_DESCR, PyArray_DescrFromType, PyArray_DIMS, PyArray_ISALIGNED, PyArray_ISNOTSWAPPED,
    PyArray_ISONESEGMENT, PyArray_ISWRITEABLE, PyArray_NBYTES, PyArray_NDIM, PyArray_NewLikeArray,
    PyArray_SAMESHAPE, PyArray_SIZE, PyArray_STRIDES, PyArray_TYPE, _import_array, aligned_start,
    is_ordinary, is_plain_table, ndarray, npy_intp, plain_table, values_in,
)
from .dense cimport MAP_STRIPES, DenseJob, axis_bits
from .job cimport Scratch, new_results, new_table
from .plan cimport Piece, piece_of

import numpy as np

cdef enum:
    MAX_REMEMBERED = 8  # dimensions

# All that a plan depends on, besides the features.
cdef struct Layout:
    int ndim
    int types[2]
    npy_intp sizes[3][MAX_REMEMBERED]  # the shape, then the strides of the data and of `out`

_import_array()

cdef dict RESULT_TYPES = {
    name: np.dtype(kind)
    for kind in (np.float16, np.float32, np.float64)
    for name in (kind, np.dtype(kind), np.dtype(kind).name)
}


@cython.final
cdef class TransformJob(DenseJob):
    cdef ndarray parameters
    cdef const double* table
    cdef Formula formula
    cdef ndarray lanes
    cdef Mapping mapping  # of the only tile, if `lanes` is set
    cdef Layout layout
    cdef uint64_t axes

    def __init__(self, x, *, mask, axes, out, parameters, formula, threads):
        self.set_up(x, mask, axis_bits(axes), out, parameters, formula_from(formula), threads)

    cdef int set_up(
        self, ndarray x, ndarray mask, uint64_t axes, ndarray out, parameters, Formula formula,
        threads,
    ) except -1:
        self.plan(x, mask, None, out, axes, threads, False)
        self.parameters, self.formula = plain_table(parameters), formula
        self.table = values_in(self.parameters)
        self.results = new_results(self.features.size, False)
        return 0

    cdef int set_up_to_keep(
        self, ndarray x, uint64_t axes, ndarray out, parameters, Formula formula, threads
    ) except -1:
        self.set_up(x, None, axes, out, parameters, formula, threads)
        self.owners, self.axes = None, axes
        take_layout(&self.layout, x, out)
        return 0

    cdef bint take_over(self, ndarray x, ndarray out, threads) except -1:
        """Turn to other arrays, if they are laid out as the last ones were."""
        if not take_layout(&self.layout, x, out):
            return False
        self.operands[<int>DATA].data = <uint8_t*>PyArray_DATA(x)
        self.operands[<int>OUT].data = <uint8_t*>PyArray_DATA(out)
        self.share_out(PyArray_SIZE(x), threads)
        return True

    cdef int keep_mapping(self) except -1:
        """For a job that is run again and again."""
        cdef Py_ssize_t pitch = ceil_div(self.features.span * self.writing.fold, STRIP) * STRIP
        cdef Piece tile = piece_of(&self.features, 0)
        self.lanes = new_table(1, MAPPING_ROWS * pitch + CACHE_LINE // sizeof(double))
        place_mapping(&self.mapping, <double*>aligned_start(self.lanes), pitch)
        self.load_parameters(&self.mapping, &tile, self.table)
        self.prepare(&self.mapping, &self.formula, tile.size)
        return 0

    cdef void run_phases(self) noexcept nogil:
        if self.writing.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MAP_STRIPES, self.features.pieces * self.writing.stripes)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Mapping* m = &self.mapping
        if self.lanes is None:
            m = &s.mapping
            self.load_parameters(m, tile, self.table)
            self.prepare(m, &self.formula, tile.size)
        self.map_stripe(s, m, tile, stripe, self.may_round(&self.formula))


cdef bint is_apart(ndarray a, ndarray b) noexcept:
    """Surely so. Two maps of one file would share their values without sharing addresses."""
    cdef char* first = <char*>PyArray_DATA(a)
    cdef char* second = <char*>PyArray_DATA(b)
    return PyArray_ISONESEGMENT(a) and (is_private(a) or is_private(b)) and (
        first + PyArray_NBYTES(a) <= second or second + PyArray_NBYTES(b) <= first
    )


cdef bint is_private(ndarray array) noexcept:
    cdef PyObject* base = PyArray_BASE(array)
    if base != NULL and PyArray_CheckExact(<object>base):
        base = PyArray_BASE(<ndarray>base)
    return base == NULL or PyCapsule_CheckExact(<object>base)


cdef ndarray target_for(x, out, dtype):
    """The array to write to, or None unless all is as usual."""
    cdef PyArray_Descr* kind = NULL
    if not is_ordinary(x):
        return None
    if out is None:
        if dtype is not None:
            dtype = RESULT_TYPES.get(dtype) if type(dtype).__hash__ is not None else None
            if dtype is None:
                return None
            kind = PyArray_DescrFromType(dtype.num)
        elif PyArray_DESCR(x).kind != c'f':
            kind = PyArray_DescrFromType(NPY_DOUBLE)
        elif not PyArray_ISNOTSWAPPED(x):
            return None
        return PyArray_NewLikeArray(x, NPY_KEEPORDER, kind, False)
    if (
        dtype is None and is_ordinary(out) and PyArray_DESCR(out).kind == c'f'
        and PyArray_ISWRITEABLE(out) and PyArray_ISONESEGMENT(out)
        and (out is x or PyArray_SAMESHAPE(x, out) and is_apart(x, out))
    ):
        return out
    return None


cdef inline int type_code(ndarray array) noexcept:
    return 4 * PyArray_TYPE(array) + 2 * PyArray_ISNOTSWAPPED(array) + PyArray_ISALIGNED(array)


cdef bint take_layout(Layout* layout, ndarray x, ndarray out) noexcept:
    """Remember the arrays' layout, and return whether it is the one from before."""
    cdef int i, ndim = PyArray_NDIM(x)
    cdef bint same = (
        layout.ndim == ndim <= MAX_REMEMBERED
        and layout.types[0] == type_code(x) and layout.types[1] == type_code(out)
    )
    for i in range(min(ndim, MAX_REMEMBERED)):
        same &= (
            layout.sizes[0][i] == PyArray_DIMS(x)[i] and layout.sizes[1][i] == PyArray_STRIDES(x)[i]
            and layout.sizes[2][i] == PyArray_STRIDES(out)[i]
        )
        layout.sizes[0][i], layout.sizes[1][i] = PyArray_DIMS(x)[i], PyArray_STRIDES(x)[i]
        layout.sizes[2][i] = PyArray_STRIDES(out)[i]
    layout.ndim, layout.types[0], layout.types[1] = ndim, type_code(x), type_code(out)
    return same


@cython.final
cdef class Transformer:
    """A scaler's way to the job. It keeps the last job, for the next data of that layout."""

    cdef object features, parameters, output, threads
    cdef TransformJob job

    def __init__(self, features, parameters, output, threads):
        self.features, self.parameters = features, parameters
        self.output, self.threads = output, threads

    def apply(self, x, out, dtype, *, bint inverse, outcome):
        """The result, or None. If there were events, a pair of the result and their table."""
        cdef ndarray target = target_for(x, out, dtype)
        if target is None:
            return None
        cdef TransformJob job = self.job
        self.job = None  # another thread may come while this one runs
        if (
            job is not None and job.formula.inverse == inverse
            and job.take_over(x, target, self.threads)
        ):
            if job.lanes is None and job.features.pieces == 1:
                job.keep_mapping()
        else:
            job = TransformJob.__new__(TransformJob)
            job.set_up_to_keep(
                x, axis_bits(self.features.axes_in(x.shape)), target, self.parameters,
                formula_from(self.output.formula(inverse)), self.threads,
            )
        job.run(outcome)
        if job.results.eventful:
            return target, job.results.events
        self.job = job
        return target


cdef TransformJob literal_job = None  # the last one, for its plan


def apply_literally(x, *, mu, sigma, epsilon, out, threads, outcome):
    """(x - mu) / (sigma + epsilon), or None unless all is as usual."""
    if not (is_plain_table(mu) and is_plain_table(sigma) and type(epsilon) is float):
        return None
    if not (is_ordinary(x) and PyArray_SAMESHAPE(mu, sigma)):
        return None
    cdef Py_ssize_t j, size, n = PyArray_SIZE(mu)
    cdef int i, skipped = PyArray_NDIM(x) - PyArray_NDIM(mu)
    cdef uint64_t axes = 0
    for i in range(PyArray_NDIM(x)):
        size = PyArray_DIMS(mu)[i - skipped] if i >= skipped else 1
        if size != 1 and size != PyArray_DIMS(x)[i]:
            return None
        axes |= <uint64_t>(size == 1) << i
    cdef ndarray target = target_for(x, out, None)
    if target is None or skipped < 0:
        return None
    global literal_job
    cdef TransformJob job = literal_job
    cdef Formula literal = Formula(False, -0.0, 1, -INFINITY, INFINITY, True, False)
    literal_job = None
    if job is None or job.axes != axes or not job.take_over(x, target, threads):
        job = TransformJob.__new__(TransformJob)
        job.set_up_to_keep(x, axes, target, new_table(PARAMETERS, n), literal, threads)
    cdef double* table = values_in(job.parameters)
    cdef const double* centers = values_in(mu)
    cdef const double* spreads = values_in(sigma)
    cdef double added = epsilon
    for j in range(n):
        table[<int>CENTER * n + j], table[<int>REMAINDER * n + j] = centers[j], 0
        table[<int>SCALE * n + j] = spreads[j] + added
    job.run(outcome)
    literal_job = job if n <= TILE else None
    return target

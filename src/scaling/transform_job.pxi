# The job that applies finished parameters, and two short ways to it for ordinary arrays. Those
# check their arguments themselves. Whatever they decline goes to Python, which either opens it as a
# source or words the error.
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from ..arrays.block cimport DATA, OUT
from ..arrays.dense cimport TRANSFORM_STRIPES, DenseJob, axis_bits
from ..arrays.grid cimport Tile, span_of
from ..arrays.plain_arrays cimport target_for
from ..runtime.job cimport Scratch, new_aligned_table, new_results, new_table
from ..runtime.numpy_api cimport (
    NPY_HALF, PyArray_DATA, PyArray_DIMS, PyArray_ISALIGNED, PyArray_ISNOTSWAPPED, PyArray_NDIM,
    PyArray_SAMESHAPE, PyArray_SIZE, PyArray_STRIDES, PyArray_TYPE, _import_array, is_ordinary,
    is_plain_table, ndarray, npy_intp, plain_table, set_operand,
)
from ..runtime.platform cimport STEP_LANES, TILE, ceil_div
from .formula cimport TRANSFORM_ROWS, Formula, TileTransform, formula_from, place_transform
from .parameters cimport CENTER, PARAMETERS, REMAINDER, SCALE

import numpy as np

cdef enum:
    MAX_REMEMBERED = 8  # dimensions

# All that a plan depends on, besides the features.
cdef struct Layout:
    int ndim
    int types[2]
    npy_intp sizes[3][MAX_REMEMBERED]  # the shape, then the strides of the data and of `out`

_import_array()

cdef tuple NUMPY_KEYS = (np.int64, np.int32, np.str_)  # labels that a dict finds as they are


@cython.final
cdef class TransformJob(DenseJob):
    cdef ndarray parameters
    cdef double[:, ::1] parameter_view
    cdef Py_ssize_t group  # whose parameters to use, where the table has those of several
    cdef Formula formula
    # The rest is for a job that is kept, and run again on other arrays.
    cdef Layout layout
    cdef uint64_t axes
    cdef ndarray lanes  # the memory of `transform`, or None
    cdef TileTransform transform  # of the only tile

    def __cinit__(self):
        self.by_streams = True

    def __init__(self, piece, *, parameters, formula, out):
        self.plan_piece(piece, weights=None, out=out, reads=False)
        self.set_up(parameters, formula_from(formula, len(parameters)), groups=1)

    cdef int set_up(self, parameters, Formula formula, Py_ssize_t groups) except -1:
        self.parameters, self.formula = plain_table(parameters), formula
        self.parameter_view = self.parameters
        if self.parameter_view.shape[1] != groups * self.features.size:
            raise ValueError("expected a table of parameters with a column for each feature")
        self.results = new_results(self.features.size, with_parameters=False)
        return 0

    cdef int plan_to_keep(self, ndarray x, ndarray out, uint64_t axes, threads) except -1:
        """Plan for arrays that the caller keeps alive, so that a kept job does not."""
        self.plan(x, mask=None, weights=None, out=out, axes=axes, threads=threads, reads=False)
        self.owners, self.axes = None, axes
        take_layout(&self.layout, x, out)
        return 0

    cdef bint take_over(self, ndarray x, ndarray out, threads) except -1:
        """Point the job at other arrays. False if they are laid out differently, and the job is
        then of no more use."""
        if not take_layout(&self.layout, x, out):
            return False
        set_operand(&self.operands[<int>DATA], x, DATA)
        set_operand(&self.operands[<int>OUT], out, OUT)
        self.choose_threads(PyArray_SIZE(x), threads)
        return True

    cdef int keep_transform(self) except -1:
        """Prepare the parameters of the only tile once, for all later runs."""
        cdef Py_ssize_t pitch = ceil_div(self.features.span * self.writing.fold, STEP_LANES) * STEP_LANES
        cdef Tile tile = span_of(&self.features, 0)
        self.lanes = new_aligned_table(TRANSFORM_ROWS, pitch)
        place_transform(&self.transform, <double*>PyArray_DATA(self.lanes), pitch)
        self.load_parameters(&self.transform, &tile, self.parameter_view, self.group)
        self.prepare(&self.transform, &self.formula, tile.size, largest_result=INFINITY)
        return 0

    cdef void run_phases(self) noexcept nogil:
        if self.writing.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(TRANSFORM_STRIPES, self.features.spans * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef TileTransform* m = &self.transform
        if self.lanes is None:
            m = &s.transform
            self.load_parameters(m, tile, self.parameter_view, self.group)
            self.prepare(m, &self.formula, tile.size, largest_result=INFINITY)
        self.transform_stripe(s, m, tile, stripe)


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


cdef class JobKeeper:
    """Keeps a job between calls, for its plan. A call takes the job out while it runs, so another
    thread finds none and makes its own."""

    cdef TransformJob job

    @cython.final
    cdef TransformJob swap(self, TransformJob job):
        """Keep this job, or None, and return what was kept before."""
        with cython.critical_section(self):
            job, self.job = self.job, job
        return job


@cython.final
cdef class Transformer(JobKeeper):
    """Applies one scaler's parameters to ordinary arrays. Those of a grouped scaler have the
    features of one group after another."""

    cdef object features, parameters, output, threads, groups
    cdef Py_ssize_t scalers  # whose parameters the table has
    cdef dict places  # of the groups
    cdef Py_ssize_t size, rank  # of one example; the size is -1 if it has no such form

    def __init__(self, features, parameters, output, threads, groups=None):
        self.features, self.parameters = features, parameters
        self.output, self.threads, self.groups = output, threads, groups
        self.scalers = 1
        if groups is not None:
            self.scalers, self.places = len(groups.labels) + 1, groups.places
            self.size, self.rank = features.size if features.axis == 0 else -1, len(features.shape)

    cdef object group_of(self, x, by):
        """The place of the group, if x is one example with a known label; else None."""
        if not (is_ordinary(x) and PyArray_SIZE(x) == self.size):
            return None
        if not self.rank <= PyArray_NDIM(x) <= self.rank + 1:
            return None
        if (type(by) is list or type(by) is ndarray and by.ndim == 1) and len(by) == 1:
            by = by[0]
        if type(by) is int or type(by) is str or type(by) in NUMPY_KEYS:
            return self.places.get(by)
        return None if by is None else self.groups.find(by)

    def apply(self, x, out, dtype, bint inverse, outcome, by):
        """The result; a pair of it and a table of events, if there were any; or None if the
        arguments need Python's checks."""
        group = 0 if self.groups is None else self.group_of(x, by)
        if group is None:
            return None
        if inverse and out is None and dtype is None and is_ordinary(x):
            dtype = np.float32 if PyArray_TYPE(x) == NPY_HALF else None  # as `result_dtype` does
        cdef ndarray target = target_for(x, out, dtype)
        if target is None:
            return None
        cdef TransformJob job = self.swap(None)  # 3x as fast on one row of 30
        if (
            job is not None and job.formula.inverse == inverse
            and job.take_over(x, target, self.threads)
        ):
            if job.lanes is None and job.features.spans == self.scalers == 1:
                job.keep_transform()  # 4.6x as fast on one row of 784 float32
        else:
            job = TransformJob.__new__(TransformJob)
            job.plan_to_keep(x, target, axis_bits(self.features.axes_in(x.shape)), self.threads)
            formula = formula_from(self.output.formula(inverse), len(self.parameters))
            job.set_up(self.parameters, formula, self.scalers)
        job.group = group
        job.run(outcome)
        if job.results.eventful:
            return target, job.results.events
        self.swap(job)
        return target


cdef JobKeeper literal_jobs = JobKeeper()  # 1.5x as fast on one row of 30


def apply_literally(x, dict normalizer, out, *, threads, outcome):
    """(x - mu) / (sigma + epsilon), or None if the arguments need Python's checks."""
    # 40x as fast on one row of 30.
    mu, sigma, epsilon = normalizer.get("mu"), normalizer.get("sigma"), normalizer.get("epsilon")
    if not (is_plain_table(mu) and is_plain_table(sigma) and type(epsilon) is float):
        return None
    if not (is_ordinary(x) and PyArray_SAMESHAPE(mu, sigma)):
        return None
    cdef Py_ssize_t j, size, n = PyArray_SIZE(mu)
    cdef int i, skipped = PyArray_NDIM(x) - PyArray_NDIM(mu)
    cdef uint64_t axes = 0  # those along which mu is broadcast
    for i in range(PyArray_NDIM(x)):
        size = PyArray_DIMS(mu)[i - skipped] if i >= skipped else 1
        if size != 1 and size != PyArray_DIMS(x)[i]:
            return None
        axes |= <uint64_t>(size == 1) << i
    cdef ndarray target = target_for(x, out, dtype=None)
    if target is None or skipped < 0:
        return None
    cdef TransformJob job = literal_jobs.swap(None)
    if job is None or job.axes != axes or not job.take_over(x, target, threads):
        job = TransformJob.__new__(TransformJob)
        job.plan_to_keep(x, target, axes, threads)
        job.set_up(new_table(PARAMETERS, n), Formula(
            inverse=False, low=-0.0, high=1, least=-INFINITY, most=INFINITY, literal=True,
            exact_ends=False, clamps=False,
        ), groups=1)
    cdef double[:, ::1] table = job.parameter_view
    cdef const double* centers = <double*>PyArray_DATA(mu)  # these two may have any rank
    cdef const double* spreads = <double*>PyArray_DATA(sigma)
    cdef double added = epsilon
    for j in range(n):
        table[<int>CENTER, j], table[<int>REMAINDER, j] = centers[j], 0
        table[<int>SCALE, j] = spreads[j] + added
    job.run(outcome)
    if n <= TILE:  # a larger table is not worth its memory
        literal_jobs.swap(job)
    return target

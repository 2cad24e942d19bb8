# The job that applies finished parameters, and two short cuts to it for plain arrays. Checks in
# Python and the planning cost more than a small transform, so the short cuts check their own
# arguments and reuse their job. Whatever they decline goes to Python, which words any error.
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from ..arrays.block cimport DATA, OUT
from ..arrays.dense cimport TRANSFORM_STRIPES, DenseJob, axis_bits
from ..arrays.grid cimport Tile, slice_of
from ..arrays.plain_arrays cimport target_for
from ..runtime.job cimport Scratch, new_aligned_table, new_results, new_table
from ..runtime.numpy_api cimport (
    NPY_HALF, PyArray_DATA, PyArray_DIMS, PyArray_ISALIGNED, PyArray_ISNOTSWAPPED, PyArray_NDIM,
    PyArray_SAMESHAPE, PyArray_SIZE, PyArray_STRIDES, PyArray_TYPE, is_plain_array, is_plain_table,
    ndarray, npy_intp, plain_table, set_operand,
)
from ..runtime.platform cimport STEP_LANES, TILE, ceil_div
from .formula cimport TRANSFORM_ROWS, Formula, TileTransform, formula_from, place_transform
from .parameters cimport CENTER, PARAMETERS, REMAINDER, SCALE

import numpy as np

cdef enum:
    LAYOUT_AXES = 8  # A job for an array with more is not reused.

# All that a plan depends on, besides the features.
cdef struct Layout:
    npy_intp ndim
    npy_intp data_type
    npy_intp out_type
    npy_intp shape[LAYOUT_AXES]
    npy_intp data_strides[LAYOUT_AXES]
    npy_intp out_strides[LAYOUT_AXES]

# Like int and str, these are equal in a dict only if they are the same label.
cdef tuple NUMPY_KEYS = (np.int64, np.int32, np.str_, np.datetime64)


cdef bint is_exact_key(label) except -1:
    """Tell whether a dict can remember the group of a label, or of a key of several parts."""
    if type(label) is tuple:
        return all(type(part) is int or type(part) is str for part in label)
    return type(label) is int or type(label) is str or type(label) in NUMPY_KEYS


@cython.final
cdef class TransformJob(DenseJob):
    cdef double[:, ::1] parameters
    cdef Py_ssize_t group  # whose parameters to use, where the table has those of several
    cdef Formula formula
    # The rest is for a job that is kept, and run again on other arrays.
    cdef Layout layout
    cdef uint64_t axes
    cdef TileTransform transform  # of the only tile
    cdef ndarray transform_memory  # None until `keep_transform`

    def __cinit__(self):
        self.takes_long_blocks = True

    def __init__(self, piece, *, parameters, formula, out):
        self.plan_piece(piece, weights=None, out=out, reads=False)
        self.set_up(parameters, formula_from(formula, len(parameters)), groups=1)

    cdef int set_up(self, parameters, Formula formula, Py_ssize_t groups) except -1:
        self.parameters, self.formula = plain_table(parameters), formula
        if self.parameters.shape[1] != groups * self.features.size:
            raise ValueError("expected a table of parameters with a column for each feature")
        self.results = new_results(self.features.size, with_parameters=False)
        return 0

    cdef int plan_to_keep(self, ndarray x, ndarray out, uint64_t axes, threads) except -1:
        """Plan for arrays that the caller keeps alive, so that a kept job does not."""
        self.plan(x, mask=None, weights=None, out=out, axes=axes, threads=threads, reads=False)
        self.owners, self.axes = None, axes
        record_layout(&self.layout, x, out)
        return 0

    cdef bint take_over(self, ndarray x, ndarray out, threads) except -1:
        """Point the job at other arrays, and return true, if they have the layout of its plan."""
        if not has_layout(&self.layout, x, out):
            return False
        set_operand(&self.operands[<int>DATA], x, DATA)
        set_operand(&self.operands[<int>OUT], out, OUT)
        self.choose_threads(PyArray_SIZE(x), threads)
        return True

    cdef int keep_transform(self) except -1:
        """Prepare the parameters of the only tile once, for all later calls."""
        cdef Py_ssize_t lanes = self.features.slice_size * self.writing.joined_rows
        cdef Py_ssize_t pitch = ceil_div(lanes, STEP_LANES) * STEP_LANES
        cdef Tile tile = slice_of(&self.features, 0)
        self.transform_memory = new_aligned_table(TRANSFORM_ROWS, pitch)
        place_transform(&self.transform, <double*>PyArray_DATA(self.transform_memory), pitch)
        self.load_parameters(&self.transform, &tile, self.parameters, self.group)
        self.prepare(&self.transform, &self.formula, tile.size, largest_result=INFINITY)
        return 0

    cdef void run_phases(self) noexcept nogil:
        if self.writing.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(TRANSFORM_STRIPES, self.features.slices * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef TileTransform* transform = &self.transform
        if self.transform_memory is None:
            transform = &scratch.transform
            self.load_parameters(transform, tile, self.parameters, self.group)
            self.prepare(transform, &self.formula, tile.size, largest_result=INFINITY)
        self.transform_stripe(scratch, transform, tile, stripe)


cdef inline int type_code(ndarray array) noexcept:
    return 4 * PyArray_TYPE(array) + 2 * PyArray_ISNOTSWAPPED(array) + PyArray_ISALIGNED(array)


cdef void record_layout(Layout* layout, ndarray x, ndarray out) noexcept:
    cdef int i
    layout.ndim = PyArray_NDIM(x)
    layout.data_type, layout.out_type = type_code(x), type_code(out)
    for i in range(min(layout.ndim, <npy_intp>LAYOUT_AXES)):
        layout.shape[i] = PyArray_DIMS(x)[i]
        layout.data_strides[i] = PyArray_STRIDES(x)[i]
        layout.out_strides[i] = PyArray_STRIDES(out)[i]


cdef bint has_layout(const Layout* layout, ndarray x, ndarray out) noexcept:
    cdef int i
    if layout.ndim != PyArray_NDIM(x) or layout.ndim > LAYOUT_AXES:
        return False
    for i in range(layout.ndim):
        if (
            layout.shape[i] != PyArray_DIMS(x)[i]
            or layout.data_strides[i] != PyArray_STRIDES(x)[i]
            or layout.out_strides[i] != PyArray_STRIDES(out)[i]
        ):
            return False
    return layout.data_type == type_code(x) and layout.out_type == type_code(out)


cdef class JobKeeper:
    """Keeps a job between calls. A call takes it out, so another thread makes a job of its own."""

    cdef TransformJob job

    @cython.final
    cdef TransformJob swap(self, TransformJob job):
        """Keep this job, or None, and return what was kept before."""
        with cython.critical_section(self):
            job, self.job = self.job, job
        return job


@cython.final
cdef class Transformer(JobKeeper):
    """Applies a scaler to plain arrays. Parameters by groups stand one group after another."""

    cdef object features, parameters, output, threads, groups
    cdef Py_ssize_t scalers  # whose parameters the table has
    cdef dict places  # from each label that has been asked for to its group's place in the table
    cdef Py_ssize_t example_size, example_ndim  # The size is -1 unless examples lie along axis 0.

    def __init__(self, features, parameters, output, threads, groups=None):
        self.features, self.parameters = features, parameters
        self.output, self.threads, self.groups = output, threads, groups
        self.scalers = 1
        if groups is not None:
            self.scalers, self.places = len(groups.labels) + 1, {}
            self.example_size = features.size if features.axis == 0 else -1
            self.example_ndim = len(features.shape)

    cdef object group_of(self, x, by):
        """Return the place of the group, if x is one example with a known label, or else None."""
        if not (is_plain_array(x) and PyArray_SIZE(x) == self.example_size):
            return None
        if not self.example_ndim <= PyArray_NDIM(x) <= self.example_ndim + 1:
            return None
        cdef bint is_sequence = type(by) is list or (type(by) is ndarray and by.ndim == 1)
        if is_sequence and len(by) == 1:
            by = by[0]
        if not is_exact_key(by):
            return None if by is None else self.groups.find(by)
        place = self.places.get(by)
        if place is None:
            place = self.groups.find(by)
            if place is not None and by == by:  # NaT would never be found again.
                self.places[by] = place
        return place

    def apply(self, x, out, dtype, bint inverse, outcome, by):
        """Return the result, or None if the arguments need Python's checks.

        If there were events, return a pair of the result and their table.
        """
        group = 0 if self.groups is None else self.group_of(x, by)
        if group is None:
            return None
        if inverse and out is None and dtype is None and is_plain_array(x):
            dtype = np.float32 if PyArray_TYPE(x) == NPY_HALF else None  # as `result_dtype` does
        cdef ndarray target = target_for(x, out, dtype)
        if target is None:
            return None
        cdef TransformJob job = self.swap(None)
        if (
            job is not None and job.formula.inverse == inverse
            and job.take_over(x, target, self.threads)
        ):
            if job.transform_memory is None and job.features.slices == self.scalers == 1:
                job.keep_transform()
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


cdef JobKeeper literal_jobs = JobKeeper()


def apply_literally(x, dict normalizer, out, *, threads, outcome):
    """Return (x - mu) / (sigma + epsilon), or None if the arguments need Python's checks."""
    mu, sigma, epsilon = normalizer.get("mu"), normalizer.get("sigma"), normalizer.get("epsilon")
    if not (is_plain_table(mu) and is_plain_table(sigma) and type(epsilon) is float):
        return None
    if not (is_plain_array(x) and PyArray_SAMESHAPE(mu, sigma)):
        return None
    cdef Py_ssize_t j, size, n = PyArray_SIZE(mu)
    cdef int i, extra_axes = PyArray_NDIM(x) - PyArray_NDIM(mu)
    cdef uint64_t axes = 0  # those along which mu is broadcast
    for i in range(PyArray_NDIM(x)):
        size = PyArray_DIMS(mu)[i - extra_axes] if i >= extra_axes else 1
        if size != 1 and size != PyArray_DIMS(x)[i]:
            return None
        axes |= <uint64_t>(size == 1) << i
    cdef ndarray target = target_for(x, out, dtype=None)
    if target is None or extra_axes < 0:
        return None
    cdef TransformJob job = literal_jobs.swap(None)
    if job is None or job.axes != axes or not job.take_over(x, target, threads):
        job = TransformJob.__new__(TransformJob)
        job.plan_to_keep(x, target, axes, threads)
        job.set_up(new_table(PARAMETERS, n), Formula(
            inverse=False, low=-0.0, high=1, least=-INFINITY, most=INFINITY, literal=True,
            exact_ends=False, winsorizes=False,
        ), groups=1)
    cdef const double* centers = <double*>PyArray_DATA(mu)  # These two may have any shape.
    cdef const double* sigmas = <double*>PyArray_DATA(sigma)
    cdef double added = epsilon
    for j in range(n):
        job.parameters[CENTER, j], job.parameters[REMAINDER, j] = centers[j], 0
        job.parameters[SCALE, j] = sigmas[j] + added
    job.run(outcome)
    if n <= TILE:  # A larger table is not worth its memory.
        literal_jobs.swap(job)
    return target

# The job that applies finished parameters.
cimport cython

from ..common.block cimport is_wide_integer
from ..common.formula cimport Formula, formula_from
from .arrays cimport _import_array, plain_table
from .dense cimport MAP_STRIPES, DenseJob
from .job cimport Scratch, new_results
from .plan cimport Piece

_import_array()


@cython.final
cdef class TransformJob(DenseJob):
    cdef const double[:, ::1] parameters
    cdef Formula formula

    def __init__(self, x, mask, axes, out, parameters, formula, threads):
        self.plan(x, mask, None, out, axes, threads, False)
        self.parameters, self.formula = plain_table(parameters), formula_from(formula)
        self.results = new_results(self.features.size, False)

    cdef void run_phases(self) noexcept nogil:
        if self.writing.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MAP_STRIPES, self.features.pieces * self.writing.stripes)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef bint rounding = (
            is_wide_integer(self.data) and not (self.formula.inverse or self.formula.literal)
        )
        self.load_parameters(&s.mapping, tile, &self.parameters[0, 0])
        self.prepare(&s.mapping, &self.formula, tile.size, False)
        self.map_stripe(s, &s.mapping, tile, stripe, rounding)

# Checks a matrix's indices, which the other jobs trust.
cimport cython
from libc.stdint cimport uint8_t

from ..runtime.atomics cimport set_flag
from ..runtime.job cimport Job

import numpy as np


@cython.final
cdef class CheckJob(Job):
    """Looks for indices that are out of range or stored twice, in a matrix whose indptr is valid.

    At first, any line that is not ascending counts as having duplicates. To learn whether it really
    has, call `look_for_duplicates` and run the job again, but only if all indices are in range.
    """

    cdef readonly bint out_of_range, has_duplicates
    cdef SparseView matrix
    cdef uint8_t[:, ::1] seen  # for each thread, a flag for each index of its current line

    def __init__(self, matrix, *, threads):
        self.matrix, self.seen = SparseView(matrix), None
        self.choose_threads(self.matrix.stored, threads)

    def look_for_duplicates(self):
        self.has_duplicates = False
        self.seen = np.zeros((self.threads, self.matrix.line_length), np.uint8)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.matrix.tasks)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        if self.matrix.indices32 is None:
            check_lines(self, self.matrix.indices64, task, worker)
        else:
            check_lines(self, self.matrix.indices32, task, worker)


cdef void check_lines(
    CheckJob job, const index[::1] indices, Py_ssize_t task, int worker
) noexcept nogil:
    cdef Py_ssize_t line, k, start, stop, length = job.matrix.line_length
    cdef int descends
    for line in range(
        job.matrix.first_line(job.tasks, task), job.matrix.first_line(job.tasks, task + 1)
    ):
        start, stop = job.matrix.indptr[line], job.matrix.indptr[line + 1]
        descends = False
        for k in range(start + 1, stop):
            descends |= indices[k] <= indices[k - 1]
        if not descends:
            if start < stop and (indices[start] < 0 or indices[stop - 1] >= length):
                set_flag(&job.out_of_range, True)
        elif job.seen is None:
            set_flag(&job.has_duplicates, True)
            for k in range(start, stop):
                if not 0 <= indices[k] < length:
                    set_flag(&job.out_of_range, True)
        else:
            for k in range(start, stop):
                if job.seen[worker, indices[k]]:
                    set_flag(&job.has_duplicates, True)
                job.seen[worker, indices[k]] = 1
            for k in range(start, stop):
                job.seen[worker, indices[k]] = 0

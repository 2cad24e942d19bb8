"""The door to the jobs whose values find their features by an index: sparse data and groups."""

from typing import NamedTuple

import numpy as np

from .._core.types import Array, Axes, Flags, Formula, Table, Threads, Values
from . import dense
from .jobs import groups, sparse
from .moments import Moments
from .threads import get_num_threads

MIN_RUN = 64  # stored values in an average line, for the dense loops to pay


class Compressed(NamedTuple):
    """A sparse matrix as src/jobs/sparse.pyx takes it, with no entry stored twice."""

    values: Array
    indices: Array
    starts: Array
    width: int
    along: bool  # whether each line is a feature


class Labels(NamedTuple):
    codes: Array  # int64, one for each example
    groups: int


def check_indices(matrix: Compressed) -> bool:
    """Raise if any is out of range; return whether some line has one twice."""
    job = sparse.CheckJob(matrix, get_num_threads)
    job.run()
    if job.out_of_range:
        raise ValueError(f"the sparse matrix has indices out of range: not in [0, {matrix.width})")
    if job.has_duplicates and matrix.width <= 8 * len(matrix.values):  # else sorting costs less
        job.look_for_duplicates()
        job.run()
    return job.has_duplicates


def measure_sparse(matrix: Compressed, weights: Array | None, sums: bool = True) -> Moments:
    job: sparse.LineMomentsJob | sparse.SparseMomentsJob
    if matrix.along and weights is None and len(matrix.values) > MIN_RUN * len(matrix.starts):
        job = sparse.LineMomentsJob(matrix, sums, get_num_threads)
    else:
        job = sparse.SparseMomentsJob(matrix, weights, sums, get_num_threads)
    job.run()
    return Moments(job.table)


def transform_sparse(
    matrix: Compressed,
    parameters: Table,
    formula: Formula,
    out: Array,
    new_indices: Array | None = None,
    receipt: dense.Receipt | None = None,
) -> Flags | None:
    job = sparse.SparseTransformJob(matrix, out, new_indices, parameters, formula, get_num_threads)
    return dense.run(job, receipt)


def measure_groups(
    labels: Labels, values: Values, axes: Axes, weights: Array | None, sums: bool, threads: Threads
) -> Moments:
    """The features of the first group, then those of the next."""
    job = groups.GroupMomentsJob(*values, weights, dense.axis_bits(axes), *labels, sums, threads)
    job.run()
    return Moments(job.table)


def transform_groups(
    codes: Array,
    values: Values,
    axes: Axes,
    parameters: Table,
    formula: Formula,
    out: Array,
    threads: Threads,
    receipt: dense.Receipt | None,
) -> Flags | None:
    if out.size == 0:
        return None
    bits, table = dense.axis_bits(axes), np.reshape(parameters, (3, -1))
    job = groups.GroupTransformJob(*values, bits, codes, out, table, formula, threads)
    return dense.run(job, receipt)

"""Bindings of the jobs for sparse pieces."""

from typing import Any

import numpy as np

from .._core.events import Event, no_events
from .._core.parameters import Formula
from .._core.pieces import Compressed
from .._core.rounding import sparse_rounding_range
from .._core.types import Array, Flags, Table
from .jobs.sparse import CheckJob, LineMomentsJob, SparseMomentsJob, SparseTransformJob
from .moments import Moments
from .threads import get_num_threads

MIN_LINE = 64  # stored values in an average line, from which the dense loops are quicker
VISIBLE_ROUNDING = 1e-6  # in units of the scale, as in src/common/platform.pxd


def check_indices(matrix: Compressed) -> bool:
    """Raise if any is out of range; return whether some line has one twice."""
    job = CheckJob(matrix, threads=get_num_threads)
    job.run()
    if job.out_of_range:
        raise ValueError(f"the sparse matrix has indices out of range: not in [0, {matrix.width})")
    if job.has_duplicates and matrix.width <= 8 * len(matrix.values):  # else sorting costs less
        job.look_for_duplicates()
        job.run()
    return job.has_duplicates


def measure(matrix: Compressed, weights: Array | None, *, sums: bool) -> Moments:
    job: LineMomentsJob | SparseMomentsJob
    if matrix.along and weights is None and len(matrix.values) > MIN_LINE * len(matrix.starts):
        job = LineMomentsJob(matrix, sums=sums, threads=get_num_threads)
    else:
        job = SparseMomentsJob(matrix, weights=weights, sums=sums, threads=get_num_threads)
    job.run()
    found = Moments(job.table)
    if matrix.dropped is not None:
        found.rounding_low[:], found.rounding_high[:] = sparse_rounding_range(matrix)
    return found


def transform(
    matrix: Compressed, table: Table, formula: Formula, *, out: Compressed, outcome: Any = None
) -> Flags | None:
    """As for a dense piece. `out` is the matrix itself, or has room for its values and indices."""
    indices = None if out is matrix else out.indices
    job = SparseTransformJob(
        matrix,
        out=out.values,
        new_indices=indices,
        parameters=table,
        formula=formula,
        threads=get_num_threads,
    )
    job.run(outcome)
    events = job.results.events
    if matrix.dropped is not None and not formula.inverse:
        (center, _, scale), (low, high) = table, sparse_rounding_range(matrix)
        visible = np.minimum(np.maximum(-low, high), abs(center) / 2**52) > VISIBLE_ROUNDING * scale
        events = no_events(len(scale)) if events is None else events
        events[Event.ROUNDED] = visible & (abs(center) >= 2**52)
    return events

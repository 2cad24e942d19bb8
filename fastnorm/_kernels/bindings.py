"""Hands a piece to the job for its kind: dense, by groups or sparse. All is checked already."""

from typing import Any

from .._core.events import Event, no_events
from .._core.parameters import Formula
from .._core.pieces import Compressed, Examples, Piece, Values
from .._core.rounding import sparse_rounding_range, sparse_rounding_shows
from .._core.types import ALL, Array, Axes, Flags, Table
from .jobs import dlpack, groups, sparse
from .jobs.job import Job
from .jobs.measure import FitJob as FitJob
from .jobs.measure import TableJob
from .jobs.measure import updated_table as updated_table
from .jobs.targets import target_for as target_for
from .jobs.transform import Transformer as Transformer
from .jobs.transform import TransformJob
from .jobs.transform import apply_literally as apply_literally
from .moments import Moments
from .threads import get_num_threads

BFLOAT16, view_dlpack = dlpack.BFLOAT16, dlpack.view
MIN_LINE = 64  # stored values in an average sparse line, from which the dense loops are quicker


def whole(values: Array | Compressed, axes: Axes = (0,), weights: Array | None = None) -> Piece:
    """A plain array or a sparse matrix as one piece."""
    held = values if isinstance(values, Compressed) else Values(values)
    return Piece(held, Examples(axes, weights), ALL, get_num_threads)


def measure(piece: Piece, *, sums: bool = True, extremes: bool = True) -> Moments:
    if isinstance(matrix := piece.values, Compressed):
        has_long_lines = len(matrix.values) > MIN_LINE * len(matrix.starts)
        by_lines = matrix.along and has_long_lines and piece.examples.weights is None
        job = sparse.LineMomentsJob if by_lines else sparse.SparseMomentsJob
        found = _moments_from(job(piece, sums=sums))
        if matrix.dropped is not None:
            found.rounding_low[:], found.rounding_high[:] = sparse_rounding_range(matrix)
        return found
    if piece.values.data.size == 0:
        return Moments.of(piece.feature_count)
    return _moments_from(TableJob(piece, sums=sums, extremes=extremes))


def measure_groups(piece: Piece, count: int, *, sums: bool) -> Moments:
    """The features of the first group, then those of the next."""
    if piece.values.data.size == 0:
        return Moments.of(count * piece.feature_count)
    return _moments_from(groups.GroupMomentsJob(piece, groups=count, sums=sums))


def _moments_from(job: Any) -> Moments:
    job.run()
    return Moments(job.table)


def transform(
    piece: Piece,
    table: Table,
    formula: Formula,
    *,
    out: Any,
    constant: Any = None,
    outcome: Any = None,
) -> Flags | None:
    """Write the result to `out`, mark the `outcome` as written, and return any events."""
    if is_sparse := isinstance(piece.values, Compressed):
        job: Job = sparse.SparseTransformJob(piece, parameters=table, formula=formula, out=out)
    elif out.size == 0:
        return None
    elif piece.examples.labels is None:
        job = TransformJob(piece, parameters=table, formula=formula, out=out)
    else:
        job = groups.GroupTransformJob(
            piece, parameters=table, constant=constant, formula=formula, out=out
        )
    job.run(outcome)
    events = job.results.events
    if is_sparse and piece.values.dropped is not None and not formula.inverse:
        events = no_events(table.shape[1]) if events is None else events
        events[Event.ROUNDED] = sparse_rounding_shows(piece.values, table)
    return events


def check_indices(matrix: Compressed) -> bool:
    """Raise if any is out of range; return whether some line has one twice."""
    job = sparse.CheckJob(matrix, threads=get_num_threads)
    job.run()
    if job.out_of_range:
        raise ValueError(f"the sparse matrix has indices out of range: not in [0, {matrix.width})")
    if job.has_duplicates and matrix.width <= 8 * len(matrix.values):  # else sorting costs less
        job.look_for_duplicates()
        job.run()
    return job.has_duplicates

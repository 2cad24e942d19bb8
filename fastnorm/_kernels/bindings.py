"""Hands a piece to the job for its kind: dense, by groups or sparse. All is checked already."""

from typing import Any

from .._core.parameters import Formula
from .._core.pieces import Compressed, Examples, Piece, Values
from .._core.types import ALL, Array, Axes, Flags, Table
from .jobs import dlpack, groups, runs, sparse
from .jobs.job import Job
from .jobs.measure import FitJob as FitJob
from .jobs.measure import TableJob
from .jobs.measure import updated_table as updated_table
from .jobs.signals import NativeHandler as NativeHandler
from .jobs.targets import is_plain_array as is_plain_array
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
    if isinstance(piece.values, Compressed):
        return _measure_sparse(piece, 1, sums=sums)
    if piece.values.data.size == 0:
        return Moments.of(piece.feature_count)
    return _moments_from(TableJob(piece, sums=sums, extremes=extremes))


def measure_groups(piece: Piece, count: int, *, sums: bool, extremes: bool) -> Moments:
    """The features of the first group, then those of the next. There may be spare groups."""
    if isinstance(piece.values, Compressed):
        return _measure_sparse(_without_runs(piece), count, sums=sums)
    if piece.values.data.size == 0:
        return Moments.of(count * piece.feature_count)
    if piece.examples.labels.starts is not None and piece.examples.weights is None:
        job = runs.RunMomentsJob(piece, groups=count, sums=sums, extremes=extremes)
        if job.in_order:
            return _moments_from(job)
    return _moments_from(groups.GroupMomentsJob(_without_runs(piece), groups=count, sums=sums))


def _measure_sparse(piece: Piece, count: int, *, sums: bool) -> Moments:
    matrix, (_, weights, labels) = piece.values, piece.examples
    has_long_lines = len(matrix.values) > MIN_LINE * len(matrix.starts)
    if matrix.along and has_long_lines and weights is labels is None:
        return _moments_from(sparse.LineMomentsJob(piece, sums=sums))
    return _moments_from(sparse.SparseMomentsJob(piece, sums=sums, groups=count))


def _without_runs(piece: Piece) -> Piece:
    if (labels := piece.examples.labels) is None or labels.starts is None:
        return piece
    return piece._replace(examples=piece.examples._replace(labels=labels.without_runs()))


def _moments_from(job: Any) -> Moments:
    job.run()
    return Moments(job.table)


def transform(
    piece: Piece, table: Table, formula: Formula, *, out: Any, outcome: Any = None
) -> Flags | None:
    """Write the result to `out`, mark the `outcome` as written, and return any events."""
    job: Job | None
    if isinstance(piece.values, Compressed):
        piece = _without_runs(piece)
        job = sparse.SparseTransformJob(piece, parameters=table, formula=formula, out=out)
    elif out.size == 0:
        return None
    elif piece.examples.labels is None:
        job = TransformJob(piece, parameters=table, formula=formula, out=out)
    elif (job := _run_transform(piece, table, formula, out)) is None:
        job = groups.GroupTransformJob(
            _without_runs(piece), parameters=table, formula=formula, out=out
        )
    job.run(outcome)
    return job.results.events


def _run_transform(piece: Piece, table: Table, formula: Formula, out: Array) -> Job | None:
    """The job that goes run by run, if it can do this work."""
    if piece.examples.labels.starts is None or piece.values.mask is not None:
        return None
    job = runs.RunTransformJob(piece, parameters=table, formula=formula, out=out)
    return job if job.in_order else None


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

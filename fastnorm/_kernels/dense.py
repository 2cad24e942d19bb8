"""Bindings of the jobs for dense pieces. Their callers have checked the arguments."""

import math
from typing import Any

import numpy as np

from .._core.parameters import PLAIN, FitSpec, Formula
from .._core.pieces import Examples, Piece, Values
from .._core.types import ALL, Array, Axes, Flags, Table, feature_shape
from .jobs import dlpack
from .jobs.measure import FitJob, TableJob
from .jobs.measure import updated_table as updated_table
from .jobs.transform import Transformer as Transformer
from .jobs.transform import TransformJob
from .jobs.transform import apply_literally as apply_literally
from .moments import Moments
from .threads import get_num_threads

BFLOAT16, view_dlpack = dlpack.BFLOAT16, dlpack.view


def whole(array: Array, axes: Axes, weights: Array | None = None) -> Piece:
    """A plain array as one piece."""
    return Piece(Values(array), Examples(axes, weights), ALL, get_num_threads)


def measure(piece: Piece, *, sums: bool = True, extremes: bool = True) -> Moments:
    (data, mask), axes = piece.values, piece.examples.axes
    if data.size == 0:
        return Moments.of(math.prod(feature_shape(data.shape, axes)))
    job = TableJob(
        data,
        mask=mask,
        weights=_weight_of_each_value(piece),
        axes=axes,
        sums=sums,
        extremes=extremes,
        threads=piece.threads,
    )
    job.run()
    return Moments(job.table)


def fit_job(
    piece: Piece,
    spec: FitSpec,
    *,
    out: Array | None = None,
    formula: Formula = PLAIN,
    keep: bool = True,
) -> FitJob:
    """A job that fits by moments and, given `out`, transforms too. Without `keep`, its results
    have only the events."""
    (data, mask), weights = piece.values, _weight_of_each_value(piece)
    return FitJob(
        data,
        mask=mask,
        weights=weights,
        axes=piece.examples.axes,
        spec=spec,
        out=out,
        formula=formula,
        keep=keep,
        threads=piece.threads,
    )


def transform(
    piece: Piece, table: Table, formula: Formula, *, out: Array, outcome: Any = None
) -> Flags | None:
    """Write the result to `out` and return the table of events, if there were any. The job marks
    `outcome` as written."""
    if out.size == 0:
        return None
    data, mask = piece.values
    job = TransformJob(
        data,
        mask=mask,
        axes=piece.examples.axes,
        out=out,
        parameters=table,
        formula=formula,
        threads=piece.threads,
    )
    job.run(outcome)
    return job.results.events


def _weight_of_each_value(piece: Piece) -> Array | None:
    axes, weights, _ = piece.examples
    if weights is None:
        return None
    shape = piece.values.data.shape
    return np.broadcast_to(
        weights[tuple(ALL if a in axes else None for a in range(len(shape)))], shape
    )

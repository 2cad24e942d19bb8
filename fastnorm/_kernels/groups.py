"""Bindings of the jobs for dense pieces whose examples have labels."""

import math
from typing import Any

from .._core.parameters import Formula, Parameters
from .._core.pieces import Piece
from .._core.types import Array, Flags, feature_shape
from .jobs.groups import GroupMomentsJob, GroupTransformJob
from .moments import Moments


def measure(piece: Piece, groups: int, *, sums: bool) -> Moments:
    """The features of the first group, then those of the next."""
    (data, mask), (axes, weights, labels) = piece.values, piece.examples
    assert labels is not None
    if data.size == 0:
        return Moments.of(groups * math.prod(feature_shape(data.shape, axes)))
    job = GroupMomentsJob(
        data,
        mask=mask,
        weights=weights,
        axes=axes,
        labels=labels.codes,
        groups=groups,
        sums=sums,
        threads=piece.threads,
    )
    job.run()
    return Moments(job.table)


def transform(
    piece: Piece, parameters: Parameters, formula: Formula, *, out: Array, outcome: Any = None
) -> Flags | None:
    """As for a piece without labels, but each example takes the parameters of its group."""
    if out.size == 0:
        return None
    (data, mask), (axes, _, labels) = piece.values, piece.examples
    assert labels is not None
    job = GroupTransformJob(
        data,
        mask=mask,
        axes=axes,
        labels=labels.codes,
        out=out,
        parameters=parameters.table.reshape(3, -1),
        constant=parameters.constant.ravel(),
        formula=formula,
        threads=piece.threads,
    )
    job.run(outcome)
    return job.results.events

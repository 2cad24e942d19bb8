"""The door to the jobs behind quantiles: counting in brackets, and selecting by rank."""

import math

import numpy as np

from .._core.options import FitSpec
from .._core.types import Array, Axes, Fitted, Piece, Threads, Values, feature_shape
from .dense import axis_bits
from .jobs import brackets, quantiles
from .threads import get_num_threads

append_kept = brackets.append_kept
quantile_ranks = quantiles.quantile_ranks


def fit_whole_features(
    values: Values, axes: Axes, spec: FitSpec, weights: Array | None, threads: Threads
) -> Fitted:
    """Copy out each feature in turn, and select in the copy."""
    features = math.prod(feature_shape(values.data.shape, axes))
    job = quantiles.RobustJob(*values, axis_bits(axes), spec, features, threads)
    job.run()
    return Fitted._make(job.results.tables())


def count_in_brackets(
    piece: Piece,
    rows: Array,
    bounds: Array,
    by_bits: bool,
    tables: tuple[Array, Array, Array, Array],
) -> None:
    """Fill in the `tables`; src/jobs/brackets.pyx says what each argument holds."""
    if piece.values.data.size:
        bits = axis_bits(piece.axes)
        brackets.BracketJob(
            *piece.values, bits, rows, bounds, by_bits, *tables, piece.threads
        ).run()


def select(values: Array, starts: Array, sizes: Array, ranks: Array) -> Array:
    """For each run of `values`, those at its ranks; NaN for a rank outside. Runs are reordered."""
    found = np.full(ranks.shape, np.nan)
    starts, sizes, ranks = (np.ascontiguousarray(a, np.int64) for a in (starts, sizes, ranks))
    quantiles.SelectJob(values, starts, sizes, ranks, found, get_num_threads).run()
    return found


def fit_neighbours(spec: FitSpec, counts: Array, neighbours: Array, trouble: Array) -> Fitted:
    """From the values at `quantile_ranks`. `trouble` has infinities and the range of rounding."""
    return Fitted._make(quantiles.fit_neighbours(spec, counts, neighbours, trouble))

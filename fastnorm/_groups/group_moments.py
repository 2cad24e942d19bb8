"""Takes the moments of each group in a piece, or fits each group of a piece with all examples."""

import numpy as np

from .._core.events import Event
from .._core.pieces import Compressed, Piece, Series
from .._kernels.groups.group_jobs import (
    SHORTEST_FOR_RUN_JOBS,
    GroupMomentsJob,
    RunMomentsJob,
    SmallGroupsFitJob,
)
from .._scaling.moments import Moments, measure_sparse, moments_from
from .._scaling.parameters import FitSpec, Parameters, Rule
from .._scaling.transform import fit_piece
from .gathering import matrices_of, series_of

SMALL_GROUP = 256  # The most examples that small groups have on average.
SMALL_TABLE = 4096  # Moments of so many cells stay in cache, and cost less than sorting examples.


def measure_groups(piece: Piece, *, sums: bool, extremes: bool) -> Moments:
    """Return the moments of the first group's features, then the next's, then an empty group's."""
    labels = piece.examples.labels
    groups = len(labels.groups) + 1
    if isinstance(piece.values, Compressed):
        return measure_sparse(piece.without_runs(), groups, sums=sums)
    if piece.values.data.size == 0:
        return Moments.of(groups * piece.feature_count)
    if labels.has_runs_of(SHORTEST_FOR_RUN_JOBS) and piece.examples.weights is None:
        job = RunMomentsJob(piece, groups=groups, sums=sums, extremes=extremes)
        if job.in_order:
            return moments_from(job)
    return moments_from(GroupMomentsJob(piece.without_runs(), groups=groups, sums=sums))


def fit_groups(spec: FitSpec, piece: Piece) -> Parameters:
    """Fit each group of a piece that has all examples, and last all of them together."""
    sums = spec.rule is Rule.STANDARD
    moments = measure_groups(piece, sums=sums, extremes=not sums)
    moments.pool(len(piece.examples.labels.groups) + 1)
    return moments.fit(spec).by_group(piece.feature_count)


def are_small_groups(examples: int, groups: int, features: int) -> bool:
    """Tell whether a table of moments would be large beside the data, and worth avoiding."""
    return examples <= SMALL_GROUP * groups and groups * features > SMALL_TABLE


def fit_small_groups(spec: FitSpec, series: Series | None, piece: Piece) -> Parameters:
    """Do as `fit_groups` does, in a way that suits many small groups without weights. Pieces that
    share their labels may share their `series`."""
    series = series or series_of(piece.examples.labels)
    features = piece.feature_count
    job = SmallGroupsFitJob(series, spec=spec, features=features)
    for first, matrix in matrices_of(piece):
        job.fit(matrix, first_feature=first, threads=piece.threads)
    parameters = Parameters(*job.results.tables()).by_group(features)
    pooled = fit_piece(spec, piece)
    parameters.table[:, -1], parameters.constant[-1] = pooled.table, pooled.constant
    if pooled.events is not None:
        events = parameters.event_table()
        events[:, -1] = pooled.events
        return parameters._replace(events=events)
    return parameters


def with_pooled_scales(parameters: Parameters, features: int) -> Parameters:
    """Give the scale of all examples to each group that is constant, or too small for ddof."""
    parameters = parameters.by_group(features)
    if not parameters.constant.any():
        return parameters
    group, feature = (parameters.constant & ~np.isnan(parameters.center)).nonzero()
    pooled = parameters.scale[-1, feature]
    parameters.scale[group, feature] = pooled
    if parameters.events is not None:
        parameters.events[Event.NOT_FITTED, group, feature] = np.isnan(pooled)
    return parameters

"""Fits of each group of a piece. Their tables have an axis of groups before that of features."""

import numpy as np

from .._core.events import Event, events_of
from .._core.options import FitSpec
from .._core.types import Array, Axes, Fitted, Threads, Values
from .._kernels import cells
from .._kernels.cells import Labels
from .runs import fit_runs


def fit_group_moments(
    labels: Labels,
    sums: bool,
    values: Values,
    axes: Axes,
    spec: FitSpec,
    weights: Array | None,
    threads: Threads,
) -> Fitted:
    """The last group is all examples together."""
    spare = Labels(labels.codes, labels.groups + 1)
    moments = cells.measure_groups(spare, values, axes, weights, sums, threads)
    moments.pool(spare.groups)
    return _by_group(moments.fit(spec), spare.groups)


def fit_group_quantiles(
    order: Array,
    starts: Array,
    values: Values,
    axes: Axes,
    spec: FitSpec,
    weights: Array | None,
    threads: Threads,
) -> Fitted:
    """`order` sorts the examples by group. One feature at a time is copied."""
    data, mask = (None if own is None else np.moveaxis(own, axes[0], -1) for own in values)
    assert data is not None
    fits: list[Fitted] = []
    for feature in np.ndindex(data.shape[:-1]):
        column = data[feature].take(order)
        if column.dtype.kind == "V":  # bfloat16 is the top half of a float32
            column = (column.view("u2").astype("u4") << 16).view("f4")
        column = column.astype(np.float64, copy=False)
        if mask is not None:
            column[mask[feature].take(order)] = np.nan
        fits.append(_by_group(fit_runs(column, starts, spec), len(starts) - 1))
    return _concatenated(fits, -1)


def with_pooled(each: Fitted, pooled: Fitted) -> Fitted:
    return _concatenated([each, _by_group(pooled, 1)], -2)


def unfit_as_pooled(fitted: Fitted) -> Fitted:
    """Where a group cannot be fitted, the numbers of all examples are the best there are."""
    parameters, constant, events = fitted
    if events is not None:
        group, feature = events[Event.UNFIT].nonzero()
        parameters[:, group, feature] = parameters[:, -1, feature]
        constant[group, feature] = constant[-1, feature]
    return fitted


def _concatenated(fits: list[Fitted], axis: int) -> Fitted:
    eventful = any(fit.events is not None for fit in fits)
    return Fitted(
        np.concatenate([fit.parameters for fit in fits], axis),
        np.concatenate([fit.constant for fit in fits], axis),
        np.concatenate([events_of(fit) for fit in fits], axis) if eventful else None,
    )


def _by_group(fitted: Fitted, groups: int) -> Fitted:
    parameters, constant, events = fitted
    events = None if events is None else events.reshape(len(events), groups, -1)
    return Fitted(parameters.reshape(3, groups, -1), constant.reshape(groups, -1), events)

"""Fits a source by the statistic that its method needs, and sees a transform through."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.options import FitSpec, Method
from .._core.types import Axes, Fitted, Formula
from .._inputs.labels import Numbered
from .._kernels import dense, ordering
from .._kernels.cells import Labels
from .._sources.base import Source, Task, Writer
from .._sources.grouping import GroupTask
from .._sources.weights import checked_weights
from .._statistics.groups import (
    fit_group_moments,
    fit_group_quantiles,
    unfit_as_pooled,
    with_pooled,
)
from .._statistics.moments import MomentReduction
from .._statistics.noise import fit_noting_noise
from .._statistics.quantiles import MAX_KEPT, fit_quantiles
from .._statistics.runs import fit_sparse_quantiles

# Selecting in a copy of each feature beats brackets round the quantiles if it is short, or if
# there is no room to keep what the brackets of so many features hold.
SHORT_FEATURE, MAX_COPIED_FEATURE = 2**15, 2**20
_EMPTY = "cannot fit on empty data: it has no examples"
_ROBUST = Method.ROBUST  # small calls would feel the lookup


def needs_values(spec: FitSpec) -> bool:
    """Whether moments are not enough to fit by."""
    return spec.method is _ROBUST


def training_weights(source: Source, axes: Axes, spec: FitSpec, weights: Any) -> Any:
    """Check that the source can be fitted so."""
    if 0 in source.shape:
        raise ValueError(f"cannot fit on empty data: shape {source.shape} has no examples")
    if weights is None:
        return None
    if needs_values(spec):
        raise ValueError("method 'robust' takes no weights: repeat the examples instead")
    return checked_weights(weights, source, axes)


def fit_source(
    source: Source, features: Features, axes: Axes, spec: FitSpec, weights: Any
) -> Fitted:
    if needs_values(spec):
        by_moments = partial(fit_source, source, features, axes, weights=None)
        return fit_noting_noise(partial(_fit_robust, source, features, axes), by_moments, spec)
    if fitted := source.fit_at_once(dense.fit, axes, spec, weights):
        return fitted
    sums = spec.method is Method.STANDARD
    _, moments = source.reduce(MomentReduction(features.size, sums, not sums), axes, weights)
    if not source.examples(axes):
        raise ValueError(_EMPTY)
    return moments.fit(spec)


def _fit_robust(source: Source, features: Features, axes: Axes, spec: FitSpec) -> Fitted:
    if (stored := source.by_feature(axes)) is not None:
        return fit_sparse_quantiles(stored, spec)
    examples = source.examples(axes)
    if not examples:
        raise ValueError(_EMPTY)
    crowded = examples <= MAX_COPIED_FEATURE and examples * features.size > 5 * MAX_KEPT
    if (examples <= SHORT_FEATURE or crowded) and (
        fitted := source.fit_at_once(ordering.fit_whole_features, axes, spec, None)
    ):
        return fitted
    return fit_quantiles(partial(source.reduce, axes=axes), features.size, examples, spec)


def fit_groups(
    source: Source, features: Features, axes: Axes, spec: FitSpec, weights: Any, labels: Labels
) -> Fitted:
    """The last group is all examples together."""

    def by_moments(spec: FitSpec) -> Fitted:
        fit = partial(fit_group_moments, labels, spec.method is Method.STANDARD)
        fitted = source.fit_at_once(fit, axes, spec, weights)
        assert fitted is not None
        return fitted

    def by_quantiles(spec: FitSpec) -> Fitted:
        starts = np.r_[0, np.bincount(labels.codes).cumsum()]
        order = np.argsort(labels.codes.astype(np.min_scalar_type(labels.groups)), kind="stable")
        each = source.fit_at_once(partial(fit_group_quantiles, order, starts), axes, spec, None)
        assert each is not None
        return with_pooled(each, _fit_robust(source, features, axes, spec))

    if needs_values(spec):
        return unfit_as_pooled(fit_noting_noise(by_quantiles, by_moments, spec))
    return unfit_as_pooled(by_moments(spec))


def grouped_task(
    source: Source,
    features: Features,
    axes: Axes,
    formula: Formula,
    spec: FitSpec,
    weights: Any,
    numbered: Numbered,
) -> Task:
    task = GroupTask(features, axes, formula)
    task.codes, task.groups = numbered
    weights = training_weights(source, axes, spec, weights)
    labels = Labels(task.codes, len(task.groups))
    task.fit = partial(fit_groups, source, features, axes, spec, weights, labels)
    return task


def fitting_task(
    source: Source, features: Features, axes: Axes, formula: Formula, spec: FitSpec, weights: Any
) -> Task:
    task = Task(features, axes, formula)
    task.weights = weights = training_weights(source, axes, spec, weights)
    task.fit = partial(fit_source, source, features, axes, spec, weights)
    task.spec = None if needs_values(spec) else spec
    return task


def complete(writer: Writer, scaler_of: Callable[[Fitted], Any], wanted: bool = False) -> Any:
    """The result, and if it is `wanted` the scaler too. Whatever stops the writer, the user can
    tell what became of the data."""
    task = writer.task
    try:
        result, fitted = writer.run(), task.fit_first()
        if writer.events is not None or fitted.events is not None:
            task.warn(writer.events)
        return (result, scaler_of(fitted)) if wanted else result
    except BaseException as error:  # Ctrl-C, an I/O error, or a warning made an error
        if writer.explain(error, lambda: complete(writer, scaler_of)):
            vars(error)["scaler"] = task.fitted and scaler_of(task.fitted)
        raise

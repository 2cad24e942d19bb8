"""The native functions: statistics, fitting, and scaling in one call."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from . import _engine, _simd
from ._engine import Axes, Event, Method, Recipe, Table
from ._events import warn_about
from ._features import Axis, Features
from ._methods import Options, read_options
from ._progress import progress_bar
from ._running import complete
from ._scaler import Scaler
from ._sources import is_frame, open_source
from ._sources.base import Source, Task
from ._stats import Stats
from ._threads import get_num_threads
from ._version import __version__
from ._weights import checked_weights


def info() -> dict[str, Any]:
    """The version, the instruction set of the kernels in use, and the number of threads."""
    return {"version": __version__, "simd": _simd.active(), "threads": get_num_threads()}


def stats(
    X: Any,
    *,
    axis: Axis = 0,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    progress: bool = False,
) -> Stats:
    """Each feature's count, mean, variance and extremes, from one pass over X."""
    return _finished(*_measured(open_source(X, columns, progress), axis, weights))


def stats_from_batches(
    iterable: Iterable[Any],
    *,
    axis: Axis = 0,
    columns: Iterable[Any] | None = None,
    progress: bool = False,
) -> Stats:
    """The statistics of all batches together, holding one batch at a time."""
    if is_frame(iterable) or (hasattr(iterable, "shape") and hasattr(iterable, "dtype")):
        raise TypeError("expected an iterable of batches, got one array or frame: use stats(X)")
    if isinstance(columns, Iterable) and not isinstance(columns, str):
        columns = list(columns)  # every batch needs them
    features, examples, table = None, 0, None
    total = len(iterable) if isinstance(iterable, Sequence) else None
    with progress_bar(progress, "statistics", total, "batch") as advance:
        for position, batch in enumerate(iterable):
            advance(1)
            if isinstance(batch, list | tuple) and not batch:
                continue  # says nothing about the features
            try:
                found, count, more = _measured(open_source(batch, columns), axis, None)
                if features is None or table is None:
                    features, table = found, more
                else:
                    table = _engine.merge(table, more[:, features.order_in(found)])
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"batch {position} (counting from 0): {error}") from error
            examples += count
    if features is None or table is None:
        raise ValueError("got no batches: the iterable is empty, or was already used up")
    return _finished(features, examples, table)


def _measured(source: Source, axis: Axis, weights: Any) -> tuple[Features, int, Table]:
    features, axes = source.features(axis)
    table = source.measure(axes, checked_weights(weights, source.shape, axes))
    return features, math.prod(_engine.example_shape(source.shape, axes)), table


def _finished(features: Features, examples: int, table: Table) -> Stats:
    events = _engine.fit_table(table, Recipe(Method.STANDARD)).events
    if events is not None:
        events[Event.UNFIT] = False  # nothing is being fitted yet
        warn_about(events, features)
    return Stats._of(features, examples, table)


def fit(
    X: Any,
    *,
    axis: Axis = 0,
    method: str = "standard",
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    progress: bool = False,
    **options: Unpack[Options],
) -> Scaler:
    """Fit a scaler to training data, or to its `Stats`.

    The options of each method are: "standard": ddof, epsilon; "minmax": feature_range, clip;
    "maxabs": clip; "robust": quantile_range.
    """
    recipe, output = read_options(method, options)
    if isinstance(X, Stats):
        check_stats_arguments(X, axis, weights=weights, columns=columns)
        if recipe.method == Method.ROBUST:
            raise ValueError(
                "method 'robust' needs all of a feature's values at once, and a Stats has no "
                "quantiles: pass the data"
            )
        if X._examples == 0:
            raise ValueError("cannot fit on empty statistics: they have no examples")
        features, fitted = X._features, _engine.fit_table(X._table, recipe)
    else:
        source = open_source(X, columns, progress)
        features, axes, weights = _training_data(source, axis, recipe, weights)
        fitted = source.fit(axes, recipe, weights)
    warn_about(fitted.events, features)
    return Scaler._of(method, features, fitted, output)


def check_stats_arguments(given: Stats, axis: Axis, **unused: Any) -> None:
    for name, value in unused.items():
        if value is not None:
            raise ValueError(f"{name} cannot apply to a finished Stats: pass it to stats()")
    if axis != 0 and Features.declared(axis, given._features.shape, None).axis != given.axis:
        raise ValueError(f"the Stats was taken along axis {given.axis}, got axis={axis}: drop it")


def _training_data(
    source: Source, axis: Axis, recipe: Recipe, weights: Any
) -> tuple[Features, Axes, Any]:
    features, axes = source.features(axis)
    if 0 in source.shape:
        raise ValueError(f"cannot fit on empty data: shape {source.shape} has no examples")
    if weights is not None and recipe.method == Method.ROBUST:
        raise ValueError("method 'robust' takes no weights: repeat the examples instead")
    return features, axes, checked_weights(weights, source.shape, axes)


def fit_and_transform(
    X: Any,
    *,
    axis: Axis = 0,
    method: str = "standard",
    out: Any = None,
    dtype: Any = None,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    progress: bool = False,
    **options: Unpack[Options],
) -> tuple[Any, Scaler]:
    """Fit as `fit` does, and return the scaled data with the scaler. `out=X` works in place."""
    return _fit_and_transform(X, axis, method, options, out, dtype, columns, progress, weights)


def _fit_and_transform(
    X: Any,
    axis: Axis,
    method: str,
    options: Mapping[str, Any],
    out: Any,
    dtype: Any,
    columns: Any,
    progress: bool,
    weights: Any = None,
) -> tuple[Any, Scaler]:
    recipe, output = read_options(method, options)
    source = open_source(X, columns, progress, out)
    features, axes, weights = _training_data(source, axis, recipe, weights)
    writer = source.writer(
        Task(features, axes, output.formula(), None, recipe, weights), out, dtype
    )
    return complete(writer, lambda fitted: Scaler._of(method, features, fitted, output))


def standardize(
    X: Any,
    *,
    axis: Axis = 0,
    ddof: float = 0,
    epsilon: float = 0.0,
    out: Any = None,
    dtype: Any = None,
    columns: Iterable[Any] | None = None,
    progress: bool = False,
) -> Any:
    """Give each feature mean 0 and standard deviation 1. `out=X` works in place."""
    options = {"ddof": ddof, "epsilon": epsilon}
    return _fit_and_transform(X, axis, "standard", options, out, dtype, columns, progress)[0]


def minmax_scale(
    X: Any,
    feature_range: Sequence[float] = (0, 1),
    *,
    axis: Axis = 0,
    out: Any = None,
    dtype: Any = None,
    columns: Iterable[Any] | None = None,
    progress: bool = False,
) -> Any:
    """Map each feature's extremes exactly to the ends of `feature_range`."""
    options = {"feature_range": feature_range}
    return _fit_and_transform(X, axis, "minmax", options, out, dtype, columns, progress)[0]

"""Sees a fit through, from an open source to the scaler and the scaled data."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._api.grouped_scaler import GroupedScaler
from .._api.grouped_stats import GroupedStats
from .._api.loading import from_dict
from .._api.plain_stats import Stats
from .._api.scaler import Scaler
from .._core.events import Event
from .._core.features import Axis, Features
from .._core.options import check_ddof
from .._core.types import Array, Axes
from .._kernels.scaling.scaling_jobs import FitJob
from .._kernels.threads import get_num_threads
from .._scaling.outcome import Call, Outcome, warn_about
from .._scaling.parameters import Parameters, rounding_events
from .._scaling.transform import FusedFit, Transform
from .._sources.source import Source, Writer
from .method import Method
from .training import FinishedMoments, Training

# With `out`, parameters that nobody asked for are still kept for an exception to carry, unless
# the features are both many and short: they would then take much memory beside the data.
_MANY_FEATURES, _SHORT_FEATURE_BYTES = 40_000, 2500
_cached_features = lru_cache(Features.of)  # It takes a tenth of a small call.
_FUNCTIONS = {"standard": "standardize", "minmax": "minmax_scale"}  # those that keep no scaler


def fit_scaler(data: Training, method: Method) -> Any:
    parameters, outcome = _parameters(data, method), Outcome(data.features)
    outcome.note(parameters.events)
    outcome.note(rounding_events(data.wide_integers, parameters))
    warn_about(outcome.events, data.features, data.groups)
    return _scaler(data, method, parameters)


def fit_finished(found: Stats | GroupedStats, method: Method) -> Any:
    if isinstance(found, GroupedStats):
        examples, groups = len(found), found._groups
    else:
        examples, groups = found._examples, None
    if examples == 0:
        raise ValueError("cannot fit on empty statistics: they have no examples")
    return fit_scaler(FinishedMoments(found._moments, found._features, groups), method)


def fit_and_write(
    source: Source, method: Method, *, out: Any, dtype: Any, with_scaler: bool = False
) -> Any:
    """The scaled training data, or a pair of that and the scaler."""
    data = Training(source)
    if method.kernel_spec:
        check_ddof(method.kernel_spec.ddof, source.weight_sum.has_shares)
    writer, transform = source.writer(out, dtype), None
    if method.kernel_spec and writer.in_memory and not source.is_grouped:
        keep = (
            with_scaler or data.wide_integers is not False or _worth_keeping(source.features, out)
        )
        transform = FusedFit(method.kernel_spec, method.output.formula(), keep)
    call = None if out is None or writer.in_memory else _call_of(method, data, with_scaler)
    return _run(method, data, writer, transform, call=call, with_scaler=with_scaler)


def _call_of(method: Method, data: Training, with_scaler: bool) -> Call:
    options, axis = method.changed_options(), data.features.axis
    if with_scaler and method.name != "standard":
        options = {"method": method.name} | options
    if axis != 0:
        options["axis"] = axis
    function = "fit_and_transform" if with_scaler else _FUNCTIONS[method.name]

    def scaler_state(transform: Transform) -> dict[str, Any]:
        return _scaler(data, method, transform.parameters)._state()

    return Call(f"fastnorm.{function}", options, method.settings(), scaler_state)


def fit_and_write_array(
    X: Array, method: Method, axis: Axis, *, target: Array, out: Any, with_scaler: bool = False
) -> Any:
    """The same without a source, for a `target` from `target_for` and a method with a
    `kernel_spec`. It takes about half the time for a small array."""
    spec = method.kernel_spec
    assert spec is not None
    (features, axes), formula = _features_of(X, axis), method.output.formula()
    keep, outcome = with_scaler or _worth_keeping(features, out), Outcome(features)
    job = FitJob.of_array(
        X, axes, get_num_threads, spec=spec, out=target, formula=formula, keep=keep
    )
    try:
        job.run(None if out is None else outcome)
        warn_about(job.results.events, features)
        return (target, _scaler_from(job, method, features)) if with_scaler else target
    except BaseException as error:  # Ctrl-C, or a warning made an error
        outcome.explain(error, _scaler_from(job, method, features) if outcome.written else None)
        raise


def fit_array(X: Array, method: Method, axis: Axis) -> Any:
    """The fit alone, for a plain array and a method with a `kernel_spec`."""
    spec = method.kernel_spec
    assert spec is not None
    features, axes = _features_of(X, axis)
    job = FitJob.of_array(X, axes, get_num_threads, spec=spec, out=None, formula=None, keep=True)
    job.run()
    warn_about(job.results.events, features)
    return _scaler_from(job, method, features)


def _features_of(X: Array, axis: Axis) -> tuple[Features, Axes]:
    return _cached_features(X.shape, axis) if type(axis) is int else Features.of(X.shape, axis)


def _scaler_from(job: FitJob, method: Method, features: Features) -> Scaler | None:
    table, constant = job.results.parameters, job.results.constant
    if table is None or constant is None:
        return None
    return Scaler._of(method.name, features, Parameters(table, constant), method.output)


def _worth_keeping(features: Features, out: Any) -> bool:
    return out is not None and (
        features.size <= _MANY_FEATURES or features.size <= out.nbytes // _SHORT_FEATURE_BYTES
    )


def _run(
    method: Method,
    data: Training,
    writer: Writer,
    transform: Any,
    *,
    call: Call | None,
    with_scaler: bool = False,
) -> Any:
    """Fit, unless there is a transform already or a record has one, and write."""
    try:
        with writer.claimed(call) as recorded:
            if recorded is not None:
                scaler: Any = from_dict(recorded)
                data.groups = scaler._groups if data.source.is_grouped else None
                transform = _training_transform(method, data, scaler._parameters)
            elif transform is None:
                table, constant, events = _parameters(data, method)
                writer.outcome.note(events)
                transform = _training_transform(method, data, Parameters(table, constant))
            result = writer.map(transform)
        if data.wide_integers is not False:
            writer.outcome.note(rounding_events(data.wide_integers, transform.parameters))
        warn_about(writer.outcome.events, data.features, data.groups)
        return (result, _scaler(data, method, transform.parameters)) if with_scaler else result
    except BaseException as error:  # Ctrl-C, an I/O error, or a warning made an error
        is_fitted = writer.outcome.written or isinstance(transform, Transform)
        fitted = transform.parameters if is_fitted else None
        resume = partial(_run, method, data, writer, transform, call=call)
        writer.outcome.explain(error, fitted and _scaler(data, method, fitted), resume)
        raise


def _training_transform(method: Method, data: Training, parameters: Parameters) -> Transform:
    return Transform(parameters, method.output.formula(), on_training_data=True, groups=data.groups)


def _parameters(data: Training, method: Method) -> Parameters:
    parameters = method.fit(data)
    if data.groups is None:
        return parameters
    parameters = parameters.by_group(data.features.size)
    # A group that is constant, or too small for ddof, has a center but no scale of its own.
    group, feature = (parameters.constant & ~np.isnan(parameters.center)).nonzero()
    parameters.scale[group, feature] = pooled = parameters.scale[-1, feature]
    if parameters.events is not None:
        parameters.events[Event.NOT_FITTED, group, feature] = np.isnan(pooled)
    return parameters


def _scaler(data: Training, method: Method, parameters: Parameters) -> Scaler | GroupedScaler:
    name, features, output = method.name, data.features, method.output
    if data.groups is None:
        return Scaler._of(name, features, parameters, output)
    return GroupedScaler._of(name, features, parameters, output=output, groups=data.groups)

"""The short cuts for small calls on plain arrays, which skip the source and its writer.

Compiled code checks the arguments, and declines anything unusual. The general path then does the
work, or words the error.
"""

from functools import lru_cache
from typing import Any

from numpy import ndarray

from .._core.features import Axis, Features
from .._core.outcome import Outcome, warn_about
from .._core.types import Array, Axes
from .._inputs import arrays, tensors
from .._inputs.kinds import Kind, kind_of
from .._kernels.arrays.plain_arrays import is_plain_array
from .._kernels.scaling.scaling_jobs import FitJob, apply_literally
from .._kernels.threads import get_num_threads
from .._kernels.windows.window_jobs import WindowJob
from .._scaling.parameters import Parameters
from .fitted import Fitted, ScalerFactory
from .method import Method

# With `out`, parameters that nobody asked for are still kept for an exception to carry, unless
# the features are both many and short: they would then take much memory beside the data.
_MANY_FEATURES, _SHORT_FEATURE_BYTES = 40_000, 2500
_ANY_FEATURES = Features(None, ())
_cached_features = lru_cache(Features.of)


def none_given(*arguments: object) -> bool:
    """Tell whether all these arguments are None, as a short cut requires."""
    for argument in arguments:  # noqa: SIM110, as a generator would take longer.
        if argument is not None:
            return False
    return True


def fit_array(X: Any, method: Method, axis: Axis) -> Fitted | None:
    """Fit a plain array in one job, or return None."""
    if method.kernel_spec is None or not is_plain_array(X):
        return None
    features, axes = _features_of(X, axis)
    job = FitJob.of_array(
        X, axes, get_num_threads, spec=method.kernel_spec, out=None, formula=None, keep=True
    )
    job.run()
    warn_about(job.results.events, features)
    return _fitted_by(job, method, features)


def fit_and_write_array(
    X: Any,
    method: Method,
    axis: Axis,
    *,
    target: Array,
    out: Any,
    wrap: ScalerFactory,
    with_scaler: bool = False,
) -> Any:
    """Fit a plain array, and in the same job write it to the `target` from `target_for`."""
    assert method.kernel_spec is not None
    features, axes = _features_of(X, axis)
    formula, outcome = method.output.formula(), Outcome(features)
    keep = with_scaler or worth_keeping(features, out)
    job = FitJob.of_array(
        X, axes, get_num_threads, spec=method.kernel_spec, out=target, formula=formula, keep=keep
    )
    try:
        job.run(None if out is None else outcome)
        warn_about(job.results.events, features)
        return (target, wrap(_fitted_by(job, method, features))) if with_scaler else target
    except BaseException as error:  # It may be Ctrl-C, or a warning that was made an error.
        if outcome.written:
            outcome.explain(error, wrap(_fitted_by(job, method, features)) if keep else None)
        raise


def worth_keeping(features: Features, out: Any) -> bool:
    """Tell whether to keep the parameters of a fused fit that the caller has not asked for."""
    if out is None:
        return False
    return features.size <= _MANY_FEATURES or features.size <= out.nbytes // _SHORT_FEATURE_BYTES


def _features_of(X: Array, axis: Axis) -> tuple[Features, Axes]:
    return _cached_features(X.shape, axis) if type(axis) is int else Features.of(X.shape, axis)


def _fitted_by(job: FitJob, method: Method, features: Features) -> Fitted:
    table, constant = job.results.parameters, job.results.constant
    assert table is not None and constant is not None
    return Fitted(method.name, features, Parameters(table, constant), method.output)


def transform_array(
    scaler: Any, X: Any, out: Any, dtype: Any, *, inverse: bool = False, by: Any = None
) -> Any:
    """Transform a plain array or tensor, or return None. By groups, it takes only one example."""
    fitted, data, target = scaler._fitted, X, out
    outcome = None if out is None else Outcome(fitted.features)
    is_tensor = type(X) is not ndarray and kind_of(X) is Kind.TENSOR
    if is_tensor:
        data, dtype = tensors.as_array(X, "X"), tensors.numpy_dtype(dtype)
        target = data if out is X else out
    transformer = fitted.transformer or fitted.grouped_transformer()
    try:
        result = transformer.apply(data, target, dtype, inverse, outcome, by)
        if is_tensor and out is X and result is not None:
            arrays.mark_written(out, None)
        if type(result) is tuple:
            result, events = result
            warn_about(events, fitted.features)
    except BaseException as error:
        if outcome is not None and outcome.written:
            arrays.mark_written(out, None)
            outcome.explain(error, scaler)
        raise
    if not is_tensor or result is None:
        return result
    return tensors.from_array(result) if out is None else out


def divide_array(X: Any, normalizer: dict[str, Any], out: Any) -> Array | None:
    """Do the work of `transform_inputs` on a plain array, or return None."""
    outcome = None if out is None else Outcome(_ANY_FEATURES)
    try:
        return apply_literally(X, normalizer, out, threads=get_num_threads, outcome=outcome)
    except BaseException as error:
        if outcome is not None:
            outcome.explain(error, normalizer)
        raise


def run_window_job(job: WindowJob, axis: Any, out: Any) -> Array:
    """Run the job that `MovingWindow.job_for` has made for a plain array."""
    outcome = None if out is None else Outcome(_ANY_FEATURES)
    try:
        job.run(outcome)
        if job.results.events is not None:
            warn_about(job.results.events, Features.of(job.target.shape, axis)[0])
    except BaseException as error:
        if outcome is not None:
            outcome.explain(error, scaler=None)
        raise
    return job.target

"""The short cuts for small calls on plain data, which skip the source and its writer.

Each checks its arguments, and returns None for anything unusual. The general path then does the
work, or words the error.
"""

import sys
from functools import lru_cache
from typing import Any

from numpy import int64, ndarray

from .._core.features import Axis, Features
from .._core.outcome import Outcome, warn_about
from .._core.pieces import Examples, Labels, Piece, Values
from .._core.text import label_text
from .._core.types import ALL, Array, Axes
from .._groups.label_arrays import NumberLabels
from .._inputs import arrays, tensors
from .._kernels.arrays.dict_rows import values_named, with_values
from .._kernels.arrays.plain_arrays import is_plain_array, target_for
from .._kernels.groups.group_jobs import GroupTransformJob
from .._kernels.runtime.system import view_plain_tensor
from .._kernels.scaling.scaling_jobs import FitJob, apply_literally
from .._kernels.threads import get_num_threads
from .._kernels.windows.window_jobs import WindowJob
from .._scaling.parameters import Parameters
from .._sources.journal.guards import refuse_unfinished_data
from .fitted import Fitted, ScalerFactory
from .method import Method

# With `out`, parameters that nobody asked for are still kept for an exception to carry, unless
# the features are both many and short: they would then take much memory beside the data.
_MANY_FEATURES, _SHORT_FEATURE_BYTES = 40_000, 2500
_FEW_EXAMPLES = 1024  # For more, numbering their labels first is quicker.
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
    X = X if type(X) is ndarray else view_plain_tensor(X)
    if method.kernel_spec is None or not is_plain_array(X):
        return None
    features, axes = _features_of(X, axis)
    job = FitJob.of_array(
        X, axes, get_num_threads, spec=method.kernel_spec, out=None, formula=None, keep=True
    )
    job.run()
    warn_about(job.results.events, features)
    return _fitted_by(job, method, features)


def plain_operands(X: Any, out: Any, dtype: Any) -> tuple[Array, Array] | None:
    """Return a plain array or a tensor's view, and the array to write its result to, or None."""
    if type(X) is not ndarray:
        X = view_plain_tensor(X) if out is None else None
    target = target_for(X, out, dtype)
    return None if target is None else (X, target)


def fit_and_write_array(
    X: Any,
    method: Method,
    axis: Axis,
    *,
    operands: tuple[Array, Array],
    out: Any,
    wrap: ScalerFactory,
    with_scaler: bool = False,
) -> Any:
    """Fit X and write its result in one job, through its `plain_operands`."""
    assert method.kernel_spec is not None
    data, target = operands
    features, axes = _features_of(data, axis)
    formula, outcome = method.output.formula(), Outcome(features)
    keep = with_scaler or worth_keeping(features, out)
    job = FitJob.of_array(
        data, axes, get_num_threads, spec=method.kernel_spec, out=target, formula=formula, keep=keep
    )
    try:
        job.run(None if out is None else outcome)
        warn_about(job.results.events, features)
        result = target if data is X else tensors.from_array(target)
        return (result, wrap(_fitted_by(job, method, features))) if with_scaler else result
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
    return method.fitted(features, Parameters(table, constant))


def transform_array(
    scaler: Any, X: Any, out: Any, dtype: Any, *, inverse: bool = False, by: Any = None
) -> Any:
    """Transform a plain array or tensor, or a row of a frame, or return None."""
    fitted, data, target = scaler._fitted, X, out
    if type(X) is not ndarray:
        if type(X) is dict:
            is_plain = out is None and dtype is None and by is None
            return _transform_dict(fitted, X, inverse) if is_plain else None
        data = view_plain_tensor(X)
        if data is None:
            return _transform_row(scaler, X, inverse) if out is None and dtype is None else None
        dtype = None if dtype is None else tensors.numpy_dtype(dtype)
        target = data if out is X else out
    is_tensor = data is not X
    outcome = None if out is None else Outcome(fitted.features)
    try:
        result = fitted.transformer.apply(data, target, dtype, inverse, outcome, by)
        if result is None and by is not None and out is None and dtype is None:
            result = _transform_batch(fitted, data, by, inverse)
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
    # The result is never bfloat16, and a call of `tensors.from_array` would show in its time.
    return sys.modules["torch"].from_numpy(result) if out is None else out


def _transform_dict(fitted: Fitted, row: dict[Any, Any], inverse: bool) -> Any:
    """Transform a dict of Python's own numbers, which has any labels under their fitted names."""
    names, groups, by = fitted.features.names, fitted.groups, None
    if names is None or fitted.features.axis != 0 or (values := values_named(row, names)) is None:
        return None
    if groups is not None:
        if groups.by is None:
            return None
        try:
            by = [fitted.label_in(row)]
        except KeyError:
            return None
    result = fitted.transformer.apply(values, values, None, inverse, None, by)
    return with_values(row, names, values.tolist()) if result is values else None


def _transform_row(scaler: Any, row: Any, inverse: bool) -> Any:
    """Transform a pandas Series of floats whose index is the features' names, in their order."""
    fitted, pd = scaler._fitted, sys.modules.get("pandas")
    if pd is None or type(row) is not pd.Series or fitted.groups is not None:
        return None
    index, values, features = row.index, row.values, fitted.features
    if features.axis != 0 or features.shape != index.shape:
        return None
    if not (fitted.row_index is not None and index.is_(fitted.row_index)):
        if tuple(map(label_text, index.tolist())) != features.names:
            return None
        fitted.row_index = index  # The rows of one frame share it, so they need not be compared.
    is_ambiguous = row.name is not None and label_text(row.name) in fitted.name_set
    if is_ambiguous or type(values) is not ndarray or values.dtype.char not in "fd":
        return None
    if (result := transform_array(scaler, values, None, None, inverse=inverse)) is None:
        return None
    return pd.Series(result, index, name=row.name, copy=False).__finalize__(row)


def _transform_batch(fitted: Fitted, X: Any, by: Any, inverse: bool) -> Any:
    """Transform a few examples of known groups. Each label is looked up, and none are numbered."""
    features, groups = fitted.features, fitted.groups
    if groups is None or not is_plain_array(X) or X.itemsize < 4 or features.axis != 0:
        return None
    is_array = type(by) is ndarray and by.ndim == 1 and by.dtype.kind in "iuMUO"
    if not (is_array or type(by) is list) or not 1 < len(by) <= _FEW_EXAMPLES:
        return None
    is_table = X.shape == (len(by), *features.shape) and X.flags.c_contiguous
    if not is_table or (target := target_for(X, None, None)) is None:
        return None
    if is_array:
        refuse_unfinished_data(by)
    if is_array and by.dtype.kind in "iuM":
        labels: Any = NumberLabels(by)
    elif not set(map(type, labels := by.tolist() if is_array else by)) <= {int, str}:
        return None
    codes = groups.positions_of(labels).astype(int64, copy=False)
    if codes[codes.argmin()] < 0:
        return None
    piece = Piece(
        Values(X), Examples((0,), None, Labels(codes, groups.labels)), ALL, get_num_threads
    )
    formula = fitted.output.formula(inverse)
    job = GroupTransformJob(piece, parameters=fitted.parameters.table, formula=formula, out=target)
    job.run()
    warn_about(job.results.events, features)
    return target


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

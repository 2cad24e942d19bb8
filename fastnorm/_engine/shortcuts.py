"""The short cut for small calls: a compiled `Transformer` checks and transforms a plain array by
itself, in a tenth of the time that the general path takes."""

from typing import Any

from numpy import ndarray

from .._core.features import Features
from .._inputs import arrays, tensors
from .._inputs.kinds import Kind, kind_of
from .._kernels.scaling.scaling_jobs import apply_literally
from .._kernels.threads import get_num_threads
from .._scaling.outcome import Outcome, warn_about

_ANY_FEATURES = Features(None, ())


def transform_directly(
    scaler: Any, X: Any, out: Any, dtype: Any, *, inverse: bool = False, by: Any = None
) -> Any:
    """The result, or None unless all is as usual: the general path then does the work, or words
    the error. By groups, it takes only one example."""
    data, target, outcome = X, out, None if out is None else Outcome(scaler._features)
    if is_tensor := type(X) is not ndarray and kind_of(X) is Kind.TENSOR:
        data, dtype = tensors.as_array(X, "X"), tensors.numpy_dtype(dtype)
        target = data if out is X else out
    try:
        result = scaler._transformer.apply(data, target, dtype, inverse, outcome, by)
        if is_tensor and out is X and result is not None:
            arrays.mark_written(out, None)
        if type(result) is tuple:
            result, events = result
            warn_about(events, scaler._features)
    except BaseException as error:  # Ctrl-C, or a warning made an error
        if outcome is not None and outcome.written:
            arrays.mark_written(out, None)
            outcome.explain(error, scaler)
        raise
    if not is_tensor or result is None:
        return result
    return tensors.from_array(result) if out is None else out


def divide_directly(X: Any, normalizer: Any, out: Any) -> Any:
    """The same for `transform_inputs`, which has no events."""
    if type(normalizer) is not dict:
        return None
    outcome = None if out is None else Outcome(_ANY_FEATURES)
    try:
        return apply_literally(X, normalizer, out, threads=get_num_threads, outcome=outcome)
    except BaseException as error:
        if outcome is not None:
            outcome.explain(error, normalizer)
        raise

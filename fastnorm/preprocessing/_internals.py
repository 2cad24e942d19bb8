"""Every private name of scikit-learn that the drop-ins lean on."""

from collections.abc import Callable
from typing import Any

from sklearn.base import _fit_context
from sklearn.utils._param_validation import validate_params
from sklearn.utils.validation import _check_sample_weight

import sklearn

from .._core.optional import version_numbers

VERSION_KEY = "_sklearn_version"
VERSION = version_numbers(sklearn.__version__)[:2]
NEWEST_TESTED = (1, 10)  # a newer one may fit powers and quantiles by other rules


def as_fit_method(method: Callable[..., Any]) -> Any:
    """With the checks of the estimator's parameters, and its callbacks."""
    return _fit_context(prefer_skip_nested_validation=True)(method)


def with_checks_of(original: Any, function: Callable[..., Any]) -> Any:
    constraints = original._skl_parameter_constraints
    return validate_params(constraints, prefer_skip_nested_validation=False)(function)


def checked_sample_weight(weights: Any, X: Any) -> Any:
    return None if weights is None else _check_sample_weight(weights, X, dtype=X.dtype)


def has_callbacks(estimator: Any) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))

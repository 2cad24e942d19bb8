"""A short cut past scikit-learn's checks, which take far longer than scaling a few rows.

Data and parameters are called *plain* here if those checks would certainly accept them without a
warning. Anything else goes through the checks.
"""

from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

import sklearn

from .._core.types import Array
from .._inputs.kinds import is_pandas_frame

FLOATS = frozenset(map(np.dtype, "efd"))
_NUMBERS = FLOATS | frozenset(map(np.dtype, "bBhHiIlLqQ"))


class PlainTable(NamedTuple):
    array: Array  # what `check_array` would return
    names: list[str] | None  # of the features

    def matches_fit(self, estimator: Any, inverse: bool = False) -> bool:
        """Return whether the estimator was fitted to these features. An inverse ignores names."""
        fitted = getattr(estimator, "feature_names_in_", None)
        if fitted is not None and type(fitted) is not np.ndarray:
            return False
        names = None if fitted is None else fitted.tolist()
        width = getattr(estimator, "n_features_in_", 0)
        return width == self.array.shape[1] and (inverse or names == self.names)

    def record_features(self, estimator: Any) -> None:
        if self.names is None:
            vars(estimator).pop("feature_names_in_", None)
        else:
            estimator.feature_names_in_ = np.array(self.names, object)
        estimator.n_features_in_ = self.array.shape[1]


def plain_table(estimator: Any, X: Any) -> PlainTable | None:
    """Convert a nonempty 2-D array or pandas frame of NumPy's own numbers; else return None."""
    if not _may_skip_checks(estimator):
        return None
    if type(X) is np.ndarray and X.dtype in _NUMBERS:
        array, names = X, None
    elif is_pandas_frame(X) and _NUMBERS.issuperset(X.dtypes.array):
        labels = X.columns.tolist()
        types = set(map(type, labels))
        if types not in ({str}, {int}) or len(set(labels)) < len(labels):
            return None
        array, names = X.to_numpy(), labels if str in types else None
    else:
        return None
    if array.ndim != 2 or array.size == 0:
        return None
    return PlainTable(array if array.dtype in FLOATS else array.astype(np.float64), names)


def has_plain_parameters(estimator: Any) -> bool:
    """Return whether each parameter is its default, or is another bool or tuple in place of one."""
    if not _may_skip_checks(estimator) or has_callbacks(estimator):
        return False
    for name, default in _defaults(estimator._sklearn_class):
        value = getattr(estimator, name, ...)
        if type(value) is not type(default):
            return False
        if type(default) not in (bool, tuple) and value != default:
            return False
    return True


def has_callbacks(estimator: Any) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))


def is_drop_in(cls: type) -> bool:
    """Return whether it is one of the seven classes themselves, and not a user's subclass."""
    return "_sklearn_class" in vars(cls)


def _may_skip_checks(estimator: Any) -> bool:
    # A user's subclass may have checks of its own.
    return is_drop_in(type(estimator)) and not sklearn.get_config()["array_api_dispatch"]


@cache
def _defaults(cls: type) -> list[tuple[str, Any]]:
    return [(name, parameter.default) for name, parameter in signature(cls).parameters.items()]

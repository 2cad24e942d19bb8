"""Input that scikit-learn's checks would pass without a word, and so can skip them. They take a
hundred times as long as scaling a row. Whatever is in any doubt goes through them."""

from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

import sklearn

from .._core.types import Array
from .._inputs.kinds import is_pandas_frame
from ._internals import has_callbacks

FLOATS = frozenset(map(np.dtype, "efd"))
_NUMBERS = FLOATS | frozenset(map(np.dtype, "bBhHiIlLqQ"))


class PlainTable(NamedTuple):
    array: Array  # as `check_array` gives it
    names: list[str] | None


def plain_table(estimator: Any, X: Any) -> PlainTable | None:
    """An array or a pandas frame of NumPy's own numbers, in two dimensions and not empty."""
    if not _is_plain(estimator):
        return None
    if type(X) is np.ndarray and X.dtype in _NUMBERS:
        array, names = X, None
    elif is_pandas_frame(X) and _NUMBERS.issuperset(X.dtypes.array):
        types = set(map(type, labels := X.columns.tolist()))
        if types not in ({str}, {int}) or len(set(labels)) < len(labels):
            return None
        array, names = X.to_numpy(), labels if str in types else None
    else:
        return None
    if array.ndim != 2 or array.size == 0:
        return None
    return PlainTable(array if array.dtype in FLOATS else array.astype(np.float64), names)


def fits_scaler(estimator: Any, table: PlainTable, inverse: bool = False) -> bool:
    """Whether the scaler is fitted, and to these features. An inverse does not look at names."""
    fitted = getattr(estimator, "feature_names_in_", None)
    if fitted is not None and type(fitted) is not np.ndarray:
        return False
    names = None if fitted is None else fitted.tolist()
    width = getattr(estimator, "n_features_in_", 0)
    return width == table.array.shape[1] and (inverse or names == table.names)


def note_features(estimator: Any, table: PlainTable) -> None:
    if table.names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = np.array(table.names, object)
    estimator.n_features_in_ = table.array.shape[1]


def has_plain_parameters(estimator: Any) -> bool:
    """Whether a fit can skip their checks: each is its default, or another bool or tuple."""
    return (
        _is_plain(estimator)
        and not has_callbacks(estimator)
        and all(
            type(value := getattr(estimator, name, ...)) is type(default)
            and (type(default) in (bool, tuple) or value == default)
            for name, default in _defaults(estimator._sklearn_class)
        )
    )


def is_drop_in(estimator: type) -> bool:
    """Whether it is one of the seven classes themselves, and not a user's subclass."""
    return "_sklearn_class" in vars(estimator)


def _is_plain(estimator: Any) -> bool:
    """A user's subclass may have checks of its own."""
    return is_drop_in(type(estimator)) and not sklearn.get_config()["array_api_dispatch"]


@cache
def _defaults(original: type) -> list[tuple[str, Any]]:
    return [(name, own.default) for name, own in signature(original).parameters.items()]

"""Copies an estimator, with scikit-learn's own classes in the place of the drop-ins."""

import io
import pickle
import warnings
from types import FunctionType
from typing import Any, NoReturn, TypeVar

import numpy as np

from sklearn import preprocessing

from .._core.types import Array
from ._base import PUBLIC_MODULE
from ._fast_validation import is_drop_in

Estimator = TypeVar("Estimator")

TOLERANCE = 1e-3  # A score that moves by more has not merely been rounded differently.
_FITTED = ("scale_", "lambdas_", "quantiles_", "_largest_norm")  # Each drop-in's fit sets one.


def to_sklearn(estimator: Estimator) -> Estimator:
    """Return a copy of an estimator whose pickle loads without fastnorm.

    Each drop-in in it, however deeply nested, becomes scikit-learn's own class with the same fit.
    Your own functions and classes stay as they are, and still need whatever they import.

    Parameters
    ----------
    estimator : estimator, fitted or not
        A scaler, a pipeline, a search or anything else that can be pickled. It is not changed.

    Returns
    -------
    estimator
        On data like the training data, each `transform` gives the same results, to rounding.

    Raises
    ------
    TypeError
        If it holds something that scikit-learn lacks, such as a `FeatureScaler`, a
        `fastnorm.Scaler` or your own subclass of a drop-in, or else a function such as `scale`,
        which has no fit to check.
    ValueError
        If scikit-learn's arithmetic would move a fitted scaler's typical scores by more than
        0.001, as it does for float32 data that lies far from zero.

    Examples
    --------
    >>> from fastnorm import preprocessing
    >>> type(preprocessing.to_sklearn(preprocessing.StandardScaler().fit([[1], [3]])))
    <class 'sklearn.preprocessing._data.StandardScaler'>
    """
    file = io.BytesIO()
    writer = _Writer(file)
    writer.dump(estimator)
    drop_ins = list(writer.drop_ins.values())
    writer.dump(drop_ins)  # Both pickles share their objects, so this one lists the copies.
    file.seek(0)
    reader = _Reader(file, writer.definitions)
    copy: Estimator = reader.load()
    for ours, theirs in zip(drop_ins, reader.load(), strict=True):
        _check_same_results(ours, theirs)
        for name in ("_data_type", "_largest_norm"):  # These are the drop-ins' own notes.
            vars(theirs).pop(name, None)
        if hasattr(theirs, "_scaler"):
            vars(theirs._scaler).pop("_fastnorm_fit", None)
    return copy


class _Writer(pickle.Pickler):
    """Meets all that a pickle would hold. It sets classes and functions aside, to replace them."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.definitions: list[Any] = []
        self.drop_ins: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, type | FunctionType):
            self.definitions.append(_original_of(value))
            return len(self.definitions) - 1
        if is_drop_in(type(value)):
            self.drop_ins[id(value)] = value
        return None


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, definitions: list[Any]) -> None:
        super().__init__(file)
        self.definitions = definitions

    def persistent_load(self, place: int) -> Any:
        return self.definitions[place]


def _original_of(definition: Any) -> Any:
    """Return scikit-learn's own for a drop-in, and any other class or function as it is."""
    name, bases = definition.__name__, getattr(definition, "__mro__", [definition])
    if not any(str(base.__module__).partition(".")[0] == "fastnorm" for base in bases):
        return definition
    if definition.__module__ != PUBLIC_MODULE or not hasattr(preprocessing, name):
        _refuse(name, "which needs fastnorm, as scikit-learn has nothing that gives its results")
    if isinstance(definition, FunctionType) and name != "normalize":
        _refuse(name, "which fits again in each call, so scikit-learn's cannot be compared with it")
    return getattr(preprocessing, name)


def _refuse(name: str, reason: str) -> NoReturn:
    raise TypeError(
        f"the estimator holds {name}, {reason}: replace that step and fit again, or have fastnorm "
        "installed where the model is loaded"
    )


def _check_same_results(ours: Any, theirs: Any) -> None:
    """Compare the two on rows like those of the training data."""
    if not any(hasattr(ours, name) for name in _FITTED):
        return
    with warnings.catch_warnings(action="ignore"):  # The rows lack the features' names.
        rows = _typical_rows(ours)
        expected, found = (np.asarray(each.transform(rows.copy())) for each in (ours, theirs))
    is_close = np.isclose(found, expected, TOLERANCE, TOLERANCE, equal_nan=True).all(axis=0)
    if not is_close.all():
        feature = ours.get_feature_names_out()[is_close.argmin()]
        raise ValueError(
            f"scikit-learn's {type(ours).__name__} would give other results for feature "
            f"{feature!r}, as its arithmetic loses the digits of such {rows.dtype} values: shift "
            "and scale them to lie near 1, or convert narrower ones to float64, and fit again"
        )


def _typical_rows(scaler: Any) -> Array:
    """Make up rows from the fit, in the type of the training data."""
    if hasattr(scaler, "quantiles_"):
        return np.array(scaler.quantiles_)
    if hasattr(scaler, "data_min_"):
        return np.linspace(scaler.data_min_, scaler.data_max_, 9, dtype=scaler.data_min_.dtype)
    if hasattr(scaler, "_largest_norm"):
        largest = min(scaler._largest_norm, np.finfo(scaler._data_type).max)
        return (largest * np.eye(1, scaler.n_features_in_)).astype(scaler._data_type)
    width = getattr(scaler, "n_features_in_", None) or np.size(scaler.scale_)
    scores = np.tile(np.linspace(-1, 1, 9)[:, None], width)
    typed = [getattr(scaler, name, None) for name in ("_data_type", "lambdas_", "center_")]
    dtype = next((np.result_type(each) for each in typed if each is not None), np.float64)
    rows = np.asarray(scaler.inverse_transform(scores)).astype(dtype)
    is_valid = np.isfinite(rows) & ((rows > 0) | (getattr(scaler, "method", "") != "box-cox"))
    return np.where(is_valid, rows, np.nan)

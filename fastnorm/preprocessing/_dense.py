"""The steps that the drop-ins share: which data is ours, and the kernels in their terms."""

from contextvars import ContextVar
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import FLOAT_DTYPES

import sklearn

from .._core.events import Event, warn
from .._core.types import Array, Flags, Table
from .._inputs.kinds import Kind, kind_of
from .._scaling.moments import Moments, measure, piece_of
from .._scaling.parameters import Formula
from .._scaling.transform import transform_piece
from .._sources.journal.guards import refuse_in_place
from .._sources.sparse import lines_of
from .._sources.stores.lookup import place_of

# scikit-learn converts and checks the array; looking for infinities is left to the kernels.
UNSCANNED: dict[str, Any] = {"dtype": FLOAT_DTYPES, "ensure_all_finite": False}

# Within fit_transform, the arrays in which the fit has found no infinities.
known_finite: ContextVar[list[Any] | None] = ContextVar("known_finite", default=None)


def _identity(X: Array) -> Any:
    return X.ctypes.data, X.size, X.dtype


def note_finite(X: Array) -> None:
    if (known := known_finite.get()) is not None:
        known.append(_identity(X))


def _is_known_finite(X: Array) -> bool:
    known = known_finite.get()
    return known is not None and _identity(X) in known


def is_trusted(X: Array) -> bool:
    """Whether X has been checked already, or the user has turned the check off."""
    return sklearn.get_config()["assume_finite"] or _is_known_finite(X)


def scan(X: Array, input_name: str) -> None:
    """Find any infinities before the first write."""
    if not is_trusted(X):
        checked_moments(X, moments=False, input_name=input_name)


def is_acceptable(X: Array, positive: bool) -> bool:
    """Whether X has no infinities, and if it must be `positive`, is that too."""
    if not positive and _is_known_finite(X):
        return True
    found = measure(piece_of(X), sums=False)
    return not (found.infinities.any() or (positive and found.min.min() <= 0))


def is_sparse(X: Any) -> bool:
    """A sparse matrix, or a pandas frame of sparse columns, which scikit-learn turns into one."""
    if (kind := kind_of(X)) is not Kind.PANDAS:
        return kind is Kind.SPARSE
    return hasattr(getattr(X, "sparse", 0), "to_coo")


def is_dense_on_cpu(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return True
    if is_sparse(X):
        return False
    foreign = (
        kind_of(X) is Kind.TENSOR
        or hasattr(X, "__array_namespace__")
        or hasattr(X, "__cuda_array_interface__")
    )
    return not (foreign and sklearn.get_config()["array_api_dispatch"])


def refuse_infinities(X: Array, input_name: str) -> None:
    """Raise scikit-learn's own error, unless it is told to assume finite data."""
    assert_all_finite(X, allow_nan=True, input_name=input_name)


def checked_moments(
    X: Any, weights: Array | None = None, *, moments: bool, input_name: str = "X"
) -> Moments:
    """The moments, or else the extremes, of an array or a sparse matrix."""
    is_dense = isinstance(X, np.ndarray)
    piece = piece_of(X if is_dense else lines_of(X), weights=weights)
    found = measure(piece, sums=moments, extremes=not moments)
    if found.infinities.any():
        refuse_infinities(X, input_name)
    note_finite(X if is_dense else X.data)
    return found


def extremes(found: Moments, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    empty = found.min > found.max
    if empty.any():
        warn("All-NaN slice encountered")
    low, high = np.where(empty, np.nan, [found.min, found.max]).astype(dtype)
    return low, high


def without_zeros(scale: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """scikit-learn's rule: a spread under ten epsilons counts as none."""
    return np.where(scale < 10 * np.finfo(dtype or scale.dtype).eps, 1, scale).astype(scale.dtype)


def is_rounding_noise(found: Moments, std: Array) -> Flags:
    """scikit-learn's bound on the variance, as a bound on its root, which cannot overflow."""
    noise = found.weight_sum * np.finfo(np.float64).eps
    within: Flags = std * np.sqrt(np.maximum(1 - noise, 0)) <= noise * abs(found.mean)
    return within


def may_overwrite(X: Array, given: Any, copy: bool) -> bool:
    converted = isinstance(given, np.ndarray) and not np.may_share_memory(X, given)
    in_place = bool(X.flags.writeable and (converted or not copy))
    if in_place:
        refuse_overwriting_file(X)
    return in_place


def refuse_overwriting_file(X: Array) -> None:
    """A new process could not finish a drop-in's work, as its fit would be lost."""
    if X.base is not None and (place := place_of(X)) and not place.is_private:
        hint = "Pass copy=True, or use fastnorm.fit_and_transform(X, out=X), which keeps one"
        refuse_in_place(place, "copy=False keeps no record of how far it has come", hint)


def apply(
    X: Array,
    parameters: Table,
    formula: Formula,
    *,
    in_place: bool,
    axes: tuple[int, ...] = (0,),
    input_name: str | None = "X",
) -> Array:
    """Transform, with scikit-learn's errors. Pass no `input_name` if X has no infinities."""
    if in_place and input_name is not None:
        scan(X, input_name)
    out = X if in_place else np.empty_like(X)
    events = transform_piece(piece_of(X, axes), parameters, formula, out=out)
    report(events, X, None if in_place else input_name or "")
    return out


def report(events: Flags | None, X: Any, input_name: str | None) -> None:
    """Raise or warn as scikit-learn would. Pass no `input_name` if X has been scanned."""
    if events is not None and input_name is not None and events[Event.HAS_INFINITY].any():
        refuse_infinities(X, input_name)
    if events is not None and events[Event.OVERFLOWED].any():
        warn(f"overflow encountered in scaling to {X.dtype}")

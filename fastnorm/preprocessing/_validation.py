"""Which data the kernels take, when they may overwrite it, and scikit-learn's errors for it."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import FLOAT_DTYPES

import sklearn

from .._core.events import Event, warn
from .._core.types import Array, Flags
from .._inputs.kinds import Kind, kind_of
from .._inputs.sparse_matrices import canonical, lines_of
from .._scaling.moments import Moments, measure, piece_of
from .._sources.journal.guards import refuse_in_place
from .._sources.stores.lookup import place_of

# With these options `check_array` converts to floats, and leaves infinities to the kernels.
CONVERT_ONLY: dict[str, Any] = {"dtype": FLOAT_DTYPES, "ensure_all_finite": False}


def is_sparse(X: Any) -> bool:
    """Return whether scikit-learn takes X as sparse, as it does a frame of sparse columns."""
    if kind_of(X) is Kind.PANDAS:
        return hasattr(X, "sparse") and hasattr(X.sparse, "to_coo")
    return kind_of(X) is Kind.SPARSE


def is_supported_sparse(X: Any) -> bool:
    return kind_of(X) is Kind.SPARSE and X.ndim == 2 and X.dtype.char in "?bBhHiIlLqQfd"


def is_dense_on_cpu(X: Any) -> bool:
    """Return whether scikit-learn would convert X to a NumPy array."""
    if isinstance(X, np.ndarray):
        return True
    if is_sparse(X):
        return False
    has_array_api = (
        kind_of(X) is Kind.TENSOR
        or hasattr(X, "__array_namespace__")
        or hasattr(X, "__cuda_array_interface__")
    )
    return not (has_array_api and sklearn.get_config()["array_api_dispatch"])


def with_checked_indices(X: Any) -> Any:
    """Return a sparse matrix as CSR or CSC. Bad indices would crash scikit-learn's conversion."""
    matrix, _ = canonical(X)
    return matrix if X.format in ("csr", "csc") else matrix.tocsr()


def assumes_finite() -> bool:
    return sklearn.get_config()["assume_finite"]


def refuse_infinities(X: Array, input_name: str) -> None:
    """Raise scikit-learn's own error, unless it is told to assume finite data."""
    assert_all_finite(X, allow_nan=True, input_name=input_name)


def measure_finite(
    X: Any, weights: Array | None = None, *, sums: bool = False, input_name: str = "X"
) -> Moments:
    """Refuse infinities, and return the extremes of X, or with `sums` its mean and variance."""
    values = X if isinstance(X, np.ndarray) else lines_of(X)
    moments = measure(piece_of(values, weights=weights), sums=sums, extremes=not sums)
    if moments.infinities.any():
        refuse_infinities(X, input_name)
    return moments


def may_overwrite(array: Array, X: Any, copy: bool) -> bool:
    """Return whether the result may replace `array`, which is the user's X after conversion.

    Raise if that would overwrite a file: after a crash the fit is lost, and so is the data.
    """
    is_our_copy = isinstance(X, np.ndarray) and not np.may_share_memory(array, X)
    if not array.flags.writeable or (copy and not is_our_copy):
        return False
    if array.base is not None and (place := place_of(array)) and not place.is_private:
        hint = "Pass copy=True, or use fastnorm.fit_and_transform(X, out=X), which keeps one"
        refuse_in_place(place, "copy=False keeps no record of how far it has come", hint)
    return True


def may_overwrite_sparse(values: Array, matrix: Any, copy: bool) -> bool:
    """Return whether the result may replace `values`, and the matrix would then hold it."""
    return np.may_share_memory(values, matrix.data) and may_overwrite(values, matrix, copy)


def warn_of_overflow(events: Flags | None, dtype: np.dtype[Any]) -> None:
    if events is not None and events[Event.OVERFLOWED].any():
        warn(f"overflow encountered in scaling to {dtype}")

"""Checks SciPy's sparse matrices, and turns them into what the kernels take, and back."""

import copy
from typing import Any

import numpy as np

from .._core.pieces import Compressed
from .._core.types import Array
from .._kernels.bindings import check_indices
from . import checks


def _plain(array: Array, *types: str) -> Array:
    """Aligned and contiguous, in its own type if that is among `types`, and else in the last."""
    dtype = array.dtype if array.dtype in map(np.dtype, types) else types[-1]
    return np.require(array, dtype, ["C", "A"])


def lines_of(X: Any) -> Compressed:
    """CSR or CSC as the kernels take it, with its columns as the features. SciPy's own loops
    would crash on a bad indptr, so that is checked here."""
    lines, width = X.shape if X.format == "csr" else X.shape[::-1]
    starts = _plain(X.indptr, "i8")
    stored = min(len(X.data), len(X.indices))
    is_in_range = starts.shape == (lines + 1,) and starts[0] == 0 and starts[-1] <= stored
    if not is_in_range or (starts[1:] < starts[:-1]).any():
        raise ValueError("the sparse matrix has an indptr that is out of range, or not ascending")
    values, indices = X.data[: starts[-1]], X.indices[: starts[-1]]
    return Compressed(
        values=_plain(values, "f4", "f8"),
        indices=_plain(indices, "i4", "i8"),
        starts=starts,
        width=width,
        along=X.format == "csc",
    )


def canonical(X: Any) -> tuple[Any, Compressed]:
    """X, or a copy, as CSR or CSC with sound indices and no duplicates."""
    checks.check_dtype(X.dtype)
    if X.ndim != 2:
        raise ValueError(f"sparse data must have at most two dimensions, got {X.shape}: reshape it")
    if X.format == "coo":
        for own, size in zip((X.row, X.col), X.shape, strict=True):
            if len(own) != len(X.data) or (len(own) and not 0 <= own.min() <= own.max() < size):
                raise ValueError(f"the sparse matrix has indices out of range: not in [0, {size})")
    if X.format == "bsr":
        X.check_format()
    if X.format not in ("csr", "csc"):
        X = X.tocsc() if X.shape[0] > X.shape[1] + 8 * X.nnz else X.tocsr()  # the shorter indptr
    if check_indices(lines := lines_of(X)):
        X = type(X)((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)
        X.sum_duplicates()
        lines = lines_of(X)
    return X, lines


def as_row(X: Any) -> Any:
    if X.format == "csr":
        X.check_format()
    return X.reshape(1, X.shape[0])


def empty_like(lines: Compressed, dtype: Any) -> Compressed:
    """Room for a transform's values, and for a copy of the indices."""
    values = np.empty(len(lines.values), dtype)
    return lines._replace(values=values, indices=np.empty_like(lines.indices))


def rebuilt(X: Any, lines: Compressed) -> Any:
    """A new matrix like X, with other values. SciPy's constructor might scan the indices."""
    made = copy.copy(X)
    made.data, made.indices = lines.values, lines.indices
    made.indptr = X.indptr.astype(lines.indices.dtype)
    return made

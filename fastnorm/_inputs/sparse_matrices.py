"""Checks SciPy's sparse matrices, and turns them into what the kernels take, and back."""

import copy
from typing import Any

import numpy as np

from .._core.pieces import Compressed
from .._core.types import Array
from .._kernels.sparse.sparse_jobs import CheckJob
from .._kernels.threads import get_num_threads
from . import checks

_OUT_OF_RANGE = "the sparse matrix has indices out of range: not in [0, {})"


def lines_of(X: Any) -> Compressed:
    """Return a CSR or CSC matrix as the kernels take it, with its columns as the features.

    SciPy's own loops would crash on a bad indptr, so that is checked here.
    """
    lines, width = X.shape if X.format == "csr" else X.shape[::-1]
    starts = _contiguous(X.indptr, "i8")
    stored = min(len(X.data), len(X.indices))
    is_in_range = starts.shape == (lines + 1,) and starts[0] == 0 and starts[-1] <= stored
    if not is_in_range or (starts[1:] < starts[:-1]).any():
        raise ValueError("the sparse matrix has an indptr that is out of range, or not ascending")
    values = _contiguous(X.data[: starts[-1]], "f4", "f8")
    indices = _contiguous(X.indices[: starts[-1]], "i4", "i8")
    return Compressed(values, indices, starts, width, along=X.format == "csc")


def _contiguous(array: Array, *types: str) -> Array:
    """Keep the array's type if it is among `types`, and otherwise convert it to the last."""
    dtype = array.dtype if array.dtype in map(np.dtype, types) else types[-1]
    return np.require(array, dtype, ["C", "A"])


def canonical(X: Any) -> tuple[Any, Compressed]:
    """Return X or a copy of it as CSR or CSC, with indices in range and no duplicates."""
    checks.check_dtype(X.dtype)
    if X.ndim != 2:
        raise ValueError(f"sparse data must have at most two dimensions, got {X.shape}: reshape it")
    if X.format == "coo":
        for indices, size in zip((X.row, X.col), X.shape, strict=True):
            is_in_range = not len(indices) or 0 <= indices.min() <= indices.max() < size
            if len(indices) != len(X.data) or not is_in_range:
                raise ValueError(_OUT_OF_RANGE.format(size))
    if X.format == "bsr":
        X.check_format()
    if X.format not in ("csr", "csc"):  # A very tall matrix has a much shorter indptr as CSC.
        X = X.tocsc() if X.shape[0] > X.shape[1] + 8 * X.nnz else X.tocsr()
    lines = lines_of(X)
    if _has_duplicates(lines):
        X = type(X)((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)
        X.sum_duplicates()
        lines = lines_of(X)
    return X, lines


def _has_duplicates(matrix: Compressed) -> bool:
    """Tell whether some line may have an index twice. Raise if an index is out of range."""
    job = CheckJob(matrix, threads=get_num_threads)
    job.run()
    if job.out_of_range:
        raise ValueError(_OUT_OF_RANGE.format(matrix.width))
    # The first pass only sees unsorted indices. In a very wide matrix, sorting them costs less.
    if job.has_duplicates and matrix.width <= 8 * len(matrix.values):
        job.look_for_duplicates()
        job.run()
    return job.has_duplicates


def empty_like(lines: Compressed, dtype: Any) -> Compressed:
    """Allocate room for a transform's values, and for a copy of the indices."""
    values = np.empty(len(lines.values), dtype)
    return lines._replace(values=values, indices=np.empty_like(lines.indices))


def rebuilt(X: Any, lines: Compressed) -> Any:
    """Return a new matrix like X, with other values. SciPy's constructor might scan the indices."""
    matrix = copy.copy(X)
    matrix.data, matrix.indices = lines.values, lines.indices
    matrix.indptr = X.indptr.astype(lines.indices.dtype)
    return matrix

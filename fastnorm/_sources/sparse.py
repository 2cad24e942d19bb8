"""SciPy's sparse matrices and arrays. Nothing here is made dense unless `out` is."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.types import ALL, Array, Axes, Piece, Positions, Reduction, Shape, State, Values
from .._inputs import checks
from .._inputs.registry import Kind, kind_of
from .._kernels import cells, dense
from .._kernels.cells import Compressed
from .._kernels.threads import get_num_threads
from .base import Source, Task, Writer
from .memory import WRITTEN, in_memory
from .stores.access import Store
from .stores.pieces import Box, shape_of
from .stores.writer import StoreWriter


def _plain(array: Array, *types: str) -> Array:
    """Of one of the types, the last by default."""
    dtype = array.dtype if array.dtype in map(np.dtype, types) else types[-1]
    return np.require(array, dtype, ["C", "A"])


def _lines_of(X: Any, along: bool = False) -> Compressed:
    """Of CSR or CSC. SciPy's own loops would trust these arrays, and crash."""
    lines, width = X.shape if X.format == "csr" else X.shape[::-1]
    starts = _plain(X.indptr, "i8")
    stored = min(len(X.data), len(X.indices))
    if (
        starts.shape != (lines + 1,)
        or starts[0]
        or starts[-1] > stored
        or (starts[1:] < starts[:-1]).any()
    ):
        raise ValueError("the sparse matrix has an indptr that is out of range, or not ascending")
    values, indices = X.data[: starts[-1]], X.indices[: starts[-1]]
    return Compressed(_plain(values, "f4", "f8"), _plain(indices, "i4", "i8"), starts, width, along)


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
    if cells.check_indices(lines := _lines_of(X)):
        X = type(X)((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)
        X.sum_duplicates()
        lines = _lines_of(X)
    return X, lines


def _as_row(X: Any) -> Any:
    if X.format == "csr":
        X.check_format()
    return X.reshape(1, X.shape[0])


class SparseSource(Source):
    def __init__(self, X: Any, checked: bool = False) -> None:
        self.given, self.shape = X, X.shape
        X = _as_row(X) if X.ndim == 1 else X
        self.matrix, self.lines = (X, _lines_of(X)) if checked else canonical(X)

    def in_matrix(self, axes: Axes) -> Axes:
        """1-D data is held as a row, which is one example or else the values of one feature."""
        return axes if len(self.shape) == 2 else (1,) if axes else (0,)

    def oriented(self, axes: Axes) -> Compressed:
        axes = self.in_matrix(axes)
        if len(axes) == 1:
            return self.lines._replace(along=(self.matrix.format == "csc") == (axes == (0,)))
        values, indices, starts, width, _ = self.lines  # one feature, and so one line
        if not axes:
            raise ValueError("sparse data cannot be one example: pass X.toarray()")
        return Compressed(values, indices, starts[[0, -1]], width * (len(starts) - 1), True)

    def by_feature(self, axes: Axes) -> Compressed:
        if (lines := self.oriented(axes)).along:
            return lines
        by_columns = self.in_matrix(axes) == (0,)
        return _lines_of(self.matrix.tocsc() if by_columns else self.matrix.tocsr(), True)

    def reduce(self, reduction: Reduction[State], axes: Axes, weights: Any = None) -> State:
        if weights is not None and len(axes) > 1:
            raise ValueError("sparse data takes weights along one axis only")
        values: Any = self.oriented(axes)
        piece = Piece(values, axes, in_memory(weights), ALL, get_num_threads)
        return self.shown("statistics", len(values.values), reduction.of, piece)

    def match(self, fitted: Features) -> tuple[Features, Axes, Positions]:
        self.oriented(fitted.axes_in(self.shape))
        return super().match(fitted)

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        if out is None or kind_of(out) is Kind.SPARSE:
            return SparseWriter(self, task, out, dtype)
        by_rows = not (isinstance(out, np.ndarray) and np.isfortran(out))
        store = Densified(self.matrix.tocsr() if by_rows else self.matrix.tocsc(), self.shape)
        if isinstance(out, np.ndarray) and np.may_share_memory(out, self.matrix.data):
            raise ValueError("out partly overlaps the data: pass a separate array")
        return StoreWriter(store, task, out, dtype, self.progress)


class Densified(Store):
    def __init__(self, matrix: Any, shape: Shape) -> None:
        super().__init__(np.broadcast_to(matrix.dtype.type(), shape))  # for its shape and type
        self.matrix = matrix

    def read(self, box: Box) -> Values:
        return Values(self.matrix[(ALL, *box)[-2:]].toarray().reshape(shape_of(box)))


class SparseWriter(Writer):
    replaced = False  # whether `out` was given new arrays

    def __init__(self, source: SparseSource, task: Task, out: Any, dtype: Any) -> None:
        self.source, self.task, self.out, self.receipt = source, task, out, dense.Receipt()
        self.dtype = checks.result_dtype(source.matrix.dtype, dtype)
        if out is not None:
            if out is not source.given or out.format not in ("csr", "csc", "coo"):
                raise TypeError("a sparse out must be the data itself, as CSR, CSC or COO")
            checks.check_out(out, source.shape, dtype)
            checks.check_writable(out.data.flags.writeable)
        if self.dtype.itemsize < 4:
            raise TypeError(f"SciPy has no sparse {self.dtype}: pass float32 as the dtype")

    def run(self) -> Any:
        source, task, out = self.source, self.task, self.out
        parameters, lines = task.fit_first().parameters, source.oriented(task.axes)
        zeros = np.zeros(parameters.shape[1])
        dense.transform(Values(zeros), (), parameters, task.formula, zeros)
        if zeros.any():
            raise ValueError(
                "the result would be dense, as this scaler moves zero: keep it sparse by fitting "
                "with center=False or method='maxabs', or pass a dense array as out="
            )
        in_place = out is source.matrix and np.shares_memory(lines.values[:1], out.data[:1])
        values = lines.values if in_place else np.empty(len(lines.values), self.dtype.char)
        indices = None if in_place else np.empty_like(lines.indices)
        arguments = (
            lines,
            parameters,
            task.formula,
            values,
            indices,
            self.receipt if in_place else None,
        )
        self.events = source.shown("transform", len(values), cells.transform_sparse, *arguments)
        if in_place:
            return out
        result = _in_form_of(source.given, rebuilt(source.matrix, values, indices))
        if out is None:
            return result
        vars(out).update(vars(result))  # in one step
        self.replaced = True
        return out

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        if written := self.replaced or self.receipt.finished:
            error.add_note(WRITTEN)
        return written


def _in_form_of(given: Any, result: Any) -> Any:
    if given.format == "bsr":
        return result.tobsr(given.blocksize)
    return (result.reshape(given.shape) if given.ndim == 1 else result).asformat(given.format)


def rebuilt(X: Any, values: Array, indices: Any) -> Any:
    """A new CSR or CSC matrix with the lines of X. The constructor might scan the indices."""
    made = copy.copy(X)
    made.data, made.indices, made.indptr = values, indices, X.indptr.astype(indices.dtype)
    return made

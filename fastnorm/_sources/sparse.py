"""SciPy's sparse matrices and arrays. Nothing here is made dense unless `out` is."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.pieces import Compressed, Piece, Reduction, State, Values
from .._core.types import ALL, Array, Axes, Region, Shape
from .._inputs import checks
from .._inputs.kinds import Kind, kind_of
from .._kernels.sparse.sparse_jobs import CheckJob
from .._kernels.threads import get_num_threads
from .._scaling.moments import piece_of
from .._scaling.outcome import Outcome
from .._scaling.transform import Transform, transform_piece
from .journal.guards import overwritten_place, refuse_in_place
from .source import Source, Writer
from .stores.regions import shape_of
from .stores.store import Store
from .stores.store_writer import StoreWriter


class SparseSource(Source):
    is_sparse = True

    def __init__(self, X: Any) -> None:
        self.given, self.shape, self.dtype = X, X.shape, X.dtype
        self.matrix, self.lines = canonical(as_row(X) if X.ndim == 1 else X)

    def piece(self) -> Piece:
        lines, axes = self.lines, self.examples.axes
        if len(self.shape) == 1:  # held as a row: the values of one feature, or one example
            axes = (1,) if axes else (0,)
        if axes == (1,):
            lines = lines._replace(along=not lines.along)
        elif axes == (0, 1):  # one feature, and so one line
            width = math.prod(self.shape)
            lines = lines._replace(starts=lines.starts[[0, -1]], width=width, along=True)
        return Piece(lines, self.examples.take(), ALL, get_num_threads)

    def match(self, fitted: Features) -> tuple[Features, Axes]:
        if len(self.shape) == 2 and not fitted.axes_in(self.shape):
            raise ValueError("sparse data cannot be one example: pass X.toarray()")
        return super().match(fitted)

    def reduce(self, reduction: Reduction[State]) -> State:
        return self.shown("statistics", len(self.lines.values), reduction.of, self.piece())

    def writer(self, out: Any, dtype: Any) -> Writer:
        if out is None or kind_of(out) is Kind.SPARSE:
            return SparseWriter(self, out, dtype)
        by_rows = not (isinstance(out, np.ndarray) and out.flags.fnc)
        store = Densified(self.matrix.tocsr() if by_rows else self.matrix.tocsc(), self.shape)
        if isinstance(out, np.ndarray) and np.may_share_memory(out, self.matrix.data):
            raise ValueError("out partly overlaps the data: pass a separate array")
        return StoreWriter(self, store, out, dtype)


class Densified(Store):
    def __init__(self, matrix: Any, shape: Shape) -> None:
        super().__init__(np.broadcast_to(matrix.dtype.type(), shape))  # for its shape and type
        self.matrix = matrix

    def read(self, region: Region) -> Values:
        return Values(self.matrix[(ALL, *region)[-2:]].toarray().reshape(shape_of(region)))


class SparseWriter(Writer):
    def __init__(self, source: SparseSource, out: Any, dtype: Any) -> None:
        self.source, self.out, self.outcome = source, out, Outcome(source.features)
        self.dtype = checks.result_dtype(source.matrix.dtype, dtype)
        if out is not None:
            if out is not source.given or out.format not in ("csr", "csc", "coo"):
                raise TypeError("a sparse out must be the data itself, as CSR, CSC or COO")
            checks.check_out(out, source.shape, dtype)
            checks.check_writable(out.data.flags.writeable)
            if place := overwritten_place(source.stored_in, out):
                refuse_in_place(place, "sparse data gets no record", "Leave out `out`")
        if self.dtype.itemsize < 4:
            raise TypeError(f"SciPy has no sparse {self.dtype}: pass float32 as the dtype")

    def map(self, transform: Transform) -> Any:
        source, out, outcome = self.source, self.out, self.outcome
        if (labels := source.examples.labels) is not None:
            transform = transform.for_groups(labels.groups)
        table = transform.parameters.flat_table()
        zeros = np.zeros(table.shape[1])
        transform_piece(piece_of(zeros, ()), table, transform.formula, out=zeros)
        piece = source.piece()
        lines: Compressed = piece.values
        if (unfit := np.isnan(zeros)).any():  # a feature without a scale may have no zeros to move
            cells, examples = lines.cells(labels)
            is_full = np.bincount(cells, minlength=len(examples)) == examples
            zeros = np.where(unfit[: len(is_full)] & is_full, 0, zeros[: len(is_full)])
        if zeros.any():
            raise ValueError(
                "the result would be dense, as this scaler moves zero: keep it sparse by fitting "
                "with center=False and no bounds that exclude zero, or with method='maxabs'; or "
                "pass a dense array as out="
            )
        show = partial(source.shown, "transform", len(lines.values), transform.apply, piece)
        if out is source.matrix and np.shares_memory(lines.values[:1], out.data[:1]):
            outcome.note(show(lines, outcome))
            return out
        outcome.note(show(new := empty_like(lines, self.dtype.char)))
        result = _in_form_of(source.given, rebuilt(source.matrix, new))
        if out is None:
            return result
        vars(out).update(vars(result))  # in one step
        outcome.written = True
        return out


def _in_form_of(given: Any, result: Any) -> Any:
    if given.format == "bsr":
        return result.tobsr(given.blocksize)
    return (result.reshape(given.shape) if given.ndim == 1 else result).asformat(given.format)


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


def check_indices(matrix: Compressed) -> bool:
    """Raise if any is out of range; return whether some line has one twice."""
    job = CheckJob(matrix, threads=get_num_threads)
    job.run()
    if job.out_of_range:
        raise ValueError(f"the sparse matrix has indices out of range: not in [0, {matrix.width})")
    if job.has_duplicates and matrix.width <= 8 * len(matrix.values):  # else sorting costs less
        job.look_for_duplicates()
        job.run()
    return job.has_duplicates

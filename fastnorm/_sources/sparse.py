"""SciPy's sparse matrices and arrays. Nothing here is made dense unless `out` is."""

import math
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.outcome import Outcome
from .._core.pieces import Compressed, Labels, Piece, Values
from .._core.types import ALL, Axes, Region, Shape
from .._inputs import checks
from .._inputs.kinds import Kind, kind_of
from .._inputs.sparse_matrices import canonical, empty_like, rebuilt
from .._kernels.threads import get_num_threads
from .._scaling.moments import piece_of
from .._scaling.transform import Transform, transform_piece
from .journal.guards import overwritten_place, refuse_in_place
from .source import OnePiece, ReadOptions, Writer
from .stores.regions import shape_of
from .stores.store import Store
from .stores.store_writer import StoreWriter


class SparseSource(OnePiece):
    is_sparse = True

    def __init__(self, X: Any, options: ReadOptions) -> None:
        self.given, self.shape, self.dtype = X, X.shape, X.dtype
        if X.ndim == 1:
            if X.format == "csr":
                X.check_format()
            X = X.reshape(1, X.shape[0])
        self.matrix, lines = canonical(X)
        self.size = len(lines.values)
        super().__init__(options)

        axes = self.examples.axes
        if len(self.shape) == 1:  # Its one row holds the values of one feature, or one example.
            axes = (1,) if axes else (0,)
        if axes == (1,):
            lines = lines._replace(along=not lines.along)
        elif axes == (0, 1):  # There is one feature, and so one line.
            width = math.prod(self.shape)
            lines = lines._replace(starts=lines.starts[[0, -1]], width=width, along=True)
        self.piece = Piece(lines, self.examples.take(), ALL, get_num_threads)

    def match(self, fitted: Features) -> tuple[Features, Axes]:
        if len(self.shape) == 2 and not fitted.axes_in(self.shape):
            raise ValueError("sparse data cannot be one example: pass X.toarray()")
        return super().match(fitted)

    def writer(self, out: Any, dtype: Any) -> Writer:
        if out is None or kind_of(out) is Kind.SPARSE:
            return SparseWriter(self, out, dtype)
        if isinstance(out, np.ndarray) and np.may_share_memory(out, self.matrix.data):
            raise ValueError("out partly overlaps the data: pass a separate array")
        by_columns = isinstance(out, np.ndarray) and out.flags.fnc
        matrix = self.matrix.tocsc() if by_columns else self.matrix.tocsr()
        return StoreWriter(self, Densified(matrix, self.shape), out, dtype)


class Densified(Store):
    """Gives each region of a sparse matrix as a dense array."""

    def __init__(self, matrix: Any, shape: Shape) -> None:
        super().__init__(np.broadcast_to(matrix.dtype.type(), shape))  # It needs a shape and type.
        self.matrix = matrix

    def read(self, region: Region) -> Values:
        rows_and_columns = region if len(region) == 2 else (ALL, *region)
        return Values(self.matrix[rows_and_columns].toarray().reshape(shape_of(region)))


class SparseWriter(Writer):
    def __init__(self, source: SparseSource, out: Any, dtype: Any) -> None:
        self.source, self.out, self.outcome = source, out, Outcome(source.features)
        self.dtype = checks.result_dtype(source.matrix.dtype, dtype)
        if out is not None:
            if out is not source.given or out.format not in ("csr", "csc", "coo"):
                raise TypeError("a sparse out must be the data itself, as CSR, CSC or COO")
            checks.check_out(out, source.shape, dtype)
            checks.check_writable(out.data.flags.writeable)
            if place := overwritten_place(source.options.stored_in, out):
                refuse_in_place(place, "sparse data gets no record", "Leave out `out`")
        if self.dtype.itemsize < 4:
            raise TypeError(f"SciPy has no sparse {self.dtype}: pass float32 as the dtype")

    def map(self, transform: Transform) -> Any:
        source, out, outcome = self.source, self.out, self.outcome
        piece, lines = source.piece, source.piece.values
        _refuse_dense_result(transform, lines, source.examples.labels)
        if out is source.matrix and np.shares_memory(lines.values[:1], out.data[:1]):
            outcome.note(source.with_progress("transform", transform.apply, piece, lines, outcome))
            return out
        scaled = empty_like(lines, self.dtype.char)
        outcome.note(source.with_progress("transform", transform.apply, piece, scaled))
        result = _in_format_of(source.given, rebuilt(source.matrix, scaled))
        if out is None:
            return result
        vars(out).update(vars(result))  # This is one step, so Ctrl-C cannot leave it half done.
        outcome.written = True
        return out


def _refuse_dense_result(transform: Transform, lines: Compressed, labels: Labels | None) -> None:
    if labels is not None:
        transform = transform.for_groups(labels.groups)
    table = transform.parameters.flat_table()
    zeros = np.zeros(table.shape[1])
    transform_piece(piece_of(zeros, ()), table, transform.formula, out=zeros)
    if np.isnan(zeros).any():  # A feature that could not be fitted may have no zeros to move.
        cells, examples = lines.cells(labels)
        zeros = zeros[: len(examples)]
        is_full = np.bincount(cells, minlength=len(examples)) == examples
        zeros[np.isnan(zeros) & is_full] = 0
    if zeros.any():
        raise ValueError(
            "the result would be dense, as this scaler moves zero: keep it sparse by fitting "
            "with center=False and no bounds that exclude zero, or with method='maxabs'; or "
            "pass a dense array as out="
        )


def _in_format_of(given: Any, result: Any) -> Any:
    if given.format == "bsr":
        return result.tobsr(given.blocksize)
    if given.ndim == 1:
        result = result.reshape(given.shape)
    return result.asformat(given.format)

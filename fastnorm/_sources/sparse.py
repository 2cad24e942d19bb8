"""SciPy's sparse matrices and arrays. Nothing here is made dense unless `out` is."""

import math
from functools import partial
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.pieces import Compressed, Piece, Reduction, State, Values
from .._core.types import ALL, Axes, Box, Shape
from .._inputs import checks
from .._inputs.registry import Kind, kind_of
from .._inputs.sparse import as_row, canonical, empty_like, rebuilt
from .._kernels import bindings
from .._kernels.threads import get_num_threads
from .._transforms.outcome import Outcome
from .._transforms.transform import Transform
from .base import Source, Writer
from .journal.refusals import overwritten_place, refuse_in_place
from .stores.access import Store
from .stores.boxes import shape_of
from .stores.writer import StoreWriter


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

    def read(self, box: Box) -> Values:
        return Values(self.matrix[(ALL, *box)[-2:]].toarray().reshape(shape_of(box)))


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
        bindings.transform(bindings.whole(zeros, ()), table, transform.formula, out=zeros)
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

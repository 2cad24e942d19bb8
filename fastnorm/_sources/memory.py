"""Arrays, lists, masked arrays and tensors in memory."""

from typing import Any

import numpy as np

from .._core.outcome import Outcome
from .._core.pieces import Examples, Piece, Values
from .._core.types import ALL
from .._inputs import arrays, checks, tensors
from .._inputs.kinds import MASKED, STORES, Kind, kind_of
from .._inputs.overlap import may_overlap
from .._inputs.weights import mask_from
from .._kernels.threads import get_num_threads
from .._scaling.transform import PieceTransform
from .journal.guards import overwritten_place, refuse_in_place
from .source import OnePiece, ReadOptions, Writer


class MemorySource(OnePiece):
    in_memory = True
    takes_where = True
    is_tensor = False

    def __init__(self, X: Any, options: ReadOptions) -> None:
        if type(X) is not np.ndarray:
            self.is_tensor = kind_of(X) is Kind.TENSOR
            X = arrays.as_array(X)
        checks.check_dtype(X.dtype)
        self.array, self.values = X, arrays.values_of(X)
        self.shape, self.dtype, self.size = X.shape, X.dtype, X.size
        values = self.values
        if options.where is not None:
            mask = mask_from(options.where, self.shape)
            mask = mask if values.mask is None else np.asarray(mask | values.mask)
            values = Values(values.data, mask)
        super().__init__(options)
        self.piece = Piece(values, self.examples.take(), ALL, get_num_threads)

    def writer(self, out: Any, dtype: Any) -> Writer:
        place = None if out is None else overwritten_place(self.options.stored_in, out)
        if place is None and kind_of(out) not in STORES:
            return MemoryWriter(self, out, dtype)
        if place and self.piece.values.mask is not None:
            refuse_in_place(place, "a mask or `where` could not be made again from changed data")
        if self.options.where is not None:
            raise TypeError("with where=, out must be an array or a tensor in memory")
        from .stores.memmap import ArrayStore
        from .stores.store_writer import StoreWriter

        return StoreWriter(self, ArrayStore(self.values), out, dtype)


class MemoryWriter(Writer):
    in_memory = True

    def __init__(self, source: MemorySource, out: Any, dtype: Any) -> None:
        self.source, self.out, self.piece = source, out, source.piece
        self.outcome = Outcome(source.features)
        data = source.values.data
        if out is None:
            dtype = checks.result_dtype(data.dtype, dtype, source.is_tensor)
            self.target = np.empty_like(data, dtype)
            return
        self.target = out if type(out) is np.ndarray else arrays.out_array(out)
        checks.check_out_array(self.target, data.shape, dtype, data)
        if source.values.mask is not None:
            checks.check_mask_kept(source.values, kind_of(out) in MASKED)

        # Labels and weights are read while `out` is written, so they must not be a part of it.
        values, (axes, weights, labels), positions, threads = self.piece
        if weights is not None and may_overlap(weights, self.target):
            weights = weights.copy()
        if labels is not None and may_overlap(labels.codes, self.target):
            labels = labels._replace(codes=labels.codes.copy())
        self.piece = Piece(values, Examples(axes, weights, labels), positions, threads)

    def map(self, transform: PieceTransform) -> Any:
        source, out, outcome = self.source, self.out, self.outcome
        arguments = self.piece, self.target, None if out is None else outcome
        try:
            outcome.note(source.with_progress("transform", transform.apply, *arguments))
            if out is not None and out is not self.target:
                arrays.mark_written(out, source.values.mask)
        except BaseException:  # Ctrl-C may have come just before the marking, or during it.
            if outcome.written:
                arrays.mark_written(out, source.values.mask)
            raise
        if out is not None:
            return out
        if source.is_tensor:
            return tensors.from_array(self.target)
        if transform.keeps_missing or type(source.array) is np.ndarray:
            return arrays.wrap_like(source.array, self.target)
        return np.ma.MaskedArray(self.target)

"""Arrays, lists, masked arrays and tensors. All the data is one piece."""

from typing import Any

import numpy as np

from .._core.pieces import Examples, Piece, Reduction, State, Values
from .._core.types import ALL, Array
from .._inputs import arrays, checks, tensors
from .._inputs.kinds import MASKED, STORES, Kind, kind_of
from .._inputs.overlap import may_overlap
from .._inputs.weights import mask_from
from .._kernels.threads import get_num_threads
from .._scaling.outcome import Outcome
from .._windows.window_transform import WindowTransform
from .journal.guards import overwritten_place, refuse_in_place
from .source import InMemoryTransform, Source, Writer


class MemorySource(Source):
    in_memory = True
    is_tensor = False
    left_out: Array | None = None  # by `where`, or by the array's own mask too

    def __init__(self, X: Any) -> None:
        if type(X) is not np.ndarray:
            self.is_tensor = kind_of(X) is Kind.TENSOR
            X = arrays.as_array(X)
        self.array, self.values, self.shape = X, arrays.values_of(X), X.shape
        self.dtype = X.dtype
        checks.check_dtype(X.dtype)

    def leave_out(self, where: Any) -> None:
        mask, own = mask_from(where, self.shape), self.values.mask
        self.left_out = mask if own is None else np.asarray(mask | own)

    def piece(self) -> Piece:
        values = self.values if self.left_out is None else Values(self.values.data, self.left_out)
        return Piece(values, self.examples.take(), ALL, get_num_threads)

    def reduce(self, reduction: Reduction[State]) -> State:
        return self.shown("statistics", self.array.size, reduction.of, self.piece())

    def writer(self, out: Any, dtype: Any) -> Writer:
        if out is None:
            return MemoryWriter(self, out, dtype)
        place = overwritten_place(self.stored_in, out)
        if place is None and kind_of(out) not in STORES:
            return MemoryWriter(self, out, dtype)
        if place and (self.left_out is not None or self.values.mask is not None):
            refuse_in_place(place, "a mask or `where` could not be made again from changed data")
        if self.left_out is not None:
            raise TypeError("with where=, out must be an array or a tensor in memory")
        from .stores.memmap import ArrayStore
        from .stores.store_writer import StoreWriter

        return StoreWriter(self, ArrayStore(self.values), out, dtype)


class MemoryWriter(Writer):
    in_memory = True

    def __init__(self, source: MemorySource, out: Any, dtype: Any) -> None:
        self.source, self.out, self.outcome = source, out, Outcome(source.features)
        data = source.values.data
        if out is None:
            self.target = np.empty_like(
                data, checks.result_dtype(data.dtype, dtype, source.is_tensor)
            )
            return
        self.target = out if type(out) is np.ndarray else arrays.out_array(out)
        checks.check_out_array(self.target, data.shape, dtype, data)
        if source.values.mask is not None:
            checks.check_mask_kept(source.values, kind_of(out) in MASKED)
        # Labels and weights are read while `out` is written, so they must not be a part of it.
        axes, weights, labels = source.examples
        if isinstance(weights, np.ndarray) and may_overlap(weights, self.target):
            weights = weights.copy()
        if labels is not None and may_overlap(labels.codes, self.target):
            labels = labels._replace(codes=labels.codes.copy())
        source.examples = Examples(axes, weights, labels)

    def map(self, transform: InMemoryTransform) -> Any:
        source, out, outcome = self.source, self.out, self.outcome
        arguments = source.piece(), self.target, None if out is None else outcome
        try:
            outcome.note(source.shown("transform", source.array.size, transform.apply, *arguments))
            if out is not None and out is not self.target:
                arrays.mark_written(out, source.values.mask)
        except BaseException:  # Ctrl-C may have come just before the marking, or during it
            if outcome.written:
                arrays.mark_written(out, source.values.mask)
            raise
        if out is not None:
            return out
        if source.is_tensor:
            return tensors.from_array(self.target)
        result = arrays.wrap_like(source.array, self.target)
        is_stats = isinstance(transform, WindowTransform) and not transform.keeps_missing
        return np.ma.MaskedArray(self.target) if is_stats and result is not self.target else result

"""Arrays, lists, masked arrays and tensors: one job of the kernels does the whole task."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.options import FitSpec
from .._core.types import ALL, Array, Axes, Fitted, Piece, Reduction, State
from .._inputs import arrays, checks, tensors
from .._inputs.registry import MASKED, STORES, Kind, kind_of
from .._kernels import dense
from .._kernels.threads import get_num_threads
from .base import Source, Task, Writer

# In place, parameters that nobody asked for are still kept for an exception to carry, unless
# they would take more than this share of the array, and more than a megabyte.
_MIN_EXAMPLE_BYTES, _MAX_KEPT_FEATURES = 2500, 40_000
WRITTEN = "fastnorm: `out` is wholly transformed; its scaler is this error's .scaler"


def in_memory(weights: Any) -> Array | None:
    return None if weights is None else np.asarray(weights)


class MemorySource(Source):
    in_memory = True
    is_tensor = False

    def __init__(self, X: Any) -> None:
        if type(X) is not np.ndarray:
            self.is_tensor = kind_of(X) is Kind.TENSOR
            X = arrays.as_array(X)
        self.array, self.values, self.shape = X, arrays.values_of(X), X.shape
        checks.check_dtype(X.dtype)

    def reduce(self, reduction: Reduction[State], axes: Axes, weights: Any = None) -> State:
        piece = Piece(self.values, axes, in_memory(weights), ALL, get_num_threads)
        return self.shown("statistics", self.array.size, reduction.of, piece)

    def fit_at_once(self, fit: dense.Fit, axes: Axes, spec: FitSpec, weights: Any) -> Fitted:
        arguments = self.values, axes, spec, in_memory(weights), get_num_threads
        return self.shown("statistics", self.array.size, fit, *arguments)

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        if out is not None and type(out) is not np.ndarray and kind_of(out) in STORES:
            from .stores.writer import memory_to_store

            return memory_to_store(self, task, out, dtype)
        return MemoryWriter(self, task, out, dtype)


def out_array(out: Any) -> Array:
    kind = kind_of(out)
    if not (isinstance(out, np.ndarray) or kind is Kind.TENSOR):
        raise TypeError(f"out must be an array, a tensor or a store, got {type(out).__name__}")
    return arrays.values_of(arrays.as_array(out, "out")).data


class MemoryWriter(Writer):
    def __init__(self, source: MemorySource, task: Task, out: Any, dtype: Any) -> None:
        self.source, self.task, self.out = source, task, out
        self.receipt = None
        data = source.values.data
        if out is None:
            dtype = checks.result_dtype(data.dtype, dtype, source.is_tensor)
            self.target = np.empty_like(data, dtype)
            return
        self.target = out if type(out) is np.ndarray else out_array(out)
        checks.check_out_array(self.target, data.shape, dtype, data)
        if source.values.mask is not None:
            checks.check_mask_kept(source.values, kind_of(out) in MASKED)
        self.receipt = dense.Receipt()
        features = task.features.size
        task.keep |= features <= max(_MAX_KEPT_FEATURES, data.nbytes // _MIN_EXAMPLE_BYTES)

    def run(self) -> Any:
        source = self.source
        source.shown("transform", source.array.size, self._write)
        if self.out is None:
            if source.is_tensor:
                return tensors.from_array(self.target)
            return arrays.wrap_like(source.array, self.target)
        if self.out is not self.target:
            arrays.mark_written(self.out, source.values.mask)
        return self.out

    def _write(self) -> None:
        task, values, target = self.task, self.source.values, self.target
        if task.spec is None:
            self.events = task.apply(values, ALL, target, get_num_threads, self.receipt)
            return
        weights = task.weights
        if weights is not None and np.may_share_memory(weights := np.asarray(weights), target):
            weights = weights.copy()  # some features are written before others are read
        how = get_num_threads, target, task.formula, task.keep, self.receipt
        task.fitted = dense.fit(values, task.axes, task.spec, weights, *how)

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        if self.receipt is None or not self.receipt.finished:
            return False
        if self.task.spec is not None:
            self.task.fitted = self.receipt.fitted
        arrays.mark_written(self.out, self.source.values.mask)
        error.add_note(WRITTEN)
        return True


def note_written(error: BaseException, out: Any, scaler: Any) -> None:
    """As a writer would, for a call that needed none."""
    arrays.mark_written(out, None)
    error.add_note(WRITTEN)
    vars(error)["scaler"] = scaler

"""Dask arrays: the kernels run on each block, on one thread, and only statistics travel."""

import copy
import math
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from .._core.events import Event, warn_about
from .._core.optional import require
from .._core.types import ALL, Axes, Fitted, Piece, Positions, Reduction, State, feature_shape
from .._inputs import arrays, checks
from .._kernels.threads import one_thread
from .base import Source, Task, Writer
from .scheduling import as_one_task, dask, reduce_in_trees
from .stores.pieces import features_in

da = require("dask.array", "dask", "Scaling a Dask array")

# One feature's parameters are one element, so that Dask can cut them up as it does the data.
RECORD = np.dtype([("parameters", np.float64, (3,)), ("constant", bool), ("position", np.int64)])


class DaskSource(Source):
    def __init__(self, X: Any) -> None:
        checks.check_dtype(X.dtype)
        if hasattr(X._meta, "nnz"):
            raise TypeError(
                "the Dask array has sparse chunks: pass X.compute(), or make them dense with "
                "X.map_blocks(lambda chunk: chunk.toarray())"
            )
        if any(math.isnan(size) for size in X.shape):
            raise ValueError("the Dask array has unknown chunk sizes: call X.compute_chunk_sizes()")
        self.array, self.shape = X, tuple(X.shape)

    def reduce(self, reduction: Reduction[State], axes: Axes, weights: Any = None) -> State:
        array, shared = self.array, as_one_task(reduction)
        if weights is not None:
            chunks = tuple(array.chunks[axis] for axis in axes)
            weights = da.asarray(weights).rechunk(chunks).to_delayed()
        blocks, groups = array.to_delayed(), defaultdict(list)
        boxes = da.core.slices_from_chunks(array.chunks)
        for index, box in zip(np.ndindex(blocks.shape), boxes, strict=True):
            positions = features_in(box, self.shape, axes)
            if all(part.stop > part.start for part in box) and reduction.wants(positions):
                own = None if weights is None else weights[tuple(index[axis] for axis in axes)]
                work = partial(_state_of, axes=axes, positions=positions)
                state = dask.delayed(work)(shared, blocks[index], own)
                groups[feature_shape(index, axes)].append(state)
        return reduce_in_trees(reduction, list(groups.values()), self.progress)

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        if out is not None:
            raise TypeError("a Dask array takes no `out`: store the lazy result with da.store")
        return DaskWriter(self.array, task, checks.result_dtype(self.array.dtype, dtype))


class DaskWriter(Writer):
    def __init__(self, array: Any, task: Task, dtype: np.dtype[Any]) -> None:
        self.array, self.task, self.dtype = array, task, dtype

    def run(self) -> Any:
        array, task, fitted = self.array, self.task, self.task.fit_first()
        records = np.zeros(len(fitted.constant), RECORD)
        records["parameters"], records["constant"] = fitted.parameters.T, fitted.constant
        records["position"] = np.arange(len(records))
        index = tuple(range(array.ndim))
        feature_index = feature_shape(index, task.axes)
        cut = da.from_array(
            records.reshape(feature_shape(array.shape, task.axes)),
            tuple(array.chunks[axis] for axis in feature_index),
        )
        bare = Task(task.features, task.axes, task.formula)
        bare.fits = task.fits
        work = partial(_transform_block, task=bare, result_type=self.dtype)
        meta = array._meta.astype(self.dtype)
        operands = (array, index, cut, feature_index)
        # They are aligned, and aligning trips over empty chunks.
        return da.blockwise(work, index, *operands, meta=meta, align_arrays=False, token="fastnorm")


def _state_of(
    reduction: Reduction[State], block: Any, weights: Any, *, axes: Axes, positions: Positions
) -> State:
    weights = None if weights is None else np.asarray(weights)
    return reduction.of(Piece(arrays.as_values(block), axes, weights, positions, one_thread))


def _transform_block(block: Any, records: Any, *, task: Task, result_type: np.dtype[Any]) -> Any:
    block, records, task = arrays.as_array(block), np.ravel(records), copy.copy(task)
    task.fitted = Fitted(records["parameters"].T, records["constant"])
    values = arrays.as_values(block)
    out = np.empty_like(values.data, result_type)
    events = task.apply(values, ALL, out, one_thread)
    if events is not None:
        events[Event.HELD_INFINITY] &= not task.fits  # a fit has warned already
        warn_about(events, task.features, records["position"])
    return arrays.wrap_like(block, out)

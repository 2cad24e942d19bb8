"""Dask arrays: the kernels run on each block, on one thread, and only statistics travel."""

import math
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.optional import require
from .._core.parameters import Parameters
from .._core.pieces import Examples, Piece, Reduction, State
from .._core.types import ALL, Axes, Positions, feature_shape
from .._inputs import arrays, checks
from .._kernels.threads import one_thread
from .._transforms.outcome import Outcome, warn_about
from .._transforms.transform import Transform
from .base import Source, Writer
from .scheduling import dask, reduce_in_trees
from .stores.boxes import features_in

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

    def reduce(self, reduction: Reduction[State]) -> State:
        array, (axes, weights, _) = self.array, self.examples
        shared = dask.delayed(reduction, traverse=False)  # so that the graph holds it once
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
        return reduce_in_trees(reduction, list(groups.values()), self.progress)[0]

    def writer(self, out: Any, dtype: Any) -> Writer:
        if out is not None:
            raise TypeError("a Dask array takes no `out`: store the lazy result with da.store")
        return DaskWriter(self, checks.result_dtype(self.array.dtype, dtype))


class DaskWriter(Writer):
    def __init__(self, source: DaskSource, dtype: np.dtype[Any]) -> None:
        self.source, self.dtype, self.outcome = source, dtype, Outcome(source.features)

    def map(self, transform: Transform) -> Any:
        array, axes, fitted = self.source.array, self.source.examples.axes, transform.parameters
        records = np.zeros(len(fitted.constant), RECORD)
        records["parameters"], records["constant"] = fitted.table.T, fitted.constant
        records["position"] = np.arange(len(records))
        index = tuple(range(array.ndim))
        feature_index = feature_shape(index, axes)
        cut = da.from_array(
            records.reshape(feature_shape(array.shape, axes)),
            tuple(array.chunks[axis] for axis in feature_index),
        )
        shared: Any = {"features": self.source.features, "axes": axes, "dtype": self.dtype}
        work = partial(_transform_block, transform=transform.take(slice(0)), **shared)
        meta, operands = array._meta.astype(self.dtype), (array, index, cut, feature_index)
        # The chunks agree already, and Dask's aligning fails on empty ones.
        return da.blockwise(work, index, *operands, meta=meta, align_arrays=False, token="fastnorm")


def _state_of(
    reduction: Reduction[State], block: Any, weights: Any, *, axes: Axes, positions: Positions
) -> State:
    examples = Examples(axes, weights).take()
    return reduction.of(Piece(arrays.as_values(block), examples, positions, one_thread))


def _transform_block(
    block: Any, records: Any, *, transform: Transform, features: Features, axes: Axes, dtype: Any
) -> Any:
    """Runs on a worker, and warns there. The records replace the transform's parameters."""
    block, records, outcome = arrays.as_array(block), np.ravel(records), Outcome(features)
    own = Parameters(records["parameters"].T, records["constant"])
    piece = Piece(arrays.as_values(block), Examples(axes), ALL, one_thread)
    out = np.empty_like(piece.values.data, dtype)
    outcome.note(transform._replace(parameters=own).apply(piece, out), records["position"])
    warn_about(outcome.events, features)
    return arrays.wrap_like(block, out)

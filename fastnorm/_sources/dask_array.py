"""Dask arrays: the kernels run on each block, on one thread, and only statistics travel."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.optional import require
from .._core.outcome import Outcome, warn_about
from .._core.pieces import Examples, Piece, Reduction, State
from .._core.types import ALL, Axes, Positions, Region, Shape, example_shape, feature_shape
from .._groups.labels import LazyLabels
from .._inputs import arrays, checks
from .._inputs.kinds import Kind, kind_of
from .._kernels.threads import one_thread
from .._scaling.parameters import Parameters
from .._scaling.transform import Transform
from .dask_scheduling import dask, reduce_in_trees
from .source import ReadOptions, Source, Writer
from .stores.regions import features_in, shape_of

da = require("dask.array", "dask", "Scaling a Dask array")


class DaskSource(Source):
    def __init__(self, X: Any, options: ReadOptions) -> None:
        checks.check_dtype(X.dtype)
        if hasattr(X._meta, "nnz"):
            raise TypeError(
                "the Dask array has sparse chunks: pass X.compute(), or make them dense with "
                "X.map_blocks(lambda chunk: chunk.toarray())"
            )
        if any(math.isnan(size) for size in X.shape):
            raise ValueError("the Dask array has unknown chunk sizes: call X.compute_chunk_sizes()")
        self.array, self.shape, self.dtype = X, tuple(X.shape), X.dtype
        super().__init__(options)

    def reduce(self, reduction: Reduction[State]) -> State:
        array, (axes, weights, _) = self.array, self.examples
        shared = dask.delayed(reduction, traverse=False)  # The graph then holds it only once.
        if weights is not None:
            weights = _in_chunks(weights, tuple(array.chunks[axis] for axis in axes)).to_delayed()
        blocks, labels_of = array.to_delayed(), self._labels_of_blocks()
        states = defaultdict(list)  # Blocks of the same features are merged with each other.
        regions = da.core.slices_from_chunks(array.chunks)
        for index, region in zip(np.ndindex(blocks.shape), regions, strict=True):
            positions = features_in(region, self.shape, axes)
            if 0 in shape_of(region) or not reduction.wants(positions):
                continue
            block_weights = None if weights is None else weights[example_shape(index, axes)]
            work = dask.delayed(partial(_state_of, axes=axes, positions=positions))
            state = work(shared, blocks[index], block_weights, labels_of(index, region))
            states[feature_shape(index, axes)].append(state)
        return reduce_in_trees(reduction, list(states.values()), self.progress)[0]

    def chunked_labels(self) -> tuple[Any, Axes]:
        """Return the labels in the chunks of the data, and the data's axes that they have."""
        labels = self.examples.labels.array
        axes = self.examples.axes[: labels.ndim]
        chunks = [
            self.array.chunks[axis] if size == self.shape[axis] else (1,)
            for axis, size in zip(axes, labels.shape, strict=True)
        ]
        return _in_chunks(labels, tuple(chunks)), axes

    def _labels_of_blocks(self) -> Callable[[Shape, Region], Any]:
        """Return a function from a block to its delayed labels, which some blocks share."""
        labels, axes = self.examples.labels, self.examples.axes
        if labels is None:
            return lambda index, region: None
        chunked, label_axes = self.chunked_labels()
        chunks, last_chunk = chunked.to_delayed(), np.subtract(chunked.numblocks, 1)
        reader = dask.delayed(labels._replace(array=None), traverse=False)
        by_examples: dict[Shape, Any] = {}

        def labels_of(index: Shape, region: Region) -> Any:
            key = example_shape(index, axes)
            if key not in by_examples:
                chunk = chunks[tuple(np.minimum(example_shape(index, label_axes), last_chunk))]
                by_examples[key] = reader.read(chunk, example_shape(shape_of(region), axes))
            return by_examples[key]

        return labels_of

    def writer(self, out: Any, dtype: Any) -> Writer:
        if out is not None:
            raise TypeError("a Dask array takes no `out`: store the lazy result with da.store")
        return DaskWriter(self, checks.result_dtype(self.array.dtype, dtype))


class DaskWriter(Writer):
    def __init__(self, source: DaskSource, dtype: np.dtype[Any]) -> None:
        self.source, self.dtype, self.outcome = source, dtype, Outcome(source.features)

    def map(self, transform: Transform) -> Any:
        source, parameters = self.source, transform.parameters
        array, (axes, _, labels) = source.array, source.examples
        # One feature's parameters are one element, so that Dask can cut them up like the data.
        fields = [("parameters", "f8", (len(parameters.table),)), ("position", "i8")]
        records = np.zeros(parameters.constant.shape, fields)
        records["parameters"] = np.moveaxis(parameters.table, 0, -1)
        records["position"] = np.arange(source.features.size)
        groups: Shape = parameters.constant.shape[:-1]  # Their axis, if there is one, is not cut.
        index = tuple(range(array.ndim))
        feature_index = feature_shape(index, axes)
        chunked_records = da.from_array(
            records.reshape(groups + feature_shape(array.shape, axes)),
            groups + tuple(array.chunks[axis] for axis in feature_index),
        )
        operands = [array, index, chunked_records, (array.ndim,) * len(groups) + feature_index]
        if labels is not None:
            labels = labels._replace(array=None)
            operands += source.chunked_labels()
        shared: Any = {"features": source.features, "axes": axes, "dtype": self.dtype}
        work = partial(
            _transform_block, transform=transform.take(slice(0)), labels=labels, **shared
        )
        # The chunks agree already, and Dask's aligning fails on empty ones.
        options = {"align_arrays": False, "concatenate": True, "token": "fastnorm"}
        return da.blockwise(work, index, *operands, meta=array._meta.astype(self.dtype), **options)


def _in_chunks(array: Any, chunks: tuple[Shape, ...]) -> Any:
    """Make a Dask array of weights or labels. netCDF is read now, as it is not thread-safe."""
    if kind_of(array) is Kind.DASK:
        return array.rechunk(chunks)
    return da.from_array(arrays.as_array(array) if kind_of(array) is Kind.NETCDF else array, chunks)


def _state_of(
    reduction: Reduction[State],
    block: Any,
    weights: Any,
    labels: Any,
    *,
    axes: Axes,
    positions: Positions,
) -> State:
    examples = Examples(axes, weights, labels).take()
    return reduction.of(Piece(arrays.as_values(block), examples, positions, one_thread))


def _transform_block(
    block: Any,
    records: Any,
    label_chunk: Any = None,
    *,
    transform: Transform,
    features: Features,
    axes: Axes,
    dtype: Any,
    labels: LazyLabels | None,
) -> Any:
    """Transform a block on a worker, and warn there. `records` has its features' parameters."""
    block, outcome = arrays.as_array(block), Outcome(features)
    records = np.reshape(records, (*transform.parameters.constant.shape[:-1], -1))
    table = np.moveaxis(records["parameters"], -1, 0)
    transform = replace(transform, parameters=Parameters(table, np.zeros(records.shape, bool)))
    codes = None if labels is None else labels.read(label_chunk, example_shape(block.shape, axes))
    piece = Piece(arrays.as_values(block), Examples(axes, labels=codes), ALL, one_thread)
    out = np.empty_like(piece.values.data, dtype)
    outcome.note(transform.apply(piece, out), records["position"].ravel())
    warn_about(outcome.events, features)
    return arrays.wrap_like(block, out)

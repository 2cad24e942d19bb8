"""Dask arrays: the kernels run on each block, on one thread, and only statistics travel."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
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

# A group's moments are as large as 26 float32 values, so they dwarf a block with few of those.
EXAMPLES_PER_GROUP = 64  # Blocks are lengthened to about this,
FEW_COLUMNS = 2**14  # unless their groups times their features come to no more than this.
_MIN_BLOCK_BYTES = 2**22
_MAX_HASHED_BYTES = 2**22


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

    @cached_property
    def for_statistics(self) -> Any:
        """Return the array in the chunks that it is read in: by groups, longer and narrower."""
        array, (axes, _, labels) = self.array, self.examples
        if labels is None or labels.groups is None or not array.size:
            return array
        groups, first = len(labels.groups), axes[0]
        examples = math.prod(example_shape(array.chunksize, axes))
        factor = EXAMPLES_PER_GROUP * groups // examples
        has_few_columns = groups * math.prod(feature_shape(array.chunksize, axes)) <= FEW_COLUMNS
        if factor < 2 or has_few_columns or array.numblocks[first] == 1:
            return array
        chunks: dict[int, Any] = {axis: "auto" for axis in range(array.ndim) if axis not in axes}
        chunks[first] = min(factor * array.chunksize[first], array.shape[first])
        limit = max(math.prod(array.chunksize) * array.dtype.itemsize, _MIN_BLOCK_BYTES)
        return array.rechunk(chunks, block_size_limit=limit)

    @property
    def has_whole_pieces(self) -> bool:
        axes, _, labels = self.examples
        if labels is not None and labels.groups is None:
            return False
        return all(self.for_statistics.numblocks[axis] == 1 for axis in axes)

    def map_pieces(self, work: Callable[[Piece], Any]) -> list[tuple[Positions, Any]]:
        return self.reduce(_Listing(work))

    def reduce(self, reduction: Reduction[State]) -> State:
        array, (axes, weights, _) = self.for_statistics, self.examples
        shared = dask.delayed(reduction, traverse=False)  # The graph then holds it only once.
        if weights is not None:
            weights = _in_chunks(weights, tuple(array.chunks[axis] for axis in axes)).to_delayed()
        blocks, labels_of = array.to_delayed(), self._labels_of_blocks(array)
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

    def chunked_labels(self, array: Any) -> tuple[Any, Axes]:
        """Return the labels in the chunks of the array, and the data's axes that they have."""
        labels = self.examples.labels.array
        axes = self.examples.axes[: labels.ndim]
        chunks = [
            array.chunks[axis] if size == self.shape[axis] else (1,)
            for axis, size in zip(axes, labels.shape, strict=True)
        ]
        return _in_chunks(labels, tuple(chunks)), axes

    def _labels_of_blocks(self, array: Any) -> Callable[[Shape, Region], Any]:
        """Return a function from a block to its delayed labels, which some blocks share."""
        labels, axes = self.examples.labels, self.examples.axes
        if labels is None:
            return lambda index, region: None
        chunked, label_axes = self.chunked_labels(array)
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


class _Listing(Reduction[list[tuple[Positions, Any]]]):
    """Lists what `work` gives for each piece."""

    def __init__(self, work: Callable[[Piece], Any]) -> None:
        self.work = work

    def empty(self) -> list[tuple[Positions, Any]]:
        return []

    def of(self, piece: Piece) -> list[tuple[Positions, Any]]:
        return [(piece.positions, self.work(piece))]

    def merge(self, a: list[Any], b: list[Any]) -> list[Any]:
        a += b
        return a


class DaskWriter(Writer):
    def __init__(self, source: DaskSource, dtype: np.dtype[Any]) -> None:
        self.source, self.dtype, self.outcome = source, dtype, Outcome(source.features)

    def map(self, transform: Transform) -> Any:
        source, parameters = self.source, transform.parameters
        array, (axes, _, labels) = source.array, source.examples
        index = tuple(range(array.ndim))
        feature_index, shape = feature_shape(index, axes), feature_shape(array.shape, axes)
        # Dask cuts the parameters up like the data. Their rows, and any groups, are not cut.
        uncut, chunks = parameters.table.shape[:-1], feature_shape(array.chunks, axes)
        # Equal results share their tasks, unless hashing the table would take too long.
        name = None if parameters.table.nbytes <= _MAX_HASHED_BYTES else False
        table = da.from_array(parameters.table.reshape(uncut + shape), uncut + chunks, name=name)
        positions = da.from_array(np.arange(source.features.size).reshape(shape), chunks)
        uncut_index = tuple(range(array.ndim, array.ndim + len(uncut)))
        operands = [array, index, table, uncut_index + feature_index, positions, feature_index]
        if labels is not None:
            labels = labels._replace(array=None)
            operands += source.chunked_labels(array)
        shared: Any = {"features": source.features, "axes": axes, "dtype": self.dtype}
        work = partial(
            _transform_block, transform=transform.take(slice(0)), labels=labels, **shared
        )
        # The chunks agree already, and Dask's aligning fails on empty ones.
        options = {"align_arrays": False, "token": "fastnorm"}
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
    table: Any,
    positions: Any,
    label_chunk: Any = None,
    *,
    transform: Transform,
    features: Features,
    axes: Axes,
    dtype: Any,
    labels: LazyLabels | None,
) -> Any:
    """Transform a block on a worker, and warn there. `table` has its features' parameters."""
    block, outcome = arrays.as_array(block), Outcome(features)
    while isinstance(table, list):  # Dask lists the chunks along each axis that the data lacks.
        [table] = table
    table = table.reshape(*transform.parameters.table.shape[:-1], -1)
    transform = replace(transform, parameters=Parameters(table, np.zeros(table.shape[1:], bool)))
    codes = None if labels is None else labels.read(label_chunk, example_shape(block.shape, axes))
    piece = Piece(arrays.as_values(block), Examples(axes, labels=codes), ALL, one_thread)
    out = np.empty_like(piece.values.data, dtype)
    outcome.note(transform.apply(piece, out), np.ravel(positions))
    warn_about(outcome.events, features)
    return arrays.wrap_like(block, out)

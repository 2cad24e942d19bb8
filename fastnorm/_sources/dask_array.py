"""Dask arrays: the kernels run on each block, on one thread, and only statistics travel."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.optional import require
from .._core.pieces import Examples, Piece, Reduction, State
from .._core.types import ALL, Axes, Positions, Region, Shape, example_shape, feature_shape
from .._groups.labels import LazyLabels
from .._inputs import arrays, checks
from .._inputs.kinds import Kind, kind_of
from .._kernels.threads import one_thread
from .._scaling.outcome import Outcome, warn_about
from .._scaling.parameters import Parameters
from .._scaling.transform import Transform
from .dask_scheduling import dask, reduce_in_trees
from .source import Source, Writer
from .stores.regions import features_in, shape_of

da = require("dask.array", "dask", "Scaling a Dask array")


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
        self.array, self.shape, self.dtype = X, tuple(X.shape), X.dtype

    def reduce(self, reduction: Reduction[State]) -> State:
        array, (axes, weights, _) = self.array, self.examples
        shared = dask.delayed(reduction, traverse=False)  # so that the graph holds it once
        if weights is not None:
            chunks = tuple(array.chunks[axis] for axis in axes)
            weights = _in_chunks(weights, chunks).to_delayed()
        blocks, groups, labels = array.to_delayed(), defaultdict(list), self._labels_of_blocks()
        regions = da.core.slices_from_chunks(array.chunks)
        for index, region in zip(np.ndindex(blocks.shape), regions, strict=True):
            positions = features_in(region, self.shape, axes)
            if all(part.stop > part.start for part in region) and reduction.wants(positions):
                own = None if weights is None else weights[tuple(index[axis] for axis in axes)]
                work = partial(_state_of, axes=axes, positions=positions)
                state = dask.delayed(work)(shared, blocks[index], own, labels(index, region))
                groups[feature_shape(index, axes)].append(state)
        return reduce_in_trees(reduction, list(groups.values()), self.progress)[0]

    def cut_labels(self) -> tuple[Any, Axes]:
        """The array of the labels, in the chunks of the data; and the data's axes that it has."""
        held = self.examples.labels.array
        axes = self.examples.axes[: held.ndim]
        sizes = zip(axes, held.shape, strict=True)
        chunks = tuple(self.array.chunks[at] if n == self.shape[at] else (1,) for at, n in sizes)
        return _in_chunks(held, chunks), axes

    def _labels_of_blocks(self) -> Callable[[Shape, Region], Any]:
        """Gives the delayed labels of a block. Blocks with the same examples share them."""
        if (labels := self.examples.labels) is None:
            return lambda index, region: None
        (cut, axes), made = self.cut_labels(), {}
        parts, bare = cut.to_delayed(), dask.delayed(labels._replace(array=None), traverse=False)

        def of_block(index: Shape, region: Region) -> Any:
            if (own := example_shape(index, self.examples.axes)) not in made:
                part = parts[
                    tuple(np.minimum(example_shape(index, axes), np.subtract(parts.shape, 1)))
                ]
                made[own] = bare.read(part, example_shape(shape_of(region), self.examples.axes))
            return made[own]

        return of_block

    def writer(self, out: Any, dtype: Any) -> Writer:
        if out is not None:
            raise TypeError("a Dask array takes no `out`: store the lazy result with da.store")
        return DaskWriter(self, checks.result_dtype(self.array.dtype, dtype))


class DaskWriter(Writer):
    def __init__(self, source: DaskSource, dtype: np.dtype[Any]) -> None:
        self.source, self.dtype, self.outcome = source, dtype, Outcome(source.features)

    def map(self, transform: Transform) -> Any:
        array, axes, fitted = self.source.array, self.source.examples.axes, transform.parameters
        # One feature's parameters are one element, so that Dask can cut them up like the data.
        fields = [("parameters", "f8", (len(fitted.table),)), ("position", "i8")]
        records = np.zeros(fitted.constant.shape, fields)
        records["parameters"] = np.moveaxis(fitted.table, 0, -1)
        records["position"] = np.arange(self.source.features.size)
        groups: Shape = fitted.constant.shape[:-1]  # their axis, if any, is not cut
        index = tuple(range(array.ndim))
        feature_index = feature_shape(index, axes)
        cut = da.from_array(
            records.reshape(groups + feature_shape(array.shape, axes)),
            groups + tuple(array.chunks[axis] for axis in feature_index),
        )
        shared: Any = {"features": self.source.features, "axes": axes, "dtype": self.dtype}
        work = partial(_transform_block, transform=transform.take(slice(0)), **shared)
        operands = [array, index, cut, (array.ndim,) * len(groups) + feature_index]
        if (labels := self.source.examples.labels) is not None:
            work = partial(work, labels=labels._replace(array=None))
            operands += self.source.cut_labels()
        # The chunks agree already, and Dask's aligning fails on empty ones.
        how = {"align_arrays": False, "concatenate": True, "token": "fastnorm"}
        return da.blockwise(work, index, *operands, meta=array._meta.astype(self.dtype), **how)


def _in_chunks(array: Any, chunks: tuple[Shape, ...]) -> Any:
    """Weights or labels as a Dask array. netCDF is read now, as it crashes on several threads."""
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
    part: Any = None,
    *,
    transform: Transform,
    features: Features,
    axes: Axes,
    dtype: Any,
    labels: LazyLabels | None = None,
) -> Any:
    """Runs on a worker, and warns there. The records replace the transform's parameters, and
    `part` is the block's own of the labels' array."""
    block, outcome = arrays.as_array(block), Outcome(features)
    records = np.reshape(records, (*transform.parameters.constant.shape[:-1], -1))
    own = Parameters(np.moveaxis(records["parameters"], -1, 0), np.zeros(records.shape, bool))
    found = None if labels is None else labels.read(part, example_shape(block.shape, axes))
    piece = Piece(arrays.as_values(block), Examples(axes, labels=found), ALL, one_thread)
    out = np.empty_like(piece.values.data, dtype)
    outcome.note(transform._replace(parameters=own).apply(piece, out), records["position"].ravel())
    warn_about(outcome.events, features)
    return arrays.wrap_like(block, out)

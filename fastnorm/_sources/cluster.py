"""Dask arrays: the kernels run on each block, on one thread, and only statistics travel."""

import math
import sys
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import _arrays, _engine
from .._engine import Array, Axes, Event, Fitted, Parameter, Recipe, Row, Table
from .._events import warn_about
from .._extras import require
from .._progress import progress_bar, tqdm_class
from .base import ROBUST_BYTES, Source, Task, Writer, check_robust_fits

da = require("dask.array", "dask", "Scaling a Dask array")

# One feature's column of a table is one element, so Dask can lay out and join the tables.
MOMENTS = np.dtype([("table", np.float64, (int(Row.ROWS),))])
FITTED = np.dtype(
    [
        ("parameters", np.float64, (int(Parameter.PARAMETERS),)),
        ("constant", bool),
        ("events", bool, (int(Event.EVENTS),)),
        ("position", np.int64),
    ]
)
TREE_WIDTH = 8


class DaskSource(Source):
    def __init__(self, X: Any, progress: bool) -> None:
        _arrays.check_dtype(X.dtype)
        if any(math.isnan(size) for size in X.shape):
            raise ValueError("the Dask array has unknown chunk sizes: call X.compute_chunk_sizes()")
        self.array, self.shape, self.progress = X, tuple(X.shape), progress

    def measure(
        self, axes: Axes, weights: Any, moments: bool = True, extremes: bool = True
    ) -> Table:
        operands = []
        if weights is not None:
            chunks = tuple(self.array.chunks[axis] for axis in axes)
            operands = [da.asarray(weights).rechunk(chunks), axes]
        work = partial(_measure_block, axes=axes, moments=moments, extremes=extremes)
        leaves = self._watched(_per_block(work, self.array, axes, MOMENTS, *operands))
        tree = da.reduction(
            leaves,
            _merge_block,
            _merge_block,
            axis=axes,
            keepdims=True,
            dtype=MOMENTS,
            split_every=TREE_WIDTH,
            meta=leaves._meta,
        )
        return np.ascontiguousarray(self._computed(tree)["table"].T)

    def fit_robust(self, axes: Axes, recipe: Recipe) -> Fitted:
        check_robust_fits(self.shape, axes)
        array = self.array
        if any(array.numblocks[axis] > 1 for axis in axes):
            chunks = {axis: -1 if axis in axes else "auto" for axis in range(array.ndim)}
            array = array.rechunk(chunks, block_size_limit=ROBUST_BYTES)
        work = partial(_fit_block, axes=axes, recipe=recipe)
        found = self._computed(self._watched(_per_block(work, array, axes, FITTED)))
        return Fitted(found["parameters"].T.copy(), found["constant"].copy(), found["events"].T)

    def _watched(self, leaves: Any) -> Any:
        """With a bar and a cluster, compute the leaves now: they stay on the workers."""
        if not (self.progress and _client()):
            return leaves
        distributed, leaves = sys.modules["distributed"], leaves.persist()
        futures = distributed.futures_of(leaves)
        with progress_bar(True, "statistics", len(futures), "block") as advance:
            for _ in distributed.as_completed(futures):
                advance(1)
        return leaves

    def _computed(self, array: Any) -> Any:
        if not self.progress or _client():
            return array.compute().ravel()
        from tqdm.dask import TqdmCallback

        with TqdmCallback(tqdm_class=tqdm_class(), desc="statistics"):
            return array.compute().ravel()

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        if out is not None:
            raise TypeError("a Dask array takes no `out`: store the lazy result with da.store")
        return DaskWriter(self, task, dtype)


class DaskWriter(Writer):
    source: DaskSource

    def __init__(self, source: DaskSource, task: Task, dtype: Any) -> None:
        super().__init__(source, task)
        self.dtype = _arrays.result_dtype(source.array.dtype, dtype)

    def run(self) -> Any:
        array, fitted = self.source.array, self.fit_first()
        records = _records(fitted).reshape(_engine.feature_shape(array.shape, self.task.axes))
        index = tuple(range(array.ndim))
        feature_index = _engine.feature_shape(index, self.task.axes)
        records = da.from_array(records, tuple(array.chunks[axis] for axis in feature_index))
        task = self.task._replace(fitted=None, weights=None)
        work = partial(_transform_block, task=task, result_type=self.dtype)
        meta = array._meta.astype(self.dtype)
        operands = (array, index, records, feature_index)
        return da.blockwise(work, index, *operands, meta=meta, align_arrays=False, token="fastnorm")


def _client() -> bool:
    try:
        return bool(sys.modules["distributed"].default_client())
    except (KeyError, ValueError):
        return False


def _per_block(work: Any, array: Any, axes: Axes, dtype: np.dtype[Any], *operands: Any) -> Any:
    """Reduce each block to one element per feature."""
    index = tuple(range(array.ndim))
    return da.blockwise(
        work,
        index,
        array,
        index,
        *operands,
        adjust_chunks=dict.fromkeys(axes, 1),
        meta=np.empty((0,) * array.ndim, dtype),
        align_arrays=False,  # they are aligned, and aligning trips over empty chunks
        token="fastnorm-statistics",
    )


def _moments(table: Table, shape: tuple[int, ...], axes: Axes) -> Array:
    packed = np.empty(table.shape[1], MOMENTS)
    packed["table"] = table.T
    return packed.reshape(_engine.kept_shape(shape, axes))


def _records(fitted: Fitted) -> Array:
    records = np.zeros(len(fitted.constant), FITTED)
    records["parameters"], records["constant"] = fitted.parameters.T, fitted.constant
    records["events"] = False if fitted.events is None else fitted.events.T
    records["position"] = np.arange(len(records))
    return records


def _measure_block(
    block: Any, weights: Any = None, *, axes: Axes, moments: bool, extremes: bool
) -> Array:
    values = _arrays.as_values(block)
    table = _engine.measure(values, axes, weights, moments=moments, extremes=extremes, threads=1)
    return _moments(table, block.shape, axes)


def _merge_block(block: Array, axis: Axes, keepdims: bool) -> Array:
    examples_first = np.moveaxis(block, axis, range(len(axis)))
    parts = examples_first.reshape(math.prod(examples_first.shape[: len(axis)]), -1)
    return _moments(reduce(_engine.merge, (part["table"].T for part in parts)), block.shape, axis)


def _fit_block(block: Any, *, axes: Axes, recipe: Recipe) -> Array:
    shape = _engine.kept_shape(block.shape, axes)
    if block.size == 0:
        return np.empty(shape, FITTED)
    return _records(_engine.fit(_arrays.as_values(block), axes, recipe, threads=1)).reshape(shape)


def _transform_block(block: Any, records: Any, *, task: Task, result_type: np.dtype[Any]) -> Any:
    values, records = _arrays.as_values(block), np.ravel(records)
    out = np.empty_like(values.data, result_type)
    events = _engine.transform(values, task.axes, records["parameters"].T, task.formula, out, 1)
    if events is not None:
        task.drop_judged(events, records["constant"])
        if task.recipe is not None:
            events[Event.HELD_INFINITY] = False  # the fit has warned already
        warn_about(events, task.features, records["position"])
    return _arrays.wrap_like(block, out)

"""Data on disk, or on its way there: one piece is in memory at a time."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import _arrays, _engine
from .._engine import Array, Axes, Fitted, Recipe, Table
from .._progress import progress_bar
from .._threads import get_num_threads
from . import is_store
from .base import (
    ROBUST_BYTES,
    Source,
    Task,
    Writer,
    check_robust_fits,
    no_events,
    store_fit,
    unfitted,
)
from .pieces import Piece, Pieces, features_in, shape_of
from .store_access import Store

PIECE_BYTES = 16 * 2**20
MAPPED_PIECE_BYTES = 256 * 2**20  # only a view: its size sets how soon Ctrl-C is heard
CACHED_PIECE_VALUES = 500_000
WEIGHTED_PIECE_VALUES = 2**22  # stored weights are read a piece at a time too


class StoreSource(Source):
    def __init__(self, X: Any, progress: bool) -> None:
        self.store = Store(X)
        self.shape, self.progress = self.store.shape, progress

    def each(self, pieces: Pieces, label: str, first: int = 0) -> Iterator[Piece]:
        done = sum(math.prod(shape_of(pieces[index])) for index in range(first))
        with progress_bar(self.progress, label, math.prod(self.shape), done=done) as advance:
            for index in range(first, len(pieces)):
                yield pieces[index]
                advance(math.prod(shape_of(pieces[index])))

    def measure(
        self, axes: Axes, weights: Any, moments: bool = True, extremes: bool = True
    ) -> Table:
        store = self.store
        features = math.prod(_engine.feature_shape(self.shape, axes))
        size = (PIECE_BYTES if store.values is None else MAPPED_PIECE_BYTES) // store.dtype.itemsize
        if store.is_hdf5:  # small enough to stay in cache, if that leaves few merges per value
            size = min(size, max(CACHED_PIECE_VALUES, 1024 * features))
        if weights is not None:
            size = min(size, WEIGHTED_PIECE_VALUES)
        pieces = Pieces(self.shape, store.chunks, store.order, size)
        table = _engine.empty_table(features)
        for piece in self.each(pieces, "statistics"):
            own = None if weights is None else np.asarray(weights[tuple(piece[a] for a in axes)])
            more = _engine.measure(store.read(piece), axes, own, moments=moments, extremes=extremes)
            columns = features_in(piece, self.shape, axes)
            table[:, columns] = _engine.merge(table[:, columns], more)
        return table

    def fit_robust(self, axes: Axes, recipe: Recipe) -> Fitted:
        if self.store.values is not None and not is_store(self.store.array):
            return _engine.fit(self.store.values, axes, recipe)  # only `out` is on disk
        store, examples = self.store, check_robust_fits(self.shape, axes)
        size = ROBUST_BYTES // store.dtype.itemsize
        unit = [self.shape[a] if a in axes else step for a, step in enumerate(store.chunks)]
        if math.prod(unit) > size:  # chunks are then read once for each group of features
            unit = [self.shape[a] if a in axes else 1 for a in range(len(unit))]
        # The kernel copies up to four features for each thread.
        threads = max(1, min(get_num_threads(), ROBUST_BYTES // (4 * 8 * examples)))
        fitted = unfitted(math.prod(_engine.feature_shape(self.shape, axes)))
        for piece in self.each(Pieces(self.shape, unit, store.order, size), "quantiles"):
            part = _engine.fit(store.read(piece), axes, recipe, threads=threads)
            store_fit(fitted, features_in(piece, self.shape, axes), part)
        return fitted

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        return StoreWriter(self, task, out, dtype)


class StoreWriter(Writer):
    """Transforms a piece into a buffer, then writes it. As the buffer outlives a failed write,
    `run` can be called again and carries on, whatever that write did to the store."""

    source: StoreSource

    def __init__(self, source: StoreSource, task: Task, out: Any, dtype: Any) -> None:
        super().__init__(source, task)
        store = source.store
        self.is_new = out is None
        self.out = self._new_array(dtype) if out is None else out
        self.target = Store(self.out) if self.is_new else self._checked_target(dtype)
        size = PIECE_BYTES // max(store.dtype.itemsize, self.target.dtype.itemsize)
        unit = [
            min(math.lcm(read, written), whole)
            for read, written, whole in zip(
                store.chunks, self.target.write_unit, store.shape, strict=True
            )
        ]
        if math.prod(unit) > size and math.prod(self.target.write_unit) > 1:
            unit = list(self.target.write_unit)
        self.pieces = Pieces(store.shape, unit, self.target.order, size)
        self.events = no_events(task.features.size)
        self.buffer: Array | None = None
        self.done = 0
        self.unwritten: tuple[int, Array] | None = None  # a piece's index, and its result

    def _new_array(self, dtype: Any) -> Array:
        store = self.source.store
        dtype = _arrays.result_dtype(store.dtype, dtype)
        if store.values is None:
            return np.empty(store.shape, dtype)
        return np.empty_like(store.values.data, dtype)

    def _checked_target(self, dtype: Any) -> Store:
        store = self.source.store
        if isinstance(self.out, np.ndarray) or not is_store(self.out):
            _arrays.out_array(self.out, store.shape, dtype, store.values)
            return Store(self.out)
        target = Store(self.out)
        _arrays.check_out(target, store.shape, dtype, target.writable)
        if store.values is not None:
            _arrays.check_mask_kept(store.values, self.out)
        return target

    def run(self) -> Any:
        parameters = self.fit_first().parameters
        _arrays.mark_written(self.out, None)
        for piece in self.source.each(self.pieces, "transform", self.done):
            if self.is_new:
                self._transform(piece, parameters, self.target.read(piece).data)
                self.done += 1
                continue
            if self.unwritten is not None and self.unwritten[0] == self.done:
                result = self.unwritten[1]
            else:
                result = self._transform(piece, parameters, self._buffer_for(piece))
            with _ctrl_c_held():
                self.unwritten = (self.done, result)
                self.target.write(piece, result)
                self.done += 1
        return self.out

    def _buffer_for(self, piece: Piece) -> Array:
        if self.buffer is None:
            self.buffer = np.empty(math.prod(self.pieces.extent), self.target.dtype)
        shape, outermost_first = shape_of(piece), self.target.order[::-1]
        flat = self.buffer[: math.prod(shape)]
        return flat.reshape([shape[a] for a in outermost_first]).transpose(
            np.argsort(outermost_first)
        )

    def _transform(self, piece: Piece, parameters: Table, out: Array) -> Array:
        task, values = self.task, self.source.store.read(piece)
        columns = features_in(piece, self.source.shape, task.axes)
        events = _engine.transform(values, task.axes, parameters[:, columns], task.formula, out)
        if events is not None and self.events is not None:
            self.events[:, columns] |= events
        return out

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        if self.is_new:
            return False
        torn = self.unwritten is not None and self.unwritten[0] == self.done
        vars(error).update(
            done=[self.pieces[index] for index in range(self.done)],
            failed=[self.pieces[self.done]] if torn else [],
            resume=resume,
        )
        error.add_note(
            f"fastnorm: {self.done} of {len(self.pieces)} pieces of `out` are done"
            f"{', and the next may be partly written' if torn else ''}. Call this error's "
            ".resume() to finish; .scaler, .done and .failed tell the rest"
        )
        return True


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Deliver Ctrl-C after the block. Only the main thread ever hears it."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    heard: list[Any] = []
    try:
        signal.signal(signal.SIGINT, lambda _, frame: heard.append(frame))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if heard:
        handler(signal.SIGINT, heard[0])

"""Transforms from a store, or into one, a piece at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.events import no_events
from ..._core.types import Array, Flags, Values
from ..._inputs import arrays, checks
from ..._inputs.registry import MASKED, STORES, kind_of
from ..base import Task, Writer
from ..memory import MemorySource, out_array
from . import pieces
from .access import ArrayStore, Store, open_store
from .interrupts import ctrl_c_held
from .pieces import Box, Boxes, features_in, shape_of


def memory_to_store(source: MemorySource, task: Task, out: Any, dtype: Any) -> Writer:
    return StoreWriter(ArrayStore(source.values), task, out, dtype, source.progress)


class StoreWriter(Writer):
    """Transforms a piece into a buffer, then writes it. As the buffer outlives a failed write,
    `run` can be called again and carries on, whatever that write did to the store."""

    events: Flags

    def __init__(self, store: Store, task: Task, out: Any, dtype: Any, progress: bool) -> None:
        self.store, self.task, self.progress = store, task, progress
        self.is_new = out is None
        self.out = self._new_array(dtype) if out is None else out
        self.target = target = self._checked_target(dtype)
        size = pieces.PIECE_BYTES // max(store.dtype.itemsize, target.dtype.itemsize)
        size = min(size, store.max_values, target.max_values)
        sizes = zip(store.chunks, target.write_unit, store.shape, strict=True)
        unit = [min(math.lcm(read, written), whole) for read, written, whole in sizes]
        if math.prod(unit) > size and math.prod(target.write_unit) > 1:
            unit = list(target.write_unit)
        self.boxes = Boxes(store.shape, unit, target.order, size)
        self.events = no_events(task.features.size)
        self.buffer: Array | None = None
        self.mask: Array | None = None  # of a result in memory, once a piece has had one
        self.done = 0
        self.unwritten: tuple[int, Values] | None = None  # a piece's index, and its result

    def _new_array(self, dtype: Any) -> Array:
        dtype = checks.result_dtype(self.store.dtype, dtype)
        if self.store.values is None:
            return np.empty(self.store.shape, dtype)
        return np.empty_like(self.store.values.data, dtype)

    def _checked_target(self, dtype: Any) -> Store:
        store, kind = self.store, kind_of(self.out)
        target = open_store(self.out) if kind in STORES else ArrayStore(Values(out_array(self.out)))
        self.holds_mask = self.is_new or kind in MASKED
        checks.check_out(target, store.shape, dtype)
        target.check_as_out(store)
        if store.values is not None:
            checks.check_mask_kept(store.values, target.takes_masks)
        return target

    def run(self) -> Any:
        self.task.fit_first()
        if not self.done:
            arrays.mark_written(self.out, None)
        for box in self.boxes.shown(self.progress, "transform", self.done):
            if self.is_new:
                self._transform(box, self.target.read(box).data)
                self.done += 1
                continue
            if self.unwritten is not None and self.unwritten[0] == self.done:
                result = self.unwritten[1]
            else:
                result = self._transform(box, self._buffer_for(box))
            with ctrl_c_held():
                self.unwritten = (self.done, result)
                self.target.write(box, result)
                self.done += 1
        if self.mask is not None and self.is_new:
            return np.ma.MaskedArray(self.out, self.mask)
        arrays.mark_written(self.out, self.mask)
        return self.out

    def _buffer_for(self, box: Box) -> Array:
        if self.buffer is None or not self.target.copies_writes:
            self.buffer = np.empty(math.prod(self.boxes.extent), self.target.dtype)
        shape, outermost_first = shape_of(box), self.target.order[::-1]
        flat = self.buffer[: math.prod(shape)].reshape([shape[a] for a in outermost_first])
        return flat.transpose(np.argsort(outermost_first))

    def _transform(self, box: Box, out: Array) -> Values:
        values = self.store.read(box)
        positions = features_in(box, self.store.shape, self.task.axes)
        events = self.task.apply(values, positions, out)
        if events is not None:
            self.events[:, positions] |= events
        if values.mask is not None and self.holds_mask:
            self.mask = np.zeros(self.store.shape, bool) if self.mask is None else self.mask
            self.mask[box] = values.mask
        elif values.mask is not None and not self.target.takes_masks:
            out[values.mask] = np.nan  # it is too late to refuse, and a fill value is no data
        return Values(out, values.mask)

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        if self.is_new:
            return False
        torn = self.unwritten is not None and self.unwritten[0] == self.done
        vars(error).update(
            done=[self.boxes[index] for index in range(self.done)],
            failed=[self.boxes[self.done]] if torn else [],
            resume=resume,
        )
        error.add_note(
            f"fastnorm: {self.done} of {len(self.boxes)} pieces of `out` are done"
            f"{', and the next may be partly written' if torn else ''}. Call this error's "
            ".resume() to finish; .scaler, .done and .failed tell the rest"
        )
        return True

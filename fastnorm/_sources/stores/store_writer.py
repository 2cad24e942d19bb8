"""Transforms from a store, or into one, a piece at a time."""

import math
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..._core.pieces import Examples, Labels, Piece, Values
from ..._core.types import Array, Region
from ..._groups.labels import Broadcasting, LazyLabels, numbered
from ..._inputs import arrays, checks
from ..._inputs.kinds import MASKED, STORES, Kind, kind_of
from ..._kernels.threads import get_num_threads
from ..._scaling.outcome import Call, Outcome
from ..._scaling.transform import Transform
from ..journal.calls import describe_call
from ..journal.refusals import overwritten_place
from ..journal.run import Journal
from ..source import Source, Writer
from . import regions
from .interrupts import ctrl_c_held
from .regions import Regions, buffer_view, features_in
from .store import ArrayStore, Store, open_store


class StoreWriter(Writer):
    """Transforms a piece into a buffer, then writes it. The buffer outlives a failed write, so
    `map` can be called again and carries on, whatever that write did to the store. Where the run
    overwrites its own data in a file, a journal makes all that outlive the process too."""

    journal: Journal | None = None

    def __init__(self, source: Source, store: Store, out: Any, dtype: Any) -> None:
        self.source, self.store, self.outcome = source, store, Outcome(source.features)
        self.is_new = out is None
        self.out = self._new_array(dtype) if out is None else out
        self.target = target = self._checked_target(dtype)
        size = regions.PIECE_BYTES // max(store.dtype.itemsize, target.dtype.itemsize)
        size = min(size, store.max_values, target.max_values)
        sizes = zip(store.chunks, target.write_unit, store.shape, strict=True)
        unit = [min(math.lcm(read, written), whole) for read, written, whole in sizes]
        if math.prod(unit) > size and math.prod(target.write_unit) > 1:
            unit = list(target.write_unit)
        self.regions = Regions(store.shape, unit, target.order, size)
        self.outcome.regions = None if self.is_new else self.regions
        self.examples = Examples(source.examples.axes, labels=self._labels())
        self.buffer: Array | None = None
        self.mask: Array | None = None  # of a result in memory, once a piece has had one
        if (place := overwritten_place(source.stored_in, out)) and len(self.regions):
            self.journal = Journal(place, target, self.outcome)

    def _labels(self) -> LazyLabels | None:
        """Those of a memory map are read now if they may be part of `out`, as its first column."""
        axes, _, labels = self.source.examples
        shape, written = self.source.example_shape(axes), self.target.values
        is_mapped = isinstance(labels, LazyLabels) and kind_of(labels.array) is Kind.MEMMAP
        if is_mapped and written is not None and checks.may_overlap(labels.array, written.data):
            labels = numbered(Broadcasting([labels.array]), shape)
        return LazyLabels.holding(labels, shape) if isinstance(labels, Labels) else labels

    def _new_array(self, dtype: Any) -> Array:
        dtype = checks.result_dtype(self.store.dtype, dtype)
        if self.store.values is None:
            return np.empty(self.store.shape, dtype)
        return np.empty_like(self.store.values.data, dtype)

    def _checked_target(self, dtype: Any) -> Store:
        store, kind = self.store, kind_of(self.out)
        target = (
            open_store(self.out)
            if kind in STORES
            else ArrayStore(Values(arrays.out_array(self.out)))
        )
        self.holds_mask = self.is_new or kind in MASKED
        checks.check_out(target, store.shape, dtype)
        target.check_as_out(store)
        if store.values is not None:
            checks.check_mask_kept(store.values, target.takes_masks)
        return target

    def claimed(self, call: Call | None) -> AbstractContextManager[dict[str, Any] | None]:
        if (journal := self.journal) is None or journal.is_finished:
            return super().claimed(call)
        assert call is not None
        source, labels = self.source, self.examples.labels
        description = describe_call(call, source, labels, journal.place, out=self.target)
        arguments = {name: kept.values for name, kept in source.kept.items()}
        return journal.claimed(call, description, arguments)

    def map(self, transform: Transform) -> Any:
        outcome, journal = self.outcome, self.journal
        if journal and journal.is_finished:
            return self.out
        if journal:
            self.regions = outcome.regions  # an unfinished run has its own
            journal.start(transform, self.source.progress)
        if not outcome.done:
            arrays.mark_written(self.out, None)
        for region in self.regions.shown(self.source.progress, "transform", outcome.done):
            if self.is_new:
                self._transform(transform, region, self.target.read(region).data)
            elif outcome.begun and outcome.torn:
                self._write(region, outcome.begun[1])
            else:
                outcome.begun = None  # its buffer is not needed any more
                self._write(region, self._transform(transform, region, self._buffer_for(region)))
        if journal:
            journal.finish()
        if self.mask is not None and self.is_new:
            return np.ma.MaskedArray(self.out, self.mask)
        arrays.mark_written(self.out, self.mask)
        return self.out

    def _write(self, region: Region, result: Values) -> None:
        with ctrl_c_held():
            if self.journal:
                self.journal.begin_piece(result)
            self.outcome.begun = (self.outcome.done, result)
            self.target.write(region, result)
            self.outcome.done += 1
            if self.journal:
                self.journal.end_piece()

    def _buffer_for(self, region: Region) -> Array:
        if self.buffer is None or not self.target.copies_writes:
            self.buffer = np.empty(math.prod(self.regions.extent), self.target.dtype)
        return buffer_view(self.buffer, region, self.regions.order)

    def _transform(self, transform: Transform, region: Region, out: Array) -> Values:
        values, examples = self.store.read(region), self.examples.take(region)
        positions = features_in(region, self.store.shape, examples.axes)
        piece = Piece(values, examples, positions, get_num_threads)
        self.outcome.note(transform.apply(piece, out), positions)
        self.target.encoding.avoid_fills(out)
        if values.mask is not None and self.holds_mask:
            self.mask = np.zeros(self.store.shape, bool) if self.mask is None else self.mask
            self.mask[region] = values.mask
        elif values.mask is not None and not self.target.takes_masks:
            out[values.mask] = np.nan  # out has no mask, and fill values must not pass for data
        return Values(out, values.mask)

"""Transforms data from a store, or into one, a piece at a time."""

import math
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..._core.outcome import Call, Outcome
from ..._core.pieces import Examples, Labels, Piece, Values
from ..._core.types import Array, Region
from ..._groups.labels import BroadcastLabels, LazyLabels, number_columns
from ..._inputs import arrays, checks
from ..._inputs.kinds import MASKED, STORES, Kind, kind_of
from ..._inputs.overlap import may_overlap
from ..._kernels.threads import get_num_threads
from ..._scaling.transform import Transform
from ..journal.calls import describe_call
from ..journal.guards import overwritten_place
from ..journal.journal import Journal
from ..source import Source, Writer
from . import regions
from .interrupts import ctrl_c_deferred
from .lookup import open_store
from .memmap import ArrayStore
from .regions import Regions, buffer_view, features_in
from .store import Store


class StoreWriter(Writer):
    """Transforms each piece into a buffer, and then writes that to `out`.

    The buffer outlives a failed write, so `map` can be called again to carry on. If `out` is the
    data's own file, a journal lets even another process carry on."""

    journal: Journal | None = None
    buffer: Array | None = None
    mask: Array | None = None  # of a result in memory, once a piece has had one

    def __init__(self, source: Source, store: Store, out: Any, dtype: Any) -> None:
        self.source, self.store = source, store
        self.outcome = Outcome(source.features)
        self.is_new = out is None
        self.out = self._new_array(dtype) if self.is_new else out
        if kind_of(self.out) in STORES:
            self.target = open_store(self.out)
        else:
            self.target = ArrayStore(Values(arrays.out_array(self.out)))
        checks.check_out(self.target, store.shape, dtype)
        self.target.check_as_out(store)
        if store.values is not None:
            checks.check_mask_kept(store.values, self.target.takes_masks)
        self.examples = Examples(source.examples.axes, labels=self._labels())
        if not self.is_new:
            self.outcome.regions = self._choose_regions()
            place = overwritten_place(source.options.stored_in, out)
            if place and len(self.outcome.regions):
                self.journal = Journal(source, place, self.target, self.outcome)

    def _new_array(self, dtype: Any) -> Array:
        dtype = checks.result_dtype(self.store.dtype, dtype)
        if self.store.values is None:
            return np.empty(self.store.shape, dtype)
        return np.empty_like(self.store.values.data, dtype)

    def _labels(self) -> LazyLabels | None:
        """Return the labels in a form that writing to `out` cannot change."""
        axes, _, labels = self.source.examples
        shape, written = self.source.example_shape(axes), self.target.values
        # `keep_argument` has copied a plain view of `out`, but not one inside a coordinate.
        is_mapped = isinstance(labels, LazyLabels) and kind_of(labels.array) is Kind.MEMMAP
        if is_mapped and written is not None and may_overlap(labels.array, written.data):
            return LazyLabels.from_labels(*number_columns(BroadcastLabels([labels.array]), shape))
        return LazyLabels.from_labels(labels, shape) if isinstance(labels, Labels) else labels

    def _choose_regions(self) -> Regions:
        """Return regions of whole chunks of both stores, or of `out` alone if those are too big."""
        store, target = self.store, self.target
        size = regions.PIECE_BYTES // max(store.dtype.itemsize, target.dtype.itemsize)
        size = min(size, store.max_values, target.max_values)
        per_axis = zip(store.chunks, target.write_unit, store.shape, strict=True)
        unit = [min(math.lcm(read, written), length) for read, written, length in per_axis]
        if math.prod(unit) > size and math.prod(target.write_unit) > 1:
            unit = list(target.write_unit)
        return Regions(store.shape, unit, target.order, size)

    def claimed(self, call: Call | None) -> AbstractContextManager[dict[str, Any] | None]:
        if self.journal is None or self.journal.is_finished:
            return super().claimed(call)
        assert call is not None
        description = describe_call(call, self.source, self.examples.labels, self.target)
        return self.journal.claimed(call, description)

    def map(self, transform: Transform) -> Any:
        outcome, journal = self.outcome, self.journal
        if self.is_new:
            for region in self._choose_regions().with_progress(self.source.progress, "transform"):
                self._transform(transform, region, self.target.read(region).data)
            return self.out if self.mask is None else np.ma.MaskedArray(self.out, self.mask)
        if journal and journal.is_finished:
            return self.out
        if journal:
            journal.start(transform)
        if not outcome.done:
            arrays.mark_written(self.out, None)
        for region in outcome.regions.with_progress(
            self.source.progress, "transform", outcome.done
        ):
            if outcome.begun and outcome.torn:
                self._write(region, outcome.begun[1])
            else:
                outcome.begun = None  # its buffer is not needed any more
                self._write(region, self._transform(transform, region, self._buffer_for(region)))
        if journal:
            journal.finish()
        arrays.mark_written(self.out, self.mask)
        return self.out

    @ctrl_c_deferred()
    def _write(self, region: Region, result: Values) -> None:
        if self.journal:
            self.journal.begin_piece(result)
        self.outcome.begun = (self.outcome.done, result)
        self.target.write(region, result)
        self.outcome.done += 1
        if self.journal:
            self.journal.end_piece()

    def _buffer_for(self, region: Region) -> Array:
        if self.buffer is None or not self.target.copies_writes:
            self.buffer = np.empty(math.prod(self.outcome.regions.extent), self.target.dtype)
        return buffer_view(self.buffer, region, self.outcome.regions.order)

    def _transform(self, transform: Transform, region: Region, out: Array) -> Values:
        values, examples = self.store.read(region), self.examples.take(region)
        positions = features_in(region, self.store.shape, examples.axes)
        piece = Piece(values, examples, positions, get_num_threads)
        self.outcome.note(transform.apply(piece, out), positions)
        self.target.encoding.avoid_fills(out)
        if values.mask is not None and (self.is_new or kind_of(self.out) in MASKED):
            if self.mask is None:
                self.mask = np.zeros(self.store.shape, bool)
            self.mask[region] = values.mask
        elif values.mask is not None and not self.target.takes_masks:
            out[values.mask] = np.nan  # out has no mask, and fill values must not pass for data
        return Values(out, values.mask)

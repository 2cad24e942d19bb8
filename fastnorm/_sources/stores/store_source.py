"""Data on disk: one piece is in memory at a time."""

from typing import Any

from ..._core.pieces import Piece, Reduction, State
from ..._kernels.threads import get_num_threads
from ..source import Source, Writer
from . import regions
from .regions import Regions, features_in
from .store import Store
from .store_writer import StoreWriter

CACHED_PIECE_VALUES = 500_000
ANNOTATED_PIECE_VALUES = 2**22  # stored weights and labels are read a piece at a time too


class StoreSource(Source):
    def __init__(self, store: Store) -> None:
        self.store, self.shape, self.dtype = store, store.shape, store.dtype
        self.units = store.encoding.units

    def reduce(self, reduction: Reduction[State]) -> State:
        store, total, (axes, weights, labels) = self.store, reduction.empty(), self.examples
        size = regions.PIECE_BYTES if store.values is None else regions.MAPPED_PIECE_BYTES
        size = min(size // store.dtype.itemsize, store.max_values)
        if store.stays_in_cache:  # small pieces, but large beside the states that they merge
            size = min(
                size, max(CACHED_PIECE_VALUES, 1024 * self.features.size, 8 * reduction.size)
            )
        if weights is not None or labels is not None:
            size = min(size, ANNOTATED_PIECE_VALUES)
        cuts = Regions(self.shape, store.chunks, store.order, size)
        for region in cuts.with_progress(self.progress, "statistics"):
            if not reduction.wants(positions := features_in(region, self.shape, axes)):
                continue
            piece = Piece(
                store.read(region), self.examples.take(region), positions, get_num_threads
            )
            total = reduction.merge(total, reduction.of(piece))
        return total

    def writer(self, out: Any, dtype: Any) -> Writer:
        return StoreWriter(self, self.store, out, dtype)

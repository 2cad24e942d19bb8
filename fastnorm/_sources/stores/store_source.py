"""Data on disk, of which one piece is in memory at a time."""

from typing import Any

from ..._core.pieces import Piece, Reduction, State
from ..._kernels.threads import get_num_threads
from ..source import ReadOptions, Source, Writer
from . import regions
from .lookup import open_store
from .regions import Regions, features_in
from .store import Store
from .store_writer import StoreWriter

CACHED_PIECE_VALUES = 500_000
ANNOTATED_PIECE_VALUES = 2**22  # Stored weights and labels are read a piece at a time too.


class StoreSource(Source):
    def __init__(self, X: Any, options: ReadOptions) -> None:
        self.store = X if isinstance(X, Store) else open_store(X)
        self.shape, self.dtype = self.store.shape, self.store.dtype
        self.units = self.store.encoding.units
        super().__init__(options)

    def _values_in_piece(self, reduction: Reduction[Any]) -> int:
        store = self.store
        size = regions.PIECE_BYTES if store.values is None else regions.MAPPED_PIECE_BYTES
        size = min(size // store.dtype.itemsize, store.max_values)
        if store.stays_in_cache:  # Small pieces must still be large beside the states to merge.
            least = max(CACHED_PIECE_VALUES, 1024 * self.features.size, 8 * reduction.size)
            size = min(size, least)
        if self.is_weighted or self.is_grouped:
            size = min(size, ANNOTATED_PIECE_VALUES)
        return size

    def reduce(self, reduction: Reduction[State]) -> State:
        store, total = self.store, reduction.empty()
        cuts = Regions(self.shape, store.chunks, store.order, self._values_in_piece(reduction))
        for region in cuts.with_progress(self.progress, "statistics"):
            positions = features_in(region, self.shape, self.examples.axes)
            if reduction.wants(positions):
                examples = self.examples.take(region)
                piece = Piece(store.read(region), examples, positions, get_num_threads)
                total = reduction.merge(total, reduction.of(piece))
        return total

    def writer(self, out: Any, dtype: Any) -> Writer:
        return StoreWriter(self, self.store, out, dtype)

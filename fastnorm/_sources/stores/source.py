"""Data on disk: one piece is in memory at a time."""

import math
from typing import Any

import numpy as np

from ..._core.types import Axes, Piece, Reduction, State, feature_shape
from ..._kernels.threads import get_num_threads
from ..base import Source, Task, Writer
from . import pieces
from .access import open_store
from .pieces import Boxes, features_in
from .writer import StoreWriter

CACHED_PIECE_VALUES = 500_000
WEIGHTED_PIECE_VALUES = 2**22  # stored weights are read a piece at a time too


class StoreSource(Source):
    def __init__(self, X: Any) -> None:
        self.store = open_store(X)
        self.shape = self.store.shape

    def reduce(self, reduction: Reduction[State], axes: Axes, weights: Any = None) -> State:
        store, total = self.store, reduction.empty()
        size = pieces.PIECE_BYTES if store.values is None else pieces.MAPPED_PIECE_BYTES
        size = min(size // store.dtype.itemsize, store.max_values)
        if store.stays_in_cache:  # if that leaves few merges for each value
            features = math.prod(feature_shape(self.shape, axes))
            size = min(size, max(CACHED_PIECE_VALUES, 1024 * features))
        if weights is not None:
            size = min(size, WEIGHTED_PIECE_VALUES)
        boxes = Boxes(self.shape, store.chunks, store.order, size)
        for box in boxes.shown(self.progress, "statistics"):
            if not reduction.wants(positions := features_in(box, self.shape, axes)):
                continue
            own = None if weights is None else np.asarray(weights[tuple(box[a] for a in axes)])
            piece = Piece(store.read(box), axes, own, positions, get_num_threads)
            total = reduction.merge(total, reduction.of(piece))
        return total

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        return StoreWriter(self.store, task, out, dtype, self.progress)

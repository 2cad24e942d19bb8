"""Reading and writing pieces of NumPy arrays, memory maps, HDF5 datasets and Zarr arrays."""

import math
from typing import Any

import numpy as np

from .. import _arrays
from .._engine import Array, Shape, Values
from .._extras import is_instance
from .pieces import Piece, shape_of


class Store:
    def __init__(self, array: Any) -> None:
        self.array = array
        self.is_hdf5 = is_instance(array, "h5py", "Dataset")
        self.values: Values | None = None  # set where pieces are views
        if self.is_hdf5 or is_instance(array, "zarr", "Array"):
            if self.is_hdf5 and not array:
                raise ValueError("the HDF5 dataset's file is closed: open it again")
            self.shape: Shape = tuple(array.shape or ())
            self.dtype = np.dtype(array.dtype)
            _arrays.check_dtype(self.dtype)
            self.chunks: Shape = array.chunks or (1,) * len(self.shape)
            self.order = list(reversed(range(len(self.shape))))  # innermost axis first
        else:
            self.values = _arrays.as_values(array)
            data = self.values.data
            self.shape, self.dtype, self.chunks = data.shape, data.dtype, (1,) * data.ndim
            self.order = sorted(range(data.ndim), key=lambda axis: abs(data.strides[axis]))
        self._buffer: Array = np.empty(0, self.dtype)

    @property
    def write_unit(self) -> Shape:
        """Writing part of a Zarr shard rewrites all of it."""
        return getattr(self.array, "shards", None) or self.chunks

    @property
    def writable(self) -> bool:
        return bool(self.array.file.mode != "r" if self.is_hdf5 else not self.array.read_only)

    def read(self, piece: Piece) -> Values:
        """The values are good until the next read."""
        if self.values is not None:
            return self.values.part(piece)
        if not self.is_hdf5:
            return Values(np.asarray(self.array[piece]))
        size = math.prod(shape := shape_of(piece))
        if self._buffer.size < size:
            self._buffer = np.empty(size, self.dtype)
        data = self._buffer[:size].reshape(shape)
        self.array.read_direct(data, piece)
        return Values(data)

    def write(self, piece: Piece, data: Array) -> None:
        if self.values is not None:
            self.values.data[piece] = data
        else:
            self.array[piece] = data
            if self.is_hdf5:
                self.array.flush()  # or a failure would surface in some later piece

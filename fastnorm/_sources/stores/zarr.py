"""Zarr arrays as stores."""

import os
import sys
from typing import Any

import numpy as np

from ..._core.pieces import Values
from ..._core.types import Region
from ..._inputs import checks
from .places import ZARR_KEY, Place
from .store import Store, refuse_lossy

# The names of lossy codecs' classes begin with these, in lower case.
_LOSSY_CODECS = (
    *("quantize", "fixedscaleoffset", "scaleoffset", "castvalue", "bitround", "astype", "delta"),
    *("categorize", "packbits", "zfp", "sz", "sperr", "lerc", "jpeg"),
)


class ZarrStore(Store):
    keeps_nan_bits = False  # Zarr does not store a chunk that has only its fill value

    def __init__(self, array: Any) -> None:
        try:
            super().__init__(array, array.chunks)
            # Writing part of a shard rewrites all of it.
            self.write_unit = array.shards or self.chunks
        except NotImplementedError:
            raise ValueError(
                "the Zarr array has chunks of several sizes (a rectilinear grid): pass "
                "dask.array.from_zarr(X), or copy it to a regular grid"
            ) from None
        self.load_encoding()

    @staticmethod
    def find_place(array: Any) -> Place | None:
        storage, backend = sys.modules["zarr"].storage, _backend_of(array)
        protocol = backend.fs.protocol if isinstance(backend, storage.FsspecStore) else ()
        if isinstance(backend, storage.MemoryStore) or "memory" in protocol:
            return None
        if isinstance(backend, storage.LocalStore):
            path = os.path.realpath(backend.root / array.path)
        elif "file" in protocol:  # Dask opens a local path in this way
            path = os.path.realpath(f"{backend.path}/{array.path}")
        else:
            path = str(array.store_path)
        return Place(path, ZARR_KEY, "the Zarr array")

    def read(self, region: Region) -> Values:
        return self.encoding.decoded(np.asarray(self.array[region]))

    def check_as_out(self, source: Store) -> None:
        super().check_as_out(source)
        checks.check_writable(not self.array.read_only)
        for codec in (*self.array.filters, self.array.serializer, *self.array.compressors):
            if type(codec).__name__.lower().startswith(_LOSSY_CODECS):
                refuse_lossy(f"its codec {type(codec).__name__}")

    def danger_in_place(self, path: str) -> str | None:
        backend = _backend_of(self.array)
        if isinstance(backend, sys.modules["zarr"].storage.LocalStore):
            return None  # it replaces each chunk's file atomically
        return f"its store is a {type(backend).__name__}, and not a folder opened by its plain path"


def _backend_of(array: Any) -> Any:
    """Return what Zarr calls the array's store, without any wrapper that caches or logs."""
    backend = array.store
    while isinstance(backend, sys.modules["zarr"].storage.WrapperStore):
        backend = backend._store
    return backend

"""What lies behind a Zarr array."""

import os
import sys
from typing import Any


def unwrapped_store(array: Any) -> Any:
    """Its store, without any wrapper that caches or logs."""
    store = array.store
    while isinstance(store, sys.modules["zarr"].storage.WrapperStore):
        store = store._store
    return store


def path_of(array: Any) -> str | None:
    """Its folder, or the address of one that is not local. It is None for an array in memory."""
    storage, store = sys.modules["zarr"].storage, unwrapped_store(array)
    protocol = store.fs.protocol if isinstance(store, storage.FsspecStore) else ()
    if isinstance(store, storage.MemoryStore) or "memory" in protocol:
        return None
    if isinstance(store, storage.LocalStore):
        return os.path.realpath(str(store.root / array.path))
    if "file" in protocol:  # Dask opens a local path in this way
        return os.path.realpath(f"{store.path}/{array.path}")
    return str(array.store_path)


def danger_in_place(array: Any) -> str | None:
    store = unwrapped_store(array)
    if isinstance(store, sys.modules["zarr"].storage.LocalStore):
        return None  # it replaces each chunk's file in one step
    return f"its store is a {type(store).__name__}, and not a folder opened by its plain path"

"""Finds the store of an array, and its place on disk, by the library that it comes from."""

from typing import Any

import numpy as np

from ..._inputs import arrays
from ..._inputs.kinds import Kind, check_library, kind_of
from .hdf5 import HDF5Store, virtual_sources
from .memmap import ArrayStore
from .netcdf import NetCDFStore
from .places import Place
from .store import Store
from .zarr import ZarrStore

_STORE_CLASSES = {Kind.HDF5: HDF5Store, Kind.NETCDF: NetCDFStore, Kind.ZARR: ZarrStore}


def open_store(array: Any) -> Store:
    kind = kind_of(array)
    check_library(kind)
    if kind is Kind.DASK:
        return Store(array, array.chunksize)
    if kind is Kind.MEMMAP:
        return ArrayStore(arrays.as_values(array))
    return _STORE_CLASSES[kind](array)


def place_of(array: Any) -> Place | None:
    """Return where the array's values lie on disk, or None if they are in memory."""
    if array is None:
        return None
    if isinstance(array, np.ndarray):
        return None if array.base is None else ArrayStore.find_place(array)
    kind = kind_of(array)
    if kind in (Kind.XARRAY, Kind.SPARSE):
        return place_of(getattr(array, "data", None))
    return _STORE_CLASSES.get(kind, Store).find_place(array)


def places_read_by(data: Any) -> list[Place]:
    """Return the data's own place, and those from which it is known to take its values."""
    places = [place] if (place := place_of(data)) else []
    if isinstance(data, np.ndarray):
        return places
    kind = kind_of(data)
    if kind is Kind.HDF5:
        places += virtual_sources(data)
    elif kind is Kind.XARRAY:
        if isinstance(path := data.encoding.get("source"), str):
            places.append(Place.named(path, f"/{data.name}"))
        if kind_of(data.data) is Kind.DASK:
            places += places_read_by(data.data)
    elif kind is Kind.DASK:
        # Dask's from_array and from_zarr put their argument into the graph under such a name.
        for name in getattr(data.dask, "layers", ()):
            if name.startswith("original-"):
                places += places_read_by(data.dask.get(name))
    return places

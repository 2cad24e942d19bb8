"""Finds which part of which file an array is, and so where its record belongs."""

import os
import re
import zlib
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..._core.types import Array
from ..._inputs import checks
from ..._inputs.kinds import Kind, kind_of
from ..stores import hdf5, netcdf, zarr
from ..stores.interrupts import ctrl_c_held

JOURNAL = "fastnorm-journal"
_ZARR_KEY = "array"
_KEY = re.compile(r"array|named_\w+|mapped_\d+_\d+_[\dx]*_[-\dx]*")


class Place(NamedTuple):
    """A stored array. One file can hold several, and each has a record of its own."""

    path: str  # of the file, or of a Zarr array's folder
    key: str  # the record's name; two keys are enough to tell whether their arrays overlap
    part: str  # how a message names the array within its file
    is_private: bool = False  # as a copy-on-write map is: writes to it never reach the file

    @property
    def journal(self) -> str:
        """The folder of the file's records. It exists only while there are any."""
        if self.key == _ZARR_KEY:  # inside, so that it is copied and removed with the array
            return os.path.join(self.path, JOURNAL)
        return f"{self.path}.{JOURNAL}"

    @property
    def title(self) -> str:
        return f"{self.part} {self.path}"

    @property
    def record(self) -> str:
        return os.path.join(self.journal, self.key)

    def overlaps(self, other: "Place") -> bool:
        is_one_file = checks.file_identity(self.path) == checks.file_identity(other.path)
        return is_one_file and _keys_overlap(self.key, other.key)

    def rival_records(self) -> list[str]:
        """The paths of the records that cover any of its values, or will once they are written."""
        try:
            names = os.listdir(self.journal) if os.path.isdir(self.journal) else []
        except FileNotFoundError:  # the last run has just ended
            return []
        keys = {name.partition(".")[0] for name in names}
        rivals = [key for key in keys if _KEY.fullmatch(key) and _keys_overlap(key, self.key)]
        return [os.path.join(self.journal, key) for key in sorted(rivals)]


def place_of(array: Any) -> Place | None:
    """Where the array keeps its values. It is None for one in memory."""
    if isinstance(array, np.ndarray):
        return None if array.base is None else _mapped_place(array)
    if array is None:
        return None
    kind = kind_of(array)
    if kind is Kind.XARRAY:
        return place_of(array.data)
    if kind is Kind.SPARSE:
        return place_of(getattr(array, "data", None))
    if kind is Kind.HDF5:
        with ctrl_c_held():
            return _hdf5_place(array)
    if kind is Kind.NETCDF and netcdf.is_open(array):
        group = array.group()
        return _named_place(group.filepath(), f"{group.path.rstrip('/')}/{array.name}")
    if kind is Kind.ZARR and (path := zarr.path_of(array)):
        return Place(path, _ZARR_KEY, "the Zarr array")
    return None


def places_read_by(data: Any) -> list[Place]:
    """The data's own place, and those from which it is known to take its values."""
    places = [place] if (place := place_of(data)) else []
    if isinstance(data, np.ndarray):
        return places
    kind = kind_of(data)
    if kind is Kind.HDF5:
        with ctrl_c_held():
            sources = list(hdf5.virtual_sources(data)) if data else []
        places += [_named_place(path, "/" + name.lstrip("/")) for path, name in sources]
    elif kind is Kind.XARRAY:
        if isinstance(path := data.encoding.get("source"), str):
            places.append(_named_place(path, f"/{data.name}"))
        if kind_of(data.data) is Kind.DASK:
            places += places_read_by(data.data)
    elif kind is Kind.DASK:
        # Dask's from_array and from_zarr put their argument into the graph under such a name.
        for name in getattr(data.dask, "layers", ()):
            if name.startswith("original-"):
                places += places_read_by(data.dask.get(name))
    return places


def _mapped_place(array: Array) -> Place | None:
    if (mapping := checks.mapping_of(array)) is None or array.size == 0:
        return None
    root, offset = mapping
    shape, strides = ("x".join(map(str, numbers)) for numbers in (array.shape, array.strides))
    path = os.path.realpath(str(root.filename))
    key = f"mapped_{offset}_{array.itemsize}_{shape}_{strides}"
    part = f"the array of shape {array.shape} at byte {offset} of"
    return Place(path, key, part, is_private=root.mode == "c")


def _named_place(path: str, name: str | None) -> Place:
    # A name may be too long for a file, or differ from another only in case.
    key = f"named_{zlib.crc32(ascii(name).encode()):08x}"
    return Place(os.path.realpath(path), key, f"{name!r} in")


def _hdf5_place(dataset: Any) -> Place | None:
    """A dataset can have several names, so its key also has its address in the file."""
    if not dataset or (path := hdf5.path_of(dataset)) is None:
        return None
    named = _named_place(path, dataset.name)
    for record in named.rival_records():  # h5repack gives a dataset another address
        if (key := os.path.basename(record)).startswith(f"{named.key}_at"):
            return named._replace(key=key)
    return named._replace(key=f"{named.key}_at{hdf5.address_of(dataset)}")


def _keys_overlap(first: str, second: str) -> bool:
    kind, *parts = first.split("_")
    other_kind, *other_parts = second.split("_")
    if first == second or kind != other_kind:  # a map of an HDF5 file might cover any dataset
        return True
    if kind == "named":
        return not set(parts).isdisjoint(other_parts)
    return checks.share_memory(_outline(*parts), _outline(*other_parts))


def _outline(offset: str, itemsize: str, shape: str, strides: str) -> Array:
    """An array whose addresses stand for positions in the file. It must never be read."""
    interface = {
        "version": 3,
        "data": (int(offset) + 1, True),  # NumPy takes address 0 for no data
        "typestr": f"|V{itemsize}",
        "shape": tuple(int(size) for size in shape.split("x") if size),
        "strides": tuple(int(stride) for stride in strides.split("x") if stride),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))

"""h5py's datasets as stores.

Ctrl-C is deferred around calls to h5py, which can lose it in the callback of a weak reference.
"""

import math
import os
import sys
from typing import Any

import numpy as np

from ..._core.pieces import Values
from ..._core.types import Array, Region
from ..._inputs import checks
from ..._inputs.overlap import file_identity
from .interrupts import ctrl_c_deferred
from .places import Place
from .regions import shape_of
from .store import Store, refuse_lossy

UNSAFE_FILTERS = "its chunks are compressed or have checksums, and HDF5 cannot rewrite those safely"

# The keys are the numbers in The HDF Group's register of filters.
_LOSSY_FILTERS = {6: "scaleoffset", 32013: "ZFP", 32017: "SZ", 32019: "JPEG", 32022: "BitGroom"}
_LOSSY_FILTERS |= {32023: "Granular BitRound", 32024: "SZ3", 32028: "SPERR"}


class HDF5Store(Store):
    copies_writes = stays_in_cache = True

    @ctrl_c_deferred()
    def __init__(self, array: Any) -> None:
        if not array:
            raise ValueError("the HDF5 dataset's file is closed: open it again")
        super().__init__(array, array.chunks)
        self.buffer: Array = np.empty(0, self.dtype)
        self.load_encoding()
        h5d, properties = sys.modules["h5py"].h5d, array.id.get_create_plist()
        self.filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
        # In these cases, a read leaves the buffer as it was wherever the dataset has no values.
        self.leaves_gaps = (
            properties.get_fill_time() == h5d.FILL_TIME_NEVER
            or properties.fill_value_defined() == h5d.FILL_VALUE_UNDEFINED
            or array.is_virtual
        )

    @staticmethod
    @ctrl_c_deferred()
    def find_place(array: Any) -> Place | None:
        if not array or (path := _path_of(array)) is None:
            return None
        place = Place.named(path, array.name)
        # A dataset can have several names, so its key also has its address in the file. h5repack
        # changes that address, so an existing record of the same name keeps its key.
        prefix = f"{place.key}_at"
        for key in map(os.path.basename, place.overlapping_records()):
            if key.startswith(prefix):
                return place._replace(key=key)
        address = sys.modules["h5py"].h5g.get_objinfo(array.id).objno[0]
        return place._replace(key=f"{prefix}{address}")

    def read(self, region: Region) -> Values:
        shape = shape_of(region)
        size = math.prod(shape)
        if self.buffer.size < size:
            self.buffer = np.empty(size, self.buffer.dtype)
        data = self.buffer[:size].reshape(shape)
        if self.leaves_gaps:
            data[...] = 0  # as h5py's own slicing does
        with ctrl_c_deferred():
            self.array.read_direct(data, region)
        return self.encoding.decoded(data)

    def write(self, region: Region, values: Values) -> None:
        self.array[region] = values.data
        self.array.flush()  # so that an error is raised for this region, and not for a later one

    @ctrl_c_deferred()
    def flush(self) -> None:
        self.array.file.flush()

    @ctrl_c_deferred()
    def check_as_out(self, source: Store) -> None:
        super().check_as_out(source)
        array = self.array
        checks.check_writable(array.file.mode != "r")
        for number in self.filters:
            if number in _LOSSY_FILTERS:
                refuse_lossy(f"its filter {_LOSSY_FILTERS[number]}")
        if array.id.get_type().get_precision() < 8 * array.dtype.itemsize:
            refuse_lossy("its reduced precision")
        if array.is_virtual:
            refuse_lossy(
                "its sources, which may be missing, narrower or mapped twice, as it is virtual"
            )
        if isinstance(source, HDF5Store):
            files = [file_identity(place.path) for place in virtual_sources(source.array)]
            if files and file_identity(os.path.realpath(array.file.filename)) in files:
                raise ValueError(
                    "out may overlap the data, which is a virtual dataset that maps out's file: "
                    "write to another file"
                )

    @ctrl_c_deferred()
    def danger_in_place(self, path: str) -> str | None:
        # HDF5 has no journal of its own, so a write is safe only if it changes nothing but values.
        h5py, driver = sys.modules["h5py"], self.array.file.driver
        if driver not in ("sec2", "stdio", "direct", "windows"):
            return f"its file is opened with the driver {driver!r}"
        if set(self.filters) - {h5py.h5z.FILTER_SHUFFLE}:
            return UNSAFE_FILTERS
        if self.array.id.get_space_status() == h5py.h5d.SPACE_STATUS_PART_ALLOCATED:
            return "some of its chunks were never written, and adding them changes HDF5's own index"
        return super().danger_in_place(path)


def _path_of(dataset: Any) -> str | None:
    """Return the name by which the dataset's file was opened, or None if it is in memory."""
    h5py = sys.modules["h5py"]
    name = os.fsdecode(h5py.h5f.get_name(dataset.id))
    access = h5py.h5i.get_file_id(dataset.id).get_access_plist()
    if access.get_driver() == h5py.h5fd.CORE:
        _, has_backing_store = access.get_fapl_core()
        return name if has_backing_store else None
    return None if name.startswith("<_io.BytesIO") else name  # h5py's name is the object's repr


@ctrl_c_deferred()
def virtual_sources(dataset: Any) -> list[Place]:
    """Return the places that the dataset may read from, if it is virtual."""
    if not dataset or not dataset.is_virtual:
        return []
    places, home = [], os.path.abspath(dataset.file.filename)
    for source in dataset.virtual_sources():
        name = home if source.file_name == "." else source.file_name
        for path in (name, os.path.join(os.path.dirname(home), name)):  # HDF5 looks in both
            places.append(Place.named(path, "/" + source.dset_name.lstrip("/")))
    return places

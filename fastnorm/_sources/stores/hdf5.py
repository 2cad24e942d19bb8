"""What an HDF5 dataset's creation properties say about reading and writing it."""

import os
import sys
from collections.abc import Iterator
from typing import Any

from ..._inputs.checks import file_identity

FILTERED = "its chunks are compressed or have checksums, and HDF5 cannot rewrite those safely"

# By their numbers in The HDF Group's register of filters.
_LOSSY_FILTERS = {6: "scaleoffset", 32013: "ZFP", 32017: "SZ", 32019: "JPEG", 32022: "BitGroom"}
_LOSSY_FILTERS |= {32023: "Granular BitRound", 32024: "SZ3", 32028: "SPERR"}


def leaves_gaps(dataset: Any) -> bool:
    """Whether a read leaves the buffer as it was where nothing has been written."""
    h5d, properties = sys.modules["h5py"].h5d, dataset.id.get_create_plist()
    return bool(
        properties.get_fill_time() == h5d.FILL_TIME_NEVER
        or properties.fill_value_defined() == h5d.FILL_VALUE_UNDEFINED
        or dataset.is_virtual
    )


def _filter_numbers(dataset: Any) -> list[int]:
    properties = dataset.id.get_create_plist()
    return [properties.get_filter(index)[0] for index in range(properties.get_nfilters())]


def loss_in(dataset: Any) -> str | None:
    for number in _filter_numbers(dataset):
        if name := _LOSSY_FILTERS.get(number):
            return f"its filter {name}"
    if dataset.id.get_type().get_precision() < 8 * dataset.dtype.itemsize:
        return "its reduced precision"
    if dataset.is_virtual:
        return "its sources, which may be missing, narrower or mapped twice, as it is virtual"
    return None


def path_of(dataset: Any) -> str | None:
    """The name by which its file was opened. It is None for a file that lives in memory."""
    h5py = sys.modules["h5py"]
    name = os.fsdecode(h5py.h5f.get_name(dataset.id))
    access = h5py.h5i.get_file_id(dataset.id).get_access_plist()
    if access.get_driver() == h5py.h5fd.CORE:
        _, has_backing_store = access.get_fapl_core()
        return name if has_backing_store else None
    return None if name.startswith("<_io.BytesIO") else name  # h5py names a file object so


def address_of(dataset: Any) -> int:
    return int(sys.modules["h5py"].h5g.get_objinfo(dataset.id).objno[0])


def danger_in_place(dataset: Any) -> str | None:
    """HDF5 has no journal of its own, so only a write that leaves its structures alone is safe."""
    h5py = sys.modules["h5py"]
    if (driver := dataset.file.driver) not in ("sec2", "stdio", "direct", "windows"):
        return f"its file is opened with the driver {driver!r}"
    if set(_filter_numbers(dataset)) - {h5py.h5z.FILTER_SHUFFLE}:
        return FILTERED
    if dataset.id.get_space_status() == h5py.h5d.SPACE_STATUS_PART_ALLOCATED:
        return "some of its chunks were never written, and adding them changes HDF5's own index"
    return None


def virtual_sources(dataset: Any) -> Iterator[tuple[str, str]]:
    """The paths of the files that a virtual dataset may read, each with the name of a dataset."""
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        own = os.path.abspath(dataset.file.filename)
        name = own if source.file_name == "." else source.file_name
        for path in (name, os.path.join(os.path.dirname(own), name)):  # HDF5 looks in both places
            yield path, source.dset_name


def check_apart(out: Any, source: Any) -> None:
    """A virtual dataset may read from anywhere in the files that it maps."""
    for path, _ in virtual_sources(source):
        if file_identity(out.file.filename) == file_identity(path):
            raise ValueError(
                "out may overlap the data, which is a virtual dataset that maps out's file: "
                "write to another file"
            )

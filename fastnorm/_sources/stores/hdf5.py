"""What an HDF5 dataset's creation properties say about reading and writing it."""

import os
import sys
from typing import Any

from ..._inputs.checks import file_identity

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


def loss_in(dataset: Any) -> str | None:
    properties = dataset.id.get_create_plist()
    for index in range(properties.get_nfilters()):
        if name := _LOSSY_FILTERS.get(properties.get_filter(index)[0]):
            return f"its filter {name}"
    if dataset.id.get_type().get_precision() < 8 * dataset.dtype.itemsize:
        return "its reduced precision"
    if dataset.is_virtual:
        return "its sources, which may be missing, narrower or mapped twice, as it is virtual"
    return None


def check_apart(out: Any, source: Any) -> None:
    """A virtual dataset may read from anywhere in the files that it maps."""
    own = os.path.abspath(source.file.filename)
    for each in source.virtual_sources() if source.is_virtual else ():
        name = own if each.file_name == "." else each.file_name
        paths = [name, os.path.join(os.path.dirname(own), name)]  # HDF5 looks in both places
        if file_identity(out.file.filename) in map(file_identity, paths):
            raise ValueError(
                "out may overlap the data, which is a virtual dataset that maps out's file: "
                "write to another file"
            )

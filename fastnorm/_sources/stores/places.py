"""The place of a stored array: which part of which file it is.

A place has a key, which is also the name of its record in the journal. Two keys are enough to tell
whether their arrays overlap. A key has one of three forms:

    array                                          a Zarr array, which has a folder to itself
    named_<checksum of its name>[_at<address>]     a netCDF variable or an HDF5 dataset
    mapped_<offset>_<itemsize>_<shape>_<strides>   a view of a memory map
"""

import os
import re
import zlib
from typing import NamedTuple

from ..._core.types import Array
from ..._inputs.overlap import file_identity, outline_in_file, share_memory

JOURNAL_FOLDER = "fastnorm-journal"
ZARR_KEY = "array"
_KEY = re.compile(r"array|named_\w+|mapped_\d+_\d+_[\dx]*_[-\dx]*")


class Place(NamedTuple):
    path: str  # of the file, or of a Zarr array's folder
    key: str
    part: str  # what a message says before the path, to name the array within its file
    is_private: bool = False  # whether it is a copy-on-write map, whose writes stay in memory

    @classmethod
    def named(cls, path: str, name: str | None) -> "Place":
        # The name itself may be too long for a file name, or differ from another only in case.
        key = f"named_{zlib.crc32(ascii(name).encode()):08x}"
        return cls(os.path.realpath(path), key, f"{name!r} in")

    def __str__(self) -> str:
        return f"{self.part} {self.path}"

    @property
    def journal(self) -> str:
        """The folder of the file's records, which exists only while there are any."""
        if self.key == ZARR_KEY:  # inside the array, so that it is copied and removed with it
            return os.path.join(self.path, JOURNAL_FOLDER)
        return f"{self.path}.{JOURNAL_FOLDER}"

    @property
    def record(self) -> str:
        return os.path.join(self.journal, self.key)

    def overlaps(self, other: "Place") -> bool:
        is_same_file = file_identity(self.path) == file_identity(other.path)
        return is_same_file and _keys_overlap(self.key, other.key)

    def overlapping_records(self) -> list[str]:
        """Return the paths of the records that cover any of its values, written yet or not."""
        try:
            names = os.listdir(self.journal) if os.path.isdir(self.journal) else []
        except FileNotFoundError:  # the last in-place call has just ended
            return []
        keys = {name.partition(".")[0] for name in names}  # a lock or a draft has a suffix
        overlapping = [key for key in keys if _KEY.fullmatch(key) and _keys_overlap(key, self.key)]
        return [os.path.join(self.journal, key) for key in sorted(overlapping)]


def _keys_overlap(first: str, second: str) -> bool:
    form, *fields = first.split("_")
    other_form, *other_fields = second.split("_")
    if first == second or form != other_form:  # a map of an HDF5 file might cover any dataset
        return True
    if form == "named":
        return not set(fields).isdisjoint(other_fields)
    return share_memory(_outline_from_key(*fields), _outline_from_key(*other_fields))


def _outline_from_key(offset: str, itemsize: str, shape: str, strides: str) -> Array:
    sizes = tuple(int(size) for size in shape.split("x") if size)
    steps = tuple(int(stride) for stride in strides.split("x") if stride)
    return outline_in_file(int(offset), int(itemsize), sizes, steps)

"""The base class of all stores."""

import math
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from ..._core.pieces import Values
from ..._core.types import Array, Region, Shape
from ..._inputs import arrays, checks
from ..._inputs.encoding import Encoding
from .interrupts import ctrl_c_deferred
from .places import Place

MAX_CHUNKS = 1024  # in one piece, as the libraries spend kilobytes on each chunk, however small


class Store:
    """An array that is read and written by slicing. A subclass adds what its library needs."""

    values: Values | None = None  # the whole array, if its regions are views of that
    encoding = Encoding()
    copies_writes = False  # if not, it may keep the array that it is given, so none is reused
    takes_masks = False
    keeps_nan_bits = True  # if not, a missing value may be read back as a different NaN
    stays_in_cache = False  # whether it reads so quickly that pieces should fit the CPU's cache

    def __init__(self, array: Any, chunks: Shape | None = None, dtype: Any = None) -> None:
        self.array = array
        self.shape: Shape = tuple(array.shape or ())
        self.dtype = np.dtype(array.dtype if dtype is None else dtype)
        checks.check_dtype(self.dtype)
        self.chunks = self.write_unit = chunks or (1,) * len(self.shape)
        self.max_values = MAX_CHUNKS * math.prod(chunks) if chunks else sys.maxsize
        self.order = list(reversed(range(len(self.shape))))  # the axes, innermost first

    @staticmethod
    def find_place(array: Any) -> Place | None:
        """Return where an array of this library lies on disk, or None if it is in memory."""
        return None

    def load_encoding(self) -> None:
        """Read the array's fill values and packing. `dtype` becomes that of decoded values."""
        self.encoding = Encoding.of(self.array)
        self.dtype = self.encoding.decoded(np.empty(0, self.dtype)).data.dtype

    def read(self, region: Region) -> Values:
        """Return the values of a region. The next read may overwrite them."""
        return arrays.values_of(arrays.as_array(self.array[region]))

    def write(self, region: Region, values: Values) -> None:
        self.array[region] = values.data

    def flush(self) -> None:
        """Pass the writes that the library has buffered on to the operating system."""

    def check_as_out(self, source: "Store") -> None:
        """Raise unless the store will give back what is written, and leave `source` readable."""
        if self.encoding.is_packed:
            refuse_lossy("its attribute scale_factor or add_offset, by which it is packed")

    def danger_in_place(self, path: str) -> str | None:
        """Return why a record beside `path` could not repair an interrupted write, if so."""
        if _is_open_in_this_process(path):
            return None
        return (
            "the file that is open is not found at that path, so no record can be put beside it. "
            "It may have been moved or deleted, or opened by a relative path from another folder"
        )

    def read_back(self, region: Region) -> Array:
        """Return what was written to a region, in its normal form, without using a buffer."""
        with ctrl_c_deferred():
            values = Store.read(self, region)
        return self.normal_form(values)

    def normal_form(self, values: Values) -> Array:
        """Return the values in a form that has the same bits before and after being stored."""
        data = values.data.astype(self.dtype, copy=False)
        with np.errstate(invalid="ignore"):  # the maximum finds a NaN without a temporary array
            if self.keeps_nan_bits or (values.mask is None and not np.isnan(data.max())):
                return data
        missing = np.isnan(data)
        if values.mask is not None:
            missing |= values.mask
        return np.where(missing, self.dtype.type(np.nan), data).astype(self.dtype, copy=False)


def refuse_lossy(cause: str) -> NoReturn:
    raise TypeError(
        f"out would not give back what is written to it, because of {cause}: "
        "write to a store without that"
    )


def _is_open_in_this_process(path: str) -> bool:
    if not os.path.exists(path):
        return False
    if sys.platform not in ("linux", "darwin"):  # other systems do not list the open files
        return True
    status = os.stat(path)
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):  # it may have been closed since
            if os.path.samestat(status, os.fstat(int(descriptor))):
                return True
    return False

"""Reading and writing regions of a store. Each class knows its library's habits."""

import math
import os
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from ..._core.pieces import Values
from ..._core.types import Array, Region, Shape
from ..._inputs import arrays, checks
from ..._inputs.encoding import Encoding
from ..._inputs.kinds import Kind, check_library, kind_of
from . import hdf5, netcdf, zarr
from .interrupts import ctrl_c_held
from .regions import PIECE_BYTES, shape_of

MAX_CHUNKS = 1024  # in a piece: the libraries spend kilobytes on each, however small it is

_LOSSY_CODECS = (
    *("quantize", "fixedscaleoffset", "scaleoffset", "castvalue", "bitround", "astype", "delta"),
    *("categorize", "packbits", "zfp", "sz", "sperr", "lerc", "jpeg"),
)


class Store:
    """An array that is read and written by slicing. A subclass adds what its library needs."""

    values: Values | None = None  # set where regions are views
    copies_writes = False  # if not, it may hold on to what it is given, so buffers are not reused
    takes_masks = False
    keeps_nan_bits = True  # if not, a missing value may be read back as another NaN
    encoding = Encoding()
    stays_in_cache = False  # whether it reads so quickly that pieces should fit the CPU's cache

    def __init__(self, array: Any, chunks: Shape | None = None, dtype: Any = None) -> None:
        self.array = array
        self.shape: Shape = tuple(array.shape or ())
        self.dtype = np.dtype(array.dtype if dtype is None else dtype)
        checks.check_dtype(self.dtype)
        self.chunks = self.write_unit = chunks or (1,) * len(self.shape)
        self.max_values = MAX_CHUNKS * math.prod(chunks) if chunks else sys.maxsize
        self.order = list(reversed(range(len(self.shape))))  # innermost axis first

    def heed_attributes(self) -> None:
        self.encoding = Encoding.of(self.array)
        self.dtype = self.encoding.decoded(np.empty(0, self.dtype)).data.dtype

    def read(self, region: Region) -> Values:
        """The next read may overwrite these values."""
        return arrays.values_of(arrays.as_array(self.array[region]))

    def write(self, region: Region, values: Values) -> None:
        self.array[region] = values.data

    def check_as_out(self, source: "Store") -> None:
        """Raise unless the store will give back what is written, and leave `source` readable."""
        if self.encoding.is_packed:
            _refuse_lossy("its attribute scale_factor or add_offset, by which it is packed")

    def danger_in_place(self, path: str) -> str | None:
        """Why a record beside `path` could not make up for a write that is cut short."""
        if _is_open_here(path):
            return None
        return (
            "the file that is open is not found at that path, so no record can be put beside it. "
            "It may have been moved or deleted, or opened by a relative path from another folder"
        )

    def flush(self) -> None:
        """Hand all that the library holds back over to the system."""

    def read_undecoded(self, region: Region) -> Values:
        """What was written there. Unlike `read`, it keeps no buffer."""
        with ctrl_c_held():
            return arrays.values_of(arrays.as_array(self.array[region]))

    def normal_form(self, values: Values) -> Array:
        """Values that were written, or read back, in a form in which both have the same bits."""
        data = values.data.astype(self.dtype, copy=False)
        with np.errstate(invalid="ignore"):  # the maximum finds a NaN without a temporary array
            if self.keeps_nan_bits or (values.mask is None and not np.isnan(data.max())):
                return data
        missing = np.isnan(data)
        if values.mask is not None:
            missing |= values.mask
        return np.where(missing, self.dtype.type(np.nan), data).astype(self.dtype, copy=False)


def _is_open_here(path: str) -> bool:
    """Whether the path leads to a file that this process has open, as far as the system tells."""
    if not os.path.exists(path):
        return False
    if sys.platform not in ("linux", "darwin"):
        return True
    wanted = os.stat(path)
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):  # it has been closed since
            if os.path.samestat(wanted, os.fstat(int(descriptor))):
                return True
    return False


def _refuse_lossy(what: str) -> None:
    raise TypeError(
        f"out would not give back what is written to it, because of {what}: "
        "write to a store without that"
    )


class ArrayStore(Store):
    copies_writes = True
    values: Values

    def __init__(self, values: Values) -> None:
        super().__init__(values.data)
        self.values = values
        self.order.sort(key=lambda axis: abs(values.data.strides[axis]))

    def read(self, region: Region) -> Values:
        return self.values.part(region)

    def check_as_out(self, source: Store) -> None:
        checks.check_writable(self.array.flags.writeable)
        checks.check_apart(self.array, None if source.values is None else source.values.data)

    def flush(self) -> None:
        if mapping := checks.mapping_of(self.array):
            mapping[0].flush()


class HDF5Store(Store):
    copies_writes = stays_in_cache = True

    def __init__(self, array: Any) -> None:
        with ctrl_c_held():
            if not array:
                raise ValueError("the HDF5 dataset's file is closed: open it again")
            super().__init__(array, array.chunks)
            self.leaves_gaps = hdf5.leaves_gaps(array)
            self.buffer: Array = np.empty(0, self.dtype)
            self.heed_attributes()

    def read(self, region: Region) -> Values:
        size = math.prod(shape := shape_of(region))
        if self.buffer.size < size:
            self.buffer = np.empty(size, self.buffer.dtype)
        data = self.buffer[:size].reshape(shape)
        if self.leaves_gaps:
            data[...] = 0  # as h5py's own slicing does
        with ctrl_c_held():  # h5py would lose it, inside a weak reference's callback
            self.array.read_direct(data, region)
        return self.encoding.decoded(data)

    def write(self, region: Region, values: Values) -> None:
        self.array[region] = values.data
        self.array.flush()  # so that an error is raised for this region, and not a later one

    def check_as_out(self, source: Store) -> None:
        super().check_as_out(source)
        with ctrl_c_held():
            checks.check_writable(self.array.file.mode != "r")
            if loss := hdf5.loss_in(self.array):
                _refuse_lossy(loss)
            if isinstance(source, HDF5Store):
                hdf5.check_apart(self.array, source.array)

    def danger_in_place(self, path: str) -> str | None:
        with ctrl_c_held():
            return hdf5.danger_in_place(self.array) or super().danger_in_place(path)

    def flush(self) -> None:
        with ctrl_c_held():
            self.array.file.flush()


class ZarrStore(Store):
    keeps_nan_bits = False  # it does not store a chunk that has only its fill value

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
        self.heed_attributes()

    def read(self, region: Region) -> Values:
        return self.encoding.decoded(np.asarray(self.array[region]))

    def check_as_out(self, source: Store) -> None:
        super().check_as_out(source)
        array = self.array
        checks.check_writable(not array.read_only)
        for codec in (*array.filters, array.serializer, *array.compressors):
            if type(codec).__name__.lower().startswith(_LOSSY_CODECS):
                _refuse_lossy(f"its codec {type(codec).__name__}")

    def danger_in_place(self, path: str) -> str | None:
        return zarr.danger_in_place(self.array)


class NetCDFStore(Store):
    """Read through the variable's own slicing, which unpacks values and masks fill values."""

    copies_writes = takes_masks = True
    keeps_nan_bits = False
    last_read: Values

    def __init__(self, array: Any) -> None:
        if not netcdf.is_open(array):
            raise ValueError("the netCDF variable's file is closed: open it again")
        chunks = array.chunking()
        sample = array[(slice(0, 1),) * array.ndim] if array.size else array
        super().__init__(array, tuple(chunks) if isinstance(chunks, list) else None, sample.dtype)
        # Pieces of half the usual size make up for the one that `read` keeps.
        self.max_values = min(self.max_values, PIECE_BYTES // 2 // self.dtype.itemsize)
        self.encoding = encoding = Encoding.of(array)
        if (encoding.fills and not array.mask) or (encoding.is_packed and not array.scale):
            raise ValueError(
                "the netCDF variable has fill values or is packed, and would give its raw numbers: "
                "call its set_auto_maskandscale(True)"
            )

    def read(self, region: Region) -> Values:
        # netCDF4 allocates each piece twice. If both are freed at once, glibc gives their pages
        # back to the system, and the next read takes three times as long. So the last is kept.
        self.last_read = super().read(region)
        return self.last_read

    def write(self, region: Region, values: Values) -> None:
        data, mask = values
        if mask is not None and np.size(marks := getattr(self.array, "missing_value", 0)) > 1:
            data[mask] = np.ravel(marks)[0]  # netCDF4 refuses to choose one of several
        masked: Any = np.ma.MaskedArray(data, np.ma.nomask if mask is None else mask)
        for stored, part in netcdf.parts_to_write(self.array, region, mask):
            self.array[stored] = masked[(*part, ...)]
        self.flush()

    def flush(self) -> None:
        self.array.group().sync()

    def danger_in_place(self, path: str) -> str | None:
        if netcdf.has_unsafe_filters(self.array):
            return hdf5.FILTERED
        return super().danger_in_place(path)

    def check_as_out(self, source: Store) -> None:
        array = self.array
        names = {"scale_factor", "add_offset", "least_significant_digit"}
        names |= {"valid_range", "valid_min", "valid_max"}
        if found := sorted(names.intersection(array.ncattrs())):
            _refuse_lossy(f"its attribute {found[0]}, by which it is packed, rounded or masked")
        if array.group().data_model.startswith("NETCDF4") and array.quantization():
            _refuse_lossy("its significant_digits")


def open_store(array: Any) -> Store:
    check_library(kind := kind_of(array))
    if kind is Kind.DASK:
        return Store(array, array.chunksize)
    if kind is Kind.MEMMAP:
        return ArrayStore(arrays.as_values(array))
    return {Kind.HDF5: HDF5Store, Kind.ZARR: ZarrStore, Kind.NETCDF: NetCDFStore}[kind](array)

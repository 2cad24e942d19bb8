"""netCDF4's variables as stores. Their own slicing unpacks values and masks fill values."""

from typing import Any

import numpy as np

from ..._core.pieces import Values
from ..._core.types import Array, Region
from ..._inputs.encoding import Encoding
from .hdf5 import UNSAFE_FILTERS
from .places import Place
from .regions import PIECE_BYTES, Regions, shape_of
from .store import Store, refuse_lossy

_LOSSY_ATTRIBUTES = {"scale_factor", "add_offset", "least_significant_digit"}
_LOSSY_ATTRIBUTES |= {"valid_range", "valid_min", "valid_max"}


class NetCDFStore(Store):
    copies_writes = takes_masks = True
    keeps_nan_bits = False

    def __init__(self, array: Any) -> None:
        if not _is_open(array):
            raise ValueError("the netCDF variable's file is closed: open it again")
        chunks = array.chunking()
        self.is_chunked = isinstance(chunks, list)
        sample = array[(slice(0, 1),) * array.ndim] if array.size else array
        super().__init__(array, tuple(chunks) if self.is_chunked else None, sample.dtype)
        # Pieces have half the usual size, as `read` keeps the last one in memory.
        self.max_values = min(self.max_values, PIECE_BYTES // 2 // self.dtype.itemsize)
        self.encoding = encoding = Encoding.of(array)
        if (encoding.fills and not array.mask) or (encoding.is_packed and not array.scale):
            raise ValueError(
                "the netCDF variable has fill values or is packed, and would give its raw numbers: "
                "call its set_auto_maskandscale(True)"
            )

    @staticmethod
    def find_place(array: Any) -> Place | None:
        if not _is_open(array):
            return None
        group = array.group()
        return Place.named(group.filepath(), f"{group.path.rstrip('/')}/{array.name}")

    def read(self, region: Region) -> Values:
        # netCDF4 allocates each piece twice. If both are freed at once, glibc gives their pages
        # back to the system, and the next read has to fault them in again. So the last is kept.
        self.last_read = super().read(region)
        return self.last_read

    def write(self, region: Region, values: Values) -> None:
        data, mask = values
        missing_values = np.ravel(getattr(self.array, "missing_value", 0))
        if mask is not None and missing_values.size > 1:
            data[mask] = missing_values[0]  # netCDF4 refuses to choose one of several
        masked: Any = np.ma.MaskedArray(data, np.ma.nomask if mask is None else mask)
        for in_variable, in_region in self._parts_to_write(region, mask):
            self.array[in_variable] = masked[(*in_region, ...)]
        self.flush()

    def _parts_to_write(self, region: Region, mask: Array | None) -> list[tuple[Region, Region]]:
        """Return each part to write as slices of the variable, and as slices of the region.

        A chunk that is all missing and stays so is left out. It may never have been written, and
        adding it would change HDF5's own index, which a kill could leave broken."""
        whole = [(region, (slice(None),) * len(region))]
        if mask is None or not self.is_chunked:
            return whole
        chunks, parts = Regions(shape_of(region), self.chunks, self.order[::-1], 0), []
        for chunk in chunks:
            in_variable = tuple(
                slice(outer.start + inner.start, outer.start + inner.stop)
                for outer, inner in zip(region, chunk, strict=True)
            )
            if not mask[chunk].all() or np.ma.count(self.array[in_variable]):
                parts.append((in_variable, chunk))
        return whole if len(parts) == len(chunks) else parts

    def flush(self) -> None:
        self.array.group().sync()

    def check_as_out(self, source: Store) -> None:
        if names := _LOSSY_ATTRIBUTES.intersection(self.array.ncattrs()):
            refuse_lossy(f"its attribute {min(names)}, by which it is packed, rounded or masked")
        if self.array.group().data_model.startswith("NETCDF4") and self.array.quantization():
            refuse_lossy("its significant_digits")

    def danger_in_place(self, path: str) -> str | None:
        filters = {name for name, setting in (self.array.filters() or {}).items() if setting}
        # Shuffling alone leaves each chunk its size and its place in the file.
        return UNSAFE_FILTERS if filters - {"shuffle"} else super().danger_in_place(path)


def _is_open(variable: Any) -> bool:
    group = variable.group()
    while group.parent is not None:  # only the root group knows
        group = group.parent
    return bool(group.isopen())

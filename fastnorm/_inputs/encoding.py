"""Fill values and packing, as the attributes of a DataArray or a store give them (netCDF's CF)."""

import base64
from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import Values
from .._core.text import text_attribute
from .._core.types import Array
from .kinds import Kind, kind_of


class Encoding(NamedTuple):
    fills: tuple[Any, ...] = ()  # the numbers that stand for a missing value
    scale: float = 1.0  # a stored number stands for number * scale + offset
    offset: float = 0.0
    unsigned: np.dtype[Any] | None = None  # the true type of integers that are stored as signed
    units: str | None = None

    @classmethod
    def of(cls, array: Any) -> "Encoding":
        attrs, dtype = _attributes(array), array.dtype
        if not attrs:  # the commonest case, in which the rest would slow a small call
            return cls()

        def numbers(name: str) -> list[Any]:
            given = np.ravel(attrs[name]) if name in attrs and dtype.kind in "iuf" else np.empty(0)
            return list(given[~np.isnan(given)]) if given.dtype.kind in "iuf" else []

        fills = numbers("_FillValue") + numbers("missing_value")
        if dtype.kind == "f":  # 1e20 in float64 is not 1e20 in float32
            with np.errstate(over="ignore"):
                fills = list(np.array(fills, dtype))
        scales, offsets = set(numbers("scale_factor") or [1]), set(numbers("add_offset") or [0])
        if len(scales) > 1 or len(offsets) > 1:
            raise ValueError("the data has more than one scale_factor or add_offset: unpack it")
        is_unsigned = dtype.kind == "i" and text_attribute(attrs.get("_Unsigned")) == "true"
        unsigned = np.dtype(dtype.str.replace("i", "u")) if is_unsigned else None
        units = text_attribute(attrs.get("units"))
        return cls(tuple(fills), float(scales.pop()), float(offsets.pop()), unsigned, units)

    @property
    def is_packed(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @property
    def changes_values(self) -> bool:
        return bool(self.fills) or self.is_packed or self.unsigned is not None

    def decoded(self, stored: Array) -> Values:
        mask = np.isin(stored, self.fills) if self.fills else None
        data = stored if self.unsigned is None else stored.view(self.unsigned)
        data = data.astype(np.float64) * self.scale + self.offset if self.is_packed else data
        return Values(data, mask if mask is not None and mask.any() else None)

    def decoded_with_nan(self, stored: Array) -> Array:
        """Decode for xarray, which has no masks. It gives floats even if no value is missing."""
        data, mask = self.decoded(np.asarray(stored))
        data = data if data.dtype.kind == "f" else data.astype(np.float64)
        return data if mask is None else np.where(mask, data.dtype.type(np.nan), data)

    def avoid_fills(self, results: Array) -> None:
        """Change the last bit of each result that equals a fill value, lest it read as missing."""
        for fill in self.fills:
            results[results == fill] = np.nextafter(fill, results.dtype.type(np.inf))


def _attributes(array: Any) -> Any:
    """Return the array's attributes, with the fill value in the form that netCDF gives it."""
    kind = kind_of(array)
    if kind is not Kind.ZARR:
        return array.__dict__ if kind is Kind.NETCDF else array.attrs
    # xarray writes it as the array's own in Zarr's format 2, and a float as base64 in format 3.
    attrs = dict(array.attrs)
    if "_ARRAY_DIMENSIONS" in attrs and array.fill_value is not None:
        attrs.setdefault("_FillValue", array.fill_value)
    if isinstance(fill := attrs.get("_FillValue"), str) and fill.endswith("="):
        attrs["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8")
    return attrs

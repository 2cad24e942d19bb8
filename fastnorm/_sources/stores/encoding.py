"""What a stored array's attributes say of its values, by the CF conventions of netCDF."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core.pieces import Values
from ..._core.text import text_attribute
from ..._core.types import Array


class Encoding(NamedTuple):
    fills: tuple[Any, ...] = ()  # the numbers that stand for a missing value
    scale: float = 1.0  # this and the next unpack a stored number
    offset: float = 0.0
    units: str | None = None

    @classmethod
    def of(cls, attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> "Encoding":
        def numbers(name: str) -> list[Any]:
            found = np.ravel(attrs.get(name, []))
            return [*found[~np.isnan(found)]] if found.dtype.kind in "iuf" else []

        fills = numbers("_FillValue") + numbers("missing_value")
        if dtype.kind == "f":  # 1e20 in float64 is not 1e20 in float32
            with np.errstate(over="ignore"):
                fills = [*np.array(fills, dtype)]
        scale, offset = [*numbers("scale_factor"), 1][0], [*numbers("add_offset"), 0][0]
        return cls(tuple(fills), float(scale), float(offset), text_attribute(attrs.get("units")))

    @property
    def is_packed(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def decoded(self, stored: Array) -> Values:
        mask = np.isin(stored, self.fills) if self.fills else None
        data = stored.astype(np.float64) * self.scale + self.offset if self.is_packed else stored
        return Values(data, mask if mask is not None and mask.any() else None)

    def avoid_fills(self, results: Array) -> None:
        """A result that equals a fill value would read as missing, so it moves by its last bit."""
        for fill in self.fills:
            results[results == fill] = np.nextafter(fill, results.dtype.type(np.inf))


def zarr_attributes(array: Any) -> dict[str, Any]:
    """With the fill value as netCDF has it. xarray writes it as the array's own in format 2, and
    for floats in format 3 as the base64 of a float64."""
    attrs = dict(array.attrs)
    if "_ARRAY_DIMENSIONS" in attrs and array.fill_value is not None:
        attrs.setdefault("_FillValue", array.fill_value)
    if isinstance(fill := attrs.get("_FillValue"), str) and fill.endswith("="):
        attrs["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8")
    return attrs

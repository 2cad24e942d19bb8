"""What a netCDF variable's file says about reading and writing it."""

from typing import Any

import numpy as np

from ..._core.types import Array, Region
from .regions import Regions, shape_of


def is_open(variable: Any) -> bool:
    group = variable.group()
    while group.parent is not None:  # only the root group knows
        group = group.parent
    return bool(group.isopen())


def has_unsafe_filters(variable: Any) -> bool:
    """Shuffling alone leaves each chunk its size and its place."""
    used = {name for name, setting in (variable.filters() or {}).items() if setting}
    return bool(used - {"shuffle"})


def parts_to_write(
    variable: Any, region: Region, mask: Array | None
) -> list[tuple[Region, Region]]:
    """Each part as slices of the variable, and of the region. A chunk that is all missing, and
    stays so, is left out. It may never have been written, and adding it would change HDF5's own index,
    which a kill could leave broken."""
    shape, chunk_shape = shape_of(region), variable.chunking()
    whole = [(region, tuple(slice(0, size) for size in shape))]
    if mask is None or not isinstance(chunk_shape, list):
        return whole
    chunks, needed = Regions(shape, chunk_shape, range(len(shape)), 0), []
    for chunk in chunks:
        stored = _within(region, chunk)
        if not mask[chunk].all() or np.ma.count(variable[stored]):
            needed.append((stored, chunk))
    return whole if len(needed) == len(chunks) else needed


def _within(region: Region, part: Region) -> Region:
    pairs = zip(region, part, strict=True)
    return tuple(slice(whole.start + own.start, whole.start + own.stop) for whole, own in pairs)

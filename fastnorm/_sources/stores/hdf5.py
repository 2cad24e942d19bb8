"""What an HDF5 dataset's creation properties say about reading and writing it."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any, TypeAlias

from ..._inputs.checks import file_identity

# By their numbers in The HDF Group's register of filters.
_LOSSY_FILTERS = {6: "scaleoffset", 32013: "ZFP", 32017: "SZ", 32019: "JPEG", 32022: "BitGroom"}
_LOSSY_FILTERS |= {32023: "Granular BitRound", 32024: "SZ3", 32028: "SPERR"}

Bounds: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]] | None  # two corners; None for all


def leaves_gaps(dataset: Any) -> bool:
    """Whether a read leaves the buffer as it was where nothing has been written."""
    h5d, properties = sys.modules["h5py"].h5d, dataset.id.get_create_plist()
    return bool(
        properties.get_fill_time() == h5d.FILL_TIME_NEVER
        or properties.fill_value_defined() == h5d.FILL_VALUE_UNDEFINED
        or dataset.is_virtual
    )


def loss_in(dataset: Any) -> str | None:
    h5py, properties = sys.modules["h5py"], dataset.id.get_create_plist()
    for index in range(properties.get_nfilters()):
        if name := _LOSSY_FILTERS.get(properties.get_filter(index)[0]):
            return f"its filter {name}"
    if dataset.id.get_type().get_precision() < 8 * dataset.dtype.itemsize:
        return "its reduced precision"
    if not dataset.is_virtual:
        return None
    maps = dataset.virtual_sources()
    if sum(each.vspace.get_select_npoints() for each in maps) < dataset.size:
        return "the parts of it that map to no source"
    for path, name in {(_path_of(dataset, each.file_name), each.dset_name) for each in maps}:
        if path == dataset.file.filename and isinstance(
            held := dataset.file.get(name), h5py.Dataset
        ):
            if held.dtype.kind != "f" or held.dtype.itemsize < dataset.dtype.itemsize:
                return f"its source of type {held.dtype}"
            if not held.is_virtual and (loss := loss_in(held)):
                return loss
    return None


def _path_of(dataset: Any, name: str) -> str:
    own: str = dataset.file.filename
    beside = os.path.join(os.path.dirname(own), name)
    return own if name == "." else beside if os.path.exists(beside) else name


def _regions(dataset: Any) -> Iterator[tuple[tuple[Any, str], Bounds]]:
    """Where the values really are: in which dataset of which file, and in which part of it."""
    if not dataset.is_virtual:
        yield (file_identity(dataset.file.filename), (dataset.name or "").strip("/")), None
        return
    for each in dataset.virtual_sources():
        whole = each.src_space.get_select_type() == sys.modules["h5py"].h5s.SEL_ALL
        place = file_identity(_path_of(dataset, each.file_name)), each.dset_name.strip("/")
        yield place, None if whole else each.src_space.get_select_bounds()


def _meet(a: Bounds, b: Bounds) -> bool:
    if a is None or b is None:
        return True
    return all(p <= s and r <= q for p, q, r, s in zip(*a, *b, strict=True))


def check_apart(out: Any, source: Any) -> None:
    written = defaultdict(list)
    for place, bounds in _regions(out):
        written[place].append(bounds)
    if any(_meet(*pair) for parts in written.values() for pair in combinations(parts, 2)):
        raise ValueError("out overlaps itself: it is virtual, and maps part of a source twice")
    if source is None or source == out or not (source.is_virtual or out.is_virtual):
        return
    for place, bounds in _regions(source):
        if any(_meet(*pair) for pair in product([bounds], written[place])):
            raise ValueError(
                "out overlaps the data through a virtual dataset: pass out=X, or a separate one"
            )

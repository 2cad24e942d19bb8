"""Keeps labels and weights in the record, as they may come from the data that is overwritten."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.types import Array
from ..._inputs.kinds import Kind, is_pandas_series, kind_of
from .places import Place, place_of
from .refusals import refuse_unfinished_data

MAX_BYTES = 64 * 2**20  # of an argument that is no view of `out`, and so only may be lost


class Kept(NamedTuple):
    values: Array
    view_of_out: str | None  # the key of its place, if it is one


def keep_argument(name: str, argument: Any, out: Place | None, kept: dict[str, Kept]) -> Any:
    """Add `by` or `weights` to what a record would keep, and return the value to work with. For
    a view of `out`, such as its first column, that is a copy from before the first write."""
    if argument is None:
        return None
    place = place_of(argument) if out else None
    kind = kind_of(argument)
    if out and place and kind in (Kind.ARRAY, Kind.MEMMAP, Kind.XARRAY) and place.overlaps(out):
        from .record import Record

        values, record = np.array(argument), Record(out.record)
        if record.exists and record.read_call()["views"].get(name) == place.key:
            values = record.read_state("arguments")[name]
        kept[name] = Kept(values, place.key)
        return argument.copy(data=values) if kind is Kind.XARRAY else values
    refuse_unfinished_data(argument)
    is_array = type(argument) is np.ndarray or is_pandas_series(argument)
    if out and is_array and argument.nbytes <= MAX_BYTES:
        values = np.asarray(argument)
        if not values.dtype.hasobject:
            kept[name] = Kept(values, None)
    return argument

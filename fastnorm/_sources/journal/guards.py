"""Checks the journal whenever a call opens its data.

It refuses data that is half transformed, and sets aside labels and weights for the record.
`Record` is imported only where it is needed, as its imports would slow `import fastnorm`.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..._core.outcome import UnfinishedRunError
from ..._core.types import Array
from ..._inputs.kinds import Kind, is_pandas_series, kind_of
from ..stores.lookup import place_of, places_read_by
from ..stores.places import Place
from .locks import Lock

MAX_ARGUMENT_BYTES = 64 * 2**20  # a larger one is recorded only if it is a view of `out`
_SEPARATE_OUT = "Pass a separate `out`, in another file"


def refuse_unfinished_data(data: Any) -> None:
    """Raise if the data comes from a file that an in-place call has not finished."""
    if type(data) is not np.ndarray or data.base is not None:
        refuse_unfinished(places_read_by(data))


def refuse_unfinished(places: Iterable[Place], *, unless: Place | None = None) -> None:
    """Raise if a record or a lock covers any of the places.

    `unless` is the place of the call's `out`. Its record is left to the `Journal`, which can tell
    whether this is the call that it waits for."""
    for place in places:
        for path in place.overlapping_records():
            if unless and not unless.is_private and path == unless.record:
                continue
            if Lock(path).is_taken():
                refuse_running(place, path)
            from .record import Record

            record = Record(path)
            if record.exists:
                record.refuse_other_call(place)


def overwritten_place(read: Iterable[Place], out: Any) -> Place | None:
    """Return the place of `out` if it overlaps one that is `read`. Refuse any other `out` that is
    half transformed."""
    place = place_of(out)
    if place is None or place.is_private:
        return None
    if any(map(place.overlaps, read)):
        return place
    refuse_unfinished([place])
    return None


def refuse_running(place: Place, record: str) -> NoReturn:
    raise UnfinishedRunError(
        f"{place} is being transformed in place by a call that is still running, in another "
        f"process or thread: wait until it ends. Its record is {record}"
    )


def refuse_in_place(place: Place, cause: str, hint: str = _SEPARATE_OUT) -> NoReturn:
    raise TypeError(
        f"{place} cannot be transformed in place, as a call that is killed could lose data: "
        f"{cause}. {hint}"
    )


class RecordedArgument(NamedTuple):
    """Labels or weights that the record saves, as they may come from the overwritten data."""

    values: Array
    view_of_out: str | None  # the key of their place, if they are a view of `out`


def keep_argument(
    name: str, argument: Any, out: Place | None, kept: dict[str, RecordedArgument]
) -> Any:
    """Add `by` or `weights` to `kept`, and return the value to work with.

    For a view of `out`, such as its first column, that is a copy from before the first write."""
    if argument is None:
        return None
    kind = kind_of(argument)
    place = place_of(argument) if out and kind in (Kind.ARRAY, Kind.MEMMAP, Kind.XARRAY) else None
    if out and place and place.overlaps(out):
        from .record import Record

        values, record = np.array(argument), Record(out.record)
        if record.exists and record.read_call()["views"].get(name) == place.key:
            values = record.read_state("arguments")[name]
        kept[name] = RecordedArgument(values, place.key)
        return argument.copy(data=values) if kind is Kind.XARRAY else values
    refuse_unfinished_data(argument)
    is_array = type(argument) is np.ndarray or is_pandas_series(argument)
    if out and is_array and argument.nbytes <= MAX_ARGUMENT_BYTES:
        values = np.asarray(argument)
        if not values.dtype.hasobject:
            kept[name] = RecordedArgument(values, None)
    return argument

"""Keeps calls away from half-finished data, and from overwriting a file without a record."""

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from ..._scaling.outcome import UnfinishedRunError
from .locks import Lock
from .places import Place, place_of, places_read_by

_SEPARATE_OUT = "Pass a separate `out`, in another file"


def refuse_unfinished_data(data: Any) -> None:
    """Raise if the data comes from a file that an in-place run has not finished."""
    if type(data) is not np.ndarray or data.base is not None:
        refuse_unfinished(places_read_by(data))


def refuse_unfinished(places: Iterable[Place], *, unless: Place | None = None) -> None:
    """`unless` is the call's `out`. Its own record is left to the writer, which can tell whether
    this is the call that finishes the run."""
    for place in places:
        for path in place.rival_records():
            if unless and not unless.is_private and path == unless.record:
                continue
            if Lock(path).is_held():
                refuse_running(place, path)
            from .record import Record  # its imports would slow `import fastnorm` by a tenth

            if (record := Record(path)).exists:
                record.refuse_other_call(place)


def refuse_running(place: Place, record: str) -> NoReturn:
    raise UnfinishedRunError(
        f"{place.title} is being transformed in place by a call that is still running, in another "
        f"process or thread: wait until it ends. Its record is {record}"
    )


def overwritten_place(read: Iterable[Place], out: Any) -> Place | None:
    """The place of `out`, if writing there overwrites a part of a file that the call reads.
    Any other `out` is refused if it is half finished."""
    place = place_of(out)
    if place is None or place.is_private:
        return None
    if any(map(place.overlaps, read)):
        return place
    refuse_unfinished([place])
    return None


def refuse_in_place(place: Place, cause: str, hint: str = _SEPARATE_OUT) -> NoReturn:
    raise TypeError(
        f"{place.title} cannot be transformed in place, as a run that is killed could lose data: "
        f"{cause}. {hint}"
    )

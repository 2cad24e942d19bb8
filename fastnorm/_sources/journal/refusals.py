"""Keeps calls away from half-finished data, and from overwriting a file without a record."""

import os
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from ..._transforms.outcome import UnfinishedRunError
from .locks import Lock
from .places import Place, place_of, places_read_by

_SEPARATE_OUT = "Pass a separate `out`, in another file"


def checked_places(data: Any, out: Place | None = None) -> list[Place]:
    """The places that the data reads. None may be half finished, unless the call writes to that
    very `out`: the writer then decides whether it is the call that finishes the run."""
    if data is None or (type(data) is np.ndarray and data.base is None):
        return []
    places = list(places_read_by(data))
    for place in places:
        refuse_unfinished(place, unless=out.record if out and not out.is_private else None)
    return places


def refuse_unfinished(place: Place, *, unless: str | None = None) -> None:
    for path in place.rival_records():
        if path == unless:
            continue
        if Lock(path).is_held():
            refuse_running(place, path)
        if os.path.lexists(path):
            from .record import Record  # its imports would slow `import fastnorm`

            Record(path).refuse_other_call(place)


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
    refuse_unfinished(place)
    return None


def refuse_in_place(place: Place, cause: str, hint: str = _SEPARATE_OUT) -> NoReturn:
    raise TypeError(
        f"{place.title} cannot be transformed in place, as a run that is killed could lose data: "
        f"{cause}. {hint}"
    )

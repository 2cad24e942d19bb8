"""Opens saved scalers and statistics."""

import os
from collections.abc import Mapping
from typing import Any

CLASSES: dict[str, Any] = {}  # Each class that is saved adds itself, under the name of its format.


def load(path: str | os.PathLike[str]) -> Any:
    """Read what a `save` method wrote. No code from the file is run.

    ``Scaler.load(path)``, and its like on the other classes, also checks what the file holds, and
    tells a type checker.

    Parameters
    ----------
    path : str or path-like
        The file, JSON or .npz. The record of an unfinished in-place run gives that run's scaler.

    Returns
    -------
    Scaler, GroupedScaler, MovingScaler, Stats or GroupedStats
        With the bits that were saved. Anything amiss in the file is a ValueError.
    """
    from .._saving.files import read_state
    from .._sources.journal.record import Record

    path = os.fspath(path)
    if (record := Record(os.fsdecode(path))).has_scaler():
        return from_dict(record.read_state("scaler"))
    try:
        return from_dict(read_state(path))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def from_dict(state: Mapping[str, Any]) -> Any:
    """Rebuild what a `to_dict` method returned, with the checks of `load`.

    Parameters
    ----------
    state : dict
        Plain data, as in a saved file.

    Returns
    -------
    Scaler, GroupedScaler, MovingScaler, Stats or GroupedStats

    Examples
    --------
    >>> fastnorm.from_dict(fastnorm.fit([1, 3]).to_dict()).center
    array(2.)
    """
    if not isinstance(state, Mapping):
        raise TypeError(f"expected the dict that to_dict returned, got {type(state).__name__}")
    name = state.get("format")
    if not (isinstance(name, str) and name in CLASSES):
        raise ValueError(f"'format' must be {' or '.join(map(repr, sorted(CLASSES)))}")
    loaded = object.__new__(CLASSES[name])
    try:
        loaded.__setstate__(dict(state))
    except TypeError as error:
        raise ValueError(error) from None
    return loaded

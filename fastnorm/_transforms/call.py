"""A public call that writes, as the record of an in-place run on a file has to know it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .transform import Transform


class Call(NamedTuple):
    function: str  # as a new process would name it; the record's path takes the place of {record}
    options: Mapping[str, Any]  # as the user would pass them
    settings: object  # what decides the result: the Transform, or all that a method holds
    scaler_state: Callable[[Transform], dict[str, Any]]  # gives what the record saves
    arguments: str = "X"  # those before the options; {scaler} is the path of the saved state

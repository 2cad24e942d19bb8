"""Describes a call for its record: to the user who has to repeat it, and to tell it from others."""

from typing import Any

import numpy as np

from ..._core.pieces import Examples
from ..._saving.state import State
from ..._transforms.call import Call
from ..._transforms.transform import Transform
from ..stores.access import Store
from .checksums import checksum_of_array, checksum_of_text
from .places import Place


def describe_call(call: Call, examples: Examples, place: Place, target: Store) -> State:
    axes, weights, labels = examples
    identity = [target.shape, target.dtype, axes, _summary_of(call.settings)]
    arguments = [f"{name}={_as_typed(value)}" for name, value in call.options.items()]
    if labels is not None:
        identity += ["by", checksum_of_array(labels.array), list(labels.groups or ())]
        arguments.append("by=<the same labels>")
    if weights is not None:
        identity += ["weights", checksum_of_array(weights)]
        arguments.append("weights=<the same weights>")
    text = ", ".join([call.opening, *arguments, "out=X)"])
    return {"text": text, "title": place.title, "identity": checksum_of_text(identity)}


def _summary_of(settings: Any) -> Any:
    if not isinstance(settings, Transform):
        return settings
    groups = list(settings.groups.labels) if settings.groups else None
    return checksum_of_array(settings.parameters.table), settings.formula, groups


def _as_typed(value: Any) -> str:
    return repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)

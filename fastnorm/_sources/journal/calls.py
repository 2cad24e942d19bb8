"""Describes a call for its record: to the user who has to repeat it, and to tell it from others."""

from typing import Any

import numpy as np

from ..._saving.state import State
from ..._scaling.outcome import Call
from ..._scaling.transform import Transform
from ..source import Source
from ..stores.store import Store
from .checksums import checksum_of_array, checksum_of_text
from .places import Place


def describe_call(call: Call, source: Source, labels: Any, place: Place, *, out: Store) -> State:
    """Two calls have the same "identity" only if they write the same values."""
    axes, weights, _ = source.examples
    identity = [out.shape, out.dtype, out.encoding, axes, _summary_of(call.settings)]
    arguments = [f"{name}={_as_typed(value)}" for name, value in call.options.items()]
    if labels is not None:
        identity += ["by", checksum_of_array(labels.array), list(labels.groups or ())]
        arguments.append("by=<the same labels>")
    if weights is not None:
        identity += ["weights", checksum_of_array(weights)]
        arguments.append("weights=<the same weights>")
    manner = _manner_of_reading(source, out)
    return {
        "text": f"{call.function}({', '.join([call.arguments, *arguments, 'out=X'])})",
        "part": place.part,
        "manner": manner,
        "views": {name: kept.view_of_out for name, kept in source.kept.items()},
        "identity": checksum_of_text([*identity, manner]),
    }


def _manner_of_reading(source: Source, out: Store) -> str:
    """What X is, if the call reads other values than `out` would give."""
    if source.decoding:
        fills = [float(fill) for fill in source.decoding.fills]
        scale, offset = source.decoding.scale, source.decoding.offset
        return f", in a DataArray with fill values {fills}, scale {scale} and offset {offset}"
    if source.dtype != out.dtype:
        return f", read as {source.dtype} and passed to out= as {out.dtype}"
    return ""


def _summary_of(settings: Any) -> Any:
    if not isinstance(settings, Transform):
        return settings
    groups = list(settings.groups.labels) if settings.groups else None
    return checksum_of_array(settings.parameters.table), settings.formula, groups


def _as_typed(value: Any) -> str:
    return repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)

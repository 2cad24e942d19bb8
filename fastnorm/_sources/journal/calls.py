"""Describes an in-place call, for the user who has to repeat it and to tell it from other calls."""

import zlib
from typing import Any

import numpy as np

from ..._core.outcome import Call
from ..._groups.labels import LazyLabels, read_in_parts
from ..._saving.state import State
from ..._scaling.transform import Transform
from ..source import Source
from ..stores.store import Store


def describe_call(call: Call, source: Source, labels: LazyLabels | None, out: Store) -> State:
    """Return the description. Two calls with the same "identity" write the same values."""
    axes, weights, _ = source.examples
    settings = call.settings
    if isinstance(settings, Transform):
        groups = list(settings.groups.labels) if settings.groups else None
        settings = (_checksum(settings.parameters.table), settings.formula, groups)
    identity = [out.shape, out.dtype, out.encoding, axes, settings]
    arguments = [call.arguments]
    for name, value in call.options.items():
        plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        arguments.append(f"{name}={plain!r}")
    if labels is not None:
        identity += ["by", _checksum(labels.array), list(labels.groups or ())]
        arguments.append("by=<the same labels>")
    if weights is not None:
        identity += ["weights", _checksum(weights)]
        arguments.append("weights=<the same weights>")
    manner = _manner_of_reading(source, out)
    return {
        "text": f"{call.function}({', '.join(arguments)}, out=X)",
        "manner": manner,
        "views": {name: kept.view_of_out for name, kept in source.options.kept.items()},
        "identity": zlib.crc32(ascii([*identity, manner]).encode()),
    }


def _manner_of_reading(source: Source, out: Store) -> str:
    """Return the words that tell how X was read, if that gave other values than `out` holds."""
    if source.options.decoding:
        fills = [float(fill) for fill in source.options.decoding.fills]
        scale, offset = source.options.decoding.scale, source.options.decoding.offset
        return f", in a DataArray with fill values {fills}, scale {scale} and offset {offset}"
    if source.dtype != out.dtype:
        return f", read as {source.dtype} and passed to out= as {out.dtype}"
    return ""


def _checksum(array: Any) -> int:
    """Return a CRC of every value of an array of any type, in memory or on disk."""
    checksum = 0
    for part in map(np.asarray, read_in_parts(array) if array.shape else [array]):
        content = ascii(part.tolist()).encode() if part.dtype.hasobject else part.tobytes()
        checksum = zlib.crc32(content, checksum)
    return checksum

"""The saved format: the keys of the header, of a scaler and of statistics, and their rules.

docs/saved-files.md describes it, and _groups/saved_labels.py adds the keys of groups. A change to
it needs a new VERSION, and a way to read the old one.
"""

import math
import sys
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from .._core.dimensions import Auxiliary, Dims
from .._core.features import Features
from .._core.options import flag, plain_option
from .._core.text import listed, repeated
from .._core.types import Array, Table
from .._scaling.moments import SAVED_ROWS, Moments
from .._scaling.parameters import Output, Parameters
from .state import State, check_list, read_flags, read_numbers

VERSION = 4
MOVING_FORMAT = "fastnorm.moving"
MAX_DIMENSIONS = 32
_MAX_EXPONENT = 10_000
_MAX_FLOAT = sys.float_info.max
_CHECKED_AT_ONCE = 2**14  # So many features stay in cache for all the checks.

_HEADER_KEYS = ("format", "version", "axis", "shape", "feature_names", "dims", "units")
_DIMS_KEYS = ("examples", "features", "coords")
_PARAMETER_KEYS = ("center", "center_remainder", "scale")
SCALER_KEYS = ("method", "feature_range", "clip", *_PARAMETER_KEYS, "constant", "bounds", "options")
STATS_KEYS = ("examples", *SAVED_ROWS, "weights_below_one")
_OPTIONAL_KEYS = ("dims", "units", "bounds", "options", "group_types", "weights_below_one")


def header(kind: str, features: Features) -> State:
    """Return the keys that every saved scaler and all saved statistics have."""
    axis, shape, names, dims, units = features
    state: State = {
        "format": kind,
        "version": VERSION,
        "axis": list(axis) if isinstance(axis, tuple) else axis,
        "shape": list(shape),
        "feature_names": None if names is None else list(names),
    }
    if units is not None:
        state["units"] = units
    if dims:
        state["dims"] = {
            "examples": list(dims.examples),
            "features": list(dims.features),
            "coords": [None if labels is None else list(labels) for labels in dims.coords],
        }
        if dims.auxiliary:
            state["dims"]["auxiliary"] = [
                coord._asdict() | {"labels": list(coord.labels)} for coord in dims.auxiliary
            ]
    return state


def read_header(state: State, kind: str, fields: Collection[str]) -> Features:
    """Check the header, and that the state's other keys are `fields`. Return the features."""
    if state.get("format") != kind:
        raise ValueError(f"expected the format {kind!r}")
    version = state.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("'version' must be a positive integer")
    if version > VERSION:
        raise ValueError(
            f"format version {version} is newer than this fastnorm reads ({VERSION}): upgrade it"
        )
    keys = [*_HEADER_KEYS, *fields]
    if missing := [key for key in keys if key not in state and key not in _OPTIONAL_KEYS]:
        raise ValueError(f"missing key {listed(missing)}")
    if unknown := [key for key in state if key not in keys]:
        raise ValueError(f"unknown key {listed(unknown)}")
    axis, shape, units = state["axis"], state["shape"], state.get("units")
    if not _are_sizes(shape):
        raise ValueError(f"'shape' must be a list of at most {MAX_DIMENSIONS} sizes")
    if axis is not None and not _are_sizes(axis if isinstance(axis, list) else [axis]):
        raise ValueError("'axis' must be null, an axis or a list of axes")
    if not isinstance(units, str | None):
        raise ValueError("'units' must be text")
    features = Features.declared(axis, tuple(shape), state["feature_names"])
    dims = _read_dims(state["dims"], shape) if "dims" in state else None
    return features._replace(dims=dims, units=units)


def _are_sizes(items: object) -> bool:
    if not isinstance(items, list) or len(items) > MAX_DIMENSIONS:
        return False
    return all(type(item) is int and 0 <= item < 2**63 for item in items)


def _read_dims(saved: Any, shape: list[int]) -> Dims:
    if not isinstance(saved, dict) or set(saved) - {"auxiliary"} != set(_DIMS_KEYS):
        raise ValueError(f"'dims' must have the keys {listed(_DIMS_KEYS)}")
    examples, features, coords = (saved[key] for key in _DIMS_KEYS)
    are_lists = all(isinstance(saved[key], list) for key in _DIMS_KEYS)
    if not are_lists or len(features) != len(shape) or len(coords) != len(shape):
        raise ValueError("'dims' must have lists, with a name and coordinates for each of 'shape'")
    names = examples + features
    if not examples or set(map(type, names)) != {str} or repeated(names):
        raise ValueError("'dims' must name each dimension once, in text")
    coords = tuple(
        None if labels is None else _read_labels(labels, "coords", size)
        for labels, size in zip(coords, shape, strict=True)
    )
    auxiliary = _read_auxiliary(saved.get("auxiliary", []), dict(zip(features, shape, strict=True)))
    return Dims(tuple(examples), tuple(features), coords, auxiliary)


def _read_auxiliary(saved: Any, sizes: dict[str, int]) -> tuple[Auxiliary, ...]:
    types = dict(zip(Auxiliary._fields, (str, str, bool, list), strict=True))
    if not isinstance(saved, list) or not all(
        isinstance(item, dict) and {key: type(item[key]) for key in item} == types for item in saved
    ):
        raise ValueError(f"'auxiliary' must be a list of objects with {listed(Auxiliary._fields)}")
    names = [*sizes, *(item["name"] for item in saved)]
    if repeated(names) or not all(item["dim"] in sizes for item in saved):
        raise ValueError("each of 'auxiliary' must have its own name, and a 'dim' of 'features'")
    coords = []
    for item in saved:
        labels = _read_labels(item["labels"], "labels", sizes[item["dim"]])
        coords.append(Auxiliary(**item)._replace(labels=labels))
    return tuple(coords)


def _read_labels(labels: Any, key: str, size: int) -> tuple[Any, ...]:
    check_list(labels, key, size, {int, float, str, bool}, what="numbers or text")
    if not all(math.isfinite(label) for label in labels if type(label) is float):
        raise ValueError(f"{key!r} holds a number that is not finite in float64")
    return tuple(labels)


def scaler_state(method: str, parameters: Parameters, output: Output, options: State) -> State:
    """Return a scaler's keys. The numbers stay arrays, for `with_lists` to convert."""
    table = parameters.flat_table()
    state = {
        "method": method,
        "feature_range": output.feature_range and list(output.feature_range),
        "clip": output.clip,
        **dict(zip(_PARAMETER_KEYS, table[:3], strict=True)),
        "constant": parameters.constant.ravel(),
    }
    if parameters.bounds is not None:
        state["bounds"] = table[3:]
    if options:
        pairs = {name: list(value) for name, value in options.items() if type(value) is tuple}
        state["options"] = options | pairs
    return state


def read_scaler(
    state: State, size: int, known_methods: Iterable[str]
) -> tuple[str, Parameters, Output]:
    methods = [*known_methods, "custom"]
    if not isinstance(state["method"], str) or state["method"] not in methods:
        raise ValueError(f"'method' must be one of {methods}")
    output = Output.declared(state["feature_range"], state["clip"])
    table = np.array([read_numbers(state[key], key, size, np.nan) for key in _PARAMETER_KEYS])
    check_parameters(table, output)
    parameters = Parameters(table, read_flags(state["constant"], "constant", size))
    if "bounds" in state:
        parameters = parameters.with_bounds(_read_bounds(state["bounds"], size))
    return state["method"], parameters, output


def read_options(state: State) -> State:
    options = state.get("options", {})
    if not (isinstance(options, dict) and all(map(_is_option, options, options.values()))):
        raise ValueError("'options' must map names to bools, numbers or pairs of numbers")
    return {name: plain_option(value) for name, value in options.items()}


def _is_option(name: object, value: object) -> bool:
    numbers = value if isinstance(value, list) and len(value) == 2 else [value]
    are_finite = all(isinstance(each, int | float) and abs(each) <= _MAX_FLOAT for each in numbers)
    return isinstance(name, str) and name.isidentifier() and are_finite


def _read_bounds(saved: object, size: int) -> Table:
    if not (isinstance(saved, list | np.ndarray) and len(saved) == 2):
        raise ValueError("'bounds' must be two lists: the low bounds, and the high ones")
    low = read_numbers(saved[0], "bounds", size, -np.inf)
    high = read_numbers(saved[1], "bounds", size, np.inf)
    if (low > high).any():
        raise ValueError("'bounds' has a low bound above the high one")
    return np.array([low, high])


def check_parameters(table: Table, output: Output) -> None:
    for start in range(0, table.shape[1], _CHECKED_AT_ONCE):
        _check_some_parameters(table[:, start : start + _CHECKED_AT_ONCE], output)


def _check_some_parameters(table: Table, output: Output) -> None:
    center, remainder, scale = table
    # A feature that could not be fitted has NaN for its scale, and perhaps for its center.
    if (np.isinf(center) | (np.isnan(center) & ~np.isnan(scale))).any():
        raise ValueError("center must be finite, got NaN or infinity")
    if ((scale <= 0) | np.isinf(scale)).any():
        raise ValueError("scale must be positive and finite: use 1 for a constant feature")
    if (np.isnan(remainder) | (abs(remainder) > abs(center) * 2.0**-52)).any():
        raise ValueError("center_remainder must be less than one rounding step of center")
    if output.clip is True and output.feature_range is None and (abs(center) > 0).any():
        raise ValueError("clip needs ends to clip to: give a feature_range")


def moments_state(moments: Moments) -> State:
    """Return the keys of statistics, all but "examples"."""
    state: State = moments.saved_rows()
    for key in ("count", "m2_exponent"):
        state[key] = state[key].astype(np.int64)
    if moments.has_shares:
        state["weights_below_one"] = True
    return state


def is_count(examples: object) -> bool:
    return type(examples) is int and 0 <= examples <= 2**53


def read_moments(state: State, size: int, examples: int | Array) -> Moments:
    """Return the moments. With groups, `examples` has a number for each, and `size` counts the
    features of them all."""
    nulls = {"min": np.inf, "max": -np.inf}  # of a feature without values
    rows = {key: read_numbers(state[key], key, size, nulls.get(key)) for key in SAVED_ROWS}
    _check_moments(rows, np.repeat(examples, size // max(1, np.size(examples))))
    has_shares = flag(state.get("weights_below_one", False), "'weights_below_one'")
    return Moments(Moments.of(size, **rows).table, has_shares)


def _check_moments(rows: dict[str, Table], examples: Array) -> None:
    count, weight_sum, exponent = rows["count"], rows["weight_sum"], rows["m2_exponent"]
    if not ((count >= 0) & (count <= examples) & (count % 1 == 0)).all():
        raise ValueError("'count' must be whole numbers from 0 to 'examples'")
    if not ((weight_sum == 0) | ((weight_sum > 0) & (count > 0))).all():
        raise ValueError("'weight_sum' must not be negative, and is 0 where 'count' is")
    if (abs(rows["mean_remainder"]) > abs(rows["mean"]) * 2.0**-52).any():
        raise ValueError("'mean_remainder' must be less than one rounding step of 'mean'")
    if (rows["m2"] < 0).any():
        raise ValueError("'m2' must not be negative")
    if not ((abs(exponent) <= _MAX_EXPONENT) & (exponent % 1 == 0)).all():
        raise ValueError(f"'m2_exponent' must be whole numbers within ±{_MAX_EXPONENT}")
    low, high = rows["min"], rows["max"]
    if not np.where(weight_sum > 0, low <= high, np.isinf(low) & np.isinf(high)).all():
        raise ValueError("'min' must be at most 'max', and both null just where 'weight_sum' is 0")

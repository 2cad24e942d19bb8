"""Reads the labels of a DataArray, and matches other arguments with them."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.dimensions import Auxiliary, Coordinate, Dims
from ..._core.text import Names, label_text, listed
from ..._core.types import ALL, Array, Axes
from ..._groups.key_names import MAX_KEY_PARTS, Keys, is_list_of_names
from ..._inputs.alignment import in_row_order
from ..._inputs.encoding import Encoding
from ..._inputs.kinds import Kind, kind_of


def decoded_values(X: Any) -> Any:
    """A DataArray's values, unpacked and with NaN for fill values. Lazy ones stay so."""
    if not (encoding := Encoding.of(X)).changes_values:
        return X.data
    if kind_of(X.data) is Kind.DASK:
        return X.data.map_blocks(encoding.decoded_with_nan)
    return encoding.decoded_with_nan(X.data)


def coordinates_along(X: Any, dim: Any) -> dict[Any, Any]:
    return {name: each for name, each in X.coords.variables.items() if each.dims == (dim,)}


def _values(coordinate: Any) -> Any:
    if getattr(coordinate.dtype, "tz", None) is None:
        return np.atleast_1d(coordinate.values)
    # In UTC, as saved files hold them. What `values` does with a zone depends on the pandas.
    return coordinate.to_index().tz_convert(None).to_numpy().astype(object)


def _labels(coordinate: Any) -> tuple[Any, ...]:
    """A coordinate's labels in types that JSON can hold. A time is the same text in any unit."""
    values = _values(coordinate)
    if values.dtype.kind == "M":
        return tuple(np.datetime_as_string(values, "auto").tolist())
    if values.dtype.kind == "m":
        return tuple(f"{seconds!r} s" for seconds in (values / np.timedelta64(1, "s")).tolist())
    return tuple(
        label
        if type(label) in (int, str, bool) or (type(label) is float and math.isfinite(label))
        else label_text(label)
        for label in values.tolist()
    )


def _coordinate(X: Any, name: Any) -> Coordinate:
    return _labels(X.coords.variables[name]) if name in X.coords else None


def dims_of(X: Any, features: Sequence[Any], examples: Names = ()) -> Dims:
    auxiliary = []
    for name, coordinate in X.coords.variables.items():
        if coordinate.ndim == 1 and name != (dim := coordinate.dims[0]) and dim in features:
            is_level = name in X.xindexes and X.xindexes[name] is X.xindexes.get(dim)
            auxiliary.append(Auxiliary(str(name), str(dim), is_level, _labels(coordinate)))
    coords = tuple(_coordinate(X, name) for name in features)
    return Dims(examples, tuple(map(str, features)), coords, tuple(auxiliary))


def left_behind(
    X: Any, dim: str, size: int, known: Dims
) -> tuple[Coordinate, tuple[Auxiliary, ...]] | None:
    """The labels of a dimension that `sel` has dropped, which remain as scalar coordinates. None if
    they are not there, unless it has a `size` of 1 and so needs none."""
    coords = X.coords.variables
    scalars = {name for name in coords if not coords[name].ndim}
    if dim not in scalars and set(map(str, X.dims)) - {*known.examples, *known.features}:
        return None  # the dimension may have been renamed, and not dropped
    auxiliary = tuple(
        each._replace(labels=_labels(coords[each.name]))
        for each in known.auxiliary
        if each.dim == dim and each.name in scalars
    )
    if dim in scalars:
        return _coordinate(X, dim), auxiliary
    return (None, auxiliary) if auxiliary or size == 1 else None


def aligned_series(other: Any, X: Any, dims: Sequence[Any], argument: str) -> tuple[Any, Any]:
    """A pandas Series in the order of X's labels, and which of these dimensions it runs along."""
    along = dims if len(dims) == 1 else [dim for dim in dims if dim == other.index.name]
    if other.ndim != 1 or not along:
        raise ValueError(
            f"{argument} could run along any of {listed(dims)}: pass a DataArray, or "
            f"{argument}.to_numpy() to go by position"
        )
    coords = coordinates_along(X, dim := along[0])
    name = other.index.name if other.index.name in coords else dim
    if name not in coords and coords:
        raise ValueError(
            f"the index of {argument} could stand for any of {listed([*coords])}: give it one of "
            f"those names, or pass {argument}.to_numpy() to go by position"
        )
    return in_row_order(other, coords[name].to_index() if coords else None, argument), dim


def _aligned(other: Any, X: Any, dims: Sequence[Any], argument: str) -> Any:
    """A DataArray that lies along some of these dimensions, in the order of X's labels."""
    if others := [name for name in other.dims if name not in dims]:
        raise ValueError(
            f"{argument} has dimension {listed(others)}, but can only lie along {listed(dims)}"
        )
    for name in other.dims:
        if (places := places_in(other, X, name, argument)) is not None:
            other = other.isel({name: places})
    return other


def aligned_values(other: Any, X: Any, axes: Sequence[int], argument: str) -> Any:
    """If `other` has labels, its values along these axes and in the order of X's labels."""
    dims = [X.dims[axis] for axis in axes]
    if kind_of(other) is Kind.PANDAS:
        series, dim = aligned_series(other, X, dims, argument)
        other = sys.modules["xarray"].DataArray(series.to_numpy(), dims=[dim])
    if kind_of(other) is not Kind.XARRAY:
        return other
    other = _aligned(other, X, dims, argument)
    return other.variable.to_base_variable().copy(data=decoded_values(other)).set_dims(dims).data


def aligned_labels(by: Any, X: Any, axes: Axes) -> Any:
    """The same for a DataArray of group labels. An axis has length 1 only if it lacks that one."""
    examples = [X.dims[axis] for axis in axes]
    by = _aligned(by, X, examples, "by")
    if wrong := [name for name in by.dims if by.sizes[name] != X.sizes[name]]:
        raise ValueError(f"by differs from the data in the length of dimension {listed(wrong)}")
    if by.dims == tuple(examples[:1]) and by.ndim and by.chunks is None:
        return by.variable.to_index()  # it keeps time zones, periods and stacked levels
    if getattr(by.dtype, "tz", None) is not None:
        by = by.copy(data=np.asarray(by.variable.to_index(), object).reshape(by.shape))
    variable = by.variable.to_base_variable()
    held = variable.data if by.chunks else variable.values
    places = [by.dims.index(name) for name in examples if name in by.dims]
    return held.transpose(places)[(*(ALL if name in by.dims else None for name in examples), ...)]


def named_coordinates(by: Any, X: Any) -> dict[str, Any]:
    """Those that `by` names as `groupby` takes them, such as "time.month"; none if it is labels."""
    names = [by] if isinstance(by, str) else by if type(by) in (list, tuple, Keys) else ()
    known = {*map(str, X.coords), *map(str, X.dims)}
    parts = {name for name in names[:MAX_KEY_PARTS] if isinstance(name, str)}
    parts = {name for name in parts if name.partition(".")[0] in known}
    if not (isinstance(by, str | Keys) or is_list_of_names(names, known | parts)):
        return {}
    found = {}
    for name in names:
        try:
            found[name] = X[name]
        except (KeyError, AttributeError, TypeError):
            raise ValueError(
                f"missing coordinate {name!r} in by=; the data has {listed(sorted(known))}, and a "
                "time has parts such as 'time.month'"
            ) from None
    return found


def places_in(other: Any, X: Any, dim: Any, argument: str) -> Array | None:
    """Where X's labels along `dim` lie in another DataArray, or None if they are in order."""
    wanted, offered = coordinates_along(X, dim), coordinates_along(other, dim)
    shared = [name for name in wanted if name in offered]

    def agree(places: Any) -> bool:
        return all(wanted[name].equals(offered[name][places]) for name in shared)

    index = offered[dim].to_index() if dim in shared else None
    # Stacked levels may have another order or other names, which `equals` overlooks.
    same_levels = index is None or index.names == wanted[dim].to_index().names
    if not (wanted and offered) or (shared and same_levels and agree(ALL)):
        return None
    # On a long dimension of examples, pandas is much the quicker.
    places = None
    if index is not None and index.nlevels == 1 and index.is_unique:
        places = index.get_indexer(wanted[dim].to_index())
    if places is None or places.min(initial=0) < 0 or not agree(places):
        shape, other_shape = (X.sizes[dim],), (other.sizes[dim],)
        try:
            found = dims_of(X, [dim]).positions_in(shape, dims_of(other, [dim]), other_shape)
        except ValueError as error:
            raise ValueError(f"{argument} lacks the coordinates of the data: {error}") from None
        places = np.arange(other.sizes[dim])[found]
    return None if np.array_equal(places, np.arange(other.sizes[dim])) else places

"""Reads the coordinates of a DataArray, and aligns other arguments with them."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.dimensions import Auxiliary, CoordLabels, Dims
from ..._core.text import Names, label_text, listed
from ..._core.types import ALL, Array, Axes
from ..._groups.key_names import MAX_KEY_PARTS, KeyNames, is_list_of_names
from ..._inputs.alignment import in_row_order
from ..._inputs.encoding import Encoding
from ..._inputs.kinds import Kind, kind_of


def decoded_values(X: Any) -> Any:
    """Return a DataArray's values, unpacked and with NaN for fill values. Dask's stay lazy."""
    if not (encoding := Encoding.of(X)).changes_values:
        return X.data
    if kind_of(X.data) is Kind.DASK:
        return X.data.map_blocks(encoding.decoded_with_nan)
    return encoding.decoded_with_nan(X.data)


def coordinates_along(X: Any, dim: Any) -> dict[Any, Any]:
    return {name: coord for name, coord in X.coords.variables.items() if coord.dims == (dim,)}


def _labels(coord: Any) -> CoordLabels:
    """Return a coordinate's labels in types that JSON has. A time's text is alike in any unit."""
    if getattr(coord.dtype, "tz", None) is None:
        values = np.atleast_1d(coord.values)
    else:  # Saved files have UTC. What `values` does with a zone depends on pandas' version.
        values = coord.to_index().tz_convert(None).to_numpy().astype(object)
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


def dims_of(X: Any, features: Sequence[Any], examples: Names = ()) -> Dims:
    """Describe a DataArray whose features lie along the dimensions named in `features`."""
    coords, auxiliary = X.coords.variables, []
    for name, coord in coords.items():
        if coord.ndim == 1 and coord.dims[0] in features and coord.dims[0] != name:
            [dim] = coord.dims
            is_level = name in X.xindexes and X.xindexes[name] is X.xindexes.get(dim)
            auxiliary.append(Auxiliary(str(name), str(dim), is_level, _labels(coord)))
    labels = tuple(_labels(coords[dim]) if dim in coords else None for dim in features)
    return Dims(examples, tuple(map(str, features)), labels, tuple(auxiliary))


def dropped_labels(
    X: Any, dim: str, size: int, fitted: Dims
) -> tuple[CoordLabels | None, tuple[Auxiliary, ...]] | None:
    """Return the labels of a dimension that `sel` has dropped, which remain as scalar coordinates.

    Return None if there are none, unless the fitted `size` is 1, which needs no labels.
    """
    scalars = {name: coord for name, coord in X.coords.variables.items() if not coord.ndim}
    if dim not in scalars and set(map(str, X.dims)) - {*fitted.examples, *fitted.features}:
        return None  # The dimension may have been renamed, and not dropped.
    auxiliary = tuple(
        coord._replace(labels=_labels(scalars[coord.name]))
        for coord in fitted.auxiliary
        if coord.dim == dim and coord.name in scalars
    )
    if dim in scalars:
        return _labels(scalars[dim]), auxiliary
    return (None, auxiliary) if auxiliary or size == 1 else None


def aligned_series(series: Any, X: Any, dims: Sequence[Any], argument: str) -> tuple[Any, Any]:
    """Return a pandas Series in the order of X's labels, and the one of `dims` that it is along."""
    candidates = dims if len(dims) == 1 else [dim for dim in dims if dim == series.index.name]
    if series.ndim != 1 or not candidates:
        raise ValueError(
            f"{argument} could run along any of {listed(dims)}: pass a DataArray, or "
            f"{argument}.to_numpy() to go by position"
        )
    dim = candidates[0]
    coords = coordinates_along(X, dim)
    name = series.index.name if series.index.name in coords else dim
    if name not in coords and coords:
        raise ValueError(
            f"the index of {argument} could stand for any of {listed(list(coords))}: give it one "
            f"of those names, or pass {argument}.to_numpy() to go by position"
        )
    return in_row_order(series, coords[name].to_index() if coords else None, argument), dim


def _aligned(other: Any, X: Any, dims: Sequence[Any], argument: str) -> Any:
    """Return a DataArray, which must lie along some of `dims`, in the order of X's labels."""
    if extra := [dim for dim in other.dims if dim not in dims]:
        raise ValueError(
            f"{argument} has dimension {listed(extra)}, but can only lie along {listed(dims)}"
        )
    for dim in other.dims:
        if (positions := label_positions(other, X, dim, argument)) is not None:
            other = other.isel({dim: positions})
    return other


def aligned_values(other: Any, X: Any, axes: Sequence[int], argument: str) -> Any:
    """Return a DataArray's or Series' values, aligned with these axes of X. Others pass through."""
    dims = [X.dims[axis] for axis in axes]
    if kind_of(other) is Kind.PANDAS:
        series, dim = aligned_series(other, X, dims, argument)
        other = sys.modules["xarray"].DataArray(series.to_numpy(), dims=[dim])
    if kind_of(other) is not Kind.XARRAY:
        return other
    other = _aligned(other, X, dims, argument)
    return other.variable.to_base_variable().copy(data=decoded_values(other)).set_dims(dims).data


def aligned_labels(by: Any, X: Any, axes: Axes, argument: str = "by") -> Any:
    """Return a DataArray's group labels, aligned so that they broadcast on these axes of X."""
    dims = [X.dims[axis] for axis in axes]
    by = _aligned(by, X, dims, argument)
    if unequal := [dim for dim in by.dims if by.sizes[dim] != X.sizes[dim]]:
        raise ValueError(
            f"{argument} differs from the data in the length of dimension {listed(unequal)}"
        )
    if by.dims == tuple(dims[:1]) and by.ndim and by.chunks is None:
        return by.variable.to_index()  # An index keeps time zones, periods and stacked levels.
    if getattr(by.dtype, "tz", None) is not None:
        by = by.copy(data=np.asarray(by.variable.to_index(), object).reshape(by.shape))
    variable = by.variable.to_base_variable()
    labels = variable.data if by.chunks else variable.values
    labels = labels.transpose([by.dims.index(dim) for dim in dims if dim in by.dims])
    return labels[(*(ALL if dim in by.dims else None for dim in dims), ...)]


def named_coordinates(by: Any, X: Any) -> dict[str, Any]:
    """Return the coordinates that `by` names, such as "time.month", or none if it holds labels."""
    names = [by] if isinstance(by, str) else by
    if type(names) not in (list, tuple, KeyNames):
        return {}
    known = {*map(str, X.coords), *map(str, X.dims)}
    texts = [name for name in names[:MAX_KEY_PARTS] if isinstance(name, str)]
    components = {name for name in texts if name.partition(".")[0] in known}
    if not (isinstance(by, str | KeyNames) or is_list_of_names(names, known | components)):
        return {}
    coords = {}
    for name in names:
        try:
            coords[name] = X[name]
        except (KeyError, AttributeError, TypeError):
            raise ValueError(
                f"missing coordinate {name!r} in by=; the data has {listed(sorted(known))}, and a "
                "time has components such as 'time.month'"
            ) from None
    return coords


def label_positions(other: Any, X: Any, dim: Any, argument: str) -> Array | None:
    """Return where X's labels along `dim` lie in another DataArray, or None if in order."""
    wanted, offered = coordinates_along(X, dim), coordinates_along(other, dim)
    if not (wanted and offered):
        return None
    shared = [name for name in wanted if name in offered]

    def all_agree(positions: Any) -> bool:
        return all(wanted[name].equals(offered[name][positions]) for name in shared)

    index = offered[dim].to_index() if dim in shared else None
    # Stacked levels may have another order or other names, which `equals` overlooks.
    same_levels = index is None or index.names == wanted[dim].to_index().names
    if shared and same_levels and all_agree(ALL):
        return None
    # pandas is much quicker than `Dims` on a long dimension, so it tries first.
    positions, in_order = None, np.arange(other.sizes[dim])
    if index is not None and index.nlevels == 1 and index.is_unique:
        positions = index.get_indexer(wanted[dim].to_index())
    if positions is None or positions.min(initial=0) < 0 or not all_agree(positions):
        try:
            dims, other_dims = dims_of(X, [dim]), dims_of(other, [dim])
            positions = in_order[dims.positions_in((X.sizes[dim],), other_dims, in_order.shape)]
        except ValueError as error:
            raise ValueError(f"{argument} lacks the coordinates of the data: {error}") from None
    return None if np.array_equal(positions, in_order) else positions

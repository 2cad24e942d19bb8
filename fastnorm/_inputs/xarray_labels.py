"""Reads the labels of a DataArray."""

import math
from typing import Any

import numpy as np

from .._core.dimensions import Auxiliary, Coordinate, Dims
from .._core.text import Names, label_text, listed, repeated
from .._core.types import ALL, Array, Axes
from .keys import Keys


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


def dims_of(X: Any, features: list[Any], examples: Names = ()) -> Dims:
    auxiliary = []
    for name, coordinate in X.coords.variables.items():
        if coordinate.ndim == 1 and name != (dim := coordinate.dims[0]) and dim in features:
            is_level = name in X.xindexes and X.xindexes[name] is X.xindexes.get(dim)
            auxiliary.append(Auxiliary(str(name), str(dim), is_level, _labels(coordinate)))
    coords = tuple(_coordinate(X, name) for name in features)
    return Dims(examples, tuple(map(str, features)), coords, tuple(auxiliary))


def left_behind(X: Any, dim: str, known: Dims) -> tuple[Coordinate, tuple[Auxiliary, ...]]:
    """The labels of a dimension that `sel` has dropped, which remain as scalar coordinates."""
    coords = X.coords.variables
    scalars = {name for name in coords if not coords[name].ndim}
    if dim not in scalars and set(map(str, X.dims)) - {*known.examples, *known.features}:
        return None, ()  # the dimension may have been renamed, and not dropped
    auxiliary = tuple(
        each._replace(labels=_labels(coords[each.name]))
        for each in known.auxiliary
        if each.dim == dim and each.name in scalars
    )
    return _coordinate(X, dim) if dim in scalars else None, auxiliary


def _aligned(other: Any, X: Any, axes: Axes, argument: str) -> Any:
    """A DataArray that goes with the examples, in the order of X's labels."""
    if others := [name for name in other.dims if name not in [X.dims[axis] for axis in axes]]:
        raise ValueError(f"{argument} has dimension {listed(others)}, which is not in dim=")
    for name in other.dims:
        if (places := places_in(other, X, name, argument)) is not None:
            other = other.isel({name: places})
    return other


def aligned_weights(weights: Any, X: Any, axes: Axes) -> Any:
    """The values of a DataArray of weights, in the order of X's dimensions and labels."""
    examples = [X.dims[axis] for axis in axes]
    return _aligned(weights, X, axes, "weights").variable.set_dims(examples).data


def aligned_where(where: Any, X: Any) -> Any:
    """The same for `where`, which may have any of X's dimensions."""
    if others := [name for name in where.dims if name not in X.dims]:
        raise ValueError(f"where has dimension {listed(others)}, which the data lacks")
    return _aligned(where, X, tuple(range(X.ndim)), "where").variable.set_dims(X.dims).data


def aligned_labels(by: Any, X: Any, axes: Axes) -> Any:
    """The same for group labels. An axis has length 1 only if `by` lacks its dimension."""
    by, examples = _aligned(by, X, axes, "by"), [X.dims[axis] for axis in axes]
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
    are_names = all(
        isinstance(name, str) and {name, name.partition(".")[0]} & known for name in names
    )
    if not (isinstance(by, str | Keys) or (are_names and not repeated(names))):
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
    own, others = X.coords.variables, other.coords.variables
    shared = [name for name in own if name in others and own[name].dims == (dim,)]
    index, wanted = other.indexes.get(dim), X.indexes.get(dim)
    indexed = index is not None and wanted is not None
    other_levels = indexed and index.names != wanted.names  # which `equals` overlooks
    if not other_levels and all(own[name].equals(others[name]) for name in shared):
        return None
    is_plain = indexed and index.nlevels == 1 and index.is_unique
    # On a long dimension of examples, pandas is much the quicker.
    if not is_plain or (places := index.get_indexer(wanted)).min(initial=0) < 0:
        shape, other_shape = (X.sizes[dim],), (other.sizes[dim],)
        try:
            found = dims_of(X, [dim]).positions_in(shape, dims_of(other, [dim]), other_shape)
        except ValueError as error:
            raise ValueError(f"{argument} lacks the coordinates of the data: {error}") from None
        places = np.arange(other.sizes[dim])[found]
    return None if np.array_equal(places, np.arange(other.sizes[dim])) else places

"""Named dimensions and their coordinates, by which xarray data is matched with a fit."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .text import Names, listed, repeated
from .types import ALL, Array, Positions, Shape

CoordLabels: TypeAlias = tuple[Any, ...]  # numbers or text
Matches: TypeAlias = dict[Any, Any]  # the fitted label that each new label stands for

_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_BYTES = re.compile(r"b'([^\\]*)'")
_FLOAT32_EPS = 2.0**-23
_ZERO_TOLERANCE = 2.0**-45  # A computed label that should be 0 is off by this times the largest.


class Auxiliary(NamedTuple):
    """A coordinate that lies along one dimension, but does not have its name."""

    name: str
    dim: str
    is_level: bool  # whether it is a level of a stacked dimension
    labels: CoordLabels


class Dims(NamedTuple):
    """The names of a DataArray's dimensions, and the coordinates of its features."""

    examples: Names
    features: Names  # in the order of their axes
    coords: tuple[CoordLabels | None, ...]  # for each of `features`; None if it has no labels
    auxiliary: tuple[Auxiliary, ...] = ()

    def positions_in(self, shape: Shape, fitted: "Dims", fitted_shape: Shape) -> Positions:
        """Return the flat position of each of these features among the fitted ones."""
        if self[1:] == fitted[1:] and shape == fitted_shape:  # The examples' names do not matter.
            return ALL
        if unknown := [dim for dim in self.features if dim not in fitted.features]:
            known = listed(fitted.examples + fitted.features)
            raise ValueError(f"unknown dimension {listed(unknown)}; the fitted ones are {known}")
        if missing := [dim for dim in fitted.features if dim not in self.features]:
            message = f"missing dimension {listed(missing)}: the features lie along it"
            if unknown := [dim for dim in self.examples if dim not in fitted.examples]:
                message += f"; unknown dimension {listed(unknown)} can only hold examples"
            raise ValueError(message)
        axes = [fitted.features.index(dim) for dim in self.features]
        indices = [
            self._match_along(dim, size, fitted, fitted_shape[axis])
            for dim, size, axis in zip(self.features, shape, axes, strict=True)
        ]
        flat = np.arange(np.prod(fitted_shape, dtype=int)).reshape(fitted_shape).transpose(axes)
        return flat[np.ix_(*indices)].ravel()

    def subset(self, shape: Shape, positions: Array) -> "Dims":
        """Return the labels of some features. Several dimensions become one, as if stacked."""
        indices = dict(zip(self.features, np.unravel_index(positions, shape), strict=True))
        stacked = "_".join(self.features)

        def take(labels: CoordLabels, dim: str) -> CoordLabels:
            return tuple(labels[index] for index in indices[dim].tolist())

        coords = {
            dim: take(labels, dim)
            for dim, labels in zip(self.features, self.coords, strict=True)
            if labels is not None
        }
        auxiliary = [Auxiliary(dim, stacked, True, coords[dim]) for dim in coords if dim != stacked]
        for coord in self.auxiliary:
            auxiliary.append(coord._replace(dim=stacked, labels=take(coord.labels, coord.dim)))
        return Dims(self.examples, (stacked,), (coords.get(stacked),), tuple(auxiliary))

    def _coords_along(self, dim: str) -> dict[str, CoordLabels]:
        labels = self.coords[self.features.index(dim)]
        auxiliary = {coord.name: coord.labels for coord in self.auxiliary if coord.dim == dim}
        return auxiliary if labels is None else {dim: labels} | auxiliary

    def _levels(self, dim: str) -> set[str]:
        return {coord.name for coord in self.auxiliary if coord.dim == dim and coord.is_level}

    def _match_along(self, dim: str, size: int, fitted: "Dims", fitted_size: int) -> Sequence[int]:
        """Return each feature's fitted index along `dim`, by the coordinates that both have."""
        coords, fitted_coords = self._coords_along(dim), fitted._coords_along(dim)
        shared = [name for name in fitted_coords if name in coords]
        levels = fitted._levels(dim) or self._levels(dim)
        if levels and levels.issubset(shared):  # They may have been stacked in another order.
            shared = [name for name in shared if name != dim]
        labels = _zipped([_respelled(coords[name], fitted_coords[name]) for name in shared])
        fitted_labels = _zipped([fitted_coords[name] for name in shared])
        duplicates = repeated(fitted_labels)
        new, lost = sorted(coords.keys() - fitted_coords), sorted(fitted_coords.keys() - coords)
        if new and lost and (duplicates or not shared):
            raise ValueError(
                f"dimension {dim!r} was fitted with coordinate {listed(lost)}, but has "
                f"{listed(new)}: rename it to match by it, or use drop_vars to go by position"
            )
        if labels == fitted_labels:
            if size != fitted_size:
                raise ValueError(
                    f"dimension {dim!r} has length {size}, but was fitted with {fitted_size}, and "
                    "there are no coordinates to match by"
                )
            return range(size)
        where = f"dimension {dim!r}"
        if shared != [dim]:
            where += f" (coordinates {listed(shared)}; use drop_vars on any that holds no labels)"
        if duplicates:
            raise ValueError(
                f"{where} was fitted with label {listed(duplicates)} twice: keep the fitted order"
            )
        index_of = {label: index for index, label in enumerate(fitted_labels)}
        if unknown := [label for label in labels if label not in index_of]:
            raise ValueError(f"unknown label {listed(unknown)} along {where}")
        return [index_of[label] for label in labels]


def _zipped(columns: list[CoordLabels]) -> CoordLabels:
    return columns[0] if len(columns) == 1 else tuple(zip(*columns, strict=True))


def _respelled(labels: CoordLabels, fitted: CoordLabels) -> CoordLabels:
    """Replace each label that is a fitted one in another type or precision by the fitted one."""
    if labels == fitted or not (unknown := set(labels) - set(fitted)):
        return labels
    # Text may come back from a netCDF file as bytes.
    matches = _match_by(_decoded, unknown, fitted) | _match_numbers(unknown, fitted)
    # Times with a zone are compared in UTC. xarray drops the zone of a time that is selected alone.
    zoned = unknown if len(labels) == 1 else filter(_may_have_zone, unknown)
    matches |= _match_by(_nanoseconds, zoned, filter(_may_have_zone, fitted))
    return tuple(matches.get(label, label) for label in labels)


def _match_by(key: Callable[[Any], Any], labels: Iterable[Any], fitted: Iterable[Any]) -> Matches:
    """Match each label with the fitted one that has the same key, unless that is None."""
    by_key = {key(label): label for label in fitted}
    by_key.pop(None, None)
    return {label: by_key[key(label)] for label in labels if key(label) in by_key}


def _match_numbers(labels: Iterable[Any], fitted: CoordLabels) -> Matches:
    """Match a float with the only fitted number within float32 rounding, unless both are whole."""
    numbers = sorted({label for label in fitted if type(label) in (int, float)})
    absolute_tolerance = _ZERO_TOLERANCE * max(map(abs, numbers), default=0)
    matches = {}
    for label in labels:
        if type(label) is float:
            tolerance = _FLOAT32_EPS * abs(label) + absolute_tolerance
            first = bisect_left(numbers, label - tolerance)
            is_only = bisect_right(numbers, label + tolerance) == first + 1
            if is_only and (label % 1 or numbers[first] % 1):
                matches[label] = numbers[first]
    return matches


def _decoded(label: Any) -> Any:
    match = _BYTES.fullmatch(label) if type(label) is str else None
    return match[1] if match else label


def _may_have_zone(label: Any) -> bool:
    # The label of a time with a zone is nanoseconds, or text with a space in place of the T.
    return type(label) is not str or " " in label


def _nanoseconds(label: Any) -> int | None:
    if type(label) is str and _TIME.fullmatch(label):
        try:
            return int(np.datetime64(label, "ns").astype(np.int64))
        except (ValueError, OverflowError):  # A climate model's calendar may have a February 30.
            return None
    return label if type(label) is int else None

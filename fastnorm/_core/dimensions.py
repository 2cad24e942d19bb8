"""Named dimensions and their coordinates, by which xarray data is matched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .coordinates import CoordLabels, as_known
from .text import Names, listed, repeated
from .types import ALL, Array, Positions, Shape

Coordinate = CoordLabels | None  # None for a dimension without labels


class Auxiliary(NamedTuple):
    """A coordinate that lies along one dimension, and has another name."""

    name: str
    dim: str
    is_level: bool  # of a stacked dimension
    labels: CoordLabels


class Dims(NamedTuple):
    examples: Names
    features: Names  # in the order of the features' axes
    coords: tuple[Coordinate, ...]  # of those
    auxiliary: tuple[Auxiliary, ...] = ()

    def positions_in(self, shape: Shape, known: "Dims", known_shape: Shape) -> Positions:
        """Where each of these features lies among those that are `known`."""
        if self[1:] == known[1:] and shape == known_shape:
            return ALL
        if unknown := [name for name in self.features if name not in known.features]:
            fitted = listed(known.examples + known.features)
            raise ValueError(f"unknown dimension {listed(unknown)}; the fitted ones are {fitted}")
        if missing := [name for name in known.features if name not in self.features]:
            others = [name for name in self.examples if name not in known.examples]
            raise ValueError(
                f"missing dimension {listed(missing)}: the features lie along it"
                + f"; unknown dimension {listed(others)} can only hold examples" * bool(others)
            )
        axes = [known.features.index(name) for name in self.features]
        picks = [
            self._picks(dim, size, known, known_shape[axis])
            for dim, size, axis in zip(self.features, shape, axes, strict=True)
        ]
        flat = np.arange(np.prod(known_shape, dtype=int)).reshape(known_shape).transpose(axes)
        return flat[np.ix_(*picks)].ravel()

    def subset(self, shape: Shape, positions: Array) -> "Dims":
        """The labels of some features. Several dimensions become one, as if they were stacked."""
        places = dict(zip(self.features, np.unravel_index(positions, shape), strict=True))
        joined = "_".join(self.features)

        def taken(labels: CoordLabels, dim: str) -> CoordLabels:
            return tuple(labels[place] for place in places[dim].tolist())

        coords = {
            dim: taken(labels, dim)
            for dim, labels in zip(self.features, self.coords, strict=True)
            if labels is not None
        }
        levels = [Auxiliary(dim, joined, True, coords[dim]) for dim in coords if dim != joined]
        others = [
            each._replace(dim=joined, labels=taken(each.labels, each.dim))
            for each in self.auxiliary
        ]
        return Dims(self.examples, (joined,), (coords.get(joined),), (*levels, *others))

    def _along(self, dim: str) -> dict[str, CoordLabels]:
        own = self.coords[self.features.index(dim)]
        others = {each.name: each.labels for each in self.auxiliary if each.dim == dim}
        return others if own is None else {dim: own} | others

    def _levels(self, dim: str) -> list[str]:
        return [each.name for each in self.auxiliary if each.dim == dim and each.is_level]

    def _picks(self, dim: str, size: int, known: "Dims", known_size: int) -> Sequence[int]:
        """Match the features along a dimension on all the coordinates that both sides have."""
        served, fitted = self._along(dim), known._along(dim)
        names = [name for name in fitted if name in served]
        levels = known._levels(dim) or self._levels(dim)
        if levels and set(levels) <= set(names):  # they may have been stacked in another order
            names = [name for name in names if name != dim]
        labels = _zipped([as_known(served[name], fitted[name]) for name in names])
        fitted_labels = _zipped([fitted[name] for name in names])
        twice = repeated(fitted_labels)
        new, lost = sorted(served.keys() - fitted), sorted(fitted.keys() - served)
        if new and lost and (twice or not names):
            raise ValueError(
                f"dimension {dim!r} was fitted with coordinate {listed(lost)}, but has "
                f"{listed(new)}: rename it to match by it, or use drop_vars to go by position"
            )
        if labels == fitted_labels:
            if size != known_size:
                raise ValueError(
                    f"dimension {dim!r} has length {size}, but was fitted with {known_size}, and "
                    "there are no coordinates to match by"
                )
            return range(size)
        where = f"dimension {dim!r}"
        if names != [dim]:
            where += f" (coordinates {listed(names)}; use drop_vars on any that holds no labels)"
        if twice:
            raise ValueError(f"{where} was fitted with label {listed(twice)} twice: keep its order")
        place = {label: position for position, label in enumerate(fitted_labels)}
        if unknown := [label for label in labels if label not in place]:
            raise ValueError(f"unknown label {listed(unknown)} along {where}")
        return [place[label] for label in labels]


def _zipped(columns: list[CoordLabels]) -> CoordLabels:
    return columns[0] if len(columns) == 1 else tuple(zip(*columns, strict=True))

"""Named dimensions and their coordinates, by which xarray data is matched."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .text import Names, listed, repeated
from .types import ALL, Positions, Shape

Coordinate = tuple[Any, ...] | None  # numbers or text; None for a dimension without labels


class Dims(NamedTuple):
    examples: Names
    features: Names  # in the order of the features' axes
    coords: tuple[Coordinate, ...]  # of those

    def positions_in(self, shape: Shape, known: "Dims", known_shape: Shape) -> Positions:
        """Where each of these features lies among those that are `known`."""
        if self[1:] == known[1:] and shape == known_shape:
            return ALL
        if unknown := [name for name in self.features if name not in known.features]:
            fitted = listed(known.examples + known.features)
            raise ValueError(f"unknown dimension {listed(unknown)}; the fitted ones are {fitted}")
        if missing := [name for name in known.features if name not in self.features]:
            raise ValueError(f"missing dimension {listed(missing)}: the features lie along it")
        axes = [known.features.index(name) for name in self.features]
        picks = [
            _picks(name, size, own, known_shape[axis], known.coords[axis])
            for name, size, own, axis in zip(self.features, shape, self.coords, axes, strict=True)
        ]
        flat = np.arange(np.prod(known_shape, dtype=int)).reshape(known_shape).transpose(axes)
        return flat[np.ix_(*picks)].ravel()


def _picks(
    name: str, size: int, own: Coordinate, known_size: int, known: Coordinate
) -> Sequence[int]:
    if own is None or known is None or own == known:
        if size != known_size:
            raise ValueError(
                f"dimension {name!r} has length {size}, but was fitted with {known_size}, and "
                "there are no coordinates to match by"
            )
        return range(size)
    if twice := repeated(known):
        raise ValueError(
            f"dimension {name!r} was fitted with label {listed(twice)} twice: keep its order"
        )
    place = {label: position for position, label in enumerate(known)}
    if unknown := [label for label in own if label not in place]:
        raise ValueError(f"unknown label {listed(unknown)} along dimension {name!r}")
    return [place[label] for label in own]

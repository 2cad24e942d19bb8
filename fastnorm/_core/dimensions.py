"""Named dimensions and their coordinates, by which xarray data is matched."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .coordinates import Labels, as_known
from .text import Names, listed, repeated
from .types import ALL, Positions, Shape

Coordinate = Labels | None  # None for a dimension without labels


class Auxiliary(NamedTuple):
    """A coordinate that lies along one dimension, and has another name."""

    name: str
    dim: str
    is_level: bool  # of a stacked dimension
    labels: Labels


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

    def _along(self, dim: str) -> dict[str, Labels]:
        own = self.coords[self.features.index(dim)]
        others = {each.name: each.labels for each in self.auxiliary if each.dim == dim}
        return others if own is None else {dim: own} | others

    def _picks(self, dim: str, size: int, known: "Dims", known_size: int) -> Sequence[int]:
        """By the levels of a stacked dimension; else by its own labels; else by all others."""
        own, fitted = self._along(dim), known._along(dim)
        shared = [name for name in fitted if name in own]
        levels = {each.name for each in self.auxiliary + known.auxiliary if each.is_level}
        names = [name for name in shared if name in levels] or ([dim] if dim in shared else shared)
        if not names:
            _refuse_renamed(dim, own, fitted)
        keys = {name: as_known(own[name], fitted[name]) for name in names}
        if not names or _in_fitted_order(keys, fitted, strictly=bool({dim, *levels} & {*names})):
            if size != known_size:
                raise ValueError(
                    f"dimension {dim!r} has length {size}, but was fitted with {known_size}, and "
                    "there are no coordinates to match by"
                )
            return range(size)
        where = f"dimension {dim!r}" + f" (coordinate {listed(names)})" * (names != [dim])
        labels, fitted_labels = (_zipped([side[name] for name in names]) for side in (keys, fitted))
        if twice := repeated(fitted_labels):
            raise ValueError(f"{where} was fitted with label {listed(twice)} twice: keep its order")
        place = {label: position for position, label in enumerate(fitted_labels)}
        if unknown := [label for label in labels if label not in place]:
            raise ValueError(f"unknown label {listed(unknown)} along {where}")
        return [place[label] for label in labels]


def _zipped(columns: list[Labels]) -> Labels:
    return columns[0] if len(columns) == 1 else tuple(zip(*columns, strict=True))


def _in_fitted_order(own: dict[str, Labels], fitted: dict[str, Labels], strictly: bool) -> bool:
    """Unless `strictly`, a coordinate such as a battery level may change beside one of ids."""
    changed = [name for name in own if own[name] != fitted[name]]
    if strictly or not changed:
        return not changed
    identified = any(name not in changed and not repeated(own[name]) for name in own)
    return identified and all(Counter(own[name]) != Counter(fitted[name]) for name in changed)


def _refuse_renamed(dim: str, own: dict[str, Labels], fitted: dict[str, Labels]) -> None:
    """Fitted labels in another order, under another name, may be chance or may not."""
    for name, labels in own.items():
        for other, known in fitted.items():
            if labels != known and Counter(labels) == Counter(known):
                raise ValueError(
                    f"coordinate {name!r} along dimension {dim!r} has the labels of the fitted "
                    f"{other!r} in another order: give it that name, or drop it to go by position"
                )

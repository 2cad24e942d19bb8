"""Named dimensions and their coordinates, by which xarray data is matched."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from .coordinates import CoordLabels, as_known, has_drifted
from .text import Names, listed, repeated
from .types import ALL, Positions, Shape
from .warning import warn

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

    def _along(self, dim: str) -> dict[str, CoordLabels]:
        own = self.coords[self.features.index(dim)]
        others = {each.name: each.labels for each in self.auxiliary if each.dim == dim}
        return others if own is None else {dim: own} | others

    def _levels(self, dim: str) -> list[str]:
        return [each.name for each in self.auxiliary if each.dim == dim and each.is_level]

    def _picks(self, dim: str, size: int, known: "Dims", known_size: int) -> Sequence[int]:
        own, fitted = self._along(dim), known._along(dim)
        levels = known._levels(dim) or self._levels(dim)
        names = _names_to_match(dim, levels, [name for name in fitted if name in own])
        keys = {name: as_known(own[name], fitted[name]) for name in names}
        labels, fitted_labels = (_zipped([side[name] for name in names]) for side in (keys, fitted))
        twice = repeated(fitted_labels)
        if twice or not names:
            _refuse_renamed(dim, own, fitted)
        where = f"dimension {dim!r}" + f" (coordinate {listed(names)})" * (names != [dim])
        is_index = any(name == dim or name in levels for name in names)
        if labels == fitted_labels or (not is_index and _changed_in_place(where, keys, fitted)):
            if size != known_size:
                raise ValueError(
                    f"dimension {dim!r} has length {size}, but was fitted with {known_size}, and "
                    "there are no coordinates to match by"
                )
            return range(size)
        remedy = "" if is_index else "; use drop_vars on a coordinate that holds no labels"
        if twice:
            raise ValueError(
                f"{where} was fitted with label {listed(twice)} twice: keep its order{remedy}"
            )
        place = {label: position for position, label in enumerate(fitted_labels)}
        if unknown := [label for label in labels if label not in place]:
            raise ValueError(f"unknown label {listed(unknown)} along {where}{remedy}")
        return [place[label] for label in labels]


def _names_to_match(dim: str, levels: list[str], shared: list[str]) -> list[str]:
    """All the levels of a stacked dimension; else its own labels; else all other coordinates."""
    if levels and set(levels) <= set(shared):
        return levels
    return [name for name in shared if name == dim or name in levels] if dim in shared else shared


def _zipped(columns: list[CoordLabels]) -> CoordLabels:
    return columns[0] if len(columns) == 1 else tuple(zip(*columns, strict=True))


def _changed_in_place(
    where: str, own: dict[str, CoordLabels], fitted: dict[str, CoordLabels]
) -> bool:
    """Whether the features kept their order, while a coordinate such as a battery level changed.
    Warns if no coordinate of ids confirms it."""
    changed = [name for name in own if own[name] != fitted[name]]
    if any(name not in changed and not repeated(own[name]) for name in own):
        shuffled = [own[name] for name in changed if Counter(own[name]) == Counter(fitted[name])]
        return not shuffled or bool(repeated(_zipped(shuffled)))  # shuffled ids would be a conflict
    if drifted := all(has_drifted(own[name], fitted[name]) for name in changed):
        warn(
            f"{where} has new values, so it is matched by position: give it labels that stay, or "
            f"use drop_vars on {listed(changed)}",
            UserWarning,
        )
    return drifted


def _refuse_renamed(dim: str, own: dict[str, CoordLabels], fitted: dict[str, CoordLabels]) -> None:
    """Refuse a coordinate that has the labels of a fitted one, but another name and order."""
    for name, other in product(sorted(own.keys() - fitted), sorted(fitted.keys() - own)):
        if own[name] != fitted[other] and Counter(own[name]) == Counter(fitted[other]):
            raise ValueError(
                f"coordinate {name!r} along dimension {dim!r} has the labels of the fitted "
                f"{other!r} in another order: give it that name, or drop it to go by position"
            )

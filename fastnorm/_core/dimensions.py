"""Named dimensions and their coordinates, by which xarray data is matched."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .text import Names, listed, repeated
from .types import ALL, Array, Positions, Shape

CoordLabels: TypeAlias = tuple[Any, ...]  # numbers or text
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


_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_BYTES = re.compile(r"b'([^\\]*)'")
_FLOAT32_EPS = 2.0**-23
_NEAR_ZERO = 2.0**-45  # times the largest label: the error in a computed label that should be 0


def as_known(labels: CoordLabels, known: CoordLabels) -> CoordLabels:
    """The labels, with each one that stands for a `known` label replaced by that."""
    if labels == known or not (unknown := set(labels) - set(known)):
        return labels
    meant = _same_texts(unknown, known) | _same_numbers(unknown, known)
    meant |= _same_zoned_times(unknown, known, is_single=len(labels) == 1)
    return tuple(meant.get(label, label) for label in labels)


def _same_texts(unknown: set[Any], known: CoordLabels) -> dict[Any, Any]:
    """Match text with bytes, which is how it may come back from a netCDF file."""
    texts = {_decoded(label): label for label in known}
    return {label: texts[text] for label in unknown if (text := _decoded(label)) in texts}


def _decoded(label: Any) -> Any:
    return found[1] if type(label) is str and (found := _BYTES.fullmatch(label)) else label


def _same_numbers(unknown: set[Any], known: CoordLabels) -> dict[Any, Any]:
    """Match a float with the one known number within float32 rounding, unless both are whole."""
    numbers, meant = sorted({label for label in known if type(label) in (int, float)}), {}
    slack = _NEAR_ZERO * max(map(abs, numbers), default=0)
    for label in unknown:
        if type(label) is float:
            reach = _FLOAT32_EPS * abs(label) + slack
            first = bisect_left(numbers, label - reach)
            is_alone = bisect_right(numbers, label + reach) == first + 1
            if is_alone and (label % 1 or numbers[first] % 1):
                meant[label] = numbers[first]
    return meant


def _same_zoned_times(unknown: set[Any], known: CoordLabels, is_single: bool) -> dict[Any, Any]:
    """Match times as UTC. xarray drops the zone of a time that is selected alone."""
    times = {_nanoseconds(label): label for label in known if _may_have_zone(label)}
    times.pop(None, None)
    return {
        label: times[time]
        for label in unknown
        if (is_single or _may_have_zone(label)) and (time := _nanoseconds(label)) in times
    }


def _may_have_zone(label: Any) -> bool:
    """The label of a time with a zone is nanoseconds, or text with a space in place of the T."""
    return type(label) is not str or " " in label


def _nanoseconds(label: Any) -> int | None:
    if type(label) is str and _TIME.fullmatch(label):
        try:
            return int(np.datetime64(label, "ns").astype(np.int64))
        except (ValueError, OverflowError):  # the 30th of February, in a model's calendar
            return None
    return label if type(label) is int else None

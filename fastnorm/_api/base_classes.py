"""The base classes of what can be saved: scalers and statistics."""

import os
from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from .._core.display import printable
from .._core.features import Axis, Features
from .._core.options import non_negative, plain_option
from .._core.text import Names, listed
from .._core.types import Array, Table
from .._engine.fitted import GROUPED_FORMAT, Fitted
from .._groups.known_groups import Groups
from .._groups.label_types import Label
from .._methods import METHODS
from .._saving.state import State, with_lists
from .._scaling.moments import Moments
from . import loading
from .docstrings import documented
from .tables import Layout


class Saved:
    """An object that is saved and pickled as its `_state`."""

    _FORMAT: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "_FORMAT" in vars(cls):
            loading.CLASSES[cls._FORMAT] = cls

    def _state(self) -> State:
        """Return what is saved, with arrays in the place of long lists."""
        raise NotImplementedError

    def to_dict(self) -> State:
        """Return the plain data of the saved file, which `fastnorm.from_dict` reads."""
        return with_lists(self._state())

    @documented
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `fastnorm.load` reads back bit for bit.

        It is JSON, unless its name ends in ``.npz``. That is NumPy's format, which is much quicker
        for many features or groups, and holds any amount of numbers.

        Parameters
        ----------
        $path

        Returns
        -------
        None
        """
        from .._saving.files import write_state

        write_state(self._state(), path)

    @classmethod
    @documented
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote, as `fastnorm.load` does. A file of another class is an error.

        Parameters
        ----------
        $path

        Returns
        -------
        An object of this class.
        """
        loaded = loading.load(path)
        if not isinstance(loaded, cls):
            held = type(loaded).__name__
            raise ValueError(
                f"cannot load {os.fspath(path)} as a {cls.__name__}: it holds a {held}, so use "
                f"fastnorm.{held}.load"
            )
        return loaded

    def __getstate__(self) -> State:
        return self.to_dict()


class PerFeature(Saved):
    """An immutable object that has numbers for each feature. Attributes are set through `vars`."""

    _features: Features

    @property
    def axis(self) -> Axis:
        """The example axes, non-negative and sorted; None for all."""
        return self._features.axis

    @property
    def feature_names(self) -> Names | None:
        """The columns' labels as text, if the data had any."""
        return self._features.names

    def _columns(self) -> dict[str, Array]:
        """Return the columns of `to_frame`."""
        raise NotImplementedError

    def _layout(self) -> Layout:
        if isinstance(self, ByGroups):
            return Layout(self._features, self.groups, self.by)
        return Layout(self._features, None, None)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each feature, or for each group and feature.

        A scaler has the columns "center", "scale" and "constant", and if it winsorizes, its bounds
        as "low" and "high". Statistics have "count", "missing", "weight_sum", "mean", "std" (with
        ``ddof=0``), "min" and "max".
        """
        return self._layout().frame(self._columns())

    def _repr_html_(self) -> str:
        return self._layout().html(repr(self), self._columns())

    def _contents(self) -> str:
        """Describe the features and any groups, for `repr`."""
        text = self._features.describe()
        if self.feature_names:
            text += f" ({listed(self.feature_names, printable, limit=5)})"
        if not isinstance(self, ByGroups):
            return text
        by = f" by {listed(self.by, printable)}" if self.by else ""
        return f"{len(self):,} group{'' if len(self) == 1 else 's'}{by} of {text}"

    def _set_once(self, **attributes: Any) -> None:
        if vars(self):
            self.__setattr__("", None)  # It raises, as for any other change.
        vars(self).update(attributes)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable: make a new one instead")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)


class BaseScaler(PerFeature):
    """The attributes that `Scaler` and `GroupedScaler` share."""

    _fitted: Fitted

    @classmethod
    def _of(cls, fitted: Fitted) -> Self:
        scaler = object.__new__(cls)
        scaler.__dict__["_fitted"] = fitted
        return scaler

    @property
    def _features(self) -> Features:  # type: ignore[override]
        return self._fitted.features

    def _shaped(self, row: NDArray[Any]) -> NDArray[Any]:
        return read_only(row, self._features.shape)

    @property
    def center(self) -> NDArray[np.float64]:
        """The value that is subtracted from each feature, in the shape of the features."""
        return self._shaped(self._fitted.parameters.center)

    @property
    def scale(self) -> NDArray[np.float64]:
        """The value that each feature is divided by, in the shape of the features."""
        return self._shaped(self._fitted.parameters.scale)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """The features that had no spread in the training data, or no valid values.

        A constant feature has scale 1, or in a group the pooled scale."""
        return self._shaped(self._fitted.parameters.constant)

    @property
    def bounds(self) -> NDArray[np.float64] | None:
        """The limits that a winsorizing scaler first clips each value to, or else None.

        In ``low, high = scaler.bounds``, each has the shape of `center`.
        """
        bounds = self._fitted.parameters.bounds
        if bounds is None:
            return None
        both = np.array([self._shaped(bound) for bound in bounds])
        return read_only(both, both.shape)

    @property
    def method(self) -> str:
        """The method that was fitted, or "custom" for a scaler built from numbers."""
        return self._fitted.method

    @property
    def feature_range(self) -> tuple[float, float] | None:
        """The ends of a min-max scaler's range."""
        return self._fitted.output.feature_range

    @property
    def clip(self) -> bool | float:
        """Whether results are clipped to the range, or the magnitude that they are clipped to."""
        return self._fitted.output.clip

    def _columns(self) -> dict[str, Array]:
        columns = {"center": self.center, "scale": self.scale, "constant": self.constant}
        bounds = self.bounds
        return columns if bounds is None else columns | {"low": bounds[0], "high": bounds[1]}

    def __repr__(self) -> str:
        output = self._fitted.output._asdict()
        options = self._fitted.options | {name: value for name, value in output.items() if value}
        shown = "".join(f", {name}={plain_option(value)}" for name, value in options.items())
        return f"<fastnorm.{type(self).__name__} {self.method!r}{shown}: {self._contents()}>"

    def _state(self) -> State:
        return self._fitted.state()

    def __setstate__(self, state: State) -> None:
        is_grouped = self._FORMAT == GROUPED_FORMAT
        self._set_once(_fitted=Fitted.from_state(state, METHODS, grouped=is_grouped))


class BaseStats(PerFeature):
    """The attributes that `Stats` and `GroupedStats` share."""

    _examples: Any  # It is one number, or one for each column of the moments.
    _moments: Moments

    def _check_arguments(self, axis: Axis, dim: Any, **unused: Any) -> None:
        """Refuse the arguments that make no sense where a call got these in the place of data."""
        for name, value in unused.items():
            if value is not None:
                raise ValueError(f"{name} cannot apply to a finished Stats: pass it to stats()")
        taken_over = self._features.dims.examples if self._features.dims else None
        names = [dim] if isinstance(dim, str) else dim
        if dim is not None and sorted(names) != sorted(taken_over or ()):
            raise ValueError(f"the Stats was taken over {taken_over}, got dim={dim!r}: drop it")
        if axis != 0 and Features.declared(axis, self._features.shape, None).axis != self.axis:
            raise ValueError(
                f"the Stats was taken along axis {self.axis}, got axis={axis}: drop it"
            )

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(self._features.shape)

    def _where_weighted(self, values: Table) -> NDArray[np.float64]:
        return self._shaped(np.where(self._moments.weight_sum > 0, values, np.nan))

    @property
    def count(self) -> NDArray[np.int64]:
        """The number of valid values of each feature, whatever their weights."""
        return self._shaped(self._moments.count.astype(np.int64))

    @property
    def missing(self) -> NDArray[np.int64]:
        """The number of values that were NaN, infinite, masked, or left out by `where`."""
        return self._shaped(self._examples - self._moments.count.astype(np.int64))

    @property
    def weight_sum(self) -> NDArray[np.float64]:
        """The total weight of the valid values; their count if there were no weights."""
        return self._shaped(self._moments.weight_sum.copy())

    @property
    def mean(self) -> NDArray[np.float64]:
        """The weighted mean."""
        return self._where_weighted(self._moments.mean)

    @property
    def min(self) -> NDArray[np.float64]:
        """The least value that has a positive weight."""
        return self._where_weighted(self._moments.min)

    @property
    def max(self) -> NDArray[np.float64]:
        """The greatest value that has a positive weight."""
        return self._where_weighted(self._moments.max)

    def var(self, ddof: float = 0) -> NDArray[np.float64]:
        """Return each feature's variance.

        Parameters
        ----------
        ddof : float, default 0
            The divisor is ``weight_sum - ddof``. It must be 0 if any weight lay between 0 and 1.

        Returns
        -------
        ndarray
        """
        return self._shaped(self._moments.variance(non_negative(ddof, "ddof")))

    def std(self, ddof: float = 0) -> NDArray[np.float64]:
        """Return each feature's standard deviation, even where the variance is beyond float64.

        Parameters
        ----------
        ddof : float, default 0
            As for `var`.

        Returns
        -------
        ndarray
        """
        return self._shaped(self._moments.std(non_negative(ddof, "ddof")))

    def _columns(self) -> dict[str, Array]:
        counts = {"count": self.count, "missing": self.missing, "weight_sum": self.weight_sum}
        return counts | {"mean": self.mean, "std": self.std(), "min": self.min, "max": self.max}

    def __radd__(self, other: int) -> Self:
        """Let `sum` work, which starts from 0."""
        return self if type(other) is int and other == 0 else NotImplemented


class ByGroups:
    """Lets `GroupedScaler` and `GroupedStats` list and look up their groups."""

    _groups: Groups

    @property
    def groups(self) -> tuple[Label, ...]:
        """The sorted labels: tuples if several columns make the key, and None if missing."""
        return self._groups.for_display

    @property
    def by(self) -> Names | None:
        """The names of the columns, index levels or coordinates that gave the labels, or None."""
        return self._groups.by

    def _place_of(self, label: Label) -> int:
        place = self._groups.find(label)
        if place is None:
            raise KeyError(f"no group {label!r:.80}; there are {listed(self.groups)}")
        return place

    def __contains__(self, label: object) -> bool:
        return self._groups.find(label) is not None

    def __iter__(self) -> Iterator[Label]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self._groups.labels)


def read_only(values: Array, shape: tuple[int, ...]) -> Array:
    """Return a view that cannot be made writable again."""
    return np.asarray(values.data.toreadonly()).reshape(shape)

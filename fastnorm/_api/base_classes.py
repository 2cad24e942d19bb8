"""The base classes of what can be saved: scalers and statistics."""

import os
from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from .._core.features import Axis, Features
from .._core.options import non_negative
from .._core.text import Names, listed
from .._core.types import Array, Table
from .._groups.key_names import KeyNames, has_same_names
from .._groups.known_groups import Groups
from .._groups.label_types import Label
from .._groups.labels import is_one_label
from .._inputs.alignment import in_level_order
from .._inputs.checks import AtLeastFloat32
from .._inputs.kinds import HAVE_NAMES, kind_of
from .._saving.file_format import header, scaler_state
from .._saving.state import State, with_lists
from .._scaling.moments import Moments
from .._scaling.outcome import Call
from .._scaling.parameters import Output, Parameters, rounding_events
from .._scaling.transform import Transform
from .._sources.source import Source, Writer
from .docstrings import documented

# A process that has lost its scaler finds it in the record.
_TRANSFORM_CALL = "fastnorm.load({record}).transform"
_INVERSE_CALL = "fastnorm.load({record}).inverse_transform"


class Saved:
    """Immutable, and saved as its `to_dict`. Attributes are set once, through `vars`."""

    _FORMAT: ClassVar[str]
    _features: Features

    @property
    def axis(self) -> Axis:
        """The example axes, non-negative and sorted; None for all."""
        return self._features.axis

    @property
    def feature_names(self) -> Names | None:
        """The columns' labels as text, if the data had any."""
        return self._features.names

    def to_dict(self) -> State:
        raise NotImplementedError

    @documented
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `fastnorm.load` reads back bit for bit.

        Parameters
        ----------
        $path

        Returns
        -------
        None
        """
        from .._saving.json_files import write_state

        write_state(self.to_dict(), path)

    def _become(self, other: Self) -> None:
        if vars(self):
            self.__setattr__("", None)
        vars(self).update(vars(other))

    def __getstate__(self) -> State:
        return self.to_dict()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable: make a new one instead")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)


class BaseScaler(Saved):
    """What a scaler and a grouped scaler both hold, show and save."""

    _method: str
    _parameters: Parameters
    _output: Output

    def _shown(self, table: NDArray[Any]) -> NDArray[Any]:
        return read_only(table, self._features.shape)

    def _writer(self, source: Source, out: Any, dtype: Any, inverse: bool) -> Writer:
        if inverse:  # scores have no units, whatever attributes they have kept
            return source.writer(out, AtLeastFloat32 if out is None and dtype is None else dtype)
        self._features.check_units(source.units)
        writer = source.writer(out, dtype)
        if (wide := source.wide_integers) is not False:
            writer.outcome.note(rounding_events(wide, self._parameters.take(source.among_fitted)))
        return writer

    def _run(self, writer: Writer, transform: Transform, inverse: bool, **options: Any) -> Any:
        transform = transform.inverted() if inverse else transform
        function = _INVERSE_CALL if inverse else _TRANSFORM_CALL
        call = Call(function, options, transform, lambda _: self._state())
        return writer.write(transform, self, call)

    @property
    def center(self) -> NDArray[np.float64]:
        """What is subtracted, in the shape of the features."""
        return self._shown(self._parameters.center)

    @property
    def scale(self) -> NDArray[np.float64]:
        """What is divided by, in the shape of the features."""
        return self._shown(self._parameters.scale)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """The features that had no spread in the training data, or no valid values.

        A constant feature has scale 1, or in a group the pooled scale."""
        return self._shown(self._parameters.constant)

    @property
    def bounds(self) -> NDArray[np.float64] | None:
        """If it was fitted with `winsorize`, what values are held within before they are scaled:
        ``low, high = scaler.bounds``, each in the shape of `center`. Otherwise None."""
        if (bounds := self._parameters.bounds) is None:
            return None
        both = np.array([self._shown(own) for own in bounds])
        return read_only(both, both.shape)

    @property
    def method(self) -> str:
        """The method that was fitted, or "custom" for a scaler built from numbers."""
        return self._method

    @property
    def feature_range(self) -> tuple[float, float] | None:
        """The ends of a min-max scaler's range."""
        return self._output.feature_range

    @property
    def clip(self) -> bool | float:
        """Whether results are kept within the range, or the magnitude that they are kept within."""
        return self._output.clip

    def to_dict(self) -> State:
        """Plain data, as in the saved file, for `fastnorm.from_dict`."""
        return with_lists(self._state())

    def _state(self) -> State:
        """The same with arrays in the place of long lists."""
        parts = self._method, self._parameters, self._output
        return header(self._FORMAT, self._features) | scaler_state(*parts)


class BaseStats(Saved):
    """What plain and grouped statistics both show."""

    _examples: Any  # for all columns of the moments, or for each
    _moments: Moments

    def _check_arguments(self, axis: Axis, dim: Any, **unused: Any) -> None:
        """Refuse the arguments that make no sense where a call got these in the place of data."""
        for name, value in unused.items():
            if value is not None:
                raise ValueError(f"{name} cannot apply to a finished Stats: pass it to stats()")
        own = self._features.dims and self._features.dims.examples
        if dim is not None and sorted([dim] if isinstance(dim, str) else dim) != sorted(own or ()):
            raise ValueError(f"the Stats was taken over {own}, got dim={dim!r}: drop it")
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
        """How many values were valid, whatever their weights."""
        return self._shaped(self._moments.count.astype(np.int64))

    @property
    def missing(self) -> NDArray[np.int64]:
        """How many values were NaN, infinite, masked, or left out by `where`."""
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
        """The variance.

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
        """The standard deviation; right even where the variance is beyond float64.

        Parameters
        ----------
        ddof : float, default 0
            As for `var`.

        Returns
        -------
        ndarray
        """
        return self._shaped(self._moments.std(non_negative(ddof, "ddof")))

    def __radd__(self, other: int) -> Self:
        """For `sum`, which starts from 0."""
        return self if type(other) is int and other == 0 else NotImplemented


class ByGroups:
    """What a grouped scaler and grouped statistics both offer: their groups."""

    _groups: Groups

    @property
    def groups(self) -> tuple[Label, ...]:
        """The sorted labels: tuples if several columns make the key, and None if missing."""
        return self._groups.for_display

    @property
    def by(self) -> Names | None:
        """The names of the columns, index levels or coordinates that gave the labels, or None."""
        return self._groups.by

    def _by_for(self, X: Any, by: Any) -> Any:
        """The `by` to open later data with."""
        if by is None and (self.by is None or kind_of(X) not in HAVE_NAMES):
            raise TypeError("each example needs its group: pass the labels as by=")
        if by is None or (kind_of(X) in HAVE_NAMES and has_same_names(by, self.by)):
            return KeyNames(self.by or ())  # in the fitted order
        has_parts = len(self) and type(self._groups.labels[0]) is tuple
        is_one_key = has_parts and type(by) is tuple and all(map(is_one_label, by))
        return [by] if is_one_key and kind_of(X) not in HAVE_NAMES else in_level_order(by, self.by)

    def _place_of(self, label: Label) -> int:
        if (place := self._groups.find(label)) is None:
            raise KeyError(f"no group {label!r:.80}; there are {listed(self.groups)}")
        return place

    def __contains__(self, label: object) -> bool:
        return self._groups.find(label) is not None

    def __iter__(self) -> Iterator[Label]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self._groups.labels)


def read_only(values: Array, shape: tuple[int, ...]) -> Array:
    """A view that cannot be made writable again."""
    return np.asarray(values.data.toreadonly()).reshape(shape)

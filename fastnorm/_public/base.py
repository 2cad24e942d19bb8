"""The base classes of what can be saved: scalers and statistics."""

import os
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from .._core.features import Axis, Features
from .._core.parameters import Output, Parameters
from .._core.text import Names
from .._core.types import Array
from .._saving.scalers import scaler_state
from .._saving.state import State, header
from .docstrings import documented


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
        from .._saving.files import write_state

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
        """The features that had no spread in the training data, and so have scale 1."""
        return self._shown(self._parameters.constant)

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
        state = header(self._FORMAT, self._features, 1 if isinstance(self.clip, bool) else 2)
        return state | scaler_state(self._method, self._parameters, self._output)


def read_only(values: Array, shape: tuple[int, ...]) -> Array:
    """A view that cannot be made writable again."""
    return np.asarray(values.data.toreadonly()).reshape(shape)

"""What QuantileTransformer and PowerTransformer share: each maps a feature by a curve."""

from functools import cache
from inspect import isfunction
from typing import Any

import numpy as np

from .._core.events import Event
from .._core.types import Array, Flags
from . import _dense, _internals
from ._base import OnKernels


class Curved(OnKernels):
    copy: bool

    def _can_fit(self, X: Any, y: Any = None) -> bool:
        return _internals.VERSION <= _internals.NEWEST_TESTED and self._can_take(X)

    def _suits_kernels(self) -> bool:
        """Not if the user has replaced a private method, such as the search for λ, which only the
        parent class would call."""
        steps = _private_methods(self._sklearn_class)
        return super()._suits_kernels() and all(
            name not in vars(self) and getattr(type(self), name) is step for name, step in steps
        )

    def _has_curves(self, width: int) -> bool:
        """Whether the fitted attributes, which users may set, describe so many features."""
        raise NotImplementedError

    def _needs_positive(self, inverse: bool) -> bool:
        return False

    def _map_by_curves(self, X: Array, out: Array, inverse: bool) -> Flags | None:
        raise NotImplementedError

    def _run_on_kernels(self, X: Any, inverse: bool) -> Any:
        """Bad input goes to the original, whose errors are worded by its version."""
        array = self._later_data(X, inverse, self.copy)
        if array is None or not self._has_curves(array.shape[1]):
            return self._run_the_original(X, inverse)
        in_place = _dense.may_overwrite(array, X, self.copy)
        positive = self._needs_positive(inverse)
        if in_place and not _dense.is_acceptable(array, positive):
            return self._run_the_original(X, inverse)
        out = array if in_place else np.empty_like(array)
        events = self._map_by_curves(array, out, inverse)
        if events is not None and not in_place:
            refused = [Event.HAS_INFINITY, Event.NOT_FITTED] if positive else [Event.HAS_INFINITY]
            if events[refused].any():
                return self._run_the_original(X, inverse)
        self._warn_of_events(events, out, inverse)
        return out

    def _warn_of_events(self, events: Flags | None, out: Array, inverse: bool) -> None:
        _dense.report(events, out, None)


@cache
def _private_methods(original: type) -> list[tuple[str, Any]]:
    names = [name for name in vars(original) if name[0] == "_" and name[1] != "_"]
    return [(name, step) for name in names if isfunction(step := getattr(original, name))]

"""The scaling methods and their options."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ._engine import PLAIN, Formula, Method, Recipe


class Options(TypedDict, total=False):
    ddof: float
    epsilon: float
    feature_range: Sequence[float]
    clip: bool
    quantile_range: Sequence[float]


OPTIONS = {
    "standard": ("ddof", "epsilon"),
    "minmax": ("feature_range", "clip"),
    "maxabs": ("clip",),
    "robust": ("quantile_range",),
}


class Output(NamedTuple):
    """What a scaler does once a value is centred and scaled."""

    feature_range: tuple[float, float] | None = None
    clip: bool = False

    @classmethod
    def declared(cls, feature_range: Any, clip: Any) -> "Output":
        if not isinstance(clip, bool | np.bool_):
            raise TypeError(f"clip must be True or False, got {clip!r}")
        if feature_range is not None:
            low, high = feature_range = _pair(feature_range, "feature_range")
            if not 0 < high - low < math.inf:
                raise ValueError(
                    f"feature_range must be (low, high) with low < high and a finite width, "
                    f"got {feature_range}"
                )
        return cls(feature_range, bool(clip))

    def formula(self, inverse: bool = False) -> Formula:
        low, high = self.feature_range or (0.0, 1.0)
        if self.clip and not inverse:
            return Formula(False, low, high, *(self.feature_range or (-1.0, 1.0)))
        return Formula(inverse, low, high) if inverse or self.feature_range else PLAIN


def real_number(value: Any, name: str) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if type(value) not in (float, int) and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for float64") from None


def non_negative(value: Any, name: str) -> float:
    if not 0 <= (number := real_number(value, name)) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, got {value!r}")
    return number


def _pair(value: Any, name: str) -> tuple[float, float]:
    try:
        low, high = value
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be a pair (low, high), got {value!r}") from None
    return real_number(low, f"each end of {name}"), real_number(high, f"each end of {name}")


def read_options(method: str, options: Mapping[str, Any]) -> tuple[Recipe, Output]:
    if not isinstance(method, str) or method not in OPTIONS:
        raise ValueError(f"method must be one of {', '.join(map(repr, OPTIONS))}, got {method!r}")
    for name in options:
        if name not in OPTIONS[method]:
            owners = " and ".join(repr(other) for other in OPTIONS if name in OPTIONS[other])
            takes = f"method {method!r} takes {' and '.join(OPTIONS[method])}"
            if owners:
                raise ValueError(f"{name} is an option of {owners}; {takes}")
            raise TypeError(f"unknown option {name!r}; {takes}")
    if method == "standard":
        ddof = non_negative(options.get("ddof", 0), "ddof")
        epsilon = non_negative(options.get("epsilon", 0), "epsilon")
        return Recipe(Method.STANDARD, ddof, epsilon), Output()
    if method == "minmax":
        feature_range = _pair(options.get("feature_range", (0, 1)), "feature_range")
        return Recipe(Method.MINMAX), Output.declared(feature_range, options.get("clip", False))
    if method == "maxabs":
        return Recipe(Method.MAXABS), Output.declared(None, options.get("clip", False))
    low, high = _pair(options.get("quantile_range", (25, 75)), "quantile_range")
    if not 0 <= low < high <= 100:
        raise ValueError(f"quantile_range must have 0 <= low < high <= 100, got {(low, high)}")
    return Recipe(Method.ROBUST, low_percent=low, high_percent=high), Output()

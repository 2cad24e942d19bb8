"""The scaling methods and their options."""

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np

from .types import PLAIN, Formula

MethodName: TypeAlias = Literal["standard", "minmax", "maxabs", "robust"]


class Method(IntEnum):
    """As in src/common/parameters.pxd."""

    STANDARD = 0
    MINMAX = 1
    MAXABS = 2
    ROBUST = 3


class FitSpec(NamedTuple):
    """How statistics become a center and a scale."""

    method: Method
    ddof: float = 0.0
    epsilon: float = 0.0
    low_percent: float = 25.0
    high_percent: float = 75.0
    center: bool = True
    scale: bool = True


class Options(TypedDict, total=False):
    ddof: float
    epsilon: float
    center: bool
    scale: bool
    clip: bool | float
    feature_range: Sequence[float]
    quantile_range: Sequence[float]


OPTIONS = {
    "standard": ("ddof", "epsilon", "center", "scale", "clip"),
    "minmax": ("feature_range", "clip"),
    "maxabs": ("clip",),
    "robust": ("quantile_range", "center", "scale", "clip"),
}


class Output(NamedTuple):
    """What a scaler does once a value is centred and scaled."""

    feature_range: tuple[float, float] | None = None
    clip: bool | float = False

    @classmethod
    def declared(cls, feature_range: Any, clip: Any) -> "Output":
        if isinstance(clip, bool | np.bool_):
            clip = bool(clip)
        elif not 0 < (clip := real_number(clip, "clip")) < math.inf:
            raise ValueError(f"clip must be True, False or a positive, finite number, got {clip}")
        if feature_range is not None:
            low, high = feature_range = _pair(feature_range, "feature_range")
            if not 0 < high - low < math.inf:
                raise ValueError(
                    f"feature_range must be (low, high) with low < high and a finite width, "
                    f"got {feature_range}"
                )
        return cls(feature_range, clip)

    def formula(self, inverse: bool = False) -> Formula:
        feature_range, clip = self
        if not (inverse or feature_range or clip):
            return PLAIN
        low, high = feature_range or (PLAIN.low, PLAIN.high)
        if inverse or not clip:
            return Formula(inverse, low, high, exact_ends=True)
        ends = (feature_range or (-1.0, 1.0)) if clip is True else (-clip, clip)
        return Formula(False, low, high, *ends)


def real_number(value: Any, name: str) -> float:
    if type(value) is float:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, got {value!r:.60}")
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
        raise type(error)(f"{name} must be a pair (low, high), got {value!r:.60}") from None
    return real_number(low, f"each end of {name}"), real_number(high, f"each end of {name}")


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r:.60}")
    return bool(value)


def _check_names(method: str, options: Mapping[str, Any]) -> None:
    if not isinstance(method, str) or method not in OPTIONS:
        raise ValueError(f"method must be one of {', '.join(map(repr, OPTIONS))}, got {method!r}")
    for name in options:
        if name not in OPTIONS[method]:
            owners = " and ".join(repr(other) for other in OPTIONS if name in OPTIONS[other])
            takes = f"method {method!r} takes {', '.join(OPTIONS[method])}"
            if owners:
                raise ValueError(f"{name} is an option of {owners}; {takes}")
            # Polars looks for Python's own words, and then calls again without the argument.
            raise TypeError(f"got an unexpected keyword argument {name!r}; {takes}")


def read_options(method: str, options: Mapping[str, Any]) -> tuple[FitSpec, Output]:
    if not options and type(method) is str and method in _DEFAULTS:
        return _DEFAULTS[method]
    _check_names(method, options)
    get = options.get
    if method == "minmax":
        feature_range = _pair(get("feature_range", (0, 1)), "feature_range")
        clip = _flag(get("clip", False), "clip")
        return FitSpec(Method.MINMAX), Output.declared(feature_range, clip)
    if method == "maxabs":
        return FitSpec(Method.MAXABS), Output(None, _flag(get("clip", False), "clip"))
    output = Output.declared(None, get("clip", False))
    if output.clip is True:
        raise ValueError(
            f"clip=True is an option of 'minmax' and 'maxabs'; method {method!r} has no ends to "
            "clip to, so give a number, such as clip=10"
        )
    steps = _flag(get("center", True), "center"), _flag(get("scale", True), "scale")
    if method == "standard":
        ddof = non_negative(get("ddof", 0), "ddof")
        epsilon = non_negative(get("epsilon", 0), "epsilon")
        return FitSpec(Method.STANDARD, ddof * steps[1], epsilon, 25.0, 75.0, *steps), output
    if method == "robust":
        low, high = _pair(get("quantile_range", (25, 75)), "quantile_range")
        if not 0 <= low < high <= 100:
            raise ValueError(f"quantile_range must have 0 <= low < high <= 100, got {(low, high)}")
        return FitSpec(Method.ROBUST, 0.0, 0.0, low, high, *steps), output
    raise NotImplementedError(f"method {method!r} is in OPTIONS, but nothing reads its options")


_DEFAULTS = {method: read_options(method, {"clip": False}) for method in OPTIONS}

"""`sklearn.preprocessing`, with its seven scalers and their functions on fastnorm's kernels.

`FeatureScaler` adds groups, MAD and winsorizing, and `to_sklearn` hands a model back. Every other
name is scikit-learn's own.
"""

from typing import Any as _Any

from .._core.optional import require as _require
from .._kernels.threads import join_threadpoolctl as _join_threadpoolctl

_original = _require("sklearn.preprocessing", "sklearn", "fastnorm.preprocessing")
_join_threadpoolctl()

from ._feature_scaler import FeatureScaler  # noqa: E402
from ._functions import (  # noqa: E402
    maxabs_scale,
    minmax_scale,
    power_transform,
    quantile_transform,
    robust_scale,
    scale,
)
from ._normalizer import Normalizer, normalize  # noqa: E402
from ._power_and_quantile import PowerTransformer, QuantileTransformer  # noqa: E402
from ._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler  # noqa: E402
from ._to_sklearn import to_sklearn  # noqa: E402

__all__ = [
    "FeatureScaler",
    "MaxAbsScaler",
    "MinMaxScaler",
    "Normalizer",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "StandardScaler",
    "maxabs_scale",
    "minmax_scale",
    "normalize",
    "power_transform",
    "quantile_transform",
    "robust_scale",
    "scale",
    "to_sklearn",
]
__all__ += [name for name in _original.__all__ if name not in globals()]


def register_onnx() -> None:
    """Let skl2onnx convert the seven drop-in scalers (extra ``onnx``).

    Call it once before ``skl2onnx.to_onnx``; calling it again does no harm. A graph agrees with
    `transform` to a few eps of its type, however far the data lies from zero. The exception is
    `QuantileTransformer`, which gets skl2onnx's own graph, and only for a uniform output.
    """
    _require("skl2onnx", "onnx", "register_onnx()")
    from ._onnx import register_converters

    register_converters()


def __getattr__(name: str) -> _Any:
    if name.startswith("_") or not hasattr(_original, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_original, name)


def __dir__() -> list[str]:
    return sorted([*__all__, "register_onnx"])

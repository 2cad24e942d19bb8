"""Teaches skl2onnx the drop-ins, which it looks up by exact class."""

from typing import Any

from .._core.optional import require
from . import _graphs
from ._base import OnKernels
from ._plain import is_drop_in

_CONVERTERS = {
    "StandardScaler": _graphs.convert_linear,
    "MinMaxScaler": _graphs.convert_linear,
    "MaxAbsScaler": _graphs.convert_linear,
    "RobustScaler": _graphs.convert_linear,
    "PowerTransformer": _graphs.convert_power,
    "Normalizer": _graphs.convert_normalizer,
}


def register_onnx() -> None:
    """Let skl2onnx convert the seven drop-in scalers (extra ``onnx``).

    Call it once before ``skl2onnx.to_onnx``; calling it again does no harm. A graph agrees with
    `transform` to a few eps of its type, however far the data lies from zero. The exception is
    `QuantileTransformer`, which gets skl2onnx's own graph, and only for a uniform output.
    """
    require("skl2onnx", "onnx", "register_onnx()")
    classes = OnKernels.__subclasses__()
    for own in classes:
        classes += own.__subclasses__()
        if is_drop_in(own):
            _register(own)


def _register(scaler: Any) -> None:
    import skl2onnx
    from skl2onnx.common._registration import get_converter, get_shape_calculator

    theirs = skl2onnx.get_model_alias(scaler._sklearn_class)
    skl2onnx.update_registered_converter(
        scaler,
        f"Fastnorm{scaler.__name__}",
        get_shape_calculator("SklearnScaler" if scaler.__name__ in _CONVERTERS else theirs),
        _CONVERTERS.get(scaler.__name__) or _convert_as_the_original,
        options=get_converter(theirs).get_allowed_options(),
    )


def _convert_as_the_original(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx import get_model_alias
    from skl2onnx.common._registration import get_converter

    get_converter(get_model_alias(operator.raw_operator._sklearn_class))(scope, operator, container)

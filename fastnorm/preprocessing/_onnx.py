"""Teaches skl2onnx the drop-ins, which it looks up by exact class."""

from .._core.optional import require
from ._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler


def register_onnx() -> None:
    """Let skl2onnx convert the four drop-in scalers as it does the originals (extra ``onnx``).

    Call it once before ``skl2onnx.to_onnx``; calling it again does no harm.
    """
    skl2onnx = require("skl2onnx", "onnx", "register_onnx()")
    from skl2onnx.common._registration import get_converter, get_shape_calculator

    for scaler in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler):
        theirs = skl2onnx.get_model_alias(scaler._original)
        convert = get_converter(theirs)
        skl2onnx.update_registered_converter(
            scaler,
            f"Fastnorm{scaler.__name__}",
            get_shape_calculator(theirs),
            convert._fct,  # it checks the signature, which its own wrapper hides
            options=convert.get_allowed_options(),
        )

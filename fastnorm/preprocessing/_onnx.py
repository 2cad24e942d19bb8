"""Teaches skl2onnx the drop-ins, which it looks up by exact class."""

from typing import Any

import numpy as np

from .._core.optional import require
from ._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler


def register_onnx() -> None:
    """Let skl2onnx convert the four drop-in scalers (extra ``onnx``).

    Call it once before ``skl2onnx.to_onnx``; calling it again does no harm. The graph agrees with
    `transform` to a few eps of its type, however far the data lies from zero.
    """
    skl2onnx = require("skl2onnx", "onnx", "register_onnx()")
    from skl2onnx.common._registration import get_converter, get_shape_calculator

    for scaler in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler):
        theirs = skl2onnx.get_model_alias(scaler._original)
        skl2onnx.update_registered_converter(
            scaler,
            f"Fastnorm{scaler.__name__}",
            get_shape_calculator(theirs),
            _convert,
            options=get_converter(theirs).get_allowed_options(),
        )


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx's own converters round the center to float32. This one subtracts it in two parts."""
    from skl2onnx.algebra.onnx_ops import OnnxCast, OnnxClip, OnnxDiv, OnnxSub
    from skl2onnx.common.data_types import guess_numpy_type, guess_proto_type
    from skl2onnx.operator_converters.common import concatenate_variables

    inputs, (output,), opset = operator.inputs, operator.outputs, container.target_opset
    widens = container.get_options(operator.raw_operator).get("div") == "div_cast"
    is_narrow = guess_numpy_type(inputs[0].type) == np.float32 and not widens
    dtype = np.dtype("f4" if is_narrow else "f8")  # float32 would round integers too
    center, scale, formula = operator.raw_operator._coefficients(False, dtype)
    center, scale = (np.array(numbers, np.float64, ndmin=1) for numbers in (center, scale))
    if formula.inverse:  # x * scale + center
        center, scale = -center / scale, 1 / scale
    rounded = center.astype(dtype)

    z = concatenate_variables(scope, inputs, container) if len(inputs) > 1 else inputs[0]
    z = OnnxCast(z, to=dtype.type, op_version=opset)
    for part in (rounded, (center - rounded).astype(dtype)):
        z = OnnxSub(z, part, op_version=opset)
    z = OnnxDiv(z, scale.astype(dtype), op_version=opset)
    if formula.most < np.inf:
        ends = (np.array(end, dtype) for end in (formula.least, formula.most))
        z = OnnxClip(z, *ends, op_version=opset)
    result = guess_proto_type(output.type)
    OnnxCast(z, to=result, op_version=opset, output_names=[output]).add_to(scope, container)

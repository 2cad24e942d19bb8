"""The drop-ins' ONNX graphs. skl2onnx finds converters by exact class, so each needs its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import skl2onnx
from skl2onnx.algebra import onnx_ops
from skl2onnx.common._registration import get_converter, get_shape_calculator
from skl2onnx.common.data_types import guess_numpy_type, guess_proto_type
from skl2onnx.operator_converters.common import concatenate_variables

from ._normalizer import Normalizer
from ._power_and_quantile import PowerTransformer, QuantileTransformer
from ._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

# The fields of a Side, in src/sklearn/curves.pxd. A curve is two of those, and then its offset.
_SIDE = (
    *("reference", "base", "per_base", "log_base", "power", "per_power"),
    *("gain", "per_gain", "shift"),
)


def register_converters() -> None:
    converters = dict.fromkeys(
        [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler], _convert_linear
    )
    converters[PowerTransformer] = _convert_power
    converters[QuantileTransformer] = _convert_as_original
    converters[Normalizer] = _convert_normalizer
    for cls, converter in converters.items():
        original = skl2onnx.get_model_alias(cls._sklearn_class)
        skl2onnx.update_registered_converter(
            cls,
            f"Fastnorm{cls.__name__}",
            get_shape_calculator(original if cls is QuantileTransformer else "SklearnScaler"),
            converter,
            options=get_converter(original).get_allowed_options(),
        )


class _Graph:
    """Builds the nodes between an operator's inputs and its output."""

    def __init__(self, scope: Any, operator: Any, container: Any) -> None:
        self._scope, self._operator, self._container = scope, operator, container

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Return an ONNX operator, such as `Div`. It takes a float as a float64 constant."""

        def node(*inputs: Any, **attributes: Any) -> Any:
            operands = [np.array(x) if isinstance(x, float) else x for x in inputs]
            opset = self._container.target_opset
            return getattr(onnx_ops, f"Onnx{name}")(*operands, op_version=opset, **attributes)

        return node

    def input(self, dtype: Any) -> Any:
        inputs = self._operator.inputs
        if len(inputs) > 1:
            inputs = [concatenate_variables(self._scope, inputs, self._container)]
        return self.Cast(inputs[0], to=dtype)

    def finish(self, result: Any) -> None:
        (output,) = self._operator.outputs
        last = self.Cast(result, to=guess_proto_type(output.type), output_names=[output])
        last.add_to(self._scope, self._container)


def _convert_linear(scope: Any, operator: Any, container: Any) -> None:
    """Subtract the center in two parts. skl2onnx's own converters round it to float32."""
    widens = container.get_options(operator.raw_operator).get("div") == "div_cast"
    in_float32 = guess_numpy_type(operator.inputs[0].type) == np.float32 and not widens
    dtype = np.dtype("f4" if in_float32 else "f8")  # float32 would round integer input.
    center, scale, formula = operator.raw_operator._transform_coefficients(False, dtype)
    center, scale = (np.array(numbers, np.float64, ndmin=1) for numbers in (center, scale))
    if formula.inverse:  # x * scale + center
        center, scale = -center / scale, 1 / scale
    rounded = center.astype(dtype)

    g = _Graph(scope, operator, container)
    z = g.Sub(g.input(dtype.type), rounded)
    z = g.Sub(z, (center - rounded).astype(dtype))
    z = g.Div(z, scale.astype(dtype))
    if formula.most < np.inf:
        z = g.Clip(z, np.array(formula.least, dtype), np.array(formula.most, dtype))
    g.finish(z)


def _convert_power(scope: Any, operator: Any, container: Any) -> None:
    """Use the kernels' formula, in float64. skl2onnx's own loses all digits far from zero."""
    curves = operator.raw_operator._power_curves()
    g = _Graph(scope, operator, container)
    x = g.input(np.float64)
    negative = g.Less(x, 0.0)
    offset = curves[:, 2 * len(_SIDE)].copy()

    def of_side(field: str) -> Any:
        column = _SIDE.index(field)
        return g.Where(negative, curves[:, len(_SIDE) + column].copy(), curves[:, column].copy())

    def if_small(value: Any, limit: float, then: Any, otherwise: Any) -> Any:
        return g.Where(g.Less(g.Abs(value), limit), then, otherwise)

    # ONNX lacks log1p and expm1. Kahan's formulas for them undo the rounding of the 1.
    magnitude = g.Abs(x) if offset.all() else x
    r_minus_1 = g.Mul(g.Sub(magnitude, of_side("reference")), of_side("per_base"))
    ratio = g.Add(r_minus_1, 1.0)
    log = g.Mul(g.Log(ratio), g.Div(r_minus_1, g.Sub(ratio, 1.0)))
    far_log = g.Sub(g.Log(g.Add(magnitude, offset)), of_side("log_base"))
    log = if_small(r_minus_1, 1e-15, r_minus_1, if_small(r_minus_1, 0.5, log, far_log))
    exponent = g.Mul(log, of_side("power"))
    power = g.Exp(exponent)
    excess = g.Sub(power, 1.0)
    y = if_small(exponent, 1.0, g.Mul(exponent, g.Div(excess, g.Log(power))), excess)
    y = if_small(exponent, 1e-15, exponent, y)
    g.finish(g.Add(g.Mul(y, of_side("gain")), of_side("shift")))


def _convert_normalizer(scope: Any, operator: Any, container: Any) -> None:
    """Divide by the largest magnitude first. ONNX's own operator overflows, and its "max" norm is
    the largest signed value."""
    g, norm = _Graph(scope, operator, container), operator.raw_operator.norm
    dtype = np.result_type(guess_numpy_type(operator.inputs[0].type), 0.0)

    def reduce_rows(reduction: str, values: Any) -> Any:
        if container.target_opset < 18:
            return getattr(g, reduction)(values, axes=[1])
        return getattr(g, reduction)(values, np.array([1], np.int64))

    x = g.input(np.float64)
    norms = reduce_rows("ReduceMax", g.Abs(x))
    z = g.Div(x, norms)
    if norm != "max":
        rest = reduce_rows("ReduceL1" if norm == "l1" else "ReduceL2", z)
        z, norms = g.Div(z, rest), g.Mul(norms, rest)
    # A row of zeros or of rounding noise is left alone. The norm of the former may be NaN here.
    least = np.nextafter(10 * float(np.finfo(dtype).eps), 0)
    g.finish(g.Where(g.Greater(norms, float(least)), z, x))


def _convert_as_original(scope: Any, operator: Any, container: Any) -> None:
    original = skl2onnx.get_model_alias(operator.raw_operator._sklearn_class)
    get_converter(original)(scope, operator, container)

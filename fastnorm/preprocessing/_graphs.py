"""The ONNX graphs of the drop-ins, as converters for skl2onnx."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._scaling.nonlinear import SIDE


class _Graph:
    """Adds the steps from an operator's inputs to its output."""

    def __init__(self, scope: Any, operator: Any, container: Any) -> None:
        self._scope, self._operator, self._container = scope, operator, container

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """An ONNX operator, such as `Div`. Python's floats become float64 constants."""
        from skl2onnx.algebra import onnx_ops

        def step(*inputs: Any, **attributes: Any) -> Any:
            given = [np.array(own) if isinstance(own, float) else own for own in inputs]
            opset = self._container.target_opset
            return getattr(onnx_ops, f"Onnx{name}")(*given, op_version=opset, **attributes)

        return step

    def input(self, dtype: Any) -> Any:
        from skl2onnx.operator_converters.common import concatenate_variables

        if len(inputs := self._operator.inputs) > 1:
            inputs = [concatenate_variables(self._scope, inputs, self._container)]
        return self.Cast(inputs[0], to=dtype)

    def finish(self, result: Any) -> None:
        from skl2onnx.common.data_types import guess_proto_type

        (output,) = self._operator.outputs
        last = self.Cast(result, to=guess_proto_type(output.type), output_names=[output])
        last.add_to(self._scope, self._container)


def convert_linear(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx's own converters round the center to float32. This one subtracts it in two parts."""
    from skl2onnx.common.data_types import guess_numpy_type

    widens = container.get_options(operator.raw_operator).get("div") == "div_cast"
    is_narrow = guess_numpy_type(operator.inputs[0].type) == np.float32 and not widens
    dtype = np.dtype("f4" if is_narrow else "f8")  # float32 would round integers too
    center, scale, formula = operator.raw_operator._coefficients(False, dtype)
    center, scale = (np.array(numbers, np.float64, ndmin=1) for numbers in (center, scale))
    if formula.inverse:  # x * scale + center
        center, scale = -center / scale, 1 / scale
    rounded = center.astype(dtype)

    g = _Graph(scope, operator, container)
    z = g.input(dtype.type)
    for part in (rounded, (center - rounded).astype(dtype)):
        z = g.Sub(z, part)
    z = g.Div(z, scale.astype(dtype))
    if formula.most < np.inf:
        z = g.Clip(z, np.array(formula.least, dtype), np.array(formula.most, dtype))
    g.finish(z)


def convert_power(scope: Any, operator: Any, container: Any) -> None:
    """The kernels' formula, in float64. skl2onnx's own collapses far from zero."""
    curves, g = operator.raw_operator._curve_table(), _Graph(scope, operator, container)
    x = g.input(np.float64)
    negative = g.Less(x, 0.0)
    offset = curves[:, 2 * len(SIDE)].copy()

    def of_side(field: str) -> Any:
        at = SIDE.index(field)
        return g.Where(negative, curves[:, len(SIDE) + at].copy(), curves[:, at].copy())

    def near(value: Any, within: float, there: Any, elsewhere: Any) -> Any:
        return g.Where(g.Less(g.Abs(value), within), there, elsewhere)

    # ONNX lacks log1p and expm1. Kahan's formulas for them undo the rounding of the 1.
    size = g.Abs(x) if offset.all() else x
    less_one = g.Mul(g.Sub(size, of_side("reference")), of_side("per_base"))
    ratio = g.Add(less_one, 1.0)
    log = g.Mul(g.Log(ratio), g.Div(less_one, g.Sub(ratio, 1.0)))
    far = g.Sub(g.Log(g.Add(size, offset)), of_side("log_base"))
    log = near(less_one, 1e-15, less_one, near(less_one, 0.5, log, far))
    exponent = g.Mul(log, of_side("power"))
    excess = g.Sub(power := g.Exp(exponent), 1.0)
    y = near(exponent, 1.0, g.Mul(exponent, g.Div(excess, g.Log(power))), excess)
    y = near(exponent, 1e-15, exponent, y)
    g.finish(g.Add(g.Mul(y, of_side("gain")), of_side("shift")))


def convert_normalizer(scope: Any, operator: Any, container: Any) -> None:
    """ONNX's own operator overflows, and for "max" takes the largest value, not magnitude."""
    from skl2onnx.common.data_types import guess_numpy_type

    g, norm = _Graph(scope, operator, container), operator.raw_operator.norm
    dtype = np.result_type(guess_numpy_type(operator.inputs[0].type), 0.0)

    def of_rows(reduction: str, values: Any) -> Any:
        if container.target_opset < 18:
            return getattr(g, reduction)(values, axes=[1])
        return getattr(g, reduction)(values, np.array([1], np.int64))

    x = g.input(np.float64)
    norms = of_rows("ReduceMax", g.Abs(x))
    z = g.Div(x, norms)
    if norm != "max":
        rest = of_rows("ReduceL1" if norm == "l1" else "ReduceL2", z)
        z, norms = g.Div(z, rest), g.Mul(norms, rest)
    # A row of zeros or of rounding noise is left alone. The norm of the former may be NaN here.
    least = np.nextafter(10 * float(np.finfo(dtype).eps), 0)
    g.finish(g.Where(g.Greater(norms, float(least)), z, x))
